import pickle

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from jaxsat.galaxies import PoissonGaussian, SatelliteRelation, poisson_gaussian_logpmf

COUNTS = np.arange(30_000.0)


@pytest.mark.parametrize(("double", "tolerance"), [(True, {"rtol": 0, "atol": 1e-8}), (False, {"rtol": 1e-3})])
def test_log_pmf_matches_mpmath(reference, double, tolerance):
    *arguments, expected = np.transpose(reference("poisson_gaussian"))
    with jax.enable_x64(double):
        assert_allclose(np.asarray(poisson_gaussian_logpmf(*arguments)), expected, **tolerance)


@given(log_mean=st.floats(-3, 3.5), scatter=st.floats(0, 1))
def test_it_sums_to_one_and_has_the_stated_moments(log_mean, scatter):
    model = PoissonGaussian(10**log_mean, scatter)
    pmf = np.exp(model.log_prob(COUNTS))
    assert_allclose([pmf.sum(), pmf @ COUNTS, pmf @ (COUNTS - model.mean) ** 2], [1, model.mean, model.variance], 1e-8)


def test_no_scatter_is_poisson():
    for mean in (0.0, 0.3, 4000.0):
        assert_allclose(poisson_gaussian_logpmf(COUNTS, mean, 0), stats.poisson.logpmf(COUNTS, mean), 1e-10, 1e-9)


def test_derivatives_are_right_at_the_edges_and_between():
    def derivatives(x, n):
        def function(x):
            return pickle.loads(pickle.dumps(poisson_gaussian_logpmf))(n, *x)

        return function(x), jax.grad(function)(x), jax.hessian(function)(x)

    evaluate = jax.jit(jax.vmap(derivatives))
    n, mean = np.array([0.0, 0, 3, 900, 7]), np.array([2.0, 0, 2, 1000, 40])
    _, gradient, hessian = evaluate(np.c_[mean, 0 * mean], n)
    assert_allclose(gradient, np.c_[n / np.maximum(mean, 1) - 1, 0 * n], atol=1e-8)
    assert_allclose(hessian[:, 1, 1], (n - mean) ** 2 - n, atol=1e-6)
    points, step = np.c_[mean + 1, [1.0, 0.3, 0.05, 0.6, 0.9]], np.array([1e-6, 2e-6])
    (_, gradient, hessian), above, below = (evaluate(points + sign * step, n) for sign in (0, 1, -1))
    assert_allclose(gradient @ step, (above[0] - below[0]) / 2, rtol=1e-5)
    assert_allclose(hessian @ step, (above[1] - below[1]) / 2, rtol=1e-4)


@pytest.mark.parametrize(
    ("arguments", "named"), [((-1, 2, 0.1), "count n = -1"), ((2.5, 2, 0.1), "fractional"), ((2, 2, -0.1), "scatter")]
)
def test_impossible_arguments_are_named(arguments, named):
    with pytest.raises(ValueError, match=named):
        poisson_gaussian_logpmf(*arguments)
    assert np.isnan(jax.jit(poisson_gaussian_logpmf)(*arguments))


@pytest.mark.parametrize("scatter", [0.0, 0.9])
def test_draws_follow_the_pmf(scatter):
    relation = SatelliteRelation(3.0, 2.0, scatter, 0.5)
    # 5e14 M☉/h is twice the pivot at h = 0.5.
    draws = np.asarray(relation.sample(jax.random.key(0), np.full(30_000, np.log10(5e14))))
    expected = len(draws) * np.exp(poisson_gaussian_logpmf(COUNTS, 12.0, scatter))
    common = expected > 10
    observed = np.bincount(draws, minlength=len(COUNTS))
    assert stats.chi2.sf(np.sum((observed - expected)[common] ** 2 / expected[common]), common.sum()) > 1e-3
    assert_allclose(relation.mean(np.log10(5e14), rescale=True), 31 * 12)
