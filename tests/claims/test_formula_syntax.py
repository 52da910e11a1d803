"""Samplers in brackets, conditions, entries and named subexpressions."""

import json
from pathlib import Path

import pytest

import exactmix as em
from exactmix.claims.formulas import parse, parse_expression
from exactmix.claims.lookup import resolve
from exactmix.claims.subject import approximate
from exactmix.cli.app import run

MODEL = em.RBM([[1, -2, 0.5], [3, 0.25, -1]], a=[0.5, -1], b=[0, 1, 2])
SMALL = em.RBM([[1, -2]], a=[0.5])


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("W[0, 1]", -2),
        ("W.T[m - 1, n - 1] + b[2]**2", 3),
        ("(W @ b)[1] + a.T[0]", -1.25),
        ("rowsum(W)[1] + colsum(abs(W))[2]", 3.75),
        ("sum(b + colsum(W))", 4.75),
        ("prod(W) + prod(1 + exp(0*b))", 8.75),
        ("sum(ones(n).T @ W @ ones(3))", 1.75),
    ],
)
def test_entries_and_sums_certified_in_floats_and_in_print(source, expected):
    tree = parse_expression(source)
    arrays = {name: getattr(MODEL, name).astype(float) for name in "Wab"} | {"n": 2, "m": 3}

    def quantity(node, *args):
        return node.approx(None, *args) if args else arrays[node.name]

    assert em.check(f"{source} == {expected}", MODEL).outcome == "holds"
    assert approximate(tree, {}, quantity) == pytest.approx(expected)
    assert parse_expression(str(tree)) == tree


@pytest.mark.parametrize("source", ["W[2, 0]", "W[-1, 0]", "W[1/2, 0]", "W[0]", "a[0, 1]", "sum(ones(0))"])
def test_an_entry_that_is_not_there_is_out_of_scope(source):
    assert em.check(f"{source} < 9", MODEL).outcome == "out-of-scope"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("gap[glaubr] > 0", "did you mean glauber"),
        ("gap[glauber > 0", r"a \]"),
        ("n[glauber] > 0", "does not depend on a sampler"),
        ("d(3)[scan] > 0", r"before the arguments"),
        ("W[0, 1, 2] > 0", "one index or two"),
        ("W[a, 0] > 0", "must be a number"),
        ("gap and reversible", "a comparison"),
    ],
)
def test_misused_brackets_are_explained(source, message):
    with pytest.raises(em.InputError, match=message):
        parse(source)


def test_a_bracket_names_the_sampler_of_one_quantity():
    def lhs(source, **options):
        return em.check(f"{source} < 1000", SMALL, **options).lhs

    lazy, scan = em.GibbsChain(SMALL, "lazy(glauber)"), em.GibbsChain(SMALL, "scan")
    assert lhs("tau[lazy( glauber )](1/8)") == int(lazy.mixing_time("1/8")) != int(scan.mixing_time("1/8"))
    assert lhs("tau_mix[lazy(glauber)]") == lhs("tau", sampler="lazy(glauber)") == int(lazy.mixing_time())
    assert float(lhs("d[scan](3)")) == pytest.approx(float(scan.distance(3)))
    assert float(lhs("gap[glauber] / gap", sampler="lazy(glauber)")) == pytest.approx(2)
    assert float(lhs("t_rel[lazy(glauber)] / t_rel[glauber]", let={"t_rel": "1/gap"})) == pytest.approx(2)
    assert lhs("states[visible] + states[tempering(1, 1/2)]") == 2 + 64


def test_check_never_drops_the_sampler():
    chain = em.GibbsChain(SMALL, "glauber")

    assert em.check("tau < 1", chain).lhs == int(chain.mixing_time()) > em.check("tau < 1", SMALL).lhs.hi
    for outcome in (em.check("corollary-5", chain), em.check("lemma-4", SMALL, sampler="scan")):
        assert outcome.outcome == "out-of-scope" and "about the sampler alternating" in outcome.reason
    assert em.check("tau < 9", em.MarkovChain([[1]]), sampler="glauber").outcome == "out-of-scope"
    assert em.check(em.Claim(id="c", conclude="reversible", sampler="glauber"), SMALL).outcome == "holds"
    with pytest.raises(em.InputError, match="sampler is glauber"):
        em.check("tau < 1", chain, sampler="scan")


@pytest.mark.parametrize(
    "arguments",
    [
        ["tau < 3", "--sampler", "glauber"],
        ["tau[glauber] < 3"],
        ["tau < 1", "--assume", "reversible[glauber]"],
        ["tau < 1", "--sampler", "alternating"],
        ["x > 9", "--let", "y=1/gap", "--let", "x=y + 1", "--assume", "y > 0"],
    ],
)
def test_a_witness_has_the_current_format_and_replays(tmp_path, arguments):
    path = tmp_path / "witness.json"

    assert run(["check", arguments[0], "[[1, -2]]", *arguments[1:], "--out", str(path)]) == 1
    assert json.loads(path.read_text(encoding="utf-8"))["format"] == 3
    replayed = em.replay(path)
    assert replayed.confirmed and not replayed.notes


@pytest.mark.parametrize(
    ("model", "reversible", "ergodic"),
    [
        (SMALL, False, True),
        (em.RBM([[0]], [1], [2]), True, True),
        (em.MarkovChain([[0, 1], [1, 0]]), True, False),
        (em.MarkovChain([[0.5, 0.5, 0], [0, 0.5, 0.5], [0.5, 0, 0.5]]), False, True),
        (em.MarkovChain([[1, 0], [0.5, 0.5]]), False, False),
    ],
)
def test_conditions(model, reversible, ergodic):
    for name, truth in (("reversible", reversible), ("ergodic", ergodic)):
        assert em.check(name, model).outcome == ("holds" if truth else "violated")
        assert em.check("1 < 2", model, assume=name).outcome == ("holds" if truth else "out-of-scope")


def test_the_best_constants_of_one_weight():
    outcome = em.check("best_c1 == 1/4 and best_c2 == 1/4", em.RBM([["log(3)"]]))

    assert outcome.outcome == "holds"
    assert em.check("theorem-3", [[1]], assume="best_c1(semimetric) > 1").outcome == "out-of-scope"


def test_a_parameter_that_counts_steps_is_searched_in_whole_numbers():
    assert resolve("d(t + 2*k) <= c*d(ceil(x))", names="kcx").times == {"t", "k"}
    for ranges in ({}, {"u": (0, 10)}):
        found = em.hunt("d(t + u) <= d(t)*d(u)/2", size="1x1", budget=50, ranges=ranges)
        assert found.witness.parameters["u"].denominator == 1 and not found.coverage["undefined"]


def test_the_classical_catalogue():
    path = Path(__file__).parents[2] / "examples" / "classical.toml"

    record = em.verify(catalogue=path, effort="quick")

    assert [entry["surprises"] for entry in record["claims"]] == [[]] * 27
    assert [entry["verdict"] for entry in record["claims"]].count("refuted") == 4
    assert em.replay(record).confirmed
    assert all(entry["instances"]["holds"] >= 10 for entry in record["claims"][:-4])
