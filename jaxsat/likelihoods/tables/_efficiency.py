"""How the chance that a halo's brightest galaxy becomes a primary depends on the halo's mass."""

from collections.abc import Mapping

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.cosmology import Cosmology
from jaxsat.halos import halo_bias
from jaxsat.likelihoods.tables._cosmic_variance import compute_density_variance
from jaxsat.likelihoods.tables._grids import PrimaryGrid
from jaxsat.model import Model
from jaxsat.numerics import gauss_legendre, guard
from jaxsat.survey import Sample, compute_fibre_loss_probability

_BRIGHTEST = 11.8
# The density of satellites around a typical satellite, over that around the centre.
_OFF_CENTRE = 0.35
# The survey's rms overdensity in linear theory, and the error in d ln(weight) / d bias that covers the scatter between
# simulations of it. See docs/model.md.
_TILT_ERRORS = (0.025, 0.05, 1.0), (0.04, 0.15, 3.0)


class EfficiencyTables(eqx.Module):
    chance_vetoes: np.ndarray
    ln_bias: np.ndarray  # a polynomial in log M − 13, for the fiducial cosmology
    collided: np.ndarray
    tilt_error: np.ndarray

    def __init__(self, grid: PrimaryGrid, sample: Sample) -> None:
        nodes, weights = gauss_legendre(32)
        log_l = grid.log_l + np.maximum(_BRIGHTEST - grid.log_l, 0) * nodes
        radius, depth = grid.survey.primary_cone(log_l)
        cones = sample.field.density(log_l) * 2 * np.pi * radius**2 * depth
        brighter = (cones @ weights)[..., None] * (_BRIGHTEST - grid.log_l)
        # The mean number of brighter galaxies whose cones would cover a point placed at random.
        self.chance_vetoes = (brighter * grid.comoving_volume).reshape(len(grid.log_l), -1, 1)
        log_m = np.linspace(9.5, 16.2)
        bias = halo_bias(log_m, float(np.mean(grid.survey.redshift_range)), Cosmology())
        self.ln_bias, self.collided = np.polyfit(log_m - 13, np.log(bias), 8), np.asarray(sample.collided)
        variance = compute_density_variance(sample.primaries.redshift[sample.secondaries.host], sample.survey)
        self.tilt_error = np.asarray(np.interp(variance**0.5, *_TILT_ERRORS))

    def __call__(self, model: Model, log_m: Array, counts: Mapping[str, Array], colliding: Array) -> dict[str, Array]:
        """Its logarithm for each kind of primary, up to terms that they share at every mass.

        Massive haloes have more bright neighbours, and more galaxies that compete for the primary's fibre.
        A survey that happens to be overdense has more of them.
        `colliding` is the fraction of satellites within the collision radius of the centre.
        """
        slope = model.selection.mass_tilt * self.tilt_error + model.misfit.tilt_misfit
        slope -= model.selection.isolation * self.chance_vetoes
        environment = slope * jnp.exp(jnp.polyval(self.ln_bias, log_m - 13))
        competitors = {
            "central": counts["satellites"],
            "satellite": counts["central"] + _OFF_CENTRE * counts["satellites"],
        }
        crowding = {name: guard(number * colliding, 0) for name, number in competitors.items()}
        misfit = {"central": 0.0, "satellite": model.misfit.satellite_misfit}
        return {
            name: jnp.log1p(-self.collided * compute_fibre_loss_probability(n)) + environment + misfit[name]
            for name, n in crowding.items()
        }
