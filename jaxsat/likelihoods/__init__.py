"""Likelihoods of survey data, as pytrees that JAX can differentiate."""

from jaxsat.likelihoods._colours import ColourLikelihood
from jaxsat.likelihoods._luminosity_function import LuminosityFunctionLikelihood
from jaxsat.likelihoods._pointwise import Pointwise
from jaxsat.likelihoods._replica import Replicator
from jaxsat.likelihoods._satellites import SatelliteLikelihood
from jaxsat.likelihoods.checks._checks import CHECK_SERIES, Comparison, compare
from jaxsat.likelihoods.tables._grids import Resolution
from jaxsat.model import Ingredients, Model, fiducial_parameters

__all__ = [
    "CHECK_SERIES",
    "ColourLikelihood",
    "Comparison",
    "Ingredients",
    "LuminosityFunctionLikelihood",
    "Model",
    "Pointwise",
    "Replicator",
    "Resolution",
    "SatelliteLikelihood",
    "compare",
    "fiducial_parameters",
]
