"""The numbers and states of a record, as short text."""

import re
from collections.abc import Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Decimal
from fractions import Fraction
from typing import Any

from exactmix.certified.enclosure import Enclosure, enclosure_of, maximum, minimum
from exactmix.certified.rationals import rational_text, rounded_decimal
from exactmix.models.states import UnitStates

Record = Mapping[str, Any]

MOST_LISTED = 16
_MOST_SPELT_OUT = 32
_LONGEST = 24
_LONGEST_START = 40
_LONGEST_WHOLE = 10**12


def short(value: object) -> str:
    written = str(value)
    return written if len(written) <= _LONGEST else f"{written[:10]}…{written[-10:]}"


def eps_text(eps: str) -> str:
    """The record's eps for a label. A long fraction may be a short decimal, such as 1e-30."""
    is_long_fraction = len(eps) > 8 and re.fullmatch("[0-9]+/[0-9]+", eps)
    return short(min(eps, rational_text(Fraction(eps)), key=len) if is_long_fraction else eps)


def is_continuous(model: Record) -> bool:
    return model["type"] in ("gaussian-rbm", "nrelu-rbm")


def is_bracket(value: Record) -> bool:
    return bool(value.get("bracket"))


def number(value: Record) -> str:
    """Every digit that is proved, or the ends of a bracket."""
    found = enclosure_of(value)
    if not found.has_digits(3) and found.lo != found.hi and (is_bracket(value) or not found.is_bounded):
        return f"{brief(found)} (a bracket)"
    return f"{found}{' (a bracket)' if is_bracket(value) else ''}"


def brief(value: Enclosure, digits: int = 3) -> str:
    """A few digits, correctly rounded, or else ends that are rounded outwards."""
    if isinstance(value.lo, float):
        return str(value)
    below = _written(rounded_decimal(value.lo, digits, ROUND_FLOOR), digits)
    if isinstance(value.hi, float):
        return f"at least {below}"
    if value.lo == value.hi and value.lo.denominator == 1 and abs(value.lo) < _LONGEST_WHOLE:
        return f"{value.lo.numerator:,}"
    if value.lo == value.hi and len(exact := str(value)) <= digits + 2:
        return exact
    # A sharp value may sit on a boundary of rounding, as 0.1255 does.
    for count in (digits, digits + 1):
        low, high = (rounded_decimal(end, count, ROUND_HALF_EVEN) for end in value.ends)
        if low == high:
            return _written(low, count, places=count)  # Zeros that only pad would pass for digits.
    return f"{below} to {_written(rounded_decimal(value.hi, digits, ROUND_CEILING), digits)}"


def _written(value: Decimal, digits: int, places: int = 7) -> str:
    if not value:
        return "0"
    if -5 < value.adjusted() < places:
        return f"{value:,.{max(0, digits - 1 - value.adjusted())}f}"
    return f"{value:.{digits - 1}e}".replace("e+", "e")


def steps(time: Record) -> str:
    """A mixing time, for a table or a sentence."""
    lo, hi = time["lo"], time["hi"]
    if max(lo, hi or 0) >= _LONGEST_WHOLE:
        return brief(enclosure_of(time), 4)
    return f"at least {lo:,}" if hi is None else f"{lo:,}" if lo == hi else f"{lo:,} to {hi:,}"


def numbers(values: Sequence[Record]) -> str:
    """Six digits are enough at a glance, and are shown only where they are right."""
    found = list(map(enclosure_of, values))
    if len(found) > _MOST_SPELT_OUT:
        least, most = brief(minimum(found)), brief(maximum(found))
        return f"{len(values):,} values, the least {least} and the greatest {most}; --json lists them"
    return "  ".join(f"{entry:#.6g}" if entry.has_digits(7) else str(entry) for entry in found)


def largest_size(array: Record | Sequence[Any]) -> Enclosure:
    """The largest absolute entry of nested lists."""
    return abs(enclosure_of(array)) if isinstance(array, Mapping) else maximum(list(map(largest_size, array)))


def start_text(start: object) -> str:
    if not isinstance(start, list | tuple):
        return str(start)
    written = ",".join(map(str, start))
    if len(written) <= _LONGEST_START:
        return written
    if len(start) > _LONGEST_START and set(values := list(map(str, start))) <= {"-1", "0", "1"}:
        return f"{len(start):,} units, {values.count('1'):,} of them 1"
    are_digits = len(written) < 2 * len(start)
    return f"{short(written.replace(',', '') if are_digits else written)} ({len(start)} units)"


def origin_text(record: Record) -> str:
    """Such as " from 1,0", or nothing where the answers are from the worst start."""
    if "start" not in record:
        return ""
    is_origin = is_continuous(record["model"]) and set(record["start"]) == {"0"}
    return f" from {'0' if is_origin else start_text(record['start'])}"


def time_origin_text(record: Record) -> str:
    """That of `mixing_time`, which is from the worst start wherever a chain has one."""
    return origin_text(record) if is_continuous(record["model"]) else ""


def state_text(model: Record, index: int) -> str:
    if "states" in model:
        return str(model["states"][index])
    space = _space(model)
    return space.label(space.values(index))


def states_text(model: Record, indices: Sequence[int]) -> str:
    more = f", … ({len(indices):,} in all)" if len(indices) > MOST_LISTED // 2 else ""
    return "{" + ", ".join(state_text(model, index) for index in indices[: MOST_LISTED // 2]) + more + "}"


def are_sticky(modes: Sequence[Record]) -> bool:
    """`modes()` gives a single one where the chain sticks nowhere."""
    return len(modes) > 1


def mass_text(modes: Sequence[Record], k: int) -> str:
    """The masses sum to 1, so one that would round to 1 is given by what the others hold."""
    masses = [enclosure_of(mode["mass"]) for mode in modes]
    mass = masses.pop(k)
    if not masses or mass.lo < Fraction(999, 1000):
        return brief(mass)
    rest = brief(sum(masses, Enclosure.point(0)))
    return f"1 − ({rest})" if " " in rest else f"1 − {rest}"


def likeliest_text(model: Record, mode: Record) -> str:
    """The likeliest state of a mode."""
    state = mode["states"][0]
    if "states" in model:
        return str(state)
    if mode["layer"] is None:
        return _space(model).label(state)
    layer = {"name": mode["layer"][0], "units": len(state), "values": model.get("K", 2)}
    return _space({**model, "layout": [layer]}).label(state)


def _space(model: Record) -> UnitStates:
    low = -1 if model["type"] == "ising" else 0
    if "layout" in model:
        return UnitStates.from_json(model["layout"], low)
    if "vertices" in model:
        order = model["visible"] + model["hidden"]
        return UnitStates.from_json([{"name": "x", "units": len(order), "values": 2, "order": order}], low)
    layers = (("v", model["n"], model.get("K", 2)), ("h", model["m"], 2))
    return UnitStates.from_json([{"name": name, "units": n, "values": values} for name, n, values in layers])
