"""The line-of-sight velocity distribution: a generalised Gaussian of given dispersion and kurtosis.

Below that family's lowest kurtosis, it is mixed with a symmetric pair of Gaussians, which reaches down to 1.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import ndtr
from scipy.interpolate import CubicSpline
from scipy.special import gammaln

from jaxsat.numerics import Real, check_range, constant, cubic, kernel

# The family's kurtosis falls to 1.8 as it becomes a top hat.
_TOP_HAT = 1.8
_LOWEST_KURTOSIS = 1.81
_KURTOSIS_RANGE = (1.0001, 1000)
_LN_EXCESS = np.linspace(-5, 7, 768)


@kernel
def generalized_gaussian(sigma: Real, kurtosis: Real) -> tuple[Array, Array, Array]:
    """The generalised Gaussian P(v) = ν / (2a Γ(1/ν)) exp(−|v/a|^ν) with a given dispersion and kurtosis.

    σ² = a² Γ(3/ν) / Γ(1/ν), and the kurtosis is Γ(5/ν) Γ(1/ν) / Γ(3/ν)².

    Args:
        sigma: The dispersion σ in km/s.
        kurtosis: ⟨v⁴⟩ / σ⁴, from 1.81 to 1000.

    Returns:
        ln P(0) in s/km, ln a in km/s, and ν, with the broadcast shape of the arguments.
    """
    ln_sigma = jnp.log(check_range(sigma, 0, np.inf, "sigma"))
    shape = cubic(
        jnp.log(check_range(kurtosis, _LOWEST_KURTOSIS, 1000, "kurtosis") - _TOP_HAT), _LN_EXCESS, jnp.asarray(_table())
    )
    ln_peak = shape[..., 0] - ln_sigma
    return ln_peak, shape[..., 1] + ln_sigma, jnp.broadcast_to(shape[..., 2], ln_peak.shape)


@kernel
def velocity_logpdf(velocity: Real, sigma: Real, kurtosis: Real) -> Array:
    """The log density of a symmetric velocity distribution with a given dispersion and kurtosis.

    It is the `generalized_gaussian`. Below a kurtosis of 1.81, that is mixed with a symmetric pair of Gaussians.

    Args:
        velocity: The offset v from the mean, in km/s.
        sigma: The dispersion σ in km/s.
        kurtosis: ⟨v⁴⟩ / σ⁴, from 1.0001 to 1000.

    Returns:
        ln P(v) in s/km, with the broadcast shape of the arguments.
    """
    kurtosis = check_range(kurtosis, *_KURTOSIS_RANGE, "kurtosis")
    is_mixed, weight, offset, width = _compute_bimodal_component(sigma, kurtosis)
    ln_peak, ln_scale, power = generalized_gaussian(sigma, jnp.maximum(kurtosis, _LOWEST_KURTOSIS))
    ln_speed = jnp.log(jnp.abs(jnp.where(velocity == 0, 1.0, velocity)))
    # Capped where the density is zero to any precision, so that float32 cannot overflow.
    ln_unimodal = ln_peak - jnp.where(velocity == 0, 0.0, jnp.exp(jnp.minimum(power * (ln_speed - ln_scale), 80)))
    ln_bimodal = jnp.logaddexp(*(-(((velocity + x) / width) ** 2) / 2 for x in (offset, -offset)))
    ln_bimodal += jnp.log(weight / width / (8 * np.pi) ** 0.5)
    return jnp.where(is_mixed, jnp.logaddexp(jnp.log1p(-weight) + ln_unimodal, ln_bimodal), ln_unimodal)


@kernel
def velocity_fraction(limit: Real, sigma: Real, kurtosis: Real) -> Array:
    """The probability that |v| < limit under `velocity_logpdf`, to 2e-5.

    Args:
        limit: A positive speed in km/s.
        sigma: The dispersion σ in km/s.
        kurtosis: ⟨v⁴⟩ / σ⁴, from 1.0001 to 1000.

    Returns:
        The probability, with the broadcast shape of the arguments.
    """
    kurtosis = check_range(kurtosis, *_KURTOSIS_RANGE, "kurtosis")
    is_mixed, weight, offset, width = _compute_bimodal_component(sigma, kurtosis)
    unimodal = compute_generalized_gaussian_fraction(limit, sigma, jnp.maximum(kurtosis, _LOWEST_KURTOSIS))
    bimodal = ndtr((limit - offset) / width) - ndtr((-limit - offset) / width)
    return unimodal + is_mixed * weight * (bimodal - unimodal)


def _compute_bimodal_component(sigma: Real, kurtosis: Array) -> tuple[Array, Array, Real, Real]:
    """Whether a pair of Gaussians is mixed in, its weight, and their offset from zero and width.

    The pair has the dispersion σ and half the mixture's kurtosis above 1. A pair's kurtosis is 3 − 2 (offset / σ)⁴.
    """
    is_mixed = kurtosis < _LOWEST_KURTOSIS
    kurtosis = jnp.where(is_mixed, kurtosis, 1.5)
    pair_kurtosis = (1 + kurtosis) / 2
    weight = (_LOWEST_KURTOSIS - kurtosis) / (_LOWEST_KURTOSIS - pair_kurtosis)
    offset_fraction = jnp.sqrt((3 - pair_kurtosis) / 2)
    return is_mixed, weight, sigma * jnp.sqrt(offset_fraction), sigma * jnp.sqrt(1 - offset_fraction)


@kernel
def compute_generalized_gaussian_fraction(limit: Real, sigma: Real, kurtosis: Real) -> Array:
    """`velocity_fraction` for kurtosis ≥ 1.81, where it is the incomplete gamma function P(1/ν, (limit/a)^ν).

    Args:
        limit: A positive speed in km/s.
        sigma: The dispersion σ in km/s.
        kurtosis: ⟨v⁴⟩ / σ⁴, from 1.81 to 1000.

    Returns:
        The probability that |v| < limit, with the broadcast shape of the arguments.
    """
    ln_peak, ln_scale, power = generalized_gaussian(sigma, kurtosis)
    ln_limit, s = jnp.log(check_range(limit, 1e-30, np.inf, "limit")), 1 / power
    u = jnp.exp(jnp.minimum(power * (ln_limit - ln_scale), 6))
    # A series below u = 2 and a continued fraction above. Unlike `gammainc`, both differentiate to any order.
    small, large = jnp.minimum(u, 2), jnp.maximum(u, 2)
    series, fraction = jnp.ones_like(u), large + 4
    for n in range(11, 0, -1):
        series = 1 + series * small * (1 / (s + n))
    for n in range(4, 0, -1):
        fraction = large + (n - s) * fraction / (fraction + n)
    scale = 2 * jnp.exp(ln_limit + ln_peak - u)
    return jnp.where(u < 2, scale * series, 1 - scale * s / fraction)


@kernel
def add_velocity_error(sigma: Real, kurtosis: Real, error: Real) -> tuple[Array, Array]:
    """The dispersion and kurtosis after a Gaussian error: variances add, and the fourth cumulant stays.

    For an error ε, σ'² = σ² + ε², and the kurtosis κ becomes 3 + (κ − 3) σ⁴ / σ'⁴.

    Args:
        sigma: The dispersion σ in km/s.
        kurtosis: κ = ⟨v⁴⟩ / σ⁴.
        error: ε in km/s.

    Returns:
        σ' in km/s, and the new kurtosis.
    """
    variance = sigma**2 + error**2
    return jnp.sqrt(variance), jnp.asarray(3 + (kurtosis - 3) * (sigma**2 / variance) ** 2)


@constant
def _table() -> np.ndarray:
    """ln P(0), ln a and ν at unit dispersion, on the grid of ln(kurtosis − 1.8)."""
    inverse = np.geomspace(0.015, 8, 4000)
    kurtosis = np.exp(gammaln(5 * inverse) + gammaln(inverse) - 2 * gammaln(3 * inverse))
    inverse = CubicSpline(np.log(kurtosis - _TOP_HAT), inverse)(_LN_EXCESS)
    ln_scale = (gammaln(inverse) - gammaln(3 * inverse)) / 2
    return np.stack([-np.log(2) - ln_scale - gammaln(1 + inverse), ln_scale, 1 / inverse], -1)
