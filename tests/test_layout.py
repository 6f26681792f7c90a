"""The package's import structure."""

import ast
import graphlib
import importlib.util
from pathlib import Path
from typing import NamedTuple

import pytest

import jaxsat

LAYERS = [
    *("constants", "errors", "settings", "parameters", "io"),
    *("numerics", "cosmology", "halos", "galaxies", "dynamics", "emulator"),
    *("sampling", "sky", "survey", "model", "likelihoods", "mocks", "inference", "validation", "abundance", "clusters"),
    *("groups", "probes", "plots", "output", "pipeline", "cli"),
]
PACKAGE_DIRECTORY = Path(jaxsat.__file__).parent


class Import(NamedTuple):
    """Dotted names without "jaxsat", as tuples. `target` ends with the imported name."""

    source: tuple[str, ...]
    target: tuple[str, ...]


def parse_imports(source, code):
    """Every import of jaxsat in one module's code: absolute or relative, at the top level or inside a function."""
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = ""
            if isinstance(node, ast.ImportFrom):
                package = ".".join(("jaxsat", *source[:-1]))
                prefix = importlib.util.resolve_name("." * node.level + (node.module or ""), package) + "."
            for alias in node.names:
                root, *target = (prefix + alias.name).split(".")
                if root == "jaxsat" and target != ["__version__"]:
                    yield Import(source, tuple(target))


def get_unit(module):
    """The package of a module. A feature's `plots` and `pipeline` modules are units of their own, in those layers."""
    if not module or module[0] not in LAYERS:
        assert not module or module[0] in jaxsat.__all__, f"add {module[0]} to LAYERS"
        return ("pipeline",)  # whose commands the top-level package exports
    return module[:2] if module[1:2] in (("plots",), ("pipeline",)) else module[:1]


def get_layer(module):
    return LAYERS.index(get_unit(module)[-1])


def is_allowed(source, target):
    if source[0] == "mocks" and target[:1] == ("likelihoods",):
        return False
    is_private = source[:1] != target[:1] and any(name.startswith("_") for name in target)
    return get_layer(target) <= get_layer(source) and not is_private


@pytest.fixture(scope="module")
def imports():
    modules = {
        path.relative_to(PACKAGE_DIRECTORY).with_suffix("").parts: path for path in PACKAGE_DIRECTORY.rglob("*.py")
    }
    entry_points = [("__init__",), ("__main__",)]
    result = [
        edge
        for module, path in modules.items()
        if module not in entry_points
        for edge in parse_imports(module, path.read_text(encoding="utf-8"))
    ]
    assert len(result) > 1000
    return result


def test_imports_are_of_public_names_in_the_same_or_a_lower_layer(imports):
    assert [edge for edge in imports if not is_allowed(*edge)] == []


def test_no_packages_import_each_other_in_a_cycle(imports):
    sorter = graphlib.TopologicalSorter()
    for source, target in imports:
        if get_unit(source) != get_unit(target):
            sorter.add(get_unit(source), get_unit(target))
    order = list(sorter.static_order())
    assert order.index(("emulator",)) < order.index(("abundance",))


@pytest.mark.parametrize(
    ("source", "code"),
    [
        ("emulator._emulator", "from jaxsat.abundance import HaloCounts"),
        ("emulator.__init__", "from . import pipeline"),
        ("abundance._fit", "import jaxsat.abundance.plots"),
        ("sampling._sample", "from jaxsat import plots"),
        ("sampling._sample", "from jaxsat import fit"),
        ("mocks._simulate", "def f():\n    from ..likelihoods import compare"),
        ("clusters._fit", "from jaxsat.emulator._snapshots import WMAP7"),
    ],
)
def test_violations_are_detected(source, code):
    (edge,) = parse_imports(tuple(source.split(".")), code)
    assert not is_allowed(*edge)
