"""The method for a chain whose every step draws from π itself."""

from typing import TypeAlias

from exactmix.budget import Cost
from exactmix.certified.arithmetic import Arithmetic
from exactmix.certified.enclosure import Enclosure
from exactmix.engine import Method, Stage
from exactmix.markov.mixing.queries import Distance, FirstTime, TimeBounds
from exactmix.markov.spectrum.queries import Gaps, Lambda2

_Asked: TypeAlias = Distance | FirstTime | Lambda2 | Gaps


class ExactDraw(Method[_Asked]):
    """Each row of P is π, so d(1) = 0 and every eigenvalue but the first is 0.

    A chain offers this method where its form proves that. No numerical method could, because no enclosure
    of 0 has any correct digits.
    """

    name = "exact draw"
    answers = (Distance, FirstTime, Lambda2, Gaps)

    def stage(self, query: _Asked) -> Stage:
        return Stage.SHORTCUT

    def cost(self, query: _Asked, arithmetic: Arithmetic, known: object) -> Cost:
        return Cost()

    def run(
        self, query: _Asked, arithmetic: Arithmetic, known: object
    ) -> Enclosure | TimeBounds | list[Enclosure]:
        match query:
            case Distance() | Lambda2():
                return Enclosure.point(0)
            case FirstTime():
                return TimeBounds(1, 1)
            case Gaps():
                return [Enclosure.point(1)] * query.count
