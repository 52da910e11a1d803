"""The kinds of option that several commands take."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, Token

from exactmix.errors import InputError, quoted


def _whole(_: type, tokens: Sequence[Token]) -> int:
    """Left to itself, cyclopts rounds 1.7 to 2."""
    from exactmix.certified.parse import whole

    typed = tokens[0].value
    try:
        return int(typed, 0)
    except ValueError:
        return whole(typed, "it")


Whole = Annotated[int, Parameter(converter=_whole)]
# A number or a formula may begin with a minus sign, and "-" is standard input.
Verbatim = Annotated[str, Parameter(allow_leading_hyphen=True)]
Formulas = Annotated[list[str] | None, Parameter(allow_leading_hyphen=True, json_list=False)]
Settings = Annotated[list[str] | None, Parameter(name="--set", json_list=False)]

PICTURES = (".png", ".svg", ".pdf")
# Extensions that promise a format. Any other, or none, promises nothing: `--out /dev/stdout` is fine.
_FORMATS = {
    *(".json", ".csv", ".tsv", ".npy", ".npz", ".mat", ".mtx", ".uai", ".safetensors", ".pt", ".pth", ".pkl"),
    *(".xlsx", ".xls", ".ods", ".parquet", ".h5", ".hdf5", ".toml", ".yaml", ".yml", ".xml", ".gz", ".zip"),
    *(".tex", ".md", ".html", ".htm", ".pdf", ".docx", ".png", ".svg", ".jpg", ".jpeg", ".gif", ".eps"),
    *(".py", ".ipynb", ".v"),
}


def named(items: Iterable[str] | None, option: str, form: str = "NAME=FORMULA") -> dict[str, str]:
    """The values of an option that is given as NAME=VALUE, in order."""
    values: dict[str, str] = {}
    for item in items or ():
        name, _, value = (part.strip() for part in item.partition("="))
        if not (name and value):
            raise InputError(f"{option} takes {form}, not {quoted(item)}")
        if name in values:
            raise InputError(f"{option} gives {quoted(name)} twice")
        values[name] = value
    return values


def assignments(settings: Iterable[str] | None) -> dict[str, object]:
    """The values of `--set`. One in square brackets is a JSON list."""
    from exactmix.files.source import parse_json

    values = named(settings, "--set", "NAME=VALUE").items()
    return {name: parse_json(value) if value.startswith("[") else value for name, value in values}


def require_output(
    path: Path | None,
    suffixes: Sequence[str],
    *,
    inputs: Iterable[str | Path | None] = (),
    option: str = "--out",
    strict: bool = False,
) -> None:
    """Refuse an output path before the long work, if it cannot be written, would mislead, or is an input.

    `suffixes` are the formats that the command writes. Unless `strict`, an extension that names no
    format is accepted too. `inputs` are the arguments that may name a file which is read.
    """
    if path is None:
        return
    suffix = path.suffix.lower()
    if suffix not in suffixes and (strict or suffix in _FORMATS):
        raise InputError(f"{option} takes a file ending in {' or '.join(suffixes)}, not {quoted(path.name)}")
    try:
        if path.is_dir() or not path.parent.is_dir():
            reason = "it is a directory" if path.is_dir() else f"there is no directory {path.parent}"
            raise InputError(f"cannot write {path}: {reason}")
        if path.is_file() and any(_is_same_file(path, source) for source in inputs if source is not None):
            raise InputError(f"{option} would overwrite the input {path}; give another name")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def _is_same_file(path: Path, source: str | Path) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(0) if source == "-" else os.stat(source))
    except (OSError, ValueError):  # Inline JSON names no file.
        return False
