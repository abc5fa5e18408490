"""Read the user's code, for the two things that Spark's events leave out.

They do not say what a line reads, nor what a Python function does with the rows that it is given.
"""

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from pathlib import PurePath

from labkit.display.code import cell_name, nodes
from labkit.tracing.words import clip

Sources = Callable[[str], str]
"""From a file's name, as Spark recorded it, to its text. That is empty if it is not at hand."""

_REDUCERS = {"sum", "len", "max", "min", "mean", "fmean", "fsum", "average", "reduce", "Counter"}
_NEED_ALL = {"sorted", "sort", "median", "percentile", "quantile", "join", "append", "combinations"}
_CONTAINERS = {"list", "tuple", "set", "dict"}


def quote(file: str, number: int, sources: Sources) -> str:
    """A line as it is shown, such as "job.py:12: counts.collect()"."""
    place = f"{PurePath(file).name}:{number}"
    if (cell := cell_name(file)) is not None or file.startswith("<"):
        place = f"{cell}, line {number}" if cell and cell != "In[0]" else f"line {number}"
    code = _statement(sources(file), number)
    return f"{place}: {code}" if code else place


@lru_cache(maxsize=256)
def _statement(text: str, number: int) -> str:
    """The whole statement at a line, on one line, since a chain of calls often spans several."""
    first = last = number
    for node in nodes(text):
        simple = isinstance(node, ast.stmt) and not hasattr(node, "body")
        if simple and node.lineno <= number <= node.end_lineno:  # type: ignore[attr-defined]
            first, last = node.lineno, node.end_lineno  # type: ignore[attr-defined]
    lines = (line.strip(" \t\\") for line in text.split("\n")[first - 1 : last])
    code = re.sub(r"(?<=\() | (?=[.)])", "", " ".join(re.sub(r"(^|  )#.*", "", s) for s in lines))
    return clip(code, 90)


@lru_cache(maxsize=64)
def reduces_groups(text: str, number: int, later: str) -> bool | None:
    """Whether the groups made at a line are only summed, counted or the like. None if unclear.

    `later` is the code of the action, which in a notebook may be another cell.

    >>> reduces_groups("pairs.groupByKey().mapValues(sum)", 1, "")
    True
    """
    scope = [node for code in dict.fromkeys([text, later]) for node in nodes(code)]
    for node in nodes(text):
        match node:
            case ast.Call(ast.Attribute(attr="groupByKey" | "groupBy") as method):
                if number in (method.end_lineno, node.lineno):
                    return _only_reduced(node, scope)
    return None


def _only_reduced(groups: ast.AST, scope: Sequence[ast.AST]) -> bool | None:
    verdicts = [_reduces(call, method, scope) for call, method in _calls_on(groups, scope)]
    return False if False in verdicts else any(verdicts) or None


def _reduces(call: ast.Call, method: str, scope: Sequence[ast.AST]) -> bool | None:
    if method not in ("map", "mapValues") or not call.args:
        return method in ("cache", "persist", "filter", "sortByKey") and _only_reduced(call, scope)
    if (called := _function_summary(call.args[0], scope)) is None:
        return None
    if called & (_REDUCERS | _NEED_ALL):
        return not called & (_CONTAINERS | _NEED_ALL)
    return _only_reduced(call, scope) if called <= _CONTAINERS else None


def _calls_on(value: ast.AST, scope: Sequence[ast.AST]) -> Iterator[tuple[ast.Call, str]]:
    """The methods called on an expression, at once or through the name that it is given."""
    assignments = [n for n in scope if isinstance(n, ast.Assign)]
    own = next((n for n in assignments if n.value is value), None)
    name = own and ast.unparse(own.targets[0])
    if sum(ast.unparse(n.targets[0]) == name for n in assignments) > 1:
        name = None  # It is not clear which value a use of the name means.
    for node in scope:
        match node:
            case ast.Call(ast.Attribute(on, method)):
                if on is value or (isinstance(on, ast.Name) and on.id == name):
                    yield node, method


def _function_summary(function: ast.AST, scope: Sequence[ast.AST]) -> set[str] | None:
    """The names that a function calls. Containers count only if they are part of its result."""
    if not isinstance(function, ast.Lambda):
        name = ast.unparse(function).rpartition(".")[2]
        found = [n for n in scope if isinstance(n, ast.FunctionDef) and n.name == name]
        if not found:
            return {name} if name in _REDUCERS | _NEED_ALL | _CONTAINERS else None
        function = found[-1]
    inside = list(ast.walk(function))
    called = {_called(node) for node in inside} - _CONTAINERS - {""}
    results = [node.value for node in inside if isinstance(node, ast.Return) and node.value]
    pending: list[ast.AST] = [function.body] if isinstance(function, ast.Lambda) else [*results]
    while pending:
        if (name := _called(node := pending.pop())) in _CONTAINERS:
            called.add(name)
        elif name not in _REDUCERS:
            pending += ast.iter_child_nodes(node)
    return called


def _called(node: ast.AST) -> str:
    if isinstance(node, ast.ListComp | ast.SetComp | ast.DictComp):
        return "list"
    if isinstance(node, ast.AugAssign):
        return "sum"
    return ast.unparse(node.func).rpartition(".")[2] if isinstance(node, ast.Call) else ""
