"""Find each student's work in a download from a course site, or in a folder made by hand."""

import hashlib
import os
import re
import shutil
import time
import unicodedata
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from labkit.errors import LabkitError
from labkit.grading.assignment import zips
from labkit.grading.submissions.unpacking import Upload, original

_WORK = (".zip", ".ipynb", ".py")
_NOT_WORK = (".csv", ".htm", ".html", ".json", ".log", ".md", ".toml", ".txt", ".xlsx", ".yml")
_LITTER = ("__macosx", "__pycache__", "desktop.ini", "thumbs.db")

_GRADESCOPE = "submission_metadata.yml"
_MOODLE = re.compile(r"(?P<student>.+?)_assignsubmission_(?P<plugin>[a-z]+)_?(?P<file>.*)", re.S)
_BLACKBOARD = re.compile(
    r"(?P<who>.+?)_attempt_(?P<attempt>\d{4}(?:-\d\d){5})(?:_(?P<file>.+)|\.txt)", re.S
)
# A name may have combining marks, which are not among the characters of \w.
_CANVAS = re.compile(
    r"(?:(?P<name>(?:[\w-]|[^\x00-\x7f])*?)_)??(?P<late>LATE_)?(?P<user>\d+|anon_[A-Za-z0-9]+)_"
    r"(?:(?P<id>\d+)_(?P<file>.+)|(?:text|link)\.html)",
    re.S,
)


@dataclass(frozen=True)
class Student:
    key: str
    """What tells them from the others, in this download and the next."""
    name: str
    uploads: tuple[Upload, ...]
    """The latest first."""
    notes: tuple[str, ...] = ()
    """For the instructor."""

    @property
    def slug(self) -> str:
        """The key as a file name that no other key has, even where letter case is ignored."""
        if re.fullmatch(r"[a-z0-9][a-z0-9_.@-]{0,79}", self.key):
            return self.key
        plain = re.sub(r"\W+", "_", self.key)[:40]
        return f"{plain}~{hashlib.sha256(self.key.encode()).hexdigest()[:8]}"

    @property
    def label(self) -> str:
        """Their name, with the key, since two students may have one name."""
        is_in_key = self.name in self.key
        return self.key if is_in_key else f"{self.name} ({self.key})"


@dataclass(frozen=True)
class Roster:
    students: list[Student]
    strays: list[str]
    """The names of files that are nobody's."""


@contextmanager
def read(source: Path, expected: Collection[str], ours: Collection[Path] = ()) -> Iterator[Roster]:
    """The students in a folder, in a zip of one, or in a single submission.

    `expected` are the names of the files to be handed in, and `ours` are the instructor's own.
    """
    with TemporaryDirectory(prefix="labkit-class-") as scratch:
        zipped = source.is_file() and source.suffix.lower() == ".zip"
        entries = _entries(_unzipped(source, Path(scratch)) if zipped else source, ours)
        while len(entries) == 1 and entries[0].is_dir() and not _is_site_name(entries[0]):
            inside = _entries(entries[0], ours)
            if _is_one_submission(entries, expected):
                break
            if not zipped and not any(map(_is_site_name, inside)):
                break
            entries = inside
        if zips.is_a(source, zips.HAND_IN) or _is_one_submission(entries, expected):
            key = _text(source.resolve().stem)
            upload = Upload(source, key, "" if source.is_dir() else source.name)
            roster = Roster([Student(key, "", (upload,))], [])
        else:
            roster = _roster(entries, expected)
        if not roster.students:
            raise LabkitError(f"{source} holds no submissions: no zip, notebook, script or folder.")
        yield roster


def _entries(folder: Path, ours: Collection[Path]) -> list[Path]:
    return [
        entry
        for entry in (sorted(folder.iterdir()) if folder.is_dir() else [folder])
        if entry.name.lower() not in _LITTER and entry.resolve() not in ours
        if not entry.name.startswith(".") or (_is_site_name(entry) and entry.name[1] != "_")
    ]


def _unzipped(file: Path, folder: Path) -> Path:
    try:
        with zipfile.ZipFile(file) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if size > shutil.disk_usage(folder).free / 2:
                raise LabkitError(
                    f"{file} unpacks to {size / 2**30:.1f} GB: too much for {folder}."
                )
            for member in archive.infolist():  # A file's time may be all that says which is later.
                modified = time.mktime((*member.date_time, 0, 0, -1))
                os.utime(archive.extract(member, folder), (modified, modified))
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
        raise LabkitError(
            f"Cannot unpack {file}: {error}. Download it again, or unpack it and give the folder."
        ) from error
    return folder


def _is_one_submission(entries: list[Path], expected: Collection[str]) -> bool:
    """Whether these are the inside of a hand-in or of a workspace, and not a class."""
    if any((entry.parent / ".labkit").is_dir() for entry in entries[:1]):
        return True
    own = {"code", "scripts", *(name.lower() for name in expected)}
    return bool(entries) and all(entry.name.lower() in own for entry in entries)


def _roster(entries: list[Path], expected: Collection[str]) -> Roster:
    uploads: list[Upload] = []
    for site in (_gradescope, _moodle, _blackboard, partial(_canvas, expected=expected)):
        uploads += site(entries)
        claimed = {upload.path for upload in uploads}
        entries = [entry for entry in entries if entry not in claimed]
    nobodys = [entry for entry in entries if entry.is_file() and entry.suffix.lower() in _NOT_WORK]
    uploads += [_by_hand(entry, expected) for entry in entries if entry not in nobodys]
    by_student = defaultdict(list)
    for upload in uploads:
        by_student[_text(upload.student)].append(upload)
    students = [_student(key, by_student[key]) for key in sorted(by_student, key=str.casefold)]
    return Roster(students, [_text(file.name) for file in nobodys if file.name != _GRADESCOPE])


def _student(key: str, uploads: list[Upload]) -> Student:
    uploads = sorted(uploads, key=lambda upload: (upload.attempt, upload.order), reverse=True)
    notes = ["late"] if any(upload.late for upload in uploads) else []
    if (attempts := len({upload.attempt for upload in uploads})) > 1:
        notes.append(f"{attempts} attempts: each item is marked from the last that has it")
    return Student(key, _text(uploads[0].name), tuple(uploads), tuple(notes))


def _text(name: str) -> str:
    """A file's name as text that can be printed, and is the same whichever system unpacked it."""
    composed = unicodedata.normalize("NFC", name)
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in composed)


# How each course site names the files in its download


def _is_site_name(path: Path) -> bool:
    patterns = (_MOODLE, _BLACKBOARD, _CANVAS)
    return path.name == _GRADESCOPE or any(pattern.fullmatch(path.name) for pattern in patterns)


def _matches(pattern: re.Pattern[str], entries: list[Path]) -> dict[Path, re.Match[str]]:
    return {entry: match for entry in entries if (match := pattern.fullmatch(entry.name))}


def _moodle(entries: list[Path]) -> Iterator[Upload]:
    """Full Name_ID_assignsubmission_file, as a folder or as the start of each file's name."""
    for entry, match in _matches(_MOODLE, entries).items():
        name, _, number = match["student"].rpartition("_")
        yield Upload(entry, match["student"], match["file"], name or number, site_id=number)


def _blackboard(entries: list[Path]) -> Iterator[Upload]:
    """Title_username_attempt_TIME_file, beside a receipt that ends in TIME.txt.

    Both title and username may hold underscores, so only the receipt says where one ends.
    """
    matches = _matches(_BLACKBOARD, entries)
    people = {match["who"]: (match["who"].rpartition("_")[2], "") for match in matches.values()}
    for entry, match in matches.items():
        if not match["file"] and entry.is_file():
            with entry.open(encoding="utf-8-sig", errors="replace") as receipt:
                named = re.match(r"Name: (.*) \((.+)\)", receipt.readline(1000))
            if named and match["who"].endswith(named[2]):
                people[match["who"]] = named[2], named[1]
    sharing = Counter(username for username, _ in people.values())
    for entry, match in matches.items():
        username, name = people[match["who"]]
        student = username if sharing[username] == 1 else match["who"]
        yield Upload(entry, student, match["file"] or "receipt.txt", name, match["attempt"])


def _canvas(entries: list[Path], expected: Collection[str]) -> Iterator[Upload]:
    """name[_LATE]_USER_FILE_file, where USER and FILE are numbers."""
    matches = _matches(_CANVAS, entries)
    # Names such as hw_2026_1_ann.zip fit too, and would make one student of a whole class. But
    # Canvas gives no two files one number, and a class is not one student with three odd names.
    files, odd = defaultdict(set), defaultdict(set)
    for match in matches.values():
        if match["id"]:
            files[match["user"], match["id"]].add(match["file"])
            if match["file"].lower().endswith(_WORK) and not original(match["file"], expected):
                odd[match["user"]].add(re.sub(r"[\W\d]", "", match["file"]))
    false = {user for (user, _), names in files.items() if len(names) > 1}
    if len({user for user, _ in files}) == 1:
        false |= {user for user, names in odd.items() if len(names) > 2}
    for entry, match in matches.items():
        if match["user"] in false:
            continue
        student = "_".join(filter(None, [match["name"], match["user"]]))
        file, order = match["file"] or "text.html", int(match["id"] or 0)
        yield Upload(
            entry, student, file, order=order, late=bool(match["late"]), site_id=match["user"]
        )


def _gradescope(entries: list[Path]) -> Iterator[Upload]:
    """submission_ID folders, and a file that says whose each is. A group's is each member's."""
    named = {entry.name: entry for entry in entries}
    if not (file := named.get(_GRADESCOPE)):
        return
    import yaml

    try:
        # The base loader makes nothing but text, lists and tables, whatever the file's tags ask.
        with file.open("rb") as stream:
            records = yaml.load(stream, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        for folder in named.keys() & records.keys():
            for person in records[folder][":submitters"]:
                name = person.get(":name", "")
                student = person.get(":email") or person.get(":sid") or name or folder
                attempt = records[folder].get(":created_at", "")
                yield Upload(named[folder], student, "", name, attempt)
    except (yaml.YAMLError, AttributeError, KeyError, TypeError) as error:
        raise LabkitError(
            f"{file} is not as Gradescope writes it ({error}). Export the submissions again."
        ) from error


def _by_hand(entry: Path, expected: Collection[str]) -> Upload:
    """ann/, ann.zip, ann_page_rank.py and page_rank_ann.py are all ann's."""
    if entry.is_dir():
        return Upload(entry, entry.name, "")
    for file in map(Path, expected):
        stem = re.escape(file.stem)
        found = re.fullmatch(rf"(.+?)[ _.-]+{stem}|{stem}[ _.-]+(.+)", entry.stem, re.I)
        if found and entry.suffix.lower() == file.suffix:
            student = found[1] or found[2]
            if not re.fullmatch(r"\(\d+\)", student):
                return Upload(entry, student, file.name)
    return Upload(entry, entry.stem, entry.name)
