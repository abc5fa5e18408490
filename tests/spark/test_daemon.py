"""The workers' daemon, with the test in the place of the JVM."""

import socket
import sys
from contextlib import suppress
from subprocess import PIPE, Popen
from tempfile import TemporaryDirectory

import psutil
from pyspark.serializers import UTF8Deserializer, read_int


def test_an_idle_worker_ends_quietly_when_the_jvm_hangs_up(found, env):
    with TemporaryDirectory(dir="/tmp") as sockets:  # A socket's path must be short.
        variables = {
            "SPARK_HOME": str(found.home),
            "PYTHON_UNIX_DOMAIN_ENABLED": "true",
            "PYTHON_WORKER_FACTORY_SOCK_DIR": sockets,
            "PYTHON_DAEMON_KILL_WORKER_ON_FLUSH_FAILURE": "1",
        }
        command = [sys.executable, "-m", "labkit.spark.daemon"]
        pipes = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE}
        with Popen(command, env=env | variables, **pipes) as daemon:
            with socket.socket(socket.AF_UNIX) as link, link.makefile("rb") as replies:
                link.connect(UTF8Deserializer().loads(daemon.stdout))
                worker = psutil.Process(read_int(replies))
            with suppress(psutil.NoSuchProcess):
                worker.wait(30)
            assert daemon.communicate(timeout=30)[1].decode() == ""
