import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxsat.halos import mass_function
from jaxsat.inference import GRID, Posterior
from jaxsat.likelihoods import LuminosityFunctionLikelihood
from jaxsat.model import Model
from jaxsat.plots import plot_grid_anisotropy, plot_grid_clf, plot_grid_luminosity_function
from jaxsat.survey import read_luminosity_function

MODEL = Model.of()


@pytest.fixture(scope="module")
def runs():
    """The same draws in every cosmology."""
    deviates = np.random.default_rng(0).normal(size=(3, 2, 50))
    draws = {
        name: MODEL.parameters[name] + 0.01 * x for name, x in zip(("log_l0", "b_0", "beta"), deviates, strict=True)
    }
    stats = {"steps": np.ones((2, 50))}
    return {label: Posterior(draws, stats, {"priors": draws, "fixed": fixed}, {}) for label, fixed in GRID.items()}


@pytest.fixture(scope="module")
def likelihood():
    edges, density = np.linspace(9.5, 10.7, 5), np.array([2e-2, 1e-2, 4e-3, 1e-3])
    table = {"log_l_min": edges[:-1], "log_l_max": edges[1:], "density": density, "error": 0.05 * density}
    return LuminosityFunctionLikelihood(read_luminosity_function(table | {"z_min": [0.02] * 4, "z_max": [0.1] * 4}))


def test_equal_clfs_give_equal_luminosity_functions_in_the_bottom_row(runs, likelihood):
    bottom_row = plot_grid_clf(runs, likelihood, MODEL).axes[9:]
    bands = np.array([[line.get_ydata() for line in axes.lines] for axes in bottom_row]).reshape(9, 2, -1)
    assert_allclose(bands, np.broadcast_to(bands[4], bands.shape))
    assert np.all((bands[:, 0] < 1) & (bands[:, 1] > 1))


def test_each_panel_has_its_own_cosmology(runs, likelihood):
    panels = plot_grid_luminosity_function(runs, likelihood, MODEL).axes
    model = MODEL.at({"omega_m": 0.36, "sigma_8": 0.98})
    band = panels[2].collections[0].get_paths()[0].vertices
    expected = likelihood.predict(model)[0] / likelihood.measured[0]
    assert_allclose(band[band[:, 0] == band[0, 0], 1], expected, rtol=0.03)
    log_m, density = panels[-1].lines[0].get_data()
    assert_allclose(density, np.log(10) * mass_function(log_m, 0.1, model.cosmo))


def test_the_anisotropy_band_spans_the_given_range(runs):
    axes = plot_grid_anisotropy(runs, band=(0.1, 0.3))
    assert_allclose(axes.patches[0].get_bbox().intervaly, [0.1, 0.3])
    assert len(axes.collections) == 9
