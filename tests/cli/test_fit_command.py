import functools
import json
import subprocess
import sys

import jax
import pytest

import jaxsat
from helpers.commands import run_command
from jaxsat.inference import Posterior, Sampler
from jaxsat.likelihoods import fiducial_parameters
from jaxsat.mocks import UNCLUSTERED
from jaxsat.model import NUISANCE_PARAMETERS
from jaxsat.pipeline._figures import FIGURES

FREE = ("omega_m", "sigma_8", "beta", "log_l0", "b_0", "log_eta_0")
FIXED = {name: value for name, value in (fiducial_parameters() | UNCLUSTERED).items() if name not in FREE}


@pytest.fixture
def arguments(tmp_path, galaxies):
    galaxies.write(tmp_path / "galaxies.fits")
    (tmp_path / "survey.toml").write_text('preset = "sdss"\nfootprint = [[350, 10, -8, 8]]\n')
    (tmp_path / "priors.toml").write_text("".join(f"{name} = {x}\n" for name, x in FIXED.items()))
    files = {"--survey": "survey.toml", "--priors": "priors.toml", "--out": "run [bold]"}
    options = [str(word) for flag, name in files.items() for word in (flag, tmp_path / name)]
    return ["fit", str(tmp_path / "galaxies.fits"), *options, "--baryons", "none"]


# First, because it clears the compiled programs.
@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("survey.toml", 'preset = "sdss"', "no galaxy lies inside"),
        ("survey.toml", "preset = sdss", "as TOML"),
        ("priors.toml", "sigma8 = 0.8", "did you mean"),
        ("run [bold]", "a file", "cannot write"),
    ],
)
def test_bad_input_gets_one_line_before_anything_compiles(tmp_path, arguments, capsys, caplog, file, content, message):
    (tmp_path / file).write_text(content)
    jax.clear_caches()
    with jax.log_compiles():
        assert run_command(*arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert "Compiling" not in caplog.text
    assert not (tmp_path / "run [bold]").is_dir()


@pytest.mark.usefixtures("coarse_tables", "optimised")
def test_fit_recovers_the_truth_and_keeps_its_result(tmp_path, arguments, sample, capsys):
    assert run_command(*arguments, "--seed", 5) == 0
    out = tmp_path / "run [bold]"
    assert str(out) in capsys.readouterr().out
    summary, truth = json.loads((out / "summary.json").read_text()), fiducial_parameters()
    assert summary["sample"] == sample.counts
    assert summary["divergences"] == 0 < min(summary["seconds"], summary["gradient_evaluations"])
    assert set(summary["parameters"]) == {*FREE, "s_8", "sigma_8_omega_m2"}
    for name in FREE:
        statistics = summary["parameters"][name]
        assert name in NUISANCE_PARAMETERS or abs(statistics["mean"] - truth[name]) < 3.5 * statistics["sd"], name
        assert statistics["ess"] >= 400
        assert statistics["r_hat"] <= 1.01
        assert statistics["q16"] < statistics["q50"] < statistics["q84"]
    assert {path.stem for path in out.glob("*.png")} == set(FIGURES)
    assert min(summary["predictive_p_values"].values()) > 1e-3
    assert summary["pressing_on_prior"] == {}
    posterior = Posterior.load(out)
    assert (posterior.summary(), posterior.settings["seed"]) == (summary, 5)

    stored = (out / "posterior.h5").read_bytes()
    assert run_command(*arguments) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert (out / "posterior.h5").read_bytes() == stored


@pytest.mark.usefixtures("coarse_tables", "optimised")
def test_the_demo_converges_passes_its_checks_and_shows_the_truth(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("jaxsat.pipeline._demo.UNCLUSTERED", FIXED)
    monkeypatch.setattr("jaxsat.pipeline._fit.fit_figures", lambda *_: {})  # The test above draws them.
    monkeypatch.setattr("jaxsat.pipeline.demo", functools.partial(jaxsat.demo, sampler=Sampler(ess=50, r_hat=1.1)))
    with jax.enable_x64(False):
        assert run_command("demo", "--out", tmp_path) == 0
    assert "pull" in capsys.readouterr().out
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["truth"]["omega_m"], summary["failed_checks"]) == (0.29, [])
    assert summary["parameters"]["omega_m"]["sd"] < 0.02


@pytest.mark.slow
@pytest.mark.usefixtures("coarse_tables")
def test_a_demo_that_does_not_converge_warns_and_exits_non_zero(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("jaxsat.pipeline._demo.UNCLUSTERED", FIXED)
    monkeypatch.setattr("jaxsat.pipeline.demo", functools.partial(jaxsat.demo, sampler=Sampler(max_draws=20)))
    with jax.enable_x64(False):
        assert run_command("demo", "--out", tmp_path) == 3
    printed = capsys.readouterr()
    assert "has not converged" in printed.err
    assert "pull" in printed.out
    assert json.loads((tmp_path / "summary.json").read_text())["converged"] is False


def test_help_does_not_import_jax():
    script = "import sys; from jaxsat.cli import app; app.help_print(['fit']); assert 'jax' not in sys.modules"
    assert "--survey" in subprocess.check_output([sys.executable, "-c", script], text=True)
