"""The posterior of cosmology and the richness-mass relation."""

import dataclasses
import warnings
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.clusters._coordinates import RELATION_PARAMETERS, ClusterParameterization
from jaxsat.clusters._likelihood import ClusterLikelihood, Parameters, build_cosmology, compute_log_a_s
from jaxsat.emulator import ExtrapolationWarning
from jaxsat.errors import InputError
from jaxsat.inference import Prior, resolve_prior
from jaxsat.model import LABELS
from jaxsat.sampling import Posterior, ProgressCallback, Sampler, ignore_progress, sample_log_likelihood
from jaxsat.settings import validate_names

CLUSTER_PRIORS: Mapping[str, Prior] = {
    "omega_m": {"uniform": [0.12, 0.6]},
    "sigma_8": {"uniform": [0.4, 1.5]},
    "omega_b": 0.0493,
    "h": 0.6736,
    "n_s": 0.965,
    "amplitude": {"lognormal": [60.0, 1.0]},
    "slope": {"lognormal": [1.0, 0.3]},
    "evolution": {"normal": [0.0, 2.0]},
    "scatter": {"uniform": [0.0, 0.7]},
}
# The default emulator's error in leave-one-cosmology-out cross-validation.
_EMULATOR_PRIORS: Mapping[str, Prior] = {
    "ln_amplitude_shift": {"normal": [0.0, 0.09]},
    "ln_slope_shift": {"normal": [0.0, 0.09]},
}


def sample_clusters(
    likelihood: ClusterLikelihood,
    priors: Mapping[str, Prior] | None = None,
    *,
    sampler: Sampler | None = None,
    seed: int = 0,
    report: ProgressCallback = ignore_progress,
) -> Posterior:
    """Sample the posterior of cosmology and the richness-mass relation. This runs in float64.

    Args:
        likelihood: The survey and its data. Build it in float64.
        priors: Priors or fixed values that override `CLUSTER_PRIORS`, in the forms that `jaxsat.fit` accepts.
        sampler: The sampler's settings. The default is `Sampler(ess=1000)`.
        seed: The random seed.
        report: Called with the name and the completed fraction of each stage.

    Returns:
        The posterior. Its derived draws are S8, log₁₀ A_s and, with an emulator, the total A and β.
    """
    defaults = {**CLUSTER_PRIORS, **(_EMULATOR_PRIORS if likelihood.emulator else {})}
    if likelihood.survey.shape[0] == 1:
        defaults["evolution"] = 0.0
    validate_names(priors or {}, defaults, "parameter")
    with jax.enable_x64(True):
        resolved = {name: resolve_prior(name, prior) for name, prior in {**defaults, **(priors or {})}.items()}
        for name in (*RELATION_PARAMETERS, "scatter"):
            prior: Any = resolved[name]
            lower_bound = prior if isinstance(prior, float) else getattr(prior.support, "lower_bound", -np.inf)
            if lower_bound < 0 or (prior == 0 and name in RELATION_PARAMETERS):
                raise InputError(
                    f"{name} must be positive, but its prior reaches {float(lower_bound):g}: use a lognormal prior"
                )
        try:
            parameterization = ClusterParameterization(resolved, likelihood)
        except InputError:
            raise
        except ValueError as error:
            raise InputError(f"{error}: choose another mass definition or mass function") from None
        posterior = sample_log_likelihood(
            likelihood, parameterization, seed, sampler=sampler or Sampler(ess=1000), report=report, labels=LABELS
        )
        return add_derived_draws(posterior, likelihood)


def add_derived_draws(posterior: Posterior, likelihood: ClusterLikelihood) -> Posterior:
    """Return a copy with draws of log₁₀ A_s and the total A and β, and with the minimum χ². Call it in float64."""
    free = {name: posterior.draws[name].ravel() for name in posterior.settings["priors"]}

    def compute_derived(free: Parameters) -> tuple[dict[str, Any], Array, Array]:
        parameters = {**posterior.settings["fixed"], **free}
        mean, covariance = likelihood.predict(parameters)
        relation, cosmo = likelihood.build_relation(parameters, likelihood.z_pivot), build_cosmology(parameters)
        values = {"log_a_s": compute_log_a_s(cosmo)} if "sigma_8" in free else {}
        is_extrapolated = jnp.array(False)
        if likelihood.emulator is not None:
            values |= {f"total_{name}": getattr(relation, name) for name in RELATION_PARAMETERS if name in free}
            is_extrapolated = likelihood.emulator(cosmo, likelihood.survey.redshifts).extrapolated.any()
        residual = likelihood.observed - mean
        return values, residual @ jnp.linalg.solve(covariance, residual), is_extrapolated

    values, chi_square, is_extrapolated = jax.device_get(jax.jit(lambda free: jax.lax.map(compute_derived, free))(free))
    derived = {name: x.reshape(posterior.stats["steps"].shape) for name, x in values.items()}
    if is_extrapolated.mean() > 0.05:
        message = f"{is_extrapolated.mean():.0%} of the draws lie outside the emulator's training range"
        warnings.warn(message, ExtrapolationWarning, stacklevel=3)
    return dataclasses.replace(posterior, draws=posterior.draws | derived).with_metadata(
        least_chi_square=float(chi_square.min()),
        data_points=len(likelihood.observed),
        z_pivot=likelihood.z_pivot,
        extrapolated_share=float(is_extrapolated.mean()),
    )
