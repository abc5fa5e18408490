"""Lesson 16: labels, features and measures for a classifier."""

from collections import Counter
from functools import partial

import numpy as np

from labkit.exercises.inputs import frame
from labkit.exercises.methods import rows_read
from labkit.exercises.model import Budget, Exercise, Limit, Wrong

_TIMETABLE = frame("id int, carrier string, origin string, hour int, distance int, wind double")
_PREDICTED = frame("late double, prediction double")
_CARRIERS = ["AL", "al", "A.L", "BZ"]


def _labelled(flights, limit=15, keep_cancelled=False):
    return [
        (*row, float(row[2] is not None and row[2] > limit))
        for row in flights
        if row[2] is not None or keep_cancelled
    ]


def _delays(random, size):
    choices = [None, -20, 0, 15, 16, 90]
    return ([(id, random.choice(choices), random.choice(choices)) for id in range(size)],)


def _scores(rows, nothing=None):
    seen = Counter(rows)
    hits, alarms, misses = seen[1, 1], seen[0, 1], seen[1, 0]
    parts = {
        "accuracy": (hits + seen[0, 0], len(rows)),
        "precision": (hits, hits + alarms),
        "recall": (hits, hits + misses),
    }
    return {name: part / whole if whole else nothing for name, (part, whole) in parts.items()}


def _reads_once(answer, rows):
    table = _PREDICTED(rows)
    return rows_read(lambda: answer(table)) < 2 * len(rows)


def _late(random, chance=0.3):
    return float(random.random() < chance)


def _predictions(random, size):
    """Every kind of row is there."""
    rows = [(1.0, 1.0), (1.0, 0.0), (1.0, 0.0), (0.0, 1.0), (0.0, 0.0)]
    return (rows + [(_late(random), _late(random)) for _ in range(size - len(rows))],)


def _timetables(random, size):
    """Tuples, which are not shrunk: each try costs several jobs."""

    def row(id, carrier):
        return (
            id,
            carrier,
            ["EWR", "JFK", "LGA"][id // 4 % 3],
            random.randrange(24) if id else 0,
            random.randrange(999),
            round(random.uniform(0, 30), 1),
        )

    training = tuple(row(id, _CARRIERS[id % 4]) for id in range(size))
    return training, (row(0, "AL"), row(1, "new"), (2, None, "SWF", None, None, None))


def _featured(answer, training, test):
    """The ids of the test flights that got features. Any scaling or order of features will do."""
    categories, numbers = ("carrier", "origin"), ("hour", "distance", "wind")
    steps = answer(list(categories), list(numbers))
    if type(steps).__name__ != "Pipeline":
        raise Wrong(f"Return a Pipeline that is not yet fitted, and not a {type(steps).__name__}.")
    model = steps.fit(training)
    result = model.transform(training.union(test))
    if "features" not in result.columns:
        raise Wrong("The last step should write a column called `features`.")
    rows, count = result.select(*test.columns, "features").collect(), training.count()
    known = rows[:count]
    if any(row.id == 2 and row[name] is not None for row in rows[count:] for name in numbers):
        raise Wrong("A null was filled in its own column. Give each output a new name.")
    theirs = np.array([[1, *row.features.toArray()] for row in known])
    for name in categories + numbers:
        values = np.array([row[name] for row in known])
        wanted = values[:, None] == values if name in categories else values
        if not np.allclose(theirs @ np.linalg.lstsq(theirs, wanted * 1.0)[0], wanted, atol=1e-4):
            raise Wrong(
                f"No weights on these features can tell a flight's {name}. Every number must be "
                "among them, and every category needs a place of its own."
            )
    return [row.id for row in rows[count:] if np.isfinite(row.features.toArray()).all()]


def _records(flights, counts=lambda day, today: day < today):
    daily = Counter(row[1:] for row in flights)

    def record(carrier, today):
        own = [
            (late, n) for (c, day, late), n in daily.items() if c == carrier and counts(day, today)
        ]
        return sum(late * n for late, n in own) / sum(n for _, n in own) if own else None

    return [(carrier, day, id, late, record(carrier, day)) for id, carrier, day, late in flights]


def _history(random, size):
    """In a large table, one carrier flies nearly everything, for more than a month."""
    weights = [size / 10, 1, 1, 1]
    carriers = random.choices(_CARRIERS, weights, k=size)
    days = [1, 2, 5, 9, 10] if size < 100 else range(1, 36)
    return ([(id, c, random.choice(days), _late(random)) for id, c in enumerate(carriers)],)


def _balanced(flights, total=None):
    sizes = Counter(late for _, late in flights)
    return [(*row, (total or len(flights)) / 2 / sizes[row[1]]) for row in flights]


def _cheapest(scored, miss, alarm, cuts=range(102), warns=lambda risk, cut: risk >= cut):
    def cost(cut):
        return sum(
            n * (alarm * (1 - late) if warns(risk, cut) else miss * late)
            for (late, risk), n in counts.items()
        )

    counts = Counter(scored)
    return min(cuts, key=cost)


_SCORED = frame("late double, risk int")


def _scored(random, size):
    risks = random.choices(range(101), k=size)
    return [(_late(random, risk / 100), risk) for risk in risks], random.choice([3, 5, 7]), 2


EXERCISES = [
    Exercise(
        "with_label",
        _labelled,
        examples=[([(1, 0, 15), (2, None, 16), (3, 5, None), *[(4, 40, -20)] * 2],)],
        generate=_delays,
        sizes=(12,),
        inputs=[frame("id int, dep_delay int, arr_delay int")],
        returns="DataFrame",
        mistakes={
            "a flight with no arr_delay is still there.": partial(_labelled, keep_cancelled=True),
            "a delay of exactly 15 minutes is not late.": partial(_labelled, limit=14),
        },
        hints=[
            "`otherwise` catches every row for which the test is not true, and null is not true.",
            "Keep the rows whose `arr_delay` `isNotNull()`. Then cast the comparison to a double.",
        ],
    ),
    Exercise(
        "scorecard",
        _scores,
        examples=[
            ([(1.0, 1.0), (0.0, 0.0)],),
            ([(1.0, 0.0), (0.0, 0.0)],),
            ([(0.0, 1.0)],),
        ],
        generate=_predictions,
        sizes=(20,),
        inputs=[_PREDICTED],
        valid=bool,
        mistakes={
            "precision and recall have changed places.": lambda rows: _scores(
                [row[::-1] for row in rows]
            ),
            "a share of nothing is None, and not 0.": partial(_scores, nothing=0.0),
        },
        budget=Budget(actions=Limit(1, "Each action makes the predictions again. One is enough.")),
        rules={"Each subquery or join reads the table again. One `agg` is enough.": _reads_once},
        hints=[
            "There are only four kinds of row. One `groupBy` can count them all.",
            "Collect the four counts, and do the dividing in Python. A kind may have no rows.",
        ],
    ),
    Exercise(
        "feature_steps",
        lambda training, test: [row[0] for row in test],
        generate=_timetables,
        sizes=(12,),
        labels=["training", "test"],
        inputs=[_TIMETABLE, _TIMETABLE],
        call=_featured,
        measured=False,
        show=lambda ids: f"features for the test flights {ids}",
        hints=[
            "Four steps: index, encode, fill in, assemble. Each needs new names for its outputs, "
            'such as `[f"{name}_index" for name in categories]`.',
            'Give the indexer `handleInvalid="keep"`. Assemble the encoded and the filled columns.',
        ],
    ),
    Exercise(
        "higher_auc",
        choices=["random", "time", "neither"],
        hints=[
            "What could a day's own weight learn about that day?",
            "Under each split, has the model seen any flights from the days that it is tested on?",
        ],
        explanation="A day's weight can learn whether that day had a storm. That helps only if\n"
        "the test has flights from the same days, which is so of the random split alone.",
    ),
    Exercise(
        "with_record",
        _records,
        examples=[
            ([(1, "AL", 1, 1.0), (2, "AL", 1, 0.0), (3, "AL", 4, 0.0), (4, "BZ", 4, 1.0)],),
            (
                [
                    *[(1, "AL", 1, 1.0), (2, "AL", 2, 0.0), (2, "AL", 2, 0.0), (4, "AL", 3, 1.0)],
                    *[(5, "BZ", 0, 0.0), (6, "BZ", 400, 1.0)],
                ],
            ),
        ],
        generate=_history,
        sizes=(24,),
        inputs=[frame("id int, carrier string, day int, late double")],
        returns="DataFrame",
        mistakes={
            "the flight's own day is in its record, which leaks.": partial(
                _records, counts=lambda day, today: day <= today
            ),
            "later days are in the record, which leaks.": partial(
                _records, counts=lambda day, today: True
            ),
        },
        hints=[
            "A window over the flights would put a whole carrier in one task. First make a small "
            "table, with each carrier's flights and late flights on each day.",
            "Over that table, add up the earlier rows with `rowsBetween(Window.unboundedPreceding, "
            "-1)`. Divide the sums, and join the result to the flights.",
        ],
    ),
    Exercise(
        "with_balance",
        _balanced,
        examples=[([(1, 0.0), (1, 0.0), (2, 1.0), (3, 0.0)],)],
        generate=lambda random, size: (
            [(id, float(id) if id < 2 else _late(random, 0.6)) for id in range(size)],
        ),
        sizes=(15,),
        inputs=[frame("id int, late double")],
        returns="DataFrame",
        valid=lambda flights: len({late for _, late in flights}) == 2,
        mistakes={
            "each class should add up to half of the number of flights.": partial(
                _balanced, total=2
            )
        },
        hints=[
            "First find the share of the flights that are late, as a Python number.",
            "A flight's weight is 0.5 divided by the share that its own class has.",
        ],
    ),
    Exercise(
        "cheapest_cut",
        _cheapest,
        examples=[
            ([(0.0, 10), (0.0, 20), (1.0, 30), (1.0, 70)], 4, 1),
            ([(0.0, 100), (1.0, 100)], 1, 2),
            ([(1.0, 0), (0.0, 50)], 3, 1),
            ([(0.0, 99), (1.0, 99)], 0, 1),
            ([(0.0, 30), (1.0, 60)], 1, 0),
        ],
        generate=_scored,
        sizes=(40,),
        inputs=[_SCORED],
        valid=lambda scored, miss, alarm: bool(scored),
        mistakes={
            "a risk that equals the cut gets a warning.": partial(
                _cheapest, warns=lambda risk, cut: risk > cut
            ),
            "the cut 101, which never warns, was not tried.": partial(_cheapest, cuts=range(101)),
            "of cuts that cost the same, the lowest is wanted.": partial(
                _cheapest, cuts=range(101, -1, -1)
            ),
        },
        hints=[
            "However many flights there are, there are at most 202 different rows.",
            "Count each (risk, late) in Spark, collect the counts, and try every cut in Python.",
        ],
    ),
]
