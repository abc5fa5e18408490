import random
from collections import Counter
from itertools import islice
from operator import add

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import functions as F

from tests.exercises.samples import fair, wasteful, wrong


@wrong("count_in_batches", says="one batch")
def never_emits_early(lines, size):
    return Counter(" ".join(lines).split()).items()


@wrong("count_in_batches", says="last, shorter batch")
def forgets_the_rest(lines, size):
    counts = Counter()
    for number, line in enumerate(lines, 1):
        counts.update(line.split())
        if number % size == 0:
            yield from counts.items()
            counts = Counter()


@wrong("count_in_batches", says="ran together")
def joins_with_nothing(lines, size):
    while batch := list(islice(lines, size)):
        yield from Counter("".join(batch).split()).items()


def counted(lines, words):
    return lines.select(F.explode(words).alias("word")).groupBy("word").count()


@wrong("letter_counts", says="Anchor")
def matches_anywhere(lines):
    return counted(lines, F.split(F.lower("value"), r"\s+")).where("word rlike '[a-z]+'")


@wasteful("letter_counts", says="through Python")
def keeps_the_udf(lines):
    def letters(line):
        return [word for word in line.lower().split() if word.isascii() and word.isalpha()]

    return counted(lines, F.udf(letters, "array<string>")("value"))


@wrong("letter_counts", says="café")
def takes_any_letter(lines):
    letters = F.udf(lambda s: [w for w in s.lower().split() if w.isalpha()], "array<string>")
    return counted(lines, letters("value"))


@fair("letter_counts")
def extracts_the_words(lines):
    words = F.regexp_extract_all(F.lower("value"), F.lit(r"(?<!\S)([a-z]+)(?!\S)"))
    return counted(lines, words).select("count", "word")


def arrow_counts(batch):
    return pc.utf8_split_whitespace(batch["value"]).flatten().value_counts()


@wrong("count_batch", says="empty string")
def keeps_blanks(batch):
    return pa.record_batch(arrow_counts(batch).flatten(), ["word", "count"])


@wrong("count_batch", says="columns `word` and `count`")
def keeps_arrow_s_names(batch):
    return pa.RecordBatch.from_struct_array(arrow_counts(batch))


@fair("count_batch")
def puts_the_count_first(batch):
    found = pc.utf8_split_whitespace(batch["value"]).flatten().value_counts()
    counts = pa.record_batch({"count": found.field("counts"), "word": found.field("values")})
    return counts.filter(pc.not_equal(counts["word"], ""))


def received(links, ranks, parts):
    joined = links.join(ranks, parts).values()
    sent = joined.flatMap(lambda row: [(target, row[1] / len(row[0])) for target in row[0]])
    return sent.reduceByKey(add, parts)


def iterate(links, n, rounds, finish, parts=2):
    ranks = links.mapValues(lambda _: 1 / n)
    for _ in range(rounds):
        ranks = finish(received(links, ranks, parts))
    return ranks


def jump(n):
    return lambda sums: sums.mapValues(lambda x: 0.2 / n + 0.8 * x)


@wrong("settled_ranks", says="never jumps")
def never_jumps(links, n, rounds):
    return iterate(links.partitionBy(2), n, rounds, lambda sums: sums)


@wrong("settled_ranks", says="too few")
def counts_from_one(links, n, rounds):
    return iterate(links.partitionBy(2), n, rounds - 1, jump(n))


@wasteful("settled_ranks", says="`map` forgets")
def loses_the_partitioner(links, n, rounds):
    def finish(sums):
        return sums.map(lambda row: (row[0], 0.2 / n + 0.8 * row[1]))

    return iterate(links.partitionBy(2), n, rounds, finish)


@fair("settled_ranks")
def placed_by_a_reduce(links, n, rounds):
    return iterate(links.reduceByKey(add, 3), n, rounds, jump(n), parts=3)


@wrong("broadcast_join", says="no partner was kept")
def left_join(large, small):
    table = small.collectAsMap()
    return large.map(lambda row: (row[0], (row[1], table.get(row[0]))))


@wrong("broadcast_join", says="Test the key")
def tests_the_value(large, small):
    return left_join(large, small).filter(lambda row: row[1][1])


@wasteful("broadcast_join", says="shuffle")
def plain_join(large, small):
    return large.join(small)


@fair("broadcast_join")
def by_partition(large, small):
    table = large.context.broadcast(dict(small.collect()))
    return large.mapPartitions(
        lambda rows: ((k, (v, table.value[k])) for k, v in rows if k in table.value)
    )


@wasteful("broadcast_join", says="sc.broadcast")
def by_closure(large, small):
    table = dict(small.collect())
    return large.flatMap(lambda r: [(r[0], (r[1], table[r[0]]))] if r[0] in table else [])


def copies(rows, salts):
    return rows.flatMap(lambda row: [((row[0], salt), row[1]) for salt in range(salts)])


def dealt(rows, salts):
    return rows.mapPartitions(enumerate).map(lambda r: ((r[1][0], r[0] % salts), r[1][1]))


def unsalted(joined):
    return joined.map(lambda row: (row[0][0], row[1]))


@wrong("salted_join", says="crashes")
def salts_by_key(large, small, salts):
    salted = large.map(lambda row: ((row[0], row[0] % salts), row[1]))
    return unsalted(salted.join(copies(small, salts), salts))


@wrong("salted_join", says="once for every salt")
def copies_both_sides(large, small, salts):
    return unsalted(copies(large, salts).join(copies(small, salts), salts))


@wasteful("salted_join", says="too late")
def evens_out_afterwards(large, small, salts):
    numbered = large.join(small, salts).mapPartitions(enumerate)
    return numbered.partitionBy(salts).values()


@fair("salted_join")
def salts_at_random(large, small, salts):
    def salt(index, rows):
        pick = random.Random(index).randrange
        return (((key, pick(salts)), value) for key, value in rows)

    return unsalted(large.mapPartitionsWithIndex(salt).join(copies(small, salts), salts))


@wrong("multiply_blocks", says="[0.0, 0.5]")
def no_minlength(blocks, r):
    return blocks.map(lambda b: np.bincount(b[0], b[2] * r[b[1]])).reduce(add)


@wrong("multiply_blocks", says="swapped")
def transposed(blocks, r):
    return blocks.map(lambda b: np.bincount(b[1], b[2] * r[b[0]], len(r))).sum()


@wasteful("multiply_blocks", says="driver")
def multiplies_on_the_driver(blocks, r):
    return sum(np.bincount(i, values * r[j], len(r)) for i, j, values in blocks.collect())


@fair("multiply_blocks")
def by_scipy(blocks, r):
    from scipy.sparse import coo_array

    return blocks.map(lambda b: coo_array((b[2], b[:2]), (len(r), len(r))) @ r).reduce(add)


wrong("exchanges_in_the_plan", says="wrong")(lambda: 3)
wrong("exchanges_in_the_plan", says="wrong")(lambda: 1)


def add_pairs(a, b):
    return a[0] + b[0], a[1] + b[1]


def report_from(by_page, sign=1):
    """`by_page` has rows of (page, ((visits, seconds), section))."""
    rows = by_page.map(lambda r: (r[1][1], (*r[1][0], (-r[1][0][0], sign * r[0]))))
    totals = rows.reduceByKey(lambda a, b: (*add_pairs(a, b), min(a[2], b[2]))).collect()
    return {section: (n, total / n, sign * top[1]) for section, (n, total, top) in totals}


def page_totals(visits):
    return visits.mapValues(lambda seconds: (1, seconds)).reduceByKey(add_pairs)


@fair("section_report")
def combines_and_then_joins(visits, pages):
    return report_from(page_totals(visits).join(pages))


@wasteful("section_report", says="shuffle")
def joins_and_then_combines(visits, pages):
    return report_from(page_totals(visits.join(pages).mapValues(lambda row: row[0])).join(pages))


@wrong("section_report", says="lowest wins")
def prefers_the_highest_page(visits, pages):
    return report_from(page_totals(visits).join(pages), sign=-1)


@wrong("section_report", says="None")
def keeps_unlisted_pages(visits, pages):
    return report_from(page_totals(visits).leftOuterJoin(pages))


@wasteful("broadcast_join", says="Broadcast a dictionary")
def searches_a_broadcast_list(large, small):
    rows = large.context.broadcast(small.collect())
    return large.flatMap(lambda row: [(k, (row[1], v)) for k, v in rows.value if k == row[0]])


@wasteful("count_in_batches", says="one batch from the iterator")
def slices_a_list(lines, size):
    lines = list(lines)
    for start in range(0, len(lines), size):
        yield from Counter(" ".join(lines[start : start + size]).split()).items()


@wasteful("count_batch", says="turned into Python objects")
def counts_a_list(batch):
    counts = Counter(" ".join(batch["value"].to_pylist()).split())
    return pa.record_batch({"word": list(counts), "count": list(counts.values())})


@wasteful("settled_ranks", says="what it shuffled")
def places_the_shares_uncombined(links, n, rounds):
    links = links.partitionBy(2).cache()
    ranks = links.mapValues(lambda _: 1 / n)
    for _ in range(rounds):
        joined = links.join(ranks, 2).values()
        sent = joined.flatMap(lambda row: [(target, row[1] / len(row[0])) for target in row[0]])
        ranks = jump(n)(sent.partitionBy(2).reduceByKey(add, 2))
    return ranks


@wasteful("salted_join", says="need different salts")
def gives_every_row_one_salt(large, small, salts):
    salted = large.map(lambda row: ((row[0], 0), row[1]))
    return unsalted(salted.join(copies(small, salts), salts))


@wasteful("salted_join", says="does not follow `salts`")
def fixes_the_partitions(large, small, salts):
    return unsalted(dealt(large, salts).join(copies(small, salts), 5))


@wasteful("multiply_blocks", says="a loop over the entries")
def loops_in_each_block(blocks, r):
    def product(block):
        result = np.zeros(len(r))
        for i, j, value in zip(*block):
            result[i] += value * r[j]
        return result

    return blocks.map(product).sum()


@wasteful("multiply_blocks", says="every pair of vertices")
def makes_each_block_dense(blocks, r):
    def product(block):
        matrix = np.zeros((len(r), len(r)))
        np.add.at(matrix, block[:2], block[2])
        return matrix @ r

    return blocks.map(product).sum()


@wrong("count_in_batches", says="size: 1")
def starts_afresh_at_a_remainder_of_one(lines, size):
    counts = Counter()
    for number, line in enumerate(lines, 1):
        if number % size == 1:
            yield from counts.items()
            counts = Counter()
        counts.update(line.split())
    yield from counts.items()


@wasteful("salted_join", says="need different salts")
def salts_by_value(large, small, salts):
    salted = large.map(lambda row: ((row[0], hash(row[1]) % salts), row[1]))
    return unsalted(salted.join(copies(small, salts), salts))


@wasteful("salted_join", says="need different salts")
def salts_by_partition(large, small, salts):
    salted = large.mapPartitionsWithIndex(lambda n, rows: (((k, n % salts), v) for k, v in rows))
    return unsalted(salted.join(copies(small, salts), salts))


@wrong("multiply_blocks", says="expected")
def keeps_each_partition_s_last_block(blocks, r):
    def product(own):
        result = np.zeros(len(r))
        for i, j, values in own:
            result = np.bincount(i, values * r[j], len(r))
        yield result

    return blocks.mapPartitions(product).sum()


@wrong("settled_ranks", says="rounds: 0")
def always_takes_a_round(links, n, rounds):
    return iterate(links.reduceByKey(add, 2), n, max(rounds, 1), jump(n), parts=2)


@wrong("count_batch", says="expected")
def knows_only_ascii_spaces(batch):
    found = pc.ascii_split_whitespace(batch["value"]).flatten().value_counts()
    counts = pa.record_batch({"word": found.field("values"), "count": found.field("counts")})
    return counts.filter(pc.not_equal(counts["word"], ""))


@wrong("count_in_batches", says="expected")
def keeps_the_commonest(lines, size):
    while batch := list(islice(lines, size)):
        yield from Counter(" ".join(batch).split()).most_common(100)


@wrong("letter_counts", says="don't")
def allows_an_apostrophe(lines):
    return counted(lines, F.split(F.lower("value"), r"\s+")).where(F.col("word").rlike("^[a-z']+$"))


@wrong("broadcast_join", says="None")
def drops_a_key_of_none(large, small):
    return by_partition(large.filter(lambda row: row[0] is not None), small)


@wasteful("salted_join", says="there should be `salts` of those")
def has_four_salts_at_most(large, small, salts):
    return unsalted(dealt(large, min(salts, 4)).join(copies(small, salts), salts))


@wasteful("multiply_blocks", says="or the places")
def sums_place_by_place(blocks, r):
    def product(i, j, values):
        return np.array([(values * r[j])[i == place].sum() for place in range(len(r))])

    return blocks.map(lambda block: product(*block)).sum()


@wrong("section_report", says="expected")
def tests_the_section_s_name(visits, pages):
    return combines_and_then_joins(visits, pages.filter(lambda row: row[1]))


@wasteful("multiply_blocks", says="driver")
def collects_a_vector_for_each_block(blocks, r):
    return sum(blocks.map(lambda b: np.bincount(b[0], b[2] * r[b[1]], len(r))).collect())


@wasteful("salted_join", says="reached the driver")
def takes_the_small_side_through_the_driver(large, small, salts):
    fetched = large.context.parallelize(small.collect(), 2)
    return unsalted(dealt(large, salts).join(copies(fetched, salts), salts))
