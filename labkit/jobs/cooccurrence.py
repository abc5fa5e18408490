"""The bigram job: counts or relative frequencies, by pairs or by stripes.

Pairs shuffles a record for each (left, right), partitioned by the left word alone. For frequencies
it uses order inversion: each mapper also emits (left, '') with its count of all the word's
bigrams. That key sorts first, so a reducer meets the total before it needs it.

Stripes shuffles a record for each left word, holding the counts of all its successors. A stripe is
a row of a sparse matrix, so a reducer merges stripes by adding matrices. It then holds a word's
whole stripe, and can find the total for itself.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

import labkit
from labkit.cluster import executors
from labkit.errors import LabkitError
from labkit.jobs import hadoop
from labkit.jobs.columns import EMPTY, inverse, line_ends, number, run_starts, scan, spell
from labkit.jobs.shuffle import Job, Router, text_blocks

_WIDE_SPACE = re.compile(b"|".join(chr(c).encode() for c in range(128, 0x3001) if chr(c).isspace()))


def bigrams(
    source: Any, pattern: str = "pairs", frequency: bool = False, encoding: str | None = None
) -> Job:
    """Count the neighbouring words within each line of a path, an RDD or a DataFrame.

    The job's `rdd` holds ((left, right), value). Frequencies include each total, as (left, '').

    >>> bigrams("book.txt", "stripes", frequency=True).save("out", reducers=2)
    """
    if pattern not in PATTERNS:
        raise LabkitError(f"pattern must be pairs or stripes, not {pattern!r}.")
    if pattern == "stripes":
        executors.require_libraries(labkit.context(), "scipy")
    key, mapper, reducer = PATTERNS[pattern]
    mapper, reducer = partial(mapper, frequency=frequency), partial(reducer, frequency=frequency)
    return Job(text_blocks(source, encoding), key, mapper, reducer)


class Tally(NamedTuple):
    """A value for each bigram, sorted by left word and then by right word."""

    words: pa.Array
    """In sorted order, starting with the empty string. `left` and `right` are places in here."""
    left: np.ndarray
    right: np.ndarray
    values: np.ndarray

    def items(self) -> Iterator[tuple[tuple[str, str], float]]:
        left, right = (self.words.take(side).to_pylist() for side in (self.left, self.right))
        return zip(zip(left, right), self.values.tolist())

    def lines(self) -> Iterator[bytes]:
        values = self.values.astype(np.float32) if self.values.dtype.kind == "f" else self.values
        return hadoop.format_lines(self.words, [self.left, self.right], values)


def map_pairs(blocks: list[bytes], router: Router, frequency: bool) -> Iterator[tuple[int, Tally]]:
    for bucket, pairs in count_bigrams(blocks, router):
        yield bucket, with_totals(pairs) if frequency else pairs


def reduce_pairs(pieces: list[Tally], frequency: bool) -> Tally:
    words, places = merge_words([piece.words for piece in pieces], hadoop.JAVA_STRING)
    keys = np.concatenate(
        [pack(new[piece.left], new[piece.right]) for piece, new in zip(pieces, places)]
    )
    order = np.argsort(keys, kind="stable")  # Each piece is sorted already, so this only merges.
    keys, counts = keys[order], np.concatenate([piece.values for piece in pieces])[order]
    starts = run_starts(keys)
    sums = np.add.reduceat(counts, starts, dtype=np.int64)
    pairs = Tally(words, *unpack(keys[starts]), sums)
    return divided_by_totals(pairs) if frequency else pairs


class Stripes(NamedTuple):
    """Stripe i is the word `left[i]`, with the next `lengths[i]` of `right` and `counts`."""

    words: pa.Array
    left: np.ndarray
    lengths: np.ndarray
    right: np.ndarray
    counts: np.ndarray


def map_stripes(
    blocks: list[bytes], router: Router, frequency: bool
) -> Iterator[tuple[int, Stripes]]:
    for bucket, (words, left, right, counts) in count_bigrams(blocks, router):
        starts = run_starts(left)
        lengths = np.diff(starts, append=len(left)).astype(np.int32)
        yield bucket, Stripes(words, left[starts], lengths, right, counts)


def reduce_stripes(pieces: list[Stripes], frequency: bool) -> Tally:
    words, places = merge_words([piece.words for piece in pieces], hadoop.TEXT)
    merged = _sum(list(zip(pieces, places)), len(words)).tocoo()
    stripes = Tally(words, merged.row, merged.col, merged.data)
    return divided_by_totals(with_totals(stripes)) if frequency else stripes


def _sum(pieces: list[tuple[Stripes, np.ndarray]], size: int) -> Any:
    """Add the pieces half by half, so that no count is copied more than a few times."""
    from scipy.sparse import csr_array

    if half := len(pieces) // 2:
        return _sum(pieces[:half], size) + _sum(pieces[half:], size)
    [(piece, new)] = pieces
    lengths = np.zeros(size + 1, np.int32)
    lengths[new[piece.left] + 1] = piece.lengths
    rows = (piece.counts.astype(np.int64), new[piece.right], lengths.cumsum(dtype=np.int32))
    return csr_array(rows, shape=(size, size))


PATTERNS: dict[str, tuple[hadoop.KeyClass, Callable[..., Any], Callable[..., Tally]]] = {
    "pairs": (hadoop.JAVA_STRING, map_pairs, reduce_pairs),
    "stripes": (hadoop.TEXT, map_stripes, reduce_stripes),
}


def count_bigrams(blocks: Sequence[bytes], router: Router) -> Iterator[tuple[int, Tally]]:
    """Combine in the mapper: the bigrams of these blocks, counted, and cut up by bucket."""
    words, tokens, continues = _number_tokens(blocks)
    order = router.key.order(words)
    words, ranks = words.take(order), inverse(order)
    # Left words are numbered bucket by bucket, so that one sort both counts and partitions.
    buckets = router.buckets(words)
    by_bucket = np.argsort(buckets, kind="stable")
    codes = pack(inverse(by_bucket)[ranks][tokens[:-1]], ranks[tokens[1:]])[continues[:-1]]
    codes.sort()
    starts = run_starts(codes)
    counts = np.diff(starts, append=len(codes)).astype(np.int32)
    place, right = unpack(codes[starts])
    left = by_bucket.astype(np.int32)[place]
    cuts = np.searchsorted(buckets[left], np.arange(router.size + 1))
    for bucket in np.flatnonzero(np.diff(cuts)).tolist():
        own = slice(cuts[bucket], cuts[bucket + 1])
        yield bucket, _without_unused_words(Tally(words, left[own], right[own], counts[own]))


def pack(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Each pair of places as one number, which sorts as the pair does."""
    codes = left.astype(np.int64)
    codes <<= 32
    codes |= right
    return codes


def unpack(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (codes >> 32).astype(np.int32), codes.astype(np.int32)


def _number_tokens(blocks: Sequence[bytes]) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """The distinct words, each token's place among them, and whether its line goes on after it."""
    # One empty token comes first, so that the empty string is always among the words.
    codes, continues = [pa.array([EMPTY])], [np.zeros(1, bool)]
    long_words, long_places, total = [], [], 1
    for data in blocks:
        data = data if data.isascii() else _WIDE_SPACE.sub(b" ", data)
        found = scan(data)
        goes_on = np.ones(len(found.codes) + 1, bool)
        goes_on[np.searchsorted(found.ends, line_ends(data), side="right")] = False
        codes.append(pa.array(found.codes))
        continues.append(goes_on[1:])
        long_words.append(found.long_words)
        long_places.append(found.long_places + total)
        total += len(found.codes)
    short, tokens = number(codes)
    long, long_tokens = number(long_words)
    tokens = tokens.copy()
    tokens[np.concatenate(long_places)] = long_tokens + len(short)
    return pa.concat_arrays([spell(short.to_numpy()), long]), tokens, np.concatenate(continues)


def _without_unused_words(tally: Tally) -> Tally:
    used = np.zeros(len(tally.words), bool)
    used[0] = used[tally.left] = used[tally.right] = True
    places = used.cumsum(dtype=np.int32) - 1
    return Tally(tally.words.filter(used), places[tally.left], places[tally.right], tally.values)


def merge_words(
    lists: Sequence[pa.Array], key: hadoop.KeyClass
) -> tuple[pa.Array, list[np.ndarray]]:
    """The words of all the lists, sorted, and for each list the new places of its words."""
    words, places = number(lists)
    order = key.order(words)
    cuts = np.cumsum([len(each) for each in lists])[:-1]
    return words.take(order), np.split(inverse(order)[places], cuts)


def with_totals(tally: Tally) -> Tally:
    """Put the row (word, '') before each word's bigrams, holding the sum of their counts."""
    starts = run_starts(tally.left)
    return Tally(
        tally.words,
        np.insert(tally.left, starts, tally.left[starts]),
        np.insert(tally.right, starts, 0),
        np.insert(tally.values, starts, np.add.reduceat(tally.values, starts)),
    )


def divided_by_totals(tally: Tally) -> Tally:
    """Divide each count by the total that came before it. The totals stay as they are."""
    starts = np.flatnonzero(tally.right == 0)
    totals = tally.values[starts]
    shares = tally.values / np.repeat(totals, np.diff(starts, append=len(tally.values)))
    shares[starts] = totals
    return tally._replace(values=shares)
