"""Every exported function and class has a docstring that documents exactly its parameters."""

import dataclasses
import importlib
import inspect
import pkgutil

import griffe
import pydantic
import pytest

import jaxsat

MODULE_NAMES = [module.name for module in pkgutil.walk_packages(jaxsat.__path__, "jaxsat.") if "._" not in module.name]


def list_exports(module):
    """The functions and classes in `__all__` or, without it, the public ones that the module defines."""
    own_names = [name for name, value in vars(module).items() if getattr(value, "__module__", None) == module.__name__]
    names = getattr(module, "__all__", [name for name in own_names if not name.startswith("_")])
    return {
        name: x for name in names if inspect.isclass(x := getattr(module, name)) or inspect.isroutine(inspect.unwrap(x))
    }


def list_parameters(export):
    if inspect.isclass(export):
        if issubclass(export, pydantic.BaseModel):
            return set(export.model_fields)
        if issubclass(export, BaseException):
            return set()
        if dataclasses.is_dataclass(export):
            return set(list(inspect.signature(export.__init__).parameters)[1:])
    return set(inspect.signature(export).parameters)


def find_problem(export):
    """A description of what the docstring lacks, or None. A class may list its fields under `Attributes:`."""
    text = inspect.cleandoc(export.__doc__ or "")
    # Dataclasses and named tuples without a docstring get their signature as one.
    if not text or text.startswith(f"{export.__name__}("):
        return "no docstring"
    sections = griffe.Docstring(text).parse("google", warnings=False)
    arguments, attributes = (
        {item.name.lstrip("*") for section in sections if section.kind == kind for item in section.value}
        for kind in ("parameters", "attributes")
    )
    parameters = list_parameters(export)
    if missing := parameters - arguments - attributes:
        return f"does not document {sorted(missing)}"
    if unknown := arguments - parameters:
        return f"documents unknown parameters {sorted(unknown)}"
    return None


@pytest.mark.parametrize("module_name", MODULE_NAMES)
def test_every_export_documents_its_parameters(module_name):
    module = importlib.import_module(module_name)
    assert module.__doc__
    assert not {name: problem for name, x in list_exports(module).items() if (problem := find_problem(x))}


@pytest.mark.parametrize(
    ("docstring", "expected"),
    [
        (None, "no docstring"),
        ("Add x and y.", "does not document ['x', 'y']"),
        (
            "Add.\n\n    Args:\n        x: One.\n        y: Two.\n        z: Three.",
            "documents unknown parameters ['z']",
        ),
        ("Add.\n\n    Args:\n        x: One.\n        y: Two.", None),
    ],
)
def test_incomplete_docstrings_are_detected(docstring, expected):
    def add(x, y): ...

    add.__doc__ = docstring and docstring + "\n    "
    assert find_problem(add) == expected
