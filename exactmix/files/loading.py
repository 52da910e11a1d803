"""The way in: from a path, standard input, inline JSON or a Python object to a model.

A file's content decides its format. Every choice that a reader makes is recorded in a list of notes, and a
source that could mean two things is refused.
"""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from exactmix.certified.exact import total
from exactmix.certified.precision import quiet_underflow
from exactmix.errors import InputError, quoted
from exactmix.files import FORMAT, metadata, objects, require_format
from exactmix.files.binary import parse_binary, parse_checkpoint
from exactmix.files.chains import edges
from exactmix.files.hdf5 import is_hdf5, parse_hdf5
from exactmix.files.models import named_arrays, uai
from exactmix.files.models.uai import clamp_softmax, network_model
from exactmix.files.objects import from_arrays, from_document, from_edges, from_matrix
from exactmix.files.options import DecimalMark, EmptyRows, Format, Layout, Options, Units
from exactmix.files.source import checked_path, decode, is_json, located, name_of, parse_json, read_bytes
from exactmix.files.tables.cells import is_workbook, sheet_text
from exactmix.files.tables.matrix import BANNER, parse_matrix_market
from exactmix.files.tables.table import Expected, parse_table
from exactmix.models.base import Capability, Model
from exactmix.models.discrete import DiscreteModel
from exactmix.models.rbm import RBM, SoftmaxRBM
from exactmix.models.states import values_text

_CHECKPOINT_ADVICE = "Give --format torch to open it with the weights-only loader of your own PyTorch"


@dataclass(frozen=True)
class Loaded:
    """A model, with notes on how it was read.

    `numbers` has the file's own number for each unit, with the hidden ones last. It is None if `model.clamp`
    already takes the file's numbers. `witness` is the whole record, if the model is that of a witness.
    """

    model: Model
    notes: tuple[str, ...] = ()
    numbers: tuple[int, ...] | None = None
    witness: Mapping[str, Any] | None = None

    def clamped(self, values: Mapping[int, int]) -> "Loaded":
        """The model given `values`, whose keys are the file's numbers for the units."""
        assert self.numbers
        model = cast(DiscreteModel, self.model)
        units, alphabets = {number: unit for unit, number in enumerate(self.numbers)}, model.alphabets
        for number, value in values.items():
            if number not in units:
                raise InputError(f"the file has no variable {number}, but only {quoted(sorted(units), 80)}")
            if value not in (allowed := alphabets[units[number]]):
                raise InputError(f"variable {number} is clamped to {value}, but it is {values_text(allowed)}")
        held = {units[number]: value for number, value in values.items()}
        notes: list[str] = []
        if model.has(Capability.GRAPH):
            model = model.clamp(held)
        else:  # The only model in layers that has a file's numbers is the softmax RBM of a UAI network.
            model = clamp_softmax(cast(SoftmaxRBM, model), held, notes)
        free = tuple(number for number in self.numbers if number not in values)
        notes.append(f"the free units are the file's variables {quoted(list(free), 80)}, in that order")
        return Loaded(model, tuple(notes), free)


def load(
    source: object,
    *,
    layout: Layout | None = None,
    keys: Mapping[str, str] | None = None,
    ignore: Sequence[str] | None = (),
    units: Units | None = None,
    transpose: bool = False,
    normalize: bool = False,
    decimal: DecimalMark | None = None,
    encoding: str | None = None,
    format: Format | None = None,
    empty_rows: EmptyRows | None = None,
) -> Model:
    """Read a model or a Markov chain. How a foreign source was read is logged to `exactmix`, as warnings.

    Args:
        source: A path, `"-"` for standard input, or JSON text, of a model or a witness; a fitted scikit-learn
            `BernoulliRBM`; a dict of arrays or a PyTorch module; a networkx graph; a dimod model; or a dense
            or sparse matrix.
        layout: The order of the weights' axes. It also says that a bare matrix holds weights, not
            transitions.
        keys: The array that plays each role, as in `{"W": "kernel", "a": "c"}`, or `{"P": "T"}` for a chain.
            In a graph, the attribute, and in a list of edges, the column.
        ignore: Names or glob patterns of arrays or attributes that are no part of the model.
        units: `"pm1"` if the parameters are for ±1 units, or `"01"`. For a Gaussian-Bernoulli RBM,
            `"gaussian"` if its energy has v·W·h/σ², or `"gaussian-scaled"` if it has v·W·h/σ.
        transpose: The columns of the transition matrix sum to 1.
        normalize: Divide each row of the transition matrix by its sum.
        decimal: The decimal mark of a table, where its numbers leave doubt.
        encoding: The encoding of a text file that is not UTF-8, Windows-1252, or UTF-16 with a byte-order
            mark.
        format: What a file cannot show by itself: `"edges"` for lines of `from to probability`,
            `"ising-energy"` for lines of `i j J`, `"qubo"` for lines of `i j Q`, or `"torch"` to open a
            checkpoint with PyTorch's weights-only loader.
        empty_rows: `"absorbing"` if a state with no moves stays where it is.

    >>> em.load({"dry": {"dry": 0.9, "wet": 0.1}, "wet": {}}, empty_rows="absorbing")
    MarkovChain([['0.9', '0.1'], ['0', '1']], states=['dry', 'wet'])
    """
    if isinstance(ignore, str):
        ignore = [ignore]
    options = Options(
        layout=layout,
        keys={} if keys is None else keys,
        ignore=() if ignore is None else ignore,
        units=units,
        transpose=transpose,
        normalize=normalize,
        decimal=decimal,
        encoding=encoding,
        format=format,
        empty_rows=empty_rows,
    )
    return _logged(read(source, options)).model


def load_given(source: object) -> Loaded:
    """A model given to `check` or `sweep`. As on the command line, a bare matrix is an RBM's weights."""
    if not objects.is_matrix(source):
        return _logged(source if isinstance(source, Loaded) else read(source, Options()))
    rbm = RBM(source)
    doubt = "a bare matrix is the weights of an RBM. For a transition matrix give MarkovChain(P)"
    return _logged(Loaded(rbm, (doubt,) if _looks_stochastic(rbm) else ()))


def _logged(loaded: Loaded) -> Loaded:
    for note in loaded.notes:
        logging.getLogger("exactmix").warning(note)
    return loaded


@quiet_underflow
def read(source: object, options: Options) -> Loaded:
    """As `load`, but the notes are returned."""
    notes: list[str] = []
    is_inline = (
        isinstance(source, str) and source.lstrip().startswith(("[", "{")) and not os.path.isfile(source)
    )
    if options.format and (is_inline or not isinstance(source, str | os.PathLike)):
        raise InputError("--format applies only to a file, or to standard input")
    if not isinstance(source, str | os.PathLike):
        found = _from_witness(source, options, notes) or Loaded(objects.from_object(source, options, notes))
        return replace(found, notes=tuple(notes))
    if is_inline:
        with located("the inline model"):
            document = parse_json(str(source))
            found = _from_witness(document, options, notes) or Loaded(_from_inline(document, options, notes))
        return replace(found, notes=tuple(notes))
    path = checked_path(source)
    with located(name := name_of(path)):
        found = _from_content(read_bytes(path), Path(path), options, notes)
    return replace(found, notes=tuple(f"{name}: {note}" for note in notes))


def _from_witness(record: object, options: Options, notes: list[str]) -> Loaded | None:
    """The model of a witness, or of what `hunt` or `prove` found. None if the record is none of these."""
    if not isinstance(record, Mapping) or "type" in record:
        return None
    if "witness" in record and "outcome" in record:
        require_format(record.get("format", FORMAT))
        if (record := record["witness"]) is None:
            raise InputError("it records a search that found no violation, so it has no witness")
    if not (isinstance(record, Mapping) and "model" in record and isinstance(record.get("claim"), str)):
        return None
    require_format(record.get("format", FORMAT))
    if record["model"] is None:
        raise InputError("it is a witness of a claim about numbers alone, so it has no model")
    if record.get("sampler") not in (None, "alternating"):
        sampler = quoted(record["sampler"])
        notes.append(f"the witness is about the sampler {sampler}. All commands but `check` need --sampler")
    with located('"model"'):
        return Loaded(from_document(record["model"], options, notes), witness=record)


def _from_inline(document: Any, options: Options, notes: list[str]) -> Model:
    if not isinstance(document, list) or any(isinstance(each, dict) for each in document[:1]):
        return from_document(document, options, notes)
    as_chain = 'For a transition matrix write {"type": "chain", "P": [[...]]}'
    options.allow_only("layout", "units", reading=f"a bare inline matrix, which is an RBM. {as_chain}")
    rbm = RBM(document)
    if not options.layout and _looks_stochastic(rbm):
        notes.append(f"a bare inline matrix is the weights of an RBM. {as_chain}")
    rbm = RBM(rbm.W.T) if options.has_hidden_rows() else rbm
    return named_arrays.in_units(rbm, options, notes) if options.units else rbm


def _from_content(content: bytes, path: Path, options: Options, notes: list[str]) -> Loaded:
    """The model in a file's bytes. A workbook is read as the text of its sheet."""
    if options.format == "torch":
        arrays = parse_checkpoint(content, notes)
        return Loaded(from_arrays(arrays, replace(options, format=None), notes))
    if is_workbook(content):
        if len(options.keys) > 1 or options.keys.keys() - {"P", "W"}:
            raise InputError("in a workbook, --keys names one sheet, as P=NAME or W=NAME")
        text = sheet_text(content, next(iter(options.keys.values()), None), notes)
        return _from_text(text, path, replace(options, keys={}), notes)
    if is_hdf5(content):
        return Loaded(from_arrays(*parse_hdf5(content, options, notes), notes))
    if (found := parse_binary(content, path.suffix.lower(), _CHECKPOINT_ADVICE)) is not None:
        return Loaded(from_arrays(found, options, notes))
    return _from_text(decode(content, notes, options.encoding), path, options, notes)


def _from_text(text: str, path: Path, options: Options, notes: list[str]) -> Loaded:
    """The model in JSON, a UAI network, a Matrix Market file, a list of edges or, failing those, a table."""
    suffix = path.suffix.lower()
    if suffix == ".json" or is_json(text):
        options = replace(options, format=None) if options.format == "edges" else options
        document = parse_json(text)
        return _from_witness(document, options, notes) or Loaded(from_document(document, options, notes))
    if suffix == ".uai" or uai.PREAMBLE.match(text):
        options.allow_only(reading="a UAI file")
        if suffix == ".lg":
            raise InputError("a .LG file holds the logarithms of potentials. Save the potentials, as .uai")
        notes += uai.evidence_notes(path)
        alphabets, tables = uai.parse_uai(text)
        return _with_file_numbers(*network_model(alphabets, tables, notes), notes)
    if suffix == ".mtx" or BANNER.search(text, 0, 1000):
        matrix = parse_matrix_market(text, notes, options.decimal)
        return Loaded(from_matrix(matrix, replace(options, decimal=None), notes))
    edges.refuse_prism_source(text)
    if (declared := metadata.declared_energy(text)) or suffix == ".qubo":
        form = declared or "qubo"
        if options.format not in (None, form):
            kind = "a QUBO, of 0/1 variables" if form == "qubo" else "an energy of ±1 spins"
            raise InputError(
                f"its {'header' if declared else 'name'} says it is {kind}. Give --format {form}, or none"
            )
        options = replace(options, format=form)
    if options.format == "qubo" or options.format == "ising-energy":
        is_qbsolv = metadata.QBSOLV.search(text, 0, 2**16)
        listed = (edges.parse_qbsolv if is_qbsolv else edges.parse_edges)(text, notes, options)
        listed.unused(options).allow_only(reading="a list of energies")
        # The energy xᵀQx has both Qᵢⱼ and Qⱼᵢ, and dimod adds whatever it is given.
        adds_both_ways = options.format == "qubo" or declared is not None
        model = edges.to_energy(listed, options.format, notes, adds_both_ways=adds_both_ways)
        units = list(map(str, listed.vertices()))
        return (
            _with_file_numbers(model, tuple(map(int, units)), notes)
            if edges.are_numbers(units)
            else Loaded(model)
        )
    if options.format == "edges" or suffix == ".tra" or edges.MODEL_KIND.match(text):
        return Loaded(from_edges(edges.parse_edges(text, notes, options), options, notes))
    return Loaded(_from_table(text, options, notes))


def _with_file_numbers(model: Model, numbers: tuple[int, ...], notes: list[str]) -> Loaded:
    if numbers == tuple(range(len(numbers))):
        # A graph's own `clamp` reaches every unit, but that of a model in layers only the visible ones.
        return Loaded(model, numbers=None if model.has(Capability.GRAPH) else numbers)
    notes.append(
        f"the units, in order, are the file's variables {quoted(list(numbers), 80)}. --clamp takes the "
        "file's numbers, and the model in Python counts its units from 0"
    )
    return Loaded(model, numbers=numbers)


def _from_table(text: str, options: Options, notes: list[str]) -> Model:
    """The model in a table. If that is refused and the text looks like a list of edges, say so."""
    try:
        matrix = parse_table(text, notes, Expected(square=not options.layout), options.decimal)
        model = from_matrix(matrix, replace(options, decimal=None), notes)
    except InputError as error:
        if (advice := edges.format_advice(text, options)) is None:
            raise
        raise InputError(f"{error}. Or else {advice}" if options.layout else advice) from None
    if options.layout and matrix.shape[1] == 3 and (advice := edges.format_advice(text, options)):
        notes.append(f"check --layout: {advice}")
    return model


def _looks_stochastic(rbm: RBM) -> bool:
    return rbm.n == rbm.m > 1 and all(total(row) == 1 for row in rbm.W)
