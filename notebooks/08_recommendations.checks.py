"""Lesson 08: alternating least squares by hand, and judging a recommender."""

import math
from collections.abc import Callable
from functools import partial
from random import Random
from statistics import fmean
from typing import Any

import numpy as np

import labkit
from labkit.exercises.cost import SAME_EVERYWHERE
from labkit.exercises.frames import settings, with_columns
from labkit.exercises.inputs import frame, rdd
from labkit.exercises.methods import plan
from labkit.exercises.model import Answer, Case, Exercise

Rows = list[tuple[Any, ...]]

_RATINGS = frame("userId int, movieId int, rating double")
_SCORES = frame("userId int, movieId int, prediction double")
_FILMS = [[2.0, 0.0], [0.0, 2.0], [1.0, 1.0]]


def _ridge(vectors: Any, stars: Any, reg: float, scaled: bool = True) -> Any:
    """The fine is the error on some made-up ratings of zero, so plain least squares will do."""
    rank = len(vectors[0])
    made_up = math.sqrt(reg * (len(stars) if scaled else 1)) * np.eye(rank)
    return np.linalg.lstsq(np.vstack([vectors, made_up]), [*stars, *[0] * rank])[0]


def _stars(rng: Random) -> float:
    return rng.randint(1, 10) / 2


def _vectors(rng: Random, count: int) -> list[list[float]]:
    return [[round(rng.uniform(-2, 2), 1) for _ in range(3)] for _ in range(count)]


def _table(rng: Random, size: int, users: int = 3, films: int = 8) -> Rows:
    return [(*divmod(cell, films), _stars(rng)) for cell in rng.sample(range(users * films), size)]


def _crowd(rng: Random, size: int) -> Rows:
    """The users grow with the size. The films are a catalogue, which fits anywhere."""
    return _table(rng, size // 2, users=size // 100, films=80)


def _long_vectors(rng: Random, size: int) -> Case:
    known = {film: [rng.uniform(-2, 2) for _ in range(12)] for film in range(size // 4)}
    return _table(rng, size, users=size // 100, films=len(known)), known, 0.1


def _half_step(triples: Rows, known: dict[int, Any], reg: float) -> Rows:
    own = {user: [row for row in triples if row[0] == user] for user in {row[0] for row in triples}}
    return [
        (user, _ridge([known[film] for _, film, _ in rows], [row[2] for row in rows], reg))
        for user, rows in own.items()
    ]


def _audience(rng: Random, size: int, users: int = 3, films: int = 8) -> Case:
    return _table(rng, size, users, films), dict(enumerate(_vectors(rng, films))), 0.1


def _top(scores: Rows, ratings: Rows, n: int, key: slice = slice(2)) -> Rows:
    seen = {row[key] for row in ratings}
    unseen = sorted((row for row in scores if row[key] not in seen), key=lambda r: (-r[2], r[1]))
    users = {user for user, _, _ in scores}
    return [row for user in users for row in [row for row in unseen if row[0] == user][:n]]


def _misses(rows: Rows) -> list[float]:
    return [abs(guess - rating) for rating, guess in rows if not math.isnan(guess)]


def _error(rows: Rows) -> float:
    return math.hypot(*_misses(rows)) / math.sqrt(len(_misses(rows)))


def _guesses(rng: Random, size: int) -> Case:
    return ([(_stars(rng), rng.uniform(0, 6) if n % 5 else math.nan) for n in range(size)],)


def _film_means(training: Rows, test: Rows, fallback: Callable[[Rows], Any] | None = None) -> Rows:
    def guess(film: int) -> Any:
        own = [row for row in training if row[1] == film]
        return fallback(training) if fallback and not own else fmean(r[2] for r in own or training)

    return [(*row, guess(row[1])) for row in test]


def _mean_of_means(training: Rows) -> float:
    return fmean({film: mean for _, film, _, mean in _film_means(training, training)}.values())


def _precision(offers: Rows, test: Rows, least: float = 4, rated_only: bool = False) -> float:
    stars = {(user, film): rating for user, film, rating in test}
    return fmean(
        stars.get(row[:2], 0) >= least for row in offers if row[:2] in stars or not rated_only
    )


def _offsets(
    training: Rows, test: Rows, damping: float, films_first: bool = True, clip: bool = True
) -> Rows:
    mean = fmean(stars for _, _, stars in training)

    def damped(misses: list[float]) -> float:
        return sum(misses) / (len(misses) + damping) if misses else 0

    def of_film(film: int) -> float:
        return damped([stars - mean for _, own, stars in training if own == film])

    def guess(user: int, film: int) -> float:
        own = [r - mean - of_film(f) * films_first for u, f, r in training if u == user]
        total = mean + of_film(film) + damped(own)
        return sorted([0.5, total, 5.0])[1] if clip else total

    return [(*row, guess(*row[:2])) for row in test]


def _many_users(rng: Random, size: int) -> Case:
    return *(_table(rng, size // share, users=size // 10, films=80) for share in (2, 8)), 5


def _broadcasts_no_users(answer: Answer, *_: Any) -> bool:
    ratings = _RATINGS([(1, 1, 3.0)])
    with settings(labkit.session(), SAME_EVERYWHERE):
        return "BroadcastHashJoin [userId" not in plan(answer(ratings, ratings, 1))


_USERS_BROADCAST = (
    "A broadcast passes through the driver, and a row for each user will not fit there."
)

EXERCISES = [
    Exercise(
        "solve_user",
        _ridge,
        examples=[
            (_FILMS, [5.0, 1.0, 3.0], 0.0),
            (_FILMS, [5.0, 1.0, 3.0], 0.5),
            ([[2, -1], [2, -1], [0, 0], [1, 3]], [4.5, 4.5, 2.0, 0.5], 0.25),
        ],
        generate=lambda rng, size: (_vectors(rng, size), [_stars(rng) for _ in range(size)], 0.1),
        sizes=(1, 4, 12),
        inputs=[np.array, np.array],
        ordered=True,
        tolerance=1e-6,
        valid=lambda vectors, stars, reg: len(vectors) == len(stars),
        mistakes={
            "reg must be multiplied by n, the number of ratings.": partial(_ridge, scaled=False),
            "the regularisation is missing.": lambda vectors, stars, reg: _ridge(vectors, stars, 0),
        },
        hints=[
            "`n, rank = vectors.shape` gives the number of ratings and the number of factors.",
            "A is vectors.T @ vectors + reg * n * np.eye(rank), and b is vectors.T @ stars.",
        ],
    ),
    Exercise(
        "with_twice_the_ratings",
        choices=["longer", "shorter", "the same"],
        hints=[
            "What happens to each of the three terms of the equation when every row of V and r is "
            "repeated?",
            "Do not forget the n.",
        ],
        explanation="Every term of the equation doubles, the fine included, since it is\n"
        "multiplied by n. So one value of `reg` suits a large dataset as well as\n"
        "a small one. The price is that a vector resting on very few ratings is\n"
        "held back no harder than any other.",
    ),
    Exercise(
        "half_step",
        _half_step,
        examples=[
            (
                [(1, 7, 5.0), (2, 0, 4.0), (1, 0, 1.0), (2, 2, 2.5), (3, 2, 1.0)],
                dict(zip([7, 0, 2], _FILMS)),
                0.5,
            ),
            ([(1, 0, 4.0), (1, 1, 4.0), (1, 2, 0.5)], {0: [2.0], 1: [-1.0], 2: [1.0]}, 0),
        ],
        generate=_audience,
        sizes=(12,),
        inputs=[rdd, lambda known: {film: np.array(vector) for film, vector in known.items()}],
        returns="RDD",
        tolerance=1e-6,
        mistakes={
            "reg is not reaching solve_user.": lambda rows, known, reg: _half_step(rows, known, 0),
            "each user needs one call of solve_user, with all of their ratings.": (
                lambda triples, known, reg: [_half_step([row], known, reg)[0] for row in triples]
            ),
        },
        large=_long_vectors,
        hints=[
            "Make pairs of (user, (film, stars)), and group them by key.",
            "In mapValues, build an array of known[film] and an array of stars, in the same order, "
            "and hand them to solve_user.",
        ],
    ),
    Exercise(
        "top_unseen",
        _top,
        examples=[
            (
                [(1, 1, 5.0), (1, 3, 4.0), (1, 2, 4.0), (2, 1, 5.1), (2, 2, 5.1001)],
                [(1, 1, 4.5)],
                1,
            ),
            ([(1, 10, 2.0), (1, 9, 2.0), (1, 2, -1.0), (1, 3, 0.0), (2, 9, 1.0)], [(2, 9, 0.5)], 3),
        ],
        generate=lambda rng, size: (_table(rng, size), _table(rng, 8), 2),
        sizes=(20,),
        inputs=[_SCORES, _RATINGS],
        returns="DataFrame",
        mistakes={
            "a film that the user has already rated is offered.": lambda scores, _, n: _top(
                scores, [], n
            ),
            "a film is ruled out because somebody else rated it. Join on both columns.": partial(
                _top, key=slice(1, 2)
            ),
        },
        hints=[
            "An anti join on ['userId', 'movieId'] leaves the pairs that have no rating.",
            "Number each user's rows with F.row_number() over a window ordered by "
            "F.desc('prediction') and 'movieId'. Keep the first n, and drop the number.",
        ],
        large=lambda rng, size: (_crowd(rng, size), _crowd(rng, size // 2), 3),
    ),
    Exercise(
        "rating_error",
        _error,
        examples=[
            ([(1.0, 2.0), (1.0, 8.0)],),
            ([(4.0, 3.5), (2.0, math.nan)],),
            ([(2.0, 0.0), (2.0, 0.0), (5.0, -1.0), (1.0, 1.0)],),
        ],
        generate=_guesses,
        sizes=(12,),
        inputs=[frame("rating double, prediction double")],
        returns="float",
        mistakes={
            "the square root is missing.": lambda rows: _error(rows) ** 2,
            "a NaN reached the average. Filter with ~F.isnan('prediction').": lambda rows: (
                math.nan if any(math.isnan(row[1]) for row in rows) else _error(rows)
            ),
            "this is the mean size of a miss. Square, average, and then take the root.": (
                lambda rows: fmean(_misses(rows))
            ),
        },
        hints=[
            "Keep the rows where ~F.isnan('prediction'). A column can be squared with ** 2.",
            "agg(F.sqrt(F.avg(...))) with no groupBy gives a DataFrame of one cell.",
        ],
    ),
    Exercise(
        "film_mean_predictions",
        _film_means,
        examples=[
            ([(1, 1, 5.0), (2, 1, 4.0), (1, 2, 1.0)], [(3, 1, 2.0), (3, 9, 3.0), (3, 9, 3.0)])
        ],
        generate=lambda rng, size: (_table(rng, size), _table(rng, 6, films=10)),
        sizes=(12,),
        inputs=[_RATINGS, _RATINGS],
        returns="DataFrame",
        call=with_columns("userId", "movieId", "rating", "prediction"),
        mistakes={
            "a film that is not in the training data has no prediction.": partial(
                _film_means, fallback=lambda training: None
            ),
            "the fallback is the mean of the ratings, not of the films' means.": partial(
                _film_means, fallback=_mean_of_means
            ),
            "using the test data's means is cheating.": lambda _, test: _film_means(test, test),
        },
        hints=[
            "Group the training data by film for the means, and left join the test data to them.",
            "Work out the overall mean as a Python number, and put it in the gaps with "
            "F.coalesce('prediction', F.lit(overall)).",
        ],
        large=lambda rng, size: (_crowd(rng, size), _crowd(rng, size)),
    ),
    Exercise(
        "precision",
        _precision,
        examples=[
            (
                [(1, 1), (1, 2), (1, 3), (2, 1), (3, 1), (3, 9)],
                [(1, 1, 4.0), (1, 2, 3.5), (2, 3, 5.0)],
            ),
            ([(1, 1), (2, 2)], [(1, 2, 5.0), (2, 1, 5.0)]),
        ],
        generate=lambda rng, size: ([row[:2] for row in _table(rng, size)], _table(rng, 20)),
        sizes=(12,),
        inputs=[frame("userId int, movieId int"), _RATINGS],
        returns="float",
        mistakes={
            "an offer that was never rated is a miss, and still counts.": partial(
                _precision, rated_only=True
            ),
            "a rating of exactly 4 is a hit.": partial(_precision, least=4.5),
        },
        hints=[
            "Keep the test rows rated 4 or more, and join the offers to them on both columns.",
            "Divide the number of rows in that join by the number of offers.",
        ],
        large=lambda rng, size: (
            [row[:2] for row in _crowd(rng, size)],
            [
                (user, film, max(stars, _stars(rng), _stars(rng)))
                for user, film, stars in _crowd(rng, size)
            ],
        ),
    ),
    Exercise(
        "offset_predictions",
        _offsets,
        examples=[
            (
                [(1, 1, 5.0), (2, 1, 4.0), (1, 2, 1.5)],
                [(2, 2, 2.0), (3, 1, 3.0), (1, 9, 3.0), (1, 9, 3.0)],
                1,
            ),
            (
                [
                    (1, 1, 5.0),
                    (2, 2, 5.0),
                    (3, 2, 0.5),
                    (4, 3, 0.5),
                    (5, 4, 1.5),
                    (6, 4, 0.5),
                    (7, 4, 0.625),
                ],
                [
                    (2, 1, 4.0),
                    (3, 3, 1.0),
                    (9, 9, 3.0),
                    (9, 4, 1.0),
                    (5, 1, 5.0),
                    (6, 3, 1.0),
                    (7, 3, 1.0),
                ],
                0,
            ),
        ],
        generate=lambda rng, size: (_table(rng, size), _table(rng, 6, users=4, films=10), 2.5),
        sizes=(12,),
        inputs=[_RATINGS, _RATINGS],
        returns="DataFrame",
        call=with_columns("userId", "movieId", "rating", "prediction"),
        mistakes={
            "a user's offset is what is left once the films' offsets are taken away.": partial(
                _offsets, films_first=False
            ),
            "a prediction must lie between 0.5 and 5.": partial(_offsets, clip=False),
        },
        hints=[
            "Make a table of the films' offsets first. The users' offsets need it.",
            "Bring both tables to the rows of `test` in a way that loses none, and remember that a "
            "sum with a null in it is null.",
        ],
        large=_many_users,
        rules={_USERS_BROADCAST: _broadcasts_no_users},
    ),
]
