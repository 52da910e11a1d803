"""Lemma 22: the partition functions of an Ising model and of its 0/1 form differ by a known factor.

Every formula here is built from sums over the edges and the vertices of a graph. So an identity for one edge
and one vertex proves it on all graphs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from exactmix import budget
from exactmix.certified import exact as reals
from exactmix.certified.exact import Real, total
from exactmix.claims.claim import Case, Claim, Proof, Source
from exactmix.claims.expressions import Call, Comparison, Expr, Named, Parameter, Quantity, exp, lift
from exactmix.claims.formulas import latex
from exactmix.claims.instances import endless
from exactmix.claims.subject import MisfitError, Subject
from exactmix.errors import UndecidedError
from exactmix.models import draws
from exactmix.models.spin import GraphModel, Ising

_SECONDS_A_STATE = 3e-4

# The symbols of a summand. A vertex's term depends on its edges only through `incident_weight`.
weight = Parameter("W_ij", "W_{ij}")
field = Parameter("b_i", "b_i")
incident_weight = Parameter("W_i", r"\sum_{j : (i,j) \in E} W_{ij}")
first, second = Parameter("x_i", "x(i)"), Parameter("x_j", "x(j)")


@dataclass(frozen=True)
class GraphSum:
    """The sum of `edge` over the edges (i, j) and of `vertex` over the vertices i."""

    edge: Expr
    vertex: Expr

    def __add__(self, other: GraphSum) -> GraphSum:
        return GraphSum(self.edge + other.edge, self.vertex + other.vertex)

    def __call__(self, subject: Subject, state: Sequence[Real] | None = None) -> Real:
        model = subject.model_as(GraphModel)
        if state is None:
            state = [Fraction(0)] * len(model.fields)
        units = list(np.asarray(state, dtype=object).flat)
        if len(units) != len(model.fields):
            raise MisfitError("a state needs one value for each vertex")
        on_edge, on_vertex = subject.keep(self, lambda: self._summands(subject))
        edges = (on_edge(k, units[i], units[j]) for k, (i, j, _) in enumerate(model.edges))
        return total([*edges, *(on_vertex(i, unit) for i, unit in enumerate(units))])

    def _summands(self, subject: Subject) -> tuple[Callable[..., Real], Callable[..., Real]]:
        model = subject.model_as(GraphModel)

        @cache
        def on_edge(k: int, x: Real, y: Real) -> Real:
            values = {weight.name: model.edges[k][2], first.name: x, second.name: y}
            term: Real = subject.value(self.edge, values)
            return term

        @cache
        def on_vertex(i: int, x: Real) -> Real:
            incident = total(w for *ends, w in model.edges if i in ends)
            values = {field.name: model.fields[i], incident_weight.name: incident, first.name: x}
            term: Real = subject.value(self.vertex, values)
            return term

        return on_edge, on_vertex

    def shown(self, unit: str) -> tuple[str, str]:
        """Return the sum as LaTeX and as text, with `unit` as the name of the state."""
        typeset = (
            rf"\sum_{{(i,j) \in E}} \left[{latex(self.edge)}\right]"
            rf" + \sum_{{i \in V}} \left[{latex(self.vertex)}\right]"
        )
        plain = f"the sum of {self.edge} over the edges and of {self.vertex} over the vertices"
        if incident_weight.name in self.vertex.parameter_names:
            plain += f", where {incident_weight.name} is the total weight at vertex i"
        return typeset.replace("x(", f"{unit}("), plain.replace("x_", f"{unit}_")

    def quantity(self, name: str, *state: Expr, unit: str = "x") -> Quantity:
        """Declare the sum at `state` as a quantity. A sum that does not depend on the
        units needs no state.
        """
        typeset, plain = self.shown(unit)
        return Quantity(name, typeset, self, models=("ising",), args=state, meaning=plain)


@dataclass(frozen=True)
class StateSum:
    """The sum of exp(exponent) over all states whose units take the two `values`."""

    exponent: GraphSum
    values: tuple[int, int]

    def __call__(self, subject: Subject) -> Real:
        vertices = len(subject.model_as(GraphModel).fields)
        budget.require(
            f"an exact sum over 2^{vertices} states", seconds=2.0 ** min(vertices, 999) * _SECONDS_A_STATE
        )
        states = product(map(Fraction, self.values), repeat=vertices)
        return total(reals.exp(self.exponent(subject, state)) for state in states)

    def quantity(self, name: str, unit: str = "x") -> Quantity:
        typeset, plain = self.exponent.shown(unit)
        low, high = self.values
        return Quantity(
            name,
            rf"\sum_{{{unit} \in \{{{low},{high}\}}^V}} \exp\left({typeset}\right)",
            self,
            models=("ising",),
            meaning=f"the total, over all states with units {low} or {high}, of exp of {plain}",
        )


# The machine proof.


@dataclass(frozen=True)
class EdgeAndVertex:
    """A machine proof, for every graph, of an identity between products of exponentials of graph sums."""

    name: str = (
        "Match the states by y = (x + 1)/2. The exponents then agree on one edge and on one vertex, "
        "and so on every graph."
    )

    def prove(self, claim: Claim) -> tuple[str, ...]:
        return tuple(dict.fromkeys(rule for goal in claim.conclude for rule in _prove_locally(goal)))


def _prove_locally(goal: Comparison) -> tuple[str, ...]:
    """Prove an identity on every graph, by reducing it to one edge and one vertex.

    Let the two exponents differ by Σ e(w, xᵢ, xⱼ) over the edges and Σ (p(b, xᵢ) + Wᵢ·q(xᵢ)) over the
    vertices. Wᵢ is the sum of the weights of the edges at i, so the difference is
    Σ p + Σ (e + w·q(xᵢ) + w·q(xⱼ)). It is 0 on every graph if p and that bracket are both 0.
    """
    from exactmix.proofs.prover import Constraint, prove

    sums = [sum(map(_is_state_sum, side.walk())) for side in (goal.lhs, goal.rhs)]
    states = {node for node in goal.walk() if isinstance(node, Parameter)}
    # Either one state is named, or each side sums over all states once, and the sums are matched by term.
    if goal.relation != "==" or (sums, len(states)) not in (([0, 0], 0), ([0, 0], 1), ([1, 1], 0)):
        raise UndecidedError("it is not an identity at one state, or between two sums over all states")
    w, w_i, x_i, x_j, b_i, b_j = map(
        _symbolic, (weight, incident_weight, first, second, field, Parameter("b_j", "b_j"))
    )
    edge, vertex = _exponent(goal.lhs) - _exponent(goal.rhs)
    q = vertex.diff(w_i)
    if not vertex.is_polynomial(w_i) or q.has(w_i):
        raise UndecidedError("a vertex's term is not linear in the weights of its edges")
    at_edge = edge + w * (q + q.xreplace({x_i: x_j, b_i: b_j}))
    for difference in (at_edge, vertex.xreplace({w_i: 0})):
        prove(Constraint(difference, "=="))
    return ("an algebraic identity for one edge", "an algebraic identity for one vertex")


def _is_state_sum(node: Expr) -> bool:
    return isinstance(node, Quantity) and isinstance(node.certified, StateSum)


def _symbolic(expr: Expr, spins: Expr | None = None) -> Any:
    """Return `expr` in SymPy, which is imported only now. `spins` replaces each of its parameters."""
    from exactmix.proofs.translation import Translation

    translation = Translation()
    if spins is not None:
        translation.meanings = {node: _symbolic(spins) for node in expr.walk() if isinstance(node, Parameter)}
    return translation.of(expr)


def _exponent(expr: Expr) -> Any:
    """Return the edge's term and the vertex's term in the logarithm of `expr`, or of its summand."""
    match expr:
        case Named():
            return _exponent(expr.body)
        case Call(op="*", args=(left, right)):
            return _exponent(left) + _exponent(right)
        case Call(op="exp", args=(Quantity(certified=GraphSum() as summed, args=state),)):
            return _terms(summed, state[0] if state else lift(0))
        case Quantity(certified=StateSum(exponent=summed, values=(low, high))):
            return _terms(summed, low + (high - low) * (first + 1) / 2)
    raise UndecidedError(f"{expr} is not a product of exponentials of sums over the graph")


def _terms(summed: GraphSum, state: Expr) -> Any:
    """Return both terms as a SymPy vector, at a state that is computed entry by entry from the spins."""
    import sympy as sp

    if any(isinstance(node, Call) and node.op in ("min", "max") for node in state.walk()):
        raise UndecidedError("an entry of the state may depend on the others")
    terms = sp.Matrix([_symbolic(summed.edge), _symbolic(summed.vertex)])
    return terms.xreplace({_symbolic(end): _symbolic(state, spins=end) for end in (first, second)})


# The lemma as printed.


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
BOLTZMANN_EXPONENT = GraphSum(4 * weight * first * second, (2 * field - 2 * incident_weight) * first)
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


# The printed proof. Every line is an identity on all graphs.

x = Parameter("x", "x", kind="vector", search=(-1, 1), meaning="a state of the Ising model")
y = (x + 1) / 2


def spin_states(rng: draws.Rng) -> Iterator[Case]:
    for case in ising_models(rng):
        model = Subject(case.model).model_as(Ising)
        yield Case(model, x=rng.choice([-1, 1], size=len(model.fields)))


def _converted_exponent(subject: Subject, state: list[Real]) -> Real:
    converted = Subject(subject.model_as(Ising).to_boltzmann().model)
    return ISING_EXPONENT(converted, state)


def _converted_partition(subject: Subject) -> Real:
    return StateSum(ISING_EXPONENT, (0, 1))(Subject(subject.model_as(Ising).to_boltzmann().model))


converted = Quantity(
    "converted_exponent",
    r"\sum_{(i,j) \in E} W'_{ij} y(i) y(j) + \sum_{i \in V} b'_i y(i)",
    _converted_exponent,
    models=("ising",),
    args=(y,),
    meaning="the log weight of y in the Boltzmann model that exactmix converts this one to",
)
converted_total = Quantity(
    "converted_total",
    r"Z_{\mathrm{Boltzmann}}",
    _converted_partition,
    models=("ising",),
    meaning="the partition function of the Boltzmann model that exactmix converts this one to",
)
in_bits = exp(BOLTZMANN_EXPONENT.quantity("boltzmann_exponent", y, unit="y"))
in_spins = exp(
    GraphSum(weight * (first + 1) * (second + 1), (first + 1) * (field - incident_weight)).quantity(
        "spin_exponent", x
    )
)
remainder = exp(
    GraphSum(weight * (first + second + 1), field - (first + 1) * incident_weight).quantity("remainder", x)
)
ising_weight = exp(ISING_EXPONENT.quantity("ising_exponent", x))
scaled_total = StateSum(LOG_CONSTANT + ISING_EXPONENT, (-1, 1)).quantity("scaled_total")
is_state = (abs(x).equals(1),)

PROOF = Proof(
    "lemma-22", Source("Proof of Lemma 22", 10, "supplement"), instances=spin_states, argument=EdgeAndVertex()
)

LINES = (
    PROOF.line(
        "step-1",
        title="The Boltzmann weight",
        statement="Write out W′ and b′ in the weight of the 0/1 state y = (x + 1)/2.",
        assume=is_state,
        conclude=(exp(converted).equals(in_bits),),
        argument=None,
    ),
    PROOF.line(
        "step-2",
        title="From bits to spins",
        statement="Replace y by (x + 1)/2.",
        assume=is_state,
        conclude=(in_bits.equals(in_spins),),
    ),
    PROOF.line(
        "step-3",
        title="The Ising weight splits off",
        statement="Multiply out, and set the terms of the Ising weight apart.",
        assume=is_state,
        conclude=(in_spins.equals(remainder * ising_weight),),
    ),
    PROOF.line(
        "step-4",
        title="The rest is constant",
        statement="Each edge is counted at both of its ends, so the other factor is C whatever the state.",
        assume=is_state,
        conclude=((remainder * ising_weight).equals(CONSTANT * ising_weight),),
    ),
    PROOF.line(
        "step-5",
        title="The Boltzmann partition function",
        statement="It is the sum of the weights of the 0/1 states.",
        conclude=(converted_total.equals(Z_BOLTZMANN),),
        argument=None,
    ),
    PROOF.line(
        "step-6",
        title="Match the states",
        statement="The map from x to y is a bijection.",
        conclude=(Z_BOLTZMANN.equals(scaled_total),),
    ),
    PROOF.line(
        "step-7",
        title="Take C out",
        statement="C is a factor of every term.",
        conclude=(scaled_total.equals(CONSTANT * Z_ISING),),
    ),
)

CLAIMS = (LEMMA_22, *LINES)
