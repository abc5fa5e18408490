"""The user's settings, and labkit's beneath them."""

import os
import sys
from types import SimpleNamespace

import pytest

import labkit
from labkit.errors import LabkitError
from labkit.spark import settings, ui


def test_options_are_settings_and_stop_at_the_script():
    words = "--master=local[3] --conf a=b=c --driver-memory 1g job.py --master x".split()  # noqa: SIM905
    asked, rest = settings.parse_options(words)
    assert asked == {"spark.master": "local[3]", "a": "b=c", "spark.driver.memory": "1g"}
    assert rest == ["job.py", "--master", "x"]


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["--mastr", "local"], "Unknown option --mastr"),
        (["--master"], "needs a value"),
        (["--conf", "novalue"], "KEY=VALUE"),
        (["--properties-file", "missing.conf"], "Could not read missing.conf"),
    ],
)
def test_a_bad_option_is_named(words, says):
    with pytest.raises(LabkitError, match=says):
        settings.parse_options(words)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_spark_defaults_are_read_however_they_were_saved(clean, tmp_path, encoding, ending):
    lines = [
        "spark.master\tlocal[3] ",
        "",
        "# spark.a 1",
        "spark.b = é \\",
        "   two",
        "spark.c:d\\:e\\u00e9",
    ]
    (tmp_path / "spark-defaults.conf").write_bytes(ending.join(lines).encode(encoding))
    expected = {"spark.master": "local[3]", "spark.b": "é two", "spark.c": "d:eé"}
    assert settings.from_environment(tmp_path) == (expected, [])


def test_the_more_particular_source_wins(clean, tmp_path):
    (tmp_path / "spark-defaults.conf").write_text("spark.master local[1]\nspark.a 1\nspark.b 1")
    clean.setenv("PYSPARK_SUBMIT_ARGS", "--master local[2] --conf spark.b=2 pyspark-shell")
    clean.setenv("LABKIT_MASTER", "local[3]")
    asked, _ = settings.from_environment(tmp_path)
    assert asked == {"spark.master": "local[3]", "spark.a": "1", "spark.b": "2"}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("LABKIT_MASTER", "local[0]"),
        ("SPARK_DRIVER_MEMORY", "lots"),
        ("SPARK_DRIVER_MEMORY", "900t"),
        ("PYSPARK_SUBMIT_ARGS", "--master 'local"),
        ("PYSPARK_SUBMIT_ARGS", "--driver-memory 4 pyspark-shell"),
        ("PYSPARK_SUBMIT_ARGS", "notebook"),
        ("SPARK_LOCAL_IP", ""),
    ],
)
def test_a_broken_variable_is_passed_over_and_named(clean, tmp_path, name, value):
    clean.setenv(name, value)
    asked, [note] = settings.from_environment(tmp_path)
    assert asked == {} and note.startswith(name)


def test_a_job_for_a_misspelt_cluster_does_not_run_locally_in_silence(clean, tmp_path, caplog):
    clean.setenv("LABKIT_MASTER", "spark://cluster.example")
    assert settings.over_environment({"spark.master": "local"}, tmp_path) and not caplog.text
    assert settings.over_environment({}, tmp_path) == {}
    assert "LABKIT_MASTER is not a master, so Spark runs on local[*]" in caplog.text


@pytest.mark.parametrize("given", [{"master": "locale"}, {"memory": "4"}, {"memory": "10m"}])
def test_a_broken_argument_is_refused(given):
    with pytest.raises(LabkitError, match="not"):
        labkit.context(**given)


def defaults(tmp_path, python="python", **asked):
    asked = {f"spark.{key}": value for key, value in asked.items()}
    return settings.with_defaults(asked, python, tmp_path, tmp_path)


def test_local_speed_ups_drop_out_for_a_cluster(tmp_path):
    chosen = defaults(tmp_path, master="spark://cluster.example:7077")
    assert not [key for key in chosen if ".python." in key or "dir" in key or "host" in key]
    assert "spark.authenticate" not in chosen


def test_the_daemon_drops_out_for_a_python_that_may_lack_labkit(tmp_path):
    assert "spark.python.daemon.module" not in defaults(tmp_path, python="/another/python")


def test_the_users_collector_is_not_contradicted(clean):
    assert "-XX:+UseParallelGC" in settings.java_tuning({})
    clean.setenv("JAVA_TOOL_OPTIONS", "-XX:+UseG1GC")
    assert "-XX:+UseParallelGC" not in settings.java_tuning({})


def test_spark_remote_is_not_dropped_in_silence(clean, tmp_path, caplog):
    clean.setenv("SPARK_REMOTE", "local")
    assert settings.from_environment(tmp_path)[1][0].startswith("SPARK_REMOTE is not used")
    settings.refuse_spark_connect()
    assert "SPARK_REMOTE is not used" in caplog.text and "SPARK_REMOTE" not in os.environ


def test_a_hubs_limits_cap_the_cores_and_the_memory(clean, tmp_path):
    clean.setenv("CPU_LIMIT", "0.5")
    clean.setenv("MEM_LIMIT", str(1500 * 2**20))
    assert "-XX:ActiveProcessorCount=1" in settings.java_tuning({})
    assert defaults(tmp_path)["spark.driver.memory"] == "1g"
    with pytest.raises(LabkitError, match="1500m, not 2g"):
        labkit.context(memory="2g")


def test_on_a_hub_whose_server_lacks_labkit_the_ui_is_shut(clean, tmp_path):
    clean.setattr(os, "environ", {"JUPYTERHUB_USER": "ada"})
    assert defaults(tmp_path)["spark.ui.filters"].endswith("JWSFilter")
    assert ui.link("http://127.0.0.1:4040") is None


@pytest.mark.parametrize(
    ("names", "name"),
    [
        ({"__session__": "/home/me/01_word_count.ipynb"}, "01_word_count"),
        ({"__vsc_ipynb_file__": "/home/me/v1.2 notes.ipynb"}, "v1.2 notes"),
        ({"__file__": "/home/me/job.py"}, "job.py"),
    ],
)
def test_an_application_is_named_after_its_notebook_or_script(clean, tmp_path, names, name):
    clean.setitem(sys.modules, "__main__", SimpleNamespace(**names))
    assert defaults(tmp_path)["spark.app.name"] == name
    assert defaults(tmp_path, **{"app.name": "mine"})["spark.app.name"] == "mine"
