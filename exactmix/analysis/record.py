"""The answers to a question, as JSON."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any, cast

from exactmix import budget
from exactmix.analysis.question import Question
from exactmix.analysis.sections import SECTIONS
from exactmix.certified.exact import text
from exactmix.errors import ExactmixError, LimitError, UndecidedError, UndefinedError
from exactmix.files import FORMAT
from exactmix.models.base import Model
from exactmix.models.chain import MarkovChain
from exactmix.models.discrete import DiscreteModel
from exactmix.models.gaussian import ContinuousModel, GaussianRBM
from exactmix.models.rbm import DBM, RBM, SoftmaxRBM
from exactmix.models.spin import GraphModel
from exactmix.progress import track
from exactmix.samplers.chain import GibbsChain
from exactmix.samplers.named import ALTERNATING

_SHARE_FOR_AN_ASIDE = 1 / 30


@dataclass(frozen=True)
class Analysis:
    """The record, and the error behind each section that it lists as skipped."""

    record: dict[str, Any]
    failures: dict[str, ExactmixError]


def analyze(question: Question) -> Analysis:
    """What is undefined or too large is listed under "skipped", and leaves the rest standing."""
    question.check_start()
    record: dict[str, Any] = {"format": FORMAT, **question.source, "model": _summary(question.model)}
    if question.sampler != ALTERNATING:
        # A sampler that was asked for and does not fit is an error, and not a section to skip.
        chain = question.chain
        assert isinstance(chain, GibbsChain)
        record |= {
            "sampler": chain.sampler.name,
            "updates_per_step": str(chain.sampler.updates(cast(DiscreteModel, chain.model))),
        }
        record["model"]["layout"] = chain.space.to_json()
    if question.origin is not None:
        record["start"] = question.written(question.origin)
    failures: dict[str, ExactmixError] = {}
    for key in track(_keys(question), "Quantities"):
        section, is_named = SECTIONS[key], key in question.named
        is_aside = section.is_aside and not is_named
        try:
            with budget.at_most(budget.current().seconds * (_SHARE_FOR_AN_ASIDE if is_aside else 1)):
                if is_named or section.unasked(question):
                    record[key] = _to_json(section.compute(question))
        except (LimitError, UndecidedError, UndefinedError) as error:
            if not is_aside:
                failures[key] = error
    return Analysis(record | {"skipped": {key: str(error) for key, error in failures.items()}}, failures)


def _keys(question: Question) -> list[str]:
    """Those that may be computed. A start adds its own mixing time to the worst start's."""
    wanted = {*question.named, *(["mixing_time_from_start"] if "mixing_time" in question.only else [])}
    return [key for key in SECTIONS if key in wanted or not question.only]


def _summary(model: Model) -> dict[str, Any]:
    summary: dict[str, Any] = {"type": model.type}
    if isinstance(model, RBM | SoftmaxRBM | DBM | ContinuousModel):
        summary |= {"n": model.n, "m": model.m}
    if isinstance(model, SoftmaxRBM):
        summary["K"] = model.K
    elif isinstance(model, GaussianRBM) and model.threshold is not None:
        summary["threshold"] = text(model.threshold)
    elif isinstance(model, DBM):
        summary["layers"] = list(model.sizes)
    elif isinstance(model, MarkovChain):
        summary |= {"size": model.size, "states": [_name(state) for state in model.states]}
    elif isinstance(model, GraphModel):
        summary |= {"vertices": len(model.fields), "edges": len(model.edges)}
        try:
            visible, hidden = model.sides()
        except UndefinedError:
            return summary
        summary |= {"n": len(visible), "m": len(hidden), "visible": visible, "hidden": hidden}
    return summary


def _name(state: object) -> object:
    return state if isinstance(state, int | str) else str(state)


def _to_json(value: Any) -> Any:
    if hasattr(value, "to_json"):
        return value.to_json()
    if isinstance(value, dict):
        return {key: _to_json(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json(entry) for entry in value]
    return text(value) if isinstance(value, Fraction) else value
