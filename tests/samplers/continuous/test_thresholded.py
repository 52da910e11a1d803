from fractions import Fraction

import numpy as np
import pytest
from scipy import special

from exactmix.errors import InputError
from exactmix.models.gaussian import GaussianRBM
from exactmix.papers.tosh2016.families import theorem_16_rbm
from exactmix.samplers.continuous import continuous_kernel


def discretised_distances(w, bias, B, steps):
    """The worst distance at each time for a 1 × 1 model, on two atoms and 200 cells."""
    edges = np.linspace(-B, B, 201)
    points = np.r_[-B, (edges[1:] + edges[:-1]) / 2, B]
    up, down = (
        np.diff(special.ndtr(edges - b - w * points[:, None]), prepend=0, append=1) for b in (bias, 0)
    )
    limit = np.linalg.matrix_power(down @ up, 2**20)[0]
    distances = []
    for _ in range(steps):
        distances.append(abs(up - limit / limit.sum()).sum(1).max() / 2)
        up = up @ down @ np.diff(special.ndtr(edges - bias - w * points[:, None]), prepend=0, append=1)
    return distances


def test_theorem_16s_matrix():
    found = continuous_kernel(theorem_16_rbm(2, 2, T=1, B=1)).mixing_time()
    assert found.lo == 23616516 < found.hi


@pytest.mark.parametrize(("w", "bias"), [(2.75, 0), (-2.5, 0), (0.5, 0), (2, 0.5)])
def test_bounds_hold_against_a_discretised_chain(w, bias):
    chain = continuous_kernel(GaussianRBM([[w]], b=[bias], threshold=1))
    distances = discretised_distances(w, bias, 1, 80)
    tau = 1 + next(index for index, distance in enumerate(distances) if distance < 0.25)
    found = chain.mixing_time()
    assert found.lo <= tau <= found.hi
    assert bias or found.lo >= 0.9 * tau
    for t in (1, 2, 5):
        bracket = chain.distance(t)
        assert bracket.is_bracket and distances[t - 1] in bracket


def test_large_and_very_slow_models_fall_back_to_the_corner():
    assert continuous_kernel(theorem_16_rbm(100, 2, T=10, B=1)).mixing_time().lo >= 10
    found = continuous_kernel(GaussianRBM([[1000, 2]], threshold=1000)).mixing_time()
    assert (found.lo, found.hi) == (10**1000, None)


def test_starts():
    chain = continuous_kernel(GaussianRBM([[3]], threshold=1))
    assert chain.mixing_time(start=[0]).lo == 1 < chain.mixing_time(start=[-1]).lo
    with pytest.raises(InputError, match="within the threshold"):
        chain.distance(1, [2])


def test_zero_weights():
    chain = continuous_kernel(GaussianRBM([[0]], threshold=1))
    assert chain.distance(1).hi == 0 and chain.mixing_time(Fraction(1, 10**9)).hi == 1


def test_the_distance_is_proved_to_stay_above_eps_for_as_long_as_the_mixing_time_says():
    chain = continuous_kernel(GaussianRBM([[2]], threshold=1))
    earliest = chain.mixing_time().lo
    assert earliest > 2 and chain.distance(earliest - 1).lo >= 0.25 > chain.distance(earliest).lo
