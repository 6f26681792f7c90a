import astropy.cosmology
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import simpson
from scipy.stats import Covariance, multivariate_normal

from jaxsat.errors import InputError
from jaxsat.probes import BaoLikelihood, read_bao

QUANTITIES = ["DV_over_rs", "DM_over_rs", "DH_over_rs", "DA_over_rs", "rs_over_DV", "bao_Hz_rs", "F_AP"]
REDSHIFTS = np.array([0.3, 0.5, 0.5, 1.0, 0.1, 2.3, 0.8])
POWERS = np.array([-1, -1, -1, -1, 1, 1, 0])


def compute_expected(omega_m, sound_horizon, w0=-1.0, wa=0.0):
    """From astropy, with `sound_horizon` in Mpc/h."""
    h = 0.6736
    cosmo = astropy.cosmology.Flatw0waCDM(100 * h, omega_m, w0=w0, wa=wa, Tcmb0=2.7255, Neff=3.044)
    d_m, hubble = cosmo.comoving_distance(REDSHIFTS).value, cosmo.H(REDSHIFTS).value
    d_h = 299792.458 / hubble
    d_v = np.cbrt(REDSHIFTS * d_m**2 * d_h)
    unscaled = np.diag([d_v, d_m, d_h, d_m / (1 + REDSHIFTS), 1 / d_v, hubble, d_m / d_h])
    return unscaled * np.power.outer(sound_horizon / h, POWERS)


VALUES = compute_expected(0.3, 101.0) * (1 + 0.01 * np.random.default_rng(0).normal(size=7))
COVARIANCE = 1e-4 * np.outer(VALUES, VALUES) * (-0.4) ** np.abs(np.subtract.outer(range(7), range(7)))
DENSITY = multivariate_normal(VALUES, Covariance.from_cholesky(np.linalg.cholesky(COVARIANCE)))


def test_the_marginalisation_matches_a_numerical_integral():
    likelihood = jax.jit(BaoLikelihood(REDSHIFTS, VALUES, QUANTITIES, COVARIANCE))
    ln_radii = np.linspace(np.log(70), np.log(140), 2001)
    for omega_m, w0, wa in [(0.3, -1.0, 0.0), (0.25, -0.8, -0.5), (0.4, -1.2, 0.3)]:
        densities = DENSITY.pdf(compute_expected(omega_m, np.exp(ln_radii), w0, wa))
        expected = np.log(simpson(densities, ln_radii) / np.log(100))
        assert likelihood({"omega_m": omega_m, "w0": w0, "wa": wa}) == pytest.approx(expected, abs=2e-3)


def test_one_instance_serves_float32_and_then_float64():
    likelihood = BaoLikelihood(REDSHIFTS, VALUES, QUANTITIES, COVARIANCE)
    with jax.enable_x64(False):
        single = jax.jit(likelihood)({"omega_m": 0.3})
    double = jax.jit(jax.value_and_grad(likelihood))({"omega_m": 0.3})[0]
    assert (single.dtype, double.dtype) == (np.float32, np.float64)
    assert float(single) == pytest.approx(float(double), abs=1e-3)


def test_only_a_computed_sound_horizon_constrains_h_and_omega_b(reference):
    def differentiate(mode):
        likelihood = BaoLikelihood(REDSHIFTS, VALUES, QUANTITIES, COVARIANCE, sound_horizon=mode)
        return jax.jit(jax.value_and_grad(likelihood))({"omega_m": 0.315, "h": 0.6736, "omega_b": 0.0493})

    gradient = differentiate("marginalised")[1]
    # Radiation leaves a slight dependence on h.
    assert gradient["omega_b"] == 0
    assert abs(gradient["h"]) < 0.1
    value, gradient = differentiate("computed")
    assert min(abs(gradient["h"]), abs(gradient["omega_b"])) > 10
    # CAMB's r_d for m_nu = 0.06 eV differs from the massless one by 0.1%.
    camb_radius = reference("extensions")["cosmologies"][0]["sound_horizon"]
    bounds = DENSITY.logpdf(compute_expected(0.315, camb_radius * np.array([0.998, 1])))
    assert bounds.min() < value < bounds.max()


def test_the_growth_rate_follows_its_usual_approximation(reference):
    table = reference("extensions")
    camb = table["cosmologies"][0]
    likelihood = BaoLikelihood([0.5], [0.45], ["f_sigma8"], [[0.01]])
    matter_fraction = 1 / (1 + (1 / 0.315 - 1) / 1.5**3)
    prediction = jax.jit(likelihood.predict)({"sigma_8": camb["sigma_8"][0]})
    assert_allclose(prediction, matter_fraction**0.55 * camb["sigma_8"][table["redshifts"].index(0.5)], rtol=5e-3)


def test_the_forms_of_a_file_give_the_same_data(tmp_path):
    rows = list(zip(REDSHIFTS, VALUES, np.sqrt(np.diag(COVARIANCE)), QUANTITIES, strict=True))
    np.savetxt(tmp_path / "a_cov.txt", COVARIANCE)
    texts = {
        "a_mean.txt": "# [z] [value at z] [quantity]\n" + "".join(f"{z} {x} {name}\n" for z, x, _, name in rows),
        "b.dat": "".join("{} {} {} {}\n".format(*row) for row in rows),
        "c.csv": "quantity,redshift,value,error\r\n" + "".join("{3},{0},{1},{2}\r\n".format(*row) for row in rows),
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
        covariance = COVARIANCE if name == "a_mean.txt" else np.diag(np.diag(COVARIANCE))
        assert read_bao(tmp_path / name).label == BaoLikelihood(REDSHIFTS, VALUES, QUANTITIES, covariance).label
    (tmp_path / "a_cov.txt").unlink()
    with pytest.raises(InputError, match="--bao-covariance"):
        read_bao(tmp_path / "a_mean.txt")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"quantities": ["DM_over_rd"]}, "unknown BAO quantity 'DM_over_rd'"),
        ({"z": [0.0]}, "BAO z must be above 0"),
        ({"values": [np.nan]}, "BAO values must be above 0"),
        ({"values": [13.0, 14.0]}, "one of each"),
        ({"covariance": np.eye(2)}, "1 × 1"),
        ({"sound_horizon": "fixed"}, "unknown sound_horizon"),
        ({"values": [2000.0], "sound_horizon": "computed"}, "rs_fid"),
    ],
)
def test_invalid_input_is_named(changes, message):
    arguments = {"z": [0.5], "values": [13.5], "quantities": ["DM_over_rs"], "covariance": [[0.03]]}
    with pytest.raises(InputError, match=message):
        BaoLikelihood(**arguments | changes)


def test_a_fiducial_sound_horizon_rescales_the_prediction():
    plain, scaled = (
        BaoLikelihood([0.5], [13.5 * x], ["DM_over_rs"], [[x]], sound_horizon="computed", rs_fid=x) for x in (1, 147.78)
    )
    assert_allclose(scaled.predict({}), 147.78 * plain.predict({}))
