"""A small gap from floats alone, where the slowest mode stands apart from the next.

An eigenvalue near 1 is known to about 1e-12, which leaves few digits of a gap of 1e-6. But for any f, the
ratio θ of ½Σ π(x)P(x, y)(f(x) − f(y))² to ½Σ π(x)π(y)(f(x) − f(y))² is at least the gap, and its terms are
non-negative, so it keeps its relative accuracy. Let D be the deflated symmetric kernel, y = √π∘(f − πf), and
μ ≥ the second eigenvalue of D. With ρ = ‖Dy − λy‖/‖y‖ for any λ, Temple's inequality gives

    gap ≥ θ − ρ²/(1 − θ − μ).

So the rounding of the eigenvector enters only through its square.
"""

import math
from fractions import Fraction

import numpy as np

from exactmix.certified.eigen import frobenius, norm_bounds
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.rounding import ROUND, UNDERFLOW
from exactmix.certified.table_types import FloatTable
from exactmix.errors import UndecidedError
from exactmix.markov.spectrum import SymmetricForm

# Where √π is smaller, f is set to 0, so that its square cannot magnify an underflow.
_SMALLEST_ROOT = 1e-30


def isolated_gap(form: SymmetricForm) -> Enclosure:
    """The gap of a kernel without negative eigenvalues."""
    deflated, error = form.deflated()
    size = len(deflated)
    values, vectors = np.linalg.eigh(deflated)
    top, mode = float(np.clip(values[-1], 0, 1)), vectors[:, -1].copy()
    del vectors
    root = form.law.sqrt()
    roots = root.values[0]
    f = np.where(roots > _SMALLEST_ROOT, mode / np.maximum(roots, _SMALLEST_ROOT), 0)

    differences = np.square(np.subtract.outer(f, f))
    squares = FloatTable(differences, 3 * ROUND, 2 * UNDERFLOW, float(differences.max()))
    energy = (form.flows() * squares).sum(0).sum(1).enclosures()[0]
    spread = (form.law @ squares @ form.law.T).enclosures()[0]
    if spread.lo < 1:  # It is twice the variance, which is 1 if the mode was kept whole.
        raise UndecidedError("the slowest mode lives on states too rare for floats")
    ratio = Enclosure(energy.lo / spread.hi, energy.hi / spread.lo)

    # z stands for y. It differs from √π∘f by the error of the roots, and that differs from y by |πf|.
    z = roots * f
    length = frobenius(z)
    root_error = 2 * (root.rel + ROUND) + root.tiny * math.sqrt(size) / _SMALLEST_ROOT
    drift = abs(float(roots @ z)) + (3 * root_error + 2 * size * ROUND) * length
    # ‖D − λ‖ ≤ 1, and a product with the float matrix errs by N·ROUND times its Frobenius norm.
    product_error = (error + (size + 2) * ROUND * (frobenius(deflated) + 1)) * length
    residual = Fraction(1.01 * (frobenius(deflated @ z - top * z) + product_error + drift))

    # Taking away a positive matrix of rank one leaves a top eigenvalue no less than the second.
    rest = deflated - np.outer(mode, mode) * top
    rounding = 4 * ROUND * (frobenius(mode) ** 2 + frobenius(rest))
    separation = 1 - ratio.hi - Fraction(norm_bounds(rest, error + rounding)[1])
    if separation <= 0:
        raise UndecidedError("the slowest mode is not isolated")
    return Enclosure(max(ratio.lo - residual**2 / (spread.lo / 2) / separation, Fraction(0)), ratio.hi)
