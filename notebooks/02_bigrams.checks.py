"""Lesson 02: pairs and stripes, order inversion, and a model that writes sentences."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from itertools import starmap
from random import Random
from typing import Any

import labkit
from labkit.exercises import generators
from labkit.exercises.inputs import rdd
from labkit.exercises.methods import is_lazy, uses, watched
from labkit.exercises.model import Answer, Budget, Case, Exercise, Limit, Wrong

Bigram = tuple[str, str]
Row = tuple[Bigram, float]
Stripe = dict[str, float]

_SIZES = (40,)
_DRAWS = 2000
_TEXTS: list[Case] = [
    (["to be or not to be"],),
    (["a b a c", "a b", "A  b. -- 42"],),
    (["alone", "", "go go go", "go\tgo", "go go go"],),
]


def _bigrams(line: str) -> list[Bigram]:
    return re.findall(r"(\S+)\s+(?=(\S+))", line)


def _pair_counts(lines: Iterable[str]) -> list[Row]:
    counts = Counter[Bigram]()
    for line, copies in Counter(lines).items():
        counts.update({pair: n * copies for pair, n in Counter(_bigrams(line)).items()})
    return list(counts.items())


def _stripes(rows: Iterable[Row]) -> list[tuple[str, Stripe]]:
    stripes = defaultdict[str, Stripe](dict)
    for (left, right), value in rows:
        stripes[left][right] = value
    return list(stripes.items())


def _totals(rows: list[Row]) -> list[Row]:
    return [((left, ""), sum(stripe.values())) for left, stripe in _stripes(rows)]


def _shares(rows: list[Row]) -> list[Row]:
    totals = dict(_totals(rows))
    return [((left, right), n / totals[left, ""]) for (left, right), n in rows]


def _frequencies(rows: list[Row]) -> list[Row]:
    return sorted(_totals(rows) + _shares(rows))


def _with_totals(*lines: str) -> Case:
    """A partition as order inversion leaves it. It is a tuple, so that no row is shrunk away."""
    rows = _pair_counts(lines)
    return (tuple(sorted(rows + _totals(rows))),)


def _without_totals(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if row[0][1]]


def _flatten(stripes: list[tuple[str, Stripe]]) -> list[Row]:
    return [((left, right), n) for left, stripe in stripes for right, n in stripe.items()]


def _stripe(random: Random, size: int) -> Stripe:
    return dict(Counter(random.choices(generators.WORDS, k=size)))


def _many_stripes(random: Random, size: int) -> Case:
    return ([(f"w{n}", _stripe(random, 5)) for n in range(size)],)


def _sums_once(function: Answer, *_: Any) -> bool:
    def run(counted: Callable[[int], int]) -> None:
        function(rdd([("a", {f"w{n}": counted(n + 1) for n in range(100)})])).collect()

    return uses(run) < 1000


def _shares_out_the_words(function: Answer, *_: Any) -> bool:
    lines = [f"w{n} a" for n in range(60)]
    with labkit.trace() as trace:
        sizes = function(rdd(lines), 2).glom().map(len).collect()
    return max(sizes) < 100 and all(stage.partitions > 1 for stage in trace.stages)


def _lets_spark_sort(function: Answer, *_: Any) -> bool:
    _, called = watched(function, rdd(["a b"]), 2)
    return "RDD.repartitionAndSortWithinPartitions" in called


def _by_pairs(function: Answer, lines: list[str], partitions: int) -> Any:
    """The answer's RDD, unless the rows that it reads from its last shuffle are stripes."""
    result = shuffled = function(rdd(lines), partitions)
    if (made := result.getNumPartitions()) != partitions:
        raise Wrong(f"`partitions` is {partitions}, and yet the result has {made}.")
    while hasattr(shuffled, "prev"):  # PySpark links the steps of a stage, back to its input.
        shuffled = shuffled.prev
    # Looking costs a job, which must not be charged to a large input's cost.
    for row in shuffled.collect() if len(lines) < 100 else ():
        match row:
            case (str(), dict() | list()):
                raise Wrong(
                    f"The shuffle carried {row!r:.80}. That is a stripe, which must fit in one "
                    "task's memory. Keep a row for each pair, and make its total arrive first."
                )
    return result


def _sentences(
    model: dict[str, Stripe], word: str, length: int, weigh: Callable[[Stripe], Stripe] = dict
) -> dict[str, float]:
    """Every sentence that the model can write, with its probability."""
    if length == 1 or word not in model:
        return {word: 1.0}
    return {
        f"{word} {rest}": chance * more
        for right, chance in weigh(model[word]).items()
        for rest, more in _sentences(model, right, length - 1, weigh).items()
    }


def _sample(function: Answer, model: dict[str, Stripe], word: str, length: int) -> dict[str, float]:
    """The share of many calls that gave each sentence."""
    random = Random(0)
    drawn = [function(model, word, length, random) for _ in range(_DRAWS)]
    if not isinstance(drawn[0], str):
        raise Wrong(f"The result should be one string, not {drawn[0]!r}.")
    random = Random(0)
    if any(function(model, word, length, random) != sentence for sentence in drawn[:50]):
        raise Wrong("The same seed gave other sentences. Draw with `rng`, not with `random`.")
    return {sentence: n / _DRAWS for sentence, n in Counter(drawn).items()}


def _as_likely(actual: Any, expected: Any, case: Case) -> bool:
    def is_close(sentence: str, share: float) -> bool:
        margin = 5 * (share * (1 - share) / _DRAWS) ** 0.5 + 0.005  # Over five standard errors.
        is_missed = share >= 0.01 and sentence not in actual
        return abs(actual.get(sentence, 0) - share) < margin and not is_missed

    return actual.keys() <= expected.keys() and all(starmap(is_close, expected.items()))


def _how_often(shares: dict[str, float]) -> str:
    likeliest = sorted(shares.items(), key=lambda pair: (-pair[1], pair[0]))
    return ", ".join(f"{text!r} in {share:.0%} of calls" for text, share in likeliest)


def _model(random: Random, size: int) -> Case:
    words = ["a", *random.choices("aabc", k=size)]
    return dict(_stripes(_shares(_pair_counts([" ".join(words)])))), "a", 3


_SUMMED_AGAIN = (
    "A stripe's total was worked out again for each of its words, and a common word's stripe holds "
    "much of the vocabulary. Work it out once."
)
_ONE_PARTITION = "Nearly every left word went to one partition. Let `by_left_word` share them out."
_SORTED_IN_MEMORY = (
    "A real partition may not fit in a task's memory, where `sorted` would need all of it. Arrange "
    "the rows with `repartitionAndSortWithinPartitions`, which spills to disk."
)
_GATHERED = (
    "It read most of the partition before it yielded a row, and a real partition may not fit in "
    "memory. Remember only the last total, and yield each row as it goes by."
)


def _bonds(lines: list[str], least: int, among: int = 1) -> list[Row]:
    """The totals are over the bigrams that occur at least `among` times."""
    rows = [row for row in _pair_counts(lines) if row[1] >= among]
    backward = dict(_shares([((right, left), n) for (left, right), n in rows]))
    bonds = [(pair, share * backward[pair[::-1]]) for pair, share in _shares(rows)]
    return [bond for bond, (_, n) in zip(bonds, rows) if n >= least]


def _many_words(random: Random, size: int) -> Case:
    words = [f"w{n}" for n in range(size // 8)]
    return random.choices([" ".join(random.choices(words, k=3)) for _ in words], k=size // 2), 2


EXERCISES = [
    Exercise(
        "line_bigrams",
        oracle=_bigrams,
        examples=[
            ("to be or",),
            ("To be, to be,",),
            ("  a \t b ",),
            ("alone",),
            ("",),
            ("go go go -- 42 x-ray *\r\n",),
        ],
        generate=lambda random, size: (" ".join(generators.lines(random, size // 4)),),
        ordered=True,
        compare=lambda actual, expected, case: actual == expected,
        sizes=range(3, 24),
        hints=[
            "`line.split()`, with no argument, splits on runs of whitespace.",
            "`zip(words, words[1:])` puts each word beside the next one.",
        ],
        mistakes={
            "bigrams overlap: the right word of one is the left word of the next.": (
                lambda line: _bigrams(line)[::2]
            ),
            '`split(" ")` makes an empty word of two spaces in a row. Use `split()`.': (
                lambda line: list(zip(line.split(" "), line.split(" ")[1:]))
            ),
            "a bigram must be a tuple. A list cannot be a key.": (
                lambda line: list(map(list, _bigrams(line)))
            ),
            "the words were lower-cased. Keep their case.": lambda line: _bigrams(line.lower()),
        },
    ),
    Exercise(
        "pair_counts",
        oracle=_pair_counts,
        examples=_TEXTS,
        generate=generators.draw(generators.lines),
        sizes=_SIZES,
        inputs=[rdd],
        returns="RDD",
        hints=[
            "It is word count, with a bigram in place of a word.",
            "`flatMap(line_bigrams)`, pair each bigram with 1, then `reduceByKey(add)`.",
        ],
        mistakes={
            "the key should be a tuple of two words, not one string.": (
                lambda lines: [(" ".join(pair), n) for pair, n in _pair_counts(lines)]
            ),
            "a bigram that occurs twice in a line counts twice.": (
                lambda lines: list(Counter(b for s in lines for b in set(_bigrams(s))).items())
            ),
        },
        large=generators.draw(generators.repetitive),
    ),
    Exercise(
        "merge_stripes",
        oracle=lambda a, b: dict(Counter(a) + Counter(b)),
        examples=[({"sea": 1}, {"cat": 2}), ({"sea": 1, "cat": 1}, {"sea": 2}), ({}, {"sea": 1})],
        generate=lambda random, size: (_stripe(random, size), _stripe(random, size - 3)),
        sizes=range(3, 24),
        hints=[
            "Go through the items of `b`, and add each count to the same word's count in `a`.",
            "`a.get(word, 0)` is 0 for a word that `a` does not have yet.",
        ],
        mistakes={
            "a word in both stripes kept only one of its counts. Add them.": lambda a, b: a | b,
            "the words that are only in `b` were lost.": (
                lambda a, b: {word: n + b.get(word, 0) for word, n in a.items()}
            ),
        },
    ),
    Exercise(
        "stripe_counts",
        oracle=lambda lines: _stripes(_pair_counts(lines)),
        examples=_TEXTS,
        generate=generators.draw(generators.lines),
        sizes=_SIZES,
        inputs=[rdd],
        returns="RDD",
        hints=[
            "Turn each bigram into a row whose key is the left word and whose value is a stripe.",
            "The smallest stripe is `{right: 1}`, and you can reduce by `merge_stripes`.",
        ],
        mistakes={
            "merging overwrote the counts. It should add them.": (
                lambda lines: _stripes((pair, 1) for pair, _ in _pair_counts(lines))
            ),
            "the key should be the left word, and the stripe should hold the right words.": (
                lambda lines: _stripes(((b, a), n) for (a, b), n in _pair_counts(lines))
            ),
        },
        large=generators.draw(generators.repetitive),
        budget=Budget(shuffles=Limit(1, "Stripes need only one shuffle, by the left word.")),
    ),
    Exercise(
        "stripe_frequencies",
        oracle=lambda stripes: _stripes(_shares(_flatten(stripes))),
        examples=[
            ([("the", {"sea": 3, "cat": 1})],),
            ([("a", {"b": 2}), ("b", {"a": 1, "b": 1, "c": 2998})],),
        ],
        generate=_many_stripes,
        sizes=(12,),
        inputs=[rdd],
        returns="RDD",
        hints=[
            "Each stripe holds all that you need, so `mapValues` is enough.",
            "The total is `sum(stripe.values())`. Build a new dict of each count over the total.",
        ],
        mistakes={
            "divide by the total of the counts, not by the number of different words.": (
                lambda stripes: [(w, {r: n / len(s) for r, n in s.items()}) for w, s in stripes]
            ),
            "divide by the total of this stripe, not of all the stripes.": lambda stripes: _stripes(
                (pair, n / sum(n for _, n in _flatten(stripes))) for pair, n in _flatten(stripes)
            ),
        },
        large=lambda random, size: _many_stripes(random, size // 8),
        rules={_SUMMED_AGAIN: _sums_once},
        budget=Budget(
            shuffles=Limit(0, "A stripe already holds every count that its total needs.")
        ),
    ),
    Exercise(
        "divide_by_totals",
        oracle=lambda rows: _frequencies(_without_totals(rows)),
        examples=[
            _with_totals("a b", "a b", "a b", "a c"),
            _with_totals("a b a -- a C a *"),
            ((),),
        ],
        generate=lambda random, size: _with_totals(*generators.lines(random, size)),
        inputs=[iter],
        ordered=True,
        hints=[
            "Loop over the rows as `for (left, right), n in rows`, and remember one number.",
            "If `right` is empty, remember `n` as the total and yield the row as it is. If not, "
            "yield the bigram with `n / total`.",
        ],
        mistakes={
            "the rows of totals should stay in the result.": (
                lambda rows: _shares(_without_totals(rows))
            ),
            "a total should stay as it is, and not be divided by itself.": lambda rows: [
                (pair, p if pair[1] else 1) for pair, p in _frequencies(_without_totals(rows))
            ],
            "nothing came out. `rows` is an iterator, and can be read only once.": lambda rows: [],
        },
        large=lambda random, size: _with_totals(*(f"a w{n}" for n in range(size // 8))),
        rules={_GATHERED: is_lazy},
    ),
    Exercise(
        "pair_frequencies",
        oracle=lambda lines, partitions: _frequencies(_pair_counts(lines)),
        examples=[
            (["a b a c"], 1),
            (["a b a c A b", "a b", "a d a e b a", "A c A e", 'a "b" a * a'], 2),
            (["alone", ""], 2),
        ],
        generate=lambda random, size: (generators.lines(random, size), 3),
        sizes=(40,),
        call=_by_pairs,
        returns="RDD",
        hints=[
            "Four steps: emit the keys with `with_total`, count them, arrange them, divide.",
            "Both `reduceByKey` and `repartitionAndSortWithinPartitions` take a number of "
            "partitions and then a partitioner. Give both `partitions, by_left_word`.",
            "The last step is `mapPartitions(divide_by_totals)`.",
        ],
        mistakes={
            "the rows of totals should stay in the result.": (
                lambda lines, _: _shares(_pair_counts(lines))
            ),
            "these are still counts. Divide each by its left word's total.": (
                lambda lines, _: list(_with_totals(*lines)[0])
            ),
        },
        large=generators.draw(generators.repetitive, 2),
        rules={_ONE_PARTITION: _shares_out_the_words, _SORTED_IN_MEMORY: _lets_spark_sort},
        budget=Budget(
            shuffles=Limit(2, "With order inversion the totals arrive in place, with no join."),
            jobs=Limit(0, "With order inversion the totals never pass through the driver."),
        ),
    ),
    Exercise(
        "shuffles_after_map",
        hints=[
            "You can see that the keys stay the same. Can Spark?",
            "To Spark a Python function is a sealed box, and `map` may return any row at all.",
        ],
        explanation="Spark cannot see inside the function, so it must assume that `map`\n"
        "changed the keys. It forgets the partitioner, and shuffles again.\n"
        "`mapValues` and `filter` cannot change a key, so they keep it.",
    ),
    Exercise(
        "babble",
        oracle=_sentences,
        examples=[
            ({"go": {"on.": 1.0}, "on.": {"go": 1.0}}, "go", 3),
            ({"the": {"sea": 0.8, "Cat": 0.2}}, "the", 5),
            ({"the": {"end": 1.0}}, "The", 2),
            ({"go": {"on": 1.0}}, "go", 1),
            ({"a": {"sea": 0.03, "cat": 0.96, "gull": 0.01}}, "a", 2),
            ({"go": {"go": 1.0}}, "go", 25),
        ],
        generate=_model,
        sizes=(12, 40),
        call=_sample,
        compare=_as_likely,
        hints=[
            "Keep a list of the words so far. Go on while it is shorter than `length` and its "
            "last word is in the model.",
            "`rng.choices(list(stripe), list(stripe.values()))` returns a list of one word.",
        ],
        mistakes={
            "every successor was equally likely. Pass the frequencies as weights.": (
                partial(_sentences, weigh=lambda s: dict.fromkeys(s, 1 / len(s)))
            ),
            "the likeliest successor was taken every time. Draw one at random.": (
                partial(_sentences, weigh=lambda s: {max(s, key=s.__getitem__): 1})
            ),
            "one word too many: the first word counts towards `length`.": (
                lambda model, word, length: _sentences(model, word, length + 1)
            ),
        },
        show=_how_often,
    ),
    Exercise(
        "bigram_bonds",
        oracle=_bonds,
        examples=[
            (["a b", "a b", "a c", "d b b"], 2),
            (["go go go", "alone", "", "Go  on."], 1),
            (["a b"], 2),
        ],
        generate=lambda random, size: (generators.lines(random, size), 3),
        sizes=_SIZES,
        inputs=[rdd],
        returns="RDD",
        hints=[
            "A cell of the table needs the total of its line, and the total of its column. One "
            "shuffle can bring it only one of them.",
            "Stripes give each cell the first. Let it carry that along, in a row whose key is the "
            "right word.",
            "Drop the rare bigrams last of all.",
        ],
        mistakes={
            "the rare bigrams were dropped too soon. They count towards the totals.": (
                lambda lines, least: _bonds(lines, least, among=least)
            ),
            "a bigram that occurs exactly `least` times is kept.": (
                lambda lines, least: _bonds(lines, least + 1)
            ),
        },
        large=_many_words,
    ),
]
