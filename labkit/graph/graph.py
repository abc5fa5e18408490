"""The one class that users meet: the operators, with the algorithms, conversions and picture."""

from collections.abc import Iterator
from functools import reduce
from typing import Any, Self

import numpy as np

import labkit
from labkit.errors import LabkitError
from labkit.graph.engine.ranges import collect
from labkit.graph.lib import (
    components,
    label_propagation,
    page_rank,
    shortest_paths,
    strong_components,
    triangles,
)
from labkit.graph.operators import PropertyGraph
from labkit.graph.pregel import pregel


class Graph(PropertyGraph):
    """A directed multigraph with a value on every vertex and edge, as in GraphX.

    `vertices` is an RDD of (id, value), and `edges` an RDD of `Edge`. A vertex that only an edge
    mentions gets `defaultVertexAttr`. A graph never changes: each operator returns a new one.
    """

    readAs: str | None = None
    """How `GraphLoader` read the file that this graph came from."""

    pregel = pregel
    pageRank = page_rank.pageRank
    staticPageRank = page_rank.staticPageRank
    personalizedPageRank = page_rank.personalizedPageRank
    staticPersonalizedPageRank = page_rank.staticPersonalizedPageRank
    surferPageRank = page_rank.surferPageRank
    connectedComponents = components.connectedComponents
    stronglyConnectedComponents = strong_components.stronglyConnectedComponents
    triangleCount = triangles.triangleCount
    labelPropagation = label_propagation.labelPropagation
    shortestPaths = shortest_paths.shortestPaths
    singleSourceShortestPaths = shortest_paths.singleSourceShortestPaths

    @classmethod
    def fromDataFrames(
        cls,
        vertices: Any,
        edges: Any,
        defaultVertexAttr: Any = None,
        *,
        id: str = "id",
        src: str = "src",
        dst: str = "dst",
    ) -> Self:
        """The graph of a DataFrame of vertices (or None) and one of edges, as in GraphFrames.

        One further column is the attribute, and several make a `Row`.
        """
        given = None if vertices is None else _keys_and_attr(vertices, [id])
        return cls(given, _keys_and_attr(edges, [src, dst]), defaultVertexAttr)

    def toDataFrames(self) -> tuple[Any, Any]:
        """DataFrames of the vertices (id, ...) and the edges (src, dst, ...).

        A `Row`, named tuple, dataclass or dict of unlike values gives a column for each field,
        None gives no column, and any other attribute gives the column `attr`.
        """
        [key] = self.vertices.keys().take(1) or [0]
        return _frame(self.vertices, {"id": key}), _frame(self.edges, {"src": key, "dst": key})

    @classmethod
    def fromNetworkX(
        cls, sc: Any, network: Any, vertexAttr: str | None = None, edgeAttr: str | None = None
    ) -> Self:
        """The graph of a NetworkX graph. An undirected edge becomes one each way.

        An attribute is the node's or edge's dict of data (None if that is empty), or just the entry
        that `vertexAttr` or `edgeAttr` names.
        """

        def attr(data: dict[Any, Any], name: str | None) -> Any:
            return data.get(name or "attr") if name or set(data) <= {"attr"} else dict(data)

        directed = network.to_directed(as_view=True)
        vertices = [(vid, attr(data, vertexAttr)) for vid, data in directed.nodes(data=True)]
        edges = [(src, dst, attr(data, edgeAttr)) for src, dst, data in directed.edges(data=True)]
        graph = cls(sc.parallelize(vertices), sc.parallelize(edges))
        graph.networkNames = vertexAttr, edgeAttr
        return graph

    def toNetworkX(self, vertexAttr: str | None = None, edgeAttr: str | None = None) -> Any:
        """A NetworkX MultiDiGraph, with the attributes under these names. Collects every edge.

        With no name, a dict's entries become the data, and any other attribute is called `attr`.
        """
        from networkx import MultiDiGraph

        def data(attr: Any, name: str | None) -> dict[str, Any]:
            if name or attr is not None and not isinstance(attr, dict):
                return {name or "attr": attr}
            return {"attr": attr} if attr and _fields(attr) is None else attr or {}

        of_nodes, of_edges = vertexAttr or self.networkNames[0], edgeAttr or self.networkNames[1]
        network = MultiDiGraph()
        network.add_nodes_from((v, data(value, of_nodes)) for v, value in self.vertices.collect())
        network.add_edges_from((*e[:2], data(e.attr, of_edges)) for e in self.edges.collect())
        return network

    def draw(self, **options: Any) -> Any:
        """A picture of the graph, or of a labelled sample if it is large."""
        from labkit.graph.draw import draw

        return draw(self, **options)

    def _repr_png_(self) -> bytes:
        return self.draw()._repr_png_()

    def __repr__(self) -> str:
        vertices = "1 vertex" if self.numVertices == 1 else f"{self.numVertices} vertices"
        return f"Graph({vertices}, {self.numEdges} edge{'' if self.numEdges == 1 else 's'})"


def _keys_and_attr(frame: Any, keys: list[str]) -> Any:
    from pyspark.sql import Row

    if not set(keys) <= set(frame.columns):
        raise LabkitError(
            f"The DataFrame needs the columns {keys}, but has {frame.columns}. "
            "Name yours with id=, src= and dst=."
        )
    places = [frame.columns.index(key) for key in keys]
    others = [place for place in range(len(frame.columns)) if place not in places]
    record = Row(*(frame.columns[place] for place in others))

    def split(row: Any) -> tuple[Any, ...]:
        rest = [row[place] for place in others] or [None]
        return *(row[place] for place in places), record(*rest) if len(rest) > 1 else rest[0]

    return frame.rdd.map(split)


class _Record(dict[str, Any]):
    """An example of a value with named fields."""


def _frame(rows: Any, keys: dict[str, Any]) -> Any:
    """Spark's own inference would turn a number into text beside text, so it gets one example."""
    from pyspark.errors import PySparkException
    from pyspark.sql import Row

    def example_of_all(maps: bool) -> Any:
        def in_task(found: Iterator[Any]) -> list[Any]:
            return [reduce(_either, (_example(row[-1], maps) for row in found), None)]

        return reduce(_either, collect(rows.mapPartitions(in_task)), None)

    try:
        example = example_of_all(maps=True)
    except LabkitError:
        example = example_of_all(maps=False)
    session = labkit.session()
    if example is None:
        schema = session.createDataFrame([Row(**keys)]).schema
        return session.createDataFrame(rows.map(lambda row: tuple(row[:-1])), schema)
    try:
        schema = session.createDataFrame([Row(**keys, attr=_like(example, example))]).schema
    except PySparkException as error:
        raise LabkitError(f"The attributes do not fit one column type: {error}") from None
    frame = session.createDataFrame(rows.map(lambda r: (*r[:-1], _like(example, r[-1]))), schema)
    return frame.select(*keys, "attr.*") if isinstance(example, _Record) else frame


def _fields(value: Any) -> dict[str, Any] | None:
    if isinstance(value, tuple):
        names = getattr(value, "__fields__", None) or getattr(value, "_fields", None)
        return dict(zip(names or (f"_{n + 1}" for n in range(len(value))), value))
    if isinstance(value, dict):
        return value if all(isinstance(key, str) for key in value) else None
    return getattr(value, "__dict__", None) if not hasattr(value, "__UDT__") else None


def _example(value: Any, maps: bool) -> Any:
    """A value of the same type, with one item in each list and map. `maps` makes every dict one."""

    def one_of(items: Any) -> Any:
        return reduce(_either, (_example(item, maps) for item in items), None)

    if isinstance(value, list):
        return [one_of(value)]
    if isinstance(value, dict) and (maps or _fields(value) is None):
        return {one_of(value): one_of(value.values())}
    if (fields := _fields(value)) is not None:
        return _Record({name: _example(field, maps) for name, field in fields.items()})
    return value.item() if isinstance(value, np.generic) else value


def _either(a: Any, b: Any) -> Any:
    """An example whose type holds both of these."""
    if a is None or b is None:
        return b if a is None else a
    if {type(a), type(b)} == {int, float}:
        return 0.0
    if type(a) is not type(b):
        raise LabkitError(f"The attributes do not fit one column type: {a!r:.40} and {b!r:.40}.")
    if isinstance(a, _Record):
        return _Record({name: _either(a.get(name), b.get(name)) for name in a | b})
    if isinstance(a, dict):
        return {_either(*a, *b): _either(*a.values(), *b.values())}
    return [_either(*a, *b)] if isinstance(a, list) else a


def _like(example: Any, value: Any) -> Any:
    """The value, in the example's type."""
    from pyspark.sql import Row

    if value is None:
        return None
    if isinstance(example, _Record):
        fields = _fields(value) or {}
        return Row(*example)(*(_like(kind, fields.get(name)) for name, kind in example.items()))
    if isinstance(example, dict):
        [(key, item)] = example.items()
        return {_like(key, k): _like(item, v) for k, v in value.items()}
    if isinstance(example, list):
        return [_like(example[0], item) for item in value]
    return type(example)(value) if isinstance(example, (int, float)) else value
