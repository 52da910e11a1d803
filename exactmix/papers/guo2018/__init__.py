"""Guo, Kara and Zhang's paper as a catalogue, written with exactmix's public names but for its Coq proofs.

Heng Guo, Kaan Kara and Ce Zhang, "Layerwise Systematic Scan: Deep Boltzmann Machines and Beyond",
AISTATS 2018, PMLR 84:178-187. The claims, figures and prose are in catalogue.toml. Here are the two families
of models and the two quantities that it needs.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import reduce
from pathlib import Path
from typing import Any

from flint import arb, fmpq, fmpq_mat

import exactmix as em
from exactmix.papers.formal.theorems import GUO_LIBRARY


def layers(width: int, depth: int, factor: Sequence[int], weight: float) -> em.RBM | em.DBM:
    """The model of the paper's Figures 2 and 3, with `depth` layers of `width` binary units.

    Each pair of units in neighbouring layers has the log weights weight·[f₀₀, f₀₁, f₁₀, f₁₁]. Up to a
    constant, that is (f₁₀ − f₀₀)x + (f₀₁ − f₀₀)y + (f₀₀ − f₀₁ − f₁₀ + f₁₁)xy.
    """
    f00, f01, f10, f11 = (Fraction(str(weight)) * entry for entry in factor)
    weights = [[f00 - f01 - f10 + f11] * width] * width
    biases = [
        [width * ((f10 - f00) * (layer < depth - 1) + (f01 - f00) * (layer > 0))] * width
        for layer in range(depth)
    ]
    return em.RBM(weights, *biases) if depth == 2 else em.DBM([weights] * (depth - 1), biases)


def ladder(rungs: int) -> em.MRF:
    """The field on (y, x₁, x₂) that refutes the conjecture, for an even L = `rungs`. The value ∗ is L + 1.

    The weight M^(2y + x₁ + x₂) is split as M^(4y)·M^(x₁ − y)·M^(x₂ − y), to keep the large numbers few.
    """
    ratio = 8 * rungs

    def edge(size: int, parity: int) -> list[list[int]]:
        climbing = [[{0: 1, 1: ratio}.get(x - y, 0) for x in range(size)] for y in range(rungs + 1)]
        return [*climbing, [int(x % 2 == parity) for x in range(size)]]

    heights = [*(ratio ** (4 * y) for y in range(rungs + 1)), ratio ** (4 * rungs + 3)]
    factors = [([0], heights), ([0, 1], edge(rungs + 2, 1)), ([0, 2], edge(rungs + 1, 0))]
    return em.MRF([rungs + 2, rungs + 2, rungs + 1], factors)


def _rungs(subject: Any) -> int:
    sizes = tuple(subject.model.values)
    rungs: int = sizes[0] - 2
    has_shape = rungs >= 2 and rungs % 2 == 0 and sizes == (rungs + 2, rungs + 2, rungs + 1)
    if not (has_shape and subject.model == ladder(rungs)):
        raise em.UndefinedError("the field is not a ladder")
    return rungs


def _largest_other_eigenvalue(subject: Any) -> arb:
    """The largest root other than 1 of the characteristic polynomial of PP*, which is found exactly."""
    rows, law = subject.model.P, subject.chain.stationary()
    if any(mass.lo != mass.hi for mass in law) or not all(isinstance(x, Fraction) for x in rows.flat):
        raise em.UndecidedError("xi is computed only for a small chain with rational entries")
    if any(mass.lo == 0 for mass in law):
        raise em.UndefinedError("P* needs every state to have stationary mass")
    states = range(len(law))
    adjoint = [[law[j].lo * rows[j, i] / law[i].lo for j in states] for i in states]
    forwards, backwards = (
        fmpq_mat([[fmpq(*x.as_integer_ratio()) for x in row] for row in matrix]) for matrix in (rows, adjoint)
    )
    factors: Any = (forwards * backwards).charpoly().factor()[1]
    roots: list[arb] = [
        root.real for factor, _ in factors if factor(1) != 0 for root, _ in factor.complex_roots()
    ]
    if not roots:
        raise em.UndefinedError("every eigenvalue of PP* is 1")
    return reduce(arb.max, roots)


CATALOGUE = em.Catalogue.read(
    Path(__file__).with_name("catalogue.toml"),
    quantities=[
        em.Quantity(
            "xi",
            r"\xi",
            _largest_other_eigenvalue,
            models=["chain"],
            meaning="the largest eigenvalue of PP* that is not equal to 1",
        ),
        em.Quantity("L", "L", _rungs, models=["mrf"], integer=True, meaning="the length of the ladder"),
    ],
    builders={"layers": layers, "ladder": ladder},
)
CATALOGUE.formal = GUO_LIBRARY
