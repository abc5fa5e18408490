"""`labkit shell` and `labkit submit`: PySpark's own shell and spark-submit, with our settings.

Each starts another Python, which calls back here before it runs any of the user's code.
"""

import builtins
import os
import pkgutil
import runpy
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from types import FrameType
from typing import NoReturn

from labkit import driver
from labkit.display import console
from labkit.driver import warehouse
from labkit.errors import LabkitError
from labkit.spark import archive, daemon, internals, settings, ui
from labkit.spark.installation import find_installation, refuse_windows
from labkit.spark.jvm import Jvm, failure, release

# pyspark.shell is the start-up file of bin/pyspark: it makes `sc` and `spark`, and greets you.
_SHELL = """
import labkit.driver.commands
labkit.driver.commands.in_shell({!r})
from pyspark.shell import *
"""
_SCRIPT = """
from labkit.driver.commands import in_script
arguments = {!a}
in_script(*arguments)
"""
_STARTED = "The script has started."


def shell(asked: Mapping[str, str]) -> NoReturn:
    """Replace this process with the shell: IPython's, if PYSPARK_DRIVER_PYTHON names it."""
    refuse_windows()
    wanted = Path(os.environ.get("PYSPARK_DRIVER_PYTHON", "")).name
    front = ["-m", "IPython"] if wanted.startswith("ipython") and find_spec("IPython") else []
    os.environ["OLD_PYTHONSTARTUP"] = os.environ.pop("PYTHONSTARTUP", "")
    code = _SHELL.format({"spark.app.name": "PySparkShell"} | settings.checked(asked))
    os.execv(sys.executable, [sys.executable, *front, "-i", "-c", code])


def in_shell(asked: Mapping[str, str]) -> None:
    try:
        sc = driver.session(settings=asked).sparkContext
    except LabkitError as error:
        print(f"Error: {error}", file=sys.stderr, flush=True)
        os._exit(1)  # after anything gentler, Python would still open its prompt
    if ui.key() and not hasattr(builtins, "__IPYTHON__") and (url := console.link(sc)):
        print(f"The Spark UI opens through Jupyter, at {url}", file=sys.stderr)


def submit(
    path: Path, arguments: Sequence[str], asked: Mapping[str, str], prelude: str = ""
) -> int:
    """Return the script's exit status. `prelude` is a module:function to call just before it."""
    if not path.is_file():
        raise LabkitError(f"There is no script at {path}.")
    if path.suffix != ".py":
        raise LabkitError(f"{path} is not a Python script: its name must end in .py.")
    settings.refuse_spark_connect()
    found = find_installation()
    asked = settings.over_environment(settings.checked(asked), found.conf_dir)
    jvm = Jvm(found, {"spark.app.name": path.name} | asked, path.absolute().parent)
    if here := jvm.settings.get(settings.DEPLOY_MODE) != "cluster":
        terminal = os.ttyname(sys.stderr.fileno()) if sys.stderr.isatty() else ""
        on_cluster = not settings.is_local(jvm.settings[settings.MASTER])
        # Spark is given a file in the scratch folder, because it would misread some other paths.
        entry = jvm.scratch.folder / "labkit_submit.py"
        entry.write_text(_SCRIPT.format((str(jvm.scratch.log), terminal, on_cluster, prelude)))
        application = [str(entry), str(path)]
    else:
        application = [path.absolute().as_uri()]
    process = jvm.start([*application, *arguments], stdout=None)
    try:
        if here:
            jvm.wait_until(lambda: _has_started(jvm.scratch.log, process))
        status = process.wait()
    finally:
        release(process)
    if status and not here:
        raise LabkitError(failure("spark-submit failed.", jvm.scratch.log))
    archive.make_later(found)
    return status


def _has_started(log: Path, process: subprocess.Popen) -> bool:
    try:
        return _STARTED in log.read_text(errors="replace")
    except FileNotFoundError:  # With no cache, the log goes when the script has ended.
        return process.poll() is not None


def in_script(log: str, terminal: str, on_cluster: bool, prelude: str) -> None:
    """Ready the driver that spark-submit has started, and run the script that `sys.argv` names."""
    with open(log, "a") as file:
        print(_STARTED, file=file)
    # spark-submit joins a script's errors to its output. On a terminal they can be kept apart.
    if terminal:
        with suppress(OSError), open(terminal, "w") as screen:
            os.dup2(screen.fileno(), sys.stderr.fileno())
    daemon.tidy_imports()
    console.install()
    del sys.argv[0]
    sys.path.insert(0, os.path.dirname(os.path.abspath(sys.argv[0])))
    if on_cluster:
        from pyspark import SparkConf

        from labkit.cluster import joining

        system = internals.connect().System  # Any context that the script makes will look here.
        for key, value in joining.added_settings(dict(SparkConf().getAll())).items():
            system.setProperty(key, value)
    if prelude:
        pkgutil.resolve_name(prelude)()
    source = Path(sys.argv[0]).read_bytes().lower()
    if b"sparksession" in source and (b"table" in source or warehouse.has_tables()):
        sys.setprofile(_wait_for_session)
    runpy.run_path(sys.argv[0], run_name="__main__")


def _wait_for_session(frame: FrameType, event: str, result: object) -> None:
    """Give the saved tables to the session that the script builds. PySpark has no hook for it."""
    if event == "return" and frame.f_code.co_qualname == "SparkSession.Builder.getOrCreate":
        sys.setprofile(None)
        if result:
            warehouse.open_in(result)
