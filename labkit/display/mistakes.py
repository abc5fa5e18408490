"""The mistakes that labkit explains, and the evidence that tells apart those with one message."""

import ast
import builtins
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from labkit.display.code import Failure, nodes, own_line, source_of

_ON_VALUES = ("sum", "max", "min", "round", "abs", "len")
_ONLY_PRINT = ("show", "printSchema", "explain")
_USE_SPARKS = "Use Spark's: F.{name}(...), after `from pyspark.sql import functions as F`."
_PATH = r"(?:file:(?://)?)?(?P<path>.+?)"
_RESTART = "Run the cell with labkit.context() again, then the cells that made your data."
_MORE_MEMORY = 'For more room, call sc.stop() and then labkit.context(memory="4g").'


def diagnose(failure: Failure) -> tuple[str, str]:
    """The cause and the cure of the first mistake that fits. They are empty if none does."""
    for mistake in MISTAKES:
        if match := re.search(mistake.says, failure.text, re.MULTILINE):
            # Looking at the student's values may fail, and must not hide the error itself.
            with suppress(Exception):
                if evidence := mistake.evidence(failure):
                    words = match.groupdict() | {"name": evidence}
                    return mistake.cause.format_map(words), mistake.cure.format_map(words)
    return "", ""


# Evidence: something false if it does not fit, and otherwise True or the name that is at fault.


def on_the_driver(failure: Failure) -> bool:
    return failure.is_sparks and not failure.on_worker


def from_spark(failure: Failure) -> bool:
    return failure.is_sparks


def in_a_workers_library(failure: Failure) -> bool:
    return failure.on_worker and not (failure.worker and failure.worker[-1].is_own)


def compares_an_and(failure: Failure) -> bool:
    """Whether a comparison has `a & b` or `a | b` for one of its sides."""
    comparisons = (node for node in failure.code if isinstance(node, ast.Compare))
    sides = (side for each in comparisons for side in (each.left, *each.comparators))
    return any(isinstance(getattr(side, "op", None), ast.BitAnd | ast.BitOr) for side in sides)


def chains_comparisons(failure: Failure) -> bool:
    return isinstance(node := failure.code[0], ast.Compare) and len(node.ops) > 1


def uses_in(failure: Failure) -> bool:
    return isinstance(node := failure.code[0], ast.Compare) and isinstance(node.ops[0], ast.In)


def method_for_column(failure: Failure) -> str | None:
    """A column that was written as an attribute, though a method has the same name."""
    from pyspark.sql import DataFrame, Row

    called = [node.func for node in failure.code if isinstance(node, ast.Call)]
    for node in failure.code:
        if isinstance(node, ast.Attribute) and node not in called:
            owner = failure.value_of(node.value)
            if isinstance(owner, DataFrame | Row) and callable(getattr(type(owner), node.attr, 0)):
                columns = owner.columns if isinstance(owner, DataFrame) else owner.asDict()
                if node.attr in columns:
                    return node.attr
    return None


def tuple_method_on_a_worker(failure: Failure) -> str | None:
    line = own_line(failure.worker)
    found = line and re.search(r"\w\.(count|index)\b(?!\s*\()", line.source)
    return found[1] if found else None


def result_of_show(failure: Failure) -> str | None:
    """The printing method whose result was used, at once or by way of a variable."""
    used = failure.code[1:]
    for node in failure.code:
        if isinstance(node, ast.Name) and failure.value_of(node) is None:
            used += _assigned(failure, node.id)[-1:]
    for node in used:
        match node:
            case ast.Call(ast.Attribute(attr=method)) if method in _ONLY_PRINT:
                while isinstance(node, ast.Call | ast.Attribute | ast.Subscript):
                    node = node.func if isinstance(node, ast.Call) else node.value
                # Pictures have a show() too. None is what `df = df.show()` has left.
                owner = failure.value_of(node)
                if owner is None or type(owner).__module__.startswith("pyspark."):
                    return method
    return None


def _assigned(failure: Failure, name: str) -> list[ast.expr]:
    """What has been assigned to a variable, in a notebook's earlier cells and above the error."""
    line = own_line(failure.driver)
    assert line
    earlier = [(cell, sys.maxsize) for cell in failure.variables.get("_ih", [])[:-1]]
    found = []
    for source, limit in [*earlier, (source_of(line.file), line.number)]:
        assignments = [node for node in nodes(source) if isinstance(node, ast.Assign)]
        for node in sorted(assignments, key=lambda node: node.lineno):
            if (node.end_lineno or 0) < limit and name in map(ast.unparse, node.targets):
                found.append(node.value)
    return found


def calls_a_builtin(failure: Failure) -> str | None:
    return _builtin(failure, failure.code[0])


def builtin_on_a_name(failure: Failure) -> str | None:
    """Python's own function, called on a string in a line that builds a query."""
    line = own_line(failure.driver)
    if line and re.search(r"\.(agg|select|withColumn)\(", source_of(line.file) or line.source):
        for node in failure.code:
            match node:
                case ast.Call(args=[ast.Constant(str())]):
                    if (name := _builtin(failure, node)) in ("sum", "max", "min"):
                        return name
    return None


def _builtin(failure: Failure, node: ast.AST) -> str | None:
    match node:
        case ast.Call(ast.Name(name)) if name in _ON_VALUES and name not in failure.variables:
            return name
    return None


def sparks_for_a_builtin(failure: Failure) -> str | None:
    """A name of Python's own that was written bare, and turned out to be Spark's function."""
    stack = failure.worker or failure.driver
    called = [line.function for line in stack if "/pyspark/sql/functions/" in line.file][:1]
    if stack[-1].file.endswith("/pyspark/sql/utils.py"):  # The arguments did not fit.
        called += re.findall(r"^TypeError: (\w+)\(\)", failure.text)
    line = own_line(failure.worker)
    code = nodes(source_of(line.file)) if line else failure.code
    bare = {n.id for n in code if isinstance(n, ast.Name) and (not line or n.lineno == line.number)}
    return next((name for name in called if hasattr(builtins, name) and name in bare), None)


def none_for_an_argument(failure: Failure) -> str | None:
    """The parameter of a UDF that its failing line used as the error describes."""
    # Spark trims a UDF's traceback to start at the UDF, and does not trim an RDD's.
    if not (failure.worker and failure.worker[0].is_own and (line := own_line(failure.worker))):
        return None
    code = nodes(source_of(line.file))
    functions = (node for node in code if isinstance(node, ast.Lambda | ast.FunctionDef))
    for function in (f for f in functions if getattr(f, "name", "<lambda>") == line.function):
        inside = list(ast.walk(function))
        stored = {n.id for n in inside if isinstance(n, ast.Name) and type(n.ctx) is ast.Store}
        parameters = {each.arg for each in function.args.args} - stored
        for node in (n for n in inside if getattr(n, "lineno", 0) == line.number):
            for suspect in _could_be_none(node, failure.text):
                if isinstance(suspect, ast.Name) and suspect.id in parameters:
                    return suspect.id
    return None


def _could_be_none(node: ast.AST, message: str) -> list[ast.expr]:
    """The parts of an expression that would raise this message if they were None."""
    match node:
        case ast.Attribute(value, attribute) if f"no attribute '{attribute}'" in message:
            return [value]
        case ast.Subscript(value) if "subscriptable" in message:
            return [value]
        case ast.BinOp(left, _, right) if re.search("operand|concatenate|multiply", message):
            return [left, right]
        case ast.Compare(left, _, others) if re.search("supported between|iterable", message):
            return [left, *others]
        case ast.For(iter=source) | ast.GeneratorExp(generators=[ast.comprehension(iter=source)]):
            return [source] if "iterable" in message else []
        case ast.ListComp(generators=[ast.comprehension(iter=source)]) if "iterable" in message:
            return [source]
        case ast.Call(function, arguments) if getattr(function, "attr", "") != "get":
            about_a_call = re.search(r"\(\)|expected|must be|iterable|__round__", message)
            return arguments if about_a_call else []
    return []


class Mistake(NamedTuple):
    says: str
    """A pattern for the error's text. Its named groups can be quoted in the cause and the cure."""
    cause: str
    cure: str
    evidence: Callable[[Failure], object] = on_the_driver
    """What else must be so. Its result can be quoted as {name}."""


MISTAKES = [
    # Python's habits, on columns.
    Mistake(
        r"CANNOT_CONVERT_COLUMN_INTO_BOOL|BINARY_OP_DIFF_TYPES.* (?:AND|OR) .*BOOLEAN",
        "Python works out & and | before a comparison, so it reads a > 0 & b > 1 as "
        "a > (0 & b) > 1.",
        "Put each comparison in parentheses: (a > 0) & (b > 1).",
        compares_an_and,
    ),
    Mistake(
        r"CANNOT_CONVERT_COLUMN_INTO_BOOL",
        "Python joins a chain of comparisons with `and`, which does not work on columns.",
        "For 0 < x < 3, write (x > 0) & (x < 3). Or use x.between(1, 2), which includes both ends.",
        chains_comparisons,
    ),
    Mistake(
        r"CANNOT_CONVERT_COLUMN_INTO_BOOL",
        "Python's `in` does not work on a column.",
        "Write column.isin(1, 2, 3).",
        uses_in,
    ),
    Mistake(
        r"'(?:builtin_function_or_)?method'|'function' object|(?:got|type) (?:method|bool)"
        r"|NOT_COLUMN|bound method|_get_object_id",
        "Here .{name} is the method {name}(), which hides the column of that name.",
        'Write ["{name}"] in place of .{name}, or rename the column with alias or '
        "withColumnRenamed.",
        method_for_column,
    ),
    Mistake(
        r"'builtin_function_or_method'",
        "Here .{name} is a method.",
        'For the column of a Row, write row["{name}"]. To call the method, add parentheses.',
        tuple_method_on_a_worker,
    ),
    Mistake(
        r"Argument `condition` should be .*got function",
        "An RDD's filter takes a function, but a DataFrame's takes a condition on columns.",
        'Write df.filter(df.x > 1), or df.filter("x > 1"). For a test that only Python can make, '
        "use df.rdd.filter or a UDF.",
    ),
    Mistake(
        r"'NoneType'|got NoneType",
        "{name}() only prints. It returns None, and this line uses that None as a DataFrame.",
        "Keep the DataFrame first, as in result = df.filter(...), and then call result.{name}().",
        result_of_show,
    ),
    Mistake(
        r"CANNOT_CONVERT_COLUMN_INTO_BOOL",
        "That is Python's own {name}, which cannot compare columns.",
        "For the larger or smaller of two columns in each row, use F.greatest or F.least.",
        calls_a_builtin,
    ),
    Mistake(
        r"'Column' has no len",
        "That is Python's own len, which works on values and not on a column.",
        "Use F.length for a string, F.size for an array, or df.count() for the number of rows.",
        calls_a_builtin,
    ),
    Mistake(
        r"Column is not iterable|Column doesn't define __round__|abs\(\): 'Column'",
        "That is Python's own {name}, which works on values and not on a column.",
        _USE_SPARKS,
        calls_a_builtin,
    ),
    Mistake(
        r"all exprs should be Column|for \+: 'int' and 'str'|'str' object has no attribute 'alias'"
        r"|UNRESOLVED_COLUMN.* name `.` cannot",
        "That is Python's own {name}, which works on the letters of the column's name.",
        _USE_SPARKS,
        builtin_on_a_name,
    ),
    Mistake(
        r"TypeError|AssertionError|SESSION_OR_CONTEXT",
        "Here {name} is Spark's function for columns: an import from pyspark.sql.functions has "
        "hidden Python's own.",
        "Import them as `from pyspark.sql import functions as F`, and write F.{name} for a column. "
        "Then restart the kernel, or run `del {name}`, to have Python's {name} back.",
        sparks_for_a_builtin,
    ),
    # Joins and UDFs.
    Mistake(
        r"AMBIGUOUS_REFERENCE\] Reference `(?P<column>.+?)` is",
        "Two columns are called {column}, as happens when both sides of a join have one.",
        'If it is the key, join by its name, a.join(b, "{column}"), which keeps one copy. '
        'Otherwise rename one first, or name the sides with alias("a") and alias("b"), and pick '
        '"a.{column}".',
    ),
    Mistake(
        r"Column (?P<column>.+?)#\d+.* are ambiguous",
        "Both sides of the join come from one DataFrame, so Spark cannot tell whose {column} this "
        "is.",
        'Name the sides, as in df.alias("a").join(df.alias("b"), ...), and write '
        'F.col("a.{column}") or F.col("b.{column}") in place of df.{column}.',
    ),
    Mistake(
        r"NoneType",
        "A NULL in the column reaches a UDF as None, even past a when() or a test joined with &.",
        "Begin the function with: if {name} is None: return None",
        none_for_an_argument,
    ),
    # Making and reading DataFrames.
    Mistake(
        r"Can ?not infer schema for type: `?(?:int|float|str|bool)\d*\b"
        r"|UNACCEPTABLE\] StructType.* <class '(?:int|float|str|bool)'>",
        "Each row of a DataFrame must be a tuple, even with one column, and these are plain "
        "values.",
        'Write spark.createDataFrame([(x,) for x in values], ["x"]), with the comma. For an RDD, '
        "first map(lambda x: (x,)).",
        from_spark,
    ),
    Mistake(
        r"CANNOT_DETERMINE_TYPE",
        "Spark cannot tell the type of a column that holds nothing but None or empty lists.",
        'Give the types yourself, as in spark.createDataFrame(rows, "id long, note string").',
    ),
    Mistake(
        r"CANNOT_MERGE_TYPE.*(?:LongType.*DoubleType|DoubleType.*LongType)"
        r"|(?:Double|Float)Type\(\) can ?not accept object .* <class 'int'>",
        "A column of floats also holds an int, and createDataFrame converts neither to the other.",
        "Make them all floats, with float(x), or by writing 1.0 for 1. A schema alone will not do "
        "it.",
        from_spark,
    ),
    Mistake(
        r"Illegal Parquet type: INT64 \(TIMESTAMP\(NANOS",
        "This Parquet file has times in nanoseconds, as pandas writes them. Spark's are "
        "microseconds.",
        'Write it again with to_parquet(path, coerce_timestamps="us", allow_truncated_timestamps='
        "True). Or set spark.sql.legacy.parquet.nanosAsLong to true, and read them as numbers.",
    ),
    Mistake(
        r"column \[(?P<column>.+?)\]\. Expected Spark type int, actual Parquet type INT64",
        "The schema says that {column} is an int, of 32 bits, but the Parquet file holds a long, "
        "of 64.",
        'Say long in the schema, or give no schema: Parquet has its own. Then cast("int") if need '
        "be.",
    ),
    Mistake(
        r"column \[(?P<column>.+?)\]\. Expected Spark type (?P<wanted>.+?), actual Parquet type "
        r"(?P<actual>\w+)",
        "The schema says that {column} is {wanted}, but the Parquet file holds {actual}.",
        "Give no schema, since Parquet has its own, and cast the column after reading it.",
    ),
    Mistake(
        r"The value '(?P<value>(?:\d\d?[-/. ]\d\d?[-/. ]\d\d|\d{4}[/.]\d|\d{8}"
        r"|(?:\d\d?[- ])?[A-Za-z]{3,9}[- ]\d\d?(?:\d\d|,? \d\d))[^']*)' of the type "
        r'"STRING" cannot be cast to "(?:DATE|TIMESTAMP)',
        "Spark reads a date only as 2020-01-31, unless it is given the format, and this is "
        "{value}.",
        'Give the format, as in F.to_date("day", "dd/MM/yyyy"), or "MM/dd/yyyy" if the month is '
        'first. F.to_timestamp takes one too, such as "dd/MM/yyyy HH:mm".',
    ),
    Mistake(
        r"TABLE_OR_VIEW_ALREADY_EXISTS\] Cannot create table or view (?P<table>\S+)",
        "The table {table} exists already. A saved table lasts from one run to the next.",
        'To replace it, write df.write.mode("overwrite").saveAsTable(...), or DROP TABLE first.',
    ),
    Mistake(
        r"LOCATION_ALREADY_EXISTS.*location '?file:(?P<path>.+?)'? already",
        "A new table cannot be made over files that this session does not know as a table: {path}",
        "If another notebook has just saved it, run this again. Otherwise move that folder away.",
    ),
    # Inside PySpark, on a worker.
    Mistake(
        r"cannot unpack|values to unpack",
        "An operation by key needs rows that are (key, value).",
        "",
        in_a_workers_library,
    ),
    Mistake(
        r"unhashable type",
        "A list, set or dict cannot be a key.",
        "If its items should be rows, make them with flatMap, not map. If it is one key, "
        "make it a tuple.",
        in_a_workers_library,
    ),
    Mistake(
        r"^ModuleNotFoundError",
        "Keep the module beside the notebook, or send it with sc.addPyFile.",
        "On a cluster, a library must be installed on every machine.",
        in_a_workers_library,
    ),
    # Running a job.
    Mistake(
        r"(?:CONTEXT|RDD_TRANSFORM)_ONLY_VALID_ON_DRIVER",
        "A function that Spark must send to the workers uses sc, spark, an RDD or a DataFrame. "
        "Those exist only on the driver.",
        "Work out the value first and let the function use that (sc.broadcast it if it is large), "
        "or join the two data sets.",
    ),
    Mistake(
        r"excessively deep recursion|java\.lang\.StackOverflowError|^RecursionError",
        "The lineage is too long: a loop has stacked up so many steps that the stack overflowed.",
        "Cut it every ten rounds or so: rdd.checkpoint() and then an action, or "
        "df = df.checkpoint(). Caching does not cut it.",
    ),
    Mistake(
        r"cannot pickle '_thread\.R?[lL]ock'",
        "A function that Spark must send to the workers uses a lock, or an object that holds one, "
        "such as a client or a queue.",
        "Each worker is a process with its own copy of everything, so a lock would guard nothing. "
        "To count, use an accumulator or an aggregate. Make a client inside the function, once "
        "for each partition with mapPartitions.",
    ),
    Mistake(
        r"(?:Could not serialize object: |(?=Cannot pickle files))(?P<why>.*)",
        "A function that Spark must send to the workers uses something that cannot be sent: {why}",
        "Make files and connections inside the function. DataFrames stay on the driver.",
    ),
    Mistake(
        rf"(?:Input path does not exist: |Path does not exist: |Input Pattern ){_PATH}"
        r"(?: matches 0 files|\.?$)",
        "The input path does not exist: {path}",
        "Check the spelling. A relative path starts from the folder in which Spark started, and "
        "Spark reads , [ ] {{ }} * ? in a path as a pattern (labkit.read_text does not).",
    ),
    Mistake(
        rf"(?:Output directory|PATH_ALREADY_EXISTS\] Path) {_PATH} already exists",
        "The output folder already exists: {path}",
        "Spark writes only to a new folder. No job ran and nothing was deleted: pick a new name.",
    ),
    Mistake(
        r"bigger than spark\.driver\.maxResultSize",
        "The result is too large for the driver to hold.",
        f"Bring back less, with take(n) or an aggregate, or save it to files. {_MORE_MEMORY}",
    ),
    Mistake(
        r"OutOfMemoryError|TaskResultLost",
        "Spark ran out of memory.",
        "If this is collect(), bring back less, with take(n) or an aggregate. Otherwise use more "
        f"partitions, so that each is smaller. {_MORE_MEMORY}",
    ),
    Mistake(
        r"\[CAST_(?:INVALID_INPUT|OVERFLOW)\] (?P<why>.+?)(?: Correct the| Use `try_cast|$)",
        "A cast failed. {why}",
        "Spark's ANSI mode refuses a bad cast. Clean the value first, or use try_cast, as in "
        'col("x").try_cast("int"), which gives NULL instead.',
    ),
    Mistake(
        r"Checkpoint directory has not been set",
        "There is nowhere to keep a checkpoint: no folder was found that all the machines share.",
        "Name one with sc.setCheckpointDir(...): a folder that every machine mounts at the same "
        "path, or a URI such as hdfs://. localCheckpoint() needs none, but is lost with a worker.",
    ),
    Mistake(
        r"Checkpoint RDD has a different number of partitions",
        "A checkpoint was scattered: its folder is not shared by all the machines.",
        "Give sc.setCheckpointDir a folder that they all mount, or a URI such as hdfs://.",
    ),
    Mistake(
        r"FileNotFoundException: File file:(?P<path>.+?) does not exist",
        "An executor could not find {path}",
        "On a cluster, every machine needs the file at that path. Copy it there, or use a shared "
        "folder or a URI such as hdfs://. If it was there, it has been moved since the job began.",
    ),
    Mistake(
        r'Cannot run program "(?P<python>.+?)"',
        "An executor could not start {python}",
        "Name a Python that every machine has in the setting spark.pyspark.python.",
    ),
    Mistake(
        r"Python worker exited unexpectedly",
        "A Python worker died in the middle of a task, most often for lack of memory.",
        "Use more partitions, and avoid making a list of a whole partition or group.",
    ),
    Mistake(
        r"'NoneType' object has no attribute '(?:sc|setCallSite)'|stopped SparkContext"
        r'|SparkContext (?:was|has been) shut ?down|JavaSparkContext\.sc\(\)" because',
        "This uses a Spark that has been stopped.",
        _RESTART,
    ),
    Mistake(
        r"^(?:ConnectionRefusedError|Py4JNetworkError)",
        "Spark's JVM has gone: it was killed, or ran out of memory. `labkit doctor` names its log.",
        _RESTART,
    ),
]
