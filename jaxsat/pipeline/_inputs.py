"""The forms in which the commands take their inputs: objects, names and files."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rich.console import Console

from jaxsat.errors import InputError
from jaxsat.halos import BaryonModel
from jaxsat.inference import BARYON_NAMES, PUBLISHED, Prior, read_priors
from jaxsat.io import synchronise_errors
from jaxsat.likelihoods import fiducial_parameters
from jaxsat.settings import read_toml
from jaxsat.survey import SAMPLE_FORMAT, LuminosityFunction, Sample, Survey, read_baryons, read_catalog, select

type SurveyLike = Survey | str | Path
type BaryonsLike = BaryonModel | str | Path
type PriorsLike = Mapping[str, Prior] | str | Path | None
type ParametersLike = Mapping[str, float] | str | Path | None


def resolve_survey(survey: SurveyLike) -> Survey:
    return survey if isinstance(survey, Survey) else Survey.from_file(survey)


def resolve_baryons(baryons: BaryonsLike) -> BaryonModel | str:
    """Read the model from the path of a table. A model or the name of one is returned unchanged."""
    if isinstance(baryons, BaryonModel) or str(baryons).lower() in BARYON_NAMES:
        return baryons if isinstance(baryons, BaryonModel) else str(baryons)
    return read_baryons(baryons) if Path(baryons).suffix or Path(baryons).is_file() else str(baryons)


def load_priors(priors: PriorsLike) -> dict[str, Prior]:
    return read_priors(priors) if isinstance(priors, str | Path) else dict(priors or {})


def load_parameters(parameters: ParametersLike) -> dict[str, float]:
    """From a mapping, a TOML or JSON file, or the name of a published fit."""
    if not isinstance(parameters, str | Path):
        return dict(parameters or {})
    if parameters in PUBLISHED:
        return {name: x.best for name, x in PUBLISHED[str(parameters)].items() if name in fiducial_parameters()}
    if Path(parameters).suffix.lower() != ".json":
        values = read_toml(parameters)
    else:
        try:
            values = dict(json.loads(Path(parameters).read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"cannot read {parameters} as a JSON object: {error}") from error
    for name, value in values.items():
        if type(value) not in (int, float):
            raise InputError(f"{name} is {value!r} in {parameters}: give a number")
    return values


def get_path(source: Any) -> Path | None:
    return Path(source) if isinstance(source, str | Path) else None


@synchronise_errors()
def load_sample(
    catalog: Any,
    survey: SurveyLike | None,
    luminosity_function: LuminosityFunction | None,
    console: Console,
    survey_changes: Mapping[str, float] | None = None,
) -> tuple[Sample, dict[str, Any]]:
    """Select or load the sample, and return it with the catalogue's entries for `Posterior.run`."""
    path = str(catalog) if isinstance(catalog, str | Path) else None
    metadata: dict[str, Any] = {"catalog": path}
    if isinstance(catalog, Sample) or (path and SAMPLE_FORMAT.matches_file(Path(path))):
        sample = Sample.load(path) if path else catalog
        if survey is not None and not resolve_survey(survey).has_same_settings(sample.survey):
            raise InputError("the sample was selected with other survey settings: fit the catalogue, or omit --survey")
        if changed := [name for name, x in (survey_changes or {}).items() if getattr(sample.survey, name) != x]:
            raise InputError(f"the preset needs another {changed[0]} than the sample's: fit the catalogue")
    elif survey is None:
        raise InputError("a catalogue needs --survey (survey=): `jaxsat look` writes a survey file to start from")
    else:
        survey = resolve_survey(survey).model_copy(update=survey_changes)
        galaxies = read_catalog(catalog, survey)
        console.print(repr(galaxies))
        sample, metadata["dropped_rows"] = select(galaxies, survey), galaxies.dropped
    sample.survey.check_confirmed()
    console.print(repr(sample))
    return dataclasses.replace(sample, luminosity_function=luminosity_function or sample.luminosity_function), metadata
