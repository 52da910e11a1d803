"""The paper's coupling of two Gibbs samplers: in each half-step, every unit is coupled maximally.

Copies with the same h draw the same v, so they differ at time t exactly if their hidden layers do. The work
is therefore done on pairs of states of one layer, the smaller.
"""

from fractions import Fraction
from functools import cache, partial

import numpy as np

from exactmix import budget
from exactmix.certified.arithmetic import FLOATS, Arithmetic
from exactmix.certified.exact import Real
from exactmix.certified.tables import Table
from exactmix.markov.chain import Chain
from exactmix.markov.coupling import maximal_couplings
from exactmix.markov.pair_chain import PairChain, PairSystem
from exactmix.models.layers import Layers
from exactmix.samplers.alternating.contraction import exact_logits, unit_laws


def pair_chain(chain: Chain, layers: Layers) -> PairChain:
    """A start of the pair chain is two starts of the Gibbs chain."""
    visible, hidden = layers.visible, layers.hidden
    _require(layers, FLOATS)

    @cache
    def half_steps(arithmetic: Arithmetic) -> tuple[Table, Table]:
        _require(layers, arithmetic)
        return _coupled_draw(layers.T, arithmetic), _coupled_draw(layers, arithmetic)

    def system(arithmetic: Arithmetic) -> PairSystem:
        to_hidden, to_visible = half_steps(arithmetic)
        apart = arithmetic.table(Fraction(1) - np.eye(hidden.size, dtype=object).reshape(-1, 1))
        if hidden.size < visible.size:
            return PairSystem(to_hidden, to_visible @ to_hidden, apart)
        return PairSystem(None, to_hidden @ to_visible, to_hidden @ apart)

    def kernel(arithmetic: Arithmetic) -> Table:
        to_hidden, to_visible = half_steps(arithmetic)
        v, h, other_v, other_h = np.indices((visible.size, hidden.size) * 2).reshape(4, -1)
        vs, hs = v * visible.size + other_v, h * hidden.size + other_h
        return to_hidden[np.ix_(vs, hs)] * to_visible[hs, vs]

    starts = [chain.space.start_name(row * hidden.size) for row in range(visible.size)]
    return PairChain(
        chain, kernel, system, starts, lambda start: chain.space.matching(start).start // hidden.size
    )


def _require(layers: Layers, arithmetic: Arithmetic) -> None:
    small, large = sorted(budget.capped(layer.size) ** 2 for layer in (layers.visible, layers.hidden))
    couplings = 4e-5 * large * (len(layers.a) + len(layers.b))
    budget.require(
        f"the pair chain of {budget.count_text(layers.visible.size * layers.hidden.size)} states",
        seconds=small * large * (8 * arithmetic.entry_seconds + small * arithmetic.term_seconds) + couplings,
        memory=large * (4 * small * arithmetic.entry_bytes + 1000),
    )


def _coupled_draw(layers: Layers, arithmetic: Arithmetic) -> Table:
    """The law of the pair of visible states, given each pair of hidden states."""
    logits = exact_logits(layers, layers.hidden.features(np.arange(layers.hidden.size)))
    pairs, alphabet = len(logits) ** 2, layers.visible.alphabet
    result = arithmetic.table(np.full((pairs, 1, 1), Fraction(1), dtype=object))
    for unit in range(layers.visible.units):
        distinct: dict[tuple[Real, ...], int] = {}
        kinds = np.array([distinct.setdefault(tuple(row), len(distinct)) for row in logits[:, unit]])
        couplings = maximal_couplings(partial(unit_laws, np.array(list(distinct), dtype=object)), arithmetic)
        joint = couplings[np.ix_(kinds, kinds)].reshape(pairs, 1, alphabet, 1, alphabet)
        states = result.shape[1] * alphabet
        result = (result[:, :, None, :, None] * joint).reshape(pairs, states, states)
    return result.reshape(pairs, -1)
