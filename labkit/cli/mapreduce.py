import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from labkit.errors import LabkitError
from labkit.mapreduce import Settings

_ADDRESS = "127.0.0.1:50051"
_TASKS = click.IntRange(1, 256)  # There is a file for every pair of a map and a reduce task.
_PATH = click.Path(path_type=Path)
_SECONDS = click.FloatRange(min=0.5)


def _option(*names: str, help: str, **more: Any) -> Callable[[Any], Any]:
    """An option for the setting that is named last."""
    default = getattr(Settings, names[-1])
    return click.option(*names, default=default, show_default=True, help=help, **more)


def _driver_options(function: Any) -> Any:
    options = [
        _option("-N", "--maps", "maps", type=_TASKS, help="Map tasks."),
        _option("-M", "--reduces", "reduces", type=_TASKS, help="Reduce tasks, and result files."),
        _option("-nw", "--threads", "threads", type=click.IntRange(1), help="Server threads."),
        _option("-dir", "--dir", "folder", type=_PATH, help="The folder of *.txt inputs."),
        _option("--job", "job", metavar="FILE", help="A job file, word_count or inverted_index."),
        _option("--encoding", "encoding", help="The inputs'. By default it is worked out."),
        _option("--timeout", "timeout", type=_SECONDS, help="Seconds that a task may stall for."),
        _option("--profile", "profile", is_flag=True, help="Save NAME.prof for each process."),
    ]
    for option in reversed(options):
        function = option(function)
    return function


@contextmanager
def _file_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LabkitError(f"Cannot use {error.filename or 'a file'}: {error.strerror}.") from None


@click.group()
@click.pass_context
def command(context: click.Context) -> None:
    """A small, real MapReduce, to see what a driver and its workers do.

    It reads ./data, and writes to ./tmp and ./out. For real work, use Spark: labkit wordcount.

    \b
    Example:
      labkit mapreduce run --workers 2 -dir "$(labkit data fetch books)"
    """
    context.with_resource(_file_errors())


@command.command()
@_driver_options
@click.option("--address", default=_ADDRESS, show_default=True, help="HOST:PORT to listen on.")
def driver(address: str, **settings: Any) -> None:
    """Hand out a job's tasks to workers that you start in other terminals.

    \b
    Example:
      labkit mapreduce driver -N 4 -M 6 -nw 4 -dir ./data
    """
    from labkit.mapreduce.driver import run

    run(Settings(address=address or _ADDRESS, **settings))


@command.command()
@click.option("--workers", type=click.IntRange(1, 64), default=2, show_default=True)
@_driver_options
@click.option("--address", help="HOST:PORT to listen on.  [default: any free port on loopback]")
def run(workers: int, **settings: Any) -> None:
    """Start a driver and its workers, and wait for the job.

    \b
    Example:
      labkit mapreduce run --workers 2 -dir ./data --job inverted_index
    """
    from labkit.mapreduce.driver import run

    run(Settings(**settings), workers)


@command.command()
@click.option("--name", help="For the timeline and the profile.  [default: worker-PID]")
@click.option("--address", default=_ADDRESS, show_default=True, help="The driver's HOST:PORT.")
@click.option("--profile", is_flag=True, help="Save NAME.prof, for pstats.")
@click.option("--supervised", is_flag=True, hidden=True)
def worker(name: str | None, address: str, profile: bool, supervised: bool) -> None:
    """Wait for a driver, do its tasks, and exit when its job ends.

    \b
    Example:
      labkit mapreduce worker --name ada
    """
    if name and (name == "driver" or not re.fullmatch(r"\w[\w .-]{0,63}", name)):
        raise click.UsageError(
            "--name takes up to 64 letters, digits and dashes, but not 'driver'."
        )
    if os.environ.get("PYTHONHASHSEED") != "0":
        # A partition function may call hash(), which must then agree in every worker.
        again = [sys.executable, *sys.orig_argv[1:]]
        os.execve(sys.executable, again, os.environ | {"PYTHONHASHSEED": "0"})
    from labkit.mapreduce.worker import serve

    serve(name or f"worker-{os.getpid()}", address, profile, supervised)


@command.command()
@click.argument("picture", type=_PATH, default="timeline.png")
@click.option("--log", type=_PATH, default="tmp/mr-events.jsonl", show_default=True)
@click.option("--force", is_flag=True, help="Replace PICTURE if it exists.")
def timeline(picture: Path, log: Path, force: bool) -> None:
    """Draw the workers and tasks of the last job, as a PNG file.

    \b
    Example:
      labkit mapreduce timeline timeline.png
    """
    from labkit.mapreduce import events, interactive

    if picture.exists() and not force:
        raise LabkitError(f"{picture} exists. Name another file, or add --force.")
    picture.write_bytes(interactive.draw_timeline(events.read(log))._repr_png_())
    click.echo(picture)
