"""Turn an answer into plain data, and compare it with the right one."""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple, is_dataclass
from decimal import Decimal
from typing import Any

from labkit.exercises.frames import streamed

SPARK_KINDS = ("RDD", "DataFrame", "Graph", "StreamingQuery")
_ZERO = 1e-12


def kinds(value: Any) -> list[str]:
    """The names of its class and that class's bases, which need no import of PySpark."""
    return [kind.__name__ for kind in type(value).__mro__]


def spark_kind(value: Any) -> str | None:
    """Which of SPARK_KINDS it is, if any. pandas and NetworkX have classes with those names too."""
    ours = (k for k in type(value).__mro__ if k.__module__.startswith(("pyspark.", "labkit.")))
    return next((kind.__name__ for kind in ours if kind.__name__ in SPARK_KINDS), None)


def graph_rows(vertices: Iterable[Any], edges: Iterable[Any]) -> dict[str, list[Any]]:
    """A graph as it is compared, and so as an oracle returns it. A pair is an edge that holds 1."""
    triples = (gather((*edge, 1)[:3]) for edge in edges)
    return {
        "vertices": sorted(map(gather, vertices), key=lambda row: row[0]),
        "edges": sorted(triples, key=lambda edge: (*edge[:2], repr(_outline(edge[2])))),
    }


def gather(value: Any) -> Any:
    """RDDs, DataFrames, graphs, rows, arrays and vectors as lists, tuples, dicts and numbers."""
    if value is None or type(value) in (str, int, float, bool, bytes):
        return value
    if isinstance(value, tuple):
        return tuple(map(gather, value))
    if isinstance(value, Mapping):
        return {gather(key): gather(item) for key, item in value.items()}
    if isinstance(value, list | range | Iterator) or type(value).__name__ == "ResultIterable":
        return [gather(item) for item in value]
    if isinstance(value, Decimal):
        return float(value)
    if (kind := spark_kind(value)) == "Graph":
        return graph_rows(value.vertices.collect(), value.edges.collect())
    if kind == "DataFrame" and value.isStreaming:
        return gather(streamed(value))
    for method in ("collect", "toArray", "tolist"):
        if hasattr(type(value), method):
            return gather(getattr(value, method)())
    if is_dataclass(value) and not isinstance(value, type):
        return gather(astuple(value))
    return value


def same(actual: Any, expected: Any, ordered: bool = True, tolerance: float = 1e-9) -> bool:
    """Equal but for rounding, tuple or list, and (unless `ordered`) the order of a list's rows."""
    if not ordered and isinstance(expected, list) and isinstance(actual, list | tuple | set):
        if len(actual) != len(expected):
            return False
        with suppress(TypeError, ValueError):  # Nearly always this decides, and far sooner.
            if sorted(actual) == sorted(expected):
                return True
        return not any(True for _ in unmatched(expected, list(actual), tolerance))
    if isinstance(expected, list | tuple):
        return (
            isinstance(actual, list | tuple)
            and len(actual) == len(expected)
            and all(same(a, e, True, tolerance) for a, e in zip(actual, expected))
        )
    if isinstance(expected, dict):
        return (
            isinstance(actual, dict)
            and actual.keys() == expected.keys()
            and all(same(actual[key], expected[key], True, tolerance) for key in expected)
        )
    is_whole = type(expected) is int and abs(expected) > 2**53  # A float would lose its digits.
    if {type(actual), type(expected)} in ({float}, {float, int}) and not is_whole:
        close = math.isclose(actual, expected, rel_tol=tolerance, abs_tol=max(_ZERO, tolerance**2))
        return close or (math.isnan(actual) and math.isnan(expected))
    return bool(actual == expected)


def unmatched(rows: Sequence[Any], others: Sequence[Any], tolerance: float) -> Iterator[Any]:
    """The rows that have no partner among `others`, each of which partners one row at most."""
    pools: dict[Hashable, list[Any]] = {}
    for other in others:
        pools.setdefault(_outline(other), []).append(other)
    # Nearly every row has a partner that rounds the same. Only the rest need a search.
    rest = []
    for row in rows:
        if not _take(pools.get(_outline(row), []), row, tolerance):
            rest.append(row)
    left = [other for pool in pools.values() for other in pool]
    return (row for row in rest if not _take(left, row, tolerance))


def _take(pool: list[Any], row: Any, tolerance: float) -> bool:
    for at in reversed(range(len(pool))):
        if same(pool[at], row, True, tolerance):
            del pool[at]
            return True
    return False


def _outline(value: Any) -> Hashable:
    if isinstance(value, list | tuple):
        return tuple(map(_outline, value))
    if isinstance(value, dict):
        return frozenset((key, _outline(item)) for key, item in value.items())
    if isinstance(value, float):
        return float(f"{value:.7g}")
    return value if isinstance(value, Hashable) else None
