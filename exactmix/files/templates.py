"""A model in JSON whose entries mention a parameter, as in `[[r, -r], [-r, r]]`."""

import re
from collections.abc import Callable
from typing import Any

from exactmix.certified.exact import Real, text
from exactmix.errors import InputError
from exactmix.files.json_text import is_json, parse_json, read_json
from exactmix.files.model_json import from_json
from exactmix.models.kinds import ModelOrChain

# The keys of a model file that hold words, not numbers.
_WORDS = ("type", "states", "noise", "name", "description", "comment", "vertices")


def read_template(source: str, name: str) -> Callable[[Real], ModelOrChain] | None:
    """The model as a function of the parameter, if its entries mention the parameter."""
    mention = re.compile(rf"(?<![\w.]){name}(?![\w(])")
    unquoted = source.lstrip().startswith("[") and '"' not in source
    if unquoted and not mention.search(source) and re.search(r"(?<![\w.])[A-Za-z]", source):
        raise InputError(f"the model has a name in it, but {name} does not occur there")
    if unquoted and mention.search(source):
        document = parse_json(re.sub(r"[^][,\s][^][,]*", r'"\g<0>"', source))
    elif is_json(source):
        document = parse_json(source)
    elif source.lower().endswith(".json"):
        document = read_json(source)
    else:
        return None

    def filled(part: Any, value: str) -> Any:
        if isinstance(part, list):
            return [filled(each, value) for each in part]
        if isinstance(part, dict):
            return {key: each if key in _WORDS else filled(each, value) for key, each in part.items()}
        return mention.sub(f"({value})", part) if isinstance(part, str) else part

    def build(value: Real) -> ModelOrChain:
        try:
            return from_json(filled(record, text(value)))
        except InputError as error:
            raise InputError(f"at {name} = {text(value)}: {error}") from None

    record = document if isinstance(document, dict) else {"type": "rbm", "W": document}
    return None if filled(record, "0") == record else build
