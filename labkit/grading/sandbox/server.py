"""Runs in the sandbox: start Spark, and answer the grader's requests one at a time."""

import inspect
import io
import os
import pickle
import random
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stderr, redirect_stdout
from dataclasses import replace
from importlib import invalidate_caches
from pathlib import Path
from traceback import walk_stack
from typing import Any

import labkit
from labkit import scripts, tracing
from labkit.errors import LabkitError
from labkit.exercises import attempt, blanks, feedback, scale
from labkit.exercises.inputs import PARTITIONS
from labkit.exercises.model import Wrong
from labkit.grading.sandbox import guard, messages, notebook
from labkit.grading.sandbox.messages import Call, Ending, Find, Launch, Reply, Request, Stop
from labkit.spark import internals
from labkit.text import file_blocks
from labkit.tracing.model import SHUFFLE

_NO_MEMORY = ("MemoryError", "Spark ran out of memory", "The result is too large")
_MOST_PRINTED, _KEPT = 20 * 2**20, 2**15
_IN_ITS_WAY = re.compile("Cannot run multiple SparkContexts|Spark is already running with")
_GROUPING = re.compile("join|cogroup|groupBy", re.I)


class _Output(io.BytesIO):
    """Standard output for a student's code. It keeps the start and the end, and stops a flood."""

    kept, count = b"", 0

    def write(self, data: Any) -> int:
        joined, self.count = self.kept + bytes(data), self.count + len(data)
        self.kept = joined[:_KEPT] + joined[_KEPT:][-_KEPT:]
        if self.count > _MOST_PRINTED:
            raise Stop(Ending.FLOOD, f"It printed over {_MOST_PRINTED >> 20} MB.")
        return len(data)

    def stream(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(self, "utf-8", "replace", write_through=True)

    def text(self) -> str:
        return self.kept.decode(errors="replace")


class _Server:
    def __init__(self, memory: int) -> None:
        self._handed_in, self._guard = Path.cwd() / messages.HANDED_IN, guard.Guard()
        self._heap = f"{max(512, memory // 3 >> 20)}m"
        # Code runs here, and Spark's workers look here for modules. It is empty while Spark
        # starts, so that no file of the student's can get in the way.
        self._working = Path.cwd() / "working"
        self._working.mkdir()
        os.chdir(self._working)
        sys.path.append(str(self._working))
        sys.dont_write_bytecode = True
        self._forget_answer()
        self._make_their_own: set[Path] = set()
        self._input, self._opened = "", False
        sys.addaudithook(self._notice_opening)
        self._context()

    def serve(self, request: Request) -> bytes:
        def encoded(reply: Reply) -> bytes:
            parameters = feedback.parameters(self._answer)
            return messages.encode(replace(reply, printed=output.text(), parameters=parameters))

        output = _Output()
        random.seed(0)
        self._guard.algorithms = isinstance(request, Call) and request.task.algorithms
        try:
            with redirect_stdout(output.stream()), redirect_stderr(_Output().stream()):
                return encoded(self._run(request, output))
        except BaseException as error:
            ending, text = _ending(error, request.name)
            kind = type(error).__name__
        faults = self._faults if ending is Ending.CRASHED else []
        return encoded(Reply(ending, "\n".join([text, *faults]), error=kind))

    def _run(self, request: Request, output: _Output) -> Reply:
        if isinstance(request, Call):
            return self._call(request)
        self._forget_answer()
        if isinstance(request, Find):
            found = (notebook.versions(request, self._handed_in, file) for file in request.files)
            return Reply(Ending.DONE, versions=[each for versions in found for each in versions])
        return self._launch(request, output)

    def _context(self) -> Any:
        settings = {"spark.ui.enabled": False}
        return labkit.context(f"local[{PARTITIONS}]", memory=self._heap, settings=settings)

    def _lay_out(self, file: Path) -> None:
        """Link to what lies beside a file, and have the student's modules imported afresh."""
        os.chdir(self._working)
        for link in filter(Path.is_symlink, self._working.iterdir()):
            link.unlink()
        for entry in file.parent.iterdir():
            if not (self._working / entry.name).exists():
                (self._working / entry.name).symlink_to(entry)
        for name, module in list(sys.modules.items()):
            if str(getattr(module, "__dict__", {}).get("__file__")).startswith(f"{self._working}/"):
                del sys.modules[name]
        invalidate_caches()

    def _forget_answer(self) -> None:
        """An exercise's answer is kept between its cases, with what went wrong in defining it."""
        self._defined: object = None
        self._answer: Any = None
        self._faults: list[str] = []

    def _call(self, request: Call) -> Reply:
        name, task, file = request.name, request.task, self._handed_in / request.file
        if (key := (name, file, request.version, self._context())) != self._defined:
            self._forget_answer()
            code, lesson = notebook.read(file), notebook.given(task.lesson)
            for module, source in code.modules.items():
                if not file.with_name(module).exists():
                    file.with_name(module).write_text(source, encoding="utf-8")
            self._lay_out(file)
            needed = notebook.Slice(code, lesson, name, task.names, request.version)
            self._answer, self._faults = needed.run().get(name), needed.faults
            if not callable(self._answer):
                raise Stop(Ending.CRASHED, f"{name} could not be defined.")
            self._defined = key
        if not request.measured:
            return Reply(Ending.DONE, actual=attempt.run(task.exercise, self._answer, request.case))
        actual, used = scale.measure(task.exercise, self._answer, request.case)
        return Reply(Ending.DONE, actual=actual, used=used)

    def _launch(self, request: Launch, printed: _Output) -> Reply:
        """A script's result is the lines of its output files, or else those that it printed."""
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            source, output, logs = (Path(folder, name) for name in ("input", "output", "logs"))
            paths = {"{input}": _written(request.input, source), "{output}": output}
            arguments = [paths.get(word, word) for word in request.arguments]
            self._input, self._opened = str(source), False
            with _logging(logs) if request.measured else nullcontext():
                self._run_script(self._handed_in / request.file, arguments)
            used = _cost(logs, self._opened) if request.measured else {}
            if output not in arguments:
                return Reply(Ending.DONE, actual=printed.text().splitlines(), used=used)
            if not (parts := sorted(output.glob("part-*"))):
                raise Wrong("It wrote no part files in the output folder.")
            lines = [line for p in parts for block in file_blocks(p) for line in block.lines()]
            return Reply(Ending.DONE, actual=lines, used=used)

    def _run_script(self, script: Path, arguments: list[Any]) -> None:
        """A script that makes its own SparkContext is run again, with ours out of its way."""
        if script not in self._make_their_own:
            self._context()
            try:
                return self._execute(script, arguments)
            except (ValueError, LabkitError) as error:
                if not _IN_ITS_WAY.search(str(error)):
                    raise
            self._make_their_own.add(script)
        _stop_spark()
        try:
            return self._execute(script, arguments)
        finally:
            _stop_spark()  # Its settings must not affect another item.

    def _execute(self, script: Path, arguments: list[Any]) -> None:
        self._lay_out(script)
        try:
            scripts.execute(str(script), *arguments)
        except SystemExit as stop:
            if stop.code:
                raise stop.__context__ or stop from None  # `scripts.launch` makes errors exits

    def _notice_opening(self, event: str, details: tuple[Any, ...]) -> None:
        """labkit's readers open the input to learn its encoding, which does not count."""
        if event == "open" and self._input and str(details[0]).startswith(self._input):
            frames = walk_stack(inspect.currentframe())
            callers = (str(frame.f_globals.get("__name__")) for frame, _ in frames)
            inner = (name for name in callers if name.startswith("labkit."))  # This is __main__.
            self._opened |= next(inner, "") == scripts.__name__


def _written(files: dict[str, bytes], folder: Path) -> Path:
    folder.mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder / name if len(files) == 1 else folder


def _stop_spark() -> None:
    if sc := internals.active_context():
        sc.stop()


@contextmanager
def _logging(folder: Path) -> Iterator[None]:
    """Have each SparkContext of this block, whoever makes it, write its event log to `folder`."""
    from pyspark import SparkContext

    def switch(on: bool, settings: dict[str, str]) -> None:
        _stop_spark()
        # Compression would hide a missing combiner, since a long run of ones packs into nothing.
        switches = {"spark.eventLog.enabled": str(on), "spark.shuffle.compress": str(not on)}
        for key, value in (settings | switches).items():
            SparkContext.setSystemProperty(key, value)

    folder.mkdir()
    switch(True, tracing.event_log_settings(folder))
    try:
        yield
    finally:
        switch(False, {})


def _cost(logs: Path, opened: bool) -> dict[str, int]:
    """What the JVM recorded of a script's run. It is empty if the script kept it from recording."""
    try:
        traces = [tracing.read_event_log(log) for log in logs.glob("[!.]*")]
    except LabkitError:
        return {}
    stages = [stage for trace in traces for stage in trace.stages]
    first = [stage for stage in stages if stage.shuffle_bytes and stage.reads != SHUFFLE]
    used = {
        "stages": len(stages),
        "shuffled": sum(trace.shuffle_bytes for trace in traces),
        "first_shuffle": max((stage.shuffle_bytes for stage in first), default=0),
        "scattered": sum(s.name in ("repartition", "coalesce") or s.partitions > 16 for s in first),
        "groupings": sum(bool(_GROUPING.search(stage.name)) for stage in stages),
        "driver": sum(trace.result_bytes for trace in traces),
        "opened": int(opened),
    }
    return used if traces else {}


def _ending(error: BaseException, name: str) -> tuple[Ending, str]:
    if isinstance(error, Stop):
        return error.ending, error.text
    if not isinstance(error, Exception):
        return Ending.EXITED, f"It ended the program, with {error!r:.300}."
    if isinstance(error, Wrong):
        return Ending.WRONG, str(error)
    if blank := blanks.unwritten(error):
        return Ending.BLANK, "" if blank == name else f"It uses {blank}, which is not written yet."
    text = "\n".join(feedback.crash(error))
    return Ending.MEMORY if text.startswith(_NO_MEMORY) else Ending.CRASHED, text


def main() -> None:
    # The student's code gets neither pipe as a standard stream.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nothing = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1):
        os.dup2(nothing, stream)
    try:
        server = _Server(int(sys.argv[1]))
    except LabkitError as error:
        sys.exit(str(error))
    reply = messages.encode(Reply(Ending.DONE))
    while True:
        replies.write(reply)
        replies.flush()
        reply = server.serve(pickle.load(requests))


if __name__ == "__main__":
    main()
