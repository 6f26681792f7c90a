import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from jaxsat.errors import InputError
from jaxsat.plots import plot_contours, plot_corner, plot_marginals
from jaxsat.sampling import Posterior


@pytest.mark.parametrize("correlation", [0.0, -0.98])
def test_contours_are_the_ellipses_of_a_gaussian(correlation):
    covariance = np.array([[1, correlation], [correlation, 1]]) * np.outer([0.01, 0.04], [0.01, 0.04])
    omega_m, sigma_8 = np.random.default_rng(0).multivariate_normal([0.3, 0.8], covariance, 4000).T
    contours = plot_contours({"": {"omega_m": omega_m, "sigma_8": sigma_8}}, blinded=True).collections[-1]
    for path, level in zip(contours.get_paths(), (0.95, 0.68), strict=True):
        assert len(path.to_polygons()) == 1
        offsets = path.vertices - [0.3, 0.8]
        radii = np.sqrt(np.sum(offsets @ np.linalg.inv(covariance) * offsets, 1) / stats.chi2.ppf(level, 2))
        assert_allclose(radii, 1, atol=0.1)
        assert_allclose(radii.mean(), 1, atol=0.03)


def test_the_marginal_density_has_no_deficit_at_a_bound():
    draws = {"scatter": np.abs(np.random.default_rng(0).normal(size=(4, 5000)))}
    posterior = Posterior(draws, {}, {"priors": draws, "bounds": {"scatter": [0.0, None]}}, {})
    (axes,) = plot_corner(posterior, truth={"scatter": 0.5}).axes
    density, truth = axes.lines
    assert_allclose(density.get_ydata(), stats.halfnorm.pdf(density.get_xdata()), atol=0.04)
    assert (axes.get_xlim()[0], truth.get_xdata()[0]) == (0, 0.5)


def test_labels_do_not_overlap_and_blinded_truths_are_omitted():
    rng = np.random.default_rng(0)
    scales = {"omega_m": (0.3, 1e-2), "log_m1": (11.25, 1e-3), "b_2": (-0.1, 3e-4), "b_0": (-1500, 300), "h": (0.7, 0)}
    draws = {name: rng.normal(*pair, (2, 200)) for name, pair in scales.items()}
    posterior = Posterior(draws, {}, {"priors": draws}, {"blinded": {"parameters": ["omega_m"]}})
    figure = plot_corner(posterior, truth={"omega_m": 0.3})
    figure.draw_without_rendering()
    assert max(len(axes.lines) for axes in figure.axes) == 1
    boxes = [axis.get_tightbbox() for axes in figure.axes for axis in (axes.xaxis, axes.yaxis) if axis.get_label_text()]
    assert len(boxes) == 9
    assert not any(one.fully_overlaps(other) for one, other in itertools.combinations(boxes, 2))


def test_a_missing_parameter_is_named():
    with pytest.raises(InputError, match="no draws of sigma_8"):
        plot_marginals({"": {"omega_m": np.arange(9.0)}}, ["omega_m", "sigma_8"])
