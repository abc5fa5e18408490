"""Bring corrected lessons, or a reissued assignment, into a workspace."""

import hashlib
import json
import mimetypes
import os
import re
import shlex
import shutil
import textwrap
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any
from uuid import uuid4

from labkit.classroom import merge, workspace
from labkit.errors import LabkitError
from labkit.exercises import course, progress
from labkit.support.writing import locked, os_errors, replacing

_NOT_ISSUED = {"__MACOSX", "__pycache__", ".DS_Store", ".ipynb_checkpoints"}
_STUDENTS_OWN = (progress.BACKUPS + "/", f"{progress.STATE}/progress.", f"{workspace.ORIGINALS}/")

_Merged = tuple[bytes, list[str]] | None
"""A file's new content and what has changed in it, or None if it cannot be merged."""


@dataclass
class _Step:
    """What an update does about one of the workspace's files."""

    name: Path
    found: bytes | None
    """What the file held when this was planned."""
    original: str | None = None
    """The version to remember as given: its text, or a digest if it is not one to merge."""
    target: Path | None = None
    """The file to write, if any. With no `content` it is removed."""
    content: bytes | None = None
    says: list[str] = field(default_factory=list)


def locate(folder: Path | None, reissue: Path | None) -> tuple[Path, Path | None]:
    """The workspace and the reissue that are meant, by someone who may be outside the workspace."""
    if reissue and not folder and not progress.workspace_of(Path.cwd()):
        if reissue.is_dir():
            folder = reissue
        else:
            name = _top(reissue).name
            folder = next(filter(Path.is_dir, [Path(name), reissue.with_name(name)]), None)
    found = workspace.locate(folder)
    return found, None if reissue and reissue.resolve() == found else reissue


def update(folder: Path, reissue: Path | None = None) -> list[str]:
    """Update the workspace, and say what changed."""
    if not reissue and workspace.assignment(folder):
        command = waiting(folder) or "labkit update ZIP"
        return [f"An assignment changes only if your instructor reissues it. Then run: {command}"]
    with (
        os_errors(f"Cannot update {folder}"),
        locked(folder / progress.STATE / "update.lock", "Another labkit update is running here."),
    ):
        steps = _plan(folder, reissue)
        backup = _apply(folder, steps)
        if reissue:  # No zip that is older than this is a waiting update.
            (folder / workspace.ASSIGNMENT).touch()
    if not any(step.target for step in steps):
        return ["Everything is up to date."]
    lines = []
    for step in (step for step in steps if step.says):
        lines.append(str(step.name))
        lines += (
            textwrap.fill(s, 96, initial_indent="  ", subsequent_indent="    ") for s in step.says
        )
    if any(step.target and step.name.parts[0] == progress.STATE for step in steps):
        lines.append("The assignment's checks or marks have changed. Run your checks again.")
    if backup:
        lines.append(f"\nYour files, as they were, are in {backup}")
        lines.append("If one is open in JupyterLab, choose File > Reload from Disk. If you save")
        lines.append("the old copy over it instead, nothing is lost: run this command again.")
    return lines


def waiting(folder: Path) -> str | None:
    """The command that would bring corrections to this workspace, if there are any."""
    if not workspace.assignment(folder):
        return "labkit update" if any(step.target for step in _plan(folder, None)) else None
    issued = (folder / workspace.ASSIGNMENT).stat().st_mtime
    zips = [file for place in (folder, folder.parent) for file in place.glob("*.zip")]
    for file in sorted(filter(Path.is_file, zips), key=lambda file: -file.stat().st_mtime):
        with suppress(LabkitError, OSError):  # It is some other zip.
            changed = file.stat().st_mtime > issued and any(s.target for s in _plan(folder, file))
            return shlex.join(["labkit", "update", str(file)]) if changed else None
    return None


def _plan(folder: Path, reissue: Path | None) -> list[_Step]:
    if not reissue:
        files = {name: make().encode() for name, make in workspace.handouts(folder).items()}
        return [_step(folder, name, content) for name, content in files.items()]
    files = _reissued(folder, reissue)
    # The old checks go last, as they are the originals in a workspace of labkit 0.1.0.
    names = sorted(files, key=lambda name: name.parts[0] == progress.STATE)
    steps = [_step(folder, name, files[name]) for name in names]
    for name in workspace.handouts(folder).keys() - files.keys():
        steps.append(
            _Step(name, None, says=["No longer in the assignment. Yours is left as it is."])
        )
    for file in (folder / course.HANDED_OUT).rglob("*.*"):
        if (name := file.relative_to(folder)) not in files and _NOT_ISSUED.isdisjoint(name.parts):
            steps.append(_Step(name, file.read_bytes(), target=name))
    return steps


def _apply(folder: Path, steps: list[_Step]) -> Path | None:
    """Back up every file that will change, and then change them. Return the backup, if any."""
    replaced = [step.target for step in steps if step.target and (folder / step.target).exists()]
    backup = workspace.new_backup(folder) if replaced else folder
    for name in replaced:
        (backup / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(folder / name, backup / name)
    for step in steps:
        if step.target == step.name and _read(folder / step.name) != step.found:
            raise LabkitError(f"{step.name} was saved during the update. Close it, and try again.")
        # A version is remembered last, so that an update which is cut short can be run again.
        earlier = workspace.originals(folder, step.name)
        if step.target:
            _replace(folder / step.target, step.content)
        if step.original and earlier[-1:] != [step.original]:
            workspace.remember(folder, step.name, earlier, step.original)
    return backup if replaced else None


def _replace(file: Path, content: bytes | None) -> None:
    if content is None:
        return file.unlink()
    with replacing(file.resolve()) as draft:
        draft.write_bytes(content)
        if file.exists():
            shutil.copymode(file, draft)


def _read(file: Path) -> bytes | None:
    return file.read_bytes() if file.exists() else None


def _step(folder: Path, name: Path, issued: bytes) -> _Step:
    found = _read(folder / name)
    if name.parts[0] == progress.STATE:
        return _Step(name, found, None, name if found != issued else None, issued)
    merger = {".ipynb": _merge_notebook, ".py": _merge_script}.get(name.suffix)
    original = _text(issued) if merger else _digest(issued)
    if found is None:
        return _Step(name, found, original, name, issued, ["Added."])
    versions = workspace.originals(folder, name)
    if found == issued or versions == [original]:
        return _Step(name, found, original)
    if merger and (merged := merger(versions, found, original)):
        content, says = merged
        return _Step(name, found, original, name if says else None, content, says)
    if versions[-1:] == [original]:  # The student has been offered this version before.
        return _Step(name, found)
    if not merger and (_is_instructors(name) or _digest(found) in versions):
        return _Step(name, found, original, name, issued, ["Replaced."])
    says = [
        f"{merge.KEPT_BOTH}: the correction could not be merged safely with your changes. "
        f"Your file is as you left it, and the corrected one is {name}.new"
    ]
    return _Step(name, found, original, Path(f"{name}.new"), issued, says)


def _is_instructors(name: Path) -> bool:
    """Whether a file is for reading, and not for a student to fill in."""
    is_picture = (mimetypes.guess_type(name)[0] or "").startswith("image/")
    return is_picture or str(name) == "ASSIGNMENT.md" or name.parts[0].endswith(".data")


def _merge_script(versions: list[str], found: bytes, corrected: str) -> _Merged:
    yours = _text(found)
    if not versions or "\ufffd" in yours:
        return None
    original = versions[_closest(versions, yours)]
    merged = yours if original == corrected else merge.merge_script(original, yours, corrected)
    if merged is None:
        return None
    content = merged.replace("\n", "\r\n" if b"\r\n" in found else "\n").encode()
    says = "Corrected." if yours == original else "Corrected, with your changes kept."
    return content, [says] if merged != yours else []


def _merge_notebook(versions: list[str], found: bytes, corrected: str) -> _Merged:
    try:
        notebook = json.loads(found)
        yours, metadata = merge.cells_of(notebook), dict(notebook["metadata"])
        has_ids = int(notebook.get("nbformat_minor", 0)) >= 5
        *given, new = (merge.cells_of(json.loads(text)) for text in [*versions, corrected])
    except (ValueError, KeyError, TypeError, AttributeError):
        return None
    # The notebook names its own original, since an open copy may be saved over an updated one.
    digests = [{"original": _digest(text.encode())} for text in versions]
    if metadata.get("labkit") in digests:
        original = given[digests.index(metadata["labkit"])]
    else:
        original = given[_closest(list(map(_sources, given)), _sources(yours))] if given else []
    if [cell.fields for cell in original] == [cell.fields for cell in new]:
        return found, []
    merging = merge.NotebookMerge(original, yours, new)
    notebook["cells"] = _with_ids(merging.run(), has_ids)
    notebook["metadata"] = metadata | {"labkit": {"original": _digest(corrected.encode())}}
    text = json.dumps(notebook, indent=1, sort_keys=True, ensure_ascii=False) + "\n"
    says = [f"{what}: {', '.join(dict.fromkeys(where))}" for what, where in merging.changes.items()]
    return text.encode(errors="backslashreplace"), says


def _sources(cells: list[merge.Cell]) -> str:
    return "\n".join(cell.source for cell in cells)


def _closest(versions: list[str], yours: str) -> int:
    """Which version differs from the student's by the fewest lines. The later wins a tie."""
    lines = set(yours.split("\n"))
    return min(
        reversed(range(len(versions))), key=lambda n: len(lines ^ {*versions[n].split("\n")})
    )


def _with_ids(cells: list[merge.Cell], has_ids: bool) -> list[dict[str, Any]]:
    """From notebook format 4.5 each cell has an id of its own, and before it none has."""
    taken: set[str | None] = {None}
    for cell in cells:
        if not has_ids:
            cell.fields.pop("id", None)
        elif cell.fields.get("id") in taken:
            cell.fields["id"] = uuid4().hex[:8]
        taken.add(cell.fields.get("id"))
    return [cell.fields for cell in cells]


def _text(content: bytes) -> str:
    return re.sub(r"\r\n?", "\n", content.decode("utf-8-sig", errors="replace"))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _top(reissue: Path) -> Traversable:
    """The assignment's own folder, within a zip or a folder."""
    with os_errors(f"Cannot read {reissue}"), suppress(zipfile.BadZipFile):
        root: Traversable = reissue if reissue.is_dir() else zipfile.Path(reissue)
        for place in [root, *root.iterdir()]:
            if (place / workspace.ASSIGNMENT.as_posix()).is_file():
                return place
    raise LabkitError(
        f"{reissue} is not an assignment, or is not whole. Give the zip from your instructor."
    )


def _reissued(folder: Path, reissue: Path) -> dict[Path, bytes]:
    """The files of a reissue, if it is of the assignment in `folder`."""
    top, old = _top(reissue), workspace.assignment(folder)
    if old is None:
        raise LabkitError(
            f"{folder} is not an assignment's workspace. Run this in the assignment that you have "
            f"begun. If you have not begun it, just unzip {reissue.name}."
        )
    try:
        new = workspace.stored(top / workspace.ASSIGNMENT.as_posix())
        marked = [{item["name"] for item in each["items"]} for each in (old, new)]
        if old["title"] != new["title"] and 2 * len(marked[0] & marked[1]) <= len(marked[0]):
            raise LabkitError(
                f'{reissue} is "{new["title"]}", but {folder} is "{old["title"]}". '
                "Unzip a new assignment into a folder of its own."
            )
        return dict(_files(top, Path()))
    except (zipfile.BadZipFile, zlib.error, KeyError, TypeError) as error:
        raise LabkitError(f"{reissue} is damaged ({error}). Download it again.") from error


def _files(place: Traversable, inside: Path) -> Iterator[tuple[Path, bytes]]:
    for entry in sorted(place.iterdir(), key=lambda entry: entry.name):
        name = inside / entry.name
        if entry.name == os.pardir:
            raise zipfile.BadZipFile("it names a file outside its own folder")
        if entry.name in _NOT_ISSUED or str(name).startswith(_STUDENTS_OWN):
            continue
        if entry.is_dir():
            yield from _files(entry, name)
        elif name.suffix != ".lock":
            yield name, entry.read_bytes()
