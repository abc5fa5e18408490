"""Build a record from Spark's listener events, whether they come live or from an event log."""

import json
import re
from bisect import bisect
from collections import Counter
from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from heapq import nlargest
from itertools import accumulate
from pathlib import Path
from typing import Any

from labkit.cluster.executors import PROBE
from labkit.tracing import source
from labkit.tracing.model import (
    CACHE,
    FILES,
    LIST,
    SHUFFLE,
    Action,
    Job,
    Record,
    Source,
    Stage,
    Task,
)
from labkit.tracing.plans import ROWS, Query

CALL = "labkit call "
"""How a long call site starts if it describes the user's call. JSON follows."""
INFERRING = "work out the schema"
MOST_JOBS, MOST_TASKS = 1_000, 10_000
"""Once a record holds twice as many as this, it is cut back to the costliest."""

# Even a task that returns nothing sends the driver its metrics: 1 to 2 kB, or up to 7 for SQL.
_BOOKKEEPING, _SQL_BOOKKEEPING = 2_500, 8_000
_UNUSED = (b'{"Event":"SparkListenerTaskStart"', b'{"Event":"SparkListenerStageCompleted"')
_LABKIT = f"{Path(__file__).parents[1]}/"
_SQL = ("SQLExecutionRDD", "FileScanRDD", "ShuffledRowRDD")
_SOURCES = {
    "ParallelCollectionRDD": LIST,
    "FileScanRDD": FILES,
    "ShuffledRDD": SHUFFLE,
    "ShuffledRowRDD": SHUFFLE,
    "CoGroupedRDD": SHUFFLE,
    "LocalCheckpointRDD": CACHE,
    "ReliableCheckpointRDD": CACHE,
}


@dataclass
class _Running:
    """A job that is running."""

    job: Job
    action: Action
    query: Query | None
    call: dict[str, Any]
    stage_ids: list[int]
    result_stage: int | None
    broadcast: bool


class Reader:
    """Adds events to `record`. It keeps only what is running, and a bounded number of jobs."""

    def __init__(self, record: Record, sources: source.Sources, cached: Iterable[int] = ()) -> None:
        """`cached` are the RDDs in the cache at the start."""
        self.record, self._sources, self._cached = record, sources, set(cached)
        self._actions: dict[Hashable, Action] = {}
        self._jobs: dict[int, _Running] = {}
        self._stages: dict[int, tuple[Stage, _Running, list[int]]] = {}
        self._queries: dict[int, Query] = {}
        self._kept: Counter[str] = Counter()

    def read(self, line: bytes) -> None:
        """Take in one event, as JSON."""
        if not line.startswith(_UNUSED):
            # A plan can be nested deeper than Python will follow. Its stages are then shown bare.
            with suppress(RecursionError):
                self._add(json.loads(line))

    def _add(self, event: dict[str, Any]) -> None:
        match event["Event"].rpartition("SparkListener")[2]:
            case "TaskEnd" if event["Stage ID"] in self._stages:
                self._end_task(event)
            case "JobStart":
                self._start_job(event)
            case "StageSubmitted":
                self._start_stage(event["Stage Info"])
            case "JobEnd" if event["Job ID"] in self._jobs:
                self.record.totals["failed_jobs"] += event["Job Result"]["Result"] != "JobSucceeded"
                self._end_job(event["Job ID"])
            case "SQLExecutionStart":
                query = Query(event["sparkPlanInfo"], event["description"])
                self._queries[event["executionId"]] = query
            case "SQLAdaptiveExecutionUpdate" if event["executionId"] in self._queries:
                self._queries[event["executionId"]].plan = event["sparkPlanInfo"]
            case "DriverAccumUpdates" if event["executionId"] in self._queries:
                for metric, value in event["accumUpdates"]:
                    self._queries[event["executionId"]].values[metric] = value
            case "SQLExecutionEnd" if event["executionId"] in self._queries:
                self._queries.pop(event["executionId"]).finish()
            case "ApplicationStart":
                self.record.label = event["App Name"]
                self._note_time(event["Timestamp"])
            case "ApplicationEnd":
                self.record.unfinished = False
                self._note_time(event["Timestamp"])
            case "UnpersistRDD":
                self._cached.discard(event["RDD ID"])
            case "ExecutorAdded":
                self.record.slots[event["Executor ID"]] = event["Executor Info"]["Total Cores"]

    def finish(self) -> None:
        """Take in whatever is still running."""
        for job in list(self._jobs):
            self._end_job(job)
        for query in self._queries.values():
            with suppress(RecursionError):
                query.finish()
        self.record.actions = list(self._actions.values())

    def _note_time(self, milliseconds: int) -> None:
        self.record.start = self.record.start or milliseconds / 1000
        self.record.seconds = max(self.record.seconds, milliseconds / 1000 - self.record.start)

    def _start_job(self, event: dict[str, Any]) -> None:
        properties = event.get("Properties") or {}
        tags = properties.get("spark.job.tags", "")
        if PROBE in tags:
            return
        infos = sorted(event["Stage Infos"], key=lambda info: info["Stage ID"])
        call = _call(properties.get("callSite.long", ""))
        execution = properties.get("spark.sql.execution.id")
        root = properties.get("spark.sql.execution.root.id", execution)
        key = ("call", call["number"]) if call else ("query", root) if root else event["Job ID"]
        query = self._queries.get(int(execution or -1))
        site = query.site if query else infos[-1]["Stage Name"] if infos else ""
        name, file, number = _site(properties.get("callSite.short") or site)
        if call:
            name, file, number = call["name"], call["file"], call["line"]
        name = name or "query"
        line = source.quote(file, number, self._sources) if file else name
        action = self._actions.setdefault(key, Action(name, line))
        action.streaming |= "sql.streaming.queryId" in properties
        if query and name != INFERRING:  # Its plan is Spark's own, and would only puzzle.
            query.action = action
        job = Job(event["Job ID"], _lineage(infos))
        action.jobs.append(job)
        last = infos[-1]["Stage ID"] if infos else None
        broadcast = "broadcast exchange" in tags + properties.get("spark.job.description", "")
        self._jobs[job.id] = _Running(
            job, action, query, call | {"file": file}, event["Stage IDs"], last, broadcast
        )

    def _start_stage(self, info: dict[str, Any]) -> None:
        owners = (job for job in self._jobs.values() if info["Stage ID"] in job.stage_ids)
        # A stage is attempted again when its input, or some of its own output, has been lost.
        if info["Stage ID"] in self._stages or not (running := next(owners, None)):
            return
        rdds = {rdd["RDD ID"]: rdd for rdd in info["RDD Info"]}
        last = info["RDD Info"][0]
        computed, sources = self._walk(last, rdds, running.call.get("lists", {}))
        operations = {_scope(rdd).lower() for rdd in computed}
        operations |= {rdd["Name"].lower() for rdd in computed if rdd["Name"].endswith("RDD")}
        operations |= {_site(rdd["Callsite"])[0].lower() for rdd in computed}
        persisted = {rdd["RDD ID"] for rdd in computed if _persisted(rdd)}
        self._cached |= persisted
        name, file, number = _site(info["Stage Name"])
        call = _call(info.get("Details", ""))
        result = info["Stage ID"] == running.result_stage
        if result or not name:
            name = running.action.name
        samples = _scope(last).endswith("Exchange") and last["Name"] == "MapPartitionsRDD"
        own = file and not result and not file.startswith(_LABKIT)
        stage = Stage(
            id=info["Stage ID"],
            name=name,
            line=source.quote(file, number, self._sources) if own else "",
            partitions=last["Number of Partitions"],
            parents=frozenset(info["Parent IDs"]),
            sources=tuple(sources),
            operations=frozenset(operations),
            sql=bool(running.query) or any(rdd["Name"] in _SQL for rdd in rdds.values()),
            shuffles=not result,
            fills_cache=bool(persisted),
            call=call.get("number"),
            functions=frozenset(call.get("functions", ())),
            filters=call.get("filters", False),
            internal=result and (running.broadcast or samples),
        )
        if own and name in ("groupByKey", "groupBy"):
            later = self._sources(running.call["file"])
            stage.reduces_groups = source.reduces_groups(self._sources(file), number, later)
        # PySpark joins by shuffling a union, whose partitions are one side's and then the other's.
        unions = (rdd["Parent IDs"] for rdd in computed if rdd["Name"] == "UnionRDD")
        sides = [rdds[id]["Number of Partitions"] for id in next(unions, ()) if id in rdds]
        stage.side_bytes = [0] * len(sides)
        running.job.stages.append(stage)
        self._stages[stage.id] = stage, running, list(accumulate(sides))[:-1]

    def _walk(self, last: Any, rdds: dict[int, Any], lists: Any) -> tuple[list[Any], list[Source]]:
        """The RDDs that a stage computes, last first, and those at which it begins."""
        computed, sources, wanted = [], [], [last["RDD ID"]]
        for id in wanted:
            rdd = rdds[id]
            parents = rdds.keys() & rdd["Parent IDs"]
            if id in self._cached and _persisted(rdd):
                kind, parents = CACHE, set()
            else:
                files = re.search(r"File|[hH]adoop", _scope(rdd) + _site(rdd["Callsite"])[0])
                kind = _SOURCES.get(rdd["Name"], FILES if files else "")
                computed.append(rdd)
            wanted += sorted(parents.difference(wanted))
            if not parents:
                partitions = rdd["Number of Partitions"]
                rows = lists[str(id)] * partitions if str(id) in lists else None
                sources.append(Source(id, kind, rdd["Name"][-200:], partitions, rows))
        return computed, sources

    def _end_task(self, event: dict[str, Any]) -> None:
        stage, running, side_ends = self._stages[event["Stage ID"]]
        info, metrics = event["Task Info"], event.get("Task Metrics")
        seconds = max(0, info["Finish Time"] - info["Launch Time"]) / 1000
        task = Task(info["Executor ID"], info["Launch Time"] / 1000, seconds, info["Failed"])
        if event["Task End Reason"]["Reason"] == "Resubmitted":
            return  # This is news of a task that had ended already.
        self._note_time(info["Launch Time"])
        self._note_time(info["Finish Time"])
        stage.tasks.append(task)
        stage.task_count += 1
        stage.seconds += seconds
        self.record.tasks_run[task.executor] += 1
        self.record.totals["failed_tasks"] += task.failed
        self._kept["tasks"] += 1
        if self._kept["tasks"] > 2 * MOST_TASKS:
            self._drop_tasks()
        if not metrics or event["Task End Reason"]["Reason"] != "Success":
            return
        stage.shuffles = event["Task Type"] == "ShuffleMapTask"
        stage.internal &= not stage.shuffles
        # The sample before a sort goes over the same rows, which would then be counted twice.
        query = None if stage.internal and not running.broadcast else running.query
        read, written = metrics["Shuffle Read Metrics"], metrics["Shuffle Write Metrics"]
        rows = read["Total Records Read"] if stage.sql else 0
        for metric in info.get("Accumulables", ()):
            if metric.get("Metadata") == "sql" and str(metric.get("Update")).isdigit():
                value = int(metric["Update"])
                if metric["Name"] == ROWS:
                    rows = max(rows, value)
                if query:
                    query.add(metric["ID"], value, stage)
        taken = metrics["Input Metrics"]
        if any(each.kind == FILES for each in stage.sources):
            stage.input_rows += taken["Records Read"]
            stage.input_bytes += taken["Bytes Read"]
            rows = max(rows, taken["Records Read"])
        stage.rows.add(rows)
        stage.bytes_read.add(
            taken["Bytes Read"] + read["Local Bytes Read"] + read["Remote Bytes Read"]
        )
        stage.output_rows += metrics["Output Metrics"]["Records Written"]
        stage.output_bytes += metrics["Output Metrics"]["Bytes Written"]
        stage.shuffle_rows += written["Shuffle Records Written"] if running.query else 0
        stage.shuffle_bytes += written["Shuffle Bytes Written"]
        stage.spill_bytes += metrics["Disk Bytes Spilled"]
        if stage.side_bytes:
            side = bisect(side_ends, info.get("Partition ID", info["Index"]))
            stage.side_bytes[side] += written["Shuffle Bytes Written"]
        if not stage.shuffles:
            overhead = _SQL_BOOKKEEPING if stage.sql else _BOOKKEEPING
            stage.driver_bytes += max(0, metrics["Result Size"] - overhead)

    def _end_job(self, id: int) -> None:
        running = self._jobs.pop(id)
        job = running.job
        job.skipped = len(running.stage_ids) - len(job.stages)
        for stage in job.stages:
            del self._stages[stage.id]
        job.stages = sorted((s for s in job.stages if s.task_count), key=lambda stage: stage.id)
        self.record.totals.update(
            stages=len(job.stages),
            shuffles=sum(stage.shuffles for stage in job.stages),
            shuffle_bytes=sum(stage.shuffle_bytes for stage in job.stages),
            driver_bytes=sum(stage.driver_bytes for stage in job.stages),
        )
        self._kept["jobs"] += 1
        if self._kept["jobs"] > 2 * MOST_JOBS:
            self._drop_jobs()

    def _drop_tasks(self) -> None:
        stages = [stage for action in self._actions.values() for stage in action.stages]
        tasks = (task for stage in stages for task in stage.tasks)
        kept = set(map(id, nlargest(MOST_TASKS, tasks, key=lambda task: task.seconds)))
        for stage in stages:
            stage.tasks = [task for task in stage.tasks if id(task) in kept]
        self._kept["tasks"] = len(kept)

    def _drop_jobs(self) -> None:
        jobs = [job for action in self._actions.values() for job in action.jobs]
        kept = set(nlargest(MOST_JOBS, jobs, key=lambda job: sum(s.seconds for s in job.stages)))
        kept |= {running.job for running in self._jobs.values()}
        running = [query.action for query in self._queries.values()]
        for key, action in list(self._actions.items()):
            action.jobs = [job for job in action.jobs if job in kept]
            stages = set(action.stages)
            action.plans = [
                plan for plan in action.plans if any(stages & {*s.stages} for s in plan.walk())
            ]
            if not action.jobs and action not in running:
                del self._actions[key]
        self.record.forgotten += len(jobs) - len(kept)
        self._kept["jobs"] = len(kept)


def _call(site: str) -> dict[str, Any]:
    return json.loads(site[len(CALL) :]) if site.startswith(CALL) else {}


def _site(site: str) -> tuple[str, str, int]:
    """The function, Python file and line of a short call site. Any of them may be empty.

    >>> _site("count at job.py:3"), _site("showString at NativeMethodAccessorImpl.java:0")
    (('count', 'job.py', 3), ('show', '', 0))
    """
    name, _, place = site.partition(" at ")
    file, _, number = place.rpartition(":")
    name = {"showString": "show"}.get(name, name) if name.isidentifier() else ""
    if number.isdigit() and not file.endswith((".java", ".scala", "<unknown>")):
        return name, file, int(number)
    return name, "", 0


def _scope(rdd: dict[str, Any]) -> str:
    """The name of the operation that made an RDD."""
    return json.loads(rdd["Scope"])["name"] if "Scope" in rdd else ""


def _persisted(rdd: dict[str, Any]) -> bool:
    return bool(rdd["Storage Level"]["Use Memory"] or rdd["Storage Level"]["Use Disk"])


def _lineage(stages: Iterable[dict[str, Any]]) -> int:
    """The longest chain of RDDs in a job's stages. Only a checkpoint is newer than its child."""
    parents = {rdd["RDD ID"]: rdd["Parent IDs"] for stage in stages for rdd in stage["RDD Info"]}
    chains: dict[int, int] = {}
    for rdd in sorted(parents):
        chains[rdd] = 1 + max((chains.get(p, p in parents) for p in parents[rdd]), default=0)
    return max(chains.values(), default=0)
