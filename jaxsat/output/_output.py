"""A command's console and output directory."""

import gzip
import json
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import jax
from astropy.table import Table
from matplotlib import pyplot
from matplotlib.figure import Figure
from rich.console import Console

from jaxsat.errors import InputError
from jaxsat.inference import Checkpoint, Posterior
from jaxsat.io import synchronise_errors, write_atomically
from jaxsat.output._blinding import blind_posterior, load_blinding_key
from jaxsat.output._command import current_command
from jaxsat.output._console import create_console, create_parameter_table
from jaxsat.output._manifest import SUMMARY_FILE, Manifest
from jaxsat.survey import Sample

FORMAT_VERSION = 1
_CHECKPOINT_FILE = "checkpoint.h5"
_DPI, _MAX_WIDTH_PIXELS = 150, 1800
# Survey files and masks, to which other files may refer, are never deleted as stale.
_SETTINGS_SUFFIXES = (".toml", ".fits")


class Output:
    """The console and the locked output directory of a function decorated with `define_command`.

    Args:
        out: The output directory. If None, nothing is written.
        file_names: Every file that the command may write, relative to `out`.
        overwrite: Allow existing files to be replaced, if the same command wrote them, they are unmodified, and they
            are not inputs.
        quiet: Print nothing.

    Raises:
        InputError: If the directory is locked, or one of `file_names` exists and may not be replaced.
    """

    def __init__(self, out: str | Path | None, file_names: Iterable[str], overwrite: bool, quiet: bool) -> None:
        self.console: Console = create_console(quiet)
        self.directory = None if out is None else Path(out)
        self._command, self._written_names = current_command.get(), set[str]()
        self._manifest: Manifest | None = None
        if self.directory is None:
            return
        self._command.lock_directory(self.directory)
        self._manifest = Manifest.load(self.directory, self._command.name)
        if self._manifest.command != self._command.name:
            raise InputError(
                f"{self.directory} holds the results of `jaxsat {self._manifest.command}`, which "
                f"`jaxsat {self._command.name}` does not replace: choose another --out"
            )
        self._check_replaceable(self._manifest, [*file_names, SUMMARY_FILE])
        if not overwrite:
            self._check_absent(file_names)

    def has_file(self, name: str) -> bool:
        """Whether this command has written `name` here, in this run or an earlier one."""
        return self._manifest is not None and name in self._manifest.digests

    def print_posterior(self, posterior: Posterior, truth: Mapping[str, float] | None = None) -> None:
        """Print the failed checks and the table of parameters, with pulls if `truth` is given."""
        if failure := posterior.describe_failed_checks():
            self.console.print(failure, style="bold red")
        if posterior.blinded:
            self.console.print("BLINDED: the cosmological parameters carry secret offsets until `jaxsat unblind`.")
        self.console.print(create_parameter_table(posterior, truth), soft_wrap=False)
        self.warn_unless_converged(posterior)

    @staticmethod
    def warn_unless_converged(posterior: Posterior, name: str = "the run") -> None:
        """Issue a `RuntimeWarning` about the run `name`, if `posterior` has not converged."""
        if not posterior.converged:
            hint = "raise --max-draws (Sampler.max_draws), or fix or narrow the unconstrained parameters"
            message = f"{name} has not converged ({'; '.join(posterior.faults)}): {hint}"
            warnings.warn(message, RuntimeWarning, stacklevel=5)

    def write(self, summary: Mapping[str, Any], files: Mapping[str, Any], last: bool = True) -> None:
        """Write summary.json and `files`, and delete the files that only an earlier run wrote.

        Args:
            summary: The JSON values of summary.json.
            files: The contents by file name. Each is a posterior, a sample, a table, text, a function that returns the
                figure of a .png, or a function that writes to a path.
            last: Whether this is the command's final write.
        """
        if self._manifest is None:
            return
        files = {SUMMARY_FILE: json.dumps({"format_version": FORMAT_VERSION, **summary}, indent=2) + "\n", **files}
        self._manifest.begin_write(files)
        for name, content in files.items():
            _write_file(self._manifest.directory / name, content)
        self._written_names |= set(files)
        if last or not self._continues_run():
            self._delete_stale_files(self._manifest)
        self._manifest.end_write(files)
        if last:
            self.console.print(f"Wrote {self.directory}")

    def write_unblinded(self, summary: Mapping[str, Any], files: Mapping[str, Any]) -> None:
        """Replace summary.json and `files`, keep all other files, and then mark the directory as unblinded."""
        if self._manifest is not None:
            self._written_names |= set(self._manifest.digests)
            self.write(summary, files)
            self._manifest.blinded = False
            self._manifest.save()

    def _continues_run(self) -> bool:
        return False

    def _check_replaceable(self, manifest: Manifest, names: Iterable[str]) -> None:
        for name in names:
            if not (path := manifest.directory / name).exists():
                continue
            if self._command.is_input(path):
                cause = "is an input of this run"
            elif name not in manifest.digests:
                cause = f"was not written by `jaxsat {manifest.command}`"
            elif manifest.is_modified(name):
                cause = f"was modified after `jaxsat {manifest.command}` wrote it"
            else:
                continue
            raise InputError(f"{path} {cause}, and would be replaced: move it, or choose another --out")

    def _check_absent(self, names: Iterable[str]) -> None:
        for name in (*names, SUMMARY_FILE):
            if self.has_file(name):
                hint = "choose another --out, or pass --overwrite (overwrite=True)"
                raise InputError(f"{self.directory} already holds {name}: {hint}")

    def _delete_stale_files(self, manifest: Manifest) -> None:
        for name in set(manifest.digests) - self._written_names:
            path = manifest.directory / name
            if not path.is_file() or name.endswith(_SETTINGS_SUFFIXES) or self._command.is_input(path):
                continue
            if not manifest.is_modified(name):
                path.unlink()
                del manifest.digests[name]


class ResumableOutput(Output):
    """An `Output` with a checkpoint. A run that continues the checkpoint may replace its earlier results.

    In a multi-host run, process 0 prints and writes, and an `InputError` on any process is raised on all.

    Args:
        out: The output directory. If None, nothing is written.
        file_names: Every file that the command may write, apart from the checkpoint.
        overwrite: As in `Output`.
        quiet: Print nothing.
        extend: Continue the finished run in `out` to higher targets.
        blind: Make `apply_blinding` add the offsets. A blinded directory stays blinded until `write_unblinded`,
            whatever this is.

    Attributes:
        checkpoint: The run's checkpoint.
        continues: Whether this run continues an earlier one.
        blinded: Whether the results are blinded.
    """

    def __init__(
        self,
        out: str | Path | None,
        file_names: Iterable[str],
        overwrite: bool,
        quiet: bool,
        extend: bool,
        blind: bool = False,
    ) -> None:
        if extend and (overwrite or out is None):
            raise InputError("--extend continues the run in --out: give that directory, and omit --overwrite")
        current_command.get().exit_stack.enter_context(synchronise_errors())
        with synchronise_errors():
            is_writer = jax.process_index() == 0
            super().__init__(out if is_writer else None, [*file_names, _CHECKPOINT_FILE], True, quiet or not is_writer)
            path = None if out is None else Path(out) / _CHECKPOINT_FILE
            self.checkpoint = Checkpoint(path, "extend" if extend else "overwrite" if overwrite else "resume")
            if self.checkpoint.continues:
                self.console.print(f"Found the checkpoint {path}")
            elif not overwrite:
                self._check_absent(file_names)
            self.blinded = blind or (out is not None and Manifest.load(Path(out), self._command.name).blinded)
            self._blinding_key = load_blinding_key() if self.blinded else None
            self._written_names.add(_CHECKPOINT_FILE)
            if self._manifest:
                self._manifest.blinded = self.blinded
                self._command.exit_stack.callback(self._manifest.delete_if_empty)
                self._manifest.begin_write([_CHECKPOINT_FILE])
        self.continues, self._out, self._overwrite = self.checkpoint.continues, out, overwrite

    def apply_blinding(self, posterior: Posterior) -> Posterior:
        """The posterior as it may be printed, stored and returned."""
        return posterior if self._blinding_key is None else blind_posterior(posterior, self._blinding_key)

    @synchronise_errors()
    def open_checkpoint(self, name: str) -> Checkpoint:
        """A checkpoint for another sample of the same run. `name` must be one of the constructor's `file_names`."""
        if self._out is None:
            return Checkpoint()
        path = Path(self._out) / name
        with synchronise_errors():
            if self._manifest:
                if not self.continues:
                    path.unlink(missing_ok=True)
                self._written_names.add(name)
                self._manifest.begin_write([name])
        # Its targets may be lower than those of the main checkpoint, if an extension was interrupted.
        return Checkpoint(path, "overwrite" if self._overwrite else "extend" if path.exists() else "resume")

    def write(self, summary: Mapping[str, Any], files: Mapping[str, Any], last: bool = True) -> None:
        with synchronise_errors():
            super().write(summary, files, last)
        if last:
            self.checkpoint.finish()

    def _continues_run(self) -> bool:
        return self.continues


def _write_file(path: Path, content: Any) -> None:
    if isinstance(content, Posterior | Sample):
        content.save(path, overwrite=True)
        return
    with write_atomically(path) as temporary_path:
        if isinstance(content, Table):
            is_compressed = path.suffix == ".gz"
            with gzip.open(temporary_path, "wt", 1) if is_compressed else temporary_path.open("w") as file:
                content.write(file, format="ascii.csv")
        elif isinstance(content, str):
            temporary_path.write_text(content, encoding="utf-8")
        elif path.suffix == ".png":
            artist = content()
            figure = artist if isinstance(artist, Figure) else artist.figure
            dpi = min(_DPI, _MAX_WIDTH_PIXELS / figure.get_figwidth())
            figure.savefig(temporary_path, dpi=dpi, bbox_inches="tight")
            pyplot.close(figure)
        else:
            content(temporary_path)
