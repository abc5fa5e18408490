"""Why a job was slow. Each rule reads rows, bytes and plans, and never the clock."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from labkit.tracing.events import INFERRING
from labkit.tracing.model import CACHE, FILES, LIST, SHUFFLE, Action, Record, Stage, Step
from labkit.tracing.plans import bracketed
from labkit.tracing.words import count, size

# Below these sizes nothing is slow enough to mention.
ROWS, BYTES = 20_000, 100_000
MANY_FILES, MANY_ACTIONS = 50, 10
SMALL_FILE, SMALL_TABLE = 1_000_000, 10 * 2**20
# Adaptive execution may merge four even partitions into three and one, which is not skew.
UNEVEN = 3.3
UNEVEN_BYTES = 2.5  # Lower, since the rows of a hot key compress better than the rest.
# It merges a whole shuffle into one task only if all but one partition add up to under 1 MB.
MERGED_ONLY_IF_SKEWED = 2_500_000
# Costs are counted in rows handled. These are rough rates of exchange, used only for the order.
_ROW_BYTES, _PYTHON_ROW, _FILE, _ACTION = 10, 10, 10_000, 100_000
_HIDES_A_COLUMN = re.compile(
    r"(?:by|AND|OR) \(*(?:cast|substr|substring|upper|lower|trim|concat|year|month|day\w*|date_\w+"
    r"|to_date|trunc|from_unixtime|gettimestamp|FLOOR|CEIL)(?=\()"
)
_GATHERS = {"collect", "collectAsMap", "toPandas", "toArrow", "take", "head", "countByValue"}


@dataclass(frozen=True)
class Finding:
    kind: str
    line: str
    evidence: str
    cure: str
    lesson: str

    def __str__(self) -> str:
        lines = [f"{self.kind}, at {self.line}", self.evidence, self.cure, f"See {self.lesson}."]
        return "\n  ".join(lines)


class _Hit(NamedTuple):
    line: str
    subject: Hashable
    """What is at fault. A fault that runs several times is reported once."""
    cost: float
    evidence: str
    rdd: bool = False


@dataclass(frozen=True)
class _Run:
    """What the rules look at: a record, and how many times larger to imagine its data."""

    record: Record
    scale: float

    def stages(self) -> Iterator[tuple[Action, Stage]]:
        return ((a, s) for a in self.record.actions for s in a.stages if not s.internal)

    def steps(self, *kinds: str) -> Iterator[tuple[Action, Step]]:
        return ((a, s) for a in self.record.actions for s in a.steps if s.kind in kinds)

    def large(self, rows: float | None = 0, bytes: float = 0, times: float = 1) -> bool:
        return (rows or 0) * self.scale >= ROWS * times or bytes * self.scale >= BYTES * times

    @property
    def one_core(self) -> bool:
        return sum(self.record.slots.values()) == 1


def _amount(stage: Stage) -> tuple[str, float]:
    """A stage's load in words, and as a cost."""
    rows, bytes = stage.rows.total, stage.bytes_read.total
    words = count(rows, "row") if rows else size(bytes) if bytes else "the rows"
    return words, rows or bytes / _ROW_BYTES or ROWS


def _skew(run: _Run) -> Iterator[_Hit]:
    for action, stage in run.stages():
        if not _uneven(run, stage):
            continue
        load, (total, cost) = stage.load, _amount(stage)
        parents = (each for each in action.stages if each.id in stage.parents and each.line)
        cause = stage if stage.sql else next(parents, stage)
        share = f"one task of {stage.task_count} had {load.largest / load.total:.0%} of the {total}"
        if stage.partitions == 1:
            share = f"one partition had so much of the {total} that its task was given the rest too"
        line = action.line if stage.sql else cause.line or action.line
        subject = cause.name if stage.sql else line
        yield _Hit(line, subject, 2 * cost, f"In the {cause.name}, {share}.", not stage.sql)


def _uneven(run: _Run, stage: Stage) -> bool:
    load = stage.load
    rows, bytes = (load.largest, 0) if load is stage.rows else (0, load.largest)
    # A union's partitions differ because its inputs do. With one core, Spark merges all it can.
    excused = stage.operations & {"unionrdd", "coalesce"} or (stage.merged and run.one_core)
    if excused or not stage.whole or not run.large(rows, bytes):
        return False
    if stage.partitions == 1:
        return stage.merged and stage.bytes_read.total > MERGED_ONLY_IF_SKEWED
    others = (load.total - load.largest) / max(load.tasks - 1, 1)
    # The last piece of a file is often short, so files need a third task to compare with.
    comparable = stage.reads == SHUFFLE or (stage.reads == FILES and load.tasks > 2)
    return comparable and load.largest >= (UNEVEN if rows else UNEVEN_BYTES) * others


def _single_task(run: _Run) -> Iterator[_Hit]:
    for action, stage in run.stages():
        if action.name != INFERRING and (cause := _why_alone(run, action, stage)):
            total, cost = _amount(stage)
            evidence = f"All {total} went through one task, because {cause}."
            line = stage.line or action.line
            yield _Hit(line, (stage.name, cause), 2 * cost, evidence, not stage.sql)


def _why_alone(run: _Run, action: Action, stage: Stage) -> str:
    rows = stage.rows.total or _listed(stage)
    large = run.large(rows, 0 if stage.rows.total else stage.bytes_read.total, times=2.5)
    steps = [step for step in action.steps if stage in step.stages + step.readers]
    funnel = stage.partitions == 1 and sum(source.partitions for source in stage.sources) > 1
    if funnel and "coalesce" in stage.operations and (large or _size_unknown(action, stage)):
        return "of coalesce(1)"
    if not large:
        return ""
    if stage.reads == SHUFFLE and stage.partitions == 1:
        if any(step.title.endswith("over all rows") for step in steps):
            return "a window has no partitionBy"
        # labkit's jobs combine first, and choose their own number of reducers.
        parents = [each for each in action.stages if each.id in stage.parents]
        not_yours = any(each.name == "partitionBy" and not each.line for each in parents)
        return "" if stage.merged or not_yours else "the shuffle has one partition"
    if run.one_core or not stage.whole:
        return ""
    if stage.reads == FILES and stage.rows.tasks == 1:
        zipped = re.search(r"\.gz\b", str([stage.sources, *(step.title for step in steps)]))
        # Spark does not split a file of a few megabytes in any case.
        return "the file was not split" if zipped or stage.input_bytes > 8 * 2**20 else ""
    alone = stage.partitions == 1 and stage.reads in (LIST, "")
    return "the source has one partition" if alone else ""


def _listed(stage: Stage) -> float:
    """The rows that it is known to take from Python lists."""
    return sum(source.rows or 0 for source in stage.sources)


def _size_unknown(action: Action, stage: Stage) -> bool:
    """Whether it starts from Python lists that nothing has measured."""
    unmeasured = any(s.kind == LIST and s.rows is None for s in stage.sources)
    return unmeasured and not (stage.sql or stage.output_rows or action.name in _GATHERS)


def _spill(run: _Run) -> Iterator[_Hit]:
    for action, stage in run.stages():
        # More partitions would not divide a hot key, so there the finding is the skew.
        if stage.spill_bytes >= BYTES and not _uneven(run, stage):
            evidence = f"In the {stage.name}, {size(stage.spill_bytes)} spilled to disk."
            yield _Hit(action.line, stage.name, stage.spill_bytes / _ROW_BYTES, evidence)


def _python_udf(run: _Run) -> Iterator[_Hit]:
    for action, step in run.steps("python"):
        # 101 is an ordinary UDF whose rows travel by Arrow. It is still called for each of them.
        by_row = step.text.startswith("BatchEval") or step.text.endswith(", 101")
        if by_row and run.large(step.rows_in, times=0.5):
            name = step.title.split()[1]
            evidence = f"{count(step.rows_in, 'row')} went to Python, for a call of {name} each."
            yield _Hit(action.line, name, _PYTHON_ROW * step.rows_in, evidence)
    for action, stage in run.stages():
        if run.large(stage.python_rows) and not action.name.startswith("foreach"):
            evidence = f"{count(stage.python_rows, 'row')} went to Python, through DataFrame.rdd."
            yield _Hit(action.line, "rdd", _PYTHON_ROW * stage.python_rows, evidence)


def _missed_broadcast(run: _Run) -> Iterator[_Hit]:
    for action, join in run.steps("join"):
        # Spark cannot broadcast a side whose unmatched rows must be kept.
        allowed = {"left": [1], "right": [0], "full": []}.get(join.title.split()[0], [0, 1])
        for side in allowed:
            small, large = join.inputs[side], join.inputs[1 - side]
            if join.text.startswith("Broadcast") and not _broadcast_too_late(small, large):
                continue
            small = small.inputs[0] if small.kind == "broadcast" else small
            bytes, few, many = small.metrics.get("data size", 0), small.rows or 0, large.rows or 0
            moved = large.kind == "shuffle" and large.stages and run.large(many)
            if moved and 0 < bytes <= SMALL_TABLE and 10 * few <= many:
                what = join.title.rpartition(" (")[0]
                evidence = (
                    f"For the {what}, {count(many, 'row')} were shuffled to meet a table of "
                    f"only {count(few, 'row')} ({size(bytes)})."
                )
                yield _Hit(action.line, join.title, many, evidence)
    for _, stage in run.stages():
        allowed = {"join": [0, 1], "leftOuterJoin": [1], "rightOuterJoin": [0]}.get(stage.name, [])
        for side in allowed if stage.line and len(stage.side_bytes) == 2 else ():
            few, many = stage.side_bytes[side], stage.side_bytes[1 - side]
            if run.large(bytes=many, times=5) and few <= min(SMALL_TABLE, many / 20):
                evidence = f"{size(many)} was shuffled to meet only {size(few)}."
                yield _Hit(stage.line, stage.line, many / _ROW_BYTES, evidence, rdd=True)


def _broadcast_too_late(small: Step, large: Step) -> bool:
    """Spark learns that a table made in Python is small only once it has shuffled both sides."""
    from_python = all(
        step.title.startswith("read a list") for step in small.walk() if not step.inputs
    )
    return small.kind == "broadcast" and from_python and "ENSURE_REQUIREMENTS" in large.text


def _cross_join(run: _Run) -> Iterator[_Hit]:
    for action, join in run.steps("cross join"):
        left, right = (step.rows or 0 for step in join.inputs)
        # Unless one is broadcast, each side is read again for every partition of the other.
        tasks = sum(stage.task_count for stage in join.stages) if "Cartesian" in join.text else 1
        pairs = left * right // max(tasks, 1) if "(" in join.text else join.rows or 0
        if min(left, right) >= 10 and run.large(pairs * run.scale, times=10):
            evidence = f"Each row met every other: {count(pairs, 'pair')}, to give {join.rows:,}."
            yield _Hit(action.line, join.text, pairs, evidence)
    for action, stage in run.stages():
        if "cartesianrdd" in stage.operations and not stage.sql:
            a, b = stage.sources[0].rows, stage.sources[-1].rows
            if a is not None and b is not None:
                large = min(a, b) >= 10 and run.large(a * b * run.scale, times=10)
            else:
                read = run.large(stage.rows.total, stage.bytes_read.total, times=0.05)
                large = read or run.large(bytes=stage.driver_bytes) or _size_unknown(action, stage)
            if large:
                evidence = f"cartesian paired every row with every other, in {stage.name}."
                yield _Hit(action.line, action.line, 10 * ROWS, evidence, rdd=True)


def _recomputation(run: _Run) -> Iterator[_Hit]:
    looped = {action for actions in _loops(run) for action in actions}
    yield from _recomputed_steps(run, looped)
    passes: dict[int, dict[Hashable, tuple[Action, Stage]]] = defaultdict(dict)
    for action, stage in run.stages():
        peeks = action.name in ("take", "first", "runJob") or not stage.whole
        if not (peeks or stage.sql or action in looped or stage.reads == SHUFFLE):
            for source in stage.sources:
                passes[source.id][action if stage.call is None else stage.call] = action, stage
    for id, found in passes.items():
        actions, stages = zip(*found.values())
        if len(stages) > 1 and (again := _repeated(run, actions, stages)):
            rows = stages[0].input_rows
            start = f"{count(rows, 'line')} of files" if rows else stages[0].reads
            evidence = f"{len(again)} actions each computed the same RDD afresh, from {start}."
            yield _Hit(again[1].line, id, max(rows, ROWS) * (len(again) - 1), evidence, rdd=True)


def _recomputed_steps(run: _Run, looped: set[Action]) -> Iterator[_Hit]:
    runs: dict[tuple[int, Hashable], dict[Action, Step]] = defaultdict(dict)
    for action, step in run.steps("join", "cross join", "window", "python", "aggregate", "read"):
        leaves = [each for each in step.walk() if not each.inputs]
        rows = max(leaf.rows or 0 for leaf in leaves)
        # Parquet is as quick to read again as a cache, and a plain count is next to no work.
        parses = step.scan.get("Format", "").lower() in ("csv", "json", "xml")
        costly = {"read": parses, "aggregate": " by " in step.title}.get(step.kind, True)
        if costly and run.large(rows) and action not in looped and not action.streaming:
            # The strategy, and which aggregates are needed, can differ from one action to the next.
            what = re.sub(r" \([^()]*\)$|^.* by ", "", step.title)
            # Files are known by their names, and anything else by its columns.
            named = all(leaf.scan for leaf in leaves) and step.kind not in ("python", "window")
            inputs = frozenset(leaf.title for leaf in leaves) if named else step.columns
            runs[rows, (step.kind, what, inputs)][action] = step
    for (rows, _), steps in runs.items():
        first = next(iter(steps.values()))
        again = [action for action, step in steps.items() if _same_work(first, step)]
        if len(again) > (2 if first.kind == "read" else 1):
            evidence = f'{len(again)} actions each ran "{first.title}", from {count(rows, "row")}.'
            depth = sum(1 for _ in first.walk())  # The latest step stands for those before it.
            yield _Hit(again[1].line, rows, rows * (len(again) - 1) + depth, evidence)


def _same_work(one: Step, other: Step) -> bool:
    """Whether two like steps had the same input, but for a filter that Spark moved down."""
    a, b = ({s.title for s in step.walk() if s.kind == "filter"} for step in (one, other))
    if one.kind == "aggregate":
        pruned = any(step.title.startswith("group by") for step in (one, other))
        return a == b and (pruned or one.title == other.title)
    return a <= b or b <= a or one.rows_in == other.rows_in


def _repeated(run: _Run, actions: tuple[Action, ...], stages: tuple[Stage, ...]) -> list[Action]:
    """Those of several passes over one RDD that did the same work."""
    first = stages[0]
    rows = first.input_rows or _listed(first)
    gathered = [action.result_bytes for action in actions if action.name == "collect"]
    if not run.large(rows, first.bytes_read.total) and not (
        _size_unknown(actions[0], first) and all(run.large(bytes=n) for n in gathered)
    ):
        return []
    uses = Counter(function for stage in stages for function in stage.functions)
    again = [a for a, stage in zip(actions, stages) if any(uses[f] > 1 for f in stage.functions)]
    # Without the user's calls to go by, a file that is read again is the only sign.
    unmarked = all(stage.call is None for stage in stages)
    reread = first.reads == FILES and len(stages) > (1 if unmarked else 2)
    return again or (list(actions) if reread else [])


def _small_files(run: _Run) -> Iterator[_Hit]:
    found = []
    for action, step in run.steps("read", "write"):
        metrics = defaultdict(int, step.metrics)
        files = metrics["number of files read"] + metrics["number of written files"]
        bytes = metrics["size of files read"] + metrics["written output"]
        found.append((action, step.title, files, bytes))
    for action, stage in run.stages():
        # An RDD has a task for each file, unless one file was cut up on purpose.
        paths = [s.name for s in stage.sources if s.kind == FILES]
        several = paths and not any(re.fullmatch(r"[^*,]*\.\w{1,4}", path) for path in paths)
        if not stage.sql and several:
            found.append((action, f"read {paths[0]}", stage.task_count, stage.input_bytes))
        if not stage.sql and stage.output_rows:
            found.append((action, "write", stage.task_count, stage.output_bytes))
    for action, what, files, bytes in found:
        if files >= MANY_FILES and bytes / files < SMALL_FILE:
            evidence = (
                f"To {what} took {count(files, 'file')}, of {size(bytes / files)} on average."
            )
            yield _Hit(action.line, what, files * _FILE, evidence)


def _no_pruning(run: _Run) -> Iterator[_Hit]:
    for action, step in run.steps("filter"):
        scan = step.inputs[0]
        while scan.kind in ("python", "filter"):
            scan = scan.inputs[0]
        if not scan.scan or not run.large(scan.rows) or 4 * (step.rows or 0) > (scan.rows or 0):
            continue
        folders = scan.metrics.get("number of partitions read", 0)
        pushed = re.findall(r"(\w+)\(", scan.scan.get("PushedFilters", ""))
        # Any other test, such as a pattern or a remainder, could not help the reader in any form.
        hidden = set(pushed) <= {"IsNotNull"} and _hides_a_column(step.title)
        if folders > 1 and " where " not in scan.title:
            missed = (
                hidden or step.inputs[0].kind == "python" or bool({"EqualTo", "In"} & {*pushed})
            )
        else:
            missed = hidden and scan.scan.get("Format") in ("Parquet", "ORC")
        if missed:
            where = f" in all {folders} of its folders" if folders > 1 else ""
            evidence = (
                f"Spark had to {scan.title}, {count(scan.rows or 0, 'row')}{where}, only to "
                f"{step.title}, which kept {step.rows:,}."
            )
            yield _Hit(action.line, scan.title, (scan.rows or 0) - (step.rows or 0), evidence)


def _hides_a_column(test: str) -> bool:
    """Whether a filter compares a function of a column, where a range of the column would do.

    >>> _hides_a_column("by year(t) = 2020"), _hides_a_column("by (cast(n as bigint) % 9) = 0")
    (True, False)
    """
    for call in _HIDES_A_COLUMN.finditer(test):
        rest = test[call.end() :]
        arguments = "".join(bracketed(rest, "()")[:1])
        if re.match(r" ([<>=]=?|IN|INSET) ", rest[len(arguments) + 2 :]):
            return True
    return False


def _many_jobs(run: _Run) -> Iterator[_Hit]:
    for actions in _loops(run):
        jobs, line = sum(len(action.jobs) for action in actions), actions[0].line
        evidence = f"This line ran {len(actions):,} times, and started {count(jobs, 'job')}."
        yield _Hit(line, line, len(actions) * _ACTION, evidence, not actions[0].plans)


def _loops(run: _Run) -> Iterator[list[Action]]:
    """The actions of each loop that asks for one piece at a time, where one job would do."""
    lines = defaultdict(list)
    for action in run.record.actions:
        if action.stages and not action.streaming and action.name not in ("fit", INFERRING):
            # Where a log gives no line, the files tell one piece of code from another.
            files = {s.title for s in action.steps if not s.inputs and action.line == action.name}
            lines[action.line, action.name, *sorted(files)].append(action)
    return (each for each in lines.values() if len(each) >= MANY_ACTIONS and not _iterates(each))


def _iterates(rounds: list[Action]) -> bool:
    """Whether each round of a loop seems to need the one before, as PageRank's do."""
    middle, last = rounds[len(rounds) // 2], rounds[-1]
    before, now = ({s for stage in a.stages for s in stage.sources} for a in (middle, last))
    grows = last.jobs[-1].lineage > middle.jobs[-1].lineage > rounds[1].jobs[-1].lineage
    caches = any(s.kind == CACHE for s in now - before) or any(s.fills_cache for s in last.stages)
    if grows or caches:
        return True
    if last.plans:  # A number that the last round worked out shows as a long decimal in the plan.
        texts = {step.text for step in last.steps} - {step.text for step in middle.steps}
        return any(re.search(r"\d\.\d{6}", text) for text in texts)
    one_piece = re.match("count$|take$|first|lookup|save|runJob", last.name)
    return bool(before & now) and not one_piece and not any(s.filters for s in last.stages)


def _large_result(run: _Run) -> Iterator[_Hit]:
    for action in run.record.actions:
        rows, bytes = action.result_rows, action.result_bytes
        if action.name in _GATHERS and (run.large(rows, times=5) or run.large(0, bytes, times=20)):
            amount = f"{count(rows, 'row')} ({size(bytes)})" if rows else size(bytes)
            evidence = f"{action.name} brought {amount} to the driver."
            yield _Hit(action.line, action.line, _PYTHON_ROW * rows or bytes / 2, evidence)


def _no_combiner(run: _Run) -> Iterator[_Hit]:
    readers = {parent: (a, stage) for a, stage in run.stages() for parent in stage.parents}
    for _, stage in run.stages():
        if stage.name not in ("groupByKey", "groupBy") or not stage.line or stage.id not in readers:
            continue
        if (reduced := stage.reduces_groups) is None:
            # With no code to read, the sign is that little came of the groups.
            action, reader = readers[stage.id]
            out = reader.driver_bytes + reader.shuffle_bytes + reader.output_bytes
            all_out = reader.shuffles or reader.output_rows or action.name.startswith("collect")
            shrank = run.large(bytes=stage.shuffle_bytes) and 20 * out < stage.shuffle_bytes
            reduced = bool(all_out and shrank and not reader.fills_cache)
        # Rows that repeat compress so well that a few kilobytes can be a million of them.
        if reduced and run.large(stage.input_rows, stage.shuffle_bytes * 40):
            evidence = (
                f"{stage.name} shuffled every value ({size(stage.shuffle_bytes)}), and then each "
                "group was reduced to little."
            )
            yield _Hit(stage.line, stage.line, stage.shuffle_bytes / _ROW_BYTES, evidence, rdd=True)
    for action, step in run.steps("combine", "aggregate"):
        moved = step.inputs[0]
        by_hand = re.match(r"Exchange hashpartitioning.*REPARTITION", moved.text)
        shrank = 10 * (step.rows or 0) < step.rows_in and "collect_" not in step.title
        if by_hand and shrank and " by " in step.title and run.large(moved.rows):
            evidence = f"repartition shuffled {count(step.rows_in, 'row')}, to make {step.rows:,}."
            yield _Hit(action.line, step.title, step.rows_in, evidence)


class Rule(NamedTuple):
    find: Callable[[_Run], Iterator[_Hit]]
    lesson: str
    cure: str
    rdd_cure: str = ""
    """The cure for an RDD, where that is different. So with the lesson."""
    rdd_lesson: str = ""

    def lesson_for(self, rdds: bool) -> str:
        return self.rdd_lesson if rdds and self.rdd_lesson else self.lesson


_MORE_WAYS = 'lesson 11, "Six more ways to be slow"'
RULES = {
    "skew": Rule(
        _skew,
        'lesson 15, "Case 2: one task that never ends"',
        "Set the commonest key aside or salt it, or broadcast the other side of a join.",
        "Spread the commonest key over several tasks with a salt.",
        'lesson 11, "Skew, and salt"',
    ),
    "single task": Rule(
        _single_task,
        'lesson 15, "On real data"',
        "Keep the rows in several partitions until they are few, and give a window a partitionBy.",
        "Keep the rows in several partitions until they are few.",
        _MORE_WAYS,
    ),
    "spill": Rule(
        _spill,
        'lesson 15, "Case 7: spill"',
        "Use more partitions, so that each fits in memory, or fewer columns.",
    ),
    "python udf": Rule(
        _python_udf,
        'lesson 15, "Case 3: Python in the middle"',
        "Use the built-in functions of pyspark.sql.functions or, failing that, a pandas_udf.",
    ),
    "missed broadcast": Rule(
        _missed_broadcast,
        'lesson 15, "Case 1: a shuffle for nothing"',
        "Wrap the small side in F.broadcast(...), so that the large side stays where it is.",
        "Send the small side with sc.broadcast(small.collectAsMap()), and look keys up in that.",
        'lesson 11, "Broadcast joins"',
    ),
    "cross join": Rule(
        _cross_join, _MORE_WAYS, "Join on a key that must be equal, so that only its rows meet."
    ),
    "recomputation": Rule(
        _recomputation,
        'lesson 15, "Case 4: the same work, three times"',
        "Call cache() on what the actions share, before the first of them.",
        rdd_lesson='lesson 00, "Lineage and the cache"',
    ),
    "small files": Rule(
        _small_files,
        'lesson 15, "Case 6: a thousand small files"',
        "Write fewer, larger files: repartition before you write.",
    ),
    "no pruning": Rule(
        _no_pruning,
        'lesson 15, "Case 5: reading it all"',
        "Compare a bare column with a value, and partition the files by that column.",
    ),
    "many jobs": Rule(
        _many_jobs,
        _MORE_WAYS,
        "Replace the loop by one groupBy or one select, which answers for all at once.",
        "Replace the loop by one reduceByKey, which answers for every key at once.",
    ),
    "large result": Rule(
        _large_result,
        'lesson 01, "The top ten"',
        "Aggregate, filter or take the top few in Spark, or write the rows to files.",
    ),
    "no combiner": Rule(
        _no_combiner,
        'lesson 01, "Combine before you shuffle"',
        "Drop the repartition: groupBy combines each task's rows before it shuffles them.",
        "Use reduceByKey or aggregateByKey, which combine each task's values before the shuffle.",
    ),
}


def find(record: Record, scale: float = 1) -> list[Finding]:
    """The findings, costliest first."""
    found = []
    for kind, rule in RULES.items():
        subjects = defaultdict(list)
        for hit in rule.find(_Run(record, scale)):
            subjects[hit.subject].append(hit)
        for hits in subjects.values():
            worst = max(hits, key=lambda hit: hit.cost)
            cure = (worst.rdd and rule.rdd_cure) or rule.cure
            lesson = rule.lesson_for(worst.rdd)
            cost = worst.cost if kind == "recomputation" else sum(hit.cost for hit in hits)
            found.append((cost, Finding(kind, worst.line, worst.evidence, cure, lesson)))
    return [finding for _, finding in sorted(found, key=lambda pair: -pair[0])]
