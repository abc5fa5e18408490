from pyspark.sql import Window
from pyspark.sql import functions as F

from tests.exercises.samples import fair, wasteful, wrong


def found(plots, text):
    terms = F.regexp_extract_all(text, F.lit(r"[\p{L}\p{N}]+"), 0)
    return plots.select("title", F.explode(terms).alias("term"))


@wrong("term_counts", says="lower case")
def keeps_capitals(plots):
    return found(plots, "plot").groupBy("title", "term").agg(F.count("*").alias("tf"))


@wrong("term_counts", says="only once")
def makes_a_set(plots):
    return found(plots, F.lower("plot")).distinct().withColumn("tf", F.lit(1))


def idf(counts, n, df):
    return counts.groupBy("term").agg(F.log((n + 1) / (df + 1)).alias("idf"))


@wrong("inverse_frequencies", says="df counts plots")
def sums_the_uses(counts):
    return idf(counts, counts.select("title").distinct().count(), F.sum("tf"))


@wrong("inverse_frequencies", says="not of rows")
def counts_rows(counts):
    return idf(counts, counts.count(), F.count("*"))


def weighed(counts, idf):
    return counts.join(idf.where("idf > 0"), "term").selectExpr("title", "term", "tf * idf weight")


@wrong("unit_vectors", says="not divided")
def leaves_the_length(counts, idf):
    return weighed(counts, idf)


@wrong("unit_vectors", says="plain sum")
def makes_them_sum_to_one(counts, idf):
    total = F.sum("weight").over(Window.partitionBy("title"))
    return weighed(counts, idf).withColumn("weight", F.col("weight") / total)


def ranked(vectors, query, score="weight * wanted"):
    shared = vectors.join(query.toDF("term", "wanted"), "term")
    scores = shared.groupBy("title").agg(F.sum(F.expr(score)).alias("score"))
    return scores.orderBy(F.desc("score"), "title")


@wrong("best_matches", says="query's weight")
def ignores_the_querys_weights(vectors, query, n):
    return ranked(vectors, query, "weight").limit(n)


@wrong("best_matches", says="best n")
def returns_everything(vectors, query, n):
    return ranked(vectors, query)


@wrong("films_like", says="for itself")
def finds_itself(vectors, title, n):
    return ranked(vectors, vectors.where(F.col("title") == title).drop("title")).limit(n)


@wrong("films_like", says="before the limit")
def drops_itself_too_late(vectors, title, n):
    return finds_itself(vectors, title, n).where(F.col("title") != title)


@wrong("top_terms", says="lightest")
def sorts_upwards(centre, vocabulary, n):
    return [term for _, term in sorted(zip(centre, vocabulary))[:n]]


@wrong("top_terms", says="ties in reverse")
def reverses_everything(centre, vocabulary, n):
    return [term for _, term in sorted(zip(centre, vocabulary), reverse=True)[:n]]


wrong("films_that_match", says="wrong")(lambda: 3)
wrong("films_that_match", says="wrong")(lambda: 0)


def mean_over_others(totals, clusters, how="left"):
    others = F.count("*").over(Window.partitionBy("cluster")) - 1
    films = clusters.withColumn("others", others).where("others > 0")
    fit = F.coalesce("total", F.lit(0)) / F.col("others")
    return films.join(totals, "title", how).select("title", fit.alias("fit"))


def against_the_sum(vectors, clusters, part="weight * (whole - weight)"):
    placed = vectors.join(clusters, "title")
    sums = placed.groupBy("cluster", "term").agg(F.sum("weight").alias("whole"))
    parts = placed.join(sums, ["cluster", "term"])
    return parts.groupBy("title").agg(F.sum(F.expr(part)).alias("total"))


@fair("cluster_fit")
def joins_the_sums(vectors, clusters):
    return mean_over_others(against_the_sum(vectors, clusters), clusters)


@wasteful("cluster_fit", says="paired in every way")
def pairs_the_films(vectors, clusters):
    placed = vectors.join(clusters, "title").select("cluster", "term", "title", "weight")
    pairs = placed.join(placed.toDF("cluster", "term", "other", "theirs"), ["cluster", "term"])
    total = F.sum(F.col("weight") * F.col("theirs")).alias("total")
    return mean_over_others(pairs.where("title != other").groupBy("title").agg(total), clusters)


@wrong("cluster_fit", says="expected")
def keeps_itself_in_the_sum(vectors, clusters):
    return mean_over_others(against_the_sum(vectors, clusters, "weight * whole"), clusters)


@wrong("cluster_fit", says="was lost")
def loses_a_film_with_no_terms(vectors, clusters):
    return mean_over_others(against_the_sum(vectors, clusters), clusters, "inner")


@wrong("best_matches", says="'Net'")
def adds_equal_products_once(vectors, query, n):
    shared = vectors.join(query.withColumnRenamed("weight", "wanted"), "term")
    scores = shared.groupBy("title").agg(F.expr("sum(DISTINCT weight * wanted) AS score"))
    return scores.orderBy(F.desc("score"), "title").limit(n)


@wrong("term_counts", says="'Oar'")
def drops_a_repeated_plot(plots):
    once = found(plots.dropDuplicates(["plot"]), F.lower("plot"))
    return once.groupBy("title", "term").agg(F.count("*").alias("tf"))


@wrong("top_terms", says="n: 0")
def slices_from_the_end(centre, vocabulary, n):
    return [term for _, term in sorted(zip(-centre, vocabulary), reverse=True)[-n:]][::-1]


@wrong("top_terms", says="1e-07")
def rounds_the_weights(centre, vocabulary, n):
    return [term for _, term in sorted(zip(-centre.round(6), vocabulary))[:n]]


@wrong("cluster_fit", says="expected")
def loses_a_cluster_with_no_terms(vectors, clusters):
    with_terms = vectors.join(clusters, "title").select("cluster")
    return joins_the_sums(vectors, clusters.join(with_terms, "cluster", "semi"))


@wrong("top_terms", says="ship")
def breaks_ties_by_the_first_letter(centre, vocabulary, n):
    ranked = sorted(zip(-centre, vocabulary), key=lambda pair: (pair[0], pair[1][0]))
    return [term for _, term in ranked[:n]]


@wasteful("cluster_fit", says="broadcast")
def broadcasts_the_clusters(vectors, clusters):
    return joins_the_sums(vectors.join(F.broadcast(clusters), "title", "semi"), clusters)


@wasteful("inverse_frequencies", says="gathers titles")
def lists_the_titles(counts):
    n = counts.select("title").distinct().count()
    df = F.size(F.collect_set("title"))
    return counts.groupBy("term").agg(F.log((n + 1) / (df + 1)).alias("idf"))


@wasteful("best_matches", says="driver")
def ranks_the_matches_on_the_driver(vectors, query, n):
    shared = vectors.join(query.withColumnRenamed("weight", "wanted"), "term")
    scores = shared.groupBy("title").agg(F.expr("sum(weight * wanted) AS score"))
    best = sorted(scores.collect(), key=lambda row: (-row.score, row.title))[:n]
    return vectors.sparkSession.createDataFrame(best, scores.schema)


@wasteful("best_matches", says="what it shuffled")
def scores_every_film(vectors, query, n):
    joined = vectors.join(query.withColumnRenamed("weight", "wanted"), "term", "left")
    scores = joined.groupBy("title").agg(F.expr("sum(weight * wanted) AS score"))
    return scores.dropna().orderBy(F.desc("score"), "title").limit(n)
