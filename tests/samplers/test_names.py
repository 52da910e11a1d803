"""A sampler's printed name is text that every command and formula reads back."""

import json
import random
from fractions import Fraction
from itertools import permutations

import numpy as np
import pytest

import exactmix as em
from exactmix.claims.formulas import parse_expression
from exactmix.cli.app import run
from exactmix.samplers.named import Lazy, sampler_of

MODEL = em.RBM([[1, -2]], [0.5], [0.25, -1])
NAMED = ["alternating", "glauber", "metropolis", "scan", "random-block", "flip-the-state", "visible"]


def drawn(rng, depth):
    """A random sampler, built without reading any composed name."""
    chance = Fraction(rng.randint(1, 7), 7)
    match rng.randrange(8 if depth else 5):
        case 0:
            return sampler_of(rng.choice(NAMED))
        case 1:
            return em.Redraw(*rng.sample([0, 1, 2, 11, "visible", "hidden"], rng.randint(1, 3)))
        case 2:
            return em.Propose(rng.randrange(12), at_tie=chance)
        case 3:
            return sampler_of(f"scan{tuple(rng.sample(range(3), 3))}")
        case 4:
            return sampler_of(f"tempering(1, {chance}, log(3/2))")
        case 5:
            return Lazy(drawn(rng, depth - 1))
        case 6:
            return em.Cycle(*(drawn(rng, depth - 1) for _ in range(rng.randrange(4))))
    parts = [drawn(rng, depth - 1) for _ in range(rng.randint(1, 3))]
    return em.Mixture(*parts, weights=[rng.choice([1, 0.1, chance]) for _ in parts])


def test_every_name_reads_back_alone_and_in_a_formula():
    rng = random.Random(0)
    for _ in range(400):
        sampler = drawn(rng, 4)
        assert sampler_of(sampler.name) == sampler
        assert hash(sampler_of(sampler.name.replace(" ", ""))) == hash(sampler)
        read = parse_expression(f"tau[{sampler.name}](1/8)")
        assert read.sampler == sampler
        assert parse_expression(str(read)) == read


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_scan_is_the_product_of_its_updates_in_that_order(order):
    def matrix(sampler):
        return em.GibbsChain(MODEL, sampler).transition_matrix()

    product = np.linalg.multi_dot([matrix(em.Redraw(unit)) for unit in order])
    assert matrix(f"scan{order}") == pytest.approx(product)
    assert sampler_of(f"scan{order}").name == "scan({},{},{})".format(*order)


def test_a_scan_fits_only_a_model_with_its_units():
    with pytest.raises(em.UndefinedError, match="scan is of 2 units, and the model has 3"):
        em.GibbsChain(MODEL, "scan(1,0)").mixing_time()


def test_python_spelling_is_read_too():
    typed = """Mixture("glauber", Redraw('hidden', 0), weights=[0.75, 1/4])"""
    assert sampler_of(typed) == em.Mixture("glauber", em.Redraw("hidden", 0), weights=[3, 1])


@pytest.mark.parametrize(
    "sampler",
    ["scan(2,0,1)", em.Mixture(em.Cycle(em.Propose(1, at_tie=0.5), "lazy(scan)"), "glauber", weights=[1, 2])],
    ids=["scan", "mixture"],
)
def test_a_witness_replays_from_the_command_line(sampler, tmp_path, capsys):
    outcome = em.check(f"tau <= 1 + gap[{sampler}]", MODEL, sampler=sampler, eps=0.001)
    (path := tmp_path / "witness.json").write_text(json.dumps(outcome.witness().to_json()))
    assert run(["replay", str(path)]) == 0
    assert "brute force" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("Cycle(glauber, Rule(<lambda>))", "cannot be read back"),
        ("scan(0,0,1)", "each unit once"),
        ("scan(1,2)", "each unit once"),
        ("scan()", "each unit once"),
        ("Redraw(0,)", "position"),
        ("Redraw(__import__('os'))", "position"),
        ("Propose(0, 1)", "one unit"),
        ("Propose(0, tie=1)", "takes no 'tie'"),
        ("Propose(0, at_tie=2)", "at most 1"),
        ("lazy(scan, scan)", "one sampler"),
        ("Mixture(scan, scan, weights=[1])", "list of 2"),
        ("Mixture(scan, weights=1)", "list of 1"),
        ("Mixture(weights=[1])", "at least one part"),
        ("Mixture(scan, weights=[1)]", "do not match"),
        ("Cycle(scan)(scan)", "do not match"),
        ("cycle(scan)", "Cycle"),
        pytest.param("lazy(" * 5000 + "scan" + ")" * 5000, "nested", id="deep"),
    ],
)
def test_a_malformed_name_gets_its_cause(name, cause):
    with pytest.raises(em.InputError, match=cause):
        sampler_of(name)
