"""See what Spark did, and why it was slow: `trace`, `compare` and `partitions`."""

from os import PathLike
from pathlib import Path, PurePath
from typing import Any, Self

import labkit
from labkit.display.code import source_of
from labkit.figures import Picture
from labkit.tracing import logs, status
from labkit.tracing.draw import compare, draw_trace, partitions
from labkit.tracing.events import Reader
from labkit.tracing.findings import RULES, Finding, find
from labkit.tracing.logs import event_log_settings
from labkit.tracing.model import Record
from labkit.tracing.outline import Outline
from labkit.tracing.source import Sources

__all__ = [
    "RULES",
    "Finding",
    "Trace",
    "compare",
    "event_log_settings",
    "partitions",
    "read_event_log",
    "trace",
]


class Trace(Record):
    """What Spark did. It is a picture in a notebook, and text in the shell."""

    def __enter__(self) -> Self:
        Record.__init__(self, self.label)
        self._recording = status.recording(labkit.context(), self)
        self._recording.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        # It is dropped, so that a trace can be pickled.
        vars(self).pop("_recording").__exit__(None, None, None)

    @property
    def findings(self) -> list[Finding]:
        """What made it slow, costliest first."""
        return find(self)

    def findings_at(self, scale: float) -> list[Finding]:
        """The findings that there would be if the data were `scale` times as large."""
        return find(self, scale)

    def __repr__(self) -> str:
        return str(Outline(self))

    def picture(self) -> Picture:
        return draw_trace(self)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        if not self.actions:
            return {"text/plain": self.summary}
        return {"text/plain": self.summary, "image/png": self.picture()._repr_png_()}


def trace(label: str = "") -> Trace:
    """Record the jobs that a `with` block runs."""
    return Trace(label)


def read_event_log(path: str | PathLike[str], script: str | PathLike[str] | None = None) -> Trace:
    """The trace of an application that ran elsewhere. `script` is its code, for quoting lines."""

    def source(file: str) -> str:
        # A log may be anyone's, so no file is opened just because the log names it.
        named = script and PurePath(file).name == Path(script).name
        return source_of(str(script)) if named else ""

    return read_log(Path(path), source)


def read_log(path: Path, sources: Sources) -> Trace:
    reader = Reader(found := Trace(unfinished=True), sources)
    logs.feed(path, reader.read)
    reader.finish()
    return found
