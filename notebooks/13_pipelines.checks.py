"""Lesson 13: nulls, bad rows, JSON, time zones, joins, duplicates and a safe rerun."""

import json
import re
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import partial
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from zoneinfo import ZoneInfo

from labkit.exercises.frames import settings
from labkit.exercises.inputs import frame
from labkit.exercises.methods import makes_lists, plan, rows_read
from labkit.exercises.model import Exercise, Wrong

_FLIGHTS = frame("flight string, origin string, dest string, delay int")
_SIX = [
    ("PF10", "JFK", "ORD", -3),
    ("PF11", "ORD", "JFK", 22),
    ("PF12", "JFK", "ORD", 15),
    ("PF14", "JFK", "ORD", 41),
    ("PF20", "JFK", "PHX", None),
    ("PF21", "PHX", "JFK", None),
]
_SATURDAY, _SUNDAY = date(2024, 11, 2), date(2024, 11, 3)
_ONE_SIZE = (40,)  # Each case costs a query.


def _flights(random, size):
    """Some routes are far busier than others. Capitals make no difference to their order."""
    airports = ["JFK", "phx", "O'H", *(f"A{n}" for n in range(min(size // 100, 5)))]
    weights = [1 / (rank + 1) for rank in range(len(airports))]
    delays = [None, None, -20, -3, 0, 15, 16, 90]
    return [
        (f"PF{random.randrange(4)}", *random.choices(airports, weights, k=2), random.choice(delays))
        for _ in range(size)
    ]


def _delays_by(flights, key):
    groups = defaultdict(list)
    for row in flights:
        groups[key(row)].append(row[3])
    return groups.items()


def _known(values):
    return [value for value in values if value is not None]


def _busy(flights, least, count=len):
    routes = _delays_by(flights, lambda row: f"{row[1]}-{row[2]}")
    rows = [(route, count(delays), max(_known(delays), default=None)) for route, delays in routes]
    return sorted((row for row in rows if row[1] >= least), key=lambda row: (-row[1], row[0]))


def _punctuality(flights, by, for_mean=_known, for_share=_known, late=16):
    def mean(values):
        return fmean(values) if values else None

    at = ["flight", "origin", "dest"].index(by)
    return [
        (key, ds.count(None), mean(for_mean(ds)), mean([d >= late for d in for_share(ds)]))
        for key, ds in _delays_by(flights, lambda row: row[at])
    ]


def _zeroed(values):
    return [value or 0 for value in values]


_CLOCK = {100 * hour + minute for hour in range(24) for minute in range(60)} | {2400}


def _with_problem(rows, clock=_CLOCK, fold=str.casefold):
    def problem(flight, origin, dest, sched, delay, corrupt):
        if corrupt is not None:
            return "corrupt"
        if None in (flight, origin, dest, sched):
            return "incomplete"
        if sched not in clock:
            return "time"
        return "circular" if fold(origin) == fold(dest) else None

    return [(*row, problem(*row)) for row in rows]


def _delivered(random, size):
    def rarely_null(*values):
        return None if random.random() < 0.08 else random.choice(values)

    return [
        (
            rarely_null("PF1", "PF2"),
            rarely_null("JFK", "jfk", "ORD"),
            rarely_null("JFK", "Ord", "PHX"),
            rarely_null(0, 59, 60, 905, 1675, 2359, 2400, 2401, 2500, -100),
            random.choice([None, 5]),
            "PF1,late" if random.random() < 0.1 else None,
        )
        for _ in range(size)
    ]


def _report(*causes, **others):
    entries = [{"code": code, "minutes": minutes} for code, minutes in causes]
    return (json.dumps({**others, "causes": entries}),)


def _reports(random, size):
    codes = ["crew", "Crew", "de-icing (2)", None, *(f"c{n}" for n in range(size // 20))]
    minutes = [0, 5, 5, 250, "41", "a few", None]
    odd = [('{"causes": [{"code": "crew", "minutes": 9',), ('{"flight": "PF1"}',), ("",)]

    def report():
        causes = [
            (random.choice(codes), random.choice(minutes)) for _ in range(random.randrange(4))
        ]
        return _report(*causes, plane=random.choice(["swapped", {"seats": 76}]))

    return ([random.choice(odd) if random.random() < 0.1 else report() for _ in range(size)],)


def _minutes(reports, fold=str.lower, kinds=(int, str)):
    totals = Counter()
    for (line,) in reports:
        with suppress(json.JSONDecodeError):
            for cause in json.loads(line).get("causes", []):
                code, minutes = cause.get("code"), cause.get("minutes")
                if code and isinstance(minutes, kinds) and str(minutes).isdigit():
                    totals[fold(code)] += int(minutes)
    return list(totals.items())


def _on_the_clock(midnight, sched):
    # Python adds to what the clock reads, and only then asks the zone for its offset.
    return midnight + timedelta(hours=sched // 100, minutes=sched % 100)


def _departures(flights, instant=_on_the_clock):
    def departure(day, sched, zone):
        midnight = datetime(day.year, day.month, day.day, tzinfo=ZoneInfo(zone))
        return f"{instant(midnight, sched).astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"

    return [(*row, None if row[2] is None else departure(*row[1:])) for row in flights]


def _timetable(random, size):
    """No time here is skipped or repeated by a change of the clocks, so each has one instant."""
    days = [_SATURDAY, _SUNDAY, date(2024, 3, 10), date(2024, 2, 29), date(2024, 12, 31)]
    times = [None, 0, 5, 45, 700, 959, 1340, 2359, 2400]
    zones = ["America/New_York", "America/Phoenix", "Asia/Kathmandu"]
    return ([(f"PF{n % 9}", *map(random.choice, (days, times, zones))) for n in range(size)],)


def _in_utc(function, flights):
    """`collect` would put each instant on this machine's clock, so it is turned into text."""
    from pyspark.sql import functions as F

    with settings(flights.sparkSession, {"spark.sql.session.timeZone": "UTC"}):
        text = F.date_format("departure", "yyyy-MM-dd HH:mm:ss 'UTC'")
        return function(flights).withColumn("departure", text)


def _partners(left, right, keys, nulls_match=False):
    def key(row):
        return tuple(row[["origin", "hour", "note"].index(name)] for name in keys)

    offered = Counter(key(row) for row in right if nulls_match or None not in key(row))
    found = Counter(min(offered[key(row)], 2) for row in left)
    return [(found[0], found[1], found[2])]


_NOTES = frame("origin string, hour int, note string")


def _counts_without_lists(function, left, right, keys):
    return not makes_lists(function(_NOTES(left[:5]), _NOTES(right[:5]), keys))


def _two_tables(random, size):
    def table():
        # Half of the rows share a few hours, and the other hours grow in number with the rows.
        origins, hours = ["JFK", "jfk", "ORD", None], [None, *range(size // 6)]
        hours += hours[:20] * (len(hours) // 20)
        notes = [None, "a"]
        return [tuple(map(random.choice, (origins, hours, notes))) for _ in range(size)]

    return table(), table(), ["origin", "hour"]


_REVISED = "day date, flight string, delay int, revision int, gate string"


def _revisions(random, size, days):
    """Rows with the same key and revision are copies, as the lesson promises."""
    rows = {}

    def row():
        key = random.choice(days), f"PF{random.randrange(size // 8 + 2)}", random.choice([0, 2, 10])
        delay, gate = random.choice([None, -5, 20, 310]), random.choice([None, "A1", "k9"])
        return rows.setdefault(key, (*key[:2], delay, key[2], gate))

    return [row() for _ in range(size)]


def _latest(rows, key=lambda row: row[:2]):
    return list({key(row): row for row in sorted(rows, key=lambda row: row[3])}.values())


def _not_by_luck(function, rows):
    """On one machine, dropDuplicates happens to keep the first row of a sorted table."""
    result = function(rows)
    if re.search(r"Deduplicate .*\n *\+- Sort .*, true\n", plan(result, extended=True)):
        raise Wrong(
            "This sorts the rows and then drops duplicates. The shuffle in between keeps no order, "
            "so on a cluster any revision may survive."
        )
    return result


def _table_and_delivery(random, size):
    days = [_SATURDAY + timedelta(days=n) for n in range(5)]
    rows = _revisions(random, size, days)
    stored = _latest(row for row in rows[: size // 2] if row[0] != days[4])
    return stored, [row for row in rows[size // 2 :] if row[0] >= days[2]]


def _reordered(delivery):
    return frame(_REVISED)(delivery).select("gate", "delay", "day", "revision", "flight")


def _published(function, stored, delivery):
    """The table's rows afterwards. Arrow lays it out and reads it, which takes no Spark job."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    kinds = {"flight": "string", "delay": "int32", "revision": "int32", "gate": "string"}
    with TemporaryDirectory(prefix="labkit-table-") as scratch:
        folder, before = Path(scratch, "flights"), {}
        for day in {row[0] for row in stored}:
            rows = [dict(zip(kinds, row[1:])) for row in stored if row[0] == day]
            before[day] = folder / f"day={day}" / "stored.parquet"
            before[day].parent.mkdir(parents=True)
            pq.write_table(pa.Table.from_pylist(rows, pa.schema(kinds.items())), before[day])
        function(delivery, str(folder))
        found = []
        for file in folder.rglob("[!._]*.parquet"):
            if file.parent.parent != folder or not file.parent.name.startswith("day="):
                raise Wrong("The table should be partitioned by `day`, and by nothing else.")
            day, table = date.fromisoformat(file.parent.name[4:]), pq.ParquetFile(file).read()
            if set(table.column_names) != kinds.keys():
                raise Wrong(
                    f"The table has the wrong columns: day, {', '.join(table.column_names)}."
                )
            found += [(day, *map(row.get, kinds)) for row in table.to_pylist()]
        rewritten = {day for day, file in before.items() if not file.exists()}
    rewritten &= {row[0] for row in found}
    if needless := rewritten - {row.day for row in delivery.select("day").collect()}:
        raise Wrong(f"It rewrote {min(needless)}, which the delivery does not mention.")
    return found


def _reads_only_its_days(function, *_):
    stored = [(_SATURDAY, f"PF{n}", 0, 1, "B2") for n in range(1000)]
    delivery = _reordered([(day, "PF1", 0, 1, "B2") for day in (date(2024, 11, 1), _SUNDAY)])
    return rows_read(lambda: _published(function, stored, delivery)) < len(stored)


_READ_IT_ALL = (
    "It read days that the delivery does not mention, and the table holds years. Collect the "
    "delivery's few days first, and filter the table by them."
)


def _replacing_days(stored, delivery):
    days = {row[0] for row in delivery}
    return [row for row in stored if row[0] not in days] + _latest(delivery)


EXERCISES = [
    Exercise(
        "busy_routes",
        _busy,
        examples=[(_SIX, 2), ([*_SIX, ("PF30", "ORD", "BOS", -7)], 1)],
        generate=lambda random, size: (_flights(random, size), 3),
        sizes=_ONE_SIZE,
        inputs=[_FLIGHTS],
        returns="DataFrame",
        ordered=True,
        mistakes={
            "a route with exactly `least` flights is busy enough.": lambda flights, least: _busy(
                flights, least + 1
            ),
            'a count of a column skips its nulls. F.count("*") counts rows.': partial(
                _busy, count=lambda delays: len(_known(delays))
            ),
        },
        hints=[
            "Make the route, group by it, and only then can you tell which routes are busy.",
            "`where` works on the result of `agg` as on any DataFrame. `orderBy` takes several "
            "columns, and F.desc reverses one.",
        ],
    ),
    Exercise(
        "shuffles_in_spread",
        hints=[
            "Go through the steps, and mark each as narrow or wide.",
            "After the first wide step, are the rows where the second needs them?",
        ],
    ),
    Exercise(
        "late_plus_not_late",
        mistakes={"that would be so if every delay were known. Two are not.": lambda: 6},
        hints=[
            "Take the flights one at a time. What is `is_late` for PF20?",
            "If nobody knows whether a flight was late, does anybody know that it was not?",
        ],
    ),
    Exercise(
        "punctuality",
        _punctuality,
        examples=[([*_SIX, ("PF30", None, "JFK", 0), ("PF31", None, "JFK", None)], "origin")],
        generate=lambda random, size: (_flights(random, size), "dest"),
        sizes=_ONE_SIZE,
        inputs=[_FLIGHTS],
        returns="DataFrame",
        mistakes={
            "`otherwise(0)` takes a cancelled flight for one that was on time.": partial(
                _punctuality, for_share=_zeroed
            ),
            "cancelled flights were counted in the mean.": partial(_punctuality, for_mean=_zeroed),
            "a delay of exactly 15 minutes is not late.": partial(_punctuality, late=15),
        },
        hints=[
            "Work out what each of the three expressions makes of a cancelled flight.",
            "`delay == None` is null in every row. F.count counts all but nulls, even false.",
            "For the share, take the mean of something that is 1 if late, 0 if not, and null if "
            "cancelled.",
        ],
    ),
    Exercise(
        "with_problem",
        _with_problem,
        examples=[
            (
                [
                    ("PF1", "JFK", "ORD", 2400, None, None),
                    ("PF2", "JFK", None, None, None, "PF2,JFK"),
                    (None, "JFK", "JFK", 1675, 0, None),
                    ("PF4", None, "ORD", 905, 0, None),
                    ("PF5", "JFK", None, 905, 0, None),
                    ("PF6", "JFK", "ORD", None, 0, None),
                    ("PF7", "JFK", "JFK", 960, 0, None),
                    ("PF8", "JFK", "ORD", 2401, 0, None),
                    ("PF9", "JFK", "ORD", -100, 0, None),
                    ("PF9", "JFK", "ORD", -41, 0, None),
                    ("PF10", "Jfk", "jFK", 0, 0, None),
                    ("PF11", "JFK", "ORD", 2359, 0, None),
                    ("", "JFK", "JFA", 5, -5, None),
                ],
            )
        ],
        generate=lambda random, size: (_delivered(random, size),),
        sizes=_ONE_SIZE,
        inputs=[
            frame("flight string, origin string, dest string, sched int, delay int, corrupt string")
        ],
        returns="DataFrame",
        mistakes={
            "an hour has only 60 minutes.": partial(_with_problem, clock=range(2401)),
            "2400 is a time.": partial(_with_problem, clock=_CLOCK - {2400}),
            "capitals made a difference.": partial(_with_problem, fold=str),
        },
        hints=[
            "A chain of conditions takes the first that is true, and is null if none is.",
            "Chain F.when(...).when(...), in the table's order. The minutes are `sched % 100`.",
        ],
    ),
    Exercise(
        "minutes_by_cause",
        _minutes,
        examples=[
            (
                [
                    _report(("Weather", 250), ("crew", 60)),
                    _report(("weather", "41"), ("fuel", "a few"), (None, 7)),
                    _report(("fuel", "10 or 20"), ("crew", "1440")),
                    _report(("fuel", "10 or 20"), ("crew", "1440")),
                    _report(("crew", 1), ("crew", 1), ("bags", 0), ("crew", 1), ("crew", 2)),
                    ('{"causes": [{"minutes": 3}, {"code": "ice"}]}',),
                    ('{"causes": [{"code": "crew", "minutes": 9',),
                    ('sent as {"code": "crew", "minutes": 9}',),
                ],
            )
        ],
        generate=_reports,
        sizes=_ONE_SIZE,
        inputs=[frame("value string")],
        returns="DataFrame",
        mistakes={
            "minutes in quotes were lost.": partial(_minutes, kinds=int),
            "`Weather` and `weather` are one cause.": partial(_minutes, fold=str),
        },
        hints=[
            "First get one row for each cause. Then take out its code and minutes, each as null if "
            "it cannot be read.",
            "Take `$.causes` as an array<variant>, and explode that. Or use a schema in which "
            "minutes is a string, and convert it afterwards.",
            "Drop the rows with a null before you group, or `fuel` will get a row.",
        ],
    ),
    Exercise(
        "with_departure",
        _departures,
        examples=[
            (
                [
                    ("PF10", _SATURDAY, 905, "America/New_York"),
                    ("PF14", _SATURDAY, 2400, "America/New_York"),
                    ("PF10", _SUNDAY, 700, "America/New_York"),
                    ("PF12", _SUNDAY, 330, "America/New_York"),
                    ("PF14", _SUNDAY, 2400, "America/New_York"),
                    ("PF21", date(2024, 12, 31), 2400, "America/Phoenix"),
                    ("PF22", _SUNDAY, None, "America/Phoenix"),
                ],
            )
        ],
        generate=_timetable,
        sizes=_ONE_SIZE,
        inputs=[frame("flight string, day date, sched int, zone string")],
        returns="DataFrame",
        call=_in_utc,
        mistakes={
            "2400 is the start of the next day, not of this one.": partial(
                _departures, instant=lambda midnight, sched: _on_the_clock(midnight, sched % 2400)
            ),
            "on the day that the clocks change, 07:00 is not seven hours after midnight.": partial(
                _departures,
                instant=lambda start, sched: _on_the_clock(start.astimezone(UTC), sched),
            ),
            "the zone was not used.": partial(
                _departures, instant=lambda start, at: _on_the_clock(start.replace(tzinfo=UTC), at)
            ),
        },
        hints=[
            "Settle what the calendar and the clock read first, and bring in the zone last.",
            "The hour is `F.floor(sched / 100)` and the minute `sched % 100`. There is no hour 24: "
            "make it hour 0 of the next day, which may be in the next year.",
        ],
    ),
    Exercise(
        "partner_counts",
        _partners,
        examples=[
            (
                [
                    ("JFK", 7, "a"),
                    ("JFK", 7, "a"),
                    ("ORD", 7, "b"),
                    ("SJU", 7, "c"),
                    (None, 7, "d"),
                ],
                [
                    ("JFK", 8, None),
                    ("ORD", 7, "x"),
                    ("ORD", 7, "x"),
                    (None, 7, "y"),
                    ("BOS", 7, "z"),
                ],
                ["origin"],
            ),
            ([("JFK", 7, "a")], [("JFK", 7, "x")], ["hour"]),
            (
                [("K2", 1, "a"), ("JFK", 7, "a")],
                [("K", 21, "a"), ("JFK", 7, "x")],
                ["origin", "hour", "note"],
            ),
            ([], [("JFK", 8, "x")], ["hour"]),
        ],
        generate=_two_tables,
        sizes=(),  # Two more are run to judge scale.
        inputs=[_NOTES, _NOTES],
        returns="DataFrame",
        valid=lambda left, right, keys: bool(keys),
        mistakes={
            "a null key has no partner, not even a null.": partial(_partners, nulls_match=True),
            "the sum of no rows is null, though their count is 0.": lambda left, right, keys: (
                _partners(left, right, keys) if left else [(None, None, None)]
            ),
            "rows of `right` that are alike are still two partners.": lambda left, right, keys: (
                _partners(left, set(right), keys)
            ),
        },
        hints=[
            "If you join at once, the rows multiply. What "
            "could you do to `right` first, so that no row has more than one partner?",
            "Count the rows of `right` for each key, and join that to `left`, losing no row. "
            "The count is then null, 1, or more.",
        ],
        rules={
            "It gathers a key's partners in a list, and a busy key's would not fit in one task's "
            "memory. Count them instead.": _counts_without_lists
        },
    ),
    Exercise(
        "latest",
        _latest,
        examples=[
            (
                [
                    (_SATURDAY, "PF11", 22, 1, "K7"),
                    (_SATURDAY, "PF11", None, 2, "A1"),
                    (_SUNDAY, "PF11", 4, 2, None),
                    (_SUNDAY, "PF11", 4, 2, None),
                    (_SUNDAY, "PF11", 9, 1, "B2"),
                    (date(2024, 12, 3), "PF11", 0, 0, "B2"),
                    (date(2025, 11, 3), "PF11", 0, 1, "B2"),
                    (_SUNDAY, "pf11", 0, 1, "B2"),
                ],
            )
        ],
        generate=lambda random, size: (_revisions(random, size, [_SATURDAY, _SUNDAY]),),
        sizes=_ONE_SIZE,
        inputs=[frame(_REVISED)],
        returns="DataFrame",
        call=_not_by_luck,
        mistakes={
            "the key is the day and the flight.": partial(_latest, key=lambda row: row[1]),
            "a row that was sent twice is still there twice.": lambda rows: [
                row for row in rows if row in _latest(rows)
            ],
        },
        hints=[
            "The greatest value of each column may come from a different row. Keep each row in one "
            "piece while you choose.",
            "Pack all of `rows.columns` into a struct, choose one for each key, and unpack it with "
            '"name.*".',
        ],
    ),
    Exercise(
        "publish",
        lambda stored, delivery: _latest(stored + delivery),
        examples=[
            ([], [(_SATURDAY, "PF10", -3, revision, "B2") for revision in (1, 2, 2)]),
            (
                [
                    (date(2024, 11, 1), "PF10", 0, 1, "B2"),
                    (_SATURDAY, "PF10", -3, 1, "B2"),
                    (_SATURDAY, "PF11", 22, 1, "K7"),
                    (_SATURDAY, "PF14", 41, 1, "B4"),
                    (_SATURDAY, "PF20", 310, 2, "B4"),
                ],
                [
                    (date(2024, 10, 31), "PF10", 7, 1, "B2"),
                    (_SATURDAY, "PF11", None, 2, "K7"),
                    (_SATURDAY, "PF14", 41, 1, "B4"),
                    (_SATURDAY, "PF20", None, 1, None),
                    (_SUNDAY, "PF10", 4, 1, "B2"),
                ],
            ),
        ],
        generate=_table_and_delivery,
        sizes=(),  # A case costs a write, and two more are run to judge scale.
        inputs=[None, _reordered],
        labels=["the table before", "delivery"],
        call=_published,
        rules={_READ_IT_ALL: _reads_only_its_days},
        valid=lambda stored, delivery: bool(delivery),
        mistakes={
            "a day's folder is replaced whole, so the rows that were not corrected must be written "
            "again too.": _replacing_days,
            "a plain overwrite deletes the days that the delivery does not mention.": (
                lambda stored, delivery: _latest(
                    row for row in stored + delivery if row[0] in {new[0] for new in delivery}
                )
            ),
            "appending keeps the old rows beside the new.": lambda stored, delivery: (
                stored + _latest(delivery)
            ),
        },
        hints=[
            "A folder is replaced whole. So for each day in the delivery, what must you write?",
            "Read the stored rows of just those days, if there is a table yet. Put them with the "
            "delivery, and let `latest` choose.",
            "The days are few, so you may collect them for `isin`. Write with a dynamic overwrite.",
        ],
    ),
]
