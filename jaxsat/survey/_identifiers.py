"""The user's ids and positions, for per-galaxy tables."""

from dataclasses import dataclass

import numpy as np
from astropy.table import Column, Table


@dataclass(frozen=True)
class Identifiers:
    """The ids and positions of a sample's primaries and secondaries. Each array has shape (galaxies,).

    Args:
        row: The row index in the user's table, in ascending order.
        ra: Right ascension, in degrees.
        dec: Declination, in degrees.
        id: Numbers or UTF-8 bytes. None if the table has no id column.
    """

    row: np.ndarray
    ra: np.ndarray
    dec: np.ndarray
    id: np.ndarray | None = None


def join_identifiers(table: Table, identifiers: Identifiers | None) -> Table:
    """Append the columns `id`, `ra` and `dec` to a table of galaxies.

    Args:
        table: A table with a `row` column, whose values are rows of primaries or secondaries.
        identifiers: `Sample.identifiers`.

    Returns:
        A table with the added columns, or `table` itself if `identifiers` is None.
    """
    if identifiers is None:
        return table
    index, joined = np.searchsorted(identifiers.row, table["row"]), table.copy(copy_data=False)
    if identifiers.id is not None:
        ids = identifiers.id[index]
        if ids.dtype.kind == "S":
            ids = np.char.decode(ids, errors="replace")
            # A spreadsheet would run these as formulas.
            ids = np.where(np.isin(np.char.lstrip(ids).astype("U1"), list("=+-@")), np.char.add("'", ids), ids)
        joined["id"] = Column(ids)
    joined["ra"], joined["dec"] = (Column(x[index], unit="deg") for x in (identifiers.ra, identifiers.dec))
    return joined
