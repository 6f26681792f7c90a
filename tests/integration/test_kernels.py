"""Every public kernel transforms, differentiates twice, pickles, and works in float32."""

import functools
import inspect
import pickle
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxsat import cosmology, dynamics, galaxies, halos
from jaxsat.cosmology import Cosmology
from jaxsat.inference import resolve_priors
from jaxsat.model import build_model

RANGES = {
    "omega_b": (0.035, 0.06),
    "h": (0.55, 0.85),
    "n_s": (0.9, 1.02),
    "z": (0.01, 1),
    "k": (1e-3, 5),
    "radius": (0.1, 3),
    "log_m": (11.5, 14.5),
    "log_l": (9, 10.3),
    "log_l_min": (8.5, 10),
    "r": (0.01, 1),
    "r_p": (0.01, 0.39),
    "r_vir": (0.4, 1),
    "concentration": (4, 15),
    "u": (0.1, 20),
    "sigma": (100, 600),
    "kurtosis": (2, 5),
    "velocity": (-500, 500),
    "limit": (50, 1500),
    "error": (10, 80),
    "mean": (0.5, 20),
    "scatter": (0.05, 0.6),
}
# β = 0 and 1/2, α = −1 and R = r_s are where closed forms divide by zero.
SINGULAR_POINTS = [{"beta": 0.0, "gamma": 1.0, "alpha_13": -1.0, "alpha_p": 0.0}, {"beta": 0.5, "r_p": 0.1, "r": 0.1}]
KERNELS = {
    name: getattr(package, name)
    for package in (cosmology, halos, galaxies, dynamics)
    for name in package.__all__
    if hasattr(getattr(package, name), "__wrapped__")
}
KERNELS["despali16"] = functools.partial(halos.mass_function, model="despali16")
KERNELS["poisson_gaussian_logpmf"] = functools.partial(galaxies.poisson_gaussian_logpmf, 3)
# Each is slow to compile, and shares nearly all its code with sigma_m_and_slope or mass_function.
SLOW_KERNELS = ("sigma_m", "despali16", "number_density", "compute_hod_number_density", "compute_hod_bias")


@functools.cache
def draw_points(count=6):
    """Draws from the default priors, as a matrix, and the names of its columns."""
    rng = np.random.default_rng(0)
    priors = {name: prior for name, prior in resolve_priors().items() if name not in RANGES}
    columns = {
        name: np.full(count, prior)
        if isinstance(prior, float)
        else np.array(prior.icdf(rng.uniform(0.02, 0.98, count)))
        for name, prior in priors.items()
    }
    columns |= {name: rng.uniform(*limits, count) for name, limits in RANGES.items()}
    for row, values in enumerate(SINGULAR_POINTS):
        for name, value in (values | {"r_vir": 0.5, "concentration": 5.0}).items():
            columns[name][row] = value
    return list(columns), np.stack(list(columns.values()), -1)


def vectorise_arguments(kernel):
    names, _ = draw_points()

    def function(vector):
        values = dict(zip(names, vector, strict=True))
        model = build_model({name: values[name] for name in resolve_priors()})
        values |= {
            "cosmo": model.cosmo,
            "clf": model.clf,
            "hod": galaxies.HOD(values["log_m1"] + 1, values["sigma_13"], log_m1=values["log_l0"] + 3),
            "baryons": model.baryons,
            "profile": model.profile,
            "anisotropy": dynamics.Tiret(values["beta"], values["u"]),
            "from_def": "vir",
            "to_def": "200c",
        }
        accepted_names = inspect.signature(kernel).parameters
        return jnp.stack(jax.tree.leaves(kernel(**{name: values[name] for name in accepted_names if name in values})))

    return function


@pytest.mark.parametrize("name", [pytest.param(x, marks=[pytest.mark.slow] * (x in SLOW_KERNELS)) for x in KERNELS])
def test_kernel_transforms(name):
    function, (_, vectors) = vectorise_arguments(pickle.loads(pickle.dumps(KERNELS[name]))), draw_points()
    direction = np.random.default_rng(1).uniform(-1, 1, vectors.shape) * (np.abs(vectors) + 0.01)

    def compute_derivatives(vector, direction):
        def compute_slope(vector):
            return jax.jacrev(function)(vector) @ direction

        return function(vector), *jax.jvp(compute_slope, (vector,), (direction,))

    evaluate, step = jax.jit(jax.vmap(compute_derivatives)), 1e-7
    value, slope, curvature = evaluate(vectors, direction)
    above, below = (evaluate(vectors + sign * step * direction, direction) for sign in (1, -1))
    assert np.isfinite([value, slope, curvature]).all()
    rounding = 4 * np.spacing(np.abs(value)) / step  # of the finite difference itself
    assert np.isclose(slope, (above[0] - below[0]) / (2 * step), rtol=1e-4, atol=1e-12 + rounding).all()
    assert_allclose(curvature, (above[1] - below[1]) / (2 * step), rtol=1e-2, atol=1e-6)
    with jax.checking_leaks():
        jax.eval_shape(lambda vectors: jax.lax.map(jax.vmap(function), vectors[None]), vectors)
    with jax.enable_x64(False):
        float32_value = jax.jit(lambda vectors: jax.lax.map(function, vectors))(vectors.astype(np.float32))
    assert float32_value.dtype == np.float32
    assert_allclose(float32_value, value, rtol=1e-3, atol=1e-30)


@pytest.mark.parametrize(
    ("function", "point"),
    [
        (lambda r_p: sum(dynamics.los_moments(r_p, 13, 0.5, 7, r_max=0.5)), 0.5),
        (lambda x: dynamics.velocity_logpdf(x, 100 + x, 2.5 + x), 0.0),
        (lambda low: galaxies.mean_satellites(low, 13, galaxies.CLF(), 10), 10.0),
        (lambda log_m: galaxies.mean_satellites(11, log_m, galaxies.CLF()), 9.0),
        (lambda z: cosmology.comoving_distance(z, Cosmology()) * cosmology.sigma_m(12, z, Cosmology()), 0.0),
    ],
)
@pytest.mark.parametrize("use_float64", [True, False])
def test_gradients_are_finite_at_edges(function, point, use_float64):
    with jax.enable_x64(use_float64):
        assert np.isfinite(jax.jit(jax.value_and_grad(function))(point)).all()


@pytest.mark.parametrize(
    ("function", "valid", "invalid", "argument_name"),
    [
        (lambda x: cosmology.sigma_m(x, 0, Cosmology()), 13.0, 1e13, "log_m"),
        (lambda x: cosmology.sigma_m(13, x, Cosmology()), 1.0, -0.1, "z"),
        (lambda x: cosmology.linear_power(x, 0, Cosmology()), 1.0, 1e5, "k"),
        (lambda x: halos.mass_function(13, 0, Cosmology(h=x)), 0.7, 70.0, "h"),
        (lambda x: halos.mass_function(13, 0, Cosmology(x), mass_def="500c"), 0.3, 0.15, "overdensity"),
        (lambda x: halos.concentration(13, 0, Cosmology(x)), 0.3, 0.9, "omega_m"),
        (lambda x: dynamics.los_moments(0.1, 13, 0.5, 7, beta=x).sigma_los, 0.3, 1.5, "beta"),
        (lambda x: dynamics.velocity_logpdf(10, 100, x), 3.0, 0.9, "kurtosis"),
        (lambda x: halos.halo_radius(x, 0, Cosmology()), 13.0, 1e13, "log_m"),
        (lambda x: halos.nfw_density(0.1, 13, 0.5, x), 7.0, -0.5, "concentration"),
        (lambda x: halos.compute_delta_sigma(x, 13, 0.5, 7), 0.1, -0.1, "r_p"),
    ],
)
def test_out_of_range_raises_or_gives_nan(function, valid, invalid, argument_name):
    with pytest.raises(ValueError, match=f"{argument_name}.* is outside"):
        function(invalid)
    value, gradient = jax.jit(jax.vmap(jax.value_and_grad(function)))(np.array([valid, invalid]))
    assert np.isnan([value, gradient]).tolist() == [[False, True]] * 2


def test_integers_lists_and_big_endian_arrays_are_numbers():
    expected = halos.nfw_enclosed_mass(0.2, np.array([13.0, 15.0]), 0.5, 7.0)
    for log_m in ([13, 15], np.array([13, 15], "i4"), np.array([13, 15], ">f4"), jnp.array([13, 15])):
        assert_allclose(halos.nfw_enclosed_mass(0.2, log_m, 0.5, 7), expected)


def test_importing_changes_no_setting_and_starts_no_backend():
    script = """
import importlib, pkgutil, jax
from jax._src import xla_bridge
before = dict(jax.config.values)
import jaxsat
for module in pkgutil.iter_modules(jaxsat.__path__):
    if module.name != "__main__":
        importlib.import_module(f"jaxsat.{module.name}")
assert before.items() <= jax.config.values.items()
assert not xla_bridge.backends_are_initialized()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
