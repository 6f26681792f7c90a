import json

import jax.numpy as jnp
import numpy as np
import pytest
from astropy.table import Table
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import norm

import jaxsat
from helpers.commands import run_command
from helpers.paths import REFERENCE_DIRECTORY
from jaxsat.cosmology import Cosmology
from jaxsat.errors import InputError
from jaxsat.halos import Baryons, Ejection, FreeEjection, MassRatio, baryon_correction
from jaxsat.inference import (
    PUBLISHED,
    Posterior,
    Sampler,
    SatelliteParameterization,
    baryon_setup,
    resolve_priors,
    study_cases,
    with_assumptions,
)
from jaxsat.inference._marginal import compute_ln_mean_likelihood
from jaxsat.inference._priors import find_prior_limited
from jaxsat.likelihoods import LuminosityFunctionLikelihood, fiducial_parameters
from jaxsat.mocks import UNCLUSTERED
from jaxsat.model import Model
from jaxsat.survey import read_baryons, read_luminosity_function

FIXED = fiducial_parameters() | UNCLUSTERED


def all_fixed_but(*names):
    return {name: value for name, value in FIXED.items() if name not in names}


def test_the_closed_form_evidence_is_the_papers_sum_with_far_less_noise():
    rng, covariance = np.random.default_rng(0), np.diag([0.3, 0.5, 0.2, 0.4]) ** 2
    residuals = rng.normal(size=(4, 4)) @ rng.normal(size=(4, 2_000_000)) * 0.6 + np.c_[[0.5, -0.3, 0.2, 0.4]]
    summed = logsumexp(-np.sum(residuals**2 / np.diag(covariance)[:, None], 0) / 2) - np.log(residuals.shape[1])
    closed = compute_ln_mean_likelihood(residuals[:, :200_000].reshape(4, 400, 500).swapaxes(0, 1), covariance)
    assert_allclose(closed[0].mean(), summed, atol=0.02)
    assert_allclose(np.sqrt(9 * closed[1:].var(0).mean()), closed[0].std(), rtol=0.2)


@pytest.mark.slow
@pytest.mark.usefixtures("coarse_tables")
def test_two_steps_recover_the_truth_with_another_surveys_luminosity_function(galaxies, survey, sample, tmp_path):
    own = sample.luminosity_function
    exact = np.asarray(LuminosityFunctionLikelihood(own).predict(Model.of()))
    bins = {
        name: np.broadcast_to(getattr(own, name), exact.shape) for name in ("log_l_min", "log_l_max", "z_min", "z_max")
    }
    wider = read_luminosity_function(bins | {"density": exact, "error": 0.02 * exact})
    priors = all_fixed_but("omega_m", "sigma_8", "log_l0", "b_0", "beta")
    options = {"baryons": "none", "priors": priors, "luminosity_function": wider, "sampler": Sampler(ess=160)}
    posterior = jaxsat.fit(galaxies, survey, tmp_path, method="two-step", per_galaxy=True, quiet=True, **options)
    found = posterior.summary()
    assert found == Posterior.load(tmp_path).summary() == json.loads((tmp_path / "summary.json").read_text())
    for name in ("omega_m", "sigma_8"):
        assert abs(found["parameters"][name]["mean"] - FIXED[name]) < 3 * found["parameters"][name]["sd"], name
        assert 0 < found["monte_carlo_error"][name] < 0.25 * found["parameters"][name]["sd"]
    assert found["parameters"]["omega_m"]["sd"] < 0.04
    assert len(list(tmp_path.glob("grid/*.h5"))) == 9
    assert len(list(tmp_path.glob("grid_*.png"))) == 3
    assert len(Table.read(tmp_path / "secondaries.csv")) == sample.counts["secondaries"]


@pytest.mark.slow
@pytest.mark.usefixtures("coarse_tables")
def test_a_study_prefers_the_true_clf_and_its_runs_compare(galaxies, survey, tmp_path, monkeypatch, capsys):
    cases = {label: case for label, case in study_cases("clf").items() if label in ("full", "sigma_c")}
    monkeypatch.setattr("jaxsat.pipeline._study.study_cases", lambda _: cases)
    options = {
        "baryons": "none",
        "priors": all_fixed_but("sigma_p", "log_eta_0"),
        "sampler": Sampler(ess=100, r_hat=1.1),
    }
    runs = jaxsat.study(galaxies, survey, tmp_path / "study", vary="clf", quiet=True, **options)
    assert "sigma_p" not in runs["sigma_c"].draws
    # Savage and Dickey: the Bayes factor of a nested model is the posterior over the prior at its value.
    slope = runs["full"].draws["sigma_p"]
    expected = norm.logpdf(0, slope.mean(), slope.std()) - norm.logpdf(0, 0, 0.1)
    factor = json.loads((tmp_path / "study/summary.json").read_text())["ln_bayes_factors"]["sigma_c"]["value"]
    assert factor < 0
    assert factor == pytest.approx(expected, rel=0.4, abs=0.5)

    (tmp_path / "study/full.h5").rename(odd := tmp_path / "$[bold]^.h5")
    stored = REFERENCE_DIRECTORY / "posterior-v1.h5"
    assert (
        run_command("compare", odd, tmp_path / "study/sigma_c.h5", stored, "basilisk-iv", "--out", tmp_path / "both")
        == 0
    )
    assert "0.324 ± 0.012" in capsys.readouterr().out
    assert {path.stem for path in tmp_path.glob("both/*.png")} >= {"s_8", "ln_likelihood"}


def test_the_baryon_models_agree_where_they_should(tmp_path):
    log_m, cosmo = np.array([11.0, 12.0, 12.5, 13.5, 15.0]), Cosmology(omega_m=0.3, omega_b=0.048)
    expected = np.sqrt(1 - 0.16 * np.array([0.7, 0.7, 0.5, 0.2, 0.1]))
    (tmp_path / "lost.csv").write_text("LOG_M;F_EJECT\n14;0,1\n12;0,7\n13;0,3\n")
    models = (
        FreeEjection(0.7, 0.3, 0.1),
        Ejection(lambda x: jnp.interp(x, jnp.array([12, 13, 14]), jnp.array([0.7, 0.3, 0.1]))),
        MassRatio(lambda x: expected**2),
        read_baryons(tmp_path / "lost.csv"),
        read_baryons({"log_m": log_m, "mass_ratio": expected**2}),
    )
    for model in models:
        assert_allclose(baryon_correction(log_m, model, cosmo), expected)
    assert np.all(baryon_correction(log_m, Baryons.named("extreme")) < baryon_correction(log_m, Baryons()))
    for name in ("marginalised", "inferred"):
        baryons, priors = baryon_setup(name)
        assert set(Model.of(baryons).baryon_parameters) <= set(
            SatelliteParameterization(resolve_priors(priors, Model.of(baryons))).free
        )


BINS = {"log_l_min": [10, 10.5], "log_l_max": [10.5, 11], "z_min": [0.02, 0.02], "z_max": [0.1, 0.2]}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: read_baryons({"log_m": [1e12, 1e13], "f_eject": [0.5, 0.2]}), "log₁₀ of M_DMO"),
        (lambda: read_baryons({"log_m": [12, 13], "mass_ratio": [85, 95]}), "not a percentage"),
        (lambda: read_baryons({"log_m": [12, 13], "f": [0.5, 0.2]}), "no mass_ratio column"),
        (lambda: read_luminosity_function(BINS | {"density": [-2, -3], "error": [0.1, 0.1]}), "between 0 and 1"),
        (lambda: read_luminosity_function(BINS | {"density": [1e-2, 1e-3]}, np.ones((2, 2))), "singular"),
        (
            lambda: read_luminosity_function(BINS | {"density": [1e-2, 1e-3]}, np.eye(2) / 100),
            "not of their logarithms",
        ),
        (lambda: with_assumptions({"gamma": 0.5}, "nfw", ()), "drop one"),
        (lambda: with_assumptions({}, "free", ["sigma"]), "did you mean 'sigma_c'"),
        (lambda: baryon_setup("marginalized"), "did you mean 'marginalised'"),
    ],
)
def test_bad_input_names_the_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_named_assumptions_and_the_published_table():
    assert with_assumptions({}, "subhalo", ["alpha_s"]) == {"gamma": 0, "scale_ratio": 2.4, "alpha_p": 0}
    assert len({frozenset(case) for case in study_cases("clf").values()}) == 8
    assert all(x.low <= x.best <= x.high for x in PUBLISHED["basilisk-iv"].values())


@pytest.mark.parametrize(
    ("name", "mean", "sd", "side"),
    [
        ("gamma", 1.7, 0.08, "upper"),
        ("gamma", 1.78, 0.005, None),
        ("infall", 0.8, 0.6, "lower"),
        ("b_1", -0.6, 0.05, "lower"),
        ("b_1", 2.0, 0.5, None),
        ("scale_ratio", 3.0, 1.8, None),
    ],
)
def test_pressing_on_a_prior_is_flagged(name, mean, sd, side):
    assert (
        find_prior_limited({name: np.array([mean - sd, mean + sd])}, {name: resolve_priors()[name]}).get(name) == side
    )
