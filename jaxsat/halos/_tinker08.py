"""The multiplicity function of Tinker et al. (2008), eqs. 3 and 5-8."""

import interpax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.cosmology import Cosmology
from jaxsat.halos._definitions import overdensity
from jaxsat.numerics import Real, check_range

# Their Table 2: Δ (mean), A, a, b, c.
_TABLE = np.array(
    [
        [200, 0.186, 1.47, 2.57, 1.19],
        [300, 0.200, 1.52, 2.25, 1.27],
        [400, 0.212, 1.56, 2.05, 1.34],
        [600, 0.218, 1.61, 1.87, 1.45],
        [800, 0.248, 1.87, 1.59, 1.58],
        [1200, 0.255, 2.13, 1.51, 1.80],
        [1600, 0.260, 2.30, 1.46, 1.97],
        [2400, 0.260, 2.53, 1.44, 2.24],
        [3200, 0.260, 2.66, 1.41, 2.44],
    ]
)
# The virial overdensity falls to 18π² at high redshift. The first row's trend is extrapolated to it.
_LOWEST_OVERDENSITY = 177


def tinker08(sigma: Array, z: Real, cosmo: Cosmology, mass_def: str) -> Array:
    """f(σ) = A [(σ/b)^−a + 1] exp(−c/σ²), with the coefficients linear in log Δ between the table's rows."""
    delta = check_range(overdensity(z, cosmo, mass_def), _LOWEST_OVERDENSITY, 3200, "the overdensity of mass_def")
    log_delta = jnp.log10(delta)
    rows = interpax.interp1d(log_delta.ravel(), np.log10(_TABLE[:, 0]), _TABLE[:, 1:], method="linear", extrap=True)
    amplitude, a, b, c = rows.T.reshape(4, *delta.shape)
    alpha = 10 ** -((0.75 / (log_delta - np.log10(75))) ** 1.2)
    amplitude, a, b = amplitude * (1 + z) ** -0.14, a * (1 + z) ** -0.06, b * (1 + z) ** -alpha
    return amplitude * (jnp.exp(a * jnp.log(b / sigma)) + 1) * jnp.exp(-c / sigma**2)
