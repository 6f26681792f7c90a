"""Another experiment's result, summarised by a mean and a covariance."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.cosmology import EXTENSION_RANGE, FITTED_RANGE
from jaxsat.errors import InputError
from jaxsat.inference import Prior, derived_parameters
from jaxsat.io import check_covariance, read_array
from jaxsat.probes._probe import Parameters, Probe, build_cosmology
from jaxsat.probes._tables import read_settings, resolve_path
from jaxsat.settings import Settings

# The parameters that a fit holds fixed by default, and the ranges in which the spectrum is valid.
_FIXED_BY_DEFAULT = {name: FITTED_RANGE[name] for name in ("omega_b", "h")} | {"n_s": (0.7, 1.3)} | EXTENSION_RANGE
# Each physical density Ω h², and those of the above that it depends on.
_PHYSICAL_DENSITIES = {"omega_b_h2": ("omega_b", "h"), "omega_c_h2": ("omega_b", "h"), "omega_m_h2": ("h",)}


class GaussianLikelihood(Probe):
    """ln L = −½ (θ − μ)ᵀ C⁻¹ (θ − μ) − ½ ln det 2πC, for a vector θ of named parameters.

    Its `priors` free those of θ that a fit holds fixed by default, such as `h`. If they stayed fixed, the others would
    get their conditional errors, which are smaller than the published ones.

    Args:
        names: The parameters. They may be any of the fit's, `s_8`, `sigma_8_omega_m2`, or the physical densities
            `omega_b_h2`, `omega_c_h2` (cold dark matter) and `omega_m_h2`.
        mean: μ, with shape (n,).
        covariance: C, with shape (n, n), or the path of a file that holds it.
    """

    kind = "gaussian"

    def __init__(self, names: Sequence[str], mean: Any, covariance: Any) -> None:
        self.names = [names] if isinstance(names, str) else list(names)
        self.mean, self.covariance = np.atleast_1d(read_array(mean)), np.atleast_2d(read_array(covariance))
        if not self.names or len(set(self.names)) < len(self.names):
            raise InputError(f"names must be one or more distinct parameters, got {self.names}")
        if self.mean.shape != (len(self.names),) or not np.isfinite(self.mean).all():
            raise InputError(f"mean must be a finite number for each of {self.names}, got {self.mean.tolist()}")
        check_covariance(self.covariance, [len(self.names)])

    def compute_ln_likelihood(self, parameters: Parameters) -> Array:
        values = jnp.array([_compute_parameter(name, parameters) for name in self.names])
        return jnp.asarray(jax.scipy.stats.multivariate_normal.logpdf(values, self.mean, self.covariance))

    @property
    def priors(self) -> dict[str, Prior]:
        names = {x for name in self.names for x in _PHYSICAL_DENSITIES.get(name, [name])}
        return {name: {"uniform": list(limits)} for name, limits in _FIXED_BY_DEFAULT.items() if name in names}

    def list_inputs(self) -> list[Any]:
        return [self.names, self.mean, self.covariance]


def _compute_parameter(name: str, parameters: Parameters) -> Any:
    if name in _PHYSICAL_DENSITIES:
        cosmo = build_cosmology(parameters)
        densities = cosmo.omega_b, cosmo.omega_cold - cosmo.omega_b, cosmo.omega_m
        return dict(zip(_PHYSICAL_DENSITIES, densities, strict=True))[name] * cosmo.h**2
    if name not in parameters and "omega_m" in parameters and "sigma_8" in parameters:
        return derived_parameters(parameters)[name]
    return parameters[name]


class _GaussianSettings(Settings):
    parameters: list[str]
    mean: list[float]
    covariance: str | list[list[float]]


def read_gaussian(path: str | Path) -> GaussianLikelihood:
    """Read a Gaussian likelihood from a TOML file.

    Args:
        path: A file with the keys `parameters`, `mean` and `covariance`. The covariance is a list of rows, or the path
            of a matrix relative to the file.

    Returns:
        The likelihood.
    """
    settings = read_settings(path, _GaussianSettings)
    if isinstance(settings.covariance, list) and len(set(map(len, settings.covariance))) > 1:
        raise InputError(f"{path}: the rows of covariance differ in length: give the whole matrix")
    return GaussianLikelihood(settings.parameters, settings.mean, resolve_path(path, settings.covariance))
