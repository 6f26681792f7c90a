"""Tables that users supply in place of jaxsat's own: a luminosity function, and the effect of baryons."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial

from jaxsat.errors import InputError
from jaxsat.halos import BaryonModel, Ejection, MassRatio
from jaxsat.io import FIXED_NAMES, NamedColumns, check_covariance, read_array
from jaxsat.survey._fiducial import MAX_REDSHIFT
from jaxsat.survey._luminosity_function import LuminosityFunction, compute_reference_density

_BINS = ("log_l_min", "log_l_max", "z_min", "z_max", "density")
_BARYON_COLUMNS = {
    "log_m": ("log_m", "log_m_dmo", "log_mass"),
    "mass_ratio": ("mass_ratio", "m_hydro/m_dmo", "ratio"),
    "f_eject": ("f_eject",),
}
_MAX_BIN_COUNT = 200
# Of the reference function, below the luminosity at which the two depend strongly on the photometry.
_DENSITY_RATIO_RANGE, _MAX_COMPARED_LOG_L = (0.4, 2.2), 10.5


def read_luminosity_function(source: Any, covariance: Any = None) -> LuminosityFunction:
    """Read a luminosity function, to fit in place of the survey's own.

    Args:
        source: A table, or its path, with the columns log_l_min, log_l_max, z_min, z_max and density. The density is
            the number of galaxies in the bin per comoving (Mpc/h)³ of the fiducial cosmology, and L is in L☉/h².
        covariance: The covariance of the densities with shape (bins, bins), or the path of its file. If None, `source`
            needs a column `error` of standard deviations.

    Returns:
        The luminosity function.
    """
    table = NamedColumns(source, "number densities", {name: (name,) for name in (*_BINS, "error")}, FIXED_NAMES)
    if len(table) > _MAX_BIN_COUNT:
        raise InputError(f"the luminosity function has {len(table):,} bins: give at most {_MAX_BIN_COUNT}")
    low, high, z_min, z_max, density = map(table.read_finite, _BINS)
    if not np.all((low >= 7) & (low < high) & (high <= 12.2)):
        raise InputError("the luminosity bins must have 7 ≤ log_l_min < log_l_max ≤ 12.2: give log L in L☉/h²")
    if not np.all((z_min >= 0) & (z_min < z_max) & (z_max <= MAX_REDSHIFT)):
        raise InputError(f"the luminosity bins must have 0 ≤ z_min < z_max ≤ {MAX_REDSHIFT:g}: check those columns")
    if not np.all((density > 0) & (density < 1)):
        raise InputError("each density must lie between 0 and 1: give galaxies in a (Mpc/h)³, and leave empty bins out")
    matrix = np.diag(table.read_finite("error") ** 2) if covariance is None else read_array(covariance)
    check_covariance(matrix, [len(table)])
    if np.median(np.diag(matrix) ** 0.5 / density) > 0.5:
        raise InputError("most errors exceed half the density: give those of the densities, not of their logarithms")
    _check_normalisation(low, high, density)
    return LuminosityFunction(low, high, z_min, z_max, density, matrix)


def _check_normalisation(log_l_min: np.ndarray, log_l_max: np.ndarray, density: np.ndarray) -> None:
    ratios = (density / compute_reference_density(log_l_min, log_l_max).clip(1e-30))[log_l_min < _MAX_COMPARED_LOG_L]
    if len(ratios) and not _DENSITY_RATIO_RANGE[0] < (ratio := np.median(ratios)) < _DENSITY_RATIO_RANGE[1]:
        raise InputError(
            f"the densities are {ratio:.2g} times those of real galaxies: give the number in each bin in a (Mpc/h)³, "
            "so multiply a density per dex or per magnitude by the bin width"
        )


def read_baryons(source: Any) -> BaryonModel:
    """Read a table of the effect of baryons on halo masses.

    Args:
        source: A table, or its path, with the column log_m, which is log₁₀ of the dark-matter-only mass in M☉/h, and
            either mass_ratio or f_eject (docs/analyses.md).

    Returns:
        A model that is linear in log_m between the rows, and constant beyond them.
    """
    table = NamedColumns(source, "baryon effects", _BARYON_COLUMNS, FIXED_NAMES)
    if "f_eject" in table and "mass_ratio" in table:
        raise InputError("the table of baryon effects has both mass_ratio and f_eject: keep one")
    role, kind, low, high = ("f_eject", Ejection, -1, 1) if "f_eject" in table else ("mass_ratio", MassRatio, 0.3, 1.5)
    log_m, values = np.unique(np.c_[table.read_finite("log_m"), table.read_finite(role)], axis=0).T
    if log_m[0] < 6 or log_m[-1] > 17 or not np.all(np.diff(log_m) > 0):
        raise InputError("the table of baryon effects needs one row for each log_m, which is log₁₀ of M_DMO in M☉/h")
    if values.min() < low or values.max() > high:
        raise InputError(f"{role} must lie within {low:g} to {high:g}: give a fraction, not a percentage or logarithm")
    return kind(Partial(jnp.interp, xp=log_m, fp=values))
