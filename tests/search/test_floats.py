"""The float forms against the certified engine. They only propose, but a wrong one would hide violations."""

from itertools import islice

import numpy as np
import pytest

import exactmix as em
from exactmix.claims import quantities as q
from exactmix.claims.comparing import measure
from exactmix.claims.instances import Proposed
from exactmix.claims.lookup import resolve
from exactmix.claims.subject import Subject
from exactmix.models.draws import BIASES, PATTERNS
from exactmix.models.proposals import Candidate, draw_shape, propose
from exactmix.papers.tosh2016.contraction import best_c1, best_c2
from exactmix.reference import Reference
from exactmix.search.floats import Estimator
from exactmix.search.space import all_families


def proposals(family, count, size=(3, 2)):
    rng = np.random.default_rng(1)
    return [propose(rng, family, draw_shape(rng, family, size)) for _ in range(count)]


@pytest.mark.parametrize("family", ["rbm", "softmax-rbm", "dbm", "chain"])
def test_each_float_form_is_near_the_certified_value(family):
    wanted = [
        q.reversible,
        q.ergodic,
        q.states,
        q.d(0),
        q.d(1),
        q.d(6),
        q.gap,
        q.lambda2,
        q.pi_min,
        q.entropy,
        q.conductance,
        q.tau("0.013"),
    ]
    wanted += [] if family == "chain" else [q.n, q.m, q.log_z, best_c1, best_c2]
    compared = set()
    for candidate, _ in proposals(family, 12, (4, 4) if family == "chain" else (2, 2)):
        floats, subject = Reference(candidate), Subject(candidate.model())
        for quantity in wanted:
            try:
                value = quantity.approx(floats, *(float(arg.value) for arg in quantity.args))
            except em.UndecidedError:
                continue
            truth = float(measure(quantity, subject, {}))
            assert value == pytest.approx(truth, rel=1e-6 + 100 * floats.noise, abs=1e-300), (
                quantity,
                candidate,
            )
            compared.add(quantity)
    assert compared == set(wanted)


def test_the_stand_in_for_tau_is_continuous_where_tau_jumps():
    model = em.RBM([[3, -3], [-3, 3]])
    jump = float(em.GibbsChain(model).distance(4))
    floats = Reference(model)
    floats.smooth = True
    below, above = floats.mixing_time(jump * (1 + 1e-7)), floats.mixing_time(jump * (1 - 1e-7))
    assert 5 - 1e-5 < below < 5 < above < 5 + 1e-5


@pytest.mark.parametrize("family", all_families())
def test_proposals_are_models_within_the_size(family):
    for candidate, _ in proposals(family, 40):
        model = candidate.model()
        assert model.type == family
        assert candidate.extent[0] <= 3 and candidate.extent[1] <= 2
        if family != "chain":
            assert Candidate.near(model).model() == model


def test_proposals_are_varied():
    drawn = proposals("rbm", 600)
    assert len({origin for _, origin in drawn}) == len(PATTERNS) * len(BIASES)
    scales = [np.abs(candidate["W"]).max() for candidate, _ in drawn]
    assert min(scales) < 0.002 and max(scales) > 30


@pytest.mark.parametrize(
    ("formula", "scope", "looks_violated"),
    [
        ("1 <= 1 / log(4 / norm1(W))", "undefined", False),
        ("sqrt(n - 2) <= 1", "undefined", False),
        ("d(n / 2) <= 1", "undefined", False),
        ("W @ W <= 1", "undefined", False),
        ("exp(1000 * n) <= 1", "undecided", False),
        ("lambda2 <= 1", "undecided", False),
        ("n <= 1", "in_scope", False),
        ("n < 1", "in_scope", True),
        ("n == m", "in_scope", True),
        ("n != m", "in_scope", False),
        ("W >= b", "in_scope", True),
    ],
)
def test_estimates(formula, scope, looks_violated):
    estimate = Estimator(resolve(formula)).estimate(Candidate.near(em.RBM([[0, 0]], b=[0, 1])))
    assert (estimate.scope, estimate.looks_violated) == (scope, looks_violated)


@pytest.mark.parametrize(
    ("model", "start"),
    [
        (em.RBM([[0.3, -1.2], [2, 0.7]], [0.1, -0.4], [1, 0]), (1, 0)),
        (em.SoftmaxRBM([[[0.2], [1]], [[-1], [0]], [[1.5], [-2]]]), (2, 1)),
        (em.DBM([[[1, -2]], [[0.5], [1.5]]], [[0.1], [0.2, 0.3], [-1]]), (0, 1)),
    ],
)
def test_the_distance_from_a_start(model, start):
    for t in (0, 1, 3):
        truth = float(em.GibbsChain(model).distance(t, start))
        assert Reference(Candidate.near(model)).distance(t, start) == pytest.approx(truth)


def test_a_claim_without_instances_gets_short_ones_from_the_same_proposals():
    claim = resolve("d_from(t, start) <= eps")
    cases = list(islice(Proposed(claim.parameters, ("rbm", "dbm"), (2, 2))(np.random.default_rng(0)), 20))
    assert {case.model.type for case in cases} == {"rbm", "dbm"}
    for case in cases:
        assert len(case.parameters["start"]) == case.model.n <= 2 and case.parameters["t"] in range(13)
        assert case.parameters["eps"] == float(f"{case.parameters['eps']:.3g}")
