from itertools import groupby, pairwise

from tests.exercises.samples import fair, wasteful, wrong


@wrong("squares", says="doubled")
def doubles(numbers):
    return numbers.map(lambda n: n * 2)


@wrong("squares", says="type RDD, not list")
def returns_a_list(numbers):
    return numbers.map(lambda n: n**2).collect()


@wasteful("squares", says="driver")
def squares_on_the_driver(numbers):
    return numbers.context.parallelize([n * n for n in numbers.collect()])


@fair("squares")
def squares_by_partition(numbers):
    return numbers.mapPartitions(lambda rows: (n**2 for n in rows))


@wrong("lines_with", says="capitals made a difference")
def minds_case(lines, text):
    return lines.filter(lambda line: text in line)


@wrong("lines_with", says="lines were changed")
def lowers_the_lines(lines, text):
    return lines.map(str.lower).filter(lambda line: text.lower() in line)


@wasteful("lines_with", says="driver")
def searches_on_the_driver(lines, text):
    return lines.context.parallelize([s for s in lines.collect() if text.lower() in s.lower()])


@fair("lines_with")
def by_casefold(lines, text):
    wanted = text.casefold()
    return lines.flatMap(lambda line: [line] * (wanted in line.casefold()))


@wrong("total_length", says="number of lines")
def counts_lines(lines):
    return lines.count()


@wrong("total_length", says="empty RDD")
def reduces_nothing(lines):
    return lines.map(len).reduce(lambda a, b: a + b)


@wasteful("total_length", says="driver")
def joins_all_the_text(lines):
    return len(lines.fold("", lambda a, b: a + b))


@fair("total_length")
def by_fold(lines):
    return lines.map(len).fold(0, lambda a, b: a + b)


@wrong("partition_sizes", says="has no len")
def measures_an_iterator(rdd):
    return rdd.mapPartitions(lambda rows: [len(rows)]).collect()


@wrong("partition_sizes", says="empty partition")
def skips_empty_partitions(rdd):
    indices = rdd.mapPartitionsWithIndex(lambda index, rows: (index for _ in rows))
    return list(indices.countByValue().values())


@wasteful("partition_sizes", says="driver")
def collects_the_partitions(rdd):
    return [len(rows) for rows in rdd.glom().collect()]


@fair("partition_sizes")
def by_glom(rdd):
    return rdd.glom().map(len).collect()


@wrong("mean_in_one_job", says="rounds down")
def rounds_down(numbers):
    return numbers.sum() // numbers.count()


@wrong("mean_in_one_job", says="mean of means")
def averages_averages(numbers):
    means = numbers.glom().filter(len).map(lambda rows: sum(rows) / len(rows)).collect()
    return sum(means) / len(means)


@wrong("mean_in_one_job", says="Do without Spark's own")
def leaves_it_to_spark(numbers):
    return numbers.mean()


@wrong("mean_in_one_job", says="mean of means")
def averages_two_at_a_time(numbers):
    return numbers.reduce(lambda a, b: (a + b) / 2)


@wasteful("mean_in_one_job", says="2 jobs")
def reads_twice(numbers):
    return numbers.sum() / numbers.count()


@fair("mean_in_one_job")
def by_subtotals(numbers):
    parts = numbers.glom().map(lambda rows: (sum(rows), len(rows))).collect()
    return sum(total for total, _ in parts) / sum(count for _, count in parts)


@wrong("count_above_mean", says="computed 2 times")
def forgets_to_cache(numbers):
    mean = numbers.mean()
    return numbers.filter(lambda n: n > mean).count()


@wrong("count_above_mean", says="equal to the mean")
def counts_the_mean_too(numbers):
    mean = numbers.cache().mean()
    return numbers.filter(lambda n: n >= mean).count()


@wasteful("count_above_mean", says="driver")
def caches_on_the_driver(numbers):
    rows = numbers.collect()
    mean = sum(rows) / len(rows)
    return sum(n > mean for n in rows)


@fair("count_above_mean")
def by_three_actions(numbers):
    kept = numbers.map(float).persist()
    mean = kept.sum() / kept.count()
    return kept.map(lambda n: int(n > mean)).sum()


@wrong("count_blank", says="its own copy")
def appends_in_a_task(lines):
    blanks = []
    lines.foreach(lambda line: blanks.append(line) if not line.strip() else None)
    return len(blanks)


@wrong("count_blank", says="spaces or tabs")
def only_empty(lines):
    return lines.filter(lambda line: line == "").count()


@wasteful("count_blank", says="driver")
def loops_on_the_driver(lines):
    return sum(not line.strip() for line in lines.collect())


@fair("count_blank")
def by_sum(lines):
    return lines.map(lambda line: line == "" or line.isspace()).sum()


wrong("tasks_in_the_job", says="wrong")(lambda: 4)
wrong("tasks_in_the_job", says="wrong")(lambda: 14)


def longest_run(lines):
    return max((len(list(run)) for full, run in groupby(lines, has_text) if full), default=0)


def has_text(line):
    return bool(line.strip())


@fair("longest_paragraph")
def by_line_numbers(lines):
    def blanks(rows):
        at = [number for line, number in rows if not has_text(line)]
        if at:
            yield at[0], at[-1], max((b - a - 1 for a, b in pairwise(at)), default=0)

    best, previous = 0, -1
    for first, last, inside in lines.zipWithIndex().mapPartitions(blanks).collect():
        best, previous = max(best, inside, first - previous - 1), last
    return max(best, lines.count() - previous - 1)


@wasteful("longest_paragraph", says="driver")
def collects_a_mark_for_each_line(lines):
    return longest_run(lines.map(lambda line: line.strip()[:1]).collect())


@wasteful("longest_paragraph", says="one task")
def reads_it_in_one_task(lines):
    return lines.coalesce(1).mapPartitions(lambda rows: [longest_run(rows)]).first()


@wrong("longest_paragraph", says="counted in pieces")
def stops_at_each_partition(lines):
    return lines.mapPartitions(lambda rows: [longest_run(rows)]).max()


@wrong("longest_paragraph", says="blank too")
def takes_spaces_for_text(lines):
    return longest_run(lines.map(lambda line: "x" * len(line)).collect())


@wasteful("partition_sizes", says="action")
def runs_a_job_for_each_partition(rdd):
    def size(wanted):
        return rdd.mapPartitionsWithIndex(lambda n, rows: rows if n == wanted else []).count()

    return [size(n) for n in range(rdd.getNumPartitions())]


@wrong("squares", says="100000000020000000001")
def goes_through_floats(numbers):
    return numbers.map(lambda n: float(n) ** 2)


@wrong("lines_with", says="' cat '")
def strips_before_searching(lines, text):
    return lines.filter(lambda line: text.lower() in line.strip().lower())


@wrong("lines_with", says="CAFé")
def tries_three_spellings(lines, text):
    spellings = text.lower(), text.upper(), text.title()
    return lines.filter(lambda line: any(each in line for each in spellings))


@wrong("count_above_mean", says="expected")
def rounds_the_mean(numbers):
    mean = round(numbers.cache().mean(), 2)
    return numbers.filter(lambda n: n > mean).count()


@wrong("longest_paragraph", says="expected")
def takes_a_blank_partition_for_empty(lines):
    return longest_run(lines.glom().filter(longest_run).flatMap(list).collect())


@wrong("longest_paragraph", says="* * *")
def takes_punctuation_for_blank(lines):
    return longest_run(lines.map(lambda line: "x" * any(map(str.isalnum, line))).collect())


@wrong("squares", says="expected")
def rounds_the_squares(numbers):
    return numbers.map(lambda n: round(n * n, 4))


@wrong("lines_with", says="expected")
def skips_empty_lines(lines, text):
    return lines.filter(lambda line: line and text.lower() in line.lower())


@wrong("lines_with", says="expected")
def lowers_only_a_to_z(lines, text):
    return lines.filter(lambda line: text.encode().lower() in line.encode().lower())


@wrong("total_length", says="expected")
def skips_lines_of_spaces(lines):
    return lines.filter(str.strip).map(len).sum()


@wrong("count_blank", says="expected")
def lists_some_whitespace(lines):
    return lines.filter(lambda line: not line.strip(" \t\r\n")).count()
