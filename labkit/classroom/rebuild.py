"""Execute a solved lesson and store it in a form that changes only when the lesson does."""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError

from labkit import paths
from labkit.classroom.jupyter import kernel_environment
from labkit.errors import LabkitError
from labkit.exercises import Status, progress
from labkit.exercises.course import Lesson

_METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}


class _Client(NotebookClient):
    def _update_display_id(self, display_id: str, msg: Any) -> None:
        """Ignore updates, as nbval does: they hold what differs by machine, such as a link."""


def execute(notebook: Any, folder: Path) -> None:
    """Run every cell in a new kernel of this environment, with `folder` as its directory."""
    client = _Client(notebook, timeout=900, record_timing=False, coalesce_streams=True)
    # Unix sockets, which are private. Their paths must be short, and TMPDIR may be long.
    with TemporaryDirectory(prefix="labkit-kernel-", dir="/tmp") as sockets:
        kernel = client.create_kernel_manager()
        kernel.transport, kernel.ip = "ipc", f"{sockets}/socket"
        # The cells keep what they print. The kernel's own log may report a race as it shuts down.
        client.execute(cwd=str(folder), env=kernel_environment(), stderr=subprocess.DEVNULL)


def run_expecting(status: Status, lesson: Lesson, notebook: Any, folder: Path) -> None:
    """Run a copy of the lesson. No cell may fail, and every check must give this verdict."""
    names = [exercise.name for exercise in lesson.exercises]
    progress.update(folder, dict.fromkeys(names, ""))
    try:
        execute(notebook, folder)
    except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
        raise LabkitError(f"A cell of {lesson.path.name} failed.\n{error}") from error
    statuses = progress.read(folder)
    if others := [name for name in names if statuses[name] != status]:
        said = [text for text in _printed(notebook) if any(f" {n}: " in text for n in others)]
        said += [f"No cell ran labkit.check({name}).\n" for name in others if not statuses[name]]
        raise LabkitError(
            f'In {lesson.path.name}, the verdict on {", ".join(others)} should be "{status}".\n'
            + "".join(said).rstrip()
        )


def rebuild(lesson: Lesson) -> None:
    """Store the lesson's new outputs, unless a cell fails or an exercise does not pass."""
    tidy = [sys.executable, "-m", "ruff", "format", "--quiet", str(lesson.path)]
    if subprocess.run(tidy).returncode:
        raise LabkitError(
            f"ruff could not format {lesson.path}. `pip install ruff` if it is missing."
        )
    notebook = nbformat.read(lesson.path, as_version=4)
    notebook.nbformat_minor = 5
    clear_metadata(notebook)
    with TemporaryDirectory(prefix="labkit-rebuild-") as scratch:
        folder = Path(scratch)
        shutil.copytree(paths.NOTEBOOKS / "scripts", folder / "scripts")
        run_expecting(Status.PASSED, lesson, notebook, folder)
    for number, cell in enumerate(notebook.cells):
        cell.id = f"{lesson.number}-{number:03}"
        if cell.cell_type == "code":  # An empty display only holds a place for updates.
            cell.outputs = [output for output in cell.outputs if output.get("data") != {}]
    nbformat.write(notebook, lesson.path)


def clear_metadata(notebook: Any) -> None:
    """Keep only the cells' tags. The rest differs by editor, and widgets keep outputs in it."""
    notebook.metadata = nbformat.from_dict(_METADATA)
    for cell in notebook.cells:
        cell.metadata = {"tags": tags} if (tags := cell.metadata.get("tags")) else {}


def _printed(notebook: Any) -> list[str]:
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", ()))
    return [output.text for output in outputs if output.output_type == "stream"]
