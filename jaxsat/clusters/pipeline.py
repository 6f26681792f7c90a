"""The `jaxsat clusters` commands, as Python calls. With `out`, each writes its results and figures there."""

import dataclasses
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxsat.clusters._data import read_clusters
from jaxsat.clusters._fit import sample_clusters
from jaxsat.clusters._forecast import CASES, compute_case_weights, sample_case, simulate_mock_counts
from jaxsat.clusters._likelihood import ClusterLikelihood
from jaxsat.clusters._merit import compute_figure_of_merit, compute_gain, compute_reweighted_gain
from jaxsat.clusters._survey import ClusterSurvey
from jaxsat.clusters.plots import plot_cases, plot_fit, plot_multipliers
from jaxsat.emulator import RECIPES, load_emulator
from jaxsat.errors import InputError
from jaxsat.inference import Posterior, Prior, Sampler, read_priors
from jaxsat.output import Output, define_command, show_progress
from jaxsat.plots import plot_corner
from jaxsat.settings import validate_names

_MIN_CLUSTER_COUNT = 10
_MODEL_LIMITS = (
    "The model leaves out projection and selection effects, miscentring, photometric redshift errors, "
    "the mass function's own error and massive neutrinos."
)


@define_command("clusters forecast")
def forecast(
    out: str | Path | None = None,
    *,
    recipe: str = "default",
    sampler: Sampler | None = None,
    seed: int = 0,
    overwrite: bool = False,
    quiet: bool = False,
) -> dict[str, Any]:
    """Draw the mock of Ragagnin et al. (2023, §5), sample its four cases, and compare their figures of merit.

    It writes a posterior for each case, contours.png and multipliers.png.

    Args:
        out: The output directory. With None, nothing is written.
        recipe: The emulator's recipe, "default" or "paper".
        sampler: The sampler's settings. The default is `Sampler(ess=1000)`.
        seed: The random seed.
        overwrite: Whether to replace an earlier result in `out`.
        quiet: Print nothing.

    Returns:
        The contents of summary.json, with each case's figure of merit and gain.
    """
    output = Output(out, [*(f"{case}.h5" for case in CASES), "contours.png", "multipliers.png"], overwrite, quiet)
    validate_names([recipe], RECIPES, "recipe")
    counts, posteriors, cases = simulate_mock_counts(seed), {}, {}
    output.console.print(f"Mock counts: {counts[0].tolist()}")
    for i, case in enumerate(CASES):
        output.console.print(f"Case {case}")
        with show_progress(output.console) as report:
            options: dict[str, Any] = {"sampler": sampler, "seed": len(CASES) * seed + i, "report": report}
            posteriors[case] = sample_case(case, counts, recipe=recipe, **options)
        output.print_posterior(posteriors[case])
    baseline = posteriors[CASES[0]]
    for case, posterior in posteriors.items():
        estimates = {"figure_of_merit": compute_figure_of_merit(posterior)}
        line = "{}: figure of merit {:.0f} ± {:.0f}".format(case, *estimates["figure_of_merit"])
        if posterior is not baseline:
            estimates["gain"] = compute_gain(posterior, baseline)
            line += ", gain {:+.1%} ± {:.1%}".format(*estimates["gain"])
            estimates["reweighted_gain"] = compute_reweighted_gain(
                baseline, compute_case_weights(case, baseline, recipe)
            )
            line += " (by reweighting {:+.1%} ± {:.1%})".format(*estimates["reweighted_gain"])
        output.console.print(line)
        cases[case] = {name: estimate._asdict() for name, estimate in estimates.items()} | posterior.summary()
    summary = {"counts": counts[0].tolist(), "recipe": recipe, "seed": seed, "cases": cases}
    summary["converged"] = all(posterior.converged for posterior in posteriors.values())
    files: dict[str, Any] = {f"{case}.h5": posterior for case, posterior in posteriors.items()}
    files |= {"contours.png": lambda: plot_cases(posteriors), "multipliers.png": lambda: plot_multipliers(posteriors)}
    output.write(summary, files)
    return summary


@define_command("clusters fit")
def fit(
    counts: Any,
    out: str | Path | None = None,
    *,
    area: float | Sequence[float] | None = None,
    box_size: float | None = None,
    masses: Any = None,
    covariance: Any = None,
    mass_slopes: tuple[Any, Any] | None = None,
    mass_def: str = "200m",
    lensing_mass_def: str | None = None,
    model: str = "despali16",
    log_m_min: float = 13.0,
    emulator: str | Path | None = None,
    priors: Mapping[str, Prior] | str | Path | None = None,
    sampler: Sampler | None = None,
    seed: int = 0,
    overwrite: bool = False,
    quiet: bool = False,
) -> Posterior:
    """Fit cluster counts and any mean lensing masses, and write posterior.h5, counts.png and corner.png.

    Args:
        counts: The table of counts. `read_clusters` describes it, `masses`, `covariance` and `mass_slopes`.
        out: The output directory. With None, nothing is written.
        area: The area in deg², or one area for each redshift bin.
        box_size: In place of `area`, the comoving side of a box in Mpc/h.
        masses: The table of log₁₀ mean masses in M☉/h.
        covariance: The covariance of the counts and masses, or of either alone.
        mass_slopes: The derivatives of the masses in Ωm and in ln A_s.
        mass_def: The definition of halo mass. With an emulator, it must be the emulator's.
        lensing_mass_def: The definition of `masses`. The default is `mass_def` or, with an emulator, "200m".
        model: The mass function, "despali16" or "tinker08".
        log_m_min: log₁₀ of the minimum halo mass in M☉/h.
        emulator: "200c", "vir" or the path of an emulator, to make the richness-mass relation depend on cosmology.
        priors: A dict or a TOML file of priors that override `CLUSTER_PRIORS`.
        sampler: The sampler's settings. The default is `Sampler(ess=1000)`.
        seed: The random seed.
        overwrite: Whether to replace an earlier result in `out`.
        quiet: Print nothing.

    Returns:
        The posterior.
    """
    output = Output(out, ["posterior.h5", "counts.png", "corner.png"], overwrite, quiet)
    z_edges, richness_edges, data = read_clusters(counts, masses, covariance, mass_slopes)
    if data.counts.min() < _MIN_CLUSTER_COUNT:
        message = f"a bin holds only {data.counts.min():g} clusters, and the likelihood is Gaussian: merge sparse bins"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    priors = read_priors(priors) if isinstance(priors, str | Path) else priors
    options: dict[str, Any] = {"mass_def": mass_def, "model": model, "log_m_min": log_m_min}
    if masses is not None:
        options["lensing_mass_def"] = lensing_mass_def or (mass_def if emulator is None else "200m")
        output.console.print("The lensing masses are M{lensing_mass_def}.".format(**options))
    with jax.enable_x64(True):
        if area is not None and box_size is None:
            survey = ClusterSurvey.sky(area, z_edges, richness_edges, **options)
        elif box_size is not None and area is None and z_edges[0] == z_edges[-1]:
            survey = ClusterSurvey.box(box_size, z_edges[0], richness_edges, **options)
        else:
            raise InputError("give either --area, or --box-size with one redshift as both z_min and z_max")
        likelihood = ClusterLikelihood(survey, data, None if emulator is None else load_emulator(emulator))
    with show_progress(output.console) as report:
        posterior = sample_clusters(likelihood, priors, sampler=sampler, seed=seed, report=report)
    survey_settings = options | {
        "area": None if area is None else np.squeeze(area).tolist(),
        "box_size": box_size,
        "emulator": emulator and str(emulator),
    }
    posterior = dataclasses.replace(posterior, settings=posterior.settings | {"survey": survey_settings})
    output.print_posterior(posterior)
    output.console.print(
        "The minimum χ² is {least_chi_square:.1f}, for {data_points} data points.".format(**posterior.run)
    )
    output.console.print(_MODEL_LIMITS)
    figures = {
        "counts.png": lambda: plot_fit(likelihood, posterior),
        "corner.png": lambda: plot_corner(posterior, list(posterior.settings["priors"])),
    }
    output.write(posterior.summary(), {"posterior.h5": posterior, **figures})
    return posterior
