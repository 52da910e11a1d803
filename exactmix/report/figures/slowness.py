"""Pictures of why a chain is slow: its timescales, and its bottleneck."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from exactmix.certified.enclosure import Enclosure
from exactmix.certified.tables import Floats, Integers, Mask
from exactmix.errors import LimitError, UndefinedError
from exactmix.markov.chain import Chain
from exactmix.report.figures import canvas
from exactmix.report.figures.canvas import AMBER, BLUE, GREY, RED, logarithmic, spans
from exactmix.report.figures.states import namer, naming, small_chain
from exactmix.report.values import counted

_DISCOUNT = 0.9
_DECADES_UNDER_THE_NECK = 3


def draw_timescales(ax: Axes, times: Sequence[Enclosure]) -> str:
    if not times:
        raise UndefinedError("the chain has no timescale, as it has one state")
    ranks = range(1, len(times) + 1)
    ends = spans(ax, ranks, times)
    if not len(ends) or not times[0].lo < 10**300:
        raise LimitError("the timescales are past 1e300, which no axis can show")
    logarithmic(ax, "y")
    ax.set(xlabel="rank, from the slowest", ylabel="1/(1 − λ), in steps", xticks=ranks)
    ax.set(xlim=(0.5, len(times) + 0.5), ylim=(min(ends.min(), 1) / 1.3, max(3 * ends.max(), 12)))
    ax.grid(axis="y", alpha=0.3)
    caption = (
        "How long each of the slowest patterns takes to fade. A fall after rank k points to k + 1 modes."
    )
    if any(time.is_bounded and not time.has_digits(2) for time in times):
        caption += " A bar is a proved bracket."
    return caption + ("" if all(time.is_bounded for time in times) else " A triangle is a lower bound.")


def draw_bottleneck(ax: Axes, chain: Chain, members: Sequence[int] | None) -> str:
    """The states in a row, from deep inside the set to deep outside it, and how hard each cut is to cross."""
    chain = small_chain(chain)
    if members is None:
        raise LimitError("no set of least conductance was found within the limits")
    matrix = chain.transition_matrix()
    masses = canvas.heights(chain.stationary(digits=3))
    inside = np.isin(np.arange(len(masses)), members)
    left, right = (_deepest_first(matrix, side, masses) for side in (inside, ~inside))
    order = np.concatenate([left, right[::-1]])
    heights = masses[order]
    cuts = _conductances(heights, matrix[np.ix_(order, order)])
    if not (len(left) and len(right) and (neck := float(cuts[len(left) - 1])) > 1e-290):
        raise LimitError("the flow through the bottleneck is past the range of floats")
    places, border = np.arange(1, len(order) + 1), len(left) + 0.5
    sides = (slice(len(left)), BLUE, "S"), (slice(len(left), None), AMBER, "the rest")
    for part, colour, name in sides:
        label = f"π of a state of {name}: {heights[part].sum():.3g} in all"
        ax.plot(
            places[part],
            heights[part],
            "o",
            color=colour,
            markersize=5 if len(order) < 65 else 3,
            label=label,
        )
        top = part.indices(len(order))[0] + int(heights[part].argmax())
        ax.annotate(
            namer(chain)(int(order[top])),
            (places[top], heights[top]),
            xytext=(0, 6),
            textcoords="offset points",
            ha="left" if top < len(order) / 4 else "right" if top > 3 * len(order) / 4 else "center",
            color=colour,
            size=9,
            bbox={"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 0.5},
            parse_math=False,
        )
    ax.plot(places[:-1] + 0.5, cuts, color=GREY, linewidth=1, zorder=1, label="Φ of the cut here")
    ax.axvline(border, color=GREY, linewidth=0.8, linestyle=":")
    ax.plot(border, neck, "D", color=RED, markersize=6, label=f"Φ(S) ≈ {neck:.3g}")
    logarithmic(ax, "y")
    floor = max(min(heights.min(), neck) / 3, neck / 10**_DECADES_UNDER_THE_NECK)
    ax.set(ylim=(floor, floor**-0.1 * 1.5), xlim=(0.5 - len(order) / 50, len(order) * 1.02 + 0.5), xticks=[])
    ax.set_yticks([tick for tick in ax.get_yticks() if floor <= tick <= 1])
    ax.set(xlabel="states, from deep in S to deep in the rest", ylabel="probability")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, fontsize=8, columnspacing=1)
    wait = f"{float(f'{1 / neck:.3g}'):,.9g}"
    rarer = " Rarer states lie below the axes." if heights.min() < floor else ""
    return (
        f"The set S of least conductance found has {counted(len(members), 'state')}. Each dot is a state. "
        "Those that cross soonest stand nearest the dotted line, and each side's likeliest is named. The "
        "curve is the chance of leaving the lighter side in one step, for a cut at each place: the lower it "
        f"runs, the longer the chain waits. It leaves S about once in {wait} steps. These are floats."
        f"{rarer}{naming(chain)}"
    )


def _deepest_first(matrix: Floats, side: Mask, masses: Floats) -> Integers:
    """The recurrent states of a side, by the discounted chance of leaving it."""
    states = np.flatnonzero(side & (masses > 0))
    within, leaving = matrix[np.ix_(states, states)], matrix[np.ix_(states, ~side)].sum(axis=1)
    soon = np.linalg.solve(np.eye(len(states)) - _DISCOUNT * within, leaving)
    # States that differ only by rounding go by their mass.
    return states[np.lexsort((-masses[states], np.log(np.maximum(soon, 1e-300)).round(6)))]


def _conductances(masses: Floats, matrix: Floats) -> Floats:
    """For the cut after each state but the last. Nothing is subtracted, so tiny flows keep their digits."""
    onwards = np.cumsum((masses[:, None] * matrix)[:, ::-1], axis=1)[:, ::-1]
    flows = np.cumsum(onwards, axis=0).diagonal(1)
    found: Floats = flows / np.minimum(np.cumsum(masses)[:-1], np.cumsum(masses[::-1])[::-1][1:])
    return found
