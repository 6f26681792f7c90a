"""Conversion of a posterior to the objects of ArviZ and GetDist."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from jaxsat.sampling._posterior import Posterior

_ARVIZ_STATS = {"ln_density": "lp", "acceptance": "acceptance_rate", "steps": "n_steps", "diverging": "diverging"}


def convert_to_arviz(posterior: "Posterior") -> Any:
    import arviz

    stats = {arviz_name: posterior.stats[name] for name, arviz_name in _ARVIZ_STATS.items() if name in posterior.stats}
    groups: Any = {"posterior": posterior.draws, "sample_stats": stats}
    return arviz.from_dict(**groups) if arviz.__version__.startswith("0.") else arviz.from_dict(groups)


def convert_to_getdist(posterior: "Posterior") -> Any:
    from getdist import MCSamples

    priors, names = posterior.settings["priors"], list(posterior.draws)
    blinded_names = posterior.run["blinded"]["parameters"] if posterior.blinded else ()
    ranges = {name: _get_bounds(name, posterior.settings) for name in priors if name not in blinded_names}
    return MCSamples(
        samples=list(np.stack(list(posterior.draws.values()), -1)),
        loglikes=list(-posterior.stats["ln_density"]),
        names=[name if name in priors else f"{name}*" for name in names],
        labels=[posterior.settings.get("labels", {}).get(name, name.replace("_", r"\_")).strip("$") for name in names],
        ranges={name: bounds for name, bounds in ranges.items() if bounds != [None, None]},
        label="blinded" if posterior.blinded else None,
    )


def _get_bounds(name: str, settings: dict[str, Any]) -> list[float | None]:
    """The lower and upper bounds of a prior's support, with None for an unbounded side."""
    if name in settings.get("bounds", {}):
        return settings["bounds"][name]
    # Files from jaxsat 0.5 only describe the prior, and omit that these normal priors were truncated.
    ((form, arguments),) = settings["priors"][name].items()
    if form == "uniform":
        return list(arguments)
    if form == "normal":
        return [0.0 if name in ("infall", "splashback", "clump_fraction", "log_clump_boost") else None, None]
    is_positive = form.lower() in ("lognormal", "halfnormal", "exponential", "gamma")
    limits = {"low": 0 if is_positive else "-inf", "high": "inf"} | (arguments if isinstance(arguments, dict) else {})
    return [float(limits[side]) if math.isfinite(float(limits[side])) else None for side in ("low", "high")]
