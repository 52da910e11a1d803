"""Each catalogue's quantities and models, in the words of `Definitions.v`."""

from dataclasses import replace

from exactmix.proofs.coq_statements import ATOM, SUM, Scope, Variables, Vocabulary, Word

# Tosh

# A best constant is an infimum, so the theorem must also show couplings that attain it.
_V_COUPLINGS = "contractive (hiddens M) hamming (visibles M) hamming (v_given M) (best_c1 M hamming hamming)"
_H_COUPLINGS = "contractive (visibles M) hamming (hiddens M) hamming (h_given M) (best_c2 M hamming hamming)"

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
    "best_c1": (Word("best_c1 M hamming hamming", shows=(_V_COUPLINGS,)),),
    "best_c2": (Word("best_c2 M hamming hamming", shows=(_H_COUPLINGS,)),),
    "influence": (Word("influence M {0}", ("whole",)),),
    "row_sums": (Word("row_sums {0}", ("matrix",), "matrix"),),
    "disagreement": (Word("disagreement {0}", ("matrix",), needs=("rows {0} = cols {0}",)),),
    "maximal": (Word("maximal {0} {1}", ("matrix", "matrix"), "matrix", needs=("rows {0} = rows {1}",)),),
}

# The alternating sampler reads a model on a bipartite graph as an RBM.
_FAMILIES = {
    "rbm": "is_rbm",
    "softmax-rbm": "is_softmax_rbm",
    "dbm": "is_dbm",
    "ising": "is_rbm",
    "boltzmann": "is_rbm",
}

_ANY_DBM = Scope(
    Variables(
        (
            "M : model",
            "depth : nat",
            "size : nat -> nat",
            "w : nat -> nat -> nat -> R",
            "bias : nat -> nat -> R",
        ),
        ("M = dbm depth size w bias",),
    ),
    words={
        "stacked_energy": (Word("energies M", sort="matrix"),),
        "block_energy": (Word("energies (unrolled depth size w bias)", sort="matrix"),),
        "stacked_logits": (Word("stacked_logits depth size w bias", sort="matrix"),),
        "block_logits": (Word("log_odds (unrolled depth size w bias)", sort="matrix"),),
        "largest_load": (Word("largest_load depth size w {0}", ("whole",)),),
    },
    covers=("dbm",),
)

# The paper counts a softmax unit's values from 1.
_ANY_SOFTMAX_RBM = Scope(
    Variables(
        ("M : model", "K n m : nat", "w : nat -> nat -> nat -> R", "a : nat -> nat -> R", "b : nat -> R"),
        ("M = softmax_rbm K n m w a b",),
    ),
    words={
        "W_of": (Word("Matrix (visible M) (hidden M) (w (pred {0}))", ("whole",), "matrix"),),
        "a_of": (Word("column (visible M) (a (pred {0}))", ("whole",), "column"),),
        "b": (Word("column (hidden M) b", sort="column"),),
        "ones": (Word("column {0} (fun _ => 1)", ("whole",), "column"),),
        "all_v": (Word("table {0} (layers 2 {0}) bit", ("whole",), "matrix"),),
        "all_h": (Word("table {0} (layers 2 {0}) bit", ("whole",), "matrix"),),
        "hidden_on": (Word("table (hidden M) (visibles M) (h_on M)", sort="matrix"),),
        "visible_second": (Word("table (visible M) (hiddens M) (v_on M)", sort="matrix"),),
    },
    covers=("softmax-rbm",),
)

_ANY_FINITE_LAYERS = Scope(
    Variables(("V H : Type", "G : sampler V H"), ("is_sampler G",)),
    chain="(alternating G)",
    words={
        "best_c1": (Word("best_constant (h_states G) d_h (v_states G) d_v (draw_v G)", ("choice",)),),
        "best_c2": (Word("best_constant (v_states G) d_v (h_states G) d_h (draw_h G)", ("choice",)),),
        "gamma_v_min": (Word("least_distance (v_states G) d_v", ("choice",)),),
        "gamma_h_min": (Word("least_distance (h_states G) d_h", ("choice",)),),
        "gamma_v_max": (Word("greatest_distance (v_states G) d_v", ("choice", "implicit")),),
        "gamma_h_max": (Word("greatest_distance (h_states G) d_h", ("choice", "implicit")),),
    },
    choices={
        "semimetric": Variables(
            ("d_v : V -> V -> R", "d_h : H -> H -> R"),
            ("is_semimetric (v_states G) d_v", "is_semimetric (h_states G) d_h"),
        )
    },
    covers=tuple(_FAMILIES),
)

# Coq has no Gaussian laws, so this scope covers no type of model, and its claims must say so.
_ADMISSIBLE = (Word("gamble_admissible G {0} {1} {2}", ("real", "real", "real"), "condition"),)
_ANY_SPACES = Scope(
    Variables(("V H : Type", "G : process V H", "eps0 : R", "M : R"), ("is_process G", "0 < eps0")),
    words={
        "hidden_contracts": (Word("hidden_contracts G {0}", ("real",), "condition"),),
        "visible_contracts": (Word("visible_contracts G {0}", ("real",), "condition"),),
        "admissible": _ADMISSIBLE,
        "reflection_admissible": _ADMISSIBLE,
        "gamble_radius": (Word("eps0", level=ATOM),),
        "d_v": (Word("mean_within first (fun z => v_gap G (fst z))", sort="mean"),),
        "failure": (
            Word(
                "still_apart G eps0 first {0}",
                ("whole", "implicit"),
                shows=("interleaving_is_coupling G eps0",),
            ),
        ),
        "spread": (
            Word(
                "mean_within (independently first p) (fun z => v_gap G (fst (fst z), fst (snd z)))",
                ("implicit",),
                "mean",
            ),
        ),
        "distance": (Word("variation G events first p {0}", ("whole", "implicit")),),
    },
)
# The checker starts from a fixed state. The theorems allow a random one.
_TWO_STARTS = Variables(("first : expectation (V * V * (H * H))",), ("is_expectation first",))
_ONE_START = Variables(
    ("first p : expectation (V * H)", "events : (V * H -> Prop) -> Prop"),
    ("is_expectation first", "is_stationary G events p"),
)

VOCABULARY = Vocabulary(
    quantities=_QUANTITIES,
    # The checker offers a few couplings. The theorem covers them all.
    choices={
        "coupling": Variables(("Q : State * State -> State * State -> R",), ("is_markovian_coupling C Q",)),
    },
    families=_FAMILIES,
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
    special={
        "remark-dbm-unrolling": _ANY_DBM,
        "remark-dbm-norms/repaired": _ANY_DBM,
        "remark-softmax-two/repaired": _ANY_SOFTMAX_RBM,
        "theorem-3/repaired": _ANY_FINITE_LAYERS,
        "lemma-10/repaired": replace(_ANY_SPACES, choices={"x": _TWO_STARTS, "y": Variables()}),
        "theorem-11/repaired": replace(_ANY_SPACES, choices={"x": _ONE_START}),
    },
)

# Guo, Kara and Zhang. Their Theorem 1 is about any law p of n variables with K values, with sides V1 and V2.

GUO_CHAINS = {
    "alternating": "(scan K n p (V1 ++ V2))",
    "glauber": "(random_update K n p 0)",
    "lazy(glauber)": "(random_update K n p (1 / 2))",
}
_ANY_FIELD = Scope(
    Variables(("K n : nat", "p : layer -> R", "V1 V2 : list nat")),
    covers=("rbm", "dbm", "ising", "potts", "hard-core", "colouring", "mrf"),
)

GUO_VOCABULARY = replace(
    VOCABULARY,
    quantities={
        "bipartite": (Word("is_bipartite K n p V1 V2", sort="condition"),),
        **{
            f"{name}[{sampler}]": (word,)
            for sampler, chain in GUO_CHAINS.items()
            for name, word in (
                ("sigma2", Word(f"sigma2 {chain}")),
                ("gap", Word(f"1 - lambda2 {chain}", level=SUM)),
                ("ergodic", Word(f"ergodic {chain}", sort="condition")),
            )
        },
    },
    sampler=None,
    special={f"guo2018:theorem-1{part}": _ANY_FIELD for part in ("", "-ergodic", "-non-lazy")},
)
