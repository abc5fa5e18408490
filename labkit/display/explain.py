"""Turn a Spark failure into a few lines: the cause, the student's own line, and the cure."""

import re
import sys
import textwrap
from pathlib import Path
from pickle import PicklingError

from labkit.display.code import Failure, Line, cell_name, own_line
from labkit.display.mistakes import diagnose
from labkit.spark import internals

_JAVA_CAUSE = re.compile(r"^(?:: |Caused by: )(?:[\w$]+\.)*(.+)$", re.MULTILINE)


def explain(error: BaseException) -> str | None:
    """About ten lines on a Spark failure or an interrupt, or None if `error` is neither."""
    if isinstance(error, KeyboardInterrupt):
        jobs = " Any running job was cancelled." if internals.active_context() else ""
        return "\n".join([f"Interrupted.{jobs}", *student_line(error)])
    if "pyspark" not in sys.modules:
        return None
    failure = Failure(error)
    if failure.on_worker and failure.text.startswith("labkit.errors."):
        return failure.text.partition(": ")[2]
    cause, cure = diagnose(failure)
    if failure.on_worker:
        where = _show("Raised on a worker", failure.worker)
        lines = [
            *map(_clip, failure.text.splitlines()[:3]),
            *(where or ["Raised on a worker, outside your own functions."]),
            *_show("Job started", failure.driver),
            *_wrap(f"{cause} {cure}".strip()),
        ]
    elif cause:
        lines = [cause, *_show("Your line", failure.driver), *_wrap(cure)]
    elif failure.has_sparks_type or (failure.is_sparks and isinstance(error, PicklingError)):
        lines = [*_gist(failure.text), *_show("Your line", failure.driver)]
    else:
        return None
    return "\n".join(lines)


def student_line(error: BaseException) -> list[str]:
    """Where in the student's own code any error arose: a heading, and the line itself."""
    return _show("Your line", Failure(error).driver)


def _gist(text: str) -> list[str]:
    """The deepest Java cause, or else the message without the query plan that follows it."""
    if causes := _JAVA_CAUSE.findall(text):
        return _wrap(causes[-1])[:5]
    message = re.split(r";\n|\n== DataFrame ==|\nJVM stacktrace:", text)[0]
    first, *rest = message.splitlines()
    return [*_wrap(first)[:4], *(_clip(line) for line in rest if line)][:8]


def _show(title: str, lines: list[Line]) -> list[str]:
    if not (line := own_line(lines)):
        return []
    inside = "" if line.function == "<module>" else f", in {line.function}"
    heading = f"{title}: {_place(line.file)}, line {line.number}{inside}"
    return [heading, f"    {_clip(line.source)}"] if line.source else [heading]


def _place(file: str) -> str:
    if (cell := cell_name(file)) is None:
        return Path(file).name
    return f"cell {cell}" if cell else "a cell"


def _wrap(text: str) -> list[str]:
    return textwrap.wrap(text, 100, break_long_words=False, break_on_hyphens=False)


def _clip(line: str) -> str:
    return line if len(line) <= 200 else line[:200] + "..."
