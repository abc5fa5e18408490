import json
import os
from collections import Counter

from pyspark.sql import Window
from pyspark.sql import functions as F

from tests.exercises.samples import fair, wasteful, wrong


def ranked_routes(flights, count, keep):
    totals = flights.groupBy("origin", "dest").agg(
        F.max("delay").alias("worst"), count.alias("flights")
    )
    routed = totals.withColumn("route", F.concat("origin", F.lit("-"), "dest"))
    return routed.filter(keep).drop("origin", "dest").sort(-F.col("flights"), "route")


@fair("busy_routes")
def names_the_route_last(flights, least):
    return ranked_routes(flights, F.count("origin"), f"flights >= {least}")


@wrong("busy_routes", says="exactly `least`")
def more_than_least(flights, least):
    return ranked_routes(flights, F.count("*"), f"flights > {least}")


@wrong("busy_routes", says="skips its nulls")
def counts_the_delays(flights, least):
    return ranked_routes(flights, F.count("delay"), f"flights >= {least}")


@wasteful("busy_routes", says="driver")
def counts_routes_on_the_driver(flights, least):
    mine = flights.sparkSession.createDataFrame(flights.collect(), flights.schema)
    return names_the_route_last(mine, least)


@wrong("shuffles_in_spread", says="wrong")
def one_shuffle_serves_both():
    return 1


@wrong("shuffles_in_spread", says="wrong")
def every_step_shuffles():
    return 5


@wrong("late_plus_not_late", says="Two are not")
def every_row_is_one_or_the_other():
    return 6


@wrong("late_plus_not_late", says="wrong")
def counts_only_the_late():
    return 2


def report(flights, by, mean, share):
    cancelled = F.count("*") - F.count("delay")
    return flights.groupBy(by).agg(
        cancelled.alias("cancelled"), mean.alias("mean_delay"), share.alias("late_share")
    )


@fair("punctuality")
def divides_by_those_that_left(flights, by):
    late = F.sum(F.when(F.col("delay") > 15, 1).otherwise(0))
    return report(flights, by, F.mean("delay"), F.try_divide(late, F.count("delay")))


@wrong("punctuality", says="`otherwise(0)`")
def mends_two_faults(flights, by):
    return report(flights, by, F.avg("delay"), F.avg(F.when(F.col("delay") > 15, 1).otherwise(0)))


@wrong("punctuality", says="crashes")
def divides_by_zero(flights, by):
    return report(flights, by, F.avg("delay"), F.count_if(F.col("delay") > 15) / F.count("delay"))


@wasteful("punctuality", says="one task")
def reports_from_one_partition(flights, by):
    return divides_by_those_that_left(flights.coalesce(1), by)


def labelled(rows, bad_time, circular="lower(origin) = lower(dest)"):
    problem = f"""CASE WHEN corrupt IS NOT NULL THEN 'corrupt'
        WHEN concat(flight, origin, dest, sched) IS NULL THEN 'incomplete'
        WHEN {bad_time} THEN 'time' WHEN {circular} THEN 'circular' END"""
    return rows.select("*", F.expr(problem).alias("problem"))


@fair("with_problem")
def one_case_expression(rows):
    return labelled(rows, "sched < 0 OR sched > 2400 OR sched % 100 >= 60")


@wrong("with_problem", says="60 minutes")
def forgets_the_minutes(rows):
    return labelled(rows, "sched < 0 OR sched > 2400")


@wrong("with_problem", says="capitals")
def minds_the_capitals(rows):
    return labelled(rows, "sched < 0 OR sched > 2400 OR sched % 100 >= 60", "origin = dest")


@wasteful("with_problem", says="Python")
def tells_the_time_in_python(rows):
    bad = F.udf(lambda n: n is not None and not (0 <= n <= 2400 and n % 100 < 60), "boolean")
    return labelled(rows.withColumn("bad", bad("sched")), "bad").drop("bad")


def causes_in(reports, kind):
    report = F.from_json("value", f"causes array<struct<code string, minutes {kind}>>")
    each = reports.select(F.explode(report["causes"]).alias("c"))
    return each.select(
        F.lower("c.code").alias("cause"), F.col("c.minutes").try_cast("int").alias("minutes")
    )


def totalled(causes):
    return causes.groupBy("cause").sum("minutes").toDF("cause", "minutes")


@fair("minutes_by_cause")
def reads_minutes_as_text(reports):
    return totalled(causes_in(reports, "string").dropna())


@wrong("minutes_by_cause", says="in quotes")
def trusts_the_schema(reports):
    return totalled(causes_in(reports, "int").dropna())


@wrong("minutes_by_cause", says="None")
def keeps_a_cause_with_no_minutes(reports):
    return totalled(causes_in(reports, "string").where("cause IS NOT NULL"))


@wasteful("minutes_by_cause", says="driver")
def parses_on_the_driver(reports):
    totals = Counter()
    for row in reports.collect():
        try:
            causes = json.loads(row.value).get("causes", [])
        except ValueError:
            continue
        for cause in causes:
            if cause.get("code") and str(cause.get("minutes")).isdigit():
                totals[cause["code"].lower()] += int(cause["minutes"])
    return reports.sparkSession.createDataFrame(list(totals.items()), "cause string, minutes long")


def since_midnight():
    return F.make_dt_interval(F.lit(0), F.floor(F.col("sched") / 100), F.col("sched") % 100)


@fair("with_departure")
def shifts_the_clock_reading(flights):
    reading = F.col("day").cast("timestamp") + since_midnight()
    return flights.withColumn("departure", F.to_utc_timestamp(reading, F.col("zone")))


@wrong("with_departure", says="seven hours")
def adds_to_local_midnight(flights):
    midnight = F.to_utc_timestamp(F.col("day").cast("timestamp"), F.col("zone"))
    return flights.withColumn("departure", midnight + since_midnight())


@wrong("with_departure", says="next day")
def takes_2400_for_0(flights):
    hour, minute = F.floor(F.col("sched") / 100) % 24, F.col("sched") % 100
    day = F.year("day"), F.month("day"), F.day("day")
    return flights.withColumn("departure", F.make_timestamp(*day, hour, minute, F.lit(0), "zone"))


@wasteful("with_departure", says="shuffled")
def sorts_the_departures(flights):
    return shifts_the_clock_reading(flights).orderBy("departure")


@fair("partner_counts")
def filters_three_times(left, right, keys):
    repeated = right.groupBy(*keys).count().where("count > 1")
    none, several = (
        left.join(right, keys, "anti").count(),
        left.join(repeated, keys, "semi").count(),
    )
    row = none, left.count() - none - several, several
    return left.sparkSession.createDataFrame([row], ["none", "one", "several"])


@wrong("partner_counts", says="still two partners")
def drops_repeated_partners(left, right, keys):
    return filters_three_times(left, right.distinct(), keys)


@wrong("partner_counts", says="wrong")
def counts_keys_and_not_rows(left, right, keys):
    return filters_three_times(left.dropDuplicates(keys), right, keys)


@wasteful("partner_counts", says="driver")
def looks_up_on_the_driver(left, right, keys):
    offered = Counter(right.select(keys).dropna().collect())
    found = Counter(min(offered[row], 2) for row in left.select(keys).collect())
    row = found[0], found[1], found[2]
    return left.sparkSession.createDataFrame([row], ["none", "one", "several"])


def newest(rows, numbering=F.row_number):
    nth = numbering().over(Window.partitionBy("day", "flight").orderBy(F.desc("revision")))
    return rows.withColumn("nth", nth).where("nth = 1").drop("nth")


@fair("latest")
def numbers_the_revisions(rows):
    return newest(rows)


@fair("latest")
def joins_the_highest_revision(rows):
    highest = rows.groupBy("day", "flight").agg(F.max("revision").alias("revision"))
    return rows.join(highest, ["day", "flight", "revision"]).dropDuplicates(["day", "flight"])


@wrong("latest", says="still there twice")
def ranks_the_revisions(rows):
    return newest(rows, F.rank)


@wrong("latest", says="keeps no order")
def sorts_and_drops(rows):
    return rows.orderBy(F.desc("revision")).dropDuplicates(["day", "flight"])


@wrong("latest", says="wrong")
def takes_each_columns_greatest(rows):
    others = [F.max(name).alias(name) for name in rows.columns if name not in ("day", "flight")]
    return rows.groupBy("day", "flight").agg(*others)


@wasteful("latest", says="one task")
def chooses_in_one_partition(rows):
    return newest(rows.repartition(1))


def overwrite(rows, folder, mode="dynamic"):
    writer = newest(rows).write.option("partitionOverwriteMode", mode)
    writer.parquet(folder, mode="overwrite", partitionBy="day")


def with_stored(delivery, folder, keep):
    if not os.path.exists(folder):
        return delivery
    return keep(delivery.sparkSession.read.parquet(folder)).unionByName(delivery)


@wasteful("publish", says="does not mention")
def keeps_days_by_a_semi_join(delivery, folder):
    days = delivery.select("day").distinct()
    overwrite(with_stored(delivery, folder, lambda old: old.join(days, "day", "semi")), folder)


@wrong("publish", says="replaced whole")
def writes_only_the_delivery(delivery, folder):
    overwrite(delivery, folder)


@wrong("publish", says="does not mention")
def rewrites_every_day(delivery, folder):
    overwrite(with_stored(delivery, folder, lambda old: old), folder)


@wrong("publish", says="appending")
def appends(delivery, folder):
    newest(delivery).write.partitionBy("day").mode("append").parquet(folder)


@wasteful("publish", says="driver")
def collects_every_rows_day(delivery, folder):
    days = list({row.day for row in delivery.collect()})
    overwrite(with_stored(delivery, folder, lambda old: old.where(old.day.isin(days))), folder)


@wasteful("partner_counts", says="paired in every way")
def joins_every_pair(left, right, keys):
    numbered = left.withColumn("row", F.monotonically_increasing_id())
    pairs = numbered.join(right.select(*keys, F.lit(1).alias("partner")), keys, "left")
    counts = pairs.groupBy("row").agg(F.count("partner").alias("n"))
    return counts.selectExpr(
        "count_if(n = 0) AS none", "count_if(n = 1) AS one", "count_if(n > 1) AS several"
    )


@wasteful("busy_routes", says="shuffled")
def lists_every_delay(flights, least):
    routes = flights.groupBy(F.concat_ws("-", "origin", "dest").alias("route"))
    lists = routes.agg(F.collect_list(F.struct("delay")).alias("all"))
    totals = lists.selectExpr("route", "size(all) AS flights", "array_max(all.delay) AS worst")
    return totals.where(F.col("flights") >= least).orderBy(F.desc("flights"), "route")


@wasteful("partner_counts", says="driver")
def collects_every_key(left, right, keys):
    offered = right.groupBy(keys).count()
    offered = left.sparkSession.createDataFrame(offered.collect(), offered.schema)
    return left.join(offered, keys, "left").selectExpr(
        "count_if(count IS NULL) AS none",
        "count_if(count = 1) AS one",
        "count_if(count > 1) AS several",
    )


@wasteful("punctuality", says="reads the table again")
def unites_a_query_for_each_key(flights, by):
    report = divides_by_those_that_left(flights.limit(0), by)
    for (key,) in flights.select(by).distinct().collect():
        own = flights.where(F.col(by).eqNullSafe(key))
        report = report.union(divides_by_those_that_left(own, by))
    return report


@wrong("partner_counts", says="sum of no rows")
def sums_ones_and_zeros(left, right, keys):
    joined = left.join(right.groupBy(keys).count(), keys, "left").fillna({"count": 0})
    tests = {"none": "= 0", "one": "= 1", "several": "> 1"}
    return joined.selectExpr(*(f"sum(int(count {t})) AS {name}" for name, t in tests.items()))


@wrong("busy_routes", says="-7")
def takes_early_for_no_delay(flights, least):
    late = flights.withColumn("delay", F.when(F.col("delay") >= 0, F.col("delay")))
    return names_the_route_last(late, least)


@wrong("minutes_by_cause", says="10 or 20")
def picks_digits_out_of_words(reports):
    return reads_minutes_as_text(
        reports.select(F.regexp_replace("value", r'"(\d+) [^"]*"', "$1").alias("value"))
    )


@wrong("with_departure", says="330")
def asks_for_the_offset_at_the_wrong_instant(flights):
    reading = F.col("day").cast("timestamp") + since_midnight()
    offset = F.from_utc_timestamp(reading, F.col("zone")) - reading
    return flights.withColumn("departure", reading - offset)


@wrong("partner_counts", says="K2")
def runs_the_keys_together(left, right, keys):
    key = F.concat(*(F.col(name).cast("string") for name in keys)).alias("key")
    return filters_three_times(left.select(key), right.select(key), ["key"])


def in_its_span(delivery):
    return F.col("day").between(*delivery.agg(F.min("day"), F.max("day")).first())


@wrong("publish", says="does not mention")
def rewrites_the_days_between(delivery, folder):
    overwrite(with_stored(delivery, folder, lambda old: old.where(in_its_span(delivery))), folder)


@wasteful("publish", says="It read days")
def reads_the_days_between(delivery, folder):
    def keep(old):
        return old.where(in_its_span(delivery)).join(delivery.select("day"), "day", "semi")

    overwrite(with_stored(delivery, folder, keep), folder)


@wrong("busy_routes", says="expected")
def sorts_the_counts_as_text(flights, least):
    as_text = F.col("flights").cast("string")
    return names_the_route_last(flights, least).sort(as_text.desc(), "route")


@wrong("partner_counts", says="expected")
def joins_on_two_keys_at_most(left, right, keys):
    return filters_three_times(left, right, keys[:2])


@wrong("latest", says="expected")
def takes_the_greatest_row(rows):
    greatest = F.max(F.struct(*rows.columns)).alias("row")
    return rows.groupBy("day", "flight").agg(greatest).select("row.*")


@wasteful("partner_counts", says="partners in a list")
def lists_the_partners(left, right, keys):
    offered = right.groupBy(keys).agg(F.size(F.collect_list(F.lit(1))).alias("n"))
    counts = "count_if(n IS NULL) AS none", "count_if(n = 1) AS one", "count_if(n > 1) AS several"
    return left.join(offered, keys, "left").selectExpr(*counts)
