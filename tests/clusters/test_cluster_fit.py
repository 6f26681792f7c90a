import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from helpers.clusters import BINS, predict_clusters
from helpers.commands import run_command
from jaxsat.clusters import (
    MOCK_TRUTH,
    ClusterData,
    ClusterLikelihood,
    build_mock_survey,
)
from jaxsat.cosmology import Cosmology, sigma_r


@pytest.mark.parametrize(
    ("options", "expected"),
    [([], "200c"), (["--emulator=200c"], "200m"), (["--emulator=200c", "--lensing-mass-def=vir"], "vir")],
)
def test_the_fit_command_passes_the_lensing_mass_definition_and_areas(tmp_path, monkeypatch, options, expected):
    def exit_with_survey(likelihood, *_, **__):
        raise SystemExit(likelihood.survey)

    monkeypatch.setattr("jaxsat.clusters.pipeline.sample_clusters", exit_with_survey)
    for name, value in (("counts", 50), ("masses", 14.3)):
        np.savetxt(tmp_path / name, np.c_[*BINS.values(), np.full(4, value)])
    np.savetxt(tmp_path / "covariance", np.eye(4))
    files = [f"--{name}={tmp_path / name}" for name in ("masses", "covariance", "out")]
    survey = run_command(
        "clusters", "fit", tmp_path / "counts", *files, "--area=900", "--area=300", "--mass-def=200c", *options
    )
    assert survey.lensing_mass_def == expected
    assert_allclose(survey.weights.sum(1), 0.2 * np.radians(1) ** 2 * np.array([900, 300]))


def test_the_likelihood_is_gaussian_with_lensing_masses_that_follow_cosmology():
    model, slopes = predict_clusters(), np.array([np.linspace(-0.4, -0.3, 5), np.full(5, -0.03)])
    counts, log_mass, errors = (
        np.asarray(model.counts) + 10.5,
        np.asarray(model.log_mass) + 0.02,
        0.002 * (1 + np.eye(5)),
    )
    likelihood = ClusterLikelihood(build_mock_survey(), ClusterData(counts, log_mass, errors, slopes))
    ln_a_s = np.log(20 * (0.809 / sigma_r(8, 0, Cosmology(0.272, 0.0456, 0.704, 0.963, a_s=2e-9))) ** 2)
    observed = log_mass[0] + slopes[0] * (0.272 - 0.3) + slopes[1] * (ln_a_s - 2.98239)
    expected = stats.multivariate_normal.logpdf(counts[0], model.counts[0], model.covariance)
    expected += stats.multivariate_normal.logpdf(observed, model.log_mass[0], errors)
    assert_allclose(likelihood(MOCK_TRUTH), expected, rtol=1e-9)


def test_the_fit_command_recovers_the_truth(tmp_path):
    model, edges = predict_clusters(), np.asarray(build_mock_survey().richness_edges)
    for name, values in (("counts", model.counts), ("masses", model.log_mass)):
        np.savetxt(tmp_path / name, np.c_[np.zeros((5, 2)), edges[:-1], edges[1:], values[0]])
    np.savetxt(tmp_path / "covariance", 0.02**2 * np.eye(5))
    (tmp_path / "priors").write_text("omega_b = 0.0456\nh = 0.704\nn_s = 0.963\nscatter = 0\n")
    files = [f"--{name}={tmp_path / name}" for name in ("masses", "covariance", "priors", "out")]
    assert (
        run_command("clusters", "fit", tmp_path / "counts", *files, "--box-size=896", "--mass-def=vir", "--ess=400")
        == 0
    )
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    for name in ("omega_m", "sigma_8", "amplitude", "slope"):
        actual = summary["parameters"][name]
        assert abs(actual["mean"] - MOCK_TRUTH[name]) < 0.5 * actual["sd"] < 0.05 * MOCK_TRUTH[name]
    assert {path.stem for path in (tmp_path / "out").glob("*.png")} == {"counts", "corner"}
