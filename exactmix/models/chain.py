"""A finite Markov chain, given by its transition matrix."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np

from exactmix import budget
from exactmix.certified.arithmetic import FLOATS
from exactmix.certified.enclosure import Enclosure, Enclosures
from exactmix.certified.exact import text
from exactmix.certified.parse import ExactArray
from exactmix.certified.precision import isolated
from exactmix.markov.bare.entries import moves_of
from exactmix.markov.bare.step import BareStep
from exactmix.markov.chain import Chain
from exactmix.markov.coupling import Coupling, pair_chain
from exactmix.markov.pair_chain import PairChain
from exactmix.markov.states import StateNames
from exactmix.markov.stationary import listed
from exactmix.models import draws
from exactmix.models.base import (
    NO_SETTINGS,
    Arrays,
    Capability,
    Model,
    ModelParameter,
    RandomModel,
    Settings,
    Shape,
)

_LONGEST_REPR = 600


class MarkovChain(Chain, Model):
    """The chain with a given transition matrix.

    Args:
        P: A square matrix of exact reals, with a row for the moves from each state. A float stands for its
            shortest decimal. A SciPy sparse matrix stays sparse.
        states: Their names. They are otherwise 0, 1, ….
        normalize: Whether to divide each row by its sum. That is always done to a row of floats whose sum is
            within 1e-12 of 1, or within rounding in float32. Any other row must sum to 1 exactly.

    >>> em.MarkovChain([[0.9, 0.1], [0.2, 0.8]], ["dry", "wet"]).stationary()
    [2/3, 1/3]
    """

    type = "chain"
    title = "Markov chain"
    parameters = {
        "P": ModelParameter("rate", ("state", "state")),
        "states": ModelParameter("setting", ("state",)),
    }
    capabilities = Capability.FINITE | Capability.SPECTRUM | Capability.TRANSITIONS
    size_unit = "states"
    least_size = 2

    @isolated
    def __init__(self, P: object, states: Iterable[object] | None = None, *, normalize: bool = False) -> None:
        self.moves = moves_of(P, normalize)
        self._step = BareStep(self.moves)
        super().__init__(self._step, StateNames(states, self._step.size))

    @property
    def P(self) -> ExactArray:
        """The whole matrix of exact probabilities, which is made when it is first asked for."""
        return self._exact_matrix

    @cached_property
    def _exact_matrix(self) -> ExactArray:
        return self.moves.exact_matrix()

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.size,)

    def summary(self) -> dict[str, Any]:
        names = [state if isinstance(state, int | str) else str(state) for state in self.states]
        return {"type": self.type, "size": self.size, "states": names}

    def arguments(self, *, held: bool = False) -> dict[str, Any]:
        return {"P": self.P, "states": self.states} if self._has_names else {"P": self.P}

    @property
    def _has_names(self) -> bool:
        return self.states != tuple(range(self.size))

    def settings(self) -> dict[str, Any]:
        return {}  # A search adds and removes states, so it cannot keep their names.

    @classmethod
    def from_arrays(cls, arrays: Arrays, settings: Settings = NO_SETTINGS) -> Self:
        """The chain that moves in proportion to these rates."""
        return cls(arrays["P"], normalize=True)

    @classmethod
    def propose(cls, rng: draws.Rng, shape: Shape) -> RandomModel:
        kind = draws.pick(rng, *draws.CHAINS)
        counts = draws.rates(rng, shape[0])[kind].astype(np.float64)
        # A power keeps the zeros and the symmetry, and spreads the rates over many scales.
        rates = np.vectorize(draws.power)(counts, draws.pick(rng, 1.0, draws.uniform(rng, 0.3, 4)))
        return RandomModel({"P": rates}, {}, kind)

    @isolated
    def stationary_laws(self, *, digits: int = 9) -> list[Enclosures]:
        """One stationary law for each closed class, to `digits` digits. Every other is a mixture of these.

        >>> em.MarkovChain([[1, 0], [0, 1]]).stationary_laws()
        [[1, 0], [0, 1]]
        """
        classes = self.structure().closed_classes
        job = f"the stationary laws of {len(classes):,} classes among {self.size:,} states"
        budget.require(job, seconds=2e-4 * len(classes), memory=8 * len(classes) * self.size)
        solved = {
            which: self._step.on_class(which) for which, members in enumerate(classes) if len(members) > 1
        }
        budget.require(job, seconds=sum(2e-3 + one.cost(FLOATS).seconds for one in solved.values()))
        laws = []
        for which, members in enumerate(classes):
            law, masses = [Enclosure.point(0)] * self.size, Enclosures([Enclosure.point(1)])
            if which in solved:
                masses = listed(self._step, solved[which].law, len(members), digits)
            for state, mass in zip(members, masses, strict=True):
                law[state] = mass
            laws.append(Enclosures(law))
        return laws

    @isolated
    def pair_chain(self, coupling: Coupling = "maximal") -> PairChain:
        """Two coupled copies of the chain.

        Args:
            coupling: "maximal", "independent", or a function from two states to the joint law of the next
                two, as a matrix.

        >>> em.MarkovChain([[0.9, 0.1], [0.2, 0.8]]).pair_chain().failure(1)
        0.7
        """
        return pair_chain(self, self.P, coupling)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, MarkovChain) and (self.states, self.moves) == (other.states, other.moves)

    def __hash__(self) -> int:
        return hash((self.states, self.moves))

    def __reduce__(self) -> tuple[Any, ...]:
        return MarkovChain, (self.moves, self.states)  # The caches hold balls, which cannot be pickled.

    def _repr_html_(self) -> None:
        return None

    def __repr__(self) -> str:
        if self.size <= 10:
            names = f", states={list(self.states)!r}" if self._has_names else ""
            source = f"MarkovChain({[[text(entry) for entry in row] for row in self.P]!r}{names})"
            if len(source) <= _LONGEST_REPR:
                return source
        return f"MarkovChain(<{self.size} states>)"
