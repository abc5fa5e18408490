"""Give students an instructor's own lesson, with nothing in it that solves the exercises."""

import os
import pickle
import re
import shutil
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import nbformat

from labkit.classroom.leaks import refuse as refuse_leaks
from labkit.classroom.rebuild import clear_metadata
from labkit.errors import LabkitError
from labkit.exercises import blanks, checks_file, course, excerpt, recorded, solutions
from labkit.exercises.course import Lesson
from labkit.text import decode

_PICTURE = re.compile(r"""(?i)(?:[("'<]|\]: )([^()"'<>:\n]+\.(?:png|jpe?g|gif|svg|webp))\b""")


def hand_out(lesson: Lesson, workspace: Path) -> set[str]:
    """Add the lesson and its public checks. A copy that a student may have worked in is kept.

    Return the names of the solutions' helpers that students are given.
    """
    _refuse_clashes(lesson)
    public = Lesson(workspace / course.HANDED_OUT / lesson.path.name)
    names = [exercise.name for exercise in lesson.exercises]
    blank = read(lesson)
    try:
        blanks.blank_cells(blank, names)
    except ValueError as error:
        raise LabkitError(f"{lesson.path}: {error}") from error
    helpers = refuse_leaks(lesson.path, read(lesson, helpers=True).cells, blank.cells, names)
    pictures = _pictures(lesson, blank)
    files = {
        public.path: f"{nbformat.writes(blank)}\n".encode(),
        public.checks.with_suffix(recorded.SUFFIX): _record(lesson),
        public.checks: excerpt.public_source(lesson.checks, names).encode(),
    }
    public.path.parent.mkdir(parents=True, exist_ok=True)
    for file, content in files.items():
        file.write_bytes(content)
    _copy_if_missing(public.path, workspace / lesson.path.name)
    for picture in pictures:
        _copy_if_missing(lesson.path.parent / picture, workspace / picture)
    if (data := lesson.path.with_suffix(".data")).is_dir():
        hidden = shutil.ignore_patterns(".*", "__pycache__")
        shutil.copytree(
            data, workspace / data.name, False, hidden, _copy_if_missing, dirs_exist_ok=True
        )
    return helpers


def read(lesson: Lesson, helpers: bool = False) -> Any:
    """The solved notebook, less its private cells and its metadata.

    With `helpers`, it keeps the private cells that the solutions need.
    """
    text = decode(lesson.path.read_bytes(), name=str(lesson.path))
    try:
        notebook = nbformat.reads(text, as_version=4)
        cells = solutions.solved_cells(notebook.cells)
        notebook.cells = [cell for cell in cells if helpers or not solutions.is_private(cell)]
    except Exception as error:
        cause = str(error.__cause__ or error).splitlines()[0]
        raise LabkitError(f"{lesson.path} is not a notebook: {cause}") from error
    clear_metadata(notebook)
    for cell in notebook.cells:
        cell.source = cell.source.replace("\r\n", "\n")
    return notebook


def _copy_if_missing(source: str | Path, target: str | Path) -> None:
    if not os.path.lexists(target):
        Path(target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)


def _refuse_clashes(lesson: Lesson) -> None:
    others = [*course.built_in(), *course.own(lesson.path.parent)]
    names = Counter(exercise.name for each in others for exercise in each.exercises)
    for other in others:
        if other.number == lesson.number and other != lesson:
            raise LabkitError(
                f"{lesson.path} has the same number as {other.path.name}. "
                "Give each of your lessons a number of its own, from 50 up."
            )
    for exercise in lesson.exercises:
        if names[exercise.name] > 1:
            raise LabkitError(
                f"{lesson.checks}: the course has another exercise called {exercise.name}. "
                "Checks find an exercise by its name, so choose another."
            )


def _record(lesson: Lesson) -> bytes:
    exercises = lesson.exercises
    try:
        return recorded.record(exercises)
    except LabkitError:
        raise
    except pickle.PicklingError as error:
        raise LabkitError(
            f"{lesson.checks}: cases and results must be plain data, such as lists, tuples, "
            f"dicts, strings and numbers. {error}"
        ) from error
    except Exception as error:
        raise LabkitError(checks_file.blame(lesson.checks, error)) from error


def _pictures(lesson: Lesson, blank: Any) -> list[Path]:
    """Those that the students' copy shows. Any other may be a picture of an answer."""
    showing = [
        cell.source
        for cell in blank.cells
        if cell.cell_type == "markdown" or re.search(r"\b(Image|SVG)\(", cell.source)
    ]
    named = (Path(os.path.normpath(unquote(name))) for name in _PICTURE.findall("\n".join(showing)))
    found = [picture for picture in named if os.path.isfile(lesson.path.parent / picture)]
    for picture in found:
        if picture.is_absolute() or ".." in picture.parts:
            raise LabkitError(f"{lesson.path}: students would lack {picture}. Move it beside this.")
    return found
