"""Lesson 07: parsing IMDb's lists, then grouping, joining and asking with DataFrames."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from itertools import accumulate, permutations, product
from random import Random
from string import ascii_uppercase
from typing import Any

import labkit
from labkit.exercises.inputs import frame
from labkit.exercises.methods import requiring
from labkit.exercises.model import Budget, Case, Exercise, Limit

Rows = list[tuple[Any, ...]]

_MEN, _WOMEN = ["Al", "Alan", "Bo", "Jo O'Hara"], ["Cy", "Di", "Zoë"]
_AWKWARD = 'Ed "Ned" O\'Neil \\ {1} :x 5%'
_GENRES = ["Comedy", "Crime", "Horror", "Western"]
_FILMS = frame("title string, year int, genres array<string>, cast array<string>")
_SHELF = [
    ("Beta", 1990, ["Horror", "Western"], ["Al", "Cy"]),
    ("Alpha", 1990, ["Crime", "Western"], ["Al", "Cy", "Jo O'Hara"]),
    ("Gamma", None, ["Western"], ["Al", "Bo"]),
    ("Zeta", 1985, ["Comedy"], ["Cy", "Jo O'Hara"]),
]
_NAMESAKES = [
    ("Theta", 1991, ["Crime"], ["Al", _AWKWARD]),
    ("Eta", 1990, ["Crime"], ["Alan", _AWKWARD]),
    ("Iota", 1992, ["True Crime"], ["Al", _AWKWARD]),
    ("Delta", 1993, ["Crime"], ["al", _AWKWARD]),
    ("Chi", None, ["Children's", "Crime"], ["Al", _AWKWARD]),
]
_ONE_SIZE = (12,)  # Each case costs a query.

_NAMES = [
    "Heat",
    "2001",
    "Café (Almost) Paradise",
    "[Film #9]",
    '"Night Ward"',
    "Good, The",
    "Area (51)",
    "Why (?)",
    "Zip (90210)",
    "(500) Days",
    "M",
]
_YEARS = ["(1995)", "(????)", "(1988/II)", "(2004/XI)", "(????/IV)", "(1895)", "(2012/XXVIII)"]
_ENDINGS = ["", " (TV)", " (V)", " (VG)", " {Pilot (#1.1)}", " (TV) {Pilot}"]
_RESTS = ["", "\t\tHorror ", "  (voice)  [Al]", "  [Al (2015)]  <1>", "\t1995-????"]


def _split_title(text: str, endings: Iterable[str] = _ENDINGS) -> tuple[str, str] | None:
    titles = [f"{name} {year}{end}" for name, year, end in product(_NAMES, _YEARS, endings)]
    title = max(filter(text.startswith, titles), key=len, default=None)
    return (title, text.removeprefix(title).strip()) if title else None


def _credit(rng: Random, size: int) -> Case:
    """Each name, year and ending has its turn, as the size goes up."""
    name, year, ending = (part[size % len(part)] for part in (_NAMES, _YEARS, _ENDINGS))
    return (f"{name} {year}{ending}{rng.choice(_RESTS)}",)


def _carry(rows: Rows) -> Rows:
    names: Iterable[Any] = accumulate((name for name, _ in rows), lambda above, own: own or above)
    return [(name, value) for name, (_, value) in zip(names, rows)]


def _carry_within(rows: Rows, reach: int) -> Rows:
    """Fill each of Spark's partitions from itself and the `reach` partitions before it."""
    parts = _in_four(rows).glom().collect()
    filled = (_carry(sum(parts[max(0, at - reach) : at + 1], [])) for at in range(len(parts)))
    return [row for part, own in zip(filled, parts) for row in part[len(part) - len(own) :]]


def _in_four(rows: Rows) -> Any:
    """The rows in four partitions, with an empty one after the first."""
    sc, cut = labkit.context(), len(rows) // 4
    return sc.union(
        [sc.parallelize(rows[:cut], 1), sc.parallelize([], 1), sc.parallelize(rows[cut:], 3)]
    )


def _careers(rng: Random, size: int) -> Case:
    return ([(rng.choice(_MEN) if rng.random() < 0.2 else None, n) for n in range(size)],)


def _long_careers(rng: Random, size: int) -> Case:
    return ([(None if n % 3 else rng.randbytes(20).hex(), n) for n in range(size // 2)],)


def _group(credits: Rows, keep: Callable[[Any], Any] = set) -> Rows:
    def names(title: str, role: str) -> list[str]:
        return sorted(keep(row[1] for row in credits if (row[0], row[2]) == (title, role)))

    titles = {title for title, _, _ in credits}
    return [(title, names(title, "actor"), names(title, "actress")) for title in titles]


def _large_casts(rng: Random, size: int) -> Case:
    roles = rng.choices(["actor", "actress"], k=size)
    return ([(f"Film {n % (size // 100)}", f"Name {n}", role) for n, role in enumerate(roles)],)


def _credits(rng: Random, size: int) -> Case:
    names = rng.choices(_MEN + _WOMEN, k=size)
    return (
        [
            (f"Film {rng.randrange(size // 3)}", n, "actor" if n in _MEN else "actress")
            for n in names
        ],
    )


def _join(movies: Rows, genres: Rows) -> Rows:
    years = {"1990": 1990, "2004": 2004}
    return [
        (title, years.get(year), sorted({genre for own, genre in genres if own == title}))
        for title, year in movies
    ]


def _lists(rng: Random, size: int) -> Case:
    titles = [f"Film {n}" for n in range(size // 2 + 1)]
    movies = [(title, rng.choice(["1990", "2004", "????"])) for title in titles[1:]]
    return movies, [(rng.choice(titles[:-1]), rng.choice(_GENRES)) for _ in range(size)]


def _mostly_horror(rng: Random, size: int) -> Case:
    movies, genres = _lists(rng, size // 2)
    return movies, genres + [(title, "Horror") for title, _ in movies[len(movies) // 8 :]], "Horror"


def _couples(casts: Rows, pair: Callable[..., Any] = product) -> Rows:
    return [(title, *couple) for title, men, women in casts for couple in pair(men, women)]


def _some(rng: Random, choices: list[str]) -> list[str]:
    return sorted(rng.sample(choices, rng.randint(0, len(choices))))


def _casts(rng: Random, size: int) -> Case:
    return ([(f"Film {n}", _some(rng, _MEN), _some(rng, _WOMEN)) for n in range(size)],)


def _films(rng: Random, size: int, genres: list[str] = _GENRES) -> Rows:
    return [
        (f"Film {n}", rng.choice([None, 1990, 1991]), _some(rng, genres), _some(rng, _MEN))
        for n in rng.sample(range(8 * size), size)
    ]


def _many_people(rng: Random, size: int) -> Case:
    def cast() -> list[str]:
        return [f"Actor {n}" for n in rng.sample(range(size // 4), 3)] + ["Star"] * (
            rng.random() < 0.15
        )

    return ([(*film[:3], cast()) for film in _films(rng, size // 4)],)


def _genre_counts(films: Rows, name: str | None) -> Rows:
    counts = Counter(g for *_, genres, cast in films if name in (None, *cast) for g in genres)
    return sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))


def _many_genres(rng: Random, size: int) -> Case:
    """Most people are in one film, so to count for everyone costs far more than for one."""
    films = _films(rng, size // 2, [*ascii_uppercase[:12]])
    return [(*film, [*cast, f"Star of {film[0]}"]) for *film, cast in films] + _SHELF, "Al"


def _with_extras(films: Rows) -> Rows:
    """Casts so large that their pairs far outnumber their people."""
    return [(*film, [*cast, *(f"Extra {n}" for n in range(6))]) for *film, cast in films]


def _shared(films: Rows, one: str, other: str, genre: str, need: Callable[..., bool] = all) -> Rows:
    return sorted(
        (title,)
        for title, _, genres, cast in films
        if genre in genres and need([one in cast, other in cast])
    )


def _debuts(films: Rows, undated: bool = False) -> Rows:
    latest_first = sorted(films, key=lambda film: (film[1] or 0, film[0]), reverse=True)
    debuts = {n: (t, year) for t, year, _, cast in latest_first if year or undated for n in cast}
    return [(name, *debut) for name, debut in debuts.items()]


def _debut_years(films: Rows) -> Rows:
    first = {(name, year) for name, _, year in _debuts(films)}
    return [(n, title, year) for title, year, _, cast in films for n in cast if (n, year) in first]


def _without(movies: Rows, genres: Rows, genre: str) -> Rows:
    return [(title,) for title, _, own in _join(movies, genres) if genre not in own]


def _closest(films: Rows, undated: float = math.inf) -> Rows:
    years: dict[tuple[str, str], list[Any]] = {}
    for _, year, _, cast in films:
        for pair in permutations(cast, 2):
            years.setdefault(pair, []).append(year)
    rows = [(*pair, len(ys), min(filter(None, ys), default=None)) for pair, ys in years.items()]
    rows.sort(key=lambda row: (-row[2], row[3] or undated, row[1]), reverse=True)
    return list({row[0]: row for row in rows}.values())


EXERCISES = [
    Exercise(
        "split_title",
        _split_title,
        examples=[
            ("Heat (1995)\t\tHorror ",),
            ("Heat (1995) (TV) {Pilot}  (voice)  [Al]",),
            ("Heat (????)",),
            ("Café (Almost) Paradise (2004/XI) (voice)  [Al (2015)]  <1>",),
            ('"Night Ward" (1995) {Pilot (#1.1)}  [Al {voice}]',),
            ("Heat (1995) (VG)  {Pilot}",),
            ("A Film With No Year  [Himself]",),
            ("Heat (1995)  (TV)",),
            ("Heat (1995) (UK)",),
            ("Heat (1995) {Pilot (#1.1)} (TV)",),
            ("Heat(1995)",),
            ("(1995)",),
            ("",),
        ],
        generate=_credit,
        sizes=range(12),
        ordered=True,
        mistakes={
            "the medium and the episode are part of the title.": partial(_split_title, endings=[""])
        },
        hints=[
            r"Start with the plain case, re.match(r'(.+? \(\d{4}\))(.*)', text), and add one "
            "part at a time. re.match gives None when there is no match.",
            r"The year is \((?:\d{4}|\?{4})(?:/[IVX]+)?\). After it come two optional parts, each "
            "of which starts with a space.",
        ],
    ),
    Exercise(
        "carry_names",
        _carry,
        examples=[
            ([("Al", 1), (None, 2), ("Bo", 3), (None, 4)],),
            ([(None, 1), ("Al", 2), ("Bo", 3), *((None, n) for n in range(4, 12)), ("Cy", 12)],),
            ([("Al", 1), (None, 2)],),
            (
                [
                    ("Zoë", 1),
                    ("Al", 1),
                    (None, 0),
                    (None, 0),
                    (None, None),
                    ("Zoë", 2),
                    ("Bo", 3),
                    (None, 3),
                ],
            ),
        ],
        generate=_careers,
        sizes=(24,),
        inputs=[_in_four],
        returns="RDD",
        ordered=True,
        mistakes={
            "each partition starts with no name. It needs the last name before it.": partial(
                _carry_within, reach=0
            ),
            "a partition with no name in it must pass on the name that it started under.": partial(
                _carry_within, reach=1
            ),
        },
        large=_long_careers,
        budget=Budget(
            shuffles=Limit(0, "The rows are in the right places already. Only names need to move."),
            jobs=Limit(3, "A file may have thousands of partitions. Ask them all in one job."),
        ),
        hints=[
            "First pass: mapPartitions with a function that yields one value, the partition's last "
            "name or None. Collect those.",
            "On the driver, make a list `starts`. Partition 0 starts under None. Each later one "
            "starts under the last name of the one before, or else under that one's own start.",
            "Second pass: rows.mapPartitionsWithIndex(lambda i, part: fill(part, starts[i])).",
        ],
    ),
    Exercise(
        "group_credits",
        _group,
        examples=[
            (
                [
                    ("Alpha", "Bo", "actor"),
                    *(("Alpha", name, "actress") for name in ("Zoë", "Cy", "Di", "Bea")),
                    ("Alpha", "Al", "actor"),
                    ("Alpha", "Bo", "actor"),
                    ("Beta", "Di", "actress"),
                    ("Beta", "Di", "actor"),
                    ("Eta", "Al", "actor"),
                    ("eta", "Cy", "actress"),
                ],
            )
        ],
        generate=_credits,
        large=_large_casts,
        sizes=_ONE_SIZE,
        inputs=[frame("title string, name string, role string")],
        returns="DataFrame",
        mistakes={
            "somebody with two roles is listed twice. Use collect_set.": partial(_group, keep=list),
            "to F.when, 'name' is just that word. The column is F.col('name').": lambda rows: (
                _group([(title, "name", role) for title, _, role in rows])
            ),
            "an inner join drops a film that has only actors, or only actresses.": lambda rows: [
                row for row in _group(rows) if all(row)
            ],
        },
        hints=[
            "Group by title, and give agg two expressions, one for each role.",
            "F.when(F.col('role') == 'actor', F.col('name')) is null for an actress, and "
            "F.collect_set skips nulls.",
        ],
    ),
    Exercise(
        "rows_in_self_join",
        hints=[
            "A join makes a row for every way to pair a left row with a right row that has its "
            "key.",
            "Work out Alpha and Beta separately. A join does not drop repeats.",
        ],
        explanation="Each of Alpha's 3 rows meets all 3, and Beta's meets itself: 9 + 1. A\n"
        "key that repeats on both sides multiplies rows, and any sum taken\n"
        "afterwards is too large.",
    ),
    Exercise(
        "join_genres",
        _join,
        examples=[
            (
                [("Alpha", "1990"), ("Beta", "????")],
                [("Alpha", "Western"), ("Alpha", "Crime"), ("Alpha", "Western"), ("Zeta", "Crime")],
            ),
            (
                [("Eta", "19??"), ("eta", "2004"), ("Beta", ""), ("Mu", "1995-????")],
                [("eta", "Crime")],
            ),
        ],
        generate=_lists,
        sizes=_ONE_SIZE,
        inputs=[frame("title string, year string"), frame("title string, genre string")],
        returns="DataFrame",
        mistakes={
            "an inner join drops the films that have no genre.": lambda *lists: [
                row for row in _join(*lists) if row[2]
            ],
            "a film with no genre has a null. Use F.coalesce to make it an empty array.": (
                lambda *lists: [(t, year, genres or None) for t, year, genres in _join(*lists)]
            ),
        },
        hints=[
            "Every row of movies must survive, so it goes on the left of a left join.",
            "If you join first and group afterwards, collect_set skips the nulls and leaves an "
            "empty array. If you group first, F.coalesce('genres', F.array()) does the same.",
        ],
        large=lambda rng, size: _lists(rng, size // 2),
    ),
    Exercise(
        "films_without",
        _without,
        examples=[
            (
                [("Alpha", "1990"), ("Beta", "1990"), ("Gamma", "????")],
                [
                    ("Alpha", "Crime"),
                    ("Alpha", "Comedy"),
                    ("Beta", "Comedy"),
                    ("Beta", "True Crime"),
                    ("Beta", "Crime Drama"),
                ],
                "Crime",
            ),
            ([("Eta", "1990"), ("eta", "1990")], [("eta", "Kids'"), ("Eta", "kids'")], "Kids'"),
        ],
        generate=lambda rng, size: (*_lists(rng, size), "Horror"),
        sizes=_ONE_SIZE,
        inputs=[frame("title string, year string"), frame("title string, genre string")],
        returns="DataFrame",
        mistakes={
            "a film with no genre at all was lost. A comparison with null is never true.": (
                lambda movies, genres, genre: [
                    row for row in _without(movies, genres, genre) if row[0] in dict(genres)
                ]
            ),
            "a film of that genre got in by its other genres.": lambda movies, genres, genre: [
                (title,) for title, _, own in _join(movies, genres) if own != [genre]
            ],
        },
        hints=[
            "The question is about a film, and `where` sees only one of the film's rows at a time.",
            "It is easy to find the films that do have the genre. Which kind of join takes them "
            "away?",
        ],
        large=_mostly_horror,
    ),
    Exercise(
        "film_couples",
        _couples,
        examples=[
            (
                [
                    ("Alpha", ["Al", "Bo"], ["Cy", "Di"]),
                    ("Beta", ["Al"], []),
                    ("Eta", ["Jo"], ["Jo"]),
                ],
            )
        ],
        generate=_casts,
        sizes=_ONE_SIZE,
        inputs=[frame("title string, actors array<string>, actresses array<string>")],
        returns="DataFrame",
        mistakes={
            "a film with no actress, or no actor, has no couples.": partial(
                _couples, pair=lambda men, women: product(men or [None], women or [None])
            )
        },
        large=lambda rng, size: _casts(rng, size // 8),
        budget=Budget(
            shuffles=Limit(0, "A film's actors and actresses are already in the same row.")
        ),
        hints=[
            "After one explode there is a row for each actor, which still holds all the actresses.",
            "Explode that array too, and select the three columns.",
        ],
    ),
    Exercise(
        "genre_counts",
        _genre_counts,
        examples=[(_SHELF, "Al"), (_NAMESAKES, "Al"), (_NAMESAKES, _AWKWARD)],
        generate=lambda rng, size: (_films(rng, size), "Jo O'Hara"),
        sizes=_ONE_SIZE,
        inputs=[_FILMS],
        returns="DataFrame",
        ordered=True,
        mistakes={"these are everybody's films.": lambda films, name: _genre_counts(films, None)},
        hints=[
            "Keep the person's films, then explode their genres, so that there is a row to count.",
            "groupBy('genre').count() makes a column called count. Order by it, then by genre.",
        ],
        large=_many_genres,
    ),
    Exercise(
        "couple_films",
        _shared,
        examples=[
            (_SHELF, "Al", "Cy", "Western"),
            (_SHELF, "Al", "Al", "Western"),
            (_NAMESAKES, _AWKWARD, "Al", "Crime"),
            (_NAMESAKES, "Al", _AWKWARD, "Children's"),
        ],
        generate=lambda rng, size: (_films(rng, size), "Al", "Bo", rng.choice(_GENRES)),
        sizes=(24,),
        inputs=[_FILMS],
        returns="DataFrame",
        ordered=True,
        mistakes={"the cast must have both people, not either.": partial(_shared, need=any)},
        hints=[
            "Start from QUERY in the lesson. You need three array_contains, joined by AND.",
            "Write :one, :other and :genre in the query, with no quotes round them, and pass "
            "args={'one': one, ...} and films=films.",
        ],
        call=requiring({"SparkSession.sql": "Write this one in SQL, and run it with `spark.sql`."}),
        large=lambda rng, size: (_with_extras(_films(rng, size // 2)), "Al", "Bo", "Crime"),
    ),
    Exercise(
        "first_films",
        _debuts,
        examples=[
            (_SHELF,),
            (
                [
                    ("Mu", 1991, [], ["Al"]),
                    ("Nu", 1990, [], ["Al"]),
                    ("Xi", 1990, [], ["Al", "al"]),
                    ("Pi", 1980, [], []),
                    ("Rho", 1895, [], ["Bo"]),
                    ("Tau", 2099, [], ["Bo", "Cy"]),
                ],
            ),
        ],
        generate=lambda rng, size: (_films(rng, size),),
        sizes=_ONE_SIZE,
        inputs=[_FILMS],
        returns="DataFrame",
        mistakes={
            "nulls sort first, so an undated film became a debut.": partial(_debuts, undated=True),
            "two films tie for a debut. Order the window by title too.": _debut_years,
        },
        hints=[
            "Drop the undated films, then explode the cast, to get a row for each role.",
            "Number the rows with F.row_number() over a window that is partitioned by name and "
            "ordered by year and title. Keep number 1.",
        ],
        large=_many_people,
    ),
    Exercise(
        "closest_partners",
        _closest,
        examples=[
            (_SHELF,),
            (
                [
                    ("Mu", 1991, [], ["Bo", "Al"]),
                    ("Nu", 1990, [], ["Al", "Di", "Cy"]),
                    ("Xi", None, [], ["Al", "Abe"]),
                    ("Pi", 1980, [], ["Zoë"]),
                    ("Rho", 1980, [], []),
                    ("Tau", 2099, [], ["Ed", "ed"]),
                    ("Phi", None, [], ["Ed", "Abe"]),
                ],
            ),
        ],
        generate=lambda rng, size: (_films(rng, size),),
        sizes=_ONE_SIZE,
        inputs=[_FILMS],
        returns="DataFrame",
        mistakes={
            "nulls sort first, so a partnership of unknown date won a tie.": partial(
                _closest, undated=0
            )
        },
        hints=[
            "First make a row for each film, person and partner, in both orders. You have made "
            "couples from two arrays before.",
            "Then make one row for each person and partner. What is left is like finding debuts.",
            "False sorts before True, so ordering by `isNull()` puts the nulls last.",
        ],
        large=_many_people,
    ),
]
