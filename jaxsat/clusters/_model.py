"""The expected counts of clusters, their covariance and their mean masses (Ragagnin et al. 2023, §5)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.clusters._survey import ClusterSurvey
from jaxsat.constants import LN10
from jaxsat.cosmology import Cosmology, growth_factor, require_scalar_fields, share_spectrum
from jaxsat.galaxies import SatelliteRelation, poisson_gaussian_logpmf
from jaxsat.halos import concentration, convert_mass, halo_bias, mass_function
from jaxsat.numerics import Real, check_range, cubic, gauss_legendre, kernel

_MAX_LOG_M, _MASS_STEP = 16.9, 0.1
# Nodes in ln⟨λ⟩ around each edge, in widths of the scatter: close together at the edge, and reaching into the tails.
_SINH_NODES = np.linspace(-3.2, 3.2, 40)
_MIN_COUNT = 1e-20
_MAX_CONCENTRATION_LOG_M = 16.0


class Clusters(NamedTuple):
    """The result of `expected_clusters`."""

    counts: Array  # (redshift bin, richness bin)
    covariance: Array  # of counts.ravel()
    log_mass: Array  # log₁₀ of each bin's mean mass in M☉/h, in the survey's `lensing_mass_def`


@kernel
def expected_clusters(survey: ClusterSurvey, cosmo: Cosmology, relation: SatelliteRelation) -> Clusters:
    """Compute the expected number of clusters in each bin, its covariance, and the bin's mean mass.

    N_i = ∫ dV ∫ dM n(M, z) P(λ in bin i | M), where the richness λ is Poisson-Gaussian about `relation`. The covariance
    is C_ij = δ_ij N_i + (N b D)_i (N b D)_j σ²_ij (Hu & Kravtsov 2003), for the halo bias b, the growth factor D and
    the covariance σ² of the linear overdensity in the bins' volumes.

    Args:
        survey: The volume and the bins.
        cosmo: A cosmology with scalar fields.
        relation: The richness-mass relation. Its fields are scalars, or have the shape of `survey.redshifts`.

    Returns:
        `counts` with shape (redshift bin, richness bin), the `covariance` of `counts.ravel()`, and `log_mass`, which is
        log₁₀ of each bin's mean mass in M☉/h, in the survey's `lensing_mass_def`.
    """
    require_scalar_fields(cosmo, "expected_clusters")
    cosmo = share_spectrum(cosmo)
    grid, ln_sums = _tabulate_cumulative_sums(survey, cosmo)
    amplitude, slope, scatter = (
        jnp.asarray(x)[..., None, None]
        for x in (check_range(relation.amplitude, 0, np.inf, "amplitude"), relation.slope, relation.scatter)
    )
    # d P(λ ≥ k) / d ln⟨λ⟩ = k P(λ = k). By parts, the number above k is then an average of the cumulative mass
    # function, which stays smooth however sharp the edge is.
    edges = survey.richness_edges[:, None]
    width = jnp.sqrt(1 / edges + scatter**2)
    ln_mean = jnp.log(edges) + width * np.sinh(_SINH_NODES)
    weight = edges * jnp.exp(poisson_gaussian_logpmf(edges, jnp.exp(ln_mean), scatter))
    weight *= width * np.cosh(_SINH_NODES) * float(_SINH_NODES[1] - _SINH_NODES[0])
    log_m = relation.log_pivot + (ln_mean - jnp.log(amplitude)) / (LN10 * check_range(slope, 0, np.inf, "slope"))
    # Just inside the table, so that rounding cannot exceed its range.
    log_m = jnp.clip(log_m, float(grid[0]) + 1e-5, float(grid[-1]) - 1e-5)
    log_m = jnp.broadcast_to(log_m, (*survey.redshifts.shape, *log_m.shape[-2:]))
    sums_above_mass = jnp.exp(jax.vmap(jax.vmap(lambda x, table: cubic(x, grid, table)))(log_m, ln_sums))
    sums_above_richness = jnp.sum(weight[..., None] * sums_above_mass, (1, 3))
    counts, bias, mass = jnp.moveaxis(
        jnp.maximum(sums_above_richness[:, :-1] - sums_above_richness[:, 1:], _MIN_COUNT), -1, 0
    )
    clustered = bias[:, :, None, None] * bias * survey.compute_density_covariance(cosmo)[:, None, :, None]
    return Clusters(
        counts, jnp.diag(counts.ravel()) + clustered.reshape(counts.size, -1), jnp.log10(mass / counts) + 14
    )


def _tabulate_cumulative_sums(survey: ClusterSurvey, cosmo: Cosmology) -> tuple[np.ndarray, Array]:
    """A grid in log M, and ln of the sums of 1, b D and M/1e14 over more massive haloes: (z bin, node, mass, 3)."""
    cell_count = int((_MAX_LOG_M - survey.log_m_min) / _MASS_STEP)
    grid, (nodes, weights) = survey.log_m_min + _MASS_STEP * np.arange(cell_count), gauss_legendre(2)
    log_m, z = grid[:, None] + _MASS_STEP * nodes, survey.redshifts[..., None, None]
    number = mass_function(log_m, z, cosmo, survey.model, survey.mass_def) * (LN10 * _MASS_STEP * weights)
    bias = halo_bias(log_m, z, cosmo, survey.mass_def) * growth_factor(z, cosmo)
    lensing_log_m: Real = log_m
    if survey.lensing_mass_def not in (None, survey.mass_def):
        median = concentration(np.minimum(log_m, _MAX_CONCENTRATION_LOG_M), z, cosmo, survey.mass_def)
        lensing_log_m = convert_mass(log_m, median, z, cosmo, survey.mass_def, survey.lensing_mass_def)[0]
    in_cell = jnp.stack([jnp.sum(number * x, -1) for x in (1, bias, 10 ** (lensing_log_m - 14))], -1)
    return grid, jnp.log(
        survey.compute_volumes(cosmo)[..., None, None] * jax.lax.cumsum(in_cell, 2, reverse=True) + 1e-12
    )
