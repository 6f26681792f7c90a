"""Size limits, checked before a file's contents are held in memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from astropy.utils.data import get_readable_fileobj

from jaxsat.errors import InputError

MAX_ROW_COUNT = 50_000_000
MAX_BYTE_COUNT = 20_000_000_000
_BLOCK_SIZE = 2**22


@contextmanager
def open_decompressed(path: str | Path) -> Iterator[BinaryIO]:
    """A context manager that opens a local file, which may be compressed.

    Args:
        path: The file. It is never interpreted as a URL.

    Yields:
        The decompressed binary stream.
    """
    with get_readable_fileobj(str(Path(path).resolve()), encoding="binary") as file:
        yield file


def check_table_size(name: object, row_count: int, byte_count: int = 0) -> None:
    """Raise `InputError` if the table `name` exceeds the row limit or, uncompressed, the byte limit."""
    if row_count > MAX_ROW_COUNT:
        raise InputError(f"{name} has more than {MAX_ROW_COUNT:,} rows: keep only the rows in use")
    if byte_count > MAX_BYTE_COUNT:
        raise InputError(f"{name} holds more than {MAX_BYTE_COUNT / 1e9:g} GB: keep only the rows and columns in use")


def check_text_size(path: str | Path, row_marker: bytes | None = None) -> None:
    """Stream a text file and check its size. Rows are lines, or the occurrences of `row_marker`."""
    row_count = byte_count = 0
    with open_decompressed(path) as file:
        while block := file.read(_BLOCK_SIZE):
            if b"\0" in block:
                raise InputError(f"{path} is UTF-16 text or an unknown binary format: save it as CSV in UTF-8")
            marker_count = block.count(row_marker) if row_marker else block.count(b"\n") or block.count(b"\r")
            if not row_marker and not marker_count and len(block) == _BLOCK_SIZE:
                raise InputError(f"{path} has a line of over {_BLOCK_SIZE // 2**20} MB: give one line for each row")
            row_count, byte_count = row_count + marker_count, byte_count + len(block)
            check_table_size(path, row_count - 1, byte_count)
