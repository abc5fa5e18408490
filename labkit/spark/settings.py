"""Spark's settings: those that the user asks for, and labkit's own beneath them."""

import logging
import math
import os
import re
import shlex
import socket
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from labkit.errors import LabkitError
from labkit.spark import daemon, ui
from labkit.spark.installation import refuse_windows
from labkit.support.writing import os_errors

MASTER, MEMORY = "spark.master", "spark.driver.memory"
DEPLOY_MODE = "spark.submit.deployMode"
MOST_VERTICES = "spark.labkit.graph.maxBroadcastVertices"
LOOPBACK = "127.0.0.1"
WAREHOUSE = "spark-warehouse"
LOG_CONFIG = Path(__file__).absolute().with_name("log4j2.properties").as_uri()

_MASTERS = re.compile(
    r"local(\[(\*|[1-9]\d*)(\s*,\s*\d+)?\])?|local-cluster\[.+\]|yarn|k8s://.+"
    r"|spark://([\w.-]+|\[[\w:]+\]):\d{1,5}(,([\w.-]+|\[[\w:]+\]):\d{1,5})*"
)
_LEAST_MEMORY = 600 * 2**20
_NO_CONNECT = "SPARK_REMOTE is not used, because Spark Connect has no RDDs"
# Each option of spark-submit is another name for a setting.
_OPTIONS = {
    "--master": MASTER,
    "--name": "spark.app.name",
    "--deploy-mode": DEPLOY_MODE,
    "--driver-memory": MEMORY,
    "--driver-cores": "spark.driver.cores",
    "--driver-java-options": "spark.driver.extraJavaOptions",
    "--driver-class-path": "spark.driver.extraClassPath",
    "--driver-library-path": "spark.driver.extraLibraryPath",
    "--executor-memory": "spark.executor.memory",
    "--executor-cores": "spark.executor.cores",
    "--total-executor-cores": "spark.cores.max",
    "--num-executors": "spark.executor.instances",
    "--queue": "spark.yarn.queue",
    "--jars": "spark.jars",
    "--packages": "spark.jars.packages",
    "--exclude-packages": "spark.jars.excludes",
    "--repositories": "spark.jars.repositories",
    "--py-files": "spark.submit.pyFiles",
    "--files": "spark.files",
    "--archives": "spark.archives",
}
_LOCAL_TUNING = {
    # Nothing crosses a network, so there is nothing to gain by packing or checking it.
    "spark.broadcast.compress": "false",
    "spark.broadcast.checksum": "false",
    "spark.shuffle.checksum.enabled": "false",
    # Each stage would otherwise zero 4 MB, and each task of a query up to 64 MB, before any work.
    "spark.broadcast.blockSize": "1m",
    "spark.buffer.pageSize": "2m",
    # One file for each task of a shuffle, not a file and a new serializer for each partition.
    "spark.shuffle.sort.bypassMergeThreshold": "0",
    # With one user, sessions need no class loaders of their own, which look classes up by RPC.
    "spark.sql.artifact.isolation.enabled": "false",
    # The UI is sent the plan's text several times a query.
    "spark.sql.ui.explainMode": "simple",
    # Here the executor is the driver: one task's overflow must not end the whole JVM.
    "spark.executor.killOnFatalError.depth": "0",
    "spark.python.task.killTimeout": "200ms",
}
_JIT = [
    # The optimising compiler would take a core for minutes on Spark's planning and scheduling
    # code. It now waits for code that is really hot, which a large job's is within milliseconds.
    "-XX:Tier4InvocationThreshold=50000",
    "-XX:Tier4MinInvocationThreshold=6000",
    "-XX:Tier4CompileThreshold=150000",
    "-XX:Tier4BackEdgeThreshold=200000",
    # Each job parses two large class files, to check its closures. The parser is slow while it is
    # being profiled and costs a second to optimise, so it goes straight to plain compiled code.
    "-XX:+UnlockDiagnosticVMOptions",
    f"-XX:CompilerDirectivesFile={Path(__file__).with_name('compiler.json')}",
    "-XX:CompileCommand=quiet",
    "-XX:CompileCommand=CompileThresholdScaling,org.apache.xbean.*::*,0.01",
    "-XX:+DisplayVMOutputToStderr",
]
# Begin with a small heap, and with no full collection just for loading classes.
_HEAP = ["-XX:InitialRAMPercentage=0.7", "-XX:MetaspaceSize=192m"]


def checked(given: Mapping[str, object]) -> dict[str, str]:
    """Settings that were given outright, as text. A broken one is refused, not passed over."""
    settings = {k: str(v).lower() if isinstance(v, bool) else str(v) for k, v in given.items()}
    for key, value in settings.items():
        if message := fault(key, value):
            raise LabkitError(message)
    return settings


def fault(key: str, value: str) -> str | None:
    """What is wrong with a setting that would otherwise stop the JVM from starting."""
    if key == MASTER and not _MASTERS.fullmatch(value):
        return f"{value!r} is not a master. Try 'local[2]', 'local[*]' or 'spark://HOST:7077'."
    if key == MEMORY and not to_bytes(value):
        return f"{value!r} is not an amount of memory. Write it like '4g' or '1500m'."
    if key == MEMORY and not _LEAST_MEMORY <= to_bytes(value) <= machine_memory():
        most = machine_memory() >> 20
        return f"Spark's memory must be from 600m to this machine's {most}m, not {value}."
    return None


def parse_options(words: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Read spark-submit's options as settings. Also return the words from the first non-option."""
    settings, rest = {}, list(words)
    while rest and rest[0].startswith("-"):
        option, joined, value = rest.pop(0).partition("=")
        if option not in (*_OPTIONS, "--conf", "-c", "--properties-file"):
            known = ", ".join(_OPTIONS)
            raise LabkitError(f"Unknown option {option}. Use --conf KEY=VALUE, or one of {known}.")
        if not joined and not rest:
            raise LabkitError(f"The option {option} needs a value.")
        value = value if joined else rest.pop(0)
        if option in _OPTIONS:
            settings[_OPTIONS[option]] = value
        elif option == "--properties-file":
            settings = _read_properties(Path(value)) | settings
        elif "=" in value:
            key, _, setting = value.partition("=")
            settings[key] = setting
        else:
            raise LabkitError(f"The option {option} takes KEY=VALUE.")
    return settings, rest


def from_environment(conf_dir: Path) -> tuple[dict[str, str], list[str]]:
    """The usable settings of variables and files, and a note on each one that was passed over."""
    settings, passed_over = {}, []
    try:
        options, rest = parse_options(shlex.split(os.environ.get("PYSPARK_SUBMIT_ARGS", "")))
        if rest not in ([], ["pyspark-shell"]):
            raise LabkitError("It holds a word that is neither an option nor pyspark-shell.")
    except (LabkitError, ValueError) as error:
        options, passed_over = {}, [f"PYSPARK_SUBMIT_ARGS: {error}"]
    memory, master = os.environ.get("SPARK_DRIVER_MEMORY"), os.environ.get("LABKIT_MASTER")
    sources = {
        "SPARK_DRIVER_MEMORY": {MEMORY: memory} if memory else {},
        "spark-defaults.conf": spark_defaults(conf_dir),
        "PYSPARK_SUBMIT_ARGS": options,
        "LABKIT_MASTER": {MASTER: master} if master else {},
    }
    for source, found in sources.items():
        for key, value in found.items():
            if message := fault(key, value):
                passed_over.append(f"{source}: {message}")
            else:
                settings[key] = value
    if (address := os.environ.get("SPARK_LOCAL_IP")) is not None and not chosen_address():
        passed_over.append(f"SPARK_LOCAL_IP={address!r} is not an address of this machine")
    if os.environ.get("SPARK_REMOTE"):
        passed_over.append(_NO_CONNECT)
    return settings, passed_over


def over_environment(asked: Mapping[str, str], conf_dir: Path) -> dict[str, str]:
    """What was asked outright, over what the environment asks."""
    settings, passed_over = from_environment(conf_dir)
    # A job that was meant for a cluster must not run somewhere else without a word.
    if MASTER not in asked and any(note.startswith("LABKIT_MASTER") for note in passed_over):
        logging.getLogger("labkit").warning(
            f"LABKIT_MASTER is not a master, so Spark runs on {settings.get(MASTER, 'local[*]')}. "
            "Write it like spark://HOST:7077 or local[2]."
        )
    return settings | dict(asked)


def refuse_spark_connect() -> None:
    """Take away the variables that would send PySpark to a Spark Connect server, and say so."""
    os.environ.pop("SPARK_CONNECT_MODE_ENABLED", None)
    if os.environ.pop("SPARK_REMOTE", None):
        logging.getLogger("labkit").warning(
            f"{_NO_CONNECT}, so labkit starts a Spark of its own. For a cluster, set LABKIT_MASTER."
        )


def spark_defaults(conf_dir: Path) -> dict[str, str]:
    file = conf_dir / "spark-defaults.conf"
    return _read_properties(file) if os.access(file, os.R_OK) and file.is_file() else {}


def write_defaults(folder: Path, settings: Mapping[str, str]) -> Path:
    """Settings go by way of a file, because every user of a machine can read a command line."""
    escapes = str.maketrans({"\\": "\\\\", "\n": "\\n", "\r": "\\r"})
    file = folder / "spark-defaults.conf"
    file.write_text("".join(f"{k}={v.translate(escapes)}\n" for k, v in settings.items()), "utf-8")
    return file


def _read_properties(path: Path) -> dict[str, str]:
    def unescaped(escape: re.Match[str]) -> str:
        code = escape[1]
        return chr(int(code[1:], 16)) if code[1:] else {"t": "\t", "n": "\n"}.get(code, code)

    with os_errors(f"Could not read {path}"):
        text = re.sub(r"\\\n\s*", "", path.read_text("utf-8-sig", errors="replace"))
    pairs = re.findall(r"^[ \t]*(spark\.[^\s=:]+)[ \t]*[=:]?(.*)$", text, re.MULTILINE)
    return {key: re.sub(r"\\(u[0-9a-fA-F]{4}|.)", unescaped, v.strip()) for key, v in pairs}


def with_defaults(
    asked: Mapping[str, str], python: str, scratch: Path, sockets: Path
) -> dict[str, str]:
    """The settings to start Spark with, given the workers' Python and two temporary folders."""
    master = asked.get(MASTER, "local[*]")
    memory = asked.get(MEMORY, "2g" if machine_memory() >= 6 * 2**30 else "1g")
    settings = ui.settings() | {
        "spark.app.name": _application_name(),
        MASTER: master,
        MEMORY: memory,
        "spark.ui.showConsoleProgress": "false",
        # A collect() is held twice over on its way to Python. Refuse it before the heap fills.
        "spark.driver.maxResultSize": f"{(to_bytes(memory) or 2**30) // 3 >> 20}m",
    }
    if master.startswith(("local", "spark:")) and not chosen_address():
        # On 4040, an old link would open another notebook's UI, and a class would use all ports.
        settings["spark.ui.port"] = "0"
    if on_this_machine(master):
        given = re.match(r"local\[(\d+)", master)
        cores = int(given[1]) if given else _core_limit() or os.cpu_count() or 1
        settings |= {
            "spark.driver.host": chosen_address() or LOOPBACK,
            "spark.checkpoint.dir": f"file:{scratch}/checkpoints",
            "spark.sql.warehouse.dir": f"file:{_warehouse(scratch)}",
            "spark.sql.catalogImplementation": "in-memory",
            "spark.sql.shuffle.partitions": str(max(4, cores)),
            "spark.python.unix.domain.socket.dir": str(sockets),
            f"spark.executorEnv.{daemon.PRINTED}": str(scratch),
        }
    if is_local(master):
        settings |= _LOCAL_TUNING | {
            # Spark makes up a secret, without which any account could send code to its ports.
            "spark.authenticate": "true",
            # Over TCP, each task stalls for some 40 ms on a delayed acknowledgement.
            "spark.python.unix.domain.socket.enabled": "true",
        }
        if python == asked.get("spark.pyspark.python", sys.executable) == sys.executable:
            settings["spark.python.daemon.module"] = "labkit.spark.daemon"
    elif asked.get(DEPLOY_MODE) != "cluster":
        settings["spark.pyspark.driver.python"] = sys.executable  # the executors' may not be here
    return settings | dict(asked)


def java_tuning(asked: Mapping[str, str]) -> list[str]:
    variables = ("JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS", "JDK_JAVA_OPTIONS", "SPARK_SUBMIT_OPTS")
    theirs = [asked.get("spark.driver.extraJavaOptions", ""), *map(os.environ.get, variables)]
    # The JVM refuses to start with two collectors.
    collector = [] if re.search(r"\+Use\w+GC\b", str(theirs)) else ["-XX:+UseParallelGC"]
    cores = [f"-XX:ActiveProcessorCount={limit}"] if (limit := _core_limit()) else []
    return [*collector, *cores, *_HEAP, *_JIT, "-XX:-UsePerfData"]


def is_local(master: str) -> bool:
    return master.partition("[")[0] == "local"


def on_this_machine(master: str) -> bool:
    return bool(re.match(r"local|spark://(localhost|127(\.\d+){3}):", master))


def import_path(python: str = sys.executable) -> list[str]:
    """Where the workers' Python is to look for modules, on this machine."""
    if python == sys.executable:  # They can import just what the driver can.
        return [*map(os.path.abspath, sys.path), str(Path(__file__).parents[2])]
    return [os.path.abspath(sys.path[0]), *filter(None, [os.environ.get("PYTHONPATH")])]


def chosen_address() -> str | None:
    """SPARK_LOCAL_IP, if it is set to something that can be listened on."""
    if address := os.environ.get("SPARK_LOCAL_IP"):
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        with suppress(OSError, TypeError), socket.socket(family) as probe:
            probe.bind((address, 0))
            return address
    return None


def to_bytes(amount: str) -> int:
    """The bytes in an amount such as "4g", or 0 if it is not written like that."""
    found = re.fullmatch(r"(\d+)([kmgt])b?", amount.lower())
    return int(found[1]) * 1024 ** ("kmgt".index(found[2]) + 1) if found else 0


def machine_memory() -> int:
    """The bytes of memory that this machine has, or this container, or this user of a hub."""
    refuse_windows()
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    with suppress(KeyError, ValueError):
        limits.append(int(os.environ["MEM_LIMIT"]))
    return min(limits)


def _warehouse(scratch: Path) -> Path:
    """Spark's own default folder, whose path it would spoil if that had a space or a bracket."""
    here = Path.cwd()
    if re.search(r"[][{}*?\\]", str(here)):  # Spark reads a table's path as a pattern.
        link = Path(tempfile.mkdtemp(dir=scratch), "here")
        link.symlink_to(here)
        return link / WAREHOUSE
    return here / WAREHOUSE


def _core_limit() -> int | None:
    """JupyterHub sets CPU_LIMIT and MEM_LIMIT for each user, though it may not enforce them."""
    with suppress(KeyError, ValueError, OverflowError):
        return max(1, min(math.ceil(float(os.environ["CPU_LIMIT"])), os.cpu_count() or 1))
    return None


def _application_name() -> str:
    """The notebook's name, as Jupyter or VS Code gives it, or else the program's."""
    names = vars(sys.modules["__main__"])
    if notebook := names.get("__vsc_ipynb_file__") or names.get("__session__"):
        return Path(notebook).name.removesuffix(".ipynb")
    program = Path(names.get("__file__") or "python")
    return program.parent.name if program.stem == "__main__" else program.name
