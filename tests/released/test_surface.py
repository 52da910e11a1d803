"""What a release offered must still be there. Add to `surface.json`, and never take from it."""

import inspect
import json
import re
from importlib import import_module
from pathlib import Path

import pytest

import exactmix as em
from exactmix.cli.app import run

ROOT = Path(__file__).parents[2]
RELEASED = json.loads((ROOT / "tests" / "released" / "surface.json").read_text(encoding="utf-8"))


def find(dotted):
    found = em
    for part in dotted.split("."):
        found = getattr(found, part)
    return found


@pytest.mark.parametrize("name", RELEASED["python"])
def test_a_released_call_still_binds(name):
    """Names after "*" are keyword-only. A new parameter needs a default, and must not shift the others."""
    released = RELEASED["python"][name]
    positional = released[: released.index("*")] if "*" in released else released
    signature = inspect.signature(find(name))
    assert list(signature.parameters)[: len(positional)] == positional
    signature.bind(**{parameter: None for parameter in released if parameter != "*"})


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_released_flags_remain(command, capsys):
    run([command, "--help"])
    assert set(RELEASED["flags"][command]) <= set(re.findall(r"--[a-z-]+", capsys.readouterr().out))


def test_released_claim_ids_remain():
    assert set(RELEASED["claims"]) <= import_module("exactmix.papers.tosh2016.catalogue").CATALOGUE.keys()


def test_every_export_is_documented():
    manual = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    for name in em.__all__:
        assert find(name).__name__ == name and re.search(rf"[`.]{name}\b", manual), name
