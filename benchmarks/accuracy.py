"""Compare the tabulated likelihood with direct evaluation across a fitted posterior. Exits 1 above 0.1 in ln L.

python benchmarks/accuracy.py CATALOG RUN [--draws 8]

RUN is the directory that `jaxsat fit` wrote for that catalogue.
"""

import argparse
import dataclasses
import sys
from pathlib import Path

import jax
import numpy as np

from jaxsat.halos import Baryons
from jaxsat.inference import Posterior
from jaxsat.likelihoods import SatelliteLikelihood
from jaxsat.survey import Survey, read_catalog, select

TARGET = 0.1


def main():
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from helpers.direct import direct_ln_likelihood

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("catalog")
    parser.add_argument("run")
    parser.add_argument("--draws", type=int, default=8)
    options = parser.parse_args()
    jax.config.update("jax_enable_x64", True)
    posterior = Posterior.load(options.run)
    survey, baryons = Survey(**posterior.settings["survey"]), Baryons(**posterior.settings["baryons"])
    sample = dataclasses.replace(select(read_catalog(options.catalog, survey), survey), tertiaries=None)
    likelihood, draws, errors = SatelliteLikelihood(sample, baryons), posterior.parameter_sets(options.draws), []
    for index in range(options.draws):
        point = {name: float(values[index]) for name, values in draws.items()}
        direct = direct_ln_likelihood(sample, point, baryons)
        errors.append(float(likelihood.terms(point)["satellites"]) - direct)
        print(f"direct {direct:.3f}, tabulated {errors[-1]:+.3f}", flush=True)
    print(f"largest error in a difference of ln L: {np.ptp(errors):.3f} (target {TARGET}); rms {np.std(errors):.3f}")
    return int(np.ptp(errors) > TARGET)


if __name__ == "__main__":
    sys.exit(main())
