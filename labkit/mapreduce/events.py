"""A job's event log, the history that is read back from it, and the profiler.

The log has one JSON object a line. The driver also shows each event as it happens.
"""

import cProfile
import json
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

from labkit.errors import LabkitError
from labkit.support.progress import Bars
from labkit.text.blocks import announce

LOG_NAME = "mr-events.jsonl"
FORMAT = 1
_OUTCOMES = {
    "start": "started",
    "done": "finished",
    "failed": "failed at",
    "lost": "has gone quiet on",
    "late": "was too late with",
}

Event = dict[str, Any]


@dataclass
class Span:
    """One attempt at a task."""

    kind: str
    task: int
    worker: str
    start: float
    end: float | None = None
    outcome: str = "unfinished"
    """Or "done", "failed", "lost" (the task was given out again) or "late" (another was first)."""
    pairs: int = 0


@dataclass
class History:
    maps: int = 0
    reduces: int = 0
    pids: dict[str, int] = field(default_factory=dict)
    spans: list[Span] = field(default_factory=list)
    last_seen: dict[str, float] = field(default_factory=dict)
    guesses: dict[str, str] = field(default_factory=dict)
    """For each encoding that had to be guessed, the first file that was read in it."""
    seconds: float = 0.0
    over: bool = False
    error: str = ""

    def add(self, event: Event) -> None:
        self.seconds = event["time"]
        match event["event"]:
            case "job":
                if event["format"] != FORMAT:
                    raise ValueError(f"it is in format {event['format']}, not {FORMAT}")
                self.maps, self.reduces = event["maps"], event["reduces"]
            case "join":
                self.pids[event["worker"]] = event["pid"]
            case "guess":
                self.guesses[event["encoding"]] = event["file"]
            case "start":
                self.spans.append(Span(event["kind"], event["task"], event["by"], event["time"]))
            case "end":
                self.over, self.error, self.last_seen = True, event["error"], event["last_seen"]
            case outcome:
                span = self.spans[event["attempt"]]
                span.end, span.outcome, span.pairs = event["time"], outcome, event.get("pairs", 0)

    def pairs(self, kind: str) -> list[int]:
        """The pairs that each map task wrote, or that each reduce task read."""
        done = {s.task: s.pairs for s in self.spans if s.kind == kind and s.outcome == "done"}
        return [done[task] for task in sorted(done)]

    def __str__(self) -> str:
        repeats = len(self.spans) - len({(span.kind, span.task) for span in self.spans})
        state = "failed" if self.error else "done" if self.over else "unfinished"
        return f"{self.maps} map and {self.reduces} reduce tasks, {repeats} repeated: {state}"


def read(path: Path) -> History:
    """The history so far. The driver may be in the middle of the last line."""
    history = History()
    for number, line in enumerate(path.read_bytes().split(b"\n")[:-1], 1):
        try:
            history.add(json.loads(line))
        except (ValueError, LookupError, TypeError) as error:
            raise LabkitError(f"{path}, line {number} is not a driver's event: {error}.") from None
    return history


class Log:
    """Writes each event to a file, and shows it: as a line and, in a terminal, on a bar."""

    def __init__(self, file: TextIO, bars: Bars) -> None:
        self._file, self._bars, self._opened = file, bars, time.monotonic()
        self.history = History()

    def clock(self) -> float:
        return round(time.monotonic() - self._opened, 4)

    def add(self, name: str, **facts: Any) -> None:
        event = {"time": self.clock(), "event": name, **facts}
        self._file.write(json.dumps(event) + "\n")
        self.history.add(event)
        if name == "guess":
            return announce(event["file"], event["encoding"])
        self._bars.say(f"{event['time']:6.2f} s  {self._words(event)}")
        for kind, total in (("map", self.history.maps), ("reduce", self.history.reduces)):
            self._bars.show(kind, len(self.history.pairs(kind)), total)

    def _words(self, event: Event) -> str:
        match event["event"]:
            case "job":
                return f"waiting for workers at {event['address']}"
            case "join":
                return f"{event['worker']} joined, as process {event['pid']}"
            case "end":
                return str(self.history) + ("" if event["error"] else ". The results are in out/")
        span = self.history.spans[event["attempt"]]
        return f"{span.worker} {_OUTCOMES[event['event']]} {span.kind} {span.task}"


@contextmanager
def profiling(name: str, enabled: bool) -> Iterator[AbstractContextManager[object]]:
    """A profiler for any one thread at a time to enter. It is saved at the end, as NAME.prof."""
    path, profile = Path(f"{name}.prof").absolute(), cProfile.Profile()
    try:
        yield profile if enabled else nullcontext()
    finally:
        if profile.getstats():
            profile.dump_stats(path)
