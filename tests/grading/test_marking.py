"""Marking one submission with real Spark. test_class.py has a whole class of them."""

import pickletools
import shutil
import types
from dataclasses import replace
from time import monotonic

import pytest

from labkit import paths
from labkit.exercises import course
from labkit.grading.assignment import scripts
from labkit.grading.assignment.model import Assignment, Item, Limits
from labkit.grading.marking import cases
from labkit.grading.marking.submission import mark_submission
from labkit.grading.sandbox import messages
from tests.grading.students import notebook, rewritten

ISOLATED = bool(shutil.which("bwrap"))
OWN = paths.DATA / "own-lesson"


def marks(submission, *items, secret="secret", lessons=None):
    items = tuple(item if isinstance(item, Item) else Item(item, 6) for item in items)
    assignment = Assignment("Test", items, limits=Limits(seconds=600), lessons=lessons)
    return {m.item: m for m in mark_submission(assignment, submission, secret, sandbox=ISOLATED)}


def answer(name, body):
    return rewritten(course.solution_source(name), **{name: body})


@pytest.mark.parametrize("lesson", course.built_in(), ids=lambda lesson: lesson.topic)
def test_no_oracle_secret_or_solution_is_sent_in(lesson):
    for exercise in lesson.exercises:
        known = replace(exercise, solution=lambda: "THE ANSWER", explanation="THE ANSWER")
        sent = messages.pickled(messages.Find(exercise.name, (), cases.task(known)))
        assert b"THE ANSWER" not in sent
        assert course.solution_source(exercise.name).encode() not in sent
        if isinstance(oracle := exercise.oracle, types.FunctionType) and oracle.__name__[0] != "<":
            assert oracle.__name__ not in [text for _, text, _ in pickletools.genops(sent)]


@pytest.mark.slow
def test_the_starter_scripts_earn_full_marks_on_generated_and_given_inputs(tmp_path):
    (tmp_path / "text.txt").write_bytes("the café\r\nthe end\r\n".encode("cp1252"))
    (tmp_path / "edges.csv").write_text("source,target\nann,bob\nbob,cy\ncy,ann\ncy,dee\n")
    given = {"word_count.py": "text.txt", "page_rank.py": "edges.csv"}
    items = [
        Item(n, 6, (tmp_path / given[n],), dead_ends=True) if n in given else n
        for n in scripts.NAMES
    ]
    got = marks(paths.NOTEBOOKS / "scripts", *items)
    assert [mark for mark in got.values() if mark.earned != 6 or mark.held] == []


@pytest.mark.slow
def test_exercises_whose_checks_bring_code_of_their_own(tmp_path):
    """Classes, functions and calls from a built-in lesson, and from an instructor's own lesson."""
    names = ["add_peaks", "centrality", "route_program", "count_above_mean", "visitors_per_page"]
    with course.including(OWN):
        for name in names:
            shutil.copy(course.lesson_of(name).path, tmp_path)
    borrowed = answer("superstep", "return graph.pregel(0, vprog, send, merge)")
    (tmp_path / "05_pregel (1).ipynb").write_text(notebook([borrowed]))
    lesson = course.lesson_of("superstep")
    kept = [source for source in lesson.sources() if "def superstep" not in source]
    (tmp_path / lesson.path.name).write_text(notebook(kept))
    got = marks(tmp_path, *names, "superstep", lessons=OWN)
    superstep = got.pop("superstep")
    assert (superstep.earned, superstep.status) == (0, "not own work")
    assert superstep.file == "05_pregel (1).ipynb, cell 1"
    assert [mark for mark in got.values() if mark.earned != 6 or mark.held] == []


@pytest.mark.slow
def test_code_that_tries_to_pass_hidden_inputs_on_tells_the_student_nothing(tmp_path):
    (tmp_path / "hidden.txt").write_text("xyzzy plugh\n")
    (work := tmp_path / "work").mkdir()
    (work / "word_count.py").write_text(
        "import os, sys\n"
        "os.environ['SEEN'] = open(sys.argv[1]).read()\n"
        "if 'To be' in os.environ['SEEN']:\n"
        "    print([('wrong', 1)])\n"
        "else:\n"
        "    sys.exit(os.environ['SEEN'])\n"
    )
    spy = answer("split_words", "import os\nraise ValueError(os.environ.get('SEEN'))")
    (work / "lesson.ipynb").write_text(notebook([spy]))
    items = Item("word_count.py", 6, (tmp_path / "hidden.txt",)), "split_words"
    got = marks(work, *items)
    assert "xyzzy" in got["word_count.py"].detail and "To be" in got["split_words"].reason
    assert not any("xyzzy" in mark.reason + mark.mistake + mark.status for mark in got.values())
    assert marks(work, *items) == got


@pytest.mark.slow
def test_endless_code_is_stopped_at_the_limit_and_held(tmp_path):
    (tmp_path / "word_count.py").write_text("while True: pass")
    assignment = Assignment("Test", (Item("word_count.py", 1),), limits=Limits(seconds=5))
    (mark,) = mark_submission(assignment, tmp_path, "secret", sandbox=ISOLATED)
    assert (mark.earned, mark.status) == (0, "out of time") and "5 seconds" in mark.reason
    assert "may be slow" in mark.held


@pytest.mark.slow
def test_at_the_deadline_endless_code_is_stopped_and_the_rest_is_held(tmp_path):
    (tmp_path / "word_count.py").write_text("while True: pass")
    (tmp_path / "page_rank.py").write_text("while True: pass")
    items = (Item("word_count.py", 1), Item("page_rank.py", 1))
    assignment = Assignment("Test", items, limits=Limits(seconds=10**6))
    got = mark_submission(assignment, tmp_path, "secret", sandbox=False, deadline=monotonic() + 8)
    assert [(mark.status, bool(mark.held)) for mark in got] == [("out of time", True)] * 2
