import json
import math
from fractions import Fraction

import pytest
from matplotlib.figure import Figure

import exactmix as em
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.printing import count_cell
from exactmix.cli.app import run
from exactmix.reference import Reference
from exactmix.samplers.named import sampler_of
from exactmix.search.compare import compare

WELLS = "[[4, -4], [-4, 4]]"
TRIANGLE = '{"type": "ising", "fields": [0, 0, 0], "edges": [[0, 1, 1], [1, 2, 1], [0, 2, 1]]}'


def samplers_of(capsys, *arguments, code=0):
    assert run(["compare", *arguments, "--json"]) == code
    return {each.pop("sampler"): each for each in json.loads(capsys.readouterr().out)["samplers"]}


def test_the_usual_samplers_against_brute_force(capsys):
    found = samplers_of(capsys, WELLS)
    assert [each["updates_per_step"] for each in found.values()] == ["4", "1", "1", "4", "2", "4", "8"]
    for name, each in list(found.items())[:-1]:
        reference = Reference(em.load(WELLS), sampler_of(name))
        steps = reference.evaluate(lambda exact: exact.mixing_time(Fraction(1, 4))).lo
        assert each["mixing_time"]["lo"] == each["mixing_time"]["hi"] == steps and not each["skipped"]
        assert int(each["mixing_updates"]["hi"]) == steps * int(each["updates_per_step"])


def test_the_table_and_the_plot(capsys, tmp_path):
    picture = tmp_path / "d.svg"
    assert run(["compare", WELLS, "--sampler", "glauber", "--sampler", "scan", "--plot", str(picture)]) == 0
    printed = capsys.readouterr().out
    rows = {line.split()[0]: line.split()[1:4] for line in printed.splitlines() if line}
    assert rows["glauber"] == ["1", "79", "79"] and rows["scan"] == ["4", "10", "40"]
    assert "Fewest updates: scan." in printed and "<svg" in picture.read_text()


def test_a_curve_is_the_distance_against_updates():
    ax, model = Figure().subplots(), em.load(WELLS)
    compare(model, [sampler_of("alternating")], Fraction(1, 4), curves=True).plot(ax)
    curve, marked = ax.lines[0].get_xydata(), ax.lines[0].get_markevery()
    chain = em.GibbsChain(model)
    assert curve[:, 1] == pytest.approx([float(chain.distance(int(x) // 4)) for x in curve[:, 0]], rel=1e-3)
    assert curve[marked, 0].tolist() == [40] and curve[-1, 1] < 0.01


def test_a_sampler_out_of_reach_says_why_and_leaves_the_others(capsys):
    found = samplers_of(capsys, TRIANGLE)
    assert [name for name, each in found.items() if not each["skipped"]] == ["glauber", "metropolis", "scan"]
    assert "not bipartite" in found["alternating"]["skipped"]["mixing_time"]
    large = json.dumps([[1] * 20] * 20)
    found = samplers_of(capsys, large, "--sampler", "alternating", "--sampler", "glauber")
    assert found["alternating"]["mixing_time"] and found["glauber"]["mixing_time"] is None
    assert "limit" in found["glauber"]["skipped"]["spectral_gap"]
    assert run(["compare", large, "--sampler", "glauber"]) == 2
    assert "glauber: " in capsys.readouterr().out


@pytest.mark.parametrize(("sampler", "is_noted"), [("lazy(tempering(1, 1/2))", True), ("hidden", False)])
def test_only_tempering_gets_the_note_on_copies(capsys, sampler, is_noted):
    assert run(["compare", "[[1]]", "--sampler", sampler]) == 0
    assert ("all its copies" in capsys.readouterr().out) == is_noted


def test_a_bracket_is_never_shown_as_a_value():
    def cell(lo, hi):
        return count_cell(Enclosure(lo, hi))

    assert cell(Fraction(2469, 2), Fraction(2469, 2)) == "1,234.5"
    assert cell(10**20 + 1, 10**20 + 1) == "1.000e20"
    assert cell(4, 5) == "4 to 5" and cell(123456, 123457) == "123,456 to 123,457"
    assert cell(77, math.inf) == "≥ 77"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([WELLS, "--sampler", "glaubr"], "did you mean glauber"),
        ([WELLS, "--plot", "d.gif"], ".png"),
        (['{"type": "chain", "P": [[1]]}'], "discrete units"),
    ],
)
def test_bad_input(capsys, arguments, message):
    assert run(["compare", *arguments]) == 2 and message in capsys.readouterr().err
