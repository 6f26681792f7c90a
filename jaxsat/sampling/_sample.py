"""The posterior of any log-likelihood, in one call."""

import time
from collections.abc import Callable, Mapping
from importlib.metadata import version
from typing import Any

import equinox as eqx
import jax
import numpy as np

from jaxsat.errors import InputError
from jaxsat.sampling._checkpoint import Checkpoint
from jaxsat.sampling._metadata import RunMetadata
from jaxsat.sampling._parameterization import Parameterization, list_element_names
from jaxsat.sampling._posterior import Posterior
from jaxsat.sampling._priors import describe_distribution
from jaxsat.sampling._sampler import PosteriorSampler
from jaxsat.sampling._settings import ProgressCallback, Sampler, ignore_progress
from jaxsat.settings import check_seed


def sample_log_likelihood(
    log_likelihood: Callable[[dict[str, Any]], Any],
    priors: Mapping[Any, Any] | Parameterization,
    seed: int = 0,
    *,
    sampler: Sampler | None = None,
    report: ProgressCallback = ignore_progress,
    checkpoint: Checkpoint | None = None,
    metadata: Mapping[str, Any] | None = None,
    labels: Mapping[str, str] | None = None,
) -> Posterior:
    """Search for modes, and sample the posterior until it converges. Runs in float64, whatever JAX's setting is.

    Args:
        log_likelihood: A differentiable JAX function from the dict of parameters to ln L, a scalar. If it is a pytree,
            such as an Equinox module, its arrays are passed to the compiled program as arguments.
        priors: A NumPyro distribution or a fixed value for each parameter, or a `Parameterization` of those.
        seed: The random seed, 0 or more.
        sampler: The settings. The default is `Sampler(ess=1000, evidence=True)`.
        report: Called with the name and the completed fraction of each stage.
        checkpoint: Where to store the run's steps, so that it can be resumed or extended.
        metadata: JSON values to add to the summary.
        labels: The parameters' symbols for figures and for GetDist, in LaTeX between dollar signs.

    Returns:
        The posterior. Check its `converged`.
    """
    check_seed(seed)
    sampler, clock = sampler or Sampler(ess=1000, evidence=True), checkpoint.clock if checkpoint else time.perf_counter
    start_time = clock()
    with jax.enable_x64(True):
        parameterization = priors if isinstance(priors, Parameterization) else Parameterization(priors)
        settings = {
            "priors": {
                element_name: describe_distribution(prior)
                for name, prior in parameterization.free.items()
                for element_name in list_element_names(name, prior.shape())
            },
            "bounds": parameterization.get_bounds(),
            "fixed": {name: np.asarray(value).tolist() for name, value in parameterization.fixed.items()},
            "sampler": sampler.model_dump(),
            "seed": int(seed),
        }
        if checkpoint:
            checkpoint.validate_settings(settings)
        arrays, static = eqx.partition(log_likelihood, eqx.is_array)

        def evaluate(arrays: Any, parameters: dict[str, Any]) -> Any:
            value = eqx.combine(arrays, static)(parameters)
            if np.shape(value):
                raise InputError(f"log_likelihood must return a scalar, got shape {np.shape(value)}: sum its terms")
            return value

        likelihood, engine = jax.tree_util.Partial(evaluate, arrays), PosteriorSampler(parameterization, sampler)
        report("Compiling, and finding the mode", 0.0)
        mode = engine.find_mode(likelihood, checkpoint=checkpoint)
        draws, stats, run = engine.sample(likelihood, mode, seed, report, checkpoint)
    run |= {**(metadata or {}), "seconds": clock() - start_time, "versions": get_versions()}
    return Posterior(draws, stats, settings | {"labels": dict(labels or {})}, RunMetadata(run))


def get_versions() -> dict[str, str]:
    """The versions of the packages that determine the draws."""
    return {name: version(name) for name in ("jaxsat", "jax", "jaxlib", "numpyro", "optax", "numpy", "scipy")}
