"""This process as Spark's driver: start Spark, join its cluster, and show what it is doing."""

from __future__ import annotations

import sys
import threading
from collections.abc import Mapping
from types import FrameType
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from labkit.display import console
from labkit.driver import warehouse
from labkit.errors import LabkitError
from labkit.spark import lifecycle
from labkit.spark.settings import MASTER, MEMORY, checked, is_local

if TYPE_CHECKING:
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

Settings = Mapping[str, object] | None

_lock = threading.RLock()
_ready: WeakSet[Any] = WeakSet()


def context(
    master: str | None = None, *, memory: str | None = None, settings: Settings = None
) -> SparkContext:
    """The SparkContext, started if need be. It is safe to call again.

    `master` is where to run, such as "local[2]": by default LABKIT_MASTER, or else every core.
    `memory` is the JVM's heap, such as "4g". `settings` holds any other Spark settings.
    """
    caller = sys._getframe(1)
    sc = _context(master, memory, settings, caller)
    if _is_the_users(caller) and warehouse.has_tables():
        _session()  # The user may go on to SparkSession.builder, which hands out this one.
    return sc


def session(
    master: str | None = None, *, memory: str | None = None, settings: Settings = None
) -> SparkSession:
    """The SparkSession, started if need be. It takes the same arguments as `context`."""
    _context(master, memory, settings, sys._getframe(1))
    return _session()


def _context(master: str | None, memory: str | None, settings: Settings, caller: FrameType) -> Any:
    named = {key: value for key, value in {MASTER: master, MEMORY: memory}.items() if value}
    asked = checked({**(settings or {}), **named})
    # A cell or a prompt that asks again wants the link to the UI again.
    announce = _is_the_users(caller) and caller.f_code.co_name == "<module>"
    with _lock:
        if sc := lifecycle.running():
            lifecycle.change(sc, asked)
            _make_ready(sc)
        else:
            sc, announce = _start(asked), True
        if announce:
            console.announce(sc)
        return sc


def _session() -> Any:
    from pyspark.sql import SparkSession

    with _lock:
        spark = SparkSession.builder.getOrCreate()
        warehouse.open_in(spark)
        return spark


def _start(asked: Mapping[str, str]) -> Any:
    console.hush_py4j()
    try:
        with lifecycle.starting(asked) as added:
            from pyspark import SparkConf, SparkContext

            conf = SparkConf().setAll(list(added.items()))
            if is_local(conf.get(MASTER, "local")):
                sc = SparkContext(conf=conf)
            else:
                from labkit.cluster import joining

                sc = joining.join(conf)
            try:
                _make_ready(sc)
            except BaseException:
                sc.stop()  # or it would hold a cluster's cores
                raise
            return sc
    except Exception as error:
        if not type(error).__module__.startswith(("py4j.", "pyspark.")):
            raise
        from labkit.display.explain import explain

        raise LabkitError(f"Spark could not start.\n{explain(error)}") from error


def _make_ready(sc: Any) -> None:
    if sc not in _ready:
        lifecycle.complete(sc)
        console.attach(sc)
        _ready.add(sc)
        if not is_local(sc.master):
            from labkit.cluster import joining

            joining.check_executors(sc)


def _is_the_users(caller: FrameType) -> bool:
    return caller.f_globals.get("__name__") == "__main__"
