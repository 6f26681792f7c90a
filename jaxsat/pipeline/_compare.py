"""Tables and figures that compare several posteriors."""

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from jaxsat import plots
from jaxsat.errors import InputError
from jaxsat.inference import PUBLISHED, Estimate, Posterior, derived_parameters
from jaxsat.output import Output, create_table, define_command

COMPARISON_FILES = ("contours.png", "s_8.png", "ln_likelihood.png")
_MAX_RUN_COUNT, _RUNS_PER_TABLE = 10, 3
_COSMOLOGY = ("omega_m", "sigma_8", "s_8", "sigma_8_omega_m2")


@define_command("compare")
def compare(
    runs: Mapping[str, Posterior | str | Path] | Iterable[str | Path],
    out: str | Path | None = None,
    *,
    overwrite: bool = False,
    quiet: bool = False,
) -> dict[str, Any]:
    """Tabulate and overlay the posteriors of several runs.

    Bayes factors are relative to the first run that has an evidence, for runs on the same data. A blinded run can be
    compared only with runs that have the same blinding key.

    Args:
        runs: 1 to 10 paths of results, or "basilisk-iv" for that published fit. A dict gives each a label, and may also
            hold `Posterior` objects.
        out: The output directory. If None, nothing is written.
        overwrite: Replace the results that this command wrote in `out` before.
        quiet: Print nothing.

    Returns:
        The contents of summary.json: "parameters" by label, "ln_bayes_factors", "converged", "failed_checks" and
            "blinded".
    """
    output = Output(out, COMPARISON_FILES, overwrite, quiet)
    sources = dict(runs) if isinstance(runs, Mapping) else {str(run): run for run in runs}
    if not 0 < len(sources) <= _MAX_RUN_COUNT:
        raise InputError(f"there are {len(sources)} runs to compare: give 1 to {_MAX_RUN_COUNT}")
    published = {label: PUBLISHED[run] for label, run in sources.items() if isinstance(run, str) and run in PUBLISHED}
    stored = {label: run for label, run in sources.items() if label not in published}
    posteriors = {label: run if isinstance(run, Posterior) else Posterior.load(run) for label, run in stored.items()}
    key_ids = {label: run.run["blinded"]["key_id"] for label, run in posteriors.items() if run.blinded}
    for label, key_id in key_ids.items():
        if others := [other for other in sources if key_ids.get(other) != key_id]:
            raise InputError(
                f"{label} is blinded, and {others[0]} is not blinded with the same key: "
                "compare runs with one key, or run `jaxsat unblind` first"
            )
    summary, figures = report_comparison(output, posteriors, published)
    output.write(summary, figures)
    return summary


def report_comparison(
    output: Output, runs: Mapping[str, Posterior], published: Mapping[str, Mapping[str, Estimate]]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Print the comparison, and return its summary and its figures by file name."""
    estimates = {label: _compute_estimates(run) for label, run in runs.items()} | dict(published)
    factors = _compute_bayes_factors(runs)
    is_blinded = any(run.blinded for run in runs.values())
    failed_checks = {label: run.failed_checks for label, run in runs.items() if run.failed_checks}
    for label in failed_checks:
        output.console.print(f"{label}: {runs[label].describe_failed_checks()}")
    if is_blinded:
        output.console.print("BLINDED: the cosmological parameters of all runs carry the same secret offsets.")

    names = list(dict.fromkeys(name for column in estimates.values() for name in column))
    names.sort(key=lambda name: name not in _COSMOLOGY)
    rows = {name: [_format_estimate(column.get(name)) for column in estimates.values()] for name in names}
    if factors:
        rows["ln Bayes factor"] = [
            "{value:+.2f} ± {error:.2f}".format(**factors[x]) if x in factors else "" for x in estimates
        ]
    rows["converged"] = [("no", "yes")[runs[x].converged] if x in runs else "" for x in estimates]
    note = " (published fits: best fit)" if published else ""
    output.console.print(f"Posterior median{note} ± half the width of the 16-84% interval")
    for start in range(0, len(estimates), _RUNS_PER_TABLE):
        table = create_table("", *list(estimates)[start : start + _RUNS_PER_TABLE])
        for name, cells in rows.items():
            table.add_row(name, *cells[start : start + _RUNS_PER_TABLE])
        output.console.print(table, soft_wrap=False)

    figures: dict[str, Any] = {}
    if draws := {label: run.draws for label, run in runs.items() if {"omega_m", "sigma_8"} <= set(run.draws)}:
        figures["contours.png"] = partial(plots.plot_contours, draws, blinded=is_blinded)
    if s_8 := {label: column["s_8"] for label, column in estimates.items() if "s_8" in column}:
        figures["s_8.png"] = partial(plots.plot_estimates, "s_8", s_8, blinded=is_blinded)
    joint_runs = {label: run for label, run in runs.items() if run.run.data and not run.run.pooled}
    if len({run.run.data for run in joint_runs.values()}) == 1 < len(joint_runs):
        figures["ln_likelihood.png"] = partial(plots.plot_ln_likelihood, joint_runs)
    summary = {
        "failed_checks": failed_checks,
        "blinded": is_blinded,
        "parameters": {label: {name: x._asdict() for name, x in column.items()} for label, column in estimates.items()},
        "ln_bayes_factors": factors,
        "converged": {label: run.converged for label, run in runs.items()},
    }
    return summary, figures


def _compute_bayes_factors(runs: Mapping[str, Posterior]) -> dict[str, dict[str, float]]:
    metadata = {label: run.run for label, run in runs.items() if "ln_evidence" in run.run}
    if not metadata:
        return {}
    factors, first = {}, next(iter(metadata.values()))
    for label, run in metadata.items():
        if run.data == first.data:
            error = 0.0 if run is first else float(np.hypot(run["ln_evidence_error"], first["ln_evidence_error"]))
            factors[label] = {"value": run["ln_evidence"] - first["ln_evidence"], "error": error}
    return factors


def _compute_estimates(run: Posterior) -> dict[str, Estimate]:
    draws = run.draws | derived_parameters(run.draws) if {"omega_m", "sigma_8"} <= set(run.draws) else run.draws
    return {name: Estimate(*np.percentile(values, [50, 16, 84]).tolist()) for name, values in draws.items()}


def _format_estimate(estimate: Estimate | None) -> str:
    return "" if estimate is None else f"{estimate.best:.3f} ± {(estimate.high - estimate.low) / 2:.3f}"
