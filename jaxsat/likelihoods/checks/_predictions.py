"""What the model expects of the sums behind the predictive checks."""

from collections.abc import Mapping
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.likelihoods._luminosity_function import LuminosityFunctionLikelihood
from jaxsat.likelihoods._tertiaries import TertiaryLikelihood
from jaxsat.likelihoods.blocks._blocks import Primaries
from jaxsat.likelihoods.checks._statistics import (
    MULTIPLICITY_THRESHOLDS,
    RING_COUNT,
    VELOCITY_EDGES,
    VELOCITY_POWERS,
    Sums,
)
from jaxsat.likelihoods.tables._grids import HaloGrid, PrimaryGrid, Resolution
from jaxsat.likelihoods.tables._tables import Pairs, Tables, Tabulator
from jaxsat.model import Model
from jaxsat.numerics import gauss_legendre, kernel
from jaxsat.survey import Sample

_NODES_IN_A_RING, _NODES_IN_A_VELOCITY_BIN = 2, 4


class Prediction(NamedTuple):
    """From `Predictor.predict_sets`, each array has a leading axis over the sets."""

    densities: Array  # of the luminosity function's bins
    sums: Sums  # of one primary at each node
    tertiaries: Array | None


class Predictor(eqx.Module):
    """Integrates the model's densities over a quadrature grid of secondaries, with axes (node, V, R)."""

    luminosity_function: LuminosityFunctionLikelihood
    tertiaries: TertiaryLikelihood | None
    tabulator: Tabulator
    pairs: Pairs
    moment_weights: np.ndarray  # (velocity power, node, V, R)
    completeness: np.ndarray  # of the cones near each multiplicity threshold
    masses: tuple[int, int, int] = eqx.field(static=True)

    def __init__(self, sample: Sample, grid: PrimaryGrid, primaries: Primaries) -> None:
        halos, survey = HaloGrid(sample, Resolution()), sample.survey
        self.masses = (0, len(halos.log_m), halos.stride)
        self.luminosity_function = LuminosityFunctionLikelihood(sample.luminosity_function, survey)
        self.tertiaries = TertiaryLikelihood(sample, primaries, grid, halos, self.masses) if sample.tertiaries else None
        self.tabulator = Tabulator(grid, halos, sample)
        distance = np.abs(sample.multiplicity + 0.5 - MULTIPLICITY_THRESHOLDS[:, None])
        is_nearest = distance == distance.min(1, keepdims=True)
        self.completeness = is_nearest @ sample.primaries.completeness / is_nearest.sum(1)

        z, log_l = (np.broadcast_to(x, grid.z.shape).reshape(-1, 1, 1) for x in (grid.z, grid.log_l))
        outer, depth = survey.secondary_cone(log_l)
        span = np.maximum(np.log(outer / survey.inner_radius(z)), 0)
        outward, outward_weights = _tile_nodes(np.linspace(0, 1, RING_COUNT + 1), _NODES_IN_A_RING)
        speed, speed_weights = (x[:, None] for x in _tile_nodes(VELOCITY_EDGES, _NODES_IN_A_VELOCITY_BIN))
        r_p, velocity = outer * np.exp(span * (outward - 1)), depth * speed
        columns = np.broadcast_arrays(r_p, velocity, log_l, z, halos.rms_error)
        self.pairs = Pairs.at(halos, slice(*self.masses), *(column.ravel() for column in columns))
        volume = 2 * np.pi * r_p**2 * span * outward_weights * 2 * depth * speed_weights
        self.moment_weights = np.stack([volume * velocity**power for power in VELOCITY_POWERS])

    def predict_sets(self, fiducial: Model, parameters: Mapping[str, np.ndarray]) -> Prediction:
        """Each of `parameters` has one value for each set."""
        predictor = jax.device_put(self)
        sets = [
            dict(zip(parameters, map(float, values), strict=True)) for values in zip(*parameters.values(), strict=True)
        ]
        return jax.tree.map(lambda *parts: np.stack(parts), *(predictor._predict(fiducial.at(x)) for x in sets))

    @kernel
    def _predict(self, model: Model) -> Prediction:
        tables, structure = self.tabulator(model)
        tables = tables.at_masses(slice(*self.masses))
        node_count, velocity_count, radius_count = shape = self.moment_weights.shape[1:]

        def read_at_pairs(table: Array) -> Array:
            return jnp.repeat(table.reshape(node_count, -1), velocity_count * radius_count, 0)

        components = zip(tables.primary.ln_weights, tables.compute_densities(self.pairs, read_at_pairs), strict=True)
        density = sum(read_at_pairs(jnp.exp(ln_weight) * self.tabulator.dex) * x.total for ln_weight, x in components)
        moments = self.moment_weights * jnp.sum(density, -1).reshape(shape)
        moments = moments.reshape(*moments.shape[:2], -1, _NODES_IN_A_VELOCITY_BIN, RING_COUNT, _NODES_IN_A_RING)
        at_least = _compute_tail_probabilities(tables, self.completeness[:, None, None, None] * self.tabulator.dex)
        sums = Sums(jnp.ones(node_count), jnp.moveaxis(moments.sum((3, 5)), 1, -1), at_least.reshape(-1, node_count))
        tertiaries = None if self.tertiaries is None else self.tertiaries.predict(model, tables, structure)
        return Prediction(self.luminosity_function.predict(model), sums, tertiaries)


def _tile_nodes(edges: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Gauss-Legendre nodes and weights, `count` of them between each two edges."""
    (nodes, weights), width = gauss_legendre(count), np.diff(edges)[:, None]
    return (edges[:-1, None] + width * nodes).ravel(), (width * weights).ravel()


def _compute_tail_probabilities(tables: Tables, exposure: Array) -> Array:
    """The probability of at least each of MULTIPLICITY_THRESHOLDS secondaries, for one exposure each."""
    total, thresholds = jnp.zeros(()), MULTIPLICITY_THRESHOLDS[:, None, None, None]
    for ln_weight, (poisson, at_most_one) in zip(tables.primary.ln_weights, tables.numbers, strict=True):
        rate = jnp.maximum(exposure * poisson, 1e-30)
        pmf = [jax.scipy.stats.poisson.pmf(count, rate) for count in range(MULTIPLICITY_THRESHOLDS.max())]
        tail = 1 - sum(x * (count < thresholds) for count, x in enumerate(pmf))
        if at_most_one is not None:
            tail += exposure * at_most_one * sum(x * (count == thresholds - 1) for count, x in enumerate(pmf))
        total += jnp.sum(jnp.exp(ln_weight) * tail, -1)
    return total
