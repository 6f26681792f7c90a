import json

import numpy as np
import pytest

import jaxsat
from jaxsat.model import fiducial_parameters
from jaxsat.survey import Survey


@pytest.mark.usefixtures("coarse_tables")
def test_a_forecast_with_free_baryons_gives_plausible_errors(tmp_path):
    survey = Survey(preset="sdss", footprint=[(0, 20, -8, 8)])
    free = ("omega_m", "sigma_8", "log_l0", "beta", "beta_misfit")
    priors = {name: value for name, value in fiducial_parameters().items() if name not in free}
    forecast = jaxsat.forecast(survey, tmp_path, baryons="marginalised", priors=priors, quiet=True)
    # The data measure only (1 − β) exp(beta_misfit).
    direction = np.array([{"beta": 0.8, "beta_misfit": 1.0}.get(name, 0.0) for name in forecast.names])
    assert abs(direction @ forecast.fisher @ direction) < 1e-4 * (direction**2 @ np.diag(forecast.fisher))
    assert 0.01 < forecast.errors["omega_m"] < 0.1
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["parameters"]["omega_m"]["sd"] == forecast.errors["omega_m"]
    assert (tmp_path / "cosmology.png").is_file()
