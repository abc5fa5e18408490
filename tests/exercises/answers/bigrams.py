import random
from collections import Counter
from itertools import groupby, pairwise
from operator import add

from tests.exercises.samples import fair, wasteful, wrong


def bigrams(lines):
    return lines.flatMap(lambda line: pairwise(line.split()))


def ones(keys):
    return keys.map(lambda key: (key, 1))


@wrong("line_bigrams", says="overlap")
def takes_words_in_twos(line):
    words = line.split()
    return list(zip(words[::2], words[1::2]))


@wrong("line_bigrams", says="split()")
def splits_on_one_space(line):
    return list(pairwise(line.split(" ")))


@fair("line_bigrams")
def by_pairwise(line):
    return pairwise(line.split())


@wrong("pair_counts", says="not one string")
def joins_the_words(lines):
    return ones(bigrams(lines).map(" ".join)).reduceByKey(add)


@wrong("pair_counts", says="expected")
def never_adds(lines):
    return ones(bigrams(lines))


@wasteful("pair_counts", says="Combine")
def groups_the_ones(lines):
    return ones(bigrams(lines)).groupByKey().mapValues(len)


@wasteful("pair_counts", says="driver")
def collects_the_counts(lines):
    return lines.context.parallelize(bigrams(lines).countByValue().items())


@fair("pair_counts")
def combines_each_line(lines):
    return lines.flatMap(lambda line: Counter(pairwise(line.split())).items()).foldByKey(0, add, 8)


@wrong("merge_stripes", says="only one of its counts")
def overwrites(a, b):
    return {**a, **b}


@wrong("merge_stripes", says="only in `b`")
def loops_over_a(a, b):
    return {word: a[word] + b.get(word, 0) for word in a}


@fair("merge_stripes")
def by_counters(a, b):
    return Counter(a) + Counter(b)


@wrong("stripe_counts", says="overwrote")
def merges_by_union(lines):
    return bigrams(lines).mapValues(lambda right: {right: 1}).reduceByKey(lambda a, b: a | b)


@wrong("stripe_counts", says="the left word")
def keys_by_the_right_word(lines):
    return bigrams(lines).map(lambda pair: (pair[1], Counter(pair[:1]))).reduceByKey(add)


@wasteful("stripe_counts", says="Combine")
def groups_the_successors(lines):
    return bigrams(lines).groupByKey().mapValues(Counter)


@wasteful("stripe_counts", says="only one shuffle")
def goes_by_way_of_pairs(lines):
    counts = ones(bigrams(lines)).reduceByKey(add)
    return counts.map(lambda row: (row[0][0], (row[0][1], row[1]))).groupByKey().mapValues(dict)


@fair("stripe_counts")
def by_aggregate(lines):
    return bigrams(lines).aggregateByKey(Counter(), lambda s, w: s.update([w]) or s, add, 8)


def over(stripe, total):
    return {word: n / total for word, n in stripe.items()}


@wrong("stripe_frequencies", says="number of different words")
def divides_by_the_width(stripes):
    return stripes.mapValues(lambda stripe: over(stripe, len(stripe)))


@wrong("stripe_frequencies", says="not of all the stripes")
def divides_by_everything(stripes):
    total = stripes.map(lambda row: sum(row[1].values())).sum()
    return stripes.mapValues(lambda stripe: over(stripe, total))


@wasteful("stripe_frequencies", says="already holds")
def joins_the_totals(stripes):
    totals = stripes.mapValues(lambda stripe: sum(stripe.values()))
    return stripes.join(totals).mapValues(lambda both: over(*both))


@fair("stripe_frequencies")
def by_map(stripes):
    return stripes.map(lambda row: (row[0], over(row[1], sum(row[1].values()))))


@fair("divide_by_totals")
def remembers_each_total(rows):
    totals = {}
    return (
        ((left, right), n / totals[left] if right else totals.setdefault(left, n))
        for (left, right), n in rows
    )


@wasteful("divide_by_totals", says="may not fit in memory")
def divide(rows):
    totals, divided = {}, []
    for (left, right), n in rows:
        if not right:
            totals[left] = n
        divided.append(((left, right), n / totals[left] if right else n))
    return divided


@wrong("divide_by_totals", says="should stay in the result")
def drops_the_totals(rows):
    return [row for row in divide(rows) if row[0][1]]


@wrong("divide_by_totals", says="divided by itself")
def divides_the_totals_too(rows):
    for key, n in rows:
        if not key[1]:
            total = n
        yield key, n / total


def with_totals(lines):
    return ones(bigrams(lines).flatMap(lambda pair: [pair, (pair[0], "")]))


def by_left(key):
    return sum(key[0].encode())


@wrong("pair_frequencies", says="crashes")
def hashes_the_whole_key(lines, partitions):
    counts = with_totals(lines).reduceByKey(add)
    return counts.repartitionAndSortWithinPartitions(partitions).mapPartitions(divide)


@wrong("pair_frequencies", says="still counts")
def never_divides(lines, partitions):
    return with_totals(lines).reduceByKey(add, partitions, by_left)


@wrong("pair_frequencies", says="That is a stripe")
def unpacks_stripes(lines, partitions):
    stripes = bigrams(lines).mapValues(lambda right: Counter([right])).reduceByKey(add, partitions)
    whole = stripes.mapValues(lambda stripe: {"": stripe.total(), **over(stripe, stripe.total())})
    return whole.flatMap(lambda row: [((row[0], right), x) for right, x in row[1].items()])


@wasteful("pair_frequencies", says="never pass through the driver")
def collects_the_totals(lines, partitions):
    totals = bigrams(lines).keys().countByValue()
    counts = with_totals(lines).reduceByKey(add, partitions)
    return counts.map(lambda row: (row[0], row[1] / totals[row[0][0]] if row[0][1] else row[1]))


@wasteful("pair_frequencies", says="no join")
def joins_counts_to_totals(lines, partitions):
    counts = ones(bigrams(lines)).reduceByKey(add).map(lambda row: (row[0][0], row))
    totals = ones(bigrams(lines).keys()).reduceByKey(add)
    shares = counts.join(totals).values().map(lambda both: (both[0][0], both[0][1] / both[1]))
    return shares.union(totals.map(lambda row: ((row[0], ""), row[1]))).partitionBy(partitions)


@fair("pair_frequencies")
def in_two_shuffles(lines, partitions):
    counts = with_totals(lines).reduceByKey(add)
    return counts.repartitionAndSortWithinPartitions(partitions, by_left).mapPartitions(divide)


def walk(model, word, length, choose):
    if length == 1 or word not in model:
        return word
    return f"{word} {walk(model, choose(model[word]), length - 1, choose)}"


@wrong("babble", says="equally likely")
def ignores_the_weights(model, word, length, rng):
    return walk(model, word, length, lambda stripe: rng.choice(list(stripe)))


@wrong("babble", says="likeliest")
def is_greedy(model, word, length, rng):
    return walk(model, word, length, lambda stripe: max(stripe, key=stripe.get))


@wrong("babble", says="Draw with `rng`")
def ignores_the_seed(model, word, length, rng):
    return walk(model, word, length, lambda s: random.choices(list(s), list(s.values()))[0])


@fair("babble")
def by_a_wheel(model, word, length, rng):
    def spin(stripe):
        left = rng.random()
        return next((w for w, share in stripe.items() if (left := left - share) < 0), max(stripe))

    return walk(model, word, length, spin)


wrong("shuffles_after_map", says="wrong")(lambda: 1)
wrong("shuffles_after_map", says="wrong")(lambda: 3)


def bigram_totals(lines):
    counts = lines.flatMap(lambda line: pairwise(line.split())).map(lambda pair: (pair, 1))
    return counts.reduceByKey(add)


def word_totals(counts, side):
    return counts.map(lambda row: (row[0][side], row[1])).reduceByKey(add)


def joined_bonds(counts, least):
    rows = counts.filter(lambda row: row[1] >= least).map(lambda row: (*row, 1))
    for side in (0, 1):
        keyed = rows.keyBy(lambda row, side=side: row[0][side]).join(word_totals(counts, side))
        rows = keyed.values().map(lambda row: (*row[0][:2], row[0][2] * row[0][1] / row[1]))
    return rows.map(lambda row: (row[0], row[2]))


@fair("bigram_bonds")
def joins_both_totals(lines, least):
    return joined_bonds(bigram_totals(lines), least)


@wasteful("bigram_bonds", says="driver")
def collects_both_totals(lines, least):
    counts = bigram_totals(lines)
    left, right = (word_totals(counts, side).collectAsMap() for side in (0, 1))
    kept = counts.filter(lambda row: row[1] >= least)
    return kept.map(lambda row: (row[0], row[1] ** 2 / left[row[0][0]] / right[row[0][1]]))


@wrong("bigram_bonds", says="too soon")
def drops_the_rare_first(lines, least):
    return joined_bonds(bigram_totals(lines).filter(lambda row: row[1] >= least), least)


@wrong("bigram_bonds", says="exactly `least`")
def wants_more_than_least(lines, least):
    return joined_bonds(bigram_totals(lines), least + 1)


@wasteful("stripe_frequencies", says="Work it out once")
def sums_for_every_word(stripes):
    return stripes.mapValues(lambda s: {right: n / sum(s.values()) for right, n in s.items()})


@wasteful("divide_by_totals", says="most of the partition")
def lists_each_words_rows(rows):
    for _, group in groupby(rows, key=lambda row: row[0][0]):
        total, *others = group
        yield from [total, *((pair, n / total[1]) for pair, n in others)]


@wasteful("pair_frequencies", says="went to one partition")
def partitions_by_a_constant(lines, partitions):
    counts = with_totals(lines).reduceByKey(add, partitions, lambda key: 0)
    return counts.mapPartitions(sorted).mapPartitions(divide)


@wrong("divide_by_totals", says="expected")
def takes_a_star_for_a_total(rows):
    for key, n in rows:
        if is_total := key[1] in ("", "*"):
            total = n
        yield key, n if is_total else n / total


@wrong("pair_frequencies", says="expected")
def marks_the_totals_with_a_star(lines, partitions):
    keys = bigrams(lines).flatMap(lambda pair: [pair, (pair[0], "*")])
    rows = ones(keys).reduceByKey(add, partitions, by_left).mapPartitions(sorted)
    unmarked = rows.map(lambda row: ((row[0][0], row[0][1].strip("*")), row[1]))
    return unmarked.mapPartitions(divide)


@wrong("babble", says="expected")
def draws_before_it_looks(model, word, length, rng):
    def choose(stripe):
        return rng.choices(list(stripe), list(stripe.values()))[0]

    return f"{word} {walk(model, choose(model[word]), length - 1, choose)}" if length > 1 else word


@wasteful("pair_frequencies", says="went to one partition")
def sorts_in_one_task(lines, partitions):
    counts = with_totals(lines).reduceByKey(add, partitions)
    return counts.sortByKey(numPartitions=1).mapPartitions(divide).repartition(partitions)


@wrong("line_bigrams", says="expected")
def drops_bare_punctuation(line):
    return list(pairwise(word for word in line.split() if any(map(str.isalnum, word))))


@wasteful("pair_counts", says="one task")
def counts_in_one_task(lines):
    return ones(bigrams(lines)).reduceByKey(add, 1)


@wrong("stripe_frequencies", says="expected")
def drops_rare_words(stripes):
    return by_map(stripes).mapValues(lambda stripe: {w: p for w, p in stripe.items() if p > 0.01})


@wasteful("pair_frequencies", says="spills to disk")
def sorts_in_memory(lines, partitions):
    counts = with_totals(lines).reduceByKey(add, partitions, by_left)
    return counts.mapPartitions(sorted).mapPartitions(divide)


@wrong("babble", says="of calls")
def never_draws_a_rare_word(model, word, length, rng):
    def draw(stripe):
        return rng.choices(list(stripe), [round(p, 1) for p in stripe.values()])[0]

    return walk(model, word, length, draw)
