"""The MODEL argument and the options for reading it, which every command that takes a model shares."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, cast

from cyclopts import Group, Parameter

from exactmix.cli.common import comma_list, note
from exactmix.errors import InputError, quoted
from exactmix.files.options import DecimalMark, EmptyRows, Format, Layout, Options, Units

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from exactmix.claims.families import Family
    from exactmix.files.loading import Loaded
    from exactmix.models.base import Model
    from exactmix.models.discrete import DiscreteModel

ModelArgument = Annotated[
    str,
    Parameter(
        help="A file (.json, .npz, .npy, .mat, .safetensors, .h5, .uai, .csv, .tsv, .xlsx, .mtx, .tra, "
        ".qubo), a witness, - for standard input, or inline JSON. A bare inline matrix is an RBM's weights.",
        allow_leading_hyphen=True,
    ),
]


@Parameter(name="*", group=Group("Reading other tools' files"), negative="")
@dataclass(frozen=True, kw_only=True)
class Reading:
    format: Format | None = None
    """Lines of "from to probability", "i j J" on ±1 spins or "i j Q" on 0/1; or a PyTorch checkpoint."""
    layout: Layout | None = None
    """The order of the weights' axes. It also says that a bare matrix holds weights, not transitions."""
    keys: list[str] | None = None
    """The array that plays each role: W=NAME,a=NAME,b=NAME, or P=NAME for a transition matrix."""
    ignore: list[str] | None = None
    """Arrays that are no part of the model, as names or glob patterns with commas between."""
    units: Units | None = None
    """pm1 for ±1 units. For real v, gaussian if it is coupled by v/σ², or gaussian-scaled if by v/σ."""
    transpose: bool = False
    """The columns of the transition matrix sum to 1, not its rows."""
    normalize: bool = False
    """Divide each row of the transition matrix by its sum, as for counts."""
    empty_rows: EmptyRows | None = None
    """A state with no moves stays where it is."""
    decimal: DecimalMark | None = None
    """The decimal mark of a table, where a number such as 1,234 leaves doubt."""
    encoding: str | None = None
    """The encoding of a text file that is not UTF-8, Windows-1252, or UTF-16 with a byte-order mark."""

    def load(self, source: str, *, quietly: bool = False) -> "Model":
        """The model in `source`. How it was read goes to standard error, unless `quietly`."""
        from exactmix.claims.families import Family, family_or

        found = family_or(partial(self.read, quietly=quietly), source, ())
        if isinstance(found, Family):
            raise InputError(
                f"the model has the name {quoted(found.names[0])} in it, and this command needs numbers. "
                "`analyze`, `check` and `sweep` fill names in from --set"
            )
        return found.model

    def read(self, source: str, *, quietly: bool = False) -> "Loaded":
        """As `load`, with the file's own numbers for the units."""
        from exactmix.files.loading import read

        keys, ignore = _roles(comma_list(self.keys or ())), comma_list(self.ignore or ())
        loaded = read(source, Options(**dict[str, Any](vars(self), keys=keys, ignore=ignore)))
        print_notes(() if quietly else loaded.notes)
        return replace(loaded, notes=())

    def read_or_family(
        self, source: str, names: Collection[str], *, quietly: bool = False
    ) -> "Loaded | Family":
        """As `read`, unless its entries have names in them. `names` are those that the user has given."""
        from exactmix.claims.families import Family, family_or

        load = partial(self.read, quietly=quietly)
        if self.encoding:  # A family is always read as UTF-8.
            return load(source)
        found = family_or(load, source, names)
        if isinstance(found, Family) and (given := [key for key, value in vars(self).items() if value]):
            raise InputError(f"--{given[0].replace('_', '-')} does not apply to a model with names in it")
        return found

    def data(self, path: str, model: "Model") -> "NDArray[Any]":
        """The examples in a data file, in the units of the `model` that `load` gave."""
        from exactmix.files.tables.data import read_data
        from exactmix.models.base import Capability

        notes: list[str] = []
        values: set[int] | None = None if model.has(Capability.VISIBLE_NOISE) else {0, 1}
        if self.units == "pm1":
            values = {-1, 1}
        elif model.has(Capability.FACTORS):
            discrete = cast("DiscreteModel", model)
            values = set().union(*discrete.alphabets[: len(discrete.observed_units)])
        examples = read_data(path, notes, values=values, encoding=self.encoding)
        print_notes(notes)
        if self.units != "pm1":
            return examples
        if (abs(examples) != 1).any():
            raise InputError(f"{path}: with --units pm1, every value must be -1 or 1")
        return examples.clip(0)


def print_notes(notes: Iterable[str]) -> None:
    for line in notes:
        note(f"note: {line}")


def _roles(items: list[str]) -> dict[str, str]:
    """The items of --keys, as a dict from each role to the name of its array."""
    roles = {}
    for item in items:
        role, _, key = item.partition("=")
        if not key or role in roles:
            raise InputError(f"--keys takes each role once, as in W=NAME,a=NAME,b=NAME, not {quoted(item)}")
        roles[role] = key
    return roles
