"""The .safetensors format: a length, a JSON header of that length, and then raw tensors."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exactmix.errors import InputError, quoted
from exactmix.files.json_text import parse_json
from exactmix.files.limits import MAX_ARRAYS, MAX_BYTES, require_at_most, require_shape
from exactmix.files.source import damaged, located

_DTYPES = {"BOOL": "u1", "BF16": "<u2"} | {
    f"{kind}{bits}": f"<{kind.lower()}{bits // 8}"
    for kind in "FIU"
    for bits in (8, 16, 32, 64)
    if (kind, bits) != ("F", 8)
}


def is_safetensors(content: bytes) -> bool:
    """Whether `content` begins with a plausible header length and a JSON object."""
    return content[4:9] == b"\0\0\0\0{"


def parse_safetensors(content: bytes) -> dict[str, NDArray[Any]]:
    """The tensors in a .safetensors file, by name."""
    start = 8 + int.from_bytes(content[:8], "little")
    if start > len(content):
        raise InputError(f"the header should end at byte {start:,}, but the file is cut short")
    with damaged(".safetensors file"):
        with located("header"):
            header = parse_json(content[8:start].decode())
        header.pop("__metadata__", None)
        require_at_most(len(header), MAX_ARRAYS, "tensors")
        # Tensors may not overlap, or a small file could stand for any amount of memory.
        tensors, end = {}, 0
        for name, entry in sorted(header.items(), key=lambda item: item[1]["data_offsets"]):
            with located(f"tensor {quoted(name)}"):
                if entry["data_offsets"][0] != end:
                    raise InputError("it does not begin where the one before it ends")
                end = entry["data_offsets"][1]
                raw = memoryview(content)[start + entry["data_offsets"][0] : start + end]
                tensors[name] = _tensor(raw, entry["dtype"], entry["shape"])
        return tensors


def _tensor(raw: memoryview, kind: str, shape: list[int]) -> NDArray[Any]:
    if kind not in _DTYPES:
        raise InputError(f"the dtype {quoted(kind)} is not read. Save it as float32")
    if not all(isinstance(side, int) for side in shape):
        raise InputError("its shape is not a list of whole numbers")
    require_shape(shape, "it", limit=MAX_BYTES)
    size = math.prod(shape) * np.dtype(_DTYPES[kind]).itemsize
    if len(raw) != size:
        raise InputError(f"its shape needs {size:,} bytes, but it has {len(raw):,}. Cut short?")
    values = np.frombuffer(raw, _DTYPES[kind]).reshape(shape)
    if kind == "BF16":  # The upper half of a float32.
        return (values.astype(np.uint32) << 16).view(np.float32)
    return values
