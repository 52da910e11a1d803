"""ln Z and the marginals of the units, by whichever route suits the model."""

from itertools import accumulate, pairwise
from typing import Any

from exactmix.certified.enclosure import UNIT, Enclosure
from exactmix.models.base import DiscreteModel
from exactmix.models.partition.routes import choose_route, climb
from exactmix.models.rbm import DBM, RBM, SoftmaxRBM


def log_partition(model: DiscreteModel, digits: int = 9) -> Enclosure:
    """ln Z. A small model gets 16 digits or more."""
    route = choose_route(model)
    (found,) = climb(
        f"ln Z by {route.job}", route.cost, lambda arithmetic: [route.log_partition(arithmetic)], digits
    )
    return found


def unit_marginals(model: DiscreteModel, digits: int = 9) -> dict[str, list[Any]]:
    """The probability that each unit is 1, as enclosures.

    An RBM has the keys "visible" and "hidden", a DBM has "layers" with a list for each, and a model on a
    graph has "vertices". A softmax unit has a list, with the probability of each of its values.
    """
    route = choose_route(model)
    found = climb(
        f"the marginals by {route.job}",
        lambda arithmetic: route.cost(arithmetic, marginals=True),
        route.marginals,
        digits,
    )
    flat = [entry.intersection(UNIT) for entry in found]
    if isinstance(model, SoftmaxRBM):
        end = model.n * model.K
        return {
            "visible": [flat[i : i + model.K] for i in range(0, end, model.K)],
            "hidden": flat[end + 1 :: 2],
        }
    ones = flat[1::2]
    if isinstance(model, RBM):
        return {"visible": ones[: model.n], "hidden": ones[model.n :]}
    if isinstance(model, DBM):
        return {"layers": [ones[start:end] for start, end in pairwise([0, *accumulate(model.sizes)])]}
    return {"vertices": ones}
