"""Colours for the galaxies of a mock."""

import numpy as np
from astropy.table import Table

from jaxsat.model import RedFractions
from jaxsat.settings import check_seed
from jaxsat.survey import magnitude_at_unit_luminosity


def draw_colours(galaxies: Table, fractions: RedFractions, seed: int = 0) -> np.ndarray:
    """Whether each galaxy of a mock is red. Satellites conform with their halo's central, if it is in the table.

    Args:
        galaxies: The table from `simulate`.
        fractions: The red fractions of centrals and satellites.
        seed: The random seed, 0 or more.

    Returns:
        A boolean for each row.
    """
    check_seed(seed)
    halo, log_m, is_central = (np.asarray(galaxies[name]) for name in ("halo", "log_m", "central"))
    log_l = np.asarray(magnitude_at_unit_luminosity(galaxies["z_true"]) - galaxies["mag"]) / 2.5
    uniform = np.random.default_rng([seed, 2]).random(len(halo))
    is_red = uniform < np.asarray(fractions.compute_central_fraction(log_l, log_m))
    central_sign = np.bincount(halo, np.where(is_red, 1, -1) * is_central)[halo]
    return np.where(is_central, is_red, uniform < fractions.compute_satellite_fraction(log_l, log_m, central_sign))
