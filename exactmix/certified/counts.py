"""A whole number that may only be bracketed, such as a mixing time."""

import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from exactmix.certified.enclosure import Enclosure
from exactmix.certified.numeric import INFINITY, Ends, Numeric
from exactmix.certified.printing import is_numeric_format
from exactmix.errors import UndecidedError


def _forwarded(operation: Callable[[Any, Any], Any], *, reflected: bool = False) -> Callable[..., Any]:
    def method(self: "Count", other: Any) -> Any:
        return operation(other, self.value) if reflected else operation(self.value, other)

    return method


class Count(Numeric):
    """lo ≤ it ≤ hi, where `hi` is None if no upper bound was proved. Arithmetic is that of `value`."""

    lo: int
    hi: int | None

    @property
    def ends(self) -> Ends:
        return Fraction(self.lo), INFINITY if self.hi is None else Fraction(self.hi)

    @property
    def is_bracket(self) -> bool:
        return self.lo != self.hi

    @property
    def value(self) -> int | Enclosure:
        """An int where it is known, and otherwise an enclosure."""
        return self.lo if self.lo == self.hi else Enclosure(*self.ends, is_bracket=True)

    def __int__(self) -> int:
        if self.lo != self.hi:
            raise UndecidedError(
                f"the number of steps is only known to be {self}; use lo and hi, or midpoint()"
            )
        return self.lo

    __index__ = __int__

    def __str__(self) -> str:
        if self.hi is None:
            return f"at least {self.lo}"
        return str(self.lo) if self.lo == self.hi else f"between {self.lo} and {self.hi}"

    def __format__(self, spec: str) -> str:
        if self.hi is None and is_numeric_format(spec):
            return str(self)
        is_padded = not is_numeric_format(spec) and not spec.endswith("s")
        return format(self.lo, spec) if is_padded and self.lo == self.hi else super().__format__(spec)

    def _allows(self, number: Fraction | float) -> bool:
        return super()._allows(number) and number % 1 == 0

    def __neg__(self) -> int | Enclosure:
        return -self.value

    def __abs__(self) -> int | Enclosure:
        return self.value

    __pos__ = __abs__
    __add__, __radd__ = _forwarded(operator.add), _forwarded(operator.add, reflected=True)
    __sub__, __rsub__ = _forwarded(operator.sub), _forwarded(operator.sub, reflected=True)
    __mul__, __rmul__ = _forwarded(operator.mul), _forwarded(operator.mul, reflected=True)
    __truediv__, __rtruediv__ = _forwarded(operator.truediv), _forwarded(operator.truediv, reflected=True)
    __floordiv__, __rfloordiv__ = _forwarded(operator.floordiv), _forwarded(operator.floordiv, reflected=True)
    __mod__, __rmod__ = _forwarded(operator.mod), _forwarded(operator.mod, reflected=True)
    __pow__, __rpow__ = _forwarded(operator.pow), _forwarded(operator.pow, reflected=True)
