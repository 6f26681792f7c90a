"""The numerical steps that both recipes use in training."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

# The index of each input that can be dropped. Dropping "omega_b" keeps Ωb/Ωm, as in the paper's Fig. 6.
DROPPABLE_INPUTS = {"sigma_8": 2, "h": 3, "omega_b": 1}
_MAX_ITERATIONS = 200
_GRADIENT_TOLERANCE = 1e-4
_ROW_MULTIPLE = 32


def build_projection(drop: str | None, *, baryon_fraction: bool) -> np.ndarray:
    """The matrix that maps ln inputs to a recipe's coordinates. It can replace Ωm by Ωb/Ωm, and zeroes `drop`."""
    matrix = np.eye(5)
    if baryon_fraction or drop == "omega_b":
        matrix[0, :2] = -1, 1
    if drop is not None:
        matrix[DROPPABLE_INPUTS[drop]] = 0
    return matrix


def compute_scales(values: np.ndarray) -> np.ndarray:
    """The standard deviation of each column, with a floor that makes it a valid divisor."""
    return np.maximum(values.std(0), 1e-9)


def pad_rows(*arrays: np.ndarray) -> tuple[np.ndarray, ...]:
    """The zero-padded arrays, then the mask of valid rows. Tables of similar size share one compilation."""
    padding = -len(arrays[0]) % _ROW_MULTIPLE
    return tuple(np.pad(x, [(0, padding)] + [(0, 0)] * (x.ndim - 1)) for x in (*arrays, np.ones(len(arrays[0]))))


def minimise_lbfgs(objective: Callable[[Array], Array], initial: Any) -> Array:
    """Run optax's L-BFGS in one traced loop. It needs the default zoom line search, because backtracking stalls."""
    solver = optax.lbfgs()

    def take_step(carry: tuple[int, Array, Any, Array]) -> tuple[int, Array, Any, Array]:
        iteration, x, state, _ = carry
        value, gradient = jax.value_and_grad(objective)(x)
        update, state = solver.update(gradient, state, x, value=value, grad=gradient, value_fn=objective)
        return iteration + 1, x + update, state, jnp.linalg.norm(gradient)

    def should_continue(carry: tuple[int, Array, Any, Array]) -> Array:
        return (carry[0] < _MAX_ITERATIONS) & (carry[3] > _GRADIENT_TOLERANCE)

    carry = 0, jnp.asarray(initial), solver.init(initial), jnp.array(np.inf)
    return jax.lax.while_loop(should_continue, take_step, carry)[1]
