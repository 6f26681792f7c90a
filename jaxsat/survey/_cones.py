"""Finding the galaxies inside cones on the sky and in redshift."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from jaxsat.constants import SPEED_OF_LIGHT
from jaxsat.sky import find_ball_members
from jaxsat.survey._fiducial import physical_scale

# Slices overlap by the cones' depth, so their number must not grow with the catalogue.
_MIN_CONES_PER_SLICE, _MAX_SLICE_COUNT = 20_000, 30
# One slice's trees are built while another is searched. More threads only increase peak memory.
_THREAD_COUNT = 3


class Pairs(NamedTuple):
    cone: np.ndarray
    galaxy: np.ndarray
    r_p: np.ndarray  # physical Mpc/h
    velocity: np.ndarray  # km/s


def find_cone_members(
    directions: np.ndarray, z: np.ndarray, centres: np.ndarray, radius: np.ndarray, depth: np.ndarray
) -> Pairs:
    """Find every galaxy inside each cone, including the galaxy at its centre.

    Args:
        directions: Unit vectors, with shape (galaxies, 3).
        z: Redshifts, with shape (galaxies,).
        centres: The index of each cone's central galaxy, with shape (cones,).
        radius: In physical Mpc/h, with shape (cones,).
        depth: The half-depth in km/s, with shape (cones,).

    Returns:
        The pairs, in no particular order. `Pairs.cone` indexes `centres`.
    """
    centre_z, axes, scale = z[centres], directions[centres], physical_scale(z[centres])
    chord = 2 * np.sin(np.minimum(radius / scale, np.pi) / 2)
    z_depth = depth * (1 + centre_z) / SPEED_OF_LIGHT
    redshift_order = np.argsort(z)
    directions, z = directions[redshift_order], z[redshift_order]

    def search_slice(cones: np.ndarray) -> Pairs:
        # In tree order, consecutive queries visit the same nodes, which improves cache locality.
        cones = cones[KDTree(axes[cones], balanced_tree=False, compact_nodes=False).indices]
        start = np.searchsorted(z, np.min(centre_z[cones] - z_depth[cones]))
        stop = np.searchsorted(z, np.max(centre_z[cones] + z_depth[cones]), "right")
        tree = KDTree(directions[start:stop], balanced_tree=False, compact_nodes=False)
        cone, galaxy = find_ball_members(tree, axes[cones], chord[cones])
        cone, galaxy = cones[cone], start + galaxy
        velocity = SPEED_OF_LIGHT * (z[galaxy] - centre_z[cone]) / (1 + centre_z[cone])
        inside = np.abs(velocity) <= depth[cone]
        cone, galaxy = cone[inside], galaxy[inside]
        angle = 2 * np.arcsin(np.linalg.norm(directions[galaxy] - axes[cone], axis=1) / 2)
        return Pairs(cone, redshift_order[galaxy], angle * scale[cone], velocity[inside])

    # Search each redshift slice separately, so that the angular query returns few foreground and background galaxies.
    order, slice_size = np.argsort(centre_z), max(_MIN_CONES_PER_SLICE, len(centres) // _MAX_SLICE_COUNT)
    with ThreadPoolExecutor(_THREAD_COUNT) as pool:
        batches = (order[start : start + slice_size] for start in range(0, len(order), slice_size))
        slices = list(pool.map(search_slice, batches))
    empty = Pairs(np.empty(0, int), np.empty(0, int), np.empty(0), np.empty(0))
    return Pairs(*map(np.concatenate, zip(empty, *slices, strict=True)))
