"""Find a standalone master and its secret, and ask it about its cluster.

Spark would wait for one that is not there, or is full, and say nothing.
"""

import json
import os
import socket
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlsplit

from labkit.errors import LabkitError
from labkit.paths import cache_dir
from labkit.spark import settings, ui
from labkit.support.writing import is_locked, locked, os_errors

PAGE_PORT, PAGE_KEY = "spark.master.ui.port", "spark.labkit.masterPageSecret"
_SECONDS = 15
_BOOT = Path("/proc/sys/kernel/random/boot_id")


def route(master: str) -> str:
    """This machine's address on the way to the master, or to any of a list of them."""
    for place in master.removeprefix("spark://").split(","):
        parts = urlsplit(f"//{place}")
        try:
            with socket.create_connection((parts.hostname, parts.port or 0), _SECONDS) as link:
                return link.getsockname()[0]
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
    raise LabkitError(
        f"No Spark master answers at {master} ({reason}). Check the URL, and LABKIT_MASTER if you "
        "have set it. `labkit cluster up` starts a cluster on this machine."
    )


def state(master: str, given: Mapping[str, str]) -> Any:
    """What the master's web page says, or None if it is not where the `given` settings put it.

    The names are Spark's. Each of `workers` has a state, cores, coresfree, and memory and
    memoryfree in megabytes. Each of `activeapps` has an id, name, user and cores.
    """
    if "," in master:  # Of several masters, only Spark can tell which one leads.
        return None
    host, _, port = master.removeprefix("spark://").rpartition(":")
    page = f"{host}:{given.get(PAGE_PORT, 8080)}"
    headers = {"Authorization": ui.authorization(given[PAGE_KEY])} if PAGE_KEY in given else {}
    with suppress(OSError, HTTPException, ValueError, AttributeError):
        with closing(HTTPConnection(page, timeout=_SECONDS)) as link:
            link.request("GET", "/json/", headers=headers)
            report = json.load(link.getresponse(), object_hook=lambda d: SimpleNamespace(**d))
        # The machine may have another master, or another program on that port.
        if report.url.startswith("spark://") and report.url.endswith(f":{port}"):
            return report
    return None


def records() -> Path:
    """The folder that describes this user's clusters on this machine.

    A room of Linux machines may share one home, so each has its own. A host's name would not tell
    them apart safely, because a laptop's changes with the network.
    """
    machine = _BOOT.read_text().strip() if _BOOT.exists() else "local"
    return cache_dir() / "cluster" / f"{machine}-{os.getuid()}"


def make_records() -> Path:
    with os_errors(f"Set LABKIT_CACHE to a folder that you can write in. Cannot make {records()}"):
        records().mkdir(parents=True, exist_ok=True, mode=0o700)
    return records()


def conf_dir(master: str) -> Path:
    """Where the settings for joining one of this user's own clusters are kept."""
    return records() / master.rpartition(":")[2]


@contextmanager
def published(master: str, to_join: Mapping[str, str]) -> Iterator[None]:
    """Let this user's drivers find a cluster's secret, for as long as the block lasts."""
    make_records()
    conf_dir(master).mkdir(exist_ok=True)
    with locked(conf_dir(master) / "lock", f"Another cluster is at {master}.", _SECONDS):
        file = settings.write_defaults(conf_dir(master), to_join)
        try:
            yield
        finally:
            file.unlink(missing_ok=True)


def own_settings(master: str) -> dict[str, str]:
    """The settings for joining a cluster that this user has running here, or else none."""
    folder = conf_dir(master)
    is_own = settings.on_this_machine(master) and os.access(folder, os.W_OK)
    # With no one holding the lock, the file would be a killed cluster's.
    return settings.spark_defaults(folder) if is_own and is_locked(folder / "lock") else {}
