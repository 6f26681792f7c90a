"""The Gaussian likelihood of cluster counts and mean lensing masses (Ragagnin et al. 2023, eq. 12)."""

from collections.abc import Mapping
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.clusters._data import ClusterData
from jaxsat.clusters._model import expected_clusters
from jaxsat.clusters._survey import ClusterSurvey
from jaxsat.constants import LN10
from jaxsat.cosmology import Cosmology, sigma_r
from jaxsat.emulator import Emulator
from jaxsat.errors import InputError
from jaxsat.galaxies import SatelliteRelation
from jaxsat.numerics import Real, matmul
from jaxsat.settings import validate_names

Parameters = Mapping[str, Any]

_COSMOLOGY = ("omega_m", "omega_b", "h", "n_s", "sigma_8")
_DEFAULTS = {name: getattr(Cosmology(), name) for name in _COSMOLOGY} | dict.fromkeys(
    ("evolution", "scatter", "ln_amplitude_shift", "ln_slope_shift"), 0.0
)
# Ωm and ln(1e10 A_s) at which the lensing masses are given, as in DES Y1.
_LENSING_COSMOLOGY = (0.3, 2.98239)
# Any value gives the same result. With that of a spectrum scaled to σ8, XLA computes the spectrum only once.
_REFERENCE_A_S = 2e-9


class ClusterLikelihood(eqx.Module):
    """The Gaussian likelihood of cluster counts and any mean lensing masses, including ln det C. A pytree.

    The mean richness is ⟨λ⟩ = A (M / 5e14 M☉)^β ((1 + z) / (1 + z_pivot))^evolution. Without an emulator, A and β are
    the parameters "amplitude" and "slope". With one, those multiply its A and β, as do the exponentials of
    "ln_amplitude_shift" and "ln_slope_shift", which represent its error.

    The other parameters are "scatter" and "evolution", which default to zero like the shifts, and "omega_m", "omega_b",
    "h", "n_s" and "sigma_8", which default to Planck's values.

    Args:
        survey: The volume and the bins.
        data: The measurements in those bins.
        emulator: An emulator with the survey's mass definition, to make the relation depend on cosmology.
    """

    survey: ClusterSurvey
    observed: Array  # the counts, then any masses
    fixed_covariance: Array
    mass_slopes: Array | None
    emulator: Emulator | None
    modelled_covariance: bool = eqx.field(static=True)

    def __init__(self, survey: ClusterSurvey, data: ClusterData, emulator: Emulator | None = None) -> None:
        if data.counts.shape != survey.shape:
            raise InputError(f"the counts have shape {data.counts.shape}: the survey's bins need {survey.shape}")
        if emulator is not None and emulator.mass_def != survey.mass_def:
            raise InputError(f"the emulator is for {emulator.mass_def} masses and the survey for {survey.mass_def}")
        self.survey, self.emulator = survey, emulator
        self.observed = jnp.asarray(np.ravel([data.counts] if data.log_mass is None else [data.counts, data.log_mass]))
        supplied = np.zeros((0, 0)) if data.covariance is None else data.covariance
        self.modelled_covariance = len(supplied) < len(self.observed)
        self.fixed_covariance = jnp.asarray(np.pad(supplied, (len(self.observed) - len(supplied), 0)))
        self.mass_slopes = None if data.mass_slopes is None else jnp.asarray(data.mass_slopes)

    def __call__(self, parameters: Parameters) -> Array:
        """Evaluate ln L.

        Args:
            parameters: Scalar values by name. "amplitude" and "slope" are required.

        Returns:
            A scalar.
        """
        return jnp.asarray(jax.scipy.stats.multivariate_normal.logpdf(self.observed, *self.predict(parameters)))

    def predict(self, parameters: Parameters) -> tuple[Array, Array]:
        """Predict `observed`: the flattened counts, followed by any log₁₀ mean masses in M☉/h.

        Args:
            parameters: Scalar values by name. "amplitude" and "slope" are required.

        Returns:
            The mean with shape (n,), and the covariance with shape (n, n).
        """
        cosmo = build_cosmology(parameters)
        model = expected_clusters(self.survey, cosmo, self.build_relation(parameters, self.survey.redshifts))
        mean, covariance, bins = model.counts.ravel(), self.fixed_covariance, model.counts.size
        if self.modelled_covariance:
            covariance = covariance.at[:bins, :bins].add(model.covariance)
        if len(self.observed) == bins:
            return mean, covariance
        log_mass = model.log_mass.ravel()
        if self.mass_slopes is not None:
            change = jnp.array([cosmo.omega_m, LN10 * (10 + compute_log_a_s(cosmo))]) - np.array(_LENSING_COSMOLOGY)
            log_mass -= matmul(change, self.mass_slopes)
        return jnp.concatenate([mean, log_mass]), covariance

    @property
    def z_pivot(self) -> float:
        """The middle of the survey's redshift range."""
        return (self.survey.z_edges[0] + self.survey.z_edges[-1]) / 2

    def build_relation(self, parameters: Parameters, z: Real) -> SatelliteRelation:
        """Build the richness-mass relation, including its evolution and any emulator.

        Args:
            parameters: Scalar values by name. "amplitude" and "slope" are required.
            z: Redshifts, of any shape.

        Returns:
            The relation, whose fields broadcast to the shape of `z`.
        """
        values = {**_DEFAULTS, **parameters}
        amplitude, slope = values["amplitude"] * ((1 + z) / (1 + self.z_pivot)) ** values["evolution"], values["slope"]
        if self.emulator is not None:
            emulated = self.emulator(build_cosmology(values), z)
            amplitude = amplitude * emulated.amplitude * jnp.exp(values["ln_amplitude_shift"])
            slope = slope * emulated.slope * jnp.exp(values["ln_slope_shift"])
        return SatelliteRelation(amplitude, slope, values["scatter"], values["h"])


def build_cosmology(parameters: Parameters) -> Cosmology:
    validate_names(parameters, [*_DEFAULTS, "amplitude", "slope"], "parameter")
    return Cosmology(*(parameters.get(name, _DEFAULTS[name]) for name in _COSMOLOGY))


def compute_log_a_s(cosmo: Cosmology) -> Array:
    """log₁₀ A_s of a cosmology that is given by σ8."""
    reference = Cosmology(cosmo.omega_m, cosmo.omega_b, cosmo.h, cosmo.n_s, a_s=_REFERENCE_A_S)
    return float(np.log10(_REFERENCE_A_S)) - 2 * jnp.log10(sigma_r(8.0, 0.0, reference) / jnp.asarray(cosmo.sigma_8))
