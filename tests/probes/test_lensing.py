import jax
import numpy as np
import pytest
from astropy.io import fits
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.stats import multivariate_normal

from jaxsat.errors import InputError
from jaxsat.galaxies import GeneralizedNFWTracers
from jaxsat.halos import Baryons
from jaxsat.likelihoods import fiducial_parameters
from jaxsat.model import Model
from jaxsat.numerics import kernel
from jaxsat.probes import LensingBin, LensingLikelihood, _halo_model, predict_delta_sigma, read_lensing

RADII = np.array([0.05, 0.15, 0.4, 1.2])
SIGNAL = np.array([35.0, 14.0, 7.0, 3.0])
COVARIANCE = 0.01 * np.outer(SIGNAL, SIGNAL) * (0.2 + 0.8 * np.eye(4))
BINS = [
    LensingBin(10.0, 10.4, 0.1, RADII, SIGNAL, COVARIANCE),
    LensingBin(10.4, np.inf, 0.15, RADII[2:], 2 * SIGNAL[2:], COVARIANCE[2:, 2:]),
]


def test_the_signal_matches_pyccl(reference):
    table, model = reference("lensing"), Model.of("none")
    for case in table["bins"]:
        signal = predict_delta_sigma(table["r_p"], *case["bin"], case["parameters"], model)
        assert_allclose(signal.central + signal.satellite, case["one_halo"], rtol=0.02)
        assert_allclose(signal.total, np.add(case["one_halo"], case["two_halo"]), rtol=0.02)

    # A dispersion that is lower by 10% at all masses means 19% less mass in haloes.
    ejected = predict_delta_sigma(table["r_p"], *case["bin"], case["parameters"], Model.of(Baryons(0.9, 0.9)))
    assert_allclose(np.divide(ejected, signal).T, np.tile([0.81, 0.81, 1], (12, 1)), rtol=1e-9)


@pytest.mark.parametrize(("gamma", "concentration"), [(0.0, 2.0), (1.8, 12.0)])
def test_the_satellite_profiles_transform_matches_adaptive_integration(gamma, concentration):
    def integrate_shells(wavenumber):
        def compute_shell(x):
            return x ** (2 - gamma) * (1 + concentration * x) ** (gamma - 3) * np.sinc(wavenumber * x / np.pi)

        return quad(compute_shell, 0, 1)[0]

    profile = GeneralizedNFWTracers(gamma, np.geomspace(3, 30, 90)[60] / concentration)
    transform = kernel(_halo_model._transform_profile)(profile, np.geomspace(3, 30, 90))[60, 100:200:10]
    expected = [integrate_shells(k * _halo_model._VIRIAL_RADII[60]) for k in _halo_model._WAVENUMBERS[100:200:10]]
    assert_allclose(transform, np.divide(expected, integrate_shells(0)), atol=1e-3)


def test_the_likelihood_integrates_out_the_calibration_and_the_point_masses():
    likelihood = LensingLikelihood(BINS, comoving=True)
    parameters = fiducial_parameters() | {"sigma_8": 0.78, "s_8": 0.8, "cluster_slope": 1.0}
    value, signal = jax.jit(
        lambda x: (
            likelihood(parameters | x),
            predict_delta_sigma(RADII[1:], [[10.0], [10.4]], [[10.4], [np.inf]], [[0.1], [0.15]], x).total,
        )
    )({"sigma_8": 0.78})
    is_first_bin, r_p = np.arange(5) < 3, np.r_[RADII[1:], RADII[2:]]
    point_mass = 8 * 10 ** np.where(is_first_bin, 10, 10.4) / (np.pi * (1e6 * r_p) ** 2)
    covariance = np.zeros((5, 5))
    covariance[:3, :3], covariance[3:, 3:] = COVARIANCE[1:, 1:], COVARIANCE[2:, 2:]
    # Gauss-Hermite quadrature over the three priors.
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    calibration, first, second = np.meshgrid(1 + 0.05 * nodes, 1 + nodes, 1 + nodes, indexing="ij")
    means = calibration[..., None] * np.r_[signal[0], signal[1, 1:]]
    means += np.where(is_first_bin, first[..., None], second[..., None]) * point_mass
    densities = multivariate_normal(np.r_[SIGNAL[1:], 2 * SIGNAL[2:]], covariance).pdf(means)
    weights /= weights.sum()
    assert float(value) == pytest.approx(np.log(densities @ weights @ weights @ weights), abs=1e-4)


@pytest.mark.slow
def test_gradients_vmap_and_float32():
    likelihood = LensingLikelihood(BINS, comoving=True)
    centre = {"omega_m": 0.3, "sigma_8": 0.8, "gamma": 0.7, "scale_ratio": 1.8, "log_l0": 9.7, "b_0": -1.5}
    centre |= {"baryon_low_mass": 0.94, "w0": -0.9, "m_nu": 0.1}
    steps = 1e-5 * np.eye(len(centre))
    points = {name: x + np.r_[step, -step] for (name, x), step in zip(centre.items(), steps, strict=True)}
    above, below = jax.jit(jax.vmap(likelihood))(points).reshape(2, -1)
    value, gradient = jax.jit(jax.value_and_grad(likelihood))(centre)
    assert_allclose([gradient[name] for name in centre], (above - below) / 2e-5, rtol=1e-4)
    with jax.enable_x64(False):
        assert float(jax.jit(likelihood)(centre)) == pytest.approx(float(value), abs=0.02)


def test_the_forms_of_a_file_give_the_same_data(tmp_path):
    np.savetxt(tmp_path / "comoving.txt", np.c_[RADII, SIGNAL])
    fits.writeto(tmp_path / "covariance.fits", COVARIANCE[..., None])
    physical = np.c_[1e3 * RADII / 1.1, 1.21 * SIGNAL, 1.21 * np.sqrt(np.diag(COVARIANCE))]
    np.savetxt(tmp_path / "physical.csv", physical, delimiter=",", header="R [kpc/h],ESD [h Msun/pc2],error")
    texts = [
        'comoving = true\n[[bins]]\nfile = "comoving.txt"\ncovariance = "covariance.fits"\nlog_l = [10, inf]\nz = 0.1',
        'comoving = false\n[[bins]]\nfile = "physical.csv"\nmagnitudes = [-inf, -20.24]\nz = 0.1',
    ]
    for text, covariance in zip(texts, [COVARIANCE, np.diag(np.diag(COVARIANCE))], strict=True):
        (tmp_path / "lensing.toml").write_text(text)
        (lens_bin,) = read_lensing(tmp_path / "lensing.toml").bins
        for value, expected in zip(lens_bin, [10, np.inf, 0.1, RADII[1:], SIGNAL[1:], covariance[1:, 1:]], strict=True):
            assert_allclose(value, expected)
    for old, new, message in [("comoving = false", "", "comoving"), ("z = ", "log_l = [9, 10]\nz = ", "either log_l")]:
        (tmp_path / "lensing.toml").write_text(texts[1].replace(old, new))
        with pytest.raises(InputError, match=message):
            read_lensing(tmp_path / "lensing.toml")


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"log_l_min": -21, "log_l_max": -20}, {}, "bin 1: log L must increase"),
        ({"z": 3}, {}, "z must be within"),
        ({"r_p": 1e3 * RADII}, {}, "outside radius_range"),
        ({"delta_sigma": SIGNAL[1:]}, {}, "of one length"),
        ({"covariance": np.eye(3)}, {}, "4 × 4"),
        ({}, {"radius_range": (0.0, 1.0)}, "radius_range must increase"),
        ({}, {"calibration_error": 5}, "calibration_error must be a fraction"),
    ],
)
def test_invalid_input_is_named(changes, options, message):
    with pytest.raises(InputError, match=message):
        LensingLikelihood([BINS[0]._replace(**changes)], comoving=True, **options)
