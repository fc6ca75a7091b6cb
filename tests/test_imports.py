"""Imports point the way that data flows, and stop at a package's front."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1] / "src" / "cellconform"
# A package may import those before it. Any may import the unlisted modules at the top.
ORDER = "_sparse _inputs ontology _palette conformal _features classifiers _shift _trust _studies _model _pipeline"
ORDER = [*ORDER.split(), "_results", "get", "tl", "pl", "_report", "datasets", "references", "cli", "__main__"]
FILES = {
    ".".join(("cellconform", *path.relative_to(ROOT).with_suffix("").parts)).removesuffix(".__init__"): path
    for suffix in ("py", "pyi")  # a stub lists what its package loads on first use
    for path in ROOT.rglob(f"*.{suffix}")
    if path.name != "conftest.py"
}


def imports(module):
    """The modules and names that it takes from cellconform, also within functions and for annotations."""
    path = FILES[module]
    package = module if path.stem == "__init__" else module.rpartition(".")[0]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from ((alias.name, "") for alias in node.names if alias.name in FILES)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names if source in FILES else ():
                whole = f"{source}.{alias.name}"
                yield (whole, "") if whole in FILES else (source, alias.name)


GRAPH = {module: {found for found in imports(module) if found[0] != "cellconform"} for module in FILES}


def package_of(module):
    return module.split(".")[1]


def crossings():
    for module, found in GRAPH.items():
        if module != "cellconform":
            yield from ((module, *one) for one in found if package_of(one[0]) != package_of(module))


def test_no_package_reaches_into_another():
    assert len(list(crossings())) > 100
    assert not [(module, target) for module, target, name in crossings() if "._" in f"{target}.{name}".split(".", 1)[1]]


def test_no_import_runs_in_a_circle():
    graph = {module: {target for target, _ in found} for module, found in GRAPH.items()}
    assert set(TopologicalSorter(graph).static_order()) == set(FILES)  # raises CycleError, which names the circle


def test_imports_follow_the_order_of_the_stages():
    rank = {package: place for place, package in enumerate(ORDER)}
    steps = {(package_of(module), package_of(target)) for module, target, _ in crossings()}
    assert not [(user, used) for user, used in steps if rank.get(user, -1) < rank.get(used, -1)]


@pytest.mark.parametrize("folder", sorted(path.parent.name for path in ROOT.glob("*/__init__.py")))
def test_every_package_has_its_place_here_and_in_the_docs(folder):
    assert folder in ORDER
    assert f"`{folder}`" in (ROOT.parents[1] / "docs" / "contributing.md").read_text(encoding="utf-8")
