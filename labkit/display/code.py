"""The user's own code, in a file or a notebook's cell, and where in it an error arose."""

import ast
import linecache
import os
import re
import sys
import sysconfig
import traceback
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from pickle import PicklingError
from typing import Any, NamedTuple

from labkit.spark import internals
from labkit.support.progress import ipython

_LIBRARIES = (
    *(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "scripts")),
    str(Path(__file__).parent.parent) + os.sep,
    "<frozen ",
)
_SPARK = re.compile(r"[/\\](?:pyspark|py4j)[/\\]")
_FRAME = re.compile(r'^  File "(.+)", line (\d+), in (.+)$', re.MULTILINE)
_WORKER_TRACE = re.compile(r"Traceback \(most recent call last\):\n(?:.*\n?)+?(?=\tat |\Z)")


def cell_name(file: str) -> str | None:
    """Such as "In[3]" if `file` stands for a cell, or "" for a cell whose number is unknown."""
    # Colab's IPython 7 cannot say.
    with suppress(AttributeError, TypeError):
        return ipython().compile.format_code_name(file)[1]
    return "" if re.search(r"ipykernel_\d+|<ipython-input", file) else None


def source_of(file: str) -> str:
    return "".join(linecache.getlines(file))


@lru_cache(maxsize=16)
def nodes(source: str) -> tuple[ast.AST, ...]:
    """Every node of some code, outermost first. Code that does not parse has none."""
    with suppress(SyntaxError, ValueError):
        return tuple(ast.walk(ast.parse(source)))
    return ()


class Line(NamedTuple):
    file: str
    number: int
    function: str

    @property
    def is_own(self) -> bool:
        return not self.file.startswith(_LIBRARIES) and not _SPARK.search(self.file)

    @property
    def source(self) -> str:
        """Only the driver has the source of a notebook's cell, so it is looked up here."""
        if self.file == "<stdin>" and self.function == "<module>" and "readline" in sys.modules:
            history = sys.modules["readline"]  # Before Python 3.13, nothing else keeps it.
            return history.get_history_item(history.get_current_history_length()) or ""
        return linecache.getline(self.file, self.number).strip()


def own_line(lines: list[Line]) -> Line | None:
    """The innermost of the student's lines."""
    return next((line for line in reversed(lines) if line.is_own), None)


class Failure:
    """The evidence about an error: what it says, and the lines that led to it."""

    def __init__(self, error: BaseException) -> None:
        self.error = error
        self.driver: list[Line] = []
        self.worker: list[Line] = []
        self.variables: dict[str, Any] = {}
        """Those of the student's innermost frame on the driver."""
        for frame, number in traceback.walk_tb(error.__traceback__):
            self.driver.append(Line(frame.f_code.co_filename, number, frame.f_code.co_name))
            if self.driver[-1].is_own:
                self.variables = {**frame.f_globals, **frame.f_locals}
            if frame.f_globals.get("__name__") == "py4j.java_gateway":
                break  # PySpark may have added the worker's frames after this.
        self.has_sparks_type = type(error).__module__.startswith(("pyspark.", "py4j."))
        # These are raised by code that PySpark was calling.
        deepest = self.driver if isinstance(error, PicklingError | OSError) else self.driver[-1:]
        self.is_sparks = self.has_sparks_type or any(_SPARK.search(x.file) for x in deepest)
        self.text = re.sub(r"\s*SQLSTATE: \w+", "", self._all_it_says())
        trace = self.is_sparks and _WORKER_TRACE.search(self.text)
        self.on_worker = bool(trace)
        if trace:
            last = trace[0].rpartition("Traceback (most recent call last):\n")[2]
            self.text = re.sub(r"\A(?:  .*\n)*", "", last).strip() or "An unknown error"
            self.worker = [Line(file, int(n), name) for file, n, name in _FRAME.findall(last)]

    def _all_it_says(self) -> str:
        """Once the JVM has died, errors say anything, or fail to."""
        kind = type(self.error).__name__
        try:
            if self.is_sparks and (kind == "Py4JError" or isinstance(self.error, OSError)):
                internals.jvm().System.nanoTime()
            return f"{kind}: {str(self.error).strip()}"
        except Exception:
            return "Py4JNetworkError"

    @cached_property
    def code(self) -> list[ast.AST]:
        """The nodes of the student's expression that failed on the driver, outermost first."""
        if not (line := own_line(self.driver)):
            return []
        frames = traceback.extract_tb(self.error.__traceback__, len(self.driver))
        failed = [each for each in frames if each.filename == line.file][-1]
        end = failed.end_lineno, failed.end_colno
        # Python moves the start of a chain of calls to its last line, so the end is what counts.
        ending = [
            node
            for node in nodes(line.source if line.file == "<stdin>" else source_of(line.file))
            if isinstance(node, ast.expr) and (node.end_lineno, node.end_col_offset) == end
        ]
        exact = [n for n in ending if (n.lineno, n.col_offset) == (failed.lineno, failed.colno)]
        return list(ast.walk((exact or ending)[0])) if ending else []

    def value_of(self, node: ast.AST) -> Any:
        """A variable's value, or Ellipsis for anything else, which is not safe to evaluate."""
        return self.variables.get(node.id, ...) if isinstance(node, ast.Name) else ...
