"""Priors: broad defaults, which users override or replace with fixed values."""

import math
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import numpyro.distributions as dist
from numpyro.distributions import Distribution

from jaxsat.errors import InputError
from jaxsat.model import Model
from jaxsat.parameters import Declaration
from jaxsat.sampling import compute_prior_quantiles, describe_distribution
from jaxsat.settings import read_toml, validate_names

type Prior = Distribution | float | Mapping[str, Any]
_FORMS = "a number, {uniform = [low, high]}, {normal = [mean, sd]} or {lognormal = [median, sd of ln]}"


def read_priors(path: str | Path) -> dict[str, Prior]:
    """Priors from a TOML file with one line for each parameter to override.

    Args:
        path: The file.
    """
    return read_toml(path)


def resolve_priors(
    overrides: Mapping[str, Prior] | None = None, model: Model | None = None
) -> dict[str, Distribution | float]:
    """A NumPyro distribution, or a fixed value, for each parameter that has a default prior or an override.

    Args:
        overrides: Priors by name, in any of the forms of docs/fitting.md.
        model: The default is `Model.of()`. Its other parameters keep the values that they have there.
    """
    model = model or Model.of()
    declarations = model.declarations
    validate_names(overrides or {}, declarations, "parameter")
    priors = merge_priors(model.default_priors, overrides or {})
    return {name: resolve_prior(name, prior, declarations[name].bounds) for name, prior in priors.items()}


def merge_priors(defaults: Mapping[str, Prior], overrides: Mapping[str, Prior]) -> dict[str, Prior]:
    """A prior on `a_s` replaces the default one on `sigma_8`."""
    if "a_s" in overrides and "sigma_8" in overrides:
        raise InputError("a_s and sigma_8 both set the amplitude: remove the prior of one of them")
    return {name: x for name, x in {**defaults, **overrides}.items() if name != "sigma_8" or "a_s" not in overrides}


def find_prior_limited(draws: Mapping[str, np.ndarray], priors: Mapping[str, Any]) -> dict[str, str]:
    """The parameters whose mean is within 2 sd of a prior's hard bound, or in its outer 2.5% where it has none."""
    sides = {}
    for name, prior in priors.items():
        mean, sd, tails = draws[name].mean(), draws[name].std(), compute_prior_quantiles(prior, [0.025, 0.975])
        for side, sign, tail in zip(("lower", "upper"), (-1, 1), tails, strict=True):
            bound = float(getattr(prior.support, f"{side}_bound", sign * math.inf))
            # A density that fades toward its limit, as a log-normal's does at zero, has no hard bound there.
            hard = math.isfinite(bound) and prior.log_prob(bound - sign * 1e-6 * sd) > prior.log_prob(tail) - 1
            if abs(mean - bound) < 2 * sd if hard else sign * (mean - tail) > 0:
                sides[name] = side
    return sides


def describe_prior(prior: Prior) -> Any:
    """In a form that JSON holds."""
    if isinstance(prior, Distribution):
        return describe_distribution(prior)
    if isinstance(prior, Mapping):
        return {form: list(map(float, pair)) for form, pair in prior.items()}
    return float(prior)


def describe_priors(priors: Mapping[str, Prior]) -> dict[str, Any]:
    return {name: describe_prior(prior) for name, prior in priors.items()}


def resolve_prior(name: str, prior: Any, bounds: tuple[float, float] | None = None) -> Distribution | float:
    """A NumPyro distribution, or a fixed value.

    Args:
        name: The parameter's name.
        prior: In any of the forms of docs/fitting.md.
        bounds: The range in which the parameter is defined. The default model supplies those of its own parameters.
    """
    low, high = bounds or Model.of().declarations.get(name, Declaration()).bounds

    def check(*values: float) -> None:
        if not all(low <= value <= high and math.isfinite(value) for value in values):
            raise InputError(f"{name} must stay within {low:g} to {high:g}: change its prior")

    match prior:
        case Distribution(batch_shape=(), event_shape=()) if not prior.support.is_discrete:
            if hasattr(prior.support, "lower_bound") and hasattr(prior.support, "upper_bound"):
                check(float(prior.support.lower_bound), float(prior.support.upper_bound))
            return prior
        case Real() if not isinstance(prior, bool):
            check(float(prior))
            return float(prior)
        case {"uniform": [Real() as start, Real() as end], **rest} if not rest and start < end:
            check(float(start), float(end))
            return dist.Uniform(float(start), float(end))
        case {"normal": [Real() as mean, Real() as sd], **rest} if not rest and float(sd) > 0:
            check(float(mean))
            limits = {side: limit for side, limit in (("low", low), ("high", high)) if math.isfinite(limit)}
            return (
                dist.TruncatedNormal(float(mean), float(sd), **limits)
                if limits
                else dist.Normal(float(mean), float(sd))
            )
        case {"lognormal": [Real() as median, Real() as sd], **rest} if not rest and min(float(median), float(sd)) > 0:
            check(float(median))
            return dist.LogNormal(math.log(median), float(sd))
    raise InputError(f"cannot use {prior!r} as the prior of {name}: write {_FORMS}")
