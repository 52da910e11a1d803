"""Lemma 22 as printed."""

import numpy as np

from exactmix.claims.claim import Case, Claim, Source
from exactmix.claims.expressions import Named, exp
from exactmix.claims.instances import endless
from exactmix.models.proposals import draws
from exactmix.models.spin import Ising
from exactmix.papers.tosh2016.lemma_22.argument import EdgeAndVertex
from exactmix.papers.tosh2016.lemma_22.graphs import GraphSum, StateSum, field, first, load, second, weight


@endless
def ising_models(rng: draws.Rng) -> Case:
    import networkx as nx

    size = draws.pick(rng, 1, 2, 3, 3, 4, 4, 5)
    random = nx.from_numpy_array(np.triu(rng.random((size, size)) < 0.6, 1))
    bipartite = nx.complete_bipartite_graph(size // 2, size - size // 2)
    graph = draws.pick(
        rng, random, random, bipartite, nx.complete_graph(size), nx.path_graph(size), nx.wheel_graph(size)
    )
    scale = draws.log_uniform(rng, 0.1, 30)
    for *_, edge in graph.edges(data=True):
        edge["weight"] = draws.short(scale * draws.normal(rng))
    for _, vertex in graph.nodes(data=True):
        vertex["field"] = draws.short(scale * draws.normal(rng) * (rng.random() < 0.8))
    return Case(Ising.from_graph(graph))


ISING_EXPONENT = GraphSum(weight * first * second, field * first)
BOLTZMANN_EXPONENT = GraphSum(4 * weight * first * second, (2 * field - 2 * load) * first)
LOG_CONSTANT = GraphSum(-weight, field)

CONSTANT = Named("C", "C", exp(LOG_CONSTANT.quantity("log_C")))
Z_ISING = Named(
    "Z_ising", r"Z_{\mathrm{Ising}}(G, W, b)", StateSum(ISING_EXPONENT, (-1, 1)).quantity("ising_total")
)
Z_BOLTZMANN = Named(
    "Z_boltzmann",
    r"Z_{\mathrm{Boltzmann}}(G, W', b')",
    StateSum(BOLTZMANN_EXPONENT, (0, 1)).quantity("boltzmann_total", "y"),
)

LEMMA_22 = Claim(
    id="lemma-22",
    title="Ising and Boltzmann partition functions",
    source=Source("Lemma 22", 9, "supplement"),
    statement="On any graph, changing ±1 units into 0/1 units, with adjusted weights and fields, multiplies "
    "the weight of every state, and so the partition function, by one explicit constant.",
    conclude=((CONSTANT * Z_ISING).equals(Z_BOLTZMANN),),
    argument=EdgeAndVertex(),
    instances=ising_models,
)

CLAIMS = (LEMMA_22,)
