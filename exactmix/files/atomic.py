"""Writes that either finish or leave the old file whole."""

import os
import re
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from exactmix.errors import InputError

_DESCRIPTOR = re.compile(r"/(?:dev|proc/(?P<process>[0-9]+)(?:/task/[0-9]+)?)/fd/(?P<number>[0-9]{1,9})")
_MOST_LINKS = 40


@contextmanager
def writer(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only when the block ends without an error.

    A pipe, a device or an open descriptor such as /dev/stdout is not replaced: the bytes are added to it.
    """
    target = Path(path)
    with _naming(target):
        sink = _open_stream(target)
        if sink is None:
            with _draft(target, ".tmp") as (draft, real):
                with _filling(draft, real) as stream:
                    yield stream
                draft.replace(real)
            return
        # Writers of archives seek, which a pipe refuses and a file opened for appending ignores.
        with sink, tempfile.TemporaryFile() as spool:
            yield spool
            spool.seek(0)
            for printed in filter(None, (sys.stdout, sys.stderr)):
                printed.flush()
            shutil.copyfileobj(spool, sink)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Replace `path` by `text`, as UTF-8."""
    with writer(path) as stream:
        stream.write(text.encode(errors="backslashreplace"))


def write_together(texts: Mapping[Path, str], draft_suffix: str) -> None:
    """Replace several files. None is replaced until all are on the disk, so a full disk changes nothing."""
    with ExitStack() as drafts:
        moves = []
        for target, text in texts.items():
            with _naming(target):
                moves.append(drafts.enter_context(_draft(target, draft_suffix)))
                with _filling(*moves[-1]) as stream:
                    stream.write(text.encode(errors="backslashreplace"))
        for draft, real in moves:
            with _naming(real):
                draft.replace(real)


def _open_stream(target: Path) -> BinaryIO | None:
    """`target` opened for adding to, unless it is an ordinary file or does not exist."""
    step = target
    for _ in range(_MOST_LINKS):
        if found := _DESCRIPTOR.fullmatch(f"{os.path.realpath(step.parent)}/{step.name}"):
            if found["process"] and int(found["process"]) != os.getpid():
                return target.open("ab")
            # Opened afresh, it would have a position of its own, and what is printed next would overwrite it.
            return os.fdopen(os.dup(int(found["number"])), "wb")
        if not step.is_symlink():
            break
        step = step.parent / step.readlink()
    return target.open("wb") if target.exists() and not target.is_file() else None


@contextmanager
def _draft(target: Path, suffix: str) -> Iterator[tuple[Path, Path]]:
    """A free name beside the file that `target` leads to, and that file. No draft outlives the block."""
    real = Path(os.path.realpath(target))
    draft = real.with_name(f".exactmix-{secrets.token_hex(8)}{suffix}")
    try:
        yield draft, real
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _filling(draft: Path, target: Path) -> Iterator[BinaryIO]:
    with draft.open("xb") as stream:
        if target.exists():
            shutil.copymode(target, draft)
        yield stream
        stream.flush()
        os.fsync(stream.fileno())


@contextmanager
def _naming(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {target}: {error.strerror or error}") from error
