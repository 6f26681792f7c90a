"""The satellite likelihood and its priors as part of a user's NumPyro model."""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpyro
from jax import Array
from numpyro.distributions import Distribution, Normal, biject_to, constraints, transforms

from jaxsat.inference._priors import Prior, resolve_priors
from jaxsat.likelihoods import SatelliteLikelihood

# NumPyro starts within ±2 of zero in unconstrained space, which is then half a standard deviation of the prior.
_UNIT_OVER_SD = 0.25


def numpyro_model(likelihood: SatelliteLikelihood, priors: Mapping[str, Prior] | None = None) -> dict[str, Any]:
    """Sample the parameters, add the likelihood as a factor, and return the parameters. Call it in your own model.

    Each free parameter is a sample site with the parameter's name.

    Args:
        likelihood: The likelihood of the survey.
        priors: Overrides of the default priors, by name.
    """
    parameters = {}
    for name, prior in resolve_priors(priors, likelihood.model).items():
        centred = _CentredNormal(prior.loc, prior.scale) if isinstance(prior, Normal) else prior
        parameters[name] = numpyro.sample(name, centred) if isinstance(centred, Distribution) else centred
    numpyro.factor("jaxsat", likelihood(parameters))
    return parameters


class _CentredReal(constraints.Constraint):
    """The real line, with an unconstrained coordinate that is zero at `centre` and advances by `unit`."""

    def __init__(self, centre: Any, unit: Any) -> None:
        self.centre, self.unit = centre, unit

    def __call__(self, x: Any) -> Array:
        return jnp.isfinite(x)

    def feasible_like(self, prototype: Any) -> Array:
        return jnp.full_like(prototype, self.centre)

    def tree_flatten(self) -> Any:
        return (self.centre, self.unit), (("centre", "unit"), {})


class _CentredNormal(Normal):
    """With a plain `Normal`, a chain would start at log M₁ = 0, where no halo holds a galaxy."""

    @constraints.dependent_property(is_discrete=False, event_dim=0)
    def support(self) -> _CentredReal:  # type: ignore[override]
        return _CentredReal(self.loc, _UNIT_OVER_SD * self.scale)


biject_to.register(_CentredReal, lambda support: transforms.AffineTransform(support.centre, support.unit))
