"""Writing a chain's full transition matrix, with its states named, in forms that we also read."""

import csv
import io
import json
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exactmix import budget
from exactmix.certified.exact import Real, text
from exactmix.errors import InputError, safe
from exactmix.files import cells
from exactmix.files.atomic import write_text, writer
from exactmix.files.costs import require_writing
from exactmix.files.limits import MAX_DENSE_STATES
from exactmix.files.matrix_market import state_comment
from exactmix.files.saving import checked_suffix, rounded_floats
from exactmix.markov.bare.chain import MarkovChain
from exactmix.models.base import DiscreteModel
from exactmix.models.kinds import ModelOrChain
from exactmix.models.spin import GraphModel
from exactmix.progress import track
from exactmix.samplers.alternating.sampler import LayerAlone
from exactmix.samplers.chain import GibbsChain, chain_of
from exactmix.samplers.named import ALTERNATING
from exactmix.samplers.sampler import Sampler

_SECONDS_PER_WRITTEN_ENTRY = 2e-6


class Transitions:
    """The matrix of a bare chain, or of a model's Gibbs sampler."""

    def __init__(self, model: ModelOrChain, sampler: Sampler = ALTERNATING) -> None:
        self.notes: list[str] = []
        if isinstance(model, MarkovChain):
            chain_of(model, sampler)  # It refuses any sampler but the default.
            require_writing(model.size)
            self.states = [str(state) for state in model.states]
            self._entries: NDArray[Any] = model.P
        elif isinstance(model, DiscreteModel):
            chain = GibbsChain(model, sampler)
            seconds = _SECONDS_PER_WRITTEN_ENTRY * budget.capped(chain.size) ** 2
            budget.require(f"writing the matrix of {budget.count_text(chain.size)} states", seconds=seconds)
            self._entries = chain.transition_matrix()
            self.states = list(map(chain.space.label, chain.states))
            self.notes.append("the entries are float64 approximations, not enclosures")
            underflows = self._entries.size - np.count_nonzero(self._entries)
            if underflows and sampler == ALTERNATING:  # Other samplers have true zeros.
                self.notes.append(f"{underflows:,} entries are too small for float64, and were written as 0")
            if isinstance(model, GraphModel) and isinstance(sampler, LayerAlone):
                vertices = model.sides()[sampler.layer == "hidden"]
                self.notes.append(f"a state has the values of the vertices {vertices}")
        else:
            raise InputError(f"the type {model.type} has continuous states, and so no transition matrix")

    def floats(self) -> NDArray[np.float64]:
        if self._entries.dtype != object:
            return self._entries
        rounded: NDArray[np.float64] = rounded_floats(self._entries, self.notes, "the matrix")
        return rounded

    def write(self, path: str | os.PathLike[str]) -> list[Path]:
        """Write .csv, .npy or .mtx, and return the files written: .npy has its states beside it."""
        suffix = checked_suffix(path, (".csv", ".npy", ".mtx"))
        written = [Path(path)]
        with writer(path) as stream:
            if suffix == ".npy":
                np.save(stream, self.floats())
                written.append(Path(path).with_suffix(".states.json"))
                write_text(written[-1], json.dumps(self.states, indent=0) + "\n")
            else:
                lines = self.csv_lines() if suffix == ".csv" else self._matrix_market_lines()
                stream.writelines(line.encode(errors="backslashreplace") for line in lines)
        if len(self.states) > MAX_DENSE_STATES:
            self.notes.append(f"exactmix itself reads dense matrices of up to {MAX_DENSE_STATES:,} states")
        return written

    def csv_lines(self) -> Iterator[str]:
        labels = [cells.guarded(safe(state)) for state in self.states]
        if not all(map(str.isprintable, self.states)):
            self.notes.append("control characters in the states' names were spelt out; .mtx keeps the names")
        yield _csv_cells(["from", *labels]) + "\n"
        for label, row in zip(labels, self._spelled(self._entries), strict=True):
            yield ",".join([_csv_cells([label]), *row]) + "\n"

    def _matrix_market_lines(self) -> Iterator[str]:
        yield "%%MatrixMarket matrix array real general\n"
        yield from (state_comment(number, state) + "\n" for number, state in enumerate(self.states, start=1))
        yield f"{len(self.states)} {len(self.states)}\n"
        yield from ("\n".join(column) + "\n" for column in self._spelled(self._entries.T))

    def _spelled(self, rows: NDArray[Any]) -> Iterator[Iterable[str]]:
        spell: Callable[[Any], str] = repr
        if rows.dtype == object:
            decimals = {entry: _decimal(entry) for entry in set(rows.flat)}
            if any(decimal != text(entry) for entry, decimal in decimals.items()):
                self.notes.append("entries with no finite decimal were rounded to float64")
            spell = decimals.__getitem__
        return (map(spell, row.tolist()) for row in track(rows, "Writing the matrix"))


def _decimal(entry: Real) -> str:
    """Other tools read no fractions, and a spreadsheet takes 2/3 for a date."""
    spelled = text(entry)
    return spelled if set(spelled) <= set("0123456789.e-") else repr(float(entry))


def _csv_cells(row: list[str]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, quoting=csv.QUOTE_ALL, lineterminator="").writerow(row)
    return buffer.getvalue()
