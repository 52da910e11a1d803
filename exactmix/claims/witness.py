"""An instance of a claim as JSON: all that is needed to check it again."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from exactmix.errors import InputError, quoted
from exactmix.files import FORMAT, model_json, require_format
from exactmix.models.kinds import ModelOrChain
from exactmix.samplers.named import ALTERNATING, sampler_of
from exactmix.samplers.sampler import Sampler

KEYS = (
    *("format", "claim", "catalogue", "let", "assume", "conclude", "sampler"),
    *("model", "parameters", "lhs", "rhs"),
)
"""Those of a witness, among the keys of an outcome."""


@dataclass(frozen=True, kw_only=True)
class Witness:
    """`claim` is an id or a formula. `lhs` and `rhs` are what was recorded, and prove nothing."""

    claim: str
    model: ModelOrChain | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)
    assume: tuple[str, ...] = ()
    """The hypotheses that `claim` does not bring: all of them, if the witness carries its formulas."""
    conclude: tuple[str, ...] = ()
    """If it is given, the formulas are the claim, and `claim` is only their label."""
    let: Mapping[str, str] = field(default_factory=dict)
    catalogue: str | None = None
    """The name of the catalogue whose quantities the formulas may use."""
    sampler: Sampler = ALTERNATING
    lhs: Mapping[str, Any] | None = None
    rhs: Mapping[str, Any] | None = None

    def to_json(self) -> dict[str, Any]:
        record = {
            "format": FORMAT,
            "claim": self.claim,
            "assume": list(self.assume),
            "sampler": self.sampler.name,
            "model": None if self.model is None else model_json.to_json(self.model),
            "parameters": dict(self.parameters),
            "lhs": self.lhs,
            "rhs": self.rhs,
        }
        if self.conclude:
            record |= {"catalogue": self.catalogue, "let": dict(self.let), "conclude": list(self.conclude)}
        return {key: record[key] for key in KEYS if key in record}

    @classmethod
    def from_json(cls, record: object) -> Witness:
        """Keys that a witness does not need are ignored, so the output of `check` is one too."""
        if not isinstance(record, Mapping):
            raise InputError("a witness must be a JSON object")
        require_format(record.get("format", FORMAT))
        if "best" in record and "claim" not in record:
            raise InputError(
                "it holds a best value, and no claim to replay. State a bound on that value, and check it "
                "on the model"
            )
        if not isinstance(record.get("claim"), str):
            raise InputError('a witness needs "claim": an id or a formula, as text')
        for key in ("parameters", "let", "lhs", "rhs"):
            if not isinstance(record.get(key), Mapping | None):
                raise InputError(f'"{key}" in a witness must be an object, not {quoted(record[key])}')
        if not isinstance(record.get("catalogue"), str | None):
            raise InputError(f'"catalogue" in a witness must be a name, not {quoted(record["catalogue"])}')
        return cls(
            claim=record["claim"],
            model=None if record.get("model") is None else model_json.from_json(record["model"]),
            parameters=record.get("parameters") or {},
            assume=_formulas(record, "assume"),
            conclude=_formulas(record, "conclude"),
            let=record.get("let") or {},
            catalogue=record.get("catalogue"),
            sampler=ALTERNATING if record.get("sampler") is None else sampler_of(record["sampler"]),
            lhs=record.get("lhs"),
            rhs=record.get("rhs"),
        )


def _formulas(record: Mapping[str, Any], key: str) -> tuple[str, ...]:
    texts = record.get(key, [])
    if not isinstance(texts, list | tuple) or not all(isinstance(each, str) for each in texts):
        raise InputError(f'"{key}" in a witness must be a list of formulas')
    return tuple(texts)
