"""Fixed quadrature, which differentiates to any order."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.numerics._kernel import Real, constant


@constant
def gauss_legendre(order: int) -> tuple[np.ndarray, np.ndarray]:
    """The Gauss-Legendre rule on [0, 1].

    Args:
        order: The number of nodes.

    Returns:
        The nodes and the weights, each with shape (order,).
    """
    nodes, weights = np.polynomial.legendre.leggauss(order)
    return (nodes + 1) / 2, weights / 2


def integrate(integrand: Callable[[Array], Any], low: Real, high: Real, order: int) -> Any:
    """Integrate with a fixed Gauss-Legendre rule, which is differentiable to any order.

    Args:
        integrand: A function that takes the nodes along a new last axis of the limits, and returns an array or a
            pytree of arrays that keep that axis.
        low: The lower limit.
        high: The upper limit, which broadcasts with `low`.
        order: The number of nodes.

    Returns:
        The integrals: the result of `integrand` without its last axis.
    """
    nodes, weights = gauss_legendre(order)
    start, width = jnp.expand_dims(low, -1), jnp.expand_dims(high - low, -1)
    return jax.tree.map(lambda values: jnp.sum(values * width * weights, -1), integrand(start + width * nodes))
