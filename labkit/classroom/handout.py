"""Give students an instructor's own lesson, with nothing in it that solves the exercises."""

import ast
import os
import pickle
import re
import shutil
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import nbformat

from labkit.classroom.rebuild import clear_metadata
from labkit.errors import LabkitError
from labkit.exercises import blanks, checks_file, course, excerpt, recorded
from labkit.exercises.course import Lesson
from labkit.exercises.solutions import is_private, needed, solved_cells, statements
from labkit.support import names
from labkit.text import decode

_PICTURE = re.compile(r"""(?i)(?:[("'<]|\]: )([^()"'<>:\n]+\.(?:png|jpe?g|gif|svg|webp))\b""")
_SQL = re.compile(r"(?is)\bselect\b.*\bfrom\b")
_GIVEN = re.compile(r"(?im)^(?:def |class )?(\w+).*# *given\b")
_SHORTEST_COPY = 20
"""Letters. A shorter solution may be in the text by chance."""


def hand_out(lesson: Lesson, workspace: Path) -> set[str]:
    """Add the lesson and its public checks. A copy that a student may have worked in is kept.

    Return the names of the solutions' helpers that students are given.
    """
    _refuse_clashes(lesson)
    public = Lesson(workspace / course.HANDED_OUT / lesson.path.name)
    exercises = [exercise.name for exercise in lesson.exercises]
    blank = read(lesson)
    try:
        blanks.blank_cells(blank, exercises)
    except ValueError as error:
        raise LabkitError(f"{lesson.path}: {error}") from error
    helpers = refuse_leaks(lesson.path, read(lesson, helpers=True).cells, blank.cells, exercises)
    pictures = _pictures(lesson, blank)
    files = {
        public.path: f"{nbformat.writes(blank)}\n".encode(),
        public.checks.with_suffix(recorded.SUFFIX): _record(lesson),
        public.checks: excerpt.public_source(lesson.checks, exercises).encode(),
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
        cells = solved_cells(notebook.cells)
        notebook.cells = [cell for cell in cells if helpers or not is_private(cell)]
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
    uses = Counter(exercise.name for each in others for exercise in each.exercises)
    for other in others:
        if other.number == lesson.number and other != lesson:
            raise LabkitError(
                f"{lesson.path} has the same number as {other.path.name}. "
                "Give each of your lessons a number of its own, from 50 up."
            )
    for exercise in lesson.exercises:
        if uses[exercise.name] > 1:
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


# What would give a solution away, once the exercises themselves are blank.


def refuse_leaks(
    file: Path, solved: Sequence[Any], blank: Sequence[Any], exercises: Collection[str]
) -> set[str]:
    """Raise an error if the `blank` cells give away any of the `solved` ones' exercises.

    Return the names of what the solutions use and students are given on purpose.
    """
    shown, answers = statements(blank), statements(solved)
    for name in exercises:
        stubs = _definitions(shown, [name])
        defining = re.findall(
            rf"\bdef\s+{name}\b|\b{name} *= *lambda\b", _text(blank, "code", "raw")
        )
        if not defining:
            raise LabkitError(f"{file} has no function called {name}.")
        unblanked = any("raise NotImplementedError" not in ast.unparse(stub) for stub in stubs)
        if unblanked or len(defining) != len(stubs) or _is_copied(answers, stubs, blank):
            raise LabkitError(
                f"{file}: students would see a solution to {name}. Define it with `def`, at the "
                "top level of a cell that has no magics and no syntax error. Delete any other "
                "copy, or tag its cell `private`."
            )
    helpers = _helpers(answers, shown, blank, exercises)
    if leaked := [name for name, is_meant in helpers if not is_meant]:
        raise LabkitError(
            f"{file}: students would see {leaked[0]}, which is part of a solution. Move it inside "
            "the exercise, or end its first line with `# given` if it is meant for them."
        )
    return {name for name, _ in helpers}


def _is_copied(answers: list[ast.stmt], stubs: list[ast.FunctionDef], blank: Sequence[Any]) -> bool:
    """Whether every statement that was blanked is somewhere else, however it is laid out."""
    given = {ast.unparse(statement) for stub in stubs for statement in stub.body}
    text = _letters(_text(blank, "code", "raw", "markdown"))
    for solution in _definitions(answers, [stub.name for stub in stubs]):
        # A question's answer may well be in the text, among its choices.
        code = (ast.unparse(each) for each in solution.body if not _is_literal(each))
        parts = [_letters(each) for each in code if each not in given]
        if len("".join(parts)) >= _SHORTEST_COPY and all(part in text for part in parts):
            return True
    return False


def _helpers(
    answers: list[ast.stmt], shown: list[ast.stmt], blank: Sequence[Any], exercises: Collection[str]
) -> list[tuple[str, bool]]:
    """The name of each thing that the solutions use, and whether it is meant for students."""
    solutions, stubs = _definitions(answers, exercises), _definitions(shown, exercises)
    used = needed(
        [each for each in shown if each not in stubs], _reads(solutions) - {"sc", "spark"}
    )
    prose = "\n".join([_text(blank, "markdown"), *(ast.get_docstring(s) or "" for s in stubs)])
    # In backticks, the name of a column or a parameter is no offer of a helper with that name.
    others = {node.arg for stub in stubs for node in stub.args.args}
    code = [each for each in answers if each not in solutions]
    for string in _strings([*code, *(each for s in solutions for each in s.body[1:])]):
        others.update(re.findall(r"\w+", string))
    named = {*re.findall(r"`(\w+)`", prose)} - others | {*re.findall(r"`(\w+)\(", prose)}
    offered = needed(used, named | _reads(each for each in shown if each not in used))
    whole = {name for solution in solutions for name in _hands_over_to(solution)}
    given = needed(used, ["sc", "spark", *_GIVEN.findall(_text(blank, "code"))])
    return [
        (name, each in given or (name not in whole and _is_harmless(each, each in offered)))
        for each in used
        if not isinstance(each, ast.Import | ast.ImportFrom)
        for name in sorted(names.binds(each) | names.changes(each))
    ]


def _hands_over_to(solution: ast.FunctionDef) -> list[str]:
    """The name that is the whole answer, as in `return helper(rows)`."""
    match solution.body[1:]:
        case [ast.Return(ast.Name(name))]:
            return [name]
        case [ast.Return(ast.Call(ast.Name(name), arguments))]:
            return [name] if all(isinstance(each, ast.Name) for each in arguments) else []
    return []


def _is_harmless(statement: ast.stmt, is_offered: bool) -> bool:
    """Numbers and single words always are, and a query never is."""
    if not isinstance(statement, ast.Assign | ast.AnnAssign) or not statement.value:
        return is_offered
    strings = _strings([statement])
    if _is_literal(statement.value) and all(re.fullmatch(r"[\w./'-]*", each) for each in strings):
        return True
    return is_offered and not _SQL.search(" ".join(strings))


def _is_literal(code: ast.AST) -> bool:
    return not any(isinstance(node, ast.Name | ast.Lambda) for node in ast.walk(code))


def _definitions(code: list[ast.stmt], wanted: Collection[str]) -> list[ast.FunctionDef]:
    return [each for each in code if isinstance(each, ast.FunctionDef) and each.name in wanted]


def _reads(code: Iterable[ast.stmt]) -> set[str]:
    return set[str]().union(*map(names.reads, code))


def _strings(code: list[ast.stmt]) -> list[str]:
    constants = (n.value for each in code for n in ast.walk(each) if isinstance(n, ast.Constant))
    return [value for value in constants if isinstance(value, str)]


def _text(cells: Sequence[Any], *kinds: str) -> str:
    return "\n".join(cell["source"] for cell in cells if cell["cell_type"] in kinds)


def _letters(code: str) -> str:
    return re.sub(r"\breturn\b|\\n|\W", "", code)
