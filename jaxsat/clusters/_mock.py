"""Mock cluster counts, drawn halo by halo."""

import jax
import numpy as np
from scipy.integrate import cumulative_trapezoid

from jaxsat.clusters._survey import ClusterSurvey
from jaxsat.constants import LN10
from jaxsat.cosmology import Cosmology
from jaxsat.errors import InputError
from jaxsat.galaxies import SatelliteRelation
from jaxsat.halos import mass_function
from jaxsat.settings import check_seed

MAX_HALOES, MASS_GRID_SIZE = 3e7, 2000


def simulate_clusters(
    survey: ClusterSurvey, cosmo: Cosmology, relation: SatelliteRelation, seed: int = 0
) -> np.ndarray:
    """Draw mock cluster counts, halo by halo. The haloes are unclustered, so there is no sample variance.

    Args:
        survey: The volume and the bins. It may hold up to 3e7 haloes above its `log_m_min`.
        cosmo: The cosmology.
        relation: The richness-mass relation. Its fields are scalars, or have the shape of `survey.redshifts`.
        seed: The random seed.

    Returns:
        Integer counts with shape (redshift bin, richness bin).
    """
    check_seed(seed)
    rng, grid = np.random.default_rng(seed), np.linspace(survey.log_m_min, 16.5, MASS_GRID_SIZE)
    counts_above = count_haloes_above(grid, survey, cosmo).reshape(-1, len(grid))
    if (total := counts_above[:, 0].sum()) > MAX_HALOES:
        raise InputError(f"the survey holds {total:.2g} haloes: raise log_m_min until it has under {MAX_HALOES:.0e}")
    halo_counts = rng.poisson(counts_above[:, 0])
    log_m = [
        np.interp(-rng.uniform(0, row[0], n), -row, grid) for row, n in zip(counts_above, halo_counts, strict=True)
    ]
    halo_relations = jax.tree.map(
        lambda x: np.repeat(np.broadcast_to(x, survey.redshifts.shape), halo_counts), relation
    )
    richness = np.asarray(halo_relations.sample(jax.random.key(seed), np.concatenate(log_m)))
    by_bin = np.split(richness, np.cumsum(halo_counts.reshape(survey.redshifts.shape).sum(1))[:-1])
    return np.array([np.histogram(values, np.asarray(survey.richness_edges) - 0.5)[0] for values in by_bin])


def count_haloes_above(grid: np.ndarray, survey: ClusterSurvey, cosmo: Cosmology) -> np.ndarray:
    """The number of haloes above each log M of a fine grid, at each of `survey.redshifts`."""
    density = mass_function(grid, np.asarray(survey.redshifts)[..., None], cosmo, survey.model, survey.mass_def)
    number = np.asarray(density, float) * np.asarray(survey.compute_volumes(cosmo))[..., None]
    return cumulative_trapezoid(number[..., ::-1], -LN10 * grid[::-1], initial=0)[..., ::-1]
