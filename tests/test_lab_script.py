"""./lab, with stand-ins for Python, pip and conda that record how they were called."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PYTHON = """#!/bin/sh
case "$*" in
-c*) ;;
*spark.installation) [ -z "$NO_JAVA" ] || { echo "Install Java: one command" >&2; exit 1; } ;;
"-m venv"*) mkdir -p "$3/bin" && cp "$0" "$3/bin/python" && echo venv >>"$CALLS" ;;
"-m pip"*) echo pip >>"$CALLS"; [ -z "$PIP_DIES" ] ;;
*) echo "$*" ;;
esac
"""
CONDA = """#!/bin/sh
mkdir -p "$5/bin" && cp "$(dirname "$0")/python3" "$5/bin/python" && echo "conda:$7" >>"$CALLS"
"""


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "my lab é"
    (folder / "bin").mkdir(parents=True)
    for name in ("lab", "pyproject.toml"):
        shutil.copy(ROOT / name, folder)
    for tool in ["cat", "cksum", "cp", "dirname", "grep", "mkdir", "ps", "rm", "uname"]:
        (folder / "bin" / tool).symlink_to(shutil.which(tool))
    stand_in(folder, "python3", PYTHON)
    return folder


def stand_in(checkout, name, script):
    (checkout / "bin" / name).unlink(missing_ok=True)
    (checkout / "bin" / name).write_text(script)
    (checkout / "bin" / name).chmod(0o755)


def lab(checkout, *arguments, **environment):
    calls = checkout / "calls"
    calls.write_text("")
    environment |= {"PATH": str(checkout / "bin"), "CALLS": str(calls)}
    command = [checkout / "lab", *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    done.calls = calls.read_text().split()
    return done


def test_it_installs_once_and_passes_its_arguments_on(checkout):
    first = lab(checkout)
    assert first.calls == ["venv", "pip"]
    assert first.stdout == f"-P -m labkit lab {checkout.resolve()}/work\n"
    second = lab(checkout, "test", "--all")
    assert (second.calls, second.stdout) == ([], "-m pytest --all\n")
    assert lab(checkout, "data", "list").stdout == "-P -m labkit data list\n"


def test_an_interrupted_install_starts_again(checkout):
    assert lab(checkout, PIP_DIES="yes").returncode == 1
    (checkout / ".venv/half-written").touch()
    assert lab(checkout).calls == ["venv", "pip"]
    assert not (checkout / ".venv/half-written").exists()


def test_new_dependencies_go_into_the_environment_that_is_there(checkout):
    lab(checkout)
    (checkout / ".venv/mine").touch()
    (checkout / "pyproject.toml").write_text("changed")
    assert lab(checkout, PIP_DIES="yes").returncode == 1
    assert lab(checkout).calls == ["pip"]
    assert (checkout / ".venv/mine").exists()


@pytest.mark.parametrize("conda", ["conda", "mamba", "micromamba"])
def test_with_no_java_conda_builds_the_environment(checkout, conda):
    stand_in(checkout, conda, CONDA)
    done = lab(checkout, NO_JAVA="yes")
    assert (done.returncode, done.calls) == (0, ["conda:environment.yml", "pip"])


def test_with_neither_it_gives_the_install_command(checkout):
    done = lab(checkout, NO_JAVA="yes")
    assert (done.returncode, done.calls) == (1, [])
    assert "Install Java: one command" in done.stderr


def python_that_is(checkout, name, pretence):
    """A stand-in whose `-c` is run by a real Python, altered by the code `pretence`."""
    code = shlex.quote(f"import sys, sysconfig; {pretence}; exec(sys.argv[1])")
    script = PYTHON.replace("-c*) ;;", f'-c*) exec {shlex.quote(sys.executable)} -c {code} "$2" ;;')
    stand_in(checkout, name, script.replace("echo venv", f"echo {name}"))


@pytest.mark.parametrize(
    "pretence",
    [
        "sys.version_info = (3, 15, 0)",
        "sys.version_info = (3, 10, 9)",
        "sys.implementation.name = 'pypy'",
        "sys.maxsize = 2**31 - 1",
        "sysconfig.get_config_vars()['Py_GIL_DISABLED'] = 1",
        "sys.modules['ensurepip'] = None",
    ],
)
def test_a_python_that_works_is_preferred(checkout, pretence):
    python_that_is(checkout, "python3", pretence)
    python_that_is(checkout, "python3.13", "sys.version_info = (3, 13, 1)")
    assert lab(checkout).calls == ["python3.13", "pip"]


def test_with_only_too_new_a_python_it_says_so_or_turns_to_conda(checkout):
    python_that_is(checkout, "python3", "sys.version_info = (3, 15, 0)")
    done = lab(checkout)
    assert (done.returncode, done.calls) == (1, [])
    assert "Python 3.11 to 3.14" in done.stderr
    stand_in(checkout, "conda", CONDA)
    assert lab(checkout).calls == ["conda:environment.yml", "pip"]


def test_native_windows_is_sent_to_wsl(checkout):
    stand_in(checkout, "uname", "#!/bin/sh\necho MINGW64_NT-10.0")
    assert "WSL 2" in lab(checkout).stderr
