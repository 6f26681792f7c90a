"""Figures that compare several runs."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from jaxsat.inference import Estimate, Posterior
from jaxsat.plots._style import COLOURS, MODEL_COLOUR, ensure_axes, escape_label, format_label


def plot_estimates(
    name: str, estimates: Mapping[str, Estimate], axes: Axes | None = None, blinded: bool = False
) -> Axes:
    """Plot one parameter's 68% interval in each run, as in BASILISK IV's Fig. C.1 and the upper panel of its Fig. 6.

    Args:
        name: The parameter.
        estimates: For each row's label, the best value and the interval's lower and upper ends.
        axes: The axes to draw on. The default is a new figure.
        blinded: Whether to mark the parameter as blinded.

    Returns:
        The axes.
    """
    axes, rows = ensure_axes(axes), -np.arange(len(estimates))
    best, low, high = np.array(list(estimates.values())).T
    axes.errorbar(best, rows, xerr=[best - low, high - best], fmt="o", color=MODEL_COLOUR)
    axes.set_yticks(rows, list(map(escape_label, estimates)))
    axes.set(xlabel=format_label(name, blinded), ylim=(rows[-1] - 0.7, 0.7))
    return axes


def plot_ln_likelihood(runs: Mapping[str, Posterior], axes: Axes | None = None) -> Axes:
    """Plot the distribution of ln L in runs on the same data, as in the lower panel of BASILISK IV's Fig. 11.

    The runs of a study are compared by the satellites' ln L alone, without the luminosity function.

    Args:
        runs: Up to ten posteriors, by legend label.
        axes: The axes to draw on. The default is a new figure.

    Returns:
        The axes.
    """
    is_separate = all("ln_likelihood_satellites" in run.stats for run in runs.values())
    name, suffix = ("ln_likelihood_satellites", " of the satellites") if is_separate else ("ln_likelihood", "")
    axes, maximum = ensure_axes(axes), max(run.stats[name].max() for run in runs.values())
    for (label, run), colour in zip(runs.items(), COLOURS, strict=False):
        values = run.stats[name].ravel() - maximum
        axes.hist(values, 20, density=True, histtype="step", linewidth=1.5, color=colour, label=escape_label(label))
    axes.set(xlabel=r"$\ln L - \ln L_\mathrm{max}$" + suffix, ylabel="posterior density")
    axes.legend(frameon=False, fontsize="small")
    return axes
