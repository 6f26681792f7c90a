"""Galaxies of other haloes that are seen in a primary's cone. docs/model.md gives the equations."""

import abc

import equinox as eqx
import jax.numpy as jnp
import numpy as np

from jaxsat.numerics import Real, check_range
from jaxsat.parameters import NON_NEGATIVE, declare_parameter

_PIVOT_LOG_L, _PIVOT_Z, _PIVOT_LOG_M = 10.3, 0.1, 12.5
_HUBBLE_VELOCITY = 100.0  # km/s for each Mpc/h


class InterloperModel(eqx.Module):
    """A uniform background and an infalling excess, with a density of n̄ B [1 + E W / (π (W² + V²))].

    n̄ is the mean density of galaxies, and V the velocity relative to the primary. The excess column E and the
    half-width W, both in km/s, are products of a factor in the halo's mass and a smooth factor in the primary's
    luminosity. All methods are elementwise.
    """

    @abc.abstractmethod
    def compute_background(self, log_l: Real, z: Real) -> Real:
        """B, around a primary with this log L and redshift."""

    @abc.abstractmethod
    def compute_infall(self, log_m: Real) -> tuple[Real, Real]:
        """E and W in km/s, around a halo of this virial log M."""

    def compute_infall_by_luminosity(self, log_l: Real) -> tuple[Real, Real]:
        """The factors that multiply E and W around a primary with this log L."""
        return jnp.ones_like(log_l), jnp.ones_like(log_l)

    def compute_infall_by_radius(self, ratio: Real) -> Real:
        """The factor that multiplies E in the annulus, at `ratio` times the mean separation inside the cone."""
        return jnp.ones_like(ratio)

    def compute_clumping(self) -> tuple[Real, Real]:
        """The fraction of centrals with a clump of background galaxies, and their background over the others'."""
        return 0.0, 1.0


class Interlopers(InterloperModel):
    """The default: power laws in luminosity, mass and redshift.

    Args:
        log_eta_0: log of the background over the mean density of galaxies.
        eta_1: Its slope in log L.
        eta_2: Its slope in log(1 + z).
        infall: The excess column, in Mpc/h of Hubble flow.
        infall_luminosity_slope: The slope of its logarithm in log L.
        infall_luminosity_curvature: The curvature in log L.
        infall_mass_slope: The slope in log M.
        infall_radial_slope: The slope in log R, from the cone to the annulus.
        log_infall_width: log of the half-width in km/s.
        infall_width_luminosity_slope: Its slope in log L.
        infall_width_luminosity_curvature: Its curvature in log L.
        infall_width_slope: Its slope in log M.
        clump_fraction: The fraction of centrals whose cone holds a clump of background galaxies.
        log_clump_boost: log of their background over that of the others.
    """

    log_eta_0: Real = declare_parameter(0.0, normal=[0.0, 0.5])
    eta_1: Real = declare_parameter(0.0, normal=[0.0, 0.5])
    eta_2: Real = declare_parameter(0.0, normal=[0.0, 3.0])
    infall: Real = declare_parameter(25.0, NON_NEGATIVE, unit="Mpc/h", normal=[0.0, 40.0])
    infall_luminosity_slope: Real = declare_parameter(0.0, normal=[0.0, 0.4])
    infall_luminosity_curvature: Real = declare_parameter(0.0, normal=[0.0, 0.4])
    infall_mass_slope: Real = declare_parameter(0.1, normal=[0.1, 0.07])
    infall_radial_slope: Real = declare_parameter(0.0, normal=[0.0, 0.35])
    log_infall_width: Real = declare_parameter(2.3, unit="log km/s", normal=[2.3, 0.2])
    infall_width_luminosity_slope: Real = declare_parameter(0.0, normal=[0.0, 0.3])
    infall_width_luminosity_curvature: Real = declare_parameter(0.0, normal=[0.0, 0.3])
    infall_width_slope: Real = declare_parameter(0.15, normal=[0.15, 0.07])
    clump_fraction: Real = declare_parameter(0.07, (0.0, 1.0), uniform=[0.0, 1.0])
    log_clump_boost: Real = declare_parameter(1.0, (0.0, 10.0), normal=[1.0, 0.4])

    def compute_background(self, log_l: Real, z: Real) -> Real:
        trend = self.eta_1 * (log_l - _PIVOT_LOG_L) + self.eta_2 * jnp.log10((1 + z) / (1 + _PIVOT_Z))
        return 10 ** (self.log_eta_0 + trend)

    def compute_infall(self, log_m: Real) -> tuple[Real, Real]:
        x, column = log_m - _PIVOT_LOG_M, _HUBBLE_VELOCITY * check_range(self.infall, 0, np.inf, "infall")
        excess = column * 10 ** (self.infall_mass_slope * x - self.log_eta_0)
        return excess, 10 ** (self.log_infall_width + self.infall_width_slope * x)

    def compute_infall_by_luminosity(self, log_l: Real) -> tuple[Real, Real]:
        x = log_l - _PIVOT_LOG_L
        log_excess = self.infall_luminosity_slope * x + self.infall_luminosity_curvature * x**2
        log_width = self.infall_width_luminosity_slope * x + self.infall_width_luminosity_curvature * x**2
        return 10**log_excess, 10**log_width

    def compute_infall_by_radius(self, ratio: Real) -> Real:
        return ratio**self.infall_radial_slope

    def compute_clumping(self) -> tuple[Real, Real]:
        boost = 10 ** check_range(self.log_clump_boost, 0, 10, "log_clump_boost")
        return check_range(self.clump_fraction, 0, 1, "clump_fraction"), boost
