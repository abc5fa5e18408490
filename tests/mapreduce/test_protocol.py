import subprocess
import sys
from pathlib import Path

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet

from labkit.errors import LabkitError
from labkit.mapreduce import mapreduce_pb2, network
from labkit.mapreduce.mapreduce_pb2 import Order, Report

ROOT = Path(__file__).parents[2]


def test_the_generated_code_is_in_step_with_the_proto(tmp_path):
    protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", f"-o{tmp_path / 'set'}"]
    subprocess.run([*protoc, "labkit/mapreduce/mapreduce.proto"], cwd=ROOT, check=True)
    (fresh,) = FileDescriptorSet.FromString((tmp_path / "set").read_bytes()).file
    for message in fresh.message_type:
        for field in message.field:
            field.ClearField("json_name")
    assert fresh == FileDescriptorProto.FromString(mapreduce_pb2.DESCRIPTOR.serialized_pb)
    (service,) = fresh.service
    assert f"{fresh.package}.{service.name}" == network.SERVICE
    assert [method.name for method in service.method] == [network.METHOD]


def test_the_generated_code_asks_for_no_particular_runtime():
    # A newer grpcio-tools than docs/developing.md names would refuse every older runtime.
    assert not hasattr(mapreduce_pb2, "_runtime_version")


@pytest.fixture
def no_token(tmp_path, monkeypatch):
    monkeypatch.delenv(network.TOKEN_VARIABLE, raising=False)
    monkeypatch.setenv("LABKIT_CACHE", str(tmp_path))


@pytest.mark.parametrize("address", ["0.0.0.0:1", "[::]:1", "192.0.2.1:1", "localhost.example:1"])
def test_any_address_but_loopback_needs_a_token(no_token, monkeypatch, address):
    with pytest.raises(LabkitError, match=network.TOKEN_VARIABLE):
        network.token_for(address)
    monkeypatch.setenv(network.TOKEN_VARIABLE, "secret")
    assert network.token_for(address) == "secret"


def test_loopback_has_a_token_that_only_this_user_can_read(no_token, tmp_path):
    (token,) = {network.token_for(address) for address in ("localhost:1", "[::1]:1", "1", ":1")}
    (file,) = tmp_path.glob("[!.]*")
    assert len(token) == 64 and file.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("address", ["", "localhost", "::1", "127.0.0.1:65536", "127.0.0.1:-1"])
def test_what_is_not_an_address(address):
    with pytest.raises(LabkitError, match="HOST:PORT"):
        network.split_address(address)


def test_a_worker_takes_no_order_from_a_driver_without_the_token(monkeypatch):
    # This driver takes any report, and signs its orders with a token of its own.
    check = network.is_signed
    monkeypatch.setattr(network, "is_signed", lambda m, *rest: type(m) is Report or check(m, *rest))
    server = network.Server("127.0.0.1:0", 1)
    serving = server.serving(lambda report: Order(action=Order.MAP), "another")
    with serving, pytest.raises(LabkitError, match="token"):
        network.Client(server.address, "mine").check_in(Report(worker="w"), tries=600)
