"""The proof of Theorem 15: one state of the construction is a bottleneck."""

from fractions import Fraction
from functools import reduce
from operator import mul

import numpy as np

from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import Real, total
from exactmix.claims.claim import Case, Instances, Source
from exactmix.claims.expressions import Named, Quantity, exp, normmax, sigmoid
from exactmix.claims.instances import endless
from exactmix.claims.lines import Proof
from exactmix.claims.quantities import W, conductance, log_z, m, n
from exactmix.claims.subject import Subject
from exactmix.errors import UndefinedError
from exactmix.models.proposals import draws
from exactmix.models.rbm import RBM
from exactmix.papers.tosh2016.families import theorem_15_rbm, two_block_weights
from exactmix.papers.tosh2016.notation import RBMS, no_biases
from exactmix.papers.tosh2016.support.half_steps import Side, State, unit_laws
from exactmix.papers.tosh2016.theorem_15.statement import T, weight_cap


def _canonical_state(subject: Subject) -> tuple[State, State]:
    model = subject.model_as(RBM)
    v, h = (tuple(int(2 * unit < units) for unit in range(units)) for units in (model.n, model.m))
    return v, h


def _two_blocks(subject: Subject, r: Real) -> list[list[Real]]:
    model = subject.model_as(RBM)
    if model.n % 2 or model.m % 2:
        raise UndefinedError("the construction needs layers of even size")
    return two_block_weights(model.n, model.m, r)


def _log_weight(subject: Subject, flipped: Fraction) -> Real:
    model = subject.model_as(RBM)
    v, h = (np.array(layer) != bool(flipped) for layer in _canonical_state(subject))
    return total([model.offset, *model.a[v], *model.b[h], *model.W[v][:, h].flat])


def _flips(subject: Subject, drawn: Side) -> list[Real]:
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
    _two_blocks,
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

CLAIMS = (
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
