"""`jaxsat.look`: the selection and its figures, without a fit."""

import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from jaxsat import plots
from jaxsat.output import Output, define_command
from jaxsat.pipeline import _inputs as inputs
from jaxsat.survey import Columns, Measurements, Sample, Survey, build_catalog, guess_survey, read_measurements, select

_FILES = ("sky.png", "luminosity.png", "selection.png", "sample.h5")
_GUESS_NOTICE = (
    "The survey file is a guess. Check footprint and magnitude_limit. A fit also needs the settings that a catalogue "
    "does not show: completeness, collision_radius and redshift_error."
)
_UNCONFIRMED_LINES = """\
# Uncomment these lines, and set their values:
# completeness = 1.0  # the fraction of galaxies that have a row
# collision_radius = 0.0  # arcseconds
# redshift_error = 0.0  # km/s
"""


@define_command("look")
def look(
    catalog: Any,
    survey: inputs.SurveyLike | None = None,
    out: str | Path | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> Sample:
    """Read a catalogue and select its sample, report the dropped rows and the corrections, and plot the selection.

    Args:
        catalog: The galaxies, as anything that `read_catalog` accepts.
        survey: A `Survey`, the path of a survey file, or the name of a preset. If None, one is estimated from `catalog`
            and written as survey.toml.
        out: The output directory. If None, nothing is written.
        columns: Column names by role, which are added to those of `survey`.
        overwrite: Replace the results that this command wrote in `out` before.
        quiet: Print nothing.

    Returns:
        The sample. `fit` accepts it, or its file sample.h5, in place of the catalogue.
    """
    user_survey = None if survey is None else inputs.resolve_survey(survey)
    # The user's own survey file in the output directory is never replaced.
    output = Output(out, [*_FILES, *(() if user_survey else ("survey.toml", "footprint.fits"))], overwrite, quiet)
    names = Columns(**(user_survey.columns.model_dump() if user_survey else {}) | dict(columns or {}))
    rows = read_measurements(catalog, names)
    survey = (
        user_survey.model_copy(update={"columns": names}) if user_survey else _write_guessed_survey(rows, names, output)
    )
    galaxies = build_catalog(rows, survey)
    output.console.print(repr(galaxies))
    area, completeness = survey.sky.square_degrees, galaxies.compute_completeness(survey)
    output.console.print(
        f"{area:,.1f} deg² to r = {survey.magnitude_limit:g}, with a completeness of {completeness:.3f}"
    )
    sample = select(galaxies, survey)
    output.console.print(repr(sample))
    files = {
        "sky.png": partial(plots.plot_sky, galaxies, (rows.ra, rows.dec)),
        "luminosity.png": partial(plots.plot_luminosities, galaxies, sample.survey),
        "selection.png": partial(plots.plot_selection, sample),
        "sample.h5": sample,
    }
    metadata = {"galaxies": len(galaxies), "dropped_rows": galaxies.dropped, "square_degrees": area}
    metadata |= {"completeness": completeness, "corrections": list(galaxies.notes)}
    output.write({"sample": sample.counts, **metadata}, files)
    return sample


def _write_guessed_survey(rows: Measurements, names: Columns, output: Output) -> Survey:
    """Written at once, so that there is a file to correct if the selection then fails."""
    survey, pixels = guess_survey(rows, names, Path("footprint.fits"))
    output.console.print(_GUESS_NOTICE)
    if not output.directory:
        if not pixels:
            return survey
        output = Output(tempfile.mkdtemp(), (), overwrite=False, quiet=True)
    files = {
        "survey.toml": f"# {_GUESS_NOTICE}\n{_UNCONFIRMED_LINES}{survey.to_toml()}",
        **({"footprint.fits": pixels.write} if pixels else {}),
    }
    output.write({}, files, last=False)
    return Survey.from_file(Path(output.directory or "") / "survey.toml")
