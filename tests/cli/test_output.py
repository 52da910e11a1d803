"""What the commands write: nothing of the user's is lost, and their text stays text."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import exactmix as em
from exactmix.cli.app import run

# Escape, bell, a C1 control, right-to-left override, an isolate, and the line separator.
CONTROLS = "\x1b\x07\x9b\u202e\u2066\u2028"
ODD = f"a{CONTROLS}b\nFORGED"


def assert_is_text(output):
    assert not set(CONTROLS) & set(output)
    is_page = output.startswith("<!doctype html>")  # There a newline shows as a space.
    assert is_page or not [line for line in output.splitlines() if line.startswith("FORGED")]


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.skipif(not os.path.exists("/dev/stdout"), reason="needs /dev/stdout")
def test_out_to_standard_output_adds_to_a_log(tmp_path):
    log = tmp_path / "log"
    log.write_text("earlier\n")
    with log.open("a") as stream:
        command = [sys.executable, "-m", "exactmix", "check", "n == 1", "[[1]]", "--out", "/dev/stdout"]
        subprocess.run(command, stdout=stream, check=True, timeout=120)
    first, _, rest = log.read_text("utf-8").partition("\n")
    record, end = json.JSONDecoder().raw_decode(rest)
    assert (first, record["outcome"]) == ("earlier", "holds") and "n == 1: holds" in rest[end:]


@pytest.mark.parametrize("has_matrix", [False, True])
@pytest.mark.parametrize("theirs", ['{"mine": 1}', '["a", "b"]', '[\n"a",\n"b",\n"c"\n]\n', "", "\xff"])
def test_matrix_keeps_an_unrelated_file_of_states(tmp_path, capsys, theirs, has_matrix):
    (tmp_path / "Q.states.json").write_text(theirs, "latin-1")
    if has_matrix:
        np.save("Q.npy", np.eye(2))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert run(["matrix", "[[1]]", "--out", "Q.npy"]) == 2
    assert "would overwrite Q.states.json" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_matrix_replaces_its_own_file_of_states(tmp_path):
    assert run(["matrix", "[[1]]", "--out", "Q.npy"]) == run(["matrix", "[[1, 2]]", "--out", "Q.npy"]) == 0
    assert len(json.loads((tmp_path / "Q.states.json").read_text())) == len(np.load("Q.npy")) == 8
    (tmp_path / "Q.npy").unlink()
    assert run(["matrix", "[[3, 4]]", "--out", "Q.npy"]) == 0


def test_a_catalogues_text_stays_text(tmp_path, capsys):
    odd = json.dumps(ODD)
    (tmp_path / "odd.toml").write_text(
        f'name = "odd"\ncitation = {odd}\n[[claim]]\nid = "c"\ntitle = {odd}\nstatement = {odd}\n'
        'conclude = "norm1(W) < 1"\nexpect = "refuted"\nsize = "1x1"\n'
    )
    for command in (
        ["claims"],
        ["claims", "odd:c"],
        ["verify", "--out", "report", "--effort", "quick", "--jobs", "1"],
        ["check", "odd:c", "[[2]]", "--out", "c.tex"],
        ["check", "odd:c", "[[2]]", "--out", "c\nFORGED.json"],
    ):
        assert run([*command, "--catalogue", "odd.toml"]) in (0, 1)
        assert_is_text("".join(capsys.readouterr()))
    for path in (tmp_path / "c.tex", *(tmp_path / "report").rglob("*.*")):
        assert_is_text(path.read_text("utf-8"))
    assert r"a\x1b\x07\x9b\u202e" in (tmp_path / "report" / "index.html").read_text("utf-8")
    assert json.loads((tmp_path / "report" / "report.json").read_bytes())["claims"][0]["title"] == ODD


def test_a_witnesss_label_stays_text(tmp_path, capsys):
    witness = {"format": 2, "claim": ODD, "conclude": ["n < 1"], "model": {"type": "rbm", "W": [[1]]}}
    for record in (witness, {"claims": [{"witnesses": [witness, witness]}]}):
        (tmp_path / "w.json").write_text(json.dumps(record))
        assert run(["replay", "w.json"]) == 0
        assert_is_text("".join(capsys.readouterr()))
    assert_is_text(em.replay(witness).outcomes[0]._repr_html_())


def test_the_names_of_states_and_files_stay_text(tmp_path, capsys):
    chain = {"type": "chain", "P": [[0.9, 0.1], [0.2, 0.8]], "states": [ODD, "b"]}
    name = f"{ODD}.json" if os.name == "posix" else "m.json"
    (tmp_path / name).write_text(json.dumps(chain))
    for command in (
        ["matrix", name],
        ["matrix", name, "--out", "out.csv"],
        ["analyze", name, "--out", "out.html"],
        ["analyze", name, name, "--out", "out2.csv", "--plot", "out.svg"],
        ["check", "gap > 0", name, "--out", "out.tex"],
    ):
        assert run(command) == 0
        assert_is_text("".join(capsys.readouterr()))
    for path in tmp_path.glob("out*"):
        assert_is_text(path.read_text("utf-8"))
