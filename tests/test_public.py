"""Each public name is in the manual, and its docstring gives its parameters and an example that runs."""

import ast
import doctest
import inspect
import re
from functools import partial
from pathlib import Path

import pytest
from matplotlib import pyplot

import exactmix as em

ROOT = Path(__file__).parents[1]
MANUAL = (ROOT / "docs/reference/python.md").read_text(encoding="utf-8")
NAMED = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", MANUAL))))

MODEL = em.RBM([[1]])
CHAIN = em.GibbsChain(MODEL)
INSTANCES = [
    *(MODEL, em.SoftmaxRBM([[[0]], [[1]]]), em.DBM([[[1]]]), em.Ising([0]), em.GaussianRBM([[0]])),
    em.GaussianBernoulliRBM([[0]]),
    *(em.NReLURBM([[0]]), CHAIN, em.MarkovChain([[1]]), CHAIN.pair_chain(), em.Catalogue("mine")),
    *(em.GibbsChain(em.GaussianRBM([[0]])), CHAIN.conductance(), CHAIN.modes()[0]),
]
EXPORTS = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (em, em.testing, em.plots)
    for name in module.__all__
}
CLASSES = {
    each: each for each in EXPORTS.values() if inspect.isclass(each) and not issubclass(each, Exception)
}
CLASSES |= {type(each): each for each in INSTANCES}

# Other modules use these, so they have no underscore. They are not public, and may change.
INTERNAL = {
    "Model": "alphabets arguments array_parameter arrays capabilities factors float_layers float_log_weights "
    "held "
    "float_alphabets float_sides from_arrays has layers least_size most_visible_states "
    "low observed_units parameters "
    "settings shape size_text size_unit space summary title two_layer_space two_layers "
    "weight_matrix draw_shape forced most_visible_states propose value_axes "
    "file_parameters from_file_arguments float_factors graph_array has_constraints neighbours "
    "hidden_sum propose_on simpler",
    "Chain": "approx_eigenvalues continuous forced is_finite moves require_finite require_one_law space "
    "transition",
    "Sampler": "at_tie chances count function in_parts is_always_irreducible keeps_model_states "
    "needs_layers on parts positions states unit units update without_laziness",
    "Numeric": "ball ceil ends floor from_ball increasing intersection is_bounded is_settled marked point",
    "Enclosures": "between data of to_json",
    "Statistics": "to_json",
    "Modes": "of to_json",
    "NormalLaw": "to_json",
    "Structure": "is_irreducible",
    "Outcome": "conclusions decisive hypotheses margin parts witness",
    "Quantity": "binding children depth differs equals is_array parameter_names text walk",
    "Catalogue": "charts curves figures find formal formal_proof listing lookup origin prose "
    "refuted_dependencies select uses",
    "Claim": "argument beats construction count counterexamples digits expected extra_assumptions families "
    "formula instances kind known_by_id narrow nodes note objective of proved_for repaired repairs "
    "settable severity slices source times uses",
}


def members(cls):
    """Those that the manual has to name. What a dict, a list or a number has anyway is left out."""
    names = {*dir(CLASSES[cls]), *getattr(cls, "__dataclass_fields__", ())} - {
        *dir(dict),
        *dir(list),
        *dir(complex),
    }
    internal = (name for base in cls.__mro__ for name in INTERNAL.get(base.__name__, "").split())
    return sorted({name for name in names if not name.startswith("_")} - set(internal))


def documented():
    """By name: a docstring, and the parameters that it must give."""
    found = {}
    for name, export in EXPORTS.items():
        if not (inspect.isclass(export) and issubclass(export, Exception)):
            found[name] = (export.__doc__ or "", () if export.__name__ in RESULTS else parameters(export))
    for cls in CLASSES:
        for name in members(cls):
            if callable(method := getattr(cls, name, None)) and not only_refuses(method):
                found[method.__qualname__] = (inspect.getdoc(method) or "", parameters(method))
    return found


def parameters(function):
    internal = INTERNAL.get(function.__name__, "").split() if inspect.isclass(function) else ()
    taken = inspect.signature(function.__init__ if inspect.isclass(function) else function).parameters
    return [name for name in taken if name not in ("self", *internal)]


def only_refuses(method):
    return "NoReturn" in str(inspect.signature(method).return_annotation)


RESULTS = ("Enclosure", "MixingTime", "Outcome", "HuntResult", "Optimum", "Replay", "Sweep", "Sampler")
RESULTS += ("Conductance", "Contraction", "Conversion", "Enclosures", "Mode", "Modes", "NormalLaw")
RESULTS += ("PairChain", "Statistics", "Structure")
DOCUMENTED = documented()


def test_the_manual_names_every_export_and_member():
    unnamed = [name for name in EXPORTS if name.rpartition(".")[2] not in NAMED]
    unnamed += [f"{cls.__name__}.{name}" for cls in CLASSES for name in members(cls) if name not in NAMED]
    assert unnamed == []


def test_every_type_that_the_manual_names_can_be_imported():
    """The page on the architecture is for developers, and names internal classes."""
    pages = [ROOT / "README.md", *(page for page in ROOT.glob("docs/**/*.md") if page.stem != "architecture")]
    prose = (re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S) for page in pages)
    named = {name for text in prose for code in text.split("`")[1::2] for name in re.findall(r"^\w+", code)}
    modules = (ast.parse(path.read_text(encoding="utf-8")) for path in ROOT.glob("exactmix/**/*.py"))
    classes = {node.name for module in modules for node in module.body if isinstance(node, ast.ClassDef)}
    assert {"RBM", "Mode"} <= named & classes <= set(em.__all__)


def test_the_type_of_each_result_can_be_imported():
    normal, graph = em.GibbsChain(em.GaussianRBM([[0.5]])), em.Ising([0, 0], [(0, 1, 1)])
    results = [
        *(CHAIN.conductance(), CHAIN.contraction(), CHAIN.mixing_time(), CHAIN.modes(), CHAIN.modes()[0]),
        *(CHAIN.pair_chain(), CHAIN.spectral_gap(), CHAIN.stationary(), CHAIN.structure()),
        *(MODEL.moments(), normal.stationary(), graph.to_rbm()),
    ]
    assert [type(result) for result in results if type(result) not in EXPORTS.values()] == []


def test_each_docstring_gives_its_parameters_and_an_example():
    lacking = {
        name: [word for word in (*wanted, ">>>") if not re.search(rf"(?<!\w){word}(?!\w)", text)]
        for name, (text, wanted) in DOCUMENTED.items()
    }
    assert {name: words for name, words in lacking.items() if words} == {}


@pytest.mark.parametrize("name", {text: name for name, (text, _) in DOCUMENTED.items()}.values())
def test_the_example_runs_as_printed(name, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    request.addfinalizer(partial(pyplot.close, "all"))
    example = doctest.DocTestParser().get_doctest(DOCUMENTED[name][0], {"em": em}, name, None, 0)
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example).failed == 0
