"""Turn what a user typed, an id or a formula, into a claim, and `check` it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import cast

from exactmix.certified.precision import isolated
from exactmix.claims.catalogue import (
    BUILT_IN,
    Catalogue,
    CatalogueSource,
    catalogue_of,
    find,
    installed,
    offered,
)
from exactmix.claims.checking import evaluate, is_tie, require_within_limits, settled_by_proof
from exactmix.claims.claim import Claim
from exactmix.claims.expressions import Expr, Named, Parameter, Quantity, several
from exactmix.claims.expressions import eps as EPS
from exactmix.claims.families import Family, family_or
from exactmix.claims.formulas import (
    UnknownNameError,
    built_in_names,
    own_quantities,
    parse,
    parse_expression,
    vocabulary_with,
)
from exactmix.claims.outcome import Outcome, Witness
from exactmix.claims.verdict import prove
from exactmix.errors import InputError, quoted, suggestion
from exactmix.models.base import Model
from exactmix.samplers.chain import GibbsChain
from exactmix.samplers.named import sampler_of
from exactmix.samplers.sampler import Sampler

_LOOKS_LIKE_AN_ID = re.compile(r"[A-Za-z0-9][\w\s/.:-]{0,200}(\([a-zA-Z]+\))?")
_GIVE_THE_CATALOGUE = "For a quantity of your own, install its catalogue, or give it to replay as catalogue="


def resolve(
    claim: str | Claim,
    assume: str | Iterable[str] | None = (),
    names: Iterable[str] | Mapping[str, object] = (),
    *,
    catalogue: CatalogueSource = None,
    let: Mapping[str, str] | None = None,
) -> Claim:
    """The claim for an id or a formula, with the formulas of `assume` as further hypotheses.

    Formulas may use the user's parameters `names`, the catalogue's quantities, and the names of `let`.
    """
    if not isinstance(claim, str | Claim):
        raise InputError(f"a claim is an id, a formula or a Claim, not {quoted(claim)}")
    source = None if catalogue is None else catalogue_of(catalogue)
    if isinstance(claim, str) and _LOOKS_LIKE_AN_ID.fullmatch(claim.strip()):
        is_listed = source is not None and source.lookup(claim) is not None
        claim = find(claim, source) if is_listed or not _starts_a_formula(claim) else claim
    entry = claim if isinstance(claim, Claim) else None
    values = names if isinstance(names, Mapping) else dict.fromkeys(names)
    taken = _parameter_names(entry) if entry else ()
    vocabulary = vocabulary_with(
        () if source is None else source.quantities,
        {name: value for name, value in values.items() if name not in taken},
        let,
        own=_own_names(entry) if entry else {},
    )

    texts: tuple[str, ...] = several(assume, "assume", (str,), "a formula")
    hypotheses = tuple(comparison for text in texts for comparison in parse(text, vocabulary))
    # With its abbreviations written out, a formula means the same wherever it is read.
    texts = tuple(map(str, hypotheses)) if let else texts
    if isinstance(claim, Claim):
        return _assuming(claim, Claim(id=claim.id, assume=hypotheses), texts) if texts else claim
    conclusion = parse(claim, vocabulary)
    typed = " and ".join(map(str, conclusion)) if let else " ".join(claim.split())
    stated = Claim(id=typed, kind="conjecture", assume=hypotheses, conclude=conclusion)
    if source is not None and own_quantities(stated.nodes(Quantity)):
        return replace(stated, catalogue=source.name)
    return replace(stated, extra_assumptions=texts, known_by_id=True)


def with_objective(
    text: object,
    assume: str | Iterable[str] | None = (),
    names: Iterable[str] | Mapping[str, object] = (),
    *,
    catalogue: CatalogueSource = None,
    let: Mapping[str, str] | None = None,
) -> Claim:
    """An expression to maximize or minimize, with its hypotheses. Its names are as for `resolve`."""
    vocabulary = vocabulary_with(() if catalogue is None else catalogue_of(catalogue).quantities, names, let)
    texts: tuple[str, ...] = several(assume, "assume", (str,), "a formula")
    hypotheses = tuple(comparison for each in texts for comparison in parse(each, vocabulary))
    if not isinstance(text, str) or (objective := parse_expression(text, vocabulary)).is_array:
        raise InputError(
            f"what is maximized or minimized must be a formula for one number, not {quoted(text)}"
        )
    return Claim(id=" ".join(text.split()), assume=hypotheses, objective=objective)


def claim_of(witness: Witness, catalogue: CatalogueSource = None) -> Claim:
    """Return the claim that a witness is about. A witness can cause only an installed catalogue to load.

    A witness that carries formulas under the id of a known catalogue's entry must have that entry's.
    """
    if not witness.conclude:
        return resolve(
            witness.claim, witness.assume, witness.parameters, catalogue=catalogue, let=witness.let
        )
    source = None if catalogue is None else catalogue_of(catalogue)
    if source is None and witness.catalogue is not None and witness.catalogue in offered():
        source = installed(witness.catalogue)
    entry = entry_named(witness, source)
    own = _own_names(entry) if entry else {}
    own = {name: node for name, node in own.items() if not isinstance(node, Named)}
    names = {name: value for name, value in witness.parameters.items() if name not in own}
    quantities = _quantities_for(witness, source, own)
    try:
        vocabulary = vocabulary_with(quantities, names, witness.let, own=own)
        assume, conclude = (
            [comparison for text in texts for comparison in parse(text, vocabulary)]
            for texts in (witness.assume, witness.conclude)
        )
    except UnknownNameError as error:
        if source is not None:
            raise
        raise InputError(f"{error}\n{_GIVE_THE_CATALOGUE}") from None
    if entry is None:
        return Claim(id=witness.claim, assume=assume, conclude=conclude, catalogue=witness.catalogue)
    stated, carried = set(map(str, entry.assume)), set(map(str, assume))
    if set(map(str, conclude)) != set(map(str, entry.conclude)) or not stated <= carried:
        raise InputError(
            f"the witness has the id {quoted(witness.claim)}, but its formulas are not those of {entry.id}. "
            'Remove "conclude" to replay that claim, or change "claim" to replay the formulas'
        )
    further = [each for each in assume if str(each) not in stated]
    return (
        _assuming(entry, Claim(id=entry.id, assume=further), tuple(map(str, further))) if further else entry
    )


def _quantities_for(witness: Witness, source: Catalogue | None, known: Collection[str]) -> list[Quantity]:
    """The catalogue's quantities that a witness uses. A built-in one of the same name must not stand in."""
    available = {} if source is None else {quantity.name: quantity for quantity in source.quantities}
    if witness.quantities is None:
        return list(available.values())
    for name in witness.quantities:
        if name not in available and name not in known:
            raise InputError(f"unknown name {quoted(name)}\n{_GIVE_THE_CATALOGUE}")
    return [available[name] for name in witness.quantities if name in available]


def entry_named(witness: Witness, given: Catalogue | None = None) -> Claim | None:
    """The entry with a witness's id: in the catalogue given, in one that is installed, or built in."""
    name, colon, _ = witness.claim.strip().partition(":")
    if given is not None and (entry := given.lookup(witness.claim)) is not None:
        return entry
    if colon and name in offered():
        return installed(name).find(witness.claim)
    return installed(BUILT_IN).lookup(witness.claim)


@isolated
def check(
    claim: str | Claim,
    model: object = None,
    *,
    eps: object = None,
    parameters: Mapping[str, object] | None = None,
    assume: str | Iterable[str] | None = (),
    let: Mapping[str, str] | None = None,
    sampler: Sampler | str | None = None,
    catalogue: CatalogueSource = None,
) -> Outcome:
    """Check a claim, or a formula, on one model.

    Args:
        claim: A catalogue's id, a formula such as "tau <= 1 + norm1(W)", or a `Claim`.
        model: A model, a chain, a matrix of an RBM's weights, or anything else that `load` reads. None for a
            claim that needs no model. A `GibbsChain` brings its sampler, and a witness its sampler and
            parameters, unless you give others. Names in a family, such as "[[r, -r]]", take `parameters`.
        eps: The target distance of `tau`. It is 1/4 unless given.
        parameters: Values for the claim's other free parameters, or for constants that a formula names.
        assume: Further hypotheses, as formulas.
        let: Names for subexpressions, such as {"t_rel": "1/gap"}.
        sampler: The sampler that the quantities are of. By default the claim's own, or else "alternating".
        catalogue: A `Catalogue`, a TOML file or an installed catalogue's name, for its ids and its
            quantities.

    Raises:
        LimitError: If the outcome depends on a quantity that is past the limits of time or memory.

    >>> em.check("tau <= 1 + norm1(W)", em.RBM([[0.1]]), eps=0.01).outcome
    'violated'
    """
    given = with_eps(parameters, eps)
    if eps is not None:
        EPS.read(eps)  # It is checked even where the claim has no use for it.
    resolved = resolve(claim, assume, given, catalogue=catalogue, let=let)
    source = model if is_built(model) else _read(model, given, sampler)
    in_model = source.names if isinstance(source, Family) else ()
    if isinstance(source, Family):
        source = source.at(given)
    require_known(sorted(given.keys() - {"eps", *in_model}), _parameter_names(resolved), in_model)
    if isinstance(source, Witness):
        given = {**source.parameters, **given}
        sampler = resolved.sampler or source.sampler if sampler is None else sampler
        source = source.model
    studied, chosen = model_and_sampler(source, sampler)
    outcome = evaluate(resolved, studied, given, sampler=chosen, thorough=True)
    _require_fitting_states(outcome, given)
    require_within_limits(outcome)
    return settled_by_proof(outcome) if is_tie(outcome) and prove(resolved)[0] else outcome


def _read(source: object, names: Collection[str], sampler: object) -> Family | Witness | Model:
    from exactmix.files.loading import load_given

    found = family_or(load_given, source, names)
    if isinstance(found, Family):
        return found
    if found.witness is None:
        return found.model
    return Witness.from_json({**found.witness, **({} if sampler is None else {"sampler": sampler})})


def is_built(source: object) -> bool:
    """Whether what was given as a model needs no reading."""
    return isinstance(source, Model | GibbsChain | None)


def model_and_sampler(source: object, sampler: object = None) -> tuple[Model | None, Sampler | None]:
    """Return the model that `source` is or holds, and its sampler, which is None if none is named."""
    chosen = None if sampler is None else sampler_of(sampler)
    if isinstance(source, GibbsChain):
        own = source.sampler
        if chosen not in (None, own):
            raise InputError(f"the chain's sampler is {own}, but the sampler given is {chosen}")
        return source.model, own
    if is_built(source):
        return cast(Model | None, source), chosen
    from exactmix.files.loading import load_given

    return load_given(source).model, chosen


def with_eps(parameters: Mapping[str, object] | None, eps: object) -> dict[str, object]:
    """Return a user's parameters as a dict, which includes `eps` if that is given."""
    try:
        given = dict(() if parameters is None else parameters)
    except (TypeError, ValueError):
        raise InputError(f"parameters must be a dict of names and values, not {quoted(parameters)}") from None
    for name in given:
        if not isinstance(name, str):
            raise InputError(f"the name of a parameter must be text, not {quoted(name)}")
    if eps is not None:
        if "eps" in given:
            raise InputError("eps is given twice")
        given["eps"] = eps
    return given


def require_known(names: Iterable[str], known: Collection[str], in_model: Collection[str] = ()) -> None:
    """Refuse a name that is not among a claim's parameters. `in_model` are the names of its family."""
    for name in names:
        if name not in known:
            hint = suggestion(name, [*known, *in_model]) or f"; it has {', '.join(known) or 'none'}"
            hint += f", and the model has {', '.join(in_model)}" if in_model and "?" not in hint else ""
            raise InputError(f"the claim has no parameter {quoted(name)}{hint}")


def _assuming(claim: Claim, further: Claim, texts: tuple[str, ...]) -> Claim:
    for quantity in further.nodes(Quantity):
        if claim.models and quantity.models and not set(claim.models) & set(quantity.models):
            raise InputError(
                f"{claim.id} speaks of {' or '.join(claim.models)} models, which have no {quantity.name}"
            )
    return replace(
        claim,
        assume=(*claim.assume, *further.assume),
        models=tuple(kind for kind in claim.models if not further.models or kind in further.models),
        extra_assumptions=(*claim.extra_assumptions, *texts),
    )


def _require_fitting_states(outcome: Outcome, given: Collection[str]) -> None:
    """A state that the user gave must fit the model. One that a formula computes may be undefined."""
    for found in (*outcome.hypotheses, *outcome.conclusions):
        arrays = (node for node in found.comparison.walk() if isinstance(node, Parameter) and node.array)
        if found.misfit and any(parameter.name in given for parameter in arrays):
            raise InputError(found.reason)


def _own_names(claim: Claim) -> dict[str, Expr]:
    """The names that a claim defines. A further hypothesis may use them."""
    bare = (quantity for quantity in claim.nodes(Quantity) if quantity.sampler is None)
    named: list[Quantity | Named] = [*own_quantities((*claim.quantities, *bare)), *claim.nodes(Named)]
    own: dict[str, Expr] = {node.name: node for node in named}
    return own | {parameter.name: parameter for parameter in claim.parameters}


def _parameter_names(claim: Claim) -> tuple[str, ...]:
    return tuple(parameter.name for parameter in claim.settable)


def _starts_a_formula(text: str) -> bool:
    first = re.split(r"[\s/(.-]", text.strip())[0]
    return first in built_in_names() or first[0].isdigit()
