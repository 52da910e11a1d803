"""An analysis as labelled rows of plain text, for a terminal or a page. The main answers go first."""

from collections.abc import Collection, Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias, cast

from exactmix.analysis.analyze import Analysis, Request, option_name
from exactmix.certified.enclosure import Enclosure, maximum
from exactmix.certified.exact import Real, fraction_text
from exactmix.certified.printing import brief, value_text, values_text
from exactmix.certified.rationals import rational_text
from exactmix.claims.bounds import BOUNDS, ListedBound, standing
from exactmix.claims.expressions import setting_json
from exactmix.markov.mixing.queries import MixingTime
from exactmix.markov.modes import Mode
from exactmix.models.base import Capability, Model
from exactmix.models.discrete import DiscreteModel
from exactmix.models.states import UnitStates
from exactmix.questions import question_for
from exactmix.samplers.continuous.base import NormalLaw
from exactmix.samplers.named import ALTERNATING

Rows: TypeAlias = Iterator[tuple[str, str]]

MAIN_KEYS = ("mixing_time", "spectral_gap", "log_likelihood", "log_partition")
"""The answers that a page puts at its top, and whose absence is always explained in full."""

_MOST_ROWS = 16
_MOST_ITEMS = 6
_LONGEST_LABEL = 24
_LONGEST_START = 40
_BRIEF_DIGITS = 4
_UNASKED_DIGITS = 9
_COUNT_NOUNS = {
    "size": ("state", "states"),
    "vertices": ("vertex", "vertices"),
    "edges": ("edge", "edges"),
    "units": ("unit", "units"),
    "factors": ("factor", "factors"),
    "K": ("value", "values"),
}
_NORM_LABELS = {
    "norm1": "‖W‖₁",
    "norm1_transpose": "‖Wᵀ‖₁",
    "norm2": "‖W‖₂",
    "normF": "‖W‖_F",
    "normmax": "‖W‖_max",
}


class RowGroup(NamedTuple):
    """Some (label, value) rows under a title."""

    key: str
    title: str | None
    rows: list[tuple[str, str]]


def row_groups(analysis: Analysis, named: Collection[str] = ()) -> list[RowGroup]:
    """Return each group that has rows. An uninformative answer is left out, unless its key is `named`."""
    request, answers = analysis.request, analysis.answers

    def label(key: str) -> str:
        return question_for(key).label

    groups: list[tuple[str, str | None, Rows]] = [
        ("answers", None, _main_rows(analysis)),
        ("skipped", "Not given", _skipped_rows(analysis, named)),
        ("modes", f"{label('modes')}: the sets that the chain sticks in", _mode_rows(analysis, named)),
        ("cd_bias", f"{label('cd_bias')}: the largest entry in size", _cd_bias_rows(analysis)),
        ("details", "Details", _detail_rows(analysis, named)),
    ]
    if isinstance(law := answers.get("stationary"), NormalLaw):
        groups.append(("stationary", f"{label('stationary')} of (v, h)", _normal_law_rows(law)))
    elif law is not None:
        groups.append(("stationary", label("stationary"), _law_rows(request, law)))
    laws = [each for each in answers.get("stationary_laws", ()) if not isinstance(each, NormalLaw)]
    for count, law in enumerate(laws[:_MOST_ROWS], 1):
        among = f" of {len(laws):,}; --json lists them all" if count == _MOST_ROWS < len(laws) else ""
        groups.append(
            ("stationary_laws", f"{label('stationary_laws')} {count}{among}", _law_rows(request, law))
        )
    for t, law in answers.get("law", ()):
        when = f"at t = {shortened(t)}{origin_text(request)}"
        if isinstance(law, NormalLaw):
            groups.append(("law", f"{label('law')} of (v, h) {when}", _normal_law_rows(law)))
        else:
            groups.append(("law", f"{label('law')} {when}", _law_rows(request, law["probabilities"])))
    marginals = "Mean of each unit" if request.model.has(Capability.VISIBLE_NOISE) else label("marginals")
    groups += [
        (
            "marginals",
            "Probability that each unit is 1" if _is_binary(request.model) else marginals,
            _marginal_rows(analysis),
        ),
        ("moments", label("moments"), _moment_rows(analysis)),
        ("bounds", BOUNDS.label, _bound_rows(answers.get("bounds", ()), "bounds" in named)),
    ]
    return [RowGroup(key, title, listed) for key, title, rows in groups if (listed := list(rows))]


def _is_binary(model: Model) -> bool:
    """Whether each unit has two values. A hard-core model's do, and so may a field's."""
    return model.has(Capability.FACTORS) and {*map(len, cast(DiscreteModel, model).alphabets)} == {2}


def description(request: Request) -> str:
    """Describe the model, and what was done to it."""
    parts = [_model_text(request.model)]
    parts += [f"{name} = {shortened(value)}" for name, value in request.source.get("set", {}).items()]
    if "beta" in request.source:
        parts.append(f"at β = {shortened(request.source['beta'])}")
    if clamp := request.source.get("clamp"):
        held = ", ".join(f"{unit}={value}" for unit, value in clamp.items())
        parts.append(f"given {held if len(clamp) <= _MOST_ITEMS else f'{len(clamp)} clamped units'}")
    return ", ".join(parts)


def _model_text(model: Model) -> str:
    summary = model.summary()
    parts = [model.title[0].upper() + model.title[1:]]
    for key, (singular, plural) in _COUNT_NOUNS.items():
        if key in summary:
            parts.append(f"{summary[key]} {singular if summary[key] == 1 else plural}")
    if "layers" in summary:
        parts.append("layers " + "-".join(map(str, summary["layers"])))
    if "n" in summary:
        parts.append(f"{summary['n']} visible × {summary['m']} hidden")
    if "threshold" in summary:
        parts.append(f"threshold {shortened(summary['threshold'])}")
    return ", ".join(parts)


# The rows of each group


def _main_rows(analysis: Analysis) -> Rows:
    request, answers = analysis.request, analysis.answers
    if request.sampler != ALTERNATING:
        updates = analysis.updates_per_step
        yield (
            "sampler",
            f"{request.sampler.name}, {updates} unit update{'' if updates == 1 else 's'} in a step",
        )
    for origin, time in mixing_times(analysis):
        is_exact = time.lo == time.hi
        yield f"τ({eps_text(time.eps)}){origin}", str(time) if is_exact else f"{time} (a bracket)"
        if time.start is not None and not origin:
            yield "  worst start" if is_exact else "  slow start", _start_text(time.start)
    for question, value in analysis.numbers():
        if question.key != "conductance":  # It is among the details, with its set.
            yield question.label, _number_text(value, question.key in request.only)
    if times := answers.get("timescales"):
        yield "timescales", ";  ".join(map(brief, times))
    if hitting := answers.get("hitting"):
        before = f" before {_starts_text(hitting['avoid'])}" if "avoid" in hitting else ""
        yield "hitting", f"{_starts_text(hitting['targets'])}{before}{origin_text(request)}"
        yield "  probability", value_text(hitting["probability"])
        if "time" in hitting:
            yield "  mean steps", "infinite" if hitting["time"] is None else value_text(hitting["time"])
    if "return_time" in answers:
        yield f"return time{origin_text(request)}", value_text(answers["return_time"])


def _mode_rows(analysis: Analysis, named: Collection[str]) -> Rows:
    modes = analysis.answers.get("modes", ())
    if not are_sticky(modes) and "modes" not in named:
        return
    for k, mode in enumerate(modes):
        others = f" and {mode.size - 1:,} more" if mode.size > 1 else ""
        yield str(k + 1), f"mass {mass_text(modes, k)}, escape {brief(mode.escape)}"
        yield "", likeliest_text(analysis.request, mode) + others


def _cd_bias_rows(analysis: Analysis) -> Rows:
    for k, bias in analysis.answers.get("cd_bias", ()):
        yield f"CD-{shortened(k)}", ",  ".join(f"{name} {brief(largest_size(bias[name]))}" for name in "Wab")


def _detail_rows(analysis: Analysis, named: Collection[str]) -> Rows:
    request, answers = analysis.request, analysis.answers
    if structure := answers.get("structure"):
        classes = list(zip(structure.closed_classes, structure.periods, strict=True))
        for members, period in classes[:_MOST_ROWS]:
            yield "closed class", f"{_set_text(request, members)}, period {period}"
        if len(classes) > _MOST_ROWS:
            yield "…", f"{len(classes):,} closed classes; --json lists them all"
        if structure.transient:
            yield "transient", _set_text(request, structure.transient)
    origin = origin_text(request)
    for t, distance in answers.get("distance", ()):
        is_informative = distance.hi < 1 or not distance.is_bracket
        if is_informative or origin or "distance" in named:
            yield f"d({shortened(t)}){origin}", _number_text(distance, "distance" in named)
    if (cut := answers.get("conductance")) is not None:
        yield question_for("conductance").label, value_text(cut)
        if cut.set:
            yield "  set", _set_text(request, cut.set)
    for side, constant in answers.get("contraction", {}).items():
        yield f"contraction, {side}", value_text(constant)
    for key, norm in answers.get("norms", {}).items():
        if key == "norm2" or "norms" in named:
            yield _NORM_LABELS[key], brief(norm, _BRIEF_DIGITS)


def _law_rows(request: Request, law: Sequence[Enclosure]) -> Rows:
    """A long law is cut down to its support, and then to its likeliest states."""
    support = shown = [state for state, mass in enumerate(law) if len(law) <= _MOST_ROWS or mass.hi != 0]
    if len(support) > _MOST_ROWS:
        # Rounding keeps states of equal mass in their own order, whatever the last digits of their bounds.
        shown = sorted(support, key=lambda state: -float(f"{float(law[state].hi):.8g}"))[: _MOST_ROWS // 2]
    for state in shown:
        yield _state_text(request, state), value_text(law[state])
    if len(shown) < len(support):
        yield "…", f"the likeliest of {len(law):,} states; --json lists them all"


def _normal_law_rows(law: NormalLaw) -> Rows:
    yield "mean", values_text(law.mean)
    yield "variances", values_text([row[k] for k, row in enumerate(law.covariance)])


def _marginal_rows(analysis: Analysis) -> Rows:
    marginals = dict(analysis.answers.get("marginals", {}))
    marginals |= {f"layer {k}": layer for k, layer in enumerate(marginals.pop("layers", ()), 1)}
    for name, units in marginals.items():
        if any(isinstance(unit, list) for unit in units):
            # A binary unit has only its probability of 1, but here each row is a whole law.
            laws = (unit if isinstance(unit, list) else [1 - unit, unit] for unit in units[:_MOST_ROWS])
            label = "vertex" if name == "vertices" else name
            yield from ((f"{label} {k}", values_text(law)) for k, law in enumerate(laws))
            if len(units) > _MOST_ROWS:
                yield "…", f"{len(units):,} in all; --json lists them"
        else:
            yield name, values_text(units)


def _moment_rows(analysis: Analysis) -> Rows:
    def array_rows(label: str, array: Sequence[Any]) -> Rows:
        if all(isinstance(entry, Enclosure) for entry in array):
            yield label, values_text(array)
            return
        for k, row in enumerate(array[: _MOST_ROWS // 2]):
            yield from array_rows(f"{label}[{k}]", row)
        if len(array) > _MOST_ROWS // 2:
            yield "…", f"{len(array):,} rows; --json lists them all"

    for name, array in analysis.answers.get("moments", {}).items():
        yield from array_rows(f"E {name}", array)


def _bound_rows(bounds: Sequence[ListedBound], names_all: bool) -> Rows:
    """Give both sides of each informative bound. With `names_all`, name the others by their reason."""
    others: dict[str, list[str]] = {}
    for bound in bounds:
        id = bound.outcome.claim.id
        if bound.is_informative:
            yield id, _bound_text(bound)
        elif bound.is_vacuous:
            others.setdefault("vacuous", []).append(id)
        else:
            reason = "hypotheses not met" if bound.outcome.outcome == "out-of-scope" else "out of reach"
            others.setdefault(reason, []).append(id)
    if names_all:
        yield from ((reason, ", ".join(ids)) for reason, ids in others.items())


def _bound_text(bound: ListedBound) -> str:
    outcome, quantity, relation = bound.outcome, bound.comparison.lhs, bound.comparison.relation
    assert outcome.rhs is not None
    if outcome.lhs is None:
        return f"applies: {quantity} {relation} {brief(outcome.rhs, _BRIEF_DIGITS)}"
    lhs, rhs = brief(outcome.lhs, _BRIEF_DIGITS), brief(outcome.rhs, _BRIEF_DIGITS)
    if lhs == rhs:
        lhs, rhs = str(outcome.lhs), str(outcome.rhs)
    status: str = outcome.outcome
    if status == "holds" and standing(outcome.claim) == "unproved":
        status = "holds here, and not proved in general"
    when = f", at t = {setting_json(outcome.parameters['t'])}" if "t" in outcome.parameters else ""
    return f"{status}: {quantity} = {lhs} {relation} {rhs}{when}"


def _skipped_rows(analysis: Analysis, named: Collection[str]) -> Rows:
    """Say why a main answer that this type of model has, or one that was asked for, is missing."""
    request = analysis.request
    by_reason: dict[str, list[str]] = {}
    for key, error in analysis.failures.items():
        is_main = key in MAIN_KEYS and (key == "mixing_time" or request.model.has(question_for(key).needs))
        is_asked = key in named or (key == "mixing_time_from_start" and request.start is not None)
        if is_main or is_asked:
            by_reason.setdefault(str(error), []).append(option_name(key))
    yield from ((", ".join(names), reason) for reason, names in by_reason.items())


# Labels and states, which the page and the table of checkpoints use too


def mixing_times(analysis: Analysis) -> list[tuple[str, MixingTime]]:
    """Return each mixing time with its start, as in " from 1,0". The worst start has the empty text."""
    origin = origin_text(analysis.request)
    times = {}
    if "mixing_time" in analysis.answers:
        times["" if analysis.request.model.has(Capability.WORST_START) else origin] = analysis.answers[
            "mixing_time"
        ]
    if "mixing_time_from_start" in analysis.answers:
        times.setdefault(origin, analysis.answers["mixing_time_from_start"])
    return list(times.items())


def origin_text(request: Request) -> str:
    """Return text such as " from 1,0", or nothing if the answers are from the worst start."""
    if request.origin is None:
        return ""
    start = request.written(request.origin)
    is_zero = not request.model.has(Capability.FINITE) and set(start) == {"0"}
    return f" from {'0' if is_zero else _start_text(start)}"


def shortened(value: object) -> str:
    """Return the value as text, without its middle if it is too long for a label."""
    written = str(value)
    return written if len(written) <= _LONGEST_LABEL else f"{written[:10]}…{written[-10:]}"


def eps_text(eps: Real) -> str:
    """Return ε as a fraction, or as a decimal such as 1e-30 if the fraction is long and that is shorter."""
    written = fraction_text(eps)
    if isinstance(eps, Fraction) and len(written) > 8:
        written = min(written, rational_text(eps), key=len)
    return shortened(written)


def largest_size(array: Enclosure | Sequence[Any]) -> Enclosure:
    """Return the largest absolute entry of nested lists."""
    return abs(array) if isinstance(array, Enclosure) else maximum(list(map(largest_size, array)))


def are_sticky(modes: Sequence[Mode]) -> bool:
    """Whether the chain sticks anywhere. If not, `modes()` gives a single mode."""
    return len(modes) > 1


def mass_text(modes: Sequence[Mode], k: int) -> str:
    """Return the mass of mode k. One that would round to 1 is written as 1 less the mass of the others."""
    masses = [mode.mass for mode in modes]
    mass = masses.pop(k)
    if not masses or mass.lo < Fraction(999, 1000):
        return brief(mass)
    rest = brief(sum(masses, Enclosure.point(0)))
    return f"1 − ({rest})" if " " in rest else f"1 − {rest}"


def likeliest_text(request: Request, mode: Mode) -> str:
    """Return the label of the likeliest state of a mode."""
    state = mode.states[0]
    if request.model.has(Capability.TRANSITIONS):
        return str(state)
    space: UnitStates = request.chain.space
    if mode.layer is not None:
        space = ALTERNATING.states(request.chain.model).layer(mode.layer[0])
    return space.label(state)


def _number_text(value: Enclosure, is_named: bool) -> str:
    """Every digit that is known of a value that was asked for, and fewer of any other."""
    return value_text(value) if is_named else value_text(value, _UNASKED_DIGITS)


def _start_text(start: object) -> str:
    if not isinstance(start, list | tuple):
        return str(start)
    values = list(map(str, start))
    written = ",".join(values)
    if len(written) <= _LONGEST_START:
        return written
    if len(values) > _LONGEST_START and set(values) <= {"-1", "0", "1"}:
        if len(set(values)) == 1:
            return f"all {len(values):,} units at {values[0]}"
        return f"{len(values):,} units, {values.count('1'):,} of them 1"
    are_digits = all(len(value) == 1 for value in values)
    return f"{shortened(''.join(values) if are_digits else written)} ({len(values)} units)"


def _starts_text(starts: Sequence[object]) -> str:
    more = f"; … ({len(starts)} in all)" if len(starts) > _MOST_ITEMS else ""
    return "{" + "; ".join(map(_start_text, starts[:_MOST_ITEMS])) + more + "}"


def _state_text(request: Request, index: int) -> str:
    space = request.chain_of_law.space
    if request.model.has(Capability.TRANSITIONS):
        return str(space.names[index])
    return str(space.label(space.values(int(index))))


def _set_text(request: Request, indices: Sequence[int]) -> str:
    shown = [_state_text(request, index) for index in indices[: _MOST_ROWS // 2]]
    more = f", … ({len(indices):,} in all)" if len(indices) > len(shown) else ""
    return "{" + ", ".join(shown) + more + "}"
