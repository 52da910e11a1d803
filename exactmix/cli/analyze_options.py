"""The options of `analyze` that speak of a model's units and states."""

import re
from collections.abc import Sequence

from exactmix.certified.exact import Real
from exactmix.certified.parse import whole
from exactmix.cli.common import comma_list, named
from exactmix.errors import InputError, quoted
from exactmix.files.source import located
from exactmix.models.base import Model
from exactmix.models.chain import MarkovChain
from exactmix.models.discrete import DiscreteModel
from exactmix.models.rbm import DBM
from exactmix.models.spin import GraphModel


def clamp_of(options: Sequence[str]) -> dict[int, int]:
    values: dict[int, int] = {}
    for unit, value in named(comma_list(options), "--clamp", "UNIT=VALUE, as in 0=1,5=0").items():
        if (index := whole(unit, "a unit of --clamp")) in values:
            raise InputError(f"--clamp gives unit {index} twice")
        values[index] = whole(value, "a value of --clamp", -1)
    return values


def changed(model: Model, beta: Real | None, clamp: dict[int, int]) -> Model:
    if beta is None and not clamp:
        return model
    if not isinstance(model, DiscreteModel):
        kind = "a bare chain" if isinstance(model, MarkovChain) else "a Gaussian model"
        raise InputError(f"--beta and --clamp change a model of discrete units, and this is {kind}")
    with located("--clamp"):
        model = model.clamp(clamp) if clamp else model
    with located("--beta"):
        return model if beta is None else model.tempered(beta)


def observed_units(model: Model) -> int:
    """The number of values in a row of data."""
    if isinstance(model, GraphModel):
        return len(model.fields)
    return model.sizes[0] if isinstance(model, DBM) else getattr(model, "n", 0)


def shape_of(option: str, model: Model) -> tuple[int, int]:
    """The rows and columns of the picture that the visible units make."""
    if not (match := re.fullmatch(r"([0-9]{1,9}) *[x×X,] *([0-9]{1,9})", option.strip())):
        raise InputError(f"--shape takes ROWSxCOLUMNS, as in 28x28, not {quoted(option)}")
    from exactmix.report.model_figures import Frame  # Only a page needs matplotlib.

    with located("--shape"):
        return Frame.of(model, (int(match[1]), int(match[2]))).shape


def state_of(text: str, model: Model) -> list[str]:
    """A bare chain's state, or the units' values. Those may be run together, as they are printed."""
    if isinstance(model, MarkovChain):
        return [text]
    if model.type == "ising" and set(text) <= set("+-"):
        return [{"+": "1", "-": "-1"}[sign] for sign in text]
    return list(text) if _is_run_together(text, model) else comma_list([text])


def states_of(options: Sequence[str], model: Model) -> list[list[str]]:
    """Commas part the states of an option, unless they part the values of one. Semicolons always do."""
    states = []
    for option in options:
        if ";" in option and not isinstance(model, MarkovChain):
            states += [state_of(text.strip(), model) for text in option.split(";") if text.strip()]
            continue
        items = comma_list([option])
        if isinstance(model, MarkovChain):
            is_one = option in model.states
        else:
            is_one = not all(_is_a_state(item, model) for item in items)
        states += [state_of(text, model) for text in ([option] if is_one else items)]
    if options and not states:
        raise InputError("--hit names no state")
    return states


def _is_a_state(item: str, model: Model) -> bool:
    is_spins = model.type == "ising" and set(item) <= set("+-")
    return is_spins or (_is_run_together(item, model) and (len(item) > 1 or getattr(model, "n", 0) == 1))


def _is_run_together(text: str, model: Model) -> bool:
    is_small = isinstance(model, DiscreteModel) and model.type != "ising" and getattr(model, "K", 2) <= 10
    return is_small and text.isdecimal()
