"""The commands on one claim: `check` it, `prove` it, `hunt` for a counterexample, and `replay` one."""

import json
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from exactmix.cli.app import DONE, INTERRUPTED, TERMINATED, UNDECIDED, VIOLATION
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
    require_output,
    show,
    write_plot,
)
from exactmix.cli.reading import ModelArgument, Reading
from exactmix.errors import InputError

if TYPE_CHECKING:
    from exactmix.claims.outcome import Outcome
    from exactmix.ranges.regions import RangeProof
    from exactmix.search.hunt import HuntResult, Optimum

_CHECK_EXIT_CODES = {"holds": DONE, "out-of-scope": DONE, "violated": VIOLATION, "undecided": UNDECIDED}
# A hunt that met no instance in scope has shown nothing.
_HUNT_EXIT_CODES = {"holds": DONE, "violated": VIOLATION, "out-of-scope": UNDECIDED, "undecided": UNDECIDED}
_PROVE_EXIT_CODES = {"proved": DONE, "violated": VIOLATION, "out-of-scope": UNDECIDED, "undecided": UNDECIDED}


def check(
    claim: Verbatim,
    model: ModelArgument | None = None,
    /,
    *,
    eps: Verbatim | None = None,
    settings: Settings = None,
    assume: Formulas = None,
    let: Formulas = None,
    sampler: str | None = None,
    catalogue: str | None = None,
    out: Path | None = None,
    reading: Reading = Reading(),
    common: Common = Common(),
) -> int:
    """Check a claim of the catalogue, or a formula, on one model.

    Args:
        claim: An id such as corollary-5, or a formula such as 'tau <= 1 + norm1(W)'.
        eps: The target distance of tau. By default 1/4.
        settings: NAME=VALUE, for a name in the model, a free parameter of the claim or a constant in the
            formula. May be repeated.
        assume: A further hypothesis, as a formula. May be repeated.
        let: NAME=FORMULA names a subexpression. May be repeated.
        sampler: The sampler that the quantities are of, such as glauber. By default the claim's own, or
            alternating.
        catalogue: A TOML file of claims, or the name of an installed catalogue, in which to look for the id.
        out: Write the instance to this JSON file. If it is a violation, `replay` confirms it. A .tex file
            gets the statement and the instance as LaTeX.
    """
    from exactmix.claims import lookup
    from exactmix.files.writing import write_text
    from exactmix.samplers.named import sampler_of

    require_output(out, [".json", ".tex"], inputs=[model, catalogue])
    parameters = assignments(settings)
    # A mistyped formula is reported before a large model is read.
    resolved = lookup.resolve(claim, assume or (), parameters, catalogue=catalogue, let=named(let, "--let"))
    chosen = None if sampler is None else sampler_of(sampler)
    with common.running():
        loaded = None if model is None else reading.read_or_family(model, parameters)
        outcome = lookup.check(resolved, loaded, eps=eps, parameters=parameters, sampler=chosen)
    if out is not None:
        write_text(out, _contents(outcome, out))
        note(f"Wrote {out}")
    if common.json:
        emit(outcome.to_json())
    else:
        show(outcome)
    return _CHECK_EXIT_CODES[outcome.outcome]


def _contents(outcome: "Outcome | RangeProof", out: Path) -> str:
    """Return the outcome as LaTeX or as JSON, by the extension of `out`."""
    if out.suffix.lower() != ".tex":
        return json.dumps(outcome.to_json(), indent=1) + "\n"
    from exactmix.report.fragment import latex_fragment

    return latex_fragment(outcome)


def prove(
    claim: Verbatim,
    family: Verbatim | None = None,
    /,
    *,
    vary: Formulas = None,
    eps: Verbatim | None = None,
    settings: Settings = None,
    assume: Formulas = None,
    let: Formulas = None,
    sampler: str | None = None,
    catalogue: str | None = None,
    out: Path | None = None,
    plot: Path | None = None,
    reading: Reading = Reading(),
    common: Common = Common(),
) -> int:
    """Prove a claim at every point of a range, or find exactly where it fails.

    Args:
        claim: An id such as corollary-5, or a formula such as 'gap <= 4*exp(-r)'.
        family: A model with names in its entries, such as '[[r, -r], [-r, r]]', inline or in a .json file.
            Any model will do if only the claim's own parameters vary.
        vary: NAME=LOW:HIGH, for a name in the model or the claim. An end may be inf or -inf. Up to four.
        eps: The target distance of tau, unless it varies. By default 1/4.
        settings: NAME=VALUE, for a name that does not vary. May be repeated.
        assume: A further hypothesis, as a formula. May be repeated.
        let: NAME=FORMULA names a subexpression. May be repeated.
        sampler: The sampler that the quantities are of, such as glauber. By default the claim's own, or
            alternating.
        catalogue: A TOML file of claims, or the name of an installed catalogue, in which to look for the id.
        out: Write the regions to this JSON file. If it has a violation, `replay` confirms it. A .tex file
            gets the statement and the answer as LaTeX.
        plot: Draw both sides over one parameter, or the map over two, in this .png, .svg or .pdf file.
    """
    from exactmix.claims.families import read_ranges
    from exactmix.files.writing import write_text
    from exactmix.ranges import proving

    require_output(out, [".json", ".tex"], inputs=[family, catalogue])
    require_output(plot, PICTURES, inputs=[family, catalogue], option="--plot", strict=True)
    ranges, parameters = read_ranges(vary or ()), assignments(settings)
    if plot is not None and len(ranges) > 2:
        raise InputError(
            f"--plot draws one parameter or two, and {len(ranges)} vary. Fix the others with --set"
        )
    with common.running(), _termination_as_interrupt() as terminated:
        proof = proving.prove(
            claim,
            None if family is None else reading.read_or_family(family, [*ranges, *parameters]),
            ranges=ranges,
            eps=eps,
            parameters=parameters,
            assume=assume or (),
            let=named(let, "--let"),
            sampler=sampler,
            catalogue=catalogue,
        )
    if common.json:
        emit(proof.to_json())
    else:
        show(proof)
    if out is not None:
        write_text(out, _contents(proof, out))
        note(f"Wrote {out}")
    if plot is not None:
        with common.running():
            write_plot(plot, proof.plot, size=(6.4, 4.8))
    if proof.stopped == "interrupted" and proof.outcome != "violated":
        return TERMINATED if terminated.is_set() else INTERRUPTED
    return _PROVE_EXIT_CODES[proof.outcome]


def hunt(
    claim: Verbatim | None = None,
    /,
    *,
    maximize: Verbatim | None = None,
    minimize: Verbatim | None = None,
    assume: Formulas = None,
    let: Formulas = None,
    sampler: str | None = None,
    family: str | None = None,
    size: str | None = None,
    budget: Whole | None = None,
    seed: Whole = 0,
    eps: Verbatim | None = None,
    settings: Settings = None,
    vary: Formulas = None,
    catalogue: str | None = None,
    jobs: Whole = 1,
    scheduler: str | None = None,
    out: Path | None = None,
    common: Common = Common(),
) -> int:
    """Search for a small, certified counterexample, or else for the tightest instance; or for a best value.

    Args:
        claim: An id such as corollary-5, or a formula such as 'lambda2 <= norm2(W)**2 / 20'.
        maximize: In place of a claim: find a large value of this expression, such as 'tau*gap'.
        minimize: The same, for a small value.
        assume: A further hypothesis, as a formula. May be repeated.
        let: NAME=FORMULA names a subexpression. May be repeated.
        sampler: The sampler that the quantities are of, such as glauber. By default the claim's own, or
            alternating.
        family: Any type of model, such as rbm, dbm, ising, potts, hard-core or chain. A formula is about
            RBMs by default.
        size: The largest size, as NxM; one number for a chain or a graph. Usually 3x3 by default.
        budget: How many models to try. The default takes under a minute.
        seed: The result depends on this, and not on the number of workers.
        eps: Fix the target distance of tau. By default it is searched.
        settings: NAME=VALUE fixes a free parameter, or a constant in the formula. May be repeated.
        vary: NAME=LOW:HIGH searches a parameter in this range, in whole numbers for a time. May be repeated.
        catalogue: A TOML file of claims, or the name of an installed catalogue, in which to look for the id.
        jobs: The number of processes.
        scheduler: The address of a Dask scheduler that you trust, such as tcp://127.0.0.1:8786.
        out: Write the witness or, if there is none, the tightest instance, as FILE.json or FILE.tex.
    """
    from exactmix.claims.families import read_ranges
    from exactmix.search import hunt as search

    require_output(out, [".json"] if claim is None else [".json", ".tex"], inputs=[catalogue])
    ranges = read_ranges(vary or ())
    for name, span in ranges.items():
        if len(span.finite_ends) < 2:
            raise InputError(f"a hunt needs both ends of {name} to be finite. `prove` takes a half-line")
    with common.running(), _termination_as_interrupt() as terminated:
        result: search.HuntResult | search.Optimum = search.hunt(
            claim,
            maximize=maximize,
            minimize=minimize,
            let=named(let, "--let"),
            sampler=sampler,
            assume=assume or (),
            family=family,
            size=size,
            budget=budget,
            seed=seed,
            eps=eps,
            parameters=assignments(settings),
            ranges={name: (span.low, span.high) for name, span in ranges.items()},
            jobs=jobs,
            scheduler=scheduler,
            catalogue=catalogue,
        )
    if not common.json:
        show(result)
    if out is not None:
        _write_hunt(result, out)
    if common.json:
        emit(result.to_json())
    if isinstance(result, search.HuntResult):
        code = _HUNT_EXIT_CODES[result.outcome]
    else:
        code = UNDECIDED if result.best is None else DONE
    if result.stopped == "interrupted" and code != VIOLATION:
        return TERMINATED if terminated.is_set() else INTERRUPTED
    return code


def _write_hunt(result: "HuntResult | Optimum", out: Path) -> None:
    """Write the best instance, the witness or the tightest instance, whichever the hunt has."""
    from exactmix.files.writing import write_text
    from exactmix.search.hunt import Optimum

    record = result.to_json()
    if isinstance(result, Optimum):
        what, instance, outcome = "best instance", record["best"] and record, None
    elif result.witness is not None:
        what, instance, outcome = "witness", record["witness"], result.witness
    else:
        what, instance, outcome = "tightest instance", record["tightest"], result.tightest
    if instance is None:
        note(f"There is no instance to write, so {out} was left alone")
        return
    if outcome is not None and out.suffix.lower() == ".tex":
        from exactmix.report.fragment import latex_fragment

        write_text(out, latex_fragment(outcome))
    else:
        write_text(out, json.dumps(instance, indent=1) + "\n")
    note(f"Wrote the {what} to {out}")


@contextmanager
def _termination_as_interrupt() -> Iterator[threading.Event]:
    """Let SIGTERM, as from `timeout` or a batch queue, end a search as Ctrl-C does: with what it has."""
    terminated = threading.Event()

    def interrupt(*_: object) -> None:
        if not terminated.is_set():  # `timeout` signals its child, and then the whole group.
            terminated.set()
            raise KeyboardInterrupt

    if threading.current_thread() is not threading.main_thread():
        yield terminated
        return
    before = signal.signal(signal.SIGTERM, interrupt)
    try:
        yield terminated
    finally:
        if not terminated.is_set():
            signal.signal(signal.SIGTERM, before)


def replay(file: Verbatim, /, *, catalogue: str | None = None, common: Common = Common()) -> int:
    """Recompute a witness from its model and claim, by brute force where the model is small.

    Args:
        file: A witness, the JSON of hunt or prove, or a report.json for all its witnesses. - is
            standard input.
        catalogue: A TOML file of claims, or the name of an installed catalogue. A witness with one of its ids
            must then have that claim's formulas.
    """
    from exactmix.search import replay as replaying

    with common.running():
        result = replaying.replay(file, catalogue=catalogue)
    if common.json:
        emit(result.to_json())
    else:
        show(result)
    unconfirmed = {each.outcome for each in result.outcomes} - {"violated"}
    if not unconfirmed:
        return DONE
    return UNDECIDED if unconfirmed == {"undecided"} else VIOLATION
