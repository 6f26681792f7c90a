import mpmath
import numpy as np
from hypothesis import given
from hypothesis.strategies import floats
from numpy.testing import assert_allclose
from scipy.integrate import quad

from jaxsat import galaxies
from jaxsat.galaxies import CLF
from jaxsat.numerics import truncated_gamma


def test_clf_matches_halotools(reference):
    table = reference("clf")
    clf, log_m, log_l = CLF(**table["clf"]), table["log_m"], np.c_[table["log_l"]]
    assert_allclose(np.exp(galaxies.ln_central_clf(log_l, log_m, clf)), table["centrals clf"], rtol=1e-5)
    assert_allclose(np.exp(galaxies.ln_satellite_clf(log_l, log_m, clf)), table["satellites clf"], rtol=1e-5)
    assert_allclose(galaxies.mean_centrals(9.5, log_m, clf), table["centrals"], rtol=1e-6)
    assert_allclose(galaxies.mean_satellites(9.5, log_m, clf), table["satellites"], rtol=1e-6)


@given(floats(-2, 3), floats(-20, 5), floats(0.01, 30))
def test_truncated_gamma_matches_mpmath(a, ln_low, span):
    a = round(a, 3)  # mpmath stalls just beside its poles
    with mpmath.workdps(60):
        expected = float(mpmath.gammainc(a, mpmath.exp(ln_low)) - mpmath.gammainc(a, mpmath.exp(ln_low + span)))
    assert_allclose(truncated_gamma(a, ln_low, ln_low + span), expected, rtol=1e-6)


@given(floats(11.5, 15), floats(8, 10), floats(0.01, 2), floats(-2, 0))
def test_counts_are_integrals_of_the_clf(log_m, low, span, alpha):
    clf, log_l = CLF(alpha_13=alpha), np.linspace(low, low + span, 20_001)
    for count, ln_density in (
        (galaxies.mean_centrals, galaxies.ln_central_clf),
        (galaxies.mean_satellites, galaxies.ln_satellite_clf),
    ):
        expected = np.trapezoid(np.exp(ln_density(log_l, log_m, clf)), log_l)
        assert_allclose(count(low, log_m, clf, low + span), expected, rtol=1e-4)


def test_mass_dependences_pivot_where_the_paper_says():
    clf = CLF()
    assert_allclose(galaxies.central_scatter([13, 14], clf), [0.21, 0.18])
    cutoff = galaxies.central_luminosity(14, clf) + 0.15 - 0.27
    amplitude = np.log(10) * 10 ** (-1.57 + 2 * 1.22 - 4 * 0.07)
    expected = amplitude * np.array([np.exp(-1), 10 ** (1.6 - 0.06 - 1) * np.exp(-0.01)])
    assert_allclose(np.exp(galaxies.ln_satellite_clf([cutoff, cutoff - 1], 14, clf)), expected)


@given(floats(0, 2), floats(0.3, 10), floats(2, 30))
def test_the_profile_holds_one_satellite(gamma, scale_ratio, c):
    count = quad(lambda r: 4 * np.pi * r**2 * galaxies.satellite_density(r, 0.4, c, gamma, scale_ratio), 0, 0.4)[0]
    assert_allclose(count, 1, rtol=1e-6)
