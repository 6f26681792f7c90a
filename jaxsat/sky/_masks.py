"""Footprints of any shape: a mask gives the completeness at each position, and is cut to the survey's boxes."""

import dataclasses
import functools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import Field, model_validator
from scipy.spatial import KDTree

from jaxsat.errors import InputError
from jaxsat.io import FIXED_NAMES, POSITION_NAMES, NamedColumns
from jaxsat.settings import Settings
from jaxsat.sky._footprint import Footprint, compute_bounding_boxes
from jaxsat.sky._healpix import PixelMap
from jaxsat.sky._mangle import read_mangle
from jaxsat.sky._sphere import compute_unit_vectors, offset_positions

_KINDS = ("mangle", "healpix", "randoms")
_MIN_RANDOMS_PER_PIXEL = 25
_AREA_POINT_COUNT, _MAX_POINT_COUNT = 200_000, 4_000_000
_FRAME_MARGIN = 0.9  # degrees: twice the spacing of that many points over the whole sky
_APERTURE_POINT_COUNT, _MIN_UNMASKED_FRACTION = 13, 0.8
_APERTURE_BATCH_SIZE = 200_000


class MaskedFootprint(Footprint):
    """Areas are weighted by the completeness, so that counts divided by them are unbiased densities."""

    def __init__(self, boxes: Iterable[Iterable[float]], mask: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> None:
        super().__init__(boxes)
        self._boxes = self._frame = Footprint(boxes)
        self._mask, (ra, dec) = mask, self._frame.generate_even_points(_AREA_POINT_COUNT)
        inside = mask(ra, dec) > 0
        if not inside.any():
            raise InputError("the mask is empty inside `footprint`: check both, and min_completeness")
        # Bounding boxes keep the lattice dense on a mask that covers a small part of the boxes.
        bounding_frame = Footprint(compute_bounding_boxes(ra[inside], dec[inside], _FRAME_MARGIN))
        self._frame = min(self._boxes, bounding_frame, key=lambda frame: frame.area)
        self._fill_fraction = inside.mean() * self._boxes.area / self._frame.area
        lattice = self._build_lattice(_AREA_POINT_COUNT)
        values = mask(*lattice) * self._boxes.compute_completeness(*lattice)
        self._points = compute_unit_vectors(*lattice)[values > 0]
        self._areas = values[values > 0] * self._frame.area / len(values)

    @property
    def area(self) -> float:
        return float(self._areas.sum())

    def compute_completeness(self, ra: np.ndarray, dec: np.ndarray) -> np.ndarray:
        return (
            self._mask(ra, dec).clip(max=1)
            * self._boxes.compute_completeness(ra, dec)
            * self._frame.compute_completeness(ra, dec)
        )

    def compute_aperture_completeness(self, ra: np.ndarray, dec: np.ndarray, radius: np.ndarray) -> np.ndarray:
        """The mean over points uniform in radius, like the satellites' profile. 0 if over 20% of them are masked."""
        steps, batches = np.arange(_APERTURE_POINT_COUNT) + 0.5, []
        for rows in np.array_split(np.arange(len(ra)), len(ra) // _APERTURE_BATCH_SIZE + 1):
            angles = radius[rows, None] * steps / _APERTURE_POINT_COUNT, np.pi * (3 - 5**0.5) * steps
            points = map(np.ravel, offset_positions(ra[rows, None], dec[rows, None], *angles))
            values = self._mask(*points).clip(max=1).reshape(-1, _APERTURE_POINT_COUNT)
            batches.append(values.mean(1) * (np.mean(values > 0, 1) >= _MIN_UNMASKED_FRACTION))
        return np.concatenate(batches) * self._boxes.compute_aperture_completeness(ra, dec, radius)

    def generate_even_points(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        ra, dec = self._build_lattice(count)
        inside = self.contains(ra, dec)
        return ra[inside], dec[inside]

    def assign_regions(self, ra: np.ndarray, dec: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Each region is the sky nearest to one of about `count` lattice points."""
        centres = KDTree(compute_unit_vectors(*self.generate_even_points(min(count, len(self._points) // 20))))
        fractions = np.bincount(centres.query(self._points)[1], self._areas, centres.n) / self.area
        return centres.query(compute_unit_vectors(ra, dec))[1], fractions

    def _build_lattice(self, inside_count: int) -> tuple[np.ndarray, np.ndarray]:
        return self._frame.generate_even_points(min(round(inside_count / self._fill_fraction), _MAX_POINT_COUNT))


class Mask(Settings):
    """A footprint of any shape: the `[mask]` table of a survey file (docs/masks.md). Give exactly one of the paths.

    Args:
        mangle: A file of mangle polygons.
        healpix: A HEALPix map in FITS.
        randoms: A table of points that are uniform over the footprint.
        weights: Whether the mask's values are the fraction of galaxies that have a row. If False, they only mark the
            footprint.
        min_completeness: Positions with a lower value are outside the footprint.
        random_density: The number of `randoms` per square degree of complete sky. By default, the interior is complete.
    """

    mangle: Path | None = None
    healpix: Path | None = None
    randoms: Path | None = None
    weights: bool = True
    min_completeness: float = Field(default=0.5, ge=0.1, le=1)
    random_density: float | None = Field(default=None, gt=0)

    @model_validator(mode="after")
    def _check_one_file(self) -> Self:
        if len(self.files) != 1:
            raise InputError(f"give one file, as one of {', '.join(_KINDS)}")
        return self

    @property
    def files(self) -> dict[str, Path]:
        """The path of the mask, keyed by its kind."""
        return {kind: path for kind in _KINDS if (path := getattr(self, kind))}

    def build_footprint(self, boxes: tuple[tuple[float, ...], ...]) -> MaskedFootprint:
        """Read the mask, and cut it to `boxes`, which are as in `Footprint`. The result is cached."""
        (path,) = self.files.values()
        if not path.is_file():
            raise InputError(f"there is no mask {path}: give its path from the survey file's directory")
        return _build_footprint(self, boxes, path.stat().st_mtime_ns)


@functools.lru_cache(maxsize=2)
def _build_footprint(mask: Mask, boxes: Iterable[Iterable[float]], modification_time: int) -> MaskedFootprint:
    ((kind, path),) = mask.files.items()
    if kind == "mangle":
        weight, max_weight = read_mangle(path)
    else:
        weight = pixels = PixelMap.read(path) if kind == "healpix" else _read_randoms(path, mask.random_density)
        max_weight = pixels.values.max() if kind == "healpix" else 1
    # A largest weight above 100 means labels or counts. One from 1.1 to 100 may mean percentages.
    if mask.weights and 1.1 < max_weight <= 100:
        raise InputError(f"{path} reaches {max_weight:g}: scale it to a completeness of 0 to 1, or set weights = false")

    def compute_completeness(ra: np.ndarray, dec: np.ndarray) -> np.ndarray:
        values = weight(ra, dec)
        values = np.where(values >= mask.min_completeness, values, 0)
        return values if (mask.weights and max_weight <= 100) or kind == "randoms" else 1.0 * (values > 0)

    return MaskedFootprint(boxes, compute_completeness)


def _read_randoms(path: Path, density: float | None) -> PixelMap:
    """Edge pixels take their completeness from their counts. Interior pixels use their mean, to avoid shot noise."""
    table = NamedColumns(path, "random points", POSITION_NAMES, FIXED_NAMES)
    ra, dec = table.read_finite("ra", "deg"), table.read_finite("dec", "deg")
    if np.abs(dec).max() > 90:
        raise InputError(f"{path} has a declination beyond ±90: give degrees")
    counts = PixelMap.count_points(ra, dec, _MIN_RANDOMS_PER_PIXEL)
    interior = counts.interior
    if interior.sum() < 0.3 * len(interior):
        raise InputError(f"the {len(ra):,} points of {path} are too few to trace the footprint: give more")
    mean_count = counts.values[interior].mean()
    complete_count = density * counts.grid.pixel_area.to_value("deg2") if density else mean_count
    if not 0.1 < mean_count / complete_count < 1.05:
        raise InputError(
            f"{path} has {mean_count / complete_count:.2g} times random_density: give it in points per square degree"
        )
    return dataclasses.replace(counts, values=np.where(interior, mean_count, counts.values) / complete_count)
