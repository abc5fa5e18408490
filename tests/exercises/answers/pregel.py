from collections import Counter
from functools import reduce
from math import inf
from operator import add

from labkit.graph import Graph
from tests.exercises.samples import fair, wasteful, wrong


def least(id, value, message):
    return min(value, message)


@wrong("superstep", says="Merge them")
def never_merges(graph, vprog, send, merge):
    return graph.joinVertices(graph.triplets.flatMap(send), vprog)


@wrong("superstep", says="Let `vprog` decide")
def never_runs_vprog(graph, vprog, send, merge):
    messages = graph.triplets.flatMap(send).reduceByKey(merge)
    return graph.joinVertices(messages, lambda id, value, message: message)


@wasteful("superstep", says="reached the driver")
def sends_on_the_driver(graph, vprog, send, merge):
    inbox = {}
    for edge in graph.triplets.collect():
        for to, message in send(edge):
            inbox[to] = merge(inbox[to], message) if to in inbox else message
    return graph.mapVertices(lambda id, old: vprog(id, old, inbox[id]) if id in inbox else old)


@fair("superstep")
def by_an_rdd_join(graph, vprog, send, merge):
    def update(row):
        id, (value, message) = row
        return id, value if message is None else vprog(id, value, message)

    messages = graph.triplets.flatMap(send).reduceByKey(merge)
    return Graph(graph.vertices.leftOuterJoin(messages).map(update), graph.edges)


@wrong("component_program", says="against them too")
def follows_the_arrows():
    return least, lambda e: [(e.dstId, e.srcAttr)] if e.srcAttr < e.dstAttr else [], min


@wrong("component_program", says="never stops")
def always_sends():
    return least, lambda e: [(e.dstId, e.srcAttr), (e.srcId, e.dstAttr)], min


@wrong("component_program", says="the three functions")
def reaches_for_the_library():
    return Graph.connectedComponents


@fair("component_program")
def tells_both_ends():
    def send(e):
        if e.srcAttr != e.dstAttr:
            return [(end, min(e.srcAttr, e.dstAttr)) for end in (e.srcId, e.dstId)]

    return least, send, lambda a, b: a if a < b else b


def offers(e):
    return [(e.dstId, e.srcAttr + e.attr)] if e.srcAttr + e.attr < e.dstAttr else []


@wrong("distance_program", says="counts edges")
def counts_hops():
    return least, lambda e: [(e.dstId, e.srcAttr + 1)] if e.srcAttr + 1 < e.dstAttr else [], min


@wrong("distance_program", says="initial message")
def trusts_every_message():
    return lambda id, value, message: message, offers, min


@wrong("distance_program", says="(id, message) pairs")
def returns_a_bare_pair():
    return least, lambda e: (e.dstId, e.srcAttr + e.attr), min


@wrong("distance_program", says="must return the value")
def returns_only_on_a_change():
    return lambda id, value, message: message if message < value else None, offers, min


@wrong("distance_program", says="one of its ends")
def swaps_id_and_message():
    return least, lambda e: [pair[::-1] for pair in offers(e)], min


@wrong("distance_program", says="first news")
def never_corrects():
    return least, lambda e: offers(e) if e.dstAttr == inf else [], min


def extending(extend):
    def send(e):
        distance, route = e.srcAttr
        if distance + e.attr < e.dstAttr[0]:
            yield e.dstId, (distance + e.attr, extend(route, e))

    return send


@wrong("route_program", says="Add the target")
def adds_the_source():
    return least, extending(lambda route, e: (*route, e.srcId)), min


@wrong("route_program", says="last edge")
def forgets_the_way_so_far():
    return least, extending(lambda route, e: (e.srcId, e.dstId)), min


@fair("route_program")
def breaks_ties_the_other_way():
    def shorter(a, b):
        return a if a[0] < b[0] else b

    return lambda id, a, b: shorter(b, a), extending(lambda r, e: (*r, e.dstId)), shorter


@wrong("hops_to_program", says="against the arrow")
def sends_forwards():
    return least, lambda e: [(e.dstId, e.srcAttr + 1)] if e.srcAttr + 1 < e.dstAttr else [], min


@wrong("hops_to_program", says="A hop counts 1")
def adds_lengths():
    def send(e):
        if e.dstAttr + e.attr < e.srcAttr:
            yield e.srcId, e.dstAttr + e.attr

    return least, send, min


def banks(id, value, amount):
    return value[0] + amount, amount


def passing(amount, tol):
    return lambda e: [(e.dstId, amount(e))] if e.srcAttr[1] > tol else []


@wrong("rank_program", says="expected")
def ignores_shares(tol):
    return banks, passing(lambda e: 0.85 * e.srcAttr[1], tol), add


@wrong("rank_program", says="expected")
def passes_on_everything(tol):
    return banks, passing(lambda e: e.srcAttr[1] * e.attr, tol), add


@wrong("rank_program", says="never stops")
def ignores_the_tolerance(tol):
    return banks, passing(lambda e: 0.85 * e.srcAttr[1] * e.attr, 0), add


@wrong("rank_program", says="(rank, fresh)")
def keeps_only_the_rank(tol):
    return lambda id, value, amount: value[0] + amount, lambda e: [], add


def ballots(e):
    return [(e.dstId, Counter({e.srcAttr: e.attr})), (e.srcId, Counter({e.dstAttr: e.attr}))]


def elects(id, label, votes):
    return max(sorted(votes), key=votes.get) if votes else label


@wrong("community_program", says="one vote")
def ignores_weights():
    return elects, lambda e: ballots(e._replace(attr=1)), add


@wrong("community_program", says="smallest label")
def ties_go_to_the_largest():
    return lambda id, label, v: max(v, key=lambda k: (v[k], k), default=label), ballots, add


@wrong("community_program", says="added up")
def overwrites_votes():
    return elects, ballots, lambda a, b: a | b


@fair("community_program")
def with_plain_dictionaries():
    def merge(a, b):
        for label, votes in b.items():
            a[label] = a.get(label, 0) + votes
        return a

    return elects, lambda e: [(to, dict(votes)) for to, votes in ballots(e)], merge


wrong("last_change", says="wrong")(lambda: 6)
wrong("last_change", says="wrong")(lambda: 5)


def to_the_unreached(ways):
    def send(e):
        if e.srcAttr[0] < inf and e.dstAttr[0] == inf:
            yield e.dstId, (e.srcAttr[0] + 1, ways(e))

    return send


def adds_ways(a, b):
    return a[0], a[1] + b[1]


@fair("ways_program")
def trusts_that_news_comes_at_once():
    return least, to_the_unreached(lambda e: e.srcAttr[1]), adds_ways


@wrong("ways_program", says="Add up their ways")
def keeps_one_message():
    return least, to_the_unreached(lambda e: e.srcAttr[1]), min


@wrong("ways_program", says="as many as its source")
def counts_the_last_edges():
    return least, to_the_unreached(lambda e: 1), adds_ways


@wasteful("component_program", says="not a list of them all")
def merges_into_a_list():
    def send(edge):
        if edge.srcAttr != edge.dstAttr:
            yield edge.dstId, [edge.srcAttr]
            yield edge.srcId, [edge.dstAttr]

    return (lambda id, label, heard: label if heard == inf else min(label, *heard)), send, add


@wasteful("distance_program", says="for nothing")
def offers_to_all_that_are_further():
    return least, lambda e: [(e.dstId, e.srcAttr + e.attr)] if e.srcAttr < e.dstAttr else [], min


@wasteful("hops_to_program", says="not a list of them all")
def keeps_each_neighbours_offer():
    def send(e):
        if e.dstAttr + 1 < e.srcAttr:
            yield e.srcId, {e.dstId: e.dstAttr + 1}

    def vprog(id, hops, offers):
        return hops if offers == inf else min(hops, *offers.values())

    return vprog, send, lambda a, b: a | b


@wasteful("distance_program", says="not a list of them all")
def keeps_every_different_offer():
    def send(e):
        if e.srcAttr + e.attr < e.dstAttr:
            yield e.dstId, {e.srcAttr + e.attr}

    def vprog(id, known, offers):
        return known if offers == inf else min(known, *offers)

    return vprog, send, lambda a, b: a | b


@wrong("superstep", says="-20")
def merges_from_zero(graph, vprog, send, merge):
    return graph.joinVertices(graph.triplets.flatMap(send).foldByKey(0, merge), vprog)


@wrong("distance_program", says="expected")
def drops_fractions():
    return least, lambda e: [(to, int(km)) for to, km in offers(e)], min


@wrong("rank_program", says="expected")
def holds_each_share_to_the_tolerance(tol):
    def send(e):
        if (share := e.srcAttr[1] * e.attr) > tol:
            yield e.dstId, 0.85 * share

    return banks, send, add


@wrong("community_program", says="expected")
def takes_label_zero_for_no_votes():
    return lambda id, label, votes: elects(id, None, votes) or label, ballots, add


@wasteful("ways_program", says="one message at most")
def sends_each_way_by_itself():
    def send(e):
        hops, ways = e.srcAttr
        return [(e.dstId, (hops + 1, 1))] * ways if hops + 1 < e.dstAttr[0] else []

    def merge(a, b):
        return (a[0], a[1] + b[1]) if a[0] == b[0] else min(a, b)

    return lambda id, known, message: merge(known, message), send, merge


@wrong("superstep", says="id * message")
def hands_vprog_no_id(graph, vprog, send, merge):
    messages = graph.triplets.flatMap(send).reduceByKey(merge)
    return graph.joinVertices(messages, lambda _, value, message: vprog(0, value, message))


@wasteful("superstep", says="reached the driver")
def collects_the_merged_messages(graph, vprog, send, merge):
    inbox = graph.triplets.flatMap(send).reduceByKey(merge).collectAsMap()
    return graph.mapVertices(lambda id, old: vprog(id, old, inbox[id]) if id in inbox else old)


@wasteful("component_program", says="must keep the smallest")
def merges_by_the_largest():
    def send(e):
        if e.srcAttr != e.dstAttr:
            yield e.dstId if e.srcAttr < e.dstAttr else e.srcId, min(e.srcAttr, e.dstAttr)

    return least, send, max


@wrong("distance_program", says="10000000000")
def takes_a_million_for_infinity():
    return least, lambda e: [(to, km) for to, km in offers(e) if km < 10**6], min


@wrong("rank_program", says="expected")
def rounds_the_rank(tol):
    def vprog(id, value, amount):
        return round(value[0] + amount, 6), amount

    return vprog, passing(lambda e: 0.85 * e.srcAttr[1] * e.attr, tol), add


@wrong("community_program", says="TypeError")
def negates_the_label():
    return lambda id, label, v: max(v, key=lambda k: (v[k], -k), default=label), ballots, add


@wasteful("superstep", says="groupByKey")
def groups_the_messages(graph, vprog, send, merge):
    inboxes = graph.triplets.flatMap(send).groupByKey()
    return graph.joinVertices(inboxes.mapValues(lambda inbox: reduce(merge, inbox)), vprog)
