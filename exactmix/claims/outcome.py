"""The result of checking one claim on one instance, and how it is shown."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from html import escape
from typing import Any, Literal, TypeAlias

from exactmix.certified.enclosure import Enclosure
from exactmix.claims.claim import Claim, counted_conditions, implied_conditions
from exactmix.claims.comparing import Finding, side_json, worst
from exactmix.claims.expressions import Condition, Named, Quantity
from exactmix.claims.formulas import built_in_names, is_name, own_quantities
from exactmix.claims.parameters import Setting, setting_json, setting_text
from exactmix.claims.witness import Witness
from exactmix.errors import safe
from exactmix.layout import labelled
from exactmix.models.base import Model
from exactmix.samplers.named import ALTERNATING
from exactmix.samplers.sampler import Sampler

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

    @property
    def decisive(self) -> Finding | None:
        """The conclusion that failed, or else the one that came closest to failing."""
        found = list(self.conclusions)
        if self.claim.construction and self.outcome == "holds":
            # A construction meets its side conditions with nothing to spare, which says nothing.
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
                rows.append(("where", f"{named.name} = {named.body.text(abbreviate=True)}"))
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


def unmet_condition(outcome: Outcome) -> str | None:
    """The unstated hypothesis that put an instance out of scope, unless a stated one is false."""
    findings = (*outcome.hypotheses, *outcome.conclusions)
    if outcome.outcome != "out-of-scope" or any(found.truth == "false" for found in findings):
        return None
    return next((found.needs for found in findings if found.needs), None)


def conditions_at(outcome: Outcome) -> list[dict[str, Any]]:
    """The unstated hypotheses on this type of model. The one that excluded it, if any, has the count 1."""
    types = [] if outcome.model is None else [outcome.model.type]
    unmet = unmet_condition(outcome)
    return counted_conditions(
        implied_conditions(outcome.claim, types, outcome.sampler), {unmet: 1} if unmet else {}
    )


def _with_formulas(witness: Witness, claim: Claim) -> Witness:
    """The witness with the claim's formulas, printed from its tree so that replay checks the same thing."""
    built_in, quantities = built_in_names(), claim.nodes(Quantity)
    named = [each for each in claim.nodes(Named) if built_in.get(each.name) != each]
    let = {each.name: each.body.text(abbreviate=True) for each in named}
    # An abbreviation is written out if its name also stands for something else, as in let gap = "2*gap".
    uses = Counter(each.name for each in (*claim.nodes(Named), *quantities, *claim.parameters))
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
    """For ranking: the last bits of one machine's floats must not choose between equally tight instances."""
    return float(f"{outcome.margin:.6g}")
