"""The effect of a cosmology-dependent richness-mass relation on a mock survey (Ragagnin et al. 2023, §5)."""

import equinox as eqx
import jax
import numpy as np
import numpyro.distributions as dist
from jax import Array
from jax.scipy.stats import norm

from jaxsat.clusters._coordinates import RELATION_PARAMETERS, ClusterParameterization
from jaxsat.clusters._data import ClusterData
from jaxsat.clusters._fit import add_derived_draws
from jaxsat.clusters._likelihood import ClusterLikelihood, Parameters, build_cosmology
from jaxsat.clusters._mock import simulate_clusters
from jaxsat.clusters._survey import ClusterSurvey
from jaxsat.constants import LN10
from jaxsat.emulator import WMAP7, Emulator, load_emulator
from jaxsat.galaxies import SatelliteRelation
from jaxsat.numerics import Real
from jaxsat.sampling import Posterior, ProgressCallback, Sampler, ignore_progress, sample_log_likelihood
from jaxsat.settings import validate_names

CASES = ("no_cosmo", "no_cosmo_lensing", "cosmo", "cosmo_lensing")
MOCK_TRUTH = WMAP7 | {"n_s": 0.963, "amplitude": 72.4, "slope": 0.935}
_AMPLITUDE_WIDTH, _SLOPE_WIDTH = 7.0, 0.038
_EMULATOR_ERRORS = {"ln_amplitude_shift": 0.06, "ln_slope_shift": 0.09}
# d ln M / d Ωm of lensing masses, which were calibrated at this Ωm.
_LENSING_SLOPE, _LENSING_OMEGA_M = -0.68, 0.3


class _CalibratedLikelihood(eqx.Module):
    """The counts' likelihood, times the case's prior on the total A and β."""

    counts: ClusterLikelihood
    lensing_slope: np.ndarray  # an array, so that the cases with and without lensing compile to the same program

    def __call__(self, parameters: Parameters) -> Array:
        relation = self.counts.build_relation(parameters, self.counts.z_pivot)
        arguments = relation.amplitude, relation.slope, parameters["omega_m"], self.lensing_slope
        return self.counts(parameters) + _compute_ln_calibration_prior(*arguments)


def _get_lensing_slope(case: str) -> np.ndarray:
    return np.array(_LENSING_SLOPE if case.endswith("lensing") else 0.0)


def _compute_ln_calibration_prior(amplitude: Real, slope: Real, omega_m: Real, lensing_slope: Real) -> Array:
    # Eq. 13 centres the prior on A − ln 10^Δ.
    delta = slope * lensing_slope * (omega_m - _LENSING_OMEGA_M)
    ln_prior = norm.logpdf(amplitude, MOCK_TRUTH["amplitude"] - LN10 * delta, _AMPLITUDE_WIDTH)
    return ln_prior + norm.logpdf(slope, MOCK_TRUTH["slope"], _SLOPE_WIDTH)


def build_mock_survey() -> ClusterSurvey:
    """Return the survey of the paper's mock: a box of 896 Mpc/h at z = 0, with five bins in ln λ from 30 to 300."""
    return ClusterSurvey.box(896.0, 0.0, np.geomspace(30, 300, 6))


def simulate_mock_counts(seed: int = 0) -> np.ndarray:
    """Draw the paper's mock: Despali et al. (2016) haloes at `MOCK_TRUTH`, with Poisson richness.

    Args:
        seed: The random seed.

    Returns:
        The counts in the bins of `build_mock_survey`, with shape (1, 5).
    """
    with jax.enable_x64(True):
        relation = SatelliteRelation(MOCK_TRUTH["amplitude"], MOCK_TRUTH["slope"], 0.0, MOCK_TRUTH["h"])
        return simulate_clusters(build_mock_survey(), build_cosmology(MOCK_TRUTH), relation, seed)


def sample_case(
    case: str,
    counts: np.ndarray,
    *,
    recipe: str = "default",
    sampler: Sampler | None = None,
    seed: int = 0,
    report: ProgressCallback = ignore_progress,
) -> Posterior:
    """Sample the posterior of one case of the paper's forecast.

    Args:
        case: "no_cosmo", "no_cosmo_lensing", "cosmo" or "cosmo_lensing". In the last two, richness follows the
            emulator.
        counts: The result of `simulate_mock_counts`.
        recipe: The emulator's recipe, "default" or "paper".
        sampler: The sampler's settings. The default is `Sampler(ess=1000)`.
        seed: The random seed.
        report: Called with the name and the completed fraction of each stage.

    Returns:
        The posterior, with the derived draws of `sample_clusters`.
    """
    with jax.enable_x64(True):
        calibrated, parameterization = build_case_model(case, counts, recipe)
        posterior = sample_log_likelihood(
            calibrated,
            parameterization,
            seed,
            sampler=sampler or Sampler(ess=1000),
            report=report,
            metadata={"case": case},
        )
        return add_derived_draws(posterior, calibrated.counts)


def build_case_model(
    case: str, counts: np.ndarray, recipe: str
) -> tuple[_CalibratedLikelihood, ClusterParameterization]:
    validate_names([case], CASES, "case")
    emulator = load_emulator("vir", recipe=recipe) if case.startswith("cosmo") else None
    likelihood = ClusterLikelihood(build_mock_survey(), ClusterData(counts), emulator)
    # σ8 ∝ √A_s, so a prior that is flat in ln σ8 is flat in log A_s.
    priors = {**MOCK_TRUTH, "scatter": 0.0, "omega_m": dist.Uniform(0.12, 0.6), "sigma_8": dist.LogUniform(0.4, 1.5)}
    priors |= dict.fromkeys(RELATION_PARAMETERS, dist.ImproperUniform(dist.constraints.positive, (), ()))
    priors |= {name: dist.Normal(0.0, sd) for name, sd in _EMULATOR_ERRORS.items() if emulator}
    return _CalibratedLikelihood(likelihood, _get_lensing_slope(case)), ClusterParameterization(priors, likelihood)


def compute_case_weights(case: str, baseline: Posterior, recipe: str = "default") -> np.ndarray:
    """Compute importance weights that turn the draws of "no_cosmo" into another case's posterior of Ωm and σ8.

    The counts depend only on the total A and β. A flat prior on the emulator's multipliers is a prior of 1 / (A_emu
    β_emu) on those, so that factor is the emulator's only effect.

    Args:
        case: "no_cosmo", "no_cosmo_lensing", "cosmo" or "cosmo_lensing". In the last two, richness follows the
            emulator.
        baseline: The posterior of "no_cosmo".
        recipe: The emulator's recipe, "default" or "paper".

    Returns:
        Unnormalised weights for the flattened draws.
    """
    validate_names([case], CASES, "case")
    draws = {name: baseline.draws[name].ravel() for name in baseline.settings["priors"]}
    arguments = draws["amplitude"], draws["slope"], draws["omega_m"]
    ln_prior, ln_baseline_prior = (
        _compute_ln_calibration_prior(*arguments, x) for x in (_get_lensing_slope(case), 0.0)
    )
    weights = np.exp(ln_prior - ln_baseline_prior)
    if not case.startswith("cosmo"):
        return weights
    emulated = jax.jit(Emulator.__call__)(load_emulator("vir", recipe=recipe), build_cosmology(MOCK_TRUTH | draws), 0.0)
    return weights / np.asarray(emulated.amplitude * emulated.slope)
