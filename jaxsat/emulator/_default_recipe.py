"""The default recipe: a Gaussian process with a marginalised trend, and noise for each simulation and each fit.

docs/emulator.md gives the model. Its kernel is a dot product of 29 features, so a trained process is a mean and a
covariance of 29 weights, and a prediction costs the same however many snapshots there were.
"""

from itertools import pairwise
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from tinygp import GaussianProcess, kernels

from jaxsat.emulator._snapshots import Snapshots
from jaxsat.emulator._training import build_projection, compute_scales, minimise_lbfgs, pad_rows
from jaxsat.numerics import Real, matmul

# Sines that vanish at this many standard deviations from the mean approximate a squared-exponential kernel in the
# baryon fraction (Solin & Särkkä 2020).
_SINE_COUNT, _DOMAIN_RADIUS = 8, 5.0
_PRODUCT_COUNT = 15
_BLOCK_EDGES = (0, 14, 29)
# The median and the width in ln of each hyperparameter's log-normal prior, for standardised inputs and outputs. The
# narrow ones keep Ωb, h and the products small unless many simulations constrain them.
_PRIORS = {
    "simulation_noise": (0.2, 1.0),
    "fit_noise": (0.1, 1.0),
    "other_noise": (0.1, 1.0),
    "baryon_fraction": (0.3, 1.5),
    "omega_b": (0.01, 0.5),
    "sigma_8": (0.3, 1.5),
    "h": (0.01, 0.5),
    "scale_factor": (0.3, 1.5),
    "curve": (0.3, 1.5),
    "curve_length": (2.0, 0.7),
    "products": (0.01, 0.5),
}
_CONSTANT_VARIANCE = 9.0
# A is linear in the process down to this fraction of its typical value, and exponential below that.
_SOFTPLUS_SCALE = 0.1


class DefaultSurface(eqx.Module):
    """The trained arrays. Their names are those of the datasets in a stored emulator."""

    standardising: Real  # (5, 6): an offset, and the matrix that maps ln inputs to standardised inputs
    evolution: Real  # (3, 2): the mean of each output's logarithm, and its slope in ln a within the simulations
    weights: Real  # (3, feature)
    # (3, feature, feature): the weights' covariance is rootᵀ root. Stored roots need not be triangular.
    roots: Real = eqx.field(converter=lambda roots: np.linalg.qr(roots, "r"))
    noise: Real  # (3, 2): a constant variance, and one proportional to the square of σ over its typical value

    def __call__(self, x: Array) -> tuple[list[Array], list[Array]]:
        """ln A, ln β and ln σ, then their errors, each of shape (n,), at ln inputs of shape (5, n)."""
        standardising, evolution, noise = map(jnp.asarray, (self.standardising, self.evolution, self.noise))
        # Explicit sums fuse with their neighbours, where each small product or reduction would be a separate kernel.
        terms = zip(standardising.T, (1, *x), strict=True)
        features = _compute_features(jnp, sum(column[:, None] * jnp.atleast_2d(row) for column, row in terms))
        means = list(matmul(self.weights, features))
        # The roots are upper triangular, so each block of rows multiplies only the features from its first row on.
        blocks = (matmul(jnp.asarray(self.roots)[:, i:j, i:], features[i:]) for i, j in pairwise(_BLOCK_EDGES))
        variances = sum(row**2 for block in blocks for row in jnp.unstack(block, axis=1))
        scatter_ratio_squared = jnp.exp(2 * (means[2] + evolution[2, 1] * x[4]))
        errors = [
            jnp.sqrt(variance + constant + factor * scatter_ratio_squared)
            for variance, (constant, factor) in zip(jnp.unstack(variances), noise, strict=True)
        ]
        means[0], errors[0] = jax.jvp(_compute_ln_amplitude, (means[0],), (errors[0],))
        return [mean + centre + slope * x[4] for mean, (centre, slope) in zip(means, evolution, strict=True)], errors

    @classmethod
    def train(cls, snapshots: Snapshots, drop: str | None) -> Self:
        x, simulation = snapshots.ln_inputs, snapshots.simulation_index
        matrix = build_projection(drop, baryon_fraction=True)
        widths = (x @ matrix.T).std(0)
        matrix *= np.divide(1, widths, out=np.zeros(5), where=widths > 1e-9)[:, None]
        features = _compute_features(np, matrix @ (x - x.mean(0)).T).T

        targets = np.log(snapshots.outputs)
        ln_a_offsets = x[:, 4:] - (np.bincount(simulation, x[:, 4]) / np.bincount(simulation))[simulation, None]
        slopes = ln_a_offsets.T @ targets / max(np.sum(ln_a_offsets**2), 1e-9) * (np.ptp(ln_a_offsets) > 1e-4)
        centres = np.mean(targets - slopes * x[:, 4:], 0)
        # A fit with few haloes has a large σ, so σ measures the noise of its A and β.
        relative_scatter = np.exp(targets[:, 2:] - centres[2]) * [1, 1, 0]
        targets = targets - centres - slopes * x[:, 4:]
        scaled_amplitude = np.exp(targets[:, 0]) / _SOFTPLUS_SCALE
        targets[:, 0] = _SOFTPLUS_SCALE * (scaled_amplitude + np.log(-np.expm1(-scaled_amplitude))) - 1

        fits = []
        for target, scale, noise_level in zip(targets.T, compute_scales(targets), relative_scatter.T, strict=True):
            data = pad_rows(features, simulation + 1.0, noise_level, target / scale)
            weights, covariance, noise = map(np.asarray, _fit_process(*data))
            variances, axes = np.linalg.eigh(covariance)
            root = (axes * np.sqrt(variances.clip(0))).T
            fits.append((scale * weights, scale * root, scale**2 * noise * [1, noise_level.any()]))
        standardising = np.c_[-matrix @ x.mean(0), matrix]
        return cls(standardising, np.c_[centres, slopes.T], *map(np.stack, zip(*fits, strict=True)))


def _compute_ln_amplitude(process: Array) -> Array:
    """ln of A over its typical value, which stays finite for any value of the process."""
    linear = (1 + process) / _SOFTPLUS_SCALE
    return jnp.log(_SOFTPLUS_SCALE * jax.nn.softplus(jnp.maximum(linear, -20))) + jnp.minimum(linear + 20, 0)


def _compute_features(xp: Any, x: Any) -> Any:
    """1, the five inputs, the sines and the products of pairs, along the first axis."""
    sines = xp.sin(_compute_frequencies()[:, None] * (_DOMAIN_RADIUS + xp.clip(x[:1], -_DOMAIN_RADIUS, _DOMAIN_RADIUS)))
    return xp.concatenate([xp.ones_like(x[:1]), x, sines, *(x[i : i + 1] * x[i:] for i in range(len(x)))])


def _compute_frequencies() -> np.ndarray:
    return np.arange(1, _SINE_COUNT + 1) * np.pi / (2 * _DOMAIN_RADIUS)


def _compute_prior_widths(scales: dict[str, Array]) -> Array:
    """The prior standard deviation of each feature's weight."""
    frequency, length = _compute_frequencies(), scales["curve_length"]
    curve = (
        scales["curve"]
        * jnp.sqrt(np.sqrt(2 * np.pi) * length / _DOMAIN_RADIUS)
        * jnp.exp(-((frequency * length) ** 2) / 4)
    )
    trend = jnp.array([scales[name] for name in ("baryon_fraction", "omega_b", "sigma_8", "h", "scale_factor")])
    return jnp.hstack([np.sqrt(_CONSTANT_VARIANCE), trend, curve, jnp.full(_PRODUCT_COUNT, scales["products"])])


@jax.jit
def _fit_process(
    features: Array, simulation: Array, relative_scatter: Array, target: Array, valid_mask: Array
) -> tuple[Array, ...]:
    """The weights' mean and covariance, and the two noise variances, at the most probable hyperparameters."""
    medians, widths = np.array(list(_PRIORS.values())).T

    def build_process(ln_scales: Array) -> tuple[GaussianProcess, dict[str, Array]]:
        scales = dict(zip(_PRIORS, jnp.exp(ln_scales), strict=True))
        scaled = features * _compute_prior_widths(scales)[None]

        def compute_covariance(one: tuple[Array, Array], other: tuple[Array, Array]) -> Array:
            same_simulation = (one[1] == other[1]) & (one[1] > 0)
            return one[0] @ other[0] + scales["simulation_noise"] ** 2 * same_simulation

        noise = (scales["fit_noise"] * relative_scatter) ** 2 + scales["other_noise"] ** 2 + 1e-8
        points: Any = scaled, simulation
        return GaussianProcess(kernels.Custom(compute_covariance), points, diag=jnp.where(valid_mask, noise, 1)), scales

    def compute_loss(ln_scales: Array) -> Array:
        ln_prior = -jnp.sum(((ln_scales - np.log(medians)) / widths) ** 2) / 2
        return -ln_prior - build_process(ln_scales)[0].log_probability(target)

    # A term that started near zero would stay there, because its gradient vanishes.
    fitted, scales = build_process(minimise_lbfgs(compute_loss, np.log(np.maximum(medians, 0.1))))
    prior = _compute_prior_widths(scales)
    whitened = fitted.solver.solve_triangular(features * prior[None] ** 2)
    noise = jnp.array([scales["simulation_noise"] ** 2 + scales["other_noise"] ** 2, scales["fit_noise"] ** 2])
    return whitened.T @ fitted.solver.solve_triangular(target), jnp.diag(prior**2) - whitened.T @ whitened, noise
