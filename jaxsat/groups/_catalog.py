"""From a user's table of galaxies to groups in projected phase space."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
from scipy.spatial import KDTree

from jaxsat.constants import SPEED_OF_LIGHT
from jaxsat.cosmology import Cosmology, angular_diameter_distance
from jaxsat.errors import InputError
from jaxsat.groups._columns import (
    CENTRE_NAMES,
    GALAXY_NAMES,
    index_rows_by_id,
    read_directions,
    read_radii,
    read_redshifts,
    read_velocity_errors,
)
from jaxsat.groups._group import MAX_REDSHIFT, Group
from jaxsat.groups._settings import MAX_RADIUS, GroupSelection
from jaxsat.io import FIXED_NAMES, NamedColumns

# Catalogues that give ungrouped galaxies the id 0 scatter it over the survey: its median offset exceeds these.
_MAX_MEDIAN_RADIUS, _MAX_MEDIAN_VELOCITY = 10.0, 5000.0


class _Centre(NamedTuple):
    direction: np.ndarray | None = None  # a unit vector
    redshift: float | None = None
    r_max: float | None = None


class _Galaxies(NamedTuple):
    """Arrays over all rows. `position` holds unit vectors and `motion` redshifts, or radii and velocity offsets."""

    position: np.ndarray
    motion: np.ndarray
    redshift: np.ndarray | None
    velocity_error: np.ndarray
    is_central: np.ndarray

    @property
    def is_projected(self) -> bool:
        return self.position.ndim == 1


def read_groups(
    galaxies: Any,
    centres: Any = None,
    *,
    selection: GroupSelection | None = None,
    redshift: float | None = None,
    columns: Mapping[str, str] | None = None,
    cosmo: Cosmology | None = None,
) -> list[Group]:
    """Read one group or a catalogue of them. docs/groups.md lists the columns.

    A galaxy at the angle θ from the centre of a group at z_g has R = D_A(z_g) θ and v = c (z − z_g) / (1 + z_g).
    Rows and groups that cannot be used are counted in a warning.

    Args:
        galaxies: A path, table or dict with `ra`, `dec` and `redshift` (or `cz`), or with `radius` and `velocity`.
            A `group` column assigns the rows to groups.
        centres: A table with a row for each group to fit, with its `group` id and any of `ra` and `dec`, `redshift` and
            `r_max`. If `galaxies` has no ids, each centre gets the galaxies inside its window.
        selection: The window in radius and velocity.
        redshift: The redshift of each group that `centres` gives none. The default is its galaxies' median.
        columns: A column's name in `galaxies`, by role.
        cosmo: The cosmology of the distances. Its h converts radii that are stated in kpc or Mpc.

    Returns:
        The groups that have at least `selection.min_galaxy_count` galaxies in the window.
    """
    selection, cosmo = selection or GroupSelection(), cosmo or Cosmology()
    if not (0.05 <= cosmo.omega_m <= 1 and 0.2 <= cosmo.h <= 1.5):
        raise InputError(f"omega_m = {cosmo.omega_m} must lie in 0.05 to 1, and h = {cosmo.h} in 0.2 to 1.5")
    table = NamedColumns(galaxies, "galaxies", GALAXY_NAMES, columns)
    data = _read_galaxies(table, "radius" in (columns or {}), selection, cosmo)
    is_valid = np.isfinite(data.motion) & np.isfinite(data.position.reshape(len(table), -1)).all(1)
    if not is_valid.all():
        _warn(f"dropped {np.sum(~is_valid):,} of {len(table):,} rows, which lack a position or a velocity")
    default_centre = _Centre(None, redshift, selection.r_max)
    listed_centres = None if centres is None else _read_centres(centres, default_centre, cosmo)
    groups, candidate_count = [], 0
    with jax.enable_x64(True):
        for group_id, rows, centre in _assign_rows(table, data, is_valid, listed_centres, default_centre, cosmo):
            candidate_count += 1
            if len(rows) >= selection.min_galaxy_count:
                groups.append(_select_window(group_id, rows, centre, data, selection, cosmo))
    groups = [group for group in groups if len(group) >= selection.min_galaxy_count]
    condition = f"min_galaxy_count = {selection.min_galaxy_count} galaxies inside r_min, r_max and max_velocity"
    if not groups:
        raise InputError(f"no group has {condition}: check that radii are in Mpc/h, and velocities are offsets in km/s")
    if len(groups) < candidate_count:
        _warn(f"skipped {candidate_count - len(groups):,} of {candidate_count:,} groups, with fewer than {condition}")
    return groups


def _read_galaxies(
    table: NamedColumns, has_named_radius: bool, selection: GroupSelection, cosmo: Cosmology
) -> _Galaxies:
    is_projected = has_named_radius or ("radius" in table and "ra" not in table)
    redshift = read_redshifts(table) if not is_projected or "redshift" in table or "cz" in table else None
    if is_projected:
        position, motion = read_radii(table, "radius", cosmo), table.read_numbers("velocity", "km/s")
    else:
        position, motion = read_directions(table), np.asarray(redshift)
    if "central" in table:
        is_central = table.read_flags("central")
    else:
        is_central = table.read_numbers("rank") == 1 if "rank" in table else np.zeros(len(table), bool)
    return _Galaxies(position, motion, redshift, read_velocity_errors(table, redshift, selection), is_central)


def _read_centres(source: Any, default: _Centre, cosmo: Cosmology) -> dict[int | str, _Centre]:
    table = NamedColumns(source, "centres", CENTRE_NAMES, FIXED_NAMES)
    fields: dict[str, Any] = {}
    if "ra" in table or "dec" in table:
        fields["direction"] = read_directions(table)
    if "redshift" in table or "cz" in table:
        fields["redshift"] = read_redshifts(table)
    if "r_max" in table:
        fields["r_max"] = read_radii(table, "r_max", cosmo)
    for name, values in fields.items():
        if len(blank_rows := np.nonzero(~np.isfinite(values))[0]):
            raise InputError(f"the table of centres has no valid {name} in row {blank_rows[0] + 1}: fill it in")
    rows_by_id = index_rows_by_id(table) if "group" in table else {i + 1: np.array([i]) for i in range(len(table))}
    for group_id, rows in rows_by_id.items():
        if len(rows) > 1:
            raise InputError(f"the table of centres has {len(rows)} rows for group {group_id}: keep one")
    return {
        group_id: default._replace(**{name: values[rows[0]] for name, values in fields.items()})
        for group_id, rows in rows_by_id.items()
    }


def _assign_rows(
    table: NamedColumns,
    data: _Galaxies,
    is_valid: np.ndarray,
    centres: Mapping[int | str, _Centre] | None,
    default_centre: _Centre,
    cosmo: Cosmology,
) -> Iterator[tuple[int | str, np.ndarray, _Centre]]:
    """Each group's id, the rows of its candidate galaxies, and what is known of its centre."""
    valid_rows = np.flatnonzero(is_valid)
    if "group" in table:
        rows_by_id = {group_id: rows[is_valid[rows]] for group_id, rows in index_rows_by_id(table).items()}
        if centres is None and len(rows := rows_by_id.get(0, valid_rows[:0])):
            _, _, radius, velocity = _project(0, rows, default_centre, data, cosmo)
            if np.median(radius) > _MAX_MEDIAN_RADIUS or np.median(np.abs(velocity)) > _MAX_MEDIAN_VELOCITY:
                _warn(f"the {len(rows_by_id.pop(0)):,} galaxies with group id 0 are scattered, and count as ungrouped")
        for group_id, centre in (dict.fromkeys(rows_by_id, default_centre) if centres is None else centres).items():
            yield group_id, rows_by_id.get(group_id, valid_rows[:0]), centre
    elif centres is None or len(centres) == 1:
        group_id, centre = (1, default_centre) if centres is None else next(iter(centres.items()))
        yield group_id, valid_rows, centre
    elif data.is_projected or any(x is None for centre in centres.values() for x in centre):
        raise InputError(
            "galaxies has no group column: it needs ra and dec, and centres needs ra, dec, redshift and r_max"
        )
    else:
        tree = KDTree(data.position[valid_rows])
        for group_id, centre in centres.items():
            angle = np.divide(centre.r_max or 0.0, _compute_distance(group_id, centre.redshift or 0.0, cosmo))
            yield group_id, valid_rows[tree.query_ball_point(centre.direction, angle, return_sorted=True)], centre


def _project(
    group_id: int | str, rows: np.ndarray, centre: _Centre, data: _Galaxies, cosmo: Cosmology
) -> tuple[np.ndarray | None, float, np.ndarray, np.ndarray]:
    """The centre's direction and redshift, and the radii and velocity offsets of `rows`."""
    if centre.redshift is not None:
        redshift = float(centre.redshift)
    elif data.redshift is not None:
        redshift = float(np.nanmedian(data.redshift[rows]))
    else:
        raise InputError("a table of radii and velocities needs the group's redshift: give --redshift (redshift=)")
    if data.is_projected:
        return None, redshift, data.position[rows], data.motion[rows]
    directions, velocity = data.position[rows], SPEED_OF_LIGHT * (data.motion[rows] - redshift) / (1 + redshift)
    if (direction := centre.direction) is None:
        # Foreground and background galaxies must not move the centre.
        is_near = np.abs(velocity) <= max(_MAX_MEDIAN_VELOCITY, np.abs(velocity).min())
        is_central = data.is_central[rows]
        direction = directions[is_central][0] if is_central.sum() == 1 else _find_centre(directions[is_near])
    angle = 2 * np.arcsin(np.minimum(np.linalg.norm(directions - direction, axis=1) / 2, 1))
    return direction, redshift, _compute_distance(group_id, redshift, cosmo) * angle, velocity


def _compute_distance(group_id: int | str, redshift: float, cosmo: Cosmology) -> float:
    if not 0 < redshift <= MAX_REDSHIFT:
        raise InputError(f"group {group_id} has redshift = {redshift:g}: sky positions need 0 < z ≤ {MAX_REDSHIFT:g}")
    return float(angular_diameter_distance(float(redshift), cosmo))


def _find_centre(directions: np.ndarray) -> np.ndarray:
    """Drop the tenth of the galaxies farthest from the centroid until three are left, and return the nearest."""
    while True:
        order = np.argsort(np.linalg.norm(directions - directions.mean(0), axis=1))
        if len(order) <= 3:
            return directions[order[0]]
        directions = directions[order[: int(0.9 * len(order))]]


def _select_window(
    group_id: int | str, rows: np.ndarray, centre: _Centre, data: _Galaxies, selection: GroupSelection, cosmo: Cosmology
) -> Group:
    direction, redshift, radius, velocity = _project(group_id, rows, centre, data, cosmo)
    is_inside = (radius >= selection.r_min) & (np.abs(velocity) <= selection.max_velocity)
    r_max = centre.r_max or radius.max(where=is_inside, initial=0) * (1 + 1 / max(int(is_inside.sum()), 1))
    if r_max > MAX_RADIUS:
        raise InputError(
            f"group {group_id} extends to R = {r_max:.4g} Mpc/h, beyond {MAX_RADIUS:g}: "
            "give --r-max (r_max=), or state the radius column's unit, as in R(kpc)"
        )
    is_inside &= radius <= r_max
    rows, sky_position = rows[is_inside], None
    if direction is not None:
        x, y, z = direction
        sky_position = float(np.degrees(np.arctan2(y, x)) % 360), float(np.degrees(np.arctan2(z, np.hypot(x, y))))
    phase_space = radius[is_inside], velocity[is_inside], data.velocity_error[rows]
    window = selection.r_min, float(r_max), selection.max_velocity
    return Group(group_id, redshift, *phase_space, *window, rows, sky_position)


def _warn(message: str) -> None:
    warnings.warn(message, RuntimeWarning, stacklevel=3)
