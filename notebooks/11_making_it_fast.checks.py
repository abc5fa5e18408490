"""Lesson 11: word count and PageRank, made fast one step at a time."""

import re
import sys
import tracemalloc
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from random import Random
from statistics import fmean, multimode
from typing import Any

import labkit
from labkit.exercises.inputs import PARTITIONS, frame, rdd
from labkit.exercises.methods import carries, collects, is_lazy, most_bytes, uses, watched
from labkit.exercises.model import Answer, Budget, Case, Exercise, Limit, Wrong

Pairs = list[tuple[Any, Any]]
Entries = list[tuple[int, int, float]]

_WORDS = ("to", "be", "or", "not", "To", "be,", "2b", "café", "x_y", "", "")


def _lines(random: Random, size: int) -> list[str]:
    return [" ".join(random.choices(_WORDS, k=random.randint(0, 5))) for _ in range(size)]


def _spelt(number: int) -> str:
    return "".join("abcdefghij"[int(digit)] for digit in str(number))


def _with_new_words(random: Random, size: int) -> list[str]:
    """Lines whose vocabulary grows with their number."""
    return [f"{line} {_spelt(n // 4)}" for n, line in enumerate(_lines(random, size))]


def _tally(lines: Iterable[str], split: Callable[[str], list[str]] = str.split) -> Pairs:
    words = [word for line in lines for word in split(line)]
    return [(word, words.count(word)) for word in set(words)]


def _tally_batches(lines: list[str], size: int) -> Pairs:
    starts = range(0, len(lines), size)
    return [row for start in starts for row in _tally(lines[start : start + size])]


def _tally_letters(rows: list[tuple[str]], keep: Callable[[set[str]], bool]) -> Pairs:
    found = _tally(line.lower() for (line,) in rows)
    return [(word, count) for word, count in found if keep(set(word))]


def _all_letters(characters: set[str]) -> bool:
    return all("a" <= character <= "z" for character in characters)


@contextmanager
def _counting_steps(answer_file: str, add: Callable[[int], Any]) -> Iterator[None]:
    """Count the lines of Python that are run in the answer's own file or cell."""

    def step(frame: Any, event: str, _: object) -> Any:
        if frame.f_code.co_filename == answer_file:
            add(1)
            return step

    tracer = sys.gettrace()
    sys.settrace(step)
    try:
        yield
    finally:
        sys.settrace(tracer)


def _stays_in_arrow(answer: Answer, lines: list[str]) -> bool:
    """Python's own heap, which Arrow does not use, must not come to hold the rows either."""
    import pyarrow as pa

    batch, steps = pa.record_batch({"value": lines}), []
    with _counting_steps(answer.__code__.co_filename, steps.append):
        peak = most_bytes(lambda: answer(batch))
    return len(steps) < len(lines) / 8 and peak < 20_000 + 8 * len(lines)


def _stays_in_numpy(answer: Answer, *_: Any) -> bool:
    """There are as many places as entries, so that a loop over either shows."""
    steps, file = labkit.context().accumulator(0), answer.__code__.co_filename
    entries, r = _matrix(Random(0), 1000, n=1000)

    def counted(blocks: Iterable[Any]) -> Iterator[Any]:
        with _counting_steps(file, steps.add):
            yield from blocks  # The answer's functions run between one block and the next.

    answer(_blocks(entries).mapPartitions(counted), _vector(r))
    return steps.value < len(entries) / 2


def _stays_sparse(answer: Answer, *_: Any) -> bool:
    peaks, n = labkit.context().accumulator(0), 3000

    def weighed(blocks: Iterable[Any]) -> Iterator[Any]:
        tracemalloc.start()
        try:
            yield from blocks
            peaks.add(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()

    answer(_blocks([(0, 1, 0.5)]).mapPartitions(weighed), _vector([1.0] * n))
    return peaks.value < 8 * n * n


def _really_broadcasts(answer: Answer, large: Pairs, small: Pairs) -> bool:
    marked = [*small, (-1, "a value that only the table has")]
    result, called = watched(answer, rdd(large), rdd(marked))
    return "SparkContext.broadcast" in called and not carries(result, marked[-1][1])


def _looks_keys_up(answer: Answer, *_: Any) -> bool:
    small = rdd([(key, "name") for key in range(100)])
    return uses(lambda counted: answer(rdd([(counted(99), "row")]), small).collect()) < 50


def _on_an_arrow_batch(answer: Answer, lines: list[str]) -> Any:
    import pyarrow as pa

    counts = answer(pa.record_batch({"value": pa.array(lines, pa.string())}))
    if not isinstance(counts, pa.RecordBatch) or sorted(counts.schema.names) != ["count", "word"]:
        raise Wrong("It should return a `pa.record_batch` with the columns `word` and `count`.")
    return [(row["word"], row["count"]) for row in counts.to_pylist()]


def _web(random: Random, size: int, links: int = 1) -> Pairs:
    """Link lists in which every vertex has a link out and a link in."""
    return [
        (v, sorted({(v + 1) % size, *random.choices(range(size), k=links)})) for v in range(size)
    ]


def _ranks(links: Pairs, n: int, rounds: int, beta: float = 0.8) -> Pairs:
    rank = dict.fromkeys(range(n), 1 / n)
    for _ in range(rounds):
        old, rank = rank, dict.fromkeys(rank, (1 - beta) / n)
        for source, targets in links:
            for target in targets:
                rank[target] += beta * old[source] / len(targets)
    return list(rank.items())


def _joined(large: Pairs, small: Pairs, *_: Any) -> Pairs:
    return [(key, (a, b)) for key, a in large for other, b in small if key == other]


def _tables(random: Random, size: int, hot: float = 0) -> tuple[Pairs, Pairs]:
    keys = [0 if random.random() < hot else random.randrange(6) for _ in range(size)]
    large = [(key, random.randrange(10**6 if size > 100 else 100)) for key in keys]
    return large, list(enumerate("abcde"))


def _leaves_both_in_place(answer: Answer, large: Pairs, small: Pairs, salts: int) -> bool:
    return not collects(answer, rdd(large), rdd(small), salts)


def _is_spread(answer: Answer, *_: Any) -> bool:
    """The hot rows are equal and in one partition, so neither value nor partition is a salt.

    Some of the 13 salts may hash to one partition, but hardly ever do they all fall in four.
    """
    alike = rdd([(0, "visit")] * 260).coalesce(1)
    sizes = answer(alike, rdd([(0, "hot")]), 13).glom().map(len).collect()
    return sum(map(bool, sizes)) > 4 and max(sizes) <= 0.8 * sum(sizes)


def _in_salts_partitions(answer: Answer, large: Pairs, small: Pairs, salts: int) -> bool:
    return answer(rdd(large), rdd(small), salts + 1).getNumPartitions() == salts + 1


def _blocks(entries: Entries) -> Any:
    import numpy as np

    count = PARTITIONS + 1 + len(entries) // 400  # A partition may hold several blocks.
    shares = filter(None, (entries[start::count] for start in range(count)))
    return rdd([tuple(map(np.array, zip(*share))) for share in shares])


def _vector(values: Sequence[float]) -> Any:
    import numpy as np

    return np.array(values)


def _product(entries: Entries, r: Sequence[float]) -> list[float]:
    return [sum(v * r[j] for i, j, v in entries if i == place) for place in range(len(r))]


def _matrix(random: Random, size: int, n: int = 5) -> Case:
    entries = [(*random.choices(range(n), k=2), random.randint(1, 9) / 10) for _ in range(size)]
    return entries, tuple(random.randint(1, 9) / 10 for _ in range(n))


_SHAPE = "each row should be `(key, (large value, small value))`."
_GATHERED = (
    "It read most of the partition before it yielded a count, and a real partition may not fit in "
    "memory. Take one batch from the iterator at a time."
)
_LEFT_ARROW = (
    "The rows were turned into Python objects, or looped over, which is the cost that Arrow is "
    "there to avoid. Use the functions in `pc` on whole columns."
)
_NOT_BROADCAST = (
    "Every task gets its own copy of the small side. Send it with `sc.broadcast`, and read its "
    "`.value` inside the function that the tasks run."
)
_SEARCHED = (
    "Each row was compared with every row of the small side. Broadcast a dictionary, which finds "
    "a key in a single step."
)
_FEW_HOT_TASKS = (
    "A hot key's rows went to only a few of the partitions, so a few tasks did all the work. Rows "
    "with the same key need different salts, and there should be `salts` of those."
)
_OTHER_PARTITIONS = (
    "The number of partitions does not follow `salts`. Give the join `salts` partitions."
)
_DENSE = "It made a matrix with a place for every pair of vertices. Keep to the entries given."
_LOOPED = (
    "Python ran a loop over the entries or the places, and paid the cost of a row for each. Let "
    "NumPy do a whole block in one call."
)


def _report(visits: Pairs, pages: Pairs, best: Any = min) -> dict[str, Any]:
    report = {}
    for section in dict(pages).values():
        if own := [(page, seconds) for page, seconds in visits if (page, section) in pages]:
            visited, seconds = zip(*own)
            report[section] = len(own), fmean(seconds), best(multimode(visited))
    return report


def _site(random: Random, size: int) -> Case:
    """The pages do not grow in number with the visits, and a few of them are not listed."""
    pages = [(page, f"section {page % 12}") for page in random.sample(range(30), 26)]
    return [(random.randrange(30), random.randrange(10**4)) for _ in range(size)], pages


EXERCISES = [
    Exercise(
        "count_in_batches",
        oracle=_tally_batches,
        examples=[
            (["a b a"], 5),
            (["a b", "a", "b b"], 2),
            (["a", "", "", "", " a  b\ta"], 2),
            (["a\N{NO-BREAK SPACE}b\n", "a\r\n", "a\r\n", "a\r\n"], 3),
            (["a", "a"], 1),
            ([], 3),
        ],
        generate=lambda random, size: (_lines(random, size), 1 + size // 6),
        inputs=[iter],
        call=lambda answer, lines, size: list(answer(lines, size) or ()),
        hints=[
            "`while batch := list(islice(lines, size)):` takes the lines a batch at a time.",
            'Count a whole batch in one call: `Counter(" ".join(batch).split())`. Then '
            "`yield from` its `items()`.",
        ],
        mistakes={
            "the whole partition was counted as one batch. Start afresh every `size` lines.": (
                lambda lines, size: _tally(lines)
            ),
            "the last, shorter batch was lost.": (
                lambda lines, size: _tally_batches(lines[: len(lines) // size * size], size)
            ),
            "two lines' words ran together. Join the lines with a space.": lambda lines, size: [
                row
                for start in range(0, len(lines), size)
                for row in _tally(["".join(lines[start : start + size])])
            ],
        },
        large=lambda random, size: (_with_new_words(random, size // 4), size // 32),
        rules={_GATHERED: is_lazy},
    ),
    Exercise(
        "letter_counts",
        oracle=lambda rows: _tally_letters(rows, _all_letters),
        examples=[
            (
                [
                    ("To be, or to be",),
                    (" 2b\tor  not",),
                    ("",),
                    ("I don't X-ray a [quiz] QUIZ x_y",),
                    ("be",),
                    ("be",),
                ],
            )
        ],
        generate=lambda random, size: ([(line,) for line in _lines(random, size)],),
        sizes=(12,),
        inputs=[frame("value string")],
        returns="DataFrame",
        hints=[
            "Start from `frame_count`, with `F.lower` around the column that is split.",
            '`F.col("word").rlike(pattern)` is true if the pattern matches anywhere in the word. '
            "Tie it to both ends: `^[a-z]+$`.",
        ],
        mistakes={
            "a word such as `be,` was kept. Anchor the pattern with ^ and $.": (
                lambda rows: _tally_letters(rows, lambda found: any(map(str.isalpha, found)))
            ),
            "words with capitals were dropped. Lower the case first.": lambda rows: _tally_letters(
                [(" ".join(filter(str.islower, line.split())),) for (line,) in rows], _all_letters
            ),
        },
        large=lambda random, size: ([(line,) for line in _with_new_words(random, size)],),
    ),
    Exercise(
        "count_batch",
        oracle=_tally,
        examples=[
            (["a b", "a"],),
            ([" a  b\t", ""],),
            (["a\N{NO-BREAK SPACE}b", "a\N{EM SPACE}b\r\nc", "A", "A"],),
            ([""],),
            ([],),
        ],
        generate=lambda random, size: (_lines(random, size),),
        large=lambda random, size: (_with_new_words(random, size),),
        call=_on_an_arrow_batch,
        hints=[
            'Split `batch["value"]`, `flatten` the lists, and take their `value_counts`.',
            'Drop the empty strings with `words.filter(pc.not_equal(words, ""))`.',
            'The result has the fields `values` and `counts`: `pa.record_batch({"word": '
            'found.field("values"), ...})`.',
        ],
        mistakes={
            "the empty string was counted. Arrow leaves one where a line has space at an end.": (
                lambda lines: _tally(lines, re.compile(r"\s+").split)
            ),
            "each word should have one row, with its count.": (
                lambda lines: [(word, 1) for line in lines for word in line.split()]
            ),
        },
        rules={_LEFT_ARROW: _stays_in_arrow},
    ),
    Exercise(
        "settled_ranks",
        oracle=_ranks,
        examples=[([(0, [1, 2, 2]), (1, [1, 2]), (2, [0])], 3, rounds) for rounds in (1, 0)],
        generate=lambda random, size: (_web(random, size), size, 2),
        sizes=(7,),
        valid=lambda links, n, rounds: len(links) == n,
        inputs=[rdd],
        returns="RDD",
        hints=[
            "Copy `textbook_ranks`. Before the loop, `partitionBy` the links and cache them.",
            "`map` might change the keys, so it forgets the partitioner. `mapValues` keeps it.",
            "`join` and `reduceByKey` must be given the same number of partitions as the links.",
        ],
        mistakes={
            "the surfer never jumps: apply `0.2 / n + 0.8 * x` to what each vertex receives.": (
                lambda links, n, rounds: _ranks(links, n, rounds, beta=1)
            ),
            "one round too few.": lambda links, n, rounds: _ranks(links, n, rounds - 1),
        },
        large=lambda random, size: (_web(random, size // 16, links=60), size // 16, 2),
        budget=Budget(
            shuffles=Limit(
                3,
                "Two rounds need one shuffle each, and one more to place the links. A join "
                "shuffles unless both sides have the same partitioner, and `map` forgets it. "
                "Even the first ranks need it: make them from the placed links.",
            ),
        ),
    ),
    Exercise(
        "broadcast_join",
        oracle=_joined,
        examples=[
            ([(1, "x"), (1, "y"), (2, "z")], [(1, "one"), (3, "three")]),
            ([(1, 5), (2, 6), (None, [7])], [(1, 0), (2, None), (None, [8])]),
            ([("a", None), ("a", None), ("A", 1), ("", 2)], [("a", ""), ("", 3)]),
        ],
        generate=_tables,
        sizes=(15,),
        inputs=[rdd, rdd],
        returns="RDD",
        hints=[
            "`small.collectAsMap()` gives a dict, and `sc.broadcast` sends it to every executor.",
            "Keep the rows whose key is `in table.value`, and look each one up there.",
        ],
        mistakes={
            "a row with no partner was kept. A join drops it.": (
                lambda large, small: [(k, (a, dict(small).get(k))) for k, a in large]
            ),
            "a partner of 0 or None was taken for no partner. Test the key with `in`.": (
                lambda large, small: [row for row in _joined(large, small) if row[1][1]]
            ),
            _SHAPE: lambda large, small: [(k, *both) for k, both in _joined(large, small)],
        },
        budget=Budget(
            shuffles=Limit(0, "Every task can have all of the small side, so no row need move.")
        ),
        rules={_NOT_BROADCAST: _really_broadcasts, _SEARCHED: _looks_keys_up},
    ),
    Exercise(
        "exchanges_in_the_plan",
        hints=[
            "The join alone has two. Where does it leave the rows of one id?",
            "A DataFrame remembers how it is partitioned, as an RDD does.",
        ],
        explanation="There is one for each side of the join, and none for the count. The join\n"
        "leaves all the rows of an id in one partition, and Spark knows it.\n"
        "Grouping by any other column would need a third.",
    ),
    Exercise(
        "salted_join",
        oracle=_joined,
        examples=[
            ([(0, "x"), (0, "y"), (0, "z"), (1, "w")], [(0, "hot"), (2, "cold")], 2),
            (
                [((1, 2), "x"), ("b", "y"), ("b", "y"), (7, "z"), (None, None)],
                [((1, 2), 0), ("b", None), ("b", 1), ("b", 1), ("7", 2), (None, [3])],
                3,
            ),
        ],
        generate=lambda random, size: (*_tables(random, size, hot=0.95), 5),
        sizes=(30,),
        inputs=[rdd, rdd],
        returns="RDD",
        hints=[
            "Give each large row the key `(key, salt)`. `enumerate` inside `mapPartitions` gives "
            "a number to take `% salts` of.",
            "Each small row must meet every salt: `flatMap` it to `((key, salt), value)` for each "
            "`salt` in `range(salts)`.",
            "Join into `salts` partitions, and then `map` the salt away.",
        ],
        mistakes={
            "each row came out once for every salt. Only the small side is copied.": (
                lambda large, small, salts: _joined(large, small) * salts
            ),
            _SHAPE: lambda large, small, _: [(k, *both) for k, both in _joined(large, small)],
        },
        budget=Budget(
            shuffles=Limit(
                1, "Evening out the rows after the join is too late: one task has done its work."
            )
        ),
        rules={
            _OTHER_PARTITIONS: _in_salts_partitions,
            _FEW_HOT_TASKS: _is_spread,
            "Rows reached the driver, and neither side would fit there. Make the copies with "
            "`flatMap`.": _leaves_both_in_place,
        },
    ),
    Exercise(
        "multiply_blocks",
        oracle=_product,
        examples=[
            ([(1, 0, 1.0)], (0.5, 0.25, 0.25)),
            ([(0, 1, 1.0), (1, 0, 1.0), (0, 2, 1.0)], (0.5, 0.3, 0.2)),
        ],
        generate=_matrix,
        sizes=(20,),
        inputs=[_blocks, _vector],
        returns="ndarray",
        ordered=True,
        hints=[
            "`values * r[j]` is what every entry of a block sends, all at once.",
            "`np.bincount(i, sent, minlength=len(r))` adds those up by place. Then `sum` the RDD.",
        ],
        mistakes={
            "i and j are swapped. An entry takes from `r[j]` and gives to place `i`.": (
                lambda entries, r: _product([(j, i, value) for i, j, value in entries], r)
            ),
            "the result is too short. Give `bincount` a `minlength`.": (
                lambda entries, r: _product(entries, r)[: max(entries)[0] + 1]
            ),
        },
        large=lambda random, size: _matrix(random, size, n=500),
        rules={_LOOPED: _stays_in_numpy, _DENSE: _stays_sparse},
    ),
    Exercise(
        "section_report",
        oracle=_report,
        examples=[
            (
                [(1, 30), (2, 10), (2, 20), (3, 5), (9, 60)],
                [(1, "news"), (2, "news"), (3, "sport")],
            ),
            (
                [(10, 0), (8, 0), (9, 7), (0, 4), (0, 4), (6, 2)],
                [(10, "a"), (8, "a"), (9, "a"), (0, ""), (6, ""), (5, "c"), (4, "A")],
            ),
            ([], [(1, "news")]),
        ],
        generate=_site,
        sizes=(40,),
        inputs=[rdd, rdd],
        returns="dict",
        hints=[
            "Every number in the report can be made from a few numbers for each page.",
            "Boil the visits down before they meet the pages, with a combiner. What is left is "
            "small.",
        ],
        mistakes={"of pages that tie, the lowest wins.": partial(_report, best=max)},
    ),
]
