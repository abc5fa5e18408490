"""The property graph and its operators, as in GraphX's Graph and GraphOps."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial, reduce
from heapq import nlargest
from inspect import isgeneratorfunction
from itertools import chain
from operator import add, iadd, itemgetter
from typing import Any, Self, TypeVar

import numpy as np

from labkit.cluster.executors import require_libraries
from labkit.errors import LabkitError
from labkit.graph.engine import ranges
from labkit.graph.engine.arrays import Array, column, copies, filled, paired, run_starts
from labkit.graph.engine.blocks import Block, Table, blocks_of, named, pack, packed, tables_of
from labkit.graph.engine.storage import AtEdges, Edges, Vertices, WideVertices, place_vertices
from labkit.graph.model import Edge, EdgeContext, EdgeDirection, EdgeTriplet, Merge, TripletFields

G = TypeVar("G", bound="PropertyGraph")
Join = Callable[[Any, Any, Any], Any]
_NOT_SENT = (
    "aggregateMessages takes no messages from what sendMsg yields or returns, as pregel does. "
    "Call edge.sendToDst(message) or edge.sendToSrc(message)."
)


class PropertyGraph:
    """All of `Graph` that is not an algorithm, a conversion or a picture."""

    networkNames: tuple[str | None, str | None] = None, None
    """What NetworkX called the vertices' and the edges' attributes, if they came from there."""

    def __init__(self, vertices: Any, edges: Any, defaultVertexAttr: Any = None) -> None:
        if not isinstance(edges, Edges):
            blocks = _rdd(edges, "edges").mapPartitions(lambda rows: packed(blocks_of(rows)))
            require_libraries(edges.context, "numpy")
            edges = Edges(lambda: blocks)
        self.storedEdges: Edges = edges
        if isinstance(vertices, Vertices):
            self.storedVertices, self.context = vertices, vertices.context
        else:
            self._given = None if vertices is None else _tables(vertices), defaultVertexAttr
            self.context = edges.blocks.context
            edges.hold(self)

    @cached_property
    def storedVertices(self) -> Vertices:
        given, default = self._given
        return place_vertices(given, self.storedEdges, default)

    def withVertices(self, vertices: Vertices) -> Self:
        graph = type(self)(vertices, self.storedEdges)
        graph.networkNames = None, self.networkNames[1]
        return graph

    def withEdges(self, edges: Edges) -> Self:
        return type(self)(self.storedVertices, edges)

    @classmethod
    def fromEdges(cls, edges: Any, defaultValue: Any = None) -> Self:
        """The graph of an RDD of `Edge`, with `defaultValue` on every vertex."""
        return cls(None, edges, defaultValue)

    @classmethod
    def fromEdgeTuples(
        cls, rawEdges: Any, defaultValue: Any = None, uniqueEdges: Any = None
    ) -> Self:
        """The graph of an RDD of (src, dst), with 1 on every edge.

        With `uniqueEdges`, repeated edges become one, whose attribute is how many there were.
        """
        graph = cls(None, _rdd(rawEdges, "edges").map(lambda pair: (*pair, 1)), defaultValue)
        if not uniqueEdges:
            return graph
        unique = graph.groupEdges(add).cache()
        graph.unpersist()
        return unique

    # Views

    @property
    def vertices(self) -> Any:
        """An RDD of (id, value), in order of id."""
        return self.storedVertices.tables.flatMap(Table.rows)

    @property
    def edges(self) -> Any:
        """An RDD of `Edge`."""
        return self.storedEdges.blocks.flatMap(_records)

    @property
    def triplets(self) -> Any:
        """An RDD of `EdgeTriplet`. The vertices' values are sent to where the edges are."""
        return self.atEdges(_records).flatMap(iter)

    def atEdges(self, function: AtEdges) -> Any:
        return self.storedVertices.at_edges(self.storedEdges, function)

    @property
    def isWide(self) -> bool:
        """Whether the vertices are too many to broadcast, and so are partitioned."""
        return isinstance(self.storedVertices, WideVertices)

    @property
    def numVertices(self) -> int:
        return self.storedVertices.count

    @property
    def numEdges(self) -> int:
        self.storedVertices  # noqa: B018  Placing the vertices counts the edges in the same job.
        return self.storedEdges.count

    @property
    def inDegrees(self) -> Any:
        """An RDD of (id, number of edges that enter it), without the vertices that have none."""
        return self.withDegrees("dst").vertices.filter(itemgetter(1))

    @property
    def outDegrees(self) -> Any:
        """An RDD of (id, number of edges that leave it), without the vertices that have none."""
        return self.withDegrees("src").vertices.filter(itemgetter(1))

    @property
    def degrees(self) -> Any:
        """An RDD of (id, in-degree + out-degree), without the vertices that have no edge."""
        return self.withDegrees("src", "dst").vertices.filter(itemgetter(1))

    def withDegrees(self, *ends: str) -> Self:
        """Give each vertex the number of times that it is at these ends of an edge."""

        def count(block: Block) -> Table:
            counts = (np.bincount(getattr(block, end), minlength=len(block.ids)) for end in ends)
            return Table(block.ids, reduce(add, counts))

        return self.withVertices(self.storedVertices.totals(self.storedEdges.blocks.map(count)))

    def topVertices(self, count: int) -> list[tuple[Any, Any]]:
        """The `count` largest values, as (id, value). NaN is last, and ties are in order of id."""
        largest = partial(nlargest, count, key=lambda row: (row[1] == row[1], row[1]))
        return largest(chain(*self.storedVertices.summaries(lambda table: largest(table.rows()))))

    def requireVertices(self, ids: Array) -> None:
        found = self.storedVertices.summaries(lambda table: Table(ids, ids).among(table.ids).ids)
        present = set(chain(*(part.tolist() for part in found)))
        if absent := [vid for vid in ids.tolist() if vid not in present]:
            raise LabkitError(f"The graph has no vertex {absent[0]!r}.")

    # Operators that change values

    def mapVertices(self, function: Callable[[Any, Any], Any]) -> Self:
        """Give each vertex the value `function(id, value)`."""
        return self.withVertices(self.storedVertices.map(partial(_mapped, function)))

    def outerJoinVertices(self, other: Any, function: Join) -> Self:
        """Give each vertex the value `function(id, value, what other has for id, or None)`."""
        return self._join(other, lambda vid, value, found: function(vid, value, found.get(vid)))

    def joinVertices(self, table: Any, function: Join) -> Self:
        """Give each vertex that the RDD `table` has the value `function(id, value, its entry)`."""
        return self._join(
            table, lambda vid, old, found: function(vid, old, found[vid]) if vid in found else old
        )

    def _join(self, other: Any, function: Join) -> Self:
        def change(own: Table, theirs: Table) -> Table:
            found = dict(theirs._replace(values=copies(theirs.values)).rows())
            return _mapped(lambda vid, value: function(vid, value, found), own)

        return self.withVertices(self.storedVertices.join(_tables(other), change))

    def mapEdges(self, function: Callable[[Edge], Any]) -> Self:
        """Give each edge the attribute `function(edge)`."""
        return self.withEdges(self.storedEdges.map(partial(_mapped_edges, function)))

    def mapTriplets(self, function: Callable[[EdgeTriplet], Any]) -> Self:
        """Give each edge the attribute `function(triplet)`."""
        blocks = self.atEdges(partial(_mapped_edges, function))
        return self.withEdges(self.storedEdges.replaced(blocks))

    # Operators that change structure

    @property
    def reverse(self) -> Self:
        """The graph with every edge turned round."""
        return self.withEdges(self.storedEdges.map(Block.reversed))

    def subgraph(
        self,
        epred: Callable[[EdgeTriplet], Any] | None = None,
        vpred: Callable[[Any, Any], Any] | None = None,
    ) -> Self:
        """The vertices that pass `vpred(id, value)`, and their edges that pass `epred(triplet)`."""

        def restrict(block: Block, values: Array) -> Block:
            if not epred:
                return block
            return block.select(_truths(map(epred, _records(block, values)))).trimmed()

        vertices = self.storedVertices
        if vpred:
            vertices = vertices.map(
                lambda table: table.select(_truths(vpred(*row) for row in table.rows())), drops=True
            )
        blocks = vertices.at_edges(self.storedEdges, restrict)
        return type(self)(vertices, Edges(lambda: blocks))

    def removeSelfEdges(self) -> Self:
        """The graph without its loops."""
        blocks = self.storedEdges.blocks.map(lambda b: b.select(b.src != b.dst).trimmed())
        return self.withEdges(Edges(lambda: blocks))

    def mask(self, other: "PropertyGraph") -> Self:
        """The vertices and edges that `other` has too, with this graph's values. Two shuffles."""

        def shared(own: Block, theirs: Block) -> Block:
            _, src, dst, _ = pack([own.bare(), theirs.bare()])
            keys, size = paired(src, dst), len(own.src)
            return own.select(np.isin(keys[:size], keys[size:])).trimmed()

        bounds = self.storedEdges.bounds
        blocks = ranges.meet(shared, *(g.storedEdges.by_source(bounds) for g in (self, other)))
        vertices = self.storedVertices.join(
            other.storedVertices.tables, lambda own, theirs: own.among(theirs.ids), drops=True
        )
        return type(self)(vertices, Edges(lambda: blocks))

    def groupEdges(self, merge: Merge) -> Self:
        """Make one edge of all that have the same source and destination. One shuffle."""

        def group(block: Block) -> Block:
            block = block.select(np.argsort(paired(block.src, block.dst), kind="stable"))
            first, attr = run_starts(paired(block.src, block.dst)), copies(block.attr).tolist()
            ends = [*first.tolist(), len(attr)]
            merged = [reduce(merge, attr[start:stop]) for start, stop in zip(ends, ends[1:])]
            return block.select(first)._replace(attr=column(merged))

        edges = self.storedEdges
        return self.withEdges(Edges(lambda: edges.by_source().map(group)))

    def convertToCanonicalEdges(self, mergeFunc: Merge = lambda a, b: a) -> Self:
        """Point each edge from its smaller id to its larger, and merge those that then repeat."""
        return self.withEdges(self.storedEdges.map(Block.canonical)).groupEdges(mergeFunc)

    def partitionBy(self, strategy: Any = None, numPartitions: int | None = None) -> Self:
        """The graph as it is. GraphX needs this before `groupEdges`, but ours shuffles anyway."""
        return self

    # Messages

    def aggregateMessages(
        self,
        sendMsg: Callable[[EdgeContext], Any],
        mergeMsg: Merge,
        tripletFields: TripletFields = TripletFields.All,
    ) -> Any:
        """An RDD of (id, merged message), for the vertices that get one. One shuffle.

        `sendMsg(ctx)` is called on each edge, and may call `ctx.sendToSrc` and `ctx.sendToDst`.
        """
        if isgeneratorfunction(sendMsg):
            raise LabkitError(_NOT_SENT)

        def send(block: Block, values: Array) -> Iterable[tuple[Any, Any]]:
            ctx = EdgeContext(mergeMsg)
            for ctx.srcId, ctx.dstId, ctx.attr, ctx.srcAttr, ctx.dstAttr in block.rows(values):
                # `a and ctx.sendToDst(m)` gives a falsy value, and two sends a pair of None.
                if (result := sendMsg(ctx)) and _is_messages(result):
                    raise LabkitError(_NOT_SENT)
            return ctx.inbox.items()

        if tripletFields in (TripletFields.NONE, TripletFields.EdgeOnly):
            sent = self.storedEdges.blocks.map(lambda b: send(b, filled(None, len(b.ids))))
        else:
            sent = self.atEdges(send)
        return sent.flatMap(iter).reduceByKey(mergeMsg, sent.getNumPartitions())

    def collectNeighborIds(self, edgeDirection: EdgeDirection) -> Any:
        """An RDD of (id, list of its neighbours' ids), for every vertex."""
        return self._collect(edgeDirection, itemgetter(0), itemgetter(1), everyone=True)

    def collectNeighbors(self, edgeDirection: EdgeDirection) -> Any:
        """An RDD of (id, list of its neighbours as (id, value)), for every vertex."""
        return self._collect(edgeDirection, itemgetter(0, 3), itemgetter(1, 4), everyone=True)

    def collectEdges(self, edgeDirection: EdgeDirection) -> Any:
        """An RDD of (id, list of its `Edge`s), without the vertices that have none."""

        def edge(triplet: EdgeTriplet) -> Edge:
            return Edge(*triplet[:3])

        return self._collect(edgeDirection, edge, edge, everyone=False)

    def _collect(self, direction: EdgeDirection, for_dst: Any, for_src: Any, everyone: bool) -> Any:
        """`for_dst` and `for_src` pick from a triplet what goes in the list at each of its ends."""
        direction = EdgeDirection(direction)
        if direction is EdgeDirection.Both:
            raise LabkitError("For the edges that enter or leave, use EdgeDirection.Either.")
        entering, leaving = direction is not EdgeDirection.Out, direction is not EdgeDirection.In

        def gather(block: Block, values: Array) -> Any:
            lists: dict[Any, list[Any]] = {}
            for triplet in _records(block, values):
                if entering:
                    lists.setdefault(triplet.dstId, []).append(for_dst(triplet))
                if leaving:
                    lists.setdefault(triplet.srcId, []).append(for_src(triplet))
            return lists.items()

        lists = self.atEdges(gather).flatMap(iter)
        count = lists.getNumPartitions()
        if everyone:
            lists = lists.union(self.vertices.mapValues(lambda _: []))
        return lists.reduceByKey(iadd, count)

    # Caching

    def cache(self) -> Self:
        """Keep the edges on the executors. Compute the vertices now, unless the graph is wide."""
        self.storedEdges.hold(self)
        if not isinstance(vertices := self.storedVertices, WideVertices):
            vertices.table  # noqa: B018
        return self

    def checkpoint(self) -> Self:
        """Save the edges in Spark's checkpoint folder now, and forget how they were computed."""
        if not self.context.getCheckpointDir():
            raise LabkitError(
                "A checkpoint needs a folder that every executor can reach. "
                "Name one with sc.setCheckpointDir."
            )
        saved = self.storedEdges.map(lambda block: block)
        saved.hold(self)
        saved.blocks.checkpoint()
        saved.blocks.count()
        self.unpersist().storedEdges = saved
        return self.cache()

    def unpersist(self, blocking: bool = False) -> Self:
        """Release the cached edges, unless another cached graph shares them."""
        self.storedEdges.release(self, blocking)
        return self


def _records(block: Block, values: Array | None = None) -> Iterator[Any]:
    return named(Edge if values is None else EdgeTriplet, block.rows(values))


def _mapped_edges(function: Any, block: Block, values: Array | None = None) -> Block:
    records = _records(block._replace(attr=copies(block.attr)), values)
    return block._replace(attr=column([*map(function, records)]))


def _mapped(function: Callable[[Any, Any], Any], table: Table) -> Table:
    values = map(function, table.ids.tolist(), copies(table.values).tolist())
    return Table(table.ids, column([*values]))


def _truths(answers: Iterator[Any]) -> Array:
    return np.fromiter(map(bool, answers), bool)


def _is_messages(result: Any) -> bool:
    return isinstance(result, Iterator) or isinstance(result, (list, tuple)) and any(result)


def _tables(rows: Any) -> Any:
    return _rdd(rows, "vertices").mapPartitions(tables_of)


def _rdd(rows: Any, what: str) -> Any:
    if not hasattr(rows, "mapPartitions"):
        raise LabkitError(
            f"The {what} must be an RDD, not a {type(rows).__name__}. "
            "sc.parallelize makes one of a list, and .rdd of a DataFrame."
        )
    return rows
