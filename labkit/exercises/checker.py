"""Mark one answer: examples first, then generated cases, and only then whether it would scale."""

import contextlib
import io
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from itertools import chain

from labkit.exercises import scale
from labkit.exercises.attempt import Attempt, attempt, generated
from labkit.exercises.blanks import unwritten
from labkit.exercises.feedback import describe, parameters
from labkit.exercises.model import Answer, Cost, Exercise
from labkit.exercises.shrink import shrink
from labkit.exercises.solutions import complete
from labkit.exercises.values import SPARK_KINDS
from labkit.tracing.words import count


class Status(StrEnum):
    PASSED = "passed"
    WASTEFUL = "would not scale"
    WRONG = "wrong"
    BLANK = "not attempted"


@dataclass(frozen=True)
class Verdict:
    """How a check went. It is true only if the answer passed."""

    name: str
    status: Status
    headline: str
    details: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.status is Status.PASSED

    def __str__(self) -> str:
        return "\n  ".join([f"{self.name}: {self.headline}", *self.details])

    def __repr__(self) -> str:
        return f"<{self.name}: {self.status}>"

    def _ipython_display_(self) -> None:
        """`check` has already printed it."""


def mark(exercise: Exercise, answer: Answer, seed: str = "", explain: bool = True) -> Verdict:
    """The same seed gives the same verdict. Unless `explain`, a wrong one has no details."""
    with contextlib.redirect_stdout(io.StringIO()):  # A solution may print, too.
        return _mark(complete(exercise), answer, seed, explain)


def _mark(exercise: Exercise, answer: Answer, seed: str, explain: bool) -> Verdict:
    tried: list[Attempt] = []
    cases = [*exercise.examples, *generated(exercise, seed)]
    attempts = (attempt(exercise, answer, case) for case in cases)
    for each in attempts:
        tried.append(each)
        if not each.right:
            return _failed(exercise, answer, each, chain(tried, attempts), explain)
    trials, costs = scale.trials(exercise, seed), list[Cost]()
    for trial in trials:
        with scale.time_limit() as is_over:
            try:
                actual, cost = scale.measure(exercise, answer, trial.case)
            except Exception as error:
                if is_over.is_set():
                    return _wasteful(exercise, [scale.too_slow(trial)])
                each = Attempt(trial.case, trial.expected, error=error)
            else:
                each = scale.judged(exercise, trial, actual)
        if not each.right:
            return _failed(exercise, answer, each, tried, explain)
        costs.append(cost)
        if overruns := scale.overruns(exercise, trials, costs):
            return _wasteful(exercise, overruns)
    headline = f"passed on {count(len(cases) + len(trials), 'input')}"
    details = tuple(exercise.explanation.splitlines())
    if exercise.is_question:
        headline = "right"
    elif any(trial.cost and trial.cost["partitions"] for trial in trials):  # Spark did some work.
        headline += ", and it would scale"
    elif trials or exercise.measured or exercise.returns in SPARK_KINDS:
        kept = "It kept to the lesson's limits, but its" if trials else "Its"
        details = (f"{kept} cost was not compared with the solution's.", *details)
    return Verdict(exercise.name, Status.PASSED, headline + ".", details)


def _wasteful(exercise: Exercise, overruns: Iterable[scale.Overrun]) -> Verdict:
    details = tuple(filter(None, chain.from_iterable(overruns)))
    return Verdict(exercise.name, Status.WASTEFUL, "right result, but it would not scale.", details)


def _failed(
    exercise: Exercise, answer: Answer, failure: Attempt, others: Iterable[Attempt], explain: bool
) -> Verdict:
    """`others` are run only if they are needed, to test a guess at the mistake."""
    name = exercise.name
    if failure.error and (blank := unwritten(failure.error)):
        waits = "" if blank == name else f" It uses {blank}, which is not written yet."
        return Verdict(name, Status.BLANK, f"not attempted.{waits}")
    if not explain:
        return Verdict(name, Status.WRONG, "wrong.")
    smallest = shrink(exercise, answer, failure)
    deed = "crashes" if smallest.crashed else "fails"
    headline = "wrong." if exercise.is_question else f"wrong. It {deed} on this input:"
    details = describe(exercise, parameters(answer), smallest, chain([smallest], others))
    if exercise.hints:
        details.append(f"For a hint: labkit.hint({name})")
    return Verdict(name, Status.WRONG, headline, tuple(details))
