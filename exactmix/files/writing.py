"""Writing models, transition matrices and tables of results. A failed write leaves the old file whole."""

import csv
import io
import json
import logging
import os
import re
import secrets
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np
from numpy.typing import NDArray

from exactmix import budget
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import Real, enclose, text
from exactmix.certified.precision import quiet_underflow
from exactmix.certified.printing import decimal_ends
from exactmix.errors import InputError, quoted, safe
from exactmix.files.models import native, uai
from exactmix.files.options import ModelForm
from exactmix.files.source import MAX_DENSE_STATES, checked_path, name_of
from exactmix.files.tables import cells
from exactmix.files.tables.matrix import state_comment
from exactmix.models.base import Capability, Model
from exactmix.models.discrete import DiscreteModel
from exactmix.models.spin import Boltzmann, GraphModel, as_boltzmann
from exactmix.progress import track
from exactmix.samplers.chain import GibbsChain, chain_of
from exactmix.samplers.named import ALTERNATING, LayerAlone
from exactmix.samplers.sampler import Sampler


@quiet_underflow
def save(model: Model, path: str | os.PathLike[str]) -> None:
    """Write `model` to `path`, as .json, .npz or .uai. A failed write leaves the old file whole.

    JSON is exact. Where the others must round, that is logged to `exactmix` as a warning.

    >>> em.save(em.RBM([["1/3"]]), "model.json")
    >>> em.load("model.json")
    RBM(W=[['1/3']])
    """
    if not isinstance(model, Model):
        advice = (
            "" if isinstance(model, str | os.PathLike) else "; exactmix.load makes a model of such an object"
        )
        raise InputError(
            f"save takes a model and then a path, but its first argument is {quoted(model)}{advice}"
        )
    for note in write(model, checked_path(path)):
        logging.getLogger("exactmix").warning(note)


def write(model: Model, path: str | os.PathLike[str], remarks: Mapping[str, Any] | None = None) -> list[str]:
    """As `save`, but the notes are returned. `remarks` are further keys for a JSON file."""
    suffix = _checked_suffix(path, (".json", ".npz", ".uai"))
    notes: list[str] = []
    if suffix == ".json":
        write_text(path, native.json_text(model, remarks))
    elif suffix == ".uai":
        write_text(path, uai.uai_text(model, notes))
    else:
        arrays = native.to_arrays(model, notes)
        with writer(path) as stream:
            np.savez(stream, allow_pickle=False, **arrays)
    return [f"{name_of(path)}: {note}" for note in notes]


def _checked_suffix(path: str | os.PathLike[str], choices: tuple[str, ...]) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in choices:
        raise InputError(
            f"{name_of(path)}: the extension says what to write, and is one of {', '.join(choices)}"
        )
    return suffix


def in_form(model: Model, form: ModelForm) -> tuple[Model, dict[str, Any], list[str]]:
    """A model of binary units in another form with the same law, further keys for its JSON, and notes."""
    binary: Model | None = model if model.has(Capability.BINARY) else None
    if binary is None and model.has(Capability.GRAPH):
        binary = as_boltzmann(cast(DiscreteModel, model))
    if binary is None:
        raise InputError(
            "--to needs a model of binary units, with factors of at most two units and no weight of 0, "
            f"and this {model.title} is not one"
        )
    if not model.has(Capability.LAYERS):
        graph = cast(GraphModel, binary)
        sides = graph.sides() if form == "rbm" else None
    elif form == "rbm":
        return model.two_layers(), {"log_constant": enclose(0).to_json()}, ["ln Z is unchanged"]
    else:
        rbm = model.two_layers()
        graph, sides = Boltzmann.from_rbm(rbm), rbm.sides()
    conversion = {"ising": graph.to_ising, "boltzmann": graph.to_boltzmann, "rbm": graph.to_rbm}[form]()
    constant = enclose(conversion.log_constant)
    remarks: dict[str, Any] = {"log_constant": constant.to_json()}
    if sides:
        remarks["vertices"] = dict(zip(("visible", "hidden"), sides, strict=True))
    return conversion.model, remarks, [f"ln Z({form}) = ln Z({model.type}) + ln C, where ln C = {constant}"]


# A chain's full transition matrix, with its states named, in forms that we also read

_SECONDS_PER_WRITTEN_ENTRY = 2e-6


class Transitions:
    """The transition matrix of a bare chain or of a model's sampler, with notes on what writing it rounds."""

    def __init__(self, model: Model, sampler: Sampler = ALTERNATING) -> None:
        self.notes: list[str] = []
        if model.has(Capability.TRANSITIONS):
            self.states = [str(state) for state in chain_of(model, sampler).states]
            self._entries: NDArray[Any] = native.arguments_to_write(model)["P"]
        elif model.has(Capability.FACTORS):
            chain = GibbsChain(model, sampler)
            seconds = _SECONDS_PER_WRITTEN_ENTRY * budget.capped(chain.size) ** 2
            budget.require(f"writing the matrix of {budget.count_text(chain.size)} states", seconds=seconds)
            self._entries = chain.transition_matrix()
            self.states = list(map(chain.space.label, chain.states))
            self.notes.append("the entries are float64 approximations, not enclosures")
            underflows = self._entries.size - np.count_nonzero(self._entries)
            has_true_zeros = sampler != ALTERNATING or cast(DiscreteModel, model).has_constraints
            if underflows and not has_true_zeros:
                self.notes.append(f"{underflows:,} entries are too small for float64, and were written as 0")
            if model.has(Capability.GRAPH) and isinstance(sampler, LayerAlone):
                visible, hidden = cast(DiscreteModel, model).sides()
                vertices = hidden if sampler.layer == "hidden" else visible
                self.notes.append(f"a state has the values of the vertices {vertices}")
        else:
            raise InputError(f"the type {model.type} has continuous states, and so no transition matrix")

    def floats(self) -> NDArray[np.float64]:
        if self._entries.dtype != object:
            return self._entries
        rounded: NDArray[np.float64] = native.rounded_floats(self._entries, self.notes, "the matrix")
        return rounded

    def write(self, path: str | os.PathLike[str]) -> list[Path]:
        """Write .csv, .npy or .mtx, and return the files written: .npy has its states beside it."""
        suffix = _checked_suffix(path, (".csv", ".npy", ".mtx"))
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
        """The matrix as CSV, with the states as its header and its first column."""
        labels = [cells.guarded(safe(state)) for state in self.states]
        if not all(map(str.isprintable, self.states)):
            self.notes.append("control characters in the states' names were spelt out; .mtx keeps the names")
        yield _csv_cells(["from", *labels]) + "\n"
        for label, row in zip(labels, self._as_text(self._entries), strict=True):
            yield ",".join([_csv_cells([label]), *row]) + "\n"

    def _matrix_market_lines(self) -> Iterator[str]:
        yield "%%MatrixMarket matrix array real general\n"
        yield from (state_comment(number, state) + "\n" for number, state in enumerate(self.states, start=1))
        yield f"{len(self.states)} {len(self.states)}\n"
        yield from ("\n".join(column) + "\n" for column in self._as_text(self._entries.T))

    def _as_text(self, rows: NDArray[Any]) -> Iterator[Iterable[str]]:
        spell: Callable[[Any], str] = repr
        if rows.dtype == object:
            decimals = {entry: _decimal(entry) for entry in set(rows.flat)}
            if any(decimal != text(entry) for entry, decimal in decimals.items()):
                self.notes.append("entries with no finite decimal were rounded to float64")
            spell = decimals.__getitem__
        return (map(spell, row.tolist()) for row in track(rows, "Writing the matrix"))


def _decimal(entry: Real) -> str:
    """An entry as a decimal, since other tools read no fractions, and a spreadsheet takes 2/3 for a date."""
    spelled = text(entry)
    return spelled if set(spelled) <= set("0123456789.e-") else repr(float(entry))


def _csv_cells(row: list[str]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, quoting=csv.QUOTE_ALL, lineterminator="").writerow(row)
    return buffer.getvalue()


# A table of results


def enclosures_csv(
    corner: str,
    labels: Sequence[str],
    columns: Mapping[str, Sequence[Enclosure | None]],
    notes: Sequence[str],
    guard: Callable[[str], str] = str,
) -> str:
    """A CSV table whose rows have a label, the two ends of each value rounded outwards, and a note.

    `guard` is applied to every cell of text, to keep a spreadsheet from running it.
    """
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    headings = (f"{name} {end}" for name in columns for end in ("lo", "hi"))
    writer.writerow(guard(safe(cell)) for cell in (corner, *headings, "note"))
    for label, note, *values in zip(labels, notes, *columns.values(), strict=True):
        ends = [end for x in values for end in (("", "") if x is None else decimal_ends(x.lo, x.hi))]
        writer.writerow([guard(safe(label)), *ends, guard(safe(note))])
    return table.getvalue()


# Atomic writes, which either finish or leave the old file whole

_DESCRIPTOR = re.compile(r"/(?:dev|proc/(?P<process>[0-9]+)(?:/task/[0-9]+)?)/fd/(?P<number>[0-9]{1,9})")
_MAX_LINKS = 40


@contextmanager
def writer(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only when the block ends without an error.

    A pipe, a device or an open descriptor such as /dev/stdout is not replaced: the bytes are added to it.
    """
    target = Path(path)
    with _write_errors(target):
        sink = _open_stream(target)
        if sink is None:
            with _draft_path(target, ".tmp") as (draft, real):
                with _open_draft(draft, real) as stream:
                    yield stream
                draft.replace(real)
            return
        # Writers of archives seek, which a pipe refuses and a file opened for appending ignores.
        with sink, tempfile.TemporaryFile() as spool:
            yield spool
            spool.seek(0)
            for printed in filter(None, (sys.stdout, sys.stderr)):
                printed.flush()
            shutil.copyfileobj(spool, sink)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Replace `path` by `text`, as UTF-8."""
    with writer(path) as stream:
        stream.write(text.encode(errors="backslashreplace"))


def write_together(texts: Mapping[Path, str], draft_suffix: str) -> None:
    """Replace several files. None is replaced until all are on the disk, so a full disk changes nothing."""
    with ExitStack() as drafts:
        moves = []
        for target, content in texts.items():
            with _write_errors(target):
                moves.append(drafts.enter_context(_draft_path(target, draft_suffix)))
                with _open_draft(*moves[-1]) as stream:
                    stream.write(content.encode(errors="backslashreplace"))
        for draft, real in moves:
            with _write_errors(real):
                draft.replace(real)


def _open_stream(target: Path) -> BinaryIO | None:
    """`target` opened for appending if it is a pipe, a device or a descriptor, and else None."""
    step = target
    for _ in range(_MAX_LINKS):
        if found := _DESCRIPTOR.fullmatch(f"{os.path.realpath(step.parent)}/{step.name}"):
            if found["process"] and int(found["process"]) != os.getpid():
                return target.open("ab")
            # Reopening it would give it a position of its own, and later output would overwrite ours.
            return os.fdopen(os.dup(int(found["number"])), "wb")
        if not step.is_symlink():
            break
        step = step.parent / step.readlink()
    return target.open("wb") if target.exists() and not target.is_file() else None


@contextmanager
def _draft_path(target: Path, suffix: str) -> Iterator[tuple[Path, Path]]:
    """A free name for a draft, and the real file that it will replace. No draft outlasts the block."""
    real = Path(os.path.realpath(target))
    draft = real.with_name(f".exactmix-{secrets.token_hex(8)}{suffix}")
    try:
        yield draft, real
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _open_draft(draft: Path, target: Path) -> Iterator[BinaryIO]:
    """The draft, with the permissions of `target`. It is flushed to the disk when the block ends."""
    with draft.open("xb") as stream:
        if target.exists():
            shutil.copymode(target, draft)
        yield stream
        stream.flush()
        os.fsync(stream.fileno())


@contextmanager
def _write_errors(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {target}: {error.strerror or error}") from error
