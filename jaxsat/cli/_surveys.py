"""The commands that fit galaxy surveys."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from jaxsat.cli._app import CHECKS_FAILED, NOT_CONVERGED, Seed, app
from jaxsat.cli._options import (
    SURVEY_SAMPLING,
    BaryonChoice,
    Out,
    Overwrite,
    PriorsFile,
    SurveySampling,
    TrueParameters,
)
from jaxsat.cli._probes import NO_PROBES, ProbeOptions
from jaxsat.errors import InputError

Catalog = Annotated[Path, Parameter(help="A table of RA, declination, redshift and r-band magnitude, or a sample.h5.")]
OptionalSurvey = Annotated[str | None, Parameter(help="A survey file or a preset. A stored sample needs none.")]
Densities = Annotated[Path | None, Parameter(help="A table of number densities to use in place of the catalogue's.")]
Covariance = Annotated[Path | None, Parameter(help="The covariance matrix of that luminosity function.")]
Extend = Annotated[bool, Parameter(help="Continue the run in the directory, to a higher --ess or --max-draws.")]
Blind = Annotated[bool, Parameter(help="Hide the cosmology behind secret offsets until `jaxsat unblind`.")]
Relations = Annotated[tuple[Literal["sigma_c", "alpha_s", "delta_s"], ...], Parameter(consume_multiple=True)]


@app.command
def look(
    catalog: Annotated[Path, Parameter(help="A table of RA, declination, redshift and r-band magnitude.")],
    /,
    *,
    out: Out,
    survey: Annotated[str | None, Parameter(help="A survey file or a preset. Without it, one is guessed.")] = None,
    columns: Annotated[dict[str, str] | None, Parameter(help="A column's name, as in --columns.redshift Z.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Show a catalogue and its selection, and write a survey file and the sample, ready to fit."""
    from jaxsat import pipeline

    pipeline.look(catalog, survey, out, columns=columns, overwrite=overwrite)


@app.command
def fit(
    catalog: Catalog,
    /,
    *,
    survey: OptionalSurvey = None,
    out: Out,
    preset: Literal["default", "basilisk-iv"] = "default",
    method: Literal["joint", "two-step"] | None = None,
    baryons: BaryonChoice = "eagle",
    profile: Literal["free", "best-fit", "nfw", "subhalo"] | None = None,
    constant: Relations = (),
    priors: PriorsFile = None,
    luminosity_function: Densities = None,
    covariance: Covariance = None,
    evidence: bool = False,
    per_galaxy: bool = False,
    truth: TrueParameters = None,
    probes: ProbeOptions = NO_PROBES,
    sampling: SurveySampling = SURVEY_SAMPLING,
    blind: Blind = False,
    overwrite: Overwrite = False,
    extend: Extend = False,
) -> int:
    """Fit a galaxy catalogue.

    Parameters
    ----------
    preset
        jaxsat's own analysis, or BASILISK IV's cones, model, profile and method.
    method
        One posterior over all parameters (the default), or BASILISK IV's two steps.
    profile
        The satellites' radial profile. It is free by default.
    constant
        Relations of the CLF that do not vary with halo mass.
    evidence
        Estimate ln Z too, for the Bayes factors of `jaxsat compare`.
    per_galaxy
        Also write each primary's halo mass and each secondary's chance of membership.
    """
    from jaxsat import pipeline

    options = sampling.options(evidence) | _read_supplied_densities(luminosity_function, covariance)
    options |= {"extend": extend, "blind": blind}
    options |= {"baryons": baryons, "profile": profile, "constant": constant, "truth": truth}
    options |= {"priors": priors, "preset": preset, "extra_likelihoods": probes.read_likelihoods(baryons)}
    posterior = pipeline.fit(catalog, survey, out, method=method, per_galaxy=per_galaxy, overwrite=overwrite, **options)
    return _get_exit_status(posterior)


@app.command
def study(
    catalog: Catalog,
    /,
    *,
    survey: OptionalSurvey = None,
    out: Out,
    vary: Annotated[Literal["baryons", "profile", "clf", "selection"], Parameter(help="What to vary.")],
    baryons: BaryonChoice = "eagle",
    priors: PriorsFile = None,
    luminosity_function: Densities = None,
    covariance: Covariance = None,
    sampling: SurveySampling = SURVEY_SAMPLING,
    blind: Blind = False,
    overwrite: Overwrite = False,
    extend: Extend = False,
) -> int:
    """Fit a catalogue under BASILISK IV's alternative assumptions or other selections, and compare the results."""
    from jaxsat import pipeline

    options = sampling.options() | _read_supplied_densities(luminosity_function, covariance)
    options |= {"extend": extend, "blind": blind}
    runs = pipeline.study(
        catalog, survey, out, vary=vary, baryons=baryons, priors=priors, overwrite=overwrite, **options
    )
    return _get_exit_status(*runs.values())


@app.command
def compare(
    runs: Annotated[list[str], Parameter(help="Directories or files that a fit wrote, or basilisk-iv.")],
    /,
    *,
    out: Annotated[Path | None, Parameter(help="A directory for the table and the figures.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Compare stored runs, as a table and overlaid contours."""
    from jaxsat import pipeline

    pipeline.compare(runs, out, overwrite=overwrite)


@app.command
def unblind(directory: Annotated[Path, Parameter(help="The --out of a blinded fit or study.")], /) -> None:
    """Lift the blinding of a result, and rewrite its files with the true cosmology."""
    from jaxsat import pipeline

    pipeline.unblind(directory)


@app.command
def demo(*, out: Out = Path("jaxsat-demo"), seed: Seed = 0, overwrite: Overwrite = False) -> int:
    """Simulate a small survey, fit it, and show the posterior against the truth."""
    from jaxsat import pipeline

    return _get_exit_status(pipeline.demo(out, seed=seed, overwrite=overwrite))


def _get_exit_status(*posteriors: Any) -> int:
    """Predictive checks are not reliable without convergence, which therefore takes precedence."""
    if not all(posterior.converged for posterior in posteriors):
        return NOT_CONVERGED
    return CHECKS_FAILED if any(posterior.failed_checks for posterior in posteriors) else 0


def _read_supplied_densities(table: Path | None, covariance: Path | None) -> dict[str, Any]:
    from jaxsat.survey import read_luminosity_function

    if covariance and not table:
        raise InputError("--covariance belongs to a table of number densities: give --luminosity-function too")
    return {"luminosity_function": table and read_luminosity_function(table, covariance)}
