"""Figures of the recovery of mocks."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.stats import binom

from jaxsat.plots._style import COLOURS, MODEL_COLOUR, TRUTH_COLOUR, ensure_axes, format_label
from jaxsat.validation import pulls

type Results = Sequence[Mapping[str, Any]]


def plot_pulls(results: Results, axes: Axes | None = None) -> Axes:
    """Plot each mock's pulls, (posterior mean − truth) / posterior standard deviation, with their mean and spread.

    Args:
        results: One result for each mock, from `jaxsat.validation.recover_mocks`.
        axes: The axes to draw on. The default is a new figure.

    Returns:
        The axes.
    """
    axes, pulls_by_name = ensure_axes(axes, (8, 3.6)), pulls(results)
    values, positions = np.array(list(pulls_by_name.values())), np.arange(len(pulls_by_name))
    for width in (1, 2):
        axes.axhspan(-width, width, color="black", alpha=0.06, linewidth=0)
    axes.plot(positions[:, None] + np.linspace(-0.2, 0.2, len(results)), values, ".", markersize=3, color=MODEL_COLOUR)
    axes.errorbar(positions, values.mean(1), values.std(1), fmt="_", markersize=14, color=TRUTH_COLOUR, zorder=3)
    axes.set_xticks(positions, [format_label(name) for name in pulls_by_name], fontsize="small")
    axes.set(ylabel="(mean − truth) / sd", title=f"{len(results)} mocks, with the pulls' mean and spread")
    return axes


def plot_coverage(results: Results, axes: Axes | None = None) -> Axes:
    """Plot the fraction of the mocks whose central credible interval contains the truth, against the credible level.

    Args:
        results: One result for each mock, from `jaxsat.validation.recover_mocks`. The first three parameters have their
            own curves, and the others share one.
        axes: The axes to draw on. The default is a new figure.

    Returns:
        The axes.
    """
    axes, levels, names = ensure_axes(axes), np.linspace(0, 1, 101), list(results[0]["parameters"])
    band = np.array(binom.interval(0.95, len(results), levels)) / len(results)
    axes.fill_between(levels, *band, color="0.9", label="95% range if calibrated")
    groups = {format_label(name): [name] for name in names[:3]} | ({"the others": names[3:]} if names[3:] else {})
    for (label, group), colour in zip(groups.items(), COLOURS, strict=False):
        ranks = np.array([result["parameters"][name]["rank"] for result in results for name in group])
        axes.plot(levels, np.mean(np.abs(2 * ranks - 1) <= levels[:, None], 1), color=colour, label=label)
    axes.set(xlabel="credible level", ylabel="coverage")
    axes.legend(frameon=False)
    return axes
