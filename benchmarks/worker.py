"""Time one job, in a process of its own so that the peak memory is its own. Prints one JSON object."""

import importlib
import json
import resource
import sys
import time

from benchmarks import models

# Quick jobs are repeated for this long, and the best time counts. The first run may pay for lazy imports.
_REPEAT_SECONDS = 3
_SLOW_SECONDS = 10


def main():
    function, tool, builder, arguments = json.loads(sys.argv[1])
    if tool:
        importlib.import_module(tool)
    module, _, name = function.partition(".")
    job = getattr(importlib.import_module(f"benchmarks.{module}"), name)
    inputs = getattr(models, builder)(*arguments) if builder else arguments
    runs, spent = [], 0.0
    while spent < (_SLOW_SECONDS if len(runs) < 2 else _REPEAT_SECONDS):
        wall, cpu = time.perf_counter(), time.process_time()
        answer = job(*inputs)
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
        spent += runs[-1][0]
    seconds, cpu_seconds = min(runs)
    # A whole command runs in yet another process, whose memory is not measured.
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss if module != "startup" else 0
    memory = peak * (1 if sys.platform == "darwin" else 1024)
    print(
        json.dumps({"answer": answer, "seconds": seconds, "cores": cpu_seconds / seconds, "memory": memory})
    )


if __name__ == "__main__":
    main()
