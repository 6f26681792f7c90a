import dataclasses
import pickle
from unittest import mock

import jax
import numpy as np
import numpyro
import pytest
from numpy.testing import assert_allclose
from numpyro.infer import init_to_uniform

from helpers.direct import direct_ln_likelihood, direct_tertiaries
from helpers.likelihoods import value_and_gradient
from jaxsat.cosmology import Cosmology
from jaxsat.errors import InputError
from jaxsat.galaxies import CLF
from jaxsat.halos import MassRatio, concentration, mass_function
from jaxsat.inference import numpyro_model, resolve_priors
from jaxsat.likelihoods import CHECK_SERIES, Ingredients, Pointwise, Resolution, SatelliteLikelihood, compare
from jaxsat.likelihoods.blocks._blocks import Primaries
from jaxsat.likelihoods.checks._predictions import Predictor
from jaxsat.likelihoods.tables._grids import PrimaryGrid
from jaxsat.mocks import UNCLUSTERED, simulate_unclustered
from jaxsat.model import Model
from jaxsat.survey import Survey, read_catalog, select

UNCLUMPED = UNCLUSTERED | {"clump_fraction": 0.0}


def draw_from_priors(count, rng):
    priors = resolve_priors()
    columns = {name: x for name, x in priors.items() if not isinstance(x, float)}
    levels = rng.uniform(size=(count, len(columns))).T
    values = np.array([x.icdf(level) for x, level in zip(columns.values(), levels, strict=True)])
    return [priors | dict(zip(columns, row, strict=True)) for row in values.T.tolist()]


@pytest.fixture(scope="module")
def likelihood(sample):
    return SatelliteLikelihood(sample, baryons="none")


@pytest.mark.usefixtures("optimised")
def test_matches_direct_evaluation_on_a_deep_survey_with_uneven_data():
    survey = Survey(preset="gama", footprint=[(0, 8, -3, 3)], collision_radius=20)
    sample, rng = select(read_catalog(simulate_unclustered(survey), survey), survey), np.random.default_rng(0)
    errors, completeness = (
        rng.uniform(15, 90, len(sample.secondaries.row)),
        rng.uniform(0.8, 1, len(sample.multiplicity)),
    )
    weight, host = rng.choice([1, 1.4], len(errors)), sample.secondaries.host
    weight *= sample.multiplicity[host] / np.bincount(host, weight)[host]
    velocity = 30 * np.round(sample.secondaries.velocity / 30)  # as from redshifts with four decimals
    sample = dataclasses.replace(
        sample,
        collided=0.6,
        tertiaries=None,
        primaries=dataclasses.replace(sample.primaries, completeness=completeness),
        secondaries=dataclasses.replace(sample.secondaries, velocity=velocity, velocity_error=errors, weight=weight),
    )
    assert sample.multiplicity.max() > Resolution().rich
    likelihood = SatelliteLikelihood(sample, baryons="eagle")
    misfit = {"tilt_misfit": 0.02, "speed_misfit": 0.02, "beta_misfit": 0.1, "infall_misfit": -0.2}
    misfit["satellite_misfit"] = 0.3
    trends = {"infall_luminosity_slope": 0.3, "infall_width_luminosity_curvature": 0.3, "luminosity_evolution": -1.0}
    extensions = {"velocity_bias": 0.97, "velocity_bias_curvature": 0.03, "sigma_q": 0.01, "cutoff_power": 1.7}
    points = [
        {"infall": 0.5, "splashback": 0.2, "mass_tilt": 0.7, "overlooked_boost": 2.0, **misfit, **extensions},
        {"omega_m": 0.27, "sigma_8": 0.9, "beta": 0.7, "gamma": 1.5, "alpha_13": -1.55, "infall": 3.0, **trends},
    ]
    tuned = np.array([likelihood.terms(point)["satellites"] for point in points])
    direct = np.array([direct_ln_likelihood(sample, point, likelihood.model.baryons) for point in points])
    assert abs(np.ptp(direct)) > 3
    assert_allclose(np.diff(tuned), np.diff(direct), atol=0.1)
    assert_allclose(tuned, direct, atol=0.5)


@pytest.mark.usefixtures("optimised")
def test_expected_tertiaries_match_direct_evaluation():
    survey = Survey(preset="sdss", footprint=[(0, 6, -3, 3)])
    sample = select(read_catalog(simulate_unclustered(survey), survey), survey)
    point = {"infall": 3.0, "infall_radial_slope": -0.4, "infall_width_luminosity_slope": 0.2, "splashback": 1.5}
    grid = PrimaryGrid(survey, Resolution())
    predictor = Predictor(sample, grid, Primaries.of(sample, grid))
    expected = predictor.predict_sets(Model.of("none"), {name: [value] for name, value in point.items()}).tertiaries[0]
    assert_allclose(expected, direct_tertiaries(sample, point, Model.of("none").baryons), rtol=0.02)


def test_gradient_matches_finite_differences_in_float64(sample, likelihood):
    exact, point = SatelliteLikelihood(sample, "none", resolution=Resolution(pair_dtype="float64")), likelihood.fiducial
    value, gradient = value_and_gradient(point, likelihood)
    assert_allclose(value, exact(point), atol=0.01)
    for name, slope in gradient.items():
        above, below = (exact(point | {name: point[name] + step}) for step in (1e-6, -1e-6))
        assert_allclose(slope, (above - below) / 2e-6, rtol=1e-3, atol=0.02, err_msg=name)

    # Far from the data, some tables reach their clipping limits.
    rng = np.random.default_rng(1)
    for point in [likelihood.fiducial | {"b_2": 0.23, "delta_p": -0.5}, *draw_from_priors(20, rng)]:
        gradient, direction = value_and_gradient(point, likelihood)[1], {x: 1e-7 * rng.normal() for x in point}
        above, below = (exact({x: point[x] + sign * direction[x] for x in point}) for sign in (1, -1))
        terms = np.array([gradient[name] * step for name, step in direction.items()])
        assert abs(terms.sum() - (above - below) / 2) < 1e-3 * np.linalg.norm(terms), point


def test_finite_at_prior_draws_and_at_zero_rates(likelihood):
    points = draw_from_priors(30, np.random.default_rng(0))
    special = UNCLUMPED, {"b_0": -40.0}, {"beta": 0.0, "alpha_13": -1.0, "alpha_p": 0.0}, {"beta": 0.5, "gamma": 0.0}
    for point in points + [likelihood.fiducial | values for values in special]:
        assert np.isfinite(jax.tree.leaves(value_and_gradient(point, likelihood))).all(), point


def test_interpolation_errors_create_no_false_peak_far_from_the_data(likelihood):
    """A halo has up to 1e9 satellites here, and their number falls so steeply with L that the tables oscillate."""
    point = {"omega_m": 0.5, "sigma_8": 0.5, "log_m1": 12.4, "log_l0": 10.9, "gamma_1": 2.5, "gamma_2": -0.25}
    point |= {"alpha_13": -1.2, "alpha_p": 1.9, "delta_13": -1.1, "delta_p": -1.1, "cutoff_power": 0.47}
    point |= {"b_0": -0.8, "b_1": 1.4, "b_2": 0.1, "luminosity_evolution": -6.0}
    far, truth = (likelihood.terms(likelihood.fiducial | UNCLUSTERED | x)["satellites"] for x in (point, {}))
    assert far < truth


def test_ln_l_stays_smooth_where_the_satellites_clf_is_very_steep_in_mass(likelihood):
    """At this Ωm the masses drift most with redshift. The satellites' term depends on Ωm only weakly."""
    point = likelihood.fiducial | UNCLUSTERED | {"gamma_1": 10.0, "cutoff_power": 3.0}
    low, middle = (likelihood.terms(point | {"omega_m": x})["satellites"] for x in (0.17, 0.29))
    assert abs(low - middle) < 200


def test_ln_l_is_higher_at_the_truth_than_nearby(likelihood):
    truth = likelihood.fiducial | UNCLUSTERED
    best = value_and_gradient(truth, likelihood)[0]
    for name, step in {"omega_m": 0.045, "sigma_8": 0.15, "log_l0": 0.045, "b_0": 0.15, "sigma_13": 0.04}.items():
        for sign in (1, -1):
            assert value_and_gradient(truth | {name: truth[name] + sign * step}, likelihood)[0] < best - 3, name


def test_the_tertiaries_exclude_an_infall_that_the_mock_lacks(sample, likelihood):
    truth = likelihood.fiducial | UNCLUSTERED
    checks = [compare(sample, {x: [y] for x, y in (truth | change).items()}, "none") for change in ({}, {"infall": 9})]
    assert checks[1]["tertiaries"].p_value < 1e-6 < 1e-3 < checks[0]["tertiaries"].p_value
    # With the infall removed from the cones, only the tertiaries' term depends on it.
    values = [value_and_gradient(truth | {"infall_misfit": -30.0, "infall": x}, likelihood)[0] for x in (0.0, 9.0)]
    assert values[1] < values[0] - 30


def test_interlopers_are_clumped_even_among_unclustered_haloes(likelihood):
    clumped, even = (value_and_gradient(likelihood.fiducial | x, likelihood)[0] for x in (UNCLUSTERED, UNCLUMPED))
    assert clumped > even + 3


def test_the_clfs_misfit_only_renames_its_parameters(likelihood):
    misfit = {"scatter_misfit": 0.01, "slope_misfit": 0.1, "curvature_misfit": 0.02, "cutoff_misfit": 0.05}
    same = {
        "sigma_13": 0.22,
        "alpha_13": -1.5,
        "delta_13": 0.17,
        "b_2": -0.05,
        "b_1": 1.13,
        "b_0": -1.51,
        "alpha_p": -0.01,
    }
    values = [value_and_gradient(likelihood.fiducial | point, likelihood)[0] for point in (misfit, same, {})]
    assert abs(values[0] - values[1]) < 0.01 < 1 < abs(values[0] - values[2])


def test_predictions_match_the_true_members_of_a_simulation(galaxies, sample):
    halo, secondaries = galaxies["halo"].data, sample.secondaries
    member = halo[secondaries.row] == halo[sample.primaries.row][secondaries.host]
    sample = dataclasses.replace(
        sample,
        secondaries=type(secondaries)(*(column[member] for column in vars(secondaries).values())),
        tertiaries=None,
    )
    truth = {name: np.array([value]) for name, value in (UNCLUMPED | {"log_eta_0": -9.0}).items()}
    checks = compare(sample, truth, "none", bins=5)
    assert set(checks) == set(CHECK_SERIES) - {"tertiaries"}
    for name, check in checks.items():
        pulls = ((check.measured - check.model[0]) / check.error)[np.isfinite(check.measured)]
        assert len(pulls) >= 4
        assert np.mean(pulls**2) < 3, name
        assert check.p_value > 1e-3, name


def test_data_are_arguments_and_not_part_of_the_program(galaxies, survey, likelihood):
    other = SatelliteLikelihood(select(read_catalog(galaxies[np.arange(len(galaxies)) % 100 > 0], survey), survey))
    value_and_gradient(likelihood.fiducial, likelihood)
    compiled = value_and_gradient._cache_size()
    copy = pickle.loads(pickle.dumps(likelihood))
    values = [value_and_gradient(one.fiducial, one)[0] for one in (likelihood, copy, other)]
    assert value_and_gradient._cache_size() == compiled
    assert values[0] == values[1] != values[2]


def test_program_size_does_not_grow_with_the_catalogue(sample, likelihood):
    copies, count = 8, len(sample.multiplicity)
    primaries, secondaries = (
        type(rows)(**{name: np.tile(column, copies) for name, column in vars(rows).items()})
        for rows in (sample.primaries, sample.secondaries)
    )
    host = (sample.secondaries.host + count * np.arange(copies)[:, None]).ravel()
    tertiaries = dataclasses.replace(sample.tertiaries, completeness=np.tile(sample.tertiaries.completeness, copies))
    larger = dataclasses.replace(
        sample, tertiaries=tertiaries, primaries=primaries, secondaries=dataclasses.replace(secondaries, host=host)
    )
    both = likelihood, SatelliteLikelihood(larger)
    small, large = (len(value_and_gradient.lower(one.fiducial, one).as_text()) for one in both)
    assert large < 1.02 * small


class Shifted(CLF):
    """The built-in CLF again, by other routes: with a parameter of its own, and satellites of any form."""

    shift: float = 0.0

    def median_log_l(self, log_m):
        return super().median_log_l(log_m) + self.shift

    def ln_satellites(self, log_l, log_m):
        return super().ln_satellites(log_l, log_m) + 0.1 * np.log(10)


def test_a_users_ingredients_and_baryons_match_the_built_in_ones_under_vmap(sample, likelihood):
    def other_cosmology(kernel):
        return lambda log_m, z, cosmo: kernel(log_m, z, Cosmology(sigma_8=0.9))

    parts = Ingredients(Shifted(), other_cosmology(mass_function), other_cosmology(concentration))
    own = SatelliteLikelihood(sample, MassRatio(lambda log_m: 1.02**2), ingredients=parts)
    same = likelihood.fiducial | {"sigma_8": 0.9, "log_l0": 9.69, "b_0": -1.47, "speed_misfit": 0.02}
    betas = np.array([-0.3, 0.4])
    expected = [value_and_gradient(same | {"beta": float(beta)}, likelihood)[0] for beta in betas]
    assert_allclose(jax.vmap(lambda beta: own({"shift": 0.02, "beta": beta}))(betas), expected, atol=0.01)
    assert own.model.describe()["own_ingredients"] == ["clf", "mass_function", "concentration"]
    assert "shift" in resolve_priors({"shift": {"normal": [0, 1]}}, own.model)


def test_halo_masses_and_memberships_are_calibrated(galaxies, sample):
    truth = {name: np.array([value]) for name, value in (UNCLUSTERED | {"log_eta_0": 0.0}).items()}
    primaries, secondaries = Pointwise(sample, 0.06).haloes(Model.of("none"), truth)
    host = galaxies[primaries["row"]]
    is_covered = (primaries["log_m_q16"] < host["log_m"]) & (host["log_m"] < primaries["log_m_q84"])
    assert_allclose([is_covered.mean(), is_covered[primaries["secondaries"] > 0].mean()], 0.68, atol=0.05)
    assert_allclose(primaries["p_central"].mean(), host["central"].mean(), atol=0.015)
    member = galaxies["halo"][secondaries["row"]] == galaxies["halo"][secondaries["primary_row"]]
    for rows in np.array_split(np.argsort(secondaries["p_member"]), 3):
        assert_allclose(secondaries["p_member"][rows].mean(), member[rows].mean(), atol=0.07)


def test_as_a_factor_in_a_numpyro_model(likelihood):
    priors = likelihood.fiducial | {"beta": numpyro.distributions.Normal(0, 0.5)}
    density, _ = numpyro.infer.util.log_density(numpyro_model, (likelihood, priors), {}, {"beta": 0.2})
    assert_allclose(
        density, value_and_gradient(likelihood.fiducial, likelihood)[0] + priors["beta"].log_prob(0.2), atol=0.01
    )


def test_the_numpyro_model_takes_a_traced_likelihood(likelihood):
    """As it does under `MCMC(..., jit_model_args=True)`."""
    model = numpyro.handlers.seed(numpyro_model, 0)
    assert (
        jax.eval_shape(lambda x: model(mock.Mock(model=x.model, return_value=0.0)), likelihood)["omega_m"].shape == ()
    )


def test_numpyros_default_start_is_inside_the_priors(likelihood):
    for seed in range(5):
        with numpyro.handlers.substitute(substitute_fn=init_to_uniform), numpyro.handlers.seed(rng_seed=seed):
            point = numpyro_model(mock.Mock(model=likelihood.model, return_value=0.0))
        assert 10.5 < point["log_m1"] < 11.9
        point = {name: float(value) for name, value in point.items()}
        assert np.isfinite(jax.tree.leaves(value_and_gradient(point, likelihood))).all()


def test_errors_name_their_cause(sample, likelihood):
    with pytest.raises(InputError, match="did you mean 'sigma_8'"):
        likelihood({"sigma8": 0.8})
    with pytest.raises(ValueError, match="beta = 2 is outside"):
        likelihood({"beta": 2})
    with jax.enable_x64(False), pytest.raises(RuntimeError, match="jax_enable_x64"):
        SatelliteLikelihood(sample)


@pytest.mark.skipif(jax.default_backend() == "cpu", reason="needs a GPU")
def test_a_gpu_matches_the_cpu(likelihood):
    with jax.default_device(jax.devices("cpu")[0]):
        on_cpu = jax.device_put(likelihood, jax.devices("cpu")[0])({})
    assert_allclose(likelihood({}), on_cpu, atol=0.01)
