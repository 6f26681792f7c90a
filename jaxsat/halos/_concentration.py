"""The concentration-mass relation of Diemer & Kravtsov (2015), with Diemer & Joyce's (2019) coefficients."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.constants import COLLAPSE_THRESHOLD
from jaxsat.cosmology import Cosmology, lagrangian_radius, sigma_m_and_slope, smooth_power_slope
from jaxsat.halos._definitions import overdensity
from jaxsat.halos._nfw import convert_mass
from jaxsat.numerics import Real, broadcast_fields, check_range, kernel


@kernel
@broadcast_fields
def concentration(log_m: Real, z: Real, cosmo: Cosmology, mass_def: str = "vir") -> Array:
    """The median halo concentration of Diemer & Kravtsov (2015), with Diemer & Joyce's (2019) coefficients.

    c_200c = (c_min / 2) [(ν / ν_min)^−1.08 + (ν / ν_min)^1.77], where ν = δ_c / σ(M, z), and c_min and ν_min are
    linear in the slope of the power spectrum. Other mass definitions follow from the NFW profile.

    Args:
        log_m: log₁₀ of the halo mass in M☉/h, from 7 to 16.5.
        z: The redshift, from 0 to 10.
        cosmo: The cosmology. Its array fields broadcast with the other arguments.
        mass_def: "vir", or an overdensity followed by "m" (mean) or "c" (critical), such as "200c".

    Returns:
        The halo's radius over its scale radius, with the broadcast shape of the arguments.
    """
    log_m = check_range(log_m, 7, 16.5, "log_m")
    if mass_def == "200c":
        return _compute_c200(log_m, z, cosmo)
    # M ∝ Δ^(−1/4) roughly. c varies so slowly with mass that interpolating two guesses is accurate to 1e-4.
    guess = log_m - jnp.log10(overdensity(z, cosmo, "200c") / overdensity(z, cosmo, mass_def)) / 4
    guesses = jnp.stack([guess - 0.03, guess + 0.03])
    log_masses, values = convert_mass(guesses, _compute_c200(guesses, z, cosmo), z, cosmo, "200c", mass_def)
    return values[0] + (values[1] - values[0]) * (log_m - log_masses[0]) / (log_masses[1] - log_masses[0])


def _compute_c200(log_m: Array, z: Real, cosmo: Cosmology) -> Array:
    slope = smooth_power_slope(2 * np.pi / lagrangian_radius(log_m, cosmo), cosmo)
    relative_peak_height = COLLAPSE_THRESHOLD / sigma_m_and_slope(log_m, z, cosmo)[0] / (7.28 + 1.56 * slope)
    return (6.58 + 1.27 * slope) / 2 * (relative_peak_height**-1.08 + relative_peak_height**1.77)
