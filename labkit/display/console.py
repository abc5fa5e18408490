"""How Spark meets the person at the keyboard.

They get a link to its UI, a bar for a slow job, what the workers print, a Ctrl-C that leaves Spark
fit for use, and short errors.
"""

import atexit
import copyreg
import logging
import os
import pickle
import signal
import sys
import threading
import time
import traceback
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from html import escape
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from weakref import WeakKeyDictionary

from labkit.errors import LabkitError
from labkit.spark import internals, ui
from labkit.spark.daemon import PRINTED
from labkit.support.progress import Bars, ipython

_NO_LINK = "Its UI is closed, because labkit is not installed for this hub's Jupyter server."
_PATIENCE, _INTERVAL = 1.0, 0.2
_MOST_LINES, _MOST_CHARACTERS = 20, 200

_announced: WeakKeyDictionary[Any, int] = WeakKeyDictionary()
"""For each context, the number of the cell that last showed its link."""


def attach(sc: Any) -> None:
    """Call once for each new context, since that has put PySpark's own handler on Ctrl-C."""
    install()
    _catch_interrupts()
    # The end of the JVM is no error of the accumulator server's, which would print a traceback.
    server = internals.accumulator_server(sc)
    report = server.handle_error
    server.handle_error = lambda *a: isinstance(sys.exception(), EOFError | OSError) or report(*a)


@cache
def install() -> None:
    from pyspark import RDD, SparkContext
    from pyspark.core.rdd import PipelinedRDD
    from pyspark.logger import PySparkLogger

    hush_py4j()
    # PySpark would log each failed query as a page of JSON, before raising the same error.
    for name in ("DataFrameQueryContextLogger", "SQLQueryContextLogger"):
        PySparkLogger.getLogger(name).disabled = True
    for kind in (SparkContext, RDD, PipelinedRDD):
        copyreg.pickle(kind, _refuse_to_pickle)
    for lock in (threading.Lock(), threading.RLock()):
        copyreg.pickle(type(lock), _refuse_a_lock)
    if shell := ipython():
        # A kernel puts back Python's own handler before each cell.
        shell.events.register("pre_run_cell", _catch_interrupts)
    elif sys.excepthook is sys.__excepthook__:
        sys.excepthook = _show_error
    if hasattr(shell, "kernel"):
        screen: _Notebook | _Terminal = _Notebook(shell)
    elif sys.stderr and sys.stderr.isatty():
        screen = _Terminal(shell)
    else:
        return
    threading.Thread(target=_watch, args=(screen,), name="labkit-progress", daemon=True).start()


# The link to the UI.


def announce(sc: Any) -> None:
    """Show the link to the UI, in a notebook or a shell, at most once in a cell."""
    shell = ipython()
    cell = getattr(shell, "execution_count", 0)
    if _announced.get(sc) == cell or not (shell or hasattr(sys, "ps1")):
        return
    _announced[sc] = cell
    plain = f"Spark {sc.version} is running on {sc.master}."
    if url := link(sc):
        html = f'{escape(plain)} <a href="{_href(url)}" target="_blank">Open the Spark UI</a>'
        plain += f" Its UI is at {url}"
    elif sc.uiWebUrl:
        plain += f" {_NO_LINK}"
    if hasattr(shell, "kernel"):
        _display({"text/plain": plain, "text/html": html if url else escape(plain)})
    elif sc.uiWebUrl:
        print(plain, file=sys.stderr)


def link(sc: Any) -> str | None:
    """Where a browser finds a context's UI."""
    return sc.uiWebUrl and ui.link(sc.uiWebUrl, internals.jvm().ProcessHandle.current().pid())


def _href(url: str) -> str:
    """A page that Jupyter serves links by path, which also works through a tunnel or a proxy."""
    in_vs_code = "__vsc_ipynb_file__" in vars(sys.modules["__main__"])
    return escape(urlsplit(url).path if ui.key() and not in_vs_code else url)


def _html_with_our_link(value: Any) -> str:
    sc = getattr(value, "sparkContext", value)
    return value._repr_html_().replace(f'"{sc.uiWebUrl}"', f'"{_href(link(sc) or "")}"')


def _display(data: dict[str, str]) -> None:
    """An empty display that is then updated is seen by a reader, and not by nbval."""
    from IPython.display import display

    display({}, raw=True, display_id=True).update(data, raw=True)


# A bar while a job runs, and afterwards what it printed. A stream's background jobs get no bar.


class _Bar(NamedTuple):
    done: int
    tasks: int
    note: str


class _Notebook:
    """The bar begins as an empty display and ends as one. It is sent from the watching thread."""

    def __init__(self, shell: Any) -> None:
        from pyspark import SparkContext
        from pyspark.sql import SparkSession

        self._kernel, self._lock, self._shown = shell.kernel, threading.RLock(), False
        self._cell, self._display_id = self._kernel.get_parent(), ""
        shell.events.register("pre_run_cell", self._begin_cell)
        shell.events.register("post_run_cell", self._end_cell)
        for kind in (SparkContext, SparkSession):
            shell.display_formatter.formatters["text/html"].for_type(kind, _html_with_our_link)

    def show(self, bar: _Bar | None) -> None:
        with self._lock:
            if bar and self._cell:
                if not self._display_id:
                    self._display_id = uuid.uuid4().hex
                    self._send("display_data", {})
                html = f'<progress value="{bar.done}" max="{bar.tasks}"></progress> {bar.note}'
                self._send("update_display_data", {"text/plain": bar.note, "text/html": html})
            elif self._shown:
                self._send("update_display_data", {})

    def _begin_cell(self, *_: object) -> None:
        with self._lock:
            self._cell, self._display_id = self._kernel.get_parent(), ""

    def _end_cell(self, *_: object) -> None:
        with self._lock:
            self.show(None)
            self._cell = None
        if text := _take_printed():
            _display({"text/plain": text})

    def _send(self, kind: str, data: dict[str, str]) -> None:
        content = {"data": data, "metadata": {}, "transient": {"display_id": self._display_id}}
        self._kernel.session.send(self._kernel.iopub_socket, kind, content, parent=self._cell)
        self._shown = bool(data)


class _Terminal:
    def __init__(self, shell: Any) -> None:
        self._bars, self._lock = Bars(), threading.RLock()
        atexit.register(self._end_statement)
        if shell:
            shell.events.register("post_run_cell", self._end_statement)
        elif sys.flags.interactive or hasattr(sys, "ps1"):
            sys.ps1 = _Prompt(getattr(sys, "ps1", ">>> "), self._end_statement)

    def show(self, bar: _Bar | None) -> None:
        with self._lock:
            if not bar:
                self._bars.clear()
            elif not _at_a_prompt():
                self._bars.show("Spark", *bar)

    def _end_statement(self, *_: object) -> None:
        self.show(None)
        if text := _take_printed():
            print(text, file=sys.stderr)


class _Prompt:
    """Python's shell has no hook between statements, but it does call str() on its prompt."""

    def __init__(self, prompt: object, before: Callable[[], None]) -> None:
        self._prompt, self._before = prompt, before

    def __str__(self) -> str:
        self._before()
        return str(self._prompt)


def _at_a_prompt() -> bool:
    frame = sys._current_frames().get(threading.main_thread().ident or 0)
    modules = (each.f_globals.get("__name__", "") for each, _ in traceback.walk_stack(frame))
    return not frame or any(name.startswith(("_pyrepl.read", "prompt_toolkit")) for name in modules)


def _watch(screen: _Notebook | _Terminal) -> None:
    """Keep the bar up to date for good, for whichever SparkContext is running."""
    began: dict[int, float] = {}
    dead = None
    while True:
        time.sleep(_INTERVAL)
        now, bar, sc = time.monotonic(), None, internals.active_context()
        try:
            tracker: Any = sc and sc is not dead and sc.statusTracker()
            began = {job: began.get(job, now - _INTERVAL) for job in tracker.getActiveJobsIds()}
            if began and (seconds := now - began[min(began)]) >= _PATIENCE:
                bar = _measure(tracker, min(began), seconds)
        except OSError:  # its JVM has gone, and the port may come to be another program's
            dead = sc
        except Exception:  # there is no context, or it is starting or stopping
            began = {}
        with suppress(OSError, ValueError):  # the terminal has closed
            screen.show(bar)


def _measure(tracker: Any, job: int, seconds: float) -> _Bar | None:
    for stage in sorted(tracker.getActiveStageIds()):
        if (info := tracker.getStageInfo(stage)) and info.numTasks:
            done, tasks = info.numCompletedTasks, info.numTasks
            note = f"Job {job}, stage {stage}: {done} of {tasks} tasks done, {seconds:.0f} s"
            return _Bar(done, tasks, note)
    return None


def _take_printed() -> str:
    """The first lines that the workers have printed, each to its own file, since the last call."""
    sc, lines = internals.active_context(), []
    folder = sc and sc.environment.get(PRINTED)
    for file in sorted(Path(folder).glob("printed-*")) if folder else ():
        with suppress(OSError):
            lines += file.read_text("utf-8", errors="replace").splitlines()
            file.unlink()
    shown = [
        line if len(line) <= _MOST_CHARACTERS else f"{line[:_MOST_CHARACTERS]}..."
        for line in lines[:_MOST_LINES]
    ]
    if shown != lines:
        shown.append("(The rest is in Spark's log, which `labkit doctor` names.)")
    return "\n".join(["Printed on the workers, in no fixed order:", *shown]) if lines else ""


# Ctrl-C.


def _catch_interrupts(*_: object) -> None:
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, _interrupt)


def _interrupt(*_: object) -> None:
    sc = internals.active_context()
    waiting = _call_in_progress(sc)
    # PySpark's handler cancels through the very connection that this thread is waiting on.
    helper = threading.Thread(target=_cancel, args=(sc, waiting), daemon=True)
    helper.start()
    helper.join(2)
    if waiting:
        waiting.close()
    raise KeyboardInterrupt


def _call_in_progress(sc: Any) -> Any:
    """The connection on which this thread is waiting for the JVM, if it is."""
    with suppress(AttributeError):  # There is no context, or threads share their connections.
        client = internals.gateway_client(sc)
        if (connection := client.get_thread_connection()) not in list(client.deque):
            return connection
    return None


def _cancel(sc: Any, waiting: Any) -> None:
    with suppress(Exception):
        sc.cancelAllJobs()
        if waiting:
            # Asked to end one connection, the JVM ends them all. Py4J would ask and not wait, and
            # so could lose the next connection too, with an error that hides the interrupt.
            ports = waiting.socket.getsockname()[1], waiting.socket.getpeername()[1]
            internals.gateway_client(sc).get_thread_connection().shutdown_socket(*ports)
            while waiting.socket.recv(4096):
                pass


# Errors, without the noise.


@cache
def hush_py4j() -> None:
    """Py4J logs a traceback for each interrupt or lost connection, and then raises it as well."""
    logging.getLogger().addFilter(lambda record: f"{os.sep}py4j{os.sep}" not in record.pathname)
    logging.getLogger("py4j").setLevel(logging.CRITICAL)


def _refuse_to_pickle(driver_only: Any) -> Any:
    """Raise the error that PySpark ends with, without the traceback that it prints on the way."""
    try:
        return driver_only.__getnewargs__()
    except Exception as error:
        reason = f"{type(error).__name__}: {error}"
        raise pickle.PicklingError(f"Could not serialize object: {reason}") from error


def _refuse_a_lock(lock: Any) -> Any:
    """The same for a lock. Any other caller gets the TypeError that Python would raise."""
    reason = f"cannot pickle '_thread.{type(lock).__name__}' object"
    callers = (
        frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(sys._getframe())
    )
    if "pyspark.serializers" in callers:
        raise pickle.PicklingError(f"Could not serialize object: TypeError: {reason}")
    raise TypeError(reason)


def _show_error(kind: type[BaseException], error: BaseException, trace: Any) -> None:
    from labkit.display.explain import explain

    if isinstance(error, LabkitError):
        print(error, file=sys.stderr)
    elif not os.environ.get("LABKIT_TRACEBACK") and (message := explain(error)):
        in_shell = hasattr(sys, "ps1")
        more = "import traceback; traceback.print_last()" if in_shell else "LABKIT_TRACEBACK=1"
        print(f"{message}\n(For the full trace: {more})", file=sys.stderr)
    else:
        sys.__excepthook__(kind, error, trace)
