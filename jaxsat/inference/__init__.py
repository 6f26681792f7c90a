"""Priors, sampling, evidence, forecasts and stored results."""

from jaxsat.inference._colours import sample_colours
from jaxsat.inference._coordinates import SatelliteParameterization, derived_parameters
from jaxsat.inference._fisher import Forecast, fisher_forecast
from jaxsat.inference._numpyro import numpyro_model
from jaxsat.inference._presets import (
    BARYON_NAMES,
    PLANCK,
    PUBLISHED,
    Estimate,
    baryon_setup,
    study_cases,
    with_assumptions,
)
from jaxsat.inference._priors import Prior, read_priors, resolve_prior, resolve_priors
from jaxsat.inference._sample import sample_cases, sample_posterior
from jaxsat.inference._terms import add_satellite_ln_likelihood
from jaxsat.inference._two_step import GRID, TwoStep, sample_two_step
from jaxsat.model import DEFAULT_PRIORS, LABELS
from jaxsat.sampling import Checkpoint, Posterior, Sampler

__all__ = [
    "BARYON_NAMES",
    "DEFAULT_PRIORS",
    "GRID",
    "LABELS",
    "PLANCK",
    "PUBLISHED",
    "Checkpoint",
    "Estimate",
    "Forecast",
    "Posterior",
    "Prior",
    "Sampler",
    "SatelliteParameterization",
    "TwoStep",
    "add_satellite_ln_likelihood",
    "baryon_setup",
    "derived_parameters",
    "fisher_forecast",
    "numpyro_model",
    "read_priors",
    "resolve_prior",
    "resolve_priors",
    "sample_cases",
    "sample_colours",
    "sample_posterior",
    "sample_two_step",
    "study_cases",
    "with_assumptions",
]
