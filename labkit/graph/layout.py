"""What an edge list's lines and cells mean. Where that would be a guess, the file is refused."""

import ast
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import dropwhile, islice
from typing import NamedTuple

from labkit.errors import LabkitError
from labkit.support.tables import HEADER_WITHIN, SEPARATORS, cells, plain
from labkit.text import Block

SAMPLE_LINES = 500
_LONGEST_SAMPLE = 10_000
_BLANK = f'{SEPARATORS} "\xa0\f\x1a'

# 7.0 is how pandas writes an id, and 7e+00 how NumPy and R do. 7.000 may be seven thousand.
_WHOLE = re.compile(r"[-+]?(?:[0-9]+(?:\.00?)?|[0-9](?:\.[0-9]{15,})?e\+[01][0-9])", re.I)
_NUMBER = re.compile(r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf|infinity)", re.I)
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}(?:[.,][0-9]{3})+(?![0-9])")
_LEADING_ZERO = re.compile(r"0[0-9]")
# A spreadsheet's #N/A is no comment, and nor is a name in a URL's spelling, such as %C3%89ire.
_COMMENT = re.compile(r"\s*(?:#(?!N/A\b|(?:DIV/0|REF|VALUE|NUM)!|NAME\?)|%(?![0-9A-F]{2}))")
_SURE_COMMENT = re.compile(r"\s*[#%](?:[\s#%]|$)")
_NO_COMMENT = re.compile("(?!)")
_AFTER_NUMBERS = re.compile(r"^(\s*\d+[\s,;|]+\d[-\d\s,;|.e]*?)\s+#.*")
_NETWORKX_DATA = re.compile(r"(?<=\s)\{(?:['\"].*)?\}$")

_AFFIX = "(?:node|vertex|user|page|link|airport|station|account|id|name)*"
_SOURCES = "source|src|from|origin|start|follower|sender|citing"
_TARGETS = "target|tgt|dst|dest|destination|to|end|followee|followed|receiver|recipient|cited"
_NUMBERED = "(?:node|vertex|user|person|name|character|id|v)+"
_SOURCE = re.compile(f"{_AFFIX}(?:{_SOURCES}){_AFFIX}|{_NUMBERED}1")
_TARGET = re.compile(f"{_AFFIX}(?:{_TARGETS}){_AFFIX}|{_NUMBERED}2")
_WEIGHT = re.compile("(?:edge)?weights?|cost|distance|length")
_ROW_NAMES = ("", "unnamed0", "index")
_DIRECTIONS = {"directed": False, "undirected": True, "mutual": True}
"""Whether each value of Gephi's column Type means an edge each way."""

OTHER_HEADER = "this is not the header at the top, and every part needs the same columns"
_ONE_EDGE = "each line must be one edge, so give each neighbour in an adjacency list its own line"

Row = list[str]


class Options(NamedTuple):
    """What the user has said. None leaves it to be found from the file."""

    weighted: bool | None = None
    names: bool | None = None
    header: bool | None = None
    columns: Sequence[str | int] | None = None
    comments: bool | None = None
    decimal: str | None = None


class Layout:
    """The layout that most of a file's first `lines` have.

    The methods that read a line or a cell raise ValueError, to which the caller adds its place.
    """

    separator = " "
    """A space stands for any run of white space."""
    width, source, target = 2, 0, 1
    weight: int | None = None
    direction: int | None = None
    names = False
    """Whether ids are strings, not whole numbers."""
    decimal = "."
    preamble: Sequence[str] = ()
    """The title and header lines, which each file of a folder may repeat."""
    headings: Sequence[str] = ()
    size_line: int | None = None
    """The index of a header that looks like an edge, and so is known only by its place."""
    top: Sequence[Row] = ()
    """The first rows of edges."""
    ragged = False
    """Whether the rows differ in length even below any header."""

    def __init__(self, path: object, lines: Iterable[str], options: Options) -> None:
        self.path, self.options = str(path), options
        if options.decimal not in (None, ".", ","):
            raise self.refusal(f"decimal= is '.' or ',', not {options.decimal!r}.")
        found = _sample(lines, options)
        self.comment = _comment(found.values(), options)
        if not found:
            return
        uncommented = {at: line for at, line in found.items() if not self.comment.match(line)}
        self._find_rows(uncommented or found)
        at = _find(re.compile("type"), self.headings)
        if at is not None and _half([cell.lower() in _DIRECTIONS for cell in self._column(at)]):
            self.direction = at
        if options.columns:
            self._take_columns(options.columns)
        else:
            self._find_columns()
        if options.weighted is False:
            self.weight = None
        elif options.weighted and self.weight is None and self.top:
            raise self._which_columns("No column is known to have the weights")
        self.names = self._has_names() if options.names is None else options.names
        self.decimal = options.decimal or self._decimal_mark()

    def __str__(self) -> str:
        def name(at: int) -> str:
            return repr(self.headings[at]) if self.headings else f"column {at + 1}"

        separator = {" ": "spaces", "\t": "tabs"}.get(self.separator, repr(self.separator))
        parts = [
            f"edges from {name(self.source)} to {name(self.target)}",
            f"separated by {separator}",
            "a header skipped" if self.preamble else "no header",
            "ids as names" if self.names else "ids as numbers",
            "no weights" if self.weight is None else f"weights in {name(self.weight)}",
        ]
        if self.direction is not None:
            parts.append("an undirected edge each way")
        return ", ".join(parts)

    # Finding the layout

    def _find_rows(self, sampled: dict[int, str]) -> None:
        lines = [*sampled.values()]
        self.separator = _separator(lines)
        rows = [split(line, self.separator) for line in lines]
        self.width = width = max(2, Counter(map(len, reversed(rows))).most_common(1)[0][0])
        start = _first_edge(rows, width, self.options)
        self.preamble = [line.strip() for line in lines[:start]]
        headings = rows[start - 1] if start else []
        if len(headings) == width - 1 > 1 and lines[start - 1].startswith('"'):
            headings = ["", *headings]  # R's write.table gives the row names no heading.
        if _numbered(headings):
            self.size_line, headings = [*sampled][start - 1], []
        self.headings = headings if len(headings) == width else []
        self.top = [row for row in rows[start:] if len(row) == width and row != headings]
        lengths = [*dropwhile(lambda length: length < width, map(len, rows[start:]))]
        self.ragged = any(length != width for length in lengths[1:])
        if len(headings) == width - 1 > 1 and not self.options.columns:
            raise self._which_columns(f"The header has {width - 1} columns, and the rows {width}")

    def _take_columns(self, given: Sequence[str | int]) -> None:
        headings = [*map(plain, self.headings)]

        def place(column: str | int) -> int:
            if isinstance(column, str) and plain(column) in headings:
                return headings.index(plain(column))
            if isinstance(column, int) and 1 <= column <= self.width:
                return column - 1
            known = f"are {', '.join(self.headings)}, or" if headings else "have no header, and are"
            raise self.refusal(f"There is no column {column!r}. They {known} 1 to {self.width}.")

        if isinstance(given, str) or len(given) not in (2, 3):
            raise self.refusal("columns= lists the source, the target and perhaps the weight.")
        self.source, self.target, self.weight, *_ = *map(place, given), None

    def _find_columns(self) -> None:
        """Every column must be accounted for."""
        headings, weighted = [*map(plain, self.headings)], self.options.weighted
        ends, self.weight = _named_ends(headings), _find(_WEIGHT, headings)
        rest = [
            at
            for at in range(self.width)
            if at not in (self.weight, self.direction, *(ends or ()))
            and not (at > 1 and not any(self._column(at)))
            and not (at == 0 and self.width > 2 and headings and headings[0] in _ROW_NAMES)
            and not (ends and headings[at] in ("id", "label"))  # Gephi gives each edge these.
        ]
        if len(rest) < 2 and not ends:
            header = ", ".join(self.headings)
            raise self._which_columns(f"The header, {header}, names no source and target")
        self.source, self.target = ends or (rest.pop(0), rest.pop(0))
        if self.weight is None and len(rest) == 1 and (weighted or not headings):
            if weighted or _half([_is_number(c) or c[:1] == "{" for c in self._column(rest[0])]):
                self.weight = rest.pop()
            if not weighted and _ends_in_doubt(*map(self._column, range(3))):
                raise self._which_columns("The third column may be the target, and not a weight")
        if rest and not (ends and weighted is False):
            left = self.headings[rest[0]] if headings else rest[0] + 1
            cause = f"There are {self.width} columns, and column {left!r} is unknown"
            raise self._which_columns(
                cause, ", or leave it out with weighted=False" if ends else ""
            )

    def _has_names(self) -> bool:
        ends = [(row[self.source], row[self.target]) for row in self.top]
        padded = any(_LEADING_ZERO.match(cell) for pair in ends for cell in pair)
        # Ids such as 1.5E+03 count as numbers, and are refused: 1500 would be another name.
        return padded or not _half([all(map(_NUMBER.fullmatch, pair)) for pair in ends])

    def _decimal_mark(self) -> str:
        weights = [] if self.weight is None else [*filter(_is_number, self._column(self.weight))]
        commas = [weight for weight in weights if "," in weight]
        # Where spreadsheets separate with a semicolon, a point may group thousands too.
        marked = commas or [weight for weight in weights if "." in weight and self.separator == ";"]
        if marked and all(map(_THOUSANDS.match, marked)):
            raise self.refusal(
                f"In the weight {marked[0]!r}, the mark may be for decimals or for thousands. "
                "Say which marks decimals with decimal='.' or decimal=','."
            )
        return "," if commas else "."

    def _column(self, at: int) -> list[str]:
        return [row[at] for row in self.top]

    def _which_columns(self, cause: str, also: str = "") -> LabkitError:
        uneven = f" The rows also differ in length: {_ONE_EDGE}." if self.ragged else ""
        return self.refusal(
            f"{cause}. Give the source, target and any weight by name or number, as in "
            f"--columns 2,3 (columns=[2, 3] in Python){also}.{uneven}"
        )

    def refusal(self, cause: str) -> LabkitError:
        return LabkitError(f"{self.path}: {cause}")

    # Reading lines and cells

    def skips(self, line: str) -> bool:
        """Whether the line is an empty row, a comment, a title or the header."""
        if not line.strip(_BLANK) or self.size_line is None and line.strip() in self.preamble:
            return True
        if not self.comment.match(line):
            return False
        in_doubt = self.names and self.options.comments is None and not _SURE_COMMENT.match(line)
        if in_doubt and len(split(line, self.separator)) == self.width:
            raise ValueError(
                "this may be a comment or an edge; say which with --comments or --no-comments "
                "(comments= in Python)"
            )
        return True

    def is_header(self, line: str, block: Block, index: int) -> bool:
        """Whether a line that comes before all of a block's edges is a header after all."""
        if self.size_line is not None:
            before = block.lines_before or (lambda: 0)
            return line.strip() in self.preamble and before() + index <= self.size_line
        row = split(line, self.separator)
        if self.headings and [*map(plain, row)] == [*map(plain, self.headings)]:
            return True
        may_be_one = block.first and self.options.header is not False
        if may_be_one and _named_ends(row) and (self.headings or row not in self.top[:1]):
            raise ValueError(OTHER_HEADER)
        return False

    def fault_in(self, line: str, first: bool) -> str | None:
        """What keeps a line, which may be the `first` of its block, from being a row."""
        if line.count('"') % 2:
            return "a quote is left open"
        row, advice = split(line, self.separator), [_ONE_EDGE]
        if (count := len(row)) == self.width:
            return None
        # A long row of different ids is a vertex and its neighbours, which --header would drop.
        neighbours = self.width < count == len({*map(whole_number, row)} - {None})
        if self.names and count > 1:
            advice.insert(0, "put a name that has the separator in it in double quotes")
        elif first and not (neighbours or self.ragged):
            advice.append("--header (header=True) skips a title or a header")
        return f"most rows have {self.width} columns, but this has {count}; {'; '.join(advice)}"

    def read_id(self, cell: str) -> str | int:
        if not cell:
            raise ValueError("an edge needs a source and a target")
        if self.names:
            # Names that look the same would otherwise be two vertices.
            return unicodedata.normalize("NFC", cell).replace("\xa0", " ")
        if (number := whole_number(cell)) is None:
            fault = "is not a whole number, as most here are"
        elif _LEADING_ZERO.match(cell) and self.options.names is None:
            fault = "would lose its zero as a number, which --numbers (names=False) allows"
        else:
            return number
        raise ValueError(f"the id {cell!r:.40} {fault}; --names (names=True) reads ids as names")

    def read_weight(self, cell: str) -> float:
        digits = cell.translate(str.maketrans(",.", ".,")) if self.decimal == "," else cell
        if self.options.decimal and _THOUSANDS.match(cell):
            digits = digits.replace(",", "")
        if _NUMBER.fullmatch(digits):
            return int(digits) if digits.lstrip("+-").isdigit() else float(digits)
        if cell.startswith("{"):  # NetworkX writes a dict of each edge's data.
            with suppress(ValueError, SyntaxError, TypeError):
                match {"weight": 1} | ast.literal_eval(cell):
                    case {"weight": int() | float() as weight, **others} if not others:
                        return weight
        raise ValueError(f"the weight {cell!r:.40} is not a number; weighted=False leaves it out")

    def is_undirected(self, cell: str) -> bool:
        if cell.lower() not in _DIRECTIONS:
            raise ValueError(f"the type {cell!r:.40} is neither Directed nor Undirected")
        return _DIRECTIONS[cell.lower()]


def whole_number(cell: str) -> int | None:
    if cell.isdecimal() and len(cell) < 100:
        return int(cell)
    if _WHOLE.fullmatch(cell) and (number := Decimal(cell)) == int(number):
        return int(number)
    return None


def tidy(line: str, separator: str) -> str:
    """The line as a CSV parser needs it, with one separator between its cells."""
    if "#" in line:
        line = _AFTER_NUMBERS.sub(r"\1", line)
    if line.endswith("}"):
        line = _NETWORKX_DATA.sub(lambda data: '"' + data[0].replace('"', '""') + '"', line)
    if '"' not in line:
        return " ".join(line.split()) if separator == " " else line
    gap = r"\s+" if separator == " " else f" *{re.escape(separator)} *"
    line = line.strip(None if separator == " " else " ")
    return re.sub(f'("[^"]*")|{gap}', lambda found: found[1] or separator, line)


def split(line: str, separator: str) -> Row:
    return [cell.strip() for cell in cells(tidy(line, separator), separator)]


def _sample(lines: Iterable[str], options: Options) -> dict[int, str]:
    """The first lines that may be edges or a header, by index."""
    comment = _NO_COMMENT if options.comments is False else _SURE_COMMENT
    telling = (
        (index, line[:_LONGEST_SAMPLE])
        for index, line in enumerate(lines)
        if line.strip(_BLANK) and not comment.match(line)
    )
    return dict(islice(telling, SAMPLE_LINES))


def _comment(lines: Collection[str], options: Options) -> re.Pattern[str]:
    """Where a later cell starts with #, that is how names are spelt, as hashtags are."""
    if options.comments is not None:
        return _COMMENT if options.comments else _NO_COMMENT
    numbers = _half([_numbered(_words(line)) for line in lines if not _COMMENT.match(line)])
    tags = any(re.search(f'[{SEPARATORS} ]"?#[^\\s#]', line) for line in lines)
    return _SURE_COMMENT if tags and not numbers else _COMMENT


def _separator(lines: list[str]) -> str:
    """The one that gives half the lines two whole numbers, or else the first that half contain."""
    lines, choices = [_NETWORKX_DATA.sub("", line) for line in lines], "\t;,| "
    numbered = {s: [_numbered(split(line, s)) for line in lines] for s in choices}
    if _half(numbered[best := max(choices, key=lambda s: sum(numbered[s]))]):
        return best
    bare = [re.sub('"[^"]*"', "", line) for line in lines]
    return next((s for s in choices if _half([s in line for line in bare])), " ")


def _first_edge(rows: list[Row], width: int, options: Options) -> int:
    """How many of the rows are titles and a header."""
    top = rows[:HEADER_WITHIN]
    if wanted := {plain(column) for column in options.columns or () if isinstance(column, str)}:
        return next((at + 1 for at, row in enumerate(top) if wanted <= {*map(plain, row)}), 0)
    if options.header is False:
        return 0
    for at, row in enumerate(top):
        if _named_ends(row) and _is_header(rows[:at], row, rows[at + 1 :]):
            return at + 1
    # The header is the first row that is wide enough. It shows by having words above numbers.
    at = next(
        (at for at, row in enumerate(top) if len(row) >= width - 1 and all(row[1:2] or [""])), 0
    )
    row, below = rows[at], rows[at + 1 :]
    if width > 2 and len(row) == width and not row[0] and all(row[1:]):
        return at + 1  # As pandas and R write it, with no heading for the index.
    if _half([*map(_numbered, rows)]) or _half([*map(_numbered, below)]):
        words = (_words(" ".join(row))[:2] for row in top)
        start = next((at for at, two in enumerate(words) if any(map(_NUMBER.fullmatch, two))), 0)
        sizes = options.header and (not start or len(rows[start - 1]) < width - 1)
        return start + 1 if sizes else start
    above_numbers = any(
        cell
        and not _is_number(cell)
        and _half([_is_number("".join(r[to : to + 1])) for r in below])
        for to, cell in enumerate(row[2:], 2)
    )
    return at + 1 if options.header or above_numbers else 0


def _named_ends(row: Sequence[str]) -> tuple[int, int] | None:
    """The columns that have the usual words for a source and a target."""
    source, target = _find(_SOURCE, row), _find(_TARGET, row)
    return None if source is None or target is None else (source, target)


def _is_header(above: list[Row], header: Row, below: list[Row]) -> bool:
    """It is not if it follows an edge, or names a vertex of a later one."""
    if _half([*map(_numbered, below)]):
        return not any(map(_numbered, above))
    others = [row for row in below if not _named_ends(row)]
    named = any(cell and cell in header[:2] for row in others for cell in row[:2])
    return not named and not any(len(row) == len(header) and all(row) for row in above)


def _ends_in_doubt(first: list[str], second: list[str], third: list[str]) -> bool:
    """Whether the first column looks like the rows' numbers, or the second like an arrow."""
    counts = any(first == [*map(str, range(start, start + len(first)))] for start in (0, 1))
    arrow = all(map(_is_number, first + third)) and not any(map(_is_number, second))
    return arrow or counts and len({*second} & {*third}) > len({*second} & {*first})


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(re.sub("[.,]", "", cell)))


def _numbered(row: Sequence[str]) -> bool:
    return len(row) > 1 and None not in map(whole_number, row[:2])


def _words(line: str) -> Row:
    return re.findall(f'[^{SEPARATORS} "]+', line)


def _find(pattern: re.Pattern[str], row: Sequence[str]) -> int | None:
    return next((at for at, cell in enumerate(row) if pattern.fullmatch(plain(cell))), None)


def _half(facts: Sequence[bool]) -> bool:
    return any(facts) and 2 * sum(facts) >= len(facts)
