"""The units that users' tables state, in the spellings that they use."""

import re

import astropy.units as u
from astropy.table import Column

from jaxsat.errors import InputError

_SPELLINGS = {
    r"^(?:log(?:10)?|dex)\s*\(?(.*?)\)?$": r"\1",
    r"^(?:hours|h)$": "hourangle",
    r"^degrees$": "deg",
    r"^radians$": "rad",
    r"^nanomaggies$": "nanomaggy",
    r"\bm_?(?:sun|sol|solar|☉|⊙)(?!\w)": "solMass",
    r"\bc([km]pc)\b": r"\1",
    r"\b(?:little)?h\b": "hubble",  # to astropy, h is an hour
}
_HUBBLE = u.def_unit("hubble")
_AB_ZERO_POINT = u.zero_point_flux(3631 * u.Jy)


def _get_stated_unit(column: Column) -> u.UnitBase | None:
    """From the file's metadata, or in brackets after the name. None if that text is not a unit."""
    bracket = re.search(r"[\[(](?!\d+[])])([^])]*)[])]\s*$", column.name)
    unit = _parse_unit(str(column.unit or (bracket[1] if bracket else "")))
    return None if isinstance(unit, u.UnrecognizedUnit) or unit == u.one else unit


def compute_unit_factor(unit: str, column: Column) -> float:
    """Compute the factor that converts a column, or the quantity whose logarithm it holds, to a unit.

    Args:
        unit: The target unit, such as "Mpc/h".
        column: A column whose unit is in its metadata, or in brackets after its name.

    Returns:
        The factor, which is 1 if the column states no unit.
    """
    stated = _get_stated_unit(column)
    try:
        return 1.0 if stated is None else float(stated.to(_parse_unit(unit), equivalencies=_AB_ZERO_POINT))
    except u.UnitsError:
        unit_text = str(stated).replace("hubble", "h")
        raise InputError(f"column {column.name!r} is in {unit_text}, and is read in {unit}: convert it") from None


def has_speed_unit(column: Column) -> bool:
    """Test whether a column states a unit of speed.

    Args:
        column: The column.

    Returns:
        True if its unit is convertible to km/s.
    """
    stated = _get_stated_unit(column)
    return stated is not None and stated.is_equivalent("km/s")


def is_unit(text: str) -> bool:
    return not isinstance(_parse_unit(text), u.UnrecognizedUnit)


def _parse_unit(text: str) -> u.UnitBase:
    text = text.strip()
    for spelling, standard in _SPELLINGS.items():
        text = re.sub(spelling, standard, text, flags=re.IGNORECASE)
    with u.add_enabled_units(_HUBBLE):
        return u.Unit(text, parse_strict="silent")
