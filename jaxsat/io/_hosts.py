"""Resolving host ids to row indices."""

import numpy as np

from jaxsat.errors import InputError
from jaxsat.io._columns import NamedColumns

NO_HOST = -1
"""The host index of a top-level halo."""
MISSING_HOST = -2
"""The host index of a subhalo whose host is not in the table."""
_MAX_NESTING_PASSES = 10


def read_host_indices(haloes: NamedColumns, subhaloes: NamedColumns) -> np.ndarray:
    """Convert the host ids of subhaloes to row indices.

    If both arguments are one table, nested subhaloes get their top-level host. A top-level halo then has a host id that
    is negative, blank, its own, or 0 where no halo has id 0.

    Args:
        haloes: A table with the role "id".
        subhaloes: A table with the role "host".

    Returns:
        For each row of `subhaloes`, the index of its host in `haloes`, `NO_HOST` or `MISSING_HOST`.
    """
    ids, host_ids = _read_ids(haloes, "id"), _read_ids(subhaloes, "host")
    if (ids == -1).any():
        raise InputError(f"the halo in row {np.argmax(ids == -1) + 1} has a blank id, or -1: give every halo an id")
    unique_ids, first_index, repeat_count = np.unique(ids, return_index=True, return_counts=True)
    if repeat_count.max() > 1:
        repeated = haloes.get_column("id")[first_index[repeat_count.argmax()]]
        raise InputError(f"halo id {repeated} is repeated: give one snapshot, with each halo once")
    sorted_index = np.searchsorted(unique_ids, host_ids).clip(max=len(unique_ids) - 1)
    host_index = np.where(unique_ids[sorted_index] == host_ids, first_index[sorted_index], MISSING_HOST)
    if subhaloes is not haloes:
        return host_index

    is_unmatched_marker = (host_index == MISSING_HOST) & (host_ids <= 0) & (host_ids > -(2**31))
    is_host = is_unmatched_marker | (host_ids == ids)
    name = subhaloes.get_column("host").name
    if not is_host.any():
        raise InputError(f"column {name!r} marks every row as a subhalo: write -1 there for top-level haloes")
    if len(ids) > 1 and (ids[is_host] == 0).all() and (host_ids[is_host] == 0).all() and (host_ids == 0).sum() > 1:
        raise InputError(f"0 in column {name!r} may mean halo 0 or no host: write -1 there for top-level haloes")
    return resolve_top_hosts(np.where(is_host, NO_HOST, host_index))


def resolve_top_hosts(host_index: np.ndarray) -> np.ndarray:
    """Replace each host that is itself a subhalo by its top-level host.

    Args:
        host_index: The index of each halo's host in the same array, `NO_HOST` or `MISSING_HOST`, with shape (haloes,).

    Returns:
        The indices of the top-level hosts, with the same shape.
    """
    for _ in range(_MAX_NESTING_PASSES):
        is_nested = (host_index >= 0) & (host_index[host_index.clip(0)] != NO_HOST)
        if not is_nested.any():
            return host_index
        host_index = np.where(is_nested, host_index[host_index.clip(0)], host_index)
    raise InputError(f"the host ids form a cycle at row {is_nested.argmax() + 1}: check the id and host columns")


def _read_ids(table: NamedColumns, role: str) -> np.ndarray:
    """Int64 ids, with −1 for blanks. Unsigned ids wrap around. Float64 would merge neighbouring 64-bit ids."""
    column = table.get_column(role)
    if column.dtype.kind in "iu":
        return np.ma.filled(column.data.astype(np.int64), -1).ravel()
    values = np.nan_to_num(table.read_numbers(role), nan=-1)
    if np.abs(values).max() < 2**53:
        return values.astype(np.int64)
    cells = np.where(values == -1, "-1", np.asarray(column, str))
    try:
        return np.array([int(cell) % 2**64 for cell in cells], np.uint64).view(np.int64)
    except ValueError:
        raise InputError(f"the ids in column {column.name!r} are rounded floats: save them as integers") from None
