"""Spherical profiles, which serve as the mass or as the tracers of `solve_jeans`."""

import abc

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.galaxies import gnfw_count, satellite_density
from jaxsat.halos import nfw_density, nfw_enclosed_mass
from jaxsat.numerics import Real, check_range, integrate, kernel


class Profile(eqx.Module):
    """A spherical profile with scalar parameters, which serves as the mass or as the tracers of `solve_jeans`.

    A subclass declares its parameters as fields, and defines `density` and `enclosed_mass`. `a + b` is the sum of two
    profiles.
    """

    @abc.abstractmethod
    def density(self, r: Real) -> Array:
        """Compute the density.

        Args:
            r: Physical radii in Mpc/h, of any shape.

        Returns:
            ρ(r) in (M☉/h) / (Mpc/h)³, with the shape of `r`.
        """

    @abc.abstractmethod
    def enclosed_mass(self, r: Real) -> Array:
        """Compute the mass inside each radius.

        Args:
            r: Physical radii in Mpc/h, of any shape.

        Returns:
            M(<r) in M☉/h, with the shape of `r`.
        """

    def __add__(self, other: "Profile") -> "Profile":
        return _ProfileSum(self, other)


class _ProfileSum(Profile):
    first: Profile
    second: Profile

    def density(self, r: Real) -> Array:
        return self.first.density(r) + self.second.density(r)

    def enclosed_mass(self, r: Real) -> Array:
        return self.first.enclosed_mass(r) + self.second.enclosed_mass(r)


class NFW(Profile):
    """The profile of Navarro, Frenk & White (1997): ρ ∝ 1 / (y (1+y)²), with y = r / r_s.

    Args:
        log_m: log₁₀ of the mass inside `r_vir`, in M☉/h. For tracers, it only sets the normalisation of Σ.
        r_vir: The halo's physical radius in Mpc/h, under any mass definition.
        concentration: `r_vir` over the scale radius r_s.
    """

    log_m: Real
    r_vir: Real
    concentration: Real

    def density(self, r: Real) -> Array:
        return nfw_density(r, self.log_m, self.r_vir, self.concentration)

    def enclosed_mass(self, r: Real) -> Array:
        return nfw_enclosed_mass(r, self.log_m, self.r_vir, self.concentration)


class GeneralizedNFW(Profile):
    """An NFW profile with a free inner slope: ρ ∝ y^−γ (1+y)^(γ−3), with y = r / r_s.

    Args:
        log_m: log₁₀ of the mass inside `r_vir`, in M☉/h. For tracers, it only sets the normalisation of Σ.
        r_vir: The halo's physical radius in Mpc/h, under any mass definition.
        concentration: `r_vir` over the scale radius r_s.
        gamma: The inner slope γ, from 0 to 2.
    """

    log_m: Real
    r_vir: Real
    concentration: Real
    gamma: Real

    def density(self, r: Real) -> Array:
        return _compute_mass(self.log_m) * satellite_density(r, *_check_halo(self), self.gamma)

    def enclosed_mass(self, r: Real) -> Array:
        r_vir, concentration = _check_halo(self)
        fraction = gnfw_count(concentration * r / r_vir, self.gamma) / gnfw_count(concentration, self.gamma)
        return _compute_mass(self.log_m) * fraction


class Einasto(Profile):
    """Einasto's profile: ρ ∝ exp(−2 y^α / α), with y = r / r₋₂.

    Args:
        log_m: log₁₀ of the mass inside `r_vir`, in M☉/h. For tracers, it only sets the normalisation of Σ.
        r_vir: The halo's physical radius in Mpc/h, under any mass definition.
        concentration: `r_vir` over r₋₂, the radius at which d ln ρ / d ln r = −2.
        alpha: The shape parameter α, from 0.1 to 1.
    """

    log_m: Real
    r_vir: Real
    concentration: Real
    alpha: Real = 0.18

    def density(self, r: Real) -> Array:
        r_vir, concentration = _check_halo(self)
        ln_shape = -2 / self.alpha * ((concentration * r / r_vir) ** self.alpha - 1)
        volume = 4 * np.pi * (r_vir / concentration) ** 3 * _integrate_einasto(concentration, self.alpha)
        return _compute_mass(self.log_m) / volume * jnp.exp(ln_shape)

    def enclosed_mass(self, r: Real) -> Array:
        r_vir, concentration = _check_halo(self)
        fraction = _integrate_einasto(concentration * r / r_vir, self.alpha) / _integrate_einasto(
            concentration, self.alpha
        )
        return _compute_mass(self.log_m) * fraction


class Hernquist(Profile):
    """The profile of Hernquist (1990): M(<r) = M r² / (r + a)².

    Args:
        log_m: log₁₀ of the total mass M, in M☉/h. For tracers, it only sets the normalisation of Σ.
        scale_radius: a, in physical Mpc/h.
    """

    log_m: Real
    scale_radius: Real

    def density(self, r: Real) -> Array:
        a = check_range(self.scale_radius, 0, np.inf, "scale_radius")
        return _compute_mass(self.log_m) / (2 * np.pi) * (a / r) * (1 / (r + a)) ** 3

    def enclosed_mass(self, r: Real) -> Array:
        return _compute_mass(self.log_m) * (r / (r + check_range(self.scale_radius, 0, np.inf, "scale_radius"))) ** 2


class Plummer(Profile):
    """Plummer's profile: M(<r) = M r³ / (r² + a²)^(3/2).

    Args:
        log_m: log₁₀ of the total mass M, in M☉/h. For tracers, it only sets the normalisation of Σ.
        scale_radius: a, in physical Mpc/h.
    """

    log_m: Real
    scale_radius: Real

    def density(self, r: Real) -> Array:
        a = check_range(self.scale_radius, 0, np.inf, "scale_radius")
        return 3 * _compute_mass(self.log_m) / (4 * np.pi * a**3) * (a / jnp.hypot(r, a)) ** 5

    def enclosed_mass(self, r: Real) -> Array:
        a = check_range(self.scale_radius, 0, np.inf, "scale_radius")
        return _compute_mass(self.log_m) * (r / jnp.hypot(r, a)) ** 3


class PointMass(Profile):
    """A mass at the centre, such as a central galaxy that is much smaller than every r_p: M(<r) = M.

    Args:
        log_m: log₁₀ of M, in M☉/h.
    """

    log_m: Real

    def density(self, r: Real) -> Array:
        return jnp.zeros_like(r)

    def enclosed_mass(self, r: Real) -> Array:
        return _compute_mass(self.log_m) * jnp.ones_like(r)


def _compute_mass(log_m: Real) -> Array:
    return 10 ** check_range(log_m, 0, 20, "log_m")


def _check_halo(halo: GeneralizedNFW | Einasto) -> tuple[Array, Array]:
    return check_range(halo.r_vir, 0, np.inf, "r_vir"), check_range(halo.concentration, 0, np.inf, "concentration")


@kernel
def _integrate_einasto(y: Real, alpha: Real) -> Array:
    """∫ y² exp(−2 (y^α − 1) / α) dy from 0, by quadrature in ln y: `gammainc` has no second derivative in α."""
    alpha = check_range(alpha, 0.1, 1, "alpha")
    ln_peak, ln_y = jnp.log(1.5) / alpha, jnp.log(y)
    low = jnp.minimum(ln_y, ln_peak) - 5.5 - 0.7 / alpha
    high = jnp.minimum(ln_y, jnp.log(1.5 + 4 * jnp.sqrt(alpha) + 7 * alpha) / alpha)
    return integrate(lambda x: jnp.exp(3 * x - 2 / alpha * jnp.expm1(alpha * x)), low, high, 32)
