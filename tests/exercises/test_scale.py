"""Scale is judged, and columns are compared, for an exercise that says nothing of either."""

import time
from collections import Counter
from dataclasses import replace
from operator import add

import pytest
from pyspark.sql import Window
from pyspark.sql import functions as F

from labkit.exercises import Status, scale
from labkit.exercises.checker import mark
from labkit.exercises.generators import draw, rows
from labkit.exercises.inputs import frame, rdd, stream
from labkit.exercises.methods import uses
from labkit.exercises.model import Exercise, Trial
from labkit.exercises.solutions import complete

SALES = "id int, shop string, amount int"
SOME = draw(rows(SALES, shop=["north", "south", "east"]))
TOTALS = Exercise(
    "totals",
    generate=SOME,
    sizes=(12,),
    inputs=[frame(SALES)],
    solution=lambda sales: sales.groupBy("shop").agg(F.sum("amount").alias("total")),
)
COUNTS = Exercise(
    "counts",
    generate=SOME,
    sizes=(12,),
    inputs=[rdd],
    solution=lambda sales: sales.map(lambda row: (row[1], 1)).reduceByKey(add),
)


def ones(sales):
    return sales.map(lambda row: (row[1], 1))


def costs(*changes):
    return [dict.fromkeys(scale.MEASURES, 0) | change for change in changes]


def overruns(solution, answer):
    trials = [Trial((), None, n, cost) for n, cost in zip((1000, 8000), costs(*solution))]
    return scale.overruns(COUNTS, trials, costs(*answer))


def test_the_forecast_follows_the_growth():
    (overrun,) = overruns([{}, {}], [{"driver_bytes": 12_000}, {"driver_bytes": 96_000}])
    assert overrun.evidence.startswith(
        "With 8 times the rows, what reached the driver grew from 12 kB to 96 kB. "
        "At a billion rows that is 12 GB."
    )


@pytest.mark.parametrize(
    ("measure", "solution", "answer", "is_wasteful"),
    [
        ("driver_bytes", (0, 0), (90_000, 90_500), False),
        ("unpacked_bytes", (10_000, 80_000), (30_000, 240_000), False),
        ("unpacked_bytes", (10_000, 80_000), (90_000, 720_000), True),
        ("unpacked_bytes", (10_000, 80_000), (4_000, 256_000), True),
        ("unpacked_bytes", (2_000, 128_000), (4_000, 256_000), False),
        ("actions", (1, 1), (3, 3), False),
        ("actions", (1, 1), (2, 9), True),
        ("actions", (1,), (12,), True),
        ("partitions", (2, 2), (16, 16), False),
        ("partitions", (2,), (1000,), True),
    ],
)
def test_waste_is_what_grows_or_is_several_times_the_solutions(
    measure, solution, answer, is_wasteful
):
    found = overruns(*([{measure: n} for n in each] for each in (solution, answer)))
    assert bool(found) is is_wasteful


@pytest.mark.parametrize(
    ("answer", "says"),
    [
        (lambda sales: ones(sales).foldByKey(0, add, 5), "and it would scale"),
        (lambda sales: ones(sales).groupByKey().mapValues(sum), "Combine the values"),
        (lambda sales: ones(sales).coalesce(1).reduceByKey(add), "one task had to itself"),
        (
            lambda s: s.context.parallelize(Counter(k for k, _ in ones(s).collect()).items()),
            "reached the driver",
        ),
    ],
)
def test_an_rdd_is_measured_against_the_solution(sc, answer, says):
    assert says in str(mark(COUNTS, answer))


def test_one_task_for_the_large_side_of_a_join_is_seen(sc):
    def joined(sales):
        return sales.keyBy(lambda row: row[0]).join(rdd([(1, "first"), (2, "second")]))

    exercise = replace(COUNTS, name="joined", solution=joined)
    assert "one task had to itself" in str(mark(exercise, lambda sales: joined(sales.coalesce(1))))
    assert mark(exercise, lambda sales: joined(sales.repartition(3)))


def test_a_running_list_is_seen_and_a_short_one_is_not(sc):
    earlier = Window.partitionBy(F.col("id") % 400).orderBy("id")

    def previous(window):
        before = F.try_element_at(F.collect_list("amount").over(window), F.lit(-2))
        return lambda sales: sales.select("id", before.alias("before"))

    def lagged(sales):
        return sales.select("id", F.lag("amount").over(earlier).alias("before"))

    exercise = replace(TOTALS, name="previous", solution=lagged)
    assert "square of a key's rows" in str(mark(exercise, previous(earlier)))
    assert mark(exercise, previous(earlier.rowsBetween(-1, 0)))


def test_a_cross_join_with_a_short_table_is_seen_and_explained_once(sc):
    def by_range(sales):
        tens = sales.sparkSession.range(10)
        return TOTALS.solution(sales.join(tens, tens.id - sales.id % 10 == 0))

    verdict = mark(TOTALS, by_range)
    assert verdict.status is Status.WASTEFUL
    evidence, _ = verdict.details
    assert "what its cross join tried" in evidence


def through_a_udf(sales):
    return TOTALS.solution(sales.withColumn("shop", F.udf(lambda shop: shop)("shop")))


def numbered_in_one_window(sales):
    return TOTALS.solution(
        sales.withColumn("n", F.rank().over(Window.orderBy("id"))).where("n > 0")
    )


@pytest.mark.parametrize(
    ("answer", "says"),
    [
        (lambda sales: TOTALS.solution(sales).select("total", "shop"), "and it would scale"),
        (lambda sales: sales.groupBy("shop").sum("amount"), "should have the columns"),
        (
            lambda sales: TOTALS.solution(sales).withColumn("total", F.col("total") / 1),
            "`total` should be of type integer, not double",
        ),
        (through_a_udf, "passed through Python"),
        (numbered_in_one_window, "one task had to itself"),
    ],
)
def test_a_dataframe_is_judged_by_its_columns_and_its_cost(spark, answer, says):
    before = spark.conf.getAll
    assert says in str(mark(TOTALS, answer))
    assert spark.conf.getAll == before


def test_an_anti_join_is_blamed_only_for_a_broadcast_that_was_asked_for(spark):
    def unmatched(sales, send=lambda table: table):
        return sales.join(send(sales.select((F.col("id") * 2).alias("id"))), "id", "anti")

    def not_in(sales):
        return spark.sql("FROM {t} SELECT * WHERE id NOT IN (SELECT id * 2 FROM {t})", t=sales)

    exercise = replace(TOTALS, name="unmatched", solution=unmatched)
    assert "what it broadcast" in str(mark(exercise, lambda sales: unmatched(sales, F.broadcast)))
    assert mark(exercise, not_in)


def test_a_wrong_answer_does_not_pay_for_the_measuring(sc, monkeypatch):
    monkeypatch.setattr(scale, "trials", lambda *_: pytest.fail("it was measured"))
    assert mark(COUNTS, ones, explain=False).status is Status.WRONG


def test_a_verdict_says_when_scale_was_not_judged(sc):
    fixed = replace(COUNTS, generate=lambda random, size: ([(1, "north", 5)],))
    verdict = mark(fixed, COUNTS.solution)
    assert verdict and "would scale" not in str(verdict) and "not compared" in str(verdict)


def test_a_result_that_grows_as_the_square_is_measured_on_fewer_rows(sc):
    pairs = replace(COUNTS, sizes=(12, 40), solution=lambda sales: ones(sales).join(ones(sales)))
    small, large = scale.trials(complete(pairs))
    assert small.rows < large.rows and len(large.expected) < 200_000


def test_a_function_that_is_sent_to_the_workers_is_not_measured(sc):
    exercise = replace(COUNTS, solution=len, call=lambda answer, sales: sales.map(answer))
    assert str(mark(exercise, lambda row: 3)) == "counts: passed on 1 input."


def test_a_rule_alone_does_not_show_that_plain_python_would_scale(sc):
    exercise = Exercise(
        "total",
        solution=sum,
        generate=lambda random, size: ([1] * size,),
        rules={"Never.": lambda answer, numbers: True},
    )
    verdict = mark(exercise, sum)
    assert verdict.headline == "passed on 5 inputs."
    assert verdict.details[0].startswith("It kept to the lesson's limits, but")


@pytest.mark.parametrize(("most", "status"), [(0, Status.WASTEFUL), (99, Status.PASSED)])
def test_a_rule_still_holds_an_answer_that_broadcasts_what_it_watches(sc, capfd, most, status):
    def found(words, word):
        wanted = words.context.broadcast(word)
        return words.filter(lambda each: wanted.value == each).count()

    def compares_little(answer, *_):
        return uses(lambda counted: answer(rdd(["sea", "cat"]), counted("sea"))) <= most

    exercise = Exercise(
        f"found_{most}",
        solution=found,
        generate=lambda random, size: (["sea"] * size, "sea"),
        inputs=[rdd],
        rules={"It compares too often.": compares_little},
    )
    assert mark(exercise, found).status is status
    assert "pickle" not in capfd.readouterr().err


@pytest.mark.slow
def test_a_stream_is_really_started(spark):
    live = replace(TOTALS, inputs=[stream(SALES)], measured=False)
    assert mark(live, TOTALS.solution)
    verdict = mark(live, lambda s: s.groupBy("shop").agg(F.sum_distinct("amount").alias("total")))
    assert "Spark refuses to start this on a stream. Distinct" in str(verdict)


def test_an_answer_that_would_take_hours_is_stopped(sc, monkeypatch):
    def dawdles(sales):
        pause = 600 if sales.count() > 100 else 0
        return ones(sales).reduceByKey(add).map(lambda row: time.sleep(pause) or row)

    monkeypatch.setattr(scale, "MOST_SECONDS", 1)
    verdict = mark(COUNTS, dawdles)
    assert verdict.status is Status.WASTEFUL and "was stopped after" in str(verdict)
    assert sc.parallelize([1]).count() == 1
