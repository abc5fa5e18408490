"""PageRank, in GraphX's conventions and the random surfer's. Each is a rule for the same step."""

from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np

from labkit.cluster.executors import require_libraries
from labkit.errors import LabkitError
from labkit.graph.engine.arrays import Array, id_column, positions
from labkit.graph.engine.blocks import Block
from labkit.graph.engine.loop import EVERY, Inbox, Loop, Range, Sent, Step, Work, run
from labkit.graph.engine.storage import Edges
from labkit.graph.operators import G

Rule = Callable[[Range, Inbox | None], None]
"""Sets the vertices' ranks (`values`) and what each divides among its edges (`shared`).

At the start there is no inbox. `homes` is 1 where the surfer restarts, and `size` counts them all.
"""


def staticPageRank(graph: G, numIter: int, resetProb: float = 0.15) -> G:
    """GraphX's PageRank after `numIter` iterations. The ranks sum to the number of vertices."""
    return _static(graph, None, numIter, resetProb)


def staticPersonalizedPageRank(graph: G, src: Any, numIter: int, resetProb: float = 0.15) -> G:
    """As `staticPageRank`, for a surfer who always restarts at `src`. The ranks sum to 1."""
    return _static(graph, id_column([src]), numIter, resetProb)


def pageRank(graph: G, tol: float, resetProb: float = 0.15) -> G:
    """GraphX's PageRank, until no rank changes by more than `tol`.

    The ranks sum to the number of vertices, and each edge gets its share of its source's rank.
    """
    return _until_steady(graph, None, tol, resetProb)


def personalizedPageRank(graph: G, src: Any, tol: float, resetProb: float = 0.15) -> G:
    """As `pageRank`, for a surfer who always restarts at `src`. The ranks sum to 1."""
    return _until_steady(graph, id_column([src]), tol, resetProb)


def surferPageRank(graph: G, beta: float = 0.8, iterations: int = 100) -> G:
    """r = (1 - β)/n + β·M·r from r = 1/n, as in Stanford's CS149. The ranks sum to 1.

    A repeated edge counts once, and a dead end gives its rank to every vertex.
    """
    _require(0 <= beta <= 1, f"beta must be from 0 to 1, not {beta}.")
    _require(iterations >= 0, f"The number of iterations cannot be {iterations}.")

    def rule(v: Range, inbox: Inbox | None) -> None:
        if inbox:
            v.values = v.shared = beta * inbox.total() + (1 - beta + beta * inbox.tally) / v.size
        else:
            v.values = v.shared = v.homes / v.size

    return _rank(graph, rule, iterations, surfer=True)


def _static(graph: G, home: Array | None, iterations: int, reset: float) -> G:
    _require(iterations >= 1, f"numIter must be 1 or more, not {iterations}.")
    _require(0 <= reset <= 1, f"resetProb must be from 0 to 1, not {reset}.")

    def rule(v: Range, inbox: Inbox | None) -> None:
        v.values = v.shared = (
            reset * v.homes + (1 - reset) * inbox.total() if inbox else 1.0 * v.homes
        )

    return _with_shares(_rank(graph, rule, iterations, home))


def _until_steady(graph: G, home: Array | None, tol: float, reset: float) -> G:
    _require(tol >= 0, f"tol must be 0 or more, not {tol}.")
    _require(0 < reset < 1, f"resetProb must be between 0 and 1, not {reset}.")

    def rule(v: Range, inbox: Inbox | None) -> None:
        if inbox:
            before, v.values = v.values, v.values + (1 - reset) * inbox.total()
            change = v.values - before
        else:
            v.values = change = v.homes * (reset if home is None else 1.0)
        # Only the changes travel, and a vertex keeps quiet about one of `tol` or less.
        v.shared = np.where(change > tol, change, 0)

    return _with_shares(_rank(graph, rule, None, home))


def _rank(
    graph: G, rule: Rule, iterations: int | None, home: Array | None = None, surfer: bool = False
) -> G:
    """With no number of `iterations`, go on until no rank is sent."""
    require_libraries(graph.context, "scipy")
    if home is not None:
        graph.requireVertices(home)
    size = graph.numVertices

    def start(v: Range, degrees: Inbox) -> None:
        v.size, v.leaving = size, degrees.total().astype(np.int32)
        v.homes = np.full(len(v.ids), True) if home is None else positions(home, v.ids) >= 0
        rule(v, None)

    def at_dead_ends(v: Range) -> float:
        return v.values[v.leaving == 0].sum() if surfer else 0

    def flow(loop: Loop) -> None:
        loop.step(Step(lambda v: [], _count_leaving, start, sources_only=True))
        for _ in count() if iterations is None else range(iterations):
            sent = loop.step(Step(_shares, _multiply, rule, at_dead_ends, sources_only=True))
            if not sent and iterations is None:
                break
        # GraphX lets rank leak away at dead ends, and makes up for it once, at the end.
        if not surfer and (total := sum(loop.collect(lambda v: v.values.sum()))):
            scale = (size if home is None else 1) / total
            loop.set("values", lambda v: v.values * scale)

    def incoming(block: Block) -> Any:
        return block.reversed().matrix(repeats=not surfer)

    stored = graph.storedVertices, graph.storedEdges
    return graph.withVertices(run(*stored, flow, Work.SCANNING, tile=incoming, grouped=surfer))


def _count_leaving(incoming: Any) -> Sent:
    return Sent(EVERY, np.bincount(incoming.indices, minlength=incoming.shape[1]).astype(float))


def _shares(vertices: Range) -> list[Array]:
    return [vertices.shared / np.maximum(vertices.leaving, 1)]


def _multiply(incoming: Any, shares: Array) -> Sent:
    # SciPy would convert the entries for each product. A task that takes every step does it once.
    incoming.data = incoming.data.astype(float, copy=False)
    sums = incoming @ shares
    return Sent(EVERY, sums) if sums.any() else Sent(np.empty(0, np.int32), sums[:0])


def _with_shares(graph: G) -> G:
    """Give each edge 1 / the number of edges that leave its source, if the edges are ever read."""

    def share(block: Block, leaving: Array) -> Block:
        return block._replace(attr=1 / leaving[block.src])

    return graph.withEdges(Edges(lambda: graph.withDegrees("src").atEdges(share), graph.numEdges))


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise LabkitError(message)
