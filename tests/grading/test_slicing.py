"""Getting a function out of a notebook as students really leave it. No Spark is needed."""

import ast

import pytest

from labkit.errors import LabkitError
from labkit.exercises import course
from labkit.grading.sandbox import notebook
from tests.grading import students

BLANK = 'def f():\n    """Doc."""\n    raise NotImplementedError("f")'
NEVER = "raise SystemExit('this cell must not be run')"


def sliced(*sources, lesson=()):
    code = notebook.parse({f"cell {n}": source for n, source in enumerate(sources, 1)})
    return notebook.Slice(code, notebook.given(tuple(lesson)), "f", {"f", "g"})


def result(*sources, lesson=()):
    return sliced(*sources, lesson=lesson).run()["f"]()


NOTEBOOKS = {
    "only what it needs": ["import math", NEVER, "X = exit()", "def f(): return math.isqrt(49)"],
    "reordered": ["def f(): return B", "B = A + 1", "A = len(digits) - 4", "from string import *"],
    "the last copy": ["def f(): return 1", "def f(): return 7"],
    "redefined below its check": ["def f(): return 7", "labkit.check(f)", "def f(): return 1"],
    "mended and checked again": [
        *("def f(): return 1", "labkit.check(f)"),
        *("def f(): return 7", "print(labkit.check(f))"),
    ],
    "another exercise redefined below its check": [
        *("def g(): return 7", "labkit.check(g)", "def f(): return g()", "labkit.check(f)"),
        "def g(): return 1",
    ],
    "a recursive answer redefined": [
        *("def f(n=7): return n and 1 + f(n - 1)", "labkit.check(f)", "def f(n=0): return 0"),
    ],
    "a blank copy": ["def f(): return 7", BLANK],
    "a broken copy": ["def f(): return 7", "def f(: return 1"],
    "another exercise's last copy": [
        "def g(): return 1",
        "def f(): return g()",
        "def g(): return 7",
    ],
    "a helper's name used again": ["def h(): return 7", "def f(): return h()", "def h(): return 1"],
    "a helper before the check": [
        "N = 1",
        "def f(): return N",
        "N = 7",
        "labkit.check(f)",
        "N = 2",
    ],
    "a constant used again": ["X = 1", "Y = X + 1", "X = 5", "def f(): return X + Y"],
    "a builtin hidden later": ["def f(): return sum([3, 4])", "sum = 0"],
    "changed in place": [
        "T = {}\nfor n in range(6):\n    T[n] = n\nT.update(a=1)",
        "f = lambda: len(T)",
    ],
    "added to": ["N = 3", "N += 4", "def f(): return N"],
    "a syntax error beside it": [
        "import math\ndef g(:\n    pass\ndef f():\n    return math.isqrt(49)"
    ],
    "a stray line below it": ["def f():\n    return 7\n\nprint(f()"],
    "cell magic": ["%%time\ndef f():\n    return 7"],
    "line magics": ["%matplotlib inline\n!pip install x\n%time N = 7\nlen?", "def f(): return N"],
    "a shell cell": ["def f(): return 7", "%%bash\ndef f(): return 1"],
    "a failed import": ["import no_such_module as m", "def f(): return 7 if True else m"],
    "submodules": [
        "import xml.dom\nimport xml.sax",
        "def f(): return xml.dom.Node.PROCESSING_INSTRUCTION_NODE",
    ],
    "a class": [
        "from dataclasses import dataclass",
        "@dataclass\nclass P:\n    x: int",
        "def f(): return P(7).x",
    ],
    "recursion": [
        "def h(n): return n and 1 + k(n - 1)",
        "def k(n): return h(n)",
        "def f(): return h(7)",
    ],
    "Windows line ends": ["%%time\r\ndef f():\r\n    return 7\r\n"],
}


@pytest.mark.parametrize("sources", NOTEBOOKS.values(), ids=NOTEBOOKS)
def test_the_function_is_found_with_what_it_needs(sources):
    assert result(*sources) == 7


def test_a_deleted_cell_is_taken_from_the_lesson_but_the_students_own_comes_first():
    lesson = ["from operator import add", "N = 100"]
    assert result("def f(): return add(N, 4)", "N = 3", lesson=lesson) == 7


def test_a_broken_line_inside_a_function_does_not_leave_half_of_it():
    code = notebook.parse({"cell 3": "def f():\n    x = 1\nreturn x +"})
    assert not code.answers("f") and "cell 3, line 3" in code.broken["f"]


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("def h(:\n    pass", "It uses h, in cell 1, line 1"),
        ("\nh = 1 / 0", "cell 1, line 2 failed: ZeroDivisionError"),
        ("h = open(labkit.fetch('shakespeare'))", "cell 1 was not run, since it fetches"),
    ],
)
def test_what_kept_a_name_from_being_defined_is_said(source, said):
    needed = sliced(source, "def f(): return h()")
    with pytest.raises(NameError):
        needed.run()["f"]()
    assert said in "\n".join(needed.faults)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_notebook_is_read_however_it_was_saved(tmp_path, encoding):
    text = students.notebook(["def f(): return 'the café'"]).replace("\\u00e9", "é")
    (tmp_path / "a.ipynb").write_text(text, encoding)
    code = notebook.read(tmp_path / "a.ipynb")
    assert notebook.Slice(code, notebook.Code(), "f", ()).run()["f"]() == "the café"


@pytest.mark.parametrize(
    "text", ["", "[]", '{"cells": [1]}', '{"cells": [{"so', "<html>", "[" * 10**5]
)
def test_a_damaged_notebook_is_named(tmp_path, text):
    (tmp_path / "a.ipynb").write_text(text)
    with pytest.raises(LabkitError, match="a.ipynb"):
        notebook.read(tmp_path / "a.ipynb")


@pytest.mark.parametrize("lesson", course.built_in(), ids=lambda lesson: lesson.topic)
def test_marking_a_lesson_runs_none_of_its_jobs(lesson):
    code, names = notebook.read(lesson.path), [exercise.name for exercise in lesson.exercises]
    for name in names:
        (answer,) = code.answers(name)
        assert ast.unparse(answer.node) == ast.unparse(ast.parse(course.solution_source(name)))
        needed = notebook.Slice(code, notebook.Code(), name, names)
        run = [s.node for s in needed.statements if not isinstance(s.node, ast.FunctionDef)]
        assert not needed.faults
        assert not {"sc", "spark"} & {getattr(n, "id", "") for s in run for n in ast.walk(s)}
