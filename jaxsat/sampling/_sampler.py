"""The stages from a likelihood to its draws: modes, transport, sampling and evidence."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from jaxsat.numerics import split_into_batches
from jaxsat.sampling._checkpoint import Checkpoint
from jaxsat.sampling._diagnostics import Diagnostics
from jaxsat.sampling._draws import Context
from jaxsat.sampling._evidence import estimate_ln_evidence
from jaxsat.sampling._exact import ExactChains, ExactRun
from jaxsat.sampling._gaussian import Whitening, fit_gaussian
from jaxsat.sampling._host import run_on_host
from jaxsat.sampling._importance import ImportanceRun
from jaxsat.sampling._memory import trim_heap_periodically
from jaxsat.sampling._mode import Mode, ModeFinder
from jaxsat.sampling._parameterization import Parameterization, list_element_names
from jaxsat.sampling._settings import ProgressCallback, Sampler, ignore_progress
from jaxsat.sampling._target import Target
from jaxsat.sampling._training import Training

_BATCH_SIZE, _SHORT_RUN_ESS = 256, 100
# A mode counts as sampled if it is within this many of the draws' standard deviations of the main one.
_MAX_MODE_DISTANCE = 4.0


class Chains(NamedTuple):
    """The fields of a `Posterior` that sampling determines."""

    draws: dict[str, np.ndarray]
    stats: dict[str, np.ndarray]
    run: dict[str, Any]


class PosteriorSampler:
    """Samples any number of likelihoods under one set of priors. Likelihoods of one shape share compiled programs.

    A likelihood is a callable pytree that maps the dict of parameters to ln L. Call the methods in float64.

    Args:
        parameterization: The priors, and the coordinates in which to sample.
        settings: The convergence targets and the other settings.
    """

    def __init__(self, parameterization: Parameterization, settings: Sampler) -> None:
        self._output_names: list[str] = []

        @jax.numpy_rank_promotion("allow")
        def compute_ln_prior(vector: Array) -> tuple[dict[str, Any], Array]:
            return parameterization.compute_ln_prior(vector)

        def compute_potential(vector: Array, likelihood: Any, power: float) -> Array:
            parameters, ln_prior = compute_ln_prior(vector)
            return -ln_prior - power * likelihood(parameters)

        def compute_outputs(vector: Array) -> tuple[list[Array], Array]:
            parameters, ln_prior = compute_ln_prior(vector)
            outputs = {name: parameters[name] for name in parameterization.free}
            outputs |= parameterization.compute_derived(parameters)
            self._output_names[:] = outputs  # JAX would sort a dict's keys.
            return list(outputs.values()), ln_prior

        self.parameterization, self._settings = parameterization, settings
        self._compute_outputs = jax.jit(jax.vmap(compute_outputs))
        self._target = Target(
            compute_potential, settings.chains, settings.spread == "primaries", settings.ess < _SHORT_RUN_ESS
        )
        self._exact_chains = ExactChains(self._target)

    def compute_potential(self, likelihood: Any, vectors: np.ndarray) -> Any:
        """−ln(prior × likelihood) in the parameterization's coordinates, at one vector or at each row."""
        return self._target.compute_gradients(likelihood, vectors)[0]

    def to_draws(self, vectors: np.ndarray) -> dict[str, np.ndarray]:
        """The free and derived parameters, each with shape `vectors.shape[:-1]`. Array elements are named `x[0]`."""
        return self._evaluate_outputs(vectors)[0]

    def find_mode(self, likelihood: Any, near: Mode | None = None, checkpoint: Checkpoint | None = None) -> Mode:
        """Search from the prior's centre and from dispersed starts, or only from `near`, a similar posterior's mode."""

        def compute() -> Mode:
            potential = functools.partial(self._target.compute_gradients, likelihood)
            finder = ModeFinder(potential, *self._prior_location, self._target.map_tasks)
            with trim_heap_periodically():
                potential(finder.prior_centre)
                if near:
                    return finder.find_near(near)
                # The descents are sequential, and leave a core idle.
                with self._target.compile_values_concurrently(likelihood, finder.prior_centre):
                    return finder.find_from_prior(self._settings.mode_starts)

        mode = Mode(*self._run_step(checkpoint, "mode", compute))
        if checkpoint:
            checkpoint.validate_potential(self.compute_potential(likelihood, mode.centre))
        return mode

    def fit_gaussian(self, likelihood: Any, mode: Mode) -> Whitening:
        """A Gaussian approximation, for about six gradients per parameter. It maps unit normal draws to vectors."""
        return fit_gaussian(functools.partial(self._target.compute_gradients, likelihood), Whitening(*mode[:2]))

    def sample(
        self,
        likelihood: Any,
        mode: Mode,
        seed: int,
        report: ProgressCallback = ignore_progress,
        checkpoint: Checkpoint | None = None,
    ) -> Chains:
        """Sample around `mode` until the chains converge or reach `max_draws`."""
        target, step_indices = self._target, itertools.count()

        def run_step(name: str, compute: Callable[[np.random.Generator], Sequence[Any]]) -> list[Any]:
            rng = np.random.default_rng([seed, next(step_indices)])
            return self._run_step(checkpoint, name, lambda: compute(rng))

        context = Context(
            self._settings,
            functools.partial(target.compute_values, likelihood),
            functools.partial(target.compute_gradients, likelihood),
            lambda points, diverging: Diagnostics.of(self.to_draws(points), diverging),
            run_step,
            report,
        )
        report("Fitting a Gaussian approximation", 0.0)
        initialise = functools.partial(Training.initialise, context.compute_gradients, Whitening(*mode[:2]))
        training, result = (
            Training.from_leaves(run_step("transport", lambda rng: jax.tree.leaves(initialise(rng)))),
            None,
        )
        if self._settings.algorithm == "surrogate":
            importance_run = ImportanceRun(context, training)
            result, training = importance_run.sample(), importance_run.training
        if result is None:
            result = ExactRun(
                context, functools.partial(self._exact_chains.sample_chunk, likelihood), training
            ).sample()

        draws, transport, run = result.draws, result.transport, {"chain_method": target.chain_method} | result.metadata
        if self._settings.evidence:
            report("Estimating the evidence", 0.0)
            estimate = estimate_ln_evidence(
                context.compute_values, draws, transport, np.random.default_rng([seed, 0, 1])
            )
            run["ln_evidence"], run["ln_evidence_error"] = estimate
        run |= {"gradient_evaluations": target.gradient_count, "value_evaluations": target.value_count}
        target.gradient_count = target.value_count = 0

        points, ln_jacobian = transport(draws.position)
        parameters, ln_prior = self._evaluate_outputs(points)
        run["sampler_faults"] = result.faults + self._describe_unsampled_modes(mode, points, parameters)
        stats = {name: getattr(draws, name) for name in ("acceptance", "steps", "diverging")}
        stats["ln_density"] = -draws.potential - ln_jacobian
        stats["ln_likelihood"] = stats["ln_density"] - ln_prior
        return Chains(parameters, stats, run)

    @functools.cached_property
    def _prior_location(self) -> tuple[np.ndarray, np.ndarray]:
        with run_on_host(), jax.numpy_rank_promotion("allow"):
            return self.parameterization.compute_prior_centre(), self.parameterization.compute_prior_widths()

    def _describe_unsampled_modes(self, mode: Mode, points: np.ndarray, draws: dict[str, np.ndarray]) -> list[str]:
        """A fault for each other mode that the chains did not reach, with the parameters that differ the most."""
        covariance = np.atleast_2d(np.cov(points.reshape(-1, points.shape[-1]).T))
        precision, faults = np.linalg.pinv(covariance, rtol=0), []
        for centre, mass_ratio in zip(mode.other_centres, mode.other_mass_ratios, strict=True):
            if (centre - mode.centre) @ precision @ (centre - mode.centre) > _MAX_MODE_DISTANCE**2:
                pairs = self.to_draws(np.array([centre, mode.centre]))
                names = sorted(pairs, key=lambda name: -np.ptp(pairs[name]) / (draws[name].std() + 1e-300))[:3]
                # Offsets, because values would reveal a blinded parameter.
                offsets = ", ".join(f"{name} {pairs[name][0] - pairs[name][1]:+.3g}" for name in names)
                faults.append(f"another mode, offset by {offsets}, has {mass_ratio:.2g} times the sampled mode's mass")
        return faults

    def _run_step(self, checkpoint: Checkpoint | None, name: str, compute: Callable[[], Sequence[Any]]) -> list[Any]:
        """Also stores the evaluation counts, so that a resumed run reports the same totals."""
        if checkpoint is None:
            return list(compute())
        target = self._target
        *arrays, counts = checkpoint.run_step(name, lambda: [*compute(), [target.gradient_count, target.value_count]])
        target.gradient_count, target.value_count = map(int, counts)
        return arrays

    def _evaluate_outputs(self, vectors: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """The draws and their log prior. The batches have one size, so that longer chains compile nothing new."""
        rows, shape = vectors.reshape(-1, vectors.shape[-1]), vectors.shape[:-1]
        batches = split_into_batches(rows, _BATCH_SIZE)
        results = jax.device_get([self._compute_outputs(batch) for batch in batches])
        outputs, ln_prior = jax.tree.map(lambda *parts: np.concatenate(parts)[: len(rows)], *results)
        draws = {
            element_name: column.reshape(shape)
            for name, values in zip(self._output_names, outputs, strict=True)
            for element_name, column in zip(
                list_element_names(name, values.shape[1:]), values.reshape(len(rows), -1).T, strict=True
            )
        }
        return draws, ln_prior.reshape(shape)
