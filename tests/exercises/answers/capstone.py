from pyspark.sql import Window
from pyspark.sql import functions as F

from tests.exercises.samples import fair, wasteful, wrong


def cleaned(raw, local="convert_timezone('America/New_York', due)"):
    rows = raw.selectExpr(
        "upper(trim(carrier)) AS carrier",
        "upper(trim(origin)) AS origin",
        "int(flight) AS flight",
        "nullif(nullif(upper(trim(tailnum)), 'NA'), '') AS tail",
        "try_cast(time_hour AS timestamp) + make_dt_interval(0, 0, try_cast(minute AS int)) AS due",
        "try_cast(dep_delay AS int) AS delay",
    )
    return rows.dropna(subset="due").withColumn("date", F.expr(f"date({local})"))


fair("clean_flights")(lambda raw: cleaned(raw).dropDuplicates())
wrong("clean_flights", says="day in UTC")(lambda raw: cleaned(raw, "due").distinct())
wrong("clean_flights", says="count once")(lambda raw: cleaned(raw))
wasteful("clean_flights", says="one task")(lambda raw: cleaned(raw.coalesce(1)).distinct())


def bad(raw, wind):
    rows = raw.replace("NA", None)
    rows = rows.where(f"double(precip) > 0 OR double(visib) < 2 OR double(wind_speed) {wind}")
    return rows.selectExpr("origin", "timestamp(time_hour) AS hour")


fair("bad_hours")(lambda raw: bad(raw, "BETWEEN 25 AND 200").dropDuplicates())
wrong("bad_hours", says="over 200")(lambda raw: bad(raw, ">= 25").distinct())
wrong("bad_hours", says="came twice")(lambda raw: bad(raw, "BETWEEN 25 AND 200"))
wrong("fewest_shuffles", says="wrong")(lambda: 0)
wrong("fewest_shuffles", says="wrong")(lambda: 2)


def causes(flights, hours, apart="delay IS NULL", named="tail IS NOT NULL"):
    before = f"OVER (PARTITION BY tail, {apart} ORDER BY due, carrier, flight)"
    outcome = f"""CASE WHEN delay IS NULL THEN 'cancelled' WHEN delay <= 15 THEN 'on time'
        WHEN hour IS NOT NULL THEN 'weather'
        WHEN {named} AND lag(delay) {before} > 15
            AND unix_seconds(due) - unix_seconds(lag(due) {before}) <= 43200 THEN 'knock-on'
        ELSE 'own' END AS outcome"""
    own_hour = (F.col("origin") == F.col("airport")) & (
        F.date_trunc("hour", "due") == F.col("hour")
    )
    rows = flights.join(hours.withColumnRenamed("origin", "airport"), own_hour, "left")
    return rows.selectExpr(*flights.columns, outcome)


fair("with_outcomes")(lambda flights, hours: causes(flights, hours))
wrong("with_outcomes", says="cancelled flight")(lambda f, h: causes(f, h, apart="true"))
wrong("with_outcomes", says="no tail")(lambda flights, hours: causes(flights, hours, named="true"))


def league(outcomes, airlines, least, rank=F.rank, how="left"):
    rows = outcomes.where("outcome != 'cancelled'").join(airlines, "carrier", how)
    rows = rows.groupBy(F.coalesce("name", "carrier").alias("airline")).agg(
        F.count("*").alias("flights"),
        F.expr("count_if(outcome != 'on time') / count(*) AS late"),
        F.expr("count_if(outcome = 'own') / count(*) AS own"),
    )
    return rows.where(rows.flights >= least).withColumn("place", rank().over(Window.orderBy("own")))


fair("league_table")(lambda outcomes, airlines, least: league(outcomes, airlines, least))
wrong("league_table", says="shared place")(lambda o, a, least: league(o, a, least, F.dense_rank))
wrong("league_table", says="CO")(lambda o, a, least: league(o, a, least, how="inner"))


def spells(outcomes, test, starts="datediff(date, lag(date) OVER w) = 1"):
    daily = outcomes.groupBy("origin", "date").agg(
        F.count("*").alias("n"), F.expr("count_if(outcome != 'on time') AS bad")
    )
    starts = starts.replace("OVER w", "OVER (PARTITION BY origin ORDER BY date)")
    marked = daily.where(test).selectExpr("*", f"if({starts}, 0, 1) AS fresh")
    run = F.sum("fresh").over(Window.partitionBy("origin").orderBy("date"))
    totals = ["min(date) first", "max(date) last", "count(*) days", "sum(n) flights"]
    runs = marked.withColumn("run", run).groupBy("origin", "run")
    return runs.agg(*map(F.expr, totals)).drop("run")


fair("bad_spells")(lambda outcomes, percent: spells(outcomes, f"100 * bad >= {percent} * n"))
wrong("bad_spells", says="exactly")(
    lambda rows, percent: spells(rows, f"100 * bad > {percent} * n")
)
wrong("bad_spells", says="wrong")(lambda rows, p: spells(rows, f"100 * bad >= {p} * n", "true"))


@wrong("clean_flights", says="crashes")
def expects_only_na_for_a_bad_minute(raw):
    minutes = raw.withColumn("minute", F.expr("int(nullif(minute, 'NA'))"))
    return cleaned(minutes).distinct()


@wrong("clean_flights", says="N 1")
def removes_every_space(raw):
    return cleaned(raw.withColumn("tailnum", F.translate("tailnum", " ", ""))).distinct()


@wrong("bad_hours", says="wrong")
def takes_no_visibility_for_missing(raw):
    return bad(raw.replace("0", "NA", "visib"), "BETWEEN 25 AND 200").distinct()


@wrong("bad_hours", says="200.4")
def cuts_the_wind_to_a_whole_number(raw):
    return bad(raw, ">= 25 AND floor(double(wind_speed)) <= 200").distinct()


@wrong("with_outcomes", says="-20")
def takes_early_for_late(flights, hours):
    rows = causes(flights.withColumns({"signed": F.col("delay"), "delay": F.abs("delay")}), hours)
    return rows.drop("delay").withColumnRenamed("signed", "delay")


@wrong("league_table", says="wrong")
def has_null_for_a_share_of_zero(outcomes, airlines, least):
    return league(outcomes, airlines, least).withColumn("late", F.nullif("late", F.lit(0.0)))


wrong("bad_spells", says="58")(lambda rows, p: spells(rows, f"round(100 * bad / n) >= {p}"))


wrong("bad_spells", says="28")(lambda rows, p: spells(rows, f"bad >= {p} / 100 * n"))
wrong("bad_spells", says="wrong")(lambda rows, p: spells(rows, f"bad > 0 AND 100 * bad >= {p} * n"))
wasteful("clean_flights", says="one task")(
    lambda raw: cleaned(raw).repartition("origin").distinct()
)


@wrong("clean_flights", says="crashes")
def trusts_the_look_of_an_hour(raw):
    hours = raw.where("time_hour LIKE '%Z'").withColumn("time_hour", F.to_timestamp("time_hour"))
    return cleaned(hours).distinct()
