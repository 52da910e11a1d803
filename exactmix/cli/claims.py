"""`exactmix claims`: list the catalogue, or show one declaration. Nothing is computed."""

import shlex
import shutil
import textwrap
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from exactmix.cli.common import Common, emit, print_lines
from exactmix.cli.exit_codes import DONE
from exactmix.files import FORMAT

if TYPE_CHECKING:
    from exactmix.claims.catalogue import Catalogue
    from exactmix.claims.claim import Claim

_LABEL_WIDTH = 16


def claims(id: str | None = None, /, *, catalogue: str | None = None, common: Common = Common()) -> int:
    """List the catalogue, or show one claim.

    Args:
        id: Such as corollary-5, or corollary-5/repaired.
        catalogue: A TOML file of claims, or the name of an installed catalogue, to list in place of the
            paper.
    """
    from exactmix.claims.finding import catalogue_of, find

    source = catalogue_of(catalogue)
    chosen = list(source.values()) if id is None else [find(id, source)]
    home = source if id is None or chosen[0].catalogue == source.name else catalogue_of(chosen[0].catalogue)
    if common.json:
        emit({"format": FORMAT, "claims": [_declaration(claim, home) for claim in chosen]})
    elif id is None:
        print_lines(_listing(chosen, catalogue))
    else:
        print_lines(_card(chosen[0], home))
    return DONE


def _declaration(claim: "Claim", home: "Catalogue") -> dict[str, object]:
    from exactmix.claims.record import declaration_json

    proof = home.formal_proof(claim)
    return declaration_json(claim) | ({"formal": proof.to_json()} if proof else {})


def _listing(everything: Sequence["Claim"], catalogue: str | None) -> Iterator[str]:
    from exactmix.claims.claim import implied_conditions

    listed = [claim for claim in everything if claim.kind != "step"]
    names = ["  " * bool(claim.of) + claim.id for claim in listed]
    width = max(map(len, ["claim", *names]))
    yield f"{'claim':<{width}}  {'expected':<13}  about"
    for name, claim in zip(names, listed, strict=True):
        about = " ".join(claim.title.split()) or textwrap.shorten(claim.statement, 70, placeholder="…")
        yield f"{name:<{width}}  {claim.expected:<13}  {about}".rstrip()
        if conditions := implied_conditions(claim):
            yield f"{'':<{width}}  {'':<13}  needs: {'; '.join(conditions)}"
    option = "" if catalogue is None else f" --catalogue {shlex.quote(catalogue)}"
    lines = len(everything) - len(listed)
    yield ""
    yield f"`exactmix claims ID{option}` shows one{f', with its proof lines ({lines} in all)' * bool(lines)}."
    yield f"`exactmix verify{option}` computes the verdicts."


def _card(claim: "Claim", home: "Catalogue") -> Iterator[str]:
    yield f"{claim.id}: {claim.title}" if claim.title else claim.id
    width = max(min(shutil.get_terminal_size().columns, 110), 60)
    for label, value in _fields(claim, home):
        first, later = f"  {label}".ljust(_LABEL_WIDTH), " " * _LABEL_WIDTH
        yield from textwrap.wrap(
            value, width, initial_indent=first, subsequent_indent=later, break_on_hyphens=False
        )


def _fields(claim: "Claim", home: "Catalogue") -> Iterator[tuple[str, str]]:
    from exactmix.claims.record import declaration_json

    record = declaration_json(claim)
    yield "source", str(claim.source or "") if claim.kind in ("printed", "step") else ""
    yield "kind", claim.kind + (f", of {claim.of}" if claim.of else "")
    yield "statement", claim.statement
    yield "models", ", ".join(claim.models)
    if claim.conclude and claim.instances is None and claim.families != claim.models:
        yield "tried on", f"{', '.join(claim.families)} only"
    yield "sampler", record["sampler"] or ""
    for label, key in (
        ("assume", "assume"),
        ("needs", "conditions"),
        ("claim", "conclude"),
        ("where", "where"),
    ):
        yield from ((label, formula["text"]) for formula in record[key])
    yield from (("where", f"{each['name']} is {each['meaning']}") for each in record["quantities"])
    for each in record["parameters"]:
        yield "parameter", "; ".join(filter(None, (f"{each['name']}: {each['domain']}", each["meaning"])))
    yield "construction", record["construction"] or ""
    yield "uses", ", ".join(claim.uses)
    yield "note", claim.note
    yield "proof", claim.argument.name if claim.argument else ""
    if proof := home.formal_proof(claim):
        yield "formal proof", f"{proof.theorem}, which `exactmix verify --formal {claim.id}` checks in Coq"
        yield from (("" if k else "in Coq", line) for k, line in enumerate(proof.statement.splitlines()))
    yield "proved for", claim.proved_for and f"{claim.proved_for} only"
    yield "expected", claim.expected + (f" ({claim.severity})" if claim.severity else "")
    for case in claim.counterexamples:
        values = (f"{name} = {value}" for name, value in case.parameters.items())
        yield "fails at", ", ".join([*([] if case.model is None else [repr(case.model)]), *values])
    for other in home.values():
        if other.of == claim.id:
            about = other.statement if other.kind == "repair" else other.title
            yield other.kind, f"{other.id} ({other.expected}): {about}"
