"""JSON within limits, and without rounding: a decimal is kept as the text that spells it."""

import json
import os
import re
from typing import Any

from exactmix.errors import InputError, LimitError, quoted
from exactmix.files.costs import JSON, require_text
from exactmix.files.limits import MAX_NESTING, MAX_NUMBERS, require_at_most
from exactmix.files.source import decode, located, name_of, read_bytes

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_BRACKET = re.compile(r"[][{}]")
_LONGEST_INTEGER = 4000  # Python refuses to convert 4300 digits.
_MAX_CONTAINERS = 2 * 10**6


def is_json(text: str) -> bool:
    """Whether `text` begins as an object or a list of lists does."""
    return re.match(r"\s*+(\{|\[\s*+[][])", text) is not None


def read_json(path: str | os.PathLike[str]) -> Any:
    """The JSON value in a file, or on standard input for `-`."""
    with located(name_of(path)):
        return parse_json(decode(read_bytes(path), []))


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
    require_text(text, JSON)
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
    before = error.doc[: error.pos].rstrip()[-1:]
    rest = error.doc[error.pos :].strip()
    if not rest or error.msg.startswith("Unterminated"):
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
