from operator import add

import numpy as np

from tests.exercises.samples import fair, wasteful, wrong


def both_ends(edges):
    return edges.flatMap(lambda edge: [(edge[0], [edge[1]]), (edge[1], [])])


@wrong("link_lists", says="repeated edges counted twice")
def keeps_repeats(edges):
    return both_ends(edges).reduceByKey(add).mapValues(sorted)


@wrong("link_lists", says="dead end has no row")
def forgets_dead_ends(edges):
    return edges.distinct().groupByKey().mapValues(sorted)


@wasteful("link_lists", says="driver")
def builds_a_dictionary(edges):
    links = {}
    for source, targets in both_ends(edges).collect():
        links.setdefault(source, set()).update(targets)
    return edges.context.parallelize(links.items()).mapValues(sorted)


@fair("link_lists")
def by_distinct(edges):
    return both_ends(edges.distinct()).reduceByKey(add).mapValues(sorted)


def column(row):
    source, targets = row
    return [(target, source, 1 / len(targets)) for target in targets]


@wrong("matrix_entries", says="swapped")
def transposes(links):
    return links.flatMap(column).map(lambda entry: (entry[1], entry[0], entry[2]))


@wrong("matrix_entries", says="add up to 1")
def forgets_to_divide(links):
    return links.flatMap(lambda row: [(target, row[0], 1.0) for target in row[1]])


@wasteful("matrix_entries", says="driver")
def builds_m_on_the_driver(links):
    return links.context.parallelize([entry for row in links.collect() for entry in column(row)])


@fair("matrix_entries")
def by_flat_values(links):
    shares = links.flatMapValues(lambda targets: [(i, 1 / len(targets)) for i in targets])
    return shares.map(lambda row: (row[1][0], row[0], row[1][1]))


def row_sums(M, r):
    return M.map(lambda entry: (entry[0], entry[2] * r[entry[1]])).reduceByKey(add)


@fair("multiply")
def times(M, r):
    sums = row_sums(M, r).collectAsMap()
    return np.array([sums.get(i, 0.0) for i in range(len(r))])


@wrong("multiply", says="swapped")
def multiplies_the_transpose(M, r):
    return times(M.map(lambda entry: (entry[1], entry[0], entry[2])), r)


@wrong("multiply", says="left out")
def drops_empty_rows(M, r):
    return np.array([value for _, value in sorted(row_sums(M, r).collect())])


def dense(M, n):
    matrix = np.zeros((n, n))
    for i, j, value in M.collect():
        matrix[i, j] = value
    return matrix


@wasteful("multiply", says="reached the driver")
def collects_m(M, r):
    return dense(M, len(r)) @ r


@wrong("page_rank", says="dead end")
def leaks(M, n, beta, rounds):
    r = np.ones(n) / n
    for _ in range(rounds):
        r = (1 - beta) / n + beta * times(M, r)
    return r


@wrong("page_rank", says="never jumps")
def never_jumps(M, n, beta, rounds):
    r = np.ones(n) / n
    for _ in range(rounds):
        r = times(M, r)
    return r


def iterate(product, n, beta, rounds):
    r = np.ones(n) / n
    for _ in range(rounds):
        moved = product(r)
        r = (1 - beta) / n + beta * (moved + (1 - moved.sum()) / n)
    return r


@wasteful("page_rank", says="reached the driver")
def holds_m_on_the_driver(M, n, beta, rounds):
    return iterate(dense(M, n).dot, n, beta, rounds)


@fair("page_rank")
def with_a_shuffle_a_round(M, n, beta, rounds):
    return iterate(lambda r: times(M, r), n, beta, rounds)


def sent(links, ranks, divide=True):
    joined = links.join(ranks, links.getNumPartitions()).values()
    return joined.flatMap(lambda v: [(i, v[1] / (len(v[0]) if divide else 1)) for i in v[0]])


@fair("spread")
def by_union(links, ranks, divide=True):
    shares = sent(links, ranks, divide).union(ranks.mapValues(lambda _: 0))
    return shares.reduceByKey(add, links.getNumPartitions())


@wrong("spread", says="lost its row")
def loses_vertices(links, ranks):
    return sent(links, ranks).reduceByKey(add)


@wrong("spread", says="whole rank")
def sends_the_whole_rank(links, ranks):
    return by_union(links, ranks, divide=False)


@wasteful("spread", says="driver")
def collects_the_ranks(links, ranks):
    rank = ranks.collectAsMap()
    shares = links.flatMap(lambda row: [(i, rank[j] * value) for i, j, value in column(row)])
    return shares.union(links.mapValues(lambda _: 0)).reduceByKey(add, links.getNumPartitions())


def by_joins(links, beta, rounds, keep, missing=lambda beta, total: 1 - beta * total):
    n = links.count()
    ranks = links.mapValues(lambda _: 1 / n)
    for done in range(rounds):
        received = keep(by_union(links, ranks), done)
        share = missing(beta, received.values().sum()) / n
        ranks = received.mapValues(lambda x, share=share: beta * x + share)
    return ranks


def cached(rdd, done):
    return rdd.cache()


@wrong("page_rank_by_joins", says="dead end")
def leaks_by_joins(links, beta, rounds):
    return by_joins(links, beta, rounds, cached, missing=lambda beta, total: 1 - beta)


@wrong("page_rank_by_joins", says="one round too few")
def stops_early(links, beta, rounds):
    return by_joins(links, beta, rounds - 1, cached)


@wasteful("page_rank_by_joins", says="lineage grows")
def only_caches(links, beta, rounds):
    return by_joins(links, beta, rounds, cached)


def checkpointed(rdd, done):
    rdd.cache().localCheckpoint()
    return rdd


@fair("page_rank_by_joins")
def cuts_every_round(links, beta, rounds):
    return by_joins(links, beta, rounds, checkpointed)


@wasteful("page_rank_by_joins", says="lineage grows")
def cuts_after_the_loop(links, beta, rounds):
    return checkpointed(by_joins(links, beta, rounds, cached), rounds)


wrong("shuffles_in_five_counts", says="wrong")(lambda: 5)
wrong("shuffles_in_five_counts", says="wrong")(lambda: 0)


def scores_by_key(edges, n, rounds):
    def step(pairs, scores):
        totals = np.zeros(n)
        for at, total in pairs.mapValues(lambda v: scores[v]).reduceByKey(add).collect():
            totals[at] = total
        return totals / totals.sum()

    hubs = np.ones(n)
    for _ in range(rounds):
        authorities = step(edges.map(lambda edge: edge[::-1]), hubs)
        hubs = step(edges, authorities)
    return hubs, authorities


@fair("hubs_and_authorities")
def adds_scores_by_key(edges, n, rounds):
    return scores_by_key(edges.distinct(), n, rounds)


@wasteful("hubs_and_authorities", says="driver")
def drops_repeats_on_the_driver(edges, n, rounds):
    return scores_by_key(edges.context.parallelize(set(edges.collect()), 2), n, rounds)


wrong("hubs_and_authorities", says="counted twice")(scores_by_key)


@wrong("hubs_and_authorities", says="come first")
def returns_authorities_first(edges, n, rounds):
    return scores_by_key(edges.distinct(), n, rounds)[::-1]


@wasteful("multiply", says="for each entry")
def makes_a_vector_of_each_entry(M, r):
    def vector(entry):
        made = np.zeros(len(r))
        made[entry[0]] = entry[2] * r[entry[1]]
        return made

    return M.map(vector).fold(np.zeros(len(r)), add)


@wasteful("spread", says="groupByKey")
def groups_the_shares_to_sum_them(links, ranks):
    def shares(row):
        vertex, (targets, rank) = row
        return [(vertex, 0.0)] + [(target, rank / len(targets)) for target in targets]

    count = links.getNumPartitions()
    return links.join(ranks, count).flatMap(shares).groupByKey(count).mapValues(sum)


@wasteful("spread", says="grow in number")
def lets_the_join_choose(links, ranks):
    def shares(row):
        vertex, (targets, rank) = row
        return [(vertex, 0.0)] + [(target, rank / len(targets)) for target in targets]

    return links.join(ranks).flatMap(shares).reduceByKey(add)


@wasteful("hubs_and_authorities", says="before the loop")
def drops_repeats_in_every_round(edges, n, rounds):
    def gathered(pairs, scores):
        sums = pairs.distinct().map(lambda e: (e[1], scores[e[0]])).reduceByKey(add).collectAsMap()
        return np.array([sums.get(vertex, 0) for vertex in range(n)]) / sum(sums.values())

    hubs = np.ones(n)
    for _ in range(rounds):
        authorities = gathered(edges, hubs)
        hubs = gathered(edges.map(lambda edge: edge[::-1]), authorities)
    return hubs, authorities


@wrong("link_lists", says="expected")
def takes_a_dead_end_at_0_for_none(edges):
    ends = edges.flatMap(lambda edge: [edge, (edge[1], None)] if edge[1] else [edge])
    return ends.groupByKey().mapValues(lambda targets: sorted(set(targets) - {None}))


@wrong("multiply", says="expected")
def drops_equal_products(M, r):
    products = M.map(lambda entry: (entry[0], entry[2] * r[entry[1]])).distinct()
    sums = products.reduceByKey(add).collectAsMap()
    return np.array([sums.get(i, 0.0) for i in range(len(r))])


@wrong("page_rank", says="expected")
def always_takes_one_round(M, n, beta, rounds):
    return iterate(lambda r: times(M, r), n, beta, max(rounds, 1))


@wrong("spread", says="expected")
def pairs_the_rows_by_position(links, ranks):
    return by_union(links, links.keys().zip(ranks.values()))


@wrong("spread", says="expected")
def drops_a_rank_of_zero(links, ranks):
    return by_union(links, ranks.filter(lambda row: row[1]))


@wasteful("spread", says="A fixed number")
def always_makes_two_partitions(links, ranks):
    return sent(links, ranks).union(ranks.mapValues(lambda _: 0)).reduceByKey(add, 2)


@wrong("page_rank", says="expected")
def stops_once_the_ranks_look_settled(M, n, beta, rounds):
    r = np.full(n, 1 / n)
    for _ in range(rounds):
        last, followed = r, beta * times(M, r)
        r = followed + (1 - followed.sum()) / n
        if np.allclose(last, r):
            break
    return r
