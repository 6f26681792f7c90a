"""The number of satellites against halo mass in simulations. Its commands are in `pipeline`."""

from jaxsat.abundance._counts import HaloCounts, Units, read_counts, read_solar_masses, simulate_counts
from jaxsat.abundance._fit import AbundanceFit, fit_abundance, sample_abundance
from jaxsat.abundance._likelihood import AbundanceLikelihood
from jaxsat.abundance._power_law import PowerLaw, fit_power_law
from jaxsat.abundance._subhaloes import Cuts, Simulation, count_satellites

__all__ = [
    "AbundanceFit",
    "AbundanceLikelihood",
    "Cuts",
    "HaloCounts",
    "PowerLaw",
    "Simulation",
    "Units",
    "count_satellites",
    "fit_abundance",
    "fit_power_law",
    "read_counts",
    "read_solar_masses",
    "sample_abundance",
    "simulate_counts",
]
