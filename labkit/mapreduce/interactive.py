"""Run a job from Python, in real processes and a temporary folder, and draw what happened."""

import os
import subprocess
import sys
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from labkit import figures
from labkit.errors import LabkitError
from labkit.mapreduce import Settings, events, job
from labkit.mapreduce.tasks import intermediate_name, result_name
from labkit.text.blocks import announce

_LOOKS: dict[str, dict[str, Any]] = {
    "map": {"facecolor": figures.SKY, "edgecolor": "white"},
    "reduce": {"facecolor": figures.ORANGE, "edgecolor": "white"},
    "lost": {"facecolor": "white", "edgecolor": figures.RED, "hatch": "//"},
    "failed": {"facecolor": figures.RED, "edgecolor": "white"},
    "late": {"facecolor": "white", "edgecolor": figures.GREY, "hatch": ".."},
    "unfinished": {"facecolor": "white", "edgecolor": figures.GREY},
}
_MOST_FILES, _MOST_LINES, _MOST_PRINTED = 4, 9, 5000
_SILENCE_SECONDS = 1.0
"""A worker not heard from for this long at the end of the job is marked as gone."""

Function = Callable[..., Any]


class Result:
    """A finished job. Its `folder`, with tmp/ and out/ in it, lasts as long as this object."""

    def __init__(self, home: TemporaryDirectory[str], history: events.History) -> None:
        self._home, self.folder, self.history = home, Path(home.name), history

    @property
    def lines(self) -> list[str]:
        """The lines of all the result files, sorted."""
        texts = (path.read_text("utf-8") for path in self.folder.glob("out/out-*.txt"))
        return sorted(line for text in texts for line in text.split("\n")[:-1])

    @property
    def bucket_sizes(self) -> list[int]:
        """The number of pairs that each reduce task read."""
        return self.history.pairs("reduce")

    def timeline(self) -> figures.Picture:
        return draw_timeline(self.history)

    def files(self) -> figures.Picture:
        return draw_files(self.folder, self.history)

    def __repr__(self) -> str:
        return str(self.history)


class Running:
    """A job under way. Dropping it, or interrupting a wait for it, stops the job."""

    def __init__(self, home: TemporaryDirectory[str], **options: object) -> None:
        self._home, self._folder = home, Path(home.name)
        command = [sys.executable, "-P", "-m", "labkit", "mapreduce", "run"]
        command += [f"--{name}={value}" for name, value in options.items() if value is not None]
        with open(self._folder / "stdout", "w") as out, open(self._folder / "stderr", "w") as err:
            streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
            env = os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"}
            self._driver = subprocess.Popen(command, cwd=self._folder, env=env, **streams)
        self._stop = weakref.finalize(self, _stop, self._driver)

    def busy_worker(self) -> str:
        """Wait until some worker is in the middle of a task, and return its name."""
        try:
            while self._driver.poll() is None:
                history = self._history()
                if not history.over and (busy := [s for s in history.spans if s.end is None]):
                    return busy[-1].worker
                time.sleep(0.02)
        except KeyboardInterrupt:
            self._stop()
            raise
        self.finish()
        raise LabkitError("The job is over, so no worker is busy. Start another.")

    def kill(self, worker: str) -> None:
        """End a worker's process at once, with no chance to tidy up or to tell the driver."""
        import psutil

        pid = self._history().pids.get(worker)
        with suppress(psutil.Error):
            if pid and (process := psutil.Process(pid)).ppid() == self._driver.pid:
                return process.kill()
        raise LabkitError(f"This job has no living worker called {worker!r}.")

    def finish(self) -> Result:
        """Wait for the end of the job, and show anything that its functions printed."""
        try:
            self._driver.wait()
        finally:
            self._stop()
        with open(self._folder / "stdout", encoding="utf-8", errors="replace") as printed:
            print(printed.read(_MOST_PRINTED), end="...\n" if printed.read(1) else "")
        history = self._history()
        for encoding, file in history.guesses.items():
            announce(file, encoding)
        if self._driver.returncode:
            stderr = (self._folder / "stderr").read_text("utf-8", "replace").strip()
            raise LabkitError(history.error or stderr.split("Error: ", 1)[-1])
        return Result(self._home, history)

    def _history(self) -> events.History:
        log = self._folder / "tmp" / events.LOG_NAME
        return events.read(log) if log.exists() else events.History()


def start(
    folder: str | os.PathLike[str],
    *,
    map: Function,
    reduce: Function,
    combine: Function | None = None,
    partition: Function | None = None,
    schedule: Function | None = None,
    maps: int = Settings.maps,
    reduces: int = Settings.reduces,
    workers: int = 2,
    timeout: float = Settings.timeout,
    encoding: str | None = None,
) -> Running:
    """Start a job on a folder of *.txt files, or on one file, and return at once."""
    home = TemporaryDirectory(prefix="labkit-mapreduce-", ignore_cleanup_errors=True)
    file, inputs = Path(home.name, "job.py"), os.path.abspath(os.path.expanduser(folder))
    job.write(file, map=map, reduce=reduce, combine=combine, partition=partition, schedule=schedule)
    numbers = {"maps": maps, "reduces": reduces, "workers": workers, "timeout": timeout}
    return Running(home, job=file, dir=inputs, encoding=encoding, **numbers)


def run(folder: str | os.PathLike[str], **arguments: Any) -> Result:
    """Run a job to its end. The arguments are those of `start`."""
    return start(folder, **arguments).finish()


def _stop(driver: subprocess.Popen[bytes]) -> None:
    """The workers leave by themselves, once they find that the driver has gone."""
    driver.kill()
    driver.wait()


def draw_timeline(history: events.History) -> figures.Picture:
    """A row for each worker, and a bar for each attempt at a task."""
    workers = sorted(history.pids, key=lambda name: (len(name), name))
    figure, axes = figures.canvas(7.5, 1.3 + 0.42 * len(workers))
    origin = min((span.start for span in history.spans), default=0.0)
    length = max(history.seconds - origin, 0.001)
    legend = {}
    for span in history.spans:
        look = span.kind if span.outcome == "done" else span.outcome
        row = workers.index(span.worker)
        left, width = span.start - origin, (span.end or history.seconds) - span.start
        legend[look] = axes.barh(row, width, 0.7, left, linewidth=0.6, **_LOOKS[look])
        if width > length / 45:
            label = f"{span.kind} {span.task}" if width > length / 10 else str(span.task)
            box = {"facecolor": _LOOKS[look]["facecolor"], "edgecolor": "none", "pad": 1}
            axes.text(left + width / 2, row, label, ha="center", va="center", size=8, bbox=box)
    for worker, seen in history.last_seen.items():
        if history.seconds - seen > _SILENCE_SECONDS:
            place = seen - origin, workers.index(worker)
            legend["last heard"] = axes.scatter(*place, 70, "black", "X", zorder=3, clip_on=False)
    axes.set_yticks(range(len(workers)), map(figures.literal, workers))
    axes.set(xlim=(0, length * 1.02), ylim=(max(len(workers), 1) - 0.5, -0.5))
    axes.set_xlabel("seconds since the first task started")
    if legend:
        figure.legend(legend.values(), legend, loc="outside upper right", ncols=7, frameon=False)
    return figures.Picture(figure, str(history))


def draw_files(folder: Path, history: events.History) -> figures.Picture:
    """The first lines of each file: a row for each map task, then one for the results."""
    maps, buckets = range(min(history.maps, _MOST_FILES)), range(min(history.reduces, _MOST_FILES))
    rows = {f"map {n} wrote": [f"tmp/{intermediate_name(n, b)}" for b in buckets] for n in maps}
    rows["the reduce\ntasks wrote"] = [f"out/{result_name(b)}" for b in buckets]
    texts = {name: _head(folder / name) for names in rows.values() for name in names}
    heights = [1.7 + max(len(texts[name]) for name in names) for names in rows.values()]
    figure, grid = figures.canvas(
        1.2 + 2.2 * len(buckets),
        0.4 + 0.2 * sum(heights),
        nrows=len(rows),
        ncols=len(buckets),
        height_ratios=heights,
        squeeze=False,
    )
    for (label, names), height, panels in zip(rows.items(), heights, grid):
        panels[0].set_ylabel(label, rotation=0, ha="right", va="center")
        for name, axes in zip(names, panels):
            colour = figures.SKY if name.startswith("tmp") else figures.ORANGE
            axes.set(xticks=[], yticks=[], ylim=(height, 0), facecolor=(colour, 0.2))
            axes.spines[:].set_visible(False)
            for row, line in enumerate([name, *texts[name]], 1):
                font = {"family": "monospace", "size": 8.5, "weight": "bold" if row == 1 else None}
                axes.text(0.04, row + 0.1, figures.literal(line), **font)
    for bucket, axes in zip(buckets, grid[0]):
        axes.set_title(f"bucket {bucket}", size=10)
    files = history.maps * history.reduces
    return figures.Picture(figure, f"{files} intermediate files and {history.reduces} results")


def _head(path: Path) -> list[str]:
    with open(path, encoding="utf-8") as file:
        lines = [line.rstrip() for line in islice(file, _MOST_LINES + 1)]
    lines = [line if len(line) < 28 else f"{line[:24]}..." for line in lines]
    return lines if len(lines) <= _MOST_LINES else [*lines[: _MOST_LINES - 1], "..."]


def draw_buckets(**results: Result) -> figures.Picture:
    """Each reduce task's share of the pairs, in a panel for each result, titled by its keyword."""
    width = min(9, 2.5 + 2.5 * len(results))
    figure, panels = figures.canvas(width, 2.8, ncols=len(results), sharey=True, squeeze=False)
    lines = []
    for axes, (keyword, result) in zip(panels[0], results.items()):
        title, sizes = keyword.replace("_", " "), result.bucket_sizes
        shares = [size * len(sizes) / (sum(sizes) or 1) for size in sizes]
        axes.bar(range(len(sizes)), shares, color=figures.ORANGE)
        axes.axhline(1, color="black", linestyle="--", linewidth=1)
        axes.set_title(f"{figures.literal(title)}\n{sum(sizes):,} pairs", size=10)
        axes.set_xlabel("bucket")
        axes.set_xticks(range(0, len(sizes), 1 + len(sizes) // 9))
        lines.append(f"{title}: the fullest bucket holds {max(shares):.2f} times a fair share")
    panels[0, 0].set_ylabel("times a fair share")
    return figures.Picture(figure, "\n".join(lines))
