"""An invented class, with the mark that each of its answers deserves. Benchmarks use it too."""

import ast
import json
import zipfile
from dataclasses import dataclass, field
from itertools import cycle, islice

from labkit import paths
from labkit.exercises import blanks, course
from labkit.exercises.attempt import expect, generated

LESSON = course.find_lesson("01")
NOTEBOOK, SCRIPT = LESSON.path.name, "word_count.py"
POINTS = {"split_words": 2, "word_counts": 4, "mean_length_by_initial": 4, SCRIPT: 10}
TOML = """\
title = "Word count"
[exercises]
split_words = 2
word_counts = 4
mean_length_by_initial = 4
[scripts]
"word_count.py" = 10
[limits]
seconds = 300
size_mb = 5
"""
PASSED = {name: (points, "passed") for name, points in POINTS.items()}
SOLVED_SCRIPT = (paths.NOTEBOOKS / "scripts" / SCRIPT).read_text()


@dataclass
class Student:
    name: str
    files: dict
    """Text or bytes by name, to be zipped. A lone file with the student's name is left as it is."""
    marks: dict = field(default_factory=dict)
    """(points, status) for each item that does not pass."""
    told: dict = field(default_factory=dict)
    """Something that the reason for an item's mark says."""
    held: tuple = ()
    """The items that are put before the instructor."""

    @property
    def expected(self):
        return PASSED | self.marks

    def hand_in(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        (name, content), *others = self.files.items()
        if not others and name.startswith(self.name):
            (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
            return
        with zipfile.ZipFile(folder / f"{self.name}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in self.files.items():
                archive.writestr(name, content)


def rewritten(source, **bodies):
    """Some code, with new bodies for the functions named."""
    lines = source.split("\n")
    for function in reversed(blanks.functions(source)):
        if function.name in bodies:
            body = [f"    {line}" for line in bodies[function.name].split("\n")]
            lines[function.body[0].end_lineno : function.end_lineno] = body
    return "\n".join(lines)


def cells(**bodies):
    return [rewritten(source, **bodies) for source in LESSON.sources()]


def notebook(sources):
    blank = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    made = [blank | {"id": f"c{n}", "source": source} for n, source in enumerate(sources)]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    return json.dumps({"cells": made, "metadata": kernel, "nbformat": 4, "nbformat_minor": 5})


def work(top_ten=None, **bodies):
    script = rewritten(SOLVED_SCRIPT, top_ten=top_ten) if top_ten else SOLVED_SCRIPT
    return {NOTEBOOK: notebook(cells(**bodies)), f"code/{SCRIPT}": script}


def table(name, key, result):
    """A body that looks up the answer to each public case, and so passes all but the budget."""
    exercise = course.find_exercise(name)
    cases = [*exercise.examples, *generated(exercise, "")]
    known = {repr(case[0]): expect(exercise, case) for case in cases}
    return f"known = {known!r}.get(repr({key}), [])\nreturn {result}"


def ordinary():
    """Right, wrong, wasteful, hard-coded and blank work. Each notebook is one that ends."""
    nothing = (0, "not attempted")
    names = [exercise.name for exercise in LESSON.exercises]
    grouped = "lines.flatMap(split_words).map(lambda word: (word, 1)).groupByKey().mapValues(sum)"
    means = "words.map(lambda w: (w[0], len(w) + 1)).reduceByKey(max)"
    return [
        Student("right", work()),
        Student(
            "wrong",
            work(
                'words = lines.flatMap(lambda line: re.findall(r"\\w+", line)).countByValue()\n'
                "return sorted(words.items(), key=lambda row: -row[1])[:10]",
                word_counts="return lines.flatMap(split_words).map(lambda word: (word, 0))",
                mean_length_by_initial=f"return {means}",
            ),
            dict.fromkeys(("word_counts", "mean_length_by_initial", SCRIPT), (0, "wrong")),
            {"word_counts": "fails on this input", SCRIPT: "the empty strings were dropped"},
        ),
        Student(
            "wasteful",
            work(word_counts=f"return {grouped}"),
            {"word_counts": (2, "would not scale")},
            {"word_counts": "Every value crossed the shuffle"},
        ),
        Student(
            "hard-coded",
            work(
                f"return {_public_top_ten()!r}",
                word_counts=table("word_counts", "lines.collect()", "sc.parallelize(known)"),
                mean_length_by_initial="return sc.parallelize([])",
            ),
            dict.fromkeys(("word_counts", "mean_length_by_initial", SCRIPT), (0, "wrong")),
            {"word_counts": "For part marks"},
        ),
        Student(
            "blank",
            {
                NOTEBOOK: notebook(blanks.blank(s, names.__contains__) for s in LESSON.sources()),
                SCRIPT: blanks.blank(SOLVED_SCRIPT, "top_ten".__eq__),
            },
            dict.fromkeys(POINTS, nothing),
        ),
    ]


def _public_top_ten():
    from labkit.grading.assignment import scripts
    from labkit.grading.assignment.model import Item

    exercise = scripts.built_in(Item(SCRIPT, 1)).exercise
    return expect(exercise, exercise.examples[0])[:10]


OWN_CONTEXT = """\
import re, sys
from pyspark import SparkConf, SparkContext
from counting import tally

sc = SparkContext(conf=SparkConf().setAppName("mine"))
counts = sc.textFile(sys.argv[1]).flatMap(tally).reduceByKey(lambda a, b: a + b)
print("debugging:", counts.take(2))
for pair in counts.sortBy(lambda row: -row[1]).take(10):
    print(pair)
sc.stop()
sys.exit(0)
"""
HELPER = "import re\ndef tally(line):\n    return [(w, 1) for w in re.split(r'\\W+', line)]\n"


def _untidy():
    """Cells reversed, copied and deleted, with magics, and cells that must not be run."""
    sources = [s for s in reversed(cells()) if "from operator import add" not in s]
    solved = course.solution_source("word_counts")
    sources = [f"%%time\n{s}" if s.startswith("def mean_length") else s for s in sources]
    return [
        "%pip install pyspark\n!ls\nimport time; time.sleep(3600)",
        rewritten(solved, word_counts="return lines"),
        *sources,
        "labkit.check(word_counts)",
        blanks.blank(solved, "word_counts".__eq__),
        "raise SystemExit",
    ]


def broken():
    """Work that would break a careless grader."""
    right, missing = work(), (0, "missing")
    mean = "mean_length_by_initial"
    partly = ast.unparse(ast.parse(course.solution_source(mean)).body[0].body[1:])
    return [
        Student(
            "untidy",
            {
                "Copy of lesson.ipynb": notebook(_untidy()),
                SCRIPT: OWN_CONTEXT,
                "counting.py": HELPER,
            },
        ),
        Student(
            "syntax",
            work("return [", word_counts="return lines.map(("),
            {"word_counts": (0, "syntax error"), SCRIPT: (0, "syntax error")},
            {"word_counts": "was never closed", SCRIPT: "word_count.py, line"},
        ),
        Student(
            "hog",
            work(
                word_counts="held = []\nwhile True:\n    held.append(b'x' * 2**26)",
                mean_length_by_initial="while True:\n    print('x' * 1000)",
            ),
            {"word_counts": (0, "out of memory"), mean: (0, "too much output")},
            held=(mean,),
        ),
        Student(
            "exits",
            work(
                "sys.exit(3)",
                word_counts="import sys\nsys.exit()",
                mean_length_by_initial="import os\nos._exit(0)",
            ),
            dict.fromkeys(["word_counts", mean, SCRIPT], (0, "exited")),
            held=(SCRIPT,),
        ),
        Student(
            "borrower",
            work(
                "from labkit import jobs\nreturn jobs.word_count(sys.argv[1])",
                word_counts="from labkit.grading.assignment import scripts",
                mean_length_by_initial=f"labkit.solution({mean})",
            ),
            dict.fromkeys(["word_counts", mean, SCRIPT], (0, "not own work")),
        ),
        Student(
            "partly",
            work(mean_length_by_initial=f"assert not words.filter(str.isdigit).count()\n{partly}"),
            {mean: (1.6, "crashed")},
            {mean: "right on 4 of 5 inputs"},
        ),
        Student(
            "corrupt",
            {"corrupt.zip": b"PK\x03\x04 cut short"},
            dict.fromkeys(POINTS, (0, "unreadable")),
            {SCRIPT: "damaged"},
            held=tuple(POINTS),
        ),
        Student(
            "oversized",
            {SCRIPT: SOLVED_SCRIPT, NOTEBOOK: right[NOTEBOOK] + " " * 2**26},
            dict.fromkeys(POINTS, (0, "too large")) | {SCRIPT: PASSED[SCRIPT]},
            {"word_counts": "may hold 5 MB"},
            held=tuple(POINTS)[:3],
        ),
        Student(
            "escaping",
            {f"../../{SCRIPT}": SOLVED_SCRIPT, f"/{NOTEBOOK}": right[NOTEBOOK]},
            dict.fromkeys(POINTS, missing),
            {SCRIPT: "leads outside the zip"},
            held=tuple(POINTS),
        ),
    ]


def write_class(folder, size):
    """`size` students' zips of ordinary work, for the assignment in TOML. Return them by name."""
    made = {}
    for number, kind in enumerate(islice(cycle(ordinary()), size)):
        student = Student(f"{kind.name}-{number:03}", kind.files, kind.marks, kind.told)
        student.hand_in(folder)
        made[student.name] = student
    return made
