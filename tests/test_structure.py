"""What `lint-imports` and ruff cannot see of the source's structure."""

import ast
import re
import subprocess
import sys
import tomllib
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import exactmix
from exactmix.models.kinds import MODEL_TYPES
from exactmix.papers.tosh2016.catalogue import CATALOGUE

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "exactmix"
NODES = [
    (path.relative_to(ROOT).as_posix(), node)
    for path in PACKAGE.rglob("*.py")
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
    if isinstance(node, ast.ImportFrom | ast.arg | ast.AnnAssign | ast.Call | ast.ClassDef)
]


def test_no_import_cycle_passes_through_a_package_itself():
    """The contracts compare siblings, and so miss an `__init__.py` that its own modules import."""
    graph = grimp.build_graph("exactmix", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "exactmix.errors" in imports["exactmix.budget"]
    TopologicalSorter(imports).prepare()


def test_every_name_in_the_stub_can_be_imported():
    assert {"RBM", "plots", "__version__"} <= set(dir(exactmix))
    assert [name for name in dir(exactmix) if not hasattr(exactmix, name)] == []


def test_importing_the_package_imports_none_of_its_modules():
    script = "import sys, exactmix; print([name for name in sys.modules if name.startswith('exactmix.')])"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).strip() == "[]"


def test_no_private_name_is_imported():
    """Ruff's rule for this passes over imports within one package."""
    imported = [(path, each.name) for path, node in NODES for each in getattr(node, "names", ())]
    assert imported and [pair for pair in imported if re.match("_[^_]", pair[1])] == []


def test_no_model_or_chain_is_any():
    typed = [
        (path, node.lineno, ast.unparse(node.annotation))
        for path, node in NODES
        if getattr(node, "annotation", None)
        and re.fullmatch(
            r"(self\.)?_?(model|chain|sampler)", getattr(node, "arg", "") or ast.unparse(node.target)
        )
    ]
    assert typed and [each for each in typed if re.search(r"\bAny\b", each[2])] == []


def test_nothing_below_the_papers_names_an_entry_of_one():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    layers = settings["tool"]["importlinter"]["contracts"][0]["layers"]
    below = " | ".join(layers[layers.index("papers") + 1 :]).split(" | ")
    results = {claim.of or claim.id for claim in CATALOGUE.values()}
    named = re.compile("|".join([r"\btosh\b", *(id.replace("-", "[-_ ]") for id in results)]), re.IGNORECASE)
    found = {
        path.relative_to(PACKAGE).as_posix(): named.findall(path.read_text(encoding="utf-8"))
        for path in PACKAGE.rglob("*.*")
        if path.relative_to(PACKAGE).parts[0].removesuffix(".py") in below and path.suffix != ".pyc"
    }
    assert found and {path: names for path, names in found.items() if names} == {}


def test_few_places_outside_the_models_ask_for_the_type_of_a_model_or_a_chain():
    names = {each.__name__ for kind in MODEL_TYPES.values() for each in kind.__mro__[:-2]} | {"GibbsChain"}
    switches = [
        (path, node.lineno)
        for path, node in NODES
        if isinstance(node, ast.Call)
        and ast.unparse(node.func) in ("isinstance", "issubclass")
        and names & set(re.findall(r"\w+", ast.unparse(node.args[1])))
        and not path.startswith(("exactmix/models/", "exactmix/papers/"))
    ]
    assert 0 < len(switches) <= 20, switches


def test_no_two_public_classes_have_one_name():
    names = Counter(node.name for _, node in NODES if isinstance(node, ast.ClassDef) and node.name[0] != "_")
    assert [name for name, count in names.items() if count > 1] == []
