"""Figures of groups' galaxies and masses."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter, ScalarFormatter

from jaxsat.groups._posterior import GroupPosterior
from jaxsat.plots import DATA_COLOUR, MODEL_COLOUR, TRUTH_COLOUR, ensure_axes, ensure_figure, escape_label

_LABELS = {
    "concentration": "concentration $c$",
    "scale_ratio": r"scale ratio $\mathcal{R}$",
    "beta": r"anisotropy $\beta$",
    "interloper_fraction": "interloper fraction $f$",
}
_RADIUS_LABEL = r"$R\ [\mathrm{Mpc}/h]$"
_MIN_BIN_GALAXY_COUNT, _MAX_BIN_COUNT = 10, 8


def plot_phase_space(posterior: GroupPosterior, figure: Figure | None = None) -> Figure:
    """Draw a group's galaxies by their probability of membership, and their dispersion beside the model's.

    Args:
        posterior: From `fit_groups`.
        figure: Where to draw. The default is a new figure.

    Returns:
        The figure.
    """
    figure, group = ensure_figure(figure, (10.4, 4.0)), posterior.group
    left, right = figure.subplots(1, 2, sharex=True)
    radii, offset = np.geomspace(group.r_min, group.r_max, 60), np.median(posterior.draws["velocity_offset"])
    low, median, high = np.percentile(posterior.predict_dispersion(radii), [16, 50, 84], 0)
    size = np.clip(5000 / len(group), 6, 30)
    points = left.scatter(group.radius, group.velocity, size, posterior.membership, cmap="viridis_r", vmin=0, vmax=1)
    left.plot(radii, offset + 2 * median, radii, offset - 2 * median, color=TRUTH_COLOUR)
    left.lines[0].set_label(r"model, $\pm 2\sigma_\mathrm{los}$")
    left.set(xlim=(0, group.r_max), xlabel=_RADIUS_LABEL, ylabel=r"$v\ [\mathrm{km/s}]$")
    left.legend(loc="upper right", framealpha=0.9, edgecolor="none")
    figure.colorbar(points, ax=left, label="probability of membership")
    right.fill_between(radii, low, high, color=MODEL_COLOUR, alpha=0.3, linewidth=0, label="model, 68%")
    right.plot(radii, median, color=MODEL_COLOUR)
    right.errorbar(*_bin_dispersion(posterior, offset), fmt="o", markersize=4, color=DATA_COLOUR, label="members")
    right.set(xlabel=_RADIUS_LABEL, ylabel=r"$\sigma_\mathrm{los}\ [\mathrm{km/s}]$", ylim=(0, None))
    right.legend(frameon=False, loc="lower left")
    figure.suptitle(escape_label(f"Group {group.id} at z = {group.redshift:.4f}"))
    return figure


def plot_parameters(
    posterior: GroupPosterior, truth: Mapping[str, float] | None = None, figure: Figure | None = None
) -> Figure:
    """Draw the marginal posterior of each of a group's free parameters, with its 68% interval shaded.

    Args:
        posterior: From `fit_groups`.
        truth: True values to mark, by name.
        figure: Where to draw. The default is a new figure.

    Returns:
        The figure.
    """
    labels = {"log_m": _format_mass_label(posterior)} | _LABELS
    labels = {name: label for name, label in labels.items() if name == "log_m" or np.ptp(posterior.draws[name])}
    figure = ensure_figure(figure, (2.3 * len(labels), 2.6))
    for axes, (name, label) in zip(figure.subplots(1, len(labels), squeeze=False)[0], labels.items(), strict=True):
        draws = posterior.draws[name]
        axes.hist(draws, 20, histtype="step", color=MODEL_COLOUR, linewidth=1.5)
        axes.axvspan(*np.percentile(draws, [16, 84]), color=MODEL_COLOUR, alpha=0.15, linewidth=0)
        if truth and name in truth:
            axes.axvline(truth[name], color=TRUTH_COLOUR, label="truth")
        axes.set(xlabel=label, yticks=[])
        axes.xaxis.set_major_locator(MaxNLocator(4))
    figure.axes[0].set_ylabel("posterior density")
    if truth and "log_m" in truth:
        figure.axes[0].legend(frameon=False, handlelength=0.8)
    return figure


def plot_masses(posteriors: Sequence[GroupPosterior], axes: Axes | None = None) -> Axes:
    """Draw each group's median mass and 68% interval against its expected number of members.

    Args:
        posteriors: From `fit_groups`.
        axes: Where to draw. The default is a new figure.

    Returns:
        The axes.
    """
    axes, member_count = ensure_axes(axes), [posterior.membership.sum() for posterior in posteriors]
    low, median, high = np.transpose([np.percentile(x.draws["log_m"], [16, 50, 84]) for x in posteriors])
    opacity = np.clip(30 / len(posteriors), 0.15, 1)
    axes.vlines(member_count, low, high, color="grey", alpha=opacity, linewidth=0.7)
    points = axes.scatter(member_count, median, 10, [posterior.group.redshift for posterior in posteriors], zorder=3)
    axes.set(xscale="log", xlabel="members", ylabel=_format_mass_label(posteriors[0]))
    axes.xaxis.set_major_formatter(ScalarFormatter())
    if max(member_count) > 10 * min(member_count):
        axes.xaxis.set_minor_formatter(NullFormatter())
    axes.figure.colorbar(points, ax=axes, label="redshift")
    return axes


def _format_mass_label(posterior: GroupPosterior) -> str:
    return rf"$\log M_\mathrm{{{posterior.settings.mass_def}}}\ [M_\odot/h]$"


def _bin_dispersion(posterior: GroupPosterior, offset: float) -> np.ndarray:
    """The mean radius, dispersion and error in bins of equal size, weighted by membership and less velocity errors."""
    group, bins = posterior.group, []
    bin_count = np.clip(len(group) // _MIN_BIN_GALAXY_COUNT, 1, _MAX_BIN_COUNT)
    excess = (group.velocity - offset) ** 2 - group.velocity_error**2
    for rows in np.array_split(np.argsort(group.radius), bin_count):
        if (weights := posterior.membership[rows]).sum() >= 1:
            sigma = np.sqrt(max(np.average(excess[rows], weights=weights), 0))
            bins.append((np.average(group.radius[rows], weights=weights), sigma, sigma / np.sqrt(2 * weights.sum())))
    return np.reshape(bins, (-1, 3)).T
