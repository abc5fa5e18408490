from functools import reduce

import numpy as np
from pyspark.sql import functions as F
from pyspark.testing import assertDataFrameEqual

import labkit
from tests.exercises.samples import fair, wasteful, wrong

AWKWARD = [("PF", 30), ("PF", 30), ("PF", 15), ("PF", -15), ("PF", None), ("GL", None)]


def league_of(league, rows):
    return league(labkit.session().createDataFrame(rows, "carrier string, delay int"))


@fair("examine_league")
def asserts_on_sorted_rows(league):
    assert sorted(league_of(league, AWKWARD).collect()) == [("GL", 1, 0, None), ("PF", 5, 2, 15)]


@wrong("examine_league", says="takes a null delay for 0")
def tries_only_easy_rows(league):
    result = league_of(league, [("PF", 20), ("PF", 0)])
    assertDataFrameEqual(
        result, labkit.session().createDataFrame([("PF", 2, 1, 10.0)], result.schema)
    )


@wrong("examine_league", says="another order")
def depends_on_the_order(league):
    assert league_of(league, AWKWARD).collect() == [("GL", 1, 0, None), ("PF", 5, 2, 15)]


def confs(settings):
    return [word for name, value in settings.items() for word in ("--conf", f"{name}={value}")]


@fair("submit_command")
def joins_each_option_to_its_value(script, arguments, archives, settings):
    files = [f"--py-files={','.join(archives)}"] if archives else []
    return [
        "spark-submit",
        *(f"--conf={k}={v}" for k, v in settings.items()),
        *files,
        script,
        *arguments,
    ]


@wrong("submit_command", says="b.zip")
def repeats_py_files(script, arguments, archives, settings):
    files = [word for archive in archives for word in ("--py-files", archive)]
    return ["spark-submit", *files, *confs(settings), script, *arguments]


@wrong("submit_command", says="wrong")
def leaves_the_options_last(script, arguments, archives, settings):
    return ["spark-submit", script, *arguments, "--py-files", ",".join(archives), *confs(settings)]


@wrong("winning_zone", says="wrong")
def the_command_line_wins():
    return "Asia/Tokyo"


@wrong("winning_zone", says="Return one of")
def the_machine_wins():
    return "Europe/London"


def counted(flights, name):
    return flights.select(name.alias("name")).groupBy("name").count()


@fair("count_by_name")
def chains_conditions(flights, names):
    name = F.lit("other")
    for code, known in names.items():
        name = F.when(F.col("carrier") == code, known).otherwise(name)
    return counted(flights, name)


@wrong("count_by_name", says="no RDDs")
def keeps_the_rdd(flights, names):
    named = flights.rdd.map(lambda row: (names.get(row.carrier, "other"),))
    return named.toDF("name string").groupBy("name").count()


@wrong("count_by_name", says="were lost")
def joins_inner(flights, names):
    lookup = labkit.session().createDataFrame(list(names.items()), "carrier string, name string")
    return flights.join(lookup, "carrier").groupBy("name").count()


@wasteful("count_by_name", says="Python")
def looks_up_in_a_udf(flights, names):
    return counted(flights, F.udf(lambda code: names.get(code, "other"))("carrier"))


@wrong("typo_is_found_by", says="wrong")
def found_at_once():
    return "select"


@wrong("typo_is_found_by", says="Return one of")
def never_found():
    return "neither"


def with_due(flights, holidays, roll="backward"):
    due = F.udf(lambda day: np.busday_offset(day, 7, roll, holidays=holidays).item(), "date")
    return flights.withColumn("due", due("day")).filter("delay IS NULL").drop("delay")


@fair("refunds_due")
def a_row_at_a_time(flights, holidays):
    return with_due(flights, holidays)


@wrong("refunds_due", says="`holidays` was not used")
def forgets_the_holidays(flights, holidays):
    return with_due(flights, [])


@wrong("refunds_due", says="wrong")
def rolls_forward(flights, holidays):
    return with_due(flights, holidays, "forward")


@wasteful("refunds_due", says="driver")
def goes_through_pandas(flights, holidays):
    table = flights.where("delay IS NULL").toPandas()
    due = np.busday_offset(table.day.to_numpy("datetime64[D]"), 7, "backward", holidays=holidays)
    rows = list(zip(table.day, table.carrier, due.astype(object)))
    return labkit.session().createDataFrame(rows, "day date, carrier string, due date")


def in_three_parts(old, new, keys, differ):
    def only(one, other, change):
        none = F.array().cast("array<string>").alias("columns")
        return one.join(other, keys, "anti").select(*keys, F.lit(change).alias("change"), none)

    names = [name for name in sorted(old.columns) if name not in keys]
    marks = [F.when(differ(F.col(f"a.{name}"), F.col(f"b.{name}")), name) for name in names]
    columns = F.filter(F.array(*marks), lambda name: name.isNotNull()).alias("columns")
    both = old.alias("a").join(new.alias("b"), keys)
    changed = both.select(*keys, F.lit("changed").alias("change"), columns)
    changed = changed.where(F.size("columns") > 0)
    return changed.union(only(old, new, "removed")).union(only(new, old, "added"))


@fair("differences")
def joins_three_times(old, new, keys):
    return in_three_parts(old, new, keys, lambda a, b: ~a.eqNullSafe(b))


@wrong("differences", says="when one side is null")
def compares_with_not_equal(old, new, keys):
    return in_three_parts(old, new, keys, lambda a, b: a != b)


@wrong("differences", says="wrong")
def fills_the_nulls_first(old, new, keys):
    return compares_with_not_equal(old.fillna(0).fillna(""), new.fillna(0).fillna(""), keys)


@wasteful("differences", says="one task")
def compares_in_one_partition(old, new, keys):
    return joins_three_times(old.coalesce(1), new.coalesce(1), keys)


@wasteful("differences", says="once for every column")
def joins_column_by_column(old, new, keys):
    def changes(name):
        both = old.select(*keys, F.col(name).alias("was")).join(new, keys)
        return both.where(~F.col("was").eqNullSafe(F.col(name))).select(*keys, F.lit(name))

    first, *others = (changes(name) for name in old.columns if name not in keys)
    found = reduce(lambda a, b: a.union(b), others, first).toDF(*keys, "name").groupBy(*keys)
    changed = found.agg(F.lit("changed"), F.sort_array(F.collect_list("name")))
    return in_three_parts(old, new, keys, lambda a, b: F.lit(False)).union(changed)


@wrong("submit_command", says="my code.zip")
def takes_spaces_for_gaps_between_archives(script, arguments, archives, settings):
    return joins_each_option_to_its_value(script, arguments, " ".join(archives).split(), settings)


@wrong("count_by_name", says="other")
def always_has_a_row_for_the_others(flights, names):
    known = F.coalesce(F.col("carrier").isin(list(names)), F.lit(False))
    others = flights.where(~known).agg(F.lit("other"), F.count("*"))
    return chains_conditions(flights.where(known), names).union(others)


@wrong("count_by_name", says="KLM")
def takes_a_code_for_a_name(flights, names):
    named = flights.replace(names, subset="carrier") if names else flights
    return chains_conditions(named, {name: name for name in names.values()})


@wrong("differences", says="wrong")
def lists_the_columns_as_new_has_them(old, new, keys):
    changed = F.filter(F.lit(new.columns), lambda name: F.array_contains("columns", name))
    return joins_three_times(old, new, keys).withColumn("columns", changed)


@wrong("differences", says="wrong")
def trusts_a_hash_that_skips_nulls(old, new, keys):
    was, now = (table.select(*keys, F.xxhash64(*old.columns).alias("hash")) for table in (old, new))
    return joins_three_times(old, new, keys).join(was.join(now, [*keys, "hash"]), keys, "anti")


@wrong("examine_league", says="the mean of no delays")
def takes_a_mean_of_zero_for_null(league):
    rows = sorted(league_of(league, AWKWARD).fillna(0).collect())
    assert rows == [("GL", 1, 0, 0), ("PF", 5, 2, 15)]


@wrong("submit_command", says="2024")
def drops_a_repeated_argument(script, arguments, archives, settings):
    return joins_each_option_to_its_value(script, dict.fromkeys(arguments), archives, settings)


@wrong("differences", says="wrong")
def expects_the_keys_to_come_first(old, new, keys):
    return joins_three_times(old.drop(*set(old.columns[: len(keys)]) - set(keys)), new, keys)


@wasteful("refunds_due", says="passed through Python")
def dates_every_flight(flights, holidays):
    def with_due(tables):
        for table in tables:
            days = table["day"].to_numpy("datetime64[D]")
            due = np.busday_offset(days, 7, "backward", holidays=holidays)
            yield table.assign(due=due.astype(object))

    marked = flights.select("day", "carrier", F.isnull("delay").alias("lost"))
    dated = marked.mapInPandas(with_due, "day date, carrier string, lost boolean, due date")
    return dated.where("lost").drop("lost")
