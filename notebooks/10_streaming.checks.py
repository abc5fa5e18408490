"""Lesson 10: streaming queries. In a case, a rating's time is a number of minutes."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from random import Random
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import labkit
from labkit.exercises.frames import columns, conformed, settings
from labkit.exercises.inputs import MANY_ROWS, PARTITIONS, frame, stream
from labkit.exercises.model import Answer, Case, Exercise, Wrong

Rows = list[tuple[Any, ...]]
Deliveries = Sequence[Sequence[int]]

_SCHEMA = "minute double, userId int, movieId int, rating double"
_RATINGS = [(1, 1, 7, 5.0), (9.75, 2, 7, 2.0), (10, 1, 8, 3.0), (4, 3, 7, 2.0), (4, 3, 7, 2.0)]


def _timed(ratings: Any) -> Any:
    return ratings.selectExpr("timestamp_seconds(minute * 60) AS time", *ratings.columns[1:])


def _in_minutes(rows: Any) -> Any:
    """The first column is a time."""
    first, *others = rows.columns
    return rows.selectExpr(f"unix_seconds({first}) div 60 AS {first}", *others)


class _Inbox:
    """A folder of arriving ratings, with room beside it for a query's own folders."""

    def __init__(self, folder: str) -> None:
        self.output, self.checkpoint = f"{folder}/output", f"{folder}/checkpoint"
        self._folder = Path(folder, "inbox")
        self._folder.mkdir()
        self.stream = _timed(labkit.session().readStream.csv(str(self._folder), _SCHEMA))

    def deliver(self, ratings: Sequence[tuple[Any, ...]]) -> None:
        draft = self._folder / ".draft"
        draft.write_text("".join(",".join(map(str, row)) + "\n" for row in ratings))
        draft.rename(self._folder / uuid4().hex)


@contextmanager
def _inbox(partitions: int = 1) -> Iterator[_Inbox]:
    """Whatever queries are started in this block are stopped at its end."""
    session = labkit.session()
    theirs = {query.id for query in session.streams.active}
    shuffles = {"spark.sql.shuffle.partitions": str(partitions)}
    with TemporaryDirectory() as folder, settings(session, shuffles):
        try:
            yield _Inbox(folder)
        finally:
            for query in session.streams.active:
                if query.id not in theirs:
                    query.stop()


def _without_actions(answer: Answer, *arguments: Any) -> Any:
    from pyspark.errors import AnalysisException

    try:
        return answer(*arguments)
    except AnalysisException as error:
        if "streaming sources must be executed" not in str(error):
            raise
        raise Wrong(
            "It does not work on a stream, which never ends, and so has no action such as "
            "`collect` or `count`, and no `rdd`. Return the query without running it."
        ) from None


def _at(minutes: Sequence[int]) -> Rows:
    return [(minute, 1, 1, 3.0) for minute in minutes]


def _table(ratings: Sequence[tuple[Any, ...]], kind: Callable[[str], Any] = frame) -> Any:
    return _timed(kind(_SCHEMA)([(float(minute), *rest) for minute, *rest in ratings]))


def _appended(
    result: Any, rounds: Iterable[Mapping[_Inbox, Any]], refusal: str
) -> tuple[Rows, Any]:
    """What a query in append mode has announced after these deliveries, and its last progress."""
    from pyspark.errors import AnalysisException

    name = f"check_{uuid4().hex}"
    try:
        query = result.writeStream.queryName(name).start(format="memory", outputMode="append")
    except AnalysisException:
        raise Wrong(refusal) from None
    try:
        for deliveries in rounds:
            for inbox, ratings in deliveries.items():
                inbox.deliver(ratings)
            query.processAllAvailable()
        return labkit.session().table(name).collect(), query.lastProgress
    finally:
        labkit.session().catalog.dropTempView(name)


def _stream_or_table(ratings: Rows) -> Any:
    """An answer must work on both. The examples are streams, and the larger cases tables."""
    return _table(ratings, stream if len(ratings) <= len(_RATINGS) else frame)


def _run_appending(answer: Answer, deliveries: Deliveries, width: str, delay: str) -> Any:
    if len(deliveries[0]) >= MANY_ROWS:  # Its cost shows as well on a table, and far sooner.
        return _in_minutes(answer(_table(_at(deliveries[0])), width, delay))
    with _inbox() as inbox:
        counts = _in_minutes(answer(inbox.stream, width, delay))
        return _appended(counts, ({inbox: _at(each)} for each in deliveries), _NEVER_FINAL)[0]


def _run_with_restarts(answer: Answer, deliveries: Deliveries) -> list[int]:
    with _inbox() as inbox:
        for minutes in deliveries:
            # As if the last query had died after writing a batch, and before noting it as done.
            if commits := list(Path(inbox.checkpoint).rglob("commits/[0-9]*")):
                last = max(commits, key=lambda file: int(file.name))
                last.unlink()
                last.with_name(f".{last.name}.crc").unlink(missing_ok=True)
            for start in range(min(PARTITIONS, len(minutes))):  # Each file is one task's work.
                inbox.deliver(_at(minutes[start::PARTITIONS]))
            query = answer(inbox.stream, inbox.output, inbox.checkpoint)
            query.processAllAvailable()
            query.stop()
        if not any(Path(inbox.checkpoint).rglob("offsets")):
            raise Wrong("The query keeps no checkpoint in the folder `checkpoint`.")
        if not any(Path(inbox.output).glob("*.parquet")):
            raise Wrong("There are no Parquet files in the output folder.")
        archive = conformed(labkit.session().read.parquet(inbox.output), columns(inbox.stream))
        return [row[0] for row in archive.selectExpr("unix_seconds(time) div 60").collect()]


def _scores(ratings: Rows, gather: Callable[[Any], Any] = list) -> Rows:
    stars = {film: gather(r[3] for r in ratings if r[2] == film) for _, _, film, _ in ratings}
    return [(film, len(own), fmean(own)) for film, own in stars.items()]


def _ratings(rng: Random, size: int) -> Rows:
    """They are made on both sides of a midnight."""
    return [
        (rng.randrange(1300, 1700), rng.randrange(40), rng.randint(1, 5), rng.randint(1, 10) / 2)
        for _ in range(size)
    ]


def _minutes(duration: str) -> int:
    number, unit = duration.split()
    return int(number) // {"minutes": 1, "seconds": 60}[unit]


def _windows(ratings: Rows, width: str) -> Rows:
    return list(Counter(int(row[0] - row[0] % _minutes(width)) for row in ratings).items())


def _too_late(
    deliveries: Deliveries,
    width: int,
    delay: int,
    seen: Callable[[int], slice] = slice,
    by_row: bool = False,
) -> list[int]:
    """A row is dropped if anything seen before its delivery is `delay` past its window's end."""
    return [
        time
        for at, times in enumerate(deliveries)
        for time in times
        if any(
            max(earlier) - delay >= (time + 1 if by_row else time - time % width + width)
            for earlier in deliveries[seen(at)]
        )
    ]


def _deliveries(rng: Random, count: int) -> tuple[tuple[int, ...], ...]:
    """Tuples, which a failed check does not shrink: each try would be a streaming query."""
    return tuple(
        tuple(rng.randint(max(0, 12 * n - 20), 12 * n + 25) for _ in range(6)) for n in range(count)
    )


def _one_delivery(rng: Random, size: int) -> tuple[tuple[int, ...]]:
    return (tuple(rng.choices(range(60), k=size // 2)),)


def _lateness(rng: Random, size: int) -> Case:
    return list(map(list, _deliveries(rng, size))), rng.choice([5, 7, 10]), rng.randint(0, 12)


def _just_past_the_delay(rng: Random, size: int) -> Case:
    """The 34 closes the window of the 25, as it would not if the wait were any longer than 4."""
    return ((*rng.choices(range(30), k=6 * size), 25, 34),), "10 minutes", "180 seconds"


def _final(deliveries: Deliveries, width: str, delay: str) -> Rows:
    span, wait = _minutes(width), _minutes(delay)
    kept = Counter(_everything(deliveries)) - Counter(_too_late(deliveries, span, wait))
    counts = _windows([(time,) for time in kept.elements()], width)
    return [row for row in counts if row[0] + span <= max(_everything(deliveries)) - wait]


def _everything(deliveries: Deliveries) -> list[int]:
    return [time for times in deliveries for time in times]


def _deduplicated(answer: Answer, deliveries: Sequence[Any], delay: str) -> tuple[Rows, Any]:
    tasks = PARTITIONS if len(deliveries[0]) >= MANY_ROWS else 1
    with _inbox(tasks) as inbox:
        for start in range(tasks):  # Each file is one task's work.
            inbox.deliver(deliveries[0][start::tasks])
        result = _in_minutes(answer(inbox.stream, delay))
        return _appended(result, [{}, *({inbox: each} for each in deliveries[1:])], _NOT_APPENDED)


def _forgets(answer: Answer, deliveries: Sequence[Any], delay: str) -> bool:
    kept, progress = _deduplicated(answer, deliveries, delay)
    return sum(state.numRowsTotal for state in progress.stateOperators) < len(kept) / 2


def _with_copies(rng: Random, size: int) -> Case:
    ratings = [(rng.randrange(10 * size), rng.randrange(3), 7, 3.0) for _ in range(size)]
    return (tuple(rng.choices(ratings, k=size)),), "5 minutes"


def _once(deliveries: Sequence[Any], delay: str, key: slice = slice(3)) -> Rows:
    return list({row[key]: row for rows in deliveries[::-1] for row in rows}.values())


def _saved(answer: Answer, batches: Sequence[Any]) -> Any:
    """The last batch dies with one file written. Then all are tried again, the last first."""
    tables = {number: _table(_at(minutes)) for number, minutes in zip((0, 1, 10), batches)}
    with TemporaryDirectory() as folder:
        for number, table in tables.items():
            before = set(Path(folder).rglob("*"))
            answer(table, number, folder)
        new = sorted(path for path in set(Path(folder).rglob("*")) - before if path.is_file())
        survivor = next((path for path in new if path.suffix == ".parquet"), None)
        for path in set(new) - {survivor}:
            path.unlink()
        for number, table in reversed(tables.items()):
            answer(table, number, folder)
        if not any(Path(folder).rglob("*.parquet")):
            raise Wrong("There are no Parquet files in the folder.")
        saved = labkit.session().read.parquet(folder, recursiveFileLookup=True)
        if lost := [name for name in tables[0].columns if name not in saved.columns]:
            raise Wrong(f"The files should hold whole rows, and they have no `{lost[0]}`.")
        return [row[0] for row in _in_minutes(saved.select("time")).collect()]


def _unrated(
    viewings: Sequence[Any], ratings: Sequence[Any], minutes: int, delay: str, least: float = 0
) -> Rows:
    made = [row for rows in ratings for row in rows]
    return [
        (at, *who)
        for rows in viewings
        for at, *who in rows
        if not any([user, film] == who and least <= t - at <= minutes for t, user, film, _ in made)
    ]


def _run_on_two(
    answer: Answer, viewings: Sequence[Any], ratings: Sequence[Any], minutes: int, delay: str
) -> Any:
    viewings = [[(*row, 0.0) for row in rows] for rows in viewings]
    if len(viewings[0]) >= MANY_ROWS:
        tables = _table(viewings[0]).drop("rating"), _table(ratings[0])
        return _in_minutes(answer(*tables, minutes, delay))

    def run(*arrivals: Sequence[Any]) -> tuple[Any, int]:
        with _inbox() as watched, _inbox() as rated:
            result = answer(watched.stream.drop("rating"), rated.stream, minutes, delay)
            rounds = [{watched: a, rated: b} for a, b in arrivals]
            # A viewing and its rating, long after the rest, end every wait.
            rounds.append(dict.fromkeys((watched, rated), _at([10_000])))
            rows, progress = _appended(_in_minutes(result), rounds, _NEVER_SURE)
        return rows, sum(state.numRowsTotal for state in progress.stateOperators)

    rows, kept = run(*zip(viewings, ratings))
    if kept > 4 and kept > run()[1]:  # An answer may keep several rows for that last pair.
        raise Wrong(
            "Rows from long ago are still in the state. Give each side a watermark, and set both "
            "limits by comparing the two time columns themselves."
        )
    return rows


def _viewings_and_ratings(rng: Random, size: int) -> Case:
    """Nearly everyone watches one film, so a join by film alone leaves the work to one task."""
    seen = [(rng.randrange(600), user, int(user % 50 == 0)) for user in range(size // 4)]
    rated = [(at + rng.randint(-5, 20), user, film, 3.0) for at, user, film in seen]
    return (tuple(seen),), (tuple(rated),), 10, "5 minutes"


_NEVER_FINAL = (
    "Spark cannot tell when a window is final. Call withWatermark on the ratings, before grouping "
    "them by F.window."
)
_NOT_APPENDED = (
    "Spark refuses to run this on a stream in append mode. Start it yourself, with "
    "`kept_and_remembered`, to see why."
)
_NEVER_SURE = (
    "Spark refuses to run this on two streams in append mode. To be sure that a row has no "
    "partner, it needs a watermark on each side, and a limit on the times in the join's own "
    "condition."
)
_REMEMBERS = (
    "The state still holds keys that are long past, so it would grow for ever. Declare a "
    "watermark before you drop the duplicates."
)


EXERCISES = [
    Exercise(
        "film_scores",
        _scores,
        examples=[(_RATINGS,)],
        generate=lambda rng, size: (_ratings(rng, size),),
        sizes=(12,),
        inputs=[_stream_or_table],
        returns="DataFrame",
        call=_without_actions,
        mistakes={"two equal ratings are still two ratings.": partial(_scores, gather=set)},
        hints=[
            "It is an ordinary groupBy. Nothing in it needs to know about streams.",
            "Give agg both F.count('*') and F.avg('rating'), each with an alias.",
        ],
    ),
    Exercise(
        "window_counts",
        _windows,
        examples=[(_RATINGS, "10 minutes")],
        # This width divides neither an hour nor a day.
        generate=lambda rng, size: (_ratings(rng, size), "105 minutes"),
        sizes=(12,),
        labels=["(minute, user, film, stars)", "width"],
        inputs=[_stream_or_table],
        returns="DataFrame",
        call=lambda *arguments: _in_minutes(_without_actions(*arguments)),
        mistakes={
            "the width is fixed at ten minutes.": lambda rows, _: _windows(rows, "10 minutes"),
            "these are the windows' ends.": lambda rows, width: [
                (start + _minutes(width), count) for start, count in _windows(rows, width)
            ],
        },
        hints=[
            "groupBy accepts an expression: group by F.window('time', width), and count.",
            "The result has a struct column called window. Select 'window.start' and 'count'.",
        ],
    ),
    Exercise(
        "too_late",
        _too_late,
        examples=[
            ([[1, 4, 12], [8, 17], [3, 11, 26]], 10, 5),
            ([[15], [9, 10]], 10, 5),
            ([[30, 1]], 10, 5),
            ([[30], [2], [12]], 10, 5),
            ([[0, 3], [2, 0, 2, 3]], 3, 0),
            ([[0], [0], [1], [0]], 1, 0),
            ([], 10, 5),
        ],
        generate=_lateness,
        sizes=range(3, 24),
        ordered=True,
        mistakes={
            "a row behind the watermark still counts if its window is open.": partial(
                _too_late, by_row=True
            ),
            "the watermark moves only after a delivery, not during it.": partial(
                _too_late, seen=lambda at: slice(at + 1)
            ),
            "the watermark never moves back.": partial(
                _too_late, seen=lambda at: slice(max(0, at - 1), at)
            ),
        },
        hints=[
            "The window of a time t ends at (t // width + 1) * width.",
            "Start the watermark at float('-inf'). For each delivery, first collect the dropped "
            "times, and then raise the watermark to max(times) - delay, if that is higher.",
        ],
    ),
    Exercise(
        "final_counts",
        _final,
        examples=[(((1, 4, 19, 23), (8, 17, 18, 34)), "6 minutes", "7 minutes")],
        generate=_just_past_the_delay,
        sizes=(1,),
        labels=["minutes delivered", "width", "delay"],
        returns="DataFrame",
        call=_run_appending,
        mistakes={
            "the width and the delay are swapped.": lambda rows, a, b: _final(rows, b, a),
            "the delay is not used.": lambda rows, width, _: _final(rows, width, "0 minutes"),
        },
        hints=[
            "withWatermark returns a new DataFrame, as every transformation does.",
            "Hand ratings.withWatermark('time', delay) to your window_counts.",
        ],
        large=lambda rng, size: (_one_delivery(rng, size), "10 minutes", "3 minutes"),
    ),
    Exercise(
        "count_in_a_hurry",
        hints=[
            "Which watermark is each of the three batches given? There is no empty batch between "
            "them.",
            "The window ends at 10. At the end of which batch is it closed, and has the 3 been "
            "counted by then?",
        ],
        explanation="The second batch is given the watermark 7, and closes nothing. The third\n"
        "is given 12, so it closes the first window, but only at its end. By then\n"
        "it has counted the rating from 20:03.",
    ),
    Exercise(
        "start_archive",
        _everything,
        examples=[(((1, 2, 2), (3, 1)),)],
        generate=lambda rng, size: (_deliveries(rng, size),),
        sizes=(1,),
        labels=["minutes delivered"],
        returns="StreamingQuery",
        call=_run_with_restarts,
        mistakes={
            "ratings were lost at the restart. Use the checkpoint folder that you are given.": (
                lambda deliveries: list(deliveries[0])
            ),
            "ratings were written twice. Use the Parquet sink, and the checkpoint given.": (
                lambda deliveries: _everything([*deliveries[:-1], *deliveries])
            ),
        },
        hints=[
            "Begin with ratings.writeStream.format('parquet'). Append is the default mode.",
            "End with .start(output, checkpointLocation=checkpoint), and return what that gives.",
        ],
        large=lambda rng, size: (_one_delivery(rng, size),),
    ),
    Exercise(
        "save_batch",
        _everything,
        examples=[(((3, 1), (1, 2, 2, 4), (1, 2, 2, 4)),)],
        labels=["minutes in batches 0, 1 and 10"],
        call=_saved,
        mistakes={
            "each batch wiped out the others. Overwrite only what this batch wrote.": (
                lambda batches: list(batches[0])
            ),
        },
        hints=[
            "A second try must replace what the first one wrote, and nothing else.",
            "The batch's number is the same both times. Make it part of a folder's name.",
        ],
        large=lambda rng, size: (_one_delivery(rng, size),),
    ),
    Exercise(
        "without_repeats",
        _once,
        examples=[
            (
                (
                    (
                        (1, 1, 7, 5.0),
                        (1, 1, 7, 5.0),
                        (1, 2, 7, 5.0),
                        (1, 1, 8, 5.0),
                        (1, 1, 17, 5.0),
                        (1, 11, 7, 5.0),
                        (20, 3, 7, 2.0),
                    ),
                    ((1, 1, 7, 5.0), (2, 1, 7, 5.0), (20, 3, 7, 2.5)),
                ),
                "30 minutes",
            )
        ],
        labels=["(minute, user, film, stars) delivered", "delay"],
        returns="DataFrame",
        call=lambda *arguments: _deduplicated(*arguments)[0],
        mistakes={
            "a user who rates a film again, at another time, has made a new rating.": partial(
                _once, key=slice(1, 3)
            ),
        },
        hints=[
            "Declare the watermark first, and then drop the duplicates.",
            "The key has three columns. With the time among them, either method will do.",
        ],
        large=lambda rng, size: _with_copies(rng, size // 8),
        rules={_REMEMBERS: _forgets},
    ),
    Exercise(
        "unrated_viewings",
        _unrated,
        # Spark goes by the slower watermark, so each stream in turn is behind and has a late row.
        examples=[
            (
                (
                    ((10, 1, 7), (10, 2, 7), (10, 3, 7), (10, 4, 7), (10, 5, 8), (90, 6, 7)),
                    (),
                    ((60, 7, 7), (60, 7, 7)),
                ),
                (
                    ((10, 1, 7, 3.0), (17.25, 3, 7, 3.0), (9, 4, 7, 3.0), (40, 6, 7, 3.0)),
                    ((12, 5, 7, 3.0), (17, 2, 7, 3.0), (11, 1, 7, 4.0), (200, 6, 7, 3.0)),
                    (),
                ),
                7,
                "35 minutes",
            )
        ],
        labels=["(minute, user, film) watched", "(minute, user, film, stars)", "minutes", "delay"],
        returns="DataFrame",
        call=_run_on_two,
        mistakes={
            "a rating from before the viewing does not count.": partial(_unrated, least=-math.inf),
            "a rating at the very time of the viewing counts.": partial(_unrated, least=1),
            "a rating exactly `minutes` after the viewing counts.": (
                lambda viewings, ratings, minutes, delay: _unrated(
                    viewings, ratings, minutes - 1, delay
                )
            ),
        },
        hints=[
            "Which kind of join keeps a row that has no partner? How can you tell such a row?",
            "Rename the columns of one side, and give each side a watermark.",
            "Both limits on the time belong in the join's condition, with the user and the film.",
        ],
        large=_viewings_and_ratings,
    ),
]
