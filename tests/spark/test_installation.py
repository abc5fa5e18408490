"""Finding Java, Spark and Python. Nothing here starts a JVM."""

import os
import platform
import sys
from pathlib import Path

import pytest

import labkit
from labkit.errors import LabkitError
from labkit.spark import archive, installation
from labkit.spark.installation import find_installation
from tests.spark.helpers import fake_java, fake_spark, program

# The real interpreter, on a machine where Java is in none of the places that are searched.
NO_JAVA = """
import sys, labkit.spark.installation
labkit.spark.installation.USUAL_PLACES, sys.prefix = (), '/nowhere'
"""


@pytest.fixture
def bare(clean, tmp_path):
    clean.setenv("PATH", str(tmp_path / "bin"))
    clean.setattr(sys, "prefix", str(tmp_path / "env"))
    clean.setattr(installation, "USUAL_PLACES", (str(tmp_path / "jvm" / "*"),))
    return clean


def test_with_no_java_the_message_has_the_install_command(run, tmp_path):
    program(tmp_path / "bin" / "dnf", "")
    code = f"{NO_JAVA}from labkit.cli import main; main(['submit', 'job.py'])"
    (tmp_path / "job.py").touch()
    done = run(sys.executable, "-c", code, PATH=tmp_path / "bin")
    command = "brew install" if sys.platform == "darwin" else "sudo dnf install java-21"
    assert done.returncode == 1 and "no Java was found" in done.stderr and command in done.stderr
    assert len(done.stderr.splitlines()) == 2


def test_context_says_the_same(python, tmp_path):
    code = f"{NO_JAVA}import labkit\ntry: labkit.context()\nexcept Exception as e: print(repr(e))"
    assert python(code, PATH=tmp_path).startswith("LabkitError('Spark needs Java 17")


@pytest.mark.parametrize(
    ("system", "tool", "command"),
    [
        ("Darwin", "brew", "brew install openjdk@21"),
        ("Linux", "apt-get", "sudo apt install openjdk-"),
        ("Linux", "pacman", "sudo pacman -S"),
        ("Linux", "unheard-of", "adoptium.net"),
    ],
)
def test_each_system_has_its_install_command(bare, tmp_path, system, tool, command):
    program(tmp_path / "bin" / tool, "")
    bare.setattr(platform, "system", lambda: system)
    with pytest.raises(LabkitError, match=command):
        installation.find_java()


@pytest.mark.parametrize("version", ["1.8.0_402", "11.0.2", "22", "26.0.1"])
def test_an_unsupported_java_is_named_and_a_supported_one_preferred(bare, tmp_path, version):
    bare.setenv("JAVA_HOME", str(fake_java(tmp_path / "chosen", version)))
    with pytest.raises(LabkitError, match=r"but Java \d+ is at .*chosen"):
        installation.find_java()
    good = fake_java(tmp_path / "jvm" / "good", "21.0.1")
    assert installation.find_java() == (good, 21)


def test_java_25_needs_spark_4_2(bare, tmp_path):
    fake_java(tmp_path / "jvm" / "new", "25")
    assert installation.find_java("4.2.0").version == 25
    with pytest.raises(LabkitError, match="17 or 21"):
        installation.find_java("4.1.2")


def test_condas_java_is_found_without_activation_but_java_home_wins(bare, tmp_path):
    fake_java(tmp_path / "jvm" / "system", "17")
    own = fake_java(tmp_path / "env" / "lib" / "jvm", "21")
    assert installation.find_java().home == own
    bare.setenv("JAVA_HOME", str(fake_java(tmp_path / "chosen", "17")))
    assert installation.find_java().home == tmp_path / "chosen"


@pytest.mark.parametrize("java_home", [None, "usr"])
def test_a_stub_like_that_of_macos_is_asked_for_the_real_home(bare, tmp_path, java_home):
    says = f'    java.home = {tmp_path}/my jdk\nopenjdk version "21.0.2" 2024-01-16'
    program(tmp_path / "my jdk/bin/java", f"echo '{says}' >&2")
    program(tmp_path / "usr/bin/java", f'exec "${{JAVA_HOME:-{tmp_path}/my jdk}}/bin/java" "$@"')
    bare.setenv("PATH", str(tmp_path / "usr/bin"))
    if java_home:
        bare.setenv("JAVA_HOME", str(tmp_path / java_home))
    assert installation.find_java() == (tmp_path / "my jdk", 21)


def test_a_java_that_never_answers_is_passed_over(bare, tmp_path):
    program(tmp_path / "bin" / "java", "exec /bin/sleep 100")
    bare.setattr(installation, "_ANSWER_SECONDS", 0.1)
    good = fake_java(tmp_path / "jvm" / "good", "21.0.1")
    assert installation.find_java().home == good


@pytest.mark.parametrize(
    "start", ["labkit.context()", "main(['submit', 'job.py'], standalone_mode=False)"]
)
def test_a_jvm_that_hangs_is_stopped_and_named(run, tmp_path, start):
    program(fake_java(tmp_path / "jdk", "21") / "bin" / "java", "exec sleep 100")
    (tmp_path / "job.py").touch()
    code = (
        "import labkit.spark.jvm; from labkit.cli import main; labkit.spark.jvm.START_SECONDS = 1"
    )
    done = run(sys.executable, "-c", f"{code}; {start}", JAVA_HOME=tmp_path / "jdk")
    assert done.returncode == 1 and "Spark had not started after 1 seconds" in done.stderr


def test_a_script_does_not_wait_for_the_class_archive(python, tmp_path):
    """The stand-in for the archive's maker ends only when the test lets it."""
    os.mkfifo(gate := tmp_path / "gate")
    maker = program(tmp_path / "maker", f'echo "$@" > "{gate}"')
    code = f"""
        import sys
        from labkit.spark import archive, installation
        sys.executable = {str(maker)!r}
        archive.make_later(installation.find_installation())
    """
    python(code, LABKIT_CACHE=tmp_path, LABKIT_ARCHIVE="")
    assert gate.read_text() == "-m labkit.spark.make_archive\n"


def test_an_archive_in_the_shared_cache_comes_first(clean, found, tmp_path):
    clean.setenv("LABKIT_CACHE", str(tmp_path / "mine"))
    clean.setenv("LABKIT_SHARED_CACHE", str(tmp_path))
    own = archive.location(found)
    assert own.parent == tmp_path / "mine" / "jvm" and not archive.load(found)
    (tmp_path / "jvm").mkdir()
    (tmp_path / "jvm" / own.name).write_text('{"java": ["shared"], "bytes": 0}')
    assert archive.load(found).java == ["shared"]


def test_java_is_found_with_the_standard_library_alone(run, found):
    checkout = Path(labkit.__file__).parent.parent
    done = run(
        sys.executable,
        "-S",
        "-m",
        "labkit.spark.installation",
        PYTHONPATH=checkout,
        JAVA_HOME=found.java.home,
    )
    assert (done.returncode, done.stdout.strip()) == (0, str(found.java.home))


def test_native_windows_is_pointed_to_wsl(python):
    code = """
        import os, platform, labkit
        platform.system = lambda: "Windows"
        del os.sysconf
        try:
            labkit.context(memory="2g")
        except Exception as error:
            print(type(error).__name__, error)
    """
    said = python(code)
    assert said.startswith("LabkitError") and "WSL 2" in said and "README.md" in said


@pytest.mark.parametrize("fault", ["empty", "deleted", "another release"])
def test_a_broken_spark_home_is_passed_over_and_named(clean, tmp_path, fault):
    real = find_installation().home
    homes = {"empty": "", "deleted": tmp_path / "gone"}
    clean.setenv("SPARK_HOME", str(homes.get(fault, fake_spark(tmp_path / "old", "3.5.1"))))
    found = find_installation()
    assert found.home == real and found.passed_over[0].startswith("SPARK_HOME=")


def test_a_spark_home_of_the_same_release_wins(clean, tmp_path):
    clean.setenv("SPARK_HOME", str(fake_spark(tmp_path / "mine", find_installation().version)))
    found = find_installation()
    assert (found.home, found.passed_over) == (tmp_path / "mine", ())


def test_pyspark_python_wins_only_if_it_is_of_this_version(clean, tmp_path):
    same = program(tmp_path / "same", f'exec "{sys.executable}" "$@"')
    clean.setenv("PYSPARK_PYTHON", str(same))
    assert find_installation().python == str(same)
    for broken in (program(tmp_path / "other", "exit 1"), tmp_path / "missing"):
        clean.setenv("PYSPARK_PYTHON", str(broken))
        found = find_installation()
        assert found.python == sys.executable and "PYSPARK_PYTHON" in found.passed_over[0]
