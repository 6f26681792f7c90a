"""Fit jaxsat/cosmology/transfer.npz to CAMB. Needs the `referees` extra, and about ten minutes."""

from pathlib import Path

import camb
import jax
import numpy as np
from scipy.interpolate import CubicSpline
from scipy.stats import qmc

from jaxsat.constants import HUBBLE_DISTANCE
from jaxsat.cosmology import _transfer as transfer
from jaxsat.cosmology._growth import compute_growing_mode
from jaxsat.cosmology._parameters import Cosmology

COSMOLOGY_COUNT = 88
K_MAX = 50.0


def compute_camb_transfer(cosmo, k):
    """T(k) for k in 1/Mpc, in the normalisation that `linear_power` assumes."""
    matter, baryons = cosmo.omega_m * cosmo.h**2, cosmo.omega_b * cosmo.h**2
    settings = camb.set_params(
        H0=100 * cosmo.h, ombh2=baryons, omch2=matter - baryons, mnu=0, num_massive_neutrinos=0, WantCls=False
    )
    settings.set_matter_power(redshifts=[0], kmax=K_MAX, k_per_logint=30)
    data = camb.get_transfer_functions(settings).get_matter_transfer_data()
    normalisation = 0.4 * HUBBLE_DISTANCE**2 / matter * float(compute_growing_mode(0.0, cosmo))
    values = data.transfer_z("delta_tot") / normalisation
    inside = np.exp(CubicSpline(np.log(data.q), np.log(values))(np.log(np.clip(k, data.q[0], K_MAX))))
    # Modes that entered the horizon well before equality have k² T linear in ln k.
    tail = data.q > K_MAX / 2
    slope = np.polyfit(np.log(data.q[tail]), (values * data.q**2)[tail], 1)[0]
    return np.where(k > K_MAX, (inside * K_MAX**2 + slope * np.log(k / K_MAX)) / k**2, inside)


def main():
    jax.config.update("jax_enable_x64", True)
    dense = np.geomspace(1e-4, 1e8, 200_000)
    dense_phase = np.asarray(transfer.compute_acoustic_phase(dense))
    phase = np.linspace(dense_phase[0], dense_phase[-1], 640)
    ks = np.interp(phase, dense_phase, dense)

    # The corners, and points concentrated toward the faces, where a polynomial fit is least constrained.
    corners = np.indices((2, 2, 2)).reshape(3, -1).T
    unit = np.r_[corners, (1 - np.cos(np.pi * qmc.Halton(3, seed=0).random(COSMOLOGY_COUNT))) / 2]
    basis, residuals = [], []
    for omega_m, omega_b, h in np.exp(qmc.scale(unit, *np.log(list(transfer.FITTED_RANGE.values())).T)):
        densities = omega_m * h**2, omega_b * h**2
        k = ks / float(transfer.approximate_sound_horizon(*densities))
        exact = compute_camb_transfer(Cosmology(omega_m, omega_b, h), k)
        residuals.append(np.log(exact) - transfer.compute_ln_smooth_transfer(k, *densities))
        basis.append(transfer.compute_transfer_features(*densities))

    coefficients = np.linalg.lstsq(np.array(basis), np.array(residuals))[0]
    misfit = np.abs(np.array(basis) @ coefficients - np.array(residuals))
    print(f"ln T misfit: rms {np.sqrt(np.mean(misfit**2)):.1e}, worst {misfit.max():.1e}")
    target = Path(transfer.__file__).with_name("transfer.npz")
    np.savez_compressed(target, phase=phase, coefficients=coefficients.T.astype(np.float32))


if __name__ == "__main__":
    main()
