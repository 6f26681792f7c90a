"""Reading tables with their column names and units, and jaxsat's versioned HDF5 files."""

from jaxsat.io._cells import BLANK_CELLS, convert_to_floats, normalise_name
from jaxsat.io._columns import FIXED_NAMES, POSITION_NAMES, NamedColumns, add_log_names
from jaxsat.io._covariance import check_covariance, read_array
from jaxsat.io._files import StoredFormat, write_atomically
from jaxsat.io._halo_header import check_against_header
from jaxsat.io._halo_masses import check_masses, get_mass_names, infer_mass_definition, read_masses
from jaxsat.io._halo_table import HaloTable
from jaxsat.io._hosts import MISSING_HOST, NO_HOST, read_host_indices, resolve_top_hosts
from jaxsat.io._limits import open_decompressed
from jaxsat.io._processes import synchronise_errors
from jaxsat.io._tables import read_table, translate_read_errors
from jaxsat.io._units import compute_unit_factor, has_speed_unit

__all__ = [
    "BLANK_CELLS",
    "FIXED_NAMES",
    "MISSING_HOST",
    "NO_HOST",
    "POSITION_NAMES",
    "HaloTable",
    "NamedColumns",
    "StoredFormat",
    "add_log_names",
    "check_against_header",
    "check_covariance",
    "check_masses",
    "compute_unit_factor",
    "convert_to_floats",
    "get_mass_names",
    "has_speed_unit",
    "infer_mass_definition",
    "normalise_name",
    "open_decompressed",
    "read_array",
    "read_host_indices",
    "read_masses",
    "read_table",
    "resolve_top_hosts",
    "synchronise_errors",
    "translate_read_errors",
    "write_atomically",
]
