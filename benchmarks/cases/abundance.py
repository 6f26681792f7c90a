"""The satellite-mass fit, the emulator and a cluster posterior."""

import time

import jax
import numpy as np
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from timing import Row, measure_median_seconds, time_interleaved

from jaxsat.abundance import HaloCounts, fit_abundance
from jaxsat.clusters import sample_case, simulate_mock_counts
from jaxsat.cosmology import Cosmology
from jaxsat.emulator import RELEASED_HYPERPARAMETERS, Emulator, Snapshots, load_emulator


def draw_haloes(rng, size, amplitude, scatter):
    mass = 1e14 * np.exp(rng.exponential(0.7, size).clip(max=4))
    factor = stats.truncnorm.rvs(-1 / scatter, np.inf, 1, scatter, size, random_state=rng) if scatter else 1
    return HaloCounts(mass, rng.poisson(amplitude * mass / 5e14 * factor))


def abundance(_):
    for amplitude in (2, 60, 1000):
        sample, start = draw_haloes(np.random.default_rng(0), 100_000, amplitude, 0.2), time.perf_counter()
        fit_abundance(sample)
        yield Row(f"1e5 haloes, A = {amplitude}: with compiling, s", time.perf_counter() - start)
        seconds = measure_median_seconds(lambda sample=sample: fit_abundance(sample), 3)
        yield Row(f"1e5 haloes, A = {amplitude}: after compiling, s", seconds, at_most=2)


def emulator(_):
    snapshots, rng = Snapshots.magneticum(), np.random.default_rng(0)
    x, y = snapshots.ln_inputs, np.log(snapshots.outputs)
    mixture = rng.dirichlet(np.full(len(x), 0.1), 1000)
    (omega_m, omega_b, sigma_8, h, z), new = (mixture @ snapshots.inputs).T, mixture @ x
    arguments = jax.device_put((Cosmology(omega_m, omega_b, h, sigma_8=sigma_8), z))
    variance, length = RELEASED_HYPERPARAMETERS["200c"]
    # The paper's recipe is one process for all three outputs. The default is one each, with a trend and noise.
    trend = kernels.DotProduct() + 0.01 * kernels.DotProduct() ** 2
    default = trend + 1.0 * kernels.RBF([0.3] * 5) + kernels.WhiteKernel(0.1)
    models = {"paper": [(variance * kernels.RBF(length), y)], "default": [(default, column) for column in y.T]}
    work = {}
    for recipe, parts in models.items():
        fitted = [GaussianProcessRegressor(k, optimizer=None, normalize_y=True).fit(x, target) for k, target in parts]
        fitted, predict = load_emulator(recipe=recipe), jax.jit(Emulator.__call__)
        work["scikit-learn", recipe] = lambda fitted=fitted: [one.predict(new, return_std=True) for one in fitted]
        work["jaxsat", recipe] = lambda fitted=fitted, predict=predict: jax.block_until_ready(
            predict(fitted, *arguments)
        )
    with jax.enable_x64(False):
        single = load_emulator(), *jax.tree.map(lambda x: x.astype(np.float32), arguments)

    def predict_in_float32():
        with jax.enable_x64(False):
            return jax.block_until_ready(predict(*single))

    work["jaxsat", "float32 default"] = predict_in_float32
    seconds = time_interleaved(work, 15)
    for (code, recipe), value in seconds.items():
        yield Row(f"1,000 predictions, {code}, {recipe} recipe, ms", 1e3 * value)
    for jaxsat_recipe, reference in (
        ("default", "default"),
        ("float32 default", "default"),
        ("default", "paper"),
        ("paper", "paper"),
    ):
        ratio = seconds["scikit-learn", reference] / seconds["jaxsat", jaxsat_recipe]
        yield Row(
            f"scikit-learn's {reference} over jaxsat's {jaxsat_recipe}",
            ratio,
            at_least=20 if jaxsat_recipe == reference == "default" else 10,
        )


def clusters(_):
    start, processor = time.perf_counter(), time.process_time()
    posterior = sample_case("cosmo_lensing", simulate_mock_counts())
    seconds = time.perf_counter() - start if posterior.converged else np.inf
    yield Row("cluster mock and posterior to ESS 1,000, with compiling, s", seconds, at_most=21)
    yield Row("the same, processor s", time.process_time() - processor)
    yield Row("gradients", posterior.run["gradient_evaluations"])


def coverage(_, runs=500):
    """How often the 68% intervals of maximum likelihood hold the truth. The binomial error is 0.021."""
    rng = np.random.default_rng(0)
    for amplitude, scatter in ((2, 0.0), (10, 0.2), (30, 0.6)):
        fits = [fit_abundance(draw_haloes(rng, 1000, amplitude, scatter)) for _ in range(runs)]
        covered = {
            "A": [abs(x.amplitude - amplitude) < x.amplitude_error for x in fits],
            "β": [abs(x.slope - 1) < x.slope_error for x in fits],
            "σ": [x.scatter_interval[0] <= scatter <= x.scatter_interval[1] for x in fits],
        }
        for name, is_covered in covered.items():
            yield Row(
                f"1,000 haloes, A = {amplitude}, σ = {scatter}: {name} covered", np.mean(is_covered), at_least=0.62
            )
