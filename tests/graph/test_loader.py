import gzip
import json

import networkx as nx
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import mmwrite

from labkit import text
from labkit.cli import main
from labkit.errors import LabkitError
from labkit.graph import GraphLoader
from labkit.graph.loader import read_edges
from tests.graph.graphs import cached_rdds, values

PLAIN = [(1, 2, 1), (2, 3, 1), (3, 1, 1)]
NAMED = [("Ann Lee", "Bob", 1), ("Bob", "Zoë", 1)]


def parse(content, **options):
    """The edges of a file with this text, without Spark."""
    block = text.Block("edges.txt", content.encode(), True, lambda: 0)
    return read_edges([block], **options)


@pytest.mark.parametrize(
    "content",
    [
        "1 2\n2 3\n3 1\n",
        "1\t2\n2\t3\n3\t1\n",
        "1,2\n2,3\n3,1\n",
        "1 ; 2\n2 ; 3\n3 ; 1\n",
        "  1   2 \n2\t3\n3 \t 1\n",
        '"1","2"\n"2","3"\n"3","1"\n',
        "# a, b; c\n% sym\n\n1 2\n#4 5\n\n2 3\n3 1 # the last\n",
        "from,to\n1,2\n2,3\n3,1\n",
        "FromNodeId ToNodeId\n1 2\n2 3\n3 1\n",
        "who\twhom\n1\t2\n2\t3\n3\t1\n",
        "Edges, as exported\n,\nsrc,dst\n1,2\n,\n2,3\nsrc,dst\n3,1\n",
        "Report 2024\nsource target\n1 2\n2 3\n3 1\n",
        ",Target,Source\n0,2,1\n1,3,2\n2,1,3\n",
        "1.0,2.0\n2.0,3.0\n+3,1\n",
        ",0,1\n0,1,2\n1,2,3\n2,3,1\n",
        "\ta\tb\n7\t1\t2\n8\t2\t3\n9\t3\t1\n",
        '"","X1","X2"\n"1",1,2\n"2",2,3\n"3",3,1\n',
        '"p" "q"\n"5" 1 2\n"6" 2 3\n"9" 3 1\n',
        "1e+00 2.000000000000000000e+00\n2 3\n3 1\n",
        "1,2,\n2,3,\n3,1,\n",
        "1 2 {}\n2 3 {'weight': 1}\n3 1 {}\n",
    ],
)
def test_numbered_edges(content):
    assert parse(content) == PLAIN


@pytest.mark.parametrize(
    "content",
    [
        "Ann Lee\tBob\nBob\tZoë\n",
        "Source,Target\nAnn Lee, Bob\nBob, Zoë\n",
        "node_1;node_2\nAnn Lee;Bob\n# Bob;Cy\nBob;Zoë\n",
        '"Ann Lee" Bob\nBob Zoë\n',
        "Who follows whom\nfollower,followee\nAnn Lee,Bob\nBob,Zoë\n",
        "Ann\xa0Lee,Bob\nBob,Zoe\u0308\n",
        ",u,v\n0,Ann Lee,Bob\n1,Bob,Zoë\n",
    ],
)
def test_named_edges(content):
    assert parse(content) == NAMED


@pytest.mark.parametrize(
    ("content", "options", "edges"),
    [
        ("1 2 0.5\n2 3 1e3\n", {}, [(1, 2, 0.5), (2, 3, 1000)]),
        ("1 2 0.5\n", {"weighted": False}, [(1, 2, 1)]),
        ("1;2;0,5\n2;3;4\n", {}, [(1, 2, 0.5), (2, 3, 4)]),
        ("Source,Target,Type,Id,Weight\na,b,Directed,0,7\n", {}, [("a", "b", 7)]),
        ("Source,Target,Id\n1,2,77\n", {}, [(1, 2, 1)]),
        ("who,whom,times\na,b,3\n", {"weighted": True}, [("a", "b", 3)]),
        ("from,to,year\na,b,1999\n", {"weighted": False}, [("a", "b", 1)]),
        ("n,up,down,km\n1,a,b,3\n", {"columns": ["Down", "up", "km"]}, [("b", "a", 3)]),
        ("4 -> 5\n5 -> 6\n", {"columns": [1, 3]}, [(4, 5, 1), (5, 6, 1)]),
        ("4\t5\t0,25\n", {}, [(4, 5, 0.25)]),
        ('a,b,"4,300"\n', {"decimal": "."}, [("a", "b", 4300)]),
        ("a;b;4,300\nb;c;1.000,5\n", {"decimal": ","}, [("a", "b", 4.3), ("b", "c", 1000.5)]),
        ("a b {'weight': 2.5}\nb c {}\n", {}, [("a", "b", 2.5), ("b", "c", 1)]),
        ("1 2 {'a': 1, 'b': 2}\n", {"weighted": False}, [(1, 2, 1)]),
        ("08540 8540\n", {}, [("08540", "8540", 1)]),
        ("08540 8540\n", {"names": False}, [(8540, 8540, 1)]),
        ("# tags\n#tea #cake\n#cake jam\n", {}, [("#tea", "#cake", 1), ("#cake", "jam", 1)]),
        ("#tea,ann\n", {"comments": False}, [("#tea", "ann", 1)]),
        (
            "Source;Target;Type\n1;2;Undirected\n2;3;Directed\n3;3;Undirected\n",
            {},
            [(1, 2, 1), (2, 3, 1), (3, 3, 1), (2, 1, 1)],
        ),
        ("who,whom\na,b\n", {"header": True}, [("a", "b", 1)]),
        ("from,to\na,b\n", {"header": False}, [("from", "to", 1), ("a", "b", 1)]),
        ("a b\nstart end\n", {}, [("a", "b", 1), ("start", "end", 1)]),
        ("start end\nend x\n", {}, [("start", "end", 1), ("end", "x", 1)]),
        ("3 2\n1  2\n3 2\n", {"header": True}, [(1, 2, 1), (3, 2, 1)]),
        ("007 7\n", {"names": True}, [("007", "7", 1)]),
        ("1984\tNA\n%C3%89ire\tnull\n", {}, [("1984", "NA", 1), ("%C3%89ire", "null", 1)]),
        ('"#a",b\n#c,d\n', {"comments": True}, [("#a", "b", 1)]),
        ("a #b\n", {}, [("a", "#b", 1)]),
        (f"-5 {2**64}\n{2**63} 0\n", {}, [(-5, 2**64, 1), (2**63, 0, 1)]),
        ("source,target\n", {}, []),
        ("# nothing\n", {}, []),
    ],
)
def test_weights_options_and_odd_ids(content, options, edges):
    assert parse(content, **options) == edges


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("# c\n1 2\n\n3\n4 5\n", "line 4: most rows have 2 columns, but this has 1"),
        ("1 2\n3 x\n", "line 2: the id 'x' is not a whole number"),
        ("1 x\n3 4\n", "line 1: the id 'x'"),
        ("1 2\nfoo bar\n", "line 2: "),
        ("1 2\n3 4.5\n5 6\n", "line 2: the id '4.5'"),
        ("1;2\n3.000;4\n", "line 2: the id '3.000'"),
        ("1;2;0,5\n3;4;2.000\n5;6;1\n", "line 2: the weight '2.000'"),
        ("1,2\n1.23457E+11,4\n", "line 2: the id '1.23457E"),
        ("1.0E+01 20\n2.0E+01 10\n", "line 1: the id '1.0E.*--names"),
        ("1,2\n#N/A,4\n", "line 2: the id '#N/A'"),
        ("1,2\n3,\n4,5\n", "line 2: an edge needs"),
        ("1 2 1\n2 3 heavy\n3 4 1\n4 5 1\n", "line 2: the weight 'heavy'"),
        ("1 2 1\n2 3 nan\n3 4 1\n4 5 1\n", "line 2: the weight 'nan'"),
        ("a,b\nc,d\nWashington, DC,e\n", "line 3: most rows have 2 columns, but this has 3"),
        ("5 6 7 8\n6 7\n7 8\n", "line 1: most rows have 2 columns, but this has 4"),
        ("1 2\n" * 600 + "02 1\n", "line 601: the id '02' would lose its zero"),
        ("1 2\n" * 600 + "0x2 1\n", "line 601: the id '0x2'"),
        ("ann,bo\n#tea,bo\n", "line 2: this may be a comment or an edge"),
        ("1 2 {'weight': 1, 'km': 2}\n", "line 1: the weight"),
        ("from,to\na,b\nto,from\nc,a\n", "line 3: this is not the header at the top"),
        ('a,b\n"c,d\ne",f\ng,h\n', "line 2: a quote is left open"),
    ],
)
def test_a_broken_line_is_named(content, says):
    with pytest.raises(LabkitError, match=f"edges.txt, {says}"):
        parse(content)


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("n,boss,worker\n1,5,6\n2,6,7\n", "column 'worker' is unknown.*--columns"),
        ("from,to,year\na,b,1999\n", "column 'year' is unknown.*weighted=False"),
        ("4 -> 5\n5 -> 6\n", "--columns"),
        ("New York Boston\nLos Angeles Boston\n", "column 3 is unknown"),
        ("1 2 1 1700000000\n", "There are 4 columns"),
        ("0,5,6\n1,6,7\n2,7,5\n", "third column may be the target"),
        ("from to\n1 5 6\n2 6 7\n", "header has 2 columns, and the rows 3"),
        ('from,to,cost\na,b,"4,300"\n', "decimals or for thousands.*decimal="),
    ],
)
def test_a_guess_is_refused_with_the_option_that_settles_it(content, says):
    with pytest.raises(LabkitError, match=says):
        parse(content)


@pytest.mark.parametrize(
    "content",
    [
        "1 2 3 4\n2 3\n3 1\n4 1\n",
        "1 2\n2 3 4 1\n3 1\n4 1\n",
        "1 2 3 4\n2 3 4 1\n3 1 2 4\n4 1\n",
        "ann,bo,cy\nbo,cy\ncy\ndee,ann\n",
    ],
)
def test_an_adjacency_list_is_refused_as_one(content):
    with pytest.raises(LabkitError, match="each neighbour in an adjacency list") as refusal:
        parse(content)
    assert "--header" not in str(refusal.value)


@pytest.mark.parametrize("content", ["9 9 2\n5 6\n6 7\n", "Friends\nwho,whom\nann,bo\nbo,cy\n"])
def test_header_is_suggested_where_it_helps(content):
    with pytest.raises(LabkitError, match="line 1: .*--header"):
        parse(content)
    assert len(parse(content, header=True)) == 2


def test_a_point_in_a_name_does_not_make_the_weights_floats():
    assert repr(parse("St. Louis,Bonn,3\n")) == "[('St. Louis', 'Bonn', 3)]"


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.tuples(st.integers(), st.integers(), st.integers(0, 9)), min_size=1),
    st.sampled_from(["\t", " ", ",", ";", ", ", "  "]),
    st.sampled_from(["", "# comment\n", "source{0}target{0}weight\n"]),
)
def test_what_is_written_is_read(edges, separator, top):
    lines = "".join(separator.join(map(str, edge)) + "\n" for edge in edges)
    assert parse(top.format(separator) + lines, weighted=True) == edges


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "part-0.csv").write_bytes(b"\xef\xbb\xbfsrc,dst\r\n1,2\r\n2,3")
    (tmp_path / "part-1.csv.gz").write_bytes(gzip.compress(b"src,dst\n3,1\n9,1\n9,1\n"))
    (tmp_path / "_SUCCESS").touch()
    return tmp_path


def test_a_folder_of_parts(sc, folder):
    graph = GraphLoader.edgeListFile(sc, folder, canonicalOrientation=True, numEdgePartitions=3)
    assert graph.edges.getNumPartitions() == 3
    assert sorted(graph.edges.collect()) == [(1, 2, 1), (1, 3, 1), (1, 9, 1), (1, 9, 1), (2, 3, 1)]
    assert values(graph) == {1: 1, 2: 1, 3: 1, 9: 1}


def test_a_broken_line_far_into_a_file(sc, tmp_path):
    (path := tmp_path / "long.txt").write_text("1 2\n" * 3000 + "oops\n")
    before = cached_rdds(sc)
    with pytest.raises(LabkitError, match=f"^{path}, line 3001: "):
        GraphLoader.edgeListFile(sc, path)
    assert cached_rdds(sc) <= before


@pytest.fixture
def load(sc, tmp_path):
    def graph(content, **options):
        (path := tmp_path / "edges").write_text(content)
        return GraphLoader.edgeListFile(sc, path, **options)

    return graph


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("person,friend\na,b\nb,c\n", "neither name appears again"),
        ("# a long comment, which fills the first split\n7 2\n5 6\n6 7\n", "numbers of vertices"),
    ],
)
def test_a_first_row_that_may_be_a_header_must_be_settled(load, content, says):
    with pytest.raises(LabkitError, match=f"{says}.*--no-header"):
        load(content)
    assert load(content, header=True, numEdgePartitions=3).numEdges == 2
    assert load(content, header=False).numEdges == 3


def test_an_edge_that_repeats_the_size_line_is_kept_wherever_the_file_is_split(load):
    assert load("7 2\n" * 9, header=True, numEdgePartitions=4).numEdges == 8


@pytest.mark.parametrize("first", ["from,to\na,b\n", "a,b\nb,c\n"])
def test_a_part_with_another_header_is_refused(sc, tmp_path, first):
    (tmp_path / "1.csv").write_text(first)
    (tmp_path / "2.csv").write_text("to,from\nb,d\n")
    with pytest.raises(LabkitError, match="2.csv, line 1: this is not the header at the top"):
        GraphLoader.edgeListFile(sc, tmp_path)


@pytest.mark.parametrize("symmetry", ["general", "symmetric"])
def test_matrix_market(sc, tmp_path, symmetry):
    club = nx.karate_club_graph()
    club.add_node(34)
    mmwrite(path := tmp_path / "club.mtx", nx.to_scipy_sparse_array(club), symmetry=symmetry)
    graph = GraphLoader.edgeListFile(sc, path, numEdgePartitions=3)
    expected = [(a + 1, b + 1, w) for a, b, w in club.to_directed().edges(data="weight")]
    assert (sorted(graph.edges.collect()), graph.numVertices) == (sorted(expected), 35)
    assert graph.readAs == "Matrix Market"


@pytest.mark.parametrize("write", [nx.write_graphml, nx.write_gexf, nx.write_gml, nx.write_pajek])
def test_the_formats_of_networkx(sc, tmp_path, write):
    network = nx.Graph([("Zoë", "Bo", {"weight": 2.5})])
    network.add_node("Cy")
    write(network, path := tmp_path / "network")
    graph = GraphLoader.edgeListFile(sc, path)
    assert sorted(graph.edges.collect()) == [("Bo", "Zoë", 2.5), ("Zoë", "Bo", 2.5)]
    assert graph.numVertices == 3


def test_a_matrix_that_is_cut_short_is_named(load):
    with pytest.raises(LabkitError, match="Cannot read .*edges as Matrix Market"):
        load("%%MatrixMarket matrix coordinate pattern general\n3 3 2\n1 2\n")


def graph_command(*arguments):
    return CliRunner().invoke(main, ["graph", *map(str, arguments)])


def test_the_commands(sc, folder):
    figures = {"vertices": 4, "edges": 5, "largest_wcc": 4, "largest_scc": 3, "triangles": 1}
    assert json.loads(graph_command("stats", folder, "--json").stdout) == figures
    assert graph_command("components", folder, "--strong").stdout == "1\t3\n9\t1\n"
    assert graph_command("triangles", folder).stdout == "triangles\t1\n"
    ranks = graph_command("pagerank", folder, "--iterations", 1, "--top", 1, "--json")
    assert json.loads(ranks.stdout) == {"1": pytest.approx(0.15 + 0.85 * 2)}


def test_the_commands_say_how_they_read_the_file(sc, tmp_path):
    (path := tmp_path / "staff.csv").write_text("n;boss;worker\n1;5;6\n2;5;7\n")
    done = graph_command("triangles", path, "--columns", "boss,3")
    assert done.stderr.startswith("Read as edges from 'boss' to 'worker', separated by ';'")


def test_the_command_on_an_empty_file_and_a_missing_one(sc, tmp_path):
    (empty := tmp_path / "empty.txt").touch()
    assert set(json.loads(graph_command("stats", empty, "--json").stdout).values()) == {0}
    missing = graph_command("stats", tmp_path / "missing.txt")
    assert (missing.exit_code, "no file or folder" in missing.stderr) == (1, True)
