"""The assignment's file, its secret, and the workspace that is exported from it."""

import json
import shutil
import zipfile
from collections import Counter

import pytest

from labkit import paths
from labkit.classroom import workspace
from labkit.errors import LabkitError
from labkit.exercises import course
from labkit.grading import export, handin
from labkit.grading.assignment import settings
from labkit.grading.assignment.model import Item, Limits, Question
from labkit.grading.assignment.settings import load
from tests.classroom.test_workspace import labkit_says

EVERYTHING = """\
title = "Café"
[lessons]
01 = { each = 2 }
[exercises]
word_counts = 5
split_words = 0
squares = 1.5
[scripts]
word_count.py = 20
"page_rank.py" = { points = 50, inputs = ["hidden-graph.txt"], tolerance = 1e-3 }
[questions]
Essay = { points = 10, text = "Why?" }
Extra = { points = 3, bonus = true }
[limits]
seconds = 30
size_mb = 1
"""


@pytest.fixture
def toml(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hidden-graph.txt").write_text("918273 645546\n")
    (tmp_path / "hw.toml").write_text(EVERYTHING, encoding="utf-8")
    return tmp_path / "hw.toml"


def test_every_setting_is_read(toml):
    assignment = load(toml)
    points = {item.name: item.points for item in assignment.items}
    assert list(points)[:3] == ["squares", "word_counts", "mean_length_by_initial"]
    assert list(points.values())[:3] == [1.5, 5, 2] and points["word_count.py"] == 20
    graph = toml.with_name("hidden-graph.txt").resolve()
    assert assignment.items[-1] == Item("page_rank.py", 50, (graph,), 1e-3, dead_ends=True)
    assert assignment.questions == (Question("Essay", 10, "Why?"), Question("Extra", 3, bonus=True))
    assert assignment.limits == Limits(seconds=30, size=2**20)
    assert assignment.total == sum(points.values()) + 10


def test_a_lesson_that_gains_exercises_changes_no_total_that_is_already_set(toml):
    lessons = "".join(f"{number:02} = {{ each = 1 }}\n" for number in range(13))
    for heading in ("", "format = 1"):
        toml.write_text(f"{heading}\n[lessons]\n{lessons}")
        counts = Counter(course.lesson_of(item.name).number for item in load(toml).items)
        assert list(counts.values()) == [7, 7, 8, 6, 9, 7, 7, 8, 6, 6, 5, 7, 6]
    every = [exercise.name for lesson in course.built_in()[:13] for exercise in lesson.exercises]
    for heading in ("format = 2", "Format = 2"):
        toml.write_text(f"{heading}\n[lessons]\n{lessons}")
        assert [item.name for item in load(toml).items] == every


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_reads_the_same(toml, encoding):
    clean = load(toml)
    toml.write_text(EVERYTHING.replace("[scripts]", "[Scripts]"), encoding, newline="\r\n")
    assert load(toml) == clean


@pytest.mark.parametrize(
    ("right", "wrong", "says"),
    [
        ("squares =", "sqares =", "line 7: .*Did you mean squares"),
        ("word_count.py", "wordcount.py", "line 9: .*Did you mean word_count.py"),
        ("{ each = 2 }", "14", "line 3: Give the points for each"),
        ("01 =", "99 =", "line 3: There is no lesson"),
        ("= 20", '= "20"', "line 9: `word_count` must be a number"),
        ("= 20", "= -20", "line 9: `word_count` must be a number"),
        ("= 20", "= nan", "line 9: `word_count` must be a number"),
        ("= 1.5", "= 1,5", "not valid TOML.*line 7"),
        ("hidden-graph", "gone", "line 10: There is no 'gone.txt'"),
        ("word_count.py", "mentions.py", "line 9: There is no script to mark called"),
        ("tolerance = 1e-3", "beta = 80", "line 10: `beta` is the chance"),
        ("tolerance = 1e-3", "rounds = 2.5", "line 10: `rounds` must be a whole"),
        ("tolerance = 1e-3", "dead_ends = false", "line 10: .*your `inputs` have some"),
        ("= 20", "= { points = 20, beta = 0.5 }", "line 9: There is no setting called 'beta'"),
        ("points = 10, ", "", "line 12: Essay needs `points`"),
        ("bonus = true", 'bonus = "no"', "line 13: `bonus` must be true or false"),
        ("seconds", "second", "line 15: .*Did you mean seconds"),
        ("Extra", "essay", "two columns"),
        ('title = "Café"', "format = 3\nnovelty = 1", "newer labkit"),
        ('title = "Café"', "title = “Café”", "curly quotes"),
        ("= 20", "=\xa020", "no-break spaces"),
        (EVERYTHING, "", "Nothing is set"),
    ],
)
def test_a_slip_is_named_with_its_line(toml, right, wrong, says):
    toml.write_text(EVERYTHING.replace(right, wrong), encoding="utf-8")
    with pytest.raises(LabkitError, match=f"hw.toml.*{says}"):
        load(toml)


@pytest.mark.parametrize(
    ("name", "points", "total"),
    [("wordcount-pagerank", [20, 50, 10, 20, 20], 100), ("bigrams", [1, 1, 2, 2], 6)],
)
def test_an_example_can_be_copied_but_not_over_a_file(tmp_path, name, points, total):
    copy = tmp_path / "mine.toml"
    labkit_says("assign", "--example", name, copy)
    assignment = load(copy)
    assert [each.points for each in (*assignment.items, *assignment.questions)] == points
    assert assignment.total == total
    copy.write_text("edited")
    assert "exists" in labkit_says("assign", "--example", name, copy, exit_code=1)
    assert copy.read_text() == "edited"


def test_each_assignment_has_one_private_secret(toml):
    seed, file = settings.secret_of(toml), settings.secret_file(toml)
    assert seed == settings.secret_of(toml) != settings.secret_of(toml.with_name("other.toml"))
    assert not file.stat().st_mode & 0o077
    assert (file.parent / ".gitignore").read_text() == "*\n"
    file.write_text(file.read_text(), "utf-16", newline="\r\n")
    assert settings.secret_of(toml) == seed
    file.write_text("1234")
    with pytest.raises(LabkitError, match="could be guessed"):
        settings.secret_of(toml)
    with pytest.raises(LabkitError, match="Take a copy"):
        settings.secret_of(paths.DATA / "assignments/bigrams.toml")


def test_the_workspace_holds_the_assignment_and_nothing_private(toml, tmp_path):
    seed = settings.secret_of(toml)
    labkit_says("assign", toml, "hw.zip")
    with zipfile.ZipFile("hw.zip") as archive:
        text = "".join(archive.read(name).decode() for name in archive.namelist())
        archive.extractall("student")
    for private in (seed, "918273", "hidden-graph", str(tmp_path), "takeOrdered(10, key=lambda"):
        assert private not in text
    folder = tmp_path / "student/hw"
    assert "Files added: 0." in labkit_says("init", folder)
    lessons = list(workspace.standing(folder))
    assert [lesson.number for lesson in lessons] == ["00", "01"]
    for exercise in (exercise for lesson in lessons for exercise in lesson.exercises):
        last_line = course.solution_source(exercise.name).rsplit('"""', 1)[1].splitlines()[-1]
        assert f'raise NotImplementedError(\\"{exercise.name}\\")' in text
        assert len(last_line) < 30 or json.dumps(last_line) not in text
    scripts = sorted(script.name for script in folder.glob("scripts/*"))
    assert scripts == ["mentions.py", "page_rank.py", "word_count.py"]
    assert "Why?" in (folder / "ASSIGNMENT.md").read_text()
    assert handin.assignment_of(folder).items[-1] == Item(
        "page_rank.py", 50, (), 1e-3, dead_ends=True
    )
    assert "not part of" in labkit_says("reset", "05", "--workspace", folder, exit_code=1)


def test_export_replaces_only_its_own_zip(toml, tmp_path):
    labkit_says("assign", toml, "hw.zip")
    labkit_says("assign", toml, "hw.zip")
    zipfile.ZipFile("class.zip", "w").close()
    assert "Move it" in labkit_says("assign", toml, "class.zip", exit_code=1)
    assert "not empty" in labkit_says("assign", toml, tmp_path, exit_code=1)


def test_an_own_lesson_goes_out_blank_and_can_be_reset(toml, tmp_path):
    shutil.copytree(paths.DATA / "own-lesson", "private")
    toml.write_text('own_lessons = "private"\n[lessons]\nvisitors = { each = 4 }')
    labkit_says("assign", toml, "out")
    shutil.rmtree("private")
    notebook = tmp_path / "out/50_visitors.ipynb"
    assert "NotImplementedError" in notebook.read_text()
    assert "50_visitors" in labkit_says("progress", "out")
    blank = course.Lesson(notebook).sources()
    notebook.write_text("spoilt")
    labkit_says("reset", "50", "--workspace", "out")
    assert course.Lesson(notebook).sources() == blank
    assert handin.assignment_of(tmp_path / "out").files == [notebook.name]


def test_students_are_told_the_settings_and_get_a_script_that_has_them(toml, tmp_path):
    toml.write_text('[scripts]\n"page_rank.py" = 1')
    brief = export.brief(load(toml))
    assert "no dead ends" in brief and "100 rounds" in brief and "β = 0.8." in brief
    toml.write_text("[scripts.page_rank]\npoints = 1\nbeta = 0.85\nrounds = 20\ndead_ends = true")
    labkit_says("assign", toml, "out")
    brief = (tmp_path / "out/ASSIGNMENT.md").read_text()
    assert "may have no edge out" in brief and "20 rounds" in brief and "β = 0.85." in brief
    labkit_says("reset", "page_rank.py", "--workspace", "out")
    script = (tmp_path / "out/scripts/page_rank.py").read_text()
    assert "BETA, ROUNDS = 0.85, 20" in script and "NotImplementedError" in script
    assert handin.assignment_of(tmp_path / "out").items == load(toml).items


@pytest.mark.parametrize(
    ("entry", "says"),
    [
        ("5", "needs an `example`"),
        ('{ points = 5, example = "hw.toml" }', "needs hidden `inputs`"),
        ('{ points = 5, example = "hw.toml", inputs = "hw.toml" }', "would get all of mine.py"),
    ],
)
def test_an_own_script_that_cannot_be_marked_is_refused_when_it_is_set(toml, entry, says):
    toml.with_name("mine.py").write_text("print('the solution')\n")
    toml.write_text(f'[scripts]\n"mine.py" = {entry}')
    with pytest.raises(LabkitError, match=f"line 2: .*{says}"):
        load(toml)


def test_one_scripts_example_is_not_handed_out_as_anothers(toml, tmp_path):
    lines = ["[scripts]"]
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "small.txt").write_text(name)
        (tmp_path / f"{name}.py").write_text('def f():\n    "Doc."\n    return 1\n')
        lines.append(f'{name} = {{ points = 1, example = "{name}/small.txt", inputs = "hw.toml" }}')
    toml.write_text("\n".join(lines))
    assert "as one file" in labkit_says("assign", toml, "out", exit_code=1)
