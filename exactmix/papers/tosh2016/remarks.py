"""The paper's remarks on how DBMs and softmax RBMs reduce to ordinary RBMs."""

from fractions import Fraction
from functools import partial
from itertools import accumulate, pairwise

import numpy as np

from exactmix.certified import exact as reals
from exactmix.certified.exact import Real, total
from exactmix.certified.parse import ExactArray
from exactmix.claims.claim import Case, Claim, Repair, Source
from exactmix.claims.expressions import Named, Quantity, floor, norm1, sigmoid
from exactmix.claims.instances import endless
from exactmix.claims.quantities import K, W, b, m, n, ones
from exactmix.claims.subject import Subject
from exactmix.models import draws, proposals
from exactmix.models.rbm import DBM, SoftmaxRBM
from exactmix.papers.tosh2016.common import SOFTMAX, exact_states

# Before Corollary 6: a deep Boltzmann machine is an RBM with a block matrix.


def _layers(model: DBM) -> list[ExactArray]:
    """Return each layer's values in every state, with one state in each column."""
    states = exact_states(sum(model.sizes))
    return [states[start:stop] for start, stop in pairwise([0, *accumulate(model.sizes)])]


def _two_sides(model: DBM) -> tuple[ExactArray, ExactArray]:
    layers = _layers(model)
    return np.concatenate(layers[0::2]), np.concatenate(layers[1::2])


def _stacked_energy(subject: Subject) -> ExactArray:
    model = subject.model_as(DBM)
    x = _layers(model)
    terms = [bias @ layer for bias, layer in zip(model.biases, x, strict=True)]
    terms += [(x[k] * (matrix @ x[k + 1])).sum(axis=0) for k, matrix in enumerate(model.weights)]
    energies: ExactArray = -np.sum(terms, axis=0)
    return energies


def _block_energy(subject: Subject) -> ExactArray:
    model = subject.model_as(DBM)
    rbm, (v, h) = model.unroll(), _two_sides(model)
    energies: ExactArray = -(rbm.a @ v + rbm.b @ h + (v * (rbm.W @ h)).sum(axis=0))
    return energies


def _stacked_logits(subject: Subject) -> ExactArray:
    """Return each unit's log odds in every state, from the layers on either side. Odd layers come first."""
    model = subject.model_as(DBM)
    x = _layers(model)
    logits = [bias[:, None] for bias in model.biases]
    for k, matrix in enumerate(model.weights):
        logits[k] = logits[k] + matrix @ x[k + 1]
        logits[k + 1] = logits[k + 1] + matrix.T @ x[k]
    return np.concatenate([*logits[0::2], *logits[1::2]])


def _block_logits(subject: Subject) -> ExactArray:
    model = subject.model_as(DBM)
    rbm, (v, h) = model.unroll(), _two_sides(model)
    return np.concatenate([rbm.a[:, None] + rbm.W @ h, rbm.b[:, None] + rbm.W.T @ v])


stacked_energy, block_energy, stacked_logits, block_logits = (
    Quantity(name, latex, compute, models=("dbm",), array=True, meaning=meaning)
    for name, latex, compute, meaning in (
        ("stacked_energy", r"E_{\mathrm{DBM}}", _stacked_energy, "every state's energy, layer by layer"),
        ("block_energy", r"E_W", _block_energy, "every state's energy, from the block matrix"),
        (
            "stacked_logits",
            r"\ell_{\mathrm{DBM}}",
            _stacked_logits,
            "each unit's log odds, given its neighbours",
        ),
        ("block_logits", r"\ell_W", _block_logits, "each unit's log odds, from the block matrix"),
    )
)


@endless
def small_dbms(rng: draws.Rng) -> Case:
    widest = draws.pick(rng, 1, 2, 2)
    return Case(proposals.dbm(rng, deepest=6 if widest == 1 else 4, widest=widest))


DBM_UNROLLING = Claim(
    id="remark-dbm-unrolling",
    title="A DBM unrolls to an RBM",
    source=Source("Remark on unrolling a DBM", 5),
    statement="With its odd layers as visible units and its even layers as hidden ones, a DBM is the RBM "
    "of a block matrix: the energies and the conditionals agree in every state.",
    conclude=(stacked_energy.equals(block_energy), stacked_logits.equals(block_logits)),
    instances=small_dbms,
)


# After Corollary 6: the norms of the block matrix, layer by layer.


def _largest_load(subject: Subject, parity: Fraction, *, reach: int) -> Real:
    """Return the largest sum of a unit's absolute weights, over the layers of one parity, counted from 1.

    The sum over the layer above stops at the size of the unit's own layer, as printed, if `reach` is 0.
    Where that runs off the matrix, the missing entries count as 0.
    """
    model = subject.model_as(DBM)
    loads = []
    for k in range(1 - int(parity), len(model.sizes), 2):
        for unit in range(model.sizes[k]):
            below = model.weights[k - 1][:, unit] if k else ()
            above = model.weights[k][unit, : model.sizes[k + reach]] if k < len(model.weights) else ()
            loads.append(total(map(abs, (*below, *above))))
    return max(loads)


def _matrices(subject: Subject) -> int:
    return len(subject.model_as(DBM).weights)


def _load(latex: str, reach: int) -> Quantity:
    name = "largest_load" if reach else "printed_load"
    return Quantity(name, latex, partial(_largest_load, reach=reach), models=("dbm",))


def _even_layers(last: str, reach: int) -> Quantity:
    latex = (
        r"\max_{1 \le k \le M} \max_{t} \left( \sum_{i=1}^{n_{2k-1}} |W^{(2k-1)}_{it}| + "
        rf"\sum_{{j=1}}^{{n_{{{last}}}}} |W^{{(2k)}}_{{tj}}| \right)"
    )
    return _load(latex, reach)(0)


def _odd_layers(last: str, reach: int) -> Quantity:
    latex = (
        r"\max_{0 \le k \le M} \max_{t} \left( \sum_{i=1}^{n_{2k}} |W^{(2k)}_{it}| + "
        rf"\sum_{{j=1}}^{{n_{{{last}}}}} |W^{{(2k+1)}}_{{tj}}| \right)"
    )
    return _load(latex, reach)(1)


matrices = Quantity(
    "matrices", "K", _matrices, models=("dbm",), integer=True, meaning="the number of weight matrices"
)


@endless
def wide_dbms(rng: draws.Rng) -> Case:
    return Case(proposals.dbm(rng, deepest=7, widest=4))


DBM_NORMS = Claim(
    id="remark-dbm-norms",
    title="The norms of the block matrix",
    source=Source("Remark on a DBM's norms", 5),
    statement="Each norm of the block matrix is the largest total weight on one unit, from the layers on "
    "either side.",
    note="K = 2M is read as the number of weight matrices, as in Corollary 6. Where a sum runs off its "
    "matrix, the missing entries count as 0.",
    uses=("remark-dbm-unrolling",),
    assume=(matrices.equals(2 * floor(matrices / 2)),),
    conclude=(norm1(W).equals(_even_layers("2k", 0)), norm1(W.T).equals(_odd_layers("2k+1", 0))),
    instances=wide_dbms,
    counterexamples=(Case(DBM([[[1]], [[1, 1]]])), Case(DBM([[[1, 1]], [[1, 0], [0, 1]]]))),
    severity="formula",
    repairs=(
        Repair(
            "Each second sum runs over the whole of the next layer. The formulas then hold at any depth.",
            assume=(),
            conclude=(norm1(W).equals(_even_layers("2k+1", 1)), norm1(W.T).equals(_odd_layers("2k+2", 1))),
            uses=("remark-dbm-unrolling",),
        ),
    ),
)


# After Corollary 8: with two values, a softmax RBM is an ordinary one.

_exp = np.frompyfunc(reals.exp, 1, 1)


def _hidden_on(subject: Subject) -> ExactArray:
    """Pr(h_j = 1 | v) from the softmax model's own definition, for each j and v."""
    model = subject.model_as(SoftmaxRBM)
    v = exact_states(model.n, tuple(range(model.K)))
    logits = model.b[:, None] + sum(
        model.W[k].T @ (v == k).astype(int).astype(object) for k in range(model.K)
    )
    on: ExactArray = 1 / (1 + _exp(-logits))
    return on


def _visible_second(subject: Subject) -> ExactArray:
    """Pr(v_i takes the second value | h), for each i and h."""
    model = subject.model_as(SoftmaxRBM)
    h = exact_states(model.m)
    weights = [_exp(model.a[k][:, None] + model.W[k] @ h) for k in range(model.K)]
    second: ExactArray = weights[1] / sum(weights)
    return second


def _weights_of(subject: Subject, value: Fraction) -> ExactArray:
    matrix: ExactArray = subject.model_as(SoftmaxRBM).W[int(value) - 1]
    return matrix


def _biases_of(subject: Subject, value: Fraction) -> ExactArray:
    vector: ExactArray = subject.model_as(SoftmaxRBM).a[int(value) - 1]
    return vector


def _binary_states(_: Subject, units: Fraction) -> ExactArray:
    return exact_states(int(units))


hidden_on = Quantity("hidden_on", r"P_S(h = 1 \mid v)", _hidden_on, models=SOFTMAX, array=True)
visible_second = Quantity("visible_second", r"P_S(v = 2 \mid h)", _visible_second, models=SOFTMAX, array=True)
W_of = Quantity("W_of", "W^{(#1)}", _weights_of, models=SOFTMAX, array=True)
a_of = Quantity("a_of", "a^{(#1)}", _biases_of, models=SOFTMAX, array=True)
v = Quantity(
    "all_v", "v", _binary_states, args=(n,), array=True, meaning="every 0/1 state of the visible units"
)
h = Quantity(
    "all_h", "h", _binary_states, args=(m,), array=True, meaning="every 0/1 state of the hidden units"
)

binary_W = Named("D", "D", W_of(2) - W_of(1))
same_visible = visible_second.equals(sigmoid(a_of(2) - a_of(1) + binary_W @ h))


@endless
def two_valued(rng: draws.Rng) -> Case:
    return Case(proposals.softmax_rbm(rng, K=2, largest=2))


TWO_VALUES = Claim(
    id="remark-softmax-two",
    title="Two-valued softmax units are binary units",
    source=Source("Remark on K = 2", 5),
    statement="With two values, the differences of the weights and of the visible biases give an "
    "ordinary RBM with the same conditionals.",
    assume=(K.equals(2),),
    conclude=(hidden_on.equals(sigmoid(b + binary_W.T @ v)), same_visible),
    instances=two_valued,
    counterexamples=(Case(SoftmaxRBM([[[1]], [[1]]])),),
    severity="formula",
    repairs=(
        Repair(
            "Also add the first value's weights to the hidden biases.",
            conclude=(hidden_on.equals(sigmoid(b + W_of(1).T @ ones + binary_W.T @ v)), same_visible),
        ),
    ),
)

CLAIMS = (DBM_UNROLLING, DBM_NORMS, TWO_VALUES)
