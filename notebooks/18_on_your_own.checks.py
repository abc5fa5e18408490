"""Lesson 18: a test, a command line, a port to Spark Connect, a pandas UDF, and what changed."""

from collections import Counter
from datetime import date, timedelta
from functools import partial
from itertools import count, islice

import labkit
from labkit.exercises.inputs import frame
from labkit.exercises.methods import forbidding, plan
from labkit.exercises.model import Exercise, Wrong

_ONE_SIZE = (40,)  # Each case costs a query.

_RIGHT = {
    "rows": "{flights}",
    "flights": "count(*)",
    "late": "count_if(delay > 15)",
    "mean": "avg(delay)",
    "end": "",
}
_VERSIONS = {
    "is right": {"end": "ORDER BY carrier"},
    "is right, with its rows in another order": {"end": "ORDER BY carrier DESC"},
    "takes a null delay for 0": {"mean": "avg(coalesce(delay, 0))"},
    "leaves null delays out of `flights`": {"flights": "count(delay)"},
    "calls a delay of 15 late": {"late": "count_if(delay >= 15)"},
    "takes an early arrival for 0": {"mean": "avg(CASE WHEN delay < 0 THEN 0 ELSE delay END)"},
    "gives 0 for the mean of no delays": {"mean": "coalesce(avg(delay), 0)"},
    "loses a carrier whose delays are all null": {"end": "HAVING count(delay) > 0"},
    "counts two rows that are alike as one": {"rows": "(SELECT DISTINCT * FROM {flights})"},
}
_LEAGUE = """SELECT carrier, {flights} AS flights, {late} AS late, {mean} AS mean_delay
    FROM {rows} GROUP BY carrier {end}"""


def _league(version):
    query = _LEAGUE.format(**_RIGHT | _VERSIONS[version])
    return lambda flights: flights.sparkSession.sql(query, flights=flights)


def _outcome(examine, league):
    try:
        examine(league)
    except AssertionError:
        return "an AssertionError"
    return "no error"


def _as_spark_submit_reads_it(function, *arguments):
    command = function(*arguments)
    if not (isinstance(command, list) and all(isinstance(word, str) for word in command)):
        raise Wrong(f"The result should be a list of strings, not {command!r}.")
    if command[:1] != ["spark-submit"]:
        raise Wrong(f"The command should start with spark-submit: {command}.")
    words, archives, settings = command[1:], "", {}
    while words and words[0].startswith("-"):
        option, is_joined, value = words.pop(0).partition("=")
        value = value if is_joined or not words else words.pop(0)
        if option == "--py-files":
            archives = value  # Of two, spark-submit keeps the last.
        elif option in ("--conf", "-c") and "=" in value:
            settings.update([value.split("=", 1)])
        elif option == "--master":
            settings["spark.master"] = value
        else:
            raise Wrong(f"spark-submit would refuse {option!r} with {value!r}, in {command}.")
    archives = settings.pop("spark.submit.pyFiles", archives)
    script, *rest = words or [None]
    archives = list(filter(None, archives.split(",")))
    return {"script": script, "arguments": rest, "py-files": archives, "settings": settings}


def _understood(script, arguments, archives, settings):
    settings = {name: str(value) for name, value in settings.items()}
    return {"script": script, "arguments": arguments, "py-files": archives, "settings": settings}


def _launch(random, size):
    def some(*choices):
        return random.sample(choices, random.randint(0, len(choices)))

    settings = some(
        ("spark.app.name", "O'Hare, by night"),
        ("spark.sql.shuffle.partitions", 8),
        ("spark.ui.retainedJobs", 0),
        ("spark.driver.extraJavaOptions", "-Da=b -Dc=d"),
    )
    return (
        "my job.py",
        some("in.csv", "--column", "a b", ""),
        some("a.zip", "b.zip"),
        dict(settings),
    )


def _carriers(random, size):
    codes = [None, "PF", "pf", "GL", "G.", "O'", "TN", "KLM"]
    names = {"PF": "Puffin Air", "G.": "Puffin Air", "O'": "O'Air", "AU": "Auk Airways"}
    names |= {"KL": "KLM"} | {f"C{n}": f"Airline {n}" for n in range(size // 1000)}
    return [(random.choice(codes), random.choice([None, 5])) for _ in range(size)], names


def _by_name(flights, names):
    return list(Counter(names.get(carrier, "other") for carrier, _ in flights).items())


def _refunds(flights, holidays):
    def due(day):
        later = (day + timedelta(days=n) for n in count(1))
        return next(islice((d for d in later if d.weekday() < 5 and d not in holidays), 6, None))

    return [(day, carrier, due(day)) for day, carrier, delay in flights if delay is None]


def _december(random, size, arrivals=1):
    days = [date(2024, 12, n) for n in range(10, 32)]
    delays = [None, *[0, 20] * arrivals]
    rows = [tuple(map(random.choice, (days, ["PF", "GL"], delays))) for _ in range(size)]
    return rows, [date(2024, 12, 25), date(2025, 1, 1), random.choice(days)]


_VERSIONED = "day int, flight string, gate string, delay int, stand string"


def _differences(old, new, keys, differ=lambda was, now: was != now):
    names = ["day", "flight", "gate", "delay", "stand"]

    def by_key(rows):
        records = (dict(zip(names, row)) for row in rows)
        return {tuple(record[key] for key in keys): record for record in records}

    before, after = by_key(old), by_key(new)
    rows = [(*key, "removed", []) for key in before.keys() - after.keys()]
    rows += [(*key, "added", []) for key in after.keys() - before.keys()]
    for key in before.keys() & after.keys():
        if changed := sorted(n for n in names if differ(before[key][n], after[key][n])):
            rows.append((*key, "changed", changed))
    return rows


def _two_runs(random, size):
    def values():
        return map(random.choice, ([None, "", "A1", "a1"], [None, -1, 0, 20], [None, "A1"]))

    old = [(n % 3, f"PF{n // 3}", *values()) for n in range(size)]
    new = [row if random.random() < 0.5 else (*row[:2], *values()) for row in old]
    return *(random.sample(rows, size * 4 // 5) for rows in (old, new)), ["day", "flight"]


_NOT_UNDER_CONNECT = "A Spark Connect client has no RDDs and no SparkContext."


def _joins_few_times(answer, *_):
    wide = labkit.session().range(2).selectExpr("id", *(f"id + {n} AS c{n}" for n in range(10)))
    return plan(answer(wide, wide.where("id > 0"), ["id"])).count("Join ") < 10


_A_JOIN_EACH = (
    "It joins the tables once for every column, and there may be hundreds. Once is enough."
)

EXERCISES = [
    Exercise(
        "examine_league",
        lambda version: "an AssertionError" if "right" not in version else "no error",
        examples=[(version,) for version in _VERSIONS],
        inputs=[_league],
        labels=["a league that"],
        call=_outcome,
        measured=False,
        hints=[
            "Make a small table, and the table that `league` should make of it. Compare them with "
            "assertDataFrameEqual. The counts are of type long, and the mean is a double.",
            "Go through the promises a word at a time. For each, add the row that would show if "
            "it were broken: the boundary, a null, a negative number, a repeat.",
        ],
    ),
    Exercise(
        "submit_command",
        _understood,
        examples=[
            ("main.py", ["in.csv", "out"], ["a.zip"], {"spark.master": "yarn"}),
            ("main.py", [], ["a.zip", "b.zip", "my code.zip"], {}),
            ("main.py", [], [], {"spark.master": "local[2]", "spark.app.name": "by night"}),
            ("main.py", ["--column", "delay"], [], {}),
            ("main.py", ["2024", "2024", ""], ["b.zip", "a.zip"], {"spark.executorEnv.TZ": ""}),
        ],
        generate=_launch,
        sizes=range(6),
        call=_as_spark_submit_reads_it,
        ordered=True,
        hints=[
            "Whatever comes after the script is the script's: spark-submit does not look at it.",
            "Each option takes exactly one word. Several archives are joined by commas, but each "
            "setting needs a --conf of its own. With nothing to give, leave the option out.",
        ],
    ),
    Exercise(
        "winning_zone",
        choices=["UTC", "Asia/Tokyo"],
        hints=[
            "Each setting is laid over those that were made before it.",
            "Which happens later: spark-submit reading its options, or the script running?",
        ],
    ),
    Exercise(
        "count_by_name",
        _by_name,
        examples=[
            ([("PF", 20), ("PF", 20), ("GL", 5)], {"PF": "Puffin Air", "GL": "Gull Lines"}),
            ([("PF", 0)], {}),
        ],
        generate=_carriers,
        sizes=_ONE_SIZE,
        inputs=[frame("carrier string, delay int")],
        returns="DataFrame",
        call=forbidding(
            dict.fromkeys(
                [
                    "DataFrame.rdd",
                    "SparkSession.sparkContext",
                    "SparkContext.accumulator",
                    "SparkContext.broadcast",
                    "SparkContext.parallelize",
                ],
                _NOT_UNDER_CONNECT,
            )
        ),
        mistakes={
            "the carriers that have no name were lost.": lambda flights, names: _by_name(
                [row for row in flights if row[0] in names], names
            )
        },
        hints=[
            "Looking a value up in a small table is something that DataFrames can do.",
            "Make a DataFrame of `names.items()`, with a schema in case it is empty. Join so that "
            "no flight is lost, and fill the gaps before you group.",
        ],
    ),
    Exercise(
        "typo_is_found_by",
        choices=["select", "collect"],
        hints=[
            "To see that a column is missing, one needs the schema. Who has it?",
            "The client talks to the server as seldom as it can.",
        ],
    ),
    Exercise(
        "refunds_due",
        _refunds,
        examples=[
            (
                [(date(2024, 3, 3), "PF", None), (date(2024, 3, 4), "GL", 0)],
                [date(2024, 3, 11)],
            ),
            ([(date(2024, 3, 4), "PF", None)] * 2, []),
        ],
        generate=_december,
        large=partial(_december, arrivals=30),
        sizes=_ONE_SIZE,
        inputs=[frame("day date, carrier string, delay int")],
        returns="DataFrame",
        mistakes={"`holidays` was not used.": lambda flights, _: _refunds(flights, [])},
        hints=[
            "Follow `is_working_day`. Your function's result is of the type `date`.",
            "Its arguments can only be columns. Define it inside `refunds_due`, and `holidays` "
            "will travel in its closure.",
        ],
    ),
    Exercise(
        "differences",
        _differences,
        examples=[
            (
                [
                    (1, "PF10", None, None, None),
                    (1, "PF11", "K7", None, "K7"),
                    (1, "PF12", "B2", 5, "B2"),
                    (1, "PF13", "C4", None, None),
                    (1, "PF14", None, None, None),
                    (1, "PF15", "B2", 5, "B3"),
                    (1, "11", "", 0, ""),
                ],
                [
                    (1, "PF10", None, None, None),
                    (1, "PF11", "K7", 0, "K7"),
                    (1, "PF12", None, 6, "B3"),
                    (1, "PF13", None, None, "C4"),
                    (2, "PF15", "B2", 5, "B3"),
                    (2, "PF20", None, None, None),
                    (11, "1", "", 0, ""),
                ],
                ["day", "flight"],
            )
        ],
        generate=_two_runs,
        rules={_A_JOIN_EACH: _joins_few_times},
        sizes=_ONE_SIZE,
        inputs=[
            lambda rows: frame(_VERSIONED)(rows).select("day", "gate", "delay", "stand", "flight"),
            lambda rows: frame(_VERSIONED)(rows).select("stand", "day", "delay", "gate", "flight"),
        ],
        returns="DataFrame",
        valid=lambda old, new, keys: len(keys) == 2,
        mistakes={
            "`!=` is null, and not true, when one side is null.": partial(
                _differences, differ=lambda was, now: None not in (was, now) and was != now
            )
        },
        hints=[
            "Put each key's old and new values side by side, in a way that loses no key of either "
            "table.",
            "A row whose values are all null is still a row. Give each side something that is "
            "never null, such as a constant or a struct, so that you can tell when it is missing.",
            "Build a list of expressions in Python, each the name of a column if it changed and "
            "otherwise null. F.array gathers them, and F.array_compact drops the nulls.",
        ],
    ),
]
