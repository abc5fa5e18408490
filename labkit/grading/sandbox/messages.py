"""What crosses the sandbox's boundary: pickled requests go in, and only JSON comes out."""

import json
import reprlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from enum import StrEnum
from typing import Any

from labkit.exercises.model import Case, Exercise

HANDED_IN = "handed-in"
"""The folder in scratch that holds a copy of the submission."""
MOST_VERSIONS = 3
USES = "\n\n# It uses:\n"
"""In the code of a version, what comes between the answer and the rest."""
_MOST_TEXT, _MOST_CODE, _DEEPEST, _MOST_DIGITS = 4000, 20_000, 100, 300


@dataclass(frozen=True)
class Task:
    """How to define and call the answer to an exercise."""

    exercise: Exercise
    """With only its name, and the fields that say how the answer is called."""
    lesson: tuple[str, ...]
    """The cells as students got them, in case an import or a helper has been deleted."""
    names: frozenset[str]
    """Those of all that lesson's exercises."""
    algorithms: bool
    """Whether the graph library's algorithms may be used."""


@dataclass(frozen=True)
class Find:
    """Asks for the versions of an answer. No code of the student's is run for it."""

    name: str
    files: tuple[str, ...]
    task: Task | None
    """A script has none."""


@dataclass(frozen=True)
class Call:
    name: str
    task: Task
    file: str
    version: int
    case: Case
    measured: bool


@dataclass(frozen=True)
class Launch:
    name: str
    file: str
    input: dict[str, bytes]
    """The input's files by name. More than one are given as a folder."""
    arguments: tuple[str, ...]
    """With "{input}", and "{output}" if it writes a folder. Other scripts print."""
    measured: bool


Request = Find | Call | Launch


class Ending(StrEnum):
    """How one run of a student's code ended, in the words of a mark's status."""

    DONE = "done"
    WRONG = "wrong"
    CRASHED = "crashed"
    BLANK = "not attempted"
    MISSING = "missing"
    UNREADABLE = "unreadable"
    SYNTAX = "syntax error"
    NOT_OWN = "not own work"
    EXITED = "exited"
    FLOOD = "too much output"
    TIME = "out of time"
    MEMORY = "out of memory"
    DISK = "out of disk"
    PROCESSES = "too many processes"


class Stop(BaseException):
    """Ends a run. It is no Exception, so that a student's `except` lets it by."""

    def __init__(self, ending: Ending, text: str = "") -> None:
        self.ending, self.text = ending, text


@dataclass(frozen=True)
class Version:
    """One definition of an exercise, or one script, or what is in a file in its place."""

    file: str
    ending: Ending = Ending.DONE
    text: str = ""
    """Why it cannot be run, if it cannot."""
    number: int = 0
    """Among the definitions in its file, with the likeliest first."""
    cell: str = ""
    code: str = ""
    unfinished: bool = False
    """Whether it needs a function that is still blank."""
    passed: bool = False
    """Whether the notebook's saved output shows its check passing."""

    @property
    def place(self) -> str:
        return _tidy(self.file + self.cell)


@dataclass(frozen=True)
class Reply:
    """A student's code can forge every part of this, but does not know what is expected."""

    ending: Ending
    text: str = ""
    actual: Any = None
    printed: str = ""
    parameters: list[str] = field(default_factory=list)
    used: dict[str, int] = field(default_factory=dict)
    error: str = ""
    """The type of the exception that it ended with."""
    versions: list[Version] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Opaque:
    """A value that is not plain data. It can be shown, and is equal to nothing."""

    text: str

    def __repr__(self) -> str:
        return _tidy(self.text)


_KINDS: dict[type, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    tuple: (list, tuple),
    set: (list, set),
    frozenset: (list, frozenset),
    dict: (lambda value: [list(pair) for pair in value.items()], dict),
    bytes: (bytes.hex, bytes.fromhex),
    bytearray: (bytearray.hex, bytearray.fromhex),
    complex: (str, complex),
    datetime: (datetime.isoformat, datetime.fromisoformat),
    date: (date.isoformat, date.fromisoformat),
    timedelta: (lambda t: [t.days, t.seconds, t.microseconds], lambda parts: timedelta(*parts)),
    object: (reprlib.repr, Opaque),
}
_READERS = {kind.__name__: read for kind, (_, read) in _KINDS.items()}


def pickled(request: Request) -> bytes:
    """A checks file cannot be read inside, so what a request uses of it is sent whole."""
    from pyspark import cloudpickle

    return bytes(cloudpickle.dumps(request))


def encode(reply: Reply) -> bytes:
    fields = vars(reply) | {"versions": list(map(vars, reply.versions))}
    return json.dumps(_encoded(fields), separators=(",", ":")).encode() + b"\n"


def decode(line: bytes) -> Reply:
    """The reply, with its text cut short and made printable. Anything else is a ValueError."""
    try:
        fields = json.loads(line, object_hook=_decoded, parse_int=_integer)
        return Reply(
            Ending(fields["ending"]),
            _tidy(fields["text"]),
            _shallow(fields["actual"]),
            _tidy(fields["printed"]),
            [_tidy(name)[:40] for name in fields["parameters"][:20]],
            {str(name): min(int(amount), 2**60) for name, amount in fields["used"].items()},
            _tidy(fields["error"]),
            [_version(Version(**each)) for each in fields["versions"]],
        )
    except (TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        raise ValueError("not a reply") from error


def _version(sent: Version) -> Version:
    text, code = _tidy(sent.text), _tidy(sent.code, _MOST_CODE)
    return replace(sent, ending=Ending(sent.ending), text=text, code=code)


def _encoded(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [_encoded(item) for item in value]
    if isinstance(value, set | frozenset):  # `gather` leaves NumPy's numbers in these
        value = type(value)(item.item() if hasattr(item, "dtype") else item for item in value)
    kind = next(kind for kind in _KINDS if isinstance(value, kind))
    return {kind.__name__: _encoded(_KINDS[kind][0](value))}


def _decoded(tagged: dict[str, Any]) -> Any:
    ((kind, content),) = tagged.items()
    return _READERS[kind](content)


def _integer(digits: str) -> int | Opaque:
    """One too large for a float could not even be compared with one."""
    return int(digits) if len(digits) <= _MOST_DIGITS else Opaque(f"{digits[:20]}...")


def _shallow(value: Any) -> Any:
    """So that nothing which walks it later runs out of stack."""
    level = [value]
    for _ in range(_DEEPEST):
        level += [list(each.items()) for each in level if isinstance(each, dict)]
        nests = (each for each in level if isinstance(each, list | tuple | set | frozenset))
        if not (level := [item for nest in nests for item in nest]):
            return value
    return Opaque("a value that is nested too deeply")


def _tidy(text: Any, most: int = _MOST_TEXT) -> str:
    kept = str(text)[:most]
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in kept)
