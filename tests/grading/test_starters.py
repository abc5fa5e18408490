"""How what a starter script prints or writes is judged. No Spark is needed."""

import gzip
import json
from collections import Counter, defaultdict
from random import Random

import networkx as nx
import pytest

from labkit import paths
from labkit.errors import LabkitError
from labkit.exercises.attempt import expect, judge
from labkit.exercises.model import Wrong
from labkit.grading.assignment import reading, scripts
from labkit.grading.assignment.model import Item, Limits
from labkit.grading.marking import cases


def verdict(name, source, output, **options):
    script, case = scripts.built_in(Item(name, 1, **options)), (source,)
    actual, expected = script.read(output.split("\n")), expect(script.exercise, case)
    if judge(script.exercise, case, expected, actual).right:
        return "right"
    return "held" if script.doubt(actual, expected) else "wrong"


def accepts(*arguments, **options):
    return verdict(*arguments, **options) == "right"


def test_every_starter_script_with_a_blank_can_be_marked():
    files = paths.NOTEBOOKS.glob("scripts/*.py")
    assert {s.name for s in files if "launch(main)" in s.read_text()} == set(scripts.NAMES)


@pytest.mark.parametrize("name", scripts.NAMES)
def test_the_secret_alone_decides_the_hidden_inputs(name):
    made = cases._of_script.__wrapped__
    one, again, other = (made(Item(name, 1), seed, Limits(), ()).hidden for seed in "aab")
    assert one == again and all(x.expected != y.expected for x, y in zip(one, other))


@pytest.mark.parametrize(("name", "rows"), [("word_count.py", 10), ("page_rank.py", 5)])
def test_the_example_that_feedback_shows_has_no_tie_for_last_place(name, rows):
    (example,) = cases.of(Item(name, 1), "", Limits()).examples
    assert len(example.expected) == rows


@pytest.mark.parametrize("name", ["word_count.py", "bigram_count_pairs.py"])
def test_only_the_longer_hidden_text_has_accents(name):
    exercise = scripts.built_in(Item(name, 1)).exercise
    texts = [exercise.generate(Random(0), size)[0] for size in exercise.sizes]
    assert ["".join(text).isascii() for text in texts] == [True, False]


def test_words_that_tie_may_come_in_any_order():
    text = ["z z " + " ".join("abcdefghijkl")]

    def printed(words):
        return f"[('debug', 1)]\n{[(w, 1 + (w == 'z')) for w in words]}\nTime taken: 1.00 s"

    assert accepts("word_count.py", text, printed("zabcdefghi"))
    assert accepts("word_count.py", text, printed("zlkjihgfed"))
    for wrong in ("azbcdefghi", "zaacdefghi", "zabcdefgh", "zabcdefghy"):
        assert not accepts("word_count.py", text, printed(wrong))


@pytest.mark.parametrize(("size", "dead_ends"), [(60, True), (301, False), (301, True)])
def test_page_rank_agrees_with_networkx_within_the_tolerance(size, dead_ends):
    (edges,) = scripts.built_in(Item("page_rank.py", 1, dead_ends=dead_ends)).exercise.generate(
        Random(0), size
    )
    graph = nx.DiGraph([tuple(map(int, edge.split())) for edge in edges])
    assert any(not degree for _, degree in graph.out_degree) == (size == 301 and dead_ends)
    ranks = nx.pagerank(graph, 0.8, tol=1e-14, max_iter=500)
    top = sorted(((rank, vertex) for vertex, rank in ranks.items()), reverse=True)[:6]
    rough = [(rank * 1.001, vertex) for rank, vertex in top[:5]]
    assert accepts("page_rank.py", edges, f"5 highest: {top[:5]}\n5 lowest: [(0.001, 3)]")
    assert accepts("page_rank.py", edges, f"5 highest: {rough}", tolerance=0.01)
    for wrong in (rough, top[:4], top[1:], [(rank, vertex + 1) for rank, vertex in top[:5]]):
        assert not accepts("page_rank.py", edges, f"5 highest: {wrong}")


def test_bigram_records_may_come_in_any_order_but_only_once():
    name, text = "bigram_frequency_pairs.py", ["a b", "a c", "a c"]
    right = "a\tc\t0.6666667\n\na\t\t3.0\na\tb\t3.3333334E-1"
    assert accepts(name, text, right)
    assert accepts(name, text, "a\tc\t0.667\na\t\t3\na\tb\t0.333")
    assert not accepts(name, text, right.replace("0.6666667", "0.667"))
    assert accepts(name, text, right.replace("0.6666667", "0.667"), tolerance=0.01)
    assert not accepts(name, text, right.replace("a\t\t3.0", ""))
    assert not accepts("bigram_count_pairs.py", text, "a\tb\t1\na\tc\t2.001", tolerance=0.01)
    for extra, said in (("a\tc\t0.6666667", "has one record"), ("a c 1", "tabs between")):
        with pytest.raises(Wrong, match=said):
            accepts(name, text, f"{right}\n{extra}")


@pytest.mark.parametrize(
    "content",
    [b"1 2\n2 1\n", b"\xef\xbb\xbfsource,target\r\n1,2\r\n\r\n2,1", "1;2\n2;1".encode("utf-16")],
)
def test_an_instructors_graph_is_read_as_the_script_reads_it(tmp_path, content):
    (tmp_path / "edges.csv").write_bytes(content)
    assert accepts("page_rank.py", tmp_path / "edges.csv", "5 highest: [(0.5, 2), (0.5, 1)]")


def test_an_instructors_input_may_be_a_folder_and_may_change(tmp_path):
    item = Item("word_count.py", 1, (tmp_path,))
    with pytest.raises(LabkitError, match="has no files"):
        cases.of(item, "seed", Limits())
    (tmp_path / "a.txt").write_text("to be")
    before = cases.of(item, "seed", Limits())
    (tmp_path / "b.gz").write_bytes(gzip.compress(b"to"))
    assert cases.of(item, "seed", Limits()) is cases.of(item, "seed", Limits()) is not before
    assert accepts("word_count.py", tmp_path, "[('to', 2), ('be', 1)]")


TOP = [("", 40), *((f"{letter}word", 30 - at) for at, letter in enumerate("abcdefghi"))]
TEXT = [*[""] * 40, *(word for word, n in TOP[1:] for _ in range(n)), "rare"]


def each_line(form, rows=TOP):
    return "\n".join(form.format(*row, place=at) for at, row in enumerate(rows, 1))


@pytest.mark.parametrize(
    ("output", "due"),
    [
        (f"Read 3 files\n{TOP}\ncommonest: {TOP[0]}\nDone in 1.5 s", "right"),
        (f"Top ten: {dict(TOP)}", "right"),
        (str(Counter(dict(TOP))), "right"),
        (str([(n, word) for word, n in TOP]), "right"),
        (str([{"word": word, "n": n} for word, n in TOP]), "right"),
        (", ".join(f"{word}={n}" for word, n in TOP), "right"),
        (each_line("{0}\t{1}"), "right"),
        (each_line("{place}. {0!r:12} ({1} times)"), "right"),
        (each_line("Word: {0}, count: {1}"), "right"),
        (each_line("Row(word={0!r}, count=np.int64({1}))"), "right"),
        ("+--+\n|word|count|\n" + each_line("|{0:>6}|{1:>4}|") + "\nonly showing top 10", "right"),
        (str(TOP[::-1]), "held"),
        (str(TOP[:5]), "held"),
        (str([*TOP[::2], ("rare", 1), *TOP[1::2]]), "held"),
        (str([word for word, _ in TOP]), "held"),
        (f"{[word for word, _ in TOP]}\n{[n for _, n in TOP]}", "held"),
        ("None", "held"),
        ("", "held"),
        (str([*TOP[2:], ("rare", 1), ("odd", 1)]), "wrong"),
        (str([(word * 2, 1) for word, _ in TOP]), "wrong"),
    ],
)
def test_the_commonest_words_are_read_in_any_layout(output, due):
    assert verdict("word_count.py", TEXT, output) == due


def test_accents_may_be_escaped_as_json_does():
    assert accepts("word_count.py", ["café café tea"], json.dumps({"café": 2, "tea": 1}, indent=1))


def test_a_count_may_have_commas_between_its_thousands():
    text = [*["a"] * 12_345, *["b"] * 1000, *["c"] * 100]
    assert accepts("word_count.py", text, "1. a: 12,345\n2. b: 1,000\n3. c: 100")
    assert accepts("word_count.py", text, "[('a', 12,345), ('b', 1,000), ('c', 100)]")
    assert accepts("word_count.py", text, "a,12345\nb,1000\nc,100")


@pytest.mark.parametrize(
    ("printed", "due"),
    [
        (lambda top: [(vertex, rank) for rank, vertex in top], "right"),
        (lambda top: [(round(rank, 6), str(vertex)) for rank, vertex in top], "right"),
        (lambda top: each_line("node {1}: {0:.4f}", top), "right"),
        (lambda top: each_line("{place}) {1} {0:.2e}", top), "right"),
        (lambda top: each_line("{1} {0:.1f}", top), "held"),
        (lambda top: [(round(rank, 6) + 2e-6, vertex) for rank, vertex in top], "held"),
        (lambda top: [(rank * 60, vertex) for rank, vertex in top], "held"),
        (lambda top: [(rank, vertex - 1) for rank, vertex in top], "held"),
        (lambda top: [vertex for _, vertex in top], "held"),
        (lambda top: [(1 / 60, vertex) for vertex in range(61, 66)], "wrong"),
    ],
)
def test_ranks_are_read_to_the_places_printed(printed, due):
    exercise = scripts.built_in(Item("page_rank.py", 1)).exercise
    case = exercise.generate(Random(0), 60)
    assert verdict("page_rank.py", *case, str(printed(expect(exercise, case)))) == due


@pytest.mark.parametrize(
    ("output", "due"),
    [
        ("Sales\n('New York', 2.125)\n('Oslo', 10.0)\nTime taken: 3.5 s", "held"),
        ("Sales\nNew York: 2.125\nOslo: 10\nTime taken: 3.5 s", "right"),
        ("New York 2.13\nOslo 10.00", "right"),
        ("New York 2.125\nOslo 10.0\nRome 0.5", "held"),
        ("Oslo 10.0\nNew York 2.125", "held"),
        ("New York 4.25\nOslo 20.0", "wrong"),
    ],
)
def test_an_own_scripts_output_is_compared_with_the_solutions(output, due):
    actual, expected = (reading.rows(t.split("\n")) for t in (output, "New York 2.125\nOslo 10.0"))
    doubt = "held" if reading.rows_doubt(actual, expected) else "wrong"
    assert ("right" if reading.has_rows(actual, expected, 1e-5) else doubt) == due


def test_a_total_that_comes_after_its_words_is_a_fault_of_method():
    script = scripts.built_in(Item("bigram_frequency_stripes.py", 1))
    cost = defaultdict(int, stages=3, shuffled=10**5, first_shuffle=20_000)
    assert not script.method(cost, script.read(["a\t\t1", "a\tb\t1"]))
    assert "total" in script.method(cost, script.read(["a\tb\t1", "a\t\t1"])).why
