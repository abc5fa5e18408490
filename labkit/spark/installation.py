"""Find Spark, Java and Python. A variable that names a broken one is passed over, with a note.

This needs only the standard library: `./lab` runs it, to find Java, before it installs anything.
"""

import locale
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from glob import glob
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from labkit.errors import LabkitError

USUAL_PLACES = (
    "/usr/lib/jvm/*",
    "/usr/lib64/jvm/*",
    "/usr/java/*",
    "/opt/java/*",
    "/Library/Java/JavaVirtualMachines/*/Contents/Home",
    "~/Library/Java/JavaVirtualMachines/*/Contents/Home",
    "/opt/homebrew/opt/openjdk*/libexec/openjdk.jdk/Contents/Home",
    "/usr/local/opt/openjdk*/libexec/openjdk.jdk/Contents/Home",
    "/home/linuxbrew/.linuxbrew/opt/openjdk*/libexec",
    "~/.sdkman/candidates/java/*",
    "~/.jdks/*",
)
_ANSWER_SECONDS = 20
_INSTALLERS = {
    "dnf": "sudo dnf install java-21-openjdk-headless",
    "zypper": "sudo zypper install java-21-openjdk-headless",
    "pacman": "sudo pacman -S jre21-openjdk-headless",
    "apk": "sudo apk add openjdk21-jre-headless",
}


class Java(NamedTuple):
    home: Path
    version: int

    @property
    def program(self) -> str:
        return str(self.home / "bin" / "java")


@dataclass(frozen=True)
class Installation:
    home: Path
    version: str
    java: Java
    python: str
    passed_over: tuple[str, ...]

    @property
    def conf_dir(self) -> Path:
        return Path(os.environ.get("SPARK_CONF_DIR") or self.home / "conf").absolute()

    def environment(self) -> dict[str, str]:
        """Variables under which Spark's own scripts in `home/bin` work, with no tuning of ours."""
        dropped = ("PYSPARK_SUBMIT_ARGS", "PYSPARK_GATEWAY_PORT", "PYSPARK_GATEWAY_SECRET")
        env = {name: value for name, value in os.environ.items() if name not in dropped}
        if sys.platform == "linux" and locale.getencoding().upper() != "UTF-8":
            env["LC_ALL"] = "C.UTF-8"  # or Java could not open a path with an accent
        return env | {
            "SPARK_HOME": str(self.home),
            "SPARK_CONF_DIR": str(self.conf_dir),
            "JAVA_HOME": str(self.java.home),
            "PYSPARK_PYTHON": self.python,
            "PYSPARK_DRIVER_PYTHON": sys.executable,
            "SPARK_LOCAL_IP": "127.0.0.1",
        }


def find_installation() -> Installation:
    home, version = find_spark()
    java, python = find_java(version), find_python()
    used: dict[str, tuple[Path | str, str]] = {
        "SPARK_HOME": (home, f"does not hold Spark {version}"),
        "JAVA_HOME": (java.home, f"does not hold a Java that Spark {version} supports"),
        "PYSPARK_PYTHON": (python, "is not a Python {}.{}".format(*sys.version_info)),
    }
    notes = (
        f"{name}={os.environ[name]!r} {why}"
        for name, (chosen, why) in used.items()
        if name in os.environ and Path(os.environ[name]).absolute() != Path(chosen).absolute()
    )
    return Installation(home, version, java, python, tuple(notes))


def find_spark() -> tuple[Path, str]:
    """The home and version of the Spark that matches the `pyspark` which Python will import."""
    if not find_spec("pyspark"):
        _find_outside_pip()
    spec = find_spec("pyspark")
    for home in Path(spec.origin).parents if spec and spec.origin else ():
        if version := _spark_version(home):
            chosen = Path(os.environ.get("SPARK_HOME") or home).absolute()
            return chosen if _spark_version(chosen) == version else home, version
    raise LabkitError(
        f'Spark is not installed. Install it with:\n    "{sys.executable}" -m pip install pyspark'
    )


def find_python() -> str:
    """The Python for the workers, which must be of the driver's version."""
    chosen = os.environ.get("PYSPARK_PYTHON")
    if chosen and chosen != sys.executable:
        test = f"import sys; sys.exit(sys.version_info[:2] != {sys.version_info[:2]})"
        with suppress(OSError, subprocess.SubprocessError):
            subprocess.run([chosen, "-c", test], capture_output=True, timeout=20, check=True)
            return chosen
    return sys.executable


def supported_javas(spark_version: str | None = None) -> tuple[int, ...]:
    """The Java releases that this Spark runs on; by default, those of the newest Spark."""
    return (17, 21) if spark_version and spark_version.startswith("4.1.") else (17, 21, 25)


def find_java(spark_version: str | None = None) -> Java:
    """The first supported Java in JAVA_HOME, this environment, PATH or the usual places."""
    refuse_windows()
    wanted, others = supported_javas(spark_version), {}
    for java in filter(None, map(_inspect_java, dict.fromkeys(_java_programs()))):
        if java.version in wanted:
            return java
        others[java.version] = f"Java {java.version} is at {java.home}"
    found = "; ".join(others.values()) or "no Java was found"
    releases = f"{', '.join(map(str, wanted[:-1]))} or {wanted[-1]}"
    raise LabkitError(
        f"Spark needs Java {releases}, but {found}. Install it with:\n    {_install_command()}"
    )


def refuse_windows() -> None:
    if platform.system() == "Windows":
        raise LabkitError(
            "On Windows, labkit runs inside WSL 2, because Spark is unreliable on Windows itself.\n"
            "Run `wsl --install` in PowerShell, then follow the steps in README.md."
        )


def _install_command() -> str:
    if Path(sys.prefix, "conda-meta").is_dir():
        return f'conda install --prefix "{sys.prefix}" -c conda-forge openjdk=21'
    if platform.system() == "Darwin":
        return "brew install openjdk@21"
    if shutil.which("apt-get"):
        # Debian 13 and Ubuntu 24.04 have 21; Debian 12 has only 17.
        with suppress(OSError):
            if platform.freedesktop_os_release().get("VERSION_ID") in ("11", "12", "20.04"):
                return "sudo apt install openjdk-17-jre-headless"
        return "sudo apt install openjdk-21-jre-headless"
    known = (command for tool, command in _INSTALLERS.items() if shutil.which(tool))
    return next(known, "the Temurin 21 installer from https://adoptium.net")


def _find_outside_pip() -> None:
    import findspark

    chosen = os.environ.get("SPARK_HOME")
    if chosen is not None and not _spark_version(Path(chosen)):
        del os.environ["SPARK_HOME"]  # findspark would believe it, and look no further
    with suppress(Exception):  # it raises a bare Exception
        findspark.init()


def _spark_version(home: Path) -> str | None:
    core = next((home / "jars").glob("spark-core_*.jar"), None)
    return core.stem.split("-", 2)[2] if core and (home / "bin/spark-submit").exists() else None


def _java_programs() -> Iterator[Path]:
    if chosen := os.environ.get("JAVA_HOME"):
        yield Path(chosen, "bin", "java").absolute()
    yield Path(sys.prefix, "lib/jvm/bin/java")  # conda's, which is on no PATH until it is activated
    if program := shutil.which("java"):
        real = Path(program).resolve()
        yield real if real.name == "java" else Path(program).absolute()
    for pattern in USUAL_PLACES:
        yield from map(Path, sorted(glob(os.path.expanduser(f"{pattern}/bin/java"))))


def _inspect_java(program: Path) -> Java | None:
    """A real Java has a release file. Anything else may be a stub, as macOS's /usr/bin/java is."""
    home = program.parent.parent
    try:
        if (home / "release").is_file() and os.access(program, os.X_OK):
            description = (home / "release").read_text(errors="replace")
        else:
            description = subprocess.run(
                [program, "-XshowSettings:properties", "-version"],
                # A stub runs the Java in JAVA_HOME, which may be the stub.
                env={name: value for name, value in os.environ.items() if name != "JAVA_HOME"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                timeout=_ANSWER_SECONDS,
            ).stderr
            if not (own_home := re.search(r"^ *java\.home = (.+)", description, re.MULTILINE)):
                return None
            home = Path(own_home[1])
    except (OSError, subprocess.TimeoutExpired):
        return None
    number = re.search(r'(?:JAVA_VERSION=|version )"(?:1\.)?(\d+)', description)
    return Java(home, int(number[1])) if number else None


if __name__ == "__main__":
    try:
        print(find_java().home)
    except LabkitError as error:
        sys.exit(str(error))
