"""Variance on the scale of the survey, from linear theory in the fiducial cosmology.

The density field is smoothed over 2 Mpc/h. A jackknife sees each region vary on its own. It misses exactly the
covariance between different regions, which is the mean of the correlation function over pairs in different ones.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.special import eval_legendre, spherical_jn

from jaxsat.cosmology import Cosmology, growth_factor, linear_power, matter_fraction
from jaxsat.galaxies import CLF, mean_centrals, mean_satellites
from jaxsat.halos import halo_bias, mass_function
from jaxsat.numerics import constant
from jaxsat.sky import compute_unit_vectors
from jaxsat.survey import LuminosityFunction, Survey, fiducial_distance

_WAVENUMBERS = np.r_[np.geomspace(1e-4, 0.01, 100, endpoint=False), np.arange(0.01, 1.5, 0.002)]
_SEPARATIONS = np.r_[np.arange(0, 40, 1.0), np.arange(40, 600, 4.0)]
_SMOOTHING = 2.0  # Mpc/h
_ORDERS = (0, 2, 4)
_SHELLS, _ANGLES, _POINTS = 150, 120, 2000


def compute_inter_region_covariance(measured: LuminosityFunction, survey: Survey) -> np.ndarray:
    """Of the logarithms of the number densities, with the distortion of Kaiser (1987)."""
    edges, reach = np.linspace(measured.z_min, measured.z_max.max(), _SHELLS + 1), fiducial_distance(measured.z_max)
    volumes = np.diff(np.minimum(fiducial_distance(edges), reach[:, None]) ** 3)
    chords = _count_chords(survey, between_regions=True)
    monopole, quadrupole, hexadecapole = _average_correlations(edges, volumes, chords)
    rate, bias = jax.device_get(_compute_rate_and_bias(measured.log_l_min, measured.log_l_max, measured.z_max))
    cross = rate * (bias[:, None] + bias)
    covariance = (np.outer(bias, bias) + cross / 3 + rate**2 / 5) * monopole
    covariance += -(2 * cross / 3 + 4 * rate**2 / 7) * quadrupole + 8 * rate**2 / 35 * hexadecapole
    variances, axes = np.linalg.eigh(covariance)
    return axes * np.maximum(variances, 0) @ axes.T


def compute_density_variance(redshifts: np.ndarray, survey: Survey) -> float:
    """Of the matter's mean overdensity in the survey, with each distance weighted by its share of these redshifts."""
    counts, edges = np.histogram(redshifts, _SHELLS, survey.redshift_range)
    return max(
        float(_average_correlations(edges, counts[None], _count_chords(survey, between_regions=False))[0, 0, 0]), 0.0
    )


def _average_correlations(edges: np.ndarray, weights: np.ndarray, chords: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """ξ_ℓ L_ℓ, averaged over pairs of points, for each order and each two rows of weights on the shells."""
    z = (edges[1:] + edges[:-1]) / 2
    power, growth = jax.device_get(_compute_power_and_growth(z))
    near, far = fiducial_distance(z)[:, None], fiducial_distance(z)
    correlations, means = _build_hankel_matrices() @ power, np.zeros((len(_ORDERS), _SHELLS, _SHELLS))
    for chord, weight in zip(*chords, strict=True):
        separation = np.sqrt((far - near) ** 2 + near * far * chord**2)
        cosine = (far - near) * np.sqrt(1 - chord**2 / 4) / separation
        for mean, order, correlation in zip(means, _ORDERS, correlations, strict=True):
            mean += weight * eval_legendre(order, cosine) * np.interp(separation, _SEPARATIONS, correlation, right=0)
    fractions = weights / weights.sum(1, keepdims=True) * growth
    return fractions @ means @ fractions.T


@jax.jit
def _compute_power_and_growth(z: Array) -> tuple[Array, Array]:
    return linear_power(_WAVENUMBERS.view(), 0.0, Cosmology()), growth_factor(z, Cosmology())


@jax.jit
@jax.numpy_rank_promotion("allow")
def _compute_rate_and_bias(log_l_min: Array, log_l_max: Array, z_max: Array) -> tuple[Array, Array]:
    """The growth rate, and each bin's bias."""
    cosmo, log_m, mean_z = Cosmology(), jnp.arange(10, 15.5, 0.1), 0.75 * z_max[:, None]
    between = log_l_min[:, None], log_m, CLF(), log_l_max[:, None]
    number = mass_function(log_m, mean_z, cosmo) * (mean_centrals(*between) + mean_satellites(*between))
    bias = jnp.sum(number * halo_bias(log_m, mean_z, cosmo), 1) / number.sum(1)
    return matter_fraction(mean_z.mean(), cosmo) ** 0.55, bias


@constant
def _build_hankel_matrices() -> np.ndarray:
    """The matrices that take P(k) to ξ_ℓ(r)."""
    k = _WAVENUMBERS
    measure = k**2 * np.gradient(k) * np.exp(-((k * _SMOOTHING) ** 2)) / (2 * np.pi**2)
    return np.stack([spherical_jn(order, _SEPARATIONS[:, None] * k) * measure for order in _ORDERS])


def _count_chords(survey: Survey, between_regions: bool) -> tuple[np.ndarray, np.ndarray]:
    """A histogram of the distances on the unit sphere between points, all or only those in different regions."""
    ra, dec = survey.sky.generate_even_points(_POINTS)
    labels, directions = survey.sky.assign_regions(ra, dec, survey.jackknife_regions)[0], compute_unit_vectors(ra, dec)
    chords = np.sqrt(np.maximum(2 - 2 * directions @ directions.T, 1e-12))
    # Each point stands for a small square of sky, whose own pairs are this far apart.
    np.fill_diagonal(chords, 0.52 * np.sqrt(survey.sky.area / len(ra)))
    chords = chords[labels[:, None] < labels] if between_regions else chords.ravel()
    cell = (np.cbrt(chords / 2) * _ANGLES).astype(int)
    counts = np.bincount(cell)
    return np.bincount(cell, chords)[counts > 0] / counts[counts > 0], counts[counts > 0] / len(chords)
