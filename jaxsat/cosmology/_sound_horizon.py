"""The standard ruler of baryon acoustic oscillations."""

import jax.numpy as jnp
from jax import Array

from jaxsat.constants import HUBBLE_DISTANCE
from jaxsat.cosmology._background import PHOTON_DENSITY, compute_scaled_density
from jaxsat.cosmology._extensions import list_monomials, load_fit
from jaxsat.cosmology._parameters import Cosmology
from jaxsat.numerics import broadcast_fields, check_range, integrate, kernel, matmul

_RECOMBINATION_SCALE_FACTOR = 1 / 1060


@kernel
@broadcast_fields
def compute_sound_horizon(cosmo: Cosmology) -> Array:
    """The sound horizon at the end of baryon drag, r_d = ∫ c_s dz / H from that redshift to infinity.

    The sound speed is c_s = c / √(3 + 9ρ_b / 4ρ_γ), and the drag redshift is a fit to CAMB.

    Args:
        cosmo: The cosmology, with Ωb h² from 0.0075 to 0.053.

    Returns:
        r_d in comoving Mpc/h, with the broadcast shape of the fields of `cosmo`.
    """
    baryon_density = cosmo.omega_b * cosmo.h**2

    def integrand(a: Array) -> Array:
        return (compute_scaled_density(a, cosmo) * (3 + 2.25 * a * baryon_density / PHOTON_DENSITY)) ** -0.5

    ln_redshift_factor = matmul(load_fit()["drag_coefficients"], compute_drag_features(cosmo))
    return HUBBLE_DISTANCE * integrate(integrand, 0.0, jnp.exp(-ln_redshift_factor), 16)


def compute_drag_features(cosmo: Cosmology) -> Array:
    """The basis of ln(1 + z_drag), which depends on the baryon density and on H at recombination."""
    baryon_density = check_range(cosmo.omega_b * cosmo.h**2, 0.0074, 0.053, "omega_b h²")
    density = cosmo.h**2 * compute_scaled_density(_RECOMBINATION_SCALE_FACTOR, cosmo)
    return list_monomials([jnp.log(baryon_density / 0.022), jnp.log(density / 1.8e-4)], 3)
