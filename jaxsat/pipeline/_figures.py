"""The figures of a fit, by file name. Each is drawn only when it is written."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from jaxsat import plots
from jaxsat.inference import GRID, Posterior, TwoStep
from jaxsat.likelihoods import CHECK_SERIES, Comparison, LuminosityFunctionLikelihood
from jaxsat.model import Model
from jaxsat.survey import Sample

FIGURES = ("cosmology", "corner", "central_luminosity", *CHECK_SERIES)
TWO_STEP_FIGURES = ("grid_clf", "grid_anisotropy", "grid_luminosity_function")
GRID_FILES = tuple(f"grid/{label}.h5" for label in GRID)
_BARYON_DRAW_COUNT = 400

Figures = dict[str, Callable[[], Any]]


def fit_figures(posterior: Posterior, model: Model, checks: Mapping[str, Comparison], truth: plots.Truth) -> Figures:
    figures: Figures = {name: partial(plots.plot_comparison, name, check) for name, check in checks.items()}
    figures["central_luminosity"] = partial(plots.plot_central_luminosity, posterior, truth, model=model)
    figures["corner"] = partial(plots.plot_corner, posterior, truth=truth)
    if "pooled" in posterior.run:
        figures["cosmology"] = partial(plots.plot_degeneracy, posterior, truth)
    elif {"omega_m", "sigma_8"} <= set(posterior.draws):
        figures["cosmology"] = partial(plots.plot_cosmology, posterior, truth)
    if set(model.baryon_parameters) & set(posterior.draws):
        sets = posterior.parameter_sets(_BARYON_DRAW_COUNT)
        figures["baryons"] = partial(plots.plot_baryons, {"posterior": model.at(sets)})
        medians = {name: float(np.median(values)) for name, values in sets.items()}
        figures["baryon_profiles"] = partial(plots.plot_baryon_profiles, model.at(medians))
    return {f"{name}.png": draw for name, draw in figures.items()}


def two_step_figures(steps: TwoStep, sample: Sample, model: Model, truth: plots.Truth) -> Figures:
    """Call it in float64."""
    arguments = steps.runs, LuminosityFunctionLikelihood(sample.luminosity_function, sample.survey), model
    figures: Figures = {
        "grid_clf": partial(plots.plot_grid_clf, *arguments, truth),
        "grid_luminosity_function": partial(plots.plot_grid_luminosity_function, *arguments),
    }
    if "beta" in steps.posterior.draws:
        figures["grid_anisotropy"] = partial(plots.plot_grid_anisotropy, steps.runs, truth)
    return {f"{name}.png": draw for name, draw in figures.items()}
