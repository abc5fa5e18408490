import heapq
import random
from collections import defaultdict, deque
from itertools import groupby
from operator import add

import numpy as np

from tests.exercises.samples import fair, wasteful, wrong


@wrong("finish_time", says="does not simply divide")
def divides(seconds, cores):
    return sum(seconds) / cores


@wrong("finish_time", says="dealt out in turn")
def deals(seconds, cores):
    busy = [0] * cores
    for number, task in enumerate(seconds):
        busy[number % cores] += task
    return max(busy)


def gathered(links, size, entry):
    found = defaultdict(list)
    for source, targets in links:
        for target in targets:
            found[target // size].append((*entry(target, source), 1 / len(targets)))
    return found


def arrays(found):
    return {piece: [np.array(part) for part in zip(*rows)] for piece, rows in found.items()}


@wrong("cut_column", says="swapped")
def source_first(links, size):
    return arrays(gathered(links, size, lambda i, j: (j % size, i % size)))


@wrong("cut_column", says="% size")
def whole_targets(links, size):
    return arrays(gathered(links, size, lambda i, j: (i, j % size)))


@wrong("cut_column", says="integers")
def one_array_of_floats(links, size):
    found = gathered(links, size, lambda i, j: (i % size, j % size))
    return {piece: tuple(np.array(rows).T) for piece, rows in found.items()}


@fair("cut_column")
def in_another_order(links, size):
    return arrays(gathered(links[::-1], size, lambda i, j: (i % size, j % size)))


def sent(blocks, piece):
    return [(to, np.bincount(i, v * piece[j], len(piece))) for to, (i, j, v) in blocks.items()]


@wrong("spread_pieces", says="Send it zeros")
def forgets_the_unlinked(columns, pieces):
    return columns.join(pieces, 2).values().flatMap(lambda both: sent(*both)).reduceByKey(add)


@wrong("spread_pieces", says="expected")
def never_adds_up(columns, pieces):
    return columns.join(pieces, 2).values().flatMap(lambda both: sent(*both))


@wasteful("spread_pieces", says="reached the driver")
def collects_the_vector(columns, pieces):
    r = pieces.collectAsMap()
    shares = columns.flatMap(lambda row: [(row[0], 0 * r[row[0]]), *sent(row[1], r[row[0]])])
    return shares.reduceByKey(add)


@fair("spread_pieces")
def by_union(columns, pieces):
    joined = columns.join(pieces, columns.getNumPartitions())
    shares = joined.values().flatMap(lambda both: sent(*both))
    return shares.union(pieces.mapValues(np.zeros_like)).reduceByKey(add, 2)


def iterate(columns, size, rounds, jump):
    n = size * columns.count()
    pieces = columns.mapValues(lambda _: np.full(size, 1 / n))
    for _ in range(rounds):
        followed = by_union(columns, pieces).mapValues(lambda x: 0.8 * x).cache()
        extra = jump(followed.values()) / n
        pieces = followed.mapValues(lambda x, extra=extra: x + extra)
    return pieces


@wrong("ranks_in_pieces", says="dead end")
def fixed_jump(columns, size, rounds):
    return iterate(columns, size, rounds, lambda _: 0.2)


@wrong("ranks_in_pieces", says="too few")
def stops_early(columns, size, rounds):
    return by_totals(columns, size, rounds - 1)


@wasteful("ranks_in_pieces", says="reached the driver")
def adds_whole_pieces(columns, size, rounds):
    return iterate(columns, size, rounds, lambda pieces: 1 - pieces.sum().sum())


@fair("ranks_in_pieces")
def by_totals(columns, size, rounds):
    return iterate(columns, size, rounds, lambda pieces: 1 - sum(pieces.map(sum).collect()))


@wrong("to_rebuild", says="past a stored partition")
def all_lost_ancestors(parents, stored, wanted):
    earlier = (all_lost_ancestors(parents, stored, parents[name]) for name in wanted)
    return set(wanted).union(*earlier) - stored


@wrong("to_rebuild", says="Keep going back")
def one_step_back(parents, stored, wanted):
    lost = set(wanted) - stored
    return lost.union(*(parents[name] for name in lost)) - stored


@fair("to_rebuild")
def recursively(parents, stored, wanted):
    lost = set(wanted) - stored
    return lost.union(*(recursively(parents, stored, parents[name]) for name in lost))


@wrong("steady_sample", says="would change")
def unseeded(rdd, share, seed):
    return rdd.filter(lambda _: random.SystemRandom().random() < share)


@wrong("steady_sample", says="a seed of its own")
def one_generator_copied_to_every_task(rdd, share, seed):
    generator = random.Random(seed)
    return rdd.filter(lambda _: generator.random() < share)


@wrong("steady_sample", says="Another seed")
def ignores_the_seed(rdd, share, seed):
    return rdd.filter(lambda row: random.Random(row).random() < share)


@wrong("steady_sample", says="should keep about")
def keeps_the_others(rdd, share, seed):
    def others(index, rows):
        dice = random.Random(f"{seed} {index}")
        return (row for row in rows if dice.random() > share)

    return rdd.mapPartitionsWithIndex(others)


@fair("steady_sample")
def by_the_row(rdd, share, seed):
    return rdd.filter(lambda row: random.Random(f"{seed} {row}").random() < share)


wrong("blocks_built_in_the_end", says="wrong")(lambda: 2)
wrong("blocks_built_in_the_end", says="wrong")(lambda: 4)


def after_a_death(seconds, workers, when, lose=list, earliest=max):
    begun, free = [], [(0, worker) for worker in range(workers)]
    waiting = deque(seconds)
    while waiting and free[0][0] < when:
        (start, worker), task = free[0], waiting.popleft()
        heapq.heapreplace(free, (start + task, worker))
        begun += [(task, start + task)] if worker == 0 else []
    if not waiting and max(free)[0] <= when:
        return max(free)[0]
    ends = sorted(earliest(end, when) for end, worker in free if worker)
    for task in [*waiting, *(task for task, _ in lose(begun))]:
        heapq.heapreplace(ends, ends[0] + task)
    return max(ends)


fair("finish_after_loss")(after_a_death)


@wrong("finish_after_loss", says="lost too")
def loses_only_the_task_in_hand(seconds, workers, when):
    return after_a_death(seconds, workers, when, lambda begun: [b for b in begun if b[1] > when])


@wrong("finish_after_loss", says="expected")
def starts_again_before_the_death(seconds, workers, when):
    return after_a_death(seconds, workers, when, earliest=lambda end, _: end)


def all_shares(joined):
    return joined.flatMap(lambda row: [(row[0], 0 * row[1][1]), *sent(*row[1])])


@wasteful("spread_pieces", says="Every column met every piece")
def filters_all_pairs(columns, pieces):
    pairs = columns.cartesian(pieces).filter(lambda pair: pair[0][0] == pair[1][0])
    joined = pairs.map(lambda pair: (pair[0][0], (pair[0][1], pair[1][1])))
    return all_shares(joined).reduceByKey(add, 2)


@wasteful("spread_pieces", says="grow in number")
def lets_the_join_choose(columns, pieces):
    return all_shares(columns.join(pieces)).reduceByKey(add)


@wasteful("ranks_in_pieces", says="a job for each piece")
def sums_piece_by_piece(columns, size, rounds):
    count = columns.count()
    r = columns.mapValues(lambda _: np.full(size, 1 / (size * count)))
    for _ in range(rounds):
        new = by_union(columns, r).mapValues(lambda piece: 0.8 * piece).cache()
        sums = new.mapValues(np.sum)
        total = sum(sums.filter(lambda row, at=at: row[0] == at).first()[1] for at in range(count))
        r = new.mapValues(lambda piece, total=total: piece + (1 - total) / (size * count))
    return r


@wasteful("steady_sample", says="a choice for every row")
def chooses_on_the_driver(rows, share, seed):
    dice, sizes = random.Random(seed), rows.glom().map(len).collect()
    kept = [{at for at in range(size) if dice.random() < share} for size in sizes]
    return rows.mapPartitionsWithIndex(
        lambda index, own: (row for at, row in enumerate(own) if at in kept[index])
    )


@wasteful("cut_column", says="every pair of pages")
def fills_in_whole_squares(links, size):
    squares = defaultdict(lambda: np.zeros((size, size)))
    for source, targets in links:
        for target in targets:
            squares[target // size][target % size, source % size] = 1 / len(targets)
    return {to: (*np.nonzero(square), square[square > 0]) for to, square in squares.items()}


@wrong("steady_sample", says="With the seed 0")
def multiplies_the_seed(rdd, share, seed):
    def keep(index, rows):
        die = random.Random(seed * (index + 1))
        return (row for row in rows if die.random() < share)

    return rdd.mapPartitionsWithIndex(keep)


@wrong("cut_column", says="expected")
def takes_the_targets_to_be_sorted(links, size):
    found = defaultdict(list)
    for source, targets in links:
        runs = {piece: list(run) for piece, run in groupby(targets, lambda to: to // size)}
        for piece, run in runs.items():
            found[piece] += [(to % size, source % size, 1 / len(targets)) for to in run]
    return arrays(found)


@wrong("spread_pieces", says="expected")
def pairs_them_by_position(columns, pieces):
    joined = columns.zip(pieces).map(lambda pair: (pair[0][0], (pair[0][1], pair[1][1])))
    return all_shares(joined).reduceByKey(add, 2)


@wrong("to_rebuild", says="expected")
def takes_parents_to_be_listed_first(parents, stored, wanted):
    needed = set(wanted) - stored
    for name in reversed(parents):
        if name in needed:
            needed |= set(parents[name]) - stored
    return needed


@wrong("steady_sample", says="would change")
def takes_0_for_no_seed(rdd, share, seed):
    def keep(index, rows):
        die = random.Random(f"{seed} {index}" if seed else None)
        return (row for row in rows if die.random() < share)

    return rdd.mapPartitionsWithIndex(keep)


@wrong("steady_sample", says="should keep about")
def keeps_one_in_so_many(rdd, share, seed):
    return rdd.filter(lambda row: random.Random(f"{seed} {row}").randrange(round(1 / share)) == 0)


@wrong("finish_time", says="expected")
def stops_at_an_instant_task(seconds, cores):
    waiting, free = deque(seconds), [0] * cores
    while waiting and (task := waiting.popleft()):
        heapq.heapreplace(free, free[0] + task)
    return max(free)


@wasteful("spread_pieces", says="do not follow the columns'")
def always_joins_in_two(columns, pieces):
    return all_shares(columns.join(pieces, 2)).reduceByKey(add)


@wrong("steady_sample", says="crashes")
def takes_the_rows_for_numbers(rdd, share, seed):
    return rdd.filter(lambda row: random.Random(seed + row).random() < share)


@wrong("steady_sample", says="should keep about")
def draws_whole_percents(rdd, share, seed):
    return rdd.filter(lambda row: random.Random(f"{seed} {row}").randint(1, 100) <= 100 * share)


@wasteful("spread_pieces", says="groupByKey")
def groups_the_shares(columns, pieces):
    return all_shares(columns.join(pieces, columns.getNumPartitions())).groupByKey().mapValues(sum)


def spread_by(multiply, columns, pieces):
    def shares(row):
        number, (blocks, piece) = row
        yield number, np.zeros(len(piece))
        for target, block in blocks.items():
            yield target, multiply(*block, piece)

    return columns.join(pieces, columns.getNumPartitions()).flatMap(shares).reduceByKey(np.add)


@wasteful("spread_pieces", says="a step for every link")
def multiplies_link_by_link(columns, pieces):
    def multiply(rows, places, values, piece):
        share = np.zeros(len(piece))
        for i, j, value in zip(rows, places, values):
            share[i] += value * piece[j]
        return share

    return spread_by(multiply, columns, pieces)


@wasteful("spread_pieces", says="fills in a block's zeros")
def makes_each_block_dense(columns, pieces):
    def multiply(i, j, values, piece):
        matrix = np.zeros((len(piece), len(piece)))
        matrix[i, j] = values
        return matrix @ piece

    return spread_by(multiply, columns, pieces)


@wasteful("spread_pieces", says="reached the driver")
def broadcasts_the_whole_vector(columns, pieces):
    whole = columns.context.broadcast(pieces.collectAsMap())
    joined = columns.map(lambda row: (row[0], (row[1], whole.value[row[0]])))
    return all_shares(joined).reduceByKey(add)
