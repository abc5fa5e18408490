from collections import Counter
from hashlib import blake2b
from itertools import combinations, permutations
from operator import add

from tests.exercises.samples import fair, wasteful, wrong

PRIME = 2**61 - 1


@wrong("signature", says="greatest")
def greatest(items, functions):
    return [max((a * x + b) % PRIME for x in items) for a, b in functions]


@wrong("signature", says="wrong")
def hashes_the_least_item(items, functions):
    return [(a * min(items) + b) % PRIME for a, b in functions]


wrong("with_longer_bands", says="wrong")(lambda: "more")
wrong("with_longer_bands", says="wrong")(lambda: "the same")


def joined(signatures, r, key):
    bands = signatures.flatMap(
        lambda row: [(key(at, row[1][at : at + r]), row[0]) for at in range(0, len(row[1]), r)]
    )
    return bands.join(bands).values().filter(lambda pair: pair[0] < pair[1])


@fair("candidate_pairs")
def joins_with_itself(signatures, r):
    return joined(signatures, r, lambda at, band: f"{at}:{band}").distinct()


@wrong("candidate_pairs", says="band's place")
def forgets_the_place(signatures, r):
    return joined(signatures, r, lambda at, band: tuple(band)).distinct()


@wrong("candidate_pairs", says="wrong")
def repeats_pairs(signatures, r):
    return joined(signatures, r, lambda at, band: (at, *band))


def counted(keys, least):
    return keys.map(lambda key: (key, 1)).reduceByKey(add).filter(lambda row: row[1] >= least)


def pruned(baskets, least):
    common = counted(baskets.flatMap(set), least).collectAsMap()
    shared = baskets.context.broadcast(common)
    kept = baskets.map(lambda items: [item for item in set(items) if item in shared.value])
    pairs = kept.flatMap(lambda items: [p for p in permutations(items, 2) if p[0] < p[1]])
    return common, counted(pairs, least)


fair("frequent_pairs")(lambda baskets, least: pruned(baskets, least)[1])
wrong("frequent_pairs", says="twice")(
    lambda baskets, least: counted(
        baskets.flatMap(lambda b: combinations(sorted(b), 2)), least
    ).filter(lambda row: row[0][0] != row[0][1])
)
wrong("frequent_pairs", says="exactly")(lambda baskets, least: pruned(baskets, least + 1)[1])


@wasteful("frequent_pairs", says="every pair of a basket")
def every_pair(baskets, least):
    return counted(baskets.flatMap(lambda items: combinations(sorted(set(items)), 2)), least)


def point(value):
    return int.from_bytes(blake2b(repr(value).encode(), digest_size=6).digest()) / 2**48


def estimate(lowest, k):
    return len(lowest) if len(lowest) < k else (k - 1) / lowest[k - 1]


@fair("distinct_estimate")
def folds_sketches(values, k):
    def merge(one, other):
        return sorted({*one, *other})[:k]

    return estimate(values.map(lambda value: [point(value)]).fold([], merge), k)


@wasteful("distinct_estimate", says="shuffle")
def distinct_first(values, k):
    return estimate(values.distinct().map(point).takeOrdered(k), k)


@wrong("distinct_estimate", says="comes again")
def as_it_was(values, k):
    return estimate(values.map(point).takeOrdered(k), k)


@wrong("distinct_estimate", says="wrong")
def repeats_between_partitions(values, k):
    return estimate(values.map(point).mapPartitions(set).takeOrdered(k), k)


def shares(numbers, *tests):
    return [numbers.filter(test).count() / numbers.count() for test in tests]


@fair("rank_error")
def counts_each_side(numbers, guess, q):
    low, high = shares(numbers, lambda n: n < guess, lambda n: n <= guess)
    return max(0, low - q, q - high)


@wasteful("rank_error", says="driver")
def collects(numbers, guess, q):
    counts = Counter((n > guess) - (n < guess) for n in numbers.collect())
    return max(0, counts[-1] / counts.total() - q, q - 1 + counts[1] / counts.total())


@wrong("rank_error", says="range of ranks")
def ignores_ties(numbers, guess, q):
    return abs(shares(numbers, lambda n: n < guess)[0] - q)


@wrong("rank_error", says="wrong")
def can_be_negative(numbers, guess, q):
    low, high = shares(numbers, lambda n: n < guess, lambda n: n <= guess)
    return max(low - q, q - high)


def rules(baskets, least, lift, ways=permutations):
    (support, pairs), total = pruned(baskets, least), baskets.count()
    made = pairs.flatMap(lambda row: [(a, b, row[1] / support[a]) for a, b in ways(row[0], 2)])
    lifted = made.map(lambda rule: (*rule, rule[2] / (support[rule[1]] / total)))
    return lifted.filter(lambda rule: rule[3] > lift)


fair("strong_rules")(lambda baskets, least, lift: rules(baskets, least, lift))
wrong("strong_rules", says="each direction")(lambda b, n, lift: rules(b, n, lift, combinations))
wrong("strong_rules", says="empty baskets")(lambda b, n, lift: rules(b.filter(bool), n, lift))


@wrong("rank_error", says="expected")
def leaves_out_the_top_of_the_range(numbers, guess, q):
    low = numbers.map(lambda number: number < guess).mean()
    high = numbers.map(lambda number: number <= guess).mean()
    return 0 if low <= q < high else q - high if q > high else abs(low - q)


@wrong("signature", says="wrong")
def takes_a_hash_of_zero_for_none(items, functions):
    return [min(filter(None, ((a * x + b) % PRIME for x in items))) for a, b in functions]


@wrong("distinct_estimate", says="wrong")
def drops_repeats_only_on_the_driver(values, k):
    lowest = values.map(point).mapPartitions(lambda points: sorted(points)[:k])
    return estimate(sorted(set(lowest.collect())), k)


@wrong("rank_error", says="crashes")
def needs_a_number_above_the_guess(numbers, guess, q):
    above = numbers.filter(lambda n: n > guess).map(lambda n: 1).reduce(add) / numbers.count()
    return max(0, shares(numbers, lambda n: n < guess)[0] - q, q - 1 + above)


@wrong("strong_rules", says="wrong")
def turns_the_items_into_text(baskets, least, lift):
    return rules(baskets.map(lambda items: list(map(str, items))), least, lift)


@wasteful("strong_rules", says="action")
def counts_each_frequent_item_again(baskets, least, lift):
    for item in pruned(baskets, least)[0]:
        baskets.filter(lambda items, item=item: item in items).count()
    return rules(baskets, least, lift)


@wasteful("candidate_pairs", says="again for every band")
def takes_a_band_at_a_time(signatures, r):
    bands = [
        signatures.map(lambda row, at=at: ((at, *row[1][at : at + r]), row[0]))
        for at in range(0, len(signatures.first()[1]), r)
    ]
    buckets = signatures.context.union(bands).groupByKey(2).values()
    return buckets.flatMap(lambda ids: combinations(sorted(ids), 2)).distinct()


@wrong("frequent_pairs", says="wrong")
def takes_item_zero_for_none(baskets, least):
    return pruned(baskets.map(lambda items: list(filter(None, items))), least)[1]


@wrong("rank_error", says="wrong")
def expects_whole_numbers(numbers, guess, q):
    low, high = shares(numbers, lambda n: n < guess, lambda n: n < guess + 1)
    return max(0, low - q, q - high)


wrong("strong_rules", says="wrong")(lambda b, n, lift: rules(b, n, max(lift, 1)))


@wasteful("candidate_pairs", says="only a part of a band")
def meets_by_the_first_hash(signatures, r):
    def bands(row):
        id, numbers = row
        return [((at, numbers[at]), (id, numbers[at : at + r])) for at in range(0, len(numbers), r)]

    def agreeing(bucket):
        return [(a, b) for (a, one), (b, other) in combinations(sorted(bucket), 2) if one == other]

    return signatures.flatMap(bands).groupByKey().values().flatMap(agreeing).distinct()


@wasteful("frequent_pairs", says="every pair of a basket")
def drops_rare_pairs_once_made(baskets, least):
    common = set(counted(baskets.flatMap(set), least).keys().collect())
    pairs = baskets.flatMap(lambda items: combinations(sorted(set(items)), 2))
    return counted(pairs.filter(common.issuperset), least)


@wasteful("strong_rules", says="Each action is a job")
def counts_each_item_by_itself(baskets, least, lift):
    together = counted(baskets.flatMap(lambda items: permutations(set(items), 2)), least)
    total, items = baskets.count(), together.map(lambda row: row[0][0]).distinct().collect()
    alone = {item: baskets.filter(lambda basket, it=item: it in basket).count() for item in items}

    def rule(row):
        (a, b), both = row
        return a, b, both / alone[a], both * total / (alone[a] * alone[b])

    return together.map(rule).filter(lambda found: found[3] > lift)
