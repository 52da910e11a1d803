"""An RBM or a DBM from the named arrays of other tools, such as scikit-learn's `components_`.

Each array gets a role from its name or from `--keys`. The orientation of the weights comes from `--layout`,
else from the lengths of the biases, else from the tool that uses those names.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from exactmix.certified.exact import exp, total
from exactmix.certified.parse import ExactArray, held_array
from exactmix.certified.tables import each
from exactmix.errors import InputError, quoted
from exactmix.files import metadata
from exactmix.files.options import GAUSSIAN_ADVICE, LAYOUT_ADVICE, Layout, Options
from exactmix.files.source import MAX_NUMBERS, check_exact_cost, require_at_most
from exactmix.files.tables.matrix import dense
from exactmix.models.gaussian_bernoulli import GaussianBernoulliRBM
from exactmix.models.rbm import DBM, RBM, SoftmaxRBM

# The names of each role. W2 and c belong to a DBM's third layer, and ov and oh centre the units.
_NAMES = {
    "W": ("W", "w", "components_", "vishid", "weights", "weight", "weight_matrix"),
    "a": ("a", "intercept_visible_", "visbiases", "bv", "v_bias", "v", "visible_bias", "vbias"),
    "b": ("b", "intercept_hidden_", "hidbiases", "hidrecbiases", "bh", "h_bias", "h", "hidden_bias", "hbias"),
    "W2": ("hidpen",),
    "c": ("penbiases",),
    "ov": ("ov",),
    "oh": ("oh",),
    "sigma": ("sigma",),
    "log_var": ("log_var", "logvar"),
}
_SPREADS = {"sigma", "log_var"}
_MEANINGS = {
    "W": "weights",
    "a": "visible bias",
    "b": "hidden bias",
    "W2": "second weights",
    "c": "third layer's bias",
    "ov": "visible offsets",
    "oh": "hidden offsets",
    "sigma": "standard deviations",
    "log_var": "logarithms of the variances",
}
_UNITS_ASSUMED = (
    "the units are taken to be binary, 0/1; for ±1 give --units pm1, and for real v --units gaussian"
)
# Numbers of units that a file may record. They have no part in the energy, but must fit the weights.
_SIZES = {
    "visible": ("n_visible", "num_visible", "num_visibles", "n_vis", "numdims", "n_features_in_"),
    "hidden": ("n_hidden", "num_hidden", "num_hiddens", "n_hid", "n_components"),
}
# Records of training, which have no part in the energy.
_TRAINING_RECORDS = (
    *("epoch", "epochs", "maxepoch", "step", "seed", "lr", "learning_rate", "momentum", "batch_size"),
    *("numhid", "numpen", "numcases", "numbatches", "errsum", "loss", "n_iter"),
    *("h_samples_", "vishidinc", "hidbiasinc", "visbiasinc"),
    *("losses", "best_loss", "train_loss", "val_loss", "global_step", "iteration", "cd_k", "weight_decay"),
    *_SIZES["visible"],
    *_SIZES["hidden"],
)


@dataclass(frozen=True)
class _Convention:
    """One project's names, and the layout that it always uses."""

    source: str
    names: tuple[str, ...]
    layout: Layout


_CONVENTIONS = (
    _Convention("scikit-learn", ("components_",), "hidden-by-visible"),
    _Convention("Hinton's MATLAB code", ("vishid",), "visible-by-hidden"),
    _Convention("PyDeep", ("w", "bv", "bh"), "visible-by-hidden"),
    _Convention("exactmix and learnergy", ("W", "a", "b"), "visible-by-hidden"),
    _Convention("the rbms package", ("weight_matrix", "vbias", "hbias"), "visible-by-hidden"),
)


def without_ignored(arrays: Mapping[str, Any], options: Options, notes: list[str]) -> dict[str, Any]:
    """`arrays`, less those that `--ignore` names and the records of training."""
    left_out = [
        key
        for key in arrays
        if key not in options.keys.values()
        and (_is_training_record(_last_part(key), arrays[key]) or options.ignores(key))
    ]
    if left_out:
        notes.append(f"left out {_listed(left_out)}")
    return {key: value for key, value in arrays.items() if key not in left_out}


def _is_training_record(name: str, value: Any) -> bool:
    """Whether an array only records how the model was trained.

    A single number `k` counts the steps of contrastive divergence, but an array of that name may be anything.
    """
    if name in ("name", "description", "comment") and isinstance(value, str):
        return True
    return _snake_case(name) in _TRAINING_RECORDS or (name == "k" and _scalar(value) is not None)


def _snake_case(name: str) -> str:
    """`numVisible`, as JavaScript and MATLAB would name it, is `num_visible`."""
    return re.sub("(?<=[a-z])[A-Z]", lambda found: f"_{found[0].lower()}", name)


def _scalar(value: Any) -> Any:
    if hasattr(value, "item") and all(side == 1 for side in value.shape):
        value = value.item()
    return value if isinstance(value, int | float) else None


def declared_sizes(arrays: Mapping[str, Any], options: Options) -> list[tuple[str, str, Any]]:
    """Each key that records the size of a layer, with that layer and the size."""
    return [
        (key, layer, size)
        for key, value in arrays.items()
        for layer, names in _SIZES.items()
        if _snake_case(_last_part(key)) in names
        and not options.ignores(key)
        and (size := _scalar(value)) is not None
    ]


def names_a_bias(name: str) -> bool:
    """Whether an attribute of this name is a bias. `v` and `h` are not: they often hold a chain's state."""
    return name not in ("v", "h") and any(name in _NAMES[role] for role in ("a", "b", "ov", "oh"))


def names_weights(key: str) -> bool:
    return _last_part(key) in _NAMES["W"]


def to_model(
    arrays: Mapping[str, Any], options: Options, notes: list[str], sizes: list[tuple[str, str, Any]]
) -> RBM | SoftmaxRBM | DBM | GaussianBernoulliRBM:
    """The model whose parameters are all of `arrays`. `sizes` are from `declared_sizes`."""
    options.allow_only("layout", "keys", "ignore", "units", reading="the named parameters of a model")
    keys = _roles(arrays, options)
    found = {role: _numbers(arrays[key], key) for role, key in keys.items()}
    require_at_most(sum(array.size for array in found.values()), MAX_NUMBERS, "numbers")
    check_exact_cost(found.values(), may_hold=True)
    if found["W"].ndim == 3:
        return _softmax_rbm(found, keys, options, notes)
    for role, array in found.items():
        if role not in ("W", "W2"):
            found[role] = _vector(array, keys[role])
        elif array.ndim != 2:
            raise InputError(f"{quoted(keys[role])} has the shape {array.shape}, and is not a matrix")
    layout, reason = _layout(found, keys, options)
    exact = {role: held_array(array, _shown(keys[role]), array.ndim) for role, array in found.items()}
    for role in exact.keys() & {"W", "W2"}:
        exact[role] = exact[role] if layout == "visible-by-hidden" else exact[role].T
    n, m = exact["W"].shape
    top = exact["W2"].shape[1] if "W2" in exact else 0
    exact |= {role: np.repeat(exact[role], n) for role in exact.keys() & _SPREADS if len(exact[role]) == 1}
    for role, size in {"a": n, "ov": n, "sigma": n, "log_var": n, "b": m, "oh": m, "W2": m, "c": top}.items():
        if role in exact and len(exact[role]) != size:
            raise InputError(
                f"{quoted(keys[role])}, the {_MEANINGS[role]}, has length {len(exact[role])}, "
                f"but the weights, read as {layout}, need {size}"
            )
    for key, layer, size in sizes:
        # Sizes that fit neither way round are of another layer, as in a stack of RBMs.
        if n != m and size == (m if layer == "visible" else n):
            raise InputError(
                f"{quoted(key)} is {size:g}, but the weights, read as {layout}, have {n} visible and {m} "
                f"hidden units. Say which is which with --layout and --keys, or give --ignore {_shown(key)}"
            )
    kind = f"a DBM with layers of {n}, {m} and {top}" if top else f"an RBM with {n} visible and {m} hidden"
    notes.append(f"read as {kind} units: {_roles_text(keys)}")
    notes.append(f"the weights are {layout}, {reason}")
    biases = ("a", "b", "c") if top else ("a", "b")
    if missing := [_MEANINGS[role] for role in biases if role not in exact]:
        notes.append(f"not given, and so taken to be 0: {', '.join(missing)}")
    return _build(exact, options, notes)


def _build(
    exact: dict[str, ExactArray], options: Options, notes: list[str]
) -> RBM | DBM | GaussianBernoulliRBM:
    """The model with these parameters, by role, once they are known to fit."""
    if options.is_gaussian:
        return _gaussian_bernoulli(exact, options, notes)
    if "W2" in exact:
        if exact.keys() & {"ov", "oh"}:
            raise InputError("a DBM with offsets is not read. Fold them into its biases")
        deep = DBM([exact["W"], exact["W2"]], [exact.get(role) for role in "abc"])
        if options.units != "pm1":
            if options.units is None:
                notes.append(_UNITS_ASSUMED)
            return deep
        notes.append("the DBM was unrolled to an RBM, which can carry the constant from its ±1 units")
        return in_units(deep.unroll(), options, notes)
    rbm = RBM(exact["W"], exact.get("a"), exact.get("b"))
    if any(exact[role].any() for role in exact.keys() & {"ov", "oh"}):
        notes.append("the offsets were folded into the biases and a constant")
        rbm = _substituted(rbm, 1, exact.get("ov", Fraction(0)), exact.get("oh", Fraction(0)))
    return in_units(rbm, options, notes)


def _gaussian_bernoulli(
    exact: dict[str, ExactArray], options: Options, notes: list[str]
) -> GaussianBernoulliRBM:
    if "W2" in exact or any(exact[role].any() for role in exact.keys() & {"c", "ov", "oh"}):
        raise InputError(f"--units {options.units} reads an RBM of two layers, whose units have no offsets")
    if exact.keys() >= _SPREADS:
        raise InputError("both sigma and log_var give the spread. Leave one out with --ignore NAME")
    sigma = each(lambda log: exp(log / 2), exact["log_var"]) if "log_var" in exact else exact.get("sigma")
    model = GaussianBernoulliRBM(exact["W"], exact.get("a"), exact.get("b"), sigma)
    notes.append("the visible units are Gaussian, and the hidden ones 0/1")
    if sigma is None:
        notes.append("no standard deviation is given, so each is taken to be 1")
    elif options.units == "gaussian-scaled":
        notes.append("each row of the weights was multiplied by its σ, so that v given h has the mean a + Wh")
        return model.replace(W=model.W * model.sigma[:, None])
    return model


def in_units(rbm: RBM, options: Options, notes: list[str]) -> RBM | GaussianBernoulliRBM:
    """The model of `rbm`'s parameters, for the units that `options` names. ±1 units are rewritten as 0/1."""
    if options.is_gaussian:
        return _gaussian_bernoulli({"W": rbm.weight_matrix, "a": rbm.a, "b": rbm.b}, options, notes)
    if options.units == "pm1":
        notes.append("the units are ±1, and were rewritten as 0/1 (0 for −1) with the same Z")
        return _substituted(rbm, 2, Fraction(1), Fraction(1))
    if options.units is None:
        notes.append(_UNITS_ASSUMED)
    return rbm


def _substituted(rbm: RBM, scale: int, ov: ExactArray | Fraction, oh: ExactArray | Fraction) -> RBM:
    """Put scale·v − ov for v and scale·h − oh for h in the log weight, and collect terms."""
    ov, oh = np.full(rbm.n, ov, dtype=object), np.full(rbm.m, oh, dtype=object)
    a, b = rbm.a - rbm.W @ oh, rbm.b - ov @ rbm.W
    constant = rbm.offset - total(a * ov) - total(rbm.b * oh)
    return RBM(scale**2 * rbm.W, scale * a, scale * b, offset=constant)


def _roles(arrays: Mapping[str, Any], options: Options) -> dict[str, str]:
    """The key that plays each role. Every array needs one."""
    keys = dict(options.keys)
    for role, key in keys.items():
        if role not in _NAMES:
            raise InputError(f"--keys has no role {quoted(role)}. The roles are {', '.join(_NAMES)}")
        if key not in arrays:
            raise InputError(f"--keys names {quoted(key)}, but the arrays are {_listed(list(arrays))}")
    if len(set(keys.values())) < len(keys):
        raise InputError("--keys gives one array two roles")
    for role, names in _NAMES.items():
        candidates = [key for key in arrays if _last_part(key) in names and key not in keys.values()]
        if candidates and role not in keys:
            if len(candidates) > 1:
                raise InputError(
                    f"each of {_listed(candidates)} could be the {_MEANINGS[role]}. "
                    f"Choose with --keys {role}=NAME, and leave out the others with --ignore NAME"
                )
            keys[role] = candidates[0]
    if "W" not in keys:
        raise InputError(
            f"found no weights among the arrays ({_listed(list(arrays))}). Name them with "
            "--keys W=NAME,a=NAME,b=NAME, or name a transition matrix with --keys P=NAME"
        )
    unknown = [key for key in arrays if key not in keys.values()]
    if labels := [key for key in unknown if _last_part(key) in ("labpen", "labbiases", "labtop")]:
        raise InputError(
            f"the model has label units ({_listed(labels)}), which are part of its energy and are not read. "
            "For the different model without them, give --ignore 'lab*'"
        )
    _check_gaussian_units(arrays, keys, options)
    unknown = [key for key in unknown if not (options.is_gaussian and _says_gaussian(key, arrays[key]))]
    if temperatures := [key for key in unknown if metadata.TEMPERATURE.fullmatch(_setting_name(key))]:
        raise InputError(
            f"{_listed(temperatures)} may change the energy. If it is a temperature T, leave it out with "
            "--ignore NAME and then apply it: --beta 1/T, or model.tempered(1/T). If it is a bias, name it "
            "with --keys"
        )
    if unknown:
        rest = "the same" if options.is_gaussian else "a binary RBM"
        raise InputError(
            f"{_listed(unknown)} may change the energy, and so cannot just be dropped. Give each a role "
            "with --keys (a=NAME is the visible bias, b=NAME the hidden) or, only if the model is "
            f"{rest} without it, leave it out with --ignore NAME"
        )
    return {role: keys[role] for role in _NAMES if role in keys}


def _check_gaussian_units(arrays: Mapping[str, Any], keys: dict[str, str], options: Options) -> None:
    """Refuse any sign of Gaussian units, unless `--units` says so too and the spread has its role."""
    unknown = [key for key in arrays if key not in keys.values()]
    spreads = [key for key in unknown if metadata.DEVIATION.fullmatch(_setting_name(key))]
    if not options.is_gaussian:
        signs = [key for role, key in keys.items() if role in _SPREADS] + spreads
        if signs := signs + [key for key in unknown if _says_gaussian(key, arrays[key])]:
            raise InputError(
                f"{_listed(signs)} may change the energy, and suggests Gaussian units. {GAUSSIAN_ADVICE}. "
                'If both layers are Gaussian, write the JSON type "gaussian-rbm"'
            )
    elif spreads:
        raise InputError(
            f"{_listed(spreads)} looks like a spread, but of which kind? Name the visible units' standard "
            "deviations with --keys sigma=NAME, or the logarithms of their variances with --keys "
            "log_var=NAME. Convert any other kind, unless it has no part in the energy (--ignore NAME)"
        )


def _says_gaussian(key: str, value: Any) -> bool:
    """Whether a setting such as `visible_type` says that the visible units are Gaussian, and no more."""
    is_single = isinstance(value, np.ndarray) and value.size == 1
    return metadata.says_gaussian(_setting_name(key), value.item() if is_single else value)


def _layout(found: dict[str, Any], keys: dict[str, str], options: Options) -> tuple[Layout, str]:
    """Which way round the weights are, and a clause that says how we know."""
    if options.layout:
        return "hidden-by-visible" if options.has_hidden_rows() else "visible-by-hidden", "as --layout says"
    rows, columns = found["W"].shape
    lengths = {role: len(found[role]) for role in "ab" if role in found}
    fitting: list[Layout] = []
    if lengths.items() <= {("a", rows), ("b", columns)}:
        fitting.append("visible-by-hidden")
    if lengths.items() <= {("a", columns), ("b", rows)}:
        fitting.append("hidden-by-visible")
    if not fitting:
        sizes = " and ".join(f"{quoted(keys[role])} has length {size}" for role, size in lengths.items())
        raise InputError(f"{sizes}, which does not fit {quoted(keys['W'])}, a {rows} by {columns} matrix")
    # Some authors call the hidden bias a, or the visible one b. So a and b are trusted only if W is n × m.
    letters = {
        role: keys[role] for role in lengths if _last_part(keys[role]) == role and role not in options.keys
    }
    if fitting == ["hidden-by-visible"] and len(letters) == len(lengths):
        swapped = ",".join(f"{'b' if role == 'a' else 'a'}={_shown(key)}" for role, key in letters.items())
        raise InputError(
            f"the names and the shapes disagree: {quoted(keys['W'])} is {rows} by {columns}, but a is "
            f"usually the bias of its rows and b of its columns. Give --keys {swapped} if there are {rows} "
            f"visible units, or --layout hidden-by-visible if there are {columns}"
        )
    if len(fitting) == 1 or rows == columns == 1:
        return fitting[0], "as the lengths of the biases show"
    roles = tuple(_last_part(keys.get(role, "")) for role in "Wab")
    for convention in _CONVENTIONS:
        if roles[: len(convention.names)] == convention.names:
            return convention.layout, f"as these names are those of {convention.source}"
    why = "is square" if rows == columns else "comes without biases"
    advice = f"Give {LAYOUT_ADVICE}"
    if rows == columns and (found["W"] == found["W"].T).all():
        advice += '. If it couples the units of one layer, write the JSON type "ising" or "boltzmann"'
    raise InputError(
        f"{quoted(keys['W'])} {why}, and tools that use these names store it both ways. {advice}"
    )


def _softmax_rbm(
    found: dict[str, Any], keys: dict[str, str], options: Options, notes: list[str]
) -> SoftmaxRBM:
    """A softmax RBM, whose weights are n × K × m or K × n × m.

    Tools use the same names for both orders, and the biases fit both, so `--layout` must say which.
    """
    options.allow_only("layout", "keys", "ignore", reading="a Potts model")
    shape = found["W"].shape
    if "value" not in (options.layout or ""):
        raise InputError(
            f"{quoted(keys['W'])} has three axes, and nothing says in which order. For a softmax RBM, give "
            f"--layout visible-by-value-by-hidden if it has {shape[0]} units of {shape[1]} values, as in the "
            f"rbms package, or --layout value-by-visible-by-hidden if it has {shape[1]} units of {shape[0]}"
        )
    if others := [keys[role] for role in found if role not in ("W", "a", "b")]:
        raise InputError(f"a softmax RBM has only weights and two biases, and no place for {_listed(others)}")
    if "a" in found and found["a"].shape != shape[:2]:
        raise InputError(
            f"{quoted(keys['a'])} has the shape {found['a'].shape}, but the weights need {shape[:2]}"
        )
    W, a = held_array(found["W"], _shown(keys["W"]), 3), found.get("a")
    if options.layout == "visible-by-value-by-hidden":
        W, a = W.transpose(1, 0, 2), None if a is None else a.T
    K, n, m = W.shape
    notes.append(
        f"read as a softmax RBM, {n} visible units of {K} values and {m} hidden: {_roles_text(keys)}"
    )
    return SoftmaxRBM(W, a, _vector(found["b"], keys["b"]) if "b" in found else None)


def _numbers(value: Any, key: str) -> Any:
    if value is None:
        raise InputError(f"{quoted(key)} is not an array of numbers")
    return dense(value, _shown(key))


def _vector(array: Any, key: str) -> Any:
    """A bias, which some tools keep as a row or a column."""
    if array.size != max(array.shape, default=1):
        raise InputError(f"{quoted(key)} has the shape {array.shape}, and is not a vector")
    return array.ravel()


def _last_part(key: str) -> str:
    """A key without the modules or structs around it."""
    return key.rpartition(".")[2]


def _setting_name(key: str) -> str:
    return _last_part(key).removeprefix("metadata:")


def _shown(key: str) -> str:
    return key if key.isidentifier() and len(key) < 40 else quoted(key)


def _roles_text(keys: dict[str, str]) -> str:
    return ", ".join(f"{_MEANINGS[role]} {quoted(key)}" for role, key in keys.items())


def _listed(keys: list[str]) -> str:
    more = f" and {len(keys) - 12} more" if len(keys) > 12 else ""
    return ", ".join(map(quoted, keys[:12])) + more if keys else "none"
