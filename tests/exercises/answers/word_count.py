import re
from collections import Counter
from operator import add

from pyspark.sql import functions as F

from tests.exercises.samples import fair, wasteful, wrong


def find(line):
    return re.findall(r"\w+", line)


def ones(words):
    return words.map(lambda word: (word, 1))


@wrong("split_words", says="empty string")
def keeps_the_ends(line):
    return re.split(r"[^\w]+", line)


@wrong("split_words", says="punctuation")
def splits_on_spaces(line):
    return line.split()


@fair("split_words")
def by_findall(line):
    return find(line)


@wrong("word_counts", says="empty string")
def keeps_blanks(lines):
    return ones(lines.flatMap(lambda line: re.split(r"[^\w]+", line))).reduceByKey(add)


@wrong("word_counts", says="lower-cased")
def lowers(lines):
    return ones(lines.map(str.lower).flatMap(find)).reduceByKey(add)


@wasteful("word_counts", says="driver")
def counts_in_plain_python(lines):
    return lines.context.parallelize(Counter(find(" ".join(lines.collect()))).items())


@wasteful("word_counts", says="driver")
def collects_the_counts(lines):
    return lines.context.parallelize(lines.flatMap(find).countByValue().items())


@wasteful("word_counts", says="Combine")
def skips_the_combiner(lines):
    return ones(lines.flatMap(find)).groupByKey().mapValues(sum)


@fair("word_counts")
def combines_by_hand(lines):
    subtotals = lines.flatMap(find).mapPartitions(lambda words: Counter(words).items())
    return subtotals.groupByKey(8).mapValues(sum)


def lengths(words):
    return words.map(lambda word: (word[0], len(word)))


@wrong("mean_length_by_initial", says="mean of means")
def averages_two_at_a_time(words):
    return lengths(words).reduceByKey(lambda a, b: (a + b) / 2)


@wrong("mean_length_by_initial", says="place by place")
def joins_the_tuples(words):
    totals = lengths(words).mapValues(lambda n: (n, 1)).reduceByKey(add)
    return totals.mapValues(lambda total: total[0] / total[1])


@wrong("mean_length_by_initial", says="Now divide")
def stops_at_the_totals(words):
    pairs = lengths(words).mapValues(lambda n: (n, 1))
    return pairs.reduceByKey(lambda a, b: (a[0] + b[0], a[1] + b[1]))


@wasteful("mean_length_by_initial", says="Combine")
def groups_the_lengths(words):
    return lengths(words).groupByKey().mapValues(lambda ns: sum(ns) / len(ns))


@fair("mean_length_by_initial")
def by_aggregate(words):
    totals = lengths(words).aggregateByKey(
        (0, 0), lambda t, n: (t[0] + n, t[1] + 1), lambda a, b: tuple(map(add, a, b)), 8
    )
    return totals.map(lambda row: (row[0], row[1][0] / row[1][1]))


@wrong("top_words", says="rarest")
def takes_the_smallest(counts, k):
    return counts.takeOrdered(k, key=lambda row: row[1])


@wrong("top_words", says="alphabetical order. Put the word")
def leaves_ties(counts, k):
    return counts.takeOrdered(k, key=lambda row: -row[1])


@wasteful("top_words", says="A sort moves every row")
def sorts_everything(counts, k):
    return counts.sortBy(lambda row: (-row[1], row[0])).take(k)


@wasteful("top_words", says="driver")
def sorts_on_the_driver(counts, k):
    return sorted(counts.collect(), key=lambda row: (-row[1], row[0]))[:k]


@fair("top_words")
def by_best_of_each_partition(counts, k):
    def best(rows):
        return sorted(rows, key=lambda row: (-row[1], row[0]))[:k]

    return best(counts.mapPartitions(best).collect())


@wrong("drop_common", says="Broadcast")
def forgets_value(counts, common):
    return counts.filter(lambda row: row[0] not in common)


@wrong("drop_common", says="nothing was dropped")
def tests_the_pair(counts, common):
    return counts.filter(lambda row: row not in common.value)


@wasteful("drop_common", says="what it shuffled")
def subtracts(counts, common):
    return counts.subtractByKey(ones(counts.context.parallelize(common.value, 1)))


@fair("drop_common")
def drops_by_partition(counts, common):
    return counts.mapPartitions(lambda rows: ((w, n) for w, n in rows if w not in common.value))


@wrong("words_and_blanks", says="reads the text twice")
def counts_in_a_job_of_its_own(lines, blanks):
    lines.foreach(lambda line: blanks.add(0 if find(line) else 1))
    return lines.flatMap(find)


@wrong("words_and_blanks", says="nothing was added")
def never_computes_the_tally(lines, blanks):
    lines.map(lambda line: blanks.add(0 if find(line) else 1))
    return lines.flatMap(find)


@fair("words_and_blanks")
def in_two_steps(lines, blanks):
    return lines.map(find).flatMap(lambda words: blanks.add(int(not words)) or words)


def exploded(table, pattern):
    return table.select(F.explode(F.split("value", pattern)).alias("word"))


@wrong("word_counts_frame", says="empty string")
def keeps_empty_cells(table):
    return exploded(table, r"(?U)\W+").groupBy("word").count()


@wrong("word_counts_frame", says="(?U)")
def knows_only_ascii(table):
    return exploded(table, r"\W+").where("word != ''").groupBy("word").count()


@wasteful("word_counts_frame", says="driver")
def leaves_the_frame(table):
    counts = Counter(find(" ".join(table.rdd.map(lambda row: row.value).collect())))
    return table.sparkSession.createDataFrame(counts.items(), "word string, count long")


@fair("word_counts_frame")
def by_extracting(table):
    found = F.regexp_extract_all("value", F.lit(r"(?U)(\w+)"))
    words = table.select(F.explode(found).alias("word"))
    return words.groupBy("word").agg(F.count("*").alias("count")).select("count", "word")


wrong("rows_into_the_shuffle", says="wrong")(lambda: 3)
wrong("rows_into_the_shuffle", says="wrong")(lambda: 11)


@wrong("length_counts", says="expected")
def adds_one(words):
    return words.map(lambda word: (len(word), 1)).reduceByKey(lambda count, _: count + 1)


@wrong("length_counts", says="counts twice")
def counts_different_words(words):
    return words.distinct().map(lambda word: (len(word), 1)).reduceByKey(add)


@wasteful("length_counts", says="groupByKey")
def groups_the_words(words):
    return words.groupBy(len).mapValues(len)


def families(lines, letters=sorted):
    found = lines.flatMap(lambda line: re.findall(r"\w+", line.lower()))
    counts = found.map(lambda word: (word, 1)).reduceByKey(add)
    groups = counts.groupBy(lambda row: "".join(letters(row[0]))).values()
    return groups.map(lambda rows: (sorted(dict(rows)), sum(dict(rows).values())))


def largest_first(family):
    return -len(family[0]), -family[1], family[0]


@fair("anagram_families")
def groups_and_sorts(lines, k):
    return families(lines).filter(lambda family: family[0][1:]).sortBy(largest_first).take(k)


@wasteful("anagram_families", says="driver")
def ranks_the_families_on_the_driver(lines, k):
    return sorted((f for f in families(lines).collect() if f[0][1:]), key=largest_first)[:k]


@wrong("anagram_families", says="not a family")
def keeps_lone_words(lines, k):
    return families(lines).takeOrdered(k, largest_first)


@wrong("anagram_families", says="too")
def ignores_repeated_letters(lines, k):
    found = families(lines, lambda word: sorted(set(word)))
    return found.filter(lambda family: family[0][1:]).takeOrdered(k, largest_first)


@wasteful("drop_common", says="every common word")
def searches_a_list(counts, common):
    return counts.filter(lambda row: row[0] not in list(common.value))


@wasteful("drop_common", says="travels in the closure")
def unpacks_on_the_driver(counts, common):
    words = common.value
    return counts.filter(lambda row: row[0] not in words)


@wasteful("word_counts", says="what it shuffled")
def adds_lists_of_ones(lines):
    ones = lines.flatMap(lambda line: [(word, [1]) for word in re.findall(r"\w+", line)])
    return ones.reduceByKey(add).mapValues(len)


@wrong("split_words", says="3.14")
def drops_numbers(line):
    return [word for word in find(line) if not word.isdigit()]


@wrong("anagram_families", says="expected")
def puts_the_commonest_first(lines, k):
    found = families(lines).filter(lambda family: family[0][1:])
    return found.takeOrdered(k, lambda family: (-family[1], *largest_first(family)))


@wrong("anagram_families", says="b3")
def ignores_digits(lines, k):
    found = families(lines, lambda word: sorted(filter(str.isalpha, word)))
    return found.filter(lambda family: family[0][1:]).takeOrdered(k, largest_first)


@wasteful("words_and_blanks", says="reads the text twice")
def counts_in_a_pass_of_its_own(lines, blanks):
    return lines.flatMap(find) + lines.filter(lambda line: blanks.add(int(not find(line))))


@wrong("word_counts", says="flatMap, not map")
def keeps_each_line_s_words_together(lines):
    return ones(lines.map(find)).reduceByKey(add)


@wasteful("word_counts", says="one task")
def counts_in_one_task(lines):
    return ones(lines.flatMap(find)).reduceByKey(add, 1)


@wasteful("length_counts", says="shuffled")
def shuffles_the_vocabulary(words):
    return ones(words).reduceByKey(add).map(lambda row: (len(row[0]), row[1])).reduceByKey(add)


@wasteful("drop_common", says="copied for every row")
def copies_the_set_for_each_row(counts, common):
    return counts.filter(lambda row: row[0] not in set(common.value))


@fair("drop_common")
def copies_the_set_for_each_task(counts, common):
    def keep(rows):
        words = common.value.union(common.value)
        return (row for row in rows if row[0] not in words)

    return counts.mapPartitions(keep)


@wrong("words_and_blanks", says="reset `blanks`")
def resets_the_accumulator(lines, blanks):
    blanks.value = 0
    return in_two_steps(lines, blanks)


@wrong("anagram_families", says="expected")
def breaks_ties_by_the_last_word(lines, k):
    found = families(lines).filter(lambda family: family[0][1:])
    return found.takeOrdered(k, lambda family: (-len(family[0]), -family[1], family[0][-1]))


@wasteful("words_and_blanks", says="gathers a whole partition")
def lists_a_partitions_words(lines, blanks):
    def each(rows):
        found = list(map(find, rows))
        blanks.add(found.count([]))
        return sum(found, [])

    return lines.mapPartitions(each)
