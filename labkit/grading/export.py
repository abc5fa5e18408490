"""The students' workspace for an assignment. It holds no secret, hidden input or solution."""

import json
import shutil
from collections.abc import Iterator
from dataclasses import asdict
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from jinja2 import Template
from nbformat.v4 import new_code_cell, new_markdown_cell

from labkit import paths
from labkit.classroom import workspace
from labkit.classroom.handout import hand_out, refuse_leaks
from labkit.errors import LabkitError
from labkit.exercises import blanks, course
from labkit.grading.assignment import scripts, zips
from labkit.grading.assignment.model import Assignment, Item, Limits, figure
from labkit.grading.marking import cases
from labkit.support import writing

_SCRIPTS = course.HANDED_OUT / "scripts"


def outline(assignment: Assignment) -> Iterator[str]:
    """A line for each thing that is marked, and the total."""
    rows = [
        (item.name, item.points, "" if item.is_script else assignment.file_of(item))
        for item in assignment.items
    ]
    rows += [
        (q.name, q.points, "by hand, bonus" if q.bonus else "by hand") for q in assignment.questions
    ]
    rows.append(("Total", assignment.total, ""))
    width = max(len(name) for name, _, _ in rows)
    yield assignment.title
    for name, points, remark in rows:
        yield f"  {name:<{width}} {figure(points):>5}  {remark}".rstrip()


def brief(assignment: Assignment) -> str:
    """The students' page, in Markdown."""
    text = (Path(__file__).parent / "assignment/brief.md").read_text(encoding="utf-8")
    page = Template(text, trim_blocks=True, keep_trailing_newline=True)
    return page.render(assignment=assignment, figure=figure)


def export(assignment: Assignment, target: Path) -> None:
    """Write the workspace as a new folder, or as a zip of one."""
    zipped = target.suffix.lower() == ".zip"
    with (
        writing.os_errors(f"Cannot write {target}"),
        TemporaryDirectory(prefix="labkit-") as scratch,
    ):
        if not zipped and target.exists() and (target.is_file() or any(target.iterdir())):
            raise LabkitError(
                f"{target} is not empty, and students would get all that is in it. "
                "Name a new folder, or a zip."
            )
        _fill(folder := Path(scratch, "workspace"), assignment)
        if zipped:
            files = sorted(file for file in folder.rglob("*") if file.is_file())
            inside = {f"{target.stem}/{file.relative_to(folder)}": file for file in files}
            zips.write(target, inside, zips.WORKSPACE)
        else:
            shutil.copytree(folder, target, dirs_exist_ok=True)


def _fill(folder: Path, assignment: Assignment) -> None:
    names = assignment.files
    with course.including(assignment.lessons):
        lessons = [lesson for lesson in course.lessons() if lesson.path.name in names]
        built_in = [lesson for lesson in lessons if not lesson.is_own]
        workspace.choose(folder, {*names, *_scripts_of(built_in)})
        for lesson in lessons:
            if lesson.is_own:
                hand_out(lesson, folder)
    for item in assignment.items:
        _refuse_script_leaks(item)
    _refuse_clashes({item.example for item in assignment.items if item.example})
    writing.write(folder / "ASSIGNMENT.md", brief(assignment))
    public = {
        "title": assignment.title,
        "items": [_public_item(item, assignment.limits, folder) for item in assignment.items],
        "questions": list(map(asdict, assignment.questions)),
        "limits": asdict(assignment.limits),
    }
    workspace.store(folder / workspace.ASSIGNMENT, public)
    workspace.init(folder)


def _public_item(item: Item, limits: Limits, folder: Path) -> dict[str, Any]:
    """Its settings, after handing out its script if that is not just as labkit has it."""
    public = {"name": item.name, "points": item.points, "tolerance": item.tolerance}
    settings = ("beta", "rounds", "dead_ends", "arguments")
    public |= {key: getattr(item, key) for key in settings if vars(item)[key] != vars(Item)[key]}
    if item.example or public.keys() & {"beta", "rounds"}:
        for place in (_SCRIPTS, "scripts"):
            writing.write(folder / place / item.name, scripts.starter(item))
    if item.example:
        recorded = (_SCRIPTS / item.name).with_suffix(cases.RECORDED)
        writing.write(folder / recorded, json.dumps(cases.run_solution(item, (), limits)))
        copy = shutil.copytree if item.example.is_dir() else shutil.copyfile
        for place in (_SCRIPTS, "scripts"):
            if not (folder / place / item.example.name).exists():
                copy(item.example, folder / place / item.example.name)
        public |= {"solution": str(recorded), "example": str(_SCRIPTS / item.example.name)}
    return public


def _refuse_script_leaks(item: Item) -> None:
    """An own script is read as a notebook whose text offers the functions that it keeps."""
    if item.solution:
        solved, blank = scripts.solved(item), scripts.starter(item)
        names = {function.name for function in blanks.functions(blank)}
        exercises = set(filter(scripts.is_exercise, names))
        offer = new_markdown_cell(" ".join(f"`{name}()`" for name in names - exercises))
        refuse_leaks(
            item.solution, [new_code_cell(solved)], [new_code_cell(blank), offer], exercises
        )


def _refuse_clashes(examples: set[Path]) -> None:
    for one, other in combinations(sorted(examples), 2):
        if one.name == other.name:
            raise LabkitError(f"Students would get {one} and {other} as one file. Rename one.")


def _scripts_of(lessons: list[course.Lesson]) -> list[str]:
    """The scripts that these lessons name, or that name one of these lessons."""
    return [
        script.name
        for lesson in lessons
        for script in paths.NOTEBOOKS.glob("scripts/*.py")
        if script.name in "".join(lesson.sources())
        or f"(lesson {lesson.number})" in script.read_text(encoding="utf-8")
    ]
