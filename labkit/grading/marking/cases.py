"""The cases on which an item is marked, with their right answers. A class shares them."""

import json
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from random import Random
from typing import Any

from labkit.classroom import handout
from labkit.errors import LabkitError
from labkit.exercises import blanks, course, scale, solutions
from labkit.exercises.attempt import expect, generated
from labkit.exercises.model import CALLING, Case, Exercise, Trial
from labkit.exercises.values import same
from labkit.grading.assignment import reading, scripts
from labkit.grading.assignment.model import Item, Limits
from labkit.grading.assignment.scripts import Script
from labkit.grading.sandbox import messages, processes
from labkit.grading.sandbox.messages import Ending, Launch, Reply, Task
from labkit.grading.sandbox.processes import Runner

RECORDED = ".json"
"""The ending of the file that stands in for an own script's solution in a student's workspace."""
_MOST_DRAWS = 30
_USES_ALGORITHMS = "graphs"
_making = threading.Lock()


@dataclass(frozen=True)
class Problem:
    case: Case
    expected: object
    measured: bool = False
    guessable: bool = False
    """Whether a public case has the same answer."""
    trial: Trial | None = None
    """What an exercise's solution cost on it."""

    @cached_property
    def size(self) -> int:
        """The bytes of a right reply."""
        return len(messages.encode(Reply(Ending.DONE, actual=self.expected)))


@dataclass(frozen=True)
class Cases:
    exercise: Exercise
    examples: list[Problem]
    hidden: list[Problem]
    larger: list[Problem] = field(default_factory=list)
    """Those that are there only to be measured, the smallest first."""
    script: Script | None = None


def of(item: Item, seed: str, limits: Limits) -> Cases:
    """An empty seed gives the public cases. They are made once, while no file of theirs changes."""
    with _making:
        if not item.is_script:
            return of_exercise(solutions.complete(course.find_exercise(item.name)), seed)
        stamps = [(f, f.stat().st_mtime_ns) for path in item.files for f in scripts.files(path)]
        return _of_script(replace(item, points=1), seed, limits, tuple(stamps))


@lru_cache(256)
def of_exercise(exercise: Exercise, seed: str) -> Cases:
    cases, trials = _drawn(exercise, seed), scale.trials(exercise, seed)
    cases.larger.extend(Problem(t.case, t.expected, measured=True, trial=t) for t in trials)
    return cases


@lru_cache(32)
def _of_script(item: Item, seed: str, limits: Limits, stamps: object) -> Cases:
    inputs = item.inputs if seed else ()
    if item.example:
        recorded = run_solution(item, inputs, limits)
        outputs = dict(zip([item.example, *inputs], recorded["outputs"]))
        script = scripts.own(item, outputs, recorded["cost"])
    else:
        script = scripts.built_in(item)
    cases = replace(_drawn(script.exercise, seed, inputs), script=script)
    if script.larger:
        cases.larger.extend(_problems(script.exercise, [(script.larger(Random(seed)),)]))
    last = cases.larger or cases.hidden or cases.examples
    last[-1] = replace(last[-1], measured=True)
    return cases


def run_solution(item: Item, inputs: tuple[Path, ...], limits: Limits) -> dict[str, Any]:
    """What an own script's solution gives for its example and these inputs, and the last's cost."""
    assert item.solution and item.example
    if item.solution.suffix == RECORDED:
        return json.loads(item.solution.read_bytes())

    def run(path: Path, measured: bool) -> Reply:
        request = Launch(item.name, item.name, scripts.contents(path), item.arguments, measured)
        if (reply := runner.ask(request, limits.size)).ending is not Ending.DONE:
            raise LabkitError(f"{item.solution} fails on {path} ({reply.ending}).\n{reply.text}")
        return reply

    with processes.folder() as folder, closing(Runner(folder, limits, False, ())) as runner:
        (folder / item.name).write_text(scripts.solved(item), encoding="utf-8")
        first, paths = run(item.example, False), [item.example, *inputs]
        replies = [run(path, path is paths[-1]) for path in paths]
    if not (rows := reading.rows(first.actual)) or rows != reading.rows(replies[0].actual):
        raise LabkitError(
            f"{item.solution} must give some output for {item.example}, and the same every time. "
            'Start a line that tells the time with "Time taken", or print it to standard error.'
        )
    if not replies[-1].used:
        raise LabkitError(f"{item.solution} cannot be measured. Have it call labkit.context().")
    return {"outputs": [reply.actual for reply in replies], "cost": replies[-1].used}


def _drawn(exercise: Exercise, seed: str, inputs: tuple[Path, ...] = ()) -> Cases:
    """`inputs` replace the generated cases."""
    try:
        examples = _problems(exercise, exercise.examples)
        hidden = _problems(exercise, [(p,) for p in inputs] or generated(exercise, ""))
        if seed and not inputs:
            hidden = _hidden(exercise, seed, [*examples, *hidden])
    except LabkitError:
        raise
    except Exception as error:
        raise LabkitError(
            f"The checks of {exercise.name} failed to make a case and its answer: "
            f"{type(error).__name__}: {error}"
        ) from error
    return Cases(exercise, examples, hidden)


def _hidden(exercise: Exercise, seed: str, public: list[Problem]) -> list[Problem]:
    """A case is drawn again while its answer is a public one, unless nearly all of them are."""

    def draw(number: int) -> Iterator[Problem]:
        for each in _problems(exercise, generated(exercise, f"{seed}/{number}")):
            seen = any(same(each.expected, other.expected, exercise.ordered) for other in public)
            yield replace(each, guessable=seen)

    chosen = list(draw(0))
    for number in range(1, _MOST_DRAWS):
        if any(each.guessable for each in chosen):
            chosen = [new if old.guessable else old for old, new in zip(chosen, draw(number))]
    return chosen


def _problems(exercise: Exercise, cases: Iterable[Case]) -> list[Problem]:
    return [Problem(case, expect(exercise, case)) for case in cases]


def task(exercise: Exercise) -> Task:
    """All that the sandbox is told of an exercise."""
    lesson = course.lesson_of(exercise.name)
    # Built up from nothing, so that no field with an answer in it can be overlooked.
    bare = Exercise(exercise.name, **{name: getattr(exercise, name) for name in CALLING})
    names = frozenset(each.name for each in lesson.exercises)
    return Task(bare, given_cells(lesson), names, lesson.is_own or lesson.topic == _USES_ALGORITHMS)


def given_cells(lesson: course.Lesson) -> tuple[str, ...]:
    """The code cells as students got them."""
    return _blank_cells(lesson, lesson.path.stat().st_mtime_ns)


@lru_cache(32)
def _blank_cells(lesson: course.Lesson, stamp: int) -> tuple[str, ...]:
    notebook = handout.read(lesson)
    blanks.blank_cells(notebook, [exercise.name for exercise in lesson.exercises])
    return tuple(cell.source for cell in notebook.cells if cell.cell_type == "code")
