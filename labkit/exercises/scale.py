"""Whether an answer would scale. The solution is the budget.

There are three steps, so that each can happen in another place: `trials` measures the solution,
`measure` measures an answer, and `overruns` compares the two.
"""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from random import Random
from typing import Any, NamedTuple

import labkit
from labkit.errors import LabkitError
from labkit.exercises import attempt
from labkit.exercises.attempt import Attempt
from labkit.exercises.cost import GROWTH, measuring, rows_in, run_traced
from labkit.exercises.model import Answer, Case, Cost, Exercise, Trial
from labkit.spark.internals import broadcasting_local_classes
from labkit.tracing import RULES
from labkit.tracing.words import count, size

_LARGE, _MOST_ROWS, _BILLION = 16_000, 100_000, 10**9
MOST_SECONDS = 60
"""An answer's jobs are stopped after this long on one trial. A solution's take about a second."""


class Overrun(NamedTuple):
    evidence: str
    """What was measured."""
    why: str
    """Why that matters. It is fixed text, which tells nothing of the input."""


@dataclass(frozen=True)
class _Measure:
    what: str
    spell: Callable[[float], str]
    why: str
    finding: str | None
    """The kind of finding that a trace would give for it on large data."""
    noise: int
    """Growth up to this much is Spark's own bookkeeping."""
    times: int = 4
    """How many times the solution's it may be."""
    spare: int | None = None
    """For a count: how far it may be over that, even if it does not grow."""
    against: tuple[str, ...] = ()
    """The solution's measures whose sum it is compared with, if not the same one."""

    def advice(self, for_rdds: bool) -> str:
        if not self.finding:
            return self.why
        return f"{self.why} See {RULES[self.finding].lesson_for(for_rdds)}."


def _bytes(n: float) -> str:
    return size(n) if n else "next to nothing"  # A little is lost in Spark's own bookkeeping.


def _counting(noun: str) -> Callable[[float], str]:
    return lambda n: count(round(float(f"{n:.2g}") if n > 10**6 else n), noun)


_ON_THE_DRIVER = (
    "The driver is one machine, and real data would not fit in it. Leave the rows in their "
    "partitions, and bring back only the result."
)
_MOVED = ("unpacked_bytes", "driver_bytes")  # To shuffle rows is no worse than to collect them.
_ONE_TASK = "what one task had to itself"
_SHARE_IT_OUT = (
    "One core would work while the rest of a cluster waited. Look for `coalesce(1)`, one key for "
    "every row, or a window with no `partitionBy`."
)
_CROSSES_THE_NETWORK = (
    "On a cluster a shuffle crosses the network. Look for a sort, join or repartition that is not "
    "needed, or for rows that could be dropped or combined before it."
)
_LARGE_ROW = (
    "One row holds a large part of the table, and must fit in one task's memory. Look for "
    "`collect_list` or `collect_set` over few keys, or none."
)
_NO_COMBINER = (
    "Every value crossed the shuffle. Combine the values of a key within each partition first, "
    "as reduceByKey does and groupByKey does not."
)
_COMPARED = {
    "actions": _Measure(
        "its work",
        _counting("action"),
        "Each action is a job that reads the data again. Do the work for all the keys in one go.",
        "many jobs",
        noise=2,
        spare=1,
    ),
    "driver_bytes": _Measure(
        "what reached the driver", _bytes, _ON_THE_DRIVER, "large result", noise=3000
    ),
    "driver_rows": _Measure(
        "what reached the driver", _counting("row"), _ON_THE_DRIVER, "large result", noise=200
    ),
    "broadcast_rows": _Measure(
        "what it broadcast",
        _counting("row"),
        "A broadcast table passes through the driver, and every executor holds all of it. Keep "
        "that for a table that stays small.",
        finding=None,
        noise=2500,
        against=("broadcast_rows", "driver_rows"),
    ),
    "python_rows": _Measure(
        "what passed through Python",
        _counting("row"),
        "Each row is copied out to a Python worker and back. The functions in `F` stay in the JVM.",
        "python udf",
        noise=50,
        against=("python_rows", "rdd_rows"),
    ),
    "lone_rows": _Measure(_ONE_TASK, _counting("row"), _SHARE_IT_OUT, "single task", noise=400),
    "lone_bytes": _Measure(_ONE_TASK, size, _SHARE_IT_OUT, "single task", noise=2000),
    "lone_writes": _Measure(_ONE_TASK, size, _SHARE_IT_OUT, "single task", noise=2000),
    "row_bytes": _Measure("a single row", size, _LARGE_ROW, finding=None, noise=4000),
    "list_length": _Measure(  # Values that repeat are compressed to very few bytes.
        "a single list", _counting("value"), _LARGE_ROW, finding=None, noise=60
    ),
    "grouped_bytes": _Measure(
        "the shuffle for groupByKey", size, _NO_COMBINER, "no combiner", noise=2000, against=_MOVED
    ),
    "uncombined": _Measure(  # These were grouped only to be summed.
        "what groupByKey left uncombined",
        _counting("value"),
        _NO_COMBINER,
        "no combiner",
        noise=200,
    ),
    "shuffle_rows": _Measure(  # Rows that repeat are compressed to very few bytes.
        "what it shuffled",
        _counting("row"),
        _CROSSES_THE_NETWORK,
        finding=None,
        noise=400,
        times=6,
        against=("shuffle_rows", "driver_rows", "rdd_rows"),
    ),
    "unpacked_bytes": _Measure(
        "what it shuffled",
        size,
        _CROSSES_THE_NETWORK,
        finding=None,
        noise=3000,
        times=6,
        against=_MOVED,
    ),
    "read_rows": _Measure(
        "what it read",
        _counting("row"),
        "Each branch of a union or a join reads the table again. Look for a query for each key or "
        "column, where one `groupBy` or `select` would do.",
        finding=None,
        noise=400,
        times=6,
        against=("read_rows", "rdd_rows"),
    ),
    "unjoined_rows": _Measure(
        "what its largest step made",
        _counting("row"),
        "Every row was copied many times over. Combine the rows that are alike first.",
        finding=None,
        noise=400,
        times=25,
    ),
    "joined_rows": _Measure(
        "what its largest join made",
        _counting("row"),
        "Rows that share a key were paired in every way. Reduce a side to one row for each key "
        "before the join.",
        finding=None,
        noise=400,
        times=6,
        against=("joined_rows", "unjoined_rows", "crossed_pairs"),
    ),
    "crossed_pairs": _Measure(
        "what its cross join tried",
        _counting("pair"),
        RULES["cross join"].cure,
        finding=None,
        noise=400,
        times=6,
        against=("crossed_pairs", "joined_rows", "unjoined_rows"),
    ),
    "running_lists": _Measure(
        "what it made of earlier rows",
        _counting("list"),
        "A list of all the earlier rows, for every row, grows as the square of a key's rows. Ask "
        "the window for the one value that you need, with `lag`, `last` or `sum`.",
        finding=None,
        noise=200,
    ),
    "partitions": _Measure(
        "its widest stage",
        _counting("partition"),
        "Every partition is a task to schedule, however few rows it holds.",
        finding=None,
        noise=8,
        spare=48,
    ),
    "lineage": _Measure(
        "its lineage",
        _counting("RDD"),
        "A long lineage is slow to plan, and in the end overflows the stack. Use fewer steps, or "
        "cut it with a checkpoint.",
        finding=None,
        noise=10,
        spare=30,
    ),
}
_LIMITED: dict[str, tuple[str, Callable[[int], str]]] = {
    "driver_bytes": ("sent {} to the driver", size),
    "shuffles": ("made {}", _counting("shuffle")),
    "shuffle_bytes": ("shuffled {}", size),
    "lineage": ("built a lineage of {}", _counting("RDD")),
    "jobs": ("ran {}", _counting("job")),
    "actions": ("ran {}", _counting("action")),
}
_OTHERS = ("rdd_rows", "crossed_rows", "cross_joins", "broken_rule")
MEASURES = (*(_COMPARED | _LIMITED), *_OTHERS)


def measure(exercise: Exercise, answer: Answer, case: Case) -> tuple[Any, Cost]:
    """The answer's result as plain data, and what it cost."""
    actual, cost = run_traced(exercise, answer, case)
    broken = (n for n, keeps in enumerate(exercise.rules.values(), 1) if not keeps(answer, *case))
    with measuring, broadcasting_local_classes():  # Rules watch values through such classes.
        return actual, cost | {"broken_rule": next(broken, 0)}


@contextmanager
def time_limit() -> Iterator[threading.Event]:
    """Cancel the jobs that this block starts, and set the event, if it runs for too long."""
    sc, tag = labkit.context(), "labkit-trial"
    is_over, is_done = threading.Event(), threading.Event()

    def stop() -> None:
        while not is_done.wait(0.5 if is_over.is_set() else MOST_SECONDS):
            is_over.set()
            sc.cancelJobsWithTag(tag)

    sc.addJobTag(tag)
    (timer := threading.Thread(target=stop)).start()
    try:
        yield is_over
    finally:
        is_done.set()
        timer.join()
        sc.removeJobTag(tag)


def too_slow(trial: Trial) -> Overrun:
    return Overrun(
        f"On {trial.rows:,} rows it was stopped after {MOST_SECONDS} seconds.",
        "Look for work that is done for every pair of rows, or again for every row.",
    )


def trials(exercise: Exercise, seed: str = "") -> Sequence[Trial]:
    """The inputs on which to measure an answer to a completed exercise, the smallest first."""
    with measuring:
        return exercise.trials or _trials(exercise, seed)


@cache
def _trials(exercise: Exercise, seed: str) -> Sequence[Trial]:
    found: list[Trial] = []
    with suppress(LabkitError):  # The verdict then says that scale was not judged.
        found += solution_trials(exercise, seed)
    if exercise.budget and exercise.budget.case:
        case = exercise.budget.case(Random(f"{exercise.name}{seed}"))
        found.append(Trial(case, attempt.expect(exercise, case)))
    return tuple(found)


def solution_trials(exercise: Exercise, seed: str = "") -> list[Trial]:
    """Measure the solution at two sizes. A LabkitError says why that cannot be done."""
    if not (exercise.measured and exercise.solution):
        return []
    found = []
    try:
        if not (generate := exercise.large or exercise.generate):
            raise ValueError("it has no generator")
        large = _LARGE if exercise.large else _affordable(exercise)
        for nominal in (large // GROWTH, large):
            case = generate(Random(f"{exercise.name}{nominal}{seed}"), nominal)
            result, cost = run_traced(exercise, exercise.solution, case)
            # An oracle may be far too slow at this size, but `compare` was written to be given its.
            expected = attempt.expect(exercise, case) if exercise.compare else result
            found.append(Trial(case, expected, rows_in(case), cost))
        if found[1].rows < 2 * max(found[0].rows, 1):
            raise ValueError("its cases do not grow with their size")
    except Exception as error:
        raise LabkitError(
            f"{exercise.name} cannot be measured on thousands of rows. Give it a `large` "
            f"generator, or `measured=False`. {type(error).__name__}: {str(error)[:300]}"
        ) from error
    return found


def _affordable(exercise: Exercise) -> int:
    """The size of the larger case. It is less where the rows or the result grow faster than it."""
    cases = dict(zip(exercise.sizes, attempt.generated(exercise, "")))
    sizes, most = sorted(filter(None, cases))[-2:], _LARGE
    if len(sizes) == 2:
        given = [cases[each] for each in sizes]
        for values in (given, [attempt.expect(exercise, case) for case in given]):
            fewer, rows = (max(rows_in(value), GROWTH) for value in values)
            power = max(1, math.log(rows / fewer) / math.log(sizes[1] / sizes[0]))
            most = min(most, int(sizes[1] * (_MOST_ROWS / rows) ** (1 / power)))
    return max(most, 2 * GROWTH)


def judged(exercise: Exercise, trial: Trial, actual: Any) -> Attempt:
    """Whether the result is right. A case on which oracle and solution differ has no one answer."""
    tried = attempt.judge(exercise, trial.case, trial.expected, actual)
    if not tried.right and trial.cost and not exercise.compare:
        with suppress(LookupError):  # A recorded oracle may not know the case.
            expected = attempt.expect(exercise, trial.case)
            if not attempt.agrees(exercise, expected, trial.expected, trial.case):
                return Attempt(trial.case, expected, actual, right=True)
    return tried


def overruns(exercise: Exercise, trials: Sequence[Trial], costs: Sequence[Cost]) -> list[Overrun]:
    """Why an answer with these costs, on the first so many trials, would not scale."""
    measured = list(zip(trials, costs))
    compared = [(trial, cost) for trial, cost in measured if trial.cost]
    found = [*_written(exercise, *measured[-1])]
    if compared and not found:
        found += _beside_the_solution(*compared[0], *compared[-1])
    return list({each.why: each for each in reversed(found)}.values())[::-1][:2]


def _written(exercise: Exercise, trial: Trial, cost: Cost) -> Iterator[Overrun]:
    for number, why in enumerate(exercise.rules, 1):
        if cost["broken_rule"] == number:
            yield Overrun("", why)
    if exercise.budget and bool(exercise.budget.case) != bool(trial.cost):
        for name, (deed, spell) in _LIMITED.items():
            if (limit := getattr(exercise.budget, name)) and cost[name] > limit.most:
                used, most = deed.format(spell(cost[name])), spell(limit.most)
                yield Overrun(f"On a larger input it {used}; the budget is {most}.", limit.why)


def _beside_the_solution(small: Trial, first: Cost, large: Trial, last: Cost) -> Iterator[Overrun]:
    """After only one trial, `small` is `large`, and only the counts can be judged."""
    assert small.cost and large.cost
    growth = large.rows / max(small.rows, 1)
    for name, each in _COMPARED.items():
        parts = each.against or (name,)
        if not large.cost.keys() >= set(parts):  # The trial was recorded without it.
            continue
        before, budget = (sum(cost[part] for part in parts) for cost in (small.cost, large.cost))
        why = each.advice(for_rdds=bool(large.cost["rdd_rows"]))
        # What grows as the square of the rows soon passes any multiple of the solution's.
        is_square = last[name] > 3 * growth * max(first[name], each.noise)
        times = 1 if is_square and budget < 1.5 * growth * before else each.times
        if last[name] - first[name] > times * max(budget - before, 0) + each.noise:
            yield Overrun(
                _forecast(each, small, first[name], large, last[name], large.cost[parts[0]]), why
            )
        elif each.spare is not None and last[name] > each.times * max(budget, 1) + each.spare:
            used = f"On {large.rows:,} rows, {each.what} came to {each.spell(last[name])}."
            yield Overrun(f"{used} The solution's came to {each.spell(budget)}.", why)
    # A cross join does no harm if its smaller side stays small.
    is_bounded = small is large or 0 < last["crossed_rows"] < 2 * first["crossed_rows"]
    if last["cross_joins"] and not large.cost["cross_joins"] and not is_bounded:
        evidence = "Each row met every row of the other side, which the solution has no need of."
        yield Overrun(evidence, RULES["cross join"].cure)


def _forecast(
    each: _Measure, small: Trial, first: int, large: Trial, last: int, budget: int
) -> str:
    future = first + (last - first) * _BILLION / (large.rows - small.rows)
    growth = large.rows / small.rows
    is_steeper = last > 2 * growth * first > 0
    return (
        f"With {growth:.0f} times the rows, {each.what} grew from {each.spell(first)} to "
        f"{each.spell(last)}. At a billion rows that is {'more than ' if is_steeper else ''}"
        f"{each.spell(future)}. The solution's came to {each.spell(budget)}."
    )
