"""Repeat the one step of a graph algorithm: send along the edges, merge, update the vertices.

An algorithm is a function of a `Loop`. It sees the vertices a `Range` at a time and the edges a
tile at a time, and so need not know which of three ways `run` has chosen for it:

- One task has every edge and every vertex, and takes all the steps.
- The driver has the vertices. A step is a job, which broadcasts them and collects the messages.
- Each partition has a range of vertices and the edges that leave it. A step is a shuffle or two.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from enum import Enum
from functools import partial
from math import inf
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from labkit.graph.engine import ranges, storage
from labkit.graph.engine.arrays import Array, positions
from labkit.graph.engine.blocks import Block, Table, batches, pack
from labkit.graph.engine.storage import Edges, Vertices, WideVertices
from labkit.spark.settings import is_local
from labkit.text import worker_errors
from labkit.text.files import hadoop_path

ONE_TASK_EDGES = 2_000_000
"""Up to here, NumPy passes over all the edges in less time than it takes to start a Spark job."""
BYTES_AN_EDGE = 40
"""The memory that a task needs for an edge, if it is to hold them all."""
BROADCAST_BYTES = 500_000
"""Less than this travels faster inside the task."""
CHECKPOINT_STEPS = 10


class Work(Enum):
    """What sending is like, which decides how large a graph is best left to one task."""

    PYTHON = "It calls Python on each edge."
    SORTING = "It takes NumPy many passes over a tile."
    SCANNING = "It takes less time than handing the tile from the JVM to Python."
    SEARCHING = "It follows paths, and needs another step whenever one leaves the tile."


class Range(SimpleNamespace):
    """Some of the vertices, or all, on which an algorithm sets whatever arrays it needs.

    It starts with their `ids`, and with `values` if those were asked for. `values` is the result.
    """

    def numbers(self) -> Array:
        """Each vertex's place among all the graph's, in order of id."""
        return np.arange(self.first, self.first + len(self.ids), dtype=np.int32)


class Sent(NamedTuple):
    """A tile's messages, already merged: one for each position in `at`, or else for every id."""

    at: Array | slice
    """In order."""
    messages: Array
    note: Any = None
    """For the driver."""


EVERY = slice(None)


class Inbox(NamedTuple):
    """What the tiles sent to a range. The pieces' positions are among its vertices."""

    size: int
    pieces: Sequence[tuple[Any, Array]]
    tally: float = 0

    def total(self) -> Array:
        total = np.zeros(self.size)
        for at, messages in self.pieces:
            np.add.at(total, at, messages)
        return total

    def merged(self, merge: Callable[[Array, Array], Array]) -> tuple[Array, Array]:
        """The positions that were sent something, and each one's message."""
        pieces = [piece for piece in self.pieces if len(piece[0])]
        kind = np.result_type(*(messages for _, messages in pieces)) if pieces else float
        held, got = np.empty(self.size, kind), np.zeros(self.size, bool)
        for at, messages in pieces:
            again, messages = got[at], messages.astype(kind)
            messages[again] = merge(held[at[again]], messages[again])
            held[at], got[at] = messages, True
        return np.flatnonzero(got), held[got]


class Step(NamedTuple):
    show: Callable[[Range], Sequence[Array]]
    """The vertices' arrays that the edges read."""
    send: Callable[..., Sent]
    """Called with a tile and those arrays, cut down to the tile's own ids."""
    update: Callable[[Range, Inbox], Any]
    tally: Callable[[Range], float] = lambda vertices: 0
    """A number that is added up over all the ranges, for `update`."""
    sources_only: bool = False
    """Whether `send` reads the arrays only at its edges' sources, which saves a shuffle."""


class Loop:
    """A loop that has every vertex at hand. `ask(send, shown)` gives what each tile sends."""

    one_range = True
    notes: Sequence[Any] = ()
    """Those of the last step."""

    def __init__(self, vertices: Range, ask: Callable[..., list[Sent]], one_tile: bool) -> None:
        self._vertices, self._ask, self.one_tile = vertices, ask, one_tile

    def step(self, step: Step) -> int:
        """Take one step, and return how many merged messages the tiles sent."""
        vertices = self._vertices
        sent = self._ask(step.send, step.show(vertices))
        self.notes, pieces = [piece.note for piece in sent], [piece[:2] for piece in sent]
        step.update(vertices, Inbox(len(vertices.ids), pieces, step.tally(vertices)))
        return sum(len(piece.messages) for piece in sent)

    def update(self, change: Callable[[Range], Any]) -> None:
        change(self._vertices)

    def set(self, name: str, make: Callable[[Range], Array]) -> None:
        self.update(lambda vertices: setattr(vertices, name, make(vertices)))

    def collect(self, summarize: Callable[[Range], Any]) -> list[Any]:
        return [summarize(self._vertices)]


def run(
    vertices: Vertices,
    edges: Edges,
    algorithm: Callable[[Loop], Any],
    work: Work,
    *,
    tile: Callable[[Block], Any] = lambda block: block,
    grouped: bool = False,
    values: bool = False,
    labels: bool = False,
    on_driver: bool = False,
) -> Vertices:
    """The vertices, with the values that `algorithm` leaves on them.

    `tile` puts a block in the form that `send` wants. `grouped` puts all the edges that leave a
    vertex in one tile. `values` says that the vertices' present values are needed, and `labels`
    that the new ones are `Range.numbers`, which are to be turned into ids. `on_driver` keeps the
    function `algorithm` itself from being sent to a task.
    """
    if isinstance(vertices, WideVertices):
        with worker_errors(), _partitions(vertices, edges, tile, values) as loop:
            algorithm(loop)
            return loop.result(labels)
    sc, ids = vertices.context, vertices.ids
    if not len(ids):
        return vertices
    whole = Range(ids=ids, first=0, values=vertices.table.values if values else None)
    alone, cores = edges.count <= most_for_one_task(sc, work), sc.defaultParallelism
    if grouped and not alone:
        blocks = edges.by_source(edges.bounds)
    else:
        blocks = ranges.at_most(edges.blocks, 1 if alone else cores)
    least = inf if grouped else 2 * storage.FEW_EDGES

    def located(blocks: list[Block]) -> tuple[Any, Array]:
        block = blocks[0] if len(blocks) == 1 else pack(blocks)
        return tile(block), positions(ids, block.ids)

    # On one machine the other cores would be idle, and NumPy lets threads use them.
    threads = cores if is_local(sc.master) else 1

    def in_one_task(found: Iterator[Block]) -> list[Array]:
        with ThreadPoolExecutor(threads) as pool:
            tiles = list(pool.map(located, batches(found, least)))
            one = len(tiles) == 1
            apply: Any = map if one or work is Work.PYTHON else pool.map
            algorithm(Loop(whole, lambda *job: [*apply(partial(_send, *job), tiles)], one))
        return [whole.values]

    with worker_errors():
        if alone and not on_driver:
            [found] = blocks.mapPartitions(in_one_task).collect()
        else:
            tiles = blocks.mapPartitions(lambda found: map(located, batches(found, least)))
            with ranges.cached(tiles):
                algorithm(Loop(whole, partial(_broadcast, tiles), one_tile=False))
            found = whole.values
    return vertices.holding(ids[found] if labels else found)


def most_for_one_task(sc: Any, work: Work) -> int:
    """The most edges that one task is given for such work."""
    if work is Work.PYTHON:
        return storage.FEW_EDGES
    if work is Work.SEARCHING or work is Work.SCANNING and is_local(sc.master):
        return storage.memory(sc) // BYTES_AN_EDGE
    return ONE_TASK_EDGES


def _send(send: Callable[..., Sent], shown: Sequence[Array], located: tuple[Any, Array]) -> Sent:
    tile, places = located
    sent = send(tile, *(array.take(places) for array in shown))
    return sent._replace(at=places[sent.at])


def _broadcast(tiles: Any, send: Callable[..., Sent], shown: Sequence[Array]) -> list[Sent]:
    """One job. It starts from the cached tiles, so no lineage grows."""
    # A broadcast's own pickler cannot carry a class that was defined in a notebook.
    from pyspark.cloudpickle import dumps, loads

    def sent(data: Callable[[], bytes]) -> list[Sent]:
        return tiles.mapPartitions(lambda t: map(partial(_send, send, loads(data())), t)).collect()

    if len(pickled := dumps(shown)) < BROADCAST_BYTES:
        return sent(lambda: pickled)
    broadcast = tiles.context.broadcast(pickled)
    try:
        return sent(lambda: broadcast.value)
    finally:
        broadcast.destroy()


class _Piece(NamedTuple):
    """What one range sends another in a shuffle. To itself, it also sends its vertices."""

    content: Any = None
    vertices: Range | None = None
    tally: float = 0
    report: Any = None
    """For the driver, which reads the first range's pieces."""


class _Partitions(Loop):
    """A loop whose vertices exist between steps only in the last shuffle's files.

    Updates wait until the next shuffle reads those. The messages carry no ids: each range's
    `routes` say, for each tile, which of its vertices that tile's ids are.
    """

    one_range = one_tile = False

    def __init__(self, vertices: WideVertices, tiles: Any, routes: Any, values: bool) -> None:
        self._bounds, self._tiles, self._routes = vertices.bounds, tiles, routes
        self._firsts = firsts = np.cumsum([0, *vertices.sizes]).tolist()

        def start(index: int, found: Iterator[Table]) -> Iterator[Any]:
            for ids, held in found:
                wanted = held if values else None
                yield _stored(Range(ids=ids, values=wanted, first=firsts[index], index=index))

        self._last = self._cleaned = vertices.tables.mapPartitionsWithIndex(start, True)
        self._read: Callable[[list[Array], list[_Piece]], Range] = _own
        self._steps, self._checkpoint = 0, None

    def step(self, step: Step) -> int:
        if self._steps % CHECKPOINT_STEPS == 0 and self._steps:
            self._save()
        self._steps += 1
        if not step.sources_only:
            self._last = ranges.exchange(self._now(partial(_mirror, step)), self._bounds)
            self._read = _own
        sent = ranges.exchange(self._now(partial(_messages, step), self._tiles), self._bounds)
        reports = ranges.meet(lambda pieces: [piece.report for piece in pieces], received=sent)
        counts, self.notes = zip(*sent.context.runJob(reports, iter, [0])[0])
        self._move_on(sent, partial(_delivered, step))
        return sum(counts)

    def update(self, change: Callable[[Range], Any]) -> None:
        read = self._read

        def changed(routes: list[Array], pieces: list[_Piece]) -> Range:
            change(vertices := read(routes, pieces))
            return vertices

        self._read = changed

    def collect(self, summarize: Callable[[Range], Any]) -> list[Any]:
        return self._now(lambda vertices, *_: summarize(vertices)).collect()

    def result(self, labels: bool) -> WideVertices:
        """The vertices, in shuffle files of their own, so that nothing need stay cached."""
        bounds, firsts = self._bounds, np.array(self._firsts[1:-1], np.int32)

        def to_itself(v: Range, *_: Any) -> list[Range | None]:
            return [*[None] * v.index, Range(ids=v.ids, first=v.first, values=v.values)]

        def with_ids(v: Range, names: Table) -> Table:
            return Table(v.ids, names.values[positions(names.ids, v.values)])

        sent = ranges.exchange(self._now(to_itself), bounds)
        sent.context.runJob(sent, lambda found: [], [0])
        self._move_on(sent, _own)
        own = ranges.meet(lambda pieces: next(filter(None, pieces)), received=sent)
        if not labels:
            return WideVertices(own.map(lambda v: Table(v.ids, v.values), True), bounds)
        names = own.map(lambda v: Table(v.numbers(), v.ids), True)
        tables = ranges.look_up(with_ids, own, lambda v: np.unique(v.values), names, firsts)
        return WideVertices(tables, bounds)

    def _now(self, use: Callable[..., Any], *more: Any) -> Any:
        """For each range, `use(its vertices brought up to date, routes, *more, last pieces)`."""
        read = self._read

        def now(routes: list[Array], *rest: Any) -> Any:
            return use(read(routes, rest[-1]), routes, *rest)

        return ranges.meet(now, self._routes, *more, received=self._last)

    def _move_on(self, latest: Any, read: Callable[..., Range]) -> None:
        """Carry on from an RDD that has been computed, and delete the shuffles before it."""
        if self._last is not self._cleaned:
            # Spark deletes back through the lineage, as far as an RDD that is marked as cached.
            with ranges.cached(self._cleaned):
                self._last.cleanShuffleDependencies()
        self._cleaned, self._last, self._read = self._last, latest, read

    def _save(self) -> None:
        """Checkpoint the vertices, so that a lost executor costs only the steps since."""
        if not self._last.context.getCheckpointDir():
            return
        with ranges.cached(self._now(lambda vertices, *_: _stored(vertices))) as saved:
            saved.checkpoint()
            saved.count()
        self._move_on(saved, _own)
        if self._checkpoint:
            system, path = hadoop_path(self._checkpoint)
            system.delete(path, True)
        self._cleaned, self._checkpoint = saved, saved.getCheckpointFile()


@contextmanager
def _partitions(
    vertices: WideVertices, edges: Edges, tile: Callable[[Block], Any], values: bool
) -> Iterator[_Partitions]:
    bounds = vertices.bounds
    drafts = edges.by_source(bounds).map(lambda block: (block.ids, tile(block)), True)
    with ranges.cached(drafts):
        asked = ranges.ask(drafts.keys(), bounds)
        routes = ranges.meet(ranges.routes, vertices.tables, received=asked)
        tiles = drafts.map(lambda draft: (ranges.cuts(bounds, draft[0]), draft[1]), True)
        with ranges.cached(routes), ranges.cached(tiles):
            routes.union(tiles).count()
            drafts.unpersist()
            yield _Partitions(vertices, tiles, routes, values)


def _stored(vertices: Range) -> tuple[int, tuple[int, _Piece]]:
    """The vertices, in the form in which a shuffle would bring them."""
    return vertices.index, (vertices.index, _Piece(vertices=vertices))


def _own(routes: list[Array], pieces: list[_Piece]) -> Range:
    return next(piece.vertices for piece in pieces if piece.vertices)


def _mirror(step: Step, vertices: Range, routes: list[Array], _: Any) -> Iterator[_Piece]:
    """Send each tile the values of its ids."""
    shown = step.show(vertices)
    for to, route in enumerate(routes):
        yield _Piece([a.take(route) for a in shown], vertices if to == vertices.index else None)


def _messages(step: Step, vertices: Range, *found: Any) -> Iterator[_Piece]:
    routes, (cuts, tile), pieces = found
    if step.sources_only:
        cut, route = cuts[vertices.index], routes[vertices.index]
        around = cut.start, cuts[-1].stop - cut.stop
        shown = [np.pad(array.take(route), around) for array in step.show(vertices)]
    else:
        by_array = zip(*(piece.content for piece in pieces))
        shown = [np.concatenate([a for a in parts if len(a)] or parts[:1]) for parts in by_array]
    at, messages, note = step.send(tile, *shown)
    tally = step.tally(vertices)
    for to, cut in enumerate(cuts):
        if isinstance(at, slice):
            content = at, messages[cut]
        else:
            share = slice(*np.searchsorted(at, [cut.start, cut.stop]))
            content = (at[share] - cut.start).astype(np.int32), messages[share]
        own = vertices if to == vertices.index else None
        yield _Piece(content, own, tally, None if to else (len(messages), note))


def _delivered(step: Step, routes: list[Array], pieces: list[_Piece]) -> Range:
    vertices = _own(routes, pieces)
    sent = [(route[p.content[0]], p.content[1]) for route, p in zip(routes, pieces, strict=True)]
    step.update(vertices, Inbox(len(vertices.ids), sent, sum(piece.tally for piece in pieces)))
    return vertices
