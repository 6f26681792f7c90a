"""Laws for the orbital anisotropy β(r) = 1 − σ_θ²/σ_r²."""

import abc

import equinox as eqx
import jax.numpy as jnp
import numpy as np

from jaxsat.numerics import Real, check_range
from jaxsat.parameters import NON_NEGATIVE, declare_parameter

_BETA_BOUNDS = (-5.0, 1.0)


class Anisotropy(eqx.Module):
    """β(r), between −5 and 1. A subclass defines `__call__`, and each of its scalar fields is a parameter of the fit.

    `solve_jeans` passes r in physical Mpc/h. The satellite model passes r over the halo's NFW scale radius.
    """

    @abc.abstractmethod
    def __call__(self, r: Real) -> Real:
        """β at the radii `r`, elementwise."""


class ConstantAnisotropy(Anisotropy):
    """The same anisotropy at every radius.

    Args:
        beta: β, from −5 to 1.
    """

    beta: Real = declare_parameter(0.0, _BETA_BOUNDS, label=r"$\beta$", uniform=[-1.5, 0.9])

    def __call__(self, r: Real) -> Real:
        return self.beta * jnp.ones_like(r)


class OsipkovMerritt(Anisotropy):
    """β(r) = r² / (r² + r_a²): isotropic at small radii, and radial at large ones.

    Args:
        radius: r_a, in the unit of r.
    """

    radius: Real = declare_parameter(bounds=NON_NEGATIVE, label=r"$r_\mathrm{a}$", lognormal=[5.0, 1.0])

    def __call__(self, r: Real) -> Real:
        return 1 - 1 / (1 + (r / check_range(self.radius, 0, np.inf, "radius")) ** 2)


class Tiret(Anisotropy):
    """β(r) = β₀ + (β∞ − β₀) r / (r + r_a) (Tiret et al. 2007).

    Args:
        beta_infinity: β∞, at large radii.
        radius: r_a, in the unit of r.
        beta_0: β₀, at the centre.
    """

    beta_infinity: Real = declare_parameter(bounds=_BETA_BOUNDS, label=r"$\beta_\infty$", uniform=[-1.5, 0.9])
    radius: Real = declare_parameter(bounds=NON_NEGATIVE, label=r"$r_\mathrm{a}$", lognormal=[1.0, 0.7])
    beta_0: Real = declare_parameter(0.0, _BETA_BOUNDS, label=r"$\beta_0$")

    def __call__(self, r: Real) -> Real:
        inner_weight = 1 / (1 + r / check_range(self.radius, 0, np.inf, "radius"))
        return self.beta_infinity + (self.beta_0 - self.beta_infinity) * inner_weight
