"""The kinds of option that several commands take."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from exactmix.errors import InputError, quoted

# A number or a formula may begin with a minus sign, and "-" is standard input.
Verbatim = Annotated[str, Parameter(allow_leading_hyphen=True)]
Formulas = Annotated[list[str] | None, Parameter(allow_leading_hyphen=True, json_list=False)]
Settings = Annotated[list[str] | None, Parameter(name="--set", json_list=False)]


def assignments(settings: Iterable[str]) -> dict[str, object]:
    """The values of `--set NAME=VALUE`. A value in square brackets is a JSON list."""
    from exactmix.files.json_text import parse_json

    values: dict[str, object] = {}
    for setting in settings:
        name, equals, value = (part.strip() for part in setting.partition("="))
        if not (name and equals and value):
            raise InputError(f"--set takes NAME=VALUE, not {quoted(setting)}")
        if name in values:
            raise InputError(f"--set gives {quoted(name)} twice")
        values[name] = parse_json(value) if value.startswith("[") else value
    return values


def require_place(path: Path) -> None:
    """Refuse a mistyped output path before the long work, and not after it."""
    try:
        if path.is_dir() or not path.parent.is_dir():
            reason = "it is a directory" if path.is_dir() else f"there is no directory {path.parent}"
            raise InputError(f"cannot write {path}: {reason}")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
