"""From a path or standard input to bounded bytes and text, with errors that say where."""

import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from exactmix.errors import InputError, LimitError, quoted
from exactmix.files.costs import require_bytes
from exactmix.files.limits import MAX_BYTES, require_at_most

_CONTROLS = "\0\1\2\3\4\5\6"
_STANDARD_ERROR = threading.RLock()


def checked_path(path: object) -> str:
    """A caller's path as text."""
    name = os.fsdecode(path) if isinstance(path, str | bytes | os.PathLike) else ""
    if not name or "\0" in name:
        raise InputError(f"expected the path of a file, not {quoted(path)}")
    return name


def name_of(path: str | os.PathLike[str]) -> str:
    """What messages call `path`."""
    name = os.fspath(path)
    if name == "-":
        return "standard input"
    return name if name.isprintable() and 0 < len(name) < 300 else quoted(name)


@contextmanager
def located(place: str) -> Iterator[None]:
    """Begin the message of any refusal inside the block with `place`."""
    try:
        yield
    except (InputError, LimitError) as error:
        raise type(error)(f"{place}: {error}") from None


@contextmanager
def damaged(kind: str) -> Iterator[None]:
    """Report the failure of another library's parser as a damaged file of this `kind`."""
    try:
        yield
    except (InputError, LimitError):
        raise
    except Exception as error:  # They document no narrower set, and do raise almost anything.
        raise InputError(f"this {kind} is damaged or cut short ({quoted(str(error), 80)})") from None


@contextmanager
def in_rust(kind: str) -> Iterator[None]:
    """As `damaged`, for a parser in Rust. Its panic is no Exception, and prints itself to descriptor 2."""
    with _STANDARD_ERROR, Path(os.devnull).open("wb") as nowhere, os.fdopen(os.dup(2), "wb") as kept:
        os.dup2(nowhere.fileno(), 2)
        try:
            with damaged(kind):
                yield
        except BaseException as error:
            if type(error).__module__ != "pyo3_runtime":  # Each library has its own class, and exports none.
                raise
            raise InputError(
                f"this {kind} is damaged, or has a value that cannot be read ({quoted(str(error), 80)})"
            ) from None
        finally:
            os.dup2(kept.fileno(), 2)


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """The content of a file, or of standard input for `-`."""
    try:
        if path == "-":
            content = sys.stdin.buffer.read(MAX_BYTES + 1)
        else:
            size = Path(path).stat().st_size if Path(path).is_file() else 0
            require_at_most(size, MAX_BYTES, "bytes")
            require_bytes(size)
            with Path(path).open("rb") as stream:
                content = stream.read((size or MAX_BYTES) + 1)  # A pipe has no size.
    except (OSError, ValueError) as error:
        raise InputError(f"cannot be read: {getattr(error, 'strerror', error)}") from None
    require_at_most(len(content), MAX_BYTES, "bytes")
    if not content or content.isspace():
        raise InputError("it is empty")
    return content


def decode(content: bytes, notes: list[str], encoding: str | None = None) -> str:
    """Text in `encoding`, or else in any of the usual ones, with every line ending made `\\n`."""
    from bs4.dammit import UnicodeDammit

    require_bytes(3 * len(content))
    if encoding is None:
        decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
        text = decoded.unicode_markup or ""
        if not str(decoded.original_encoding).startswith("utf"):
            notes.append(f"the text is not UTF-8, and was read as {decoded.original_encoding}")
    else:
        try:
            text = content.decode(encoding)
        except (LookupError, ValueError) as error:
            raise InputError(f"it cannot be read with --encoding {quoted(encoding)}: {error}") from None
    if any(control in text for control in _CONTROLS):
        raise InputError(
            "it is not text, nor a binary format that exactmix reads. If it is UTF-16 without a byte-order "
            "mark, save it as UTF-8, or give --encoding utf-16-le or utf-16-be"
        )
    # \x1a is the end-of-file mark of DOS.
    return text.rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "")


def whole_number(word: str, what: str) -> int:
    """A count or an index in a text format."""
    if not re.fullmatch(r"\+?[0-9]{1,30}", word):
        raise InputError(f"expected {what}, a whole number, but found {quoted(word)}")
    return int(word)
