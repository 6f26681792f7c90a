"""`solve_jeans` beside JamPy and galpy at equal accuracy, for Hernquist tracers in an NFW halo.

JamPy gets the cheapest of its settings that is right to 1e-4, and the fit of its Gaussians is not timed. galpy has no
setting for accuracy, and is timed at one radius. Only jaxsat gives the kurtosis too.
"""

import functools
import itertools

import jax
import numpy as np
from scipy.integrate import quad
from scipy.optimize import nnls
from timing import Row, time_call, time_interleaved

from jaxsat import dynamics
from jaxsat.constants import GRAVITATIONAL_CONSTANT

RADII, TOLERANCE = np.geomspace(0.02, 1, 100), 1e-4
HALO_SCALE, TRACER_SCALE, ANISOTROPY_RADIUS = 1 / 7, 0.3, 0.5
SCALE_MASS = 1e13 / (np.log(8) - 7 / 8)
# For each law: jaxsat's argument, JamPy's arguments for n Gaussians, and exp(2 ∫ β d ln r).
LAWS = {
    "constant": (dynamics.ConstantAnisotropy(0.3), lambda n: {"beta": np.full(n, 0.3)}, lambda r: r**0.6),
    "Osipkov-Merritt": (
        dynamics.OsipkovMerritt(ANISOTROPY_RADIUS),
        lambda _: {"rani": ANISOTROPY_RADIUS},
        lambda r: r**2 + ANISOTROPY_RADIUS**2,
    ),
    "Tiret": (
        dynamics.Tiret(0.5, ANISOTROPY_RADIUS),
        lambda _: {"beta": [ANISOTROPY_RADIUS, 0, 0.5, 1], "logistic": True},
        lambda r: r + ANISOTROPY_RADIUS,
    ),
}


def compute_halo_density(r):
    return SCALE_MASS / (4 * np.pi * r * (r + HALO_SCALE) ** 2)


def compute_tracer_density(r):
    return 1 / (r * (r + TRACER_SCALE) ** 3)


def compute_beta(factor, r):
    """By complex-step differentiation of the integrating factor."""
    return np.log(factor(r * (1 + 1e-20j))).imag / 2e-20


def integrate_adaptively(factor, r_p):
    """σ_los from nested adaptive quadrature."""

    def compute_force(ln_r):
        r, y = np.exp(ln_r), np.exp(ln_r) / HALO_SCALE
        mass = SCALE_MASS * (np.log1p(y) - y / (1 + y))
        return factor(r) * compute_tracer_density(r) * GRAVITATIONAL_CONSTANT * mass / r

    def compute_projected_pressure(u):
        r = r_p * np.cosh(u)
        pressure = quad(compute_force, np.log(r), 40, epsabs=0)[0] / factor(r)
        return r * pressure * (1 - compute_beta(factor, r) / np.cosh(u) ** 2)

    count = quad(lambda u: r_p * np.cosh(u) * compute_tracer_density(r_p * np.cosh(u)), 0, 20, epsabs=0)[0]
    return np.sqrt(quad(compute_projected_pressure, 0, 20, epsabs=0)[0] / count)


@functools.cache
def fit_gaussians(density, count):
    """JamPy's peak surface densities and widths. Lengths and masses are both a million times smaller than jaxsat's."""
    widths, r = np.geomspace(3e-4, 100, count), np.geomspace(5e-4, 100, 600)[:, None]
    design = np.exp(-((r / widths) ** 2) / 2) * density(widths) / density(r)
    peaks = nnls(design, np.ones(len(r)), maxiter=100 * count)[0] * density(widths)
    return (1e-6 * peaks * widths * np.sqrt(2 * np.pi))[peaks > 0], widths[peaks > 0]


def run_jampy(create_options, gaussian_count, epsrel, r_p):
    from jampy.sph.jam_sph_proj import jam_sph_proj

    tracers, halo = (fit_gaussians(x, gaussian_count) for x in (compute_tracer_density, compute_halo_density))
    options = create_options(len(tracers[0])) | {"epsrel": epsrel, "plot": False, "quiet": True}
    # At this distance an arcsecond is a parsec.
    return jam_sph_proj(*tracers, *halo, 0, 0.648 / np.pi, r_p, **options).model


def solve_jeans(_):
    from galpy.df.jeans import sigmalos
    from galpy.potential import NFWPotential

    halo, tracers = dynamics.NFW(13.0, 1.0, 7.0), dynamics.Hernquist(0.0, TRACER_SCALE)
    potential, compiled = NFWPotential(GRAVITATIONAL_CONSTANT * SCALE_MASS, HALO_SCALE), jax.jit(dynamics.solve_jeans)
    for name, (anisotropy, create_options, factor) in LAWS.items():
        expected = np.array([integrate_adaptively(factor, r_p) for r_p in RADII[::33]])
        moments, seconds = time_call(functools.partial(dynamics.solve_jeans, RADII, halo, tracers, anisotropy))
        yield Row(f"{name}: first call with compiling, s", seconds)
        yield Row(f"{name}: jaxsat's error", np.abs(moments.sigma_los[::33] / expected - 1).max(), at_most=TOLERANCE)
        for gaussian_count, epsrel in itertools.product((24, 28, 32, 40), (1e-2, 1e-3, 1e-4)):
            jampy = functools.partial(run_jampy, create_options, gaussian_count, epsrel)
            if (error := np.abs(jampy(RADII[::33]) / expected - 1).max()) < TOLERANCE:
                break
        yield Row(f"{name}: JamPy's error with {gaussian_count} Gaussians and epsrel = {epsrel:g}", error)
        beta = anisotropy.beta if name == "constant" else functools.partial(compute_beta, factor)
        sigma, galpy_seconds = time_call(
            functools.partial(sigmalos, potential, RADII[0], compute_tracer_density, beta=beta)
        )
        yield Row(f"{name}: galpy's error", abs(sigma / expected[0] - 1))
        yield Row(f"{name}: galpy at one radius, ms", 1e3 * galpy_seconds)
        for r_p, target in ((RADII, 50), (RADII[::11], -np.inf)):
            arguments, label = (r_p, halo, tracers, anisotropy), f"{name}, {len(r_p)} radii"
            work = {
                "jaxsat": functools.partial(dynamics.solve_jeans, *arguments),
                "jaxsat under jit": functools.partial(compiled, *arguments),
                "JamPy": functools.partial(jampy, r_p),
            }
            times = time_interleaved(work, 3)
            yield from (Row(f"{label}: {code}, ms", 1e3 * seconds) for code, seconds in times.items())
            peer_seconds = min(times["JamPy"], len(r_p) * galpy_seconds)
            for code in ("jaxsat", "jaxsat under jit"):
                yield Row(f"{label}: fastest peer over {code}", peer_seconds / times[code], at_least=target)
