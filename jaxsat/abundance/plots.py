"""Figures of the satellite-mass relation and of its dependence on cosmology."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatterSciNotation, LogLocator, NullFormatter
from scipy.stats import binned_statistic

from jaxsat.abundance._comparison import CountRun
from jaxsat.abundance._counts import HaloCounts
from jaxsat.abundance._fit import AbundanceFit
from jaxsat.abundance._power_law import TERMS, PowerLaw
from jaxsat.emulator import OUTPUTS, Snapshots
from jaxsat.galaxies import FAINT_SATELLITE_RATIO, PIVOT_MASS, PoissonGaussian
from jaxsat.plots import (
    COLOURS,
    DATA_COLOUR,
    TRUTH_COLOUR,
    ensure_axes,
    ensure_figure,
    escape_label,
    format_label,
    plot_marginals,
)
from jaxsat.sampling import Posterior

_MAX_POINT_COUNT = 5000
# The symbols of the paper's eq. C.2, for each of `TERMS` and the spread.
_POWER_LAW_LABELS = (r"$\ln A_0$", r"$e_\mathrm{m}$", r"$e_\mathrm{b}$", r"$e_\sigma$", "$e_h$", "$e_a$", "spread")


def plot_counts(
    haloes: HaloCounts, fit: AbundanceFit | None = None, axes: Axes | None = None, label: str = "mean count"
) -> Axes:
    """Plot the number of satellites against halo mass (Ragagnin et al. 2023, Figs. 1, 3 and 4).

    Call it several times with the same axes to compare samples.

    Args:
        haloes: The sample. Its 5,000 most massive haloes are drawn as points, with the means of all in mass bins.
        fit: A fit to draw, with the standard deviation of one halo's count.
        axes: The axes to draw on. The default is a new figure.
        label: The sample's legend label.

    Returns:
        The axes.
    """
    axes = ensure_axes(axes)
    colour = COLOURS[len(axes.containers) % len(COLOURS)]
    plotted_rows = np.argsort(haloes.mass)[-_MAX_POINT_COUNT:]
    axes.scatter(haloes.mass[plotted_rows], haloes.count[plotted_rows], 3, colour, alpha=0.15, linewidths=0)
    columns = [haloes.mass, haloes.count]
    means, deviations, sizes = (binned_statistic(haloes.ln_mass, columns, x, 12)[0] for x in ("mean", "std", "count"))
    error = deviations[1] / np.sqrt(np.maximum(sizes[1] - 1, 1))
    axes.errorbar(means[0], means[1], error, fmt="o", markersize=4, color=colour, label=label)
    if fit is not None:
        mass = np.geomspace(haloes.mass.min(), haloes.mass.max(), 60)
        model = PoissonGaussian(fit.amplitude * (mass / PIVOT_MASS) ** fit.slope, fit.scatter)
        mean, width = np.asarray(model.mean), np.sqrt(model.variance)
        axes.plot(mass, mean, color=colour, label="fit, with the scatter of one halo")
        axes.fill_between(mass, np.maximum(mean - width, 0), mean + width, color=colour, alpha=0.15, linewidth=0)
    axes.set_yscale("symlog", linthresh=1, linscale=0.4)
    axes.set(xscale="log", xlabel=r"$M\ [M_\odot]$", ylabel=r"$N_\mathrm{s}$")
    axes.set_ylim(-0.1 if axes.dataLim.ymin <= 0 else axes.dataLim.ymin / 1.3, 1.5 * max(axes.dataLim.ymax, 1))
    # Matplotlib's default labels of minor ticks overlap for a range of about one decade.
    is_narrow = axes.get_xlim()[1] < 50 * axes.get_xlim()[0]
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if is_narrow else (1,)))
    axes.xaxis.set_major_formatter(LogFormatterSciNotation(minor_thresholds=(np.inf, np.inf)))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.legend(frameon=False, loc="upper left")
    return axes


def plot_convergence(runs: Sequence[CountRun], figure: Figure | None = None) -> Figure:
    """Plot a panel for each stellar-mass threshold, with the runs that use it (Ragagnin et al. 2023, Fig. A.1).

    Args:
        runs: Results of `jaxsat abundance count`, from `CountRun.load(directory)`.
        figure: An empty figure to draw on. The default is a new one.

    Returns:
        The figure.
    """
    thresholds = sorted({run.threshold for run in runs})
    figure = ensure_figure(figure, (4.2 * len(thresholds), 3.8))
    panels = figure.subplots(1, len(thresholds), squeeze=False, sharex=True)[0]
    for axes, threshold in zip(panels, thresholds, strict=True):
        for run in runs:
            if run.threshold == threshold:
                plot_counts(run.counts, axes=axes, label=escape_label(run.label))
        axes.set_title(rf"$M_\star > 10^{{{np.log10(threshold):.3g}}}\ M_\odot$")
    return figure


def plot_mass_range(runs: Sequence[CountRun], sigma_8: float | None = None, axes: Axes | None = None) -> Axes:
    """Plot the runs with a threshold of 1e10 M☉, and 31 times those with 2e11 M☉ (Ragagnin et al. 2023, Fig. 7).

    Args:
        runs: Results of `jaxsat abundance count`, from `CountRun.load(directory)`.
        sigma_8: If given, the emulator's relation for the first run is drawn, with the Poisson scatter of one halo.
        axes: The axes to draw on. The default is a new figure.

    Returns:
        The axes.
    """
    axes, runs = ensure_axes(axes), [run for run in runs if run.faint_factor]
    for run in runs:
        factor = run.faint_factor or 1
        label = escape_label(run.label) + (f" × {factor:g}" if factor != 1 else "")
        plot_counts(HaloCounts(run.counts.mass, run.counts.count * factor), axes=axes, label=label)
    if sigma_8 is not None and runs:
        mass = np.geomspace(axes.dataLim.xmin, axes.dataLim.xmax, 60)
        mean = np.asarray(runs[0].emulate(sigma_8).mean(np.log10(mass * runs[0].simulation.h)))
        axes.plot(mass, mean, color=DATA_COLOUR, label=f"emulator × {FAINT_SATELLITE_RATIO:g}")
        axes.fill_between(
            mass, (mean - mean**0.5).clip(0), mean + mean**0.5, color=DATA_COLOUR, alpha=0.12, linewidth=0
        )
        axes.legend(frameon=False, loc="upper left")
    axes.set_ylabel(r"$N_\mathrm{s}(M_\star > 10^{10}\ M_\odot)$")
    return axes


def plot_power_law(snapshots: Snapshots, posterior: Posterior, figure: Figure | None = None) -> Figure:
    """Plot each snapshot's A, β and σ against Ωm, with the power law's values (Ragagnin et al. 2023, Fig. 5).

    Args:
        snapshots: The fits of the snapshots.
        posterior: The result of `fit_power_law` for them.
        figure: An empty figure to draw on. The default is a new one.

    Returns:
        The figure.
    """
    figure = ensure_figure(figure, (12, 3.8))
    panels, omega_m = figure.subplots(1, 3), snapshots.inputs[:, 0]
    for axes, name, values in zip(panels, OUTPUTS, snapshots.outputs.T, strict=True):
        law = PowerLaw.from_posterior(posterior, name)
        fitted = np.exp(law.ln_norm + snapshots.ln_inputs @ [getattr(law, term) for term in TERMS[1:]])
        points = axes.scatter(omega_m, values, c=1 + snapshots.inputs[:, 4], cmap="viridis", label="snapshots")
        axes.plot(omega_m, fitted, "_", color=TRUTH_COLOUR, markersize=10, label="power law")
        axes.set(xlabel=format_label("omega_m"), ylabel=format_label(name))
    panels[0].legend(frameon=False)
    figure.colorbar(points, label="$1 + z$")
    return figure


def plot_power_law_corner(posterior: Posterior, figure: Figure | None = None) -> Figure:
    """Plot the posterior of the power law of A (Ragagnin et al. 2023, Fig. C.1).

    Args:
        posterior: The result of `fit_power_law`.
        figure: An empty figure to draw on. The default is a new one.

    Returns:
        The figure.
    """
    labels = {f"amplitude_{term}": label for term, label in zip((*TERMS, "spread"), _POWER_LAW_LABELS, strict=True)}
    names = [name for name in labels if name in posterior.draws]
    return plot_marginals({"": posterior.draws}, names, figure=figure, labels=labels)
