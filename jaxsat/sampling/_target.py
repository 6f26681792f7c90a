"""The compiled programs that evaluate the exact posterior, on any arrangement of devices."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxsat.numerics import split_into_batches

# −ln(prior × likelihood^power), from the vector, the likelihood (a pytree) and the power.
type Potential = Callable[[Array, Any, float], Array]

# Kernel launches dominate a GPU's time, so it evaluates this many vectors for little more than the cost of one.
_GPU_BATCH_SIZE = 16
_MAX_THREADS = 16


def choose_chain_method(devices: list[Any]) -> str:
    if len(devices) > 1:
        return "parallel"
    return "threads" if devices[0].platform == "cpu" else "vectorized"


class Target:
    """Evaluates a potential in batches. Each program is compiled once for all likelihoods of the same shape.

    Args:
        potential: The function to evaluate.
        chain_count: The number of chains.
        sharded: Whether the likelihood's arrays already span the devices. One program then runs on all of them.
        is_short_run: Whether too few values are needed to repay compiling a program without the gradient.
    """

    def __init__(self, potential: Potential, chain_count: int, sharded: bool, is_short_run: bool = False) -> None:
        self.potential = potential
        self._devices = [] if sharded else jax.local_devices()
        self.chain_method = "vectorized" if sharded else choose_chain_method(self._devices)
        self.is_vectorized = self.chain_method == "vectorized"
        self._batch_size = max(chain_count, 1 if jax.default_backend() == "cpu" else _GPU_BATCH_SIZE)
        self._thread_count = (
            1 if self.is_vectorized else max(len(self._devices), min(os.cpu_count() or 1, _MAX_THREADS))
        )
        self._value, self._value_and_gradient = (
            jax.jit(jax.vmap(function, (0, None, None)) if self.is_vectorized else function)
            for function in (potential, jax.value_and_grad(potential))
        )
        # A GPU evaluates whole batches at once, so a second program is not expected to repay its compilation.
        self._has_value_program = not is_short_run and jax.default_backend() == "cpu"
        self._likelihood, self._replicas = None, list[Any]()
        self.gradient_count, self.value_count, self._lock = 0, 0, threading.Lock()

    def compute_values(self, likelihood: Any, vectors: np.ndarray) -> Any:
        """The potential, at one vector or at each row."""
        self.count_evaluations(values=len(np.atleast_2d(vectors)))
        if self._has_value_program:
            return self._evaluate(self._value, likelihood, vectors, 1.0)
        return self._evaluate(self._value_and_gradient, likelihood, vectors, 1.0)[0]

    def compute_gradients(self, likelihood: Any, vectors: np.ndarray, power: float = 1.0) -> tuple[Any, Any]:
        """The potential and its gradient, at one vector or at each row. An invalid value has a NaN gradient."""
        self.count_evaluations(gradients=len(np.atleast_2d(vectors)))
        values, gradients = self._evaluate(self._value_and_gradient, likelihood, vectors, float(power))
        return values, np.where(np.isfinite(values)[..., None], gradients, np.nan)

    @contextmanager
    def compile_values_concurrently(self, likelihood: Any, vector: np.ndarray) -> Iterator[None]:
        """Compile `compute_values` in a thread. A program that spans devices is left to its first call."""

        def evaluate() -> None:
            with jax.enable_x64(True):
                self._evaluate(self._value, likelihood, vector, 1.0)

        with ThreadPoolExecutor(1) as pool:
            if self._devices and self._has_value_program:
                pool.submit(evaluate)  # An error recurs in `compute_values`, which raises it.
            yield

    def count_evaluations(self, gradients: int = 0, values: int = 0) -> None:
        with self._lock:
            self.gradient_count, self.value_count = self.gradient_count + gradients, self.value_count + values

    def get_replica(self, likelihood: Any, index: int) -> Any:
        """The likelihood on the device that serves the task with this index."""
        if likelihood is not self._likelihood:
            self._replicas = [jax.device_put(likelihood, device) for device in self._devices] or [likelihood]
            self._likelihood = likelihood
        return self._replicas[index % len(self._replicas)]

    def map_tasks[T, R](self, function: Callable[[T], R], tasks: Iterable[T]) -> list[R]:
        """In threads, unless vectorised: processes that share a program must call it in the same order."""
        tasks = list(tasks)
        if self._thread_count == 1 or len(tasks) == 1:
            return list(map(function, tasks))

        def run_task(task: T) -> R:
            with jax.enable_x64(True):  # which is thread-local
                return function(task)

        pool = ThreadPoolExecutor(self._thread_count)
        try:
            return list(pool.map(run_task, tasks))
        finally:
            pool.shutdown(cancel_futures=True)

    def _evaluate(self, program: Any, likelihood: Any, vectors: np.ndarray, power: float) -> Any:
        rows = np.atleast_2d(vectors)
        batches = split_into_batches(rows, self._batch_size) if self.is_vectorized else rows

        def evaluate_batch(index: int) -> Any:
            return jax.device_get(program(batches[index], self.get_replica(likelihood, index), power))

        def join_batches(*parts: np.ndarray) -> Any:
            joined = np.concatenate(parts)[: len(rows)] if self.is_vectorized else np.stack(parts)
            return joined if np.ndim(vectors) > 1 else joined[0]

        # The first call may compile, which concurrent calls would repeat.
        results = [evaluate_batch(0), *self.map_tasks(evaluate_batch, range(1, len(batches)))]
        return jax.tree.map(join_batches, *results)
