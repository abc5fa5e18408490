"""A small, real MapReduce: a driver and workers in separate processes, talking over gRPC.

It is a model to learn from. Read scheduler.py, tasks.py, worker.py and driver.py, in that order.
Workers need none of the names that run it from Python, so each of those is loaded on first use.
"""

from dataclasses import dataclass
from pathlib import Path

from labkit.lazy import loader

__all__ = ["Result", "Running", "draw_buckets", "run", "start"]
__getattr__ = loader(__name__, dict.fromkeys(__all__, "interactive"))


@dataclass(frozen=True)
class Settings:
    """What a driver is asked to do."""

    maps: int = 4
    reduces: int = 6
    threads: int = 4
    folder: Path = Path("./data")
    job: str = "word_count"
    encoding: str | None = None
    timeout: float = 5.0
    address: str | None = None
    profile: bool = False
