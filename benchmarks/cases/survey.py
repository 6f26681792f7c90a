"""The stages of a fit."""

import functools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import jax.experimental.compilation_cache.compilation_cache
import jax.extend
import numpy as np
from cases import peers
from timing import Row, measure_median_seconds, time_call, time_interleaved, yardstick

from jaxsat.inference import SatelliteParameterization, resolve_priors, sample_posterior
from jaxsat.likelihoods import SatelliteLikelihood
from jaxsat.numerics import matmul
from jaxsat.sampling import Diagnostics, PosteriorSampler, Sampler
from jaxsat.survey import Survey, read_catalog, select

FREE = [name for name, prior in resolve_priors().items() if not isinstance(prior, float)]


def ln_l(parameters, likelihood):
    return likelihood(parameters)


def get_free_parameters(likelihood):
    return jax.device_put({name: np.float64(likelihood.fiducial[name]) for name in FREE})


def load(options):
    survey = Survey.from_file(options.survey)
    return select(read_catalog(options.catalog, survey), survey)


def start(_):
    commands = {name: ["-c", name] for name in ("import jax", "import jaxsat", "import jaxsat.halos")}
    commands["jaxsat --help"] = ["-m", "jaxsat", "--help"]
    times = time_interleaved(
        {name: lambda x=x: subprocess.check_output([sys.executable, *x]) for name, x in commands.items()}
    )
    yield Row("import jax, s", times["import jax"])
    for name, most in (("import jaxsat", 1.5), ("import jaxsat.halos", np.inf), ("jaxsat --help", 0.5)):
        yield Row(f"{name}, over importing jax", times[name] / times["import jax"], most)


def selection(options):
    seconds = time_call(lambda: load(options))[1]
    yield Row("reading and selecting, s", seconds)
    yield Row("reading and selecting, yardsticks", seconds / measure_median_seconds(yardstick()), 200)


def likelihood(options):
    sample, unit = load(options), yardstick()
    built, seconds = time_call(lambda: SatelliteLikelihood(sample, options.baryons))
    yield Row("building it, s", seconds)
    point, gradient = get_free_parameters(built), jax.jit(jax.value_and_grad(ln_l))
    with tempfile.TemporaryDirectory() as cache:
        jax.experimental.compilation_cache.compilation_cache.reset_cache()
        jax.config.update("jax_compilation_cache_dir", cache)
        compiling = time_call(lambda: gradient(point, built))[1]
        jax.clear_caches()
        cached = time_call(lambda: gradient(point, built))[1]
    times = time_interleaved({"yardstick": unit, "gradient": lambda: gradient(point, built)}, 15)
    yield Row("yardstick, ms", 1e3 * times["yardstick"])
    yield Row("value and gradient, ms", 1e3 * times["gradient"])
    yield Row("value and gradient, yardsticks", times["gradient"] / times["yardstick"], 1)
    yield Row("first compile, s", compiling)
    yield Row("first compile, yardsticks", compiling / times["yardstick"], 250)
    yield Row("from the cache, s", cached)
    yield from floor(built)


def floor(likelihood):
    """The time of the blocks' exponentials, logarithms, divisions and matrix products alone, at the best rates."""
    counts = {"slow": 0, "products": 0}

    def count(jaxpr, times):
        for step in jaxpr.eqns:
            size = times * step.outvars[0].aval.size if step.outvars else 0
            if step.primitive.name == "dot_general":
                axes = step.params["dimension_numbers"][0][0]
                counts["products"] += size * np.prod([step.invars[0].aval.shape[axis] for axis in axes])
            counts["slow"] += size * (step.primitive.name in ("exp", "log", "div"))
            for inner in jax.extend.core.jaxprs_in_params(step.params):
                count(inner, times)

    tables = jax.eval_shape(lambda x: x._tabulator(x.model)[0], likelihood)
    for groups, masses in (
        (likelihood._small_groups, slice(*likelihood._coarse_masses)),
        (likelihood._large_groups, slice(None)),
    ):
        for part in groups.sums if groups else ():
            gradient = jax.value_and_grad(lambda tables, part: part(tables))
            group_tables = jax.eval_shape(lambda x, masses=masses: x.at_masses(masses), tables)
            steps = int(part.blocks.valid_mask[:, 0, 0].sum())
            count(jax.make_jaxpr(gradient)(group_tables, part).jaxpr, steps)
    x = jax.numpy.full((1024, 1024), 0.5, "float32")
    exp, product = jax.jit(lambda x: jax.numpy.exp(-jax.numpy.exp(-jax.numpy.exp(-jax.numpy.exp(x))))), jax.jit(matmul)
    times = time_interleaved({"slow": lambda: exp(x), "products": lambda: product(x, x)})
    rates = {"slow": 4 * x.size / times["slow"], "products": len(x) * x.size / times["products"]}
    for kind, name in (("slow", "exponentials, logarithms and divisions"), ("products", "multiply-adds")):
        yield Row(f"{name} in the blocks, millions", counts[kind] / 1e6)
        yield Row(f"{name} that this machine does in a ns", rates[kind] / 1e9)
    yield Row("floor from those, ms", 1e3 * sum(counts[kind] / rates[kind] for kind in counts))


def batch(options):
    """The sampler's vectorised evaluation, which is what a GPU runs."""
    built, is_cpu = SatelliteLikelihood(load(options), options.baryons), jax.default_backend() == "cpu"
    count = 8 if is_cpu else 256
    points = {name: x + 1e-5 * np.arange(count) for name, x in get_free_parameters(built).items()}
    gradients = jax.jit(jax.vmap(jax.value_and_grad(ln_l), (0, None)))
    program, seconds = time_call(lambda: gradients.lower(points, built).compile())
    yield Row(f"vmap over {count} sets: compiling, s", seconds)
    yield Row("fused kernels in the program", program.as_text().count(" fusion("))
    points = jax.device_put(points)
    milliseconds = 1e3 * measure_median_seconds(lambda: program(points, built), 5) / count
    yield Row("value and gradient of each, ms", milliseconds, np.inf if is_cpu else 0.1)
    yield Row("working memory on the device, GB", program.memory_analysis().temp_size_in_bytes / 1e9)


def run_command(words, cache_directory, output_directory):
    """The wall-clock time in yardsticks, and the summary. Exit status 4 is a converged fit that failed a check."""
    command = [sys.executable, "-m", "jaxsat", *map(str, words), "--out", str(output_directory)]
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(cache_directory)}
    process, seconds = time_call(lambda: subprocess.run(command, env=environment, stdout=subprocess.DEVNULL))
    if process.returncode not in (0, 4):
        process.check_returncode()
    return seconds / measure_median_seconds(yardstick()), json.loads(
        (Path(output_directory) / "summary.json").read_text()
    )


def get_fit_words(options):
    return ["fit", options.catalog, "--survey", options.survey, "--baryons", options.baryons, "--seed", options.seed]


def fit(options):
    with tempfile.TemporaryDirectory() as name:
        directory, words = Path(name), get_fit_words(options)
        cold, summary = run_command(words, directory / "cache", options.out or directory / "cold")
        yield Row("jaxsat fit, from file to figures, yardsticks", cold, 2400)
        yield Row("from file to the last draw, s", summary["seconds"])
        yield Row("exact gradients", summary["gradient_evaluations"])
        yield Row("exact values", summary["value_evaluations"])
        yield Row("lowest ESS", min(row["ess"] for row in summary["parameters"].values()), at_least=400)
        yield Row("with a warm cache, yardsticks", run_command(words, directory / "cache", directory / "warm")[0], 1400)


def repeated_fit(options):
    """The sampler alone, once its programs are compiled."""
    built = SatelliteLikelihood(load(options), options.baryons)
    engine = PosteriorSampler(SatelliteParameterization(resolve_priors()), Sampler())
    for label, limit in (
        ("with compiling", np.inf),
        ("after compiling", np.inf if jax.default_backend() == "cpu" else 10),
    ):
        yield Row(
            f"mode and draws {label}, s", time_call(lambda: engine.sample(built, engine.find_mode(built), 0))[1], limit
        )


def two_step(options):
    with tempfile.TemporaryDirectory() as directory:
        joint, stepwise = (
            run_command([*get_fit_words(options), "--method", method], "", Path(directory) / method)[0]
            for method in ("joint", "two-step")
        )
    yield Row("the two-step fit's time over the joint fit's", stepwise / joint, 2)


def demo(_):
    with tempfile.TemporaryDirectory() as directory:
        yield Row("jaxsat demo, yardsticks", run_command(["demo"], "", directory)[0], 1200)


def samplers(options):
    """Real runs on one likelihood, compiling and warm-up included. Each peer's takes over an hour at SDSS size.

    The peers sample jaxsat's coordinates from its posterior mean, and adapt a dense or a low-rank mass matrix.
    """
    sample, rates, posteriors = load(options), {}, {}
    built = SatelliteLikelihood(sample, options.baryons)
    parameterization = SatelliteParameterization(resolve_priors())

    def compute_log_density(vector):
        parameters, ln_prior = parameterization.compute_ln_prior(vector)
        return ln_prior + built(parameters)

    def run_jaxsat(algorithm):
        sampler = Sampler(algorithm=algorithm)
        return sample_posterior(sample, baryons=options.baryons, sampler=sampler, seed=options.seed).draws

    def run_peer(name):
        start = parameterization.to_vector({x: posteriors["surrogate"][x].mean() for x in FREE})
        vectors = peers.SAMPLERS[name](compute_log_density, np.asarray(start), options.seed, options.peer_draws)
        draws = jax.vmap(lambda vector: parameterization.to_parameters(vector)[0])(vectors)
        return {x: np.reshape(draws[x], (2, -1)) for x in FREE}

    runs = {name: functools.partial(run_jaxsat, name) for name in ("surrogate", "nuts")}
    runs |= {name: functools.partial(run_peer, name) for name in peers.SAMPLERS}
    squared_errors = {}
    for label, run in runs.items():
        jax.clear_caches()
        posteriors[label], seconds = time_call(run)
        diagnostics = Diagnostics.of(posteriors[label], np.zeros(1, bool))
        rates[label] = diagnostics.worst_ess / seconds
        squared_errors[label] = {name: posteriors[label][name].var() / diagnostics.ess[name] for name in FREE}
        yield Row(f"effective samples a second: {label}", rates[label])
    best_rate = max(rates[name] for name in peers.SAMPLERS)
    yield Row("the surrogate's rate over the best peer's", rates["surrogate"] / best_rate, at_least=5)
    pulls = [
        (posteriors["surrogate"][name].mean() - posteriors["nuts"][name].mean())
        / np.sqrt(squared_errors["surrogate"][name] + squared_errors["nuts"][name])
        for name in FREE
    ]
    yield Row("largest difference of a mean from exact NUTS's, in Monte Carlo errors", np.abs(pulls).max(), 4)
