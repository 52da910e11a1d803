"""The catalogue guo2018: its Python parts and its committed report. ../test_claims.py judges its claims."""

import ast
import json
import re
from dataclasses import replace
from fractions import Fraction
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import exactmix as em
from exactmix.certified.parse import exact
from exactmix.claims.comparing import measure
from exactmix.claims.subject import Subject
from exactmix.claims.verdict import declaration_json, judge
from exactmix.papers import guo2018
from exactmix.report.verification import report_files
from exactmix.verification import chart_json

CATALOGUE = guo2018.CATALOGUE
FOLDER = Path(__file__).parents[3] / "reports" / "guo2018"
STALE = "run `exactmix verify --catalogue guo2018 --formal`, and commit reports/guo2018"


@pytest.fixture(scope="module")
def committed():
    return json.loads((FOLDER / "report.json").read_text(encoding="utf-8"))


def test_it_uses_only_public_names_but_for_its_proofs():
    sources = [path.read_text(encoding="utf-8") for path in Path(guo2018.__file__).parent.rglob("*.py")]
    nodes = [node for source in sources for node in ast.walk(ast.parse(source))]
    imports = {ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)}
    assert {line for line in imports if re.search(r"exactmix|^from \.", line)} == {
        "import exactmix as em",
        "from exactmix.papers.formal.theorems import GUO_LIBRARY",
    }
    used = {
        node.attr for node in nodes if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "em"
    }
    assert "Catalogue" in used and used <= set(em.__all__)


@pytest.mark.parametrize("depth", [2, 3])
def test_layers_have_the_papers_factor_on_every_edge(depth):
    factor, model = [3, -1, 2, 7], guo2018.layers(2, depth, [3, -1, 2, 7], 0.1)
    model = model if depth == 2 else model.unroll()
    order = [*range(0, depth, 2), *range(1, depth, 2)]
    chain = em.GibbsChain(model, "glauber")

    def log_weight(state):
        units = {layer: state[2 * k : 2 * k + 2] for k, layer in enumerate(order)}
        pairs = (pair for layer in range(depth - 1) for pair in product(units[layer], units[layer + 1]))
        return sum(factor[2 * x + y] for x, y in pairs) / 10

    weights = np.exp(list(map(log_weight, chain.states)))
    assert list(map(float, chain.stationary())) == pytest.approx(weights / weights.sum())


def test_xi_is_the_largest_eigenvalue_below_one():
    def xi(rows):
        return em.check("xi <= 1", em.MarkovChain(rows), catalogue="guo2018").lhs

    rng = np.random.default_rng(0)
    for _ in range(5):
        counts = rng.integers(1, 9, (4, 4))
        rows = counts / counts.sum(axis=1, keepdims=True)
        root = np.sqrt(np.linalg.matrix_power(rows, 500)[0])
        second = np.linalg.svd(root[:, None] * rows / root, compute_uv=False)[1]
        assert float(xi([[Fraction(int(x), int(sum(row))) for x in row] for row in counts])) == pytest.approx(
            second**2
        )
    assert xi([[0.5, 0.5, 0], [0, 0, 1], [0.5, 0.5, 0]]).ends == (0, 0)


def test_the_committed_record_is_up_to_date(committed):
    assert (committed["version"], committed["effort"], committed["seed"]) == (em.__version__, "full", 0), (
        STALE
    )
    assert [entry["id"] for entry in committed["claims"]] == list(CATALOGUE), STALE
    for entry, claim in zip(committed["claims"], CATALOGUE.values(), strict=True):
        verdict = "proved" if CATALOGUE.formal_proof(claim) else claim.expected
        expected = declaration_json(claim) | {"expected": verdict, "verdict": verdict, "surprises": []}
        del expected["conditions"]  # The record adds their counts.
        assert {key: entry[key] for key in expected} == expected, f"{claim.id}: {STALE}"
    for figure, chart in zip(committed["figures"], CATALOGUE.charts, strict=True):
        assert figure == chart_json(chart) | {"values": figure["values"]}, STALE
        assert len(figure["values"]) == len(chart.cases.rows), STALE
        for row, case in zip(figure["values"], chart.cases.rows, strict=True):
            assert None not in row
            read = [Fraction(str(case.values[str(name)])) for name in chart.points.values()]
            assert [Fraction(cell["lo"]) for cell in row[1 + len(chart.lines) :]] == read, STALE


def test_the_committed_record_is_of_todays_cases(committed):
    """A false hypothesis makes each case out of scope, so it is built and counted but not checked."""
    never = em.Claim(id="never", conclude="1 < 0").conclude
    for entry, claim in zip(committed["claims"], CATALOGUE.values(), strict=True):
        assert ("hunts" in entry) == bool(claim.conclude and not (claim.instances or claim.counterexamples))
        if claim.instances or claim.counterexamples:
            unchecked = replace(claim, assume=(*never, *claim.assume))
            assert judge(unchecked).trial.checksum == entry["tried"]["checksum"], f"{claim.id}: {STALE}"


def test_the_committed_figures_have_todays_values(committed):
    """Every x is found again, and the lines at their first two points, if those are small."""
    for figure, chart in zip(committed["figures"], CATALOGUE.charts, strict=True):
        for index, (row, case) in enumerate(zip(figure["values"], chart.cases(), strict=True)):
            subject = Subject(case.model)
            settings = {name: exact(value) for name, value in case.parameters.items()}
            is_quick = index < 2 and len(case.model.alphabets) < 12
            formulas = [chart.x, *chart.lines.values()] if is_quick else [chart.x]
            for cell, formula in zip(row, formulas, strict=False):
                found = measure(formula, subject, settings)
                assert found.lo <= Fraction(cell["hi"]) and Fraction(cell["lo"]) <= found.hi, STALE


def test_the_committed_pages_are_those_of_the_record(committed):
    def own_part(text):
        """Pictures and MathML differ with the versions of the libraries that make them."""
        return re.sub(
            r'<svg.*</svg>|src="data:[^"]*"|<math>.*?</math>|<wbr>', "", text, flags=re.S
        ).splitlines()

    files = report_files(committed, CATALOGUE)
    assert {path.relative_to(FOLDER).as_posix() for path in FOLDER.rglob("*.*")} == files.keys(), STALE
    for name, text in files.items():
        assert own_part((FOLDER / name).read_text(encoding="utf-8")) == own_part(text), f"{name}: {STALE}"


def test_the_committed_witnesses_replay():
    assert em.replay(FOLDER / "report.json").confirmed


def test_the_prose_agrees_with_the_recorded_values(committed):
    tables = {
        figure["id"]: {row[0]["lo"]: [Fraction(cell["lo"]) for cell in row[1:]] for row in figure["values"]}
        for figure in committed["figures"]
    }
    assert tables["ladder"]["100"] == [100, 102]
    assert tables["figure-2a"]["6"][0] == 35
    for chart in CATALOGUE.charts[:8]:
        tolerance = chart.cases.rows[0].values["tolerance"]
        for lazy, eager, _, read, _ in tables[chart.id].values():
            assert max(read / eager, eager / read) <= tolerance < lazy / read
    behind = [int(count) for count, (lazy, _, scan, *_) in tables["figure-4a"].items() if scan > lazy]
    assert behind == list(range(20, 52, 2))
    (scan,) = (entry for entry in committed["claims"] if entry["id"] == "guo2018:figures-scan")
    assert scan["instances"]["violated"] == 2 and scan["instances"]["undecided"] == 0
