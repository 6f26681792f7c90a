"""What a spectroscopic survey records of the galaxies around it."""

from typing import NamedTuple

import numpy as np
from astropy.table import MaskedColumn, Table
from scipy.spatial import KDTree

from jaxsat.constants import SPEED_OF_LIGHT
from jaxsat.mocks._orbits import normalise_vectors
from jaxsat.mocks._universe import Universe
from jaxsat.survey import ARCSECOND, Columns, Survey, magnitude_at_unit_luminosity

_NEAREST_REDSHIFT = 0.003


def describe_mock(survey: Survey) -> Survey:
    """The settings with which to read a mock of this survey, which has its own columns and no photometric effects.

    Args:
        survey: The survey.
    """
    changes = {"columns": Columns(), "simulated": True, "completeness_by_magnitude": None, "redshift_frame": None}
    return survey.model_copy(update=changes)


class Galaxies(NamedTuple):
    position: np.ndarray
    velocity: np.ndarray
    log_l: np.ndarray
    halo: np.ndarray
    log_m: np.ndarray
    central: np.ndarray


def observe_galaxies(
    galaxies: Galaxies, survey: Survey, universe: Universe, collided: float, rng: np.random.Generator
) -> Table:
    """The flux-limited catalogue. `collided` is the chance that a galaxy loses its fibre to a close neighbour."""
    z, line_of_sight = universe.compute_redshift(galaxies.position), normalise_vectors(galaxies.position)
    ra, dec = (
        np.degrees(np.arctan2(line_of_sight[:, 1], line_of_sight[:, 0])) % 360,
        np.degrees(np.arcsin(line_of_sight[:, 2])),
    )
    velocity = np.sum(galaxies.velocity * line_of_sight, 1) + rng.normal(0, survey.redshift_error, len(z))
    observed_z = z + (1 + z) * velocity / SPEED_OF_LIGHT
    magnitude = magnitude_at_unit_luminosity(z) - 2.5 * (galaxies.log_l + universe.compute_log_l_offset(z))
    visible = (magnitude <= survey.magnitude_limit) & (np.minimum(z, observed_z) > _NEAREST_REDSHIFT)
    visible &= rng.random(len(z)) < survey.completeness * survey.sky.compute_completeness(ra, dec)

    # In random order, which is also the order in which they claim fibres.
    rows = rng.permutation(np.flatnonzero(visible))
    lost = _find_collided(line_of_sight[rows], survey.collision_radius * ARCSECOND, rng.random(len(rows)) < collided)
    observed = {
        "ra": ra[rows],
        "dec": dec[rows],
        "z": MaskedColumn(observed_z[rows], mask=lost),
        "mag": magnitude[rows],
    }
    true = {name: getattr(galaxies, name)[rows] for name in ("halo", "log_m", "central")}
    return Table(observed | true | {"z_true": observed_z[rows]})


def _find_collided(line_of_sight: np.ndarray, angle: float, can_collide: np.ndarray) -> np.ndarray:
    """A galaxy with `can_collide` is lost if an earlier one within `angle` has a fibre."""
    earlier, later = KDTree(line_of_sight, balanced_tree=False).query_pairs(angle, output_type="ndarray").T
    lost = np.zeros(len(line_of_sight), bool)
    # Each round settles at least one more link of every chain of neighbours.
    while True:
        blocked = can_collide & (np.bincount(later[~lost[earlier]], minlength=len(line_of_sight)) > 0)
        if np.array_equal(blocked, lost):
            return lost
        lost = blocked
