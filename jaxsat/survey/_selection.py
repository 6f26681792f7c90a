"""Choosing primaries and their secondaries from a catalogue (BASILISK IV, §2.1)."""

import numpy as np

from jaxsat.errors import InputError
from jaxsat.sky import compute_unit_vectors
from jaxsat.survey._catalog import Catalog
from jaxsat.survey._cones import find_cone_members
from jaxsat.survey._fiducial import MAX_REDSHIFT, physical_scale
from jaxsat.survey._luminosity_function import (
    fit_field_density,
    measure_luminosity_function,
)
from jaxsat.survey._missing_redshifts import compute_cone_completeness, impute_redshifts
from jaxsat.survey._sample import JACKKNIFE_REGION_COUNT, Primaries, Sample, Secondaries
from jaxsat.survey._survey import Survey
from jaxsat.survey._tertiaries import count_tertiaries
from jaxsat.survey._validation import validate_catalog


def select(catalog: Catalog, survey: Survey) -> Sample:
    """Select primaries, secondaries and tertiaries, and measure the luminosity function (docs/surveys.md).

    Args:
        catalog: The galaxies, from `read_catalog`.
        survey: The survey with which `catalog` was read.

    Returns:
        The sample, which is all the data that the likelihood uses.

    Raises:
        InputError: If the catalogue contradicts the survey's settings, or has no secondaries.
    """
    survey, directions = catalog.adapt_flux_limit(survey), compute_unit_vectors(catalog.ra, catalog.dec)
    validate_catalog(catalog, survey)
    weights, collided, misimputed_fraction, *_ = catalog.missing_redshifts
    mean_completeness = catalog.missing_rows.compute_completeness(survey)
    weights = weights * catalog.weight
    z = impute_redshifts(directions, catalog.cmb_redshift)
    log_l = catalog.compute_log_l(z)
    if survey.k_correction_margin is not None:
        # Below the limit only some colours are inside the flux limit. Zero weight excludes a galaxy from all counts.
        weights *= log_l >= survey.compute_log_l_limit(np.minimum(z, MAX_REDSHIFT))

    primary_index = _find_isolated(directions, z, log_l, survey)
    (z_min, z_max), log_l_max = survey.redshift_range, survey.log_l_range[1]
    primary_index = primary_index[
        (weights[primary_index] > 0)
        & (z[primary_index] >= z_min)
        & (z[primary_index] <= z_max)
        & (log_l[primary_index] <= log_l_max)
    ]
    radius = survey.secondary_cone(log_l[primary_index])[0]
    aperture_completeness = survey.sky.compute_aperture_completeness(
        catalog.ra[primary_index], catalog.dec[primary_index], radius / physical_scale(z[primary_index])
    )
    primary_index, aperture_completeness = (
        primary_index[aperture_completeness > 0],
        mean_completeness * aperture_completeness[aperture_completeness > 0],
    )
    if not len(primary_index):
        raise InputError("no galaxy qualifies as a primary: check log_l_range and redshift_range against the catalogue")

    pairs = find_cone_members(directions, z, primary_index, *survey.secondary_cone(log_l[primary_index]))
    is_fainter = log_l[pairs.galaxy] < log_l[primary_index][pairs.cone]
    pair_index = np.flatnonzero(
        is_fainter & (weights[pairs.galaxy] > 0) & (pairs.r_p >= survey.inner_radius(z[primary_index])[pairs.cone])
    )
    if not len(pair_index):
        raise InputError(
            f"none of the {len(primary_index):,} primaries has a secondary: use a larger or deeper catalogue"
        )
    pair_index = pair_index[np.lexsort((pairs.galaxy[pair_index], pairs.cone[pair_index]))]
    host, galaxy, r_p, velocity = (column[pair_index] for column in pairs)

    hosts, angle = primary_index[np.unique(host)], r_p / physical_scale(z[primary_index])[host]
    group_weights = catalog.missing_rows.compute_group_weights(
        primary_index[host], galaxy, np.bincount(host)[host], angle
    )
    pair_weight = (weights * group_weights)[galaxy]
    weights *= catalog.missing_rows.compute_field_weights(log_l)

    # Most cones are empty, and take their completeness from their region of the sky.
    regional_weights = catalog.compute_regional_weights(survey)
    completeness = (
        aperture_completeness
        / regional_weights[primary_index]
        * compute_cone_completeness(host, pair_weight / regional_weights[galaxy], len(primary_index))
    )
    velocity_error = np.hypot(catalog.redshift_error[galaxy], catalog.redshift_error[primary_index][host])
    relative_weight = pair_weight * np.bincount(host)[host] / np.bincount(host, pair_weight)[host]
    weights = weights / mean_completeness
    # A missed veto matters in groups, so the primaries that have secondaries give the relevant completeness.
    group_weight = catalog.weight.mean() * group_weights[hosts].mean()
    region = survey.sky.assign_regions(catalog.ra[primary_index], catalog.dec[primary_index], JACKKNIFE_REGION_COUNT)[0]
    return Sample(
        survey,
        Primaries(catalog.row[primary_index], log_l[primary_index], z[primary_index], completeness, region),
        Secondaries(catalog.row[galaxy], host, r_p, velocity, velocity_error, relative_weight),
        measure_luminosity_function(catalog.ra, catalog.dec, z, log_l, weights, survey),
        fit_field_density(z, log_l, weights, survey),
        collided + (1 - collided) * catalog.missing_rows.collided,
        1 - min(aperture_completeness.mean() / group_weight, 1) * (1 - misimputed_fraction),
        count_tertiaries(catalog.ra, catalog.dec, z, log_l, weights, primary_index, survey),
        identifiers=catalog.get_identifiers(np.r_[primary_index, galaxy]),
    )


def _find_isolated(directions: np.ndarray, z: np.ndarray, log_l: np.ndarray, survey: Survey) -> np.ndarray:
    """The indices of the galaxies that are the brightest in their cone, and in no brighter such galaxy's cone."""
    bright_index = np.flatnonzero(log_l >= survey.log_l_range[0])
    z, log_l = z[bright_index], log_l[bright_index]
    cone, galaxy, *_ = find_cone_members(
        directions[bright_index], z, np.arange(len(bright_index)), *survey.primary_cone(log_l)
    )
    is_isolated = np.ones(len(bright_index), bool)
    is_isolated[cone[log_l[galaxy] > log_l[cone]]] = False
    is_isolated[galaxy[is_isolated[cone] & (log_l[galaxy] < log_l[cone])]] = False
    return bright_index[is_isolated]
