"""Lesson 17: MinHash, frequent pairs and sketches."""

from bisect import bisect_left, bisect_right
from collections import Counter
from functools import partial
from hashlib import blake2b
from itertools import combinations, permutations

import labkit
from labkit.exercises.inputs import counted_rdd, rdd
from labkit.exercises.methods import uses
from labkit.exercises.model import Budget, Exercise, Limit

_PRIME = 2**61 - 1
_STAPLES = ["tea", "Tea", "teapot", "jam", "a.b"]


def _signature(items, functions, pick=0):
    return [sorted((a * x + b) % _PRIME for x in items)[pick] for a, b in functions]


def _hashed(random, size):
    functions = [(random.randrange(1, _PRIME), random.randrange(_PRIME)) for _ in range(4)]
    return {random.getrandbits(32) for _ in range(size)}, functions


def _candidates(signatures, r, meet=lambda ours, theirs: any(map(tuple.__eq__, ours, theirs))):
    banded = {id: list(zip(*[iter(numbers)] * r)) for id, numbers in signatures}
    return [(a, b) for a, b in combinations(sorted(banded), 2) if meet(banded[a], banded[b])]


def _signatures(random, size):
    """There are more values in a larger case, so that the candidates do not outgrow the rows."""
    ids, values = random.sample(range(20 * size), size), int(size**0.5) + 1
    return [(id, [random.randrange(values) for _ in range(6)]) for id in ids], 2


def _reads_few_times(answer, *_):
    signatures, computed = counted_rdd([(id, [id] * 16) for id in range(10)])
    answer(signatures, 1).collect()
    return computed.value < 100


def _meets_by_whole_bands(answer, *_):
    def run(counted):
        answer(rdd([(id, [counted(0), counted(id)]) for id in range(100)]), 2).collect()

    return uses(run) < 2000


def _pairs_no_rare_items(answer, *_):
    """Whatever is done with a pair, its items are hashed or compared."""
    touches = labkit.context().accumulator(0)

    class Item(str):
        def __hash__(self):
            touches.add(1)
            return hash(str(self))

    answer(rdd([[Item(n) for n in range(400)], ["tea", "jam"], ["tea", "jam"]]), 2).collect()
    return touches.value < 30_000


def _baskets(random, size, per_aisle=0.15):
    """A few staples, of which `jam` goes with `tea`, and a great many rare items."""
    baskets = []
    for _ in range(size):
        items = random.choices(_STAPLES, k=random.randrange(4))
        items += ["jam"] if "tea" in items else []
        aisles = range(12 if size > 100 else 0)
        items += [f"aisle {n}" for n in aisles if random.random() < per_aisle]
        rare = random.choice([0, 2] if size < 100 else [0, 16])
        baskets.append(items + [f"item {random.randrange(40 + size // 4)}" for _ in range(rare)])
    return baskets


def _frequent(baskets, least, tidy=set):
    pairs = Counter(p for items in baskets for p in permutations(tidy(items), 2) if p[0] < p[1])
    return [(pair, support) for pair, support in pairs.items() if support >= least]


def _rules(baskets, least, lift, both_ways=True):
    rules = []
    for pair, support in _frequent(baskets, least):
        for one, other in permutations(pair) if both_ways else [pair]:
            confidence = support / sum(one in items for items in baskets)
            gain = confidence / (sum(other in items for items in baskets) / len(baskets))
            rules.append((one, other, confidence, gain))
    return [rule for rule in rules if rule[3] > lift]


def _estimate(values, k, tidy=set, bias=1):
    digests = (blake2b(repr(value).encode(), digest_size=6).hexdigest() for value in tidy(values))
    points = sorted(int(digest, 16) / 2**48 for digest in digests)
    return (k - bias) / points[k - 1] if len(points) >= k else len(points)


def _rank_error(numbers, guess, q, sides=(bisect_left, bisect_right)):
    low, high = (side(sorted(numbers), guess) / len(numbers) for side in sides)
    return 0 if low <= q <= high else min(abs(q - low), abs(q - high))


def _guessed(random, size):
    """In the small cases, the guess is below every number, above every one, and among them."""
    numbers = [random.randrange(-size, size) // 3 / 2 for _ in range(size)]
    usual = random.randrange(-2, 2), random.choice([0.1, 0.9])
    return numbers, *{4: (-9, 0.1), 12: (9, 0), 40: (0, 1)}.get(size, usual)


EXERCISES = [
    Exercise(
        "signature",
        _signature,
        examples=[
            ({0, 2, 3}, [(1, 0), (_PRIME - 1, 5)]),
            ({7}, [(2, 1), (1, 0), (2, 1)]),
            ({1}, [(_PRIME - 1, 0), (_PRIME - 1, 1)]),
            ({-3, 5, 2**64}, [(1, 4), (_PRIME - 2, 0), (1, 0)]),
            ({7}, []),
        ],
        generate=_hashed,
        ordered=True,
        tolerance=0,
        mistakes={"these are the greatest hashes.": partial(_signature, pick=-1)},
        hints=[
            "For one function, hash every item and keep the least result, not the item.",
            "Put `min(... for x in items)` inside a list comprehension over the functions.",
        ],
    ),
    Exercise(
        "with_longer_bands",
        choices=["more", "fewer", "the same"],
        hints=[
            "Think of each band of 8 as two of the old bands, side by side.",
            "If two signatures agree on a band of 8, were they candidates before?",
        ],
        explanation="A band of 8 is two old bands that must now both agree, where either used to\n"
        "be enough. So every candidate was one before, and many old ones are lost.",
    ),
    Exercise(
        "candidate_pairs",
        _candidates,
        examples=[
            ([(8, [1, 2, 3, 4]), (1, [1, 2, 3, 4]), (5, [1, 9, 9, 4])], 2),
            ([(0, [1, 2, 3, 4]), (2, [3, 4, 1, 2]), (9, [2, 1, 3, 4]), (10, [0, 0, 3, 4])], 2),
            ([(1, [1, 23, 0]), (2, [12, 3, 0]), (3, [23, 1, 0]), (4, [1, 23, 0])], 3),
        ],
        generate=_signatures,
        sizes=(16,),
        inputs=[rdd],
        returns="RDD",
        mistakes={
            "bands in different places were matched. Put a band's place in its key.": partial(
                _candidates, meet=lambda ours, theirs: set(ours) & set(theirs)
            ),
        },
        rules={
            "It reads the signatures again for every band, and there may be hundreds. One "
            "`flatMap` can make all the bands.": _reads_few_times,
            "It compares signatures that share only a part of a band, and such pairs are far more "
            "than the candidates. Make the whole band the key.": _meets_by_whole_bands,
        },
        hints=[
            "Give each id one row for each band, with the band's place and its numbers as the key.",
            "Group by that key, take `combinations` of each group's sorted ids, and drop repeats.",
        ],
    ),
    Exercise(
        "frequent_pairs",
        _frequent,
        examples=[
            ([["tea", "jam"], ["jam", "tea", "oat"], ["oat", "oat", "tea"], []], 2),
            ([[10, 0, 9], [7]], 1),
        ],
        generate=lambda random, size: (_baskets(random, size), size // 10 + 1),
        rules={
            "It makes every pair of a basket, and a basket of 400 items has 79,800. Drop the "
            "rare items first.": _pairs_no_rare_items
        },
        sizes=(20,),
        inputs=[rdd],
        returns="RDD",
        mistakes={
            "an item that is twice in a basket counts once.": partial(_frequent, tidy=list),
            "a support of exactly `least` is enough.": lambda baskets, n: _frequent(baskets, n + 1),
        },
        hints=[
            "First count the single items, and bring the frequent ones to the driver as a set.",
            "Then make pairs only of each basket's frequent items, and count those.",
        ],
    ),
    Exercise(
        "distinct_estimate",
        _estimate,
        examples=[(["a", "a", "", "a"], 3), (["a", "b", "c"] * 4, 3), ([], 3)],
        generate=lambda random, size: ([random.randrange(size) for _ in range(size)], 8),
        inputs=[rdd],
        mistakes={
            "a value that comes again was taken for a new point.": partial(_estimate, tidy=list),
            "divide k - 1 by the point, and not k.": partial(_estimate, bias=0),
        },
        budget=Budget(shuffles=Limit(0, "Let each partition find its own lowest points.")),
        hints=[
            "What are the lowest 256 points, if every visitor came five times?",
            "In `mapPartitions`, keep the lowest k of a set of points. The driver must then drop "
            "repeats again, since two partitions can hold the same value.",
        ],
    ),
    Exercise(
        "rank_error",
        _rank_error,
        examples=[([1, 2, 2, 9], 2, 0.5), ([1, 2, 2, 9], 2, 0.75), ([0, 2.25, 9], 2.5, 0.25)],
        generate=_guessed,
        inputs=[rdd],
        valid=lambda numbers, guess, q: bool(numbers),
        mistakes={
            "the numbers that equal the guess give it a range of ranks.": partial(
                _rank_error, sides=(bisect_left, bisect_left)
            )
        },
        hints=[
            "No sort is needed: count the numbers below the guess, those equal to it, and all.",
            "The error is the largest of `below - q`, `q - up_to` and 0.",
        ],
    ),
    Exercise(
        "strong_rules",
        _rules,
        examples=[
            ([["tea", "jam"], ["jam", "tea", "tea"], ["tea"], [], ["oat"]], 2, 1.5),
            ([[9, 10], [9, 10], [0, 7], []], 1, 2),
            ([["tea", "jam"], ["tea"], ["tea"], ["jam"]], 1, 0),
        ],
        # No lift that these few baskets can give is so near to the limit that rounding matters.
        generate=lambda random, size: (_baskets(random, size, 0.36), size // 10 + 1, 1.3001),
        sizes=(20,),
        inputs=[rdd],
        returns="RDD",
        mistakes={
            "a pair gives a rule in each direction.": partial(_rules, both_ways=False),
            "empty baskets count among all the baskets.": lambda baskets, least, lift: _rules(
                list(filter(None, baskets)), least, lift
            ),
        },
        hints=[
            "You need three things: the number of baskets, each frequent item's support, and each "
            "frequent pair's. The first two are small enough for the driver.",
            "`flatMap` each frequent pair to its two rules, and then filter on the lift.",
        ],
    ),
]
