"""What the manual of each release showed still works: its calls, attributes, flags, JSON keys and names.

Each release lists what it added in a `surface.json`, which is never edited. These tests use only the public
names and the command line.
"""

import inspect
import json
import re
import shlex
import subprocess
import sys
from functools import cache
from operator import attrgetter
from pathlib import Path

import pytest

import exactmix as em

HERE = Path(__file__).parent
FOLDERS = {"0.1.0": HERE, "0.2.0": HERE / "0.2.0", "0.3.0": HERE / "0.3.0"}
RELEASES = {
    version: json.loads((folder / "surface.json").read_text(encoding="utf-8"))
    for version, folder in FOLDERS.items()
}
MODEL = em.RBM([[1, -2]])
EXAMPLES = {
    "Boltzmann": lambda: em.Boltzmann([0]),
    "Claim": lambda: em.Claim(id="a", conclude="gap <= 1"),
    "Colouring": lambda: em.Colouring("path(2)", 3),
    "Conductance": lambda: em.GibbsChain(MODEL).conductance(),
    "Contraction": lambda: em.GibbsChain(MODEL).contraction(),
    "Conversion": lambda: em.Ising([0]).to_boltzmann(),
    "Cycle": lambda: em.Cycle(em.Redraw(0), em.Redraw(1)),
    "DBM": lambda: em.DBM([[[1]]]),
    "Enclosure": lambda: MODEL.log_partition(),
    "Enclosures": lambda: em.GibbsChain(MODEL).stationary(),
    "GaussianBernoulliRBM": lambda: em.GaussianBernoulliRBM([[1]]),
    "GaussianRBM": lambda: em.GaussianRBM([[0]]),
    "GibbsChain": lambda: em.GibbsChain(MODEL),
    "HardCore": lambda: em.HardCore("path(2)", 1),
    "HuntResult": lambda: em.hunt("gap <= 1", size="1x1", budget=5),
    "Ising": lambda: em.Ising([0]),
    "MRF": lambda: em.MRF([2]),
    "MarkovChain": lambda: em.MarkovChain([[1]]),
    "MixingTime": lambda: em.GibbsChain(MODEL).mixing_time(),
    "Mixture": lambda: em.Mixture(em.Redraw(0), em.Redraw(1)),
    "Mode": lambda: em.GibbsChain(em.RBM([[4, -4], [-4, 4]])).modes()[0],
    "NReLURBM": lambda: em.NReLURBM([[0]]),
    "NormalLaw": lambda: em.GibbsChain(em.GaussianRBM([[0.5]])).stationary(),
    "Optimum": lambda: em.hunt(maximize="gap", size="1x1", budget=5),
    "Outcome": lambda: em.check("gap <= 1", MODEL),
    "PairChain": lambda: em.GibbsChain(MODEL).pair_chain(),
    "Potts": lambda: em.Potts("path(2)", 3, 1),
    "Propose": lambda: em.Propose(0),
    "Quantity": lambda: em.Quantity("one", "1", lambda subject: 1),
    "RBM": lambda: MODEL,
    "RangeProof": lambda: em.prove("gap > 0", "[[r]]", ranges={"r": (0, 1)}),
    "Redraw": lambda: em.Redraw(0),
    "Region": lambda: EXAMPLES["RangeProof"]().regions[0],
    "Replay": lambda: em.replay(HERE / "witnesses" / "corollary-8.json"),
    "Rule": lambda: em.Rule(lambda state: {state: 1}),
    "Sampler": lambda: em.GibbsChain(MODEL).sampler,
    "SoftmaxRBM": lambda: em.SoftmaxRBM([[[0]], [[1]]]),
    "Statistics": lambda: MODEL.moments(),
    "Structure": lambda: em.GibbsChain(MODEL).structure(),
    "Sweep": lambda: em.sweep('[["w"]]', ["gap"], over="w", values=[1]),
}


def released(section):
    """The (name, what it offered) of one section, from every release."""
    return [
        pytest.param(name, offered, id=f"{version}-{name}")
        for version, surface in RELEASES.items()
        for name, offered in surface.get(section, {}).items()
    ]


def released_names(section):
    return [name for surface in RELEASES.values() for name in surface.get(section, ())]


@cache
def output_of(*arguments, status=0):
    command = [sys.executable, "-m", "exactmix", *arguments]
    done = subprocess.run(command, cwd=FOLDERS["0.2.0"], stdout=subprocess.PIPE, encoding="utf-8")
    assert done.returncode == status
    return done.stdout


def has_path(record, keys):
    """Whether the keys lead into the record, through some item of each list on the way."""
    if not keys:
        return True
    if isinstance(record, list):
        return any(has_path(item, keys) for item in record)
    return isinstance(record, dict) and keys[0] in record and has_path(record[keys[0]], keys[1:])


@pytest.mark.parametrize(("name", "parameters"), released("python"))
def test_a_released_call_still_binds(name, parameters):
    """Names after "*" are keyword-only. A new parameter needs a default, and must not shift the others."""
    positional = parameters[: parameters.index("*")] if "*" in parameters else parameters
    signature = inspect.signature(attrgetter(name)(em))
    assert list(signature.parameters)[: len(positional)] == positional
    signature.bind(**{parameter: None for parameter in parameters if parameter != "*"})


@pytest.mark.parametrize(("name", "attributes"), released("attributes"))
def test_released_attributes_remain(name, attributes):
    example = EXAMPLES[name]()
    assert isinstance(example, getattr(em, name))
    assert [attribute for attribute in attributes if not hasattr(example, attribute)] == []


@pytest.mark.parametrize(("command", "flags"), released("flags"))
def test_released_flags_remain(command, flags):
    assert set(flags) <= set(re.findall(r"--[a-z-]+", output_of(command, "--help")))


@pytest.mark.parametrize(("line", "paths"), released("json"))
def test_released_json_keys_remain(line, paths):
    is_violated = "witness.claim" in paths
    record = json.loads(output_of(*shlex.split(line), "--json", status=int(is_violated)))
    assert [path for path in paths if not has_path(record, path.split("."))] == []


def test_released_claim_ids_remain():
    listed = json.loads(output_of("claims", "--json"))["claims"]
    assert set(released_names("claims")) <= {claim["id"] for claim in listed}


@pytest.mark.parametrize(("catalogue", "ids"), released("catalogues"))
def test_a_released_catalogue_keeps_its_ids(catalogue, ids):
    listed = json.loads(output_of("claims", "--catalogue", catalogue, "--json"))["claims"]
    assert set(ids) <= {claim["id"] for claim in listed}


@pytest.mark.parametrize("name", released_names("samplers"))
def test_a_released_sampler_keeps_its_name(name):
    assert em.GibbsChain(MODEL, name).sampler.name == name


@pytest.mark.parametrize("formula", released_names("formulas"))
def test_a_released_formula_keeps_its_meaning(formula):
    assert em.check(formula, MODEL).outcome == "holds"
