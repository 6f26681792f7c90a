import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, stats

from helpers.clusters import WMAP7, predict_clusters
from jaxsat.clusters import (
    ClusterSurvey,
    expected_clusters,
    simulate_mock_counts,
)
from jaxsat.cosmology import Cosmology
from jaxsat.errors import InputError
from jaxsat.galaxies import SatelliteRelation
from jaxsat.halos import concentration


def test_counts_masses_and_covariance_match_pyccl_and_a_sum_over_multipoles(reference):
    for case in reference("clusters"):
        options, cosmo = case["survey"], Cosmology(**case["cosmology"])
        side = options.pop("side", None)
        survey = ClusterSurvey.box(side, options.pop("z_edges")[0], **options) if side else ClusterSurvey.sky(**options)
        actual = expected_clusters(survey, cosmo, SatelliteRelation(*case["relation"], cosmo.h))
        assert_allclose(actual.counts.ravel(), case["counts"], rtol=0.005)
        assert_allclose(actual.log_mass.ravel(), case["log_mass"], atol=0.001)
        sample = actual.covariance - np.diag(actual.counts.ravel())
        assert_allclose(sample.ravel(), case["sample covariance"], rtol=0.02)


@given(st.floats(20, 200), st.floats(0.6, 1.4), st.floats(0, 1), st.floats(0.13, 0.59), st.floats(0.5, 1.3))
def test_the_model_is_physical_everywhere(amplitude, slope, scatter, omega_m, sigma_8):
    actual = predict_clusters(amplitude, slope, scatter, Cosmology(omega_m, 0.0456, 0.704, 0.963, sigma_8))
    is_populated = np.ravel(actual.counts) > 1e-3
    assert np.all(np.diff(np.ravel(actual.log_mass)[is_populated]) > 0)
    assert np.isfinite(np.linalg.cholesky(actual.covariance)).all()


def test_lensing_masses_are_converted_as_nfw_haloes():
    relation, edges = SatelliteRelation(72.4, 0.935, 0.0, WMAP7.h), [100, 110, 300, 330]
    native, converted = (
        expected_clusters(ClusterSurvey.box(896, 0.4, edges, mass_def="200c", lensing_mass_def=name), WMAP7, relation)
        for name in (None, "200m")
    )
    assert_allclose(converted.counts, native.counts)
    density_ratio = 0.272 * 1.4**3 / (0.272 * 1.4**3 + 0.728)
    for index in (0, 2):
        log_m = float(native.log_mass[0, index])
        c = float(concentration(log_m, 0.4, WMAP7, "200c"))

        def compute_mass_ratio(x, c=c):
            return (np.log1p(c * x) - c * x / (1 + c * x)) / (np.log1p(c) - c / (1 + c))

        radius = optimize.brentq(lambda x: compute_mass_ratio(x) / x**3 - density_ratio, 1, 3)
        assert_allclose(converted.log_mass[0, index], log_m + np.log10(compute_mass_ratio(radius)), atol=5e-4)


def test_each_redshift_bin_has_the_volume_and_sample_variance_of_its_own_area():
    mixed, *uniform = (ClusterSurvey.sky(area, [0.1, 0.3, 0.5], [20, 40]) for area in ([900, 300], 900, 300))
    for index, survey in enumerate(uniform):
        assert_allclose(mixed.weights[index], survey.weights[index])
        assert_allclose(mixed.windows[:, index, index], survey.windows[:, index, index])
    with pytest.raises(InputError, match="3 areas and 2 redshift bins"):
        ClusterSurvey.sky([900, 300, 100], [0.1, 0.3, 0.5], [20, 40])


def test_float32_is_close():
    with jax.enable_x64(False):
        single = jax.device_get(predict_clusters(scatter=0.2))
    assert single.counts.dtype == np.float32
    jax.tree.map(lambda a, b: assert_allclose(a, b, rtol=1e-3), single, predict_clusters(scatter=0.2))


def test_the_mock_scatters_as_poisson_about_the_model():
    expected = np.asarray(predict_clusters().counts)
    assert stats.chi2.sf(np.sum((simulate_mock_counts(1) - expected) ** 2 / expected), 5) > 1e-3
