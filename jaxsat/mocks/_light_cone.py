"""The haloes around a survey's light cone, with Tinker08 abundances and Tinker10 bias."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from jaxsat.constants import LN10
from jaxsat.errors import InputError
from jaxsat.mocks._occupation import compute_occupied_fraction
from jaxsat.mocks._structure import Structure, read_nearest_cell
from jaxsat.mocks._universe import LOG_M, MASS_STEP, REDSHIFTS, Universe
from jaxsat.sky import compute_unit_vectors
from jaxsat.survey import Survey

MAX_HALOES = 30_000_000
# Haloes move, and satellites orbit, by less than this many comoving Mpc/h.
_MAX_DISPLACEMENT, _MAX_ORBIT_RADIUS = 25.0, 4.0
_PADDING = 120.0
# Each range of log M picks its sites in the field smoothed on about its own Lagrangian scale, in Mpc/h.
_SMOOTHING = {12.5: 0.0, 13.7: 2.0, np.inf: 4.5}
# The spread of the density at haloes' sites, over the field's own.
_SITE_SCATTER = 0.5
_MAX_PEAK_HEIGHT = 2.8


class Haloes(NamedTuple):
    log_m: np.ndarray
    position: np.ndarray  # comoving Mpc/h from the observer
    velocity: np.ndarray  # km/s
    log_l_limit: np.ndarray  # each halo holds a galaxy above this log L


class Shells:
    """Shells in distance, each over the degree-sized patches of sky that lie within `margin` of the footprint."""

    _COLUMNS, _ROWS = 360, 120

    def __init__(self, survey: Survey, universe: Universe, margin: float) -> None:
        patches = self._directions(np.arange(self._COLUMNS * self._ROWS), 0.5, 0.5)
        inside = compute_unit_vectors(*survey.sky.generate_even_points(30_000))
        # A lower limit on each patch's angle from the footprint. Patches near the poles are long.
        separation = KDTree(inside, compact_nodes=False).query(patches, eps=0.05)[0] / 1.05
        separation -= np.where(np.abs(patches[:, 2]) > 0.9, 0.125, 0.025)
        self._patches = np.argsort(separation)
        self.near, self.far = universe.distance[:-1], universe.distance[1:]
        self._counts = np.searchsorted(separation[self._patches], 1.1 * margin / np.maximum(self.near, 1))
        self.volume = 4 * np.pi / 3 * (self.far**3 - self.near**3) * self._counts / len(separation)
        self.log_l_limit = universe.compute_log_l_limit(
            survey, np.interp(np.maximum(self.near - margin, 1), universe.distance, REDSHIFTS)
        )

    def draw_positions(self, shell: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        patch = self._patches[rng.integers(self._counts[shell])]
        distance = np.cbrt(rng.uniform(self.near[shell] ** 3, self.far[shell] ** 3))
        return self._directions(patch, *rng.random((2, len(shell)))) * distance[:, None]

    def _directions(self, patch: np.ndarray, east: np.ndarray | float, north: np.ndarray | float) -> np.ndarray:
        row, column = np.divmod(patch, self._COLUMNS)
        dec = np.degrees(np.arcsin(2 * (row + north) / self._ROWS - 1))
        return compute_unit_vectors(360 * (column + east) / self._COLUMNS, dec)


def draw_scattered_haloes(survey: Survey, universe: Universe, rng: np.random.Generator) -> Haloes:
    """At random, and at rest."""
    shells = Shells(survey, universe, _MAX_ORBIT_RADIUS)
    shell, cell = _draw_indices(_compute_expected_counts(shells, universe), rng)
    position = shells.draw_positions(shell, rng)
    return Haloes(_draw_masses(cell, rng), position, np.zeros_like(position), shells.log_l_limit[shell])


def draw_clustered_haloes(survey: Survey, universe: Universe, rng: np.random.Generator) -> Haloes:
    """At biased sites in the initial density field, from which they fall with the matter.

    The density at a halo's site is a Gaussian with mean b_L σ², which gives exactly the large-scale bias 1 + b_L.
    """
    shells = Shells(survey, universe, _MAX_DISPLACEMENT)
    expected = _compute_expected_counts(shells, universe)
    z_max = max(survey.redshift_range[1], survey.lf_redshift_range[1])
    analysed = compute_unit_vectors(*survey.sky.generate_even_points(10_000)) * np.interp(
        z_max, REDSHIFTS, universe.distance
    )
    structure = Structure(np.ptp(np.r_[analysed, [[0, 0, 0]]], axis=0) + _PADDING, universe.power, rng)

    batches, level = [], np.digitize(LOG_M, list(_SMOOTHING))
    for index, smoothing in enumerate(_SMOOTHING.values()):
        field = structure.density(smoothing)
        sigma = float(field[::3, ::3].std(dtype=float))
        height = np.minimum((universe.bias[:-1] - 1) * universe.growth[:-1, None] * sigma, _MAX_PEAK_HEIGHT)
        # Rejection sampling: the ratio of the two Gaussians peaks at this value, and at height / narrowing.
        narrowing = 1 - _SITE_SCATTER**2
        max_ratio = np.exp(height**2 / (2 * narrowing)) / _SITE_SCATTER
        for rows in np.array_split(np.arange(len(expected)), 40):
            shell, cell = _draw_indices((expected * max_ratio * (level == index))[rows], rng)
            shell = rows[shell]
            position = shells.draw_positions(shell, rng)
            offset = read_nearest_cell(field, position) / sigma - height[shell, cell] / narrowing
            is_retained = rng.random(len(shell)) < np.exp(-narrowing * offset**2 / (2 * _SITE_SCATTER**2))
            batches.append((shell[is_retained], cell[is_retained], position[is_retained]))
    del field

    shell, cell, position = map(np.concatenate, zip(*batches, strict=True))
    mean_growth = float(np.interp(np.mean(survey.redshift_range), REDSHIFTS, universe.growth))
    displacement = structure.displacement(position, mean_growth)
    position += displacement * universe.growth[shell, None]
    velocity = displacement * universe.velocity_growth[shell, None]
    return Haloes(_draw_masses(cell, rng), position, velocity, shells.log_l_limit[shell])


def _compute_expected_counts(shells: Shells, universe: Universe) -> np.ndarray:
    """Over (shell, mass)."""
    density = (universe.mass_function[:-1] + universe.mass_function[1:]) / 2 * LN10 * MASS_STEP
    expected = (
        density
        * shells.volume[:, None]
        * compute_occupied_fraction(LOG_M, shells.log_l_limit[:, None], REDSHIFTS[:-1, None], universe)
    )
    if expected.sum() > MAX_HALOES:
        raise InputError(
            f"this survey needs {expected.sum():,.0f} haloes, and the limit is {MAX_HALOES:,}: simulate it in parts"
        )
    return expected


def _draw_indices(mean: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    return np.unravel_index(np.repeat(np.arange(mean.size), rng.poisson(mean).ravel()), mean.shape)


def _draw_masses(cell: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return LOG_M[cell] + MASS_STEP * rng.uniform(-0.499, 0.499, len(cell))
