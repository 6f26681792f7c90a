"""The likelihood, the sampler and the command. They share one file, so that they share their compiled programs."""

import json

import h5py
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from astropy.table import Table, vstack
from numpy.testing import assert_allclose
from numpyro.infer import MCMC, NUTS
from scipy import stats
from scipy.integrate import simpson

from helpers.commands import run_command
from jaxsat import halos
from jaxsat.cosmology import Cosmology
from jaxsat.dynamics import NFW, Tiret, add_velocity_error, solve_jeans, velocity_logpdf
from jaxsat.errors import InputError
from jaxsat.galaxies import GeneralizedNFWTracers
from jaxsat.groups import GroupLikelihood, GroupSelection, GroupSettings, fit_groups, read_groups, simulate_group
from jaxsat.groups._importance import sample_by_importance
from jaxsat.mocks._distribution_function import DistributionFunction

SELECTION = GroupSelection(r_max=1.0, max_velocity=1500, velocity_error=60)
PARAMETERS = {
    "log_m": 14.5,
    "concentration": 4.0,
    "scale_ratio": 1.7,
    "beta": 0.55,
    "interloper_fraction": 0.2,
    "velocity_offset": 150.0,
}


def create_group(member_count=30, interloper_count=8, log_m=14.0, **options):
    table = simulate_group(log_m, member_count, interloper_count, selection=SELECTION, **options)
    return read_groups(table, selection=SELECTION)[0]


def compute_direct_ln_likelihood(group, parameters, anisotropy):
    """Without tables, and with a dense grid for the window. The joint value, and that conditional on the radii."""
    log_m, concentration, scale_ratio, beta, fraction, offset = parameters.values()
    r_vir = halos.halo_radius(log_m, group.redshift, Cosmology(), "200c")
    radii, velocities = np.geomspace(group.r_min, group.r_max, 101), np.linspace(-1, 1, 401) * group.max_velocity
    density, sigma, kurtosis = solve_jeans(
        np.append(radii, group.radius)[:, None],
        NFW(log_m, r_vir, concentration),
        NFW(0.0, r_vir, concentration / scale_ratio),
        Tiret(beta, scale_ratio * r_vir / concentration, beta if anisotropy == "constant" else 0.0),
    )
    velocity = np.c_[np.tile(velocities, (len(density), 1)), np.append(0 * radii, group.velocity)]
    rate = np.asarray(density) * np.exp(velocity_logpdf(velocity - offset, *add_velocity_error(sigma, kurtosis, 60.0)))
    marginal = simpson(rate[:, :-1], x=velocities)
    scale = (1 - fraction) / simpson(2 * np.pi * radii * marginal[:101], x=radii)
    background = fraction / (np.pi * (group.r_max**2 - group.r_min**2))
    joint = np.log(scale * rate[101:, -1] + background / (2 * group.max_velocity)).sum()
    return joint, joint - np.log(scale * marginal[101:] + background).sum()


@pytest.mark.parametrize(
    ("anisotropy", "use_radial_counts", "beta"),
    [("tiret", True, 0.55), ("tiret", False, -0.8), pytest.param("constant", True, 0.35, marks=pytest.mark.slow)],
)
def test_the_likelihood_matches_direct_integration(anisotropy, use_radial_counts, beta):
    group, parameters = create_group(), PARAMETERS | {"beta": beta}
    likelihood = GroupLikelihood(group, anisotropy=anisotropy, use_radial_counts=use_radial_counts)
    expected = compute_direct_ln_likelihood(group, parameters, anisotropy)[not use_radial_counts]
    assert_allclose(likelihood(parameters), expected, atol=0.03)


def test_the_gradient_matches_finite_differences():
    evaluate = GroupLikelihood(create_group())
    gradient = jax.jit(jax.grad(lambda parameters: evaluate(parameters)))(PARAMETERS)
    for name, value in PARAMETERS.items():
        low, high = (evaluate(PARAMETERS | {name: value + step}) for step in (-1e-6, 1e-6))
        assert_allclose(gradient[name], (high - low) / 2e-6, rtol=1e-3)


@pytest.mark.parametrize("width", [1.0, 0.01])
def test_importance_sampling_recovers_a_conjugate_gaussian(width):
    centre, covariance = np.array([1.5, -2, 0.3, 0, 1]), width**2 * (0.2 * np.eye(5) + 0.8)
    rng = np.random.default_rng(0)
    draws = sample_by_importance(stats.multivariate_normal(centre, covariance).logpdf, 5, 4000, 50_000, rng)
    expected_covariance = np.linalg.inv(np.linalg.inv(covariance) + np.eye(5))
    expected_mean = expected_covariance @ np.linalg.solve(covariance, centre)
    whitened = np.linalg.solve(np.linalg.cholesky(expected_covariance), (draws.resample(4000, rng) - expected_mean).T)
    assert draws.ess >= 4000
    assert_allclose(whitened.mean(1), 0, atol=0.07)
    assert_allclose(np.cov(whitened), np.eye(5), atol=0.1)


@pytest.mark.slow
def test_posterior_ranks_are_uniform_for_groups_drawn_from_the_prior():
    rng, ranks = np.random.default_rng(0), []
    priors = {
        "log_m": {"uniform": [13, 14]},
        "concentration": {"uniform": [3, 9]},
        "interloper_fraction": {"uniform": [0, 0.4]},
        "velocity_offset": 0,
    }
    selection = GroupSelection(r_max=0.6, velocity_error=40)
    for seed in range(50):
        truth = {"log_m": rng.uniform(13, 14), "concentration": rng.uniform(3, 9), "beta": rng.uniform(-1, 0.9)}
        truth["scale_ratio"], fraction = rng.lognormal(np.log(1.5), 0.6), rng.uniform(0, 0.4)
        count = rng.binomial(24, fraction)
        table = simulate_group(member_count=24 - count, interloper_count=count, selection=selection, seed=seed, **truth)
        settings = GroupSettings(mass_scatter=0, ess=200, seed=seed)
        (posterior,) = fit_groups(read_groups(table, selection=selection), priors, settings=settings)
        ranks.append([np.mean(posterior.draws[x] < y) for x, y in (truth | {"interloper_fraction": fraction}).items()])
    assert stats.kstest(ranks, "uniform").pvalue.min() > 0.002


def test_a_distribution_function_gives_its_mass_and_the_interlopers_are_found():
    """The isotropic orbits come from Eddington's inversion, which makes no use of the Jeans equations."""
    rng, r_vir = np.random.default_rng(0), float(halos.halo_radius(14.0, 0.05, Cosmology(), "200c"))
    grid = np.geomspace(1e-3, 300, 4000)
    enclosed_count = np.log1p(grid) - grid / (1 + grid)
    y = np.interp(rng.uniform(0, enclosed_count[-1], 3000), enclosed_count, grid)
    radial, tangential = DistributionFunction(0.0, GeneralizedNFWTracers(1.0, 1.0)).draw(y, rng)
    unit = np.sqrt(4.3009e-9 * 1e14 / r_vir * 5 / (np.log(6) - 5 / 6))
    velocity = unit * np.hypot(radial, tangential) * rng.uniform(-1, 1, 3000)
    radius = y * r_vir / 5 * np.sqrt(1 - rng.uniform(-1, 1, 3000) ** 2)
    table = {
        "radius": np.append(radius, r_vir * np.sqrt(rng.random(200))),
        "velocity": np.append(velocity, rng.uniform(-4000, 4000, 200)) + 200,
    }
    groups = read_groups(table, redshift=0.05, selection=GroupSelection(r_max=r_vir))
    (posterior,) = fit_groups(groups, settings=GroupSettings(ess=300))
    summary, is_member = posterior.summarise(), groups[0].row < 3000
    truth = {"log_m_spherical": 14, "concentration": 5, "scale_ratio": 1, "beta": 0, "velocity_offset": 200}
    for name, value in (truth | {"interloper_fraction": 1 - is_member.mean()}).items():
        assert abs(summary[name]["mean"] - value) < 3 * summary[name]["sd"], name
    assert summary["log_m_spherical"]["sd"] < 0.06
    assert_allclose(np.std(posterior.draws["log_m"] - posterior.draws["log_m_spherical"]), 0.1, rtol=0.2)
    assert posterior.membership[is_member].mean() > 0.9 > 0.4 > posterior.membership[~is_member].mean()
    assert not posterior.flags


def test_other_galaxy_counts_compile_nothing_and_groups_are_independent(caplog):
    groups = [create_group(count) for count in (5, 17, 90)]
    (alone,) = fit_groups(groups[:1])
    with jax.log_compiles(), caplog.at_level("WARNING"):
        fit_groups(groups[1:2])
        together = fit_groups(groups[::-1])
    assert "Compiling" not in caplog.text
    assert_allclose(together[2].draws["log_m"], alone.draws["log_m"])


def test_problems_are_flagged():
    with pytest.warns(RuntimeWarning, match="1 of 1 groups did not reach ess = 5000"):
        (posterior,) = fit_groups([create_group()], settings=GroupSettings(ess=5000, max_draws=1000))
    assert posterior.flags == ("not_converged",)
    (posterior,) = fit_groups([create_group()], {"log_m": {"uniform": [12, 13]}})
    assert posterior.flags == ("mass_at_prior_limit", "wide_aperture")


@pytest.mark.parametrize(
    ("priors", "settings", "message"),
    [
        ({"log_mass": 14}, {}, "did you mean 'log_m'"),
        ({"log_m": {"uniform": [5, 15]}}, {}, "prior of log_m"),
        ({"interloper_fraction": 1.5}, {}, "within 0 to 1"),
        ({"beta": 0.7}, {"anisotropy": "constant"}, "prior of beta"),
        ({"concentration": 4, "concentration_ratio": 1}, {}, "give one of them"),
        (PARAMETERS, {}, "fixes every parameter"),
        ({}, {"anisotropy": "radial"}, "unknown anisotropy"),
        ({}, {"mass_def": "200"}, "mass_def"),
    ],
)
def test_bad_priors_and_settings_are_named(priors, settings, message):
    with pytest.raises(InputError, match=message):
        fit_groups([create_group()], priors, settings=GroupSettings(**settings))


def test_the_command_writes_a_catalogue(tmp_path, capsys):
    tables = [simulate_group(14.0, 60, 5), simulate_group(13.0, 20, seed=1)]
    tables[0]["cluster"], tables[1]["cluster"] = "=A", "B"
    vstack(tables).write(tmp_path / "galaxies.csv")
    (tmp_path / "priors.toml").write_text("beta = 0.3\n")
    arguments = ["groups", tmp_path / "galaxies.csv", "--out", tmp_path / "run", "--priors", tmp_path / "priors.toml"]
    assert run_command(*arguments) == 0
    assert "The richest of 2 groups: Group =A" in capsys.readouterr().out
    groups, members = (Table.read(tmp_path / "run" / name) for name in ("groups.csv", "members.csv"))
    assert groups["group"].tolist() == ["'=A", "B"]
    assert (abs(groups["log_m_q50"] - [14, 13]) < 1.5 * (groups["log_m_q84"] - groups["log_m_q16"])).all()
    assert_allclose(members["velocity"], vstack(tables)["velocity"][members["row"]])
    with h5py.File(tmp_path / "run/draws.h5") as file:
        assert_allclose(np.median(file["log_m"], 1), groups["log_m_q50"], atol=1e-5)
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert (summary["converged"], summary["priors"]["beta"]) == (True, 0.3)
    assert summary["settings"] == GroupSettings().model_dump()
    assert summary["selection"] == GroupSelection().model_dump()
    assert len(list(tmp_path.glob("run/*.png"))) == 3
    assert run_command(*arguments) == 1


@pytest.mark.slow
@pytest.mark.usefixtures("optimised")
def test_importance_sampling_agrees_with_nuts():
    group, log_m_grid = create_group(), np.linspace(10, 16.5, 200)
    likelihood, median = GroupLikelihood(group), halos.concentration(log_m_grid, group.redshift, Cosmology(), "200c")

    def model():
        log_m = numpyro.sample("log_m", dist.Uniform(10.5, 16))
        log_m = numpyro.deterministic("log_m_spherical", log_m + numpyro.sample("offset", dist.Normal(0, 0.1)))
        concentration = numpyro.sample("ratio", dist.LogNormal(0, 0.35)) * jnp.interp(log_m, log_m_grid, median)
        parameters = {
            "log_m": log_m,
            "concentration": numpyro.deterministic("concentration", concentration),
            "scale_ratio": numpyro.sample("scale_ratio", dist.LogNormal(np.log(1.5), 0.6)),
            "beta": numpyro.sample("beta", dist.Uniform(-1, 0.9)),
            "interloper_fraction": numpyro.sample("interloper_fraction", dist.Uniform(0, 1)),
            "velocity_offset": numpyro.sample("velocity_offset", dist.Normal(0, 500)),
        }
        numpyro.factor("galaxies", likelihood(parameters))

    kernel = NUTS(model, dense_mass=True, target_accept_prob=0.9, init_strategy=numpyro.infer.init_to_median)
    mcmc = MCMC(kernel, num_warmup=500, num_samples=8000, progress_bar=False)
    mcmc.run(jax.random.key(0))
    (posterior,) = fit_groups([group], settings=GroupSettings(ess=8000))
    for name in ("log_m_spherical", *PARAMETERS):
        expected = np.asarray(mcmc.get_samples()[name])
        quantiles = np.percentile(posterior.draws[name], [2.5, 16, 50, 84, 97.5])
        assert_allclose(np.mean(expected[:, None] < quantiles[None], 0), [0.025, 0.16, 0.5, 0.84, 0.975], atol=0.03)
