"""Large-scale structure: a periodic Gaussian field, and the displacements that it causes.

Displacements are Zel'dovich's on large scales, and follow spherical collapse on small ones (Kitaura & Heß 2013).
"""

import numpy as np
from scipy import fft
from scipy.ndimage import map_coordinates

from jaxsat.mocks._universe import WAVENUMBERS

CELL = 2.0  # Mpc/h
_MAX_CELL_COUNT = 120e6
_COLLAPSE_SCALE = 4.0  # Mpc/h


class Structure:
    """The linear density contrast at z = 0, in a box with about these sides. A larger survey sees it repeated."""

    def __init__(self, sides: np.ndarray, power: np.ndarray, rng: np.random.Generator) -> None:
        cells = sides / CELL
        cells *= min(1, (_MAX_CELL_COUNT / cells.prod()) ** (1 / 3))
        self._shape = tuple(fft.next_fast_len(int(count), real=True) for count in cells)
        axes = [2 * np.pi * fft.fftfreq(count, CELL).astype(np.float32) for count in self._shape]
        axes[2] = np.abs(axes[2][: self._shape[2] // 2 + 1])
        self._k = np.meshgrid(*axes, indexing="ij", sparse=True)
        self._modes = fft.rfftn(rng.standard_normal(self._shape, np.float32), workers=-1)
        amplitude = np.sqrt(power / CELL**3)
        across = self._k[1][0] ** 2 + self._k[2][0] ** 2
        for plane, k in zip(self._modes, axes[0], strict=True):
            plane *= np.interp(across + k**2, WAVENUMBERS**2, amplitude, left=0)

    def density(self, smoothing: float) -> np.ndarray:
        """Smoothed with a Gaussian of this radius."""
        return self._to_grid(self._modes * self._gaussian(smoothing))

    def displacement(self, position: np.ndarray, growth: float) -> np.ndarray:
        """Of matter that started at these positions, at the time of this growth factor, and divided by it."""
        field = self.density(0.0)
        # −∇·ψ = 3 (1 − √(1 − 2δ/3)), which stays at 3 once a region has collapsed.
        field *= -2 / 3 * float(growth)
        np.sqrt(np.maximum(field, -1, out=field) + 1, out=field)
        potential = fft.rfftn(field, workers=-1)
        del field
        potential *= -3 / float(growth)
        potential += (self._modes - potential) * self._gaussian(_COLLAPSE_SCALE)
        potential[0, 0, 0] = 0
        potential /= np.maximum(self._k[0] ** 2 + self._k[1] ** 2 + self._k[2] ** 2, 1e-12)
        cells = position.T / CELL
        parts = [map_coordinates(self._to_grid(1j * k * potential), cells, order=1, mode="grid-wrap") for k in self._k]
        return np.stack(parts, -1)

    def _gaussian(self, radius: float) -> np.ndarray:
        x, y, z = (np.exp(-((k * radius) ** 2) / 2) for k in self._k)
        return x * y * z

    def _to_grid(self, modes: np.ndarray) -> np.ndarray:
        return fft.irfftn(modes, self._shape, overwrite_x=True, workers=-1)


def read_nearest_cell(field: np.ndarray, position: np.ndarray) -> np.ndarray:
    """Of the nearest cell, so that the values keep the field's variance."""
    return field.ravel()[np.ravel_multi_index(tuple(np.rint(position.T / CELL).astype(int)), field.shape, mode="wrap")]
