"""The large-scale halo bias of Tinker et al. (2010), eq. 6 and Table 2."""

import jax.numpy as jnp
from jax import Array

from jaxsat.constants import COLLAPSE_THRESHOLD
from jaxsat.cosmology import Cosmology, sigma_m
from jaxsat.halos._definitions import overdensity
from jaxsat.numerics import Real, check_range, kernel


@kernel
def halo_bias(log_m: Real, z: Real, cosmo: Cosmology, mass_def: str = "vir") -> Array:
    """The large-scale halo bias of Tinker et al. (2010).

    b = 1 − A ν^a / (ν^a + δ_c^a) + B ν^b + C ν^c, where ν = δ_c / σ(M, z) and the coefficients depend on the
    overdensity, which must be 177 to 3200 times the mean density.

    Args:
        log_m: log₁₀ of the halo mass in M☉/h, from 6 to 17.
        z: The redshift, from 0 to 10.
        cosmo: The cosmology. Its array fields broadcast with the other arguments.
        mass_def: "vir", or an overdensity followed by "m" (mean) or "c" (critical), such as "200c".

    Returns:
        b, with the broadcast shape of the arguments.
    """
    y = jnp.log10(check_range(overdensity(z, cosmo, mass_def), 177, 3200, "the overdensity of mass_def"))
    cutoff = jnp.exp(-((4 / y) ** 4))
    sigma = sigma_m(log_m, z, cosmo)
    nu = COLLAPSE_THRESHOLD / sigma
    low_mass = (1 + 0.24 * y * cutoff) / (1 + sigma ** (0.44 * y - 0.88))
    return 1 - low_mass + 0.183 * nu**1.5 + (0.019 + 0.107 * y + 0.19 * cutoff) * nu**2.4
