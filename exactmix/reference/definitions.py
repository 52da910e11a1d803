"""More questions from their definitions. Each needs only the raw parts of a `Reference`."""

import math
from fractions import Fraction
from typing import cast

import numpy as np
from flint import arb

from exactmix.certified.parse import floats
from exactmix.certified.tables import FlintTable
from exactmix.errors import NO_TRANSIENT_STATE, REAL_SPECTRUM, UndecidedError, UndefinedError
from exactmix.models.base import Capability
from exactmix.models.discrete import DiscreteModel
from exactmix.reference.chain import Reference
from exactmix.reference.matrices import is_irreducible
from exactmix.reference.numbers import Array, BallNumbers, BeyondFloats, Number

_MOST_ENTRIES = 2**16


def entropy(reference: Reference) -> Number:
    numbers, law = reference.numbers, reference.law
    masses = law[numbers.is_positive(law)]
    return numbers.resolved(-(masses * numbers.log(masses)).sum())


def second_singular_value(reference: Reference) -> Number:
    """The square root of λ₂ of PP*, on the states that have mass."""
    numbers = reference.numbers
    if not reference.has_one_law:
        return numbers.of(1)
    kept = numbers.is_positive(reference.law)
    law, there = reference.law[kept], reference.matrix[np.ix_(kept, kept)]
    round_trip = numbers.product(there, there.T * law / law[:, None])
    return numbers.sqrt(numbers.second_modulus(round_trip, law, is_reversible=True))


def transition_matrix(reference: Reference) -> Array:
    return reference.matrix


def eigenvalue(reference: Reference, k: float) -> Number:
    """The k-th largest eigenvalue. Only floats take a chain that is not reversible."""
    P, numbers = reference.matrix, reference.numbers
    if k % 1 or not 1 <= k <= len(P):
        raise UndefinedError("the chain has no eigenvalue of that number")
    if numbers.is_certified:
        return _counted_eigenvalue(reference, int(k))
    if reference.is_reversible():
        value = np.linalg.eigvalsh(np.sqrt(P * P.T))[-int(k)]
    else:
        values = np.linalg.eigvals(P)
        if (imaginary := np.abs(values.imag).max()) > 1e-2:
            raise UndefinedError("some eigenvalues are not real", needs=REAL_SPECTRUM)
        if imaginary > 1e-7:  # Rounding can split a repeated eigenvalue so far.
            raise BeyondFloats
        value = np.sort(values.real)[-int(k)]
    return np.sign(value) * numbers.resolved(abs(value))


def _counted_eigenvalue(reference: Reference, k: int) -> Number:
    """In balls. A reversible P has as many eigenvalues above x as P − xI has positive pivots.

    That is Sylvester's law of inertia, since P has the pivots of the symmetric matrix to which it is similar.
    """
    P = reference.matrix
    if not (isinstance(reference.numbers, BallNumbers) and len(P) <= 128 and reference.is_reversible()):
        raise UndecidedError("brute force orders the eigenvalues only of a small reversible chain")

    def count_above(x: float) -> int:
        rest, count = P - x * np.eye(len(P)), 0
        while len(rest):
            count += bool(reference.numbers.is_positive(rest[0, 0]))
            rest = rest[1:, 1:] - np.outer(rest[1:, 0] / rest[0, 0], rest[0, 1:])
        return count

    rounded = P.astype(np.float64)
    guess = float(np.linalg.eigvalsh(np.sqrt(np.abs(rounded * rounded.T)))[-k])
    lo, hi = guess - 1e-13, guess + 1e-13
    if not count_above(lo) >= k > count_above(hi):
        raise UndecidedError("floats misplaced the eigenvalue")
    return arb(lo).union(arb(hi))


def largest_distance(reference: Reference, t: float) -> Number:
    """The largest distance between two rows of Pᵗ. The first row is taken off, so small distances survive."""
    numbers, P, steps = reference.numbers, reference.matrix, round(t)
    if steps < 0 or (steps != t and not reference.smooth):
        raise UndefinedError("a distance needs a whole number of steps, 0 or more")
    if steps == 0 or len(P) == 1:
        return numbers.of(int(len(P) > 1))
    if steps.bit_length() > numbers.max_squarings:
        raise UndecidedError("brute force cannot follow the chain for so many steps")
    rows = centred = P - P[0]
    for bit in f"{steps:b}"[1:]:
        rows = numbers.product(rows, rows)
        rows = numbers.product(rows, centred) if bit == "1" else rows
    furthest = [numbers.largest(np.abs(rows[x + 1 :] - rows[x]).sum(1)) for x in range(len(P) - 1)]
    return numbers.resolved(numbers.largest(np.array(furthest)) / 2)


def largest_hitting_time(reference: Reference) -> Number:
    """With Z = (I − P + 1π)⁻¹, the mean time from x to y is (Z(y, y) − Z(x, y))/π(y)."""
    numbers, P = reference.numbers, reference.matrix
    if not is_irreducible(numbers.is_positive(P)):
        if numbers.is_certified or not reference.model.has(Capability.FACTORS):
            raise UndefinedError("some state cannot be reached from some other", needs=NO_TRANSIENT_STATE)
        raise BeyondFloats  # A probability may have underflowed.
    law = reference.law
    system = np.eye(len(P), dtype=int) - P + law
    try:
        Z = (
            FlintTable.of(FlintTable(system).matrix().inv()).values
            if numbers.is_certified
            else np.linalg.inv(system)
        )
    except (ZeroDivisionError, np.linalg.LinAlgError):
        raise UndecidedError("the chain is too slow for brute force") from None
    if not numbers.is_certified:
        numbers.resolved(1 / np.abs(Z).max())
    return numbers.largest((Z.diagonal() - Z) / law)


def dobrushin(reference: Reference) -> Number:
    """Each unit's conditional law for all the values of its neighbours, as `models.influence` defines it."""
    numbers, model = reference.numbers, cast(DiscreteModel, reference.model)
    factors, totals = list(model.factors()), []
    for unit, neighbours in enumerate(model.neighbours):
        units = [*neighbours, unit]
        shape = [len(model.alphabets[each]) for each in units]
        if math.prod(shape) > _MOST_ENTRIES:
            raise UndecidedError("a unit has too many neighbours for brute force")
        values = dict(zip(units, np.indices(shape, sparse=True), strict=True))
        logs, allowed = np.full(shape, Fraction(0), dtype=object), np.ones(shape, dtype=bool)
        for factor in (each for each in factors if unit in each.units):
            entries = tuple(values[each] for each in factor.units)
            logs += factor.log_weights[entries]
            allowed &= True if factor.allowed is None else factor.allowed[entries]
        if not numbers.is_certified:  # A forbidden value must not set the scale.
            logs = np.where(allowed, rounded := floats(logs), rounded.min())
        weights = numbers.exp(logs - numbers.baseline(logs, (len(neighbours),))) * numbers.of(
            allowed.astype(int)
        )
        is_stuck = numbers.of((~allowed.any(-1, keepdims=True)).astype(int))
        weights = np.concatenate([weights, is_stuck], axis=-1)
        laws = weights / weights.sum(-1, keepdims=True)
        changes = (
            [np.abs(laws - np.roll(laws, shift, axis)).sum(-1) for shift in range(size // 2 + 1)]
            for axis, size in enumerate(shape[:-1])
        )
        totals.append(sum((numbers.largest(np.array(each)) / 2 for each in changes), numbers.of(0)))
    return numbers.resolved(numbers.largest(np.array(totals)))
