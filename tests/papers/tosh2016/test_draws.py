"""A seed gives the same instances on every machine, as no draw uses arithmetic that varies by machine."""

import ast
import math
from itertools import islice
from pathlib import Path

import mpmath
import numpy as np
import pytest
import scipy.linalg
import scipy.special

import exactmix
from exactmix.claims.expressions import Parameter
from exactmix.claims.instances import Proposed
from exactmix.claims.verdict import generator
from exactmix.models import draws
from exactmix.models.kinds import MODEL_TYPES
from exactmix.papers.tosh2016.catalogue import CATALOGUE

SOURCE = Path(exactmix.__file__).parent
ONLY_DRAWING = (SOURCE / "models" / "draws.py", SOURCE / "models" / "proposals.py")
DRAWING = {*ONLY_DRAWING, *SOURCE.glob("papers/**/*.py"), *SOURCE.glob("models/*.py")}
DRAWING.add(SOURCE / "claims" / "instances.py")
# These take no generator, but drawn instances depend on their results.
HELPERS = ("furthest_start", "upper_value")
ELEMENTARY = ("exp", "expm1", "exp2", "log", "log1p", "log2", "log10", "tanh", "sin", "cos", "hypot")
MACHINE_DEPENDENT = {
    math: (*ELEMENTARY, "erf", "erfc", "lgamma"),
    np: (
        *ELEMENTARY,
        "pow",
        "power",
        "geomspace",
        "logspace",
        "logaddexp",
        "dot",
        "matmul",
        "einsum",
        "tensordot",
    ),
    np.linalg: [name for name in np.linalg.__all__ if name != "LinAlgError"],
    scipy.linalg: ("eig", "eigh", "svd", "solve", "norm"),
    scipy.special: ("expit", "logsumexp", "ndtr", "erf"),
}
# Of whole numbers, fractions or balls.
EXACT_POWERS = {
    "q ** size",
    "(q - 1) ** (size - 1)",
    "rng.integers(1, 6, size=size) ** pick(rng, 1, 1, 3)",
    "rng.integers(1, 5, size=(size, size)) ** pick(rng, 1, 3)",
    "arb(float(base)) ** float(exponent)",
    "odds ** (min(visible, hidden) // 2)",
    "math.comb(2 * half, units) ** 2",
    "(units - half) ** 2",
    "2 ** k",
    "K ** n",
    "2 ** (4 * half + 1)",
    "2 ** (vertices + 2)",
}


def test_no_claim_draws_with_arithmetic_that_depends_on_the_machine(monkeypatch):
    used = set()

    def watched(name, function):
        def call(*arguments, **options):
            used.add(name)
            return function(*arguments, **options)

        return call

    for module, names in MACHINE_DEPENDENT.items():
        for name in filter(module.__dict__.__contains__, names):
            monkeypatch.setattr(module, name, watched(f"{module.__name__}.{name}", getattr(module, name)))
    ranges = [Parameter("u", "u", search=(0.01, 5)), Parameter("v", "v", search=(-3, 3))]
    list(islice(Proposed(ranges, list(MODEL_TYPES), (3, 3))(np.random.default_rng(0)), 300))
    found = {"proposals": set(used)}
    for claim in CATALOGUE.values():
        used.clear()
        list(islice(claim.instances(generator(claim, 0)) if claim.instances else (), 25))
        found[claim.id] = set(used)
    assert {name: calls for name, calls in found.items() if calls} == {}


def drawing_code():
    """The nodes of each function that takes a generator, or that serves one which does."""
    for path in DRAWING:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.FunctionDef | ast.Lambda) and (
                path in ONLY_DRAWING
                or getattr(node, "name", "") in HELPERS
                or "rng" in (argument.arg for argument in node.args.args)
            ):
                yield from ast.walk(node)


def test_no_draw_multiplies_matrices_or_takes_powers_in_floats():
    operations = (node for node in drawing_code() if isinstance(node, ast.BinOp | ast.AugAssign))
    found = {ast.unparse(node) for node in operations if isinstance(node.op, ast.Pow | ast.MatMult)}
    assert found == EXACT_POWERS


def test_draws_take_only_integers_and_random_bits_from_numpy():
    calls = [ast.unparse(node.func) for node in drawing_code() if isinstance(node, ast.Call)]
    assert "math.pow" not in calls and "pow" not in calls
    assert calls.count("rng.normal") == 1  # That of `draws.normal`, which clips it.
    methods = {call.removeprefix("rng.") for call in calls if call.startswith("rng.") and "(" not in call}
    assert methods == {"integers", "random", "choice", "permutation", "normal"}


def test_the_elementary_functions_are_correctly_rounded():
    with mpmath.workprec(300):
        for x, y in (5 * np.random.default_rng(0).random((200, 2))).tolist():
            assert draws.exp(x) == float(mpmath.exp(x))
            assert draws.ln(x) == float(mpmath.log(x))
            assert draws.power(x, y) == float(mpmath.power(x, y))
    assert draws.power(0.0, 0.3) == 0 and draws.power(-3.0, 2) == 9


@pytest.mark.parametrize("shape", [(1, 1), (1, 3), (3, 1), (2, 3), (4, 4), (6, 2)])
def test_the_linear_algebra_agrees_with_lapack(shape):
    matrix = np.random.default_rng(1).normal(size=shape)
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    assert draws.spectral_norm(matrix) == pytest.approx(values[0], rel=1e-13)
    assert draws.nearest_orthogonal(matrix) == pytest.approx(left @ right, abs=1e-12)
    stretched = draws.most_stretched(matrix, np.ones(shape[1]))
    assert abs(stretched @ right[0]) == pytest.approx(draws.length(stretched), rel=1e-12)


def test_tied_singular_values_leave_no_noise():
    matrix = np.array([[3.0, 4.0], [-4.0, 3.0]])
    assert draws.spectral_norm(matrix) == 5
    assert draws.most_stretched(matrix, np.array([1.0, 0.0])).tolist() == [0.5, 0]
