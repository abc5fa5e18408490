"""Random cases in a line: rows to fit a schema or from a file, lines of text, and edges."""

import re
import sys
from collections.abc import Callable, Collection, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from random import Random
from string import ascii_letters
from typing import Any

from labkit.errors import LabkitError
from labkit.exercises.model import Case, Generator
from labkit.support import tables
from labkit.text import decode

Rows = Callable[[Random, int], list[tuple[Any, ...]]]

NAMES = ("Al", "al", "Alan", "Zoë", "O'Hara", 'Jo "Jet" Li', "A.l", "50%", "a_b", "(Bo)", "C\\D")
"""Mixed case, one inside another, and punctuation that means something in a regex or in SQL."""
WORDS = ("the", "the", "the", "The", "sea", "sea,", "cat", "a", "lamp.", "keeper's", "café", "of")

_START = datetime(2024, 12, 20)
_INTEGERS = ("tinyint", "byte", "smallint", "short", "int", "integer", "bigint", "long")


def draw(*arguments: Any) -> Generator:
    """An exercise's `generate`. An argument is `rows(...)`, any `f(random, size)` or a value.

    The answer is given `rows` as a DataFrame, unless the exercise has `inputs` or a `call`.
    """

    def generate(random: Random, size: int) -> Case:
        return tuple(each(random, size) if callable(each) else each for each in arguments)

    vars(generate)["schemas"] = [getattr(each, "schema", None) for each in arguments]
    return generate


def rows(
    schema: str,
    /,
    *,
    file: str | Path | None = None,
    unique: str | None = None,
    nulls: Collection[str] = (),
    most: int = sys.maxsize,
    **choices: Sequence[Any],
) -> Rows:
    """Draws up to `most` rows with a schema such as "id int, day date, region string".

    They come from a CSV `file`, whose path starts at the checks file. With no file they are made
    up, with repeats and ties, and `region=["north", "south"]` gives a column its values. The
    columns in `nulls` are sometimes null. No value is repeated in the column `unique`, which by
    default is `id`, or a file's first column if that has no repeats.
    """
    types = _parsed(schema)
    if unknown := {*choices, *nulls, *filter(None, [unique])} - types.keys():
        raise LabkitError(f"There is no column called {min(unknown)} in {schema!r}.")
    beside = Path(sys._getframe(1).f_globals.get("__file__", "")).parent
    real = _read(beside / file, types) if file else []
    first = next(iter(types))
    if real and not unique and len({row[first] for row in real} - {None}) == len(real):
        unique = first
    key = unique or "id"

    def some(random: Random, size: int) -> list[tuple[Any, ...]]:
        size = min(size, most, len(choices[key]) if key in choices else size)
        if real:
            laps = (random.sample(real, min(size, len(real))) for _ in range(0, size, len(real)))
            drawn = [dict(row) for lap in laps for row in lap][:size]
        else:
            made = {name: kind for name, kind in types.items() if name not in choices}
            drawn = [{n: _made_up(k, random, size) for n, k in made.items()} for _ in range(size)]
        for name, values in choices.items():
            picks = random.sample(values, size) if name == key else random.choices(values, k=size)
            for row, value in zip(drawn, picks):
                row[name] = value
        if key in types and drawn:
            _without_repeats(drawn, key)
        return [
            tuple(None if n in nulls and random.random() < 0.2 else row[n] for n in types)
            for row in random.sample(drawn, size)
        ]

    vars(some)["schema"] = schema
    return some


def lines(random: Random, size: int, words: Sequence[str] = WORDS) -> list[str]:
    """Lines of up to six words. Some are empty, and some have more than one space in a row."""
    return [
        random.choice((" ", " ", "  ")).join(random.choices(words, k=random.randrange(7)))
        for _ in range(size)
    ]


def repetitive(random: Random, size: int) -> list[str]:
    """Lines on which both a missing combiner and collected counts show in the measurements.

    A shuffle is compressed, so a missing combiner shows only with very many copies of very few
    words. Some rare words, and one that grows with the text, stand for the rest of a vocabulary.
    """
    distinct = [" ".join(random.choices(("to", "be"), k=12)) for _ in range(20)]
    rare = ["".join(random.choices(ascii_letters, k=12)) for _ in range(size // 20)] + ["z" * size]
    text = [*random.choices(distinct, k=size - len(rare)), *(f"{word} to" for word in rare)]
    return random.sample(text, size)


def edges(random: Random, size: int, ids: Sequence[int]) -> list[tuple[int, int]]:
    """Up to `size` different edges, none of them a loop."""
    n = len(ids)
    places = (divmod(at, n - 1) for at in random.sample(range(n * n - n), min(size, n * n - n)))
    return [(ids[a], ids[b + (b >= a)]) for a, b in places]


def links(random: Random, size: int, ids: Sequence[int]) -> list[tuple[int, int, int]]:
    """Up to `size` weighted edges, which join no two vertices twice."""
    pairs = {frozenset(pair): pair for pair in edges(random, size, ids)}
    return [(*pair, random.randint(1, 9)) for pair in pairs.values()]


def _parsed(schema: str) -> dict[str, str]:
    """Each column's type, by its name."""
    fields = re.findall(r"(`[^`]+`|\w+)[\s:]+(\w+(?:\([^)]*\)|<[^ ]*>)?)[^,]*", schema)
    if not fields:
        raise LabkitError(f'{schema!r} is not a schema, such as "id int, name string".')
    return {name.strip("`"): kind.lower() for name, kind in fields}


def _made_up(kind: str, random: Random, size: int) -> Any:
    """There are fewer values than rows, so that they repeat, and more in a larger table."""
    n = random.randrange(size // 3 + 2)
    match re.split(r"[(<]", kind)[0]:
        case "tinyint" | "byte":
            return n % 100
        case name if name in _INTEGERS:
            return n
        case "float" | "double":
            return n / 4  # Quarters add up exactly, in any order.
        case "decimal":
            digits, places, *_ = [*map(int, re.findall(r"\d+", kind) or ["10"]), 0]
            return Decimal(n * 125 % 10**digits).scaleb(-places)
        case "string":
            lap, at = divmod(n, len(NAMES))
            return f"{NAMES[at]}{lap or ''}"
        case "boolean":
            return random.random() < 0.5
        case "date":
            return (_START + timedelta(days=n * 7 % 800)).date()
        case "timestamp" | "timestamp_ntz":
            return _START + timedelta(hours=n * 7 % 2000)
        case "array":
            return [_made_up(kind[6:-1], random, size) for _ in range(random.randrange(4))]
    raise LabkitError(f"Values of type {kind} cannot be made up. List some, as in name=[...].")


def _without_repeats(drawn: list[dict[str, Any]], key: str) -> None:
    seen, last = set(), max(row[key] for row in drawn)
    for number, row in enumerate(drawn, 1):
        if row[key] in seen:
            if isinstance(last, str):
                row[key] += f" #{number}"
            else:
                row[key] = last = last + (timedelta(days=1) if isinstance(last, date) else 1)
        seen.add(row[key])


def _read(file: Path, types: dict[str, str]) -> list[dict[str, Any]]:
    try:
        text = decode(file.read_bytes(), name=str(file))
    except OSError as error:
        raise LabkitError(f"Cannot read {file}: {error.strerror}.") from error
    table = tables.read_table(re.split(r"\r\n?|\n", text), types, str(file))
    places, found = {name: table.column(name) for name in types}, list[dict[str, Any]]()
    for line, cells in table.rows:
        found.append(row := {})
        for name, kind in types.items():
            try:
                row[name] = _value(cells[places[name]].strip(), kind)
            except (ValueError, ArithmeticError, LookupError):
                cell = cells[places[name]]
                raise LabkitError(f"{file}, line {line}: {name} is {cell!r}, not {kind}.") from None
    if not found:
        raise LabkitError(f"{file} has no rows below its header.")
    return found


def _value(cell: str, kind: str) -> Any:
    readers: dict[str, Callable[[str], Any]] = {
        **dict.fromkeys(_INTEGERS, int),
        **dict.fromkeys(("float", "double"), float),
        **dict.fromkeys(("timestamp", "timestamp_ntz"), datetime.fromisoformat),
        "decimal": Decimal,
        "date": date.fromisoformat,
        "boolean": lambda cell: {"true": True, "false": False}[cell.lower()],
        "string": str,
    }
    return readers[kind.split("(")[0]](cell) if cell else None
