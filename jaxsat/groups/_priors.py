"""The priors of a group's parameters, as a map from independent standard normal variables."""

from collections.abc import Mapping

import numpy as np
from numpyro.distributions import Uniform
from scipy.special import ndtr

from jaxsat.errors import InputError
from jaxsat.groups._moments import BETA_RANGES, SCALE_RATIO_RANGE
from jaxsat.inference import Prior, resolve_prior
from jaxsat.sampling import compute_prior_quantiles
from jaxsat.settings import validate_names

GROUP_PRIORS: Mapping[str, Prior] = {
    "log_m": {"uniform": [10.5, 16.0]},
    "concentration_ratio": {"lognormal": [1.0, 0.35]},
    "scale_ratio": {"lognormal": [1.5, 0.6]},
    "beta": {"uniform": [-1.0, 0.9]},
    "interloper_fraction": {"uniform": [0.0, 1.0]},
    "velocity_offset": {"normal": [0.0, 500.0]},
}
"""The default priors of `fit_groups`. `concentration_ratio` is the concentration over the median at that mass."""

LOG_M_RANGE = (9.0, 16.5)
_RANGES = {
    "log_m": LOG_M_RANGE,
    "concentration": (0.2, 100.0),
    "concentration_ratio": (0.05, 20.0),
    "scale_ratio": SCALE_RATIO_RANGE,
    "interloper_fraction": (0.0, 1.0),
}
_NORMAL_GRID = np.linspace(-6, 6, 1201)
# A prior that is not uniform is truncated to the supported range, if that keeps about half of it.
_MIN_RETAINED_FRACTION = 0.49


def complete_priors(overrides: Mapping[str, Prior], anisotropy: str) -> dict[str, Prior]:
    """The defaults with `overrides`. A prior on `concentration` replaces that on `concentration_ratio`."""
    validate_names(overrides, [*GROUP_PRIORS, "concentration"], "parameter")
    validate_names([anisotropy], BETA_RANGES, "anisotropy")
    priors = {**GROUP_PRIORS, "beta": {"uniform": [-1.0, BETA_RANGES[anisotropy][1]]}, **overrides}
    if "concentration" in overrides:
        if "concentration_ratio" in overrides:
            raise InputError("priors has both concentration and concentration_ratio: give one of them")
        del priors["concentration_ratio"]
    return priors


class PriorTransform:
    """Maps a standard normal variable to each free parameter, through a table of its prior's quantiles."""

    def __init__(self, priors: Mapping[str, Prior], anisotropy: str) -> None:
        self.fixed: dict[str, float] = {}
        self.quantiles: dict[str, np.ndarray] = {}
        levels = ndtr(_NORMAL_GRID)
        for name, description in priors.items():
            prior = resolve_prior(name, description)
            low, high = (_RANGES | {"beta": BETA_RANGES[anisotropy]}).get(name, (-np.inf, np.inf))
            values = np.full_like(levels, prior) if isinstance(prior, float) else compute_prior_quantiles(prior, levels)
            is_inside = (values >= low) & (values <= high)
            is_truncatable = is_inside.any() and np.ptp(levels[is_inside]) > _MIN_RETAINED_FRACTION
            if not is_inside.all() and (isinstance(prior, Uniform) or not is_truncatable):
                raise InputError(f"the prior of {name}, {description}, must stay within {low:g} to {high:g}")
            if isinstance(prior, float):
                self.fixed[name] = prior
            else:
                truncated_levels = levels[is_inside][0] + np.ptp(levels[is_inside]) * levels
                self.quantiles[name] = np.interp(truncated_levels, levels[is_inside], values[is_inside])
        if not self.quantiles.keys() - {"log_m_offset"}:
            raise InputError("priors fixes every parameter: leave at least one free")

    def __call__(self, points: np.ndarray) -> dict[str, np.ndarray]:
        """All parameters with shape (draw,), from points with shape (draw, free parameter)."""
        columns = zip(self.quantiles.items(), points.T, strict=True)
        free = {name: np.interp(column, _NORMAL_GRID, quantiles) for (name, quantiles), column in columns}
        return free | {name: np.full(len(points), value) for name, value in self.fixed.items()}
