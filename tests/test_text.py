import bz2
import gzip
import lzma
import os
import re
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import labkit
from labkit import text
from labkit.errors import LabkitError
from labkit.text import blocks, files

LINES = ["The fête, they said, cost €5.", "", "“Naïve” is a rôle  ", "the end"]
ENCODINGS = ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-be"]
quick = settings(derandomize=True, deadline=None, max_examples=200, database=None)


def saved(encoding="utf-8", end="\n"):
    return ("\ufeff" * (encoding == "utf-16-be") + end.join(LINES)).encode(encoding)


def lines_of(path, encoding=None):
    return [line for block in text.file_blocks(path, encoding) for line in block.lines()]


def shared_out(path, count):
    shares = files.share_out([text.InputFile(str(path), path.stat().st_size)], count)
    return [block for share in shares for split in share for block in blocks.split_blocks(split)]


def test_the_three_tokenizers():
    line = " The dog, the DOG's_tail café 42 "
    assert text.words(line) == ["", "The", "dog", "the", "DOG", "s_tail", "café", "42", ""]
    assert text.whitespace(line) == ["The", "dog,", "the", "DOG's_tail", "café", "42"]
    assert text.letters(line) == ["the", "the"]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_usual_way_of_saving_gives_the_same_lines(tmp_path, encoding, end):
    (path := tmp_path / "a.txt").write_bytes(saved(encoding, end))
    assert text.decode(path.read_bytes()) == "\n".join(LINES)
    for count in (1, 2, 7, 200):
        assert [line for block in shared_out(path, count) for line in block.lines()] == LINES


@quick
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")))
def test_utf_8_is_never_taken_for_anything_else(content):
    assert text.decode(content.encode()) == content


@pytest.mark.parametrize(
    "content",
    [
        "é",
        "“",
        "“a”",
        "It costs €5\nor £3\n",
        "Ça, c’est l’été… «déjà»",
        "Þórður á öl",
        "a" * 10**5 + "ß",
    ],
    ids=lambda content: content[:9],
)
def test_windows_1252_is_read_however_little_of_it_is_prose(content):
    assert text.decode(content.encode("cp1252")) == content


@quick
@given(st.text("ab\r\n", max_size=40), st.integers(1, 9), st.integers(1, 6))
def test_each_line_is_read_once_and_knows_its_number(tmp_path_factory, content, count, size):
    (path := tmp_path_factory.getbasetemp() / "lines.txt").write_bytes(content.encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_BYTES", size)
        found = shared_out(path, count)
    numbered = [(block.where(i), line) for block in found for i, line in enumerate(block.lines())]
    assert numbered == [(f"{path}, line {n}", s) for n, s in enumerate(content.splitlines(), 1)]
    assert [block.first for block in found] == [i == 0 for i in range(len(found))]


@pytest.mark.parametrize(("suffix", "module"), [(".gz", gzip), (".BZ2", bz2), (".xz", lzma)])
def test_a_compressed_file_is_read_once_and_a_broken_one_is_refused(tmp_path, suffix, module):
    (path := tmp_path / f"a.txt{suffix}").write_bytes(module.compress(saved("utf-16")))
    assert [line for block in shared_out(path, 3) for line in block.lines()] == LINES
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(LabkitError, match=f"Cannot read .*a.txt{suffix}"):
        lines_of(path)


POLISH = "Dzień dobry, jak się masz? Wczoraj było zimno, więc zostałem w domu."
PLAIN = ["the cat sat on the mat, and looked at the rain"] * 30_000


@pytest.mark.parametrize(
    ("encoding", "taken", "lines"),
    [
        ("cp1250", "Windows-1250", [POLISH]),
        ("cp1250", "Windows-1250", [*PLAIN, POLISH, *PLAIN, "się"]),
        ("cp1252", "Windows-1252", [*PLAIN, "“Naïve” is a rôle"]),
        ("cp1251", "Windows-1251", ["Привет, мир", "как дела сегодня"]),
        ("shift_jis", "(?i:cp932)", ["こんにちは、世界", "今日は"]),
    ],
    ids=["Polish", "late Polish", "late French", "Russian", "Japanese"],
)
def test_another_encoding_is_guessed_and_named_once(tmp_path, capsys, encoding, taken, lines):
    (path := tmp_path / "a.txt").write_bytes("\r\n".join(lines).encode(encoding))
    assert lines_of(path, encoding) == lines
    assert capsys.readouterr().err == ""
    assert [line for block in shared_out(path, 5) for line in block.lines()] == lines
    assert text.decode(path.read_bytes(), name=str(path)) == "\n".join(lines)
    (said,) = capsys.readouterr().err.splitlines()
    assert re.match(f"a.txt is not UTF-8, and was read as {taken}. .*--encoding", said)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_is_read_in_silence(tmp_path, capsys, encoding):
    (path := tmp_path / "a.txt").write_text(POLISH, encoding)
    assert lines_of(path) == [POLISH]
    assert capsys.readouterr().err == ""


@pytest.mark.dataset("great-expectations")
def test_a_real_book_whose_first_accent_comes_halfway():
    path = labkit.fetch("great-expectations")
    assert lines_of(path) == lines_of(path, "latin-1")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-32"])
@pytest.mark.parametrize("line", ["Привет, мир", "été"])
def test_other_wide_encodings_must_be_named(tmp_path, encoding, line):
    (path := tmp_path / "a.txt").write_bytes(f"{line}\r\n{line}".encode(encoding))
    assert lines_of(path, encoding) == [line, line]
    with pytest.raises(LabkitError, match="--encoding"):
        lines_of(path)


@pytest.mark.parametrize("encoding", ["klingon", "zip"])
def test_an_unknown_encoding_is_refused(encoding):
    with pytest.raises(LabkitError, match="no text encoding called"):
        text.decode(b"a", encoding)


@pytest.mark.parametrize("content", [bytes(range(256)), b"\x89PNG\r\n\x1a\n\0\0", b"\xff\xfea"])
def test_a_binary_file_is_refused(tmp_path, content):
    (path := tmp_path / "photo").write_bytes(content)
    with pytest.raises(LabkitError, match="photo is not text"):
        lines_of(path)


def test_damaged_utf_8_is_refused_with_its_line():
    with pytest.raises(LabkitError, match="line 2 is not text in utf-8"):
        text.decode("un café, un thé,\nun pâ".encode()[:-1])


def test_one_stray_byte_does_not_garble_every_other_accent(tmp_path, capsys):
    (path := tmp_path / "a.txt").write_bytes(b"caf\xe9\n" + "“Yes”\n“No”\n".encode())
    with pytest.raises(LabkitError, match="a.txt, line 1 is not text in utf-8"):
        lines_of(path)
    assert capsys.readouterr().err == ""


def test_a_line_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 10)
    monkeypatch.setattr(blocks, "LONGEST_LINE", 100)
    (path := tmp_path / "a.txt").write_text("short\n" + "long " * 100)
    with pytest.raises(LabkitError, match="line 2 is over the .* limit"):
        lines_of(path)


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "année [2], {b}"
    folder.mkdir()
    (folder / "a,[1].txt").write_bytes(saved("cp1252", "\r\n"))
    (folder / "b.txt.gz").write_bytes(gzip.compress(b"zipped\n"))
    (folder / "c 50%.md").write_text("half\n")
    (folder / "empty.txt").touch()
    (folder / "_SUCCESS").write_text("hidden\n")
    (folder / ".DS_Store").write_bytes(b"\0\1")
    return folder


def test_row_8_brackets_commas_and_accents_in_a_path(sc, folder):
    assert labkit.read_text(folder).collect() == [*LINES, "zipped", "half"]
    lines = labkit.read_text(f"file://{folder}/a,[1].txt", partitions=3)
    assert (lines.getNumPartitions(), lines.collect()) == (3, LINES)


def test_a_glob_and_a_path_relative_to_python_s_folder(sc, folder, monkeypatch):
    monkeypatch.chdir(folder)
    assert [os.path.basename(file.name) for file in text.list_files("*.txt")] == [
        "a,[1].txt",
        "empty.txt",
    ]
    (folder / "at 10:30.txt").write_text("colon")
    assert text.list_files("at 10:30.txt") == [(str(folder / "at 10:30.txt"), 5)]
    assert labkit.read_text("empty.txt").collect() == []


def test_row_17_a_missing_path_is_explained_at_once(sc, tmp_path):
    for path in (tmp_path / "nothing.txt", tmp_path / "*.txt"):
        with pytest.raises(LabkitError, match=re.escape(f"no file or folder at {path}")):
            labkit.read_text(path)
    with pytest.raises(LabkitError, match="No FileSystem for scheme"):
        labkit.read_text("nowhere:///a.txt")


def test_what_would_be_silently_left_out_is_refused(sc, tmp_path):
    (tmp_path / "deeper").mkdir()
    (tmp_path / "deeper/a").write_text("a")
    with pytest.raises(LabkitError, match="deeper is a folder inside.*glob"):
        text.list_files(tmp_path)
    assert text.list_files(tmp_path / "*") == [(str(tmp_path / "deeper/a"), 1)]
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(LabkitError, match="is a pipe"):
        text.list_files(tmp_path / "pipe")


def test_a_dangling_link_and_a_folder_with_nothing_to_read_are_refused(tmp_path):
    (tmp_path / "_notes.txt").write_text("hidden")
    with pytest.raises(LabkitError, match="has no file to read.*start with _"):
        files.local_files(tmp_path)
    (tmp_path / "a.txt").write_text("a")
    (tmp_path / "b.txt").symlink_to("gone.txt")
    for path in (tmp_path, tmp_path / "*.txt", tmp_path / "b.txt"):
        with pytest.raises(LabkitError, match="b.txt is a link to gone.txt, which is missing"):
            files.local_files(path)


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS allows no such name")
def test_a_file_whose_name_is_not_utf_8_is_read(sc, tmp_path):
    (tmp_path / "a.txt").write_text("one")
    (odd := tmp_path / os.fsdecode(b"caf\xe9.txt")).write_text("two")
    for path in (tmp_path, tmp_path / "*.txt"):
        assert labkit.read_text(path).collect() == ["one", "two"]
    with pytest.raises(LabkitError, match="name is not UTF-8"):
        files.hadoop_path(odd)


@pytest.mark.parametrize("pattern", ["{a,c*}.txt", "[^b].txt", "{a,{c,d}}.t?t", r"a\*.t?t"])
def test_a_local_glob_means_what_it_does_to_hadoop(sc, tmp_path, pattern):
    for name in ("a.txt", "b.txt", "c.txt", "cc.txt", "a*.txt"):
        (tmp_path / name).touch()
    system, located = files.hadoop_path(tmp_path / pattern)
    theirs = [status.getPath().toUri().getPath() for status in system.globStatus(located)]
    assert [file.name for file in files.local_files(tmp_path / pattern)] == sorted(theirs)


def test_the_driver_names_an_encoding_once_however_many_tasks_meet_it(sc, tmp_path, capsys):
    for name in "abc":
        (tmp_path / name).write_text("\n".join([*PLAIN, POLISH]), "cp1250")
    lines = labkit.read_text(tmp_path, partitions=4)
    assert [lines.filter(POLISH.__eq__).count() for _ in range(2)] == [3, 3]
    (said,) = capsys.readouterr().err.splitlines()
    assert "read as Windows-1250" in said


def test_a_worker_s_complaint_reaches_the_driver_as_itself(sc, folder):
    with pytest.raises(LabkitError, match=r"^/.*DS_Store is not text"), text.worker_errors():
        labkit.read_text(folder / ".DS_Store").count()


@pytest.mark.parametrize("large", [False, True])
def test_a_file_system_that_only_hadoop_can_read(sc, folder, monkeypatch, large):
    """viewfs is Hadoop's own mount table: to labkit it is as remote as HDFS."""
    table = folder.parent.name.replace("_", "")
    link = f"fs.viewfs.mounttable.{table}.link./data"
    files.hadoop_configuration().set(link, folder.parent.as_uri())
    monkeypatch.setattr(files, "PARTITION_BYTES", 20 if large else 1000)
    (folder / "wide.txt").write_bytes(saved("utf-16"))
    found = labkit.read_text(f"viewfs://{table}/data/{folder.name}").collect()
    assert sorted(found) == sorted([*LINES, *LINES, "zipped", "half"])
    (folder.parent / "bare").mkdir()
    with pytest.raises(LabkitError, match="has no file to read"):
        labkit.read_text(f"viewfs://{table}/data/bare")
