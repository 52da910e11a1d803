"""The sections of an analysis. One that is a quantity of formulas is computed by that quantity."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from exactmix import budget
from exactmix.analysis.bounds import bounds
from exactmix.analysis.question import Question
from exactmix.certified.exact import enclose
from exactmix.claims import quantities
from exactmix.claims.expressions import Quantity
from exactmix.errors import InputError, LimitError, UndefinedError, quoted, suggestion
from exactmix.markov.chain import Chain
from exactmix.models import norms
from exactmix.models.chain import MarkovChain
from exactmix.models.discrete import DiscreteModel
from exactmix.models.gaussian import ContinuousModel, GaussianRBM
from exactmix.samplers.chain import GibbsChain
from exactmix.samplers.named import ALTERNATING

# Longer lists are given only when they are asked for by name.
_LONGEST_UNASKED_LIST = 2**16


@dataclass(frozen=True)
class Section:
    """How one key of the record is computed, and whether it is tried without being asked for.

    An aside that is not asked for is given where it comes cheaply, and is otherwise passed over in silence.
    """

    compute: Callable[[Question], object]
    unasked: Callable[[Question], bool] = lambda _: True
    is_aside: bool = False


def checked_names(names: Sequence[str]) -> list[str]:
    """The keys of the record that `--only` names."""
    known = [name.replace("_", "-") for name in SECTIONS]
    for name in names:
        if name.replace("_", "-") not in known:
            advice = suggestion(name, known) or f"; try {', '.join(known)}"
            raise InputError(f"--only does not know {quoted(name)}{advice}")
    return [name.replace("-", "_") for name in names]


def _value_of(quantity: Quantity) -> Section:
    return Section(lambda question: quantity.certified(question.subject))


def _log_likelihood(question: Question) -> object:
    if question.data is None:
        raise UndefinedError("the mean log-likelihood needs examples: give --data FILE")
    return _discrete(question, "likelihood").mean_log_likelihood(question.data)


def _log_partition(question: Question) -> object:
    _discrete(question, "partition function")
    return quantities.log_z.certified(question.subject)


def _norms(question: Question) -> object:
    if not isinstance(question.model, DiscreteModel | ContinuousModel):
        raise UndefinedError("a bare chain has no weights")
    W = norms.weight_matrix(question.model)
    found = {"norm1": norms.norm1(W), "norm1_transpose": norms.norm1(W.T)}
    found |= {"normF": norms.norm_frobenius(W), "normmax": norms.norm_max(W)}
    return {name: enclose(value) for name, value in found.items()} | {"norm2": norms.norm2(W)}


def _structure(question: Question) -> object:
    chain = question.chain
    if question.sampler == ALTERNATING and not _is_bare(question):
        raise UndefinedError(
            "classes and periods are found for bare chains; a Gibbs sampler has one, aperiodic"
        )
    budget.require(f"listing {budget.count_text(chain.size)} states", memory=200 * budget.capped(chain.size))
    return vars(chain.structure()) | {"closed_classes": list(map(list, chain.structure().closed_classes))}


def _mixing_time(question: Question) -> object:
    if not question.chain.is_finite:
        return question.chain.mixing_time(question.eps, start=question.origin)
    return quantities.tau.certified(question.subject, question.eps)


def _mixing_time_from_start(question: Question) -> object:
    if question.start is None:
        raise UndefinedError("the mixing time from a start needs one: give --start")
    if not question.chain.is_finite:
        return _mixing_time(question)
    return question.chain.mixing_time(question.eps, question.start)


def _cd_bias(question: Question) -> object:
    if not question.cd or question.data is None:
        raise UndefinedError("the bias of CD-k needs examples and k: give --data FILE --cd 1,10")
    if not isinstance(question.chain, GibbsChain):
        raise UndefinedError("contrastive divergence trains RBMs with discrete units")
    # As for distances, the largest k goes first.
    found = {
        k: question.chain.gradient_bias(question.data, k) for k in sorted(set(question.cd), reverse=True)
    }
    return [{"k": k} | found[k].to_json() for k in question.cd]


def _hitting(question: Question) -> object:
    if not question.targets or question.start is None:
        raise UndefinedError("a hitting time needs a start and targets: give --start X --hit STATES")
    chain, start = _finite(question, "hitting times"), question.start
    targets = [state[0] if _is_bare(question) else state for state in question.targets]
    for given, target in zip(question.targets, targets, strict=True):
        try:
            chain.space.matching(target)
        except InputError as error:  # A target is read as a start is.
            cause = str(error) if _is_bare(question) else str(error).replace("start", "target")
            raise InputError(f"--hit {quoted(','.join(map(str, given)))}: {cause}") from None
    probability = chain.hitting_probability(targets, start)
    try:
        time = chain.hitting_time(targets, start)
    except UndefinedError:
        if probability.lo == 1:
            raise
        time = None  # The set may never be reached, so the mean is infinite.
    return {
        "targets": list(map(question.written, question.targets)),
        "probability": probability,
        "time": time,
    }


def _distance(question: Question) -> object:
    # The latest time costs most, so a refusal comes before the work on the others.
    order = dict.fromkeys([max(question.times, default=0), *question.times])
    found = {t: question.chain.distance(t, start=question.origin) for t in order}
    return [{"t": t} | found[t].to_json() for t in question.times]


def _contraction(question: Question) -> object:
    _discrete(question, "contraction constants")
    assert isinstance(question.chain, GibbsChain)
    found = question.chain.contraction()
    return {"visible": found.visible, "hidden": found.hidden}


def _stationary(question: Question) -> object:
    chain = question.chain
    if chain.is_finite and _LONGEST_UNASKED_LIST < chain.size <= 2**22 and not question.only:
        raise LimitError(
            f"there are {budget.count_text(chain.size)} states; "
            f"more than {_LONGEST_UNASKED_LIST:,} are listed only with --only stationary"
        )
    return chain.stationary()


def _stationary_laws(question: Question) -> object:
    model = question.model
    if not isinstance(model, MarkovChain):
        return [_stationary(question)]
    count = len(model.structure().closed_classes)
    entries = count * model.size  # Each is written out, 0 or not.
    budget.require(
        f"writing {count:,} laws of {model.size:,} states", seconds=6e-6 * entries, memory=600 * entries
    )
    return model.stationary_laws()


def _law(question: Question) -> object:
    chain = _continuous(question, "law at time t")
    return [{"t": t} | chain.law(t, start=question.origin).to_json() for t in question.times]


def _discrete(question: Question, what: str) -> DiscreteModel:
    if not isinstance(question.model, DiscreteModel):
        raise UndefinedError(f"only a discrete model with an energy has its {what} computed")
    return question.model


def _finite(question: Question, what: str) -> Chain:
    if not question.chain.is_finite:
        raise UndefinedError(f"{what} are found for chains with finitely many states")
    return question.chain


def _continuous(question: Question, what: str) -> GibbsChain:
    if not isinstance(question.chain, GibbsChain) or question.chain.is_finite:
        raise UndefinedError(f"the {what} is given for Gaussian models")
    return question.chain


def _is_bare(question: Question) -> bool:
    return isinstance(question.model, MarkovChain)


def _has_many_laws(question: Question) -> bool:
    return isinstance(question.model, MarkovChain) and len(question.model.structure().closed_classes) > 1


def _is_gaussian(question: Question) -> bool:
    return isinstance(question.model, GaussianRBM) and question.model.threshold is None


SECTIONS = {
    # These three go first, as they check the data and the targets.
    "log_likelihood": Section(_log_likelihood, lambda question: question.data is not None),
    "cd_bias": Section(_cd_bias, lambda _: False),
    "hitting": Section(_hitting, lambda _: False),
    "log_partition": Section(_log_partition),
    "norms": Section(_norms, lambda question: not _is_bare(question)),
    "structure": Section(_structure, _is_bare),
    "mixing_time": Section(_mixing_time),
    "mixing_time_from_start": Section(_mixing_time_from_start, lambda question: question.start is not None),
    "distance": Section(_distance),
    "spectral_gap": _value_of(quantities.gap),
    "timescales": Section(lambda question: _finite(question, "timescales").timescales(), is_aside=True),
    "modes": Section(lambda question: _finite(question, "modes").modes(), is_aside=True),
    "rate": Section(lambda question: _continuous(question, "rate").rate(), _is_gaussian),
    "conductance": _value_of(quantities.conductance),
    "contraction": Section(_contraction, lambda _: False),
    "stationary": Section(_stationary),
    "stationary_laws": Section(_stationary_laws, _has_many_laws),
    "law": Section(_law, _is_gaussian),
    "marginals": Section(
        lambda question: _discrete(question, "units' marginals").unit_marginals(),
        lambda question: isinstance(question.model, DiscreteModel),
    ),
    "moments": Section(lambda question: _discrete(question, "moments").moments(), lambda _: False),
    "bounds": Section(bounds),
}
