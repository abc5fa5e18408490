"""`labkit fs` and the jobs, on viewfs: a Hadoop file system that Python cannot open."""

import os
import subprocess
import sys
from pathlib import Path
from uuid import uuid4

import pytest

from labkit.errors import LabkitError
from tests.cluster.fakes import fake_gcloud, labkit


@pytest.fixture
def disk(tmp_path, monkeypatch):
    """Where the far side's files really are. The current folder is the student's."""
    for name in ("far", "near"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "near")
    Path("book.txt").write_text("to be or not to be\n")
    return tmp_path / "far"


@pytest.fixture
def far(sc, disk):
    table = uuid4().hex
    sc._jsc.hadoopConfiguration().set(f"fs.viewfs.mounttable.{table}.link./data", disk.as_uri())
    return f"viewfs://{table}/data"


def fs(*words):
    return labkit("fs", *words).stdout


def refusal(*words):
    return labkit("fs", *words, status=1).stderr


def listing(path):
    rows = (line.split(maxsplit=3) for line in fs("ls", path).splitlines())
    return [(row[3].removeprefix(path), row[0]) for row in rows]


def test_put_run_a_job_and_fetch_its_output(far):
    fs("put", "book.txt", f"{far}/books/")
    labkit("wordcount", f"{far}/books", "-output", f"{far}/counts", "-numReducers", 2)
    assert listing(far) == [("/books/", "-"), ("/counts/", "-")]
    assert listing(f"{far}/books") == [("/book.txt", "19")]
    counts = fs("cat", f"{far}/counts")
    assert sorted(counts.splitlines()) == ["be\t2", "not\t1", "or\t1", "to\t2"]
    assert fs("cat", f"{far}/counts/part-*") == counts
    fs("get", f"{far}/counts")
    assert sorted(os.listdir("counts")) == ["_SUCCESS", "part-r-00000", "part-r-00001"]
    assert fs("cat", "counts") == counts
    fs("rm", "-r", f"{far}/counts", f"{far}/books/*.txt")
    assert listing(far) == [("/books/", "-")] and listing(f"{far}/books") == []


def test_page_rank_and_bigrams_agree_with_local_files(far):
    Path("links.txt").write_text("1 2\n2 3\n3 1\n1 3\n")
    for job, name in (("pagerank", "links.txt"), ("bigrams", "book.txt")):
        fs("put", name, far)
        labkit(job, f"{far}/{name}", "-output", f"{far}/{job}")
        labkit(job, name, "-output", job)
        assert fs("cat", f"{far}/{job}") == Path(job, "part-r-00000").read_text() != ""


def test_any_bytes_and_awkward_names_survive_a_round_trip(far):
    data, name = bytes(range(256)) * 5000, "café [1], 100%20 #.bin"
    Path("tree/empty").mkdir(parents=True)
    Path("tree", name).write_bytes(data)
    fs("put", "tree", f"{far}/copy")
    fs("get", f"{far}/copy", "back")
    assert Path("back", name).read_bytes() == data and Path("back/empty").is_dir()
    assert labkit("fs", "cat", f"{far}/copy/{name}").stdout_bytes == data


def test_a_glob_may_lie_in_a_folder_with_brackets_in_its_name(far, disk):
    for name in ("week [1]", "week 1"):
        (disk / name).mkdir()
        (disk / name / "a.txt").touch()
    fs("rm", f"{far}/week [1]/*.txt")
    assert list(disk.glob("*/*")) == [disk / "week 1/a.txt"]


def test_nothing_is_replaced_unasked_and_a_folder_never_is(far, disk):
    (disk / "book.txt").write_text("old")
    Path("other.txt").touch()
    assert "--overwrite" in refusal("put", "other.txt", "book.txt", far)
    assert "--overwrite" in refusal("get", f"{far}/book.txt")
    assert listing(far) == [("/book.txt", "3")]
    fs("put", "--overwrite", "book.txt", far)
    assert listing(far) == [("/book.txt", "19")]
    (disk / "other.txt").mkdir()
    assert "delete it first" in refusal("put", "--overwrite", "other.txt", far)


def test_a_copy_that_fails_leaves_the_old_file_and_no_half_of_the_new(far, disk, monkeypatch):
    def fail(command, source, draft):
        (disk / draft.getName()).write_text("half")
        raise LabkitError("The disk is full.")

    (disk / "book.txt").write_text("old")
    monkeypatch.setattr("labkit.fs._shell", fail)
    assert "full" in refusal("put", "--overwrite", "book.txt", far)
    assert listing(far) == [("/book.txt", "3")]


@pytest.mark.parametrize(
    ("words", "says"),
    [
        ("put missing.txt {far}", "no file or folder at"),
        ("cat {far}/*.csv", "no file or folder at"),
        ("put book.txt ./book.txt {far}", "same name"),
        ("put book.txt notes {far}/new", "need a folder"),
        ("put --overwrite book.txt .", "onto itself"),
        ("put notes notes/inner", "into itself"),
        ("ls nosuch://host/data", "no connector for nosuch://"),
        ("rm book.txt missing.txt", "no file or folder at"),
        ("rm book.txt notes", "Add -r"),
        ("rm -r notes", "this machine's own disk"),
        ("rm -r {far}/..", "root"),
    ],
)
def test_a_refusal_names_its_cause_and_loses_nothing(far, words, says):
    Path("notes").mkdir()
    Path("notes/mine.txt").touch()
    assert says in refusal(*words.format(far=far).split())
    assert sorted(map(str, Path().rglob("*"))) == ["book.txt", "notes", "notes/mine.txt"]


def test_gs_goes_to_gcloud(disk, tmp_path, monkeypatch):
    calls, here = fake_gcloud(tmp_path / "bin", monkeypatch), os.getcwd()
    fs("put", "book.txt", "gs://b/texts/")
    fs("get", "--overwrite", "gs://b/counts")
    fs("ls", "gs://b")
    fs("cat", "gs://b/counts/part-*")
    fs("rm", "-r", "gs://b/counts")
    assert "whole bucket" in refusal("rm", "-r", "gs://b/")
    assert calls() == [
        ["storage", "cp", "--recursive", "--no-clobber", f"{here}/book.txt", "gs://b/texts/"],
        ["storage", "cp", "--recursive", "gs://b/counts", here],
        ["storage", "ls", "--long", "gs://b"],
        ["storage", "cat", "gs://b/counts/part-*"],
        ["storage", "rm", "--recursive", "gs://b/counts"],
    ]


@pytest.mark.slow
def test_a_bare_path_is_on_the_file_system_that_hadoop_is_set_up_for(disk, tmp_path):
    site = {"fs.defaultFS": "viewfs://room/", "fs.viewfs.mounttable.room.link./data": disk.as_uri()}
    entries = (f"<property><name>{k}</name><value>{v}</value></property>" for k, v in site.items())
    (tmp_path / "core-site.xml").write_text(f"<configuration>{''.join(entries)}</configuration>")
    done = subprocess.run(
        [sys.executable, "-m", "labkit", "fs", "put", "book.txt", "/data/books/"],
        env=os.environ | {"HADOOP_CONF_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert (disk / "books/book.txt").read_text() == "to be or not to be\n"


def test_a_folder_with_a_dangling_link_is_not_copied_in_part(far):
    Path("notes").mkdir()
    Path("notes/lost.txt").symlink_to("nowhere")
    assert "lost.txt is a link" in refusal("put", "notes", f"{far}/")
    assert listing(far) == []
