"""Stop an answer that calls labkit's own job, algorithm or solution in place of doing the work."""

import functools
import inspect
import re
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from labkit.grading.sandbox.messages import Ending, Stop

_JOBS = ("words", "cooccurrence", "ranking", "shuffle")
_ALGORITHMS = ("labkit.graph.lib.", "labkit.graph.pregel")
_WATCHED = (
    *(f"labkit.jobs.{name}" for name in _JOBS),
    *_ALGORITHMS,
    "labkit.mapreduce.examples.",
    "labkit.exercises.course",
    "labkit.exercises.checks_file",
    "labkit.exercises.solutions",
)
_COMMAND = re.compile(r"(?:^|[\s/])(labkit [a-z]+)")
_HERE = Path(__file__).resolve().parent


def hidden() -> list[Path]:
    """What students' code may not read: the commands, and all of `grading` but this folder."""
    rest = (path for path in _HERE.parent.iterdir() if path.name != "__init__.py")
    return [_HERE.parents[1] / "cli", *sorted(set(rest) - {_HERE})]


class Guard:
    """An import hook. A student may import these modules, as a lesson does, but not call them."""

    def __init__(self) -> None:
        self.algorithms = False
        """Whether the graph library's algorithms may be used just now."""
        self._hidden = {
            ".".join(path.with_suffix("").relative_to(_HERE.parents[2]).parts) for path in hidden()
        }
        for name, module in list(sys.modules.items()):
            if name.startswith(_WATCHED):
                self._guard(module)
        sys.meta_path.insert(0, self)
        sys.addaudithook(_refuse_commands)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name in self._hidden:
            raise _refusal(name)
        spec: Any = name.startswith(_WATCHED) and PathFinder.find_spec(name, path)
        if not spec:
            return None
        load = spec.loader.exec_module

        def load_and_guard(module: ModuleType) -> None:
            load(module)
            self._guard(module)

        spec.loader.exec_module = load_and_guard
        return spec

    def _guard(self, module: ModuleType) -> None:
        for name, function in inspect.getmembers(module, inspect.isfunction):
            if function.__module__ == module.__name__ and not name.startswith("_"):
                setattr(module, name, self._guarded(function))

    def _guarded(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            if not (self.algorithms and function.__module__.startswith(_ALGORITHMS)):
                raise _refusal(f"{function.__module__}.{function.__name__}")
            return function(*args, **kwargs)

        return guarded


def _refusal(name: str) -> Stop:
    return Stop(Ending.NOT_OWN, f"It uses {name}, which does the work that is asked of you.")


def _refuse_commands(event: str, details: tuple[Any, ...]) -> None:
    if event in ("subprocess.Popen", "os.system"):
        command = details[1] if event == "subprocess.Popen" else details
        words = [w.decode(errors="replace") if isinstance(w, bytes) else str(w) for w in command]
        if (found := _COMMAND.search(" ".join(words))) and found[1] != "labkit data":
            raise _refusal(f"`{found[1]}`")
