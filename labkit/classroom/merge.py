"""Merge a corrected notebook or script into a student's copy of the original.

Whatever differs from the original is the student's work, and is never dropped. Cells are known by
their text alone: Colab replaces ids, and a lesson's ids are only its cells' positions. nbdime is
no use here, as it trusts ids, and writes conflict markers into an answer that used to run.
"""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property
from typing import Any

from labkit.support import names

KEPT_BOTH = "Kept both versions, for you to choose"
_NOTE = (
    "> **labkit update:** the cell above is the corrected one. The cell below is yours, as you "
    "left it. Bring what you need into one of them, then delete the other, and this note."
)
_STILL_USED = "# labkit update: the correction took this out, but your code uses it.\n"


@dataclass(eq=False)
class Cell:
    """A cell as a notebook's JSON holds it."""

    fields: dict[str, Any]
    heading: str = ""
    checked: frozenset[str] = frozenset()
    """The names that its notebook passes to `labkit.check`."""

    @cached_property
    def source(self) -> str:
        return "".join(self.fields["source"]).replace("\r\n", "\n")

    @cached_property
    def content(self) -> tuple[str, str]:
        """What makes two cells the same. Editors add and remove white space at the ends."""
        return self.fields["cell_type"], re.sub(r"(?m)[ \t]+$", "", self.source).strip("\n")

    @property
    def code(self) -> str:
        return self.source if self.fields["cell_type"] == "code" else ""

    @property
    def pictures(self) -> dict[str, Any]:
        return self.fields.get("attachments") or {}

    @cached_property
    def defines(self) -> set[str]:
        """Its functions, classes and checked values, even if it has a syntax error."""
        values = self.checked.intersection(re.findall(r"(?m)^(\w+)\s*[:=]", self.code))
        return set(re.findall(r"(?m)^(?:def|class)\s+(\w+)", self.code)) | values

    @cached_property
    def binds(self) -> set[str]:
        return self.defines | names.binds(_parse(self.code) or "")

    def saying(self, source: str) -> "Cell":
        return replace(self, fields=self.fields | {"source": source.splitlines(keepends=True)})


def cells_of(notebook: dict[str, Any]) -> list[Cell]:
    cells, heading = [Cell(dict(fields)) for fields in notebook["cells"]], "the opening"
    code = "\n".join(cell.code for cell in cells)
    checked = frozenset(re.findall(r"""labkit\.check\(\s*["']?(\w+)""", code))
    for cell in cells:
        if cell.content[0] == "markdown" and (found := re.search(r"(?m)^#+ (.+)", cell.source)):
            heading = f'"{found[1].strip()}"'
        cell.heading, cell.checked = heading, checked
    return cells


def merge_script(original: str, yours: str, corrected: str) -> str | None:
    """The script with both the student's changes and the corrections, or None if they clash."""
    merged = _merge_code(original, yours, corrected)
    if merged is None or not (tree := _parse(merged)):
        return merged
    lost = names.reads(tree) & (names.binds(_parse(yours) or "") - names.binds(tree))
    if not lost:
        return merged
    user = next(statement for statement in tree.body if names.reads(statement) & lost)
    lines, at = merged.split("\n"), _first_line(user)
    lines.insert(at, _statements_that_bind(lost, [yours], names.binds(tree)) + "\n\n")
    return "\n".join(lines)


class NotebookMerge:
    """Three versions of a notebook. `run` gives the merged cells, and fills in `changes`."""

    def __init__(self, original: list[Cell], yours: list[Cell], corrected: list[Cell]) -> None:
        self.original, self.yours, self.corrected = original, yours, corrected
        self.as_yours, self.as_corrected = _pair(original, yours), _pair(original, corrected)
        untouched = {new for old, new in self.as_yours.items() if old.content == new.content}
        self.work = [cell for cell in yours if cell not in untouched]
        """The cells that the student added or edited."""
        last = {name: cell for cell in yours for name in cell.binds}
        self.answers = {name: cell for name, cell in last.items() if cell not in untouched}
        """The names that get their last value from one of those cells."""
        self.became: dict[Cell, Cell] = {}
        """The edited cells into which a correction has been merged."""
        self.changes: dict[str, list[str]] = defaultdict(list)

    def run(self) -> list[Cell]:
        cells = self._arranged()
        self._let_answers_win(cells)
        self._keep_what_the_work_uses(cells)
        return cells

    def _arranged(self) -> list[Cell]:
        """Each of the lesson's cells leads a group, with the student's own cells that follow it."""
        original_of = {new: old for old, new in self.as_yours.items()}
        groups: dict[Cell | None, list[Cell]] = {None: []}
        leader = None
        for cell in self.yours:
            if cell in original_of:
                leader = original_of[cell]
                groups[leader] = self._merged(leader, cell, self.as_corrected.get(leader))
            else:
                groups[leader].append(cell)
        order = list(groups)
        original_of = {new: old for old, new in self.as_corrected.items()}
        moved_by_you = _moved(self.original, self.yours, self.as_yours)
        moved = _moved(self.original, self.corrected, self.as_corrected)
        already_there, previous = {cell.content for cell in self.work}, None
        for cell in self.corrected:
            leader = original_of.get(cell, cell)
            if leader in moved_by_you:
                continue
            if leader not in groups:
                deleted_by_you = leader is not cell and leader.content == cell.content
                if deleted_by_you or cell.content in already_there:
                    continue
                groups[leader] = [cell]
                order.insert(order.index(previous) + 1, leader)
                self._report("Added", cell)
            elif leader in moved:
                if self._is_defined_twice(groups[leader]):
                    continue
                order.remove(leader)
                order.insert(order.index(previous) + 1, leader)
                self._report("Moved", cell)
            previous = leader
        return [cell for leader in order for cell in groups[leader]]

    def _merged(self, original: Cell, yours: Cell, corrected: Cell | None) -> list[Cell]:
        """What takes the place of the student's copy of one of the lesson's cells."""
        if corrected is None:
            is_work = yours in self.work
            self._report("Kept, though no longer in the lesson" if is_work else "Removed", yours)
            return [yours] if is_work else []
        if corrected.pictures != original.pictures:
            for name, picture in corrected.pictures.items():
                # Some editors call every pasted picture image.png.
                if yours.pictures.get(name) not in (None, picture, original.pictures.get(name)):
                    return [*self._beside_yours(corrected), yours]
            yours.fields["attachments"] = yours.pictures | corrected.pictures
            self._report("Corrected", corrected)
        if corrected.content in (original.content, yours.content):
            return [yours]
        if yours not in self.work:
            self._report("Corrected", corrected)
            return [corrected]
        merge = _merge_code if yours.code else _merge_lines
        source = merge(original.source, yours.source, corrected.source)
        merged = yours.saying(source or "")
        if source is None or (merged.defines - yours.defines) & self.answers.keys():
            return [*self._beside_yours(corrected), yours]
        if merged.content == yours.content:
            return [yours]
        self._report("Corrected, with your changes kept", corrected)
        self.became[yours] = merged
        return [merged]

    def _is_defined_twice(self, group: list[Cell]) -> bool:
        """Whether moving these cells could change which of two attempts at an exercise counts."""
        attempts = Counter(name for cell in self.work for name in cell.binds)
        return any(attempts[name] > 1 for cell in group for name in cell.defines)

    def _let_answers_win(self, cells: list[Cell]) -> None:
        """A blank function below the student's answer would replace it, so it goes above."""
        work = {self.became.get(cell, cell) for cell in self.work}
        for cell in [cell for cell in cells if cell not in work]:
            answers = (self.answers[name] for name in cell.defines & self.answers.keys())
            first = min((cells.index(self.became.get(a, a)) for a in answers), default=len(cells))
            if first < cells.index(cell):
                cells.remove(cell)
                cells[first:first] = self._beside_yours(cell)

    def _keep_what_the_work_uses(self, cells: list[Cell]) -> None:
        """A correction may drop an import or a helper that only the student's code still needs."""
        for before in self.work:
            cell = self.became.get(before, before)
            at, had = cells.index(cell), self.yours[: self.yours.index(before) + 1]
            tree = _parse(cell.code)
            used = names.reads(tree) if tree else set(re.findall(r"\w+", cell.code))
            bound = _bound_by(cells[: at + 1])
            if lost := used & (_bound_by(had) - bound):
                source = _statements_that_bind(lost, [each.code for each in had], bound)
                fields = {"cell_type": "code", "metadata": {}, "outputs": []}
                cells.insert(at, Cell(fields | {"execution_count": None}).saying(source))
                self.changes["Kept, as your code uses it"] += sorted(lost)

    def _beside_yours(self, corrected: Cell) -> list[Cell]:
        self._report(KEPT_BOTH, corrected)
        return [corrected, Cell({"cell_type": "markdown", "metadata": {}, "source": [_NOTE]})]

    def _report(self, change: str, cell: Cell) -> None:
        self.changes[change] += sorted(cell.defines) or [cell.heading]


def _bound_by(cells: Iterable[Cell]) -> set[str]:
    return {name for cell in cells for name in cell.binds}


def _pair(old: list[Cell], new: list[Cell]) -> dict[Cell, Cell]:
    """The cell of `new` that each cell of `old` has become, if any."""
    pairs: dict[Cell, Cell] = {}
    nearby: dict[Cell, list[Cell]] = defaultdict(list)
    for same, i, j in _compare([cell.content for cell in old], [cell.content for cell in new]):
        if same:
            pairs.update(zip(old[i], new[j]))
        else:
            nearby.update(dict.fromkeys(old[i], new[j]))
    free = [cell for cell in new if cell not in pairs.values()]
    likely = [(_likeness(a, b, b in nearby[a]), a, b) for a in old if a not in pairs for b in free]
    for likeness, a, b in sorted(likely, key=lambda each: -each[0]):
        if likeness >= 0.5 and a not in pairs and b in free:
            pairs[a] = b
            free.remove(b)
    return pairs


def _likeness(a: Cell, b: Cell, in_same_place: bool) -> float:
    """The same text counts most, then the same function, then the share of words in common."""
    if a.content == b.content:
        return 3
    same_function = bool(a.defines & b.defines)
    if a.content[0] != b.content[0] or not (same_function or in_same_place):
        return 0
    these, those = (set(re.findall(r"\w+", cell.source)) for cell in (a, b))
    return same_function + 2 * len(these & those) / (len(these) + len(those) or 1)


def _moved(old: list[Cell], new: list[Cell], pairs: dict[Cell, Cell]) -> set[Cell]:
    """The cells of `old` that are out of their order in `new`."""
    before = [cell for cell in old if cell in pairs]
    after = sorted(before, key=lambda cell: new.index(pairs[cell]))
    return {cell for same, i, _ in _compare(before, after) if not same for cell in before[i]}


def _compare(old: Sequence[Any], new: Sequence[Any]) -> list[tuple[bool, slice, slice]]:
    """Cut two sequences into stretches, each of which is the same in both or differs."""
    stretches = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return [(kind == "equal", slice(i, m), slice(j, n)) for kind, i, m, j, n in stretches]


def _merge_lines(original: str, yours: str, corrected: str) -> str | None:
    """Make both sets of edits to the original, unless two of them change the same line."""
    lines, edits = original.split("\n"), []
    for text in (corrected, yours):
        edited = text.split("\n")
        for same, i, j in _compare(*([_plain(s) for s in each] for each in (lines, edited))):
            if not same and (i.start, i.stop, edited[j]) not in edits:
                edits.append((i.start, i.stop, edited[j]))
    merged, done = [], 0
    for start, stop, replacement in sorted(edits, key=lambda edit: edit[:2]):
        if start < done:
            return None
        merged += lines[done:start] + replacement
        done = stop
    return "\n".join(merged + lines[done:])


def _plain(line: str) -> str:
    """A new estimate of an answer's length is no reason to disturb an answer."""
    return re.sub(r"(# Your code here): about \d+ lines?\.", r"\1", line).rstrip()


def _merge_code(original: str, yours: str, corrected: str) -> str | None:
    """As `_merge_lines`, but a function that the student worked on must do just what it did."""
    if original == yours:
        return corrected
    merged = _merge_lines(original, yours, corrected)
    if merged is None or not _parse(yours) or not _parse(merged):
        return None
    given, written, kept = map(_functions, (original, yours, merged))
    intact = all(kept.get(name) == code for name, code in written.items() - given.items())
    return merged if intact else None


def _functions(source: str) -> dict[str, str]:
    """The parameters and statements of each function, without docstrings and annotations."""
    functions = {}
    for node in (_parse(source) or ast.parse("")).body:
        if isinstance(node, ast.FunctionDef):
            parameters = [each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)]
            body = node.body[1:] if ast.get_docstring(node) else node.body
            functions[node.name] = repr((parameters, [ast.dump(each) for each in body]))
    return functions


def _statements_that_bind(wanted: set[str], sources: list[str], bound: set[str]) -> str:
    """The code in `sources` that gives these names their values, where `bound` are at hand."""
    kept: list[str] = []
    for source in reversed(sources):
        for statement in reversed((_parse(source) or ast.parse("")).body):
            if binds := names.binds(statement) & wanted:
                wanted = (wanted - binds) | (names.reads(statement) - bound)
                kept[:0] = source.split("\n")[_first_line(statement) : statement.end_lineno]
    return _STILL_USED + "\n".join(kept)


def _first_line(statement: ast.stmt) -> int:
    """Counted from 0, and taking in any decorators."""
    return min(node.lineno for node in [statement, *getattr(statement, "decorator_list", ())]) - 1


def _parse(source: str) -> ast.Module | None:
    """The code, less any of IPython's magics, or None if it has a syntax error."""
    try:
        return ast.parse(re.sub(r"(?m)^[%!].*", "", source))
    except (SyntaxError, ValueError):
        return None
