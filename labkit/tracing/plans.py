"""Turn a physical plan into the steps that a person would name, in plain words."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from labkit.tracing.model import Action, Stage, Step

ROWS, _WRITTEN, _READ = "number of output rows", "shuffle records written", "records read"
_HEAVIEST_LAST = ("read", "aggregate", "write", "sort", "python", "join", "window", "cross join")
_UNSEEN = re.compile(
    r"WholeStageCodegen|InputAdapter|Project|ColumnarToRow|RowToColumnar|\w+QueryStage|WriteFiles"
    r"|AdaptiveSparkPlan|AQEShuffleRead|CustomShuffleReader|LocalLimit|WindowGroupLimit"
    r"|(De)?[sS]erialize\w+Object|Sort \[.*\], false"
)
_JOINS = {
    "SortMergeJoin": "sort-merge",
    "ShuffledHashJoin": "shuffled hash",
    "BroadcastHashJoin": "broadcast",
    "BroadcastNestedLoopJoin": "every pair",
    "CartesianProduct": "every pair",
}
_OTHERS = {
    "InMemoryTableScan": ("cache", "read the cache"),
    "LocalTableScan": ("read", "read a list"),
    "Scan ExistingRDD": ("read", "read a list or an RDD"),
    "Range": ("read", "make a range"),
    "BroadcastExchange": ("broadcast", "broadcast"),
    "ReusedExchange": ("reuse", "reuse rows from above"),
    "EmptyRelation": ("other", "stop, as no rows were left"),
    "Expand": ("expand", "copy each row for each grouping"),
}


@dataclass
class Query:
    """A DataFrame query that is running."""

    plan: Any
    """Spark's `sparkPlanInfo`, which adaptive execution replaces as it goes."""
    site: str
    action: Action | None = None
    values: Counter[int] = field(default_factory=Counter)
    """The total of each metric."""
    updaters: dict[int, list[Stage]] = field(default_factory=dict)
    """The stages that added to each metric."""

    def add(self, metric: int, value: int, stage: Stage) -> None:
        self.values[metric] += value
        if stage not in self.updaters.setdefault(metric, []):
            self.updaters[metric].append(stage)

    def finish(self) -> None:
        """Give the action its plans, subqueries first, and name each stage after a step."""
        if not self.action:
            return
        subqueries: list[Step] = []
        last = self._step(self.plan, subqueries)
        self.action.plans += [*subqueries, last]
        steps = [step for plan in (*subqueries, last) for step in plan.walk()]
        for step in (each for kind in _HEAVIEST_LAST for each in steps if each.kind == kind):
            for stage in step.stages:
                stage.name = step.title
        for step in steps:
            for stage in step.readers:
                stage.merged |= step.merged

    def _step(self, node: Any, subqueries: list[Step]) -> Step:
        name, text = node["nodeName"].strip(), re.sub(r"#\d+L?", "", node["simpleString"])
        dead_end = name.startswith(("Reused", "EmptyRelation"))
        children = [] if dead_end else [self._step(each, subqueries) for each in node["children"]]
        subqueries += [step for step in children if step.kind == "subquery" and step.stages]
        inputs = [step for step in children if step.kind != "subquery"]
        if inputs and _UNSEEN.match(text):
            inputs[0].merged |= "coalesced" in text and "Shuffle" in name
            return inputs[0]
        ids = {metric["name"]: metric["accumulatorId"] for metric in node["metrics"]}
        metrics = {metric: self.values[id] for metric, id in ids.items() if id in self.values}
        stages = {metric: self.updaters[id] for metric, id in ids.items() if id in self.updaters}
        scan = node.get("metadata") or {}
        kind, title = _describe(name, text, scan, inputs)
        keys = "".join(bracketed(node["simpleString"])[: 2 if "join" in kind else 1])
        columns = frozenset(re.findall(r"(?<!_groupingexpression)#(\d+)", keys))
        step = Step(kind, title, text, None, inputs, metrics, scan, [], columns)
        if kind == "shuffle":
            step.stages, step.readers = stages.get(_WRITTEN, []), stages.get(_READ, [])
            step.rows = metrics.get(_WRITTEN, metrics.get(_READ, 0))
            return step
        step.stages = next(iter(stages.values()), [])
        if inputs and not step.stages:
            step.stages = inputs[0].readers if inputs[0].kind == "shuffle" else inputs[0].stages
        if ROWS in ids:
            step.rows = metrics.get(ROWS, 0)
        elif inputs and all(each.rows is not None for each in inputs):
            step.rows = sum(each.rows or 0 for each in inputs)
        if kind == "limit" and (most := re.search(r"\d+", text)):
            step.rows = min(int(most[0]), step.rows_in)
        if kind == "cache" and not any(each.stages for plan in inputs for each in plan.walk()):
            step.inputs = []  # An earlier action filled it.
        # Spark tests for nulls before each join. That is worth showing only if it dropped rows.
        if (title == "drop nulls" or "isnotnull" in title) and step.rows == step.rows_in:
            return inputs[0]
        return step


def _describe(name: str, text: str, scan: Mapping[str, str], inputs: list[Step]) -> tuple[str, str]:
    text = re.sub(r"pythonUDF\d+(: boolean)?", "its result", text)
    text = re.sub(r"count\(if \(NOT (_common_expr_\d+)\) null else \1\)", "count_if", text)
    text = text.replace("_aggregateexpression", "an aggregate")
    if name != "Filter":  # Spark adds these casts itself, and only in a filter do they cost much.
        text = re.sub(r"cast\((\w+) as \w+\)", r"\1", text)
    lists = [*bracketed(text), "", ""]
    if name in _JOINS:
        how = re.search(r"\b(Left|Right|Full)(Outer|Semi|Anti)", text)
        side = f"{how[1]} {how[2]} ".lower().replace("outer ", "") if how else ""
        if _JOINS[name] == "every pair":
            return "cross join", f"{side}join of every pair of rows"
        return "join", f"{side}join on {lists[0]} ({_JOINS[name]})"
    if base := next((join for join in _JOINS if name.startswith(join)), None):
        return _describe(base, text, scan, inputs)  # such as SortMergeJoin(skew=true)
    if re.search("Python|Pandas|InArrow", name):
        called = re.search(r"([\w<>]+)\(", text)
        return "python", f"run {called[1] if called else 'a function'} in Python"
    if name.endswith("Aggregate"):
        keys, functions = lists[0], re.sub(r"(partial|merge|finalmerge)_", "", lists[1])
        functions = re.sub(r", 0, 0[^()]*", "", functions.replace("count(1)", "count"))
        keys = keys.replace("_groupingexpression", "an expression")
        title = f"{functions or 'group'} by {keys}" if keys else functions or "aggregate"
        if re.search(r"\b(partial|merge)_", text):
            return "combine", f"{title}, in each task"
        return "aggregate", title
    if "Subquery" in name:
        return "subquery", "keep as the answer to a subquery"
    if name == "Exchange":
        return "shuffle", "shuffle"
    if name == "Filter":
        test = re.sub(r"isnotnull\(\w+\) AND | AND isnotnull\(\w+\)", "", text[len("Filter ") :])
        if re.fullmatch(r"\(*isnotnull\(\w+\)\)*", test):
            return "filter", "drop nulls"
        while test.startswith("(") and bracketed(test, "()") == [test[1:-1]]:
            test = test[1:-1]
        return "filter", "filter by " + re.sub(r"\w*Subquery \w+, \[id=\]", "the subquery", test)
    if name == "Window":
        names = dict.fromkeys(re.findall(r"(\w+)\([^()]*\) windowspec", text))
        keys = next((each for each in lists[1:] if not re.search(" (A|DE)SC", each)), "")
        over = f"for each {keys}" if keys else "over all rows"
        return "window", " ".join(["window", *names, over])
    if name in ("Sort", "TakeOrderedAndProject"):
        order = re.sub(r" ASC| NULLS \w+", "", lists[0]).replace(" DESC", " descending")
        first = re.search(r"limit=(\d+)", text)
        return ("limit", f"first {first[1]} by {order}") if first else ("sort", f"sort by {order}")
    if name.endswith("Limit"):
        return "limit", "first " + "".join(re.findall(r"\d+", text)[:1])
    if "Location" in scan:
        place = scan["Location"].partition("[")[2].rstrip("]").split(", ")[0]
        only = re.sub(r"#\d+L?|isnotnull\([^()]*\)(, )?", "", scan.get("PartitionFilters", "[]"))
        where = f" where {only[1:-1]}" if only != "[]" else ""
        return "read", f"read {_file_name(place)} ({scan.get('Format', 'files')}){where}"
    if re.search(r"Insert|AppendData|Overwrite|SaveInto|AsSelect|WriteTo", name):
        path = re.search(r"\w+:/[^,]+", text)
        return "write", f"write {_file_name(path[0])}" if path else "write"
    if name == "Generate":
        return "explode", text.split(" ")[1].partition("(")[0]
    if name == "Coalesce":
        return "coalesce", f"coalesce to {text.split()[-1]}"
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return _OTHERS.get(name, ("other" if inputs else "read", words))


def bracketed(text: str, brackets: str = "[]") -> list[str]:
    """What is inside each outermost pair of brackets.

    >>> bracketed("Join [a[0], b], [c]")
    ['a[0], b', 'c']
    """
    found, depth, start = [], 0, 0
    for mark in re.finditer(f"[{re.escape(brackets)}]", text):
        depth += 1 if mark[0] == brackets[0] else -1
        if mark[0] == brackets[0] and depth == 1:
            start = mark.end()
        elif depth == 0:
            found.append(text[start : mark.start()])
    return found


def _file_name(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]
