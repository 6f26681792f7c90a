"""Reading a user's table of snapshots."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxsat.emulator._snapshots import INPUTS, OUTPUTS, Snapshots
from jaxsat.errors import InputError
from jaxsat.io import NamedColumns

_COLUMN_NAMES = {
    "omega_m": ("omega_m", "om", "om0", "omega_matter"),
    "omega_b": ("omega_b", "ob", "ob0", "omega_baryon"),
    "sigma_8": ("sigma_8", "sigma8"),
    "h": ("h", "h0"),
    "z": ("z", "redshift"),
    "amplitude": ("amplitude", "a"),
    "slope": ("slope", "beta"),
    "scatter": ("scatter", "sigma"),
    "mass_def": ("mass_def", "overdensity"),
    "p_value": ("p_value",),
}
# The paper's Appendix B keeps the fits inside this range.
_P_VALUE_RANGE = (0.01, 0.9)


def read_snapshots(source: Any, mass_def: str = "200c", columns: Mapping[str, str] | None = None) -> Snapshots:
    """Read a table with one fit of A, β and σ for each snapshot.

    If the table has a `p_value` column, only the rows with 0.01 < p < 0.9 are kept, as in the paper's Appendix B.

    Args:
        source: A file, an astropy table, a data frame or a dict of arrays. None gives the Magneticum table.
        mass_def: If the table has a `mass_def` column, only the rows with this value are read.
        columns: The name of the column for each role, where it is not recognised.

    Returns:
        The validated table.
    """
    if source is None:
        return Snapshots.magneticum(mass_def)
    table = NamedColumns(source, "snapshots", _COLUMN_NAMES, columns)
    if "mass_def" in table:
        labels = np.char.lower(np.char.strip(np.asarray(table.get_column("mass_def"), str)))
        if mass_def not in labels:
            raise InputError(f"no snapshot has mass_def {mass_def}: choose one of {', '.join(np.unique(labels)[:9])}")
        table.table = table.table[labels == mass_def]
    if "p_value" in table:
        p_value, (low, high) = table.read_finite("p_value"), _P_VALUE_RANGE
        if not (is_accepted := (low < p_value) & (p_value < high)).all():
            message = f"left out {np.sum(~is_accepted)} snapshots with a p_value outside {low:g} to {high:g}"
            warnings.warn(f'{message}: --columns.p_value "" keeps them', stacklevel=2)
            table.table = table.table[is_accepted]
    return Snapshots.from_columns(**{role: table.read_finite(role) for role in INPUTS + OUTPUTS})
