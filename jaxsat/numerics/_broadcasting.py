"""Broadcasting over the array fields of parameter modules, such as a `Cosmology`."""

import dataclasses
import functools
import inspect
import operator
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np


def broadcast_fields[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Make a function of modules with scalar fields broadcast over array fields. Apply it below `kernel`.

    `function` is mapped only over the axes along which a field varies, so its tables are computed once for each
    module, and not for each element of the result.

    Args:
        function: A function that is elementwise in its array arguments.

    Returns:
        A function whose result has the broadcast shape of the array arguments and the modules' fields.
    """
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        arguments = signature.bind(*args, **kwargs).arguments
        fields = {
            (name, field.name): getattr(module, field.name)
            for name, module in arguments.items()
            if isinstance(module, eqx.Module)
            for field in dataclasses.fields(module)
            if eqx.is_array(getattr(module, field.name)) and getattr(module, field.name).ndim
        }
        if not fields:
            return function(*args, **kwargs)
        arrays = {name: value for name, value in arguments.items() if eqx.is_array(value)}
        shape = jnp.broadcast_shapes(*(x.shape for x in (*fields.values(), *arrays.values())))

        def evaluate(fields: dict[tuple[str, str], Any], arrays: dict[str, Any]) -> Any:
            values = arguments | arrays
            for (name, field), value in fields.items():
                values[name] = eqx.tree_at(operator.attrgetter(field), values[name], value)
            return function(**values)  # type: ignore[call-arg]

        result = _map_axes(evaluate, *jax.tree.map(lambda x: jnp.array(x, ndmin=len(shape)), (fields, arrays)))
        leaves = jax.tree.leaves(result)
        if not isinstance(leaves[0], jax.core.Tracer) and len(nan_indices := np.argwhere(np.isnan(sum(leaves)))):
            # Range checks cannot raise under vmap, so repeat the first failing element without it.
            evaluate(*jax.tree.map(lambda x: jnp.broadcast_to(x, shape)[tuple(nan_indices[0])], (fields, arrays)))
        return result

    return call


def _map_axes(evaluate: Callable[..., Any], fields: dict[Any, Any], arrays: dict[str, Any]) -> Any:
    """All values in `fields` and `arrays` have the same number of dimensions."""
    field_shape = jnp.broadcast_shapes(*(x.shape for x in fields.values()))
    axis = next((axis for axis, size in enumerate(field_shape) if size != 1), None)
    if axis is None:
        shape = jnp.broadcast_shapes(field_shape, *(x.shape for x in arrays.values()))
        result = evaluate({key: x.reshape(()) for key, x in fields.items()}, arrays)
        return jax.tree.map(lambda x: jnp.broadcast_to(x, shape), result)
    in_axes = jax.tree.map(lambda x: None if x.shape[axis] == 1 else axis, (fields, arrays))
    operands = jax.tree.map(lambda x: x.squeeze(axis) if x.shape[axis] == 1 else x, (fields, arrays))
    return jax.vmap(functools.partial(_map_axes, evaluate), in_axes, axis)(*operands)
