"""The student's folder: blank copies of the lessons and scripts, which are never overwritten."""

import json
import os
import zipfile
from collections.abc import Callable, Collection, Iterator
from datetime import datetime
from functools import partial
from importlib.resources.abc import Traversable
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from labkit import paths
from labkit.errors import LabkitError
from labkit.exercises import SIGNS, Status, blanks, course, progress
from labkit.support.writing import os_errors, write

FORMAT = 1
ASSIGNMENT = Path(progress.STATE, "assignment.json")
ORIGINALS = Path(progress.STATE, "originals")
"""Every version of each file that the student was given. An update tells their work by it."""
_CHOSEN = Path(progress.STATE, "files.json")
# labkit 0.1.0 kept no originals, so here are the files that it wrote.
_RELEASED = paths.DATA / "released-0.1.0.zip"
KEY = ", ".join(f"{sign} {status}" for status, sign in SIGNS.items())

Standing = dict[course.Lesson, dict[str, Status]]


def student_notebook(lesson: course.Lesson) -> str:
    import nbformat

    notebook = nbformat.read(lesson.path, as_version=4)
    if not lesson.is_handed_out:
        blanks.blank_cells(notebook, {exercise.name for exercise in lesson.exercises})
    return str(nbformat.writes(notebook)) + "\n"


def student_script(script: Path) -> str:
    source = script.read_text(encoding="utf-8")
    return blanks.blank(source, lambda name: name != "main" and not name.startswith("_"))


def _lessons(folder: Path) -> list[course.Lesson]:
    with course.including(folder / course.HANDED_OUT):
        return course.lessons()


def handouts(folder: Path) -> dict[Path, Callable[[], str]]:
    """Each file of a workspace, and how to make it."""
    files: dict[Path, Callable[[], str]] = {
        Path(lesson.path.name): partial(student_notebook, lesson) for lesson in _lessons(folder)
    }
    for script in sorted(paths.NOTEBOOKS.glob("scripts/*.py")):
        files[Path("scripts", script.name)] = partial(student_script, script)
    if not (folder / _CHOSEN).exists():
        return files
    for script in sorted((folder / course.HANDED_OUT).glob("scripts/*.py")):
        files[Path("scripts", script.name)] = partial(script.read_text, encoding="utf-8")
    # An assignment's files are as the instructor issued them, whichever labkit the student has.
    for record in sorted((folder / ORIGINALS).rglob("*.json")):
        name = record.relative_to(folder / ORIGINALS).with_suffix("")
        files[name] = partial(_latest_original, folder, name)
    chosen = stored(folder / _CHOSEN).get("files", ())
    return {name: make for name, make in files.items() if name.name in chosen}


def choose(folder: Path, names: Collection[str]) -> None:
    """From now on, `folder` is a workspace for just the notebooks and scripts of these names."""
    store(folder / _CHOSEN, {"files": sorted(names)})


def assignment(folder: Path) -> dict[str, Any] | None:
    """What students may know of the assignment, if the workspace is one."""
    return stored(folder / ASSIGNMENT) if (folder / ASSIGNMENT).exists() else None


def store(file: Path, fields: dict[str, Any]) -> None:
    write(file, json.dumps({"format": FORMAT} | fields, indent=1) + "\n")


def stored(file: Traversable) -> dict[str, Any]:
    """What `store` put in one of a workspace's own files."""
    try:
        fields = dict(json.loads(file.read_bytes()))
        version = int(fields.pop("format"))
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(file) from error
    if version > FORMAT:
        raise LabkitError(f"{file} was written by a newer labkit. Upgrade labkit to use it.")
    return fields


def damaged(file: Traversable) -> LabkitError:
    if ORIGINALS.as_posix() in str(file):
        return LabkitError(f"{file} is damaged. It holds none of your work, so delete it.")
    return LabkitError(f"{file} is damaged. Copy it again from the assignment that you were given.")


def originals(folder: Path, name: Path) -> list[str]:
    """The versions of a file that the student was given, the latest last."""
    if (record := folder / ORIGINALS / f"{name}.json").exists():
        return list(stored(record).get("versions", ()))
    if not (folder / name).exists():
        return []
    places = (folder / course.HANDED_OUT / name, zipfile.Path(_RELEASED, name.as_posix()))
    return [place.read_text(encoding="utf-8") for place in places if place.is_file()][:1]


def _latest_original(folder: Path, name: Path) -> str:
    return originals(folder, name)[-1]


def remember(folder: Path, name: Path, earlier: list[str], latest: str) -> None:
    """Note that the student has been given another version of a file."""
    versions = [*(version for version in earlier if version != latest), latest]
    store(folder / ORIGINALS / f"{name}.json", {"versions": versions})


def is_instructors(folder: Path) -> bool:
    """Whether it is no workspace, and has lessons that are being written, or a half of one."""
    begun = [*folder.glob(f"{course.NUMBERED}.checks.py"), *folder.glob("[5-9][0-9]_*.ipynb")]
    return bool(begun) and not (
        (folder / course.HANDED_OUT).is_dir() or progress.workspace_of(folder) == folder.resolve()
    )


def init(folder: Path) -> list[Path]:
    """Make `folder` a workspace, and return the files that were missing and so were written."""
    if folder.resolve().is_relative_to(paths.NOTEBOOKS) or is_instructors(folder):
        raise LabkitError(f"{folder} holds solved lessons. Choose another folder.")
    written = []
    with os_errors(f"Cannot write the lessons to {folder}"):
        folder.mkdir(parents=True, exist_ok=True)
        progress.update(folder, {})
        for name, make in handouts(folder).items():
            if not os.path.lexists(folder / name):
                text = make()
                remember(folder, name, originals(folder, name), text)
                write(folder / name, text)
                written.append(name)
    return written


def new_backup(folder: Path) -> Path:
    """An empty folder among the workspace's backups, named by the time."""
    (folder / progress.BACKUPS).mkdir(exist_ok=True)
    return Path(mkdtemp("", f"{datetime.now():%Y-%m-%d_%H-%M-%S}_", folder / progress.BACKUPS))


def reset(folder: Path, name: str) -> tuple[Path, Path | None]:
    """Put back a blank lesson or script. Return it, and where the student's copy now is."""
    files, forgotten = handouts(folder), {}
    file = Path("scripts", Path(name).name)
    if file not in files:
        if name.endswith(".py"):
            known = ", ".join(path.name for path in files if path.suffix == ".py")
            raise LabkitError(f"There is no script called {name!r}. The scripts are: {known}.")
        with course.including(folder / course.HANDED_OUT):
            lesson = course.find_lesson(name)
        file = Path(lesson.path.name)
        if file not in files:
            raise LabkitError(f"{file} is not part of the assignment in {folder}.")
        forgotten = {exercise.name: str(Status.BLANK) for exercise in lesson.exercises}
    text, backup = files[file](), None
    with os_errors(f"Cannot reset {folder / file}"):
        remember(folder, file, originals(folder, file), text)
        if os.path.lexists(folder / file):
            backup = (folder / file).rename(new_backup(folder) / file.name)
        write(folder / file, text)
        progress.update(folder, forgotten)
    return folder / file, backup


def locate(folder: Path | None) -> Path:
    """The workspace at or above `folder`; by default the current one, or else a checkout's."""
    places = [folder] if folder else [Path.cwd(), paths.NOTEBOOKS.parent / "work"]
    for place in places:
        if found := progress.workspace_of(place):
            return found
    raise LabkitError(
        f"{places[0]} is not in a workspace. Go to yours, or make one with `labkit init DIR`."
    )


def standing(folder: Path) -> Standing:
    """The status of every exercise, lesson by lesson."""
    statuses, files = progress.read(folder), handouts(folder)
    return {
        lesson: {e.name: Status(statuses.get(e.name, Status.BLANK)) for e in lesson.exercises}
        for lesson in _lessons(folder)
        if Path(lesson.path.name) in files
    }


def progress_lines(folder: Path) -> Iterator[str]:
    """A line a lesson, with a sign for each exercise, and a line for each that needs mending."""
    everything: list[Status] = []
    for lesson, statuses in standing(folder).items():
        everything += statuses.values()
        yield f"{lesson.path.stem:<20} {score(statuses.values()):>8}  {signs(statuses.values())}"
        for name, status in statuses.items():
            if status not in (Status.PASSED, Status.BLANK):
                yield f"    {SIGNS[status]} {name}: {status}"
    yield f"\n{score(everything)} exercises passed  ({KEY})"


def score(statuses: Collection[Status]) -> str:
    return f"{list(statuses).count(Status.PASSED)} of {len(statuses)}"


def signs(statuses: Collection[Status]) -> str:
    return " ".join(SIGNS[status] for status in statuses)
