"""A standalone cluster on this machine, which lasts no longer than the process that starts it.

For `labkit cluster up`, that is a keeper process, which holds a lock for as long as it lives. So
the lock alone says whether the cluster is up, and a record that a crash left means nothing.
"""

import atexit
import json
import os
import re
import secrets
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path
from typing import NamedTuple, Self

import psutil

from labkit.cluster import master
from labkit.errors import LabkitError
from labkit.paths import cache_dir
from labkit.spark import lifecycle, settings, ui
from labkit.spark.installation import Installation, find_installation
from labkit.spark.jvm import Scratch, failure, release, submit_options
from labkit.spark.settings import LOG_CONFIG, LOOPBACK, machine_memory, to_bytes
from labkit.support import writing

FORMAT = 1
_KEEPER = "labkit.cluster.running"
_LEAST_MEMORY = 512 * 2**20  # Spark refuses an executor of less than 450 MB
_USUAL_UI_PORT = 8080
_START_SECONDS, _STOP_SECONDS, _COMMAND_SECONDS = 180, 60, 600
_OPTIONS = (
    # A daemon does little but wait, so it gets the JVM's cheapest compiler and collector.
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-XX:-UsePerfData",
    f"-Dlog4j2.configurationFile={LOG_CONFIG}",
    "-Dlabkit.level=info",
    # Either would let any web page that the user opens start or end a job.
    "-Dspark.master.rest.enabled=false",
    "-Dspark.ui.killEnabled=false",
    "-Dspark.master.ui.decommission.allow.mode=DENY",
    "-Dspark.deploy.recoveryMode=NONE",
    "-Dspark.port.maxRetries=500",  # A whole class may start clusters on one machine.
)


class Node:
    """A master or a worker. It has a scratch folder to itself, as if it were a machine."""

    def __init__(
        self, name: str, found: Installation, given: Mapping[str, str], arguments: Sequence[str]
    ) -> None:
        self.name, scratch = name, Scratch()
        self.log, folder = scratch.log, str(scratch.folder)
        options = [*_OPTIONS, f"-Dlabkit.log={self.log}", f"-Djava.io.tmpdir={folder}"]
        dropped = ("SPARK_MASTER_", "SPARK_WORKER_", "SPARK_PUBLIC_DNS")
        env = {k: v for k, v in found.environment().items() if not k.startswith(dropped)} | {
            "SPARK_ENV_LOADED": "1",  # spark-env.sh might move the daemon off loopback
            "SPARK_LOCAL_HOSTNAME": LOOPBACK,
            "SPARK_DAEMON_MEMORY": "512m",
            "SPARK_DAEMON_JAVA_OPTS": submit_options(options),
            "SPARK_LOCAL_DIRS": folder,
            "SPARK_WORKER_DIR": f"{folder}/work",
        }
        main = "master.Master" if name == "master" else "worker.Worker"
        file = settings.write_defaults(scratch.folder, given)
        command = [str(found.home / "bin" / "spark-class"), f"org.apache.spark.deploy.{main}"]
        command += ["--host", LOOPBACK, "--properties-file", str(file), *arguments]
        self.guard = scratch.run(command, env=env, cwd=folder)

    @property
    def alive(self) -> bool:
        return self.guard.poll() is None

    def wait_for(self, pattern: str) -> re.Match[str]:
        """Wait until the daemon logs this."""
        deadline = time.monotonic() + _START_SECONDS
        while self.alive and time.monotonic() < deadline:
            with suppress(FileNotFoundError):
                if match := re.search(pattern, self.log.read_text(errors="replace")):
                    return match
            time.sleep(0.05)
        raise LabkitError(failure(f"The cluster's {self.name} did not start.", self.log))

    def kill(self) -> None:
        """End it as a power cut would: at once, with all that it started and all that it stored."""
        # The daemon goes last, because its end is the guard's cue to clear the folder. It is
        # paused meanwhile, so that it neither reports the executors' deaths nor replaces them.
        for daemon in psutil.Process(self.guard.pid).children() if self.alive else ():
            with suppress(psutil.NoSuchProcess):
                daemon.suspend()
                for process in daemon.children(recursive=True):
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
                daemon.kill()
        release(self.guard)

    def __repr__(self) -> str:
        return f"<{self.name}: {'alive' if self.alive else 'dead'}>"


class Cluster:
    master: str
    """The URL to give to `labkit.context` or to `--master`."""
    ui: str
    """The address of the master's web page."""
    workers: list[Node]
    """Numbered from 0. A worker that has been killed keeps its place."""

    def __init__(self, workers: int, cores: int, memory: str, port: int) -> None:
        _check_size(workers, cores, memory)
        self.cores, self.memory, self.workers, self.master = cores, memory, [], ""
        found = find_installation()
        ports = ["--port", str(port), "--webui-port", str(port and _USUAL_UI_PORT)]
        secret = {"spark.authenticate": "true", "spark.authenticate.secret": secrets.token_hex(32)}
        given = secret | settings.spark_defaults(found.conf_dir) | ui.settings()
        self._master, self._record = Node("master", found, given, ports), ExitStack()
        atexit.register(self.down)
        try:
            self.master = self._master.wait_for(r"Starting Spark master at (\S+)\n")[1]
            page = self._master.wait_for(r"Bound MasterWebUI .* started at (\S+)\n")[1]
            self.ui = ui.link(page) or page
            self._record.enter_context(master.published(self.master, _to_join(given, page)))
            size = ["--cores", str(cores), "--memory", memory, "--webui-port", "0", self.master]
            for number in range(workers):
                self.workers.append(Node(f"worker {number}", found, given, size))
            for worker in self.workers:
                worker.wait_for("Successfully registered with master")
        except BaseException:
            self.down()
            raise

    def kill_worker(self, number: int) -> None:
        """Kill `workers[number]` and its executors. What they had cached or shuffled is lost."""
        if number not in range(len(self.workers)):
            last = len(self.workers) - 1
            raise LabkitError(f"There is no worker {number!r}. They are numbered 0 to {last}.")
        self.workers[number].kill()

    def wait(self) -> None:
        """Return when the master has ended."""
        self._master.guard.wait()

    def down(self) -> None:
        """End the cluster, and first this process's Spark if it runs there. Safe to call again."""
        atexit.unregister(self.down)
        try:
            if self._master.alive and (sc := lifecycle.running()) and sc.master == self.master:
                sc.stop()
        finally:
            self._record.close()
            for node in [*self.workers, self._master]:
                node.kill()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.down()

    def __repr__(self) -> str:
        if not self._master.alive:
            return "<standalone cluster: down>"
        alive = sum(worker.alive for worker in self.workers)
        each = f"{self.cores} {'cores' if self.cores > 1 else 'core'} and {self.memory}"
        return f"<standalone cluster: {alive} of {len(self.workers)} workers alive, {each} each>"


def _to_join(given: dict[str, str], page: str) -> dict[str, str]:
    """Those of a cluster's settings that its drivers need too."""
    shared = ("spark.authenticate", "spark.network.crypto.")
    needed = {key: value for key, value in given.items() if key.startswith(shared)}
    needed[master.PAGE_PORT] = page.rpartition(":")[2]
    return needed | ({master.PAGE_KEY: key} if (key := ui.key()) else {})


def _check_size(workers: int, cores: int, memory: str) -> None:
    for name, number in {"workers": workers, "cores": cores}.items():
        if not isinstance(number, int) or number < 1:
            raise LabkitError(f"The number of {name} must be 1 or more, not {number!r}.")
    if not (size := to_bytes(str(memory))):
        raise LabkitError(f"{memory!r} is not an amount of memory. Write it like '1g' or '1500m'.")
    if size < _LEAST_MEMORY:
        raise LabkitError(f"A worker needs at least 512m of memory, not {memory}.")
    if workers * size > (most := machine_memory()):
        raise LabkitError(
            f"{workers} × {memory} is more than this machine's {most >> 20}m of memory. "
            "Ask for fewer workers, or smaller ones."
        )


def standalone(workers: int = 2, cores: int = 1, memory: str = "1g", port: int = 0) -> Cluster:
    """Start a master and some workers on this machine, and wait until they are ready.

    `cores` and `memory` are each worker's. `port` is the master's: by default, any free one.
    The cluster ends with `down()`, with its `with` block, or with this Python process.
    """
    return Cluster(workers, cores, memory, port)


class Record(NamedTuple):
    """The cluster that `labkit cluster up` has left running."""

    keeper: int
    master: str
    ui: str
    workers: int
    cores: int
    memory: str


def up(workers: int, cores: int, memory: str, port: int) -> Record:
    """Start the cluster, unless one of this size is up already."""
    _check_size(workers, cores, memory)
    with _one_command():
        if not (record := _current()):
            return _start_keeper([workers, cores, memory, port])
    size = (record.workers, record.cores, to_bytes(record.memory))
    if size != (workers, cores, to_bytes(memory)):
        raise LabkitError(
            f"A cluster of another size is up already: --workers {record.workers} --cores "
            f"{record.cores} --memory {record.memory}. Run `labkit cluster down` first."
        )
    return record


def down() -> bool:
    """End the cluster, and say whether there was one."""
    with _one_command():
        if not (record := _current()):
            return False
        with suppress(psutil.NoSuchProcess):
            keeper = psutil.Process(record.keeper)
            if _KEEPER in keeper.cmdline():
                keeper.terminate()
        late = f"The cluster's process {record.keeper} did not end."
        with writing.locked(_path("keeper.lock"), late, _STOP_SECONDS):
            _path("record.json").unlink(missing_ok=True)
        return True


def status() -> list[str] | None:
    """Lines about the cluster, or None if it is not up."""
    with _one_command():
        if not (record := _current()):
            return None
    lines = [f"Master       {record.master}", f"Web page     {record.ui}"]
    lines.append(f"Secret       {master.conf_dir(record.master)}/spark-defaults.conf")
    if not (state := master.state(record.master, master.own_settings(record.master))):
        return [*lines, "The master does not answer. Run `labkit cluster down`."]
    for worker in state.workers:
        use = f"{worker.cores - worker.coresfree} of {worker.cores} cores in use"
        health = f"alive, {worker.memory}m, {use}" if worker.state == "ALIVE" else "dead"
        lines.append(f"Worker       {health}")
    return lines + [f"Application  {app.name}, cores: {app.cores}" for app in state.activeapps]


def _current() -> Record | None:
    if not writing.is_locked(_path("keeper.lock")):
        _path("record.json").unlink(missing_ok=True)
        return None
    try:
        stored = json.loads(_path("record.json").read_text())
        if stored.pop("format") == FORMAT:
            return Record(**stored)
    except (OSError, ValueError, KeyError, TypeError):
        pass
    raise LabkitError(
        f"A cluster is starting, or its record {_path('record.json')} is damaged. Try again. "
        f"If this stays, end the process `python -m {_KEEPER}`, and the cluster ends with it."
    )


def _start_keeper(size: list[int | str]) -> Record:
    keeper = subprocess.Popen(
        [sys.executable, "-m", _KEEPER, json.dumps(size)],
        cwd=Path(__file__).parents[2],
        env=find_installation().environment() | {"LABKIT_CACHE": str(cache_dir())},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )
    try:
        assert keeper.stdout
        with keeper.stdout:
            output = keeper.stdout.read()  # It lets go of the pipe when the cluster is ready.
        if _path("record.json").exists() and (record := _current()):
            return record
        raise LabkitError(output.strip() or "The cluster ended as it started.")
    except BaseException:
        keeper.terminate()
        keeper.wait()
        raise


def _keep(workers: int, cores: int, memory: str, port: int) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    lock = writing.locked(_path("keeper.lock"), "A cluster is up already.", _STOP_SECONDS)
    with lock, Cluster(workers, cores, memory, port) as cluster:
        record = Record(os.getpid(), cluster.master, cluster.ui, workers, cores, memory)
        writing.write(_path("record.json"), json.dumps({"format": FORMAT, **record._asdict()}))
        with open(os.devnull, "w") as nowhere:
            for stream in (sys.stdout, sys.stderr):
                os.dup2(nowhere.fileno(), stream.fileno())
        cluster.wait()


def _path(name: str) -> Path:
    return master.make_records() / name


def _one_command() -> AbstractContextManager[None]:
    busy = "Another `labkit cluster` command has not finished."
    return writing.locked(_path("command.lock"), busy, _COMMAND_SECONDS)


if __name__ == "__main__":
    try:
        _keep(*json.loads(sys.argv[1]))
    except LabkitError as error:
        sys.exit(str(error))
