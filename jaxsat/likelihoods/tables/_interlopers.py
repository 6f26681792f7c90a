"""Galaxies from other haloes: a uniform background, and an infalling excess with a Lorentzian velocity distribution."""

from typing import NamedTuple, Self

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.likelihoods.tables._grids import PrimaryGrid
from jaxsat.model import InterloperModel
from jaxsat.numerics import Real, chebyshev_nodes, log_and_reciprocal, matmul
from jaxsat.survey import FieldDensity

# The logarithms of the infall's factors in luminosity are interpolated by a polynomial through these nodes.
_LUMINOSITY_NODES = chebyshev_nodes(5, 9.2, 11.4)


def compute_luminosity_terms(log_l: np.ndarray) -> np.ndarray:
    """The powers of log L through which the infall depends on the primary, along a new last axis."""
    return (log_l[..., None] - _LUMINOSITY_NODES.mean()) ** np.arange(len(_LUMINOSITY_NODES))


class Infall(NamedTuple):
    """The infall's density over the background's, 1 / (a + b V²). a and b are products of factors in L and in M."""

    ln_luminosity_factors: Array  # (luminosity term, 2)
    mass_factors: Array  # (2, mass)

    @classmethod
    def of(cls, interlopers: InterloperModel, log_m: Array, scale: Real = 1.0) -> Self:
        """`scale` multiplies the amplitude."""
        excess, width, _ = jnp.broadcast_arrays(*interlopers.compute_infall(log_m), log_m)
        nodes = jnp.asarray(_LUMINOSITY_NODES.view())
        ln_excess, ln_width, _ = map(
            jnp.log, jnp.broadcast_arrays(*interlopers.compute_infall_by_luminosity(nodes), nodes)
        )
        to_terms = np.linalg.inv(compute_luminosity_terms(_LUMINOSITY_NODES))
        trends = matmul(to_terms, jnp.stack([ln_width - ln_excess, -ln_width - ln_excess], -1))
        return cls(trends, jnp.stack([width, 1 / width]) * (np.pi / (scale * excess + 1e-6)))

    def compute_density(self, luminosity_terms: np.ndarray, velocity_terms: np.ndarray) -> Array:
        """Over (pair, mass). `velocity_terms` holds 1 and V²."""
        factors = jnp.exp(matmul(luminosity_terms, self.ln_luminosity_factors)) * velocity_terms
        return log_and_reciprocal(matmul(factors, self.mass_factors))[1]

    def integrate_density(self, luminosity_terms: np.ndarray, depth: np.ndarray) -> Array:
        """Over ±`depth`, in km/s, with mass along a new last axis."""
        factors = jnp.exp(luminosity_terms @ self.ln_luminosity_factors)[..., None] * self.mass_factors
        constant, quadratic = factors[..., 0, :], factors[..., 1, :]
        inverse_width = jnp.sqrt(quadratic / constant)
        return 2 * jnp.arctan(depth[..., None] * inverse_width) / (constant * inverse_width)


class InterloperTables(eqx.Module):
    """The background's density, and the integral of all interlopers over the cone, at each primary node."""

    field: np.ndarray
    log_l: np.ndarray
    z: np.ndarray
    luminosity_terms: np.ndarray
    depth: np.ndarray
    area: np.ndarray

    def __init__(self, grid: PrimaryGrid, field: FieldDensity) -> None:
        self.log_l, self.z = grid.log_l[..., None], grid.z[..., None]
        self.field = (field.between(grid.log_l_min, grid.log_l) * grid.comoving_volume)[..., None]
        self.luminosity_terms = compute_luminosity_terms(grid.log_l)
        outer, self.depth = grid.survey.secondary_cone(grid.log_l)
        self.area = np.pi * np.maximum(outer**2 - grid.survey.inner_radius(grid.z) ** 2, 0)[..., None]

    def __call__(self, interlopers: InterloperModel, infall: Infall) -> tuple[Array, Array, Array]:
        """The background density, and the volumes in (Mpc/h)² km/s that turn it into its number and the infall's."""
        background = self.field * interlopers.compute_background(self.log_l, self.z)
        infall_column = infall.integrate_density(self.luminosity_terms, self.depth)
        return background, jnp.asarray(self.area * 2 * self.depth[..., None]), self.area * infall_column
