"""Compare the SDSS posterior with galaxy-galaxy lensing, draw docs/lensing.png, and combine the posterior with BAO.

    python benchmarks/sdss_probes.py POSTERIOR LENSING_DIRECTORY BAO_MEAN_FILE

The directory holds shear_1 to shear_6 and their covar_*.fits, from github.com/WentaoLuo/weak_lensing_sdssdr7.
"""

import sys
from pathlib import Path

import jax
import numpy as np
from astropy.io import fits
from matplotlib.figure import Figure

from jaxsat.plots import COLOURS, DATA_COLOUR, MODEL_COLOUR
from jaxsat.probes import LensingBin, LensingLikelihood, predict_delta_sigma, read_bao
from jaxsat.sampling import Posterior
from jaxsat.survey import SOLAR_MAGNITUDE

REDSHIFTS = [0.029, 0.044, 0.069, 0.103, 0.140, 0.150]
FAINT_MAGNITUDES = range(-17, -23, -1)
RADII = np.geomspace(0.017, 1.5, 40)
DRAW_COUNT = 200


def read_bins(directory):
    for number, (z, magnitude) in enumerate(zip(REDSHIFTS, FAINT_MAGNITUDES, strict=True), 1):
        r_p, delta_sigma, _ = np.loadtxt(directory / f"shear_{number}").T
        covariance, log_l = (
            fits.getdata(directory / f"covar_{number}.fits").squeeze(),
            (SOLAR_MAGNITUDE - magnitude) / 2.5,
        )
        yield LensingBin(log_l, log_l + 0.4, z, r_p, delta_sigma, covariance)


def print_agreement(likelihood, means):
    """Each bin's amplitude and χ², with the covariance of the data plus that of the predictions in `means`."""
    boundaries = np.cumsum([len(x.r_p) for x in likelihood.bins])[:-1]
    for magnitude, lens_bin, draws in zip(FAINT_MAGNITUDES, likelihood.bins, np.hsplit(means, boundaries), strict=True):
        mean = draws.mean(0)
        weights = np.linalg.solve(lens_bin.covariance, mean)
        weights /= weights @ mean
        residual, covariance = lens_bin.delta_sigma - mean, lens_bin.covariance + np.cov(draws.T)
        print(
            f"M_r {magnitude - 1} to {magnitude}: χ² = {residual @ np.linalg.solve(covariance, residual):.1f}, "
            f"data / prediction = {weights @ lens_bin.delta_sigma:.2f} ± {np.sqrt(weights @ covariance @ weights):.2f}"
        )


def print_reweighted(posterior, bao):
    """The joint posterior, by importance sampling."""
    weights = np.exp(jax.jit(jax.vmap(bao))({"omega_m": posterior.draws["omega_m"].ravel()}))
    print(f"With BAO, from {weights.sum() ** 2 / np.sum(weights**2):.0f} effective draws of {len(weights)}:")
    for name in ("omega_m", "sigma_8", "s_8"):
        draws = posterior.draws[name].ravel()
        print(f"{name} = {np.average(draws, weights=weights):.4f} ± {np.cov(draws, aweights=weights) ** 0.5:.4f}")


def plot_bins(bins, signal, point_masses):
    figure = Figure((10, 6), layout="constrained")
    panels = figure.subplots(2, 3, sharex=True, sharey=True).flat
    for index, (axes, lens_bin, magnitude) in enumerate(zip(panels, bins, FAINT_MAGNITUDES, strict=True)):
        low, median, high = np.percentile(signal.total[:, index] + point_masses[index], [2.5, 50, 97.5], 0)
        axes.axvspan(RADII[0], 0.1, color="0.95", lw=0)
        axes.fill_between(RADII, low, high, color=MODEL_COLOUR, alpha=0.3, lw=0)
        axes.plot(RADII, median, color=MODEL_COLOUR, label="Prediction, with 95% interval")
        terms = [*(np.median(term[:, index], 0) for term in signal), point_masses[index]]
        labels = "Centrals", "Satellites", "Two-halo", "Point mass"
        for term, label, colour, style in zip(
            terms, labels, np.take(COLOURS, [1, 2, 4, 7]), ["--", "-.", "-", ":"], strict=True
        ):
            axes.plot(RADII, term, style, color=colour, lw=1, label=label)
        errors = np.sqrt(np.diag(lens_bin.covariance))
        axes.errorbar(lens_bin.r_p, lens_bin.delta_sigma, errors, fmt="o", ms=3.5, color=DATA_COLOUR, label="SDSS DR7")
        axes.text(
            0.96, 0.94, rf"${magnitude - 1} < M_r \leq {magnitude}$", ha="right", va="top", transform=axes.transAxes
        )
        axes.set(xscale="log", yscale="log", xlim=RADII[[0, -1]], ylim=(0.2, 700))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=6, frameon=False)
    figure.supxlabel(r"Comoving $R\ [\mathrm{Mpc}/h]$")
    figure.supylabel(r"$\Delta\Sigma\ [h\,M_\odot/\mathrm{pc}^2]$")
    return figure


def main():
    jax.config.update("jax_enable_x64", True)
    posterior, bins = Posterior.load(sys.argv[1]), list(read_bins(Path(sys.argv[2])))
    print_reweighted(posterior, read_bao(sys.argv[3]))
    likelihood = LensingLikelihood(bins, comoving=True)
    log_l_min, log_l_max, z = np.array([x[:3] for x in bins]).T[..., None]

    def predict(parameters):
        return likelihood.predict(parameters)[0], predict_delta_sigma(RADII, log_l_min, log_l_max, z, parameters)

    means, signal = jax.device_get(jax.lax.map(predict, posterior.parameter_sets(DRAW_COUNT)))
    print_agreement(likelihood, means)
    point_masses = likelihood.mass_to_light * 10 ** (log_l_min - 12) / (np.pi * RADII**2)
    plot_bins(bins, signal, point_masses).savefig(Path(__file__).parents[1] / "docs" / "lensing.png", dpi=110)


if __name__ == "__main__":
    main()
