"""Many edges or vertices in a few NumPy arrays, which Spark caches and moves as one element."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, repeat, zip_longest
from typing import Any, NamedTuple

import numpy as np

from labkit.errors import LabkitError
from labkit.graph.engine.arrays import (
    Array,
    column,
    concatenate,
    id_column,
    number,
    paired,
    positions,
    run_starts,
)

BLOCK_EDGES = 2_000_000
_BATCH = 50_000
"""How many edges or vertices are Python objects at a time."""


class Table(NamedTuple):
    """Some vertices' ids, and a value for each."""

    ids: Array
    values: Array

    @classmethod
    def joined(cls, tables: Sequence["Table"]) -> "Table":
        return cls(concatenate([t.ids for t in tables]), concatenate([t.values for t in tables]))

    def rows(self) -> Iterator[tuple[Any, Any]]:
        return zip(self.ids.tolist(), self.values.tolist())

    def select(self, chosen: Array | slice) -> "Table":
        return Table(self.ids[chosen], self.values[chosen])

    def among(self, ids: Array) -> "Table":
        """The rows whose id is one of the sorted `ids`."""
        return self.select(positions(ids, self.ids) >= 0)


class Block(NamedTuple):
    """Edge i runs from `ids[src[i]]` to `ids[dst[i]]`. A block needs no other to be read."""

    ids: Array
    src: Array
    dst: Array
    attr: Array

    @classmethod
    def of(cls, sources: Array, targets: Array, attr: Array) -> "Block":
        """A loose block, whose ids repeat and are in no order until it is packed."""
        at = np.arange(2 * len(attr), dtype=np.int32)
        return cls(concatenate([sources, targets]), at[: len(attr)], at[len(attr) :], attr)

    def select(self, chosen: Array | slice) -> "Block":
        return Block(self.ids, self.src[chosen], self.dst[chosen], self.attr[chosen])

    def between(self, src: Array, dst: Array) -> "Block":
        """Other edges among the same ids, with no attributes."""
        return Block(self.ids, src, dst, np.zeros(len(src), bool))

    def bare(self) -> "Block":
        return self.between(self.src, self.dst)

    def reversed(self) -> "Block":
        return self._replace(src=self.dst, dst=self.src)

    def canonical(self) -> "Block":
        """The same edges, each from its smaller id to its larger."""
        ends = self.src, self.dst
        return Block(self.ids, np.minimum(*ends), np.maximum(*ends), self.attr)

    def trimmed(self) -> "Block":
        """The same edges, without the ids that none of them uses."""
        used, at = number(np.concatenate([self.src, self.dst]))
        return Block(self.ids[used], at[: len(self.src)], at[len(self.src) :], self.attr)

    def rows(self, values: Array | None = None) -> Iterator[tuple[Any, ...]]:
        """(srcId, dstId, attr) for each edge, and then its ends' values, given one for each id."""

        def batch(start: int) -> Iterator[tuple[Any, ...]]:
            _, src, dst, attr = self.select(slice(start, start + _BATCH))
            fields = [self.ids.take(src), self.ids.take(dst), attr]
            if values is not None:
                fields += [values.take(src), values.take(dst)]
            return zip(*(field.tolist() for field in fields))

        return chain.from_iterable(map(batch, range(0, len(self.src), _BATCH)))

    def matrix(self, repeats: bool = False, weighted: bool = False) -> Any:
        """A SciPy CSR array, with a row for each source. An entry is 1, unless it is `weighted`.

        Without `repeats`, only the least of a cell's entries is kept.
        """
        from scipy.sparse import csr_array

        keys, size = paired(self.src, self.dst), len(self.ids)
        if weighted:
            order = np.argsort(keys)
            keys, entries = keys[order], self.attr[order]
        else:
            keys.sort()
            entries = np.ones(len(keys), np.int8)
        if not repeats and len(keys):
            first = run_starts(keys)
            keys = keys[first]
            entries = np.minimum.reduceat(entries, first) if weighted else entries[: len(keys)]
        starts = np.searchsorted(keys, np.arange(size + 1) << 32).astype(np.int32)
        return csr_array((entries, keys.astype(np.int32), starts), (size, size))


def named(kind: type, rows: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
    """`kind(*row)` for each row, at twice the speed."""
    return map(tuple.__new__, repeat(kind), rows)


def tables_of(rows: Iterable[Any]) -> Iterator[Table]:
    """Tables of (id, value) rows, in the order that they have."""
    for ids, values in _columns(rows, {2}, "A vertex is an (id, value) pair"):
        yield Table(id_column(ids), column(values))


def blocks_of(rows: Iterable[Any]) -> Iterator[Block]:
    """Loose blocks of `Edge`s, or of plain (src, dst, attr) or (src, dst) rows."""
    for src, dst, *attr in _columns(rows, {2, 3}, "An edge is Edge(srcId, dstId, attr)"):
        attrs = attr[0] if attr else [None] * len(src)
        yield Block.of(id_column(src), id_column(dst), column(attrs))


def _columns(rows: Iterable[Any], widths: set[int], form: str) -> Iterator[Any]:
    """The columns of each batch of rows. A short row ends in None."""
    rows = iter(rows)
    while batch := list(islice(rows, _BATCH)):
        for row in batch:
            if not isinstance(row, (tuple, list, np.ndarray)) or len(row) not in widths:
                raise LabkitError(f"{form}, but one is {row!r:.80}.")
        yield zip_longest(*batch)


def packed(loose: Iterable[Block]) -> Iterator[Block]:
    """A few large blocks in place of many small ones, each with its ids distinct and in order."""
    return map(pack, batches(loose, BLOCK_EDGES))


def batches(blocks: Iterable[Block], edges: float) -> Iterator[list[Block]]:
    """The blocks in lists, of which all but the last have at least so many edges."""
    waiting: list[Block] = []
    for block in blocks:
        waiting.append(block)
        if sum(len(block.src) for block in waiting) >= edges:
            yield waiting
            waiting = []
    if waiting:
        yield waiting


def pack(blocks: Sequence[Block]) -> Block:
    ids, at = number(concatenate([block.ids for block in blocks]))
    moves = np.split(at, np.cumsum([len(block.ids) for block in blocks]))
    nothing = np.empty(0, np.int32)
    return Block(
        ids,
        np.concatenate([nothing, *(move.take(block.src) for move, block in zip(moves, blocks))]),
        np.concatenate([nothing, *(move.take(block.dst) for move, block in zip(moves, blocks))]),
        concatenate([block.attr for block in blocks]),
    )
