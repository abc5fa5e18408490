"""Find out what a cluster's executors have, so that a job which would fail there never starts.

Each function here does nothing in local mode.
"""

import os
import socket
import tempfile
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from labkit.errors import LabkitError
from labkit.spark import internals, settings

T = TypeVar("T")

PROBE = "labkit-probe"
"""The tag of the jobs that this module runs. Traces leave them out."""
LIBRARIES = ("chardet", "numpy", "pandas", "pyarrow", "scipy")
"""All that labkit's own code may import on an executor."""
OWN_CLUSTER = "spark.labkit.ownCluster"
"""The setting that marks an application on a cluster that labkit started on this machine."""

_SAMPLE_BYTES = 2**16
_SHARE = "Use a folder that every machine mounts at the same path, or a URI such as hdfs://."
_lacking: WeakKeyDictionary[Any, dict[str, list[str]]] = WeakKeyDictionary()


def require_libraries(sc: Any, *names: str) -> None:
    """Refuse to go on if an executor lacks any of these, which are among `LIBRARIES`."""
    if complaint := missing_libraries(sc, names):
        raise LabkitError(complaint)


def missing_libraries(sc: Any, names: Sequence[str] = LIBRARIES) -> str | None:
    """Which of these the executors lack, and how to put it right."""
    if settings.is_local(sc.master):
        return None
    if sc not in _lacking:
        _lacking[sc] = dict(_ask(sc, lambda: [name for name in LIBRARIES if not find_spec(name)]))
    hosts = {host: lacks for host, lacks in _lacking[sc].items() if set(lacks) & set(names)}
    if not hosts:
        return None
    missing = [name for name in names if any(name in lacks for lacks in hosts.values())]
    return (
        f"The executors on {_some(hosts)} cannot import {', '.join(missing)}. Run "
        f"`pip install {' '.join(missing)}` for their Python, or name a Python that has "
        "what is missing in the setting spark.pyspark.python. Then start Spark again."
    )


def require_files(sc: Any, names: Sequence[str]) -> None:
    """Refuse local files of which an executor has no copy, or a different one."""
    if not names or _shares_files(sc):
        return
    ours = list(map(_fingerprint, names))

    def first_fault() -> tuple[str, bool] | None:
        pairs = zip(names, ours, map(_fingerprint, names))
        return next(((name, bool(seen)) for name, wanted, seen in pairs if seen != wanted), None)

    for host, fault in _ask(sc, first_fault):
        if fault:
            name, seen = fault
            how = "has a different file at that path" if seen else "cannot read it"
            raise LabkitError(
                f"{name} is a file on this machine, and the executor on {host} {how}. "
                f"Copy it to that path on every machine. Or: {_SHARE}"
            )


def require_folder(sc: Any, folder: str | Path) -> None:
    """Refuse a local folder, which exists, unless what the executors write there arrives in it."""
    if hosts := cannot_write(sc, folder):
        raise LabkitError(
            f"The executors on {_some(hosts)} cannot write in this machine's {folder}, so the "
            f"files would be scattered or lost. {_SHARE}"
        )


def _shares_files(sc: Any) -> bool:
    """Whether the executors are known, without asking, to see the files that the driver does."""
    return settings.is_local(sc.master) or bool(internals.setting(sc, OWN_CLUSTER))


def cannot_write(sc: Any, folder: str | Path, private: bool = False) -> list[str]:
    """The hosts that cannot write in a folder or, if `private`, in one of this user's inside it."""
    if _shares_files(sc):
        return []
    with tempfile.TemporaryDirectory(prefix=".labkit-", dir=folder) as token:
        written = token if private else os.fspath(folder)
        answers = _ask(sc, lambda: os.path.isdir(token) and os.access(written, os.W_OK))
    return [host for host, shares in answers if not shares]


def _ask(sc: Any, question: Callable[[], T]) -> list[tuple[str, T]]:
    """Each executor's host and answer. Spark deals tasks out to idle executors in turn."""
    count = max(1, internals.scala_context(sc).getExecutorIds().size())
    description = sc.getLocalProperty("spark.job.description")
    sc.addJobTag(PROBE)
    sc.setJobDescription("labkit looks at the executors")
    try:
        tasks = sc.parallelize(range(count), count)
        return tasks.map(lambda _: (socket.gethostname(), question())).collect()
    finally:
        with suppress(Exception):  # Spark may have gone, which the job's own error will tell
            sc.removeJobTag(PROBE)
            sc.setJobDescription(description)


def _fingerprint(name: str) -> tuple[int, int] | None:
    """A file's size, and a checksum of its two ends."""
    with suppress(OSError), open(name, "rb") as file:
        head, size = file.read(_SAMPLE_BYTES), file.seek(0, os.SEEK_END)
        file.seek(max(0, size - _SAMPLE_BYTES))
        return size, zlib.crc32(head + file.read(_SAMPLE_BYTES))
    return None


def _some(hosts: Iterable[str]) -> str:
    names = sorted(set(hosts))
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")
