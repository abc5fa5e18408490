"""Lesson 09: TF-IDF vectors, searching them, and reading a cluster's centre."""

import heapq
import math
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import product
from random import Random
from typing import Any

import numpy as np

from labkit.exercises.inputs import frame
from labkit.exercises.methods import makes_lists
from labkit.exercises.model import Case, Exercise

Rows = list[tuple[Any, ...]]

_TERMS = ["the", "shark", "boat", "robot", "café", "2001"]
_TITLES = ["Fin", "Fin 2", "fin", "Ocean's", 'The "Oar"']
_COUNTS = frame("title string, term string, tf long")
_VECTORS = frame("title string, term string, weight double")
_CLUSTERS = frame("title string, cluster int")
_SOME_COUNTS = [("Fin", "the", 2), ("Fin", "shark", 3), ("Fin", "boat", 1), ("Sail", "the", 1)]
_SOME_VECTORS = [
    ("Sail", "boat", 1.0),
    ("Fin", "shark", 0.8),
    ("Fin", "boat", 0.6),
    ("Oar", "boat", 1.0),
    ("Stars", "robot", 1.0),
]


def _term_counts(plots: Rows, fold: Callable[[str], str] = str.lower) -> Rows:
    def terms(plot: str) -> list[str]:
        return "".join(c if c.isalnum() else " " for c in fold(plot)).split()

    return [(title, *count) for title, plot in plots for count in Counter(terms(plot)).items()]


def _plots(rng: Random, size: int, length: int = 6) -> Case:
    """Each has a word of its own, so that the vocabulary grows."""
    words = [*_TERMS, "The", "Shark!", "boat,", "shark's", "x_ray"]
    titles = enumerate(_titles(size // 4))
    return ([(title, " ".join([*rng.choices(words, k=length), f"w{n}"])) for n, title in titles],)


def _titles(count: int) -> list[str]:
    return [*_TITLES, *(f"Film {n}" for n in range(count - len(_TITLES)))]


def _idf(counts: Rows, occurrences: bool = False, plots: int | None = None) -> Rows:
    plots = plots or len({title for title, _, _ in counts})
    held = Counter(term for _, term, tf in counts for _ in range(tf if occurrences else 1))
    return [(term, math.log(plots + 1) - math.log(df + 1)) for term, df in held.items()]


def _index(rng: Random, size: int) -> Case:
    """As in a real search, most films have none of the query's terms."""
    titles = _titles(size // 2)
    cells = [*product(titles, ["the", "boat"]), *product(titles[::12], ["shark"])]
    return [(*cell, rng.randint(1, 4) / 4) for cell in cells], [("shark", 0.75)], 4


def _cells(rng: Random, size: int) -> Rows:
    cells = list(product(_titles(size // 4), _TERMS))
    return [(*cell, rng.randint(1, 4)) for cell in rng.sample(cells, size)]


def _growing_vocabulary(rng: Random, size: int) -> Case:
    terms = [*_TERMS * (size // 100), *(f"word{n}" for n in range(size // 8))]
    return ([(t, term, 1) for t in _titles(size // 8) for term in sorted({*rng.sample(terms, 4)})],)


def _unit(counts: Rows, idf: Rows, length: Callable[..., float] = math.hypot) -> Rows:
    rarity: dict[str, float] = dict(idf)
    raw = [(title, term, tf * rarity[term]) for title, term, tf in counts if rarity.get(term)]
    return [(t, term, w / length(*(row[2] for row in raw if row[0] == t))) for t, term, w in raw]


def _weighed(rng: Random, size: int) -> Case:
    return _cells(rng, size), [(term, rng.random()) for term in _TERMS[1:]]


def _with_a_long_plot(rng: Random, size: int) -> Case:
    counts, idf = _weighed(rng, size // 4)
    rare = [f"word{n}" for n in range(size // 40)]
    return counts + [("Epic", term, 1) for term in rare], idf + [(term, 2.0) for term in rare]


def _vectors(rng: Random, size: int) -> Rows:
    # Quarters add up exactly, so two scores that should tie do.
    return [(title, term, n / 4) for title, term, n in _cells(rng, size)]


def _with_a_film(rng: Random, size: int) -> Case:
    vectors = _vectors(rng, size)
    return vectors, vectors[0][0], 3


def _matches(vectors: Rows, query: Rows, n: int) -> Rows:
    scores: dict[str, float] = {}
    for (title, term, weight), (wanted, how_much) in product(vectors, query):
        if term == wanted:
            scores[title] = scores.get(title, 0) + weight * how_much
    return sorted(scores.items(), key=lambda pair: (-pair[1], pair[0]))[:n]


def _like(vectors: Rows, title: str, n: int, itself: bool = False) -> Rows:
    ranked = _matches(vectors, [row[1:] for row in vectors if row[0] == title], len(vectors))
    return [row for row in ranked if itself or row[0] != title][:n]


def _top_terms(centre: list[float], vocabulary: list[str], n: int, sign: int = -1) -> list[str]:
    weights = dict(zip(vocabulary, centre))
    return heapq.nsmallest(n, sorted(weights), key=lambda term: sign * weights[term])


def _fit(vectors: Rows, clusters: Rows, itself: bool = False) -> Rows:
    fits = []
    for title, own in clusters:
        others = [t for t, cluster in clusters if cluster == own and (itself or t != title)]
        scores = dict(_like(vectors, title, len(vectors), itself=True))
        if len(others) > itself:
            fits.append((title, sum(scores.get(other, 0) for other in others) / len(others)))
    return fits


def _clustered(rng: Random, size: int) -> Case:
    return _vectors(rng, size), [(title, rng.randrange(3)) for title in _titles(size // 4)]


def _with_blank_plots(rng: Random, size: int) -> Case:
    vectors, clusters = _clustered(rng, size // 4)
    return vectors, clusters + [(f"Blank {n}", 3 + n // 2) for n in range(size // 5)]


EXERCISES = [
    Exercise(
        "term_counts",
        _term_counts,
        examples=[
            (
                [
                    ("Fin", "The shark bites the boat."),
                    ("Sail", "The boat"),
                    ("Oar", "The boat"),
                    ("Blank", ""),
                ],
            )
        ],
        generate=_plots,
        sizes=(12,),
        inputs=[frame("title string, plot string")],
        returns="DataFrame",
        mistakes={
            "terms are in lower case. Use the lesson's terms().": partial(_term_counts, fold=str),
            "a repeated term is counted only once.": lambda plots: [
                (title, term, 1) for title, term, _ in _term_counts(plots)
            ],
        },
        hints=[
            "F.explode(terms('plot')) gives a row for every use of every term.",
            "Group by both title and term, and name the count with agg(F.count('*').alias('tf')).",
        ],
        large=lambda rng, size: _plots(rng, size // 2, length=80),
    ),
    Exercise(
        "inverse_frequencies",
        _idf,
        examples=[(_SOME_COUNTS,)],
        generate=lambda rng, size: (_cells(rng, size),),
        sizes=(12,),
        inputs=[_COUNTS],
        returns="DataFrame",
        mistakes={
            "df counts plots, however often each uses the term.": partial(_idf, occurrences=True),
            "N is the number of different titles, not of rows.": lambda c: _idf(c, plots=len(c)),
        },
        hints=[
            "Get N first, as a Python number: select the titles, then distinct() and count().",
            "A term has one row for each plot that holds it, so df is F.count('*').",
        ],
        large=_growing_vocabulary,
        rules={
            'It gathers titles in a list, and that of "the" would hold every film. Count the rows '
            "instead.": lambda answer, _: not makes_lists(answer(_COUNTS(_SOME_COUNTS)))
        },
    ),
    Exercise(
        "unit_vectors",
        _unit,
        examples=[(_SOME_COUNTS, [("the", 0.0), ("shark", 0.0001), ("boat", 0.0004)])],
        generate=_weighed,
        sizes=(12,),
        inputs=[_COUNTS, frame("term string, idf double")],
        returns="DataFrame",
        mistakes={
            "the weights are not divided by the length.": partial(_unit, length=lambda *_: 1),
            "the length is the root of the sum of the squares, not the plain sum.": partial(
                _unit, length=lambda *weights: sum(weights)
            ),
        },
        hints=[
            "Join the counts to the terms whose idf is above zero. Then no film has length zero.",
            "With w = F.col('tf') * F.col('idf'), the length is "
            "F.sqrt(F.sum(w ** 2).over(Window.partitionBy('title'))).",
        ],
        large=_with_a_long_plot,
    ),
    Exercise(
        "best_matches",
        _matches,
        examples=[
            (_SOME_VECTORS, [("shark", 0.8), ("boat", 0.6)], 2),
            (
                [*_SOME_VECTORS, ("Net", "boat", 0.25), ("Net", "rope", 0.25)],
                [("boat", 1e-6), ("rope", 1e-6), ("gull", 0.5)],
                9,
            ),
        ],
        generate=lambda rng, size: (_vectors(rng, size), [("shark", 0.75), ("robot", 0.5)], 4),
        large=_index,
        sizes=(16,),
        inputs=[_VECTORS, frame("term string, weight double")],
        returns="DataFrame",
        ordered=True,
        mistakes={
            "each weight must be multiplied by the query's weight for that term.": (
                lambda vectors, query, n: _matches(vectors, [(term, 1) for term, _ in query], n)
            ),
            "only the best n are wanted.": lambda vectors, query, n: _matches(vectors, query, 99),
        },
        hints=[
            "Join on term. Each row then holds the two weights of one shared term.",
            "Group by title and sum the products. Then orderBy(F.desc('score'), 'title').limit(n).",
        ],
    ),
    Exercise(
        "films_that_match",
        hints=[
            "Which terms of the query are in some plot?",
            'What is the idf of "the", and what does `unit_vectors` do with such a term?',
        ],
        explanation="All three plots have `the`, but for that very reason its idf is 0, and\n"
        "it is in no vector. No plot has `and` or `kraken`. That leaves `robot`,\n"
        "which only Stars has.",
    ),
    Exercise(
        "films_like",
        _like,
        examples=[
            (_SOME_VECTORS, "Sail", 2),
            ([(title, "boat", 0.5) for title in _TITLES] + [("Oar", "robot", 1.0)], "Fin", 9),
            ([(title, "boat", 0.5) for title in _TITLES], "Ocean's", 3),
        ],
        generate=_with_a_film,
        sizes=(20,),
        inputs=[_VECTORS],
        returns="DataFrame",
        ordered=True,
        mistakes={
            "the film is offered as a match for itself.": partial(_like, itself=True),
            "the film itself used up one of the n places. Remove it before the limit.": (
                lambda vectors, title, n: [
                    r for r in _like(vectors, title, n, True) if r[0] != title
                ]
            ),
        },
        hints=[
            "The film's own rows, without the title column, are a query.",
            "Hand best_matches that query, and the rows of all the other films.",
        ],
    ),
    Exercise(
        "top_terms",
        _top_terms,
        examples=[
            ([0.1, 0.7, 0.2], ["a", "b", "c"], 2),
            ([0.0, 0.0, -0.5, 0.0, 1e-7], ["b", "c", "d", "a", "e"], 3),
            ([0.5, 0.5, 0.5, 0.5, 0.5], ["ship", "sun", "shark", "9", "10"], 4),
        ],
        generate=lambda rng, size: ([rng.randint(0, 4) / 4 for _ in _TERMS], _TERMS, size),
        sizes=(0, 3, 9),
        inputs=[np.array],
        ordered=True,
        valid=lambda centre, vocabulary, n: len(centre) == len(vocabulary),
        mistakes={
            "these are the lightest terms.": partial(_top_terms, sign=1),
            "reversing the whole sort puts ties in reverse order too.": lambda centre, terms, n: [
                term for _, term in sorted(zip(centre, terms), reverse=True)[:n]
            ],
        },
        hints=[
            "zip pairs each weight with its term. Pairs sort by one part, then the other.",
            "Negate the weights, and an ordinary sort gives the heaviest first with ties in order.",
        ],
    ),
    Exercise(
        "cluster_fit",
        _fit,
        examples=[
            (
                [*_SOME_VECTORS, ("Dry", "boat", -0.5)],
                [("Sail", 0), ("Fin", 0), ("Stars", 0), ("Dry", 0), ("Oar", 1)],
            ),
            (_SOME_VECTORS, [("Sail", 2), ("Blank", 2), ("Oar", 2), ("Hush", 1), ("Mute", 1)]),
        ],
        generate=_clustered,
        sizes=(28,),
        inputs=[_VECTORS, _CLUSTERS],
        returns="DataFrame",
        mistakes={
            "a film's dot product with itself was counted.": partial(_fit, itself=True),
            "a film with no rows in `vectors` was lost. Its fit is 0.": lambda vectors, clusters: [
                row for row in _fit(vectors, clusters) if row[0] in {title for title, *_ in vectors}
            ],
        },
        hints=[
            "v·a + v·b + v·c is v·(a + b + c).",
            "Add up each cluster's vectors, term by term. The other films' sum is that, less the "
            "film's own vector.",
            "Count a cluster's films in `clusters`, since some may be missing from `vectors`.",
        ],
        large=_with_blank_plots,
    ),
]
