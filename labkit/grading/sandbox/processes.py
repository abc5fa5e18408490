"""The grader's end of the sandbox: start the process, keep it in its limits, and talk to it."""

import math
import os
import selectors
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from itertools import accumulate
from pathlib import Path
from pwd import struct_passwd
from typing import Any

import psutil

from labkit.errors import LabkitError
from labkit.grading.assignment.model import Limits, figure
from labkit.grading.sandbox import guard, messages, mounts
from labkit.grading.sandbox.messages import Ending, Reply, Request
from labkit.spark import archive
from labkit.spark.installation import Installation, find_installation

DISK, PROCESSES, _THREADS = 2**30, 256, 4096
_LEAST_FILE = 16 * 2**10
"""What a file counts for at least, so that a flood of empty ones is a flood too."""
_TAIL, _REPLY_BYTES = 8 * 2**10, 4 * 2**20
_POLL_SECONDS, _START_SECONDS = 0.1, 600
_EXHAUSTED = (Ending.MEMORY, Ending.DISK, Ending.PROCESSES)
_DIED = Reply(Ending.EXITED, "Python ended in the middle of it.")
_TOO_LATE = Reply(Ending.TIME, "The time for marking the whole submission ran out.")

# The kernel's own limits hold between two measurements. If the machine runs short, this dies first.
_LIMITED = """
import contextlib, os, resource, sys
for name, most in {limits}.items():
    with contextlib.suppress(ValueError):  # it is lower already
        resource.setrlimit(getattr(resource, name), (most, most))
with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
    score.write("1000")
os.execvp(sys.argv[1], sys.argv[1:])
"""
_preparing = threading.Lock()
_users: list[struct_passwd] = []


class Runner:
    """It starts Spark when first asked, and afresh, with clean files, after a run has ended it."""

    def __init__(
        self,
        work: Path,
        limits: Limits,
        isolated: bool,
        hidden: Sequence[Path],
        deadline: float = math.inf,
    ) -> None:
        self._work, self._limits, self._isolated, self._hidden = work, limits, isolated, hidden
        self._deadline, self._stack = deadline, ExitStack()
        self._running: Running | None = None
        self._items: set[str] = set()

    def ask(self, request: Request, size: int) -> Reply:
        """`size` is how many bytes the right reply takes."""
        if time.monotonic() > self._deadline:
            return _TOO_LATE
        if not isinstance(request, messages.Find):
            self._items.add(request.name)
        reply = self._exchange(messages.pickled(request), self._limits.seconds, 4 * size)
        others = self._items - {request.name}
        if reply.ending in (*_EXHAUSTED, Ending.TIME, Ending.FLOOD, Ending.EXITED):
            self.close()
        if others and reply.ending in _EXHAUSTED:
            return self.ask(request, size)  # What another item left behind may be to blame.
        return reply

    def close(self) -> None:
        self._running, self._items = None, set()
        self._stack.close()

    def _start(self) -> "Running":
        scratch = self._stack.enter_context(folder())
        shutil.copytree(self._work, scratch / messages.HANDED_IN)
        memory, hidden = self._limits.memory, [*guard.hidden(), *self._hidden]
        command = [sys.executable, "-P", "-m", f"{__package__}.server", str(memory)]
        started = run(command, scratch, memory, isolated=self._isolated, hidden=hidden)
        self._running = running = self._stack.enter_context(started)
        ready = self._exchange(b"", _START_SECONDS, 0)
        if ready.ending is Ending.DONE or ready is _TOO_LATE:
            return running
        self.close()  # Nothing of the student's has been read yet, so it is not their fault.
        more = " Raise memory_mb under [limits]." if ready.ending is Ending.MEMORY else ""
        errors = running.stderr_tail.strip()[-1500:]
        raise LabkitError(
            f"Spark could not start for marking ({ready.ending}).{more}\n{errors}".strip()
        )

    def _exchange(self, message: bytes, seconds: float, room: int) -> Reply:
        """It never blocks, since the student's code may keep either pipe waiting."""
        running = self._running or self._start()
        requests, replies = running.process.stdin, running.process.stdout
        assert requests and replies
        unsent, line = memoryview(message), bytearray()
        deadline = time.monotonic() + seconds
        os.set_blocking(requests.fileno(), False)
        with selectors.DefaultSelector() as waiting:
            waiting.register(replies, selectors.EVENT_READ)
            waiting.register(requests, selectors.EVENT_WRITE)
            while not line.endswith(b"\n"):
                if time.monotonic() > self._deadline:
                    return _TOO_LATE
                if time.monotonic() > deadline:
                    text = f"It was stopped after {figure(seconds)} seconds. Is a loop endless?"
                    return Reply(Ending.TIME, text)
                ready = [key.fileobj for key, _ in waiting.select(0.2)]
                if requests in ready:
                    with suppress(BrokenPipeError, BlockingIOError):
                        unsent = unsent[os.write(requests.fileno(), unsent[: 2**16]) :]
                    if not unsent:
                        waiting.unregister(requests)
                if replies in ready and (chunk := os.read(replies.fileno(), 2**20)):
                    line += chunk
                elif replies in ready or running.process.poll() is not None:
                    return running.exceeded or _DIED
                if len(line) > _REPLY_BYTES + room:
                    return Reply(Ending.FLOOD, "Its result is far larger than the right one.")
        try:
            return messages.decode(bytes(line))
        except ValueError:
            return Reply(Ending.EXITED, "It broke the grader's connection to it.")


class Running:
    """A command that `run` started."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self.process = process
        self.exceeded: Reply | None = None
        """Which limit it was killed for passing, if it was."""
        self.stderr_tail = ""
        """The end of its standard error, once `run` has ended."""
        self._over = threading.Event()
        self._tree = {psutil.Process(process.pid)}

    def _drain(self) -> None:
        assert self.process.stderr
        with self.process.stderr as pipe:
            while chunk := os.read(pipe.fileno(), 2**16):
                self.stderr_tail = (self.stderr_tail + chunk.decode(errors="replace"))[-_TAIL:]

    def _watch(self, memory: int, folders: list[Path]) -> None:
        try:
            while not self.exceeded and not self._over.wait(_POLL_SECONDS):
                if len(tree := self._living()) > PROCESSES:
                    self.exceeded = _over(Ending.PROCESSES, f"{PROCESSES} processes")
                elif _is_over_memory(tree, memory):
                    self.exceeded = _over(Ending.MEMORY, f"{figure(memory / 2**20)} MB of memory")
                elif _is_over_disk(tree, folders):
                    self.exceeded = _over(Ending.DISK, f"{figure(DISK / 2**20)} MB of files")
        finally:
            while tree := self._living():
                for process in sorted(tree, key=lambda process: process.pid):
                    with suppress(psutil.Error):
                        process.kill()
                time.sleep(0.01)

    def _living(self) -> set[psutil.Process]:
        """Without bubblewrap a process may outlive its parent, so those once seen are kept."""
        tree: set[psutil.Process] = set()
        for user in _users:
            everyone = psutil.process_iter(["uids"])
            self._tree |= {one for one in everyone if user.pw_uid in (one.info["uids"] or ())}
        for known in sorted(self._tree, key=lambda process: process.pid):
            with suppress(psutil.Error):
                if known not in tree and known.is_running() and known.status() != "zombie":
                    tree |= {known, *known.children(recursive=True)}
        self._tree = tree
        return tree


def require(*private: Path) -> None:
    """Raise a LabkitError that says what to do, unless a sandbox can be made that hides these."""
    mounts.bubblewrap()
    found = find_installation()
    for path in (*private, Path(tempfile.gettempdir())):
        if place := mounts.shown_by(found, path):
            raise LabkitError(f"Students' code can read {place}. Move {path} out of it.")


@contextmanager
def as_user(user: struct_passwd) -> Iterator[None]:
    """For root in a container, where bubblewrap cannot run: `run` starts commands as this user.

    Every process of the user's counts as the command's, so it must have no other work.
    """
    _users.append(user)
    try:
        yield
    finally:
        _users.remove(user)


@contextmanager
def run(
    command: list[str],
    scratch: Path,
    memory: int,
    *,
    isolated: bool = True,
    hidden: Sequence[Path] = (),
) -> Iterator[Running]:
    """Start a command in `scratch`. On leaving, nothing that it started is still running.

    What it leaves in `scratch` is not to be trusted: a file there may be a pipe, or a link to one
    of the instructor's.
    """
    with _preparing:
        found = _prepared()
    scratch = scratch.absolute()
    # bubblewrap dies with the thread that starts it, so that is one which lasts as long as this.
    with folder() as own, ThreadPoolExecutor(1) as keeper:
        (own / "tmp").mkdir()
        options: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        for user in _users:
            options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
            for place in (scratch, *scratch.rglob("*"), own, own / "tmp"):
                os.lchown(place, user.pw_uid, user.pw_gid)
        if isolated:
            # Set inside the sandbox, this counts only the threads there, and not all of the user's.
            inside = _limited(command, RLIMIT_NPROC=_THREADS)
            command = [*mounts.command(found, scratch, own, hidden), *inside]
        command = _limited(command, RLIMIT_CORE=0, RLIMIT_FSIZE=2 * DISK)
        env = mounts.environment(found, scratch, Path("/tmp") if isolated else own / "tmp")
        options |= {"cwd": scratch, "env": env, "process_group": 0}
        running = Running(keeper.submit(lambda: subprocess.Popen(command, **options)).result())
        drain = threading.Thread(target=running._drain, daemon=True)
        drain.start()
        watch = keeper.submit(running._watch, memory, [scratch, own])
        try:
            yield running
        finally:
            running._over.set()
            watch.result()
            running.process.wait()
            drain.join(5)
            for pipe in filter(None, (running.process.stdin, running.process.stdout)):
                with suppress(OSError):
                    pipe.close()


@contextmanager
def folder() -> Iterator[Path]:
    """A temporary folder that is removed even if what is in it is locked or very deep."""
    path = Path(tempfile.mkdtemp(prefix="labkit-")).resolve()
    try:
        yield path
    finally:
        remove = 'rm -rf -- "$0" || { chmod -R u+rwx "$0"; rm -rf -- "$0"; }'
        while subprocess.call(["/bin/sh", "-c", remove, path], stderr=subprocess.DEVNULL) < 0:
            pass  # An interrupted class has every child process killed, this one too.


def _limited(command: list[str], **limits: int) -> list[str]:
    return [sys.executable, "-I", "-S", "-c", _LIMITED.format(limits=limits), *command]


@cache
def _prepared() -> Installation:
    """What makes Spark start quickly is made out here, where no student can have touched it."""
    found = find_installation()
    if os.environ.get("LABKIT_ARCHIVE") != "off" and not archive.load(found):
        print("Preparing faster starts of Spark. This happens once.", file=sys.stderr, flush=True)
        command = [sys.executable, "-m", "labkit.spark.make_archive"]
        subprocess.run(command, cwd=mounts.PACKAGE.parent, capture_output=True)
    return found


def _over(ending: Ending, limit: str) -> Reply:
    return Reply(ending, f"It was stopped for using over {limit}, with Spark's own.")


def _is_over_memory(tree: Collection[psutil.Process], limit: int) -> bool:
    # Forked workers share most of their pages. Sharing those out is slow, so is done only at need.
    return all(sum(_memory(one, fair) for one in tree) > limit for fair in (False, True))


def _memory(process: psutil.Process, fair: bool) -> int:
    with suppress(psutil.Error, AttributeError):  # only Linux has the fair figure
        if fair:
            return process.memory_full_info().pss
    with suppress(psutil.Error):
        return process.memory_info().rss
    return 0


def _is_over_disk(tree: Collection[psutil.Process], folders: list[Path]) -> bool:
    sizes = (max(size, _LEAST_FILE) for size in _sizes(folders))
    try:
        return any(total > DISK for total in accumulate(sizes, initial=_nameless(tree)))
    except OSError:  # A folder that is locked, or too deep to name, could hold anything.
        return True


def _sizes(folders: list[Path]) -> Iterator[int]:
    waiting = list(map(str, folders))
    while waiting:
        gone = suppress(FileNotFoundError, NotADirectoryError)
        with gone, os.scandir(waiting.pop()) as entries:
            for entry in entries:
                with gone:
                    yield entry.stat(follow_symlinks=False).st_blocks * 512
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(entry.path)


def _nameless(tree: Collection[psutil.Process]) -> int:
    """The size of files that are open but in no folder, where the system tells."""
    sizes = {}
    for process in tree:
        with suppress(OSError), os.scandir(f"/proc/{process.pid}/fd") as entries:
            for entry in entries:
                with suppress(OSError):
                    if (file := entry.stat()).st_nlink == 0:
                        sizes[file.st_dev, file.st_ino] = file.st_blocks * 512
    return sum(sizes.values())
