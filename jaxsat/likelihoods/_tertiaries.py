"""The likelihood of the tertiaries, which measure the infall and the splashback outside the secondary cone."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.special import xlogy

from jaxsat.likelihoods.blocks._blocks import Primaries
from jaxsat.likelihoods.tables._grids import HaloGrid, PrimaryGrid
from jaxsat.likelihoods.tables._halo_tables import HaloStructure, compute_velocity_fraction
from jaxsat.likelihoods.tables._interlopers import Infall, compute_luminosity_terms
from jaxsat.likelihoods.tables._mixture import Galaxies
from jaxsat.likelihoods.tables._populations import POPULATIONS, Population
from jaxsat.likelihoods.tables._tables import Tables
from jaxsat.model import Model
from jaxsat.numerics import gauss_legendre, guard
from jaxsat.survey import Sample

# The fractional error of the model in one cell. It also keeps the haloes' own galaxies in the annulus, which are
# correlated with the secondaries, from adding weight to the fit.
MODEL_ERROR = 0.05
# The mean separation of an interloper in a secondary cone, over the inner radius of the annulus.
_CONE_RADIUS = 0.6
_NODES_IN_A_RING = 24


class TertiaryLikelihood(eqx.Module):
    """A Poisson likelihood of the counts in each cell, divided by their dispersion.

    Axes are p: population, b: luminosity bin, r: ring, v: velocity bin, m: mass, x: profile node.
    """

    counts: np.ndarray
    dispersion: np.ndarray
    saturated: np.ndarray  # ln L of a model that equals the counts
    node_weights: np.ndarray  # (b, primary node): the sum of the primaries' exposures
    redshift_weights: np.ndarray  # (b, pair redshift)
    luminosity_terms: np.ndarray
    radius_edges: np.ndarray
    velocity_edges: np.ndarray
    edge_integrals: np.ndarray  # (p, b, r, m): of each population's edge factor over the ring
    profile_weights: np.ndarray  # (p, b, r, m, x): they average the profile's smooth part over the ring
    rms_error: np.ndarray
    masses: tuple[int, int, int] = eqx.field(static=True)

    def __init__(
        self, sample: Sample, primaries: Primaries, grid: PrimaryGrid, halos: HaloGrid, masses: tuple[int, int, int]
    ) -> None:
        tertiaries = sample.tertiaries
        assert tertiaries is not None
        self.counts, self.dispersion = tertiaries.counts, tertiaries.dispersion + MODEL_ERROR**2 * tertiaries.counts
        self.saturated = xlogy(self.counts, self.counts) - self.counts
        self.radius_edges, self.velocity_edges = tertiaries.radius_edges, tertiaries.velocity_edges
        self.rms_error, self.masses = halos.rms_error, masses

        log_l, z = sample.primaries.log_l, primaries.redshift
        in_bin = np.equal.outer(np.arange(len(self.counts)), tertiaries.get_luminosity_bin(log_l))
        exposure = in_bin * tertiaries.completeness * sample.exposure / sample.primaries.completeness
        panels = [primaries.panel == panel for panel in range(len(grid.log_l))]
        self.node_weights = np.hstack([exposure[:, rows] @ primaries.weights[rows] for rows in panels])

        # Each bin's geometry is evaluated at the mean primary of its tertiaries. An empty bin takes the sample's mean.
        weights = exposure * sample.field.density(sample.survey.compute_log_l_limit(z)) + 1e-30
        weights /= weights.sum(1, keepdims=True)
        self.luminosity_terms = (weights @ compute_luminosity_terms(log_l))[:, None]
        self.redshift_weights = halos.redshift.weights(weights @ z)
        virial_radius = halos.size(weights @ z)[:, None, None] * halos.radius[slice(*masses)]
        edges = self.radius_edges[..., None] / virial_radius
        rings = [_average_over_rings(population, edges) for population in POPULATIONS.values()]
        self.edge_integrals, self.profile_weights = map(np.stack, zip(*rings, strict=True))

    def predict(self, model: Model, tables: Tables, structure: HaloStructure) -> Array:
        """The expected counts, over (b, r, v). `tables` must be on this likelihood's `masses`."""
        masses = slice(*self.masses)
        surface, sigma, kurtosis = jnp.moveaxis(jnp.exp(structure.profiles), 1, 0)
        moments = jnp.stack([surface, surface * sigma**2, surface * sigma**4 * kurtosis])
        to_concentration = jnp.tensordot(self.redshift_weights, structure.to_concentration[:, masses], 1)
        averages = jnp.einsum("pbrmx,qpxc->qpbrmc", self.profile_weights, moments)
        number, second, fourth = guard(jnp.sum(averages * to_concentration[:, None], -1), 1e-40)
        speed = (self.redshift_weights @ structure.speed[:, masses])[:, None]
        sigma, kurtosis = (x[..., None, :] for x in (speed * jnp.sqrt(second / number), fourth * number / second**2))
        below = compute_velocity_fraction(self.velocity_edges[:, None, 1:, None], sigma, kurtosis, self.rms_error)
        in_cells = (self.edge_integrals * number)[..., None, :] * jnp.diff(below, axis=-2, prepend=0)
        profiles = dict(zip(POPULATIONS, in_cells, strict=True))

        infall = Infall.of(model.interlopers, structure.log_m[masses])
        column = jnp.diff(infall.integrate_density(self.luminosity_terms, self.velocity_edges), axis=-2)[:, None]
        squared = (self.radius_edges / (_CONE_RADIUS * self.radius_edges[:, :1])) ** 2
        radial = jnp.asarray(
            model.interlopers.compute_infall_by_radius(((squared[:, 1:] + squared[:, :-1]) / 2) ** 0.5)
        )
        column = 2 * jnp.diff(self.velocity_edges)[:, None, :, None] + radial[..., None, None] * column
        volume = np.pi * jnp.diff(self.radius_edges**2)[..., None, None] * column

        def sum_primaries(weight: Array, table: Array) -> Array:
            return (self.node_weights @ (weight * table).reshape(-1, table.shape[-1]))[:, None, None]

        expected = jnp.zeros(self.counts.shape)
        for index, weight in enumerate(map(jnp.exp, tables.primary.ln_weights)):
            counts = {name: sum_primaries(weight, x) for name, x in tables.primary.counts.items()}
            interlopers = sum_primaries(weight, tables.primary.background) * volume
            # Clumping leaves the mean over components unchanged, so the infall can count as background.
            galaxies = Galaxies.of(counts, profiles, jnp.zeros(()), interlopers)
            expected += galaxies.build_components(tables.pair.rates)[index].total.sum(-1)
        return guard(expected, 1e-30)

    def __call__(self, model: Model, tables: Tables, structure: HaloStructure) -> Array:
        expected = self.predict(model, tables, structure)
        return jnp.sum((self.counts * jnp.log(expected) - expected - self.saturated) / self.dispersion)


def _average_over_rings(population: Population, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`edge_integrals` and `profile_weights` of one population, for ring edges over (b, r + 1, m) in virial radii."""
    nodes, weights = gauss_legendre(_NODES_IN_A_RING)
    edges = np.minimum(edges, population.reach)[..., None]
    width = np.diff(edges, axis=1)
    x = edges[:, :-1] + width * nodes
    measure = 2 * np.pi * x * population.edge(x) * width * weights
    # A ring beyond the edge holds no galaxy, and takes the moments at the edge so that they stay finite.
    fractions = (measure + 1e-100) / np.sum(measure + 1e-100, -1, keepdims=True)
    return measure.sum(-1), np.einsum("...n,...nx->...x", fractions, population.weights(x))
