"""Fill in Canvas's gradebook or Moodle's grading worksheet, and zip the feedback for that site."""

import csv
import html
import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import nbformat

from labkit.errors import LabkitError
from labkit.grading.assignment.model import Assignment, figure
from labkit.grading.reports import pages
from labkit.grading.reports.results import Result, number, sheet_lines
from labkit.support import writing
from labkit.support.tables import find_header, plain, read_table

FILLED_IN, FEEDBACK = "gradebook.csv", "feedback.zip"
_MOODLE, _CANVAS = ("Identifier", "Grade"), ("ID", "Section")
_OTHER_IDS = ("SIS User ID", "SIS Login ID", "Email address", "ID number", "Username")


class Gradebook:
    """It is read before any marking, so that a slip in it is found at once."""

    def __init__(self, file: Path, assignment: Assignment, column: str | None) -> None:
        self._file, self._full, lines = file, assignment.total, sheet_lines(file)
        if not (known := [each for each in (_MOODLE, _CANVAS) if find_header(lines, each)]):
            raise LabkitError(
                f"{file} is neither Canvas's gradebook, with the columns ID and Section, nor "
                "Moodle's grading worksheet in English, with Identifier and Grade."
            )
        table, self._is_moodle = read_table(lines, known[0], str(file)), _MOODLE in known
        self._header, self._rows = table.header, [row for _, row in table.rows]
        self._at = {plain(heading): at for at, heading in enumerate(self._header)}
        self._students = list(filter(self._id, self._rows))
        if self._is_moodle:
            self._column = self._at["grade"]
            most = next((self._cell(row, "Maximum Grade") for row in self._students), "")
        else:
            self._column = self._canvas_column(column or assignment.title, chosen=bool(column))
            possible = (row for row in self._rows if "pointspossible" in map(plain, row))
            most = next((row[self._column] for row in possible), "")
        self._most = number(most) or 0
        if not self._most:
            raise LabkitError(
                f"{file} does not say how many points the assignment is out of. Set it to be "
                "graded in points on the site, and download the file again."
            )

    def _canvas_column(self, wanted: str, chosen: bool) -> int:
        """An assignment's heading is its title and then its number, as in "Homework 1 (905)"."""
        named = (re.fullmatch(r"(.*) \((\d+)\)\s*", heading) for heading in self._header)
        columns = {at: match for at, match in enumerate(named) if match}
        found = [
            at for at, m in columns.items() if plain(wanted) in map(plain, (m[0], *m.groups()))
        ]
        if len(found := found or ([] if chosen else list(columns))) != 1:
            known = ", ".join(repr(match[0]) for match in columns.values()) or "none"
            raise LabkitError(
                f"{self._file} has no one column for {wanted!r}. Choose one with --column. "
                f"Its assignments are: {known}."
            )
        return found[0]

    def _cell(self, row: list[str], heading: str) -> str:
        return row[self._at[plain(heading)]].strip() if plain(heading) in self._at else ""

    def _id(self, row: list[str]) -> str:
        """Moodle's is "Participant 71", and the same number is in the names of the files."""
        digits = re.search(r"\d+", self._cell(row, "Identifier" if self._is_moodle else "ID"))
        return digits[0] if digits else ""

    def _name(self, row: list[str]) -> str:
        names = (self._cell(row, h) for h in ("Full name", "Student", "FirstName", "LastName"))
        return " ".join([*filter(None, names), f"({self._id(row)})"])

    def _row(self, result: Result) -> list[str] | None:
        """Never by name, which two students may share."""
        site_id, key = result.student.uploads[0].site_id, result.student.key.casefold()
        found = [
            row
            for row in self._students
            if self._id(row) == site_id
            or key in (self._cell(row, h).casefold() for h in _OTHER_IDS)
        ]
        return found[0] if len(found) == 1 else None

    def write(self, folder: Path, results: Iterable[Result]) -> Iterator[str]:
        """Write both files, and say what the instructor must know before uploading them."""
        left: dict[str, list[str]] = {}
        seen = []
        with (
            writing.replacing(folder / FEEDBACK) as draft,
            zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive,
        ):
            for result in results:
                seen.append(row := self._row(result))
                if remark := self._fill_in(row, result, archive):
                    left.setdefault(remark, []).append(result.student.label)
        # The site's own cells get no apostrophes, and both sites expect commas.
        csv.writer(text := io.StringIO()).writerows([self._header, *self._rows])
        writing.write(folder / FILLED_IN, text.getvalue().encode("utf-8-sig"))
        yield f"To upload:    {folder / FILLED_IN} and {folder / FEEDBACK}"
        if not self._is_moodle:
            yield f"The totals are in the column {self._header[self._column]!r}."
        if self._most != self._full:
            scale = f"from {figure(self._full)} points to the gradebook's {figure(self._most)}"
            yield f"The totals are scaled {scale}."
        absent = [self._name(row) for row in self._students if row not in seen]
        for remark, names in ({"Handed in nothing, so left as they were": absent} | left).items():
            if names:
                yield f"{remark}: {'; '.join(names)}"

    def _fill_in(self, row: list[str] | None, result: Result, archive: zipfile.ZipFile) -> str:
        """Return what is worth remarking on, if anything."""
        if row is None:
            return f"Not found in {self._file.name}"
        if result.total is None or result.to_mark:
            return "Not final, so left as they were"
        if row[self._column].strip().upper() in ("EX", "N/A"):
            return "Excused or not assigned, so left as they were"
        points = result.total * self._most / self._full
        is_capped = self._is_moodle and points > self._most
        row[self._column] = figure(self._most if is_capped else points)
        if self._is_moodle:
            # Moodle splits the name at underscores, and looks for the number in second place.
            name = re.sub(r"[\W_]+", " ", self._cell(row, "Full name")).strip() or "Participant"
            file = f"{name}_{self._id(row)}_assignsubmission_file_feedback.html"
            archive.writestr(file, pages.feedback(result, private=False))
        elif sent := _for_canvas(result):
            archive.writestr(*sent)
        else:
            return f"With no file from Canvas to answer, so not in {FEEDBACK}"
        return "Over the maximum, which Moodle refuses, so given the maximum" if is_capped else ""


def _for_canvas(result: Result) -> tuple[str, str | bytes] | None:
    """Canvas takes only a file named as one of the student's, so this is a file of that kind."""
    page = pages.feedback(result, private=False)
    body = page.partition("</style>")[2]
    for upload in (each for each in result.student.uploads if each.site_id and each.order):
        name = upload.path.name
        match upload.path.suffix.lower():
            case ".zip":
                with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
                    archive.writestr("feedback.html", page)
                return name, packed.getvalue()
            case ".ipynb":
                # Markdown leaves HTML alone only up to an empty line.
                cell = nbformat.v4.new_markdown_cell(re.sub(r"\n\s*\n", "\n", body).strip())
                return name, nbformat.writes(nbformat.v4.new_notebook(cells=[cell]))
            case ".py":
                lines = html.unescape(re.sub(r"<[^>]*>", "", body)).splitlines()
                return name, "".join(f"# {line.strip()}\n" for line in lines if line.strip())
    return None
