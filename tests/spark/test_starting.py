"""Machines as students have them. Each test starts a Python and a JVM of its own."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import psutil
import pytest

import labkit
from labkit.spark import archive, installation
from tests.spark.helpers import ANSWER, JOB, eventually, fake_java, fake_spark, gone, program

pytestmark = pytest.mark.slow
START = f"import labkit; sc = labkit.context(); {JOB}"
CHECKOUT = Path(labkit.__file__).parent.parent
PACKAGES = Path(sysconfig.get_path("purelib"))


def link_all(source, target, but=()):
    target.mkdir(parents=True, exist_ok=True)
    for entry in source.iterdir():
        if entry.name not in but:
            (target / entry.name).symlink_to(entry)


@pytest.mark.parametrize("homes", ["empty", "other releases"])
def test_it_starts_with_everything_set_wrongly(python, env, tmp_path, homes):
    """Bad homes, submit arguments with no pyspark-shell, and another python3 first on PATH."""
    program(tmp_path / "bin" / "python3", "echo Python 2.7 >&2; exit 1")
    wrong = {"JAVA_HOME": tmp_path / "bin", "SPARK_HOME": ""}
    if homes == "other releases":
        wrong["JAVA_HOME"] = fake_java(tmp_path / "java", "11.0.2")
        wrong["SPARK_HOME"] = fake_spark(tmp_path / "spark", "3.5.1")
        wrong["PYSPARK_PYTHON"] = "python3"
    before = set(tmp_path.iterdir())
    table = "labkit.session().range(1).count()" if homes == "empty" else ""
    said = python(
        f"{START}; print(sc.master); {table}",
        PYSPARK_SUBMIT_ARGS="--master local[3]",
        PATH=f"{tmp_path / 'bin'}:{env['PATH']}",
        **wrong,
    )
    assert said.split() == [ANSWER, "local[3]"]
    assert set(tmp_path.iterdir()) == before


def test_a_local_start_does_nothing_for_clusters(python):
    code = """
        import sys, labkit
        sc = labkit.context()
        labkit.read_text(labkit.__file__)
        print(sc._jsc.sc().dagScheduler().numTotalJobs(), sc.listFiles)
        print([n for n in ("joining", "master") if f"labkit.cluster.{n}" in sys.modules])
    """
    assert python(code).splitlines() == ["0 []", "[]"]


def test_the_users_own_settings_and_collector_win(python, tmp_path):
    (tmp_path / "spark-defaults.conf").write_text(
        "spark.sql.shuffle.partitions 7\nspark.driver.memory 700m\n"
        "spark.driver.extraJavaOptions -XX:+UseSerialGC -Dmine=yes\n"
    )
    code = f"""
        {START}
        print(sc.getConf().get("spark.sql.shuffle.partitions"), sc._jvm.System.getProperty("mine"))
        assert "shuffle.partitions" not in sc._jvm.System.getProperty("sun.java.command")
        print(600 < sc._jvm.Runtime.getRuntime().maxMemory() / 2**20 <= 700)
    """
    assert python(code, SPARK_CONF_DIR=tmp_path).split() == [ANSWER, "7", "yes", "True"]


@pytest.mark.parametrize(
    ("name", "hosts"),
    [
        ("unlisted", "127.0.0.1 localhost"),
        ("my_laptop", "127.0.0.1 my_laptop localhost"),
        ("moved", "127.0.0.1 localhost\n203.0.113.9 moved"),
    ],
)
def test_the_host_name_does_not_matter(run, python, tmp_path, name, hosts):
    """Inside namespaces with a name, a hosts file and a network (loopback alone) of their own."""
    (tmp_path / "hosts").write_text(hosts + "\n")
    prepare = f"""
import fcntl, os, socket, struct, subprocess, sys
socket.sethostname({name!r})
subprocess.run(["mount", "--bind", "hosts", "/etc/hosts"], check=True)
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH14x", b"lo", 1))  # bring loopback up
os.execv(sys.argv[1], sys.argv[1:])
"""
    inside = [
        "unshare",
        "--map-root-user",
        "--uts",
        "--mount",
        "--net",
        sys.executable,
        "-c",
        prepare,
    ]
    if sys.platform != "linux" or run("env", *inside, "/bin/true").returncode:
        pytest.skip("this system does not allow the namespaces in which a host name can be changed")
    assert python(f"{START}; print(sc.range(4).repartition(2).count())", before=inside).split() == [
        ANSWER,
        "4",
    ]


def test_odd_characters_in_every_path_and_an_archive_made_there(python, found, tmp_path):
    """The first start makes the class archive; the second uses it; a damaged one is left out."""
    odd = tmp_path / "Zoë's course"
    link_all(PACKAGES, odd / "packages", but=["pyspark"])
    link_all(found.home, odd / "packages" / "pyspark", but=["__pycache__"])
    (odd / "labkit").symlink_to(CHECKOUT / "labkit")
    (odd / "python").symlink_to(sys.executable)
    temporary, cache = tmp_path / "tmp [1], é", tmp_path / "cache [1], é"
    temporary.mkdir()
    code = f"""
        {START}
        assert "Zoë" in sc._jvm.System.getProperty("java.class.path")
        jvm = sc._jvm.java.lang.ProcessHandle.current().pid()
        import psutil
        if hasattr(psutil.Process, "memory_maps"):
            print(any("/jvm/spark-" in m.path for m in psutil.Process(jvm).memory_maps()))
    """
    machine = {
        "program": odd / "python",
        "PYTHONPATH": f"{odd}:{odd / 'packages'}",
        "LC_ALL": "C",
        "TMPDIR": temporary,
        "LABKIT_CACHE": cache,
    }
    assert python(code, **machine, LABKIT_ARCHIVE="").split() in ([ANSWER, "False"], [ANSWER])
    assert eventually(lambda: list(cache.glob("jvm/spark-*.json")), 400)
    assert python(code, **machine).split() in ([ANSWER, "True"], [ANSWER])
    [classes] = cache.glob("jvm/*.jsa")
    classes.chmod(0o600)
    os.truncate(classes, 2**20)
    assert python(code, **machine).split() in ([ANSWER, "False"], [ANSWER])


def test_it_starts_with_a_cache_that_cannot_be_written(python, tmp_path):
    (tmp_path / "file").touch()
    assert python(START, LABKIT_CACHE=tmp_path / "file" / "cache", LABKIT_ARCHIVE="") == ANSWER


def test_it_starts_on_another_java(python, found):
    homes = filter(None, map(installation._inspect_java, installation._java_programs()))
    versions = set(installation.supported_javas(found.version)) - {found.java.version}
    others = [java for java in homes if java.version in versions]
    if not others:
        pytest.skip("only one supported Java is installed")
    said = python(f"{START}; print(sc._jvm.Runtime.version().feature())", JAVA_HOME=others[0].home)
    assert said.split() == [ANSWER, str(others[0].version)]


def test_a_spark_installed_outside_pip_is_found(python, found, tmp_path):
    home, packages = tmp_path / "spark", tmp_path / "packages"
    link_all(PACKAGES, packages, but=["pyspark", "py4j"])
    link_all(found.home / "python", home / "python", but=["pyspark"])
    (home / "python" / "pyspark").mkdir()
    link_all(PACKAGES / "pyspark", home / "python" / "pyspark", but=["jars", "bin", "__pycache__"])
    for folder in ("bin", "jars"):
        (home / folder).symlink_to(found.home / folder)
    (tmp_path / "python").symlink_to(Path(sys.executable).resolve())
    code = f"import sys; sys.path[:] = [p for p in sys.path if 'site-packages' not in p]; {START}"
    said = python(
        f"{code}; print(sys.modules['pyspark'].__file__)",
        program=tmp_path / "python",
        PYTHONPATH=f"{CHECKOUT}:{packages}",
        SPARK_HOME=home,
    )
    assert said.splitlines() == [ANSWER, str(home / "python" / "pyspark" / "__init__.py")]


def test_a_jvm_that_will_not_start_is_explained(run):
    code = "import labkit\ntry: labkit.context()\nexcept Exception as e: print(repr(e))"
    said = run(sys.executable, "-c", code, JAVA_TOOL_OPTIONS="-Xss1").stdout
    assert said.startswith("LabkitError") and "stack size" in said


def test_too_large_a_collect_is_explained_and_more_memory_can_be_had(python):
    code = """
        import os, labkit
        from labkit.display.explain import explain
        big = lambda sc: sc.range(100, numSlices=25).map(lambda _: os.urandom(2_500_000))
        sc = labkit.context("local[1]", memory="600m")
        try:
            big(sc).collect()
        except Exception as error:
            print(explain(error))
        sc.stop()
        print(len(big(labkit.context("local[1]", memory="1200m")).collect()))
    """
    said = python(code)
    assert said.startswith("The result is too large") and "memory=" in said and said.endswith("100")


def is_daemon(process):
    try:
        return "labkit.spark.daemon" in process.cmdline()
    except psutil.NoSuchProcess:  # The JVM also runs short commands, such as chmod.
        return False


@pytest.mark.parametrize("end", ["exit", "kill"])
def test_nothing_outlives_python(env, tmp_path, end):
    code = f"{START}; print(sc.getCheckpointDir(), flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], env=env, process_group=0, **pipes) as owner:
        assert owner.stdout.readline().strip() == ANSWER
        scratch = Path(owner.stdout.readline().strip().removeprefix("file:")).parent.parent
        started = psutil.Process(owner.pid).children(recursive=True)
        assert scratch.is_dir() and any(map(is_daemon, started))
        if end == "kill":
            os.killpg(owner.pid, 9)  # as Jupyter does
        else:
            owner.communicate("\n")
    assert eventually(lambda: all(map(gone, started)) and not scratch.exists())


def test_an_archive_is_for_one_spark_and_one_java(found, tmp_path):
    from dataclasses import replace

    other = replace(found, java=installation.Java(fake_java(tmp_path, "17"), found.java.version))
    assert archive.location(other) != archive.location(found) and not archive.load(other)
