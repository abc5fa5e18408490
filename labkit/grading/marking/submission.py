"""Mark one submission: find each answer in it, and have the sandbox run that."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path, PurePosixPath

from labkit import paths
from labkit.exercises import course
from labkit.grading.assignment import scripts
from labkit.grading.assignment.model import Assignment, Item, Mark, figure
from labkit.grading.marking import cases
from labkit.grading.marking.cases import Cases, Problem
from labkit.grading.marking.scoring import Scoring
from labkit.grading.sandbox import messages, processes
from labkit.grading.sandbox.messages import Call, Ending, Find, Launch, Reply, Version
from labkit.grading.sandbox.processes import Runner
from labkit.grading.submissions.unpacking import Upload, Work, original, unpack
from labkit.support.tables import plain

_MOST_SEARCHED = 30


def prepare(assignment: Assignment, secret: str | None) -> dict[Item, Cases]:
    """Every item's cases. The solutions are run and measured only the first time."""
    with course.including(assignment.lessons):
        return {item: cases.of(item, secret or "", assignment.limits) for item in assignment.items}


def mark_submission(
    assignment: Assignment,
    submission: Path | Sequence[Upload],
    secret: str | None,
    *,
    sandbox: bool = True,
    deadline: float = math.inf,
) -> list[Mark]:
    """A mark for each item of a zip, folder, notebook or script. No secret means public checks.

    Every item's examples are run before any hidden input goes in. Only those runs are quoted to the
    student, so their code has no way to pass a hidden input on to them. No code runs after the
    `deadline`, which is on the clock of `time.monotonic`.
    """
    private = [assignment.lessons, *(path for item in assignment.items for path in item.files)]
    prepared = prepare(assignment, secret)
    with course.including(assignment.lessons), processes.folder() as copy:
        files = _Files(assignment, unpack(submission, copy, assignment.limits.size))
        runner = Runner(copy, assignment.limits, sandbox, [*filter(None, private)], deadline)
        with closing(runner):
            answers = [_Answer(item, prepared[item], files, runner) for item in assignment.items]
            for answer in answers:
                answer.run_examples()
            marks = [answer.mark(hidden=bool(secret)) for answer in answers]
        versions = [version for each in answers for version in each.versions]
        return [files.explain(item, mark, versions) for item, mark in zip(assignment.items, marks)]


class _Files:
    """Which of a submission's files may hold the answer to an item."""

    def __init__(self, assignment: Assignment, work: Work) -> None:
        self._assignment, self.work = assignment, work
        self._scripts = [name for name in work.files if name.suffix.lower() == ".py"]
        self._notebooks = [name for name in work.files if name.suffix.lower() == ".ipynb"]
        self._set = [item.name for item in assignment.items if item.is_script]
        self._starters = [*self._set, *(s.name for s in paths.NOTEBOOKS.glob("scripts/*.py"))]

    def to_search(self, item: Item) -> tuple[str, ...]:
        """The likeliest first."""
        wanted = self._assignment.file_of(item)
        if item.is_script:
            others = self._unknown(self._scripts)
            is_alone = len(others) == len(self._set) == 1
            files = _named(wanted, self._scripts) or (others if is_alone else [])
        else:
            saved = (name for name in self._scripts if not original(name.name, self._starters))
            files = sorted([*self._notebooks, *saved], key=lambda name: not _named(wanted, [name]))
        files.sort(key=lambda name: not original(name.name, [wanted]))
        return tuple(map(str, files[:_MOST_SEARCHED]))

    def explain(self, item: Item, mark: Mark, found: Collection[Version]) -> Mark:
        """An answer that was not found may have been renamed, or left out of the submission."""
        wanted = self._assignment.file_of(item)
        reason, status, held = mark.reason, mark.status, mark.held
        if status in (Ending.MISSING, Ending.BLANK):
            held = held or self._elsewhere(wanted, found)
        if status == Ending.MISSING:
            status, reason = self.work.absent, f"There is no {wanted}."
            named = _named(wanted, [*self._notebooks, *self._scripts])
            if not item.is_script and (files := named or self._unknown(self._notebooks)):
                reason = f"No function is called {item.name}. Was it renamed, or deleted?"
                held = f"{files[0]} has no function of this name. Was it renamed?"
        if mark.earned < item.points:
            reason = "\n".join([reason, *self.work.notes]).strip()
        return replace(mark, status=str(status), reason=reason, held=held)

    def _elsewhere(self, wanted: str, found: Collection[Version]) -> str:
        """Where a missing or blank answer may be: in a file that no answer is in, or imports."""
        work, code = self.work, {*self._scripts, *self._notebooks}
        if work.absent != Ending.MISSING or (work.notes and not code):
            return " ".join(work.notes)
        if not code:
            return "No notebook or script was handed in."
        imports = re.findall(r"(?m)^\s*(?:import|from) .*", "\n".join(each.code for each in found))
        words = set(re.findall(r"\w+", " ".join(imports)))
        used = {name for name in self._scripts if name.stem in words}
        used |= {PurePosixPath(each.file) for each in found}
        # Such as word_count.py.txt, or a notebook that was saved as a page.
        stem = plain(PurePosixPath(wanted).stem)
        misnamed = {name for name in work.files if plain(name.name.partition(".")[0]) == stem}
        if unused := self._unknown(sorted((code | misnamed) - used)):
            return f"It may be in {', '.join(map(str, unused[:5]))}, which nothing was marked from."
        return ""

    def _unknown(self, names: list[PurePosixPath]) -> list[PurePosixPath]:
        """Those that are not one of the course's files."""
        known = [*self._starters, *(lesson.path.name for lesson in course.lessons())]
        return [name for name in names if not original(name.name, known)]


def _named(wanted: str, names: Iterable[PurePosixPath]) -> list[PurePosixPath]:
    """Those with that name in theirs, such as `Ann-PageRank (1).py`."""
    return [name for name in names if plain(PurePosixPath(wanted).stem) in plain(name.stem)]


class _Answer:
    """The versions of one student's answer to one item."""

    def __init__(self, item: Item, made: Cases, files: _Files, runner: Runner) -> None:
        self._item, self._cases, self._runner = item, made, runner
        self._task = None if item.is_script else cases.task(made.exercise)
        find = Find(item.name, files.to_search(item), self._task)
        self._found = runner.ask(find, 2**20) if find.files else Reply(Ending.DONE)
        self.versions = self._found.versions
        chosen, self._rivals, self._note = _choose(self.versions, files.work)
        self._scoring = Scoring(item, made, chosen, self._ask)

    def run_examples(self) -> None:
        self._scoring.run(self._cases.examples, hidden=False)

    def mark(self, hidden: bool) -> Mark:
        item, found = self._item, self._found
        if found.ending is not Ending.DONE:
            return Mark(item.name, 0, found.ending, found.text, held="Its files were not searched.")
        mark = replace(self._scoring.finish(hidden), note=self._note)
        for rival in self._rivals if mark.earned < item.points else ():
            scoring = Scoring(item, self._cases, rival, self._ask)
            scoring.run(self._cases.examples, hidden)
            if (earned := scoring.finish(hidden).earned) > mark.earned:
                held = f"Another version, in {rival.place}, would earn {figure(earned)}."
                return replace(mark, held=held, code=f"{mark.code}\n\n# {held}\n{rival.code}")
        return mark

    def _ask(self, version: Version, problem: Problem) -> Reply:
        name, file, case, measured = self._item.name, version.file, problem.case, problem.measured
        request: Call | Launch
        if script := self._cases.script:
            request = Launch(name, file, scripts.contents(*case), script.arguments, measured)
        else:
            assert self._task
            request = Call(name, self._task, file, version.number, case, measured)
        return self._runner.ask(request, problem.size)


def _choose(versions: list[Version], work: Work) -> tuple[Version, list[Version], str]:
    """The version to mark, others that no later upload has replaced, and a note of the choice.

    Finished work comes before unfinished, and then the later upload before the earlier.
    """

    def uploaded(version: Version) -> object:
        return work.files[PurePosixPath(version.file)]

    def is_replaced(version: Version) -> bool:
        one, other = (original(PurePosixPath(each.file).name) for each in (version, marked))
        return one == other and uploaded(version) != uploaded(marked)

    attempts = [each for each in versions if each.ending in (Ending.DONE, Ending.SYNTAX)]
    attempts.sort(key=lambda each: (not each.unfinished, uploaded(each)), reverse=True)
    blank_last = sorted(versions, key=lambda each: each.ending is Ending.BLANK)
    marked, others = [*attempts, *blank_last, Version("", Ending.MISSING)][0], dict[str, Version]()
    for each in attempts:
        if each.code != marked.code and (marked.unfinished or not each.unfinished):
            others.setdefault(each.code, each)
    rivals = [each for each in others.values() if not is_replaced(each)]
    passed_over = "; ".join(each.place for each in list(others.values())[: messages.MOST_VERSIONS])
    note = f"marked {marked.place}, and not {passed_over}" if others else ""
    return marked, rivals[: messages.MOST_VERSIONS - 1], note
