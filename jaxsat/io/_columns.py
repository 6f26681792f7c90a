"""Finding the columns of users' tables by role."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from astropy.table import Column

from jaxsat.errors import InputError
from jaxsat.io._cells import convert_to_floats, normalise_name
from jaxsat.io._tables import read_table
from jaxsat.io._units import compute_unit_factor
from jaxsat.settings import validate_names

FIXED_NAMES: Mapping[str, str] = {}
"""The `user_names` of `NamedColumns` for a table whose columns no option can name."""
POSITION_NAMES: dict[str, tuple[str, ...]] = {
    "ra": ("ra", "ra_j2000", "ra_deg", "ra_icrs", "target_ra", "ra_cen", "plug_ra"),
    "dec": ("dec", "de_j2000", "dec_j2000", "dec_deg", "de_icrs", "target_dec", "dec_cen", "plug_dec"),
}
"""The default column names of the roles "ra" and "dec"."""
_OPTION_HINT = "name it with --columns.{role} NAME (columns={{{role!r}: NAME}})"


class NamedColumns:
    """A table whose columns are looked up by role, such as "ra". `role in table` tests for a column.

    Args:
        source: The path of a table (docs/tables.md), an astropy table, a data frame or a dict of arrays.
        description: What the rows are, for error messages, such as "galaxies".
        default_names: The column names of each role, in order of preference.
        user_names: A name for some roles, in place of the defaults. "" means that the role has no column.
        hint: How to name a column, for error messages. "{role}" is substituted.

    Attributes:
        table: The astropy table.
    """

    def __init__(
        self,
        source: Any,
        description: str,
        default_names: Mapping[str, Sequence[str]],
        user_names: Mapping[str, str] | None = None,
        hint: str = _OPTION_HINT,
    ) -> None:
        validate_names(user_names or {}, default_names, "column role")
        self.description, self._user_names = description, dict(user_names or {})
        self._hint = "rename the columns" if user_names is FIXED_NAMES else hint
        self._names = {**default_names, **{role: (name,) if name else () for role, name in self._user_names.items()}}
        self.table = read_table(source, [name for names in self._names.values() for name in names])
        if not len(self.table):
            raise InputError(f"the table of {description} has 0 rows: give one with at least 1")

    def __len__(self) -> int:
        return len(self.table)

    def __contains__(self, role: str) -> bool:
        """True if the role has a column or the user named one, so that a misspelt name raises when it is read."""
        return bool(self._user_names.get(role) or self.find_candidates(role))

    def get_column(self, role: str, strict: bool = False) -> Column:
        """The role's preferred column. With `strict`, more than one candidate is an error."""
        names, hint = self.find_candidates(role), self._hint.format(role=role)
        if not names:
            available, expected = ", ".join(map(repr, self.table.colnames[:40])), ", ".join(self._names[role][:12])
            raise InputError(
                f"the table of {self.description} has no {role} column ({expected}) among {available}: {hint}"
            )
        names = [name for name in names if strict or normalise_name(name) == normalise_name(names[0])]
        if len(names) > 1:
            raise InputError(
                f"the table of {self.description} has several {role} columns, {' and '.join(names)}: {hint}"
            )
        return self.table[names[0]]

    def find_candidates(self, role: str) -> list[str]:
        """The columns with any of the role's names, in order of preference."""
        if self._user_names.get(role) in self.table.colnames:
            return [self._user_names[role]]
        names = dict.fromkeys(map(normalise_name, self._names[role]))
        return [column for name in names for column in self.table.colnames if normalise_name(column) == name]

    def read_numbers(self, role: str, unit: str | None = None) -> np.ndarray:
        """Float64 values in `unit`, with NaN for blanks. A column that states no unit is not converted."""
        column = self.get_column(role)
        return convert_to_floats(column) * (compute_unit_factor(unit, column) if unit else 1)

    def read_finite(self, role: str, unit: str | None = None) -> np.ndarray:
        """As `read_numbers`, but a blank or infinite value is an error."""
        values = self.read_numbers(role, unit)
        if not np.isfinite(values).all():
            row = np.argmin(np.isfinite(values)) + 1
            raise InputError(
                f"the table of {self.description} has no {role} in row {row}: fill it in, or remove the row"
            )
        return values

    def read_flags(self, role: str) -> np.ndarray:
        """Booleans from numbers, or from text such as "true" and "no"."""
        column = self.get_column(role)
        if column.dtype.kind in "iufb":
            return self.read_finite(role) != 0
        text = np.char.lower(np.char.strip(np.asarray(column, str)))
        is_true = np.isin(text, ("true", "t", "yes", "y", "1"))
        if not (is_valid := is_true | np.isin(text, ("false", "f", "no", "n", "0"))).all():
            row = is_valid.argmin()
            raise InputError(f"column {column.name!r} holds {str(text[row])!r} in row {row + 1}: write 1 or 0")
        return is_true


def add_log_names(*names: str) -> tuple[str, ...]:
    """Extend column names by those of their logarithms.

    Args:
        *names: The names.

    Returns:
        `names`, followed by each with the prefixes "log_" and "log10_".
    """
    return (*names, *(prefix + name for name in names for prefix in ("log_", "log10_")))
