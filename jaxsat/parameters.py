"""Declaring a parameter's default, bounds, prior, label and unit once, on the field that holds it."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import equinox as eqx
import numpy as np

__all__ = ["NON_NEGATIVE", "UNBOUNDED", "Declaration", "declare_parameter", "get_declarations", "get_parameters"]

UNBOUNDED = (-math.inf, math.inf)
NON_NEGATIVE = (0.0, math.inf)


class Declaration(NamedTuple):
    """What `declare_parameter` records.

    Args:
        prior: The default prior, in the form of a priors file. None keeps the parameter at the field's value.
        bounds: The range in which the model is defined.
        label: The symbol for figures, in LaTeX between dollar signs.
        unit: The unit, or "" for none.
    """

    prior: Mapping[str, list[float]] | None = None
    bounds: tuple[float, float] = UNBOUNDED
    label: str = ""
    unit: str = ""


def declare_parameter(
    default: Any = dataclasses.MISSING,
    bounds: tuple[float, float] = UNBOUNDED,
    *,
    label: str = "",
    unit: str = "",
    **prior: list[float],
) -> Any:
    """Make a component's field a parameter of the fit, with the field's name.

    Args:
        default: The fiducial value. None leaves the parameter out of the model until it is given a value or a prior.
        bounds: The range in which the component is defined. Priors must stay within it.
        label: The symbol for figures, in LaTeX between dollar signs.
        unit: The unit, or "" for none.
        **prior: One of `uniform=[low, high]`, `normal=[mean, sd]` and `lognormal=[median, sd of ln]`. Without it, the
            parameter is fixed unless the fit is given a prior for it.

    Returns:
        A field of an `equinox.Module`.
    """
    return eqx.field(default=default, metadata={"declaration": Declaration(prior or None, bounds, label, unit)})


def get_declarations(component: Any) -> dict[str, Declaration]:
    """The declarations on a component's fields, by field name.

    Args:
        component: A module or its class. Anything else, such as a function, has no declarations.
    """
    return {x.name: x.metadata["declaration"] for x in _get_fields(component) if "declaration" in x.metadata}


def get_parameters(component: Any) -> dict[str, Any]:
    """The values of a component's scalar fields, by field name.

    Args:
        component: A module. Anything else, such as a function, has no parameters.
    """
    values = {x.name: getattr(component, x.name) for x in _get_fields(component) if not x.metadata.get("static")}
    return {name: value for name, value in values.items() if eqx.is_array_like(value) and np.ndim(value) == 0}


def _get_fields(component: Any) -> tuple[dataclasses.Field[Any], ...]:
    return dataclasses.fields(component) if dataclasses.is_dataclass(component) else ()
