"""The options of `analyze` that speak of a model's units and states."""

import re
from collections.abc import Sequence
from typing import cast

from exactmix.certified.exact import Real
from exactmix.certified.parse import whole
from exactmix.cli.common import comma_list, named
from exactmix.errors import InputError, quoted
from exactmix.files.source import located
from exactmix.models.base import Capability, Model
from exactmix.models.chain import MarkovChain
from exactmix.models.discrete import DiscreteModel
from exactmix.models.states import SPINS


def clamp_of(options: Sequence[str]) -> dict[int, int]:
    """Read --clamp as a value for each unit."""
    values: dict[int, int] = {}
    for unit, value in named(comma_list(options), "--clamp", "UNIT=VALUE, as in 0=1,5=0").items():
        if (index := whole(unit, "a unit of --clamp")) in values:
            raise InputError(f"--clamp gives unit {index} twice")
        values[index] = whole(value, "a value of --clamp", -1)
    return values


def changed(model: Model, beta: Real | None, clamp: dict[int, int]) -> Model:
    """Return the model after --clamp and --beta."""
    if beta is None and not clamp:
        return model
    if not model.has(Capability.ENERGY):
        kind = "a bare chain" if model.has(Capability.TRANSITIONS) else "a Gaussian model"
        raise InputError(f"--beta and --clamp change a model of discrete units, and this is {kind}")
    discrete = cast(DiscreteModel, model)
    with located("--clamp"):
        discrete = discrete.clamp(clamp) if clamp else discrete
    with located("--beta"):
        return discrete if beta is None else discrete.tempered(beta)


def shape_of(option: str, model: Model) -> tuple[int, int]:
    """Read --shape as the rows and columns of a picture of the visible units."""
    if not (match := re.fullmatch(r"([0-9]{1,9}) *[x×X,] *([0-9]{1,9})", option.strip())):
        raise InputError(f"--shape takes ROWSxCOLUMNS, as in 28x28, not {quoted(option)}")
    from exactmix.report.model_figures import Frame  # Only a page needs matplotlib.

    with located("--shape"):
        return Frame.of(model, (int(match[1]), int(match[2]))).shape


def state_of(text: str, model: Model) -> list[str]:
    """Read a bare chain's state, or the units' values. These may be written together, as they are printed."""
    if model.has(Capability.TRANSITIONS):
        return [text]
    if _is_signs(text, model):
        return [{"+": "1", "-": "-1"}[sign] for sign in text]
    return list(text) if _is_digits(text, model) else comma_list([text])


def states_of(options: Sequence[str], model: Model, name: str = "--hit") -> list[list[str]]:
    """Read a set of states. Semicolons separate them, and so do commas unless they separate values."""
    states = []
    for option in options:
        if ";" in option and not model.has(Capability.TRANSITIONS):
            states += [state_of(text.strip(), model) for text in option.split(";") if text.strip()]
            continue
        items = comma_list([option])
        if model.has(Capability.TRANSITIONS):
            is_one = option in cast(MarkovChain, model).states
        else:
            is_one = not all(_is_a_state(item, model) for item in items)
        states += [state_of(text, model) for text in ([option] if is_one else items)]
    if options and not states:
        raise InputError(f"{name} names no state")
    return states


def alphabets_of(model: Model) -> set[tuple[int, ...]]:
    """Return the different alphabets of the model's units. There are none unless its units are discrete."""
    return set(cast(DiscreteModel, model).alphabets) if model.has(Capability.FACTORS) else set()


def _is_a_state(item: str, model: Model) -> bool:
    """Whether an item between commas is a whole state, and not the value of one unit."""
    has_one_visible_unit = model.has(Capability.LAYERS) and model.shape[0] == 1
    return _is_signs(item, model) or (_is_digits(item, model) and (len(item) > 1 or has_one_visible_unit))


def _is_signs(text: str, model: Model) -> bool:
    """Whether it is spins written together, as in +-+."""
    return set(text) <= set("+-") and alphabets_of(model) == {SPINS}


def _is_digits(text: str, model: Model) -> bool:
    """Whether it is values of one digit each, written together, as in 0110."""
    values = {value for alphabet in alphabets_of(model) for value in alphabet}
    return text.isdecimal() and bool(values) and values <= set(range(10))
