"""Run one version of an answer on its cases, and work out its mark and what the student is told.

Where the runs leave the mark in doubt, it is held for the instructor with the reason.
"""

import builtins
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from labkit.exercises import Status, feedback, scale
from labkit.exercises.attempt import Attempt, judge
from labkit.exercises.model import Crash, Wrong
from labkit.grading.assignment import reading
from labkit.grading.assignment.model import PART, Item, Mark
from labkit.grading.assignment.scripts import Shortfall
from labkit.grading.marking.cases import Cases, Problem
from labkit.grading.sandbox.messages import Ending, Reply, Version

NO_SPARK = "no Spark"

_ORDINARY = (Ending.DONE, Ending.WRONG, Ending.CRASHED)
"""After any other ending, an answer is given no more cases."""
_FORFEIT = (Ending.NOT_OWN, Ending.BLANK)
_DEEDS = {
    Ending.CRASHED: "crashed",
    Ending.TIME: "ran out of time",
    Ending.MEMORY: "ran out of memory",
    Ending.DISK: "wrote too much to disk",
    Ending.PROCESSES: "started too many processes",
    Ending.FLOOD: "printed or returned far too much",
    Ending.EXITED: "ended the program",
    Ending.NOT_OWN: "had labkit do its work",
    Ending.BLANK: "reached a function that is not written yet",
}
_DOUBTFUL_ENDINGS = {
    Ending.TIME: "It ran out of time. It may be slow and not endless, or the machine may be busy.",
    Ending.FLOOD: "It printed or returned too much to be read.",
    Ending.UNREADABLE: "Its file could not be read.",
}
_NOT_ITS_OWN_MACHINE = re.compile(
    r"ModuleNotFoundError|ImportError|NameError|FileNotFoundError|PermissionError|EOFError"
    r"|PATH_NOT_FOUND|does not exist|no file|Read-only file|\bargv\b|SparkContexts"
    r"|could not be defined"
)


@dataclass(frozen=True, eq=False)
class _Run:
    problem: Problem
    reply: Reply
    attempt: Attempt
    hidden: bool
    """If so, no text of the reply may reach the student, since their code wrote it."""


class Scoring:
    """The runs of one version so far. `ask` has the sandbox make another."""

    def __init__(
        self, item: Item, cases: Cases, version: Version, ask: Callable[[Version, Problem], Reply]
    ) -> None:
        self._item, self._cases, self._version, self._ask = item, cases, version, ask
        self._runs: list[_Run] = []
        self._examples, self._small = len(cases.examples), len(cases.examples + cases.hidden)
        """How many runs come before the hidden cases, and before the larger ones."""

    def run(self, problems: Iterable[Problem], hidden: bool) -> None:
        version = self._version
        for problem in problems:
            if self._runs and self._runs[-1].reply.ending not in _ORDINARY:
                return
            if version.ending is Ending.DONE:
                reply = self._ask(version, problem)
            else:  # It cannot be run, so has seen no input.
                reply, hidden = Reply(version.ending, version.text), False
            self._runs.append(_Run(problem, reply, self._judged(problem, reply), hidden))

    def finish(self, hidden: bool) -> Mark:
        """The mark, once the examples have been run."""
        self.run(self._cases.hidden, hidden)
        for problem in self._cases.larger:
            if self._is_worth_measuring():
                self.run([problem], hidden)
        small, shortfall = self._runs[: self._small], self._shortfall()
        if shortfall and not shortfall.share and self._runs[-1].reply.ending is not Ending.NOT_OWN:
            why = shortfall.why
            mark = Mark(self._item.name, 0, NO_SPARK, why, why, shortfall.evidence)
        elif _all_right(self._runs):
            mark = _right(self._item, shortfall, self._runs[-1].hidden)
        else:
            mark = self._wrong(self._runs if _all_right(small) else small)
        return replace(mark, file=self._version.place, code=self._version.code)

    def _judged(self, problem: Problem, reply: Reply) -> Attempt:
        exercise, script, actual = self._cases.exercise, self._cases.script, reply.actual
        try:
            if reply.ending is not Ending.DONE:
                raise (Wrong if reply.ending is Ending.WRONG else Crash)(reply.text)
            if script:
                actual = script.read(list(map(str, actual)) if isinstance(actual, list) else [])
        except (Wrong, Crash) as error:
            return Attempt(problem.case, problem.expected, error=error, printed=reply.printed)
        if problem.trial:
            return scale.judged(exercise, problem.trial, actual)
        return judge(exercise, problem.case, problem.expected, actual, reply.printed)

    def _is_worth_measuring(self) -> bool:
        """A script with part marks is measured too, since it loses them if it uses no Spark."""
        if self._cases.script:
            return any(run.attempt.right for run in self._runs[self._examples :])
        return _all_right(self._runs) and not self._shortfall()

    def _shortfall(self) -> Shortfall | None:
        cases = self._cases
        measured = [run for run in self._runs if run.problem.measured and not run.attempt.error]
        # A student's code can forge its reply, so a measure may be missing.
        costs = [defaultdict(int, run.reply.used) for run in measured]
        if not measured:
            return None
        if cases.script and not costs[-1]:
            held = "It is right, but Spark kept no record of its method."
            return Shortfall("", share=1, held=held)
        if cases.script:
            return cases.script.method(costs[-1], measured[-1].attempt.actual)
        trials = tuple(problem.trial for problem in cases.larger if problem.trial)
        if not (overruns := scale.overruns(cases.exercise, trials, costs)):
            return None
        whys = dict.fromkeys(overrun.why for overrun in overruns)
        return Shortfall("\n".join(whys), "\n".join(overrun.evidence for overrun in overruns))

    def _wrong(self, runs: list[_Run]) -> Mark:
        name, points, exercise = self._item.name, self._item.points, self._cases.exercise
        first, last = next(run for run in runs if not run.attempt.right), runs[-1]
        shown = [first] if last is first or last.reply.ending in _ORDINARY else [first, last]
        status = Ending.WRONG if shown[-1].reply.ending is Ending.DONE else shown[-1].reply.ending
        attempts, larger = [run.attempt for run in runs], first in runs[self._small :]
        reasons = [
            _in_outline(run.reply, self._version.code, larger)
            if run.hidden
            else self._in_full(run, attempts)
            for run in shown
        ]
        detail = "\n".join(self._in_full(run, attempts) for run in shown if run.hidden)
        mistake = "" if first.attempt.error else feedback.likely_mistake(exercise, attempts)
        held = _DOUBTFUL_ENDINGS.get(status, "" if mistake else self._doubt(first))
        mark = Mark(name, 0, status, reasons[0], mistake or "", detail, held, first.reply.printed)
        if larger and status in (Ending.TIME, Ending.MEMORY, Ending.DISK):
            return replace(mark, earned=points * PART, status=Status.WASTEFUL)
        if larger and self._cases.script:
            mark = replace(mark, held="It fails only on the input that is made to show its method.")
        share, remark = (0, "") if status in _FORFEIT else self._share(runs)
        told = "\n".join(filter(None, [*reasons, remark]))
        return replace(mark, earned=round(points * PART * share, 2), reason=told)

    def _doubt(self, failure: _Run) -> str:
        """Why this failure may not be the fault that it seems to be."""
        ending, attempt = failure.reply.ending, failure.attempt
        if ending is Ending.CRASHED and _NOT_ITS_OWN_MACHINE.search(failure.reply.text):
            needs = "a name, module, file or argument"
            return f"It needs {needs} that it may have had where it was written."
        is_example = failure in self._runs[: self._examples]
        if self._version.passed and ending in _ORDINARY and is_example:
            return "It fails a public example here, but its notebook shows that it once passed."
        if not self._cases.script:
            return ""
        if ending is Ending.SYNTAX and re.search(r"^\s*[!%]", self._version.code, re.MULTILINE):
            return "It has lines that only a notebook can run."
        if ending in (Ending.EXITED, Ending.CRASHED) and is_example:
            return (
                "It fails on the small example. It may be written for one file, or other arguments."
            )
        if attempt.error:
            return reading.UNREADABLE if ending in (Ending.DONE, Ending.WRONG) else ""
        return self._cases.script.doubt(attempt.actual, attempt.expected)

    def _share(self, runs: list[_Run]) -> tuple[float, str]:
        """The share of the inputs that counts as right, and that in words."""
        if not (right := sum(run.attempt.right for run in runs)):
            return 0, ""
        count = max(len(runs), self._small)
        text = f"It is right on {right} of {count} inputs."
        # It must have got something right that no constant or table of public answers would.
        results = [run.attempt.actual for run in runs if not run.attempt.error]
        new = any(r.attempt.right and not r.problem.guessable for r in runs[self._examples :])
        if new and (len(results) == 1 or any(result != results[0] for result in results)):
            return right / count, text
        return 0, f"{text} For part marks, it must get a result that no example shows."

    def _in_full(self, run: _Run, attempts: list[Attempt]) -> str:
        if run.reply.ending not in _ORDINARY:
            return run.reply.text
        lines = feedback.describe(self._cases.exercise, run.reply.parameters, run.attempt, attempts)
        deed = "crashes" if run.attempt.crashed else "fails"
        headline = f"It {deed} on this input:" if run.problem.case else f"It {deed}:"
        return "\n  ".join([headline, *lines])


def _all_right(runs: list[_Run]) -> bool:
    return all(run.attempt.right for run in runs)


def _right(item: Item, shortfall: Shortfall | None, hidden: bool) -> Mark:
    if not shortfall or shortfall.share == 1:
        return Mark(item.name, item.points, Status.PASSED, held=shortfall.held if shortfall else "")
    why, evidence, share, held = shortfall
    reason = "\n".join(filter(None, ["The result is right.", "" if hidden else evidence, why]))
    mistake = why.partition("\n")[0]
    return Mark(item.name, item.points * share, Status.WASTEFUL, reason, mistake, evidence, held)


def _in_outline(reply: Reply, code: str, larger: bool) -> str:
    """Of a crash, it gives only a well-known type and a line that the student handed in."""
    text = f"It {_DEEDS.get(reply.ending, 'failed')} on a {'larger' if larger else 'hidden'} input"
    if reply.ending is not Ending.CRASHED:
        return f"{text}."
    from pyspark import errors

    words = re.findall(r"\w+(?:Error|Exception|Iteration)", f"{reply.text} {reply.error}")
    if kind := next((w for w in words if hasattr(builtins, w) or hasattr(errors, w)), ""):
        text += f", with {kind}"
    own = {line.strip() for line in code.splitlines()} - {""}
    quoted = (line.strip().removesuffix("...") for line in reply.text.splitlines())
    lines = (o for q in quoted for o in sorted(own) if o == q or (len(q) > 60 and o.startswith(q)))
    return f"{text}, at this line:\n    {line}" if (line := next(lines, "")) else f"{text}."
