"""Lesson 19: the five stages of a job that gives each late departure a cause."""

from collections import Counter
from datetime import UTC, date, datetime, timedelta
from functools import partial
from itertools import groupby
from zoneinfo import ZoneInfo

import labkit
from labkit.exercises.frames import settings
from labkit.exercises.inputs import frame
from labkit.exercises.model import Exercise, Wrong

_TIMES = ("due", "hour")
_OUTCOMES = ["cancelled", "on time", "weather", "knock-on", "own"]
# The clocks went forward in New York on the morning of the second day.
_START = datetime(2013, 3, 9)
_NAMES = [("AL", "Albatross Air"), ("BZ", "O'Buzzard"), ("DO", "Dodo"), ("EM", "Emu")]


def _text(*names):
    return frame(", ".join(f"{name} string" for name in names))


def _in_utc(answer, *tables):
    """Cases spell times as text in UTC, so that the machine's own time zone plays no part."""
    with settings(labkit.session(), {"spark.sql.session.timeZone": "UTC"}):
        result = answer(*(_cast(table, "timestamp") for table in tables))
        for name, kind in result.dtypes:
            if name in _TIMES and not kind.startswith("timestamp"):
                raise Wrong(f"The column {name} should be a timestamp, and it is a {kind}.")
        return _cast(result, "string")


def _cast(table, kind):
    from pyspark.sql import functions as F

    return table.withColumns(
        {name: F.col(name).cast(kind) for name in _TIMES if name in table.columns}
    )


def _hour(hours):
    return f"{_START + timedelta(hours=hours):%Y-%m-%dT%H:00:00Z}"


def _cleaned(raw, zone="America/New_York", tidy=set):
    rows = []
    for carrier, flight, tail, origin, hour, minute, delay in raw:
        try:
            due = datetime.fromisoformat(hour) + timedelta(minutes=int(minute))
        except ValueError:
            continue
        carrier, tail, origin = (code.strip().upper() for code in (carrier, tail or "", origin))
        tail, delay = None if tail in ("NA", "") else tail, None if delay == "NA" else int(delay)
        day = due.astimezone(ZoneInfo(zone)).date()
        rows.append((carrier, origin, int(flight), tail, str(due)[:19], day, delay))
    return list(tidy(rows))


def _raw_flights(random, size):
    """In a large file, nearly all are from one airport."""
    rows = [
        (
            random.choice(["AL", "al ", " BZ"]),
            str(random.randrange(size)),
            random.choice(["N1", "n2 ", "NA", "", " na", "NA1", " ", "N 1", None]),
            random.choice(["EWR"] * (1 + size // 40) + [" jfk", "LGA "]),
            random.choice([_hour(4), _hour(28), _hour(52), _hour(random.randrange(72)), "NA"]),
            random.choice(["0", "5", "30", "59", "59", "NA"]),
            random.choice(["NA", "-4", "0", "31"]),
        )
        for _ in range(size)
    ]
    # Rows that differ in a single column are not repeats.
    usual = ("AL", "1", "N1", "EWR", _hour(12), "5", "0")
    others = ("BZ", "2", "N2", "JFK", _hour(13), "6", "NA")
    rows += [usual, *((*usual[:at], other, *usual[at + 1 :]) for at, other in enumerate(others))]
    return (rows + [(row[0].lower(), *row[1:]) for row in rows[::4]],)


def _bad(raw, broken=200, tidy=set):
    hours = []
    for origin, hour, *readings in raw:
        rain, sight, wind = (float("nan" if text == "NA" else text) for text in readings)
        if rain > 0 or sight < 2 or 25 <= wind <= broken:
            hours.append((origin, hour[:19].replace("T", " ")))
    return list(tidy(hours))


def _raw_weather(random, size):
    readings = [
        ["0", "0", "0.00", "NA", "0.01"],
        ["10", "10", "10", "2", "NA", "1.75", "0"],
        ["9", "NA", "24.9", "25", "100", "200", "200.4", "1048.4"],
    ]
    hours = ((random.choice(["EWR", "JFK"]), _hour(random.randrange(size))) for _ in range(size))
    return ([(*hour, *map(random.choice, readings)) for hour in hours],)


def _flight(minutes, delay, tail="N1", origin="EWR", carrier="AL", flight=1):
    due = _START + timedelta(minutes=minutes)
    day = due.replace(tzinfo=UTC).astimezone(ZoneInfo("America/New_York")).date()
    return carrier, origin, flight, tail, str(due), day, delay


def _causes(flights, hours, skip_cancelled=True, nameless=False):
    bad, last, rows = {(origin, hour[:13]) for origin, hour in hours}, {}, []
    for row in sorted(flights, key=lambda row: (row[4], row[0], row[2])):
        _, origin, _, tail, text, _, delay = row
        due = datetime.fromisoformat(text)
        since, was_late = last.get(tail, (due, False))
        tests = [delay is None, (delay or 0) <= 15, (origin, text[:13]) in bad]
        tests += [was_late and due - since <= timedelta(hours=12), True]
        rows.append((*row, _OUTCOMES[tests.index(True)]))
        if (tail or nameless) and (delay is not None or not skip_cancelled):
            last[tail] = due, (delay or 0) > 15
    return rows


def _departures(random, size):
    tails = [None, *["N0"] * (size // 150), *(f"N{n}" for n in range(size // 12))]
    flights = [
        _flight(
            180 * random.randrange(16) + random.choice([0, 0, 1, 59]),
            random.choice([None, -20, 0, 15, 16, 16, 60, 60]),
            random.choice(tails),
            random.choice(["EWR", "JFK"]),
            random.choice(["AL", "BZ"]),
            number,
        )
        for number in random.sample(range(10 * size), size)
    ]
    hours = [(origin, str(_START + timedelta(hours=n))) for origin, n in [("EWR", 3), ("JFK", 27)]]
    return flights, hours


def _ended(outcome, carrier="AL", origin="EWR", day=0):
    return carrier, origin, date(2012, 12, 29) + timedelta(days=day), outcome


def _outcomes(random, size):
    carriers, origins = ["AL", "BZ", "CO", "C"], ["EWR", "JFK"]
    choices = [[*_OUTCOMES, *["on time"] * 3], carriers, origins, [0, 1, 2, 3, 4, 6, 7]]
    return [_ended(*map(random.choice, choices)) for _ in range(size)]


def _league(outcomes, airlines, least, counted=lambda outcome: outcome != "cancelled", tidy=list):
    rows = []
    for carrier in {row[0] for row in outcomes}:
        own = Counter(row[3] for row in outcomes if row[0] == carrier and counted(row[3]))
        if (n := own.total()) and n >= least:
            name = dict(airlines).get(carrier, carrier)
            rows.append((name, n, 1 - own["on time"] / n, own["own"] / n))
    shares = tidy(row[3] for row in rows)
    return [(*row, 1 + sum(share < row[3] for share in shares)) for row in rows]


def _spells(outcomes, percent):
    flights = Counter(row[1:3] for row in outcomes)
    fine = Counter(row[1:3] for row in outcomes if row[3] == "on time")

    def is_bad(day):
        return day in flights and 100 * (flights[day] - fine[day]) >= percent * flights[day]

    rows = []
    for origin in {origin for origin, _ in flights}:
        calendar = [_ended("", origin=origin, day=n)[1:3] for n in range(9)]
        for days in (list(run) for bad, run in groupby(calendar, is_bad) if bad):
            rows.append((origin, days[0][1], days[-1][1], len(days), sum(map(flights.get, days))))
    return rows


_ENDED = frame("carrier string, origin string, date date, outcome string")

EXERCISES = [
    Exercise(
        "clean_flights",
        _cleaned,
        examples=[
            (
                [
                    ("AL", "1", "N1", "EWR", _hour(4), "30", "-2"),
                    ("al ", "1", "n1", "ewr", _hour(4), "30", "-2"),
                    ("BZ", "2", "NA", "JFK", _hour(52), "0", "NA"),
                    ("BZ", "3", "", "JFK", "soon", "0", "5"),
                    ("BZ", "4", "N2", "JFK", _hour(5), "half", "5"),
                    ("BZ", "5", "N2", "JFK", "2013-02-30T12:00:00Z", "0", "5"),
                ],
            )
        ],
        generate=_raw_flights,
        sizes=(16,),
        inputs=[
            _text("carrier", "flight", "tailnum", "origin", "time_hour", "minute", "dep_delay")
        ],
        call=_in_utc,
        returns="DataFrame",
        mistakes={
            "`date` is the day in New York, and this is the day in UTC.": partial(
                _cleaned, zone="UTC"
            ),
            "New York is not always five hours behind.": partial(_cleaned, zone="Etc/GMT+5"),
            "rows that are the same once cleaned count once.": partial(_cleaned, tidy=list),
        },
        hints=[
            "`try_cast` and `try_to_timestamp` give null for what cannot be read, such as NA.",
            "Make `due` first, and take `date` from it. Drop the repeats last of all.",
        ],
    ),
    Exercise(
        "bad_hours",
        _bad,
        examples=[
            (
                [
                    ("EWR", _hour(0), "0", "2", "1048.4"),
                    ("EWR", _hour(1), "NA", "10", "25"),
                    ("JFK", _hour(1), "0.01", "NA", "NA"),
                    ("JFK", _hour(1), "0", "1.75", "3"),
                ],
            )
        ],
        generate=_raw_weather,
        sizes=(40,),
        inputs=[_text("origin", "time_hour", "precip", "visib", "wind_speed")],
        call=_in_utc,
        returns="DataFrame",
        mistakes={
            "a wind of over 200 says nothing.": partial(_bad, broken=9999),
            "an hour with two bad reports came twice.": partial(_bad, tidy=list),
        },
        hints=[
            "Turn the three readings into doubles, so that NA becomes null.",
            "True or null is true, so one condition with `|` can keep the bad reports.",
        ],
    ),
    Exercise(
        "fewest_shuffles",
        hints=[
            "Two things must be brought to a flight: its hour's weather, and its previous flight.",
            "One of those comes from a small table.",
        ],
        explanation="An aircraft's flights must be brought together, which takes one shuffle. The\n"
        "weather is small, so it can be broadcast to the flights wherever they are.",
    ),
    Exercise(
        "with_outcomes",
        _causes,
        examples=[
            (
                [_flight(30, 16), _flight(300, None), _flight(750, 40), _flight(1471, 40)],
                [("EWR", "2013-03-09 00:00:00"), ("JFK", "2013-03-09 12:00:00")],
            ),
            (
                [
                    *(_flight(minutes, 20, tail=None) for minutes in (0, 60)),
                    _flight(0, 20, carrier="BZ", flight=1),
                    _flight(0, 15, flight=10, origin="JFK"),
                    _flight(0, 20, flight=9),
                ],
                [],
            ),
        ],
        generate=_departures,
        sizes=(48,),
        inputs=[
            frame(
                "carrier string, origin string, flight int, tail string, due string, date date, "
                "delay int"
            ),
            _text("origin", "hour"),
        ],
        call=_in_utc,
        returns="DataFrame",
        mistakes={
            "a cancelled flight was taken for the previous one.": partial(
                _causes, skip_cancelled=False
            ),
            "the flights with no tail were taken for one aircraft.": partial(
                _causes, nameless=True
            ),
        },
        hints=[
            "Left join the bad hours on the airport and on `due` cut to its hour. The previous "
            "flight calls for a window over each aircraft.",
            "`lag` would find a cancelled flight. Set those aside, or use `F.last` with "
            "`ignorenulls` over the earlier rows.",
        ],
    ),
    Exercise(
        "league_table",
        _league,
        examples=[
            (
                [
                    *(_ended(outcome) for outcome in ("own", "weather", "cancelled")),
                    *(_ended(outcome, "CO") for outcome in ("own", "on time") * 2),
                    *(_ended(outcome, "BZ") for outcome in ("own", "own")),
                    *(_ended(outcome, "DO") for outcome in ("on time", "cancelled")),
                    *(_ended(outcome, "EM") for outcome in ("on time", "on time")),
                ],
                _NAMES,
                2,
            )
        ],
        generate=lambda random, size: (_outcomes(random, size), _NAMES, 5),
        sizes=(30,),
        inputs=[_ENDED, _text("carrier", "name")],
        returns="DataFrame",
        mistakes={
            "cancelled flights were counted.": partial(_league, counted=bool),
            "after a shared place, the next is left out.": partial(_league, tidy=set),
        },
        hints=[
            "Reduce the flights to a row for each carrier first. The mean of 0s and 1s is a share.",
            "Filter before you rank, and left join the names so that no carrier is lost.",
        ],
    ),
    Exercise(
        "bad_spells",
        _spells,
        examples=[
            (
                [
                    *(_ended("own", day=day) for day in (1, 2, 3, 5)),
                    *(_ended("on time", day=day) for day in (2, 6)),
                    _ended("cancelled", origin="JFK", day=4),
                ],
                50,
            ),
            (  # As floats, 29 / 50 * 100 is less than 58. And 11 of 19 only rounds to it.
                [_ended("own" if n < 29 else "on time") for n in range(50)]
                + [_ended("own" if n < 11 else "on time", day=1) for n in range(19)],
                58,
            ),
            # And 28 / 100 * 25 is more than 7.
            ([_ended("own" if n < 7 else "on time") for n in range(25)], 28),
        ],
        generate=lambda random, size: (_outcomes(random, size), 50 if size > 100 else 0),
        sizes=(24,),
        inputs=[_ENDED],
        returns="DataFrame",
        mistakes={
            "a day with exactly that percentage is bad.": lambda rows, n: _spells(rows, n + 0.01)
        },
        hints=[
            "Make a row for each airport and day, and keep the bad ones.",
            "Number each airport's bad days in order. What stays the same along a run of them?",
        ],
    ),
]
