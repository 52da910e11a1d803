"""Markov random fields, against brute force, graph polynomials and transfer matrices."""

import itertools
import math
from collections import Counter
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest
from flint import arb

import exactmix as em
from exactmix.certified.arithmetic import FLOATS, Balls
from exactmix.certified.exact import enclose, log
from exactmix.certified.precision import precision
from exactmix.models.graphs import read_graph
from exactmix.models.partition.elimination import factor_eliminations
from exactmix.models.partition.enumeration import Listing
from exactmix.models.support import Diagram, HardConstraint


def random_tables(seed):
    """Sizes from 1 to 4, and rational tables on 0 to 3 units in any order. The last state has weight."""
    rng = np.random.default_rng(seed)
    sizes, tables = rng.integers(1, 5, size=5).tolist(), []
    for _ in range(6):
        units = rng.permutation(5)[: rng.integers(4)].tolist()
        table = np.array(rng.integers(0, 6, size=[sizes[unit] for unit in units]), dtype=object)
        table.flat[-1] = Fraction(1, 3)
        tables.append((units, table))
    return sizes, tables


def weights_of(sizes, tables):
    states = itertools.product(*map(range, sizes))
    return {x: math.prod(table[tuple(x[unit] for unit in units)] for units, table in tables) for x in states}


def encloses(found, exact):
    truth = enclose(exact, 60)
    return found.lo <= truth.hi and truth.lo <= found.hi and not found.is_bracket


def listing(model):
    constraints = [
        HardConstraint(each.units, each.allowed) for each in model.factors() if each.allowed is not None
    ]
    return Listing(model.values, model.factors(), Diagram(model.values, constraints))


@pytest.mark.parametrize("way", ["floats", "balls", "listing"])
@pytest.mark.parametrize("seed", range(12))
def test_sums_agree_with_brute_force(seed, way):
    sizes, tables = random_tables(seed)
    model, weights = em.MRF(sizes, tables), weights_of(sizes, tables)
    method = listing(model) if way == "listing" else "elimination"
    model = model.forced(method, arithmetics=[FLOATS if way == "floats" else Balls(128)])
    Z = Fraction(sum(weights.values()))

    def mean(function):
        return sum(weight * function(x) for x, weight in weights.items()) / Z

    assert encloses(model.log_partition(), log(Z))
    for unit, law in enumerate(model.unit_marginals()["vertices"]):
        for value, found in [(1, law)] if sizes[unit] == 2 else enumerate(law):
            assert encloses(found, mean(lambda x, unit=unit, value=value: x[unit] == value))
    pairs = [units for units, _ in tables if len(units) == 2]
    for (i, j), found in zip(pairs, model.moments()["edges"], strict=True):
        assert encloses(found, mean(lambda x, i=i, j=j: x[i] * x[j]))
    last = max(weights)
    assert encloses(model.log_probability([last])[0], log(weights[last] / Z))
    rest = sum(weight for x, weight in weights.items() if x[1] == last[1])
    assert encloses(model.clamp({1: last[1]}).log_partition(), log(Fraction(rest)))
    assert encloses(model.tempered(2).log_partition(), log(Fraction(sum(w * w for w in weights.values()))))
    assert encloses(model.tempered(0).log_partition(), log(sum(w > 0 for w in weights.values())))


@pytest.mark.parametrize("seed", range(4))
def test_samples_follow_the_law(seed):
    sizes, tables = random_tables(seed)
    weights, count = weights_of(sizes, tables), 20_000
    model = em.MRF(sizes, tables)
    model = model.forced(listing(model)) if seed % 2 else model
    drawn = Counter(map(tuple, model.sample(count, seed=seed).tolist()))
    for state, weight in weights.items():
        expected = count * float(weight / sum(weights.values()))
        assert abs(drawn[state] - expected) <= (5 * math.sqrt(expected) + 2 if weight else 0)


@pytest.mark.parametrize("scale", [1e-12, 1, 700, 1e9])
def test_the_float_bound_holds_on_extreme_weights_with_zeros(scale):
    rng = np.random.default_rng(1)
    sizes, tables = random_tables(3)
    factors = [
        factor._replace(
            log_weights=np.asarray(np.frompyfunc(Fraction, 1, 1)(scale * rng.normal(size=np.shape(t))))
        )
        for factor, (_, t) in zip(em.MRF(sizes, tables).factors(), tables, strict=True)
    ]
    assert any(factor.allowed is not None for factor in factors)
    (method,) = factor_eliminations(sizes, factors)
    with precision(256):
        rough, fine = ([method.log_partition(each), *method.marginals(each)] for each in (FLOATS, Balls(256)))
        assert all(wide.contains(narrow) for wide, narrow in zip(rough, fine, strict=True))
        assert rough[0].rad() < 1e-12 * arb(scale + 1)


@pytest.mark.parametrize(
    ("graph", "q", "count"),
    [
        ("cycle(101)", 3, 2**101 - 2),
        ("complete(6)", 7, math.perm(7, 6)),
        ("star(30)", 4, 4 * 3**30),
        (nx.petersen_graph(), 3, 120),
        (nx.petersen_graph(), 4, 12960),
    ],
)
def test_colourings_are_counted_by_the_chromatic_polynomial(graph, q, count):
    assert encloses(em.Colouring(graph, q).log_partition(), log(count))


def test_the_hard_core_model_has_the_independence_polynomial():
    x = Fraction(2, 3)
    petersen = 1 + 10 * x + 30 * x**2 + 30 * x**3 + 5 * x**4
    assert encloses(em.HardCore(nx.petersen_graph(), x).log_partition(), log(petersen))
    assert encloses(em.HardCore("complete_bipartite(7,9)", 2).log_partition(), log(3**7 + 3**9 - 1))
    assert encloses(em.HardCore("grid(6,6)", 1).log_partition(), log(5598861))
    assert encloses(em.HardCore("complete(40)", 2).log_partition(), log(81))
    assert em.HardCore("path(2)", 3).tempered(2) == em.HardCore("path(2)", 9)


@pytest.mark.parametrize("q", [1, 2, 5, 40])
def test_a_potts_ring_has_the_trace_of_its_transfer_matrix(q):
    n, w = 30, Fraction(5, 2)
    Z = (w + q - 1) ** n + (q - 1) * (w - 1) ** n
    assert encloses(em.Potts(f"cycle({n})", q, "log(5/2)").log_partition(), log(Z))


def test_a_bayesian_network_has_ln_z_exactly_zero():
    network = em.MRF([2, 3], [([0], [0.3, 0.7]), ([0, 1], [[0.1, 0.9, 0], [0.2, 0.2, 0.6]])])
    assert network.log_partition().lo == 0 == network.log_partition().hi


def test_a_row_of_weight_zero_is_named():
    with pytest.raises(
        em.UndefinedError, match=r"data\[1\] has probability 0.*\[1, 1\] on the units \[1, 2\]"
    ):
        em.HardCore("path(3)", 1).mean_log_likelihood([[1, 0, 1], [0, 1, 1]])


@pytest.mark.parametrize(
    ("name", "graph"),
    [
        ("path(1)", nx.path_graph(1)),
        ("path(4)", nx.path_graph(4)),
        ("cycle(5)", nx.cycle_graph(5)),
        ("star(3)", nx.star_graph(3)),
        (" Complete ( 4 ) ", nx.complete_graph(4)),
        ("complete_bipartite(2, 3)", nx.complete_bipartite_graph(2, 3)),
        ("grid(2,3)", nx.grid_2d_graph(2, 3)),
        ("torus(3,4)", nx.grid_2d_graph(3, 4, periodic=True)),
        ("torus(2,3)", nx.grid_2d_graph(2, 3, periodic=True)),
    ],
)
def test_named_graphs_are_those_of_networkx(name, graph):
    ours, theirs = read_graph(name), read_graph(graph)
    assert (ours.size, sorted(ours.edges)) == (theirs.size, sorted(theirs.edges))


def test_an_ising_model_can_be_given_by_its_graph():
    expected = em.Ising([0.1] * 3, [(0, 1, 0.5), (1, 2, 0.5)])
    assert em.load({"type": "ising", "graph": "path(3)", "beta": 0.5, "field": 0.1}) == expected
    assert em.Ising.from_graph(nx.path_graph(3), 0.5, field=0.1) == expected


def mrf(values, *factors):
    return {"type": "mrf", "values": values, "factors": [{"units": u, "weights": w} for u, w in factors]}


def colouring(graph, q=3):
    return {"type": "colouring", "graph": graph, "q": q}


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (mrf([2], ([0], [0, 0])), "no state has positive weight"),
        (mrf([2], ([0], [0, 1]), ([0], [1, 0])), "no state has positive weight"),
        (mrf([2], ([0], [1, -1])), r"weights\[1\] is -1"),
        (mrf([3, 2], ([0, 1], [[1, 1, 1], [1, 1, 1]])), "has 2 × 3 entries, but needs 3 × 2"),
        (mrf([2, 2], ([0, 1], [1, 1, 1, 1])), "must be a list"),
        (mrf([2, 2], ([0, 1], [[1, 1], [1]])), "has 1 entries"),
        (mrf([2], ([0], [[1], [1]])), "must be a number"),
        (mrf([2], ([0, 0], [[1, 1], [1, 1]])), "a unit twice"),
        (mrf([2], ([1], [1, 1])), "names unit 1"),
        (mrf([0]), "1 or more"),
        (mrf([10**9]), "limit"),
        (colouring("cycle(1001)", 2), "no proper colouring with 2 colours"),
        (colouring("complete(50)"), "no proper colouring"),
        (colouring([*([k, k + 1] for k in range(43)), [40, 42], [40, 43], [41, 43]]), "no proper colouring"),
        (colouring("complete(1000000)"), "limit"),
        (colouring([[0, 10**12]]), "limit"),
        (colouring("cycle(__import__('os').getpid())"), r"n in cycle\(n\)"),
        (colouring("cycel(5)"), "did you mean cycle"),
        (colouring("grid(3)"), r"grid\(r,c\)"),
        (colouring([[0, 1], [1, 0]]), "repeats"),
        (colouring([[1, 1]]), "itself"),
        (colouring([]), "no vertices"),
        ({"type": "potts", "graph": "path(2)", "q": 3}, 'needs the key "beta"'),
        ({"type": "hard-core", "graph": "path(2)", "fugacity": 0}, "must be positive"),
        ({"type": "ising", "graph": "path(2)", "beta": 1, "edges": []}, "no key 'edges'"),
    ],
)
def test_a_bad_field_is_refused_with_its_cause(document, cause):
    with pytest.raises(em.InputError, match=cause):
        em.load(document)


def test_clamping_to_a_forbidden_state_is_refused():
    with pytest.raises(em.InputError, match="no state of positive weight has unit 0 at 1, unit 1 at 1"):
        em.HardCore("path(3)", 1).clamp({0: 1, 1: 1})


@pytest.mark.parametrize("suffix", [".json", ".npz", ".uai"])
@pytest.mark.parametrize(
    "model",
    [
        em.MRF([3, 1, 2], [([2, 0], [[1, 0, 2], [0.5, 1e40, 1]]), ([], 3), ([1], [2])]),
        em.Potts("cycle(3)", 3, 0.5),
        em.HardCore({"vertices": 3, "edges": [[0, 1]]}, 2),
        em.HardCore(nx.empty_graph(2), 2),
        em.Colouring([[0, 1]], 3),
    ],
    ids=lambda model: model.type,
)
def test_fields_are_saved_and_read_back(model, suffix, tmp_path):
    em.save(model, tmp_path / f"model{suffix}")
    read = em.load(tmp_path / f"model{suffix}")
    assert read == model or suffix == ".uai"
    assert float(read.log_partition()) == pytest.approx(float(model.log_partition()), rel=1e-14)
    assert eval(repr(model), {model.__class__.__name__: model.__class__}) == model


def test_too_few_colours_for_a_large_clique_are_refused():
    pendants = [(vertex, vertex + 20) for vertex in range(20)]
    graph = [*pendants, *((i, j) for i in range(20, 40) for j in range(20, i))]
    with pytest.raises(em.InputError, match="no proper colouring with 19 colours"):
        em.Colouring(graph, 19)
    assert em.Colouring(graph, 20).q == 20
