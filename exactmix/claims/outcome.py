"""The result of checking a claim on one instance (`Outcome`), and that instance as a file (`Witness`)."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from html import escape
from typing import Any, Literal, TypeAlias, cast

import numpy as np

from exactmix.certified.enclosure import Enclosure
from exactmix.claims.claim import Claim, counted_conditions, implied_conditions
from exactmix.claims.comparing import Finding, side_json, worst
from exactmix.claims.expressions import (
    Condition,
    Named,
    Parameter,
    Quantity,
    Setting,
    setting_json,
    setting_text,
)
from exactmix.claims.formulas import built_in_names, is_name, own_quantities
from exactmix.claims.quantities import start
from exactmix.errors import InputError, quoted, safe
from exactmix.files import FORMAT, require_format
from exactmix.files.models import native
from exactmix.layout import labelled
from exactmix.models.base import Capability, Model
from exactmix.models.discrete import DiscreteModel
from exactmix.samplers.named import ALTERNATING, Tempering, sampler_of
from exactmix.samplers.sampler import Sampler

KEYS = (
    *("format", "claim", "catalogue", "quantities", "let", "assume", "conclude", "sampler"),
    *("model", "parameters", "lhs", "rhs"),
)
"""The keys of a witness, in order. The JSON of an outcome has more."""

# A whole call of d_from on the start, or else the start anywhere else.
_START = re.compile(r"(d_from(?:\[[^]]*\])?\((?:[^(),]|\([^()]*\))*,\s*start\s*\))|\bstart\b")


@dataclass(frozen=True, kw_only=True)
class Witness:
    """All that is needed to check an instance again. The recorded `lhs` and `rhs` are never trusted."""

    claim: str
    """An id or a formula."""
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
        """Read a witness. Other keys are ignored, so the JSON that `check` prints is a witness too."""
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


# The outcome, and how it is shown

Status: TypeAlias = Literal["holds", "violated", "out-of-scope", "undecided"]


@dataclass(frozen=True, repr=False, eq=False)
class Outcome:
    """`outcome` is "holds", "violated", "out-of-scope" or "undecided".

    It has no truth value, as that would merge the last two with one of the first two.

    >>> found = em.check("norm1(W) < 1", [[2]])
    >>> found.outcome, found.lhs, found.rhs, found.slack
    ('violated', 2, 1, -1)
    """

    claim: Claim
    model: Model | None
    parameters: Mapping[str, Setting]
    outcome: Status
    hypotheses: tuple[Finding, ...] = ()
    conclusions: tuple[Finding, ...] = ()
    reason: str = ""
    sampler: Sampler = ALTERNATING
    parts: Mapping[Named, Any] = field(default_factory=dict)
    """The value of each named part of the formulas: an enclosure or, for a small array, nested lists."""

    @property
    def decisive(self) -> Finding | None:
        """The conclusion that failed, or else the one that came closest to failing."""
        found = list(self.conclusions)
        if self.claim.construction and self.outcome == "holds":
            # A construction meets its side conditions with equality, so their slack of 0 is not of interest.
            found = [each for each in found if each.margin > 0] or found
        return worst(found) if found else None

    @property
    def lhs(self) -> Enclosure | None:
        return self.decisive.lhs if self.decisive else None

    @property
    def rhs(self) -> Enclosure | None:
        return self.decisive.rhs if self.decisive else None

    @property
    def slack(self) -> Enclosure | None:
        """The side that should be the larger, less the other. Negative in a violation."""
        return self.decisive.slack if self.decisive else None

    @property
    def margin(self) -> float:
        """The slack as a share of the larger side, for ranking instances."""
        return self.decisive.margin if self.decisive else float("inf")

    def witness(self) -> Witness:
        """The instance and its two sides, in the form that `replay` reads."""
        witness = Witness(
            claim=self.claim.id,
            model=self.model,
            parameters={name: setting_json(value) for name, value in self.parameters.items()},
            assume=self.claim.extra_assumptions,
            lhs=side_json(self.lhs),
            rhs=side_json(self.rhs),
            sampler=self.sampler,
        )
        return witness if self.claim.known_by_id else _with_formulas(witness, self.claim)

    def to_json(self) -> dict[str, Any]:
        """The keys of the witness, and every finding.

        >>> em.check("norm1(W) < 1", [[2]]).to_json()["lhs"]
        {'lo': '2', 'hi': '2'}
        """
        return self.witness().to_json() | {
            "outcome": self.outcome,
            "reason": self.reason or None,
            "relation": self.decisive.comparison.relation if self.decisive else None,
            "slack": side_json(self.slack),
            "where": [
                {"name": each.name, "formula": str(each.body), "value": _part_json(self.parts.get(each))}
                for each in self.claim.nodes(Named)
            ],
            "hypotheses": [found.to_json() for found in self.hypotheses],
            "conclusions": [found.to_json() for found in self.conclusions],
            "conditions": conditions_at(self),
        }

    def __bool__(self) -> bool:
        raise TypeError('an outcome is one of four: compare its .outcome with "holds" or "violated"')

    def _rows(self) -> list[tuple[str, str]]:
        rows = [] if self.model is None else [("model", repr(self.model))]
        if self.sampler != ALTERNATING:
            rows.append(("sampler", self.sampler.name))
        if self.parameters:
            rows.append(("with", ", ".join(f"{k} = {setting_text(v)}" for k, v in self.parameters.items())))
        if self.hypotheses or self.conclusions:
            for named in self.claim.nodes(Named):
                body = named.body.text(abbreviate=True)
                value = _part_text(self.parts[named]) if self.parts.get(named) is not None else body
                rows.append(("where", f"{named.name} = {body}" + (f" = {value}" if value != body else "")))
        for each in conditions_at(self):
            rows.append(("needs", each["text"] + (", which is false here" if each["excluded"] else "")))
        for label, findings in (("assume", self.hypotheses), ("claim", self.conclusions)):
            for found in findings:
                rows += [(label, found.comparison.brief()), ("", found.summary)]
        if self.decisive and self.slack is not None and not isinstance(self.decisive.comparison, Condition):
            rows.append(("slack", str(self.slack)))
        return [*rows, ("why", self.reason)] if self.reason else rows

    def __repr__(self) -> str:
        return labelled(f"{self.claim.id}: {self.outcome}", self._rows())

    def _repr_html_(self) -> str:
        cell = 'style="text-align:left"'
        rows = (
            f"<tr><th {cell}>{k}</th><td {cell}><code>{escape(safe(v))}</code></td></tr>"
            for k, v in self._rows()
        )
        caption = f"<caption {cell}>{escape(safe(self.claim.id))}: <strong>{self.outcome}</strong></caption>"
        return f"<table>{caption}{''.join(rows)}</table>"


def _part_json(value: Any) -> Any:
    return list(map(_part_json, value)) if isinstance(value, list) else side_json(value)


def _part_text(value: Any) -> str:
    return f"[{', '.join(map(_part_text, value))}]" if isinstance(value, list) else str(value)


def unmet_condition(outcome: Outcome) -> str | None:
    """The unstated hypothesis that put an instance out of scope, unless a stated one is false."""
    findings = (*outcome.hypotheses, *outcome.conclusions)
    if outcome.outcome != "out-of-scope" or any(found.truth == "false" for found in findings):
        return None
    return next((found.needs for found in findings if found.needs), None)


def conditions_at(outcome: Outcome) -> list[dict[str, Any]]:
    """List the unstated hypotheses for this model. One that put it out of scope has the count 1."""
    types = [] if outcome.model is None else [outcome.model.type]
    unmet = unmet_condition(outcome)
    # An `or` that is true does without whatever its undefined options need.
    findings = (*outcome.hypotheses, *outcome.conclusions)
    spared = {option.needs for found in findings if found.truth == "true" for option in found.options}
    implied = implied_conditions(outcome.claim, types, outcome.sampler)
    return counted_conditions((each for each in implied if each not in spared), {unmet: 1} if unmet else {})


def _with_formulas(witness: Witness, claim: Claim) -> Witness:
    """The witness with the claim's formulas, printed from its tree so that replay checks the same thing."""
    built_in, quantities = built_in_names(), claim.nodes(Quantity)
    named = [each for each in claim.nodes(Named) if built_in.get(each.name) != each]
    let = {each.name: each.body.text(abbreviate=True) for each in named}
    # An abbreviation is written out if its name also stands for something else, as in let gap = "2*gap".
    nodes: list[Named | Quantity | Parameter] = [*claim.nodes(Named), *quantities, *claim.parameters]
    uses = Counter(node.name for node in nodes)
    abbreviate = all(is_name(name) and uses[name] == 1 and name != "pi" for name in let)
    return replace(
        witness,
        catalogue=claim.catalogue,
        quantities=tuple(each.name for each in own_quantities(quantities)),
        let=let if abbreviate else {},
        assume=tuple(each.text(abbreviate=abbreviate) for each in claim.assume),
        conclude=tuple(each.text(abbreviate=abbreviate) for each in claim.conclude),
    )


def rounded_margin(outcome: Outcome) -> float:
    """Return the margin to six digits, so that ties are ranked alike on every machine."""
    return float(f"{outcome.margin:.6g}")
