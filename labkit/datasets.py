"""Fetch the real datasets: from a cache, else LABKIT_DATA_MIRROR, else their own URLs.

pooch is not used. Its downloader takes no session, so it cannot wait as long as a busy server
asks, and without the downloader it would add only a checksum and a rename.
"""

import os
import shutil
import sys
import tomllib
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from labkit import paths
from labkit.errors import DatasetUnavailable, LabkitError
from labkit.support import writing
from labkit.support.progress import Bars

TIMEOUT = (3, 15)
"""Seconds to wait for a connection, and then for each piece of the file."""
RETRIES, BACKOFF, LONGEST_WAIT = 4, 1.0, 120
"""How often a busy server is asked again, and the seconds that the waits start from and end at."""


@dataclass(frozen=True)
class File:
    name: str
    size: int
    sha256: str
    url: str
    members: Sequence[str] = ()
    """For a zip archive, the files to unpack."""

    def is_at(self, path: Path) -> bool:
        """Whether `path` can be read, and holds exactly this file."""
        return _is_readable(path) and writing.digest(path) == self.sha256


@dataclass(frozen=True)
class Dataset:
    name: str
    about: str
    credit: str
    terms: str
    files: Sequence[File]

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)


class _Failed(Exception):
    """This source did not supply the file. The message says why, in a few words."""


@cache
def _load(registry: Path) -> dict[str, Dataset]:
    return {
        name: Dataset(name, **entry | {"files": [File(**file) for file in entry["files"]]})
        for name, entry in tomllib.loads(registry.read_text("utf-8"))["datasets"].items()
    }


def names() -> list[str]:
    """The names of all the real datasets."""
    return list(_load(paths.DATA / "registry.toml"))


def describe(name: str) -> Dataset:
    if name not in names():
        raise LabkitError(f"There is no dataset called {name!r}. There are: {', '.join(names())}.")
    return _load(paths.DATA / "registry.toml")[name]


def fetch(name: str, file: str | None = None) -> str:
    """The local path of a dataset, or of one of its files, checked against the registry.

    A dataset of one file gives that file's path, and one of several gives their folder.
    """
    holders = {
        member: holder
        for holder in describe(name).files
        for member in holder.members or [holder.name]
    }
    if file is not None and file not in holders:
        raise LabkitError(f"{name!r} has no file called {file!r}. It has: {', '.join(holders)}.")
    shared, found = _shared_copy(name), []
    for member in [file] if file else holders:
        holder = holders[member]
        path = shared / holder.name if shared else _obtain(name, holder)
        if holder.members:
            path, content = _member(path, member)
            if not _holds(path, content):
                with _writing_to_cache(name):
                    writing.write(path, content)
        found.append(path)
    return str(found[0] if len(found) == 1 else found[0].parent)


def available(name: str) -> bool:
    """Whether a dataset is in the cache or can be brought there now."""
    try:
        fetch(name)
    except DatasetUnavailable:
        return False
    return True


def cached(name: str) -> bool:
    """Whether the whole of a dataset is in the user's cache or the shared one. Fetches nothing."""
    own, files = _folder(paths.cache_dir(), name), describe(name).files
    return bool(_shared_copy(name)) or all(file.is_at(own / file.name) for file in files)


def mirror(name: str, folder: Path) -> None:
    """Put a dataset into `folder`, laid out so that LABKIT_DATA_MIRROR can name that folder."""
    shared = _shared_copy(name)
    for file in describe(name).files:
        target = folder / name / file.name
        if file.is_at(target):
            continue
        if target.exists():
            raise LabkitError(f"{target} is some other file. Move it, and try again.")
        source = shared / file.name if shared else _obtain(name, file)
        with writing.os_errors(f"Cannot write {target}"):
            _bring(file, source, target)


def _folder(cache: Path, name: str) -> Path:
    return cache / "datasets" / name


def _shared_copy(name: str) -> Path | None:
    """The dataset's folder in LABKIT_SHARED_CACHE, if it is all there. Nothing is written to it."""
    if not (shared := os.environ.get("LABKIT_SHARED_CACHE")):
        return None
    folder = _folder(Path(shared).expanduser().absolute(), name)
    for file in describe(name).files:
        path = folder / file.name
        if not (file.is_at(path) and all(_holds(*_member(path, each)) for each in file.members)):
            return None
    return folder


def _is_readable(path: Path) -> bool:
    return os.access(path, os.R_OK) and path.is_file()


def _member(archive: Path, name: str) -> tuple[Path, bytes]:
    """Where a file of a zip goes when it is unpacked beside it, and what it holds."""
    with zipfile.ZipFile(archive) as zipped:
        inside = next(each for each in zipped.namelist() if Path(each).name == name)
        return archive.parent / inside, zipped.read(inside)


def _holds(path: Path, content: bytes) -> bool:
    return _is_readable(path) and path.read_bytes() == content


@contextmanager
def _writing_to_cache(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DatasetUnavailable(
            f"Could not put the dataset {name!r} in {paths.cache_dir()}: {error.strerror}. "
            "Make room there, or set LABKIT_CACHE to a folder that you can write to."
        ) from None


def _sources(name: str, file: File) -> Iterator[tuple[str, Path | str]]:
    """The places to try, in order, each with what to call it in a message."""
    if where := os.environ.get("LABKIT_DATA_MIRROR"):
        url = urlsplit(where)
        if url.scheme in ("http", "https"):
            yield "the mirror", f"{where.rstrip('/')}/{name}/{quote(file.name)}"
        else:
            folder = Path(unquote(url.path) if url.scheme == "file" else where).expanduser()
            yield "the mirror", folder / name / file.name
    yield str(urlsplit(file.url).hostname), file.url


def _obtain(name: str, file: File) -> Path:
    """The file's path in the user's cache, to which it is brought if need be."""
    target = _folder(paths.cache_dir(), name) / file.name
    if file.is_at(target):
        return target
    offline = os.environ.get("LABKIT_OFFLINE", "").lower() not in ("", "0", "false", "no")
    reasons = []
    for label, source in _sources(name, file):
        if offline and isinstance(source, str):
            reasons.append("LABKIT_OFFLINE forbids downloads")
            break
        try:
            with _writing_to_cache(name):
                _bring(file, source, target)
            return target
        except _Failed as failure:
            reasons.append(f"{label}: {failure}")
    raise DatasetUnavailable(
        f"Could not get the dataset {name!r} ({'; '.join(reasons)}). "
        f"Run `labkit data fetch {name}` when you are online, "
        "or set LABKIT_DATA_MIRROR to a folder made by `labkit data mirror`."
    )


def _bring(file: File, source: Path | str, target: Path) -> None:
    """Copy `file` from a path, or download it from a URL, and keep it only if it is right."""
    with writing.replacing(target) as draft:
        if isinstance(source, str):
            _download(file, source, draft)
        elif _is_readable(source):
            shutil.copyfile(source, draft)
        else:
            raise _Failed("the file is missing, or may not be read")
        if draft.stat().st_size < file.size:
            raise _Failed("the file is cut short")
        if not file.is_at(draft):
            raise _Failed("the file has been altered: its checksum is wrong")


def _download(file: File, url: str, draft: Path) -> None:
    import requests

    try:
        with _session() as session, session.get(url, stream=True, timeout=TIMEOUT) as response:
            if response.status_code == 404:
                raise _Failed("the file is missing")
            if not response.ok:
                raise _Failed(f"the server answered {response.status_code}")
            with draft.open("wb") as out, Bars() as bars:
                for piece in response.iter_content(2**16):
                    out.write(piece)
                    if out.tell() > file.size:
                        break
                    bars.show(file.name, out.tell(), file.size, f"{out.tell() / 1e6:.1f} MB")
    except requests.exceptions.SSLError as error:
        if "expired" in str(error):
            raise _Failed("its certificate has expired, or this computer's date is wrong") from None
        raise _Failed("its certificate could not be verified") from None
    except requests.exceptions.ChunkedEncodingError:
        raise _Failed("the file is cut short") from None
    except requests.RequestException:
        raise _Failed("no connection") from None


def _session() -> Any:
    """A session that asks a busy server again. A whole class may be behind one address."""
    import requests
    from urllib3 import Retry

    class Patient(Retry):
        def sleep(self, response: Any = None) -> None:
            asked = self.get_retry_after(response) or 0
            if asked > LONGEST_WAIT:
                raise _Failed(f"the server is busy, and asks for {asked / 60:.0f} minutes' wait")
            if asked:
                print(f"The server is busy. Trying again in {asked:.0f} s.", file=sys.stderr)
            super().sleep(response)

    # With no network, the first failure is the answer: only a server's refusals are tried again.
    retry = Patient(
        RETRIES,
        connect=0,
        read=0,
        other=0,
        status_forcelist=[429, *range(500, 600)],
        backoff_factor=BACKOFF,
        backoff_jitter=BACKOFF,
        raise_on_status=False,
    )
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retry))
    return session
