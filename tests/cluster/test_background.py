"""`labkit cluster up`, `status` and `down`."""

import json
import re
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from labkit.cluster import master, running
from labkit.errors import LabkitError
from labkit.spark.installation import find_installation
from labkit.support import writing
from tests.cluster.driver import addresses, environment
from tests.spark.helpers import eventually, fake_spark, gone, program

SMALL = ("--workers", 1, "--memory", "600m")


@pytest.fixture
def labkit(tmp_path, monkeypatch):
    """Runs a command, with a cache and a temporary folder of its own."""
    monkeypatch.setenv("LABKIT_CACHE", str(tmp_path / "cache"))
    (tmp_path / "tmp").mkdir()

    def labkit(*words, **variables):
        return subprocess.run(
            [sys.executable, "-m", "labkit", *map(str, words)],
            env=environment(TMPDIR=tmp_path / "tmp", **variables),
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=600,
        )

    yield labkit
    running.down()


def keeper():
    return psutil.Process(json.loads(running._path("record.json").read_text())["keeper"])


def family(process):
    return [process, *process.children(recursive=True)]


@pytest.mark.slow
def test_up_a_job_and_down(labkit, tmp_path):
    (tmp_path / "book.txt").write_text("to be or not to be\n")
    (tmp_path / "spark-defaults.conf").write_text("spark.master.rest.enabled true\n")
    (tmp_path / "spark-env.sh").write_text("export SPARK_LOCAL_IP=0.0.0.0\n")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = labkit("cluster", "up", *SMALL, "--port", port, SPARK_CONF_DIR=".")
    assert done.returncode == 0, done.stderr
    [url] = done.stdout.splitlines()
    assert url.startswith("spark://127.0.0.1:") and url != f"spark://127.0.0.1:{port}"

    # The master and the worker each have a port and a web page. A fifth would be the REST port.
    assert list(addresses(keeper().pid).values()) == ["127.0.0.1"] * 4
    status = labkit("cluster", "status")
    assert status.returncode == 0 and url in status.stdout
    assert status.stdout.endswith("Worker       alive, 600m, 0 of 1 cores in use\n")
    assert labkit("cluster", "up", *SMALL).stdout == done.stdout
    assert "another size is up already" in labkit("cluster", "up").stderr

    job = labkit("wordcount", "book.txt", "--top=2", LABKIT_MASTER=url)
    assert (job.stdout, job.stderr) == ("be\t2\nto\t2\n", "")
    assert list((tmp_path / "tmp").glob("*/work/app-*")), "the job did not run on the worker"

    conf = Path(re.search("Secret +(.+)", status.stdout)[1])
    secret = re.search("secret=(.+)", conf.read_text())[1]
    assert len(secret) == 64 and conf.parents[1].stat().st_mode & 0o077 == 0
    (tmp_path / "stock.py").write_text(
        "import psutil, pyspark\n"
        "print(pyspark.SparkContext().range(5).sum())\n"
        "print([each.info for each in psutil.process_iter(['cmdline'])])\n"
    )
    found = find_installation()
    stock = [found.home / "bin/spark-submit", "--master", url, "--executor-memory", "600m"]
    stock += ["--properties-file", conf, tmp_path / "stock.py"]
    printed = subprocess.run(stock, env=found.environment(), capture_output=True, text=True).stdout
    assert printed.startswith("10\n") and "ExecutorBackend" in printed and secret not in printed
    logs = (tmp_path / "cache").glob("logs/*.log")
    assert sum("authentication enabled" in log.read_text() for log in logs) == 2

    started = family(keeper())
    assert labkit("cluster", "down").stdout == "The cluster is down.\n"
    assert eventually(lambda: all(map(gone, started)))
    assert eventually(lambda: not list((tmp_path / "tmp").iterdir()))
    assert labkit("cluster", "status").returncode == 1
    late = labkit("wordcount", "book.txt", "--master", url)
    assert late.returncode == 1 and f"No Spark master answers at {url}" in late.stderr


@pytest.mark.slow
def test_a_killed_keeper_takes_the_cluster_with_it_and_its_record_heals(labkit):
    running._path("record.json").write_text("what a power cut left")
    assert labkit("cluster", "up", *SMALL).returncode == 0
    started = family(keeper())
    keeper().kill()
    assert eventually(lambda: all(map(gone, started)))
    assert labkit("cluster", "status").stdout == "No cluster is up.\n"


def test_down_spares_a_process_that_has_the_old_keepers_number(labkit):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        record = running.Record(other.pid, "spark://127.0.0.1:1", "", 1, 1, "1g")
        stored = {"format": running.FORMAT, **record._asdict()}
        running._path("record.json").write_text(json.dumps(stored))
        done = labkit("cluster", "down")
        assert (done.returncode, done.stdout) == (0, "No cluster is up.\n")
        assert other.poll() is None and not running._path("record.json").exists()


def test_a_master_that_fails_to_start_is_quoted_and_nothing_stays_up(labkit, tmp_path, monkeypatch):
    from pyspark import __version__

    home = fake_spark(tmp_path / "spark", __version__)
    program(home / "bin" / "spark-class", "echo no room at the inn; exit 1")
    monkeypatch.setenv("SPARK_HOME", str(home))
    with pytest.raises(LabkitError, match=r"master did not start.\n +no room at the inn"):
        running.up(1, 1, "600m", 0)
    assert running.status() is None


def test_a_cluster_is_found_after_the_host_name_has_changed(labkit, monkeypatch):
    record = running.Record(1, "spark://127.0.0.1:1", "", 1, 1, "1g")
    keeping = writing.locked(running._path("keeper.lock"), "")
    with keeping, master.published(record.master, {"spark.a": "secret"}):
        stored = {"format": running.FORMAT, **record._asdict()}
        running._path("record.json").write_text(json.dumps(stored))
        monkeypatch.setattr(socket, "gethostname", lambda: "on-another-network")
        assert running.up(1, 1, "1g", 0) == record
        assert master.own_settings(record.master) == {"spark.a": "secret"}
        assert master.own_settings("spark://elsewhere.example:1") == {}


def test_the_secret_of_a_killed_cluster_is_not_used(labkit):
    folder = master.conf_dir("spark://127.0.0.1:1")
    folder.mkdir(parents=True)
    (folder / "spark-defaults.conf").write_text("spark.authenticate true")
    assert master.own_settings("spark://127.0.0.1:1") == {}
