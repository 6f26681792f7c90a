"""The commands that need no catalogue: a mock survey, validation on mocks, and a forecast."""

import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table

from jaxsat import plots
from jaxsat.errors import InputError
from jaxsat.inference import Forecast, fisher_forecast
from jaxsat.mocks import Effects, describe_mock, read_haloes, simulate
from jaxsat.model import Model
from jaxsat.output import Output, create_table, define_command, show_progress
from jaxsat.pipeline import _inputs as inputs
from jaxsat.survey import Columns
from jaxsat.validation import pull_statistics, recover_mocks

_MOCK_FILES = ("galaxies.csv.gz", "haloes.csv.gz", "truth.json", "survey.toml")
_OBSERVED_COLUMNS = {"ra": "ra", "dec": "dec", "redshift": "z", "magnitude": "mag"}
_DECIMALS = {"ra": 7, "dec": 7, "z": 7, "z_true": 7, "mag": 5, "log_m": 4}
_MAX_MOCK_COUNT = 10_000


@define_command("mock")
def mock(
    survey: inputs.SurveyLike,
    out: str | Path | None = None,
    *,
    parameters: inputs.ParametersLike = None,
    baryons: inputs.BaryonsLike = "eagle",
    haloes: Any = None,
    box_size: float | None = None,
    columns: Mapping[str, str] | None = None,
    subhaloes: Any = None,
    match_abundance: bool = False,
    effects: Effects | None = None,
    seed: int = 0,
    overwrite: bool = False,
    quiet: bool = False,
) -> Table:
    """Simulate a survey, and write it in the form that `fit` reads (docs/mocks.md).

    Args:
        survey: A `Survey`, the path of a survey file, or the name of a preset.
        out: The output directory. If None, nothing is written.
        parameters: True values that override the fiducial ones: a mapping, the path of a TOML or JSON file, or
            "basilisk-iv".
        baryons: The effect of baryons on the velocities: "eagle", "none", "extreme", a `BaryonModel`, or the path of a
            table.
        haloes: An N-body catalogue of hosts to populate, as a path or a table (docs/tables.md). If None, haloes are
            drawn from the model's mass function.
        box_size: The side of the box of `haloes`, in comoving Mpc/h. By default, the value in the file's header.
        columns: The column names of `haloes` by role, in place of the default names.
        subhaloes: An N-body catalogue whose subhaloes, rescaled to each host, give the satellites' positions and
            velocities.
        match_abundance: Reassign the masses of `haloes` by rank, so that they follow the model's mass function.
        effects: The physical and observational effects to simulate. The default is `Effects()`.
        seed: The random seed, 0 or more.
        overwrite: Replace the results that this command wrote in `out` before.
        quiet: Print nothing.

    Returns:
        The galaxies, with the true parameters in `meta["truth"]`.
    """
    output, survey = Output(out, _MOCK_FILES, overwrite, quiet), inputs.resolve_survey(survey)
    model, parameters = Model.of(inputs.resolve_baryons(baryons)), inputs.load_parameters(parameters)
    model = model.at({name: parameters.pop(name) for name in model.baryon_parameters if name in parameters})
    options = _read_nbody_options(haloes, box_size, columns, subhaloes)
    catalog = simulate(
        survey, parameters, seed, baryons=model.baryons, effects=effects, match_abundance=match_abundance, **options
    )
    for name, decimals in _DECIMALS.items():
        catalog[name] = np.round(catalog[name], decimals)

    column_names = survey.columns.model_dump(include={*_OBSERVED_COLUMNS, "redshift_error"}, exclude_none=True)
    mock_survey = describe_mock(survey).model_copy(update={"columns": Columns(**column_names)})
    galaxies = Table({column_names.get(role, name): catalog[name] for role, name in _OBSERVED_COLUMNS.items()})
    if "redshift_error" in column_names:
        galaxies[column_names["redshift_error"]] = np.full(len(galaxies), survey.redshift_error)
    true_haloes = catalog["halo", "log_m", "central", "z_true"]
    true_haloes["central"] = true_haloes["central"].astype(int)
    counts = {"galaxies": len(catalog), "without_redshift": int(catalog["z"].mask.sum())}
    output.console.print("{galaxies:,} galaxies, {without_redshift:,} of them without a redshift".format(**counts))
    contents = galaxies, true_haloes, json.dumps(catalog.meta["truth"], indent=2) + "\n", mock_survey.to_toml()
    summary = counts | {"seed": int(seed), "baryons": model.describe()["baryons"]}
    output.write(summary, dict(zip(_MOCK_FILES, contents, strict=True)))
    return catalog


@define_command("validate")
def validate(
    survey: inputs.SurveyLike,
    out: str | Path | None = None,
    *,
    mocks: int = 20,
    method: str = "laplace",
    baryons: inputs.BaryonsLike = "eagle",
    priors: inputs.PriorsLike = None,
    haloes: Any = None,
    box_size: float | None = None,
    columns: Mapping[str, str] | None = None,
    subhaloes: Any = None,
    effects: Effects | None = None,
    seed: int = 0,
    overwrite: bool = False,
    quiet: bool = False,
) -> dict[str, Any]:
    """Fit mocks of a survey with varied true parameters, and report the pulls, (mean − truth) / sd.

    summary.json is rewritten after each mock. N-body hosts are always abundance-matched.

    Args:
        survey: A `Survey`, the path of a survey file, or the name of a preset.
        out: The output directory. If None, nothing is written.
        mocks: The number of mocks, 1 to 10,000.
        method: "laplace" approximates each posterior by a Gaussian. "nuts" samples it.
        baryons: The effect of baryons on the velocities: "eagle", "none", "extreme", "marginalised", "inferred", a
            `BaryonModel`, or the path of a table (docs/analyses.md).
        priors: Priors or fixed values that override the defaults, by name, or the path of a TOML file of them.
        haloes: An N-body catalogue of hosts to populate, as a path or a table (docs/tables.md). If None, haloes are
            drawn from the model's mass function.
        box_size: The side of the box of `haloes`, in comoving Mpc/h. By default, the value in the file's header.
        columns: The column names of `haloes` by role, in place of the default names.
        subhaloes: An N-body catalogue whose subhaloes, rescaled to each host, give the satellites' positions and
            velocities.
        effects: The physical and observational effects to simulate. The default is `Effects()`.
        seed: The random seed of the first mock. Mock i has `seed` + i.
        overwrite: Replace the results that this command wrote in `out` before.
        quiet: Print nothing.

    Returns:
        The contents of summary.json: the pull statistics under "parameters", and each fit under "mocks".
    """
    output, survey = Output(out, ["pulls.png", "coverage.png"], overwrite, quiet), inputs.resolve_survey(survey)
    if not 1 <= mocks <= _MAX_MOCK_COUNT or seed < 0:
        raise InputError(f"mocks must be 1 to {_MAX_MOCK_COUNT:,} and seed 0 or more, got {mocks} and {seed}")
    options: dict[str, Any] = {"baryons": inputs.resolve_baryons(baryons), "priors": inputs.load_priors(priors)}
    options |= _read_nbody_options(haloes, box_size, columns, subhaloes)
    results: list[dict[str, Any]] = []
    with show_progress(output.console) as report:
        report("Simulating the first mock, and compiling", 0.0)
        for result in recover_mocks(survey, mocks, method=method, effects=effects, seed=seed, **options):
            results.append(result)
            summary: dict[str, Any] = {"parameters": pull_statistics(results), "method": method, "mocks": results}
            output.write(summary, {}, last=False)
            report(f"Fitted {len(results)} of {mocks} mocks", len(results) / mocks)
    table = create_table("parameter", "mean pull", "rms pull", "mean sd", "within 68%", "within 95%")
    for name, row in summary["parameters"].items():
        table.add_row(name, *"{:+.2f} {:.2f} {:.4f} {:.0%} {:.0%}".format(*row.values()).split())
    output.console.print(table, soft_wrap=False)
    figures = {"pulls.png": partial(plots.plot_pulls, results), "coverage.png": partial(plots.plot_coverage, results)}
    output.write(summary, figures if summary["parameters"] else {})
    return summary


@define_command("forecast")
def forecast(
    survey: inputs.SurveyLike,
    out: str | Path | None = None,
    *,
    parameters: inputs.ParametersLike = None,
    baryons: inputs.BaryonsLike = "eagle",
    priors: inputs.PriorsLike = None,
    seed: int = 0,
    overwrite: bool = False,
    quiet: bool = False,
) -> Forecast:
    """Forecast the errors of a fit to a survey, from its Fisher matrix.

    Args:
        survey: A `Survey`, the path of a survey file, or the name of a preset.
        out: The output directory. If None, nothing is written.
        parameters: True values that override the fiducial ones: a mapping, the path of a TOML or JSON file, or
            "basilisk-iv".
        baryons: The effect of baryons on the velocities: "eagle", "none", "extreme", "marginalised", "inferred", a
            `BaryonModel`, or the path of a table (docs/analyses.md).
        priors: Priors or fixed values that override the defaults, by name, or the path of a TOML file of them.
        seed: The random seed, 0 or more.
        overwrite: Replace the results that this command wrote in `out` before.
        quiet: Print nothing.

    Returns:
        The forecast, whose `errors` are the standard deviations by parameter.
    """
    output, survey = Output(out, ["cosmology.png"], overwrite, quiet), inputs.resolve_survey(survey)
    options: dict[str, Any] = {"baryons": inputs.resolve_baryons(baryons), "priors": inputs.load_priors(priors)}
    result = fisher_forecast(survey, inputs.load_parameters(parameters), seed=seed, **options)
    output.console.print("About {primaries:,} primaries, with {secondaries:,} secondaries".format(**result.sample))
    table = create_table("parameter", "fiducial", "sd")
    for name, error in result.errors.items():
        table.add_row(name, f"{result.fiducial[name]:.4f}", f"{error:.4f}")
    output.console.print(table, soft_wrap=False)
    figures = {"cosmology.png": partial(plots.plot_contours, {"forecast": result.draws})}
    output.write(result.summary(), figures if {"omega_m", "sigma_8"} <= set(result.draws) else {})
    return result


def _read_nbody_options(
    haloes: Any, box_size: float | None, columns: Mapping[str, str] | None, subhaloes: Any
) -> dict[str, Any]:
    if haloes is None and (box_size is not None or columns):
        raise InputError("box_size and columns have no effect without haloes: give --haloes too")
    return {
        "haloes": None if haloes is None else read_haloes(haloes, box_size, columns),
        "subhaloes": None if subhaloes is None else read_haloes(subhaloes),
    }
