"""A first survey file for a catalogue: its depth and its sky."""

import dataclasses
from pathlib import Path

import numpy as np

from jaxsat.errors import InputError
from jaxsat.sky import Footprint, Mask, PixelMap, compute_bounding_boxes
from jaxsat.survey._coverage import compute_empty_fraction
from jaxsat.survey._measurements import Measurements
from jaxsat.survey._survey import Columns, Survey

_MIN_ROW_COUNT, _MAX_EMPTY_FRACTION = 1000, 0.005
_ROWS_PER_PIXEL = 10
_MAX_DENSITY_RATIO = 4


def guess_survey(rows: Measurements, columns: Columns, mask: Path) -> tuple[Survey, PixelMap | None]:
    """Estimate a survey's footprint and magnitude limit from its catalogue.

    Args:
        rows: All rows of the table, from `read_measurements`.
        columns: The column names to record in the survey.
        mask: The path at which the caller will save the map, if there is one.

    Returns:
        The survey and, unless the galaxies fill its boxes, a map of the pixels that are wholly inside the footprint.
    """
    magnitude = rows.photometry.magnitude
    usable = (np.abs(rows.ra) <= 360) & (np.abs(rows.dec) <= 90) & (magnitude > 0) & (magnitude < 40)
    if usable.sum() < _MIN_ROW_COUNT:
        raise InputError(
            f"only {usable.sum()} rows have a position and a magnitude: give --survey, or check the columns"
        )
    ra, dec, magnitude = rows.ra[usable] % 360, rows.dec[usable], magnitude[usable]
    if ra.max() <= 24 and np.abs(dec).max() <= np.pi / 2:
        raise InputError("the positions may be in radians: convert them to degrees, or give --survey")
    limit = _estimate_magnitude_limit(magnitude)
    ra, dec = ra[magnitude <= limit], dec[magnitude <= limit]
    # Counts in a square degree, to within a factor of 2 for limits from 14 to 21.
    expected_density = 80 * 10 ** (0.48 * (limit - 17.6))
    boxes = [
        tuple(np.round(box, 2).tolist()) for box in compute_bounding_boxes(ra, dec, min_count=_MIN_ROW_COUNT // 10)
    ]
    if ra.max() <= 24 and len(ra) > _MAX_DENSITY_RATIO * expected_density * Footprint(boxes).square_degrees:
        raise InputError("RA looks like hours: multiply it by 15 to get degrees")
    if compute_empty_fraction(ra, dec, Footprint(boxes)) < _MAX_EMPTY_FRACTION:
        return Survey(footprint=boxes, magnitude_limit=limit, columns=columns, guessed=True), None
    counts = PixelMap.count_points(ra, dec, _ROWS_PER_PIXEL)
    inside = counts.pixels[counts.interior]
    if not len(inside):
        raise InputError("the galaxies are too sparse to show the footprint: give it in a survey file")
    survey = Survey(footprint=boxes, mask=Mask(healpix=mask), magnitude_limit=limit, columns=columns, guessed=True)
    return survey, dataclasses.replace(counts, pixels=inside, values=np.ones(len(inside)))


def _estimate_magnitude_limit(magnitude: np.ndarray) -> float:
    """Counts rise by 30% in 0.25 mag until the catalogue stops being complete, so the limit is where they peak."""
    ordered, trials = np.sort(magnitude), np.arange(1000, 2401, 5) / 100
    return float(trials[np.argmax(np.searchsorted(ordered, trials) - np.searchsorted(ordered, trials - 0.25))])
