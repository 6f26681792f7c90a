"""Weights for galaxies that were targeted but have no redshift: by close neighbours, magnitude and position."""

from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.special import xlogy

from jaxsat.survey._survey import ARCSECOND, Survey

_MAX_NEIGHBOUR_COUNT = 3
# A dependence of the success rate is modelled only if it is this significant, and at least this large.
_MIN_SIGNIFICANCE, _MIN_RATE_DIFFERENCE = 5.0, 0.03
_MIN_SEGMENT_SIZE, _ROWS_PER_REGION = 30, 200
# Galaxies that veto a primary are typically at least this much brighter than the magnitude limit.
_VETO_MAGNITUDE_MARGIN = 0.75


class MissingRedshifts(NamedTuple):
    weight: np.ndarray  # one over each row's success rate, and 0 without a redshift
    collided: float  # the fraction of close pairs that lose a redshift
    overlooked: float  # the fraction of rows whose imputed redshift is wrong, so that they cannot veto a primary
    isolated_success: float  # the success rate of rows without a neighbour inside the collision radius
    varies_by_region: bool = False


def impute_redshifts(directions: np.ndarray, z: np.ndarray) -> np.ndarray:
    """`z`, with each NaN replaced by the redshift of the nearest galaxy on the sky that has one."""
    missing, imputed = np.isnan(z), z.copy()
    if missing.any():
        nearest = KDTree(directions[~missing], balanced_tree=False, compact_nodes=False).query(directions[missing])[1]
        imputed[missing] = z[~missing][nearest]
    return imputed


def compute_fibre_loss_probability(neighbour_mean: Any) -> Any:
    """The probability that one of a galaxy's close neighbours is assigned a fibre before it.

    For a Poisson number of neighbours with mean n, that is 1 − (1 − e^−n) / n, which is approximated by n / (2 + n).

    Args:
        neighbour_mean: n, the mean number of neighbours within the collision radius, of any shape.

    Returns:
        The probability, with the same shape.
    """
    return neighbour_mean / (2 + neighbour_mean)


def estimate_missing_redshifts(
    ra: np.ndarray,
    dec: np.ndarray,
    directions: np.ndarray,
    measured: np.ndarray,
    magnitude: np.ndarray | None,
    survey: Survey,
) -> MissingRedshifts:
    """The success rate is measured for 0, 1, 2, and 3 or more neighbours inside the collision radius.

    It has factors for magnitude and sky region where the data require them. `magnitude` is None if the rows without a
    redshift have none.
    """
    row_count, collision_angle = len(measured), survey.collision_radius * ARCSECOND
    if measured.all():
        return MissingRedshifts(np.ones(row_count), 0.0, 0.0, 1.0)
    tree = KDTree(directions, balanced_tree=False, compact_nodes=False)
    pairs = tree.query_pairs(collision_angle, output_type="ndarray")
    crowding = np.minimum(np.bincount(pairs.ravel(), minlength=row_count), _MAX_NEIGHBOUR_COUNT)

    def compute_rates(factor: np.ndarray) -> np.ndarray:
        targets, successes = (np.bincount(crowding, x, _MAX_NEIGHBOUR_COUNT + 1) for x in (factor, measured))
        return np.maximum(successes, 1) / np.maximum(targets, 1)

    factor = np.ones(row_count)
    if magnitude is not None:
        factor = _fit_magnitude_factor(magnitude, measured, compute_rates(factor)[crowding])
    region_factor = _fit_region_factor(ra, dec, measured, factor * compute_rates(factor)[crowding], survey)
    factor = factor * region_factor
    rates = compute_rates(factor)
    collided = float(np.clip(2 - 2 * rates[1] / rates[0], 0, 1))
    # A galaxy that collides with a physical neighbour is imputed the right redshift. One in a chance pair is not.
    chance_loss = collided * compute_fibre_loss_probability(row_count / survey.sky.area * np.pi * collision_angle**2)
    bright_factor = factor if magnitude is None else factor[magnitude < survey.magnitude_limit - _VETO_MAGNITUDE_MARGIN]
    veto_success = min(rates[0] * (bright_factor.mean() if len(bright_factor) else 1), 1)
    weight = np.divide(1, factor * rates[crowding], out=np.zeros(row_count), where=measured)
    isolated_success = measured[crowding == 0].mean() if np.any(crowding == 0) else 1
    overlooked = float(1 - (1 - chance_loss) * veto_success)
    return MissingRedshifts(weight, collided, overlooked, float(isolated_success), bool(np.ptp(region_factor)))


def compute_cone_completeness(host: np.ndarray, weights: np.ndarray, primary_count: int) -> np.ndarray:
    """The fraction of each primary's secondaries that have redshifts, from their weights.

    Each cone counts one extra secondary with the mean weight of those in cones of multiplicity 1. Without it, the
    90% of cones that are empty would have a completeness of 1.
    """
    counts = np.bincount(host, minlength=primary_count)
    single = weights[counts[host] == 1]
    return (counts + 1) / (np.bincount(host, weights, primary_count) + (single if single.size else weights).mean())


def compute_regional_weights(ra: np.ndarray, dec: np.ndarray, weight: np.ndarray, survey: Survey) -> np.ndarray:
    """For each row, the mean of the positive weights in its sky region, over their mean in the whole survey."""
    region = _assign_regions(ra, dec, survey)
    mean = weight[weight > 0].mean()
    return ((np.bincount(region, weight) / mean + 1) / (np.bincount(region, weight > 0) + 1))[region]


def _assign_regions(ra: np.ndarray, dec: np.ndarray, survey: Survey) -> np.ndarray:
    """Consecutive labels of compact regions."""
    return np.unique(survey.sky.assign_regions(ra, dec, max(len(ra) // _ROWS_PER_REGION, 1))[0], return_inverse=True)[1]


def _fit_magnitude_factor(magnitude: np.ndarray, measured: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Successes over `expected` ones, piecewise constant in magnitude. Binary segmentation locates the steps."""
    order, factor = np.argsort(magnitude), np.ones(len(magnitude))
    segments = [order]
    while segments:
        rows = segments.pop()
        split = _find_step(magnitude[rows], measured[rows], expected[rows])
        if split:
            segments += [rows[:split], rows[split:]]
        elif len(rows) < len(order):
            factor[rows] = measured[rows].sum() / expected[rows].sum()
    return factor


def _find_step(magnitude: np.ndarray, measured: np.ndarray, expected: np.ndarray) -> int:
    """The index of the most significant step in the success rate of sorted rows, or 0."""
    size = np.arange(_MIN_SEGMENT_SIZE, len(measured) - _MIN_SEGMENT_SIZE)
    size = size[magnitude[size] > magnitude[size - 1]]
    if not len(size):
        return 0

    def compute_ln_likelihood(successes: Any, count: Any) -> Any:
        return xlogy(successes, successes / count) + xlogy(count - successes, 1 - successes / count)

    total, successes, prediction = measured.sum(), np.cumsum(measured)[size - 1], np.cumsum(expected)[size - 1]
    gain = compute_ln_likelihood(successes, size) + compute_ln_likelihood(total - successes, len(measured) - size)
    difference = successes / prediction - (total - successes) / (expected.sum() - prediction)
    gain = (gain - compute_ln_likelihood(total, len(measured))) * (np.abs(difference) > _MIN_RATE_DIFFERENCE)
    return int(size[gain.argmax()]) if 2 * gain.max() > _MIN_SIGNIFICANCE**2 else 0


def _fit_region_factor(
    ra: np.ndarray, dec: np.ndarray, measured: np.ndarray, expected: np.ndarray, survey: Survey
) -> np.ndarray | float:
    """Successes over `expected` ones in each sky region, shrunk towards 1 according to the binomial noise."""
    if len(ra) < 5 * _ROWS_PER_REGION:
        return 1.0
    region = _assign_regions(ra, dec, survey)
    prediction = np.maximum(np.bincount(region, expected), 1e-3)
    residual = np.bincount(region, measured) / prediction - 1
    noise = np.bincount(region, np.maximum(expected * (1 - expected), 1e-3)) / prediction**2
    variance = np.average(residual**2 - noise, weights=prediction)
    significance = np.sum(residual**2 / noise - 1) / np.sqrt(2 * len(noise))
    if variance < _MIN_RATE_DIFFERENCE**2 or significance < _MIN_SIGNIFICANCE:
        return 1.0
    return (1 + residual * variance / (variance + noise))[region]
