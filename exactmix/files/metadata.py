"""What a source says about its own numbers, in the names of its columns, its comments and its settings.

Anything of this kind that could change the model is either understood or a reason to refuse the source. It is
never passed over.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import combinations, pairwise

from exactmix.errors import InputError, quoted
from exactmix.files.options import EnergyForm

_MOST_COLUMNS = 100
_RENAME = "Name the columns from, to and probability (or count), in the order in which they stand"
_DELETE = "If that does not apply to these numbers, delete the line"

_PLAIN_SOURCES = {"from", "source", "src", "origin", "orig"}
_PLAIN_TARGETS = {"to", "target", "dst", "dest", "destination", "tgt"}
_SOURCES = _PLAIN_SOURCES | {"start", "previous", "prev", "prior", "before", "old", "yesterday", "sender"}
_TARGETS = _PLAIN_TARGETS | {"end", "next", "after", "new", "tomorrow", "receiver", "successor"}
# `current` is the source beside `next`, and the target beside `previous`.
_PRESENT = {"current", "curr", "cur", "present", "now", "today"}
# These names give the direction only when both appear.
_PAIRS = (("i", "j"), ("u", "v"), ("a", "b"), ("x", "y"), ("row", "col"), ("row", "column"), ("s", "s'"))
PROBABILITY_NAMES = {"p", "prob", "probability", "count", "counts", "n", "freq", "frequency"}
_OTHER_QUANTITIES = {
    "rate",
    "rates",
    "intensity",
    "log",
    "logprob",
    "logp",
    "logit",
    "cost",
    "distance",
    "energy",
}
_VALUES = PROBABILITY_NAMES | _OTHER_QUANTITIES | {"weight", "w", "value", "coupling", "bias", "q"}

_VARTYPE = re.compile(r"^[^\S\n]*#.{0,200}?vartype[^\S\n]*[:=][^\S\n]*(\w+)", re.IGNORECASE | re.MULTILINE)
QBSOLV = re.compile(r'^[^\S\n]*"?p[ \t,;"]+qubo\b(.*)', re.IGNORECASE | re.MULTILINE)
_NOT_A_CHAIN = re.compile(
    r"\b(ctmc|mdp|continuous.time|transition rates|rate matrix|undirected|qubo|vartype)\b|^% sym\b", re.I
)
_NOT_SPINS = re.compile(r"\b(qubo|(binary|0/1|boolean) (variables|units))\b|\{0, ?1\}", re.IGNORECASE)
_NOT_BINARY = re.compile(r"±1|\+/-1|\{[-−]1, ?\+?1\}|\bspin variables\b", re.IGNORECASE)
_NOT_AN_ENERGY = re.compile(
    r"\b(dtmc|ctmc)\b|\b(offset|constant|beta|temperature) ?[=:]? ?[-+]?[.0-9]"
    r"|\b(H|E|energy)(\(\w\))? ?= ?[-−] ?[^0-9. ]",
    re.IGNORECASE,
)

TEMPERATURE = re.compile(r"T|(?i:temp|temperature|beta|inv(erse)?_?temp(erature)?)")
DEVIATION = re.compile(r"(?i)(.*_)?(log_?)?(sigmas?2?|std|stddev|stdev|var|variances?|precision)(_.*)?")
_KIND_OF_UNITS = re.compile(r"(?i)units|vartype|(v|h|vis|hid|visible|hidden)(_units?|_layer)?_type|unit_type")
_FLAG = re.compile(r"(?i)(is_|use_)?(gauss(ian)?|spins?|ising|pm1|cent(e)?red)(_.*)?")
_GAUSSIAN_FLAG = re.compile(r"(?i)(is_|use_)?gauss(ian)?(_(v|vis|visible|units))?")
_GAUSSIAN_KIND = re.compile(r"(?i)gauss(ian)?([-_ ]?(bernoulli|binary))?([-_ ]?rbm)?|gb?rbm")
_OF_HIDDEN_UNITS = {"h", "hid", "hidden"}
OTHER_UNITS = re.compile(
    "(?i:gauss|[rs]elu|rectif|sigmoid|spike|poisson|softmax)|Conv(?!e)|Continuous|^GB?RBM"
)


def changes_the_model(name: str, value: object) -> bool:
    """Whether a setting that is kept beside the arrays says that they are not those of a plain 0/1 model."""
    if value is None or callable(value):
        return False
    shown = str(value).lower() if isinstance(value, str | int | float) else None
    if TEMPERATURE.fullmatch(name):
        return shown not in ("1", "1.0")
    if _KIND_OF_UNITS.fullmatch(name):
        return shown not in ("binary", "bin", "bernoulli", "01", "0/1")
    if _FLAG.fullmatch(name) or name in ("offset", "dropout"):
        return shown not in ("0", "0.0", "false")
    return DEVIATION.fullmatch(name) is not None and (shown is None or "sigma" in name)


def says_gaussian(name: str, value: object) -> bool:
    """Whether a setting says that the visible units are Gaussian, and nothing else about the model."""
    if not isinstance(value, str | int) or _OF_HIDDEN_UNITS.intersection(words(name)):
        return False
    if _GAUSSIAN_FLAG.fullmatch(name):
        return str(value).lower() in ("1", "true")
    is_kind = _KIND_OF_UNITS.fullmatch(name) or names_other_units(name, str(value))
    return bool(is_kind and _GAUSSIAN_KIND.fullmatch(str(value)))


def may_change_the_model(name: str) -> bool:
    """Whether some value of a setting of this name would."""
    return changes_the_model(name, []) or names_other_units(name, "gaussian")


def names_other_units(name: str, value: str) -> bool:
    """Whether a setting such as `model_class` names a kind of RBM that is not binary."""
    is_kind = {"type", "class", "model", "architecture", "kind"}.intersection(words(name))
    return bool(is_kind and OTHER_UNITS.search(value))


def words(name: str) -> list[str]:
    """The words of a name such as `FromNodeId` or `next_state`, in lower case."""
    return re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())


def role(name: str) -> str | None:
    """What a column of this name holds: the `source` of a move, its `target`, its `value`, or None."""
    found = set(words(re.sub("(?i)^(from|to)(?=state|node)|(?<=^state)(?=from|to)", r"\1 ", name)))
    if found & (_VALUES - {"n", "p", "q", "w"}) or name.strip().lower() in _VALUES:
        return "value"
    for sources, targets in ((_PLAIN_SOURCES, _PLAIN_TARGETS), (_SOURCES, _TARGETS)):
        if bool(found & sources) != bool(found & targets):
            return "source" if found & sources else "target"
    return None


def edge_columns(names: Sequence[str], *, may_be_a_title: bool = False) -> tuple[int, int, int] | None:
    """Which of three columns hold the source, the target and the value, if their names say so.

    Two known names settle the third. Words that `may_be_a_title`, such as `next state counts`, change the
    usual order only if they name both the source and the target.
    """
    if len(names) != 3 or len(set(names)) != 3:
        return None
    roles = list(map(role, names))
    present = [k for k, name in enumerate(names) if not roles[k] and _PRESENT.intersection(words(name))]
    if len(present) == 1 and ("source" in roles) != ("target" in roles):
        roles[present[0]] = "target" if "source" in roles else "source"
    known = [each for each in roles if each]
    if len(set(known)) == len(known) >= 2:
        source, target, value = (
            roles.index(each if each in known else None) for each in ("source", "target", "value")
        )
        is_sure = not may_be_a_title or {"source", "target"} <= set(known) or (source, target) == (0, 1)
        return (source, target, value) if is_sure else None
    pairs = [
        (first, second, 3 - first - second)
        for first in range(3)
        for second in range(3)
        if _is_pair(names[first], names[second]) and roles[first] is roles[second] is None
    ]
    return pairs[0] if len(pairs) == 1 else None


def among_extra_columns(names: Sequence[str], chosen: str | None) -> tuple[int, int, int]:
    """As `edge_columns`, for more than three. The numbers are `chosen`, or else any probabilities."""
    lowered = [name.strip().lower() for name in names]
    preferences = (
        [k for k, name in enumerate(lowered) if name in ("p", "prob", "probability")],
        [k for k, name in enumerate(names) if {"prob", "probability"} & set(words(name))],
        [k for k, name in enumerate(names) if role(name) == "value" or name == "J"],
    )
    values = (
        next(filter(None, preferences), [])
        if chosen is None
        else [k for k, name in enumerate(names) if name == chosen]
    )
    shown = f"the header {quoted(' '.join(names), 80)} has {len(names)} columns"
    if len(values) != 1:
        raise InputError(f"{shown}. Say which one has the numbers, with --keys P=NAME")
    ends = []
    for pair in combinations((k for k in range(min(len(names), _MOST_COLUMNS)) if k != values[0]), 2):
        if (order := edge_columns([names[pair[0]], names[pair[1]], "value"])) and order[2] == 2:
            ends.append((pair[order[0]], pair[order[1]]))
    ends = [pair for pair in ends if all(role(names[k]) for k in pair)] or ends
    if len(ends) != 1:
        raise InputError(
            f"{shown}, and does not say which two are the ends of an edge. Name them from and to"
        )
    return *ends[0], values[0]


def _is_pair(first: str, second: str) -> bool:
    """Whether the names are a pair such as `i` and `j`, `node_a` and `node_b`, or `state1` and `state2`.

    `i` and `J` are no pair, since J is then a coupling.
    """
    if (first, second) in (*_PAIRS, ("I", "J")):
        return True
    return any(
        first.lower().endswith(one) and first.lower().removesuffix(one) + other == second.lower()
        for one, other in (*_PAIRS[:4], ("1", "2"), ("0", "1"))
        if len(first) > 1
    )


def names_both_ends(names: Iterable[str]) -> bool:
    """Whether these are plainly the columns of a list of edges, and not states."""
    found = [set(words(name)) for name in names]
    return all(sum(bool(each & side) for each in found) == 1 for side in (_PLAIN_SOURCES, _PLAIN_TARGETS))


def why_no_chain(value: str, remarks: Iterable[tuple[int, str]] = ()) -> str | None:
    """Why a list of edges cannot be a chain's moves, or None if it can.

    `value` is the name of its column of numbers, and `remarks` are its comments with their line numbers.
    """
    if _OTHER_QUANTITIES.intersection(words(value)):
        return (
            f"its numbers are named {quoted(value)}, but a chain needs the probabilities of one step, or "
            "counts of moves. If that is what they are, name them probability or count"
        )
    for line, remark in remarks:
        if found := _NOT_A_CHAIN.search(remark):
            return (
                f"line {line} says {quoted(found[0])}, but a chain needs each move in its own direction, "
                f"with the probability of one step. {_DELETE}"
            )
        if _may_reorder_columns(words(remark)):
            return f"line {line} may name the columns in an unusual order. {_RENAME}, or delete the line"
    return None


def _may_reorder_columns(said: list[str]) -> bool:
    """Whether a short line that is not plainly a header could put the target or the number first."""
    ends = [role(word) for word in said if word in _PLAIN_SOURCES | _PLAIN_TARGETS]
    if ends == ["target", "source"] and len(said) <= 7:
        return True
    roles = [role(word) for word in said if word not in ("state", "node", "id")]
    return len(roles) > 1 and None not in roles and roles[0] != "source"


def why_no_energy(value: str, remarks: Iterable[tuple[int, str]], form: EnergyForm) -> str | None:
    """As `why_no_chain`, for the terms of an energy of ±1 spins, or of 0/1 variables."""
    is_qubo = form == "qubo"
    if not is_qubo and value.lower() in ("q", "qij", "q_ij"):
        return f"its numbers are named {quoted(value)}, as in a QUBO. Give --format qubo, or name them J"
    reads = "0/1 variables with the energy +ΣQ·xᵢxⱼ" if is_qubo else "±1 spins with the energy +ΣJ·sᵢsⱼ"
    for line, remark in remarks:
        if found := (_NOT_BINARY if is_qubo else _NOT_SPINS).search(remark) or _NOT_AN_ENERGY.search(remark):
            return (
                f"line {line} says {quoted(found[0])}, but --format {form} reads {reads}, no constant and a "
                f"temperature of 1. {_DELETE}. Otherwise write the model "
                'as the JSON type "ising" (±1) or "boltzmann" (0/1), whose numbers are those of −energy'
            )
    return None


def declared_energy(text: str) -> EnergyForm | None:
    """The --format that a header of dimod or of qbsolv stands for, if `text` has one."""
    kinds = {kind.upper() for kind in _VARTYPE.findall(text)} if "#" in text else set()
    kinds |= {"BINARY"} if QBSOLV.search(text, 0, 2**16) else set()
    if len(kinds) > 1 or kinds - {"SPIN", "BINARY"}:
        raise InputError(f"its header must say SPIN or BINARY alone, but says {quoted(sorted(kinds))}")
    return None if not kinds else "ising-energy" if "SPIN" in kinds else "qubo"


def sources_are_columns(rows: Sequence[str] | None, columns: Sequence[str] | None) -> bool | None:
    """Whether labels such as `from A` and `to A` put the source of a move in the columns, if they say."""

    def all_begin(labels: Sequence[str] | None, word: str) -> bool:
        return bool(labels) and all(re.match(rf"(?i){word}[\s_:.]+.", label) for label in labels or ())

    by_columns = all_begin(columns, "from") or all_begin(rows, "to")
    by_rows = all_begin(rows, "from") or all_begin(columns, "to")
    return by_columns if by_columns != by_rows else None


def corner_puts_targets_first(corner: str) -> bool:
    r"""Whether a table's corner, such as `to\from` or `next`, suggests that its rows are the targets."""
    of_rows, *of_columns = map(role, re.split(r"[\\/|]", corner))
    return of_rows == "target" or (of_rows is None and of_columns == ["source"])


def check_weight_labels(visible: Sequence[str] | None, hidden: Sequence[str] | None) -> None:
    """Refuse a table of weights whose labels name biases, or name the units of the other layer."""
    for labels, other in ((visible, "h|hid|hidden"), (hidden, "vis|visible|pixel")):
        for label in labels or ():
            if {"bias", "biases", "intercept", "const"}.intersection(words(label)):
                raise InputError(
                    f"{quoted(label)} looks like biases, which a table of weights cannot hold. "
                    'Write the model as {"type": "rbm", "W": ..., "a": ..., "b": ...}'
                )
        if labels and all(re.fullmatch(f"(?i)({other})[ _.]?[0-9]+", label) for label in labels):
            raise InputError(
                f"--layout puts {quoted(labels[0])} in the {'visible' if labels is visible else 'hidden'} "
                "layer, but its name says otherwise. Give the other layout, or rename the units"
            )


def check_data_labels(columns: Sequence[str] | None) -> None:
    """Refuse the header of a table of examples unless its columns can be the units, in their order."""
    for name in columns or ():
        if name.lower() in ("count", "counts", "freq", "frequency", "weight", "label", "class", "target"):
            raise InputError(
                f"the column {quoted(name)} looks like no unit of the model. Give one row for each example "
                "and one column for each unit; if it is a unit, rename it"
            )
    parts = [found for name in columns or () if (found := re.fullmatch(r"(\D*)([0-9]{1,9})", name))]
    if columns and len(parts) == len(columns) and len({found[1] for found in parts}) == 1:
        for before, after in pairwise(parts):
            if int(after[2]) < int(before[2]):
                raise InputError(
                    f"the column {quoted(before[0])} comes before {quoted(after[0])}, but columns are "
                    "matched to units by position. Put them in the order of the model's units, and number "
                    "them in that order"
                )
