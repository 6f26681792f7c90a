"""Drawing data from the likelihood itself, for the primaries of a given sample."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxsat.likelihoods._luminosity_function import LuminosityFunctionLikelihood
from jaxsat.likelihoods._tertiaries import MODEL_ERROR, TertiaryLikelihood
from jaxsat.likelihoods.blocks._blocks import Primaries
from jaxsat.likelihoods.tables._grids import HaloGrid, PrimaryGrid, Resolution
from jaxsat.likelihoods.tables._mixture import COMPONENTS, Sources
from jaxsat.likelihoods.tables._tables import Pairs, Tables, Tabulator
from jaxsat.model import Model
from jaxsat.numerics import kernel, split_into_batches
from jaxsat.survey import LuminosityFunction, Sample, Secondaries, Tertiaries

# Each secondary is drawn from a randomly shifted Fibonacci lattice in (ln R, ∛V), in proportion to the density.
_CANDIDATES, _GENERATOR = 144, 89
_SECONDARIES_IN_A_BATCH = 64


class Replicator:
    """Draws a small sample's secondaries, tertiaries and luminosity function from the likelihood. Needs float64.

    Call it with a dict of parameters and a NumPy generator, and it returns a new `Sample`.

    Args:
        sample: It supplies the primaries and the error bars.
        resolution: That of the likelihood's tables.
        model: The model to draw from, interlopers included. The default is `Model.of()`.
    """

    def __init__(self, sample: Sample, resolution: Resolution, model: Model | None = None) -> None:
        self._model = model or Model.of()
        grid = PrimaryGrid(sample.survey, resolution)
        self._sample, self._halos = sample, HaloGrid(sample, resolution)
        self._tabulator = jax.device_put(Tabulator(grid, self._halos, sample))
        self._galaxies = LuminosityFunctionLikelihood(sample.luminosity_function, sample.survey)
        primaries, masses = Primaries.of(sample, grid), (0, len(self._halos.log_m), 1)
        self._tertiaries = (
            TertiaryLikelihood(sample, primaries, grid, self._halos, masses) if sample.tertiaries else None
        )
        panel, weights = primaries.panel, primaries.weights
        self._weights = (np.eye(len(grid.log_l))[panel, :, None] * weights[:, None]).reshape(len(panel), -1)

    def __call__(self, parameters: Mapping[str, float], rng: np.random.Generator) -> Sample:
        model, exposure = self._model.at(parameters), self._sample.exposure[:, None]
        tables, expected_tertiaries = jax.device_get(_tabulate(self._tabulator, self._tertiaries, model))
        tables = tables._replace(primary=jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), tables.primary))
        primary = jax.tree.map(lambda table: self._weights @ table, tables.primary)
        cones = tables._replace(primary=primary).compute_empty_cones(np.zeros(()))
        state = _draw_columns(np.exp(np.hstack([cone.exponent for cone in cones])), rng)
        numbers = _stack_components(tables._replace(primary=primary).numbers)
        poisson, single = np.maximum(exposure * numbers, 0)[:, np.arange(len(state)), state]
        many, one = rng.poisson(poisson), rng.random(len(state)) < single
        host = np.repeat(np.arange(len(state)), many + one)
        kind = (np.arange(len(host)) - np.searchsorted(host, host) == many[host]).astype(int)

        batches = split_into_batches(np.arange(len(host)), _SECONDARIES_IN_A_BATCH)
        phase_space = [
            self._draw_phase_space(tables, host[rows], kind[rows], state[host[rows]], rng) for rows in batches
        ]
        r_p, speed = np.hstack(phase_space)[:, : len(host)]
        by_component = [component.offsets.draw_receding_probabilities(len(state), rng) for component in COMPONENTS]
        receding = rng.random(len(host)) < np.choose(state // len(self._halos.radius), by_component)[host]
        errors = np.full(len(host), self._halos.rms_error)
        velocity = np.where(receding, speed, -speed)
        secondaries = Secondaries(np.full(len(host), -1), host, r_p, velocity, errors, np.ones(len(host)))
        tertiaries = self._draw_tertiaries(expected_tertiaries, rng)
        return dataclasses.replace(
            self._sample,
            secondaries=secondaries,
            luminosity_function=self._draw_luminosity_function(model, rng),
            tertiaries=tertiaries,
        )

    def _draw_tertiaries(self, expected: np.ndarray, rng: np.random.Generator) -> Tertiaries | None:
        """Scaled Poisson counts. Their dispersion, model error included, stays that of the original sample."""
        if self._tertiaries is None or self._sample.tertiaries is None:
            return None
        dispersion = self._tertiaries.dispersion
        counts = dispersion * rng.poisson(expected / dispersion)
        return dataclasses.replace(
            self._sample.tertiaries, counts=counts, dispersion=dispersion - MODEL_ERROR**2 * counts
        )

    def _draw_phase_space(
        self, tables: Tables, host: np.ndarray, kind: np.ndarray, state: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """R and |V| of one secondary of each host."""
        survey, primaries, steps = self._sample.survey, self._sample.primaries, np.arange(_CANDIDATES) / _CANDIDATES
        inward, fast = (rng.random((2, len(host), 1)) + np.stack([steps, steps * _GENERATOR])[:, None]) % 1
        z, (outer, depth) = primaries.redshift[host, None], survey.secondary_cone(primaries.log_l[host, None])
        r_p, speed = outer * (survey.inner_radius(z) / outer) ** inward, depth * fast**3
        columns = np.broadcast_arrays(r_p, speed, primaries.log_l[host, None], z, self._halos.rms_error)
        pairs = Pairs.at(self._halos, slice(None), *(column.ravel() for column in columns))
        densities = _stack_components(_compute_densities(tables, pairs, self._weights[host])).reshape(2, *r_p.shape, -1)
        rows = np.arange(len(host))
        return np.stack([r_p, speed])[:, rows, _draw_columns(densities[kind, rows, :, state] * (r_p * fast) ** 2, rng)]

    def _draw_luminosity_function(self, model: Model, rng: np.random.Generator) -> LuminosityFunction:
        old = self._sample.luminosity_function
        scatter = rng.multivariate_normal(0 * old.density, np.linalg.inv(self._galaxies.precision))
        change = np.asarray(self._galaxies.predict(model)) * np.exp(scatter) / old.density
        return dataclasses.replace(
            old, density=old.density * change, covariance=old.covariance * np.outer(change, change)
        )


@kernel
def _tabulate(tabulator: Tabulator, tertiaries: TertiaryLikelihood | None, model: Model) -> tuple[Tables, Any]:
    tables, structure = tabulator(model)
    tables = tables.at_masses(slice(None))
    return tables, None if tertiaries is None else tertiaries.predict(model, tables, structure)


@kernel
def _compute_densities(tables: Tables, pairs: Pairs, weights: Array) -> list[Sources]:
    return tables.compute_densities(pairs, lambda table: (weights @ table).repeat(_CANDIDATES, 0))


def _stack_components(mixture: list[Sources]) -> np.ndarray:
    """Over (Poisson or at most one, row, component and mass)."""
    parts: Any = [[poisson, 0 * poisson if single is None else single] for poisson, single in jax.device_get(mixture)]
    return np.concatenate(parts, -1)


def _draw_columns(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One column of each row."""
    running = np.cumsum(weights, 1)
    return np.sum(running < rng.random((len(running), 1)) * running[:, -1:], 1)
