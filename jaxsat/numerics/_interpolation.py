"""Interpolation: splines for points that depend on the parameters, and precomputed weights for fixed points."""

from typing import Any

import interpax
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.numerics._kernel import Real, constant, matmul


def cubic(x: Real, grid: np.ndarray, table: Array | np.ndarray, slopes: Array | None = None) -> Array:
    """Interpolate a table on a uniform grid with a cubic Hermite spline.

    Args:
        x: The points, of any shape.
        grid: Increasing, evenly spaced nodes, with shape (n,).
        table: The values at the nodes, with shape (n, ...).
        slopes: d table / dx, with the same shape. The default is finite differences.

    Returns:
        The values, with shape `x.shape + table.shape[1:]`. They are NaN outside the grid.
    """
    # interpax leaves some products at the default precision, which on a GPU is 10 bits in float32.
    with jax.default_matmul_precision("highest"):
        values = interpax.interp1d(jnp.ravel(x), grid.view(), table, fx=slopes, even_spacing=True)
    return values.reshape(jnp.shape(x) + table.shape[1:])


def chebyshev_nodes(count: int, low: Any = -1.0, high: Any = 1.0) -> np.ndarray:
    """Chebyshev nodes of the first kind, in increasing order.

    Args:
        count: The number of nodes.
        low: The lower limit.
        high: The upper limit, which broadcasts with `low`.

    Returns:
        The nodes, along a new last axis of the limits' broadcast shape.
    """
    unit = (np.polynomial.chebyshev.chebpts1(count) + 1) / 2
    return np.expand_dims(low, -1) + np.expand_dims(np.subtract(high, low), -1) * unit


def chebyshev_weights(x: Any, count: int, low: Any = -1.0, high: Any = 1.0) -> Any:
    """The weights w of polynomial interpolation from `chebyshev_nodes`: f(x) ≈ Σ w_i(x) f(x_i).

    Args:
        x: The points, of any shape. Outside the limits the polynomial is extrapolated.
        count: The number of nodes.
        low: The lower limit.
        high: The upper limit, which broadcasts with `low`.

    Returns:
        The weights, along a new last axis. They are a NumPy array unless `x` is a JAX array.
    """
    xp = jnp if isinstance(x, Array) else np
    if count == 1:
        return xp.ones((*xp.shape(x), 1))
    t = (2 * x - low - high) / (high - low)
    polynomials = [xp.ones_like(t), t]
    while len(polynomials) < count:
        polynomials.append(2 * t * polynomials[-1] - polynomials[-2])
    return (matmul if xp is jnp else np.matmul)(xp.stack(polynomials, -1), _build_coefficient_matrix(count))


def tensor_weights(*weights: np.ndarray) -> np.ndarray:
    """Combine interpolation weights along several axes into weights on their product grid.

    Args:
        *weights: The weights along each axis, with shapes (..., n_i).

    Returns:
        The outer product along the last axis, flattened in row-major order, with shape (..., Π n_i).
    """
    product = weights[0]
    for axis in weights[1:]:
        size = product.shape[-1] * axis.shape[-1]
        product = (product[..., :, None] * axis[..., None, :]).reshape(*axis.shape[:-1], size)
    return product


@constant
def _build_coefficient_matrix(count: int) -> np.ndarray:
    return np.linalg.inv(np.polynomial.chebyshev.chebvander(chebyshev_nodes(count), count - 1))
