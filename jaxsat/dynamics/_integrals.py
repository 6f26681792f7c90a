"""The integrals of the spherical Jeans equations, which `los_moments` and `solve_jeans` share.

The fourth order is closed by equating its anisotropy, 1 − 3⟨v_r² v_t²⟩ / 2⟨v_r⁴⟩, to β(r).
That is exact for a distribution function L^(−2β) f(E) with constant β (Łokas 2002).
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.polynomial import legendre

from jaxsat.numerics import Real, integrate, safe_sqrt

# The limit of the kurtosis at r_p = r_max is 0/0 for radial orbits, so the line of sight keeps at least this depth.
_MIN_DEPTH = 1e-4


class LosMoments(NamedTuple):
    """The tracers' surface density Σ, their dispersion σ_los in km/s, and their kurtosis (3 for a Gaussian).

    Args:
        surface_density: Σ, with the broadcast shape of the arguments.
        sigma_los: σ_los, with that shape.
        kurtosis: ⟨v_los⁴⟩ / σ_los⁴, with that shape.
    """

    surface_density: Array
    sigma_los: Array
    kurtosis: Array


class LocalMoments(NamedTuple):
    density: Array
    second: Array  # ⟨v_r²⟩
    fourth: Array  # ⟨v_r⁴⟩
    beta: Real
    beta_slope: Real | None = None  # dβ / d ln r, or None for constant β


def compute_partial_weights(nodes: np.ndarray) -> np.ndarray:
    """The matrix C for which `values @ C` integrates from 0 to each of these nodes on [0, 1]."""
    x = 2 * nodes - 1
    return legendre.legval(x, legendre.legint(np.linalg.inv(legendre.legvander(x, len(x) - 1)), lbnd=-1)) / 2


def integrate_radially(ln_falloff: Array, weighted_speed_squared: Real, potential_rise: Real) -> Array:
    """⟨v_r²⟩ and ⟨v_r⁴⟩ at r along a new last axis, from terms at quadrature nodes s > r along the last axis.

    ⟨v_r²⟩ = ∫ F v_c² d ln s, with F = n(s)/n(r) exp(2 ∫_r^s β d ln s'). The fourth moment is the same integral of
    3 ⟨v_r²⟩ F, and exchanging the order of the two integrals leaves ⟨v_r⁴⟩ = 3 ∫ F v_c² [Φ(s) − Φ(r)] d ln s.

    Args:
        ln_falloff: ln F.
        weighted_speed_squared: v_c² = GM(s)/s, times the quadrature weights in ln s.
        potential_rise: Φ(s) − Φ(r).
    """
    terms = jnp.exp(ln_falloff) * weighted_speed_squared
    return jnp.stack([terms.sum(-1), (terms * (3 * potential_rise)).sum(-1)], -1)


def project_moments(
    compute_local_moments: Callable[[Array], LocalMoments], r_p: Array, r_min: Real, r_max: Real, order: int
) -> LosMoments:
    """Integrate along the line of sight between r_min and r_max. The callable takes radii with a last axis of `order`.

    With S = r_p²/r², Σ σ_los² = 2 ∫ (1 − βS) n ⟨v_r²⟩ dl, and
    Σ ⟨v_los⁴⟩ = 2 ∫ [1 − 2βS + S² (β(1+β)/2 − (dβ / d ln r)/4)] n ⟨v_r⁴⟩ dl.
    """
    near, far = (jnp.arcsinh(safe_sqrt((r - r_p) * (r + r_p)) / r_p) for r in (r_min, r_max))
    depth = far - near

    # r = r_p cosh(u) removes the singularity at r = r_p, and spaces the outer nodes evenly in ln r.
    def integrand(t: Array) -> tuple[Array, Array, Array]:
        u = near[..., None] + t * jnp.maximum(depth, _MIN_DEPTH)[..., None]
        r = r_p[..., None] * jnp.cosh(u)
        density, second, fourth, beta, beta_slope = compute_local_moments(r)
        # In terms of 1 − β, the weights have no cancellation.
        cos2, sin2 = jnp.tanh(u) ** 2, jnp.cosh(u) ** -2
        tangential = (1 - beta) * sin2
        second_weight = cos2 + tangential
        fourth_weight = second_weight**2 + beta / 2 * tangential * sin2
        if beta_slope is not None:
            fourth_weight -= beta_slope * sin2**2 / 4
        weight = 2 * r * density
        return weight, weight * second * second_weight, weight * fourth * fourth_weight

    count, second, fourth = integrate(integrand, 0.0, 1.0, order)
    variance = second / count
    return LosMoments(jnp.broadcast_to(count * depth, variance.shape), jnp.sqrt(variance), fourth / count / variance**2)


def mask_impossible_kurtosis(moments: LosMoments) -> LosMoments:
    """No distribution has a kurtosis below 1. The closure gives one where its distribution function is negative."""
    return moments._replace(kurtosis=jnp.where(moments.kurtosis >= 1, moments.kurtosis, jnp.nan))
