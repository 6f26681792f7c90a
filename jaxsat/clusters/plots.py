"""Figures of cluster counts."""

from collections.abc import Mapping

import jax
import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from jaxsat.clusters._forecast import MOCK_TRUTH
from jaxsat.clusters._likelihood import ClusterLikelihood, build_cosmology, compute_log_a_s
from jaxsat.plots import ensure_figure, plot_marginals
from jaxsat.sampling import Posterior

_PREDICTED_DRAW_COUNT = 200


def plot_cases(posteriors: Mapping[str, Posterior], figure: Figure | None = None) -> Figure:
    """Plot the posteriors of cosmology and the total A and β in each case (Ragagnin et al. 2023, Fig. 9).

    Args:
        posteriors: The results of `sample_case`, by case.
        figure: An empty figure to draw on. The default is a new one.

    Returns:
        The figure.
    """
    total_names = {f"total_{name}": name for name in ("amplitude", "slope")}
    runs = {
        _format_label(case): {x: posterior.draws[y] for x, y in total_names.items()} | posterior.draws
        for case, posterior in posteriors.items()
    }
    truth = (
        MOCK_TRUTH
        | {x: MOCK_TRUTH[y] for x, y in total_names.items()}
        | {"log_a_s": float(compute_log_a_s(build_cosmology(MOCK_TRUTH)))}
    )
    return plot_marginals(runs, ["omega_m", "log_a_s", "sigma_8", *total_names], truth, figure=figure)


def plot_multipliers(posteriors: Mapping[str, Posterior], figure: Figure | None = None) -> Figure:
    """Plot the emulator's multipliers A₀ and β₀ in the cases that have them (the rest of Fig. 9).

    Args:
        posteriors: The results of `sample_case`, by case.
        figure: An empty figure to draw on. The default is a new one.

    Returns:
        The figure.
    """
    runs = {
        _format_label(case): posterior.draws
        for case, posterior in posteriors.items()
        if "total_amplitude" in posterior.draws
    }
    labels, truth = {"amplitude": "$A_0$", "slope": r"$\beta_0$"}, {x: MOCK_TRUTH[x] for x in ("omega_m", "sigma_8")}
    return plot_marginals(runs, [*truth, *labels], truth, figure, labels=labels)


def _format_label(case: str) -> str:
    return case.replace("_lensing", " + lensing").replace("_", " ")


def plot_fit(likelihood: ClusterLikelihood, posterior: Posterior, figure: Figure | None = None) -> Figure:
    """Plot the counts and any mean masses, with the model's 95% interval in each bin.

    Args:
        likelihood: The survey and its data.
        posterior: The result of `sample_clusters` for it.
        figure: An empty figure to draw on. The default is a new one.

    Returns:
        The figure.
    """
    with jax.enable_x64(True):
        predict = jax.jit(lambda draws: jax.lax.map(likelihood.predict, draws))
        means, covariances = jax.device_get(predict(posterior.parameter_sets(_PREDICTED_DRAW_COUNT)))
    survey, errors = likelihood.survey, np.sqrt(np.diag(covariances.mean(0)))
    rows = np.array([likelihood.observed, errors, *np.percentile(means, [2.5, 97.5], 0)]).reshape(4, -1, *survey.shape)
    edges = np.array(survey.richness_edges)
    edges[-1] = min(edges[-1], 5 * edges[-2])
    figure = ensure_figure(figure, (5.2 * rows.shape[1], 4.2))
    panels = figure.subplots(1, rows.shape[1], squeeze=False)[0]
    for axes, values, label in zip(panels, rows.swapaxes(0, 1), ("clusters", r"$\log M\ [M_\odot/h]$"), strict=False):
        for i, (observed, error, low, high) in enumerate(values.swapaxes(0, 1)):
            colour = colormaps["viridis"](i / survey.shape[0])
            z_label = f"z = {survey.z_edges[i]:g} to {survey.z_edges[i + 1]:g}"
            # The redshift bins divide the width of each richness bin among them, so that their bands do not overlap.
            left, richness, right = (
                edges[:-1] * (edges[1:] / edges[:-1]) ** ((i + x) / survey.shape[0]) for x in (0, 0.5, 1)
            )
            axes.bar(left, high - low, right - left, low, align="edge", color=colour, alpha=0.3)
            axes.errorbar(richness, observed, error, fmt="o", markersize=4, color=colour, label=z_label)
        axes.use_sticky_edges = False
        axes.set(xscale="log", xlabel=r"richness $\lambda$", ylabel=label)
        axes.set_xticks(edges[:-1], [f"{edge:g}" for edge in edges[:-1]])
        axes.set_xticks([], minor=True)
    panels[0].set_yscale("log")
    panels[0].legend(frameon=False, title="bands: model, 95%")
    return figure
