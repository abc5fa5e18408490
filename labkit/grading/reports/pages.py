"""The feedback page for each student, and the report on the class with its similar answers."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations
from keyword import iskeyword
from pathlib import Path
from statistics import mean, median
from typing import Any, NamedTuple

from rapidfuzz.distance import Indel

from labkit.exercises import course
from labkit.grading.assignment import scripts
from labkit.grading.assignment.model import Assignment, Item, Mark, figure
from labkit.grading.marking.cases import given_cells
from labkit.grading.reports.results import Result
from labkit.grading.sandbox.messages import USES, Ending
from labkit.grading.submissions.unpacking import Upload

SIGNS = {"full": "✓", "part": "△", "none": "✗", "blank": "○", "held": "?"}
SOLUTION = "the solution"
_BANDS = 10
_LEAST_TOKENS = 80
"""Shorter answers are alike because there are few ways to write them."""
_LEAST_LIKENESS = 0.9
_REMARKS = re.compile(r'(?s:""".*?""")|#.*')
_TOKEN = re.compile(r"\.?\w+|\S")


def outcome(item: Item, mark: Mark) -> str:
    if mark.held:
        return "held"
    if mark.earned:
        return "full" if mark.earned >= item.points else "part"
    return "blank" if mark.status in (Ending.BLANK, Ending.MISSING) else "none"


def advice(mark: Mark) -> str:
    """All that the student may be told of a mark."""
    mistake = "" if mark.mistake in mark.reason else f"Likely mistake: {mark.mistake}"
    return "\n".join(filter(None, [mark.reason, mistake]))


def feedback(result: Result, private: bool) -> str:
    """The page for the student, or with `private` the instructor's, which has hidden inputs."""
    return _rendered("feedback.html", result.assignment, result=result, private=private)


def report(assignment: Assignment, results: Sequence[Result]) -> str:
    items, totals = assignment.items, [each.total for each in results if each.total is not None]
    marks = [(item, mark) for each in results for item, mark in zip(items, each.marks)]
    given = defaultdict(list)
    for name, points in (pair for each in results for pair in each.earned.items()):
        given[name].append(points)
    lost = (mark for item, mark in marks if outcome(item, mark) in ("part", "none"))
    bands = [min(int(round(_BANDS * each / assignment.total, 6)), _BANDS - 1) for each in totals]
    return _rendered(
        "report.html",
        assignment,
        results=results,
        held=sum(len(each.held) for each in results),
        unmarked=sum(bool(each.unmarked) for each in results),
        alike=alike(assignment, results),
        totals=totals,
        bands=[bands.count(band) for band in range(_BANDS)],
        hardest=sorted(items, key=lambda item: mean(given[item.name] or [0]) / item.points),
        given=given,
        outcomes=Counter((item.name, outcome(item, mark)) for item, mark in marks),
        mistakes=Counter((mark.item, mark.mistake or mark.status) for mark in lost).most_common(20),
    )


def _rendered(template: str, assignment: Assignment, **values: Any) -> str:
    page = _templates().get_template(template).render(assignment=assignment, **values)
    return page.encode(errors="replace").decode()


@cache
def _templates() -> Any:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"figure": figure, "mean": mean, "median": median}
    templates.globals |= {"SIGNS": SIGNS, "outcome": outcome, "advice": advice}
    return templates


class Answer(NamedTuple):
    author: str
    code: str
    tokens: list[str]
    uploads: set[Path]
    """The members of a group share these."""


class Pair(NamedTuple):
    likeness: float
    item: str
    one: Answer
    other: Answer


def alike(assignment: Assignment, results: Sequence[Result]) -> list[Pair]:
    """Answers that are unusually like each other or the solution, the likest first."""
    pairs = [pair for item in assignment.items for pair in _pairs(item, results)]
    return sorted(pairs, key=lambda pair: -pair.likeness)


def _pairs(item: Item, results: Sequence[Result]) -> Iterator[Pair]:
    if item.is_script:
        given, solved = scripts.starter(item), scripts.solved(item)
    else:
        given = "\n".join(given_cells(course.lesson_of(item.name)))
        solved = course.solution_source(item.name)
    starter = set(map(str.strip, given.splitlines()))

    def answer(author: str, code: str, uploads: Sequence[Upload] = ()) -> Answer:
        """Its own lines, without what is changed to disguise a copy: names, comments and layout."""
        lines = _REMARKS.sub("", code.partition(USES)[0]).splitlines()
        own = [line for line in lines if line.strip() and line.strip() not in starter]
        code = "\n".join(line for line in own if "import " not in line)
        words = _TOKEN.findall(code.replace("'", '"'))
        tokens = ["name" if w.isidentifier() and not iskeyword(w) else w for w in words]
        return Answer(author, code, tokens, {upload.path for upload in uploads})

    def paired(one: Answer, other: Answer) -> list[Pair]:
        share = Indel.normalized_similarity(one.tokens, other.tokens, score_cutoff=_LEAST_LIKENESS)
        is_group = one.uploads & other.uploads
        return [Pair(share, item.name, one, other)] if share and not is_group else []

    marks = ((r.student, mark) for r in results for mark in r.marks if mark.item == item.name)
    every = (answer(student.label, mark.code, student.uploads) for student, mark in marks)
    answers = [each for each in every if len(each.tokens) >= _LEAST_TOKENS]
    solution = answer(SOLUTION, solved)
    yield from (pair for each in answers for pair in paired(each, solution))
    rest = [each for each in answers if not paired(each, solution)]
    found = [pair for two in combinations(rest, 2) for pair in paired(*two)]
    partners = Counter(each.author for pair in found for each in (pair.one, pair.other))
    # What a good part of the class wrote is just the natural way to write it.
    usual = max(4, len(answers) / 4)
    yield from (p for p in found if min(partners[p.one.author], partners[p.other.author]) <= usual)
