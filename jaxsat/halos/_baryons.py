"""How baryons change the velocity dispersion of satellites (BASILISK IV, §2.6 and §5.1)."""

import abc
from collections.abc import Callable
from typing import Self

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import erf

from jaxsat.cosmology import Cosmology
from jaxsat.numerics import Real, check_range, kernel, traceable
from jaxsat.settings import validate_names


class BaryonModel(eqx.Module):
    """The base class of corrections to the satellites' velocity dispersion.

    A subclass defines `dispersion_ratio`. Each of its scalar fields is a parameter, with the prefix "baryon_".
    """

    @abc.abstractmethod
    def dispersion_ratio(self, log_m: Real, baryon_fraction: Real) -> Array:
        """The velocity dispersion with baryons over that in a dark-matter-only (DMO) universe.

        Args:
            log_m: log₁₀ of the virial mass without baryons, in M☉/h.
            baryon_fraction: Ωb / Ωm.

        Returns:
            σ_hydro / σ_DMO, with the shape of `log_m`.
        """


class Baryons(BaryonModel):
    """A smooth step in σ_hydro / σ_DMO (BASILISK IV, eq. 24). The defaults are calibrated on EAGLE.

    The ratio is `low_mass` + (`high_mass` − `low_mass`) [1 + erf((log M − `log_m`) / `width`)] / 2.

    Args:
        low_mass: The ratio at low mass.
        high_mass: The ratio at high mass.
        log_m: log₁₀ of the mass at the middle of the step, in M☉/h.
        width: The width of the step, in dex.
    """

    low_mass: Real = 0.93
    high_mass: Real = 0.985
    log_m: Real = 13.0
    width: Real = 0.494

    @classmethod
    def named(cls, name: str) -> Self:
        """Return a preset.

        Args:
            name: "eagle" for the defaults, "none" for no correction, or "extreme" for the largest correction within
                the paper's ranges.
        """
        models = {"eagle": cls(), "none": cls(1.0, 1.0), "extreme": cls(0.92, 0.98, 13.7, 0.8)}
        validate_names([name.lower()], models, "baryon model")
        return models[name.lower()]

    def dispersion_ratio(self, log_m: Real, baryon_fraction: Real) -> Array:
        step = (1 + erf((log_m - self.log_m) / self.width)) / 2
        return step * (self.high_mass - self.low_mass) + self.low_mass


class MassRatio(BaryonModel):
    """A correction from a change in halo mass: σ_hydro / σ_DMO = √(M_hydro / M_DMO).

    Args:
        function: M_hydro / M_DMO as an elementwise JAX function of log₁₀ M_DMO, in M☉/h.
    """

    function: Callable[[Real], Real] = eqx.field(converter=traceable)

    def dispersion_ratio(self, log_m: Real, baryon_fraction: Real) -> Array:
        return jnp.sqrt(check_range(self.function(log_m), 0, np.inf, "M_hydro / M_DMO")) * jnp.ones_like(log_m)


class Ejection(BaryonModel):
    """A correction from ejected baryons (BASILISK IV, eq. 16): σ_hydro / σ_DMO = √(1 − f_eject Ωb / Ωm).

    Args:
        function: f_eject, the fraction of a halo's baryons that it has lost, as an elementwise JAX function of log₁₀
            M_DMO, in M☉/h.
    """

    function: Callable[[Real], Real] = eqx.field(converter=traceable)

    def dispersion_ratio(self, log_m: Real, baryon_fraction: Real) -> Array:
        return _compute_ejection_ratio(self.function(log_m) * jnp.ones_like(log_m), baryon_fraction)


class FreeEjection(BaryonModel):
    """As `Ejection`, with f_eject linear in log M between three nodes and constant beyond them.

    Args:
        f_eject_12: f_eject at 1e12 M☉/h.
        f_eject_13: f_eject at 1e13 M☉/h.
        f_eject_14: f_eject at 1e14 M☉/h.
    """

    f_eject_12: Real = 0.5
    f_eject_13: Real = 0.5
    f_eject_14: Real = 0.5

    def dispersion_ratio(self, log_m: Real, baryon_fraction: Real) -> Array:
        low_weight, high_weight = jnp.clip(13 - log_m, 0, 1), jnp.clip(log_m - 13, 0, 1)
        f_eject = (
            low_weight * self.f_eject_12
            + (1 - low_weight - high_weight) * self.f_eject_13
            + high_weight * self.f_eject_14
        )
        return _compute_ejection_ratio(f_eject, baryon_fraction)


@kernel
def baryon_correction(log_m: Real, baryons: BaryonModel, cosmo: Cosmology | None = None) -> Array:
    """The factor by which baryons change the velocity dispersion of satellites.

    Args:
        log_m: log₁₀ of the virial mass without baryons, in M☉/h.
        baryons: The baryon model.
        cosmo: The cosmology, which supplies Ωb / Ωm. The default is `Cosmology()`.

    Returns:
        σ_hydro / σ_DMO, with the broadcast shape of the arguments.
    """
    cosmo = cosmo or Cosmology()
    return baryons.dispersion_ratio(log_m, cosmo.omega_b / cosmo.omega_m)


def _compute_ejection_ratio(f_eject: Real, baryon_fraction: Real) -> Array:
    return jnp.sqrt(1 - baryon_fraction * check_range(f_eject, -1, 1.001, "f_eject"))
