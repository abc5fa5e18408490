"""Every exercise of every lesson, against its blank, its solution and the sample answers."""

import json
import os
import subprocess
import sys
from collections import Counter
from functools import cache
from importlib import import_module

import pytest
from pyspark import cloudpickle

from conftest import FIRST_LATER_LESSON
from labkit.classroom.workspace import student_notebook
from labkit.exercises import Status, course
from labkit.exercises.checker import mark
from labkit.exercises.solutions import complete
from tests.exercises.samples import SAMPLES, definitions, solutions

SEED = "another"  # The lessons check their solutions on the usual cases.
PLAIN_WITH_RULES = {
    *("divide_by_totals", "suggestion_job", "count_in_batches", "count_batch"),
    *(f"{name}_program" for name in ("component", "distance", "route", "hops_to", "rank")),
    *("community_program", "ways_program"),
}
LESSONS = {lesson.topic: lesson for lesson in course.lessons()}
for topic in LESSONS:
    # The workers cannot import the tests.
    cloudpickle.register_pickle_by_value(import_module(f"tests.exercises.answers.{topic}"))


def case(lesson, exercise, *values, label=""):
    name = "-".join(filter(None, [lesson.topic, exercise.name, label]))
    marks = [pytest.mark.slow] if lesson.number >= FIRST_LATER_LESSON else []
    marks += [pytest.mark.budget] if label == "wasteful" else []
    return pytest.param(lesson, exercise, *values, id=name, marks=marks)


EXERCISES = [case(lesson, each) for lesson in LESSONS.values() for each in lesson.exercises]
ANSWERS = [
    case(LESSONS[s.topic], course.find_exercise(s.exercise), s, label=s.status.name.lower())
    for s in SAMPLES
]


@cache
def blanks(lesson):
    cells = json.loads(student_notebook(lesson))["cells"]
    return definitions("".join(c["source"]) for c in cells if c["cell_type"] == "code")


@pytest.mark.parametrize(("lesson", "exercise"), EXERCISES)
def test_the_blank_is_not_attempted(sc, lesson, exercise):
    verdict = mark(exercise, blanks(lesson)[exercise.name])
    assert str(verdict) == f"{exercise.name}: not attempted."


@pytest.mark.parametrize(("lesson", "exercise"), EXERCISES)
def test_the_solution_passes(sc, lesson, exercise):
    verdict = mark(exercise, solutions(lesson)[exercise.name], SEED)
    assert verdict, str(verdict)
    assert complete(exercise).solution
    is_plain = exercise.name in PLAIN_WITH_RULES or not complete(exercise).measured
    assert ("it would scale" in verdict.headline) != is_plain


@pytest.mark.parametrize(("lesson", "exercise", "sample"), ANSWERS)
def test_a_sample_answer_gets_its_verdict(sc, lesson, exercise, sample):
    verdict = mark(exercise, sample.answer, SEED)
    assert verdict.status is sample.status, f"{sample.answer.__name__}: {verdict}"
    assert sample.says in str(verdict), f"{sample.answer.__name__}: {verdict}"


@pytest.mark.parametrize("lesson", LESSONS.values(), ids=LESSONS)
def test_every_exercise_has_hints_and_enough_samples(lesson):
    assert len(lesson.exercises) >= 5
    for exercise in lesson.exercises:
        have = Counter(sample.status for sample in SAMPLES if sample.exercise == exercise.name)
        assert len(exercise.hints) >= 2, exercise.name
        assert have[Status.WRONG] >= 2, exercise.name
        if exercise.budget:
            assert have[Status.WASTEFUL] and have[Status.PASSED], exercise.name


@pytest.mark.parametrize("lesson", LESSONS.values(), ids=LESSONS)
def test_every_rule_is_broken_by_a_sample(lesson):
    said = [s.says for s in SAMPLES if (s.topic, s.status) == (lesson.topic, Status.WASTEFUL)]
    rules = {rule for exercise in lesson.exercises for rule in exercise.rules}
    assert {rule for rule in rules if not any(says in rule for says in said)} == set()


def test_names_are_unique_across_the_course():
    names = Counter(each.name for lesson in LESSONS.values() for each in lesson.exercises)
    assert [name for name, uses in names.items() if uses > 1] == []


@pytest.mark.slow
def test_waste_is_seen_on_one_core_too(request):
    tests = ["-m", "budget", __file__]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests],
        env=os.environ | {"LABKIT_MASTER": "local[1]"},
        cwd=request.config.rootpath,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-4000:]
