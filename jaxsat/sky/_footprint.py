"""The part of the sky that a survey covers: boxes in right ascension and declination, in degrees."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from jaxsat.errors import InputError
from jaxsat.sky._sphere import offset_positions

_MAX_GAP = 2.0  # degrees of RA


class Box(NamedTuple):
    """Runs east from ra_from to ra_to, so [350, 10, ...] and [-10, 10, ...] both cross RA = 0."""

    ra_from: float
    ra_to: float
    dec_from: float
    dec_to: float

    @property
    def width(self) -> float:
        return (self.ra_to - self.ra_from) % 360 or 360.0

    @property
    def sines(self) -> np.ndarray:
        return np.sin(np.radians([self.dec_from, self.dec_to]))

    @property
    def area(self) -> float:
        return float(np.radians(self.width) * np.ptp(self.sines))

    def compute_ra_offset(self, ra: np.ndarray | float) -> np.ndarray:
        return np.mod(ra - self.ra_from, 360)

    def contains(self, ra: np.ndarray, dec: np.ndarray, radius: np.ndarray | float = 0.0) -> np.ndarray:
        """Whether circles of this radius, in radians, lie wholly inside."""
        margin = np.degrees(radius)
        inside = (dec - margin >= self.dec_from) | (self.dec_from == -90)
        inside &= (dec + margin <= self.dec_to) | (self.dec_to == 90)
        if self.width == 360:
            return inside
        sine = np.sin(radius) / np.cos(np.radians(dec))
        margin = np.where(sine < 1, np.degrees(np.arcsin(np.minimum(sine, 1))), np.inf)
        return inside & (self.compute_ra_offset(ra) >= margin) & (self.compute_ra_offset(ra) <= self.width - margin)


class Footprint:
    """An area of the sky, as boxes in right ascension and declination.

    The methods take `ra` and `dec` in degrees, as arrays with shape (points,).

    Args:
        boxes: Each is (RA from, RA to, declination from, declination to), in degrees. RA runs east, so (350, 10, ...)
            crosses 0. Boxes may touch, but not overlap.
    """

    def __init__(self, boxes: Iterable[Iterable[float]]) -> None:
        self.boxes = [Box(*box) for box in boxes]
        for box in self.boxes:
            if not (-90 <= box.dec_from < box.dec_to <= 90 and 0 < abs(box.ra_to - box.ra_from) <= 360):
                raise InputError(f"{list(box)} is not a box: write [ra from, ra to, dec from, dec to] in degrees")
        for one, other in itertools.combinations(self.boxes, 2):
            overlaps_in_ra = any(
                a.compute_ra_offset(b.ra_from) < a.width - 1e-9 for a, b in ((one, other), (other, one))
            )
            if overlaps_in_ra and max(one.dec_from, other.dec_from) < min(one.dec_to, other.dec_to):
                raise InputError(f"the boxes {list(one)} and {list(other)} overlap: trim one of them")

    @property
    def area(self) -> float:
        """The area in steradians, weighted by the completeness."""
        return sum(box.area for box in self.boxes)

    @property
    def square_degrees(self) -> float:
        """`area` in square degrees."""
        return self.area * (180 / np.pi) ** 2

    def compute_completeness(self, ra: np.ndarray, dec: np.ndarray) -> np.ndarray:
        """The completeness at each position, which is 0 outside the footprint."""
        return 1.0 * self._contains_circles(ra, dec)

    def contains(self, ra: np.ndarray, dec: np.ndarray) -> np.ndarray:
        """Whether each position is inside the footprint."""
        return self.compute_completeness(ra, dec) > 0

    def compute_aperture_completeness(self, ra: np.ndarray, dec: np.ndarray, radius: np.ndarray) -> np.ndarray:
        """1 for circles, of radius in radians, that lie inside, and otherwise 0. A circle may span adjacent boxes."""
        inside = self._contains_circles(ra, dec, radius)
        edge_index = np.flatnonzero(~inside)
        bearings = np.linspace(0, 2 * np.pi, 32, endpoint=False)
        perimeter = offset_positions(ra[edge_index, None], dec[edge_index, None], radius[edge_index, None], bearings)
        inside[edge_index] = self._contains_circles(*perimeter).all(axis=1)
        return 1.0 * inside

    def generate_even_points(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """RA and declination of points spread evenly over the footprint, on a golden-ratio lattice."""
        steps = np.arange(count) + 0.5
        cumulative_area = steps / count * self.area
        starts = np.cumsum([0, *(box.area for box in self.boxes)])
        index = np.searchsorted(starts, cumulative_area) - 1
        ra_from, width, low, high = np.array([(box.ra_from, box.width, *box.sines) for box in self.boxes])[index].T
        east, north = (cumulative_area - starts[index]) / np.diff(starts)[index], steps * (5**0.5 - 1) / 2 % 1
        return (ra_from + width * east) % 360, np.degrees(np.arcsin(low + (high - low) * north))

    def assign_regions(self, ra: np.ndarray, dec: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Each point's index among about `count` compact regions, and each region's fraction of the area."""
        labels, fractions, area = np.zeros(len(ra), int), list[float](), self.area
        for box in self.boxes:
            cells = max(1.0, count * box.area / area)
            rows = int(np.clip(round(np.radians(box.dec_to - box.dec_from) / np.sqrt(box.area / cells)), 1, cells))
            columns = round(cells / rows)
            is_inside = box.contains(ra, dec)
            row = (np.sin(np.radians(dec[is_inside])) - box.sines[0]) / np.ptp(box.sines) * rows
            column = box.compute_ra_offset(ra[is_inside]) / box.width * columns
            cell = np.clip(row.astype(int), 0, rows - 1) * columns + np.clip(column.astype(int), 0, columns - 1)
            labels[is_inside] = len(fractions) + cell
            fractions += [box.area / area / (rows * columns)] * (rows * columns)
        return labels, np.array(fractions)

    def _contains_circles(self, ra: np.ndarray, dec: np.ndarray, radius: np.ndarray | float = 0.0) -> np.ndarray:
        return np.any([box.contains(ra, dec, radius) for box in self.boxes], axis=0)


def compute_bounding_boxes(ra: np.ndarray, dec: np.ndarray, margin: float = 0.0, min_count: int = 1) -> list[Box]:
    """Enclose points in boxes. A gap of more than 2° in RA starts a new box.

    Args:
        ra: Right ascension in degrees from 0 to 360, with shape (points,).
        dec: Declination in degrees, with shape (points,).
        margin: The padding on each side, in degrees. It must be below 1.
        min_count: Boxes with fewer points are omitted.

    Returns:
        The boxes, for `Footprint`.
    """
    order = np.argsort(ra)
    starts = np.flatnonzero(np.diff(ra[order], prepend=ra.max() - 360) > _MAX_GAP)
    runs = np.split(np.roll(order, -starts[0]), starts[1:] - starts[0]) if len(starts) else [order]

    def compute_box(run: np.ndarray) -> Box:
        west, east = (ra[run[0]] - margin, ra[run[-1]] + margin) if len(starts) else (0.0, 360.0)
        return Box(west, east, max(dec[run].min() - margin, -90), min(dec[run].max() + margin, 90))

    return [compute_box(run) for run in runs if len(run) >= min_count]
