"""`derive` against the certified engine's answers at single points."""

import json
import random
from fractions import Fraction

import pytest
import sympy

import exactmix as em
from exactmix.analysis.derive import derivation
from exactmix.claims.comparing import measure
from exactmix.claims.families import Family
from exactmix.claims.formulas import parse_expression, vocabulary_with
from exactmix.claims.subject import Subject
from exactmix.cli.app import run

S = "[[r, -r], [-r, r]]"


def on_graph(kind, graph, **entries):
    return json.dumps({"type": kind, "graph": graph, **entries})


def assert_agrees(expression, family, ranges, sampler, points):
    """The JSON's formula is read back by our parser. A root is found by SymPy, from the JSON's polynomial."""
    found = derivation(expression, family, ranges, sampler, {})
    record, vocabulary = found.to_json(), vocabulary_with(names=[*ranges, "rho", "x"])
    formula = parse_expression(record["formula"], vocabulary)
    for values in points:
        point = dict(zip(ranges, map(Fraction, values), strict=True))
        subject = Subject(Family.read(family).at(point), sampler)
        truth = measure(parse_expression(expression.replace("Z", "exp(log_z)")), subject, {})
        if "polynomial" in record:
            polynomial = sympy.Poly(
                sympy.sympify(record["polynomial"]).subs(point).evalf(80), sympy.Symbol("x")
            )
            point["rho"] = Fraction(float(max(map(abs, polynomial.nroots(20, maxsteps=500)))))
        assert float(measure(formula, Subject(), point).lo) == pytest.approx(
            float(truth.lo), rel=1e-7, abs=1e-12
        )


@pytest.mark.parametrize(
    ("expression", "family", "span", "sampler", "formula"),
    [
        ("gap", S, "0:inf", None, "1 / cosh(r / 2)**2"),
        ("lambda2", S, "-inf:inf", None, "tanh(r / 2)**2"),
        ("Z", S, "0:1", None, "4*(cosh(r) + 3)"),
        ("pi_min*Z", S, "0:inf", None, "exp(-r)"),
        ("pi_min*Z", S, "-inf:inf", None, "exp(-abs(r))"),
        # On a cycle of n spins, the gap of Glauber dynamics is (1 − tanh 2β)/n.
        ("gap", on_graph("ising", "cycle(5)", beta="r"), "0:inf", "glauber", "2 / (5*(exp(4*r) + 1))"),
        ("Z", on_graph("hard-core", "cycle(5)", fugacity="r"), "0:inf", None, "5*r**2 + 5*r + 1"),
    ],
)
def test_known_forms(expression, family, span, sampler, formula):
    assert derivation(expression, family, {"r": span}, sampler, {}).to_json()["formula"] == formula


@pytest.mark.parametrize(
    "sampler", ["alternating", "glauber", "metropolis", "scan", "random-block", "visible", "lazy(scan)"]
)
def test_random_families(sampler):
    rng = random.Random(sampler)
    for span, ends in (("0:inf", [0, 9]), ("-2:0", [-2, 0])):
        W = [[rng.choice(["r", "-r", "r/2", "2*r"]) for _ in range(2)]]
        family = json.dumps(
            {"type": "rbm", "W": W, "a": [rng.choice(["r", 0])], "offset": rng.choice([1, "r"])}
        )
        points = [[ends[0] + Fraction(1, 3)], [ends[1] - Fraction(1, 7)]]
        assert_agrees("gap", family, {"r": span}, sampler, points)
        assert_agrees("pi_min + Z", family, {"r": span}, sampler, points + [[end] for end in ends])


@pytest.mark.parametrize(
    ("expression", "family", "ranges", "sampler", "points"),
    [
        ("gap", "[[r]]", {"r": "-inf:inf"}, "metropolis", [[-3], [0], [2]]),
        ("lambda2**(1/3) + norm1(W)**pi", "[[r]]", {"r": "0:1"}, "alternating", [[0], [1]]),
        ("gap", "[[r - 1]]", {"r": "0:5"}, "metropolis", [[0], [1], [4]]),
        ("gap", "[[r - q]]", {"r": "0:2", "q": "0:2"}, "metropolis", [[0, 2], [2, 1]]),
        ("gap", "[[r]]", {"r": "1:inf"}, "flip-the-state", [[1], [7]]),
        ("gap", "[[r]]", {"r": "0:inf"}, "tempering(1, 1/2)", [[1], [5]]),
        ("gap", "[[r, 1], [0, r/2]]", {"r": "-9:9"}, None, [[-9], [3]]),
        ("gap + pi_min", "[[r, -q]]", {"r": "0:inf", "q": "-5:5"}, None, [[0, 0], [1, -4], [9, 2]]),
        ("d(2)", S, {"r": "0:inf"}, None, [[0], [3]]),
        ("gap", on_graph("potts", "path(2)", q=3, beta="r"), {"r": "-inf:inf"}, "glauber", [[-2], [0], [2]]),
        ("gap", on_graph("hard-core", "path(3)", fugacity="r"), {"r": "0:inf"}, "glauber", [["1/9"], [30]]),
        (
            "pi_min",
            on_graph("hard-core", "path(3)", fugacity="r"),
            {"r": "0:inf"},
            None,
            [["1/9"], [1], [30]],
        ),
        (
            "log_z",
            on_graph("ising", "grid(2,3)", beta="r", field="q"),
            {"r": "0:1", "q": "0:1"},
            None,
            [[1, "1/3"]],
        ),
        ("gap", '{"type": "softmax-rbm", "W": [[[0]], [["r"]], [["-r"]]]}', {"r": "0:inf"}, None, [[0], [2]]),
    ],
)
def test_forms_are_exact_on_the_whole_range(expression, family, ranges, sampler, points):
    assert_agrees(expression, family, ranges, sampler, points)


def test_sympy():
    r = sympy.Symbol("r")
    assert em.derive("gap", S, ranges={"r": (0, sympy.oo)}) == 1 / sympy.cosh(r / 2) ** 2
    cubic = em.derive("lambda2", "[[r, q], [0, r]]", ranges={"r": "0:9"}, parameters={"q": 1})
    truth = em.GibbsChain(em.RBM([[2, 1], [0, 2]])).lambda2()
    assert float(cubic.subs(r, 2).evalf()) == pytest.approx(float(truth))


@pytest.mark.parametrize(
    ("expression", "family", "span", "sampler", "error", "words"),
    [
        ("tau", S, "0:1", None, em.InputError, "no closed form for 'tau"),
        ("floor(gap)", S, "0:1", None, em.InputError, "no closed form for 'floor"),
        ("gap", "[[r]]", "0:1", "flip-the-state", em.InputError, "jumps"),
        ("gap", "[[q]]", "0:1", None, em.InputError, "q.* needs a range"),
        ("gap", "[[1]]", "0:1", None, em.InputError, "depends on r"),
        ("gap", '{"type": "gaussian-rbm", "W": [["r"]]}', "0:1", None, em.InputError, "discrete models"),
        ("Z", on_graph("ising", "cycle(r)", beta=1), "3:9", None, em.InputError, "only weights can vary"),
        (
            "Z",
            on_graph("hard-core", "path(2)", fugacity="r"),
            "-1:1",
            None,
            em.InputError,
            "must be positive",
        ),
        ("gap", on_graph("ising", "grid(3,3)", beta="r"), "0:1", "glauber", em.LimitError, "128 states"),
        ("Z", on_graph("ising", "complete(40)", beta="r"), "0:1", None, em.LimitError, "2\\^40 states"),
        ("gap", "[[r, 0.12345], [1, r]]", "0:1", None, em.LimitError, "small whole multiples"),
    ],
)
def test_refusals_name_their_cause(expression, family, span, sampler, error, words):
    with pytest.raises(error, match=words):
        em.derive(expression, family, ranges={"r": span}, sampler=sampler)


def test_a_pole_and_a_sampler_that_does_not_fit_are_named():
    with pytest.raises(em.InputError, match="pole at r = 0"):
        em.derive("max(1/r, 0)", "[[r]]", ranges={"r": "-1:1"})
    with pytest.raises(em.UndefinedError, match="scan is of 3 units"):
        em.derive("pi_min", "[[r]]", ranges={"r": "0:1"}, sampler="scan(0,1,2)")


def test_the_command(capsys):
    assert run(["derive", "gap", S, "--vary", "r=-inf:inf", "--json"]) == 0
    record = json.loads(capsys.readouterr().out)
    assert record == {"format": 3, "formula": "1 / cosh(r / 2)**2", "latex": r"\frac{1}{{\cosh(r/2)}^{2}}"}


def test_a_range_may_be_keyed_by_a_symbol():
    r = sympy.Symbol("r")
    assert em.derive("Z", [[r]], ranges={r: (0, sympy.oo)}).subs(r, sympy.log(2)) == 5
