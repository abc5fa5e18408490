"""Write files whole or not at all, and never over the work of a person."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from labkit.errors import LabkitError

UNFINISHED = "labkit-unfinished-"
"""How a draft folder's name starts. It has no dot, since Spark may be asked to write in it."""


@contextmanager
def os_errors(failure: str) -> Iterator[None]:
    """Turn an OSError into a message, such as "Cannot write x" and ": No space left on device."."""
    try:
        yield
    except OSError as error:
        raise LabkitError(f"{failure}: {error.strerror or error}.") from error


@contextmanager
def _scratch_beside(target: Path, prefix: str) -> Iterator[Path]:
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=prefix, dir=target.parent) as scratch:
        yield Path(scratch)


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A path at which to make a file or a folder, which becomes `target` if the block ends well.

    The last step is one rename, so a reader never sees half of it, and two processes may do this
    at once. It replaces a file or an empty folder, but never a folder with anything in it.
    """
    with _scratch_beside(target, ".labkit-") as scratch:
        yield scratch / target.name
        os.replace(scratch / target.name, target)


def write(target: Path, content: str | bytes, private: bool = False) -> None:
    """Replace a file in one step. Text is UTF-8. Only its owner may read a `private` file."""
    with replacing(target) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        if private:
            draft.chmod(0o600)


def write_secret(target: Path, text: str) -> None:
    """Write a private file unless it exists. Processes that start together all get the same one."""
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        with locked(target.with_name(f".{target.name}.lock"), f"{target} is being written.", 60):
            if not target.exists():
                write(target, text, private=True)


def check_replaceable(target: Path, is_ours: Callable[[Path], bool], what: str) -> None:
    """Refuse `target` unless it is missing, an empty folder, or passes the test `is_ours`."""
    is_empty = target.is_dir() and not any(target.iterdir())
    if target.exists() and not is_empty and not is_ours(target):
        raise LabkitError(
            f"{target} is something other than {what} that labkit wrote, so labkit will not "
            "replace it. Move it, or choose another name."
        )


@contextmanager
def replacing_ours(target: Path, is_ours: Callable[[Path], bool], what: str) -> Iterator[Path]:
    """Like `replacing`, for a file or a whole folder that must pass `check_replaceable`."""
    check_replaceable(target, is_ours, what)
    with _scratch_beside(target, UNFINISHED) as scratch:
        draft, old = scratch / "new", scratch / "old"
        yield draft
        check_replaceable(target, is_ours, what)  # It may have changed in the meantime.
        try:
            if target.is_dir():
                target.rename(old)
            os.replace(draft, target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)


@contextmanager
def locked(lock: Path, if_busy: str, seconds: float = 0) -> Iterator[None]:
    """Keep other processes out of this block. After `seconds`, they are told `if_busy`."""
    from filelock import FileLock, Timeout

    try:
        held = FileLock(lock, thread_local=False).acquire(seconds)
    except Timeout:
        raise LabkitError(if_busy) from None
    with held:
        yield


def is_locked(lock: Path) -> bool:
    with suppress(LabkitError), locked(lock, ""):
        return False
    return True


def digest(file: Path) -> str:
    with open(file, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


class OwnFiles:
    """Tells the files that labkit wrote from those that a person has made or edited since.

    The folder `records` holds NAME.sha256 for each file, so no two of them may share a name.
    """

    def __init__(self, records: Path) -> None:
        self.records = records

    def record(self, file: Path) -> None:
        """Note what a file holds, now that labkit has written it."""
        self._record_of(file).write_text(digest(file))

    def recorded(self, file: Path) -> str:
        """The file's digest when labkit wrote it, or "" if labkit never did."""
        record = self._record_of(file)
        return record.read_text() if record.exists() else ""

    def forget_all(self) -> None:
        for record in self.records.glob("*.sha256"):
            record.unlink()

    def __contains__(self, file: Path) -> bool:
        recorded = self.recorded(file)
        is_plain_file = file.is_file() and not file.is_symlink()
        return bool(recorded) and is_plain_file and digest(file) == recorded

    def _record_of(self, file: Path) -> Path:
        return self.records / f"{file.name}.sha256"
