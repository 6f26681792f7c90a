"""Simulation-based calibration of the sampler (Talts et al. 2018)."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence

import jax
import numpy as np
from scipy import stats

from jaxsat.inference import Prior, Sampler, SatelliteParameterization, resolve_priors
from jaxsat.likelihoods import Replicator, Resolution, SatelliteLikelihood
from jaxsat.sampling import PosteriorSampler
from jaxsat.survey import Sample

# Data and likelihood share these tables, so they can be coarse.
COARSE = Resolution(
    mass_step=0.2,
    rich=128,
    panel_width=0.7,
    luminosity_nodes=5,
    redshift_nodes=5,
    radius_nodes=7,
    pair_redshift_nodes=3,
)
_RESOLUTION = dataclasses.replace(COARSE, reserve=(2000, 128))
_SAMPLER = Sampler(chains=2, ess=30, r_hat=1.2, max_draws=200)


def calibration_ranks(
    sample: Sample, priors: Mapping[str, Prior], count: int, seed: int = 0
) -> Iterator[dict[str, float]]:
    """Run simulation-based calibration: draw parameters from the priors and data from the likelihood, and sample.

    Args:
        sample: A sample, of which only the primaries and the error bars are used.
        priors: Priors or fixed values that override the defaults, by name.
        count: The number of replicates.
        seed: The random seed.

    Yields:
        For each replicate, the rank of each free parameter's true value, as the fraction of draws below it. Ranks are
        uniform from 0 to 1 if the sampler is correct. "ln_density" ranks the posterior density at the truth, which
        tests the joint distribution.
    """
    rng = np.random.default_rng(seed)
    with jax.enable_x64(True):
        parameterization = SatelliteParameterization(resolve_priors(priors))
        engine, replicate = PosteriorSampler(parameterization, _SAMPLER), Replicator(sample, _RESOLUTION)
    first_mode = None
    for _ in range(count):
        with jax.enable_x64(True):
            truth = {name: float(prior.icdf(rng.random())) for name, prior in parameterization.free.items()}
            data = replicate(parameterization.fixed | truth, rng)
            likelihood = SatelliteLikelihood(data, resolution=_RESOLUTION)
            mode = engine.find_mode(likelihood, first_mode)
            first_mode = first_mode or mode
            draws, draw_stats, _ = engine.sample(likelihood, mode, int(rng.integers(2**31)))
            truth["ln_density"] = -engine.compute_potential(likelihood, np.asarray(parameterization.to_vector(truth)))
        draws["ln_density"] = draw_stats["ln_density"]
        yield {name: (np.sum(draws[name] < x) + rng.random()) / (draws[name].size + 1) for name, x in truth.items()}


def compute_calibration_p_values(ranks: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Test whether calibration ranks are uniform.

    Three tests are combined with Bonferroni's correction: Kolmogorov-Smirnov, and Fisher's for an excess at either end.
    A posterior that is too narrow produces such an excess, to which the first is insensitive.

    Args:
        ranks: The results of `calibration_ranks`.

    Returns:
        The p-value for each name.
    """

    def compute_p_value(x: np.ndarray) -> float:
        tests = stats.kstest(x, "uniform"), stats.combine_pvalues(x), stats.combine_pvalues(1 - x)
        return min(1.0, len(tests) * float(min(test.pvalue for test in tests)))

    return {name: compute_p_value(np.array([row[name] for row in ranks])) for name in ranks[0]}
