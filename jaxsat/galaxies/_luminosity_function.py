"""The abundance of galaxies that a CLF and a cosmology imply (BASILISK IV, eq. 17)."""

import math
from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from jaxsat.constants import LN10
from jaxsat.cosmology import Cosmology
from jaxsat.galaxies._clf import CLF, mean_centrals, mean_satellites
from jaxsat.halos import mass_function
from jaxsat.numerics import Real, broadcast_fields, kernel

_STEP = 0.05


@kernel
@broadcast_fields
def number_density(log_l_min: Real, z: Real, cosmo: Cosmology, clf: CLF, log_l_max: Real = math.inf) -> Array:
    """∫ dM n(M, z) (N_c + N_s) between two luminosities, in comoving (h/Mpc)³, over 9 ≤ log M < 16.

    Args:
        log_l_min: The lower limit in log L, with L in L☉/h².
        z: The redshift.
        cosmo: The cosmology.
        clf: The CLF.
        log_l_max: The upper limit.
    """
    return jnp.sum(haloes_by_mass(z, cosmo) * galaxies_by_mass(log_l_min, log_l_max, clf), -1)


def haloes_by_mass(z: Real, cosmo: Cosmology, abundance: Callable[..., Array] = mass_function) -> Array:
    """The factor of `number_density` that depends on cosmology, with a last axis of mass.

    Args:
        z: The redshift.
        cosmo: The cosmology.
        abundance: The mass function, of (log_m, z, cosmo).
    """
    return _STEP * LN10 * abundance(_get_masses(), jnp.expand_dims(z, -1), cosmo)


def galaxies_by_mass(log_l_min: Real, log_l_max: Real, clf: CLF) -> Array:
    """The factor that depends on the CLF.

    Args:
        log_l_min: The lower limit in log L, with L in L☉/h².
        log_l_max: The upper limit.
        clf: The CLF.
    """
    between = jnp.expand_dims(log_l_min, -1), _get_masses(), clf, jnp.expand_dims(log_l_max, -1)
    return mean_centrals(*between) + mean_satellites(*between)


def _get_masses() -> Array:
    return jnp.arange(9, 16, _STEP)
