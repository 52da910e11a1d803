"""`exactmix analyze`: what is within reach about one model, or about the checkpoints of one."""

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter
from rich.table import Table
from rich.text import Text

from exactmix.cli.app import BAD_INPUT, DONE, UNDECIDED
from exactmix.cli.common import PICTURES, Common, Verbatim, comma_list, emit, note, require_output, write_plot
from exactmix.cli.common import out as console
from exactmix.cli.reading import ModelArgument, Reading, print_notes
from exactmix.errors import ExactmixError, InputError, LimitError, UndecidedError, UndefinedError, safe
from exactmix.files import FORMAT
from exactmix.layout import columns
from exactmix.progress import track

if TYPE_CHECKING:
    from exactmix.analysis.question import Question
    from exactmix.analysis.record import Analysis

_MOST_TIMES = 10_000
_PAGES = (".html", ".htm")

Items = Annotated[list[str] | None, Parameter(allow_leading_hyphen=True, json_list=False)]


def _not_an_option(_: type, source: str) -> None:
    if source.startswith("--"):
        raise ValueError("it is not a model")


def analyze(
    model: Annotated[ModelArgument, Parameter(validator=_not_an_option)],
    /,
    *checkpoints: str,
    only: list[str] | None = None,
    sampler: str = "alternating",
    eps: Verbatim = "1/4",
    at: Annotated[list[str] | None, Parameter(allow_leading_hyphen=True)] = None,
    start: Verbatim | None = None,
    hit: Items = None,
    data: Path | None = None,
    cd: Items = None,
    beta: Verbatim | None = None,
    clamp: Items = None,
    out: Path | None = None,
    shape: str | None = None,
    plot: Path | None = None,
    reading: Reading = Reading(),
    common: Common = Common(),
) -> int:
    """Compute a model's certified mixing time, gap, likelihood and modes, or tabulate several checkpoints.

    Args:
        checkpoints: More models, for one table. Names that differ only in a number are put in its order.
        only: Compute just these, separated by commas: mixing-time, spectral-gap, log-likelihood,
            log-partition, timescales, modes, distance, rate, conductance, contraction, norms, structure,
            stationary, stationary-laws, law, marginals, moments, bounds.
        sampler: The sampler, such as glauber, scan or 'tempering(1, 1/2)'.
        eps: The distance that the mixing time must get below.
        at: The times at which to give the distance, separated by commas. By default 1,2,3.
        start: Give the distance and the mixing time from these values of the visible units, or from this
            state.
        hit: Give the mean time from --start to any of these states, as in 0011,1100, and the chance of
            arriving.
        data: A file of examples, one to a row, whose mean log-likelihood is wanted.
        cd: Give the bias of the CD-k gradient on --data, for each of these k, as in 1,10.
        beta: Multiply every parameter by this inverse temperature.
        clamp: Hold these visible units fixed, as in 0=1,5=0. --start, --hit and --data then leave them out.
        out: Also write a page with pictures to this .html file, or the table to this .csv file.
        shape: Draw the page's modes and weights as images of this shape, as in 28x28.
        plot: Draw the table over training, in this .png, .svg or .pdf file.
    """
    from exactmix.analysis import checkpoints as tables
    from exactmix.analysis.question import Question
    from exactmix.analysis.sections import checked_names
    from exactmix.certified.exact import text
    from exactmix.certified.parse import exact, threshold
    from exactmix.cli import analyze_options as options
    from exactmix.files.source import located, name_of
    from exactmix.samplers.named import sampler_of

    sources, names = [model, *checkpoints], checked_names(comma_list(only or []))
    level, chosen = threshold(eps, "--eps"), sampler_of(sampler)
    times, ks = _counts(at or ["1,2,3"], "--at", 0), _counts(cd or [], "--cd", 1)
    scale, held = None if beta is None else exact(beta, "--beta"), options.clamp_of(clamp or [])
    is_page = out is not None and out.suffix.lower() in _PAGES
    is_table = bool(checkpoints) or plot is not None or (out is not None and not is_page)
    for is_wrong, message in (
        (cd and (data is None or not ks), "--cd needs k and the examples, as in --data FILE --cd 1,10"),
        (hit and start is None, "--hit needs the state to leave from: give --start"),
        (shape is not None and not is_page, "--shape is for the page's pictures: give --out FILE.html"),
        (
            is_page and is_table,
            "a page is of one model; for checkpoints give --out FILE.csv or --plot FILE.png",
        ),
    ):
        if is_wrong:
            raise InputError(message)
    require_output(out, (".html", ".csv", ".htm"), inputs=[*sources, data], strict=True)
    require_output(plot, PICTURES, inputs=[*sources, data], option="--plot", strict=True)
    if is_table and not common.json and (lists := [name for name in names if name in tables.UNTABLED]):
        raise InputError(f"{lists[0].replace('_', '-')} does not fit in a table; give --json, or one model")
    if numbers := tables.epochs(sources):
        sources = [source for _, source in sorted(zip(numbers, sources, strict=True))]
    changes = ({} if scale is None else {"beta": text(scale)}) | ({"clamp": held} if held else {})
    examples: dict[object, Any] = {}
    frame = None

    def question_of(source: str) -> Question:
        nonlocal frame
        found = reading.read(source, quietly=source != sources[0])
        frame = None if shape is None else options.shape_of(shape, found.model)
        if held and found.numbers:
            if shape is not None:
                raise InputError(
                    "--shape cannot place what --clamp holds in this file. Convert it to JSON first"
                )
            with located("--clamp"):
                found = found.clamped(held)
            print_notes(found.notes if source == sources[0] else ())
        loaded = options.changed(found.model, scale, {} if found.numbers else held)
        kind = loaded.type, getattr(loaded, "K", 2)
        if data is not None and kind not in examples:
            examples[kind] = reading.data(str(data), loaded)
        if (
            held
            and data is not None
            and examples[kind].shape[1] == options.observed_units(loaded) + len(held)
        ):
            raise InputError(
                f"with --clamp, --data must leave out the clamped units' columns, and {data} has them"
            )
        origin = None if start is None else options.state_of(start, loaded)
        named = {"file": name_of(source)} if source == "-" or os.path.exists(source) else {}
        targets = options.states_of(hit or [], loaded)
        return Question(
            loaded, level, times, origin, examples.get(kind), names, chosen, ks, targets, named | changes
        )

    if is_table:
        usual = [*tables.USUAL, *(["log_likelihood"] if data else []), *(["distance"] if at else [])]
        return _tabulate(sources, question_of, usual, out, plot, common)
    with common.running():
        question = question_of(model)
        analysis = _analysis(question)
        if out is not None:
            from exactmix.files.writing import write_text
            from exactmix.report.analysis import analysis_page

            write_text(out, analysis_page(question.model, question.chain_if_any(), analysis.record, frame))
            note(f"Wrote {out}")
    if common.json:
        emit(analysis.record)
    else:
        _show(analysis.record, [*question.named, *(["distance"] if at else [])])
    return _exit_code(_refusals(analysis, question))


def _counts(option: Sequence[str], name: str, least: int) -> list[int]:
    from exactmix.certified.parse import whole

    counts = [whole(item, f"a time of {name}", least) for item in comma_list(option)]
    if len(counts) > _MOST_TIMES:
        raise InputError(f"{name} has {len(counts):,} times, and the limit is {_MOST_TIMES:,}")
    return counts


def _analysis(question: "Question") -> "Analysis":
    from exactmix.analysis import record

    return record.analyze(question)


def _refusals(analysis: "Analysis", question: "Question") -> list[ExactmixError]:
    """Say which of the sections that were asked for are missing."""
    refused = {name: error for name, error in analysis.failures.items() if name in question.named}
    for name, error in refused.items():
        note(f"exactmix: {name.replace('_', '-')}: {error}")
    return list(refused.values())


def _exit_code(refusals: Sequence[ExactmixError]) -> int:
    if not refusals:
        return DONE
    return UNDECIDED if all(isinstance(error, UndecidedError) for error in refusals) else BAD_INPUT


def _tabulate(
    sources: Sequence[str],
    question_of: Callable[[str], "Question"],
    usual: Sequence[str],
    out: Path | None,
    plot: Path | None,
    common: Common,
) -> int:
    """One checkpoint that cannot be analysed leaves the others standing."""
    from exactmix.analysis.checkpoints import Checkpoints
    from exactmix.files.source import name_of
    from exactmix.files.writing import write_text

    records: list[dict[str, Any]] = []
    refusals: list[ExactmixError] = []
    with common.running():
        for source in track(sources, "Checkpoints"):
            try:
                question = question_of(source)
                analysis = _analysis(replace(question, only=question.only or usual))
            except (InputError, LimitError, UndefinedError) as error:
                records.append({"file": name_of(source), "error": str(error)})
                refusals.append(error)
            else:
                records.append(analysis.record)
                refusals += [error for name, error in analysis.failures.items() if name in question.named]
    if all("error" in record for record in records):
        raise refusals[0]
    table = Checkpoints(records)
    if common.json:
        emit({"format": FORMAT, "checkpoints": records})
    else:
        print("\n".join(columns([list(map(safe, row)) for row in table.rows()], left=1, gap=3)))
    for reason, names in table.reasons().items():
        subject = "every checkpoint" if len(names) == len(records) else ", ".join(names)
        note(reason if f"{subject}: " in reason else f"{subject}: {reason}")
    if out is not None:
        write_text(out, table.to_csv())
        note(f"Wrote {out}")
    if plot is not None:
        from exactmix.report.model_figures import draw_training, size_for

        write_plot(plot, partial(draw_training, table=table), size_for(table))
    return _exit_code(refusals)


def _show(record: dict[str, Any], named: Collection[str]) -> None:
    from exactmix.analysis.rows import description, sections

    file = f"{record['file']}: " if "file" in record else ""
    console.print(Text(safe(file + description(record)), style="bold"), soft_wrap=True)
    parts = sections(record, named)
    for key, title, rows in parts:
        table = Table(box=None, show_header=False, padding=(0, 0, 0, 2))
        table.add_column(style="cyan", overflow="fold")
        table.add_column(overflow="fold")
        for label, value in rows:
            table.add_row(safe(label), safe(value))
        # Details that follow nothing are the answer.
        if title and (key, key) != ("details", parts[0][0]):
            console.print(Text(f"\n{title}", style="bold"))
        console.print(table)
