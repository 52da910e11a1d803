"""`exactmix analyze`: the analysis of one model, or a table of several checkpoints."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, cast

from cyclopts import Parameter
from rich.table import Table
from rich.text import Text

from exactmix.analysis import checkpoints as tables
from exactmix.analysis.analyze import Analysis, Request, checked_keys, option_name, questions, suits_summary
from exactmix.analysis.analyze import analyze as analysis_of
from exactmix.analysis.rows import description, row_groups
from exactmix.certified.exact import text
from exactmix.certified.parse import exact, threshold, whole
from exactmix.claims.families import Family
from exactmix.cli import analyze_options as options
from exactmix.cli.app import BAD_INPUT, DONE, UNDECIDED
from exactmix.cli.common import (
    PICTURES,
    Common,
    Settings,
    Verbatim,
    assignments,
    comma_list,
    emit,
    note,
    require_output,
    write_plot,
)
from exactmix.cli.common import out as console
from exactmix.cli.reading import ModelArgument, Reading, print_notes
from exactmix.errors import (
    ExactmixError,
    InputError,
    LimitError,
    UndecidedError,
    UndefinedError,
    quoted,
    safe,
)
from exactmix.files import FORMAT
from exactmix.files.loading import Loaded
from exactmix.files.source import located, name_of
from exactmix.files.writing import write_text
from exactmix.layout import columns
from exactmix.models.base import Capability
from exactmix.models.discrete import DiscreteModel
from exactmix.progress import track
from exactmix.questions import question_for
from exactmix.samplers.named import sampler_of

_MOST_TIMES = 10_000
_PAGES = (".html", ".htm")
_ONLY_HELP = "Compute just these, separated by commas: {}.".format(
    ", ".join(option_name(question.key) for question in questions())
)

Items = Annotated[list[str] | None, Parameter(allow_leading_hyphen=True, json_list=False)]


def _not_an_option(_: type, source: str) -> None:
    if source.startswith("--"):
        raise ValueError("it is not a model")


def analyze(
    model: Annotated[ModelArgument, Parameter(validator=_not_an_option)],
    /,
    *checkpoints: str,
    only: Annotated[list[str] | None, Parameter(help=_ONLY_HELP)] = None,
    sampler: str = "alternating",
    eps: Verbatim = "1/4",
    at: Annotated[list[str] | None, Parameter(allow_leading_hyphen=True)] = None,
    start: Verbatim | None = None,
    hit: Items = None,
    avoid: Items = None,
    data: Path | None = None,
    cd: Items = None,
    beta: Verbatim | None = None,
    clamp: Items = None,
    settings: Settings = None,
    out: Path | None = None,
    shape: str | None = None,
    plot: Path | None = None,
    reading: Reading = Reading(),
    common: Common = Common(),
) -> int:
    """Compute a model's certified mixing time, gap, likelihood and modes, or tabulate several checkpoints.

    Args:
        checkpoints: More models, for one table. Names that differ only in a number are put in its order.
        sampler: The sampler, such as glauber, scan or 'tempering(1, 1/2)'.
        eps: The distance that the mixing time must get below.
        at: The times at which to give the distance or the law, separated by commas. By default 1,2,3.
        start: Give the distance and the mixing time from these values of the visible units, or from this
            state.
        hit: Give the mean time from --start to any of these states, as in 0011,1100, and the chance of
            arriving.
        avoid: With --hit, give the chance of arriving before any of these states.
        data: A file of examples, one to a row, whose mean log-likelihood is wanted.
        cd: Give the bias of the CD-k gradient on --data, for each of these k, as in 1,10.
        beta: Multiply every parameter by this inverse temperature.
        clamp: Hold these visible units fixed, as in 0=1,5=0. --start, --hit and --data then leave them out.
        settings: NAME=VALUE, for a name in a model such as '[[r, -r], [-r, r]]'. May be repeated.
        out: Also write a page with pictures to this .html file, or the table to this .csv file.
        shape: Draw the page's modes and weights as images of this shape, as in 28x28.
        plot: Draw the table over training, in this .png, .svg or .pdf file.
    """
    sources, names = [model, *checkpoints], checked_keys(comma_list(only or []))
    level, chosen = threshold(eps, "--eps"), sampler_of(sampler)
    times, ks = _counts(at or ["1,2,3"], "--at", 0), _counts(cd or [], "--cd", 1)
    scale, held = None if beta is None else exact(beta, "--beta"), options.clamp_of(clamp or [])
    is_page = out is not None and out.suffix.lower() in _PAGES
    is_table = bool(checkpoints) or plot is not None or (out is not None and not is_page)
    for is_wrong, message in (
        (cd and (data is None or not ks), "--cd needs k and the examples, as in --data FILE --cd 1,10"),
        (hit and start is None, "--hit needs the state to leave from: give --start"),
        (avoid and not hit, "--avoid needs the states to reach first: give --hit"),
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
    if is_table and not common.json and (lists := [name for name in names if name in tables.LIST_KEYS]):
        raise InputError(f"{option_name(lists[0])} does not fit in a table; give --json, or one model")
    if numbers := tables.epochs(sources):
        sources = [source for _, source in sorted(zip(numbers, sources, strict=True))]
    changes: dict[str, Any] = ({} if scale is None else {"beta": text(scale)}) | (
        {"clamp": held} if held else {}
    )
    values = {name: exact(value, name) for name, value in assignments(settings).items()}
    if values:
        changes["set"] = {name: text(value) for name, value in values.items()}
    examples: dict[object, Any] = {}
    frame = None

    def request_of(source: str) -> Request:
        nonlocal frame
        found = _filled(reading.read_or_family(source, values, quietly=source != sources[0]), values)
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
        kind = loaded.type, frozenset(options.alphabets_of(loaded))
        if data is not None and kind not in examples:
            examples[kind] = reading.data(str(data), loaded)
        if (
            held
            and data is not None
            and examples[kind].shape[1] == len(cast(DiscreteModel, loaded).observed_units) + len(held)
        ):
            raise InputError(
                f"with --clamp, --data must leave out the clamped units' columns, and {data} has them"
            )
        origin = None if start is None else options.state_of(start, loaded)
        named = {"file": name_of(source)} if source == "-" or os.path.exists(source) else {}
        targets = options.states_of(hit or [], loaded)
        request = Request(
            loaded, level, times, origin, examples.get(kind), names, chosen, ks, targets, named | changes
        )
        return replace(request, avoid=options.states_of(avoid or [], loaded, "--avoid"))

    if is_table:
        usual = [*tables.USUAL_KEYS, *(["log_likelihood"] if data else []), *(["distance"] if at else [])]
        return _tabulate(sources, request_of, usual, out, plot, common)
    with common.running():
        is_summary = not (names or common.json or out)
        analysis = analysis_of(replace(request_of(model), is_summary=is_summary))
        if out is not None:
            from exactmix.report.analysis import analysis_page

            write_text(out, analysis_page(analysis, frame))
            note(f"Wrote {out}")
    if common.json:
        emit(analysis.to_json())
    else:
        _show(analysis, [*analysis.request.named, *(["distance"] if at else [])])
    return _exit_code(_refusals(analysis))


def _filled(found: Loaded | Family, values: Mapping[str, object]) -> Loaded:
    """The model with the values of --set in the place of its names."""
    names = found.names if isinstance(found, Family) else ()
    loaded = Loaded(found.at(values)) if isinstance(found, Family) else found
    for name in values:
        if name not in names:
            has = f"only {', '.join(names)}" if names else "no names in it"
            raise InputError(f"--set gives {quoted(name)}, but the model has {has}")
    return loaded


def _counts(option: Sequence[str], name: str, least: int) -> list[int]:
    counts = [whole(item, f"a time of {name}", least) for item in comma_list(option)]
    if len(counts) > _MOST_TIMES:
        raise InputError(f"{name} has {len(counts):,} times, and the limit is {_MOST_TIMES:,}")
    return counts


def _refusals(analysis: Analysis) -> list[ExactmixError]:
    """Print and return the error of each question that was asked for by name and not answered."""
    refused = {name: error for name, error in analysis.failures.items() if name in analysis.request.named}
    for reason in dict.fromkeys(map(str, refused.values())):
        names = (option_name(name) for name, error in refused.items() if str(error) == reason)
        note(f"exactmix: {', '.join(names)}: {reason}")
    return list(refused.values())


def _exit_code(refusals: Sequence[ExactmixError]) -> int:
    if not refusals:
        return DONE
    return UNDECIDED if all(isinstance(error, UndecidedError) for error in refusals) else BAD_INPUT


def _of_its_type(keys: Sequence[str], request: Request) -> list[str]:
    """Leave out ln Z and the norm for a type of model that has none, as they were not asked for."""
    return [
        key
        for key in keys
        if key not in ("log_partition", "norms") or request.model.has(question_for(key).needs)
    ]


def _tabulate(
    sources: Sequence[str],
    request_of: Callable[[str], Request],
    usual: Sequence[str],
    out: Path | None,
    plot: Path | None,
    common: Common,
) -> int:
    """Print the table of checkpoints. One that cannot be analysed does not stop the others."""
    entries: list[tables.Checkpoint] = []
    records: list[dict[str, Any]] = []
    refusals: list[ExactmixError] = []
    with common.running():
        for source in track(sources, "Checkpoints"):
            try:
                request = request_of(source)
                analysis = analysis_of(replace(request, only=request.only or _of_its_type(usual, request)))
            except (InputError, LimitError, UndefinedError) as error:
                entries.append(tables.Checkpoint(name_of(source), {}, [str(error)]))
                records.append({"file": name_of(source), "error": str(error)})
                refusals.append(error)
            else:
                entries.append(tables.Checkpoint.of(analysis))
                records.append(analysis.to_json())
                refusals += [error for name, error in analysis.failures.items() if name in request.named]
    if all("error" in record for record in records):
        raise refusals[0]
    table = tables.Checkpoints(entries)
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


def _show(analysis: Analysis, named: Collection[str]) -> None:
    """Print the answers. A refusal of what was asked for by name goes to standard error instead."""
    request = analysis.request
    # A page computes more than the terminal shows.
    answers = {key: x for key, x in analysis.answers.items() if key in named or suits_summary(key, request)}
    failures = {key: error for key, error in analysis.failures.items() if key not in request.named}
    analysis = Analysis(request, answers, failures)
    file = f"{request.source['file']}: " if "file" in request.source else ""
    console.print(Text(safe(file + description(request)), style="bold"), soft_wrap=True)
    for position, (key, title, rows) in enumerate(row_groups(analysis, named)):
        table = Table(box=None, show_header=False, padding=(0, 0, 0, 2))
        table.add_column(style="cyan", overflow="fold")
        table.add_column(overflow="fold")
        for label, value in rows:
            table.add_row(safe(label), safe(value))
        # Omit the heading when Details is the first group.
        if title and not (key == "details" and position == 0):
            console.print(Text(f"\n{title}", style="bold"))
        console.print(table)
    if not request.only and request.model.has(Capability.FACTORS):
        console.print(Text("\nFor more, such as the stationary law, give --only or --json.", style="dim"))
