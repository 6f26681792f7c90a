"""Checks of a catalogue against its survey, and against the galaxies that any real survey contains."""

import numpy as np

from jaxsat.errors import InputError
from jaxsat.sky import compute_unit_vectors
from jaxsat.survey._catalog import Catalog
from jaxsat.survey._cones import find_cone_members
from jaxsat.survey._coverage import (
    check_bright_limit,
    check_faint_counts,
    check_holes,
    check_luminosity_cut,
    check_redshift_coverage,
)
from jaxsat.survey._fiducial import MAX_REDSHIFT, fiducial_volume
from jaxsat.survey._luminosity_function import compute_reference_density
from jaxsat.survey._survey import Survey

_MIN_ROW_COUNT = 200
# How far the counts may be from the reference, as a factor, and the luminosities, in dex.
_REAL_TOLERANCE, _UNKNOWN_TOLERANCE, _MAX_INTRINSIC_SHIFT = (1.6, 0.15), (4.0, 0.4), 0.2
_PAIR_RADIUS, _PAIR_DEPTH, _PAIR_LOG_L_MAX = 0.15, 6000.0, 10.3  # Mpc/h, km/s
_MAX_CENTRE_COUNT, _MIN_PAIR_COUNT = 30_000, 60
# In km/s. At least this fraction of the physical pairs of ordinary galaxies is slower than the first value.
_CORE_VELOCITY, _BACKGROUND_VELOCITY, _MIN_CORE_FRACTION = 300.0, 2500.0, 0.45


def validate_catalog(catalog: Catalog, survey: Survey) -> None:
    """Raise an `InputError` that names the setting, if the catalogue would give wrong densities or velocities."""
    z = catalog.cmb_redshift
    rows = z < MAX_REDSHIFT
    if rows.sum() < _MIN_ROW_COUNT:
        return
    directions, log_l = compute_unit_vectors(catalog.ra[rows], catalog.dec[rows]), catalog.compute_log_l(z)[rows]
    z, weight = z[rows], catalog.compute_total_weights(survey)[rows]
    is_analysed = survey.is_in_redshift_ranges(z)
    if is_analysed.any():
        check_faint_counts(z[is_analysed], log_l[is_analysed], weight[is_analysed], survey)
    check_luminosity_cut(z, log_l, survey)
    check_redshift_coverage(z, log_l, survey)
    check_bright_limit(catalog.magnitude[rows], z, log_l, survey)
    check_holes(directions, z, weight, survey.sky)
    # A simulation may have any cosmology and any halo occupation.
    is_simulated = catalog.data_model == "mock"
    core_velocity = np.hypot(_CORE_VELOCITY * (2 if is_simulated else 1), 2 * np.median(catalog.redshift_error))
    _check_pair_velocities(directions, z, log_l, core_velocity)
    if not survey.simulated and (catalog.has_intrinsic_brightness or not is_simulated):
        _check_luminosity_function(z, log_l, weight, catalog, survey)


def _check_pair_velocities(directions: np.ndarray, z: np.ndarray, log_l: np.ndarray, core_velocity: float) -> None:
    """Close pairs of ordinary galaxies have a narrow peak in velocity, above a uniform background."""
    centres = np.flatnonzero((log_l < _PAIR_LOG_L_MAX) & (z > 0.02) & (z < 0.3))
    centres = centres[:: len(centres) // _MAX_CENTRE_COUNT + 1]
    pairs = find_cone_members(directions, z, centres, *(np.full(len(centres), x) for x in (_PAIR_RADIUS, _PAIR_DEPTH)))
    is_pair = pairs.galaxy != centres[pairs.cone]
    cone, speed = pairs.cone[is_pair], np.abs(pairs.velocity[is_pair])
    # Each centre has a total weight of 1, so that a few clusters do not dominate.
    weight = 1 / np.bincount(cone)[cone]
    if (pair_count := weight.sum()) < _MIN_PAIR_COUNT:
        return
    background = weight[speed > _BACKGROUND_VELOCITY].sum() / (_PAIR_DEPTH - _BACKGROUND_VELOCITY)
    core, peak = (weight[speed < x].sum() - background * x for x in (core_velocity, _BACKGROUND_VELOCITY))
    fraction = max(core, 0) / max(peak, 0.3 * pair_count)
    if fraction < _MIN_CORE_FRACTION - 1.5 / np.sqrt(pair_count):
        raise InputError(
            f"only {fraction:.0%} of close pairs are within {core_velocity:.0f} km/s, where real galaxies give about "
            "70%, so the redshifts are photometric or have large errors: name a spectroscopic redshift column under "
            "[columns], or set redshift_error"
        )


def _check_luminosity_function(
    z: np.ndarray, log_l: np.ndarray, weight: np.ndarray, catalog: Catalog, survey: Survey
) -> None:
    """Fit the amplitude and the characteristic luminosity of the reference function to the counts."""
    z_min, z_max = survey.lf_redshift_range
    edges = np.linspace(9.3, 11.0, 35)
    bin_z_max, index = np.clip(survey.compute_z_max(edges[:-1]), z_min, z_max), np.digitize(log_l, edges[1:-1])
    counted = (log_l > edges[0]) & (log_l < edges[-1]) & (z > z_min) & (z < bin_z_max[index])
    volume = survey.sky.area * fiducial_volume(z_min, bin_z_max)
    counts = np.bincount(index[counted], weight[counted], len(volume))
    if counted.sum() < 200:
        return
    shifts = np.linspace(-1, 1, 201)
    expected = volume * compute_reference_density(edges[:-1] - shifts[:, None], edges[1:] - shifts[:, None]) + 1e-300
    best = np.argmax(np.log(expected / expected.sum(1, keepdims=True)) @ counts)
    shift, ratio = shifts[best], counts.sum() / expected[len(shifts) // 2].sum()
    # An upper estimate of the cosmic variance in the volume that the typical galaxy samples.
    noise = 0.6 * (np.average(volume, weights=counts) / 1000) ** -0.3
    max_ratio, max_shift = _UNKNOWN_TOLERANCE if catalog.data_model in (None, "mock") else _REAL_TOLERANCE
    if catalog.has_intrinsic_brightness and abs(shift) > _MAX_INTRINSIC_SHIFT + 0.25 * noise:
        raise InputError(
            f"the luminosities are {shift:+.2f} dex from those of real galaxies: give absolute magnitudes as "
            "M − 5 log h, and luminosities in L☉/h², in the r band (h = 0.7 in place of 1 adds 0.31 dex)"
        )
    if abs(shift) > max_shift + 0.5 * noise:
        raise InputError(
            f"the galaxies are {-2.5 * shift:+.1f} mag from real ones at their redshifts: name total r-band AB "
            "magnitudes under [columns], and check the redshift column"
        )
    if abs(np.log(ratio)) > np.log(max_ratio) + 2 * noise:
        raise InputError(
            f"the catalogue has {ratio:.2g} times the number density of real galaxies: check footprint "
            f"({survey.sky.square_degrees:,.0f} deg²), completeness ({survey.completeness:g}) and the weights, and "
            "that RA is in degrees, or set simulated = true for a mock"
        )
