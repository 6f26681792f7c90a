"""Counting tertiaries: the fainter galaxies in an annulus around each secondary cone (BASILISK IV, App. A)."""

from dataclasses import dataclass

import numpy as np

from jaxsat.sky import compute_unit_vectors
from jaxsat.survey._cones import find_cone_members
from jaxsat.survey._fiducial import physical_scale
from jaxsat.survey._survey import Survey

_LUMINOSITY_BIN_COUNT = 5
# In units of the radius and the depth of the secondary cone at the upper edge of each luminosity bin.
_RADIUS_EDGES = np.geomspace(1, 4, 4)
_VELOCITY_EDGES = np.array([0, 0.08, 0.2, 0.45, 1])


@dataclass(frozen=True)
class Tertiaries:
    """The counts of tertiaries in cells of (primary's luminosity, radius, |velocity|), summed over primaries.

    Args:
        log_l_edges: The bin edges of the primaries' log₁₀ L in L☉/h², with shape (luminosity + 1,).
        radius_edges: In physical Mpc/h, with shape (luminosity, radius + 1).
        velocity_edges: In km/s, with shape (luminosity, velocity + 1).
        counts: Weighted for missing redshifts, with shape (luminosity, radius, velocity).
        dispersion: The variance of `counts` over its mean, with the same shape. It exceeds 1 because galaxies cluster.
        completeness: The completeness of each annulus, with shape (primaries,). It is 0 where the annulus leaves the
            footprint.
    """

    log_l_edges: np.ndarray
    radius_edges: np.ndarray
    velocity_edges: np.ndarray
    counts: np.ndarray
    dispersion: np.ndarray
    completeness: np.ndarray

    def get_luminosity_bin(self, log_l: np.ndarray) -> np.ndarray:
        """The index of the luminosity bin of each primary with `log_l`."""
        return np.digitize(log_l, self.log_l_edges[1:-1])


def count_tertiaries(
    ra: np.ndarray,
    dec: np.ndarray,
    z: np.ndarray,
    log_l: np.ndarray,
    weights: np.ndarray,
    primary_index: np.ndarray,
    survey: Survey,
) -> Tertiaries:
    """`primary_index` indexes the other arrays, which describe every galaxy. `weights` restore a complete survey."""
    log_l_edges = np.linspace(*survey.log_l_range, _LUMINOSITY_BIN_COUNT + 1)
    radius, depth = survey.secondary_cone(log_l_edges[1:, None])
    radius_edges, velocity_edges = radius * _RADIUS_EDGES, depth * _VELOCITY_EDGES
    luminosity_bin, primary_z = np.digitize(log_l[primary_index], log_l_edges[1:-1]), z[primary_index]
    outer_angle = radius_edges[luminosity_bin, -1] / physical_scale(primary_z)
    completeness = survey.sky.compute_aperture_completeness(ra[primary_index], dec[primary_index], outer_angle)
    completeness *= survey.inner_radius(primary_z) <= radius_edges[luminosity_bin, 0]

    centres, luminosity_bin = primary_index[completeness > 0], luminosity_bin[completeness > 0]
    limits = radius_edges[luminosity_bin, -1], velocity_edges[luminosity_bin, -1]
    cone, galaxy, r_p, velocity = find_cone_members(compute_unit_vectors(ra, dec), z, centres, *limits)
    ring = np.digitize(r_p / radius[luminosity_bin[cone], 0], _RADIUS_EDGES[:-1]) - 1
    velocity_bin = np.digitize(np.abs(velocity) / depth[luminosity_bin[cone], 0], _VELOCITY_EDGES[1:-1])
    is_tertiary = (ring >= 0) & (log_l[galaxy] < log_l[centres[cone]])

    cell_counts = np.zeros((len(centres), len(_RADIUS_EDGES) - 1, len(_VELOCITY_EDGES) - 1))
    np.add.at(
        cell_counts, (cone[is_tertiary], ring[is_tertiary], velocity_bin[is_tertiary]), weights[galaxy[is_tertiary]]
    )
    in_bin = np.equal.outer(np.arange(_LUMINOSITY_BIN_COUNT), luminosity_bin)
    counts, squares = (np.tensordot(in_bin, x, 1) for x in (cell_counts, cell_counts**2))
    dispersion = np.maximum(squares / np.maximum(counts, 1), 1)
    return Tertiaries(log_l_edges, radius_edges, velocity_edges, counts, dispersion, completeness)
