"""From a tenth of SDSS's number of galaxies to twenty times it, at the depth of DESI's Bright Galaxy Survey."""

import jax
import numpy as np
from cases.survey import get_free_parameters, ln_l
from timing import Row, get_peak_gigabytes, measure_median_seconds, time_call

import jaxsat
from jaxsat.likelihoods import SatelliteLikelihood
from jaxsat.mocks import simulate
from jaxsat.survey import Survey, read_catalog, select

# One slice of this width in RA has about as many galaxies as SDSS. Larger surveys repeat it around the sky.
WIDTH, SOUTH, NORTH = 18, -20, 20


def strip(times):
    return Survey(preset="desi-bgs", footprint=[(0, WIDTH * times, SOUTH, NORTH)])


def repeat_strip(one, times):
    copies = int(np.ceil(times))
    galaxies = {name: np.tile(np.ma.filled(one[name], np.nan), copies) for name in ("ra", "dec", "z", "mag")}
    galaxies["ra"] += WIDTH * np.arange(copies).repeat(len(one))
    return galaxies


def large_fit(options):
    """Whole fits, which take hours on a CPU. The copies are not independent, so the larger fails its checks."""
    one = simulate(strip(1), seed=options.seed)
    small, large = (time_call(lambda x=x: jaxsat.fit(repeat_strip(one, x), strip(x), quiet=True))[1] for x in (1, 20))
    yield Row("a fit of SDSS's size, s", small)
    yield Row("a fit of 20 times that, over it", large / small, 10)


def scale(options):
    one, timings = simulate(strip(1), seed=options.seed), {}
    for times in (0.1, 1, 10, 20):
        galaxies, survey = repeat_strip(one, times), strip(times)
        sample, selecting = time_call(lambda x=galaxies, y=survey: select(read_catalog(x, y), y))
        likelihood, building = time_call(lambda x=sample: SatelliteLikelihood(x))
        arguments, gradient = (get_free_parameters(likelihood), likelihood), jax.jit(jax.value_and_grad(ln_l))
        gradient(*arguments)
        timings[times] = selecting, measure_median_seconds(lambda f=gradient, x=arguments: f(*x), 5)
        label = f"{times:g} × SDSS ({times * len(one):,.0f} galaxies, {sample.counts['secondaries']:,} pairs)"
        yield Row(f"{label}: selecting, s", selecting)
        yield Row(f"{label}: building, s", building)
        yield Row(f"{label}: gradient, ms", 1e3 * timings[times][1])
        yield Row(f"{label}: peak so far, GB", get_peak_gigabytes())
        del sample, likelihood, arguments
    allowed = 20 * np.log(20 * len(one)) / np.log(len(one))
    for name, large, small in zip(("selecting", "the gradient"), timings[20], timings[1], strict=True):
        yield Row(f"growth of {name} from 1 to 20, over n log n", large / small / allowed, 1)
