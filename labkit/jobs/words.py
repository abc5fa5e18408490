"""Word count."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from heapq import nsmallest
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labkit import text
from labkit.errors import LabkitError
from labkit.jobs import columns, hadoop
from labkit.jobs.columns import from_numpy, from_python, number, strings, take, to_numpy
from labkit.jobs.shuffle import Job, Router, map_reduce, text_blocks

_NOT_WORD = columns.gap_table("".join(re.findall(r"\W", "".join(map(chr, range(128))))))


class Counts(NamedTuple):
    words: pa.Array
    counts: np.ndarray

    def select(self, rows: np.ndarray) -> "Counts":
        return Counts(take(self.words, rows), self.counts[rows])

    def where(self, chosen: pa.Array) -> "Counts":
        return Counts(self.words.filter(chosen), to_numpy(from_numpy(self.counts).filter(chosen)))

    def items(self) -> list[tuple[str, int]]:
        return list(zip(self.words.to_pylist(), self.counts.tolist()))

    def lines(self) -> Iterator[bytes]:
        order = hadoop.TEXT.order(self.words)
        return hadoop.format_lines(self.words, [order], self.counts[order])


class WordCount(Job):
    """The words of a text and their counts. Its `rdd` holds (word, count)."""

    def top(self, k: int = 10) -> list[tuple[str, int]]:
        """The k commonest words with their counts. Ties are in the order of the words."""
        with text.worker_errors():
            return _commonest(map_reduce(self).flatMap(partial(_top, k=k)).collect(), k)


def word_count(source: Any, tokens: str = "whitespace", encoding: str | None = None) -> WordCount:
    """Count the words of a path, an RDD of lines, or a DataFrame with one column of strings.

    >>> word_count("book.txt", tokens="letters").top(3)
    """
    if tokens not in text.TOKENIZERS:
        raise LabkitError(f"tokens must be one of {', '.join(text.TOKENIZERS)}, not {tokens!r}.")
    blocks, mapper = text_blocks(source, encoding), partial(_map, tokens=tokens)
    tokenize = text.TOKENIZERS[tokens]
    return WordCount(blocks, hadoop.TEXT, mapper, add_up, tokenize, mappers_a_reducer=4)


def count_words(blocks: Sequence[bytes], tokens: str) -> Counts:
    """What the tokenizer would find in these blocks. A word may be listed more than once.

    The text is first cut at ASCII separators only, and the pieces are counted. The rest of the
    tokenizer's rule is then applied once to each distinct piece, not to each occurrence.
    """
    pieces = _count_pieces(blocks, _NOT_WORD if tokens == "words" else columns.SPACES)
    is_ascii = pc.string_is_ascii(pieces.words)
    plain, tokenize = pieces.where(is_ascii), text.TOKENIZERS[tokens]
    others = pieces.where(pc.invert(is_ascii)).items()
    extra = [(word, count) for piece, count in others for word in tokenize(piece) if word]
    if tokens == "letters":
        plain = plain.where(pc.ascii_is_alpha(plain.words))
        plain = Counts(pc.ascii_lower(plain.words), plain.counts)
    if tokens == "words" and (blanks := _count_blanks(blocks)):
        extra.append(("", blanks))
    words = from_python([word for word, _ in extra])
    return _concatenate([plain, Counts(words, np.array([n for _, n in extra], np.int64))])


def _count_pieces(blocks: Sequence[bytes], gaps: bytes) -> Counts:
    codes, long_words = [], []
    for data in blocks:
        found = columns.scan(data, gaps)
        codes.append(found.codes)
        long_words.append(found.long_words)
    distinct, counts = np.unique(np.concatenate(codes), return_counts=True)
    short = distinct != columns.EMPTY
    words, places = number(long_words)
    return _concatenate(
        [Counts(columns.spell(distinct[short]), counts[short]), Counts(words, np.bincount(places))]
    )


def _count_blanks(blocks: Sequence[bytes]) -> int:
    """How often `text.words` gives '': for an empty line, and for a separator at a line's end."""
    ends = []
    for data in blocks:
        lines = strings(data, np.concatenate([[0], columns.line_ends(data) + 1]))
        ends += [pc.utf8_slice_codeunits(lines, 0, 1), pc.utf8_slice_codeunits(lines, -2, -1)]
    characters, places = number(ends)
    found = Counts(characters, np.bincount(places)).items()
    return sum(count for character, count in found if text.words(character) != [character])


def _concatenate(pieces: Sequence[Counts]) -> Counts:
    words, counts = zip(*pieces)
    return Counts(pa.concat_arrays(words), np.concatenate(counts))


def add_up(pieces: Sequence[Counts]) -> Counts:
    """Each word once, with the sum of its counts."""
    whole = _concatenate(pieces)
    words, places = number([whole.words])
    return Counts(words, np.bincount(places, whole.counts).astype(np.int64))


def _map(blocks: list[bytes], router: Router, tokens: str) -> Iterator[tuple[int, Counts]]:
    counts = count_words(blocks, tokens)
    buckets = router.buckets(counts.words)
    for bucket in np.flatnonzero(np.bincount(buckets)).tolist():
        yield bucket, counts.select(np.flatnonzero(buckets == bucket))


def _top(counts: Counts, k: int) -> list[tuple[str, int]]:
    cut = np.sort(counts.counts)[-k:][0]
    return _commonest(counts.select(np.flatnonzero(counts.counts >= cut)).items(), k)


def _commonest(items: list[tuple[str, int]], k: int) -> list[tuple[str, int]]:
    return nsmallest(k, items, key=lambda item: (-item[1], item[0]))
