"""What `import labkit` adds to IPython: `%%trace`, `%%sql`, and how a failed cell looks.

A Spark failure shows its cause. A cell that only waits for something, an unsolved exercise or a
dataset, says so in a line and counts as a success, so that Run All carries on past it.
"""

import ast
import builtins
import re
import sys
from typing import Any

import labkit
from labkit.errors import DatasetUnavailable, LabkitError
from labkit.support import names

_UNDEFINED = re.compile(r"NameError: name '(\w+)' is not defined")


def install(shell: Any) -> None:
    failures = Failures(shell)
    shell.set_custom_exc((Exception, KeyboardInterrupt), failures.show)
    shell.events.register("pre_run_cell", failures.before_cell)
    shell.events.register("post_run_cell", failures.after_cell)
    shell.events.register("pre_run_cell", _refresh_tables)
    shell.register_magic_function(trace, "cell")
    shell.register_magic_function(sql, "cell")


def _refresh_tables(_: object) -> None:
    if warehouse := sys.modules.get("labkit.driver.warehouse"):
        warehouse.refresh()


def sql(first_line: str, rest: str) -> None:
    """Run the cell as one statement of Spark SQL, and show the first 20 rows of its result."""
    result = labkit.session().sql(f"{first_line}\n{rest}")
    if result.columns:  # A statement such as CREATE TABLE has none.
        result.show(truncate=False)


def trace(label: str, cell: str) -> None:
    """Run the cell, then draw what Spark did. Any words after %%trace are the title."""
    from IPython import get_ipython
    from IPython.display import display

    shell: Any = get_ipython()
    source = shell.transform_cell(cell)
    name = shell.compile.cache(source)  # So that its errors quote its lines.
    tree = ast.parse(source, name)
    last: Any = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    with labkit.trace(label.strip()) as recorded:
        exec(compile(tree, name, "exec"), shell.user_ns)
        value = last and eval(compile(ast.Expression(last.value), name, "eval"), shell.user_ns)
    if value is not None and not source.rstrip().endswith(";"):
        display(value)
    display(recorded)


class Failures:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._waiting: dict[str, str] = {}
        """For each variable that a skipped cell would have set, what that cell waits for."""
        self._skipped: tuple[BaseException, str] | None = None
        self._before: dict[str, Any] = {}
        self._cell = ""

    def show(
        self, shell: Any, kind: Any, error: BaseException, stack: Any, tb_offset: int | None = None
    ) -> None:
        from labkit.display.explain import explain

        if reason := self._waits_for(error):
            self._skipped = error, reason
            if pyplot := sys.modules.get("matplotlib.pyplot"):
                pyplot.close("all")  # Or a figure that the cell had begun would be shown empty.
            print(error if isinstance(error, DatasetUnavailable) else f"○ Skipped: {reason}")
        elif message := str(error) if isinstance(error, LabkitError) else explain(error):
            sys.last_type, sys.last_value, sys.last_traceback = kind, error, stack  # for %tb
            more = [] if isinstance(error, LabkitError) else ["(For the full trace: %tb)"]
            shell._showtraceback(kind, error, [*message.splitlines(), *more])
        elif isinstance(error, SyntaxError):
            shell.showsyntaxerror()
        else:
            shell.showtraceback((kind, error, stack), tb_offset=tb_offset)

    def before_cell(self, info: Any) -> None:
        self._before, self._cell = dict(self._shell.user_ns), info.raw_cell

    def after_cell(self, result: Any) -> None:
        skipped, self._skipped = self._skipped, None
        before, self._before = self._before, {}
        if not (result and skipped and result.error_in_exec is skipped[0]):
            return
        result.error_in_exec = None
        variables = self._shell.user_ns
        for name, wanted in _bindings(self._shell, result.info.raw_cell).items():
            self._waiting[name] = skipped[1]
            # An older value would pass for the one that this cell was to make: a sample, say, for
            # the real dataset.
            if not wanted and name in before and variables.get(name) is before[name]:
                variables.pop(name, None)

    def _waits_for(self, error: BaseException) -> str | None:
        from labkit.exercises.blanks import unwritten

        if isinstance(error, DatasetUnavailable):
            return "this cell needs the dataset above."
        if name := unwritten(error):
            return f"this cell needs {name}. Once that is written, run the cells from there on."
        message = f"{type(error).__name__}: {error}"
        if undefined := _UNDEFINED.search(message):
            return self._waiting.get(undefined[1])
        unset = self._waiting.keys() - self._shell.user_ns.keys()
        mistaken = (name for name in sorted(unset) if _got_the_builtin(name, self._cell, message))
        return self._waiting.get(next(mistaken, ""))


def _got_the_builtin(name: str, cell: str, error: str) -> bool:
    """Whether the cell failed by using a builtin, such as `max`, for a variable of that name."""
    if not (hasattr(builtins, name) and re.search(rf"(?<![\w.]){name}\b(?!\()", cell)):
        return False
    kind = type(getattr(builtins, name)).__name__
    return bool(re.search(rf"'{kind}'|type (object )?'{name}'", error))


def _bindings(shell: Any, cell: str) -> dict[str, bool]:
    """The names that a cell sets, and for each whether its old value may still be wanted."""
    if cell.lstrip().startswith("%%"):
        cell = cell.lstrip().partition("\n")[2]
    tree = ast.parse(shell.transform_cell(cell))
    replaced: set[str] = set()
    read: set[str] = set()
    for statement in tree.body:
        read |= names.reads(statement)
        if isinstance(statement, ast.Assign):
            replaced |= names.binds(statement) - read
    return {name: name not in replaced for name in names.binds(tree)}
