"""How galaxies occupy haloes, as pure JAX functions."""

from jaxsat.galaxies._clf import (
    BRIGHTEST_SATELLITE,
    CLF,
    central_luminosity,
    central_scatter,
    ln_central_clf,
    ln_satellite_clf,
    mean_centrals,
    mean_satellites,
)
from jaxsat.galaxies._hod import (
    HOD,
    compute_hod_bias,
    compute_hod_centrals,
    compute_hod_number_density,
    compute_hod_satellites,
)
from jaxsat.galaxies._luminosity_function import galaxies_by_mass, haloes_by_mass, number_density
from jaxsat.galaxies._poisson_gaussian import PoissonGaussian, poisson_gaussian_logpmf
from jaxsat.galaxies._profile import GeneralizedNFWTracers, TracerProfile, gnfw_count, ln_gnfw_shape, satellite_density
from jaxsat.galaxies._relation import FAINT_SATELLITE_RATIO, PIVOT_MASS, SatelliteRelation

__all__ = [
    "BRIGHTEST_SATELLITE",
    "CLF",
    "FAINT_SATELLITE_RATIO",
    "HOD",
    "PIVOT_MASS",
    "GeneralizedNFWTracers",
    "PoissonGaussian",
    "SatelliteRelation",
    "TracerProfile",
    "central_luminosity",
    "central_scatter",
    "compute_hod_bias",
    "compute_hod_centrals",
    "compute_hod_number_density",
    "compute_hod_satellites",
    "galaxies_by_mass",
    "gnfw_count",
    "haloes_by_mass",
    "ln_central_clf",
    "ln_gnfw_shape",
    "ln_satellite_clf",
    "mean_centrals",
    "mean_satellites",
    "number_density",
    "poisson_gaussian_logpmf",
    "satellite_density",
]
