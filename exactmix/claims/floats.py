"""The same trees on plain floats. For proposing instances only: nothing here is certified."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from exactmix.claims.expressions import Call, Expr, Named, Number, Quantity, blame
from exactmix.claims.operations import OPERATIONS
from exactmix.claims.parameters import Parameter
from exactmix.errors import UndefinedError


def approximate(
    expr: Expr,
    parameters: Mapping[str, Any],
    quantity: Callable[..., Any],
    operations: Mapping[str, Callable[..., Any]] | None = None,
) -> Any:
    """The value of `expr`, with `quantity(node, *arguments)` supplying each quantity.

    `operations` replaces some float forms, say by a smooth ceiling. What is undefined comes out as
    NaN or an infinity.
    """
    replaced = operations or {}

    def value(node: Expr) -> Any:
        try:
            return computed(node)
        except UndefinedError as error:
            blame(error, node)
            raise

    def computed(node: Expr) -> Any:
        match node:
            case Number():
                return np.float64(float(node.value))
            case Parameter():
                return parameters[node.name]
            case Named():
                return value(node.body)
            case Quantity():
                return quantity(node, *map(value, node.args))
            case Call():
                function = replaced.get(node.op) or OPERATIONS[node.op].approx
                return function(*(_column(value(arg)) for arg in node.args))
        raise TypeError(f"{type(node).__name__} is not a kind of expression")

    with np.errstate(all="ignore"):
        return value(expr)


def _column(value: Any) -> Any:
    array = np.asarray(value, dtype=np.float64)
    return array[:, None] if array.ndim == 1 else array
