"""More questions from their definitions. Each needs only the raw parts of a `Reference`."""

import numpy as np

from exactmix.reference.chain import Reference
from exactmix.reference.numbers import Number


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
