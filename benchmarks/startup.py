"""Whole commands, each in a new process."""

import os
import subprocess
import sys

_HEAVY = {"sympy", "matplotlib", "dask", "distributed"}
_EXACTMIX = ["-c", "import sys; from exactmix.cli.app import main; sys.exit(main())"]


def _run(*arguments):
    # An installed package has its bytecode, so let the first run write it.
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True, env=env)


def import_numpy(*_):
    _run("-c", "import numpy")
    return {}


def command(*arguments):
    _run(*_EXACTMIX, *arguments)
    return {}


def analyze(path):
    return command("analyze", path)


def plain_analysis(path):
    _run("-c", "import sys; from benchmarks.baselines import analysis; print(analysis(sys.argv[1]))", path)
    return {}


def heavy_imports(*arguments):
    lines = _run("-X", "importtime", *_EXACTMIX, *arguments).stderr.splitlines()
    return {
        "heavy imports": len(_HEAVY & {line.rpartition("|")[2].strip().partition(".")[0] for line in lines})
    }
