"""The gcloud commands that create a Dataproc cluster, give it a job, and delete it.

Google's `gcloud` holds the user's credentials, so labkit never does.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from labkit import paths
from labkit.errors import LabkitError
from labkit.support.writing import os_errors, write

NAME, WORKERS, MAX_IDLE = "labkit", 5, "30m"
IMAGE = "3.0-debian13"
"""Spark 4.1 on Python 3.12. The 2.x images have Spark 3, which is too old for labkit."""
MASTER_TYPE, WORKER_TYPE = "e2-standard-4", "e2-standard-2"
JOBS = ("wordcount", "bigrams", "pagerank", "analyze", "graph")
LIBRARIES = ("chardet", "click", "platformdirs")
"""Those that the jobs import and that run as plain Python. NumPy, SciPy and Arrow do not."""

_LAUNCHER = 'from labkit.cli import main\n\nmain(prog_name="labkit")\n'
_DISK = "100GB"
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def create(
    name: str = NAME,
    *,
    workers: int = WORKERS,
    worker_type: str = WORKER_TYPE,
    image: str = IMAGE,
    max_idle: str = MAX_IDLE,
    region: str | None = None,
    project: str | None = None,
    more: Sequence[str] = (),
) -> list[str]:
    """`more` holds any other flags for gcloud."""
    if workers < 2:
        raise LabkitError("A Dataproc cluster needs at least two workers.")
    idle = re.fullmatch(r"([0-9]+)([smhd])", max_idle)
    if not idle or not 5 * 60 <= int(idle[1]) * _SECONDS[idle[2]] <= 14 * 86400:
        raise LabkitError(f"The idle time must be from 5m to 14d, such as 2h, not {max_idle!r}.")
    return [
        *("gcloud", "dataproc", "clusters", "create", _checked(name), *_place(region, project)),
        f"--image-version={image}",
        "--num-masters=1",
        f"--master-machine-type={MASTER_TYPE}",
        f"--master-boot-disk-size={_DISK}",
        f"--num-workers={workers}",
        f"--worker-machine-type={worker_type}",
        f"--worker-boot-disk-size={_DISK}",
        f"--delete-max-idle={max_idle}",
        "--enable-component-gateway",
        *more,
    ]


def submit(
    job: str,
    arguments: Sequence[str] = (),
    *,
    name: str = NAME,
    py_files: Sequence[str] = (),
    settings: Sequence[str] = (),
    region: str | None = None,
    project: str | None = None,
) -> list[str]:
    """`job` is a script or one of `JOBS`. What the command uploads is left in the cache."""
    if job not in JOBS and not job.endswith(".py"):
        raise LabkitError(f"{job!r} is neither a .py script nor one of {', '.join(JOBS)}.")
    if wrong := [setting for setting in settings if "=" not in setting]:
        raise LabkitError(f"A setting is written KEY=VALUE, not {wrong[0]!r}.")
    _refuse_local_files(arguments)
    launcher, *zips = map(str, bundle(paths.cache_dir() / "dataproc"))
    script, words = (launcher, [job, *arguments]) if job in JOBS else (job, arguments)
    return [
        *("gcloud", "dataproc", "jobs", "submit", "pyspark", _uploaded(script)),
        *(f"--cluster={_checked(name)}", *_place(region, project)),
        f"--py-files={_listed([_uploaded(file) for file in (*zips, *py_files)])}",
        *([f"--properties={_listed(settings)}"] if settings else []),
        *(["--", *words] if words else []),
    ]


def delete(name: str = NAME, *, region: str | None = None, project: str | None = None) -> list[str]:
    """The command asks no question, so the caller must."""
    place = _place(region, project)
    return ["gcloud", "dataproc", "clusters", "delete", _checked(name), *place, "--quiet"]


def bundle(folder: Path) -> list[Path]:
    """Write all that a driver needs: the `labkit` command as a script, and then its two zips.

    Each appears whole, in case another submission is uploading it.
    """
    from labkit.cluster.joining import PACKAGE, zip_packages

    folder = folder.absolute()
    with os_errors(f"Cannot write in {folder}"):
        write(script := folder / "labkit_job.py", _LAUNCHER)
        package = zip_packages(folder / PACKAGE, "labkit")
        return [script, package, zip_packages(folder / "labkit_libraries.zip", *LIBRARIES)]


def has_gcloud() -> bool:
    return bool(os.environ.get("LABKIT_GCLOUD") or shutil.which("gcloud"))


def find_gcloud() -> str:
    if not (program := shutil.which(os.environ.get("LABKIT_GCLOUD") or "gcloud")):
        raise LabkitError(
            "gcloud is not on the PATH, or where LABKIT_GCLOUD says. Install it from "
            "https://cloud.google.com/sdk/docs/install and run `gcloud init`."
        )
    return program


def run(command: Sequence[str]) -> None:
    """Run a whole gcloud command, with its output and its questions on this terminal."""
    # By its full path: given a bare name that fails to start, the system would try another gcloud.
    program = os.path.abspath(find_gcloud())
    with os_errors(f"Cannot run {program}"):
        status = subprocess.run([program, *command[1:]]).returncode
    if status:
        raise LabkitError(f"gcloud failed with status {status}. Its own message is above.")


def _listed(items: Sequence[str]) -> str:
    """The value of a flag that takes a list, as `gcloud topic escaping` describes it."""
    separator = ","
    while any(separator in item for item in items):
        separator = separator.strip(",") + "|"
    return ("" if separator == "," else f"^{separator}^") + separator.join(items)


def _checked(name: str) -> str:
    if not re.fullmatch(r"[a-z]([-a-z0-9]{0,49}[a-z0-9])?", name):
        raise LabkitError(
            f"{name!r} cannot name a cluster. Use up to 51 lower-case letters, digits and hyphens, "
            "with a letter first and no hyphen last."
        )
    return name


def _place(region: str | None, project: str | None) -> list[str]:
    """What is not given is left to gcloud's own configuration."""
    given = {"region": region, "project": project}
    return [f"--{flag}={value}" for flag, value in given.items() if value]


def _uploaded(file: str) -> str:
    """gcloud uploads a path, and takes a URI to be there already."""
    if urlsplit(file).scheme and ":/" in file:
        return file
    if not os.path.isfile(file):
        raise LabkitError(f"There is no file at {file}.")
    return os.path.abspath(file)


def _refuse_local_files(arguments: Sequence[str]) -> None:
    for argument in arguments:
        if os.path.exists(path := re.sub(r"^--?input=", "", argument)):
            raise LabkitError(
                f"{path} is on this machine, where the cluster cannot see it. Use a gs:// or "
                f"hdfs:// path in its place. To upload it: labkit fs put {path} gs://BUCKET/"
            )
