"""MATLAB's .mat files up to version 7.

SciPy reads them, but it trusts the sizes and type codes in the file: wrong ones take gigabytes or
crash the interpreter. So every variable is first unpacked within the limits and inspected.
"""

import io
import math
import re
import struct
import warnings
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from exactmix.errors import InputError, LimitError, quoted
from exactmix.files.costs import require_bytes
from exactmix.files.limits import (
    MAX_ARRAYS,
    MAX_BYTES,
    MAX_LINES,
    MAX_NESTING,
    require_at_most,
    require_shape,
)
from exactmix.files.source import damaged

_HEADER = 128
_MATRIX, _COMPRESSED = 14, 15
_PLAIN_ELEMENTS = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CELL, _STRUCT, _TEXT, _SPARSE = 1, 2, 4, 5
_NUMERIC = range(6, 16)
_COMPLEX_FLAG = 0x800
_SHORT_TEXT = re.compile(rb"\x10\0[\3\4]\0")
# Version 4 has no header. A variable begins with its type, its shape, a flag, a length and its name.
_VERSION_4 = re.compile(
    rb"(?:[\0-\x34]\0{3}.{8}[\0\1]\0{3}.\0{3}|\0\0[\3\4].{9}\0{3}[\0\1]\0{3}.)\w+\0", re.DOTALL
)


def is_mat(content: bytes) -> bool:
    return (
        content[124:128] in (b"\0\x01IM", b"\x01\0MI", b"\0\x02IM") or _VERSION_4.match(content) is not None
    )


def parse_mat(content: bytes) -> dict[str, Any]:
    """The variables by name: `s.W` for a field of a struct, and None for an opaque value."""
    import scipy.io

    variables: dict[str, Any] = {}
    with damaged(".mat file"), warnings.catch_warnings(action="ignore"):
        if content.startswith(b"MATLAB 7.3"):
            raise InputError("version 7.3 is not read. In MATLAB: save('model.mat', '-v7')")
        if 0 not in content[:4]:  # Version 4 begins with a small integer, and has no nesting.
            content, opaque = _Inspector(content).readable_part()
            variables = dict.fromkeys(opaque)
        stream: Any = io.BytesIO(content)
        for name, value in scipy.io.loadmat(stream).items():
            if not name.startswith("__"):
                variables.update(_struct_fields(name, value))
    return variables


def _struct_fields(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, np.ndarray) and value.dtype.names and value.size == 1:
        for field in value.dtype.names:
            yield from _struct_fields(f"{name}.{field}", value[field].item())
    else:
        yield name, _as_numpy_holds_it(value)


def _as_numpy_holds_it(value: Any) -> Any:
    """Text without the spaces that pad it, and a cell array as a list."""
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "UO":
        return value
    if value.dtype.kind == "U":
        return np.strings.rstrip(value, " ")
    parts = [_as_numpy_holds_it(part) for part in value.flat]
    return [
        part.item() if isinstance(part, np.ndarray) and part.dtype.kind == "U" and part.size == 1 else part
        for part in parts
    ]


class _Inspector:
    """Walks the tagged elements of a version 5 to 7 file, and keeps count of their sizes."""

    def __init__(self, content: bytes) -> None:
        if content[126:_HEADER] not in (b"IM", b"MI"):
            raise InputError("its header is not that of a .mat file. Is it cut short?")
        self._content = memoryview(content)
        self._order = "<" if content[126:_HEADER] == b"IM" else ">"
        self._bytes_left = MAX_BYTES
        self._numbers = 0
        self._arrays = 0

    def readable_part(self) -> tuple[bytes, list[str]]:
        """An uncompressed file of the plain variables, and the names of the others."""
        parts: list[bytes | memoryview] = [self._content[:_HEADER]]
        opaque = []
        for outer_kind, packed in self._elements(self._content[_HEADER:]):
            kind, body = self._unpack(packed) if outer_kind == _COMPRESSED else (outer_kind, packed)
            if kind != _MATRIX:
                raise ValueError("a variable is not an array")
            name, plain = self._inspect(body, depth=0)
            if plain:
                parts += [struct.pack(self._order + "II", _MATRIX, len(body)), body]
            elif name:
                opaque.append(name)
        return b"".join(parts), opaque

    def _unpack(self, packed: memoryview) -> tuple[int, memoryview]:
        stream = zlib.decompressobj()
        kind, size = struct.unpack(self._order + "II", stream.decompress(packed, 8))
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise LimitError(f"it unpacks to more than the limit of {MAX_BYTES:,} bytes")
        require_bytes(3 * (MAX_BYTES - self._bytes_left))
        body = stream.decompress(stream.unconsumed_tail, size + 1)
        if len(body) > size or not stream.eof:
            raise ValueError("a compressed variable does not have the size it declares")
        return kind, memoryview(body)

    def _elements(self, data: memoryview) -> Iterator[tuple[int, memoryview]]:
        position = count = 0
        while position < len(data):
            count += 1
            require_at_most(count, MAX_ARRAYS, "arrays")
            kind, size = struct.unpack_from(self._order + "II", data, position)
            start = position + 8
            if kind >> 16:  # Up to four bytes are kept inside the tag.
                kind, size, start, position = kind & 0xFFFF, kind >> 16, position + 4, position + 8
            else:
                if kind == _MATRIX and size % 8 == 4 and _SHORT_TEXT.search(data, start, start + size):
                    size -= 4  # Octave declares too many bytes for a char matrix of three or four letters.
                position = start + size + (0 if kind == _COMPRESSED else -size % 8)
            if start + size > min(position, len(data)):
                raise ValueError("a variable runs past the end")
            yield kind, data[start : start + size]

    def _inspect(self, body: memoryview, depth: int) -> tuple[str, bool]:
        """An array's name, and whether it holds only numbers, text, cells and structs."""
        self._arrays += 1
        require_at_most(self._arrays, MAX_ARRAYS, "arrays")
        require_at_most(depth, MAX_NESTING, "levels of nesting")
        if not body:
            return "", depth > 0
        (_, flags), (_, sides), (_, raw_name), *parts = self._elements(body)
        if len(flags) != 8:
            raise ValueError("an array has no flags")
        (bits,) = struct.unpack_from(self._order + "I", flags)
        category, name = bits & 0xFF, bytes(raw_name).decode("latin-1")
        if category not in (_CELL, _STRUCT, _TEXT, _SPARSE, *_NUMERIC):
            return (name if category < 17 else bytes(sides).decode("latin-1")), False
        require_at_most(len(sides) // 4, MAX_NESTING, "dimensions")
        shape = struct.unpack(f"{self._order}{len(sides) // 4}i", sides)
        if len(shape) < 2:
            raise ValueError("an array has no shape")
        most = MAX_LINES**2 if category == _SPARSE else MAX_BYTES
        require_shape(shape, f"the variable {quoted(name)}", limit=most)
        size = max(shape) if category == _SPARSE else math.prod(shape)
        self._numbers += size
        require_at_most(self._numbers, MAX_BYTES, "numbers")

        leaves = {_CELL: 0, _STRUCT: 2, _TEXT: 1, _SPARSE: 3}.get(category, 1)
        children = 0
        if category in (_CELL, _STRUCT):
            require_at_most(size, MAX_ARRAYS, "cells")
            children = size
            if category == _STRUCT:
                (name_length,) = struct.unpack(self._order + "i", parts[0][1])
                children *= len(parts[1][1]) // name_length
        elif bits & _COMPLEX_FLAG:
            leaves += 1
        kinds = [kind for kind, _ in parts]
        if (
            len(kinds) != leaves + children
            or not _PLAIN_ELEMENTS.issuperset(kinds[:leaves])
            or not {_MATRIX}.issuperset(kinds[leaves:])
        ):
            raise ValueError("the parts of an array do not fit its type")
        verdicts = [self._inspect(child, depth + 1)[1] for _, child in parts[leaves:]]
        return name, all(verdicts)
