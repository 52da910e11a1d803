"""The names that textbook statements need, against NumPy, brute force and closed forms."""

import json
import math
from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pytest

import exactmix as em
from exactmix.certified.arithmetic import FLOATS, Balls
from exactmix.claims.comparing import measure
from exactmix.claims.formulas import latex, parse, parse_expression
from exactmix.claims.subject import Subject
from exactmix.engine import Force
from exactmix.errors import UndecidedError
from exactmix.markov import ordered_spectrum, worst_pairs
from exactmix.models import influence
from exactmix.models.proposals import Candidate
from exactmix.proofs.translation import Translation
from exactmix.reference import Reference, definitions
from exactmix.report.fragment import latex_fragment
from exactmix.search.floats import Estimator

RBM = em.RBM([[1, -2], [0.5, 1]], a=[0.3, 0], b=[0, -1])
PATH = em.Ising([0.2, 0, -0.5], [(0, 1, 0.7), (1, 2, -0.4)])
TRIANGLE = em.Ising([0, 1, 0], [(0, 1, 1), (1, 2, 0.5), (0, 2, -1)])
SHIFT = em.MarkovChain([[0.5, 0.5, 0, 0], [0, 0, 0.5, 0.5], [0.5, 0.5, 0, 0], [0, 0, 0.5, 0.5]])
ROTATION = em.MarkovChain([[0.5, 0.5, 0], [0, 0.5, 0.5], [0.5, 0, 0.5]])
CHAINS = [
    *(
        (RBM, name)
        for name in ("alternating", "scan", "glauber", "lazy(alternating)", "metropolis", "visible")
    ),
    (em.RBM([[1, 1, 1], [-2, -2, -2]]), "alternating"),
    (em.RBM([[1], [1], [-0.5]]), "alternating"),
    (PATH, "alternating"),
    (TRIANGLE, "scan"),
    (em.Potts("path(2)", 3, 0.8), "glauber"),
    (em.HardCore("path(4)", 1.5), "alternating"),
    (em.HardCore("cycle(5)", "sqrt(2)"), "scan"),
    (em.Colouring("path(3)", 3), "glauber"),
    (ROTATION, "alternating"),
]


def value(formula, model, sampler=None, digits=9, **options):
    return measure(parse_expression(formula), Subject(model, sampler, **options), {}, digits)


def outcome(formula, model=None, **options):
    return em.check(formula, model, **options).outcome


def chain_of(model, sampler):
    return model if isinstance(model, em.MarkovChain) else em.GibbsChain(model, sampler)


def slowest_hitting_time(P):
    others = (np.arange(len(P)) != target for target in range(len(P)))
    return max(
        np.linalg.solve(np.eye(len(P) - 1) - P[np.ix_(x, x)], np.ones(len(P) - 1)).max() for x in others
    )


@pytest.mark.parametrize(("model", "sampler"), CHAINS)
def test_the_engine_and_the_definitions_agree_with_numpy(model, sampler):
    chain = chain_of(model, sampler)
    P, root = chain.transition_matrix(), np.sqrt([float(mass) for mass in chain.stationary()])
    expected = {
        "sigma2": np.linalg.svd(root[:, None] * P / root)[1][1],
        "t_hit": slowest_hitting_time(P),
        "sum(P*P.T)": (P * P.T).sum(),
    }
    for t in (1, 2, 7):
        rows = np.linalg.matrix_power(P, t)
        expected[f"dbar({t})"] = max(np.abs(x - y).sum() / 2 for x, y in combinations(rows, 2))
    for formula, truth in expected.items():
        found, brute = value(formula, model, sampler), value(formula, model, sampler, uses_reference=True)
        assert found.lo <= brute.hi and brute.lo <= found.hi, formula
        assert found.has_digits(9) and brute.has_digits(9), formula
        assert float(found) == pytest.approx(truth, rel=1e-9, abs=1e-13), formula
    in_floats = Reference(model, Subject(model, sampler).sampler)
    assert definitions.second_singular_value(in_floats) == pytest.approx(expected["sigma2"])
    assert definitions.largest_hitting_time(in_floats) == pytest.approx(expected["t_hit"])
    assert definitions.largest_distance(in_floats, 2) == pytest.approx(expected["dbar(2)"])


@pytest.mark.parametrize(("model", "sampler"), [*CHAINS[:9], *CHAINS[10:12], CHAINS[13]])
def test_every_eigenvalue_has_its_place_and_its_sign(model, sampler):
    truths = np.sort(np.linalg.eigvals(chain_of(model, sampler).transition_matrix()).real)[::-1]
    subject = Subject(model, sampler)
    found = [measure(parse_expression(f"eig({k + 1})"), subject, {}) for k in range(len(truths))]
    assert [float(each.midpoint()) for each in found] == pytest.approx(truths, abs=1e-7)
    assert all(each.hi - each.lo < 1e-9 for each in found)
    assert definitions.eigenvalue(Reference(model, subject.sampler), 2) == pytest.approx(truths[1])


def test_repeated_eigenvalues_are_exact_if_rational_and_otherwise_get_any_digits():
    cube = em.Ising([0, 0, 0])
    spectrum = [value(f"eig({k})", cube, "metropolis") for k in range(1, 9)]
    assert spectrum == [Fraction(top, 3) for top in (3, 1, 1, 1, -1, -1, -1, -3)]
    # Glauber dynamics on a ring has the eigenvalues 1 − (1 − tanh(2β)·cos(2πk/N))/N.
    ring = em.Ising([0] * 4, [(i, (i + 1) % 4, 0.3) for i in range(4)])
    assert outcome("abs(eig(3) - 3/4) + abs(eig(4) - 3/4) < 1e-25", ring, sampler="glauber") == "holds"
    replayed = em.replay(em.check("eig(4) < 0.74", ring, sampler="glauber"))
    assert replayed.confirmed and replayed.methods == ("brute-force",)


def test_eigenvalues_must_be_real_and_must_exist():
    assert em.check("eig(2) < 1", ROTATION).to_json()["conditions"][0]["text"] == "every eigenvalue is real"
    assert outcome("eig(2) < 1", ROTATION) == outcome("eig(17) < 1", RBM) == "out-of-scope"
    assert outcome("eig(0) < 1", RBM) == outcome("eig(3/2) < 1", RBM) == "out-of-scope"
    assert outcome("eig(2) < 1", TRIANGLE, sampler="scan") == "undecided"
    assert outcome("eig(2) == 0 and eig(4) == 0", SHIFT) == "holds"  # Not reversible, and not diagonalisable.


def test_what_the_possible_moves_decide_is_exact():
    irrational = em.MarkovChain([["1/e", "1 - 1/e", 0, 0], [0, 0, 0.5, 0.5]] * 2)
    assert outcome("sigma2 == 1 and dbar(1) == 1", irrational) == "holds"
    assert outcome("dbar(1) == 1 and dbar(2) < 1", TRIANGLE, sampler="glauber") == "holds"
    frozen = em.Colouring("complete(3)", 3)
    assert outcome("sigma2 == 1 and dbar(9) == 1 and eig(6) == 1", frozen, sampler="glauber") == "holds"
    assert outcome("t_hit > 0", frozen, sampler="glauber") == "out-of-scope"


def test_transient_states_do_not_count_in_sigma2_and_cannot_be_hit():
    leaking = em.MarkovChain([[0.5, 0.25, 0.25], [0, 0.9, 0.1], [0, 0.2, 0.8]])
    assert outcome("sigma2 == 0.7 and dbar(0) == 1", leaking) == "holds"
    assert outcome("t_hit > 0", leaking) == "out-of-scope"


def test_ties_of_rational_chains_are_decided():
    assert outcome("t_hit == 4 and dbar(3) == 1/8 and sigma2 == 1/2", ROTATION) == "holds"
    assert outcome("sigma2**2 == lambda2", [["log(2)", "log(3)"]]) == "holds"


@pytest.mark.parametrize("weight", [0.01, 1, 4, 8, 30])
def test_bounds_in_floats_meet_balls_on_extreme_models(weight):
    rng = np.random.default_rng(1)
    model = em.RBM(weight * rng.normal(size=(2, 2)).round(2), a=[weight, -2 * weight])
    for sampler in ("glauber", "scan"):
        step = em.GibbsChain(model, sampler).transition
        for compute in (
            lambda force, step=step: worst_pairs.largest_hitting_time(step, 9, force),
            lambda force, step=step: worst_pairs.largest_distance(step, 40, 9, force),
            lambda force, step=step: ordered_spectrum.eigenvalue(step, 3, 9, force),
        ):
            truth = compute(Force(arithmetics=[Balls(512)]))
            try:
                found = compute(Force(arithmetics=[FLOATS]))
            except UndecidedError:
                assert weight > 4
            else:
                assert found.lo <= truth.lo and truth.hi <= found.hi


def test_the_matrix_has_one_order_under_every_sampler():
    for sampler in ("alternating", "glauber", "tempering(1,1/2)"):
        engine, brute = (Subject(PATH, sampler, uses_reference=flag) for flag in (False, True))
        for entry in ("P[1, 2]", "P[3, 6]", "P[4, 0]"):
            first, second = (measure(parse_expression(entry), each, {}) for each in (engine, brute))
            assert first.lo <= second.hi and second.lo <= first.hi
    assert outcome("P[glauber][0, 1] == 1/4 and P[0, 1] == 1/4 and rowsum(P) == 1", [[0]]) == "holds"


def test_the_largest_eigenvalue_of_an_array():
    def ising(graph, beta=1):
        return em.load(json.dumps({"type": "ising", "graph": graph, "beta": beta}))

    assert outcome("eigmax(J) == 4 and eigmax(-J) == 1", ising("complete(5)")) == "holds"
    assert outcome("abs(eigmax(J) - sqrt(2)) < 1e-40", ising("path(3)")) == "holds"
    assert outcome("abs(eigmax(tanh(J)) - 2*tanh(1)) < 1e-25", ising("cycle(5)")) == "holds"
    found = value("eigmax(tanh(abs(J)))", ising("grid(6,7)", -0.3))
    truth = 2 * math.tanh(0.3) * (math.cos(math.pi / 7) + math.cos(math.pi / 8))
    assert found.has_digits(10) and found.lo - 1e-15 <= truth <= found.hi + 1e-15
    assert outcome("eigmax(W) > 0", RBM) == outcome("eigmax(W) > 0", [[1, 2]]) == "out-of-scope"
    assert outcome("abs(eigmax(W @ W.T) - norm2(W)**2) < 1e-8", RBM) == "holds"


def test_sizes_and_parameters_are_read_off_the_model():
    assert outcome("N == 4 and degree == 2 and bipartite", RBM) == "holds"
    assert outcome("bipartite == 0 and J[2, 0] == -1 and J == J.T and h[1] == 1", TRIANGLE) == "holds"
    assert outcome("bipartite and degree == 0", em.Ising([1])) == "holds"
    assert outcome("J[0, 1] == 1 and h == 1", em.Boltzmann([0, 0], [(0, 1, 4)])) == "holds"
    assert outcome("q == 3 and beta == 1/2 and degree == 3", em.Potts("complete(4)", 3, 0.5)) == "holds"
    assert outcome("fugacity == 2", em.HardCore("path(3)", 2)) == "holds"
    assert outcome("beta == 2", em.Ising([0, 1], [(0, 1, 2)])) == "holds"
    assert outcome("beta > 0", TRIANGLE) == outcome("q > 0", TRIANGLE) == "out-of-scope"


@pytest.mark.parametrize("name", ["N", "h", "q", "beta", "P", "J", "eig", "dbar", "cosh", "or", "bipartite"])
def test_a_name_of_the_user_goes_first(name):
    assert outcome(f"({name} + 1) == 8 or (1 > 2 or {name} < 0)", RBM, parameters={name: 7}) == "holds"
    assert outcome(f"{name} == 4", RBM, let={name: "2*n"}) == "holds"


def influences_by_brute_force(sizes, factors):
    def law(state, unit):
        states = [(*state[:unit], x, *state[unit + 1 :]) for x in range(sizes[unit])]
        own = [(units, table) for units, table in factors if unit in units]
        weights = [math.prod(int(table[tuple(s[k] for k in units)]) for units, table in own) for s in states]
        return [Fraction(w, sum(weights) or 1) for w in weights] + [not any(weights)]

    def influence_of(j, i):
        pairs = ((s, (*s[:j], x, *s[j + 1 :])) for s in product(*map(range, sizes)) for x in range(s[j]))
        return max(
            sum(abs(p - q) for p, q in zip(law(s, i), law(z, i), strict=True)) for s, z in pairs
        ) / Fraction(2)

    return max(sum(influence_of(j, i) for j in range(len(sizes)) if j != i) for i in range(len(sizes)))


@pytest.mark.parametrize("seed", range(8))
def test_dobrushins_coefficient_of_a_random_field(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 4, size=4).tolist()
    scopes = [rng.permutation(4)[: rng.integers(1, 4)].tolist() for _ in range(4)]
    factors = [(units, rng.integers(seed % 2, 6, size=[sizes[k] for k in units])) for units in scopes]
    model = em.MRF(sizes, [(units, table.tolist()) for units, table in factors])
    truth = influences_by_brute_force(sizes, factors)
    assert influence.dobrushin(model, 30) == truth
    assert Reference(model).evaluate(definitions.dobrushin) == truth
    assert definitions.dobrushin(Reference(model)) == pytest.approx(truth)


def test_dobrushins_coefficient_has_the_textbook_values():
    assert outcome("dobrushin == degree/(q - degree)", em.Colouring("grid(20,20)", 9)) == "holds"
    assert outcome("dobrushin == degree*fugacity/(1 + fugacity)", em.HardCore("torus(9,9)", 0.3)) == "holds"
    assert outcome("dobrushin == 2", em.Colouring("complete(3)", 3)) == "holds"  # No two states are adjacent.
    for graph, formula in (("grid(9,9)", "2*tanh(2*beta)"), ("complete(40)", "39*tanh(beta)")):
        model = em.load(json.dumps({"type": "ising", "graph": graph, "beta": 0.2}))
        assert outcome(f"dobrushin == {formula}", model) == "holds"
    with pytest.raises(em.LimitError, match="Dobrushin"):
        em.check("dobrushin < 1", np.arange(1, 61)[None] / 100)


@pytest.mark.parametrize("weight", [1e-12, 0.3, 25, 1e6])
def test_dobrushins_coefficient_in_floats_meets_balls(weight, monkeypatch):
    model = em.RBM(weight * np.array([[1, -0.7, 0.2], [0.4, 2, -1]]), a=[-weight, 0.5])
    truth = Reference(model).evaluate(definitions.dobrushin, 30)
    monkeypatch.setattr(influence, "_QUICK_SECONDS", 0)
    found = value("dobrushin", model, digits=2)
    assert found.lo <= truth.hi and truth.lo <= found.hi and found.has_digits(2)


TRUTHS = {
    "holds": "1 < 2",
    "undecided": "erf(1) == erf(1)",
    "out-of-scope": "log(0) < 1",
    "violated": "2 < 1",
}


def test_or_takes_the_best_of_its_options():
    order = list(TRUTHS)
    for first, second in product(order, repeat=2):
        assert outcome(f"{TRUTHS[first]} or {TRUTHS[second]}") == min(first, second, key=order.index)
    assert outcome("1 < 2 or 2 < 1 and 2 < 1") == "holds"
    assert outcome("(1 < 2 or 2 < 1) and 2 < 1") == "violated"
    assert outcome("2 < 1", assume="log(0) < 1 or (1 + 1)*2 == 4") == "violated"
    assert outcome("2 < 1", assume="2 < 1 or 3 < 1") == "out-of-scope"


def test_a_true_or_does_not_need_what_its_undefined_option_needs():
    odd = em.HardCore("cycle(5)", 1)
    assert "the graph is bipartite" not in repr(em.check("tau < 5 or N == 5", odd))
    assert "the graph is bipartite, which is false" in repr(em.check("tau < 5 or N == 4", odd))


def test_or_is_printed_so_that_it_reads_back():
    parsed = parse("(reversible or 0 < gap < 1/2 and (N == 2 or W > 0)) and gap < 1")
    assert len(parsed) == 2 and parse(" and ".join(map(str, parsed))) == parsed
    assert latex(parse("reversible or gap < 1")[0]) == r"(\mathrm{reversible} \text{ or } \gamma_* < 1)"
    with pytest.raises(em.InputError, match="nested deeper"):
        parse("(" * 900 + "1 < 2" + ")" * 900)


def test_or_is_hunted_and_replayed():
    found = em.hunt("gap > 1/2 or tau_mix > 4", assume="n == 2 or log(m - 1) > 0", size="2x2", budget=600)
    assert em.replay(json.loads(json.dumps(found.to_json()))).confirmed
    claim = em.Claim(id="either", conclude="log(n - 1) > 5 or normmax(W) < 4 or normmax(W) < 2")
    estimate = Estimator(claim).estimate(Candidate.near(em.RBM([[1]])))
    assert estimate.conclusion.slack == pytest.approx(3 / 4) and not estimate.looks_violated


def test_a_fragment_shows_the_parts_of_an_or_and_only_the_conditions_of_its_sampler():
    fragment = latex_fragment(em.check("gap > 1 or N == 2", TRIANGLE, sampler="glauber"))
    assert r"Its part $N = 2$ is \textbf{false}" in fragment and "bipartite" not in fragment


def test_the_prover_refuses_or():
    """It would otherwise take t ≠ 0 from the option that divides by t, and prove this."""
    claim = em.Claim(id="false", assume="t == 0 or 1/t > 5", conclude="t*t > 0")
    with pytest.raises(UndecidedError, match="`or`"):
        Translation().prove(claim)


def test_hyperbolic_functions():
    assert (
        outcome("cosh(1)**2 - sinh(1)**2 == 1 and sinh(log(2)) == 3/4 and tanh(atanh(1/3)) == 1/3") == "holds"
    )
    assert em.RBM([["2*atanh(1/3)", "cosh(log(2))"]]) == em.RBM([["log(2)", "5/4"]])
    gap = float(em.GibbsChain(RBM).spectral_gap())
    for name in ("cosh", "sinh", "atanh"):
        assert float(value(f"{name}(-gap)", RBM)) == pytest.approx(getattr(math, name)(-gap))
    assert outcome("atanh(1) > 0") == outcome("atanh(1 + gap) > 0", RBM) == "out-of-scope"
    with pytest.raises(em.LimitError):
        em.check("cosh(1e9*gap) > 0", RBM)
    Translation().prove(em.Claim(id="order", conclude="sinh(t) < cosh(t)"))
