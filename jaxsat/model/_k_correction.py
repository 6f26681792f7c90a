"""What the fiducial K-correction and evolution correction leave in the catalogue's luminosities."""

import abc

import equinox as eqx

from jaxsat.numerics import Real
from jaxsat.parameters import declare_parameter

_PIVOT_Z = 0.1


class KCorrection(eqx.Module):
    """A residual correction, common to all galaxies at one redshift. It must stay below about 0.2 magnitudes."""

    @abc.abstractmethod
    def compute_brightening(self, z: Real) -> Real:
        """The magnitudes by which galaxies at redshift `z` are brighter than the fiducial corrections assume."""

    def compute_log_l_offset(self, z: Real) -> Real:
        """The catalogue's log L minus the log L to which the CLF applies."""
        return 0.4 * self.compute_brightening(z)


class LinearEvolution(KCorrection):
    """The default: a brightening of `luminosity_evolution` (z − 0.1) magnitudes.

    Args:
        luminosity_evolution: The rate, in magnitudes for each unit of redshift.
    """

    # Published r-band rates span 1 to 2 magnitudes for each unit of redshift, and the fiducial one is 2.
    luminosity_evolution: Real = declare_parameter(0.0, unit="mag", normal=[0.0, 1.0])

    def compute_brightening(self, z: Real) -> Real:
        return self.luminosity_evolution * (z - _PIVOT_Z)
