"""Several samplers on one model, in steps and in unit updates."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import count, cycle, takewhile
from typing import TYPE_CHECKING, Any, TypeVar

from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import Real, fraction_text, text
from exactmix.errors import ExactmixError, InputError
from exactmix.files import FORMAT
from exactmix.markov.mixing.queries import MixingTime
from exactmix.models.base import Model
from exactmix.models.discrete import DiscreteModel
from exactmix.progress import track
from exactmix.samplers.chain import GibbsChain
from exactmix.samplers.named import sampler_of
from exactmix.samplers.sampler import Sampler

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Answer = TypeVar("Answer")

USUAL_SAMPLERS = (
    "alternating",
    "glauber",
    "metropolis",
    "scan",
    "random-block",
    "flip-the-state",
    "tempering(1, 1/2)",
)

_POINTS = 60
_LEAST_DRAWN_DISTANCE = 0.004
_LONGEST_DRAWN_TIME = 10**300


@dataclass
class SamplerResult:
    """One sampler's answers. `skipped` says why any is None."""

    sampler: Sampler
    updates: Fraction | None = None
    """The mean number of unit updates in one step."""
    mixing_time: MixingTime | None = None
    spectral_gap: Enclosure | None = None
    skipped: dict[str, ExactmixError] = field(default_factory=dict)
    curve: list[tuple[int, Enclosure]] = field(default_factory=list)
    """(t, d(t)), where a plot is wanted."""

    @property
    def mixing_updates(self) -> tuple[Fraction, Fraction | None] | None:
        """The lower and upper bounds on the mixing time, in unit updates."""
        if self.mixing_time is None or self.updates is None:
            return None
        lo, hi = self.mixing_time.lo, self.mixing_time.hi
        return lo * self.updates, None if hi is None else hi * self.updates

    def to_json(self) -> dict[str, Any]:
        ends = self.mixing_updates
        return {
            "sampler": self.sampler.name,
            "updates_per_step": None if self.updates is None else str(self.updates),
            "mixing_time": None if self.mixing_time is None else self.mixing_time.to_json(),
            "mixing_updates": ends and {"lo": str(ends[0]), "hi": None if ends[1] is None else str(ends[1])},
            "spectral_gap": None if self.spectral_gap is None else self.spectral_gap.to_json(),
            "skipped": {name: str(error) for name, error in self.skipped.items()},
        }


@dataclass(frozen=True)
class SamplerComparison:
    """The results of several samplers on one model."""

    model: DiscreteModel
    eps: Real
    results: tuple[SamplerResult, ...]

    @property
    def fastest(self) -> list[SamplerResult]:
        """Among those with a mixing time: the ones that are certified to need the fewest updates."""
        ends = [(each, span) for each in self.results if (span := each.mixing_updates)]
        return [
            each
            for each, (_, hi) in ends
            if hi is not None and all(hi <= lo for other, (lo, _) in ends if other is not each)
        ]

    def to_json(self) -> dict[str, Any]:
        eps = fraction_text(self.eps)
        return {"format": FORMAT, "eps": eps, "samplers": [each.to_json() for each in self.results]}

    def plot(self, ax: Axes) -> None:
        """d(t) against unit updates, with a mark where each sampler's mixing time is decided."""
        # Curves often coincide, so each has its own dashes and its own hollow mark.
        dashes = cycle(
            ["-", (0, (5, 2)), "-.", (0, (1, 2)), (0, (2, 2.5)), (0, (8, 2, 1, 2, 1, 2)), (0, (10, 2))]
        )
        for each, dash, marker in zip(self.results, dashes, cycle("os^Dv<p"), strict=False):
            if not each.curve or each.updates is None or each.mixing_time is None:
                continue
            xs = [float(t * each.updates) for t, _ in each.curve]
            lows, highs = ([float(getattr(value, end)) for _, value in each.curve] for end in ("lo", "hi"))
            mixed = [
                k for k, (t, _) in enumerate(each.curve) if each.mixing_time.lo == t == each.mixing_time.hi
            ]
            (line,) = ax.plot(xs, highs, label=each.sampler.name, linestyle=dash, linewidth=1.4)
            line.set(marker=marker, markevery=mixed, fillstyle="none", markersize=7, markeredgewidth=1.3)
            ax.fill_between(xs, lows, highs, color=line.get_color(), alpha=0.2, linewidth=0)
        ax.axhline(float(self.eps), color="0.45", linewidth=0.8, zorder=1)
        ax.annotate(
            f"ε = {text(self.eps)}",
            (0.01, float(self.eps)),
            (0, 3),
            xycoords=ax.get_yaxis_transform(),
            textcoords="offset points",
            color="0.35",
        )
        ax.set(xscale="log", xlabel="unit updates", ylabel="d(t), from the worst start")
        if ax.get_xlim()[1] < 10**5:
            ax.xaxis.set_major_formatter("{x:,.0f}")
            ax.tick_params(axis="x", which="minor", labelbottom=False)
        if float(self.eps) < 0.02:
            ax.set(yscale="log", ylim=(max(float(self.eps), 1e-300) / 30, 1.5))
        else:
            ax.set_ylim(0, 1.02)
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(alpha=0.2)
        if ax.get_legend_handles_labels()[0]:
            ax.legend(
                frameon=False,
                loc="upper left",
                bbox_to_anchor=(1, 1),
                handlelength=4,
                title="Marked at τ(ε)",
                alignment="left",
            )


def compare(
    model: Model, samplers: Sequence[Sampler], eps: Real, *, curves: bool = False
) -> SamplerComparison:
    """Each sampler's mixing time and gap. One that does not fit the model or the limits is skipped."""
    if not isinstance(model, DiscreteModel):
        raise InputError(
            f"samplers are compared on a model with discrete units, and not on the type {model.type}"
        )
    chosen = dict.fromkeys(samplers or map(sampler_of, USUAL_SAMPLERS))
    return SamplerComparison(
        model,
        eps,
        tuple(_result_of(model, each, eps, curves) for each in track(chosen, "comparing samplers")),
    )


def _result_of(model: DiscreteModel, sampler: Sampler, eps: Real, curves: bool) -> SamplerResult:
    found = SamplerResult(sampler)

    def attempt(question: Callable[[], Answer], *names: str) -> Answer | None:
        try:
            return question()
        except ExactmixError as error:
            found.skipped |= dict.fromkeys(names, error)
            return None

    chain = attempt(lambda: GibbsChain(model, sampler), "mixing_time", "spectral_gap")
    if chain is not None:
        found.updates = sampler.updates(model)
        found.mixing_time = attempt(lambda: chain.mixing_time(eps), "mixing_time")
        found.spectral_gap = attempt(chain.spectral_gap, "spectral_gap")
        if curves and found.mixing_time is not None and found.mixing_time.lo < _LONGEST_DRAWN_TIME:
            with suppress(ExactmixError):  # The curve ends where the limits do.
                for t in track(_times(found.mixing_time), f"d(t) of {sampler.name}"):
                    found.curve.append((t, chain.distance(t, digits=3)))
                    if found.curve[-1][1].hi < min(_LEAST_DRAWN_DISTANCE, float(eps) / 30):
                        break
    return found


def _times(mixing: MixingTime) -> list[int]:
    """The times to plot, from 1 to 8τ on a log scale. Each has few binary 1s, so it needs few products."""
    scale = max(mixing.lo, 1)

    def grid() -> Iterator[int]:
        for octave in count():
            yield from (quarters * 2**octave // 4 for quarters in range(4, 8))

    times = sorted(set(takewhile(lambda t: t <= 8 * scale, grid())))
    # Long before τ little happens, so that is where a long list is thinned.
    early, late = times[: -_POINTS // 2], times[-_POINTS // 2 :]
    return sorted({*early[:: max(1, math.ceil(2 * len(early) / _POINTS))], *late, scale})
