"""Free parameters: their domains, and how their values are read and written."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from fractions import Fraction
from typing import Any, Literal, TypeAlias

import numpy as np

from exactmix.certified.exact import Real, fraction_text, text
from exactmix.certified.functions import exact_sign
from exactmix.certified.parse import ExactArray, exact, exact_array
from exactmix.claims.expressions import Expr
from exactmix.claims.scalars import whole_value
from exactmix.errors import InputError, UndecidedError, quoted

Setting: TypeAlias = Real | ExactArray | str


@dataclass(frozen=True, repr=False)
class Parameter(Expr):
    """A value outside the domain is bad input. A value that fails a hypothesis is only out of scope."""

    name: str
    latex: str
    _: KW_ONLY
    kind: Literal["real", "integer", "vector", "matrix", "choice"] = "real"
    above: int | None = None
    least: int | None = None
    below: int | None = None
    """The domain of a scalar: more than `above`, at least `least`, less than `below`."""
    choices: tuple[str, ...] = ()
    default: int | str | Callable[..., object] | None = None
    """A value, or a function of the subject and of the other parameters' values that gives one."""
    search: tuple[float, float] = (-10.0, 10.0)
    """The range in which a search may vary it, or each of its entries."""
    meaning: str = ""

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return (self.name,)

    @property
    def array(self) -> bool:
        return self.kind in ("vector", "matrix")

    @property
    def is_array(self) -> bool:
        return self.array

    def text(self, *, abbreviate: bool = False) -> str:
        return self.name

    @property
    def domain(self) -> str:
        """In words."""
        if self.kind == "choice":
            return f"one of {', '.join(self.choices)}"
        if self.array:
            return f"a {self.kind}"
        ends = (("above", self.above), ("at least", self.least), ("below", self.below))
        limits = " and ".join(f"{word} {end}" for word, end in ends if end is not None)
        return ("a whole number" if self.kind == "integer" else "a number") + (limits and f", {limits}")

    def read(self, value: object) -> Setting:
        """The exact value, if it is in the domain."""
        if self.kind == "choice":
            if isinstance(value, str) and value in self.choices:
                return value
            raise InputError(f"{self.name} must be {self.domain}, not {quoted(value)}")
        if self.array:
            return self._read_array(value)
        number = exact(value, self.name)
        ends = ((self.above, (1,)), (self.least, (0, 1)), (self.below, (-1,)))
        sides = [(exact_sign(number - end), signs) for end, signs in ends if end is not None]
        whole = whole_value(number) if self.kind == "integer" else 0
        if whole is None or any(side not in (None, *signs) for side, signs in sides):
            raise InputError(f"{self.name} must be {self.domain}, not {text(number)[:40]}")
        if any(side is None for side, _ in sides):
            raise UndecidedError(f"{self.name} must be {self.domain}, and it cannot be told from that limit")
        return Fraction(whole) if self.kind == "integer" else number

    def _read_array(self, value: object) -> ExactArray:
        if self.kind == "vector" and not isinstance(value, list | tuple | np.ndarray):
            value = value.split(",") if isinstance(value, str) else [value]
        array = exact_array(value, self.name, 1 if self.kind == "vector" else 2)
        if array.size == 0:
            raise InputError(f"{self.name} is empty")
        return array


def setting_json(value: Setting) -> Any:
    """Text, or lists of text, that `Parameter.read` turns back into the same value."""
    if isinstance(value, np.ndarray):
        return [setting_json(entry) for entry in value]
    return value if isinstance(value, str) else fraction_text(value)


def setting_text(value: Setting) -> str:
    """For people."""
    if isinstance(value, np.ndarray):
        return f"[{', '.join(map(setting_text, value))}]"
    return value if isinstance(value, str) else text(value)


eps = Parameter(
    "eps", r"\epsilon", above=0, below=1, default="1/4", search=(1e-6, 0.999), meaning="the target distance"
)
t = Parameter("t", "t", kind="integer", least=0, search=(0, 12), meaning="a number of steps")
u = Parameter("u", "u", kind="integer", least=0, search=(0, 12), meaning="another number of steps")
