"""Quantiles, descriptions and factorisation of NumPyro priors."""

import functools
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro.distributions import Distribution, Normal, constraints

from jaxsat.errors import InputError

# A term of a log density, from the parameters by name.
type LogFactor = Callable[[Mapping[str, Any]], Any]


def compute_prior_quantiles(prior: Distribution, levels: Any) -> np.ndarray:
    """Quantiles of each element, with shape `levels.shape + prior.shape()`. Estimated from draws if need be.

    Args:
        prior: A NumPyro distribution.
        levels: The cumulative probabilities.
    """
    with suppress(NotImplementedError, ImportError):
        if not prior.event_shape:
            with jax.numpy_rank_promotion("allow"):
                return np.asarray(prior.icdf(np.reshape(levels, np.shape(levels) + (1,) * len(prior.shape()))))
    with jax.numpy_rank_promotion("allow"):
        return np.quantile(prior.sample(jax.random.key(0), (4001,)), levels, axis=0)


def describe_distribution(prior: Distribution) -> dict[str, Any]:
    """The distribution's type and arguments, in a form that JSON can store.

    Args:
        prior: A NumPyro distribution.
    """

    def describe_argument(value: Any) -> Any:
        return describe_distribution(value) if isinstance(value, Distribution) else str(np.asarray(value).tolist())

    return {type(prior).__name__: {name: describe_argument(value) for name, value in prior.get_args().items()}}


def factorise_prior(names: Sequence[str], prior: Distribution) -> tuple[dict[str, Normal], LogFactor]:
    """A joint prior on `names` as independent normal priors with its moments, and the factor that correlates them.

    Args:
        names: The parameters.
        prior: An unbounded NumPyro distribution with shape (len(names),).
    """
    if not isinstance(prior, Distribution) or prior.shape() != (len(names),) or len(set(names)) < len(names):
        raise InputError(f"the prior of {', '.join(names)} must be a distribution of {len(names)} distinct parameters")
    if getattr(prior.support, "base_constraint", prior.support) is not constraints.real:
        raise InputError(f"the prior of {', '.join(names)} must be unbounded, as MultivariateNormal is")
    means, widths = np.asarray(prior.mean), np.sqrt(np.asarray(prior.variance))
    if not np.isfinite([means, widths]).all():
        raise InputError(f"the prior of {', '.join(names)} needs a finite mean and a positive definite covariance")
    marginals = {
        name: Normal(float(mean), float(width)) for name, mean, width in zip(names, means, widths, strict=True)
    }
    return marginals, functools.partial(_compute_ln_correlation, tuple(names), prior, Normal(means, widths))


def _compute_ln_correlation(
    names: Sequence[str], joint: Distribution, independent: Distribution, parameters: Mapping[str, Any]
) -> Array:
    values = jnp.stack([parameters[name] for name in names])
    return jnp.sum(joint.log_prob(values)) - jnp.sum(independent.log_prob(values))
