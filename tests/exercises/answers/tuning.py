from pyspark.sql import Window
from pyspark.sql import functions as F

from tests.exercises.samples import fair, wasteful, wrong


def by_region(rows, total):
    return rows.groupBy("region").agg(total.alias("cents"))


@fair("region_takings")
def adds_up_first(orders, shops):
    each = orders.groupBy("shop").agg(F.sum("cents").alias("cents"))
    return by_region(each.join(shops, "shop"), F.sum("cents"))


@wasteful("region_takings", says="shuffled")
def as_it_was(orders, shops):
    return by_region(orders.join(shops, "shop"), F.sum("cents"))


@wrong("region_takings", says="counts the orders")
def counts_orders(orders, shops):
    return by_region(orders.join(F.broadcast(shops), "shop"), F.count("cents"))


@wrong("region_takings", says="None")
def keeps_unplaced_shops(orders, shops):
    return by_region(orders.join(F.broadcast(shops), "shop", "left"), F.sum("cents"))


@fair("with_cards")
def scatters_the_guests(orders, customers):
    keyed = orders.withColumn("key", F.coalesce("customer", -1 - F.col("id")))
    return keyed.join(customers.withColumnRenamed("customer", "key"), "key", "left").drop("key")


@wasteful("with_cards", says="one task got most")
def plain_left_join(orders, customers):
    return orders.join(customers, "customer", "left")


@wasteful("with_cards", says="were broadcast")
def broadcasts_the_customers(orders, customers):
    return orders.join(F.broadcast(customers), "customer", "left")


@wrong("with_cards", says="guests' orders are missing")
def drops_the_guests(orders, customers):
    return orders.where("customer IS NOT NULL").join(customers, "customer", "left")


@wrong("with_cards", says="has no card")
def inner_join_for_the_rest(orders, customers):
    guests = orders.where("customer IS NULL")
    return orders.join(customers, "customer").unionByName(guests, allowMissingColumns=True)


wrong("shuffles_with_buckets", says="wrong")(lambda: 1)
wrong("shuffles_with_buckets", says="wrong")(lambda: 2)


@fair("with_family")
def splits(orders):
    return orders.withColumn("family", F.split(F.lower("code"), "-")[0])


@wasteful("with_family", says="Python")
def still_a_udf(orders):
    return orders.withColumn("family", F.udf(lambda c: c and c.split("-")[0].lower())("code"))


@wrong("with_family", says="lower case")
def keeps_the_case(orders):
    return orders.withColumn("family", F.substring_index("code", "-", 1))


@wrong("with_family", says="wrong")
def first_three_letters(orders):
    return orders.withColumn("family", F.lower(F.substring("code", 1, 3)))


def report(orders, is_big):
    spent = orders.groupBy("customer").agg(F.sum("cents").alias("n"))
    row = spent.agg(F.count("n"), F.sum(is_big.cast("int")), F.max("n")).collect()[0]
    return dict(zip(["customers", "big", "most"], row))


@fair("spending_report")
def sums_a_flag(orders, big):
    return report(orders.dropna(subset="customer"), F.col("n") >= big)


@wasteful("spending_report", says="one action")
def three_actions(orders, big):
    spent = orders.dropna(subset="customer").groupBy("customer").agg(F.sum("cents").alias("n"))
    most = spent.agg(F.max("n")).first()[0]
    return {"customers": spent.count(), "big": spent.where(spent.n >= big).count(), "most": most}


@wrong("spending_report", says="guests were counted")
def counts_the_guests(orders, big):
    return report(orders, F.col("n") >= big)


@wrong("spending_report", says="exactly `big`")
def strictly_more(orders, big):
    return report(orders.dropna(subset="customer"), F.col("n") > big)


@fair("orders_in_thousand")
def in_sql(orders, thousand):
    return orders.where(f"id >= {thousand} * 1000 AND id < ({thousand} + 1) * 1000")


@wasteful("orders_in_thousand", says="bare column")
def still_divides(orders, thousand):
    return orders.where(F.floor(orders.id / 1000) == thousand)


@wrong("orders_in_thousand", says="next thousand")
def between_includes_both(orders, thousand):
    return orders.where(orders.id.between(1000 * thousand, 1000 * (thousand + 1)))


@wrong("orders_in_thousand", says="7000")
def loses_the_first(orders, thousand):
    return orders.where((orders.id > 1000 * thousand) & (orders.id < 1000 * thousand + 1000))


@fair("save_by_day")
def by_ranges_of_days(orders, folder):
    orders.repartitionByRange(4, "day").write.parquet(folder, partitionBy="day")


@wasteful("save_by_day", says="one task")
def in_one_task(orders, folder):
    orders.coalesce(1).write.partitionBy("day").parquet(folder)


@wrong("save_by_day", says="should hold one")
def a_file_a_task(orders, folder):
    orders.write.partitionBy("day").parquet(folder)


@wrong("save_by_day", says="a folder for each day")
def no_folders(orders, folder):
    orders.repartition("day").write.parquet(folder)


def plan(machines, cores, mb, least, driver):
    count = (cores - 1) // min(5, cores - 1)
    share = (mb - 1024) / count
    heap = int(min(share * 10 / 11, share - least))
    return {"executors": machines * count - driver, "cores": min(5, cores - 1), "heap_mb": heap}


fair("executor_plan")(lambda machines, cores, mb: plan(machines, cores, mb, 384, 1))
wrong("executor_plan", says="driver needs")(
    lambda machines, cores, mb: plan(machines, cores, mb, 384, 0)
)
wrong("executor_plan", says="384")(lambda machines, cores, mb: plan(machines, cores, mb, 0, 1))


def takings(orders, shops):
    family = F.lower(F.split("code", "-")[0]).alias("family")
    each = orders.groupBy("shop", family).agg(F.sum("cents").alias("cents")).join(shops, "shop")
    return each.groupBy("region", "family").agg(F.sum("cents").alias("cents"))


@fair("best_sellers")
def least_struct(orders, shops):
    best = F.min(F.struct((-F.col("cents")).alias("cents"), "family")).alias("best")
    rows = takings(orders, shops).groupBy("region").agg(best, F.sum("cents").alias("total"))
    return rows.selectExpr(
        "region", "best.family", "-best.cents AS cents", "-best.cents / total AS share"
    )


@wrong("best_sellers", says="the first wins")
def greatest_struct(orders, shops):
    best = F.max(F.struct("cents", "family")).alias("best")
    rows = takings(orders, shops).groupBy("region").agg(best, F.sum("cents").alias("total"))
    return rows.selectExpr("region", "best.*", "best.cents / total AS share")


@wrong("best_sellers", says="wrong")
def keeps_ties(orders, shops):
    region = Window.partitionBy("region")
    rows = takings(orders, shops).withColumn("share", F.col("cents") / F.sum("cents").over(region))
    return rows.withColumn("most", F.max("cents").over(region)).where("cents = most").drop("most")


@fair("with_cards")
def salts_every_order(orders, customers):
    salts = F.broadcast(orders.sparkSession.range(8).toDF("salt"))
    salted = orders.withColumn("salt", F.pmod("id", F.lit(8)))
    return salted.join(customers.crossJoin(salts), ["customer", "salt"], "left").drop("salt")


@fair("with_cards")
def salts_at_random(orders, customers):
    copies = customers.withColumn("salt", F.explode(F.sequence(F.lit(0), F.lit(7))))
    salted = orders.withColumn("salt", (F.rand(1) * 8).cast("int"))
    return salted.join(copies, ["customer", "salt"], "left").drop("salt")


@wrong("with_cards", says="wrong")
def takes_a_guest_for_customer_zero(orders, customers):
    keyed = orders.withColumn("key", F.coalesce("customer", -F.col("id")))
    return keyed.join(customers.withColumnRenamed("customer", "key"), "key", "left").drop("key")


@wrong("with_family", says="CAFÉ")
def keeps_only_ascii_words(orders):
    return orders.withColumn("family", F.lower(F.regexp_extract("code", r"^[\w.]*", 0)))


@wrong("executor_plan", says="wrong")
def takes_all_five_cores(machines, cores, mb):
    return plan(machines, cores, mb, 384, 1) | {"cores": 5 if cores >= 5 else cores - 1}


@wrong("executor_plan", says="wrong")
def rounds_the_heap(machines, cores, mb):
    share = (mb - 1024) / max(1, (cores - 1) // 5)
    return plan(machines, cores, mb, 384, 1) | {"heap_mb": round(min(share / 1.1, share - 384))}


@wrong("best_sellers", says="wrong")
def matches_the_most_of_any_region(orders, shops):
    rows = takings(orders, shops)
    most = rows.groupBy("region").agg(F.max("cents").alias("cents")).select("cents")
    totals = rows.groupBy("region").agg(F.sum("cents").alias("total"))
    best = rows.join(most, "cents", "semi").groupBy("region", "cents")
    best = best.agg(F.min("family").alias("family")).join(totals, "region")
    return best.selectExpr("region", "family", "cents", "cents / total AS share")


@wrong("region_takings", says="crashes")
def keeps_the_total_in_an_int(orders, shops):
    return by_region(orders.join(F.broadcast(shops), "shop"), F.sum("cents").cast("int"))


@wrong("spending_report", says="wrong")
def leaves_out_refunds(orders, big):
    return sums_a_flag(orders.where("cents >= 0"), big)


@wasteful("orders_in_thousand", says="bare column")
def has_one_bare_bound(orders, thousand):
    return orders.where((orders.id / 1000 >= thousand) & (orders.id < 1000 * thousand + 1000))


@wrong("orders_in_thousand", says="None")
def drops_orders_with_a_null(orders, thousand):
    return in_sql(orders.dropna(), thousand)


@wasteful("spending_report", says="reached the driver")
def fetches_each_total(orders, big):
    spent = orders.dropna(subset="customer").groupBy("customer").agg(F.sum("cents").alias("spent"))
    having = dict(spent.groupBy("spent").count().collect())
    large = sum(n for total, n in having.items() if total >= big)
    return {"customers": sum(having.values()), "big": large, "most": max(having)}


@wasteful("region_takings", says="actions")
def runs_a_job_for_each_region(orders, shops):
    placed, rows = orders.join(F.broadcast(shops), "shop"), []
    for (region,) in shops.select("region").distinct().collect():
        cents = placed.where(placed.region == region).agg(F.sum("cents")).first()[0]
        rows += [] if cents is None else [(region, cents)]
    return orders.sparkSession.createDataFrame(rows, "region string, cents long")
