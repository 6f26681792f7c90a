"""The `jaxsat emulator` commands, as Python calls. With `out`, each writes its results and figures there."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from rich import box
from rich.table import Table

from jaxsat.abundance import HaloCounts, Units, read_solar_masses, simulate_counts
from jaxsat.abundance.plots import plot_counts
from jaxsat.cosmology import Cosmology
from jaxsat.emulator._emulator import RECIPES, Emulator, Prediction, train_emulator
from jaxsat.emulator._reading import read_snapshots
from jaxsat.emulator._snapshots import OUTPUTS
from jaxsat.emulator._storage import save_emulator
from jaxsat.emulator._training import DROPPABLE_INPUTS
from jaxsat.emulator._validation import FOLD_TYPES, cross_validate
from jaxsat.emulator.plots import plot_residuals, plot_response
from jaxsat.errors import InputError
from jaxsat.io import NamedColumns, get_mass_names
from jaxsat.output import Output, define_command
from jaxsat.settings import validate_names


@define_command("emulator train")
def train(
    table: Any,
    out: str | Path | None = None,
    *,
    mass_def: str = "200c",
    recipe: str = "default",
    columns: Mapping[str, str] | None = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> Emulator:
    """Train an emulator, and write emulator.h5 and response.png.

    Args:
        table: A row for each snapshot, in any form that `read_snapshots` accepts.
        out: The output directory. With None, nothing is written.
        mass_def: The definition of halo mass, which selects the rows if the table has a `mass_def` column.
        recipe: "default" or "paper".
        columns: The name of the column for each role, where it is not recognised.
        overwrite: Whether to replace an earlier result in `out`.
        quiet: Print nothing.

    Returns:
        The emulator. `load_emulator(out)` loads it again.
    """
    output = Output(out, ["emulator.h5", "response.png"], overwrite, quiet)
    snapshots = read_snapshots(table, mass_def, columns)
    with jax.enable_x64(True):
        emulator = train_emulator(snapshots, mass_def, recipe=recipe)
        output.console.print(f"Trained on {len(snapshots)} snapshots of {snapshots.simulation_count} cosmologies")
        summary = {"recipe": recipe, "mass_def": mass_def, "snapshots": len(snapshots)}
        files = {
            "emulator.h5": lambda path: save_emulator(emulator, path, overwrite=True),
            "response.png": lambda: plot_response(emulator),
        }
        output.write(summary | {"training_range": emulator.training_range}, files)
    return emulator


@define_command("emulator validate")
def validate(
    table: Any = None,
    out: str | Path | None = None,
    *,
    mass_def: str = "200c",
    recipe: str = "default",
    columns: Mapping[str, str] | None = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> dict[str, Any]:
    """Cross-validate a recipe against the other recipe, the mean and reduced inputs, and plot the residuals.

    Args:
        table: A row for each snapshot, in any form that `read_snapshots` accepts. The default is Magneticum's.
        out: The output directory. With None, nothing is written.
        mass_def: The definition of halo mass, which selects the rows if the table has a `mass_def` column.
        recipe: "default" or "paper".
        columns: The name of the column for each role, where it is not recognised.
        overwrite: Whether to replace an earlier result in `out`.
        quiet: Print nothing.

    Returns:
        The contents of summary.json, with the rms error and pull of each output for each model.
    """
    validate_names([recipe], RECIPES, "recipe")
    output = Output(out, ["residuals.png", "response.png"], overwrite, quiet)
    snapshots = read_snapshots(table, mass_def, columns)
    models: dict[str, dict[str, Any]] = {x: {"recipe": x} for x in dict.fromkeys([recipe, *RECIPES, "mean"])}
    models |= {f"without_{name}": {"recipe": recipe, "drop": name} for name in DROPPABLE_INPUTS}
    residuals: dict[str, dict[str, Any]] = {left_out: {} for left_out in FOLD_TYPES}
    skipped = {}
    for model, options in models.items():
        try:
            for left_out in FOLD_TYPES:
                residuals[left_out][model] = cross_validate(snapshots, left_out, **options)
        except InputError as error:
            # Only a failure of the requested recipe is fatal. The other models are comparisons.
            if model == recipe:
                raise
            skipped[model] = str(error)
            output.console.print(f"Skipped {model}: {error}")
    scores = {
        f"leave_{left_out}_out": {model: result.summary() for model, result in by_model.items()}
        for left_out, by_model in residuals.items()
    }
    for heading, by_model in scores.items():
        output.console.print(_create_score_table(heading, by_model), soft_wrap=False)
    summary = {"recipe": recipe, "mass_def": mass_def, "snapshots": len(snapshots), "skipped": skipped}
    summary |= {heading: by_model[recipe] for heading, by_model in scores.items()} | {"comparisons": scores}
    figures = {
        "residuals.png": lambda: plot_residuals(residuals),
        "response.png": lambda: plot_response(train_emulator(snapshots, recipe=recipe)),
    }
    output.write(summary, figures)
    return summary


def predict(
    emulator: Emulator, cosmo: Cosmology, z: float, log_m: Sequence[float] = (), *, rescale: bool = False
) -> dict[str, Any]:
    """Evaluate an emulator at one point.

    Args:
        emulator: From `load_emulator`.
        cosmo: The cosmology, with scalar fields.
        z: The redshift.
        log_m: log₁₀ of the halo masses in M☉/h at which to give the mean number of satellites.
        rescale: Multiply the mean by 31, which takes the stellar-mass threshold from 2e11 to 1e10 M☉.

    Returns:
        JSON values: A, β and σ with their errors, "extrapolated", "log_m" and "mean_satellites".
    """
    prediction = _predict_or_raise(emulator, cosmo, z)
    if not all(6 <= x <= 17 for x in log_m):
        raise InputError(f"log_m = {list(log_m)}: give log₁₀ of masses in M☉/h, from 6 to 17")
    values = {key: float(getattr(prediction, key)) for name in OUTPUTS for key in (name, f"{name}_error")}
    means = np.asarray(prediction.mean(np.array(log_m, float), rescale=rescale)).tolist()
    return values | {"extrapolated": bool(prediction.extrapolated), "log_m": list(log_m), "mean_satellites": means}


@define_command("emulator mock")
def mock(
    emulator: Emulator,
    cosmo: Cosmology,
    z: float,
    haloes: Any,
    out: str | Path | None = None,
    *,
    units: Units = "msun/h",
    columns: Mapping[str, str] | None = None,
    rescale: bool = False,
    seed: int = 0,
    overwrite: bool = False,
    quiet: bool = False,
) -> HaloCounts:
    """Draw a number of satellites for each halo of a table, and write counts.csv and counts.png.

    Args:
        emulator: From `load_emulator`.
        cosmo: The cosmology, with scalar fields.
        z: The redshift.
        haloes: A file, an astropy table, a data frame or a dict, with a column of halo masses.
        out: The output directory. With None, nothing is written.
        units: The unit of the masses, "msun/h" or "msun".
        columns: The name of the column for each role, where it is not recognised.
        rescale: Multiply the mean by 31, which takes the stellar-mass threshold from 2e11 to 1e10 M☉.
        seed: The random seed.
        overwrite: Whether to replace an earlier result in `out`.
        quiet: Print nothing.

    Returns:
        The masses in M☉ and the counts, in the order of the rows.
    """
    output = Output(out, ["counts.csv", "counts.png"], overwrite, quiet)
    table, h = NamedColumns(haloes, "haloes", {"mass": get_mass_names(emulator.mass_def)}, columns), float(cosmo.h)
    relation = _predict_or_raise(emulator, cosmo, z)
    mass = HaloCounts(read_solar_masses(table, units, h), np.zeros(len(table))).mass
    with jax.enable_x64(True):
        counts = simulate_counts(relation, np.log10(mass * h).clip(6, 17), seed, rescale=rescale)
    counts = HaloCounts(mass, counts.count, {"mass_column": table.get_column("mass").name})
    summary = {"sample": counts.summary(), "relation": {name: float(getattr(relation, name)) for name in OUTPUTS}}
    output.console.print(f"Drew {counts.count.sum():,} satellites for {len(counts):,} haloes")
    files = {"counts.csv": counts.to_table(), "counts.png": lambda: plot_counts(counts)}
    output.write(summary | {"rescaled": rescale, "seed": seed}, files)
    return counts


def _predict_or_raise(emulator: Emulator, cosmo: Cosmology, z: float) -> Prediction:
    try:
        return emulator(cosmo, z)
    except ValueError as error:
        raise InputError(str(error)) from None


def _create_score_table(heading: str, scores: Mapping[str, Mapping[str, Mapping[str, float]]]) -> Table:
    table = Table(heading.replace("_", " "), box=box.SIMPLE_HEAD)
    for symbol in "Aβσ":
        table.add_column(f"rms ln {symbol}", justify="right")
        table.add_column("pull", justify="right")
    for model, rows in scores.items():
        table.add_row(model, *(x for row in rows.values() for x in (f"{row['rms']:.3f}", f"{row['pull_rms']:.2f}")))
    return table
