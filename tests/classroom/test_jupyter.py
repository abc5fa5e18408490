import asyncio
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest
from jupyter_client import BlockingKernelClient
from tornado.websocket import websocket_connect

get = build_opener(ProxyHandler({})).open


def listening(pid):
    process = psutil.Process(pid)
    assert process.status() != psutil.STATUS_ZOMBIE
    return [each for each in process.net_connections() if each.status == psutil.CONN_LISTEN]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """With its output redirected, for a user whose login shell resets PATH."""
    home = tmp_path_factory.mktemp("home")
    (home / ".profile").write_text("PATH=/usr/bin:/bin\n")
    private = {f"JUPYTER_{kind}_DIR": str(home / kind) for kind in ("CONFIG", "DATA", "RUNTIME")}
    environment = os.environ | private | {"HOME": str(home), "SHELL": "/bin/sh", "PATH": os.defpath}
    environment |= {"LABKIT_ARCHIVE": "off"}
    environment.pop("PYTHONHASHSEED", None)
    command = [sys.executable, "-m", "labkit", "lab", home / "course", "--no-browser"]
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            links = (re.search(r"(http://127\S+?)/(\S*)\?(token=\w+)", s) for s in process.stderr)
            address, page, token = next(filter(None, links)).groups()
            # It prints the link a moment before it listens.
            while not (sockets := listening(process.pid)):
                time.sleep(0.1)
            yield SimpleNamespace(
                address=address, page=page, token=token, sockets=sockets, home=home
            )
        finally:
            process.terminate()


def test_jupyterlab_serves_the_lessons_on_loopback_with_a_token(server):
    files = json.load(get(f"{server.address}/api/contents?{server.token}"))["content"]
    with pytest.raises(HTTPError, match="403"):
        get(f"{server.address}/api/contents")
    assert server.page == "lab/tree/Welcome.md"
    assert {"01_word_count.ipynb", "scripts"} <= {file["name"] for file in files}
    assert {each.laddr.ip for each in server.sockets} == {"127.0.0.1"}


def test_a_terminal_finds_labkit(server):
    name = json.load(get(f"{server.address}/api/terminals?{server.token}", data=b"{}"))["name"]

    async def ask():
        url = f"{server.address.replace('http', 'ws')}/terminals/websocket/{name}?{server.token}"
        terminal, shown = await websocket_connect(url), ""
        await terminal.write_message(json.dumps(["stdin", "command -v labkit; echo $((6*7))!\n"]))
        while "42!" not in shown:
            shown += str(json.loads(await terminal.read_message())[1])
        terminal.close()
        return shown

    assert str(Path(sys.executable).with_name("labkit")) in asyncio.run(
        asyncio.wait_for(ask(), 120)
    )


@pytest.mark.slow
def test_a_kernel_finds_every_key_of_a_shuffled_rdd(server):
    kernel = json.load(get(f"{server.address}/api/kernels?{server.token}", data=b"{}"))["id"]
    client = BlockingKernelClient()
    client.load_connection_file(str(server.home / f"RUNTIME/kernel-{kernel}.json"))
    client.start_channels()
    code = """
import labkit
counts = labkit.context("local[1]").parallelize(zip("abcdef", range(6))).reduceByKey(max, 5)
assert [counts.lookup(key) for key in "abcdef"] == [[n] for n in range(6)]
"""
    try:
        reply = client.execute(code, reply=True, timeout=180)["content"]
    finally:
        client.stop_channels()
    assert reply["status"] == "ok", reply
