"""`exactmix compare`: several samplers on one model."""

import textwrap
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import text
from exactmix.certified.numeric import INFINITY
from exactmix.certified.parse import threshold
from exactmix.certified.printing import count_cell, value_cell
from exactmix.cli.common import Common, emit, print_lines, write_plot
from exactmix.cli.exit_codes import BAD_INPUT, DONE, UNDECIDED
from exactmix.cli.options import PICTURES, Verbatim, require_output
from exactmix.cli.reading import ModelArgument, Reading
from exactmix.errors import UndecidedError
from exactmix.layout import columns
from exactmix.samplers.named import sampler_of
from exactmix.search import compare as comparing
from exactmix.search.compare import Entrant, Race

_MISSING = "–"


def compare(
    model: ModelArgument,
    /,
    *,
    sampler: Annotated[list[str] | None, Parameter(json_list=False)] = None,
    eps: Verbatim = "1/4",
    plot: Path | None = None,
    reading: Reading = Reading(),
    common: Common = Common(),
) -> int:
    """Compare the certified mixing times and gaps of several samplers, in steps and in unit updates.

    Args:
        sampler: May be repeated. By default alternating, glauber, metropolis, scan, random-block,
            flip-the-state and 'tempering(1, 1/2)'.
        eps: The distance that the mixing time must get below.
        plot: Draw d(t) against unit updates in this .png, .svg or .pdf file.
    """
    level, samplers = threshold(eps, "--eps"), list(map(sampler_of, sampler or ()))
    require_output(plot, PICTURES, inputs=[model], option="--plot", strict=True)
    with common.running():
        race = comparing.compare(reading.load(model), samplers, level, curves=plot is not None)
    if common.json:
        emit(race.to_json())
    else:
        print_lines(_lines(race))
    if plot is not None:
        write_plot(plot, race.plot, size=(7.6, 4))
    if any(len(each.skipped) < 2 for each in race.entrants):
        return DONE
    reasons = (error for each in race.entrants for error in each.skipped.values())
    return UNDECIDED if all(isinstance(error, UndecidedError) for error in reasons) else BAD_INPUT


def _lines(race: Race) -> Iterator[str]:
    fastest = race.fastest
    least = fastest[0].mixing_updates if fastest else None
    rows = [
        ("", "updates", f"τ({text(race.eps)})", f"τ({text(race.eps)})", "against", "gap of", "1/gap"),
        ("sampler", "per step", "in steps", "in updates", "the least", "a step", "in updates"),
        *(_row(each, least[1] if least and least[0] == least[1] else None) for each in race.entrants),
    ]
    yield textwrap.shorten(repr(race.model), 110, placeholder=" …")
    yield ""
    yield from columns(rows, left=1, gap=3)
    yield ""
    if fastest and sum(each.mixing_time is not None for each in race.entrants) > 1:
        yield f"Fewest updates: {', '.join(each.sampler.name for each in fastest)}."
    if any(each.mixing_time is not None and "tempering" in each.sampler.name for each in race.entrants):
        yield "Tempering's figures are for all its copies together. One copy alone may mix sooner."
    yield from _reasons(race)


def _row(entrant: Entrant, least: Fraction | None) -> tuple[str, ...]:
    time, ends, gap = entrant.mixing_time, entrant.mixing_updates, entrant.spectral_gap
    updates = entrant.updates
    total = against = relaxation = _MISSING
    if ends is not None:
        lo, hi = ends
        total = count_cell(Enclosure(lo, INFINITY if hi is None else hi))
        if hi and least:
            against = f"{value_cell(Enclosure(lo / least, hi / least), 3)} ×"
    if gap is not None and gap.lo > 0 and updates:
        relaxation = value_cell(Enclosure(updates / gap.hi, updates / gap.lo), 4)
    return (
        entrant.sampler.name,
        _MISSING if updates is None else count_cell(Enclosure.point(updates)),
        _MISSING if time is None else count_cell(time),
        total,
        against,
        _MISSING if gap is None else value_cell(gap, 4),
        relaxation,
    )


def _reasons(race: Race) -> Iterator[str]:
    """Each reason once, with the samplers that it stopped."""
    stopped: dict[str, list[str]] = {}
    for each in race.entrants:
        # Two refusals of one kind say the same; the JSON has both.
        for reason in {type(error): str(error) for error in reversed(each.skipped.values())}.values():
            stopped.setdefault(reason, []).append(each.sampler.name)
    for reason, names in stopped.items():
        yield textwrap.fill(
            f"{', '.join(names)}: {reason}", 110, subsequent_indent="  ", break_on_hyphens=False
        )
