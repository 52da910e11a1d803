"""Check that on every method the real CPU time and memory stay within three times the estimate.

A job's estimate is the largest that the limits were asked to allow, which is the least limit that lets it
take the same method. A job that sets its own limits is held to those, whether it answers or is refused. Exits
with 1 if any job is over.
"""

import argparse
import fnmatch
import importlib
import multiprocessing
import resource
import sys
import time
from contextlib import suppress
from typing import NamedTuple

import threadpoolctl

import exactmix as em
from benchmarks.jobs import JOBS
from exactmix import budget

ALLOWED_RATIO = 3
# Below these, Python's own overhead is all that would be measured.
_LEAST_SECONDS = 0.05
_LEAST_BYTES = 16e6
_PRELOADED = ("networkx", "scipy.linalg", "scipy.sparse.csgraph", "scipy.sparse.linalg", "scipy.special")


class Cost(NamedTuple):
    seconds: float
    memory: float


def _peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def measure(name):
    """The job's estimated and real cost. Run it in a process of its own, as it watches `budget` for good."""
    job, allowed, affordable = JOBS[name], [Cost(_LEAST_SECONDS, _LEAST_BYTES)], budget.affordable

    def watched(*, seconds=0, memory=0):
        if fits := affordable(seconds=seconds, memory=memory):
            allowed.append(Cost(seconds, memory))
        return fits

    with threadpoolctl.threadpool_limits(1):
        subject = job.build()
        budget.affordable, peak, began = watched, _peak(), time.process_time()
        with em.limits(**job.limits), suppress(*[em.LimitError] * bool(job.limits)):
            job.ask(subject)
        real = Cost(time.process_time() - began, _peak() - peak)
    if job.limits:
        allowed.append(Cost(job.limits.get("seconds", 0), job.limits.get("gigabytes", 0) * budget.GIGABYTE))
    return Cost(*map(max, zip(*allowed, strict=True))), real


def line(name, estimate, real):
    """The row of the table, and whether the job kept to its estimate."""
    ratios = [used / planned for used, planned in zip(real, estimate, strict=True)]
    marks = [f"**{ratio:.1f}**" if ratio > ALLOWED_RATIO else f"{ratio:.1f}" for ratio in ratios]
    cells = [f"`{name}`", f"{estimate.seconds:.2f}", f"{real.seconds:.2f}", marks[0]]
    cells += [f"{estimate.memory / 1e6:.0f}", f"{real.memory / 1e6:.0f}", marks[1]]
    return f"| {' | '.join(cells)} |", max(ratios) <= ALLOWED_RATIO


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.estimates", description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help="names or patterns; all by default")
    patterns = parser.parse_args().jobs or ["*"]
    for pattern in patterns:
        if not fnmatch.filter(JOBS, pattern):
            parser.error(f"no job matches {pattern!r}; they are {', '.join(JOBS)}")
    for module in _PRELOADED:
        importlib.import_module(module)
    for name in em.__all__:
        getattr(em, name)
    print("| Job | Estimated s | CPU s | Ratio | Estimated MB | MB | Ratio |", "|---" * 7 + "|", sep="\n")
    honest = True
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        for name in (name for name in JOBS if any(fnmatch.fnmatch(name, pattern) for pattern in patterns)):
            text, kept = line(name, *pool.apply(measure, [name]))
            print(text, flush=True)
            honest &= kept
    return 0 if honest else 1


if __name__ == "__main__":
    sys.exit(main())
