"""What all figures share: their style, ways to draw enclosures, and SVG that is the same on every run."""

import io
import math
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from exactmix.certified.enclosure import Enclosure
from exactmix.certified.rationals import to_float
from exactmix.certified.tables import Floats
from exactmix.errors import UndecidedError

INK, GREY, RED, BLUE, GREEN, AMBER = "#1c2128", "#6b7480", "#c23b22", "#1768b0", "#1b7a4a", "#a86a00"
# Each kind of bound has its own dashes too, so that no colour is needed to tell them apart.
BOUND_STYLES: dict[str, dict[str, Any]] = {
    "printed": {"color": RED, "linestyle": "--"},
    "repair": {"color": BLUE, "linestyle": "-."},
    "sharper": {"color": GREEN, "linestyle": ":", "linewidth": 2.0},
}
MARKERS = "os^Dv"

_STYLE = {
    "svg.hashsalt": "exactmix",
    "svg.fonttype": "none",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "legend.fontsize": 9,
    "legend.edgecolor": "none",
    "legend.framealpha": 0.9,
    "lines.linewidth": 1.5,
    "lines.markersize": 4,
}
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(frozen=True)
class Picture:
    """A finished figure. `name` is that of its file, and a `wide` one takes a whole row of the page."""

    name: str
    title: str
    caption: str
    svg: str
    wide: bool = False
    table: Sequence[Sequence[str]] = ()
    """The values drawn, under a row of headings."""


def picture(
    name: str, title: str, draw: Callable[[Axes], str], *, size: tuple[float, float] = (5.2, 3.9)
) -> Picture:
    """Call `draw` on new axes, and return the figure as SVG with the caption that `draw` returns."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # Text stays text in the SVG, so the browser finds the glyphs that matplotlib's font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        warnings.filterwarnings("ignore", "Matplotlib currently does not support .* natively")
        figure = Figure(figsize=size, layout="constrained")
        caption = draw(figure.add_subplot())
        stream = io.StringIO()
        figure.savefig(stream, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = stream.getvalue()
    return Picture(name, title, caption, svg[svg.index("<svg") :], wide=size[0] > 7)


def short_decimal(value: float, digits: int = 4) -> Fraction:
    """Round a point of a grid to an exact number with few digits."""
    return Fraction(f"{value:.{digits}g}")


def use_log_scale(ax: Axes, which: str) -> None:
    """Give a log scale to the axes named in `which`, such as "xy"."""
    for letter in which:
        ax.set(**{f"{letter}scale": "log"})
        label_powers_of_ten(getattr(ax, f"{letter}axis"))


def label_powers_of_ten(axis: Axis) -> None:
    """Label a log axis in ordinary text, as matplotlib's own mathematics suits only one font."""

    def label(value: float, _: object) -> str:
        exponent = round(math.log10(value))
        is_power = math.isclose(value, 10.0**exponent)
        return (
            f"10{str(exponent).translate(_SUPERSCRIPTS)}" if is_power and abs(exponent) > 2 else f"{value:g}"
        )

    axis.set_major_formatter(FuncFormatter(label))
    axis.set_minor_formatter(NullFormatter())


def heights(values: Iterable[Enclosure]) -> Floats:
    """Return floats to draw as points or bars. Raise UndecidedError if a bracket is wide enough to see."""
    listed = list(values)
    largest = max(abs(value).lo for value in listed)
    for value in listed:
        if value.is_bracket and not (value.is_bounded and (value.hi - value.lo) * 1000 <= largest):
            raise UndecidedError(f"a value to draw is only a bracket, {value}")
    return np.array([to_float(value.midpoint()) for value in listed])


def draw_enclosures(
    ax: Axes, at: Sequence[float], values: Sequence[Enclosure], *, label: str, **style: Any
) -> None:
    """Draw a line through narrow enclosures, and a band over brackets, whose midpoints mean nothing."""
    narrow = [to_float(value.midpoint()) if value.has_digits(2) else math.nan for value in values]
    if not all(map(math.isnan, narrow)):
        ax.plot(at, narrow, color=INK, marker="o", zorder=3, label=label, **style)
        label = "proved bracket"
    if any(map(math.isnan, narrow)):
        lows, highs = [to_float(value.lo) for value in values], [to_float(value.hi) for value in values]
        ax.fill_between(at, lows, highs, facecolor="#dfe2e6", edgecolor=GREY, label=label)


def draw_intervals(
    ax: Axes, at: Sequence[float], values: Sequence[Enclosure | None], *, joined: bool = False
) -> Floats:
    """Draw a dot for a narrow enclosure, a bar for a bracket, and a triangle for a lower bound.

    It returns the ends that were drawn, so that the caller can choose a scale.
    """

    def end(value: Fraction | float) -> float:
        return to_float(value) if isinstance(value, Fraction) and abs(value) < 10**300 else math.nan

    x = np.array(at, dtype=float)
    lo, hi = np.array([(math.nan,) * 2 if v is None else (end(v.lo), end(v.hi)) for v in values]).T
    is_narrow = hi - lo <= np.abs(lo) / 100
    ax.plot(x, np.where(is_narrow, lo, np.nan), "o-" if joined else "o", color=BLUE, markersize=5)
    if (is_wide := ~is_narrow & (hi > lo)).any():
        ax.vlines(x[is_wide], lo[is_wide], hi[is_wide], color=BLUE, linewidth=5, alpha=0.45)
        ax.plot(np.tile(x[is_wide], 2), [*lo[is_wide], *hi[is_wide]], "_", color=BLUE, markersize=10)
        if joined:
            ax.fill_between(x, lo, hi, color=BLUE, alpha=0.12, linewidth=0)
    if (is_open := np.isnan(hi) & ~np.isnan(lo)).any():
        ax.plot(x[is_open], lo[is_open], "^", color=BLUE, markersize=7, markerfacecolor="none")
    ends: Floats = np.concatenate([lo, hi])
    return ends[~np.isnan(ends)]
