"""An instance of a claim as JSON: all that is needed to check it again."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np

from exactmix.claims.quantities import start
from exactmix.errors import InputError, quoted
from exactmix.files import FORMAT, require_format
from exactmix.files.models import native
from exactmix.models.base import Capability, Model
from exactmix.models.discrete import DiscreteModel
from exactmix.samplers.named import ALTERNATING, Tempering, sampler_of
from exactmix.samplers.sampler import Sampler

KEYS = (
    *("format", "claim", "catalogue", "quantities", "let", "assume", "conclude", "sampler"),
    *("model", "parameters", "lhs", "rhs"),
)
"""Those of a witness, among the keys of an outcome."""

# A whole call of d_from on the start, or else the start anywhere else.
_START = re.compile(r"(d_from(?:\[[^]]*\])?\((?:[^(),]|\([^()]*\))*,\s*start\s*\))|\bstart\b")


@dataclass(frozen=True, kw_only=True)
class Witness:
    """`claim` is an id or a formula. `lhs` and `rhs` are what was recorded, and prove nothing."""

    claim: str
    model: Model | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)
    assume: tuple[str, ...] = ()
    """The hypotheses that `claim` does not bring: all of them, if the witness carries its formulas."""
    conclude: tuple[str, ...] = ()
    """If it is given, the formulas are the claim, and `claim` is only their label."""
    let: Mapping[str, str] = field(default_factory=dict)
    catalogue: str | None = None
    """The name of the catalogue whose quantities the formulas may use."""
    quantities: tuple[str, ...] | None = None
    """The names in the formulas that mean the catalogue's quantities. If None, any name of those does."""
    sampler: Sampler = ALTERNATING
    lhs: Mapping[str, Any] | None = None
    rhs: Mapping[str, Any] | None = None

    def to_json(self) -> dict[str, Any]:
        record = {
            "format": FORMAT,
            "claim": self.claim,
            "assume": list(self.assume),
            "sampler": self.sampler.name,
            "model": None if self.model is None else native.to_json(self.model),
            "parameters": dict(self.parameters),
            "lhs": self.lhs,
            "rhs": self.rhs,
        }
        if self.conclude:
            record |= {"catalogue": self.catalogue, "let": dict(self.let), "conclude": list(self.conclude)}
            if self.quantities is not None:
                record["quantities"] = list(self.quantities)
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
        witness = cls(
            claim=record["claim"],
            model=None if record.get("model") is None else native.from_json(record["model"]),
            parameters=record.get("parameters") or {},
            assume=_texts(record, "assume", "formulas"),
            conclude=_texts(record, "conclude", "formulas"),
            let=record.get("let") or {},
            catalogue=record.get("catalogue"),
            quantities=_texts(record, "quantities", "names") if "quantities" in record else None,
            sampler=ALTERNATING if record.get("sampler") is None else sampler_of(record["sampler"]),
            lhs=record.get("lhs"),
            rhs=record.get("rhs"),
        )
        return _with_start_respelt(witness) if float(record.get("format", FORMAT)) < 3 else witness


def _with_start_respelt(witness: Witness) -> Witness:
    """Formats 1 and 2 wrote a spin of −1 as 0, and each copy of a tempered graph one side after the other."""
    given = witness.parameters.get(start.name)
    if witness.model is None or not witness.model.has(Capability.GRAPH) or given is None:
        return witness
    model = cast(DiscreteModel, witness.model)
    low = model.alphabets[0][0]
    values, count = np.asarray(start.read(given)).ravel(), len(model.alphabets)
    if not set(values) <= {0, 1}:
        return witness
    if (len(values) > count or isinstance(witness.sampler, Tempering)) and len(values) % count == 0:
        values = values.reshape(-1, count)[:, np.argsort(np.concatenate(model.sides()))].ravel()

    def respelt(formula: str) -> str:
        """Arithmetic on the start, as in `sum(start)`, keeps its value."""
        return _START.sub(lambda found: found[1] or "((start + 1)/2)", formula) if low else formula

    is_formula = not witness.conclude and bool(set(witness.claim) & set("<=>"))
    return replace(
        witness,
        claim=respelt(witness.claim) if is_formula else witness.claim,
        assume=tuple(map(respelt, witness.assume)),
        conclude=tuple(map(respelt, witness.conclude)),
        let={name: respelt(text) if isinstance(text, str) else text for name, text in witness.let.items()},
        parameters={**witness.parameters, start.name: [int(value) or low for value in values]},
    )


def _texts(record: Mapping[str, Any], key: str, what: str) -> tuple[str, ...]:
    texts = record.get(key, [])
    if not isinstance(texts, list | tuple) or not all(isinstance(each, str) for each in texts):
        raise InputError(f'"{key}" in a witness must be a list of {what}')
    return tuple(texts)
