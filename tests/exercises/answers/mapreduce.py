import itertools
import zlib
from collections import Counter, defaultdict

from labkit.text import letters
from tests.exercises.samples import fair, wasteful, wrong


@wrong("map_words", says="not from `letters`")
def splits(name, text):
    return [(word, 1) for word in text.split()]


@wrong("map_words", says="needs two pairs")
def counts_too_soon(name, text):
    return list(Counter(letters(text)).items())


@fair("map_words")
def yields(name, text):
    for word in letters(text):
        yield word, 1


@wrong("group_pairs", says="only the last value")
def overwrites(pairs):
    return sorted({key: [value] for key, value in pairs}.items())


@wrong("group_pairs", says="values were sorted too")
def sorts_everything(pairs):
    groups = itertools.groupby(sorted(pairs), lambda pair: pair[0])
    return [(key, [value for _, value in group]) for key, group in groups]


@wrong("reduce_counts", says="need not all be 1")
def counts_the_counts(word, counts):
    return len(counts)


@wrong("reduce_counts", says="total alone")
def returns_a_pair(word, counts):
    return word, sum(counts)


@wrong("first_letter_bucket", says="not divided")
def no_remainder(word, buckets):
    return ord(word[0])


@wrong("first_letter_bucket", says="'a' is 97")
def from_a(word, buckets):
    return (ord(word[0]) - ord("a")) % buckets


@wrong("combine_postings", says="replaces an earlier one")
def updates(word, postings):
    total = {}
    for posting in postings:
        total.update(posting)
    return total


@wrong("combine_postings", says="combined before")
def assumes_ones(word, postings):
    return dict(Counter(name for posting in postings for name in posting))


@wrong("combine_postings", says="cannot be written")
def leaves_a_defaultdict(word, postings):
    return defaultdict(int, sum(map(Counter, postings), Counter()))


@fair("combine_postings")
def adds_counters(word, postings):
    return sum(map(Counter, postings), Counter())


@wrong("even_bucket", says="A fair share is")
def last_letter(word, buckets):
    return ord(word[-1]) % buckets


@wrong("even_bucket", says="A fair share is")
def length(word, buckets):
    return len(word) % buckets


@wrong("even_bucket", says="one Python process to the next")
def built_in_hash(word, buckets):
    return hash(word) % buckets


TURNS = itertools.count()


@wrong("even_bucket", says="and then to another")
def takes_turns(word, buckets):
    return next(TURNS) % buckets


@fair("even_bucket")
def checksum(word, buckets):
    return zlib.crc32(word.encode()) % buckets


@fair("even_bucket")
def sum_of_codes(word, buckets):
    return sum(map(ord, word)) % buckets


@wrong("next_task", says="until every map task is done")
def no_barrier(tasks, now, timeout):
    idle = [task for task in tasks if task[2] == "idle"]
    overdue = [task for task in tasks if task[2] == "running" and now - task[3] > timeout]
    if idle or overdue:
        return (idle or overdue)[0][:2]
    return "stop" if all(task[2] == "done" for task in tasks) else "wait"


@wrong("next_task", says="never given out again")
def trusts_every_worker(tasks, now, timeout):
    left = [task for task in tasks if task[2] != "done"]
    idle = [task[:2] for task in left if task[0] == left[0][0] and task[2] == "idle"]
    return idle[0] if idle else "wait" if left else "stop"


wrong("reported_count", says="wrong")(lambda: 9)
wrong("reported_count", says="wrong")(lambda: 1)


@wrong("combine_means", says="weigh more")
def mends_only_the_count(key, values):
    return sum(mean for mean, _ in values) / len(values), sum(count for _, count in values)


@wrong("combine_means", says="not of values")
def mends_only_the_mean(key, values):
    return sum(m * n for m, n in values) / sum(n for _, n in values), len(values)


def friends_or_a_veto(name, text):
    for person, *friends in map(str.split, text.splitlines()):
        yield from ((" ".join(sorted([person, friend])), None) for friend in friends)
        yield from ((" ".join(pair), 1) for pair in itertools.combinations(sorted(friends), 2))


def total_or_zero(pair, values):
    return 0 if None in values else sum(values)


@fair("suggestion_job")
def passes_the_veto_on():
    return friends_or_a_veto, lambda _, ns: None if None in ns else sum(ns), total_or_zero


@wrong("suggestion_job", says="must not depend")
def combines_the_veto_away():
    return friends_or_a_veto, total_or_zero, total_or_zero


@wrong("suggestion_job", says="friends already")
def suggests_friends():
    return friends_or_a_veto, *[lambda _, values: sum(filter(None, values))] * 2


@wasteful("suggestion_job", says="add the counts up")
def only_joins_lists():
    def in_lists(name, text):
        return [(pair, [value]) for pair, value in friends_or_a_veto(name, text)]

    return in_lists, lambda _, lists: sum(lists, []), lambda _, ls: total_or_zero(_, sum(ls, []))


@wasteful("group_pairs", says="again and again")
def goes_through_the_pairs_for_each_key(pairs):
    return [(key, [v for k, v in pairs if k == key]) for key in sorted(dict(pairs))]


@fair("group_pairs")
def sorts_and_cuts(pairs):
    runs = itertools.groupby(sorted(pairs, key=lambda pair: pair[0]), lambda pair: pair[0])
    return [(key, [value for _, value in run]) for key, run in runs]


@wrong("first_letter_bucket", says="'Élan'")
def lowers_the_letter(word, buckets):
    return ord(word.lower()[0]) % buckets


@wasteful("suggestion_job", says="add the counts up")
def names_the_common_friends():
    def with_names(name, text):
        for line in text.splitlines():
            for pair, value in friends_or_a_veto(name, line):
                yield pair, {value and line.split()[0]}

    def combine(_, sets):
        return set().union(*sets)

    def reduce(pair, sets):
        names = combine(pair, sets)
        return 0 if None in names else len(names)

    return with_names, combine, reduce


@wrong("group_pairs", says="wrong order")
def sorts_the_keys_as_text(pairs):
    return sorted(sorts_and_cuts(pairs), key=lambda group: str(group[0]))


@wrong("combine_postings", says="'A.txt'")
def lowers_the_names(word, postings):
    return adds_counters(word, [{name.lower(): n} for p in postings for name, n in p.items()])


@wrong("even_bucket", says="A fair share is")
def multiplies_by_a_number_of_buckets(word, buckets):
    return sum(ord(letter) * 17**place for place, letter in enumerate(word)) % buckets


@wrong("next_task", says="9.75")
def counts_whole_seconds(tasks, now, timeout):
    left = [task for task in tasks if task[2] != "done"]
    overdue = [t[:2] for t in left if t[0] == left[0][0] and int(now - t[3]) > timeout]
    otherwise = trusts_every_worker(tasks, now, timeout)
    return overdue[0] if overdue and otherwise == "wait" else otherwise


@wrong("map_words", says="don't")
def drops_apostrophes(name, text):
    return [(word, 1) for word in letters(text.replace("'", ""))]


@wrong("even_bucket", says="A fair share is")
def multiplies_by_nineteen(word, buckets):
    return sum(ord(letter) * 19**place for place, letter in enumerate(word)) % buckets


@wrong("suggestion_job", says="Jo-Ann")
def lowers_the_lines():
    mapper, combine, reducer = passes_the_veto_on()
    return lambda name, text: mapper(name, text.lower()), combine, reducer
