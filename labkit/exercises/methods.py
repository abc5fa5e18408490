"""See how an answer works, where a lesson demands a method."""

import io
import sys
import tracemalloc
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stdout
from itertools import islice
from operator import length_hint
from types import FrameType
from typing import Any

import labkit
from labkit.exercises.model import Answer, Wrong


def forbidding(reasons: Mapping[str, str]) -> Callable[..., Any]:
    """An exercise's `call` that refuses functions of PySpark, such as "RDD.mean"."""
    return _watching(reasons, wanted=False)


def requiring(reasons: Mapping[str, str]) -> Callable[..., Any]:
    """An exercise's `call` that insists on functions of PySpark, such as "SparkSession.sql"."""
    return _watching(reasons, wanted=True)


def _watching(reasons: Mapping[str, str], wanted: bool) -> Callable[..., Any]:
    def call(answer: Answer, *arguments: Any) -> Any:
        result, called = watched(answer, *arguments)
        for name, reason in reasons.items():
            if (name in called) != wanted:
                raise Wrong(reason)
        return result

    return call


def watched(answer: Answer, *arguments: Any) -> tuple[Any, Counter[str]]:
    """The answer's result, and how often it called each function of PySpark itself."""
    called, profiler = Counter[str](), sys.getprofile()

    def note(frame: FrameType, event: str, _: object) -> None:
        if (
            event == "call"
            and _package(frame) == "pyspark"
            and _package(frame.f_back) not in ("pyspark", "labkit")
        ):
            called[frame.f_code.co_qualname] += 1

    sys.setprofile(note)
    try:
        return answer(*arguments), called
    finally:
        sys.setprofile(profiler)


def collects(answer: Answer, *arguments: Any) -> bool:
    """Whether it brings an RDD's rows, or one for each key, to the driver, however few they are."""
    fetches = "collect collectAsMap countByKey countByValue reduceByKeyLocally toLocalIterator"
    _, called = watched(answer, *arguments)
    return any(called[f"RDD.{name}"] for name in fetches.split())


def is_lazy(answer: Answer, rows: Sequence[Any], *others: Any) -> bool:
    """A rule: given an iterator, the answer yields results long before it has read it all."""
    unread = iter(rows)
    list(islice(answer(unread, *others), 2))
    return length_hint(unread) > len(rows) // 2


def uses(run: Callable[[Callable[[Any], Any]], Any]) -> int:
    """How often `run(counted)` compares or adds up, on any worker, the `counted(value)`s it makes.

    Unlike a time, this shows a search or a sum that is repeated for every row on any machine.
    """
    total = labkit.context().accumulator(0)

    def counting(kind: type) -> type:
        def method(name: str) -> Callable[[Any, Any], Any]:
            return lambda self, other: total.add(1) or getattr(kind(self), name)(other)

        methods = {name: method(name) for name in ("__eq__", "__radd__") if hasattr(kind, name)}
        return type(kind.__name__, (kind,), methods | {"__hash__": lambda self: hash(kind(self))})

    kinds = {kind: counting(kind) for kind in (int, str)}
    run(lambda value: kinds[type(value)](value))
    return total.value


def rows_read(run: Callable[[], Any]) -> int:
    """The rows that DataFrames read as `run()` runs. A table that is read twice counts twice."""
    with labkit.trace() as trace:
        run()
    return sum(step.rows or 0 for step in trace.steps if step.kind == "read")


def most_bytes(run: Callable[[], Any]) -> int:
    """The most that Python's own heap grows by while `run()` runs."""
    tracemalloc.start()
    try:
        run()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def plan(table: Any, extended: bool = False) -> str:
    """What a DataFrame's `explain` prints."""
    with redirect_stdout(io.StringIO()) as printed:
        table.explain(extended)
    return printed.getvalue()


def makes_lists(table: Any) -> bool:
    """Whether a DataFrame gathers a group's values in one row. A few long lists escape a mean."""
    return "collect_list(" in (text := plan(table)) or "collect_set(" in text


def closure(result: Any) -> bytes:
    """What an RDD sends with every task of its last stage."""
    from pyspark import cloudpickle

    return bytes(cloudpickle.dumps(getattr(result, "func", None)))


def carries(result: Any, text: str) -> bool:
    return text.encode() in closure(result)


def _package(frame: FrameType | None) -> str:
    return str(frame and frame.f_globals.get("__name__")).partition(".")[0]
