"""Refits under other selections, and the significance of their shifts (docs/analyses.md)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from rich.console import Console

from jaxsat.errors import InputError
from jaxsat.inference import Posterior
from jaxsat.output import create_console, create_table
from jaxsat.pipeline import _inputs as inputs
from jaxsat.survey import SAMPLE_FORMAT, Sample, Survey

SELECTIONS = ("baseline", "low-z", "high-z", "bright", "small-cones", "large-cones")
_SPLIT_REDSHIFT, _BRIGHT_LOG_L = 0.08, 10.0
_CONE_FACTORS = {"small-cones": 0.75, "large-cones": 1.25}
_PARAMETERS = ("omega_m", "sigma_8", "s_8")


def load_selections(
    catalog: Any, survey: inputs.SurveyLike | None, console: Console
) -> dict[str, tuple[Sample, dict[str, Any]]]:
    """The sample and the catalogue's metadata for each of SELECTIONS. One that the survey cannot supply is skipped."""
    path = inputs.get_path(catalog)
    if isinstance(catalog, Sample) or (path and SAMPLE_FORMAT.matches_file(path)):
        raise InputError("--vary selection repeats the selection: give the catalogue and --survey, not a stored sample")
    samples = {"baseline": inputs.load_sample(catalog, survey, None, console)}
    baseline = inputs.resolve_survey(survey or "")
    for label, changes in _list_changes(baseline).items():
        try:
            varied_survey = Survey(**baseline.model_dump() | changes)
            if varied_survey == baseline:
                raise InputError("it equals the baseline")
            samples[label] = inputs.load_sample(catalog, varied_survey, None, create_console(quiet=True))
            console.print(f"{label}: {samples[label][0]!r}")
        except InputError as error:
            console.print(f"Skipped {label}: {error}")
    return samples


def compute_shifts(posteriors: Mapping[str, Posterior]) -> dict[str, dict[str, dict[str, float]]]:
    """For each pair of runs and each parameter: the shift of the mean, its expected scatter, and their ratio."""
    pairs = {(label, "baseline"): False for label in posteriors if label != "baseline"}
    if {"low-z", "high-z"} <= set(posteriors):
        pairs = {("high-z", "low-z"): True} | pairs
    return {
        f"{label} - {reference}": {
            name: _compute_shift(name, posteriors[label], posteriors[reference], is_independent)
            for name in _PARAMETERS
            if name in posteriors[label].draws
        }
        for (label, reference), is_independent in pairs.items()
    }


def print_shifts(console: Console, shifts: Mapping[str, Mapping[str, Mapping[str, float]]]) -> None:
    table = create_table("selections", "parameter", "shift", "expected sd", "significance")
    for pair, rows in shifts.items():
        for index, (name, row) in enumerate(rows.items()):
            cells = "{shift:+.4f} {expected_scatter:.4f} {significance:+.1f}σ".format(**row).split()
            table.add_row("" if index else pair, name, *cells)
    console.print(table, soft_wrap=False)


def _list_changes(survey: Survey) -> dict[str, dict[str, Any]]:
    """The halves also split the luminosity function's redshifts, so that they share no data."""
    ranges = {name: getattr(survey, name) for name in ("redshift_range", "lf_redshift_range")}
    radii = {name: getattr(survey, name) for name in ("primary_radius", "secondary_radius")}
    return {
        "low-z": {name: (low, min(high, _SPLIT_REDSHIFT)) for name, (low, high) in ranges.items()},
        "high-z": {name: (max(low, _SPLIT_REDSHIFT), high) for name, (low, high) in ranges.items()},
        "bright": {"log_l_range": (max(survey.log_l_range[0], _BRIGHT_LOG_L), survey.log_l_range[1])},
        **{label: {name: factor * x for name, x in radii.items()} for label, factor in _CONE_FACTORS.items()},
    }


def _compute_shift(name: str, posterior: Posterior, reference: Posterior, is_independent: bool) -> dict[str, float]:
    """For nested samples, the shift's variance is the difference of the two variances (Hausman 1978)."""
    variances = np.array([run.draws[name].var(ddof=1) for run in (posterior, reference)])
    ess = np.maximum([run.diagnostics.ess[name] for run in (posterior, reference)], 1)
    # A difference of variances is not resolved below its own Monte Carlo error.
    nested_variance = max(abs(variances[0] - variances[1]), np.sqrt(np.sum(2 * variances**2 / ess)))
    scatter = float(np.sqrt((variances.sum() if is_independent else nested_variance) + np.sum(variances / ess)))
    shift = float(posterior.draws[name].mean() - reference.draws[name].mean())
    return {"shift": shift, "expected_scatter": scatter, "significance": shift / scatter}
