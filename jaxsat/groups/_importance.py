"""Adaptive multiple importance sampling (Cornuet et al. 2012) under a standard normal prior, in NumPy.

Each batch is drawn from a Student-t distribution fitted to all earlier draws, and every draw is weighted against the
mixture of all proposals. The first proposal is the prior, which bounds the weights. No gradients are needed, and the
likelihood is evaluated a batch at a time.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

BATCH_SIZE = 512
_DEGREES_OF_FREEDOM = 7
# The likelihood is tempered until this many effective draws are left to fit the next proposal.
_FITTING_ESS = 60
_BISECTION_COUNT = 12


class WeightedDraws(NamedTuple):
    points: np.ndarray  # (draw, dimension)
    weights: np.ndarray  # (draw,), with a sum of 1

    @property
    def ess(self) -> float:
        return float(1 / np.sum(self.weights**2))

    def resample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """`count` points of equal weight, by systematic resampling, in random order."""
        cumulative = np.cumsum(self.weights)
        indices = np.searchsorted(cumulative, cumulative[-1] * (np.arange(count) + rng.random()) / count)
        return self.points[rng.permutation(indices)]


class _StudentT:
    """A proposal whose scale matrix is the covariance of `draws`."""

    def __init__(self, draws: WeightedDraws) -> None:
        self.mean, self.dimension = draws.weights @ draws.points, draws.points.shape[1]
        residuals = draws.points - self.mean
        self.factor = np.linalg.cholesky((residuals.T * draws.weights) @ residuals + 1e-12 * np.eye(self.dimension))
        self.whitening = np.linalg.inv(self.factor).T
        self.exponent = (_DEGREES_OF_FREEDOM + self.dimension) / 2
        self.ln_peak = gammaln(self.exponent) - gammaln(_DEGREES_OF_FREEDOM / 2) - np.log(np.diag(self.factor)).sum()
        self.ln_peak -= self.dimension / 2 * np.log(np.pi * _DEGREES_OF_FREEDOM)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        scale = np.sqrt(_DEGREES_OF_FREEDOM / rng.chisquare(_DEGREES_OF_FREEDOM, (BATCH_SIZE, 1)))
        return self.mean + scale * rng.standard_normal((BATCH_SIZE, self.dimension)) @ self.factor.T

    def compute_density(self, points: np.ndarray) -> np.ndarray:
        whitened = (points - self.mean) @ self.whitening
        distance_squared = np.einsum("ij,ij->i", whitened, whitened)
        return np.exp(self.ln_peak - self.exponent * np.log1p(distance_squared / _DEGREES_OF_FREEDOM))


def sample_by_importance(
    compute_ln_likelihood: Callable[[np.ndarray], np.ndarray],
    dimension: int,
    ess: float,
    max_draws: int,
    rng: np.random.Generator,
) -> WeightedDraws:
    """Draw until the effective sample size reaches `ess`, or the number of draws `max_draws`.

    `compute_ln_likelihood` maps points with shape (BATCH_SIZE, dimension) to ln L. NaN counts as L = 0.
    """
    proposals: list[_StudentT] = []
    points, (ln_likelihood, ln_prior, mixture) = np.empty((0, dimension)), np.empty((3, 0))
    batch = rng.standard_normal((BATCH_SIZE, dimension))
    while True:
        batch_ln_prior = -(np.sum(batch**2, 1) + dimension * np.log(2 * np.pi)) / 2
        batch_mixture = np.exp(batch_ln_prior) + sum(proposal.compute_density(batch) for proposal in proposals)
        points, ln_prior = np.concatenate([points, batch]), np.append(ln_prior, batch_ln_prior)
        ln_likelihood = np.append(ln_likelihood, np.nan_to_num(compute_ln_likelihood(batch), nan=-1e300, neginf=-1e300))
        mixture = np.append(mixture, batch_mixture)
        ln_prior_weights = ln_prior - np.log(mixture)
        draws = _normalise(points, ln_likelihood + ln_prior_weights)
        if draws.ess >= ess or len(points) >= max_draws:
            return draws
        if draws.ess < _FITTING_ESS:
            draws = _temper(points, ln_likelihood, ln_prior_weights)
        proposals.append(_StudentT(draws))
        mixture += proposals[-1].compute_density(points)
        batch = proposals[-1].draw(rng)


def _normalise(points: np.ndarray, ln_weights: np.ndarray) -> WeightedDraws:
    weights = np.exp(ln_weights - ln_weights.max())
    return WeightedDraws(points, weights / weights.sum())


def _temper(points: np.ndarray, ln_likelihood: np.ndarray, ln_prior_weights: np.ndarray) -> WeightedDraws:
    """The weights for the highest power of the likelihood that keeps _FITTING_ESS effective draws."""
    low, high = -16.0, 0.0
    for _ in range(_BISECTION_COUNT):
        middle = (low + high) / 2
        is_sufficient = _normalise(points, np.exp(middle) * ln_likelihood + ln_prior_weights).ess >= _FITTING_ESS
        low, high = (middle, high) if is_sufficient else (low, middle)
    return _normalise(points, np.exp(low) * ln_likelihood + ln_prior_weights)
