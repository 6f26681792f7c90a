"""The record of which command wrote which files in an output directory (docs/results.md)."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from jaxsat.io import write_atomically
from jaxsat.output._inferred_manifest import infer_manifest

MANIFEST_FILE, SUMMARY_FILE = ".jaxsat.json", "summary.json"


@dataclass
class Manifest:
    """The record of which command wrote which files in an output directory. It is stored there as .jaxsat.json.

    Args:
        directory: The output directory.
        command: The subcommand that owns it.
        digests: The SHA-256 of each file, by relative path. None accepts any content, and is used for files in
            progress, HDF5 files and the summary.
        blinded: Whether the results are blinded.
    """

    directory: Path
    command: str
    # SHA-256 by relative path. None accepts any content, for files in progress, HDF5 files and the summary.
    digests: dict[str, str | None] = field(default_factory=dict)
    blinded: bool = False

    @classmethod
    def load(cls, directory: Path, command: str) -> Self:
        """The manifest of the files that exist in `directory`. If there are none, an empty one for `command`."""
        try:
            stored = json.loads((directory / MANIFEST_FILE).read_bytes())
            manifest = cls(directory, stored["command"], dict(stored["files"]), stored["blinded"])
        except (OSError, ValueError, KeyError, TypeError):
            owner, names, blinded = infer_manifest(directory, command)
            manifest = cls(directory, owner, dict.fromkeys(names), blinded)
        manifest._drop_missing_files()
        return manifest if manifest.digests else cls(directory, command)

    def is_modified(self, name: str) -> bool:
        """Whether the file `name` has changed since the command wrote it."""
        return self.digests[name] is not None and self.digests[name] != _compute_digest(self.directory / name)

    def begin_write(self, names: Iterable[str]) -> None:
        """Record files before they are written, so that an interrupted run still owns them."""
        self.digests |= dict.fromkeys(names)
        self.save()

    def end_write(self, names: Iterable[str]) -> None:
        """Record the digests of the files `names`, after they have been written."""
        for name in names:
            if name != SUMMARY_FILE and not name.endswith(".h5"):
                self.digests[name] = _compute_digest(self.directory / name)
        self.save()

    def save(self) -> None:
        """Write .jaxsat.json."""
        with write_atomically(self.directory / MANIFEST_FILE) as path:
            path.write_text(json.dumps({"command": self.command, "files": self.digests, "blinded": self.blinded}))

    def delete_if_empty(self) -> None:
        """Delete .jaxsat.json if none of the files that it lists exists."""
        if not any((self.directory / name).exists() for name in self.digests):
            (self.directory / MANIFEST_FILE).unlink(missing_ok=True)

    def _drop_missing_files(self) -> None:
        """Paths that lead out of the directory are dropped too, because stale files are deleted."""
        names = [name for name in self.digests if not Path(name).is_absolute() and ".." not in Path(name).parts]
        self.digests = {name: self.digests[name] for name in names if (self.directory / name).is_file()}


def _compute_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
