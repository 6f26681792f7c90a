"""Repeating the box of a user's N-body haloes around a light cone."""

import itertools

import numpy as np
from scipy.spatial import KDTree

from jaxsat.errors import InputError
from jaxsat.mocks._abundance_matching import AbundanceMatching
from jaxsat.mocks._light_cone import MAX_HALOES, Haloes
from jaxsat.mocks._occupation import compute_occupied_fraction
from jaxsat.mocks._subhaloes import HaloSystems
from jaxsat.mocks._universe import LOG_L, REDSHIFTS, Universe
from jaxsat.sky import compute_unit_vectors
from jaxsat.survey import Survey

_MARGIN = 4.0
# Each copy of the box is cut to those of its cells that the survey reaches.
_CELLS_ON_A_SIDE = 10


def repeat_box(
    systems: HaloSystems, survey: Survey, universe: Universe, match_abundance: bool, rng: np.random.Generator
) -> tuple[Haloes, np.ndarray]:
    """The hosts that a survey sees from a random position in the box, and their rows in it (−1 for added ones)."""
    box, hosts, side = systems.box, systems.hosts, systems.box.box_size
    start = (box.position[hosts] - rng.uniform(0, side, 3)) % side
    depth = np.interp(max(survey.redshift_range[1], survey.lf_redshift_range[1]) + 0.05, REDSHIFTS, universe.distance)
    sky, steps = KDTree(compute_unit_vectors(*survey.sky.generate_even_points(30_000))), int(np.ceil(depth / side))
    matching = AbundanceMatching(len(hosts), side, survey, universe) if match_abundance else None
    limits = universe.compute_log_l_limit(survey, REDSHIFTS.clip(1e-3)).clip(LOG_L[0])

    def is_near_survey(position: np.ndarray, margin: float) -> np.ndarray:
        distance = np.linalg.norm(position, axis=-1)
        is_near = (distance > 0) & (distance < depth + margin)
        separation = sky.query(position[is_near] / distance[is_near, None], eps=0.05, workers=-1)[0] / 1.05 - 0.025
        is_near[is_near] = separation * distance[is_near] < 1.2 * margin + _MARGIN
        return is_near

    corners = side * np.array(list(itertools.product(range(-steps, steps), repeat=3)))
    cell_size = side / _CELLS_ON_A_SIDE
    cells = np.ravel_multi_index((start / cell_size).astype(int).T, (_CELLS_ON_A_SIDE,) * 3, mode="clip")
    cell_centres = (np.indices((_CELLS_ON_A_SIDE,) * 3).reshape(3, -1).T + 0.5) * cell_size
    copies, total = [], 0
    for corner in corners[is_near_survey(corners + side / 2, side)]:
        rank = np.flatnonzero(is_near_survey(cell_centres + corner, cell_size + _MARGIN)[cells])
        position, rows = start[rank] + corner, hosts[rank]
        distance = np.linalg.norm(position, axis=1)
        z, nearest_z = (np.interp(distance - margin, universe.distance, REDSHIFTS) for margin in (0, _MARGIN))
        log_l_limit = np.interp(nearest_z, REDSHIFTS, limits)
        log_m = matching.draw_masses(rank, z, rng) if matching else systems.log_m[rows]
        indices = np.flatnonzero(rng.random(len(z)) < compute_occupied_fraction(log_m, log_l_limit, z, universe))
        parts = [(log_m[indices], position[indices], box.velocity[rows[indices]], log_l_limit[indices], rows[indices])]
        if matching:
            parent, log_m, offset, velocity = matching.draw_unresolved(rank, nearest_z, rng)
            phase_space = position[parent] + offset, box.velocity[rows[parent]] + velocity
            parts.append((log_m, *phase_space, log_l_limit[parent], np.full(len(parent), -1)))
        columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
        is_near = is_near_survey(columns[1], _MARGIN)
        copies.append([column[is_near] for column in columns])
        if (total := total + is_near.sum()) > MAX_HALOES:
            raise InputError(f"this survey needs more than {MAX_HALOES:,} haloes: simulate it in parts")
    *columns, rows = map(np.concatenate, zip(*copies, strict=True))
    return Haloes(*columns), rows
