"""Count the triangles at each vertex.

Point each edge at its busier end. Every triangle then has one apex, at which its other two
vertices both point, and even a hub has few edges pointing away. Take 64 apexes at a time, and give
each vertex a word with a bit for each apex that it points at. The bits that an edge's two ends have
in common are the triangles that it closes.
"""

from typing import Any

import numpy as np

from labkit.cluster.executors import require_libraries
from labkit.graph.engine import loop, ranges
from labkit.graph.engine.arrays import Array, concatenate, positions, run_starts
from labkit.graph.engine.blocks import Block, Table
from labkit.graph.operators import G

_BITS = np.uint64(1) << np.arange(64, dtype=np.uint64)
_BITS_OF_BYTE = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(np.int64)


def triangleCount(graph: G) -> G:
    """Give each vertex its number of triangles, ignoring directions, loops and repeated edges."""
    require_libraries(graph.context, "scipy")
    degrees = graph.withDegrees("src", "dst")
    upward = graph.storedEdges.replaced(degrees.atEdges(_upward))
    few = loop.most_for_one_task(graph.context, loop.Work.SORTING)

    # A triangle's edges may lie in two tiles, so each tile of apexes meets each tile of bases.
    with (
        ranges.cached(upward.map(Block.reversed).by_source(few=few).map(_tile)) as apexes,
        ranges.cached(upward.by_source(few=few).map(_tile)) as bases,
    ):
        counts = apexes.cartesian(bases).map(lambda pair: _count(*pair[0], *pair[1]))
        counted = graph.withVertices(graph.storedVertices.totals(counts))
        counted.storedVertices.summaries(len)  # Count while the tiles are cached.
    return counted


def _upward(block: Block, degrees: Array) -> Block:
    src, dst = block.src[apart := block.src != block.dst], block.dst[apart]
    rank = np.empty(len(degrees), np.int32)
    rank[np.argsort(degrees, kind="stable")] = np.arange(len(degrees))
    turn = rank.take(src) > rank.take(dst)
    return block.between(np.where(turn, dst, src), np.where(turn, src, dst))


def _tile(block: Block) -> tuple[Array, Any]:
    return block.ids, block.matrix()


def _count(apex_ids: Array, apexes: Any, ids: Array, bases: Any) -> Table:
    """Each vertex's triangles, of those with an apex in one tile and a base in the other."""
    sizes = np.diff(apexes.indptr)
    # Busy apexes have many neighbours in common, so side by side they share the work.
    busiest = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes > 1)]
    apexes, size = apexes[busiest], len(ids)
    # A vertex that is on no base here takes the spare place at the end, which has no edges.
    places = positions(ids, apex_ids)
    lower = np.where(places < 0, size, places).take(apexes.indices)
    bases.resize(size + 1, size + 1)

    counts, words = np.zeros(size + 1, np.int64), np.zeros(size + 1, np.uint64)
    at_apexes = np.zeros(len(busiest) + 64, np.int64)
    for first in range(0, len(busiest), 64):
        bounds = apexes.indptr[first : first + 65]
        below = lower[bounds[0] : bounds[-1]]
        np.add.at(words, below, np.repeat(_BITS[: len(bounds) - 1], np.diff(bounds)))

        starts = np.sort(below)
        starts = starts[run_starts(starts)]
        candidates = bases[starts]
        src, dst = np.repeat(starts, np.diff(candidates.indptr)), candidates.indices
        closing = np.flatnonzero((common := words.take(src) & words.take(dst)) != 0)
        if len(closing):
            common = common[closing]
            closed = np.bitwise_count(common).astype(np.int64)
            np.add.at(counts, src[closing], closed)
            np.add.at(counts, dst[closing], closed)
            at_apexes[first : first + 64] = _bit_totals(common)
        words[below] = 0
    found = Table(concatenate([ids, apex_ids[busiest]]), np.append(counts[:-1], at_apexes[:-64]))
    return found.select(found.values > 0)


def _bit_totals(words: Array) -> Array:
    """For each of the 64 bits, how many of the words have it set."""
    places = words.astype("<u8", copy=False).view(np.uint8).reshape(-1, 8).T
    return (np.array([np.bincount(byte, minlength=256) for byte in places]) @ _BITS_OF_BYTE).ravel()
