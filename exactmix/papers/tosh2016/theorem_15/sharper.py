"""S4: Theorem 15's matrix is slow at much smaller weights. docs/proofs.md has the proof."""

import math
from dataclasses import replace

from exactmix.certified.exact import Real, divide, log
from exactmix.claims import expressions
from exactmix.claims.claim import Case, Claim, Construction
from exactmix.claims.expressions import Named, binomial, exp, normmax
from exactmix.claims.instances import endless
from exactmix.claims.parameters import Parameter
from exactmix.claims.quantities import W, m, n, tau_mix
from exactmix.models.proposals import draws
from exactmix.models.rbm import RBM
from exactmix.papers.tosh2016.families import theorem_15_rbm
from exactmix.papers.tosh2016.notation import RBMS, WRITTEN_PROOF, coupling, no_biases
from exactmix.papers.tosh2016.theorem_15.statement import TWO_BLOCKS, T, even_layers, layer_sizes, weight_cap

c = Parameter("c", "c", above=0, search=(1, 10), meaning="n times the size of the weights")
k = Parameter("k", "k", kind="integer", least=1, search=(2, 8), meaning="a number of units in each layer")


def _two_blocks(visible: Real, hidden: Real, total_weight: Real) -> RBM:
    return theorem_15_rbm(*layer_sizes(visible, hidden), r=divide(total_weight, visible * hidden))


def _for_time(visible: Real, hidden: Real, time: Real) -> RBM:
    return _two_blocks(visible, hidden, 4 * (log(time) + (visible + hidden + 1) * log(2)))


def _square(units: Real, strength: Real) -> RBM:
    return _two_blocks(units, units, strength * units)


@endless
def long_times(rng: draws.Rng) -> Case:
    visible, hidden = (2 * half for half in draws.shape(rng, draws.pick(rng, 1, 3, 6)))
    return Case(n=visible, m=hidden, T=draws.log_uniform(rng, 1, draws.pick(rng, 3, 30, 1e4)))


@endless
def near_the_threshold(rng: draws.Rng) -> Case:
    half = int(rng.integers(1, 9))
    units = 2 * half - draws.pick(rng, 0, int(rng.integers(half)))
    # Below this c the bound is under one step, and so could not fail.
    least = 2 * half * draws.ln(2 ** (4 * half + 1) / math.comb(2 * half, units) ** 2) / (units - half) ** 2
    return Case(n=2 * half, c=draws.short(least * draws.uniform(rng, 1.02, 1.2)), k=units)


@endless
def past_the_threshold(rng: draws.Rng) -> Case:
    # With smaller c, the bound is below 1 at every size that is quick to compute.
    return Case(n=2 * int(rng.integers(2, 6)), c=draws.short(draws.uniform(rng, 14, 40)))


r = Named("r", "r", 4 * (expressions.log(T) + (n + m + 1) * expressions.log(2)) / (n * m))
rate = Named("rate", r"\alpha", 2 * (expressions.log(c / 4) + 4 / c - 1))

SQUARE = Construction("Theorem 15's matrix, with n = m and r = c/n.", _square, (TWO_BLOCKS.parameters[0], c))

CLAIMS = (
    Claim(
        id="theorem-15/sharper-s4",
        kind="sharper",
        of="theorem-15",
        title="S4: slow at smaller weights",
        statement="The same pattern of weights needs T steps when their size falls as 1/(nm) in log T.",
        note=WRITTEN_PROOF
        + " The factor is the printed cap over ours. It is below 1 for the smallest layers.",
        uses=("theorem-14",),
        models=RBMS,
        assume=(*even_layers, T >= 1),
        conclude=(tau_mix >= T, normmax(W) <= r, *no_biases),
        construction=replace(
            TWO_BLOCKS, description="Theorem 15's matrix, with this r.", build=_for_time, necessary=()
        ),
        beats=weight_cap / r,
        instances=long_times,
    ),
    Claim(
        id="theorem-15/sharper-s4-threshold",
        kind="sharper",
        of="theorem-15",
        title="S4: weights of size c/n",
        statement="With weights of size c/n, the states in which k units of each layer agree with one "
        "pattern are enough to slow the chain.",
        note=WRITTEN_PROOF,
        uses=("theorem-14",),
        models=RBMS,
        assume=(n.equals(m), *even_layers, n < 2 * k, k <= n),
        conclude=(
            tau_mix >= binomial(n, k) ** 2 * exp(c / n * (k - n / 2) ** 2) / 2 ** (2 * n + 1),
            normmax(W) <= c / n,
        ),
        construction=SQUARE,
        instances=near_the_threshold,
    ),
    Claim(
        id="theorem-15/sharper-s4-growth",
        kind="sharper",
        of="theorem-15",
        title="S4: 16 is sharp",
        statement="At any product of the two norms above 16, the mixing time can grow exponentially in n.",
        note=WRITTEN_PROOF,
        uses=("theorem-14",),
        models=RBMS,
        assume=(n.equals(m), *even_layers, c > 4),
        conclude=(tau_mix >= exp(n * rate) / (2 * (n + 1) ** 2), rate > 0, coupling.equals(c**2)),
        construction=SQUARE,
        instances=past_the_threshold,
        count=50,
    ),
)
