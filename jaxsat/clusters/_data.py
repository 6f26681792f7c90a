"""A user's cluster counts and mean lensing masses."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from jaxsat.errors import InputError
from jaxsat.io import NamedColumns, check_covariance, compute_unit_factor, read_array

_BINS = {
    "z_min": ("z_min", "z_low", "z_lo"),
    "z_max": ("z_max", "z_high", "z_hi"),
    "richness_min": ("richness_min", "lambda_min", "λ_min", "lambda_low", "lambda_lo"),
    "richness_max": ("richness_max", "lambda_max", "λ_max", "lambda_high", "lambda_hi"),
}
_VALUES = {"count": ("count", "counts", "n", "number", "value"), "log_mass": ("log_mass", "log_m", "mass", "value")}


@dataclass(frozen=True)
class ClusterData:
    """Measurements in bins of redshift and richness.

    Args:
        counts: The number of clusters, with shape (redshift bin, richness bin). Corrected counts may be fractional.
        log_mass: log₁₀ of each bin's mean mass in M☉/h, measured at Ωm = 0.3 and ln(1e10 A_s) = 2.98239, with the same
            shape.
        covariance: The covariance of the flattened counts followed by the flattened masses, or of either alone. Counts
            that it does not cover take the model's covariance. It is required with `log_mass`.
        mass_slopes: The derivatives of `log_mass` in Ωm and in ln A_s, with shape (2, bin).
    """

    counts: np.ndarray
    log_mass: np.ndarray | None = None
    covariance: np.ndarray | None = None
    mass_slopes: np.ndarray | None = None

    def __post_init__(self) -> None:
        arrays = {name: np.atleast_2d(np.asarray(x, float)) for name, x in vars(self).items() if x is not None}
        for name, values in arrays.items():
            if not np.isfinite(values).all():
                raise InputError(f"a value in {name} is missing or infinite: give a number for every bin")
        vars(self).update(arrays)
        bins = self.counts.size
        if self.counts.min() < 0:
            raise InputError(f"a count is negative ({self.counts.min():g}): give the number of clusters in each bin")
        if self.log_mass is not None:
            if self.log_mass.shape != self.counts.shape:
                raise InputError(f"the masses have shape {self.log_mass.shape}, and the counts {self.counts.shape}")
            if not 12 < self.log_mass.min() <= self.log_mass.max() < 16.5:
                raise InputError(f"the masses reach {self.log_mass.max():.3g}: give log₁₀ of the mean mass in M☉/h")
            if self.covariance is None:
                raise InputError("the masses have no errors: give a covariance of the masses, or of counts and masses")
        if self.mass_slopes is not None:
            if self.log_mass is None or self.mass_slopes.size != 2 * bins or len(self.mass_slopes) != 2:
                raise InputError(f"mass_slopes needs masses, and {bins} derivatives in Ωm and then {bins} in ln A_s")
            vars(self).update(mass_slopes=self.mass_slopes.reshape(2, bins))
        if self.covariance is not None:
            check_covariance(self.covariance, [bins] if self.log_mass is None else [bins, 2 * bins])


class ClusterTable(NamedTuple):
    z_edges: np.ndarray
    richness_edges: np.ndarray
    data: ClusterData


def read_clusters(
    counts: Any, masses: Any = None, covariance: Any = None, mass_slopes: tuple[Any, Any] | None = None
) -> ClusterTable:
    """Read cluster counts, and any mean lensing masses, on a grid of redshift and richness bins.

    Args:
        counts: A table with a row for each bin, of z_min, z_max, richness_min, richness_max and count. It is a file, an
            astropy table, a data frame or a dict of arrays.
        masses: A table with the same rows, whose last column is log₁₀ of the mean mass in M☉/h.
        covariance: An array or a file of numbers, in the order of the rows. See `ClusterData`.
        mass_slopes: Two arrays or files with a number for each row: the derivatives of log₁₀ M in Ωm and in ln A_s.

    Returns:
        The redshift edges, the richness edges and the `ClusterData`.
    """
    bins, values = _read_bins(counts, "count")
    z_edges, richness_edges = (np.unique(bins[:, i : i + 2]) for i in (0, 2))
    z_edges = np.resize(z_edges, max(len(z_edges), 2))
    order, shape = np.lexsort((bins[:, 2], bins[:, 0])), (len(z_edges) - 1, len(richness_edges) - 1)
    z, richness = np.indices(shape).reshape(2, -1)
    grid = np.c_[z_edges[z], z_edges[z + 1], richness_edges[richness], richness_edges[richness + 1]]
    if not np.array_equal(bins[order], grid):
        raise InputError("the bins do not form a grid: give each pair of adjoining redshift and richness bins once")
    log_mass = matrix = slopes = None
    if masses is not None:
        mass_bins, log_mass = _read_bins(masses, "log_mass")
        if not np.array_equal(mass_bins, bins):
            raise InputError("the masses are not in the counts' bins: give the same rows in the same order")
        log_mass = log_mass[order].reshape(shape)
    if covariance is not None:
        matrix = read_array(covariance)
        # Any other shape is refused by ClusterData.
        for rows in (order, np.r_[order, order + len(order)]):
            matrix = matrix[np.ix_(rows, rows)] if matrix.shape == (len(rows),) * 2 else matrix
    if mass_slopes is not None:
        columns = [read_array(source).ravel() for source in mass_slopes]
        if {len(column) for column in columns} != {len(order)}:
            raise InputError(f"the masses' slopes do not match the bins: give {len(order)} numbers in each of the two")
        slopes = np.array(columns)[:, order]
    return ClusterTable(z_edges, richness_edges, ClusterData(values[order].reshape(shape), log_mass, matrix, slopes))


def _read_bins(source: Any, value: str) -> tuple[np.ndarray, np.ndarray]:
    table = NamedColumns(source, "cluster bins", _BINS | {value: _VALUES[value]})
    roles = [*_BINS, value]
    if table.table.colnames == [f"col{i + 1}" for i in range(len(roles))]:
        table.table.rename_columns(table.table.colnames, roles)
    # The last richness bin may be open.
    edges = [table.read_numbers(role) if role == "richness_max" else table.read_finite(role) for role in _BINS]
    shift = np.log10(compute_unit_factor("Msun/h", table.get_column(value))) if value == "log_mass" else 0
    return np.stack(edges, -1), table.read_finite(value) + shift
