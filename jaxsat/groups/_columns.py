"""The columns of tables of group galaxies and of group centres, in jaxsat's units."""

import numpy as np

from jaxsat.constants import SPEED_OF_LIGHT
from jaxsat.cosmology import Cosmology
from jaxsat.errors import InputError
from jaxsat.groups._group import MAX_REDSHIFT
from jaxsat.groups._settings import GroupSelection
from jaxsat.io import BLANK_CELLS, POSITION_NAMES, NamedColumns, has_speed_unit
from jaxsat.sky import compute_unit_vectors

_SHARED_NAMES = {
    **POSITION_NAMES,
    "group": ("group", "group_id", "cluster", "cluster_id", "halo_id", "host_id"),
    "redshift": ("redshift", "z", "z_spec", "spec_z", "z_cmb", "z_helio"),
    "cz": ("cz", "v_helio", "v_cmb"),
}
GALAXY_NAMES = _SHARED_NAMES | {
    "radius": ("radius", "r_p", "r_proj", "r"),
    "velocity": ("velocity", "v_los", "v_z", "dv", "delta_v", "v"),
    "velocity_error": ("velocity_error", "v_err", "err_v", "err_vz", "e_v", "cz_err", "e_cz", "sig_err"),
    "redshift_error": ("redshift_error", "z_err", "e_z"),
    "central": ("central", "is_central", "is_bcg"),
    "rank": ("rank", "rank_iter_cen"),
}
CENTRE_NAMES = _SHARED_NAMES | {"group": (*_SHARED_NAMES["group"], "id", "name"), "r_max": ("r_max",)}


def read_directions(table: NamedColumns) -> np.ndarray:
    """Unit vectors with shape (rows, 3), which are NaN for blanks and for placeholders such as −999."""
    ra, dec = table.read_numbers("ra", "deg"), table.read_numbers("dec", "deg")
    is_valid = (np.abs(ra) <= 360) & (np.abs(dec) <= 90)
    return compute_unit_vectors(np.where(is_valid, ra, np.nan), dec)


def read_redshifts(table: NamedColumns) -> np.ndarray:
    """Redshifts from z or from cz, which are NaN for blanks and for placeholders of −1 or less."""
    role = "cz" if "cz" in table and "redshift" not in table else "redshift"
    column = table.get_column(role)
    is_speed = role == "cz" or has_speed_unit(column)
    redshift = table.read_numbers(role, "km/s") / SPEED_OF_LIGHT if is_speed else table.read_numbers(role)
    if np.mean(redshift > MAX_REDSHIFT) > 0.5:
        raise InputError(
            f"column {column.name!r} is mostly above {MAX_REDSHIFT:g}, and is read as redshift: "
            "name a column in km/s cz, or choose another with --columns.redshift NAME"
        )
    return np.where(redshift > -1, redshift, np.nan)


def read_radii(table: NamedColumns, role: str, cosmo: Cosmology) -> np.ndarray:
    """Radii in Mpc/h. A stated unit without h, such as kpc, is converted with `cosmo.h`."""
    try:
        radius = table.read_numbers(role, "Mpc/h")
    except InputError:
        radius = table.read_numbers(role, "Mpc") * float(cosmo.h)
    return np.where(radius >= 0, radius, np.nan)


def read_velocity_errors(table: NamedColumns, redshift: np.ndarray | None, selection: GroupSelection) -> np.ndarray:
    """Errors in km/s. Blank and negative ones become `selection.velocity_error`."""
    errors = np.full(len(table), np.nan)
    if "velocity_error" in table:
        errors = table.read_numbers("velocity_error", "km/s")
    elif "redshift_error" in table and redshift is not None:
        errors = SPEED_OF_LIGHT * table.read_numbers("redshift_error") / (1 + redshift)
    errors = np.where(errors >= 0, errors, selection.velocity_error)
    if np.median(errors) > selection.max_velocity / 2:
        raise InputError(
            f"the median velocity error, {np.median(errors):.4g} km/s, exceeds half of max_velocity = "
            f"{selection.max_velocity:g}: give spectroscopic errors, as velocity_error in km/s or as redshift_error"
        )
    return errors


def index_rows_by_id(table: NamedColumns) -> dict[int | str, np.ndarray]:
    """The rows of each group. Blank and negative ids mean no group, and ids that are whole numbers become `int`."""
    cells = np.ma.filled(np.ma.asarray(table.get_column("group").data).ravel().astype(str), "")
    rows_by_id: dict[int | str, list[int]] = {}
    for row, cell in enumerate(np.char.strip(cells).tolist()):
        digits = cell.removesuffix(".0")
        if cell.lower() not in BLANK_CELLS and not (digits.startswith("-") and digits[1:].isdecimal()):
            rows_by_id.setdefault(int(digits) if digits.isdecimal() else cell, []).append(row)
    return {key: np.array(rows_by_id[key]) for key in sorted(rows_by_id, key=lambda x: (isinstance(x, str), x))}
