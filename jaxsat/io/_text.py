"""Delimited text tables: finding the header, the separator, the row of units and the comments."""

import csv
import io
import re
import statistics
import warnings
from pathlib import Path

from astropy.io.ascii import InconsistentTableError
from astropy.table import Table

from jaxsat.errors import InputError
from jaxsat.io._cells import BLANK_CELLS, DECIMAL_COMMA_KEY, has_decimal_comma, is_number, normalise_name
from jaxsat.io._limits import check_text_size, open_decompressed
from jaxsat.io._units import is_unit

_SEPARATORS = ("\t", ";", ",", "|", " ")
_HEADER_LINE_COUNT, _SAMPLE_LINE_COUNT = 200, 1000
_PREAMBLE_BYTE_COUNT = 20_000
# Consistent Trees and AHF number their columns, as in "mvir(10)".
_COLUMN_NUMBER = re.compile(r"\(\d+\)$")
# Spreadsheets write errors such as #N/A into cells. A row that starts with one is not a comment.
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")


def read_lines(path: str | Path) -> list[str]:
    """The lines of a UTF-8 file, which may be compressed, after a check of its size."""
    check_text_size(path)
    with open_decompressed(path) as file:
        return io.TextIOWrapper(file, "utf-8-sig", errors="replace").read().split("\n")


def read_preamble(path: str | Path) -> str:
    """The start of a text file, where a header may state facts about the table. Empty for a binary file."""
    with open_decompressed(path) as file:
        start = file.read(_PREAMBLE_BYTE_COUNT)
    return "" if b"\0" in start else start.decode("utf-8-sig", errors="replace")


def read_text_table(path: str | Path, header_names: set[str]) -> Table:
    """The header is the line that has the most of the normalised `header_names`."""
    lines = read_lines(path)
    if not any(map(str.strip, lines)):
        raise InputError(f"{path} is empty: check the path")
    header = _find_header(lines, header_names)
    if header is None or lines[0].startswith("# %ECSV") or lines[header[0]].startswith("|"):
        # Formats with a layout of their own, and tables without a header.
        try:
            return Table.read([*lines, ""], format="ascii")
        except InconsistentTableError:
            raise InputError(f"{path} has no header with the expected column names: check that it is a table") from None
    header_index, header_separator = header
    names = _split_header(lines[header_index], header_separator)
    body = lines[header_index + 1 :]
    separator = header_separator
    if separator in " \t":
        separator = "\t" if _count_fields(body[:_SAMPLE_LINE_COUNT], "\t") == len(names) else " "
    units, unit_line_count = _read_unit_row(body, separator, len(names))
    rows = _select_rows(body[unit_line_count:], lines[header_index], separator, len(names))
    table = _parse_rows(rows, names, separator)
    sample_cells = (cell for row in rows[:_SAMPLE_LINE_COUNT] if "," in row for cell in _split_cells(row, separator))
    uses_decimal_commas = any(map(has_decimal_comma, sample_cells))
    for column, unit in zip(table.itercols(), units, strict=True):
        column.unit, column.meta[DECIMAL_COMMA_KEY] = unit or None, uses_decimal_commas
    return table


def _split_cells(line: str, separator: str) -> list[str]:
    line = line.replace("\t", " ").strip() if separator == " " else line
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _split_header(line: str, separator: str) -> list[str]:
    line = line.lstrip("# ")
    # In a header that is separated by spaces, a unit in brackets belongs to the preceding name.
    pattern = r'"[^"]*"|[^\s\[(]*(?:\s*[\[(][^])]*[])])+\S*|\S+'
    cells = re.findall(pattern, line) if separator == " " else _split_cells(line, separator)
    return [_COLUMN_NUMBER.sub("", cell.strip().strip('"')) for cell in cells]


def _count_fields(lines: list[str], separator: str) -> int:
    """The most common field count of the lines that are not comments."""
    rows = [line for line in lines if line.strip(separator + " ") and not line.startswith("#")]
    return statistics.mode([len(_split_cells(row, separator)) for row in reversed(rows)] or [0])


def _find_header(lines: list[str], header_names: set[str]) -> tuple[int, str] | None:
    """The header's line index and separator. A title or comment may mention the columns too."""
    field_counts = {separator: _count_fields(lines[:_SAMPLE_LINE_COUNT], separator) for separator in _SEPARATORS}

    def compute_score(candidate: tuple[int, str]) -> tuple[bool, bool, int]:
        names = _split_header(lines[candidate[0]], candidate[1])
        match_count = len(set(map(normalise_name, names)) & header_names)
        return match_count >= 2, match_count > 0 and len(names) == field_counts[candidate[1]], match_count

    best = (0, _SEPARATORS[0])
    for index, line in enumerate(lines[:_HEADER_LINE_COUNT]):
        cells = _split_cells(line, best[1])
        is_data_row = len(cells) == field_counts[best[1]] and 2 * sum(map(is_number, cells)) >= len(cells)
        if is_data_row and compute_score(best)[1]:
            break
        # Ties go to the later line.
        best = max([*((index, separator) for separator in _SEPARATORS), best], key=compute_score)
    return best if any(compute_score(best)[:2]) else None


def _read_unit_row(body: list[str], separator: str, column_count: int) -> tuple[list[str], int]:
    """Each column's unit, and the number of lines of units and of dashes that follow the header."""
    is_rule = [bool(re.fullmatch(r"[-=+:|,;\s]*(---|===)[-=+:|,;\s]*", line)) for line in [*body, "", ""][:2]]
    cells = [cell.strip().strip("[]()") for cell in _split_cells("".join(body[:1]).lstrip("#"), separator)]
    units = ["" if cell.lower().strip("-") in BLANK_CELLS else cell for cell in cells]
    is_text_row = len(units) == column_count and not any(map(is_number, units))
    if is_text_row and (is_rule[1] or all(map(is_unit, filter(None, units)))):
        return units, 1 + is_rule[1]
    return [""] * column_count, int(is_rule[0])


def _select_rows(body: list[str], header: str, separator: str, column_count: int) -> list[str]:
    """The lines without empty rows, comments, repeats of the header, and a spreadsheet's last row of totals."""
    filler = separator + '"` \t\xa0\x1a'
    rows = [line for line in body if line.strip(filler) and line != header]
    if rows and normalise_name(_split_cells(rows[-1], separator)[0]) in ("total", "totals", "sum"):
        rows.pop()
    sample = [row for row in rows[:_SAMPLE_LINE_COUNT] if not row.lstrip().startswith("#")]
    id_patterns = {_mask_digits(_split_cells(row, separator)[0]) for row in sample}

    def is_comment(line: str) -> bool:
        if not line.lstrip().startswith("#") or _SPREADSHEET_ERROR.match(line):
            return False
        first, *others = _split_cells(line.lstrip(), separator)
        if len(others) + 1 != column_count or 2 * sum(map(is_number, others)) < max(len(others), 1):
            return True
        if re.fullmatch(r"#+(\s.*|[-+]?\d*[.,]\d+([eE][-+]?\d+)?)?", first):
            return True
        if _mask_digits(first[1:]) in id_patterns:
            raise InputError(f'{line[:60]!r} may be a row or a comment: start a comment with "# ", or quote the cell')
        return False

    return [row for row in rows if "#" not in row or not is_comment(row)]


def _mask_digits(cell: str) -> str:
    return re.sub(r"\d+", "0", cell.strip())


def _parse_rows(rows: list[str], names: list[str], separator: str) -> Table:
    unique_names: list[str] = []
    for name in names:
        # A repeated name keeps its normalised form, so that using it is reported as ambiguous.
        while not name or name in unique_names:
            name += "_"
        unique_names.append(name)
    if not rows:
        return Table(names=unique_names)
    if separator == " ":
        rows = [row.replace("\t", " ") for row in rows]
    header = separator.join(f"col{index}" for index in range(len(names)))
    layout = "ascii.tab" if separator == "\t" else "ascii.basic"
    try:
        with warnings.catch_warnings():
            # Unsigned 64-bit ids are read as text, which loses nothing.
            warnings.filterwarnings("ignore", "OverflowError converting to IntType")
            table = Table.read([header, *rows, ""], format=layout, delimiter=separator, guess=False, comment=None)
    except InconsistentTableError:
        table = None
    if table is None or len(table) != len(rows):
        _check_field_counts(rows, len(names), separator)
    if table is None:
        raise InputError(f"the rows do not have the header's {len(names)} fields: check their quotes and separators")
    table.rename_columns(table.colnames, unique_names)
    return table


def _check_field_counts(rows: list[str], column_count: int, separator: str) -> None:
    """Raise for the first row with a wrong field count or an unclosed quote. A quoted cell may span lines."""
    reader = csv.reader(
        map(str.strip, rows) if separator == " " else rows, delimiter=separator, skipinitialspace=True, strict=True
    )
    start = 0
    try:
        for cells in reader:
            if len(cells) != column_count:
                raise InputError(
                    f"the row {rows[start][:60]!r} has {len(cells)} fields and the header has {column_count}: "
                    "correct or remove the row, and quote cells that contain the separator"
                )
            start = reader.line_num
    except csv.Error:
        raise InputError(f"the row {rows[start][:60]!r} has an unmatched quote: remove it") from None
