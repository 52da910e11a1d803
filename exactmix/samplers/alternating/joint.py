"""The conditionals, marginals and round trips of two layers, written once over any arithmetic."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import islice

import numpy as np

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import Arithmetic, table_sum
from exactmix.certified.tables import Indices, Table
from exactmix.markov.transition import Form
from exactmix.models.layers import Layers
from exactmix.progress import track
from exactmix.samplers.alternating.weights import weights_in

# Elementwise operations on each joint state, over all the passes of a typical question.
_OPERATIONS = 14
# Each count of a group of twins has a factorial of its own.
_FACTORIAL_SECONDS = 1e-5


class Joint:
    """Rows are states of `layers.visible`, and are streamed. Columns are states of `layers.hidden`."""

    def __init__(self, layers: Layers, arithmetic: Arithmetic) -> None:
        self.arithmetic, self._layers = arithmetic, layers
        self.rows, self.columns = layers.visible.size, layers.hidden.size
        self._require()
        self._weights = weights_in(arithmetic, layers)

    def blocks(self, label: str) -> Iterable[Indices]:
        count = -(-self.rows // self._weights.block_rows)
        return track(self._weights.blocks(), label, count) if count > 1 else self._weights.blocks()

    def given_row(self, rows: Indices) -> Table:
        """The law of the column, given each of these rows."""
        return self._weights.block(rows, "row").normalised()

    def given_column(self, rows: Indices) -> Table:
        """The probability of each of these rows, given the column."""
        return self._weights.block(rows, "column") / self._column_sums

    @cached_property
    def column_law(self) -> Table:
        return (self._column_sums * self._weights.column_scales()).normalised()

    def law(self) -> Table:
        """The whole joint law."""
        memory = 4 * budget.capped(self.rows * self.columns) * self.arithmetic.entry_bytes
        budget.require(f"a chain of {size_text(self._layers)}", memory=memory)
        return self.given_column(np.arange(self.rows)) * self.column_law

    def row_law(self, column_law: Table | None = None) -> Table:
        """Half a step after this law of the column, which is π by default."""
        law = (self.column_law if column_law is None else column_law).T
        return _stacked(lambda rows: self.given_column(rows) @ law, self.blocks("Summing"), self.rows).T

    def round_trip(self) -> Table:
        """The kernel of column → row → column."""
        self._require("matrix")
        return table_sum(  # type: ignore[no-any-return]
            _stacked(self.given_column, *chunk).T @ _stacked(self.given_row, *chunk)
            for chunk in self._chunks()
        )

    def symmetric_factor(self) -> Table:
        """S = π(row, column)/√(π(row)·π(column)), the geometric mean of the two conditionals."""
        return _stacked(self._factor_rows, self.blocks("Building the layer kernel"), self.rows)

    def symmetric_round_trip(self) -> Table:
        """SᵀS, which is similar to the round trip."""
        self._require("symmetric")
        factors = (_stacked(self._factor_rows, *chunk) for chunk in self._chunks())
        return table_sum(factor.gram() for factor in factors)  # type: ignore[no-any-return]

    def _factor_rows(self, rows: Indices) -> Table:
        return (self.given_column(rows) * self.given_row(rows)).sqrt()

    @cached_property
    def _column_sums(self) -> Table:
        sums = (self._weights.block(rows, "column").sum(0) for rows in self.blocks("Normalising"))
        return table_sum(sums)  # type: ignore[no-any-return]

    def _chunks(self) -> Iterator[tuple[list[Indices], int]]:
        """Runs of blocks with as many rows as columns, so that products outweigh the sums between them."""
        blocks = iter(self.blocks("Building the layer kernel"))
        while chunk := list(islice(blocks, max(1, self.columns // self._weights.block_rows))):
            yield chunk, sum(map(len, chunk))

    def _require(self, form: Form | None = None) -> None:
        joint_cost(self._layers, self.arithmetic, form).require(f"a chain of {size_text(self._layers)}")


def size_text(layers: Layers) -> str:
    return f"{budget.count_text(layers.visible.size)} × {budget.count_text(layers.hidden.size)} layer states"


def joint_cost(layers: Layers, arithmetic: Arithmetic, form: Form | None = None) -> Cost:
    """Of streaming the weights, and of making that form of the round trip."""
    rows, columns = budget.capped(layers.visible.size), budget.capped(layers.hidden.size)
    passes = _OPERATIONS * rows * columns * arithmetic.entry_seconds + _FACTORIAL_SECONDS * max(
        layers.visible.counts
    )
    streaming = Cost(passes, 40 * rows + 100 * columns * arithmetic.entry_bytes)
    if form is None:
        return streaming
    if form == "factors":
        return streaming.then(Cost(memory=2 * rows * columns * arithmetic.entry_bytes))
    products = (0.5 if form == "symmetric" else 1) * rows * columns**2 * arithmetic.term_seconds
    copies = 3 + int(rows // columns).bit_length()
    return streaming.then(Cost(products, copies * columns**2 * arithmetic.entry_bytes))


def _stacked(table: Callable[[Indices], Table], blocks: Iterable[Indices], rows: int) -> Table:
    parts = map(table, blocks)
    first = next(parts)
    return first.joined(parts, rows)
