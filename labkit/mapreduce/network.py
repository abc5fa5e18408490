"""The gRPC at each end: a server for the driver, and a client for the worker.

The two share a token, and sign their messages with it. The token itself is never sent. A driver
can make a worker run any job file on its disk, so the worker needs this as much as the driver does.
"""

import hmac
import ipaddress
import os
import secrets
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from labkit import paths
from labkit.errors import LabkitError
from labkit.mapreduce.mapreduce_pb2 import Order, Report
from labkit.support import writing

os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # Read at import. The errors below say it better.

import grpc  # noqa: E402

TOKEN_VARIABLE = "LABKIT_MAPREDUCE_TOKEN"
SERVICE, METHOD = "labkit.mapreduce.v1.Driver", "CheckIn"
_CALL_SECONDS, _RETRY_SECONDS = 10, 0.1
_REFUSALS = (grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.UNIMPLEMENTED)
_CHANNEL = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 100),
    ("grpc.max_receive_message_length", -1),  # A map task may have a great many small files.
]


def split_address(address: str) -> tuple[str, int]:
    """The host and port of HOST:PORT. A port alone is on loopback."""
    host, _, port = address.rpartition(":")
    if not (port.isdecimal() and int(port) < 2**16) or (":" in host and host[0] != "["):
        raise LabkitError(f"{address!r} is not an address. Write HOST:PORT, as in 127.0.0.1:50051.")
    return "127.0.0.1" if host.lower() in ("", "localhost") else host, int(port)


def token_for(address: str) -> str:
    """The token that the user chose or, on loopback, one that is private to this user."""
    host, _ = split_address(address)
    if chosen := os.environ.get(TOKEN_VARIABLE):
        return chosen
    with suppress(ValueError):
        if ipaddress.ip_address(host.strip("[]")).is_loopback:
            # It keeps apart students who share a machine, and with it the default port.
            writing.write_secret(file := paths.cache_dir() / "mapreduce-token", secrets.token_hex())
            return file.read_text().strip()
    raise LabkitError(
        f"{host} is not a loopback address, so other machines could join in. Set {TOKEN_VARIABLE} "
        "to the same long secret for the driver and for every worker."
    )


def sign(message: Any, token: str, answering: bytes = b"") -> Any:
    """Fill in a message's signature. An order's also covers that of the report that it answers."""
    message.ClearField("signature")
    content = answering + message.SerializeToString()
    message.signature = hmac.digest(os.fsencode(token), content, "sha256")
    return message


def is_signed(message: Any, token: str, answering: bytes = b"") -> bool:
    claimed = message.signature
    return hmac.compare_digest(claimed, sign(message, token, answering).signature)


class Server:
    """Holds a port from the start, so that a port in use is found before any file is touched."""

    def __init__(self, address: str, threads: int) -> None:
        host, port = split_address(address)
        # Left to itself, gRPC would let two drivers share a port, and deal workers between them.
        self._server = grpc.server(ThreadPoolExecutor(threads), options=[("grpc.so_reuseport", 0)])
        try:
            self.address = f"{host}:{self._server.add_insecure_port(f'{host}:{port}')}"
        except RuntimeError:
            raise LabkitError(
                f"Cannot listen on {host}:{port}: the port is in use, or the address is not this "
                "machine's. Stop the other driver, or give another --address to the driver and "
                "its workers."
            ) from None

    @contextmanager
    def serving(self, answer: Callable[[Report], Order], token: str) -> Iterator[None]:
        def check_in(report: Report, context: grpc.ServicerContext) -> Order:
            if not is_signed(report, token):
                context.abort(grpc.StatusCode.UNAUTHENTICATED, "wrong token")
            return sign(answer(report), token, report.signature)

        method = grpc.unary_unary_rpc_method_handler(
            check_in, Report.FromString, Order.SerializeToString
        )
        service = grpc.method_handlers_generic_handler(SERVICE, {METHOD: method})
        self._server.add_generic_rpc_handlers([service])
        self._server.start()
        try:
            yield
        finally:
            self._server.stop(grace=1).wait()


class Client:
    """How a worker calls its driver."""

    def __init__(self, address: str, token: str) -> None:
        self._address, self._token = "{}:{}".format(*split_address(address)), token
        self._call = grpc.insecure_channel(self._address, _CHANNEL).unary_unary(
            f"/{SERVICE}/{METHOD}", Report.SerializeToString, Order.FromString
        )

    def check_in(self, report: Report, tries: int = 3) -> Order:
        for _ in range(tries):
            try:
                order = self._call(sign(report, self._token), timeout=_CALL_SECONDS)
            except grpc.RpcError as error:
                if error.code() not in _REFUSALS:
                    time.sleep(_RETRY_SECONDS)
                    continue
            else:
                if is_signed(order, self._token, report.signature):
                    return order
            raise LabkitError(
                f"The server at {self._address} does not share this worker's token. If it is your "
                f"driver, give both the same {TOKEN_VARIABLE}. If not, choose another --address."
            )
        raise LabkitError(
            f"The driver at {self._address} has gone: it died, or ended the job without this "
            "worker."
        )
