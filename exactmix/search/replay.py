"""Recompute witnesses from their models and claims alone.

Brute force builds the full matrix from the energy and the sampler's definition. It takes d(t) and τ from its
powers, λ₂ from the traces and norms of the powers of P − 1π, and Φ* from every set. The engine answers
instead for large or continuous models, for a sampler with a `Rule`, for `d_from` under `tempering`, `visible`
or `hidden`, and where brute force is undecided. Both share the formula evaluator and the exact reals.

A report is refused if it files a witness under another claim.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from html import escape
from typing import Any

from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import enclose
from exactmix.certified.parse import exact
from exactmix.certified.precision import isolated
from exactmix.claims.catalogue import CatalogueSource, catalogue_of
from exactmix.claims.checking import evaluate, require_within_limits
from exactmix.claims.claim import Claim
from exactmix.claims.expressions import Quantity
from exactmix.claims.lookup import claim_of, entry_named
from exactmix.claims.outcome import Outcome, Witness
from exactmix.claims.quantities import is_read_off, question_of
from exactmix.claims.subject import Subject
from exactmix.errors import ExactmixError, InputError, quoted
from exactmix.files import FORMAT, require_format
from exactmix.files.source import located, name_of, read_json
from exactmix.layout import columns
from exactmix.progress import track
from exactmix.reference import within_reach
from exactmix.samplers.named import ALTERNATING, sampler_of
from exactmix.samplers.sampler import Sampler
from exactmix.search.hunt import HuntResult

_OTHER_SAMPLER = "the witness is about the sampler {}, but the sampler given is {}"
_METHODS = {
    "brute-force": "brute force on the full joint matrix",
    "mixed": "brute force on the full joint matrix, and the engine for the rest",
    "engine": "the certified engine",
}


@dataclass(frozen=True, repr=False, eq=False)
class Replay:
    """The recomputed outcome of each witness. It is true when every one is a violation.

    >>> em.replay(em.check("norm1(W) < 1", [[2]])).outcomes[0].outcome
    'violated'
    """

    outcomes: tuple[Outcome, ...]
    methods: tuple[str, ...]
    """How each witness was recomputed: "brute-force", "engine", or "mixed"."""
    notes: tuple[str, ...]
    """Where the numbers in the file are not those recomputed. They play no part in the result."""
    _own: tuple[bool, ...]
    """Whether each witness brought its own formulas, under an id that no known catalogue has."""

    @property
    def confirmed(self) -> bool:
        return all(each.outcome == "violated" for each in self.outcomes)

    def to_json(self) -> dict[str, Any]:
        """What `exactmix replay --json` prints. A single witness also has its keys at the top level.

        >>> em.replay(em.check("norm1(W) < 1", [[2]])).to_json()["confirmed"]
        True
        """
        each = [
            outcome.to_json()
            | {"confirmed": outcome.outcome == "violated", "method": method, "own_formulas": own}
            for outcome, method, own in zip(self.outcomes, self.methods, self._own, strict=True)
        ]
        lone = each[0] if len(each) == 1 else {}
        return {
            "format": FORMAT,
            **lone,
            "confirmed": self.confirmed,
            "notes": list(self.notes),
            "witnesses": each,
        }

    def __bool__(self) -> bool:
        return self.confirmed

    def __repr__(self) -> str:
        shown = [
            _as_its_formulas(each) if own else each
            for each, own in zip(self.outcomes, self._own, strict=True)
        ]
        if len(shown) == 1:
            word = "Confirmed" if self.confirmed else "Not confirmed"
            lines = [repr(shown[0]), f"{word}, by {_METHODS[self.methods[0]]}."]
        else:
            rows = zip(shown, self.methods, strict=True)
            lines = columns([(each.claim.id, each.outcome, method) for each, method in rows])
            count = sum(each.outcome == "violated" for each in self.outcomes)
            lines.append(f"Confirmed {count} of {len(self.outcomes)} witnesses.")
        return "\n".join([*lines, *self.notes])

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"


@isolated
def replay(
    source: object, *, catalogue: CatalogueSource = None, sampler: Sampler | str | None = None
) -> Replay:
    """Recompute a witness, trusting no number in it but those of its model and parameters.

    A finite model of up to 256 states is recomputed by brute force on its full joint matrix, apart from
    the engine that found it.

    Args:
        source: The path of a witness, of a hunt's JSON or of a `report.json`; such a record, already parsed;
            or the result of `check` or `hunt`.
        catalogue: A catalogue that is not installed: for the quantities of your own that a file names, and
            to hold a witness with one of its ids to that claim's formulas.
        sampler: The sampler that a file names, if it has a `Rule` in it.

    >>> em.replay(em.check("tau <= 1", [[0.1]], eps=0.01)).confirmed
    True
    """
    chosen = None if sampler is None else sampler_of(sampler)
    if isinstance(source, HuntResult):
        source = source.to_json() if source.witness is None else source.witness
    if isinstance(source, Outcome):  # It holds its claim, with any quantities and sampler of the user's own.
        if chosen not in (None, source.sampler):
            raise InputError(_OTHER_SAMPLER.format(source.sampler, chosen))
        return _replay_all([(source.claim, source.witness())], [False])
    known = None if catalogue is None else catalogue_of(catalogue)

    def replayed(record: object) -> Replay:
        witnesses = [Witness.from_json(_with_sampler(each, chosen)) for each in _records(record)]
        own = [bool(each.conclude) and entry_named(each, known) is None for each in witnesses]
        return _replay_all([(claim_of(witness, known), witness) for witness in witnesses], own)

    if isinstance(source, str | os.PathLike):
        record = read_json(source)
        with located(name_of(source)):
            return replayed(record)
    return replayed(source.to_json() if isinstance(source, Witness | Replay) else source)


def _replay_all(instances: list[tuple[Claim, Witness]], own: list[bool]) -> Replay:
    outcomes, methods = zip(*(_recompute(*each) for each in track(instances, "replaying")), strict=True)
    notes = [
        f"The {name} recorded for {quoted(witness.claim)} is not the one recomputed, and was ignored."
        for (_, witness), outcome in zip(instances, outcomes, strict=True)
        for name in ("lhs", "rhs")
        if _contradicts(getattr(witness, name), getattr(outcome, name))
    ]
    return Replay(outcomes, methods, tuple(notes), tuple(own))


def _as_its_formulas(outcome: Outcome) -> Outcome:
    """The outcome headed by the formulas that were checked, with the witness's id only as a label."""
    claim = outcome.claim
    given = f" if {' and '.join(map(str, claim.assume))}" if claim.assume else ""
    return replace(
        outcome, claim=replace(claim, id=f"{claim.formula}{given} (labelled {quoted(claim.id, 130)})")
    )


def _require_about(id: object, witness: object) -> None:
    """Refuse a witness that a report or a hunt has filed under another claim."""
    if id is not None and isinstance(witness, Mapping) and witness.get("claim", id) != id:
        raise InputError(
            f"the witness given for {quoted(id)} is about another claim, {quoted(witness['claim'])}"
        )


def _with_sampler(record: object, sampler: Sampler | None) -> object:
    if sampler is None or not isinstance(record, Mapping):
        return record
    if (named := record.get("sampler") or ALTERNATING.name) != sampler.name:
        raise InputError(_OTHER_SAMPLER.format(quoted(named), sampler))
    return {**record, "sampler": sampler}


def _records(record: object) -> list[object]:
    """The witnesses in a record, which is a witness itself, the JSON of a hunt, or a report."""
    if not isinstance(record, Mapping) or not record.keys() & {"claims", "witness"}:
        return [record]
    require_format(record.get("format", FORMAT))
    if "witness" in record:
        if record["witness"] is None:
            raise InputError("that search found no violation, so there is no witness to replay")
        _require_about(record.get("claim"), record["witness"])
        return [record["witness"]]
    claims = record["claims"]
    if not isinstance(claims, list) or not all(
        isinstance(claim, Mapping) and isinstance(claim.get("witnesses"), list) for claim in claims
    ):
        raise InputError('"claims" in a report must be a list of objects, each with a list "witnesses"')
    for claim in claims:
        for witness in claim["witnesses"]:
            _require_about(claim.get("id"), witness)
    if not (found := [witness for claim in claims for witness in claim["witnesses"]]):
        raise InputError("that report has no witness to replay")
    return found


def _is_replayed(quantity: Quantity) -> bool:
    """Whether the reference engine recomputes it."""
    question = question_of(quantity)
    return question is not None and question.reference is not None and question.is_replayed


def _recompute(claim: Claim, witness: Witness) -> tuple[Outcome, str]:
    model = witness.model
    needed = [each for each in claim.nodes(Quantity) if each.models and not is_read_off(each)]
    by_brute_force = [each for each in needed if _is_replayed(each)]
    samplers = {each.sampler or witness.sampler for each in claim.nodes(Quantity) if _is_replayed(each)}
    if model is not None and by_brute_force and all(within_reach(model, each) for each in samplers):
        subject = Subject(model, witness.sampler, uses_reference=True)
        outcome = evaluate(claim, subject, witness.parameters, thorough=True)
        if outcome.outcome != "undecided":
            return outcome, "brute-force" if by_brute_force == needed else "mixed"
    # Past the reach of brute force, or at an exact tie that only the engine's algebra decides.
    outcome = evaluate(claim, model, witness.parameters, sampler=witness.sampler, thorough=True)
    require_within_limits(outcome)
    return outcome, "engine"


def _contradicts(recorded: Mapping[str, Any] | None, found: Enclosure | None) -> bool:
    """Whether two enclosures of one number have no point in common."""
    if recorded is None or found is None:
        return False
    try:
        lo, hi = (None if recorded[end] is None else enclose(exact(recorded[end])) for end in ("lo", "hi"))
        return bool((lo is not None and lo.lo > found.hi) or (hi is not None and hi.hi < found.lo))
    except (KeyError, TypeError, ExactmixError):
        return True
