"""Kernels beside other codes. Every call has a new cosmology or halo, so that no code can answer from a cache."""

import itertools

import jax
import numpy as np
from timing import Row, time_call, time_interleaved

from jaxsat import halos
from jaxsat.constants import GRAVITATIONAL_CONSTANT
from jaxsat.cosmology import Cosmology
from jaxsat.dynamics import los_moments

LOG_M, REDSHIFTS = np.linspace(10.5, 14.5, 256), np.linspace(0, 1, 256)
OMEGA_B, H, N_S, SIGMA_8 = 0.0493, 0.6736, 0.965, 0.811


def race(name, ours, peers, target, value=0.31):
    """`ours` and each of `peers` take one number, which changes a little at every call."""
    codes, steps = {"jaxsat": ours, "jaxsat under jit": jax.jit(ours)} | peers, itertools.count(1)
    answer, seconds = time_call(lambda: ours(value))
    yield Row(f"{name}: first call with compiling, s", seconds)
    for code, function in codes.items():
        other = np.asarray(function(value))
        if code in peers:
            miss = np.abs(other / np.ravel(answer)[: other.size].reshape(other.shape) - 1).max()
            yield Row(f"{name}: {code} differs by at most, %", 100 * miss)
    times = time_interleaved({code: lambda run=run: run(value + 1e-5 * next(steps)) for code, run in codes.items()}, 5)
    for code, seconds in times.items():
        yield Row(f"{name}: {code}, ms", 1e3 * seconds)
    for code in ("jaxsat", "jaxsat under jit"):
        yield Row(f"{name}: fastest peer over {code}", min(map(times.get, peers)) / times[code], at_least=target)


def build_cosmology(omega_m):
    return Cosmology(omega_m, OMEGA_B, H, N_S, SIGMA_8)


def set_colossus(omega_m):
    from colossus.cosmology import cosmology

    settings = {"flat": True, "H0": 100 * H, "Om0": omega_m, "Ob0": OMEGA_B, "sigma8": SIGMA_8, "ns": N_S}
    cosmology.setCosmology("benchmark", **settings, persistence="")


def mass_function(_):
    import halox
    import pyccl
    from colossus.lss.mass_function import massFunction

    def ours(omega_m, z=0.1):
        return halos.mass_function(LOG_M, z, build_cosmology(omega_m), mass_def="200c")

    def colossus(omega_m, redshifts=(0.1,)):
        set_colossus(omega_m)
        return np.squeeze([massFunction(10**LOG_M, z, "M", "dndlnM", "200c", "tinker08") for z in redshifts])

    def ccl(omega_m):
        settings = {"Omega_c": omega_m - OMEGA_B, "Omega_b": OMEGA_B, "h": H, "n_s": N_S, "sigma8": SIGMA_8}
        cosmo = pyccl.Cosmology(**settings, transfer_function="eisenstein_hu")
        return pyccl.halos.MassFuncTinker08(mass_def="200c")(cosmo, 10**LOG_M / H, 1 / 1.1) / H**3 / np.log(10)

    @jax.jit
    def in_halox(omega_m):
        cosmo = halox.cosmology.Planck18(Omega_c=omega_m - OMEGA_B, Omega_b=OMEGA_B, h=H, n_s=N_S, sigma8=SIGMA_8)
        return halox.hmf.tinker08_mass_function(10**LOG_M, 0.1, cosmo)

    def slope(function):
        return jax.jit(jax.grad(lambda omega_m: function(omega_m).sum()))

    yield from race("256 masses", ours, {"colossus": colossus, "pyccl": ccl, "halox": in_halox}, 300)
    yield from race("its gradient", slope(ours), {"halox": slope(in_halox)}, 100)
    grid = {"colossus": lambda omega_m: colossus(omega_m, REDSHIFTS)}
    yield from race("256 × 256 redshifts", lambda omega_m: ours(omega_m, REDSHIFTS[:, None]), grid, 30)


def concentration(_):
    from colossus.halo.concentration import concentration

    def colossus(omega_m):
        set_colossus(omega_m)
        return concentration(10**LOG_M, "vir", 0.1, model="diemer15")

    yield from race(
        "256 masses", lambda x: halos.concentration(LOG_M, 0.1, build_cosmology(x)), {"colossus": colossus}, 2000
    )


def jeans(_):
    """NFW tracers in an NFW halo. Only jaxsat gives the kurtosis too."""
    from galpy.df import jeans
    from galpy.potential import NFWPotential
    from jampy.sph.jam_sph_proj import jam_sph_proj
    from scipy.optimize import nnls

    r_p, scale, mass = np.geomspace(0.02, 1, 100), 1 / 7, 1e13
    amplitude = mass / (np.log(8) - 7 / 8)

    def density(r):
        return amplitude / (4 * np.pi * r * (r + scale) ** 2)

    # JamPy needs the profile as a sum of Gaussians. That fit is not timed.
    widths, r = np.geomspace(1e-3, 100, 24), np.geomspace(1e-3, 100, 400)[:, None]
    peaks = nnls(np.exp(-((r / widths) ** 2) / 2) * density(widths) / density(r), np.ones(len(r)))[0] * density(widths)
    # At this distance an arcsecond is a parsec. Lengths and masses are both a million times smaller.
    gaussians = (1e-6 * peaks * widths * np.sqrt(2 * np.pi))[peaks > 0], widths[peaks > 0]

    def jampy(beta):
        options = {"beta": np.full(len(gaussians[0]), beta), "plot": False, "quiet": True}
        return jam_sph_proj(*gaussians, *gaussians, 0, 0.648 / np.pi, r_p, **options).model

    def galpy(beta):
        return jeans.sigmalos(NFWPotential(GRAVITATIONAL_CONSTANT * amplitude, scale), r_p[0], beta=beta)

    def ours(beta):
        moments = los_moments(r_p, 13.0, 1.0, 7.0, beta, r_max=100.0)
        return jax.numpy.stack([moments.sigma_los, moments.kurtosis])

    yield from race("100 radii", ours, {"JamPy": jampy, "galpy at one radius": galpy}, 20)
