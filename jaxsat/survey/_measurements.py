"""The columns of a galaxy catalogue, converted to jaxsat's units according to the survey's data model."""

import re
from typing import Any, NamedTuple

import numpy as np

from jaxsat.constants import SPEED_OF_LIGHT
from jaxsat.errors import InputError
from jaxsat.io import POSITION_NAMES, NamedColumns, compute_unit_factor, convert_to_floats, has_speed_unit
from jaxsat.survey._photometry import PHOTOMETRY_NAMES, Photometry, compute_median, read_photometry
from jaxsat.survey._survey import Columns
from jaxsat.survey._weights import get_weight_names, read_weights

# Columns that identify the origin of a table. Each of the real surveys publishes heliocentric redshifts.
_DATA_MODELS = {
    "mock": ("z_true",),
    "GAMA": ("nq",),
    "DESI": ("targetid", "deltachi2", "z_not4clus", "weight_comp"),
    "SDSS": ("objid", "specobjid", "bestobjid", "fiberid", "zwarning", "petromag_r", "modelmag_r", "dered_r"),
}
_DEFAULT_NAMES = {
    **POSITION_NAMES,
    **PHOTOMETRY_NAMES,
    **_DATA_MODELS,
    "redshift": ("z", "redshift", "z_spec", "spec_z", "z_not4clus", "z_tonry", "z_cmb", "z_helio"),
    "redshift_warning": ("zwarn", "zwarning"),
    "redshift_quality": ("nq",),
    "delta_chi2": ("deltachi2",),
    "spectral_type": ("spectype", "class", "spectro_type"),
    "id": ("id", "targetid", "cataid", "objid", "specobjid", "bestobjid", "galaxy_id", "object_id", "name"),
    "redshift_error": (),
}
_MISSING_COLUMN_HINT = 'name it in the survey file, under [columns], as {role} = "NAME"'
_MAX_REDSHIFT_ERROR = 1000.0
_MIN_QUALITY = 3  # GAMA's nQ
_MIN_DELTA_CHI2 = 40  # of DESI's Bright Galaxy Survey
_SDSS_MANY_OUTLIERS = 16  # a zWarning bit that marks a high signal-to-noise spectrum, not a wrong redshift


class Measurements(NamedTuple):
    """All rows of a catalogue, in jaxsat's units. Each array has shape (rows,), with NaN for blanks.

    Args:
        ra: Right ascension, in degrees.
        dec: Declination, in degrees.
        redshift: NaN where it is missing or flagged.
        has_zero_redshift: True for an unflagged redshift of 0, which marks a star or a missing value.
        is_star: True for a star by spectral type.
        photometry: The dereddened magnitudes, and any colours or K-corrections.
        redshift_error: In km/s, if a column was named.
        weight: One over the completeness, from the table's own weights.
        id: The table's identifiers, if it has any.
        data_model: "SDSS", "DESI", "GAMA" or "mock", if the column names identify one.
        heliocentric: Whether the data model or the name of the redshift column implies heliocentric redshifts.
        notes: The corrections applied, for the user.
    """

    ra: np.ndarray
    dec: np.ndarray
    redshift: np.ndarray
    has_zero_redshift: np.ndarray
    is_star: np.ndarray
    photometry: Photometry
    redshift_error: np.ndarray | None
    weight: np.ndarray
    id: np.ndarray | None
    data_model: str | None
    heliocentric: bool
    notes: list[str]


def read_measurements(source: Any, columns: Columns) -> Measurements:
    """Read a catalogue's columns and convert their units, without dropping any row.

    Args:
        source: The path of a table, an astropy table, a data frame or a dict of arrays.
        columns: The column names.

    Returns:
        The measurements, for `build_catalog` or `guess_survey`.
    """
    user_names = columns.model_dump(exclude_none=True, exclude={"weight"})
    default_names = _DEFAULT_NAMES | get_weight_names(columns.weight)
    table = NamedColumns(source, "galaxies", default_names, user_names, _MISSING_COLUMN_HINT)
    data_model = next((name for name in _DATA_MODELS if name in table), None)
    ra, dec = table.read_numbers("ra", "deg"), table.read_numbers("dec", "deg")
    z, redshift_name = _read_redshifts(table)
    is_reliable = _read_reliability(table)
    is_star = _read_stars(table) & is_reliable
    if "delta_chi2" in table:
        is_reliable &= table.read_numbers("delta_chi2") > _MIN_DELTA_CHI2
    has_zero_redshift = (z == 0) & is_reliable
    z = np.where(is_reliable & (z != 0) & (z > -1), z, np.nan)
    photometry, (weight, weight_notes) = read_photometry(table, columns, z), read_weights(table, columns.weight)
    heliocentric = "hel" in redshift_name.lower() or (
        data_model not in (None, "mock") and not re.search("cmb|tonry|flow|cos|true|dist", redshift_name.lower())
    )
    return Measurements(
        ra=ra,
        dec=dec,
        redshift=z,
        has_zero_redshift=has_zero_redshift,
        is_star=is_star,
        photometry=photometry,
        redshift_error=_read_redshift_errors(table, z) if columns.redshift_error else None,
        weight=weight,
        id=_read_ids(table) if "id" in table else None,
        data_model=data_model,
        heliocentric=heliocentric,
        notes=photometry.notes + weight_notes,
    )


def _read_redshifts(table: NamedColumns) -> tuple[np.ndarray, str]:
    """The redshifts and their column's name. SDSS's tables have a z-band magnitude beside the redshift."""
    columns = [table.table[name] for name in table.find_candidates("redshift")]
    values = {
        x.name: convert_to_floats(x) * (compute_unit_factor("km/s", x) / SPEED_OF_LIGHT if has_speed_unit(x) else 1)
        for x in columns
    }
    plausible = [name for name, z in values.items() if not compute_median(z[z > 0]) > 3]
    if len(plausible) > 1:
        plausible = [name for name in plausible if not re.search("cmb|hel", name.lower())]
    name = plausible[0] if len(plausible) == 1 else table.get_column("redshift", strict=True).name
    return values[name], name


def _read_reliability(table: NamedColumns) -> np.ndarray:
    """Whether each row's flags accept its redshift. A blank flag does not."""
    is_reliable = np.ones(len(table), bool)
    if "redshift_warning" in table:
        warning = table.read_numbers("redshift_warning")
        is_sdss = table.get_column("redshift_warning").name.lower().replace("_", "").startswith("zwarning")
        is_reliable &= (warning == 0) | (is_sdss & (warning == _SDSS_MANY_OUTLIERS))
    if "redshift_quality" in table:
        is_reliable &= table.read_numbers("redshift_quality") >= _MIN_QUALITY
    return is_reliable


def _read_stars(table: NamedColumns) -> np.ndarray:
    if "spectral_type" not in table:
        return np.zeros(len(table), bool)
    spectral_type = np.ma.filled(np.ma.asarray(table.get_column("spectral_type").data).astype(str), "")
    return np.char.startswith(np.char.upper(np.char.strip(spectral_type.reshape(len(table), -1)[:, 0])), "STAR")


def _read_ids(table: NamedColumns) -> np.ndarray:
    """Numbers as they are, and anything else as UTF-8 bytes, which HDF5 stores. A blank id is empty."""
    ids = np.ma.asarray(table.get_column("id").data).reshape(len(table), -1)[:, 0]
    if ids.dtype.kind in "iuf" and not np.ma.is_masked(ids):
        return np.asarray(ids, ids.dtype.newbyteorder("="))
    return ids.filled(b"") if ids.dtype.kind == "S" else np.char.encode(np.ma.filled(ids.astype(str), ""))


def _read_redshift_errors(table: NamedColumns, z: np.ndarray) -> np.ndarray:
    unit = "km/s" if has_speed_unit(table.get_column("redshift_error")) else None
    errors = table.read_numbers("redshift_error", unit)
    if compute_median(errors[errors > 0]) < 0.1:
        errors = errors * SPEED_OF_LIGHT / (1 + z)
    valid = (errors > 0) & (errors < _MAX_REDSHIFT_ERROR)
    if not valid.any():
        raise InputError(f"no redshift error is between 0 and {_MAX_REDSHIFT_ERROR:g} km/s: give spectroscopic ones")
    return np.where(valid, errors, np.median(errors[valid]))
