"""Smooth densities of posterior draws, by kernel density estimation on a grid."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from scipy.interpolate import interpn
from scipy.signal import fftconvolve

# The lower and upper bound of a prior. None is an unbounded side.
type Bounds = Sequence[float | None]

UNBOUNDED: Bounds = (None, None)
_CELL_COUNT = 128
# Times Scott's rule, by dimension. Contours can be smoothed more, because their levels are calibrated on the draws.
_BANDWIDTH_FACTORS = {1: 1.3, 2: 1.8}
_ENCLOSED_PERCENTAGES = np.array([95, 68])


class Density(NamedTuple):
    coordinates: list[np.ndarray]  # the cells' centres along each dimension
    values: np.ndarray


def compute_limits(draws: np.ndarray, bounds: Bounds = UNBOUNDED) -> tuple[float, float]:
    """The central 99.8% of the draws with a margin, cut at the bounds."""
    low, high = np.percentile(draws, [0.1, 99.9])
    margin = 0.12 * (high - low) or 1e-3 * (abs(low) or 1)
    lower, upper = (default if x is None else x for x, default in zip(bounds, (-np.inf, np.inf), strict=True))
    return max(low - margin, lower), min(high + margin, upper)


def estimate_density(points: np.ndarray, bounds: Sequence[Bounds]) -> Density:
    """From points of shape (draw, dimension), with a Gaussian kernel that has the shape of their covariance."""
    draw_count, dimension = points.shape
    limits = [compute_limits(*pair) for pair in zip(points.T, bounds, strict=True)]
    counts, edges = np.histogramdd(points, _CELL_COUNT, limits)
    steps = np.ptp(limits, axis=1) / _CELL_COUNT
    bandwidth = _BANDWIDTH_FACTORS[dimension] * draw_count ** (-1 / (dimension + 4))
    # In cells. The second term keeps the kernel resolved for perfectly correlated parameters.
    covariance = bandwidth**2 * np.cov(points.T / steps[:, None]) + np.eye(dimension)
    offsets = np.moveaxis(np.indices([_CELL_COUNT + 1] * dimension), 0, -1) - _CELL_COUNT // 2
    kernel = np.exp(-np.sum(offsets @ np.linalg.inv(covariance) * offsets, -1) / 2)
    # Dividing by the kernel's weight inside the grid removes the deficit at a bound of the prior.
    smoothed, weight = (fftconvolve(x, kernel, "same") for x in (counts, np.ones_like(counts)))
    return Density([(x[1:] + x[:-1]) / 2 for x in edges], smoothed / weight / (draw_count * steps.prod()))


def draw_contours(
    axes: Axes, x: np.ndarray, y: np.ndarray, colour: str, filled: bool, bounds: Sequence[Bounds] = (UNBOUNDED,) * 2
) -> None:
    """The contours that enclose 68% and 95% of the draws, so that smoothing does not widen them."""
    points = np.stack([x.ravel(), y.ravel()], -1)
    coordinates, values = estimate_density(points, bounds)
    at_draws = interpn(coordinates, values, points, bounds_error=False, fill_value=None)
    levels = np.unique(np.percentile(at_draws, 100 - _ENCLOSED_PERCENTAGES))
    if filled:
        for level in levels:
            axes.contourf(*coordinates, values.T, [level, np.inf], colors=colour, alpha=0.3)
    axes.contour(*coordinates, values.T, levels, colors=colour, linewidths=0.6 if filled else 1.2)
