"""Show that an instructor's own lessons are fit to be handed out and marked."""

import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import nbformat

from labkit import paths
from labkit.classroom import handout
from labkit.classroom.rebuild import run_expecting
from labkit.errors import LabkitError
from labkit.exercises import Status, checks_file, course, mutation, scale, solutions
from labkit.exercises.course import Lesson
from labkit.exercises.model import Exercise
from labkit.exercises.values import gather, same
from labkit.grading.assignment.model import Assignment, Item
from labkit.grading.marking.submission import mark_submission
from labkit.grading.sandbox import processes
from labkit.support.writing import os_errors

EXAMPLE = paths.DATA / "own-lesson"
_SECRET = "a stand-in for an assignment's secret"


def write_example(folder: Path) -> list[Path]:
    """Copy the example lesson's files that are not there yet, and return them."""
    missing = [folder / file.name for file in sorted(EXAMPLE.glob(course.NUMBERED))]
    missing = [file for file in missing if not file.exists()]
    with os_errors(f"Cannot write the example to {folder}"):
        folder.mkdir(parents=True, exist_ok=True)
        for file in missing:
            shutil.copyfile(EXAMPLE / file.name, file)
    return missing


def lessons_at(path: Path) -> list[Lesson]:
    """One notebook, or those of a folder. A lesson must not be passed over for a missing half."""
    path, suffix = path.resolve(), checks_file.SUFFIX
    folder, pattern = (path, course.NUMBERED) if path.is_dir() else (path.parent, path.name)
    stems = {
        file.name.removesuffix(ending)
        for file in folder.glob(pattern)
        for ending in (".ipynb", suffix)
        if file.match(course.NUMBERED + ending)
    }
    # A copy of a built-in lesson is a student's, as when the folder was opened as a workspace.
    stems -= {e.path.stem for e in course.built_in() if not (folder / e.checks.name).exists()}
    if not stems:
        raise LabkitError(
            f"There is no lesson at {path}. A lesson is two files, such as 50_visitors.ipynb and "
            f"50_visitors{suffix}. For an example: labkit verify --example FOLDER"
        )
    lessons = [Lesson(folder / f"{stem}.ipynb") for stem in sorted(stems)]
    for file in (file for lesson in lessons for file in (lesson.path, lesson.checks)):
        if not file.is_file():
            raise LabkitError(f"{file} is missing. A lesson is a notebook and a checks file.")
    return lessons


def verify(lesson: Lesson) -> Iterator[str]:
    """Each thing that holds of the lesson, as it is found. The first that does not is an error."""
    with TemporaryDirectory(prefix="labkit-verify-") as scratch:
        workspace, submission = Path(scratch, "workspace"), Path(scratch, lesson.path.name)
        helpers = handout.hand_out(lesson, workspace)
        for exercise in lesson.exercises:
            _require_new_cases(exercise, lesson.checks)
        yield "✓ The students' copy has its exercises blank, and their checks hold no solution."
        if helpers:
            yield f"! Students get {', '.join(sorted(helpers))}, which the solutions use."
        yield from filter(None, map(_unmeasured, lesson.exercises))

        blank = nbformat.read(workspace / lesson.path.name, as_version=4)
        run_expecting(Status.BLANK, lesson, blank, workspace)
        yield "✓ The blank copy runs to its end, and no blank passes."

        solved = handout.read(lesson, helpers=True)
        nbformat.write(solved, submission)
        run_expecting(Status.PASSED, lesson, solved, workspace)
        yield "✓ The solutions pass the public checks."

        items = tuple(Item(exercise.name, 1) for exercise in lesson.exercises)
        assignment = Assignment(lesson.topic, items, lessons=lesson.path.parent)
        isolated = _has_sandbox()
        marks = mark_submission(assignment, submission, _SECRET, sandbox=isolated)
        if lost := [f"{m.item}: {m.status}. {m.detail or m.reason}" for m in marks if m.earned < 1]:
            raise LabkitError(
                "\n".join([f"The grader takes marks from {lesson.path.name}.", *lost])
            )
        where = "in the sandbox" if isolated else "with no sandbox, since this machine has none"
        yield f"✓ The grader gives the solutions full marks on hidden inputs, {where}."


def mutate(lesson: Lesson) -> Iterator[str]:
    """Make slips in the solutions. It is an error if one passes that is wrong or wasteful."""
    outcomes = Counter[mutation.Outcome]()
    for exercise in lesson.exercises:
        for mutant in mutation.mutants(exercise):
            outcomes[mutant.outcome] += 1
            if mutant.outcome is not mutation.Outcome.CAUGHT:
                yield f"! {mutant}"
    if outcomes[mutation.Outcome.SURVIVED]:
        raise LabkitError(f"A slip passes {lesson.checks}. Add any input above to its examples.")
    yield f"✓ The checks catch {outcomes[mutation.Outcome.CAUGHT]} of {outcomes.total()} slips."


def _unmeasured(exercise: Exercise) -> str:
    """A warning, if answers will not be told whether they would scale."""
    exercise = solutions.complete(exercise)
    if not exercise.solution:
        return f"! {exercise.name} cannot run outside its notebook, so only results are compared."
    try:
        if not any(trial.cost for trial in scale.trials(exercise)):
            scale.solution_trials(exercise)
    except LabkitError as error:
        return f"! {error}"
    return ""


def _has_sandbox() -> bool:
    """The instructor's own code is safe without one, but may use something that it would hide."""
    try:
        processes.require()
    except LabkitError:
        return False
    return True


def _require_new_cases(exercise: Exercise, checks: Path) -> None:
    if not (generate := exercise.generate):
        if not exercise.is_question:
            raise LabkitError(f"{checks}: {exercise.name} needs `generate`, for hidden inputs.")
        return

    def cases(seed: int) -> object:
        try:
            return gather([generate(Random(seed), size) for size in exercise.sizes])
        except Exception as error:
            raise LabkitError(checks_file.blame(checks, error)) from error

    first, start = cases(0), f"{checks}: `generate` for {exercise.name}"
    if not same(cases(0), first):
        raise LabkitError(
            f"{start} gives other cases for the same seed, so marks would not be repeatable. "
            "Use only the `random` that it is given."
        )
    if all(same(cases(seed), first) for seed in range(1, 10)):
        raise LabkitError(
            f"{start} gives the same cases for every seed, so no input would be hidden. "
            "Use the `random` that it is given."
        )
