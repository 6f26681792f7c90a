"""The behaviour that all public kernels share: compilation, conversion of array-likes, and range checks."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import Partial

type Real = float | np.ndarray | Array
"""A real scalar, or an array of any shape."""

_VELOCITY_ARGUMENTS = ("velocity", "sigma", "limit", "error")


def kernel[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Decorate a public kernel: jit it, convert array-like arguments, and report out-of-range input.

    Args:
        function: A pure JAX function. Its arguments that are annotated as `str` are static.

    Returns:
        A function that raises `ValueError` where concrete input fails a `check_range` inside `function`.
    """
    signature = inspect.signature(function)
    static = [name for name, parameter in signature.parameters.items() if parameter.annotation is str]

    @functools.wraps(function)
    def trace(*args: Any, **kwargs: Any) -> T:
        with jax.numpy_rank_promotion("allow"), jax.default_matmul_precision("highest"):
            return function(*args, **kwargs)

    compiled = jax.jit(trace, static_argnames=static)

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        bound = signature.bind(*args, **kwargs).arguments
        arguments = {name: value if name in static else convert_argument(name, value) for name, value in bound.items()}
        result = compiled(**arguments)
        if any(_is_concrete(leaf) and np.isnan(leaf).any() for leaf in jax.tree.leaves(result)):
            # A compiled range check can only return NaN. Without jit, it raises and names the argument.
            with jax.disable_jit():
                compiled(**arguments)
        return result

    return call


def check_range(value: Real, low: Real, high: Real, name: str) -> Array:
    """Check that a value lies in [low, high], and raise `ValueError` if a concrete one does not.

    Args:
        value: The value, of any shape.
        low: The lower limit, which broadcasts with `value`.
        high: The upper limit, which broadcasts with `value`.
        name: The argument's name, for the message.

    Returns:
        `value`. Under a JAX transformation, elements outside the range and their gradients are NaN.
    """
    inside = jnp.logical_and(value >= low, value <= high)
    if _is_concrete(inside) and _is_concrete(value) and not inside.all():
        invalid_value, low, high = (
            np.broadcast_to(x, inside.shape)[~np.asarray(inside)][0] for x in (value, low, high)
        )
        raise ValueError(f"{name} = {invalid_value:.6g} is outside the supported range, {low:.6g} to {high:.6g}")
    # A product, so that the gradient is NaN too and not silently zero.
    return jnp.where(inside, 1.0, jnp.nan) * value


def constant[**P, T](build: Callable[P, T]) -> Callable[P, T]:
    """Decorate a function that builds constant NumPy arrays, to cache them.

    Args:
        build: A function of hashable arguments that returns a pytree of arrays.

    Returns:
        A function that returns new views of the cached arrays. JAX caches the dtype that it gave an array object, so
        one object cannot serve both float32 and float64.
    """
    cached: Any = functools.cache(build)
    return functools.wraps(build)(lambda *args, **kwargs: jax.tree.map(np.ndarray.view, cached(*args, **kwargs)))


def traceable[T](function: Callable[..., T]) -> Callable[..., T]:
    """Make a callable a valid argument of a jitted function.

    Args:
        function: The callable.

    Returns:
        A `jax.tree_util.Partial` of a plain function. A callable pytree is returned unchanged.
    """
    return Partial(function) if jax.tree_util.all_leaves([function]) else function


def require_float64(caller: str) -> None:
    """Raise `RuntimeError` unless JAX computes in double precision.

    Args:
        caller: The name of the computation that needs it, for the message.
    """
    if jnp.result_type(float) != jnp.float64:
        raise RuntimeError(
            f'{caller} needs float64: add `jax.config.update("jax_enable_x64", True)` after importing jax'
        )


def matmul(left: Real, right: Real) -> Array:
    """Multiply matrices at full precision, which is not the default for float32 on GPUs.

    Args:
        left: An array with shape (..., n).
        right: An array with shape (n,) or (..., n, m).

    Returns:
        `left @ right`.
    """
    return jnp.matmul(left, right, precision=jax.lax.Precision.HIGHEST)


def _is_concrete(value: Any) -> bool:
    return not isinstance(value, jax.core.Tracer)


def convert_argument(name: str, value: Any) -> Any:
    """Convert an array-like, or the fields of a module, to native floats.

    Integers would overflow in 10**log_m, and JAX rejects the big-endian columns of FITS files. Velocities and
    dimensionless quantities are converted, and any other unit raises `ValueError`.

    Args:
        name: The argument's name, which identifies velocities and appears in messages.
        value: A number, an array-like, a pytree or None.

    Returns:
        The converted value, with NaN for masked elements.
    """
    if isinstance(value, Array):
        return value if jnp.issubdtype(value.dtype, jnp.floating) else value.astype(float)
    if value is None or isinstance(value, int | float):
        return value if value is None else float(value)
    if type(value) in (list, tuple):
        return jnp.asarray([x if type(x) is float else convert_argument(name, x) for x in value], float)
    if hasattr(value, "__array__"):
        return _convert_array(name, value)

    def convert_field(path: Any, leaf: Any) -> Any:
        is_plain = isinstance(leaf, Array | np.generic) or type(leaf) is np.ndarray or not hasattr(leaf, "__array__")
        return leaf if is_plain else _convert_array(name + jax.tree_util.keystr(path), leaf)

    return jax.tree.map_with_path(convert_field, value)


def _convert_array(name: str, value: Any) -> np.ndarray:
    """Only velocities and dimensionless quantities convert, because other units do not state their power of h."""
    array = np.asarray(value, float).view()
    if isinstance(value, np.ndarray) and hasattr(value, "mask"):
        array = np.where(value.mask, np.nan, array)
    unit = getattr(value, "unit", getattr(value, "units", None))
    if unit is None:
        return array
    try:
        return np.asarray(unit.to("km/s" if name in _VELOCITY_ARGUMENTS else "", array))
    except (ValueError, TypeError, AttributeError):
        raise ValueError(f"{name} has the unit {unit}: pass plain numbers, in Mpc/h, M☉/h or km/s") from None
