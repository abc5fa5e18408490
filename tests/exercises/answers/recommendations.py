import numpy as np
from pyspark.sql import Window
from pyspark.sql import functions as F

from tests.exercises.samples import fair, wasteful, wrong


@wrong("solve_user", says="multiplied by n")
def forgets_n(vectors, stars, reg):
    return np.linalg.solve(vectors.T @ vectors + reg * np.eye(vectors.shape[1]), vectors.T @ stars)


@wrong("solve_user", says="regularisation is missing")
def plain_least_squares(vectors, stars, reg):
    return np.linalg.lstsq(vectors, stars)[0]


def sums(row, known, reg):
    vector = known[row[1]]
    return np.column_stack([np.outer(vector, vector) + reg * np.eye(len(vector)), row[2] * vector])


def solved(system):
    return np.linalg.solve(system[:, :-1], system[:, -1])


@fair("half_step")
def adds_up_the_equations(triples, known, reg):
    systems = triples.map(lambda row: (row[0], sums(row, known, reg)))
    return systems.reduceByKey(np.add).mapValues(solved)


@wrong("half_step", says="all of their ratings")
def solves_each_rating(triples, known, reg):
    return triples.map(lambda row: (row[0], solved(sums(row, known, reg))))


@wrong("half_step", says="expected")
def fixes_the_regularisation(triples, known, reg):
    return adds_up_the_equations(triples, known, 0.05)


@wasteful("half_step", says="driver")
def solves_on_the_driver(triples, known, reg):
    systems = {}
    for row in triples.collect():
        systems[row[0]] = systems.get(row[0], 0) + sums(row, known, reg)
    return triples.context.parallelize([(user, solved(s)) for user, s in systems.items()])


def best(scores, n):
    order = Window.partitionBy("userId").orderBy(F.desc("prediction"), "movieId")
    return scores.withColumn("n", F.row_number().over(order)).where(F.col("n") <= n).drop("n")


@wrong("top_unseen", says="already rated")
def offers_what_was_seen(scores, ratings, n):
    return best(scores, n)


@wrong("top_unseen", says="somebody else")
def joins_on_the_film_alone(scores, ratings, n):
    return best(scores.join(ratings, "movieId", "anti"), n)


@wrong("rating_error", says="square root")
def forgets_the_root(predictions):
    return predictions.dropna().selectExpr("avg(pow(rating - prediction, 2))").first()[0]


@wrong("rating_error", says="NaN reached")
def keeps_nan(predictions):
    return predictions.selectExpr("sqrt(avg(pow(rating - prediction, 2)))").first()[0]


@wrong("film_mean_predictions", says="no prediction")
def has_no_fallback(training, test):
    means = training.groupBy("movieId").agg(F.avg("rating").alias("prediction"))
    return test.join(means, "movieId", "left")


@wrong("film_mean_predictions", says="cheating")
def peeks(training, test):
    return has_no_fallback(test, test)


@wrong("precision", says="never rated")
def counts_only_rated_offers(offers, test):
    rated = offers.join(test, ["userId", "movieId"])
    return rated.selectExpr("coalesce(avg(int(rating >= 4)), 0d)").first()[0]


@wrong("precision", says="exactly 4")
def wants_more_than_four(offers, test):
    return offers.join(test.where("rating > 4"), ["userId", "movieId"]).count() / offers.count()


wrong("with_twice_the_ratings", says="wrong")(lambda: "longer")
wrong("with_twice_the_ratings", says="wrong")(lambda: "shorter")


def by_windows(training, test, damping, films_first=True, least=0.5):
    mean = training.agg(F.avg("rating")).first()[0]

    def offset(miss, key):
        own = Window.partitionBy(key)
        return F.sum(miss).over(own) / (F.count("*").over(own) + damping)

    miss = F.col("rating") - mean
    rows = training.withColumn("film", offset(miss, "movieId"))
    rows = rows.withColumn("user", offset(miss - F.col("film") * int(films_first), "userId"))
    for key, name in [("movieId", "film"), ("userId", "user")]:
        test = test.join(rows.groupBy(key).agg(F.max(name).alias(name)), key, "left").fillna(0)
    guess = F.least(F.greatest(mean + F.col("film") + F.col("user"), F.lit(least)), F.lit(5))
    return test.withColumn("prediction", guess).drop("film", "user")


fair("offset_predictions")(by_windows)


@wasteful("offset_predictions", says="driver")
def passes_through_the_driver(training, test, damping):
    rows = by_windows(training, test, damping)
    return test.sparkSession.createDataFrame(rows.collect(), rows.schema)


@wrong("offset_predictions", says="taken away")
def finds_the_offsets_apart(training, test, damping):
    return by_windows(training, test, damping, films_first=False)


@wrong("offset_predictions", says="expected")
def clips_at_zero(training, test, damping):
    return by_windows(training, test, damping, least=0)


@wasteful("offset_predictions", says="a row for each user")
def broadcasts_the_users(training, test, damping):
    mean = training.agg(F.avg("rating")).first()[0]
    weight = F.count("*") + damping
    films = training.groupBy("movieId").agg((F.sum(F.col("rating") - mean) / weight).alias("film"))
    left = F.sum(F.col("rating") - mean - F.col("film")) / weight
    users = training.join(films, "movieId").groupBy("userId").agg(left.alias("user"))
    known = test.join(films, "movieId", "left").join(F.broadcast(users), "userId", "left").fillna(0)
    guess = F.expr(f"least(greatest(film + `user` + {mean}, 0.5), 5)")
    return known.select(*test.columns, guess.alias("prediction"))


@wrong("half_step", says="IndexError")
def takes_a_film_for_a_position(triples, known, reg):
    return adds_up_the_equations(triples, np.array(list(known.values())), reg)


@wrong("half_step", says="expected")
def always_regularises_by_a_tenth(triples, known, reg):
    return adds_up_the_equations(triples, known, 0.1)


@wrong("offset_predictions", says="expected")
def drops_a_repeated_row(training, test, damping):
    return by_windows(training, test.distinct(), damping)


@wrong("precision", says="expected")
def counts_only_the_users_in_test(offers, test):
    hits = offers.join(test.where("rating >= 4"), ["userId", "movieId"])
    return hits.count() / offers.join(test, "userId", "semi").count()


@wasteful("precision", says="broadcast")
def broadcasts_the_high_ratings(offers, test):
    hits = offers.join(F.broadcast(test.where("rating >= 4")), ["userId", "movieId"])
    return hits.count() / offers.count()


@wasteful("half_step", says="shuffle")
def shuffles_the_vectors(triples, known, reg):
    def solve(rated):
        vectors, stars = map(np.array, zip(*rated))
        fine = reg * len(stars) * np.eye(vectors.shape[1])
        return np.linalg.solve(vectors.T @ vectors + fine, vectors.T @ stars)

    return triples.map(lambda row: (row[0], (known[row[1]], row[2]))).groupByKey().mapValues(solve)
