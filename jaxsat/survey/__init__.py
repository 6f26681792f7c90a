"""From a galaxy catalogue to primaries, secondaries and a luminosity function. Runs once, in NumPy."""

from jaxsat.survey._catalog import Catalog, build_catalog, read_catalog
from jaxsat.survey._fiducial import (
    FIDUCIAL_OMEGA_M,
    MAX_REDSHIFT,
    SOLAR_MAGNITUDE,
    fiducial_distance,
    fiducial_volume,
    log_luminosity,
    magnitude_at_unit_luminosity,
    physical_scale,
)
from jaxsat.survey._guess import guess_survey
from jaxsat.survey._identifiers import Identifiers, join_identifiers
from jaxsat.survey._luminosity_function import FieldDensity, LuminosityFunction
from jaxsat.survey._measurements import Measurements, read_measurements
from jaxsat.survey._missing_redshifts import compute_fibre_loss_probability
from jaxsat.survey._sample import JACKKNIFE_REGION_COUNT, SAMPLE_FORMAT, Primaries, Sample, Secondaries
from jaxsat.survey._selection import select
from jaxsat.survey._supplied import read_baryons, read_luminosity_function
from jaxsat.survey._survey import ARCSECOND, Columns, Survey
from jaxsat.survey._tertiaries import Tertiaries

__all__ = [
    "ARCSECOND",
    "FIDUCIAL_OMEGA_M",
    "JACKKNIFE_REGION_COUNT",
    "MAX_REDSHIFT",
    "SAMPLE_FORMAT",
    "SOLAR_MAGNITUDE",
    "Catalog",
    "Columns",
    "FieldDensity",
    "Identifiers",
    "LuminosityFunction",
    "Measurements",
    "Primaries",
    "Sample",
    "Secondaries",
    "Survey",
    "Tertiaries",
    "build_catalog",
    "compute_fibre_loss_probability",
    "fiducial_distance",
    "fiducial_volume",
    "guess_survey",
    "join_identifiers",
    "log_luminosity",
    "magnitude_at_unit_luminosity",
    "physical_scale",
    "read_baryons",
    "read_catalog",
    "read_luminosity_function",
    "read_measurements",
    "select",
]
