"""The page about one model draws what it can, and says what it skipped."""

import base64
import io
import re

import numpy as np
import pytest
from matplotlib.image import imread

import exactmix as em
from exactmix.analysis.analyze import Request, analyze
from exactmix.cli.app import run
from exactmix.report.analysis import analysis_page

WIDE = np.random.default_rng(0).normal(size=(40, 40)).round(2)
CASES = {
    "periodic": (
        em.MarkovChain([[0, 1, 0], [0, 0, 1], [1, 0, 0]]),
        "distance spectrum bottleneck stationary matrix",
        "period 3",
    ),
    "reducible": (em.MarkovChain([[1, 0], [0, 1]]), "spectrum stationary matrix", "2 closed classes"),
    "diverging": (em.GaussianRBM([[1.5]]), "weights", "no stationary law"),
    "large": (em.RBM(WIDE), "weights", "a kernel of about 4,096 states is within reach"),
    "odd cycle": (em.Ising([0, 0, 0], [(0, 1, 1), (1, 2, 1), (0, 2, 1)]), "", "bipartite"),
}


def page_of(model, **options):
    return analysis_page(analyze(Request(model, **options)))


@pytest.mark.parametrize(("model", "figures", "reason"), CASES.values(), ids=CASES)
def test_it_degrades(model, figures, reason):
    page = page_of(model)
    assert re.findall('id="figure-(.*?)"', page) == figures.split()
    assert reason in page.partition('id="skipped"')[2]


def test_what_a_model_never_has_is_not_listed_as_skipped():
    page = page_of(em.GaussianRBM([[0.5]]))
    assert re.findall('id="figure-(.*?)"', page) == ["distance", "spectrum", "stationary", "weights"]
    assert 'id="skipped"' not in page


def test_only_what_was_asked_for_is_computed():
    page = page_of(em.RBM([[8, -8], [-8, 8]]), only=["mixing_time"])
    assert re.findall('id="figure-(.*?)"', page) == ["distance", "matrix"]
    assert f"<dd>{em.GibbsChain(em.RBM([[8, -8], [-8, 8]])).mixing_time().lo:,}</dd>" in page


def test_times_past_the_floats_lose_only_their_picture():
    page = page_of(em.RBM([[800, -800], [-800, 800]]), only=["mixing_time"])
    assert "past 1e300" in page


def test_a_wide_model_leads_with_its_brackets_and_draws_its_modes(tmp_path):
    left = np.arange(48) % 8 < 4
    W = np.where(left, 1, -1)[:, None] * [1.5, -1.5] + np.random.default_rng(0).normal(0, 0.1, (48, 2)).round(
        3
    )
    em.save(em.RBM(W), file := tmp_path / "wells&co.json")
    options = ["--shape", "6x8", "--clamp", "1=1", "--out", str(tmp_path / "page.html")]
    assert run(["analyze", str(file), *options]) == 0
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "<h1>wells&amp;co.json</h1>" in page and "given 1=1" in page
    assert re.findall("<dt>(.*?)</dt>", page)[:3] == ["mixing time τ(1/4)", "spectral gap", "ln Z"]
    assert re.findall('id="figure-(.*?)"', page) == ["distance", "timescales", "mean", "weights"]
    assert set(re.findall("limits? (?:is|are) ([0-9.]+) s", page)) <= {"300"}
    assert "lambda2" not in page.partition('class="folded"')[0]
    firsts = re.findall('alt="State 1 of this mode" src="data:image/png;base64,(.*?)"', page)
    inked = [imread(io.BytesIO(base64.b64decode(each)))[..., 0].ravel() < 0.5 for each in firsts]
    assert sorted(each.tolist() for each in inked) == [(~left | (np.arange(48) == 1)).tolist(), left.tolist()]
