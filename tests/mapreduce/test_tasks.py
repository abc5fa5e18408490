"""Map and reduce tasks, their inputs and their files, in this process."""

import math
import tracemalloc
from collections import Counter
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labkit import generate
from labkit.errors import LabkitError
from labkit.mapreduce import job, tasks
from labkit.text import blocks, letters

WORD_COUNT = job.load("word_count")
TEXT = generate.text(30_000).decode() + "un café déjà vu à la carte\n"


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(tasks, "LARGE_FILE", 1000)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 2000)
    monkeypatch.setattr(tasks, "MOST_PAIRS", 400)
    monkeypatch.setattr(tasks, "MOST_OPEN_FILES", 3)


def run(tmp_path, content, the_job=WORD_COUNT, maps=2, buckets=2):
    (tmp_path / "in.txt").write_bytes(content)
    folders = [Path(mkdtemp(dir=tmp_path)) for _ in range(maps + buckets)]
    written = read = 0
    for task, chunks in enumerate(tasks.deal(tasks.find_inputs(tmp_path), maps)):
        written += tasks.Work(the_job, folders[task]).map(task, chunks, buckets, None)
    lines = []
    for bucket, folder in enumerate(folders[maps:]):
        files = [folders[task] / f"mr-{task}-{bucket}" for task in range(maps)]
        read += tasks.Work(the_job, folder).reduce(bucket, files)
        lines += (folder / f"out-{bucket}.txt").read_text().splitlines()
    assert read == written
    return sorted(lines)


def counted(text):
    return sorted(f"{word} {count}" for word, count in Counter(letters(text)).items())


@pytest.mark.parametrize("combine", [WORD_COUNT.combine, None])
@pytest.mark.parametrize("maps", [1, 11])
def test_spills_and_merges_lose_nothing(tmp_path, small_limits, combine, maps):
    assert run(tmp_path, TEXT.encode(), replace(WORD_COUNT, combine=combine), maps) == counted(TEXT)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_map_sees_each_whole_line_once(tmp_path, small_limits, encoding, line_end):
    lines = replace(WORD_COUNT, map=lambda name, text: ((x, 1) for x in text.split("\n")[:-1]))
    content = TEXT.replace("\n", line_end).encode(encoding)
    expected = sorted(f"{line} {n}" for line, n in Counter(TEXT.splitlines()).items())
    assert run(tmp_path, content, replace(lines, partition=job.hash_partition), 7) == expected


@pytest.mark.parametrize("partition", [job.hash_partition, lambda key, n: len(str(key)) % n])
@pytest.mark.parametrize("maps", [1, 2, 3])
def test_equal_keys_meet_however_many_tasks_there_are(tmp_path, partition, maps):
    keys = {"a": [1, 0, (2, "x")], "b": [1.0, -0.0, (2.0, "x")], "c": [True, False, (2, "x")]}
    for name in keys:
        (tmp_path / f"{name}.txt").write_text(name)
    for at, line in enumerate(["1 3", "0 3", "2 x 3"]):
        own = {f"{name}.txt": [(spellings[at], 1)] for name, spellings in keys.items()}
        the_job = replace(
            WORD_COUNT, map=lambda name, text, own=own: own[name], partition=partition
        )
        assert run(tmp_path, b"", the_job, maps, buckets=7) == [line]


def test_a_dangling_link_is_refused(tmp_path):
    (tmp_path / "gone.txt").symlink_to("nowhere")
    with pytest.raises(LabkitError, match="gone.txt is a link to nowhere"):
        run(tmp_path, b"words")


def test_memory_does_not_grow_with_the_file(tmp_path, small_limits, monkeypatch):
    monkeypatch.setattr(tasks, "_BATCH_CHARACTERS", 200)
    monkeypatch.setattr(tasks, "MOST_PAIRS", 4000)
    distinct = replace(WORD_COUNT, map=lambda name, text: ((w, 1) for w in text.split()))
    peaks = []
    for words in (10_000, 40_000):
        (scratch := tmp_path / str(words)).mkdir()
        (scratch / "in.txt").write_text("".join(f"w{n}\n" for n in range(words)))
        tracemalloc.start()
        work = tasks.Work(distinct, scratch)
        work.map(0, tasks.deal([scratch / "in.txt"], 1)[0], 1, None)
        assert work.reduce(0, [scratch / "mr-0-0"]) == words
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_files_are_dealt_in_turn_and_a_large_one_goes_to_every_task(tmp_path, small_limits):
    for name in ("a.txt", "b.TXT", "c.txt", "._c.txt", "notes.md"):
        (tmp_path / name).write_text("word\n")
    (tmp_path / "d.txt").write_text(TEXT)
    dealt = tasks.deal(tasks.find_inputs(tmp_path), 2)
    names = [[Path(chunk.name).name for chunk in chunks] for chunks in dealt]
    assert names == [["a.txt", "c.txt", "d.txt"], ["b.TXT", "d.txt"]]


KEYS = st.text() | st.integers() | st.tuples(st.text("a'"), st.integers())
VALUES = st.recursive(
    KEYS | st.none() | st.booleans() | st.floats(allow_nan=False) | st.binary() | st.text("in'f,"),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(KEYS, inner) | st.sets(KEYS),
    max_leaves=5,
)


@given(st.lists(st.tuples(KEYS, st.lists(VALUES, min_size=1, max_size=3)), max_size=3))
def test_groups_come_back_as_they_were_written(tmp_path, written):
    tasks.write_groups(tmp_path / "file", written)
    assert list(map(tuple, tasks.read_groups(tmp_path / "file"))) == written


def test_values_with_names_come_back(tmp_path):
    tasks.write_groups(tmp_path / "file", [("inf", [-math.inf, math.nan, Counter("aa")])])
    assert (
        repr(list(tasks.read_groups(tmp_path / "file")))
        == "[['inf', [-inf, nan, Counter({'a': 2})]]]"
    )


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"map": lambda name, text: None}, r"\(key, value\) pairs"),
        ({"map": lambda name, text: text.split()}, r"\(key, value\) pairs"),
        ({"map": lambda name, text: [("key", range(2))]}, "not plain data: .*range"),
        ({"map": lambda name, text: [(("a", math.nan), 1)]}, "cannot be NaN"),
        ({"partition": lambda key, buckets: buckets}, "from 0 to 1"),
        ({"partition": lambda key, buckets: -1}, "returned -1"),
    ],
)
def test_a_job_that_breaks_the_rules_is_told_which(tmp_path, change, says):
    with pytest.raises(LabkitError, match=says):
        run(tmp_path, b"some words\n", replace(WORD_COUNT, **change))


@pytest.mark.parametrize(
    ("source", "says"),
    [
        ("def map(name, text): ...", r"needs `def reduce\(key, values\)`"),
        ("def map(line): ...\ndef reduce(k, v): ...", r"needs `def map\(name, text\)`"),
        ("\ndef map(:", r'(?s)job.py", line 2.*SyntaxError'),
        ("\n\nimport nowhere", r"(?s)line 3.*No module named 'nowhere'"),
    ],
)
def test_a_job_file_that_will_not_do(tmp_path, source, says):
    (tmp_path / "job.py").write_text(source)
    with pytest.raises(LabkitError, match=says):
        job.load(str(tmp_path / "job.py"))
