"""Fits of one catalogue under several assumptions or selections."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from jaxsat import plots
from jaxsat.errors import InputError
from jaxsat.inference import Posterior, Sampler, add_satellite_ln_likelihood, baryon_setup, sample_cases, study_cases
from jaxsat.model import Model
from jaxsat.output import Output, ResumableOutput, define_command, show_progress, unblind_posterior
from jaxsat.pipeline import _inputs as inputs
from jaxsat.pipeline._compare import COMPARISON_FILES, report_comparison
from jaxsat.pipeline._selection_study import SELECTIONS, compute_shifts, load_selections, print_shifts
from jaxsat.survey import LuminosityFunction

_SELECTION_CHECKPOINTS = {label: f"checkpoints/{label}.h5" for label in SELECTIONS[1:]}


@define_command("study")
def study(
    catalog: Any,
    survey: inputs.SurveyLike | None = None,
    out: str | Path | None = None,
    *,
    vary: str,
    baryons: inputs.BaryonsLike = "eagle",
    priors: inputs.PriorsLike = None,
    luminosity_function: LuminosityFunction | None = None,
    sampler: Sampler | None = None,
    seed: int = 0,
    blind: bool = False,
    overwrite: bool = False,
    extend: bool = False,
    quiet: bool = False,
) -> dict[str, Posterior]:
    """Fit one catalogue under several assumptions or selections, and compare the results.

    Args:
        catalog: The galaxies, as anything that `read_catalog` accepts, or a `Sample` or the path of its file.
        survey: A `Survey`, the path of a survey file, or the name of a preset. A `Sample` needs none.
        out: The output directory. If None, nothing is written.
        vary: "baryons", "profile" or "clf" for BASILISK IV's alternative assumptions, which are compared by their
            evidence. "selection" for subsamples and other cones, which are compared by their shifts in cosmology.
        baryons: The effect of baryons on the velocities: "eagle", "none", "extreme", "marginalised", "inferred", a
            `BaryonModel`, or the path of a table (docs/analyses.md).
        priors: Priors or fixed values that override the defaults, by name, or the path of a TOML file of them.
        luminosity_function: A luminosity function to fit in place of the one measured from `catalog`.
        sampler: The sampler's settings. The default is `Sampler()`.
        seed: The random seed, 0 or more.
        blind: Add secret offsets to the cosmological parameters in everything that is printed, written or returned,
            until `unblind` is called.
        overwrite: Replace the results that this command wrote in `out` before.
        extend: Continue the finished run in `out` to the higher targets of `sampler`.
        quiet: Print nothing.

    Returns:
        The posteriors by label.
    """
    is_selection = vary == "selection"
    cases = {label: {} for label in SELECTIONS} if is_selection else study_cases(vary)
    file_names = [*COMPARISON_FILES, "baryons.png", "baryon_profiles.png", *(f"{label}.h5" for label in cases)]
    file_names += _SELECTION_CHECKPOINTS.values() if is_selection else ()
    output = ResumableOutput(out, file_names, overwrite, quiet, extend, blind)
    if vary == "baryons" and baryons != "eagle":
        raise InputError("--vary baryons sets the baryon model itself: omit --baryons")
    if is_selection and luminosity_function is not None:
        raise InputError("--vary selection measures the luminosity function of each half: omit --luminosity-function")
    baryons, implied_priors = baryon_setup(inputs.resolve_baryons(baryons))
    model, priors = Model.of(baryons), implied_priors | inputs.load_priors(priors)

    # Each group is a sample, its metadata and the cases that share its compiled program and checkpoint.
    groups: list[tuple[Any, ...]] = []
    if is_selection:
        for label, (sample, metadata) in load_selections(catalog, survey, output.console).items():
            name = _SELECTION_CHECKPOINTS.get(label)
            groups.append((sample, metadata, {label: {}}, output.open_checkpoint(name) if name else output.checkpoint))
    else:
        sampler = (sampler or Sampler()).model_copy(update={"evidence": True})
        sample, metadata = inputs.load_sample(catalog, survey, luminosity_function, output.console)
        groups.append((sample, metadata, cases, output.checkpoint))

    def sample_groups(report: Any) -> Iterator[tuple[str, Posterior]]:
        for index, (sample, metadata, group, checkpoint) in enumerate(groups):
            runs = sample_cases(sample, group, model, priors, sampler, seed + index, report, checkpoint=checkpoint)
            for label, posterior in zip(group, runs, strict=True):
                if not is_selection:
                    posterior = add_satellite_ln_likelihood(posterior, sample, model)
                yield label, output.apply_blinding(posterior.with_metadata(**metadata))

    posteriors: dict[str, Posterior] = {}
    with show_progress(output.console) as report:
        for label, posterior in sample_groups(report):
            posteriors[label] = posterior
            summary = {"finished": list(posteriors), "blinded": posterior.blinded}
            output.write(summary, {f"{label}.h5": posterior}, last=False)
            output.warn_unless_converged(posterior, f"the run {label}")
    summary, figures = report_study(output, posteriors)
    if vary == "baryons":
        figures["baryons.png"] = partial(plots.plot_baryons, {label: model.at(case) for label, case in cases.items()})
        figures["baryon_profiles.png"] = partial(plots.plot_baryon_profiles, model)
    output.write(summary, figures)
    return posteriors


def report_study(output: Output, posteriors: Mapping[str, Posterior]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Print a study's tables, and return its summary and its figures by file name."""
    summary, figures = report_comparison(output, posteriors, {})
    if SELECTIONS[0] in posteriors:
        # Differences do not reveal the cosmology, and those of S8 would otherwise depend slightly on the offsets.
        summary["shifts"] = compute_shifts({label: unblind_posterior(run) for label, run in posteriors.items()})
        print_shifts(output.console, summary["shifts"])
    return summary, figures
