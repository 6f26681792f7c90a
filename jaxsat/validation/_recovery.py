"""Parameter recovery: fits to mocks of a survey, and their pulls."""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from jaxsat.halos import BaryonModel
from jaxsat.inference import Prior, Sampler, SatelliteParameterization, baryon_setup, derived_parameters, resolve_priors
from jaxsat.likelihoods import Resolution, SatelliteLikelihood
from jaxsat.mocks import Effects, HaloCatalog, describe_mock, simulate
from jaxsat.model import Model
from jaxsat.sampling import PosteriorSampler
from jaxsat.settings import validate_names
from jaxsat.survey import Survey, read_catalog, select
from jaxsat.validation._truths import draw_truth

_LAPLACE_DRAW_COUNT = 2048


def recover_mocks(
    survey: Survey,
    count: int,
    *,
    baryons: str | BaryonModel = "eagle",
    priors: Mapping[str, Prior] | None = None,
    method: str = "laplace",
    effects: Effects | None = None,
    haloes: HaloCatalog | None = None,
    subhaloes: HaloCatalog | None = None,
    seed: int = 0,
) -> Iterator[dict[str, Any]]:
    """Simulate surveys with true_value parameters from `TRUTH_RANGES`, and fit each.

    The mode search starts from the priors for the first mock, and from that mock's mode for the others.

    Args:
        survey: The survey to simulate.
        count: The number of mocks.
        baryons: The baryon model of both the mocks and the fits, or its name.
        priors: Priors or fixed values that override the defaults. A fixed value is also the truth in every mock.
        method: "laplace" approximates each posterior by a Gaussian. "nuts" samples it.
        effects: The physical and observational effects to simulate. The default is `Effects()`.
        haloes: N-body hosts to populate. They are abundance-matched.
        subhaloes: An N-body catalogue whose subhaloes give the satellites' positions and velocities.
        seed: The random seed of the first mock. Mock i has `seed` + i.

    Yields:
        For each mock, its "seed", the counts of its "sample", its "seconds", and its "parameters". Each parameter has a
        "truth", "mean", "sd" and "rank", which is the fraction of draws below the truth.
    """
    validate_names([method], ("laplace", "nuts"), "method")
    (baryons, implied_priors), survey = baryon_setup(baryons), describe_mock(survey)
    with jax.enable_x64(True):
        resolved_priors = resolve_priors({**implied_priors, **(priors or {})}, Model.of(baryons))
        parameterization = SatelliteParameterization(resolved_priors)
    engine, reserve, first_mode = PosteriorSampler(parameterization, Sampler(mode_starts=0)), (0, 0), None
    baryons = Model.of(baryons).at(parameterization.fixed).baryons
    fixed = {name: value for name, value in parameterization.fixed.items() if not name.startswith("baryon_")}
    for mock_seed in range(seed, seed + count):
        start_time, rng = time.perf_counter(), np.random.default_rng([mock_seed, 1])
        catalog = simulate(
            survey,
            draw_truth(rng) | fixed,
            mock_seed,
            baryons=baryons,
            effects=effects,
            haloes=haloes,
            subhaloes=subhaloes,
            match_abundance=haloes is not None,
        )
        truth, sample = catalog.meta["truth"], select(read_catalog(catalog, survey), survey)
        truth |= derived_parameters(truth)
        # Pad the arrays to twice the required size, so that later mocks reuse the compiled program.
        required_sizes = len(sample.secondaries.row), int(sample.multiplicity.max())
        if np.greater(required_sizes, reserve).any():
            reserve = max(reserve[0], 2 * required_sizes[0]), max(reserve[1], 2 * required_sizes[1])
        with jax.enable_x64(True):
            likelihood = SatelliteLikelihood(sample, baryons, resolution=Resolution(reserve=reserve))
            mode = engine.find_mode(likelihood, first_mode)
            first_mode = first_mode or mode
            if method == "nuts":
                draws = engine.sample(likelihood, mode, mock_seed)[0]
            else:
                normal_draws = rng.normal(size=(_LAPLACE_DRAW_COUNT, len(mode.centre)))
                draws = engine.to_draws(engine.fit_gaussian(likelihood, mode)(np.r_[normal_draws, -normal_draws]))
        parameters = {
            name: {
                "truth": true_value,
                "mean": float(x.mean()),
                "sd": float(x.std()),
                "rank": float(np.mean(x < true_value)),
            }
            for name, true_value in truth.items()
            if (x := draws.get(name)) is not None
        }
        yield {
            "seed": mock_seed,
            "sample": sample.counts,
            "seconds": time.perf_counter() - start_time,
            "parameters": parameters,
        }


def pulls(results: Sequence[Mapping[str, Any]]) -> dict[str, np.ndarray]:
    """Compute the pulls, (mean − truth) / sd.

    Args:
        results: The results of `recover_mocks`.

    Returns:
        For each parameter, an array with shape (mocks,).
    """
    rows = [result["parameters"] for result in results]
    return {name: np.array([(x[name]["mean"] - x[name]["truth"]) / x[name]["sd"] for x in rows]) for name in rows[0]}


def pull_statistics(results: Sequence[Mapping[str, Any]]) -> dict[str, dict[str, float]]:
    """Summarise the pulls and the coverage of fits to mocks.

    Args:
        results: The results of `recover_mocks`.

    Returns:
        For each parameter: "mean_pull", "rms_pull" and "mean_sd", and "within_68" and "within_95", which are the
            fractions of mocks whose central interval of that probability contains the truth.
    """
    statistics = {}
    for name, values in pulls(results).items():
        ranks, errors = np.array([[result["parameters"][name][x] for x in ("rank", "sd")] for result in results]).T
        statistics[name] = {
            "mean_pull": values.mean(),
            "rms_pull": np.sqrt(np.mean(values**2)),
            "mean_sd": errors.mean(),
        }
        statistics[name] |= {f"within_{level}": np.mean(np.abs(ranks - 0.5) <= level / 200) for level in (68, 95)}
    return statistics
