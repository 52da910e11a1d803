"""A catalogue: one paper's claims by their ids, what it adds to a report, and how one is read or found."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from fractions import Fraction
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Protocol, TypeAlias

from exactmix.claims.catalogue_file import Builders, Chart, Remark, read_file
from exactmix.claims.claim import Claim, Kind
from exactmix.claims.expressions import Quantity, several
from exactmix.claims.formulas import own_quantities, vocabulary_with
from exactmix.claims.subject import Subject
from exactmix.errors import InputError, quoted, suggestion
from exactmix.files.source import located, name_of
from exactmix.samplers.named import sampler_of
from exactmix.samplers.sampler import Sampler

if TYPE_CHECKING:
    import networkx as nx
    from matplotlib.axes import Axes


# Proofs in a proof assistant. The package `proofs` provides them.


@dataclass(frozen=True)
class FormalProof:
    theorem: str
    statement: str
    """Generated from the claim's own tree."""
    _: KW_ONLY
    checked: bool = False
    """Whether Coq accepted the statement in this run."""
    failure: str = ""

    def to_json(self) -> dict[str, str | bool]:
        return {"theorem": self.theorem, "statement": self.statement, "checked": self.checked}


class FormalProofs(Protocol):
    def proof_of(self, claim: Claim) -> FormalProof | None:
        """Return the claim's formal proof without checking it, or None if it has none."""

    def check(self, claims: Sequence[Claim], jobs: int = 1) -> list[FormalProof | None]:
        """Return each claim's proof after checking it. Raise InputError if Coq is not installed."""


# What a catalogue adds to a report: prose, figures and curves. They name claims by id, without a prefix.


@dataclass(frozen=True)
class Figure:
    """A picture for the report, shown when a claim that it is `about` was checked."""

    name: str
    title: str
    draw: Callable[[Axes], str]
    """Draws it, and returns its caption."""
    about: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Prose:
    """Plain text for the report. All of it is optional."""

    title: str = ""
    link: str = ""
    """The https address of the work cited."""
    message: Remark | None = None
    """What the work says as a whole."""
    best_improvement: Remark | None = None
    remarks: tuple[Remark, ...] = ()
    """Further paragraphs of the opening, each under its own heading."""
    figures: str = ""
    """What introduces the figures."""
    conventions: str = ""
    """The notation that the formulas assume."""
    provenance: str = ""
    """Whose the repairs and sharper forms are, and what the verdicts rest on."""
    constructions: tuple[str, ...] = ()
    """The ids of the proof lines which state that a constructed object has the required property."""
    self_explaining: tuple[str, ...] = ()
    """The abbreviations that are typeset as what they stand for, and so need no definition."""


@dataclass(frozen=True)
class Curve:
    """A bound on the distance to the stationary law, as points. NaN leaves a gap."""

    label: str
    kind: Kind
    times: Sequence[float]
    distances: Sequence[float]


Curves: TypeAlias = Callable[[Subject, object, Sequence[int], Sequence[Fraction]], Iterable[Curve]]
"""Gives the bounds to draw, from a subject, a start (None for the worst), and the plot's times and levels."""


# The catalogue


BUILT_IN = "tosh2016"
"""The catalogue that is meant where none is named. Its ids have no prefix."""

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,39}")
_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_./-]{0,79}")


@dataclass(frozen=True, kw_only=True)
class BoundListing:
    """How `analyze` finds, among a catalogue's own names, the bounds that it lists for a model."""

    on: tuple[str, ...] = ()
    """The catalogue's own quantities on which a bound is worth listing."""
    without: tuple[str, ...] = ()
    """The quantities that keep a claim off the list."""
    targets: tuple[str, ...] = ()
    """The parameters that take the value of ε."""
    starts: tuple[str, ...] = ()
    """The parameters that take the start."""


class Catalogue(Mapping[str, Claim]):
    """The claims of one paper, by id. `verify`, `check`, `hunt`, `sweep` and `replay` take one.

    Args:
        name: A short word. A claim with the id "bound" is then known as "name:bound".
        citation: The paper, as plain text.
        claims: In the order of the report.
        quantities: Quantities of your own that formulas may name. Those that the claims use are included
            already.
        sampler: The sampler of the claims that name none. The keywords after it are not public.

    >>> mine = em.Catalogue("mine", "A. Author, 2026", [em.Claim(id="gap", conclude="gap <= 1")])
    >>> em.check("mine:gap", [[1]], catalogue=mine).outcome
    'holds'
    """

    def __init__(
        self,
        name: str,
        citation: str = "",
        claims: Iterable[Claim] | Mapping[str, Claim] = (),
        quantities: Iterable[Quantity] = (),
        *,
        sampler: Sampler | str | None = None,
        figures: Iterable[Figure] = (),
        charts: Iterable[Chart] = (),
        prose: Prose = Prose(),
        curves: Curves | None = None,
        listing: BoundListing = BoundListing(),
        formal: FormalProofs | None = None,
    ) -> None:
        if not (isinstance(name, str) and _NAME.fullmatch(name)):
            raise InputError(f"name must be a word of up to 40 letters, digits, - and _, not {quoted(name)}")
        if not isinstance(citation, str):
            raise InputError(f"citation must be text, not {quoted(citation)}")
        self.name, self.citation = name, citation
        self.sampler = None if sampler is None else sampler_of(sampler)
        self.figures, self.prose, self.curves, self.listing = figures, prose, curves, listing
        self.charts, self.formal = tuple(charts), formal
        self.origin: str | None = None
        """The file that it was read from, as the user named it."""
        self.quantities: tuple[Quantity, ...] = several(quantities, "quantities", (Quantity,), "a Quantity")
        # A mapping may load its claims one by one, so it is not read until it is needed.
        self._declared = claims if isinstance(claims, Mapping) else _by_id(claims)
        if not isinstance(claims, Mapping):
            used = (
                node
                for claim in self._declared.values()
                for node in (*claim.quantities, *claim.nodes(Quantity))
            )
            self.quantities = own_quantities((*self.quantities, *used))
        vocabulary_with(self.quantities)
        self._prefix = "" if name == BUILT_IN else f"{name}:"
        self._entries: dict[str, Claim] = {}

    @classmethod
    def read(
        cls,
        path: str | os.PathLike[str],
        *,
        quantities: Iterable[Quantity] = (),
        builders: Builders | None = None,
    ) -> Catalogue:
        """Read a TOML file, with the parts of it that need Python.

        Args:
            path: The file.
            quantities: Quantities of your own that its formulas name.
            builders: Functions that return a model, by the name that a case gives as `build`. Each gets those
                values of the case that it has a parameter for.

        >>> from pathlib import Path
        >>> _ = Path("mine.toml").write_text('''name = "mine"
        ... citation = "A. Author, 2026"
        ... [[claim]]
        ... id = "fast"
        ... statement = "These RBMs mix in two steps."
        ... conclude = "tau <= 2"
        ... instances = { build = "ones", each = { size = [1, 2] } }''')
        >>> mine = em.Catalogue.read("mine.toml", builders={"ones": lambda size: em.RBM([[1] * size])})
        >>> em.verify(catalogue=mine)["claims"][0]["instances"]["holds"]
        2
        """
        own: tuple[Quantity, ...] = several(quantities, "quantities", (Quantity,), "a Quantity")
        functions = {} if builders is None else builders
        if not (isinstance(functions, Mapping) and all(map(callable, functions.values()))):
            raise InputError(f"builders must be a dict of names and functions, not {quoted(builders)}")
        with located(name_of(path)):
            name, citation, claims, charts, prose = read_file(path, own, functions)
            if name == BUILT_IN:
                raise InputError(f"name: {BUILT_IN} is the built-in catalogue, so choose another")
            return cls(name, citation, claims, own, charts=charts, prose=Prose(**prose))

    def __getitem__(self, id: str) -> Claim:
        if id not in self._entries:
            claim = self._declared[id.removeprefix(f"{self.name}:")]
            if id != self._prefix + claim.id:
                return self[self._prefix + claim.id]
            self._entries[id] = replace(
                claim,
                id=id,
                of=claim.of and self._prefix + claim.of,
                uses=tuple(self._prefix + used for used in claim.uses),
                sampler=claim.sampler or self.sampler,
                catalogue=self.name,
                known_by_id=self.name == BUILT_IN,
            )
        return self._entries[id]

    def __iter__(self) -> Iterator[str]:
        return (self._prefix + id for id in self._declared)

    def __len__(self) -> int:
        return len(self._declared)

    def __repr__(self) -> str:
        return f"<Catalogue {self.name}: {len(self)} claim{'s' * (len(self) != 1)}>"

    def lookup(self, typed: str) -> Claim | None:
        """The claim with this id, if there is one. `Claim 3(c)` is read as `claim-3c`."""
        local = typed.strip().removeprefix(f"{self.name}:")
        for id in (local, _canonical(local)):
            if id in self._declared:
                return self[id]
        return next((self[id] for id in self._declared if _canonical(id) == _canonical(local)), None)

    def find(self, typed: str) -> Claim:
        """As `lookup`, but an unknown id is bad input."""
        if (claim := self.lookup(typed)) is not None:
            return claim
        if typed.endswith(".toml"):
            raise InputError(
                f"{quoted(typed)} is not a claim's id; a catalogue's file goes after --catalogue"
            )
        if typed in offered():
            raise InputError(f"{quoted(typed)} is a catalogue, and not a claim: give --catalogue {typed}")
        where, option = (
            (f" of {self.name}", f" --catalogue {self.origin or self.name}") if self._prefix else ("", "")
        )
        hint = suggestion(_canonical(typed.rpartition(":")[2]), self._declared)
        hint = hint or f"; `exactmix claims{option}` lists them"
        raise InputError(f"no claim{where} has the id {quoted(typed)}{hint}")

    def select(self, ids: Iterable[str]) -> list[Claim]:
        """Return the claims named and every entry about them, in order. With no ids, return all."""
        chosen = {self.find(id).id for id in ids}
        for claim in self.values():
            if claim.of in chosen:
                chosen.add(claim.id)
        return [claim for claim in self.values() if not chosen or claim.id in chosen]

    def formal_proof(self, claim: Claim) -> FormalProof | None:
        """The claim's proof in Coq, unchecked, if it has one."""
        return None if self.formal is None else self.formal.proof_of(claim)

    def uses(self) -> nx.DiGraph[str]:
        """Return the graph with an edge from each result to the results and lines that its proof uses."""
        import networkx as nx

        graph: nx.DiGraph[str] = nx.DiGraph()
        for claim in self.values():
            graph.add_node(claim.id)
            graph.add_edges_from((claim.id, used) for used in claim.uses)
            if claim.kind == "step" and claim.of:
                graph.add_edge(claim.of, claim.id)
        return graph

    def refuted_dependencies(self, verdicts: Mapping[str, str]) -> dict[str, list[str]]:
        """For each result that is not refuted, list the refuted results that its proof depends on."""
        import networkx as nx

        graph = self.uses()
        return {
            id: sorted(used for used in nx.descendants(graph, id) if verdicts.get(used) == "refuted")
            for id, verdict in verdicts.items()
            if verdict != "refuted"
        }


def _by_id(declared: Iterable[Claim]) -> dict[str, Claim]:
    claims: dict[str, Claim] = {}
    for first in several(declared, "claims", (Claim,), "a Claim"):
        for claim in (first, *first.repaired()):
            if not _ID.fullmatch(claim.id):
                raise InputError(
                    f"claim {quoted(claim.id)}: id must be up to 80 letters, digits, -, _ and ., "
                    "and begin with a letter or a digit"
                )
            if _canonical(claim.id) in claims:
                raise InputError(f"claim {quoted(claim.id)}: id is that of an earlier claim")
            claims[_canonical(claim.id)] = claim
    by_id = {claim.id: claim for claim in claims.values()}
    for claim in by_id.values():
        for other in (*claim.uses, *filter(None, [claim.of])):
            if other not in by_id:
                raise InputError(f"claim {quoted(claim.id)} refers to {quoted(other)}, which is not listed")
    return by_id


def _canonical(id: str) -> str:
    return re.sub(r"[\s_]+", "-", re.sub(r" ?\(([a-z]{1,3})\)$", r"\1", id.strip().lower()))


# Finding a catalogue, installed or in a file, and a claim in it

CatalogueSource: TypeAlias = Catalogue | str | os.PathLike[str] | None

GROUP = "exactmix.catalogues"
# Our own entry points, repeated here because a plain checkout, or an older editable install, has no metadata.
BUNDLED = {
    BUILT_IN: f"exactmix.papers.{BUILT_IN}.catalogue:CATALOGUE",
    "guo2018": "exactmix.papers.guo2018:CATALOGUE",
}


def catalogue_of(source: CatalogueSource = None) -> Catalogue:
    """Return the catalogue for a `Catalogue`, a TOML file or an installed name. None means the built-in."""
    if source is None:
        return installed(BUILT_IN)
    if isinstance(source, Catalogue):
        if source.name == BUILT_IN and source is not installed(BUILT_IN):
            raise InputError(f"{BUILT_IN} is the name of the built-in catalogue, so choose another")
        return source
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"a catalogue is a Catalogue, a TOML file or an installed name, not {quoted(source)}"
        )
    is_a_word = isinstance(source, str) and source != "-" and not any(mark in source for mark in "./\\")
    if is_a_word and not os.path.isfile(source):
        return installed(str(source))
    catalogue = Catalogue.read(source)
    catalogue.origin = os.fspath(source)
    return catalogue


@cache
def offered() -> dict[str, str]:
    """Return the entry point of each installed catalogue, by name."""
    from importlib.metadata import entry_points

    return {point.name: point.value for point in entry_points(group=GROUP)} | BUNDLED


@cache
def installed(name: str) -> Catalogue:
    # Reading every package's metadata takes longer than most checks, so ours is looked at first.
    place = BUNDLED.get(name) or offered().get(name)
    if place is None:
        hint = suggestion(name, offered()) or "; give its file with --catalogue, or catalogue= in Python"
        raise InputError(f"no catalogue named {quoted(name)} is installed{hint}")
    try:
        found = resolve_name(place)
    except Exception as error:
        if name in BUNDLED:
            raise
        raise InputError(f"the catalogue {name} ({place}) failed to load: {quoted(error, 200)}") from error
    if not isinstance(found, Catalogue) or found.name != name:
        raise InputError(f"the entry point {name} ({place}) must be a Catalogue of that name")
    return found


def find(id: str, catalogue: CatalogueSource = None) -> Claim:
    """The claim with this id: in the catalogue given, or in the one that its prefix names, or built in."""
    given = catalogue_of(catalogue)
    name, colon, _ = id.strip().partition(":")
    if colon and name != given.name:
        return installed(name).find(id)
    built_in = None if colon or given.lookup(id) else installed(BUILT_IN).lookup(id)
    return built_in or given.find(id)
