"""Keeping haloes out of one another."""

import numpy as np
from scipy.spatial import KDTree

from jaxsat.constants import GRAVITATIONAL_CONSTANT
from jaxsat.mocks._light_cone import Haloes
from jaxsat.mocks._orbits import normalise_vectors
from jaxsat.mocks._universe import Universe
from jaxsat.sky import find_larger_neighbours

_SHELL = 2.5  # in virial radii
_DISPERSION = 0.45  # in virial velocities
_PASSES = 6


def apply_exclusion(haloes: Haloes, universe: Universe, rng: np.random.Generator) -> Haloes:
    """Move haloes out of larger ones' virial radii, into orbit around them. Deleting them would bias the abundance."""
    z = universe.compute_redshift(haloes.position)
    r_vir = universe.compute_virial_radius(haloes.log_m, z)
    speed, radius = np.sqrt(GRAVITATIONAL_CONSTANT * 10**haloes.log_m / r_vir), r_vir * (1 + z)
    position, velocity, overlapping = haloes.position.copy(), haloes.velocity.copy(), np.arange(len(z))
    for pass_index in range(_PASSES):
        tree = KDTree(position[overlapping], balanced_tree=False)
        pairs = find_larger_neighbours(
            tree, haloes.log_m[overlapping], radius[overlapping] * (1 if pass_index else _SHELL)
        )
        subhalo_index, host = (overlapping[rows] for rows in pairs)
        offset = position[subhalo_index] - position[host]
        # The sphere is squeezed evenly into the shell.
        x = np.cbrt(1 + (np.linalg.norm(offset, axis=1) / radius[host]) ** 3 * (1 - _SHELL**-3))
        position[subhalo_index] = position[host] + normalise_vectors(offset) * (x * radius[host])[:, None]
        if not pass_index:
            velocity[subhalo_index] = velocity[host] + rng.normal(size=offset.shape) * _DISPERSION * speed[host, None]
            overlapping = np.union1d(subhalo_index, host)
    return haloes._replace(position=position, velocity=velocity)
