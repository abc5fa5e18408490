from pyspark.ml import Pipeline
from pyspark.ml.feature import Imputer, OneHotEncoder, StringIndexer, VectorAssembler
from pyspark.sql import Window
from pyspark.sql import functions as F

from tests.exercises.samples import fair, wasteful, wrong


@fair("with_label")
def drops_null_labels(flights):
    return flights.selectExpr("*", "double(arr_delay > 15) AS late").dropna(subset="late")


@wrong("with_label", says="still there")
def otherwise_on_time(flights):
    return flights.withColumn("late", F.when(flights.arr_delay > 15, 1.0).otherwise(0.0))


@wrong("with_label", says="wrong")
def drops_any_null(flights):
    return flights.dropna().selectExpr("*", "double(arr_delay > 15) AS late")


def shares(count, nothing=None):
    hits, alarms, misses, rest = count(1, 1), count(0, 1), count(1, 0), count(0, 0)
    return {
        "accuracy": (hits + rest) / (hits + alarms + misses + rest),
        "precision": hits / (hits + alarms) if hits + alarms else nothing,
        "recall": hits / (hits + misses) if hits + misses else nothing,
    }


def counter(predictions, *columns):
    counts = {row[:2]: row[2] for row in predictions.groupBy(*columns).count().collect()}
    return lambda *kind: counts.get(kind, 0)


@fair("scorecard")
def four_counts(predictions):
    return shares(counter(predictions, "late", "prediction"))


@wasteful("scorecard", says="One is enough")
def four_actions(predictions):
    return shares(lambda a, b: predictions.where(f"late = {a} AND prediction = {b}").count())


@wrong("scorecard", says="changed places")
def swapped(predictions):
    return shares(counter(predictions, "prediction", "late"))


@wrong("scorecard", says="None, and not 0")
def zero_for_nothing(predictions):
    return shares(counter(predictions, "late", "prediction"), 0.0)


def steps(categories, numbers, invalid="keep", assembled="_hot"):
    stages = [Imputer(inputCol=n, outputCol=n + "_ok", strategy="median") for n in numbers]
    for name in categories:
        stages.append(StringIndexer(inputCol=name, outputCol=name + "_i", handleInvalid=invalid))
        stages.append(OneHotEncoder(inputCol=name + "_i", outputCol=name + "_hot", dropLast=False))
    columns = [n + "_ok" for n in numbers] + [name + assembled for name in categories]
    return Pipeline(stages=[*stages, VectorAssembler(inputCols=columns, outputCol="features")])


fair("feature_steps")(lambda categories, numbers: steps(categories, numbers))
wrong("feature_steps", says="test flights [0]")(lambda c, n: steps(c, n, invalid="skip"))
wrong("feature_steps", says="a place of its own")(lambda c, n: steps(c, n, assembled="_i"))
wrong("higher_auc", says="wrong")(lambda: "time")
wrong("higher_auc", says="wrong")(lambda: "neither")


def over_days(flights, last):
    days = (
        Window.partitionBy("carrier").orderBy("day").rangeBetween(Window.unboundedPreceding, last)
    )
    return flights.withColumn("record", F.avg("late").over(days))


@fair("with_record")
def joins_the_days(flights):
    daily = flights.groupBy("carrier", "day").agg(
        F.sum("late").alias("bad"), F.count("*").alias("n")
    )
    pairs = daily.select("carrier", "day").join(daily.withColumnRenamed("day", "then"), "carrier")
    records = pairs.where("`then` < day").groupBy("carrier", "day")
    records = records.agg((F.sum("bad") / F.sum("n")).alias("record"))
    return flights.join(records, ["carrier", "day"], "left")


wasteful("with_record", says="one task")(lambda flights: over_days(flights, -1))
wrong("with_record", says="own day")(lambda flights: over_days(flights, 0))
wrong("with_record", says="later days")(
    lambda flights: over_days(flights, Window.unboundedFollowing)
)


@fair("with_balance")
def joins_the_weights(flights):
    sizes = flights.groupBy("late").agg((flights.count() / 2 / F.count("*")).alias("weight"))
    return flights.join(F.broadcast(sizes), "late")


@wasteful("with_balance", says="one task")
def one_window(flights):
    own = F.count("*").over(Window.partitionBy("late"))
    return flights.withColumn("weight", F.count("*").over(Window.partitionBy()) / 2 / own)


@wrong("with_balance", says="half of the number")
def each_adds_up_to_one(flights):
    return flights.join(flights.groupBy("late").agg((1 / F.count("*")).alias("weight")), "late")


@wrong("with_balance", says="wrong")
def by_the_other_share(flights):
    share = flights.where("late = 1").count() / flights.count()
    return flights.withColumn("weight", F.when(flights.late == 1, 1 - share).otherwise(share))


def least(rows, miss, alarm, cuts=range(102), gap=0):
    def cost(cut):
        missed = sum(n for late, risk, n in rows if late and risk < cut + gap)
        return miss * missed + alarm * sum(
            n for late, risk, n in rows if not late and risk >= cut + gap
        )

    return min(cuts, key=cost)


def counts(scored):
    return scored.groupBy("late", "risk").count().collect()


fair("cheapest_cut")(lambda scored, miss, alarm: least(counts(scored), miss, alarm))
wrong("cheapest_cut", says="equals the cut")(lambda s, m, a: least(counts(s), m, a, gap=1))
wrong("cheapest_cut", says="101")(lambda s, m, a: least(counts(s), m, a, range(101)))


@wasteful("cheapest_cut", says="driver")
def collects_the_flights(scored, miss, alarm):
    return least([(*row, 1) for row in scored.collect()], miss, alarm)


@fair("cheapest_cut")
def tries_each_cut_on_the_counts(scored, miss, alarm):
    cuts = scored.sparkSession.range(102).toDF("cut")
    pairs = scored.groupBy("risk", "late").count().crossJoin(cuts)
    cost = F.expr(f"sum(count * if(risk >= cut, (1 - late) * {alarm}, late * {miss}))")
    return pairs.groupBy("cut").agg(cost.alias("cost")).orderBy("cost", "cut").first().cut


@wrong("feature_steps", says="its own column")
def fills_in_place(categories, numbers):
    indexes, places = ([f"{name}_{end}" for name in categories] for end in ("index", "places"))
    return Pipeline(
        stages=[
            StringIndexer(inputCols=categories, outputCols=indexes, handleInvalid="keep"),
            OneHotEncoder(inputCols=indexes, outputCols=places),
            Imputer(inputCols=numbers, outputCols=numbers),
            VectorAssembler(inputCols=places + numbers, outputCol="features"),
        ]
    )


@wasteful("cheapest_cut", says="copied many times")
def copies_each_flight_for_every_cut(scored, miss, alarm):
    tried = scored.withColumn("cut", F.explode(F.sequence(F.lit(0), F.lit(101))))
    cost = F.expr(f"if(risk >= cut, {alarm} * (1 - late), {miss} * late)")
    return min(tried.groupBy("cut").agg(F.sum(cost)).collect(), key=lambda row: row[::-1])[0]


@wasteful("scorecard", says="reads the table again")
def unites_two_groupings(predictions):
    right, mistaken = (
        predictions.where(f"late {test} prediction").groupBy("late", "prediction").count()
        for test in ("=", "!=")
    )
    counts = {row[:2]: row[2] for row in right.union(mistaken).collect()}
    return shares(lambda *kind: counts.get(kind, 0))


@wrong("scorecard", says="wrong")
def no_precision_without_a_false_alarm(predictions):
    count = counter(predictions, "late", "prediction")
    return shares(count) | ({} if count(0, 1) else {"precision": None})


@wrong("feature_steps", says="hour")
def takes_zero_for_missing(categories, numbers):
    pipeline = steps(categories, numbers)
    for imputer in pipeline.getStages()[: len(numbers)]:
        imputer.setMissingValue(0)
    return pipeline


@wrong("with_record", says="400")
def looks_back_a_year(flights):
    year = Window.partitionBy("carrier").orderBy("day").rangeBetween(-365, -1)
    return flights.withColumn("record", F.avg("late").over(year))


@wrong("cheapest_cut", says="wrong")
def takes_no_cost_for_none_yet(scored, miss, alarm):
    rows, best, lowest = counts(scored), None, None
    for cut in range(102):
        cost = sum(n * (alarm * (1 - late) if r >= cut else miss * late) for late, r, n in rows)
        if not lowest or cost < lowest:
            best, lowest = cut, cost
    return best


wrong("with_label", says="wrong")(lambda flights: drops_null_labels(flights).distinct())
wrong("feature_steps", says="wind")(lambda c, n: steps(c, n[: len(c)]))
wrong("cheapest_cut", says="100")(lambda s, m, a: least(counts(s), m, a, [*range(100), 101]))
wrong("cheapest_cut", says="wrong")(lambda s, m, a: least(counts(s), m, a or 1))


@wrong("with_record", says="wrong")
def looks_back_seven_working_days(flights):
    daily = flights.groupBy("carrier", "day").agg(
        F.sum("late").alias("bad"), F.count("*").alias("n")
    )
    week = Window.partitionBy("carrier").orderBy("day").rowsBetween(-7, -1)
    daily = daily.withColumn("record", F.sum("bad").over(week) / F.sum("n").over(week))
    return flights.join(daily.drop("bad", "n"), ["carrier", "day"])
