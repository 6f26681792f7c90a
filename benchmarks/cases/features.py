"""The other commands, each on a small and a large input, in order and with compiling."""

import tempfile
from pathlib import Path

import jax
import numpy as np
from timing import Row, time_call

import jaxsat
from jaxsat import likelihoods
from jaxsat.likelihoods import Pointwise
from jaxsat.model import Model
from jaxsat.survey import Survey

SURVEYS = {"300 deg²": Survey(preset="sdss", footprint=[(0, 20, -8, 8)]), "SDSS": Survey(preset="sdss")}


def features(options):
    for size, survey in SURVEYS.items():
        with tempfile.TemporaryDirectory() as directory:
            yield from (
                Row(f"{name}, {size}, s", seconds)
                for name, seconds in time_commands(survey, Path(directory), options.seed)
            )
        jax.clear_caches()


def time_commands(survey, directory, seed):
    yield "mock", time_call(lambda: jaxsat.mock(survey, directory / "mock", seed=seed, quiet=True))[1]
    sample, seconds = time_call(
        lambda: jaxsat.look(directory / "mock/galaxies.csv.gz", survey, directory / "look", quiet=True)
    )
    yield "look", seconds
    yield "predictive checks", time_call(lambda: likelihoods.compare(sample, {"beta": np.linspace(0, 0.3, 32)}))[1]
    sets = {"beta": np.linspace(0, 0.3, 16)}
    yield "halo masses", time_call(lambda: Pointwise(sample, 0.06).haloes(Model.of(), sets))[1]
    yield "forecast", time_call(lambda: jaxsat.forecast(survey, directory / "forecast", seed=seed, quiet=True))[1]
