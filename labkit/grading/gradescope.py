"""An autograder for Gradescope: build its zip here, and mark a submission there.

The zip holds labkit itself, the assignment, and all that marking it needs. In the container, its
scripts run `python -m labkit.grading.gradescope ROOT`. That allows no namespaces, so no bubblewrap.
labkit runs as root, and the student's code as a user who can open nothing that matters.
"""

import json
import math
import os
import pwd
import re
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import labkit
from labkit import paths
from labkit.errors import LabkitError
from labkit.exercises import course
from labkit.grading.assignment import scripts, zips
from labkit.grading.assignment.model import Assignment, Item, Mark, figure, from_json
from labkit.grading.marking.submission import mark_submission, prepare
from labkit.grading.reports import pages
from labkit.grading.sandbox import guard, processes
from labkit.support import writing

_PINNED = ("numpy", "pandas", "pyarrow", "pyspark", "scipy")
"""What a mark could depend on. Gradescope gets the versions that are installed here."""
_SIZES = ((2, 3), (4, 6))
"""The CPUs and GB of those of Gradescope's containers that Spark fits in."""
_GRADERS_GB = 1
_SCRIPTS = ("setup.sh", "run_autograder")
_USER = "labkit-student"
"""Made by setup.sh."""
_SETTINGS, _LESSONS = "settings.json", Path("lessons")
_METADATA = "submission_metadata.json"
_UNFINISHED = (
    "The autograder stopped before it had marked your work, so this 0 is not your mark. "
    "Please tell your instructor."
)
_FINISHED = "Your mark comes from inputs that you have not seen."
_NOT_FINAL = " The public checks earn no points, and passing them is not the final mark."
_HELD = "This needs your instructor to look at it, so its mark may change."
_PUBLIC_SHARE, _SPARE_SECONDS = 0.4, 60


@dataclass(frozen=True)
class Settings:
    """What `build` tells `grade`. Only the labkit that wrote it reads it, as the zip holds both."""

    assignment: Assignment
    secret: str
    visibility: str
    """When students see their marks, in Gradescope's words."""
    minutes: float
    """The time limit on the site."""


def build(assignment: Assignment, secret: str, visibility: str, minutes: int, target: Path) -> None:
    # labkit is laid out as in a wheel, whether this is a wheel or a checkout.
    files = _tree("package/labkit", Path(labkit.__file__).parent)
    for folder in (paths.NOTEBOOKS, paths.DATA):
        files |= _tree(f"package/labkit/_bundled/{folder.name}", folder)
    # Only the lessons that are set, with their data: their folder may hold anything else.
    for lesson in course.own(assignment.lessons) if assignment.lessons else ():
        if lesson.path.name in assignment.files:
            for path in lesson.path.parent.glob(f"{lesson.path.stem}.*"):
                files |= _tree(f"{_LESSONS}/{path.name}", path)

    def pack(path: Path) -> str:
        """Add a file or folder that an item needs, and return its place in the zip."""
        name = f"inputs/{len(files)}/{path.name}"
        files.update(_tree(name, path))
        return name

    stored = asdict(Settings(replace(assignment, lessons=None), secret, visibility, minutes))
    shell = Path(__file__).with_name("autograder")
    written = {name: (shell / name).read_text() for name in _SCRIPTS} | {
        _SETTINGS: json.dumps(stored, indent=1, default=pack),
        "python-version": "{}.{}".format(*sys.version_info),
        "package/pyproject.toml": _project(),
    }
    with (
        writing.os_errors(f"Cannot write {target}"),
        TemporaryDirectory(prefix="labkit-") as scratch,
    ):
        for name, text in written.items():
            files[name] = Path(scratch, Path(name).name)
            files[name].write_text(text, encoding="utf-8")
            files[name].chmod(0o755 if name in _SCRIPTS else 0o644)
        zips.write(target, files, "Gradescope autograder")
        target.chmod(0o600)


def advice(assignment: Assignment, minutes: int) -> Iterator[str]:
    """What the instructor must set on the site, where the default container is too small."""
    needed = assignment.limits.memory / 2**30 + _GRADERS_GB
    cpus, gigabytes = next((size for size in _SIZES if size[1] >= needed), _SIZES[-1])
    yield "It holds the secret and the solutions, so keep it from students. On Gradescope, set:"
    yield f"  Autograder points  {figure(sum(item.points for item in assignment.items))}"
    yield f"  Container          {cpus} CPUs and {gigabytes} GB"
    yield f"  Timeout            {minutes} minutes"
    for question in assignment.questions:
        yield f"  Manual question    {question.name} ({figure(question.points)})"
    if needed > gigabytes:
        most = (gigabytes - _GRADERS_GB) * 1024
        yield f"That is its largest container, so lower `memory_mb` under [limits] to {most}."


def _project() -> str:
    needs = [each for each in metadata.requires("labkit") or () if "extra ==" not in each]
    needs = [each for each in needs if re.split(r"[^\w.-]", each)[0] not in _PINNED]
    needs += [f"{name}=={metadata.version(name)}" for name in _PINNED]
    return (
        '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n\n'
        f'[project]\nname = "labkit"\nversion = "{metadata.version("labkit")}"\n'
        f"dependencies = {json.dumps(needs, indent=4)}"
    )


def _tree(name: str, path: Path) -> dict[str, Path]:
    """A file, or the files of a folder, by their names in the zip."""
    if path.is_file():
        return {name: path}
    inside = (file.relative_to(path) for file in sorted(path.rglob("*")) if file.is_file())
    return {
        f"{name}/{file}": path / file
        for file in inside
        if not any(part == "__pycache__" or part.startswith(".") for part in file.parts)
    }


# In the container


def load_settings(source: Path) -> Settings:
    stored = json.loads((source / _SETTINGS).read_bytes())
    return Settings(from_json(stored.pop("assignment"), source, _LESSONS), **stored)


def grade(root: Path) -> None:
    """A run that Gradescope ends shows no tests, so this one ends itself before that."""
    given, start = load_settings(root / "source"), time.monotonic()
    assignment, work = given.assignment, root / "submission"
    file, seconds = root / "results" / "results.json", 60 * given.minutes - _SPARE_SECONDS
    # What students see at once is made first, so nothing kept from a hidden input can get into it.
    public = []
    if given.visibility != "visible":
        public = _mark(root, assignment, work, None, start + _PUBLIC_SHARE * seconds)
    write_results(file, assignment, given.visibility, public, [])
    # Each upload has inputs of its own, so it is no use to send them out over the network.
    seed = f"{given.secret} {json.loads((root / _METADATA).read_bytes())['id']}"
    hidden = _mark(root, assignment, work, seed, start + seconds)
    write_results(file, assignment, given.visibility, public, hidden)
    _tell_instructor(hidden)


def rehearse(root: Path) -> None:
    """Mark the solutions, so that an image which cannot mark fails while it is being built."""
    given = load_settings(root / "source")
    # The machine that builds the image may be slower than the one that marks.
    patient = replace(given.assignment.limits, seconds=10 * given.assignment.limits.seconds)
    assignment = replace(given.assignment, limits=patient)
    with TemporaryDirectory() as work, course.including(assignment.lessons):
        for item in assignment.items:
            if item.is_script:
                writing.write(Path(work, item.name), scripts.solved(item))
            else:
                shutil.copy(course.lesson_of(item.name).path, work)
        start = time.monotonic()
        marks = _mark(root, assignment, Path(work), given.secret, math.inf)
    _tell_instructor(marks)
    print(f"Marking them took {time.monotonic() - start:.0f} s. An upload is marked twice.")
    if not any(mark.earned for mark in marks):
        raise LabkitError("The solutions earn nothing here, so this autograder would not work.")


def _mark(
    root: Path, assignment: Assignment, work: Path, secret: str | None, deadline: float
) -> list[Mark]:
    _lock(root)
    prepare(assignment, secret)  # The solutions are run by root.
    with processes.as_user(pwd.getpwnam(_USER)):
        return mark_submission(assignment, work, secret, sandbox=False, deadline=deadline)


def _lock(root: Path) -> None:
    """Keep all but root from the secret, the solutions, the oracles and the results."""
    if os.geteuid() != 0 or not paths.NOTEBOOKS.is_relative_to(root):
        raise LabkitError("This runs only as root, with the labkit that setup.sh installed.")
    # The metadata has the results of earlier uploads, with those that are not yet published.
    private = [root / name for name in ("source", "results", "submission", _METADATA)]
    private += [paths.NOTEBOOKS, *guard.hidden()]
    private += [path for path in paths.DATA.iterdir() if path.name != "samples"]
    for path in filter(Path.exists, private):
        os.chown(path, 0, 0)
        path.chmod(0o700)


def _tell_instructor(marks: list[Mark]) -> None:
    for mark in marks:
        held = f"HELD: {mark.held}" if mark.held else ""
        head = f"{mark.item}: {mark.status}, {mark.earned:g}"
        print(*filter(None, [head, held, mark.note, mark.detail]), sep="\n")


def write_results(
    file: Path,
    assignment: Assignment,
    visibility: str,
    public: Sequence[Mark],
    hidden: Sequence[Mark],
) -> None:
    """Replace the file whole. Until there are hidden marks, it says that it is unfinished."""
    tests = [
        _test(f"Public check: {item.name}", item, mark, "visible")
        for item, mark in zip(assignment.items, public)
    ]
    tests += [
        _test(f"{item.name} (held)" if mark.held else item.name, item, mark, visibility)
        | {"score": mark.earned, "max_score": item.points}
        for item, mark in zip(assignment.items, hidden)
    ]
    finished = _FINISHED + _NOT_FINAL if public else _FINISHED
    results = {
        "score": round(sum(mark.earned for mark in hidden), 6),
        "output": finished if hidden else _UNFINISHED,
        "output_format": "text",
        "stdout_visibility": "hidden",
        "tests": tests,
    }
    writing.write(file, json.dumps(results, indent=1, allow_nan=False))


def _test(name: str, item: Item, mark: Mark, visibility: str) -> dict[str, Any]:
    lines = [mark.status, pages.advice(mark), mark.file and f"Marked: {mark.file}"]
    text = "\n".join(filter(None, [*lines, mark.held and _HELD]))
    return {
        "name": name,
        "name_format": "text",
        "status": "passed" if pages.outcome(item, mark) == "full" else "failed",
        # A student's error may hold what a strict reader of JSON refuses.
        "output": text.encode(errors="replace").decode().replace("\0", "?"),
        "output_format": "text",
        "visibility": visibility,
    }


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    os.umask(0o022)
    os.environ["LABKIT_CACHE"] = str(folder / "cache")  # Unlike root's home, the user can read it.
    try:
        (rehearse if "--rehearse" in sys.argv else grade)(folder)
    except LabkitError as error:
        sys.exit(str(error))
