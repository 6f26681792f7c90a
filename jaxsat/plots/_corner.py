"""Corner plots: the marginal posterior of each parameter, and of each pair."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from jaxsat.errors import InputError
from jaxsat.model import LABELS
from jaxsat.plots._density import UNBOUNDED, Bounds, compute_limits, draw_contours, estimate_density
from jaxsat.plots._style import COLOURS, Truth, ensure_figure, escape_label, format_label
from jaxsat.sampling import Posterior

# In inches: the smallest side of a panel and of the whole grid, and the margin for the labels.
_MIN_PANEL_SIDE, _MIN_GRID_SIDE, _MARGIN = 0.9, 5.0, 1.1
_MIN_HORIZONTAL_SIDE = 1.6  # inches: narrower panels have vertical tick labels
# The fraction of an axis at each end that has no tick, so that the labels of adjacent panels cannot overlap.
_TICK_MARGIN = 0.1


def plot_corner(
    posterior: Posterior, names: Sequence[str] | None = None, truth: Truth = None, figure: Figure | None = None
) -> Figure:
    """Plot the 68% and 95% contours of each pair of parameters, and the marginal density of each.

    Args:
        posterior: The result of any fit.
        names: The parameters to plot. The default is the free ones, without a satellite fit's nuisance parameters.
        truth: True values to mark. Those of blinded parameters are omitted.
        figure: An empty figure to draw on. The default is a new one.

    Returns:
        The figure.
    """
    free = list(posterior.settings["priors"])
    labels = LABELS | posterior.settings.get("labels", {})
    names = names or [name for name in free if name in labels] or free
    blinded = (posterior.run.blinded or {}).get("parameters", ())
    return plot_marginals(
        {"": posterior.draws},
        names,
        {name: value for name, value in (truth or {}).items() if name not in blinded},
        figure,
        labels=labels | {name: f"{format_label(name)}\n(blinded)" for name in blinded},
        bounds={name: pair for name, pair in posterior.settings.get("bounds", {}).items() if name not in blinded},
    )


def plot_marginals(
    runs: Mapping[str, Mapping[str, np.ndarray]],
    names: Sequence[str],
    truth: Truth = None,
    figure: Figure | None = None,
    *,
    labels: Mapping[str, str] | None = None,
    bounds: Mapping[str, Bounds] | None = None,
) -> Figure:
    """Overlay the corner plots of up to ten sets of draws. The first set's contours are filled.

    Args:
        runs: For each legend label, the draws of each parameter, of any shape.
        names: The parameters to plot.
        truth: True values to mark.
        figure: An empty figure to draw on. The default is a new one.
        labels: Axis labels that replace the default ones, by parameter.
        bounds: The lower and upper bound of each parameter's prior, with None for an unbounded side. The smoothing
            does not cross them.

    Returns:
        The figure.
    """
    for draws in runs.values():
        if missing := [name for name in names if name not in draws]:
            raise InputError(f"there are no draws of {missing[0]}: choose names among {', '.join(draws)}")
    bounds = dict.fromkeys(names, UNBOUNDED) | dict(bounds or {})
    panel_side = max(_MIN_PANEL_SIDE, _MIN_GRID_SIDE / max(len(names), 2))
    figure = ensure_figure(figure, (_MARGIN + panel_side * len(names),) * 2, None)
    left, bottom = (_MARGIN * figure.dpi / pixels for pixels in (figure.bbox.width, figure.bbox.height))
    grid = figure.add_gridspec(
        len(names), len(names), left=left, bottom=bottom, right=0.99, top=0.99, wspace=0.06, hspace=0.06
    )
    limits = {name: _merge_limits([draws[name] for draws in runs.values()], bounds[name]) for name in names}
    # A large grid is displayed at a reduced scale.
    label_size = min(12 + len(names) / 3, 18)

    for (column, x_name), (row, y_name) in itertools.combinations_with_replacement(enumerate(names), 2):
        axes = figure.add_subplot(grid[row, column])
        for index, (draws, colour) in enumerate(zip(runs.values(), COLOURS, strict=False)):
            if row == column:
                _draw_marginal(axes, draws[x_name], colour, bounds[x_name])
            else:
                draw_contours(axes, draws[x_name], draws[y_name], colour, index == 0, [bounds[x_name], bounds[y_name]])
        axes.set(xticks=[], yticks=[], ylim=(0, 1.1 * axes.dataLim.ymax))
        sides = [(axes.xaxis, x_name, row == len(names) - 1), (axes.yaxis, y_name, column == 0)]
        for (axis, name, is_outer), draw_line in zip(
            sides[: 1 if row == column else 2], (axes.axvline, axes.axhline), strict=False
        ):
            if truth and name in truth:
                draw_line(truth[name], color="0.35", linestyle="--", linewidth=0.8)
            if is_outer:
                axis.set_ticks(ticks := _choose_ticks(*limits[name]), [f"{x:.6g}".replace("-", "−") for x in ticks])
                axis.set_label_text((labels or {}).get(name, format_label(name)), fontsize=label_size)
        axes.set(xlim=limits[x_name], **({} if row == column else {"ylim": limits[y_name]}))
        axes.tick_params("x", labelrotation=90 if panel_side < _MIN_HORIZONTAL_SIDE else 0)
    figure.align_labels()
    if len(runs) > 1:
        handles = [Line2D([], [], color=c, label=escape_label(label)) for label, c in zip(runs, COLOURS, strict=False)]
        figure.legend(handles=handles, frameon=False, loc="upper right", fontsize="large")
    return figure


def _draw_marginal(axes: Axes, draws: np.ndarray, colour: str, bounds: Bounds) -> None:
    (x,), density = estimate_density(draws.reshape(-1, 1), [bounds])
    axes.plot(x, density, color=colour, linewidth=1.2)


def _merge_limits(draws_by_run: Sequence[np.ndarray], bounds: Bounds) -> tuple[float, float]:
    lows, highs = zip(*(compute_limits(draws, bounds) for draws in draws_by_run), strict=True)
    return min(lows), max(highs)


def _choose_ticks(low: float, high: float) -> np.ndarray:
    margin = _TICK_MARGIN * (high - low)
    ticks = np.asarray(MaxNLocator(3, steps=[1, 2, 4, 5, 10]).tick_values(low + margin, high - margin))
    return ticks[(ticks >= low + margin) & (ticks <= high - margin)].round(12) + 0.0
