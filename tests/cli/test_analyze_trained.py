"""What `analyze` says of trained models and of checkpoints, against plain NumPy."""

import csv
import json
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from scipy.special import expit

import exactmix as em
from exactmix.analysis.checkpoints import epochs
from exactmix.certified.printing import brief
from exactmix.cli.app import run

W, a, b = np.array([[3, -2], [-1, 2.5], [2, 1]]), np.array([-1, 0.5, -1]), np.array([-2, 0.25])
MODEL = json.dumps({"type": "rbm", "W": W.tolist(), "a": a.tolist(), "b": b.tolist()})
V, H = (np.array(list(product((0, 1), repeat=units))) for units in (3, 2))
WEIGHTS = np.exp(V @ W @ H.T + (V @ a)[:, None] + H @ b)
JOINT = WEIGHTS / WEIGHTS.sum()
KERNEL = (JOINT / JOINT.sum(1, keepdims=True)) @ (JOINT / JOINT.sum(0)).T


def analyze(capsys, *arguments):
    assert run(["analyze", *map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def values(found):
    return float(Fraction(found["lo"])) if isinstance(found, dict) else np.array(list(map(values, found)))


def test_moments_timescales_and_modes(capsys):
    record = analyze(capsys, MODEL, "--only", "moments,timescales,modes")
    assert values(record["moments"]["vh"]) == pytest.approx(V.T @ JOINT @ H)
    slowest = np.sort(np.linalg.eigvals(KERNEL).real)[::-1][1:4]
    assert values(record["timescales"])[:3] == pytest.approx(1 / (1 - slowest))
    assert sum(values(mode["mass"]) for mode in record["modes"]) == pytest.approx(1)


def test_beta_and_clamp_change_the_model_and_are_named(capsys):
    options = ["--beta", "1/2", "--clamp", "0=1,2=0", "--only", "marginals"]
    record = analyze(capsys, MODEL, *options)
    weights = np.sqrt(WEIGHTS[[4, 6]]).sum(axis=1)
    assert values(record["marginals"]["visible"]) == pytest.approx([weights[1] / weights.sum()])
    assert (record["beta"], record["clamp"]) == ("0.5", {"0": 1, "2": 0})
    run(["analyze", MODEL, *options])
    assert "at β = 0.5, given 0=1, 2=0" in capsys.readouterr().out


@pytest.mark.parametrize("targets", [["101,111"], ["1,0,1", "111"], ["1,0,1; 111"]])
def test_a_start_adds_its_mixing_time_and_targets_their_hitting_time(targets, capsys):
    hits = [word for each in targets for word in ("--hit", each)]
    record = analyze(capsys, MODEL, "--only", "mixing-time", "--eps", "0.001", "--start", "010", *hits)
    laws = (np.linalg.matrix_power(KERNEL, t)[2] @ (JOINT / JOINT.sum(1, keepdims=True)) for t in range(99))
    first = next(t for t, law in enumerate(laws, 1) if abs(law - JOINT.sum(0)).sum() / 2 < 0.001)
    assert record["mixing_time_from_start"]["lo"] == record["mixing_time_from_start"]["hi"] == first
    rest = [0, 1, 2, 3, 4, 6]
    times = np.linalg.solve(np.eye(6) - KERNEL[np.ix_(rest, rest)], np.ones(6))
    assert values(record["hitting"]["time"]) == pytest.approx(times[2])


def test_spins_are_given_as_they_are_printed(capsys):
    ising = '{"type": "ising", "fields": [0.5, 0, 0], "edges": [[0, 1, 1], [1, 2, 1]]}'
    signs, numbers = (
        analyze(capsys, ising, "--only", "mixing-time", "--start", start, "--hit", hit)
        for start, hit in (("-+", "++"), ("-1,1", "1,1"))
    )
    assert signs == numbers and signs["mixing_time_from_start"]["start"] == [-1, 1]


def test_a_set_that_may_be_missed_has_no_mean_time(capsys):
    P = [[1, 0, 0], [0.1, 0.7, 0.2], [0, 0, 1]]
    chain = json.dumps({"type": "chain", "P": P, "states": ["lost", "playing", "won, at last"]})
    options = ["--start", "playing", "--hit", "won, at last", "--only", "hitting"]
    hitting = analyze(capsys, chain, *options)["hitting"]
    assert hitting["time"] is None and values(hitting["probability"]) == pytest.approx(2 / 3)
    run(["analyze", chain, *options])
    assert "infinite" in capsys.readouterr().out


def test_the_bias_of_cd(capsys, tmp_path):
    (data := tmp_path / "data.csv").write_text("1,0,1\n0,1,0\n0,1,0\n")
    record = analyze(capsys, MODEL, "--data", data, "--cd", "1,10", "--only", "log-likelihood")
    assert [bias["k"] for bias in record["cd_bias"]] == [1, 10]
    for bias in record["cd_bias"]:
        excess = JOINT.sum(1) - np.linalg.matrix_power(KERNEL, bias["k"])[[5, 2, 2]].mean(axis=0)
        assert values(bias["W"]) == pytest.approx(V.T @ (excess[:, None] * expit(V @ W + b)))


def test_the_terminal_leads_with_the_answer_and_folds_what_says_nothing(capsys, tmp_path):
    (file := tmp_path / "model.json").write_text(MODEL)
    (data := tmp_path / "data.csv").write_text("1,0,1\n")
    run(["analyze", str(file), "--data", str(data)])
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith(f"{file}: RBM")
    labels = [line.strip().split("  ")[0] for line in lines[1:6]]
    assert labels == ["τ(1/4)", "worst start", "spectral gap", "mean log-likelihood", "ln Z"]
    assert ["‖W‖₂", f"{np.linalg.norm(W, 2):.3f}"] in [line.split() for line in lines]
    assert not any("lambda2" in line or "corollary-5" in line for line in lines)
    for model, is_vacuous in ((MODEL, True), ("[[1]]", False)):
        bounds = {each["claim"]: each for each in analyze(capsys, model, "--only", "bounds")["bounds"]}
        spectral = bounds["conjecture-spectral"]
        assert spectral["vacuous"] == (values(spectral["rhs"]) >= 1) == is_vacuous


def test_checkpoints_make_one_table_and_a_bad_one_leaves_the_rest(capsys, tmp_path):
    files = [tmp_path / f"=epoch{k}.json" for k in (10, 2, 5)]
    for file, r in zip(files, (8, 2), strict=False):
        em.save(em.RBM([[r, -r], [-r, r]]), file)
    files[2].write_text("{")
    table, plot = tmp_path / "table.csv", tmp_path / "plot.svg"
    assert run(["analyze", *map(str, files), "--out", str(table), "--plot", str(plot)]) == 2
    shown = [line.split()[:2] for line in capsys.readouterr().out.splitlines()[1:]]
    assert shown == [["=epoch2.json", "2"], ["=epoch5.json", "–"], ["=epoch10.json", "518"]]
    first, bad, last = csv.DictReader(table.read_text().splitlines())
    assert first["file"] == "'=epoch2.json" and "JSON" in bad["note"] and bad["spectral_gap lo"] == ""
    assert (
        float(last["spectral_gap lo"]) == pytest.approx(1 / 745.7395806) and last["mixing_time hi"] == "518"
    )
    assert "spectral gap" in plot.read_text(encoding="utf-8")
    record = analyze(capsys, *files[:2], "--only", "moments")
    assert [each["file"] for each in record["checkpoints"]] == [str(files[1]), str(files[0])]
    assert run(["analyze", *map(str, files[:2]), "--only", "moments"]) == 2


@pytest.mark.parametrize(
    ("files", "numbers"),
    [
        (["run3/e10.npz", "run3/e9.npz"], [10, 9]),
        (["a1.npz", "b2.npz"], None),
        (["e1-5.npz", "e2-4.npz"], None),
        (["lr0.1.npz", "lr0.05.npz"], None),
        (["first.npz", "last.npz"], None),
    ],
)
def test_only_a_lone_whole_number_orders_checkpoints(files, numbers):
    assert epochs(files) == numbers


@pytest.mark.parametrize(
    ("lo", "hi", "shown"),
    [
        ("4298514", "4298514", "4,298,514"),
        ("4974734.1", "4974734.2", "4.97e6"),
        ("155508", "177453", "155,000 to 178,000"),
        ("5.639e-6", "6.431e-6", "5.63e-6 to 6.44e-6"),
        ("0.12549999999", "0.12550000001", "0.1255"),
        ("-22.91", "-22.01", "-23.0 to -22.0"),
        ("1e400", None, "at least 1.00e400"),
    ],
)
def test_short_figures_are_right_and_never_pass_for_exact(lo, hi, shown):
    assert brief(em.Enclosure(Fraction(lo), Fraction(hi) if hi else np.inf)) == shown
