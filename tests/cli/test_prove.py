"""The command `prove`: its exit codes, its sentences, and the files that it writes."""

import json
import math
import re
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from matplotlib.figure import Figure

import exactmix as em
from exactmix.cli.app import run
from exactmix.ranges.describing import answer
from exactmix.ranges.regions import Region

SLOW = "[[r, -r], [-r, r]]"


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (["gap <= 4*exp(-r)", SLOW, "--vary", "r=0:3"], 0, "proved\n  It holds wherever 0 ≤ r ≤ 3."),
        (["r < 2*c", "--vary", "r=-1:3", "--set", "c=1"], 1, "and fails for 2 ≤ r ≤ 3."),
        (["r < 0", "--vary", "r=1:2", "--assume", "r > 5"], 3, "It is out of scope wherever 1 ≤ r ≤ 2."),
        (["erf(r) <= 2*r/sqrt(pi)", "--vary", "r=0:1"], 3, "undecided\n  It is undecided for 0 ≤ r"),
        (["gap <= 1", SLOW], 2, "nothing varies"),
        (["gap <= 1", SLOW, "--vary", "r=1"], 2, "must be LOW:HIGH"),
        (["gap <= 1", "[[r, s]]", "--vary", "r=0:1"], 2, "the name 's', which has no value"),
        (["x+y+z < 9", "--vary=x=0:1", "--vary=y=0:1", "--vary=z=0:1", "--plot=p.png"], 2, "3 vary"),
    ],
)
def test_exit_codes(arguments, code, said, capsys):
    assert run(["prove", *arguments]) == code
    assert said in "".join(capsys.readouterr())


def test_the_files(tmp_path, capsys):
    command = ["prove", "gap >= 1/2", SLOW, "--vary", "r=0:3"]
    assert run([*command, "--json", "--out", str(file := tmp_path / "p.json")]) == 1
    record = json.loads(capsys.readouterr().out)
    assert record == json.loads(file.read_text())
    (_, low), (high, _) = (x["box"]["r"] for x in record["regions"] if x["outcome"] != "undecided")
    assert Fraction(low) < 2 * math.acosh(math.sqrt(2)) < Fraction(high)  # The gap is sech²(r/2).
    assert run(["replay", str(file)]) == 0 and run(["check", "gap >= 1/2", str(file)]) == 1
    assert run([*command, "--out", str(tmp_path / "p.tex"), "--plot", str(tmp_path / "p.png")]) == 1
    fragment = (tmp_path / "p.tex").read_text()
    assert fragment.isascii() and rf"holds for $0 \le r \le {low}$" in fragment
    assert r"r & -r \\ -r & r" in fragment and "Counterexample" in fragment
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


def test_the_latex_of_a_family_on_a_named_graph(tmp_path):
    family = '{"type": "potts", "graph": "path(2)", "q": 3, "beta": b/2}'
    assert run(["prove", "log_z > 2", family, "--vary", "b=0:1", "--out", str(tmp_path / "p.tex")]) == 0
    fragment = (tmp_path / "p.tex").read_text()
    assert r"\text{path(2)}" in fragment and r"&= \frac{b}{2}" in fragment and "Proved over" in fragment


def test_an_interrupt_prints_the_regions_so_far(monkeypatch, capsys):
    def interrupting(_, items, label, total):
        for count, item in enumerate(items):
            if count == 20:
                raise KeyboardInterrupt
            yield item

    monkeypatch.setattr("exactmix.cli.common._ProgressDisplay.__call__", interrupting)
    assert run(["prove", "erf(r) <= 2*r/sqrt(pi)", "--vary", "r=0:4", "--json"]) == 130
    record = json.loads(capsys.readouterr().out)
    boxes = [region["box"]["r"] for region in record["regions"]]
    assert (boxes[0][0], boxes[-1][1]) == ("0", "4") and all(x[1] == y[0] for x, y in pairwise(boxes))
    assert record["regions"][-1]["outcome"] == "holds"
    assert (record["outcome"], record["stopped"]) == ("undecided", "interrupted")


def test_the_plot_of_one_parameter_has_both_sides():
    ax = em.prove("gap <= 4*exp(-r)", SLOW, ranges={"r": (0, 3)}).plot(Figure().subplots())
    (r, gap), (_, bound) = (line.get_xydata().T for line in ax.lines)
    assert (r[0], r[-1]) == (0, 3)
    assert gap == pytest.approx(np.cosh(r / 2) ** -2, rel=1e-2) and bound == pytest.approx(4 * np.exp(-r))


def test_the_map_and_the_sentence_of_two_parameters():
    proof = em.prove("x**2 + y**2 >= 1", ranges={"x": (0, 2), "y": (0, 3)})
    shares = [float(share) for share in re.findall(r"([0-9.]+)%", repr(proof))]
    fails, holds, undecided = shares
    assert fails <= 100 * math.pi / 24 <= fails + undecided + 0.1 and holds <= 100 - 100 * math.pi / 24
    limits = re.search(r"It can fail only where x ≤ (\S+)\s+and\s+y ≤ (\S+)\.", repr(proof)).groups()
    assert all(1 <= float(limit) < 1.1 for limit in limits) and len(repr(proof)) < 400
    _, failing, _, _ = proof.plot(Figure().subplots()).collections
    corners = np.concatenate([path.vertices for path in failing.get_paths()])
    assert 0.9 < np.hypot(*corners.T).max() < 1


def line(*parts):
    """Regions from ends and outcomes in turn."""
    ends = [end if isinstance(end, float) else Fraction(end) for end in parts[::2]]
    regions = [Region({"r": pair}, each) for pair, each in zip(pairwise(ends), parts[1::2], strict=True)]
    return answer(regions, {"r": (ends[0], ends[-1])})


def test_sentences():
    assert line(-math.inf, "violated", 1, "undecided", "1.0000000001", "holds", math.inf) == (
        "It fails for r ≤ 1 and holds for r ≥ 1.0000000001. The narrow gap that is left is undecided."
    )
    # However narrow it is, the only obstacle to a proof is named, and so is a failure.
    assert "is undecided for 0 ≤ r ≤ 1e-12" in line(0, "undecided", "1e-12", "holds", 1)
    narrow = line(0, "holds", "0.3333333333333333331", "violated", "0.3333333333333333332", "holds", 1)
    assert "holds for 0 ≤ r ≤ 0.333333333333," in narrow and "holds for 0.333333333334 ≤ r" in narrow
    assert "fails for 0.3333333333333333331 ≤ r ≤ 0.3333333333333333332" in narrow
    many = line(*(part for k in range(111) for part in (k, ("holds", "violated")[k % 2])), 111)
    assert "failing 110 times" in many and "until it holds for 110 ≤ r ≤ 111" in many and len(many) < 250
    open_ended = line(*(part for k in range(9) for part in (k, ("holds", "undecided")[k % 2])), 50)
    assert "holds for 8 ≤ r ≤ 50. There are 7 other regions." in open_ended
