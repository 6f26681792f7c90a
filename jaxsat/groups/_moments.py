"""One scale-free table of Jeans moments, which serves NFW tracers in an NFW halo of any mass."""

import functools
from collections.abc import Callable
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.ndimage import map_coordinates

from jaxsat.dynamics import NFW, ConstantAnisotropy, LosMoments, Tiret, solve_jeans
from jaxsat.halos import nfw_mass_shape, virial_velocity
from jaxsat.numerics import Real, check_range, constant, cubic, kernel
from jaxsat.settings import validate_names

SCALE_RATIO_RANGE = (0.1, 20.0)
# No distribution function has β > 1/2 at the centre of an NFW cusp.
BETA_RANGES = {"tiret": (-3.0, 0.9), "constant": (-3.0, 0.5)}
# β(r) from the parameter `beta`, with r in units of the tracers' scale radius.
_ANISOTROPY_LAWS: dict[str, Callable[[Real], Any]] = {
    "constant": ConstantAnisotropy,
    "tiret": functools.partial(Tiret, radius=1.0),
}
# The table's axes: ln ℛ, −ln(1 − β), and ln of R over the tracers' scale radius.
_LN_SCALE_RATIOS = np.log(np.geomspace(*SCALE_RATIO_RANGE, 24))
_BETA_COORDINATES = {name: -np.log(np.geomspace(1 - low, 1 - high, 28)) for name, (low, high) in BETA_RANGES.items()}
_LN_RADII = np.linspace(np.log(1e-4), np.log(1e4), 112)


class MomentTable(eqx.Module):
    """ln Σ with shape (radius,), and ln σ_los and ln kurtosis with shape (scale ratio, β, radius).

    σ_los is in units of the circular velocity at the halo's scale radius.
    """

    ln_surface_density: Array
    ln_sigma: Array
    ln_kurtosis: Array
    anisotropy: str = eqx.field(static=True)

    @classmethod
    def build(cls, anisotropy: str) -> Self:
        validate_names([anisotropy], _ANISOTROPY_LAWS, "anisotropy")
        ln_surface_density, ln_sigma, ln_kurtosis = map(jnp.asarray, _tabulate_ln_moments(anisotropy))
        return cls(ln_surface_density, ln_sigma, ln_kurtosis, anisotropy)

    @kernel
    def interpolate(
        self, r_p: Real, log_m: Real, r_vir: Real, concentration: Real, scale_ratio: Real, beta: Real
    ) -> LosMoments:
        """Σ with an arbitrary normalisation, σ_los in km/s and the kurtosis. The arguments broadcast."""
        ln_ratio = jnp.log(check_range(scale_ratio, *SCALE_RATIO_RANGE, "scale_ratio"))
        ln_radius = jnp.log(r_p) + jnp.log(concentration / r_vir) - ln_ratio
        coordinates = ln_ratio, -jnp.log1p(-check_range(beta, *BETA_RANGES[self.anisotropy], "beta")), ln_radius
        axes = _LN_SCALE_RATIOS, _BETA_COORDINATES[self.anisotropy], _LN_RADII
        indices = [(x - float(axis[0])) / float(axis[1] - axis[0]) for x, axis in zip(coordinates, axes, strict=True)]
        sigma, kurtosis = (
            jnp.exp(map_coordinates(table, jnp.broadcast_arrays(*indices), order=1, mode="nearest"))
            for table in (self.ln_sigma, self.ln_kurtosis)
        )
        unit = virial_velocity(log_m, r_vir) * jnp.sqrt(
            concentration * nfw_mass_shape(1.0) / nfw_mass_shape(concentration)
        )
        # Σ is NaN for a radius off the table, which makes the likelihood NaN too.
        return LosMoments(jnp.exp(cubic(ln_radius, _LN_RADII, self.ln_surface_density)), unit * sigma, kurtosis)


@constant
def _tabulate_ln_moments(anisotropy: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    def solve(node: Array) -> Array:
        halo, tracers = NFW(12.0, jnp.exp(-node[0]), 1.0), NFW(0.0, 1.0, 1.0)
        moments = solve_jeans(np.exp(_LN_RADII), halo, tracers, _ANISOTROPY_LAWS[anisotropy](-jnp.expm1(-node[1])))
        return jnp.stack(moments._replace(sigma_los=moments.sigma_los / virial_velocity(halo.log_m, halo.r_vir)))

    nodes = np.stack(np.meshgrid(_LN_SCALE_RATIOS, _BETA_COORDINATES[anisotropy], indexing="ij"), -1)
    with jax.enable_x64(True):
        moments = np.asarray(jax.jit(functools.partial(jax.lax.map, solve))(nodes.reshape(-1, 2)))
    ln_density, ln_sigma, ln_kurtosis = np.log(moments).swapaxes(0, 1).reshape(3, *nodes.shape[:2], -1)
    return ln_density[0, 0], ln_sigma, ln_kurtosis
