"""The life of this process's Spark: start it, change it as it runs, or replace a dead one.

A JVM that `pyspark` or `spark-submit` started is adopted, and made to behave as labkit's own does.
"""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from labkit.errors import LabkitError
from labkit.spark import archive, internals, settings, ui
from labkit.spark.installation import find_installation, find_python
from labkit.spark.jvm import Jvm, Scratch, release
from labkit.spark.settings import LOOPBACK, MASTER, MEMORY, is_local, on_this_machine, to_bytes

# Py4J looks a name up afresh at each use, through every jar and for each imported package. That is
# a tenth of a small job, so the names that PySpark uses in each job are looked up once and kept.
_USUAL_NAMES = (
    *("PythonRDD", "PythonUtils", "SimplePythonFunction", "PairwiseRDD", "PythonPartitioner"),
    *("PythonSQLUtils", "org", "java", "scala"),
)
_ours: Jvm | None = None


def running() -> Any:
    """The live SparkContext, if there is one. A dead JVM is forgotten."""
    if "pyspark" not in sys.modules:
        return None
    from py4j.protocol import Py4JError
    from pyspark import TaskContext

    if TaskContext.get():
        raise LabkitError("labkit.context() was called on a worker. Only the driver can use Spark.")
    sc, jvm = internals.active_context(), internals.jvm()
    try:
        if sc and internals.scala_context(sc).isStopped():
            sc.stop()
        elif jvm and not sc:
            jvm.System.nanoTime()
    except (Py4JError, OSError):
        _discard_jvm()
    return internals.active_context()


def change(sc: Any, asked: Mapping[str, str]) -> None:
    """Change what can be changed in a running Spark, and refuse the rest."""
    from pyspark.sql import SparkSession

    for key, value in asked.items():
        if key.startswith("spark.sql."):
            conf = SparkSession.builder.getOrCreate().conf
            if conf.isModifiable(key):
                conf.set(key, value)
                continue
        now = internals.setting(sc, key, "1g" if key == MEMORY else None)
        enough = key == MEMORY and to_bytes(value) <= to_bytes(now)
        if value != now and not enough:
            raise LabkitError(
                f"Spark is already running with {key} {f'= {now}' if now else 'unset'}, and "
                f"cannot change it to {value} as it runs.\nCall labkit.context().stop(), then run "
                "this again. Any RDDs and DataFrames will have to be made again."
            )


@contextmanager
def starting(asked: Mapping[str, str]) -> Iterator[Mapping[str, str]]:
    """Ready a JVM, and give the settings that the block must add as it makes a context there."""
    global _ours
    settings.refuse_spark_connect()
    if not _ours and (internals.jvm() or "PYSPARK_GATEWAY_PORT" in os.environ):
        if _can_adopt(asked):
            yield _adopt(asked)
            return
        _discard_jvm()
    found = find_installation()
    asked = settings.over_environment(asked, found.conf_dir)
    if on_this_machine(asked.get(MASTER, "local")):
        os.environ["PYSPARK_PYTHON"] = found.python
    if _ours and _ours.asked != asked:
        _discard_jvm()  # a heap cannot grow, and the old settings would linger
    if not _ours:
        jvm = Jvm(found, asked)
        internals.connect(jvm.connect())
        _ours = jvm
    try:
        with _ours.time_limit():
            yield {}
    except BaseException:  # It may hold half a context, beside which no other could start.
        _discard_jvm()
        raise
    archive.make_later(found)


def complete(sc: Any) -> None:
    """Supply what a running context may lack."""
    jvm = internals.jvm()
    for name in _USUAL_NAMES:
        setattr(jvm, name, getattr(jvm, name))
    if is_local(sc.master) and not sc.getCheckpointDir():
        sc.setCheckpointDir(f"file:{_scratch().folder}/checkpoints")
        _log_to_file()
    is_ours = internals.setting(sc, ui.GUARDED)
    if not is_ours and sc.master.startswith(("local", "spark:")) and sc.uiWebUrl:
        internals.restrict_ui(sc, settings.chosen_address() or LOOPBACK)
        if not internals.setting(sc, "spark.ui.filters") and (key := ui.key()):
            internals.filter_ui(sc, ui.FILTER, "secretKey", key)


def folder() -> Path:
    """A scratch folder that lasts as long as the JVM, whoever started that."""
    return Path(internals.connect().System.getProperty("labkit.folder") or _scratch().folder)


def log() -> Path | None:
    """The file to which the JVM logs, unless that is Spark's own affair."""
    name = internals.jvm().System.getProperty("labkit.log")
    return Path(name) if name else None


def _can_adopt(asked: Mapping[str, str]) -> bool:
    """Whether the JVM that is up answers, and has the heap and the tuning for what was asked."""
    from py4j.protocol import Py4JError

    try:
        system = internals.connect().System
        heap, tuned_for = system.getProperty(MEMORY) or "1g", system.getProperty("labkit.master")
    except (Py4JError, OSError):
        return False
    master = asked.get(MASTER, tuned_for)
    if tuned_for and master != tuned_for and not all(map(is_local, (master, tuned_for))):
        return False
    return to_bytes(asked.get(MEMORY, heap)) <= to_bytes(heap)


def _adopt(asked: Mapping[str, str]) -> Mapping[str, str]:
    """The settings for a context in that JVM: those it was given, over labkit's."""
    from pyspark import SparkConf

    system, given = internals.jvm().System, dict(SparkConf().getAll())
    if system.getProperty("labkit.folder"):  # `labkit submit` has seen to everything
        return asked
    chosen = os.environ.get("LABKIT_MASTER", "")
    if given.get(MASTER) == "local[*]" and not settings.fault(MASTER, chosen):
        given[MASTER] = chosen  # spark-submit fills in local[*] when it is given no master
    given = {MEMORY: "1g", MASTER: "local[*]"} | given | dict(asked)
    if not on_this_machine(given[MASTER]):
        return ui.settings() | given
    # A JVM keeps the secret of its first local context, with which it could join no cluster.
    system.setProperty("labkit.master", given[MASTER])
    python = os.environ["PYSPARK_PYTHON"] = find_python()
    # The UI takes its address from nowhere but the environment.
    internals.set_variable("SPARK_LOCAL_IP", settings.chosen_address() or LOOPBACK)
    # The workers start before they could be told where a script keeps labkit or its own modules.
    internals.set_variable("PYTHONPATH", os.pathsep.join(settings.import_path(python)))
    _log_to_file()
    return settings.with_defaults(given, python, _scratch().folder, _scratch().sockets)


@cache
def _scratch() -> Scratch:
    """The folders and the log of an adopted JVM."""
    return Scratch().keep()


def _log_to_file() -> None:
    if not log():
        internals.jvm().System.setProperty("labkit.log", str(_scratch().log))
        internals.configure_log(settings.LOG_CONFIG)


def _discard_jvm() -> None:
    global _ours
    internals.forget_jvm()
    os.environ.pop("PYSPARK_GATEWAY_PORT", None)
    if _ours:
        release(_ours.process)
        _ours = None
