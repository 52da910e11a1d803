"""Time exactmix beside plain NumPy and other tools, and check that the answers agree.

Exits with 1 if exactmix fails on a row or an answer disagrees.
"""

import argparse
import fnmatch
import json
import shutil
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

from benchmarks import table
from benchmarks.rows import ROWS, Result

_ROOT = Path(__file__).resolve().parent.parent
_OUR_SECONDS = 3600


def measure(python, function, model, limit, tool=None):
    task = json.dumps([function, tool, model[0], model[1:]])
    began = time.perf_counter()
    try:
        done = subprocess.run(
            [python, "-m", "benchmarks.worker", task],
            cwd=_ROOT,
            capture_output=True,
            text=True,
            timeout=limit,
        )
    except subprocess.TimeoutExpired:
        return Result(limit, failure=f"stopped after {limit:g} s")
    if done.returncode:
        print(done.stderr[-2000:], file=sys.stderr)
        reason = (done.stderr.strip().splitlines() or [f"exit {done.returncode}"])[-1].partition(":")[0]
        return Result(time.perf_counter() - began, failure=f"failed ({reason})")
    return Result(**json.loads(done.stdout.splitlines()[-1]))


@cache
def _has(python, module):
    return (
        subprocess.run([python, "-c", f"import {module}"], capture_output=True, check=False).returncode == 0
    )


def _measure_other(contender, row, options):
    pythons = [sys.executable] if contender.module is None else options.peers
    for python in pythons:
        if contender.module is None or _has(python, contender.module):
            return measure(python, contender.function, row.model, options.patience, contender.module)
    return Result(0, failure="not installed")


def _options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "rows", nargs="*", metavar="ROW", help="names or patterns, such as 'logz-*'; all by default"
    )
    parser.add_argument(
        "--peers",
        action="append",
        default=[],
        metavar="PYTHON",
        help="an interpreter that has the tools of peers.txt, or some of them; may be repeated",
    )
    parser.add_argument("--optional", action="store_true", help="also run gap-18x18")
    parser.add_argument(
        "--patience", type=float, default=60, metavar="SECONDS", help="stop another tool after this long (60)"
    )
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FILE.md",
        help="renew the rows that this page has, and add those named in full",
    )
    parser.add_argument("--list", action="store_true", help="list the rows")
    options = parser.parse_args()
    for pattern in options.rows:
        if not fnmatch.filter([row.name for row in ROWS], pattern):
            parser.error(f"no row matches {pattern!r}; --list shows them")
    for position, python in enumerate(options.peers):
        if (found := shutil.which(python)) is None:
            parser.error(f"--peers {python!r} is not a program")
        options.peers[position] = str(Path(found).absolute())
    return options


def _is_chosen(row, options):
    if row.optional and not options.optional:
        return row.name in options.rows
    return any(fnmatch.fnmatch(row.name, pattern) for pattern in options.rows or ["*"])


def main():
    options = _options()
    if options.list:
        print("\n".join(f"{row.name:22}{row.job}" for row in ROWS))
        return 0
    print(table.hardware(), "", *table.HEADER, sep="\n", flush=True)
    sound, product = True, measure(sys.executable, "baselines.one_product", (None,), _OUR_SECONDS).seconds
    listed = table.listed(options.out) if options.out else {}
    for row in (row for row in ROWS if _is_chosen(row, options)):
        ours = measure(sys.executable, row.ours, row.model, _OUR_SECONDS)
        others = {contender: _measure_other(contender, row, options) for contender in row.others}
        sound &= not ours.failure and not any(table.disagreements(ours, theirs) for theirs in others.values())
        line = table.line(row, ours, others, product)
        print(line, flush=True)
        if options.out and (not listed or row.name in listed or row.name in options.rows):
            table.write(options.out, {row.name: line}, [row.name for row in ROWS])
    return 0 if sound else 1


if __name__ == "__main__":
    sys.exit(main())
