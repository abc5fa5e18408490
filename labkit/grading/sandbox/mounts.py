"""The files and variables that sandboxed code can see. It sees none that are not named here."""

import os
import shutil
import site
import subprocess
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from glob import glob
from pathlib import Path

from labkit import paths
from labkit.errors import LabkitError
from labkit.spark import archive
from labkit.spark.installation import Installation

PACKAGE = Path(paths.__file__).resolve().parent
_USER = "student"

_SYSTEM = (
    *(f"{top}/{name}" for top in ("", "/usr") for name in ("bin", "sbin", "lib*")),
    *("/usr/share", "/sys/devices/system/cpu", "/etc/alternatives", "/etc/ld.so.*"),
    *("/etc/java*", "/etc/crypto-policies", "/etc/ssl/certs", "/etc/os-release"),
)
# Not the whole of a Python's prefix, which may be a project's folder or a home.
_OF_PYTHON = ("bin", "lib", "lib64", "pyvenv.cfg", "share/zoneinfo")
_ETC = {
    "passwd": f"{_USER}:x:1000:1000::/tmp:/bin/sh\n",
    "group": f"{_USER}:x:1000:\n",
    "hosts": "127.0.0.1 localhost\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
}
_APART = (
    *("--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL"),
    *("--hostname", "localhost", "--new-session", "--die-with-parent"),
)
_OTHERWISE = (
    "Or grade in a container, as docs/sandbox.md shows. On a machine that is already disposable, "
    "--no-sandbox runs students' code with all your rights."
)


@cache
def bubblewrap() -> tuple[str, ...]:
    """The start of a command that has been seen to make a sandbox on this machine."""
    if sys.platform != "linux":
        raise LabkitError(f"The sandbox for students' code needs Linux. Move to it. {_OTHERWISE}")
    program = shutil.which("bwrap") or shutil.which("bwrap", path=Path(sys.prefix, "bin"))
    if not program:
        raise LabkitError(
            "Students' code runs in a sandbox, which needs bubblewrap. Install it with one of:\n"
            "    sudo apt install bubblewrap\n    conda install -c conda-forge bubblewrap\n"
            + _OTHERWISE
        )
    trial = ["--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "/bin/sh", "-c", ":"]
    for newer in (["--disable-userns"], []):  # which came with bubblewrap 0.8
        command = (program, *_APART, *newer)
        tried = subprocess.run([*command, *trial], capture_output=True, errors="replace")
        if tried.returncode == 0:
            return command
    raise LabkitError(
        f"bubblewrap cannot make a sandbox here. It says:\n    {tried.stderr.strip()}\n"
        "It needs user namespaces. On Ubuntu 24.04 an AppArmor profile allows them, and "
        f"docs/sandbox.md has it. {_OTHERWISE}"
    )


def command(found: Installation, scratch: Path, own: Path, hidden: Sequence[Path]) -> list[str]:
    """The words that put a command in the sandbox. `own` is a new folder, for /tmp and /etc."""
    mounts: dict[Path, list[str | Path]] = {
        Path("/proc"): ["--proc"],
        Path("/dev"): ["--dev"],
        Path("/tmp"): ["--bind", own / "tmp"],
        Path("/dev/shm"): ["--bind", own / "tmp"],
    }
    for name, text in _ETC.items():
        (own / name).write_text(text)
        mounts[Path("/etc", name)] = ["--ro-bind", own / name]
    (own / "empty").touch(0)
    secrets = [path.resolve() for path in (*hidden, *_private()) if path.exists()]
    for place in _outermost(_needed(found)):
        source = place.resolve()
        mounts[place] = ["--ro-bind", source]
        for secret in _outermost([path for path in secrets if path.is_relative_to(source)]):
            cover: list[str | Path] = (
                ["--tmpfs"] if secret.is_dir() else ["--ro-bind", own / "empty"]
            )
            mounts[place / secret.relative_to(source)] = cover
    if (samples := paths.DATA / "samples") not in secrets:
        mounts[samples] = ["--ro-bind", samples]
    mounts[scratch] = ["--bind", scratch]
    words: list[object] = [word for place in sorted(mounts) for word in (*mounts[place], place)]
    covers = [place for place, how in mounts.items() if how == ["--tmpfs"]]
    words += [word for place in (*covers, "/proc", "/dev", "/") for word in ("--remount-ro", place)]
    return [*bubblewrap(), *map(str, words), "--chdir", str(scratch), "--"]


def environment(found: Installation, scratch: Path, temporary: Path) -> dict[str, str]:
    imports = [entry for entry in sys.path if Path(entry).is_relative_to(found.home)]
    if not PACKAGE.parent.name.endswith("-packages"):
        imports.append(str(PACKAGE.parent))
    programs = [Path(sys.executable).parent, found.java.home / "bin", "/usr/bin", "/bin"]
    return {
        "PATH": os.pathsep.join(map(str, programs)),
        "HOME": str(scratch),
        "TMPDIR": str(temporary),
        "USER": _USER,
        "LANG": "C.UTF-8",
        "TZ": "UTC",
        "PYTHONHASHSEED": "0",
        "PYTHONPATH": os.pathsep.join(imports),
        "PYTHONUSERBASE": site.getuserbase(),
        "MPLBACKEND": "agg",
        "JAVA_HOME": str(found.java.home),
        "SPARK_HOME": str(found.home),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
        "LABKIT_CACHE": str(paths.cache_dir()),
        "LABKIT_ARCHIVE": "off",  # it is used, but never made
        "LABKIT_OFFLINE": "1",
    }


def shown_by(found: Installation, path: Path) -> Path | None:
    """The folder that sandboxed code needs and that `path` lies in, if there is one."""
    return next((place for place in _needed(found) if path.resolve().is_relative_to(place)), None)


def _needed(found: Installation) -> list[Path]:
    places = [Path(path) for pattern in _SYSTEM for path in glob(pattern)]
    places += [prefix / name for prefix in _prefixes() for name in _OF_PYTHON]
    places += [*_site_folders(), PACKAGE, found.home, found.java.home]
    places.append(archive.location(found).parent)
    return [name for path in places if path.exists() for name in (path, path.resolve())]


def _private() -> Iterator[Path]:
    """What is covered even where it lies in a folder that is needed."""
    yield Path.home()
    yield from (PACKAGE.parent / name for name in ("notebooks", "tests", ".git"))
    # The Python that this environment was made from may have a labkit of its own.
    others = (copy for at in _prefixes() for copy in at.glob("lib*/python*/*-packages/labkit"))
    for copy in (PACKAGE, *others, *(folder / "labkit" for folder in _site_folders())):
        yield copy / "_bundled"


def _prefixes() -> set[Path]:
    """Of this environment, and of each link on the way to the real interpreter."""
    program = Path(sys.executable)
    prefixes = {Path(sys.prefix), Path(sys.base_prefix)}
    while program.is_symlink():
        program = program.parent.resolve() / program.readlink()
        prefixes.add(program.parent.parent)
    return {prefix if ".." not in prefix.parts else prefix.resolve() for prefix in prefixes}


def _site_folders() -> list[Path]:
    user = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    return [Path(folder) for folder in (*site.getsitepackages(), *user)]


def _outermost(places: Sequence[Path]) -> list[Path]:
    given = set(places)
    return sorted(place for place in given if given.isdisjoint(place.parents))
