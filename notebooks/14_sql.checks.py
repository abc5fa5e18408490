"""Lesson 14: joins, subqueries, windows, subtotals, pivots and sessions, all in SQL."""

from collections import Counter, defaultdict
from datetime import date, datetime, timedelta
from functools import partial
from statistics import fmean
from typing import NamedTuple

import labkit
from labkit.exercises.inputs import frame
from labkit.exercises.model import Exercise, Wrong

_TABLES = {
    "flights": "day date, carrier string, tailnum string, origin string, dest string, delay int",
    "airlines": "carrier string, name string",
    "planes": "tailnum string, seats int",
    "events": "who string, moment timestamp_ntz",
}


def _query(name, oracle, *given, **fields):
    """An exercise whose answer is a query on the tables and :parameters that are `given`."""

    def call(function, *values):
        query = function()
        if not isinstance(query, str):
            raise Wrong('Return the query itself, as a string: return """SELECT ...""".')
        named = dict(zip(given, values))
        tables = {each: named.pop(each) for each in given if each in _TABLES}
        # As CTEs, the check's tables hide the student's views of the same names, and harm none.
        steps = ", ".join(f"{each} AS (FROM {{{each}}})" for each in tables)
        query = query.rstrip("; \n").replace("{", "{{").replace("}", "}}")
        return labkit.session().sql(f"WITH {steps} ({query}\n)", args=named, **tables)

    inputs = [frame(_TABLES[each]) if each in _TABLES else None for each in given]
    return Exercise(name, oracle, inputs=inputs, labels=given, call=call, sizes=(40,), **fields)


class _Flight(NamedTuple):
    day: date
    carrier: str
    tailnum: str | None
    origin: str
    dest: str
    delay: int | None


def _march(day):
    return date(2024, 3, day)


_NINE = [
    (_march(1), "PF", "N1", "JFK", "ORD", 20),
    (_march(2), "PF", "N1", "JFK", "ORD", 40),
    (_march(2), "PF", "N2", "JFK", "BOS", -5),
    (_march(2), "GL", "N3", "JFK", "ORD", 60),
    (_march(3), "PF", None, "LGA", "BOS", None),
    (_march(3), "TN", "N4", "LGA", "BOS", 0),
    (_march(8), "TN", "N4", "JFK", "PHX", 10),
    (_march(9), "GL", "N3", "EWR", "PHX", 15),
    (_march(9), "GL", "N9", "JFK", "BOS", 5),
]
_AIRLINES = [("TN", "Tern Express"), ("GL", "Gull Lines"), ("PF", "Puffin Air"), ("AU", "Auk")]
_PLANES = [("N1", 76), ("N2", 50), ("N3", 180), ("N4", 120), ("N5", 200)]


def _flights(random, size, origins=None, keys=None):
    """Unless `keys` is fixed, a larger table has more keys, and a few busy ones. Rows repeat."""
    keys = keys or size
    columns = [
        [date(2023, 12, 22) + timedelta(days=n) for n in range(20)],
        ["C1"] * (keys // 100) + [f"C{n}" for n in range(keys // 8)],
        [None] * (keys // 20) + ["N1"] * (keys // 50) + [f"N{n}" for n in range(keys // 4)],
        origins or ["JFK"] * (1 + keys // 300) + ["jfk", *(f"O'{n}" for n in range(keys // 40))],
        ["BOS", "ORD", "PHX", "SJU", "JFK"],
        [None, None, -20, 0, 15, 16, 45, 90],
    ]
    rows = [tuple(map(random.choice, columns)) for _ in range(size - size // 10)]
    return rows + random.sample(rows, size // 10)


def _only_flights(random, size):
    return (_flights(random, size),)


def _few_keys(random, size):
    """For a summary, whose cost should not grow with the flights."""
    return (_flights(random, size, ["EWR", "JFK", "LGA", "BOS"], keys=48),)


def _with_airlines(random, size):
    names = [f"{random.choice(['Air', 'air', 'O’Air'])} {n}" for n in range(size // 8 + 1)]
    return _flights(random, size), [(f"C{n}", name) for n, name in enumerate(names, 1)]


def _few_airlines(random, size):
    return *_few_keys(random, size), [(f"C{n}", f"Air {n}") for n in range(1, 61)]


def _with_planes(random, size):
    planes = [(f"N{n + 1}", random.choice([None, 76])) for n in range(size // 3)]
    return _flights(random, size), planes, date(2024, 1, 4)


def _grouped(flights, key):
    groups = defaultdict(list)
    for flight in map(_Flight._make, flights):
        groups[key(flight)].append(flight)
    return groups


def _delays(flights):
    return [flight.delay for flight in flights if flight.delay is not None]


def _league(flights, airlines, least=0, late=16):
    own = _grouped(flights, lambda flight: flight.carrier)
    rows = [(name, max(least, sum(d >= late for d in _delays(own[c])))) for c, name in airlines]
    return sorted(rows, key=lambda row: (-row[1], row[0]))


def _idle(flights, planes, since):
    last = {row[2]: row[0] for row in sorted(flights, key=lambda row: row[0]) if row[5] is not None}
    return [plane for plane in planes if last.get(plane[0], date.min) < since]


def _idle_by_not_in(flights, planes, since):
    unknown = not _idle(flights, [(None,)], since)
    return [] if unknown else _idle(flights, planes, since)


def _excess(flights, route=lambda flight: (flight.origin, flight.dest)):
    excesses = defaultdict(list)
    for peers in _grouped((row for row in flights if row[5] is not None), route).values():
        usual = fmean(_delays(peers))
        for flight in peers:
            excesses[flight.carrier].append(flight.delay - usual)
    return [(carrier, fmean(own)) for carrier, own in excesses.items()]


def _top(flights, rivals=list):
    rows = []
    for origin, own in _grouped(flights, lambda flight: flight.origin).items():
        counts = Counter(flight.dest for flight in own)
        for dest, n in counts.items():
            if sum(other > n for other in rivals(counts.values())) < 2:
                rows.append((origin, dest, n))
    return rows


def _leaving(origin, **counts):
    return [(_march(1), "PF", "N1", origin, dest, None) for dest in Counter(counts).elements()]


def _weekly(flights, days=7, delays=_delays):
    rows = []
    for origin, own in _grouped(flights, lambda flight: flight.origin).items():
        for day in {flight.day for flight in own}:
            week = delays([flight for flight in own if 0 <= (day - flight.day).days < days])
            rows.append((origin, day, fmean(week) if week else None))
    return rows


def _daily_means(flights):
    days = _grouped(flights, lambda flight: flight.day).values()
    return [fmean(delays) for delays in map(_delays, days) if delays]


def _fleet(flights, unknown="unknown"):
    planes = Counter((carrier, tailnum or unknown) for _, carrier, tailnum, *_ in flights)
    totals = Counter(key for row in flights for key in [(row[1], "all"), ("all", "all")])
    return [(*key, n) for key, n in (*planes.items(), *totals.items())]


def _grid(flights, empty=0):
    return [
        (carrier, *([f.origin for f in own].count(at) or empty for at in ("EWR", "JFK", "LGA")))
        for carrier, own in _grouped(flights, lambda flight: flight.carrier).items()
    ]


def _sessions(events, gap, slack=0, since=2):
    """A pause may be `slack` seconds over the gap, and is measured from the column `since`."""
    rows, longest = [], timedelta(minutes=gap, seconds=slack)
    for who, moment in sorted(events):
        if rows and rows[-1][0] == who and moment - rows[-1][since] <= longest:
            rows[-1] = (who, rows[-1][1], moment, rows[-1][3] + 1)
        else:
            rows.append((who, moment, moment, 1))
    return rows


def _after(minutes):
    return datetime(2024, 3, 1, 23) + timedelta(minutes=minutes)


def _events(random, size):
    people = ["Ann", "ann", *(f"O'Hara {n}" for n in range(size // 40))]
    moments = [_after(45 * n + late) for n in range(30) for late in (0, 0.5)]
    return [(random.choice(people), random.choice(moments)) for _ in range(size)], 90


def _long_log(random, size):
    """The same people for longer, so that each has more events and more sessions."""
    people = [f"O'Hara {n}" for n in range(20)]
    return [(random.choice(people), _after(random.randrange(size // 2))) for _ in range(size)], 10


EXERCISES = [
    _query(
        "late_league",
        _league,
        "flights",
        "airlines",
        examples=[(_NINE, _AIRLINES)],
        generate=_with_airlines,
        large=_few_airlines,
        ordered=True,
        mistakes={
            "a condition in WHERE drops the airlines that have no late flight.": lambda *tables: [
                row for row in _league(*tables) if row[1]
            ],
            "count(*) counts the row that a left join makes for an airline with no partner.": (
                partial(_league, least=1)
            ),
            "a delay of exactly 15 minutes is not late.": partial(_league, late=15),
        },
        hints=[
            "Auk has no flights, so the join gives it a null delay. What does WHERE do with that?",
            "Make lateness part of what it takes to be a partner. Then count something that is "
            "null when there was no partner.",
        ],
    ),
    Exercise(
        "rows_from_not_in",
        mistakes={"N5 is the plane that never flew. But can the query be sure of it?": lambda: 1},
        hints=[
            "Write out the values that the subquery gives. All of them.",
            "`x NOT IN (a, b)` means `x <> a AND x <> b`. What if b is null?",
        ],
    ),
    _query(
        "idle_planes",
        _idle,
        "flights",
        "planes",
        "since",
        examples=[
            (
                [
                    *_NINE,
                    (_march(9), "PF", None, "JFK", "ORD", 0),
                    (_march(9), "PF", "N2", "JFK", "ORD", None),
                    (date(2025, 1, 1), "PF", "N6", "JFK", "ORD", -5),
                ],
                [*_PLANES, ("N6", 50)],
                _march(8),
            )
        ],
        generate=_with_planes,
        mistakes={
            "one null in its list, and NOT IN is never true.": _idle_by_not_in,
            "a flight on the day :since counts.": lambda flights, planes, since: _idle(
                flights, planes, since + timedelta(days=1)
            ),
            "a flight whose delay is null was not completed.": lambda flights, *others: _idle(
                [(*row[:5], 0) for row in flights], *others
            ),
        },
        hints=[
            "Describe the flight that would make a plane busy, and keep the planes that have none.",
            "Start from the query with NOT EXISTS. Its subquery needs two more conditions.",
        ],
    ),
    _query(
        "excess_delay",
        _excess,
        "flights",
        examples=[
            (
                [
                    *_NINE,
                    (_march(9), "AU", "N5", "JFK", "ORD", None),
                    (_march(9), "PF", "N1", "ORD", "JFK", 3),
                ],
            )
        ],
        generate=_only_flights,
        tolerance=1e-4,  # Sums in another order leave a trace where the right answer is 0.
        mistakes={
            "a route is an origin and a destination.": partial(_excess, route=lambda f: f.dest),
            "a carrier none of whose flights arrived should have no row.": lambda flights: list(
                ({row[1]: None for row in flights} | dict(_excess(flights))).items()
            ),
        },
        hints=[
            "There are two means, over different groups, so you need two steps.",
            "First find each route's mean. Join that back to the flights that arrived, and take "
            "the mean of the difference for each carrier.",
        ],
    ),
    _query(
        "top_destinations",
        _top,
        "flights",
        examples=[
            (_leaving("JFK", BOS=3, ORD=2, PHX=2, SJU=1),),
            (
                _leaving("JFK", BOS=2, ORD=2, PHX=1)
                + _leaving("LGA", BOS=1)
                + _leaving("EWR", BOS=1, ORD=1, PHX=1, SJU=1),
            ),
        ],
        generate=_only_flights,
        large=_few_keys,
        mistakes={
            "when two tie for first place, the next is third. dense_rank calls it second.": partial(
                _top, rivals=set
            )
        },
        hints=[
            "Count the flights of each route, then number the routes of each origin by that count.",
            "Which of the three ways to number rows is one more than the number of rows ahead? "
            "Filter on it in a later step.",
        ],
    ),
    Exercise(
        "running_bags",
        mistakes={
            "that counts a row at a time. But which report of day 2 came first?": lambda: (
                [1, 11, 21, 121]
            )
        },
        hints=[
            "The order is by day alone, and two rows have the same day.",
            "SQL has no reason to put one of them before the other, and so it does not.",
        ],
    ),
    _query(
        "weekly_delay",
        _weekly,
        "flights",
        examples=[([*_NINE, (_march(20), "PF", "N1", "LGA", "BOS", None)],)],
        generate=_only_flights,
        large=_few_keys,
        mistakes={
            "today and the seven days before it make eight.": partial(_weekly, days=8),
            "a mean of daily means gives a quiet day the weight of a busy one.": partial(
                _weekly, delays=_daily_means
            ),
        },
        hints=[
            "Some days are missing, so the frame must be measured in days and not in rows.",
            "A mean is a total over a count. Find both for each day, add each up over the frame, "
            "and divide last.",
        ],
    ),
    _query(
        "fleet_report",
        _fleet,
        "flights",
        examples=[(_NINE,)],
        generate=_few_keys,
        valid=bool,
        mistakes={
            "a plane that is not known was taken for a subtotal.": partial(_fleet, unknown="all")
        },
        hints=[
            "After a rollup, a null tail number can mean two things. What tells them apart?",
            "CASE WHEN grouping(tailnum) = 1 THEN 'all' ..., and only then fill the real nulls.",
        ],
    ),
    _query(
        "origin_grid",
        _grid,
        "flights",
        examples=[([*_NINE, (_march(9), "AU", "N5", "BOS", "JFK", 0)],)],
        generate=_few_keys,
        mistakes={
            "a cell of a pivot that has no rows is null, even for a count.": partial(
                _grid, empty=None
            )
        },
        hints=[
            "If a carrier has several rows, the pivot was given columns that it does not need.",
            "Replace the nulls in the outer SELECT. Or do without PIVOT: group by carrier, and "
            "give each of three counts its own condition.",
        ],
    ),
    _query(
        "sessions",
        _sessions,
        "events",
        "gap",
        examples=[
            (
                [("Ann", _after(minutes)) for minutes in (20, 300, 0, 50, 300)]
                + [("Bo", _after(10)), ("Bo", _after(40.5)), ("Bo", _after(24 * 60 + 45))],
                30,
            )
        ],
        generate=_events,
        large=_long_log,
        mistakes={
            "a pause of exactly :gap minutes does not end a session.": partial(_sessions, slack=-1),
            "counting whole minutes loses the seconds of a pause.": partial(_sessions, slack=59),
            "a pause is measured from the last event, not from the session's first.": partial(
                _sessions, since=1
            ),
        },
        hints=[
            "If every event had the number of its session, a GROUP BY would finish the job.",
            "First give each event the time since the same person's last, and mark the events at "
            "which that is too long.",
            "An event's session number is how many marks there have been so far: a running total.",
        ],
    ),
]
