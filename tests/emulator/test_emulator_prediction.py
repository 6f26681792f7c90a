import dataclasses
import pickle

import h5py
import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from helpers.emulators import MAGNETICUM, POINT, predict
from helpers.paths import TESTS_DIRECTORY
from jaxsat.cosmology import Cosmology
from jaxsat.emulator import (
    ExtrapolationWarning,
    load_emulator,
    save_emulator,
)
from jaxsat.emulator._default_recipe import _compute_features
from jaxsat.emulator._validation import _evaluate_surface
from jaxsat.errors import InputError


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_it_differentiates_pickles_and_works_in_float32(recipe):
    emulator, step = pickle.loads(pickle.dumps(load_emulator("vir", recipe=recipe))), 1e-6 * POINT
    with jax.checking_leaks():
        gradient = jax.jit(jax.jacrev(predict, 1))(emulator, POINT)
    assert_allclose(gradient @ step, (predict(emulator, POINT + step) - predict(emulator, POINT - step)) / 2, 1e-4)
    with jax.enable_x64(False):
        single = np.asarray(predict(load_emulator("vir", recipe=recipe), POINT))
    assert single.dtype == np.float32
    assert_allclose(single, predict(emulator, POINT), rtol=1e-3)


@given(st.tuples(*(st.floats(*x) for x in [(0.1, 0.6), (0.03, 0.065), (0.5, 1.2), (0.5, 0.9), (0, 2)])))
def test_predictions_are_positive_and_flag_extrapolation(point):
    emulator = load_emulator()
    omega_m, omega_b, sigma_8, h, z = point
    actual = jax.jit(type(emulator).__call__)(emulator, Cosmology(omega_m, omega_b, h, sigma_8=sigma_8), z)
    assert 0 < actual.amplitude < np.inf
    assert 0 < actual.amplitude_error < np.inf
    low, high = np.array(list(emulator.training_range.values())).T
    values = np.r_[point, omega_b / omega_m]
    assert actual.extrapolated == np.any((values < low) | (values > high))


def test_it_warns_outside_its_range_and_only_there(recwarn):
    emulator = load_emulator()
    for row in MAGNETICUM.inputs:
        predict(emulator, row)
    assert not recwarn
    with pytest.warns(ExtrapolationWarning, match=r"\(z 0 to 0.47"):
        predict(emulator, [*POINT[:4], 0.6])
    with pytest.raises(ValueError, match="h = 70"):
        predict(emulator, POINT * [1, 1, 1, 100, 1])


def test_stored_emulators(tmp_path):
    old, path = load_emulator(TESTS_DIRECTORY / "reference" / "emulator-v1.h5"), tmp_path / "emulator.h5"
    assert_allclose(predict(old, POINT), [2.000977, 1.017698, 0.0242777, 0.169245, 0.0400085, 0.0039534], rtol=1e-4)
    save_emulator(old, path)
    with pytest.raises(InputError, match="exists"):
        save_emulator(load_emulator("vir"), path)
    assert_allclose(predict(load_emulator(tmp_path), POINT), predict(old, POINT))
    with h5py.File(path, "a") as file:
        file.attrs["format_version"] = 2
    with pytest.raises(InputError, match="upgrade"):
        load_emulator(path)


@given(st.integers(0, 99), st.sampled_from([1, 7]))
def test_the_blocked_variance_is_the_quadratic_form_of_any_root(seed, point_count):
    """Against NumPy, for a root that is not triangular, as in older files."""
    rng, surface = np.random.default_rng(seed), load_emulator().surface
    roots, x = rng.normal(size=surface.roots.shape), rng.normal(0, 0.05, (5, point_count))
    surface = dataclasses.replace(surface, roots=roots, noise=np.zeros((3, 2)))
    features = _compute_features(np, np.asarray(surface.standardising) @ np.r_[np.ones((1, point_count)), x])
    assert_allclose(_evaluate_surface(surface, x)[1][1:], np.linalg.norm(roots @ features, axis=1)[1:], rtol=1e-10)
