"""The paper's preset and the best-fit profile, with a survey likelihood whose mode is known."""

import equinox as eqx
import pytest
from numpy.testing import assert_allclose

import jaxsat
from helpers.likelihoods import stub_likelihood
from jaxsat.errors import InputError
from jaxsat.inference import Sampler, add_satellite_ln_likelihood
from jaxsat.likelihoods import LuminosityFunctionLikelihood
from jaxsat.model import PRESETS, Ingredients, Model

PAPER = PRESETS["basilisk-iv"]
MODEL = Model.of(parts=PAPER.ingredients)


class ProfileLikelihood(eqx.Module):
    """b_1 follows gamma, which is 1.3 ± 0.01."""

    model: Model

    def terms(self, p):
        squares = ((p["gamma"] - 1.3) / 0.01) ** 2 + ((p["b_1"] - p["gamma"]) / 0.002) ** 2
        return {"satellites": -squares / 2, "luminosity_function": 0.0}


def test_the_preset_sets_the_cones_and_holds_the_best_fit_profile(galaxies, survey, sample, monkeypatch):
    stub_likelihood(monkeypatch)
    monkeypatch.setattr("jaxsat.inference._sample.SatelliteLikelihood", lambda *_, **__: ProfileLikelihood(MODEL))
    priors = {name: x for name, x in MODEL.parameters.items() if name not in ("gamma", "b_1", *PAPER.priors)}
    options = {"priors": priors, "sampler": Sampler(ess=200, r_hat=1.1, mode_starts=0), "quiet": True}
    posterior = jaxsat.fit(galaxies, survey, preset="basilisk-iv", method="joint", **options)
    settings = posterior.settings
    assert settings["survey"]["primary_radius"] == PAPER.survey["primary_radius"]
    assert posterior.run["sample"]["secondaries"] < 0.9 * sample.counts["secondaries"]
    assert (settings["own_ingredients"], settings["fixed"]["velocity_bias"]) == (["splashback"], 1)
    assert list(posterior.draws) == ["b_1"]
    assert_allclose([settings["fixed"]["gamma"], posterior.draws["b_1"].mean()], 1.3, atol=0.002)
    assert_allclose(posterior.draws["b_1"].std(), 0.002, rtol=0.25)

    stats = add_satellite_ln_likelihood(posterior, sample, MODEL).stats
    last = MODEL.at({name: x[-1] for name, x in posterior.parameter_sets(2).items()})
    expected = LuminosityFunctionLikelihood(sample.luminosity_function, survey)(last)
    assert_allclose((stats["ln_likelihood"] - stats["ln_likelihood_satellites"])[-1, -1], expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preset": "basilisk"}, "did you mean 'basilisk-iv'"),
        ({"preset": "basilisk-iv"}, "needs another primary_radius"),
        ({"preset": "basilisk-iv", "ingredients": Ingredients()}, "has its own ingredients"),
    ],
)
def test_conflicts_with_a_preset_are_named(sample, options, message):
    with pytest.raises(InputError, match=message):
        jaxsat.fit(sample, quiet=True, **options)
