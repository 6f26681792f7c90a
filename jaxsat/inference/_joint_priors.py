"""Priors that couple parameters: correlated ones, and those on derived parameters."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro.distributions import Distribution, MultivariateNormal, constraints

from jaxsat.errors import InputError
from jaxsat.inference._coordinates import DERIVED_NAMES
from jaxsat.inference._priors import Prior, describe_prior, resolve_prior
from jaxsat.sampling import LogFactor, factorise_prior


class SplitPriors(NamedTuple):
    independent: dict[str, Prior]  # includes the marginals of the correlated priors
    factors: list[LogFactor]  # the remaining terms of the log prior
    descriptions: dict[str, Any]  # of those terms, as JSON


def split_priors(priors: Mapping[Any, Any]) -> SplitPriors:
    """Separate the priors whose key is a derived parameter, a tuple of names, or names separated by commas."""
    split = SplitPriors({}, [], {})
    for key, prior in priors.items():
        names = [name.strip() for name in key.split(",")] if isinstance(key, str) else list(key)
        if key in DERIVED_NAMES:
            if not isinstance(distribution := resolve_prior(key, prior), Distribution):
                raise InputError(f"{key} is derived, so it cannot be fixed: give it a narrow normal prior")
            if distribution.support not in (constraints.real, constraints.positive):
                raise InputError(f"{key} is derived, so its prior cannot have bounds: use a normal or lognormal prior")
            split.factors.append(functools.partial(_compute_ln_density, key, distribution))
            split.descriptions[key] = describe_prior(prior)
            continue
        independent = {key: prior}
        if not isinstance(key, str) or len(names) > 1:
            distribution = _resolve_correlated_prior(names, prior)
            marginals, factor = factorise_prior(names, distribution)
            split.factors.append(factor)
            split.descriptions[", ".join(names)] = describe_prior(distribution)
            # A derived parameter has no prior of its own to replace, so its marginal is a factor too.
            for name in set(names) & set(DERIVED_NAMES):
                split.factors.append(functools.partial(_compute_ln_density, name, marginals.pop(name)))
            independent = {name: {"normal": [float(x.mean), float(x.scale)]} for name, x in marginals.items()}
        if repeated := sorted(independent.keys() & split.independent.keys()):
            raise InputError(f"{repeated[0]} has more than one prior: remove one")
        split.independent.update(independent)
    return split


def _resolve_correlated_prior(names: list[str], prior: Any) -> Distribution:
    if isinstance(prior, Distribution):
        return prior
    label, size = ", ".join(names), len(names)
    try:
        mean, covariance = (np.asarray(prior[key], float) for key in ("mean", "covariance"))
        is_valid = len(prior) == 2 and mean.shape == (size,) and covariance.shape == (size, size)
    except (TypeError, ValueError, LookupError):
        is_valid = False
    if not is_valid:
        raise InputError(f"the prior of {label} must be {{mean = [{size} numbers], covariance = [{size} rows]}}")
    is_symmetric = np.allclose(covariance, covariance.T, rtol=1e-6, atol=0)
    if not (np.isfinite(mean).all() and is_symmetric and np.linalg.eigvalsh(covariance)[0] > 0):
        raise InputError(f"the prior of {label} needs a finite mean and a symmetric, positive definite covariance")
    return MultivariateNormal(jnp.asarray(mean), jnp.asarray(covariance))


def _compute_ln_density(name: str, prior: Distribution, parameters: Mapping[str, Any]) -> Array:
    if name not in parameters:
        raise InputError(f"{name} has a prior, but omega_m and sigma_8 are fixed: free one, or remove the prior")
    return jnp.asarray(prior.log_prob(parameters[name]))
