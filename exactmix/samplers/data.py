"""Rows of data as a start for a model's chain."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from exactmix import budget
from exactmix.certified.enclosure import UNIT, Enclosure
from exactmix.certified.tables import Integers
from exactmix.markov.states import Empirical
from exactmix.models.layers import Layers
from exactmix.models.partition import likelihood
from exactmix.models.partition.enumeration import Enumeration
from exactmix.models.states import UnitStates


def empirical(data: Any, space: UnitStates) -> Empirical:
    """The empirical law of rows that are whole states, or the values of the visible units."""
    values = sorted(set().union(*space.unit_values))
    rows = space.digits_of_rows(likelihood.observed_rows(data, space.visible, values, len(space.alphabets)))
    return counted(rows, space)


def counted(rows: Integers, space: UnitStates) -> Empirical:
    """The same, for rows that are already checked and written as digits."""
    budget.require(f"counting {len(rows):,} rows", seconds=5e-7 * rows.size, memory=40 * rows.size)
    distinct, counts = np.unique(rows, axis=0, return_counts=True)
    return Empirical(tuple(map(space.beginning, distinct.tolist())), tuple(counts.tolist()), space.forgets)


def block_masses(layers: Layers, blocks: Sequence[range], digits: int) -> list[Enclosure]:
    """π of each of these joint or visible states, computed without listing all the other states."""
    space, is_joint = UnitStates.of(layers), blocks[0].stop - blocks[0].start == 1
    rows = np.array([space.digits(block.start) for block in blocks])
    evidence = (
        likelihood.joint_observed(layers, rows)
        if is_joint
        else likelihood.visible_observed(layers, rows[:, : space.visible])
    )
    logs = likelihood.log_probabilities(Enumeration.of(layers), evidence, digits)
    return [UNIT.intersection(log.exp()) for log in logs]
