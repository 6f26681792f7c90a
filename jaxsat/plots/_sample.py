"""Figures of a catalogue and of the sample selected from it."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from jaxsat.plots._style import DATA_COLOUR, LUMINOSITY_LABEL, MODEL_COLOUR, TRUTH_COLOUR, ensure_axes, ensure_figure
from jaxsat.survey import Catalog, Sample, Survey

_MAX_POINT_COUNT = 60_000


def plot_sky(catalog: Catalog, rows: tuple[np.ndarray, np.ndarray] | None = None, axes: Axes | None = None) -> Axes:
    """Plot the galaxies' positions on the sky.

    Args:
        catalog: The galaxies that are used.
        rows: The RA and declination in degrees of all the input table's rows, to show the dropped ones too.
        axes: The axes to draw on. The default is a new figure.

    Returns:
        The axes.
    """
    axes = ensure_axes(axes, (9, 4.5))
    # Cut the sky in the widest gap in RA.
    ordered = np.sort(catalog.ra)
    gaps = np.diff(ordered, append=ordered[0] + 360)
    cut = (ordered[gaps.argmax()] + gaps.max() / 2) % 360
    cut -= 360 * (cut > 180)
    layers = {"used": ((catalog.ra, catalog.dec), MODEL_COLOUR)}
    if rows is not None:
        dropped = np.setdiff1d(np.flatnonzero((np.abs(rows[0]) <= 360) & (np.abs(rows[1]) <= 90)), catalog.row)
        layers["dropped"] = (rows[0][dropped], rows[1][dropped]), TRUTH_COLOUR
    step = len(catalog if rows is None else rows[0]) // _MAX_POINT_COUNT + 1
    for label, ((ra, dec), colour) in layers.items():
        indices = np.random.default_rng(0).permutation(len(ra))[::step]
        axes.scatter((ra[indices] - cut) % 360 + cut, dec[indices], 1, colour, lw=0, label=f"{len(ra):,} {label}")
    axes.legend(markerscale=6, frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    axes.set(xlabel="RA [deg]", ylabel="declination [deg]")
    axes.invert_xaxis()
    return axes


def plot_luminosities(catalog: Catalog, survey: Survey, axes: Axes | None = None) -> Axes:
    """Plot luminosity against redshift, with the flux limit and the range of the primaries.

    Args:
        catalog: The galaxies.
        survey: Supplies the flux limit and the ranges.
        axes: The axes to draw on. The default is a new figure.

    Returns:
        The axes.
    """
    axes, z_max = ensure_axes(axes), 1.5 * max(survey.redshift_range[1], survey.lf_redshift_range[1])
    is_plotted = (catalog.redshift > 0.002) & (catalog.redshift < min(z_max, 0.7))
    z = np.linspace(0.002, z_max, 200)
    log_l = catalog.compute_log_l(catalog.cmb_redshift)[is_plotted]
    bins = z[::2], np.linspace(8, 11.8, 100)
    axes.hist2d(catalog.redshift[is_plotted], log_l, bins, norm=LogNorm(), cmap="Blues", rasterized=True)
    axes.plot(z, survey.compute_log_l_limit(z), color=DATA_COLOUR, lw=1, label=f"r = {survey.magnitude_limit:g}")
    corners = np.array(survey.redshift_range)[[0, 1, 1, 0, 0]], np.array(survey.log_l_range)[[0, 0, 1, 1, 0]]
    axes.plot(*corners, color=TRUTH_COLOUR, label="primaries")
    axes.legend(frameon=False, loc="lower right")
    axes.set(xlabel="redshift", ylabel=LUMINOSITY_LABEL, ylim=bins[1][[0, -1]])
    return axes


def plot_selection(sample: Sample, figure: Figure | None = None) -> Figure:
    """Plot the secondaries' phase space and multiplicity in three bins of primary luminosity (BASILISK IV, Fig. 1).

    Args:
        sample: The selected sample. Each bin holds a third of its primaries with secondaries.
        figure: An empty figure to draw on. The default is a new one.

    Returns:
        The figure.
    """
    figure, secondaries, log_l = ensure_figure(figure, (9, 8)), sample.secondaries, sample.primaries.log_l
    edges = np.r_[log_l.min(), np.quantile(log_l[sample.multiplicity > 0], [1 / 3, 2 / 3]), log_l.max()]
    bin_index, panels = np.digitize(log_l, edges[1:-1]), figure.subplots(3, 2, sharex="col", sharey="col")
    step = len(secondaries.host) // _MAX_POINT_COUNT + 1
    for index, (left, right) in enumerate(panels[::-1]):
        pairs = np.flatnonzero(bin_index[secondaries.host] == index)[::step]
        left.scatter(secondaries.r_p[pairs], secondaries.velocity[pairs], 1.5, MODEL_COLOUR, lw=0, rasterized=True)
        left.set(ylabel=r"$\Delta V$ [km/s]", title=f"{edges[index]:.2f} < log L < {edges[index + 1]:.2f}")
        counts = np.bincount(sample.multiplicity[bin_index == index], minlength=1)
        right.stairs(counts, np.arange(len(counts) + 1) - 0.5, fill=True, color=MODEL_COLOUR)
        right.set(ylabel="primaries", yscale="log")
    panels[-1, 0].set_xlabel(r"$R_\mathrm{p}$ [Mpc/$h$]")
    panels[-1, 1].set(xlabel="secondaries", ylim=(0.5, None))
    return figure
