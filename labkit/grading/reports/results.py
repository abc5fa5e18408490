"""Each student's result, the hand marks that go into it, and the spreadsheets that hold both."""

import csv
import io
import re
import shutil
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from labkit.errors import LabkitError
from labkit.grading.assignment.model import Assignment, Item, Mark, Question, figure
from labkit.grading.marking.scoring import NO_SPARK
from labkit.grading.sandbox.messages import Ending
from labkit.grading.submissions.roster import Student
from labkit.grading.submissions.unpacking import WriteUp
from labkit.support import writing
from labkit.support.tables import plain, read_table
from labkit.text import decode

_WORTH_A_LOOK = (Ending.MISSING, Ending.NOT_OWN, NO_SPARK)
"""The statuses that are certain, but may call for a word with the student."""
_LARGEST = 20 * 2**20
_EMPTY = ("", "-", "–", "—", "n/a", "na")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,2})?", re.I)
# A spreadsheet that expects another separator starts a cell after each one that it finds.
_FORMULA = re.compile(r"(^|[;\t\n])'?(?=[ \"]*[=+\-@])")


@dataclass
class HandMarks:
    points: dict[str, float] = field(default_factory=dict)
    """For each question that is marked, and each item that is overridden."""
    adjustment: float = 0
    comment: str = ""


@dataclass(frozen=True)
class Result:
    assignment: Assignment
    student: Student
    automatic: list[Mark]
    """In the order of the assignment's items. There are none after a `failure` of the grader."""
    hand: HandMarks
    write_up: WriteUp | None = None
    failure: str = ""

    @cached_property
    def marks(self) -> list[Mark]:
        """The automatic marks, but for those that the instructor has overridden."""
        return [self._overridden(mark) for mark in self.automatic]

    def _overridden(self, mark: Mark) -> Mark:
        if (earned := self.hand.points.get(mark.item)) is None:
            return mark
        if earned > mark.earned:  # What the grader said against it no longer stands.
            mark = replace(mark, reason="", mistake="")
        return replace(mark, earned=earned, status="marked by hand", held="")

    @property
    def earned(self) -> dict[str, float]:
        """For each item and question that has been marked."""
        return {mark.item: mark.earned for mark in self.automatic} | self.hand.points

    @property
    def total(self) -> float | None:
        """With the bonus and the adjustment, and never below nothing."""
        return max(0, sum(self.earned.values()) + self.hand.adjustment) if self.automatic else None

    @property
    def held(self) -> list[Mark]:
        return [mark for mark in self.marks if mark.held]

    @property
    def unmarked(self) -> list[str]:
        """The questions that still need a mark. A bonus needs none."""
        needed = (question.name for question in self.assignment.questions if not question.bonus)
        return [name for name in needed if name not in self.hand.points]

    @property
    def to_mark(self) -> list[str]:
        """All that keeps the total from being final."""
        return [*(mark.item for mark in self.held), *self.unmarked]

    @property
    def notes(self) -> list[str]:
        """For the instructor."""
        items, write_up = defaultdict(list), self.write_up
        for mark in self.automatic:
            if mark.status in _WORTH_A_LOOK and not mark.held:
                items[mark.status].append(mark.item)
            if mark.note:
                items[mark.note].append(mark.item)
        notes = [*self.student.notes, *(f"{', '.join(items[note])}: {note}" for note in items)]
        if self.assignment.questions and not write_up:
            notes.append("no write-up")
        if write_up and (others := "; ".join(write_up.passed_over[:3])):
            notes.append(f"write-up: took {write_up.name}, and not {others}")
        return [*notes, f"not marked: {self.failure}"] if self.failure else notes


def write_marks(file: Path, assignment: Assignment, results: Iterable[Result]) -> None:
    """A row for each student. What has not been marked is empty, and not 0."""
    parts: list[Item | Question] = [*assignment.items, *assignment.questions]
    worth = {each.name: each.points for each in parts}
    headings = [_heading("total", assignment.total), *map(_heading, worth, worth.values())]
    rows = [["student", "name", *headings, "adjustment", "to mark", "notes"]]
    for result in results:
        earned = result.earned
        numbers = [result.total, *map(earned.get, worth), result.hand.adjustment or None]
        figures = ["" if each is None else figure(each) for each in numbers]
        notes = [*(f"{mark.item}: held. {mark.held}" for mark in result.held), *result.notes]
        who = [result.student.key, result.student.name]
        rows.append([*who, *figures, " / ".join(result.to_mark), " / ".join(notes)])
    _write(file, rows)


class HandSheet:
    """The instructor's marks and comments. labkit adds rows and columns, and changes no mark."""

    def __init__(self, file: Path, assignment: Assignment, warn: Callable[[str], None]) -> None:
        self._file, self._assignment, self._warn = file, assignment, warn
        parts: list[Item | Question] = [*assignment.questions, *assignment.items]
        self._worth = {each.name: each.points for each in parts}
        lines = sheet_lines(file) if file.exists() else ["student,name"]
        self._table = read_table(lines, ["student"], str(file))
        self._header = list(self._table.header)
        # Less the apostrophes that `_write` added.
        self._rows = {n: [_FORMULA.sub(r"\1", cell) for cell in row] for n, row in self._table.rows}

    def merge(self, students: Sequence[Student], held: Collection[str]) -> dict[str, HandMarks]:
        """Each student's marks by their key. The file gains any row or column that it lacks.

        A new file has a column for each item. An old one gains those of the items that are `held`.
        """
        file, whose = self._file, _finder(students)
        optional = {item.name for item in self._assignment.items if file.exists()} - set(held)
        columns = self._columns(optional)
        counted = {name: at for name, at in columns.items() if self._is_current(name, at)}
        marks: dict[str, HandMarks] = {}
        lines: dict[str, int] = {}
        for line, row in self._rows.items():
            written, where = row[columns["student"]].strip(), f"{file}, line {line}"
            given = {name: row[at].strip() for name, at in counted.items() if _is_filled(row[at])}
            given.pop("student", None)
            if (key := whose(written)) is None:
                if given:
                    self._warn(f"{where}: {written!r} has no submission, so is in no total.")
            elif not given:
                marks.setdefault(key, HandMarks())
            else:
                read = self._marks(where, given)
                if key in lines and read != marks[key]:
                    raise LabkitError(
                        f"{file}, lines {lines[key]} and {line} both mark {key}. Keep one."
                    )
                marks[key], lines[key] = read, line
        self._warn_of_strays(columns.values())
        new = [student for student in students if student.key not in marks]
        if new or self._header != self._table.header:
            self._extend(new)
        return marks | {student.key: HandMarks() for student in new}

    def _columns(self, optional: Collection[str]) -> dict[str, int]:
        """Where each column is, whatever its heading says it is out of. Missing ones are added."""
        columns, header, worth = {}, self._header, self._worth
        for name in ("student", *worth, "adjustment", "comment"):
            pattern = re.escape(plain(name)) + r"(outof\d+)?"
            found = [at for at, text in enumerate(header) if re.fullmatch(pattern, plain(text))]
            if len(found) > 1:
                raise LabkitError(f"{self._file} has two columns for {name!r}. Keep one.")
            if found:
                columns[name] = found[0]
            elif name not in optional:
                columns[name] = len(header)
                header.append(_heading(name, worth[name]) if name in worth else name)
                for row in self._rows.values():
                    row.append("")
        return columns

    def _is_current(self, name: str, at: int) -> bool:
        """Whether a column's marks are out of the present points. An empty one is retitled."""
        old = self._header[at]
        out_of = name in self._worth and re.search(r"(?i)out of ([\d.,]+)\W*$", old)
        if not out_of or figure(number(out_of[1]) or 0) == figure(self._worth[name]):
            return True
        new = _heading(name, self._worth[name])
        if not any(_is_filled(row[at]) for row in self._rows.values()):
            self._header[at] = new
            return True
        self._warn(
            f"{self._file}: {name} is now out of {figure(self._worth[name])}, but the marks under "
            f"{old!r} are not, so they are in no total. Check them, and change the heading to "
            f"{new!r}."
        )
        return False

    def _marks(self, where: str, given: dict[str, str]) -> HandMarks:
        points = {}
        for name, most in self._worth.items():
            if name in given:
                earned, slash, out_of = given[name].partition("/")
                mark = None if slash and number(out_of) != most else number(earned)
                if mark is None or not 0 <= mark <= most:
                    raise LabkitError(
                        f"{where}: {name} is {given[name]!r}. Give a number from 0 to "
                        f"{figure(most)}, or leave it empty."
                    )
                points[name] = mark
        adjustment, most = number(given.get("adjustment", "0")), sum(self._worth.values())
        if adjustment is None or abs(adjustment) > most:
            raise LabkitError(
                f"{where}: the adjustment is {given['adjustment']!r}. Give the points to add or "
                f"take away, such as 2 or -5, and at most {figure(most)}."
            )
        return HandMarks(points, adjustment, given.get("comment", ""))

    def _warn_of_strays(self, known: Collection[int]) -> None:
        """Marks that were entered where they count for nothing."""
        file, warn = self._file, self._warn
        for at, heading in enumerate(self._header):
            unused = at not in known and plain(heading) != "name"
            if unused and any(number(row[at]) is not None for row in self._rows.values()):
                warn(f"{file}: the column {heading!r} is no question or item, so is in no total.")
        for other in map(file.with_suffix, (".xlsx", ".ods", ".numbers")):
            if other.exists() and file.exists() and other.stat().st_mtime > file.stat().st_mtime:
                newer = f"{other} is newer than {file.name}"
                warn(f"{newer}, but only the CSV is read. Save it as CSV.")

    def _extend(self, new: list[Student]) -> None:
        if self._file.exists():
            shutil.copyfile(self._file, self._file.with_name(f".{self._file.name}.before"))
        names = [plain(heading) for heading in self._header]
        added = ([{"student": s.key, "name": s.name}.get(name, "") for name in names] for s in new)
        rows = [self._header, *self._rows.values(), *added]
        _write(self._file, rows, self._table.separator, self._table.above)


def _finder(students: Sequence[Student]) -> Callable[[str], str | None]:
    """Find a student by a key that has been through a spreadsheet, which makes 7 of 007."""

    def loose(key: str) -> str:
        text = " ".join(unicodedata.normalize("NFC", key).casefold().replace("'", "").split())
        return re.sub(r"^0*(\d+)([.,]0+)?$", r"\1", text)

    keys, alike = {student.key for student in students}, defaultdict(list)
    for key in keys:
        alike[loose(key)].append(key)
    only = {text: found[0] for text, found in alike.items() if len(found) == 1}
    return lambda written: written if written in keys else only.get(loose(written))


def _is_filled(cell: str) -> bool:
    return cell.strip().lower() not in _EMPTY


def _heading(name: str, points: float) -> str:
    return f"{name} (out of {figure(points)})"


def number(cell: str) -> float | None:
    cell = cell.strip().removeprefix("'").replace("−", "-")
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else None


def sheet_lines(file: Path) -> list[str]:
    if file.stat().st_size > _LARGEST:
        raise LabkitError(f"{file} is over {_LARGEST >> 20} MB, which is too large for a class.")
    try:
        return decode(file.read_bytes(), name=str(file)).split("\n")
    except LabkitError as error:
        advice = 'Save it as "CSV UTF-8".'
        raise LabkitError(f"{file} is not text that can be read. {advice}") from error


def _write(
    file: Path, rows: list[list[str]], separator: str = ",", above: Sequence[str] = ()
) -> None:
    """No text in it runs as a formula, and Excel knows it for UTF-8 by its byte-order mark."""
    text = io.StringIO()
    text.writelines(f"{line}\r\n" for line in above)
    inert = ([c if _NUMBER.fullmatch(c) else _FORMULA.sub(r"\1'", c) for c in row] for row in rows)
    csv.writer(text, delimiter=separator).writerows(inert)
    writing.write(file, text.getvalue().encode("utf-8-sig"))
