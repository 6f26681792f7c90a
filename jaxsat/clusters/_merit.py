"""The figure of merit of a posterior on Ωm and σ8 (Ragagnin et al. 2023, eq. 14), with its Monte Carlo error."""

from typing import NamedTuple

import numpy as np

from jaxsat.sampling import Posterior

_BLOCKS_PER_CHAIN = 10


class Estimate(NamedTuple):
    """A value with its Monte Carlo standard error."""

    value: float
    error: float


def compute_figure_of_merit(posterior: Posterior) -> Estimate:
    """Compute 1 / √det C, where C is the posterior covariance of Ωm and σ8.

    Args:
        posterior: A fit in which both are free.

    Returns:
        The `value`, and its Monte Carlo `error` from a jackknife over blocks of the chains.
    """
    return _compute_jackknife_estimate(_compute_merits(posterior))


def compute_gain(posterior: Posterior, baseline: Posterior) -> Estimate:
    """Compute the fractional increase in the figure of merit between two independent runs.

    Args:
        posterior: The new fit.
        baseline: The fit to compare it with, sampled with another seed.

    Returns:
        The `value`, and its Monte Carlo `error` from a jackknife over blocks of the chains.
    """
    new, old = compute_figure_of_merit(posterior), compute_figure_of_merit(baseline)
    ratio = new.value / old.value
    return Estimate(ratio - 1, ratio * float(np.hypot(new.error / new.value, old.error / old.value)))


def compute_reweighted_gain(baseline: Posterior, weights: np.ndarray) -> Estimate:
    """Compute the fractional increase in the figure of merit under reweighting, in which most sampling noise cancels.

    Args:
        baseline: A fit in which Ωm and σ8 are free.
        weights: A weight for each of its flattened draws.

    Returns:
        The `value`, and its Monte Carlo `error` from a jackknife over blocks of the chains.
    """
    return _compute_jackknife_estimate(_compute_merits(baseline, weights) / _compute_merits(baseline) - 1)


def _compute_merits(posterior: Posterior, weights: np.ndarray | None = None) -> np.ndarray:
    """From all the draws, and then without each block of the chains in turn."""
    points = np.stack([posterior.draws[name].ravel() for name in ("omega_m", "sigma_8")])
    block_count, draws = _BLOCKS_PER_CHAIN * len(posterior.draws["omega_m"]), points.shape[1]
    is_kept = np.arange(draws) * block_count // draws != np.arange(-1, block_count)[:, None]
    return np.linalg.det([np.cov(points, aweights=w) for w in is_kept * (1.0 if weights is None else weights)]) ** -0.5


def _compute_jackknife_estimate(values: np.ndarray) -> Estimate:
    return Estimate(float(values[0]), float(values[1:].std() * np.sqrt(len(values) - 2)))
