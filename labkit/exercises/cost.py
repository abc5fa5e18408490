"""Run an answer under a trace, and sum up what it cost in measures that no machine changes."""

import math
import re
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import wraps
from typing import Any

import labkit
from labkit.exercises import attempt, frames
from labkit.exercises.inputs import MANY_ROWS, PARTITIONS
from labkit.exercises.model import Answer, Case, Cost, Exercise
from labkit.exercises.values import gather, spark_kind
from labkit.spark.internals import watching_shuffles
from labkit.spark.settings import MOST_VERTICES
from labkit.tracing import Trace, trace
from labkit.tracing.model import LIST, Stage

GROWTH = 8
"""How many times the rows of the smaller trial the larger has."""
SAME_EVERYWHERE = {
    # Left to itself, Spark would run so small a query in one task, whatever the answer says.
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.autoBroadcastJoinThreshold": "-1",
    "spark.sql.shuffle.partitions": "4",
    # Files and ranges would otherwise be cut into as many partitions as there are cores.
    "spark.sql.leafNodeDefaultParallelism": str(PARTITIONS),
}
_MOST = 0.95
"""A task with this share of a stage's work has the stage to itself."""
_NOT_IN = "LeftAnti, BuildRight, true"
"""The plan of the join for NOT IN, for which Spark broadcasts a side unasked."""
_RUNNING_LIST = re.compile(r"collect_list\((?:(?! AS _).)*unboundedpreceding\$\(\), (?!unbounded)")
"""The plan of a window that gives each row a list of all the rows before it."""
measuring = threading.RLock()  # A trace sees the jobs of every thread.


def run_traced(exercise: Exercise, answer: Answer, case: Case) -> tuple[Any, Cost]:
    from pyspark.errors import PySparkRuntimeError
    from pyspark.sql import SparkSession

    whole, own, sc = trace(), list[Trace](), labkit.context()
    shuffled, note = _counting_shuffles(sc)
    with measuring, ExitStack() as stack:
        # A graph of so few vertices would pass through the driver, whatever the answer says.
        sc.setLocalProperty(MOST_VERTICES, str(MANY_ROWS))
        stack.callback(sc.setLocalProperty, MOST_VERTICES, "")
        given = list(map(_as_spark_would_send, attempt.arguments(exercise, case), case))
        with suppress(PySparkRuntimeError):  # A lesson on RDDs need not have a session.
            stack.enter_context(frames.settings(SparkSession.active(), SAME_EVERYWHERE))

        def traced(function: Answer) -> Answer:
            @wraps(function)
            def run(*args: Any, **kwargs: Any) -> Any:
                if not own:  # Making the inputs is not the answer's work.
                    stack.enter_context(whole)
                    stack.enter_context(watching_shuffles(sc, note))
                own.append(trace())
                with own[-1]:
                    result = function(*args, **kwargs)
                    if spark_kind(result) == "StreamingQuery":
                        result.processAllAvailable()
                return result

            return run

        if exercise.measured:
            actual = gather(attempt.call(exercise, traced(answer), given))
        else:  # Only a written budget is measured, and `call` may send the answer to the workers.
            actual = gather(traced(attempt.call)(exercise, answer, given))
    return actual, _cost(whole, own, rows_in(case), shuffled.value)


def _counting_shuffles(sc: Any) -> tuple[Any, Callable[[list[Any], bytes], None]]:
    """An accumulator for each stage, and what adds to it. Spark counts only compressed bytes."""
    from pyspark import TaskContext
    from pyspark.accumulators import AddingAccumulatorParam

    counts: Any = Counter()
    total = sc.accumulator(counts, AddingAccumulatorParam(counts.copy()))

    def note(rows: list[Any], pickled: bytes) -> None:
        if task := TaskContext.get():
            # groupByKey sends the values of a key as one list.
            lists = (values for _, values in rows if type(values) is list)
            stage, uncombined = task.stageId(), sum(len(values) - 1 for values in lists)
            sizes = dict.fromkeys([(stage, "bytes"), (stage, task.partitionId())], len(pickled))
            total.add(Counter({**sizes, (stage, "uncombined"): uncombined}))

    return total, note


def _as_spark_would_send(given: Any, rows: Any) -> Any:
    """Spark broadcasts a lookup table unasked, but cannot see the size of one made in Python."""
    is_lookup = (
        spark_kind(given) == "DataFrame" and isinstance(rows, list) and len(rows) < MANY_ROWS
    )
    return given.hint("broadcast") if is_lookup and not given.isStreaming else given


def _cost(whole: Trace, own: Sequence[Trace], rows: int, shuffled: Counter[Any]) -> Cost:
    """`own` leaves out the collecting of the result, which is the check's doing."""
    lone = [stage for stage in whole.stages if _is_one_tasks_work(stage, rows)]
    # Spark counts nothing as it reads a list, but a stage of one task has read all its partitions.
    read = (source for stage in lone if stage.partitions == 1 for source in stage.sources)
    funnelled = rows if any(each.kind == LIST and each.partitions > 1 for each in read) else 0
    # The stage of an RDD join has tasks for both sides, and one of them may do all of the work.
    written = ((s, shuffled[s.id, task]) for s in whole.stages for task in range(s.partitions))
    lone_writes = (size for stage, size in written if size > _MOST * shuffled[stage.id, "bytes"])
    grouping = [stage for stage in whole.stages if stage.name in ("groupByKey", "groupBy")]
    unpacked = {s: max(s.shuffle_bytes, shuffled[s.id, "bytes"]) for s in whole.stages}
    steps = whole.steps
    sides = (side for s in steps if s.kind == "join" and _NOT_IN not in s.text for side in s.inputs)
    crossed = [[side.rows or 0 for side in s.inputs] for s in steps if s.kind == "cross join"]
    running = (step for step in steps if step.kind == "window" and _RUNNING_LIST.search(step.text))
    listing = (step for step in steps if step.kind == "combine" and "collect_list" in step.title)
    tables = (stage for stage in whole.stages if stage.sql and stage.shuffle_rows)
    return {
        "unjoined_rows": max([rows, *(s.rows or 0 for s in steps if "join" not in s.kind)]),
        "actions": sum(len(each.actions) + each.forgotten for each in own),
        "jobs": sum(len(each.jobs) + each.forgotten for each in own),
        "driver_bytes": sum(each.result_bytes for each in own),
        "driver_rows": sum(each.result_rows for each in own),
        "broadcast_rows": sum(side.rows or 0 for side in sides if side.kind == "broadcast"),
        "python_rows": whole.python_rows,
        "rdd_rows": 0 if all(stage.sql for stage in whole.stages) else rows,
        "grouped_bytes": sum(unpacked[stage] for stage in grouping),
        "uncombined": sum(shuffled[s.id, "uncombined"] for s in grouping if s.reduces_groups),
        "shuffle_bytes": whole.shuffle_bytes,
        "unpacked_bytes": sum(unpacked.values()),
        "read_rows": sum(step.rows or 0 for step in steps if step.kind in ("read", "cache")),
        "shuffle_rows": sum(stage.shuffle_rows for stage in whole.stages),
        "joined_rows": max((step.rows or 0 for step in steps if step.kind == "join"), default=0),
        "crossed_rows": max(map(min, crossed), default=0),
        "crossed_pairs": sum(map(math.prod, crossed)),
        "running_lists": sum(step.rows_in for step in running),
        "shuffles": whole.shuffles,
        "partitions": whole.partitions,
        "lineage": whole.lineage,
        "lone_rows": max([funnelled, *(stage.rows.largest for stage in lone)]),
        "lone_bytes": max((stage.bytes_read.largest for stage in lone if not stage.sql), default=0),
        "lone_writes": max(lone_writes, default=0),
        "row_bytes": max((s.shuffle_bytes // s.shuffle_rows for s in tables), default=0),
        "list_length": max((step.rows_in // (step.rows or 1) for step in listing), default=0),
        "cross_joins": sum(found.kind == "cross join" for found in whole.findings_at(GROWTH)),
    }


def _is_one_tasks_work(stage: Stage, rows: int) -> bool:
    if not stage.whole:
        return False
    # A few rows that share a key, such as the ties of a sort, are no more than bad luck.
    is_most = stage.load.largest > _MOST * stage.load.total > (rows / 2 if stage.sql else 0)
    return stage.partitions == 1 or is_most


def rows_in(value: Any) -> int:
    """The rows of a case's tables, which may be in pairs, as a graph's are."""
    if isinstance(value, list | tuple) and len(value) <= GROWTH:
        return sum(map(rows_in, value))
    return len(value) if isinstance(value, list | tuple | dict | range) else 0
