"""From a download of a class's work to its marks, feedback and report."""

import os
import sys
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, as_completed, wait
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from labkit.errors import LabkitError
from labkit.exercises import course
from labkit.grading.assignment import settings
from labkit.grading.assignment.model import HAND_IN, WRITE_UP, Assignment, Mark, figure
from labkit.grading.marking import submission
from labkit.grading.reports import marks_folder
from labkit.grading.reports.gradebook import Gradebook
from labkit.grading.reports.marks_folder import HAND_MARKS, Saved
from labkit.grading.reports.results import HandSheet, Result
from labkit.grading.sandbox import processes
from labkit.grading.sandbox.messages import Ending
from labkit.grading.submissions import roster
from labkit.grading.submissions.roster import Student
from labkit.spark.settings import machine_memory
from labkit.support.progress import Bars


@dataclass(frozen=True)
class Options:
    folder: Path
    sandbox: bool
    jobs: int | None
    again: bool
    gradebook: Path | None
    column: str | None


def grade(path: Path, submissions: Path, options: Options) -> Iterator[str]:
    """Mark a class, and say where the results are. Progress goes to standard error."""
    assignment, folder, secret_file = (
        settings.load(path),
        options.folder,
        settings.secret_file(path),
    )
    if folder.resolve() == submissions.resolve():
        raise LabkitError("The marks cannot go in the submissions' folder. Change --output.")
    if options.sandbox:
        processes.require(secret_file, submissions, folder)
    expected = [*assignment.files, WRITE_UP, HAND_IN]
    ours = {path.resolve(), folder.resolve(), *filter(None, [assignment.lessons])}
    ours |= {file for item in assignment.items for file in item.files}
    try:
        with ExitStack() as stack:
            stack.enter_context(course.including(assignment.lessons))
            found = stack.enter_context(roster.read(submissions, expected, ours))
            if found.strays:
                _say(f"Left out, as nobody's work: {', '.join(found.strays)}")
            file = options.gradebook
            gradebook = Gradebook(file, assignment, options.column) if file else None
            is_new, secret = not secret_file.exists(), settings.secret_of(path)
            if is_new:
                _say(f"Made the secret behind the hidden inputs: {secret_file}")
            stack.enter_context(marks_folder.claimed(folder))
            results = _results(assignment, secret, found.students, options)
            marks_folder.write(folder, assignment, results, _say)
            yield f"Marks:        {folder / marks_folder.MARKS}"
            yield f"Class report: {folder / marks_folder.REPORT}"
            yield f"To send out:  {folder / 'feedback'}"
            yield from gradebook.write(folder, results) if gradebook else ()
            yield from _left_to_do(results, folder)
    except OSError as error:
        raise LabkitError(f"Cannot go on: {error}. The marks so far are kept.") from error
    except KeyboardInterrupt:
        less = ", without --again," if options.again else ""
        _say(f"\nThe marks so far are kept. Run the same command{less} to carry on.")
        raise


def _results(
    assignment: Assignment, secret: str, students: list[Student], options: Options
) -> list[Result]:
    folder, size = options.folder, assignment.limits.size
    # A slip in the hand marks is found before the long part, and they can be begun during it.
    HandSheet(folder / HAND_MARKS, assignment, warn=lambda _: None).merge(students, held=())
    write_ups = [marks_folder.copy_write_up(folder, student, size, _say) for student in students]
    rules = marks_folder.rules(assignment, secret)
    saved = [Saved(folder, student, rules) for student in students]
    for each in saved if options.again else ():
        each.forget()
    due = [each for each in saved if not each.marks]
    _say(f"Students: {len(students)}. Already marked: {len(students) - len(due)}.")
    if due:
        _mark(assignment, secret, due, options)
    held = {mark.item for each in saved for mark in each.marks if mark.held}
    by_hand = HandSheet(folder / HAND_MARKS, assignment, _say).merge(students, held)
    results = []
    for student, each, write_up in zip(students, saved, write_ups):
        hand, before = by_hand[student.key], each.earned_before
        results.append(Result(assignment, student, each.marks, hand, write_up, each.failure))
        # A hand mark that made up for an automatic one may not be right once that has changed.
        corrected = hand.adjustment or any(mark.item in hand.points for mark in each.marks)
        if corrected and before is not None and figure(before) != _for_code(each.marks):
            _say(
                f"{student.key}'s code now earns {_for_code(each.marks)}, and not "
                f"{figure(before)}. Look again at your adjustment or override."
            )
    return results


def _mark(assignment: Assignment, secret: str, due: list[Saved], options: Options) -> None:
    """Mark many students at once, saving each one's marks as they come."""

    def marks(student: Student) -> list[Mark]:
        uploads = student.uploads
        return submission.mark_submission(assignment, uploads, secret, sandbox=options.sandbox)

    for item, cases in submission.prepare(assignment, secret).items():
        if cases.exercise.measured and not any(p.trial and p.trial.cost for p in cases.larger):
            _say(
                f"Warning: {item.name}'s solution cannot be measured, so an answer that would not "
                "scale may earn full marks. `labkit verify` says why."
            )
    jobs = min(options.jobs or workers(assignment), len(due))
    _say(f"Marking {len(due)}, {jobs} at a time.")
    others = set(psutil.Process().children(recursive=True))
    with Bars() as bars, ThreadPoolExecutor(jobs) as pool:
        pending: dict[Future[list[Mark]], Saved] = {}
        try:
            for saved in due:
                pending[pool.submit(marks, saved.student)] = saved
            for done, future in enumerate(as_completed(pending), 1):
                saved = pending[future]
                bars.say(f"[{done}/{len(due)}] {saved.student.key}: {_keep(future, saved)}")
                bars.show("Marking", done, len(due))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            while running := [future for future in pending if not future.done()]:
                for child in set(psutil.Process().children(recursive=True)) - others:
                    with suppress(psutil.Error):
                        child.kill()
                wait(running, timeout=0.1)


def _keep(future: Future[list[Mark]], saved: Saved) -> str:
    """Only the main thread saves marks, so work that an interruption killed never becomes one."""
    try:
        marks = future.result()
    except LabkitError:
        raise  # The instructor's or the machine's fault, so it would be everybody's.
    except Exception as error:
        saved.failure = f"{type(error).__name__}: {error}"
        return f"NOT MARKED. {saved.failure}"
    saved.save(marks)
    held = ", ".join(mark.item for mark in marks if mark.held)
    return f"{_for_code(marks)} for code" + (f", with {held} held" if held else "")


def workers(assignment: Assignment) -> int:
    """One for each core, if there is the memory for them all to reach their limit."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    memory = min(machine_memory(), psutil.virtual_memory().available)
    return max(1, min(cores, memory // assignment.limits.memory))


def _left_to_do(results: list[Result], folder: Path) -> Iterator[str]:
    by_hand, everybody = folder / HAND_MARKS, len(results)
    if waiting := sum(bool(result.held) for result in results):
        yield (
            f"\nThe totals are not final: {waiting} of {everybody} have code that is held for you."
            f"\nSee the top of the report, give each a mark in {by_hand}, and run this again."
        )
    if waiting := sum(bool(result.unmarked) for result in results):
        yield (
            f"\nThe totals are not final: {waiting} of {everybody} have written questions to mark."
            f"\nRead {folder / 'writeups'}, fill in {by_hand}, and run this again."
        )
    if slow := sum(any(m.status == Ending.TIME for m in result.held) for result in results):
        yield (
            f"\n{slow} of {everybody} ran out of time. "
            "If this machine was busy, run this again with --again."
        )
    if failed := [result.student.key for result in results if result.failure]:
        raise LabkitError(f"These could not be marked, and have no total: {', '.join(failed)}.")


def _for_code(marks: list[Mark]) -> str:
    return figure(sum(mark.earned for mark in marks))


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
