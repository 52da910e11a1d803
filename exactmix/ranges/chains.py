"""A family's model and its chains, on a whole box of parameters at once.

The model is built once, with unknowns in its entries. So whatever is read from its structure, such as which
weights are 0 or whether a sampler is reversible, is true of the whole family. The samplers' own updates then
make their matrices in the arithmetic of each box.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property, reduce
from operator import add
from typing import Any, cast

import numpy as np
from flint import arb

from exactmix import budget
from exactmix.certified.affine import Affine
from exactmix.certified.arithmetic import indicator, masked
from exactmix.certified.enclosure import UNIT, Enclosure
from exactmix.certified.exact import Atom, ClosedForm, Real, total
from exactmix.certified.functions import EXACT
from exactmix.certified.log_affine import LogAffine, LogAffineTable
from exactmix.certified.tables import Indices, Mask, Table
from exactmix.claims.expressions import Call, Expr
from exactmix.claims.families import Family, value_at
from exactmix.errors import InputError, UndecidedError, UndefinedError, quoted
from exactmix.markov.structure import Structure, structure_of
from exactmix.markov.transition import Symmetry
from exactmix.models.base import Capability, Model
from exactmix.models.discrete import DiscreteModel
from exactmix.models.states import UnitStates
from exactmix.samplers.composed import ComposedStep
from exactmix.samplers.named import ALTERNATING, LayerAlone, sampler_of
from exactmix.samplers.sampler import Sampler
from exactmix.samplers.targets import Target, target_of
from exactmix.samplers.updates import Update

_ONE, _HALF = Affine.constant(1), Affine.constant(Fraction(1, 2))
# Bounds on every logarithm that are further apart than this tell nothing.
_USELESS_WIDTH = 3
_MOST_DOUBLINGS = 60


@dataclass(frozen=True)
class Unknown(Atom):
    """An atom of a closed form that stands for an expression in the parameters.

    Its ball only lets a model's constructor check a size or a sign. No result is computed from it.
    """

    tree: Expr
    is_positive: bool

    @staticmethod
    def of(tree: Expr, *, is_positive: bool = False) -> ClosedForm:
        return ClosedForm({((Unknown("unknown", Fraction(0), tree, is_positive), 1),): Fraction(1)})

    @cached_property
    def text(self) -> str:
        return f"[{self.tree}]"

    def __hash__(self) -> int:
        return hash(self.text)

    def ball(self) -> arb:
        return arb(1, 0.5) if self.is_positive else arb(0, 1)


def model_with_unknowns(family: Family, fixed: Mapping[str, Any]) -> tuple[Model, dict[Expr, Real]]:
    """The model with an unknown for what varies in each entry, and those entries.

    An entry that must be positive is one unknown. Any other is a linear combination, so r and −r cancel.
    """
    if family.model_type.has(Capability.TRANSITIONS):
        raise InputError("prove takes families of models with units, and this is a family of bare chains")

    def varies(tree: Expr) -> bool:
        return not set(tree.parameter_names) <= fixed.keys()

    def combination(tree: Expr) -> Real:
        if not varies(tree):
            return value_at(tree, fixed)
        if isinstance(tree, Call):
            is_scaled = not varies(tree.args[-1]) or (tree.op == "*" and not varies(tree.args[0]))
            if tree.op in ("+", "-", "neg") or (tree.op in ("*", "/") and is_scaled):
                return EXACT[tree.op](*map(combination, tree.args))
        return Unknown.of(tree)

    try:
        entries = {tree: combination(tree) for tree in family.trees}
    except UndefinedError as error:
        raise InputError(f"an entry of the model is undefined: {error}") from None
    for key, role, tree in family.trees_by_role():
        if varies(tree) and role not in ("weight", "bias", "offset", "potential", "deviation"):
            raise InputError(
                f"{quoted(str(tree))} is in the model's {key}, which cannot vary over a range; "
                "sweep takes whole numbers one by one"
            )
    entries |= {tree: Unknown.of(tree, is_positive=True) for tree in filter(varies, family.positive_trees)}
    return family.filled(entries), entries


@dataclass(frozen=True)
class Plan:
    """What a sampler is on the whole family, which no box changes.

    Attributes:
        laziness: How many times `lazy` is applied to the eager sampler, of which the rest speak.
        update: Its step, or None for the chain of one layer alone.
        sides: If it draws two layers in turn: each state's place on the layer that is read, and on the other.
    """

    model: DiscreteModel
    sampler: Sampler
    target: Target
    laziness: int
    update: Update | None
    sides: tuple[Indices, Indices] | None
    structures: dict[bytes, Structure] = field(default_factory=dict)

    @staticmethod
    def of(model: DiscreteModel, sampler: Sampler) -> Plan:
        eager, laziness, layered = sampler.without_laziness, 0, model.has(Capability.LAYERS)
        while sampler.name.startswith("lazy(" * (laziness + 1)):
            laziness += 1
        target, update = target_of(model, eager.needs_layers), None
        if eager.keeps_model_states:
            update = eager.update(model, target)
        elif not isinstance(eager, LayerAlone):
            update = cast(ComposedStep, eager.on(model)).update
            target = update.target
        if update is not None and not all(leaf.preserves_law for leaf in update.leaves):
            raise InputError(
                f"prove cannot follow {sampler.name} over a range: a Rule takes one model at a time"
            )
        sides = None
        reads_hidden = eager == LayerAlone("hidden") or (layered and eager == sampler_of("scan"))
        if reads_hidden or eager in (ALTERNATING, LayerAlone("visible")):
            target.cost().require(f"weighing {budget.count_text(target.space.size)} states")
            visible, hidden = (
                target.space.groups(units).of_state for units in (target.visible, target.hidden)
            )
            sides = (hidden, visible) if reads_hidden else (visible, hidden)
        return Plan(model, sampler, target, laziness, update, sides)

    @cached_property
    def space(self) -> UnitStates:
        return self.sampler.states(self.model)

    @cached_property
    def cells(self) -> Indices:
        """The state of each pair of layers, with −1 for a pair of weight 0."""
        assert self.sides is not None
        rows, columns = (int(side.max()) + 1 for side in self.sides)
        budget.require(f"a table of {rows:,} × {columns:,} layer states", memory=2000 * rows * columns)
        cells = np.full((rows, columns), -1)
        cells[self.sides] = np.arange(len(self.sides[0]))
        return cells

    @cached_property
    def first_log_weight(self) -> Real:
        """What the target has taken off each log weight."""
        values = self.target.space.values(0)
        digits = [alphabet.index(value) for alphabet, value in zip(self.model.alphabets, values, strict=True)]
        terms = (
            each.log_weights[tuple(digits[unit] for unit in each.units)] for each in self.model.factors()
        )
        return total(terms) - cast(Real, self.target.logs[0])

    def structure(self, moves: Mask) -> Structure:
        key = np.packbits(moves).tobytes()
        if key not in self.structures:
            sources, targets = np.nonzero(moves)
            self.structures[key] = structure_of(len(moves), sources, targets)
        return self.structures[key]


def _own(table: Table) -> LogAffineTable:
    assert isinstance(table, LogAffineTable)
    return table


class BoxChain:
    """One sampler's chain on one box. Each answer encloses the quantity at every point of the box.

    `spend` is told the estimated seconds and bytes of each step, before it is taken.
    """

    def __init__(self, plan: Plan, arithmetic: LogAffine, spend: Callable[[float, float], None]) -> None:
        self.plan, self._arithmetic, self._spend = plan, arithmetic, spend
        # Two layers in turn are followed on one layer: d(t) is the distance of the layer that is drawn first.
        self._is_by_halves = plan.sides is not None and plan.update is not None and not plan.laziness
        self._powers: dict[int, LogAffineTable] = {}
        self._distances: dict[tuple[int, range | None], Affine] = {}

    def _charge(self, entries: float, terms: float = 0, passes: float = 1) -> None:
        """Count some passes over a table, and a product of so many terms. Each is made at every corner."""
        copies = 2**self._arithmetic.count + 2 * self._arithmetic.count + 2
        self._spend(passes * (1.5e-4 + copies * (2e-8 * entries + 6e-11 * terms)), 80 * copies * entries)

    def _product(self, left: LogAffineTable, right: LogAffineTable) -> LogAffineTable:
        (rows, inner), columns = left.shape, right.shape[1]
        self._charge(max(rows, inner) * max(inner, columns), rows * inner * columns)
        return left @ right

    # The stationary law

    @cached_property
    def _weights(self) -> LogAffineTable:
        self._charge(budget.capped(self.plan.target.space.size), passes=3)
        return _own(self.plan.target.weights(self._arithmetic)).reshape(1, -1)

    @cached_property
    def _joint(self) -> LogAffineTable:
        """The weights, with a row for each state of the layer that a step reads."""
        cells = self.plan.cells
        self._charge(cells.size, passes=3)
        return _own(masked(self._weights[0, cells], cells >= 0))

    @cached_property
    def _margins(self) -> tuple[LogAffineTable, LogAffineTable]:
        return self._joint.sum(1), self._joint.sum(0)

    @cached_property
    def _law(self) -> LogAffineTable:
        return (self._margins[0].T if self.plan.update is None else self._weights).normalised()

    def log_total(self) -> Affine:
        """The logarithm of the sum of the target's weights."""
        return self._weights.sum(1).logs().numbers()[0]

    def least_mass(self) -> Affine:
        self.require_one_law()
        return self._least_among(None)

    def _least_among(self, states: range | None) -> Affine:
        law = self._law if states is None else self._law[:, states.start : states.stop]
        most = Fraction(1, law.shape[1])
        return law.logs().least_entry().exp().clipped(Enclosure(Fraction(0), most))

    def entropy(self) -> Affine:
        self.require_one_law()
        self._spend(3e-4 * self._law.shape[1], 0)
        terms = (log.exp() * -log for log in self._law.logs().numbers())
        return reduce(add, terms).clipped(Enclosure(Fraction(0), Fraction(self._law.shape[1])))

    # The matrices

    @cached_property
    def _halves(self) -> tuple[LogAffineTable, LogAffineTable]:
        return self._joint / self._margins[0], (self._joint / self._margins[1]).T

    @cached_property
    def matrix(self) -> LogAffineTable:
        update = self.plan.update
        if update is None:
            matrix = self._product(*self._halves)
        else:
            size = budget.capped(self.plan.target.space.size)
            self._charge(size**2, size**3, passes=3 * len(update.leaves))
            matrix = _own(update.rows(np.arange(int(size)), self._arithmetic))
        if not self.plan.laziness:
            return matrix
        share = Fraction(1, 2**self.plan.laziness)
        chances = self._arithmetic.table(np.array([share, 1 - share]))
        identity = _own(indicator(np.eye(matrix.shape[0], dtype=bool), self._arithmetic))
        return matrix * chances[0] + identity * chances[1]

    @cached_property
    def _step(self) -> LogAffineTable:
        """The matrix whose powers give the distances. By halves, it is the chain of the smaller layer."""
        if not self._is_by_halves:
            return self.matrix
        forth, back = self._halves
        return self._product(forth, back) if forth.shape[0] < forth.shape[1] else self._product(back, forth)

    def _power(self, t: int) -> LogAffineTable:
        """A power from 1 up. One that adds a lower bit to a known one takes a single product."""
        if t not in self._powers:
            if t.bit_length() > _MOST_DOUBLINGS:
                raise UndecidedError("floats cannot follow so many steps")
            low = t & -t if t & (t - 1) else t // 2
            found = self._product(self._power(t - low), self._power(low)) if low else self._step
            if not (found.planes[1] < found.planes[0] + _USELESS_WIDTH).any():
                raise UndecidedError("the box is too wide for so many steps")
            self._powers[t] = found
        return self._powers[t]

    # Structure. The law is kept and is positive, so no state is transient.

    @cached_property
    def _structures(self) -> tuple[Structure, Structure]:
        """Those of the moves that are possible everywhere in the box, and of those that may be somewhere.

        More moves can only join classes and shorten periods.
        """
        target, update = self.plan.target, self.plan.update
        if target.space.support is None and (update is None or update.freed_units == frozenset(target.units)):
            return (Structure((range(target.space.size),), (1,), ()),) * 2
        return self.plan.structure(self._step.is_positive), self.plan.structure(self._step.may_be_positive)

    def is_ergodic(self) -> bool:
        if self._structures[1].periods != (1,):
            return False
        if self._structures[0].is_irreducible and self._structures[0].periods == (1,):
            return True
        raise UndecidedError("the chain may be periodic")

    def _is_irreducible(self) -> bool:
        fewest, most = self._structures
        if most.is_irreducible and not fewest.is_irreducible:
            raise UndecidedError("the chain may be reducible")
        return most.is_irreducible

    def require_one_law(self) -> None:
        if not self._is_irreducible():
            raise UndefinedError("the chain is reducible")

    @property
    def _is_symmetric(self) -> bool:
        return self.plan.update is None or self.plan.update.symmetry >= Symmetry.REVERSIBLE

    def is_reversible(self) -> bool:
        if self._is_symmetric or not self._is_irreducible():
            return self._is_irreducible()
        flows = self._law.T * self.matrix
        imbalance = flows.affine() - flows.T.affine()
        if imbalance.largest_row_sum().span.lo > 0:
            return False
        raise UndecidedError("the flows cannot be told apart")

    # The spectrum. The largest singular value of a kernel on L²(π) is 1, so Ky Fan's norm gives the second.

    def _second_singular_value(self, table: LogAffineTable) -> Affine:
        rows, columns = table.shape
        self._charge(rows * columns, 12 * rows * columns * min(rows, columns), passes=3)
        return (table.affine().singular_sum(2) - _ONE).clipped(UNIT)

    def _on_l2(self) -> LogAffineTable:
        if self._is_symmetric:
            return (self.matrix * self.matrix.T).sqrt()
        root = self._law.sqrt()
        return root.T * self.matrix / root

    @cached_property
    def _correlation(self) -> Affine:
        """The maximal correlation of the two layers. Its square is λ₂ of each chain that alternates them."""
        rows, columns = self._margins
        return self._second_singular_value(self._joint / (rows * columns).sqrt())

    @cached_property
    def sigma2(self) -> Affine:
        return self._correlation if self._is_by_halves else self._second_singular_value(self._on_l2())

    @cached_property
    def lambda2(self) -> Affine:
        if self.plan.sides is not None:
            found = self._correlation ** Affine.constant(2)
            # A chain on one state has no second eigenvalue for laziness to move.
            laziness = self.plan.laziness if self._law.shape[1] > 1 else 0
            return reduce(lambda value, _: (_ONE + value) * _HALF, range(laziness), found)
        if self._structures[1].periods != (1,):
            return _ONE
        if self._is_symmetric:
            return self.sigma2
        root, size = self._law.sqrt(), self._law.shape[1]
        self._charge(size**2, 40 * size**3, passes=10)
        radius = (self._on_l2().affine() - (root.T * root).affine()).spectral_radius()
        return Affine.within(radius.intersection(UNIT))

    # Distances and mixing times

    def distance(self, t: int, starts: range | None = None) -> Affine:
        """d(t), from the worst of these states, or of all."""
        self.require_one_law()
        if (t, starts) not in self._distances:
            try:
                found = self._distance(t, starts).clipped(UNIT)
            except UndecidedError:
                found = Affine.within(UNIT)
            self._distances[t, starts] = found
        return self._distances[t, starts]

    @cached_property
    def _drawn_law(self) -> LogAffineTable:
        return self._margins[1].normalised() if self._is_by_halves else self._law

    def _laws_after(self, t: int) -> LogAffineTable:
        """The law after t ≥ 1 steps from each start. By halves, it is the law of the layer drawn first."""
        if not self._is_by_halves:
            return self._power(t)
        forth = self._halves[0]
        if t == 1:
            return forth
        power = self._power(t - 1)
        return self._product(power, forth) if forth.shape[0] < forth.shape[1] else self._product(forth, power)

    def _distance(self, t: int, starts: range | None) -> Affine:
        if t == 0:
            return _ONE - self._least_among(starts)
        laws = self._laws_after(t)
        if starts is not None and self._is_by_halves and self.plan.sides:
            laws = laws[np.unique(self.plan.sides[0][starts])]
        elif starts is not None:
            laws = laws[starts.start : starts.stop]
        self._charge(math.prod(laws.shape), passes=3)
        return (laws.affine() - self._drawn_law.affine()).largest_row_sum() * _HALF

    def largest_distance(self, t: int) -> Affine:
        """The largest distance between two starts after t steps."""
        if t == 0:
            return Affine.constant(self._law.shape[1] > 1)
        laws = self._laws_after(t).affine()
        rows, columns = laws.centre.shape
        self._charge(rows * rows * columns, passes=3)
        pairs = laws.reshape(rows, 1, columns) - laws.reshape(1, rows, columns)
        return (pairs.reshape(rows * rows, columns).largest_row_sum() * _HALF).clipped(UNIT)

    def mixing_time(self, eps: Affine, limits: tuple[int, ...] | None = None) -> Enclosure:
        """Bounds on τ(eps). Given `limits`, it only asks whether τ is at most each, as d(limit) < eps."""
        if not self.is_ergodic():
            raise UndefinedError("the chain is reducible or periodic")
        known: list[float] = [0, math.inf]

        def test(t: int) -> int:
            """The sign of d(t) − eps, or 0 if it is not known. As d never rises, one t answers for many."""
            if known[0] <= t < known[1]:
                excess = (self.distance(t) - eps).span
                known[:] = t + 1 if excess.lo >= 0 else known[0], t if excess.hi < 0 else known[1]
            return 1 if t < known[0] else -1 if t >= known[1] else 0

        def is_useless(t: int) -> bool:
            return test(t) == 0 and self.distance(t).span.hi - self.distance(t).span.lo > 0.9

        shift = int(self._is_by_halves)
        if limits is not None:
            for limit in limits:
                # Fewer steps have less error, and may show it already.
                early = (
                    8**k + shift for k in range(1, min(limit.bit_length() - 2, _MOST_DOUBLINGS) // 3 + 1)
                )
                if not any(map(is_useless, early)):
                    test(limit)
        else:
            doublings = 0
            while test(2**doublings + shift) >= 0 and not is_useless(2**doublings + shift):
                doublings += 1
            for wanted in ((1,), (0, 1)):  # The last t that is surely unmixed, and the last that may be.
                t = shift
                for bit in reversed(range(doublings)):
                    t += 2**bit if test(t + 2**bit) in wanted else 0
            test(shift)
            test(0)
        return Enclosure(Fraction(known[0]), cast(Fraction, known[1]))
