"""Completeness for galaxies that have no row in the catalogue: by close neighbours, and by magnitude."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.spatial import KDTree

from jaxsat.survey._missing_redshifts import compute_fibre_loss_probability
from jaxsat.survey._survey import ARCSECOND, Survey

# Pair separations, in collision radii, over which the step at 1 is fitted. Deblending removes closer pairs.
_INNER_RADIUS, _OUTER_RADIUS = 0.4, 3.0
_SEPARATION_EDGES = np.r_[np.geomspace(_INNER_RADIUS, 1, 7)[:-1], np.geomspace(1, _OUTER_RADIUS, 11)]
_MIN_PAIR_COUNT, _MIN_SIGNIFICANCE = 200, 3.0
# Above this, too few close pairs survive to be scaled up to the true number.
_MAX_COLLIDED_FOR_SCALING = 0.8
_SHRINKAGE_ROW_COUNT = 20
_LOG_L_EDGES, _MULTIPLICITY_EDGES = (9.5, 10.0, 10.4, 10.7), (4, 10)
# The completeness of the SDSS main sample against GAMA, by dereddened r.
_SDSS_COMPLETENESS = ((14.3, 0.75), (15.2, 0.82), (17.0, 0.88))


class Collisions(NamedTuple):
    """Fibre collisions whose lost galaxy has no row, as measured from the deficit of close pairs."""

    collided: float  # the fraction of close pairs in which one galaxy has no row
    inner_count: np.ndarray  # an estimate of each row's neighbours inside the collision radius, lost ones included
    annulus_count: np.ndarray  # its neighbours from 1 to 3 collision radii
    ring_angle: float = 0.0  # radians
    ring_factor: float = 0.0  # what each neighbour between the collision radius and `ring_angle` adds to `inner_count`

    def compute_weights(self, labels: np.ndarray | int = 0, pair_angle: np.ndarray | float = np.inf) -> np.ndarray:
        """For each row, the number of galaxies that it represents. `labels` splits the rows into populations.

        A lost galaxy leaves its neighbour apparently isolated, so the number of true close neighbours is a mean over
        rows with the same label and a similar annulus count. `pair_angle` is the separation, in radians, of
        the neighbour that gave a row its label. The selection requires that neighbour, so it is not extrapolated.
        """
        inner_count = np.maximum(self.inner_count - self.ring_factor * (pair_angle < self.ring_angle), 0)
        density_bin = np.floor(2 * np.log2(1 + self.annulus_count)).astype(int)
        mean_count = self.annulus_count / (_OUTER_RADIUS**2 - 1)
        # Sparse bins shrink to the previous estimate, which starts as the surface density in the annulus.
        for group in (density_bin, density_bin + (density_bin.max() + 1) * labels):
            total, size = np.bincount(group, inner_count)[group], np.bincount(group)[group]
            mean_count = (total + _SHRINKAGE_ROW_COUNT * mean_count) / (size + _SHRINKAGE_ROW_COUNT)
        return 1 / (1 - self.collided * compute_fibre_loss_probability(mean_count))


class MissingRows(NamedTuple):
    """The incompleteness that the catalogue and `completeness_by_magnitude` imply, whatever `completeness` is."""

    weight: np.ndarray  # for each row, the number of galaxies that it represents
    collided: float  # the fraction of close pairs in which one galaxy has no row
    collisions: Collisions | None  # None unless they are part of `weight`
    uses_completeness_setting: bool = True  # False if the table already allows for the same galaxies

    def compute_completeness(self, survey: Survey) -> float:
        """The mean fraction of galaxies with a row: `survey.completeness`, unless the weights imply a lower one."""
        return min(survey.completeness if self.uses_completeness_setting else 1.0, 1 / float(self.weight.mean()))

    def compute_field_weights(self, log_l: np.ndarray) -> np.ndarray:
        """Weights with a mean of 1, for counts by luminosity. Luminous galaxies have more close neighbours."""
        return self._compute_relative_weights(np.digitize(log_l, _LOG_L_EDGES), np.inf)

    def compute_group_weights(
        self, hosts: np.ndarray, secondaries: np.ndarray, multiplicity: np.ndarray, angle: np.ndarray
    ) -> np.ndarray:
        """Weights with a mean of 1, with collision rates measured separately for these two sets of row indices.

        All arguments have one element for each pair: `multiplicity` is the primary's, and `angle` is in radians.
        """
        labels, pair_angle = np.zeros(len(self.weight), int), np.full(len(self.weight), np.inf)
        labels[hosts], labels[secondaries] = 1, 2 + np.digitize(multiplicity, _MULTIPLICITY_EDGES)
        pair_angle[hosts], pair_angle[secondaries] = angle, angle
        return self._compute_relative_weights(labels, pair_angle)

    def _compute_relative_weights(self, labels: np.ndarray, pair_angle: np.ndarray | float) -> np.ndarray:
        weight = self.weight
        if self.collisions:
            weight = weight * self.collisions.compute_weights(labels, pair_angle) / self.collisions.compute_weights()
        return weight / weight.mean()


def estimate_missing_rows(
    directions: np.ndarray, magnitude: np.ndarray, table_weight: np.ndarray, survey: Survey, data_model: str | None
) -> tuple[MissingRows, list[str]]:
    """The weights for missing rows, and notes on them for the user."""
    collisions = _measure_collisions(directions, survey.collision_radius * ARCSECOND)
    collided = collisions.collided if collisions else 0.0
    notes = [f"{collided:.0%} of pairs within {survey.collision_radius:g}″ lack a row"] if collided else []
    curve = survey.completeness_by_magnitude
    if np.ptp(table_weight) > 0:
        # Weights that vary from row to row already are the survey's own model of its completeness.
        collisions = None
    elif curve is None and data_model == "SDSS" and (collided or survey.completeness < 1):
        # The curve's level is used only if nothing else allows for the rows that are missing.
        is_corrected = survey.completeness < 1 or table_weight[0] > 1 or bool(survey.mask and survey.mask.weights)
        level = _SDSS_COMPLETENESS[-1][1] if is_corrected else 1
        curve = tuple((magnitude, completeness / level) for magnitude, completeness in _SDSS_COMPLETENESS)
        notes.append("completeness by magnitude is that of the SDSS main sample")
    weight = collisions.compute_weights() if collisions else np.ones(len(magnitude))
    if curve:
        weight = _apply_magnitude_completeness(weight, magnitude, curve)
    # The table's weights include these losses.
    return MissingRows(weight / np.clip(table_weight.mean(), 1, weight.mean()), collided, collisions), notes


def _measure_collisions(directions: np.ndarray, collision_angle: float) -> Collisions | None:
    """None unless the deficit of pairs inside `collision_angle`, in radians, is significant."""
    if not collision_angle:
        return None
    tree = KDTree(directions, balanced_tree=False, compact_nodes=False)
    pairs = tree.query_pairs(_OUTER_RADIUS * collision_angle, output_type="ndarray")
    separation = np.linalg.norm(directions[pairs[:, 0]] - directions[pairs[:, 1]], axis=1) / collision_angle
    if not (collided := _fit_pair_deficit(separation)):
        return None
    ring = np.digitize(separation, [1, _OUTER_RADIUS**0.5])
    inner, middle, outer = (np.bincount(pairs[ring == index].ravel(), minlength=len(directions)) for index in range(3))
    if collided <= _MAX_COLLIDED_FOR_SCALING:
        return Collisions(collided, inner / (1 - collided), middle + outer)
    # Extrapolate a power law inwards from the two rings, which have equal ratios of radii.
    ring_factor = collided / max(int(outer.sum()) / max(int(middle.sum()), 1) - 1, 0.5)
    return Collisions(
        collided, inner + ring_factor * middle, middle + outer, _OUTER_RADIUS**0.5 * collision_angle, ring_factor
    )


def _apply_magnitude_completeness(
    weight: np.ndarray, magnitude: np.ndarray, curve: tuple[tuple[float, float], ...]
) -> np.ndarray:
    """Scale collision weights to follow `curve`, a sequence of (magnitude, completeness).

    The curve includes the losses to collisions, so their own mean and trend with magnitude are divided out first.
    """
    completeness = np.interp(magnitude, *np.transpose(curve))
    design = np.c_[np.ones(len(magnitude)), magnitude - np.median(magnitude)]
    trend = design @ np.linalg.lstsq(design, weight)[0]
    return weight / trend / completeness * max(1, completeness.max() * weight.mean())


def _fit_pair_deficit(separation: np.ndarray) -> float:
    """Poisson regression of ln(pair count) on a quadratic in ln(separation), with a step at 1. 0 if not significant."""
    counts = np.histogram(separation, _SEPARATION_EDGES)[0]
    if counts.sum() < _MIN_PAIR_COUNT:
        return 0.0
    ln_edges = np.log(_SEPARATION_EDGES)
    centres, widths = (ln_edges[1:] + ln_edges[:-1]) / 2, np.diff(ln_edges)
    baseline = counts.sum() * widths * np.exp(1.5 * centres) / np.sum(widths * np.exp(1.5 * centres))
    design = np.c_[np.ones_like(centres), centres, centres**2, centres < 0]
    # Weak Gaussian priors keep small catalogues near a power law, and the step finite if no close pair is left.
    precision = np.array([0.1, 2.0, 100.0, 0.1])

    def fit_terms(count: int) -> tuple[float, np.ndarray]:
        def compute_loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
            ln_ratio, penalty = design[:, :count] @ coefficients, precision[:count] * coefficients
            expected = baseline * np.exp(ln_ratio)
            loss = np.sum(expected - counts * (1 + ln_ratio)) + penalty @ coefficients / 2
            return loss, (expected - counts) @ design[:, :count] + penalty

        result = minimize(compute_loss, np.zeros(count), jac=True)
        return result.fun, result.x

    (smooth_loss, _), (step_loss, coefficients) = fit_terms(3), fit_terms(4)
    significant = 2 * (smooth_loss - step_loss) > _MIN_SIGNIFICANCE**2
    return float(np.clip(1 - np.exp(coefficients[3]), 0, 1)) if significant else 0.0
