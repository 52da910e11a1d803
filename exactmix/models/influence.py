"""How the units of a discrete model act on each other: its graph, and Dobrushin's influences."""

from exactmix.errors import BIPARTITE, UndefinedError
from exactmix.models.discrete import DiscreteModel


def largest_degree(model: DiscreteModel) -> int:
    """The most other units with which one unit shares a factor."""
    neighbours: list[set[int]] = [{unit} for unit in range(len(model.alphabets))]
    for factor in model.factors():
        for unit in factor.units:
            neighbours[unit].update(factor.units)
    return max(map(len, neighbours)) - 1


def is_bipartite(model: DiscreteModel) -> bool:
    """Whether the graph has no odd cycle. A single vertex has none, although it does not make two layers."""
    try:
        model.sides()
    except UndefinedError as error:
        return error.needs != BIPARTITE
    return True
