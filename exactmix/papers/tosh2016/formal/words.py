"""The catalogue's quantities and models, in the words of `Definitions.v`."""

from exactmix.proofs.coq_statements import ATOM, Scope, Variables, Vocabulary, Word

_QUANTITIES = {
    "n": (Word("visible M", sort="whole"),),
    "m": (Word("hidden M", sort="whole"),),
    "K": (Word("values M", sort="whole"),),
    "W": (Word("weights M", sort="matrix"),),
    "tau": (Word("tau {chain} {0}", ("real",), shows=("mixes {chain} {0}",)),),
    "d": (Word("distance {chain} {0}", ("whole",)),),
    "lambda2": (Word("lambda2 {chain}"),),
    "conductance": (Word("conductance {chain}"),),
    "pi_min": (Word("pi_min {chain}"),),
    "ergodic": (Word("ergodic {chain}", sort="condition"),),
    "tau_couple": (
        Word("coupling_time {chain} Q {0}", ("real", "choice"), needs=("couples {chain} Q {0}",)),
    ),
    "best_c1": (Word("best_c1 M hamming hamming"), Word("best_c1 M d_v d_h", ("choice",))),
    "best_c2": (Word("best_c2 M hamming hamming"), Word("best_c2 M d_v d_h", ("choice",))),
    "gamma_v_min": (Word("least_distance (visibles M) d_v", ("choice",)),),
    "gamma_h_min": (Word("least_distance (hiddens M) d_h", ("choice",)),),
    "gamma_v_max": (Word("greatest_distance (layers (values M) {1}) d_v", ("choice", "whole")),),
    "gamma_h_max": (Word("greatest_distance (layers 2 {1}) d_h", ("choice", "whole")),),
    "influence": (Word("influence M {0}", ("whole",)),),
    "row_sums": (Word("row_sums {0}", ("matrix",), "matrix"),),
    "disagreement": (Word("disagreement {0}", ("matrix",), needs=("rows {0} = cols {0}",)),),
    "maximal": (Word("maximal {0} {1}", ("matrix", "matrix"), "matrix", needs=("rows {0} = rows {1}",)),),
}

VOCABULARY = Vocabulary(
    quantities=_QUANTITIES,
    # The checker offers a few of each. The theorems cover them all.
    choices={
        "semimetric": Variables(
            ("d_v d_h : layer -> layer -> R",),
            ("is_semimetric (visibles M) d_v", "is_semimetric (hiddens M) d_h"),
        ),
        "coupling": Variables(("Q : State * State -> State * State -> R",), ("is_markovian_coupling C Q",)),
    },
    # The alternating sampler reads a model on a bipartite graph as an RBM.
    families={
        "rbm": "is_rbm",
        "softmax-rbm": "is_softmax_rbm",
        "dbm": "is_dbm",
        "ising": "is_rbm",
        "boltzmann": "is_rbm",
    },
    sampler="alternating",
    layered=Scope(chain="(gibbs M)"),
    any_chain=Scope(Variables(("State : Type", "C : chain State"), ("is_chain C",)), chain="C"),
    constructed={
        ("rbm",): Scope(
            Variables(("n : nat", "m : nat")),
            chain="(gibbs M)",
            exists="exists w a b, let M := rbm n m w a b in",
            words={
                "n": (Word("n", sort="whole", level=ATOM),),
                "m": (Word("m", sort="whole", level=ATOM),),
                "a": (Word("column n a", sort="matrix"),),
                "b": (Word("column m b", sort="matrix"),),
            },
        )
    },
)
