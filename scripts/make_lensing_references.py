"""Write tests/reference/lensing.json from colossus and pyccl. Needs the `referees` extra, and no part of jaxsat."""

import json
from pathlib import Path

import numpy as np
import pyccl
from colossus.cosmology import cosmology
from colossus.halo import concentration, mass_so, profile_nfw
from scipy.integrate import quad_vec
from scipy.interpolate import CubicSpline
from scipy.special import jv, ndtr

RADII = np.geomspace(0.02, 30, 12)
WAVENUMBERS = np.geomspace(1e-4, 1e4, 1200)  # in h/Mpc
CLF = {"log_m1": 10.88, "log_l0": 9.67, "gamma_1": 4.09, "gamma_2": 0.29, "sigma_13": 0.21, "sigma_p": -0.03}
CLF |= {"alpha_13": -1.3, "alpha_p": 0.06, "delta_13": 0.15, "delta_p": -0.27, "b_0": -1.2, "b_1": 1.1, "b_2": -0.07}
PLANCK = {"omega_m": 0.315, "omega_b": 0.0493, "h": 0.6736, "n_s": 0.965, "sigma_8": 0.81}
LOW_DENSITY = {"omega_m": 0.24, "omega_b": 0.04, "h": 0.85, "n_s": 0.94, "sigma_8": 0.92}
# Cosmology and scale_ratio, the bin's edges in log L, and z.
BINS = [
    (PLANCK | {"scale_ratio": 1.0}, 9.9, 10.3, 0.1),
    (PLANCK | {"scale_ratio": 2.5}, 8.7, 9.1, 0.03),
    (LOW_DENSITY | {"scale_ratio": 2.0}, 10.7, 11.1, 0.4),
]


def set_colossus_cosmology(omega_m, omega_b, h, n_s, sigma_8, **_):
    settings = {"flat": True, "H0": 100 * h, "Om0": omega_m, "Ob0": omega_b, "sigma8": sigma_8, "ns": n_s}
    cosmology.setCosmology("reference", settings, persistence="")


def compute_nfw(log_m, c, z):
    """Colossus works in physical kpc/h and h M☉/kpc²."""
    profile = profile_nfw.NFWProfile(M=10**log_m, c=c, z=z, mdef="vir")
    r_vir = mass_so.M_to_R(10**log_m, z, "vir") / 1e3
    return {"log_m": log_m, "r_vir": r_vir, "concentration": c, "delta_sigma": profile.deltaSigma(1e3 * RADII) / 1e6}


def compute_occupations(log_m, log_l_min, log_l_max):
    """The mean numbers of centrals and satellites, from eqs. 7-13 of BASILISK IV."""
    ratio, m12, m13 = 10 ** (log_m - CLF["log_m1"]), log_m - 12, log_m - 13
    median = CLF["log_l0"] + np.log10(ratio ** CLF["gamma_1"] / (1 + ratio) ** (CLF["gamma_1"] - CLF["gamma_2"]))
    scatter = CLF["sigma_13"] + CLF["sigma_p"] * m13

    def compute_satellite_clf(log_l):
        x = 10 ** (log_l - median - CLF["delta_13"] - CLF["delta_p"] * m13)
        amplitude = 10 ** (CLF["b_0"] + CLF["b_1"] * m12 + CLF["b_2"] * m12**2)
        return np.log(10) * amplitude * x ** (CLF["alpha_13"] + CLF["alpha_p"] * m13 + 1) * np.exp(-(x**2))

    centrals = ndtr((log_l_max - median) / scatter) - ndtr((log_l_min - median) / scatter)
    return centrals, quad_vec(compute_satellite_clf, log_l_min, log_l_max)[0]


def compute_halo_model(parameters, log_l_min, log_l_max, z):
    """pyccl's galaxy-matter spectrum, with colossus's concentrations, and its Hankel transform by direct summation."""
    omega_m, omega_b, h, n_s, sigma_8, scale_ratio = parameters.values()
    cosmo = pyccl.Cosmology(Omega_c=omega_m - omega_b, Omega_b=omega_b, h=h, n_s=n_s, sigma8=sigma_8)
    set_colossus_cosmology(**parameters)

    class Concentration(pyccl.halos.Concentration):
        name = "colossus"

        def _check_mass_def_strict(self, mass_def):
            return False

        def _concentration(self, cosmo, mass, a):
            return concentration.concentration(mass * h, "vir", z, model="diemer15")

    class Galaxies(pyccl.halos.HaloProfileHOD):
        def _Nc(self, mass, a):
            return compute_occupations(np.log10(mass * h), log_l_min, log_l_max)[0]

        def _Ns(self, mass, a):
            return compute_occupations(np.log10(mass * h), log_l_min, log_l_max)[1]

    options = {"mass_def": "vir", "concentration": Concentration(mass_def="vir")}
    galaxies, matter = Galaxies(**options, bg_0=scale_ratio, ns_independent=True), pyccl.halos.HaloProfileNFW(**options)
    calculator = pyccl.halos.HMCalculator(mass_function="Tinker08", halo_bias="Tinker10", mass_def="vir", nM=400)
    result = {"parameters": parameters | CLF | {"gamma": 1.0}, "bin": [log_l_min, log_l_max, z]}
    for name, omitted in (("one_halo", "get_2h"), ("two_halo", "get_1h")):
        arguments = cosmo, calculator, WAVENUMBERS * h, 1 / (1 + z), galaxies
        power = h**3 * pyccl.halos.halomod_power_spectrum(*arguments, prof2=matter, **{omitted: False})
        spline, x = CubicSpline(np.log(WAVENUMBERS), power), np.arange(0.003, 180, 0.001)
        integrand = x * jv(2, x) * np.exp(-((x / 90) ** 4)) * spline(np.log(x / RADII[:, None]))
        result[name] = 0.277536627 * omega_m * np.trapezoid(integrand, x) / (2 * np.pi * RADII**2)
    return result


def main():
    set_colossus_cosmology(**PLANCK)
    table = {"r_p": RADII, "nfw": [compute_nfw(*case) for case in [(11.5, 14, 0), (13, 7, 0.2), (15, 3.5, 1)]]}
    text = json.dumps(table | {"bins": [compute_halo_model(*case) for case in BINS]}, default=np.ndarray.tolist)
    rounded = json.loads(text, parse_float=lambda number: float(f"{float(number):.7g}"))
    (Path(__file__).parents[1] / "tests" / "reference" / "lensing.json").write_text(json.dumps(rounded) + "\n")


if __name__ == "__main__":
    main()
