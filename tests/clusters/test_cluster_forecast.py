import json

import jax
import numpy as np
from numpy.testing import assert_allclose
from scipy import stats

from helpers.clusters import predict_clusters
from helpers.commands import run_command
from jaxsat.clusters import (
    MOCK_TRUTH,
    compute_case_weights,
    compute_figure_of_merit,
    compute_reweighted_gain,
)
from jaxsat.clusters._forecast import build_case_model
from jaxsat.sampling import Posterior


def test_the_lensing_prior_is_eq_13():
    parameters = MOCK_TRUTH | {"omega_m": 0.4, "amplitude": 60.0, "slope": 1.0}
    lensing = build_case_model("no_cosmo_lensing", predict_clusters().counts, "default")[0]
    expected = stats.norm.logpdf([60, 1], [72.4 - np.log(10 ** (-0.68 * 0.1)), 0.935], [7, 0.038]).sum()
    assert_allclose(lensing(parameters) - lensing.counts(parameters), expected)


def test_the_emulator_and_lensing_change_the_posterior_by_the_cases_weights():
    """In the sampler's coordinates, so this tests their Jacobian too."""
    vectors, actual = np.random.default_rng(0).normal([-0.5, 0, 0, 0], [0.1, 0.05, 0.01, 0.01], (4, 4)), []
    for case, latent in (("no_cosmo", []), ("cosmo_lensing", [0.03, -0.05])):
        model, coordinates = build_case_model(case, np.asarray(predict_clusters().counts), "default")
        points = list(map(jax.jit(coordinates.to_parameters), np.c_[vectors, np.tile(latent, (4, 1))]))
        draws = {name: np.array([x[name] for x, _ in points]) for name in coordinates.free}
        actual.append((np.array([ln_prior + model(x) for x, ln_prior in points]), draws))
    (before, draws), (after, _) = actual
    latent = stats.norm.pdf([0.03, -0.05], 0, [0.06, 0.09]).prod() * np.exp(-0.03 + 0.05)
    weights = compute_case_weights("cosmo_lensing", Posterior(draws, {}, {"priors": draws}, {}))
    assert_allclose(np.exp(after - before), latent * weights, rtol=1e-6)


def test_the_forecast_reports_each_case_against_the_first(tmp_path, monkeypatch):
    def sample_gaussian_stub(case, counts, seed, **_):
        width, deviates = 0.02 if case == "cosmo" else 0.04, np.random.default_rng(seed).normal(size=(5, 4, 500))
        free = ("omega_m", "sigma_8", "amplitude", "slope")
        draws = {name: MOCK_TRUTH[name] * (1 + width * x) for name, x in zip(free, deviates, strict=False)}
        derived = {"log_a_s": deviates[4]} | {f"total_{x}": draws[x] for x in free[2:] if case.startswith("cosmo")}
        settings = {"priors": dict.fromkeys(free), "fixed": {}, "sampler": {"ess": 100, "r_hat": 1.1}}
        return Posterior(draws | derived, {"diverging": np.zeros((4, 500), bool)}, settings, {})

    monkeypatch.setattr("jaxsat.clusters.pipeline.sample_case", sample_gaussian_stub)
    assert run_command("clusters", "forecast", "--out", tmp_path, "--seed", 1) == 0
    cases = json.loads((tmp_path / "summary.json").read_text())["cases"]
    for case, expected in {"cosmo": 3, "cosmo_lensing": 0}.items():
        assert abs(cases[case]["gain"]["value"] - expected) < 3 * cases[case]["gain"]["error"] < 0.2 * (1 + expected)
    assert {path.stem for path in tmp_path.glob("*.png")} == {"contours", "multipliers"}


def test_figures_of_merit_and_their_errors():
    omega_m, sigma_8 = np.random.default_rng(0).normal(size=(2, 4, 5000))
    posterior = Posterior({"omega_m": 0.03 * omega_m, "sigma_8": 0.04 * (sigma_8 + omega_m)}, {}, {}, {})
    merit, narrowed = (
        compute_figure_of_merit(posterior),
        compute_reweighted_gain(posterior, np.exp(-0.105 * omega_m.ravel() ** 2)),
    )
    assert_allclose(merit.error / merit.value, omega_m.size**-0.5, rtol=0.35)
    assert abs(merit.value - 1 / (0.03 * 0.04)) < 3 * merit.error
    assert abs(narrowed.value - 0.1) < 3 * narrowed.error < 0.01
