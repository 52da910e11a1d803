"""The checker can fail: bounds that are falsified on purpose are caught, with no witness pinned."""

from dataclasses import replace

import pytest

from exactmix.claims.catalogue import find
from exactmix.claims.expressions import Max, Min, Sum, binomial, ceil, eps, log, norm1, normmax
from exactmix.claims.quantities import K, W, conductance, m, n, tau, tau_mix
from exactmix.claims.verdict import judge
from exactmix.papers.tosh2016.common import norm_product, row_sums, softmax_norm_product
from exactmix.papers.tosh2016.contraction import best_c1, best_c2, c1, c2
from exactmix.papers.tosh2016.corollary_05 import printed_steps
from exactmix.papers.tosh2016.lemma_01 import disagreement, joint, maximal, mu, nu
from exactmix.papers.tosh2016.lemma_02 import coupling_time
from exactmix.papers.tosh2016.lemma_22 import Z_BOLTZMANN, Z_ISING
from exactmix.papers.tosh2016.theorem_03 import contracting_steps
from exactmix.papers.tosh2016.theorem_15 import T, weight_cap

L = printed_steps(norm_product)

FALSIFIED = [
    ("lemma-1a", "no half", Sum(abs(row_sums(joint) - row_sums(joint.T))) <= disagreement),
    ("lemma-1b", "no half", disagreement(maximal).equals(Sum(abs(mu - nu)))),
    ("lemma-2/repaired", "one step fewer", tau <= coupling_time - 1),
    ("theorem-3/repaired", "no first step", tau <= Max(0, ceil(contracting_steps))),
    ("theorem-3/repaired", "no floor at 0", tau <= 1 + ceil(contracting_steps)),
    ("theorem-3/repaired", "rate doubled", tau <= 1 + Max(0, ceil(contracting_steps / 2))),
    ("theorem-3/repaired", "no eps", tau <= 1 + ceil(log(Min(n, m)) / log(1 / (c1 * c2)))),
    ("lemma-4", "a fifth for a half", best_c1 <= norm1(W) / 5),
    ("lemma-4", "the sharp constant less 1%", best_c1 <= norm1(W) * 0.99 / 4),
    ("lemma-4", "norms swapped", best_c2 <= norm1(W) / 2),
    ("corollary-5/repaired", "no first step", tau <= ceil(L)),
    ("corollary-5/repaired", "no ceiling", tau <= 1 + L),
    ("corollary-5/repaired", "halved", tau <= (1 + ceil(L)) / 2),
    (
        "corollary-6/repaired",
        "no eps",
        tau <= 1 + ceil(printed_steps(norm_product) + log(eps) / log(4 / norm_product)),
    ),
    ("lemma-7", "a fifth for a half", best_c1 <= binomial(K, 2) * norm1(W) / 5),
    ("corollary-8/repaired", "no first step", tau <= ceil(printed_steps(softmax_norm_product))),
    ("poster-theorem-1", "no first step", tau_mix <= log(4 * n) / log(4 / norm_product)),
    ("theorem-14", "constant doubled", tau_mix >= 1 / (2 * conductance)),
    ("lemma-22", "no constant", Z_ISING.equals(Z_BOLTZMANN)),
]


@pytest.mark.parametrize(
    ("name", "false_form"),
    [pytest.param(name, form, id=f"{name}: {change}") for name, change, form in FALSIFIED],
)
def test_a_falsified_bound_is_refuted(name, false_form):
    original = find(name)
    pinned = len(find(original.of).counterexamples) if original.of else 0

    def unpinned(rng):
        return (case for number, case in enumerate(original.instances(rng)) if number >= pinned)

    falsified = replace(original, conclude=(false_form,), instances=unpinned)
    # A quick run is the start of a full one, and is usually enough.
    judgement = judge(falsified, effort="quick")
    if judgement.verdict != "refuted":
        judgement = judge(falsified)

    assert judgement.verdict == "refuted"
    assert judgement.surprises
    assert judgement.witnesses[0].outcome == "violated"


@pytest.mark.parametrize("too_much", [normmax(W) <= weight_cap / 2, tau_mix >= 100 * T])
def test_a_construction_that_falls_short_does_not_pass(too_much):
    judgement = judge(replace(find("theorem-15/repaired"), conclude=(too_much,)), effort="quick")

    assert judgement.verdict == "undecided"
    assert judgement.surprises
