"""Hand a case's plain data to the student's function as an RDD, DataFrame, stream or graph."""

from collections.abc import Callable, Sequence
from functools import cache
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import labkit

PARTITIONS = 2
"""Fixed, so that an answer costs the same on every machine."""

MANY_ROWS = 200
"""A DataFrame with fewer is a lookup table: joins with it are measured as broadcast joins."""


def rdd(rows: Sequence[Any]) -> Any:
    return labkit.context().parallelize(rows, PARTITIONS)


def counted_rdd(rows: Sequence[Any]) -> tuple[Any, Any]:
    """The rows as an RDD, and an accumulator that grows by one whenever a row is computed."""
    computed = labkit.context().accumulator(0)

    def count(row: Any) -> Any:
        computed.add(1)
        return row

    return rdd(rows).map(count), computed


def frame(schema: str) -> Callable[[Sequence[Any]], Any]:
    """Rows as a DataFrame with a schema such as "word string, n long"."""

    def make(rows: Sequence[Any]) -> Any:
        table = labkit.session().createDataFrame(rdd(rows), schema)
        # Spark counts the rows that a task reads from the JVM's store, and not those from Python.
        return table.localCheckpoint() if len(rows) >= MANY_ROWS else table

    return make


def stream(schema: str) -> Callable[[Sequence[Any]], Any]:
    """Rows as a streaming DataFrame, in which they have all arrived."""

    def make(rows: Sequence[Any]) -> Any:
        table, folder = frame(schema)(rows), f"{_scratch().name}/{uuid4().hex}"
        table.write.json(folder)
        return labkit.session().readStream.json(folder, table.schema)

    return make


def graph(parts: tuple[Sequence[Any], Sequence[Any]]) -> Any:
    """(vertices, edges) as a Graph. An edge that is only a pair gets the attribute 1."""
    from labkit.graph import Edge, Graph

    vertices, edges = parts
    return Graph(rdd(vertices), rdd([Edge(*(*edge, 1)[:3]) for edge in edges]), 1)


@cache
def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="labkit-streams-")
