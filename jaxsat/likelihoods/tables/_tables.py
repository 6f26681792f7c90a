"""Everything that depends on the parameters, as small tables, and how primaries and pairs read them."""

from collections.abc import Callable
from typing import NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.likelihoods.tables._efficiency import EfficiencyTables
from jaxsat.likelihoods.tables._grids import HaloGrid, PrimaryGrid
from jaxsat.likelihoods.tables._halo_tables import DensityTable, HaloStructure, HaloTables
from jaxsat.likelihoods.tables._interlopers import Infall, InterloperTables, compute_luminosity_terms
from jaxsat.likelihoods.tables._mixture import (
    COMPONENTS,
    EmptyCone,
    Galaxies,
    Sources,
    compute_environments,
    compute_ln_total,
)
from jaxsat.likelihoods.tables._occupation import OccupationTables
from jaxsat.likelihoods.tables._offsets import compute_slow_probability
from jaxsat.likelihoods.tables._populations import POPULATIONS
from jaxsat.model import Model
from jaxsat.numerics import guard, matmul
from jaxsat.survey import Sample

_MAX_LN_DRIFT = 5.0


class PrimaryTables(NamedTuple):
    """Arrays of shape (panel, node, mass), by kind of primary where these differ.

    Numbers vanish at the flux limit, so they are tabulated per dex between it and the primary. A primary's
    "exposure", that range times its completeness, restores them.
    """

    ln_weights: list[Array]  # of each component
    in_cone: Galaxies
    counts: dict[str, Array]
    background: Array


class PairTables(NamedTuple):
    densities: dict[str, DensityTable]
    infall: Infall
    rates: Array  # of the background in each component, over the mean


class Pairs(NamedTuple):
    """Secondaries, in the form that reads `PairTables`."""

    weights: np.ndarray
    ln_speed: np.ndarray
    edges: dict[str, np.ndarray]  # over r_vir², at each mass node
    luminosity_terms: np.ndarray
    velocity_terms: np.ndarray
    pair_weight: np.ndarray | float = 1.0  # a real secondary's weight within its cone

    @classmethod
    def at(
        cls,
        grid: HaloGrid,
        masses: slice,
        r_p: np.ndarray,
        velocity: np.ndarray,
        log_l: np.ndarray,
        z: np.ndarray,
        error: np.ndarray,
    ) -> Self:
        ln_speed = np.log(np.maximum(np.abs(velocity), 1e-3))[..., None]
        radius = grid.size(z)[..., None] * grid.radius[masses]
        edges = {name: kind.edge(r_p[..., None] / radius) / radius**2 for name, kind in POPULATIONS.items()}
        velocity_terms = velocity[..., None] ** np.array([0, 2])
        return cls(grid.weights(r_p, z, error), ln_speed, edges, compute_luminosity_terms(log_l), velocity_terms)

    @classmethod
    def of(cls, sample: Sample, grid: HaloGrid, masses: slice, rows: np.ndarray) -> Self:
        """Some of a sample's secondaries."""
        secondaries, host = sample.secondaries, sample.secondaries.host[rows]
        columns = secondaries.r_p[rows], secondaries.velocity[rows], sample.primaries.log_l[host]
        pairs = cls.at(grid, masses, *columns, sample.primaries.redshift[host], secondaries.velocity_error[rows])
        return pairs._replace(pair_weight=secondaries.weight[rows, None])


class Tables(NamedTuple):
    primary: PrimaryTables
    pair: PairTables

    def at_masses(self, masses: slice) -> Self:
        """The tables on some of the mass nodes, with the weights normalised over those."""
        by_mass = self.primary, self.pair.densities, self.pair.infall.mass_factors
        primary, densities, mass_factors = jax.tree.map(lambda table: table[..., masses], by_mass)
        pair = PairTables(densities, self.pair.infall._replace(mass_factors=mass_factors), self.pair.rates)
        total = compute_ln_total(primary.ln_weights)[..., None]
        return type(self)(primary._replace(ln_weights=[ln_weight - total for ln_weight in primary.ln_weights]), pair)

    @property
    def numbers(self) -> list[Sources]:
        """Each component's mean number of secondaries, over the exposure."""
        return self.primary.in_cone.build_components(self.pair.rates)

    def compute_empty_cones(self, exposure: np.ndarray, weights: np.ndarray | None = None) -> list[EmptyCone]:
        """Of each component: at the nodes, or for primaries with these weights on the rows of the tables."""

        def exponent(ln_weight: Array, number: Array) -> Array:
            if weights is None:
                return ln_weight - exposure * number
            # Far from the data, interpolation errors would create probability through w > 1 or λ < 0.
            return guard(matmul(weights, ln_weight), high=1) - guard(matmul(exposure * weights, number), 0)

        central = self.primary.in_cone.central
        absent = guard(1 - (exposure * central if weights is None else matmul(exposure * weights, central)), 1e-6, 1.1)
        return [
            EmptyCone(exponent(ln_weight, number.poisson), 1.0 if number.at_most_one is None else absent)
            for ln_weight, number in zip(self.primary.ln_weights, self.numbers, strict=True)
        ]

    def compute_densities(self, pairs: Pairs, at_hosts: Callable[[Array], Array]) -> list[Sources]:
        """Each component's density at the pairs, over their exposure. `at_hosts` reads a primary table for them."""
        galaxies, slow_probability = self.compute_galaxies(pairs, at_hosts)
        return galaxies.build_components(self.pair.rates, slow_probability)

    def compute_galaxies(self, pairs: Pairs, at_hosts: Callable[[Array], Array]) -> tuple[Galaxies, Array]:
        """At the pairs: the mean densities, and the probability that a satellite with each velocity is slow."""
        profiles, falloffs = {}, {}
        for name, table in self.pair.densities.items():
            weights = pairs.weights[:, : len(table.ln_peak)]
            # Beyond the edge the tables are extrapolations. The guards keep them finite until the edge zeroes them.
            ln_falloff = matmul(jnp.hstack([weights, weights * pairs.ln_speed]), table.ln_falloff)
            falloffs[name] = jnp.exp(guard(ln_falloff, high=4))
            ln_smooth = guard(matmul(weights, table.ln_peak) - falloffs[name], -50, 10)
            profiles[name] = pairs.edges[name] * jnp.exp(ln_smooth)
        counts, background = jax.tree.map(
            lambda x: guard(at_hosts(x), 1e-15), (self.primary.counts, self.primary.background)
        )
        infall = self.pair.infall.compute_density(pairs.luminosity_terms, pairs.velocity_terms)
        galaxies = Galaxies.of(counts, profiles, background * infall, background)
        return galaxies, compute_slow_probability(falloffs["satellites"])


class Tabulator(eqx.Module):
    halos: HaloTables
    occupation: OccupationTables
    interlopers: InterloperTables
    efficiency: EfficiencyTables
    dex: np.ndarray
    to_slopes: np.ndarray  # in log M

    def __init__(self, primaries: PrimaryGrid, halos: HaloGrid, sample: Sample) -> None:
        self.halos = HaloTables(halos, primaries)
        self.occupation = OccupationTables(primaries, sample.overlooked)
        self.interlopers = InterloperTables(primaries, sample.field)
        self.efficiency = EfficiencyTables(primaries, sample)
        self.dex = (primaries.log_l - primaries.log_l_min).reshape(len(primaries.log_l), -1, 1)
        self.to_slopes = np.asarray(np.gradient(np.eye(len(halos.log_m)), halos.log_m, axis=1))

    def __call__(self, model: Model) -> tuple[Tables, HaloStructure]:
        def at_nodes(table: Array) -> Array:
            return table.reshape(*self.dex.shape[:2], -1)

        def apply_drift(table: Array, max_change: float = np.inf) -> Array:
            """The drift is a few thousandths of a dex, so first order will do."""
            return at_nodes(table) + guard(at_nodes(drift) * (at_nodes(table) @ self.to_slopes), high=max_change)

        log_m, pair_drift, drift = self.halos.compute_masses(model)
        structure = HaloStructure.of(model, self.halos.z, log_m, pair_drift)
        densities, in_cone = self.halos(structure)
        ln_hosts, counts = self.occupation(model, log_m)
        # Where a table is very steep, first-order terms could make a negligible weight dominant, or a count negative.
        ln_hosts = {name: apply_drift(table, _MAX_LN_DRIFT) for name, table in ln_hosts.items()}
        counts = {name: guard(apply_drift(count), 0) for name, count in counts.items()}
        ln_efficiency = self.efficiency(model, log_m, counts, at_nodes(in_cone.pop("colliding")))
        counts = {name: count * (1 / self.dex) for name, count in counts.items()}
        infall = Infall.of(model.interlopers, log_m, jnp.exp(model.misfit.infall_misfit))
        background, volume, infall_volume = map(at_nodes, self.interlopers(model.interlopers, infall))
        ln_fractions, rates = compute_environments(model.interlopers)
        ln_weights = [
            ln_hosts[x.host] + ln_efficiency[x.host] + ln_fractions[index] for index, x in enumerate(COMPONENTS)
        ]
        background = jnp.broadcast_to(background / self.dex, infall_volume.shape)
        numbers = Galaxies.of(counts, jax.tree.map(at_nodes, in_cone), background * infall_volume, background * volume)
        primary = PrimaryTables(ln_weights, numbers, counts, background)
        return Tables(primary, PairTables(densities, infall, rates)), structure
