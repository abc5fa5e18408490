"""Lesson 05: vertex programs, each written as Pregel's three functions."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from random import Random
from typing import Any

from labkit.exercises import generators
from labkit.exercises.inputs import graph
from labkit.exercises.methods import collects
from labkit.exercises.model import Answer, Case, Exercise, Wrong
from labkit.exercises.values import graph_rows

Rows = list[Any]

_MOST_SUPERSTEPS = 200

_ASKS: dict[str, Callable[[bool, bool], bool]] = {
    "Out": lambda src, dst: src,
    "In": lambda src, dst: dst,
    "Either": lambda src, dst: src or dst,
}


def _run_program(
    program: Any,
    values: Mapping[Any, Any],
    edges: Sequence[tuple[Any, ...]],
    initial: Any,
    direction: str,
    supersteps: int | None = None,
) -> list[tuple[Any, Any]]:
    """Each vertex with its last value. An edge that is only a pair has the attribute 1.

    It runs by Pregel's rules but on the driver, so it takes no jobs, and can stop a program that
    would never stop by itself.
    """
    from pyspark import cloudpickle

    from labkit.graph import EdgeTriplet

    if not (isinstance(program, tuple | list) and list(map(callable, program)) == [True] * 3):
        raise Wrong("End with `return vprog, send, merge`: the three functions, not yet called.")
    # As on a cluster, the functions travel apart, and so cannot share a variable.
    vprog, send, merge = (cloudpickle.loads(cloudpickle.dumps(each)) for each in program)
    now, inboxes = dict(values), {vertex: [deepcopy(initial)] for vertex in values}
    for number in range(_MOST_SUPERSTEPS):
        now |= {to: vprog(to, now[to], _merged(inbox, merge)) for to, inbox in inboxes.items()}
        if nothing := [vertex for vertex in inboxes if now[vertex] is None]:
            raise Wrong(f"`vprog` gave None for vertex {nothing[0]}. It must return the value.")
        active, inboxes = set(inboxes), {}
        for src, dst, attr, *_ in ((*edge, 1) for edge in edges):
            if _ASKS[direction](src in active, dst in active):
                for to, message in _sent(send, EdgeTriplet(src, dst, attr, now[src], now[dst])):
                    inboxes.setdefault(to, []).append(message)
        if not inboxes or number == supersteps:
            return list(now.items())
    raise Wrong(
        f"It never stops: messages are still being sent after {_MOST_SUPERSTEPS} supersteps. "
        "Send one only when it would make a difference to its receiver."
    )


def _sent(send: Callable[[Any], Any], edge: Any) -> Iterator[Any]:
    for pair in send(edge) or ():
        if not (isinstance(pair, tuple | list) and len(pair) == 2):
            raise Wrong("`send` must yield (id, message) pairs, or return a list of them.")
        if pair[0] not in (edge.srcId, edge.dstId):
            raise Wrong(
                f"The edge from {edge.srcId} to {edge.dstId} sent {pair!r}. The first part of "
                "the pair must be the id of one of its ends."
            )
        yield deepcopy(pair)  # As in Pregel, `merge` may change a message that it is given.


def _merged(messages: Sequence[Any], merge: Callable[[Any, Any], Any]) -> Any:
    """Merge by halves, so that either argument may be merged already, as with partitions."""
    if half := len(messages) // 2:
        return merge(_merged(messages[:half], merge), _merged(messages[half:], merge))
    return messages[0]


def _judged(
    generate: Any, src: Any, dst: Any, *arguments: Any, nearer: Any = 0, also: Any = None
) -> dict[str, Any]:
    """An exercise's generators and rules, with `also` for any that are its own.

    An edge from vertex n, holding `src(n)`, has news if its other end holds `dst`. One of length 5
    from vertex 1 has none if that holds `nearer`.
    """

    def sends_little(answer: Answer, *_: Any) -> bool:
        from labkit.graph import EdgeTriplet

        _, send, merge = answer(*arguments)
        edges = (EdgeTriplet(n, n + 1, n, src(n), dst) for n in range(1, 200))
        sent = [[message for _, message in islice(_sent(send, edge), 3)] for edge in edges]
        return max(map(len, sent)) <= 2 and all(
            len(repr(_merged(flood, merge))) < 200 for flood in zip(*sent)
        )

    def keeps_quiet(answer: Answer, *_: Any) -> bool:
        from labkit.graph import EdgeTriplet

        return not any(_sent(answer()[1], EdgeTriplet(1, 2, 5, src(1), nearer)))

    return {
        "generate": generate,
        "large": lambda rng, size: generate(rng, size // 200),
        "rules": {_FLOODED: sends_little}
        | ({_USELESS: keeps_quiet} if nearer else {})
        | (also or {}),
    }


_FLOODED = (
    "A vertex may have millions of edges. Each should send it one message at most, and `merge` "
    "should keep only what the receiver needs, not a list of them all."
)
_USELESS = (
    "It offers a path that is longer than the one its receiver knows. That wakes the receiver, "
    "and all that lies beyond it, for nothing."
)
_COLLECTED = (
    "Rows of the graph, or its messages, reached the driver, and a large graph's would not fit "
    "there. Keep the messages in an RDD, and join them to the vertices."
)
_DAWDLES = (
    "A label should cross an edge in one superstep. Of the labels that reach a vertex together, "
    "`merge` must keep the smallest, or a vertex with many edges takes many supersteps."
)


@dataclass(frozen=True)
class _Shown:
    """A function that a failed check can print."""

    text: str
    function: Callable[..., Any]

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)

    def __repr__(self) -> str:
        return self.text


_ADD_UP = (
    _Shown("lambda id, attr, message: attr + message", lambda _, attr, sent: attr + sent),
    _Shown("lambda edge: [(edge.dstId, edge.srcAttr)]", lambda e: [(e.dstId, e.srcAttr)]),
    _Shown("lambda a, b: a + b", lambda a, b: a + b),
)
_TIMES_ID = _Shown("lambda id, attr, message: id * message", lambda id, _, sent: id * sent)
_SWAP = (
    _Shown("lambda id, attr, message: message", lambda _, attr, sent: sent),
    _Shown(
        "lambda edge: [(edge.dstId, edge.srcAttr), (edge.srcId, edge.dstAttr)]",
        lambda e: [(e.dstId, e.srcAttr), (e.srcId, e.dstAttr)],
    ),
    _Shown("max", max),
)


def _superstep(vertices: Rows, edges: Rows, vprog: Any, send: Any, merge: Any) -> dict[str, Rows]:
    from labkit.graph import EdgeTriplet

    values, inboxes = dict(vertices), dict[int, Rows]()
    for a, b, *_ in edges:
        for to, message in send(EdgeTriplet(a, b, 1, values[a], values[b])):
            inboxes.setdefault(to, []).append(message)
    news = {to: vprog(to, values[to], reduce(merge, inbox)) for to, inbox in inboxes.items()}
    return graph_rows((values | news).items(), edges)


def _collects_nothing(answer: Answer, vertices: Rows, edges: Rows, *three: Any) -> bool:
    """A graph that is small enough to measure is too small for its vertices to show as a cost."""
    return not collects(answer, graph((vertices, edges[:10])), *three)


def _ends(edges: Rows, *others: int) -> list[int]:
    return sorted({*others, *(end for edge in edges for end in edge[:2])})


def _network(edges: Rows, *others: int) -> Any:
    import networkx as nx

    network = nx.MultiDiGraph()
    network.add_nodes_from(others)
    network.add_weighted_edges_from((*edge, 1)[:3] for edge in edges)
    return network


def _labels(edges: Rows, pick: Callable[..., int] = min) -> Rows:
    import networkx as nx

    parts = nx.weakly_connected_components(_network(edges))
    return [(vertex, pick(part)) for part in parts for vertex in part]


def _one_way_labels(edges: Rows) -> Rows:
    import networkx as nx

    network = _network(edges)
    return [(vertex, min(nx.ancestors(network, vertex) | {vertex})) for vertex in network]


def _run_components(answer: Answer, edges: Rows) -> Rows:
    return _run_program(answer(), {v: v for v in _ends(edges)}, edges, math.inf, "Either")


def _spreads_at_once(answer: Answer, *_: Any) -> bool:
    star = [(leaf % 9, 9) for leaf in range(5, 14)]
    rows = _run_program(answer(), {v: v for v in _ends(star)}, star, math.inf, "Either", 2)
    return all(label == 0 for _, label in rows)


def _distances(edges: Rows, source: int) -> Rows:
    import networkx as nx

    found = nx.single_source_dijkstra_path_length(_network(edges, source), source)
    return [(vertex, found.get(vertex, math.inf)) for vertex in _ends(edges, source)]


def _first_news(edges: Rows, source: int) -> Rows:
    import networkx as nx

    hops = nx.single_source_shortest_path_length(_network(edges, source), source)
    onward = [edge for edge in edges if hops.get(edge[0], math.inf) + 1 == hops.get(edge[1])]
    return list((dict.fromkeys(_ends(edges), math.inf) | dict(_distances(onward, source))).items())


def _run_distances(direction: str) -> Callable[..., Rows]:
    def run(answer: Answer, edges: Rows, start: int) -> Rows:
        values = dict.fromkeys(_ends(edges), math.inf) | {start: 0}
        return _run_program(answer(), values, edges, math.inf, direction)

    return run


def _roads(rng: Random, size: int) -> Case:
    pairs = generators.edges(rng, size, range(1, size // 3 + 4))
    return [(*pair, rng.randint(1, 9)) for pair in pairs], pairs[0][0]


def _routes(edges: Rows, source: int, tell: Callable[[Rows], Rows] = list) -> Rows:
    import networkx as nx

    paths = nx.single_source_dijkstra_path(_network(edges, source), source)
    return [(v, (km, tuple(tell(paths.get(v, []))))) for v, km in _distances(edges, source)]


def _run_routes(answer: Answer, edges: Rows, source: int) -> Rows:
    nowhere: tuple[float, tuple[int, ...]] = (math.inf, ())
    values = dict.fromkeys(_ends(edges), nowhere) | {source: (0, (source,))}
    return _run_program(answer(), values, edges, nowhere, "Out")


def _any_shortest(actual: Rows, expected: Rows, case: Case) -> bool:
    """Of two equally short routes, either will do."""
    (edges, source), best = case, dict(expected)
    lengths = {(a, b): km for a, b, km in sorted(edges, reverse=True)}

    def right(vertex: int, km: float, route: tuple[int, ...]) -> bool:
        if (km, tuple(route)) == best[vertex]:
            return True
        walked = sum(lengths[leg] for leg in zip(route, route[1:]))
        return (route[0], route[-1], km, walked) == (source, vertex, best[vertex][0], km)

    return all(right(vertex, *value) for vertex, value in actual)


def _turned(edges: Rows) -> Rows:
    return [(edge[1], edge[0]) for edge in edges]


def _ranks(edges: Rows, tol: float) -> Rows:
    """Add up the waves of rank, each without the amounts that are too small to be passed on."""
    leaving, wave = Counter(src for src, _ in edges), Counter(dict.fromkeys(_ends(edges), 0.15))
    ranks, fresh = Counter[int](), dict[int, float]()
    while wave:
        fresh |= wave
        ranks, last, wave = ranks + wave, wave, Counter()
        for src, dst in edges:
            if last[src] > tol:
                wave[dst] += 0.85 * last[src] / leaving[src]
    return [(vertex, (rank, fresh[vertex])) for vertex, rank in ranks.items()]


def _run_ranks(answer: Answer, edges: Rows, tol: float) -> Rows:
    leaving = Counter(src for src, _ in edges)
    shares = [(src, dst, 1 / leaving[src]) for src, dst in edges]
    rows = _run_program(answer(tol), dict.fromkeys(_ends(edges), (0.0, 0.0)), shares, 0.15, "Out")
    if not all(isinstance(value, tuple | list) and len(value) == 2 for _, value in rows):
        raise Wrong("`vprog` must return a pair, (rank, fresh).")
    return rows


def _communities(edges: Rows, supersteps: int, tie: Any = min, count: Any = sum) -> Rows:
    labels = {vertex: vertex for vertex in _ends(edges)}

    def choose(vertex: int) -> int:
        heard = [(labels[b if a == vertex else a], w) for a, b, w in edges if vertex in (a, b)]
        votes = {label: count(w for other, w in heard if other == label) for label, _ in heard}
        return tie(label for label in votes if votes[label] == max(votes.values()))

    for _ in range(supersteps):
        labels = {vertex: choose(vertex) for vertex in labels}
    return list(labels.items())


def _run_communities(answer: Answer, edges: Rows, supersteps: int) -> Rows:
    values = {vertex: vertex for vertex in _ends(edges)}
    return _run_program(answer(), values, edges, Counter(), "Either", supersteps)


def _ways(edges: Rows, source: int, count: Callable[[Rows], int] = sum) -> Rows:
    hops, ways = dict(_distances(edges, source)), {}
    for vertex in sorted(hops, key=hops.__getitem__):
        before = [ways[a] for a, b in edges if b == vertex and hops[a] < hops[b]]
        ways[vertex] = count(before) if before else int(vertex == source)
    return [(vertex, (hops[vertex], ways[vertex])) for vertex in hops]


def _run_ways(answer: Answer, edges: Rows, source: int) -> Rows:
    values = dict.fromkeys(_ends(edges), (math.inf, 0)) | {source: (0, 1)}
    # The lengths differ, so that a program which adds them up is caught.
    roads = [(a, b, 1 + (a + b) % 3) for a, b in edges]
    return _run_program(answer(), values, roads, (math.inf, 0), "Out")


_DIAMOND = [(1, 2), (1, 3), (2, 4), (3, 4)]
_DETOUR = [(1, 2, 7), (1, 3, 2), (3, 2, 3), (2, 4, 1)]
_ROADS = [
    ([(1, 2, 5)], 1),
    ([(1, 2, 5), (2, 3, 4.125), (1, 3, 9.5)], 1),
    (_DETOUR, 1),
    ([(1, 2, 3), (2, 1, 3), (3, 4, 1), (4, 3, 1), (4, 2, 1)], 1),
    ([(1, 2, 1), (1, 3, 1), (2, 4, 2), (3, 4, 6), (2, 5, 6), (3, 5, 2), (2, 6, 1), (3, 6, 1)], 1),
    ([(5, 0, 3), (5, 0, 2), (5, 0, 4), (0, 0, 1), (0, 2, 10**10)], 5),
    ([("HKG", "SYD", 0.75), ("HKG", "AKL", 0.25), ("AKL", "SYD", 0.499)], "HKG"),
]
_CHAIN = [(n, n + 1, n % 3) for n in range(12)]

EXERCISES = [
    Exercise(
        name="superstep",
        oracle=_superstep,
        examples=[
            ([(1, 10), (2, 20)], [(1, 2)], *_ADD_UP),
            ([(1, 10), (2, 20), (3, 5)], [(1, 3), (2, 3)], *_ADD_UP),
            ([(1, 0), (2, -20), (3, 0)], [(1, 2, 7)], *_SWAP),
        ],
        generate=lambda rng, size: (
            [(vertex, rng.randrange(99)) for vertex in range(1, size + 1)],
            generators.edges(rng, size, range(1, size)),
            _TIMES_ID,
            *_SWAP[1:],
        ),
        sizes=(12,),
        labels=("vertices", "edges", "vprog", "send", "merge"),
        call=lambda answer, vertices, edges, *three: answer(graph((vertices, edges)), *three),
        returns="Graph",
        valid=lambda vertices, edges, *_: set(_ends(edges)) <= dict(vertices).keys(),
        hints=[
            "`send` turns one triplet into any number of (id, message) pairs. Which "
            "transformation takes a function like that?",
            "`reduceByKey(merge)` leaves one message for each id.",
            "`vprog` takes just what `joinVertices` passes, and that join leaves a vertex with no "
            "message as it was.",
        ],
        mistakes={
            "just one of a vertex's messages arrives. Merge them before the join.": (
                lambda vertices, edges, vprog, send, _: _superstep(
                    vertices, edges, vprog, send, lambda a, b: b
                )
            ),
            "the message replaces the attribute. Let `vprog` decide what to do with it.": (
                lambda vertices, edges, _, *rest: _superstep(vertices, edges, _SWAP[0], *rest)
            ),
        },
        large=lambda rng, size: (
            [(vertex, rng.randrange(99)) for vertex in range(100)],
            [tuple(rng.choices(range(100), k=2)) for _ in range(size)],
            *_ADD_UP,
        ),
        rules={_COLLECTED: _collects_nothing},
    ),
    Exercise(
        name="component_program",
        oracle=_labels,
        examples=[
            ([(1, 2)],),
            ([(2, 0), (0, 3)],),
            ([(4, 1), (4, 6), (3, 6), (5, 2)],),
            ([(1, 1)],),
            ([(-1, 1), (-7, 1), (10**12, 10**12 + 1)],),
        ],
        **_judged(
            lambda rng, size: (generators.edges(rng, size, range(1, size + 4)),),
            lambda n: n,
            999,
            also={_DAWDLES: _spreads_at_once},
        ),
        labels=("edges",),
        call=_run_components,
        sizes=range(3, 24),
        hints=[
            "Start from `maximum_program`, and let the smaller label win.",
            "An edge joins its ends whichever way it points, so `send` has two cases: the source "
            "has the smaller label, or the target has. If they agree, it sends nothing.",
        ],
        mistakes={
            "labels travel only along the arrows. They must go against them too.": _one_way_labels,
            "labels travel only against the arrows. They must go along them too.": (
                lambda edges: _one_way_labels(_turned(edges))
            ),
            "the largest id wins, where the smallest should.": lambda edges: _labels(edges, max),
        },
    ),
    Exercise(
        name="last_change",
        hints=[
            "Which label does every vertex end with, and where does it start?",
            "Nothing changes in superstep 0. After that, a label crosses one edge a superstep.",
        ],
        explanation="The label 1 spreads both ways at once, an edge a superstep, and the far end\n"
        "is four edges from it. What counts is that distance, and not the number of vertices.",
    ),
    Exercise(
        name="distance_program",
        oracle=_distances,
        examples=_ROADS,
        **_judged(_roads, lambda n: n - 1, math.inf, nearer=3),
        labels=("edges", "start"),
        call=_run_distances("Out"),
        sizes=range(3, 24),
        hints=[
            "If the source of an edge is `edge.srcAttr` away, how far is its target by "
            "way of this edge?",
            "Send that distance only if it is less than `edge.dstAttr`. Both `vprog` and `merge` "
            "keep the smaller of two numbers.",
        ],
        mistakes={
            "this counts edges. Add each edge's length, `edge.attr`.": (
                lambda edges, source: _distances([edge[:2] for edge in edges], source)
            ),
            "a vertex keeps the first news that it gets, though a shorter path may come later.": (
                _first_news
            ),
            "`vprog` takes the initial message, which is infinite, in place of the start's 0.": (
                lambda edges, source: [(vertex, math.inf) for vertex in _ends(edges, source)]
            ),
        },
    ),
    Exercise(
        name="route_program",
        oracle=_routes,
        examples=_ROADS,
        **_judged(_roads, lambda n: (n - 1, (n,)), (math.inf, ()), nearer=(3, (1, 3, 2))),
        labels=("edges", "start"),
        call=_run_routes,
        compare=_any_shortest,
        sizes=range(3, 24),
        hints=[
            "A message has the same form as an attribute: the distance and the route that its "
            "receiver would have by way of this edge.",
            "`route + (edge.dstId,)` is a route one vertex longer.",
            "Python compares tuples by their first parts first, so `min` still picks the shorter.",
        ],
        mistakes={
            "the route gains the edge's source again. Add the target.": (
                lambda edges, source: _routes(edges, source, lambda path: path[:1] + path[:-1])
            ),
            "only the last edge is kept. Extend the route that the edge's source holds.": (
                lambda edges, source: _routes(edges, source, lambda path: path[-2:])
            ),
        },
    ),
    Exercise(
        name="hops_to_program",
        oracle=lambda edges, target: _distances(_turned(edges), target),
        examples=[
            ([(1, 2, 0.5)], 2),
            ([(1, 2, 5)], 1),
            (_DETOUR, 4),
            (_ROADS[3][0], 2),
            ([("Zebra", "Africa", 1), ("Africa", "Africa", 1)], "Africa"),
            (_CHAIN, 12),
        ],
        **_judged(_roads, lambda n: math.inf, 0),
        labels=("edges", "goal"),
        call=_run_distances("In"),
        sizes=range(3, 24),
        hints=[
            "If the target of an edge is three hops from the goal, what does that tell its source?",
            "This is `distance_program` in a mirror: swap `src` and `dst`, and add 1.",
        ],
        mistakes={
            "this adds up the edges' lengths. A hop counts 1, however long it is.": (
                lambda edges, target: _distances([(b, a, km) for a, b, km in edges], target)
            ),
            "the news goes the wrong way. Send it against the arrow, to `edge.srcId`.": (
                lambda edges, target: list(
                    {
                        **dict.fromkeys(_ends(edges), math.inf),
                        **{b: 1 for a, b, _ in edges if a == target},
                        target: 0,
                    }.items()
                )
            ),
        },
    ),
    Exercise(
        name="rank_program",
        oracle=_ranks,
        examples=[
            ([(1, 2)], 1e-6),
            ([(1, 2), (1, 3), (1, 1)], 1e-6),
            ([(1, 2), (2, 3), (3, 1)], 1e-6),
            ([(1, 2), (2, 3), (3, 4), (5, 6), (5, 7)], 0.11),
            ([(1, 2)], 0.15),
            ([(0, 1), (0, 1), (0, 2)], 0),
        ],
        **_judged(
            lambda rng, size: (generators.edges(rng, size, range(1, size // 3 + 3)), 1e-6),
            lambda n: (1.0, 1.0),
            (1.0, 1.0),
            0.01,
        ),
        labels=("edges", "tol"),
        call=_run_ranks,
        hints=[
            "The message is what has just arrived. `vprog` adds it to the rank, and also "
            "remembers it as the new `fresh`.",
            "`send` looks only at the source: if its `fresh` is above `tol`, the target gets "
            "0.85 of it, times the edge's share. Amounts are merged by adding.",
        ],
    ),
    Exercise(
        name="community_program",
        oracle=_communities,
        examples=[
            ([(1, 2, 1), (2, 3, 5)], 1),
            ([(1, 2, 1), (2, 3, 1), (2, 4, 1), (3, 4, 1)], 2),
            ([(3, 2, 4), (0, 2, 4), (4, 2, 4)], 1),
            ([(1, 2, 9), (1, 3, 9), (2, 4, 2), (3, 4, 2), (4, 5, 3), (5, 6, 9)], 2),
            ([(1, 2, 0.25), (1, 3, 0.5)], 1),
            ([(1, 2, 2), (2, 1, 2), (1, 3, 3), (4, 10, 1), (4, 9, 1)], 1),
            ([("cy", "bob", 2), ("cy", "ann", 2)], 1),
        ],
        **_judged(
            lambda rng, size: (generators.links(rng, size, range(1, size // 3 + 4)), 3),
            lambda n: 1,
            2,
        ),
        labels=("edges", "supersteps"),
        call=_run_communities,
        sizes=range(3, 24),
        hints=[
            "`send` always sends two messages. To the target goes "
            "`Counter({edge.srcAttr: edge.attr})`, and the like to the source.",
            "Adding two Counters adds their votes label by label.",
            "In `vprog`, keep the label if there are no votes. Otherwise take "
            "`min(votes, key=lambda label: (-votes[label], label))`.",
        ],
        mistakes={
            "every edge has one vote. It should have as many as its weight, `edge.attr`.": (
                lambda edges, n: _communities([(a, b, 1) for a, b, _ in edges], n)
            ),
            "votes for the same label should be added up.": (
                lambda edges, n: _communities(edges, n, count=max)
            ),
            "a tie should go to the smallest label.": lambda edges, n: _communities(edges, n, max),
        },
    ),
    Exercise(
        name="ways_program",
        oracle=_ways,
        examples=[
            ([(1, 2)], 1),
            (_DIAMOND, 1),
            ([*_DIAMOND, (4, 5), (4, 6), (5, 7), (6, 7)], 1),
            ([(1, 2), (1, 3), (2, 3), (3, 1), (4, 3), (4, 5), (5, 4)], 1),
            ([*_DIAMOND, (1, 5), (5, 4), (1, 6), (6, 4), (4, 7)], 1),
            ([(0, 0), *(edge[:2] for edge in _CHAIN), (9, 13), (13, 11)], 0),
            ([(1, 2), (1, 3), (2, 0), (3, 0)], 1),
        ],
        **_judged(
            lambda rng, size: ([edge[:2] for edge in _roads(rng, size)[0]], 1),
            lambda n: (2, n),
            (math.inf, 0),
        ),
        labels=("edges", "start"),
        call=_run_ways,
        sizes=range(3, 24),
        hints=[
            "A shortest path to a vertex is a shortest path to one just before it, and one more "
            "edge. If you knew those vertices' counts, what would this one's be?",
            "All the vertices that are k hops away first hear in superstep k, so a vertex gets "
            "all of its news at once. Send only to one that has heard nothing better.",
            "Send (hops + 1, ways). Of two pairs with equal hops, add the ways. Otherwise keep "
            "the one with fewer hops, which also deals with the initial message.",
        ],
        mistakes={
            "of two messages with equal hops, only one is kept. Add up their ways.": (
                lambda edges, source: _ways(edges, source, min)
            ),
            "only the message with the most ways is kept. Add them up.": (
                lambda edges, source: _ways(edges, source, max)
            ),
            "each edge counts as one way. It brings as many as its source has.": (
                lambda edges, source: _ways(edges, source, len)
            ),
        },
    ),
]
