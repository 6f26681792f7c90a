"""Reading a user's table, whatever its format."""

import csv
import lzma
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from gzip import BadGzipFile
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from astropy.io import fits, registry
from astropy.table import Table

from jaxsat.errors import InputError
from jaxsat.io._binary import read_fits_table, read_hdf5_table, read_parquet_table
from jaxsat.io._cells import normalise_name
from jaxsat.io._limits import check_table_size, check_text_size, open_decompressed
from jaxsat.io._text import read_text_table


def read_table(source: Any, header_names: Iterable[str]) -> Table:
    """Read a table in any supported format.

    Args:
        source: The path of a table (docs/tables.md), an astropy table, a data frame or a dict of arrays.
        header_names: The expected column names. In plain text, the header is the line that has the most of them.

    Returns:
        The table, which may share memory with `source`.
    """
    if isinstance(source, str | Path):
        with translate_read_errors(source):
            return _read_file(Path(source), set(map(normalise_name, header_names)))
    with translate_read_errors("the table"):
        table = Table(source, copy=False) if isinstance(source, Table | Mapping | np.ndarray) else Table.from_df(source)
    check_table_size("the table", len(table))
    return table


@contextmanager
def translate_read_errors(name: object, hint: str = "save it as FITS, or as CSV in UTF-8") -> Iterator[None]:
    """A context manager that converts the exceptions of file libraries to `InputError`.

    Args:
        name: The file's name, for the message.
        hint: The end of the message.
    """
    try:
        yield
    except InputError:
        raise
    except (zlib.error, lzma.LZMAError, BadGzipFile, EOFError) as error:
        raise InputError(f"{name} is a damaged or incomplete compressed file ({error}): copy it again") from error
    except MemoryError:
        raise InputError(f"{name} does not fit in memory: keep only the rows and columns in use") from None
    except (OSError, LookupError, ValueError, TypeError, csv.Error, fits.VerifyError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"cannot read {name} ({cause}): {hint}") from error


def split_vector_columns(table: Table) -> Table:
    """Replace each column "name" of shape (rows, n > 1) by the columns "name_0" to "name_{n-1}"."""
    for column in [column for column in table.itercols() if column.ndim == 2 and column.shape[1] > 1]:
        table.remove_column(column.name)
        for index in range(column.shape[1]):
            table.add_column(column[:, index], name=f"{column.name}_{index}", copy=False)
    return table


def _read_file(source: Path, header_names: set[str]) -> Table:
    if not source.is_file():
        raise InputError(f"there is no file {source}: check the path")
    check_table_size(source, 0, source.stat().st_size)
    path = str(source.resolve())
    if h5py.is_hdf5(path):
        return read_hdf5_table(path)
    with open_decompressed(path) as file:
        formats = registry.identify_format("read", Table, path.lower(), file, [file], {})
    if "fits" in formats:
        return read_fits_table(path, header_names)
    if "parquet" in formats:
        return read_parquet_table(path)
    if not formats or formats == ["ascii.csv"]:
        return read_text_table(path, header_names)
    check_text_size(path, b"<TR" if "votable" in formats else None)
    return Table.read(path, format=formats[0])
