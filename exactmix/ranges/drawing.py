"""Pictures of a proof's regions: both sides of the claim over one parameter, and a map over two."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch

from exactmix.progress import track
from exactmix.ranges.describing import Box, End, Tile

# A colour and a name for each outcome. The colours differ in lightness too, so they print in grey.
_STYLES = {
    "holds": ("#cfe9d8", "holds"),
    "violated": ("#ee9c8c", "fails"),
    "out-of-scope": ("#eceef1", "out of scope"),
    "undecided": ("#5b3a9e", "undecided"),
}
_POINTS = 200
_MOST_POINTS = 600
_LONGEST_LABEL = 70


def draw_sides(
    ax: Axes,
    regions: Sequence[Tile],
    ranges: Box,
    labels: Sequence[str],
    sides: Callable[[Fraction], Sequence[float]],
) -> None:
    """Draw both sides as lines over the shaded regions. `sides(x)` has NaN for one that has no value."""
    (name,) = ranges
    left, right = _window(regions, ranges, name)
    clipped = (np.clip(_floats(region.box[name]), left, right) for region in regions)
    spans = [(region.outcome, float(x[0]), float(x[1])) for region, x in zip(regions, clipped, strict=True)]
    for outcome, low, high in spans:
        # A failure must show however narrow it is, so it has an outline.
        colour, is_failure = _STYLES[outcome][0], outcome == "violated"
        width = 0.6 if is_failure and len(regions) < 50 else 0
        ax.axvspan(
            low,
            high,
            color=colour,
            lw=width,
            alpha=0.35 if outcome == "undecided" else 1,
            zorder=is_failure / 2,
        )
    # The ends of the regions are among the points, so that a jump is drawn where it is.
    ends = [end for span in spans if span[0] in ("holds", "violated") for end in span[1:]]
    points = sorted({*np.linspace(left, right, _POINTS), *ends[:: 1 + len(ends) // _MOST_POINTS]})
    values = np.array([sides(Fraction(f"{x:.15g}")) for x in track(points, "Drawing", len(points))])
    for outcome, low, high in spans:
        if outcome == "out-of-scope":  # There the sides mean nothing, and would only spoil the scale.
            values[(low <= np.array(points)) & (np.array(points) <= high)] = math.nan
    for column, label, colour, dashes in zip(
        values.T, labels, ("#1c2128", "#1768b0"), ("-", "--"), strict=True
    ):
        style = "steps-mid" if not np.any(column % 1 > 0) else "default"
        ax.plot(points, column, color=colour, linestyle=dashes, drawstyle=style, label=_shortened(label))
    _scale(ax, values[np.isfinite(values)])
    ax.set(xlim=(left, right), xlabel=_axis_label(name, ranges))
    _legend(ax, regions)


def draw_map(ax: Axes, regions: Sequence[Tile], ranges: Box) -> None:
    """Fill each box in the colour of its outcome."""
    windows = [_window(regions, ranges, name) for name in ranges]
    for outcome, (colour, _) in _STYLES.items():
        boxes = (
            [
                np.clip(_floats(region.box[name]), *window)
                for name, window in zip(ranges, windows, strict=True)
            ]
            for region in regions
            if region.outcome == outcome
        )
        corners = [[(x0, y0), (x1, y0), (x1, y1), (x0, y1)] for (x0, x1), (y0, y1) in boxes]
        # The outline closes the seams between boxes, and keeps the smallest in sight.
        ax.add_collection(PolyCollection(corners, facecolors=colour, edgecolors=colour, linewidths=0.4))
    across, up = (_axis_label(name, ranges) for name in ranges)
    ax.set(xlim=windows[0], ylim=windows[1], xlabel=across, ylabel=up)
    _legend(ax, regions)


def _floats(ends: tuple[End, End]) -> list[float]:
    return [float(end) for end in ends]


def _window(regions: Sequence[Tile], ranges: Box, name: str) -> tuple[float, float]:
    """The part of a range that is drawn. An infinite end is cut off past the last finite end of a region."""
    low, high = _floats(ranges[name])
    finite = [end for region in regions for end in _floats(region.box[name]) if math.isfinite(end)] or [0]
    margin = (max(finite) - min(finite)) / 2 or 10
    return max(low, min(finite) - margin), min(high, max(finite) + margin)


def _axis_label(name: str, ranges: Box) -> str:
    endless = [sign + "∞" for sign, end in zip(("−", ""), ranges[name], strict=True) if math.isinf(end)]
    return name + (f" (the range goes on to {' and '.join(endless)})" if endless else "")


def _scale(ax: Axes, values: Sequence[float] | np.ndarray) -> None:
    """Keep a pole from flattening the rest, and use a log scale for values that span decades."""
    if not len(values):
        return
    least, low, high, greatest = np.percentile(values, [0, 8, 92, 100])
    if low > 0 and high >= 100 * low:
        ax.set_yscale("log", nonpositive="mask")
        ax.set_ylim(max(least, low / 100) / 2, min(greatest, high * 100) * 2)
    elif greatest - least > 10 * (high - low) > 0:
        margin = (high - low) / 10
        ax.set_ylim(max(least, low - margin) - margin / 2, min(greatest, high + margin) + margin / 2)


def _legend(ax: Axes, regions: Sequence[Tile]) -> None:
    present = {region.outcome for region in regions}
    patches = [
        Patch(color=colour, label=label) for outcome, (colour, label) in _STYLES.items() if outcome in present
    ]
    below = ax.legend(
        handles=patches, loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=4, frameon=False
    )
    if ax.lines:
        ax.add_artist(below).set_clip_on(False)
        ax.legend(handles=ax.get_lines(), loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)


def _shortened(label: str) -> str:
    return label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "…"
