import json

import numpy as np
import pytest

from jaxsat.cli import main
from jaxsat.likelihoods import fiducial_parameters
from jaxsat.mocks import simulate_unclustered
from jaxsat.survey import Survey, read_catalog, select
from jaxsat.validation import TRUTH_RANGES, calibration_ranks, compute_calibration_p_values, pull_statistics

REPLICATE_COUNT = 12


def is_calibrated(ranks):
    return min(compute_calibration_p_values(ranks).values()) > 0.002


@pytest.mark.usefixtures("optimised")
def test_the_sampler_gives_uniform_ranks_on_data_from_the_model():
    survey = Survey(preset="sdss", footprint=[(0, 6, -3, 3)])
    sample = select(read_catalog(simulate_unclustered(survey), survey), survey)
    free = {"log_eta_0": {"normal": [0, 0.3]}, "b_0": {"normal": [-1.3, 0.2]}, "speed_misfit": {"uniform": [-0.3, 0.3]}}
    ranks = list(calibration_ranks(sample, fiducial_parameters() | free, REPLICATE_COUNT))
    assert set(ranks[0]) == {*free, "ln_density"}
    assert is_calibrated(ranks)


@pytest.mark.parametrize(("width", "min_pass_rate", "max_pass_rate"), [(1.0, 0.96, 1.0), (0.5, 0.0, 0.03)])
def test_the_calibration_test_fails_for_a_posterior_of_half_the_width(width, min_pass_rate, max_pass_rate):
    """As many parameters, replicates and draws as in the test above."""
    rng = np.random.default_rng(0)

    def draw_ranks():
        points = np.r_[rng.normal(size=(1, 3)), width * rng.normal(size=(70, 3))]
        values = np.c_[points, -np.sum(points**2, 1)]
        return dict(enumerate((np.sum(values[1:] < values[0], 0) + rng.random(4)) / len(values)))

    pass_rate = np.mean([is_calibrated([draw_ranks() for _ in range(REPLICATE_COUNT)]) for _ in range(150)])
    assert min_pass_rate <= pass_rate <= max_pass_rate


def test_pull_statistics():
    rows = [{"truth": 1, "mean": 1.2, "sd": 0.1, "rank": 0.02}, {"truth": 2, "mean": 1.7, "sd": 0.3, "rank": 0.83}]
    found = pull_statistics([{"parameters": {"x": row}} for row in rows])["x"]
    assert np.allclose(list(found.values()), [0.5, 2.5**0.5, 0.2, 0.5, 0.5])


@pytest.mark.slow
def test_the_validate_and_forecast_commands_agree_on_the_errors(tmp_path):
    (tmp_path / "survey.toml").write_text('preset = "sdss"\nfootprint = [[0, 20, -8, 8]]\n')
    fixed = {name: x for name, x in fiducial_parameters().items() if name not in ("b_0", "log_eta_0")}
    (tmp_path / "priors.toml").write_text("".join(f"{name} = {x}\n" for name, x in fixed.items()))
    (tmp_path / "truth.json").write_text(json.dumps({"b_0": np.mean(TRUTH_RANGES["b_0"])}))
    shared = ["--survey", tmp_path / "survey.toml", "--priors", tmp_path / "priors.toml"]
    for command in (["validate", "--mocks", 2], ["forecast", "--parameters", tmp_path / "truth.json"]):
        with pytest.raises(SystemExit) as caught:
            main(list(map(str, [*command, *shared, "--out", tmp_path / command[0]])))
        assert not caught.value.code
    fitted, forecast = (json.loads((tmp_path / x / "summary.json").read_text()) for x in ("validate", "forecast"))
    assert len({mock["parameters"]["b_0"]["truth"] for mock in fitted["mocks"]}) == 2
    assert fitted["parameters"]["b_0"]["rms_pull"] < 3
    assert forecast["parameters"]["b_0"]["sd"] == pytest.approx(fitted["parameters"]["b_0"]["mean_sd"], rel=0.25)
    assert {path.name for path in tmp_path.glob("validate/*.png")} == {"pulls.png", "coverage.png"}
