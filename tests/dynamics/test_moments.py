import numpy as np
from hypothesis import given
from hypothesis.strategies import floats
from numpy.testing import assert_allclose
from scipy.stats import gennorm

from jaxsat import dynamics
from jaxsat.dynamics import los_moments


def test_moments_match_adaptive_integration(reference):
    table = reference("jeans")
    unchecked = [dynamics.compute_unchecked_los_moments(*row) for row in table["arguments"]]
    assert_allclose(unchecked, expected := np.array(table["moments"]), rtol=1e-4)
    expected[expected[:, 2] < 1, 2] = np.nan
    assert_allclose(np.transpose(los_moments(*np.transpose(table["arguments"]))), expected, rtol=1e-4)


@given(floats(-1, 0.8), floats(0, 1.8))
def test_a_shell_and_its_core_make_the_whole(beta, gamma):
    def raw(**limits):
        density, sigma, kurtosis = dynamics.compute_unchecked_los_moments(
            [0.05, 0.4], 13, 0.5, 7, beta, gamma, 2, **limits
        )
        return np.array([density, density * sigma**2, density * sigma**4 * kurtosis])

    assert_allclose(raw(r_min=0.5, r_max=1) + raw(r_max=0.5), raw(r_max=1), rtol=2e-5)


def test_the_edge_is_the_limit_from_inside():
    density, sigma, kurtosis = los_moments([0.5 - 1e-9, 0.5, 0.6], 13, 0.5, 7, beta=0.3)
    assert density[0] > 0 == density[1] == density[2]
    assert_allclose([sigma[1], kurtosis[1]], [sigma[0], kurtosis[0]], rtol=1e-6)
    assert_allclose(sigma[1] ** 2, 0.7 * dynamics.radial_moments(0.5, 13, 0.5, 7, beta=0.3)[0])


@given(floats(0.6, 12), floats(10, 1000))
def test_velocity_distribution_matches_scipy(power, scale):
    other = gennorm(power, scale=scale)
    moments, velocity = (other.std(), other.stats("k") + 3), scale * np.linspace(-1.5, 1.5, 13)
    assert_allclose(dynamics.velocity_logpdf(velocity, *moments), other.logpdf(velocity), rtol=1e-5, atol=1e-5)
    limit = scale * np.linspace(0.01, 4, 200)
    assert_allclose(dynamics.velocity_fraction(limit, *moments), 2 * other.cdf(limit) - 1, atol=2e-4)


def test_errors_dilute_the_kurtosis_as_a_convolution_does():
    velocity = np.arange(-1500.0, 1501)
    blurred = np.convolve(
        np.exp(dynamics.velocity_logpdf(velocity, 100, 2.3)), np.exp(-((velocity / 70) ** 2) / 2), "same"
    )
    second, fourth = (np.average(velocity**power, weights=blurred) for power in (2, 4))
    assert_allclose(dynamics.add_velocity_error(100, 2.3, 70), (np.sqrt(second), fourth / second**2), rtol=1e-6)
