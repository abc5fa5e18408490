"""Start Spark's JVM, under a guard that ends it and clears up after it, whatever happens."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any, Self

from labkit.errors import LabkitError
from labkit.paths import log_folder
from labkit.spark import archive, settings
from labkit.spark.installation import Installation
from labkit.spark.settings import MASTER, MEMORY

START_SECONDS = 120
_LOGS_KEPT, _LOG_SECONDS = 20, 24 * 3600
# A socket's path has at most 104 bytes, and Spark's file name takes 43 of them.
_SOCKET_FOLDER_BYTES = 60

# Only Spark's launcher knows what to do with these.
_LAUNCHER_SETTINGS = re.compile(r"spark\.driver\.(extra|default)|spark\.submit\.deployMode")
_LAUNCHER_VARIABLES = (
    "SPARK_SUBMIT_OPTS",
    "SPARK_DIST_CLASSPATH",
    "HADOOP_CONF_DIR",
    "YARN_CONF_DIR",
)

# Standard input is a pipe from Python, so it ends when Python does, even by SIGKILL. The guard
# has a process group of its own, out of reach of the signals that Jupyter sends to a kernel's.
_GUARD = """
folder=$1 sockets=$2; shift 2; exec 3<&0
"$@" <&3 & child=$!
(read -r _ <&3; kill $child; sleep 3; kill -9 $child) >/dev/null 2>&1 &
trap '' TERM HUP
wait $child; status=$?
kill 0; rm -rf -- "$folder" "$sockets"; exit $status
"""
_lifelong: list[subprocess.Popen] = []


class Scratch:
    """A JVM's temporary folders, which last as long as the command that is run in them."""

    def __init__(self, parent: Path | None = None) -> None:
        # Spark reads some paths as lists, patterns or URIs, so only a plain one will do.
        if not parent and not re.fullmatch(r"[\w/.-]+", tempfile.gettempdir(), re.ASCII):
            parent = Path("/tmp")
        self.folder = self.sockets = Path(tempfile.mkdtemp(prefix="labkit-", dir=parent))
        if len(str(self.folder)) > _SOCKET_FOLDER_BYTES:
            self.sockets = Path(tempfile.mkdtemp(prefix="labkit-", dir="/tmp"))

    @cached_property
    def log(self) -> Path:
        """A new file in the cache, where it outlasts the JVM, or else one in the folder."""
        try:
            log_folder().mkdir(parents=True, exist_ok=True, mode=0o700)
            name = time.strftime("spark-%Y%m%d-%H%M%S-")
            handle, path = tempfile.mkstemp(".log", name, log_folder())
        except OSError:
            return self.folder / "spark.log"
        os.close(handle)
        for old in sorted(log_folder().glob("spark-*.log"))[:-_LOGS_KEPT]:
            with suppress(OSError):
                if old.stat().st_mtime < time.time() - _LOG_SECONDS:
                    old.unlink()
        return Path(path)

    def run(self, command: Sequence[str], **popen: Any) -> subprocess.Popen:
        """Start a command that writes to the log, and lives no longer than this process."""
        with self.log.open("a") as log:
            return self._guard(command, **{"stdout": log, "stderr": log, **popen})

    def keep(self) -> Self:
        """Run no command, and have the folders last as long as this process."""
        _lifelong.append(self._guard(["cat"], stdout=DEVNULL, stderr=DEVNULL))
        return self

    def _guard(self, command: Sequence[str], **popen: Any) -> subprocess.Popen:
        guard = ["/bin/sh", "-c", _GUARD, "labkit-guard", str(self.folder), str(self.sockets)]
        return subprocess.Popen([*guard, *command], stdin=PIPE, start_new_session=True, **popen)


def release(guard: subprocess.Popen) -> None:
    """End a guarded command now, and wait until nothing is left of it."""
    if guard.stdin:
        guard.stdin.close()
    try:
        guard.wait(5)
    except subprocess.TimeoutExpired:  # a forked child of ours is holding the pipe open
        os.killpg(guard.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            guard.wait(5)


class Jvm:
    """spark-submit's JVM, with labkit's settings beneath those that were `asked` for."""

    def __init__(self, found: Installation, asked: Mapping[str, str], *modules: Path) -> None:
        """`modules` are folders for the workers to import from, beyond this process's own."""
        self.found, self.asked, self.scratch = found, dict(asked), Scratch()
        folder, log = self.scratch.folder, self.scratch.log
        self.settings = settings.with_defaults(asked, found.python, folder, self.scratch.sockets)
        self.environment = self._environment(modules)
        self.prepared, self.direct = archive.load(found), not self._needs_launcher()
        self.options = [
            *settings.java_tuning(asked),
            f"-XX:ErrorFile={log.with_suffix('.crash.log')}",
            f"-Djava.io.tmpdir={folder}",
            f"-Dlabkit.folder={folder}",
            f"-Dlabkit.log={log}",
            f"-Dlabkit.master={self.settings[MASTER]}",
        ]
        if not (found.conf_dir / "log4j2.properties").exists():
            self.options.append(f"-Dlog4j2.configurationFile={settings.LOG_CONFIG}")

    def start(self, application: Sequence[str], **popen: Any) -> subprocess.Popen:
        options = [*self.options, *(self.prepared.options if self.prepared else ())]
        if self.prepared and self.direct:
            heap = "-Xmx" + self.settings[MEMORY].rstrip("bB")
            command = [*self.prepared.java, heap, *options, archive.MAIN_CLASS]
        else:
            theirs = self.environment.get("SPARK_SUBMIT_OPTS", "")
            self.environment["SPARK_SUBMIT_OPTS"] = f"{submit_options(options)} {theirs}"
            command = [str(self.found.home / "bin" / "spark-submit")]
            if "spark.driver.extraClassPath" not in self.asked:
                command.append(archive.class_path_option(self.found))
        file = settings.write_defaults(self.scratch.folder, self.settings)
        command += [f"--properties-file={file}", *application]
        self.process = self.scratch.run(command, env=self.environment, **popen)
        return self.process

    def connect(self) -> Any:
        """Start the JVM as PySpark's gateway, and return the gateway."""
        greeting = self.scratch.folder / "gateway"
        self.environment["_PYSPARK_DRIVER_CONN_INFO_PATH"] = str(greeting)
        self.start(["pyspark-shell"])
        try:
            # Import while the JVM starts. The first call to it would load the second, and pandas.
            from pyspark.java_gateway import launch_gateway

            with suppress(ImportError):
                import_module("pyspark.testing.utils")
            self.wait_until(greeting.exists)
        except BaseException:
            release(self.process)
            raise
        packed = greeting.read_bytes()  # the port, the secret's length, and the secret
        port, secret = int.from_bytes(packed[:4]), packed[8:].decode()
        os.environ.update(PYSPARK_GATEWAY_PORT=str(port), PYSPARK_GATEWAY_SECRET=secret)
        try:
            return launch_gateway()
        finally:
            del os.environ["PYSPARK_GATEWAY_PORT"], os.environ["PYSPARK_GATEWAY_SECRET"]

    def wait_until(self, has_started: Callable[[], bool]) -> None:
        with self.time_limit():
            while self.process.poll() is None and not has_started():
                time.sleep(0.005)
            if not has_started():
                raise LabkitError(failure("Spark's JVM stopped as it started.", self.scratch.log))

    @contextmanager
    def time_limit(self) -> Iterator[None]:
        """End the JVM if a step of its start hangs, which ends any call that is waiting on it."""
        # A cluster may keep an application in a queue, and packages have to be downloaded.
        waits = "spark.jars.packages" in self.asked or not settings.is_local(self.settings[MASTER])
        seconds, began = START_SECONDS * (10 if waits else 1), time.monotonic()
        timer = threading.Timer(seconds, release, [self.process])
        timer.daemon = True
        timer.start()
        try:
            yield
        except Exception:
            if time.monotonic() - began < seconds:
                raise
            heading = f"Spark had not started after {seconds} seconds, so labkit stopped it."
            raise LabkitError(failure(heading, self.scratch.log)) from None
        finally:
            timer.cancel()

    def _needs_launcher(self) -> bool:
        return (
            self.found.conf_dir.is_dir()
            and any(file.suffix != ".template" for file in self.found.conf_dir.iterdir())
            or any(map(os.environ.get, _LAUNCHER_VARIABLES))
            or any(map(_LAUNCHER_SETTINGS.match, self.asked))
        )

    def _environment(self, modules: Sequence[Path]) -> dict[str, str]:
        env = self.found.environment() | {"SPARK_CONNECT_MODE": "0", "PYTHONHASHSEED": "0"}
        master = self.settings[MASTER]
        # A standalone cluster's executors need the driver, whose address is a setting, not its UI.
        private = master.startswith(("spark:", "local"))
        if address := settings.chosen_address() or (private and settings.LOOPBACK):
            # The first is all that keeps the UI on loopback; the second spares the host's name.
            env.update(SPARK_LOCAL_IP=address, SPARK_LOCAL_HOSTNAME=address)
        else:
            del env["SPARK_LOCAL_IP"]  # YARN and Kubernetes must be able to reach both
        if not settings.on_this_machine(master):
            del env["PYSPARK_PYTHON"]
            if python := os.environ.get("PYSPARK_PYTHON"):
                env["PYSPARK_PYTHON"] = python
            if address:
                env.setdefault("SPARK_PUBLIC_DNS", address)  # for the link to the UI
        if self.found.python == sys.executable:
            env["PYTHONSAFEPATH"] = "1"
        folders = [*map(str, modules), *settings.import_path(self.found.python)]
        return env | {"PYTHONPATH": os.pathsep.join(dict.fromkeys(folders))}


def submit_options(options: Sequence[str]) -> str:
    """JVM options as one string, quoted as Spark's launcher expects."""
    return " ".join('"' + re.sub(r'["\\]', r"\\\g<0>", option) + '"' for option in options)


def failure(heading: str, log: Path) -> str:
    """A message about a JVM that failed to start, which quotes the end of its log."""
    lines = log.read_text(errors="replace").splitlines() if log.exists() else []
    tail = [f"    {line}" for line in lines if line.strip() and not re.match(r"\t|WARNING", line)]
    where = f"Its log is {log}. " if log.exists() else ""
    return "\n".join([heading, *tail[-5:], f"{where}Try `labkit doctor`."])
