"""The named arrays in an HDF5 file, read by h5py. The dataset `/model/W` has the name `model.W`.

HDF5 can fetch data from other files, load plug-ins, and unpack far more than a dataset declares. So the tree
is walked without following any link that names a path, and every dataset is inspected before any is read.
"""

import io
import math
import re
import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from exactmix.budget import Cost
from exactmix.errors import InputError, quoted
from exactmix.files import metadata
from exactmix.files.options import Options
from exactmix.files.source import (
    MAX_ARRAYS,
    MAX_BYTES,
    MAX_LINES,
    MAX_NESTING,
    check_bytes_cost,
    check_cost,
    damaged,
    located,
    require_at_most,
    require_shape,
)

_MAGIC = b"\x89HDF\r\n\x1a\n"
_HEAP = re.compile(b"GCOL\x01")
_DEFLATE, _SHUFFLE, _CHECKSUM, _LZF = 1, 2, 3, 32000
_LZF_RATIO = 88  # Three bytes copy at most 264.
_ATTRIBUTE_BYTES = 128  # More than the type and the shape of one text take.
_MAX_CHUNKS = 100_000
_CHUNK_COST = Cost(3e-5, 5000)
_SAVE_AGAIN = "Save the arrays themselves, as in file[name] = array"

# The archive of the rbms package has a group for each saved update, and says what its units are.
_UPDATE = re.compile(r"update_([0-9]{1,15})\.")
_RECORDS = re.compile(
    r"parallel_chains|hyperparameters\..*|update_\d+\.(time|\w+_rng_\w+|save_\w+|flags\..*)"
)
_RBMS_TYPES: dict[str, dict[str, Any]] = {
    "BBRBM": {"units": "01"},
    "IIRBM": {"units": "pm1"},
    "PBRBM": {"layout": "visible-by-value-by-hidden"},
}


def is_hdf5(content: bytes) -> bool:
    """Whether it has the signature, perhaps after a block of the user's. MATLAB's has its own conventions."""
    places = (0, *(2**power for power in range(9, 28)))
    return not content.startswith(b"MATLAB") and any(content.startswith(_MAGIC, at) for at in places)


def parse_hdf5(content: bytes, options: Options, notes: list[str]) -> tuple[dict[str, Any], Options]:
    """The arrays by name, with any attribute that could change the model, and the options for reading them.

    A dataset that is left out is not read. One that holds neither numbers nor text is None.
    """
    import h5py

    options = replace(
        options,
        keys={role: _dotted(name) for role, name in options.keys.items()},
        ignore=list(map(_dotted, options.ignore)),
    )
    with damaged("HDF5 file"), h5py.File(io.BytesIO(content), "r") as file:
        _require_sound_heaps(content, file.id.get_create_plist().get_sizes()[1])
        nodes: dict[str, Any] = {"": file}
        for name, node in _walk(file, "", {file.id}, notes):
            require_at_most(len(nodes), MAX_ARRAYS, "arrays and groups")
            if nodes.setdefault(name, node) is not node:
                raise InputError(f"two arrays have the name {quoted(name)}")
        names = _one_update([name for name in nodes if isinstance(nodes[name], h5py.Dataset)], options, notes)
        ignored = [name for name in names if options.ignores(name) and name not in options.keys.values()]
        arrays = _read({name: nodes[name] for name in names if name not in ignored}, content)
        for name, node in nodes.items():
            if not name or any(f"{each}.".startswith(f"{name}.") for each in names):
                arrays |= _settings(node, name, content)
    arrays |= dict.fromkeys(ignored)
    return arrays, _with_model_type(arrays, options, notes) if any(map(_UPDATE.match, names)) else options


def _require_sound_heaps(content: bytes, width: int) -> None:
    """Refuse a damaged heap of texts, on which HDF5 can loop for ever. A size takes `width` bytes.

    A heap and each of its objects begin with 8 bytes and a size, padded to a multiple of 8. Object 0 is the
    free space, whose size includes that header.
    """
    header, objects = 8 + width + -width % 8, 0
    for found in _HEAP.finditer(content):
        at, end = found.start() + header, found.start() + _size_at(content, found.start(), width)
        while at + header <= end <= len(content):
            size, objects = _size_at(content, at, width), objects + 1
            require_at_most(objects, MAX_LINES, "texts")
            step = size if content[at : at + 2] == b"\0\0" else header + size + -size % 8
            if not header <= step <= end - at:
                raise ValueError("a text does not fit in its heap")
            at += step


def _size_at(content: bytes, start: int, width: int) -> int:
    return int.from_bytes(content[start + 8 : start + 8 + width], "little")


def _dotted(path: str) -> str:
    return path.strip("/").replace("/", ".")


def _walk(
    group: Any, prefix: str, seen: set[Any], notes: list[str], depth: int = 1
) -> Iterator[tuple[str, Any]]:
    """Each group and dataset below this group. A group that has several names is entered once."""
    import h5py

    require_at_most(depth, MAX_NESTING, "levels of nesting")
    require_at_most(len(group), MAX_ARRAYS, "arrays and groups")
    for key in group:
        name, link = f"{prefix}{key}", group.get(key, getlink=True)
        if isinstance(link, h5py.SoftLink):
            notes.append(f"{quoted(name)} is only another name for {quoted(link.path)}, and was left out")
            continue
        if not isinstance(link, h5py.HardLink):
            raise InputError(
                f"{quoted(name)} is a link to another file, which is never opened. {_SAVE_AGAIN}"
            )
        yield name, (node := group[key])
        if isinstance(node, h5py.Group) and node.id not in seen:
            seen.add(node.id)
            yield from _walk(node, f"{name}.", seen, notes, depth + 1)


def _one_update(names: list[str], options: Options, notes: list[str]) -> list[str]:
    """In an archive of the rbms package, the parameters of the last update or of the one that W names."""
    updates = {found[0]: int(found[1]) for name in names if (found := _UPDATE.match(name))}
    if not updates:
        return names
    named = _UPDATE.match(options.keys.get("W", ""))
    chosen = named[0] if named and named[0] in updates else max(updates, key=updates.__getitem__)
    if "model_type" in names and any(name.startswith(f"{chosen}params.") for name in names):
        chosen += "params."  # The package itself reads no more than these.
        kept = [name for name in names if name == "model_type" or name.startswith(chosen)]
    else:
        others = (name for name in names if name.startswith(chosen) or not _UPDATE.match(name))
        kept = [name for name in others if not _RECORDS.fullmatch(name)]
    if len(kept) < len(names):
        notes.append(f"took {quoted(chosen.rstrip('.'))}, and left out the records of training")
    if len(updates) > 1 and not named:
        notes.append(
            f"it is the last of {len(updates)} updates. For another, change --keys W={chosen}weight_matrix"
        )
    return kept


def _with_model_type(arrays: dict[str, Any], options: Options, notes: list[str]) -> Options:
    """The options that an archive's `model_type` implies. It is taken out of `arrays`."""
    if arrays.get("model_type") is None:
        return options
    kind = str(arrays.pop("model_type"))
    if kind not in _RBMS_TYPES:
        raise InputError(f"its model_type is {quoted(kind)}, but only {', '.join(_RBMS_TYPES)} are read")
    for option, value in _RBMS_TYPES[kind].items():
        if getattr(options, option) not in (None, value):
            raise InputError(f"its model_type is {kind}, which means --{option} {value}")
        notes.append(f"its model_type is {kind}, which in the rbms package means --{option} {value}")
    return replace(options, **_RBMS_TYPES[kind])


def _read(datasets: dict[str, Any], content: bytes) -> dict[str, Any]:
    """The values of the datasets, once the sizes of all are known to be within the limits."""
    import h5py

    size = chunks = 0
    readable = {}
    for name, dataset in datasets.items():
        with located(f"dataset {quoted(name)}"):
            if dataset.is_virtual or dataset.external:
                raise InputError(f"its data is kept in other files, which are never opened. {_SAVE_AGAIN}")
            is_text = h5py.check_string_dtype(dataset.dtype) is not None
            if dataset.shape is None or not (is_text or dataset.dtype.kind in "biufc"):
                continue
            require_shape(dataset.shape, "it", limit=MAX_BYTES, side=MAX_BYTES)
            # A chunk is unpacked whole, however little of it is used.
            sides = zip(dataset.shape, dataset.chunks or (), strict=False)
            count = math.prod(-(-side // chunk) for side, chunk in sides) if dataset.chunks else 1
            stored = count * math.prod(dataset.chunks or dataset.shape) * dataset.id.get_type().get_size()
            size += _text_bytes(dataset, stored, content) if is_text else max(stored, dataset.nbytes)
            chunks += count
            require_at_most(size, MAX_BYTES, "unpacked bytes")
            require_at_most(chunks, _MAX_CHUNKS, "chunks")
            readable[name] = dataset, is_text
    check_bytes_cost(len(content) + 3 * size)
    check_cost(chunks, _CHUNK_COST, f"reading {chunks:,} chunks")
    arrays: dict[str, Any] = dict.fromkeys(datasets)
    for name, (dataset, is_text) in readable.items():
        with located(f"dataset {quoted(name)}"):
            _require_honest_chunks(dataset)
            arrays[name] = np.asarray(dataset.asstr("utf-8", "replace")[()] if is_text else dataset[()])
    return arrays


def _text_bytes(dataset: Any, stored: int, content: bytes) -> int:
    """The memory that a dataset of text takes. A text of any length is stored as its length and a place."""
    size = 4 * stored + 60 * int(dataset.size)
    if dataset.dtype.kind != "O" or not dataset.size:
        return size
    if (first := dataset.id.get_offset()) is None:
        raise InputError(f"its text is stored in a way that hides its length. {_SAVE_AGAIN}")
    entry = 8 + dataset.file.id.get_create_plist().get_sizes()[0]
    lengths: Any = np.ndarray(dataset.size, "<u4", content, first, (entry,))
    return size + 4 * int(lengths.sum(dtype=np.uint64))


def _require_honest_chunks(dataset: Any) -> None:
    """Refuse a filter that is not built in, and a chunk that unpacks to another size than it declares."""
    plan = dataset.id.get_create_plist()
    filters = [plan.get_filter(k)[0] for k in range(plan.get_nfilters())]
    packing = [each for each in filters if each != _CHECKSUM]
    if packing[packing[:1] == [_SHUFFLE] :] not in ([], [_DEFLATE], [_LZF]) or _CHECKSUM in filters[:-1]:
        raise InputError(
            'it is compressed by a method other than gzip or lzf. Save it with compression="gzip"'
        )
    if not dataset.chunks:
        return
    size = math.prod(dataset.chunks) * dataset.id.get_type().get_size()
    stored: list[Any] = []
    require_at_most(dataset.id.get_num_chunks(), _MAX_CHUNKS, "chunks")
    dataset.id.chunk_iter(stored.append)
    for chunk in stored:
        if chunk.size > 2 * size + 1024:
            raise ValueError("a chunk is larger than it declares")
        used = [each for k, each in enumerate(filters) if not chunk.filter_mask >> k & 1]
        if _LZF in used:
            require_at_most(_LZF_RATIO * chunk.size, MAX_BYTES, "bytes that one chunk of lzf may unpack to")
            check_bytes_cost(_LZF_RATIO * chunk.size)
            continue
        found = chunk.size - 4 * (_CHECKSUM in used)
        if _DEFLATE in used:
            found = len(
                zlib.decompressobj().decompress(dataset.id.read_direct_chunk(chunk.chunk_offset)[1], size + 1)
            )
        if found != size:
            raise ValueError("a chunk does not have the size that it declares")


def _require_short_text(file: Any, key: str, content: bytes) -> None:
    """Refuse an attribute's text that declares a length past the file's, as HDF5 would take that memory.

    No call gives that length. It stands just before the place of a heap, soon after the attribute's name.
    """
    width = file.id.get_create_plist().get_sizes()[0]
    for name in re.finditer(re.escape(key.encode() + b"\0"), content):
        for at in range(name.end(), name.end() + _ATTRIBUTE_BYTES):
            place = int.from_bytes(content[at : at + width], "little") + file.userblock_size
            if place < len(content) and _HEAP.match(content, place):
                if int.from_bytes(content[at - 4 : at], "little") > len(content):
                    raise ValueError("a text is longer than the file")
                break


def _settings(node: Any, name: str, content: bytes) -> dict[str, Any]:
    """The attributes that could change the model, or that may be a bias. Others are not even read."""
    found = {}
    require_at_most(len(node.attrs), MAX_ARRAYS, "attributes")
    for key in node.attrs:
        stored = node.attrs.get_id(key)
        is_bias = "bias" in key.lower() or (stored.dtype.kind == "f" and bool(stored.shape))
        if not (is_bias or metadata.may_change_the_model(key)):
            continue
        is_plain = stored.shape is not None and (stored.dtype.kind in "biuf" or math.prod(stored.shape) == 1)
        if is_plain and stored.dtype.kind not in "biufS":
            _require_short_text(node.file, key, content)
        value = np.asarray(node.attrs[key] if is_plain else "several values")
        single = value.item() if value.size == 1 else value
        single = single.decode(errors="replace") if isinstance(single, bytes) else single
        if is_bias or metadata.changes_the_model(key, single) or metadata.names_other_units(key, str(single)):
            found[f"{name}.metadata:{key}".lstrip(".")] = single
    return found
