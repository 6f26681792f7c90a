"""Special functions that `jax.scipy.special` lacks, or lacks the derivatives of."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxsat.numerics._kernel import Real, kernel
from jaxsat.numerics._quadrature import integrate

# The integral of e^(−t) is negligible beyond the lower limit plus this length.
_TAIL_LENGTH = 40.0


def safe_sqrt(x: Real) -> Array:
    """A square root that is 0, with a zero gradient, for x ≤ 0.

    Args:
        x: An array of any shape.

    Returns:
        √max(x, 0), with the shape of `x`.
    """
    return jnp.where(x <= 0, 0.0, jnp.sqrt(jnp.where(x <= 0, 1.0, x)))


@functools.partial(jax.custom_jvp, nondiff_argnums=(1, 2))
def guard(x: Array, low: float | None = None, high: float | None = None) -> Array:
    """`jnp.clip`, with an exact derivative that takes one comparison.

    Args:
        x: An array of any shape.
        low: A static lower bound, or None.
        high: A static upper bound, or None.

    Returns:
        The clipped values, with the shape of `x`.
    """
    return jnp.clip(x, low, high)


@guard.defjvp
def _guard_jvp(low: float | None, high: float | None, primals: tuple[Array], tangents: tuple[Array]) -> Any:
    clipped = guard(primals[0], low, high)
    return clipped, jnp.where(clipped == primals[0], tangents[0], 0)


@jax.custom_jvp
def log_and_reciprocal(x: Array) -> tuple[Array, Array]:
    """ln x and 1 / x, with derivatives that need no further division, which on a CPU costs as much as exp.

    Args:
        x: A positive array of any shape.

    Returns:
        ln x and 1 / x, each with the shape of `x`.
    """
    return jnp.log(x), 1 / x


@log_and_reciprocal.defjvp
def _log_and_reciprocal_jvp(primals: tuple[Array], tangents: tuple[Array]) -> Any:
    log, reciprocal = log_and_reciprocal(*primals)
    relative = tangents[0] * reciprocal
    return (log, reciprocal), (relative, -relative * reciprocal)


@kernel
def truncated_gamma(a: Real, ln_low: Real, ln_high: Real) -> Array:
    """The incomplete gamma function ∫ t^(a−1) e^(−t) dt between two limits, to a relative error of 1e-6.

    Args:
        a: The exponent, from −2 to 3.
        ln_low: ln of the lower limit.
        ln_high: ln of the upper limit, which may be infinite.

    Returns:
        The integral, with the broadcast shape of the arguments.
    """
    top = jnp.minimum(ln_high, jnp.logaddexp(ln_low, jnp.log(_TAIL_LENGTH)))
    power = jnp.expand_dims(a, -1)
    return integrate(lambda ln_t: jnp.exp(power * ln_t - jnp.exp(ln_t)), ln_low, jnp.maximum(top, ln_low), 40)
