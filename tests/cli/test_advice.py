"""An error message gives advice that works when it is followed."""

import shlex
from pathlib import Path

import pytest

from exactmix.cli.app import run

CATALOGUE = """name = "mine"
citation = "A. Author"
[[claim]]
id = "one"
statement = {statement}
conclude = "gap <= C"
{more}
"""


@pytest.fixture
def typed(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return lambda line: (run(shlex.split(line)), capsys.readouterr().err)


def write(statement='"Bounded"', more='let = { C = "1" }'):
    Path("mine.toml").write_text(CATALOGUE.format(statement=statement, more=more), encoding="utf-8")


@pytest.mark.parametrize(
    ("slip", "advice", "mended"),
    [
        ({"more": ""}, "define it with let, or outside a catalogue", {}),
        ({"statement": r'"$\gamma$"'}, "in single quotes", {"statement": r"'$\gamma$'"}),
    ],
)
def test_a_slip_in_a_catalogue(typed, slip, advice, mended):
    write(**slip)
    code, message = typed("claims --catalogue mine.toml")
    assert code == 2 and advice in message
    write(**mended)
    assert typed("check one [[1]] --catalogue mine.toml")[0] == 0


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("verify mine.toml", "goes after --catalogue"),
        ("claims mine.toml", "goes after --catalogue"),
        ("compare [[1]] --sampler glauber scan", "'scan' is one argument too many"),
        ("check tau <= 2 [[1]]", "Put quotes around a formula"),
        ("verify guo2018", "give --catalogue guo2018"),
        ("matrix [[r]]", "this command needs numbers"),
        ("compare [[r]]", "this command needs numbers"),
        ("""derive Z '{"type": "colouring", "graph": "path(2)", "q": "q"}' --vary q=2:5""", "with --set"),
        ("analyze [[10, -10], [-10, 10]]", "put quotes around"),
        ("check tau<=2 [[1, 2]]", "put quotes around"),
        ("check [[1]] corollary-5", "a model, which goes after"),
        ("check 'tau < 2 && gap > 0' [[1]]", "write 'and'"),
        ("check 'tau < |W|' [[1]]", "write abs(x)"),
        ("analyze [[1]] --only gap", "did you mean spectral-gap?"),
        ("sweep [[r]] --over r=1 --of mixing-time", "did you mean tau?"),
        ("sweep [[r]] --over r=1 --of tau,gap", "each formula separately"),
        ("hunt tau<=2 --seed 1.7", "not 1.7. See"),
    ],
)
def test_a_slip_on_the_command_line(typed, line, advice):
    code, message = typed(line)
    assert code == 2 and advice in message


@pytest.mark.parametrize(
    ("line", "cause"),
    [("replay x", "must be JSON"), ("claims --catalogue x.toml", "must be TOML"), ("analyze x", "not text")],
)
def test_a_binary_file_gets_one_message(typed, caplog, line, cause):
    for name in ("x", "x.toml"):
        Path(name).write_bytes(b"ab\0\x81\x8d")
    code, message = typed(line)
    assert code == 2 and cause in message and not caplog.records
    assert ("--encoding" in message) == line.startswith("analyze")


def test_a_refused_gap_gives_the_reach_of_its_own_sampler(typed):
    line = """analyze '{"type": "ising", "graph": "torus(8,8)", "beta": 1}' --only spectral-gap"""
    assert "18 × 18" in typed(line)[1] and "18 × 18" not in typed(f"{line} --sampler glauber")[1]


def test_edges_that_count_from_1_get_a_note(typed):
    line = """analyze '{"type": "colouring", "graph": EDGES, "q": 3}' --only log-partition"""
    assert "has a vertex 0" in typed(line.replace("EDGES", "[[1, 2]]"))[1]
    assert typed(line.replace("EDGES", "[[0, 1]]")) == (0, "")


def test_a_best_value_is_no_witness(typed):
    assert typed("hunt --maximize n --size 1x1 --budget 5 --out best.json")[0] == 0
    code, message = typed("replay best.json")
    assert code == 2 and "holds a best value" in message
