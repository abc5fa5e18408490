"""Lesson 03: PageRank, with the ranks in NumPy and then in an RDD."""

import sys
from collections.abc import Iterable, Iterator
from functools import partial
from random import Random
from typing import Any

import labkit
from labkit.exercises import generators
from labkit.exercises.inputs import rdd
from labkit.exercises.methods import watched
from labkit.exercises.model import Answer, Case, Exercise

Edges = list[tuple[int, int]]
Links = list[tuple[int, list[int]]]
Entries = list[tuple[int, int, float]]

_RING: Edges = [(0, 1), (0, 2), (1, 2), (2, 0)]
_FEW_VERTICES = 200
_DEAD_END: Edges = [(0, 1), (0, 2), (1, 2)]


def _edges(random: Random, size: int) -> Edges:
    """Edges among the vertices 0 to n - 1, which all appear. The last is a dead end."""
    n = 2 + int(size**0.5)
    path = [(vertex, vertex + 1) for vertex in range(n - 1)]
    return path + [(random.randrange(n - 1), random.randrange(n)) for _ in range(size)]


def _links(edges: Edges) -> Links:
    links: dict[int, list[int]] = {vertex: [] for edge in edges for vertex in edge}
    for source, target in sorted(set(edges)):
        links[source].append(target)
    return sorted(links.items())


def _entries(links: Links) -> Entries:
    return [(i, j, 1 / len(targets)) for j, targets in links for i in targets]


def _array(values: Iterable[Any]) -> Any:
    import numpy as np

    return np.array(values, dtype=float)


def _matrix(entries: Entries, n: int) -> Any:
    from scipy.sparse import coo_array

    rows, columns, values = _array(entries).reshape(-1, 3).T
    return coo_array((values, (rows.astype(int), columns.astype(int))), shape=(n, n)).tocsr()


def _rank(entries: Entries, n: int, beta: float, rounds: int, leaky: bool = False) -> list[float]:
    """Treats a dead end as linking to every vertex, where the lesson puts back what was lost."""
    matrix, rank = _matrix(entries, n), _array([1 / n] * n)
    dead_ends = matrix.sum(axis=0) == 0
    for _ in range(rounds):
        stranded = 0 if leaky else rank[dead_ends].sum()
        rank = (1 - beta) / n + beta * (matrix @ rank + stranded / n)
    return rank.tolist()


def _rank_rows(links: Links, beta: float, rounds: int, leaky: bool = False) -> list[Any]:
    return list(enumerate(_rank(_entries(links), len(links), beta, rounds, leaky)))


def _spread(links: Links, ranks: list[tuple[int, float]]) -> list[tuple[int, float]]:
    rank = [value for _, value in sorted(ranks)]
    return list(enumerate((_matrix(_entries(links), len(links)) @ rank).tolist()))


def _is_whole(links: Links) -> bool:
    """Whether the vertices are 0 to n - 1, each with a row."""
    named = {vertex for source, targets in links for vertex in (source, *targets)}
    return named == set(range(len(links)))


def _matrix_and_vector(random: Random, size: int) -> Case:
    links = _links(_edges(random, size))
    return _entries(links), tuple(random.randint(1, 9) / 10 for _ in links)


def _matrix_and_rounds(random: Random, size: int) -> Case:
    links = _links(_edges(random, size))
    return _entries(links), len(links), random.choice((0.5, 0.85)), 3


def _with_ranks(random: Random, links: Links) -> Case:
    return links, [(vertex, random.randint(1, 9) / 10) for vertex, _ in links]


def _scattered(random: Random, size: int) -> Case:
    """Edges among ids so far apart that a set of them is not in order."""
    ids = random.sample(range(50 * size), 3 + size // 6)
    return ([(random.choice(ids[1:]), random.choice(ids)) for _ in range(size)],)


def _sparse(random: Random, size: int) -> Links:
    """The vertices grow with the size, so a rank for each is noticed on its way to the driver."""
    n = size // 4
    return [(vertex, sorted(random.sample(range(n), vertex % 4))) for vertex in range(n)]


def _dense(random: Random, size: int) -> Entries:
    """Only the entries grow with the size, so that a vector may come to the driver."""
    return _entries(_links(generators.edges(random, size, range(_FEW_VERTICES))))


def _growing_matrix(random: Random, size: int) -> Case:
    """A vector grows far more slowly than the entries, and a dense matrix no more slowly."""
    n = 2 * int(size**0.5)
    return _entries(_links(generators.edges(random, size, range(n)))), n, 0.8, 2


def _tidies_once(function: Answer, *_: Any) -> bool:
    with labkit.trace() as trace:
        function(rdd(_RING), 3, 3)
    return [stage.name for stage in trace.stages].count("distinct") <= 2


def _makes_few_vectors(function: Answer, *_: Any) -> bool:
    made = labkit.context().accumulator(0)

    def note(frame: Any, event: str, called: Any) -> None:
        name = called.__name__ if event == "c_call" else frame.f_code.co_name
        if event.endswith("call") and name in ("zeros", "zeros_like", "bincount"):
            made.add(1)

    def profiled(entries: Iterable[Any]) -> Iterator[Any]:
        sys.setprofile(note)
        try:
            yield from entries  # The answer's functions run between one entry and the next.
        finally:
            sys.setprofile(None)

    function(rdd([(0, 1, 0.5)] * 200).mapPartitions(profiled), _array([0.5, 0.5]))
    return made.value < 100


def _keeps_its_partitions(function: Answer, *_: Any) -> bool:
    links = labkit.context().parallelize([(0, [1]), (1, [])], 5)
    return function(links, rdd([(0, 0.6), (1, 0.4)])).getNumPartitions() == 5


def _cuts_its_lineage(function: Answer, *_: Any) -> bool:
    ranks, called = watched(function, rdd(_links(_RING)), 0.8, rounds := 2)
    cuts = called["RDD.localCheckpoint"] + called["RDD.checkpoint"]
    ranks.count()  # A checkpoint is made by the next action.
    return cuts >= rounds and b"CheckpointRDD" in ranks.toDebugString()


def _columns_sum_to_one(entries: Entries, n: int, *_: Any) -> bool:
    return all(round(total, 9) in (0, 1) for total in _matrix(entries, n).sum(axis=0))


_LEAK = "rank leaked away at a dead end. Share out all that is missing from 1, not just 1 - beta."
_TIDIED_AGAIN = (
    "Every round shuffles all the edges to drop the same repeats. Do that before the loop."
)
_A_VECTOR_EACH = (
    "A whole vector was made for each entry, so the work is the entries times the vertices. Make "
    "one for each partition, or add up (i, share) pairs."
)
_MORE_PARTITIONS = (
    "The result should have `links.getNumPartitions()` partitions. A fixed number is too few for a "
    "large graph, and left to a join they grow in number with every round."
)
_NEVER_CUT = (
    "The lineage grows with every round in which it is not cut, and a long one overflows the "
    "stack. Caching does not shorten it: `cut` it in each round."
)


def _hits(edges: Edges, n: int, rounds: int, keep: Any = set) -> tuple[Any, Any]:
    links, hubs = _matrix([(*edge, 1) for edge in keep(edges)], n), _array([1] * n)
    for _ in range(rounds):
        authorities = links.T @ hubs
        hubs = links @ authorities
    return hubs / hubs.sum(), authorities / authorities.sum()


EXERCISES = [
    Exercise(
        "link_lists",
        oracle=_links,
        examples=[
            (_RING,),
            ([(0, 1), (0, 1), (1, 0)],),
            ([(0, 2), (0, 1), (1, 1)],),
            ([(1, 8), (1, 0), (1, 10)],),
        ],
        generate=_scattered,
        sizes=(12, 60),
        inputs=[rdd],
        returns="RDD",
        hints=[
            "Group the targets by source. A `set` drops the repeats, and `sorted` gives a list.",
            "A dead end is never a source, so it needs a row from elsewhere. Let each edge emit "
            "two rows: `(source, target)` and `(target, None)`.",
            "After `groupByKey`, leave out the `None`s.",
        ],
        mistakes={
            "repeated edges counted twice.": (
                lambda edges: [(v, sorted(t for s, t in edges if s == v)) for v, _ in _links(edges)]
            ),
            "a dead end has no row. It should have one, with an empty list.": (
                lambda edges: [row for row in _links(edges) if row[1]]
            ),
            "the targets are right. Now make each set a sorted list.": (
                lambda edges: [(vertex, set(targets)) for vertex, targets in _links(edges)]
            ),
            "these are the links into each vertex, not out of it.": (
                lambda edges: _links([(target, source) for source, target in edges])
            ),
            "vertex 0 went missing. It is false, like None: test with `is not None`.": (
                lambda edges: [(v, [t for t in targets if t]) for v, targets in _links(edges)]
            ),
        },
    ),
    Exercise(
        "matrix_entries",
        oracle=_entries,
        examples=[([(0, [1]), (1, [])],), (_links(_RING),)],
        generate=lambda random, size: (_links(_edges(random, size)),),
        sizes=(40,),
        inputs=[rdd],
        returns="RDD",
        hints=[
            "One row of `links` is one column of M, and gives many entries or none: `flatMap`.",
            "From `(j, targets)`, make `(i, j, 1 / len(targets))` for each `i` in `targets`.",
        ],
        mistakes={
            "i and j are swapped. The target comes first, and the source second.": (
                lambda links: [(j, i, value) for i, j, value in _entries(links)]
            ),
            "each column should add up to 1. Divide by the number of targets.": (
                lambda links: [(i, j, 1) for i, j, _ in _entries(links)]
            ),
        },
        large=generators.draw(_sparse),
    ),
    Exercise(
        "multiply",
        oracle=lambda entries, r: _matrix(entries, len(r)) @ r,
        examples=[
            (_entries(_links(_RING)), (0.2, 0.3, 0.5)),
            ([(1, 0, 1.0)], (0.5, 0.25, 0.25)),
            ([(0, 2, 1.0), (0, 0, 1.0), (0, 1, 0.5), (1, 1, 0.5)], (0.5, 0.0, -0.75, 0.25)),
        ],
        generate=_matrix_and_vector,
        sizes=(40,),
        inputs=[rdd, _array],
        returns="ndarray",
        ordered=True,
        hints=[
            "Write a function for `mapPartitions` that starts from `np.zeros(len(r))`.",
            "For each `(i, j, value)` it adds `value * r[j]` to place `i`. It yields the vector "
            "once, after the loop.",
            "Arrays add place by place, so `.sum()` adds up the partitions' vectors.",
        ],
        mistakes={
            "i and j are swapped. An entry takes from `r[j]` and gives to place `i`.": (
                lambda entries, r: _matrix(entries, len(r)).T @ r
            ),
            "a vertex with no link into it was left out. Its place holds 0.": (
                lambda entries, r: (_matrix(entries, len(r)) @ r)[sorted({e[0] for e in entries})]
            ),
        },
        large=generators.draw(_dense, tuple(n / 8 for n in range(_FEW_VERTICES))),
        rules={_A_VECTOR_EACH: _makes_few_vectors},
    ),
    Exercise(
        "page_rank",
        oracle=_rank,
        examples=[
            ([(1, 0, 1.0), (0, 1, 0.5), (1, 1, 0.5)], 2, 0.8, 1),
            (_entries(_links(_RING)), 3, 0.02, 4),
            (_entries(_links(_DEAD_END)), 3, 0.8, 0),
            ([(1, 0, 1.0)], 3, 0.6, 2),
        ],
        generate=_matrix_and_rounds,
        sizes=(20,),
        valid=_columns_sum_to_one,
        inputs=[rdd],
        returns="ndarray",
        ordered=True,
        hints=[
            "Start from `np.full(n, 1 / n)`, and call `multiply` once in each round.",
            "A round is two lines: `r = beta * multiply(M, r)`, then add `(1 - r.sum()) / n`.",
        ],
        mistakes={
            _LEAK: partial(_rank, leaky=True),
            "the surfer never jumps.": lambda M, n, beta, rounds: _rank(M, n, 1, rounds, True),
            "`beta` was not used.": lambda M, n, beta, rounds: _rank(M, n, 1, rounds),
            "one round too few.": lambda M, n, beta, rounds: _rank(M, n, beta, rounds - 1),
            "`beta` is the chance of following a link, not of jumping.": (
                lambda entries, n, beta, rounds: _rank(entries, n, 1 - beta, rounds)
            ),
        },
        large=_growing_matrix,
    ),
    Exercise(
        "shuffles_in_five_counts",
        hints=[
            "The first stage of a shuffle writes its rows to files, and the second reads them.",
            "Does anything delete those files when the first job ends?",
        ],
        explanation="A shuffle leaves its files on the executors for as long as its RDD is in\n"
        "use, so later jobs skip the stage that wrote them. It is an exception to\n"
        "the rule that every action starts afresh. Each job still reads the files\n"
        "and repeats all that comes after, which is what a cache would save.",
    ),
    Exercise(
        "spread",
        oracle=_spread,
        examples=[
            (_links(_RING), [(0, 0.2), (1, 0.3), (2, 0.5)]),
            (_links([*_DEAD_END, (3, 2)]), [(2, 0.25), (3, 0.0), (0, 0.5), (1, 0.25)]),
        ],
        generate=lambda random, size: _with_ranks(random, _links(_edges(random, size))),
        sizes=(30,),
        valid=lambda links, ranks: _is_whole(links) and dict(links).keys() == dict(ranks).keys(),
        inputs=[rdd, rdd],
        returns="RDD",
        hints=[
            "`links.join(ranks, n)` has rows `(vertex, (targets, rank))`.",
            "From each, emit `(target, rank / len(targets))` for every target, and add by key.",
            "Emit `(vertex, 0.0)` as well, so that a vertex with no link into it keeps its row.",
        ],
        mistakes={
            "a vertex with no link into it lost its row. It should have 0.0.": (
                lambda links, ranks: [row for row in _spread(links, ranks) if row[1]]
            ),
            "each target got the whole rank. Divide it by the number of targets.": (
                lambda links, ranks: _spread(
                    links, [(v, dict(ranks)[v] * len(t)) for v, t in links]
                )
            ),
        },
        large=lambda random, size: _with_ranks(random, _sparse(random, size)),
        rules={_MORE_PARTITIONS: _keeps_its_partitions},
    ),
    Exercise(
        "page_rank_by_joins",
        oracle=_rank_rows,
        examples=[(_links(_RING), 0.8, 1), (_links(_DEAD_END), 0.8, 2), (_links(_RING), 0.8, 0)],
        generate=lambda random, size: (_links(_edges(random, size)), 0.85, 2),
        sizes=(12,),
        valid=lambda links, *_: _is_whole(links),
        inputs=[rdd],
        returns="RDD",
        hints=[
            "`n` is `links.count()`, and the first ranks are `links.mapValues(lambda _: 1 / n)`.",
            "In each round, `flow = cut(spread(links, ranks))`. Then `flow.values().sum()` tells "
            "you how much rank followed links, and so how much is left to share out.",
            "A vertex whose flow is `x` gets the new rank `beta * x + (1 - beta * total) / n`.",
        ],
        mistakes={
            _LEAK: partial(_rank_rows, leaky=True),
            "`beta` was not used.": lambda links, beta, rounds: _rank_rows(links, 1, rounds),
            "one round too few.": lambda links, beta, rounds: _rank_rows(links, beta, rounds - 1),
        },
        large=generators.draw(_sparse, 0.8, 1),
        rules={_NEVER_CUT: _cuts_its_lineage},
    ),
    Exercise(
        "hubs_and_authorities",
        oracle=_hits,
        examples=[(_DEAD_END, 3, 1), ([(0, 1), (2, 2), (2, 1), (0, 1)], 12, 2)],
        generate=lambda random, size: (_edges(random, size), 7, 3),
        sizes=(16,),
        valid=lambda edges, *_: bool(edges),
        inputs=[rdd],
        ordered=True,
        hints=[
            "Each step is a matrix times a vector. What are the entries of the two matrices?",
            "An edge is an entry of 1 in both: at (target, source) in the first, and the other way "
            "round in the second. Your `multiply` does the rest.",
        ],
        mistakes={
            "repeated edges counted twice.": partial(_hits, keep=list),
            "the hub scores come first, and the authorities second.": (
                lambda *case: _hits(*case)[::-1]
            ),
        },
        large=lambda random, size: (
            generators.edges(random, size, range(_FEW_VERTICES)),
            _FEW_VERTICES,
            1,
        ),
        rules={_TIDIED_AGAIN: _tidies_once},
    ),
]
