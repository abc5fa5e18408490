"""Find an answer in a student's file, and define it by running only the statements it needs."""

import ast
import builtins
import json
import linecache
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import labkit
from labkit.errors import LabkitError
from labkit.exercises import blanks
from labkit.grading.sandbox.messages import MOST_VERSIONS, USES, Ending, Find, Version
from labkit.support import names
from labkit.text import decode

_UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
# These run the Python that they are given, so it still counts. Other magics define nothing.
_WRAPPERS = re.compile(r"\A\s*%%(?:time|trace|capture|prun)\b.*|^([ \t]*)%time[ \t]+", re.MULTILINE)
_WRITES_FILE = re.compile(r"\s*%%(?:write)?file +(\w+\.py) *\n")
_PASSED = re.compile(r"(?:\[1m|\s)(\w+): passed on \d")
_STARTS = re.compile(r"(?:def|class|import|from)\s|@|\w+\s*=[^=]")
_PROVIDED = {"sc": labkit.context, "spark": labkit.session}
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)

_binds, _reads, _changes = cache(names.binds), cache(names.reads), cache(names.changes)
_text = cache(ast.unparse)


@dataclass(frozen=True, eq=False)
class Statement:
    node: ast.stmt
    cell: str
    """What a traceback calls its cell."""
    source: str

    def binds(self, name: str) -> bool:
        return name in _binds(self.node)

    def runs(self, call: str) -> bool:
        """Whether it has this text, outside any definition."""
        return not isinstance(self.node, _DEFINITIONS) and call in _text(self.node)

    def is_blank(self) -> bool:
        return isinstance(self.node, ast.FunctionDef) and blanks.is_blank(self.node)

    def execute(self, namespace: dict[str, Any]) -> Exception | None:
        try:
            exec(compile(ast.Module([self.node], []), self.cell, "exec"), namespace)
        except Exception as error:
            return error
        return None


@dataclass
class Code:
    statements: list[Statement] = field(default_factory=list)
    broken: dict[str, str] = field(default_factory=dict)
    """The syntax error that keeps each name from being defined."""
    modules: dict[str, str] = field(default_factory=dict)
    """The files that `%%writefile` cells write."""
    passed: set[str] = field(default_factory=set)
    """The exercises whose checks passed, by the notebook's saved outputs."""

    def answers(self, name: str) -> list[Statement]:
        """The statements that define an exercise and are not its blank, the likeliest first.

        That is the one which its last check saw. The rest follow, from the bottom up.
        """
        found = [s for s in self.statements if s.binds(name) and not s.is_blank()]
        found = [s for s in found if isinstance(s.node, ast.FunctionDef)] or found[:1]
        checks = [at for at, s in enumerate(self.statements) if s.runs(f"check({name})")]
        checked = [s for s in self.statements[: max(checks, default=0)] if s in found]
        return list(dict.fromkeys([*checked[-1:], *reversed(found)]))


def versions(request: Find, folder: Path, file: str) -> Iterator[Version]:
    """Those of the answer in one file of the submission."""
    name, task, path = request.name, request.task, folder / file
    try:
        if not task:
            yield from _script(name, path, file)
            return
        code = read(path)
    except LabkitError as error:
        yield Version(file, Ending.UNREADABLE, str(error))
        return
    answers = code.answers(name)
    for number, answer in enumerate(answers[:MOST_VERSIONS]):
        needed = Slice(code, given(task.lesson), name, task.names, number).statements
        uses = "\n".join(s.source for s in code.statements if s in needed and s is not answer)
        yield Version(
            file,
            number=number,
            cell=answer.cell.partition(path.name)[2],
            code=USES.join(filter(None, [answer.source, uses])),
            unfinished=any(s.is_blank() for s in needed),
            passed=name in code.passed,
        )
    if not answers and name in code.broken:
        yield Version(file, Ending.SYNTAX, code.broken[name])
    elif not answers and any(s.binds(name) for s in code.statements):
        yield Version(file, Ending.BLANK)


def _script(name: str, path: Path, file: str) -> Iterator[Version]:
    source = decode(path.read_bytes(), name=path.name)
    if "labkit.check(" in source and path.name.lower() != name.lower():
        return  # It is a notebook that was saved as a script.
    try:
        compile(tree := ast.parse(source, path.name), path.name, "exec")
    except _UNPARSABLE as error:
        yield Version(file, Ending.SYNTAX, _describe(error, path.name), code=source)
    else:
        functions = (node for node in tree.body if isinstance(node, ast.FunctionDef))
        yield Version(file, code=source, unfinished=any(map(blanks.is_blank, functions)))


@lru_cache(32)
def read(file: Path) -> Code:
    """A file that cannot be read at all is a LabkitError."""
    text = decode(file.read_bytes(), name=file.name)
    if file.suffix.lower() != ".ipynb":
        return parse({file.name: text})
    try:
        cells = enumerate(json.loads(text)["cells"], 1)
        sources = {n: "".join(c.get("source", "")) for n, c in cells if c["cell_type"] == "code"}
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        raise LabkitError(f"{file.name} is damaged, or is not a notebook.") from None
    code = parse({f"{file.name}, cell {n}": source for n, source in sources.items()})
    code.passed = set(_PASSED.findall(text))
    return code


@cache
def given(sources: tuple[str, ...]) -> Code:
    return parse({f"the lesson's code cell {n}": source for n, source in enumerate(sources, 1)})


def parse(cells: dict[str, str]) -> Code:
    code = Code()
    for cell, source in cells.items():
        source = source.replace("\r\n", "\n")
        linecache.cache[cell] = (len(source), None, source.splitlines(keepends=True), cell)
        if written := _WRITES_FILE.match(source):
            code.modules[written[1]] = source[written.end() :]
            continue
        lines = source.split("\n")
        try:
            nodes = _parsed(source, cell)
        except _UNPARSABLE:
            nodes = list(_salvaged(lines, cell, code.broken))
        for node in nodes:
            text = "\n".join(lines[node.lineno - 1 : node.end_lineno])
            code.statements.append(Statement(node, cell, text))
    return code


def _parsed(source: str, cell: str) -> list[ast.stmt]:
    with suppress(SyntaxError):
        return ast.parse(source, cell).body
    from IPython.core.inputtransformer2 import TransformerManager

    source = _WRAPPERS.sub(r"\1", source)
    dropped = "\n" * source.removesuffix(source.lstrip()).count("\n")  # as IPython drops these
    return ast.parse(dropped + TransformerManager().transform_cell(source), cell).body


def _salvaged(lines: list[str], cell: str, broken: dict[str, str]) -> Iterator[ast.stmt]:
    """Cut the cell where a definition starts, and keep the pieces that are sound."""
    cuts = [n for n in range(1, len(lines)) if _STARTS.match(lines[n]) and lines[n - 1][:1] != "@"]
    for start, end in zip([0, *cuts], [*cuts, len(lines)]):
        piece = "\n" * start + "\n".join(lines[start:end])
        try:
            yield from _parsed(piece, cell)
        except _UNPARSABLE as error:
            yield from _before(error, piece, cell)
            for named in re.findall(r"^\s?(?:def|class)\s+(\w+)|^(\w+)\s*=", piece, re.MULTILINE):
                broken["".join(named)] = _describe(error, cell)


def _before(error: Exception, piece: str, cell: str) -> list[ast.stmt]:
    """What stands above a faulty line that is not indented, and so is no part of it."""
    lines, at = piece.split("\n"), (getattr(error, "lineno", None) or 1) - 1
    if lines[at : at + 1] and lines[at][:1].strip():
        with suppress(*_UNPARSABLE):
            if not any(re.match(r"\s+\S|(return|yield)\b", line) for line in lines[at:]):
                return _parsed("\n".join(lines[:at]), cell)
    return []


def _describe(error: Exception, place: str) -> str:
    if not isinstance(error, SyntaxError):
        return f"Python cannot read {place}."
    return f"{place}, line {error.lineno}: {error.msg}\n    {(error.text or '').strip()[:200]}"


class Slice:
    """What an exercise needs. A name means what it would when Run All reached the check.

    Failing that, it means what the first later cell makes of it, or else what the lesson did.
    """

    def __init__(
        self, code: Code, lesson: Code, name: str, exercises: Collection[str], version: int = 0
    ) -> None:
        self._code, self._own, self._exercises = code, code.statements, exercises
        self._places = {s: at for at, s in enumerate([*self._own, *lesson.statements])}
        self.statements: set[Statement] = set()
        self.faults: list[str] = []
        """What went wrong with the things that it needs, which may explain a NameError."""
        self._name, self._answer = name, code.answers(name)[version]
        later = self._own[self._places[self._answer] :]
        end_of_cell = [s for s in later if s.cell == self._answer.cell][-1]
        check = next((s for s in later if s.runs(f"check({name})")), end_of_cell)
        self._end = self._places[check] + 1
        self._need(self._answer)

    def run(self) -> dict[str, Any]:
        """The namespace. A statement that fails is passed over, as its cell would be."""
        used = _PROVIDED.keys() & {name for s in self.statements for name in _reads(s.node)}
        namespace = {"__name__": "__main__"} | {name: _PROVIDED[name]() for name in sorted(used)}
        needed = self.statements | {s for s in self._own[: self._end] if s.binds("*")}
        waiting = sorted(needed, key=lambda s: (s in self._own, self._places[s]))
        # Where cells were moved, a statement may have to wait for one below it.
        while True:
            errors = {s: error for s in waiting if (error := s.execute(namespace))}
            early = [s for s, error in errors.items() if isinstance(error, NameError)]
            stuck = len(early) in (0, len(waiting))
            self.faults += [_fault(s, errors[s]) for s in errors if stuck or s not in early]
            if stuck:
                return namespace
            waiting = early

    def _need(self, statement: Statement) -> None:
        """Add a statement, and all that it reads."""
        if statement in self.statements:
            return
        if statement.runs("labkit.fetch("):
            self.faults.append(f"{statement.cell} was not run, since it fetches a dataset.")
            return
        self.statements.add(statement)
        node, at = statement.node, self._places[statement]
        late = isinstance(node, _DEFINITIONS) or isinstance(getattr(node, "value", 0), ast.Lambda)
        for name in sorted(_reads(node)):
            now = not late or statement.binds(name)
            for source in self._sources(name, at if now else max(at, self._end)):
                self._need(source)

    def _sources(self, name: str, at: int) -> Iterator[Statement]:
        """The statement that gives a name its value at that place, and those that change it."""
        binders = [s for s in self._places if s.binds(name) and name not in _PROVIDED]
        own = [s for s in binders if s in self._own]
        earlier = [s for s in own or binders if self._places[s] < at]
        if name == self._name and isinstance(self._answer.node, ast.FunctionDef):
            chosen = [self._answer]
        elif name in self._exercises:
            chosen = self._code.answers(name)[:1] or binders[:1]
        elif hasattr(builtins, name):
            chosen = earlier[-1:]
        else:
            chosen = earlier[-1:] or binders[:1]
        if name in self._code.broken and not {*own} & {*chosen}:
            self.faults.append(f"It uses {name}, in {self._code.broken[name]}")
        if not chosen and not hasattr(builtins, name):
            yield from (s for s in self._own if s.binds("*"))
        if chosen and isinstance(chosen[0].node, ast.Import):  # each may bring a submodule
            yield from (s for s in own if isinstance(s.node, ast.Import))
        yield from chosen
        start = self._places[chosen[0]] + 1 if chosen else 0
        yield from (s for s in self._own[start:at] if name in _changes(s.node))


def _fault(statement: Statement, error: Exception) -> str:
    line = getattr(error, "lineno", statement.node.lineno)
    return f"{statement.cell}, line {line} failed: {type(error).__name__}: {error}"[:300]
