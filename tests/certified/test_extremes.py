"""The bound on a symmetric matrix's norm, and sparse products, against exact values."""

from fractions import Fraction

import numpy as np
import pytest
from scipy.linalg import hadamard

from exactmix.certified.arithmetic import FLOATS, RATIONALS, Balls
from exactmix.certified.eigenvalues import norm_enclosure


@pytest.mark.parametrize("size", [4, 512])
@pytest.mark.parametrize("top", [(1, 1), (1, 1 - 2**-40), (-1, 0.875), (0.75, -0.75), (0, 0)])
def test_the_norm_of_a_matrix_with_a_known_spectrum(size, top):
    rest = np.random.default_rng(0).integers(-16, 16, size - 2) / 32 * any(top)
    # These products are exact in floats.
    matrix = (hadamard(size) * np.append(top, rest)) @ hadamard(size) / size
    found = norm_enclosure(matrix, 0)
    assert max(map(abs, top)) in found and found.hi - found.lo < 1e-11


def test_a_wrong_proposal_cannot_give_a_wrong_bound(monkeypatch):
    from scipy import linalg

    monkeypatch.setattr(np.linalg, "eigvalsh", lambda matrix: np.array([0.25]))
    monkeypatch.setattr(linalg.lapack, "dpotrf", lambda matrix, **_: (np.eye(2) / 4, 0))
    assert 0.75 in norm_enclosure(np.array([[0.5, 0.25], [0.25, 0.5]]), 0, is_positive=True)


@pytest.mark.parametrize("decades", [0, 30, 400])
def test_sparse_products_enclose_the_dense_ones(decades):
    rng = np.random.default_rng(decades)
    draw = np.frompyfunc(lambda top, power: Fraction(int(top), 7 * 10 ** int(power)), 2, 1)
    laws, moves = (
        draw(rng.integers(0, 7, shape), rng.integers(0, decades + 1, shape)) for shape in ((3, 6), (6, 4))
    )
    columns = rng.integers(0, 6, (6, 4))
    dense = np.array([[sum(moves[x, columns[x] == y]) for y in range(6)] for x in range(6)])
    for arithmetic in (FLOATS, Balls(128), RATIONALS):
        with arithmetic.active():
            left, right = arithmetic.table(laws), arithmetic.table(moves)
            for found, truth in (
                (right.summed_into(columns, 6), dense),
                (right.reshape(1, -1).summed_into(columns.reshape(1, -1), 6), dense.sum(axis=0)),
                (left.pushed(right, columns), laws @ dense),
            ):
                assert all(
                    value in entry for value, entry in zip(truth.flat, found.enclosures(), strict=True)
                )
