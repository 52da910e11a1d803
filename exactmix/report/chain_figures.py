"""Pictures of one chain: its matrix, stationary law and spectrum, why it is slow, and how it converges.

Each `draw_` function draws on the axes that it is given, and returns a caption. Floats only place certified
values on the page, unless the caption says otherwise.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from exactmix import budget
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.parse import floats, threshold, whole
from exactmix.certified.rationals import to_float
from exactmix.certified.tables import Floats, Integers, Mask
from exactmix.claims.catalogue import Curves
from exactmix.claims.subject import Subject
from exactmix.errors import InputError, LimitError, UndefinedError
from exactmix.markov.chain import Chain
from exactmix.models.base import Capability, Model
from exactmix.models.states import UnitStates
from exactmix.report.canvas import (
    AMBER,
    BLUE,
    BOUND_STYLES,
    GREY,
    INK,
    RED,
    draw_enclosures,
    draw_intervals,
    heights,
    label_powers_of_ten,
    short_decimal,
    use_log_scale,
)
from exactmix.report.formatting import counted, printable
from exactmix.samplers.chain import GibbsChain

Namer: TypeAlias = Callable[[int], str]

MOST_PICTURED_STATES = 1024
_MOST_NAMED = 16
_MOST_ANNOTATED = 6
_MOST_EIGENVALUES = 40
_LONGEST_NAME = 18
_MOST_DECADES = 12
_DISCOUNT = 0.9
_DECADES_BELOW_THE_BOTTLENECK = 3
_FEWEST_STEPS = 6
_MOST_STEPS = 40
_SAMPLED_TIMES = 30
_LATEST_TIME = 10**300
_LEVELS = 160


def draw_matrix(ax: Axes, chain: Chain) -> str:
    """Draw the transition matrix as an image, on a log scale if its entries span many decades."""
    chain = small_chain(chain)
    matrix = chain.transition_matrix()
    least, most = max(matrix[matrix > 0].min(), 10.0**-_MOST_DECADES), matrix.max()
    is_spread = most > 1000 * least
    scale = LogNorm(least, most, clip=True) if is_spread else Normalize(0, most)
    image = ax.imshow(np.maximum(matrix, least) if is_spread else matrix, cmap="Blues", norm=scale)
    image.set_interpolation("none" if len(matrix) <= 256 else "auto")
    bar = ax.figure.colorbar(image, ax=ax, label="probability")
    if is_spread:
        label_powers_of_ten(bar.ax.yaxis)
    ax.spines[:].set_visible(True)
    ax.set(xlabel="to state", ylabel="from state")
    _name_ticks(ax, "xy", _state_namer(chain), len(matrix))
    _annotate(ax, matrix, lambda value: scale(max(value, least)) > 0.6)
    return (
        "The probability of each step, rounded to floats"
        + (", on a log scale." if is_spread else ".")
        + _note_on_states(chain)
    )


def draw_laws(ax: Axes, chain: Chain, found: Sequence[Sequence[Enclosure]]) -> str:
    """Draw the stationary law, or that of each closed class.

    The classes have no state in common, so their laws share the axes.
    """
    laws = list(map(heights, found))
    masses = np.sum(laws, axis=0)
    ax.set_ylabel("stationary probability")
    if len(masses) > 4 * _MOST_NAMED and len(laws) == 1:
        # A log scale would show how little is known of the rarest states.
        is_sharp = np.array([mass.has_digits(2) for mass in found[0]])
        ranked = np.sort(masses[(masses > 0) & is_sharp])[::-1]
        ranks = np.unique(np.geomspace(1, len(ranked), 400).round().astype(int))
        ax.plot(ranks, ranked[ranks - 1], color=BLUE, marker="." if len(ranked) == 1 else "")
        use_log_scale(ax, "xy" if ranked[0] > 100 * ranked[-1] else "x")
        ax.set_xlabel("states, from the likeliest down")
        return f"The probabilities of the {len(masses):,} states, in falling order."
    classes = np.argmax(laws, axis=0)
    colours = [(BLUE, AMBER)[which % 2] for which in classes]
    bars = ax.bar(range(len(masses)), masses, color=colours)
    ax.set_xlabel("state")
    _name_ticks(ax, "x", _state_namer(chain), len(masses))
    if len(laws) == 1:
        return "The probability of each state in the long run."
    if len(masses) <= 2 * _MOST_NAMED:
        ax.bar_label(
            bars, [str(which + 1) if mass else "" for which, mass in zip(classes, masses, strict=True)]
        )
    return f"Each of the {len(laws)} closed classes has a law of its own, and the bars of each sum to 1."


def draw_normal_law(ax: Axes, chain: Chain) -> str:
    """Draw the mean and the spread of each unit under a normal stationary law."""
    kernel = cast(GibbsChain, chain).continuous
    law, n = kernel.stationary(digits=3), kernel.model.n
    means = heights(law.mean)
    spreads = 2 * np.sqrt(heights(row[k] for k, row in enumerate(law.covariance)))
    units = np.arange(len(means))
    for part, name, colour, marker in (
        (slice(n), "visible", BLUE, "o"),
        (slice(n, None), "hidden", AMBER, "s"),
    ):
        ax.errorbar(units[part], means[part], spreads[part], fmt=marker, color=colour, label=name)
    _name_ticks(ax, "x", lambda k: f"v{k + 1}" if k < n else f"h{k - n + 1}", len(means))
    ax.set(xlabel="unit", ylabel="mean ± 2 standard deviations", xlim=(-0.6, len(means) - 0.4))
    ax.legend()
    return "The stationary law is normal. Each unit's mean is drawn with two standard deviations either side."


def draw_spectrum(ax: Axes, chain: Chain) -> str:
    """Draw uncertified eigenvalues: by rank if they are real, and otherwise in the complex plane."""
    values, caption = _eigenvalues(chain)
    if np.abs(values.imag).max() > 1e-9:
        turn = np.exp(2j * np.pi * np.linspace(0, 1, 121))
        ax.plot(turn.real, turn.imag, color=GREY, linewidth=0.8)
        ax.plot(values.real, values.imag, "o", color=BLUE)
        ax.set(xlabel="real part (not certified)", ylabel="imaginary part", aspect="equal")
        return f"{caption}, with the unit circle. They are floats, and not certified."
    shown = values.real[:_MOST_EIGENVALUES]
    ranks = np.arange(1, len(shown) + 1)
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.vlines(ranks, 0, shown, color=BLUE, linewidth=1)
    ax.plot(ranks, shown, "o", color=BLUE)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="rank, by modulus", ylabel="eigenvalue (not certified)", xlim=(0.4, len(shown) + 0.6))
    only = f" Only the first {len(shown)} are drawn." if len(shown) < len(values) else ""
    return f"{caption}. They are floats, and not certified.{only}"


def draw_weights(ax: Axes, W: Floats) -> str:
    """Draw a weight matrix as an image."""
    largest = float(np.abs(W).max()) or 1.0
    if largest > 1e300:
        raise LimitError("the weights are past the range of floats")
    image = ax.imshow(W, cmap="RdBu_r", vmin=-largest, vmax=largest, aspect="auto")
    image.set_interpolation("none" if W.size <= 2**16 else "auto")
    ax.figure.colorbar(image, ax=ax, label="weight")
    ax.spines[:].set_visible(True)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    _annotate(ax, W, lambda weight: abs(weight) > 0.6 * largest)
    ax.set(xlabel="hidden unit", ylabel="visible unit")
    return "The matrix W that the norms and the bounds speak of, with units counted from 0."


def _annotate(ax: Axes, matrix: Floats, is_dark: Callable[[float], object]) -> None:
    """Write each entry of a small matrix on its cell."""
    if max(matrix.shape) <= _MOST_ANNOTATED:
        for (row, column), value in np.ndenumerate(matrix):
            colour = "white" if is_dark(float(value)) else INK
            ax.text(column, row, f"{value:.3g}", ha="center", va="center", color=colour, size=9)


def _eigenvalues(chain: Chain) -> tuple[NDArray[np.complex128], str]:
    """Return the eigenvalues to draw, with the words that say what they are."""
    if not chain.is_finite:
        kernel = cast(GibbsChain, chain).continuous
        kernel.rate(digits=3)  # Raises, with the reason, unless the chain is linear and converges.
        rates = np.linalg.svd(floats(kernel.model.W), compute_uv=False) ** 2
        return rates.astype(np.complex128), "The eigenvalues of WᵀW, whose products are those of the chain"
    values = chain.approx_eigenvalues()
    zeros = ", with some zeros left out" if len(values) < chain.size else ""
    return values, f"The eigenvalues of the transition matrix{zeros}"


def small_chain(chain: Chain) -> Chain:
    """Return `chain`, or raise if it has too many states to draw."""
    if not chain.is_finite:
        raise UndefinedError("the state space is continuous, so there is no transition matrix")
    if chain.size > MOST_PICTURED_STATES:
        raise LimitError(
            f"there are {budget.count_text(chain.size)} states, and this picture is limited to "
            f"{MOST_PICTURED_STATES:,}"
        )
    return chain


def model_of(chain: Chain) -> Model:
    """Return the model that a chain runs on. A bare chain is its own model."""
    return chain.model if isinstance(chain, GibbsChain) else cast(Model, chain)


def _unit_states(chain: Chain) -> UnitStates | None:
    """Return the chain's states if they are the values of units, and None if they only have names."""
    return cast(UnitStates, chain.space) if model_of(chain).has(Capability.FACTORS) else None


def _state_namer(chain: Chain) -> Namer:
    """Return the function from a state's index to its label on an axis."""
    units = _unit_states(chain)
    if units is None:
        return lambda index: printable(chain.states[index], _LONGEST_NAME)
    return lambda index: "|".join(units.spelt(chain.states[index]))


def _note_on_states(chain: Chain) -> str:
    """Return the sentence of a caption that explains states of several parts, such as v|h."""
    units = _unit_states(chain)
    if units is None or len(units.parts) < 2:
        return ""
    parts = [name for name, _ in units.parts]
    if chain.size <= _MOST_NAMED:
        return f" A state is written {'|'.join(parts)}."
    return f" States are in the order of ({', '.join(parts)})."


def _name_ticks(ax: Axes, which: str, name: Namer, count: int) -> None:
    """Label each state on the axes named in `which`, such as "xy", if there are few enough."""
    if count > _MOST_NAMED:
        return
    names = [name(index) for index in range(count)]
    for letter in which:
        is_crowded = letter == "x" and count * max(map(len, names)) > 36
        axis = getattr(ax, f"{letter}axis")
        axis.set_ticks(range(count), names, rotation=90 if is_crowded else 0, size=9, parse_math=False)


# Why a chain is slow


def draw_timescales(ax: Axes, times: Sequence[Enclosure]) -> str:
    """Draw the timescales 1/(1 − λ) by rank."""
    if not times:
        raise UndefinedError("the chain has no timescale, as it has one state")
    ranks = range(1, len(times) + 1)
    ends = draw_intervals(ax, ranks, times)
    if not len(ends) or not times[0].lo < 10**300:
        raise LimitError("the timescales are past 1e300, which no axis can show")
    use_log_scale(ax, "y")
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
    """Draw the set `members` of least conductance, against other cuts.

    The states stand in a row, from deep inside the set to deep outside it. Each has a dot at its stationary
    mass, and a curve gives the conductance of the cut between each two neighbours.
    """
    chain = small_chain(chain)
    if members is None:
        raise LimitError("no set of least conductance was found within the limits")
    matrix = chain.transition_matrix()
    masses = heights(chain.stationary(digits=3))
    inside = np.isin(np.arange(len(masses)), members)
    left, right = (_deepest_first(matrix, side, masses) for side in (inside, ~inside))
    order = np.concatenate([left, right[::-1]])
    sorted_masses = masses[order]
    cuts = _conductances(sorted_masses, matrix[np.ix_(order, order)])
    if not (len(left) and len(right) and (least := float(cuts[len(left) - 1])) > 1e-290):
        raise LimitError("the flow through the bottleneck is past the range of floats")
    places, border = np.arange(1, len(order) + 1), len(left) + 0.5
    sides = (slice(len(left)), BLUE, "S"), (slice(len(left), None), AMBER, "the rest")
    for part, colour, name in sides:
        label = f"π of a state of {name}: {sorted_masses[part].sum():.3g} in all"
        ax.plot(
            places[part],
            sorted_masses[part],
            "o",
            color=colour,
            markersize=5 if len(order) < 65 else 3,
            label=label,
        )
        top = part.indices(len(order))[0] + int(sorted_masses[part].argmax())
        ax.annotate(
            _state_namer(chain)(int(order[top])),
            (places[top], sorted_masses[top]),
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
    ax.plot(border, least, "D", color=RED, markersize=6, label=f"Φ(S) ≈ {least:.3g}")
    use_log_scale(ax, "y")
    bottom = max(min(sorted_masses.min(), least) / 3, least / 10**_DECADES_BELOW_THE_BOTTLENECK)
    ax.set(
        ylim=(bottom, bottom**-0.1 * 1.5), xlim=(0.5 - len(order) / 50, len(order) * 1.02 + 0.5), xticks=[]
    )
    ax.set_yticks([tick for tick in ax.get_yticks() if bottom <= tick <= 1])
    ax.set(xlabel="states, from deep in S to deep in the rest", ylabel="probability")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, fontsize=8, columnspacing=1)
    wait = f"{float(f'{1 / least:.3g}'):,.9g}"
    rarer = " Rarer states lie below the axes." if sorted_masses.min() < bottom else ""
    return (
        f"The set S of least conductance found has {counted(len(members), 'state')}. Each dot is a state. "
        "Those that cross soonest stand nearest the dotted line, and each side's likeliest is named. The "
        "curve is the chance of leaving the lighter side in one step, for a cut at each place: the lower it "
        f"runs, the longer the chain waits. It leaves S about once in {wait} steps. These are floats."
        f"{rarer}{_note_on_states(chain)}"
    )


def _deepest_first(matrix: Floats, side: Mask, masses: Floats) -> Integers:
    """Return the recurrent states of one side of a cut, with those that are slowest to leave it first.

    They are sorted by E[γ^(T − 1)], where T is the time of leaving and γ is the discount.
    """
    states = np.flatnonzero(side & (masses > 0))
    within, leaving = matrix[np.ix_(states, states)], matrix[np.ix_(states, ~side)].sum(axis=1)
    soon = np.linalg.solve(np.eye(len(states)) - _DISCOUNT * within, leaving)
    # States that differ only by rounding go by their mass.
    return states[np.lexsort((-masses[states], np.log(np.maximum(soon, 1e-300)).round(6)))]


def _conductances(masses: Floats, matrix: Floats) -> Floats:
    """Return the conductance of the cut after each state but the last.

    Nothing is subtracted, so tiny flows keep their digits.
    """
    onwards = np.cumsum((masses[:, None] * matrix)[:, ::-1], axis=1)[:, ::-1]
    flows = np.cumsum(onwards, axis=0).diagonal(1)
    found: Floats = flows / np.minimum(np.cumsum(masses)[:-1], np.cumsum(masses[::-1])[::-1][1:])
    return found


# The distance to the stationary law against time


def mixing_scale(chain: Chain, eps: object, start: object) -> int:
    """Return the time that sets the scale of a plot of d(t), which is τ(eps) where that exists."""
    if not chain.is_finite:
        return chain.mixing_time(eps, start).lo
    try:
        return int(chain.mixing_time(eps).lo)
    except UndefinedError:
        return _FEWEST_STEPS  # A periodic chain has distances all the same.


def times_for(scale: int) -> list[int]:
    """Return the times to plot: every step up to three times `scale`, or else times spread in log t."""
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
    """Draw d(t) at `times`, with the level `eps` and the catalogue's bounds `curves`."""
    level = None if eps is None else float(threshold(eps))
    at = sorted({whole(time, "a time") for time in times})
    if not at:
        raise InputError("times is empty, so there is nothing to draw")
    _require_in_range(at[-1])
    distances = [chain.distance(time, start, digits=3) for time in at]
    places, middles = list(map(float, at)), [to_float(distance.midpoint()) for distance in distances]
    is_stepwise = at[-1] - at[0] == len(at) - 1
    label = "d(t), from the worst start" if start is None else "distance from the start"
    drawstyle = "steps-post" if is_stepwise else "default"
    draw_enclosures(
        ax, places, distances, label=label, drawstyle=drawstyle, markersize=4 if len(at) < 20 else 2.5
    )

    lowest = min(middles) / 3
    if is_logarithmic := is_stepwise and not linear and 1e-300 < lowest < 0.01:
        use_log_scale(ax, "y")
    if at[0] > 0 and at[-1] > _MOST_STEPS * at[0]:
        use_log_scale(ax, "x")
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlim=ax.get_xlim(), ylim=(lowest, 1.6) if is_logarithmic else (-0.02, 1.04))
    ax.set(xlabel="steps t", ylabel="total variation distance")
    if level is not None:
        ax.axhline(level, color=GREY, linewidth=0.8, label=f"ε = {level:.3g}")

    caption = "The first t at which the distance is below ε is τ(ε)." if start is None and level else ""
    model = model_of(chain)
    if curves and not model.has(Capability.TRANSITIONS):  # The catalogue bounds samplers, not bare chains.
        if draw_bounds(ax, curves, Subject(model, chain=chain), start, at, drawstyle):
            caption += " Each bound claims that the black curve stays below it and to its left."
            caption += " Bounds that do not apply, or lie outside the axes, are left out."
        else:
            caption += " No upper bound of the catalogue comes into view for this model."
    if not all(distance.has_digits(2) for distance in distances):
        caption += " Where only a bracket is proved, the distance lies in the grey band."
    ax.legend(labelcolor=INK)
    return caption.strip()


def _require_in_range(time: int) -> None:
    if time > _LATEST_TIME:
        raise LimitError("the times are past 1e300, which no axis can show")


def draw_bounds(
    ax: Axes, curves: Curves, subject: Subject, start: object, times: Sequence[int], drawstyle: str
) -> bool:
    """Draw the catalogue's bounds that fall within the axes, and return whether there are any."""
    is_logarithmic = ax.get_yscale() == "log"
    grid = (
        np.geomspace(ax.get_ylim()[0], 0.999, _LEVELS)
        if is_logarithmic
        else np.linspace(0.002, 0.999, _LEVELS)
    )
    before = len(ax.lines)
    for curve in curves(subject, start, times, list(map(short_decimal, grid))):
        if any(
            time <= times[-1] and level < 1 for time, level in zip(curve.times, curve.distances, strict=True)
        ):
            steps = drawstyle if curve.times == times else "default"
            style = BOUND_STYLES.get(curve.kind, BOUND_STYLES["sharper"])
            ax.plot(curve.times, curve.distances, label=curve.label, drawstyle=steps, **style)
    return len(ax.lines) > before
