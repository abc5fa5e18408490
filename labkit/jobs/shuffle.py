"""Run a job on blocks of text, so that Spark moves a few large records and not millions of small.

Each reducer's keys are cut further into ranges, and one task handles one range: a bucket. So one
reducer can use every core, and no task's memory grows with the input. Written one after another, a
reducer's buckets make its sorted part file.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import length_hint, methodcaller
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import labkit
from labkit.cluster import executors
from labkit.errors import LabkitError
from labkit.jobs.columns import from_python
from labkit.jobs.folder import check_output, write_folder
from labkit.jobs.hadoop import KeyClass
from labkit.text import read_blocks, worker_errors
from labkit.text.blocks import BLOCK_BYTES
from labkit.text.files import PathLike

BATCH_BYTES = 32 * 2**20
"""How much text a mapper combines before it emits. This is what bounds a worker's memory."""
_SAMPLE_BYTES = 20_000


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def is_frame(source: Any) -> bool:
    return hasattr(source, "mapInArrow")


def text_blocks(source: Any, encoding: str | None = None) -> Any:
    """A path, an RDD of lines or a DataFrame, as an RDD of blocks of UTF-8 lines."""
    executors.require_libraries(labkit.context(), "numpy", "pyarrow")
    if is_path(source):
        return read_blocks(source, encoding=encoding).map(lambda block: block.data)
    if is_frame(source):
        columns = [name for name, kind in source.dtypes if kind == "string"]
        if len(columns) != 1:
            raise LabkitError(f"Select one column of strings. This DataFrame has {len(columns)}.")
        lines = source.select("`{}`".format(columns[0].replace("`", "``"))).toDF("line")
        return lines.mapInArrow(_join_batches, "block binary").rdd.map(lambda row: bytes(row[0]))
    if hasattr(source, "mapPartitions"):
        return source.mapPartitions(_join)
    raise LabkitError(f"The input must be a path, an RDD or a DataFrame, not {type(source)}.")


def _join(lines: Iterable[str]) -> Iterator[bytes]:
    for block in batches(lines, BLOCK_BYTES):
        try:
            yield "\n".join([*block, ""]).encode()
        except TypeError:
            raise LabkitError("Each element of the RDD must be a line of text, a str.") from None


def _join_batches(frames: Iterable[Any]) -> Iterator[Any]:
    lines = (line for frame in frames for line in frame.column(0).drop_null().to_pylist())
    for block in _join(lines):
        yield pa.record_batch([[block]], ["block"])


def batches(items: Iterable[Any], size: int) -> Iterator[list[Any]]:
    """The items, in lists whose total length just reaches `size`."""
    batch, total = [], 0
    for item in items:
        batch.append(item)
        total += length_hint(item) + 1
        if total >= size:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


@dataclass(frozen=True)
class Router:
    """Chooses each word's bucket."""

    key: KeyClass
    reducers: int
    bounds: Sequence[bytes] = ()
    """The sort key at which each range but the first starts."""

    @property
    def size(self) -> int:
        return self.reducers * (len(self.bounds) + 1)

    def buckets(self, words: pa.Array) -> np.ndarray:
        buckets = self.key.parts(words, self.reducers) * (len(self.bounds) + 1)
        keys = self.key.sort_keys(words)
        for bound in self.bounds:
            buckets += pc.greater_equal(keys, bound).to_numpy(zero_copy_only=False)
        return buckets


@dataclass(repr=False, eq=False)
class Job:
    """A mapper and a reducer for some text. Nothing runs until you ask for a result."""

    blocks: Any
    key: KeyClass
    mapper: Callable[[list[bytes], Router], Iterable[tuple[int, Any]]]
    """Turns a batch of blocks into (bucket, piece) records."""
    reducer: Callable[[list[Any]], Any]
    """Turns a bucket's pieces into a result, which has the methods `items` and `lines`."""
    tokenize: Callable[[str], list[str]] = str.split
    mappers_a_reducer: int = 1

    @property
    def rdd(self) -> Any:
        """An RDD of (key, value)."""
        return map_reduce(self).flatMap(methodcaller("items"))

    def save(self, folder: PathLike, reducers: int = 1, overwrite: bool = False) -> None:
        """Write the folder that the same job would on Hadoop."""
        check_output(folder, reducers, overwrite)
        results = map_reduce(self, sampled_router(self, reducers))
        write_folder(results.flatMap(methodcaller("lines")), folder, reducers, overwrite)


def sampled_router(job: Job, reducers: int) -> Router:
    """A router with a bucket or more for each partition of the input, evened out by a sample."""
    ranges, tokenize = -(-job.blocks.getNumPartitions() // reducers), job.tokenize
    if ranges <= 1:
        return Router(job.key, reducers)

    def sample(partition: Iterator[bytes]) -> Iterator[str]:
        for data in islice(partition, 1):
            yield from tokenize(data[:_SAMPLE_BYTES].decode(errors="ignore"))

    with worker_errors():
        words = from_python(job.blocks.mapPartitions(sample).collect() or [""])
    keys = sorted(job.key.sort_keys(words).to_pylist())
    bounds = {keys[len(keys) * i // ranges] for i in range(1, ranges)}
    return Router(job.key, reducers, sorted(bounds))


def map_reduce(job: Job, router: Router | None = None) -> Any:
    """An RDD with a partition for each bucket, holding its result. An empty bucket has none."""
    reducers = max(1, job.blocks.getNumPartitions() // job.mappers_a_reducer)
    router = router or Router(job.key, reducers)
    mapper, reducer = job.mapper, job.reducer  # The job itself holds an RDD, so cannot be sent.

    def map_partition(partition: Iterator[bytes]) -> Iterator[tuple[int, Any]]:
        for batch in batches(partition, BATCH_BYTES):
            yield from mapper(batch, router)

    def reduce_partition(records: Iterator[tuple[int, Any]]) -> Iterator[Any]:
        if pieces := [piece for _, piece in records]:
            yield reducer(pieces)

    shuffled = job.blocks.mapPartitions(map_partition).partitionBy(router.size, int)
    return shuffled.mapPartitions(reduce_partition)
