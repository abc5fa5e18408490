"""What Spark did, as plain data: actions made of jobs, jobs of stages, and stages of tasks."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field

from labkit.tracing.words import count

FILES, LIST, SHUFFLE, CACHE = "files", "a list", "a shuffle", "the cache"


@dataclass(frozen=True, slots=True)
class Task:
    executor: str
    start: float
    """Seconds since the epoch."""
    seconds: float
    failed: bool = False
    """Whether it raised an error or was lost with its executor. Spark then runs it again."""


@dataclass(slots=True)
class Load:
    """How a stage's rows, or its bytes, were shared among its tasks."""

    total: int = 0
    largest: int = 0
    tasks: int = 0
    """How many tasks had any."""

    def add(self, amount: int) -> None:
        self.total += amount
        self.largest = max(self.largest, amount)
        self.tasks += amount > 0


@dataclass(frozen=True, slots=True)
class Source:
    """An RDD at which a stage begins."""

    id: int
    kind: str
    """FILES, LIST, SHUFFLE, CACHE, or "" for anything else."""
    name: str
    partitions: int
    rows: float | None = field(compare=False)
    """The length of a parallelized list, if known. It is infinite if known only to be long."""


@dataclass(eq=False, slots=True)
class Stage:
    id: int
    name: str
    """For RDDs, the shuffle or action that ends it. For a DataFrame, its heaviest step."""
    line: str
    """The user's line that asked for its shuffle, or "" if there is none."""
    partitions: int
    parents: frozenset[int]
    sources: tuple[Source, ...]
    operations: frozenset[str]
    """Spark's names for what it runs, in lower case, such as "coalesce" and "pythonrdd"."""
    sql: bool
    shuffles: bool
    fills_cache: bool
    call: int | None = None
    """The number of the user's call that defined it."""
    functions: frozenset[int] = frozenset()
    """Numbers for the uncached Python transformations that the call was made on."""
    filters: bool = False
    """Whether one of those is a `filter` that no earlier call had used."""
    reduces_groups: bool | None = None
    """For a groupByKey, whether the code goes on to reduce each group, if that can be read."""
    internal: bool = False
    """Whether Spark ran it for its own use: a broadcast, or the sample before a sort."""
    merged: bool = False
    """Whether adaptive execution merged the partitions that it reads."""
    tasks: list[Task] = field(default_factory=list)
    """In a very long trace, only the slowest. `task_count` counts them all."""
    task_count: int = 0
    seconds: float = 0
    """The times of its tasks, added up."""
    rows: Load = field(default_factory=Load)
    """Spark counts the rows of files and DataFrames, but not those of a Python RDD."""
    bytes_read: Load = field(default_factory=Load)
    input_rows: int = 0
    input_bytes: int = 0
    output_rows: int = 0
    output_bytes: int = 0
    shuffle_rows: int = 0
    """For a DataFrame. An RDD's rows cross in batches, which Spark cannot count."""
    shuffle_bytes: int = 0
    side_bytes: list[int] = field(default_factory=list)
    """For an RDD join, the bytes that each side shuffled."""
    spill_bytes: int = 0
    driver_bytes: int = 0

    @property
    def reads(self) -> str:
        kinds = {source.kind for source in self.sources}
        return next((kind for kind in (SHUFFLE, CACHE, FILES, LIST) if kind in kinds), "")

    @property
    def load(self) -> Load:
        """Its rows where Spark counts them, and otherwise its bytes."""
        return self.rows if self.rows.total else self.bytes_read

    @property
    def whole(self) -> bool:
        """Whether it ran on every partition, as `take` and `show` need not."""
        return self.task_count >= self.partitions

    @property
    def python_rows(self) -> int:
        """The rows that `DataFrame.rdd` handed to Python."""
        return self.rows.total if "javatopython" in self.operations else 0

    @property
    def shape(self) -> Hashable:
        """Equal for the same stage in two rounds of a loop."""
        return re.sub(r"[\d.]+", "", self.name), self.reads, self.fills_cache, self.shuffles


@dataclass(eq=False, slots=True)
class Step:
    kind: str
    """Such as "read", "filter", "shuffle", "join", "aggregate", "window" or "python"."""
    title: str
    text: str
    """Spark's own description, without its serial numbers."""
    rows: int | None
    """How many came out, if Spark counted."""
    inputs: list["Step"]
    metrics: dict[str, int]
    scan: Mapping[str, str]
    """For a scan of files, its `Location`, `PushedFilters` and the like."""
    stages: list[Stage]
    """The stages that ran it. For a shuffle, those that wrote it."""
    columns: frozenset[str] = frozenset()
    """The serial numbers of its keys, which stay the same in every use of one DataFrame."""
    readers: list[Stage] = field(default_factory=list)
    merged: bool = False
    """Whether adaptive execution merged the partitions of this shuffle."""

    @property
    def rows_in(self) -> int:
        """The rows of its largest input."""
        return max((step.rows or 0 for step in self.inputs), default=0)

    def walk(self) -> Iterator["Step"]:
        """This step and all that feed it, inputs first."""
        for step in self.inputs:
            yield from step.walk()
        yield self


@dataclass(eq=False, slots=True)
class Job:
    id: int
    lineage: int
    """The longest chain of RDDs behind the result."""
    stages: list[Stage] = field(default_factory=list)
    """The stages that ran, parents first."""
    skipped: int = 0
    """How many more stages were not run, because their output was already there."""


@dataclass(eq=False, slots=True)
class Action:
    """One call from the user's code into Spark, with all the jobs that it started."""

    name: str
    line: str
    """Where the call is and what it says, or only its name if a log does not record where."""
    streaming: bool = False
    jobs: list[Job] = field(default_factory=list)
    plans: list[Step] = field(default_factory=list)
    """The last step of each DataFrame query, as it ran after adaptive execution."""

    @property
    def stages(self) -> list[Stage]:
        return [stage for job in self.jobs for stage in job.stages]

    @property
    def steps(self) -> list[Step]:
        return [step for plan in self.plans for step in plan.walk()]

    @property
    def seconds(self) -> float:
        return sum(stage.seconds for stage in self.stages)

    @property
    def result_bytes(self) -> int:
        return sum(stage.driver_bytes for stage in self.stages if not stage.internal)

    @property
    def result_rows(self) -> int:
        """The rows that a DataFrame's action brought to the driver."""
        results = (plan for plan in self.plans if plan.kind not in ("write", "subquery"))
        return 0 if "checkpoint" in self.name.lower() else sum(plan.rows or 0 for plan in results)

    @property
    def shape(self) -> Hashable:
        return self.line, tuple(dict.fromkeys(stage.shape for stage in self.stages))


@dataclass(eq=False, repr=False)
class Record:
    """The actions of a block of code or of an application, and measures of them."""

    label: str = ""
    start: float = 0
    seconds: float = 0
    actions: list[Action] = field(default_factory=list)
    forgotten: int = 0
    """How many cheap jobs of a very long trace were dropped. `totals` still counts them."""
    unfinished: bool = False
    """Whether its event log stops before the application does."""
    totals: Counter[str] = field(default_factory=Counter)
    tasks_run: Counter[str] = field(default_factory=Counter)
    slots: dict[str, int] = field(default_factory=dict)
    """How many tasks each executor can run at once."""

    @property
    def jobs(self) -> list[Job]:
        return sorted((job for action in self.actions for job in action.jobs), key=lambda j: j.id)

    @property
    def stages(self) -> list[Stage]:
        """The stages that ran."""
        return [stage for job in self.jobs for stage in job.stages]

    @property
    def steps(self) -> list[Step]:
        """The steps of every DataFrame query."""
        return [step for action in self.actions for step in action.steps]

    @property
    def shuffles(self) -> int:
        return self.totals["shuffles"]

    @property
    def shuffle_bytes(self) -> int:
        """Bytes written to shuffles, after compression."""
        return self.totals["shuffle_bytes"]

    @property
    def driver_bytes(self) -> int:
        """Bytes of results sent to the driver, less a few kB a task of Spark's bookkeeping."""
        return self.totals["driver_bytes"]

    @property
    def result_bytes(self) -> int:
        """`driver_bytes` without what Spark gathered for a broadcast join or a sort."""
        return sum(action.result_bytes for action in self.actions)

    @property
    def result_rows(self) -> int:
        return sum(action.result_rows for action in self.actions)

    @property
    def input_rows(self) -> int:
        """The rows read from files, which leaves out those that pruning skipped."""
        return sum(stage.input_rows for stage in self.stages)

    @property
    def python_rows(self) -> int:
        """Rows of DataFrames that went through Python: any kind of UDF, or `DataFrame.rdd`."""
        in_udfs = sum(step.rows_in for step in self.steps if step.kind == "python")
        return in_udfs + sum(stage.python_rows for stage in self.stages)

    @property
    def partitions(self) -> int:
        """The most partitions in any stage."""
        return max((stage.partitions for stage in self.stages), default=0)

    @property
    def executors(self) -> dict[str, int]:
        """How many tasks each executor ran. In local mode the only executor is "driver"."""
        names = sorted(self.tasks_run, key=lambda name: (len(name), name))  # "2" before "10"
        return {name: self.tasks_run[name] for name in names}

    @property
    def failed_tasks(self) -> int:
        """How many tasks raised an error or were lost with their executor, and so ran again."""
        return self.totals["failed_tasks"]

    @property
    def lineage(self) -> int:
        """The longest chain of RDDs behind any job."""
        return max((job.lineage for job in self.jobs), default=0)

    @property
    def summary(self) -> str:
        """The counts, which unlike times and bytes are the same on every machine."""
        jobs = len(self.jobs) + self.forgotten
        counts = {"job": jobs, "stage": self.totals["stages"], "shuffle": self.shuffles}
        text = ", ".join(count(n, noun) for noun, n in counts.items())
        return f"{self.label}: {text}" if self.label else text
