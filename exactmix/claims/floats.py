"""The same trees on plain floats. For proposing instances only: nothing here is certified."""

import math
import operator
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np

from exactmix.claims.expressions import Call, Expr, Named, Number, Quantity
from exactmix.claims.parameters import Parameter


def approximate(
    expr: Expr,
    parameters: Mapping[str, Any],
    quantity: Callable[..., Any],
    operations: Mapping[str, Callable[..., Any]] | None = None,
) -> Any:
    """The value of `expr`, with `quantity(node, *arguments)` supplying each quantity.

    `operations` replaces entries of `ON_FLOATS`, say by a smooth ceiling. What is undefined comes out as
    NaN or an infinity.
    """
    table = ON_FLOATS | dict(operations or {})

    def value(node: Expr) -> Any:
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
                return table[node.op](*(_column(value(arg)) for arg in node.args))
        raise TypeError(f"{type(node).__name__} is not a kind of expression")

    with np.errstate(all="ignore"):
        return value(expr)


def _column(value: Any) -> Any:
    array = np.asarray(value, dtype=np.float64)
    return array[:, None] if array.ndim == 1 else array


def _extreme(pairwise: np.ufunc) -> Callable[..., Any]:
    return lambda *args: reduce(pairwise, args) if len(args) > 1 else pairwise.reduce(args[0], axis=None)


def _norm2(array: Any) -> Any:
    return np.linalg.norm(np.atleast_2d(array), 2) if np.isfinite(array).all() else np.nan


def _binomial(top: float, bottom: float) -> float:
    try:
        return math.exp(math.lgamma(top + 1) - math.lgamma(bottom + 1) - math.lgamma(top - bottom + 1))
    except (ValueError, OverflowError):
        return 0.0 if 0 <= top < bottom else math.nan


_erf, _erfc = (np.vectorize(function, otypes=[float]) for function in (math.erf, math.erfc))

ON_FLOATS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": np.power,
    "neg": np.negative,
    "abs": np.abs,
    "log": np.log,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "tanh": np.tanh,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "erf": _erf,
    "Phi": lambda x: _erfc(-x / math.sqrt(2)) / 2,
    "floor": np.floor,
    "ceil": np.ceil,
    "min": _extreme(np.minimum),
    "max": _extreme(np.maximum),
    "binomial": np.vectorize(_binomial, otypes=[float]),
    "T": np.transpose,
    "@": operator.matmul,
    "sum": np.sum,
    "norm1": lambda x: np.abs(np.atleast_2d(x)).sum(axis=0).max(),
    "norm2": _norm2,
    "normF": np.linalg.norm,
    "normmax": lambda x: np.abs(x).max(),
    "norm21": lambda x: np.linalg.norm(np.atleast_2d(x), axis=0).sum(),
}
