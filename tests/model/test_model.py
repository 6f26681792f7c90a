import dataclasses

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from helpers.components import HernquistTracers, MamonLokas, ScaledMassFunction, UniformInterlopers
from jaxsat.cosmology import sigma_r
from jaxsat.dynamics import NFW, ConstantAnisotropy, Tiret, compute_scaled_los_moments, solve_jeans
from jaxsat.errors import InputError
from jaxsat.galaxies import CLF, GeneralizedNFWTracers
from jaxsat.halos import virial_velocity
from jaxsat.inference import derived_parameters, resolve_priors
from jaxsat.likelihoods import Replicator, Resolution
from jaxsat.model import DEFAULT_PRIORS, Ingredients, Model, build_model, physical_parameters


def test_a_component_brings_its_own_priors_and_bounds():
    model = Model.of(parts=Ingredients(anisotropy=MamonLokas(), mass_function=ScaledMassFunction()))
    assert model.default_priors.keys() ^ DEFAULT_PRIORS.keys() == {"beta", "outer_beta", "abundance_ratio"}
    assert model.at({"abundance_ratio": 2.0}).mass_function.abundance_ratio == 2
    assert model.describe()["own_ingredients"] == ["mass_function", "anisotropy"]
    with pytest.raises(InputError, match="outer_beta must stay within -5 to 1"):
        resolve_priors({"outer_beta": {"uniform": [0, 2]}}, model)
    with pytest.raises(InputError, match="outer_beta is 2"):
        physical_parameters({"outer_beta": 2}, model)
    with pytest.raises(InputError, match="unknown parameter 'beta'"):
        model.at({"beta": 0.1})


def test_invalid_components_are_named():
    class Clashing(CLF):
        gamma: float = 1.0

    with pytest.raises(InputError, match="two components have a parameter named gamma"):
        Model.of(parts=Ingredients(Clashing()))
    with pytest.raises(InputError, match="anisotropy must be an instance of Anisotropy"):
        Ingredients(anisotropy=0.3)


def test_optional_parameters_are_absent_until_they_are_set():
    assert Model.of().cosmo.is_lcdm
    assert not {"w0", "a_s", "b_0_evolution"} & Model.of().parameters.keys()
    model = build_model({"w0": -0.9, "m_nu": 0.06, "b_0_evolution": 2.0})
    assert (model.cosmo.w0, model.cosmo.wa, model.parameters["m_nu"]) == (-0.9, None, 0.06)
    assert_allclose(model.clf.evolve(0.35).b_0, CLF().b_0 + 0.5)


def test_a_s_replaces_sigma_8():
    priors = resolve_priors({"a_s": {"lognormal": [2e-9, 0.3]}})
    assert "sigma_8" not in priors
    parameters = Model.of().parameters | {"a_s": 2.1e-9, "m_nu": 0.06}
    sigma_8 = derived_parameters(parameters)["sigma_8"]
    assert_allclose(sigma_8, sigma_r(8.0, 0.0, build_model(parameters).cosmo))
    assert_allclose(sigma_8, 0.811, atol=0.006)  # Planck 2018
    with pytest.raises(InputError, match="both set the amplitude"):
        resolve_priors({"a_s": 2e-9, "sigma_8": 0.8})


@pytest.mark.parametrize(
    ("profile", "anisotropy"),
    [(GeneralizedNFWTracers(1.3, 2.0), ConstantAnisotropy(0.3)), (HernquistTracers(), Tiret(0.6, 1.5, -0.3))],
)
def test_tabulated_moments_match_the_general_solver(profile, anisotropy):
    r_p, concentration = np.array([0.02, 0.2, 0.8]), 6.0
    with jax.numpy_rank_promotion("allow"):
        surface, sigma, kurtosis = compute_scaled_los_moments(r_p, concentration, profile, anisotropy)
    compute_density = lambda r: jax.numpy.exp(profile.compute_ln_density(concentration * r))  # noqa: E731
    solve = jax.jit(lambda: solve_jeans(r_p, NFW(13.0, 1.0, 6.0), compute_density, lambda r: anisotropy(6 * r), 1.0))
    expected, r = solve(), np.geomspace(1e-6, 1, 20_000)
    count = np.trapezoid(4 * np.pi * r**3 * compute_density(r), np.log(r))
    assert_allclose(surface, expected.surface_density / count, rtol=1e-4)
    assert_allclose([sigma * virial_velocity(13.0, 1.0), kurtosis], expected[1:], rtol=3e-4)


def test_replicas_draw_the_components_interlopers(sample):
    model = Model.of(parts=Ingredients(interlopers=UniformInterlopers()))
    replicate = Replicator(dataclasses.replace(sample, tertiaries=None), Resolution(), model)
    replica = replicate({"background": 3.0, "b_0": -40.0}, np.random.default_rng(0))
    primaries, survey = sample.primaries, sample.survey
    radius, depth = survey.secondary_cone(primaries.log_l)
    area = np.pi * np.maximum(radius**2 - survey.inner_radius(primaries.redshift) ** 2, 0)
    hubble = 100 * np.sqrt(0.315 * (1 + primaries.redshift) ** 3 + 0.685)
    density = sample.field.between(survey.compute_log_l_limit(primaries.redshift), primaries.log_l)
    expected = 3 * np.sum(primaries.completeness * density * area * 2 * depth * (1 + primaries.redshift) ** 3 / hubble)
    assert abs(len(replica.secondaries.row) - expected) < 4 * expected**0.5 < 0.3 * expected
