"""Writes that either finish or leave the old file whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from exactmix.errors import InputError


@contextmanager
def writer(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only when the block ends without an error."""
    target = Path(path)
    try:
        if target.exists() and not target.is_file():
            # A pipe or a device has no old content to keep, and must not be replaced.
            with target.open("wb") as stream:
                yield stream
        else:
            with _replacement(Path(os.path.realpath(target))) as stream:
                yield stream
    except OSError as error:
        raise InputError(f"cannot write {target}: {error.strerror or error}") from error


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Replace `path` by `text`, as UTF-8."""
    with writer(path) as stream:
        stream.write(text.encode(errors="backslashreplace"))


@contextmanager
def _replacement(target: Path) -> Iterator[BinaryIO]:
    draft = target.with_name(f".exactmix-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
