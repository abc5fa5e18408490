"""What a driver does to join a cluster, and to find out that it cannot."""

import ipaddress
import logging
import os
import re
import shlex
import socket
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit
from uuid import uuid4
from zipfile import ZIP_DEFLATED, ZipFile

from labkit.cluster import executors, master
from labkit.errors import LabkitError
from labkit.paths import cache_dir
from labkit.spark import internals, lifecycle, settings
from labkit.spark.jvm import Scratch, submit_options
from labkit.spark.settings import MASTER, chosen_address, to_bytes
from labkit.support import writing

PACKAGE = "labkit.zip"
_LEFT_OUT = ("__pycache__", "_bundled", ".so")
_MEMORY, _PYTHON = "spark.executor.memory", "spark.pyspark.python"
_IMPORT_PATH = "spark.executorEnv.PYTHONPATH"
_ROOM_SECONDS, _EXECUTOR_SECONDS = 10, 180

# Spark takes one command for the Python of every machine. This one looks on each for itself.
_FINDER = "labkit-python"
_FINDER_SCRIPT = """#!/bin/sh
for python in {} python{}.{}; do
    command -v "$python" >/dev/null && exec "$python" "$@"
done
exec python3 "$@"
"""


def join(conf: Any) -> Any:
    """Make a SparkContext on the cluster that a SparkConf names."""
    from py4j.protocol import Py4JJavaError
    from pyspark import SparkContext

    conf.setAll(list(added_settings(dict(conf.getAll())).items()))
    try:
        return SparkContext(conf=conf)
    except Py4JJavaError:
        _report_refusal(conf.get(MASTER))
        raise


def added_settings(given: Mapping[str, str]) -> dict[str, str]:
    """What a driver needs for its cluster, beyond the settings that it was `given`."""
    url, folder, added = given[MASTER], lifecycle.folder(), {}
    if url.startswith("spark://"):
        added["spark.driver.host"] = _own_address(master.route(url))
        own = master.own_settings(url)
        added |= own | _fit(url, {**given, **own}, is_own=bool(own))
        given = {key: value for key, value in given.items() if key not in own}
    added |= given
    if chosen := given.get(_PYTHON):
        os.environ["PYSPARK_PYTHON"] = chosen
    elif url.startswith("spark://") and not settings.on_this_machine(url) and not _python_chosen():
        script = _FINDER_SCRIPT.format(shlex.quote(sys.executable), *sys.version_info)
        (folder / _FINDER).write_text(script)
        (folder / _FINDER).chmod(0o755)
        _extend(added, "spark.files", folder / _FINDER)
        os.environ["PYSPARK_PYTHON"] = f"./{_FINDER}"
    if PACKAGE not in given.get("spark.submit.pyFiles", ""):
        package = zip_packages(folder / PACKAGE, "labkit")
        _extend(added, "spark.files", package)
        _extend(added, "spark.submit.pyFiles", package)
    return {key: value for key, value in added.items() if given.get(key) != value}


def check_executors(sc: Any) -> None:
    """Send labkit to the executors, wait for them, and see what they lack and can share."""
    if PACKAGE not in internals.python_files(sc):
        sc.addPyFile(str(zip_packages(lifecycle.folder() / PACKAGE, "labkit")))
    if isinstance(files("labkit"), Path):
        # Spark puts the zip on the driver's path too, where a child process would prefer it.
        sys.path[:] = [entry for entry in sys.path if Path(entry).name != PACKAGE]
    if sc.master.startswith("spark://"):
        _wait_for_executors(sc)
    if complaint := executors.missing_libraries(sc):
        logging.getLogger("labkit").warning(f"Some jobs will not run on this cluster. {complaint}")
    chosen = urlsplit(sc.getCheckpointDir() or "")
    if chosen.scheme == "file":
        executors.require_folder(sc, unquote(chosen.path))
    elif not chosen.path:
        _choose_checkpoint_folder(sc)


def zip_packages(path: Path, *packages: str) -> Path:
    """Zip code for a cluster, where it need not be installed. Lessons and data are left out."""
    # These are not always Paths: labkit may itself be running from a zip.
    entries: list[tuple[str, Any]] = [(name, files(name)) for name in packages]
    with writing.replacing(path) as draft, ZipFile(draft, "w", ZIP_DEFLATED) as archive:
        for name, entry in entries:
            if entry.name.startswith(".") or entry.name.endswith(_LEFT_OUT):
                continue
            if entry.is_file():
                archive.writestr(name, entry.read_bytes())
            else:
                entries += sorted((f"{name}/{child.name}", child) for child in entry.iterdir())
    return path


def _fit(url: str, given: Mapping[str, str], is_own: bool) -> dict[str, str]:
    """Settings that suit the master's workers. An application that none can run is refused."""
    deadline = time.monotonic() + _ROOM_SECONDS
    while state := master.state(url, given):
        alive = [worker for worker in state.workers if worker.state == "ALIVE"]
        added = _for_own_cluster(alive, given) if is_own and alive else {}
        if not (obstacle := _obstacle(alive, state.activeapps, added | dict(given))):
            return added
        if time.monotonic() > deadline:
            raise LabkitError(f"The cluster at {url} {obstacle}")
        time.sleep(0.5)
    return {}


def _obstacle(workers: list[Any], applications: list[Any], given: Mapping[str, str]) -> str | None:
    memory, cores = given.get(_MEMORY, "1g"), int(given.get("spark.executor.cores", 1))
    megabytes = to_bytes(memory) >> 20
    if any(w.coresfree >= cores and w.memoryfree >= megabytes for w in workers):
        return None
    if not workers:
        return "has no workers that are alive."
    if not any(w.cores >= cores and w.memory >= megabytes for w in workers):
        largest = max(workers, key=lambda worker: (worker.memory, worker.cores))
        return (
            f"has no worker large enough for {_MEMORY}={memory} and spark.executor.cores={cores}. "
            f"Its largest allows {largest.memory}m and {largest.cores}."
        )
    holders = ", ".join(f"{app.name} ({app.user})" for app in applications if app.cores)
    return (
        f"is full: it is held by {holders}. Stop that with sc.stop(), or wait for it to end. "
        "To share a cluster, give each application a spark.cores.max."
    )


def _for_own_cluster(workers: list[Any], given: Mapping[str, str]) -> dict[str, str]:
    """The executors are this user's, on this machine, so they can be tuned as local mode is."""
    added = {
        executors.OWN_CLUSTER: "true",
        "spark.executor.extraJavaOptions": submit_options(settings.java_tuning({})),
        "spark.python.unix.domain.socket.enabled": "true",
    }
    if "spark.executor.cores" not in given:  # so each worker has one executor
        added[_MEMORY] = f"{min(worker.memory for worker in workers)}m"
    if not given.get(_PYTHON) and not _python_chosen() and _IMPORT_PATH not in given:
        added[_IMPORT_PATH] = os.pathsep.join(settings.import_path())
        added["spark.executorEnv.PYTHONSAFEPATH"] = "1"
        added["spark.python.daemon.module"] = "labkit.spark.daemon"
    return added


def _wait_for_executors(sc: Any) -> None:
    """Until they have all come, Spark would split its first jobs for too few cores."""
    given, scala = dict(sc.getConf().getAll()), internals.scala_context(sc)
    if given.get("spark.dynamicAllocation.enabled", "false").lower() == "true":
        return
    deadline, cores = time.monotonic() + _EXECUTOR_SECONDS, 0
    while time.monotonic() < deadline and not scala.isStopped():
        if cores := scala.schedulerBackend().totalCoreCount():
            state = master.state(sc.master, given)
            running = state.activeapps if state else []
            if all(cores >= app.cores for app in running if app.id == sc.applicationId):
                return
        time.sleep(0.1)
    if not cores:
        _report_refusal(sc.master)
        raise LabkitError(
            f"No executor of {sc.master} has joined this driver. They must be able to connect to "
            f"{given['spark.driver.host']} on any port, so look for a firewall. The "
            "master's web page links to their logs."
        )


def _report_refusal(url: str) -> None:
    """Spark tries a master for a minute, and then gives the reason only in its log."""
    log = lifecycle.log()
    logged = log.read_text(errors="replace") if log and log.exists() else ""
    if "All masters are unresponsive" not in logged:
        return
    if re.search("InvalidClassException|serialVersionUID", logged):
        raise LabkitError(f"The cluster at {url} runs another release of Spark. Install the same.")
    raise LabkitError(
        f"The master at {url} did not accept this driver's secret, or is no Spark master. Set "
        "spark.authenticate and spark.authenticate.secret as the cluster has them, in the "
        "spark-defaults.conf of the folder that SPARK_CONF_DIR names. Check the port too, which "
        "is usually 7077 and not the web page's."
    )


def _choose_checkpoint_folder(sc: Any) -> None:
    """On the cluster's own file system, or else in a folder that all its machines share."""
    from py4j.protocol import Py4JJavaError

    hadoop = internals.jvm().org.apache.hadoop.fs
    with suppress(Py4JJavaError):
        system = hadoop.FileSystem.get(internals.scala_context(sc).hadoopConfiguration())
        if system.getUri().getScheme() != "file":
            folder = hadoop.Path(system.getHomeDirectory(), f".labkit-checkpoints-{uuid4().hex}")
            sc.setCheckpointDir(folder.toString())
            system.deleteOnExit(folder)
            return
    for parent in (Path(tempfile.gettempdir()), cache_dir()):  # The second is in the home folder.
        if os.access(parent, os.W_OK) and not executors.cannot_write(sc, parent, private=True):
            sc.setCheckpointDir(f"file:{Scratch(parent).keep().folder}/checkpoints")
            return


def _python_chosen() -> bool:
    return os.environ.get("PYSPARK_PYTHON", "") not in ("", sys.executable, f"./{_FINDER}")


def _own_address(route: str) -> str:
    """SPARK_LOCAL_IP if another machine could connect to it, or else the way to the master."""
    address = route
    if name := chosen_address():
        chosen = ipaddress.ip_address(socket.getaddrinfo(name, 0)[0][4][0])
        if not (chosen.is_loopback or chosen.is_unspecified):
            address = str(chosen)
    return f"[{address}]" if ipaddress.ip_address(address).version == 6 else address


def _extend(chosen: dict[str, str], key: str, path: Path) -> None:
    listed = [*filter(None, chosen.get(key, "").split(",")), f"file:{path}"]
    chosen[key] = ",".join(dict.fromkeys(listed))
