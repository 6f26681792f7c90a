"""Distinguishing stars from unmeasured galaxies, where both have a redshift of exactly 0."""

import numpy as np
from scipy.spatial import KDTree

from jaxsat.errors import InputError
from jaxsat.survey._survey import ARCSECOND, Survey

_MIN_ROW_COUNT, _MAX_TESTED_ROW_COUNT = 100, 20_000
# The mean number of unclustered neighbours in the ring where clustering is measured, and in the ring outside it.
_SIGNAL_COUNT, _BACKGROUND_COUNT = 0.5, 8.0
# Clustering relative to the measured galaxies: faint galaxies have more than the second value, and stars have 0.
_MAX_STAR_CLUSTERING, _MIN_GALAXY_CLUSTERING = 0.2, 0.6


def find_stars(directions: np.ndarray, measured: np.ndarray, is_zero: np.ndarray, survey: Survey) -> np.ndarray:
    """A mask of the rows in `is_zero` that are stars: those rows are, if they do not cluster with `measured` ones."""
    no_stars = np.zeros(len(measured), bool)
    if min(is_zero.sum(), measured.sum()) < _MIN_ROW_COUNT:
        return no_stars
    tree, density = KDTree(directions[measured]), measured.sum() / survey.sky.area
    collision_angle = survey.collision_radius * ARCSECOND
    radii = np.sqrt(collision_angle**2 + np.cumsum([0, _SIGNAL_COUNT, _BACKGROUND_COUNT]) / (np.pi * density))

    def compute_excess(rows: np.ndarray, own_count: int) -> np.ndarray:
        """Excess neighbours in the inner ring, for the rows that cannot have collided."""
        points = directions[rows][:: rows.sum() // _MAX_TESTED_ROW_COUNT + 1]
        close, inner, outer = (tree.query_ball_point(points, radius, return_length=True) for radius in radii)
        return (inner - close - (outer - inner) * _SIGNAL_COUNT / _BACKGROUND_COUNT)[close == own_count]

    candidates, galaxies = compute_excess(is_zero, 0), compute_excess(measured, 1)
    if min(len(candidates), len(galaxies)) < _MIN_ROW_COUNT or galaxies.mean() <= 0:
        return no_stars
    clustering, error = candidates.mean() / galaxies.mean(), galaxies.std() / galaxies.mean() / len(candidates) ** 0.5
    if clustering > min(1 - 3 * error, _MIN_GALAXY_CLUSTERING - error):
        return no_stars
    if clustering > _MAX_STAR_CLUSTERING + 2 * error:
        raise InputError(
            f"the {is_zero.sum():,} rows with a redshift of 0 cluster only {clustering:.0%} as strongly as "
            "galaxies, so some are stars: remove those rows, or name a spectral_type column under [columns]"
        )
    stars, isolated = is_zero.copy(), tree.query(directions[is_zero])[0] > collision_angle
    # If many more of these rows have a close neighbour than chance gives, those are fibre collisions.
    if np.mean(~isolated) > 2 * density * np.pi * collision_angle**2:
        stars[is_zero] = isolated
    return stars
