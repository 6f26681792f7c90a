"""Figures of the data against the model."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatter

from jaxsat.likelihoods import CHECK_SERIES, Comparison
from jaxsat.plots._style import COLOURS, DATA_COLOUR, ensure_axes

_PRIMARY_LABEL = r"$\log L_\mathrm{primary}\ [L_\odot/h^2]$"
_AXIS_LABELS = {
    "luminosity_function": (r"$\log L\ [L_\odot/h^2]$", r"$dn/d\log L\ [h^3\,\mathrm{Mpc}^{-3}]$"),
    "velocity_dispersion": (_PRIMARY_LABEL, "rms velocity of secondaries [km/s]"),
    "kurtosis": (_PRIMARY_LABEL, "kurtosis of secondaries' velocities"),
    "radial_profile": (_PRIMARY_LABEL, "fraction of secondaries"),
    "multiplicity": (_PRIMARY_LABEL, "mean number of secondaries"),
    "surface_density": (_PRIMARY_LABEL, "secondaries in each ring"),
    "dispersion_profile": (_PRIMARY_LABEL, "rms velocity of secondaries [km/s]"),
    "velocity_distribution": (_PRIMARY_LABEL, "fraction of secondaries"),
    "multiplicity_distribution": (_PRIMARY_LABEL, "fraction of primaries"),
    "multiplicity_by_redshift": (_PRIMARY_LABEL, "mean number of secondaries"),
    "dispersion_by_redshift": (_PRIMARY_LABEL, "rms velocity of secondaries [km/s]"),
    "tertiaries": (_PRIMARY_LABEL, "number of tertiaries"),
}
_LINEAR_SCALE = ("kurtosis", "radial_profile", "velocity_distribution")
_SERIES_SHIFT = 0.015  # in log L, so that error bars do not cover each other


def plot_comparison(name: str, comparison: Comparison, axes: Axes | None = None) -> Axes:
    """Plot one predictive check, with the ratio of the data to the model below it.

    Args:
        name: The statistic, such as "velocity_dispersion".
        comparison: Its entry in the result of `jaxsat.likelihoods.compare`.
        axes: The axes to draw on. The default is a new figure.

    Returns:
        The axes.
    """
    axes = ensure_axes(axes)
    ratio = axes.inset_axes((0, -0.33, 1, 0.3), sharex=axes)
    series = CHECK_SERIES[name]
    for index, label in enumerate(series):
        log_l, measured, error, model = (np.asarray(x)[..., index :: len(series)] for x in comparison[:4])
        log_l = log_l + _SERIES_SHIFT * (index - (len(series) - 1) / 2)
        low, median, high = np.percentile(model, [2.5, 50, 97.5], axis=0)
        colour = COLOURS[index] if label else DATA_COLOUR
        marker_style: dict[str, Any] = {"marker": "os^"[index], "markersize": 3.5, "linestyle": "", "color": colour}
        for panel, divisor in ((axes, 1), (ratio, median)):
            band_label = None if index else "model (95%)"
            panel.fill_between(
                log_l, low / divisor, high / divisor, color=COLOURS[index], alpha=0.3, lw=0, label=band_label
            )
            panel.plot(log_l, median / divisor, color=COLOURS[index], linewidth=1)
            panel.errorbar(log_l, measured / divisor, error / divisor, label=label or "data", **marker_style)
    ratio.set(xlabel=_AXIS_LABELS[name][0], ylabel="data / model")
    scale = "linear" if name in _LINEAR_SCALE else "log"
    axes.set(ylabel=_AXIS_LABELS[name][1], yscale=scale, title=f"p = {comparison.p_value:.2g}")
    if "dispersion" in name:
        axes.yaxis.set_major_formatter(LogFormatter())
        axes.yaxis.set_minor_formatter(LogFormatter(minor_thresholds=(2, 1)))
    axes.tick_params(labelbottom=False)
    legend_position: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if len(series) > 1 else {}
    axes.legend(frameon=False, **legend_position)
    return axes
