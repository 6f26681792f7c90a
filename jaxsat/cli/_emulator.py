"""The commands that use, train and test emulators of the satellite-mass relation."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

from jaxsat.cli._app import Seed, app
from jaxsat.cli._options import Columns, MassDef, Out, Overwrite, Recipe, Rescale, Units

emulator = App(name="emulator", help="Predict the satellite-mass relation from cosmology.")
app.command(emulator)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Point:
    """The emulator, and the point at which to evaluate it.

    Parameters
    ----------
    omega_m
        Ωm.
    omega_b
        Ωb.
    sigma_8
        σ8.
    h
        H₀ over 100 km/s/Mpc.
    z
        The redshift.
    emulator
        200c or vir for Magneticum's, or the output directory of one that you trained.
    """

    omega_m: float
    omega_b: float
    sigma_8: Annotated[float, Parameter(name=["--sigma-8", "--sigma8"])]
    h: float
    z: float
    emulator: Annotated[str, Parameter(name=["--emulator", "--mass-def"])] = "200c"
    recipe: Recipe | None = None

    def load_arguments(self) -> tuple[Any, Any, float]:
        from jaxsat.cosmology import Cosmology
        from jaxsat.emulator import load_emulator

        cosmo = Cosmology(self.omega_m, self.omega_b, self.h, sigma_8=self.sigma_8)
        return load_emulator(self.emulator, recipe=self.recipe), cosmo, self.z


@emulator.command
def predict(
    *,
    point: Point,
    log_m: Annotated[tuple[float, ...], Parameter(consume_multiple=True)] = (),
    rescale: Rescale = False,
) -> None:
    """Print A, β and σ with their errors, as JSON.

    Parameters
    ----------
    log_m
        Also give the mean number of satellites at these log₁₀ M, in M☉/h.
    """
    from jaxsat.emulator import pipeline

    print(json.dumps(pipeline.predict(*point.load_arguments(), log_m, rescale=rescale), indent=2))


@emulator.command
def mock(
    haloes: Path,
    /,
    *,
    out: Out,
    point: Point,
    units: Units = "msun/h",
    rescale: Rescale = False,
    columns: Columns = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Draw a number of satellites for each halo.

    Parameters
    ----------
    haloes
        A table of halo masses.
    seed
        The random seed.
    """
    from jaxsat.emulator import pipeline

    pipeline.mock(
        *point.load_arguments(),
        haloes,
        out,
        units=units,
        columns=columns,
        rescale=rescale,
        seed=seed,
        overwrite=overwrite,
    )


@emulator.command
def train(
    table: Path,
    /,
    *,
    out: Out,
    mass_def: MassDef = "200c",
    recipe: Recipe = "default",
    columns: Columns = None,
    overwrite: Overwrite = False,
) -> None:
    """Train an emulator on your own simulations.

    Parameters
    ----------
    table
        A row for each snapshot: omega_m, omega_b, sigma_8, h, z, amplitude, slope and scatter.
    """
    from jaxsat.emulator import pipeline

    pipeline.train(table, out, mass_def=mass_def, recipe=recipe, columns=columns, overwrite=overwrite)


@emulator.command
def validate(
    table: Path | None = None,
    /,
    *,
    out: Out,
    mass_def: MassDef = "200c",
    recipe: Recipe = "default",
    columns: Columns = None,
    overwrite: Overwrite = False,
) -> None:
    """Measure the error on a cosmology or a snapshot that was left out of training.

    Parameters
    ----------
    table
        A row for each snapshot's fit. By default, Magneticum's.
    """
    from jaxsat.emulator import pipeline

    pipeline.validate(table, out, mass_def=mass_def, recipe=recipe, columns=columns, overwrite=overwrite)
