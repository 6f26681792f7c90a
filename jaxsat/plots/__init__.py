"""Figures. Each function draws on the `axes` that it is given, or for several panels the `figure`, and returns them."""

from jaxsat.plots._baryon_profiles import plot_baryon_profiles
from jaxsat.plots._baryons import plot_baryons
from jaxsat.plots._comparison import plot_comparison
from jaxsat.plots._corner import plot_corner, plot_marginals
from jaxsat.plots._grid import plot_degeneracy, plot_grid_anisotropy, plot_grid_clf, plot_grid_luminosity_function
from jaxsat.plots._posterior import plot_central_luminosity, plot_contours, plot_cosmology
from jaxsat.plots._runs import plot_estimates, plot_ln_likelihood
from jaxsat.plots._sample import plot_luminosities, plot_selection, plot_sky
from jaxsat.plots._style import (
    COLOURS,
    DATA_COLOUR,
    MODEL_COLOUR,
    PLANCK_COLOUR,
    TRUTH_COLOUR,
    Truth,
    ensure_axes,
    ensure_figure,
    escape_label,
    format_label,
)
from jaxsat.plots._validation import plot_coverage, plot_pulls

__all__ = [
    "COLOURS",
    "DATA_COLOUR",
    "MODEL_COLOUR",
    "PLANCK_COLOUR",
    "TRUTH_COLOUR",
    "Truth",
    "ensure_axes",
    "ensure_figure",
    "escape_label",
    "format_label",
    "plot_baryon_profiles",
    "plot_baryons",
    "plot_central_luminosity",
    "plot_comparison",
    "plot_contours",
    "plot_corner",
    "plot_cosmology",
    "plot_coverage",
    "plot_degeneracy",
    "plot_estimates",
    "plot_grid_anisotropy",
    "plot_grid_clf",
    "plot_grid_luminosity_function",
    "plot_ln_likelihood",
    "plot_luminosities",
    "plot_marginals",
    "plot_pulls",
    "plot_selection",
    "plot_sky",
]
