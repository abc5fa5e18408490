"""Check that Spark works on this machine, and say how to fix what does not."""

import ipaddress
import os
import platform
import re
import shutil
import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from importlib import metadata
from operator import add
from pathlib import Path
from typing import NamedTuple

import psutil

from labkit import datasets, driver, paths
from labkit.display.explain import explain
from labkit.errors import LabkitError
from labkit.spark import archive, settings
from labkit.spark.installation import find_installation, find_java, find_python, find_spark

GB = 2**30
_SECRET_NAME = r"secret|passw|token|key|credential"


class Status(Enum):
    OK = "ok"
    NOTE = "note"
    FAILED = "FAILED"


class Finding(NamedTuple):
    subject: str
    status: Status
    text: str

    def __str__(self) -> str:
        text = _redact(self.text).replace("\n", "\n" + " " * 18)
        return f"{self.status.value:<7} {self.subject:<9} {text}"


Results = Iterator[tuple[Status, str]]


def examine() -> Iterator[Finding]:
    """Each finding as it is made. A check that fails does not stop the others."""
    machine = (_system, _python, _spark, _java, _settings, _memory, _disk, _loopback)
    for check in (*machine, _data, _job, _log):
        subject = check.__name__.strip("_").title()
        try:
            for status, text in check():
                yield Finding(subject, status, text)
        except LabkitError as error:
            yield Finding(subject, Status.FAILED, str(error))
        except Exception as error:
            cause = explain(error) or f"{type(error).__name__}: {error}"
            yield Finding(subject, Status.FAILED, f"{cause}\nShow this report to your instructor.")


def _system() -> Results:
    system = f"{platform.system()} {platform.release()} on {platform.machine()}"
    yield Status.OK, f"labkit {metadata.version('labkit')}, {system}, {os.cpu_count()} cores"


def _python() -> Results:
    yield Status.OK, f"{platform.python_version()} at {sys.executable}"
    if (workers := find_python()) != sys.executable:
        yield Status.OK, f"The workers use {workers}, as PYSPARK_PYTHON asks."


def _spark() -> Results:
    home, version = find_spark()
    if re.match(r"4\.[123]\.", version):
        yield Status.OK, f"{version} at {home}"
    else:
        fix = f'"{sys.executable}" -m pip install "pyspark>=4.1,<4.4"'
        yield Status.FAILED, f"labkit needs Spark 4.1 to 4.3, not {version}. Run:\n    {fix}"


def _java() -> Results:
    version = None
    with suppress(LabkitError):
        version = find_spark()[1]
    java = find_java(version)
    yield Status.OK, f"{java.version} at {java.home}"


def _settings() -> Results:
    if not _installed():
        yield Status.NOTE, "Not checked, because of the failure above."
        return
    found = find_installation()
    asked, passed_over = settings.from_environment(found.conf_dir)
    yield Status.OK, f"Your own: {', '.join(sorted(asked))}" if asked else "labkit's defaults"
    for note in (*found.passed_over, *passed_over):
        yield Status.NOTE, f"Passed over: {note.rstrip('.')}.\nCorrect it, or remove it."


def _memory() -> Results:
    total = settings.machine_memory()
    free = min(total, psutil.virtual_memory().available)
    text = f"{free / GB:.1f} GB free of {total / GB:.1f} GB"
    if total < 1.5 * GB:
        yield Status.FAILED, f"{text}. Spark needs 2 GB: give this machine or container more."
    elif free < 1.5 * GB:
        yield Status.NOTE, f"{text}. Shut down the notebooks and programs that you are not using."
    else:
        yield Status.OK, text


def _disk() -> Results:
    places = {"TMPDIR": Path(tempfile.gettempdir()), "LABKIT_CACHE": paths.cache_dir()}
    for variable, folder in places.items():
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            problem = f"Cannot write in {folder} ({error.strerror})."
            yield Status.FAILED, f"{problem}\nSet {variable} to a folder that you can write in."
            continue
        free = shutil.disk_usage(folder).free
        text = f"{free / GB:.1f} GB free in {folder}"
        if free < GB:
            yield Status.FAILED, f"{text}\nFree at least 1 GB, or set {variable} to another disk."
        else:
            yield Status.OK, text


def _loopback() -> Results:
    try:
        with socket.create_server((settings.LOOPBACK, 0)) as server:
            socket.create_connection(server.getsockname(), timeout=5).close()
    except OSError as error:
        fix = "Let your firewall or VPN allow it. On Linux, check: sudo ip link set lo up"
        yield Status.FAILED, f"Cannot connect to {settings.LOOPBACK} ({error}).\n{fix}"
    else:
        yield Status.OK, f"{settings.LOOPBACK} takes connections"


def _data() -> Results:
    names = datasets.names()
    here = sum(map(datasets.cached, names))
    text = f"{here} of {len(names)} datasets are in the cache"
    if here == len(names):
        yield Status.OK, text
    else:
        yield Status.NOTE, f"{text}. A lesson fetches what it needs;\nsee `labkit data list`."
    mirror = os.environ.get("LABKIT_DATA_MIRROR", "")
    if mirror and "://" not in mirror and not Path(mirror).expanduser().is_dir():
        note = f"Passed over: LABKIT_DATA_MIRROR={mirror!r} is not a folder."
        yield Status.NOTE, f"{note}\nCorrect it, or remove it."


def _job() -> Results:
    if not _installed():
        yield Status.NOTE, "Not run, because of the failure above."
        return
    start, sc = time.perf_counter(), driver.context()
    pairs = sc.parallelize(range(100), 2).map(lambda n: (n % 2, n))
    if (sums := pairs.reduceByKey(add).collectAsMap()) != {0: 2450, 1: 2500}:
        raise LabkitError(f"A job gave the wrong result, {sums}. Install Spark again.")
    seconds, heap = time.perf_counter() - start, sc.getConf().get(settings.MEMORY)
    yield Status.OK, f"Started {sc.master} with a {heap} heap and ran a shuffle in {seconds:.1f} s"
    if exposed := [f"{ip}:{port}" for ip, port in listening() if not _is_loopback(ip)]:
        fix = "Unless you use a cluster, remove SPARK_LOCAL_IP and your spark.driver.* addresses."
        yield Status.NOTE, f"Other machines can reach Spark at {', '.join(exposed)}.\n{fix}"
    if not (prepared := archive.load(find_installation())):
        yield Status.NOTE, "Starts are slower until the class archive has been made in the cache."
    elif not prepared.options:
        fix = f"To retry, delete {archive.location(find_installation()).parent}"
        yield Status.NOTE, f"Java made no class archive, so starts are slower. {fix}"


def _log() -> Results:
    folder = paths.log_folder()
    if latest := max(folder.glob("spark-*.log"), default=None):
        yield Status.OK, f"Each session has its own in {folder}\nThe latest: {latest.name}"
    else:
        yield Status.NOTE, f"There is none yet in {folder}"


def listening(pid: int | None = None) -> list[tuple[str, int]]:
    """The addresses on which a process and its descendants take connections."""
    root, found = psutil.Process(pid), []
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.Error):
            found += [c.laddr for c in process.net_connections() if c.status == psutil.CONN_LISTEN]
    return found


def _is_loopback(address: str) -> bool:
    return ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback


def _installed() -> bool:
    try:
        return bool(find_installation())
    except LabkitError:
        return False


def _redact(text: str) -> str:
    """Errors quote the user's own settings. Take out what may be secret, and the home folder."""
    for name, value in os.environ.items():
        if len(value) >= 8 and re.search(_SECRET_NAME, name, re.IGNORECASE):
            text = text.replace(value, "***")
    text = re.sub(r"(?<=://)[^/\s]+@", "***@", text)
    text = re.sub(rf"(?i)((?:{_SECRET_NAME})[\w.-]*=)(?!VALUE)[^\s'\"]+", r"\1***", text)
    home = os.path.expanduser("~").rstrip("/")
    return re.sub(rf"(?<![\w/]){re.escape(home)}(?![\w.-])", "~", text) if home else text
