"""PyTorch checkpoints, through the weights-only loader of the user's own PyTorch."""

import io
import pickle
import re
import warnings
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any

from exactmix.errors import InputError, quoted
from exactmix.files.archives import archive_names, is_archive
from exactmix.files.limits import MAX_ARRAYS, MAX_NESTING, require_at_most
from exactmix.files.source import damaged

# Before this version, the weights-only loader could be made to run code (CVE-2026-24747).
_OLDEST_TORCH = (2, 10)
_LEGACY_MAGIC = re.compile(
    rb"\x80[\x02-\x05].{0,9}\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19", re.DOTALL
)
_TRAINING_STATE = re.compile(r"(optim|opt|(lr_)?scheduler|scaler|rng)(izer|iser)?s?(_states?)?(_dict)?")


def is_checkpoint(content: bytes) -> bool:
    if is_archive(content):
        return any(name.endswith("data.pkl") for name in archive_names(content))
    return _LEGACY_MAGIC.match(content) is not None


def parse_checkpoint(content: bytes, notes: list[str]) -> dict[str, Any]:
    """The tensors by name, as `flattened` gives them. A lone tensor is `matrix`."""
    if not is_checkpoint(content):
        raise InputError("it does not begin as a file of torch.save does. Leave out --format torch")
    torch = _torch()
    with damaged("checkpoint"), warnings.catch_warnings(action="ignore"):
        try:
            loaded = torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
        except pickle.UnpicklingError as error:
            found = re.search(r"GLOBAL (\S+)", str(error))
            raise InputError(
                f"it holds {quoted(found[1], 80) if found else 'something'}, which PyTorch's weights-only "
                "loader refuses. Where you trust it, save only the tensors: "
                'torch.save(model.state_dict(), "model.pt")'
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
    for count, (key, value) in enumerate(_entries(state, "", 1), start=1):
        require_at_most(count, MAX_ARRAYS, "arrays")
        if _is_training_state(key, value):
            notes.append(f"left out {quoted(key)}, a state of training")
        elif not isinstance(value, Mapping) and arrays.setdefault(key, value) is not value:
            raise InputError(f"two arrays have the name {quoted(key)}")
    return arrays


def _entries(state: Mapping[Any, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    require_at_most(depth, MAX_NESTING, "levels of nesting")
    for name, value in state.items():
        yield (key := f"{prefix}{name}"), value
        if isinstance(value, Mapping) and not _is_training_state(key, value):
            yield from _entries(value, f"{key}.", depth + 1)


def _is_training_state(key: str, value: object) -> bool:
    return isinstance(value, Mapping | list) and _TRAINING_STATE.fullmatch(key.rpartition(".")[2]) is not None


def _torch() -> Any:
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
