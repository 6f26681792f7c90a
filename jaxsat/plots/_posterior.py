"""Figures of the cosmology and the galaxy-halo connection in a posterior."""

import textwrap
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from jaxsat.galaxies import central_luminosity, central_scatter
from jaxsat.inference import PLANCK, Posterior
from jaxsat.model import Model
from jaxsat.plots._density import draw_contours
from jaxsat.plots._style import (
    COLOURS,
    DATA_COLOUR,
    MASS_LABEL,
    MODEL_COLOUR,
    TRUTH_COLOUR,
    Truth,
    ensure_axes,
    escape_label,
    format_label,
)

_DRAW_COUNT = 400


def plot_cosmology(posterior: Posterior, truth: Truth = None, axes: Axes | None = None) -> Axes:
    """Plot the 68% and 95% contours of Ωm and σ8, as in the lower panel of BASILISK IV's Fig. 6.

    The title reports failed predictive checks, and a lack of convergence.

    Args:
        posterior: A fit in which both parameters are free.
        truth: True values to mark, unless the posterior is blinded.
        axes: The axes to draw on. The default is a new figure.

    Returns:
        The axes.
    """
    axes = plot_contours({"68% and 95%": posterior.draws}, truth, axes, blinded=posterior.blinded)
    problems = [posterior.describe_failed_checks(), "" if posterior.converged else "The run has not converged."]
    if title := " ".join(problems).strip():
        title = escape_label(textwrap.fill(title, 54))
        axes.set_title(title, color=TRUTH_COLOUR, fontsize="medium", fontweight="bold")
    return axes


def plot_contours(
    runs: Mapping[str, Mapping[str, np.ndarray]], truth: Truth = None, axes: Axes | None = None, blinded: bool = False
) -> Axes:
    """Overlay the 68% and 95% contours of Ωm and σ8 for up to ten runs. The first run's are filled.

    Args:
        runs: For each legend label, the draws of "omega_m" and "sigma_8", of any shape.
        truth: True values to mark.
        axes: The axes to draw on. The default is a new figure.
        blinded: Whether the draws are blinded, in which case Planck's values and the truth are omitted.

    Returns:
        The axes.
    """
    axes, handles = ensure_axes(axes), list[Patch]()
    for (label, draws), colour in zip(runs.items(), COLOURS, strict=False):
        draw_contours(axes, draws["omega_m"], draws["sigma_8"], colour, filled=not handles)
        handles.append(Patch(color=colour, fill=not handles, alpha=0.7, label=escape_label(label)))
    axes.use_sticky_edges = False
    means, errors = zip(PLANCK["omega_m"], PLANCK["sigma_8"], strict=True)
    if not blinded:
        axes.errorbar(*means, *errors[::-1], fmt="s", markersize=4, color=DATA_COLOUR, label="Planck 2018")
    if truth and not blinded and {"omega_m", "sigma_8"} <= set(truth):
        axes.plot(truth["omega_m"], truth["sigma_8"], "*", markersize=12, color=TRUTH_COLOUR, label="truth")
    axes.legend(handles=[*handles, *axes.get_legend_handles_labels()[0]], frameon=False, fontsize="small")
    axes.set(xlabel=format_label("omega_m", blinded), ylabel=format_label("sigma_8", blinded))
    return axes


def plot_central_luminosity(
    posterior: Posterior, truth: Truth = None, axes: Axes | None = None, model: Model | None = None
) -> Axes:
    """Plot the median luminosity of centrals against halo mass, with its 95% interval and the scatter around it.

    Args:
        posterior: A satellite fit.
        truth: The true parameters, whose relation is drawn too.
        axes: The axes to draw on. The default is a new figure.
        model: The fit's model, if it has a CLF of your own.

    Returns:
        The axes.
    """
    axes, log_m = ensure_axes(axes), np.linspace(11, 15, 81)
    model, sets = model or Model.of(), posterior.parameter_sets(_DRAW_COUNT)
    clf = model.at({name: sets[name][:, None] for name in vars(model.clf) if name in sets}).clf
    low, median, high = np.percentile(central_luminosity(log_m, clf), [2.5, 50, 97.5], axis=0)
    scatter = np.median(central_scatter(log_m, clf), axis=0)
    axes.fill_between(log_m, low, high, color=MODEL_COLOUR, alpha=0.5, linewidth=0, label="median luminosity (95%)")
    axes.plot(log_m, median - scatter, ":", color=MODEL_COLOUR, label=r"$\pm\sigma_c$")
    axes.plot(log_m, median + scatter, ":", color=MODEL_COLOUR)
    if true_clf := {name: value for name, value in (truth or {}).items() if name in vars(clf)}:
        axes.plot(log_m, central_luminosity(log_m, model.at(true_clf).clf), color=TRUTH_COLOUR, label="truth")
    axes.set(xlabel=MASS_LABEL, ylabel=r"$\log L_c\ [L_\odot/h^2]$")
    axes.legend(frameon=False)
    return axes
