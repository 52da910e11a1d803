"""The regions of a proof in words: a sentence or two, however many regions there are.

Each sentence is certified as it stands. An end that is shortened is rounded into its region, and a share is
rounded down, except that of the undecided regions.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR
from fractions import Fraction
from itertools import pairwise
from typing import Protocol, TypeAlias

from exactmix.certified.exact import Real, enclose, text
from exactmix.certified.rationals import rounded_decimal

End: TypeAlias = Real | float
"""An exact real, or an infinity."""
Box: TypeAlias = Mapping[str, tuple[End, End]]

Show: TypeAlias = Callable[[Sequence[str]], str]
"""Writes one inequality from its parts, such as ("0", "≤", "r", "≤", "10")."""

VERBS = {
    "violated": "fails",
    "holds": "holds",
    "out-of-scope": "is out of scope",
    "undecided": "is undecided",
}
_MOST_CLAUSES = 6
_LONGEST_END = 16
# An undecided region that is narrower than this, relative to its ends, is taken for a switch point.
_THIN = Fraction(1, 10**6)


class Tile(Protocol):
    @property
    def box(self) -> Box: ...

    @property
    def outcome(self) -> str: ...


def answer(regions: Sequence[Tile], ranges: Box, show: Show = " ".join) -> str:
    """Say where a claim holds and where it fails. The regions tile `ranges`, in order."""
    if len(outcomes := {region.outcome for region in regions}) == 1:
        return f"It {VERBS[outcomes.pop()]} wherever {box_text(ranges, show)}."
    if len(ranges) > 1:
        return " ".join(filter(None, (_shares(regions, ranges), _where_it_can_fail(regions, ranges, show))))
    (name,) = ranges
    wide = [region for k, region in enumerate(regions) if not _is_a_gap(regions, k, name)]
    if len(wide) <= _MOST_CLAUSES:
        clauses = [_clause(region, show) for region in wide]
        gaps = (
            "",
            " The narrow gap that is left is undecided.",
            " The narrow gaps that are left are undecided.",
        )
        return f"It {_joined(clauses)}.{gaps[min(len(regions) - len(wide), 2)]}"
    listed = _switches(wide, show) or _widest(wide, name, show)
    return " ".join(filter(None, (listed, _shares(regions, ranges))))


def box_text(box: Box, show: Show = " ".join) -> str:
    """A box as inequalities, such as "0 ≤ r ≤ 10 and s ≥ 1"."""
    parts: list[tuple[str, ...]] = []
    for name, (low, high) in box.items():
        lower, upper = _inward(low, high)
        if low == high:
            parts.append((name, "=", lower))
        elif low == -math.inf:
            parts.append(("−∞", "<", name, "<", "∞") if high == math.inf else (name, "≤", upper))
        else:
            parts.append((name, "≥", lower) if high == math.inf else (lower, "≤", name, "≤", upper))
    return _joined(list(map(show, parts)))


def _inward(low: End, high: End) -> tuple[str, str]:
    """Both ends as text. A long fraction is rounded inwards, if that leaves anything between them."""
    exactly = tuple("" if isinstance(end, float) else text(end) for end in (low, high))
    lower, upper = (
        Fraction(rounded_decimal(end, 12, way))
        if isinstance(end, Fraction) and len(full) > _LONGEST_END
        else end
        for end, full, way in zip((low, high), exactly, (ROUND_CEILING, ROUND_FLOOR), strict=True)
    )
    if not float(lower) < float(upper):
        return exactly[0], exactly[1]
    return ("" if isinstance(lower, float) else text(lower)), (
        "" if isinstance(upper, float) else text(upper)
    )


def _width(low: End, high: End) -> Fraction | float:
    return math.inf if isinstance(low, float) or isinstance(high, float) else enclose(high - low).hi


def _is_a_gap(regions: Sequence[Tile], k: int, name: str) -> bool:
    """Whether region k is only the narrow gap that is left at a switch, or beside a failure."""
    low, high = regions[k].box[name]
    beside = {region.outcome for region in regions[max(k - 1, 0) : k + 2]} - {"undecided"}
    is_thin = _width(low, high) <= _THIN * max(1, min(abs(float(low)), abs(float(high))))
    return regions[k].outcome == "undecided" and is_thin and (len(beside) > 1 or "violated" in beside)


def _switches(regions: Sequence[Tile], show: Show) -> str:
    """If it changes often between holding and failing: how often, and the first regions and the last."""
    decided = [region for region in regions if region.outcome in ("holds", "violated")]
    count = sum(before.outcome != after.outcome for before, after in pairwise(decided))
    if count < _MOST_CLAUSES - 1:
        return ""
    first, second, last = (_clause(decided[k], show) for k in (0, 1, -1))
    least = "at least " * any(region.outcome == "undecided" for region in regions)
    return (
        f"It switches between holding and failing {least}{count:,} times. "
        f"It {first}, {second}, and so on until it {last}."
    )


def _widest(regions: Sequence[Tile], name: str, show: Show) -> str:
    """The widest region of each outcome."""
    by_width = sorted(range(len(regions)), key=lambda k: _width(*regions[k].box[name]))
    widest = sorted({regions[k].outcome: k for k in by_width}.values())
    clauses = [_clause(regions[k], show) for k in widest]
    return f"It {_joined(clauses)}. There are {len(regions) - len(widest):,} other regions."


def _clause(region: Tile, show: Show) -> str:
    return f"{VERBS[region.outcome]} for {box_text(region.box, show)}"


def _shares(regions: Sequence[Tile], ranges: Box) -> str:
    """The share of the range that each outcome has. An infinite range has no shares."""
    volumes = dict.fromkeys(VERBS, 0.0)
    present = {region.outcome for region in regions}
    if any(_width(*ends) == math.inf for ends in ranges.values()):
        return (
            ""
            if len(ranges) == 1
            else f"It {_joined([f'{VERBS[x]} in part' for x in VERBS if x in present])}."
        )
    whole = {name: _width(*ends) for name, ends in ranges.items()}
    for region in regions:
        volumes[region.outcome] += math.prod(float(_width(*region.box[x]) / whole[x]) for x in ranges)
    clauses = [
        f"{VERBS[outcome]} on {_percent(volume, upwards=outcome == 'undecided')}"
        for outcome, volume in volumes.items()
        if outcome in present
    ]
    return f"It {_joined([f'{clauses[0]} of the range', *clauses[1:]])}."


def _percent(share: float, *, upwards: bool) -> str:
    """A share that is neither none nor all, to a tenth of a per cent."""
    tenths = round(1000 * share, 6)
    if not 1 <= tenths <= 999:
        return "under 0.1%" if tenths < 1 else "over 99.9%"
    return f"{(math.ceil(tenths) if upwards else math.floor(tenths)) / 10:g}%"


def _where_it_can_fail(regions: Sequence[Tile], ranges: Box, show: Show) -> str:
    """The least box around the regions that are violated or undecided, if it is less than the whole."""
    suspects = [region.box for region in regions if region.outcome in ("violated", "undecided")]
    if not suspects:
        return ""
    limits = []
    for name, (first, last) in ranges.items():
        low, high = (
            min((box[name][0] for box in suspects), key=float),
            max((box[name][1] for box in suspects), key=float),
        )
        lower = _outward(low, ROUND_FLOOR) if float(low) > float(first) else -math.inf
        upper = _outward(high, ROUND_CEILING) if float(high) < float(last) else math.inf
        if (lower, upper) != (-math.inf, math.inf):
            limits.append(box_text({name: (lower, upper)}, show))
    return f"It can fail only where {_joined(limits)}." if limits else ""


def _outward(end: End, way: str) -> End:
    if isinstance(end, float):
        return end
    around = enclose(end)
    return Fraction(rounded_decimal(around.lo if way == ROUND_FLOOR else around.hi, 4, way))


def _joined(clauses: Sequence[str]) -> str:
    *most, last = clauses
    return f"{', '.join(most)}{',' * (len(most) > 1)} and {last}" if most else last
