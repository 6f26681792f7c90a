"""Reading and checking the matrices that users supply."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from jaxsat.errors import InputError
from jaxsat.io._cells import has_decimal_comma, is_number
from jaxsat.io._tables import translate_read_errors

_MAX_BYTE_COUNT = 100_000_000


def read_array(source: Any) -> np.ndarray:
    """Read an array of floats, such as a covariance.

    Args:
        source: Anything array-like, or the path of a .npy file or of a text file of numbers. Text is separated by
            spaces, tabs, commas or semicolons, and its leading lines without a number are skipped.

    Returns:
        The array. That of a text file has shape (lines, columns).
    """
    if not isinstance(source, str | Path):
        return np.ma.filled(np.ma.asarray(source, float), np.nan)
    path = Path(source)
    with translate_read_errors(path, "give bare numbers in UTF-8, the same count on each line"):
        if path.stat().st_size > _MAX_BYTE_COUNT:
            raise InputError(f"{path} is larger than {_MAX_BYTE_COUNT / 1e6:g} MB: give only the bins in use")
        if path.suffix == ".npy":
            return np.array(np.load(path, mmap_mode="r"), float)
        text = re.sub(r'#.*|"', " ", path.read_text(encoding="utf-8-sig")).replace("−", "-")
        rows = [re.split(r"[\s;]+", line.strip(" \t;")) for line in text.splitlines() if line.strip(" \t;,")]
        while rows and not any(is_number(cell) for cell in rows[0][0].split(",")):
            del rows[0]
        cells = [cell for row in rows for cell in row]
        uses_decimal_commas = not any("." in cell for cell in cells) and any(map(has_decimal_comma, cells))
        lines = [" ".join(row).replace(",", "." if uses_decimal_commas else " ") for row in rows]
        if not lines:
            raise ValueError("it holds no numbers")
        return np.loadtxt(lines, ndmin=2)


def check_covariance(covariance: np.ndarray, sizes: list[int]) -> None:
    """Raise `InputError` unless a matrix is finite, symmetric, positive definite and of an allowed size.

    Args:
        covariance: The matrix, with shape (n, n).
        sizes: The allowed values of n.
    """
    if covariance.shape not in [(size, size) for size in sizes]:
        expected = " or ".join(f"{size} × {size}" for size in sizes)
        raise InputError(f"the covariance has shape {covariance.shape}: these data need {expected}")
    if not np.isfinite(covariance).all():
        raise InputError(
            f"the covariance has a NaN or infinite value in row {np.isfinite(covariance).all(1).argmin() + 1}"
        )
    if np.diag(covariance).min() <= 0:
        raise InputError(f"the covariance is singular: row {np.diag(covariance).argmin() + 1} has no positive variance")
    # Rows may differ in scale by many orders of magnitude, so the correlation matrix is tested.
    correlation = covariance / np.sqrt(np.outer(*[np.diag(covariance)] * 2))
    if np.abs(correlation - correlation.T).max() > 1e-4:
        raise InputError("the covariance is not symmetric: give the whole matrix, not a triangle or a Cholesky factor")
    if np.linalg.eigvalsh(correlation)[0] < 1e-7:
        raise InputError(
            "the covariance is singular or not positive definite: remove repeated bins, or estimate it from more mocks"
        )
