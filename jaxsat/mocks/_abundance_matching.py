"""Masses for N-body hosts that follow the model's mass function, so that one box serves any cosmology."""

import numpy as np

from jaxsat.constants import LN10
from jaxsat.mocks._occupation import compute_occupied_fraction
from jaxsat.mocks._universe import LOG_M, MASS_STEP, REDSHIFTS, Universe, find_nearest_index
from jaxsat.survey import Survey

_LN_DENSITY = np.arange(-25, 1, 0.004)
# Haloes below the box's resolution are placed this far from its lighter hosts, in comoving Mpc/h and in km/s.
_POSITION_SCATTER, _VELOCITY_SCATTER = 1.5, 100.0


class AbundanceMatching:
    """For hosts that are sorted by descending mass. The same host has another mass at each redshift."""

    def __init__(self, host_count: int, box_size: float, survey: Survey, universe: Universe) -> None:
        self._host_count, self._volume = host_count, box_size**3
        in_cell = universe.mass_function * LN10 * MASS_STEP + 1e-300
        above = np.cumsum(in_cell[:, ::-1], 1)[:, ::-1]
        self._log_m = np.array([np.interp(-_LN_DENSITY, -np.log(row), LOG_M - MASS_STEP / 2) for row in above])

        # Over (redshift, mass): the visible haloes below the resolution, for each host in the lighter half of the box.
        log_l_limit = universe.compute_log_l_limit(survey, REDSHIFTS.clip(1e-3))[:, None]
        unresolved = np.clip(above - host_count / self._volume, 0, in_cell) * compute_occupied_fraction(
            LOG_M, log_l_limit, REDSHIFTS[:, None], universe
        )
        self._unresolved = np.cumsum(unresolved, 1) * self._volume / (host_count - host_count // 2)

    def draw_masses(self, rank: np.ndarray, z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """log M of the hosts with these ranks and redshifts. Each call draws new densities within each rank."""
        density = (rank + 1 - rng.random(len(rank))) / self._volume
        return self._log_m[find_nearest_index(REDSHIFTS, z), find_nearest_index(_LN_DENSITY, np.log(density))]

    def draw_unresolved(self, rank: np.ndarray, z: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """Visible haloes too light for the box: their parents' indices, log M, offsets and relative velocities."""
        lighter = np.flatnonzero(rank >= self._host_count // 2)
        parent = np.repeat(lighter, rng.poisson(self._unresolved[find_nearest_index(REDSHIFTS, z[lighter]), -1]))
        z_index, log_m = find_nearest_index(REDSHIFTS, z[parent]), np.empty(len(parent))
        for index in np.unique(z_index):
            cumulative, rows = self._unresolved[index], z_index == index
            log_m[rows] = np.interp(rng.uniform(0, cumulative[-1], rows.sum()), cumulative, LOG_M + MASS_STEP / 2)
        offset, velocity = rng.normal(size=(2, len(parent), 3))
        return parent, log_m, _POSITION_SCATTER * offset, _VELOCITY_SCATTER * velocity
