import json
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from joint_oracle import standard

from exactmix.analysis.analyze import questions
from exactmix.claims import bounds, catalogue
from exactmix.cli.app import COMMANDS, run
from exactmix.files.models.native import to_json

EXAMPLES = Path(__file__).parents[2] / "examples"


def analyze(capsys, *arguments):
    code = run(["analyze", *map(str, arguments), "--json"])
    return code, json.loads(capsys.readouterr().out)


def near(enclosure, value):
    lo, hi = Fraction(enclosure["lo"]), Fraction(enclosure["hi"])
    return hi - lo <= abs(lo) / 10**9 and float(lo) == pytest.approx(value, rel=1e-9)


def chain(P, **rest):
    return json.dumps({"type": "chain", "P": P, **rest})


def test_the_record_of_the_smallest_model(capsys):
    code, record = analyze(capsys, "[[0.1]]", "--eps", "0.01", "--at", "1,0")
    total = 3 + np.exp(0.1)
    assert code == 0 and record["format"] == 3 and record["skipped"] == {}
    assert record["model"] == {"type": "rbm", "n": 1, "m": 1}
    assert near(record["log_partition"], np.log(total)) and near(record["stationary"][0], 1 / total)
    assert record["mixing_time"] == {"eps": "1/100", "lo": 2, "hi": 2, "start": [0]}
    assert [entry["t"] for entry in record["distance"]] == [1, 0]
    assert near(record["distance"][0], 0.01280956630) and near(record["distance"][1], 1 - 1 / total)
    outcomes = {bound["claim"]: bound["outcome"] for bound in record["bounds"]}
    assert (outcomes["corollary-5"], outcomes["corollary-5/repaired"]) == ("violated", "holds")


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.json")), ids=lambda path: path.name)
def test_every_quantity_is_given_or_skipped_with_a_reason(path, capsys):
    keys = [question.key for question in questions()]
    code, record = analyze(capsys, path, "--only", ",".join(keys), "--at", "2")
    assert code == 2  # There is no data for the likelihood.
    assert all((name in record) != bool(record["skipped"].get(name)) for name in keys)
    assert run(["analyze", str(path), "--at", "2", "--max-seconds", "1"]) == 0
    assert "τ(1/4)" in capsys.readouterr().out or "mixing_time" in record["skipped"]


def test_a_large_model_gives_what_is_within_reach(capsys):
    model = json.dumps(to_json(standard(60, 8, scale=0.01)))
    code, record = analyze(capsys, model)
    assert code == 0 and {"log_partition", "norms", "marginals", "bounds"} <= record.keys()
    assert (
        record["spectral_gap"]["bracket"] and record["mixing_time"]["lo"] == record["mixing_time"]["hi"] == 1
    )
    assert "2^68" in record["skipped"]["stationary"] and "--max-" in record["skipped"]["stationary"]
    assert analyze(capsys, model, "--only", "stationary,log-partition")[0] == 2


def test_a_reducible_chain_has_every_law_and_no_mixing_time(capsys):
    P = [[0, 0.25, 0.5, 0.25], [0, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 1]]
    code, record = analyze(capsys, chain(P, states=list("abcd")))
    assert code == 0 and "{'b', 'c'} and {'d'}" in record["skipped"]["mixing_time"]
    assert record["structure"] == {"closed_classes": [[1, 2], [3]], "periods": [2, 1], "transient": [0]}
    assert [[mass["lo"] for mass in law] for law in record["stationary_laws"]] == [
        ["0", "0.5", "0.5", "0"],
        ["0", "0", "0", "1"],
    ]


def test_distance_from_a_start(capsys):
    gaussian = '{"type": "gaussian-rbm", "W": [[0.5]]}'
    assert near(analyze(capsys, gaussian, "--at", "4", "--start", "-3")[1]["distance"][0], 0.008097512835399)
    record = analyze(capsys, "[[0.1]]", "--at", "1", "--start", "1", "--only", "distance")[1]
    weight = np.exp(0.1)
    assert near(record["distance"][0], weight / (1 + weight) - (1 + weight) / (3 + weight))


def test_state_names_cannot_steer_the_terminal(capsys):
    assert run(["analyze", chain([[0.5, 0.5], [0.1, 0.9]], states=["[red]a", "\x1b[2Jb"])]) == 0
    printed = capsys.readouterr().out
    assert "[red]a" in printed and "\\x1b[2Jb" in printed and "\x1b" not in printed


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["analyze", "[[1]]", "--eps", "1"], "--eps must lie strictly between"),
        (["analyze", "[[1]]", "--eps", "-0.5"], "--eps must lie strictly between"),
        (["analyze", "[[1]]", "--at", "1.5"], "--at must be a whole number"),
        (["analyze", "[[1]]", "--only", "mixing"], "did you mean mixing-time"),
        (["analyze", "[[1]]", "--start", "2"], "start[0] is 2"),
        (["analyze", "[[1]]", "--out", "page.txt"], ".html"),
        (["analyze", "[[1]]", "--max-seconds", "0"], "positive"),
        (["analyze", "[[1]]", "--colour"], "--colour"),
        (["analyze", "--jsn", "[[1]]"], "did you mean --json"),
        (["analyze", "[[1]]", "--cd", "1"], "--data FILE"),
        (["analyze", "[[1]]", "--cd", "0"], "1 or more"),
        (["analyze", "[[1]]", "--hit", "1"], "--start"),
        (["analyze", "[[1]]", "--start", "0", "--hit", "2"], "--hit '2': target[0] is 2"),
        (
            [
                "analyze",
                str(EXAMPLES / "rbm.json"),
                "--clamp",
                "0=1",
                "--data",
                str(EXAMPLES / "rbm-data.csv"),
            ],
            "leave out",
        ),
        (["analyze", "[[1], [2]]", "--clamp", "0"], "UNIT=VALUE"),
        (["analyze", "[[1], [2]]", "--clamp", "0=1,0=0"], "twice"),
        (["analyze", "[[1], [2]]", "--clamp", "7=1"], "--clamp"),
        (["analyze", "[[1]]", "--beta", "hot"], "--beta"),
        (["analyze", chain([[1]]), "--beta", "2"], "bare chain"),
        (["analyze", "[[1]]", "--shape", "1x1"], "--out"),
        (["analyze", "[[1]]", "--shape", "2x2", "--out", "page.html"], "4 pixels"),
        (["analyze", "[[1]]", "--shape", "wide", "--out", "page.html"], "28x28"),
        (["analyze", "[[1]]", "[[2]]", "--out", "page.html"], "one model"),
        (["analyze", "[[1]]", "--plot", "plot.txt"], ".png"),
        (["analyze", "absent-1.json", "absent-2.json"], "absent-1.json"),
        (["analyze"], "MODEL"),
        (["analyse"], "did you mean analyze"),
    ],
)
def test_bad_input_is_exit_2_with_the_cause(arguments, cause, capsys):
    assert run([*arguments, "--json"]) == 2
    printed = capsys.readouterr()
    assert cause in printed.err and cause in json.loads(printed.out)["error"]


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_and_json(command, capsys):
    assert run([command, "--help"]) == 0
    assert "--json" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "rich", "cyclopts"}),
        (
            ["analyze", "[[0.1]]", "--only", "mixing-time"],
            {"sympy", "matplotlib", "dask", "scipy", "networkx"},
        ),
    ],
)
def test_quick_commands_leave_heavy_libraries_alone(arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "exactmix", *arguments]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "exactmix.errors" in loaded and not loaded & unwanted


def test_a_tiny_eps_and_a_threshold_are_readable(capsys):
    run(["analyze", "[[0]]", "--eps", "1e-30", "--only", "mixing-time"])
    assert "τ(1e-30)" in capsys.readouterr().out
    run(["analyze", '{"type": "gaussian-rbm", "W": [[2]], "threshold": 1.5}', "--only", "norms"])
    assert "1 hidden, threshold 1.5" in capsys.readouterr().out


def test_bounds_come_from_every_installed_catalogue(capsys, monkeypatch, tmp_path, caplog):
    toml = tmp_path / "mine.toml"
    toml.write_text(
        'name = "mine"\ncitation = "Us"\n'
        '[[claim]]\nid = "quick"\nstatement = "Quick."\nconclude = "tau <= 5"\n'
    )
    monkeypatch.setattr(catalogue, "MINE", catalogue.catalogue_of(toml), raising=False)
    places = {"mine": "exactmix.claims.catalogue:MINE", "broken": "no.such.module:X"}
    for module in (catalogue, bounds):
        monkeypatch.setattr(module, "offered", lambda: places | catalogue.BUNDLED)
    try:
        code, record = analyze(capsys, "[[0.1]]", "--only", "bounds", "--out", tmp_path / "page.html")
    finally:
        catalogue.installed.cache_clear()
    assert code == 0 and (record["bounds"][-1]["claim"], record["bounds"][-1]["outcome"]) == (
        "mine:quick",
        "holds",
    )
    assert "mine:quick" in (tmp_path / "page.html").read_text() and "broken" in caplog.text


def test_many_closed_classes_are_cut_short_and_keep_the_limits(capsys):
    identity = chain(np.eye(40).tolist())
    assert run(["analyze", identity, "--only", "stationary-laws,structure"]) == 0
    printed = capsys.readouterr().out
    assert "closed class 16 of 40" in printed and len(printed.splitlines()) < 80
    code, record = analyze(capsys, identity, "--only", "stationary-laws", "--max-seconds", "0.005")
    assert code == 2 and "writing 40 laws" in record["skipped"]["stationary_laws"]


@pytest.mark.parametrize(
    ("options", "key", "label"), [([], "from_0", "from 0"), (["--start", "3,1"], "from_3_1", "from 3,1")]
)
def test_the_start_is_part_of_the_name_of_what_depends_on_it(options, key, label, tmp_path, capsys):
    models = [json.dumps({"type": "gaussian-rbm", "W": [[w], [0.1]]}) for w in (0.3, 0.5)]
    assert run(["analyze", *models, "--at", "1", *options, "--out", str(tmp_path / "g.csv")]) == 0
    heading = (tmp_path / "g.csv").read_text().splitlines()[0].split(",")
    assert [name for name in heading if name.startswith(("mixing", "distance")) and name.endswith("lo")] == [
        f"mixing_time_{key} lo",
        f"distance_1_{key} lo",
    ]
    assert f"τ(1/4) {label}" in capsys.readouterr().out
    page = tmp_path / "g.html"
    assert run(["analyze", models[0], *options, "--only", "mixing-time", "--out", str(page)]) == 0
    assert f"τ(1/4) {label}" in capsys.readouterr().out and f"mixing time τ(1/4) {label}" in page.read_text()


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("[[1], [2]]", ["--start", "0,1", "--hit", "12"], "--hit '1,2': target[1] is 2"),
        ("[[1], [2]]", ["--start", "0,2"], "start[1] is 2"),
        ('{"type": "gaussian-rbm", "W": [[2]]}', ["--start", "0,2"], "one number for each visible unit"),
        ('{"type": "gaussian-rbm", "W": [[1]], "threshold": 1}', ["--start", "2"], "within the threshold"),
    ],
)
def test_a_bad_start_or_target_is_refused_whatever_is_asked(model, options, message, capsys):
    assert run(["analyze", model, "--only", "norms", *options]) == 2
    assert message in capsys.readouterr().err


def printed(capsys, *arguments):
    run(["analyze", *map(str, arguments)])
    return " ".join(capsys.readouterr().out.split())


def test_the_summary_leaves_out_what_was_not_asked_for(capsys):
    model = json.dumps(to_json(standard(3, 3)))
    summary = printed(capsys, model)
    assert "‖W‖₂" in summary
    for unasked in ("‖W‖₁", "‖W‖_F", "‖W‖_max", "conductance", "bounds", "Not given"):
        assert unasked not in summary
    named = printed(capsys, model, "--only", "norms,conductance,bounds")
    assert all(each in named for each in ("‖W‖₁", "‖W‖_F", "‖W‖_max", "conductance", "theorem-3/repaired"))
    assert "vacuous theorem-14" in named  # It gives only τ ≥ 0.69 here.
    record = analyze(capsys, model)[1]
    assert len(record["norms"]) == 5 and "conductance" in record and "log_likelihood" not in record


def test_the_summary_lists_no_joint_states_and_fewer_digits(capsys, tmp_path):
    for page in ([], ["--out", tmp_path / "page.html"]):
        summary = printed(capsys, "[[0.1]]", *page)
        assert "v=0 h=0" not in summary and f"ln Z {np.log(3 + np.exp(0.1)):.9g}…" in summary
    asked = printed(capsys, "[[0.1]]", "--only", "stationary,log-partition")
    assert "v=0 h=0" in asked and "ln Z 1.412247378596846…" in asked
    assert "Stationary law 0 2/3 1 1/3" in printed(capsys, chain([[0.9, 0.1], [0.2, 0.8]]))


def test_the_law_of_an_odd_cycle_needs_no_sampler(capsys):
    triangle = json.dumps({"type": "ising", "graph": "cycle(3)", "beta": 0.5})
    law = np.exp([1.5, *[-0.5] * 6, 1.5])
    law /= law.sum()
    code, record = analyze(capsys, triangle, "--only", "entropy,stationary")
    assert code == 0 and near(record["entropy"], -law @ np.log(law))
    assert all(near(*pair) for pair in zip(record["stationary"], law, strict=True))
    assert "E vertices 0.000000 0.000000 0.000000" in printed(capsys, triangle, "--only", "moments")
    # Single updates cannot leave a 3-colouring of a triangle, but the model's law is still uniform.
    colourings = json.dumps({"type": "colouring", "graph": "cycle(3)", "q": 3})
    assert printed(capsys, colourings, "--only", "stationary").count("1/6") == 6
    assert near(analyze(capsys, colourings, "--only", "entropy")[1]["entropy"], np.log(6))


def test_the_entropy_of_a_gaussian_bernoulli_rbm(capsys):
    model = json.dumps({"type": "gaussian-bernoulli-rbm", "W": [[0]]})
    expected = np.log(2) + np.log(2 * np.pi * np.e) / 2
    assert near(analyze(capsys, model, "--only", "entropy")[1]["entropy"], expected)


def test_a_refusal_is_said_once(capsys):
    triangle = json.dumps({"type": "ising", "graph": "cycle(3)", "beta": 0.5})
    assert run(["analyze", triangle, "--only", "mixing-time,spectral-gap"]) == 2
    out, err = capsys.readouterr()
    assert (out + err).count("odd cycle") == 1 and "mixing-time, spectral-gap: " in err
    gaussian = json.dumps({"type": "gaussian-rbm", "W": [[0.5]]})
    assert run(["analyze", gaussian, gaussian]) == 0 and "log-partition" not in capsys.readouterr().err


def test_the_summary_gives_the_bounds_where_tau_is_not_exact(capsys):
    W = np.random.default_rng(0).normal(0, 0.1, (40, 40)).round(3)
    summary = printed(capsys, json.dumps(W.tolist()))
    assert "(a bracket)" in summary and "corollary-5/sharper-s8" in summary
    assert "vacuous" not in summary and "guo2018:corollary-5" not in summary


def test_the_summary_explains_only_the_main_answers_that_a_model_has(capsys):
    assert "Not given" not in printed(capsys, chain([[0.9, 0.1], [0.2, 0.8]]))
    periodic = printed(capsys, chain([[0, 1], [1, 0]]))
    assert "Not given mixing-time the chain has period 2" in periodic and "log-partition" not in periodic


def test_a_refusal_says_what_is_within_reach(capsys):
    model = json.dumps(to_json(standard(70, 70)))
    skipped = analyze(capsys, model, "--only", "log-partition,mixing-time,spectral-gap")[1]["skipped"]
    assert len(skipped) == 3 and all("within reach" in reason for reason in skipped.values())
