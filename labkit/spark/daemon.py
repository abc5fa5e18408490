"""PySpark's own worker daemon, entered with the slow work already done.

Spark runs this module in place of `pyspark.daemon`, and forks each Python worker from it.
"""

import gc
import io
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

PRINTED = "LABKIT_PRINTED"
"""The variable that names the folder from which the driver shows what the workers print."""
_MOST_PRINTED_BYTES = 8000


class _Output(io.FileIO):
    """A worker's standard output, which goes to Spark's log, and at first to the driver too."""

    def write(self, data: Any) -> int:
        with (
            suppress(KeyError, OSError),
            open(f"{os.environ[PRINTED]}/printed-{os.getpid()}", "ab") as file,
        ):
            if file.tell() < _MOST_PRINTED_BYTES:
                file.write(data[:_MOST_PRINTED_BYTES])
        return super().write(data)


def tidy_imports() -> None:
    """Undo what Spark does to the import path of a Python that it starts."""
    # It puts its archives first. Python cannot cache bytecode for them, so PySpark would be
    # compiled afresh each time, and some releases read their indexes again for each task.
    bundled = os.path.join(os.environ["SPARK_HOME"], "python", "lib")
    sys.path[:] = [entry for entry in sys.path if "spark-core_" not in os.path.basename(entry)]
    sys.path.sort(key=lambda entry: entry.startswith(bundled))
    sys.path_importer_cache.clear()
    os.environ.pop("PYTHONSAFEPATH", None)  # meant for this process, not for its children


def _ending_quietly(worker: Callable[..., int]) -> Any:
    """As Spark stops, it hangs up on its idle workers, and each would print a traceback."""

    def run(*arguments: Any) -> int:
        try:
            return worker(*arguments)
        except ConnectionError:  # A task's own errors are sent to the JVM, and never come here.
            os._exit(1)

    return run


def main() -> None:
    tidy_imports()
    gc.disable()
    import pyspark.worker  # noqa: F401
    from pyspark import daemon

    # A worker collects garbage after each task. Frozen objects are left out of that.
    gc.freeze()
    gc.enable()
    output = _Output(sys.stdout.fileno(), "w", closefd=False)
    sys.stdout = io.TextIOWrapper(output, "utf-8", "backslashreplace", write_through=True)
    daemon.worker = _ending_quietly(daemon.worker)
    daemon.manager()


if __name__ == "__main__":
    main()
