"""Lesson 06. Every answer is a plain Python function."""

import math
import re
import zlib
from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from itertools import combinations, product
from random import Random
from statistics import fmean
from string import ascii_lowercase
from typing import Any

from labkit.exercises.methods import uses
from labkit.exercises.model import Answer, Budget, Case, Exercise, Wrong

Task = tuple[str, int, str, float]

_WORDS = ["the", "cat", "sat", "on", "a", "mat", "dog", "ran", "zebra", "quay"]
_FILES = ["a.txt", "b.txt", "c.txt", "A.txt"]
_MOST_SHARES = 1.5


def _tokens(text: str) -> list[str]:
    return re.findall(r"(?<!\S)[a-z]+(?!\S)", text.lower())


def _text(rng: Random, size: int) -> Case:
    words = rng.choices([*_WORDS, "The", "dog,", "42"], k=size)
    return rng.choice(_FILES), "".join(word + rng.choice("   \n") for word in words)


def _grouped(pairs: list[tuple[str, int]]) -> list[tuple[str, list[int]]]:
    return [(key, [v for k, v in pairs if k == key]) for key in sorted({k for k, _ in pairs})]


def _finds_keys_at_once(answer: Answer, pairs: list[tuple[str, int]]) -> bool:
    comparisons = uses(lambda counted: answer([(counted(key), value) for key, value in pairs]))
    return comparisons < 30 * len(pairs)  # Sorting them takes about ten each.


def _summed(word: str, postings: list[dict[str, int]]) -> dict[str, int]:
    return dict(Counter(name for each in postings for name, n in each.items() for _ in range(n)))


def _postings(rng: Random, size: int) -> Case:
    names = (rng.sample(_FILES, rng.randint(1, 3)) for _ in range(size))
    return "cat", [{name: rng.randint(1, 9) for name in some} for some in names]


def _writable(answer: Answer, *arguments: Any) -> Any:
    result = answer(*arguments)
    if isinstance(result, dict) and type(result) not in (dict, Counter):
        kind = type(result).__name__
        raise Wrong(f"A {kind} cannot be written to an intermediate file. Return dict(...) of it.")
    return result


def _vocabulary(rng: Random, size: int) -> Case:
    """Distinct words in which no one letter, nor the length, is spread evenly."""
    weights = [25 if letter == "t" else 1 for letter in ascii_lowercase]
    lengths = rng.choices([7, 8, 9], [1, 6, 1], k=100 * size)
    words = {"".join(rng.choices(ascii_lowercase, weights, k=length)) for length in lengths}
    return tuple(sorted(words)), size


def _placed(answer: Answer, words: Sequence[str], buckets: int) -> list[int]:
    if "hash" in getattr(getattr(answer, "__code__", None), "co_names", ()):
        raise Wrong(
            "hash() of a string changes from one Python process to the next. Do without it."
        )
    places = [answer(word, buckets) for word in words]
    for word, place in reversed(list(zip(words, places))):
        if not (isinstance(place, int) and 0 <= place < buckets):
            raise Wrong(f"{word!r} went to {place!r}, but the buckets are 0 to {buckets - 1}.")
        if answer(word, buckets) != place:
            raise Wrong(f"{word!r} went to one bucket, and then to another. Its count would split.")
    return places


def _even(actual: list[int], expected: list[int], case: Case) -> bool:
    words, buckets = case
    ((bucket, size),) = Counter(actual).most_common(1)
    if len(words) >= 100 and size > _MOST_SHARES * len(words) / buckets:
        share = len(words) // buckets
        raise Wrong(f"Bucket {bucket} got {size} of {len(words)} words. A fair share is {share}.")
    return True


def _next(
    tasks: list[Task],
    now: int,
    timeout: int,
    barrier: bool = True,
    ranks: tuple[int, int] = (0, 1),
    rest: str = "wait",
    grace: float = 0,
) -> Any:
    """Rank every task that may be given out. The optional arguments make the usual mistakes."""
    mapping = barrier and any(task[0] == "map" and task[2] != "done" for task in tasks)
    ranked = [
        (ranks[state == "running"], place, (kind, number))
        for place, (kind, number, state, heard) in enumerate(tasks)
        if not (mapping and kind == "reduce")
        and (state == "idle" or (state == "running" and heard + timeout + grace < now))
    ]
    if ranked:
        return min(ranked)[2]
    return "stop" if {task[2] for task in tasks} == {"done"} else rest


def _tasks(rng: Random, size: int) -> Case:
    def some(kind: str, states: list[str]) -> list[Task]:
        return [(kind, n, rng.choice(states), rng.randint(80, 100)) for n in range(size)]

    states = ["done", "running", "running", *["idle"] * rng.randrange(2)]
    if rng.random() < 0.5:
        return some("map", states) + some("reduce", ["idle"]), 100, rng.randint(5, 20)
    return some("map", ["done"]) + some("reduce", states), 100, rng.randint(5, 20)


def _moment(first: Task, second: Task, reduce: str = "idle", heard: float = 0) -> Case:
    return [first, second, ("reduce", 0, reduce, heard)], 20, 10


def _pooled(key: str, values: list[tuple[float, int]]) -> tuple[float, int]:
    words = [mean for mean, count in values for _ in range(count)]
    return fmean(words), len(words)


def _network(rng: Random, size: int) -> Case:
    """Lines, in a tuple, since a network with one line gone would be one-sided."""
    people = rng.sample(["al", "alan", "bob", "cy", "di", "ed", "flo", "gus"], min(size, 8))
    friends = [{*pair} for pair in combinations(people, 2) if rng.random() < 0.5]
    return (tuple(" ".join([a, *(b for b in people if {a, b} in friends)]) for a in people),)


def _suggestions(lines: Sequence[str], strangers_only: bool = True) -> dict[str, int]:
    friends = {person: set(rest) for person, *rest in map(str.split, lines)}
    return {
        f"{a} {b}": len(common)
        for a, b in combinations(sorted(friends), 2)
        if (common := friends[a] & friends[b]) and not (strangers_only and b in friends[a])
    }


def _job_results(answer: Answer, lines: Sequence[str], chunk: int, combines: int) -> dict[str, Any]:
    """Each task gets its functions afresh, as it would in a process of its own."""
    pairs = []
    for start in range(0, len(lines), chunk):
        mapper, combine, _ = answer()
        own = list(mapper("a.txt", "".join(f"{line}\n" for line in lines[start : start + chunk])))
        for _ in range(combines):
            own = [(key, combine(key, values)) for key, values in _grouped(own)]
        pairs += own
    results = {key: answer()[2](key, values) for key, values in _grouped(pairs)}
    return {key: result for key, result in results.items() if result != 0}


def _for_two_friends(answer: Answer, in_common: int) -> Any:
    """Their result. One line stands for all that they have in common, so as to make few pairs."""
    mapper, _, reducer = answer()
    own, other = (
        list(mapper("a.txt", text)) for text in ("ann bob cy\nbob ann cy\n", "cy ann bob\n")
    )
    values = [value for key, value in own + other * in_common if key == "ann bob"]
    return values and reducer("ann bob", values)


def _keeps_values_small(answer: Answer, *_: Any) -> bool:
    mapper, combine, _ = answer()
    many = [f"n{n}" for n in range(200)]
    lines = [" ".join(["cy", "ann", "bob", *many[:40]]), *(f"{name} ann bob" for name in many)]
    values = [v for line in lines for key, v in mapper("a.txt", f"{line}\n") if key == "ann bob"]
    return not values or len(repr((values[0], combine("ann bob", deepcopy(values))))) < 150


def _ring(rng: Random, size: int) -> Case:
    people = [f"p{n}" for n in range(8 + size // 1000)]
    return (tuple(map(" ".join, zip(people, people[1:] + people, people[-1:] + people))),)


def _however_it_is_run(answer: Answer, lines: Sequence[str]) -> dict[str, Any]:
    functions = answer()
    if not isinstance(functions, tuple | list) or list(map(callable, functions)) != [True] * 3:
        raise Wrong("Return three functions, `(map, combine, reduce)`, without calling them.")
    plain = _job_results(answer, lines, len(lines), combines=0)
    if len(lines) > 8:  # On the large inputs every call is traced, which is slow.
        return plain
    for chunk, combines in product((1, 2, len(lines)), (0, 1, 2)):
        if (other := _job_results(answer, lines, chunk, combines)) != plain:
            raise Wrong(
                f"With one map task and no combiner the results were {plain}. With chunks of "
                f"{chunk} of the lines, and the combiner run {('never', 'once', 'twice')[combines]}"
                f", they were {other}. They must not depend on how the job is run."
            )
    if not _for_two_friends(answer, in_common=1) and _for_two_friends(answer, in_common=5000):
        raise Wrong("Two friends with 5,000 friends in common were taken for strangers.")
    return plain


EXERCISES = [
    Exercise(
        name="map_words",
        oracle=lambda name, text: [(word, 1) for word in _tokens(text)],
        examples=[
            ("a.txt", "to be or\nnot to be\n"),
            ("a.txt", "The dog, the café end\n"),
            ("b", "\n"),
            ("a.txt", "I don't\tsee a well-fed  CAT\r\nin room_b or b2"),
        ],
        generate=_text,
        sizes=range(3, 24),
        hints=[
            "`letters(text)` is the list of words. It does not mind that there are several lines.",
            "Make one tuple for each word in that list, even for a word that you have seen before.",
        ],
        mistakes={
            "the words come from `split`, and not from `letters`.": lambda name, text: [
                (word, 1) for word in text.split()
            ],
            "a word that occurs twice needs two pairs. Adding up comes later.": lambda name, text: (
                list(Counter(_tokens(text)).items())
            ),
            "these are words, and each should be a pair, (word, 1).": lambda n, text: _tokens(text),
        },
    ),
    Exercise(
        name="group_pairs",
        oracle=_grouped,
        examples=[
            ([("b", 1), ("a", 5), ("b", 2)],),
            ([(10, 3), (10, 1), (9, 2), (0, 4), (10, 1)],),
            ([],),
            ([("b", None), ("", 0), ("b", ""), ("a", [1]), ("a", [2, 3])],),
            ([(2.5, "a"), (-1, "b"), (2, "c"), (-10, "d")],),
        ],
        generate=lambda rng, size: (
            [(rng.choice([*_WORDS, "The", "then"]), rng.randint(0, 9)) for _ in range(size)],
        ),
        sizes=range(3, 24),
        hints=[
            "Keep a dict from each key to the list of its values so far.",
            "`groups.setdefault(key, []).append(value)` starts a list or adds to one.",
            "`sorted(groups.items())` is a list of (key, values) in order of key.",
        ],
        ordered=True,
        measured=False,
        budget=Budget(lambda rng: ([(f"w{rng.randrange(500)}", n) for n in range(1000)],)),
        rules={
            "It searches the pairs or the keys again and again, and a book has thousands of keys. "
            "Go through the pairs once, and find each key in a dict.": _finds_keys_at_once
        },
        mistakes={
            "only the last value of each key is kept.": lambda pairs: [
                (key, [value]) for key, value in sorted(dict(pairs).items())
            ],
            "the values were sorted too. Leave them in their own order.": lambda pairs: _grouped(
                sorted(pairs)
            ),
            "this is a dict. Return a sorted list of its items.": lambda p: dict(_grouped(p)),
        },
    ),
    Exercise(
        name="reduce_counts",
        oracle=lambda word, counts: len([1 for count in counts for _ in range(count)]),
        examples=[("cat", [1, 1, 1]), ("cat", [2, 5]), ("dog", [4]), ("a", [0, 1200, 35])],
        generate=lambda rng, size: (rng.choice(_WORDS), [rng.randint(1, 9) for _ in range(size)]),
        sizes=range(3, 24),
        hints=["The word itself plays no part in the answer.", "Python has `sum` built in."],
        mistakes={
            "this is how many counts there are. They need not all be 1.": lambda w, ns: len(ns),
            "return the total alone. The worker writes the word.": lambda w, ns: (w, sum(ns)),
        },
    ),
    Exercise(
        name="first_letter_bucket",
        oracle=lambda word, buckets: int.from_bytes(word[0].encode("utf-32-be")) % buckets,
        examples=[("cat", 2), ("Élan", 7), ("a", 6), ("the", 1)],
        generate=lambda rng, size: (rng.choice(_WORDS), rng.randint(2, size)),
        sizes=range(3, 24),
        hints=[
            "`word[0]` is the first letter, and `ord` gives its code.",
            "`n % buckets` is always one of 0, 1, ..., buckets - 1.",
        ],
        mistakes={
            "the code is not divided by the number of buckets.": lambda word, n: ord(word[0]),
            "use the letter's code as it is: 'a' is 97, and not 0.": lambda word, n: (
                (ord(word[0]) - 97) % n
            ),
        },
    ),
    Exercise(
        "reported_count",
        hints=[
            "What single value does each map task write for `the`?",
            "The reduce task gets a list of those values. What does `count_values` make of it?",
        ],
        explanation="Each map task counts its own correctly, and writes one number. The\n"
        "reduce task gets three numbers, and counts them where it should add\n"
        "them.",
    ),
    Exercise(
        name="combine_means",
        oracle=_pooled,
        examples=[("c", [(3, 1), (5, 1)]), ("c", [(2.0, 3), (6.0, 1)]), ("c", [(4.5, 2)])],
        generate=lambda rng, size: (
            "c",
            [(rng.randint(4, 40) / 4, rng.randint(1, 9)) for _ in range(size)],
        ),
        sizes=range(3, 24),
        ordered=True,
        hints=[
            "A value may stand for many words. Which of its two numbers does the broken code "
            "ignore?",
            "`mean * count` is the total length of a value's words.",
        ],
        mistakes={
            "a mean of many words must weigh more than a mean of few.": lambda key, values: (
                fmean(mean for mean, _ in values),
                _pooled(key, values)[1],
            ),
            "the count is of words, not of values.": lambda key, values: (
                _pooled(key, values)[0],
                len(values),
            ),
        },
    ),
    Exercise(
        name="combine_postings",
        oracle=_summed,
        examples=[
            ("cat", [{"a.txt": 1}, {"b.txt": 1}, {"a.txt": 1}]),
            ("cat", [{"a.txt": 2, "b.txt": 1}, {"a.txt": 3}]),
            ("cat", [{"c.txt": 4}]),
        ],
        generate=_postings,
        call=_writable,
        sizes=range(3, 24),
        hints=[
            "Start with an empty dict, and go through every name and count of every posting.",
            "`total[name] = total.get(name, 0) + count`. Add the count: it need not be 1.",
        ],
        mistakes={
            "a later count replaces an earlier one. Add them.": lambda word, postings: {
                name: count for each in postings for name, count in each.items()
            },
            "a posting may have been combined before, so its counts need not be 1.": (
                lambda word, postings: dict(Counter(name for each in postings for name in each))
            ),
        },
    ),
    Exercise(
        name="even_bucket",
        oracle=lambda words, buckets: [zlib.adler32(word.encode()) % buckets for word in words],
        examples=[(("cat", "dog"), 2), (("a", "i", "the"), 1), _vocabulary(Random(0), 17)],
        generate=_vocabulary,
        # A multiplier that shares a factor with one of these is uneven.
        sizes=(11, 13, 14, 16, 18, 19, 20),
        labels=("words", "buckets"),
        call=_placed,
        compare=_even,
        hints=[
            "Any one letter is as lopsided as the first. Let every letter affect the result.",
            "Turn the whole word into one large number, then take the remainder.",
            "Start from 0, and for each letter do `number = 31 * number + ord(letter)`.",
        ],
    ),
    Exercise(
        name="next_task",
        oracle=_next,
        examples=[
            _moment(("map", 0, "done", 5), ("map", 1, "idle", 0)),
            _moment(("map", 0, "done", 5), ("map", 1, "running", 15)),
            _moment(("map", 0, "done", 5), ("map", 1, "running", 0)),
            _moment(("map", 0, "done", 5), ("map", 1, "running", 10)),
            _moment(("map", 0, "running", 5), ("map", 1, "idle", 0)),
            _moment(("map", 0, "done", 5), ("map", 1, "done", 5)),
            _moment(("map", 0, "done", 5), ("map", 1, "done", 5), "running", 15),
            _moment(("map", 0, "done", 5), ("map", 1, "done", 5), "running", 9.75),
            _moment(("map", 0, "done", 5), ("map", 1, "done", 5), "done", 6),
            (
                [("map", 0, "running", 20), ("map", 1, "running", 19), ("reduce", 0, "idle", 0)],
                20,
                0,
            ),
            (
                [("map", 0, "done", 1), ("reduce", 0, "running", 2), ("reduce", 1, "done", 3)],
                4,
                2.5,
            ),
        ],
        generate=_tasks,
        sizes=range(3, 24),
        ordered=True,
        hints=[
            "Begin with the list of tasks that are not done. If it is empty, the job is over.",
            "Map tasks come first, so the kind of the first task in that list is the phase.",
            "Go through the tasks of that phase twice: for an idle one, then for an overdue one.",
        ],
        mistakes={
            "no reduce task may start until every map task is done.": partial(_next, barrier=False),
            "an idle task goes before an overdue one.": partial(_next, ranks=(0, 0)),
            "it is too soon to stop: a running task may yet be lost.": partial(_next, rest="stop"),
            "an overdue task is never given out again.": partial(_next, grace=math.inf),
            "overdue means more than `timeout`, and not equal to it.": partial(_next, grace=-0.5),
        },
    ),
    Exercise(
        name="suggestion_job",
        oracle=_suggestions,
        examples=[
            (("ann bob", "bob cy ann", "cy bob"),),
            (("ann bob cy", "bob ann cy", "cy ann bob", "di"),),
            (("ann cy bob", "di bob cy", "bob di ann", "cy ann di"),),
            (("Zoë Jo-Ann", "Jo-Ann Zoë R2", "R2 Jo-Ann"),),
        ],
        generate=_network,
        sizes=range(3, 24),
        labels=["lines"],
        call=_however_it_is_run,
        large=_ring,
        rules={
            "A value grows with the number of friends, and every value crosses the shuffle. Send a "
            "count, and let the combiner add the counts up.": _keeps_values_small
        },
        hints=[
            "One line shows that any two of that person's friends have a friend in common.",
            "It also shows who is friends with that person already. Send that news to the same "
            "key.",
            "Let a value be a pair: a count, and whether the two are friends. Only the reduce "
            "function may turn it into a single number.",
        ],
        mistakes={
            "two people who are friends already must get 0.": partial(
                _suggestions, strangers_only=False
            ),
        },
    ),
]
