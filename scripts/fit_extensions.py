"""Fit jaxsat/cosmology/extensions.npz to CAMB, and write tests/reference/extensions.json from other cosmologies.

Needs the `referees` extra, and about five minutes.
"""

import json
from pathlib import Path

import camb
import jax
import jax.numpy as jnp
import numpy as np
from scipy.interpolate import CubicSpline
from scipy.stats import qmc

from jaxsat.cosmology import FITTED_RANGE, Cosmology
from jaxsat.cosmology import _extensions as extensions
from jaxsat.cosmology._growth import compute_growing_mode
from jaxsat.cosmology._sound_horizon import compute_drag_features
from jaxsat.cosmology._transfer import approximate_sound_horizon, compute_acoustic_phase

NAMES = ("omega_m", "omega_b", "h", "w0", "wa", "m_nu")
K_MAX = 15.0  # in 1/Mpc
COMPONENT_COUNT = 60
REFERENCE_COSMOLOGIES = [
    (0.315, 0.0493, 0.6736, -1.0, 0.0, 0.06),
    (0.315, 0.0493, 0.6736, -0.6, 0.5, 0.4),
    (0.25, 0.04, 0.75, -0.6, 0.5, 0.0),
    (0.28, 0.05, 0.7, -1.4, -1.5, 0.4),
    (0.35, 0.055, 0.63, -0.6, -1.5, 0.15),
    (0.45, 0.04, 0.6, -1.4, 0.5, 0.25),
]


def configure_camb(omega_m, omega_b, h, w0, wa, m_nu):
    densities = {"ombh2": omega_b * h**2, "omch2": (omega_m - omega_b) * h**2 - m_nu / 93.14}
    neutrinos = {"mnu": m_nu, "num_massive_neutrinos": 3 if m_nu else 0}
    dark_energy = {"w": w0, "wa": wa, "dark_energy_model": "ppf"}
    return camb.set_params(H0=100 * h, As=2.1e-9, ns=0.965, WantCls=False, **densities, **neutrinos, **dark_energy)


def run_camb(*parameters):
    """The wavenumbers, the transfer functions with shape (species, redshift, k), and the drag redshift."""
    settings = configure_camb(*parameters)
    settings.set_matter_power(extensions.REDSHIFT_NODES[::-1].tolist(), K_MAX, k_per_logint=20, silent=True)
    results = camb.get_transfer_functions(settings)
    data = results.get_matter_transfer_data()
    transfer = [data.transfer_data[i - 1].T[::-1] for i in (camb.model.Transfer_tot, camb.model.Transfer_nonu)]
    return data.q.copy(), np.array(transfer), results.get_derived_params()["zdrag"]


def draw_cosmologies(count, seed, **ranges):
    """Concentrated toward the faces of the box, where a polynomial fit is least constrained."""
    limits = [*np.log(list(FITTED_RANGE.values())), *(extensions.EXTENSION_RANGE | ranges).values()]
    points = qmc.scale((1 - np.cos(np.pi * qmc.Halton(6, seed=seed).random(count))) / 2, *np.transpose(limits))
    return np.c_[np.exp(points[:, :3]), points[:, 3:]]


@jax.jit
def evaluate_model(parameters):
    cosmo = Cosmology(**dict(zip(NAMES, parameters, strict=True)))
    massless = Cosmology(cosmo.omega_cold, cosmo.omega_b, cosmo.h)
    growth = jnp.divide(*(compute_growing_mode(extensions.REDSHIFT_NODES, x) for x in (cosmo, massless)))
    horizon = approximate_sound_horizon(cosmo.omega_cold * cosmo.h**2, cosmo.omega_b * cosmo.h**2)
    return growth, horizon, extensions.compute_features(cosmo), compute_drag_features(cosmo)


def fit_coefficients():
    dense = np.geomspace(0.01, 1500, 100_000)
    dense_phase = np.asarray(compute_acoustic_phase(dense))
    phase = np.linspace(dense_phase[0], dense_phase[-1], 160)
    rows = []
    # Two more sets cover dark energy that matters before recombination.
    early = (
        draw_cosmologies(300, 1, w0=(-1, -0.6), wa=(0, 0.5)),
        draw_cosmologies(200, 2, w0=(-0.7, -0.6), wa=(0.4, 0.5)),
    )
    for parameters in np.vstack([draw_cosmologies(600, 0), *early]):
        omega_m, omega_b, h, _, _, m_nu = parameters
        growth, horizon, features, drag_features = map(np.asarray, evaluate_model(parameters))
        runs = run_camb(*parameters), run_camb(omega_m - m_nu / 93.14 / h / h, omega_b, h, -1, 0, 0)
        ln_k = np.log(np.clip(np.interp(phase, dense_phase, dense) / horizon, max(run[0][0] for run in runs), K_MAX))
        extended, massless = (CubicSpline(np.log(k), np.log(transfer), axis=-1)(ln_k) for k, transfer, _ in runs)
        correction = np.moveaxis(extended - massless - np.log(growth)[:, None], -1, 0)
        rows.append((features, correction.ravel(), drag_features, np.log1p(runs[0][2])))
    features, corrections, drag_features, ln_drag = map(np.array, zip(*rows, strict=True))

    coefficients = np.linalg.lstsq(features, corrections, rcond=1e-9)[0]
    components = np.linalg.svd(features @ coefficients, full_matrices=False)[2][:COMPONENT_COUNT]
    np.savez_compressed(
        Path(extensions.__file__).with_name("extensions.npz"),
        phase=phase,
        components=components.T.reshape(*correction.shape, -1).astype(np.float32),
        coefficients=components @ coefficients.T,
        drag_coefficients=np.linalg.lstsq(drag_features, ln_drag)[0],
    )


def compute_reference(parameters, k, redshifts, distance_redshifts):
    settings, h = configure_camb(*parameters), parameters[2]
    settings.set_matter_power(redshifts[::-1], 12, k_per_logint=50, silent=True)
    results = camb.get_results(settings)
    reference = {
        "parameters": dict(zip(NAMES, parameters, strict=True)),
        "distance": h * results.comoving_radial_distance(np.array(distance_redshifts)),
        "sound_horizon": h * results.get_derived_params()["rdrag"],
        "sigma_8": results.get_sigma8()[::-1],
    }
    for species, variable in (("total", "delta_tot"), ("cold", "delta_nonu")):
        reference[species] = results.get_matter_power_interpolator(False, variable, variable).P(redshifts, k)
    return reference


def write_references():
    grids = {"k": np.geomspace(0.01, 10, 30), "redshifts": [0, 0.5, 2], "distance_redshifts": [0.1, 1, 3, 1090]}
    table = grids | {"cosmologies": [compute_reference(parameters, **grids) for parameters in REFERENCE_COSMOLOGIES]}
    text = json.dumps(table, default=lambda array: array.tolist())
    rounded = json.loads(text, parse_float=lambda number: float(f"{float(number):.7g}"))
    (Path(__file__).parents[1] / "tests" / "reference" / "extensions.json").write_text(json.dumps(rounded) + "\n")


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    fit_coefficients()
    write_references()
