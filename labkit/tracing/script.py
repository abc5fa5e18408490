"""`labkit submit --trace`: have a script write an event log, and show its trace at the end."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from labkit.display.code import source_of
from labkit.errors import LabkitError
from labkit.support.writing import os_errors, write
from labkit.tracing import Trace, event_log_settings, read_log

PRELUDE = "labkit.tracing.status:mark_calls"
"""What the script's Python calls first, so that the log names the script's lines."""


@contextmanager
def traced(asked: Mapping[str, str], output: Path | None = None) -> Iterator[dict[str, str]]:
    """Yield the settings to run a script with. Then show a trace of each context that it made."""
    if asked.get("spark.submit.deployMode") == "cluster" or "spark.eventLog.dir" in asked:
        raise LabkitError(
            "--trace needs the driver to write its event log here. Leave it out, set "
            "spark.eventLog.enabled=true, and give the log to `labkit trace` afterwards."
        )
    check_picture_name(output)
    with tempfile.TemporaryDirectory(prefix="labkit-trace-") as folder:
        yield dict(asked) | event_log_settings(Path(folder))
        logs = sorted(Path(folder).glob("[!.]*"))
        if not logs:
            print("There is no trace: the script started no Spark, or set its own event log.")
        for number, log in enumerate(logs, 1):
            print()
            numbered = output and output.with_stem(f"{output.stem}-{number}")
            show(read_log(log, source_of), output if number == 1 else numbered)


def check_picture_name(output: Path | None) -> None:
    if output and output.suffix.lower() != ".png":
        raise LabkitError(f"The picture is a PNG, so its name must end in .png: {output}")


def show(trace: Trace, output: Path | None) -> None:
    """Print a trace, and write its picture if there is somewhere to."""
    print(trace)
    if output:
        with os_errors(f"Cannot write {output}"):
            write(output, trace.picture()._repr_png_())
        print(f"The picture is in {output}.")
