"""The figures of the report, and the results that each one bears on."""

from collections.abc import Callable, Mapping
from functools import cache

from matplotlib.axes import Axes

from exactmix.report.entries import Entry
from exactmix.report.figures import continuous, discrete, graph
from exactmix.report.figures.canvas import Picture, picture

_FIGURES: tuple[tuple[str, str, Callable[[Axes], str], tuple[str, ...]], ...] = (
    ("distance", "The distance under three bounds", discrete.distance_under_bounds, ("corollary-5",)),
    ("corollary-5-region", "Where Corollary 5 fails", discrete.failure_region, ("corollary-5",)),
    ("threshold", "The threshold is 16", discrete.threshold, ("corollary-5", "theorem-15")),
    ("theorem-15", "Theorem 15's construction", discrete.slow_construction, ("theorem-15",)),
    (
        "gaussian",
        "A Gaussian sampler and its bounds",
        continuous.gaussian_distance,
        ("theorem-11", "corollary-13a"),
    ),
    ("lemma-20b", "The two sides of Lemma 20(b)", continuous.coupling_moment, ("lemma-20b",)),
)
ABOUT = {name: about for name, _, _, about in _FIGURES}

# These figures depend on the catalogue alone, so a process draws each only once.
_fixed_picture = cache(picture)


def figures_for(entries: Mapping[str, Entry]) -> list[Picture]:
    figures = [
        _fixed_picture(name, title, draw) for name, title, draw, about in _FIGURES if entries.keys() & about
    ]
    if uses := graph.uses_graph(entries):
        figures.append(graph.graph_picture(uses, entries))
    return figures
