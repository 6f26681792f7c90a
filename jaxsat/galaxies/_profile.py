"""The radial profile of satellites. The default is a generalised NFW (BASILISK IV, eq. 14)."""

import abc

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.numerics import Real, check_range, integrate, kernel
from jaxsat.parameters import declare_parameter


class TracerProfile(eqx.Module):
    """The number density n(y) of satellites, where y is the radius over the halo's NFW scale radius.

    A subclass defines `compute_ln_density`, and each of its scalar fields is a parameter of the fit.
    """

    @abc.abstractmethod
    def compute_ln_density(self, y: Real) -> Array:
        """ln n(y), elementwise and with any normalisation. It must be finite for 1e-5 < y < 1e13."""

    def compute_count(self, y: Real) -> Array:
        """4π ∫ y² n(y) dy from 0 to `y`."""
        top = jnp.log1p(y)[..., None]

        def integrand(t: Array) -> Array:
            radius = jnp.expm1(top * t**3)
            return 3 * top * t**2 * (1 + radius) * radius**2 * jnp.exp(self.compute_ln_density(radius))

        return 4 * np.pi * integrate(integrand, 0.0, 1.0, 32)


class GeneralizedNFWTracers(TracerProfile):
    """n ∝ u^−γ (1+u)^(γ−3), with u = y / ℛ.

    Args:
        gamma: The inner slope γ, from 0 to 2.
        scale_ratio: ℛ, the satellites' scale radius over the halo's.
    """

    gamma: Real = declare_parameter(1.0, (0.0, 2.0), label=r"$\gamma$", uniform=[0.0, 1.8])
    scale_ratio: Real = declare_parameter(2.2, (0.05, 50.0), label=r"$\mathcal{R}$", lognormal=[1.5, 0.7])

    def compute_ln_density(self, y: Real) -> Array:
        return ln_gnfw_shape(jnp.log(y) - jnp.log(check_range(self.scale_ratio, 0.05, 50, "scale_ratio")), self.gamma)

    def compute_count(self, y: Real) -> Array:
        return self.scale_ratio**3 * gnfw_count(y / self.scale_ratio, self.gamma)


def ln_gnfw_shape(ln_u: Real, gamma: Real) -> Array:
    """ln[u^−γ (1+u)^(γ−3)], with u the radius over the satellites' scale radius.

    Args:
        ln_u: ln u.
        gamma: The inner slope γ of the tracers' profile, from 0 to 2.
    """
    return jnp.log1p(jnp.exp(ln_u)) * (gamma - 3) - gamma * ln_u


@kernel
def gnfw_count(u: Real, gamma: Real) -> Array:
    """4π ∫ u² u^−γ (1+u)^(γ−3) du from 0, for 0 ≤ γ ≤ 2.

    Args:
        u: The radius over the tracers' scale radius.
        gamma: The inner slope γ of the tracers' profile, from 0 to 2.
    """
    power = check_range(gamma, 0, 2, "gamma")
    # With w = ln(1+u) the integrand is (1 − e^−w)^(2−γ), and w ∝ t³ smooths its start.
    top, power = jnp.log1p(check_range(u, 0, np.inf, "u"))[..., None], (2 - power)[..., None]
    return 4 * np.pi * integrate(lambda t: 3 * top * t**2 * (-jnp.expm1(-top * t**3)) ** power, 0.0, 1.0, 16)


@kernel
def satellite_density(r: Real, r_vir: Real, concentration: Real, gamma: Real = 1.0, scale_ratio: Real = 1.0) -> Array:
    """n(r), normalised to one satellite inside r_vir, in the inverse cube of the unit of r.

    The scale radius is ℛ r_vir / c, with ℛ = scale_ratio and c the halo's concentration.

    Args:
        r: The radius, in any unit.
        r_vir: The virial radius, in the same unit.
        concentration: The halo's NFW concentration.
        gamma: The inner slope γ of the tracers' profile, from 0 to 2.
        scale_ratio: ℛ, the tracers' scale radius over the halo's, from 0.05 to 50.
    """
    scale = scale_ratio * r_vir / concentration
    shape = jnp.exp(ln_gnfw_shape(jnp.log(check_range(r, 0, np.inf, "r") / scale), gamma))
    return shape / (scale**3 * gnfw_count(r_vir / scale, gamma))
