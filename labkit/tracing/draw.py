"""The pictures: of one trace, of several side by side, and of the partitions of an RDD.

They are laid out in inches, from the top. matplotlib is not loaded until one is drawn.
"""

import math
import textwrap
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import cycle, islice
from typing import Any

from labkit.errors import LabkitError
from labkit.figures import BLUE, GREY, PALETTE, RED, Picture, canvas, literal
from labkit.tracing.findings import Finding, find
from labkit.tracing.model import Record, Stage, Task
from labkit.tracing.outline import Box, Outline, headline
from labkit.tracing.words import clip, count, delivered, size

_WIDTH, _BOX_RIGHT, _BOX, _STEP, _INDENT, _HEAD, _TEXT = 8.6, 4.9, 0.23, 0.43, 0.3, 0.32, 0.175
_TIMELINE, _LINE = 1.55, 0.21
_MOST_PARTITIONS, _COLUMNS = 8, 4
_FEW_BYTES = 5000  # Less than this must not get a full bar, just for being the largest.
_in_seconds = "{:.2f} s".format
_COSTS = (("task time", 5.05, _in_seconds), ("shuffled", 6.3, size), ("spilled", 7.5, size))

Colours = Mapping[Hashable, str]
Lane = list[tuple[Task, str]]
"""Tasks, each with its colour."""
Partition = tuple[int, list[tuple[str, str]]]
"""Its size and its first rows: the text of each, and of its colour's key if it has one."""


def draw_trace(trace: Record) -> Picture:
    """Its actions as boxes and arrows, its tasks on a timeline, and its findings."""
    outline = Outline(trace)
    every = [box for _, boxes in outline.rows for box in boxes]
    colours = _colours(box.stage for box in every if box.stage)
    most = [max(costs) for costs in zip((0, 0, 0), *(box.costs for box in every))]
    figure, page = canvas()
    figure.set_layout_engine("none")
    page.text(0, 0.15, literal(clip(headline(trace), 105)), size=10.5, va="center")
    for (name, left, _), largest in zip(_COSTS, most):
        page.text(left, 0.45, name if largest else "", size=8.5, color="#555555")
    top = 0.52
    for title, boxes in outline.rows:
        page.axhline(top, color="#DDDDDD", lw=0.8)
        style = {"family": "monospace", "weight": "bold", "size": 8.5, "va": "center"}
        page.text(0, top + _HEAD / 2, literal(clip(title, 118)), **style)
        tops = {box: top + _HEAD + at * _STEP for at, box in enumerate(boxes)}
        for box in boxes:
            _draw_box(page, box, tops, colours[box.stage.shape] if box.stage else GREY, most)
        top += _HEAD + len(boxes) * _STEP + (0.05 if boxes[-1].arrow else -0.1)
    for note in outline.left_out + outline.notes:
        page.text(0, top + 0.1, note, size=9, va="center")
        top += _TEXT + 0.05
    height = _draw_findings(page, top + _TIMELINE, outline.findings)
    figure.set_size_inches(_WIDTH, height)
    page.set(position=(0, 0, 1, 1), xlim=(-0.02, _WIDTH), ylim=(height, 0))
    page.axis("off")
    timeline = figure.add_axes((0.07, 1 - (top + 1.05) / height, 0.91, 0.9 / height))
    _draw_timeline(timeline, trace, colours, trace.seconds)
    return Picture(figure, str(outline), trace.summary)


def _draw_box(page: Any, box: Box, tops: dict[Box, float], colour: str, most: list[float]) -> None:
    left, top = _INDENT * min(box.depth, 6), tops[box]
    look = {"fc": (colour, 0.18)} if box.stage else {"fc": "white", "ls": "--"}
    _rectangle(page, left, top, _BOX_RIGHT - left, _BOX, ec=colour, lw=1.2, **look)
    middle, title = top + _BOX / 2 + 0.01, clip(box.title, int((_BOX_RIGHT - left) * 13.5))
    page.text(left + 0.08, middle, literal(title), size=9, va="center")
    weight = "bold" if "shuffle" in box.arrow else "normal"
    page.text(left + 0.25, middle + _STEP / 2, box.arrow, size=8, va="center", weight=weight)
    if box.target or box.arrow:
        x, end = left + 0.14, tops[box.target] if box.target else top + _STEP
        style = {"arrowstyle": "-|>", "color": "black", "lw": 0.9, "shrinkA": 0, "shrinkB": 0}
        # The arrow goes behind the boxes of any other branch.
        page.annotate("", (x, end), (x, top + _BOX), arrowprops=style, size=8, zorder=0)
    for (_, start, spell), cost, largest in zip(_COSTS, box.costs, most):
        if cost:
            length = max(0.015, 0.6 * cost / largest)
            _rectangle(page, start, top + 0.03, length, _BOX - 0.06, fc=colour)
            page.text(start + length + 0.05, middle, spell(cost), size=8, va="center")


def _draw_findings(page: Any, top: float, findings: Sequence[Finding]) -> float:
    """Returns where they end."""
    for finding in findings:
        start, top = top + 0.08, top + 0.08 + _TEXT
        page.text(0.15, top - 0.04, finding.kind, weight="bold", size=9.5, color=RED)
        page.text(1.65, top - 0.04, literal(clip(finding.line, 92)), family="monospace", size=8.5)
        for text in [*textwrap.wrap(finding.evidence, 128), finding.cure, f"See {finding.lesson}."]:
            top += _TEXT
            page.text(0.15, top - 0.04, literal(text), size=9)
        _rectangle(page, 0, start, 0.05, top - start + 0.02, fc=RED)
        top += 0.05
    return top


def compare(*traces: Record) -> Picture:
    """Draw traces side by side, on the same scales."""
    if not traces:
        raise LabkitError("Give compare() some traces, as in labkit.compare(slow, fast).")
    names = [literal(trace.label or f"trace {n}") for n, trace in enumerate(traces, 1)]
    kinds = [", ".join(dict.fromkeys(found.kind for found in find(trace))) for trace in traces]
    wrapped = [textwrap.fill(f"({kind})", 34, max_lines=2, placeholder=" …)") for kind in kinds]
    labels = [f"{name}\n{w}" if kind else name for name, kind, w in zip(names, kinds, wrapped)]
    bars_height = 0.75 + (0.3 + 0.15 * max(label.count("\n") for label in labels)) * len(traces)
    few = len(traces) <= 3  # More timelines than that would be too narrow to read.
    figure, unused = canvas(_WIDTH, bars_height + (1.9 if few else 0))
    unused.remove()
    bottom = figure
    if few:
        top, bottom = figure.subfigures(2, height_ratios=[1.9, bars_height])
        colours = _colours(stage for trace in traces for stage in trace.stages)
        for axes, trace, name in zip(top.subplots(1, len(traces), squeeze=False)[0], traces, names):
            _draw_timeline(axes, trace, colours, max(each.seconds for each in traces))
            counts = trace.summary.removeprefix(f"{trace.label}: ")
            axes.set_title(f"{name}\n{counts}", loc="left", size=9)
    costs: list[tuple[str, list[float], Callable[[float], str], float]] = [
        ("time", [t.seconds for t in traces], _in_seconds, 0.001),
        ("shuffled", [t.shuffle_bytes for t in traces], size, _FEW_BYTES),
        ("sent to the driver", [t.driver_bytes for t in traces], delivered, _FEW_BYTES),
    ]
    for axes, (cost, values, spell, least) in zip(bottom.subplots(1, 3, sharey=True), costs):
        bars = axes.barh(range(len(traces)), values, color=BLUE, height=0.65)
        axes.bar_label(bars, [spell(value) for value in values], padding=3, size=9)
        axes.set(xlim=(0, 1.4 * max(least, *values)), ylim=(len(traces) - 0.4, -0.6), xticks=[])
        axes.set_yticks(range(len(traces)), labels)
        axes.set_title(cost, loc="left", size=10)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    lines = [headline(trace) + (f"; {kind}" if kind else "") for trace, kind in zip(traces, kinds)]
    return Picture(figure, "\n".join(lines), "\n".join(trace.summary for trace in traces))


def _colours(stages: Iterable[Stage]) -> Colours:
    return dict(zip(dict.fromkeys(stage.shape for stage in stages), cycle(PALETTE[:-1])))


def _draw_timeline(axes: Any, trace: Record, colours: Colours, seconds: float) -> None:
    tasks = [(task, colours.get(s.shape, GREY)) for s in trace.stages for task in s.tasks]
    lanes: list[Lane] = []
    middles = {}
    for name in trace.executors:
        if own := _lanes(
            [pair for pair in tasks if pair[0].executor == name], trace.slots.get(name)
        ):
            if lanes:
                axes.axhline(len(lanes) + 0.5, color=GREY, lw=0.5)
            middles[name] = len(lanes) + (len(own) + 1) / 2
            lanes += own
    for place, lane in enumerate(lanes):
        spans = [(task.start - trace.start, task.seconds) for task, _ in lane]
        fills, line = [colour for _, colour in lane], 0.6 if len(lane) < 80 else 0
        axes.broken_barh(spans, (place + 0.6, 0.8), facecolors=fills, edgecolor="white", lw=line)
        if ends := [sum(span) for span, (task, _) in zip(spans, lane) if task.failed]:
            axes.plot(ends, [place + 1] * len(ends), "x", color="black", mew=2, clip_on=False)
    axes.set(xlim=(0, seconds or 1), ylim=(max(len(lanes), 1) + 0.5, 0.5))
    if trace.executors.keys() - {"driver"}:
        names = list(middles)[:: 1 + len(middles) // 8]
        axes.set(yticks=[middles[name] for name in names], yticklabels=names, ylabel="executor")
    else:
        axes.set(yticks=range(1, len(lanes) + 1, 1 + len(lanes) // 6), ylabel="task slot")
    axes.set_xlabel("seconds (each bar is a task)")
    axes.spines[["top", "right"]].set_visible(False)


def _lanes(tasks: Lane, slots: int | None) -> list[Lane]:
    """Put each of an executor's tasks in a lane that is free, with no more lanes than slots."""

    def free_from(lane: Lane) -> float:
        # Spark starts a slot's next task a little before it notes the end of the last.
        last, _ = lane[-1]
        return last.start + last.seconds - min(0.03, last.seconds / 4)

    lanes: list[Lane] = []
    for task, colour in sorted(tasks, key=lambda pair: pair[0].start):
        first = min(lanes, key=free_from, default=None)
        if first and (free_from(first) <= task.start or len(lanes) == slots):
            first.append((task, colour))
        else:
            lanes.append([(task, colour)])
    return lanes


def _key(row: Any) -> Any:
    return row[0] if type(row) is tuple and len(row) == 2 else None


def partitions(
    rdd: Any = None, *, rows: int = 6, colour_by: Callable[[Any], Any] = _key, **labelled: Any
) -> Picture:
    """Draw each partition with its first `rows` rows. Pairs with one key share a colour.

    Name several RDDs or DataFrames to see them together: `partitions(before=a, after=b)`.
    """
    collections = ({} if rdd is None else {"": rdd}) | labelled
    if not collections:
        raise LabkitError("Give partitions() an RDD, as in labkit.partitions(words).")
    panels, lines = {}, []
    for label, each in collections.items():
        parts = _peek(getattr(each, "rdd", each), rows, colour_by)
        title = f"{count(sum(n for n, _ in parts), 'row')} in {count(len(parts), 'partition')}"
        if len(parts) > _MOST_PARTITIONS:
            title += f" (the first {_MOST_PARTITIONS} are shown)"
        title = f"{label}: {title}" if label else title
        panels[title] = parts[:_MOST_PARTITIONS]
        lines.append(title)
        for number, (n, first) in enumerate(panels[title]):
            shown = ", ".join(_start_of(text, 40) for text, _ in first)
            lines.append(f"  partition {number}, {count(n, 'row')}: {shown}")
    return Picture(_draw_partitions(panels), "\n".join(lines))


def _peek(rdd: Any, rows: int, colour_by: Callable[[Any], Any]) -> list[Partition]:
    def spell(value: Any) -> str:
        if type(value) is tuple and len(value) == 2:
            return f"({spell(value[0])}, {spell(value[1])})"
        # A group from groupByKey would show only its address.
        return repr(list(islice(value, 20)) if type(value).__name__ == "ResultIterable" else value)

    def peek(partition: Iterable[Any]) -> Iterator[Partition]:
        partition = iter(partition)
        first = [
            (spell(row)[:200], "" if (key := colour_by(row)) is None else repr(key)[:200])
            for row in islice(partition, rows)
        ]
        more = sum(1 for _ in partition)
        yield len(first) + more, [*first, ("…", "")] if more else first

    return rdd.mapPartitions(peek).collect()


def _draw_partitions(panels: Mapping[str, list[Partition]]) -> Any:
    keys = {key for parts in panels.values() for _, first in parts for _, key in first if key}
    tints = {key: (colour, 0.3) for key, colour in zip(sorted(keys, key=repr), cycle(PALETTE))}
    columns = min(_COLUMNS, max(2, *map(len, panels.values())))
    figure, axes = canvas()
    top, width = 0.0, min(3.2, 8.4 / columns)
    for title, parts in panels.items():
        axes.text(0, top + 0.22, literal(title), weight="bold")
        top += 0.34
        height = _LINE * max((len(first) for _, first in parts), default=0) + 0.4
        for number, (n, first) in enumerate(parts):
            x, y = number % columns * width, top + number // columns * (height + 0.1)
            _rectangle(axes, x, y, width - 0.12, height, fill=False, ec=GREY)
            axes.text(x + 0.08, y + 0.2, f"partition {number}: {count(n, 'row')}", size=9)
            for line, (text, key) in enumerate(first):
                text = literal(_start_of(text, int((width - 0.3) * 13.5)))
                tint = {"fc": tints.get(key, "none"), "ec": "none", "pad": 1}
                font = {"family": "monospace", "size": 8.5}
                axes.text(x + 0.1, y + 0.46 + line * _LINE, text, bbox=tint, **font)
        top += math.ceil(len(parts) / columns) * (height + 0.1)
    figure.set_size_inches(columns * width + 0.1, top + 0.1)
    axes.set(xlim=(-0.02, columns * width), ylim=(top, 0))
    axes.axis("off")
    return figure


def _start_of(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def _rectangle(axes: Any, x: float, y: float, width: float, height: float, **look: Any) -> None:
    from matplotlib.patches import Rectangle

    axes.add_patch(Rectangle((x, y), width, height, **look))
