"""Zip a student's work, and run the public checks on that zip just as the grader will.

What those checks need is put in the workspace when it is exported.
"""

import textwrap
from collections.abc import Iterator
from pathlib import Path

from labkit import paths
from labkit.classroom import workspace
from labkit.errors import LabkitError
from labkit.exercises import course
from labkit.grading.assignment import zips
from labkit.grading.assignment.model import HAND_IN, WRITE_UP, Assignment, Mark, figure, from_json
from labkit.grading.marking.submission import mark_submission
from labkit.grading.reports import pages
from labkit.grading.submissions import unpacking


def hand_in(folder: Path) -> Iterator[str]:
    """Write the zip, and tell the student about it a line at a time.

    The zip comes first, so that there is something to upload even if the checks cannot run.
    """
    assignment, target = assignment_of(folder), folder / HAND_IN
    try:
        files, missing = _gather(folder, assignment)
        _refuse_too_large(files, assignment.limits.size)
        zips.write(target, files, zips.HAND_IN)
    except OSError as error:
        raise LabkitError(f"Cannot zip your work: {error}.") from error
    yield f"Wrote {target}, from your files as last saved:"
    yield from (f"  {name}" for name in files)
    yield f"\nRunning the public checks of {assignment.title}..."
    marks = mark_submission(assignment, target, None, sandbox=False)
    yield from _verdicts(assignment, marks)
    yield from (f"Missing: {what}" for what in missing)
    yield "Passing the public checks is not the final mark: your work is marked on other inputs."
    done = not missing and all(m.earned >= i.points for i, m in zip(assignment.items, marks))
    upload = "Upload" if done else "Mend what you can and run this again, or else upload"
    yield f"Nothing has been sent. {upload} {target.name}."


def _gather(folder: Path, assignment: Assignment) -> tuple[dict[str, Path], list[str]]:
    """The files to zip by their names in the zip, and what is missing in words."""
    files, missing = {}, []
    for name in assignment.files:
        file = folder / "scripts" / name if name.endswith(".py") else folder / name
        if file.is_file():
            files[f"code/{name}" if name.endswith(".py") else name] = file
        else:
            missing.append(
                f"{file.relative_to(folder)}. If you renamed it, give it that name again."
            )
    starters = {script.name for script in paths.NOTEBOOKS.glob("scripts/*.py")}
    for inside, place in (("", folder), ("code/", folder / "scripts")):
        own = (file for file in sorted(place.glob("[!.]*.py")) if file.name not in starters)
        files |= {inside + file.name: file for file in own if file.is_file()}
    named = (file for file in folder.iterdir() if unpacking.is_write_up(file.name))
    if write_up := max(named, key=lambda file: file.stat().st_mtime, default=None):
        files[WRITE_UP] = write_up
        with write_up.open("rb") as stream:
            if b"%PDF" not in stream.read(1024):
                missing.append(f"a real PDF. {write_up.name} is not one: export it as PDF again.")
    elif assignment.questions:
        asked = ", ".join(question.name for question in assignment.questions)
        missing.append(f"{WRITE_UP} in {folder}, with your answers to: {asked}.")
    return files, missing


def _refuse_too_large(files: dict[str, Path], limit: int) -> None:
    sizes = {file: file.stat().st_size for file in files.values()}
    if sum(sizes.values()) > limit:
        largest = max(sizes, key=sizes.__getitem__)
        raise LabkitError(
            f"Your work is {figure(sum(sizes.values()) / 2**20)} MB, and the limit is "
            f"{figure(limit / 2**20)} MB, so no zip was written. The largest file is "
            f"{largest.name}. To shrink a notebook: Edit > Clear Outputs of All Cells, and save."
        )


def _verdicts(assignment: Assignment, marks: list[Mark]) -> Iterator[str]:
    for item, mark in zip(assignment.items, marks):
        sign = pages.SIGNS[pages.outcome(item, mark)]
        yield f"{sign} {item.name}: {mark.status} ({figure(mark.earned)} of {figure(item.points)})"
        if advice := pages.advice(mark):
            yield textwrap.indent(advice, "    ")
        if mark.held:
            yield f"    Your instructor would be asked to look at this. {mark.held}"
    earned, points = sum(m.earned for m in marks), sum(i.points for i in assignment.items)
    yield f"\nOn the public checks: {figure(earned)} of the {figure(points)} points for code."


def assignment_of(folder: Path) -> Assignment:
    """The assignment that a workspace was exported for, as far as students may know it."""
    if not (folder / workspace.ASSIGNMENT).exists():
        raise LabkitError(
            f"{folder} is not an assignment's workspace. Go to the folder that your instructor "
            "gave you, which has an ASSIGNMENT.md."
        )
    try:
        return from_json(workspace.stored(folder / workspace.ASSIGNMENT), folder, course.HANDED_OUT)
    except (KeyError, TypeError) as error:
        raise workspace.damaged(folder / workspace.ASSIGNMENT) from error
