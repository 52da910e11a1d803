"""Samplers on fields with any alphabets and with weights of 0, against their definitions."""

import json
import math
import pickle
from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pytest
from sampler_oracle import by_definition, definitions, sampler_oracle
from scipy.sparse.csgraph import connected_components

import exactmix as em
from exactmix.analysis.analyze import Request, analyze
from exactmix.certified.arithmetic import FLOATS, Balls
from exactmix.certified.precision import precision
from exactmix.claims.claim import implied_conditions
from exactmix.claims.lookup import resolve
from exactmix.errors import IRREDUCIBLE
from exactmix.models.support import Diagram, HardConstraint
from exactmix.samplers import composed
from exactmix.samplers.named import sampler_of

RAGGED = em.MRF(
    [3, 2, 2, 1],
    [([1, 0], [[1, 0, "exp(-1)"], [2, 3, 0]]), ([1, 2], [[0, 1], [5, "1/3"]]), ([2, 3], [[2], [1]])],
)
MODELS = {
    "hard-core": em.HardCore("path(4)", 3),
    "potts": em.Potts("path(3)", 3, -0.7),
    "colouring": em.Colouring("path(3)", 3),
    "ragged": RAGGED,
    "split": em.MRF([4, 3], [([0, 1], [[1, 2, 0], [0, 0, 3], [4, 0, 0], [0, 0, 1]])]),
    "pair": em.HardCore("path(2)", "1/2"),
    "frozen": em.Colouring("path(2)", 2),
    "triple": em.MRF([2, 2, 3], [([2, 0, 1], [[[1, 0], [2, 3]], [[0, 0], [1, 0]], [[0, 7], [0, 1]]])]),
    "triangle": em.Colouring("cycle(3)", 3),
}
ON_GRAPHS = ["glauber", "metropolis", "scan", "lazy(metropolis)"]
ON_LAYERS = [*ON_GRAPHS, "alternating", "random-block", "visible", "hidden", "lazy(alternating)"]
CASES = [*product(list(MODELS)[:5], ON_LAYERS), *product(["triple", "triangle"], ON_GRAPHS)]
CASES += [*product(["hard-core", "pair", "frozen"], ["flip-the-state"])]
CASES += [("pair", "tempering(1, 1/2, 0)"), ("frozen", "tempering(1, 1)"), ("ragged", "tempering(1, 1/2)")]


def meet(found, truth):
    return found.lo <= truth.hi and truth.lo <= found.hi


def defined(model, name):
    """The chain, and its matrix and law from the definition, in the order of the chain's states."""
    chain = em.GibbsChain(model, name)
    with precision(200):
        matrix, law, states = by_definition(model, name)
    assert sorted(chain.states) == states and chain.size == len(states)
    order = [states.index(state) for state in chain.states]
    return chain, np.array(matrix.tolist())[np.ix_(order, order)], law[order]


@pytest.mark.parametrize(("model", "name"), CASES)
def test_each_sampler_is_its_definition(model, name):
    chain, matrix, law = defined(MODELS[model], name)
    truth = list(map(em.Enclosure.from_ball, matrix.flat))
    for arithmetic in (FLOATS, Balls(128)):
        with arithmetic.active():
            assert all(map(meet, chain.transition.matrix(arithmetic).enclosures(), truth))
    P, law = matrix.astype(float), law.astype(float)
    assert set(zip(*chain.transition.support(), strict=True)) == set(zip(*(P > 1e-50).nonzero(), strict=True))
    count, labels = connected_components(P > 1e-50, connection="strong")
    classes = sorted(np.flatnonzero(labels == label).tolist() for label in range(count))
    assert sorted(map(list, chain.structure().closed_classes)) == classes
    flows = law[:, None] * P
    assert chain.is_reversible() == (count == 1 and np.allclose(flows, flows.T, rtol=1e-12, atol=1e-50))
    if count > 1:
        assert chain.spectral_gap() == 0 and chain.lambda2() == 1
        for question in (chain.mixing_time, chain.stationary, chain.conductance, chain.modes, chain.pi_min):
            with pytest.raises(em.UndefinedError, match=f"{count} closed classes"):
                question()
        reached = [float(chain.hitting_probability([0], state)) for state in chain.states]
        assert reached == (labels == labels[0]).tolist()
        return
    np.testing.assert_allclose(list(map(float, chain.stationary())), law, rtol=1e-12)
    if chain.size > 12:
        return
    oracle, time, start = sampler_oracle(MODELS[model], name), chain.mixing_time(0.01), chain.states[-2]
    assert oracle.distance(int(time)).hi < Fraction(1, 100) < oracle.distance(int(time) - 1, time.start).lo
    assert meet(chain.distance(2, start), oracle.distance(2, start))
    assert meet(chain.lambda2(), oracle.modulus())
    times = np.linalg.solve(np.eye(len(P) - 1) - P[1:, 1:], np.ones(len(P) - 1))
    assert float(chain.hitting_time([0], chain.states[-1])) == pytest.approx(times[-1])
    if chain.size <= 8:
        sets = (np.array(mask) for mask in product((False, True), repeat=len(P)))
        cuts = (flows[s][:, ~s].sum() / law[s].sum() for s in sets if 0 < law[s].sum() <= 0.5 + 1e-12)
        assert float(chain.conductance()) == pytest.approx(min(cuts))


@pytest.mark.parametrize("seed", range(60))
def test_the_diagram_counts_numbers_and_lists_the_states(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 4, 6).tolist()
    scopes = [tuple(rng.permutation(6)[: rng.integers(1, 5)].tolist()) for _ in range(rng.integers(1, 7))]
    constraints = [HardConstraint(units, rng.random([sizes[k] for k in units]) < 0.8) for units in scopes]
    every = product(*map(range, sizes))
    states = [x for x in every if all(mask[tuple(x[k] for k in units)] for units, mask in constraints)]
    diagram = Diagram(sizes, constraints)
    if not states:
        with pytest.raises(em.InputError, match="no state"):
            _ = diagram.size
        return
    assert list(map(tuple, diagram.rows.tolist())) == states == list(map(diagram.digits, range(diagram.size)))
    for prefix in product(*map(range, sizes[:3])):
        assert list(diagram.beginning(prefix)) == [k for k, x in enumerate(states) if x[:3] == prefix]


def test_states_are_counted_without_the_product_space():
    assert len(em.GibbsChain(em.HardCore("grid(5,5)", 1), "glauber").states) == 55447
    assert em.GibbsChain(em.HardCore("complete_bipartite(25,25)", 1)).size == 2**26 - 1
    assert em.GibbsChain(em.Colouring("cycle(101)", 3), "glauber").size == 2**101 - 2
    assert em.GibbsChain(em.Colouring("complete(7)", 7), "glauber").size == math.factorial(7)
    shuffled = np.random.default_rng(0).permutation(200).tolist()
    path = em.Colouring([shuffled[k : k + 2] for k in range(199)], 2)
    assert len(em.GibbsChain(path, "scan").structure().closed_classes) == 2
    with pytest.raises(em.LimitError, match="too many"):
        em.GibbsChain(em.HardCore("grid(40,40)", 1), "glauber").mixing_time()


def test_large_alphabets_and_weights_past_the_range_of_floats():
    """A ladder that the alternating sampler climbs by one rung in a sweep, and Glauber leaves at once."""
    L, M = 32, 256

    def table(values, last):
        return [[M ** (x + y) * (x in (y, y + 1)) for y in range(L + 1)] + [last(x)] for x in range(values)]

    first, second = table(L + 2, lambda x: M ** (4 * L + 3) * (x % 2)), table(L + 1, lambda x: 1 - x % 2)
    chain = em.GibbsChain(em.MRF([L + 2, L + 2, L + 1], [([0, 1], first), ([2, 1], second)]))
    assert chain.size == 4 * L + 2 + (L // 2 + 1) ** 2
    assert chain.transition.factorisation.inner.size == L + 2
    P, law = chain.transition_matrix(), np.array([float(mass.midpoint()) for mass in chain.stationary()])
    time = int(chain.mixing_time())
    before = np.linalg.matrix_power(P, time - 1)
    assert time > L and np.abs(before @ P - law).sum(1).max() < 1 / 2 < np.abs(before - law).sum(1).max()


@pytest.mark.parametrize("name", ["alternating", "glauber"])
def test_a_state_of_weight_zero_is_refused_with_its_cause(name):
    chain = em.GibbsChain(MODELS["hard-core"], name)
    for ask in (
        lambda state: chain.distance(1, state),
        lambda state: chain.distance(1, data=[state]),
        lambda state: chain.hitting_time([state], (0, 0, 0, 0)),
        lambda state: chain.conductance_of([state]),
    ):
        with pytest.raises(em.InputError, match="weight 0: a factor forbids unit 1 = 1 with unit 2 = 1"):
            ask((0, 1, 1, 0))
    with pytest.raises(em.InputError, match="no state of positive weight has these values"):
        em.GibbsChain(em.Colouring("path(3)", 2)).distance(1, (0, 1))


@pytest.mark.parametrize("name", ["alternating", "random-block"])
def test_visible_values_stand_for_unequal_sets_of_states(name):
    chain, matrix, law = defined(MODELS["hard-core"], name)
    P, law, visible = matrix.astype(float), law.astype(float), np.array(chain.states)[:, ::2]
    rows = [(1, 1), (0, 0), (0, 0), (1, 0)]
    start = sum(law * (has := (visible == row).all(1)) / law[has].sum() for row in rows) / 4
    for t in (0, 2):
        power = np.linalg.matrix_power(P, t)
        assert float(chain.distance(t, data=rows)) == pytest.approx(np.abs(start @ power - law).sum() / 2)
        worst = np.abs(power - law).sum(1)[(visible == 0).all(1)].max() / 2
        assert float(chain.distance(t, (0, 0))) == pytest.approx(worst)
    assert float(chain.marginal("visible")[0]) == pytest.approx(law[(visible == 0).all(1)].sum())


def test_independent_sides_are_drawn_exactly():
    model = em.MRF([3, 3], [([0, 1], [[1, 0, 2], [0, 0, 0], [3, 0, 6]])])
    chain = em.GibbsChain(model)
    assert chain.is_reversible() and chain.lambda2() == 0 and chain.distance(1) == 0
    assert chain.contraction().visible == 0


def test_reversibility_is_decided_on_a_field_with_many_states():
    never_one = [([unit], [1, 0, 2]) for unit in range(14)]
    for corner, is_reversible in ((1, True), (2, False)):
        edge = ([0, 1], [[1, 1, 1], [1, 1, 1], [1, 1, corner]])
        assert em.GibbsChain(em.MRF([3] * 14, [*never_one, edge])).is_reversible() is is_reversible
    assert not em.GibbsChain(em.HardCore("complete_bipartite(40,40)", 1)).is_reversible()


@pytest.mark.parametrize(
    "name", ["alternating", "glauber", "metropolis", "scan", "visible", "lazy(glauber)", "lazy(alternating)"]
)
def test_a_field_with_one_state(name):
    chain = em.GibbsChain(em.MRF([2, 2], [([0, 1], [[0, 3], [0, 0]])]), name)
    assert chain.mixing_time() == 0 and 1 in chain.spectral_gap() and chain.stationary() == [1]


@pytest.mark.parametrize("name", ["lazy(alternating)", "lazy(hidden)", "lazy(glauber)"])
def test_laziness_changes_nothing_on_one_state_over_a_range(name):
    family = (
        '{"type": "mrf", "values": [2, 2], "factors": [{"units": [0, 1], "weights": [["r", 0], [0, 0]]}]}'
    )
    assert em.prove("gap > 0.9", family, ranges={"r": (1, 2)}, sampler=name).outcome == "proved"


def test_an_odd_cycle_is_told_of_the_samplers_that_fit_it():
    with pytest.raises(em.UndefinedError, match=r"not bipartite .* glauber, metropolis or scan"):
        em.GibbsChain(em.HardCore("cycle(5)", 1))


def test_blocks_and_rules_cross_what_single_units_cannot():
    triangle = MODELS["triangle"]
    pairs = em.Mixture(*(em.Redraw(*pair) for pair in combinations(range(3), 2)))
    assert float(em.GibbsChain(triangle, pairs).spectral_gap()) == pytest.approx(1 / 2)

    def permute(model, state):
        return {state: "1/2", state[::-1]: "1/4", (*state[1:], state[0]): "1/4", (0, 0, 0): 0}

    chain = em.GibbsChain(triangle, em.Rule(permute))
    assert chain.is_ergodic() and chain.distance_from_model() == 0
    with pytest.raises(em.InputError, match=r"moves outside the model.*weight 0"):
        em.GibbsChain(triangle, em.Rule(lambda model, state: {(0, 0, 0): 1})).mixing_time()


def test_metropolis_can_be_periodic():
    chain = em.GibbsChain(em.MRF([2, 2], [([0], [1, 1])]), "metropolis")
    assert chain.spectral_gap() == 0
    with pytest.raises(em.UndefinedError, match="period 2"):
        chain.mixing_time()


@pytest.mark.parametrize("name", ["hard-core", "potts", "colouring", "ragged"])
def test_contraction_is_over_the_conditions_that_some_state_has(name):
    model = MODELS[name]
    whole, sides = definitions(model), model.sides()
    states, law = np.array(whole.states), whole.law().astype(float)

    def constant(drawn, given):
        def marginals(condition):
            masses = law * (states[:, given] == condition).all(1)
            return np.concatenate([np.bincount(states[:, unit], masses) for unit in drawn]) / masses.sum()

        pairs = combinations(np.unique(states[:, given], axis=0), 2)
        return max(np.abs(marginals(x) - marginals(y)).sum() / 2 / (x != y).sum() for x, y in pairs)

    chain = em.GibbsChain(model)
    by_programs = chain.contraction(hidden=lambda x, y: sum(map(int.__ne__, x, y)))
    for found in (chain.contraction(), by_programs):
        assert float(found.visible) == pytest.approx(constant(*sides))
        assert float(found.hidden) == pytest.approx(constant(*sides[::-1]))


def test_pair_chains_and_copies():
    chain = pickle.loads(pickle.dumps(em.GibbsChain(MODELS["pair"])))
    assert chain.distance(2).lo <= chain.pair_chain().failure(2).hi < 1
    assert em.GibbsChain(MODELS["frozen"]).pair_chain().failure(9) == 1


def test_an_analysis_shows_the_classes_and_the_law_of_each():
    record = json.loads(json.dumps(analyze(Request(MODELS["split"])).to_json()))
    assert record["structure"]["closed_classes"] == [[0, 1, 3], [2, 4]]
    assert "2 closed classes" in record["skipped"]["mixing_time"]
    laws = analyze(Request(MODELS["split"], only=["stationary_laws"])).answers["stationary_laws"]
    assert [[7 * mass for mass in laws[0]], [4 * mass for mass in laws[1]]] == [
        [1, 2, 0, 4, 0],
        [0, 0, 3, 0, 1],
    ]
    record = analyze(Request(RAGGED, sampler=sampler_of("glauber"))).to_json()
    assert "structure" not in record and record["model"]["layout"][0]["values"] == [3, 2, 2, 1]


def test_a_claim_states_irreducibility_only_where_it_can_fail():
    claim = resolve("tau <= 10")
    for name, may_fail in (("colouring", True), ("mrf", True), ("potts", False), ("hard-core", False)):
        assert (IRREDUCIBLE in implied_conditions(claim, [name], sampler_of("glauber"))) == may_fail
    assert em.check(claim, MODELS["triangle"], sampler="glauber").outcome == "out-of-scope"
    # The default start is a state, although its units cannot all have their first value.
    assert em.check("d_from(1, start) <= 1", MODELS["colouring"], sampler="glauber").outcome == "holds"


@pytest.mark.parametrize(("name", "fugacity"), [("glauber", "exp(-700)"), ("metropolis", 3)])
def test_the_gap_of_a_sparse_sampler(name, fugacity, monkeypatch):
    monkeypatch.setattr(composed, "_SPARSE_FROM", 0)
    chain = em.GibbsChain(em.HardCore("path(11)", fugacity), name)
    step = chain.transition
    assert step.is_sparse
    lows, highs = step.symmetric_form().matrix.bounds()
    with Balls(128).active():
        truth = step.symmetric(Balls(128)).values
        assert not ((truth < lows) | (truth > highs)).any()
    values = np.linalg.eigvalsh(truth.astype(float))
    gap = chain.forced("Cholesky").spectral_gap()
    assert gap.hi - gap.lo < 1e-8 and gap.lo - 1e-13 < 1 - max(values[-2], -values[0]) < gap.hi + 1e-13


def test_modes_where_every_eigenvalue_but_one_is_the_same():
    for model in (em.MRF([2, 2, 3, 2]), em.RBM([[0, 0]] * 3)):
        modes = em.GibbsChain(model, "lazy(alternating)").modes(2)
        assert sum(float(mode.mass) for mode in modes) == pytest.approx(1)
