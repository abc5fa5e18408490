"""`labkit update`, on workspaces of this labkit and of the release before it."""

import json
import os
import re
import shutil
import tarfile
import zipfile
from pathlib import Path

import nbformat
import pytest

from labkit import paths
from labkit.classroom import update, welcome, workspace
from labkit.exercises import course, progress
from tests.classroom.test_workspace import labkit_says

LESSON, SCRIPT, OWN = "01_word_count.ipynb", "scripts/word_count.py", "50_visitors.ipynb"
UP_TO_DATE = "Everything is up to date.\n"


def sources(file):
    return [cell.source for cell in nbformat.read(file, as_version=4).cells]


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))


def answered(code):
    return re.sub(r"# Your code here.*\n.*", "return 'mine'", code, count=1)


def begin(file):
    """Answer the first exercise, with its output, and add a note."""
    notebook = nbformat.read(file, as_version=4)
    cell = next(cell for cell in notebook.cells if "# Your code here" in cell.source)
    cell.source, cell.outputs = answered(cell.source), [nbformat.v4.new_output("stream", text="é")]
    notebook.cells.insert(2, nbformat.v4.new_markdown_cell("My note"))
    nbformat.write(notebook, file)


def work_in(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.suffix != ".lock")
    return {file: file.read_bytes() for file in files}


@pytest.fixture
def published(tmp_path, monkeypatch):
    """A labkit whose course is lesson 01 and its script, which a test may correct."""
    folder = tmp_path / "published"
    (folder / "scripts").mkdir(parents=True)
    for name in (LESSON, "01_word_count.checks.py", SCRIPT):
        shutil.copy(paths.NOTEBOOKS / name, folder / name)
    monkeypatch.setattr(paths, "NOTEBOOKS", folder)
    return folder


@pytest.fixture
def work(published, tmp_path, monkeypatch):
    folder = tmp_path / "my [course], é"
    labkit_says("init", folder)
    monkeypatch.chdir(folder)
    begin(folder / LESSON)
    (folder / SCRIPT).write_text(answered((folder / SCRIPT).read_text()))
    return folder


def add_a_cell(published, text):
    notebook = nbformat.read(published / LESSON, as_version=4)
    notebook.cells.insert(1, nbformat.v4.new_markdown_cell(text))
    for number, cell in enumerate(notebook.cells):
        cell.id = f"01-{number:03}"
    nbformat.write(notebook, published / LESSON)


def test_corrections_arrive_after_a_backup_and_only_once(published, work):
    before = work_in(work)
    assert labkit_says("update") == UP_TO_DATE and work_in(work) == before
    assert "update is waiting" not in welcome.page(work)
    expected = sources(work / LESSON)
    add_a_cell(published, "## Errata")
    edit(published / SCRIPT, '"""Print', '"""Do print')
    assert "An update is waiting" in welcome.page(work)

    said = labkit_says("update")
    assert f'{LESSON}\n  Added: "Errata"\n{SCRIPT}\n  Corrected, with your changes kept.' in said
    assert sources(work / LESSON) == [expected[0], "## Errata", *expected[1:]]
    notebook = json.loads((work / LESSON).read_bytes())
    assert len({cell["id"] for cell in notebook["cells"]}) == len(notebook["cells"])
    assert [o.text for c in nbformat.read(LESSON, 4).cells for o in c.get("outputs", ())] == ["é"]
    assert (work / SCRIPT).read_bytes() == before[work / SCRIPT].replace(b"Print", b"Do print", 1)
    (backup,) = work.glob("backups/*")
    assert str(backup) in said
    assert all((backup / name).read_bytes() == before[work / name] for name in (LESSON, SCRIPT))

    after = work_in(work)
    assert labkit_says("update") == UP_TO_DATE and work_in(work) == after
    assert "update is waiting" not in welcome.page(work)


def test_an_open_copy_saved_over_the_update_is_updated_again(published, work):
    opened = (work / LESSON).read_text()
    add_a_cell(published, "## Errata")
    labkit_says("update")
    (work / LESSON).write_text(opened.replace("My note", "My later note"))
    labkit_says("update")
    assert {"## Errata", "My later note"} <= set(sources(work / LESSON))


def test_a_new_cell_that_the_student_deletes_stays_deleted(published, work):
    add_a_cell(published, "## Errata")
    labkit_says("update")
    notebook = nbformat.read(work / LESSON, as_version=4)
    del notebook.cells[1]
    nbformat.write(notebook, work / LESSON)
    assert labkit_says("update") == UP_TO_DATE


def test_files_as_colab_and_windows_save_them(published, work):
    for errata in ("## Errata", "## More errata"):
        notebook = json.loads((work / LESSON).read_bytes())
        notebook |= {"metadata": {"colab": {}}, "nbformat_minor": 0}
        for number, cell in enumerate(notebook["cells"]):
            cell.pop("id", None)
            cell["metadata"] = {"id": f"colab{number}"}
            cell["source"] = "".join(cell["source"]).replace("\n", "\r\n") + "\r\n"
        (work / LESSON).write_text(json.dumps(notebook), encoding="utf-8-sig")
        count = len(notebook["cells"])
        add_a_cell(published, errata)
        labkit_says("update")
        nbformat.validate(json.loads((work / LESSON).read_bytes()))
        assert len(sources(work / LESSON)) == count + 1
    script = (work / SCRIPT).read_bytes().replace(b"\n", b"\r\n")
    (work / SCRIPT).write_bytes(script)
    (work / SCRIPT).chmod(0o700)
    edit(published / SCRIPT, '"""Print', '"""Do print')
    labkit_says("update")
    assert (work / SCRIPT).read_bytes() == script.replace(b"Print", b"Do print", 1)
    assert (work / SCRIPT).stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize(
    ("name", "ending"), [(LESSON, b"}{"), (SCRIPT, b"def half("), (SCRIPT, b"# \xe9")]
)
def test_a_file_that_cannot_be_merged_is_left_until_it_can_be(published, work, name, ending):
    whole = (work / name).read_bytes()
    (work / name).write_bytes(whole + ending)
    add_a_cell(published, "Do print")
    edit(published / SCRIPT, '"""Print', '"""Do print')
    assert f"{name}.new" in labkit_says("update")
    assert (work / name).read_bytes() == whole + ending
    assert "Do print" in (work / f"{name}.new").read_text()
    assert labkit_says("update") == UP_TO_DATE
    (work / name).write_bytes(whole)
    labkit_says("update")
    assert "Do print" in (work / name).read_text() and "'mine'" in (work / name).read_text()


@pytest.mark.parametrize(("version", "merged"), [('"5"', True), ("null", False)])
def test_an_odd_format_number_costs_no_work(published, work, version, merged):
    edit(work / LESSON, '"nbformat_minor": 5', f'"nbformat_minor": {version}')
    add_a_cell(published, "## Errata")
    assert (".new" not in labkit_says("update")) is merged
    text = (work / LESSON).read_text()
    assert "My note" in text and ("## Errata" in text) is merged


def test_a_save_during_the_update_is_not_overwritten(published, work, monkeypatch):
    def save_then_back_up(folder, back_up=workspace.new_backup):
        edit(work / LESSON, "My note", "My later note")
        return back_up(folder)

    add_a_cell(published, "## Errata")
    monkeypatch.setattr(workspace, "new_backup", save_then_back_up)
    assert "saved during the update" in labkit_says("update", exit_code=1)
    assert "My later note" in sources(work / LESSON)


@pytest.fixture
def released(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "stored/format-1.tar.xz") as archive:
        archive.extractall(tmp_path / "released", filter="data")
    return tmp_path / "released"


def test_a_workspace_of_the_release_comes_up_to_date(released, tmp_path):
    folder, fresh = released / "work", tmp_path / "fresh"
    begin(folder / "03_pagerank.ipynb")
    statuses = progress.read(folder)
    labkit_says("update", "--workspace", folder)
    labkit_says("init", fresh)
    for lesson in course.lessons():
        has, given = (sources(place / lesson.path.name) for place in (folder, fresh))
        if lesson.number not in ("00", "03"):
            assert has == given
        assert {text for text in given if "# Your code here" not in text} <= set(has)
    assert "A note that I added." in sources(folder / "00_start.ipynb")
    assert "return 'mine'" in "".join(sources(folder / "03_pagerank.ipynb"))
    assert progress.read(folder) == statuses
    assert labkit_says("update", "--workspace", folder) == UP_TO_DATE


@pytest.fixture
def reissue(released, tmp_path, monkeypatch):
    """A copy of the release's assignment for a test to alter, while a student begins the first."""
    folder = shutil.copytree(released / "hw", tmp_path / "instructor/hw")
    begin(released / "hw" / OWN)
    monkeypatch.chdir(released / "hw")
    return folder


def zipped(folder, target):
    return shutil.make_archive(str(target), "zip", folder.parent, folder.name)


def test_a_reissue_is_merged_into_an_assignment_of_the_release(released, reissue):
    work, first = released / "hw", zipped(reissue, released / "hw")
    progress.update(work, {"visitors_per_page": "passed"})
    assert update.waiting(work) is None
    for place in (reissue, reissue / course.HANDED_OUT):
        edit(place / OWN, "An RDD of (page, number", "An RDD of (page, exact number")
    (reissue / "ASSIGNMENT.md").write_text("Now due on Friday")
    edit(reissue / workspace.ASSIGNMENT, '"points": ', '"points": 10')
    second = zipped(reissue, released / "hw (1)")
    os.utime(second, (later := os.path.getmtime(first) + 0.001, later))
    assert f"labkit update '{second}'" in welcome.page(work)
    assert f"labkit update '{second}'" in labkit_says("update")

    assert "with your changes kept: visitors_per_page" in labkit_says("update", second)
    (answer,) = (text for text in sources(OWN) if text.startswith("def visitors_per_page"))
    assert "exact number" in answer and "return 'mine'" in answer and "My note" in sources(OWN)
    assert workspace.assignment(work) == workspace.assignment(reissue)
    assert (work / "ASSIGNMENT.md").read_text() == "Now due on Friday"
    assert progress.read(work) == {"visitors_per_page": "passed"}
    Path(second).unlink()
    assert update.waiting(work) is None, "the first zip is no update"
    assert labkit_says("update", reissue) == UP_TO_DATE
    labkit_says("reset", "50")
    assert sources(OWN) == sources(reissue / OWN)


def test_a_reissue_of_this_labkit_is_found_from_outside_the_workspace(
    published, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("hw1.toml").write_text('format = 1\n[scripts]\n"word_count.py" = 5\n')
    labkit_says("assign", "hw1.toml", "hw1.zip")
    shutil.unpack_archive("hw1.zip")
    script = Path("hw1", SCRIPT)
    script.write_text(answered(script.read_text()))
    expected = script.read_text().replace("Print", "Do print", 1)
    edit(published / SCRIPT, '"""Print', '"""Do print')
    labkit_says("update", "hw1")
    assert script.read_text() != expected, "only the instructor changes an assignment"
    labkit_says("assign", "hw1.toml", "hw1.zip")
    labkit_says("update", "hw1.zip")
    assert script.read_text() == expected


def test_a_form_that_the_student_filled_in_is_kept_and_data_is_replaced(reissue):
    (reissue / "50_visitors.data").mkdir()
    names = ["answers.txt", "advice.txt", "50_visitors.data/log.csv"]
    for text in ("first", "second"):
        for name in names:
            (reissue / name).write_text(text)
        labkit_says("update", reissue)
        if text == "first":
            Path("answers.txt").write_text("mine")
    assert [Path(name).read_text() for name in names] == ["mine", "second", "second"]
    assert Path("answers.txt.new").read_text() == "second"


def test_a_lesson_that_is_withdrawn_is_left_but_no_longer_checked(reissue):
    for file in reissue.rglob("50_visitors*"):
        file.unlink()
    workspace.choose(reissue, [LESSON, "word_count.py"])
    assert f"{OWN}\n  No longer in the assignment" in labkit_says("update", reissue)
    assert "My note" in sources(OWN) and not course.own(course.HANDED_OUT)


@pytest.mark.parametrize(
    ("fault", "says"),
    [
        ("another", "folder of its own"),
        ("cut short", "not whole"),
        ("hand-in", "not an assignment"),
        ("escapes", "outside its own folder"),
        ("newer", "newer labkit"),
    ],
)
def test_the_wrong_zip_changes_nothing(released, reissue, tmp_path, fault, says):
    (reissue / "ASSIGNMENT.md").write_text("changed")
    if fault == "another":
        workspace.store(reissue / workspace.ASSIGNMENT, {"title": "hw2", "items": []})
    if fault == "newer":
        edit(reissue / workspace.ASSIGNMENT, '"format": 1', '"format": 99')
    if fault == "hand-in":
        shutil.rmtree(reissue / ".labkit")
    file = Path(zipped(reissue, tmp_path / "wrong"))
    if fault == "cut short":
        file.write_bytes(file.read_bytes()[:-100])
    if fault == "escapes":
        with zipfile.ZipFile(file, "a") as archive:
            archive.writestr("hw/../beside.txt", "")
    before = work_in(released)
    assert says in labkit_says("update", file, exit_code=1)
    assert work_in(released) == before


def test_an_assignment_is_not_merged_into_the_whole_course(released, reissue):
    said = labkit_says("update", reissue, "--workspace", released / "work", exit_code=1)
    assert "not an assignment's workspace" in said
