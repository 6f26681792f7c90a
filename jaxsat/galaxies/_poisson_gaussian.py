"""A Poisson count whose rate is a Gaussian truncated at zero (Ragagnin et al. 2023, eq. 5)."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import gammaln, ndtr
from numpyro.distributions import Distribution, constraints
from numpyro.distributions.util import promote_shapes, validate_sample

from jaxsat.numerics import Real, check_range, gauss_legendre, kernel

_ORDER = 40
# The integral is taken as far as the integrand has fallen by e^(−_DROP).
_DROP = 26.0
# Below this scatter, the truncation at zero is more than 25 standard deviations away.
_UNTRUNCATED = 0.04


@kernel
def poisson_gaussian_logpmf(n: Real, mean: Real, scatter: Real) -> Array:
    """ln P(n), with P = ∫ Poisson(n | λ) N(λ | μ, σμ) dλ / Φ(1/σ) over λ > 0, for μ = mean and σ = scatter.

    n is a whole number, and σ = 0 gives the Poisson distribution. The arguments broadcast.

    Args:
        n: The count.
        mean: μ, the mean before truncation.
        scatter: σ, the standard deviation of the rate over its mean.
    """
    n = check_range(n, 0, np.inf, "the count n")
    n += check_range(n % 1, 0, 0, "the fractional part of the count n")
    mean, scatter = check_range(mean, 0, np.inf, "mean"), check_range(scatter, 0, np.inf, "scatter")
    n, mean, scatter = (x[..., None] for x in jnp.broadcast_arrays(n, mean, scatter))
    # With λ = μ (1 + σt), nothing divides by σ. Only the limit at λ = 0 bears on the derivatives.
    low, high = _limits(*jax.lax.stop_gradient((n, mean, scatter)))
    truncated = 1 + scatter * low <= 0
    low = jnp.where(truncated, -1 / jnp.where(truncated, scatter, 1), low)
    nodes, weights = gauss_legendre(_ORDER)
    step = (high - low) * nodes
    rate = mean * (jnp.where(truncated, 0, 1 + scatter * low) + scatter * step)
    # Measured from the Poisson term's peak at λ = n, so that float32 does not subtract large numbers.
    ratio = jnp.where(n > 0, rate / jnp.maximum(n, 1), 1)
    ln_integrand = n * jnp.log(ratio) - (rate - n) - (low + step) ** 2 / 2 + np.log(weights / np.sqrt(2 * np.pi))
    ln_scale = jnp.log((high - low) / ndtr(_cut(scatter))) + _ln_poisson_peak(n)
    return jax.nn.logsumexp(ln_integrand, -1) + ln_scale[..., 0]


def _limits(n: Array, mean: Array, scatter: Array) -> tuple[Array, Array]:
    """The range of t that holds the integral. The integrand's logarithm is concave, and its peak solves a quadratic."""
    excess = mean * scatter**2
    root = jnp.sqrt((1 - excess) ** 2 + 4 * n * scatter**2)
    peak = 2 * scatter * (n - mean) / (1 + excess + root)
    rate_over_mean = jnp.where(excess <= 1, (1 - excess + root) / 2, 2 * n * scatter**2 / (root + excess - 1))
    growth = jnp.where(n > 0, scatter / rate_over_mean, 0)
    # For n = 0 the peak may lie on the limit λ = 0, and the integrand falls from it at once.
    slope = jnp.where(n > 0, 0, mean * scatter + peak)
    reach = 2 * _DROP / (slope + jnp.sqrt(slope**2 + 2 * _DROP * (1 + n * growth**2)))
    # The lower side falls faster than a Gaussian and the upper side slower, which Newton's method corrects.
    above = reach
    for _ in range(2):
        x = growth * above
        fall = n * (x - jnp.log1p(x)) + above**2 / 2 + slope * above
        above += (_DROP - fall) / (n * growth * x / (1 + x) + above + slope)
    return peak - reach, peak + above


def _ln_poisson_peak(n: Array) -> Array:
    """ln Poisson(n | n), from Stirling's series where the terms would cancel."""
    m = jnp.maximum(n, 1)
    series = -jnp.log(2 * np.pi * m) / 2 - (1 / 12 - (1 / 360 - 1 / 1260 / m**2) / m**2) / m
    return jnp.where(n > 30, series, n * jnp.log(m) - n - gammaln(n + 1))


def _cut(scatter: Real) -> Array:
    """How many standard deviations below the mean the truncation lies."""
    return 1 / jnp.maximum(scatter, _UNTRUNCATED)


class PoissonGaussian(Distribution):
    """The NumPyro distribution of `poisson_gaussian_logpmf`. `rate` is the Gaussian's mean before truncation.

    Args:
        rate: μ, the mean before truncation.
        scatter: σ, the standard deviation of the rate over its mean.
        validate_args: As in NumPyro.
    """

    arg_constraints: ClassVar[dict[str, Any]] = {  # type: ignore[misc]
        "rate": constraints.nonnegative,
        "scatter": constraints.nonnegative,
    }
    support = constraints.nonnegative_integer

    def __init__(self, rate: Real, scatter: Real, *, validate_args: bool | None = None) -> None:
        rate, scatter = jnp.asarray(rate, float), jnp.asarray(scatter, float)
        self.rate, self.scatter = promote_shapes(rate, scatter)
        super().__init__(jnp.broadcast_shapes(rate.shape, scatter.shape), validate_args=validate_args)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Array:
        return _draw(key, *(jnp.broadcast_to(x, self.shape(sample_shape)) for x in (self.rate, self.scatter)))

    @validate_sample
    def log_prob(self, value: Any) -> Array:
        return poisson_gaussian_logpmf(value, self.rate, self.scatter)

    @property
    def mean(self) -> Array:
        return self.rate * (1 + self.scatter * self._shift)

    @property
    def variance(self) -> Array:
        return self.mean + (self.rate * self.scatter) ** 2 * (1 - self._shift * (self._shift + _cut(self.scatter)))

    @property
    def _shift(self) -> Array:
        """The mean of the truncated unit Gaussian."""
        return jax.scipy.stats.norm.pdf(_cut(self.scatter)) / ndtr(_cut(self.scatter))


@jax.jit
def _draw(key: Array, rate: Array, scatter: Array) -> Array:
    gaussian, poisson = jax.random.split(key)
    deviate = jax.random.truncated_normal(gaussian, -_cut(scatter), np.inf, rate.shape)
    return jax.random.poisson(poisson, rate * jnp.maximum(1 + scatter * deviate, 0))
