"""Spherical-overdensity mass definitions: "vir", or a number followed by "m" (mean) or "c" (critical)."""

import re

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.constants import CRITICAL_DENSITY, LN10
from jaxsat.cosmology import Cosmology, matter_fraction
from jaxsat.numerics import Real, check_range, kernel


@kernel
def overdensity(z: Real, cosmo: Cosmology, mass_def: str = "vir") -> Array:
    """The mean density inside a halo over the mean matter density.

    The virial value is Bryan & Norman's (1998): Δ = (18π² + 82x − 39x²) / Ωm(z), with x = Ωm(z) − 1.

    Args:
        z: The redshift, from 0 to 10.
        cosmo: The cosmology. Its array fields broadcast with the other arguments.
        mass_def: "vir", or an overdensity followed by "m" (mean) or "c" (critical), such as "200c".

    Returns:
        Δ, with the broadcast shape of the arguments.
    """
    matter = matter_fraction(z, cosmo)
    if mass_def == "vir":
        return (18 * np.pi**2 + 82 * (matter - 1) - 39 * (matter - 1) ** 2) / matter
    parsed = re.fullmatch(r"([1-9]\d*(?:\.\d+)?)([mc])", mass_def) if isinstance(mass_def, str) else None
    if parsed is None:
        raise ValueError(f'mass_def = {mass_def!r} has no reference density: use "vir", "200m", "200c", "500c", ...')
    return float(parsed[1]) / (matter if parsed[2] == "c" else jnp.ones_like(matter))


@kernel
def halo_radius(log_m: Real, z: Real, cosmo: Cosmology, mass_def: str = "vir") -> Array:
    """The radius of a halo of a given mass, from M = (4π/3) Δ ρ_m(z) r³.

    Args:
        log_m: log₁₀ of the halo mass in M☉/h.
        z: The redshift, from 0 to 10.
        cosmo: The cosmology. Its array fields broadcast with the other arguments.
        mass_def: "vir", or an overdensity followed by "m" (mean) or "c" (critical), such as "200c".

    Returns:
        r in physical Mpc/h, with the broadcast shape of the arguments.
    """
    return jnp.exp(LN10 * (check_range(log_m, 0, 20, "log_m") - _compute_unit_log_m(z, cosmo, mass_def)) / 3)


@kernel
def halo_mass(radius: Real, z: Real, cosmo: Cosmology, mass_def: str = "vir") -> Array:
    """The mass of a halo of a given radius, M = (4π/3) Δ ρ_m(z) r³.

    Args:
        radius: r in physical Mpc/h.
        z: The redshift, from 0 to 10.
        cosmo: The cosmology. Its array fields broadcast with the other arguments.
        mass_def: "vir", or an overdensity followed by "m" (mean) or "c" (critical), such as "200c".

    Returns:
        log₁₀ M in M☉/h, with the broadcast shape of the arguments.
    """
    return _compute_unit_log_m(z, cosmo, mass_def) + 3 * jnp.log10(check_range(radius, 0, np.inf, "radius"))


def _compute_unit_log_m(z: Real, cosmo: Cosmology, mass_def: str) -> Array:
    """log M of a halo with a radius of 1 Mpc/h."""
    density = overdensity(z, cosmo, mass_def) * CRITICAL_DENSITY * cosmo.omega_m * (1 + z) ** 3
    return jnp.log10(4 * np.pi / 3 * density)
