"""The true parameters of the mocks on which the error bars are tested."""

import numpy as np

TRUTH_RANGES = {
    "omega_m": (0.25, 0.37),
    "sigma_8": (0.70, 0.92),
    "beta": (-0.2, 0.35),
    "gamma": (0.8, 1.3),
    "scale_ratio": (1.2, 3.0),
    "log_m1": (10.8, 11.1),
    "log_l0": (9.62, 9.78),
    "gamma_1": (3.0, 5.0),
    "gamma_2": (0.25, 0.33),
    "sigma_13": (0.16, 0.23),
    "sigma_p": (-0.05, 0.0),
    "alpha_13": (-1.7, -1.2),
    "alpha_p": (-0.05, 0.15),
    "delta_13": (-0.05, 0.2),
    "delta_p": (-0.3, -0.1),
    "b_0": (-1.6, -1.2),
    "b_1": (1.05, 1.25),
    "b_2": (-0.09, -0.04),
    "sigma_q": (0.0, 0.02),
    "cutoff_power": (1.3, 2.2),
    "velocity_bias": (0.935, 0.985),
}
"""The range of each true parameter. They bracket current measurements, and admit a distribution function."""


def draw_truth(rng: np.random.Generator) -> dict[str, float]:
    """Draw true parameters uniformly from `TRUTH_RANGES`.

    Args:
        rng: The random generator.

    Returns:
        The values by name.
    """
    return {name: float(rng.uniform(*limits)) for name, limits in TRUTH_RANGES.items()}
