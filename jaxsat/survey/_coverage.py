"""Checks that a catalogue covers the sky, redshifts and magnitudes that its survey specifies.

Number densities, and so Ωm, are wrong otherwise. Each test compares the catalogue with itself, so it holds for any
luminosity function and any clustering.
"""

import numpy as np
from scipy.spatial import KDTree

from jaxsat.errors import InputError
from jaxsat.sky import Footprint, compute_unit_vectors
from jaxsat.survey._fiducial import MAX_REDSHIFT, fiducial_volume
from jaxsat.survey._survey import Survey

MIN_CHECKED_ROW_COUNT = 1000
_MAX_EMPTY_FRACTION = 0.05
_ROWS_PER_REGION = 25
_HOLE_PROBE_COUNT, _ROWS_PER_PROBE, _WEIGHT_NEIGHBOUR_COUNT = 20_000, (1.5, 4, 10), 30
# One row in this many may lie beyond a cut without hiding it.
_ROWS_PER_OUTLIER = 1000
_MIN_GAP_VOLUME, _MIN_GAP_COUNT, _MAX_GAP_FRACTION = 2000.0, 40, 0.03
_MAGNITUDE_STEP = 0.1
# For each number of steps before the limit, the deficit that is tolerated, and the standard errors added to it.
# Evolution and single clusters affect the longer extrapolations.
_FAINT_TOLERANCES = {2: (0.1, 4), 4: (0.12, 4), 8: (0.18, 6), 16: (0.4, 6)}
_MAX_BRIGHT_DEFICIT = 0.003


def compute_empty_fraction(ra: np.ndarray, dec: np.ndarray, sky: Footprint) -> float:
    """The fraction of the footprint without a galaxy, in regions that should each hold about 25."""
    labels, fractions = sky.assign_regions(ra, dec, max(len(ra) // _ROWS_PER_REGION, 1))
    return float(fractions[np.bincount(labels, minlength=len(fractions)) == 0].sum())


def check_extent(ra: np.ndarray, dec: np.ndarray, magnitude: np.ndarray, survey: Survey) -> None:
    """The arrays are of the galaxies with a redshift."""
    if len(ra) < MIN_CHECKED_ROW_COUNT:
        return
    depth = np.quantile(magnitude, 0.999)
    if depth < survey.magnitude_limit - 0.05:
        raise InputError(
            f"the catalogue ends near magnitude {depth:.2f} but magnitude_limit is {survey.magnitude_limit}: "
            "set it to the limit to which the catalogue is complete (absolute magnitudes must be M − 5 log h)"
        )
    if (empty := compute_empty_fraction(ra, dec, survey.sky)) > _MAX_EMPTY_FRACTION:
        raise InputError(f"{empty:.0%} of the footprint holds no galaxy: cut `footprint` to what was observed")


def check_holes(directions: np.ndarray, z: np.ndarray, weight: np.ndarray, sky: Footprint) -> None:
    """A hole is empty at all redshifts, whereas voids in the near and far halves of a catalogue are independent."""
    ra, dec = sky.generate_even_points(_HOLE_PROBE_COUNT)
    probes, completeness = compute_unit_vectors(ra, dec), sky.compute_completeness(ra, dec)
    # Probes are larger where the weights or the mask give a lower completeness, so that all expect equal counts.
    neighbours = KDTree(directions, balanced_tree=False).query(probes, _WEIGHT_NEIGHBOUR_COUNT)[1]
    area_per_row = sky.area / weight.sum() * weight[neighbours].mean(1) / np.maximum(completeness, 0.01)
    # The interval between the halves keeps one structure out of both.
    near_edge, far_edge = np.quantile(z, [0.45, 0.55])
    near, far = (
        KDTree(directions[rows], balanced_tree=False).query(probes)[0] for rows in (z <= near_edge, z >= far_edge)
    )
    for row_count in _ROWS_PER_PROBE:
        radius = np.sqrt(row_count * area_per_row / np.pi)
        inside = sky.compute_aperture_completeness(ra, dec, radius) > 0.95 * completeness
        if inside.sum() < _HOLE_PROBE_COUNT / 10:
            continue
        near_empty, far_empty = (near > radius)[inside], (far > radius)[inside]
        p, q, both_occupied = near_empty.mean(), far_empty.mean(), max(np.mean(~near_empty & ~far_empty), 1e-3)
        fraction = (np.mean(near_empty & far_empty) - p * q) / both_occupied
        error = np.sqrt(p * (1 - p) * q * (1 - q) / min(inside.sum(), len(z) / row_count)) / both_occupied
        if fraction > max(_MAX_EMPTY_FRACTION, 4 * error):
            raise InputError(
                f"at least {fraction:.0%} of the footprint holds no galaxy at any redshift, in holes of radius "
                f"{np.degrees(np.median(radius)):.2g}° or more: cut `footprint` to what was observed, or give a [mask]"
            )


def check_redshift_coverage(z: np.ndarray, log_l: np.ndarray, survey: Survey) -> None:
    """Reject an interval of redshift that is nearly empty, where the luminosities seen elsewhere would be visible."""
    stride, ordered = len(z) // _ROWS_PER_OUTLIER + 1, np.sort(z)
    nodes = np.r_[0, ordered[stride - 1 :: stride], MAX_REDSHIFT]
    volume = survey.sky.area * fiducial_volume(0, nodes)
    # Cumulative expected counts from the 1/V_max estimator. The nearest galaxies are too few to be representative.
    max_volume = survey.sky.area * fiducial_volume(0, survey.compute_z_max(log_l))
    density = 1 / np.maximum(np.minimum(max_volume, volume[-2]), _MIN_GAP_VOLUME)
    order = np.argsort(max_volume)
    index = np.searchsorted(max_volume[order], volume)
    expected = np.r_[0, np.cumsum((density * max_volume)[order])][index]
    expected += volume * (density.sum() - np.r_[0, np.cumsum(density[order])][index])

    faintest_z_max = float(survey.compute_z_max(survey.lf_log_l_range[0]))
    is_gap = (np.diff(expected) > _MIN_GAP_COUNT + 10 * stride) & (np.diff(volume) > _MIN_GAP_VOLUME)
    for low, high in zip(nodes[:-1][is_gap], nodes[1:][is_gap], strict=True):
        for z_min, z_max in (survey.lf_redshift_range, survey.redshift_range):
            # A gap matters most for the shallowest volume-limited sample that includes it.
            z_max = min(z_max, max(high, faintest_z_max, z_min + 0.01))
            gap_volume = fiducial_volume(*np.clip([low, high], z_min, z_max))
            if gap_volume > _MAX_GAP_FRACTION * fiducial_volume(z_min, z_max):
                raise InputError(
                    f"the catalogue has almost no galaxy at {low:.3f} < z < {high:.3f}, so it was cut in redshift: set "
                    f"lf_redshift_range (now {list(survey.lf_redshift_range)}) within the redshifts that it covers, "
                    f"and redshift_range (now {list(survey.redshift_range)}) 0.01 inside those"
                )


def check_luminosity_cut(z: np.ndarray, log_l: np.ndarray, survey: Survey) -> None:
    """In a flux-limited sample, the least luminous galaxies are at the flux limit."""
    in_range = z > survey.redshift_range[0]
    if not in_range.any():
        return
    z, log_l = z[in_range], log_l[in_range]
    outlier_count = len(z) // _ROWS_PER_OUTLIER
    edge = np.partition(log_l, outlier_count)[outlier_count]
    if np.sum((log_l < edge + 0.1) & (survey.compute_log_l_limit(z) < edge - 0.2)) > 15 + 3 * outlier_count:
        raise InputError(
            f"the catalogue ends at log L = {edge:.2f} even where fainter galaxies are inside magnitude_limit, so "
            "it is volume-limited: give the flux-limited catalogue from which it was cut"
        )


def check_bright_limit(magnitude: np.ndarray, z: np.ndarray, log_l: np.ndarray, survey: Survey) -> None:
    """Counts of a complete catalogue halve in 0.5 mag towards the bright end, and have no edge."""
    outlier_count = len(magnitude) // (20 * _ROWS_PER_OUTLIER)
    edge = np.partition(magnitude, outlier_count)[outlier_count]
    is_near_edge = magnitude < edge + 0.5
    # About as many galaxies are missing as lie in the next 0.5 mag. Only those that could be primaries matter.
    is_candidate = survey.is_in_redshift_ranges(z) & (log_l > survey.log_l_range[0])
    edge_count, affects_primaries = (
        is_near_edge.sum(),
        np.sum(is_near_edge & is_candidate) > _MAX_BRIGHT_DEFICIT * is_candidate.sum(),
    )
    if edge_count > 25 + 12 * outlier_count and affects_primaries:
        raise InputError(
            f"the catalogue begins abruptly at magnitude {edge:.2f}, with {edge_count:,} galaxies in the next 0.5 mag, "
            "so the brightest primaries are missing: restore those rows, or start redshift_range and "
            "lf_redshift_range where galaxies at the top of log_l_range are fainter than that"
        )


def check_faint_counts(z: np.ndarray, log_l: np.ndarray, weight: np.ndarray, survey: Survey) -> None:
    """Predict the counts near the flux limit from a model, density(z) × φ(L), that is fitted to brighter galaxies."""
    limit = survey.compute_log_l_limit(z)
    bright_step = 2.5 * (log_l - limit) / _MAGNITUDE_STEP
    limit_step = 2.5 * (limit - limit.min()) / _MAGNITUDE_STEP
    # Cells are parallelograms in (z, log L), so that cell [i, j] has the luminosities of index i + j.
    rows = bright_step >= 0
    redshift_index, magnitude_index = limit_step[rows].astype(int), bright_step[rows].astype(int).clip(max=60)
    counts = np.zeros((redshift_index.max(initial=0) + 1, 61))
    np.add.at(counts, (redshift_index, magnitude_index), weight[rows])
    counts = counts[:, :-1]
    luminosity_index = np.add.outer(np.arange(len(counts)), np.arange(counts.shape[1]))
    for step_count, (max_deficit, min_significance) in _FAINT_TOLERANCES.items():
        training, training_index = counts[:, step_count:], luminosity_index[:, step_count:]
        density, luminosity_counts = np.ones(len(counts)), np.bincount(training_index.ravel(), training.ravel())
        for _ in range(300):
            exposure = np.bincount(training_index.ravel(), np.repeat(density, training.shape[1]))
            phi = luminosity_counts / np.maximum(exposure, 1e-300)
            density = training.sum(1) / np.maximum(phi[training_index].sum(1), 1e-300)
        tested_index = luminosity_index[:, :step_count]
        usable = (training.sum(1)[:, None] >= 10) & (luminosity_counts[tested_index] >= 10)
        predicted = density[:, None] * phi[tested_index] * usable
        if predicted.sum() < 50:
            continue
        ratio = np.sum(counts[:, :step_count] * usable) / predicted.sum()
        # Poisson errors of the tested cells, and of the counts that set the density and φ for them.
        variance = predicted.sum() + np.sum(predicted.sum(1) ** 2 / np.maximum(training.sum(1), 1))
        by_luminosity = np.bincount(tested_index.ravel(), predicted.ravel(), len(phi))
        variance += np.sum(by_luminosity**2 / np.maximum(luminosity_counts, 1))
        error = np.sqrt(variance * np.average(weight, weights=weight)) / predicted.sum()
        if ratio < (1 - max_deficit) * np.exp(-min_significance * error):
            raise InputError(
                f"the last {step_count * _MAGNITUDE_STEP:g} mag before magnitude_limit = {survey.magnitude_limit:g} "
                f"hold {ratio:.0%} of the galaxies that brighter ones predict: lower magnitude_limit to where the "
                "dereddened catalogue is complete, or give completeness_by_magnitude"
            )
