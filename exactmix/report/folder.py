"""Writing a report into a folder that may hold other people's files too.

A report is many files, and no file system replaces many at once. So a separate process writes them, and it
finishes even if the caller is killed. It locks the folder, so that two runs cannot mix their files.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from exactmix.claims.catalogue import CatalogueSource, catalogue_of
from exactmix.errors import InputError
from exactmix.files import writing
from exactmix.report.formatting import Json
from exactmix.report.verification import PAGES, report_files, stamp

_SUBFOLDERS = ("figures", "witnesses")
_HEAD_BYTES = 1000
_LOCK = ".exactmix.lock"
_DRAFT = ".report"
_REFUSED = 2
_WRITER = "from exactmix.report.folder import _write_from_input; _write_from_input()"


def write_report(record: Json, directory: str | os.PathLike[str], catalogue: CatalogueSource = None) -> None:
    """Write the record, its pages, figures and witnesses, and remove what is left of an earlier report."""
    files = report_files(record, catalogue_of(catalogue))
    _require_free(Path(directory), ())
    with subprocess.Popen(
        [sys.executable, "-P", "-c", _WRITER],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as writer:
        refusal, fault = writer.communicate(json.dumps([os.fspath(directory), files]).encode())
    if writer.returncode == _REFUSED:
        raise InputError(json.loads(refusal))
    if writer.returncode:
        raise RuntimeError(f"the report's writer exited with {writer.returncode}: {fault[-200:]!r}")


def check_directory(directory: str | os.PathLike[str]) -> None:
    """Raise InputError if a report cannot be written into this folder. Call it before a long run."""
    _require_free(Path(directory), (*PAGES, "report.json"))


def _write_from_input() -> None:
    """Write the files that arrive as JSON on standard input. This runs in the separate process.

    If the caller dies while it is sending them, the JSON is invalid and nothing is written.
    """
    directory, files = json.load(sys.stdin.buffer)
    folder = Path(directory)
    try:
        _make_folder(folder)
        with FileLock(folder / _LOCK):
            try:
                _replace_report(folder, files)
            finally:
                with suppress(OSError):  # On Windows it is open, and its release removes it.
                    (folder / _LOCK).unlink()
    except (InputError, OSError) as error:
        print(json.dumps(str(error)))
        sys.exit(_REFUSED)


def _replace_report(folder: Path, files: Mapping[str, str]) -> None:
    _require_free(folder, files)
    for parent in {(folder / name).parent for name in files}:
        _make_folder(parent)
    writing.write_together({folder / name: text for name, text in files.items()}, _DRAFT)
    inside = [path for subfolder in _SUBFOLDERS for path in (folder / subfolder).glob("*")]
    for path in [*inside, *folder.glob(f".exactmix-*{_DRAFT}")]:
        name = path.relative_to(folder).as_posix()
        # Drafts are left only if the writer itself was stopped, as by a power cut.
        if path.match(f".exactmix-*{_DRAFT}") or (name not in files and _is_ours(folder, name)):
            with suppress(OSError):
                path.unlink()


def _require_free(folder: Path, names: Iterable[str]) -> None:
    """Raise InputError unless the folder is writable and these names would overwrite only our own files."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not os.path.isdir(nearest):
        raise InputError(f"cannot write a report into {folder}: {nearest} is not a folder")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"cannot write a report into {folder}: {nearest} is not writable")
    for name in names:
        if os.path.lexists(folder / name) and not _is_ours(folder, name):
            raise InputError(
                f"{folder / name} is not part of an earlier report, and would be overwritten; "
                "move it, or choose another folder with --out"
            )


def _is_ours(folder: Path, name: str) -> bool:
    """Return whether an earlier report wrote this file."""
    if not os.path.isfile(folder / name):
        return False
    try:
        with (folder / name).open("rb") as stream:
            head = stream.read(_HEAD_BYTES).decode(errors="replace")
    except OSError:
        return False
    if name == "report.json":
        # It is the record itself, which has no place for a stamp.
        return all(f'"{key}"' in head for key in ("format", "effort", "claims"))
    return stamp(name) in head


def _make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {path}: {error.strerror or error}") from error
