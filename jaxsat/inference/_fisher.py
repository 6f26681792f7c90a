"""Forecasts: the Fisher matrix of a survey that has not been observed."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.errors import InputError
from jaxsat.halos import BaryonModel
from jaxsat.inference._coordinates import SatelliteParameterization
from jaxsat.inference._presets import baryon_setup
from jaxsat.inference._priors import Prior, resolve_priors
from jaxsat.likelihoods import LuminosityFunctionLikelihood, Pointwise
from jaxsat.mocks import describe_mock, simulate
from jaxsat.model import Model, physical_parameters
from jaxsat.sampling import PosteriorSampler, Sampler
from jaxsat.survey import Survey, read_catalog, select

_MAX_GALAXY_COUNT = 700_000
_MASS_STEP = 0.08
_DRAWS = 4096


class Forecast(NamedTuple):
    """The matrices are over `names`, the free parameters.

    Args:
        names: The free parameters.
        fiducial: The values at which the forecast is made.
        fisher: The Fisher matrix of the data alone.
        draws: Draws that include the priors, and are Gaussian in the sampler's coordinates.
        sample: The expected numbers of primaries and secondaries.
        simulated_share: The fraction of the survey's area that was simulated.
    """

    names: list[str]
    fiducial: dict[str, float]
    fisher: np.ndarray
    draws: dict[str, np.ndarray]
    sample: dict[str, int]
    simulated_share: float

    @property
    def errors(self) -> dict[str, float]:
        return {name: float(values.std()) for name, values in self.draws.items()}

    def summary(self) -> dict[str, Any]:
        parameters = {name: {"fiducial": self.fiducial[name], "sd": sd} for name, sd in self.errors.items()}
        metadata = {"sample": self.sample, "simulated_share": self.simulated_share}
        return {"parameters": parameters, **metadata, "names": self.names, "fisher": self.fisher.tolist()}


def fisher_forecast(
    survey: Survey,
    parameters: Mapping[str, float] | None = None,
    *,
    baryons: str | BaryonModel = "eagle",
    priors: Mapping[str, Prior] | None = None,
    seed: int = 0,
) -> Forecast:
    """Simulate the survey, or a patch of a large one, and differentiate each primary's ln L at the true parameters.

    Args:
        survey: The survey.
        parameters: The true values, by name. Those left out take their fiducial values.
        baryons: A baryon model, or its name.
        priors: Overrides of the default priors, by name.
        seed: The random seed, 0 or more.
    """
    baryons, implied = baryon_setup(baryons)
    model = Model.of(baryons).at(parameters or {})
    with jax.enable_x64(True):
        coordinates = SatelliteParameterization(resolve_priors({**implied, **(priors or {})}, model))
        truth = model.parameters | model.baryon_parameters | coordinates.fixed | dict(parameters or {})
        coordinates.fixed = {name: truth[name] for name in truth if name not in coordinates.free}
        vector, model = coordinates.to_vector(truth), model.at(truth)
        if outside := [name for name, x in zip(coordinates.free, vector, strict=True) if not np.isfinite(x)]:
            raise InputError(f"{outside[0]} = {truth[outside[0]]:g} is not inside its prior: widen that prior")
        patch = _select_patch(describe_mock(survey))
        catalog = simulate(patch, physical_parameters(model.parameters), seed, baryons=model.baryons)
        sample, scale = select(read_catalog(catalog, patch), patch), survey.sky.area / patch.sky.area
        galaxies = LuminosityFunctionLikelihood(sample.luminosity_function, patch)

        def build_model_at(vector: Array) -> Model:
            return model.at(coordinates.to_parameters(vector)[0])

        def compute_other_terms(vector: Array) -> tuple[Array, ...]:
            values = coordinates.to_parameters(vector)[0]
            prior_slope = jax.grad(lambda x: coordinates.to_parameters(x)[1])(vector)
            free = jnp.stack([values[name] for name in coordinates.free])
            return jnp.log(galaxies.predict(build_model_at(vector))), prior_slope, free

        slopes, prior_curvature, jacobian = jax.device_get(jax.jit(jax.jacfwd(compute_other_terms))(vector))
        information = Pointwise(sample, _MASS_STEP).compute_information(build_model_at, vector)
        information = scale * (information + slopes.T @ galaxies.precision @ slopes)
        curvature, axes = np.linalg.eigh(information - prior_curvature)
        steps = np.random.default_rng(seed).normal(size=(_DRAWS, len(vector))) / np.sqrt(np.abs(curvature))
        engine = PosteriorSampler(coordinates, Sampler())
        draws = engine.to_draws(np.asarray(vector) + steps @ axes.T)
        centre = {name: float(value) for name, value in engine.to_draws(np.asarray(vector)).items()}
    inverse, counts = np.linalg.inv(jacobian), {name: round(scale * n) for name, n in sample.counts.items()}
    return Forecast(list(coordinates.free), centre, inverse.T @ information @ inverse, draws, counts, 1 / scale)


def _select_patch(survey: Survey) -> Survey:
    """The survey itself or, if it is too large to simulate quickly, a square of its sky."""
    # Roughly the counts of SDSS and GAMA, in a steradian.
    area = _MAX_GALAXY_COUNT / (2.6e5 * 10 ** (0.5 * (survey.magnitude_limit - 17.6)))
    if survey.sky.area <= area:
        return survey
    half = min(np.sqrt(area) / 2, 1.0)
    box = 0.0, np.degrees(area / (2 * np.sin(half))), -np.degrees(half), np.degrees(half)
    return Survey(**survey.model_dump() | {"footprint": [box], "mask": None})
