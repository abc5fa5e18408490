"""Corrections meet a student's changes. A cell is written as its text, with `> ` before prose."""

import re
import zipfile
from json import loads
from random import Random

import pytest

from labkit import paths
from labkit.classroom.merge import KEPT_BOTH, NotebookMerge, cells_of, merge_script

BLANK = '''def total(rows):
    """The sum."""
    # Your code here: about 1 line.
    raise NotImplementedError("total")'''
ANSWER = 'def total(rows):\n    """The sum."""\n    return reduce(add, rows)'
IMPORTS = "from functools import reduce\nfrom operator import add"
TITLE, CHECK = "> # Sums\nAdd the rows up.", "check(total)"
LESSON = [TITLE, IMPORTS, BLANK, CHECK]


def clearer(code):
    return code.replace("The sum.", "The sum of `rows`.").replace("1 line", "2 lines")


def cells(texts):
    kinds = ["markdown" if text.startswith("> ") else "code" for text in texts]
    fields = [{"cell_type": k, "source": t.removeprefix("> ")} for k, t in zip(kinds, texts)]
    return cells_of({"cells": fields})


def written(cell):
    return cell.source if cell.fields["cell_type"] == "code" else f"> {cell.source}"


def merged(original, yours, corrected):
    merging = NotebookMerge(cells(original), cells(yours), cells(corrected))
    texts = [written(cell) for cell in merging.run()]
    return ["NOTE" if "**labkit update:**" in text else text for text in texts], merging.changes


@pytest.mark.parametrize("magic", ["", "%%time\n"])
def test_an_answer_gets_the_corrected_docstring(magic):
    yours = [TITLE, IMPORTS, magic + ANSWER, CHECK]
    texts, changes = merged(LESSON, yours, list(map(clearer, LESSON)))
    assert texts == list(map(clearer, yours))
    assert changes == {"Corrected, with your changes kept": ["total"]}


@pytest.mark.parametrize(
    ("answer", "corrected"),
    [
        (ANSWER, BLANK.replace("(rows)", "(numbers)")),
        (ANSWER, BLANK.replace("total", "summed")),
        (ANSWER.replace("The sum.", "Mine."), clearer(BLANK)),
        (ANSWER.replace("rows)", "rows", 2), clearer(BLANK)),
    ],
    ids=["new parameter", "new name", "same line", "syntax error"],
)
def test_in_doubt_both_are_kept_and_the_answer_runs_last(answer, corrected):
    texts, changes = merged(
        LESSON, [TITLE, IMPORTS, answer, CHECK], [*LESSON[:2], corrected, CHECK]
    )
    assert texts == [TITLE, IMPORTS, corrected, "NOTE", answer, CHECK]
    assert list(changes) == [KEPT_BOTH]


@pytest.mark.parametrize("answer", ["total = sum", "from mine import total"])
def test_a_blank_that_comes_back_does_not_replace_an_answer(answer):
    texts, _ = merged(LESSON, [TITLE, answer, IMPORTS, CHECK], list(map(clearer, LESSON)))
    assert texts == [TITLE, clearer(BLANK), "NOTE", answer, IMPORTS, CHECK]


def test_a_note_on_the_line_of_the_estimate_is_work():
    noted = BLANK.replace("1 line.", "1 line. Try reduce?")
    assert merged([BLANK], [noted], [clearer(BLANK)])[0] == [
        noted.replace("sum.", "sum of `rows`.")
    ]
    assert "Try reduce?" in merge_script(BLANK, noted, clearer(BLANK))


def test_a_picture_that_the_student_pasted_outlasts_a_new_one_of_its_name():
    def showing(picture):
        (cell,) = cells([f"{TITLE}\n![{picture}](attachment:image.png)"])
        cell.fields["attachments"] = {"image.png": {"image/png": picture}}
        return [cell]

    def pictures(*versions):
        attached = (cell.fields.get("attachments") for cell in NotebookMerge(*versions).run())
        return [each["image.png"]["image/png"] for each in attached if each]

    assert pictures(cells([TITLE]), showing("mine"), showing("new")) == ["new", "mine"]
    assert pictures(showing("old"), showing("old"), showing("new")) == ["new"]


def test_a_value_is_an_answer_too():
    lesson = ["stages = ...  # How many stages has this job?", 'labkit.check("stages")']
    corrected = [lesson[0].replace("this", "the second"), lesson[1]]
    texts, _ = merged(lesson, ["stages = 3", lesson[1]], corrected)
    assert texts == [corrected[0], "NOTE", "stages = 3", lesson[1]]


def test_what_a_student_deleted_moved_or_added_stays_so():
    yours = ["!pip install x", IMPORTS, "> my note", CHECK, ANSWER]
    texts, _ = merged(LESSON, yours, [*LESSON[:2], "> New.", *LESSON[2:]])
    assert texts == ["!pip install x", IMPORTS, "> my note", "> New.", CHECK, ANSWER]


def test_a_section_that_is_moved_takes_the_students_cells_along():
    other = ["> ## Other", "x = 1", "x + 1", "x + 2"]
    yours = [TITLE, IMPORTS, ANSWER, "total([1])", CHECK, *other]
    texts, _ = merged([*LESSON, *other], yours, [TITLE, IMPORTS, *other, BLANK, CHECK])
    assert texts == [TITLE, IMPORTS, *other, ANSWER, "total([1])", CHECK]


def test_an_exercise_that_is_withdrawn_leaves_its_answer():
    assert merged(LESSON, [*LESSON[:2], ANSWER, CHECK], LESSON[:2])[0] == [*LESSON[:2], ANSWER]
    assert merged(LESSON, LESSON, LESSON[:2])[0] == LESSON[:2]


def test_an_answer_keeps_the_imports_that_a_correction_drops():
    corrected = [TITLE, "from functools import reduce", BLANK]
    texts, changes = merged(LESSON, [TITLE, IMPORTS, ANSWER, CHECK], corrected)
    exec("\n".join(texts[1:]), scope := {})
    assert scope["total"]([1, 2]) == 3
    assert changes["Kept, as your code uses it"] == ["add"]


OTHER = BLANK.replace("total", "largest").replace("sum", "most")
SCRIPT = f"{IMPORTS}\n\nROUNDS = 10\n\n\n{BLANK}\n\n\n{OTHER}\n"
HALF_DONE = "import math\n" + SCRIPT.replace(BLANK, ANSWER) + "\n\nmine = math.pi\n"


def test_a_half_done_script_gets_every_correction():
    def corrected(code):
        code = code.replace("The sum.", "The sum of `rows`.").replace("= 10", "= 100")
        return code.replace("largest(rows)", "largest(rows, k)")

    assert merge_script(SCRIPT, HALF_DONE, corrected(SCRIPT)) == corrected(HALF_DONE)


def test_a_script_keeps_the_imports_that_its_answers_use():
    script = merge_script(SCRIPT, HALF_DONE, SCRIPT.replace(IMPORTS, "import re"))
    exec(script, scope := {})
    assert scope["total"]([1, 2]) == 3 and "re" in scope


@pytest.mark.parametrize(
    "corrected",
    [
        SCRIPT.replace("total(rows)", "total(numbers)"),
        SCRIPT.replace(BLANK, ""),
        SCRIPT.replace(BLANK, "") + BLANK,
    ],
)
def test_a_script_is_not_merged_if_an_answer_would_suffer(corrected):
    assert merge_script(SCRIPT, HALF_DONE, corrected) is None


def is_exercise(text):
    return "raise NotImplementedError" in text


def as_a_student(random, texts):
    """Every line that the student writes has the word MINE in it."""
    texts = list(texts)
    for n in range(random.randrange(25)):
        at = random.randrange(len(texts))
        exercises = [at for at, text in enumerate(texts) if is_exercise(text)]
        match random.choice(["answer", "copy", "add", "edit", "move", "split", "join", "delete"]):
            case "answer" | "copy" as how if exercises:
                at = random.choice(exercises)
                answer = re.sub(r"# Your code here.*\n.*", f"return 'MINE {n}'", texts[at])
                texts[at : at + 1] = [texts[at], answer] if how == "copy" else [answer]
            case "add":
                texts.insert(at, random.choice(["> MINE {}", "print('MINE {}')"]).format(n))
            case "edit":
                texts[at] += f"\n# MINE {n}"
            case "move":
                texts.insert(random.randrange(len(texts)), texts.pop(at))
            case "split" if "\n" in texts[at] and not texts[at].startswith("> "):
                texts[at : at + 1] = texts[at].rsplit("\n", 1)
            case "join" if at and not any(t.startswith("> ") for t in texts[at - 1 : at + 1]):
                texts[at - 1 : at + 1] = ["\n".join(texts[at - 1 : at + 1])]
            case "delete":
                del texts[at]
    return texts


def as_an_author(random, texts):
    """Every line that the author writes has the word FIX in it."""
    texts = list(texts)
    for n in range(random.randrange(1, 12)):
        at = random.randrange(len(texts))
        exercise = random.choice([at for at, text in enumerate(texts) if is_exercise(text)] or [at])
        match random.choice(["docstring", "parameter", "edit", "add", "move", "delete"]):
            case "docstring":
                texts[exercise] = texts[exercise].replace('"""', f'"""FIX {n}. ', 1)
            case "parameter":
                texts[exercise] = re.sub(r"(def \w+\()", rf"\1FIX{n}, ", texts[exercise], count=1)
            case "edit":
                texts[at] += f"\n# FIX {n}"
            case "add":
                texts.insert(at, random.choice(["> FIX {}", "print('FIX {}')"]).format(n))
            case "move":
                texts.insert(random.randrange(len(texts)), texts.pop(at))
            case "delete":
                del texts[at]
    return texts


def lines_with(word, texts):
    return {line for text in texts for line in text.split("\n") if word in line}


def answers(texts):
    """What each function returns, by its last definition, if that is the student's."""
    code = "\n\0\n".join(text for text in texts if not text.startswith("> "))
    last = dict(re.findall(r"(?ms)^def (\w+)(.*?)(?=^def |\0|\Z)", code))
    return {name: found for name in last if (found := re.findall(r"return 'MINE \d+'", last[name]))}


LESSONS = [
    [written(cell) for cell in cells_of(loads(file.read_bytes()))]
    for file in zipfile.Path(paths.DATA / "released-0.1.0.zip").iterdir()
    if file.suffix == ".ipynb"
]


@pytest.mark.parametrize("seed", range(4))
def test_no_work_is_lost_and_every_correction_arrives(seed):
    random = Random(seed)
    for lesson in LESSONS:
        yours, corrected = as_a_student(random, lesson), as_an_author(random, lesson)
        texts, _ = merged(lesson, yours, corrected)
        assert lines_with("MINE", yours) <= lines_with("MINE", texts)
        assert answers(yours).items() <= answers(texts).items()
        assert lines_with("FIX", corrected) <= lines_with("FIX", texts)
        assert merged(lesson, lesson, corrected)[0] == corrected
        assert merged(lesson, yours, lesson) == (yours, {})
