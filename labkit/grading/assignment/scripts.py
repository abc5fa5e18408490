"""How each script is marked: those that come with labkit, and an instructor's own.

A script is checked as an `Exercise` whose case is one input: its lines, or the instructor's path.
Its result is the lines that it printed or wrote.

Method is judged on an input that is made to show it. Shuffles are not compressed for that run, so
each way of doing the job moves an amount that is a few times that of the next.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random
from string import ascii_lowercase
from typing import Any, NamedTuple

from labkit import paths
from labkit.errors import LabkitError
from labkit.exercises import blanks, generators
from labkit.exercises.model import Case, Exercise, Wrong
from labkit.grading.assignment import reading
from labkit.grading.assignment.model import PART, Item
from labkit.text import decode, file_blocks

Source = list[str] | Path
"""An input's lines, or the instructor's file or folder."""
Cost = Mapping[str, int]
"""What Spark did for one run, as the sandbox measures it."""

NAMES = (
    "word_count.py",
    "page_rank.py",
    *(f"bigram_{of}_{by}.py" for of in ("count", "frequency") for by in ("pairs", "stripes")),
)
_LEAST_STAGES = 12
"""A script with fewer has not looped in Spark, even if it stopped as soon as it converged."""


class Shortfall(NamedTuple):
    """How a right answer falls short in its method."""

    why: str
    """For the student. It holds no measurement, so says nothing of a hidden input."""
    evidence: str = ""
    share: float = PART
    held: str = ""
    """Why a person should decide, if the measurements leave room for doubt."""


@dataclass(frozen=True)
class Script:
    exercise: Exercise
    read: Callable[[list[str]], Any]
    """The result in the lines that it printed or wrote. It may raise Wrong."""
    doubt: Callable[[Any, Any], str]
    """Given a result that is not the expected one: why a person should look, if one should."""
    method: Callable[[Cost, Any], Shortfall | None]
    """Given the cost and the result of the measured run."""
    arguments: tuple[str, ...] = Item.arguments
    larger: Callable[[Random], list[str]] | None = None
    """The input on which it is measured. With none, that is its last input."""


def solved(item: Item) -> str:
    """The script with its solution in it, and with the assignment's settings."""
    file = item.solution or paths.NOTEBOOKS / "scripts" / item.name
    source = decode(file.read_bytes(), name=str(file))
    if item.solution:
        return source
    return re.sub(r"(?m)^(BETA, ROUNDS = ).*", rf"\g<1>{item.beta}, {item.rounds}", source)


def is_exercise(function: str) -> bool:
    """Whether students write a script's function of this name, or are given it."""
    return function != "main" and not function.startswith("_")


def starter(item: Item) -> str:
    """The script as students get it."""
    return blanks.blank(solved(item), is_exercise)


def built_in(item: Item) -> Script:
    return {"word_count.py": _word_count, "page_rank.py": _page_rank}.get(item.name, _bigrams)(item)


def own(item: Item, outputs: Mapping[Path, list[str]], budget: Cost) -> Script:
    """An instructor's script, given what its solution prints for each input, and what it costs."""

    def read(output: list[str]) -> list[reading.Row]:
        return reading.rows(sorted(output) if "{output}" in item.arguments else output)

    def method(cost: Cost, _: object) -> Shortfall | None:
        if not budget["stages"]:
            return None
        opened = cost["opened"] and not budget["opened"]
        found = _without_spark({**cost, "opened": opened}, min(4000, budget["shuffled"] / 4))
        found = found or _to_driver(cost, 10_000 + 3 * budget["driver"])
        if not found and cost["shuffled"] > (most := 50_000 + 4 * budget["shuffled"]):
            evidence = f"It shuffled {cost['shuffled']:,} bytes, and the budget is {most:,}."
            return Shortfall("It shuffles several times as much as it needs to.", evidence)
        return found

    exercise = Exercise(
        item.name,
        oracle=lambda path: read(outputs[path]),
        examples=[(item.example,)],
        labels=["input"],
        ordered=True,
        compare=lambda actual, expected, case: reading.has_rows(actual, expected, item.tolerance),
    )
    return Script(exercise, read, reading.rows_doubt, method, item.arguments)


# Inputs


def files(path: Path) -> list[Path]:
    """As in Spark, a folder's files do not take in those whose names start with . or _."""
    found = [file for file in sorted(path.glob("[!._]*")) if file.is_file()]
    if path.is_dir() and not found:
        raise LabkitError(f"{path} is a script's input, but has no files in it.")
    return found or [path]


def _lines(source: Source) -> Iterator[str]:
    if isinstance(source, list):
        return iter(source)
    return (line for file in files(source) for b in file_blocks(file) for line in b.lines())


def contents(source: Source) -> dict[str, bytes]:
    """The files to give a script, under names that say nothing but how they are packed."""
    if isinstance(source, list):
        return {"input.txt": "".join(f"{line}\n" for line in source).encode()}
    return {f"input-{n}{file.suffix}": file.read_bytes() for n, file in enumerate(files(source))}


def _text(random: Random, size: int) -> Case:
    """Random text, in which the words, and not only their counts, differ from seed to seed."""
    made_up = ["".join(random.choices("aeinorst", k=random.randint(2, 6))) for _ in range(30)]
    made_up += [word.title() for word in made_up[:10]]
    random.shuffle(made_up)
    often = [word for rank, word in enumerate(made_up, 2) for _ in range(1 + 12 // rank)]
    # Only a long text has accents, so that an answer which misses just those earns part marks.
    fixed = [word for word in generators.WORDS if word.isascii() or size >= 1000]
    return (generators.lines(random, size, [*fixed * 2, *often]),)


def _long_words(random: Random, count: int, letters: int) -> list[str]:
    return ["".join(random.choices(ascii_lowercase, k=letters)) for _ in range(count)]


def _repeats(random: Random, words: str, count: int) -> list[str]:
    """Lines of 100 words. Each word takes 2 bytes of a shuffle, unless they are combined first."""
    return [" ".join(random.choices(words, k=100)) for _ in range(count)]


# Method


def _without_spark(cost: Cost, least: float = 4000) -> Shortfall | None:
    """What is wrong with a run in which Spark did nothing, or the driver read the input.

    Spark counts as idle if it moved under `least` bytes.
    """
    idle = cost["shuffled"] + cost["driver"] < least and cost["stages"] < _LEAST_STAGES
    if not cost["stages"] or (cost["opened"] and idle):
        why = "The work was done in plain Python, and not by Spark."
        return Shortfall(why, f"Stages that Spark ran: {cost['stages']}.", share=0)
    if cost["opened"]:
        why = "The driver reads the input itself, so all of it must fit on one machine."
        return Shortfall(why, held="It opens the input in plain Python. How much does Spark do?")
    return None


def _to_driver(cost: Cost, most: float, whole: float = float("inf")) -> Shortfall | None:
    """`whole` is so much that the driver may have been sent the input itself."""
    if cost["driver"] <= most:
        return None
    why = "Far more than the result is sent to the driver, and that grows with the input."
    evidence = f"{cost['driver']:,} bytes reached the driver, and the budget is {most:,.0f}."
    held = "It brings about the whole input to the driver. Does Spark do any of the real work?"
    return Shortfall(why, evidence, held=held if cost["driver"] > whole else "")


def _not_combined(cost: Cost, most: int) -> Shortfall | None:
    if (moved := cost["first_shuffle"]) <= most:
        return None
    why = "Every occurrence crosses the shuffle. Add them up in each partition first."
    evidence = f"Its first shuffle moved {moved:,} bytes, and the budget is {most:,}."
    held = "It may combine, but it scatters the text over partitions."
    return Shortfall(why, evidence, held=held if cost["scattered"] else "")


# Word count

_WORDS = ["To be, or not to be.", "", "at the café:  is it To be or not", "is it at the café? Ask"]


def _word_count(item: Item) -> Script:
    def larger(random: Random) -> list[str]:
        # Combined, this is a shuffle of 40 to 70 kB. Otherwise it is one of 240 kB or more.
        return [*_repeats(random, "abcdefghijkl", 1000), *_long_words(random, 800, 40)]

    def method(cost: Cost, _: object) -> Shortfall | None:
        found = _without_spark(cost) or _to_driver(cost, 12_000, whole=100_000)
        return found or _not_combined(cost, 150_000)

    splits: dict[str, Callable[[str], list[str]]] = {
        "the empty strings were dropped. This script leaves them in.": re.compile(r"\w+").findall,
        "a letter with an accent was taken for a separator.": re.compile(r"(?a)\W+").split,
        "the lines were split at white space only.": str.split,
        "the words were put in lower case.": lambda line: _split(line.lower()),
    }
    exercise = Exercise(
        item.name,
        oracle=_commonest,
        examples=[(_WORDS,)],
        generate=_text,
        sizes=(300, 3000),
        labels=["lines"],
        ordered=True,
        compare=lambda actual, expected, case: reading.has_ranking(actual, expected, 10, score=1),
        mistakes={said: partial(_commonest, split=split) for said, split in splits.items()},
    )
    doubt = partial(reading.ranking_doubt, top=10, score=1)
    return Script(exercise, reading.pairs, doubt, method, larger=larger)


def _split(line: str) -> list[str]:
    return re.split(r"\W+", line)


def _commonest(source: Source, split: Callable[[str], list[str]] = _split) -> list[tuple[str, int]]:
    """The ten commonest, and any others that tie with the tenth."""
    counts = Counter(word for line in _lines(source) for word in split(line)).most_common()
    return [(word, n) for word, n in counts if n >= counts[:10][-1][1]]


# PageRank

_EDGES = ["1\t2", "1\t2", "1\t3", "2\t3", "3\t1", "3\t4", "4\t5", "4\t6", "6\t1", "6\t5"]


def _page_rank(item: Item) -> Script:
    def method(cost: Cost, _: object) -> Shortfall | None:
        if (found := _without_spark(cost)) or cost["stages"] >= least:
            return found
        why = "The rounds are done on the driver, so the whole matrix must fit there."
        evidence = f"Spark ran {cost['stages']} stages for {item.rounds} rounds."
        return Shortfall(why, evidence, held="Spark reads the graph, but does not do the rounds.")

    least, highest = min(item.rounds, _LEAST_STAGES), partial(_highest, item)
    mistakes = {"a repeated edge was counted again.": partial(highest, repeats=True)}
    if item.dead_ends:
        leak = "the rank that leaks at a dead end was not put back."
        mistakes[leak] = partial(highest, leaky=True)
    exercise = Exercise(
        item.name,
        oracle=highest,
        examples=[(_EDGES if item.dead_ends else [*_EDGES, "5\t3"],)],
        generate=partial(_graph, item.dead_ends),
        sizes=(60, 301),
        labels=["edges"],
        ordered=True,
        compare=lambda actual, due, case: reading.has_ranking(actual, due, 5, 0, item.tolerance),
        mistakes=mistakes,
    )
    return Script(exercise, reading.pairs, partial(reading.ranking_doubt, top=5, score=0), method)


def _graph(dead_ends: bool, random: Random, size: int) -> Case:
    """Vertices 1 to `size`, and some repeated edges. Only the larger graph may have dead ends."""
    ids = random.sample(range(1, size + 1), size)
    sources = ids[size // 10 :] if dead_ends and size > 100 else ids
    edges = [(random.choice(sources), target) for target in ids]
    edges += [(source, random.choice(ids)) for source in sources * 4]
    edges += random.choices(edges, k=size)
    random.shuffle(edges)
    return ([f"{source}\t{target}" for source, target in edges],)


def _edges(source: Source) -> list[tuple[Any, Any]]:
    if isinstance(source, list):
        return [(int(a), int(b)) for a, b in map(str.split, source)]
    from labkit.graph.loader import read_edges

    blocks = (block for file in files(source) for block in file_blocks(file))
    edges = [edge[:2] for edge in read_edges(blocks, weighted=False)]
    if not edges:
        raise LabkitError(f"{source} is a hidden input of page_rank.py, but has no edges.")
    return edges


def has_dead_ends(source: Source) -> bool:
    sources, targets = zip(*_edges(source))
    return not set(targets) <= set(sources)


def _highest(
    item: Item, source: Source, repeats: bool = False, leaky: bool = False
) -> list[tuple[float, Any]]:
    """The five highest, and any others that tie with the fifth."""
    import numpy as np
    from scipy.sparse import csr_array

    edges = _edges(source) if repeats else list(dict.fromkeys(_edges(source)))
    number = {v: at for at, v in enumerate(dict.fromkeys(v for edge in edges for v in edge))}
    leaving, n = Counter(a for a, _ in edges), len(number)
    shares, rows, columns = zip(*((1 / leaving[a], number[b], number[a]) for a, b in edges))
    matrix, r = csr_array((shares, (rows, columns)), (n, n)), np.full(n, 1 / n)
    dead_ends = [at for vertex, at in number.items() if vertex not in leaving and not leaky]
    for _ in range(item.rounds):
        r = item.beta * (matrix @ r + r[dead_ends].sum() / n) + (1 - item.beta) / n
    ranked = sorted(zip(r.tolist(), number), key=lambda pair: -pair[0])
    return [pair for pair in ranked if pair[0] >= ranked[:5][-1][0] * (1 - item.tolerance)]


# Bigrams

Records = dict[tuple[str, str], Any]

_BIGRAMS = ["It was the best,", "", "it was  the worst", "times"]
_HADOOP_FLAGS = ("-input", "{input}", "-output", "{output}", "-numReducers", "2")


def _bigrams(item: Item) -> Script:
    frequencies, stripes = "frequency" in item.name, "stripes" in item.name
    oracle: Callable[..., Records] = _frequencies if frequencies else _counts

    def larger(random: Random) -> list[str]:
        # Stripes move each long word once (20 kB), pairs five times (100 kB), and a job with no
        # combiner moves 240 kB more.
        long = [f"{left} {right}" for left in _long_words(random, 60, 300) for right in "vwxyz"]
        return [*_repeats(random, "abc", 1200), *long]

    def method(cost: Cost, records: Records) -> Shortfall | None:
        found = _without_spark(cost) or _to_driver(cost, 8000, whole=160_000)
        if found := found or _not_combined(cost, 200_000):
            return found
        if stripes != (cost["first_shuffle"] < 55_000):
            asked, seen = ("stripes", "pairs") if stripes else ("pairs", "stripes")
            return Shortfall(
                f"It shuffles {seen}, and this job is to count by {asked}.",
                f"Its first shuffle moved {cost['first_shuffle']:,} bytes.",
                held=f"By the size of its first shuffle it counts by {seen}, and not by {asked}.",
            )
        firsts = dict(reversed(records)).values()
        if frequencies and any(firsts):
            return Shortfall("A word's total is not written before its frequencies.")
        if frequencies and not stripes and cost["groupings"]:
            return Shortfall("It joins or groups the pairs. Have each total reach them first.")
        return None

    mistakes: dict[str, Callable[..., Records]] = {
        "a bigram runs from one line on to the next.": lambda s: oracle([" ".join(_lines(s))]),
        "the words were put in lower case.": lambda s: oracle([line.lower() for line in _lines(s)]),
    }
    if frequencies:
        mistakes["the totals are missing."] = partial(_frequencies, totals=False)
    exercise = Exercise(
        item.name,
        oracle=oracle,
        examples=[(_BIGRAMS,)],
        generate=_text,
        sizes=(40, 1000),
        labels=["lines"],
        compare=lambda actual, expected, case: _same_records(actual, expected, item.tolerance),
        mistakes=mistakes,
    )
    return Script(exercise, _records, _records_doubt, method, _HADOOP_FLAGS, larger)


def _counts(source: Source) -> Records:
    split = map(str.split, _lines(source))
    return dict(Counter(pair for words in split for pair in zip(words, words[1:])))


def _frequencies(source: Source, totals: bool = True) -> Records:
    pairs, after = _counts(source), Counter[str]()
    for (left, _), n in pairs.items():
        after[left] += n
    shares = {(left, right): n / after[left] for (left, right), n in pairs.items()}
    return {(left, ""): n for left, n in after.items() if totals} | shares


def _records(written: list[str]) -> Records:
    records: Records = {}
    for line in filter(str.strip, written):
        *words, value = line.rstrip().split("\t")
        match words, reading.rows([value]):
            case [left, right], [[int() | float() as number]] if (left, right) not in records:
                records[left, right] = number
            case _:
                raise Wrong(
                    "Each bigram has one record, of two words and a number with tabs between, "
                    f"but one is {line[:80]!r}."
                )
    return records


def _same_records(actual: Records, expected: Records, tolerance: float) -> bool:
    finest = reading.finest_unit(actual.values())
    return actual.keys() == expected.keys() and all(
        reading.close(actual[key], due, tolerance, finest)
        if isinstance(due, float)
        else actual[key] == due
        for key, due in expected.items()
    )


def _records_doubt(actual: Records, expected: Records) -> str:
    if all(abs(actual.get(key, -1) - due) < 0.01 for key, due in expected.items() if key[1]):
        return "Its bigrams are right to two places, but are rounded far, or its totals differ."
    return ""
