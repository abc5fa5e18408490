from collections import Counter
from dataclasses import dataclass, replace
from itertools import combinations, permutations
from operator import add

from labkit.graph import Edge, EdgeDirection, Graph
from tests.exercises.samples import fair, wasteful, wrong


@dataclass(frozen=True)
class Account:
    name: str
    followers: int
    peak: int = 0


@wrong("count_followers", says="holds None")
def leaves_none(follows):
    return follows.outerJoinVertices(follows.inDegrees, lambda id, old, n: n)


@wrong("count_followers", says="`joinVertices` leaves")
def inner_join(follows):
    return follows.joinVertices(follows.inDegrees, lambda id, old, n: n)


@wasteful("count_followers", says="the driver")
def counts_collected_edges(follows):
    counts = Counter(edge.dstId for edge in follows.edges.collect())
    return follows.mapVertices(lambda id, old: counts[id])


@fair("count_followers")
def counts_by_key(follows):
    counts = follows.edges.map(lambda edge: (edge.dstId, 1)).reduceByKey(add)
    return follows.mapVertices(lambda id, old: 0).joinVertices(counts, lambda id, zero, n: n)


@wrong("name_accounts", says="still strings")
def keeps_ids_as_text(counts, lines):
    names = lines.map(lambda line: tuple(line.split(",", 1)))
    return counts.outerJoinVertices(names, lambda id, n, name: Account(name or "unknown", n))


@wrong("name_accounts", says="cut short")
def splits_at_every_comma(counts, lines):
    names = lines.map(lambda line: (int(line.split(",")[0]), line.split(",")[1]))
    return counts.outerJoinVertices(names, lambda id, n, name: Account(name or "unknown", n))


@wrong("name_accounts", says="should hold an Account")
def skips_the_nameless(counts, lines):
    names = lines.map(lambda line: (int(line.split(",")[0]), line.partition(",")[2]))
    return counts.joinVertices(names, lambda id, n, name: Account(name, n))


@wrong("most_followed", says="sorts first")
def ties_go_to_the_last(accounts):
    return accounts.values().max(key=lambda a: (a.followers, a.name))


@wrong("most_followed", says="type Account, not tuple")
def keeps_the_id(accounts):
    return accounts.reduce(lambda a, b: a if a[1].followers > b[1].followers else b)


@wasteful("most_followed", says="reached the driver")
def looks_on_the_driver(accounts):
    return min(accounts.values().collect(), key=lambda a: (-a.followers, a.name))


@fair("most_followed")
def compares_by_hand(accounts):
    def better(a, b):
        if a[1].followers != b[1].followers:
            return a if a[1].followers > b[1].followers else b
        return a if a[1].name < b[1].name else b

    return accounts.reduce(better)[1]


@wrong("add_peaks", says="just one row")
def joins_every_broadcast(site, broadcasts):
    return site.joinVertices(broadcasts, lambda id, a, n: replace(a, peak=n))


@wrong("add_peaks", says="expected")
def keeps_a_higher_old_peak(site, broadcasts):
    peaks = broadcasts.reduceByKey(max)
    return site.joinVertices(peaks, lambda id, a, n: replace(a, peak=max(a.peak, n)))


@wrong("add_peaks", says="added up")
def adds_the_broadcasts(site, broadcasts):
    return site.joinVertices(broadcasts.reduceByKey(add), lambda id, a, n: replace(a, peak=n))


@wrong("viewers_per_follower", says="exactly `least`")
def needs_more_than_least(site, least):
    accounts = site.vertices.values().collect()
    rows = [(a.name, a.peak / a.followers) for a in accounts if a.followers > least]
    return sorted(rows, key=lambda row: -row[1])


@wrong("viewers_per_follower", says="highest ratio")
def lowest_first(site, least):
    accounts = site.vertices.values().collect()
    rows = [(a.name, a.peak / a.followers) for a in accounts if a.followers >= least]
    return sorted(rows, key=lambda row: row[1])


@wrong("mean_of_followed", says="wrong way")
def sends_along_the_arrow(graph):
    heard = graph.aggregateMessages(lambda edge: edge.sendToDst([edge.srcAttr]), add)
    return heard.mapValues(lambda numbers: sum(numbers) / len(numbers))


@wrong("mean_of_followed", says="expected")
def averages_two_at_a_time(graph):
    return graph.aggregateMessages(lambda e: e.sendToSrc(e.dstAttr), lambda a, b: (a + b) / 2)


@wasteful("mean_of_followed", says="the driver")
def averages_on_the_driver(graph):
    totals, counts = Counter(), Counter()
    for edge in graph.triplets.collect():
        totals[edge.srcId] += edge.dstAttr
        counts[edge.srcId] += 1
    return graph.context.parallelize([(id, totals[id] / counts[id]) for id in counts], 2)


@fair("mean_of_followed")
def divides_by_the_degree(graph):
    totals = graph.aggregateMessages(lambda edge: edge.sendToSrc(edge.dstAttr), add)
    return totals.join(graph.outDegrees).mapValues(lambda pair: pair[0] / pair[1])


@wrong("shared_followers", says="there twice")
def both_orders(follows):
    lists = follows.collectNeighborIds(EdgeDirection.Out).values()
    counts = lists.flatMap(lambda ids: permutations(ids, 2)).map(lambda p: (p, 1)).reduceByKey(add)
    return counts.map(lambda row: Edge(*row[0], row[1]))


@wrong("shared_followers", says="Sort each list")
def trusts_the_order(follows):
    lists = follows.collectNeighborIds(EdgeDirection.Out).values()
    counts = lists.flatMap(lambda ids: combinations(ids, 2)).map(lambda p: (p, 1)).reduceByKey(add)
    return counts.map(lambda row: Edge(*row[0], row[1]))


@wasteful("shared_followers", says="reached the driver")
def intersects_on_the_driver(follows):
    fans = {}
    for edge in follows.edges.collect():
        fans.setdefault(edge.dstId, set()).add(edge.srcId)
    edges = [Edge(a, b, len(fans[a] & fans[b])) for a, b in combinations(sorted(fans), 2)]
    return follows.context.parallelize([edge for edge in edges if edge.attr], 2)


@fair("shared_followers")
def joins_edges_with_themselves(follows):
    rows = follows.edges.map(lambda edge: (edge.srcId, edge.dstId))
    pairs = rows.join(rows, 2).values().filter(lambda pair: pair[0] < pair[1])
    return pairs.map(lambda p: (p, 1)).reduceByKey(add).map(lambda row: Edge(*row[0], row[1]))


@wrong("undirected", says="original ones are gone")
def only_reverses(graph):
    return graph.reverse


@wrong("undirected", says="forgets the vertices")
def from_edges_alone(graph):
    return Graph.fromEdges(graph.edges.union(graph.reverse.edges))


@wrong("centrality", says="only one way")
def stays_directed(graph, least):
    return graph.subgraph(epred=lambda edge: edge.attr >= least).pageRank(0.0001)


@wrong("centrality", says="light edges")
def keeps_every_edge(graph, least):
    return Graph(graph.vertices, graph.edges.union(graph.reverse.edges)).pageRank(0.0001)


wrong("rows_without_di", says="wrong")(lambda: 5)
wrong("rows_without_di", says="wrong")(lambda: 3)


def offers(graph):
    """(id, (name, share, hours)) for each edge."""
    totals = graph.edges.map(lambda edge: (edge.srcId, edge.attr)).reduceByKey(add).collectAsMap()
    return graph.triplets.map(lambda e: (e.dstId, (e.srcAttr, e.attr / totals[e.srcId], e.attr)))


def best_offers(graph, key):
    return offers(graph).reduceByKey(lambda a, b: min(a, b, key=key)).mapValues(lambda o: o[:2])


@fair("most_devoted")
def with_a_dictionary_of_totals(graph):
    return best_offers(graph, lambda offer: (-offer[1], offer[0]))


@wrong("most_devoted", says="watches longest")
def compares_hours(graph):
    return best_offers(graph, lambda offer: (-offer[2], offer[0]))


@wrong("most_devoted", says="sorts first")
def the_last_name_wins(graph):
    return offers(graph).mapValues(lambda o: o[1::-1]).reduceByKey(max).mapValues(lambda o: o[::-1])


@wasteful("most_devoted", says="reached the driver")
def picks_on_the_driver(graph):
    rows = sorted(offers(graph).collect(), key=lambda row: (-row[1][1], row[1][0]), reverse=True)
    return graph.context.parallelize([(id, offer[:2]) for id, offer in dict(rows).items()], 2)


@wasteful("viewers_per_follower", says="reached the driver")
def collects_every_account(site, least):
    accounts = [account for _, account in site.vertices.collect() if account.followers >= least]
    return sorted(((a.name, a.peak / a.followers) for a in accounts), key=lambda row: -row[1])


@wrong("name_accounts", says="10,000")
def removes_the_id_everywhere(counts, lines):
    def parse(line):
        id = line.split(",")[0]
        return int(id), line.replace(f"{id},", "")

    names = lines.map(parse)
    return counts.outerJoinVertices(names, lambda id, n, name: Account(name or "unknown", n))


@wrong("most_followed", says="Cats")
def negates_the_letters(accounts):
    return accounts.values().max(key=lambda a: (a.followers, [-ord(c) for c in a.name]))


@wrong("add_peaks", says="expected")
def takes_no_viewers_for_no_broadcast(site, broadcasts):
    peaks = broadcasts.reduceByKey(max)
    return site.outerJoinVertices(peaks, lambda id, a, n: replace(a, peak=n or a.peak))


@wrong("viewers_per_follower", says="expected")
def drops_equal_rows(site, least):
    large = site.vertices.values().filter(lambda a: a.followers >= least)
    rows = large.map(lambda a: (a.name, a.peak / a.followers)).distinct()
    return sorted(rows.collect(), key=lambda row: -row[1])


@wrong("mean_of_followed", says="expected")
def drops_a_mean_of_zero(graph):
    return divides_by_the_degree(graph).filter(lambda row: row[1])


@wrong("most_devoted", says="expected")
def adds_the_hours_by_name(graph):
    totals = graph.triplets.map(lambda e: (e.srcAttr, e.attr)).reduceByKey(add).collectAsMap()
    return graph.aggregateMessages(
        lambda e: e.sendToDst((e.srcAttr, e.attr / totals[e.srcAttr])),
        lambda a, b: min(a, b, key=lambda fan: (-fan[1], fan[0])),
    )


@wrong("most_devoted", says="749")
def compares_rounded_shares(graph):
    return best_offers(graph, lambda offer: (-round(offer[1], 2), offer[0]))


@wrong("most_devoted", says="Bob")
def puts_the_longer_name_first(graph):
    return best_offers(graph, lambda offer: (-offer[1], f"{offer[0]}~"))


@wasteful("count_followers", says="driver")
def collects_the_degrees(follows):
    degrees = follows.inDegrees.collectAsMap()
    return follows.mapVertices(lambda id, old: degrees.get(id, 0))


@wrong("count_followers", says="expected")
def skips_edges_of_no_hours(follows):
    degrees = follows.subgraph(epred=lambda edge: edge.attr).inDegrees
    return follows.outerJoinVertices(degrees, lambda id, old, n: n or 0)


@wasteful("add_peaks", says="driver")
def collects_the_peaks(site, broadcasts):
    peaks = broadcasts.reduceByKey(max).collectAsMap()
    return site.mapVertices(lambda id, account: replace(account, peak=peaks.get(id, account.peak)))


@wasteful("mean_of_followed", says="driver")
def collects_the_numbers(graph):
    held = graph.vertices.collectAsMap()
    pairs = graph.edges.map(lambda edge: (edge.srcId, (held[edge.dstId], 1)))
    totals = pairs.reduceByKey(lambda a, b: (a[0] + b[0], a[1] + b[1]))
    return totals.mapValues(lambda pair: pair[0] / pair[1])


@wrong("centrality", says="expected")
def settles_for_a_rougher_rank(graph, least):
    strong = graph.subgraph(epred=lambda edge: edge.attr >= least)
    return Graph(strong.vertices, strong.edges.union(strong.reverse.edges)).pageRank(0.001)
