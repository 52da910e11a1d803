"""`exactmix verify`: judge the catalogue, and write the report."""

import json
import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from exactmix.cli.common import Common, emit, note, print_lines
from exactmix.cli.exit_codes import DONE, UNDECIDED, VIOLATION
from exactmix.cli.options import Whole
from exactmix.cli.verdicts import Judged, verdict_table


def verify(
    *ids: str,
    catalogue: str | None = None,
    out: Path | None = None,
    effort: Literal["quick", "full", "deep"] = "full",
    seed: Whole = 0,
    formal: bool = False,
    jobs: Whole | None = None,
    scheduler: str | None = None,
    common: Common = Common(),
) -> int:
    """Check the paper's results, or those of another catalogue, and write the report.

    Args:
        ids: Check only these claims, with their repairs and proof lines. By default, all.
        catalogue: A TOML file of claims, or the name of an installed catalogue, to check in place of the
            paper.
        out: The folder for report.json, README.md and index.html. By default reports/, or none if ids or a
            catalogue are given.
        effort: quick draws a tenth of the instances, and deep five times as many.
        seed: Draws other instances. The result for a seed is the same on any number of workers.
        formal: Also have Coq check the formal proofs. An entry whose statement it accepts is proved.
        jobs: The number of processes. By default, one for each core.
        scheduler: Run on the Dask cluster at this address.
    """
    from exactmix import verification
    from exactmix.claims.finding import catalogue_of

    source = catalogue_of(catalogue)
    directory = out if out is not None or ids or catalogue is not None else Path("reports")
    if jobs is None:
        jobs = 1 if scheduler is not None else min(_cores(), len(ids) or len(source))
    if directory is not None:
        from exactmix.report import check_directory

        check_directory(directory)
    with common.running():
        record = verification.verify(
            ids, catalogue=source, effort=effort, seed=seed, formal=formal, jobs=jobs, scheduler=scheduler
        )
        if not common.json:
            lines = [*verdict_table(record["claims"]), *_witnesses(record["claims"], ids, catalogue)]
            print_lines(lines)
        if directory is not None:
            from exactmix.report import write_report

            write_report(record, directory, source)
            note(f"Wrote the report to {directory / 'index.html'}")
    if common.json:
        emit(record)
    return _exit_code(record["claims"])


def _exit_code(entries: Sequence[Judged]) -> int:
    """A surprise counts as a violation, unless every one is a claim left undecided."""
    surprising = [entry for entry in entries if entry["surprises"]]
    if not surprising:
        return DONE
    is_undecided = all(entry["first_undecided"] and entry["verdict"] == "undecided" for entry in surprising)
    return UNDECIDED if is_undecided else VIOLATION


def _witnesses(entries: Sequence[Judged], ids: Sequence[str], catalogue: str | None) -> Iterator[str]:
    """For each refuted statement that was asked about, a command that shows its first witness."""
    for entry in entries:
        is_asked = bool(ids) and (entry["kind"] != "step" or entry is entries[0])
        if entry["witnesses"] and (is_asked or entry["surprises"]):
            witness = entry["witnesses"][0]
            words = [
                "exactmix",
                "check",
                entry["id"],
                *([_compact(witness["model"])] if witness["model"] else []),
            ]
            words += [] if catalogue is None else ["--catalogue", catalogue]
            for name, value in witness["parameters"].items():
                words += ["--set", f"{name}={value if isinstance(value, str) else _compact(value)}"]
            yield from ("", f"To see {entry['id']} fail:", f"  {shlex.join(words)}")


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def _cores() -> int:
    from exactmix.parallel import MAX_JOBS

    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, MAX_JOBS)
