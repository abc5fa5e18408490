import asyncio
import re

import pytest

from labkit.classroom import welcome, workspace
from labkit.exercises import Status, course, progress
from tests.classroom.test_workspace import labkit_says


@pytest.fixture
def folder(tmp_path):
    workspace.init(tmp_path)
    return tmp_path


def get(folder, path):
    return asyncio.run(welcome.Contents(root_dir=str(folder)).get(path))["content"]


def test_the_page_lists_every_lesson_and_follows_progress(folder):
    assert "Begin with [00 · Start](00_start.ipynb)" in get(folder, "Welcome.md")
    first = course.find_lesson("00").exercises
    progress.update(folder, {exercise.name: Status.PASSED for exercise in first})
    page = get(folder, "Welcome.md")
    assert f"| {len(first)} of {len(first)} |" in page
    assert re.search(r"\| The classic course \| 00, 01, .* \| \[01 · Word count\]", page)
    assert re.search(r"\| DataFrames first \| 00, 13, .* \| \[13 · Pipelines\]", page)
    assert all(f"({lesson.path.name}) | " in page for lesson in course.lessons())


def test_a_route_can_be_finished_alone(folder):
    route = map(course.find_lesson, welcome.ROUTES["DataFrames first"].split())
    progress.update(folder, {e.name: Status.PASSED for lesson in route for e in lesson.exercises})
    assert re.findall(r"\| ([\w ]+) \|.*\| Finished", welcome.page(folder)) == ["DataFrames first"]


def test_a_workspace_with_only_some_lessons_has_no_routes(folder):
    workspace.choose(folder, ["00_start.ipynb", "07_movies_and_sql.ipynb"])
    progress.update(folder, {e.name: Status.PASSED for e in course.find_lesson("00").exercises})
    page = welcome.page(folder)
    assert "some left is [07 · " in page and "Route" not in page


def test_a_finished_course_points_to_no_lesson(folder):
    names = [exercise.name for lesson in course.lessons() for exercise in lesson.exercises]
    progress.update(folder, dict.fromkeys(names, Status.PASSED))
    assert f"You have passed {len(names)} of {len(names)} exercises.\n" in welcome.page(folder)


def test_the_reset_that_the_page_shows_works(folder):
    name = re.search(r"`labkit reset (\S+)`", welcome.page(folder))[1]
    assert "is blank again" in labkit_says("reset", name, "--workspace", folder)


def test_an_assignment_has_its_own_page_which_says_what_is_marked(folder):
    (folder / "hw.toml").write_text(
        'format = 1\n[exercises]\nword_counts = 2.5\n[scripts]\n"word_count.py" = 20\n'
        '[questions."Why <b>|"]\npoints = 7\n'
    )
    labkit_says("assign", folder / "hw.toml", folder / "hw")
    progress.update(folder / "hw", {"word_counts": Status.WRONG})
    assert "hw/Welcome.md" in [file["path"] for file in get(folder, "hw")]
    assert "Welcome.md" not in [file["name"] for file in get(folder, "hw/scripts")]
    page = get(folder, "hw/Welcome.md")
    assert "| `word_counts` | [01 · Word count](01_word_count.ipynb) | 2.5 | ✗ wrong |" in page
    assert "(scripts/word_count.py) | `scripts` | 20 |" in page
    assert r"| Why \<b>\| | `writeup.pdf` | 7 |" in page
    assert "split_words" not in page and "Route" not in page


def test_the_pages_are_listed_and_never_written(folder):
    listed = {file["name"] for file in get(folder, "")}
    for name in ("Welcome.md", "cheat-sheet.md", "glossary.md"):
        assert name in listed
        assert get(folder, name).startswith("# ")
        assert not (folder / name).exists()


def test_a_students_own_file_of_that_name_wins(folder):
    (folder / "glossary.md").write_text("my own words")
    assert get(folder, "glossary.md") == "my own words"
    assert [file["name"] for file in get(folder, "")].count("glossary.md") == 1


def test_damaged_progress_is_explained_on_the_page(folder):
    (folder / ".labkit/progress.json").write_text("{")
    assert "is damaged" in get(folder, "Welcome.md")
