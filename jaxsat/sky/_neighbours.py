"""Ball queries, on the sphere's unit vectors or in a simulation box."""

import itertools

import numpy as np
from scipy.spatial import KDTree


def find_ball_members(tree: KDTree, centres: np.ndarray, radius: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the points inside each of several balls.

    Args:
        tree: The points.
        centres: The centres of the balls, with shape (balls, 3).
        radius: Their radii in the unit of the points, with shape (balls,).

    Returns:
        The ball index, in ascending order, and the point index of each pair. Both have shape (pairs,).
    """
    members = tree.query_ball_point(centres, radius, return_sorted=False, workers=-1)
    ball_index = np.repeat(np.arange(len(members)), np.fromiter(map(len, members), int))
    return ball_index, np.fromiter(itertools.chain.from_iterable(members), int)


def find_larger_neighbours(tree: KDTree, mass: np.ndarray, radius: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the points that lie within the radius of a more massive point.

    Args:
        tree: The points.
        mass: Their masses in any unit, with shape (points,).
        radius: Their radii in the unit of the points, with shape (points,).

    Returns:
        The indices of those points and, for each, the index of the most massive point that contains it.
    """
    host_index, subhalo_index = find_ball_members(tree, tree.data, radius)
    pairs = np.flatnonzero(mass[host_index] > mass[subhalo_index])
    pairs = pairs[np.argsort(-mass[host_index[pairs]])]
    subhaloes, first_pair = np.unique(subhalo_index[pairs], return_index=True)
    return subhaloes, host_index[pairs[first_pair]]
