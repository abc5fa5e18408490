"""Lesson 01: pair RDDs, combiners, broadcast variables, accumulators and a first DataFrame."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Set
from functools import partial, reduce
from itertools import groupby
from operator import itemgetter
from random import Random
from statistics import fmean
from string import ascii_letters
from types import SimpleNamespace
from typing import Any

import labkit
from labkit.exercises import generators
from labkit.exercises.inputs import counted_rdd, frame, rdd
from labkit.exercises.methods import carries, uses
from labkit.exercises.model import Answer, Budget, Case, Exercise, Limit, Wrong

_SIZES = (40,)
_TEXTS: list[Case] = [
    (["to be or", "not to be"],),
    (["The sea, the sea!", "", "the café"],),
    ([],),
    (["go, go on", "go, go on", "no_9 x-ray\t42"],),
]


def _words(*lines: str) -> list[str]:
    runs = groupby(" ".join(lines), lambda character: character.isalnum() or character == "_")
    return ["".join(run) for is_word, run in runs if is_word]


def _tally(words: Iterable[str]) -> list[tuple[str, int]]:
    return list(Counter(words).items())


def _word_counts(lines: list[str]) -> list[tuple[str, int]]:
    counts = Counter[str]()
    for line, copies in Counter(lines).items():
        counts.update({word: n * copies for word, n in _tally(_words(line))})
    return list(counts.items())


def _random_words(random: Random, size: int) -> Case:
    """The different words grow in number with the size, and their initials and lengths do not."""
    ends = ("".join(random.choices("aeiou_9", k=random.randrange(12))) for _ in range(size))
    return ([random.choice("abcA") + end for end in ends],)


def _counts(random: Random, size: int) -> list[tuple[str, int]]:
    words = {"".join(random.choices(ascii_letters, k=5)) for _ in range(size)}
    return [(word, random.randint(1, 9)) for word in random.sample(sorted(words), len(words))]


def _counts_and_common(random: Random, size: int) -> Case:
    counts = _counts(random, size)
    return counts, ["the", *(word for word, _ in random.sample(counts, 3))]


def _by_initial(words: list[str]) -> list[tuple[str, list[int]]]:
    initial = itemgetter(0)
    groups = groupby(sorted(words, key=initial), initial)
    return [(key, list(map(len, group))) for key, group in groups]


def _mean_of_means(words: list[str], average: Callable[[list[float]], float]) -> list[Any]:
    means: dict[str, list[float]] = {}
    for half in (words[: len(words) // 2], words[len(words) // 2 :]):
        for initial, lengths in _by_initial(half):
            means.setdefault(initial, []).append(average(lengths))
    return [(initial, average(each)) for initial, each in means.items()]


def _two_at_a_time(numbers: list[float]) -> float:
    return reduce(lambda a, b: (a + b) / 2, numbers)


def _with_rare_words(random: Random, size: int) -> Case:
    return ([f"{line} w{n // 4}" for n, line in enumerate(generators.lines(random, size))],)


def _reads_it_in_the_task(function: Answer, counts: list[Any], common: list[str]) -> bool:
    marked = labkit.context().broadcast({*common, "a word that only the set has"})
    return not carries(function(rdd(counts), marked), "a word that only the set has")


def _looks_words_up(function: Answer, *_: Any) -> bool:
    common = labkit.context().broadcast({f"common{n}" for n in range(100)})
    return uses(lambda counted: function(rdd([(counted("sea"), 2)]), common).collect()) < 50


def _never_copies_the_set(function: Answer, *_: Any) -> bool:
    passes = labkit.context().accumulator(0)

    class Watched(Set[str]):
        def __contains__(self, word: object) -> bool:
            return word == "the"

        def __len__(self) -> int:
            return 1

        def __iter__(self) -> Iterator[str]:
            passes.add(1)
            yield "the"

        def __getattr__(self, name: str) -> Any:
            return getattr({"the"}, name)

    function(rdd([("sea", 2)] * 100), SimpleNamespace(value=Watched())).collect()
    return passes.value < 50


def _top(counts: list[tuple[str, int]], k: int) -> list[tuple[str, int]]:
    return sorted(sorted(counts), key=lambda row: row[1], reverse=True)[:k]


def _reads_once(function: Answer, lines: list[str]) -> bool:
    text, read = counted_rdd(lines)
    function(text, labkit.context().accumulator(0)).count()
    return read.value <= len(lines)


def _streams_the_words(function: Answer, *_: Any) -> bool:
    text, read = counted_rdd(["to be"] * 400)
    function(text, labkit.context().accumulator(0)).first()
    return read.value < 100


def _with_accumulator(function: Answer, lines: Any) -> dict[str, Any]:
    """The words in order, and what one action on them adds to the accumulator."""
    blanks = labkit.context().accumulator(earlier := 100)
    words = function(lines, blanks)
    if blanks.value < earlier:
        raise Wrong("The function reset `blanks`, which may hold a count already. Only add to it.")
    if blanks.value > earlier:
        raise Wrong(
            "The function ran an action of its own, so it reads the text twice. Only build the "
            "RDD: the caller's action will do the counting."
        )
    return {"words": sorted(words.collect()), "blanks": blanks.value - earlier}


_CARRY_BOTH = "a mean of means is not the mean. Carry a total and a count, and divide at the end."
_MISCOUNTS = {
    "the empty string was counted as a word.": (
        lambda lines: _tally(word for line in lines for word in re.split(r"\W+", line))
    ),
    "punctuation stayed on the words. Splitting on spaces is not enough.": (
        lambda lines: _tally(" ".join(lines).split())
    ),
    "the words were lower-cased. Keep their case.": (
        lambda lines: _tally(map(str.lower, _words(*lines)))
    ),
}
_SEARCHED = (
    "Each word was compared with every common word. A set finds one in a single step: use `in` on "
    "the set itself."
)
_COPIED = (
    "The whole set was copied for every row. `common.value` is a set already: use it as it is."
)
_IN_THE_CLOSURE = (
    "The set was taken out of the broadcast variable on the driver, so it travels in the closure "
    "after all. Read `common.value` inside the function that the tasks run."
)


def _families(lines: list[str], k: int, least: int = 2) -> list[tuple[list[str], int]]:
    uses = Counter(map(str.lower, _words(*lines)))
    spelt: dict[frozenset[Any], list[str]] = {}
    for word in sorted(uses):
        spelt.setdefault(frozenset(Counter(word).items()), []).append(word)
    found = [(ws, sum(uses[w] for w in ws)) for ws in sorted(spelt.values()) if len(ws) >= least]
    return sorted(found, key=lambda family: (len(family[0]), family[1]), reverse=True)[:k]


def _with_anagrams(random: Random, size: int) -> Case:
    """A few words are nearly all of the text, and yet the families grow in number with it."""
    common = ("stop", "Pots", "tops,", "spot", "no", "on", "to", "too", "was", "saw")
    rare = ("".join(random.sample(ascii_letters[:26], 7)) for _ in range(size // 30))
    lines = [" ".join(random.choices(common, k=random.randrange(12))) for _ in range(size)]
    return random.sample([*lines, *(f"{word} {word[::-1]}" for word in rare)], size), 12


EXERCISES = [
    Exercise(
        "split_words",
        oracle=_words,
        examples=[
            ("to be",),
            ("To be, or not",),
            ('"Well?" she said.',),
            ("",),
            ("café no_9—it’s «so»",),
            ("keeper's x-ray, I\tsaid said _so_ 3.14",),
        ],
        generate=lambda random, size: (" ".join(generators.lines(random, size // 4)),),
        ordered=True,
        sizes=range(3, 24),
        hints=[
            "Split as the cell above does, then drop what is not a word.",
            "An empty string is false, so `[w for w in pieces if w]` leaves the empty ones out.",
        ],
        mistakes={
            "an empty string is not a word.": lambda line: re.split(r"\W+", line),
            "punctuation stayed on the words. Splitting on spaces is not enough.": str.split,
            "the words were lower-cased. Keep their case.": lambda line: _words(line.lower()),
            "accented letters, digits and _ are word characters too: use `\\w`.": (
                lambda line: re.findall("[A-Za-z]+", line)
            ),
        },
    ),
    Exercise(
        "word_counts",
        oracle=_word_counts,
        examples=_TEXTS,
        generate=generators.draw(generators.lines),
        sizes=_SIZES,
        inputs=[rdd],
        returns="RDD",
        hints=[
            "Three steps: lines to words, words to pairs, and pairs to totals.",
            "`flatMap(split_words)` gives the words. Pair each one with the number 1.",
            "`reduceByKey(add)` adds up the ones of each word.",
        ],
        mistakes=_MISCOUNTS,
        large=generators.draw(generators.repetitive),
    ),
    Exercise(
        "rows_into_the_shuffle",
        hints=[
            "Each task combines its own partition first, and knows nothing of the others.",
            "Count the different words of each line.",
        ],
        explanation="Each partition sends one row for each different word in it: 2, 1 and 3.\n"
        "That is fewer than the 11 words, but more than the 3 rows of the result,\n"
        "because the partitions cannot combine with each other until after the\n"
        "shuffle.",
    ),
    Exercise(
        "length_counts",
        oracle=lambda words: list(Counter(map(len, words)).items()),
        examples=[
            (["to", "be", "or", "to"],),
            (["sea", "a", "sea", "cat", "a", "café", "42"],),
            ([],),
        ],
        generate=_random_words,
        sizes=_SIZES,
        inputs=[rdd],
        returns="RDD",
        hints=[
            "The function is used twice: within each partition, and then on the partitions' "
            "totals.",
            "The second time, its second argument is not 1.",
        ],
        mistakes={
            "a word that occurs twice counts twice.": (
                lambda words: list(Counter(map(len, set(words))).items())
            ),
        },
    ),
    Exercise(
        "mean_length_by_initial",
        oracle=lambda words: [(initial, fmean(sizes)) for initial, sizes in _by_initial(words)],
        examples=[
            (["sea", "cat", "stairs"],),
            (["a", "an", "anchor", "An"],),
            (["to", "to", "tide"],),
            (["42", "_a", "été"],),
        ],
        generate=_random_words,
        sizes=_SIZES,
        inputs=[rdd],
        returns="RDD",
        hints=[
            "Means cannot be combined, but totals and counts can. Divide at the very end.",
            "Map each word to `(word[0], (len(word), 1))`, and add those pairs by key.",
            "`mapValues` turns each `(total, count)` into `total / count`.",
        ],
        mistakes={
            "`//` rounds down. Divide with `/`.": (
                lambda words: [(key, sum(ns) // len(ns)) for key, ns in _by_initial(words)]
            ),
            _CARRY_BOTH: partial(_mean_of_means, average=_two_at_a_time),
            f"the partitions' means were averaged, and {_CARRY_BOTH}": partial(
                _mean_of_means, average=fmean
            ),
            "`+` joins two tuples end to end. Add them place by place.": (
                lambda words: [(key, ns[0]) for key, ns in _by_initial(words)]
            ),
            "the totals and counts are right. Now divide one by the other.": (
                lambda words: [(key, (sum(ns), len(ns))) for key, ns in _by_initial(words)]
            ),
            "the initials were lower-cased. Keep their case.": (
                lambda ws: [(key, fmean(ns)) for key, ns in _by_initial([w.lower() for w in ws])]
            ),
        },
        budget=Budget(
            shuffles=Limit(1, "Carry the total and the count through one shuffle together.")
        ),
    ),
    Exercise(
        "top_words",
        oracle=_top,
        examples=[
            ([("or", 1), ("to", 3), ("be", 2)], 2),
            ([("to", 2), ("or", 2), ("be", 2), ("not", 1)], 2),
            ([("be", 1)], 5),
            ([("an", 2), ("To", 2), ("a", 2), ("be", 10)], 3),
        ],
        generate=lambda random, size: (_counts(random, size), size // 3),
        sizes=_SIZES,
        inputs=[rdd],
        returns="list",
        ordered=True,
        hints=[
            "`takeOrdered(k, key)` returns the k rows whose sort keys are smallest.",
            "Tuples compare place by place, and negating a count puts the largest first.",
        ],
        mistakes={
            "these are the rarest words. `takeOrdered` puts the smallest sort key first.": (
                lambda counts, k: sorted(counts, key=lambda row: row[::-1])[:k]
            ),
            "these are the rarest words. Negate the count, to put the largest first.": (
                lambda counts, k: sorted(counts, key=lambda row: row[1])[:k]
            ),
            "equal counts should be in alphabetical order. Put the word in the sort key too.": (
                lambda counts, k: sorted(counts, key=lambda row: -row[1])[:k]
            ),
            "equal counts came out in reverse alphabetical order.": (
                lambda counts, k: sorted(counts, key=lambda row: row[::-1], reverse=True)[:k]
            ),
        },
        large=generators.draw(_counts, 10),
        budget=Budget(
            shuffles=Limit(0, "A sort moves every row. Each partition need only offer its best k.")
        ),
    ),
    Exercise(
        "drop_common",
        oracle=lambda counts, common: [row for row in counts if common.count(row[0]) == 0],
        examples=[
            ([("the", 9), ("sea", 2)], ["the", "of"]),
            ([("The", 3), ("the", 9), ("then", 1)], ["the"]),
            ([("sea", 2), ("a", 1)], []),
            ([("he", 1), ("of", 4), ("Of", 2), ("a.", 1), ("an", 3)], ["the", "Of", "a."]),
        ],
        generate=_counts_and_common,
        sizes=_SIZES,
        inputs=[rdd, lambda words: labkit.context().broadcast(set(words))],
        returns="RDD",
        hints=[
            "This is a `filter`. A row is a pair, and its word is `row[0]`.",
            "`common` is the broadcast variable. The set itself is `common.value`.",
        ],
        mistakes={
            "the common words were kept, and the others dropped.": (
                lambda counts, common: [row for row in counts if row[0] in common]
            ),
            "nothing was dropped. Test the word, not the whole (word, count) pair.": (
                lambda counts, common: counts
            ),
        },
        rules={
            _IN_THE_CLOSURE: _reads_it_in_the_task,
            _SEARCHED: _looks_words_up,
            _COPIED: _never_copies_the_set,
        },
    ),
    Exercise(
        "words_and_blanks",
        oracle=lambda lines: {
            "words": sorted(_words(*lines)),
            "blanks": sum(not _words(line) for line in lines),
        },
        examples=[
            (["to be", "", "or not"],),
            (["* * *", " ", "Well?", "__", "à", "—"],),
            (["to be"],),
        ],
        generate=generators.draw(generators.lines),
        sizes=_SIZES,
        inputs=[rdd],
        returns="RDD",
        call=_with_accumulator,
        rules={
            "It reads the text twice. The point of an accumulator is to count in the pass that "
            "you were making anyway.": _reads_once,
            "It gathers a whole partition before it gives a word. As Python strings, the words "
            "take ten times the memory of the text. Hand them on a line at a time.": (
                _streams_the_words
            ),
        },
        hints=[
            "Define a function inside yours that takes one line, and give it to `flatMap`.",
            "That function splits the line, calls `blanks.add(1)` if there are no words, and "
            "returns the words.",
        ],
        mistakes={
            "a line of spaces or punctuation has no words either.": (
                lambda lines: {"words": sorted(_words(*lines)), "blanks": lines.count("")}
            ),
            "a line of punctuation has no words either.": lambda lines: {
                "words": sorted(_words(*lines)),
                "blanks": sum(not line.strip() for line in lines),
            },
            "nothing was added. The adding must be part of the RDD that you return.": (
                lambda lines: {"words": sorted(_words(*lines)), "blanks": 0}
            ),
        },
        show=lambda result: (
            f"the rows {result['words'][:12]}, and {result['blanks']} added to blanks"
        ),
    ),
    Exercise(
        "word_counts_frame",
        oracle=_word_counts,
        examples=[_TEXTS[1], _TEXTS[3]],
        generate=generators.draw(generators.lines),
        sizes=(20,),
        inputs=[lambda lines: frame("value string")([(line,) for line in lines])],
        returns="DataFrame",
        hints=[
            "`F.split` makes an array of each line, and `F.explode` a row of each element.",
            'Name the new column with `.alias("word")`, and drop the empty strings with `where`.',
            '`groupBy("word").count()` adds the column called `count`.',
        ],
        mistakes={
            **_MISCOUNTS,
            "Java's `\\W` takes é for punctuation, unless the pattern starts with `(?U)`.": (
                lambda lines: _tally(re.findall(r"\w+", " ".join(lines), re.ASCII))
            ),
        },
        large=_with_rare_words,
    ),
    Exercise(
        "anagram_families",
        oracle=_families,
        examples=[
            (["Stop, stop! No pots on top"], 2),
            (["to too to", "", "The the"], 3),
            (["was", "on no on saw was", "was", "eat tea ate", "dog god pat tap"], 4),
            (["tab bat", "cat act", "arm ram dog god", "b2 2b b3 loop poll", "Reiß rieß"], 9),
        ],
        generate=_with_anagrams,
        sizes=_SIZES,
        inputs=[rdd],
        returns="list",
        ordered=True,
        hints=[
            "A shuffle brings together the rows that have equal keys. What do two anagrams have "
            "that is equal?",
            "Count the words first, so that each is one row. Then key it by its sorted letters.",
            "A sort key can be a tuple of three things, and a list can be one of them.",
        ],
        mistakes={"a word with no anagram is not a family.": partial(_families, least=1)},
        large=_with_anagrams,
    ),
]
