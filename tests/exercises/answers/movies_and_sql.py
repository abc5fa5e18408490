import re

from pyspark.sql import Window
from pyspark.sql import functions as F

from tests.exercises.samples import fair, wasteful, wrong


@wrong("split_title", says="part of the title")
def stops_at_the_year(text):
    found = re.match(r"(.+? \([\d?]{4}[/IVX]*\))(.*)", text)
    return found and (found[1], found[2].strip())


@wrong("split_title", says="[Al (2015)")
def takes_the_last_year(text):
    found = re.match(r"(.+ \([\d?]{4}[/IVX]*\)(?: \((?:TV|V|VG)\))?(?: \{.*\})?)(.*)", text)
    return found and (found[1], found[2].strip())


def fill(rows, name=None):
    for own, value in rows:
        name = own or name
        yield name, value


def last_names(rows):
    return rows.glom().map(lambda part: [name for name, _ in part if name][-1:]).collect()


@wrong("carry_names", says="starts with no name")
def fills_each_partition_alone(rows):
    return rows.mapPartitions(fill)


@wrong("carry_names", says="must pass on")
def looks_back_one_partition(rows):
    starts = [[], *last_names(rows)]
    return rows.mapPartitionsWithIndex(lambda at, part: fill(part, *starts[at]))


@wasteful("carry_names", says="driver")
def fills_on_the_driver(rows):
    return rows.context.parallelize(list(fill(rows.collect())))


@fair("carry_names")
def searches_back(rows):
    lasts = last_names(rows)
    return rows.mapPartitionsWithIndex(lambda at, part: fill(part, *sum(lasts[:at], [])[-1:]))


def names(role, gather):
    return F.sort_array(gather(F.when(F.col("role") == role, F.col("name"))))


@wrong("group_credits", says="listed twice")
def keeps_repeats(credits):
    lists = names("actor", F.collect_list), names("actress", F.collect_list)
    return credits.groupBy("title").agg(*lists).toDF("title", "actors", "actresses")


@wrong("group_credits", says="just that word")
def gives_when_a_string(credits):
    lists = [F.collect_set(F.when(F.col("role") == role, "name")) for role in ("actor", "actress")]
    return credits.groupBy("title").agg(*lists).toDF("title", "actors", "actresses")


@wrong("group_credits", says="columns")
def forgets_to_name_the_columns(credits):
    return credits.groupBy("title").agg(names("actor", F.collect_set), names("x", F.collect_set))


def joined(movies, genres, how):
    sets = genres.groupBy("title").agg(F.sort_array(F.collect_set("genre")).alias("genres"))
    return movies.withColumn("year", F.col("year").try_cast("int")).join(sets, "title", how)


@wrong("join_genres", says="inner join")
def joins_inner(movies, genres):
    return joined(movies, genres, "inner")


@wrong("join_genres", says="coalesce")
def leaves_nulls(movies, genres):
    return joined(movies, genres, "left")


@wrong("film_couples", says="no couples")
def keeps_the_lonely(casts):
    men = casts.withColumn("actor", F.explode_outer("actors"))
    return men.select("title", "actor", F.explode_outer("actresses").alias("actress"))


@wrong("film_couples", says="expected")
def pairs_them_off(casts):
    pairs = casts.select("title", F.inline(F.arrays_zip("actors", "actresses")))
    return pairs.toDF("title", "actor", "actress").dropna()


@wasteful("film_couples", says="same row")
def joins_the_two(casts):
    men = casts.select("title", F.explode("actors").alias("actor"))
    return men.join(casts.select("title", F.explode("actresses").alias("actress")), "title")


@fair("film_couples")
def explodes_in_sql(casts):
    men = casts.selectExpr("title", "explode(actors) AS actor", "actresses")
    return men.selectExpr("title", "actor", "explode(actresses) AS actress")


@wasteful("film_couples", says="through Python")
def by_flat_map(casts):
    rows = casts.rdd.flatMap(lambda f: [(f.title, m, w) for m in f.actors for w in f.actresses])
    return rows.toDF("title string, actor string, actress string")


def counted(films):
    return films.select(F.explode("genres").alias("genre")).groupBy("genre").count()


@wrong("genre_counts", says="everybody")
def ignores_the_name(films, name):
    return counted(films).orderBy(F.desc("count"), "genre")


@wrong("genre_counts", says="wrong order")
def rarest_first(films, name):
    return counted(films.where(F.array_contains("cast", name))).orderBy("count", "genre")


@wrong("couple_films", says="not either")
def takes_either(films, one, other, genre):
    query = """SELECT title FROM {films} WHERE array_contains(genres, :genre)
        AND (array_contains(cast, :one) OR array_contains(cast, :other)) ORDER BY title"""
    return films.sparkSession.sql(query, {"one": one, "other": other, "genre": genre}, films=films)


@wrong("couple_films", says="O'Hara")
def pastes_the_names_in(films, one, other, genre):
    both = f"array_contains(cast, '{one}') AND array_contains(cast, '{other}')"
    return (
        films.where(f"{both} AND array_contains(genres, '{genre}')").select("title").sort("title")
    )


def firsts(films, number):
    roles = films.select(F.explode("cast").alias("name"), "title", "year")
    return roles.withColumn("nth", number).where("nth = 1").drop("nth")


@wrong("first_films", says="nulls sort first")
def keeps_the_undated(films):
    return firsts(films, F.row_number().over(Window.partitionBy("name").orderBy("year", "title")))


@wrong("first_films", says="tie")
def ranks_by_year_alone(films):
    return firsts(films.dropna(), F.rank().over(Window.partitionBy("name").orderBy("year")))


wrong("rows_in_self_join", says="wrong")(lambda: 4)
wrong("rows_in_self_join", says="wrong")(lambda: 16)


@fair("films_without")
def subtracts_the_titles(movies, genres, genre):
    return movies.select("title").subtract(genres.where(genres.genre == genre).select("title"))


@wrong("films_without", says="other genres")
def mends_only_the_nulls(movies, genres, genre):
    joined = movies.join(genres, "title", "left")
    return joined.where(~F.col("genre").eqNullSafe(genre)).select("title").distinct()


@wrong("films_without", says="no genre at all")
def loses_films_with_no_genre(movies, genres, genre):
    own = movies.join(genres, "title").groupBy("title").agg(F.collect_set("genre").alias("all"))
    return own.where(~F.array_contains("all", genre)).select("title")


def best_partners(films, place, *order):
    roles = films.select("title", "year", F.explode("cast").alias("name"))
    pairs = roles.join(roles.select("title", F.col("name").alias("partner")), "title")
    totals = pairs.where("name != partner").groupBy("name", "partner")
    totals = totals.agg(F.count("*").alias("together"), F.min("year").alias("since"))
    window = Window.partitionBy("name").orderBy(F.desc("together"), *order)
    return totals.withColumn("place", place.over(window)).where("place = 1").drop("place")


@fair("closest_partners")
def joins_the_roles_to_themselves(films):
    return best_partners(films, F.rank(), F.asc_nulls_last("since"), "partner")


@wasteful("closest_partners", says="one task")
def pairs_them_in_one_task(films):
    return joins_the_roles_to_themselves(films).coalesce(1)


@wrong("closest_partners", says="nulls sort first")
def lets_an_unknown_year_win(films):
    return best_partners(films, F.row_number(), "since", "partner")


@wrong("closest_partners", says="expected")
def keeps_tied_partners(films):
    return best_partners(films, F.rank(), F.asc_nulls_last("since"))


def split_by(text, numeral="IVX", ending=r"(?: \((?:TV|V|VG)\))?(?: \{.*?\})?"):
    found = re.match(rf"(.+? \([\d?]{{4}}(?:/[{numeral}]+)?\){ending})(.*)", text)
    return found and (found[1], found[2].strip())


wrong("split_title", says="/XI")(lambda text: split_by(text, numeral="IV"))


@wrong("split_title", says="(TV) {Pilot}")
def takes_a_medium_or_an_episode(text):
    return split_by(text, ending=r"(?: \((?:TV|V|VG)\)| \{.*?\})?")


@wrong("split_title", says="(voice)")
def takes_any_word_for_a_medium(text):
    return split_by(text, ending=r"(?: \(\w+\))?(?: \{.*?\})?")


@wrong("group_credits", says="'eta'")
def tidies_the_titles(credits):
    lists = names("actor", F.collect_set), names("actress", F.collect_set)
    return credits.groupBy(F.initcap("title")).agg(*lists).toDF("title", "actors", "actresses")


@wrong("join_genres", says="1995-????")
def takes_any_four_digits(movies, genres):
    dated = movies.withColumn("year", F.regexp_extract("year", r"\d{4}", 0))
    return joined(dated, genres, "left").withColumn("genres", F.coalesce("genres", F.array()))


@wrong("first_films", says="None")
def gives_an_empty_cast_a_debut(films):
    roles = films.dropna().select(F.explode_outer("cast").alias("name"), "year", "title")
    return (
        roles.groupBy("name").agg(F.min(F.struct("year", "title")).alias("f")).select("name", "f.*")
    )


@wrong("closest_partners", says="'ed'")
def takes_names_in_any_case_for_one(films):
    return joins_the_roles_to_themselves(films).where("lower(name) != lower(partner)")


def exploding(films, one, other, genre, names, tests):
    views = " ".join(f"LATERAL VIEW explode(`cast`) AS {name}" for name in names)
    query = f"""SELECT title FROM {{films}} {views} LATERAL VIEW explode(genres) AS g
        WHERE g = :genre GROUP BY title HAVING {tests} ORDER BY title"""
    args = {"one": one, "other": other, "genre": genre}
    return films.sparkSession.sql(query, args=args, films=films)


@fair("couple_films")
def gives_each_person_a_row(*arguments):
    return exploding(*arguments, "a", "any(a = :one) AND any(a = :other)")


@wasteful("couple_films", says="copied many times")
def pairs_everyone_in_every_cast(*arguments):
    return exploding(*arguments, "ab", "any(a = :one AND b = :other)")


@wrong("split_title", says="expected")
def takes_any_number_for_a_year(text):
    found = re.match(r"(.+? \([\d?]+[/IVX]*\)(?: \((?:TV|V|VG)\))?(?: \{.*?\})?)(.*)", text)
    return found and (found[1], found[2].strip())


@wrong("carry_names", says="expected")
def wraps_round_to_the_last_partition(rows):
    lasts = last_names(rows)
    starts = [lasts[at - 1] or sum(lasts[:at], [])[-1:] for at in range(len(lasts))]
    return rows.mapPartitionsWithIndex(lambda at, part: fill(part, *starts[at]))


@wasteful("carry_names", says="in one job")
def asks_each_partition_in_turn(rows):
    def last(part):
        return [name for name, _ in part if name][-1:]

    lasts = [rows.context.runJob(rows, last, [at]) for at in range(rows.getNumPartitions())]
    return rows.mapPartitionsWithIndex(lambda at, part: fill(part, *sum(lasts[:at], [])[-1:]))


@wrong("films_without", says="Crime Drama")
def matches_the_start_of_a_genre(movies, genres, genre):
    unwanted = genres.where(F.col("genre").startswith(genre))
    return movies.join(unwanted, "title", "anti").select("title")


@wasteful("films_without", says="broadcast")
def broadcasts_the_films_of_the_genre(movies, genres, genre):
    unwanted = genres.where(F.col("genre") == genre)
    return (
        movies.join(F.broadcast(unwanted), "title", "left").where("genre IS NULL").select("title")
    )


@wasteful("genre_counts", says="shuffled")
def counts_for_everyone_first(films, name):
    pairs = films.withColumn("person", F.explode("cast")).withColumn("genre", F.explode("genres"))
    own = pairs.groupBy("person", "genre").count().cache().where(F.col("person") == name)
    return own.drop("person").orderBy(F.desc("count"), "genre")


@wasteful("group_credits", says="passed through Python")
def sorts_each_cast_in_python(credits):
    tidy = F.udf(lambda cast: sorted(cast), "array<string>")
    casts = [F.when(F.col("role") == role, F.col("name")) for role in ("actor", "actress")]
    lists = [tidy(F.collect_set(cast)) for cast in casts]
    return credits.groupBy("title").agg(*lists).toDF("title", "actors", "actresses")
