"""`exactmix sweep`: a table and a plot of quantities over one parameter."""

import re
from pathlib import Path

from exactmix.certified.exact import Real
from exactmix.certified.parse import exact, whole
from exactmix.cli.common import Common, emit, note, show, write_plot
from exactmix.cli.exit_codes import DONE
from exactmix.cli.options import (
    PICTURES,
    Formulas,
    Settings,
    Verbatim,
    Whole,
    assignments,
    named,
    require_output,
)
from exactmix.cli.reading import Reading
from exactmix.errors import InputError, LimitError, quoted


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
        settings: NAME=VALUE, for a constant in the formulas. May be repeated.
        let: NAME=FORMULA names a subexpression. May be repeated.
        sampler: The sampler that the quantities are of, such as glauber. By default alternating.
        jobs: The number of processes.
        out: Write the table to this CSV file.
        plot: Draw it in this .png, .svg or .pdf file.
    """
    from exactmix.files import writing
    from exactmix.files.models.native import read_template
    from exactmix.search import sweep as sweeping

    name, values = _values(over, log, sweeping.MAX_VALUES)
    require_output(out, [".csv"], inputs=[model])
    require_output(plot, PICTURES, inputs=[model], option="--plot", strict=True)
    with common.running():
        table = sweeping.sweep(
            read_template(model, name) or reading.load(model),
            of or ["tau"],
            over=name,
            values=values,
            eps=eps,
            parameters=assignments(settings),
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


def _values(over: str, log: bool, most: int) -> tuple[str, list[Real]]:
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
