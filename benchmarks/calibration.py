"""Simulation-based calibration of the sampler. Exits 1 if the ranks are not uniform.

python benchmarks/calibration.py [--samples 100] [--seed 0]

The cosmology, orbits, CLF and amplitudes of the interlopers are free. The other parameters have their fiducial values.
"""

import argparse
import sys

import numpy as np

from jaxsat.likelihoods import fiducial_parameters
from jaxsat.mocks import simulate_unclustered
from jaxsat.survey import Survey, read_catalog, select
from jaxsat.validation import TRUTH_RANGES, calibration_ranks, compute_calibration_p_values

# Most draws from the default priors hold no galaxy, or millions. These keep to plausible universes.
PRIORS = {name: {"normal": [np.mean(ends), np.ptp(ends) / 3]} for name, ends in TRUTH_RANGES.items()} | {
    **{name: {"uniform": TRUTH_RANGES[name]} for name in ("omega_m", "sigma_8", "beta", "gamma", "sigma_13")},
    "scale_ratio": {"lognormal": [2, 0.3]},
    "gamma_1": {"lognormal": [4, 0.15]},
    "log_eta_0": {"normal": [0, 0.15]},
    "infall": {"normal": [0, 3]},
    "clump_fraction": {"uniform": [0, 0.2]},
}
FALSE_ALARMS = 0.01


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--samples", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    survey = Survey(preset="sdss", footprint=[(0, 10, -5, 5)])
    sample, ranks = select(read_catalog(simulate_unclustered(survey), survey), survey), []
    print(sample.counts)
    for row in calibration_ranks(sample, fiducial_parameters() | PRIORS, options.samples, options.seed):
        ranks.append(row)
        print(len(ranks), *(f"{rank:.3f}" for rank in row.values()), flush=True)
    p_values = compute_calibration_p_values(ranks)
    for name, p_value in p_values.items():
        print(f"{name:<24}p = {p_value:.3f}")
    return int(min(p_values.values()) < FALSE_ALARMS / len(p_values))


if __name__ == "__main__":
    sys.exit(main())
