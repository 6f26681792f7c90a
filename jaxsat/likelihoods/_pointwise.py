"""The likelihood primary by primary: what it says of each halo, and what each primary says of the parameters."""

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from astropy.table import Table
from jax import Array

from jaxsat.likelihoods._tertiaries import TertiaryLikelihood
from jaxsat.likelihoods.blocks._block_sum import Packed, compute_ln_marginals
from jaxsat.likelihoods.blocks._blocks import Blocks, Primaries, Shape, split
from jaxsat.likelihoods.tables._grids import HaloGrid, PrimaryGrid, Resolution
from jaxsat.likelihoods.tables._mixture import (
    COMPONENTS,
    compute_ln_marginal,
    compute_mixture_terms,
)
from jaxsat.likelihoods.tables._tables import Pairs, Tables, Tabulator
from jaxsat.model import Model
from jaxsat.numerics import kernel, require_float64
from jaxsat.survey import Sample

_PAIRS_IN_A_BLOCK, _PRIMARIES_IN_A_BLOCK = 256, 1024
_LEVELS = (16, 50, 84)


class States(NamedTuple):
    """The posterior of a primary's component and mass is weights × (absent + Σ central over its secondaries)."""

    weights: Any  # (component, primary, mass)
    absent: Any  # the probability that the at-most-one galaxy is not in the cone
    member: Any  # (component, secondary, mass): the halo's fraction of the Poisson density
    central: Any  # the at-most-one galaxy's density, over the Poisson density


class Pointwise:
    """The likelihood of each primary on its own, all on one grid of masses. Needs float64.

    Args:
        sample: The primaries and secondaries.
        mass_step: The grid's step in log M.
    """

    def __init__(self, sample: Sample, mass_step: float) -> None:
        require_float64("Pointwise")
        resolution = Resolution(mass_step=mass_step, rich=int(sample.multiplicity.max()))
        self._sample, self._grid = sample, PrimaryGrid(sample.survey, resolution)
        self._halos, self._primaries = HaloGrid(sample, resolution), Primaries.of(sample, self._grid)
        self._tabulator = jax.device_put(Tabulator(self._grid, self._halos, sample))

    def haloes(self, fiducial: Model, parameters: Mapping[str, np.ndarray]) -> tuple[Table, Table]:
        """The posterior of each primary's halo and of each secondary's membership, averaged over sets of parameters."""
        sets = [dict(zip(parameters, row, strict=True)) for row in zip(*parameters.values(), strict=True)]
        tabulated = [_tabulate(self._tabulator, fiducial.at(values)) for values in sets]
        tables, log_m = jax.tree.map(lambda *parts: jnp.stack(parts), *tabulated)
        log_m, primaries, secondaries = np.mean(log_m, 0), self._sample.primaries, self._sample.secondaries
        quantiles, central, member = (
            np.empty((len(primaries.row), 3)),
            np.empty(len(primaries.row)),
            np.empty(len(secondaries.row)),
        )
        for rows, pairs, block in self._iterate_blocks():
            masses, centrals, members = jax.device_get(_average_posterior(tables, block))
            quantiles[rows] = _compute_quantiles(log_m, masses[: len(rows)])
            central[rows], member[pairs] = centrals[: len(rows)], members[: len(pairs)]
        masses = {f"log_m_q{level}": column for level, column in zip(_LEVELS, quantiles.T, strict=True)}
        return (
            Table(
                {
                    "row": primaries.row,
                    "secondaries": self._sample.multiplicity,
                    **masses,
                    "p_central": central.clip(0, 1),
                }
            ),
            Table(
                {"row": secondaries.row, "primary_row": primaries.row[secondaries.host], "p_member": member.clip(0, 1)}
            ),
        )

    def compute_states(self, model: Model) -> tuple[np.ndarray, States]:
        """The grid's log M, and the posterior of every primary's halo at one set of parameters."""
        tables, log_m = _tabulate(self._tabulator, model)
        counts = len(self._sample.primaries.row), len(self._sample.secondaries.row)
        states = States(*(np.empty((len(COMPONENTS), count, len(log_m)), "float32") for count in np.repeat(counts, 2)))
        for rows, pairs, block in self._iterate_blocks():
            parts = zip(states, _compute_block_states(tables, block), (rows, rows, pairs, pairs), strict=True)
            for column, values, indices in parts:
                column[:, indices] = np.asarray(values)[:, : len(indices)]
        return np.asarray(log_m), states

    def compute_information(self, model_at: Callable[[Array], Model], vector: Array) -> np.ndarray:
        """The Fisher matrix of the tertiaries, plus Σ s sᵀ over primaries, where s is the gradient of one's ln L."""
        masses = (0, len(self._halos.log_m), 1)
        tertiaries = TertiaryLikelihood(self._sample, self._primaries, self._grid, self._halos, masses)

        def tabulate(vector: Array, tabulator: Tabulator, tertiaries: TertiaryLikelihood) -> Any:
            model = model_at(vector)
            tables, structure = tabulator(model)
            tables = tables.at_masses(slice(None))
            # The square root of a Poisson count has a variance of 1/4.
            standardised = 2 * jnp.sqrt(tertiaries.predict(model, tables, structure) / tertiaries.dispersion)
            packed = Packed.of(tables, "float32")
            return (packed, standardised.ravel()), packed

        differentiate = jax.jit(jax.numpy_rank_promotion("allow")(jax.jacfwd(tabulate, has_aux=True)))
        (slopes, tertiary_slopes), tables = differentiate(vector, self._tabulator, tertiaries)
        slopes = jax.tree.map(lambda slope: jnp.moveaxis(slope, -1, 0), slopes)
        scores = (np.asarray(_compute_scores(tables, slopes, block), float) for *_, block in self._iterate_blocks())
        return np.sum([score @ score.T for score in scores], 0) + np.asarray(tertiary_slopes.T @ tertiary_slopes)

    def _iterate_blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray, Blocks]]:
        counts, primaries = self._sample.multiplicity, self._primaries
        pairs_at = functools.partial(Pairs.of, self._sample, self._halos, slice(None))
        size = max(_PAIRS_IN_A_BLOCK, counts.max())
        return split(primaries, pairs_at, np.arange(len(counts)), Shape(size, _PRIMARIES_IN_A_BLOCK, None, "float32"))


@kernel
def _tabulate(tabulator: Tabulator, model: Model) -> tuple[Packed, Array]:
    tables, structure = tabulator(model)
    return Packed.of(tables.at_masses(slice(None)), "float32"), structure.log_m


@kernel
def _compute_scores(tables: Packed, slopes: Packed, block: Blocks) -> Array:
    along = jax.linearize(lambda tables: compute_ln_marginals(tables.in_panel(block).on_terms(block), block), tables)[1]
    return jax.lax.map(along, slopes)


@kernel
def _average_posterior(stacked: Packed, block: Blocks) -> Any:
    each = jax.lax.map(lambda tables: _compute_posterior(tables.in_panel(block).on_terms(block), block), stacked)
    return jax.tree.map(lambda values: values.mean(0), each)


@kernel
def _compute_block_states(tables: Packed, block: Blocks) -> States:
    return _compute_states(tables.in_panel(block).on_terms(block), block)


def _compute_states(tables: Tables, block: Blocks) -> States:
    galaxies, slow_probability = tables.compute_galaxies(block.pairs, block.at_pairs)
    sources = galaxies.build_components(tables.pair.rates, slow_probability)
    empty = tables.compute_empty_cones(block.exposure, block.weights)
    exponents, factors = compute_mixture_terms(empty, sources, block.over_pairs, block.ln_signs)
    weights = jnp.exp(jnp.stack(exponents) - compute_ln_marginal(exponents, factors)[:, None])
    density = jnp.stack([x.poisson for x in sources])
    member = jnp.stack([galaxies.satellites[component.population] for component in COMPONENTS])
    central = jnp.stack([0 * x.poisson if x.at_most_one is None else x.at_most_one for x in sources])
    absent = jnp.stack([cone.absent * jnp.ones_like(cone.exponent) for cone in empty])
    return States(weights, absent, member / density, central / density)


def _compute_posterior(tables: Tables, block: Blocks) -> tuple[Array, Array, Array]:
    """The probability of each mass, that each primary is the central, and that each secondary is in its halo."""
    weights, absent, member, central = _compute_states(tables, block)
    probability = weights * (absent + jax.vmap(block.over_pairs)(central))
    # Where the secondary is the central it is a member for certain, and not just with the Poisson probability.
    member = probability[:, block.host] * member + weights[:, block.host] * central * (1 - member)
    is_central = np.array([component.host == "central" for component in COMPONENTS])
    return probability.sum(0), probability[is_central].sum((0, 2)), member.sum((0, 2))


def _compute_quantiles(log_m: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Each node's probability is spread evenly over its step."""
    below = np.cumsum(probabilities, 1)[..., None]
    covered = (np.array(_LEVELS) / 100 * below[:, -1:] - below) / np.maximum(probabilities, 1e-20)[..., None] + 1
    return log_m[0] + (log_m[1] - log_m[0]) * (covered.clip(0, 1).sum(1) - 0.5)
