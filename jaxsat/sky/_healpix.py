"""Masks on HEALPix pixels: from a map, or from points spread over the footprint."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import astropy.units as u
import numpy as np
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import Table
from astropy_healpix import HEALPix

from jaxsat.errors import InputError
from jaxsat.io import translate_read_errors

_FINEST_LEVEL = 14
_MAX_NSIDE = 2**29  # HEALPix's own limit
_MAX_PIXEL_COUNT = 12 * 4096**2
# Astropy's frames, by the start of COORDSYS. A map that states none is equatorial.
_FRAMES = {
    "icrs": ("C", "Q", "EQ", "ICRS", "FK5", "J2000", "UNKNOWN"),
    "galactic": ("G",),
    "barycentricmeanecliptic": ("E",),
}


@dataclass(frozen=True, eq=False)
class PixelMap:
    """A sparse HEALPix map. Call it with equatorial `ra` and `dec` in degrees to get its values.

    Args:
        grid: The pixelization.
        pixels: The indices of the stored pixels in ascending order, with shape (pixels,). All others have the value 0.
        values: Their values, with shape (pixels,).
        frame: The name of the map's astropy coordinate frame.
    """

    grid: HEALPix
    pixels: np.ndarray
    values: np.ndarray
    frame: str = "icrs"

    def __call__(self, ra: np.ndarray, dec: np.ndarray) -> np.ndarray:
        angles = ra * u.deg, dec * u.deg
        if self.frame != "icrs":
            position = SkyCoord(*angles).transform_to(self.frame).spherical
            angles = position.lon, position.lat
        return self.get_values(self.grid.lonlat_to_healpix(*angles))

    def get_values(self, pixels: np.ndarray) -> np.ndarray:
        """The values at the pixel indices `pixels`."""
        index = np.searchsorted(self.pixels, pixels).clip(max=len(self.pixels) - 1)
        return np.where(self.pixels[index] == pixels, self.values[index], 0)

    @property
    def interior(self) -> np.ndarray:
        """Whether each pixel's neighbours are all on the map."""
        with np.errstate(invalid="ignore"):  # a few pixels have only seven neighbours
            neighbours = self.grid.neighbours(self.pixels)
        return np.all((self.get_values(neighbours) > 0) | (neighbours < 0), 0)

    @classmethod
    def read(cls, path: Path) -> Self:
        """The first column of a whole-sky FITS map, or the first two of a partial one."""
        with translate_read_errors(path, "give a FITS map with NSIDE and ORDERING"), fits.open(path) as file:
            hdu = file[1]
            header, grid = hdu.header, _read_grid(hdu, path)
            is_partial = _is_partial(header)
            values = np.ravel(hdu.data.field(int(is_partial)))
            null = hdu.columns[int(is_partial)].null or header.get("BAD_DATA", 0)
            index = np.flatnonzero((values > 0) & (values != null))
            pixels = np.ravel(hdu.data.field(0))[index].astype(int) if is_partial else index
            values = values[index].astype(float)
        if not len(values) or np.isinf(values).any():
            raise InputError(f"{path} has no positive value, or an infinite one: give a map of the completeness")
        if is_partial:
            pixels, order = np.unique(pixels, return_index=True)
            if len(pixels) < len(values) or pixels[0] < 0 or pixels[-1] >= grid.npix:
                raise InputError(
                    f"{path} has pixel indices that repeat or lie outside 0 to {grid.npix - 1}: check NSIDE"
                )
            values = values[order]
        return cls(grid, pixels, values, _read_frame(header, path))

    def write(self, path: Path) -> None:
        """Write a partial-sky FITS map at `path`."""
        header = {"PIXTYPE": "HEALPIX", "NSIDE": self.grid.nside, "ORDERING": self.grid.order.upper()}
        header |= {"INDXSCHM": "EXPLICIT", "OBJECT": "PARTIAL", "COORDSYS": _FRAMES[self.frame][0]}
        Table({"PIXEL": self.pixels, "SIGNAL": self.values}, meta=header).write(path, format="fits")

    @classmethod
    def count_points(cls, ra: np.ndarray, dec: np.ndarray, min_count: int) -> Self:
        """The numbers of points, on the finest pixels of which a typical one holds at least `min_count`."""
        finest = HEALPix(2**_FINEST_LEVEL, "nested").lonlat_to_healpix(ra * u.deg, dec * u.deg)
        pixels, counts, level = np.sort(finest), np.ones(len(ra)), _FINEST_LEVEL
        while np.median(counts) < min_count and level:
            pixels, first_index = np.unique(pixels // 4, return_index=True)
            counts, level = np.add.reduceat(counts, first_index), level - 1
        return cls(HEALPix(2**level, "nested"), pixels, counts)


def _is_partial(header: fits.Header) -> bool:
    return str(header.get("INDXSCHM")).upper() == "EXPLICIT" or str(header.get("OBJECT")).upper() == "PARTIAL"


def _read_grid(hdu: fits.BinTableHDU, path: Path) -> HEALPix:
    """From the header alone, so that an oversized map is refused before its data are read."""
    if not isinstance(hdu, fits.BinTableHDU):
        raise ValueError("its first extension is not a binary table")
    value_count = hdu.header["NAXIS2"] * hdu.columns[0].format.repeat
    if value_count > _MAX_PIXEL_COUNT or hdu.size > 24 * _MAX_PIXEL_COUNT:
        raise InputError(f"{path} has {value_count:,} pixels: degrade it to NSIDE = 4096, or save only the footprint")
    is_partial = _is_partial(hdu.header)
    nside = int(hdu.header["NSIDE"] if is_partial else hdu.header.get("NSIDE", round((value_count / 12) ** 0.5)))
    if not 0 < nside <= _MAX_NSIDE or nside.bit_count() != 1:
        raise InputError(f"{path} has NSIDE = {nside}: give a power of 2 up to 2^29")
    if not is_partial and value_count != 12 * nside**2:
        raise InputError(
            f"{path} has {value_count:,} values and NSIDE = {nside} needs {12 * nside**2:,}: "
            "correct NSIDE, or set INDXSCHM = 'EXPLICIT' if the first column holds pixel indices"
        )
    order = {"RING": "ring", "NEST": "nested"}.get(str(hdu.header.get("ORDERING")).upper()[:4])
    if order is None:
        raise InputError(f"{path} has ORDERING = {hdu.header.get('ORDERING')!r}: set it to 'RING' or 'NESTED'")
    return HEALPix(nside, order)


def _read_frame(header: fits.Header, path: Path) -> str:
    name = str(header.get("COORDSYS") or header.get("COORD") or "C").upper()
    for frame, prefixes in _FRAMES.items():
        if name.startswith(prefixes):
            return frame
    raise InputError(f"{path} has COORDSYS = {name!r}: use 'C' (equatorial), 'G' (galactic) or 'E' (ecliptic)")
