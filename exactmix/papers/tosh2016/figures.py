"""The report's figures. Each function draws one and returns its caption."""

import math
from fractions import Fraction

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from exactmix.certified.tables import Floats
from exactmix.claims.catalogue import Figure
from exactmix.claims.comparing import measure
from exactmix.claims.subject import Subject
from exactmix.models.gaussian import GaussianRBM
from exactmix.models.rbm import RBM
from exactmix.papers.tosh2016.contents import Contents
from exactmix.papers.tosh2016.corollary_05 import COROLLARY_5
from exactmix.papers.tosh2016.curves import bound_of, curves, value_of
from exactmix.papers.tosh2016.families import theorem_15_rbm
from exactmix.papers.tosh2016.lemma_20 import LEMMA_20B, least_moment, moment
from exactmix.report.canvas import BOUND_STYLES, GREY, INK, MARKERS, RED, short_decimal, use_log_scale
from exactmix.report.chain_figures import draw_distance
from exactmix.report.formatting import nested
from exactmix.samplers.chain import GibbsChain, chain_of

_WEAK_WEIGHTS = [["0.1"]]
_LEAST_LEVEL = 1e-8
_MARGIN = 6
_PALE_RED = "#f9ddd7"
_WEIGHT, _START = "1/2", 10**6
_MOMENT_BOUNDS = {
    "lemma-20b": "as printed",
    "lemma-20b/repaired": "repaired",
    "lemma-20b/sharper-s6": "sharper",
}
_SMALL_GAPS = [Fraction(k, 100_000) for k in (1, 5, 10, 15, 20, 25)]


def distance_under_bounds(ax: Axes) -> str:
    """Draw d(t) of a weak RBM with the bounds of Corollary 5, its repair and our sharper form."""
    chain = GibbsChain(RBM(_WEAK_WEIGHTS))
    draw_distance(ax, chain, range(6), eps=None, curves=curves)
    ax.legend(loc="lower left")
    return (
        f"The RBM with W = {nested(_WEAK_WEIGHTS)} and no biases. Held level between steps, d(t) is also "
        "the graph of τ(ε), so each bound claims that the black curve stays below it and to its left. The "
        "printed bound cuts the first corners. The repair clears them all, and the sharper bound has the "
        "true slope."
    )


def failure_region(ax: Axes) -> str:
    """Shade the pairs (w, ε) at which Corollary 5 fails for a 1 × 1 RBM."""
    weights = [short_decimal(weight) for weight in np.geomspace(0.01, 1.99, 70)]
    subjects = [Subject(RBM([[weight]])) for weight in weights]
    # The bound is affine in log ε, so two of its values say at which ε it equals any number of steps.
    tenth, hundredth = (
        np.array([bound_of(COROLLARY_5, subject, eps=Fraction(1, scale)) for subject in subjects])
        for scale in (10, 100)
    )
    abscissas = np.array(weights, dtype=float)

    def distances(t: int) -> Floats:
        return np.array([float(subject.chain.distance(t, digits=3)) for subject in subjects])

    steps, before = 0, distances(0)
    while before.max() > _LEAST_LEVEL:
        steps += 1
        after = distances(steps)
        lower = np.maximum(after, 10 ** (-1 - (steps - tenth) / (hundredth - tenth)))
        _band(ax, abscissas, lower, before, f"τ = {steps}")
        before = after
    witness = COROLLARY_5.counterexamples[0]
    point = (
        float(Subject(witness.model).model_as(RBM).W[0, 0]),
        float(Fraction(str(witness.parameters["eps"]))),
    )
    ax.plot(*point, "*", color=INK, markersize=10)
    ax.annotate("a witness", point, (4, -14), textcoords="offset points", size=9)
    ax.text(0.98, 0.03, "the bound\nholds", ha="right", size=9, color=GREY, transform=ax.transAxes)
    use_log_scale(ax, "xy")
    ax.set(xlim=(0.01, 2), ylim=(_LEAST_LEVEL, 1), xlabel="weight w", ylabel="target distance ε")
    ax.set_xticks([0.01, 0.1, 1, 2])
    return (
        "One visible and one hidden unit, joined by w, with no biases. In each shaded band τ(ε) has the "
        "value shown, and the printed bound is less. Elsewhere the bound holds. By the repair, it is never "
        "short by as much as two steps."
    )


def _band(ax: Axes, abscissas: Floats, lower: Floats, upper: Floats, name: str) -> None:
    """Shade where lower < upper, and name the band where it is tallest, or else at its tip."""
    ax.fill_between(
        abscissas, lower, upper, list(lower < upper), interpolate=True, fc=_PALE_RED, ec=RED, lw=0.8
    )
    bottom = np.maximum(lower, _LEAST_LEVEL)
    place = _MARGIN + np.argmax((upper / bottom)[_MARGIN:])
    if upper[place] > 30 * bottom[place]:
        ax.text(
            abscissas[place], math.sqrt(bottom[place] * upper[place]), name, ha="center", va="center", size=9
        )
    elif len(inside := np.flatnonzero(bottom < upper)):
        ax.text(1.15 * abscissas[inside[-1]], upper[inside[-1]], name, va="center", size=9)


def threshold(ax: Axes) -> str:
    """Draw the mixing time of Theorem 15's matrix against the product of its norms."""
    sizes, roots = (4, 16, 40, 80, 160), [short_decimal(math.sqrt(P), 3) for P in range(1, 26)]
    couplings = [float(root * root) for root in roots]
    for size, marker, colour in zip(sizes, MARKERS, _shades(len(sizes)), strict=True):
        times = [GibbsChain(theorem_15_rbm(size, size, r=root / size)).mixing_time().lo for root in roots]
        ax.plot(couplings, times, marker=marker, markersize=3, color=colour, label=f"n = m = {size}")
    use_log_scale(ax, "y")
    for place, name, kind in (
        (4, "the paper's\nthreshold", "printed"),
        (16, "the sharp\nthreshold", "sharper"),
    ):
        ax.axvline(place, **BOUND_STYLES[kind])
        ax.text(place + 0.3, 0.99, name, va="top", size=9, transform=ax.get_xaxis_transform())
    ax.set(xlabel="P = ‖W‖₁‖Wᵀ‖₁", ylabel="mixing time τ(¼)", xticks=[0, 4, 9, 16, 25])
    ax.legend(loc="center", bbox_to_anchor=(0.41, 0.52), reverse=True)
    return (
        "Theorem 15's pattern of signs, with weights ±√P/n. Corollary 5 promises fast mixing below P = 4, "
        "but nothing changes there. Past 16 the time grows exponentially with n, and at P = "
        f"{couplings[-1]:g} and n = {sizes[-1]} it is {times[-1]:,} steps."
    )


def slow_construction(ax: Axes) -> str:
    """Draw the mixing time of Theorem 15's RBM against the time T that it is built to need."""
    sizes = (2, 4, 8)
    for size, marker, colour in zip(sizes, MARKERS, _shades(len(sizes)), strict=False):
        edge = Fraction(1, 8 * size)
        targets = [edge, *(T for T in map(short_decimal, np.geomspace(0.01, 100, 17)) if edge < T)]
        times = [GibbsChain(theorem_15_rbm(size, size, T=T)).mixing_time().lo for T in targets]
        ax.plot(list(map(float, targets)), times, marker=marker, color=colour, label=f"n = m = {size}")
    ax.plot([0.01, 100], [0.01, 100], label="τ = T, the claim", **BOUND_STYLES["printed"])
    ax.axvspan(0.01, 1 / 16, color=GREY, alpha=0.12, lw=0)
    use_log_scale(ax, "xy")
    ax.yaxis.set_minor_locator(NullLocator())
    ax.set(xlabel="target time T", ylabel="mixing time τ(¼)", xlim=(0.01, 120))
    ax.legend(loc="upper left", bbox_to_anchor=(0.2, 1))
    return (
        "The paper's construction meets its target with room to spare. Each curve starts at T = 1/(4(n + "
        "m)). Below that, shaded for n = m = 2, the theorem caps the weights at a negative number, which "
        "is its only fault."
    )


def _shades(count: int) -> list[tuple[float, float, float, float]]:
    return [colormaps["Blues"](share) for share in np.linspace(0.45, 1, count)]


def gaussian_distance(ax: Axes) -> str:
    """Draw the distance of a Gaussian chain with the bounds of Corollary 13 and S5."""
    chain = chain_of(GaussianRBM([[_WEIGHT]]))
    draw_distance(ax, chain, range(41), eps=None, start=[_START], curves=curves, linear=True)
    ax.legend(loc="upper right")
    return (
        f"One Gaussian unit in each layer, with weight {_WEIGHT} and unit variances, started at v = "
        f"{_START:,}. Each bound claims that the black curve stays below it and to its left. The printed "
        "one is too early for large targets δ and safe for small ones. The sharper one, S5, follows the "
        "true fall."
    )


def coupling_moment(ax: Axes) -> str:
    """Draw both sides of Lemma 20(b) against the distance between the means."""
    subject = Subject()
    gaps = [short_decimal(gap) for gap in np.linspace(0.02, 3, 75)]
    abscissas = list(map(float, gaps))
    own = np.array([value_of(moment, subject, **_shifted(gap)) for gap in gaps])
    printed = np.array([bound_of(LEMMA_20B, subject, **_shifted(gap)) for gap in gaps])
    crossing = np.interp(0, printed - own, abscissas)
    needed = [gap for gap in gaps if gap < crossing]
    best = [float(measure(least_moment, subject, _shifted(gap), 3).hi) for gap in needed]
    ax.plot(abscissas, own, color=INK, label="the paper's coupling")
    ax.plot(abscissas[: len(best)], best, color=GREY, linewidth=1, label="a layered coupling")
    for name, label in _MOMENT_BOUNDS.items():
        claim = Contents()[name]
        bounds = [bound_of(claim, subject, **_shifted(gap)) for gap in gaps]
        ax.plot(abscissas, bounds, label=f"bound, {label}", **BOUND_STYLES[claim.kind])
    ax.set(xlabel="distance D between the means, over σ", ylabel="E[(X − Y)² | X ≠ Y] / σ²")
    ax.set(xlim=(0, 3), ylim=(2, 24), yticks=range(4, 25, 4))
    ax.legend(loc="upper left")
    _near_zero(ax.inset_axes((0.76, 0.09, 0.23, 0.24)), subject)
    return (
        f"The paper's own coupling exceeds the printed bound for D below about {crossing:.2f}, but another "
        "coupling meets it over most of that range. What refutes the statement itself lies very near D = 0 "
        "(inset), where a certificate keeps every admissible coupling on or above the dots."
    )


def _near_zero(ax: Axes, subject: Subject) -> None:
    """Draw the inset in which the dual certificate exceeds the printed bound."""
    abscissas = list(map(float, _SMALL_GAPS))
    lower_bounds = [float(measure(least_moment, subject, _shifted(gap)).lo) for gap in _SMALL_GAPS]
    bounds = [bound_of(LEMMA_20B, subject, **_shifted(gap)) for gap in _SMALL_GAPS]
    ax.plot(abscissas, lower_bounds, "o", color=INK, markersize=3)
    ax.plot(abscissas, bounds, **BOUND_STYLES["printed"])
    ax.set_xticks([0, 2e-4], ["0", "0.0002"], size=8)
    ax.set_yticks([4, 4.0004], ["4", "4.0004"], size=8)


def _shifted(gap: Fraction) -> dict[str, Fraction]:
    return {"mu_x": gap, "mu_y": Fraction(0), "sd": Fraction(1)}


FIGURES = (
    Figure("distance", "The distance under three bounds", distance_under_bounds, ("corollary-5",)),
    Figure("corollary-5-region", "Where Corollary 5 fails", failure_region, ("corollary-5",)),
    Figure("threshold", "The threshold is 16", threshold, ("corollary-5", "theorem-15")),
    Figure("theorem-15", "Theorem 15's construction", slow_construction, ("theorem-15",)),
    Figure(
        "gaussian", "A Gaussian sampler and its bounds", gaussian_distance, ("theorem-11", "corollary-13a")
    ),
    Figure("lemma-20b", "The two sides of Lemma 20(b)", coupling_moment, ("lemma-20b",)),
)
