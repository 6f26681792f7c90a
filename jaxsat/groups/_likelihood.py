"""The likelihood of a group's galaxies in projected phase space."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.cosmology import Cosmology
from jaxsat.dynamics import add_velocity_error, compute_generalized_gaussian_fraction, velocity_logpdf
from jaxsat.groups._group import Group
from jaxsat.groups._moments import MomentTable
from jaxsat.halos import halo_radius
from jaxsat.numerics import Real, gauss_legendre

type Parameters = Mapping[str, Any]

_PIVOT_LOG_M = 14.0
_RADIAL_ORDER = 8
# Galaxies are padded to blocks of this size, so that one compiled program serves every group.
_BLOCK_SIZE = 8


class _Galaxies(NamedTuple):
    radius: Real
    velocity: Real
    velocity_error: Real


class _Model(eqx.Module):
    """All that the likelihood needs but the galaxies. No shape depends on the group."""

    table: MomentTable
    pivot_radius: Real  # of a halo of _PIVOT_LOG_M
    r_min: Real
    r_max: Real
    max_velocity: Real
    rms_velocity_error: Real
    use_radial_counts: bool = eqx.field(static=True)

    def predict_moments(self, parameters: Parameters, r_p: Real, velocity_error: Real) -> tuple[Array, Array, Array]:
        """Σ with an arbitrary normalisation, and the observed dispersion and kurtosis."""
        log_m = parameters["log_m"]
        r_vir = self.pivot_radius * jnp.exp(np.log(10) / 3 * (log_m - _PIVOT_LOG_M))
        shape = (parameters[name] for name in ("concentration", "scale_ratio", "beta"))
        density, sigma, kurtosis = self.table.interpolate(r_p, log_m, r_vir, *shape)
        return density, *add_velocity_error(sigma, kurtosis, velocity_error)

    def compute_window_fraction(self, parameters: Parameters, sigma: Array, kurtosis: Array) -> Array:
        """The fraction of the members with |v| < max_velocity."""
        limits = (self.max_velocity + sign * parameters["velocity_offset"] for sign in (-1, 1))
        lower, upper = (
            jnp.sign(x) * compute_generalized_gaussian_fraction(jnp.abs(x) + 1e-9, sigma, kurtosis) for x in limits
        )
        return (lower + upper) / 2

    @jax.jit
    def integrate_members(self, parameters: Parameters) -> Array:
        """The integral of Σ(R) P(v | R) over the window."""

        def compute_integrand(r_p: Real) -> Array:
            density, sigma, kurtosis = self.predict_moments(parameters, r_p, self.rms_velocity_error)
            return 2 * np.pi * r_p**2 * density * self.compute_window_fraction(parameters, sigma, kurtosis)

        (nodes, weights), ln_range = gauss_legendre(_RADIAL_ORDER), jnp.log(self.r_max / self.r_min)
        return ln_range * jnp.tensordot(weights, jax.vmap(compute_integrand)(self.r_min * jnp.exp(ln_range * nodes)), 1)

    @jax.jit
    def evaluate_galaxies(self, parameters: Parameters, integral: Array, galaxies: _Galaxies) -> tuple[Array, Array]:
        """ln of each galaxy's probability density, and its probability of being a member, along a new first axis."""
        fraction = parameters["interloper_fraction"]
        interloper_density = fraction / (np.pi * (self.r_max**2 - self.r_min**2))

        def evaluate(galaxy: _Galaxies) -> tuple[Array, Array]:
            density, sigma, kurtosis = self.predict_moments(parameters, galaxy.radius, galaxy.velocity_error)
            density *= (1 - fraction) / integral
            members = density * jnp.exp(
                velocity_logpdf(galaxy.velocity - parameters["velocity_offset"], sigma, kurtosis)
            )
            # The floor keeps the logarithm finite for an outlier when there are no interlopers.
            total = members + interloper_density / (2 * self.max_velocity) + jnp.finfo(members.dtype).tiny ** 0.5
            if self.use_radial_counts:
                return jnp.log(total), members / total
            marginal = density * self.compute_window_fraction(parameters, sigma, kurtosis) + interloper_density
            return jnp.log(total / marginal), members / total

        return jax.vmap(evaluate)(galaxies)


class GroupLikelihood(eqx.Module):
    """ln L = Σ_i ln [(1 − f) Σ(R_i) P(v_i − v₀ | R_i) / N + f / V], a differentiable function of a dict of parameters.

    Σ and P are the surface density and the velocity distribution of NFW tracers in an NFW halo, from the Jeans
    equations. N is the integral of Σ P over the group's window, and V is the window's volume in area and velocity.
    The parameters are `log_m`, `concentration`, `scale_ratio`, `beta`, `interloper_fraction` (f) and
    `velocity_offset` (v₀), as scalars or as arrays of one shape.

    Args:
        group: The galaxies and their window.
        cosmo: The cosmology, which sets the reference density.
        mass_def: The definition of `log_m` and `concentration`.
        anisotropy: "tiret" for β(r) = `beta` r / (r + the tracers' scale radius), or "constant".
        use_radial_counts: If false, each term is conditional on R_i, for samples whose completeness varies with R.
    """

    model: _Model
    galaxies: _Galaxies

    def __init__(
        self,
        group: Group,
        cosmo: Cosmology | None = None,
        *,
        mass_def: str = "200c",
        anisotropy: str = "tiret",
        use_radial_counts: bool = True,
    ) -> None:
        pivot_radius = halo_radius(_PIVOT_LOG_M, group.redshift, cosmo or Cosmology(), mass_def)
        rms_error = np.sqrt(np.mean(np.square(group.velocity_error)))
        scalars = pivot_radius, group.r_min, group.r_max, group.max_velocity, rms_error
        pivot_radius, r_min, r_max, max_velocity, rms_error = (jax.device_put(np.asarray(x, float)) for x in scalars)
        table = MomentTable.build(anisotropy)
        self.model = _Model(table, pivot_radius, r_min, r_max, max_velocity, rms_error, use_radial_counts)
        self.galaxies = _Galaxies(*(np.asarray(x, float) for x in (group.radius, group.velocity, group.velocity_error)))

    def __call__(self, parameters: Parameters) -> Array:
        parameters = {name: jnp.asarray(value, float) for name, value in parameters.items()}
        return self.model.evaluate_galaxies(parameters, self.model.integrate_members(parameters), self.galaxies)[0].sum(
            0
        )

    def evaluate_in_blocks(self, parameters: Parameters) -> tuple[np.ndarray, np.ndarray]:
        """ln L with shape (draw,), and the membership probabilities with shape (galaxy, draw), in NumPy.

        The compiled programs depend on the number of draws in `parameters`, and not on the number of galaxies.
        """
        count, parameters = np.size(self.galaxies.radius), jax.device_put(dict(parameters))
        integral = self.model.integrate_members(parameters)
        blocks = np.pad(np.array(self.galaxies), ((0, 0), (0, -count % _BLOCK_SIZE)), "edge").reshape(
            3, -1, _BLOCK_SIZE
        )
        results = [self.model.evaluate_galaxies(parameters, integral, _Galaxies(*x)) for x in blocks.swapaxes(0, 1)]
        ln_density, membership = (np.concatenate(x)[:count] for x in zip(*results, strict=True))
        return ln_density.sum(0), membership
