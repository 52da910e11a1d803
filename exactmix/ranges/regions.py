"""The boxes into which `prove` divides a range, and its answer."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from html import escape
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import ClosedForm, Real, enclose, text
from exactmix.certified.rationals import to_float
from exactmix.claims.claim import Claim
from exactmix.claims.comparing import decide, measure
from exactmix.claims.expressions import Comparison, Either, Named, Setting, setting_json, setting_text
from exactmix.claims.families import Family
from exactmix.claims.outcome import Outcome, Status
from exactmix.claims.subject import Subject
from exactmix.errors import ExactmixError, InputError, safe
from exactmix.files import FORMAT
from exactmix.layout import labelled
from exactmix.models.base import Model
from exactmix.ranges.describing import answer, box_text
from exactmix.samplers.named import ALTERNATING
from exactmix.samplers.sampler import Sampler

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_UNBROKEN = "\N{NO-BREAK SPACE}"

End: TypeAlias = Real | float
"""An exact real, or `math.inf` or its negative."""
Side: TypeAlias = tuple[End, End]


def bounds_of(side: Side) -> Enclosure:
    """The side with rational ends. An irrational one is moved outwards."""
    low, high = side
    return Enclosure(
        enclose(low, 30).lo if isinstance(low, ClosedForm) else low,  # type: ignore[arg-type]
        enclose(high, 30).hi if isinstance(high, ClosedForm) else high,  # type: ignore[arg-type]
    )


def shortest_decimal(low: Fraction, high: Fraction) -> Fraction:
    """The number from `low` to `high` with the fewest digits, and among those the nearest to the middle."""
    if low <= 0 <= high:
        return Fraction(0)
    if low == high:
        return low
    width, middle = high - low, (low + high) / 2
    unit = Fraction(10) ** (math.ceil(math.log10(width.numerator) - math.log10(width.denominator)) + 1)
    while not low <= (nearest := round(middle / unit) * unit) <= high:
        unit /= 10
    return nearest


def inner_point(side: Side, margin: Fraction = Fraction(3, 8)) -> Fraction:
    """A short decimal that is at least `margin` of the width from each end, or well along a half-line."""
    bounds = bounds_of(side)
    low, high = bounds.ends
    if bounds.is_bounded:
        return shortest_decimal(low + margin * (high - low), high - margin * (high - low))
    if low < 0 < high:
        return Fraction(0)
    sign, end = (1, low) if low >= 0 else (-1, -high)
    return sign * shortest_decimal(2 * end + 1, 4 * end + 1)


@dataclass(eq=False)
class Box:
    """A closed box. Once it is cut, its two `halves` stand for it, so the leaves tile the range at all times.

    `shares` has each side's share of its range. A cut of an infinite side counts as halving it.
    """

    sides: tuple[Side, ...]
    shares: tuple[float, ...]
    outcome: str = "undecided"
    halves: tuple[Box, ...] = ()

    @property
    def share(self) -> float:
        return math.prod(self.shares)

    def cut(self, axis: int) -> tuple[Box, ...]:
        (low, high), bounds = self.sides[axis], bounds_of(self.sides[axis])
        middle = inner_point((low, high))
        part = float((middle - bounds.lo) / (bounds.hi - bounds.lo)) if bounds.is_bounded else 0.5
        self.halves = tuple(
            Box(
                (*self.sides[:axis], side, *self.sides[axis + 1 :]),
                (*self.shares[:axis], self.shares[axis] * share, *self.shares[axis + 1 :]),
            )
            for side, share in (((low, middle), part), ((middle, high), 1 - part))
        )
        return self.halves

    def leaves(self) -> Iterator[Box]:
        """The boxes that are not cut. With one parameter they come in order."""
        stack = [self]
        while stack:
            box = stack.pop()
            stack += reversed(box.halves)
            if not box.halves:
                yield box


@dataclass(frozen=True)
class Region:
    """A closed box, with an outcome that is certified at every point of it.

    `box` gives each parameter's ends, which are exact, or `math.inf` and its negative. `outcome` is "holds",
    "violated", "out-of-scope" or "undecided". In a `proved` answer, a box that holds may reach slightly past
    the edge of a hypothesis. The conclusion is certified there too.

    >>> em.prove("norm1(W) < 2", "[[r]]", ranges={"r": (0, 1)}).regions
    (r in [0, 1]: holds,)
    """

    box: Mapping[str, Side]
    outcome: Status

    def to_json(self) -> dict[str, Any]:
        """The ends as exact text, and the outcome.

        >>> em.prove("r > 0", ranges={"r": "1/2:inf"}).regions[0].to_json()
        {'box': {'r': ['0.5', 'inf']}, 'outcome': 'holds'}
        """
        return {
            "box": {name: list(map(_end_text, side)) for name, side in self.box.items()},
            "outcome": self.outcome,
        }

    def __repr__(self) -> str:
        sides = (f"{name} in [{_end_text(low)}, {_end_text(high)}]" for name, (low, high) in self.box.items())
        return f"{', '.join(sides)}: {self.outcome}"


def _end_text(end: End) -> str:
    return str(end) if isinstance(end, float) else text(end)


def merged(regions: Iterable[Region]) -> tuple[Region, ...]:
    """Regions of one parameter, in order, with like neighbours joined."""
    joined: list[Region] = []
    for region in regions:
        if joined and joined[-1].outcome == region.outcome:
            ((name, (_, high)),) = region.box.items()
            joined[-1] = replace(region, box={name: (joined[-1].box[name][0], high)})
        else:
            joined.append(region)
    return tuple(joined)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RangeProof:
    """What `prove` found. Its `regions` tile the range.

    Attributes:
        witness, point: The outcome of `check` at a point that violates the claim, and that point; or None.
        reason: Why some of the range is undecided, or why all of it is out of scope.
        stopped: "interrupted" after Ctrl-C, "limit" at a limit of time or memory, and otherwise None.
        boxes: How many boxes were examined.
        claim, family, model, ranges, parameters, sampler: What was asked. `model` is given in place of a
            family if it does not vary, and `parameters` are the values that stay fixed.

    >>> found = em.prove("norm1(W) <= 2", "[[r]]", ranges={"r": (0, 5)})
    >>> found.outcome, [region.outcome for region in found.regions]
    ('violated', ['holds', 'undecided', 'violated'])
    """

    claim: Claim
    family: Family | None
    model: Model | None = None
    ranges: Mapping[str, Side]
    parameters: Mapping[str, Setting]
    sampler: Sampler
    regions: tuple[Region, ...]
    witness: Outcome | None = None
    point: Mapping[str, Real] | None = None
    reason: str = ""
    stopped: Literal["interrupted", "limit"] | None = None
    boxes: int = 0

    @property
    def outcome(self) -> Literal["proved", "violated", "out-of-scope", "undecided"]:
        """It is "proved" if some region holds and the rest are out of scope. "violated" has a witness."""
        found = {region.outcome for region in self.regions}
        if self.witness is not None:
            return "violated"
        if found <= {"holds", "out-of-scope"}:
            return "proved" if "holds" in found else "out-of-scope"
        return "undecided"

    def share(self, outcome: Status) -> Fraction:
        """The share of the range's volume that has this outcome. Infinite regions are left out of both.

        >>> em.prove("r <= 1", ranges={"r": (0, 4)}).share("holds")
        Fraction(1, 4)
        """
        volumes = {"all": Fraction(0), outcome: Fraction(0)}
        for region in self.regions:
            sides = list(map(bounds_of, region.box.values()))
            if all(side.is_bounded for side in sides):
                for key in volumes.keys() & {"all", region.outcome}:
                    volumes[key] += math.prod(side.hi - side.lo for side in sides)
        return volumes[outcome] / (volumes["all"] or 1)

    def to_json(self) -> dict[str, Any]:
        """What `exactmix prove --json` prints. The witness is one that `replay` reads.

        >>> em.prove("r > 0", ranges={"r": (1, 2)}).to_json()["regions"]
        [{'box': {'r': ['1', '2']}, 'outcome': 'holds'}]
        """
        return {
            "format": FORMAT,
            "claim": self.claim.id,
            "outcome": self.outcome,
            "answer": answer(self.regions, self.ranges),
            "family": self.family and self.family.to_json(),
            "ranges": {name: list(map(_end_text, side)) for name, side in self.ranges.items()},
            "parameters": {name: setting_json(value) for name, value in self.parameters.items()},
            "sampler": self.sampler.name,
            "reason": self.reason or None,
            "stopped": self.stopped,
            "witness": None if self.witness is None else self.witness.witness().to_json(),
            "regions": [region.to_json() for region in self.regions],
        }

    def __bool__(self) -> bool:
        raise TypeError('an outcome is one of four: compare its .outcome with "proved" or "violated"')

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw both sides of the claim over one parameter, or the map of the regions over two.

        Args:
            ax: The matplotlib `Axes` to draw on. By default, those of a new figure.

        >>> em.prove("r**2 <= r", ranges={"r": (0.5, 2)}).plot().get_xlabel()
        'r'
        """
        from exactmix.ranges.drawing import draw_map, draw_sides

        if len(self.ranges) > 2:
            raise InputError(f"a plot shows one parameter or two, and {len(self.ranges)} vary")
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(layout="constrained")[1]
        if len(self.ranges) == 2:
            draw_map(ax, self.regions, self.ranges)
            ax.set_title(textwrap.shorten(safe(self.claim.id), 70, placeholder="…"), parse_math=False)
            return ax
        failed = None if self.witness is None else self.witness.decisive
        drawn = failed.comparison if failed else self.claim.conclude[0]
        drawn = drawn.options[0][0] if isinstance(drawn, Either) else drawn
        labels = [side.text(abbreviate=True) for side in (drawn.lhs, drawn.rhs)]
        draw_sides(ax, self.regions, self.ranges, labels, partial(self._sides_at, drawn))
        return ax

    def _sides_at(self, comparison: Comparison, x: Fraction) -> list[float]:
        """Both sides at one value of the only parameter, for drawing. A side with no value there is NaN."""
        values, sides = {**self.parameters, **dict.fromkeys(self.ranges, x)}, [math.nan, math.nan]
        with suppress(ExactmixError):
            subject = Subject(self.family.at(values) if self.family else self.model, self.sampler)
            for k, side in enumerate((comparison.lhs, comparison.rhs)):
                with suppress(ExactmixError, KeyError):
                    if comparison.lhs.is_array or comparison.rhs.is_array:
                        found = getattr(decide(comparison, subject, values, 3), ("lhs", "rhs")[k])
                    else:
                        found = measure(side, subject, values, 3)
                    if found is not None and found.is_bounded and (found.has_digits(2) or 0 in found):
                        sides[k] = to_float(found.midpoint())
        return sides

    def __repr__(self) -> str:
        rows = [("family", str(self.family))] if self.family else []
        rows += [] if self.model is None else [("model", repr(self.model))]
        rows += [] if self.sampler == ALTERNATING else [("sampler", self.sampler.name)]
        rows.append(("range", box_text(self.ranges)))
        if self.parameters:
            rows.append(("with", ", ".join(f"{k} = {setting_text(v)}" for k, v in self.parameters.items())))
        rows += [("where", f"{x.name} = {x.body.text(abbreviate=True)}") for x in self.claim.nodes(Named)]
        rows += [("assume", each.brief()) for each in self.claim.assume]
        if self.claim.kind != "conjecture" or self.claim.catalogue:
            rows += [("claim", each.brief()) for each in self.claim.conclude]
        if self.witness is not None and self.witness.decisive and self.point:
            at = box_text({name: (value, value) for name, value in self.point.items()})
            found = self.witness.decisive
            shown = repr(found) if len(self.claim.conclude) > 1 else f"the claim is {found.summary}"
            rows.append(("witness", f"at {at} {shown}"))
        if self.reason and (self.stopped or self.outcome != "violated"):
            rows.append(("why", self.reason))
        headline, *details = labelled(f"{self.claim.id}: {self.outcome}", rows).split("\n")
        said = textwrap.wrap(answer(self.regions, self.ranges, _UNBROKEN.join), 108, break_on_hyphens=False)
        return "\n".join([headline, *(f"  {line.replace(_UNBROKEN, ' ')}" for line in said), "", *details])

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"
