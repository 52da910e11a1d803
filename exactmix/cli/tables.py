"""The commands that vary something: `compare` over samplers, and `sweep` and `derive` over parameters."""

import re
import textwrap
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import Real, text
from exactmix.certified.numeric import INFINITY
from exactmix.certified.parse import exact, threshold, whole
from exactmix.certified.printing import count_cell, value_cell
from exactmix.cli.app import BAD_INPUT, DONE, UNDECIDED
from exactmix.cli.common import (
    PICTURES,
    Common,
    Formulas,
    Settings,
    Verbatim,
    Whole,
    assignments,
    emit,
    named,
    note,
    print_lines,
    require_output,
    show,
    write_plot,
)
from exactmix.cli.reading import ModelArgument, Reading
from exactmix.errors import InputError, LimitError, UndecidedError, quoted
from exactmix.layout import columns

if TYPE_CHECKING:
    from exactmix.search.compare import SamplerComparison, SamplerResult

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
    from exactmix.samplers.named import sampler_of
    from exactmix.search import compare as comparing

    level, samplers = threshold(eps, "--eps"), list(map(sampler_of, sampler or ()))
    require_output(plot, PICTURES, inputs=[model], option="--plot", strict=True)
    with common.running():
        comparison = comparing.compare(reading.load(model), samplers, level, curves=plot is not None)
    if common.json:
        emit(comparison.to_json())
    else:
        print_lines(_lines(comparison))
    if plot is not None:
        write_plot(plot, comparison.plot, size=(7.6, 4))
    if any(len(each.skipped) < 2 for each in comparison.results):
        return DONE
    reasons = (error for each in comparison.results for error in each.skipped.values())
    return UNDECIDED if all(isinstance(error, UndecidedError) for error in reasons) else BAD_INPUT


def _lines(comparison: "SamplerComparison") -> Iterator[str]:
    from exactmix.samplers.named import Tempering

    fastest, tau = comparison.fastest, f"τ({text(comparison.eps)})"
    least = fastest[0].mixing_updates if fastest else None
    rows = [
        ("", "updates", tau, tau, "against", "gap of", "1/gap"),
        ("sampler", "per step", "in steps", "in updates", "the least", "a step", "in updates"),
        *(_row(each, least[1] if least and least[0] == least[1] else None) for each in comparison.results),
    ]
    yield textwrap.shorten(repr(comparison.model), 110, placeholder=" …")
    yield ""
    yield from columns(rows, left=1, gap=3)
    yield ""
    if fastest and sum(each.mixing_time is not None for each in comparison.results) > 1:
        yield f"Fewest updates: {', '.join(each.sampler.name for each in fastest)}."
    timed = [each.sampler.without_laziness for each in comparison.results if each.mixing_time is not None]
    if any(isinstance(sampler, Tempering) for sampler in timed):
        yield "Tempering's figures are for all its copies together. One copy alone may mix sooner."
    yield from _reasons(comparison)


def _row(result: "SamplerResult", least: Fraction | None) -> tuple[str, ...]:
    time, ends, gap = result.mixing_time, result.mixing_updates, result.spectral_gap
    updates = result.updates
    total = against = relaxation = _MISSING
    if ends is not None:
        lo, hi = ends
        total = count_cell(Enclosure(lo, INFINITY if hi is None else hi))
        if hi and least:
            against = f"{value_cell(Enclosure(lo / least, hi / least), 3)} ×"
    if gap is not None and gap.lo > 0 and updates:
        relaxation = value_cell(Enclosure(updates / gap.hi, updates / gap.lo), 4)
    return (
        result.sampler.name,
        _MISSING if updates is None else count_cell(Enclosure.point(updates)),
        _MISSING if time is None else count_cell(time),
        total,
        against,
        _MISSING if gap is None else value_cell(gap, 4),
        relaxation,
    )


def _reasons(comparison: "SamplerComparison") -> Iterator[str]:
    """Yield each reason for a missing value once, after the samplers that it applies to."""
    stopped: dict[str, list[str]] = {}
    for each in comparison.results:
        # Two refusals of one kind say the same; the JSON has both.
        for reason in {type(error): str(error) for error in reversed(each.skipped.values())}.values():
            stopped.setdefault(reason, []).append(each.sampler.name)
    for reason, names in stopped.items():
        yield from textwrap.wrap(
            f"{', '.join(names)}: {reason}", 110, subsequent_indent="  ", break_on_hyphens=False
        )


def sweep(
    model: Verbatim,
    /,
    *,
    over: Verbatim,
    of: Formulas = None,
    log: bool = False,
    eps: Verbatim | None = None,
    settings: Settings = None,
    let: Formulas = None,
    sampler: str | None = None,
    jobs: Whole = 1,
    out: Path | None = None,
    plot: Path | None = None,
    reading: Reading = Reading(),
    common: Common = Common(),
) -> int:
    """Tabulate and plot certified quantities over the values of one parameter.

    Args:
        model: Any model. In inline JSON or a .json file, entries may use the parameter: '[[r, -r], [-r, r]]'.
        over: NAME=LOW:HIGH:COUNT for evenly spaced values, NAME=LOW:HIGH for steps of 1, or NAME=A,B,C.
        of: A formula to tabulate, such as gap or 'norm2(W)**2 / 16'. May be repeated. By default tau.
        log: Space the COUNT values by equal ratios, rounded to four digits.
        eps: The target distance of tau. By default 1/4.
        settings: NAME=VALUE, for a constant in the model or the formulas. May be repeated.
        let: NAME=FORMULA names a subexpression. May be repeated.
        sampler: The sampler that the quantities are of, such as glauber. By default alternating.
        jobs: The number of processes.
        out: Write the table to this CSV file.
        plot: Draw it in this .png, .svg or .pdf file.
    """
    from exactmix.files import writing
    from exactmix.search import sweep as sweeping

    name, values = _values(over, log, sweeping.MAX_VALUES)
    fixed = assignments(settings)
    require_output(out, [".csv"], inputs=[model])
    require_output(plot, PICTURES, inputs=[model], option="--plot", strict=True)
    with common.running():
        table = sweeping.sweep(
            reading.read_or_family(model, (name, *fixed)),
            of or ["tau"],
            over=name,
            values=values,
            eps=eps,
            parameters=fixed,
            jobs=jobs,
            sampler=sampler,
            let=named(let, "--let"),
        )
    if out is not None:
        writing.write_text(out, table.to_csv())
        note(f"Wrote {out}")
    if plot is not None:
        write_plot(plot, table.plot)
    if common.json:
        emit(table.to_json())
    else:
        show(table)
    return DONE


def derive(
    expression: Verbatim,
    family: Verbatim,
    /,
    *,
    vary: Formulas = None,
    sampler: str | None = None,
    settings: Settings = None,
    common: Common = Common(),
) -> int:
    """Give a closed form that is exact on a whole range of a family's parameters.

    Args:
        expression: A formula in Z, log_z, pi_min, lambda2, gap, d(t) and the weights.
        family: A discrete model with names in its entries, inline or in a .json file: '[[r, -r], [-r, r]]'.
        vary: NAME=LOW:HIGH. An end may be inf or -inf. May be repeated.
        sampler: The sampler that the quantities are of. By default alternating.
        settings: NAME=VALUE, for a name that does not vary. May be repeated.
    """
    from exactmix.analysis.derive import derivation

    with common.running():
        found = derivation(expression, family, vary or (), sampler, assignments(settings))
    if common.json:
        emit(found.to_json())
    else:
        show(found)
    return DONE


def _values(over: str, log: bool, most: int) -> tuple[str, list[Real]]:
    """Read --over, and return the parameter's name with its values."""
    name, _, span = (part.strip() for part in over.partition("="))
    parts = span.split(":")
    if not (re.fullmatch(r"[A-Za-z]\w*", name) and span) or len(parts) > 3:
        raise InputError(f"--over takes NAME=LOW:HIGH:COUNT, NAME=LOW:HIGH or NAME=A,B,C, not {quoted(over)}")
    if log and len(parts) != 3:
        raise InputError("--log needs --over NAME=LOW:HIGH:COUNT")
    if len(parts) == 1:
        return name, [exact(value, name) for value in span.split(",")]
    low, high = (exact(end, name) for end in parts[:2])
    count = (
        whole(parts[2], "COUNT", 2)
        if len(parts) == 3
        else whole(high - low, "without a COUNT, HIGH − LOW", 1) + 1
    )
    if count > most:
        raise LimitError(f"a sweep is limited to {most:,} values")
    if not log:
        return name, [low + (high - low) * step / (count - 1) for step in range(count)]
    if not all(exact("1e-300") < end < 10**300 for end in (low, high)):
        raise InputError("--log needs both ends to lie between 1e-300 and 1e300")
    shares = (step / (count - 1) for step in range(1, count - 1))
    return name, [low, *(exact(f"{float(low) ** (1 - x) * float(high) ** x:.4g}") for x in shares), high]
