"""Lesson 04: property graphs, on an invented streaming site."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import combinations, permutations
from random import Random
from statistics import mean
from typing import Any

from labkit.exercises import generators
from labkit.exercises.inputs import graph, rdd
from labkit.exercises.methods import collects
from labkit.exercises.model import Answer, Case, Exercise, Wrong
from labkit.exercises.values import graph_rows, same

Rows = list[Any]


@dataclass(frozen=True)
class Account:
    """The same fields as the lesson's own class."""

    name: str
    followers: int
    peak: int = 0


def _solve_ranks(vertices: Iterable[int], edges: Rows) -> dict[int, float]:
    """The ranks r for which r = 0.15 + 0.85 M r, by solving the equations."""
    import numpy as np

    index = {vertex: at for at, vertex in enumerate(vertices)}
    leaving, system = Counter(edge[0] for edge in edges), np.eye(len(index))
    for src, dst, *_ in edges:
        system[index[dst], index[src]] -= 0.85 / leaving[src]
    return dict(zip(index, np.linalg.solve(system, np.full(len(index), 0.15)).tolist()))


def _on_graph(answer: Answer, vertices: Rows, edges: Rows, *rest: Any) -> Any:
    return answer(graph((vertices, edges)), *rest)


def _closed(vertices: Rows, edges: Rows, *_: Any) -> bool:
    """Whether both ends of every edge are still among the vertices."""
    return {end for edge in edges for end in edge[:2]} <= dict(vertices).keys()


def _ones(*ids: int) -> Rows:
    return [(vertex, 1) for vertex in ids]


def _follows(rng: Random, size: int) -> Case:
    ids = rng.sample(range(99), size // 3 + 3)
    return _ones(*ids, 99), generators.edges(rng, size, ids)


def _crowd(rng: Random, size: int) -> Case:
    """Only the edges grow with the size."""
    return [(v, rng.randrange(100)) for v in range(200)], generators.links(rng, size, range(200))


def _collecting_nothing(*others: Rows) -> dict[str, Callable[..., bool]]:
    """A rule for where a large case has few vertices, so that to collect them would not show."""

    def keeps(answer: Answer, vertices: Rows, *rest: Any) -> bool:
        few = vertices[:2]
        return not collects(answer, graph((few, _an_edge(few))), *map(rdd, others))

    why = (
        "It brings rows to the driver, where one for each vertex of a large graph would not fit. "
        "Leave them with Spark: a graph's joins and messages can take them where they are needed."
    )
    return {why: keeps}


def _numbered(rng: Random, size: int) -> Case:
    vertices, edges = _follows(rng, size)
    return [(vertex, rng.randrange(20)) for vertex, _ in vertices], edges


def _counts(vertices: Rows, edges: Rows, end: int = 1, nobody: Any = 0) -> dict[str, Rows]:
    counts = Counter(edge[end] for edge in edges)
    return graph_rows([(vertex, counts[vertex] or nobody) for vertex, _ in vertices], edges)


def _an_edge(vertices: Rows) -> Rows:
    """For an exercise in which the edges play no part, but must not be lost."""
    return [(vertices[0][0], vertices[-1][0], 7)]


def _on_accounts(answer: Answer, vertices: Rows, *rest: Any) -> Any:
    return _on_graph(answer, vertices, _an_edge(vertices), *rest)


def _holding_accounts(answer: Answer, *given: Any) -> dict[str, Rows]:
    result = _on_accounts(answer, *given)
    for vertex, value in (vertices := result.vertices.collect()):
        if type(value).__name__ != "Account":
            raise Wrong(f"Every vertex should hold an Account, but {vertex} holds {value!r}.")
    return graph_rows(vertices, result.edges.collect())


def _named(counts: Rows, lines: Rows, cut: int = 1, nobody: Any = "unknown") -> dict[str, Rows]:
    names = dict(line.split(",", cut)[:2] for line in lines)
    accounts = [(vertex, Account(names.get(str(vertex), nobody), n)) for vertex, n in counts]
    return graph_rows(accounts, _an_edge(counts))


def _names(rng: Random, size: int) -> Case:
    words = ["Salt, Pepper", "1,2,3", *generators.NAMES]
    lines = [f"{vertex},{rng.choice(words)}" for vertex in rng.sample(range(1, size + 5), size)]
    return [(vertex, rng.randrange(50)) for vertex in range(1, size + 1)], lines


def _site(rng: Random, size: int) -> Rows:
    names = rng.sample(range(10 * size), size)
    return [
        (vertex, Account(f"ch{name}", rng.randrange(6), rng.randrange(90)))
        for vertex, name in enumerate(names, 1)
    ]


def _most_followed(rows: Rows, pick: Callable[..., Any] = min) -> Account:
    most = max(account.followers for _, account in rows)
    return pick((a for _, a in rows if a.followers == most), key=lambda a: a.name)


def _peaks(vertices: Rows, broadcasts: Rows, merge: Callable[..., int] = max) -> dict[str, Rows]:
    seen = {vertex: [n for other, n in broadcasts if other == vertex] for vertex, _ in vertices}
    accounts = [(v, Account(a.name, a.followers, merge(seen[v] or [a.peak]))) for v, a in vertices]
    return graph_rows(accounts, _an_edge(vertices))


def _broadcasts(rng: Random, size: int) -> Case:
    vertices = [(v, Account(a.name, a.followers)) for v, a in _site(rng, min(size, 50))]
    return vertices, [(rng.randint(1, len(vertices) + 2), rng.randrange(900)) for _ in range(size)]


def _few_large(rng: Random, size: int) -> Case:
    """However many accounts there are, the same few are large enough to be wanted."""
    large = [(-n, Account(f"big{n}", 10 + n, rng.randrange(90))) for n in range(1, 20)]
    return _site(rng, size // 4) + large, 10


def _draws(vertices: Rows, least: int, sign: int = -1) -> Rows:
    rows = [(a.name, a.peak / a.followers) for _, a in vertices if a.followers >= least]
    return sorted(sorted(rows), key=lambda row: sign * row[1])


def _ranked(actual: Any, expected: Rows, case: Case) -> bool:
    """The right rows with the ratios in order: equal ratios may come either way round."""
    return same(actual, expected, ordered=False) and same(
        [ratio for _, ratio in actual], [ratio for _, ratio in expected]
    )


def _means(vertices: Rows, edges: Rows, average: Callable[..., Any] = mean) -> Rows:
    values, seen = dict(vertices), dict[int, Rows]()
    for src, dst, *_ in edges:
        seen.setdefault(src, []).append(values[dst])
    return [(vertex, float(average(numbers))) for vertex, numbers in seen.items()]


def _smaller_first(actual: Rows, expected: Rows, case: Case) -> bool:
    if all(len(edge) == 3 for edge in actual):
        pairs = {edge[:2] for edge in actual}
        if any(a > b and (b, a) not in pairs for a, b in pairs):
            raise Wrong("An edge has the larger id first. Sort each list before you pair it up.")
    return same(actual, expected, ordered=False)


def _shared(edges: Rows, pairs: Callable[..., Any] = combinations) -> Rows:
    fans: dict[int, set[int]] = {}
    for follower, channel in sorted(edges, key=lambda edge: edge[1]):
        fans.setdefault(channel, set()).add(follower)
    return [(a, b, n) for a, b in pairs(fans, 2) if (n := len(fans[a] & fans[b]))]


def _audience(rng: Random, size: int) -> Case:
    """The same fans follow more channels each as the size grows, so that only the edges grow."""
    each = size // 1000
    return ([(fan, channel) for fan in range(100, 600) for channel in rng.sample(range(20), each)],)


def _both_ways(edges: Rows) -> Rows:
    return [edge for a, b, weight in edges for edge in ((a, b, weight), (b, a, weight))]


def _linked(rng: Random, size: int) -> Case:
    ids = range(1, size // 2 + 3)
    return [(vertex, f"ch{vertex}") for vertex in ids], generators.links(rng, size, ids)


def _centrality(vertices: Rows, edges: Rows, least: int, ways: Any = _both_ways) -> dict[str, Rows]:
    kept = ways([edge for edge in edges if edge[2] >= least])
    ranks, leaving = _solve_ranks(dict(vertices), kept), Counter(edge[0] for edge in kept)
    scaled = [(vertex, rank / mean(ranks.values())) for vertex, rank in ranks.items()]
    return graph_rows(scaled, [(src, dst, 1 / leaving[src]) for src, dst, _ in kept])


def _devoted(vertices: Rows, edges: Rows, by_share: bool = True, tie: Any = min) -> Rows:
    names, totals, fans = dict(vertices), Counter[int](), dict[int, Rows]()
    for src, _, hours in edges:
        totals[src] += hours
    for src, dst, hours in edges:
        share = hours / totals[src]
        fans.setdefault(dst, []).append((share if by_share else hours, (names[src], share)))
    most = {vertex: max(found)[0] for vertex, found in fans.items()}
    return [(v, tie(fan for score, fan in fans[v] if score == most[v])) for v in fans]


def _viewing(rng: Random, size: int) -> Case:
    vertices, edges = _follows(rng, size)
    return [(v, f"ch{v}") for v, _ in vertices], [(*e, rng.randint(1, 30)) for e in edges]


def _named_crowd(rng: Random, size: int) -> Case:
    vertices, edges = _crowd(rng, size)
    return [(vertex, f"ch{vertex}") for vertex, _ in vertices], edges


_ABC = [(1, "a"), (2, "b"), (3, "c")]
_OWL, _NEWT = Account("Owl", 2, 10), Account("Newt", 5, 10)
_GRAPH = ("vertices", "edges")

EXERCISES = [
    Exercise(
        name="count_followers",
        oracle=_counts,
        examples=[
            (_ones(1, 2), [(1, 2)]),
            (_ones(1, 2, 3, 4), [(1, 3), (2, 3), (3, 1)]),
            ([(0, "a"), (2, "b")], [(0, 2, "since May"), (2, 0, 0)]),
        ],
        generate=_follows,
        sizes=(20,),
        labels=_GRAPH,
        call=_on_graph,
        returns="Graph",
        valid=_closed,
        hints=[
            "An edge points at the account that is followed, so its followers are its in-degree.",
            "`inDegrees` has no row for an account that nobody follows. Which join still calls "
            "your function for that account, and what does it pass?",
            "`follows.outerJoinVertices(follows.inDegrees, f)`, where `f` turns None into 0.",
        ],
        mistakes={
            "an account with no followers holds None, where it should hold 0.": (
                lambda vertices, edges: _counts(vertices, edges, nobody=None)
            ),
            "`joinVertices` leaves an account with no followers as it was.": (
                lambda vertices, edges: _counts(vertices, edges, nobody=1)
            ),
            "these are out-degrees, which count the accounts that each one follows.": (
                lambda vertices, edges: _counts(vertices, edges, end=0)
            ),
        },
        large=_crowd,
        rules=_collecting_nothing(),
    ),
    Exercise(
        name="name_accounts",
        oracle=_named,
        examples=[
            ([(1, 5)], ["1,Owl"]),
            ([(1, 5), (0, 0), (2, 0)], ['1,"Salt",  Pepper', "7,Newt", "0,10,000,"]),
        ],
        generate=_names,
        sizes=(12,),
        labels=("vertices", "lines"),
        inputs=[None, rdd],
        call=_holding_accounts,
        returns="Graph",
        hints=[
            'First make an RDD of (id, name) pairs. `line.split(",", 1)` cuts at the first comma.',
            'The graph\'s ids are integers, and the text "1" is not the integer 1.',
            "Use `outerJoinVertices`, so that a vertex with no name becomes an Account too.",
        ],
        mistakes={
            "no id matched. Are the ids from the lines still strings?": (
                lambda counts, lines: _named(counts, [])
            ),
            "a name that holds a comma is cut short.": lambda counts, lines: _named(
                counts, lines, -1
            ),
            'an account with no line should be called "unknown".': lambda counts, lines: _named(
                counts, lines, nobody=None
            ),
        },
        large=lambda rng, size: _names(rng, size // 8),
    ),
    Exercise(
        name="most_followed",
        oracle=_most_followed,
        examples=[
            ([(1, _OWL), (2, _NEWT)],),
            ([(1, Account("Owl", 5)), (2, Account("Cat", 5)), (3, Account("Cats", 5))],),
            ([(1, Account("Owl", 0))],),
            ([(1, Account("cat", 10)), (2, Account("Owl", 10)), (3, Account("Al", 9, 99))],),
        ],
        generate=lambda rng, size: (_site(rng, size),),
        sizes=(30,),
        inputs=[rdd],
        returns="Account",
        hints=[
            "`values()` drops the ids. Then `reduce` needs a function from two accounts to one.",
            "`min(a, b, key=...)` picks one of two. What key puts more followers first, and then "
            "the earlier name?",
        ],
        mistakes={
            "a tie should go to the name that sorts first.": lambda rows: _most_followed(rows, max),
            "this is the account with the fewest followers.": (
                lambda rows: min((a for _, a in rows), key=lambda a: a.followers)
            ),
        },
        large=lambda rng, size: (_site(rng, size // 4),),
    ),
    Exercise(
        name="add_peaks",
        oracle=_peaks,
        examples=[
            ([(1, Account("Owl", 2)), (2, Account("Newt", 5))], [(1, 30), (7, 80)]),
            ([(1, Account("Owl", 2))], [(1, 30), (1, 90), (1, 40)]),
            ([(1, _OWL), (2, _NEWT), (3, _OWL), (4, _NEWT)], [(1, 30), (1, 100), (3, 4), (4, 0)]),
        ],
        generate=_broadcasts,
        sizes=(12,),
        labels=("vertices", "broadcasts"),
        inputs=[None, rdd],
        call=_holding_accounts,
        returns="Graph",
        hints=[
            "A join wants one row for each id. `reduceByKey` brings the broadcasts down to that.",
            "`joinVertices` leaves alone the accounts that never broadcast. For the others, return "
            "`replace(account, peak=...)`.",
        ],
        mistakes={
            "a channel's broadcasts are added up, where the largest is wanted.": (
                lambda vertices, rows: _peaks(vertices, rows, sum)
            ),
            "a join keeps just one row for an id. Reduce the broadcasts to their largest first.": (
                lambda vertices, rows: _peaks(vertices, rows, lambda seen: seen[-1])
            ),
        },
        rules=_collecting_nothing([(1, 30)]),
    ),
    Exercise(
        name="rows_without_di",
        hints=[
            "Which three edges go when Di does?",
            "Does `inDegrees` have a row for someone whom nobody follows?",
        ],
        explanation="Di's three edges go with her. The other three lead to Ann and, twice, to\n"
        "Eve. Bo, Cy and Flo are still vertices, but a degree of 0 gets no row.",
    ),
    Exercise(
        name="viewers_per_follower",
        oracle=_draws,
        examples=[
            ([(1, _NEWT), (2, _OWL), (3, Account("Owl", 4, 2))], 2),
            ([(1, Account("Cat", 0)), (2, _OWL), (3, Account("Pilot", 4, 10))], 3),
            ([(1, _OWL)], 100),
            ([(1, Account("Cat", 3, 0)), (2, Account("Al", 3, 1)), (3, Account("Al", 3, 1))], 1),
        ],
        generate=lambda rng, size: (_site(rng, size), 2),
        sizes=(20,),
        labels=("vertices", "least"),
        call=_on_accounts,
        compare=_ranked,
        hints=[
            "Drop the small accounts before you divide: many have no followers at all.",
            "`site.subgraph(vpred=...).vertices` is an RDD of (id, account). Map it to (name, "
            "ratio), collect the few rows that are left, and sort them.",
        ],
        mistakes={
            "an account with exactly `least` followers should be kept.": (
                lambda vertices, least: _draws(vertices, least + 1)
            ),
            "the highest ratio should come first.": (
                lambda vertices, least: _draws(vertices, least, 1)
            ),
        },
        large=_few_large,
    ),
    Exercise(
        name="mean_of_followed",
        oracle=_means,
        examples=[
            ([(1, 0), (2, 2.5)], [(1, 2)]),
            ([(1, 0), (2, 1), (3, 1), (4, 10), (5, -4)], [(1, 4), (1, 2), (1, 3), (4, 1), (2, 5)]),
        ],
        generate=_numbered,
        sizes=(30,),
        labels=_GRAPH,
        call=_on_graph,
        returns="RDD",
        valid=_closed,
        hints=[
            "The follower is the source of the edge, so the message goes by `sendToSrc`.",
            "Means cannot be merged two at a time, but (total, count) pairs can.",
            "Send `(edge.dstAttr, 1)`, add the pairs part by part, and divide in a `mapValues`.",
        ],
        mistakes={
            "the messages go the wrong way: this is the mean over each vertex's followers.": (
                lambda vertices, edges: _means(vertices, [(b, a) for a, b, *_ in edges])
            ),
            "these are totals, not yet divided.": lambda vertices, edges: _means(
                vertices, edges, sum
            ),
        },
        large=_crowd,
        rules=_collecting_nothing(),
    ),
    Exercise(
        name="shared_followers",
        oracle=_shared,
        examples=[
            ([(7, 2), (7, 1)],),
            ([(7, 1), (7, 2), (8, 2), (8, 1), (8, 3), (9, 4)],),
            ([(7, 8), (7, 0), (7, 10), (0, 10), (0, 8)],),
        ],
        generate=lambda rng, size: (_follows(rng, size)[1],),
        sizes=(30,),
        labels=("edges",),
        inputs=[lambda edges: graph(([], edges))],
        returns="RDD",
        compare=_smaller_first,
        hints=[
            "Start from each follower's list of channels: `collectNeighborIds(EdgeDirection.Out)`.",
            "A follower adds 1 to every pair in that list. `combinations(sorted(ids), 2)` gives "
            "each pair once, with the smaller id first.",
            "Count the pairs as you counted bigrams, then turn ((a, b), n) into `Edge(a, b, n)`.",
        ],
        mistakes={
            "each pair is there twice. Keep the one with the smaller id first.": (
                lambda edges: _shared(edges, permutations)
            ),
            "these are pairs of followers who share a channel. Follow the edges out, not in.": (
                lambda edges: _shared([(b, a) for a, b in edges])
            ),
        },
        large=_audience,
    ),
    Exercise(
        name="undirected",
        oracle=lambda vertices, edges: graph_rows(vertices, _both_ways(edges)),
        examples=[(_ABC[:2], [(1, 2, 5)]), (_ABC, [(3, 1, 0)])],
        generate=_linked,
        sizes=(12,),
        labels=_GRAPH,
        call=_on_graph,
        returns="Graph",
        valid=_closed,
        hints=[
            "`graph.reverse.edges` holds the twins, and `union` puts two RDDs together.",
            "`Graph(vertices, edges)` keeps the attributes and the lone vertices, which "
            "`Graph.fromEdges` would lose.",
        ],
        mistakes={
            "the edges are turned round, but the original ones are gone.": (
                lambda vertices, edges: graph_rows(vertices, _both_ways(edges)[1::2])
            ),
            "a vertex with no edges has been lost.": lambda vertices, edges: graph_rows(
                [row for row in vertices if any(row[0] in edge[:2] for edge in edges)],
                _both_ways(edges),
            ),
            "`Graph.fromEdges` forgets the vertices' attributes.": lambda vertices, edges: (
                graph_rows(
                    list({(end, None) for edge in edges for end in edge[:2]}), _both_ways(edges)
                )
            ),
        },
        large=lambda rng, size: _crowd(rng, size // 2),
    ),
    Exercise(
        name="centrality",
        oracle=_centrality,
        examples=[(_ABC, [(1, 2, 0), (2, 3, 9)], 0), (_ABC, [(1, 2, 4.75), (2, 3, 4.5)], 4.75)],
        generate=lambda rng, size: (*_linked(rng, size), 3),
        sizes=(16,),
        labels=(*_GRAPH, "least"),
        call=_on_graph,
        returns="Graph",
        tolerance=0.002,
        valid=_closed,
        hints=[
            "Three steps, each from a graph to a graph: drop, make undirected, rank.",
            "`subgraph(epred=lambda edge: ...)` drops the light edges and keeps every vertex.",
        ],
        mistakes={
            "rank flows only one way along each edge. Make the graph undirected first.": (
                lambda vertices, edges, least: _centrality(vertices, edges, least, list)
            ),
            "the light edges are still there.": (
                lambda vertices, edges, least: _centrality(vertices, edges, 0)
            ),
            "an edge that weighs exactly `least` should be kept.": (
                lambda vertices, edges, least: _centrality(vertices, edges, least + 1)
            ),
        },
        large=lambda rng, size: (*_crowd(rng, size // 2), 3),
    ),
    Exercise(
        name="most_devoted",
        oracle=_devoted,
        examples=[
            (_ABC, [(1, 2, 0.375), (1, 3, 0.125)]),
            ([*_ABC, (4, "a")], [(1, 3, 2), (2, 3, 5), (2, 1, 15), (4, 1, 749), (4, 2, 251)]),
            ([(1, "al"), (2, "Bo"), (3, "Bob"), (4, "Di")], [(1, 4, 8), (2, 4, 2), (3, 4, 1)]),
        ],
        generate=_viewing,
        sizes=(30,),
        labels=_GRAPH,
        call=_on_graph,
        returns="RDD",
        valid=_closed,
        hints=[
            "An edge cannot work out its share until its source knows something. What?",
            "Send the hours to the sources and add them up. Join those totals to the graph, "
            "keeping the names.",
            "Now each edge can offer its target a (name, share). Keep the better of two offers, "
            "as `most_followed` kept the better of two accounts.",
        ],
        mistakes={
            "this is the fan who watches longest. Compare their shares.": (
                lambda vertices, edges: _devoted(vertices, edges, by_share=False)
            ),
            "a tie should go to the name that sorts first.": (
                lambda vertices, edges: _devoted(vertices, edges, tie=max)
            ),
        },
        large=_named_crowd,
    ),
]
