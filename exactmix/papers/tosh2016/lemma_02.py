"""Lemma 2: the time at which a coupling has met bounds the mixing time."""

from typing import Literal

from exactmix.certified.exact import Real
from exactmix.claims.claim import Case, Claim, Repair, Source
from exactmix.claims.expressions import Parameter, Quantity, eps
from exactmix.claims.instances import endless
from exactmix.claims.quantities import pi_min, tau
from exactmix.claims.subject import Subject
from exactmix.errors import UndefinedError
from exactmix.markov.mixing.queries import MixingTime
from exactmix.models import draws, proposals
from exactmix.models.base import Capability
from exactmix.models.chain import MarkovChain
from exactmix.models.kinds import types_with
from exactmix.samplers.chain import GibbsChain


def _coupling_time(subject: Subject, target: Real, kind: Literal["maximal", "independent"]) -> MixingTime:
    if isinstance(subject.model, MarkovChain):
        return subject.model.pair_chain(kind).coupling_time(target)
    if kind != "maximal":
        raise UndefinedError("a Gibbs sampler is coupled maximally, unit by unit")
    return GibbsChain(subject.model).pair_chain().coupling_time(target)


kind = Parameter(
    "coupling",
    r"\mathcal{C}",
    kind="choice",
    choices=("maximal", "independent"),
    default="maximal",
    meaning="how two copies of the chain move together",
)
coupling_time = Quantity(
    "tau_couple",
    r"\tau_{\mathrm{couple}}(#1)",
    _coupling_time,
    # The coupling of a Gibbs sampler is built from a weight matrix.
    models=(*types_with(Capability.FINITE | Capability.WEIGHTS), *types_with(Capability.TRANSITIONS)),
    args=(eps, kind),
    integer=True,
    meaning="the first time at which the two copies differ with probability at most ε, from every pair "
    "of starts",
)


@endless
def coupled_chains(rng: draws.Rng) -> Case:
    # With rational chains and these targets, d(t) can equal ε exactly. Only then can the lemma fail.
    target = draws.pick(rng, "1/2", "1/4", "1/8", "1/9", draws.target(rng))
    if rng.random() < 0.2:
        return Case(proposals.rbm(rng, coupling=draws.below(rng, 16), largest=2), eps=target)
    chain = proposals.chain(rng, int(rng.integers(2, 5)))
    return Case(chain, eps=target, coupling=draws.pick(rng, "maximal", "maximal", "independent"))


LEMMA_2 = Claim(
    id="lemma-2",
    title="Coupling time bounds mixing time",
    source=Source("Lemma 2", 3),
    statement="Once a Markovian coupling has failed with probability at most ε from every pair of starts, "
    "the chain is within ε of stationarity.",
    note="The mixing time asks for a distance strictly below ε, and the coupling gives at most ε. "
    "The two can tie only if some state is transient.",
    uses=("lemma-1a",),
    conclude=(tau <= coupling_time,),
    instances=coupled_chains,
    narrow="the maximal and the independent coupling only",
    counterexamples=(Case(MarkovChain([["1/2", "1/2"], [0, 1]]), eps="1/4"),),
    severity="edge",
    repairs=(
        Repair(
            "Assume that every state has positive stationary mass. The distance is then at most (1 − "
            "π_min)ε.",
            nondegenerate=(pi_min > 0,),
            proved_for="finite chains",
            uses=("lemma-1a",),
        ),
    ),
)

CLAIMS = (LEMMA_2,)
