"""Read edge lists with Arrow's CSV parser, and formats that name themselves with their library."""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from labkit import text
from labkit.cluster.executors import require_libraries
from labkit.errors import LabkitError
from labkit.graph.engine.arrays import Array, column, concatenate, positions
from labkit.graph.engine.blocks import Block, packed
from labkit.graph.engine.storage import Edges
from labkit.graph.graph import Graph
from labkit.graph.layout import OTHER_HEADER, SAMPLE_LINES, Layout, Options, tidy, whole_number
from labkit.text.files import PathLike

_FORMATS = {
    "Matrix Market": r"\A\s*%%MatrixMarket",
    "GraphML": r"^\s*(?:<\?xml.*)?<graphml\b",
    "GEXF": r"^\s*(?:<\?xml.*)?<gexf\b",
    "GML": r"^\s*graph\s*\[",
    "Pajek": r"^\*vertices\s+\d",
}
"""What each format says near its top."""


class GraphLoader:
    @staticmethod
    def edgeListFile(
        sc: Any,
        path: PathLike,
        canonicalOrientation: bool = False,
        numEdgePartitions: int = -1,
        *,
        weighted: bool | None = None,
        names: bool | None = None,
        header: bool | None = None,
        columns: Sequence[str | int] | None = None,
        comments: bool | None = None,
        decimal: str | None = None,
        encoding: str | None = None,
    ) -> Graph:
        """The graph of a file, folder, glob or Hadoop URI that has an edge on each line.

        Every vertex has the value 1. So has every edge, unless there is a column of weights.
        `canonicalOrientation` points each edge from its smaller id to its larger. `columns` lists
        the source, the target and any weight, by name or counting from 1. What is None is found
        from the first lines, or else asked for. The graph's `readAs` says what was found.
        """
        if not hasattr(sc, "parallelize"):
            raise LabkitError("edgeListFile takes the SparkContext first, and then the path.")
        require_libraries(sc, "numpy", "pyarrow")
        options, layout = Options(weighted, names, header, columns, comments, decimal), None
        texts = text.read_blocks(path, max(numEdgePartitions, 0) or None, encoding)
        files = text.list_files(path)
        lines = _lines(files, texts, encoding)
        with text.worker_errors():
            top = list(islice(lines, 20))
            if form := _format("\n".join(top)):
                _require_one(files, path, f"is in the {form} format")
                vertices, blocks = _by_library(form, texts, path, weighted is not False)
            else:
                layout = Layout(path, chain(top, lines), options)
                if layout.size_line is not None:
                    _require_one(files, path, "has a header that looks like an edge")
                vertices, blocks = None, texts.mapPartitions(partial(_parse, layout))
        blocks = blocks.mapPartitions(packed)
        edges = Edges(lambda: blocks.map(Block.canonical) if canonicalOrientation else blocks)
        graph = Graph(vertices, edges, 1)
        try:
            graph.cache()  # This reads every line, so a broken one is reported now.
            if layout and header is None and not layout.preamble and graph.numEdges > 2:
                _query_first_row(graph, layout)
        except BaseException:
            graph.unpersist()
            raise
        graph.readAs = form or str(layout)
        return graph


def read_edges(texts: Iterable[text.Block], **options: Any) -> list[tuple[Any, Any, Any]]:
    """The (src, dst, attr) of a small edge list, without Spark. Options are `edgeListFile`'s."""
    texts = list(texts)
    lines = (line for block in texts for line in block.lines())
    layout = Layout(texts[0].name if texts else "The input", lines, Options(**options))
    return [row for block in _parse(layout, texts) for row in block.rows()]


def _lines(files: Sequence[Any], texts: Any, encoding: str | None) -> Iterator[str]:
    """The lines from the top, of which no more are read than are asked for."""
    if all(file.local for file in files):
        blocks = (block for file in files for block in text.file_blocks(file.name, encoding))
        yield from (line for block in blocks for line in block.lines())
    else:
        yield from texts.flatMap(text.Block.lines).take(20 * SAMPLE_LINES)


def _format(top: str) -> str | None:
    return next((f for f, mark in _FORMATS.items() if re.search(mark, top, re.I | re.M)), None)


def _require_one(files: Sequence[Any], path: PathLike, reason: str) -> None:
    if len(files) > 1:
        raise LabkitError(f"{path} {reason}, so it must be one file, not {len(files)}.")


def _query_first_row(graph: Graph, layout: Layout) -> None:
    """Refuse a first row that only the whole graph shows to be more like a header than an edge."""
    first, *rest = layout.top
    if layout.names:
        ends = column([layout.read_id(first[at]) for at in (layout.source, layout.target)])

        def mentions(block: Block) -> int:
            at = positions(block.ids, ends)
            return int(np.isin(block.src, at).sum() + np.isin(block.dst, at).sum())

        # Names that appear again are nearly always in the sample, which saves a job.
        again = any({*ends} & {row[layout.source], row[layout.target]} for row in rest)
        doubt = not again and graph.storedEdges.blocks.map(mentions).sum() == 2
        cause = "neither name appears again"
    else:
        ids = [whole_number(row[at]) or 0 for row in rest for at in (layout.source, layout.target)]
        vertices, *_, edges = (whole_number(cell) or 0 for cell in first)
        doubt = edges == graph.numEdges - 1 and vertices >= max(ids, default=0)
        cause = "it may be the numbers of vertices and edges"
    if doubt:
        raise layout.refusal(
            f"the first row, {layout.separator.join(first)!r:.80}, looks like an edge, but "
            f"{cause}. Say whether it is a header with --header or --no-header (header= in Python)."
        )


def _by_library(form: str, texts: Any, path: PathLike, weighted: bool) -> tuple[Any, Any]:
    """RDDs of the vertices and of loose blocks, from a file that the driver reads whole."""
    data = b"".join(block.data for block in texts.collect())
    try:
        ids, block = _matrix(data) if form == "Matrix Market" else _network(form, data)
    except Exception as error:  # The libraries raise errors of many kinds.
        raise LabkitError(f"Cannot read {path} as {form}: {error}") from None
    if not weighted:
        block = block._replace(attr=np.ones(len(block.src), np.int8))
    sc, count = texts.context, texts.getNumPartitions()
    cuts = [len(block.src) * share // count for share in range(count + 1)]
    shares = [block.select(slice(*ends)).trimmed() for ends in zip(cuts, cuts[1:])]
    return sc.parallelize(ids, count).map(lambda vid: (vid, 1)), sc.parallelize(shares, count)


def _matrix(data: bytes) -> tuple[Sequence[int], Block]:
    from scipy.io import mmread
    from scipy.sparse import coo_array

    matrix = coo_array(mmread(io.BytesIO(data.strip())))
    if matrix.shape[0] != matrix.shape[1] or matrix.dtype.kind == "c":
        raise ValueError("a graph's matrix is square, and its entries are real")
    is_pattern = b"pattern" in data.lstrip().partition(b"\n")[0].lower()
    attr = matrix.data.astype(np.int8) if is_pattern else matrix.data
    ends = (end.astype(np.int64) + 1 for end in matrix.coords)
    return range(1, matrix.shape[0] + 1), Block.of(next(ends), next(ends), attr)


def _network(form: str, data: bytes) -> tuple[Sequence[Any], Block]:
    import networkx as nx

    read = {"GraphML": nx.read_graphml, "GEXF": nx.read_gexf, "Pajek": nx.read_pajek}.get(form)
    # The text is in UTF-8 by now, whatever it declares.
    data = re.sub(rb"\A\s*<\?xml.*?\?>", b"", data)
    labelled = re.search(rb"\bnode\s*\[[^\]]*\blabel\b", data)
    network = (
        read(io.BytesIO(data))
        if read
        else nx.parse_gml(data.decode(), "label" if labelled else None)
    )
    rows = list(network.to_directed(as_view=True).edges(data="weight", default=1))
    return list(network), Block.of(*(column([row[at] for row in rows]) for at in range(3)))


class _BadRow(Exception):
    """Its arguments are the row's position among those parsed, and what is wrong with it."""


def _parse(layout: Layout, texts: Iterable[text.Block]) -> Iterator[Block]:
    """A loose block of edges for each block of text that has any."""
    for block in texts:
        data, indices = _rows(layout, block)
        try:
            if data:
                yield _edges(layout, data)
        except _BadRow as error:
            raise _fault(block, indices[error.args[0]], error.args[1]) from None


def _fault(block: text.Block, index: int, cause: Any) -> LabkitError:
    return LabkitError(f"{block.where(index)}: {cause}. It reads {block.lines()[index]!r:.80}")


def _rows(layout: Layout, block: text.Block) -> tuple[bytes, Sequence[int]]:
    """The text of the block's edges as plain CSV, and the index that each line had."""
    start = index = 0
    kept = {}
    try:
        # Comments and headers are mostly at the top. The rest then needs no look at each line.
        while end := block.data.find(b"\n", start) + 1:
            line = block.data[start : end - 1].decode()
            if not (layout.skips(line) or layout.is_header(line, block, index)):
                break
            start, index = end, index + 1
        if _is_plain(layout, data := block.data[start:]):
            return data, range(index, len(block.data))
        for line in block.lines()[index:]:
            if not layout.skips(line):
                kept[index] = f"{tidy(line, layout.separator)}\n"
            index += 1
    except ValueError as error:
        raise _fault(block, index, error) from None
    return "".join(kept.values()).encode(), list(kept)


def _is_plain(layout: Layout, data: bytes) -> bool:
    """Whether there is surely nothing to skip or tidy."""
    codes = np.frombuffer(data, np.uint8)
    gaps = (codes <= ord(" ")) | (codes == ord(layout.separator))
    marks = [b"#", b"}", b'"', b"\n%" if b"%" in data else b"%", *map(str.encode, layout.preamble)]
    if layout.separator == " ":
        marks.append(b"\t")
    return not (gaps[:1].any() or (gaps[1:] & gaps[:-1]).any() or any(m in data for m in marks))


def _edges(layout: Layout, data: bytes) -> Block:
    import pyarrow as pa

    source, target, weight, direction = _columns(layout, data)
    size, ends = len(source), pa.concat_arrays([source, target])
    if weight is None:
        attr = np.ones(size, np.int8)
    elif (attr := _plain_numbers(weight, fractions=layout.decimal == ".")) is None:  # type: ignore[assignment]
        attr = np.take(*_converted(weight, layout.read_weight, size))
    if layout.names or (ids := _plain_numbers(ends)) is None:
        ids, at = _converted(ends, layout.read_id, size)
        if layout.names and layout.headings:
            _refuse_headers(layout, ids, at, size)
    else:
        at = np.arange(2 * size, dtype=np.int32)
    block = Block(ids, at[:size], at[size:], attr)
    if direction is None:
        return block
    twins = np.take(*_converted(direction, layout.is_undirected, size)).astype(bool)
    back = block.select(twins & (ids[block.src] != ids[block.dst])).reversed()
    return Block(ids, *(concatenate(pair) for pair in zip(block[1:], back[1:])))


def _columns(layout: Layout, data: bytes) -> list[Any]:
    """The sources, targets, weights and directions as Arrow arrays of text, or None."""
    import pyarrow as pa
    from pyarrow import csv

    places = layout.source, layout.target, layout.weight, layout.direction
    wanted = dict.fromkeys((str(at) for at in places if at is not None), pa.string())
    names = [*map(str, range(layout.width))]
    with suppress(pa.ArrowInvalid):
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            csv.ParseOptions(delimiter=layout.separator),
            csv.ConvertOptions(column_types=wanted, include_columns=[*wanted], check_utf8=False),
        )
        # A quote that is never closed swallows the lines after it.
        if b'"' not in data or table.num_rows == data.count(b"\n"):
            return [None if at is None else table[str(at)].combine_chunks() for at in places]
    for row, line in enumerate(data.decode().split("\n")[:-1]):
        if fault := layout.fault_in(line, first=not row):
            raise _BadRow(row, fault)
    raise _BadRow(0, "the lines from here on cannot be read as rows")


def _plain_numbers(cells: Any, fractions: bool = False) -> Array | None:
    """The column, if Arrow can read it all as numbers and no spelling is lost."""
    import pyarrow as pa

    _, starts, letters = cells.buffers()
    starts = np.frombuffer(starts, np.int32, len(cells) + 1)
    for kind in (pa.int64(), pa.float64()) if fractions else (pa.int64(),):
        with suppress(pa.ArrowInvalid):
            # Arrow's own `to_numpy` would make each worker import pandas.
            numbers = np.from_dlpack(cells.cast(kind))
            if kind == pa.float64():
                return None if np.isnan(numbers).any() else numbers
            zeros = np.flatnonzero(np.frombuffer(letters, np.uint8).take(starts[:-1]) == ord("0"))
            return None if (starts[zeros + 1] - starts[zeros] > 1).any() else numbers
    return None


def _converted(cells: Any, convert: Callable[[str], Any], rows: int) -> tuple[Array, Array]:
    """`convert(cell)` for each distinct cell, and where each cell stands among them."""
    encoded = cells.dictionary_encode()
    at, values, faults = np.from_dlpack(encoded.indices), [], {}
    for place, cell in enumerate(encoded.dictionary.to_pylist()):
        try:
            values.append(convert(cell.strip()))
        except ValueError as error:
            faults[place] = error
    if faults:
        first = min(np.flatnonzero(np.isin(at, [*faults])), key=lambda cell: cell % rows)
        raise _BadRow(first % rows, faults[at[first]])
    return column(values), at


def _refuse_headers(layout: Layout, names: Array, at: Array, size: int) -> None:
    """Among names, a header in another order would pass for an edge."""
    headings = {heading.casefold() for heading in layout.headings}
    is_heading = np.fromiter((each.casefold() in headings for each in names), bool)
    if len(rows := np.flatnonzero(is_heading[at[:size]] & is_heading[at[size:]])):
        raise _BadRow(rows[0], OTHER_HEADER)
