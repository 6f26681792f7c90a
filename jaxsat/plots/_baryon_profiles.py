"""The figure of how baryons change a halo's radial profiles."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from matplotlib.figure import Figure

from jaxsat.dynamics import solve_jeans
from jaxsat.halos import halo_radius, nfw_mass_shape
from jaxsat.model import Model
from jaxsat.plots._baryons import compute_dispersion_ratio, compute_ejected_fraction
from jaxsat.plots._style import DATA_COLOUR, MODEL_COLOUR, TRUTH_COLOUR, ensure_figure

# All radii are in units of r_vir. The table reaches far enough for the Jeans integral to converge.
_TABLE_RADII, _PLOTTED_RADII = np.geomspace(1e-4, 1e4, 800), np.geomspace(0.005, 0.9, 60)
_STELLAR_SCALE_RADIUS = 0.015 / (1 + np.sqrt(2))  # of a Hernquist sphere with a half-mass radius of 0.015
# The secondaries lie between the fibre-collision radius, 55″ or 0.038 Mpc/h at z = 0.05, and about 0.4 r_vir.
_REDSHIFT, _COLLISION_RADIUS, _APERTURE = 0.05, 0.038, 0.4
_Y_LABELS = (r"$\rho\ [h^2 M_\odot/\mathrm{Mpc}^3]$", r"$M(<r)\ [M_\odot/h]$", r"$\sigma_\mathrm{los}$ [km/s]")


def plot_baryon_profiles(
    model: Model | None = None, log_masses: Sequence[float] = (12.0, 13.0, 14.0), figure: Figure | None = None
) -> Figure:
    """Plot the density, enclosed mass and velocity dispersion of haloes with and without baryons (BASILISK IV, Fig. 2).

    The halo with baryons is an illustration, and is not part of the likelihood. It has lost the f_eject of
    `plot_baryons`. Its central galaxy is a Hernquist sphere with the stellar mass of Moster et al. (2010), and the
    other baryons have ρ ∝ (r + r_s)⁻³. The dark matter responds adiabatically, conserving r M(<r). The tracers are
    isotropic and follow the NFW profile. The bottom row also shows the dispersion that the likelihood uses.

    Args:
        model: Supplies the cosmology, the concentration and the baryon model. The default has EAGLE's baryons.
        log_masses: log₁₀ of the virial mass without baryons in M☉/h, for each column. The redshift is 0.05.
        figure: An empty figure to draw on. The default is a new one.

    Returns:
        The figure. The grey ranges have no secondaries in the SDSS.
    """
    model, log_m = model or Model.of(), np.asarray(log_masses, float)
    with jax.enable_x64(True):
        r_vir, c = (np.asarray(f(log_m, _REDSHIFT, model.cosmo)) for f in (halo_radius, model.concentration))
        f_eject, ratios = (function(log_m, model) for function in (compute_ejected_fraction, compute_dispersion_ratio))
        # (halo, without and with baryons, radius)
        mass = 10 ** log_m[:, None, None] * _compute_mass_fractions(log_m[:, None], c[:, None], f_eject, model)
        dispersion = np.asarray(_compute_dispersions(np.log(mass), r_vir, c))
    radius = r_vir[:, None, None] * _TABLE_RADII
    density = mass * np.gradient(np.log(mass), np.log(_TABLE_RADII), axis=-1) / (4 * np.pi * radius**3)
    is_plotted = (_PLOTTED_RADII[0] <= _TABLE_RADII) & (_PLOTTED_RADII[-1] >= _TABLE_RADII)

    figure = ensure_figure(figure, (1 + 3 * len(log_m), 7.5))
    panels = figure.subplots(3, len(log_m), sharex=True, squeeze=False)
    for index, column in enumerate(panels.T):
        curves = [(_TABLE_RADII[is_plotted], table[index][:, is_plotted]) for table in (density, mass)]
        for axes, (x, y) in zip(column, [*curves, (_PLOTTED_RADII, dispersion[index])], strict=True):
            axes.loglog(x, y[0], color=DATA_COLOUR, label="dark matter only")
            axes.loglog(x, y[1], "--", color=MODEL_COLOUR, label="with baryons")
        scaled = ratios[index] * dispersion[index, 0]
        axes.plot(_PLOTTED_RADII, scaled, ":", color=TRUTH_COLOUR, label="the likelihood's correction")
        axes.axvspan(_PLOTTED_RADII[0], min(_COLLISION_RADIUS / r_vir[index], _APERTURE), color="0.92")
        axes.axvspan(_APERTURE, 1, color="0.92")
        axes.set(xlabel=r"$r / r_\mathrm{vir}$", xlim=_PLOTTED_RADII[[0, -1]], yscale="linear")
        column[0].set_title(rf"$\log M_\mathrm{{vir}} = {log_m[index]:g}$")
    for row, label in zip(panels, _Y_LABELS, strict=True):
        row[0].set_ylabel(label)
    figure.legend(*panels[2, 0].get_legend_handles_labels(), frameon=False, loc="outside upper center", ncols=3)
    return figure


def _compute_mass_fractions(log_m: np.ndarray, c: np.ndarray, f_eject: np.ndarray, model: Model) -> np.ndarray:
    """M(<r) / M_DMO at `_TABLE_RADII`, with shape (halo, 2, radius). The arguments have shape (halo, 1)."""

    def compute_cored_mass(y: np.ndarray) -> np.ndarray:
        return np.asarray(nfw_mass_shape(y)) - (y / (1 + y)) ** 2 / 2

    r, f_bar = _TABLE_RADII, float(model.cosmo.omega_b / model.cosmo.omega_m)
    scaled_mass = 10 ** (log_m - 11.884) / float(model.cosmo.h)
    stellar = np.minimum(0.0564 / (scaled_mass**-1.057 + scaled_mass**0.556), f_bar * (1 - f_eject))
    baryonic = stellar * (r / (r + _STELLAR_SCALE_RADIUS)) ** 2
    baryonic += (f_bar * (1 - f_eject) - stellar) * compute_cored_mass(c * r) / compute_cored_mass(c)
    initial = np.asarray(nfw_mass_shape(c * r)) / np.asarray(nfw_mass_shape(c))
    # Over (halo, final radius, initial radius): r_i M_i − r_f M_f, which rises through zero at the shell's origin.
    dark = (1 - f_bar) * initial
    imbalance = (r * initial)[:, None] - r[:, None] * (dark[:, None] + baryonic[..., None])
    final = [[np.interp(0, x, shells) for x in rows] for rows, shells in zip(imbalance, dark, strict=True)]
    return np.stack([initial, np.array(final) + baryonic], 1)


@jax.jit
def _compute_dispersions(ln_mass: Array, r_vir: Array, c: Array) -> Array:
    """σ_los in km/s at `_PLOTTED_RADII`, for each table of ln M(<r)."""

    def solve(table: Array, r_vir: Array, c: Array) -> Array:
        return solve_jeans(
            r_vir * _PLOTTED_RADII,
            lambda r: jnp.exp(jnp.interp(jnp.log(r / r_vir), np.log(_TABLE_RADII), table)),
            lambda r: 1 / (r * (1 + c * r / r_vir) ** 2),
            r_max=r_vir,
        )[1]

    return jax.vmap(jax.vmap(solve, (0, None, None)))(ln_mass, r_vir, c)
