"""The folder that `labkit grade` writes, and the marks that it keeps there between runs."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from datetime import datetime
from pathlib import Path

from labkit import paths
from labkit.errors import LabkitError
from labkit.grading.assignment.model import Assignment, Mark
from labkit.grading.reports import pages
from labkit.grading.reports.results import Result, write_marks
from labkit.grading.submissions import unpacking
from labkit.grading.submissions.roster import Student
from labkit.grading.submissions.unpacking import WriteUp
from labkit.support import writing

MARKS, HAND_MARKS, REPORT = "marks.csv", "hand-marks.csv", "report.html"
SAVED = ".labkit-marks"
_FORMAT = 2
Warn = Callable[[str], None]


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Make the folder if need be, and keep any other run out of it."""
    others = any(file.name != HAND_MARKS for file in folder.glob("[!.]*"))
    if others and not (folder / SAVED).is_dir():
        raise LabkitError(f"{folder} has other files in it. Name a new folder with --output.")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name in (SAVED, "feedback", "details", "writeups"):
        (folder / name).mkdir(exist_ok=True)
    if not (folder / ".gitignore").exists():
        (folder / ".gitignore").write_text("*\n")
    busy = f"Another `labkit grade` is writing to {folder}. Wait for it."
    with writing.locked(folder / SAVED / "lock", busy):
        yield


class Saved:
    """One student's automatic marks, which are stored with a digest of all that they depend on.

    It is taken before marking, so work that changes meanwhile is marked again by the next run.
    """

    def __init__(self, folder: Path, student: Student, rules: str) -> None:
        self.student, self._file = student, folder / SAVED / f"{student.slug}.json"
        files = [(u.file, u.attempt, u.order, _contents(u.path)) for u in student.uploads]
        self._stamp = {"format": _FORMAT, "digest": _digest([rules, files])}
        self.marks: list[Mark] = []
        """There are none if anything has changed since they were saved."""
        self.earned_before: float | None = None
        self.failure = ""
        """What went wrong, if the grader itself failed on them."""
        with suppress(OSError, ValueError, KeyError, TypeError):  # They can be worked out again.
            stored = json.loads(self._file.read_bytes())
            self.earned_before = sum(mark["earned"] for mark in stored["marks"])
            if all(stored[key] == value for key, value in self._stamp.items()):
                self.marks = [Mark(**mark) for mark in stored["marks"]]

    def save(self, marks: list[Mark]) -> None:
        self.marks = marks
        writing.write(self._file, json.dumps(self._stamp | {"marks": list(map(asdict, marks))}))

    def forget(self) -> None:
        self.marks = []
        self._file.unlink(missing_ok=True)


def rules(assignment: Assignment, secret: str) -> str:
    """A digest of all that marks depend on, but for the student's work."""
    items = [
        asdict(replace(item, inputs=(), solution=None, example=None))
        | {"files": list(map(_contents, item.files))}
        for item in assignment.items
    ]
    lessons = assignment.lessons and _contents(assignment.lessons)
    # labkit's own files, and not its version, so that no change to the rules can be missed.
    own = [_contents(Path(paths.__file__).parent), _contents(paths.NOTEBOOKS)]
    return _digest([own, secret, items, asdict(assignment.limits), lessons])


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def _contents(path: Path) -> str:
    """A digest of a file, or of a folder less what Python and Jupyter leave in it."""
    if not path.is_dir():
        try:
            return writing.digest(path)
        except OSError as error:  # Marking says so, and it costs only this student.
            return str(error.strerror)
    files = []
    for parent, folders, names in os.walk(path):
        folders[:] = set(folders) - {"__pycache__", ".ipynb_checkpoints", ".git"}
        for file in (Path(parent, name) for name in names):
            if file.is_file() and not file.is_symlink():
                files.append((str(file.relative_to(path)), _contents(file)))
    return _digest(sorted(files))


def copy_write_up(folder: Path, student: Student, most: int, warn: Warn) -> WriteUp | None:
    """Return it without its content. A copy that the marker wrote on is left alone."""
    if not (found := unpacking.write_up(student.uploads, most)):
        return None
    file = folder / "writeups" / f"{student.slug}.pdf"
    recorded = writing.OwnFiles(folder / SAVED).recorded(file)
    is_new = recorded != hashlib.sha256(found.content).hexdigest()
    if is_new and recorded:
        warn(f"{student.key} has a new write-up. Look again at any hand marks for it.")
    if is_new or not file.exists():
        with _replacing(folder, file):
            file.write_bytes(found.content)
    return found._replace(content=b"")


def write(folder: Path, assignment: Assignment, results: Sequence[Result], warn: Warn) -> None:
    """Write the marks, each student's pages and the report."""
    with _replacing(folder, folder / MARKS) as edited:
        write_marks(folder / MARKS, assignment, results)
    if edited:
        warn(f"{MARKS} had been edited, and is now {edited.name}. Your marks go in {HAND_MARKS}.")
    ever = {file.stem for file in (folder / SAVED).glob("*.json")}
    for kind, private in (("feedback", False), ("details", True)):
        # A page from an earlier run must not pass for a current one.
        for slug in ever - {result.student.slug for result in results}:
            (folder / kind / f"{slug}.html").unlink(missing_ok=True)
        for result in results:
            page = pages.feedback(result, private)
            (folder / kind / f"{result.student.slug}.html").write_bytes(page.encode())
    (folder / REPORT).write_bytes(pages.report(assignment, results).encode())


@contextmanager
def _replacing(folder: Path, file: Path) -> Iterator[Path | None]:
    """Write `file` in this block. If a person has changed it, it is first moved: to where?"""
    kept, own = None, writing.OwnFiles(folder / SAVED)
    if file.exists() and file not in own:
        kept = file.rename(file.with_stem(f"{file.stem}-edited-{datetime.now():%Y%m%d-%H%M%S-%f}"))
    yield kept
    own.record(file)
