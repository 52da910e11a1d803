"""Reduce an identity between sums over a graph to one edge and one vertex.

Let the two exponents differ by Σ e(w, xᵢ, xⱼ) over the edges and Σ (p(b, xᵢ) + load·q(xᵢ)) over the
vertices. A vertex's load is the sum of its edges' weights, so the difference is
Σ p + Σ (e + w·q(xᵢ) + w·q(xⱼ)). It is 0 on every graph if p and that bracket are both 0.
"""

import sympy as sp

from exactmix.claims.expressions import Call, Comparison, Expr, Named, Quantity
from exactmix.claims.parameters import Parameter
from exactmix.errors import UndecidedError
from exactmix.papers.tosh2016.lemma_22.graphs import GraphSum, StateSum, field, first, load, second, weight
from exactmix.proofs import prover
from exactmix.proofs.translation import Translation

_w, _b, _load, _x, _y = map(Translation().of, (weight, field, load, first, second))
_other_field = sp.Symbol("b_j", real=True)


def prove_locally(goal: Comparison) -> tuple[str, ...]:
    sums = [sum(map(_is_state_sum, side.walk())) for side in (goal.lhs, goal.rhs)]
    states = {node for node in goal.walk() if isinstance(node, Parameter)}
    # Either one state is named, or each side sums over all states once, and the sums are matched by term.
    if goal.relation != "==" or (sums, len(states)) not in (([0, 0], 0), ([0, 0], 1), ([1, 1], 0)):
        raise UndecidedError("it is not an identity at one state, or between two sums over all states")
    edge, vertex = _exponent(goal.lhs) - _exponent(goal.rhs)
    share = vertex.diff(_load)
    if not vertex.is_polynomial(_load) or share.has(_load):
        raise UndecidedError("a vertex's term is not linear in the weights of its edges")
    at_edge = edge + _w * (share + share.xreplace({_x: _y, _b: _other_field}))
    for difference in (at_edge, vertex.xreplace({_load: 0})):
        prover.prove(prover.Constraint(difference, "=="))
    return ("an algebraic identity for one edge", "an algebraic identity for one vertex")


def _is_state_sum(node: Expr) -> bool:
    return isinstance(node, Quantity) and isinstance(node.certified, StateSum)


def _exponent(expr: Expr) -> sp.Matrix:
    """The edge's and the vertex's term in the logarithm of `expr`, or of its summand, at spins x."""
    match expr:
        case Named():
            return _exponent(expr.body)
        case Call(op="*", args=(left, right)):
            return _exponent(left) + _exponent(right)
        case Call(op="exp", args=(Quantity(certified=GraphSum() as summed, args=state),)):
            return _terms(summed, _unit(state[0]) if state else sp.S.Zero)
        case Quantity(certified=StateSum(exponent=summed, values=(low, high))):
            return _terms(summed, low + (high - low) * (_x + 1) / 2)
    raise UndecidedError(f"{expr} is not a product of exponentials of sums over the graph")


def _unit(state: Expr) -> sp.Expr:
    """One entry of a state that is computed entry by entry from the vector of spins."""
    if any(isinstance(node, Call) and node.op in ("min", "max") for node in state.walk()):
        raise UndecidedError("an entry of the state may depend on the others")
    translation = Translation()
    translation.meanings = {node: _x for node in state.walk() if isinstance(node, Parameter)}
    return translation.of(state)


def _terms(summed: GraphSum, unit: sp.Expr) -> sp.Matrix:
    terms = sp.Matrix([Translation().of(summed.edge), Translation().of(summed.vertex)])
    return terms.xreplace({_x: unit, _y: unit.xreplace({_x: _y})})
