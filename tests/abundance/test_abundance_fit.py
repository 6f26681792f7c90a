import json

import numpy as np
import pytest
from astropy.table import Table
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from helpers.commands import run_command
from jaxsat.abundance import (
    AbundanceLikelihood,
    HaloCounts,
    fit_abundance,
)
from jaxsat.galaxies import poisson_gaussian_logpmf
from jaxsat.sampling import Posterior


def draw_counts(rng, size, amplitude=8.0, slope=1.0, scatter=0.3):
    """Drawn with SciPy, independently of jaxsat."""
    mass = 2e14 * np.exp(rng.exponential(0.5, size).clip(max=3))
    factor = stats.truncnorm.rvs(-1 / scatter, np.inf, 1, scatter, size, random_state=rng)
    return HaloCounts(mass, rng.poisson(amplitude * (mass / 5e14) ** slope * factor))


@settings(max_examples=8)
@given(log_amplitude=st.floats(-1, 3), scatter=st.floats(0.001, 1), seed=st.integers(0, 99))
def test_shared_nodes_give_the_direct_sum(log_amplitude, scatter, seed):
    haloes = draw_counts(np.random.default_rng(seed), 4096, 10**log_amplitude, scatter=scatter)
    mean = 1.02 * 10**log_amplitude * (haloes.mass / 5e14) ** 0.98
    actual = AbundanceLikelihood(haloes)({"amplitude": 1.02 * 10**log_amplitude, "slope": 0.98, "scatter": scatter})
    assert_allclose(actual, poisson_gaussian_logpmf(haloes.count, mean, scatter).sum(), rtol=1e-6)


@pytest.mark.usefixtures("optimised")
def test_maximum_likelihood_covers_the_truth_at_the_nominal_rate():
    rng, runs = np.random.default_rng(0), 100
    fits = [fit_abundance(draw_counts(rng, 500, 3.0)) for _ in range(runs)]
    is_covered = [
        (
            abs(x.amplitude - 3) < x.amplitude_error,
            abs(x.slope - 1) < x.slope_error,
            np.diff(np.less(0.3, x.scatter_interval))[0],
        )
        for x in fits
    ]
    assert_allclose(np.mean(is_covered, 0), 0.683, atol=3 * np.sqrt(0.683 * 0.317 / runs))
    assert stats.kstest([fit.p_value for fit in fits], "uniform").pvalue > 0.01


def test_counts_narrower_than_poisson_have_no_scatter():
    mass = np.geomspace(2e14, 2e15, 100)
    fit = fit_abundance(HaloCounts(mass, np.round(10 * mass / 5e14)))
    assert fit.scatter == fit.scatter_interval[0] == 0 < fit.scatter_interval[1] < 0.05
    assert_allclose([fit.amplitude, fit.slope], [10, 1], rtol=0.01)


def test_a_break_in_the_power_law_has_a_small_p_value():
    haloes = draw_counts(np.random.default_rng(0), 500, scatter=0.1)
    count = np.where(haloes.mass < 2.5e14, haloes.count // 3, haloes.count)
    assert fit_abundance(HaloCounts(haloes.mass, count)).p_value < 1e-4


def test_the_fit_command_gives_the_posterior_of_a_grid_and_does_not_overwrite_it(tmp_path, capsys):
    haloes = draw_counts(np.random.default_rng(1), 500, 3.0)
    Table({"log_M200c": np.log10(haloes.mass * 0.7), "N_sat": haloes.count}).write(tmp_path / "haloes.csv")
    arguments = "abundance", "fit", tmp_path / "haloes.csv", "--h", 0.7, "--out", tmp_path / "run", "--rescale"
    assert run_command(*arguments) == 0
    summary = json.loads((tmp_path / "run" / "summary.json").read_text())
    assert_allclose(summary["rescaled_amplitude"], 31 * fit_abundance(haloes).amplitude, rtol=1e-4)
    grid = np.meshgrid(np.geomspace(2.4, 3.6, 16), np.linspace(0.75, 1.25, 16), np.arange(0.0125, 0.7, 0.025))
    likelihood, points = AbundanceLikelihood(haloes), np.reshape(grid, (3, -1, 1))
    mean = points[0] * np.exp(points[1] * np.asarray(likelihood.ln_mass))
    is_valid = np.asarray(likelihood.weight) != 0
    ln_l = (
        poisson_gaussian_logpmf(likelihood.count[is_valid], mean[:, is_valid], points[2]) @ likelihood.weight[is_valid]
    )
    weights = np.exp(ln_l - ln_l.max())
    for name, values in zip(("amplitude", "slope", "scatter"), points[..., 0], strict=True):
        actual, width = summary["parameters"][name], np.sqrt(np.cov(values, aweights=weights, ddof=0))
        assert_allclose([actual["mean"], actual["sd"]], [np.average(values, weights=weights), width], atol=0.13 * width)
    assert Posterior.load(tmp_path / "run").converged
    assert {path.name for path in (tmp_path / "run").glob("*.png")} == {"relation.png", "corner.png"}
    assert run_command(*arguments) == 1
    assert "--overwrite" in capsys.readouterr().err
