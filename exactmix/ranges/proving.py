"""`prove`: cut a range into boxes until a claim is decided on each, and find a witness where it fails.

The work is bounded by counts and estimates, and never by a clock.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from itertools import groupby
from typing import Literal, cast

import numpy as np

from exactmix import budget
from exactmix.certified.affine import MOST_PARAMETERS
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import Real
from exactmix.certified.precision import FIRST_BITS, isolated, precision
from exactmix.claims.catalogue import CatalogueSource
from exactmix.claims.checking import evaluate, judging, require_checkable
from exactmix.claims.claim import Claim
from exactmix.claims.expressions import eps as EPS
from exactmix.claims.families import ClosedRange, Family, family_or, read_ranges
from exactmix.claims.lookup import model_and_sampler, require_known, resolve, with_eps
from exactmix.claims.outcome import Outcome, Status
from exactmix.errors import InputError, LimitError, UndecidedError
from exactmix.files.loading import load_given
from exactmix.models.base import Model
from exactmix.progress import track
from exactmix.ranges.describing import box_text
from exactmix.ranges.formulas import BoxValues, RangeProblem
from exactmix.ranges.regions import Box, RangeProof, Region, Side, bounds_of, inner_point, merged
from exactmix.samplers.chain import GibbsChain
from exactmix.samplers.sampler import Sampler

# A side is not cut once it is this narrow, and this small a share of its range.
_NARROWEST = 1e-10
# A half-line is not cut beyond this.
_FARTHEST = 10**12
# With several parameters, a boundary is followed until only this share is open, or for so many boxes.
_OPEN_SHARE = 1 / 128
_BOXES_FOR_A_MAP = 10_000
_BOXES_FOR_A_LINE = 40_000
# So many open boxes are more than a few switch points account for: the claim may be tight.
_CROWD = 24
_MOST_CHECKS = 8
# The closed forms are offered so many runs of open boxes at a time.
_MOST_RUNS = 4
# The estimated seconds that they may take before the last round, by the end, and at least for an offer.
_SECONDS_FOR_ALGEBRA, _SECONDS_BY_THE_END, _SECONDS_AN_OFFER = 6, 9, 0.02
# With several parameters they are offered the whole range, once it has taken so many boxes.
_BOXES_BEFORE_ALGEBRA = 1000
# Where a box is probed. No switch is likely to lie just there.
_PROBES = (Fraction(381_966, 10**6), Fraction(31_831, 10**6), Fraction(972_135, 10**6))


@isolated
def prove(
    claim: str | Claim,
    family: object = None,
    *,
    ranges: Mapping[str, object] | Iterable[str] = (),
    eps: object = None,
    parameters: Mapping[str, object] | None = None,
    assume: str | Iterable[str] | None = (),
    let: Mapping[str, str] | None = None,
    sampler: Sampler | str | None = None,
    catalogue: CatalogueSource = None,
) -> RangeProof:
    """Tile the range of one to four parameters with regions, and decide a claim at every point of each.

    At Ctrl-C or at the limits it returns what it has, and the rest of the range is undecided.

    Args:
        claim: A catalogue's id, a formula, or a `Claim`. One that has a family or ranges brings them.
        family: A model with names in its entries, such as "[[r, -r], [-r, r]]". It may be one model, or None,
            if only the claim's own parameters vary.
        ranges: The closed range of each name that varies, as a pair or as "LOW:HIGH". An end may be infinite.
        eps, parameters: Values that stay fixed, in the claim or in the family.
        assume, let, sampler, catalogue: As for `check`.

    Raises:
        InputError: If the claim has a quantity that cannot be followed over a range.
        LimitError: If even one box is past the limits of time or memory.

    >>> em.prove("gap <= 4*exp(-r)", "[[r, -r], [-r, r]]", ranges={"r": (0, 5)}).outcome
    'proved'
    """
    fixed, given = with_eps(parameters, eps), read_ranges(ranges)
    if eps is not None:
        EPS.read(eps)
    if both := sorted(given.keys() & fixed.keys()):
        raise InputError(f"{both[0]} has both a value and a range")
    ends = {name: [end for end in (each.low, each.high) if end is not None] for name, each in given.items()}
    resolved = resolve(claim, assume, {**fixed, **ends}, catalogue=catalogue, let=let)
    given = {name: span for name, span in resolved.vary.items() if name not in fixed} | given
    if not given:
        raise InputError("nothing varies: give a range, as with --vary r=0:10, or ranges= in Python")
    if len(given) > MOST_PARAMETERS:
        raise InputError(f"prove varies one to four parameters, and {len(given)} have ranges")
    if not isinstance(family, Model | GibbsChain | None):
        family = family_or(load_given, family, [*fixed, *given])
    if resolved.family:
        if family is not None and str(family) != str(resolved.family):
            raise InputError(f"{resolved.id} speaks only of the family {resolved.family}, so give no other")
        family = resolved.family
    model, chosen = model_and_sampler(None if isinstance(family, Family) else family, sampler)
    source = family if isinstance(family, Family) else model
    _require_fitting(resolved, source, given, fixed)
    sides = {
        name: (-math.inf if each.low is None else each.low, math.inf if each.high is None else each.high)
        for name, each in given.items()
    }
    with judging(resolved):
        with precision(FIRST_BITS):
            problem = RangeProblem(resolved, source, chosen, list(given), fixed)
        return _Search(problem, source, sides, fixed).result()


def _require_fitting(
    claim: Claim,
    source: Family | Model | None,
    ranges: Mapping[str, ClosedRange],
    fixed: Mapping[str, object],
) -> None:
    require_checkable(claim)
    if claim.construction:
        raise InputError(f"{claim.id} says that some model exists, so it has no range to be proved over")
    if source is None and claim.models:
        raise InputError(f"this claim needs a model, of type {' or '.join(claim.models)}")
    in_model = source.names if isinstance(source, Family) else ()
    if isinstance(source, Family):
        source.require_values([*ranges, *fixed])
    unknown = [name for name in (*ranges, *fixed.keys() - {"eps"}) if name not in in_model]
    require_known(sorted(unknown), [each.name for each in claim.parameters], in_model)
    for parameter in claim.parameters:
        if (span := ranges.get(parameter.name)) is None:
            continue
        if parameter.kind != "real":
            raise InputError(
                f"{parameter.name} is {parameter.domain}, and only a real number can vary; use sweep"
            )
        is_bounded_below = parameter.above is not None or parameter.least is not None
        if (span.low is None and is_bounded_below) or (span.high is None and parameter.below is not None):
            raise InputError(f"{parameter.name} must be {parameter.domain}, so its range cannot be {span}")
        for end in (span.low, span.high):
            if end is not None:
                parameter.read(end)


class _Search:
    """The bisection. Each round examines every open box, and cuts those that stay open."""

    def __init__(
        self,
        problem: RangeProblem,
        source: Family | Model | None,
        sides: Mapping[str, Side],
        fixed: Mapping[str, object],
    ) -> None:
        self._problem, self._source, self._sides, self._fixed = problem, source, sides, fixed
        self._root = Box(tuple(sides.values()), (1.0,) * len(sides))
        self._is_line = len(sides) == 1
        self._lengths = _lengths(sides, source.names if isinstance(source, Family) else ())
        self._boxes, self._is_finished = 0, False
        self._reason = "what is left is too narrow to cut again, or is too far out"
        self._witness: tuple[Outcome, dict[str, Real]] | None = None
        self._offered: set[tuple[Side, ...]] = set()
        self._algebra_seconds = 0.0
        self._unconfirmed = 0

    def result(self) -> RangeProof:
        stopped: Literal["interrupted", "limit"] | None = None
        try:
            if self._problem.why_out_of_scope:
                self._root.outcome = "out-of-scope"
            else:
                for _ in track(self._bisect(), "Examining boxes"):
                    pass
                self._close_by_algebra(is_last=True)
                self._is_finished = True
                self._look_for_a_witness()
        except KeyboardInterrupt:
            stopped, self._reason = "interrupted", "it was interrupted"
        except LimitError as error:
            if not self._boxes:
                raise
            stopped, self._reason = "limit", str(error)
        regions = self._regions()
        if self._witness is not None and not stopped:
            self._witness = self._shortest_witness(regions) or self._witness
        is_open = any(region.outcome == "undecided" for region in regions)
        return RangeProof(
            claim=self._problem.claim,
            family=self._source if isinstance(self._source, Family) else None,
            model=None if isinstance(self._source, Family) else self._source,
            ranges=self._sides,
            parameters=self._problem.settings,
            sampler=self._problem.subject.sampler,
            regions=regions,
            witness=self._witness and self._witness[0],
            point=self._witness and self._witness[1],
            reason=self._reason if is_open else self._why_out_of_scope(regions),
            stopped=stopped,
            boxes=self._boxes,
        )

    def _why_out_of_scope(self, regions: tuple[Region, ...]) -> str:
        """If the whole range is, the reason that the check gives at one point of it."""
        if self._problem.why_out_of_scope or any(region.outcome != "out-of-scope" for region in regions):
            return self._problem.why_out_of_scope
        point = {name: inner_point(side) for name, side in self._sides.items()}
        found, at = self._check(point), box_text({name: (x, x) for name, x in point.items()})
        return f"at {at}, {found.reason}" if found is not None and found.reason else ""

    def _regions(self) -> tuple[Region, ...]:
        """Closed regions cannot end exactly at the edge of a hypothesis, which would leave no claim proved.

        So if only the last boxes across that edge are open, and the conclusion is true in them, they hold.
        """
        found = {box.outcome for box in self._root.leaves()}
        is_proved = self._is_finished and "holds" in found and not found & {"violated", "undecided"}

        def status(box: Box) -> Status:
            return ("holds" if is_proved else "undecided") if _is_open(box) else cast(Status, box.outcome)

        regions = [
            Region(dict(zip(self._sides, box.sides, strict=True)), status(box)) for box in self._root.leaves()
        ]
        if len({region.outcome for region in regions}) == 1:
            return (Region(dict(self._sides), regions[0].outcome),)
        return merged(regions) if self._is_line else tuple(regions)

    # Boxes

    def _outcome(self, sides: Iterable[Enclosure]) -> str:
        # Overflow is caught where it matters, by the limit on the size of a form.
        with precision(FIRST_BITS), np.errstate(all="ignore"):
            found = BoxValues(self._problem, list(sides)).outcome()
        self._boxes += 1
        return found

    def _bisect(self) -> Iterator[None]:
        """Yield after each box."""
        boxes, open_share, last = [self._root], 1.0, _BOXES_FOR_A_LINE if self._is_line else math.inf
        while boxes:
            for box in boxes:
                if self._boxes >= last:
                    self._reason = f"the boundary was followed for {self._boxes:,} boxes"
                    return
                box.outcome = self._outcome(map(bounds_of, box.sides))
                if box.outcome == "violated" and self._witness is None:
                    self._witness = self._violation_in(box.sides)
                yield
                if self._is_line or _is_open(box):
                    continue
                open_share -= box.share
                if self._witness is not None:
                    last = self._boxes if open_share < _OPEN_SHARE else _BOXES_FOR_A_MAP
                elif open_share < _OPEN_SHARE:  # There may yet be a proof, or a violation in what is left.
                    last = min(last, 2 * self._boxes + _BOXES_FOR_A_MAP // 2)
            boxes = list(filter(_is_open, boxes))
            if len(boxes) > _CROWD or not all(
                bounds_of(side).is_bounded for box in boxes for side in box.sides
            ):
                self._close_by_algebra(is_last=False)
                boxes = [leaf for box in boxes for leaf in box.leaves() if _is_open(leaf)]
            if open_share < _OPEN_SHARE and all(box.outcome == "holds-in-scope" for box in boxes):
                return
            if len(boxes) > _CROWD:
                boxes = self._within_reach(boxes)
            boxes = [half for box in boxes for half in self._halves(box)]

    def _halves(self, box: Box) -> tuple[Box, ...]:
        """Cut the longest side of those that may still be cut."""

        def may_be_cut(axis: int) -> bool:
            bounds = bounds_of(box.sides[axis])
            if not bounds.is_bounded:
                return abs(bounds).lo < _FARTHEST
            width = bounds.hi - bounds.lo
            is_wide = width > _NARROWEST or box.shares[axis] > _NARROWEST
            return is_wide and width * 10**15 > abs(bounds).hi

        axes = list(filter(may_be_cut, range(len(box.sides))))
        if not axes:
            return ()
        halves = box.cut(max(axes, key=lambda axis: box.shares[axis] * self._lengths[axis]))
        for half in halves:
            half.outcome = box.outcome
        return halves

    def _within_reach(self, boxes: list[Box]) -> list[Box]:
        """Leave out each box in which even single points stay open, since no cut would help.

        If a sample shows that there are none, the rest are not probed.
        """

        def is_hopeless(box: Box) -> bool:
            sides = list(map(bounds_of, box.sides))
            if not all(side.is_bounded for side in sides):
                return False
            # Each axis takes another share, so that the probes avoid a diagonal.
            points = (
                [
                    Enclosure.point(side.lo + share ** (axis + 1) * (side.hi - side.lo))
                    for axis, side in enumerate(sides)
                ]
                for share in (*_PROBES, *((Fraction(0), Fraction(1)) if self._is_line else ()))
            )
            return all(self._outcome(point) in ("undecided", "holds-in-scope") for point in points)

        if not any(map(is_hopeless, [*boxes[:: len(boxes) // 12], boxes[-1]])):
            return boxes
        self._reason = "the two sides agree, or are too close for the floats that follow a range"
        return [box for box in boxes if not is_hopeless(box)]

    # Closed forms. They settle tight ends, half-lines, and sides that are too close for floats.

    def _close_by_algebra(self, *, is_last: bool) -> None:
        """Offer them the widest runs of open boxes, or with several parameters the whole range."""
        seconds = _SECONDS_BY_THE_END if is_last else _SECONDS_FOR_ALGEBRA
        if self._algebra_seconds >= seconds:
            return
        if not self._is_line:
            if self._root.sides not in self._offered and (is_last or self._boxes > _BOXES_BEFORE_ALGEBRA):
                leaves = list(self._root.leaves())
                if len({box.outcome for box in leaves if not _is_open(box)}) < 2:
                    self._offer(leaves, self._root.sides, seconds)
            return
        groups = [[], *(list(group) for _, group in groupby(self._root.leaves(), _is_open)), []]
        runs = [
            (run, len({box.outcome for box in (*before[-1:], *after[:1])}) > 1)
            for before, run, after in zip(groups, groups[1:], groups[2:], strict=False)
            if _is_open(run[0])
        ]
        # A run shares its ends with its neighbours, so it has no one outcome if theirs differ.
        runs = [(run, is_a_switch) for run, is_a_switch in runs if not is_a_switch or len(run) > _CROWD / 2]
        runs.sort(key=lambda each: -sum(box.share for box in each[0]))
        for run, is_a_switch in runs[:_MOST_RUNS]:
            if (is_a_switch or not self._offer(run, _span(run), seconds)) and len(run) > _CROWD / 2:
                self._bisect_by_algebra(run, seconds)
        for box in (groups[1][0], groups[-2][-1]):
            if not bounds_of(box.sides[0]).is_bounded and not box.halves:
                self._offer([box], box.sides, seconds)

    def _bisect_by_algebra(self, run: list[Box], seconds: float) -> None:
        """Offer each half of a run, and so on. A part is given up after two halvings that settle nothing."""
        parts = deque([(run, 0)])
        while parts and self._algebra_seconds < seconds:
            run, misses = parts.popleft()
            run = run if len(run) > 1 else list(self._halves(run[0]))
            halves = [run[: len(run) // 2], run[len(run) // 2 :]] if run else []
            left = [half for half in halves if not self._offer(half, _span(half), seconds)]
            misses = misses + 1 if len(left) == 2 else 0
            parts += [(half, misses) for half in left if misses < 2]

    def _offer(self, boxes: list[Box], sides: tuple[Side, ...], seconds: float) -> bool:
        """Whether they decide the claim on the boxes, which make up `sides`."""
        if sides in self._offered or self._algebra_seconds >= seconds or not any(map(_is_open, boxes)):
            return False
        from exactmix.claims.symbolic import decide_on_box

        self._offered.add(sides)
        problem, account = self._problem, budget.Account()
        ends = {
            name: (None if isinstance(low, float) else low, None if isinstance(high, float) else high)
            for name, (low, high) in zip(self._sides, sides, strict=True)
        }
        sampler, values = problem.subject.sampler, problem.settings
        found = decide_on_box(
            problem.claim, self._source, ends, sampler=sampler, values=values, account=account
        )
        self._algebra_seconds += account.spent + _SECONDS_AN_OFFER
        if found is None:
            problem.spend(account.spent)
            return False
        for box in boxes:
            box.outcome = found
        return True

    # Witnesses

    def _check(self, point: Mapping[str, Real]) -> Outcome | None:
        """The ordinary check at a point, or None if there is no model there."""
        source, values = self._source, {**self._fixed, **point}
        with suppress(InputError, UndecidedError, LimitError):
            model = source.at(values) if isinstance(source, Family) else source
            sampler = self._problem.subject.sampler
            return evaluate(self._problem.claim, model, values, sampler=sampler, thorough=True)
        return None

    def _violation_in(self, sides: Iterable[Side]) -> tuple[Outcome, dict[str, Real]] | None:
        """A witness at a short decimal of a box that is violated, unless the check cannot confirm one."""
        if self._unconfirmed >= _MOST_CHECKS:
            return None
        point: dict[str, Real] = {
            name: inner_point(side, Fraction(1, 10)) for name, side in zip(self._sides, sides, strict=True)
        }
        found = self._check(point)
        if found is not None and found.outcome == "violated":
            return found, point
        if found is not None and found.outcome != "undecided":
            raise ArithmeticError(f"a region is violated, but the check at {point} says {found.outcome}")
        self._unconfirmed += 1
        self._reason = "the check at a single point could not confirm a violation"
        return None

    def _shortest_witness(self, regions: Iterable[Region]) -> tuple[Outcome, dict[str, Real]] | None:
        """A witness in the violated region whose point has the fewest digits, if that is a new point."""

        def point(region: Region) -> list[Fraction]:
            return [inner_point(side, Fraction(1, 10)) for side in region.box.values()]

        violated = [region for region in regions if region.outcome == "violated"]
        best = min(violated, key=lambda region: sum(len(repr(float(x))) for x in point(region)), default=None)
        if best is None or (self._witness and point(best) == list(self._witness[1].values())):
            return None
        with suppress(KeyboardInterrupt):
            return self._violation_in(best.box.values())
        return None

    def _look_for_a_witness(self) -> None:
        """If none is known, check a few short decimals where the claim may fail at a single point."""
        regions = sorted(self._regions(), key=lambda region: region.outcome != "violated")
        points: dict[tuple[Real, ...], None] = {}
        for region in regions:
            if self._witness is None and region.outcome == "violated":
                self._witness = self._violation_in(region.box.values())
            elif self._witness is None and region.outcome == "undecided":
                points |= dict.fromkeys(_plain_points(list(region.box.values())))
        for values in sorted(points, key=lambda each: len(str(each)))[:_MOST_CHECKS]:
            point = dict(zip(self._sides, values, strict=True))
            if (found := self._check(point)) is not None and found.outcome == "violated":
                self._witness = found, point
                return


def _lengths(sides: Mapping[str, Side], in_model: Collection[str]) -> list[float]:
    """How long each range counts as. A model's entries share a scale, unless their ranges are far apart."""
    bounds = {name: bounds_of(side) for name, side in sides.items() if name in in_model}
    widths = {name: each.hi - each.lo for name, each in bounds.items() if each.is_bounded}
    return [max(float(widths[name] / max(widths.values())), 0.25) if name in widths else 1 for name in sides]


def _span(run: list[Box]) -> tuple[Side, ...]:
    """The side that some boxes in a row make up. Its ends are exact, as a claim may be tight at log 2."""
    return ((run[0].sides[0][0], run[-1].sides[0][1]),)


def _is_open(box: Box) -> bool:
    return box.outcome in ("undecided", "holds-in-scope")


def _plain_points(sides: list[Side]) -> Iterator[tuple[Real, ...]]:
    """A box's shortest decimal, a simple fraction such as 1/3, and its extreme corners if they are finite."""
    yield (decimals := tuple(inner_point(side, Fraction(1, 1000)) for side in sides))
    simple = tuple(decimal.limit_denominator(1000) for decimal in decimals)
    if all(bounds_of(side).lo <= x <= bounds_of(side).hi for side, x in zip(sides, simple, strict=True)):
        yield simple
    for corner in zip(*sides, strict=True):
        if not any(isinstance(end, float) for end in corner):
            yield cast(tuple[Real, ...], corner)
