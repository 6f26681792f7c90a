"""The motions of satellites in their haloes, as pure JAX functions."""

from jaxsat.dynamics._anisotropy import Anisotropy, ConstantAnisotropy, OsipkovMerritt, Tiret
from jaxsat.dynamics._integrals import LosMoments
from jaxsat.dynamics._jeans import (
    compute_scaled_los_moments,
    compute_unchecked_los_moments,
    los_moments,
    radial_moments,
)
from jaxsat.dynamics._profiles import NFW, Einasto, GeneralizedNFW, Hernquist, Plummer, PointMass, Profile
from jaxsat.dynamics._solve_jeans import solve_jeans
from jaxsat.dynamics._velocity_distribution import (
    add_velocity_error,
    compute_generalized_gaussian_fraction,
    generalized_gaussian,
    velocity_fraction,
    velocity_logpdf,
)

__all__ = [
    "NFW",
    "Anisotropy",
    "ConstantAnisotropy",
    "Einasto",
    "GeneralizedNFW",
    "Hernquist",
    "LosMoments",
    "OsipkovMerritt",
    "Plummer",
    "PointMass",
    "Profile",
    "Tiret",
    "add_velocity_error",
    "compute_generalized_gaussian_fraction",
    "compute_scaled_los_moments",
    "compute_unchecked_los_moments",
    "generalized_gaussian",
    "los_moments",
    "radial_moments",
    "solve_jeans",
    "velocity_fraction",
    "velocity_logpdf",
]
