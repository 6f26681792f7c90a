"""From a sample of primaries and secondaries to its posterior."""

import dataclasses
import hashlib
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from jaxsat.cosmology import Spectrum
from jaxsat.halos import BaryonModel
from jaxsat.inference._coordinates import SatelliteParameterization
from jaxsat.inference._error_budget import compute_misfit_fractions
from jaxsat.inference._joint_likelihood import (
    JointLikelihood,
    collect_extra_priors,
    find_extra_names,
    list_extra_labels,
)
from jaxsat.inference._joint_priors import split_priors
from jaxsat.inference._presets import baryon_setup
from jaxsat.inference._priors import (
    Prior,
    describe_priors,
    find_prior_limited,
    merge_priors,
    resolve_prior,
    resolve_priors,
)
from jaxsat.likelihoods import Ingredients, SatelliteLikelihood
from jaxsat.model import Model
from jaxsat.sampling import (
    Checkpoint,
    LogFactor,
    Posterior,
    PosteriorSampler,
    ProgressCallback,
    RunMetadata,
    Sampler,
    get_versions,
    ignore_progress,
)
from jaxsat.settings import check_seed
from jaxsat.survey import Sample


def sample_posterior(
    sample: Sample,
    *,
    baryons: str | BaryonModel = "eagle",
    priors: Mapping[Any, Prior] | None = None,
    spectrum: Spectrum | None = None,
    ingredients: Ingredients | None = None,
    extra_likelihoods: Mapping[str, LogFactor] | None = None,
    sampler: Sampler | None = None,
    seed: int = 0,
    report: ProgressCallback = ignore_progress,
    checkpoint: Checkpoint | None = None,
) -> Posterior:
    """Sample the posterior of a selected sample. Runs in float64, whatever JAX's setting is.

    Args:
        sample: The primaries, secondaries and luminosity function, from `jaxsat.survey.select`.
        baryons: A baryon model, or its name.
        priors: Overrides of the default priors, correlated priors, and priors on derived parameters (docs/fitting.md).
        spectrum: The linear power spectrum, as in `Cosmology`.
        ingredients: Replacements for parts of the model.
        extra_likelihoods: JAX functions from the dict of parameters to ln L, by name. They are added to the survey's.
        sampler: The sampler's settings.
        seed: The random seed, 0 or more.
        report: Called with the name and the completed fraction of each stage.
        checkpoint: Where to store the run's steps, so that it can be resumed or extended.
    """
    baryons, implied = baryon_setup(baryons)
    model = Model.of(baryons, spectrum, ingredients)
    options: dict[str, Any] = {"checkpoint": checkpoint, "extra_likelihoods": extra_likelihoods}
    return next(sample_cases(sample, {"": {}}, model, {**implied, **(priors or {})}, sampler, seed, report, **options))


def sample_cases(
    sample: Sample,
    cases: Mapping[str, Mapping[str, float]],
    model: Model,
    priors: Mapping[Any, Prior],
    sampler: Sampler | None = None,
    seed: int = 0,
    report: ProgressCallback = ignore_progress,
    luminosity_function: bool = True,
    checkpoint: Checkpoint | None = None,
    extra_likelihoods: Mapping[str, LogFactor] | None = None,
    fixed_at_mode: Sequence[str] = (),
) -> Iterator[Posterior]:
    """A posterior for each case, which fixes some parameters. All share the compiled programs.

    A parameter that only some cases fix is still sampled in those, from its prior alone, and then omitted.

    Args:
        sample: The primaries, secondaries and luminosity function.
        cases: The values that each case fixes, by the case's label.
        model: The model, from `Model.of`.
        priors: Overrides of its default priors.
        sampler: The sampler's settings.
        seed: The random seed of the first case.
        report: Called with the name and the completed fraction of each stage.
        luminosity_function: Whether to include its likelihood.
        checkpoint: Where to store the run's steps.
        extra_likelihoods: JAX functions from the dict of parameters to ln L, by name.
        fixed_at_mode: Free parameters that each case first fits, and then holds at their values at the mode.
    """
    sampler, checkpoint, extra_likelihoods = sampler or Sampler(), checkpoint or Checkpoint(), extra_likelihoods or {}
    start_time = checkpoint.clock()
    if jax.process_count() > 1:
        sampler = sampler.model_copy(update={"spread": "primaries"})
    check_seed(seed)
    if sample.tertiaries is None:
        message = "the sample has no tertiaries, so its infall is not measured and σ8 may be low: fit its catalogue"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    first_case, varied_names = next(iter(cases.values())), sorted(set().union(*cases.values()))
    always_fixed = {name: first_case[name] for name in varied_names if all(name in case for case in cases.values())}
    default_priors, extra_labels = get_default_priors(model, checkpoint), list_extra_labels(extra_likelihoods)
    with jax.enable_x64(True):
        priors, prior_factors, joint_priors = split_priors(priors)
        priors = merge_priors(default_priors, {**collect_extra_priors(extra_likelihoods), **priors, **always_fixed})
        extra_names = find_extra_names(extra_likelihoods, list(priors), model)
        resolved = resolve_priors({name: x for name, x in priors.items() if name not in extra_names}, model)
        resolved |= {name: resolve_prior(name, priors[name]) for name in extra_names}
        parameterization = SatelliteParameterization(resolved, prior_factors)

        fixed_at_mode = [name for name in fixed_at_mode if name in parameterization.free]
        descriptions = describe_priors(priors)
        settings = {"survey": sample.survey.model_dump(mode="json"), **model.describe()}
        settings |= {"sampler": sampler.model_dump(), "seed": int(seed), "joint_priors": joint_priors}
        settings |= {"extra_likelihoods": extra_labels, "fixed_at_mode": list(fixed_at_mode)}
        settings |= {"extra_priors": {name: descriptions[name] for name in extra_names}}
        inputs = {"data": _compute_digest(sample), "priors": descriptions, "default_priors": default_priors}
        checkpoint.validate_settings(settings | inputs | {"cases": cases})

        options: dict[str, Any] = {"spectrum": model.cosmo.spectrum, "ingredients": model.parts}
        options["devices"] = jax.devices() if sampler.spread == "primaries" else None
        survey_likelihood = SatelliteLikelihood(sample, model.baryons, **options)

    engine, first_mode = PosteriorSampler(parameterization, sampler), None
    extras = tuple(extra_likelihoods.values()), tuple(extra_names)
    metadata = {"sample": sample.counts, "data": "+".join([_compute_fingerprint(sample), *sorted(extra_labels)])}

    def build_likelihood(case: Mapping[str, float]) -> JointLikelihood:
        fixed_values = {name: np.array(case.get(name, np.nan)) for name in (*varied_names, *fixed_at_mode)}
        return JointLikelihood(survey_likelihood, fixed_values, luminosity_function, *extras)

    for index, (label, case) in enumerate(cases.items()):

        def report_case(stage: str, fraction: float, label: str = label) -> None:
            report(f"{label}: {stage}" if label else stage, fraction)

        checkpoint.begin_section(index)
        with jax.enable_x64(True):
            report_case("Finding the mode" if first_mode else "Compiling, and finding the mode", 0.0)
            mode = engine.find_mode(build_likelihood(case), first_mode, checkpoint)
            first_mode = first_mode or mode
            if fixed_at_mode:
                best = engine.to_draws(mode.centre)
                case = {name: float(best[name]) for name in fixed_at_mode} | dict(case)
                mode = engine.find_mode(build_likelihood(case), mode, checkpoint)
            likelihood = build_likelihood(case)
            free = {name: prior for name, prior in parameterization.free.items() if name not in case}
            draws, stats, run = engine.sample(likelihood, mode, seed + index, report_case, checkpoint)
            run["pressing_on_prior"] = find_prior_limited(draws, free)
        # The first two describe only the model's parameters, from which `Posterior.parameter_sets` rebuilds it.
        parameters = {
            "priors": {name: descriptions[name] for name in free if name not in extra_names},
            "fixed": {name: x for name, x in parameterization.fixed.items() if name not in extra_names} | dict(case),
            "labels": model.labels,
            "bounds": {name: bounds for name, bounds in parameterization.get_bounds().items() if name in free},
        }
        run |= metadata | {"seconds": checkpoint.clock() - start_time, "versions": get_versions()}
        draws = {name: x for name, x in draws.items() if name not in case}
        run["misfit_variance_fraction"] = compute_misfit_fractions(draws)
        yield Posterior(draws, stats, settings | parameters, RunMetadata(run))
        start_time = checkpoint.clock()


def get_default_priors(model: Model, checkpoint: Checkpoint) -> dict[str, Prior]:
    """Those that the stored run began with, so that it can continue under a version of jaxsat that has others."""
    return checkpoint.get_stored_setting("default_priors", model.default_priors)


def _compute_fingerprint(sample: Sample) -> str:
    """Runs can be compared by their likelihood or evidence only if this is the same."""
    return _hash_arrays(sample.primaries.log_l, sample.secondaries.velocity, sample.luminosity_function.density)


def _compute_digest(sample: Sample) -> str:
    """Of every measurement, where the fingerprint takes three."""
    parts: list[Any] = [sample.primaries, sample.secondaries, sample.luminosity_function]
    parts += [sample.tertiaries] if sample.tertiaries else []
    return _hash_arrays(*(np.ravel(x) for part in parts for x in dataclasses.astuple(part) if x is not None))


def _hash_arrays(*arrays: np.ndarray) -> str:
    return hashlib.sha256(np.concatenate([np.sort(x) for x in arrays]).astype("<f4").tobytes()).hexdigest()[:16]
