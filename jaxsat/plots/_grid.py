"""Figures of the two-step method, after BASILISK IV's Figs. 3, 4, 5 and 7."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from jax import Array
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxsat.constants import LN10
from jaxsat.inference import PLANCK, Posterior
from jaxsat.likelihoods import LuminosityFunctionLikelihood
from jaxsat.model import Model
from jaxsat.plots._posterior import plot_cosmology
from jaxsat.plots._style import (
    COLOURS,
    DATA_COLOUR,
    LUMINOSITY_LABEL,
    MASS_LABEL,
    MODEL_COLOUR,
    TRUTH_COLOUR,
    Truth,
    ensure_axes,
    ensure_figure,
    format_label,
)

type Runs = Mapping[str, Posterior]

_DRAW_COUNT = 100
_COSMOLOGY = ("omega_m", "sigma_8")
# Of the satellites of TNG100-1 hosts above 10^12.5 M☉/h at z = 0: inside 0.4 r_vir, and beyond 0.7 r_vir.
_TNG_ANISOTROPY_RANGE = (0.24, 0.37)


def plot_degeneracy(posterior: Posterior, truth: Truth = None, axes: Axes | None = None) -> Axes:
    """Plot the contours of Ωm and σ8, with curves of constant S8 and σ8 Ωm² through the median (BASILISK IV, Fig. 4).

    Args:
        posterior: A fit in which both parameters are free.
        truth: True values to mark.
        axes: The axes to draw on. The default is a new figure.

    Returns:
        The axes.
    """
    axes = ensure_axes(axes)
    omega_m, sigma_8 = (np.median(posterior.draws[name]) for name in _COSMOLOGY)
    x = omega_m + posterior.draws["omega_m"].std() * np.linspace(-4, 4)
    for exponent, style, name in ((0.5, "--", "s_8"), (2, "-.", "sigma_8_omega_m2")):
        axes.plot(x, sigma_8 * (omega_m / x) ** exponent, style, color="0.4", lw=1, label=f"fixed {format_label(name)}")
    return plot_cosmology(posterior, truth, axes)


def plot_grid_clf(
    runs: Runs,
    likelihood: LuminosityFunctionLikelihood,
    model: Model,
    truth: Truth = None,
    figure: Figure | None = None,
) -> Figure:
    """Plot the CLF that each of the nine cosmologies gives (BASILISK IV, Fig. 3).

    The top three rows show each parameter in units of its pooled standard deviation. The bottom row shows the 90%
    interval of the luminosity function that each run's CLF predicts in the grid's central cosmology, over the median
    of the central run's. The bands overlap if the CLF does not depend on the assumed cosmology.

    Args:
        runs: The first step's posteriors, on a 3 × 3 grid of Ωm and σ8.
        likelihood: Supplies the luminosity bins.
        model: The fit's model.
        truth: The values to subtract. The default is the pooled means.
        figure: An empty figure to draw on. The default is a new one.

    Returns:
        The figure.
    """
    figure, grid, panels, bottom_row = _create_panels(runs, figure)
    central = grid[1, 1]
    names = [name for name in vars(model.clf) if name in central.draws]
    for index, name in enumerate(names):
        pooled = np.concatenate([run.draws[name].ravel() for run in runs.values()])
        for axes, run in zip(panels.flat, grid.flat, strict=True):
            scaled = (run.draws[name].ravel() - (truth or {}).get(name, pooled.mean())) / pooled.std()
            _draw_violin(axes, scaled, index, 0.8, MODEL_COLOUR)
    for axes in panels.flat:
        axes.axhline(0, color=TRUTH_COLOUR, linewidth=1)
        axes.set_xticks(range(len(names)), map(format_label, names), rotation=90, fontsize="small")
    panels[1, 0].set_ylim(-5, 5)
    panels[1, 0].set_ylabel(f"(value − {'truth' if truth else 'pooled mean'}) / pooled sd")

    log_l, cosmology = (likelihood.log_l_min + likelihood.log_l_max) / 2, _get_cosmology(central)
    reference = _predict_densities(central, likelihood, model, cosmology)
    median = np.median(reference, 0)
    for axes, column in zip(bottom_row, grid.T, strict=True):
        axes.fill_between(log_l, *np.percentile(reference / median, [5, 95], axis=0), color="0.85", linewidth=0)
        for run, colour in zip(column, COLOURS, strict=False):
            ratio = _predict_densities(run, likelihood, model, cosmology) / median
            lines = axes.plot(log_l, np.percentile(ratio, [5, 95], axis=0).T, color=colour, linewidth=1)
            lines[0].set_label(_format_value(run, "sigma_8"))
        axes.set_xlabel(LUMINOSITY_LABEL)
    bottom_row[0].set_ylabel("luminosity function\nover the central run's")
    bottom_row[0].legend(frameon=False, fontsize="small")
    return figure


def plot_grid_anisotropy(
    runs: Runs, truth: Truth = None, axes: Axes | None = None, band: tuple[float, float] | None = None
) -> Axes:
    """Plot the posterior of the anisotropy β in each of the nine cosmologies (BASILISK IV, Fig. 5).

    Args:
        runs: The first step's posteriors, on a 3 × 3 grid of Ωm and σ8.
        truth: Holds the true "beta", if it is known.
        axes: The axes to draw on. The default is a new figure.
        band: A simulation's range of β, to shade. The paper does not give the values of its band from SMDPL, so the
            default is that of the satellites of IllustrisTNG100-1, from inside 0.4 r_vir to beyond 0.7 r_vir.

    Returns:
        The axes.
    """
    axes, grid = ensure_axes(axes), _arrange_runs(runs)
    label = "simulation" if band else "TNG100 satellites"
    axes.axhspan(*(band or _TNG_ANISOTROPY_RANGE), color="#E69F00", alpha=0.2, linewidth=0, label=label)
    for index, (column, colour) in enumerate(zip(grid.T, COLOURS, strict=False)):
        axes.plot([], [], color=colour, linewidth=6, alpha=0.5, label=_format_value(column[0], "omega_m"))
        for run in column:
            position = _get_cosmology(run)["sigma_8"] + 0.04 * (index - 1)
            _draw_violin(axes, run.draws["beta"].ravel(), position, 0.035, colour)
    if truth and "beta" in truth:
        axes.axhline(truth["beta"], color="0.4", linestyle="--", label="truth")
    ticks = [_get_cosmology(run)["sigma_8"] for run in grid[::-1, 0]]
    axes.set(xlabel=format_label("sigma_8"), ylabel=format_label("beta"), xticks=ticks)
    axes.legend(frameon=False, fontsize="small", loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    return axes


def plot_grid_luminosity_function(
    runs: Runs, likelihood: LuminosityFunctionLikelihood, model: Model, figure: Figure | None = None
) -> Figure:
    """Plot the luminosity function that each of the nine cosmologies predicts (BASILISK IV, Fig. 7).

    The top three rows show its 68% interval over the measurement, with a χ² that includes the prediction's covariance.
    The bottom row shows the halo mass functions of the same cosmologies, and of Planck's, at z = 0.1.

    Args:
        runs: The first step's posteriors, on a 3 × 3 grid of Ωm and σ8.
        likelihood: Holds the measured luminosity function.
        model: The fit's model.
        figure: An empty figure to draw on. The default is a new one.

    Returns:
        The figure.
    """
    figure, grid, panels, bottom_row = _create_panels(runs, figure)
    log_l, covariance = (likelihood.log_l_min + likelihood.log_l_max) / 2, np.linalg.inv(likelihood.precision)
    for axes, run in zip(panels.flat, grid.flat, strict=True):
        ratio = _predict_densities(run, likelihood, model, _get_cosmology(run)) / likelihood.measured
        axes.fill_between(log_l, *np.percentile(ratio, [16, 84], axis=0), color=MODEL_COLOUR, alpha=0.4, linewidth=0)
        axes.errorbar(log_l, np.ones_like(log_l), np.diag(covariance) ** 0.5, fmt="o", markersize=3, color=DATA_COLOUR)
        residual = np.log(ratio).mean(0)
        chi_square = residual @ np.linalg.solve(covariance + np.cov(np.log(ratio).T), residual)
        axes.text(0.04, 0.88, rf"$\chi^2$ = {chi_square:.0f} for {len(log_l)} bins", transform=axes.transAxes)
    panels[1, 0].set_ylabel("predicted / measured luminosity function (68%)")

    log_m, model = np.linspace(11, 15, 41), model.at(grid[1, 1].settings["fixed"])

    @jax.enable_x64(True)
    def compute_mass_function(cosmology: Mapping[str, float]) -> np.ndarray:
        return LN10 * np.asarray(model.mass_function(log_m, 0.1, model.at(cosmology).cosmo))

    planck = compute_mass_function({name: PLANCK[name][0] for name in _COSMOLOGY})
    for axes, upper_axes, column in zip(bottom_row, panels[-1], grid.T, strict=True):
        for run, colour in zip(column, COLOURS, strict=False):
            density = compute_mass_function(_get_cosmology(run))
            axes.semilogy(log_m, density, color=colour, label=_format_value(run, "sigma_8"))
        axes.plot(log_m, planck, "--", color=DATA_COLOUR, linewidth=1, label="Planck 2018")
        axes.set_xlabel(MASS_LABEL)
        upper_axes.set_xlabel(LUMINOSITY_LABEL)
    bottom_row[0].set_ylabel(r"$dn/d\log M\ [h^3\,\mathrm{Mpc}^{-3}]$")
    bottom_row[0].legend(frameon=False, fontsize="small")
    return figure


def _get_cosmology(run: Posterior) -> dict[str, float]:
    return {name: run.settings["fixed"][name] for name in _COSMOLOGY}


def _format_value(run: Posterior, name: str) -> str:
    return f"{format_label(name)} = {run.settings['fixed'][name]:.2f}"


def _arrange_runs(runs: Runs) -> np.ndarray:
    """As a 3 × 3 array, in which Ωm increases to the right and σ8 upward."""
    ordered = sorted(runs.values(), key=lambda x: (-x.settings["fixed"]["sigma_8"], x.settings["fixed"]["omega_m"]))
    return np.array(ordered, object).reshape(3, 3)


def _create_panels(runs: Runs, figure: Figure | None) -> tuple[Figure, np.ndarray, np.ndarray, np.ndarray]:
    """The figure, the arranged runs, a panel for each, and a row below them with a panel for each Ωm."""
    figure, grid = ensure_figure(figure, (10.5, 10.5)), _arrange_runs(runs)
    sections = figure.add_gridspec(2, 1, height_ratios=(3, 1))
    panels: Any = sections[0].subgridspec(3, 3).subplots(sharex=True, sharey=True)
    bottom_row: Any = sections[1].subgridspec(1, 3).subplots(sharex=True, sharey=True)
    for axes, run in zip(panels.flat, grid.flat, strict=True):
        axes.set_title(", ".join(_format_value(run, name) for name in _COSMOLOGY), fontsize="medium")
    for axes, run in zip(bottom_row, grid[0], strict=True):
        axes.set_title(_format_value(run, "omega_m"), fontsize="medium")
    return figure, grid, panels, bottom_row


@jax.enable_x64(True)
def _predict_densities(
    run: Posterior, likelihood: LuminosityFunctionLikelihood, model: Model, cosmology: Mapping[str, float]
) -> np.ndarray:
    """The luminosity function of `run`'s draws in `cosmology`, with shape (draw, bin)."""
    sets = run.parameter_sets(_DRAW_COUNT) | {name: np.full(_DRAW_COUNT, value) for name, value in cosmology.items()}
    return np.asarray(_map_prediction(likelihood, model, sets))


@jax.jit
def _map_prediction(likelihood: LuminosityFunctionLikelihood, model: Model, sets: dict[str, Array]) -> Array:
    return jax.lax.map(lambda parameters: likelihood.predict(model.at(parameters)), sets)


def _draw_violin(axes: Axes, values: np.ndarray, position: float, width: float, colour: str) -> None:
    parts: Any = axes.violinplot(values, [position], widths=width, showextrema=False)
    parts["bodies"][0].set(facecolor=colour, alpha=0.5)
