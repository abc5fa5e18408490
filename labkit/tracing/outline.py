"""A trace as rows of boxes, with its loops folded. The text and the picture both show these."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from heapq import nlargest
from itertools import groupby
from typing import TypeVar

from labkit.tracing.findings import find
from labkit.tracing.model import Action, Record, Stage, Step
from labkit.tracing.words import clip, count, delivered, size

T = TypeVar("T")
_MOST_BOXES, _MOST_BOXES_A_ROW, _MOST_FINDINGS, _LONGEST_LOOP = 30, 18, 12, 12


@dataclass(eq=False)
class Box:
    """A step of a DataFrame's plan, or a stage of an RDD's job."""

    title: str
    stage: Stage | None = None
    """Whose colour it has. Without one it stands for what did not run, or is not shown."""
    arrow: str = ""
    """What leaves it."""
    depth: int = 0
    target: "Box | None" = None
    ended: list[Stage] = field(default_factory=list)
    """The stages that end with it, whose costs are shown beside it."""

    @property
    def costs(self) -> tuple[float, int, int]:
        """Task time, bytes shuffled and bytes spilled."""
        return (
            sum(stage.seconds for stage in self.ended),
            sum(stage.shuffle_bytes for stage in self.ended),
            sum(stage.spill_bytes for stage in self.ended),
        )

    def __str__(self) -> str:
        arrow = f" -> {self.arrow}" if self.arrow else ""
        line = "  " * (self.depth + 1) + clip(self.title, 80) + arrow
        if not self.ended:
            return line
        seconds, shuffled, spilled = self.costs
        slowest = max((task.seconds for stage in self.ended for task in stage.tasks), default=0)
        tasks = count(sum(stage.task_count for stage in self.ended), "task")
        costs = [f"{seconds:.2f} s" if tasks in self.title else f"{seconds:.2f} s in {tasks}"]
        costs += [f"slowest {slowest:.2f} s"] if slowest else []
        costs += [f"{size(shuffled)} shuffled"] if shuffled and size(shuffled) not in arrow else []
        costs += [f"{size(spilled)} spilled"] if spilled else []
        return f"{line}  [{', '.join(costs)}]"


class Outline:
    """As much of a record as there is room for, which is what cost most."""

    def __init__(self, record: Record) -> None:
        self.record = record
        runs: dict[Hashable, list[Action]] = {}
        for action in record.actions:
            runs.setdefault(action.shape, []).append(action)
        costliest = sorted(runs, key=lambda shape: -_seconds(runs[shape]))
        rows, room = {}, _MOST_BOXES + 1
        for shape in costliest:
            title, boxes = _row(runs[shape])
            if (room := room - len(boxes) - 1) < 0:
                break
            rows[shape] = title, boxes
        self.rows = [rows[shape] for shape in runs if shape in rows]
        self.left_out = []
        if others := [action for shape in runs if shape not in rows for action in runs[shape]]:
            actions = count(len(others), "cheaper action")
            self.left_out = [f"and {actions}, with {_seconds(others):.2f} s of task time"]
        found = find(record)
        self.findings, self.notes = found[:_MOST_FINDINGS], list(_notes(record, len(found)))

    def __str__(self) -> str:
        lines, executors = [headline(self.record)], self.record.executors
        for title, boxes in self.rows:
            lines += [title, *map(str, boxes)]
        lines += self.left_out
        if executors.keys() - {"driver"}:
            shares = (f"executor {name} ran {count(n, 'task')}" for name, n in executors.items())
            lines.append("; ".join(shares))
        return "\n".join([*lines, *self.notes, *(f"\n{finding}" for finding in self.findings)])


def headline(record: Record) -> str:
    return (
        f"{record.summary}; {record.seconds:.2f} s, {size(record.shuffle_bytes)} shuffled, "
        f"{delivered(record.driver_bytes)} to the driver"
    )


def _notes(record: Record, findings: int) -> Iterator[str]:
    if record.failed_tasks:
        again = "" if record.totals["failed_jobs"] else " and ran again"
        yield f"{count(record.failed_tasks, 'task')} failed{again}"
    if record.unfinished:
        yield "The log is unfinished: the application was killed or is still running."
    if record.forgotten:
        yield f"The {count(record.forgotten, 'cheapest job')} are in the totals, but not shown."
    if findings > _MOST_FINDINGS:
        yield f"The costliest {_MOST_FINDINGS} of {findings} findings are shown."


def _seconds(actions: Sequence[Action]) -> float:
    return sum(action.seconds for action in actions)


def _row(runs: Sequence[Action]) -> tuple[str, list[Box]]:
    """The title and boxes of one action of the code, with every run of it that a loop made."""
    shown = max(runs, key=lambda action: action.seconds)
    owners: dict[Stage, Box] = {}  # The last box of each stage.
    boxes = [box for plan in shown.plans for box in _plan_boxes(plan, 0, owners)]
    unplanned = [stage for stage in shown.stages if stage not in owners and not stage.internal]
    if unplanned or not boxes:
        boxes = [*_stage_boxes(shown, unplanned, owners), *boxes]
    by_shape = {stage.shape: box for stage, box in owners.items()}
    for action in runs:
        alike = [stage.shape for stage in action.stages] == [stage.shape for stage in shown.stages]
        for stage, twin in zip(action.stages, shown.stages if alike else action.stages):
            if owner := owners.get(twin) or by_shape.get(stage.shape):
                owner.ended.append(stage)
    times = f"   × {len(runs)}" if len(runs) > 1 else ""
    return shown.line + times, _shortened(boxes)


def _plan_boxes(step: Step, depth: int, owners: dict[Stage, Box]) -> list[Box]:
    """Inputs come first. A shuffle or a broadcast is no box, but a word on an arrow."""
    arrow = "" if step.rows is None else count(step.rows, "row")
    if step.kind in ("shuffle", "broadcast") and step.inputs:
        if step.kind == "shuffle" and step.rows and not step.stages:
            return [Box("skipped: output reused", None, f"{arrow}, from an earlier shuffle", depth)]
        boxes = _plan_boxes(step.inputs[0], depth, owners)
        how = "shuffled to one task" if "SinglePartition" in step.text else "shuffled"
        boxes[-1].arrow += f", {how if step.kind == 'shuffle' else 'broadcast'}"
    else:
        box, boxes = Box(step.title, step.stages[0] if step.stages else None, arrow, depth), []
        # The branch that starts with most rows runs straight down, and the others are set in.
        branches = sorted(step.inputs, key=lambda s: -max(t.rows or 0 for t in s.walk()))
        for place, branch in enumerate(branches):
            boxes += _plan_boxes(branch, depth + min(place, 1), owners)
            boxes[-1].target = box
        boxes.append(box)
    owners |= dict.fromkeys(step.stages, boxes[-1])
    return boxes


def _stage_boxes(action: Action, stages: list[Stage], owners: dict[Stage, Box]) -> list[Box]:
    boxes = []
    for rounds in loops(stages, lambda stage: stage.shape):
        for runs in zip(*rounds):
            first, tasks = runs[0], sorted(stage.task_count for stage in runs)
            span = f"{tasks[0]} to " if tasks[0] < tasks[-1] else ""
            details = [span + count(tasks[-1], "task")]
            details += [f"reads {first.reads}"] if first.reads else []
            details += ["fills the cache"] if first.fills_cache else []
            name = f"{first.name} × {len(runs)}" if len(runs) > 1 else first.name
            shuffled = size(sum(stage.shuffle_bytes for stage in runs) / len(runs))
            arrow = f"shuffle, {shuffled}" if first.shuffles else ""
            boxes.append(Box(f"{name}: {', '.join(details)}", first, arrow))
            owners |= dict.fromkeys(runs, boxes[-1])
    for at, box in enumerate(boxes):
        ids = {stage.id for stage in stages if owners[stage] is box}
        readers = (owners[stage] for stage in stages if ids & stage.parents)
        box.target = next((reader for reader in readers if reader in boxes[at + 1 :]), None)
    for at, box in enumerate(boxes):  # Make way for an arrow that passes other boxes.
        for passed in boxes[at + 1 : boxes.index(box.target)] if box.target else ():
            passed.depth = box.depth + 1
    if skipped := action.jobs[0].skipped if action.jobs else 0:
        first_box = boxes[0] if boxes else None
        boxes.insert(0, Box(f"{count(skipped, 'stage')} skipped: output reused", target=first_box))
    return boxes or [Box("nothing to do")]


def _shortened(boxes: list[Box]) -> list[Box]:
    """If there are too many boxes, keep the costliest stages, and say what lies between them."""
    if len(boxes) <= _MOST_BOXES_A_ROW:
        return boxes
    kept = nlargest(_MOST_BOXES_A_ROW // 2, boxes, key=lambda b: b.stage.seconds if b.stage else 0)
    short: list[Box] = []
    for is_kept, group in groupby(boxes, lambda box: box in kept):
        run = list(group)
        ended = [stage for box in run for stage in box.ended]
        short += run if is_kept else [Box(count(len(run), "cheaper step"), ended=ended)]
    for box, following in zip(short, [*short[1:], None]):
        box.depth, box.target = 0, box.target if box.target is following else None
    return short


def loops(items: Sequence[T], shape: Callable[[T], Hashable]) -> list[list[Sequence[T]]]:
    """Cut `items` into loops. Each is a list of its rounds, which are runs of like shape.

    >>> loops("xababy", str)
    [['x'], ['ab', 'ab'], ['y']]
    """
    shapes = [shape(item) for item in items]

    def rounds(start: int, length: int) -> int:
        body, count = shapes[start : start + length], 1
        while shapes[start + count * length : start + (count + 1) * length] == body:
            count += 1
        return count

    found, start = [], 0
    while start < len(items):
        repeats = {n: rounds(start, n) for n in range(1, _LONGEST_LOOP + 1)}
        length = max(repeats, key=lambda n: n * repeats[n] if repeats[n] > 1 else 0)
        end = start + length * repeats[length]
        found.append([items[at : at + length] for at in range(start, end, length)])
        start = end
    return found
