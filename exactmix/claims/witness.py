"""An instance of a claim as JSON: all that is needed to check it again."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from exactmix.errors import InputError, quoted
from exactmix.files import FORMAT, model_json


@dataclass(frozen=True, kw_only=True)
class Witness:
    """`claim` is an id or a formula. `lhs` and `rhs` are what was recorded, and prove nothing."""

    claim: str
    model: Any = None
    parameters: Mapping[str, Any] = field(default_factory=dict)
    assume: tuple[str, ...] = ()
    lhs: Mapping[str, Any] | None = None
    rhs: Mapping[str, Any] | None = None

    def to_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "claim": self.claim,
            "assume": list(self.assume),
            "model": None if self.model is None else model_json.to_json(self.model),
            "parameters": dict(self.parameters),
            "lhs": self.lhs,
            "rhs": self.rhs,
        }

    @classmethod
    def from_json(cls, record: object) -> Witness:
        """Keys that a witness does not need are ignored, so the output of `check` is one too."""
        if not isinstance(record, Mapping):
            raise InputError("a witness must be a JSON object")
        version = record.get("format", FORMAT)
        if version != FORMAT or isinstance(version, bool):
            raise InputError(
                f"the witness has format {quoted(version)}, and this version reads format {FORMAT}"
            )
        if not isinstance(record.get("claim"), str):
            raise InputError('a witness needs "claim": an id or a formula, as text')
        assume = record.get("assume", [])
        if not isinstance(assume, list | tuple) or not all(isinstance(each, str) for each in assume):
            raise InputError('"assume" in a witness must be a list of formulas')
        for key in ("parameters", "lhs", "rhs"):
            if not isinstance(record.get(key), Mapping | None):
                raise InputError(f'"{key}" in a witness must be an object, not {quoted(record[key])}')
        return cls(
            claim=record["claim"],
            model=None if record.get("model") is None else model_json.from_json(record["model"]),
            parameters=record.get("parameters") or {},
            assume=tuple(assume),
            lhs=record.get("lhs"),
            rhs=record.get("rhs"),
        )
