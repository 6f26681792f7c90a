"""The abundance of haloes."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.constants import CRITICAL_DENSITY, LN10
from jaxsat.cosmology import Cosmology, sigma_m_and_slope
from jaxsat.halos._despali16 import despali16
from jaxsat.halos._tinker08 import tinker08
from jaxsat.numerics import Real, kernel

_MULTIPLICITIES = {"tinker08": tinker08, "despali16": despali16}


@kernel
def mass_function(log_m: Real, z: Real, cosmo: Cosmology, model: str = "tinker08", mass_def: str = "vir") -> Array:
    """The halo mass function, dn / d ln M = f(σ) (ρ_cold / M) |d ln σ / d ln M|.

    Args:
        log_m: log₁₀ of the halo mass in M☉/h, from 6 to 17.
        z: The redshift, from 0 to 10.
        cosmo: The cosmology. Its array fields broadcast with the other arguments.
        model: The multiplicity function f: "tinker08" (Tinker et al. 2008) or "despali16" (Despali et al. 2016).
        mass_def: "vir", or an overdensity followed by "m" (mean) or "c" (critical), such as "200c".

    Returns:
        dn / d ln M in comoving (h/Mpc)³, with the broadcast shape of the arguments.
    """
    if model not in _MULTIPLICITIES:
        raise ValueError(f"unknown mass function {model!r}: use one of {', '.join(_MULTIPLICITIES)}")
    sigma, slope = sigma_m_and_slope(log_m, z, cosmo)
    density_over_mass = cosmo.omega_cold * jnp.exp(float(np.log(CRITICAL_DENSITY)) - LN10 * log_m)
    return -slope * density_over_mass * _MULTIPLICITIES[model](sigma, z, cosmo, mass_def)
