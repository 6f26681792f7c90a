"""Fitting A, β and σ to a sample of haloes, by maximum likelihood and by sampling the posterior."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array
from scipy import optimize, stats

from jaxsat.abundance._counts import HaloCounts
from jaxsat.abundance._likelihood import AbundanceLikelihood
from jaxsat.errors import ConvergenceError, InputError
from jaxsat.sampling import Posterior, ProgressCallback, Sampler, ignore_progress, sample_log_likelihood

MAX_SCATTER = 2.0
_MIN_HALO_COUNT = 5
_MAX_BIN_COUNT, _MIN_SATELLITES_PER_BIN = 10, 10
# The minimisation stops when a Newton step would change 2 ln L by less than this.
_LN_L_TOLERANCE, _MAX_ITERATIONS = 1e-9, 100

# −ln L with its gradient and Hessian, as a function of ln A, β and σ.
type Derivatives = Callable[..., tuple[Any, np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class AbundanceFit:
    """The maximum-likelihood fit of ⟨N_s⟩ = A (M / 5e14 M☉)^β, from `fit_abundance`.

    Attributes:
        amplitude: A.
        slope: β.
        scatter: σ, the fractional Gaussian scatter of the Poisson rate.
        amplitude_error: The standard error of A, from the curvature of ln L.
        slope_error: The same for β.
        correlation: The correlation coefficient of A and β.
        scatter_interval: The 68% interval of σ, in which the profile ln L is within 0.5 of its maximum.
        ln_likelihood: The maximum of ln L.
        p_value: The p-value of the power law, from χ² in up to ten mass bins. None if there are too few satellites.
    """

    amplitude: float
    slope: float
    scatter: float
    amplitude_error: float
    slope_error: float
    correlation: float
    scatter_interval: tuple[float, float]
    ln_likelihood: float
    p_value: float | None = None

    def __str__(self) -> str:
        return (
            f"  A = {self.amplitude:.5g} ± {self.amplitude_error:.2g} at 5e14 M☉\n"
            f"  β = {self.slope:.4f} ± {self.slope_error:.2g}\n"
            f"  σ = {self.scatter:.4f} (68%: {self.scatter_interval[0]:.4f} to {self.scatter_interval[1]:.4f})"
        ) + ("" if self.p_value is None else f"\n  goodness of fit: p = {self.p_value:.2g}")


def fit_abundance(haloes: HaloCounts) -> AbundanceFit:
    """Fit A, β and σ by maximising `AbundanceLikelihood`. This runs in float64, whatever JAX's setting is.

    Args:
        haloes: At least five haloes, of which two with different masses have satellites.

    Returns:
        The best fit, its errors and its goodness of fit.
    """
    _check_sample(haloes)
    with jax.enable_x64(True):
        likelihood = AbundanceLikelihood(haloes)

        @functools.cache
        def compute_derivatives(*x: float) -> Any:
            return jax.device_get(_compute_derivatives(np.array(x), likelihood))

        initial = np.array([np.log(haloes.count.sum() / np.exp(haloes.ln_mass).sum()), 1.0, 0.0])
        # Poisson first. σ = 0 is always a stationary point, and is the maximum if ln L is concave there.
        best, minimum, hessian = _minimise(compute_derivatives, initial, 2)
        if hessian[2, 2] < 0:
            best, minimum, hessian = _minimise(compute_derivatives, best + np.array([0, 0, 0.2]), 3)
        scatter = abs(float(best[2]))
        if scatter > MAX_SCATTER:
            raise InputError(f"the best-fit scatter exceeds {MAX_SCATTER:g}: check the columns, or apply a mass cut")

        def compute_significance_excess(scatter: float) -> float:
            """In standard deviations, less 1, which is close to linear in σ."""
            profile = _minimise(compute_derivatives, np.r_[best[:2], scatter], 2)[1]
            return np.sqrt(2 * max(profile - minimum, 0)) - 1

        low, high = (
            optimize.brentq(compute_significance_excess, scatter, end, xtol=1e-5)
            if compute_significance_excess(end) > 0
            else end
            for end in (0.0, MAX_SCATTER)
        )
    covariance = np.linalg.pinv(hessian)
    amplitude, errors = float(np.exp(best[0])), np.sqrt(np.diag(covariance)[:2]).tolist()
    correlation = float(covariance[0, 1]) / (errors[0] * errors[1])
    slope, ln_likelihood = float(best[1]), -float(minimum)
    p_value = _compute_p_value(haloes, amplitude, slope, scatter)
    return AbundanceFit(
        amplitude, slope, scatter, amplitude * errors[0], errors[1], correlation, (low, high), ln_likelihood, p_value
    )


def _compute_p_value(haloes: HaloCounts, amplitude: float, slope: float, scatter: float) -> float | None:
    """The χ² test of the total counts in mass bins of equal expected total, with A and β fitted."""
    order = np.argsort(haloes.mass)
    rate = amplitude * np.exp(slope * haloes.ln_mass[order])
    factor = stats.truncnorm(-1 / max(scatter, 1e-6), np.inf, 1, max(scatter, 1e-6))
    mean = rate * factor.mean()
    bin_count = min(_MAX_BIN_COUNT, int(mean.sum() / _MIN_SATELLITES_PER_BIN))
    bin_index = ((np.cumsum(mean) - mean / 2) / mean.sum() * bin_count).astype(int)
    residual, variance = (
        np.bincount(bin_index, x) for x in (haloes.count[order] - mean, mean + rate**2 * factor.var())
    )
    is_filled = variance > 0
    if is_filled.sum() < 3:
        return None
    return float(stats.chi2.sf(np.sum(residual[is_filled] ** 2 / variance[is_filled]), is_filled.sum() - 2))


def sample_abundance(
    haloes: HaloCounts,
    *,
    max_scatter: float = 1.0,
    sampler: Sampler | None = None,
    seed: int = 0,
    report: ProgressCallback = ignore_progress,
) -> Posterior:
    """Sample the posterior of A, β and σ, with flat priors on ln A, on β from −2 to 5, and on σ.

    Args:
        haloes: At least five haloes, of which two with different masses have satellites.
        max_scatter: The upper limit of the prior on σ, at most 2.
        sampler: The sampler's settings. The default is `Sampler(ess=1000)`.
        seed: The random seed.
        report: Called with the name and the completed fraction of each stage.

    Returns:
        The posterior of "amplitude", "slope" and "scatter".
    """
    _check_sample(haloes)
    if not 0 < max_scatter <= MAX_SCATTER:
        raise InputError(f"max_scatter is {max_scatter:g}: give a number above 0 and up to {MAX_SCATTER:g}")
    with jax.enable_x64(True):
        priors = {
            "amplitude": dist.LogUniform(1e-4, 1e7),
            "slope": dist.Uniform(-2.0, 5.0),
            "scatter": dist.Uniform(0.0, float(max_scatter)),
        }
        likelihood = AbundanceLikelihood(haloes)
        return sample_log_likelihood(
            likelihood,
            priors,
            seed,
            sampler=sampler or Sampler(ess=1000),
            report=report,
            metadata={"sample": haloes.summary()},
        )


def _check_sample(haloes: HaloCounts) -> None:
    occupied = haloes.ln_mass[haloes.count > 0]
    if len(haloes) < _MIN_HALO_COUNT or len(occupied) < 2:
        raise InputError(
            f"a fit needs {_MIN_HALO_COUNT} haloes, 2 of them with count > 0; got {len(haloes)} and {len(occupied)}"
        )
    if np.ptp(occupied) < 1e-3:
        raise InputError(
            "all the haloes with satellites have one mass, so the slope is unconstrained: give a range of masses"
        )


@jax.jit
def _compute_derivatives(x: Array, likelihood: AbundanceLikelihood) -> tuple[Array, Array, Array]:
    """−ln L with its gradient and Hessian in ln A, β and σ. It is even in σ, so σ needs no bound.

    Forward mode is faster here, since XLA on a CPU is slow at the sums that reverse mode adds.
    """

    def compute_value(x: Array) -> tuple[Array, Array]:
        value = -likelihood({"amplitude": jnp.exp(x[0]), "slope": x[1], "scatter": jnp.abs(x[2])})
        return value, value

    def compute_gradient(x: Array) -> tuple[Array, tuple[Array, Array]]:
        gradient, value = jax.jacfwd(compute_value, has_aux=True)(x)
        return gradient, (value, gradient)

    hessian, (value, gradient) = jax.jacfwd(compute_gradient, has_aux=True)(x)
    return value, gradient, hessian


def _minimise(derivatives: Derivatives, initial: np.ndarray, free_count: int) -> tuple[np.ndarray, float, np.ndarray]:
    """Minimise over the first `free_count` coordinates. Returns the position, the value and the full Hessian."""
    free, fixed = slice(free_count), initial[free_count:]

    def evaluate(x: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient, _ = derivatives(*x, *fixed)
        return value, gradient[free]

    def get_hessian(x: np.ndarray) -> np.ndarray:
        return derivatives(*x, *fixed)[2][free, free]

    def stop_if_converged(x: np.ndarray) -> None:
        """SciPy's own criterion is the gradient's norm, whose attainable value grows with the sample."""
        gradient = evaluate(x)[1]
        decrement = gradient @ np.linalg.pinv(get_hessian(x)) @ gradient
        if 0 <= decrement < _LN_L_TOLERANCE or abs((*x, *fixed)[2]) > 2 * MAX_SCATTER:
            raise StopIteration

    options = {"max_trust_radius": 1.0, "initial_trust_radius": 0.5, "maxiter": _MAX_ITERATIONS, "gtol": 1e-7}
    result = optimize.minimize(
        evaluate,
        initial[free],
        method="trust-exact",
        jac=True,
        hess=get_hessian,
        callback=stop_if_converged,
        options=options,
    )
    if result.nit >= _MAX_ITERATIONS:
        raise ConvergenceError(
            "the likelihood has no maximum: give more haloes with satellites, over a range of masses"
        )
    return np.r_[result.x, fixed], result.fun, derivatives(*result.x, *fixed)[2]
