import h5py
import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from helpers.paths import REFERENCE_DIRECTORY
from jaxsat.errors import InputError
from jaxsat.inference import Posterior, Sampler, SatelliteParameterization, resolve_priors
from jaxsat.likelihoods import fiducial_parameters
from jaxsat.sampling import sample_log_likelihood

STORED = REFERENCE_DIRECTORY / "posterior-v1.h5"
OVERRIDES = [
    {},
    {"log_m1": 11.0, "gamma": 1.0, "h": {"normal": [0.7, 0.02]}},
    {"log_l0": {"uniform": [9, 11]}, "log_m1": dist.Uniform(10, 12), "gamma_1": dist.Gamma(9.0, 3.0)},
]


@pytest.mark.parametrize("overrides", OVERRIDES)
def test_coordinates_invert_and_carry_the_jacobian(overrides):
    coordinates = SatelliteParameterization(resolve_priors(overrides))
    vector = coordinates.compute_prior_centre() + 0.2 * np.random.default_rng(0).normal(size=len(coordinates.free))

    def evaluate(vector):
        parameters, ln_density = coordinates.to_parameters(vector)
        return jnp.stack([parameters[name] for name in coordinates.free]), (parameters, ln_density)

    jacobian, (parameters, ln_density) = jax.jit(jax.jacfwd(evaluate, has_aux=True))(vector)
    assert_allclose(coordinates.to_vector(parameters), vector, rtol=1e-8)
    ln_prior = sum(prior.log_prob(parameters[name]) for name, prior in coordinates.free.items())
    assert_allclose(ln_density, ln_prior + np.linalg.slogdet(jacobian)[1], rtol=1e-8)


def test_without_data_the_draws_follow_the_priors():
    priors = resolve_priors()
    names = ("omega_m", "gamma", "scale_ratio", "log_clump_boost", "gamma_2", "log_l0")
    parameterization = SatelliteParameterization(fiducial_parameters() | {name: priors[name] for name in names})
    draws = sample_log_likelihood(lambda _: 0.0, parameterization, sampler=Sampler(ess=2000)).draws
    for name in names:
        assert stats.kstest(draws[name][:, ::3].ravel(), priors[name].cdf).pvalue > 1e-3, name


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"omegam": 0.3}, "did you mean 'omega_m'"),
        ({"h": 67.0}, "within 0.5 to 0.9"),
        ({"beta": dist.Uniform(-1, 2)}, "within -5 to 1"),
        ({"beta": [0, 0.5]}, "uniform = "),
        ({"beta": {"uniform": [0.5, 0]}}, "uniform = "),
        ({"b_0": {"normal": [0, -1]}}, "normal = "),
    ],
)
def test_bad_priors_are_named(priors, message):
    with pytest.raises(InputError, match=message):
        resolve_priors(priors)


def test_the_first_stored_format_opens_and_saves_again(tmp_path):
    posterior = Posterior.load(STORED)
    assert posterior.summary()["parameters"]["omega_m"]["mean"] == posterior.draws["omega_m"].mean()
    posterior.save(tmp_path / "posterior.h5")
    assert Posterior.load(tmp_path).summary() == posterior.summary()
    with pytest.raises(InputError, match="exists"):
        posterior.save(tmp_path / "posterior.h5")
    with h5py.File(tmp_path / "posterior.h5", "a") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(InputError, match="upgrade jaxsat"):
        Posterior.load(tmp_path)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_results_open_in_arviz_and_getdist_and_show_themselves():
    import arviz

    posterior = Posterior.load(STORED)
    omega_m, exported, samples = posterior.draws["omega_m"], posterior.to_arviz(), posterior.to_getdist()
    assert_array_equal(exported.posterior["omega_m"], omega_m)
    assert_array_equal(exported.sample_stats["diverging"], posterior.stats["diverging"])
    assert_allclose(float(arviz.summary(exported, kind="stats").loc["omega_m", "mean"]), omega_m.mean(), atol=0.006)
    assert_allclose([samples.mean("omega_m"), samples.std("s_8")], [omega_m.mean(), posterior.draws["s_8"].std()])
    assert (samples.getUpper("omega_m"), samples.paramNames.parWithName("s_8").isDerived) == (0.5, True)
    posterior.draws["<b>"] = omega_m
    assert f"{omega_m.mean():.4g}" in repr(posterior)
    assert "&lt;b&gt;" in posterior._repr_html_()
