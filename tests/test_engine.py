"""A method that quotes a theorem helps a question, and never a formula."""

from fractions import Fraction

import numpy as np
import pytest

import exactmix as em
from exactmix.budget import Cost
from exactmix.claims.checking import evaluate
from exactmix.claims.subject import Subject
from exactmix.engine import Method, Stage, without_spectral_bounds, without_theorems
from exactmix.markov import mixing, spectrum
from exactmix.markov.mixing.queries import Distance, FirstTime, TimeBounds
from exactmix.markov.spectrum.queries import Lambda2
from exactmix.samplers.alternating.step import AlternatingStep

MODEL = em.RBM([[4, -4], [-4, 4]])  # τ = 10


class FalseTheorem(Method):
    """It says that every chain mixes at once, so any answer that it has touched is plainly wrong."""

    name, answers, quotes_theorem = "false theorem", (Distance, FirstTime, Lambda2), True

    def stage(self, query):
        return Stage.SHORTCUT

    def cost(self, query, arithmetic, known):
        return Cost()

    def run(self, query, arithmetic, known):
        return TimeBounds(1, 1) if isinstance(query, FirstTime) else em.Enclosure.point(0)


@pytest.fixture
def false_theorem(monkeypatch):
    own = AlternatingStep.own_methods
    monkeypatch.setattr(AlternatingStep, "own_methods", lambda self: [FalseTheorem(), *own(self)])
    assert em.GibbsChain(MODEL).mixing_time() == 1


@pytest.mark.parametrize("claim", ["tau <= 1", "d(1) <= 0", "lambda2 <= 0", "gap >= 1", "eig(2) <= 0"])
def test_no_formula_is_judged_by_a_theorem(false_theorem, claim):
    assert em.check(claim, MODEL).outcome == "violated"


def test_nor_is_a_quantity_that_asks_a_chain_of_its_own_which_has_answered_before(false_theorem):
    chain = em.GibbsChain(MODEL)
    assert chain.mixing_time() == 1
    for asked in (chain, chain.forced("false theorem", "squaring")):
        own = em.Quantity("own", "q", lambda subject, asked=asked: asked.mixing_time(), models=["rbm"])
        assert em.check(em.Claim(id="mine", conclude="own <= 1", quantities=[own]), MODEL).lhs == 10
    assert chain.mixing_time() == 1


def test_a_subject_keeps_nothing_that_a_theorem_gave(false_theorem):
    subject = Subject(MODEL)
    assert subject.chain.mixing_time() == 1
    assert subject.keep("τ", subject.chain.mixing_time) == 10


def test_another_method_never_sees_what_a_theorem_gave(monkeypatch):
    seen = []

    class Loose(FalseTheorem):
        def run(self, query, arithmetic, known):
            return TimeBounds(2, 7) if isinstance(query, FirstTime) else em.Enclosure.point(0)

    class Spy(Method):
        name, answers, is_supplement = "spy", (FirstTime,), True

        def cost(self, query, arithmetic, known):
            seen.append(known and (known.lo, known.hi))
            return Cost()

        def run(self, query, arithmetic, known):
            seen.append(known and (known.lo, known.hi))
            assert spectrum.lambda2(query.step, 3).lo > 0
            return TimeBounds(1, 20)

    monkeypatch.setattr(AlternatingStep, "own_methods", lambda self: [Loose(), Spy()])
    monkeypatch.setattr(mixing, "METHODS", ())
    found = mixing.mixing_time(em.GibbsChain(MODEL).transition, Fraction(1, 4))
    assert (found.lo, found.hi) == (2, 7)
    assert set(seen) == {None, (1, 20)}


def test_theorems_come_back_after_an_error(false_theorem):
    with pytest.raises(ZeroDivisionError), without_theorems():
        _ = 1 / 0
    assert em.GibbsChain(MODEL).mixing_time() == 1


def two_wells(n):
    """One hidden unit and no twins, so that only the brackets from one layer reach it."""
    weights = 1 + np.arange(n)[:, None] / 64
    return em.RBM(weights, -weights[:, 0] / 2, [-weights.sum() / 2])


@pytest.mark.parametrize("model", [two_wells(40), em.GaussianBernoulliRBM([[3]], [-1.5], [0])])
def test_the_bound_on_tau_from_the_gap_is_not_checked_against_itself(model):
    subject = Subject(model)
    own = em.Quantity("mine", "m", lambda subject: subject.chain.spectral_gap(), models=[model.type])
    assert evaluate(em.Claim(id="plain", conclude="tau(1/4) >= 2"), subject).outcome == "holds"
    for restated in (
        em.Claim(id="a", conclude="tau(1/4) >= (1/gap - 1) / 2"),
        em.Claim(id="b", assume="lambda2 >= 1/2", conclude="tau(1/4) >= 2"),
        em.Claim(id="c", conclude="tau(1/4) >= (1/mine - 1) / 2", quantities=[own]),
    ):
        found = evaluate(restated, subject)
        assert (
            found.outcome == "undecided" and "the bracket from the spectral gap is not used" in found.reason
        )


@pytest.mark.parametrize("shape, sampler", [((6, 5), "alternating"), ((4, 3), "glauber")])
@em.limits(seconds=2)
def test_cheegers_inequality_is_not_checked_against_itself(shape, sampler):
    subject = Subject(em.RBM(np.random.default_rng(0).normal(0, 0.3, shape)), sampler)
    assert evaluate(em.Claim(id="plain", conclude="conductance >= 0.04"), subject).outcome == "holds"
    assert evaluate(em.Claim(id="easy", conclude="conductance >= gap / 4"), subject).outcome == "undecided"
    assert evaluate(em.Claim(id="hard", conclude="conductance**2 <= 2 * gap"), subject).outcome == "holds"


def test_nor_is_the_relaxation_bound():
    chain = em.MarkovChain([[0.99, 0.01], [0.01, 0.99]]).forced("relaxation bound")
    assert chain.mixing_time().lo > 20
    with pytest.raises(em.UndecidedError), without_spectral_bounds():
        chain.mixing_time()


def test_nor_is_submultiplicativity():
    model, eps = em.RBM([[1, 2], [3, -1]]), "exp(-200000)"  # No precision reaches so small a distance.
    assert em.GibbsChain(model).mixing_time(eps).hi < 10**6
    assert em.check("tau <= 10**6", model, eps=eps).outcome == "undecided"
