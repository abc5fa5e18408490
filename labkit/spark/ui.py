"""Who may open a Spark UI, and at which link.

A Jupyter server that has loaded `labkit.classroom.spark_ui` gives its kernels and terminals a key.
A UI that they start answers only requests that are signed with that key, and the server signs
those of the user who is logged in to it.
"""

import base64
import hmac
import os
import secrets
from urllib.parse import urlsplit

KEY, URL = "LABKIT_UI_KEY", "LABKIT_UI_URL"
GUARDED = "spark.labkit.guardedUI"
"""The setting that marks a context which was started with `settings()`."""
FILTER = "org.apache.spark.ui.JWSFilter"


def key() -> str | None:
    """The key for a UI that this process starts, or None if it is to open without one."""
    if "JUPYTERHUB_USER" in os.environ:
        # A hub is shared, so a UI stays shut even if the server has no way to open it.
        os.environ.setdefault(KEY, secrets.token_urlsafe(48))
    return os.environ.get(KEY)


def settings() -> dict[str, str]:
    chosen = {GUARDED: "true", "spark.ui.killEnabled": "false"}
    if secret := key():
        chosen |= {"spark.ui.filters": FILTER, f"spark.{FILTER}.param.secretKey": secret}
    return chosen


def authorization(secret: str) -> str:
    """The Authorization header that Spark's filter accepts: a JSON Web Token, signed by HS256."""
    signed = f"""{_encoded(b'{"alg":"HS256"}')}.{_encoded(b'{"sub":"labkit"}')}"""
    signature = hmac.digest(base64.urlsafe_b64decode(secret), signed.encode(), "sha256")
    return f"Bearer {signed}.{_encoded(signature)}"


def link(address: str, pid: int | None = None) -> str | None:
    """Where a browser finds the UI that the JVM `pid` serves at `address`, if it can."""
    if not key():
        return address
    place = f"{urlsplit(address).port}-{pid}" if pid else urlsplit(address).port
    return f"{os.environ[URL]}{place}/" if URL in os.environ else None


def _encoded(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
