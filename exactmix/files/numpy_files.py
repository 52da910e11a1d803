"""NumPy's .npy and .npz, read without unpickling and without trusting a declared size."""

import io
import math
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exactmix.errors import InputError, quoted
from exactmix.files.archives import open_archive, read_member
from exactmix.files.limits import MAX_BYTES, MAX_LINES, require_at_most, require_shape
from exactmix.files.source import damaged, located

NPY_MAGIC = b"\x93NUMPY"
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


def parse_npy(content: bytes) -> NDArray[Any]:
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


def parse_npz(content: bytes) -> dict[str, Any]:
    """The arrays in a .npz file, by name, or the `matrix` that `scipy.sparse.save_npz` wrote."""
    arrays = _members(content)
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


def _members(content: bytes) -> dict[str, NDArray[Any]]:
    with damaged("archive"), open_archive(content) as archive:
        _require_arrays(archive.namelist())
        arrays = {}
        for member in archive.namelist():
            name = member.removesuffix(".npy")
            with located(f"array {quoted(name)}"):
                arrays[name] = parse_npy(read_member(archive, member))
        return arrays


def _require_arrays(names: list[str]) -> None:
    if "content.xml" in names or "xl/workbook.bin" in names:
        raise InputError("it is a spreadsheet. Save the sheet as .xlsx or CSV")
    for name in names:
        if not name.endswith(".npy"):
            raise InputError(f"it is an archive with {quoted(name)} in it. Unpack it first")
    if len(set(names)) < len(names):
        raise InputError("the archive has two arrays of the same name")
