"""The box size, redshift and cosmology that a halo file states."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Column

from jaxsat.errors import InputError
from jaxsat.io._columns import NamedColumns
from jaxsat.io._text import read_preamble
from jaxsat.io._units import compute_unit_factor

_NUMBER = r"(\d+(?:[.,]\d+)*(?:e[-+]?\d+)?)"
_LABELS = {
    "box_size": r"box[ _]?size|l_?box",
    "omega_m": r"om0?|Ω_?m|omega_?m(?:atter)?0?|omega_?0",
    "omega_b": r"ob0?|Ω_?b|omega_?b(?:aryon)?0?",
    "omega_lambda": r"ol|omega_?l(?:ambda)?",
    "sigma_8": r"(?:sigma|σ)_?8",
    "h": r"h0?|hubble_?param",
    "scale": r"a|scale[ _]factor",
    "redshift": r"z|redshift",
}
_LENGTH_UNIT = r"[ \t]*\[?((?:h\^?-1 *)?c?[km]pc(?: */ *h\b| *h\^?-1)?)?"
_RANGES = {"omega_m": (0.05, 1), "omega_b": (0, 0.2), "h": (0.2, 1.5), "sigma_8": (0.1, 2), "redshift": (-0.01, 200)}
# Covers the rounding of a value that a user retypes.
_RELATIVE_TOLERANCE, _REDSHIFT_TOLERANCE = 0.01, 0.02


def read_header(source: Any, table: NamedColumns, length_unit: str) -> dict[str, float]:
    """Those of box_size (in `length_unit`), redshift, omega_m, omega_b, sigma_8 and h that the table states."""
    lines = [f"{key} = {value}" for key, value in table.table.meta.items()]
    text = "\n".join([*lines, read_preamble(source) if isinstance(source, str | Path) else ""])
    values = {}
    for name, label in _LABELS.items():
        if match := re.search(rf"(?<![\w/])(?:{label})[ \t]*[:=][ \t]*{_NUMBER}{_LENGTH_UNIT}", text, re.IGNORECASE):
            if not re.fullmatch(r"[^,.]*\.?[^,.]*|0,\d+", match[1]):
                raise InputError(f"{name} = {match[1]} in the header is ambiguous: write it with a decimal point only")
            values[name] = float(match[1].replace(",", "."))
            if name == "box_size":
                values[name] *= compute_unit_factor(length_unit, Column([], "box size", unit=match[2]))
    if isinstance(source, str | Path) and (match := re.search(r"\.z(\d+\.\d+)\.AHF", Path(source).name)):
        values["redshift"] = float(match[1])
    if scale := values.pop("scale", None):
        values["redshift"] = 1 / scale - 1
    values |= _read_epoch_column(table)
    if values.get("h", 0) > 10:
        values["h"] /= 100
    _check_header_ranges(values, values.pop("omega_lambda", None))
    # Dark-matter-only runs state Ωb = 0.
    return {name: value for name, value in values.items() if value or name == "redshift"}


def check_against_header(header: Mapping[str, float], supplied: Mapping[str, float | None]) -> None:
    """Raise `InputError` if a supplied value contradicts a halo file's header.

    The tolerance is 1%, or 0.02 for the redshift.

    Args:
        header: `HaloTable.header`.
        supplied: The user's values, by the same names and in the same units. None is ignored.
    """
    for name, value in supplied.items():
        if value is None or name not in header:
            continue
        tolerance = _REDSHIFT_TOLERANCE if name == "redshift" else _RELATIVE_TOLERANCE * header[name]
        if abs(value - header[name]) > tolerance:
            raise InputError(
                f"{name} = {value:g} contradicts the halo file, which states {round(header[name], 6):g}: "
                "use that value, or correct the file"
            )


def _read_epoch_column(table: NamedColumns) -> dict[str, float]:
    redshift = {}
    for role in ("snapshot", "redshift", "scale"):
        if role not in table:
            continue
        values, name = np.unique(table.read_finite(role)), table.get_column(role).name
        if not np.allclose(values, values[0], rtol=1e-4, atol=1e-4):
            raise InputError(
                f"the table of {table.description} has {len(values)} snapshots ({name} from {values[0]:g} to "
                f"{values[-1]:g}): keep the rows of one"
            )
        if role == "scale" and not 0 < values[0] < 1.01:
            raise InputError(
                f'column {name!r} is {values[0]:g}, not a scale factor: disable it with --columns.scale ""'
            )
        if role != "snapshot":
            redshift["redshift"] = float(1 / values[0] - 1 if role == "scale" else values[0])
    return redshift


def _check_header_ranges(values: Mapping[str, float], omega_lambda: float | None) -> None:
    for name, (low, high) in _RANGES.items():
        if not low <= values.get(name, low) <= high:
            raise InputError(f"the halo file states {name} = {values[name]:g}, outside {low:g} to {high:g}: correct it")
    if omega_lambda is not None and abs(values.get("omega_m", 1 - omega_lambda) + omega_lambda - 1) > 0.01:
        raise InputError(
            f"the halo file states Ωm = {values['omega_m']:g} and ΩΛ = {omega_lambda:g}: only flat models are supported"
        )
