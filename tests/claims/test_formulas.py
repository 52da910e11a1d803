import math
import re
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from latex2mathml.converter import convert

import exactmix as em
from exactmix.claims.formulas import MAX_DEPTH, MAX_LENGTH, built_in_names, latex, parse, parse_expression
from exactmix.claims.operations import FUNCTIONS
from exactmix.claims.subject import approximate

MODEL = em.RBM([[1, -2, 0.5], [3, 0.25, -1]], a=[0.5, -1], b=[0, 1, 2])
WEIGHTS = MODEL.W.astype(float)


def value(source):
    return float(em.check(f"{source} <= 1e100", MODEL).lhs)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("2 + 3*4 - 6/4/3", 13.5),
        ("-2**2", -4),
        ("2**3**2", 512),
        ("2^-1", 0.5),
        ("10 - 2 - 3", 5),
        (".5e1 − 1.", 4),
        ("n*10 + m", 23),
        ("norm1(W)", 4),
        ("norm1(W.T)", 4.25),
        ("norm2(W)", np.linalg.norm(WEIGHTS, 2)),
        ("norm2(tanh(abs(W)/4))", np.linalg.norm(np.tanh(abs(WEIGHTS) / 4), 2)),
        ("norm2(erf(W))", np.linalg.norm(np.vectorize(math.erf)(WEIGHTS), 2)),
        ("normF(W)", np.linalg.norm(WEIGHTS)),
        ("norm21(W)", np.linalg.norm(WEIGHTS, axis=0).sum()),
        ("normmax(W)", 3),
        ("norm1(a) + norm2(b)", 1.5 + math.sqrt(5)),
        ("sum(a.T @ W @ b)", np.array([0.5, -1]) @ WEIGHTS @ np.array([0, 1, 2])),
        ("max(W + a)", 2),
        ("min(W) + max(n, m, 1)", 1),
        ("sum(max(W, 0))", 4.75),
        ("ceil(2.1) + floor(-2.1) + binomial(5, 2)", 10),
        (
            "ln(e) + sqrt(pi) + Phi(1) + sigmoid(1)",
            1 + math.sqrt(math.pi) + 0.8413447460685429 + 0.7310585786300049,
        ),
    ],
)
def test_values_certified_and_on_floats(source, expected):
    arrays = {"W": WEIGHTS, "a": MODEL.a.astype(float), "b": MODEL.b.astype(float), "n": 2, "m": 3}

    assert value(source) == pytest.approx(expected, rel=1e-9)
    assert approximate(parse_expression(source), {}, lambda node: arrays[node.name]) == pytest.approx(
        expected
    )


def test_the_engine_quantities():
    chain = em.GibbsChain(MODEL)

    assert value("τ(0.01)") == int(chain.mixing_time(0.01))
    assert value("tau") == value("tau_mix") == int(chain.mixing_time())
    assert value("d(n + 1)") == pytest.approx(float(chain.distance(3)))
    assert value("gap + lambda2") == pytest.approx(1)
    assert value("log_z") == pytest.approx(float(MODEL.log_partition()))
    assert value("pi_min") == pytest.approx(min(map(float, chain.stationary())))
    assert value("states") == 32


def test_the_distance_from_one_start():
    found = em.check("d_from(2, start) < 1", MODEL, parameters={"start": [1, 0]})
    gaussian = em.check("d_from < 1", em.GaussianRBM([[0.5]]), parameters={"t": 4, "start": "3"})

    assert float(found.lhs) == pytest.approx(float(em.GibbsChain(MODEL).distance(2, [1, 0])))
    assert float(gaussian.lhs) == pytest.approx(0.008097512835399)
    assert em.check("d_from(2, a) < 1", MODEL).outcome == "out-of-scope"


def test_chains_and_conjunctions():
    assert list(map(str, parse("0 < n ≤ m and W ≠ 0"))) == ["0 < n", "n <= m", "W != 0"]


@pytest.mark.parametrize(
    ("source", "message", "column"),
    [
        ("tau <= lamda2", "did you mean lambda2", 7),
        ("tau <= normf(W)", "did you mean normF", 7),
        ("tau <= 2n", "a product needs a *", 8),
        ("tau <= (1 + n", "ends where", 13),
        ("tau <= 1 +* 2", "found '*'", 10),
        ("tau + 1", "a comparison such as <=", 7),
        ("log(1, 2) > 0", "log takes 1 argument, not 2", 0),
        ("1 < log", "log is a function", 4),
        ("d(W) < 1", "takes a number", 0),
        ("2 @ W < 1", "two arrays", 2),
        ("W.shape < 1", "found '.'", 1),
        ("W{0} < 1", "found '{'", 1),
        ("__import__('os') < 1", "found '_'", 0),
        ("1 < 1e999999999999", "limit", 4),
    ],
)
def test_an_error_says_what_and_points_to_where(source, message, column):
    with pytest.raises(em.InputError) as raised:
        parse(source)

    problem, line, caret = str(raised.value).split("\n")
    assert message in problem
    assert (line, caret) == ("  " + source, "  " + " " * column + "^")


def test_an_error_shows_no_control_character():
    with pytest.raises(em.InputError) as raised:
        parse("tau <= \x1b[31m")

    assert str(raised.value).replace("\n", "").isprintable()


@pytest.mark.parametrize(
    "source",
    [
        "1 < " + "1" * MAX_LENGTH,
        "(" * 900 + "1" + ")" * 900 + " < 2",
        "-" * 1500 + "1 < 2",
        "1" + "+1" * MAX_DEPTH + " < 2",
        "1" + "**1" * 600 + " < 2",
        "norm1(W" + ".T" * 900 + ") < 2",
        "9**9**9**9 > 1",
        "exp(exp(exp(10))) > 1",
        "(1 + erf(1))**1e30 > 1",
        "binomial(1e9, 1e8) > 1",
    ],
    ids=lambda source: source[:20],
)
def test_limits(source):
    with pytest.raises(em.ExactmixError, match="limit"):
        em.check(source, MODEL)


def grow(inner):
    unary = sorted(name for name, each in FUNCTIONS.items() if each.arity != 2)
    return st.one_of(
        st.builds("({}) {} ({})".format, inner, st.sampled_from(["+", "-", "*", "/", "**"]), inner),
        st.builds("{}({})".format, st.sampled_from(unary), inner),
        st.builds("{}({}, {})".format, st.sampled_from(["min", "max", "binomial"]), inner, inner),
        st.builds("((W + {}) @ W.T)".format, inner),
        st.builds("-{}".format, inner),
        st.builds("({}).T".format, inner),
    )


LEAVES = ["0", "1", "2", "0.5", "7", "1e-30", "1e30", "pi", "e", "n", "W", "a", "b", "eps", "gap", "tau"]
expressions = st.recursive(st.sampled_from(LEAVES), grow, max_leaves=8)


@settings(max_examples=150)
@given(expressions)
def test_printed_text_reads_back_and_latex_converts(source):
    tree = parse_expression(source)

    assert parse_expression(str(tree)) == tree
    assert "\\" not in "".join(ElementTree.fromstring(convert(latex(tree))).itertext())


@settings(max_examples=150)
@given(expressions)
def test_no_formula_differs_from_itself(source):
    with suppress(em.LimitError):
        assert em.check(f"{source} == {source}", MODEL).outcome != "violated"
        assert em.check(f"{source} < {source}", MODEL).outcome != "holds"


PIECES = [
    *built_in_names(),
    *FUNCTIONS,
    *"()(),.+-*/^<=>!@ \n\0é٣",
    "**",
    ".T",
    "and",
    "1",
    "1e",
    "0.5",
    "<=",
]


@settings(max_examples=300)
@given(st.one_of(st.text(max_size=20), st.lists(st.sampled_from(PIECES), max_size=12).map("".join)))
def test_any_text_is_a_formula_or_a_clear_error(source):
    try:
        assert parse(source)
    except em.InputError as error:
        assert str(error).endswith("^")


def test_the_manual_names_the_whole_language():
    page = (Path(__file__).resolve().parents[2] / "docs/guides/formulas.md").read_text(encoding="utf-8")

    assert {*built_in_names(), *FUNCTIONS} <= set(re.findall(r"`(\w+)[`(]", page))
