"""Lesson 12: scheduling, PageRank in pieces, and what it takes to survive a lost worker."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from math import sqrt
from random import Random
from typing import Any

import labkit
from labkit.exercises.inputs import PARTITIONS, rdd
from labkit.exercises.methods import closure, forbidding, most_bytes, watched
from labkit.exercises.model import Answer, Budget, Case, Exercise, Wrong
from labkit.exercises.values import gather, same

Links = list[tuple[int, list[int]]]
Pieces = list[tuple[int, Sequence[float]]]
Parents = dict[str, list[str]]


def _by_the_clock(seconds: list[int], cores: int) -> int:
    """Tick through time, a second at a time."""
    waiting, clock = list(filter(None, seconds)), 0
    running: list[int] = []
    while waiting or running:
        while waiting and len(running) < cores:
            running.append(waiting.pop(0))
        running, clock = [left - 1 for left in running if left > 1], clock + 1
    return clock


def _entries(links: Links, size: int) -> dict[int, list[tuple[int, int, float]]]:
    """Each block's entries, as rows."""
    blocks: dict[int, list[tuple[int, int, float]]] = {}
    for source, targets in links:
        for target in targets:
            entry = (target % size, source % size, 1 / len(targets))
            blocks.setdefault(target // size, []).append(entry)
    return blocks


def _blocks(links: Links, size: int, as_type: Any = list) -> dict[int, Any]:
    found = _entries(links, size).items()
    return {piece: tuple(map(as_type, zip(*entries))) for piece, entries in found}


def _stays_sparse(answer: Answer, links: Links, size: int) -> bool:
    return most_bytes(lambda: answer(links, size)) < size * size


def _as_arrays(answer: Answer, links: Links, size: int) -> Any:
    import numpy as np

    blocks = answer(links, size)
    if not isinstance(blocks, dict):
        raise Wrong("It should return a dict, from a piece's number to its block.")
    for block in blocks.values():
        if [type(array) for array in block] != [np.ndarray] * 3:
            raise Wrong("Each block should be three NumPy arrays: `(i, j, values)`.")
        if any(array.size and array.dtype.kind not in "iu" for array in list(block)[:2]):
            raise Wrong("`i` and `j` must be arrays of integers, or NumPy cannot index by them.")
    return {piece: tuple(block) for piece, block in blocks.items()}


def _same_entries(actual: dict[int, Any], expected: dict[int, Any], case: Case) -> bool:
    """Entries may come in any order, and an empty block is as good as none."""

    def rows(blocks: dict[int, Any]) -> list[Any]:
        return [
            (piece, *row) for piece, block in blocks.items() for row in zip(*block, strict=True)
        ]

    return same(rows(actual), rows(expected), ordered=False)


def _web(random: Random, n: int, sources: Iterable[int] | None = None) -> Links:
    return [(v, sorted(random.sample(range(n), random.randint(0, 3)))) for v in sources or range(n)]


def _whole(links: Links, size: int) -> bool:
    """Whether every vertex has its row, and the vertices fill their pieces."""
    vertices = {v for source, targets in links for v in (source, *targets)}
    return bool(links) and len(links) % size == 0 and vertices == set(range(len(links)))


def _columns(links: Links, size: int) -> list[Any]:
    import numpy as np

    starts = enumerate(range(0, len(links), size))
    return [(piece, _blocks(links[at : at + size], size, np.array)) for piece, at in starts]


def _cut(r: Sequence[float], size: int) -> Pieces:
    return [(at // size, list(r[at : at + size])) for at in range(0, len(r), size)]


def _received(links: Links, r: Sequence[float]) -> list[float]:
    received = [0.0] * len(r)
    for source, targets in links:
        for target in targets:
            received[target] += r[source] / len(targets)
    return received


def _pieces(r: Sequence[float], size: int) -> list[Any]:
    import numpy as np

    # They are not in the columns' order: only its number says which piece is which.
    return [(number, np.array(piece)) for number, piece in reversed(_cut(r, size))]


def _on_pieces(answer: Answer, links: Links, r: Sequence[float], size: int) -> Any:
    return answer(rdd(_columns(links, size)), rdd(_pieces(r, size)))


def _keeps_its_partitions(answer: Answer, links: Links, r: Sequence[float], size: int) -> bool:
    once = _on_pieces(answer, links, r, size)
    return answer(rdd(_columns(links, size)), once).getNumPartitions() <= once.getNumPartitions()


def _joins_as_widely(answer: Answer, links: Links, r: Sequence[float], size: int) -> bool:
    """A lineage gives each stage's partitions in brackets. The first is the sum's, and is free."""
    columns, pieces = (
        labkit.context().parallelize(rows, 7) for rows in (_columns(links, size), _pieces(r, size))
    )
    stages = re.findall(rb"\((\d+)\) ", answer(columns, pieces).toDebugString())
    return all(int(partitions) >= 7 for partitions in stages[1:])


def _stays_in_numpy(answer: Answer, links: Links, r: Sequence[float], size: int) -> bool:
    import numpy as np

    loops = labkit.context().accumulator(0)

    class Values(np.ndarray):
        def __getitem__(self, place: Any) -> Any:  # A loop over an array calls this, too.
            loops.add(np.isscalar(place))
            return np.asarray(self)[place]

    def watch(blocks: Any) -> Any:
        return {target: (i, j, values.view(Values)) for target, (i, j, values) in blocks.items()}

    answer(rdd(_columns(links[:size], size)).mapValues(watch), rdd(_pieces(r, size))).count()
    return loops.value < size / 2


def _multiplies_sparsely(answer: Answer, links: Links, r: Sequence[float], size: int) -> bool:
    import numpy as np

    dense = labkit.context().accumulator(0)

    class Piece(np.ndarray):
        def __rmatmul__(self, matrix: Any) -> Any:
            dense.add(isinstance(matrix, np.ndarray) and matrix.shape == (size, size))
            return matrix @ np.asarray(self)

    pieces = rdd(_pieces(r, size)).mapValues(lambda piece: piece.view(Piece))
    answer(rdd(_columns(links[:size], size)), pieces).count()
    return not dense.value


def _joins(answer: Answer, *case: Any) -> bool:
    return "RDD.cartesian" not in watched(_on_pieces, answer, *case)[1]


def _uncut(answer: Answer, links: Links, size: int, rounds: int) -> Any:
    reason = "Leave the lineage whole this time: it is what rebuilds a lost piece."
    call = forbidding({"RDD.localCheckpoint": reason, "RDD.checkpoint": reason})
    return call(answer, rdd(_columns(links, size)), size, rounds)


def _sums_in_one_job(answer: Answer, *_: Any) -> bool:
    columns = rdd(_columns([(page, [0]) for page in range(12)], size=1))
    with labkit.trace() as trace:
        answer(columns, 1, 1)
    return len(trace.actions) < 12


def _product_case(random: Random, size: int, pieces: int = 3) -> Case:
    n = size * pieces
    return _web(random, n), tuple(random.randint(1, 9) / 10 for _ in range(n)), size


def _ranks(links: Links, size: int, rounds: int, share_out: bool = True) -> Pieces:
    n = len(links)
    r = [1 / n] * n
    for _ in range(rounds):
        stranded = sum(r[vertex] for vertex, targets in links if share_out and not targets)
        r = [0.2 / n + 0.8 * (x + stranded / n) for x in _received(links, r)]
    return _cut(r, size)


def _needed(parents: Parents, stored: Iterable[str], wanted: Iterable[str]) -> list[str]:
    """Grow the set until it stops growing."""
    needed = set(wanted) - set(stored)
    while more := {p for child in needed for p in parents[child]} - set(stored) - needed:
        needed |= more
    return sorted(needed)


def _lineage(random: Random, size: int) -> Case:
    names = [[f"{stage}{part}" for part in range(3)] for stage in "abcdefgh"[:size]]
    parents: Parents = {name: [] for name in names[0]}
    for before, after in zip(names, names[1:]):
        wide = random.random() < 0.5
        parents |= {name: before if wide else [own] for own, name in zip(before, after)}
    stored = [name for name in parents if random.random() < 0.4]
    return dict(random.sample(list(parents.items()), len(parents))), stored, names[-1]


def _repeatably(function: Answer, given: Sequence[Any], share: float, seed: int) -> int:
    """How many rows are kept, once the sample has shown that it can be rebuilt."""
    reason = "Spark's own `sample` does this, so do without it."
    answer = partial(forbidding({"RDD.sample": reason, "RDD.randomSplit": reason}), function)
    rows, count, each = rdd(given), len(given), len(given) // PARTITIONS
    kept = gather(answer(rows, share, seed))
    if len(set(kept)) < len(kept) or not set(kept) <= set(given):
        raise Wrong("The sample should hold some of the rows as they are, each at most once.")
    if share == 1 or not 0 < len(kept) < count:
        return len(kept)
    with_zero = gather(answer(rows, share, 0))
    if gather(answer(rows, share, 0)) != with_zero:
        raise Wrong("Given the seed 0 again, it gave other rows, so a lost partition would change.")
    for tried, some in ((seed, kept), (0, with_zero)):
        if [row + each for row in some if row < each] == [row for row in some if row >= each]:
            raise Wrong(
                f"With the seed {tried}, both partitions kept the same positions. Each needs a "
                "seed of its own."
            )
    changed = set(gather(answer(rows, share, seed + 1))) ^ set(kept)
    if len({row // each for row in changed}) < PARTITIONS:
        raise Wrong("Another seed gave the same rows in a partition. Let `seed` count in each.")
    return len(kept)


def _draws_in_the_tasks(answer: Answer, *_: Any) -> bool:
    return len(closure(answer(rdd(range(40_000)), 0.5, 1))) < 20_000


def _about_as_many(actual: int, expected: int, case: Case) -> bool:
    count, share = len(case[0]), case[1]
    if abs(actual - expected) > 5 * sqrt(count * share * (1 - share)):
        raise Wrong(f"It kept {actual} of {count} rows, and should keep about {expected}.")
    return True


_TWO_PIECES: Links = [(0, [1, 2]), (1, [0]), (2, []), (3, [])]
_CHAIN: Parents = {"a0": [], "a1": [], "b0": ["a0"], "b1": ["a1"], "c0": ["b0", "b1"]}
_DRAWN_BEFOREHAND = "The driver makes a choice for every row. Let each task make its own."
_A_JOB_EACH = "It runs a job for each piece, and there may be 10,000. One job can sum them all."
_ALL_PAIRS = "Every column met every piece, and there may be 10,000 of each. Join them by number."
_LINK_BY_LINK = "Python takes a step for every link. Multiply a whole block with `np.bincount`."
_DENSE = "It fills in a block's zeros. For pieces of a million pages, that is 8 TB a block."
_FIXED_PARTITIONS = (
    "The join's partitions do not follow the columns', so more machines would not help. Give it "
    "`columns.getNumPartitions()`."
)
_MORE_PARTITIONS = (
    "The partitions grow in number with every round, since a join adds up those of its two sides. "
    "Give it `columns.getNumPartitions()`."
)


def _with_a_death(seconds: list[int], workers: int, when: int, redo: bool = True) -> int:
    """Tick through time. Unless `redo`, the tasks that worker 0 had finished are thought safe."""
    waiting, left, begun, clock = list(seconds), dict.fromkeys(range(workers), 0), [], 0
    while waiting or any(left.values()):
        if clock == when:
            in_hand = begun[-1:] if left.pop(0) else []
            waiting += begun if redo else in_hand
        for worker in left:
            if waiting and not left[worker]:
                left[worker] = waiting.pop(0)
                begun += [left[worker]] * (worker == 0)
        left, clock = {worker: max(0, rest - 1) for worker, rest in left.items()}, clock + 1
    return clock


EXERCISES = [
    Exercise(
        "finish_time",
        oracle=_by_the_clock,
        examples=[
            ([2, 3], 1),
            ([3, 1, 1, 2], 2),
            ([1, 1, 4], 2),
            ([5, 2], 4),
            ([0, 2, 0, 3, 0], 1),
            ([100] * 12 + [25], 12),
            ([], 2),
        ],
        generate=lambda random, size: (random.choices(range(1, 10), k=size), random.randint(2, 5)),
        sizes=range(3, 24),
        hints=[
            "Keep a list with the time at which each core will next be free. All start at 0.",
            "Add each task to the smallest number in that list. The stage ends at the largest.",
        ],
        mistakes={
            "a task cannot be shared between cores, so the total does not simply divide.": (
                lambda seconds, cores: sum(seconds) / cores
            ),
            "the tasks were dealt out in turn. Each goes to the core that is free first.": (
                lambda seconds, cores: max(sum(seconds[core::cores]) for core in range(cores))
            ),
            "the tasks were sorted. Spark cannot know their times, and starts them in order.": (
                lambda seconds, cores: _by_the_clock(sorted(seconds, reverse=True), cores)
            ),
        },
    ),
    Exercise(
        "cut_column",
        oracle=_blocks,
        examples=[
            ([(1, [0])], 2),
            ([(3, [0, 5, 1]), (2, [1, 2])], 2),
            ([(4, []), (5, [])], 2),
            ([(7, []), (8, [8, 30]), (6, [8])], 3),
            ([(2, [0, 2])], 1),
        ],
        generate=lambda random, size: (_web(random, 3 * size, range(size, 2 * size)), size),
        sizes=(3, 8),
        call=_as_arrays,
        compare=_same_entries,
        measured=False,
        budget=Budget(lambda random: (_web(random, 3000, range(1000, 1050)), 1000)),
        rules={
            "It takes room for every pair of pages, and nearly all of them have no link. Keep just "
            "the entries that there are.": _stays_sparse
        },
        hints=[
            "First make a list of `(i, j, value)` for each piece, in a `defaultdict(list)`. A "
            "link goes in the list of `target // size`.",
            "`i` is `target % size`, `j` is `source % size`, and the value is `1 / len(targets)`.",
            "`tuple(map(np.array, zip(*entries)))` turns a list of rows into three arrays.",
        ],
        mistakes={
            "i and j are swapped. The target is i.": lambda links, size: {
                piece: (j, i, values) for piece, (i, j, values) in _blocks(links, size).items()
            },
            "i counts from the start of the whole vector. Take `% size`.": lambda links, size: {
                piece: ([piece * size + at for at in i], j, values)
                for piece, (i, j, values) in _blocks(links, size).items()
            },
            "a page's rank is shared among all its links, not only those in one block.": (
                lambda links, size: {
                    piece: (i, j, [1 / j.count(at) for at in j])
                    for piece, (i, j, _) in _blocks(links, size).items()
                }
            ),
        },
    ),
    Exercise(
        "spread_pieces",
        oracle=lambda links, r, size: _cut(_received(links, r), size),
        examples=[
            (
                [(0, [1]), (1, [0]), (2, [0]), (3, []), (4, []), (5, [])],
                (0.4, 0.3, 0.2, 0.1, 0.0, 0.0),
                2,
            )
        ],
        generate=_product_case,
        sizes=(3,),
        labels=["links", "r", "size"],
        valid=lambda links, r, size: len(links) == len(r) and _whole(links, size),
        call=_on_pieces,
        returns="RDD",
        hints=[
            "Join the two RDDs. Each row is then `(number, (blocks, piece))`.",
            "A block sends `np.bincount(i, values * piece[j], minlength=len(piece))` to the piece "
            "whose number is its key. `reduceByKey(add)` adds arrays too.",
            "Let each row also send `np.zeros(len(piece))` to its own number, so none is lost.",
        ],
        mistakes={
            "a piece that receives nothing has lost its row. Send it zeros.": (
                lambda links, r, size: [
                    row for row in _cut(_received(links, r), size) if any(row[1])
                ]
            ),
        },
        large=lambda random, size: _product_case(random, size // 200, pieces=32),
        rules={
            _ALL_PAIRS: _joins,
            _LINK_BY_LINK: _stays_in_numpy,
            _DENSE: _multiplies_sparsely,
            _MORE_PARTITIONS: _keeps_its_partitions,
            _FIXED_PARTITIONS: _joins_as_widely,
        },
    ),
    Exercise(
        "ranks_in_pieces",
        oracle=_ranks,
        examples=[(_TWO_PIECES, 2, 1), (_TWO_PIECES, 2, 0)],
        generate=lambda random, size: (_web(random, 3 * size), size, 2),
        sizes=(3,),
        labels=["links", "size", "rounds"],
        valid=lambda links, size, rounds: _whole(links, size),
        call=_uncut,
        rules={_A_JOB_EACH: _sums_in_one_job},
        returns="RDD",
        hints=[
            "`n` is `size * columns.count()`, and `columns.mapValues` can make the first pieces.",
            "In each round, cache what `spread_pieces` returns. Its total is "
            "`received.values().map(np.sum).sum()`.",
            "Write a round as an inner function, as in lesson 03. A lambda made in a loop would "
            "see a later round's `missing` if Spark ran it late.",
        ],
        mistakes={
            "the rank that reaches a dead end was lost. Share out all that is missing from 1.": (
                lambda links, size, rounds: _ranks(links, size, rounds, share_out=False)
            ),
            "one round too few.": lambda links, size, rounds: _ranks(links, size, rounds - 1),
        },
        large=lambda random, size: (_web(random, 3 * (size // 8)), size // 8, 1),
    ),
    Exercise(
        "to_rebuild",
        oracle=_needed,
        examples=[
            (_CHAIN, ["b0"], ["c0"]),
            (_CHAIN, ["c0"], ["c0"]),
            (_CHAIN, ["a1"], ["b0", "b1"]),
            (_CHAIN, [], ["b1", "a0", "b1"]),
            (_CHAIN, ["a0"], []),
            ({"d": ["a", "c"], "c": ["b"], "b": ["a"], "a": []}, ["c"], ["d"]),
            ({"d": ["c"], "c": ["b"], "b": ["a"], "a": []}, ["c"], ["d", "c", "b"]),
        ],
        generate=_lineage,
        sizes=(3, 5, 8),
        inputs=[None, set],
        returns="set",
        hints=[
            "Start from `wanted` and work backwards. A stored partition needs nothing at all.",
            "Keep a list of partitions to look at. One that is neither stored nor yet in your "
            "answer joins the answer, and its parents join the list.",
        ],
        mistakes={
            "the search went on past a stored partition, whose parents are not needed.": (
                lambda parents, stored, wanted: sorted({*_needed(parents, [], wanted)} - {*stored})
            ),
            "a lost parent's own parents may be lost too. Keep going back.": (
                lambda parents, stored, wanted: sorted(
                    {p for w in {*wanted} - {*stored} for p in [w, *parents[w]]} - {*stored}
                )
            ),
        },
    ),
    Exercise(
        "blocks_built_in_the_end",
        hints=[
            "Which of the two blocks is lost?",
            "`blocks` is cached. What does the survivor do with a block once it has rebuilt it?",
        ],
        explanation="Only the lost block is built again, and only once, because the survivor\n"
        "then keeps it in its own cache. An accumulator counts the work that was\n"
        "done, and not the work that was needed.",
    ),
    Exercise(
        "steady_sample",
        oracle=lambda rows, share, seed: round(len(rows) * share),
        examples=[(("", "a", "b", "c"), 1.0, 1)],
        generate=lambda random, size: (
            range(size),
            random.randint(64, 66) / 100,
            random.randrange(100),
        ),
        sizes=(1000,),
        # So near to 1, a share that was rounded to a whole percent shows.
        large=lambda random, size: (range(size), 1 - 72 / size, random.randrange(100)),
        call=_repeatably,
        rules={_DRAWN_BEFOREHAND: _draws_in_the_tasks},
        compare=_about_as_many,
        returns="RDD",
        hints=[
            "`rdd.mapPartitionsWithIndex(keep)` calls `keep(index, rows)` for each partition.",
            'Make the generator inside `keep`, from both numbers: `Random(f"{seed} {index}")`. '
            "Keep a row if its `random()` is below `share`.",
        ],
    ),
    Exercise(
        "finish_after_loss",
        oracle=_with_a_death,
        examples=[
            ([2, 3, 2], 2, 4),
            ([2, 3, 2], 2, 3),
            ([5, 1], 3, 4),
            ([2, 2, 1, 1, 4], 3, 2),
            ([3, 1], 2, 0),
            ([], 2, 5),
        ],
        generate=lambda random, size: (
            random.choices(range(1, 10), k=size),
            random.randint(2, 4),
            random.randrange(2 * size),
        ),
        sizes=range(3, 60),
        hints=[
            "There are two periods, before the death and after it. Each is much like "
            "`finish_time`.",
            "In the first, hand out tasks for as long as some worker is free before `when`, and "
            "note "
            "those that go to worker 0.",
            "In the second, nothing can start before `when`, even on a worker that has long been "
            "idle.",
        ],
        mistakes={
            "the tasks that worker 0 had finished are lost too.": partial(
                _with_a_death, redo=False
            ),
        },
    ),
]
