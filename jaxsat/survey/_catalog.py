"""Reading a galaxy catalogue: which rows are usable, and the weights for the galaxies that it lacks."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxsat.constants import SPEED_OF_LIGHT
from jaxsat.errors import InputError
from jaxsat.sky import compute_unit_vectors
from jaxsat.survey._corrections import compute_k_offset, compute_k_offset_envelope, convert_to_cmb_frame
from jaxsat.survey._coverage import MIN_CHECKED_ROW_COUNT, check_extent
from jaxsat.survey._fiducial import MAX_REDSHIFT, log_luminosity
from jaxsat.survey._identifiers import Identifiers
from jaxsat.survey._measurements import Measurements, read_measurements
from jaxsat.survey._missing_redshifts import MissingRedshifts, compute_regional_weights, estimate_missing_redshifts
from jaxsat.survey._missing_rows import MissingRows, estimate_missing_rows
from jaxsat.survey._repeats import check_crowding, find_unique_rows
from jaxsat.survey._stars import find_stars
from jaxsat.survey._survey import Survey
from jaxsat.survey._weights import resolve_completeness

_K_OFFSET_QUANTILE = 0.995
# Rows below this redshift are stars, unless they are rare enough to be nearby galaxies.
_MAX_STELLAR_REDSHIFT, _MAX_NEARBY_FRACTION = 0.001, 1e-4
_COARSE_REDSHIFT_STEP = 0.001


@dataclass(frozen=True)
class Catalog:
    """The usable galaxies inside the footprint and the flux limit. `read_catalog` creates one.

    Each array has shape (galaxies,).

    Args:
        row: The row index in the user's table, from 0.
        id: The table's identifiers, if it has any.
        ra: Right ascension, in degrees from 0 to 360.
        dec: Declination, in degrees.
        redshift: As in the table, and NaN where it was not measured.
        magnitude: The dereddened apparent r-band magnitude.
        redshift_error: In km/s.
        weight: The table's own weight, for galaxies that it lacks.
        colour: The dereddened observed g − r, if the table has it.
        k_offset: The table's K-correction minus the mean one, in magnitudes, if it has one.
        missing_redshifts: The weights for rows without a redshift.
        missing_rows: The weights for galaxies without a row.
        data_model: "SDSS", "DESI", "GAMA" or "mock", if the column names identify one.
        heliocentric: Whether `redshift` is heliocentric.
        has_intrinsic_brightness: Whether the table gave luminosities or absolute magnitudes.
        dropped: The number of rows left out, by reason.
        notes: The corrections applied, for the user.
    """

    row: np.ndarray
    id: np.ndarray | None
    ra: np.ndarray
    dec: np.ndarray
    redshift: np.ndarray
    magnitude: np.ndarray
    redshift_error: np.ndarray
    weight: np.ndarray
    colour: np.ndarray | None
    k_offset: np.ndarray | None
    missing_redshifts: MissingRedshifts
    missing_rows: MissingRows
    data_model: str | None
    heliocentric: bool
    has_intrinsic_brightness: bool
    dropped: dict[str, int]
    notes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.row)

    def __repr__(self) -> str:
        dropped = [f"  dropped {count:,} rows: {reason}" for reason, count in self.dropped.items()]
        title = f"{len(self):,} galaxies, {np.isnan(self.redshift).sum():,} of them without a redshift"
        return "\n".join([title, *dropped, *(f"  {note}" for note in self.notes)])

    @property
    def cmb_redshift(self) -> np.ndarray:
        """The redshifts that the selection uses. NaN where none was measured."""
        if not self.heliocentric:
            return self.redshift
        return np.maximum(convert_to_cmb_frame(self.redshift, self.ra, self.dec), 1e-5)

    def compute_log_l(self, z: np.ndarray) -> np.ndarray:
        """Each galaxy's log L, in L☉/h², at the redshifts `z` and with its own K-correction. −∞ beyond MAX_REDSHIFT."""
        k_offset = 0.0 if self.k_offset is None else self.k_offset
        k_offset = k_offset if self.colour is None else compute_k_offset(self.colour, z)
        log_l = log_luminosity(self.magnitude - k_offset, np.minimum(z, MAX_REDSHIFT))
        return np.where(z < MAX_REDSHIFT, log_l, -np.inf)

    def adapt_flux_limit(self, survey: Survey) -> Survey:
        """The survey, with a `k_correction_margin` that makes its luminosity limit complete for these K-corrections."""
        if self.colour is None and self.k_offset is None:
            return survey
        margin, z = survey.k_correction_margin or 0.0, self.cmb_redshift
        in_range = survey.is_in_redshift_ranges(z)
        if self.k_offset is not None and in_range.any():
            excess = self.k_offset[in_range] - compute_k_offset_envelope(z[in_range])
            margin = max(margin, round(float(np.quantile(excess, _K_OFFSET_QUANTILE)), 3))
        return survey.model_copy(update={"k_correction_margin": margin})

    def compute_total_weights(self, survey: Survey) -> np.ndarray:
        """The number of galaxies that each row represents, apart from the mask's weights. 0 without a redshift."""
        relative_weight = self.missing_rows.weight / self.missing_rows.weight.mean()
        weight = self.weight * self.missing_redshifts.weight * relative_weight
        return weight / self.missing_rows.compute_completeness(survey)

    def compute_regional_weights(self, survey: Survey) -> np.ndarray:
        """The large-scale part of the weights, with a mean near 1. Exactly 1 if they do not depend on position."""
        if not (self.missing_redshifts.varies_by_region or np.ptp(self.weight[~np.isnan(self.redshift)])):
            return np.ones(len(self))
        return compute_regional_weights(self.ra, self.dec, self.weight * self.missing_redshifts.weight, survey)

    def compute_completeness(self, survey: Survey) -> float:
        """The fraction of galaxies that have a redshift in the catalogue, apart from the mask's weights."""
        weight = self.compute_total_weights(survey)
        return float(np.count_nonzero(weight) / weight.sum())

    def get_identifiers(self, indices: np.ndarray) -> Identifiers:
        """`indices` are into this catalogue's arrays, and may repeat."""
        indices = np.unique(indices)
        ids = None if self.id is None else self.id[indices]
        return Identifiers(self.row[indices], self.ra[indices], self.dec[indices], ids)


def read_catalog(source: Any, survey: Survey) -> Catalog:
    """Read a galaxy catalogue, drop its unusable rows, and measure its completeness (docs/surveys.md).

    A blank, zero or sentinel (≤ −1) redshift marks a galaxy that was targeted but not measured.

    Args:
        source: The path of a table (docs/tables.md), an astropy table, a data frame or a dict of arrays.
        survey: The survey, which gives the footprint, the flux limit and the column names.

    Returns:
        The catalogue, for `select`.
    """
    return build_catalog(read_measurements(source, survey.columns), survey)


def build_catalog(rows: Measurements, survey: Survey) -> Catalog:
    """Drop the unusable rows of a table, and measure the completeness of the others.

    Args:
        rows: All rows of the table, from `read_measurements`.
        survey: The survey, which gives the footprint and the flux limit.

    Returns:
        The catalogue, for `select`.
    """
    photometry, data_model = rows.photometry, "mock" if survey.simulated else rows.data_model
    # Without a magnitude, a galaxy still counts as a lost redshift. At the limit, it rarely vetoes a primary.
    magnitude = np.where(photometry.magnitude == -np.inf, survey.magnitude_limit, photometry.magnitude)
    row_index, dropped = _find_usable_rows(rows, magnitude, survey)
    ra, dec, z, magnitude = (
        rows.ra[row_index] % 360,
        rows.dec[row_index],
        rows.redshift[row_index],
        magnitude[row_index],
    )
    directions, measured = compute_unit_vectors(ra, dec), ~np.isnan(z)
    if not measured.any():
        raise InputError(f"no usable galaxy is left (dropped: {dropped}): check the columns and magnitude_limit")
    check_extent(ra[measured], dec[measured], magnitude[measured], survey)

    weight = np.where(measured, rows.weight[row_index], 1)
    known_magnitude = None if photometry.is_intrinsic else magnitude
    missing_redshifts = estimate_missing_redshifts(ra, dec, directions, measured, known_magnitude, survey)
    uses_setting, setting_notes = resolve_completeness(
        weight,
        measured,
        missing_redshifts.isolated_success,
        float(survey.sky.compute_completeness(ra, dec).mean()),
        survey,
    )
    missing_rows, row_notes = estimate_missing_rows(directions, magnitude, weight[measured], survey, data_model)

    heliocentric = (
        survey.redshift_frame == "heliocentric" if survey.redshift_frame else rows.heliocentric and not survey.simulated
    )
    notes = [*rows.notes, *setting_notes, *row_notes]
    if heliocentric:
        notes.append("heliocentric redshifts converted to the CMB frame")
    errors = np.full(len(z), survey.redshift_error) if rows.redshift_error is None else rows.redshift_error[row_index]
    if rounding_error := _compute_rounding_error(z[measured]):
        errors = np.hypot(errors, rounding_error)
        notes.append(f"{rounding_error:.0f} km/s added to the redshift errors, for rounding to 3 decimals")
    return Catalog(
        row=row_index,
        id=None if rows.id is None else rows.id[row_index],
        ra=ra,
        dec=dec,
        redshift=z,
        magnitude=magnitude,
        redshift_error=errors,
        weight=weight,
        colour=None if photometry.colour is None else photometry.colour[row_index],
        k_offset=None if photometry.k_offset is None else photometry.k_offset[row_index],
        missing_redshifts=missing_redshifts,
        missing_rows=missing_rows._replace(uses_completeness_setting=uses_setting),
        data_model=data_model,
        heliocentric=heliocentric,
        has_intrinsic_brightness=photometry.is_intrinsic,
        dropped=dropped,
        notes=tuple(notes),
    )


def _find_usable_rows(rows: Measurements, magnitude: np.ndarray, survey: Survey) -> tuple[np.ndarray, dict[str, int]]:
    """Their indices, and the number of other rows by reason."""
    z, has_position = rows.redshift, (np.abs(rows.ra) <= 360) & (np.abs(rows.dec) <= 90)
    ra, dec = np.where(has_position, rows.ra, 0), np.where(has_position, rows.dec, 0)
    inside = has_position & survey.sky.contains(ra, dec)
    _check_units(ra[has_position], dec[has_position], inside.sum(), z, survey)
    has_stellar_redshift = (z < _MAX_STELLAR_REDSHIFT) & (np.mean(z < _MAX_STELLAR_REDSHIFT) > _MAX_NEARBY_FRACTION)
    is_usable, dropped = np.ones(len(z), bool), {}
    for reason, is_valid in {
        "no valid position": has_position,
        "outside the footprint": inside,
        "negative or impossible redshift": ~((z < 0) | (z > 10)),
        "stars": ~(rows.is_star | has_stellar_redshift),
        "no valid magnitude": (magnitude > 0) & (magnitude < 40),
        "fainter than the magnitude limit": magnitude <= survey.magnitude_limit,
        "no valid weight": ((rows.weight > 0) & (rows.weight < np.inf)) | np.isnan(z),
    }.items():
        dropped[reason] = int(np.sum(is_usable & ~is_valid))
        is_usable &= is_valid
    row_index, directions = np.flatnonzero(is_usable), compute_unit_vectors(ra[is_usable], dec[is_usable])
    check_crowding(ra[row_index], dec[row_index], directions)
    unique_index = find_unique_rows(directions, z[row_index], magnitude[row_index])
    dropped["repeats another row's position"], row_index = len(row_index) - len(unique_index), row_index[unique_index]
    is_star = find_stars(directions[unique_index], ~np.isnan(z[row_index]), rows.has_zero_redshift[row_index], survey)
    dropped["stars"] += int(is_star.sum())
    return row_index[~is_star], {reason: count for reason, count in dropped.items() if count}


def _compute_rounding_error(z: np.ndarray) -> float:
    """In km/s, for redshifts with 3 decimals. Finer rounding is negligible, and coarser rounding is rejected."""

    def is_rounded(step: float) -> bool:
        return bool(np.mean(np.abs(z / step - np.round(z / step)) < 1e-3) > 0.95)

    if len(z) < MIN_CHECKED_ROW_COUNT or not is_rounded(_COARSE_REDSHIFT_STEP):
        return 0.0
    if is_rounded(10 * _COARSE_REDSHIFT_STEP):
        raise InputError("the redshifts are rounded to 0.01, which is 3,000 km/s: give them with at least 4 decimals")
    return _COARSE_REDSHIFT_STEP / 12**0.5 * SPEED_OF_LIGHT / (1 + float(np.median(z)))


def _check_units(ra: np.ndarray, dec: np.ndarray, inside_count: int, z: np.ndarray, survey: Survey) -> None:
    if not len(ra):
        raise InputError("no row has a valid position: RA must lie within ±360 and declination within ±90 degrees")
    radians = np.abs(ra).max() <= 2 * np.pi and np.abs(dec).max() <= np.pi / 2
    if radians and survey.sky.contains(np.degrees(ra), np.degrees(dec)).sum() > inside_count:
        raise InputError("the positions look like radians: convert RA and declination to degrees")
    if np.abs(ra).max() <= 24 and survey.sky.contains(15 * ra, dec).sum() > 2 * inside_count:
        raise InputError("RA looks like hours: multiply it by 15 to get degrees")
    if not inside_count:
        raise InputError(
            f"no galaxy lies inside the footprint: the catalogue spans RA {ra.min():.4g} to {ra.max():.4g} and "
            f"declination {dec.min():.4g} to {dec.max():.4g}, so set `footprint` in the survey file to match"
        )
    if np.isnan(z).all():
        raise InputError("no galaxy has a redshift: check the redshift column under [columns] in the survey file")
    if np.nanmedian(z) > 30:
        raise InputError(f"the redshifts look like cz in km/s (median {np.nanmedian(z):.0f}): divide by 299792.458")
    if np.nanmedian(z) > 3:
        raise InputError("the redshift column looks like a z-band magnitude: name the right one under [columns]")
