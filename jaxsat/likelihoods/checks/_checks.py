"""Posterior predictive checks: statistics of the data against the model's, with their p-values."""

from collections.abc import Mapping
from typing import NamedTuple

import jax
import numpy as np
from scipy import sparse, stats

from jaxsat.cosmology import Spectrum
from jaxsat.halos import BaryonModel
from jaxsat.likelihoods.blocks._blocks import Primaries
from jaxsat.likelihoods.checks._predictions import Predictor
from jaxsat.likelihoods.checks._statistics import STATISTICS, Statistic, Sums, measure_sums
from jaxsat.likelihoods.tables._grids import PrimaryGrid, Resolution
from jaxsat.model import Ingredients, Model
from jaxsat.numerics import require_float64
from jaxsat.survey import JACKKNIFE_REGION_COUNT, Sample

# With fewer occupied cones in a bin, or a larger fractional error, the errors are far from Gaussian.
_MIN_OCCUPIED_COUNT, _MAX_FRACTIONAL_ERROR = 30, 0.25
_TERTIARY_RINGS = ("inner ring", "middle ring", "outer ring")
# The labels of the values that each check has in one bin of luminosity.
CHECK_SERIES = {
    "luminosity_function": ("",),
    **{name: statistic.series for name, statistic in STATISTICS.items()},
    "tertiaries": _TERTIARY_RINGS,
}


class Comparison(NamedTuple):
    """One statistic in bins of log L. `model` has a row for each set of parameters.

    Each bin has one value for each of the check's `CHECK_SERIES`. Those too noisy to test are NaN in `measured`.

    Args:
        log_l: The primaries' mean log L, with shape (value,).
        measured: The data, with shape (value,).
        error: Their standard errors.
        model: The predictions, with shape (set, value).
        p_value: The probability that data drawn from the model would have a larger χ², averaged over the sets.
    """

    log_l: np.ndarray
    measured: np.ndarray
    error: np.ndarray
    model: np.ndarray
    p_value: float


def compare(
    sample: Sample,
    parameters: Mapping[str, np.ndarray],
    baryons: str | BaryonModel = "eagle",
    spectrum: Spectrum | None = None,
    bins: int = 8,
    ingredients: Ingredients | None = None,
) -> dict[str, Comparison]:
    """Data against model, for each of the statistics in docs/results.md that the sample is large enough to measure.

    Args:
        sample: The primaries, secondaries and luminosity function, from `jaxsat.survey.select`.
        parameters: Each parameter as an array of shape (set,), such as those of `Posterior.parameter_sets`.
        baryons: A baryon model, or its name.
        spectrum: The linear power spectrum, as in `Cosmology`.
        bins: The number of bins in the primaries' log L.
        ingredients: Components to replace.
    """
    require_float64("compare")
    grid = PrimaryGrid(sample.survey, Resolution())
    primaries = Primaries.of(sample, grid)
    predictor = Predictor(sample, grid, primaries)
    prediction = predictor.predict_sets(Model.of(baryons, spectrum, ingredients), parameters)

    measured, covariance = sample.luminosity_function, np.linalg.inv(predictor.luminosity_function.precision)
    width, centres = measured.log_l_max - measured.log_l_min, (measured.log_l_max + measured.log_l_min) / 2
    data, model = measured.density / width, np.asarray(prediction.densities) / width
    p_value = stats.chi2.sf(_compute_chi_squared(np.log(model / data), covariance), len(data)).mean()
    checks = {
        "luminosity_function": Comparison(centres, data, data * np.diag(covariance) ** 0.5, model, float(p_value))
    }

    binned = _BinnedSums(sample, primaries, prediction.sums, bins)
    for name, statistic in STATISTICS.items() if len(binned.log_l) else ():
        if (comparison := binned.compare(statistic)) is not None:
            checks[name] = comparison
    if sample.tertiaries and predictor.tertiaries:
        edges, counts = sample.tertiaries.log_l_edges, sample.tertiaries.counts
        expected = np.asarray(prediction.tertiaries)
        variance, is_used = expected * predictor.tertiaries.dispersion, counts >= _MAX_FRACTIONAL_ERROR**-2
        if is_used.any():
            p_value = stats.chi2.sf(np.sum(((counts - expected) ** 2 / variance)[:, is_used], 1), is_used.sum()).mean()
            centres = np.repeat((edges[1:] + edges[:-1]) / 2, len(_TERTIARY_RINGS))
            data, error = np.where(is_used.any(-1), counts.sum(-1), np.nan), variance.mean(0).sum(-1) ** 0.5
            model = expected.sum(-1).reshape(len(expected), -1)
            checks["tertiaries"] = Comparison(centres, data.ravel(), error.ravel(), model, float(p_value))
    return checks


class _BinnedSums:
    """Sums over (luminosity, redshift), then over jackknife regions if measured, or over sets if expected."""

    def __init__(self, sample: Sample, primaries: Primaries, node_sums: Sums, bin_count: int) -> None:
        log_l, z, is_occupied = sample.primaries.log_l, primaries.redshift, sample.multiplicity > 0
        luminosity_bin = np.digitize(log_l, np.linspace(*sample.survey.log_l_range, bin_count + 1)[1:-1])
        is_used = np.bincount(luminosity_bin, is_occupied, bin_count) >= _MIN_OCCUPIED_COUNT
        self.log_l = np.array([log_l[luminosity_bin == index].mean() for index in np.flatnonzero(is_used)])
        # Three redshift bins for each luminosity, with equal numbers of occupied cones.
        cell = 3 * luminosity_bin
        for index in np.flatnonzero(is_used):
            rows = luminosity_bin == index
            cell[rows] += np.digitize(z[rows], np.quantile(z[rows & is_occupied], [1 / 3, 2 / 3]))

        def sum_by_cell(values: np.ndarray, index: np.ndarray, count: int) -> np.ndarray:
            """From (..., primary) to (..., luminosity, redshift, index)."""
            shape = len(cell), bin_count * 3 * count
            membership = sparse.csr_array((np.ones(len(cell)), (np.arange(len(cell)), cell * count + index)), shape)
            sums = values.reshape(-1, len(cell)) @ membership
            return sums.reshape(*values.shape[:-1], bin_count, 3, count)[..., is_used, :, :]

        region = (
            np.arange(len(z)) % JACKKNIFE_REGION_COUNT if sample.primaries.region is None else sample.primaries.region
        )
        regions, region = np.unique(region, return_inverse=True)
        self._measured = Sums(*(sum_by_cell(x, region, len(regions)) for x in measure_sums(sample)))
        nodes_in_a_panel, node_count = primaries.weights.shape[1], node_sums.primaries.shape[-1]
        node_weights = sum_by_cell(primaries.weights.T, primaries.panel, node_count // nodes_in_a_panel)
        node_weights = np.moveaxis(node_weights, 0, -1).reshape(len(self.log_l), 3, node_count)
        self._expected = Sums(*(np.einsum("s...n,lzn->...lzs", x, node_weights) for x in node_sums))

    def compare(self, statistic: Statistic) -> Comparison | None:
        """None if no value is precise enough to test."""

        def evaluate(sums: Sums) -> np.ndarray:
            """Over (luminosity and series, the last axis of `sums`)."""
            with np.errstate(divide="ignore", invalid="ignore"):
                if statistic.by_redshift:
                    values = statistic.compute(sums)[0]
                else:
                    values = statistic.compute(jax.tree.map(lambda x: x.sum(-2), sums)).swapaxes(0, 1)
            return values.reshape(-1, values.shape[-1])

        data = evaluate(jax.tree.map(lambda x: x.sum(-1, keepdims=True), self._measured))[:, 0]
        replicates = evaluate(jax.tree.map(lambda x: x.sum(-1, keepdims=True) - x, self._measured))
        model, region_count = evaluate(self._expected).T, replicates.shape[1]
        covariance = np.atleast_2d(np.cov(replicates, bias=True)) * (region_count - 1)
        error = np.diag(covariance) ** 0.5
        is_used = (error > 0) & (error < _MAX_FRACTIONAL_ERROR * data)
        if not 0 < (size := int(is_used.sum())) < region_count:
            return None
        # In logarithms, because the errors are measured on the data and grow with them.
        fractional = covariance[np.ix_(is_used, is_used)] / np.outer(data[is_used], data[is_used])
        chi_squared = _compute_chi_squared(np.log(model[:, is_used] / data[is_used]), fractional)
        # Hotelling's distribution allows for the noise in the covariance.
        p_value = stats.f.sf(
            chi_squared * (region_count - size) / (size * (region_count - 1)), size, region_count - size
        )
        log_l = np.repeat(self.log_l, len(statistic.series))
        return Comparison(log_l, np.where(is_used, data, np.nan), error, model, float(p_value.mean()))


def _compute_chi_squared(residuals: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    return np.sum(residuals.T * np.linalg.solve(covariance, residuals.T), 0)
