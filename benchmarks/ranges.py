"""Time `prove` on claims whose answers are known. Exits with 1 if an answer is wrong or takes too long.

Times are CPU seconds on one thread. It takes names or patterns of cases.
"""

import argparse
import fnmatch
import math
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import threadpoolctl

import exactmix as em

SIGNS, PAIR = "[[r, -r], [-r, r]]", "[[r, -q], [-q, r]]"
THREE = '{"type": "rbm", "W": [[r, -2*r, 0], [2*r, r, -r], [0, r, 3*r]], "a": [0.3, -0.5, 0.1]}'


class Case(NamedTuple):
    claim: str
    family: object
    ranges: str
    seconds: float
    is_right: Callable[[em.RangeProof], bool]
    eps: object = None


def is_proved(found):
    return found.outcome == "proved"


def switches(first, second, at=None):
    """A test for one switch, from the outcome `first` to `second`, that is placed to 1e-9."""

    def is_right(found):
        decided = [region for region in found.regions if region.outcome != "undecided"]
        if [region.outcome for region in decided] != [first, second] or found.share("undecided") > 1e-9:
            return False
        low, high = decided[0].box["r"][1], decided[1].box["r"][0]
        return high - low <= 1e-9 and (at is None or low - 1e-12 <= at <= high + 1e-12)

    return is_right


def is_mapped(found):
    return found.outcome == "violated" and found.share("undecided") < 0.01


def scaled(size):
    """r times a random matrix."""
    return [[f"{x:.2f}*r" for x in row] for row in np.random.default_rng(0).normal(size=(size, size))]


CASES = {
    "gap": Case("gap <= 4*exp(-r)", SIGNS, "r=0:10", 3, is_proved),
    "gap-half-line": Case("gap <= 4*exp(-r)", SIGNS, "r=0:inf", 3, is_proved),
    "tight-end": Case("lambda2 <= norm2(W)**2/16", SIGNS, "r=0:inf", 3, is_proved),
    "corollary-5": Case(
        "corollary-5", "[[r]]", "r=0:2", 3, switches("violated", "holds", math.sqrt(0.4)), 0.01
    ),
    "relaxation": Case("tau <= 1/gap", THREE, "r=0:2", 3, switches("holds", "violated", 0.386325484699)),
    "map": Case(
        "tau <= 5", PAIR, "r=0:5 q=0:5", 8.6, lambda x: is_mapped(x) and 0.81 < x.share("holds") < 0.82
    ),
    "map-gap": Case("gap >= 1/2", "[[r, q], [1, -r*q]]", "r=-4:4 q=-4:4", 10, is_mapped),
    "two-samplers": Case("gap[glauber] <= gap", PAIR, "r=0:5 q=0:5", 3, is_proved),
    "5x5-tau": Case("tau <= 10", scaled(5), "r=0:5", 60, switches("holds", "violated")),
    "5x5-gap": Case("gap >= 0.1", scaled(5), "r=0:5", 60, switches("holds", "violated")),
    "8x8-tau": Case("tau <= 10", scaled(8), "r=0:5", 60, switches("holds", "violated")),
    "four": Case(
        "lambda2 <= norm2(W)**2/15", "[[p, q], [r, s]]", "p=0.5:2 q=-2:2 r=-2:2 s=-2:2", 94, is_proved
    ),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"])
    patterns, failed = parser.parse_args().patterns, False
    print("| Case | Claim | Range | Outcome | Boxes | Seconds | Allowed |\n|---|---|---|---|---|---|---|")
    for name, case in CASES.items():
        if not any(fnmatch.fnmatch(name, pattern) for pattern in patterns):
            continue
        with threadpoolctl.threadpool_limits(1):
            began = time.process_time()
            found = em.prove(case.claim, case.family, ranges=case.ranges.split(), eps=case.eps)
            seconds = time.process_time() - began
        fault = "" if case.is_right(found) else ", **wrong**"
        fault += "" if seconds <= case.seconds else ", **slow**"
        cells = (
            name,
            case.claim,
            case.ranges,
            found.outcome + fault,
            found.boxes,
            f"{seconds:.2f}",
            case.seconds,
        )
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
        failed |= bool(fault)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
