"""The engine's exact values on small rational models, as goals for Coq.

Each goal is written in the same words as the claims' statements, so a definition or a word that means
something other than what the engine computes makes it false. No value is stored here.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np

import exactmix as em
from exactmix.certified.arithmetic import RATIONALS
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.parse import exact_array
from exactmix.certified.precision import precision
from exactmix.claims.catalogue import find
from exactmix.claims.expressions import Sum, binomial, exp, norm1, norm2, normmax
from exactmix.claims.quantities import K, W, b, conductance, d, lambda2, m, n, ones, pi_min, tau
from exactmix.claims.subject import Subject
from exactmix.papers.formal.words import GUO_CHAINS, VOCABULARY
from exactmix.papers.tosh2016 import contraction as c
from exactmix.papers.tosh2016 import remarks as r
from exactmix.papers.tosh2016.common import row_sums
from exactmix.papers.tosh2016.corollary_05 import influence
from exactmix.papers.tosh2016.lemma_01 import disagreement, joint, maximal, mu, nu
from exactmix.papers.tosh2016.lemma_02 import coupling_time, kind
from exactmix.proofs.coq import Goal
from exactmix.proofs.coq_statements import Scope, Writer

_DIGITS = 40


@dataclass(frozen=True)
class Example:
    """One model, for the engine and for Coq. `facts` are hypotheses that it meets, with their tactics."""

    model: object
    scope: Scope
    lets: str
    trees: tuple
    facts: dict = field(default_factory=dict)
    settings: dict = field(default_factory=dict)
    states: object = field(default_factory=lambda: slice(None))
    """The engine's numbers for the states, in the order in which Coq lists them."""

    def goal(self, statement, tactic="exact_value"):
        return Goal(f"{self.lets}\n{statement}", "Exact", f"Exact.{tactic}")

    def equation(self, tree, error=0):
        term, value = Writer(VOCABULARY, self.scope).term(tree).text, self.value(tree) + error
        if isinstance(value, Fraction):
            return self.goal(f"{term} = {str(value).replace('/', ' / ')}")
        return self.same_table(term, value)

    def same_table(self, term, value):
        given = f"let A := {term} in let B := Exact.table_matrix {_table(value.tolist())} in"
        return self.goal(f"{given} same_shape A B /\\ total (each Rabs (each2 Rminus A B)) = 0")

    def value(self, tree):
        subject = Subject(self.model)
        subject.digits = _DIGITS
        with precision(4 * _DIGITS):
            found = subject.value(tree, {"semimetric": "hamming", "coupling": "maximal", **self.settings})
        if isinstance(found, np.ndarray):
            found = found.reshape(len(found), -1)
            return found[self.states] if found.shape[1] == 1 else found[:, self.states]
        if not isinstance(found, Enclosure):
            return Fraction(found)
        # The engine only encloses eigenvalues and tanh. Coq is given the simple fraction inside.
        simple = found.lo.limit_denominator(10 ** (_DIGITS // 3))
        assert found.lo <= simple <= found.hi, f"{tree} is no simple fraction"
        return simple


def _table(entries):
    if isinstance(entries, list):
        return f"[{'; '.join(map(_table, entries))}]"
    return "QArith_base.Qmake ({}) {}".format(*Fraction(entries).as_integer_ratio())


def _whole(numbers):
    return f"[{'; '.join(map(_whole, numbers))}]" if isinstance(numbers, list | tuple) else str(numbers)


def _logs(odds):
    return list(map(_logs, odds)) if isinstance(odds, list) else f"log({odds})"


def _layered(family, *odds, trees, facts=()):
    """Each weight and bias is the logarithm of its entry in `odds`."""
    model = family(*map(_logs, odds))
    term = f"Exact.odds_{model.type.replace('-', '_')} {' '.join(map(_table, odds))}"
    known = {f"{VOCABULARY.families[model.type]} M": "in_its_family"} | dict.fromkeys(facts, "exact_value")
    return Example(model, VOCABULARY.layered, f"let M := {term} in", trees, known)


def _any_layers(example):
    """The same model in the words of Theorem 3, which is about any two finite layers."""
    lets = f"{example.lets} let G := TwoLayer.sampler_of M in let d_v := hamming in let d_h := hamming in"
    facts = {
        "is_sampler G": "from_a_model",
        "is_semimetric (v_states G) d_v": "exact_value",
        "is_semimetric (h_states G) d_h": "exact_value",
    }
    scope = VOCABULARY.special["theorem-3/repaired"]
    return replace(example, scope=scope, lets=lets, facts=facts)


def _deep(weights, biases, *trees):
    """A DBM in the words of the remarks, which name its layers and weights."""
    model = em.DBM(_logs(weights), _logs(biases))
    lets = (
        f"let depth := {len(weights)}%nat in let size k := length (nth k {_table(biases)} []) in "
        f"let w := Exact.logs3 {_table(weights)} in let bias := Exact.logs2 {_table(biases)} in "
        "let M := dbm depth size w bias in"
    )
    # The engine lists a state's units layer by layer, and Coq lists layers 0, 2, … first.
    parities = np.repeat(np.arange(len(biases)) % 2, model.sizes)
    numbers = np.arange(2 ** len(parities)).reshape((2,) * len(parities))
    states = numbers.transpose(np.argsort(parities, kind="stable")).ravel()
    return Example(model, VOCABULARY.special["remark-dbm-unrolling"], lets, trees, states=states)


def _two_valued(weights, visible, hidden, *trees):
    """A softmax RBM in the words of the remark on K = 2."""
    model = em.SoftmaxRBM(*map(_logs, (weights, visible, hidden)))
    lets = (
        f"let w := Exact.logs3 {_table(weights)} in let a := Exact.logs2 {_table(visible)} in "
        f"let b := Exact.logs1 {_table(hidden)} in let M := softmax_rbm 2 {model.n} {model.m} w a b in"
    )
    return Example(model, VOCABULARY.special["remark-softmax-two/repaired"], lets, trees)


def _bare(rows, *trees):
    chain = em.MarkovChain(rows)
    stationary = [mass.lo for mass in chain.stationary()]
    lets = (
        f"let C := Exact.table_chain {_table(rows)} {_table(stationary)} in let Q := Exact.maximal_steps C in"
    )
    facts = {
        "is_chain C": "exact_value",
        "is_markovian_coupling C Q": "exact_value",
        "ergodic C": f"ergodic_by {(chain.size - 1) ** 2 + 1}%nat",  # Wielandt's bound.
        "couples C Q (1 / 4)": f"couples_by {chain.pair_chain().coupling_time('1/4').hi}%nat",
    }
    return Example(chain, VOCABULARY.any_chain, lets, trees, facts)


def _arrays(*trees, **arrays):
    columns = {name: np.array(array, dtype=object).reshape(len(array), -1) for name, array in arrays.items()}
    lets = " ".join(
        f"let {name} := Exact.table_matrix {_table(A.tolist())} in" for name, A in columns.items()
    )
    settings = {name: exact_array(array, name, np.ndim(array)) for name, array in arrays.items()}
    return Example(None, Scope(), lets, trees, settings=settings)


def _examples() -> dict[str, Example]:
    gammas = c.gamma_v_min, c.gamma_h_min, c.gamma_v_max, c.gamma_h_max
    shape = n, m, K, exp(norm1(W)), exp(norm1(W.T)), exp(normmax(W))
    half_steps = *shape, pi_min, c.best_c1, c.best_c2
    # Coq lists every cut, and finds λ₂ only where the matrix has rank 2. So these have one hidden unit.
    long_run = d(2), tau("1/20"), conductance, lambda2
    constants = c.best_c1(c.semimetric), c.best_c2(c.semimetric)
    loads = [exp(each.rhs) for each in find("remark-dbm-norms/repaired").conclude]
    return {
        "rbm 2 × 1": _layered(
            em.RBM,
            [[9], ["1/6"]],
            ["1/2", 3],
            ["2/3"],
            trees=(*long_run, d(0), tau("999/1000")),
            facts=["is_chain (gibbs M)"],
        ),
        "rbm 2 × 2": _layered(em.RBM, [[2, "1/3"], [3, 2]], [1, 2], [1, "1/2"], trees=(d(1),)),
        "rbm 3 × 2": _layered(
            em.RBM, [[2, "1/3"], [3, 2], ["1/2", 1]], [1, 1, 2], [1, "1/2"], trees=half_steps
        ),
        "any layers 2 × 1": _any_layers(
            _layered(em.RBM, [[9], ["1/6"]], ["1/2", 3], ["2/3"], trees=(*constants, *gammas, tau("1/20")))
        ),
        # tanh(|W|/4) is rational where the odds are squares.
        "rbm of squares": _layered(
            em.RBM, [[4, "1/9"], [9, 16], ["1/4", 1]], [1, 1, 1], [1, 1], trees=(influence(1), influence(2))
        ),
        "softmax 1 × 1": _layered(
            em.SoftmaxRBM, [[[2]], [["1/5"]], [[12]]], [[1], [3], ["1/2"]], ["1/2"], trees=long_run
        ),
        "softmax 1 × 2": _layered(
            em.SoftmaxRBM,
            [[[2, 1]], [["1/2", 9]], [[8, 4]]],
            [[1], [3], ["1/2"]],
            ["1/2", 2],
            trees=(*half_steps, d(1), influence(2), binomial(K, 2)),
        ),
        "softmax 2 × 1": _layered(
            em.SoftmaxRBM,
            [[[2], [1]], [["1/2"], [3]], [[3], ["1/2"]]],
            [[1, 2], [3, 1], ["1/2", 1]],
            ["1/2"],
            trees=(*half_steps, d(1)),
        ),
        "dbm 1-1-1": _layered(
            em.DBM, [[[6]], [["1/9"]]], [["1/2"], [2], [3]], trees=(*long_run, *half_steps)
        ),
        "dbm 2-1-1-1": _layered(
            em.DBM, [[[2], ["1/3"]], [[3]], [["1/2"]]], [["1/2", 1], [2], [1], [3]], trees=half_steps
        ),
        "dbm 1-2-3-2-1": _layered(
            em.DBM,
            [[[2, 3]], [[5, "1/7", 2], [1, 3, "1/4"]], [[2, 9], ["1/3", 1], [4, 5]], [["1/11"], [2]]],
            [[1], [1, 1], [1, 1, 1], [1, 1], [1]],
            trees=shape,
        ),
        # The remark's theorem equates these two tables with the block matrix's, which are thus tied too.
        "the states of dbm 1-2-1": _deep(
            [[[2, 3]], [[5], ["1/7"]]], [["1/2"], [11, 1], [3]], exp(r.stacked_energy), exp(r.stacked_logits)
        ),
        "the loads of dbm 1-2-3-2": _deep(
            [[[2, 3]], [[5, "1/7", 2], [1, 3, "1/4"]], [[2, 9], ["1/3", 1], [4, 5]]],
            [[1], [1, 1], [1, 1, 1], [1, 1]],
            *loads,
        ),
        "two values 2 × 2": _two_valued(
            [[[2, 1], [3, "1/5"]], [["1/2", 9], [7, 4]]],
            [[1, 2], [3, "1/3"]],
            ["1/2", 2],
            *(r.hidden_on, r.visible_second, r.v, r.h, ones, exp(r.W_of(1)), exp(r.a_of(2)), exp(b)),
        ),
        "a chain that is not reversible": _bare(
            [["1/2", "1/2", 0], [0, "1/3", "2/3"], ["3/4", 0, "1/4"]],
            *(d(3), tau("1/100"), conductance, pi_min, coupling_time("1/10", kind)),
        ),
        # Here d(2) and the chance of not having met by then are exactly the targets.
        "a chain with ties": _bare(
            [["1/4", "3/4"], ["3/4", "1/4"]], tau("1/8"), coupling_time("1/4", kind), lambda2, conductance
        ),
        "couplings": _arrays(
            disagreement(joint),
            disagreement(maximal),
            Sum(abs(maximal - joint)),
            Sum(abs(row_sums(joint) - mu)),
            Sum(abs(row_sums(joint.T) - nu)),
            joint=[["1/10", "1/5", 0], ["1/20", "1/4", "1/8"], ["1/8", 0, "3/20"]],
            mu=["1/2", "1/3", "1/6"],
            nu=["1/5", "2/5", "2/5"],
        ),
        "a matrix": _arrays(norm2(joint), norm1(joint), normmax(joint), joint=[[2, 0], [-2, 1], [0, -2]]),
    }


def _matrix(chain):
    entries = [each.lo for each in chain.transition.matrix(RATIONALS).enclosures()]
    return np.reshape(entries, (chain.size, -1))


def _single_updates() -> Iterator[tuple[str, Goal]]:
    """The matrix of each sampler of Guo, Kara and Zhang, on two fields with forbidden states."""
    for model in em.HardCore("path(3)", "3/2"), em.MRF([3, 3], [([0, 1], [[1, 2, 0], [0, 3, 1], [5, 1, 1]])]):
        visible, hidden = model.sides()
        for sampler, term in GUO_CHAINS.items():
            chain = em.GibbsChain(model, sampler)
            lets = (
                f"let xs := {_whole(chain.states)}%nat in let K := {np.max(chain.states) + 1}%nat in "
                f"let n := {len(model.alphabets)}%nat in let V1 := {_whole(hidden)}%nat in "
                f"let V2 := {_whole(visible)}%nat in "
                f"let p := Exact.table_law xs {_table([mass.lo for mass in chain.stationary()])} in"
            )
            example = Example(model, Scope(), lets, ())
            steps = f"table (length xs) xs (fun y i => step {term} (nth i xs []) y)"
            yield f"{model.type}: {sampler}", example.same_table(steps, _matrix(chain))
        yield f"{model.type}: states", example.goal(f"sum (support K n p) (fun _ => 1) = {chain.size}")


def _singular_value() -> Goal:
    """σ₂ of a chain that is not reversible, whose λ₂ is the square of that."""
    chain = em.GibbsChain(em.HardCore("path(2)", "3/2"), "alternating")
    example = _bare(_matrix(chain).tolist())
    value = example.value(em.Claim(id="sigma2", conclude="sigma2 < 1").conclude[0].lhs)
    return example.goal(f"sigma2 C = {value.numerator} / {value.denominator}")


def _labelled() -> Iterator[tuple[str, Goal]]:
    yield from _single_updates()
    yield "sigma2", _singular_value()
    for name, example in _examples().items():
        for tree in example.trees:
            yield f"{name}: {tree}", example.equation(tree)
        for fact, tactic in example.facts.items():
            yield f"{name}: {fact}", example.goal(fact, tactic)


def goals() -> dict[str, Goal]:
    """By a label that names the model and the quantity."""
    return dict(_labelled())


def wrong_goal() -> Goal:
    return _examples()["rbm 2 × 1"].equation(d(1), error=Fraction(1, 10**30))
