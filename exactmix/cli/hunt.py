"""`exactmix hunt`: search for a counterexample."""

import json
import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from exactmix.cli.common import Common, emit, note, show
from exactmix.cli.exit_codes import DONE, INTERRUPTED, TERMINATED, UNDECIDED, VIOLATION
from exactmix.cli.options import Formulas, Settings, Verbatim, Whole, assignments, named, require_output
from exactmix.errors import InputError, quoted

if TYPE_CHECKING:
    from exactmix.search.hunt import HuntResult, Optimum

_EXIT_CODES = {"holds": DONE, "violated": VIOLATION, "out-of-scope": UNDECIDED, "undecided": UNDECIDED}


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
        family: rbm, softmax-rbm, dbm, gaussian-rbm, nrelu-rbm, ising, boltzmann or chain. A formula is about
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
    from exactmix.search import hunt as search

    require_output(out, [".json"] if claim is None else [".json", ".tex"], inputs=[catalogue])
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
            ranges=_ranges(vary),
            jobs=jobs,
            scheduler=scheduler,
            catalogue=catalogue,
        )
    if not common.json:
        show(result)
    if out is not None:
        _write(result, out)
    if common.json:
        emit(result.to_json())
    if isinstance(result, search.HuntResult):
        code = _EXIT_CODES[result.outcome]
    else:
        code = UNDECIDED if result.best is None else DONE
    if result.stopped == "interrupted" and code != VIOLATION:
        return TERMINATED if terminated.is_set() else INTERRUPTED
    return code


def _write(result: "HuntResult | Optimum", out: Path) -> None:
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
    """Let SIGTERM, as from `timeout` or a batch queue, end a hunt as Ctrl-C does: with its best so far."""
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


def _ranges(items: Iterable[str] | None) -> dict[str, tuple[object, object]]:
    ranges: dict[str, tuple[object, object]] = {}
    for name, span in named(items, "--vary", "NAME=LOW:HIGH").items():
        if span.count(":") != 1:
            raise InputError(f"--vary takes NAME=LOW:HIGH, not {quoted(f'{name}={span}')}")
        ranges[name] = span.partition(":")[::2]
    return ranges
