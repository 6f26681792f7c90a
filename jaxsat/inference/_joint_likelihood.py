"""The likelihood that a fit samples: the survey's terms, and the user's own."""

from collections.abc import Mapping
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.errors import InputError
from jaxsat.inference._coordinates import derived_parameters
from jaxsat.likelihoods import SatelliteLikelihood
from jaxsat.model import Model
from jaxsat.sampling import LogFactor


class JointLikelihood(eqx.Module):
    """Some parameters are fixed at values that are arrays, so that other values need no compilation."""

    survey_likelihood: SatelliteLikelihood
    fixed_values: dict[str, np.ndarray]  # NaN leaves a parameter free
    has_luminosity_function: bool = eqx.field(static=True)
    extra_likelihoods: tuple[LogFactor, ...] = eqx.field(static=True)
    extra_names: tuple[str, ...] = eqx.field(static=True)  # the parameters that only `extra_likelihoods` use

    def __call__(self, parameters: Mapping[str, Any]) -> Array:
        model = self.survey_likelihood.model
        defaults = model.baryon_parameters | dict(parameters)
        fixed = {name: jnp.where(jnp.isnan(x), defaults[name], x) for name, x in self.fixed_values.items()}
        values = {**parameters, **fixed}
        terms = self.survey_likelihood.terms({name: x for name, x in values.items() if name not in self.extra_names})
        total = terms["satellites"] + (terms["luminosity_function"] if self.has_luminosity_function else 0)
        return total + sum(function(_complete_parameters(values, model)) for function in self.extra_likelihoods)


def list_extra_labels(extra_likelihoods: Mapping[str, LogFactor]) -> list[str]:
    """What identifies each likelihood's data: its own `label` if it has one, as a probe does, and otherwise its key."""
    labels = [getattr(function, "label", key) for key, function in extra_likelihoods.items()]
    if repeated := [label for label in labels if labels.count(label) > 1]:
        raise InputError(f"the data {repeated[0]} are given twice, which would count them twice: remove one")
    return labels


def collect_extra_priors(extra_likelihoods: Mapping[str, LogFactor]) -> dict[str, Any]:
    """The `priors` of those likelihoods that have any, as a probe does for the parameters that it must vary."""
    return {name: x for function in extra_likelihoods.values() for name, x in getattr(function, "priors", {}).items()}


def find_extra_names(extra_likelihoods: Mapping[str, LogFactor], prior_names: list[str], model: Model) -> list[str]:
    """Those of `prior_names` that the functions read and `model` does not have. Also validates the functions."""
    known_names, read_names = model.declarations, set()

    class RecordingDict(dict[str, Any]):
        def __getitem__(self, name: str) -> Any:
            read_names.add(name)
            return super().__getitem__(name)

    def evaluate(function: LogFactor) -> Any:
        return jax.eval_shape(lambda values: function(RecordingDict(values)), parameters)

    parameters = _complete_parameters(dict.fromkeys(prior_names, 1.0), model) if extra_likelihoods else {}
    for label, function in extra_likelihoods.items():
        prefix = f"extra_likelihoods[{label!r}]"
        if not callable(function):
            raise InputError(f"{prefix} must be a function from the dict of parameters to ln L")
        try:
            shape = getattr(evaluate(function), "shape", None)
        except KeyError as error:
            raise InputError(f"{prefix} reads the unknown parameter {error}: give it a prior") from error
        except jax.errors.JAXTypeError as error:
            raise InputError(f"{prefix} cannot be differentiated: write it with jax.numpy") from error
        if shape != ():
            raise InputError(f"{prefix} must return a scalar ln L, got shape {shape}")
    return [name for name in prior_names if name in read_names and name not in known_names]


def _complete_parameters(values: Mapping[str, Any], model: Model) -> dict[str, Any]:
    parameters = model.parameters | model.baryon_parameters | dict(values)
    return parameters | derived_parameters(parameters)
