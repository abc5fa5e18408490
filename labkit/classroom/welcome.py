"""The welcome page, the cheat sheet and the glossary, among a workspace's files in JupyterLab.

They are made each time they are opened and are never on disk. So they are always current, and
cannot overwrite anything: a student's file of the same name is shown instead.
"""

import posixpath
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

from anyio.to_thread import run_sync
from jupyter_server.services.contents.largefilemanager import AsyncLargeFileManager

from labkit import paths
from labkit.classroom import update, workspace
from labkit.classroom.workspace import Standing, score, signs
from labkit.errors import LabkitError
from labkit.exercises import SIGNS, Status, course, progress
from labkit.exercises.course import Lesson

ROUTES = {
    "The classic course": "00 01 02 03 04 05 06 07 08 09 10 11 12",
    "DataFrames first": "00 13 14 15 10 18 19",
    "Data mining": "00 01 03 07 08 09 17 13 14 16",
}
_STARTED = datetime.now(UTC)
_PAGES = ("Welcome.md", "cheat-sheet.md", "glossary.md")
_UPDATE = """\
> **An update is waiting.** It keeps your answers and your own cells, and makes a backup first.
> Save and close your notebooks, then run this in **File ▸ New ▸ Terminal**:
>
>     {command}
"""
_HOW_A_LESSON_WORKS = """\
## How a lesson works

Read from the top, and run each cell with **Shift+Enter**. Where a function says
`# Your code here`, replace that line and the `raise` below it with your answer. Run that cell,
and then the check that follows it.

| Call | What it does |
|:--|:--|
| `labkit.check(name)` | Says whether your function is right, and whether it would scale |
| `labkit.hint(name)` | Gives one more hint each time |
| `labkit.solution(name)` | Shows the worked answer |

When you come back to a lesson, **Run ▸ Run All Cells** remakes its variables.
"""
_HELP = """\
## If you are stuck

Keep the [cheat sheet](cheat-sheet.md) and the [glossary](glossary.md) at hand. These commands
are for **File ▸ New ▸ Terminal**:

| Command | What it does |
|:--|:--|
| `labkit reset {example}` | Gives you a blank copy of that file, and moves yours to `backups` |
| `labkit doctor` | Says why Spark will not start |
"""


class Contents(AsyncLargeFileManager):
    async def get(self, path: str, content: bool = True, *args: Any, **kwargs: Any) -> Any:
        path = path.strip("/")
        if path in self._pages(posixpath.dirname(path)):
            return await run_sync(self._page, path, content)
        model = await super().get(path, content, *args, **kwargs)
        if content and model["type"] == "directory":
            model["content"] += [self._page(each, content=False) for each in self._pages(path)]
        return model

    def _pages(self, path: str) -> list[str]:
        """Every workspace has them, such as an assignment that was unzipped inside another."""
        folder = Path(self._get_os_path(path))
        if progress.workspace_of(folder) != folder.resolve():
            return []
        return [posixpath.join(path, name) for name in _PAGES if not (folder / name).exists()]

    def _page(self, path: str, content: bool) -> dict[str, Any]:
        file = Path(self._get_os_path(path))
        return {
            "name": file.name,
            "path": path,
            "type": "file",
            "mimetype": "text/markdown",
            "writable": False,
            "created": _STARTED,
            "last_modified": _STARTED,
            "format": "text" if content else None,
            "content": _text(file) if content else None,
            "hash": file.name,
            "hash_algorithm": "name",
        }


def _text(file: Path) -> str:
    if file.name == "Welcome.md":
        return page(file.parent)
    return (paths.DOCS / file.name).read_text(encoding="utf-8")


def page(folder: Path) -> str:
    """The welcome page, in Markdown."""
    try:
        standing, assignment = workspace.standing(folder), workspace.assignment(folder)
        command, example = update.waiting(folder), next(iter(workspace.handouts(folder)), "NAME")
        marked = "\n".join(_marked(assignment, standing)) if assignment else ""
    except (LabkitError, OSError) as error:
        return f"```text\n{error}\n```"
    parts = [
        "# Welcome to labkit\n",
        _UPDATE.format(command=command) if command else "",
        marked or "\n".join(_next_steps(standing)) + "\n",
        "\n".join(_lessons(standing)) if standing else "",
        _HOW_A_LESSON_WORKS if standing else "",
        _HELP.format(example=example),
    ]
    return "\n".join(filter(None, parts))


def _next_steps(standing: Standing) -> Iterator[str]:
    unfinished = [lesson for lesson, each in standing.items() if {*each.values()} - {Status.PASSED}]
    statuses = [status for each in standing.values() for status in each.values()]
    has_begun = set(statuses) != {Status.BLANK}
    if has_begun:
        yield f"You have passed {score(statuses)} exercises."
    else:
        yield f"Learn Apache Spark by writing it. Begin with {_link(unfinished[0])}."
    if unfinished and list(standing) == course.built_in():
        yield "\nThe numbers do not give the order. Follow one of these routes:\n"
        yield "| Route | Lessons | Next |\n|:--|:--|:--|"
        links = {lesson.number: _link(lesson) for lesson in unfinished}
        for route, numbers in ROUTES.items():
            left = (links[number] for number in numbers.split() if number in links)
            yield f"| {route} | {numbers.replace(' ', ', ')} | {next(left, 'Finished')} |"
    elif unfinished and has_begun:
        yield f"The first lesson with some left is {_link(unfinished[0])}."


def _marked(assignment: dict[str, Any], standing: Standing) -> Iterator[str]:
    yield "Read [your assignment](ASSIGNMENT.md) first. Only these are marked:\n"
    yield "| Marked | In | Points | Your last check |\n|:--|:--|--:|:--|"
    lessons = {name: lesson for lesson, statuses in standing.items() for name in statuses}
    for item in assignment["items"]:
        name, points = item["name"], f"{item['points']:g}"
        if lesson := lessons.get(name):
            status = standing[lesson][name]
            yield f"| `{name}` | {_link(lesson)} | {points} | {SIGNS[status]} {status} |"
        else:
            yield f"| [{_escaped(name)}](scripts/{quote(name)}) | `scripts` | {points} | |"
    for question in assignment["questions"]:
        bonus = " (bonus)" if question["bonus"] else ""
        yield f"| {_escaped(question['name'])}{bonus} | `writeup.pdf` | {question['points']:g} | |"
    yield "\n`labkit handin` checks all your code, and makes the zip to upload.\n"


def _lessons(standing: Standing) -> Iterator[str]:
    yield "| Lesson | Minutes | Passed | Exercises |\n|:--|--:|--:|:--|"
    for lesson, each in standing.items():
        time = re.search(r"\*\*Time:\*\*\D*(\d+) minutes", "\n".join(lesson.sources("markdown")))
        minutes, statuses = time[1] if time else "", each.values()
        yield f"| {_link(lesson)} | {minutes} | {score(statuses)} | {signs(statuses)} |"
    yield f"\n{workspace.KEY}. Close this page and open it again to bring it up to date.\n"


def _link(lesson: Lesson) -> str:
    heading = re.search(r"^# (.+)", "\n".join(lesson.sources("markdown")), re.MULTILINE)
    return f"[{_escaped(heading[1] if heading else lesson.path.stem)}]({quote(lesson.path.name)})"


def _escaped(text: str) -> str:
    return re.sub(r"[\\\[\]|<*_`]", r"\\\g<0>", " ".join(text.split()))
