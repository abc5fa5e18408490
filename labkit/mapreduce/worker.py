"""A worker checks in with the driver and does as it is told: map, reduce, wait or stop.

The task runs in a thread of its own. So the worker goes on checking in, and can leave, even while
the job's code is stuck.
"""

import gc
import os
import sys
import threading
import time
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path

from labkit.errors import LabkitError
from labkit.mapreduce import job, network
from labkit.mapreduce.events import profiling
from labkit.mapreduce.mapreduce_pb2 import Guess, Order, Report
from labkit.mapreduce.tasks import Work
from labkit.text.blocks import Split

IDLE_SECONDS, BUSY_SECONDS = 0.05, 0.2
"""How long a worker leaves between check-ins."""
_SUPERVISED_TRIES = 50
"""A driver listens before it starts its workers, so one that does not answer has died."""

_load = cache(job.load)


def serve(name: str, address: str, profile: bool, supervised: bool) -> None:
    """Work for one job. A `supervised` worker was started by its driver, and prints nothing."""

    def say(news: str) -> None:
        if not supervised:
            print(f"{name}: {news}", file=sys.stderr, flush=True)

    gc.set_threshold(100_000)  # A task makes lists by the million, and few if any are in a cycle.
    with profiling(name, profile) as profiled:
        with profiled:
            driver = network.Client(address, network.token_for(address))
        say(f"waiting for the driver at {address}")
        me = Report(worker=name, pid=os.getpid())
        order = driver.check_in(me, tries=_SUPERVISED_TRIES if supervised else sys.maxsize)
        me.run, task = order.run, None
        while order.action != Order.STOP:
            if order.action != Order.WAIT:
                say(f"{Order.Action.Name(order.action).lower()} {order.task}")
                task = _Task(order, profiled)
                task.start()
            if task:
                report = task.report()
                task = task if report.state == Report.BUSY else None
            else:
                time.sleep(IDLE_SECONDS)
                report = Report(state=Report.IDLE)
            report.MergeFrom(me)
            order = driver.check_in(report)
    if order.error and not supervised:
        raise LabkitError(f"The driver told {name} to stop. {order.error}")
    say("the job is done")


class _Task(threading.Thread):
    def __init__(self, order: Order, profiled: AbstractContextManager[object]) -> None:
        super().__init__(daemon=True)
        self._order, self._profiled, self._steps = order, profiled, 0
        self._work: Work | None = None
        self._outcome: Report | None = None

    def run(self) -> None:
        try:
            with self._profiled:
                self._outcome = self._perform(self._order)
        except BaseException as error:
            why = job.describe(error)
            self._outcome = Report(state=Report.FAILED, attempt=self._order.attempt, error=why)

    def report(self) -> Report:
        """How the task stands, as soon as it ends or after BUSY_SECONDS."""
        self.join(BUSY_SECONDS)
        steps = self._work.steps if self._work else 0
        progressed, self._steps = steps > self._steps, steps
        busy = Report(state=Report.BUSY, attempt=self._order.attempt, progressed=progressed)
        return self._outcome or busy

    def _perform(self, order: Order) -> Report:
        scratch = Path(os.fsdecode(order.scratch))
        scratch.mkdir()
        work = self._work = Work(_load(os.fsdecode(order.job), order.job_digest), scratch)
        chunks = [Split(os.fsdecode(chunk.path), chunk.start, chunk.end) for chunk in order.inputs]
        if order.action == Order.REDUCE:
            pairs = work.reduce(order.task, [Path(chunk.name) for chunk in chunks])
        else:
            pairs = work.map(order.task, chunks, order.buckets, order.encoding or None)
        guesses = [Guess(file=file, encoding=encoding) for file, encoding in work.guesses.items()]
        return Report(state=Report.DONE, attempt=order.attempt, pairs=pairs, guesses=guesses)
