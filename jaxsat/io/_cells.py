"""Column names and cell values, in the spellings that users' tables have."""

import re
from typing import Any, NoReturn

import numpy as np
from astropy.table import Column

from jaxsat.errors import InputError

BLANK_CELLS = ("", "nan", "na", "<na>", "n/a", "#n/a", "null", "none", "-", "--", "\\n")
# The key in a column's `meta` that is set if its file uses decimal commas.
DECIMAL_COMMA_KEY = "decimal_comma"
_THOUSANDS_COMMA = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+(?:[eE][-+]?\d+)?")


def normalise_name(name: str) -> str:
    """Normalise a column name for comparison.

    Args:
        name: The name, such as "RA_J2000 [deg]".

    Returns:
        The name in lower case, without punctuation or a trailing unit or number in brackets, such as "raj2000".
    """
    return re.sub(r"[\[(][^])]*[])]$|[\s_#.\"'\ufeff\u200b-]", "", name.strip().strip("\"' \t").lower())


def is_number(cell: str) -> bool:
    return re.fullmatch(r"[-+−]?[.,]?\d[\d.,]*(?:[eEdD][-+]?\d+)?", cell.strip()) is not None


def has_decimal_comma(cell: str) -> bool:
    """True for a number whose comma cannot be a thousands separator."""
    cell = cell.strip().replace("−", "-")
    return bool(_DECIMAL_COMMA.fullmatch(cell)) and not _THOUSANDS_COMMA.fullmatch(cell)


def convert_to_floats(column: Column) -> np.ndarray:
    """Convert a column of numbers or text to floats. Text may have decimal commas.

    Args:
        column: A column with one value in each row.

    Returns:
        Native float64 values with shape (rows,), and NaN for blank and masked cells.
    """
    values: Any = np.ma.asarray(column.data)
    if values.size != len(values):
        raise InputError(f"column {column.name!r} has shape {values.shape}: give a column with one value a row")
    values, is_decimal_comma_file = values.ravel(), column.meta.get(DECIMAL_COMMA_KEY, False)
    if values.dtype.kind in "iufb":
        numbers = values.astype(float).filled(np.nan)
        if is_decimal_comma_file and np.array_equal(numbers, numbers.round(3), equal_nan=True):
            is_ambiguous = (np.abs(numbers) > 1) & (np.abs(numbers) < 1000) & (numbers != numbers.round())
            if is_ambiguous.any():
                _raise_for_cell(column, is_ambiguous.argmax(), "the file has decimal commas, so remove the point")
        return numbers

    text = np.char.replace(np.char.strip(values.astype(str).filled("")), "−", "-")
    text = np.where(np.isin(np.char.lower(text), BLANK_CELLS), "nan", text)
    if len(comma_rows := np.flatnonzero(np.char.find(text, ",") >= 0)):
        has_points = np.any(np.char.find(text, ".") >= 0)
        if has_points or not (is_decimal_comma_file or any(map(has_decimal_comma, text[comma_rows]))):
            _raise_for_cell(column, comma_rows[0], "write numbers with a decimal point and no thousands separator")
        text = np.char.replace(text, ",", ".")
    try:
        return text.astype(float)
    except ValueError:
        row = next(row for row, cell in enumerate(text) if not _is_float(cell))
    is_sexagesimal = re.match(r"[-+]?\d+\s*[:hd° ]\s*\d\d?\s*[:m'′ ]", text[row])
    _raise_for_cell(column, row, "convert it to decimal degrees" if is_sexagesimal else "write a number, or nothing")


def _is_float(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True


def _raise_for_cell(column: Column, row: Any, hint: str) -> NoReturn:
    raise InputError(f"column {column.name!r} holds {str(column[row])[:40]!r} in row {row + 1}: {hint}")
