"""Column names, units and plausible values of halo masses."""

import re

import numpy as np

from jaxsat.errors import InputError
from jaxsat.io._cells import normalise_name
from jaxsat.io._columns import NamedColumns, add_log_names
from jaxsat.io._units import compute_unit_factor

_NAMES_BY_DEFINITION = {
    "vir": ("mvir", "m_tophat200", "group_m_tophat200", "halo_mvir"),
    "200m": ("m200m", "m200b", "m200_mean", "m_mean200", "group_m_mean200", "halo_m200b", "halo_m200m"),
    "200c": ("m200c", "m200_crit", "m_crit200", "group_m_crit200", "halo_m200c", "mcri"),
}
_GENERIC_NAMES = ("mass_msun", "mass", "halo_mass", "host_mass", "m_halo", "m", "m200")


def get_mass_names(*definitions: str) -> tuple[str, ...]:
    """List the default names of a column of halo masses.

    Args:
        *definitions: The accepted mass definitions, in order of preference: "vir", "200m" or "200c".

    Returns:
        The names of `definitions`, then the names that state no definition. Without `definitions`, the latter come
        first, and the names of every definition follow. The names of the logarithms are last.
    """
    specific = [name for key in definitions or ("200c", "vir", "200m") for name in _NAMES_BY_DEFINITION.get(key, ())]
    return add_log_names(*specific, *_GENERIC_NAMES) if definitions else add_log_names(*_GENERIC_NAMES, *specific)


def infer_mass_definition(column_name: str) -> str:
    """Infer a mass definition from the name of a column.

    Args:
        column_name: The name, such as "M200b".

    Returns:
        "vir", "200m" or "200c". A name that states no overdensity gives "vir".
    """
    name = re.sub(r"^log(10)?", "", normalise_name(column_name))
    for definition, names in _NAMES_BY_DEFINITION.items():
        if any(normalise_name(known) in name for known in names):
            return definition
    if re.search(r"[25]00", name):
        raise InputError(f"the mass definition of column {column_name!r} is unknown: supply mvir, m200m or m200c")
    return "vir"


def read_masses(table: NamedColumns, role: str, unit: str) -> np.ndarray:
    """Read a column of masses, and check that they are plausible. A column whose name starts with "log" holds log₁₀ M.

    Args:
        table: The table.
        role: The role of the column.
        unit: The unit to convert to, such as "Msun/h".

    Returns:
        The masses in `unit`, with shape (rows,).
    """
    values, name = table.read_finite(role), table.get_column(role).name
    if name.strip("# ").lower().startswith("log"):
        if values.max() > 18:
            raise InputError(f"column {name!r} reaches {values.max():.3g}, too large for log₁₀ M: rename the column")
        values = 10**values
    values = values * compute_unit_factor(unit, table.get_column(role))
    check_masses(values, f"{name!r}")
    return values


def check_masses(mass: np.ndarray, name: str) -> None:
    """Raise `InputError` unless the largest mass lies between 10⁷ and 10¹⁸.

    Args:
        mass: Masses in M☉ or M☉/h, of any shape.
        name: What the masses are, for the message.
    """
    max_mass = np.nanmax(mass, initial=0)
    if max_mass < 40:
        raise InputError(
            f"the {name} masses look like logarithms (at most {max_mass:.3g}): give masses and not their logarithms, "
            'or name the column "log_..."'
        )
    if not 1e7 < max_mass < 1e18:
        raise InputError(
            f"the {name} masses reach {max_mass:.3g}: give them in M☉/h or M☉, or state their unit in the column's "
            'name, as in "mass [1e10 Msun/h]"'
        )
