"""Copy, list, print and delete files, on any file system that Hadoop knows.

Hadoop's FsShell copies and deletes, after labkit's checks. It prints only inside the JVM, so `ls`
and `cat` ask the file system.

Spark from pip has no connector for gs://, so those paths go to `gcloud storage` if it is installed.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO, TextIO
from uuid import uuid4

import labkit
from labkit.cluster import dataproc
from labkit.errors import LabkitError
from labkit.jobs.folder import holds_output, inside, replace
from labkit.spark import internals
from labkit.text.files import (
    escaped,
    hadoop_class,
    hadoop_configuration,
    hadoop_path,
    is_uri,
    java_errors,
    list_files,
    local_file,
    matches,
)

_PIECE_BYTES = 2**20


def put(sources: Sequence[str], target: str, overwrite: bool = False) -> None:
    """Copy files and folders from this machine. If `target` is a folder, they go inside it."""
    _copy(list(map(_local, sources)), target, overwrite)


def get(sources: Sequence[str], target: str, overwrite: bool = False) -> None:
    """Copy files, folders and globs to this machine. If `target` is a folder, they go inside it."""
    _copy(sources, _local(target), overwrite)


def ls(path: str, out: TextIO) -> None:
    """Write the size, time and URI of a file, a glob's matches, or what a folder holds."""
    if _by_gcloud(path):
        return _storage("ls", "--long", path)
    system, found = _find(path)
    with java_errors(path):
        if len(found) == 1 and found[0].isDirectory():
            found = system.listStatus(found[0].getPath())
        for entry in sorted(found, key=_uri):
            size, mark = ("-", "/") if entry.isDirectory() else (entry.getLen(), "")
            changed = datetime.fromtimestamp(entry.getModificationTime() / 1000)
            print(f"{size:>12}  {changed:%Y-%m-%d %H:%M}  {_uri(entry)}{mark}", file=out)


def cat(path: str, out: BinaryIO) -> None:
    """Write the bytes of a file, or of a glob's or a folder's files in the order of their names."""
    if _by_gcloud(path):
        return _storage("cat", path)
    _locate(path)
    for file in list_files(path):
        system, located = hadoop_path(_local(file.name))
        with java_errors(file.name), closing(system.open(located)) as stream:
            while piece := stream.readNBytes(_PIECE_BYTES):
                out.write(piece)
    out.flush()


def rm(paths: Sequence[str], recursive: bool = False) -> Iterator[str]:
    """Delete files, and folders if `recursive`, yielding each. One refusal deletes nothing."""
    if _by_gcloud(*paths):
        if recursive and any("/" not in path.removeprefix("gs://").strip("/") for path in paths):
            raise LabkitError("That would delete a whole bucket. Name a folder inside it.")
        if not all(map(_by_gcloud, paths)):
            raise LabkitError("Delete the gs:// paths and the others in separate commands.")
        return _storage("rm", *(["--recursive"] if recursive else []), *paths)
    doomed = []
    for path in paths:
        system, found = _find(path)
        for entry in found:
            if entry.isDirectory():
                _check_removal(system, entry.getPath(), recursive, is_uri(path))
            doomed.append(entry)
    for entry in doomed:
        _shell("-rm -r -skipTrash", entry.getPath())
        yield _uri(entry)


def _check_removal(system: Any, folder: Any, recursive: bool, by_uri: bool) -> None:
    name = folder.toString()
    if folder.isRoot():
        raise LabkitError(f"{name} is the root of a file system. Name a folder inside it.")
    if not recursive:
        raise LabkitError(f"{name} is a folder. Add -r to delete it and all that it holds.")
    # With no cluster set up, a path meant for HDFS would name the student's own folder.
    with java_errors(name):
        if not by_uri and name.startswith("file:") and not holds_output(system, folder):
            raise LabkitError(
                f"That folder is on this machine's own disk, and is not a job's output. If you do "
                f"mean to delete it, write it as {name}"
            )


def _copy(sources: Sequence[str], target: str, overwrite: bool) -> None:
    if _by_gcloud(*sources, target):
        ends = [path.removeprefix("file:") for path in (*sources, target)]
        keep = [] if overwrite else ["--no-clobber"]
        return _storage("cp", "--recursive", *keep, *ends)
    found = [entry for source in sources for entry in _find(source)[1]]
    system, place = _locate(target)
    with java_errors(target):
        places = [place]
        if target.endswith("/") or system.isDirectory(place):
            places = [inside(place, entry.getPath().getName()) for entry in found]
        elif len(found) > 1:
            raise LabkitError(f"Several things need a folder to go in. Write it as {target}/")
        if len({each.toString() for each in places}) < len(places):
            raise LabkitError("Two of the sources have the same name. Copy them separately.")
        for entry, each in zip(found, places):
            _check_copy(entry, system, each, overwrite)
        for entry, each in zip(found, places):
            _copy_whole(entry, system, each)


def _check_copy(source: Any, system: Any, target: Any, overwrite: bool) -> None:
    name = target.toString()
    if f"{name}/".startswith(_uri(source).removesuffix("/") + "/"):
        raise LabkitError(f"Cannot copy {_uri(source)} onto itself, or into itself.")
    if _uri(source).startswith("file:"):
        # Java would pass over a dangling link, or a name that is not UTF-8, in silence.
        for path in Path(_uri(source).removeprefix("file:")).rglob("*"):
            if not path.is_dir():
                hadoop_path(f"file:{local_file(path).name}")
    if not system.exists(target):
        return
    if source.isDirectory() or system.isDirectory(target):
        raise LabkitError(f"{name} already exists. Name a new place, or delete it first.")
    if not overwrite:
        raise LabkitError(f"{name} already exists. Name a new place, or add --overwrite.")


def _copy_whole(source: Any, system: Any, target: Any) -> None:
    """Copy under a hidden name and then rename, so that no job ever reads half a copy."""
    draft, old = (inside(target.getParent(), f".copying-{uuid4().hex[:8]}") for _ in range(2))
    try:
        system.mkdirs(target.getParent())
        _shell("-cp", source.getPath(), draft)
        replace(system, draft, target, old)
    finally:
        system.delete(draft, True)
    system.delete(old, False)


def _shell(command: str, *paths: Any) -> None:
    """Run a command of FsShell, the program behind `hdfs dfs`, on paths that are not globs."""
    conf = hadoop_class("conf.Configuration")(hadoop_configuration())
    # Hadoop would otherwise leave a hidden .crc file beside each local copy.
    conf.set("fs.file.impl", "org.apache.hadoop.fs.RawLocalFileSystem")
    conf.set("fs.file.impl.disable.cache", "true")
    words = internals.strings([*command.split(), *(escaped(path.toString()) for path in paths)])
    java = internals.jvm().java
    errors, usual = java.io.ByteArrayOutputStream(), java.lang.System.err
    java.lang.System.setErr(java.io.PrintStream(errors))
    try:
        if hadoop_class("fs.FsShell")(conf).run(words):
            raise LabkitError(errors.toString().partition("\n")[0])
    finally:
        java.lang.System.setErr(usual)


def _find(path: str) -> tuple[Any, list[Any]]:
    """A file system, and the status of what is at `path` or else of what it matches as a glob."""
    system, located = _locate(path)
    with java_errors(path):
        return system, matches(system, located)


def _locate(path: str) -> tuple[Any, Any]:
    if not internals.active_context():
        labkit.context("local[1]")  # Whatever LABKIT_MASTER says: this needs no executors.
    try:
        return hadoop_path(path)
    except LabkitError as error:
        if not re.search("No FileSystem for scheme|FileSystem not found", str(error)):
            raise
        scheme = path.partition(":")[0]
        other = (
            "Install gcloud, and labkit will use that" if scheme == "gs" else "See docs/files.md"
        )
        raise LabkitError(f"This Spark has no connector for {scheme}://. {other}.") from None


def _by_gcloud(*paths: str) -> bool:
    return any(path.startswith("gs://") for path in paths) and dataproc.has_gcloud()


def _storage(*words: str) -> None:
    dataproc.run(["gcloud", "storage", *words])


def _local(path: str) -> str:
    """A path on this machine as a URI, since a bare one may mean the cluster's file system."""
    if is_uri(path) or not path:
        return path
    slash = "/" if path.endswith("/") else ""
    return f"file:{os.path.abspath(os.path.expanduser(path))}{slash}"


def _uri(status: Any) -> str:
    return status.getPath().toString()
