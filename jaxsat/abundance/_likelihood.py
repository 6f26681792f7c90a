"""The likelihood of A, β and σ for a sample of haloes (Ragagnin et al. 2023, eq. 5)."""

from collections.abc import Mapping

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.abundance._counts import HaloCounts
from jaxsat.galaxies import poisson_gaussian_logpmf
from jaxsat.numerics import Real, chebyshev_nodes, chebyshev_weights

# ln P(n | M) is smooth: this many nodes interpolate it across one unit of ln M, and across each bin of counts.
_NODE_COUNT = 8
_COUNT_BIN_EDGES = np.r_[0, 8, 16, 24, np.round(32 * 1.5 ** np.arange(33))]
_MIN_TERM_COUNT = 256


class AbundanceLikelihood(eqx.Module):
    """ln L = Σ_i ln P(N_i | A (M_i / 5e14 M☉)^β, σ), where P is the Poisson-Gaussian distribution. A pytree.

    Haloes of similar mass and count enter through interpolation weights on a few shared nodes, so the cost does not
    grow with the number of haloes.

    Args:
        haloes: The masses M_i and the counts N_i.
    """

    ln_mass: Array
    count: Array
    weight: Array

    def __init__(self, haloes: HaloCounts) -> None:
        count_bin = np.searchsorted(_COUNT_BIN_EDGES, haloes.count, "right") - 1
        cell = count_bin + len(_COUNT_BIN_EDGES) * np.floor(haloes.ln_mass).astype(int)
        order = np.argsort(cell, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(cell[order])) + 1)
        ln_mass = haloes.ln_mass
        terms = [_compute_terms(ln_mass[rows], haloes.count[rows], count_bin[rows[0]]) for rows in groups]
        ln_mass, count, weight = np.concatenate(terms, 1)
        # Padded with zero-weight terms, so that samples of similar size share one compilation.
        padding = (0, max(2 ** int(np.ceil(np.log2(len(count)))), _MIN_TERM_COUNT) - len(count))
        self.ln_mass, self.count = (jnp.asarray(np.pad(x, padding, "edge")) for x in (ln_mass, count))
        self.weight = jnp.asarray(np.pad(weight, padding))

    def __call__(self, parameters: Mapping[str, Real]) -> Array:
        """Evaluate ln L.

        Args:
            parameters: Scalar values of "amplitude" (A), "slope" (β) and "scatter" (σ).

        Returns:
            A scalar.
        """
        mean = parameters["amplitude"] * jnp.exp(parameters["slope"] * self.ln_mass)
        return jnp.sum(self.weight * poisson_gaussian_logpmf(self.count, mean, parameters["scatter"]))


def _compute_terms(ln_mass: np.ndarray, count: np.ndarray, count_bin: int) -> np.ndarray:
    """Rows of ln M, count and weight that represent one cell's haloes: its nodes, or the haloes if they are fewer."""
    (first, stop), start = _COUNT_BIN_EDGES[count_bin : count_bin + 2], np.floor(ln_mass[0])
    counts = (
        np.arange(first, stop) if stop - first == _NODE_COUNT else chebyshev_nodes(_NODE_COUNT, first, stop).round()
    )
    # Lagrange's weights, which are exactly 0 and 1 on the nodes.
    others = (np.delete(counts, i) for i in range(_NODE_COUNT))
    count_weights = [
        np.prod((count[:, None] - other_nodes) / (node - other_nodes), 1)
        for node, other_nodes in zip(counts, others, strict=True)
    ]
    weight = np.array(count_weights) @ chebyshev_weights(ln_mass - start, _NODE_COUNT, 0, 1)
    nodes = np.stack([*np.meshgrid(start + chebyshev_nodes(_NODE_COUNT, 0, 1), counts), weight])[:, weight != 0]
    return nodes if nodes.shape[1] < len(count) else np.stack([ln_mass, count, np.ones(len(count))])
