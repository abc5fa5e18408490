"""How the input is dealt out to map tasks, and what a worker does with a map or a reduce task.

Tasks pass on files of groups, sorted by key. A line holds one key and its values as a Python
literal, such as `['cat', [1, 1]]`. So a person can read it, and a tuple or a set comes back as one.

No task holds its input in memory. A map task that has gathered too many pairs sorts them and
spills them to disk, and sorted files are merged a few lines at a time.
"""

import ast
import functools
import heapq
import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby, pairwise
from operator import iadd, itemgetter
from pathlib import Path
from typing import Any

from labkit.errors import LabkitError
from labkit.mapreduce.job import Job
from labkit.text.blocks import Split, split_blocks
from labkit.text.files import local_file

LARGE_FILE = 2**20
MOST_PAIRS = 1_000_000
MOST_BYTES = 64 * 2**20
"""A map task spills when it holds that many pairs, or the pairs from this much text."""
MOST_OPEN_FILES = 64
_BATCH_CHARACTERS = 2**14
_NAMES = re.compile("inf|nan|Counter")
_BOOKS = """Put some there, or try seven classic books:
  labkit mapreduce run -dir "$(labkit data fetch books)\""""

Group = tuple[Any, list[Any]]
Table = dict[Any, list[Any]]


def intermediate_name(task: int, bucket: int) -> str:
    return f"mr-{task}-{bucket}"


def result_name(bucket: int) -> str:
    return f"out-{bucket}.txt"


def find_inputs(folder: Path) -> list[Path]:
    """The folder's *.txt files, in order of name. A file in place of a folder stands for itself."""
    if folder.is_file():
        return [folder.absolute()]
    if not folder.is_dir():
        raise LabkitError(f"There is no folder {folder}, so there are no *.txt files. {_BOOKS}")
    files = [
        path.absolute()
        for path in sorted(folder.iterdir())
        if path.suffix.lower() == ".txt" and not path.name.startswith(".") and not path.is_dir()
    ]
    if not files:
        raise LabkitError(f"There are no *.txt files in {folder}. {_BOOKS}")
    return files


def deal(files: Sequence[Path], maps: int) -> list[list[Split]]:
    """Give the files to the tasks in turn, like cards. Every task gets a chunk of a large one."""
    chunks = []
    for file in files:
        size = local_file(file).size
        count = maps if size > LARGE_FILE else 1
        # The cuts fall anywhere. It is the reader that moves each on to the end of its line.
        cuts = [size * n // count for n in range(count + 1)]
        chunks += [Split(str(file), start, end) for start, end in pairwise(cuts)]
    return [chunks[task::maps] for task in range(maps)]


class Work:
    """One attempt at a task. It writes only in `scratch`, and `steps` goes up as it gets on."""

    def __init__(self, job: Job, scratch: Path) -> None:
        self._job, self._scratch = job, scratch
        self.steps = 0
        self.guesses: dict[str, str] = {}
        """The encoding that was taken for each input that is not Unicode."""

    def map(self, task: int, chunks: Sequence[Split], buckets: int, encoding: str | None) -> int:
        """Write a file for each bucket, and return the number of pairs in them."""
        spills: list[list[Path]] = [[] for _ in range(buckets)]
        pairs = [0] * buckets
        for spill, table in enumerate(self._tables(chunks, encoding)):
            for bucket, keys in enumerate(self._partition(table, buckets)):
                spills[bucket].append(path := self._scratch / f"spill-{spill}-{bucket}")
                pairs[bucket] = write_groups(path, self._combined(zip(keys, map(table.pop, keys))))
        for bucket, files in enumerate(spills):
            path = self._scratch / intermediate_name(task, bucket)
            if len(files) == 1:
                files[0].rename(path)
            else:
                pairs[bucket] = write_groups(path, self._combined(self._merge(files)))
        return sum(pairs)

    def reduce(self, bucket: int, files: Sequence[Path]) -> int:
        """Write the bucket's result from its files, and return the number of pairs in them."""
        pairs, reduce = 0, self._job.reduce
        with open(self._scratch / result_name(bucket), "w", encoding="utf-8", newline="\n") as out:
            for key, values in self._merge(files):
                pairs += len(values)
                label = " ".join(map(str, key)) if type(key) is tuple else key
                out.write(f"{label} {reduce(key, values)}\n")
                self.steps += 1
        return pairs

    def _tables(self, chunks: Sequence[Split], encoding: str | None) -> Iterator[Table]:
        """Call `map`, and group its pairs by key, in as many tables as it takes to save memory."""
        table: Table = defaultdict(list)
        pairs = size = 0
        for block in (b for chunk in chunks for b in split_blocks(chunk, encoding, self._guessed)):
            if pairs > MOST_PAIRS and self._job.combine:
                table.update(self._combined(table.items()))
                pairs = len(table)
            if size > MOST_BYTES or pairs > MOST_PAIRS or len(table) > MOST_PAIRS // 2:
                yield table
                table, pairs, size = defaultdict(list), 0, 0
            pairs += self._add(table, self._job.map(_plain_name(block.name), block.data.decode()))
            size += len(block.data)
            self.steps += 1
        yield table

    def _guessed(self, path: str, encoding: str) -> None:
        self.guesses[_plain_name(path)] = encoding

    def _add(self, table: Table, pairs: Iterable[tuple[Any, Any]]) -> int:
        before = self.steps
        try:
            for key, value in pairs:
                table[key].append(value)
                self.steps += 1
        except (TypeError, ValueError) as error:
            if error.__traceback__ and error.__traceback__.tb_next:
                raise  # It came from inside `map`, and its own line is the best guide.
            raise LabkitError(
                "map must return or yield (key, value) pairs, in which the key is a string, "
                f"a number or a tuple. Python says: {error}."
            ) from None
        return self.steps - before

    def _partition(self, keys: Iterable[Any], buckets: int) -> list[list[Any]]:
        """The keys of each bucket, in order."""
        shares: list[list[Any]] = [[] for _ in range(buckets)]
        partition = self._job.partition
        for key in keys:
            bucket = partition(key if type(key) is str else _plainest(key), buckets)
            if not (isinstance(bucket, int) and 0 <= bucket < buckets):
                raise LabkitError(
                    f"partition({key!r}, {buckets}) returned {bucket!r}. "
                    f"It must return a whole number from 0 to {buckets - 1}."
                )
            shares[bucket].append(key)
        return [sorted(share) for share in shares]

    def _combined(self, contents: Iterable[Group]) -> Iterator[Group]:
        combine = self._job.combine
        for key, values in contents:
            yield key, [combine(key, values)] if combine and len(values) > 1 else values
            self.steps += 1

    def _merge(self, files: Sequence[Path]) -> Iterator[Group]:
        """Each key of some sorted files once, with all its values."""
        if len(files) > MOST_OPEN_FILES:
            fewer = []
            for start in range(0, len(files), MOST_OPEN_FILES):
                fewer.append(self._scratch / f"merged-{files[start].name}")
                write_groups(fewer[-1], self._merge(files[start : start + MOST_OPEN_FILES]))
            return self._merge(fewer)
        key_of, values_of = itemgetter(0), itemgetter(1)
        runs = groupby(heapq.merge(*map(read_groups, files), key=key_of), key_of)
        return ((key, functools.reduce(iadd, map(values_of, run))) for key, run in runs)


def _plain_name(path: str) -> str:
    """A file's name as text that can be written, even if it is not UTF-8."""
    return os.fsencode(os.path.basename(path)).decode(errors="backslashreplace")


def _plainest(key: Any) -> Any:
    """One spelling for keys that are equal, as 1, 1.0 and True are, so that they share a bucket."""
    if type(key) is tuple:
        return tuple([part if type(part) is str else _plainest(part) for part in key])
    if key != key:
        raise LabkitError("A key cannot be NaN, which is not equal to itself and has no order.")
    return int(key) if type(key) is bool or (type(key) is float and key.is_integer()) else key


def write_groups(path: Path, groups: Iterable[Group]) -> int:
    """Write groups that are in order of key, and return the number of values in them."""
    pairs = 0
    with open(path, "w", encoding="utf-8") as file:
        for key, values in groups:
            file.write(f"[{key!r}, {values!r}]\n")
            pairs += len(values)
    return pairs


def read_groups(path: Path) -> Iterator[Group]:
    with open(path, encoding="utf-8") as file:
        while lines := file.readlines(_BATCH_CHARACTERS):
            yield from _as_json(f"[{','.join(lines)}]") or [
                _as_json(line) or _as_python(line, path) for line in lines
            ]


def _as_json(literal: str) -> Any:
    """Most literals are JSON but for their quotes, and JSON is read many times faster."""
    if '"' not in literal and "\\" not in literal:
        with suppress(ValueError):
            return json.loads(literal.replace("'", '"'))
    return None


def _as_python(line: str, path: Path) -> Any:
    try:
        tree = ast.parse(line, mode="eval")
        return ast.literal_eval(_Named().visit(tree) if _NAMES.search(line) else tree)
    except (ValueError, SyntaxError):
        raise LabkitError(
            f"{path.name} holds something that is not plain data: {line.strip()[:200]}\n"
            "Keys and values must be made of strings, numbers, tuples, lists, sets, dicts and "
            "Counters. Turn a defaultdict into a dict, and a NumPy number into an int or a float."
        ) from None


class _Named(ast.NodeTransformer):
    """Puts in the few plain values that Python writes with a name, and so are not literals."""

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(float(node.id)) if node.id in ("inf", "nan") else node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if getattr(node.func, "id", None) != "Counter":
            return node
        counter: Any = Counter(*(ast.literal_eval(self.visit(part)) for part in node.args))
        return ast.Constant(counter)
