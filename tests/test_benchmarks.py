"""The baselines compute what they claim to, and the table tells the truth about them."""

import importlib
from pathlib import Path
from types import SimpleNamespace

import pytest


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[1])
    names = ("baselines", "estimates", "models", "ours", "rows", "table", "wide")
    return SimpleNamespace(**{name: importlib.import_module(f"benchmarks.{name}") for name in names})


@pytest.mark.parametrize("shape", [(1, 3), (3, 1), (2, 2)])
@pytest.mark.parametrize(
    ("ours", "baseline"),
    [
        ("tau", "tau_on_joint_matrix"),
        ("tau", "tau_on_one_layer"),
        ("rbm_log_z", "chunked_log_z"),
        ("gaussian_log_z", "gaussian_log_z"),
        ("conductance", "enumerated_conductance"),
    ],
)
def test_baselines_agree_with_exactmix(bench, ours, baseline, shape):
    W, _, _ = bench.models.standard(*shape, scale=8)
    model = W, -W.sum(axis=1) / 2, -W.sum(axis=0) / 2
    found = bench.rows.Result(1, answer=getattr(bench.ours, ours)(*model))
    ((name, value),) = getattr(bench.baselines, baseline)(*model).items()
    assert not bench.table.disagreements(found, bench.rows.Result(1, answer={name: value}))
    assert bench.table.disagreements(found, bench.rows.Result(1, answer={name: value * 1.000001}))


@pytest.mark.parametrize(
    ("ours", "baseline", "model"),
    [
        ("chain_gap", "chain_gap", ("dense_chain", 70, True)),
        ("scan_gap", "scan_gap", ("ladder", 2, 0.4)),
        ("timescales", "timescales", ("bars_and_stripes", 2, 4, 50, 2)),
        ("gap", "lanczos_gap", ("standard", 5, 5, 0.3)),
        ("load_rbm", "read_npz", ("saved_rbm", 3, 2)),
        ("stationary", "stationary", ("standard", 2, 3)),
        ("chain_law_and_tau", "chain_law_and_tau", ("ehrenfest", 20)),
        ("chain_gap", "sparse_gap", ("sparse_grid", 9)),
        ("chain_hitting", "sparse_hitting", ("sparse_grid", 9, 0.5)),
        ("chain_law", "sparse_law", ("sparse_grid", 18, 0.5)),
        *((job, job, ("spin_lattice", 2, 3, 0.4)) for job in ("spins_distance", "spins_tau", "spins_gap")),
        ("sparse_chain", "sparse_distance", ("sparse_walk", 13, 0.5)),
    ],
)
def test_baselines_agree_on_bare_chains(bench, ours, baseline, model, monkeypatch):
    for module in (bench.ours, bench.baselines):
        monkeypatch.setattr(module, "SPARSE_STEPS", 10)
    given = getattr(bench.models, model[0])(*model[1:])
    found, theirs = getattr(bench.ours, ours)(*given), getattr(bench.baselines, baseline)(*given)
    assert found.keys() == theirs.keys()
    assert not bench.table.disagreements(*(bench.rows.Result(1, answer=one) for one in (found, theirs)))


@pytest.mark.parametrize(
    "pattern",
    ["rbm/*", "ising/*", "ising-scan/*", "gaussian/*", "gaussian-bernoulli/*", "*/spectral_gap"],
)
def test_the_wide_benchmark_agrees_with_plain_numpy(bench, pattern):
    wide, compared = bench.wide, 0
    for name, question, case in wide.rows([f"{pattern}/small"], seed=0):
        found, value = wide.ours(case, question), wide.theirs(case, question)
        assert wide.agree(found, value), name
        compared += found is not None and value is not None and not wide.agree(found, value + 1)
    assert compared >= 4


def test_a_line_gives_our_time_in_products_and_marks_a_disagreement(bench):
    Result, row = bench.rows.Result, bench.rows.ROWS[0]
    others = {bench.rows.JOINT: Result(12, answer={"τ": 3})}
    line = bench.table.line(row, Result(6, answer={"τ": [2, 2]}), others, product=4)
    assert line.endswith("| τ = 2 | 6 s | 1.5 | NumPy, joint matrix: 12 s, 2×, **disagrees: τ = 3** |")


def test_a_job_over_three_times_its_estimate_fails(bench):
    Cost, line = bench.estimates.Cost, bench.estimates.line
    real = [Cost(2.9, 1e6), Cost(3.1, 1e6), Cost(1, 3.1e6)]
    assert [line("job", Cost(1, 1e6), used)[1] for used in real] == [True, False, False]


def test_rerunning_a_row_keeps_the_page_and_the_other_rows(bench, tmp_path):
    page = tmp_path / "page.md"
    page.write_text("before\n<!-- benchmarks -->\n<!-- /benchmarks -->\nafter\n")
    for name, text in (("b", "old"), ("a", "kept"), ("b", "new")):
        bench.table.write(page, {name: f"| `{name}` | {text} |"}, ["a", "b"])
    lines = page.read_text().splitlines()
    assert lines[0] == "before"
    assert lines[-4:] == ["| `a` | kept |", "| `b` | new |", "<!-- /benchmarks -->", "after"]
