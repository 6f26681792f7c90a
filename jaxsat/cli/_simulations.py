"""The commands that simulate galaxy surveys."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from jaxsat.cli._app import Seed, app
from jaxsat.cli._options import BaryonChoice, Columns, Out, Overwrite, PriorsFile, SurveyFile, TrueParameters

HaloFile = Annotated[Path | None, Parameter(help="An N-body halo catalogue to populate.")]
BoxSize = Annotated[float | None, Parameter(help="The side of the box in Mpc/h, if the header does not state it.")]
SubhaloFile = Annotated[
    Path | None, Parameter(help="A catalogue whose rescaled subhaloes give the satellites' orbits.")
]


@app.command
def mock(
    *,
    survey: SurveyFile,
    out: Out,
    parameters: TrueParameters = None,
    baryons: Annotated[str, Parameter(help="eagle, none, extreme or a table's path.")] = "eagle",
    haloes: HaloFile = None,
    box_size: BoxSize = None,
    columns: Columns = None,
    subhaloes: SubhaloFile = None,
    match_abundance: Annotated[bool, Parameter(help="Match the halo masses to the model's mass function.")] = False,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Simulate a survey, and write its galaxies and true parameters."""
    from jaxsat import pipeline

    options: dict[str, Any] = {"haloes": haloes, "box_size": box_size, "seed": seed, "overwrite": overwrite}
    options |= {"columns": columns, "subhaloes": subhaloes, "match_abundance": match_abundance}
    pipeline.mock(survey, out, parameters=parameters, baryons=baryons, **options)


@app.command
def validate(
    *,
    survey: SurveyFile,
    out: Out,
    mocks: Annotated[int, Parameter(help="The number of surveys to simulate and fit.")] = 20,
    method: Annotated[
        Literal["laplace", "nuts"], Parameter(help="Approximate each posterior, or sample it.")
    ] = "laplace",
    baryons: BaryonChoice = "eagle",
    priors: PriorsFile = None,
    haloes: HaloFile = None,
    box_size: BoxSize = None,
    columns: Columns = None,
    subhaloes: SubhaloFile = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Check the error bars for a survey: simulate it many times, fit each mock, and plot pulls and coverage."""
    from jaxsat import pipeline

    options: dict[str, Any] = {"baryons": baryons, "priors": priors, "seed": seed, "overwrite": overwrite}
    options |= {"haloes": haloes, "box_size": box_size, "columns": columns, "subhaloes": subhaloes}
    pipeline.validate(survey, out, mocks=mocks, method=method, **options)


@app.command
def forecast(
    *,
    survey: SurveyFile,
    out: Out,
    parameters: TrueParameters = None,
    baryons: BaryonChoice = "eagle",
    priors: PriorsFile = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Forecast the errors of a fit to a survey, from its Fisher matrix."""
    from jaxsat import pipeline

    pipeline.forecast(
        survey, out, parameters=parameters, baryons=baryons, priors=priors, seed=seed, overwrite=overwrite
    )
