import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from helpers.likelihoods import FIXED, stub_likelihood
from jaxsat.errors import InputError
from jaxsat.inference import Sampler, sample_posterior
from jaxsat.probes import GaussianLikelihood, read_chain, read_gaussian


def test_derived_parameters_and_physical_densities(tmp_path):
    covariance = np.array([[4e-4, 1e-6, 0], [1e-6, 2e-8, 0], [0, 0, 1e-6]])
    np.savetxt(tmp_path / "cmb.covmat", covariance, header="S8 ombh2 omch2")
    settings = 'parameters = ["s_8", "omega_b_h2", "omega_c_h2"]\nmean = [0.83, 0.0224, 0.12]\ncovariance = '
    for form in ('"cmb.covmat"', str(covariance.tolist())):
        (tmp_path / "cmb.toml").write_text(settings + form)
        likelihood = read_gaussian(tmp_path / "cmb.toml")
        value = likelihood({"omega_m": 0.31, "sigma_8": 0.8, "omega_b": 0.05, "h": 0.68, "m_nu": 0.09314})
        point = [0.8 * (0.31 / 0.3) ** 0.5, 0.05 * 0.68**2, 0.26 * 0.68**2 - 0.001]
        assert_allclose(value, multivariate_normal([0.83, 0.0224, 0.12], covariance).logpdf(point))
    assert list(likelihood.priors) == ["omega_b", "h"]


def test_a_fit_frees_the_probes_parameters_unless_the_user_gives_priors(sample, monkeypatch):
    stub_likelihood(monkeypatch)
    likelihood = GaussianLikelihood(["h", "omega_b"], [0.7, 0.05], 1e-6 * np.eye(2))
    priors = {name: value for name, value in FIXED.items() if name != "omega_b"} | {"b_1": 1.0, "b_2": 0.0}
    sampler = Sampler(chains=2, ess=10, r_hat=2, mode_starts=0)
    posterior = sample_posterior(sample, priors=priors, extra_likelihoods={"cmb": likelihood}, sampler=sampler)
    assert posterior.settings["priors"] == {"omega_b": {"uniform": [0.03, 0.065]}}
    assert posterior.settings["extra_likelihoods"] == [likelihood.label]
    with pytest.raises(InputError, match="twice"):
        sample_posterior(sample, extra_likelihoods={"first": likelihood, "second": likelihood})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('parameters = ["h", "h"]\nmean = [1, 1]\ncovariance = [[1, 0], [0, 1]]', "distinct"),
        ('parameters = ["h"]\nmean = [1, 1]\ncovariance = [[1]]', "mean must be"),
        ('parameters = ["h", "n_s"]\nmean = [1, 1]\ncovariance = [[1, 2], [2, 1]]', "positive definite"),
        ('parameters = ["h", "n_s"]\nmean = [1, 1]\ncovariance = [[1], [0, 1]]', "differ in length"),
        ('parameters = ["h"]\nmeans = [1]', r"g\.toml: unknown setting 'means'"),
    ],
)
def test_invalid_settings_are_named(tmp_path, text, message):
    (tmp_path / "g.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_gaussian(tmp_path / "g.toml")


@pytest.fixture
def chain():
    """Rows of weight, −ln P, omegam, H0 and a constant. The first 30 of each 200 are burn-in."""
    rng = np.random.default_rng(0)
    values = rng.multivariate_normal([0.31, 67.5], [[1e-4, -6e-3], [-6e-3, 0.5]], (2, 200))
    values[:, :30] += 5
    return np.dstack(
        [1 + (values[..., 0] > 0.31) * rng.poisson(4, (2, 200)), rng.random((2, 200)), values, np.ones((2, 200))]
    )


@pytest.mark.parametrize("form", ["cobaya", "getdist"])
def test_a_chain_gives_the_moments_of_its_repeated_rows(tmp_path, chain, form):
    for index, rows in enumerate(chain, 1):
        if form == "cobaya":
            np.savetxt(tmp_path / f"run.{index}.txt", rows, header="  weight  minuslogpost  omegam  H0  w")
        else:
            np.savetxt(tmp_path / f"run_{index}.txt", rows)
    (tmp_path / "run.paramnames").write_text("omegam*\t\\Omega_m\nH0* H_0\nw w\n")
    np.savetxt(tmp_path / "run_post_BAO_1.txt", 2 * chain[0])
    likelihood = read_chain(tmp_path / "run", ["h", "omega_m"], burn_in=0.25)
    rows = chain[:, 50:].reshape(-1, 5)
    expected = np.repeat(rows[:, [3, 2]] / [100, 1], rows[:, 0].astype(int), axis=0)
    assert_allclose(likelihood.mean, expected.mean(0))
    assert_allclose(likelihood.covariance, np.cov(expected.T, ddof=0))
    for names, options, message in [
        (["sigma_8"], {}, "no sigma_8 column"),
        (["w0"], {}, "w0 is constant"),
        (["h"], {"burn_in": 0.95}, "effective rows"),
        (["h"], {"burn_in": 30}, "burn_in must be a fraction"),
    ]:
        with pytest.raises(InputError, match=message):
            read_chain(tmp_path / "run", names, **options)


def test_incomplete_or_ambiguous_chains_are_refused(tmp_path, chain):
    with pytest.raises(InputError, match="there is no chain"):
        read_chain(tmp_path / "run")
    np.savetxt(tmp_path / "run.txt", chain[0])
    with pytest.raises(InputError, match=r"run\.paramnames"):
        read_chain(tmp_path / "run")
    (tmp_path / "run.paramnames").write_text("omega_b\nomega_cdm\n")
    with pytest.raises(InputError, match="two more columns"):
        read_chain(tmp_path / "run")
    (tmp_path / "run.paramnames").write_text("omega_b\nomega_cdm\nh\n")
    with pytest.raises(InputError, match="no omega_b column"):
        read_chain(tmp_path / "run", ["omega_b"])
