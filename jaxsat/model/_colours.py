"""The split of the galaxy-halo connection into red and blue galaxies."""

import equinox as eqx
import jax
from jax import Array

from jaxsat.numerics import Real
from jaxsat.parameters import declare_parameter

_PIVOT_LOG_L, _PIVOT_LOG_M = 10.0, 12.5


class RedFractions(eqx.Module):
    """The probability that a galaxy is red. The red CLF is the CLF times that, and the blue CLF is the remainder.

    Each fraction is a logistic function of log L − 10 and log M − 12.5. The methods are elementwise, and a subclass
    may override them.

    Args:
        red_central: The logit of the centrals' fraction at the pivots.
        red_central_luminosity: Its slope in log L.
        red_central_mass: Its slope in log M.
        red_satellite: The logit of the satellites' fraction at the pivots.
        red_satellite_luminosity: Its slope in log L.
        red_satellite_mass: Its slope in log M.
        red_satellite_conformity: Its value around red primaries minus that around blue ones.
        red_interloper: The logit of the interlopers' fraction at log L = 10.
        red_interloper_luminosity: Its slope in log L.
        red_interloper_conformity: Its value around red primaries minus that around blue ones.
    """

    red_central: Real = declare_parameter(0.0, normal=[0.0, 3.0])
    red_central_luminosity: Real = declare_parameter(1.0, normal=[0.0, 3.0])
    red_central_mass: Real = declare_parameter(1.0, normal=[0.0, 3.0])
    red_satellite: Real = declare_parameter(0.5, normal=[0.0, 3.0])
    red_satellite_luminosity: Real = declare_parameter(0.5, normal=[0.0, 3.0])
    red_satellite_mass: Real = declare_parameter(0.5, normal=[0.0, 3.0])
    red_satellite_conformity: Real = declare_parameter(0.0, normal=[0.0, 2.0])
    red_interloper: Real = declare_parameter(0.0, normal=[0.0, 3.0])
    red_interloper_luminosity: Real = declare_parameter(1.0, normal=[0.0, 3.0])
    red_interloper_conformity: Real = declare_parameter(0.0, normal=[0.0, 2.0])

    def compute_central_fraction(self, log_l: Real, log_m: Real) -> Array:
        """Of centrals with this log L, in haloes of this virial log M."""
        trend = self.red_central_luminosity * (log_l - _PIVOT_LOG_L) + self.red_central_mass * (log_m - _PIVOT_LOG_M)
        return jax.nn.sigmoid(self.red_central + trend)

    def compute_satellite_fraction(self, log_l: Real, log_m: Real, primary_sign: Real = 0.0) -> Array:
        """Of satellites. `primary_sign` is 1 for a red primary, −1 for a blue one, and 0 where it is unknown."""
        trend = self.red_satellite_luminosity * (log_l - _PIVOT_LOG_L)
        trend += self.red_satellite_conformity * primary_sign / 2
        return jax.nn.sigmoid(self.red_satellite + trend + self.red_satellite_mass * (log_m - _PIVOT_LOG_M))

    def compute_interloper_fraction(self, log_l: Real, primary_sign: Real = 0.0) -> Array:
        """Of the secondaries that are outside the primary's virial radius."""
        trend = self.red_interloper_luminosity * (log_l - _PIVOT_LOG_L)
        return jax.nn.sigmoid(self.red_interloper + trend + self.red_interloper_conformity * primary_sign / 2)
