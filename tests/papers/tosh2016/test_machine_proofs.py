"""The catalogue's machine proofs: their closed forms are right, and they refuse false variants."""

from fractions import Fraction

import mpmath
import pytest
import sympy as sp

from exactmix.certified.parse import exact
from exactmix.claims.checking import evaluate
from exactmix.claims.claim import Claim
from exactmix.claims.expressions import Max, Parameter, Phi, Quantity, ceil, erf, exp, pi, sigmoid, sqrt
from exactmix.errors import UndecidedError
from exactmix.models.spin import Ising
from exactmix.papers.tosh2016.couplings import ReflectionCoupling
from exactmix.papers.tosh2016.lemma_20 import Reflection
from exactmix.papers.tosh2016.lemma_22 import (
    CONSTANT,
    Z_BOLTZMANN,
    Z_ISING,
    EdgeAndVertex,
    GraphSum,
    StateSum,
    field,
    first,
    incident_weight,
    second,
    weight,
)
from exactmix.proofs.arguments import CommonNoise, Signs
from exactmix.proofs.functions import enclose
from exactmix.proofs.translation import NORMAL_VARIABLE, number, reflection_moments, upper_integral

x, y = Parameter("x", "x"), Parameter("y", "y")
s, r = Parameter("s", "s", above=0), Parameter("r", "r", least=0)
failure, moment = (Quantity(name, name, print) for name in ("failure", "moment"))
D = abs(x - y) / s
SIGNS = Signs("signs")
COMMON = CommonNoise(moment, x, s, y, r)
REFLECTION = Reflection(x - y, s, failure=failure, moment=moment)


def lemma_20b(constant):
    return moment <= 4 * s**2 * (constant + D / sqrt(2 * pi) + (D / 2) ** 2)


@pytest.mark.parametrize(
    ("argument", "assume", "true", "false"),
    [
        (SIGNS, (x <= 0,), *(Phi(x) <= (1 - sqrt(1 - exp(-(x**2) / 2))) / k for k in (2, "2.000001"))),
        (SIGNS, (), *(r / erf(r / sqrt(2)) <= r + sqrt(pi / k) for k in (2, "2.000001"))),
        (SIGNS, (), *((sqrt(sigmoid(x)) - sqrt(sigmoid(y))) ** 2 <= (x - y) ** 2 / k for k in (27, 28))),
        (SIGNS, (), *((Max(0, x) - Max(0, y)) ** 2 <= k * (x - y) ** 2 for k in (1, "0.99"))),
        (SIGNS, (), sigmoid(r) >= "1/2", sigmoid(r) > "1/2"),
        (SIGNS, (), abs(x) >= x, ceil(x) <= x),
        (COMMON, (), *(moment.equals((x - y) ** 2 + (s + k * r) ** 2) for k in (-1, 1))),
        (REFLECTION, (), failure <= D / sqrt(2 * pi), failure <= D / "2.507"),
        (REFLECTION, (), lemma_20b(2), lemma_20b(1)),
        (REFLECTION, (), *(moment <= k * s**2 + (x - y) ** 2 for k in (8, "7.999"))),
    ],
)
def test_an_argument_proves_the_formula_it_is_given_and_no_other(argument, assume, true, false):
    assert argument.prove(Claim(id="true", assume=assume, conclude=(true,)))
    with pytest.raises(UndecidedError):
        argument.prove(Claim(id="false", assume=assume, conclude=(true, false)))


def test_closed_forms_keep_their_value():
    value = exact("3*log(6)/sqrt(2) - exp(1/3)/(1 + tanh(2)) + pi")
    assert float(enclose(number(value))) == pytest.approx(float(value), rel=1e-14)


def test_normal_integrals_match_quadrature():
    expected = mpmath.quad(lambda z: (z - 2) ** 4 * mpmath.npdf(z), [-0.5, 3, 30])
    assert float(upper_integral((NORMAL_VARIABLE - 2) ** 4, -sp.S.Half)) == pytest.approx(float(expected))


@pytest.mark.parametrize(("shift", "sd"), [(1, 1), (-3, 2), (1, 50)])
def test_the_symbolic_reflection_is_the_one_that_the_engine_computes(shift, sd):
    coupling = ReflectionCoupling([shift], [sd])
    symbolic = [Fraction(str(value.evalf(60))) for value in reflection_moments(sp.S(shift), sp.S(sd))]
    for value, found in zip(
        symbolic, (coupling.failure(), coupling.mean_square_given_failure()), strict=True
    ):
        assert value in found


@pytest.mark.parametrize(
    ("edge", "vertex", "values"),
    [
        (2 * weight * first * second, (2 * field - 2 * incident_weight) * first, (0, 1)),
        (4 * weight * first * second, (2 * field - incident_weight) * first, (0, 1)),
        (4 * weight * first * second, (field - 2 * incident_weight) * first, (0, 1)),
        (4 * weight * first * second, (2 * field - 2 * incident_weight) * first + incident_weight**2, (0, 1)),
        (4 * weight * first * second, (2 * field - 2 * incident_weight) * first, (-1, 1)),
    ],
)
def test_edge_and_vertex_prove_lemma_22_and_no_variant(edge, vertex, values):
    def lemma(boltzmann):
        return Claim(id="lemma", conclude=((CONSTANT * Z_ISING).equals(boltzmann),))

    triangle = Ising(["0.3", -1, 2], [(0, 1, "0.7"), (1, 2, -2), (0, 2, "1/3")])
    assert EdgeAndVertex().prove(lemma(Z_BOLTZMANN))
    assert evaluate(lemma(Z_BOLTZMANN), triangle).outcome == "holds"
    variant = lemma(StateSum(GraphSum(edge, vertex), values).quantity("variant"))
    assert evaluate(variant, triangle).outcome == "violated"
    with pytest.raises(UndecidedError):
        EdgeAndVertex().prove(variant)
