"""Write the tables in tests/reference from independent codes. Needs the `referees` extra, and no part of jaxsat."""

import itertools
import json
from pathlib import Path

import camb
import numpy as np
import pyccl
from colossus.cosmology import cosmology
from colossus.halo import concentration
from halotools.empirical_models import Cacciato09Cens, Cacciato09Sats
from scipy.integrate import quad

NAMES = ("omega_m", "omega_b", "h", "n_s", "sigma_8")
COSMOLOGIES = [
    (0.315, 0.0493, 0.6736, 0.965, 0.81),
    (0.15, 0.06, 0.55, 0.9, 0.7),
    (0.15, 0.035, 0.85, 1.02, 1.0),
    (0.5, 0.035, 0.55, 1.02, 0.65),
    (0.5, 0.06, 0.85, 0.9, 0.9),
    (0.26, 0.043, 0.74, 0.94, 0.88),
]
LOG_M = np.linspace(10.5, 14.5, 9)
REDSHIFTS = [0.0, 0.2, 0.5]
K = np.geomspace(1e-4, 20, 60)
COLOSSUS_K = np.geomspace(1e-3, 300, 200)


def from_pyccl(omega_m, omega_b, h, n_s, sigma_8):
    cosmo = pyccl.Cosmology(Omega_c=omega_m - omega_b, Omega_b=omega_b, h=h, n_s=n_s, sigma8=sigma_8)
    mass, halos = 10**LOG_M / h, pyccl.halos

    def table(function, scale=1):
        return [function(cosmo, mass, 1 / (1 + z)) * scale for z in REDSHIFTS]

    found = {"sigma": table(pyccl.sigmaM), "sigma at z = 3": pyccl.sigmaM(cosmo, mass, 0.25)}
    for name in ("200m", "vir", "300c"):
        found[f"tinker08 {name}"] = table(halos.MassFuncTinker08(mass_def=name), 1 / np.log(10) / h**3)
    for name in ("vir", "200c"):
        found[f"despali16 {name}"] = table(halos.MassFuncDespali16(mass_def=name), 1 / np.log(10) / h**3)
        found[f"bias {name}"] = table(halos.HaloBiasTinker10(mass_def=name))
    return found


def from_camb(omega_m, omega_b, h, n_s, _):
    densities = {"ombh2": omega_b * h**2, "omch2": (omega_m - omega_b) * h**2, "mnu": 0, "num_massive_neutrinos": 0}
    settings = camb.set_params(H0=100 * h, ns=n_s, As=2.1e-9, WantCls=False, **densities)
    settings.set_matter_power(redshifts=[0], kmax=25, k_per_logint=25)
    results = camb.get_results(settings)
    return {"power": results.get_matter_power_interpolator(nonlinear=False).P(0, K), "sigma_8": results.get_sigma8_0()}


def from_colossus(omega_m, omega_b, h, n_s, sigma_8):
    settings = {"flat": True, "H0": 100 * h, "Om0": omega_m, "Ob0": omega_b, "sigma8": sigma_8, "ns": n_s}
    power = cosmology.setCosmology("reference", settings, persistence="").matterPowerSpectrum(COLOSSUS_K)
    return {"colossus power": power} | {
        f"concentration {name}": [concentration.concentration(10**LOG_M, name, z, model="diemer15") for z in REDSHIFTS]
        for name in ("200c", "vir", "200m")
    }


def from_halotools():
    """Cacciato09 coincides with our CLF when the scatter, the slope and L*/L_c do not vary with mass."""
    centrals, satellites = Cacciato09Cens(threshold=9.5), Cacciato09Sats(threshold=9.5)
    satellites.param_dict.update(a_1=0.82, a_2=0.0, delta_1=0.0, delta_2=0.0)
    given, mass, log_l = satellites.param_dict | centrals.param_dict, 10 ** LOG_M[2:], [9.2, 9.8, 10.4]
    same = {name: given[name] for name in ("gamma_1", "gamma_2", "b_0", "b_1", "b_2")}
    renamed = {"log_m1": given["log_M_1"], "log_l0": given["log_L_0"], "sigma_13": given["sigma"], "sigma_p": 0}
    slope = {"alpha_13": satellites.alpha_sat(prim_haloprop=mass)[0], "alpha_p": 0}
    found = {"clf": same | renamed | slope | {"delta_13": np.log10(0.562), "delta_p": 0}}
    for name, model in (("centrals", centrals), ("satellites", satellites)):
        found[name] = model.mean_occupation(prim_haloprop=mass)
        found[f"{name} clf"] = [model.clf(10**value, mass) for value in log_l]
    return found | {"log_m": LOG_M[2:], "log_l": log_l}


def jeans(r_p, log_m, r_vir, c, beta, gamma, scale_ratio, r_max):
    """The Jeans equations as written, by nested adaptive integration."""

    def integral(function, low, high):
        return quad(function, low, high, epsabs=0, epsrel=1e-7)[0]

    def mass(y):
        return np.log1p(y) - y / (1 + y)

    def tracers(r):
        u = r * c / r_vir / scale_ratio
        return u**-gamma * (1 + u) ** (gamma - 3)

    def outward(source):
        def pull(s):
            return source(s) * 4.30091727e-9 * 10**log_m * mass(s * c / r_vir) / mass(c) / s

        return lambda r: integral(lambda t: np.exp(2 * beta * t) * pull(r * np.exp(t)), 0, 25)

    def projected(function, weight):
        top = np.sqrt(r_max**2 - r_p**2)
        return 2 * integral(lambda los: function(np.hypot(r_p, los)) * weight(r_p**2 / (r_p**2 + los**2)), 0, top)

    density = projected(tracers, lambda _: 1)
    second = projected(outward(tracers), lambda s: 1 - beta * s) / density
    fourth = 3 * projected(outward(outward(tracers)), lambda s: 1 - 2 * beta * s + beta * (1 + beta) * s**2 / 2)
    count = integral(lambda r: 4 * np.pi * r**2 * tracers(r), 0, r_vir)
    return density / count, np.sqrt(second), fourth / density / second**2


def main():
    cosmologies = [
        {"parameters": dict(zip(NAMES, values, strict=True))}
        | from_pyccl(*values)
        | from_camb(*values)
        | from_colossus(*values)
        for values in COSMOLOGIES
    ]
    shapes = itertools.product(
        [0.004, 0.2, 0.49], [(-1.5, 0, 4, 1), (0, 1, 1, 0.5), (0.5, 1.7, 0.6, 0.5), (0.85, 0.4, 2, 1)]
    )
    cases = [(r_p, 13.2, 0.5, 7.0, *shape) for r_p, shape in shapes]
    tables = {
        "cosmology": {"log_m": LOG_M, "z": REDSHIFTS, "k": K, "colossus k": COLOSSUS_K, "cosmologies": cosmologies},
        "clf": from_halotools(),
        "jeans": {"arguments": cases, "moments": [jeans(*case) for case in cases]},
    }
    for name, table in tables.items():
        text = json.dumps(table, default=lambda array: array.tolist())
        rounded = json.loads(text, parse_float=lambda number: float(f"{float(number):.8g}"))
        (Path(__file__).parents[1] / "tests" / "reference" / f"{name}.json").write_text(json.dumps(rounded) + "\n")


if __name__ == "__main__":
    main()
