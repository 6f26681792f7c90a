"""Failed checks, blinding and the selection study, with Gaussian draws in place of the sampler."""

import dataclasses
import json
import re
from types import SimpleNamespace

import numpy as np
import pytest
from astropy.table import Table
from matplotlib import pyplot
from numpy.testing import assert_allclose

import jaxsat
from helpers.commands import run_command
from helpers.paths import REFERENCE_DIRECTORY
from jaxsat import plots
from jaxsat.errors import InputError
from jaxsat.inference import Posterior, Sampler
from jaxsat.pipeline._selection_study import SELECTIONS, compute_shifts

SAMPLE_PATH = REFERENCE_DIRECTORY / "sample-v1.h5"
TRUTH = {"omega_m": 0.3123, "sigma_8": 0.7987, "beta": 0.2}
PRIORS = {"omega_m": {"uniform": [0.15, 0.5]}, "sigma_8": {"uniform": [0.5, 1.3]}, "beta": {"uniform": [-1.5, 0.9]}}


def create_posterior(seed, shift=0.0, sd=1e-3):
    rng = np.random.default_rng(seed)
    draws = {name: rng.normal(value + shift, sd, (4, 200)) for name, value in TRUTH.items()}
    draws["s_8"] = draws["sigma_8"] * np.sqrt(np.abs(draws["omega_m"]) / 0.3)
    stats = {name: np.zeros((4, 200)) for name in ("ln_density", "ln_likelihood", "acceptance", "steps", "diverging")}
    settings = {"priors": PRIORS, "fixed": {}, "sampler": Sampler(ess=100, r_hat=1.1).model_dump()}
    return Posterior(draws, stats, settings, {"pressing_on_prior": {"sigma_8": "upper"}, "peaks": [dict(TRUTH)]})


@pytest.fixture
def stub(monkeypatch):
    """`p_values` sets the predictive checks, and `samples` records what was fitted."""
    state = SimpleNamespace(p_values={"multiplicity": 0.5}, samples=[])

    def sample_cases(sample, cases, model, priors, sampler=None, seed=0, report=None, checkpoint=None, **options):
        state.samples.append(sample)
        return (create_posterior(seed + index, shift=0.01 * (seed + index)) for index in range(len(cases)))

    def compare(*args, **kwargs):
        return {name: SimpleNamespace(p_value=p_value) for name, p_value in state.p_values.items()}

    def fit_figures(posterior, model, checks, truth):
        return {"cosmology.png": lambda: plots.plot_cosmology(posterior, truth)}

    monkeypatch.setattr("jaxsat.pipeline._fit.sample_cases", sample_cases)
    monkeypatch.setattr("jaxsat.pipeline._study.sample_cases", sample_cases)
    monkeypatch.setattr("jaxsat.likelihoods.compare", compare)
    monkeypatch.setattr("jaxsat.pipeline._fit.fit_figures", fit_figures)
    monkeypatch.setenv("JAXSAT_BLINDING_KEY", "test")
    yield state
    pyplot.close("all")


def read_summary(directory):
    return json.loads((directory / "summary.json").read_text()) | {"seconds": None}


def test_failed_checks_come_first_and_set_the_exit_status(tmp_path, stub, capsys):
    stub.p_values = {"kurtosis": 0.003, "a": 0.5, "b": 0.5, "c": 0.5}
    assert run_command("fit", SAMPLE_PATH, "--out", tmp_path) == 0
    assert read_summary(tmp_path)["failed_checks"] == []
    assert "FAILS" not in capsys.readouterr().out

    del stub.p_values["c"]
    assert run_command("fit", SAMPLE_PATH, "--out", tmp_path, "--overwrite") == 4
    printed = capsys.readouterr().out
    assert printed.index("FAILS 1 of 3 predictive checks (kurtosis") < printed.index("omega_m")
    assert list(read_summary(tmp_path).items())[1] == ("failed_checks", ["kurtosis"])
    assert "FAILS" in plots.plot_cosmology(Posterior.load(tmp_path)).get_title()
    assert run_command("compare", tmp_path) == 0
    assert re.search("FAILS.*Posterior median.*omega_m", capsys.readouterr().out, re.DOTALL)


def test_a_blinded_fit_shows_no_cosmology_and_unblinds_to_the_plain_fit(tmp_path, stub, capsys):
    plain, blinded = tmp_path / "plain", tmp_path / "blinded"
    expected = jaxsat.fit(SAMPLE_PATH, out=plain, truth=TRUTH, quiet=True)
    result = jaxsat.fit(SAMPLE_PATH, out=blinded, truth=TRUTH, blind=True)
    assert run_command("compare", blinded, "--out", tmp_path / "comparison") == 0
    texts = [capsys.readouterr().out, repr(result), repr(Posterior.load(blinded).run)]
    texts += [(directory / "summary.json").read_text() for directory in (blinded, tmp_path / "comparison")]
    for text in texts:
        assert "blinded" in text.lower()
        assert "upper" not in text
        numbers = np.array(re.findall(r"\d+\.\d+", text), float)
        assert all(np.abs(numbers - TRUTH[name]).min() > 0.003 for name in ("omega_m", "sigma_8"))
    assert expected.draws["omega_m"][0, :2].tobytes() not in (blinded / "posterior.h5").read_bytes()
    assert_allclose(result.draws["s_8"], result.draws["sigma_8"] * np.sqrt(result.draws["omega_m"] / 0.3))
    assert (blinded / "cosmology.png").read_bytes() != (plain / "cosmology.png").read_bytes()
    assert plots.plot_cosmology(result, TRUTH).get_legend_handles_labels()[1] == []
    assert result.to_getdist().ranges.getLower("omega_m") is None
    assert result.to_getdist().ranges.getLower("beta") == -1.5
    np.testing.assert_equal(jaxsat.unblind(result).draws, expected.draws)

    assert jaxsat.fit(SAMPLE_PATH, out=blinded, truth=TRUTH, overwrite=True, quiet=True).blinded
    assert run_command("unblind", blinded) == 0
    np.testing.assert_equal(Posterior.load(blinded).draws, expected.draws)
    assert read_summary(blinded) == read_summary(plain)
    assert (blinded / "cosmology.png").read_bytes() == (plain / "cosmology.png").read_bytes()
    assert run_command("unblind", blinded) == 1
    assert not jaxsat.fit(SAMPLE_PATH, out=blinded, overwrite=True, quiet=True).blinded


def test_blinded_runs_compare_only_under_one_key(tmp_path, stub, monkeypatch):
    other_key = jaxsat.fit(SAMPLE_PATH, blind=True, quiet=True)
    monkeypatch.delenv("JAXSAT_BLINDING_KEY")
    monkeypatch.setattr("jaxsat.output._blinding.user_config_dir", lambda _: tmp_path)
    first, second = (jaxsat.fit(SAMPLE_PATH, seed=seed, blind=True, quiet=True) for seed in (0, 3))
    columns = jaxsat.compare({"first": first, "second": second}, quiet=True)["parameters"]
    for name in ("omega_m", "sigma_8"):
        assert_allclose(columns["second"][name]["best"] - columns["first"][name]["best"], 0.03, atol=3e-4)
    for other in (other_key, jaxsat.unblind(first), "basilisk-iv"):
        with pytest.raises(InputError, match="same key"):
            jaxsat.compare({"first": first, "other": other})
    with pytest.raises(InputError, match="cannot be blinded"):
        jaxsat.fit(SAMPLE_PATH, method="two-step", blind=True)


def test_a_blinded_selection_study(tmp_path, stub, galaxies, survey):
    runs = jaxsat.study(galaxies, survey, tmp_path, vary="selection", blind=True, quiet=True)
    samples = dict(zip(SELECTIONS, stub.samples, strict=True))
    rows = {label: set(sample.primaries.row) for label, sample in samples.items()}
    assert rows["low-z"] | rows["high-z"] == rows["baseline"]
    assert samples["low-z"].primaries.redshift.max() < 0.08 < samples["high-z"].primaries.redshift.min()
    assert samples["low-z"].luminosity_function.z_max.max() == 0.08 == samples["high-z"].luminosity_function.z_min
    assert samples["bright"].primaries.log_l.min() >= 10 > samples["baseline"].primaries.log_l.min()
    assert_allclose(samples["large-cones"].survey.secondary_radius, 1.25 * survey.secondary_radius)
    assert samples["small-cones"].counts["secondaries"] < samples["baseline"].counts["secondaries"]

    shifts = read_summary(tmp_path)["shifts"]
    assert_allclose(shifts["bright - baseline"]["sigma_8"]["shift"], 0.03, atol=3e-4)
    assert all(run.blinded and Posterior.load(tmp_path / f"{label}.h5").blinded for label, run in runs.items())
    assert_allclose(jaxsat.unblind(tmp_path, quiet=True)["baseline"].draws["omega_m"].mean(), 0.3123, atol=3e-4)
    summary = read_summary(tmp_path)
    assert (summary["shifts"], summary["blinded"]) == (shifts, False)
    with pytest.raises(InputError, match="not a stored sample"):
        jaxsat.study(SAMPLE_PATH, vary="selection")


def test_the_expected_scatter_matches_repeated_experiments():
    """The mean of 100 unit normals, whose halves hold 30 and 70 of them."""
    data = np.random.default_rng(0).normal(size=(4000, 100))
    subsets = {"baseline": data, "low-z": data[:, :30], "high-z": data[:, 30:]}
    runs = {label: create_posterior(i, sd=x.shape[1] ** -0.5) for i, (label, x) in enumerate(subsets.items())}
    runs = {label: dataclasses.replace(run, draws={"sigma_8": run.draws["sigma_8"]}) for label, run in runs.items()}
    shifts = compute_shifts(runs)
    assert len(shifts) == 3
    for pair, rows in shifts.items():
        one, other = (subsets[label].mean(1) for label in pair.split(" - "))
        assert_allclose(rows["sigma_8"]["expected_scatter"], np.std(one - other), rtol=0.15)


def test_extending_keeps_the_per_galaxy_tables(tmp_path, stub, monkeypatch):
    tables = [Table({"row": [1]}), Table({"row": [2]})]
    monkeypatch.setattr("jaxsat.pipeline._fit.Pointwise", lambda *_: SimpleNamespace(haloes=lambda *_: tables))
    jaxsat.fit(SAMPLE_PATH, out=tmp_path, per_galaxy=True, quiet=True)
    tables[0]["row"] = [3]
    with monkeypatch.context() as patch:
        checkpoint = SimpleNamespace(continues=True, clock=lambda: 0.0, finish=lambda: None)
        patch.setattr("jaxsat.output._output.Checkpoint", lambda *_: checkpoint)
        jaxsat.fit(SAMPLE_PATH, out=tmp_path, extend=True, quiet=True)
    assert Table.read(tmp_path / "primaries.csv")["row"].tolist() == [3]
    (tmp_path / "checkpoint.h5").unlink()
    jaxsat.fit(SAMPLE_PATH, out=tmp_path, overwrite=True, quiet=True)
    assert not list(tmp_path.glob("*.csv"))


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("slope", {"priors": {"slope": {"Uniform": {"low": "-2.0", "high": "5.0"}}}}, (-2, 5)),
        ("infall", {"priors": {"infall": {"normal": [0, 10]}}}, (0, None)),
        ("b_0", {"priors": {"b_0": {"normal": [0, 1]}}}, (None, None)),
        ("b_0", {"priors": {"b_0": {"normal": [0, 1]}}, "bounds": {"b_0": [None, 3]}}, (None, 3)),
    ],
)
def test_getdist_gets_the_prior_bounds(name, settings, expected):
    posterior = create_posterior(0)
    ranges = (
        dataclasses.replace(posterior, draws={name: posterior.draws["beta"]}, settings=settings).to_getdist().ranges
    )
    assert (ranges.getLower(name), ranges.getUpper(name)) == expected
