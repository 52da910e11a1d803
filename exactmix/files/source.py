"""What every reader needs: the limits on input, and a file's bytes, text, archive members or JSON.

Each step is checked against the limits before it starts, and each error says where in the source it arose.
"""

import codecs
import io
import json
import math
import os
import re
import sys
import threading
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.decimals import can_be_held
from exactmix.certified.parse import MAX_ENTRIES
from exactmix.errors import InputError, LimitError, quoted

# The fixed limits on input. Each is checked on the size that a file declares, before memory is taken.

MAX_BYTES = 256 * 2**20
MAX_NUMBERS = MAX_ENTRIES
MAX_LINES = 10**6
MAX_DENSE_STATES = 3000
MAX_ARRAYS = 10_000
MAX_NESTING = 32


def require_at_most(count: int, limit: int, what: str) -> None:
    """Refuse `count` of `what` if that is past `limit`."""
    if count > limit:
        shown = f"{count:,}" if count < 10**30 else "more than 10^30"
        raise LimitError(f"too many {what}: {shown}, and the limit is {limit:,}")


def require_shape(shape: Sequence[int], name: str, limit: int = MAX_NUMBERS, side: int = MAX_LINES) -> None:
    """Refuse a declared shape that is impossible or too large."""
    require_at_most(len(shape), MAX_NESTING, f"dimensions in {name}")
    if min(shape, default=0) < 0:
        raise InputError(f"{name} declares a negative size")
    require_at_most(math.prod(shape), limit, f"numbers in {name}")
    require_at_most(max(shape, default=0), side, f"entries along one side of {name}")


# The user's limits on time and memory

# Very small limits are meant for the computation, so reading that costs less than this is never refused.
_NEGLIGIBLE = Cost(0.05, 5e6)
_BYTE_COST = Cost(2e-9, 1)


def check_cost(count: int, each: Cost, job: str = "") -> None:
    """Refuse to read `count` entries that cost `each`, if that is past the user's limits."""
    seconds, memory = count * each.seconds, count * each.memory
    if seconds > _NEGLIGIBLE.seconds or memory > _NEGLIGIBLE.memory:
        budget.require(job or f"reading {count:,} entries", seconds=seconds, memory=memory)


def check_bytes_cost(count: int) -> None:
    check_cost(count, _BYTE_COST, f"holding {count:,} bytes of it")


def check_text_cost(text: str, word: Cost) -> None:
    """As `check_cost`, for parsing `text`. Its words are estimated from the delimiters that it may have."""
    delimiters = max(map(text.count, ",;\t|"))
    if not delimiters:
        delimiters = text.count(" ") - 2 * text.count("  ") + text.count("   ")
    words = text.count("\n") + delimiters
    whole = Cost(words * word.seconds + 2e-8 * len(text), words * word.memory + 4 * len(text))
    check_cost(1, whole, f"reading about {words:,} numbers")


def check_exact_cost(arrays: Iterable[Any], *, may_hold: bool = False) -> None:
    """As `check_cost`, for making arrays or nested lists exact. Zeros are cheap, as they share one object.

    With `may_hold`, a large array of floats is only copied.
    """
    arrays = list(arrays)
    check_bytes_cost(8 * sum(array.size for array in arrays if may_hold and can_be_held(array)))
    counts = [_size_and_nonzeros(array) for array in arrays if not (may_hold and can_be_held(array))]
    size, nonzeros = sum(count[0] for count in counts), sum(count[1] for count in counts)
    whole = Cost(1e-6 * size + 5e-6 * nonzeros, 50 * size + 300 * nonzeros)
    check_cost(1, whole, f"reading {size:,} numbers exactly")


def _size_and_nonzeros(array: Any) -> tuple[int, int]:
    """Nested lists are judged by their first item, and taken to have no zeros."""
    if isinstance(array, list | tuple) and array:
        size, nonzeros = _size_and_nonzeros(array[0])
        return len(array) * size, len(array) * nonzeros
    if not isinstance(array, np.ndarray):
        return 1, 1
    if array.dtype.kind not in "OUfiu":
        return array.size, array.size
    return array.size, int(np.count_nonzero(array != ("0" if array.dtype.kind in "OU" else 0)))


# Paths, errors, bytes and text

_CONTROLS = "\0\1\2\3\4\5\6"
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_NOT_TEXT = (
    "it is not text, nor a binary format that exactmix reads. If it is UTF-16 without a byte-order "
    "mark, save it as UTF-8, or give --encoding utf-16-le or utf-16-be"
)
_STANDARD_ERROR = threading.RLock()


def checked_path(path: object) -> str:
    """A caller's path as text. Anything that is not a path is refused."""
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
    except Exception as error:  # On a damaged file, these libraries raise almost any exception.
        raise InputError(f"this {kind} is damaged or cut short ({quoted(str(error), 80)})") from None


@contextmanager
def rust_errors(kind: str) -> Iterator[None]:
    """As `damaged`, for a parser that is written in Rust.

    Its panic is not an Exception, and prints a report of its own to standard error, which is silenced here.
    """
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
            check_bytes_cost(size)
            with Path(path).open("rb") as stream:
                content = stream.read((size or MAX_BYTES) + 1)  # A pipe has no size.
    except (OSError, ValueError) as error:
        raise InputError(f"cannot be read: {getattr(error, 'strerror', error)}") from None
    require_at_most(len(content), MAX_BYTES, "bytes")
    if not content or content.isspace():
        raise InputError("it is empty")
    return content


def decode(content: bytes, notes: list[str], encoding: str | None = None) -> str:
    """The text in `encoding`, or else in UTF-8, UTF-16 or Windows-1252, with each line ending made LF."""
    from bs4.dammit import UnicodeDammit

    check_bytes_cost(3 * len(content))
    if encoding is None:
        if b"\0" in content and not content.startswith(_WIDE_MARKS):
            raise InputError(_NOT_TEXT)  # At once, as the decoder would print a warning of its own.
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
        raise InputError(_NOT_TEXT)
    # \x1a is the end-of-file mark of DOS.
    return text.rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "")


def whole_number(word: str, what: str) -> int:
    """The count or index that `word` spells. `what` names it in a refusal."""
    if not re.fullmatch(r"\+?[0-9]{1,30}", word):
        raise InputError(f"expected {what}, a whole number, but found {quoted(word)}")
    return int(word)


# Zip archives, which hold .npz files, workbooks and checkpoints


def is_archive(content: bytes) -> bool:
    return content.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def archive_names(content: bytes) -> list[str]:
    with open_archive(content) as archive:
        return archive.namelist()


def open_archive(content: bytes) -> zipfile.ZipFile:
    """The archive, after checking the sizes that it declares against the limits."""
    # The directory of an archive is itself parsed into objects, so it is counted first.
    require_at_most(content.count(b"PK\x01\x02"), MAX_ARRAYS, "files in the archive")
    with damaged("archive"):
        archive = zipfile.ZipFile(io.BytesIO(content))
    unpacked = sum(member.file_size for member in archive.infolist())
    require_at_most(unpacked, MAX_BYTES, "unpacked bytes")
    check_bytes_cost(len(content) + unpacked)
    # zipfile puts no bound on what bzip2 or LZMA unpack in one step.
    if any(
        member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        for member in archive.infolist()
    ):
        raise InputError("the archive is compressed by a method other than deflate. Unpack it first")
    return archive


def read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    """The bytes of a member, up to the size that it declares."""
    with archive.open(name) as stream:
        return stream.read(archive.getinfo(name).file_size)


# JSON, without rounding: a decimal is kept as the text that spells it

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_OPEN_STRING = re.compile(r'"(?:[^"\\]++|\\.?)*+', re.DOTALL)
_BRACKET = re.compile(r"[][{}]")
_ARRAY_CALL = re.compile(r"\s*+(\w+\.)?(array|matrix|tensor)\(\s*\[", re.IGNORECASE)
# Entries or rows with no commas between, a number that ends in a point, or entries that are left out.
_PRINTED = re.compile(r"[0-9e] +[-+0-9]|\]\s*\[|[0-9]\.(?![0-9])|\.\.\.")
_LONGEST_INTEGER = 4000  # Python refuses to convert 4300 digits.
_MAX_CONTAINERS = 2 * 10**6
_JSON_WORD_COST = Cost(4e-7, 70)


def is_json(text: str) -> bool:
    """Whether `text` begins like JSON or like a printed array, which `parse_json` refuses by name."""
    return bool(
        re.match(r"\s*+(\{|\[\s*+[][{]|\[[-+.,0-9e\s]*+\][^\S\n]*+(\n|$))", text) or _ARRAY_CALL.match(text)
    )


def read_json(path: str | os.PathLike[str]) -> Any:
    """The JSON value in a file, or on standard input for `-`."""
    with located(name_of(path)):
        return parse_json(read_text(path, "JSON"))


def read_text(path: str | os.PathLike[str], kind: str) -> str:
    """The text of a file that can only be of this kind, and has no --encoding."""
    content = read_bytes(path)
    try:
        return decode(content, [])
    except InputError:
        raise InputError(f"it must be {kind}, and is not text in UTF-8") from None


def parse_json(text: str) -> Any:
    """The JSON value in `text`. Integers are `int`; other numbers, NaN included, are `str`."""
    _require_small_json(text)
    # Text copied from a paper has Unicode minus signs, which JSON allows only inside strings.
    if "\u2212" in text:
        text = re.sub(f"({_STRING.pattern})|\u2212", lambda found: found[1] or "-", text)
    try:
        return json.loads(
            text,
            parse_float=str,
            parse_constant=str,
            parse_int=lambda digits: int(digits) if len(digits) < _LONGEST_INTEGER else digits,
            object_pairs_hook=_without_repeats,
        )
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}, column {error.colno}: {_syntax_error(error)}") from None


def _require_small_json(text: str) -> None:
    require_at_most(text.count(","), MAX_NUMBERS, "values")
    require_at_most(text.count("[") + text.count("{"), _MAX_CONTAINERS, "lists and objects")
    require_at_most(text.count('"') // 2, MAX_NUMBERS, "strings")
    check_text_cost(text, _JSON_WORD_COST)
    depth = 0
    for bracket in _BRACKET.finditer(_STRING.sub("", text)):
        depth += 1 if bracket[0] in "[{" else -1
        if depth > MAX_NESTING:
            raise LimitError(f"the JSON is nested deeper than the limit of {MAX_NESTING} levels")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise InputError(f"the key {quoted(key)} is given twice")
        fields[key] = value
    return fields


def _syntax_error(error: json.JSONDecodeError) -> str:
    """What is wrong with the JSON, and how to mend the usual mistakes."""
    before = error.doc[: error.pos].rstrip()[-1:]
    rest = error.doc[error.pos :].strip()
    top = error.doc[:1000]
    if _ARRAY_CALL.match(top) or (
        "\n" in top.strip() and not re.search('["{]', top) and _PRINTED.search(top)
    ):
        return (
            "it looks like an array as NumPy prints it, which is not JSON, rounds its numbers and may leave "
            "some out. Save the array with numpy.save or numpy.savetxt"
        )
    if error.msg == "Extra data" and rest.startswith("{"):
        return "it has several JSON values, as in JSON Lines. Put them in one list"
    if not rest or _OPEN_STRING.fullmatch(rest):
        return "the JSON stops before its end. Is it cut short?"
    if before == "," and rest[0] in "]}":
        hint = "remove the comma before the bracket"
    elif rest.startswith(("//", "/*", "#")):
        hint = "JSON has no comments"
    elif rest[0] in "'\u2018\u201c\u201d":
        hint = "JSON needs straight double quotes"
    elif re.match(r"[-+*/.%]|\w+\(", rest) or (before.isdigit() and rest[0].isdigit()):
        hint = 'write a number as 0.5, or in quotes as "1/3" or "log(2)", with commas between'
    else:
        hint = error.msg[0].lower() + error.msg[1:].removesuffix(" at")
    return f"not valid JSON at {quoted(rest[:20])}: {hint}"
