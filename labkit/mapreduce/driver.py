"""The driver passes workers' reports to the scheduler, and sends its choices back as orders.

Workers write in scratch folders, and only the driver moves files into place. It does so for the
first attempt to finish each task, which is why a late duplicate can do no harm.
"""

import os
import secrets
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TextIO

from labkit.errors import LabkitError
from labkit.mapreduce import Settings, job, network, tasks
from labkit.mapreduce.events import FORMAT, LOG_NAME, Log, profiling
from labkit.mapreduce.mapreduce_pb2 import Chunk, Order, Report
from labkit.mapreduce.scheduler import MAP, STOP, Attempt, Scheduler
from labkit.mapreduce.tasks import intermediate_name, result_name
from labkit.support import writing
from labkit.support.progress import Bars
from labkit.text.blocks import Split, known_encoding

GOODBYE_SECONDS = 1.0
"""How long the driver stays after the job, so that every worker hears that it is over."""


def run(settings: Settings, workers: int = 0) -> None:
    """Run a job on some new workers and, if it is given an address, on any others that turn up."""
    token = network.token_for(settings.address) if settings.address else secrets.token_hex()
    with profiling("driver", settings.profile) as profiled, ExitStack() as stack:
        with profiled:
            driver = Driver(settings)
        server = network.Server(settings.address or "127.0.0.1:0", settings.threads)
        driver.begin(server.address, stack)

        def answer(report: Report) -> Order:
            with driver.lock, profiled:
                return driver.answer(report)

        stack.enter_context(server.serving(answer, token))
        stack.callback(driver.end, "The driver was interrupted.")
        processes = [
            stack.enter_context(_worker(f"worker-{n}", server.address, token, settings.profile))
            for n in range(1, workers + 1)
        ]
        while not driver.over.wait(0.1):
            if processes and all(process.poll() is not None for process in processes):
                codes = ", ".join(str(process.returncode) for process in processes)
                driver.end(f"Every worker has died (exit status {codes}), so the job cannot end.")
        if settings.address:
            time.sleep(GOODBYE_SECONDS)
        # Give the workers time to save their profiles, but do not wait for a frozen one.
        deadline = time.monotonic() + GOODBYE_SECONDS * (10 if settings.profile else 1)
        for process in processes:
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(0, deadline - time.monotonic()))
    if driver.error:
        raise LabkitError(driver.error)


@contextmanager
def _worker(name: str, address: str, token: str, profile: bool) -> Iterator[subprocess.Popen]:
    command = [sys.executable, "-P", "-m", "labkit", "mapreduce", "worker", "--supervised"]
    command += ["--name", name, "--address", address, *(["--profile"] if profile else [])]
    env = os.environ | {network.TOKEN_VARIABLE: token, "PYTHONHASHSEED": "0"}
    # In a group of its own, so that Ctrl-C reaches the driver alone.
    process = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, start_new_session=True)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


class Driver:
    """One run of one job."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._run = settings, secrets.token_hex(8)
        self._job = job.load(settings.job)
        self._chunks = tasks.deal(tasks.find_inputs(settings.folder), settings.maps)
        self._encoding = known_encoding(settings.encoding) if settings.encoding else ""
        self._tmp, self._out = Folder(Path("tmp"), self._run), Folder(Path("out"), self._run)
        self._names: dict[tuple[str, int], str] = {}
        self._last_seen: dict[str, float] = {}
        self._results: list[Path] = []
        self.lock, self.over, self.error = threading.RLock(), threading.Event(), ""

    def begin(self, address: str, stack: ExitStack) -> None:
        """Claim the folders and open the log, for as long as `stack` lasts."""
        maps, buckets = self._settings.maps, self._settings.reduces
        names = [intermediate_name(n, bucket) for n in range(maps) for bucket in range(buckets)]
        self._tmp.claim([*names, LOG_NAME], stack)
        self._out.claim(map(result_name, range(buckets)), stack)
        self._tmp.clear()
        self._log = Log(stack.enter_context(self._tmp.open_log()), stack.enter_context(Bars()))
        self._log.add("job", format=FORMAT, maps=maps, reduces=buckets, address=address)
        self._scheduler = Scheduler(
            maps, buckets, self._settings.timeout, self._job.schedule, self._log.add
        )

    def end(self, error: str = "") -> None:
        """From now on, tell every worker to stop."""
        with self.lock:
            if not self.over.is_set():
                self.error = error
                self.over.set()
                self._log.add("end", error=error, last_seen=self._last_seen)

    def answer(self, report: Report) -> Order:
        if report.run not in ("", self._run):
            return Order(action=Order.STOP, error="Its own driver has gone, and this is a new one.")
        if not self.over.is_set():
            try:
                if order := self._decide(report):
                    return order
            except (Exception, SystemExit) as error:
                self.end(job.describe(error))
        action = Order.STOP if self.over.is_set() else Order.WAIT
        return Order(run=self._run, action=action, error=self.error)

    def _decide(self, report: Report) -> Order | None:
        worker, now = self._register(report), time.monotonic()
        if report.state != Report.IDLE:
            attempt = self._scheduler.attempts[report.attempt]
            if report.state == Report.BUSY:
                if report.progressed:
                    self._scheduler.progressed(attempt, now)
                return None
            if report.state == Report.FAILED:
                self._scheduler.failed(attempt, report.error)
            elif self._scheduler.finished(attempt, report.pairs):
                self._keep(attempt)
                for guess in report.guesses:
                    if guess.encoding not in self._log.history.guesses:
                        self._log.add("guess", file=guess.file, encoding=guess.encoding)
        choice = self._scheduler.assign(worker, now)
        if choice == STOP:
            self._publish_results()
            self.end()
        return self._order(choice) if isinstance(choice, Attempt) else None

    def _register(self, report: Report) -> str:
        """The worker's name, with its process number if another has the same name."""
        name, pid = identity = report.worker, report.pid
        if identity not in self._names:
            self._names[identity] = f"{name} ({pid})" if name in self._last_seen else name
            self._log.add("join", worker=self._names[identity], pid=pid)
        self._last_seen[self._names[identity]] = self._log.clock()
        return self._names[identity]

    def _order(self, attempt: Attempt) -> Order:
        task = attempt.number
        if attempt.kind == MAP:
            chunks = self._chunks[task]
        else:
            names = (intermediate_name(n, task) for n in range(self._settings.maps))
            chunks = [Split(str(self._tmp.path / name)) for name in names]
        return Order(
            run=self._run,
            action=Order.MAP if attempt.kind == MAP else Order.REDUCE,
            attempt=attempt.id,
            task=task,
            buckets=self._settings.reduces,
            inputs=[Chunk(path=os.fsencode(c.name), start=c.start, end=c.end) for c in chunks],
            encoding=self._encoding,
            scratch=os.fsencode(self._scratch(attempt)),
            job=os.fsencode(self._job.path),
            job_digest=self._job.digest,
        )

    def _scratch(self, attempt: Attempt) -> Path:
        # Beside the files' final place, since a rename is atomic only within one file system.
        return (self._tmp if attempt.kind == MAP else self._out).scratch / str(attempt.id)

    def _keep(self, attempt: Attempt) -> None:
        scratch = self._scratch(attempt)
        if attempt.kind == MAP:
            for bucket in range(self._settings.reduces):
                self._tmp.publish(scratch / intermediate_name(attempt.number, bucket))
            shutil.rmtree(scratch, ignore_errors=True)
        else:
            self._results.append(scratch / result_name(attempt.number))

    def _publish_results(self) -> None:
        """Only now do the last run's results go, so a job that fails leaves them as they were."""
        self._out.check_free(result.name for result in self._results)
        self._out.clear()
        for result in self._results:
            self._out.publish(result)


class Folder:
    """tmp/ or out/, in which labkit touches only the files that it wrote itself.

    A hidden subfolder holds a lock, the workers' unfinished files, and the digest of every file
    that was moved into place. A file that has been edited since has become the user's.
    """

    def __init__(self, path: Path, run: str) -> None:
        self.path = path.absolute()
        self._hidden = self.path / ".labkit-mapreduce"
        self.scratch = self._hidden / f"run-{run}"
        self._own = writing.OwnFiles(self._hidden)

    def claim(self, names: Iterable[str], stack: ExitStack) -> None:
        """Get ready to write files of these names. Other drivers stay out while `stack` lasts."""
        self._hidden.mkdir(parents=True, exist_ok=True)
        busy = f"Another driver is using {self.path}. Let it finish, or work in another folder."
        stack.enter_context(writing.locked(self._hidden / "lock", busy))
        self._convert_old_records()
        for abandoned in self._hidden.glob("run-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        self.check_free(names)
        self.scratch.mkdir()
        stack.callback(shutil.rmtree, self.scratch, ignore_errors=True)

    def check_free(self, names: Iterable[str]) -> None:
        """Refuse to go on if a file of the user's has one of these names."""
        for path in (self.path / name for name in names):
            if (path.exists() or path.is_symlink()) and not self._is_ours(path):
                raise LabkitError(
                    f"{path} is in the way. labkit did not write it, or it has been edited since, "
                    "so it was left alone. Move it, or work in another folder."
                )

    def clear(self) -> None:
        """Remove what earlier runs wrote."""
        for path in list(filter(self._is_ours, self.path.iterdir())):
            path.unlink()
        self._own.forget_all()

    def publish(self, file: Path) -> None:
        """Move a finished file into place, in one step that no reader can see half done."""
        self.check_free([file.name])
        self._own.record(file)
        file.rename(self.path / file.name)

    def open_log(self) -> TextIO:
        """A new event log, in which each line can be read as soon as it is written."""
        (self.scratch / LOG_NAME).touch()
        self.publish(self.scratch / LOG_NAME)
        return open(self.path / LOG_NAME, "a", encoding="utf-8", buffering=1)

    def _is_ours(self, path: Path) -> bool:
        # The log grows after it is recorded, until its driver ends or is killed.
        return bool(self._own.recorded(path)) if path.name == LOG_NAME else path in self._own

    def _convert_old_records(self) -> None:
        """labkit 0.1 listed its files in one ledger, with "-" for the digest of the log."""
        if (ledger := self._hidden / "ledger").exists():
            for digest, name in map(str.split, ledger.read_text().splitlines()[1:]):
                if (path := self.path / name).is_file() and digest in ("-", writing.digest(path)):
                    self._own.record(path)
            ledger.unlink()
