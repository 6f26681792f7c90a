"""Clocks, targets, and a unit of time that follows the machine."""

import resource
import sys
import time
import timeit
from typing import NamedTuple

import jax
import numpy as np

PAIRS, PRIMARIES, MASSES = 37_000, 22_000, 40


class Row(NamedTuple):
    name: str
    value: float
    at_most: float = np.inf
    at_least: float = -np.inf

    @property
    def met(self):
        return self.at_least <= self.value <= self.at_most

    def __str__(self):
        target = f"≤ {self.at_most:g}" if self.at_most < np.inf else f"≥ {self.at_least:g}"
        verdict = f"  target {target}: {'met' if self.met else 'missed'}" if "inf" not in target else ""
        return f"  {self.name:<72}{self.value:10.4g}{verdict}"


def yardstick():
    """A function that takes one yardstick: NumPy's value of a bare, SDSS-sized pair term with all tables given."""
    rng = np.random.default_rng(0)
    counts = 1 + rng.multinomial(PAIRS - PRIMARIES, np.full(PRIMARIES, 1 / PRIMARIES))
    owner, starts = np.repeat(np.arange(PRIMARIES), counts), np.cumsum(counts) - counts
    ln_peak, power, ln_width = rng.uniform([[[-6]], [[1.5]], [[4]]], [[[-5]], [[2]], [[7]]], (3, PAIRS, MASSES))
    ln_speed, background = rng.uniform(3, 7, (PAIRS, 1)), rng.uniform(1e-6, 1e-5, (PAIRS, 1))
    number, ln_prior = rng.uniform(0, 2, (PRIMARIES, MASSES)), rng.standard_normal((PRIMARIES, MASSES))

    def pair_term():
        rate = number[owner] * np.exp(ln_peak - np.exp(power * (ln_speed - ln_width))) + background
        ln_joint = np.add.reduceat(np.log(rate), starts) + ln_prior
        top = ln_joint.max(1)
        return np.sum(np.log(np.exp(ln_joint - top[:, None]).sum(1)) + top)

    return pair_term


def time_call(function):
    start = time.perf_counter()
    return jax.block_until_ready(function()), time.perf_counter() - start


def measure_median_seconds(function, repeats=21):
    return float(np.median(timeit.repeat(lambda: jax.block_until_ready(function()), number=1, repeat=repeats)))


def time_interleaved(work, turns=7):
    """Each function's median seconds. They take turns of about 0.2 s, so that all meet the same load on the machine."""
    for function in work.values():
        time_call(function)  # which may compile
    repeats = {name: int(np.clip(0.2 / time_call(function)[1], 1, 200)) for name, function in work.items()}
    timings = [[measure_median_seconds(work[name], count) for name, count in repeats.items()] for _ in range(turns)]
    return dict(zip(work, np.median(timings, 0), strict=True))


def get_peak_gigabytes():
    peaks = (resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return max(peaks) * (1 if sys.platform == "darwin" else 1024) / 1e9
