"""Sums over primaries whose cost does not grow with their number."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.likelihoods.blocks._blocks import Primaries
from jaxsat.likelihoods.tables._grids import Axis
from jaxsat.likelihoods.tables._mixture import compute_ln_marginal_of_none, compute_ln_total
from jaxsat.likelihoods.tables._tables import Tables
from jaxsat.numerics import guard

_COMPLETENESS_NODES = 4
_PROBES_IN_A_PANEL = 32


class ZeroMultiplicityTerm(eqx.Module):
    """ln L of the primaries without secondaries, all of them, as weights on the (completeness, L, z) nodes."""

    completeness: np.ndarray
    weights: np.ndarray

    def __init__(self, primaries: Primaries, completeness: np.ndarray, panels: int) -> None:
        is_empty = primaries.multiplicity == 0
        axis = Axis.spanning(completeness[is_empty] if is_empty.any() else completeness, _COMPLETENESS_NODES)
        self.completeness = axis.nodes[:, None, None, None]
        members = [is_empty & (primaries.panel == panel) for panel in range(panels)]
        self.weights = np.stack([axis.weights(completeness[rows]).T @ primaries.weights[rows] for rows in members], 1)

    def __call__(self, tables: Tables, dex: np.ndarray) -> Array:
        return jnp.sum(self.weights * compute_ln_marginal_of_none(tables.compute_empty_cones(self.completeness * dex)))


class Normalisation(eqx.Module):
    """Σ ln (the total weight over components and masses) of the chosen primaries.

    The total is 1 at the nodes, and stays so between them while the mass grid resolves the scatter of centrals.
    Where it does not, interpolation would create probability and with it a false mode. So a few primaries, close
    together in L, measure the total for their neighbours.
    """

    weights: np.ndarray
    counts: np.ndarray

    def __init__(self, primaries: Primaries, selected: np.ndarray, log_l: np.ndarray, edges: np.ndarray) -> None:
        panels = len(edges) - 1
        position = np.interp(log_l[selected], edges, np.arange(panels + 1)) * _PROBES_IN_A_PANEL
        cell = np.clip(position.astype(int) - primaries.panel[selected] * _PROBES_IN_A_PANEL, 0, _PROBES_IN_A_PANEL - 1)
        cell += primaries.panel[selected] * _PROBES_IN_A_PANEL
        central_first = np.argsort(np.abs(position - cell - 0.5), kind="stable")
        cells, first, counts = np.unique(cell[central_first], return_index=True, return_counts=True)
        self.weights = np.zeros((panels, _PROBES_IN_A_PANEL, primaries.weights.shape[1]))
        self.counts = np.zeros((panels, _PROBES_IN_A_PANEL))
        filled = np.unravel_index(cells, self.counts.shape)
        self.weights[filled], self.counts[filled] = primaries.weights[selected[central_first[first]]], counts

    def __call__(self, tables: Tables) -> Array:
        ln_totals = compute_ln_total([self.weights @ table for table in tables.primary.ln_weights])
        # Far from the data, interpolation errors can make a total vanish, and dividing by it would create probability.
        return jnp.sum(self.counts * guard(ln_totals, -1))
