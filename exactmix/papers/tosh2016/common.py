"""What the paper's results share: symbols, stock sentences, and random RBMs, softmax RBMs and DBMs."""

from collections.abc import Callable
from fractions import Fraction
from itertools import product
from typing import TypeAlias, Unpack

import numpy as np

from exactmix import budget
from exactmix.certified.exact import Real, total
from exactmix.certified.parse import ExactArray
from exactmix.claims.claim import Case, Claim, Construction, Fields
from exactmix.claims.expressions import Comparison, Expr, Named, Parameter, Quantity, binomial, norm1, tanh
from exactmix.claims.instances import endless
from exactmix.claims.quantities import K, W, a, b
from exactmix.claims.subject import Subject
from exactmix.models import draws, proposals
from exactmix.models.rbm import DBM, RBM, SoftmaxRBM

RBMS = ("rbm",)
SOFTMAX = ("softmax-rbm",)
RBM_FAMILIES = (*RBMS, *SOFTMAX, "dbm")

ASYMPTOTIC = "It is about running times as the size grows, so no finite instance can confirm or refute it."
WRITTEN_PROOF = "Ours, not the paper's. docs/derivations/proofs.md has its proof in prose."


def sharper(
    id: str,
    *,
    title: str,
    statement: str,
    conclude: tuple[Comparison, ...],
    beats: Expr | None = None,
    construction: Construction | None = None,
    **fields: Unpack[Fields],
) -> Claim:
    """Declare our sharper form of the result whose id stands before the slash in `id`."""
    return Claim(
        id=id,
        kind="sharper",
        of=id.partition("/")[0],
        title=title,
        statement=statement,
        conclude=conclude,
        beats=beats,
        construction=construction,
        **fields,
    )


def ingredient(
    id: str, *, title: str, statement: str, conclude: tuple[Comparison, ...], **fields: Unpack[Fields]
) -> Claim:
    """Declare a fact about RBMs that can be checked, and on which a complexity theorem rests."""
    fields.setdefault("models", RBMS)
    of = id.partition("/")[0]
    return Claim(
        id=id, kind="ingredient", of=of, title=title, statement=statement, conclude=conclude, **fields
    )


def _row_sums(_: Subject, table: ExactArray) -> list[Real]:
    return [total(row) for row in table]


t = Parameter("t", "t", kind="integer", least=1, search=(1, 8), meaning="a number of steps")
row_sums = Quantity("row_sums", r"#1 \mathbf{1}", _row_sums, array=True)

# ‖W‖₁‖Wᵀ‖₁, which the corollaries ask to be below 4, and its form for softmax units.
norm_product = norm1(W) * norm1(W.T)
softmax_norm_product = binomial(K, 2) * norm1(W) * norm1(W.T)
no_biases = (a.equals(0), b.equals(0))

# Our matrix of influences: changing one unit moves another's law by at most this, in total variation.
A = Named("A", "A", tanh(abs(W) / 4))


# Every state of a few units.

_SECONDS_A_TERM = 2e-5


def exact_states(units: int, values: tuple[int, ...] = (0, 1)) -> ExactArray:
    """Return every state, one in each column. The entries are Python integers, so products stay exact."""
    count = len(values) ** units
    job = f"going through {budget.count_text(count)} states one by one"
    budget.require(job, seconds=budget.capped(count) * (units + 10) ** 2 * _SECONDS_A_TERM)
    return np.array(list(product(values, repeat=units)), dtype=object).T


# Random models for our sharper statements, which cover all three families.

FiniteRBM: TypeAlias = RBM | SoftmaxRBM | DBM

FAMILY_DRAWS: tuple[Callable[..., FiniteRBM], ...] = (
    proposals.rbm,
    proposals.rbm,
    proposals.softmax_rbm,
    proposals.dbm,
)
# Centred biases make S1 and S2 equalities, and no enclosure can confirm that irrational numbers are equal.
_OFF_CENTRE = Fraction(1, 700)


def off_centre(model: FiniteRBM) -> FiniteRBM:
    """Return the model with its biases moved slightly, so that our sharper bounds hold strictly."""
    if isinstance(model, DBM):
        return model.replace(biases=[bias + _OFF_CENTRE for bias in model.biases])
    values = np.arange(model.K, dtype=object)[:, None] if isinstance(model, SoftmaxRBM) else 1
    return model.replace(a=model.a + values * _OFF_CENTRE, b=model.b + _OFF_CENTRE)


def draw_any_family(rng: draws.Rng, cap: float) -> FiniteRBM:
    """Draw an RBM, a softmax RBM or a DBM whose product of norms is below 4, or else below `cap`."""
    strength = draws.below(rng, draws.pick(rng, 4, cap))
    return draws.pick(rng, proposals.rbm, *FAMILY_DRAWS)(rng, coupling=strength)


@endless
def models_and_times(rng: draws.Rng) -> Case:
    return Case(draw_any_family(rng, 16), t=draws.pick(rng, 1, 2, 2, 3, 4, 6), eps=draws.target(rng))
