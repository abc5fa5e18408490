"""The rules for part marks and for holding a mark, on runs that are made up here."""

from dataclasses import replace

import pytest

from labkit.exercises.model import Budget, Exercise, Limit
from labkit.grading.assignment.model import Item
from labkit.grading.marking import cases, scoring
from labkit.grading.sandbox.messages import Ending, Reply, Version

DOUBLE = Exercise(
    "double",
    oracle=lambda n: 2 * n,
    examples=[(1,), (2,)],
    generate=lambda random, size: (random.randrange(10**6, 10**7),),
    sizes=(1, 2),
    hints=(),
    mistakes={"a large number was squared.": lambda n: n * n if n > 9 else 2 * n},
    budget=Budget(lambda random: (-5,), jobs=Limit(1, "One job will do.")),
)
CASES = cases.of_exercise(DOUBLE, "secret")
FIRST, SECOND, LARGE = (problem.case[0] for problem in (*CASES.hidden, *CASES.larger))
VERSION = Version("a.ipynb", cell=", cell 3", code="def double(n):\n    return TABLE[n]")


def scored(answer, jobs=1, cases=CASES, version=VERSION):
    """`answer` gives a result, or the Ending or the Reply that it comes to."""

    def ask(version, problem):
        reply = answer(*problem.case)
        if isinstance(reply, Ending):
            return Reply(reply, f"stopped at {problem.case}")
        if isinstance(reply, Reply):
            return reply
        return Reply(Ending.DONE, actual=reply, used={"jobs": jobs})

    runs = scoring.Scoring(Item("double", 8), cases, version, ask)
    runs.run(cases.examples, hidden=False)
    mark = runs.finish(hidden=True)
    assert not any(str(n) in mark.reason for n in (FIRST, SECOND, LARGE, 2 * SECOND, 777))
    assert mark.file == "a.ipynb, cell 3"
    return mark


def but(**results):
    given = {"example": 1, "first": FIRST, "second": SECOND, "large": LARGE}
    return lambda n: {given[name]: result for name, result in results.items()}.get(n, 2 * n)


def crash(text, error=""):
    return Reply(Ending.CRASHED, text, error=error)


@pytest.mark.parametrize(
    ("answer", "earned", "status", "held"),
    [
        (but(), 8, "passed", False),
        (but(example=0), 3, "wrong", False),
        (but(first=Ending.CRASHED), 3, "crashed", False),
        (but(large=0), 3.2, "wrong", False),
        (but(second=Ending.TIME), 3, "out of time", True),
        (but(large=Ending.TIME), 4, "would not scale", True),
        (but(large=Ending.MEMORY), 4, "would not scale", False),
        (but(example=Ending.TIME), 0, "out of time", True),
        (but(large=Ending.NOT_OWN), 0, "not own work", False),
        (but(first=0, second=0), 0, "wrong", False),
        (lambda n: 2 * FIRST, 0, "wrong", False),
        (lambda n: crash("ModuleNotFoundError: No module named 'tqdm'"), 0, "crashed", True),
        (lambda n: crash("TypeError: unsupported operand"), 0, "crashed", False),
    ],
)
def test_each_answer_earns_its_share(answer, earned, status, held):
    mark = scored(answer)
    assert (mark.earned, mark.status, bool(mark.held)) == (earned, status, held)


def test_an_example_that_passed_in_the_notebook_and_fails_here_is_held():
    passed = replace(VERSION, passed=True)
    assert scored(but(example=0), version=passed).held
    assert not scored(but(first=0), version=passed).held


def test_a_crash_on_a_hidden_input_tells_its_type_and_the_students_line_and_no_more():
    text = f"KeyError: {FIRST}\nYour line, in cell 3:\n    return TABLE[n]"
    said = "It crashed on a hidden input, with KeyError, at this line:\n    return TABLE[n]\n"
    assert scored(but(first=crash(text))).reason.startswith(said)
    made_up = crash(f"N{FIRST}Error: x\n    return TABLE[{FIRST}]", f"N{FIRST}Error")
    assert scored(but(first=made_up)).reason.startswith("It crashed on a hidden input.\n")


def test_a_syntax_error_is_told_even_if_the_exercise_has_no_public_example():
    broken = replace(VERSION, ending=Ending.SYNTAX, text="line 2: '(' was never closed")
    mark = scored(but(), cases=replace(CASES, examples=[]), version=broken)
    assert (mark.earned, mark.status, mark.reason) == (0, "syntax error", broken.text)


def test_a_wasteful_answer_earns_half_and_only_the_instructor_sees_the_measurement():
    mark = scored(but(), jobs=777)
    assert (mark.earned, mark.mistake) == (4, "One job will do.") and "777 jobs" in mark.detail


def test_a_known_mistake_is_named_even_if_only_hidden_inputs_show_it():
    mark = scored(but(first=FIRST**2, second=SECOND**2))
    assert mark.mistake == "a large number was squared." and str(FIRST) in mark.detail


def test_hidden_cases_avoid_the_public_answers_where_they_can():
    few = replace(DOUBLE, generate=lambda random, size: (random.randrange(1, 7),), budget=None)
    public = cases.of_exercise(few, "")
    seen = {problem.expected for problem in (*public.examples, *public.hidden)}
    hidden = [problem for seed in "abcde" for problem in cases.of_exercise(few, seed).hidden]
    assert not any(problem.guessable or problem.expected in seen for problem in hidden)
    one = replace(few, generate=lambda random, size: (1,))
    assert all(problem.guessable for problem in cases.of_exercise(one, "a").hidden)


def test_a_hidden_answer_that_is_also_a_public_one_proves_nothing():
    guessed = replace(CASES, hidden=[replace(CASES.hidden[0], guessable=True), *CASES.hidden[1:]])
    assert scored(but(second=0), cases=guessed).earned == 0 < scored(but(second=0)).earned
