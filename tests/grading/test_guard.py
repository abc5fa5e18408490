"""The guard names modules in strings, so these fail if one is moved or renamed."""

import subprocess
import sys
from importlib.util import find_spec

import pytest

from labkit.grading.sandbox import guard

# The guard changes modules for good, so it is tried in a process of its own. No Spark is started,
# because each call is refused before it looks at its arguments.
TRY = """
import sys
from unittest.mock import Mock
import labkit
from labkit.grading.sandbox import guard, messages, server
guard.Guard()
import os, subprocess
from labkit import jobs
from labkit.graph import Graph
for code in sys.argv[1:]:
    try:
        exec(code)
    except messages.Stop:
        continue
    except Exception as error:
        code += f" ({error!r})"
    print(code)
"""
REFUSED = [
    "jobs.word_count(None)",
    "jobs.bigrams(None)",
    "jobs.page_rank(None)",
    "Graph.staticPageRank(Mock(), 1)",
    "Graph.pageRank(Mock(), 0.1)",
    "Graph.connectedComponents(Mock())",
    "Graph.triangleCount(Mock())",
    "Graph.pregel(Mock(), 0, None, None, None)",
    "labkit.solution('word_counts')",
    "subprocess.run([sys.executable, '-m', 'labkit', 'wordcount', '--help'])",
    "os.system('labkit pagerank --help')",
    "import labkit.cli",
    "import labkit.grading.assignment.scripts",
    "import labkit.grading.marking",
]
ALLOWED = ["jobs.write_pairs, jobs.write_stripes, jobs.parse_flags", "os.system('true labkit')"]


def test_every_way_to_have_labkit_do_the_work_is_refused():
    let_by = subprocess.check_output([sys.executable, "-c", TRY, *REFUSED, *ALLOWED], text=True)
    assert let_by.splitlines() == ALLOWED


@pytest.mark.parametrize("name", guard._WATCHED)
def test_every_guarded_module_exists(name):
    assert find_spec(name.rstrip("."))


def test_every_hidden_path_exists():
    assert all(path.exists() for path in guard.hidden())
    assert {"cli", "assignment", "marking"} <= {path.name for path in guard.hidden()}
