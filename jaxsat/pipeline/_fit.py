"""`jaxsat.fit`: from a catalogue to a posterior, its predictive checks and its figures."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import jax
from rich.console import Console

from jaxsat import likelihoods
from jaxsat.cosmology import Spectrum
from jaxsat.errors import InputError
from jaxsat.inference import Posterior, Sampler, baryon_setup, sample_cases, sample_two_step, with_assumptions
from jaxsat.likelihoods import Ingredients, Pointwise
from jaxsat.model import PRESETS, Model
from jaxsat.output import ResumableOutput, define_command, show_progress
from jaxsat.parameters import get_parameters
from jaxsat.pipeline import _inputs as inputs
from jaxsat.pipeline._figures import FIGURES, GRID_FILES, TWO_STEP_FIGURES, fit_figures, two_step_figures
from jaxsat.pipeline._unblind import draw_blinded_figures
from jaxsat.sampling import LogFactor
from jaxsat.settings import validate_names
from jaxsat.survey import LuminosityFunction, join_identifiers

_TABLE_FILES = ("primaries.csv", "secondaries.csv")
FIT_FILES = (
    "posterior.h5",
    *(f"{name}.png" for name in (*FIGURES, "baryons", "baryon_profiles", *TWO_STEP_FIGURES)),
    *_TABLE_FILES,
    *GRID_FILES,
)
_CHECK_DRAW_COUNT, _HALO_DRAW_COUNT, _HALO_MASS_STEP = 32, 16, 0.06


@define_command("fit")
def fit(
    catalog: Any,
    survey: inputs.SurveyLike | None = None,
    out: str | Path | None = None,
    *,
    preset: str = "default",
    method: str | None = None,
    baryons: inputs.BaryonsLike = "eagle",
    profile: str | None = None,
    constant: Iterable[str] = (),
    priors: inputs.PriorsLike = None,
    luminosity_function: LuminosityFunction | None = None,
    spectrum: Spectrum | None = None,
    ingredients: Ingredients | None = None,
    extra_likelihoods: Mapping[str, LogFactor] | None = None,
    per_galaxy: bool = False,
    sampler: Sampler | None = None,
    seed: int = 0,
    truth: inputs.ParametersLike = None,
    blind: bool = False,
    overwrite: bool = False,
    extend: bool = False,
    quiet: bool = False,
) -> Posterior:
    """Select the sample from a catalogue, sample the posterior, and run the predictive checks.

    An interrupted run resumes from its checkpoint in `out`. docs/results.md describes the files that are written.

    Args:
        catalog: The galaxies, as anything that `read_catalog` accepts, or a `Sample` or the path of its file.
        survey: A `Survey`, the path of a survey file, or the name of a preset. A `Sample` needs none.
        out: The output directory. If None, nothing is written.
        preset: "basilisk-iv" selects that paper's cones, model, profile and method (docs/papers.md). `method`,
            `profile` and `priors` override it.
        method: "joint", the default, samples all parameters together. "two-step" is BASILISK IV's method, on a grid of
            cosmologies.
        baryons: The effect of baryons on the velocities: "eagle", "none", "extreme", "marginalised", "inferred", a
            `BaryonModel`, or the path of a table (docs/analyses.md).
        profile: "free", the default, fits the satellites' radial profile. "best-fit", "nfw" and "subhalo" fix it.
        constant: The names of the CLF's quantities that do not depend on halo mass, such as "sigma_c".
        priors: Priors or fixed values that override the defaults, by name, or the path of a TOML file of them.
        luminosity_function: A luminosity function to fit in place of the one measured from `catalog`.
        spectrum: A linear power spectrum in place of the built-in one.
        ingredients: Components that replace parts of the model (docs/components.md).
        extra_likelihoods: JAX functions from the dict of parameters to ln L, by name. They are added to the survey's ln
            L.
        per_galaxy: Also write tables of each primary's halo mass and each secondary's membership probability.
        sampler: The sampler's settings. The default is `Sampler()`.
        seed: The random seed, 0 or more.
        truth: True parameter values to show beside the result, as a mapping or the path of a TOML or JSON file. They do
            not affect the fit.
        blind: Add secret offsets to the cosmological parameters in everything that is printed, written or returned,
            until `unblind` is called.
        overwrite: Replace the results that this command wrote in `out` before.
        extend: Continue the finished run in `out` to the higher targets of `sampler`.
        quiet: Print nothing.

    Returns:
        The posterior. Check its `converged` and `failed_checks`. A run that has not converged also warns.
    """
    output = ResumableOutput(out, FIT_FILES, overwrite, quiet, extend, blind)
    per_galaxy = per_galaxy or (output.continues and any(map(output.has_file, _TABLE_FILES)))
    start_time = output.checkpoint.clock()
    validate_names([preset], PRESETS, "preset")
    settings = PRESETS[preset]
    if ingredients and settings.ingredients:
        raise InputError(f"the preset {preset} has its own ingredients: omit one of preset and ingredients")
    method, profile, ingredients = (
        method or settings.method,
        profile or settings.profile,
        ingredients or settings.ingredients,
    )
    validate_names([method], ("joint", "two-step"), "method")
    if output.blinded and method == "two-step":
        raise InputError("--method two-step shows the fit at known cosmologies, so it cannot be blinded: use joint")
    if extra_likelihoods and method == "two-step":
        raise InputError("the two-step method cannot use extra_likelihoods: use the joint method")
    baryons, implied_priors = baryon_setup(inputs.resolve_baryons(baryons))
    priors = implied_priors | settings.priors | with_assumptions(inputs.load_priors(priors), profile, constant)
    model, truth = Model.of(baryons, spectrum, ingredients), inputs.load_parameters(truth)
    sample, metadata = inputs.load_sample(catalog, survey, luminosity_function, output.console, settings.survey)

    with show_progress(output.console) as report:
        options: dict[str, Any] = {"sampler": sampler, "seed": seed, "report": report, "checkpoint": output.checkpoint}
        options["fixed_at_mode"] = list(get_parameters(model.profile)) if profile == "best-fit" else []
        two_step = sample_two_step(sample, model, priors, **options) if method == "two-step" else None
        options["extra_likelihoods"] = extra_likelihoods
        posterior = two_step.posterior if two_step else next(sample_cases(sample, {"": {}}, model, priors, **options))
    posterior = posterior.with_metadata(**metadata, seconds=output.checkpoint.clock() - start_time)
    runs = dict(zip(GRID_FILES, two_step.runs.values(), strict=True)) if two_step else {}
    if truth:
        posterior = posterior.with_metadata(truth={name: float(value) for name, value in truth.items()})
    result = output.apply_blinding(posterior)
    output.write(result.summary(), {"posterior.h5": result, **runs}, last=False)

    # Two-step draws of the cosmology and the CLF are independent, so the checks use the draws of one grid run.
    checked_posterior = two_step.nearest_run() if two_step else posterior
    files: dict[str, Any] = {}
    with jax.enable_x64(True):
        parameter_sets = checked_posterior.parameter_sets(_CHECK_DRAW_COUNT)
        checks = likelihoods.compare(sample, parameter_sets, baryons, spectrum, ingredients=ingredients)
        if two_step:
            del checks["luminosity_function"]
            files |= two_step_figures(two_step, sample, model, truth)
        posterior = posterior.with_metadata(predictive_p_values={name: check.p_value for name, check in checks.items()})
        result = output.apply_blinding(posterior)
        output.print_posterior(result, result.run.truth)
        _print_checks(output.console, result)
        if per_galaxy:
            tables = Pointwise(sample, _HALO_MASS_STEP).haloes(
                model, checked_posterior.parameter_sets(_HALO_DRAW_COUNT)
            )
            files |= {
                name: join_identifiers(x, sample.identifiers) for name, x in zip(_TABLE_FILES, tables, strict=True)
            }
    files |= fit_figures(posterior, model, checks, truth)
    if result.blinded:
        files |= {name: draw for name, draw in draw_blinded_figures(result).items() if name in files}
    output.write(result.summary(), {"posterior.h5": result, **files})
    return result


def _print_checks(console: Console, posterior: Posterior) -> None:
    run = posterior.run
    for name, p_value in run["predictive_p_values"].items():
        suffix = ": failed" if name in posterior.failed_checks else ""
        console.print(f"Predictive check of the {name.replace('_', ' ')}, p = {p_value:.2g}{suffix}")
    fractions = run.get("misfit_variance_fraction", {})
    if names := [name for name in ("omega_m", "sigma_8", "s_8") if name in fractions]:
        console.print("Variance from the misfit:", ", ".join(f"{name} {fractions[name]:.0%}" for name in names))
    for name, side in run["pressing_on_prior"].items():
        console.print(f"{name} presses on the {side} end of its prior")
    if "ln_evidence" in run:
        console.print(f"ln Z = {run['ln_evidence']:.2f} ± {run['ln_evidence_error']:.2f}")
