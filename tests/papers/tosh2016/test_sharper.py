"""The sharper statements are about as sharp as they say, and their checks can fail."""

from dataclasses import replace
from fractions import Fraction

import mpmath
import pytest

import exactmix as em
from exactmix.claims.catalogue import find
from exactmix.claims.expressions import norm1, norm2
from exactmix.claims.quantities import W, d, lambda2, tau
from exactmix.claims.verdict import judge
from exactmix.papers.tosh2016.common import A, t
from exactmix.papers.tosh2016.contraction import best_c1
from exactmix.papers.tosh2016.corollary_05 import (
    influence,
    s1_distance,
    s2_distance,
    s7_rate,
    s8_distance,
    s8_later_distance,
    s8_steps,
)
from exactmix.papers.tosh2016.couplings import LayeredCoupling
from exactmix.papers.tosh2016.families import theorem_15_rbm
from exactmix.papers.tosh2016.poster import s3_distance


@pytest.mark.parametrize(
    ("name", "too_sharp"),
    [
        ("lemma-4/sharper-s1", best_c1 <= norm1(A) * "0.999"),
        ("lemma-7/sharper-s1", best_c1 <= norm1(A) * "0.99"),
        ("corollary-5/sharper-s1-distance", d(t) < s1_distance / 2 ** (2 * t)),
        ("corollary-5/sharper-s2", d(t) <= influence / 3),
        ("corollary-5/sharper-s2-norm", influence <= s2_distance * "0.95"),
        ("corollary-5/sharper-s2-eigenvalue", lambda2 <= norm2(A) ** 2 * "0.99"),
        ("poster-theorem-1/sharper-s3", d(t) < s3_distance / 3),
        ("corollary-5/sharper-s7", lambda2 <= s7_rate * "0.98"),
        ("corollary-5/sharper-s8", tau <= s8_steps - 1),
        ("corollary-5/sharper-s8-distance", d(t) <= s8_distance * "0.95"),
        ("corollary-5/sharper-s8-hidden", d(t) <= s8_later_distance / 30),
        ("conjecture-spectral", lambda2 <= norm2(W) ** 2 / 17),
    ],
)
def test_a_little_more_is_false(name, too_sharp):
    claim = replace(find(name), conclude=(too_sharp,), beats=None, count=60)
    assert judge(claim).verdict == "refuted"


def test_s1_is_attained():
    outcome = em.check("lemma-4/sharper-s1", em.RBM([["2*log(3)"]], ["-log(3)"], ["-log(3)"]))
    assert outcome.outcome == "holds"
    assert outcome.lhs.lo == outcome.rhs.hi == Fraction(1, 2)


@pytest.mark.parametrize(("c", "time"), [(3, 5), (4, 15), (5, 458201)])
def test_mixing_slows_down_past_16(c, time):
    assert int(em.GibbsChain(theorem_15_rbm(160, 160, r=Fraction(c, 160))).mixing_time()) == time


def test_the_threshold_bound_is_not_vacuous():
    outcome = em.check("theorem-15/sharper-s4-threshold", parameters={"n": 16, "c": 8, "k": 16})
    assert outcome.outcome == "holds"
    assert outcome.conclusions[0].rhs.lo > 9000


@pytest.mark.parametrize(
    ("D", "split", "rate", "hop"),
    [(0.31, 0, 0.79789, 2.033), (0.31, 5 / 3, 0.49842, 4.5347), (0.5, 5 / 3, 0.49842, 4.5347)],
)
def test_the_table_of_the_layered_coupling_in_the_written_proofs(D, split, rate, hop):
    def mean(power):
        def integrand(R):
            return 2 * R**2 * mpmath.npdf(R) * max(D, 2 * R if split >= R else R) ** power

        return mpmath.quad(integrand, sorted({0, D / 2, D, split, 4, 20}))

    coupling = LayeredCoupling([D], split=split)
    failure, moment = coupling.failure(), coupling.mean_square_given_failure()

    assert (float(failure), float(moment)) == pytest.approx((D * mean(-1), mean(1) / mean(-1)), rel=1e-8)
    assert failure.hi <= D * rate < 1 / 4 and moment.hi <= hop
