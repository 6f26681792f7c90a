import numpy as np
import pytest

from jaxsat.errors import InputError
from jaxsat.inference import Sampler, sample_colours
from jaxsat.mocks import UNCLUSTERED, draw_colours
from jaxsat.model import Model, RedFractions
from jaxsat.survey import read_catalog

TRUTH = {"red_central": 0.3, "red_central_mass": 2.0, "red_central_luminosity": -1.0, "red_satellite_conformity": 1.5}


@pytest.mark.usefixtures("optimised")
def test_the_red_fractions_of_a_mock_are_recovered(galaxies, survey, sample):
    catalog, truth = read_catalog(galaxies, survey), RedFractions(**TRUTH)
    is_red = draw_colours(galaxies, truth).astype(float)[catalog.row]
    is_red[::20] = np.nan
    sampler = Sampler(chains=2, ess=50, r_hat=1.2, mode_starts=0)
    draws = sample_colours(catalog, sample, is_red, Model.of("none").at(UNCLUSTERED), sampler=sampler).draws
    for name in vars(truth):
        if "interloper" not in name:
            assert abs(draws[name].mean() - getattr(truth, name)) < 3 * draws[name].std() < 2, name

    centrals = galaxies[catalog.row]
    is_selected = centrals["central"] & (np.abs(catalog.compute_log_l(catalog.redshift) - 10.25) < 0.1)
    for colour, value in (("blue", 0), ("red", 1)):
        assert (
            abs(draws[f"log_m_{colour}_10.25"].mean() - centrals["log_m"][is_selected & (is_red == value)].mean()) < 0.1
        )
    assert np.all(draws["log_m_red_10.25"] > draws["log_m_blue_10.25"] + 0.15)


def test_colours_that_do_not_match_the_catalogue_are_refused(galaxies, survey, sample):
    catalog = read_catalog(galaxies, survey)
    for is_red in (np.ones(3), np.full(len(catalog), 0.8)):
        with pytest.raises(InputError, match="is_red must hold 0, 1 or NaN"):
            sample_colours(catalog, sample, is_red, Model.of())
    with pytest.raises(InputError, match="rows that the catalogue lacks"):
        sample_colours(half := read_catalog(galaxies[:9000], survey), sample, np.ones(len(half)), Model.of())
