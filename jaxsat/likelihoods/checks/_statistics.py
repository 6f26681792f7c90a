"""The summary statistics of the predictive checks, as functions of sums over primaries."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from jaxsat.survey import Sample

# The secondary cone is cut into rings of equal width in ln R, from the inside out, and at these fractions of its depth.
RING_COUNT = 3
VELOCITY_EDGES = np.array([0, 0.08, 0.2, 0.5, 1])
VELOCITY_POWERS = np.array([0, 2, 4])
MULTIPLICITY_THRESHOLDS = np.array([1, 2, 4])
_RINGS = ("inner third", "middle third", "outer third")
_REDSHIFTS = ("low z", "middle z", "high z")


class Sums(NamedTuple):
    """Sums over primaries. All arrays end in the same axes, such as (primary,) or (set, node)."""

    primaries: Any
    moments: Any  # (velocity power, velocity bin, ring, ...): Σ Vⁿ over secondaries, corrected for completeness
    at_least: Any  # (threshold, ...): the primaries with at least this many secondaries

    @property
    def core_moments(self) -> Any:
        """Over (velocity power, ring, ...), without the outer half of the depth, which interlopers dominate."""
        return self.moments[:, :-1].sum(1)


class Statistic(NamedTuple):
    """`compute` returns one row for each of `series`, or a single row that is then split by redshift."""

    compute: Callable[[Sums], Any]
    series: tuple[str, ...] = ("",)
    by_redshift: bool = False


def _compute_multiplicity(sums: Sums) -> Any:
    return sums.moments[:1].sum((1, 2)) / sums.primaries


def _compute_dispersion(sums: Sums) -> Any:
    count, second, _ = sums.core_moments.sum(1, keepdims=True)
    return np.sqrt(second / count)


def _compute_kurtosis(sums: Sums) -> Any:
    count, second, fourth = sums.core_moments.sum(1, keepdims=True)
    return fourth * count / second**2


STATISTICS = {
    "multiplicity": Statistic(_compute_multiplicity),
    "velocity_dispersion": Statistic(_compute_dispersion),
    "kurtosis": Statistic(_compute_kurtosis),
    "radial_profile": Statistic(lambda sums: sums.core_moments[0, ::2] / sums.core_moments[0].sum(0), _RINGS[::2]),
    "surface_density": Statistic(lambda sums: sums.moments[0].sum(0) / sums.primaries, _RINGS),
    "dispersion_profile": Statistic(lambda sums: np.sqrt(sums.core_moments[1] / sums.core_moments[0]), _RINGS),
    "velocity_distribution": Statistic(
        lambda sums: sums.moments[0, :-1].sum(1) / sums.moments[0].sum((0, 1)),
        tuple(f"|ΔV| / depth {low:g}-{high:g}" for low, high in pairwise(VELOCITY_EDGES[:-1])),
    ),
    "multiplicity_distribution": Statistic(
        lambda sums: sums.at_least / sums.primaries, tuple(f"N ≥ {count}" for count in MULTIPLICITY_THRESHOLDS)
    ),
    "multiplicity_by_redshift": Statistic(_compute_multiplicity, _REDSHIFTS, by_redshift=True),
    "dispersion_by_redshift": Statistic(_compute_dispersion, _REDSHIFTS, by_redshift=True),
}


def measure_sums(sample: Sample) -> Sums:
    """The sums of each single primary."""
    primaries, secondaries, host = sample.primaries, sample.secondaries, sample.secondaries.host
    outer, depth = sample.survey.secondary_cone(primaries.log_l[host])
    inner = sample.survey.inner_radius(primaries.redshift[host])
    ring = (RING_COUNT * np.log(secondaries.r_p / inner) / np.log(outer / inner)).astype(int).clip(0, RING_COUNT - 1)
    velocity_bin = np.digitize(np.abs(secondaries.velocity) / depth, VELOCITY_EDGES[1:-1])
    moments = np.zeros((len(VELOCITY_POWERS), len(VELOCITY_EDGES) - 1, RING_COUNT, len(primaries.row)))
    terms = secondaries.velocity ** VELOCITY_POWERS[:, None] * secondaries.weight / primaries.completeness[host]
    for moment, term in zip(moments, terms, strict=True):
        np.add.at(moment, (velocity_bin, ring, host), term)
    return Sums(np.ones(len(primaries.row)), moments, 1.0 * (sample.multiplicity >= MULTIPLICITY_THRESHOLDS[:, None]))
