"""Build a catalogue: gather every fact about a title into one record, and save them as Parquet.

Spark shuffles whole Arrow tables, so no fact is ever a Python object or a row in the JVM. Each task
then numbers its titles and values. Grouping, sorting, dropping repeats and pairing couples are
arithmetic on those numbers, and Parquet stores each name once however often it is used.
"""

import json
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import labkit
from labkit import datasets, paths
from labkit.cluster import executors
from labkit.errors import LabkitError
from labkit.movies import lists, store
from labkit.text import worker_errors

MOST_COUPLES = 100_000
"""A long-running series has millions of couples. Past this many, a record's `couples` is null."""

_PEOPLE = ["actor", "actress", "performer"]
_KINDS = {
    "suspended": r"\{\{SUSPENDED\}\}$",
    "episode": r"\}$",
    "series": rf'^".*" {lists.YEAR}$',
    "tv film": r"\(TV\)$",
    "video": r"\(V\)$",
    "game": r"\(VG\)$",
}
_NO_FACTS = pa.schema([("title", pa.string()), ("value", pa.string())]).empty_table()
_NUMERALS = ["I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X"]
_LINK = re.compile(r"^(?:and|with|[.&])\s+")
_STYLED = re.compile(r"[a-z]+(?:\.[a-z]+)+")  # will.i.am


class Report(NamedTuple):
    records: int
    unused: int
    """How many lines there are in the catalogue's unused.txt."""
    missing: list[str]
    """The lists that were not in the folder."""


def build(
    source: str | Path, output: Path, partitions: int | None = None, encoding: str | None = None
) -> Report:
    """Make a catalogue from a folder of IMDb lists, from "films", or from the built-in "sample"."""
    store.refuse_uri(source)
    folder = Path(paths.sample("imdb") if source == "sample" else source)
    if source != "films" and not folder.is_dir():
        raise LabkitError(f"{source} is not a folder. Name a folder of lists, films or sample.")
    with store.saving(output, "catalogue") as draft:
        executors.require_folder(labkit.context(), draft)
        (parts := draft / "unused").mkdir()
        if source == "films":
            facts, missing = _wikipedia_facts(parts), []
        else:
            found = lists.find_lists(folder.resolve())
            layouts = {str(path): lists.LAYOUTS[name] for name, path in found.items()}
            facts = lists.read_facts(layouts, parts, partitions, encoding)
            missing = [f"{name}.list" for name in lists.LAYOUTS if name not in found]
        count = _save_records(facts, draft / "films.parquet")
        if not count:
            raise LabkitError(f"The lists in {source} hold no records.")
        return Report(count, _concatenate(parts, draft / "unused.txt"), missing)


def _save_records(facts: Any, folder: Path) -> int:
    """Shuffle the facts by title, and write a Parquet file for each bucket of titles."""
    buckets = facts.getNumPartitions()

    def scatter(piece: tuple[str, pa.Table]) -> Iterator[tuple[int, tuple[str, pa.Table]]]:
        field, table = piece
        homes = _checksums(table["title"].combine_chunks()) % buckets
        order = np.argsort(homes.astype(np.uint16), kind="stable")
        for bucket, rows in enumerate(np.split(order, np.bincount(homes).cumsum()[:-1])):
            if len(rows):
                yield bucket, (field, table.take(rows))

    def gather(bucket: int, arrivals: Iterator[Any]) -> Iterator[int]:
        tables = defaultdict(list)
        for _, (field, table) in arrivals:
            tables[field].append(table)
        if tables:
            yield write_records(tables, folder / f"part-{bucket:05}.parquet")

    folder.mkdir()
    shuffled = facts.filter(lambda piece: len(piece[1])).flatMap(scatter).partitionBy(buckets, int)
    with worker_errors():
        return shuffled.mapPartitionsWithIndex(gather).sum()


def _checksums(titles: pa.Array) -> np.ndarray:
    """The sum of each title's bytes, which is hash enough to spread titles over buckets."""
    starts = np.frombuffer(titles.buffers()[1], np.int32)[titles.offset :][: len(titles) + 1]
    data = np.frombuffer(titles.buffers()[2], np.uint8)[: starts[-1]]
    return np.add.reduceat(data, starts[:-1], dtype=np.int32)


def _concatenate(parts: Path, target: Path) -> int:
    lines = 0
    with target.open("wb") as out:
        for part in sorted(parts.iterdir()):
            out.write(data := part.read_bytes())
            lines += data.count(b"\n")
    shutil.rmtree(parts)
    return lines


class Sets(NamedTuple):
    """A sorted set of words for each title: words[members[starts[t] : starts[t + 1]]]."""

    starts: np.ndarray
    members: np.ndarray
    words: pa.Array

    def spell(self, places: np.ndarray | slice) -> pa.Array:
        return pa.DictionaryArray.from_arrays(self.members[places], self.words, safe=False)

    def column(self) -> pa.Array:
        return pa.ListArray.from_arrays(self.starts, self.spell(slice(None)))


def write_records(facts: Mapping[str, list[pa.Table]], path: Path) -> int:
    """Save the records made from each field's tables of title and value. Returns how many."""
    fields = [*_PEOPLE, "genre", "plot", "year"]
    tables = {field: pa.concat_tables(facts.get(field) or [_NO_FACTS]) for field in fields}
    titles, rows = _number({field: table["title"] for field, table in tables.items()})

    def sets(*groups: list[str]) -> list[Sets]:
        """For each group of fields, every title's values. The groups share their words."""
        words, values = _number({field: tables[field]["value"] for field in groups[0]})
        found = []
        for group in groups:
            keys = np.sort(np.concatenate([rows[field] << 32 | values[field] for field in group]))
            keys = keys[np.diff(keys, prepend=-1) != 0]
            starts = np.searchsorted(keys, np.arange(len(titles) + 1) << 32)
            found.append(Sets(starts, keys.astype(np.int32), words))
        return found

    cast, actors, actresses = sets(_PEOPLE, ["actor"], ["actress"])
    co_stars = len(tables["performer"]) > 0
    table = pa.table(
        {
            "title": titles,
            "year": _years(titles, *sets(["year"])),
            "kind": _kinds(titles),
            "genres": sets(["genre"])[0].column(),
            "actors": actors.column(),
            "actresses": actresses.column(),
            "cast": cast.column(),
            "couples": _couples(cast, cast) if co_stars else _couples(actors, actresses),
            "plots": sets(["plot"])[0].column(),
        }
    )
    pq.write_table(
        table,
        path,
        store_schema=False,
        write_statistics=["title", "year", "kind"],
        dictionary_pagesize_limit=2**30,
    )
    return len(table)


def _number(columns: dict[str, pa.ChunkedArray]) -> tuple[pa.Array, dict[str, np.ndarray]]:
    """The distinct strings in some columns, sorted, and each column as places among them."""
    encoded = pa.concat_arrays([c.combine_chunks() for c in columns.values()]).dictionary_encode()
    order = pc.sort_indices(encoded.dictionary).to_numpy()
    places = np.argsort(order)[encoded.indices.to_numpy()]
    ends = np.cumsum([len(column) for column in columns.values()])
    return encoded.dictionary.take(order), dict(zip(columns, np.split(places, ends)))


def _couples(ones: Sets, others: Sets) -> pa.Array:
    """Each title's pairs from two sets. A set paired with itself gives each pair once."""
    sizes = np.diff(ones.starts)
    too_many = sizes * np.diff(others.starts) > MOST_COUPLES
    title = np.repeat(np.arange(len(sizes)), sizes)
    # Each of the ones is paired with a run of the others.
    first = np.arange(len(title)) + 1 if ones is others else others.starts[title]
    runs = np.where(too_many[title], 0, others.starts[title + 1] - first)
    ends = np.concatenate([[0], runs.cumsum()])
    one = np.repeat(np.arange(len(title)), runs)
    other = np.arange(ends[-1]) + np.repeat(first - ends[:-1], runs)
    pairs = pa.StructArray.from_arrays([ones.spell(one), others.spell(other)], ["one", "other"])
    return pa.ListArray.from_arrays(ends[ones.starts], pairs, mask=pa.array(too_many))


def _years(titles: pa.Array, listed: Sets) -> pa.Array:
    """The year that is listed for each title, or failing that the one in the title itself."""
    unlisted = np.diff(listed.starts) == 0
    first = listed.words.take(
        pa.array(listed.members).take(pa.array(listed.starts[:-1], mask=unlisted))
    )
    pattern = r"\((?P<year>[\d?]{4})(?:/\w+)?\)(?: \(\w\w?\))?(?: \{.*)?$"
    own = pc.struct_field(pc.extract_regex(pc.if_else(unlisted, titles, None), pattern), "year")
    years = pc.coalesce(first, own)
    return pc.if_else(pc.ascii_is_decimal(years), years, None).cast(pa.int32())


def _kinds(titles: pa.Array) -> pa.Array:
    tests = [pc.match_substring_regex(titles, pattern) for pattern in _KINDS.values()]
    return pc.case_when(pa.StructArray.from_arrays(tests, list(_KINDS)), *_KINDS, "film")


def cast_name(entry: str) -> str | None:
    """The name in a cast entry, or None for scraps like 'voices of', '(narrator)' and 'Cast:'."""
    name = _LINK.sub("", " ".join(entry.split()))
    if name.startswith(("(", "[")) or name.endswith(":") or name.count("(") != name.count(")"):
        return None
    return name if name != name.lower() or _STYLED.fullmatch(name) else None


def _wikipedia_facts(unused_parts: Path) -> Any:
    """The `films` dataset, in the form of `lists.read_facts`. The driver reads it: it is small."""
    facts, unused = defaultdict(list), []
    for where, title, row in _titled_rows(Path(datasets.fetch("films"))):
        facts["year"].append((title, str(row["year"])))
        facts["genre"] += [(title, genre) for genre in row["genres"]]
        if row.get("extract"):
            facts["plot"].append((title, " ".join(row["extract"].split())))
        for entry in row["cast"]:
            if name := cast_name(entry):
                facts["performer"].append((title, name))  # Whether actor or actress is unknown.
            else:
                unused.append(f"{where}: not a name, in the cast of {title}: {entry}\n")
    (unused_parts / "films").write_text("".join(unused), "utf-8")
    tables = [
        (field, pa.table(list(zip(*rows)), names=["title", "value"]))
        for field, rows in facts.items()
    ]
    return labkit.context().parallelize(tables, 2)


def _titled_rows(folder: Path) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Rows about one article share a title. Other films of that name and year get /I and /II."""
    rows = [
        (f"{path.name}, row {number}", row)
        for path in sorted(folder.glob("*.json"))
        for number, row in enumerate(json.loads(path.read_bytes()), 1)
    ]
    articles = defaultdict(set)
    for _, row in rows:
        articles[row["title"], row["year"]].add(row.get("href") or "")
    for where, row in rows:
        namesakes = sorted(articles[row["title"], row["year"]])
        place = namesakes.index(row.get("href") or "")
        numeral = f"/{_NUMERALS[place]}" if len(namesakes) > 1 else ""
        yield where, f"{row['title']} ({row['year']}{numeral})", row
