"""The record of `analyze`, as labelled rows of plain text for a terminal or a page. The answer goes first."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from fractions import Fraction

from exactmix.analysis.wording import (
    MOST_LISTED,
    Record,
    are_sticky,
    brief,
    eps_text,
    largest_size,
    likeliest_text,
    mass_text,
    number,
    numbers,
    origin_text,
    short,
    start_text,
    state_text,
    states_text,
    time_origin_text,
)
from exactmix.certified.enclosure import enclosure_of
from exactmix.markov.mixing.queries import MixingTime

Rows = Iterator[tuple[str, str]]

_LEADING = ("mixing_time", "spectral_gap", "log_likelihood", "log_partition")
_FIGURES = {
    "spectral_gap": "spectral gap",
    "rate": "rate",
    "log_likelihood": "mean log-likelihood",
    "log_partition": "ln Z",
}
_NORM_DIGITS = 4
_MOST_SPELT_OUT = 6
MODEL_NAMES = {
    "rbm": "RBM",
    "softmax-rbm": "softmax RBM",
    "dbm": "DBM",
    "ising": "Ising model",
    "boltzmann": "Boltzmann machine",
    "gaussian-rbm": "Gaussian-Gaussian RBM",
    "nrelu-rbm": "Gaussian-NReLU RBM",
    "chain": "Markov chain",
}
_COUNTED = {
    "size": ("state", "states"),
    "vertices": ("vertex", "vertices"),
    "edges": ("edge", "edges"),
    "K": ("value", "values"),
}
_NORMS = {
    "norm1": "‖W‖₁",
    "norm1_transpose": "‖Wᵀ‖₁",
    "norm2": "‖W‖₂",
    "normF": "‖W‖_F",
    "normmax": "‖W‖_max",
}


def sections(
    record: Record, named: Collection[str] = ()
) -> list[tuple[str, str | None, list[tuple[str, str]]]]:
    """The key, the title and the (label, value) rows of each part that has any.

    What says nothing about this model is folded away, unless its key is `named`.
    """
    model = record["model"]
    parts: list[tuple[str, str | None, Rows]] = [
        ("answers", None, _answers(record)),
        ("modes", "Modes: the sets that the chain sticks in", _modes(record, named)),
        ("cd_bias", "Bias of the CD-k gradient: the largest entry in size", _cd_bias(record)),
        ("details", "Details", _details(record, named)),
    ]
    if isinstance(law := record.get("stationary"), list):
        parts.append(("stationary", "Stationary law", _law(model, law)))
    elif law is not None:
        parts.append(("stationary", "Stationary law of (v, h)", _normal(law)))
    laws = [each for each in record.get("stationary_laws", ()) if isinstance(each, list)]
    for count, each_law in enumerate(laws[:MOST_LISTED], 1):
        among = f" of {len(laws):,}; --json lists them all" if count == MOST_LISTED < len(laws) else ""
        parts.append(
            ("stationary_laws", f"Stationary law of closed class {count}{among}", _law(model, each_law))
        )
    parts += [
        ("law", f"Law of (v, h) at t = {law['t']}{origin_text(record)}", _normal(law))
        for law in record.get("law", ())
    ]
    marginals = "Marginals" if "K" in model else "Probability that each unit is 1"
    parts.append(("marginals", marginals, _marginals(record)))
    parts.append(("moments", "Moments", _moments(record)))
    parts.append(
        ("bounds", "Published bounds, and ours", _bounds(record.get("bounds", ()), "bounds" in named))
    )
    parts.append(("skipped", "Skipped", _skipped(record["skipped"], named)))
    return [(key, title, listed) for key, title, rows in parts if (listed := list(rows))]


def description(record: Record) -> str:
    """The model, and what was done to it."""
    parts = [headline(record["model"])]
    if "beta" in record:
        parts.append(f"at β = {short(record['beta'])}")
    if clamp := record.get("clamp"):
        held = ", ".join(f"{unit}={value}" for unit, value in clamp.items())
        parts.append(f"given {held if len(clamp) <= _MOST_SPELT_OUT else f'{len(clamp)} clamped units'}")
    return ", ".join(parts)


def headline(model: Record) -> str:
    kind = MODEL_NAMES[model["type"]]
    parts = [kind[0].upper() + kind[1:]]
    parts += [f"{model[key]} {names[model[key] != 1]}" for key, names in _COUNTED.items() if key in model]
    if "layers" in model:
        parts.append("layers " + "-".join(map(str, model["layers"])))
    if "n" in model:
        parts.append(f"{model['n']} visible × {model['m']} hidden")
    if "threshold" in model:
        parts.append(f"threshold {short(model['threshold'])}")
    return ", ".join(parts)


def is_telling(bound: Record) -> bool:
    """Whether it applies to the model, and says something of it."""
    return bound["outcome"] != "out-of-scope" and bound["rhs"] is not None and not bound["vacuous"]


def _answers(record: Record) -> Rows:
    if "sampler" in record:
        updates = record["updates_per_step"]
        yield (
            "sampler",
            f"{record['sampler']}, {updates} unit update{'' if updates == '1' else 's'} in a step",
        )
    is_from_start = bool(time_origin_text(record))
    if time := record.get("mixing_time"):
        yield f"τ({eps_text(time['eps'])}){time_origin_text(record)}", _time(time)
        if time["start"] is not None and not is_from_start:
            label = "worst start" if time["lo"] == time["hi"] else "slow start"
            yield f"  {label}", start_text(time["start"])
    elif "mixing_time" in record["skipped"]:
        yield "τ", "not given: see Skipped"
    if (own := record.get("mixing_time_from_start")) and not (is_from_start and time):
        yield f"τ({eps_text(own['eps'])}){origin_text(record)}", _time(own)
    for key, label in _FIGURES.items():
        if key in record:
            yield label, number(record[key])
    if times := record.get("timescales"):
        yield "timescales", ";  ".join(brief(enclosure_of(each)) for each in times)
    if hitting := record.get("hitting"):
        targets = [start_text(state) for state in hitting["targets"]]
        more = f"; … ({len(targets)} in all)" if len(targets) > _MOST_SPELT_OUT else ""
        yield (
            "hitting",
            f"{{{'; '.join(targets[:_MOST_SPELT_OUT])}{more}}} from {start_text(record['start'])}",
        )
        yield "  probability", number(hitting["probability"])
        yield "  mean steps", "infinite" if hitting["time"] is None else number(hitting["time"])


def _time(time: Record) -> str:
    shown = str(MixingTime(time["lo"], time["hi"]))
    return shown if time["lo"] == time["hi"] else f"{shown} (a bracket)"


def _modes(record: Record, named: Collection[str]) -> Rows:
    modes = record.get("modes", ())
    if not are_sticky(modes) and "modes" not in named:
        return
    for rank, mode in enumerate(modes, 1):
        mass, escape = mass_text(modes, rank - 1), brief(enclosure_of(mode["escape"]))
        others = f" and {mode['size'] - 1:,} more" if mode["size"] > 1 else ""
        yield str(rank), f"mass {mass}, escape {escape}"
        yield "", likeliest_text(record["model"], mode) + others


def _cd_bias(record: Record) -> Rows:
    for bias in record.get("cd_bias", ()):
        yield (
            f"CD-{short(bias['k'])}",
            ",  ".join(f"{name} {brief(largest_size(bias[name]))}" for name in "Wab"),
        )


def _details(record: Record, named: Collection[str]) -> Rows:
    model = record["model"]
    if structure := record.get("structure"):
        classes = list(zip(structure["closed_classes"], structure["periods"], strict=True))
        for members, period in classes[:MOST_LISTED]:
            yield "closed class", f"{states_text(model, members)}, period {period}"
        if len(classes) > MOST_LISTED:
            yield "…", f"{len(classes):,} closed classes; --json lists them all"
        if structure["transient"]:
            yield "transient", states_text(model, structure["transient"])
    origin = origin_text(record)
    for distance in record.get("distance", ()):
        if "distance" in named or "start" in record or _says_something(distance):
            yield f"d({short(distance['t'])}){origin}", number(distance)
    if cut := record.get("conductance"):
        yield "conductance Φ*", number(cut)
        if cut.get("set"):
            yield "  set", states_text(model, cut["set"])
    for side, constant in record.get("contraction", {}).items():
        yield f"contraction, {side}", number(constant)
    for key, norm in record.get("norms", {}).items():
        yield _NORMS[key], brief(enclosure_of(norm), _NORM_DIGITS)


def _says_something(distance: Record) -> bool:
    return Fraction(distance["hi"]) < 1 or not distance.get("bracket")


def _law(model: Record, law: Sequence[Record]) -> Rows:
    """A long one is cut down to its support, and then to its likeliest states."""
    support = order = [k for k, mass in enumerate(law) if len(law) <= MOST_LISTED or mass["hi"] != "0"]
    if len(support) > MOST_LISTED:
        order = sorted(support, key=lambda state: -float(Fraction(law[state]["hi"])))[: MOST_LISTED // 2]
    for state in order:
        yield state_text(model, state), number(law[state])
    if len(order) < len(support):
        yield "…", f"the likeliest of {len(law):,} states; --json lists them all"


def _normal(law: Record) -> Rows:
    yield "mean", numbers(law["mean"])
    yield "variances", numbers([row[k] for k, row in enumerate(law["covariance"])])


def _marginals(record: Record) -> Rows:
    marginals = dict(record.get("marginals", {}))
    marginals |= {f"layer {k}": layer for k, layer in enumerate(marginals.pop("layers", ()), 1)}
    for name, units in marginals.items():
        if units and isinstance(units[0], list):
            yield from ((f"{name} {k}", numbers(unit)) for k, unit in enumerate(units[:MOST_LISTED]))
        else:
            yield name, numbers(units)


def _moments(record: Record) -> Rows:
    def lines(label: str, array: Sequence[Record] | Sequence[Sequence[Record]]) -> Rows:
        if all(isinstance(entry, Mapping) for entry in array):
            yield label, numbers([entry for entry in array if isinstance(entry, Mapping)])
            return
        for k, row in enumerate(array[: MOST_LISTED // 2]):
            assert isinstance(row, list)
            yield from lines(f"{label}[{k}]", row)
        if len(array) > MOST_LISTED // 2:
            yield "…", f"{len(array):,} rows; --json lists them all"

    for name, array in record.get("moments", {}).items():
        yield from lines(f"E {name}", array)


def _bounds(bounds: Sequence[Record], unfolded: bool) -> Rows:
    """Both sides of each bound that tells something. The others are counted, or named by their reason."""
    silent: dict[str, list[str]] = {}
    for bound in bounds:
        if not is_telling(bound):
            why = "hypotheses not met" if bound["outcome"] == "out-of-scope" else "out of reach"
            silent.setdefault("vacuous" if bound["vacuous"] else why, []).append(bound["claim"])
        elif bound["lhs"] is None:
            yield bound["claim"], f"applies: {bound['quantity']} {bound['relation']} {_side(bound, 'rhs')}"
        else:
            sides = f"{_side(bound, 'lhs')} {bound['relation']} {_side(bound, 'rhs')}"
            when = f", at t = {bound['parameters']['t']}" if "t" in bound["parameters"] else ""
            standing = " here, and not proved in general" * (
                bound["standing"] == "unproved" and bound["outcome"] == "holds"
            )
            yield bound["claim"], f"{bound['outcome']}{standing}: {bound['quantity']} = {sides}{when}"
    if unfolded:
        yield from ((why, ", ".join(claims)) for why, claims in silent.items())
    elif count := sum(map(len, silent.values())):
        label = f"all {count}" if count == len(bounds) else f"{count} more"
        yield label, "vacuous or out of scope here; --only bounds names them"


def _side(bound: Record, side: str) -> str:
    """Few digits, unless the two sides would then look alike."""
    values = {key: enclosure_of(bound[key]) for key in ("lhs", "rhs") if bound[key] is not None}
    shown = {key: brief(value, _NORM_DIGITS) for key, value in values.items()}
    return shown[side] if len(set(shown.values())) == len(shown) else str(values[side])


def _skipped(skipped: Mapping[str, str], named: Collection[str]) -> Rows:
    reasons = {
        key: "too many states, whatever the limits"
        if "beyond any machine" in why and key not in (*named, *_LEADING)
        else why
        for key, why in skipped.items()
    }
    for why in dict.fromkeys(reasons.values()):
        yield ", ".join(key.replace("_", "-") for key in reasons if reasons[key] == why), why
