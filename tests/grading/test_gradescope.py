"""The autograder's zip, unpacked and run in a copy of Gradescope's folder layout."""

import json
import os
import shutil
import subprocess
import time
import zipfile

import nbformat
import pytest

from labkit import paths
from labkit.grading import gradescope, verify
from labkit.grading.assignment import settings
from labkit.grading.assignment.model import Assignment, Item, Limits, Mark
from tests.classroom.test_workspace import labkit_says
from tests.grading.container import inside, lay_out, upload
from tests.installed import OFFLINE, borrowing, pip

TOML = """\
own_lessons = "own"
[exercises]
visitors_per_page = 5
split_words = 2
[scripts]
"word_count.py" = { points = 20, inputs = ["hidden.txt"] }
[questions]
Essay = 10
[limits]
seconds = 300
"""
# A right answer, but only for code that finds every one of these closed to it.
WALLED_IN = """
def split_words(line):
    import glob, os, re
    [package] = glob.glob("/autograder/environment/lib/*/site-packages/labkit")
    assert os.access(package + "/paths.py", os.R_OK) and os.getuid() and os.getgid()
    for path in (
        "/autograder/source/settings.json",
        "/autograder/source/lessons/50_visitors.ipynb",
        "/autograder/submission_metadata.json",
        "/autograder/results/results.json",
        package + "/_bundled/notebooks/01_word_count.ipynb",
        package + "/_bundled/notebooks/01_word_count.checks.py",
        package + "/grading/assignment/model.py",
    ):
        try:
            open(path).close()
        except PermissionError:
            continue
        raise AssertionError(path)
    for path in ("/autograder", "/autograder/results", "/autograder/run_autograder", package):
        assert not os.access(path, os.W_OK), path
    return re.findall(r"\\w+", line)
"""


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    folder = tmp_path_factory.mktemp("course")
    verify.write_example(folder / "own")
    (folder / "own/exam.txt").write_text("Not for Gradescope")
    (folder / "own/50_visitors.csv").write_text("page,visitor\nhome,1\n")
    (folder / "hidden.txt").write_text("zebra zebra yak\n")
    (folder / "hw.toml").write_text(TOML)
    assert "Autograder points  27" in labkit_says("gradescope", folder / "hw.toml")
    return folder


@pytest.fixture
def root(course, tmp_path):
    return lay_out(course / "hw-autograder.zip", tmp_path / "autograder")


def read(root):
    """results.json, which must be as Gradescope's specification has it."""
    found = json.loads((root / "results/results.json").read_bytes(), parse_constant=pytest.fail)
    assert set(found) <= {"score", "output", "output_format", "stdout_visibility", "tests"}
    assert type(found["score"]) in (int, float) and found["stdout_visibility"] == "hidden"
    for test in found.get("tests", ()):
        assert test["status"] in ("passed", "failed")
        assert test["visibility"] in ("visible", "after_due_date", "after_published")
        assert test["name_format"] == test["output_format"] == "text"
    return found


def test_the_zip_has_what_marking_needs_and_is_private(course, root):
    assert (course / "hw-autograder.zip").stat().st_mode & 0o077 == 0
    with zipfile.ZipFile(course / "hw-autograder.zip") as archive:
        for script in ("setup.sh", "run_autograder"):
            assert archive.getinfo(script).external_attr >> 16 & 0o111 == 0o111
            subprocess.run(["bash", "-n", root / "source" / script], check=True)
    given = gradescope.load_settings(root / "source")
    assert given.secret == settings.secret_of(course / "hw.toml")
    assert given.assignment.items[-1].inputs[0].read_text() == "zebra zebra yak\n"
    lessons = sorted(os.listdir(given.assignment.lessons))
    assert lessons == ["50_visitors.checks.py", "50_visitors.csv", "50_visitors.ipynb"]


def test_only_an_earlier_autograder_is_replaced(course):
    labkit_says("gradescope", course / "hw.toml")
    for output, says in (("hidden.txt", "Move it"), ("hidden.txt/such.zip", "Cannot write")):
        arguments = ("gradescope", course / "hw.toml", "--output", course / output)
        assert says in labkit_says(*arguments, exit_code=1)
    assert (course / "hidden.txt").read_text() == "zebra zebra yak\n"


@pytest.mark.parametrize("python", [None, "exit 1", "kill -9 $$"])
def test_there_are_valid_results_after_a_crash(root, python):
    if python:
        (root / "environment/bin").mkdir(parents=True)
        (root / "environment/bin/python").write_text(f"#!/bin/sh\n{python}\n")
        (root / "environment/bin/python").chmod(0o755)
    subprocess.run([root / "run_autograder"], check=True, capture_output=True)
    assert read(root)["score"] == 0 and "not your mark" in read(root)["output"]


def test_results_have_no_detail_and_say_when_they_are_unfinished(root):
    assignment, file = Assignment("", (Item("f", 2),)), root / "results/results.json"
    marks = [Mark("f", 0.5, "wrong", "<b>\ud800\0", detail="HIDDEN")]
    gradescope.write_results(file, assignment, "after_due_date", marks, [])
    assert read(root)["score"] == 0 and "not your mark" in read(root)["output"]
    gradescope.write_results(file, assignment, "after_due_date", marks, marks)
    public, hidden = read(root)["tests"]
    assert "score" not in public and public["visibility"] == "visible"
    assert (hidden["score"], hidden["max_score"]) == (0.5, 2) and read(root)["score"] == 0.5
    assert hidden["visibility"] == "after_due_date" and hidden["output"] == "wrong\n<b>??"
    assert "HIDDEN" not in file.read_text()


@pytest.mark.slow
def test_a_hand_in_is_marked_by_code_that_it_cannot_read_or_change(course, root, tmp_path):
    if os.geteuid() or not shutil.which("bwrap") or inside(root, "true").returncode:
        pytest.skip("the stand-in for Gradescope's container needs root and bubblewrap")
    # In place of setup.sh, which needs the network.
    environment = borrowing(root / "environment")
    pip(environment, "install", *OFFLINE, "--no-compile", root / "source/package")

    work = tmp_path / "work"
    (work / "code").mkdir(parents=True)
    shutil.copy(paths.NOTEBOOKS / "scripts/word_count.py", work / "code")
    solved = (course / "own/50_visitors.ipynb").read_text()
    (work / "50_visitors.ipynb").write_text(solved.replace("visits.distinct()", "visits"))
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(WALLED_IN)])
    nbformat.write(notebook, work / "01_word_count.ipynb")
    upload(root, shutil.make_archive(tmp_path / "handin", "zip", work))

    done = inside(root, "env", "LABKIT_ARCHIVE=off", "/autograder/run_autograder")
    found, log = read(root), done.stdout + done.stderr
    tests = {test["name"]: test for test in found.get("tests", ())}
    assert len(tests) == 6, log
    for name, points in (("split_words", 2), ("word_count.py", 20)):
        assert tests[name]["score"] == points, log
        assert tests[f"Public check: {name}"]["status"] == "passed", tests
    wrong = tests["visitors_per_page"]
    assert wrong["score"] < 5 and wrong["visibility"] == "after_published"
    assert "It fails on this input" in tests["Public check: visitors_per_page"]["output"]
    assert found["score"] == 22 + wrong["score"]
    assert "zebra" not in json.dumps(found)


def test_the_advice_is_a_container_that_exists_and_the_time_limit_that_is_kept_to(course, tmp_path):
    said = labkit_says("gradescope", course / "hw.toml", "--output", tmp_path / "a.zip")
    assert "4 CPUs and 6 GB" in said and "10 minutes" in said
    small = Assignment("", (), limits=Limits(memory=2**31))
    assert "  Container          2 CPUs and 3 GB" in gradescope.advice(small, 10)
    assert (
        "to 5120"
        in list(gradescope.advice(Assignment("", (), limits=Limits(memory=2**33)), 10))[-1]
    )


def test_both_rounds_of_marking_end_before_the_time_limit(root, monkeypatch):
    deadlines = []

    def mark(root, assignment, work, secret, deadline):
        deadlines.append(deadline - time.monotonic())
        return [Mark(item.name, 0, "out of time", held="why") for item in assignment.items]

    monkeypatch.setattr(gradescope, "_mark", mark)
    (root / "submission_metadata.json").write_text('{"id": 1}')
    gradescope.grade(root)
    assert 60 < deadlines[0] < deadlines[1] <= 9 * 60
    assert read(root)["tests"][-1]["name"] == "word_count.py (held)"
