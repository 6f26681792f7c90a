"""The recipe of Ragagnin et al. (2023, §4.2): a power law, and one noiseless Gaussian process on its residuals."""

from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.spatial import KDTree
from tinygp import GaussianProcess, kernels

from jaxsat.emulator._snapshots import Snapshots
from jaxsat.emulator._training import build_projection, compute_scales, minimise_lbfgs, pad_rows
from jaxsat.errors import InputError
from jaxsat.numerics import Real, matmul, safe_sqrt

# K₀ and l of the authors' released emulator.
RELEASED_HYPERPARAMETERS = {"200c": (1.040, 0.0950), "vir": (0.987, 0.0761)}
# The same as scikit-learn's, which the authors used.
_JITTER = 1e-10
_MIN_SEPARATION = 1e-5


class PaperSurface(eqx.Module):
    """The trained arrays. Their names are those of the datasets in a stored emulator."""

    projection: Real  # (5, 5)
    power_law: Real  # (3, 6): the norm and the five exponents of each output
    residual_scale: Real  # (3, 1)
    hyperparameters: Real  # K₀ and l
    points: Real  # (snapshot, 5)
    weights: Real  # (3, snapshot): K⁻¹ y
    whitening: Real  # (snapshot, snapshot): the inverse of K's Cholesky factor

    def __call__(self, x: Array) -> tuple[list[Array], list[Array]]:
        """ln A, ln β and ln σ, then their errors, each of shape (n,), at ln inputs of shape (5, n)."""
        x, law, hyperparameters = matmul(self.projection, x), jnp.asarray(self.power_law), self.hyperparameters
        cross_covariance = _build_kernel(hyperparameters)(jnp.asarray(self.points), x.T)
        mean = law[:, :1] + matmul(law[:, 1:], x) + self.residual_scale * matmul(self.weights, cross_covariance)
        variance = jnp.asarray(hyperparameters)[0] - jnp.sum(
            matmul(self.whitening, cross_covariance) ** 2, 0, keepdims=True
        )
        return list(mean), list(safe_sqrt(variance) * self.residual_scale)

    @classmethod
    def train(cls, snapshots: Snapshots, drop: str | None, hyperparameters: tuple[float, float] | None = None) -> Self:
        matrix = build_projection(drop, baryon_fraction=False)
        points, targets = snapshots.ln_inputs @ matrix.T, np.log(snapshots.outputs)
        distance, neighbour = (x[:, 1] for x in KDTree(points).query(points, 2))
        if distance.min() < _MIN_SEPARATION:
            raise InputError(
                f"two training points are duplicates, at {snapshots.inputs[neighbour[distance.argmin()]].tolist()}, "
                'and recipe="paper" has no noise term: remove one, or use recipe="default"'
            )
        centred = points - points.mean(0)
        exponents = np.linalg.lstsq(centred, targets - targets.mean(0), rcond=1e-9)[0]
        residuals = targets - targets.mean(0) - centred @ exponents
        data = pad_rows(points, residuals / compute_scales(residuals))
        if hyperparameters is None:
            hyperparameters = _fit_hyperparameters(np.log([1.0, np.median(distance)]), *data)
        whitening = np.asarray(_compute_whitening(np.asarray(hyperparameters), *data))[: len(points), : len(points)]
        if not np.isfinite(whitening).all():
            raise InputError('recipe="paper" has a singular covariance on these snapshots: use recipe="default"')
        law = np.vstack([targets.mean(0) - points.mean(0) @ exponents, exponents]).T
        weights = (residuals / compute_scales(residuals)).T @ whitening.T @ whitening
        return cls(
            matrix, law, compute_scales(residuals)[:, None], np.asarray(hyperparameters), points, weights, whitening
        )


def _build_kernel(hyperparameters: Real) -> kernels.Kernel:
    """Eq. 9."""
    variance, length = jnp.asarray(hyperparameters)
    return kernels.Constant(variance) * kernels.ExpSquared(length)


def _build_process(hyperparameters: Array, points: Array, valid_mask: Array) -> GaussianProcess:
    kernel = _build_kernel(hyperparameters)
    masked = kernels.Custom(lambda one, other: one[1] * other[1] * kernel.evaluate(one[0], other[0]))
    return GaussianProcess(masked, (points, valid_mask), diag=_JITTER + (1 - valid_mask))  # type: ignore[arg-type]


@jax.jit
def _fit_hyperparameters(initial: Array, points: Array, targets: Array, valid_mask: Array) -> Array:
    def compute_loss(ln_hyperparameters: Array) -> Array:
        return -jax.vmap(_build_process(jnp.exp(ln_hyperparameters), points, valid_mask).log_probability, 1)(
            targets
        ).sum()

    return jnp.exp(minimise_lbfgs(compute_loss, initial))


@jax.jit
def _compute_whitening(hyperparameters: Array, points: Array, _: Array, valid_mask: Array) -> Array:
    return _build_process(hyperparameters, points, valid_mask).solver.solve_triangular(jnp.eye(len(valid_mask)))
