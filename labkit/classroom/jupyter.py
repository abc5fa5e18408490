"""Open JupyterLab on a folder."""

import os
import platform
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from labkit.errors import LabkitError
from labkit.exercises import progress

# Turns off JupyterLab's news, whose prompt would cover the welcome page, and renders Markdown.
_CONFIG = Path(__file__).with_name("jupyter_config")


def launch(folder: Path, options: Sequence[str], hub: bool = False) -> NoReturn:
    """Become JupyterLab: on loopback with a token, or with `hub` as a JupyterHub asks."""
    if hub and "JUPYTERHUB_SERVICE_URL" not in os.environ:
        raise LabkitError("--hub is for a JupyterHub to run, as its c.Spawner.cmd.")
    # Jupyter refuses a setting that is given twice, and the user's own wins.
    given = {
        option.lstrip("-").split("=")[0].split(".")[-1].replace("-", "_") for option in options
    }
    settings = _settings(folder.resolve(), hub).items()
    flags = [f"--{key}={value}" for key, value in settings if key.split(".")[1] not in given]
    configs = filter(None, [os.environ.get("JUPYTER_CONFIG_PATH"), str(_CONFIG)])
    environment = kernel_environment() | {
        "JUPYTER_PREFER_ENV_PATH": "1",
        "JUPYTER_CONFIG_PATH": os.pathsep.join(configs),
    }
    server = "jupyterhub.singleuser" if hub else "jupyterlab"
    os.chdir(folder)
    os.execve(sys.executable, [sys.executable, "-P", "-m", server, *flags, *options], environment)


def kernel_environment() -> dict[str, str]:
    return os.environ | {
        # Terminals and kernels should find this environment, activated or not.
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")]),
        # `rdd.lookup` hashes its key on the driver, which must agree with the workers. Python
        # reads the seed only as it starts, so labkit.context() would be too late to set it.
        "PYTHONHASHSEED": "0",
    }


def _settings(folder: Path, hub: bool) -> dict[str, Any]:
    shell = shlex.quote(os.environ.get("SHELL") or "sh")
    settings: dict[str, Any] = {
        "ServerApp.root_dir": folder,
        "ServerApp.contents_manager_class": "labkit.classroom.welcome.Contents",
        # A server that is not on a terminal would start a login shell, and that resets PATH.
        "ServerApp.terminado_settings": f"shell_command={shell}",
    }
    if progress.workspace_of(folder) == folder:
        settings["ServerApp.default_url" if hub else "LabApp.default_url"] = "/lab/tree/Welcome.md"
    if hub:
        return settings
    return settings | {
        "ServerApp.ip": "127.0.0.1",
        # WSL and containers often have no other user.
        "ServerApp.allow_root": True,
        # A browser on Windows cannot open a redirect file that is inside WSL.
        "ServerApp.use_redirect_file": "microsoft" not in platform.release().lower(),
    }
