"""The measured luminosity function (BASILISK IV, §2.7)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import lsq_linear

from jaxsat.errors import InputError
from jaxsat.numerics import gauss_legendre
from jaxsat.survey._fiducial import fiducial_volume
from jaxsat.survey._survey import Survey

# With fewer galaxies than this, a bin's error is not Gaussian.
_MIN_BIN_COUNT = 20
# The Schechter function of Blanton et al. (2003): φ* in (h/Mpc)³, log L* in L☉/h², and α.
_REFERENCE_SCHECHTER = (0.0149, 10.08, -1.05)


@dataclass(frozen=True)
class LuminosityFunction:
    """Number densities in bins of luminosity, each from its own volume-limited sample in the fiducial cosmology.

    Args:
        log_l_min: The lower edge of log₁₀ L in L☉/h², with shape (bins,).
        log_l_max: The upper edge, with shape (bins,).
        z_min: The lower redshift of the samples: a scalar, or of shape (bins,).
        z_max: The upper redshift, with shape (bins,).
        density: The number density in each bin, in comoving (h/Mpc)³, with shape (bins,).
        covariance: The covariance of `density`, with shape (bins, bins).
        regions: The number of jackknife regions behind `covariance`. None if it is taken as exact.
    """

    log_l_min: np.ndarray
    log_l_max: np.ndarray
    z_min: Any
    z_max: np.ndarray
    density: np.ndarray
    covariance: np.ndarray
    regions: int | None = None

    @property
    def precision(self) -> np.ndarray:
        """The inverse covariance, with the factor of Hartlap et al. (2007) that makes it unbiased."""
        factor = (self.regions - len(self.density) - 2) / (self.regions - 1) if self.regions else 1
        return factor * np.linalg.inv(self.covariance)


@dataclass(frozen=True)
class FieldDensity:
    """A smooth fit to the luminosity function down to the flux limit, which sets the scale for interlopers.

    With x = log₁₀ L − 10, it is ln Φ = c₀ + c₁ x + c₂ x² − c₃ 10^x.

    Args:
        coefficients: c₀ to c₃, with shape (4,).
    """

    coefficients: np.ndarray

    def density(self, log_l: np.ndarray) -> np.ndarray:
        """Φ at `log_l`, in comoving (h/Mpc)³ per dex."""
        return np.exp(_compute_schechter_terms(log_l) @ self.coefficients)

    def between(self, log_l_min: Any, log_l_max: Any) -> np.ndarray:
        """The number density from `log_l_min` to `log_l_max`, in comoving (h/Mpc)³."""
        nodes, weights = gauss_legendre(24)
        width = log_l_max - log_l_min
        log_l = np.expand_dims(log_l_min, -1) + np.expand_dims(width, -1) * nodes
        return width * (self.density(log_l) @ weights)


def compute_reference_density(log_l_min: np.ndarray, log_l_max: np.ndarray) -> np.ndarray:
    """Real galaxies between two luminosities, in a comoving (Mpc/h)³ at z = 0.1. For plausibility checks only."""
    amplitude, log_l_star, alpha = _REFERENCE_SCHECHTER
    ln_10, offset = np.log(10), 10 - log_l_star
    coefficients = np.array(
        [np.log(amplitude * ln_10) + (alpha + 1) * ln_10 * offset, (alpha + 1) * ln_10, 0, 10**offset]
    )
    return FieldDensity(coefficients).between(log_l_min, log_l_max)


def measure_luminosity_function(
    ra: np.ndarray, dec: np.ndarray, z: np.ndarray, log_l: np.ndarray, weights: np.ndarray, survey: Survey
) -> LuminosityFunction:
    """Weighted counts over volume, with a jackknife covariance over regions of the sky."""
    edges = np.linspace(*survey.lf_log_l_range, survey.lf_bins + 1)
    labels, area_fractions = survey.sky.assign_regions(ra, dec, survey.jackknife_regions)
    counts, z_max = _count_volume_limited(z, log_l, weights, edges, labels, len(area_fractions), survey)
    is_used = counts.sum(0) >= _MIN_BIN_COUNT
    if not is_used.any():
        raise InputError(f"no luminosity bin holds {_MIN_BIN_COUNT} galaxies: use a larger survey, or fewer lf_bins")
    if len(area_fractions) <= is_used.sum() + 4:
        raise InputError(f"{len(area_fractions)} regions are too few for {is_used.sum()} bins: raise jackknife_regions")
    z_min = survey.lf_redshift_range[0]
    region_densities = counts[:, is_used] / (survey.sky.area * fiducial_volume(z_min, z_max[is_used]))
    # The delete-one jackknife, in a form that stays unbiased when the regions differ in area.
    residuals = (region_densities - area_fractions[:, None] * region_densities.sum(0)) / np.sqrt(
        1 - area_fractions[:, None]
    )
    return LuminosityFunction(
        edges[:-1][is_used],
        edges[1:][is_used],
        z_min,
        z_max[is_used],
        region_densities.sum(0),
        residuals.T @ residuals,
        len(area_fractions),
    )


def fit_field_density(z: np.ndarray, log_l: np.ndarray, weights: np.ndarray, survey: Survey) -> FieldDensity:
    step = 0.1
    edges = np.arange(float(survey.compute_log_l_limit(survey.lf_redshift_range[0])) + step, 11.5, step)
    (counts,), z_max = _count_volume_limited(z, log_l, weights, edges, np.zeros(len(z), int), 1, survey)
    is_used = counts > 0
    volume = survey.sky.area * fiducial_volume(survey.lf_redshift_range[0], z_max[is_used])
    # Poisson errors, with a floor for large-scale structure.
    error = np.sqrt(1 / counts[is_used] + 0.05**2)
    terms = _compute_schechter_terms(edges[:-1][is_used] + step / 2) / error[:, None]
    bounds = [-np.inf, -3, -1, 0.05], [np.inf, 3, 1, 5]
    return FieldDensity(lsq_linear(terms, np.log(counts[is_used] / volume / step) / error, bounds).x)


def _compute_schechter_terms(log_l: np.ndarray) -> np.ndarray:
    x = log_l - 10
    return np.stack([np.ones_like(x), x, x**2, -(10**x)], -1)


def _count_volume_limited(
    z: np.ndarray,
    log_l: np.ndarray,
    weights: np.ndarray,
    edges: np.ndarray,
    labels: np.ndarray,
    region_count: int,
    survey: Survey,
) -> tuple[np.ndarray, np.ndarray]:
    """Counts by region and bin, each bin out to where its faint edge meets the flux limit, and those redshifts."""
    z_min, bin_count = survey.lf_redshift_range[0], len(edges) - 1
    z_max = np.minimum(survey.compute_z_max(edges[:-1]), survey.lf_redshift_range[1])
    index = np.clip(np.digitize(log_l, edges) - 1, 0, bin_count - 1)
    is_counted = (log_l >= edges[0]) & (log_l < edges[-1]) & (z >= z_min) & (z < z_max[index])
    counts = np.bincount(labels * bin_count + index, weights * is_counted, region_count * bin_count)
    return counts.reshape(region_count, bin_count), z_max
