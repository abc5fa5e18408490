"""`labkit grade` around the marking itself, which a stand-in does here: resuming, hand marks and
the outputs. Each submitted script holds just the points that it is to earn."""

import csv
import io
import os
import shutil
import signal
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from filelock import FileLock

from labkit.cli import main
from labkit.errors import LabkitError
from labkit.grading.assignment import settings
from labkit.grading.assignment.model import Assignment, Limits, Mark
from labkit.grading.grade import workers
from labkit.grading.marking import submission
from labkit.grading.reports import marks_folder

TOML = """\
title = "<b>Homework</b>"
[scripts]
"word_count.py" = { points = 20, inputs = ["hidden.txt"] }
[questions]
"Essay, long" = 10
Extra = { points = 5, bonus = true }
"""
HAND = Path("hw-marks/hand-marks.csv")


@pytest.fixture(autouse=True)
def marked(tmp_path, monkeypatch):
    """A class of three. The list has the names of the files that were marked."""
    monkeypatch.chdir(tmp_path)
    Path("hw.toml").write_text(TOML)
    Path("hidden.txt").write_text("words")
    Path("class").mkdir()
    for student, points in {"ann": 20, "007": 5, "zoë": 0}.items():
        Path("class", f"{student}.py").write_text(str(points))
    seen = []

    def mark_submission(assignment, uploads, seed, *, sandbox):
        work = uploads[0].path
        seen.append(work.stem)
        if work.suffix == ".zip":
            return [Mark("word_count.py", 1, "wrong")]
        match work.read_text():
            case "bug":
                raise ZeroDivisionError("in the grader")
            case "no java":
                raise LabkitError("Java is missing.")
            case "interrupt":
                with subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"]):
                    os.kill(os.getpid(), signal.SIGINT)
                return [Mark("word_count.py", 0, "crashed")]
            case "out of time" | "unreadable" as status:
                shown = {"output": "<its output>", "code": "<its code>", "file": work.name}
                return [Mark("word_count.py", 2, status, held="<In doubt>", **shown)]
            case "missing":
                return [Mark("word_count.py", 0, "missing")]
            case "20":
                return [Mark("word_count.py", 20, "passed")]
            case points:
                said = "<script>x</script>", "Keeps the empty words.", "HIDDEN-INPUT"
                return [Mark("word_count.py", float(points), "wrong", *said)]

    monkeypatch.setattr(submission, "mark_submission", mark_submission)
    return seen


def grade(*options, exit_code=0):
    arguments = ["grade", "hw.toml", "class", "--no-sandbox", *options]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.output


def table(file="hw-marks/marks.csv"):
    with open(file, encoding="utf-8-sig", newline="") as stream:
        return {row["student"]: row for row in csv.DictReader(stream)}


def totals():
    return {student: row["total (out of 30)"] for student, row in table().items()}


def test_a_class_gets_marks_feedback_and_a_report():
    assert "3 of 3 have written questions" in grade()
    assert totals() == {"007": "5", "ann": "20", "zoë": "0"}
    assert table()["ann"]["Essay, long (out of 10)"] == ""
    assert table()["ann"]["to mark"] == "Essay, long"
    page = Path("hw-marks/feedback/007.html").read_text()
    assert "5 out of 30" in page and "Keeps the empty words." in page and "not final" in page
    assert "&lt;script&gt;" in page and "<script>" not in page and "<b>Homework" not in page
    assert "HIDDEN-INPUT" not in page
    assert "HIDDEN-INPUT" in Path("hw-marks/details/007.html").read_text()
    report = Path("hw-marks/report.html").read_text()
    assert '>2</td><td>word_count.py</td><td class="text">Keeps the empty words.' in report
    assert "8.33 of 20" in report and "Median 5 out of 30" in report
    assert {file.name: file.read_text() for file in Path("class").iterdir()} == {
        "ann.py": "20",
        "007.py": "5",
        "zoë.py": "0",
    }


@pytest.mark.parametrize(
    ("file", "text", "again"),
    [
        ("class/ann.py", "20", []),
        ("hw.toml", TOML.replace("= 10", "= 12 # Only a question."), []),
        ("class/ann.py", "19", ["ann"]),
        ("class/new.py", "19", ["new"]),
        ("hw-marks/.labkit-marks/ann.json", "{", ["ann"]),
        ("hw.toml", TOML.replace("20", "25"), ["007", "ann", "zoë"]),
        ("hw.toml", TOML + "[limits]\nseconds = 5", ["007", "ann", "zoë"]),
        ("hidden.txt", "other words", ["007", "ann", "zoë"]),
        (
            settings.secret_file(Path("hw.toml")),
            "a new secret of some length",
            ["007", "ann", "zoë"],
        ),
    ],
)
def test_only_what_a_change_touches_is_marked_again(marked, file, text, again):
    grade()
    marked.clear()
    Path(file).write_text(text)
    grade()
    assert sorted(marked) == again


def test_again_marks_everybody(marked):
    grade()
    grade("--again")
    assert len(marked) == 6


@pytest.mark.parametrize("stop", ["interrupt", "no java"])
def test_a_stopped_run_carries_on_and_keeps_no_mark_from_killed_work(marked, stop):
    Path("class/zoë.py").unlink()
    grade()
    Path("class/zoë.py").write_text(stop)
    assert ("carry on" if stop == "interrupt" else "Java is missing") in grade(exit_code=1)
    assert len(list(Path("hw-marks/.labkit-marks").glob("*.json"))) == 2
    Path("class/zoë.py").write_text("3")
    assert "Already marked: 2." in grade()
    assert totals()["zoë"] == "3"


def test_a_fault_in_the_grader_is_no_zero_and_costs_nobody_else():
    Path("class/ann.py").write_text("bug")
    assert "have no total: ann" in grade(exit_code=1)
    assert totals() == {"007": "5", "ann": "", "zoë": "0"}


def test_held_work_comes_first_and_is_not_final_until_it_is_marked_by_hand():
    assert "out of time" not in grade()
    HAND.write_text('student,"Essay, long"\nann,10\n')
    Path("class/ann.py").write_text("out of time")
    Path("class/007.py").write_text("missing")
    said = grade()
    assert "1 of 3 ran out of time" in said and "1 of 3 have code that is held" in said
    notes = [row["notes"].split(" / ")[0] for row in table().values()]
    assert notes == ["word_count.py: missing", "word_count.py: held. <In doubt>", "no write-up"]
    assert table()["ann"]["to mark"] == "word_count.py"
    top = Path("hw-marks/report.html").read_text().partition("Median")[0]
    assert all(f"&lt;{text}&gt;" in top for text in ("In doubt", "its output", "its code"))
    page = Path("hw-marks/feedback/ann.html").read_text()
    assert "not final" in page and "in ann.py" in page and "No write-up was found" in page
    assert "In doubt" not in page and "its output" not in page

    assert "word_count.py (out of 20)" in table(HAND)["ann"]
    HAND.write_text(HAND.read_text().replace("ann,10,,,,", "ann,10,,,,17"))
    assert "held" not in grade()
    assert totals()["ann"] == "27" and table()["ann"]["to mark"] == ""
    assert "marked by hand" in Path("hw-marks/feedback/ann.html").read_text()
    Path("class/ann.py").write_text("20")
    assert "ann's code now earns 20, and not 2" in grade()


def test_any_item_can_be_overridden_even_with_nothing():
    grade()
    HAND.write_text("student,word_count.py\nann,0\n007,21\n")
    assert "Give a number from 0 to 20" in grade(exit_code=1)
    HAND.write_text("student,word_count.py\nann,0\n")
    grade()
    assert totals()["ann"] == "0"
    assert "<h2>Written questions" not in Path("hw-marks/report.html").read_text()


def test_marks_out_of_other_points_do_not_count_until_they_are_checked():
    grade()
    HAND.write_text(HAND.read_text().replace("\nann,,", "\nann,,9"))
    Path("hw.toml").write_text(TOML.replace("= 10", "= 30").replace("= 5", "= 6"))
    assert "Essay, long is now out of 30" in grade()
    assert table()["ann"]["to mark"] == "Essay, long" and "Extra (out of 6)" in HAND.read_text()
    HAND.write_text(HAND.read_text().replace("out of 10", "out of 30"))
    assert "now out of" not in grade()
    assert table()["ann"]["total (out of 50)"] == "29"


def test_marks_stored_by_other_rules_are_not_served(marked, monkeypatch):
    grade()
    saved = Path("hw-marks/.labkit-marks/ann.json")
    saved.write_text(saved.read_text().replace('"format": 2', '"format": 1'))
    assert "Already marked: 2." in grade()
    other = SimpleNamespace(__file__=__file__, NOTEBOOKS=HAND)
    monkeypatch.setattr(marks_folder, "paths", other)
    assert "Already marked: 0." in grade()


def test_hand_marks_count_and_survive_regrading_and_new_students():
    grade()
    HAND.write_text(
        "My sheet\nstudent;Essay, long (out of 10);extra;mine;adjustment;comment\n"
        'ann;7,5;5;keep me;-2;"Good; -2\nbut <late>"\n;;;;;\n7;9/10\nZOË;-;;;-4\nleft;3\n',
        "cp1252",
        newline="\r\n",
    )
    saved = HAND.read_bytes()
    assert "line 8: 'left' has no submission" in grade("--again")
    assert totals() == {"007": "14", "ann": "30.5", "zoë": "0"}
    assert HAND.read_bytes() == saved
    assert "8.25 of 10" in Path("hw-marks/report.html").read_text()
    Path("class/new.py").write_text("1")
    Path("hw.toml").write_text(TOML + "More = { points = 1, bonus = true }")
    grade()
    assert totals() == {"007": "14", "ann": "30.5", "new": "1", "zoë": "0"}
    assert "Good; -2\nbut &lt;late&gt;" in Path("hw-marks/feedback/ann.html").read_text()
    for kept in ("My sheet", "keep me", "left;3", "\nnew;", ";More (out of 1)"):
        assert kept in HAND.read_text("utf-8-sig")


@pytest.mark.parametrize(
    ("rows", "says"),
    [
        ("ann,11", "line 2: Essay, long is '11'. Give a number from 0 to 10"),
        ("ann,07-Oct", "line 2: Essay, long is '07-Oct'"),
        ("ann,7/8", "line 2: Essay, long is '7/8'"),
        ("ann,nan", "line 2: Essay, long is 'nan'"),
        ("ann,7,5,ok,then", "line 2: there are more cells"),
        ("ann,7,10%", "line 2: the adjustment is '10%'"),
        ("ann,7\nAnn,8", "lines 2 and 3 both mark ann"),
        ('ann,7,,"open\n007,8', "line 2: unexpected end of data. Is a quote left open?"),
    ],
)
def test_a_slip_in_the_hand_marks_stops_the_run_at_once(marked, rows, says):
    HAND.parent.mkdir()
    HAND.write_text(text := f'student,"Essay, long",adjustment,comment\n{rows}\n')
    assert says in grade(exit_code=1)
    assert HAND.read_text() == text and not marked


def test_marks_typed_in_the_wrong_place_are_kept_and_named():
    grade()
    Path("hw-marks/marks.csv").write_text("my own work")
    HAND.write_text("student,Essay 2\nann,4\n")
    said = grade()
    assert "marks.csv had been edited" in said and "'Essay 2' is no question or item" in said
    assert [file.read_text() for file in Path("hw-marks").glob("marks-*")] == ["my own work"]


def test_a_name_that_is_a_formula_stays_text_and_still_takes_hand_marks():
    for name in ("=1+1", "a;@SUM(1)", "-2+3"):
        Path("class", f"{name}.py").write_text("1")
    grade()
    assert {"'=1+1", "a;'@SUM(1)", "'-2+3"} <= table().keys() & table(HAND).keys()
    HAND.write_text(HAND.read_text().replace("'=1+1,,", "=1+1,,4"))
    grade()
    assert totals()["'=1+1"] == "5"


def test_write_ups_are_taken_out_and_a_markers_notes_on_one_are_kept():
    def hand_in(text):
        with zipfile.ZipFile("class/bo.zip", "w") as archive:
            archive.writestr("figure.pdf", "a figure")
            archive.writestr("hw/Write-up.PDF", text)

    hand_in("first")
    grade()
    copy = Path("hw-marks/writeups/bo.pdf")
    assert copy.read_text() == "first"
    assert [table()[key]["notes"] for key in ("ann", "bo")] == ["no write-up", ""]
    copy.write_text("first, with notes")
    grade()
    assert copy.read_text() == "first, with notes"
    hand_in("second")
    assert "bo has a new write-up" in grade()
    assert {file.read_text() for file in copy.parent.iterdir()} == {"first, with notes", "second"}


def test_a_student_who_has_gone_leaves_no_page():
    grade()
    Path("class/ann.py").unlink()
    grade()
    assert "ann" not in totals() and not Path("hw-marks/feedback/ann.html").exists()


def test_the_output_folder_is_labkits_own_and_one_runs_at_a_time():
    assert "other files" in grade("--output", ".", exit_code=1)
    assert "submissions' folder" in grade("--output", "class", exit_code=1)
    grade()
    with FileLock("hw-marks/.labkit-marks/lock"):
        assert "Another" in grade(exit_code=1)


def test_workers_are_limited_by_memory_and_by_cores():
    small = Assignment("", (), limits=Limits(memory=1))
    assert workers(small) == len(os.sched_getaffinity(0))
    assert workers(replace(small, limits=Limits(memory=2**50))) == 1


CANVAS = """\
Student,ID,SIS Login ID,Section,Quiz (7),Homework 1 (8),Current Score
,,,,,Manual Posting,
    Points Possible,,,,5.00,60.00,(read only)
"Doe, Ann",11,adoe,A,4.00,,80
"Doe, Ann",12,adoe2,A,-,,
"Roe, Bo",13,broe,A,,1.00,
"Poe, Cy",14,cpoe,A,,EX,
"Low, Di",15,dlow,A,,,
"""
MOODLE = """\
Identifier,"Full name","Email address",Grade,"Maximum Grade","Last modified (grade)"
"Participant 11","Ann_Marie Doe",ann@example.com,,30.00,-
"Participant 12","Bo Roe",bo@example.com,,30.00,-
"""


def handed_in(files, hand):
    shutil.rmtree("class")
    Path("class").mkdir()
    for name, text in files.items():
        Path("class", name).write_text(text)
    HAND.parent.mkdir()
    HAND.write_text(f'student,"Essay, long",Extra\n{hand}')


def uploads():
    with (
        open("hw-marks/gradebook.csv", encoding="utf-8-sig", newline="") as stream,
        zipfile.ZipFile("hw-marks/feedback.zip") as archive,
    ):
        return list(csv.reader(stream)), {name: archive.read(name) for name in archive.namelist()}


@pytest.mark.parametrize(("separator", "encoding"), [(",", "utf-8"), (";", "utf-16")])
def test_a_canvas_gradebook_is_filled_in_with_final_totals_only(marked, separator, encoding):
    names = ["doeann_11_1_a.zip", "doeann_12_2_a.py", "poecy_14_3_a.py", "lowdi_15_4_a.py", "x.py"]
    handed_in(dict.fromkeys(names, "5"), "doeann_11,4\ndoeann_12,10\npoecy_14,1\nx,1")
    rows = list(csv.reader(CANVAS.splitlines()))
    with open("book.csv", "w", encoding=encoding, newline="") as stream:
        csv.writer(stream, delimiter=separator).writerows(rows)
    assert "'Quiz (7)', 'Homework 1 (8)'" in grade("--gradebook", "book.csv", exit_code=1)
    assert not marked
    said = grade("--gradebook", "book.csv", "--column", "homework 1")
    rows[2][0], rows[3][5], rows[4][5] = "Points Possible", "10", "30"
    written, feedback = uploads()
    assert written == rows and list(feedback) == names[:2]
    assert zipfile.ZipFile(io.BytesIO(feedback[names[0]])).namelist() == ["feedback.html"]
    assert b"# 15 out of 30" in feedback[names[1]] and b"HIDDEN" not in feedback[names[1]]
    for remark in (
        "in the column 'Homework 1 (8)'",
        "scaled from 30 points to the gradebook's 60",
        "Handed in nothing, so left as they were: Roe, Bo (13)\n",
        "Not final, so left as they were: lowdi_15\n",
        "Excused or not assigned, so left as they were: poecy_14\n",
        "Not found in book.csv: x\n",
    ):
        assert remark in said


def test_an_id_that_a_spreadsheet_wrote_as_a_float_is_still_that_students():
    handed_in({"doeann_11_1_a.py": "5", "roebo_110_2_a.py": "20"}, "doeann_11,1\nroebo_110,1")
    header = "Student,ID,Section,Homework (8) \nPoints Possible,,,30\n"
    Path("book.csv").write_text(f"{header}Ann,11.0,A,\nBo,110.0,A,\n")
    grade("--gradebook", "book.csv")
    assert [row[3] for row in uploads()[0][2:]] == ["6", "21"]


def test_a_moodle_worksheet_is_filled_in_and_never_over_its_maximum():
    handed_in({"Ann Doe_11_assignsubmission_file_a.py": "20"}, "Ann Doe_11,10,5")
    Path("book.csv").write_text(MOODLE)
    said = grade("--gradebook", "book.csv")
    written, feedback = uploads()
    assert [row[3:] for row in written[1:]] == [["30", "30.00", "-"], ["", "30.00", "-"]]
    assert list(feedback) == ["Ann Marie Doe_11_assignsubmission_file_feedback.html"]
    assert "given the maximum: Ann Doe_11" in said and "as they were: Bo Roe (12)" in said
    assert "neither Canvas's" in grade("--gradebook", HAND, exit_code=1)
