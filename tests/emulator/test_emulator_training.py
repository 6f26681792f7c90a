import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import qmc
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel

from helpers.emulators import MAGNETICUM, POINT, build_snapshots, predict
from jaxsat.emulator import (
    OUTPUTS,
    RELEASED_HYPERPARAMETERS,
    Snapshots,
    cross_validate,
    load_emulator,
    train_emulator,
)


def test_the_papers_recipe_gives_the_released_emulators_value():
    assert_allclose(predict(load_emulator("200c", recipe="paper"), POINT)[:3], [1.882, 1.066, 0.02205], rtol=0.01)
    for mass_def, released in RELEASED_HYPERPARAMETERS.items():
        trained = train_emulator(Snapshots.magneticum(mass_def), recipe="paper")
        assert_allclose(trained.surface.hyperparameters, released, rtol=2e-3)


@pytest.mark.parametrize("left_out", range(-1, 15))
def test_the_papers_recipe_agrees_with_scikit_learn_in_every_fold(left_out):
    snapshots = MAGNETICUM[MAGNETICUM.simulation_index != left_out]
    x, new = (np.log(np.c_[p[:, :4], 1 / (1 + p[:, 4])]) for p in (snapshots.inputs, POINT[None]))
    law = np.linalg.lstsq(np.c_[np.ones(len(x)), x], np.log(snapshots.outputs))[0]
    process = GaussianProcessRegressor(ConstantKernel() * RBF(0.1), normalize_y=True)
    mean, error = process.fit(x, np.log(snapshots.outputs) - law[0] - x @ law[1:]).predict(new, return_std=True)
    values, emulator = np.exp(mean + law[0] + new @ law[1:])[0], train_emulator(snapshots, recipe="paper")
    assert_allclose(predict(emulator, POINT), np.r_[values, values * error[0]], rtol=1e-4)


@pytest.mark.parametrize("mass_def", ["200c", "vir"])
def test_the_default_beats_the_paper_on_an_unseen_cosmology_and_matches_the_shipped_file(mass_def):
    snapshots = Snapshots.magneticum(mass_def)
    default, paper = (cross_validate(snapshots, recipe=recipe).summary() for recipe in ("default", "paper"))
    assert default["amplitude"]["rms"] <= 0.12
    assert 0.8 <= default["amplitude"]["pull_rms"] <= 1.25
    assert all(default[name]["rms"] < paper[name]["rms"] for name in OUTPUTS)
    assert_allclose(predict(load_emulator(mass_def), POINT), predict(train_emulator(snapshots), POINT), rtol=1e-3)


def test_a_fold_is_independent_of_the_cosmology_left_out():
    is_perturbed = MAGNETICUM.simulation_index == 7
    perturbed = Snapshots(MAGNETICUM.inputs, MAGNETICUM.outputs * np.where(is_perturbed, 2, 1)[:, None])
    before, after = cross_validate(MAGNETICUM), cross_validate(perturbed)
    assert_allclose((after.residual - before.residual)[is_perturbed], np.log(2))
    assert_allclose(after.error[is_perturbed], before.error[is_perturbed])


def test_with_many_simulations_the_narrow_priors_are_overridden():
    def compute_truth(x):
        ln = np.log(x[:, :4] / POINT[:4])
        amplitude = 3 * np.exp(-0.6 * ln[:, 0] + 2 * ln[:, 3] + 1.5 * ln[:, 1] * ln[:, 2]) * (1 + x[:, 4]) ** 0.7
        return np.c_[amplitude, np.exp(ln[:, 3] ** 2 + 0.3 * ln[:, 1]), 0.1 * np.exp(ln[:, 2])]

    x = qmc.scale(qmc.LatinHypercube(5, rng=0).random(64), [0.2, 0.035, 0.65, 0.55, 0], [0.4, 0.06, 0.95, 0.85, 1])
    noisy = compute_truth(x) * np.exp(np.random.default_rng(0).normal(0, 0.01, (len(x), 3)))
    actual = np.asarray(jax.jit(predict)(train_emulator(build_snapshots(x[:50], noisy[:50])), x[50:].T)).T
    assert np.all(np.sqrt(np.mean(np.log(actual[:, :3] / compute_truth(x[50:])) ** 2, 0)) < 0.04)
    assert 0.5 < np.sqrt(np.mean(((actual[:, :3] - noisy[50:]) / actual[:, 3:]) ** 2)) < 2
