"""Theorem 19: an RBM whose weights are not negative can count a bipartite graph's independent sets.

**The construction.** For a bipartite graph, take W = w·Adj, aᵢ = −w·deg(i) and bⱼ = −δ. Choose the vertices
with vᵢ = 1 or hⱼ = 0. A state's log weight is −w for each edge between chosen vertices, and −δ for each
hⱼ = 1. So e^(−mδ)·#IS ≤ Z ≤ #IS + 2^(n+m)·e^(−w), where #IS counts independent sets. All biases are negative
if no visible vertex is isolated, so that case of Theorem 17(i) is as hard as #BIS.
"""

from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from exactmix import budget
from exactmix.certified.parse import exact
from exactmix.claims.claim import Case, Claim, Source
from exactmix.claims.expressions import Named, Quantity, exp, floor, normmax
from exactmix.claims.instances import endless
from exactmix.claims.quantities import W, a, b, log_z, m, n
from exactmix.claims.subject import Subject
from exactmix.models import draws
from exactmix.models.rbm import RBM
from exactmix.papers.tosh2016.common import ASYMPTOTIC, RBMS, ingredient, norm_product, row_sums

THEOREM_19 = Claim(
    id="theorem-19",
    title="Counting RBMs with positive weights",
    source=Source("Theorem 19", 8),
    statement="With weights that are not negative, and a product of norms of order n² at least, "
    "approximating the partition function is equivalent to approximating the number of independent sets of "
    "a bipartite graph (after Goldberg and Jerrum, 2007). " + ASYMPTOTIC,
    uses=("lemma-22",),
)

_SECONDS_A_SET = 2e-6


def gadget(adjacency: NDArray[np.int64], weight: object, penalty: object) -> RBM:
    """Return the RBM whose partition function is about the number of this graph's independent sets.

    A state stands for the set of vertices with v = 1 or h = 0. Each edge inside that set lowers the state's
    log weight by `weight`, and each h = 1 lowers it by `penalty`.
    """
    weights = adjacency.astype(object) * exact(weight)
    return RBM(weights, -weights.sum(axis=1), [-exact(penalty)] * weights.shape[1])


def _independent_sets(subject: Subject) -> int:
    import networkx as nx

    model = subject.model_as(RBM)
    vertices = model.n + model.m
    budget.require(
        f"listing independent sets of {vertices} vertices",
        seconds=budget.capped(2**vertices) * _SECONDS_A_SET,
    )
    graph: nx.Graph[int] = nx.empty_graph(vertices)
    graph.add_edges_from((i, model.n + j) for (i, j), weight in np.ndenumerate(model.W) if weight != 0)
    return 1 + sum(1 for _ in nx.enumerate_all_cliques(nx.complement(graph)))  # The empty set is not listed.


def _adjacency(rng: draws.Rng) -> NDArray[np.int64]:
    import networkx as nx

    visible, hidden = draws.shape(rng, 5)
    if rng.random() < 0.7:
        edges: NDArray[np.int64] = (rng.random((visible, hidden)) < draws.uniform(rng, 0.2, 1)).astype(
            np.int64
        )
        edges[0, 0] = 1
        return edges
    size = visible + 1
    families = nx.path_graph(size), nx.star_graph(size), nx.ladder_graph(size), nx.cycle_graph(2 * size)
    graph = draws.pick(rng, *families)
    rows = sorted(nx.bipartite.sets(graph)[0])
    columns = sorted(set(graph) - set(rows))
    return np.array([[graph.has_edge(i, j) for j in columns] for i in rows], dtype=np.int64)


@endless
def gadgets(rng: draws.Rng) -> Case:
    return Case(gadget(_adjacency(rng), draws.log_uniform(rng, 0.1, 40), draws.log_uniform(rng, 1e-6, 1)))


@endless
def fine_gadgets(rng: draws.Rng) -> Case:
    """Draw a gadget whose weight is so large, and penalty so small, that Z rounds to the count."""
    adjacency = _adjacency(rng)
    vertices = sum(adjacency.shape)
    penalty = Fraction(1, adjacency.shape[1] * 2 ** (vertices + 2))
    return Case(gadget(adjacency, vertices + int(rng.integers(2, 9)), penalty))


count = Quantity(
    "independent_sets",
    r"\#\mathrm{IS}",
    _independent_sets,
    models=RBMS,
    integer=True,
    meaning="the number of independent sets in the graph of the non-zero weights, listed by networkx",
)
w = Named("w", "w", normmax(W))
delta = Named("delta", r"\delta", normmax(b))
Z = Named("Z", "Z", exp(log_z))

GADGET = (w > 0, (W * (W - w)).equals(0), a.equals(-row_sums(W)), b.equals(-delta), delta > 0)
FINE_GADGET = (*GADGET, w >= n + m + 2, m * delta * 2 ** (n + m + 2) <= 1)
ROUNDS_TO_THE_COUNT = floor(Z + "1/2").equals(count)

CLAIMS = (
    THEOREM_19,
    ingredient(
        "theorem-19/gadget",
        title="Z brackets the number of independent sets",
        statement="Put the weight w on each edge of a bipartite graph, the bias −w times its degree on each "
        "visible unit, and the bias −δ on each hidden unit.",
        assume=GADGET,
        conclude=(exp(-m * delta) * count <= Z, count + 2 ** (n + m) * exp(-w) >= Z),
        instances=gadgets,
    ),
    ingredient(
        "theorem-19/exact-count",
        title="Z rounds to the number of independent sets",
        statement="A weight linear in the graph's size is enough, and it makes the product of the norms "
        "quadratic.",
        assume=FINE_GADGET,
        conclude=(ROUNDS_TO_THE_COUNT, norm_product >= (n + m) ** 2),
        instances=fine_gadgets,
    ),
)
