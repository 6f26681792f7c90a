"""The sum over blocks of primaries, on one device or several.

Each block's gradient is taken as soon as its value is, so memory does not grow with the catalogue.
"""

import functools
from collections.abc import Callable
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxsat.likelihoods.blocks._blocks import Blocks
from jaxsat.likelihoods.tables._mixture import compute_ln_marginal, compute_ln_marginal_of_one, compute_mixture_terms
from jaxsat.likelihoods.tables._tables import PairTables, Tables
from jaxsat.numerics import matmul

AXIS = "primaries"


class BlockSum(eqx.Module):
    """Σ ln L over the blocks' primaries. Pair arithmetic is in the blocks' dtype, and sums are in float64."""

    blocks: Blocks  # with leading axes (step, blocks taken at once)
    mesh: Mesh | None = eqx.field(static=True)

    def __init__(self, blocks: Blocks, batch_size: int, mesh: Mesh | None) -> None:
        """Each device takes up to `batch_size` blocks in a step. They go round-robin, so the padding stays last."""
        devices = mesh.size if mesh else 1
        width = min(batch_size * devices, len(blocks.panel))
        interleaved = jax.tree.map(lambda column: column.reshape(-1, width, *column.shape[1:]), blocks)
        self.blocks, self.mesh = (
            jax.device_put(interleaved, mesh and NamedSharding(mesh, PartitionSpec(None, AXIS))),
            mesh,
        )

    def __call__(self, tables: Tables) -> Array:
        return _sum(self.mesh, Packed.of(tables, self.blocks.weights.dtype), self.blocks)


class Packed(eqx.Module):
    """`Tables` with the primary tables side by side, so that one product takes them all to a block's terms."""

    primary: Array  # (panel, node, table and mass)
    pair: PairTables
    layout: Any = eqx.field(static=True)

    @classmethod
    def of(cls, tables: Tables, dtype: Any) -> Self:
        primary, pair = jax.tree.map(lambda table: table.astype(dtype), (tables.primary, tables.pair))
        columns, layout = jax.tree.flatten(primary)
        return cls(jnp.concatenate(columns, -1), pair, layout)

    def in_panel(self, block: Blocks) -> Self:
        return type(self)(self.primary[block.panel], self.pair, self.layout)

    def on_terms(self, block: Blocks) -> Tables:
        """From the tables of the block's panel."""
        columns = jnp.split(matmul(block.to_terms, self.primary), self.layout.num_leaves, -1)
        return Tables(self.layout.unflatten(columns), self.pair)


def compute_ln_marginals(tables: Tables, block: Blocks) -> Array:
    """Of each primary in one block, given the tables over its terms. Padding gives 0."""
    empty, densities = (
        tables.compute_empty_cones(block.exposure, block.weights),
        tables.compute_densities(block.pairs, block.at_pairs),
    )
    if block.host is None:
        values = compute_ln_marginal_of_one(empty, densities)
    else:
        values = compute_ln_marginal(*compute_mixture_terms(empty, densities, block.over_pairs, block.ln_signs))
    return jnp.where(block.valid_mask, values, 0)


@jax.numpy_rank_promotion("allow")
def _sum_block(panel: Packed, block: Blocks) -> Array:
    return jnp.sum(compute_ln_marginals(panel.on_terms(block), block).astype(float))


def _map_blocks(function: Callable[[Packed, Blocks], Any], tables: Packed, blocks: Blocks) -> Any:
    def in_panel(block: Blocks) -> Any:
        return function(tables.in_panel(block), block)

    if len(blocks.panel) > 1:
        return jax.vmap(in_panel)(blocks)
    # Under vmap, even over one block, a CPU takes twice as long for the matrix products.
    return jax.tree.map(lambda x: x[None], in_panel(jax.tree.map(lambda column: column[0], blocks)))


def _add_values(total: Array, tables: Packed, blocks: Blocks) -> Array:
    return total + _map_blocks(_sum_block, tables, blocks).sum()


def _add_gradients(totals: tuple[Array, Packed], tables: Packed, blocks: Blocks) -> tuple[Array, Packed]:
    values, slopes = _map_blocks(jax.value_and_grad(_sum_block), tables, blocks)
    primary = totals[1].primary.at[blocks.panel].add(slopes.primary)
    pair = jax.tree.map(lambda old, new: old + new.sum(0), totals[1].pair, slopes.pair)
    return totals[0] + values.sum(), Packed(primary, pair, tables.layout)


def _accumulate_blocks(add: Callable[..., Any], mesh: Mesh | None, zero: Any, tables: Packed, blocks: Blocks) -> Any:
    """Steps that hold only padding are skipped."""

    def on_one_device(zero: Any, tables: Packed, blocks: Blocks) -> Any:
        def step(index: Any, totals: Any) -> Any:
            return add(totals, tables, jax.tree.map(lambda column: column[index], blocks))

        # A GPU waits for the host at each turn of a loop.
        return (
            step(0, zero)
            if len(blocks.valid_mask) == 1
            else jax.lax.fori_loop(0, blocks.valid_mask[:, 0, 0].sum(), step, zero)
        )

    if mesh is None:
        return on_one_device(zero, tables, blocks)
    replicated, partitioned = PartitionSpec(), PartitionSpec(None, AXIS)
    layout: dict[str, Any] = {
        "mesh": mesh,
        "in_specs": (replicated, replicated, partitioned),
        "out_specs": replicated,
        "check_vma": False,
    }
    return jax.shard_map(lambda *parts: jax.lax.psum(on_one_device(*parts), AXIS), **layout)(zero, tables, blocks)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _sum(mesh: Mesh | None, tables: Packed, blocks: Blocks) -> Array:
    return _accumulate_blocks(_add_values, mesh, jnp.zeros(()), tables, blocks)


@_sum.defjvp
def _sum_jvp(mesh: Mesh | None, primals: tuple[Packed, Blocks], tangents: tuple[Packed, Blocks]) -> tuple[Array, Array]:
    zero = jnp.zeros(()), jax.tree.map(jnp.zeros_like, primals[0])
    value, gradient = _accumulate_blocks(_add_gradients, mesh, zero, *primals)
    changes = jax.tree.map(lambda slope, change: jnp.sum(slope * change, dtype=float), gradient, tangents[0])
    return value, jax.tree.reduce(jnp.add, changes)
