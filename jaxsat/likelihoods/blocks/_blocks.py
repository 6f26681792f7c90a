"""Packing the primaries with secondaries into blocks of one size, which stay in cache."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from jax import Array

from jaxsat.likelihoods.tables._grids import PrimaryGrid, Resolution
from jaxsat.likelihoods.tables._mixture import COMPONENTS
from jaxsat.likelihoods.tables._tables import Pairs
from jaxsat.numerics import matmul
from jaxsat.survey import Sample

_BLOCK_SIZES = (128, 256)
_TARGET_BLOCK_COUNT = 24


class Primaries(NamedTuple):
    panel: np.ndarray
    weights: np.ndarray
    redshift: np.ndarray
    exposure: np.ndarray
    multiplicity: np.ndarray
    ln_signs: np.ndarray  # (primary, component)
    smooth_functions: np.ndarray

    @classmethod
    def of(cls, sample: Sample, grid: PrimaryGrid) -> Self:
        catalog_primaries, secondaries, counts = sample.primaries, sample.secondaries, sample.multiplicity
        # Rounded redshifts can tie, and a tie has no sign.
        receding, signed = (
            np.bincount(secondaries.host, x, len(counts)) for x in (secondaries.velocity > 0, secondaries.velocity != 0)
        )
        located = grid.locate(catalog_primaries.log_l, catalog_primaries.redshift)
        ln_signs = np.stack([x.offsets.compute_ln_sign_ratio(receding, signed) for x in COMPONENTS], 1)
        return cls(*located, catalog_primaries.redshift, sample.exposure, counts, ln_signs, grid.smooth_functions)


class Tier(NamedTuple):
    """Primaries that are packed together, by their number of secondaries."""

    min_count: int
    max_count: float
    fraction: float  # of all secondaries, roughly


class Shape(NamedTuple):
    pairs: int
    primaries: int | None  # None where each has one pair
    terms: int | None  # None for one at each of the panel's nodes
    dtype: str


class Blocks(NamedTuple):
    """One block, or many along leading axes.

    A block's primaries lie in one panel, at similar redshifts, so a few terms hold a table's variation among them.
    """

    panel: np.ndarray
    valid_mask: np.ndarray  # False for padding
    to_terms: np.ndarray  # (term, node)
    weights: np.ndarray  # (primary, term)
    exposure: np.ndarray
    ln_signs: np.ndarray  # (primary, component)
    host: Any  # None where each primary has one secondary
    pairs: Pairs

    def at_pairs(self, table: Array) -> Array:
        """For one block: a table over its terms, read at each pair's primary."""
        values = matmul(self.weights, table)
        return values if self.host is None else values[self.host]

    def over_pairs(self, values: Array) -> Array:
        """For one block: each primary's weighted sum. The last slot collects the padding, and has no primary."""
        values *= self.pairs.pair_weight
        return jax.ops.segment_sum(
            values, self.host, len(self.valid_mask), indices_are_sorted=True, mode="promise_in_bounds"
        )


def pack(
    primaries: Primaries,
    pairs_at: Callable[[np.ndarray], Pairs],
    selected: np.ndarray,
    tier: Tier,
    resolution: Resolution,
    multiple: int,
) -> Blocks:
    """Blocks of the chosen primaries, in a number that `multiple` divides.

    Sizes are powers of two, so that similar catalogues share a compiled program.
    """
    counts = primaries.multiplicity
    expected = max(counts.sum(), resolution.reserve[0]) * tier.fraction
    target_size = np.clip(expected / _TARGET_BLOCK_COUNT, *_BLOCK_SIZES)
    size = _round_to_power_of_two(max(target_size, min(max(counts.max(), resolution.reserve[1]), tier.max_count)))
    slots = None if tier.max_count == 1 else max(3 * size // (4 * tier.min_count), 2)
    shape = Shape(size, slots, resolution.block_terms, resolution.pair_dtype)
    blocks = [block for *_, block in split(primaries, pairs_at, selected, shape)]
    total = multiple * _round_to_power_of_two(max(len(blocks), resolution.reserve[0] / size, multiple) / multiple)
    padding = [blocks[0]._replace(valid_mask=np.zeros_like(blocks[0].valid_mask))] * (total - len(blocks))
    return jax.tree.map(lambda *columns: np.stack(columns), *blocks, *padding)


def split(
    primaries: Primaries, pairs_at: Callable[[np.ndarray], Pairs], selected: np.ndarray, shape: Shape
) -> Iterator[tuple[np.ndarray, np.ndarray, Blocks]]:
    """The primaries and pairs that each block holds, and the block."""
    counts, (size, slots, terms, dtype) = primaries.multiplicity, shape
    first_pair, width = np.cumsum(counts) - counts, slots or size
    for run in _partition_primaries(primaries, selected, size, slots - 1 if slots else size):
        local_host, padded = np.repeat(np.arange(len(run)), counts[run]), np.resize(run, width)
        pairs = first_pair[run][local_host] + np.arange(len(local_host)) - np.searchsorted(local_host, local_host)
        host = (
            np.pad(local_host, (0, size - len(local_host)), constant_values=width - 1).astype(np.int32)
            if slots
            else None
        )
        to_terms, weights = _factorise(primaries.weights[padded], primaries.smooth_functions, terms)
        columns = primaries.exposure[padded, None], primaries.ln_signs[padded]
        valid_mask, read = np.arange(width) < len(run), pairs_at(np.resize(pairs, size))
        block = Blocks(primaries.panel[run[0]], valid_mask, to_terms, weights, *columns, host, read)
        yield run, pairs, jax.tree.map(lambda x: x.astype(dtype) if x.dtype.kind == "f" else x, block)


def _factorise(weights: np.ndarray, functions: np.ndarray, terms: int | None) -> tuple[np.ndarray, np.ndarray]:
    """`to_terms` and the weights on the terms: the least-squares fit that is best for these functions."""
    if terms is None or terms >= weights.shape[1]:
        return np.eye(weights.shape[1]), weights
    basis = np.linalg.svd(weights @ functions, full_matrices=False)[0][:, :terms]
    return basis.T @ weights, basis


def _partition_primaries(primaries: Primaries, selected: np.ndarray, size: int, slots: int) -> Iterator[np.ndarray]:
    selected = selected[np.argsort(primaries.redshift[selected], kind="stable")]
    for panel in np.unique(primaries.panel[selected]):
        remaining = selected[primaries.panel[selected] == panel]
        while len(remaining):
            fitting_count = np.searchsorted(np.cumsum(primaries.multiplicity[remaining[:slots]]), size, side="right")
            yield remaining[:fitting_count]
            remaining = remaining[fitting_count:]


def _round_to_power_of_two(least: float) -> int:
    return 2 ** int(np.ceil(np.log2(least)))
