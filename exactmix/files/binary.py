"""The named arrays in a binary file: NumPy's .npy and .npz, safetensors, PyTorch checkpoints and MATLAB.

The content decides the format, and the extension only helps to word a refusal. No size that a file declares
is trusted before it is checked against the limits.
"""

import io
import json
import math
import pickle
import re
import struct
import warnings
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exactmix.errors import InputError, LimitError, quoted
from exactmix.files import metadata
from exactmix.files.source import (
    MAX_ARRAYS,
    MAX_BYTES,
    MAX_LINES,
    MAX_NESTING,
    archive_names,
    check_bytes_cost,
    damaged,
    is_archive,
    located,
    open_archive,
    read_member,
    require_at_most,
    require_shape,
    rust_errors,
)

_PICKLE = """\
it is a pickle, which can run any code when opened, so exactmix never opens one. If you trust it, open it in \
Python, and save its arrays with numpy.savez("model.npz", W=W, a=a, b=b), where W has a row for \
each visible unit. For a model of scikit-learn:
  exactmix.save(exactmix.load(joblib.load("model.pkl")), "model.npz")"""
_FROM_R = (
    "it is R's own format, which is not read. In R, load() or readRDS() it, and then "
    'write.csv(P, "P.csv"); for a markovchain object, P is its @transitionMatrix'
)
_REFUSALS_BY_SUFFIX = dict.fromkeys((".pkl", ".pickle", ".joblib"), _PICKLE) | dict.fromkeys(
    (".rda", ".rdata", ".rds"), _FROM_R
)
_BINARY_SUFFIXES = (".npy", ".npz", ".mat", ".safetensors", ".h5", ".hdf5", ".pt", ".pth", ".ckpt")
_R_MAGIC = rb"RD[XAB][23]\n|X\n\0\0\0[\x02\x03]"
_REFUSALS_BY_CONTENT = (
    (rb"\x80[\x02-\x05]", _PICKLE),
    (_R_MAGIC, _FROM_R),
    (rb"\x1f\x8b|BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd", "it is compressed. Unpack it first"),
    (rb"\xd0\xcf\x11\xe0", "it is an old or encrypted spreadsheet. Save the sheet as .xlsx or CSV"),
    (rb"# Created by Octave", "Octave's text format is not read. In Octave: save('-v7', 'model.mat')"),
    (rb"version https://git-lfs", "it is a Git LFS pointer. Fetch the real file with `git lfs pull`"),
)


def parse_binary(content: bytes, suffix: str, checkpoint_advice: str) -> Mapping[str, Any] | None:
    """The arrays in `content` by name, or None if it is text. A lone unnamed array is called `matrix`.

    A PyTorch checkpoint is refused here, with `checkpoint_advice`.
    """
    if _is_checkpoint(content):
        raise InputError(f"it is a PyTorch checkpoint. {checkpoint_advice}")
    if content.startswith(_NPY_MAGIC):
        return {"matrix": _parse_npy(content)}
    if is_archive(content):
        return _parse_npz(content)
    if _is_safetensors(content):
        return _parse_safetensors(content)
    if _is_mat(content):
        return _parse_mat(content)
    with suppress(zlib.error):
        if re.match(_R_MAGIC, zlib.decompressobj(wbits=31).decompress(content[:1000], 8)):
            raise InputError(_FROM_R)
    if suffix in _REFUSALS_BY_SUFFIX and not content.startswith(b"version "):
        raise InputError(_REFUSALS_BY_SUFFIX[suffix])
    for magic, advice in _REFUSALS_BY_CONTENT:
        if re.match(magic, content):
            raise InputError(advice)
    if suffix in _BINARY_SUFFIXES:
        raise InputError(f"it does not begin as a {suffix} file does. Is it cut short, or misnamed?")
    return None


# NumPy's .npy and .npz, read without unpickling and without trusting a declared size

_NPY_MAGIC = b"\x93NUMPY"
_SPARSE_PARTS = {
    "format",
    "shape",
    "data",
    "indices",
    "indptr",
    "offsets",
    "row",
    "col",
    "coords",
    "_is_array",
}


def _parse_npy(content: bytes) -> NDArray[Any]:
    """The array in a .npy file, as a view of `content`."""
    stream = io.BytesIO(content)
    with damaged(".npy file"), warnings.catch_warnings(action="ignore"):
        if np.lib.format.read_magic(stream) == (1, 0):
            shape, by_columns, dtype = np.lib.format.read_array_header_1_0(stream)
        else:
            shape, by_columns, dtype = np.lib.format.read_array_header_2_0(stream)
        if dtype.hasobject:
            raise InputError(
                "it holds pickled Python objects, which exactmix never opens. "
                'Save plain arrays, as in numpy.savez("model.npz", W=W, a=a, b=b), '
                "where W has a row for each visible unit"
            )
        require_shape(shape, "the array", limit=MAX_BYTES, side=MAX_BYTES)
        count = math.prod(shape)
        if count * dtype.itemsize > len(content) - stream.tell():
            raise InputError(f"the header declares {count:,} numbers, but the file is cut short")
        flat = np.frombuffer(content, dtype, count, offset=stream.tell())
        return flat.reshape(shape, order="F" if by_columns else "C")


def _parse_npz(content: bytes) -> dict[str, Any]:
    """The arrays in a .npz file, by name, or the `matrix` that `scipy.sparse.save_npz` wrote."""
    arrays = _npz_arrays(content)
    if not arrays.keys() >= {"format", "shape", "data"}:
        return arrays
    if others := sorted(arrays.keys() - _SPARSE_PARTS):
        raise InputError(f"it has {quoted(others, 80)} beside a sparse matrix. Save the matrix alone")
    from scipy.sparse import load_npz

    # SciPy trusts the sizes in the file, which have now been checked.
    with damaged("sparse matrix"):
        require_at_most(arrays["shape"].size, 2, "dimensions")
        require_shape(arrays["shape"].tolist(), "the matrix", limit=MAX_LINES**2)
        return {"matrix": load_npz(io.BytesIO(content))}


def _npz_arrays(content: bytes) -> dict[str, NDArray[Any]]:
    with damaged("archive"), open_archive(content) as archive:
        _require_npy_members(archive.namelist())
        arrays = {}
        for member in archive.namelist():
            name = member.removesuffix(".npy")
            with located(f"array {quoted(name)}"):
                arrays[name] = _parse_npy(read_member(archive, member))
        return arrays


def _require_npy_members(names: list[str]) -> None:
    if "content.xml" in names or "xl/workbook.bin" in names:
        raise InputError("it is a spreadsheet. Save the sheet as .xlsx or CSV")
    for name in names:
        if not name.endswith(".npy"):
            raise InputError(f"it is an archive with {quoted(name)} in it. Unpack it first")
    if len(set(names)) < len(names):
        raise InputError("the archive has two arrays of the same name")


# The .safetensors format, within the limits, and with bfloat16, which NumPy lacks

_DTYPES = {"BOOL": "u1", "BF16": "<u2", "F16": "<f2", "F32": "<f4", "F64": "<f8"} | {
    f"{kind}{8 * size}": f"<{kind.lower()}{size}" for kind in "IU" for size in (1, 2, 4, 8)
}


def _is_safetensors(content: bytes) -> bool:
    """Whether `content` begins with a plausible header length and a JSON object."""
    return content[4:9] == b"\0\0\0\0{"


def _parse_safetensors(content: bytes) -> dict[str, Any]:
    """The tensors in a .safetensors file by name, with any of its metadata that could change the model."""
    from safetensors import deserialize

    require_at_most(content.count(b'"data_offsets"'), MAX_ARRAYS, "tensors")
    check_bytes_cost(2 * len(content))
    with rust_errors(".safetensors file"):
        entries = dict(deserialize(content))  # type: ignore[no-untyped-call]
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        settings = {
            f"metadata:{name}": value
            for name, value in (header.get("__metadata__") or {}).items()
            if metadata.changes_the_model(name, value) or metadata.names_other_units(name, value)
        }
        return {name: _tensor(name, entries[name]) for name in sorted(entries)} | settings


def _tensor(name: str, entry: Any) -> NDArray[Any]:
    with located(f"tensor {quoted(name)}"):
        if entry["dtype"] not in _DTYPES:
            raise InputError(f"the dtype {quoted(entry['dtype'])} is not read. Save it as float32")
        require_shape(entry["shape"], "it", limit=MAX_BYTES)
    values = np.frombuffer(entry["data"], _DTYPES[entry["dtype"]]).reshape(entry["shape"])
    if entry["dtype"] == "BF16":  # The upper half of a float32.
        return (values.astype(np.uint32) << 16).view(np.float32)
    return values


# PyTorch checkpoints, through the weights-only loader of the user's own PyTorch

# Before this version, the weights-only loader could be made to run code (CVE-2026-24747).
_OLDEST_TORCH = (2, 10)
_LEGACY_MAGIC = re.compile(
    rb"\x80[\x02-\x05].{0,9}\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19", re.DOTALL
)
_TRAINING_STATE = re.compile(r"(optim|opt|(lr_)?scheduler|scaler|rng)(izer|iser)?s?(_states?)?(_dict)?")


def _is_checkpoint(content: bytes) -> bool:
    if is_archive(content):
        return any(name.endswith("data.pkl") for name in archive_names(content))
    return _LEGACY_MAGIC.match(content) is not None


def parse_checkpoint(content: bytes, notes: list[str]) -> dict[str, Any]:
    """The tensors by name, as `flattened` gives them. A lone tensor is `matrix`."""
    if not _is_checkpoint(content):
        raise InputError("it does not begin as a file of torch.save does. Leave out --format torch")
    torch = _import_torch()
    with damaged("checkpoint"), warnings.catch_warnings(action="ignore"):
        try:
            loaded = torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
        except pickle.UnpicklingError:
            raise InputError(
                "it holds more than tensors, such as a whole module, which PyTorch's weights-only loader "
                'refuses. If you trust it, save only the tensors: torch.save(model.state_dict(), "model.pt")'
            ) from None
    if isinstance(loaded, Mapping):
        return flattened(loaded, notes)
    if not isinstance(loaded, torch.Tensor):
        raise InputError(
            f"it holds a {type(loaded).__name__}, and not a dict of tensors. Save one with their names"
        )
    return {"matrix": loaded}


def flattened(state: Mapping[Any, Any], notes: list[str]) -> dict[str, Any]:
    """Nested dicts as one, with keys such as `model.W`, and without the state of an optimiser."""
    arrays: dict[str, Any] = {}
    for count, (key, value) in enumerate(_nested_items(state, "", 1), start=1):
        require_at_most(count, MAX_ARRAYS, "arrays")
        if _is_training_state(key, value):
            notes.append(f"left out {quoted(key)}, a state of training")
        elif not isinstance(value, Mapping) and arrays.setdefault(key, value) is not value:
            raise InputError(f"two arrays have the name {quoted(key)}")
    return arrays


def _nested_items(state: Mapping[Any, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    require_at_most(depth, MAX_NESTING, "levels of nesting")
    for name, value in state.items():
        yield (key := f"{prefix}{name}"), value
        if isinstance(value, Mapping) and not _is_training_state(key, value):
            yield from _nested_items(value, f"{key}.", depth + 1)


def _is_training_state(key: str, value: object) -> bool:
    return isinstance(value, Mapping | list) and _TRAINING_STATE.fullmatch(key.rpartition(".")[2]) is not None


def _import_torch() -> Any:
    wanted = "--format torch needs PyTorch {}.{} or later".format(*_OLDEST_TORCH)
    try:
        torch = import_module("torch")
    except (ImportError, OSError):
        raise InputError(f"{wanted}, and it cannot be imported here. Install it: pip install torch") from None
    if tuple(map(int, re.findall("[0-9]+", torch.__version__)[:2])) < _OLDEST_TORCH:
        raise InputError(
            f"{wanted}, but this is {torch.__version__}, whose weights-only loader a file can make run code. "
            "Upgrade it: pip install --upgrade torch"
        )
    return torch


# MATLAB's .mat files up to version 7.
#
# SciPy reads them, but it trusts the sizes and type codes in the file: wrong ones take gigabytes or
# crash the interpreter. So every variable is first unpacked within the limits and inspected.

_MAT_HEADER = 128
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


def _is_mat(content: bytes) -> bool:
    return (
        content[124:128] in (b"\0\x01IM", b"\x01\0MI", b"\0\x02IM") or _VERSION_4.match(content) is not None
    )


def _parse_mat(content: bytes) -> dict[str, Any]:
    """The variables by name: `s.W` for a field of a struct, and None for an opaque value."""
    import scipy.io

    variables: dict[str, Any] = {}
    with damaged(".mat file"), warnings.catch_warnings(action="ignore"):
        if content.startswith(b"MATLAB 7.3"):
            raise InputError("version 7.3 is not read. In MATLAB: save('model.mat', '-v7')")
        if 0 not in content[:4]:  # Version 4 begins with a small integer, and has no nesting.
            content, opaque = _MatInspector(content).readable_part()
            variables = dict.fromkeys(opaque)
        stream: Any = io.BytesIO(content)
        for name, value in scipy.io.loadmat(stream).items():
            if not name.startswith("__"):
                variables.update(_struct_fields(name, value))
    return variables


def _struct_fields(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """A variable with its name or, for a struct, each of its fields with a name such as `s.W`."""
    if isinstance(value, np.ndarray) and value.dtype.names and value.size == 1:
        for field in value.dtype.names:
            yield from _struct_fields(f"{name}.{field}", value[field].item())
    else:
        yield name, _plain_value(value)


def _plain_value(value: Any) -> Any:
    """A MATLAB value in Python's terms: text without its padding, and a cell array as a list."""
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "UO":
        return value
    if value.dtype.kind == "U":
        return np.strings.rstrip(value, " ")
    parts = [_plain_value(part) for part in value.flat]
    return [
        part.item() if isinstance(part, np.ndarray) and part.dtype.kind == "U" and part.size == 1 else part
        for part in parts
    ]


class _MatInspector:
    """Walks the tagged elements of a version 5 to 7 file, and keeps count of their sizes."""

    def __init__(self, content: bytes) -> None:
        if content[126:_MAT_HEADER] not in (b"IM", b"MI"):
            raise InputError("its header is not that of a .mat file. Is it cut short?")
        self._content = memoryview(content)
        self._order = "<" if content[126:_MAT_HEADER] == b"IM" else ">"
        self._bytes_left = MAX_BYTES
        self._numbers = 0
        self._arrays = 0

    def readable_part(self) -> tuple[bytes, list[str]]:
        """An uncompressed file of the plain variables, and the names of the others."""
        parts: list[bytes | memoryview] = [self._content[:_MAT_HEADER]]
        opaque = []
        for outer_kind, packed in self._elements(self._content[_MAT_HEADER:]):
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
        check_bytes_cost(3 * (MAX_BYTES - self._bytes_left))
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
