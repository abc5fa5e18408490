"""Cut the ids into ranges, a partition each, and shuffle arrays between them.

An RDD that is *in ranges* has one element a partition, and Spark knows its partitioner. `meet`
keeps both facts true, so such RDDs can be combined again with no further shuffle.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from itertools import islice
from operator import itemgetter
from typing import Any

import numpy as np

from labkit.graph.engine.arrays import Array, concatenate, number, positions
from labkit.graph.engine.blocks import Block, Table, pack
from labkit.spark.internals import read_with
from labkit.text import worker_errors

RANGE_LOAD = 8_000_000
"""How many edges and ids one task takes on."""
NAME_LOAD = 4
"""A name is a Python object, and takes the room of several numbers."""
_SAMPLES = 200


def choose_bounds(pieces: Any) -> Array:
    """The id at which each range but the first begins. One job, on an RDD of blocks and tables."""

    def sample(piece: Block | Table) -> Iterator[Table]:
        """A few ids, each with the load that it stands for. An edge's is shared by its ends."""
        step = len(piece.ids) // _SAMPLES + 1
        yield Table(ids := piece.ids[::step], np.full(len(ids), float(step)))
        if isinstance(piece, Block):
            step = len(piece.src) // _SAMPLES + 1
            ids = piece.ids[np.concatenate([piece.src[::step], piece.dst[::step]])]
            yield Table(ids, np.full(len(ids), step / 2))

    samples = Table.joined(collect(pieces.flatMap(sample)))
    ids, at = number(samples.ids)
    if not len(ids):
        return ids
    loads = np.bincount(at, samples.values).cumsum() * (NAME_LOAD if ids.dtype == object else 1)
    cores = pieces.context.defaultParallelism
    count = (loads[-1] // (cores * RANGE_LOAD) + 1) * cores  # No core is idle in the last wave.
    return ids[np.unique(np.searchsorted(loads, np.arange(1, count) * loads[-1] / count))]


def cuts(bounds: Array, ids: Array) -> list[slice]:
    """The stretch of the sorted `ids` that lies in each range."""
    ends = [0, *np.searchsorted(ids, bounds).tolist(), len(ids)]
    return list(map(slice, ends, ends[1:]))


def exchange(dealt: Any, bounds: Array) -> Any:
    """Shuffle an RDD whose every element gives a piece for each range in turn."""

    def addressed(sender: int, found: Iterator[Any]) -> Iterator[tuple[int, Any]]:
        return ((to, (sender, piece)) for pieces in found for to, piece in enumerate(pieces))

    shuffled = dealt.mapPartitionsWithIndex(addressed).partitionBy(len(bounds) + 1, int)
    # With the usual serializer, `meet` need not copy the pieces through another Python worker.
    return read_with(shuffled, dealt.context.serializer)


def meet(function: Callable[..., Any], *rdds: Any, received: Any = None) -> Any:
    """For each range, `function` of its element of each RDD and the list of pieces it received.

    Spark makes the union of RDDs that share a partitioner partition by partition, where they are.
    """
    count, exchanged = len(rdds), [] if received is None else [received]
    listed = bool(exchanged)

    def together(found: Iterator[Any]) -> list[Any]:
        elements = list(islice(found := iter(found), count))
        # Pieces arrive in any order, and a sum of floats would then differ from run to run.
        pieces = [piece for _, piece in sorted(map(itemgetter(1), found), key=itemgetter(0))]
        return [function(*elements, pieces) if listed else function(*elements)]

    return reduce(lambda a, b: a.union(b), [*rdds, *exchanged]).mapPartitions(together, True)


def blocks_by_source(blocks: Any, bounds: Array) -> Any:
    """In ranges, one block of all the edges that leave each."""
    dealt = blocks.map(lambda b: (b.select(at).trimmed() for at in _shares(bounds, b.ids, b.src)))
    return meet(pack, received=exchange(dealt, bounds))


def tables_by_id(tables: Any, bounds: Array) -> Any:
    """In ranges, one table of all the rows that belong to each, in the order that they had."""
    dealt = tables.map(lambda table: map(table.select, _shares(bounds, table.ids)))
    return meet(Table.joined, received=exchange(dealt, bounds))


def _shares(bounds: Array, ids: Array, of: Array | slice = slice(None)) -> list[Array]:
    """For each range, the positions in `ids[of]` that lie in it."""
    homes = np.searchsorted(bounds, ids, "right")
    homes = homes.astype(np.min_scalar_type(len(bounds)))[of]  # Small numbers sort in one pass.
    sizes = np.bincount(homes, minlength=len(bounds) + 1)
    return np.split(np.argsort(homes, kind="stable"), sizes.cumsum()[:-1])


def ask(wanted: Any, bounds: Array) -> Any:
    """Shuffle an RDD of arrays of sorted ids to the ranges that they lie in."""
    return exchange(wanted.map(lambda ids: [ids[cut] for cut in cuts(bounds, ids)]), bounds)


def routes(table: Table, wanted: list[Array]) -> list[Array]:
    """The positions in a range's table of each array of ids that it was asked for."""
    return np.split(positions(table.ids, concatenate(wanted)), np.cumsum([*map(len, wanted)])[:-1])


def look_up(
    use: Callable[[Any, Table], Any], askers: Any, ids_of: Callable, tables: Any, bounds: Array
) -> Any:
    """In ranges, `use(asker, the rows that tables have for its sorted ids)`. Two shuffles."""

    def answer(table: Table, wanted: list[Array]) -> Iterator[Table]:
        return (table.select(at[at >= 0]) for at in routes(table, wanted))

    answers = exchange(meet(answer, tables, received=ask(askers.map(ids_of), bounds)), bounds)
    return meet(lambda asker, rows: use(asker, Table.joined(rows)), askers, received=answers)


def collect(rdd: Any) -> list[Any]:
    with worker_errors():
        return rdd.collect()


def keep(rdd: Any) -> None:
    """Cache in memory, spilling to disk. PySpark's own levels would compress the arrays."""
    from pyspark import StorageLevel

    if not rdd.is_cached:
        rdd.persist(StorageLevel.MEMORY_AND_DISK_DESER)


@contextmanager
def cached(rdd: Any) -> Iterator[Any]:
    keep(rdd)
    try:
        yield rdd
    finally:
        rdd.unpersist()


def at_most(rdd: Any, partitions: int) -> Any:
    return rdd.coalesce(partitions) if rdd.getNumPartitions() > partitions else rdd
