"""What a finite chain is made of, and its everyday questions. Each has a module that does the work."""

from functools import cached_property

from exactmix.certified.enclosure import Enclosure
from exactmix.certified.isolation import Isolated
from exactmix.certified.listing import Enclosures
from exactmix.certified.parse import whole
from exactmix.certified.precision import bits_for
from exactmix.errors import APERIODIC, IRREDUCIBLE, UndefinedError
from exactmix.markov import hitting
from exactmix.markov.autocorrelation import autocorrelation_time
from exactmix.markov.modes import Modes, are_sticky, named_modes
from exactmix.markov.routes import BY_SIZE, Route
from exactmix.markov.states import StateSpace
from exactmix.markov.timescales import timescales
from exactmix.markov.transition import Transition
from exactmix.markov.views import View


class EverydayQuestions(Isolated):
    """The part of `FiniteChain` that is not about mixing."""

    def __init__(self, transition: Transition, space: StateSpace, route: Route = BY_SIZE) -> None:
        self.transition, self.space, self._route = transition, space, route

    def autocorrelation_time(self, f: object, *, digits: int = 9) -> Enclosure:
        """1 + 2·Σ ρₜ over t ≥ 1, where ρₜ is the correlation of f(X₀) and f(Xₜ) at stationarity.

        Args:
            f: A function from a state to a number, or a list with its value at each of `states`.
            digits: The relative width is at most 10**-digits.

        >>> em.MarkovChain([[0.9, 0.1], [0.1, 0.9]]).autocorrelation_time([0, 1])
        9
        """
        bits_for(digits)
        self._require_mixing()
        return autocorrelation_time(self._view, self.space, f, digits, self._route).marked(digits)

    def hitting_time(self, targets: object, start: object, *, digits: int = 9) -> Enclosure:
        """The mean number of steps to reach a set. It raises UndefinedError where that is infinite.

        Args:
            targets: States, their indices, or a mask. Visible values stand for all states that have them.
            start: A state. Visible values stand for the worst state that has them.
            digits: The relative width is at most 10**-digits.

        >>> em.MarkovChain([[0.9, 0.1], [0.2, 0.8]], ["dry", "wet"]).hitting_time(["wet"], "dry")
        10
        """
        bits_for(digits)
        blocks = hitting.target_blocks(targets, self.space, self.transition.size)
        found = hitting.mean_time(self._view, blocks, self.space.matching(start), digits, self._route)
        return found.marked(digits)

    def hitting_probability(self, targets: object, start: object, *, digits: int = 9) -> Enclosure:
        """The probability of ever reaching a set. `targets`, `start` and `digits` are as for `hitting_time`.

        >>> em.MarkovChain([[1, 0, 0], [0.1, 0.7, 0.2], [0, 0, 1]]).hitting_probability([2], 1)
        2/3
        """
        bits_for(digits)
        blocks = hitting.target_blocks(targets, self.space, self.transition.size)
        found = hitting.probability(self.transition, blocks, self.space.matching(start), digits, self._route)
        return found.marked(digits)

    def timescales(self, count: int = 5, *, digits: int = 9) -> Enclosures:
        """1/(1 − λ) for the largest eigenvalues but 1, of a chain that is reversible or is so on one layer.

        Where a matrix is reversible only up to rounding, λ is the real part of an eigenvalue.

        Args:
            count: How many, the slowest first. A chain with fewer gives all that it has.
            digits: The relative width is at most 10**-digits, for up to 10 digits.

        >>> [round(time, 6) for time in em.MarkovChain([[0.9, 0.1], [0.1, 0.9]]).timescales()]
        [5.0]
        """
        count = whole(count, "count", 1)
        bits_for(digits)
        self.require_one_law()
        return timescales(self.transition, count, digits, self._route)

    def modes(self, count: int | None = None, *, digits: int = 9) -> Modes:
        """The sets that the chain sticks in, each with its likeliest `states`, its `mass` and its `escape`.

        The choice of sets is a proposal, and their numbers are certified.

        Args:
            count: The most sets to make. By default the drops between the timescales decide, and a chain
                that sticks nowhere has one.
            digits: The relative width is at most 10**-digits.

        >>> em.MarkovChain([[0.5, 0.5, 0], [0.49, 0.5, 0.01], [0, 0.01, 0.99]]).modes()[1]
        Mode(state=2, mass=0.3356, escape=0.01)
        """
        count = None if count is None else whole(count, "count", 1)
        bits_for(digits)
        self.require_one_law()
        found = self._modes(count, digits)
        is_one = count is None and len(found) > 1 and not are_sticky(mode.escape for mode in found)
        return self._modes(1, digits) if is_one else found

    def require_one_law(self) -> None:
        """Raise UndefinedError unless π is unique."""
        classes = self.transition.structure().closed_classes
        if len(classes) > 1:
            named = " and ".join(self.space.text(members) for members in classes[:4])
            raise UndefinedError(
                f"the chain has {len(classes)} closed classes ({named}{', …' if len(classes) > 4 else ''}), "
                "each with a stationary law of its own, so it never forgets its start",
                needs=IRREDUCIBLE,
            )

    def _require_mixing(self) -> None:
        self.require_one_law()
        if (period := self.transition.structure().periods[0]) > 1:
            raise UndefinedError(
                f"the chain has period {period}, so it never mixes; the lazy chain (I + P)/2 does",
                needs=APERIODIC,
            )

    @cached_property
    def _view(self) -> View:
        return View(self.transition)

    def _modes(self, count: int | None, digits: int) -> Modes:
        return named_modes(self.transition, self.space, count, digits, self._route)
