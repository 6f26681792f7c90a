"""The fiducial cosmology, in which every luminosity and separation is measured whatever is being fitted."""

import functools
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline

from jaxsat.constants import HUBBLE_DISTANCE

FIDUCIAL_OMEGA_M = 0.315
"""Ωm of the flat ΛCDM cosmology in which luminosities and separations are measured."""
SOLAR_MAGNITUDE = 4.76
REFERENCE_REDSHIFT = 0.1
MAX_REDSHIFT = 0.7
"""The limit of the K and evolution corrections. More distant galaxies count only as neighbours on the sky."""


def fiducial_distance(z: Any) -> np.ndarray:
    """The comoving distance in the fiducial cosmology. It uses NumPy, so nothing compiles before the input is checked.

    Args:
        z: Redshifts from 0 to `MAX_REDSHIFT`, of any shape.

    Returns:
        The distance in Mpc/h, with the shape of `z`.
    """
    return _build_distance_spline()(z)


def fiducial_volume(z_min: Any, z_max: Any) -> np.ndarray:
    """The comoving volume of one steradian, (χ(z_max)³ − χ(z_min)³) / 3, where χ is `fiducial_distance`.

    Args:
        z_min: The lower redshift.
        z_max: The upper redshift.

    Returns:
        The volume in (Mpc/h)³, with the broadcast shape of the arguments.
    """
    return (fiducial_distance(z_max) ** 3 - fiducial_distance(z_min) ** 3) / 3


def physical_scale(z: Any) -> np.ndarray:
    """The angular diameter distance in the fiducial cosmology, χ(z) / (1 + z).

    Args:
        z: Redshifts from 0 to `MAX_REDSHIFT`, of any shape.

    Returns:
        Physical Mpc/h per radian, with the shape of `z`.
    """
    return fiducial_distance(z) / (1 + z)


def compute_mean_k_correction(z: Any) -> np.ndarray:
    """The r-band K-correction to z = 0.1 for a galaxy of average colour, in magnitudes."""
    return 0.8446 * (z - REFERENCE_REDSHIFT) - 0.1008


def magnitude_at_unit_luminosity(z: Any) -> np.ndarray:
    """The apparent r-band magnitude of a galaxy with L = 1 L☉/h², which is m + 2.5 log₁₀ L for any galaxy.

    It is 4.76 + 5 log₁₀(d_L h / 10 pc) + k + e − 0.01, where k and e are the mean K and evolution corrections to z =
    0.1, and the last term is the AB offset.

    Args:
        z: Redshifts up to `MAX_REDSHIFT`, of any shape.

    Returns:
        The magnitude, with the shape of `z`.
    """
    k_correction = compute_mean_k_correction(z)
    evolution = -2 * (1.1 - z) * (z - REFERENCE_REDSHIFT)
    return SOLAR_MAGNITUDE + 5 * np.log10(fiducial_distance(z) * (1 + z) * 1e5) + k_correction + evolution - 0.01


def log_luminosity(magnitude: Any, z: Any) -> np.ndarray:
    """Convert an apparent magnitude to a luminosity, with the mean K and evolution corrections.

    Args:
        magnitude: The dereddened apparent r-band magnitude.
        z: The redshift, up to `MAX_REDSHIFT`.

    Returns:
        log₁₀ L in L☉/h², with the broadcast shape of the arguments.
    """
    return (magnitude_at_unit_luminosity(z) - magnitude) / 2.5


@functools.cache
def _build_distance_spline() -> Any:
    z = np.linspace(0, MAX_REDSHIFT, 128)
    return CubicSpline(z, HUBBLE_DISTANCE / np.sqrt(FIDUCIAL_OMEGA_M * ((1 + z) ** 3 - 1) + 1)).antiderivative()
