"""Pictures of trained models: their visible units as images, and their quantities across checkpoints."""

import base64
import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.ticker import LogLocator, MaxNLocator

from exactmix.analysis.checkpoints import Checkpoints, epochs
from exactmix.certified.tables import Floats
from exactmix.errors import InputError, LimitError, UndefinedError
from exactmix.models.base import Capability, Model
from exactmix.models.discrete import DiscreteModel
from exactmix.report.canvas import draw_intervals, use_log_scale
from exactmix.report.formatting import printable

_MOST_FILTERS = 64
_MOST_PANELS = 12
_MOST_NAMED_CHECKPOINTS = 12


@dataclass(frozen=True)
class Frame:
    """The layout of the visible units as an image. They fill it row by row, skipping `clamped` pixels."""

    shape: tuple[int, int]
    clamped: Mapping[int, int] = field(default_factory=dict)

    @staticmethod
    def of(model: Model, shape: tuple[int, int]) -> "Frame":
        """Return the frame of this shape. Raise InputError unless the model's visible units fill it."""
        if not model.has(Capability.ENERGY | Capability.LAYERS):
            raise InputError(
                "a shape lays out the visible units of a discrete model with layers, such as an RBM, "
                "or of a Gaussian-Bernoulli RBM"
            )
        pixels, units = math.prod(shape), model.shape[0]
        if model.has(Capability.FACTORS):
            units = len(cast(DiscreteModel, model).observed_units)
        if pixels != units:
            raise InputError(f"the shape has {pixels:,} pixels, but there are {units:,} visible units")
        return Frame(shape)

    def image(self, units: Sequence[float] | Floats, *, with_clamped: bool = True) -> Floats:
        """Return the units' values as pixels. Further units, as in a DBM's later layers, are ignored."""
        pixels = np.full(math.prod(self.shape), np.nan)
        free = np.setdiff1d(np.arange(len(pixels)), list(self.clamped))
        pixels[free] = np.asarray(units)[: len(free)]
        if with_clamped:
            pixels[list(self.clamped)] = list(self.clamped.values())
        return pixels.reshape(self.shape)


def png_address(image: Floats, darkest: float) -> str:
    """Return a data URL of the image, with one pixel for each unit. The browser enlarges it."""
    stream = io.BytesIO()
    imsave(stream, image, vmin=0, vmax=darkest, cmap="gray_r", format="png")
    return "data:image/png;base64," + base64.b64encode(stream.getvalue()).decode()


def draw_modes(
    ax: Axes, model: Model, pictures: Sequence[Floats | None], labels: Sequence[str], frame: Frame | None
) -> str:
    """Draw a row for each mode, with the mean of the visible units in its likeliest states.

    With a frame, each state is an image. Without one, only the likeliest state is drawn, as a strip.
    """
    drawn = [each for each in pictures if each is not None]
    if not drawn:
        raise UndefinedError("these modes have no visible units to draw")
    darkest = max(1.0, *(float(each.max()) for each in drawn))
    if frame is None:
        lightest = math.floor(min(0.0, *(float(each.min()) for each in drawn)))
        image = ax.imshow(
            [each[0] for each in drawn], cmap="gray_r", vmin=lightest, vmax=darkest, aspect="auto"
        )
        image.set_interpolation("none")
        ax.figure.colorbar(image, ax=ax, label="mean")
        ax.hlines(np.arange(1, len(drawn)) - 0.5, *ax.get_xlim(), color="white", linewidth=3)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        noun = "vertex" if model.has(Capability.GRAPH) else "visible unit"
        ax.set_xlabel(noun)
        if noun == "vertex" and drawn[0].shape[1] < len((graph := cast(DiscreteModel, model)).alphabets):
            noun, side = "vertex of the visible side", dict[float, int](enumerate(graph.sides()[0]))
            ax.set_xlabel(noun)
            ax.xaxis.set_major_formatter(lambda place, _: str(side.get(place, "")))
        ax.set_yticks(range(len(drawn)), labels, size=9)
        ax.spines[:].set_visible(True)
        return f"The mean of each {noun}, given the likeliest state of each mode."
    _tile(ax, [[frame.image(units) for units in each] for each in drawn], "gray_r", 0, darkest)
    ax.set_yticks(np.arange(len(drawn)) + 0.5, labels, size=9)
    return "The mean of the visible units, given each of the likeliest states of each mode."


def draw_mean(ax: Axes, means: Sequence[float], frame: Frame, are_real: bool = False) -> str:
    """Draw the stationary mean of the visible units as an image."""
    if are_real:
        _tile(ax, [[frame.image(means)]], "gray_r", min(means), max(means))
        ax.figure.colorbar(ax.images[0], ax=ax, label="mean")
        return "The mean of each visible unit. A sampler that has mixed averages to this."
    _tile(ax, [[frame.image(means)]], "gray_r", 0, 1)
    ax.figure.colorbar(ax.images[0], ax=ax, label="probability")
    return "The probability that each visible unit is 1. A sampler that has mixed averages to this."


def draw_filters(ax: Axes, W: Floats, frame: Frame) -> str:
    """Draw each hidden unit's weights as an image."""
    shown = W.T[:_MOST_FILTERS]
    if np.abs(shown).max() > 1e300:
        raise LimitError("the weights are past the range of floats")
    # A few huge weights, on pixels that never change, would wash the others out.
    largest = float(np.quantile(np.abs(shown), 0.99)) or float(np.abs(shown).max()) or 1.0
    images = [frame.image(weights, with_clamped=False) for weights in shown]
    across = math.ceil(math.sqrt(len(images) * frame.shape[0] / frame.shape[1]))
    _tile(ax, [images[k : k + across] for k in range(0, len(images), across)], "RdBu_r", -largest, largest)
    ax.figure.colorbar(ax.images[0], ax=ax, label="weight", extend="both")
    only = f" Only the first {len(shown)} are drawn." if len(shown) < W.shape[1] else ""
    return f"Each hidden unit's weights, as an image. Red pixels turn it on, and blue ones off.{only}"


def _tile(ax: Axes, rows: Sequence[Sequence[Floats]], colours: str, least: float, most: float) -> None:
    """Draw rows of images on one pair of axes, with one scale of colours."""
    for y, row in enumerate(rows):
        for x, image in enumerate(row):
            extent = (x + 0.04, x + 0.96, y + 0.96, y + 0.04)
            ax.imshow(image, cmap=colours, vmin=least, vmax=most, extent=extent, interpolation="none")
    height, width = rows[0][0].shape
    ax.set(xlim=(0, max(map(len, rows))), ylim=(len(rows), 0), xticks=[], yticks=[], aspect=height / width)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)


# Quantities across the checkpoints of a training run


def size_for(table: Checkpoints) -> tuple[float, float]:
    """Return the width and height, in inches, of the figure that `draw_training` needs."""
    rows, columns = _grid(table)
    return 4.4 * columns, 0.6 + 2.3 * rows


def draw_training(ax: Axes, table: Checkpoints) -> None:
    """Replace `ax` by a grid of panels, each with one quantity across the checkpoints."""
    if not table.columns:
        raise UndefinedError("no checkpoint gave a quantity to draw")
    figure = ax.figure
    assert isinstance(figure, Figure)
    ax.remove()
    numbers = epochs(table.names)
    places = numbers or list(range(len(table.names)))
    rows, columns = _grid(table)
    drawn = list(table.columns.items())[:_MOST_PANELS]
    for k, (column, values) in enumerate(drawn):
        panel = figure.add_subplot(rows, columns, k + 1, sharex=figure.axes[0] if k else None)
        ends = draw_intervals(panel, places, values, joined=True)
        if column.is_logarithmic and len(ends) and ends.min() > 0 and ends.max() > 10 * ends.min():
            use_log_scale(panel, "y")
            if ends.max() < 100 * ends.min():
                panel.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        elif column.is_count:
            panel.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        panel.set_title(column.label, loc="left", size=11)
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.3)
        if numbers:
            panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        else:
            shown = np.unique(np.linspace(0, len(places) - 1, _MOST_NAMED_CHECKPOINTS).round().astype(int))
            names = [printable(table.names[row], 20) for row in shown]
            panel.set_xticks(shown, names, rotation=35, ha="right", size=8, parse_math=False)
        panel.tick_params(labelbottom=k >= len(drawn) - columns)
    figure.supxlabel("the number in the file's name" if numbers else "checkpoint", size=10)


def _grid(table: Checkpoints) -> tuple[int, int]:
    count = max(min(len(table.columns), _MOST_PANELS), 1)
    columns = 1 if count < 3 else 2
    return math.ceil(count / columns), columns
