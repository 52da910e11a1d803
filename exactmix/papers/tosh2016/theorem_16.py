"""Theorem 16: a thresholded Gaussian sampler can be slow."""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any

import numpy as np

from exactmix.certified import exact as reals
from exactmix.certified.exact import Real
from exactmix.certified.parse import ExactArray
from exactmix.claims import quantities
from exactmix.claims.claim import Case, Claim, Construction, Instances, Proof, Repair, Source
from exactmix.claims.expressions import (
    Expr,
    Max,
    Min,
    Named,
    Parameter,
    Phi,
    Quantity,
    Sum,
    log,
    normF,
    normmax,
    sqrt,
)
from exactmix.claims.instances import endless
from exactmix.claims.quantities import W
from exactmix.claims.subject import Subject
from exactmix.errors import InputError, UndefinedError
from exactmix.markov.mixing.queries import MixingTime
from exactmix.models import draws
from exactmix.models.gaussian import GaussianRBM
from exactmix.papers.tosh2016.families import theorem_16_rbm, two_block_weights
from exactmix.papers.tosh2016.gaussian import GAUSSIAN, state
from exactmix.papers.tosh2016.lemma_21 import tail_bound
from exactmix.papers.tosh2016.theorem_15 import layer_sizes
from exactmix.samplers.continuous.thresholded import ThresholdedKernel

# The grid bound takes about a second, so only the first few instances use it.
_GRID_CASES = ((2, 2, "1.01", "1/20"), (2, 4, 2, "1/2"))


def _threshold(subject: Subject) -> Real:
    box: Real | None = subject.model_as(GaussianRBM).threshold
    if box is None:
        raise UndefinedError("the model has no threshold")
    return box


def _mixing_time(subject: Subject, method: str) -> MixingTime:
    _threshold(subject)
    return ThresholdedKernel(subject.model_as(GaussianRBM), grid=method == "grid").mixing_time()


def build(visible: Fraction, hidden: Fraction, time: Real, box: Real) -> GaussianRBM:
    if 4 * time * max(visible, hidden) < 1:
        raise UndefinedError("the cap on the weights is undefined for T below 1/(4 max(n, m))")
    return theorem_16_rbm(*layer_sizes(visible, hidden), T=time, B=box)


def draw_sizes(rng: draws.Rng, *choices: int) -> dict[str, Any]:
    """Draw the parameters n, m, T and B. The two sizes are among `choices`."""
    time = draws.pick(
        rng, draws.log_uniform(rng, 0.2, 5), draws.log_uniform(rng, 1, 2), draws.log_uniform(rng, 1, 1e6)
    )
    return {
        "n": draws.pick(rng, *choices),
        "m": draws.pick(rng, *choices),
        "T": time,
        "B": draws.log_uniform(rng, 0.05, 5),
    }


def _theorem_cases(rng: draws.Rng) -> Iterator[Case]:
    for sizes in _GRID_CASES:
        yield Case(**dict(zip("nmTB", sizes, strict=True)))
    while True:
        yield Case(**draw_sizes(rng, 2, 2, 4, 6), method="corner")


n = Parameter(
    "n", "n", kind="integer", least=2, default=2, search=(2, 8), meaning="the even number of visible units"
)
m = Parameter(
    "m", "m", kind="integer", least=2, default=2, search=(2, 8), meaning="the even number of hidden units"
)
T = Parameter("T", "T", above=0, search=(0.2, 1000), meaning="the time to exceed")
B = Parameter("B", "B", above=0, default=1, search=(0.1, 10), meaning="the threshold")
method = Parameter(
    "method",
    r"\mathrm{method}",
    kind="choice",
    choices=("grid", "corner"),
    default="grid",
    meaning="how τ is bounded below: by a finite chain on a grid, or by the chance of staying in a corner",
)
model_threshold = Quantity("threshold", "B", _threshold, models=GAUSSIAN, meaning="the model's threshold")
thresholded_tau = Quantity(
    "thresholded_tau",
    r"\tau_{\mathrm{mix}}",
    _mixing_time,
    models=GAUSSIAN,
    args=(method,),
    span=(1, None),
    integer=True,
    meaning="the mixing time of the thresholded chain, as a bracket",
)
NO_BIASES_UNIT_VARIANCES = (
    quantities.a.equals(0),
    quantities.b.equals(0),
    quantities.sigma.equals(1),
    quantities.s.equals(1),
)


def weight_cap(visible: Expr, hidden: Expr, box: Expr) -> Expr:
    """Return the theorem's bound on the size of the weights, for the threshold `box`."""
    return (1 + sqrt(8 * log(4 * T * Max(visible, hidden))) / box) / Min(visible, hidden)


THEOREM_16 = Claim(
    id="theorem-16",
    title="A thresholded Gaussian sampler can be slow",
    source=Source("Theorem 16", 8),
    statement="For any T and B and even layers, some weights within the stated cap make the thresholded "
    "chain, with no biases and unit variances, need at least T steps.",
    note="The cap is undefined for T below 1/(4 max(n, m)).",
    uses=("lemma-21", "theorem-14", "theorem-16/step-7"),
    construction=Construction("Weights ±r at the cap, by halves of the two layers.", build, (n, m, T, B)),
    assume=NO_BIASES_UNIT_VARIANCES,
    conclude=(thresholded_tau >= T, normmax(W) <= weight_cap(quantities.n, quantities.m, model_threshold)),
    instances=_theorem_cases,
)

# The proof.


def _field(_: Subject, visible: ExactArray, units: Real, weight: Real) -> Real:
    try:
        weights = np.array(two_block_weights(*layer_sizes(units, Fraction(2)), weight), dtype=object)
    except InputError as error:
        raise UndefinedError(str(error)) from None
    return reals.total(weights[:, 0] * state(visible, len(weights)))


def _aligned(_: Subject, visible: ExactArray) -> ExactArray:
    return np.array([entry if 2 * i < visible.size else -entry for i, entry in enumerate(visible.flat)])


def _scalars(extra: Callable[[draws.Rng, dict[str, Any]], dict[str, Any]] = lambda *_: {}) -> Instances:
    """Return instances of the proof's parameters, with any more that `extra` draws."""

    def draw(rng: draws.Rng) -> Case:
        sizes = draw_sizes(rng, 2, 4) if rng.random() < 0.5 else draw_sizes(rng, 6, 8, 10)
        return Case(**sizes, **extra(rng, sizes))

    return endless(draw)


def _inside_the_set(rng: draws.Rng, sizes: dict[str, Any]) -> dict[str, Any]:
    """Draw a visible state in the slow set: above B/2 in the first half, and below −B/2 in the second."""
    shares = 0.501 + 0.499 * np.vectorize(draws.power)(rng.random(sizes["n"]), draws.pick(rng, 1, 10))
    return {"x": draws.short(np.repeat([1, -1], sizes["n"] // 2) * shares * sizes["B"], 4)}


def _draw_and_level(rng: draws.Rng, sizes: dict[str, Any]) -> dict[str, Any]:
    return {
        "z": draws.short(2 * sizes["B"] * draws.normal(rng)),
        "p": draws.short(sizes["B"] * draws.uniform(rng, -1, 1)),
    }


r = Named("r", "r", weight_cap(n, m, B))
x = Parameter("x", "x", kind="vector", meaning="the visible units")
z = Parameter("z", "z", meaning="a draw before it is clipped")
p = Parameter("p", "p", meaning="a level")
_signed = Quantity(
    "aligned",
    r"\tilde{x}",
    _aligned,
    args=(x,),
    array=True,
    meaning="x, with the second half of its units negated",
)
_input = Quantity(
    "field", r"(W^T x)_j", _field, args=(x, n, r), meaning="the input of a unit in the first half"
)


def _margin(units: Expr) -> Expr:
    """Return B/2 less the least input that a unit gets from the slow set of a layer of this many units."""
    return B / 2 * (1 - r * units)


_union = m * tail_bound(_margin(n)) + n * tail_bound(_margin(m))
_escape = Named("escape", r"p_{\mathrm{exit}}", 1 - (1 - Phi(_margin(n))) ** m * (1 - Phi(_margin(m))) ** n)

PROOF = Proof("theorem-16", Source("Proof of Theorem 16", 9, "supplement"), instances=_scalars())

LINES = (
    PROOF.line(
        "step-1",
        title="Clipping",
        statement="Inside the box, clipping keeps the distribution function: a draw stays on its side of any "
        "level there.",
        assume=(abs(p) < B, z.differs(p)),
        conclude=((Min(Max(z, -B), B) - p) * (z - p) > 0,),
        instances=_scalars(_draw_and_level),
    ),
    PROOF.line(
        "step-2",
        title="A hidden unit's input",
        statement="A hidden unit's input is r times the difference of the two half-sums.",
        conclude=(_input.equals(r * Sum(_signed)),),
        instances=_scalars(_inside_the_set),
    ),
    PROOF.line(
        "step-3",
        title="From the slow set",
        statement="From the slow set, that input is at least rnB/2, which bounds the chance that the unit "
        "leaves.",
        assume=(_signed >= B / 2, _signed <= B),
        conclude=(Phi(B / 2 - _input) <= Phi(_margin(n)),),
        instances=_scalars(_inside_the_set),
    ),
    PROOF.line(
        "step-4",
        title="Lemma 21, hidden units",
        statement="Lemma 21 bounds it for a hidden unit.",
        conclude=(Phi(_margin(n)) <= tail_bound(_margin(n)),),
    ),
    PROOF.line(
        "step-5",
        title="Lemma 21, visible units",
        statement="And likewise for a visible unit.",
        conclude=(Phi(_margin(m)) <= tail_bound(_margin(m)),),
    ),
    PROOF.line(
        "step-6",
        title="The chance of escape",
        statement="The union bound on leaving the slow set in one step.",
        conclude=(_escape <= _union,),
    ),
    PROOF.line(
        "step-7",
        title="The last step falls short",
        statement="The chosen r is said to make that 1/(4T). It falls just short whenever n = m, as 1 − √(1 "
        "− u) > u/2.",
        conclude=(_union <= 1 / (4 * T),),
        counterexamples=(Case(n=2, m=2, T=1, B=1),),
        repairs=(
            Repair(
                "Lemma 21 holds with half its right side, which is enough.",
                conclude=(_union / 2 <= 1 / (4 * T),),
                uses=("lemma-21/sharper-s6",),
            ),
        ),
    ),
)


# The remark after the theorem: a Frobenius norm just above 1 is enough for a slow chain.


def _build_near_one(units: Fraction, time: Real, excess: Real) -> GaussianRBM:
    """Return Theorem 16's model with a threshold so large that ‖W‖_F ≤ 1 + `excess`."""
    time = max(time, Fraction(1))
    box = math.ceil(reals.enclose(reals.sqrt(8 * reals.log(4 * time * units)) / excess).hi)
    return build(units, units, time, Fraction(box))


@endless
def _remark_cases(rng: draws.Rng) -> Case:
    return Case(**draw_sizes(rng, 2, 2, 4), eps=draws.log_uniform(rng, 1e-3, 2), method="corner")


@endless
def _square_models(rng: draws.Rng) -> Case:
    sizes = draw_sizes(rng, 2, 2, 4)
    return Case(theorem_16_rbm(sizes["n"], sizes["n"], T=sizes["T"], B=sizes["B"]), T=sizes["T"])


slack = Parameter(
    "eps", r"\epsilon", above=0, default="1/4", search=(0.01, 1), meaning="the excess of the norm over 1"
)

REMARK = Claim(
    id="remark-frobenius-tight",
    title="Slow chains with a Frobenius norm near 1",
    source=Source("After Theorem 16", 8),
    statement="For any ε and T, some threshold and weights of Frobenius norm at most 1 + ε need at least T "
    "steps.",
    note="True as a claim of existence. It does not make the Frobenius norm the real condition: a "
    "stationary law exists exactly when the operator norm is below 1, and S5 bounds the distance there, as "
    "for 0.8·I₄, whose Frobenius norm is 1.6.",
    uses=("theorem-16",),
    construction=Construction(
        "Theorem 16's matrix at n = m, with a large threshold.", _build_near_one, (n, T, slack)
    ),
    assume=NO_BIASES_UNIT_VARIANCES,
    conclude=(thresholded_tau >= T, normF(W) <= 1 + slack),
    instances=_remark_cases,
)

REMARK_PROOF = Proof("remark-frobenius-tight", Source("After Theorem 16", 8))

REMARK_LINES = (
    REMARK_PROOF.line(
        "step-1",
        title="The Frobenius norm of Theorem 16's matrix",
        statement="At n = m, the cap on the entries is this cap on the Frobenius norm.",
        models=GAUSSIAN,
        assume=(
            quantities.n.equals(quantities.m),
            normmax(W) <= weight_cap(quantities.n, quantities.m, model_threshold),
        ),
        conclude=(normF(W) ** 2 <= (1 + sqrt(8 * log(4 * T * quantities.n)) / model_threshold) ** 2,),
        instances=_square_models,
    ),
)

CLAIMS = (THEOREM_16, *LINES, REMARK, *REMARK_LINES)
