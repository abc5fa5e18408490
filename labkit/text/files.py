"""The files that a path names, as RDDs of lines or of blocks of lines.

Python finds and opens those that are local, and Hadoop the others.
"""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import labkit
from labkit.cluster import executors
from labkit.errors import LabkitError
from labkit.spark import internals
from labkit.support.writing import os_errors
from labkit.text import blocks
from labkit.text.blocks import BLOCK_BYTES, Block, Guessed, Split, split_blocks

PARTITION_BYTES = 64 * 2**20
LARGEST_WHOLE_FILE = 2**30
PathLike = str | os.PathLike[str]
_HIDDEN = ("_", ".")


class InputFile(NamedTuple):
    name: str
    """An absolute path if the file is local, and otherwise its URI."""
    size: int

    @property
    def local(self) -> bool:
        return self.name.startswith("/")


def read_text(path: PathLike, partitions: int | None = None, encoding: str | None = None) -> Any:
    """An RDD of the lines of a file, folder, glob or Hadoop URI, compressed or not.

    Unlike `sc.textFile`, it reads encodings other than UTF-8, and reports a missing path at once.
    """
    return read_blocks(path, partitions, encoding).flatMap(Block.lines)


def read_blocks(path: PathLike, partitions: int | None = None, encoding: str | None = None) -> Any:
    """An RDD of the `Block`s of a file, folder, glob or Hadoop URI."""
    sc, files = labkit.context(), list_files(path)
    if encoding:
        blocks.known_encoding(encoding)
    executors.require_libraries(sc, "chardet")
    executors.require_files(sc, [file.name for file in files if file.local])
    guesses = sc.accumulator({}, _Guesses())

    def guessed(name: str, guess: str) -> None:
        guesses.add({guess: name})

    if not all(file.local for file in files):
        return _remote_blocks(files, encoding, guessed)
    size, cores = sum(file.size for file in files), sc.defaultParallelism
    waves = -(-size // (cores * PARTITION_BYTES))  # So that no core is idle in the last of them.
    count = partitions or max(2, min(cores * waves, size // BLOCK_BYTES))
    shares = share_out(files, count)
    # A local file never passes through the JVM: each Python worker opens it for itself.
    return sc.parallelize(shares, len(shares)).flatMap(
        lambda share: (block for split in share for block in split_blocks(split, encoding, guessed))
    )


class _Guesses:
    """Brings the tasks' guesses of encodings to the driver, which announces each one once."""

    def zero(self, _: object) -> dict[str, str]:
        return {}

    def addInPlace(self, known: dict[str, str], new: dict[str, str]) -> dict[str, str]:
        for encoding in new.keys() - known.keys():
            blocks.announce(new[encoding], encoding)
        return new | known


def share_out(files: Sequence[InputFile], count: int) -> list[list[Split]]:
    """Lay the files end to end, and cut them into `count` shares of equal size."""
    shares: list[list[Split]] = [[] for _ in range(count)]
    step, offset = max(1, -(-sum(file.size for file in files) // count)), 0
    for file in files:
        start = 0
        while start < file.size:
            share = (offset + start) // step
            end = min(file.size, (share + 1) * step - offset)
            shares[share].append(Split(file.name, start, end))
            start = end
        offset += file.size
    return shares


def _remote_blocks(files: Sequence[InputFile], encoding: str | None, guessed: Guessed) -> Any:
    """Blocks of files that only the JVM can open."""
    sc = labkit.context()
    large = [file for file in files if file.size > PARTITION_BYTES and _has_lines(file, encoding)]
    whole = [file for file in files if file not in large]
    for file in whole:
        if file.size > LARGEST_WHOLE_FILE:
            raise LabkitError(
                f"{file.name} is over the limit of {LARGEST_WHOLE_FILE >> 30} GB for a remote file "
                "that is compressed or in UTF-16. Unpack it, or cut it into several files."
            )
    parts = [_blocks_by_line(file, encoding, guessed) for file in large]
    if whole:
        contents = sc.binaryFiles(",".join(_for_spark(file.name) for file in whole))
        splits = contents.map(lambda found: Split(found[0], content=found[1]))
        parts.append(splits.flatMap(lambda split: split_blocks(split, encoding, guessed)))
    return sc.union(parts)


def _has_lines(file: InputFile, encoding: str | None) -> bool:
    """Whether Hadoop can find the file's lines, and so share them among many tasks."""
    system, path = hadoop_path(file.name)
    with closing(system.open(path)) as stream:
        head = bytes(stream.readNBytes(2))
    return not (blocks.unpacker(file.name) or blocks.wide_encoding(head, encoding))


def _blocks_by_line(file: InputFile, encoding: str | None, guessed: Guessed) -> Any:
    def gather(index: int, rows: Iterable[Any]) -> Iterator[Block]:
        first, rows = index == 0, iter(rows)
        while lines := [row[0] for row in islice(rows, 50_000)]:
            text = blocks.decode(b"\n".join([*lines, b""]), encoding, file.name, guessed)
            yield Block(file.name, text.encode(), first)
            first = False

    # Cast to binary, a line keeps its own bytes, where textFile would have read them as UTF-8.
    lines = labkit.session().read.text(_for_spark(file.name)).selectExpr("cast(value as binary)")
    return lines.rdd.mapPartitionsWithIndex(gather)


def _for_spark(uri: str) -> str:
    """Spark reads a path as a glob, and cuts a list of them at commas outside braces."""
    return escaped(uri).replace(",", r"{\,}")


@contextmanager
def worker_errors() -> Iterator[None]:
    """Raise on the driver, as itself, a LabkitError that a Python worker raises in this block."""
    try:
        yield
    except Exception as error:
        if found := re.search(r"^labkit\.errors\.LabkitError: (.+)$", str(error), re.MULTILINE):
            raise LabkitError(found[1]) from None
        raise


def is_uri(path: PathLike) -> bool:
    return bool(re.match(r"[a-zA-Z][\w+.-]*:/", os.fspath(path)))


def list_files(path: PathLike) -> list[InputFile]:
    """The files of a file, folder or glob, sorted by name.

    A path that exists as it is written is never read as a glob, so brackets and commas are safe.
    As in Hadoop, a folder's or a glob's files are left out if their names start with _ or a dot.
    """
    if local := _local_path(path):
        # Java would pass over a dangling link, or a name that is not UTF-8, in silence.
        return local_files(local)
    system, located = hadoop_path(path)
    entries = []
    with java_errors(path):
        for found in matches(system, located, _HIDDEN):
            if found.isDirectory():
                entries += _without(_HIDDEN, system.listStatus(found.getPath()))
            else:
                entries.append(found)
        if folders := [entry for entry in entries if entry.isDirectory()]:
            raise _nested(folders[0].getPath().toString())
        return _nonempty([InputFile(e.getPath().toString(), e.getLen()) for e in entries], path)


def local_files(path: PathLike) -> list[InputFile]:
    """`list_files` for a path on this machine. This needs no Spark."""
    path = Path(os.path.abspath(os.path.expanduser(path)))
    files = []
    with os_errors(f"Cannot read {path}"):
        if os.path.lexists(path):
            found = {path}
        else:
            known = next(folder for folder in path.parents if folder.exists())
            matched = _glob(known, str(path.relative_to(known)))
            found = {match for match in matched if not match.name.startswith(_HIDDEN)}
        if not found:
            raise LabkitError(f"There is no file or folder at {path}.")
        for entry in found:
            if entry.is_dir():
                files += [file for file in entry.iterdir() if not file.name.startswith(_HIDDEN)]
            else:
                files.append(entry)
        return _nonempty([local_file(file) for file in sorted(files)], path)


def local_file(path: Path) -> InputFile:
    """One input file. Anything that could not be read as text is refused."""
    if path.is_dir():
        raise _nested(str(path))
    if not path.exists():
        raise LabkitError(
            f"{path} is a link to {path.readlink()}, which is missing. Mend or remove the link."
        )
    if not path.is_file():
        raise LabkitError(f"{path} is a pipe or a device. Save its text to a file first.")
    return InputFile(str(path), path.stat().st_size)


def _glob(folder: Path, pattern: str) -> set[Path]:
    """The matches of a glob as Hadoop writes them, which adds {a,b}, [^a] and \\* to Python's."""
    if braces := re.search(r"(?<!\\)\{([^{}]*)\}", pattern):
        before, after = pattern[: braces.start()], pattern[braces.end() :]
        return set().union(*(_glob(folder, before + one + after) for one in braces[1].split(",")))
    pattern = re.sub(r"\\(.)", lambda found: glob.escape(found[1]), pattern.replace("[^", "[!"))
    return {folder / name for name in glob.glob(pattern, root_dir=folder)}


def matches(system: Any, located: Any, hidden: tuple[str, ...] = ()) -> list[Any]:
    """Hadoop's status of what is at a path, or else of what it matches as a glob.

    The folders that exist as they are written stay literal. `hidden` starts names to leave out.
    """
    if system.exists(located):
        return [system.getFileStatus(located)]
    folder = located
    while not (folder.isRoot() or system.exists(folder)):
        folder = folder.getParent()
    known = folder.toString()
    _, pattern = hadoop_path(escaped(known) + located.toString().removeprefix(known))
    if found := _without(hidden, system.globStatus(pattern) or ()):
        return found
    raise LabkitError(f"There is no file or folder at {located.toString()}.")


def _without(hidden: tuple[str, ...], statuses: Any) -> list[Any]:
    return [status for status in statuses if not status.getPath().getName().startswith(hidden)]


def _nonempty(files: list[InputFile], path: PathLike) -> list[InputFile]:
    if not files:
        raise LabkitError(
            f"{path} has no file to read. Those whose names start with _ or a dot are left out."
        )
    return sorted(files)


def _nested(name: str) -> LabkitError:
    # It may hold more input or an earlier job's output, so the user must say.
    folder = os.path.dirname(name)
    return LabkitError(
        f"{name} is a folder inside the input folder. Say which you want with a "
        f"quoted glob: '{folder}/*' takes it in, and '{folder}/*.txt' leaves it out."
    )


def escaped(name: str) -> str:
    """A glob that matches just this name."""
    return re.sub(r"[][{}*?\\]", r"\\\g<0>", name)


@contextmanager
def java_errors(path: PathLike) -> Iterator[None]:
    """Turn a file system's complaint about `path` into one line."""
    from py4j.protocol import Py4JJavaError
    from pyspark.errors import PySparkException

    try:
        yield
    except (Py4JJavaError, PySparkException) as error:
        cause = error.java_exception.getMessage() if isinstance(error, Py4JJavaError) else error
        raise LabkitError(f"Cannot use {path}: {str(cause).splitlines()[0]}") from None


def hadoop_configuration() -> Any:
    return internals.scala_context(labkit.context()).hadoopConfiguration()


def hadoop_class(name: str) -> Any:
    """One of the classes under org.apache.hadoop, such as "fs.Path"."""
    labkit.context()  # It starts the JVM.
    return getattr(internals.jvm(), f"org.apache.hadoop.{name}")


def _local_path(path: PathLike) -> str | None:
    """The absolute path that this means on this machine, unless it is on another file system."""
    if not (name := os.fspath(path)):
        raise LabkitError("The path is empty.")
    if is_uri(name):
        return re.sub(r"^file:(//[^/]*)?", "", name) if name.startswith("file:") else None
    is_local = hadoop_configuration().get("fs.defaultFS").startswith("file:")
    # The JVM's working folder is not Python's, once Python has changed folder.
    return os.path.abspath(os.path.expanduser(name)) if is_local else None


def hadoop_path(path: PathLike) -> tuple[Any, Any]:
    """Hadoop's FileSystem and Path for a path or URI, taken literally."""
    local, name, make_path = _local_path(path), os.fspath(path), hadoop_class("fs.Path")
    if re.search("[\ud800-\udfff]", local or name):
        raise LabkitError(
            f"Spark cannot use {local or name!a}, whose name is not UTF-8. Rename it."
        )
    with java_errors(name):
        if local:
            located = make_path("file", None, local)
        else:
            located = make_path(name) if is_uri(name) else make_path(None, None, name)
        system = located.getFileSystem(hadoop_configuration())
    # The raw local file system neither writes nor demands hidden .crc files.
    return system.getRawFileSystem() if local else system, system.makeQualified(located)
