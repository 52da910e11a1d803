"""What the paper's results share: symbols, stock sentences, and random RBMs, softmax RBMs and DBMs."""

from collections.abc import Callable
from fractions import Fraction
from itertools import product
from typing import TypeAlias

import numpy as np

from exactmix import budget
from exactmix.certified.exact import Real, total
from exactmix.certified.parse import ExactArray
from exactmix.claims.claim import Case
from exactmix.claims.expressions import Named, Quantity, binomial, norm1, tanh
from exactmix.claims.instances import endless
from exactmix.claims.parameters import Parameter
from exactmix.claims.quantities import K, W, a, b
from exactmix.claims.subject import Subject
from exactmix.models.proposals import draws
from exactmix.models.rbm import DBM, RBM, SoftmaxRBM

RBMS = ("rbm",)
SOFTMAX = ("softmax-rbm",)
RBM_FAMILIES = (*RBMS, *SOFTMAX, "dbm")

ASYMPTOTIC = "It is about running times as the size grows, so no finite instance can confirm or refute it."
WRITTEN_PROOF = "Ours, not the paper's. docs/proofs.md has its proof in prose."


def _row_sums(_: Subject, table: ExactArray) -> list[Real]:
    return [total(row) for row in table]


t = Parameter("t", "t", kind="integer", least=1, search=(1, 8), meaning="a number of steps")
row_sums = Quantity("row_sums", r"#1 \mathbf{1}", _row_sums, array=True)

coupling = norm1(W) * norm1(W.T)
softmax_coupling = binomial(K, 2) * norm1(W) * norm1(W.T)
no_biases = (a.equals(0), b.equals(0))

# Ours: the most that each unit can sway each unit of the other layer.
A = Named("A", "A", tanh(abs(W) / 4))


# Every state of a few units.

_SECONDS_A_TERM = 2e-5


def configurations(units: int, values: tuple[int, ...] = (0, 1)) -> ExactArray:
    """One state in each column. Its entries are Python integers, so that products stay exact."""
    count = len(values) ** units
    job = f"going through {budget.count_text(count)} states one by one"
    budget.require(job, seconds=budget.capped(count) * (units + 10) ** 2 * _SECONDS_A_TERM)
    return np.array(list(product(values, repeat=units)), dtype=object).T


# Random models for our sharper statements, which cover all three families.

Member: TypeAlias = RBM | SoftmaxRBM | DBM

FAMILIES: tuple[Callable[..., Member], ...] = (draws.rbm, draws.rbm, draws.softmax_rbm, draws.dbm)
# Exactly centred biases attain S1 and S2, and no enclosure can confirm a tie between irrational numbers.
_OFF_CENTRE = Fraction(1, 700)


def off_centre(model: Member) -> Member:
    if isinstance(model, DBM):
        return model.replace(biases=[bias + _OFF_CENTRE for bias in model.biases])
    values = np.arange(model.K, dtype=object)[:, None] if isinstance(model, SoftmaxRBM) else 1
    return model.replace(a=model.a + values * _OFF_CENTRE, b=model.b + _OFF_CENTRE)


def any_family(rng: draws.Rng, cap: float) -> Member:
    strength = draws.below(rng, draws.pick(rng, 4, cap))
    return draws.pick(rng, draws.rbm, *FAMILIES)(rng, coupling=strength)


@endless
def models_and_times(rng: draws.Rng) -> Case:
    return Case(any_family(rng, 16), t=draws.pick(rng, 1, 2, 2, 3, 4, 6), eps=draws.target(rng))
