"""Halo tables: Subfind, AHF, Rockstar, Consistent Trees, or any table with the same quantities."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table

from jaxsat.errors import InputError
from jaxsat.io._cells import normalise_name
from jaxsat.io._columns import NamedColumns, add_log_names
from jaxsat.io._halo_header import check_against_header, read_header
from jaxsat.io._halo_masses import get_mass_names
from jaxsat.io._subfind import is_subfind_file, read_subfind
from jaxsat.io._tables import read_table, split_vector_columns, translate_read_errors

_POSITION_VECTORS, _VELOCITY_VECTORS = ("pos", "position", "SubhaloPos"), ("vel", "velocity", "SubhaloVel")
_STELLAR_MASS_NAMES = ("stellar_mass", "m_star", "m_stars", "m_stellar", "sm", "SubhaloMassType_4")
_DEFAULT_NAMES = {
    "id": ("id", "halo_id", "group_id", "host_id"),
    "host": ("upid", "pid", "host_halo", "host_id", "host", "parent_id", "group_id", "subhalo_gr_nr", "halo_upid"),
    "central": ("central", "is_central"),
    "stellar_mass": add_log_names(*_STELLAR_MASS_NAMES),
    "total_mass": add_log_names("total_mass", "subhalo_mass", "m_sub", "m_tot", "mass", "mvir", "m_halo"),
    "v_peak": ("v_peak", "halo_vpeak"),
    "rank": ("mpeak", "halo_mpeak", "vpeak", "halo_vpeak", "macc", *_STELLAR_MASS_NAMES),
    "scale": ("scale", "scale_factor"),
    "redshift": ("redshift",),
    "snapshot": ("snap_num", "snapshot"),
    **{
        prefix + axis: (
            *(f"{prefix}{axis}", f"{vectors[0]}_{axis}", f"halo_{prefix}{axis}", f"{prefix}{axis}c"),
            *(f"{vector}_{index}" for vector in vectors),
        )
        for prefix, vectors in (("", _POSITION_VECTORS), ("v", _VELOCITY_VECTORS))
        for index, axis in enumerate("xyz")
    },
}
_MAX_BOX_SIZE = 2e4


class HaloTable(NamedColumns):
    """One snapshot of haloes, subhaloes or both, with its columns looked up by role (docs/tables.md).

    Args:
        source: The path of a table (docs/tables.md), an astropy table, a data frame or a dict of arrays.
        mass_definitions: The definitions that the `mass` role accepts, in order of preference: "vir", "200m" or "200c".
        columns: Column names by role, in place of the default names.
        box_size: The side of the periodic box in `length_unit`. By default, the value in the header.
        length_unit: "Mpc/h" or "Mpc", comoving.
        description: What the rows are, for error messages.

    Attributes:
        header: Those of box_size, redshift, omega_m, omega_b, sigma_8 and h that the file states.
    """

    def __init__(
        self,
        source: Any,
        mass_definitions: Sequence[str],
        columns: Mapping[str, str] | None = None,
        box_size: float | None = None,
        length_unit: str = "Mpc/h",
        description: str = "haloes",
    ) -> None:
        default_names = {"mass": get_mass_names(*mass_definitions)} | _DEFAULT_NAMES
        names = [*(name for role in default_names.values() for name in role), *(columns or {}).values()]
        super().__init__(_read_finder_table(source, names), description, default_names, columns)
        if box_size is not None and not 0 < box_size < _MAX_BOX_SIZE:
            raise InputError(f"box_size = {box_size:g} is outside 0 to {_MAX_BOX_SIZE:g}: give it in {length_unit}")
        self.length_unit, self.header = length_unit, read_header(source, self, length_unit)
        check_against_header(self.header, {"box_size": box_size})
        self.box_size = self.header.get("box_size", box_size)

    @property
    def has_positions(self) -> bool:
        """Whether the table has columns for x, y and z."""
        return all(axis in self for axis in "xyz")

    def read_positions(self) -> np.ndarray:
        """Comoving positions in `length_unit`, of shape (rows, 3), wrapped into the box if its size is known."""
        position = np.stack([self.read_finite(axis, self.length_unit) for axis in "xyz"], -1)
        span, max_span = np.ptp(position, axis=0).max(), self.box_size or _MAX_BOX_SIZE
        if span > 1.05 * max_span:
            raise InputError(
                f"the {self.description} span {span:.4g} and do not fit a box of {max_span:g} {self.length_unit}: "
                f"give positions and box size in {self.length_unit}, not in kpc"
            )
        # Twice, because a tiny negative number wraps to box_size itself.
        return position % self.box_size % self.box_size if self.box_size else position

    def read_velocities(self) -> np.ndarray:
        """Peculiar velocities in km/s, of shape (rows, 3)."""
        return np.stack([self.read_finite(f"v{axis}", "km/s") for axis in "xyz"], -1)


def _read_finder_table(source: Any, column_names: list[str]) -> Table:
    """The table, with the units that its halo finder implies."""
    with translate_read_errors(source):
        if isinstance(source, str | Path) and is_subfind_file(Path(source)):
            return read_subfind(Path(source), column_names)
    table = read_table(source, column_names)
    by_name = {normalise_name(name): name for name in table.colnames}
    if {"hosthalo", "xc", "yc", "zc"} <= by_name.keys():  # AHF
        for name in ("xc", "yc", "zc"):
            table[by_name[name]].unit = table[by_name[name]].unit or "kpc/h"
        # Older versions call the mass Mvir, whichever overdensity the run used.
        if "mvir" in by_name and "mhalo" not in by_name:
            table["Mhalo"] = table[by_name["mvir"]]
    if {"pos", "vel", "M200m"} <= set(table.colnames) and table["M200m"].max() < 1e7:  # Millennium-XXL
        table["M200m"].unit = table["M200m"].unit or "1e10 Msun/h"
    return split_vector_columns(table)
