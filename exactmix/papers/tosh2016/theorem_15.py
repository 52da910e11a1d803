"""Theorem 15: strong weights can make an RBM slow.

**The repair.** The construction meets the cap on the norm exactly when r ≥ 0, that is, when T ≥ 1/(4(n + m)).
For smaller T the cap is negative, and no matrix meets it. The rest of the printed proof is right.
"""

import math
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from operator import mul

import numpy as np

from exactmix import budget
from exactmix.certified import exact as reals
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import Real, divide, total
from exactmix.certified.parse import whole
from exactmix.claims.claim import Case, Claim, Construction, Instances, Proof, Repair, Slice, Source
from exactmix.claims.expressions import (
    Min,
    Named,
    Parameter,
    Quantity,
    binomial,
    exp,
    floor,
    log,
    normmax,
    sigmoid,
)
from exactmix.claims.instances import endless
from exactmix.claims.quantities import W, conductance, log_z, m, n, tau_mix
from exactmix.claims.subject import Subject
from exactmix.errors import UndefinedError
from exactmix.models import draws
from exactmix.models.rbm import RBM
from exactmix.papers.tosh2016.common import RBMS, WRITTEN_PROOF, no_biases, norm_product, sharper
from exactmix.papers.tosh2016.contraction import Side, State, unit_laws
from exactmix.papers.tosh2016.families import theorem_15_rbm, two_block_weights

_SECONDS_A_WEIGHT = 3e-6
_BYTES_A_WEIGHT = 100


def layer_sizes(visible: Real, hidden: Real) -> tuple[int, int]:
    """Return the sizes as integers. Raise LimitError if so many weights would pass the limits."""
    sizes = whole(visible, "n", 2), whole(hidden, "m", 2)
    weights = budget.capped(sizes[0] * sizes[1])
    budget.require(
        f"constructing {' × '.join(map(budget.count_text, sizes))} weights",
        seconds=weights * _SECONDS_A_WEIGHT,
        memory=weights * _BYTES_A_WEIGHT,
    )
    return sizes


def _build_for_time(visible: Real, hidden: Real, time: Real) -> RBM:
    return theorem_15_rbm(*layer_sizes(visible, hidden), T=time)


@endless
def sizes_and_times(rng: draws.Rng) -> Case:
    visible, hidden = (2 * half for half in draws.shape(rng, draws.pick(rng, 1, 4, 4)))
    if rng.random() < 0.12:
        # Every chain needs one step, so these cases test only the cap on the weights.
        edge, short = f"1/{4 * (visible + hidden)}", draws.log_uniform(rng, 0.005, 0.3)
        return Case(n=visible, m=hidden, T=edge if rng.random() < 0.25 else short)
    return Case(n=visible, m=hidden, T=draws.log_uniform(rng, 1.01, draws.pick(rng, 3, 30, 1000)))


T = Parameter("T", "T", above=0, search=(0.01, 1000), meaning="the mixing time to be reached")
even_layers = (n.equals(2 * floor(n / 2)), m.equals(2 * floor(m / 2)))
weight_cap = 2 / Min(n, m) * log(4 * T * (n + m))

TWO_BLOCKS = Construction(
    "Split each layer in halves. Matching halves are joined by r = 2 log(4T(n + m))/min(n, m), the "
    "others by −r.",
    _build_for_time,
    (*(Parameter(name, name, kind="integer", least=2, search=(2, 8)) for name in "nm"), T),
    necessary=(weight_cap >= 0,),
)
LONG_ENOUGH = Repair(
    "Assume T ≥ 1/(4(n + m)). Below that the cap on the weights is negative, and the bound on τ says "
    "nothing.",
    nondegenerate=(1 / (4 * (n + m)) <= T,),
    uses=("theorem-14",),
)

THEOREM_15 = Claim(
    id="theorem-15",
    title="Some RBMs mix slowly",
    source=Source("Theorem 15", 7),
    statement="For any even layer sizes and any T > 0, some RBM without biases, whose weights are only "
    "logarithmic in T, needs at least T steps to mix.",
    uses=("theorem-14",),
    models=RBMS,
    assume=even_layers,
    conclude=(tau_mix >= T, normmax(W) <= weight_cap, *no_biases),
    construction=TWO_BLOCKS,
    instances=sizes_and_times,
    counterexamples=(Case(n=2, m=2, T="0.05"),),
    slices=(Slice("[[log(16*T), -log(16*T)], [-log(16*T), log(16*T)]]", {"T": "0.001:0.25"}),),
    severity="edge",
    repairs=(LONG_ENOUGH,),
)


# The proof: one state of the construction is a bottleneck.


def _canonical_state(subject: Subject) -> tuple[State, State]:
    """Return the state (v, h) in which the first half of each layer is 1, and the second half 0."""
    model = subject.model_as(RBM)
    v, h = (tuple(int(2 * unit < units) for unit in range(units)) for units in (model.n, model.m))
    return v, h


def _two_block_matrix(subject: Subject, r: Real) -> list[list[Real]]:
    model = subject.model_as(RBM)
    if model.n % 2 or model.m % 2:
        raise UndefinedError("the construction needs layers of even size")
    return two_block_weights(model.n, model.m, r)


def _log_weight(subject: Subject, flipped: Fraction) -> Real:
    """Return the log weight of the canonical state, or of its complement if `flipped` is 1."""
    model = subject.model_as(RBM)
    v, h = (np.array(layer) != bool(flipped) for layer in _canonical_state(subject))
    return total([model.offset, *model.a[v], *model.b[h], *model.W[v][:, h].flat])


def _flips(subject: Subject, drawn: Side) -> list[Real]:
    """Return the probability that each unit of the layer `drawn` leaves its canonical value."""
    v, h = _canonical_state(subject)
    own, given = (v, h) if drawn == "visible" else (h, v)
    return [law[1 - value] for law, value in zip(unit_laws(subject, drawn, given), own, strict=True)]


def _hidden_flips(subject: Subject) -> list[Real]:
    return _flips(subject, "hidden")


def _visible_flips(subject: Subject) -> list[Real]:
    return _flips(subject, "visible")


def _leaving(subject: Subject) -> Real:
    stays: list[Real] = [1 - flip for flip in (*_hidden_flips(subject), *_visible_flips(subject))]
    return 1 - reduce(mul, stays)


def _bottleneck(subject: Subject) -> Enclosure:
    v, h = _canonical_state(subject)
    return subject.chain.conductance_of([(*v, *h)], digits=subject.digits)


def constructions(*sizes: tuple[int, int], rational: bool = False) -> Instances:
    """Return instances that are the theorem's RBM, of one of these sizes and for a random T."""

    def draw(rng: draws.Rng) -> Case:
        visible, hidden = draws.pick(rng, *sizes)
        time: float | Fraction = draws.log_uniform(rng, 0.01, draws.pick(rng, 3, 1000))
        if rational:  # Then exp(r) is rational, and so is the chain.
            odds = Fraction(int(rng.integers(1, 400)), int(rng.integers(1, 12)))
            time = odds ** (min(visible, hidden) // 2) / (4 * (visible + hidden))
        return Case(theorem_15_rbm(visible, hidden, T=time), T=time)

    return endless(draw)


r = Named("r", "r", weight_cap)
blocks = Quantity(
    "two_blocks",
    "B(#1)",
    _two_block_matrix,
    models=RBMS,
    args=(r,),
    array=True,
    meaning="r where two units agree in the canonical state x, whose layers begin with their 1s, and −r "
    "elsewhere",
)
log_weight = Quantity(
    "log_weight",
    "w_{#1}",
    _log_weight,
    models=RBMS,
    meaning="the log weight of x (0), or of its complement (1)",
)
hidden_flips, visible_flips = (
    Quantity(
        f"{side}_flips",
        rf"\Pr(X({unit}) \ne x({unit}) \mid x)",
        compute,
        models=RBMS,
        array=True,
        meaning=f"the probability that each {side} unit leaves its canonical value",
    )
    for side, unit, compute in (("hidden", "h_j", _hidden_flips), ("visible", "v_i", _visible_flips))
)
leaving = Quantity(
    "leaving",
    r"\Pr(\text{leave } x)",
    _leaving,
    span=(0, 1),
    models=RBMS,
    meaning="the probability of leaving x in one step",
)
bottleneck = Quantity(
    "bottleneck", r"\Phi(S)", _bottleneck, models=RBMS, span=(0, 1), meaning="the conductance of S = {x}"
)
mass = Named("mass", r"\pi(S)", exp(log_weight(0) - log_z))
union = m / (1 + exp(n * r / 2)) + n / (1 + exp(m * r / 2))

SMALL = ((2, 2), (2, 2), (2, 2), (2, 4), (4, 2))
IS_THE_CONSTRUCTION = (W.equals(blocks), *no_biases)

PROOF = Proof(
    "theorem-15",
    Source("Proof of Theorem 15", 7, "supplement"),
    models=RBMS,
    assume=IS_THE_CONSTRUCTION,
    instances=constructions(*SMALL, (4, 4), (2, 6), (6, 4)),
)

LINES = (
    PROOF.line(
        "step-1",
        title="Two states of equal weight",
        statement="The canonical state weighs as much as its complement, so it has at most half of the mass.",
        conclude=(log_weight(0).equals(log_weight(1)), mass <= "1/2"),
    ),
    PROOF.line(
        "step-2",
        title="One unit flips",
        statement="From the canonical state, every unit of a layer flips with the same probability.",
        conclude=(hidden_flips.equals(sigmoid(-n * r / 2)), visible_flips.equals(sigmoid(-m * r / 2))),
    ),
    PROOF.line(
        "step-3",
        title="The union bound",
        statement="To leave the state, some unit must flip.",
        conclude=(leaving <= union,),
    ),
    PROOF.line(
        "step-4",
        title="The choice of r",
        statement="That is small enough.",
        conclude=(union <= 1 / (4 * T),),
    ),
    PROOF.line(
        "step-5",
        page=8,
        title="The conductance of one state",
        statement="It is the probability of leaving that state, and so it is small.",
        conclude=(bottleneck.equals(leaving), leaving <= 1 / (4 * T)),
        instances=constructions(*SMALL, rational=True),
    ),
    PROOF.line(
        "step-6",
        page=8,
        title="The chain's conductance",
        statement="Whatever r is, the least conductance is at most that of this state.",
        assume=(W.equals(blocks(normmax(W))), *no_biases),
        conclude=(conductance <= bottleneck,),
        instances=endless(lambda rng: Case(theorem_15_rbm(2, 2, r=draws.log_uniform(rng, 0.05, 15)))),
        digits=3,
    ),
)


# S4: the same matrix is slow at much smaller weights. docs/derivations/proofs.md has the proof.

c = Parameter("c", "c", above=0, search=(1, 10), meaning="n times the size of the weights")
k = Parameter("k", "k", kind="integer", least=1, search=(2, 8), meaning="a number of units in each layer")


def _build_with_total_weight(visible: Real, hidden: Real, total_weight: Real) -> RBM:
    return theorem_15_rbm(*layer_sizes(visible, hidden), r=divide(total_weight, visible * hidden))


def _build_s4(visible: Real, hidden: Real, time: Real) -> RBM:
    return _build_with_total_weight(
        visible, hidden, 4 * (reals.log(time) + (visible + hidden + 1) * reals.log(2))
    )


def _build_square(units: Real, strength: Real) -> RBM:
    return _build_with_total_weight(units, units, strength * units)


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


s4_weight = Named("r", "r", 4 * (log(T) + (n + m + 1) * log(2)) / (n * m))
rate = Named("rate", r"\alpha", 2 * (log(c / 4) + 4 / c - 1))

SQUARE = Construction(
    "Theorem 15's matrix, with n = m and r = c/n.", _build_square, (TWO_BLOCKS.parameters[0], c)
)

SHARPER = (
    sharper(
        "theorem-15/sharper-s4",
        title="S4: slow at smaller weights",
        statement="The same pattern of weights needs T steps when their size falls as 1/(nm) in log T.",
        note=WRITTEN_PROOF
        + " The factor is the printed cap over ours. It is below 1 for the smallest layers.",
        uses=("theorem-14",),
        models=RBMS,
        assume=(*even_layers, T >= 1),
        conclude=(tau_mix >= T, normmax(W) <= s4_weight, *no_biases),
        construction=replace(
            TWO_BLOCKS, description="Theorem 15's matrix, with this r.", build=_build_s4, necessary=()
        ),
        beats=weight_cap / s4_weight,
        instances=long_times,
    ),
    sharper(
        "theorem-15/sharper-s4-threshold",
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
    sharper(
        "theorem-15/sharper-s4-growth",
        title="S4: 16 is sharp",
        statement="At any product of the two norms above 16, the mixing time can grow exponentially in n.",
        note=WRITTEN_PROOF,
        uses=("theorem-14",),
        models=RBMS,
        assume=(n.equals(m), *even_layers, c > 4),
        conclude=(tau_mix >= exp(n * rate) / (2 * (n + 1) ** 2), rate > 0, norm_product.equals(c**2)),
        construction=SQUARE,
        instances=past_the_threshold,
        count=50,
    ),
)

CLAIMS = (THEOREM_15, *LINES, *SHARPER)
