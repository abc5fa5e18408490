"""Take the files out of what a student handed in. The submission is only ever read."""

import errno
import os
import re
import stat
import zipfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO, NamedTuple

from labkit.exercises import progress
from labkit.grading.assignment.model import HAND_IN, figure
from labkit.grading.sandbox.messages import Ending

MOST_FILES = 2000
_DEEPEST = 20
_CODE = (".py", ".ipynb")
_BACKUP = re.compile(rf"(^|/){progress.BACKUPS}/\d{{4}}")
_ARCHIVES = (".zip", ".7z", ".rar", ".tar", ".tar.gz", ".tgz")
_LITTER = ("__macosx", "__pycache__", "site-packages", "node_modules", "venv")
# The other methods can unpack to any size in one step, whatever size the zip declares.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_COPY = re.compile(r"(-\d+| ?\(\d+\))+$")
"""What Canvas and browsers add to the name of a file that they have seen before."""

Uploaded = tuple[str, int, bool]
"""Greater for a later upload: the attempt, the order, and whether no later copy replaces it."""


@dataclass(frozen=True)
class Upload:
    """A file or folder of the download, and whose it is."""

    path: Path
    student: str
    file: str
    """The name that the student gave it. It is empty for a folder that the site made."""
    name: str = ""
    """The student's name, if the site tells it."""
    attempt: str = ""
    """Later attempts sort after earlier ones."""
    order: int = 0
    """Of two files with one name, the later has the higher."""
    late: bool = False
    site_id: str = ""
    """The number by which Canvas or Moodle knows the student."""


class _File(NamedTuple):
    name: PurePosixPath
    size: int
    open: Callable[[], IO[bytes]]
    modified: float
    """When it, or the zip that it is in, was last changed."""
    uploaded: Uploaded = ("", 0, True)


class WriteUp(NamedTuple):
    name: str
    content: bytes
    passed_over: list[str]
    """The names of other files that might have been meant."""


@dataclass
class Work:
    files: dict[PurePosixPath, Uploaded] = field(default_factory=dict)
    """Those that were unpacked, with the likeliest to be the student's last word first."""
    notes: list[str] = field(default_factory=list)
    """What was left out, and why."""
    absent: str = Ending.MISSING
    """The status of an item that is not here, which may be because of what was left out."""

    def leave_out(self, name: object, why: str, status: str | None = None) -> None:
        if len(self.notes) < 5:
            self.notes.append(f"{str(name)[-100:]!r} was left out: {why}.")
        self.absent = status or self.absent


def unpack(submission: Path | Sequence[Upload], folder: Path, limit: int) -> Work:
    """Code comes first and small files before large ones, until `limit` bytes are used."""
    work, room, copied = Work(), limit, []
    uploads = [Upload(submission, "", "")] if isinstance(submission, Path) else submission
    with ExitStack() as stack:
        files = _listed(uploads, work, limit, stack)
        files.sort(key=lambda file: (file.name.suffix.lower() not in _CODE, file.size, file.name))
        for file in files[:MOST_FILES]:
            if file.name.name.lower().endswith(_ARCHIVES):
                why = "hand in one ordinary zip, with no archive inside it"
                work.leave_out(file.name, why, Ending.UNREADABLE)
            elif file.size > room:
                work.leave_out(file.name, _over(limit), _if_code(file, "too large"))
            elif _copied(file, folder, work):
                room -= file.size
                copied.append(file)
    work.files = {file.name: file.uploaded for file in _latest_first(copied)}
    return work


def original(name: str, among: Collection[str] | None = None) -> str:
    """The name in lower case, less a copy's number. It is empty if it is not `among` these."""
    first = (_COPY.sub("", Path(name).stem) + Path(name).suffix).lower()
    known = among is None or {first, name.lower()} & set(map(str.lower, among))
    return first if known else ""


def _copy_number(name: str) -> int:
    """2 for `handin (2).zip`."""
    copy = _COPY.search(Path(name).stem)
    return int(re.findall(r"\d+", copy[0])[-1]) if copy else 0


def is_write_up(name: str) -> bool:
    """Windows hides a name's ending, so people type it twice."""
    return bool(re.fullmatch(r"write[ _-]?up(\.pdf)+", name, re.I))


def write_up(uploads: Sequence[Upload], limit: int) -> WriteUp | None:
    """The latest PDF that is named like a write-up, or else the latest of any name."""

    def is_named(file: _File) -> bool:
        return bool(re.search("write.?up|report", file.name.name, re.I))

    with ExitStack() as stack:
        files = _latest_first(_listed(uploads, Work(), limit, stack))
        pdfs = [f for f in files if f.name.suffix.lower() == ".pdf" and f.size <= limit]
        for file in sorted(pdfs, key=lambda file: not is_named(file)):
            others = (f for f in pdfs if is_named(f) or f.uploaded > file.uploaded)
            passed_over = [str(other.name) for other in others if other is not file]
            with suppress(Exception), file.open() as stream:  # A damaged zip may raise anything.
                return WriteUp(str(file.name), stream.read(file.size), passed_over)
    return None


def _listed(uploads: Sequence[Upload], work: Work, limit: int, stack: ExitStack) -> list[_File]:
    """Every file, with zips looked into. An earlier upload with a name in use gets a folder."""
    files: list[_File] = []
    for number, upload in enumerate(uploads):
        found = _on_disk(upload.path, upload.file.lstrip(".") or upload.path.name, work)
        tops = list(islice(found, MOST_FILES))
        taken = {file.name.parts[0] for file in files} & {top.name.parts[0] for top in tops}
        zips = [top.name for top in tops if top.name.suffix.lower() == ".zip"]
        for top in tops:
            is_zip = top.name in zips
            replaced = is_zip and any(_is_later_copy(other, top.name) for other in zips)
            name = f"earlier upload {number}" / top.name if taken else top.name
            file = top._replace(name=name, uploaded=(upload.attempt, upload.order, not replaced))
            files += _zipped(file, work, limit, stack) if is_zip else [file]
            if len(files) > MOST_FILES:
                work.leave_out("the rest", f"there are over {MOST_FILES} files", "too large")
                return files
    return files


def _is_later_copy(one: PurePosixPath, other: PurePosixPath) -> bool:
    is_copy = original(one.name) == original(other.name)
    return is_copy and _copy_number(one.name) > _copy_number(other.name)


def _latest_first(files: list[_File]) -> list[_File]:
    """Where the site does not say: by a browser's numbers, by time, and the shallowest first."""
    # Files that were written together, as by unpacking, differ by moments that mean nothing.
    newest = max((file.modified for file in files), default=0)

    def lateness(file: _File) -> tuple[object, ...]:
        minutes_old = (newest - file.modified) // 60
        number = _copy_number(file.name.name)
        return file.uploaded, number, -minutes_old, -len(file.name.parts)

    return sorted(sorted(files, key=lambda file: file.name), key=lateness, reverse=True)


def _on_disk(submission: Path, name: str, work: Work) -> Iterator[_File]:
    """The submission itself may be a link, since that is the instructor's doing."""
    if not submission.is_dir():
        yield from _plain_file(submission.resolve(), PurePosixPath(name), work)
        return
    for parent, folders, names in os.walk(submission):
        inside = PurePosixPath(Path(parent).relative_to(submission))
        folders[:] = sorted(name for name in folders if not _is_litter(inside / name))
        links = [name for name in folders if Path(parent, name).is_symlink()]
        for name in sorted([*names, *links]):
            if not _is_litter(inside / name):
                yield from _plain_file(Path(parent, name), inside / name, work)


def _plain_file(path: Path, name: PurePosixPath, work: Work) -> Iterator[_File]:
    try:
        found = path.lstat()
    except OSError as error:
        work.leave_out(name, str(error.strerror), Ending.UNREADABLE)
        return
    if stat.S_ISREG(found.st_mode):
        yield _File(name, found.st_size, lambda: path.open("rb"), found.st_mtime)
    else:
        work.leave_out(name, "it is a link, or some other thing that is not a file")


def _zipped(
    file: _File, work: Work, limit: int, stack: ExitStack, outermost: bool = True
) -> Iterator[_File]:
    """Of the zips inside a zip, only one hand-in is opened."""
    if file.size > limit:
        work.leave_out(file.name, _over(limit), "too large")
        return
    try:
        archive = zipfile.ZipFile(stack.enter_context(file.open()))
    except Exception:  # zipfile has no one error for a damaged zip
        work.leave_out(file.name, "it is damaged, or is not a zip", Ending.UNREADABLE)
        return
    for member in archive.infolist():
        written = PureWindowsPath(member.filename)  # which splits at both kinds of slash
        name = PurePosixPath(file.name, *written.parts)
        if written.anchor or ".." in written.parts:
            work.leave_out(member.filename, "its path leads outside the zip")
        elif not written.parts or member.filename.endswith(("/", "\\")) or _is_litter(name):
            continue
        elif stat.S_ISLNK(member.external_attr >> 16):
            work.leave_out(name, "it is a link")
        elif member.compress_type not in _METHODS or member.flag_bits & 1:
            why = "it has a password, or is packed in an unusual way. Make an ordinary zip"
            work.leave_out(name, why, Ending.UNREADABLE)
        else:
            read = partial(archive.open, member)
            inner = file._replace(name=name, size=member.file_size, open=read)
            if outermost and name.name.lower() == HAND_IN:
                outermost = False
                yield from _zipped(inner, work, limit, stack, outermost)
            else:
                yield inner


def _copied(file: _File, folder: Path, work: Work) -> bool:
    target = folder / file.name
    try:
        with file.open() as stream:
            content = stream.read(file.size + 1)[: file.size]
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("xb") as copy:
            copy.write(content)
    except FileExistsError:
        work.leave_out(file.name, "another file has the same name")
    except Exception as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            raise  # That is the grader's fault, so it must not become a mark.
        work.leave_out(file.name, "it is damaged", _if_code(file, Ending.UNREADABLE))
    else:
        return True
    return False


def _is_litter(name: PurePosixPath) -> bool:
    hidden = any(part.startswith(".") or part.lower() in _LITTER for part in name.parts)
    return hidden or bool(_BACKUP.search(str(name))) or len(name.parts) > _DEEPEST


def _if_code(file: _File, status: str) -> str | None:
    return status if file.name.suffix.lower() in _CODE else None


def _over(limit: int) -> str:
    return f"a submission may hold {figure(limit / 2**20)} MB"
