"""BASILISK IV's two steps (§2.7): the CLF on a grid of cosmologies, then the luminosity function's evidence."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxsat.errors import InputError
from jaxsat.inference._coordinates import derived_parameters
from jaxsat.inference._joint_priors import split_priors
from jaxsat.inference._marginal import CosmologyGrid, marginalise_clf
from jaxsat.inference._priors import Prior, describe_priors, find_prior_limited, merge_priors, resolve_priors
from jaxsat.inference._sample import get_default_priors, sample_cases
from jaxsat.likelihoods import LuminosityFunctionLikelihood
from jaxsat.model import Model
from jaxsat.sampling import Checkpoint, Diagnostics, Posterior, ProgressCallback, Sampler, ignore_progress
from jaxsat.survey import Sample

# The middle comes first, because the others start from its mode.
GRID = {
    f"omega_m={omega_m:.2f},sigma_8={sigma_8:.2f}": {"omega_m": omega_m, "sigma_8": sigma_8}
    for omega_m, sigma_8 in itertools.product((0.30, 0.24, 0.36), (0.82, 0.66, 0.98))
}
_COSMOLOGY = ("omega_m", "sigma_8")
_MAX_MONTE_CARLO_ERROR = 0.25  # the Monte Carlo error of a mean, over the posterior's width


class TwoStep(NamedTuple):
    """The result of the two-step method.

    Args:
        posterior: Ωm and σ8 from the second step. The other parameters, drawn independently, pool the first step's
            runs.
        runs: The first step, at each point of `GRID`.
        grid: The second step's posterior on a fine grid.
    """

    posterior: Posterior
    runs: dict[str, Posterior]
    grid: CosmologyGrid

    def nearest_run(self) -> Posterior:
        """The first step's run whose cosmology is closest to the result."""

        def distance(label: str) -> float:
            return sum(np.log(self.posterior.draws[name].mean() / value) ** 2 for name, value in GRID[label].items())

        return self.runs[min(GRID, key=distance)]


def sample_two_step(
    sample: Sample,
    model: Model,
    priors: Mapping[str, Prior],
    sampler: Sampler | None = None,
    seed: int = 0,
    report: ProgressCallback = ignore_progress,
    checkpoint: Checkpoint | None = None,
    fixed_at_mode: Sequence[str] = (),
) -> TwoStep:
    """Run the two-step method. Each of the nine runs has half the sampler's chains and a quarter of its ESS.

    Args:
        sample: The primaries, secondaries and luminosity function.
        model: The model, from `Model.of`.
        priors: Overrides of its default priors.
        sampler: The sampler's settings.
        seed: The random seed, 0 or more.
        report: Called with the name and the completed fraction of each stage.
        checkpoint: Where to store the run's steps.
        fixed_at_mode: Free parameters that each run first fits, and then holds at their values at the mode.
    """
    sampler, checkpoint = sampler or Sampler(), checkpoint or Checkpoint()
    started, priors = checkpoint.clock(), merge_priors(get_default_priors(model, checkpoint), priors)
    with jax.enable_x64(True):
        if joint_priors := split_priors(priors).descriptions:
            raise InputError(
                f"the two-step method cannot use the prior of {next(iter(joint_priors))}: use the joint method"
            )
        resolved = resolve_priors(priors, model)
    if {name for name in vars(model.cosmo) if not isinstance(resolved.get(name, 0.0), float)} != {*_COSMOLOGY}:
        raise InputError("the two-step method needs omega_m and sigma_8 free, and the rest of the cosmology fixed")
    if sampler.evidence:
        raise InputError("the two-step method has no overall evidence: use the joint method")
    shorter = {"chains": max(sampler.chains // 2, 2), "ess": sampler.ess / 4, "r_hat": 1 + 3 * (sampler.r_hat - 1)}
    run_sampler = sampler.model_copy(update=shorter)
    runs = dict(
        zip(
            GRID,
            sample_cases(
                sample, GRID, model, priors, run_sampler, seed, report, False, checkpoint, None, fixed_at_mode
            ),
            strict=True,
        )
    )

    report("Weighing cosmologies by the luminosity function", 0.0)
    first, cosmology = next(iter(runs.values())), {name: resolved[name] for name in _COSMOLOGY}
    with jax.enable_x64(True):
        galaxies = LuminosityFunctionLikelihood(sample.luminosity_function, sample.survey)
        sets = [run.parameter_sets(run.stats["steps"].size) for run in runs.values()]
        grid = marginalise_clf(galaxies, model.at(first.settings["fixed"]), sets, cosmology)
        # Equal fractions of the pool, whatever the lengths of the runs.
        length = min(run.stats["steps"].shape[1] for run in runs.values())
        pooled, stats = (
            {name: np.hstack([getattr(run, kind)[name][:, :length] for run in runs.values()]) for name in names}
            for kind, names in (("draws", first.draws), ("stats", first.stats))
        )
        drawn = grid.draw(stats["steps"].shape, np.random.default_rng(seed))
        pressing = find_prior_limited(drawn | pooled, {name: resolved[name] for name in (*drawn, *pooled)})
    drawn |= derived_parameters(drawn)

    described, noise = describe_priors(priors), grid.monte_carlo_errors()
    settings = first.settings | {
        "priors": {name: described[name] for name in _COSMOLOGY} | first.settings["priors"],
        "fixed": {name: value for name, value in first.settings["fixed"].items() if name not in _COSMOLOGY},
        "sampler": sampler.model_dump(),
    }
    metadata = first.run | {
        "method": "two-step",
        "monte_carlo_error": noise,
        "degeneracy_exponent": grid.degeneracy_exponent(),
        "pooled": _pool_diagnostics(runs, {name: error / drawn[name].std() for name, error in noise.items()}),
        "pressing_on_prior": pressing,
        **{key: sum(run.run[key] for run in runs.values()) for key in ("gradient_evaluations", "value_evaluations")},
        "seconds": checkpoint.clock() - started,
    }
    return TwoStep(Posterior(drawn | pooled, stats, settings, metadata), runs, grid)


def _pool_diagnostics(runs: Mapping[str, Posterior], noise: Mapping[str, float]) -> dict[str, Any]:
    """Draws from different cosmologies are not one chain, so the runs are diagnosed apart."""
    diagnostics = [run.diagnostics for run in runs.values()]
    ess = {name: float(ratio**-2) for name, ratio in noise.items()}
    ess |= {name: sum(x.ess[name] for x in diagnostics) for name in diagnostics[0].ess}
    r_hat = dict.fromkeys(noise, 1.0) | {name: max(x.r_hat[name] for x in diagnostics) for name in diagnostics[0].ess}
    faults = [f"{fault} at {label}" for label, run in runs.items() for fault in run.faults]
    faults += [
        f"a Monte Carlo error of {x:.2f} sd for {name}" for name, x in noise.items() if x > _MAX_MONTE_CARLO_ERROR
    ]
    return {"diagnostics": Diagnostics(ess, r_hat, sum(x.divergences for x in diagnostics))._asdict(), "faults": faults}
