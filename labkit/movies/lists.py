"""Read IMDb's lists in parallel, although their records span lines and partitions.

A list is free text, a banner, the records, and perhaps a dashed line and more free text. Each
parser here takes an Arrow array of lines that begins at the start of a record. It returns a table
of findings, one for each line that says something: `line`, its index, and then either `title` and
`value`, or a null title and, as the value, why the line is of no use.

A first job outlines each block of each file: how many lines it has, and which of them finish a
record that began in an earlier block. The driver moves those lines back to where their record
starts, and numbers them all. A second job can then parse each block alone.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import labkit
from labkit.cluster import executors
from labkit.errors import LabkitError
from labkit.text import Block, InputFile, worker_errors
from labkit.text.blocks import Split, split_blocks, unpacker
from labkit.text.files import local_file, share_out

YEAR = r"\((?:\d{4}|\?{4})(?:/[IVXLCDM]+)?\)"
RULE = re.compile(rb"^-{10,}[ \t]*$", re.MULTILINE)
_TITLE = rf"\S[^\t]*? {YEAR}(?:[ \t]\((?:TV|V|VG)\))?(?: \{{[^\t]*?\}})?"
_FILLER = r"(?i)^(?:[-=\s]*|Name\s+Titles\s*)$"
"""A line that says nothing: a blank, an underline, or the heads of the columns."""
_FINDINGS = pa.schema([("line", pa.int64()), ("title", pa.string()), ("value", pa.string())])
_ENCODING = "cp1252"
"""IMDb wrote ISO-8859-1, which this covers. A list that is valid UTF-8 is read as that."""
_LINES_LOOKED_AT = 10_000
_PARTITION_BYTES = 32 * 2**20
_LONGEST_RECORD = 3 * 2**20


def credits(lines: pa.Array) -> pa.Table:
    name, credit = _cut(lines, "\t")
    has_tab = pc.match_substring(lines, "\t")
    # 'Nicholson, Jack (I)' becomes 'Jack Nicholson (I)'. The numeral tells namesakes apart.
    name = pc.if_else(pc.equal(name, ""), None, pc.if_else(has_tab, name, ""))
    name = pc.replace_substring_regex(name, r"^([^,]+), (.+?)( \([IVXLCDM]+\))?$", r"\2 \1\3")
    person = pc.fill_null_forward(name).fill_null("")
    title, _ = _title_and_rest(credit, "  ", r"(?:[\[<].*|\([^\d?].*|\(\d{4}-.*)?")
    why = pc.if_else(title.is_valid(), "no name above it", "no title with a (year)")
    why = pc.if_else(has_tab, why, "no tab between a name and a title")
    return _findings(lines, pc.if_else(pc.equal(person, ""), None, title), person, why)


def genres(lines: pa.Array) -> pa.Table:
    title, genre = _title_and_rest(lines, "\t", r"[^\s(){}][^\t(){}]*")
    return _findings(lines, title, genre, "not a title with a (year), and then a genre")


def years(lines: pa.Array) -> pa.Table:
    title, dates = _title_and_rest(lines, "\t", r"(?:\d{4}|\?{4})(?:-[\d?]{4})?(?:\s+\(.*\))?")
    year = pc.utf8_slice_codeunits(dates, 0, 4)
    return _findings(lines, title, year, "not a title with a (year), and then a year")


def plots(lines: pa.Array) -> pa.Table:
    columns = list(zip(*_plots(lines.to_pylist()))) or [(), (), ()]
    return pa.table(columns, schema=_FINDINGS)


def _plots(lines: list[str]) -> Iterator[tuple[int, str | None, str]]:
    """A film may have several plots. Each is a run of PL: lines, ended by BY: or the next film."""
    heading, filler = re.compile(rf"MV:\s*({_TITLE})\s*$"), re.compile(_FILLER)
    title, start, words = None, 0, list[str]()
    for at, line in enumerate(lines):
        tag = line[:3]
        if words and tag in ("MV:", "BY:"):
            yield start, title, " ".join(words)
            words = []
        if tag == "MV:":
            title = found[1].replace("\t", " ") if (found := heading.match(line)) else None
            if not title:
                yield at, None, "no title with a (year)"
        elif tag == "PL:" and title:
            start = start if words else at
            words += line[3:].split()
        elif tag == "PL:":
            yield at, None, "no title above it"
        elif line and tag != "BY:" and not filler.match(line):
            # Were this a damaged heading, the plot below it would belong to another film.
            title = title if words else None
            yield at, None, "does not start with MV:, PL: or BY:"
    if words:
        yield start, title, " ".join(words)


def _cut(texts: pa.Array, gap: str) -> tuple[pa.Array, pa.Array]:
    """What comes before and after the first gap in each text, trimmed."""
    halves = pc.split_pattern(pc.binary_join_element_wise(texts, "", gap), gap, max_splits=1)
    before, after = (pc.ascii_trim_whitespace(pc.list_element(halves, at)) for at in (0, 1))
    return before, after


def _title_and_rest(texts: pa.Array, gap: str, rest: str) -> tuple[pa.Array, pa.Array]:
    """Split each text into a title and what matches `rest`. The title is null where none fits.

    Nearly always the first `gap` is the place, and testing a guess is many times quicker than
    searching for it. Only where the guess fails does Python search.
    """
    titles, rests = _cut(texts, gap)
    fits = pc.and_(
        pc.match_substring_regex(titles, f"^{_TITLE}$"),
        pc.match_substring_regex(rests, f"^(?:{rest})$"),
    )
    doubtful = pc.and_not(pc.not_equal(texts, ""), fits)
    pattern = re.compile(rf"({_TITLE})(?:\s+|$)(?!\((?:TV|V|VG)\))({rest})")
    found = [pattern.fullmatch(text.strip()) for text in texts.filter(doubtful).to_pylist()]

    def mended(guesses: pa.Array, group: int) -> pa.Array:
        texts = [match and match[group].replace("\t", " ") for match in found]
        return pc.replace_with_mask(guesses, doubtful, pa.array(texts, pa.string()))

    return mended(pc.if_else(fits, titles, None), 1), mended(rests, 2)


def _findings(lines: pa.Array, title: pa.Array, value: pa.Array, why: Any) -> pa.Table:
    used = title.is_valid()
    table = pa.table([np.arange(len(lines)), title, pc.if_else(used, value, why)], schema=_FINDINGS)
    return table.filter(pc.or_(used, pc.invert(pc.match_substring_regex(lines, _FILLER))))


def split_lines(data: bytes) -> pa.Array:
    """The lines in some UTF-8, each of which ends in a newline."""
    return pc.split_pattern(pa.array([data]).view(pa.string()), "\n").values[:-1]


class Layout(NamedTuple):
    field: str
    """What the list says of a title."""
    banner: str
    parse: Callable[[pa.Array], pa.Table]
    record: re.Pattern[bytes] = re.compile(rb"^", re.MULTILINE)
    """Matches where a record starts."""
    has_footer: bool = True

    def preamble(self, text: str) -> int:
        """How many lines of a list's opening `text` come before its records."""
        pattern = rf"^.*\b{self.banner} LIST\s*\n=+[ \t]*$"
        ends = [found.end() for found in re.finditer(pattern, text, re.MULTILINE | re.IGNORECASE)]
        return text.count("\n", 0, ends[-1]) + 1 if ends else 0


_NAME = re.compile(rb"^ *[!-\xff]", re.MULTILINE)
LAYOUTS = {
    "actors": Layout("actor", "ACTORS", credits, _NAME),
    "actresses": Layout("actress", "ACTRESSES", credits, _NAME),
    "genres": Layout("genre", "GENRES", genres),
    "movies": Layout("year", "MOVIES", years),
    "plot": Layout("plot", "PLOT SUMMARIES", plots, re.compile(rb"^MV:", re.MULTILINE), False),
}


def find_lists(folder: Path) -> dict[str, Path]:
    """A folder's lists, by name, unless empty. If one is there twice, the unpacked one wins."""
    files = {path.name.lower(): path for path in sorted(folder.iterdir()) if not path.is_dir()}
    found = {
        name: files[file]
        for name in LAYOUTS
        for file in (f"{name}.list.gz", f"{name}.list")
        if file in files and local_file(files[file]).size
    }
    if not found:
        wanted = ", ".join(f"{name}.list" for name in LAYOUTS)
        raise LabkitError(f"{folder} holds none of {wanted}, plain or gzipped.")
    return found


@dataclass
class Outline:
    file: str
    lines: int
    rules: list[int]
    """Which of the block's lines are dashed."""
    starts_record: bool
    head: bytes
    """What comes before the first record that starts in the block."""
    rest: bytes = b""
    """The end of the block's last record, from later blocks. `_join_up` fills this in."""
    first_line: int = 0
    """The number of the line after `head`. `_join_up` fills this in too."""


def read_facts(
    layouts: dict[str, Layout], unused: Path, partitions: int | None, encoding: str | None
) -> Any:
    """An RDD of (field, table of title and value) from some lists, which are given by path.

    Computing it leaves the lines of no use in the folder `unused`, in files whose names sort in
    the order of the lines.
    """
    sc = labkit.context()
    preambles = {
        file: _checked_preamble(file, layout, encoding) for file, layout in layouts.items()
    }
    files = [InputFile(file, Path(file).stat().st_size) for file in layouts]
    executors.require_files(sc, list(layouts))
    # Gzip packs a list to about a quarter.
    size = sum(file.size * (4 if unpacker(file.name) else 1) for file in files)
    waves = -(-size // (_PARTITION_BYTES * sc.defaultParallelism))
    count = partitions or max(1, min(waves * sc.defaultParallelism, size // 2**20))
    shares = share_out(files, count)

    def outline_share(share: list[Split]) -> list[Outline]:
        return [_outline(block, layouts[block.name]) for block in _blocks(share, encoding)]

    with worker_errors():
        outlines = sc.parallelize(shares, count).map(outline_share).collect()
    by_file = groupby(chain(*outlines), lambda outline: outline.file)
    bodies = {file: _join_up(list(own), preambles[file]) for file, own in by_file}

    def parse_share(task: tuple[int, list[Split], list[Outline]]) -> Iterator[tuple[str, pa.Table]]:
        number, share, own = task
        for at, (block, outline) in enumerate(zip(_blocks(share, encoding), own, strict=True)):
            facts, complaints = _parse(block, outline, layouts[block.name], bodies[block.name])
            if complaints:
                (unused / f"{number:06}-{at:06}").write_text("".join(complaints), "utf-8")
            yield layouts[block.name].field, facts

    return sc.parallelize(zip(range(count), shares, outlines), count).flatMap(parse_share)


def _blocks(share: list[Split], encoding: str | None) -> Iterator[Block]:
    for split in share:
        yield from split_blocks(split._replace(legacy=_ENCODING), encoding)


def _checked_preamble(file: str, layout: Layout, encoding: str | None) -> int:
    """The length of a list's preamble. A file that is no such list at all is refused at once."""
    block = next(_blocks([Split(file)], encoding), Block(file, b"", True))
    preamble = layout.preamble(block.data.decode())
    lines = split_lines(block.data)[preamble:][:_LINES_LOOKED_AT]
    findings = layout.parse(lines)
    if len(findings) == findings["title"].null_count > 0:
        at, _, why = findings.to_pylist()[0].values()
        raise LabkitError(
            f"{file} is not in IMDb's list format: it opens with no line that can be used. "
            f"Line {preamble + at + 1}: {why}: {lines[at].as_py()[:80]!r}"
        )
    return preamble


def _outline(block: Block, layout: Layout) -> Outline:
    data, record = block.data, layout.record.search(block.data)
    start = 0 if block.first else record.start() if record else len(data)
    if start > _LONGEST_RECORD:
        raise LabkitError(
            f"{block.where(0)} is in a record over the limit of {_LONGEST_RECORD >> 20} MB."
        )
    rules = RULE.finditer(data) if layout.has_footer and b"-" * 10 in data else ()
    dashed = [data.count(b"\n", 0, rule.start()) for rule in rules]
    return Outline(block.name, data.count(b"\n"), dashed, start < len(data), data[:start])


def _join_up(outlines: list[Outline], preamble: int) -> range:
    """Finish one file's outlines. Returns the numbers of the lines between banner and footer."""
    line, rules, unfinished = 1, [], outlines[0]
    for outline in outlines:
        unfinished.rest += outline.head
        if outline.starts_record:
            unfinished = outline
        outline.first_line = line + outline.head.count(b"\n")
        rules += [line + at for at in outline.rules]
        line += outline.lines
    # A dashed line in the first few after the banner underlines a heading.
    return range(preamble + 1, min((rule for rule in rules if rule > preamble + 3), default=line))


def _parse(
    block: Block, outline: Outline, layout: Layout, body: range
) -> tuple[pa.Table, list[str]]:
    """The titles and values in a block, and a complaint about each line that is of no use."""
    lines = split_lines(block.data[len(outline.head) :] + outline.rest)
    findings = layout.parse(lines)
    numbers = findings["line"].to_numpy() + outline.first_line
    inside = (body.start <= numbers) & (numbers < body.stop)
    parsed = findings["title"].is_valid().to_numpy()
    complaints = []
    # Outside the body, free text is to be expected, and it is a record that needs reporting.
    for row in findings.filter(inside != parsed).sort_by("line").to_pylist():
        number, why = row["line"] + outline.first_line, row["value"]
        if row["title"]:
            why = "above the banner" if number < body.start else "below a dashed line"
        text = lines[row["line"]].as_py().strip()
        complaints.append(f"{Path(block.name).name}, line {number}: {why}: {text}\n")
    return findings.select(["title", "value"]).filter(inside & parsed), complaints
