"""The .safetensors format, within the limits, and with bfloat16, which NumPy lacks."""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exactmix.errors import InputError, quoted
from exactmix.files import markers
from exactmix.files.costs import require_bytes
from exactmix.files.limits import MAX_ARRAYS, MAX_BYTES, require_at_most, require_shape
from exactmix.files.source import in_rust, located

_DTYPES = {"BOOL": "u1", "BF16": "<u2", "F16": "<f2", "F32": "<f4", "F64": "<f8"} | {
    f"{kind}{8 * size}": f"<{kind.lower()}{size}" for kind in "IU" for size in (1, 2, 4, 8)
}


def is_safetensors(content: bytes) -> bool:
    """Whether `content` begins with a plausible header length and a JSON object."""
    return content[4:9] == b"\0\0\0\0{"


def parse_safetensors(content: bytes) -> dict[str, Any]:
    """The tensors in a .safetensors file by name, with any of its metadata that could change the model."""
    from safetensors import deserialize

    require_at_most(content.count(b'"data_offsets"'), MAX_ARRAYS, "tensors")
    require_bytes(2 * len(content))
    with in_rust(".safetensors file"):
        entries = dict(deserialize(content))  # type: ignore[no-untyped-call]
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        settings = {
            f"metadata:{name}": value
            for name, value in (header.get("__metadata__") or {}).items()
            if markers.changes_the_model(name, value) or markers.names_other_units(name, value)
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
