"""The components that have one fixed form. docs/model.md gives the equations."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.galaxies import CLF
from jaxsat.numerics import Real, check_range
from jaxsat.parameters import NON_NEGATIVE, declare_parameter

# That of an exponential. With a Gaussian the posterior has one mode for the narrow core and one for the wings.
_SPLASHBACK_KURTOSIS = 6.0
# The mean and the variance of log M over the satellites of a flux-limited survey, and the reach of a trend in dex.
_PIVOT_LOG_M, _LOG_M_VARIANCE, _TREND_REACH = 13.25, 0.5, 1.75


class Kinematics(eqx.Module):
    """The satellites' velocity dispersion over that of equilibrium tracers.

    Args:
        velocity_bias: The ratio at log M = 13.25.
        velocity_bias_slope: The slope of its logarithm in log M.
        velocity_bias_curvature: The curvature in log M.
    """

    # The mean over IllustrisTNG, BAHAMAS and The300 (Anbajagane et al. 2022), and its error, for satellites above
    # 1e10 and 10^10.5 M☉ in haloes of 10^13.5 to 10^14.5 M☉.
    velocity_bias: Real = declare_parameter(1.0, (0.5, 1.5), normal=[0.96, 0.015])
    velocity_bias_slope: Real = declare_parameter(0.0, normal=[0.0, 0.008])
    velocity_bias_curvature: Real = declare_parameter(0.0, normal=[0.0, 0.04])

    def compute_velocity_bias(self, log_m: Real) -> Array:
        """In haloes of this virial mass. The trends average to zero over a survey's satellites."""
        offset = log_m - _PIVOT_LOG_M
        x = offset / (1 + (offset / _TREND_REACH) ** 4) ** 0.25
        trend = self.velocity_bias_slope * x + self.velocity_bias_curvature * (x**2 - _LOG_M_VARIANCE)
        return jnp.exp(trend) * self.velocity_bias


class Splashback(eqx.Module):
    """Galaxies between one and two virial radii.

    Args:
        splashback: Their density, over that of the satellite profile continued through the shell.
        splashback_dispersion: Their dispersion, over the virial velocity. With None, they follow the satellites'
            Jeans moments.
    """

    splashback: Real = declare_parameter(0.7, NON_NEGATIVE, uniform=[0.0, 3.0])
    splashback_dispersion: Real | None = declare_parameter(0.6, NON_NEGATIVE, lognormal=[0.6, 0.3])

    def modify_moments(self, surface_density: Array, sigma: Array, kurtosis: Array) -> Array:
        """Their stacked moments, from those of satellites continued through the shell, in virial units."""
        surface_density *= check_range(self.splashback, 0, np.inf, "splashback") + 1e-30
        if self.splashback_dispersion is not None:
            dispersion = check_range(self.splashback_dispersion, 0, np.inf, "splashback_dispersion") + 1e-30
            sigma, kurtosis = jnp.full_like(sigma, dispersion), jnp.full_like(kurtosis, _SPLASHBACK_KURTOSIS)
        return jnp.stack([surface_density, sigma, kurtosis])


class Selection(eqx.Module):
    """How the surveyed primaries differ from a fair sample of haloes.

    Args:
        isolation: How fast vetoes by brighter neighbours rise with halo bias.
        overlooked_boost: How much more often than average a group's brightest galaxy is missed.
        mass_tilt: Cosmic variance in the masses of the primaries' haloes, in units of its standard deviation.
    """

    isolation: Real = declare_parameter(0.65, normal=[0.65, 0.15])
    overlooked_boost: Real = declare_parameter(1.0, NON_NEGATIVE, lognormal=[1.5, 0.35])
    mass_tilt: Real = declare_parameter(0.0, normal=[0.0, 1.0])


class Misfit(eqx.Module):
    """Allowances for what the model omits. Each has a mean of zero, so it widens the errors and shifts nothing.

    Args:
        tilt_misfit: In the masses of the primaries' haloes.
        speed_misfit: In the satellites' dispersion, as a fraction.
        beta_misfit: In ln(1 − β).
        infall_misfit: In ln of the infall inside the cone.
        satellite_misfit: In ln of the number of primaries that are satellites.
        scatter_misfit: In `sigma_13`.
        scatter_trend_misfit: In `sigma_p`.
        slope_misfit: In `alpha_13`.
        curvature_misfit: In `b_2`.
        cutoff_misfit: In `delta_13`.
        cutoff_trend_misfit: In `delta_p`.
        cutoff_power_misfit: In ln `cutoff_power`.
    """

    tilt_misfit: Real = declare_parameter(0.0, normal=[0.0, 0.02])
    speed_misfit: Real = declare_parameter(0.0, normal=[0.0, 0.008])
    beta_misfit: Real = declare_parameter(0.0, normal=[0.0, 0.1])
    infall_misfit: Real = declare_parameter(0.0, normal=[0.0, 0.25])
    satellite_misfit: Real = declare_parameter(0.0, normal=[0.0, 0.35])
    scatter_misfit: Real = declare_parameter(0.0, normal=[0.0, 0.005])
    scatter_trend_misfit: Real = declare_parameter(0.0, normal=[0.0, 0.008])
    slope_misfit: Real = declare_parameter(0.0, normal=[0.0, 0.05])
    curvature_misfit: Real = declare_parameter(0.0, normal=[0.0, 0.016])
    cutoff_misfit: Real = declare_parameter(0.0, normal=[0.0, 0.025])
    cutoff_trend_misfit: Real = declare_parameter(0.0, normal=[0.0, 0.03])
    cutoff_power_misfit: Real = declare_parameter(0.0, normal=[0.0, 0.2])

    def apply_to[T: CLF](self, clf: T) -> T:
        """The CLF that the data follow. Parameters move together along the directions that the data constrain least."""
        curvature, power = self.curvature_misfit, self.cutoff_power_misfit
        shifts = {
            "sigma_13": self.scatter_misfit,
            "sigma_p": self.scatter_trend_misfit,
            "alpha_13": self.slope_misfit - 0.85 * power,
            "alpha_p": -3.5 * curvature,
            "delta_13": self.cutoff_misfit - 0.3 * self.slope_misfit + 0.7 * power,
            "delta_p": self.cutoff_trend_misfit,
            "b_0": 3 * curvature - 1.7 * power,
            "b_1": -4.5 * curvature,
            "b_2": curvature,
            "cutoff_power": clf.cutoff_power * jnp.expm1(power),
        }
        values = [getattr(clf, name) + shift for name, shift in shifts.items()]
        return eqx.tree_at(lambda old: [getattr(old, name) for name in shifts], clf, values)
