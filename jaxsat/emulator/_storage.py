"""The file that stores an emulator (docs/emulator.md), and the emulators that ship in the package."""

import dataclasses
from importlib.resources import as_file, files
from pathlib import Path

import jax
import numpy as np

from jaxsat.emulator._emulator import RECIPES, Emulator
from jaxsat.emulator._snapshots import MASS_DEFINITIONS
from jaxsat.errors import InputError
from jaxsat.io import StoredFormat
from jaxsat.settings import validate_names

_FORMAT = StoredFormat(
    "jaxsat emulator", 1, 'give "200c", "vir" or a file that save_emulator or `jaxsat emulator train` wrote'
)


def load_emulator(source: str | Path = "200c", *, recipe: str | None = None) -> Emulator:
    """Load an emulator that ships with jaxsat, or one of your own.

    Args:
        source: "200c" or "vir" for the Magneticum emulator with that mass definition, a file that `save_emulator`
            wrote, or the output directory of `jaxsat emulator train`.
        recipe: "default", or "paper" for the published recipe with the hyperparameters that its authors released. For a
            file, it must be None or the file's own.

    Returns:
        The emulator, in JAX's current precision.
    """
    validate_names([recipe or "default"], RECIPES, "recipe")
    if source in MASS_DEFINITIONS:
        with as_file(files("jaxsat.emulator").joinpath(f"data/{source}-{recipe or 'default'}.h5")) as path:
            return _read_emulator(path)
    emulator = _read_emulator(Path(source) / "emulator.h5" if Path(source).is_dir() else Path(source))
    if recipe not in (None, emulator.recipe):
        raise InputError(f"{source} was trained with the {emulator.recipe} recipe: omit recipe={recipe!r}")
    return emulator


def save_emulator(emulator: Emulator, path: str | Path, *, overwrite: bool = False) -> None:
    """Write an emulator to an HDF5 file. A failed write leaves any existing file unchanged.

    Args:
        emulator: The emulator.
        path: The file to write.
        overwrite: Whether to replace an existing file.
    """
    with _FORMAT.open_for_writing(Path(path), overwrite) as file:
        file["limits"] = np.asarray(emulator.limits)
        file.create_group("surface").update(jax.device_get(dataclasses.asdict(emulator.surface)))
        file.attrs.update(recipe=emulator.recipe, mass_def=emulator.mass_def)


def _read_emulator(path: Path) -> Emulator:
    with _FORMAT.open_for_reading(path) as file:
        surface = RECIPES[file.attrs["recipe"]](**{name: array[()] for name, array in file["surface"].items()})
        return jax.device_put(Emulator(surface, file["limits"][()], file.attrs["mass_def"]))
