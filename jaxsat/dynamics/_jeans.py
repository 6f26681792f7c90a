"""Second- and fourth-order Jeans moments of tracers in an NFW halo (Łokas 2002)."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.dynamics._integrals import (
    LocalMoments,
    LosMoments,
    compute_partial_weights,
    integrate_radially,
    mask_impossible_kurtosis,
    project_moments,
)
from jaxsat.galaxies import TracerProfile, ln_gnfw_shape, satellite_density
from jaxsat.halos import nfw_mass_shape, virial_velocity
from jaxsat.numerics import Real, check_range, constant, cubic, gauss_legendre, kernel

# In units of the scale radius, one table of moments serves every halo.
_RADII = (1e-4, 1e3)
_LN_RADII = np.linspace(np.log(_RADII[0]) - 0.2, np.log(_RADII[1]) + 0.2, 128)
_E_FOLDS_OUTWARD, _OUTWARD_ORDER, _LOS_ORDER = 22, 40, 20


@kernel
def radial_moments(
    r: Real, log_m: Real, r_vir: Real, concentration: Real, beta: Real = 0, gamma: Real = 1, scale_ratio: Real = 1
) -> tuple[Array, Array]:
    """⟨v_r²⟩ and ⟨v_r⁴⟩ in powers of km/s, at physical radius r in Mpc/h, for −5 ≤ β ≤ 1.

    n v_r² = r^(−2β) ∫_r^∞ s^(2β) n GM(s)/s² ds, and n v_r⁴ is the same integral of 3 n v_r² in place of n.

    Args:
        r: The radius, in physical Mpc/h.
        log_m: log₁₀ of the virial mass in M☉/h.
        r_vir: The virial radius, in physical Mpc/h.
        concentration: The halo's NFW concentration.
        beta: The anisotropy β, from −5 to 1.
        gamma: The inner slope γ of the tracers' profile, from 0 to 2.
        scale_ratio: ℛ, the tracers' scale radius over the halo's, from 0.05 to 50.
    """
    ln_y = jnp.log(check_range(r * check_range(concentration, 0, np.inf, "concentration") / r_vir, *_RADII, "r / r_s"))
    beta, gamma = check_range(beta, -5, 1, "beta"), check_range(gamma, 0, 2, "gamma")
    ln_scale = jnp.log(check_range(scale_ratio, 0.05, 50, "scale_ratio"))
    beta, gamma, ln_scale = (x[..., None, None] for x in (beta, gamma, ln_scale))
    table = _tabulate_ln_moments(lambda ln_y: ln_gnfw_shape(ln_y - ln_scale, gamma), beta * _tabulate_nfw_terms()[0])
    if table.size == _LN_RADII.size * 2:
        ln_moments = cubic(ln_y, _LN_RADII, table.reshape(-1, 2)) + jnp.zeros((*table.shape[:-2], 1))
    else:
        lookup = jnp.vectorize(lambda x, one: cubic(x, _LN_RADII, one), signature="(),(n,k)->(k)")
        ln_moments = lookup(ln_y, table)
    unit = virial_velocity(log_m, r_vir) ** 2 * concentration / nfw_mass_shape(concentration)
    return unit * jnp.exp(ln_moments[..., 0]), unit**2 * jnp.exp(ln_moments[..., 1])


def los_moments(
    r_p: Real,
    log_m: Real,
    r_vir: Real,
    concentration: Real,
    beta: Real = 0,
    gamma: Real = 1,
    scale_ratio: Real = 1,
    r_max: Real | None = None,
    r_min: Real = 0,
) -> LosMoments:
    """Line-of-sight moments at projected radius r_p of the satellites between r_min and r_max (default: r_vir).

    Σ σ_los² = 2 ∫ [1 − β R²/r²] n v_r² dl, and Σ v_los⁴ = 2 ∫ [1 − 2β R²/r² + β(1+β) R⁴/2r⁴] n v_r⁴ dl.
    Radii are physical, in Mpc/h, and Σ is in (h/Mpc)² for one satellite inside r_vir. All arguments broadcast. At and
    beyond r_max, Σ is zero, and the velocities are those of tracers at r = r_p. The kurtosis is NaN where the equations
    give less than 1, as they do for radial orbits in a core, which no distribution function supports.

    Args:
        r_p: The projected radius, in physical Mpc/h.
        log_m: log₁₀ of the virial mass in M☉/h.
        r_vir: The virial radius, in physical Mpc/h.
        concentration: The halo's NFW concentration.
        beta: The anisotropy β, from −5 to 1.
        gamma: The inner slope γ of the tracers' profile, from 0 to 2.
        scale_ratio: ℛ, the tracers' scale radius over the halo's, from 0.05 to 50.
        r_max: The outer radius of the tracers that are projected. The default is `r_vir`.
        r_min: Their inner radius.
    """
    arguments = r_p, log_m, r_vir, concentration, beta, gamma, scale_ratio, r_max, r_min
    return mask_impossible_kurtosis(compute_unchecked_los_moments(*arguments))


@kernel
def compute_unchecked_los_moments(
    r_p: Real,
    log_m: Real,
    r_vir: Real,
    concentration: Real,
    beta: Real = 0,
    gamma: Real = 1,
    scale_ratio: Real = 1,
    r_max: Real | None = None,
    r_min: Real = 0,
) -> LosMoments:
    """`los_moments` with a kurtosis that stays finite and smooth below 1, for callers that apply their own floor.

    Args:
        r_p: The projected radius, in physical Mpc/h.
        log_m: log₁₀ of the virial mass in M☉/h.
        r_vir: The virial radius, in physical Mpc/h.
        concentration: The halo's NFW concentration.
        beta: The anisotropy β, from −5 to 1.
        gamma: The inner slope γ of the tracers' profile, from 0 to 2.
        scale_ratio: ℛ, the tracers' scale radius over the halo's, from 0.05 to 50.
        r_max: The outer radius of the tracers that are projected. The default is `r_vir`.
        r_min: Their inner radius.
    """
    r_p = check_range(r_p, _RADII[0] * r_vir / concentration, np.inf, "r_p")
    r_max = check_range(r_vir if r_max is None else r_max, r_min, np.inf, "r_max")
    halo = [jnp.expand_dims(x, -1) for x in (log_m, r_vir, concentration, beta, gamma, scale_ratio)]

    def compute_local_moments(r: Array) -> LocalMoments:
        _, r_vir, concentration, beta, gamma, scale_ratio = halo
        second, fourth = radial_moments(r, *halo)
        return LocalMoments(satellite_density(r, r_vir, concentration, gamma, scale_ratio), second, fourth, beta)

    return project_moments(compute_local_moments, r_p, r_min, r_max, _LOS_ORDER)


@kernel
def compute_scaled_los_moments(
    r_p: Real,
    concentration: Real,
    profile: TracerProfile,
    anisotropy: Callable[[Array], Real],
    r_max: Real = 1,
    r_min: Real = 0,
) -> LosMoments:
    """Line-of-sight moments of any tracers in an NFW halo, in units of its virial radius and virial velocity.

    Args:
        r_p: The projected radius. It broadcasts with `concentration`, `r_max` and `r_min`.
        concentration: The halo's virial concentration.
        profile: The tracers' density, with scalar fields.
        anisotropy: β between −5 and 1, as a callable pytree of the radius over the halo's scale radius.
        r_max: The outer radius of the tracers that are projected.
        r_min: Their inner radius.

    Returns:
        Σ for one tracer inside the virial radius, σ_los, and a kurtosis that stays finite and smooth below 1.
    """

    def compute_beta(y: Array) -> Array:
        return check_range(anisotropy(y), -5, 1, "beta") * jnp.ones_like(y)

    radii = jnp.exp(_LN_RADII[:, None] + _tabulate_nfw_terms()[0])
    table = _tabulate_ln_moments(
        lambda ln_y: profile.compute_ln_density(jnp.exp(ln_y)), compute_beta(radii) @ _build_cumulative_rule()
    )
    c = jnp.expand_dims(concentration, -1)
    unit, normalisation = c / nfw_mass_shape(c), c**3 / profile.compute_count(c)

    def compute_local_moments(r: Array) -> LocalMoments:
        y = check_range(r * c, *_RADII, "r / r_s")
        second, fourth = jnp.moveaxis(jnp.exp(cubic(jnp.log(y), _LN_RADII, table)), -1, 0)
        density = normalisation * jnp.exp(profile.compute_ln_density(y))
        return LocalMoments(density, unit * second, unit**2 * fourth, *jax.jvp(compute_beta, (y,), (y,)))

    return project_moments(compute_local_moments, jnp.asarray(r_p), r_min, r_max, _LOS_ORDER)


def _tabulate_ln_moments(compute_ln_density: Callable[[Array], Array], beta_integral: Array) -> Array:
    """ln ⟨v_r²⟩ and ln ⟨v_r⁴⟩ in units of 4πG ρ_s r_s², with shape (..., radius, 2).

    Args:
        compute_ln_density: ln n, from ln(r / r_s).
        beta_integral: ∫ β d ln s, from each radius to each of its outward nodes.
    """
    outward, weighted_speed_squared, potential_rise = _tabulate_nfw_terms()
    inner = jnp.asarray(_LN_RADII[:, None])
    ln_ratio = compute_ln_density(inner + outward) - compute_ln_density(inner)
    return jnp.log(integrate_radially(2 * beta_integral + ln_ratio, weighted_speed_squared, potential_rise))


@constant
def _tabulate_nfw_terms() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The nodes in ln(s/r), and the two terms of `integrate_radially` that depend on no parameter."""
    nodes, weights = gauss_legendre(_OUTWARD_ORDER)
    outward, weights = _E_FOLDS_OUTWARD * nodes**2, 2 * _E_FOLDS_OUTWARD * nodes * weights
    inner = np.exp(_LN_RADII[:, None])
    outer = inner * np.exp(outward)
    inner_depth, outer_depth = np.log1p(inner) / inner, np.log1p(outer) / outer
    return outward, weights * (outer_depth - 1 / (1 + outer)), inner_depth - outer_depth


@constant
def _build_cumulative_rule() -> np.ndarray:
    """The matrix C for which `values @ C` is the integral over ln s from r to each outward node."""
    nodes = gauss_legendre(_OUTWARD_ORDER)[0]
    return 2 * _E_FOLDS_OUTWARD * nodes[:, None] * compute_partial_weights(nodes)
