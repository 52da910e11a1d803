import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

from exactmix.certified.exact import exp, total
from exactmix.files.loading import load, read
from exactmix.files.models.uai import uai_lines
from exactmix.files.options import Options

PAIR = "MARKOV\n2\n2 2\n1\n2 0 1\n4\n1 2 3 4\n"


def network(alphabets, factors):
    tables = [[str(entry) for entry in table.flat] for _, table in factors]
    return "\n".join(uai_lines(alphabets, [scope for scope, _ in factors], tables))


def weight(factors, state):
    return math.prod(int(table[tuple(state[i] for i in scope)]) for scope, table in factors)


@pytest.mark.parametrize("seed", range(5))
def test_every_state_keeps_exactly_its_weight(saved, seed):
    rng = np.random.default_rng(seed)
    scopes = [(), (2,), (1, 0), (0, 1), (3, 1), (0, 3), (2,)]
    factors = [(scope, rng.integers(1, 50, (2,) * len(scope))) for scope in scopes]
    factors.append(((2, 0, 3), rng.integers(1, 9, (2, 2, 1)) * rng.integers(1, 9, (1, 2, 2))))
    model = load(saved("n.uai", network([2] * 4, factors)))
    for x in itertools.product((0, 1), repeat=4):
        pairs = (w * x[i] * x[j] for i, j, w in model.edges)
        assert exp(total([model.offset, *(model.fields * x), *pairs])) == weight(factors, x)


def test_units_of_three_values_make_a_softmax_rbm(saved):
    rng, alphabets = np.random.default_rng(0), [2, 3, 3, 2]
    scopes = [(0,), (1,), (0, 1), (2, 0), (2, 3)]
    factors = [(scope, rng.integers(1, 50, [alphabets[i] for i in scope])) for scope in scopes]
    model = load(saved("n.uai", network(alphabets, factors)))
    for x in itertools.product(*map(range, alphabets)):
        h = np.array([x[0], x[3]], dtype=object)
        visible = (model.a[value, i] + model.W[value, i] @ h for i, value in enumerate(x[1:3]))
        assert exp(total([model.b @ h, *visible])) == weight(factors, x)


def test_the_last_variable_runs_fastest_whatever_the_spacing(saved):
    for text in (PAIR, "\ufeff# ours\r\nmarkov 2 2 2 1\t2 0 1 # scope\r\n\r\n4 1.0 2e0 3 4"):
        model = load(saved("network.txt", text))
        assert [exp(field) for field in model.fields] == [3, 2]
        assert exp(model.edges[0][2]) == Fraction(4, 6)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PAIR.replace("1 2 3 4", "0 0 0 0"), "no state has positive weight"),
        (PAIR.replace("3 4", "-3 4"), "line 7: a potential of factor 0 is '-3'"),
        (PAIR.replace("3 4", "nan 4"), "line 7"),
        (PAIR.replace("3 4", "3"), "cut short"),
        (PAIR + "5", "line 8: '5' follows"),
        (PAIR.replace("2 0 1", "2 0 2"), "line 5: factor 0 names variable 2"),
        (PAIR.replace("2 0 1", "2 1 1"), "twice"),
        (PAIR.replace("\n4\n", "\n3\n"), "declares 3 potentials"),
        ("MARKOV 1000000000 2 2", "limit"),
        ("MARKOV 2 2 2 1000000000", "limit"),
        ("MARKOV 2 100000 100000 1 2 0 1", "limit"),
    ],
)
def test_what_cannot_be_read_exactly_is_refused(saved, refusal, text, cause):
    assert cause in refusal(saved("n.uai", text))


@pytest.mark.parametrize(
    ("text", "Z", "clamped_Z"),
    [
        (PAIR.replace("3 4", "0 4"), 7, 4),
        ("MARKOV 3 2 2 2 1 3 0 1 2 8 1 1 1 1 1 1 1 2", 9, 5),
        ("MARKOV 2 3 3 0", 9, 3),
        ("MARKOV 3 2 3 3 1 2 2 1 9 1 1 1 1 2 1 1 1 1", 20, 10),
        ("BAYES 2 3 3 2 1 0 2 0 1 3 0.2 0.3 0.5 9 1 0 0 0.5 0.5 0 0.1 0.2 0.7", 1, 0.3),
    ],
)
def test_any_other_network_is_a_field_in_the_order_of_the_file(saved, text, Z, clamped_Z):
    model = load(saved("n.uai", text))
    assert model.type == "mrf"
    assert math.exp(model.log_partition()) == pytest.approx(Z)
    assert math.exp(model.clamp({0: 1}).log_partition()) == pytest.approx(clamped_Z)


@pytest.mark.parametrize("beside", ["n.uai.evid", "n.evid"])
def test_evidence_beside_a_network_is_said_to_be_ignored(saved, beside):
    path = saved("n.uai", "MARKOV 1 2 1 1 0 2 1 3")
    for evidence, is_mentioned in (("0\n", False), ("1 0 1\n", True)):
        saved(beside, evidence)
        assert (f"{beside} is ignored" in " ".join(read(path, Options()).notes)) == is_mentioned
