"""The distance to the stationary law against time."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from exactmix.certified.parse import threshold, whole
from exactmix.certified.rationals import to_float
from exactmix.claims.presentation import Curves
from exactmix.claims.subject import Subject
from exactmix.errors import InputError, LimitError, UndefinedError
from exactmix.markov.chain import Chain
from exactmix.report.figures.bounds import draw_bounds
from exactmix.report.figures.canvas import GREY, INK, enclosures, logarithmic
from exactmix.samplers.chain import GibbsChain

_FEWEST_STEPS = 6
_MOST_STEPS = 40
_SAMPLED_TIMES = 30
_LATEST = 10**300


def mixing_scale(chain: Chain, eps: object, start: object) -> int:
    """The time that a picture should be built around."""
    if not chain.is_finite:
        return chain.mixing_time(eps, start).lo
    try:
        return int(chain.mixing_time(eps).lo)
    except UndefinedError:
        return _FEWEST_STEPS  # A periodic chain has distances all the same.


def times_for(scale: int) -> list[int]:
    """Every step up to three times the scale or, where that is too many, times evenly spread in log t."""
    last = max(3 * scale, _FEWEST_STEPS)
    if last <= _MOST_STEPS:
        return list(range(last + 1))
    _require_in_range(last)
    ending = [scale * share // 4 for share in (2, 3, 4, 6, 8, 12)]
    return sorted({*map(round, np.geomspace(1, float(scale // 3), _SAMPLED_TIMES - len(ending))), *ending})


def draw_distance(
    ax: Axes,
    chain: Chain,
    times: Iterable[int],
    *,
    eps: object,
    start: object = None,
    curves: Curves | None,
    linear: bool = False,
) -> str:
    level = None if eps is None else float(threshold(eps))
    at = sorted({whole(time, "a time") for time in times})
    if not at:
        raise InputError("times is empty, so there is nothing to draw")
    _require_in_range(at[-1])
    distances = [chain.distance(time, start, digits=3) for time in at]
    places, heights = list(map(float, at)), [to_float(distance.midpoint()) for distance in distances]
    is_stepwise = at[-1] - at[0] == len(at) - 1
    label = "d(t), from the worst start" if start is None else "distance from the start"
    drawstyle = "steps-post" if is_stepwise else "default"
    enclosures(ax, places, distances, label=label, drawstyle=drawstyle, markersize=4 if len(at) < 20 else 2.5)

    lowest = min(heights) / 3
    if is_logarithmic := is_stepwise and not linear and 1e-300 < lowest < 0.01:
        logarithmic(ax, "y")
    if at[0] > 0 and at[-1] > _MOST_STEPS * at[0]:
        logarithmic(ax, "x")
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlim=ax.get_xlim(), ylim=(lowest, 1.6) if is_logarithmic else (-0.02, 1.04))
    ax.set(xlabel="steps t", ylabel="total variation distance")
    if level is not None:
        ax.axhline(level, color=GREY, linewidth=0.8, label=f"ε = {level:.3g}")

    caption = "The first t at which the distance is below ε is τ(ε)." if start is None and level else ""
    if curves and isinstance(chain, GibbsChain):
        if draw_bounds(ax, curves, Subject(chain.model, chain=chain), start, at, drawstyle):
            caption += " Each bound claims that the black curve stays below it and to its left."
            caption += " Bounds that do not apply, or lie outside the axes, are left out."
        else:
            caption += " No upper bound of the catalogue comes into view for this model."
    if not all(distance.has_digits(2) for distance in distances):
        caption += " Where only a bracket is proved, the distance lies in the grey band."
    ax.legend(labelcolor=INK)
    return caption.strip()


def _require_in_range(time: int) -> None:
    if time > _LATEST:
        raise LimitError("the times are past 1e300, which no axis can show")
