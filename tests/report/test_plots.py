"""What the pictures draw, against closed forms and plain NumPy."""

import math
from itertools import combinations

import numpy as np
import pytest
from matplotlib.figure import Figure

import exactmix as em
from exactmix import plots
from exactmix.papers.tosh2016.catalogue import CATALOGUE
from exactmix.papers.tosh2016.figures import failure_region
from exactmix.report import verification

P = np.array([[0.9, 0.1], [0.3, 0.7]])


@pytest.fixture
def ax():
    return Figure().add_subplot()


def curves(ax):
    return {line.get_label(): np.array(line.get_xydata()).T for line in ax.lines}


def test_the_matrix(ax):
    assert plots.transition_matrix(em.MarkovChain(P, ["sun", "rain"]), ax) is ax
    assert np.allclose(ax.images[0].get_array(), P)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["sun", "rain"]


def test_the_stationary_law(ax):
    plots.stationary(em.RBM([["log(5)"]]), ax)
    assert [bar.get_height() for bar in ax.patches] == pytest.approx([1 / 8, 1 / 8, 1 / 8, 5 / 8])


def test_each_closed_class_has_its_own_law(ax):
    plots.stationary(em.MarkovChain([[1, 0, 0], [0, 0.9, 0.1], [0, 0.3, 0.7]]), ax)
    assert [bar.get_height() for bar in ax.patches] == pytest.approx([1, 0.75, 0.25])


def test_the_distance_from_a_start(ax):
    plots.distance(em.MarkovChain(P), ax, start=0, times=range(5))
    assert curves(ax)["distance from the start"][1] == pytest.approx(0.25 * 0.6 ** np.arange(5))


def test_the_bounds_are_those_of_the_paper(ax):
    found = curves(plots.distance(em.RBM([[0.1]]), ax))
    steps, levels = found["Corollary 5 as printed"]
    assert steps == pytest.approx(np.log(1 / levels) / math.log(400))
    assert found["Corollary 5 repaired"][0] == pytest.approx(1 + np.ceil(steps))
    assert (found["d(t), from the worst start"][1] <= found["sharper bound"][1]).all()
    assert found["sharper bound"][1, 2] == pytest.approx(math.tanh(0.025) ** 3, rel=1e-3)


def test_a_bound_out_of_scope_is_not_drawn(ax):
    assert not any("Corollary" in label for label in curves(plots.distance(em.RBM([[3]]), ax)))


def test_a_slow_chain_is_followed_past_its_mixing_time(ax):
    chain = em.GibbsChain(em.RBM([[30, -30], [-30, 30]]))
    times, distances = curves(plots.distance(chain, ax))["d(t), from the worst start"]
    assert ax.get_xscale() == "log"
    assert times[np.argmax(distances < 0.2501)] == pytest.approx(chain.mixing_time().lo)


def test_the_spectrum_says_that_it_is_not_certified(ax):
    plots.spectrum(em.MarkovChain(P), ax)
    assert ax.lines[-1].get_ydata() == pytest.approx([1, 0.6])
    assert "not certified" in ax.get_ylabel()


def test_the_bottleneck_puts_its_set_on_the_left(ax):
    plots.bottleneck(em.MarkovChain(P, ["sun", "rain"]), ax)
    assert [text.get_text() for text in sorted(ax.texts, key=lambda text: text.xy)] == ["rain", "sun"]


def test_the_bottleneck_lines_up_a_path_and_gives_each_cut(ax):
    path = np.array([[0.5, 0.5, 0, 0], [0.49, 0.5, 0.01, 0], [0, 0.02, 0.9, 0.08], [0, 0, 0.1, 0.9]])
    shuffle = [2, 0, 3, 1]
    found = curves(plots.bottleneck(em.MarkovChain(path[np.ix_(shuffle, shuffle)]), ax))
    assert found["Φ of the cut here"][1] == pytest.approx([0.1, 0.02 / 1.8, 0.5])


def test_timescales_are_on_a_log_axis(ax):
    plots.timescales(em.MarkovChain(P), ax)
    assert ax.get_yscale() == "log" and ax.lines[0].get_ydata() == pytest.approx([1 / 0.4])


def test_the_modes_of_a_graph_are_drawn_by_vertex(ax):
    model = em.Ising.from_graph("path(5)", 2)
    assert plots.modes(em.GibbsChain(model, "glauber"), ax).get_xlabel() == "vertex"
    one_side = plots.modes(model, Figure().add_subplot()).xaxis
    assert one_side.get_label_text() == "vertex of the visible side"
    assert one_side.get_major_formatter().format_ticks([0.0, 1.0, 2.0]) == ["0", "2", "4"]


def test_modes_are_images_of_the_wells(ax):
    W = np.array([[12, -12], [12, -12], [-12, 12], [-12, 12]])
    plots.modes(em.RBM(W), ax, shape=(2, 2))
    firsts = [image.get_array().round().tolist() for image in ax.images if image.get_extent()[0] < 1]
    assert sorted(firsts) == [[[0, 0], [1, 1]], [[1, 1], [0, 0]]]
    with pytest.raises(em.InputError, match="6 pixels"):
        plots.modes(em.RBM(W), ax, shape=(2, 3))


@pytest.mark.parametrize(
    ("plot", "model", "error"),
    [
        (plots.transition_matrix, em.GaussianRBM([[0.5]]), em.UndefinedError),
        (plots.distance, em.GaussianRBM([[0.5]]), em.UndefinedError),
        (plots.bottleneck, em.RBM(np.ones((40, 40))), em.LimitError),
        (plots.spectrum, "model.json", em.InputError),
    ],
)
def test_what_cannot_be_drawn_is_refused(ax, plot, model, error):
    with pytest.raises(error):
        plot(model, ax)


def test_the_shaded_region_is_where_the_checker_finds_violations(ax):
    failure_region(ax)
    bands = [path for shading in ax.collections for path in shading.get_paths()]
    seen = set()
    for w in (0.02, 0.1, 0.3, 0.6, 1, 1.5):
        for eps in (0.4, 0.03, 3e-4, 3e-6, 3e-8):
            outcome = em.check("corollary-5", em.RBM([[w]]), eps=eps).outcome
            assert any(band.contains_point((w, eps)) for band in bands) == (outcome == "violated"), (w, eps)
            seen.add(outcome)
    assert seen == {"holds", "violated"}


def test_no_box_of_the_graph_is_covered_or_crossed():
    uses = verification.uses_graph(CATALOGUE)
    places = verification.layout(uses)
    column = dict(sorted(places, reverse=True))
    for used, user in uses.edges:
        assert column[used] < column[user]
        assert all((used, x) in places for x in range(column[used], column[user]))
    for (one, y), (other, z) in combinations(places.items(), 2):
        assert one[1] != other[1] or abs(y - z) > 0.9
