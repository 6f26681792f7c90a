"""A user's own components, from a mock to a posterior."""

import jax
import numpy as np
import pytest

from helpers.components import BentCLF, HernquistTracers, MamonLokas, ScaledMassFunction, StepCorrection
from jaxsat.inference import Sampler, sample_posterior
from jaxsat.mocks import UNCLUSTERED, simulate_unclustered
from jaxsat.model import Ingredients, Model
from jaxsat.survey import Survey, read_catalog, select

TRUTH = {
    "outer_beta": 0.6,
    "hernquist_radius": 4.0,
    "bend": 0.03,
    "k_step": 0.08,
    "abundance_ratio": 1.2,
    "b_0_evolution": 3.0,
}
TRUE_SLOPE = 1.5
NUISANCE = ("log_eta_0", "clump_fraction", "log_clump_boost", "beta_misfit")


@pytest.mark.usefixtures("optimised", "coarse_tables")
def test_simulated_parameters_are_recovered():
    ingredients = Ingredients(
        clf=BentCLF(),
        mass_function=ScaledMassFunction(),
        anisotropy=MamonLokas(),
        profile=HernquistTracers(),
        k_correction=StepCorrection(),
    )
    survey = Survey(preset="sdss", footprint=[(0, 50, -10, 10)])
    sample = select(read_catalog(simulate_unclustered(survey, TRUTH, ingredients=ingredients), survey), survey)
    x = np.linspace(0, 1, 50)
    y = TRUE_SLOPE * x + np.random.default_rng(0).normal(0, 0.1, x.shape)

    def compute_line_likelihood(parameters):
        return jax.scipy.stats.norm.logpdf(y, parameters["slope"] * x, 0.1).sum()

    known = Model.of(parts=ingredients).parameters | UNCLUSTERED
    del known["luminosity_evolution"]
    priors = {name: value for name, value in known.items() if name not in (*TRUTH, *NUISANCE)}
    priors |= {"b_0_evolution": {"normal": [0, 5]}, "slope": {"normal": [0, 5]}}
    posterior = sample_posterior(
        sample,
        baryons="none",
        priors=priors,
        ingredients=ingredients,
        extra_likelihoods={"line": compute_line_likelihood},
        sampler=Sampler(chains=2, ess=40, r_hat=1.2, mode_starts=0),
    )
    assert posterior.converged
    for name, true in (TRUTH | {"slope": TRUE_SLOPE}).items():
        draws, fiducial = posterior.draws[name], known.get(name, 0.0)
        assert abs(draws.mean() - true) < 3 * draws.std(), name
        # Otherwise the test would pass with a component that the mock or the likelihood ignores.
        assert abs(draws.mean() - fiducial) > 2 * draws.std(), name
