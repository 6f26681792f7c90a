"""The Navarro, Frenk & White (1997) profile, and the change of mass definition that it implies."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.constants import GRAVITATIONAL_CONSTANT, LN10
from jaxsat.cosmology import Cosmology
from jaxsat.halos._definitions import overdensity
from jaxsat.numerics import Real, check_range, integrate, kernel


def nfw_mass_shape(y: Real) -> Array:
    """The dimensionless enclosed mass of an NFW profile, m(y) = ln(1+y) − y / (1+y).

    Args:
        y: The radius over the scale radius r_s.

    Returns:
        The mass inside `y` over 4π ρ_s r_s³, with the shape of `y`.
    """
    u = y / (1 + y)
    # The two terms cancel at small y, so the series in u is used there.
    series = u**2 * jnp.polyval(1 / jnp.arange(9.0, 1.0, -1), jnp.asarray(u))
    return jnp.where(u < 0.02, series, jnp.log1p(y) - u)


@kernel
def nfw_enclosed_mass(r: Real, log_m: Real, r_vir: Real, concentration: Real) -> Array:
    """The mass inside a radius of an untruncated NFW halo, M(<r) = M m(c r / r_vir) / m(c).

    The function m is `nfw_mass_shape`.

    Args:
        r: The physical radius in Mpc/h.
        log_m: log₁₀ of the mass inside `r_vir`, in M☉/h.
        r_vir: The halo's physical radius in Mpc/h, under any mass definition.
        concentration: r_vir / r_s.

    Returns:
        The mass in M☉/h, with the broadcast shape of the arguments.
    """
    scale_mass, scale_radius = _compute_scales(log_m, r_vir, concentration)
    return scale_mass * nfw_mass_shape(check_range(r, 0, np.inf, "r") / scale_radius)


@kernel
def nfw_density(r: Real, log_m: Real, r_vir: Real, concentration: Real) -> Array:
    """The density of an untruncated NFW halo, ρ = ρ_s / (y (1+y)²) with y = c r / r_vir.

    Args:
        r: The physical radius in Mpc/h.
        log_m: log₁₀ of the mass inside `r_vir`, in M☉/h.
        r_vir: The halo's physical radius in Mpc/h, under any mass definition.
        concentration: r_vir / r_s.

    Returns:
        ρ in physical (M☉/h) / (Mpc/h)³, with the broadcast shape of the arguments.
    """
    scale_mass, scale_radius = _compute_scales(log_m, r_vir, concentration)
    y = check_range(r, 0, np.inf, "r") / scale_radius
    return scale_mass / (4 * np.pi * scale_radius**3) / y / (1 + y) ** 2


@kernel
def compute_delta_sigma(r_p: Real, log_m: Real, r_vir: Real, concentration: Real) -> Array:
    """The excess surface density ΔΣ = Σ̄(<R) − Σ(R) of an untruncated NFW halo. All arguments broadcast.

    It is the integral 2R ∫ (ρ̄ − ρ) dθ over 0 < θ < π/2, with r = R / cos θ and ρ̄ the mean density inside r. Unlike the
    closed form, that has no cancellation at R = r_s or at small R.

    Args:
        r_p: The projected radius R in physical Mpc/h.
        log_m: log₁₀ of the mass inside `r_vir`, in M☉/h.
        r_vir: The halo's physical radius in Mpc/h, under any mass definition.
        concentration: r_vir / r_s.

    Returns:
        ΔΣ in physical h M☉/pc².
    """
    scale_mass, scale_radius = _compute_scales(log_m, r_vir, concentration)
    x = check_range(r_p / scale_radius, 1e-6, 1e6, "r_p / r_s")

    def integrand(t: Array) -> Array:
        # θ = (π/2)(1 − t²) resolves the large radii, which matter for small R.
        y = x[..., None] / jnp.sin(np.pi / 2 * t**2)
        return t * (3 * nfw_mass_shape(y) / y / y - (1 + y) ** -2) / y

    return 1e-12 * scale_mass / (2 * scale_radius**2) * x * integrate(integrand, 0.0, 1.0, 32)


def _compute_scales(log_m: Real, r_vir: Real, concentration: Real) -> tuple[Array, Array]:
    """4π ρ_s r_s³ in M☉/h, and r_s."""
    concentration = check_range(concentration, 1e-3, np.inf, "concentration")
    scale_mass = 10 ** check_range(log_m, 0, 20, "log_m") / nfw_mass_shape(concentration)
    return scale_mass, check_range(r_vir, 1e-12, np.inf, "r_vir") / concentration


@kernel
def virial_velocity(log_m: Real, r_vir: Real) -> Array:
    """The circular velocity at a halo's radius, √(G M / r_vir).

    Args:
        log_m: log₁₀ of the mass inside `r_vir`, in M☉/h.
        r_vir: The halo's physical radius in Mpc/h, under any mass definition.

    Returns:
        The velocity in km/s, with the broadcast shape of the arguments.
    """
    log_m, r_vir = check_range(log_m, 0, 20, "log_m"), check_range(r_vir, 0, np.inf, "r_vir")
    return jnp.sqrt(GRAVITATIONAL_CONSTANT * 10**log_m / r_vir)


@kernel
def convert_mass(
    log_m: Real, concentration: Real, z: Real, cosmo: Cosmology, from_def: str, to_def: str
) -> tuple[Array, Array]:
    """Convert the mass and concentration of an NFW halo to another mass definition.

    It solves m(c′) / c′³ = (Δ′ / Δ) m(c) / c³, where m is `nfw_mass_shape` and Δ is `overdensity`.

    Args:
        log_m: log₁₀ of the halo mass in M☉/h.
        concentration: The concentration, from 0.5 to 200.
        z: The redshift, from 0 to 10.
        cosmo: The cosmology. Its array fields broadcast with the other arguments.
        from_def: The definition of `log_m` and `concentration`, such as "vir", "200m" or "500c".
        to_def: The definition to convert to.

    Returns:
        log₁₀ M in M☉/h, and the concentration, under `to_def`. Both have the broadcast shape of the arguments that
        they depend on.
    """
    concentration = check_range(concentration, 0.5, 200, "concentration")
    ln_ratio = jnp.log(overdensity(z, cosmo, to_def) / overdensity(z, cosmo, from_def))
    converted = _solve_radius(_compute_ln_mean_density(concentration) + ln_ratio)
    return (ln_ratio + 3 * jnp.log(converted / concentration)) / LN10 + log_m, converted


def _compute_ln_mean_density(y: Array) -> Array:
    return jnp.log((jnp.log1p(y) - y / (1 + y)) / y**3)


def _compute_ln_slope(y: Array) -> Array:
    """d `_compute_ln_mean_density` / d ln y."""
    u = y / (1 + y)
    return u**2 / (jnp.log1p(y) - u) - 3


@jax.custom_jvp
def _solve_radius(ln_mean_density: Array) -> Array:
    """By Newton's method in ln y. The slope stays between −1 and −3, so a few steps reach rounding error."""

    def step(_: int, y: Array) -> Array:
        return y * jnp.exp((ln_mean_density - _compute_ln_mean_density(y)) / _compute_ln_slope(y))

    return jax.lax.fori_loop(0, 4, step, jnp.exp(-0.5 - ln_mean_density / 2.3))


_solve_radius.defjvps(lambda change, y, _: change * y / _compute_ln_slope(y))
