import jax
import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from hypothesis import given
from hypothesis.strategies import builds, floats
from numpy.testing import assert_allclose
from scipy.special import hyp2f1, spherical_jn

from jaxsat import cosmology
from jaxsat.cosmology import Cosmology, TabulatedPower, linear_power, sigma_m, sigma_r

cosmologies = builds(
    Cosmology, floats(0.15, 0.5), floats(0.035, 0.06), floats(0.55, 0.85), floats(0.9, 1.02), floats(0.6, 1.1)
)


@pytest.mark.parametrize("case", range(6))
def test_sigma_matches_pyccl(reference, case):
    table = reference("cosmology")
    expected = table["cosmologies"][case]
    cosmo = Cosmology(**expected["parameters"])
    assert_allclose(sigma_m(table["log_m"], np.c_[table["z"]], cosmo), expected["sigma"], rtol=1e-3)
    assert_allclose(sigma_m(table["log_m"], 3, cosmo), expected["sigma at z = 3"], rtol=1e-3)


@pytest.mark.parametrize("case", range(6))
def test_power_from_a_s_matches_camb(reference, case):
    table = reference("cosmology")
    expected = table["cosmologies"][case]
    cosmo = Cosmology(**expected["parameters"] | {"sigma_8": None}, a_s=2.1e-9)
    # With 40% of the matter in baryons, the fit follows the acoustic troughs less closely.
    tolerance = 3e-3 if cosmo.omega_b < 0.3 * cosmo.omega_m else 1e-2
    assert_allclose(linear_power(table["k"], 0, cosmo), expected["power"], rtol=tolerance)
    assert_allclose(sigma_r(8, 0, cosmo), expected["sigma_8"], rtol=1e-3)


@given(cosmologies)
def test_an_independent_integral_returns_sigma_8(cosmo):
    k = np.geomspace(1e-5, 300, 20_000)
    window = 3 * spherical_jn(1, 8 * k) / (8 * k)
    variance = np.trapezoid(k**3 * linear_power(k, 0, cosmo) * window**2, np.log(k)) / (2 * np.pi**2)
    assert_allclose(np.sqrt(variance), cosmo.sigma_8, rtol=1e-4)


@given(cosmologies, floats(0.001, 1100))
def test_distances_match_astropy(cosmo, z):
    astropy_cosmo = FlatLambdaCDM(100 * cosmo.h, cosmo.omega_m, Tcmb0=2.7255, Neff=3.044)
    for name in ("comoving_distance", "angular_diameter_distance", "luminosity_distance"):
        assert_allclose(getattr(cosmology, name)(z, cosmo), cosmo.h * getattr(astropy_cosmo, name)(z).value, rtol=1e-6)
    assert_allclose(
        cosmology.volume_element(z, cosmo), cosmo.h**3 * astropy_cosmo.differential_comoving_volume(z).value, rtol=1e-6
    )


@given(cosmologies, floats(0, 1))
def test_growth_is_hypergeometric_but_for_radiation(cosmo, z):
    a = np.array([1 / (1 + z), 1])
    growth = a * hyp2f1(1 / 3, 1, 11 / 6, -(a**3) * (1 / cosmo.omega_m - 1))
    assert_allclose(cosmology.growth_factor(z, cosmo), growth[0] / growth[1], rtol=1e-3)


def test_a_power_law_spectrum_gives_a_power_law_sigma():
    cosmo = Cosmology(sigma_8=0.7, spectrum=lambda k, cosmo: k**-1.5)
    radius = np.array([0.5, 8, 30])
    assert_allclose(jax.jit(sigma_r)(radius, 0.0, cosmo), 0.7 * (radius / 8) ** -0.75, rtol=1e-4)
    assert_allclose(cosmology.sigma_m_and_slope(13, 0, cosmo)[1], -0.25, rtol=1e-3)


def test_a_tabulated_spectrum_keeps_its_own_amplitude():
    cosmo, k, log_m = Cosmology(sigma_8=0.9), np.geomspace(1e-4, 100, 600), [10, 12, 14]
    table = Cosmology(spectrum=TabulatedPower(k, linear_power(k, 0, cosmo)))
    assert_allclose(sigma_m(log_m, 0.5, table), sigma_m(log_m, 0.5, cosmo), rtol=1e-4)


def test_ambiguous_spectra_are_rejected():
    with pytest.raises(ValueError, match="without sigma_8"):
        Cosmology(sigma_8=0.8, a_s=2e-9)
    with pytest.raises(ValueError, match="cover"):
        TabulatedPower(np.geomspace(0.01, 1, 50), np.ones(50))
