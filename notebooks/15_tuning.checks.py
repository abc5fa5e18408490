"""Lesson 15: right but slow DataFrame jobs, mended."""

from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import labkit
from labkit.exercises.cost import SAME_EVERYWHERE
from labkit.exercises.frames import settings
from labkit.exercises.inputs import frame
from labkit.exercises.methods import rows_read
from labkit.exercises.model import Budget, Exercise, Limit, Wrong

_ORDERS = frame("id long, day int, shop int, customer int, code string, cents int")
_SHOPS = frame("shop int, region string")
_CUSTOMERS = frame("customer int, card string")
_CODES = ["tea-1", "Tea-22", "JAM-3-b", "jam", "a.b-7", "oat_x-9", "-5"]
_ODD_CODES = [None, "", "CAFÉ 2 -1"]
_FEW_SHOPS = [(1, "north"), (2, "north"), (3, "east"), (9, "west")]


def _order(id=1, day=0, shop=1, customer=None, code="tea-1", cents=100):
    return id, day, shop, customer, code, cents


def _odd_amounts(random, size):
    """Hardly any two customers spend the same."""
    return [(*order[:5], random.randrange(100_000)) for order in _orders(random, size)]


def _orders(random, size, codes=(*_CODES, None)):
    """Seven in ten are guests', and shop 4 is in no region."""
    return [
        _order(
            id,
            random.randrange(min(20, size)),
            random.randint(1, 4),
            random.randrange(size // 8 + 3) if id == 0 or random.random() < 0.3 else None,
            random.choice(codes),
            100 * random.randint(1, 3),
        )
        for id in range(size)
    ]


def _many_shops(random, size):
    """Too many shops to be taken for a lookup table, so only the answer can broadcast them."""
    others = ((shop, f"south {shop % 12}") for shop in range(10, 260))
    return _orders(random, size, _CODES), [*_FEW_SHOPS, *others]


def _regions(orders, shops, total=sum):
    taken = {}
    for shop, region in shops:
        taken.setdefault(region, []).extend(row[5] for row in orders if row[2] == shop)
    return [(region, total(cents)) for region, cents in taken.items() if cents]


def _cards(orders, customers, kept=lambda customer, card: True):
    cards = dict(customers)
    return [
        (customer, id, day, shop, code, cents, cards.get(customer))
        for id, day, shop, customer, code, cents in orders
        if kept(customer, cards.get(customer))
    ]


def _with_customers(random, size):
    known = range(1, size // 8 + 4)
    return _orders(random, size), [(n, f"{random.getrandbits(64):x}") for n in known]


def _joins_evenly(answer, orders, customers):
    given = _ORDERS(orders), _CUSTOMERS(customers)
    with settings(labkit.session(), SAME_EVERYWHERE), labkit.trace() as trace:
        answer(*given).write.format("noop").mode("overwrite").save()
    broadcast = any(
        s.kind == "broadcast" and (s.rows or 0) >= len(customers) / 2 for s in trace.steps
    )
    loads = (stage.rows for stage in trace.stages if stage.parents)
    is_even = all(
        load.largest < max(0.6 * len(orders), 2 * load.total / max(load.tasks, 4)) for load in loads
    )
    return is_even and not broadcast


def _families(orders, family=lambda code: code.partition("-")[0].lower()):
    return [(*row, row[4] and family(row[4])) for row in orders]


def _report(orders, big, counted=lambda customer: customer is not None):
    spent = Counter()
    for row in orders:
        if counted(row[3]):
            spent[row[3]] += row[5]
    totals = spent.values()
    return {"customers": len(spent), "big": sum(n >= big for n in totals), "most": max(totals)}


def _in_thousand(orders, thousand):
    return [row for row in orders if row[0] // 1000 == thousand]


def _near_thousands(random, size):
    ids = (1000 * random.randint(-1, 3) + random.choice([0, 1, 500, 999]) for _ in range(size))
    thousand = 0 if size < 100 else random.choice([-1, 2])
    return [(id, random.choice([None, 100, 250])) for id in ids], thousand


def _skips_blocks(answer, orders, thousand):
    """The thousand is in the middle file of five, so that a bound on one side is not enough."""
    spark = labkit.session()
    with TemporaryDirectory() as folder:
        ids = spark.range(10_000, numPartitions=5).selectExpr("id", "int(id % 900) AS cents")
        ids.write.parquet(f"{folder}/orders")
        stored = spark.read.parquet(f"{folder}/orders")
        return rows_read(lambda: answer(stored, 5).collect()) <= 4000


def _saved(answer, orders):
    """The rows that the answer wrote, with the day that each one's folder names."""
    import pyarrow.parquet

    rows = []
    with TemporaryDirectory() as scratch:
        answer(orders, f"{scratch}/orders")
        if not (days := sorted(Path(scratch, "orders").glob("day=*"))):
            raise Wrong("There should be a folder for each day, with a name such as day=3.")
        for day in days:
            if len(files := list(day.glob("*.parquet"))) != 1:
                raise Wrong(f"{day.name} holds {len(files)} Parquet files, and should hold one.")
            for row in pyarrow.parquet.ParquetFile(files[0]).read().to_pylist():
                rows.append(_order(**row | {"day": int(day.name[4:])}))
    return rows


def _plan(machines, cores, mb, spare=1024, least=384, driver=1):
    each = min(cores - 1, 5)
    count = len(range(each, cores, each))
    fits = (
        h for h in range(mb, 0, -1) if count * max(11 * h, 10 * (h + least)) <= 10 * (mb - spare)
    )
    return {"executors": machines * count - driver, "cores": each, "heap_mb": next(fits)}


def _within_a_megabyte(plan, right, case):
    """Dividing by 1.1 can lose one to rounding."""
    heap = right["heap_mb"]
    return plan in (right, right | {"heap_mb": heap - 1})


def _best(orders, shops, first=min):
    rows = []
    for region, total in _regions(orders, shops):
        takings, own = Counter(), {shop for shop, place in shops if place == region}
        for row in _families(orders):
            if row[2] in own:
                takings[row[6]] += row[5]
        most = max(takings.values())
        family = first(family for family, cents in takings.items() if cents == most)
        rows.append((region, family, most, most / total))
    return rows


EXERCISES = [
    Exercise(
        "region_takings",
        _regions,
        examples=[
            (  # The north's total is too large for an int, and the east's is nothing.
                [_order(shop=shop, cents=2_000_000_000) for shop in (1, 2, 4)]
                + [_order(shop=3, cents=cents) for cents in (100, -100)],
                _FEW_SHOPS,
            )
        ],
        generate=lambda random, size: (_orders(random, size), _FEW_SHOPS),
        sizes=(12,),
        large=_many_shops,
        inputs=[_ORDERS, _SHOPS],
        returns="DataFrame",
        mistakes={
            "this counts the orders, and should add up their cents.": (
                lambda orders, shops: _regions(orders, shops, len)
            )
        },
        hints=[
            "Only one of the two tables has to travel. Which, and how does Spark get to know?",
            "Wrap `shops` in `F.broadcast`. Or add up each shop's orders before you join.",
        ],
    ),
    Exercise(
        "with_cards",
        _cards,
        examples=[
            ([_order(0), _order(2, customer=0), _order(3, customer=8)], [(0, "a"), (9, "b")])
        ],
        generate=_with_customers,
        sizes=(12,),
        inputs=[_ORDERS, _CUSTOMERS],
        returns="DataFrame",
        mistakes={
            "the guests' orders are missing.": lambda *case: _cards(
                *case, lambda customer, card: customer is not None
            ),
            "an order whose customer has no card is missing.": lambda *case: _cards(
                *case, lambda customer, card: customer is None or card
            ),
        },
        rules={
            "Either one task got most of the orders, or the customers were broadcast. A guest "
            "matches nobody, so keep the guests from meeting in the join.": _joins_evenly
        },
        hints=[
            "Cut the orders in two: those that could have a card, and those that could not.",
            "Left join only the first part. `unionByName` with `allowMissingColumns=True` puts "
            "the parts together again.",
        ],
    ),
    Exercise(
        "shuffles_with_buckets",
        hints=[
            "A shuffle exists to bring equal keys together. Where are they now?",
            "After the join, are one customer's rows still in one partition?",
        ],
        explanation="Both tables are already cut by customer, in the same way, so bucket meets\n"
        "bucket. The join leaves the rows where they were, which is where the sum needs them.",
    ),
    Exercise(
        "with_family",
        _families,
        examples=[([_order(id, code=code) for id, code in enumerate([*_CODES, *_ODD_CODES])],)],
        generate=lambda random, size: (_orders(random, size),),
        sizes=(12,),
        large=lambda random, size: (_orders(random, size, [f"Tea-{n}" for n in range(size)]),),
        inputs=[_ORDERS],
        returns="DataFrame",
        mistakes={
            "the family should be in lower case.": lambda orders: _families(
                orders, lambda code: code.partition("-")[0]
            )
        },
        hints=[
            "Look through `pyspark.sql.functions` for one that cuts a string at a separator.",
            "`F.split`, `F.split_part` and `F.substring_index` can each do it. Add `F.lower`.",
        ],
    ),
    Exercise(
        "spending_report",
        _report,
        examples=[
            ([_order(customer=1), _order(customer=1), _order(customer=0), _order()], 200),
            ([_order(customer=1, cents=-100)], 100),
            ([_order(customer=1, cents=0)], 0),
        ],
        generate=lambda random, size: (_orders(random, size), 300),
        large=lambda random, size: (_odd_amounts(random, size), 50_000),
        sizes=(),  # Two more are run to judge scale.
        inputs=[_ORDERS],
        valid=lambda orders, big: any(row[3] is not None for row in orders),
        mistakes={
            "the guests were counted as one customer.": lambda orders, big: _report(
                orders, big, lambda customer: True
            ),
            "a customer who spent exactly `big` counts.": lambda orders, big: _report(
                orders, big + 1
            ),
        },
        budget=Budget(actions=Limit(1, "One `agg` can work out all three numbers in one action.")),
        hints=[
            "After the `groupBy`, one more `agg` can take several aggregates at once.",
            "`F.count_if(condition)` counts some of the rows, and a Row has `asDict()`.",
        ],
    ),
    Exercise(
        "orders_in_thousand",
        _in_thousand,
        examples=[([(6999, 1), (7000, 2), (7999, 3), (8000, 4)], 7)],
        generate=_near_thousands,
        sizes=(30,),
        inputs=[frame("id long, cents int")],
        returns="DataFrame",
        mistakes={
            "the first id of the next thousand was let in.": lambda orders, n: [
                row for row in orders if 1000 * n <= row[0] <= 1000 * n + 1000
            ]
        },
        rules={
            "From Parquet files in order of id, it read far more rows than it kept. Compare the "
            "bare column with values, and do the arithmetic on those.": _skips_blocks
        },
        hints=[
            "Move the arithmetic to the other side, where it is done once, in Python.",
            "The id must lie between two numbers. `between` includes both of its ends.",
        ],
    ),
    Exercise(
        "save_by_day",
        lambda orders: orders,
        examples=[([_order(1, day=0), _order(2, day=1), _order(3, day=0), _order(4, day=1)],)],
        generate=lambda random, size: (_orders(random, size),),
        sizes=(12,),
        labels=["orders"],
        inputs=[_ORDERS],
        call=_saved,
        valid=bool,
        hints=[
            "A day gets one file if all of its rows are in one task.",
            'Call `repartition("day")` before `write.partitionBy("day")`.',
        ],
    ),
    Exercise(
        "executor_plan",
        _plan,
        examples=[
            (10, 16, 65_536),
            (4, 5, 5120),
            (3, 15, 8192),
            (2, 2, 16_384),
            (1, 16, 9216),
            (2, 6, 2048),
            (5, 10, 32_768),
            (5, 11, 32_768),
            (4, 56, 47_104),
        ],
        generate=lambda random, size: (size, random.randint(2, 64), 1024 * random.randint(16, 90)),
        sizes=range(2, 12),
        compare=_within_a_megabyte,
        mistakes={
            "the driver needs one executor's place.": lambda *case: _plan(*case, driver=0),
            "each machine keeps 1024 MB for itself.": lambda *case: _plan(*case, spare=0),
            "the overhead is never less than 384 MB.": lambda *case: _plan(*case, least=0),
        },
        hints=[
            "Work out the cores of an executor, then how many fit a machine, and then the memory.",
            "The heap must be at most 10/11 of its share, and also at most its share less 384.",
        ],
    ),
    Exercise(
        "best_sellers",
        _best,
        examples=[
            (
                [
                    *(_order(shop, shop=shop, code="tea-1") for shop in (1, 3, 4)),
                    _order(5, shop=2, code="JAM-2"),
                    _order(6, shop=3, code="toast-3", cents=200),
                ],
                _FEW_SHOPS,
            ),
        ],
        generate=lambda random, size: (_orders(random, size, _CODES), _FEW_SHOPS),
        sizes=(30,),
        large=_many_shops,
        inputs=[_ORDERS, _SHOPS],
        returns="DataFrame",
        mistakes={"of families that tie, the first wins.": lambda *case: _best(*case, first=max)},
        hints=[
            "One `groupBy` can give the takings of every region and family. That table is tiny.",
            "A window over each region gives both its total and each family's place.",
        ],
    ),
]
