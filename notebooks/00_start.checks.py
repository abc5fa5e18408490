"""Lesson 00: RDDs, transformations, actions and the cache."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from random import Random
from statistics import fmean
from typing import Any

import labkit
from labkit.exercises import generators
from labkit.exercises.inputs import counted_rdd, rdd
from labkit.exercises.methods import forbidding
from labkit.exercises.model import Answer, Budget, Case, Exercise, Limit, Wrong

_SIZES = (40,)


def _numbers(random: Random, size: int) -> Case:
    return ([random.randint(-size, 20 * size) for _ in range(size)],)


def _partitioned(partitions: Sequence[Sequence[Any]]) -> Any:
    """An RDD with exactly these partitions."""
    return labkit.context().parallelize(partitions, len(partitions)).flatMap(lambda rows: rows)


def _more_partitions(random: Random, size: int) -> Case:
    count = min(size // 1000, 8)
    return ([generators.lines(random, size // count + n) for n in range(count)],)


def _above(numbers: list[int]) -> int:
    total = sum(numbers)
    return sum(n * len(numbers) > total for n in numbers)


def _computing_once(function: Answer, numbers: list[int]) -> Any:
    costly, computed = counted_rdd(numbers)
    result = function(costly)
    if computed.value > len(numbers):
        raise Wrong(
            f"Each number was computed {computed.value / len(numbers):.3g} times, not once. "
            "Every action runs the whole lineage again, unless the RDD is cached first."
        )
    return result


def _mean_of_means(numbers: list[int], average: Callable[[Sequence[float]], float]) -> float:
    halves = numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :]
    return average([average(half) for half in halves if half])


def _two_at_a_time(numbers: Sequence[float]) -> float:
    return reduce(lambda a, b: (a + b) / 2, numbers)


def _search(random: Random, size: int) -> Case:
    words = (*generators.WORDS, *generators.NAMES)
    return generators.lines(random, size, words), random.choice(words)


def _half_blank(random: Random, size: int) -> Case:
    lines = generators.lines(random, size)
    return ([random.choice((line, f" {line}", "", " \t")) for line in lines],)


_OWN_MEAN = "Do without Spark's own `mean` and `stats` this time: combine pairs with `reduce`."
_CARRY_BOTH = "a mean of means is not the mean. Carry a total and a count, and divide at the end."


def _paragraph(*partitions: Sequence[str]) -> int:
    marks = "".join("x" if line.split() else " " for rows in partitions for line in rows)
    return max(map(len, marks.split()), default=0)


def _cut_text(random: Random, size: int) -> Case:
    def partition() -> list[str]:
        return random.choices(("a", "b c", "", " "), (5, 5, 1, 1), k=random.randrange(size))

    return ([partition() for _ in range(4)],)


EXERCISES = [
    Exercise(
        "squares",
        oracle=lambda numbers: [pow(n, 2) for n in numbers],
        examples=[([1, 2, 3],), ([-4, 0, 4, 10**10 + 1],), ([],), ([2, 2, 0.0125],)],
        generate=_numbers,
        sizes=_SIZES,
        inputs=[rdd],
        returns="RDD",
        hints=[
            "One row goes in and one row comes out: that is what `map` is for.",
            "`numbers.map(f)` returns the new RDD. Write `f` as `lambda n: ...`.",
        ],
        mistakes={
            "the numbers were doubled, not squared.": lambda numbers: [2 * n for n in numbers],
            "in Python `^` is exclusive or. A power is `**`.": lambda ns: [n ^ 2 for n in ns],
            "an RDD never changes. `map` returns a new one, so return that.": lambda ns: ns,
        },
    ),
    Exercise(
        "lines_with",
        oracle=lambda lines, text: [s for s in lines if s.upper().find(text.upper()) >= 0],
        examples=[
            (["The cat", "the sea", "Cats"], "cat"),
            (["the café", "The CAFÉ", "a cafe", "CAFé"], "CAFÉ"),
            (["the sea"], "gull"),
            (["the sea", "", " "], ""),
            (["a lamp.", "lamps", " Lamp. ", "a lamp."], "lamp."),
            (["the sea (calm)", "the seal", "sea the"], "e sea ("),
            (["a cat sat", "a cats", "scat ", " cat ", "a\tcat "], " cat "),
        ],
        generate=_search,
        sizes=_SIZES,
        inputs=[rdd],
        returns="RDD",
        hints=[
            "`filter` keeps the rows for which a function returns True.",
            "`a in b` tests whether one string contains another. Lower-case both for the test.",
        ],
        mistakes={
            "capitals made a difference. Lower-case both strings for the test.": (
                lambda lines, text: [line for line in lines if text in line]
            ),
            "the line was lower-cased for the test, but `text` was not.": (
                lambda lines, text: [line for line in lines if text in line.lower()]
            ),
            "the lines were changed. Lower-case them for the test only.": (
                lambda lines, text: [s.lower() for s in lines if text.lower() in s.lower()]
            ),
            "`map` replaces each row by the function's result. `filter` keeps or drops it.": (
                lambda lines, text: [text.lower() in line.lower() for line in lines]
            ),
        },
        large=generators.draw(generators.lines, "sea"),
    ),
    Exercise(
        "total_length",
        oracle=lambda lines: len("".join(lines)),
        examples=[(["the sea", "cat"],), (["", " a ", "  "],), ([],), (["café", "café", "a\t"],)],
        generate=generators.draw(generators.lines),
        sizes=_SIZES,
        inputs=[rdd],
        hints=[
            "First a transformation that turns each line into a number, then an action.",
            "`reduce` fails on an empty RDD. `sum` gives 0.",
        ],
        mistakes={
            "that is the number of lines, not of characters.": len,
            "spaces are characters too.": lambda lines: len("".join(lines).replace(" ", "")),
        },
    ),
    Exercise(
        "partition_sizes",
        oracle=lambda partitions: list(map(len, partitions)),
        examples=[
            ([["a", "b"], ["c"]],),
            ([["a"], [], ["b", "c", "d"]],),
            ([[]],),
            ([["a", "a", ""], [None], [0, 1], []],),
        ],
        generate=lambda random, size: ([[0] * random.randrange(size) for _ in range(3)],),
        sizes=(20,),
        inputs=[_partitioned],
        returns="list",
        ordered=True,
        hints=[
            "Give `mapPartitions` a function that yields one number, then `collect` the numbers. "
            "It must `yield` the number, not `return` it.",
            "An iterator has no `len`. Count its rows with `sum(1 for _ in rows)`.",
        ],
        mistakes={
            "an empty partition was left out. Its size is 0.": (
                lambda partitions: [len(rows) for rows in partitions if rows]
            ),
        },
        large=_more_partitions,
    ),
    Exercise(
        "tasks_in_the_job",
        hints=[
            "Which steps are wide? Each of those starts a new stage.",
            "A stage has one task for each of its partitions, however many steps it has.",
        ],
        explanation="`distinct` is the only wide step, so there are two stages. The first has\n"
        "a task for each of the 4 partitions, and the second for each of the 3\n"
        "that the shuffle makes. `map` and `filter` add none.",
    ),
    Exercise(
        "mean_in_one_job",
        oracle=fmean,
        examples=[([1, 2, 6],), ([1, 2],), ([7],), ([0, 0, -2.5, 0.5, 0.5],)],
        generate=_numbers,
        sizes=(41,),
        inputs=[rdd],
        call=forbidding({"RDD.mean": _OWN_MEAN, "RDD.stats": _OWN_MEAN}),
        hints=[
            "A mean is a total over a count. Carry both in one pair, and divide on the driver.",
            "Map each number `n` to `(n, 1)`, and `reduce` by adding pairs place by place.",
        ],
        mistakes={
            "`//` rounds down. Divide with `/`.": lambda numbers: sum(numbers) // len(numbers),
            _CARRY_BOTH: partial(_mean_of_means, average=_two_at_a_time),
            f"the partitions' means were averaged, and {_CARRY_BOTH}": partial(
                _mean_of_means, average=fmean
            ),
        },
        budget=Budget(
            jobs=Limit(1, "Each job reads all the data. Find the total and the count together.")
        ),
    ),
    Exercise(
        "count_above_mean",
        oracle=_above,
        examples=[
            ([1, 2, 9],),
            ([1, 2, 3],),
            ([5, 5],),
            ([1.25, 1.5, 1.75],),
            ([0, 0, -0.002, 0, 0, -0.007],),
        ],
        generate=_numbers,
        sizes=_SIZES,
        call=_computing_once,
        hints=[
            "You need two actions: one for the mean, and one to count the numbers above it.",
            "Call `numbers.cache()` before the first action, so that the second finds the rows.",
        ],
        mistakes={
            "a number equal to the mean is not above it.": (
                lambda numbers: _above(numbers) + numbers.count(fmean(numbers))
            ),
        },
    ),
    Exercise(
        "count_blank",
        oracle=lambda lines: [line.split() for line in lines].count([]),
        examples=[
            (["a", "", "b", ""],),
            (["  ", "a", "\t\r\f"],),
            ([],),
            (["...", " a", "0"],),
        ],
        generate=_half_blank,
        sizes=_SIZES,
        inputs=[rdd],
        hints=[
            "Do not change a variable from a task. Let an action return the number.",
            "Keep the lines of which `line.strip()` leaves nothing, and count them.",
        ],
        mistakes={
            "a line of nothing but spaces or tabs is blank too.": lambda lines: lines.count(""),
            "a task changes its own copy of a variable, and the driver's stays 0.": lambda _: 0,
        },
    ),
    Exercise(
        "longest_paragraph",
        oracle=lambda partitions: _paragraph(*partitions),
        examples=[
            ([["a", "", "b", "c"]],),
            ([["a", "* * *"], [" b"]],),
            ([["a", "", "b"], ["c"], [], ["d", "e", "", "f"]],),
            ([["a", "b", ""], ["c", "d"], ["", "e", "f"], [" \t\r\f"], ["g"]],),
            ([["a"], ["", "b", "b", "b", "", "c"], ["d"]],),
            ([["a"], ["b", "", "c"], ["d", "e"], ["f"]],),
            ([[""], []],),
            ([[]],),
        ],
        generate=_cut_text,
        sizes=(6, 12),
        labels=["partitions"],
        inputs=[_partitioned],
        valid=bool,
        hints=[
            "Suppose that two people each read half of the text. What must each tell you, besides "
            "their own longest paragraph?",
            "Let each partition report the run of lines at its start, its longest run, the run at "
            "its end, and whether it has a blank line at all.",
            "`collect` keeps the partitions in order. Go through the reports on the driver, and "
            "carry along the length of the paragraph that is still open.",
        ],
        mistakes={
            "a paragraph that crosses from one partition into the next was counted in pieces.": (
                lambda partitions: max(map(_paragraph, partitions))
            ),
            "a line of nothing but spaces or tabs is blank too.": lambda partitions: _paragraph(
                ["x" * len(line) for rows in partitions for line in rows]
            ),
        },
        large=lambda random, size: ([_half_blank(random, size // 2)[0] for _ in range(2)],),
        budget=Budget(
            shuffles=Limit(0, "The lines are in order already. Only a few numbers need to move.")
        ),
    ),
]
