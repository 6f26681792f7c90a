"""The likelihood of the measured luminosity function (BASILISK IV, eqs. 20 and 22)."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.cosmology import volume_element
from jaxsat.galaxies import galaxies_by_mass, haloes_by_mass
from jaxsat.likelihoods.tables._cosmic_variance import compute_inter_region_covariance
from jaxsat.model import Model
from jaxsat.numerics import Real, gauss_legendre, kernel, matmul
from jaxsat.survey import LuminosityFunction, Survey, fiducial_volume


class LuminosityFunctionLikelihood(eqx.Module):
    """A Gaussian in the logarithms of the binned number densities, whose errors are mostly multiplicative. A pytree.

    Args:
        measured: The number densities and their covariance.
        survey: With it, a jackknife covariance gains the cosmic variance that it misses.
    """

    log_l_min: np.ndarray
    log_l_max: np.ndarray
    z: np.ndarray
    z_weights: np.ndarray
    mean_z: np.ndarray
    measured: np.ndarray
    precision: np.ndarray

    def __init__(self, measured: LuminosityFunction, survey: Survey | None = None) -> None:
        self.log_l_min, self.log_l_max = measured.log_l_min, measured.log_l_max
        nodes, weights = gauss_legendre(3)
        z_min, z_max = np.reshape(measured.z_min, (-1, 1)), measured.z_max[:, None]
        self.z = z_min + (z_max - z_min) * nodes
        self.z_weights = (z_max - z_min) * weights / fiducial_volume(z_min, z_max)
        self.mean_z = np.average(self.z, 1, weights * np.square(self.z))
        self.measured = measured.density
        covariance = np.linalg.inv(measured.precision) / np.outer(measured.density, measured.density)
        missed = compute_inter_region_covariance(measured, survey) if survey and measured.regions else 0
        self.precision = np.linalg.inv(covariance + missed)

    def haloes(self, model: Model) -> Array:
        """Over (bin, mass): the haloes in each bin's light cone, over that cone's volume in the fiducial cosmology."""
        volume = volume_element(self.z, model.cosmo) * self.z_weights
        return jnp.sum(haloes_by_mass(self.z, model.cosmo, model.mass_function) * volume[..., None], 1)

    def galaxies(self, model: Model) -> Array:
        """Over (bin, mass): the mean number in a halo, at each bin's mean redshift."""

        def count_in_bin(log_l_min: Real, log_l_max: Real, z: Real) -> Array:
            offset = model.k_correction.compute_log_l_offset(z)
            return galaxies_by_mass(log_l_min - offset, log_l_max - offset, model.apparent_clf.evolve(z))

        return jax.vmap(count_in_bin)(self.log_l_min, self.log_l_max, self.mean_z)

    @kernel
    def predict(self, model: Model) -> Array:
        """Each bin's number density."""
        return jnp.sum(self.haloes(model) * self.galaxies(model), -1)

    def __call__(self, model: Model) -> Array:
        """−χ²/2."""
        residual = jnp.log(self.predict(model) / self.measured)
        return -matmul(residual, matmul(self.precision, residual)) / 2
