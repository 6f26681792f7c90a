"""Expansion and distances, with radiation, dark energy and massive neutrinos."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.constants import HUBBLE_DISTANCE
from jaxsat.cosmology._parameters import NEUTRINO_MASS_PER_DENSITY, Cosmology
from jaxsat.numerics import Real, broadcast_fields, check_range, constant, integrate, kernel

# For growth and haloes, and for expansion and distances.
MAX_REDSHIFT, _MAX_DISTANCE_REDSHIFT = 10.0, 1e4
# Ω h² today at 2.7255 K: of photons, and of 3.044 species of massless neutrinos.
PHOTON_DENSITY = 2.47298e-5
_NEUTRINO_DENSITY = PHOTON_DENSITY * 3.044 * 7 / 8 * (4 / 11) ** (4 / 3)


@kernel
def expansion_rate(z: Real, cosmo: Cosmology) -> Array:
    """The Hubble parameter over today's, E(z) = H(z) / H₀.

    E² is the sum of the densities of matter, photons, neutrinos and dark energy over today's critical density. Dark
    energy has w = w0 + wa (1 − a), and makes the universe flat.

    Args:
        z: The redshift, from 0 to 10⁴.
        cosmo: The cosmology. Its array fields broadcast with the other arguments.

    Returns:
        E, dimensionless, with the broadcast shape of the arguments.
    """
    inverse_a = 1 + check_range(z, 0, _MAX_DISTANCE_REDSHIFT, "z")
    return jnp.sqrt(compute_scaled_density(1 / inverse_a, cosmo)) * inverse_a**2


@kernel
def matter_fraction(z: Real, cosmo: Cosmology) -> Array:
    """The matter density over the critical density, Ωm(z) = Ωm (1+z)³ / E².

    Args:
        z: The redshift, from 0 to 10.
        cosmo: The cosmology. Its array fields broadcast with the other arguments.

    Returns:
        Ωm(z), dimensionless, with the broadcast shape of the arguments.
    """
    a = 1 / (1 + check_range(z, 0, MAX_REDSHIFT, "z"))
    return a / compute_scaled_density(a, cosmo) * cosmo.omega_m


@kernel
@broadcast_fields
def comoving_distance(z: Real, cosmo: Cosmology) -> Array:
    """The comoving distance, χ = (c/H₀) ∫ dz / E.

    Args:
        z: The redshift, from 0 to 10⁴.
        cosmo: The cosmology. Its array fields broadcast with the other arguments.

    Returns:
        χ in Mpc/h, with the broadcast shape of the arguments.
    """

    # In x = a^(1/4), the integrand is smooth from today to the radiation era.
    def integrand(one_minus_x: Array) -> Array:
        x = 1 - one_minus_x
        return x**3 / jnp.sqrt(compute_scaled_density(x**4, cosmo))

    end = -jnp.expm1(-jnp.log1p(check_range(z, 0, _MAX_DISTANCE_REDSHIFT, "z")) / 4)
    return 4 * HUBBLE_DISTANCE * integrate(integrand, 0.0, end, 12 if cosmo.is_lcdm else 32)


@kernel
def angular_diameter_distance(z: Real, cosmo: Cosmology) -> Array:
    """The angular diameter distance, D_A = χ / (1+z).

    Args:
        z: The redshift, from 0 to 10⁴.
        cosmo: The cosmology. Its array fields broadcast with the other arguments.

    Returns:
        D_A in Mpc/h, with the broadcast shape of the arguments.
    """
    return comoving_distance(z, cosmo) / (1 + z)


@kernel
def luminosity_distance(z: Real, cosmo: Cosmology) -> Array:
    """The luminosity distance, D_L = χ (1+z).

    Args:
        z: The redshift, from 0 to 10⁴.
        cosmo: The cosmology. Its array fields broadcast with the other arguments.

    Returns:
        D_L in Mpc/h, with the broadcast shape of the arguments.
    """
    return comoving_distance(z, cosmo) * (1 + z)


@kernel
def volume_element(z: Real, cosmo: Cosmology) -> Array:
    """The comoving volume element, dV / dz dΩ = (c/H₀) χ² / E.

    Args:
        z: The redshift, from 0 to 10⁴.
        cosmo: The cosmology. Its array fields broadcast with the other arguments.

    Returns:
        The volume in (Mpc/h)³ per steradian and unit redshift, with the broadcast shape of the arguments.
    """
    return HUBBLE_DISTANCE * comoving_distance(z, cosmo) ** 2 / expansion_rate(z, cosmo)


def compute_scaled_density(a: Real, cosmo: Cosmology) -> Array:
    """a⁴ E², which stays finite as the scale factor a goes to 0."""
    omega_m, h_squared = check_range(cosmo.omega_m, 0.05, 1, "omega_m"), check_range(cosmo.h, 0.2, 1.5, "h") ** 2
    if cosmo.is_lcdm:
        radiation = (PHOTON_DENSITY + _NEUTRINO_DENSITY) / h_squared
        return radiation + omega_m * a + (1 - omega_m - radiation) * a**4
    w0, wa, m_nu = get_extensions(cosmo)

    def compute_other_density(a: Real) -> Array:
        radiation = PHOTON_DENSITY + _compute_neutrino_density(a * m_nu / NEUTRINO_MASS_PER_DENSITY)
        return radiation / h_squared + cosmo.omega_cold * a

    return compute_other_density(a) + (1 - compute_other_density(1.0)) * a**4 * evolve_dark_energy(a, w0, wa)


def get_extensions(cosmo: Cosmology) -> tuple[Array, Array, Array]:
    """w0, wa and m_nu, with the values of ΛCDM for those that are None. w0 + wa ≤ 0 ensures matter domination."""
    w0 = check_range(-1.0 if cosmo.w0 is None else cosmo.w0, -3, 1, "w0")
    wa = check_range(0.0 if cosmo.wa is None else cosmo.wa, -5, -w0, "wa")
    return w0, wa, check_range(0.0 if cosmo.m_nu is None else cosmo.m_nu, 0, 1, "m_nu")


def evolve_dark_energy(a: Real, w0: Real, wa: Real) -> Array:
    """The dark energy density at scale factor a over that of today."""
    return jnp.exp(-3 * ((1 + w0 + wa) * jnp.log(a) + wa * (1 - a)))


def _compute_neutrino_density(rest_density: Array) -> Array:
    """a⁴ Ων(a) h², from the part of it that is rest mass."""
    momenta, weights = _build_fermi_dirac_rule()
    return jnp.sqrt(rest_density[..., None] ** 2 + (_NEUTRINO_DENSITY * momenta) ** 2) @ weights


@constant
def _build_fermi_dirac_rule() -> tuple[np.ndarray, np.ndarray]:
    """Momenta over their mean, and weights that sum to 1, so that both limits of the density are exact."""
    momenta, weights = np.polynomial.laguerre.laggauss(10)
    weights = weights * momenta**2 / (1 + np.exp(-momenta))
    return momenta / np.average(momenta, weights=weights), weights / weights.sum()
