"""Drawing galaxies' luminosities from the CLF. Only haloes that hold a bright enough galaxy are ever drawn."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from jaxsat.mocks._universe import LOG_L, Universe, find_nearest_index


class Occupants(NamedTuple):
    """Centrals first, then satellites by halo."""

    halo: np.ndarray
    log_l: np.ndarray
    central: np.ndarray


def compute_occupied_fraction(
    log_m: np.ndarray, log_l_limit: np.ndarray, z: np.ndarray, universe: Universe
) -> np.ndarray:
    """The chance that a halo holds at least one galaxy brighter than `log_l_limit`."""
    centrals, satellites = _compute_means(log_m, log_l_limit, z, universe)
    return centrals - (1 - centrals) * np.expm1(-satellites)


def draw_occupants(
    log_m: np.ndarray, log_l_limit: np.ndarray, z: np.ndarray, universe: Universe, rng: np.random.Generator
) -> Occupants:
    """The galaxies brighter than `log_l_limit`, given that each halo has at least one."""
    cell, (centrals, satellites) = universe.find_clf_rows(log_m, z), _compute_means(log_m, log_l_limit, z, universe)
    rank = (1 - rng.random(len(cell))) * compute_occupied_fraction(log_m, log_l_limit, z, universe)
    has_central = rank <= centrals
    central_log_l = universe.central_log_l[cell[has_central]] - universe.central_scatter[cell[has_central]] * ndtri(
        rank[has_central]
    )

    # Without a central there must be a satellite: draw the first arrival of the Poisson process, then the rest.
    first_arrival = np.where(has_central, 0, -np.log1p(rng.random(len(cell)) * np.expm1(-satellites)))
    host = np.repeat(np.arange(len(cell)), rng.poisson(np.maximum(satellites - first_arrival, 0)) + ~has_central)
    brighter, log_l = rng.uniform(0, satellites[host]), np.empty(len(host))
    order = np.argsort(cell[host], kind="stable")
    cells, starts = np.unique(cell[host[order]], return_index=True)
    for index, rows in zip(cells, np.split(order, starts)[1:], strict=True):
        log_l[rows] = np.interp(brighter[rows], universe.brighter_satellites[index, ::-1], LOG_L[::-1])
    halo = np.r_[np.flatnonzero(has_central), host]
    return Occupants(halo, np.r_[central_log_l, log_l], np.arange(len(halo)) < has_central.sum())


def _compute_means(
    log_m: np.ndarray, log_l_limit: np.ndarray, z: np.ndarray, universe: Universe
) -> tuple[np.ndarray, np.ndarray]:
    cell, cut = universe.find_clf_rows(log_m, z), find_nearest_index(LOG_L, log_l_limit)
    centrals = ndtr((universe.central_log_l[cell] - LOG_L[cut]) / universe.central_scatter[cell])
    return centrals, universe.brighter_satellites[cell, cut]
