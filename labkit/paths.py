"""Where labkit keeps things: the lessons and data that it ships, and the user's cache."""

import os
from pathlib import Path

from labkit.errors import LabkitError

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries these folders inside the package; a checkout has them beside it.
_SHIPPED = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent
NOTEBOOKS = _SHIPPED / "notebooks"
DATA = _SHIPPED / "data"
DOCS = _SHIPPED / "docs"


def cache_dir() -> Path:
    """The folder for downloads and anything else that can be made again. It may not exist yet."""
    if chosen := os.environ.get("LABKIT_CACHE"):
        return Path(chosen).expanduser().resolve()
    from platformdirs import user_cache_path

    return user_cache_path("labkit")


def log_folder() -> Path:
    return cache_dir() / "logs"


def sample(name: str) -> str:
    """The path of a built-in sample, a file or a folder. It needs no network."""
    samples = DATA / "samples"
    if not (samples / name).exists():
        known = ", ".join(sorted(path.name for path in samples.iterdir()))
        raise LabkitError(f"There is no built-in sample called {name!r}. There are: {known}.")
    return str(samples / name)
