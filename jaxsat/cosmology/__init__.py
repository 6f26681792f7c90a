"""Distances, growth and linear density fluctuations, as pure JAX functions."""

from jaxsat.cosmology._background import (
    angular_diameter_distance,
    comoving_distance,
    expansion_rate,
    luminosity_distance,
    matter_fraction,
    volume_element,
)
from jaxsat.cosmology._extensions import EXTENSION_RANGE
from jaxsat.cosmology._growth import growth_factor
from jaxsat.cosmology._parameters import Cosmology, Spectrum, require_scalar_fields
from jaxsat.cosmology._power import (
    TabulatedPower,
    lagrangian_radius,
    linear_power,
    share_spectrum,
    sigma_m,
    sigma_m_and_slope,
    sigma_r,
    smooth_power_slope,
)
from jaxsat.cosmology._sound_horizon import compute_sound_horizon
from jaxsat.cosmology._transfer import FITTED_RANGE

__all__ = [
    "EXTENSION_RANGE",
    "FITTED_RANGE",
    "Cosmology",
    "Spectrum",
    "TabulatedPower",
    "angular_diameter_distance",
    "comoving_distance",
    "compute_sound_horizon",
    "expansion_rate",
    "growth_factor",
    "lagrangian_radius",
    "linear_power",
    "luminosity_distance",
    "matter_fraction",
    "require_scalar_fields",
    "share_spectrum",
    "sigma_m",
    "sigma_m_and_slope",
    "sigma_r",
    "smooth_power_slope",
    "volume_element",
]
