"""Separating the satellites' ln L from the luminosity function's, in a fitted posterior."""

import dataclasses

import jax
import numpy as np

from jaxsat.likelihoods import LuminosityFunctionLikelihood
from jaxsat.model import Model
from jaxsat.numerics import split_into_batches
from jaxsat.sampling import Posterior
from jaxsat.survey import Sample

_BATCH_SIZE = 64


def add_satellite_ln_likelihood(posterior: Posterior, sample: Sample, model: Model) -> Posterior:
    """A copy whose `stats` include `ln_likelihood_satellites`, which is ln L without the luminosity function.

    Args:
        posterior: A joint fit without extra likelihoods.
        sample: Its sample.
        model: Its model, from `Model.of`.
    """
    total = posterior.stats["ln_likelihood"]
    with jax.enable_x64(True):
        likelihood = LuminosityFunctionLikelihood(sample.luminosity_function, sample.survey)
        sets = posterior.parameter_sets(total.size)
        # Batches of one size, so that all runs share a compiled program.
        rows = split_into_batches(np.arange(total.size), _BATCH_SIZE)
        batches = [{name: x[indices] for name, x in sets.items()} for indices in rows]
        values = np.concatenate([_evaluate(likelihood, model, batch) for batch in batches])
    satellites = total - values[: total.size].reshape(total.shape)
    return dataclasses.replace(posterior, stats=posterior.stats | {"ln_likelihood_satellites": satellites})


@jax.jit
@jax.numpy_rank_promotion("allow")
def _evaluate(likelihood: LuminosityFunctionLikelihood, model: Model, sets: dict[str, np.ndarray]) -> jax.Array:
    return jax.vmap(lambda values: likelihood(model.at(values)))(sets)
