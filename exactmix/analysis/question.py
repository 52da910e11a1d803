"""What an analysis is asked about: a model, and the settings of its sections."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property

from exactmix import budget
from exactmix.certified.exact import Real
from exactmix.claims.subject import Subject
from exactmix.errors import LimitError, UndecidedError, UndefinedError
from exactmix.markov.chain import Chain
from exactmix.models.base import Model
from exactmix.models.gaussian import ContinuousModel, GaussianRBM
from exactmix.samplers.chain import GibbsChain
from exactmix.samplers.named import ALTERNATING
from exactmix.samplers.sampler import Sampler

_NO_TIME = 1e-12


@dataclass(frozen=True)
class Question:
    """`only` holds the keys of the sections that are asked for by name. Without any, all that apply are.

    `cd` holds the k of each CD-k, and `targets` the states to hit. `source` says where the model came from,
    by keys of the record: its `file`, and the `beta` and `clamp` that changed it.
    """

    model: Model
    eps: Real = Fraction(1, 4)
    times: Sequence[int] = (1, 2, 3)
    start: Sequence[object] | None = None
    data: object = None
    only: Sequence[str] = ()
    sampler: Sampler = ALTERNATING
    cd: Sequence[int] = ()
    targets: Sequence[Sequence[object]] = ()
    source: Mapping[str, object] = field(default_factory=dict)

    @property
    def named(self) -> list[str]:
        """The sections that `only` names, or that have an option of their own."""
        return [*self.only, *(["cd_bias"] if self.cd else []), *(["hitting"] if self.targets else [])]

    @cached_property
    def subject(self) -> Subject:
        return Subject(self.model, self.sampler)

    @property
    def chain(self) -> Chain:
        chain: Chain = self.subject.chain
        return chain

    def chain_if_any(self) -> Chain | None:
        try:
            return self.chain
        except (LimitError, UndefinedError):
            return None

    @property
    def origin(self) -> Sequence[object] | None:
        """The start. An unbounded chain has no worst one, so it starts at 0 unless told otherwise."""
        model = self.model
        is_clipped = isinstance(model, GaussianRBM) and model.threshold is not None
        if self.start is None and isinstance(model, ContinuousModel) and not is_clipped:
            return [0] * model.n
        return self.start

    def written(self, state: Sequence[object]) -> list[object]:
        """A start or a target for the record. The values of discrete units are numbers, as in any state."""
        if not (isinstance(chain := self.chain_if_any(), GibbsChain) and chain.is_finite):
            return list(map(str, state))
        return list(chain.space.name_of(chain.space.matching(state)))

    def check_start(self) -> None:
        """A chain checks a start before it estimates the work, so with no time allowed it does only that."""
        if self.start is not None and (chain := self.chain_if_any()) is not None:
            with budget.at_most(_NO_TIME), suppress(LimitError, UndecidedError, UndefinedError):
                chain.distance(1, start=self.origin)
