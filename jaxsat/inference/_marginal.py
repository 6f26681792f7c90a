"""The luminosity function's evidence for each cosmology, given draws of the CLF (BASILISK IV, eq. 21).

The paper averages exp(−χ²/2) over the draws, and few of them come near enough to the data to count. Here the
logarithms of each run's predictions are taken to be Gaussian. The average then has a closed form, in which every
draw counts: the data's covariance gains that of the predictions.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from scipy.special import logsumexp, softmax

from jaxsat.inference._coordinates import derived_parameters
from jaxsat.likelihoods import LuminosityFunctionLikelihood
from jaxsat.model import Model
from jaxsat.sampling import compute_prior_quantiles

_CELLS, _PASSES = 40, 2
_BLOCKS = 10
_NEGLIGIBLE = 10.0  # below the peak, in ln


class CosmologyGrid(NamedTuple):
    """The posterior in equal cells, over (Ωm, σ8)."""

    omega_m: np.ndarray
    sigma_8: np.ndarray
    probabilities: np.ndarray
    jackknife: np.ndarray  # the probabilities again, with each block of the draws left out in turn

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> dict[str, np.ndarray]:
        cell = rng.choice(self.probabilities.size, shape, p=self.probabilities.ravel())
        steps = {"omega_m": self.omega_m[1, 0] - self.omega_m[0, 0], "sigma_8": self.sigma_8[0, 1] - self.sigma_8[0, 0]}
        return {x: getattr(self, x).ravel()[cell] + step * rng.uniform(-0.5, 0.5, shape) for x, step in steps.items()}

    def monte_carlo_errors(self) -> dict[str, float]:
        """Of the posterior means."""
        values = {"omega_m": self.omega_m, "sigma_8": self.sigma_8}
        means = {name: np.sum(self.jackknife * x, (1, 2)) for name, x in (values | derived_parameters(values)).items()}
        return {name: float(x.std() * np.sqrt(len(x) - 1)) for name, x in means.items()}

    def degeneracy_exponent(self) -> float:
        """The n for which σ8 Ωm^n is constant along the posterior's long axis, in logarithms."""
        spread = np.cov(np.log([self.omega_m.ravel(), self.sigma_8.ravel()]), aweights=self.probabilities.ravel())
        along = np.linalg.eigh(spread)[1][:, -1]
        return float(-along[1] / along[0])


def marginalise_clf(
    likelihood: LuminosityFunctionLikelihood,
    model: Model,
    runs: Sequence[Mapping[str, np.ndarray]],
    priors: Mapping[str, Any],
) -> CosmologyGrid:
    """Each run holds draws of the parameters, in the chains' order, and the runs have equal weight. Needs float64."""

    def over_rows(function: Any) -> Any:
        compiled = jax.jit(jax.numpy_rank_promotion("allow")(lambda values: function(model.at(values))))
        return lambda sets: np.array(
            [compiled(dict(zip(sets, x, strict=True))) for x in zip(*sets.values(), strict=True)]
        )

    galaxies = list(map(over_rows(likelihood.galaxies), runs))
    haloes_at, covariance = over_rows(likelihood.haloes), np.linalg.inv(likelihood.precision)
    spans = [
        np.clip(compute_prior_quantiles(prior, [1e-6, 1 - 1e-6]), *model.declarations[x].bounds)
        for x, prior in priors.items()
    ]
    for _ in range(_PASSES):
        edges = [np.linspace(low, high, _CELLS + 1) for low, high in spans]
        points = np.meshgrid(*((x[1:] + x[:-1]) / 2 for x in edges), indexing="ij")
        cells = {name: x.ravel() for name, x in zip(priors, points, strict=True)}
        haloes = haloes_at(cells) / likelihood.measured[:, None]
        residuals = (np.log(haloes.swapaxes(0, 1) @ run.transpose(1, 2, 0)).swapaxes(0, 1) for run in galaxies)
        ln_density = logsumexp([compute_ln_mean_likelihood(run, covariance) for run in residuals], 0)
        ln_density += sum(np.asarray(prior.log_prob(cells[name])) for name, prior in priors.items())
        indices = np.nonzero(ln_density[0].reshape(_CELLS, _CELLS) > ln_density[0].max() - _NEGLIGIBLE)
        spans = [x[np.clip([at.min() - 1, at.max() + 2], 0, _CELLS)] for x, at in zip(edges, indices, strict=True)]
    probabilities = softmax(ln_density, 1).reshape(-1, _CELLS, _CELLS)
    return CosmologyGrid(points[0], points[1], probabilities[0], probabilities[1:])


def compute_ln_mean_likelihood(residuals: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """ln ⟨exp(−χ²/2)⟩ over the last axis of (cosmology, bin, draw): first from all draws, then without each block."""
    blocks = np.array_split(residuals, _BLOCKS, -1)
    parts = [(x.shape[-1], x.sum(-1, keepdims=True), x @ x.swapaxes(1, 2)) for x in blocks]
    count, total, squares = (
        np.concatenate([x.sum(0)[None], x.sum(0) - x]) for x in map(np.array, zip(*parts, strict=True))
    )
    count = count.reshape(-1, 1, 1, 1)
    mean = total / count
    spread = covariance + (squares - total * mean.swapaxes(2, 3)) / (count - 1)
    squared = np.sum(mean * np.linalg.solve(spread, mean), (2, 3))
    return (np.linalg.slogdet(covariance)[1] - np.linalg.slogdet(spread)[1] - squared) / 2
