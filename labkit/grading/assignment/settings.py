"""Read an assignment from its TOML file, and keep the secret behind its hidden inputs."""

import secrets
import shlex
import tomllib
from collections.abc import Collection
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from labkit import paths
from labkit.errors import LabkitError
from labkit.exercises import course
from labkit.grading.assignment import scripts
from labkit.grading.assignment.model import Assignment, Item, Limits, Question
from labkit.support import writing
from labkit.support.tables import plain
from labkit.text import decode

FORMAT = 2
_FORMAT_1 = Path(__file__).with_name("format_1.toml")
_LARGEST = 2**20
_OWN = '{ points = 10, example = "small.txt", inputs = ["hidden.txt"] }.'
_PASTED = {"curly quotes": "“”‘’", "no-break spaces": "\xa0"}
_SHORTEST_SECRET = 16
_SECRET_HEADING = """\
# labkit secret, format 1. The assignment's hidden inputs are made from the line below.
# Give it to whoever marks with you, and keep it from students and out of version control.
"""

Keys = tuple[str, ...]
"""The way to a value from the top of the file."""


class _Fault(Exception):
    def __init__(self, keys: Keys, message: str) -> None:
        self.keys, self.message = keys, message


def load(path: Path) -> Assignment:
    """The assignment in a file, with every name, number and path in it checked."""
    try:
        if path.stat().st_size > _LARGEST:
            raise LabkitError(f"{path} is over 1 MB, so is not an assignment's TOML file.")
        text = decode(path.read_bytes(), name=str(path))
        return _assignment(tomllib.loads(text), path)
    except OSError as error:
        raise LabkitError(f"Cannot read {path}: {error.strerror}.") from error
    except tomllib.TOMLDecodeError as error:
        pasted = (what for what, signs in _PASTED.items() if set(signs) & set(text))
        cause = "".join(f" Its {what} may be the cause." for what in pasted)
        raise LabkitError(f"{path} is not valid TOML: {error}.{cause}") from error
    except _Fault as fault:
        raise LabkitError(f"{path}{_line(text, fault.keys)}: {fault.message}") from None


def copy_example(name: str, path: Path) -> None:
    examples = {file.stem: file for file in sorted(paths.DATA.glob("assignments/*.toml"))}
    if not (example := examples.get(name.lower().removesuffix(".toml"))):
        raise LabkitError(f"There is no example called {name!r}. There are: {', '.join(examples)}.")
    with writing.os_errors(f"Cannot write the example to {path}"), path.open("xb") as copy:
        copy.write(example.read_bytes())


def secret_file(assignment_path: Path) -> Path:
    return assignment_path.parent / ".labkit-secrets" / f"{assignment_path.stem}.secret"


def secret_of(assignment_path: Path) -> str:
    """The assignment's secret, which is made the first time that it is asked for."""
    if assignment_path.resolve().is_relative_to(paths.DATA):
        raise LabkitError(
            f"{assignment_path} is part of labkit, and no place for a secret. Take a copy: "
            f"labkit assign --example {assignment_path.stem} FILE.toml"
        )
    file = secret_file(assignment_path)
    with writing.os_errors(f"Cannot keep the secret in {file}"):
        if not file.exists():
            file.parent.mkdir(mode=0o700, exist_ok=True)
            (file.parent / ".gitignore").write_text("*\n")
            writing.write_secret(file, f"{_SECRET_HEADING}{secrets.token_hex(16)}\n")
        lines = decode(file.read_bytes(), name=str(file)).split("\n")
    secret = "".join(line.strip() for line in lines if not line.lstrip().startswith("#"))
    if len(secret) < _SHORTEST_SECRET:
        raise LabkitError(
            f"The secret in {file} has under {_SHORTEST_SECRET} characters, so could be guessed. "
            "Delete the file, and a new one is made."
        )
    return secret


def _line(text: str, keys: Keys) -> str:
    """Where the last of `keys` stands, looking for each in turn after the one before."""
    lines = [line.split("#")[0].lower() for line in text.split("\n")]
    at = 0
    for key in keys:
        named = (n for n in range(at, len(lines)) if key.lower() in lines[n].rsplit('= "', 1)[0])
        at = next(named, at)
    return f", line {at + 1}" if keys else ""


def _assignment(document: dict[str, Any], path: Path) -> Assignment:
    version = next((value for key, value in document.items() if key.lower() == "format"), 1)
    if isinstance(version, int) and version > FORMAT:
        raise _Fault(("format",), "This is for a newer labkit. Upgrade labkit to use it.")
    sections = dict.fromkeys(("lessons", "exercises", "scripts", "questions", "limits"), dict)
    top = _settings(document, (), format=object, title=str, own_lessons=str, **sections)
    own = None
    if "own_lessons" in top:
        own = _path(top["own_lessons"], path.parent, ("own_lessons",))
        if not course.own(own):
            raise _Fault(("own_lessons",), f"{own} has no NN_topic.ipynb with its .checks.py.")
    with course.including(own):
        items = _exercises(top.get("lessons", {}), top.get("exercises", {}), version)
    items += [_script(name, entry, path.parent) for name, entry in top.get("scripts", {}).items()]
    questions = [_question(name, entry) for name, entry in top.get("questions", {}).items()]
    if not items:
        raise _Fault((), "Nothing is set. Add [lessons], [exercises] or [scripts].")
    taken = {"student", "name", "total", "tomark", "adjustment", "comment", "notes"}
    for name in [item.name for item in items] + [question.name for question in questions]:
        if plain(name) in taken:
            raise _Fault((), f"The marks would have two columns called {name!r}. Rename one.")
        taken.add(plain(name))
    title, limits = top.get("title", path.stem).strip(), _limits(top.get("limits", {}))
    return Assignment(title, tuple(items), tuple(questions), limits, own)


def _exercises(lessons: dict[str, Any], exercises: dict[str, Any], version: Any) -> list[Item]:
    """In the order of the course. An exercise's own points come before its lesson's."""
    covered = {} if str(version) == "2" else tomllib.loads(_FORMAT_1.read_text(encoding="utf-8"))
    points: dict[str, float] = {}
    for name, entry in lessons.items():
        keys = ("lessons", name)
        try:
            lesson = course.find_lesson(name)
        except LabkitError as error:
            raise _Fault(keys, str(error)) from None
        if not (entry and isinstance(entry, dict)):
            raise _Fault(keys, f"Give the points for each exercise: {name} = {{ each = 2 }}")
        each = _settings(entry, keys, each=float)["each"]
        names = [exercise.name for exercise in lesson.exercises]
        points |= dict.fromkeys(names if lesson.is_own else covered.get(lesson.number, names), each)
    known = [exercise.name for lesson in course.lessons() for exercise in lesson.exercises]
    for name, entry in exercises.items():
        keys = ("exercises", name)
        name = _one_of(name, known, "exercise", keys)
        given = _settings(entry, keys, points=object) if isinstance(entry, dict) else entry
        points[name] = 0 if given in (0, {"points": 0}) else _entry(entry, keys)["points"]
    return [Item(name, points[name]) for name in dict.fromkeys(known) if points.get(name)]


def _script(name: str, entry: Any, folder: Path) -> Item:
    keys = ("scripts", name)
    if isinstance(entry, dict) and list(entry) == ["py"]:  # TOML splits a bare key at its dot.
        entry = entry["py"]
    name = name if name.lower().endswith(".py") else f"{name}.py"

    def settings(**more: type) -> dict[str, Any]:
        given = _entry(entry, keys, inputs=object, tolerance=float, **more)
        inputs = given.get("inputs", [])
        inputs = inputs if isinstance(inputs, list) else [inputs]
        return given | {"inputs": tuple(_path(each, folder, (*keys, "inputs")) for each in inputs)}

    if isinstance(entry, dict) and "example" in map(str.lower, entry):
        return _own_script(name, settings(example=str, arguments=str), folder, keys)
    if name.lower() not in scripts.NAMES and (folder / name).is_file():
        raise _Fault(keys, f"A script of your own needs an `example` and `inputs`, as in {_OWN}")
    name = _one_of(name, scripts.NAMES, "script to mark", keys)
    if name == "page_rank.py":
        return _page_rank(settings(beta=float, rounds=float, dead_ends=bool), keys)
    return Item(name, **settings())


def _page_rank(given: dict[str, Any], keys: Keys) -> Item:
    """If the instructor's own graphs have dead ends, students are told that there may be some."""
    has_some = any(map(scripts.has_dead_ends, given["inputs"]))
    given.setdefault("dead_ends", has_some)
    item = Item("page_rank.py", **given)
    if item.beta > 1:
        raise _Fault((*keys, "beta"), "`beta` is the chance of following an edge, so at most 1.")
    if item.rounds % 1 or item.rounds > 10_000:
        raise _Fault((*keys, "rounds"), "`rounds` must be a whole number, up to 10000.")
    if has_some and not item.dead_ends:
        raise _Fault((*keys, "dead_ends"), "`dead_ends` is false, but your `inputs` have some.")
    return replace(item, rounds=int(item.rounds))


def _own_script(name: str, given: dict[str, Any], folder: Path, keys: Keys) -> Item:
    given["solution"] = _path(name, folder, keys)
    given["example"] = _path(given["example"], folder, (*keys, "example"))
    try:
        given["arguments"] = tuple(shlex.split(given.get("arguments", "{input}")))
        item = Item(Path(name).name, **given)
        blank = scripts.starter(item)
    except ValueError as error:
        raise _Fault(keys, f"{Path(name).name} cannot be set: {error}") from None
    if "{input}" not in item.arguments:
        raise _Fault((*keys, "arguments"), "`arguments` must have {input} in it, as a word.")
    if not item.inputs:
        raise _Fault(keys, f"A script of your own needs hidden `inputs`, as in {_OWN}")
    if blank == scripts.solved(item):
        raise _Fault(
            keys,
            f"Students would get all of {item.name}. Put the solution in a function with a "
            "docstring, other than `main`, and mend any syntax error.",
        )
    return item


def _question(name: str, entry: Any) -> Question:
    keys = ("questions", name)
    given = _entry(entry, keys, text=str, bonus=bool)
    if not plain(name):
        raise _Fault(keys, "A question needs a name.")
    return Question(name.strip(), **given | {"text": given.get("text", "").strip()})


def _limits(table: dict[str, Any]) -> Limits:
    given = _settings(table, ("limits",), seconds=float, memory_mb=float, size_mb=float)
    if given.get("memory_mb", 1024) < 1024:
        raise _Fault(("limits", "memory_mb"), "Spark needs a memory_mb of at least 1024.")
    return Limits(
        given.get("seconds", Limits.seconds),
        int(given.get("memory_mb", 0) * 2**20) or Limits.memory,
        int(given.get("size_mb", 0) * 2**20) or Limits.size,
    )


def _entry(entry: Any, keys: Keys, **kinds: type) -> dict[str, Any]:
    """Points alone, or a table that has them among its settings."""
    if not isinstance(entry, dict):
        return {"points": _checked(entry, float, keys)}
    given = _settings(entry, keys, points=float, **kinds)
    if "points" not in given:
        raise _Fault(keys, f"{keys[-1]} needs `points`.")
    return given


def _settings(table: dict[str, Any], keys: Keys, **kinds: type) -> dict[str, Any]:
    """A table whose names, in any letter case, must be among `kinds`, with values of that kind."""
    given = {_one_of(key, kinds, "setting", (*keys, key)): value for key, value in table.items()}
    if len(given) < len(table):
        raise _Fault(keys, "A setting is given twice, in different letter case.")
    return {name: _checked(value, kinds[name], (*keys, name)) for name, value in given.items()}


def _checked(value: Any, kind: type, keys: Keys) -> Any:
    """`float` stands for any number above 0."""
    is_number = type(value) in (int, float) and 0 < value < 1e9
    if is_number if kind is float else isinstance(value, kind):
        return value
    wanted = {
        float: f"a number above 0, with no quotes, not {value!r}",
        dict: f"a table, headed [{keys[-1]}]",
        str: "in quotes",
        bool: "true or false",
    }
    raise _Fault(keys, f"`{keys[-1]}` must be {wanted[kind]}.")


def _one_of(name: str, known: Collection[str], kind: str, keys: Keys) -> str:
    spelt = {each.lower(): each for each in known}
    if name.lower() in spelt:
        return spelt[name.lower()]
    near = get_close_matches(name.lower(), known, 3)
    advice = f"Did you mean {' or '.join(near)}?" if near else f"There are: {', '.join(known)}."
    raise _Fault(keys, f"There is no {kind} called {name!r} here. {advice}")


def _path(value: Any, folder: Path, keys: Keys) -> Path:
    path = folder / Path(_checked(value, str, keys)).expanduser()
    if not value.strip() or not path.exists():
        raise _Fault(keys, f"There is no {value!r}. Paths start from {folder.resolve()}.")
    return path.resolve()
