import gzip
import json
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import labkit
from labkit.errors import LabkitError
from labkit.movies.building import build, write_records
from labkit.movies.catalogue import Catalogue

ACTORS = """Some words first, and an example:
Example, Ed\tNot Real (2000)

THE ACTORS LIST
===============

Name\t\t\tTitles
----\t\t\t------
Ash, André (I)\t\tAlpha (1990)  [Al]  <1>
\t\t\tBeta (????) (TV)  (voice)
\t\t\tno year
\t\t\t"Gamma" (1992) {Pilot (#1.1)}

Birch, Bo\t\tAlpha (1990)
\t\t\tAlpha (1990)  [Twin]

-----------------------------------------

SUBMITTING UPDATES
Footer, Fred\tNot Real (2000)
"""


def saved(folder):
    files = sorted((folder / "films.parquet").glob("*.parquet"))
    rows = [row for file in files for row in pq.read_table(file).to_pylist()]
    return {row.pop("title"): row for row in rows}, (folder / "unused.txt").read_text("utf-8")


@pytest.fixture
def lists(spark, tmp_path):
    (folder := tmp_path / "lists").mkdir()
    (folder / "actors.list").write_bytes(ACTORS.encode("latin-1"))
    (folder / "actresses.list").write_text("Cole, Cy\tAlpha (1990)\n")
    (folder / "plot.list").write_text("MV: Alpha (1990)\n\nPL: It\nPL: starts.\n\nBY: me\n")
    return folder


def test_records_are_whole_and_every_unused_line_is_reported(lists, tmp_path):
    # So many partitions that every record is cut, and some partitions are empty.
    report = build(lists, tmp_path / "out", partitions=24)
    films, unused = saved(tmp_path / "out")
    assert films["Alpha (1990)"] == {
        "year": 1990,
        "kind": "film",
        "genres": [],
        "actors": ["André Ash (I)", "Bo Birch"],
        "actresses": ["Cy Cole"],
        "cast": ["André Ash (I)", "Bo Birch", "Cy Cole"],
        "couples": [
            {"one": "André Ash (I)", "other": "Cy Cole"},
            {"one": "Bo Birch", "other": "Cy Cole"},
        ],
        "plots": ["It starts."],
    }
    assert {title: (film["year"], film["kind"]) for title, film in films.items()} == {
        "Alpha (1990)": (1990, "film"),
        "Beta (????) (TV)": (None, "tv film"),
        '"Gamma" (1992) {Pilot (#1.1)}': (1992, "episode"),
    }
    assert unused.splitlines() == [
        "actors.list, line 2: above the banner: Example, Ed\tNot Real (2000)",
        "actors.list, line 11: no title with a (year): no year",
        "actors.list, line 20: below a dashed line: Footer, Fred\tNot Real (2000)",
    ]
    assert (report.records, report.unused, report.missing) == (3, 3, ["genres.list", "movies.list"])


def test_lists_saved_in_other_ways_give_the_same_records(invented, tmp_path):
    ways = {
        "actors.list": ("ACTORS.LIST.GZ", lambda text: gzip.compress(text.encode("latin-1"))),
        "actresses.list": ("actresses.list", lambda text: text.encode("utf-16")),
        "genres.list": ("genres.list", lambda text: text.replace("\n", "\r").encode()),
        "movies.list": ("movies.list", lambda text: text.replace("\n", "\n\n").encode("utf-8-sig")),
        "plot.list": ("plot.list", lambda text: text.replace("\n", "\r\n").encode()),
    }
    for name, (new_name, save) in ways.items():
        text = Path(labkit.sample("imdb"), name).read_text("latin-1")
        (tmp_path / new_name).write_bytes(save(text))
    build(tmp_path, tmp_path / "out", partitions=7)
    assert saved(tmp_path / "out")[0] == saved(invented)[0]


@pytest.mark.slow
def test_the_reference_lists_parse_alike_in_any_number_of_partitions(spark, reference, tmp_path):
    folder = shutil.copytree(
        reference / "imdb-lists", tmp_path / "in", copy_function=shutil.copyfile
    )
    folder.chmod(0o755)
    for real_slice in (False, True):
        if real_slice:
            (folder / "actors-slice.list").replace(folder / "actors.list")
        results = []
        for partitions in (1, 3, 40):
            build(folder, tmp_path / "out", partitions)
            results.append(saved(tmp_path / "out"))
        assert results[0] == results[1] == results[2]
        films, unused = results[0]
        assert (
            unused == "actors.list, line 4733: no tab between a name and a title: Ð\n" * real_slice
        )
        assert films["'C'-Man (1949)"]["genres"] == ["Crime", "Drama", "Film-Noir"]
        assert films["Movie2 (1991)"]["plots"] == ["line 1 line 2 line 3 line 4"]
        assert films["Movie101 (1993) (V)"]["kind"] == "video"
        assert "Kate Winslet" in films["Titanic (1997)"]["actresses"]
    assert "Geoffroy Crook" in films["L'histoire d'Adèle H. (1975)"]["actors"]


def test_a_failed_build_keeps_the_old_catalogue(invented, lists, tmp_path):
    output = shutil.copytree(invented, tmp_path / "out")
    (lists / "genres.list").write_text("title,genre\nAlpha,Drama\n")
    with pytest.raises(LabkitError, match="genres.list is not in IMDb's list format.*Line 1"):
        build(lists, output)
    assert saved(output) == saved(invented)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["lists", "out"]


def test_only_a_catalogue_is_ever_replaced(invented, lists, tmp_path):
    output = shutil.copytree(invented, tmp_path / "out")
    (output / "my notes.txt").write_text("mine")
    for folder in (lists, output):
        with pytest.raises(LabkitError, match="will not replace"):
            build(lists, folder)
    assert (output / "my notes.txt").exists() and (lists / "actors.list").exists()


def test_another_format_is_refused(tmp_path):
    (tmp_path / "labkit.json").write_text(json.dumps({"kind": "catalogue", "format": 99}))
    with pytest.raises(LabkitError, match="has format 99"):
        Catalogue(tmp_path)


def test_a_title_with_too_many_couples_keeps_its_cast(tmp_path):
    def credits(count):
        titles = ["Soap (1990)"] * count + ["Short (1991)"]
        return [pa.table({"title": titles, "value": list(map(str, range(count + 1)))})]

    write_records({"actor": credits(400), "actress": credits(300)}, tmp_path / "part")
    short, soap = pq.read_table(tmp_path / "part").to_pylist()
    assert (len(soap["actors"]), soap["couples"]) == (400, None)
    assert short["couples"] == [{"one": "400", "other": "300"}]


def test_a_uri_is_refused_and_not_taken_for_a_local_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    uri = "viewfs://room/films"
    for attempt in (
        lambda: build(uri, Path("catalogue")),
        lambda: build("sample", Path(uri)),
        lambda: Catalogue(uri),
    ):
        with pytest.raises(LabkitError, match="not URIs"):
            attempt()
    assert not any(tmp_path.iterdir())


def test_a_list_that_is_a_dangling_link_is_not_taken_for_a_missing_one(lists, tmp_path):
    (lists / "plot.list.gz").symlink_to("unplugged/plot.list.gz")
    with pytest.raises(LabkitError, match="plot.list.gz is a link to unplugged"):
        build(lists, tmp_path / "out")
