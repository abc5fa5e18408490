"""A graph's edges, which stay on the executors, and its vertices, which do if they are many."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any
from weakref import WeakSet

import numpy as np

from labkit.errors import LabkitError
from labkit.graph.engine import ranges
from labkit.graph.engine.arrays import Array, column, concatenate, filled, number, positions
from labkit.graph.engine.blocks import Block, Table, pack
from labkit.spark.internals import setting
from labkit.spark.settings import MEMORY, MOST_VERTICES, is_local, to_bytes
from labkit.text import worker_errors

BYTES_A_VERTEX = 512
"""The memory to allow for a vertex. Its id, value and messages are each held several times over."""
AT_ONCE = 4
"""How many times the most vertices the driver can take in messages, from all the tasks together."""
FEW_EDGES = 100_000
"""Up to here, Python scans all the edges in about the time that it takes to start a Spark job."""
_FEWEST, _MOST = 10_000, 500_000
"""The number of vertices that is worth a partition, and the number that fills one."""
_LONGEST_CHAIN = 20
"""How many lazy maps may wait on each other. PySpark nests them, and cannot pickle hundreds."""
_NO_ROWS = Table.joined([])

Join = Callable[[Table, Table], Table]
AtEdges = Callable[[Block, Array], Any]


def memory(sc: Any) -> int:
    """The bytes in the smaller of the driver's heap and an executor's."""
    heaps = [MEMORY] if is_local(sc.master) else [MEMORY, "spark.executor.memory"]
    sizes = (setting(sc, heap, "1g") for heap in heaps)
    # Spark reads a bare number as megabytes.
    return min(to_bytes(size) or to_bytes(f"{size}m") or 2**30 for size in sizes)


def most_vertices(sc: Any) -> int:
    """How many vertices may pass through the driver, and be sent whole to every task."""
    if not (given := sc.getLocalProperty(MOST_VERTICES) or setting(sc, MOST_VERTICES)):
        return memory(sc) // BYTES_A_VERTEX
    if not given.isdecimal():
        raise LabkitError(f"{MOST_VERTICES} must be a whole number, not {given!r}.")
    return int(given)


class Edges:
    """An RDD of blocks, made on first use. Graphs that differ only in their vertices share one."""

    def __init__(self, make: Callable[[], Any], count: int | None = None) -> None:
        self._make, self._count = make, count
        self._holders: WeakSet[object] = WeakSet()
        self._grouped: tuple[Array | None, Any] = None, None

    @cached_property
    def blocks(self) -> Any:
        blocks = self._make()
        del self._make
        return blocks if blocks.getNumPartitions() else blocks.context.parallelize([], 1)

    @property
    def count(self) -> int:
        if self._count is None:
            self._count = sum(ranges.collect(self.blocks.map(lambda block: len(block.src))))
        return self._count

    def replaced(self, blocks: Any) -> "Edges":
        """As many edges as these, in this RDD of blocks."""
        return Edges(lambda: blocks, self._count)

    def map(self, change: Callable[[Block], Block]) -> "Edges":
        return self.replaced(self.blocks.map(change))

    @cached_property
    def bounds(self) -> Array:
        """Where to cut the ids so that each range's edges suit one task."""
        return ranges.choose_bounds(self.blocks)

    def by_source(self, bounds: Array | None = None, few: int | None = None) -> Any:
        """An RDD of blocks, with all the edges that leave a vertex in the same one.

        That takes a shuffle, unless there are no `bounds` and only a `few` edges.
        """
        if bounds is None and self.count <= (FEW_EDGES if few is None else few):
            return ranges.at_most(self.blocks, 1).mapPartitions(lambda found: [pack([*found])])
        bounds = self.bounds if bounds is None else bounds
        if self._grouped[0] is not bounds:
            self._grouped = bounds, ranges.blocks_by_source(self.blocks, bounds)
        return self._grouped[1]

    def few_ids(self, most: int) -> Array | None:
        """The ids that the edges mention, or None if they are too many. One job, which counts."""
        blocks, share = _shared_out(self.blocks, most)

        def survey(found: Iterator[Block]) -> list[tuple[int, int, Array | None]]:
            edges, mentions, ids = 0, 0, column([])
            for block in found:
                edges, mentions = edges + len(block.src), mentions + len(block.ids)
                if len(ids) <= share:
                    ids = number(concatenate([ids, block.ids]))[0] if len(ids) else block.ids
            return [(edges, mentions, ids if len(ids) <= share else None)]

        edges, mentions, ids = zip(*ranges.collect(blocks.mapPartitions(survey)))
        self._count = sum(edges)
        if sum(mentions) > AT_ONCE * most or any(part is None for part in ids):
            return None
        return number(concatenate(ids))[0]

    def hold(self, holder: object) -> None:
        """Cache the blocks, until every graph that asked for that has let go."""
        self._holders.add(holder)
        ranges.keep(self.blocks)

    def release(self, holder: object, blocking: bool) -> None:
        self._holders.discard(holder)
        if not self._holders and "blocks" in vars(self) and self.blocks.is_cached:
            self.blocks.unpersist(blocking)


class DriverVertices:
    """Vertices that are few enough to pass through the driver, and be sent to the edges whole.

    `source` is their table, or an RDD of tables that is collected when the table is needed.
    """

    def __init__(self, sc: Any, source: Any, ids: Array | None = None, chain: int = 0) -> None:
        self.context, self._source, self._ids, self._chain = sc, source, ids, chain

    @property
    def table(self) -> Table:
        if not isinstance(self._source, Table):
            # Forgetting the RDD cuts the lineage, so a loop of joins and messages never slows.
            self._source, self._chain = Table.joined(ranges.collect(self._source)), 0
        return self._source

    @property
    def ids(self) -> Array:
        return self.table.ids if self._ids is None else self._ids

    @property
    def count(self) -> int:
        return len(self.ids)

    @property
    def tables(self) -> Any:
        """An RDD of tables, in order of id."""
        if not isinstance(self._source, Table) and self._chain < _LONGEST_CHAIN:
            return self._source
        sc, table, size = self.context, self.table, self.count
        count = max(min(sc.defaultParallelism, size // _FEWEST), size // _MOST + 1)
        cuts = [size * share // count for share in range(count + 1)]
        return sc.parallelize([table.select(slice(*ends)) for ends in zip(cuts, cuts[1:])], count)

    def summaries(self, summarize: Callable[[Table], Any]) -> list[Any]:
        """`summarize(table)` for the tables in order, called wherever they are."""
        return [summarize(self.table)]

    def map(self, change: Callable[[Table], Table], drops: bool = False) -> "DriverVertices":
        """Lazy, and run on the executors. `drops` says that `change` may leave vertices out."""
        tables = self.tables.map(change)
        return DriverVertices(self.context, tables, None if drops else self.ids, self._chain + 1)

    def join(self, others: Any, change: Join, drops: bool = False) -> "DriverVertices":
        """As `map`, where `change` also gets the rows that an RDD of tables has for them."""
        other = Table.joined(ranges.collect(others.map(partial(Table.among, ids=self.ids))))
        return self.map(lambda table: change(table, other), drops)

    def totals(self, counts: Any) -> "DriverVertices":
        """The same vertices, each with the sum of what an RDD of tables has for it."""
        ids = self.ids

        def add(found: Iterator[Table]) -> list[Array]:
            return [sum((_totals(ids, table) for table in found), np.zeros(len(ids), np.int64))]

        counts = ranges.at_most(counts, self.context.defaultParallelism)
        with worker_errors():
            return self.holding(counts.mapPartitions(add).treeReduce(np.add))

    def holding(self, values: Array) -> "DriverVertices":
        return DriverVertices(self.context, Table(self.ids, values))

    def at_edges(self, edges: Edges, function: AtEdges) -> Any:
        """An RDD of `function(block, its ids' values)`, less any edge that lacks an end."""
        return edges.blocks.map(partial(_with_values, function, table=self.table))


class WideVertices:
    """Vertices that stay on the executors, a table in each range. The methods are as above."""

    def __init__(self, tables: Any, bounds: Array, chain: int = 0) -> None:
        if chain >= _LONGEST_CHAIN:
            tables, chain = ranges.tables_by_id(tables, bounds), 0
        self.context, self.tables, self.bounds, self._chain = tables.context, tables, bounds, chain

    @cached_property
    def sizes(self) -> list[int]:
        return self.summaries(lambda table: len(table.ids))

    @property
    def count(self) -> int:
        return sum(self.sizes)

    def summaries(self, summarize: Callable[[Table], Any]) -> list[Any]:
        return ranges.collect(self.tables.map(summarize))

    def map(self, change: Callable[[Table], Table], drops: bool = False) -> "WideVertices":
        return WideVertices(self.tables.map(change, True), self.bounds, self._chain + 1)

    def join(self, others: Any, change: Join, drops: bool = False) -> "WideVertices":
        tables = ranges.meet(change, self.tables, ranges.tables_by_id(others, self.bounds))
        return WideVertices(tables, self.bounds, self._chain + 1)

    def totals(self, counts: Any) -> "WideVertices":
        return self.join(counts, lambda own, found: Table(own.ids, _totals(own.ids, found)))

    def at_edges(self, edges: Edges, function: AtEdges) -> Any:
        blocks, use = edges.by_source(self.bounds), partial(_with_values, function)
        return ranges.look_up(use, blocks, lambda block: block.ids, self.tables, self.bounds)


Vertices = DriverVertices | WideVertices


def place_vertices(given: Any, edges: Edges, default: Any) -> Vertices:
    """The rows of an RDD of tables, if any, with `default` for ids that only an edge mentions."""
    sc = edges.blocks.context
    most = most_vertices(sc)
    if (ids := edges.few_ids(most)) is not None:
        listed = _NO_ROWS if given is None else _few_rows(given, most)
        if listed is not None and len((table := _completed(default, listed, [ids])).ids) <= most:
            return DriverVertices(sc, table)
    bounds = ranges.choose_bounds(edges.blocks if given is None else edges.blocks.union(given))
    mentioned = ranges.ask(edges.blocks.map(lambda block: block.ids), bounds)
    rows = [] if given is None else [ranges.tables_by_id(given, bounds)]
    complete = partial(_completed, default) if rows else partial(_completed, default, _NO_ROWS)
    return WideVertices(ranges.meet(complete, *rows, received=mentioned), bounds)


def _shared_out(rdd: Any, most: int) -> tuple[Any, float]:
    """The RDD in a partition a core, and how many vertices each may send to the driver."""
    rdd = ranges.at_most(rdd, rdd.context.defaultParallelism)
    return rdd, most * min(1, AT_ONCE / max(rdd.getNumPartitions(), 1))


def _few_rows(tables: Any, most: int) -> Table | None:
    tables, share = _shared_out(tables, most)

    def unless_many(found: Iterator[Table]) -> list[Any]:
        taken: list[Table] = []
        for table in found:
            taken.append(table)
            if sum(len(table.ids) for table in taken) > share:
                return [None]
        return taken

    found = ranges.collect(tables.mapPartitions(unless_many))
    return Table.joined(found) if all(found) else None


def _completed(default: Any, given: Table, mentioned: list[Array]) -> Table:
    """Every id in order, with its first value in `given`, or else with `default`."""
    ids, at = number(concatenate([given.ids, *mentioned]))
    if not len(given.ids):
        return Table(ids, filled(default, len(ids)))
    listed, first = np.unique(at[: len(given.ids)], return_index=True)
    rest = np.setdiff1d(np.arange(len(ids)), listed, assume_unique=True)
    values = concatenate([given.values[first], filled(default, len(rest))])
    return Table(ids, column(values[np.argsort(np.concatenate([listed, rest]))].tolist()))


def _totals(ids: Array, counts: Table) -> Array:
    totals = np.zeros(len(ids), np.int64)
    np.add.at(totals, positions(ids, counts.ids), counts.values)
    return totals


def _with_values(function: AtEdges, block: Block, table: Table) -> Any:
    at = positions(table.ids, block.ids)
    if (at < 0).any():
        block = block.select((at[block.src] >= 0) & (at[block.dst] >= 0)).trimmed()
        at = positions(table.ids, block.ids)
    return function(block, table.values[at])
