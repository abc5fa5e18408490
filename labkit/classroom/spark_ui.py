"""The Jupyter server extension that opens the user's own Spark UIs, behind the server's login.

Jupyter's general proxy would not do. It serves any port, so another account's page could run as
if it were this server's; and Spark's executors page misreads an address with "proxy" in it.
"""

import base64
import hmac
import os
import re
from contextlib import suppress
from typing import Any

import psutil
from jupyter_server.base.handlers import JupyterHandler
from tornado import httpclient, web

from labkit.spark import ui

_STOPPED = (
    "This Spark has stopped. Run the notebook's cell with labkit.context() again for a new link."
)
_PASSED_ON = ("Content-Type", "Content-Disposition", "Content-Security-Policy", "Cache-Control")
# The pages of a cluster's master, its workers and its applications link to one another.
_NEIGHBOUR = re.compile(rb"""(?<=["'])http://127\.0\.0\.1:(\d+)/?""")


class SparkUI(JupyterHandler):
    @web.authenticated
    async def get(self, port: str, pid: str | None) -> None:
        if not (listener := _own_listener(int(port), pid and int(pid) or None)):
            self.set_status(410)
            self.set_header("Content-Type", "text/plain; charset=UTF-8")
            return await self.finish(_STOPPED)
        root = f"{self.base_url}spark-ui/"
        prefix, origin = f"{root}{port}-{listener[0]}", f"http://{listener[1]}:{port}"
        page = (self.request.uri or "").removeprefix(root).partition("/")[2]
        answer = await httpclient.AsyncHTTPClient().fetch(
            f"{origin}/{page}",
            headers={
                "Authorization": ui.authorization(os.environ[ui.KEY]),
                "X-Forwarded-Context": prefix,
            },
            follow_redirects=False,
            raise_error=False,
            request_timeout=120,
        )
        if place := answer.headers.get("Location"):
            return self.redirect(prefix + place.removeprefix(origin).removeprefix(prefix))
        self.set_status(answer.code)
        for name in filter(answer.headers.get, _PASSED_ON):
            self.set_header(name, answer.headers[name])
        body = answer.body
        if re.search("html|json", answer.headers.get("Content-Type", "")):
            body = _NEIGHBOUR.sub(root.encode() + rb"\1/", body)
        await self.finish(body or None)

    def check_xsrf_cookie(self) -> None:
        """JupyterHub asks a page's scripts for a token, which Spark's lack. They only read."""


def _own_listener(port: int, pid: int | None) -> tuple[int, str] | None:
    """The id and address of this user's JVM on `port`. If `pid` is given, no other will do."""
    for candidate in [pid] if pid else psutil.pids():
        with suppress(psutil.Error):
            process = psutil.Process(candidate)
            if process.uids().real == os.getuid() and process.name() == "java":
                for socket in process.net_connections("tcp"):
                    if socket.status == psutil.CONN_LISTEN and socket.laddr.port == port:
                        ip = socket.laddr.ip.removeprefix("::ffff:")
                        ip = "127.0.0.1" if ip in ("::", "0.0.0.0") else ip
                        return candidate, f"[{ip}]" if ":" in ip else ip
    return None


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: Any) -> None:
    # A cluster may outlive the server, so the key comes from the secret that Jupyter keeps.
    key = hmac.digest(server.cookie_secret, b"spark-ui", "sha384")
    os.environ[ui.KEY] = base64.urlsafe_b64encode(key).decode()
    server.io_loop.add_callback(_publish_address, server)  # by when it has chosen its port
    route = re.escape(server.base_url) + r"spark-ui/(\d{1,5})(?:-(\d{1,9}))?(?:/.*)?"
    server.web_app.add_handlers(".*", [(route, SparkUI)])


def _publish_address(server: Any) -> None:
    # A hub's server knows its public address only if the administrator has given it.
    on_hub = "JUPYTERHUB_USER" in os.environ
    home = os.environ.get("JUPYTERHUB_PUBLIC_URL") if on_hub else server.connection_url
    os.environ[ui.URL] = f"{(home or server.base_url).removesuffix('/')}/spark-ui/"
