"""The figure of baryon models as functions of halo mass."""

from collections.abc import Mapping

import equinox as eqx
import jax
import numpy as np
from matplotlib.figure import Figure

from jaxsat.halos import Baryons, baryon_correction
from jaxsat.model import Model
from jaxsat.plots._style import COLOURS, MASS_LABEL, ensure_figure, escape_label

# BASILISK IV, §5.1: A_b1 of eq. 24, and f_eject in low-mass haloes, for the extreme, EAGLE and no-feedback models.
_LOW_MASS_RATIOS, _LOW_MASS_EJECTED_FRACTIONS = (0.92, 0.93, 1.0), (0.77, 0.66, 0.0)


def plot_baryons(models: Mapping[str, Model], figure: Figure | None = None) -> Figure:
    """Plot σ_hydro / σ_DMO and the ejected fraction of baryons against halo mass (BASILISK IV, Figs. 2 and 8).

    The ejected fraction is f_eject = 1 − M_bar / (f_bar M_DMO), the paper's eq. 15. For `Ejection`, `FreeEjection` and
    `MassRatio`, σ² scales as the remaining mass (eq. 16), which gives f_eject exactly.

    `Baryons` (eq. 24) fits a fuller model that includes the dark matter's response, so inverting eq. 16 would
    overestimate its f_eject. Its low-mass value is interpolated in `low_mass` between the three that the paper states:
    0 at 1, 0.66 at 0.93 and 0.77 at 0.92. It falls to zero at high mass with the error function of eq. 24.

    Args:
        models: Models by legend label. One whose parameters are arrays of draws has a median and a 68% band.
        figure: An empty figure to draw on. The default is a new one.

    Returns:
        The figure. Its grey bands span the models that the paper tests.
    """
    figure, log_m = ensure_figure(figure, (9, 3.6)), np.linspace(11, 15, 81)
    panels = figure.subplots(1, 2)

    def compute_curves(model: Model) -> tuple[np.ndarray, np.ndarray]:
        return compute_dispersion_ratio(log_m, model), compute_ejected_fraction(log_m, model)

    for axes, extreme, no_feedback in zip(panels, compute_curves(Model.of("extreme")), (1, 0), strict=True):
        axes.fill_between(log_m, extreme[:, 0], no_feedback, color="0.92", label="the paper's range")
    if "eagle" not in models:
        for axes, eagle in zip(panels, compute_curves(Model.of("eagle")), strict=True):
            axes.plot(log_m, eagle, "--", color="0.4", label="eagle")
    for (label, model), colour in zip(models.items(), COLOURS, strict=False):
        for axes, values in zip(panels, compute_curves(model), strict=True):
            low, median, high = np.percentile(values, [16, 50, 84], axis=1)
            axes.fill_between(log_m, low, high, color=colour, alpha=0.3, linewidth=0)
            axes.plot(log_m, median, color=colour, label=escape_label(label))
    panels[0].set(xlabel=MASS_LABEL, ylabel=r"$\sigma_\mathrm{hydro} / \sigma_\mathrm{DMO}$")
    panels[1].set(xlabel=MASS_LABEL, ylabel=r"$f_\mathrm{eject}$")
    figure.legend(*panels[0].get_legend_handles_labels(), frameon=False, loc="outside upper center", ncols=4)
    return figure


@jax.numpy_rank_promotion("allow")
def compute_dispersion_ratio(log_m: np.ndarray, model: Model) -> np.ndarray:
    """σ_hydro / σ_DMO, with shape (mass, draw)."""
    return np.asarray(baryon_correction(log_m[:, None], model.baryons, model.cosmo))


def compute_ejected_fraction(log_m: np.ndarray, model: Model) -> np.ndarray:
    """f_eject as `plot_baryons` defines it, with shape (mass, draw)."""
    baryons = model.baryons
    if not isinstance(baryons, Baryons):
        return (1 - compute_dispersion_ratio(log_m, model) ** 2) * np.asarray(model.cosmo.omega_m / model.cosmo.omega_b)
    # Below the extreme model's A_b1 only the central galaxy remains, so f_eject stays at its maximum.
    low_mass_fraction = np.interp(baryons.low_mass, _LOW_MASS_RATIOS, _LOW_MASS_EJECTED_FRACTIONS)
    transition = eqx.tree_at(lambda x: (x.low_mass, x.high_mass), baryons, (low_mass_fraction, 0.0))
    return compute_dispersion_ratio(log_m, model._replace(baryons=transition))
