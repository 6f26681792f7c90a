"""Atomic writes, and versioned HDF5 files with checksums."""

import io
import mmap
import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from jaxsat.errors import InputError

_CHECKSUM_PREFIX = "crc32"
_HEAP_SIGNATURE = b"GCOL\1\0\0\0"


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """A context manager that replaces a file in one step, so that a failed write leaves the old file intact.

    Args:
        path: The destination. Its directory is created if necessary.

    Yields:
        A temporary path to write. On success, that file is flushed to disk and renamed to `path`.
    """
    temporary_path = path.with_name(f".partial-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path.unlink(missing_ok=True)
        yield temporary_path
        with temporary_path.open("r+b") as file:
            os.fsync(file.fileno())
        temporary_path.replace(path)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise InputError(f"cannot write {path} ({cause}): check free disk space and permissions") from error
    finally:
        if temporary_path.exists():
            temporary_path.unlink()


class StoredFormat(NamedTuple):
    """An HDF5 file format with checksums, identified by the root attributes `format` and `format_version`.

    Args:
        name: The value of `format`.
        version: The version that is written, and the newest that can be read.
        hint: The end of the error message for a file of another format.
    """

    name: str
    version: int
    hint: str

    def matches_file(self, path: Path) -> bool:
        """Whether `path` has this format. Raises `InputError` for an HDF5 file that cannot be opened."""
        with _translate_read_errors(path):
            if not h5py.is_hdf5(path):
                return False
            with _open_file(path) as file:
                if file.attrs.get("format") == self.name:
                    return True
                _verify_checksums(file)
                return False

    @contextmanager
    def open_for_reading(self, path: Path) -> Iterator[h5py.File]:
        """Verify the format, version and checksums. A parsing error in the body is reported as damage."""
        with _translate_read_errors(path):
            if not path.is_file():
                raise InputError(f"{path} is missing: {self.hint}")
            if not h5py.is_hdf5(path):
                raise InputError(f"{path} is damaged or is not HDF5: {self.hint}")
            with _open_file(path) as file:
                _verify_checksums(file)
                if file.attrs.get("format") != self.name:
                    raise InputError(f"{path} is not a {self.name}: {self.hint}")
                if (version := file.attrs["format_version"]) > self.version:
                    raise InputError(f"{path} has format version {version}: upgrade jaxsat to read it")
                yield file

    @contextmanager
    def open_for_writing(self, path: Path, overwrite: bool, image: io.BytesIO | None = None) -> Iterator[h5py.File]:
        """Build the file in memory, because HDF5 does not recover from a full disk.

        Appends to `image`, if given. Its datasets keep their checksums, so replace one rather than modify it in place.
        """
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists: choose another path, or pass overwrite=True")
        image = image or io.BytesIO()
        # From its 1.8 format on, HDF5 checksums its own metadata, which includes numeric attributes.
        with h5py.File(image, "a" if image.getvalue() else "w", libver=("v108", "v108")) as file:
            file.attrs.update(format=self.name, format_version=self.version)
            yield file
            for node in (node for node in _list_nodes(file) if _CHECKSUM_PREFIX not in node.attrs):
                for name, value in _read_checksummed_values(node).items():
                    node.attrs.modify(name, _compute_checksum(value))
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(image.getvalue())


@contextmanager
def _translate_read_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except BlockingIOError as error:
        raise InputError(f"{path} is locked by a process that has it open for writing: close it there") from error
    except PermissionError as error:
        raise InputError(f"cannot read {path} (permission denied): check its permissions") from error
    except (OSError, LookupError, TypeError, ValueError, RuntimeError, AttributeError) as error:
        raise InputError(f"{path} is damaged: restore it from a backup, or regenerate it with --overwrite") from error


@contextmanager
def _open_file(path: Path) -> Iterator[h5py.File]:
    """Open for reading, and check the global heaps that hold the strings before HDF5 parses them.

    They have no checksum, and HDF5 loops forever on a free-space object of size 0, which a zeroed block produces.
    """
    with h5py.File(path) as file:
        with path.open("rb") as raw_file, mmap.mmap(raw_file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            offset = 0
            while (offset := content.find(_HEAP_SIGNATURE, offset) + 16) >= 16:
                end = min(offset - 16 + int.from_bytes(content[offset - 8 : offset], "little"), len(content))
                while offset + 16 <= end:
                    index, size = struct.unpack_from("<H6xQ", content, offset)
                    if size > len(content) or index == size == 0:
                        raise ValueError(f"invalid global heap object at offset {offset}")
                    offset += 16 + (size + 7) // 8 * 8 if index else size
        yield file


def _list_nodes(group: h5py.Group) -> list[Any]:
    nodes = [group]
    for name in group:
        child = group[name]
        nodes += _list_nodes(child) if isinstance(child, h5py.Group) else [child]
    return nodes


def _read_checksummed_values(node: Any) -> dict[str, Any]:
    """The values that HDF5 does not checksum, data and string attributes, keyed by their checksum attribute."""
    values = {f"{_CHECKSUM_PREFIX}:{name}": x for name, x in node.attrs.items() if isinstance(x, str)}
    return values | ({_CHECKSUM_PREFIX: node[()]} if isinstance(node, h5py.Dataset) else {})


def _compute_checksum(value: Any) -> np.uint32:
    array = np.asarray(value.encode() if isinstance(value, str) else value)
    return np.uint32(zlib.crc32(b"\0".join(array.flat) if array.dtype == object else array.tobytes()))


def _verify_checksums(file: h5py.File) -> None:
    """Values without a checksum attribute, as in files from jaxsat 0.5, are accepted."""
    if f"{_CHECKSUM_PREFIX}:format" not in file.attrs:
        return
    for node in _list_nodes(file):
        for name, value in _read_checksummed_values(node).items():
            if name in node.attrs and node.attrs[name] != _compute_checksum(value):
                raise ValueError(f"checksum mismatch in {node.name}")
