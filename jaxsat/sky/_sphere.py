"""Positions on the sky, in degrees."""

import numpy as np
from astropy.coordinates import offset_by


def compute_unit_vectors(ra: np.ndarray, dec: np.ndarray) -> np.ndarray:
    """Convert positions on the sky to Cartesian unit vectors.

    Args:
        ra: Right ascension in degrees, of any shape.
        dec: Declination in degrees, of the same shape.

    Returns:
        The vectors, with shape (..., 3).
    """
    ra, dec = np.radians(ra), np.radians(dec)
    return np.stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)], -1)


def offset_positions(
    ra: np.ndarray, dec: np.ndarray, angle: np.ndarray, bearing: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Move positions along great circles. The arguments broadcast.

    Args:
        ra: Right ascension, in degrees.
        dec: Declination, in degrees.
        angle: The distance to move, in radians.
        bearing: The direction, in radians east of north.

    Returns:
        The new right ascension and declination, in degrees.
    """
    moved = offset_by(np.radians(ra), np.radians(dec), bearing, angle)
    return moved[0].deg, moved[1].deg
