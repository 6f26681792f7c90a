"""A test point, a training table, and conversions between arrays and the types of `jaxsat.emulator`."""

import jax
import numpy as np

from jaxsat.cosmology import Cosmology
from jaxsat.emulator import (
    INPUTS,
    OUTPUTS,
    Snapshots,
)

POINT = np.array([0.315, 0.047, 0.81, 0.70, 0.2])

MAGNETICUM = Snapshots.magneticum("200c")


def predict(emulator, point):
    """A, β, σ and their errors."""
    omega_m, omega_b, sigma_8, h, z = point
    actual = emulator(Cosmology(omega_m, omega_b, h, sigma_8=sigma_8), z)
    return jax.numpy.array([getattr(actual, name + suffix) for suffix in ("", "_error") for name in OUTPUTS])


def build_snapshots(inputs, outputs):
    return Snapshots.from_columns(**dict(zip(INPUTS + OUTPUTS, np.c_[inputs, outputs].T, strict=True)))
