"""Which answers are shown side by side."""

from pathlib import Path

from labkit.grading.assignment import scripts
from labkit.grading.assignment.model import Assignment, Item, Mark
from labkit.grading.reports import pages
from labkit.grading.reports.results import HandMarks, Result
from labkit.grading.submissions.roster import Student
from labkit.grading.submissions.unpacking import Upload
from tests.grading.students import rewritten

ITEM = Item("page_rank.py", 1)
ONE = rewritten(
    scripts.solved(ITEM),
    build_matrix="links = edges.distinct().groupByKey().mapValues(list)\nreturn links.cache()",
    page_rank="""\
ranks = [1 / n] * n
for step in range(rounds):
    shares = M.flatMap(lambda row: [(to, ranks[row[0]] / len(row[1])) for to in row[1]])
    sums = shares.reduceByKey(lambda a, b: a + b).collectAsMap()
    ranks = [(1 - beta) / n + beta * sums.get(v, 0) for v in range(n)]
return np.array(ranks)""",
)
DISGUISED = ONE.replace("ranks", "pr").replace("sums", "t").replace("cache()", "cache()  # mine")
ANOTHER = rewritten(
    scripts.solved(ITEM),
    build_matrix="pairs = edges.distinct()\nout = pairs.countByKey()\n"
    "return pairs.map(lambda e: (e[1], (e[0], 1 / out[e[0]]))).groupByKey().cache()",
    page_rank="""\
r = np.ones(n) / n
while rounds:
    rows = M.mapValues(lambda row: sum(w * r[j] for j, w in row)).collect()
    r, rounds = np.full(n, (1 - beta) / n), rounds - 1
    for i, x in rows:
        r[i] += beta * x
return r""",
)


def alike(group=(), **codes):
    assignment, results = Assignment("", (ITEM,)), []
    for key, code in codes.items():
        student = Student(key, "", (Upload(Path("group" if key in group else key), key, ""),))
        marks = [Mark(ITEM.name, 1, "passed", code=code)]
        results.append(Result(assignment, student, marks, HandMarks()))
    return {(p.one.author, p.other.author) for p in pages.alike(assignment, results)}


def test_a_disguised_copy_is_found_and_independent_work_is_not():
    found = alike(ann=ONE, bo=DISGUISED, cy=ANOTHER, di=scripts.solved(ITEM))
    assert found == {("ann", "bo"), ("di", pages.SOLUTION)}


def test_starter_code_short_answers_groups_and_the_usual_answer_are_ignored():
    short = rewritten(scripts.starter(ITEM), build_matrix="return edges.distinct().groupByKey()")
    assert not alike(a=short, b=short, c=scripts.starter(ITEM), d=scripts.starter(ITEM))
    assert not alike(group="ab", a=ONE, b=ONE)
    assert not alike(**dict.fromkeys("abcdefgh", ONE))
