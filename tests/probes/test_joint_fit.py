"""Probes on the command line, with a survey likelihood that does not depend on cosmology."""

import jax
import numpy as np
import pytest

from helpers.commands import run_command
from helpers.likelihoods import FIXED, stub_likelihood
from jaxsat.clusters import ClusterSurvey, expected_clusters
from jaxsat.cosmology import Cosmology
from jaxsat.galaxies import SatelliteRelation
from jaxsat.inference import Posterior
from jaxsat.probes import predict_delta_sigma, read_bao


def test_a_fit_combines_probes_and_its_checkpoint_detects_changed_data(tmp_path, sample, monkeypatch, capsys):
    stub_likelihood(monkeypatch)
    monkeypatch.chdir(tmp_path)
    sample.save("sample.h5")
    fixed = FIXED | {"b_2": 0.0}
    priors = "".join(f"{name} = {x}\n" for name, x in fixed.items() if name not in ("omega_m", "h"))
    (tmp_path / "priors.toml").write_text(priors)
    (tmp_path / "bao.txt").write_text("0.3 8.05 0.08 DV_over_rs\n2.3 38.8 0.4 DM_over_rs\n2.3 8.75 0.09 DH_over_rs\n")
    (tmp_path / "h.toml").write_text('parameters = ["h"]\nmean = [0.73]\ncovariance = [[1e-4]]')
    command = ["fit", "sample.h5", "--priors=priors.toml", "--bao=bao.txt", "--gaussian=h.toml", "--out=run"]
    assert run_command(*command) == 0

    grid = np.linspace(0.2, 0.4, 101)
    weights = np.exp(jax.jit(jax.vmap(read_bao("bao.txt")))({"omega_m": grid}))
    moments = {"omega_m": (np.average(grid, weights=weights), np.cov(grid, aweights=weights, ddof=0) ** 0.5)}
    draws = Posterior.load("run").draws
    for name, (mean, sd) in (moments | {"h": (0.73, 0.01)}).items():
        assert [draws[name].mean(), draws[name].std()] == pytest.approx([mean, sd], abs=0.2 * sd)

    (tmp_path / "bao.txt").write_text((tmp_path / "bao.txt").read_text().replace("8.05", "8.051"))
    assert run_command(*command, "--extend", "--ess", 500) == 1
    assert "differs in its extra_likelihoods" in capsys.readouterr().err
    assert run_command("fit", "sample.h5", "--out", "other", "--sound-horizon", "computed") == 1
    assert "--sound-horizon needs --bao" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.usefixtures("optimised")
def test_a_fit_recovers_the_parameters_of_lensing_and_cluster_counts(tmp_path, sample, monkeypatch):
    stub_likelihood(monkeypatch)
    monkeypatch.chdir(tmp_path)
    sample.save("sample.h5")
    truth = {"log_l0": 9.75, "cluster_amplitude": 70.0}
    fixed = FIXED | {"b_1": 1.2, "b_2": -0.07, "cluster_slope": 0.9, "cluster_scatter": 0.2}
    (tmp_path / "priors.toml").write_text("".join(f"{name} = {x}\n" for name, x in fixed.items() if name not in truth))

    r_p, options = np.geomspace(0.11, 3, 6), {"log_l0": 9.75, "b_1": 1.2}
    signal = predict_delta_sigma(r_p, 10.2, 10.6, 0.1, options).total
    np.savetxt("shear.txt", np.c_[r_p, signal, 0.02 * signal])
    settings = 'comoving = true\nmass_to_light = 0\ncalibration_error = 0\n[[bins]]\nfile = "shear.txt"\n'
    (tmp_path / "lensing.toml").write_text(settings + "log_l = [10.2, 10.6]\nz = 0.1")
    survey = ClusterSurvey.sky(1437, [0.2, 0.35], [20, 45, 500], mass_def="200m")
    counts = expected_clusters(survey, Cosmology(), SatelliteRelation(70.0, 0.9, 0.2, Cosmology().h)).counts
    np.savetxt("counts.dat", np.c_[[[0.2, 0.35, 20, 45], [0.2, 0.35, 45, 500]], counts[0]])
    (tmp_path / "clusters.toml").write_text('counts = "counts.dat"\narea = 1437')

    probes = "--lensing=lensing.toml", "--clusters=clusters.toml"
    assert run_command("fit", "sample.h5", "--priors=priors.toml", *probes, "--out=run") == 0
    draws = Posterior.load("run").draws
    for name, expected in truth.items():
        assert draws[name].std() < 0.05 * expected
        assert draws[name].mean() == pytest.approx(expected, abs=0.3 * draws[name].std())
