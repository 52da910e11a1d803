"""A type of model that the report has never heard of gets a page, pictures and LaTeX from its description."""

import re

import numpy as np
import pytest
from matplotlib.figure import Figure

import exactmix as em
from exactmix.certified.parse import exact_array
from exactmix.claims.catalogue import catalogue_of
from exactmix.cli.app import run
from exactmix.models.base import ModelParameter
from exactmix.models.discrete import DiscreteModel
from exactmix.models.kinds import MODEL_TYPES
from exactmix.models.layers import Factor
from exactmix.report.fragment import latex_fragment


class Potts(DiscreteModel):
    """A path of units with q values, in which neighbours gain their link's weight if they agree."""

    type = "potts"
    title = "Potts path"
    parameters = {
        "link_weights": ModelParameter("weight", ("link",)),
        "q": ModelParameter("setting", form="scalar", default=3),
    }

    def __init__(self, link_weights, q=3):
        self.link_weights, self.q = exact_array(link_weights, "link_weights", 1), int(q)

    @property
    def alphabets(self):
        return (tuple(range(self.q)),) * (len(self.link_weights) + 1)

    def factors(self):
        for i, weight in enumerate(self.link_weights):
            yield Factor((i, i + 1), weight * np.eye(self.q, dtype=int).astype(object))


@pytest.fixture
def model(monkeypatch):
    # A claim lists its types when it is imported, and must not go on naming this one after the test.
    list(catalogue_of().values())
    monkeypatch.setitem(MODEL_TYPES, "potts", Potts)
    return Potts(["3/2"])


def test_its_page(model, tmp_path):
    em.save(model, tmp_path / "m.json")
    out = tmp_path / "page.html"
    assert run(["analyze", str(tmp_path / "m.json"), "--sampler", "glauber", "--out", str(out)]) == 0
    page = out.read_text(encoding="utf-8")
    assert "Potts path" in page and "link_weights" in page
    assert {"distance", "bottleneck", "stationary", "matrix"} <= set(re.findall('id="figure-(.*?)"', page))


def test_its_states_are_named_in_a_picture(model):
    ax = em.plots.stationary(em.GibbsChain(model, "glauber"), Figure().add_subplot())
    assert [label.get_text() for label in ax.get_xticklabels()] == [i + j for i in "012" for j in "012"]


def test_its_latex(model):
    text = latex_fragment(em.check("states < 9", model, sampler="glauber"))
    for part in (
        "the Potts path with",
        r"\text{link\_weights} &= \left(1.5\right)",
        "q &= 3",
        "Counterexample",
    ):
        assert part in text
