"""The commands hunt, replay and sweep."""

import json
import os
import signal

import pytest
from processes import python

from exactmix.cli.app import run


def as_json(capsys, *arguments):
    code = run([*map(str, arguments), "--json"])
    return code, json.loads(capsys.readouterr().out)


def test_a_hunt_writes_a_witness_that_replays(capsys, tmp_path):
    path = tmp_path / "witness.json"
    code, record = as_json(
        capsys,
        "hunt",
        "tau <= c",
        "--set",
        "c=3",
        "--assume",
        "norm1(W) < 5",
        "--vary",
        "eps=0.1:0.2",
        "--out",
        path,
    )
    assert code == 1 and record["witness"] == json.loads(path.read_text())
    assert record["witness"]["assume"] == ["norm1(W) < 5"]
    code, record = as_json(capsys, "replay", path)
    assert (code, record["confirmed"], record["method"]) == (0, True, "brute-force")


def test_a_witness_as_latex_and_a_sweep_with_a_sampler(capsys, tmp_path):
    named = ["--let", "t_rel=1/gap", "--sampler", "glauber"]
    assert run(["hunt", "t_rel <= 3", *named, "--out", str(tmp_path / "w.tex")]) == 1
    assert "glauber" in (fragment := (tmp_path / "w.tex").read_text()) and "\\begin{" in fragment
    capsys.readouterr()
    cell = as_json(capsys, "sweep", "[[r]]", "--over", "r=0,1", "--of", "t_rel", *named)[1]["columns"][
        "t_rel"
    ][0]
    assert float(cell["lo"]) <= 2 <= float(cell["hi"]) < 2.000001


def test_the_tightest_instance_is_no_witness(capsys, tmp_path):
    path = tmp_path / "tightest.json"
    assert run(["hunt", "gap <= 1", "--budget", "50", "--size", "2x1", "--out", str(path)]) == 0
    assert "Tightest instance" in capsys.readouterr().out
    assert run(["replay", str(path)]) == 1
    assert "Not confirmed" in capsys.readouterr().out


def test_a_hunt_that_tested_nothing_exits_3_and_writes_nothing(capsys, tmp_path):
    path = tmp_path / "none.json"
    code, record = as_json(capsys, "hunt", "tau <= 0", "--assume", "n > 9", "--budget", 30, "--out", path)
    assert (code, record["tried"], record["tightest"], path.exists()) == (3, 30, None, False)


def test_an_undecided_replay_exits_3(tmp_path):
    path = tmp_path / "tie.json"
    path.write_text(json.dumps({"claim": "erf(1) + erf(-1) < 0"}))
    assert run(["replay", str(path)]) == 3


ANNOUNCING_HUNT = """
from exactmix.cli import app, common
common._LOG_SECONDS = 0
app.main()
"""


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX process groups")
@pytest.mark.parametrize(("request_to_stop", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_request_to_stop_leaves_the_best_so_far(tmp_path, request_to_stop, code):
    path = tmp_path / "best.json"
    arguments = ["hunt", "n <= 3", "--budget", "1000000000", "--jobs", "2", "--json", "--out", path]
    with python("-c", ANNOUNCING_HUNT, *arguments) as hunt:
        assert all(hunt.stderr.readline().startswith("hunting") for _ in range(2))
        os.killpg(hunt.pid, request_to_stop)
        printed, notes = hunt.communicate(timeout=120)
    record = json.loads(printed)
    assert (hunt.returncode, record["stopped"]) == (code, "interrupted") and "Traceback" not in notes
    assert record["tried"] >= 500 and record["tightest"] == json.loads(path.read_text())


def test_a_sweep_writes_its_table_and_plot(capsys, tmp_path):
    table, picture = tmp_path / "t.csv", tmp_path / "t.svg"
    code, record = as_json(
        capsys,
        "sweep",
        "[[r, -r], [-r, r]]",
        "--over",
        "r=10:40:3",
        "--log",
        "--out",
        table,
        "--plot",
        picture,
    )
    assert (code, record["values"]) == (0, ["10", "20", "40"])
    assert table.read_text().splitlines()[:2] == ["r,tau lo,tau hi,note", "10,3818,3818,"]
    assert "<svg" in picture.read_text()


@pytest.mark.parametrize(
    ("model", "over", "formula", "expected"),
    [
        (
            '{"type": "chain", "P": [["1-p", "p"], [0, 1]], "states": ["p", "q"]}',
            "p=0.5:1:3",
            "d(1)",
            ["0.5", "0.25", "0"],
        ),
        ("[[1e-1*e1, 1]]", "e1=-2,30", "sum(W)", ["0.8", "4"]),
        ("[[0.1]]", "eps=0.25,0.01", "tau", ["1", "2"]),
        ("[[0.1]]", "k=1:3", "k * n", ["1", "2", "3"]),
    ],
)
def test_sweep_templates_and_values(capsys, model, over, formula, expected):
    record = as_json(capsys, "sweep", model, "--over", over, "--of", formula)[1]
    assert [cell["hi"] for cell in record["columns"][formula]] == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["hunt", "tau <= 3", "--vary", "eps"], "NAME=LOW:HIGH"),
        (["hunt", "tau <= 3", "--jobs", "0"], "jobs must be"),
        (["hunt", "tau <= 3", "--out", "missing/w.json"], "no directory"),
        (["hunt", "tau <= 3", "--seed", "1.7"], "whole number"),
        (["hunt", "tau <= 3", "--budget", "2.5"], "whole number"),
        (["verify", "corollary-5", "--seed", "1.7"], "whole number"),
        (["verify", "corollary-5", "--jobs", "1.5"], "whole number"),
        (["sweep", "[[r]]", "--over", "r=0:1", "--jobs", "1.2"], "whole number"),
        (["replay", "missing.json"], "missing.json"),
        (["sweep", "[[r]]", "--over", "q=1:3"], "nor any formula depends on q"),
        (["sweep", "[[r]]", "--over", "r"], "--over takes"),
        (["sweep", "[[r]]", "--over", "r=0:1:1000000000"], "limited to"),
        (["sweep", "[[r]]", "--over", "r=0:1:5", "--log"], "--log needs"),
        (["sweep", "[[1/r]]", "--over", "r=0:1"], "at r = 0"),
        (["sweep", "[[r]]", "--over", "r=0:1", "--plot", "x.gif"], ".png"),
    ],
)
def test_bad_input_exits_2(capsys, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    assert run(arguments) == 2
    assert message in capsys.readouterr().err


def test_a_hunt_on_graphs_says_what_its_sizes_count_and_gives_a_condition_no_ratio(capsys):
    assert run(["hunt", "ergodic", "--family", "colouring", "--sampler", "glauber", "--size", "3"]) == 1
    shown = capsys.readouterr().out
    assert "3 vertices with q=" in shown and "ratio" not in shown
