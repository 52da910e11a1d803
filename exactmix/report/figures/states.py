"""Pictures of a chain's states: its matrix, its stationary law, its spectrum and its bottleneck."""

from collections.abc import Callable, Sequence
from typing import TypeAlias, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from exactmix import budget
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.parse import floats
from exactmix.certified.tables import Floats
from exactmix.errors import LimitError, UndefinedError
from exactmix.markov.chain import Chain
from exactmix.models.chain import MarkovChain
from exactmix.report.figures.canvas import AMBER, BLUE, GREY, INK, heights, logarithmic, plain_powers
from exactmix.report.values import printable
from exactmix.samplers.chain import GibbsChain

Namer: TypeAlias = Callable[[int], str]

MOST_PICTURED_STATES = 1024
_MOST_NAMED = 16
_MOST_ANNOTATED = 6
_MOST_EIGENVALUES = 40
_LONGEST_NAME = 18
_MOST_DECADES = 12


def draw_matrix(ax: Axes, chain: Chain) -> str:
    chain = small_chain(chain)
    matrix = chain.transition_matrix()
    least, most = max(matrix[matrix > 0].min(), 10.0**-_MOST_DECADES), matrix.max()
    is_spread = most > 1000 * least
    scale = LogNorm(least, most, clip=True) if is_spread else Normalize(0, most)
    image = ax.imshow(np.maximum(matrix, least) if is_spread else matrix, cmap="Blues", norm=scale)
    image.set_interpolation("none" if len(matrix) <= 256 else "auto")
    bar = ax.figure.colorbar(image, ax=ax, label="probability")
    if is_spread:
        plain_powers(bar.ax.yaxis)
    ax.spines[:].set_visible(True)
    ax.set(xlabel="to state", ylabel="from state")
    _name_ticks(ax, "xy", namer(chain), len(matrix))
    _annotate(ax, matrix, lambda value: scale(max(value, least)) > 0.6)
    return (
        "The probability of each step, rounded to floats"
        + (", on a log scale." if is_spread else ".")
        + naming(chain)
    )


def draw_laws(ax: Axes, chain: Chain, found: Sequence[Sequence[Enclosure]]) -> str:
    """One law, or one for each closed class. Those have no state in common, so they share the axes."""
    laws = list(map(heights, found))
    masses = np.sum(laws, axis=0)
    ax.set_ylabel("stationary probability")
    if len(masses) > 4 * _MOST_NAMED and len(laws) == 1:
        # A log scale would show how little is known of the rarest states.
        is_sharp = np.array([mass.has_digits(2) for mass in found[0]])
        ranked = np.sort(masses[(masses > 0) & is_sharp])[::-1]
        ranks = np.unique(np.geomspace(1, len(ranked), 400).round().astype(int))
        ax.plot(ranks, ranked[ranks - 1], color=BLUE, marker="." if len(ranked) == 1 else "")
        logarithmic(ax, "xy" if ranked[0] > 100 * ranked[-1] else "x")
        ax.set_xlabel("states, from the likeliest down")
        return f"The probabilities of the {len(masses):,} states, in falling order."
    owners = np.argmax(laws, axis=0)
    colours = [(BLUE, AMBER)[owner % 2] for owner in owners]
    bars = ax.bar(range(len(masses)), masses, color=colours)
    ax.set_xlabel("state")
    _name_ticks(ax, "x", namer(chain), len(masses))
    if len(laws) == 1:
        return "The probability of each state in the long run."
    if len(masses) <= 2 * _MOST_NAMED:
        ax.bar_label(
            bars, [str(owner + 1) if mass else "" for owner, mass in zip(owners, masses, strict=True)]
        )
    return f"Each of the {len(laws)} closed classes has a law of its own, and the bars of each sum to 1."


def draw_normal_law(ax: Axes, chain: Chain) -> str:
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
    if max(matrix.shape) <= _MOST_ANNOTATED:
        for (row, column), value in np.ndenumerate(matrix):
            colour = "white" if is_dark(float(value)) else INK
            ax.text(column, row, f"{value:.3g}", ha="center", va="center", color=colour, size=9)


def _eigenvalues(chain: Chain) -> tuple[NDArray[np.complex128], str]:
    if not chain.is_finite:
        kernel = cast(GibbsChain, chain).continuous
        kernel.rate(digits=3)  # Raises, with the reason, unless the chain is linear and converges.
        rates = np.linalg.svd(floats(kernel.model.W), compute_uv=False) ** 2
        return rates.astype(np.complex128), "The eigenvalues of WᵀW, whose products are those of the chain"
    if isinstance(chain, MarkovChain):
        budget.require(f"the spectrum of {chain.size:,} states", seconds=2e-9 * chain.size**3)
    values = chain.approx_eigenvalues()
    zeros = ", with some zeros left out" if len(values) < chain.size else ""
    return values, f"The eigenvalues of the transition matrix{zeros}"


def small_chain(chain: Chain) -> Chain:
    """`chain`, if it has few enough states to picture."""
    if not chain.is_finite:
        raise UndefinedError("the state space is continuous, so there is no transition matrix")
    if chain.size > MOST_PICTURED_STATES:
        raise LimitError(
            f"there are {budget.count_text(chain.size)} states, and this picture is limited to "
            f"{MOST_PICTURED_STATES:,}"
        )
    return chain


def namer(chain: Chain) -> Namer:
    def name(index: int) -> str:
        state = chain.states[index]
        if not isinstance(chain, GibbsChain):
            return printable(state, _LONGEST_NAME)
        return "|".join(chain.space.spelt(state))

    return name


def naming(chain: Chain) -> str:
    parts = [name for name, _ in chain.space.parts] if isinstance(chain, GibbsChain) else []
    if len(parts) < 2:
        return ""
    if chain.size <= _MOST_NAMED:
        return f" A state is written {'|'.join(parts)}."
    return f" States are in the order of ({', '.join(parts)})."


def _name_ticks(ax: Axes, which: str, name: Namer, count: int) -> None:
    if count > _MOST_NAMED:
        return
    names = [name(index) for index in range(count)]
    for letter in which:
        is_crowded = letter == "x" and count * max(map(len, names)) > 36
        axis = getattr(ax, f"{letter}axis")
        axis.set_ticks(range(count), names, rotation=90 * is_crowded, size=9, parse_math=False)
