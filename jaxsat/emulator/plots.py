"""Figures of an emulator's accuracy and of its response to cosmology."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from matplotlib.figure import Figure

from jaxsat.cosmology import Cosmology
from jaxsat.emulator._emulator import Emulator
from jaxsat.emulator._snapshots import OUTPUTS, PIVOT_SCALE_FACTOR, WMAP7
from jaxsat.emulator._validation import Residuals
from jaxsat.plots import DATA_COLOUR, MODEL_COLOUR, PLANCK_COLOUR, TRUTH_COLOUR, ensure_figure, format_label

_STYLES: list[dict[str, Any]] = [
    {"color": MODEL_COLOUR, "linewidth": 2.5},
    {"color": TRUTH_COLOUR, "linewidth": 1.5},
    {"color": PLANCK_COLOUR, "linewidth": 1.5},
    *({"color": DATA_COLOUR, "linewidth": 0.8, "linestyle": style} for style in (":", "--", "-.")),
]


def plot_residuals(residuals: Mapping[str, Mapping[str, Residuals]], figure: Figure | None = None) -> Figure:
    """Plot histograms of the cross-validation residuals of A, β and σ (Ragagnin et al. 2023, Fig. 6).

    Args:
        residuals: For each row, labelled by what was left out, the residuals of up to six models by label.
        figure: An empty figure to draw on. The default is a new one.

    Returns:
        The figure.
    """
    figure = ensure_figure(figure, (13, 3.6 * len(residuals)))
    panels = figure.subplots(len(residuals), 3, squeeze=False, sharex="col")
    all_residuals = np.vstack([x.residual for models in residuals.values() for x in models.values()])
    for row, (left_out, models) in zip(panels, residuals.items(), strict=True):
        for i, (axes, name) in enumerate(zip(row, OUTPUTS, strict=True)):
            bins = np.linspace(-1, 1, 22) * max(np.abs(all_residuals[:, i]).max(), 1e-3)
            for (model, result), style in zip(models.items(), _STYLES, strict=False):
                label = f"{model.replace('without_', 'no ')}: {result.summary()[name]['rms']:.3f}"
                axes.hist(result.residual[:, i], bins, density=True, histtype="step", label=label, **style)
            axes.set(xlabel=f"ln({format_label(name)} / prediction), {left_out} left out", ylabel="density")
            axes.margins(y=0.3)
            axes.legend(frameon=False, fontsize=8, title="rms", title_fontsize=8, loc="upper left")
    return figure


def plot_response(emulator: Emulator, figure: Figure | None = None) -> Figure:
    """Plot A, β and σ with their errors as each input crosses its training range (Ragagnin et al. 2023, Fig. 8).

    Args:
        emulator: The emulator. The other inputs are held at WMAP7's values, clipped to the training range.
        figure: An empty figure to draw on. The default is a new one.

    Returns:
        The figure.
    """
    ranges = emulator.training_range
    limits = {name: ranges[name] for name in WMAP7} | {
        "scale_factor": (1 / (1 + ranges["z"][1]), 1 / (1 + ranges["z"][0]))
    }
    centre = {name: np.clip(x, *limits[name]) for name, x in (WMAP7 | {"scale_factor": PIVOT_SCALE_FACTOR}).items()}
    figure = ensure_figure(figure, (14, 7))
    for column, varied in zip(figure.subplots(3, 5, sharex="col", sharey="row").T, limits, strict=True):
        point = {name: np.full(80, x) for name, x in centre.items()} | {varied: np.linspace(*limits[varied], 80)}
        cosmo = Cosmology(point["omega_m"], point["omega_b"], point["h"], sigma_8=point["sigma_8"])
        # Compiled, so that a sweep to the edge of the range does not warn.
        prediction = jax.jit(Emulator.__call__)(emulator, cosmo, np.maximum(1 / point["scale_factor"] - 1, 0))
        for axes, name in zip(column, OUTPUTS, strict=True):
            fractional_change, value = point[varied] / centre[varied] - 1, np.asarray(getattr(prediction, name))
            factor = np.exp(np.asarray(getattr(prediction, f"{name}_error")) / value)
            axes.plot(fractional_change, value, color=MODEL_COLOUR)
            axes.fill_between(
                fractional_change, value / factor, value * factor, color=MODEL_COLOUR, alpha=0.25, linewidth=0
            )
            axes.set(xlabel=f"{format_label(varied)} / {centre[varied]:.3g} − 1", ylabel=format_label(name))
            axes.locator_params(nbins=4)
            axes.label_outer()
    return figure
