"""Listen to a running SparkContext, and tell it which of the user's lines each job comes from.

This uses private names of PySpark and the JVM, and tests/tracing pins what it assumes of them.
"""

import inspect
import itertools
import json
import math
import os
import sys
import sysconfig
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any
from weakref import WeakKeyDictionary

from labkit.display.code import source_of
from labkit.tracing.events import CALL, INFERRING, Reader
from labkit.tracing.logs import event_log_settings
from labkit.tracing.model import Record

_SITE = "callSite.long"
_LONGEST_LOG, _LONGEST_BATCH, _MOST_LISTS = 2**24, 1024, 8
_PATIENCE_MS = 300_000
_numbers = itertools.count()
_lock = threading.Lock()
_listeners: WeakKeyDictionary[Any, "_Listener"] = WeakKeyDictionary()


class _Listener:
    """Spark's own writer of event logs, which is on the listener bus only during a trace."""

    def __init__(self, sc: Any) -> None:
        # The JVM removes its temporary folder when it ends, even if Python is killed.
        folder, jvm = Path(tempfile.mkdtemp(dir=sc._temp_dir)), sc._jvm
        conf = getattr(jvm, "org.apache.spark.SparkConf")(False)
        for key, value in event_log_settings(folder).items():
            conf.set(key, value)
        self.writer = getattr(jvm, "org.apache.spark.scheduler.EventLoggingListener")(
            "trace",
            getattr(jvm, "scala.Option").empty(),
            getattr(jvm, "java.io.File")(str(folder)).toURI(),
            conf,
            sc._jsc.hadoopConfiguration(),
        )
        self.writer.start()
        self.log = folder / "trace.inprogress"
        self.context = sc._jsc.sc()
        self.bus = self.context.listenerBus()
        self.traces = 0
        self.unmark: Callable[[], None] = lambda: None


@contextmanager
def recording(sc: Any, record: Record) -> Iterator[None]:
    """Fill `record` with the events of the block, once it ends."""
    from py4j.protocol import Py4JError

    cached = sc._jsc.sc().getRDDStorageInfo()
    reader = Reader(record, source_of, [cached[at].id() for at in range(len(cached))])
    with _lock:
        listener = _listeners[sc] = _listeners.get(sc) or _Listener(sc)
        listener.bus.waitUntilEmpty(_PATIENCE_MS)
        log = listener.log.open("rb")
        log.seek(0, os.SEEK_END)
        if not listener.traces:
            listener.context.addSparkListener(listener.writer)
            listener.unmark = mark_calls()
        listener.traces += 1
    record.start = time.time()
    try:
        yield
    finally:
        seconds = time.time() - record.start
        # After a failure the JVM may be gone, and that must not hide the failure.
        with _lock, suppress(Py4JError, OSError):
            listener.traces -= 1
            if not listener.traces:
                listener.unmark()
            listener.bus.waitUntilEmpty(_PATIENCE_MS)
            if not listener.traces:
                listener.context.setLocalProperty(_SITE, None)
                listener.context.removeSparkListener(listener.writer)
                if listener.log.stat().st_size > _LONGEST_LOG:
                    _listeners.pop(sc).log.unlink()
        with log:
            for line in log:
                # Another thread's job may leave half a line at either end.
                if line.startswith(b'{"Event":') and line.endswith(b"}\n"):
                    reader.read(line)
        reader.finish()
        record.seconds = seconds
        for executor in record.tasks_run:
            with suppress(Py4JError, OSError):
                summary = listener.context.statusStore().executorSummary(executor)
                record.slots[executor] = summary.totalCores()


def mark_calls() -> Callable[[], None]:
    """From now on, describe each of the user's calls in Spark's long call site.

    PySpark records no line for most DataFrame actions, such as count, show and write. But every
    call reaches the JVM through one py4j client, where the Python stack can still be seen.
    The function returned puts the client back as it was.
    """
    from pyspark import SparkContext

    SparkContext._ensure_initialized()
    client = SparkContext._gateway._gateway_client  # type: ignore[union-attr]
    send, thread, marks = client.send_command, threading.local(), _Marks()

    def send_command(command: str, *arguments: Any, **options: Any) -> Any:
        sc = SparkContext._active_spark_context
        if command.startswith("c\n") and sc and getattr(sc, "_jsc", None):
            entry = _entry(sys._getframe())
            if entry and entry is not getattr(thread, "entry", None):
                thread.entry = entry
                sc.setLocalProperty(_SITE, CALL + json.dumps(marks.describe(entry)))
        return send(command, *arguments, **options)

    client.send_command = send_command
    return lambda: setattr(client, "send_command", send)


def _entry(frame: FrameType) -> FrameType | None:
    """The frame of the library function that the user's code called."""
    while frame.f_back and _is_library(frame.f_back.f_code.co_filename):
        frame = frame.f_back
    return frame if frame.f_back else None


@cache
def _is_library(file: str) -> bool:
    packages = (Path(sys.modules[name].__path__[0]) for name in ("pyspark", "py4j", "labkit"))
    folders = [*packages, *map(sysconfig.get_path, ("stdlib", "purelib"))]
    return file.startswith(("<frozen", *(f"{folder}/" for folder in folders)))


class _Marks:
    """Describes calls. Spark counts nothing in a parallelized list, and sees no Python function."""

    def __init__(self) -> None:
        self._functions: WeakKeyDictionary[Any, int] = WeakKeyDictionary()
        self._lists: dict[int, float] = {}

    def describe(self, entry: FrameType) -> dict[str, Any]:
        from pyspark import RDD

        assert entry.f_back
        given = [entry.f_locals.get(name) for name in ("self", "other")]
        steps = [step for rdd in given if isinstance(rdd, RDD) for step in self._follow(rdd)]
        reading = entry.f_code.co_qualname.startswith("DataFrameReader.")
        return {
            "number": next(_numbers),
            "name": INFERRING if reading else entry.f_code.co_name,
            "file": entry.f_back.f_code.co_filename,
            "line": entry.f_back.f_lineno,
            "filters": any(step not in self._functions and _is_filter(step) for step in steps),
            "functions": [self._functions.setdefault(step, next(_numbers)) for step in steps],
            "lists": self._lists,
        }

    def _follow(self, rdd: Any) -> Iterator[Any]:
        """Yield the uncached transformations behind an RDD, and note the list they start at."""
        cached = False
        while hasattr(rdd, "prev"):
            cached |= rdd.is_cached or rdd.is_checkpointed
            if getattr(rdd.func, "__qualname__", "").startswith("SparkContext.parallelize"):
                self._note(rdd.prev, len(rdd.func(0, ())))  # It makes its share of a range.
                return
            if not cached:
                yield rdd
            rdd = rdd.prev
        # parallelize sends each partition as one batch, unless that would be very long.
        if (batch := getattr(rdd._jrdd_deserializer, "batchSize", 0)) > 0:
            self._note(rdd, math.inf if batch >= _LONGEST_BATCH else batch)

    def _note(self, rdd: Any, rows_a_partition: float) -> None:
        others = [item for item in self._lists.items() if item[0] != rdd._id]
        self._lists = dict([*others[-_MOST_LISTS:], (rdd._id, rows_a_partition)])


def _is_filter(rdd: Any) -> bool:
    """`filter` hands its function to `mapPartitions`, which may join it to the one before."""
    function = rdd.func
    for name in ("func", "f"):
        if getattr(function, "__qualname__", "").startswith(("RDD.map", "PipelinedRDD.")):
            function = inspect.getclosurevars(function).nonlocals.get(name, function)
    return getattr(function, "__qualname__", "").startswith("RDD.filter")
