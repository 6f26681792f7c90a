"""The number of satellites, or the richness, as a power law in halo mass (Ragagnin et al. 2023, eqs. 3, 4 and 11)."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.galaxies._poisson_gaussian import PoissonGaussian
from jaxsat.numerics import Real, check_range, kernel

# In M☉, without h.
PIVOT_MASS = 5e14
# N_s(M* > 1e10 M☉) / N_s(M* > 2e11 M☉) in Magneticum.
FAINT_SATELLITE_RATIO = 31.0


class SatelliteRelation(eqx.Module):
    """⟨N⟩ = A (M / 5e14 M☉)^β with a fractional Gaussian scatter σ. `h` converts the pivot to M☉/h.

    Args:
        amplitude: A, the mean number at the pivot mass.
        slope: β.
        scatter: σ.
        h: The Hubble constant over 100 km/s/Mpc.
    """

    amplitude: Real
    slope: Real
    scatter: Real
    h: Real

    @property
    def log_pivot(self) -> Array:
        """The pivot, as log M in M☉/h."""
        return jnp.log10(self.h) + float(np.log10(PIVOT_MASS))

    def mean(self, log_m: Real, *, rescale: bool = False) -> Array:
        """⟨N⟩ in haloes of 10**log_m M☉/h. `rescale` takes a stellar-mass cut of 2e11 M☉ to one of 1e10 M☉."""
        mean = _evaluate_power_law(log_m, self)
        return FAINT_SATELLITE_RATIO * mean if rescale else mean

    def distribution(self, log_m: Real, *, rescale: bool = False) -> PoissonGaussian:
        return PoissonGaussian(self.mean(log_m, rescale=rescale), self.scatter)

    def sample(self, key: Array, log_m: Real, *, rescale: bool = False) -> Array:
        """A mock count for each halo."""
        return self.distribution(log_m, rescale=rescale).sample(key)


@kernel
def _evaluate_power_law(log_m: Real, relation: SatelliteRelation) -> Array:
    return (
        jnp.power(10.0, (check_range(log_m, 6, 17, "log_m") - relation.log_pivot) * relation.slope) * relation.amplitude
    )
