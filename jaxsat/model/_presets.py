"""Named configurations of a whole analysis."""

from typing import Any, NamedTuple

from jaxsat.model._components import Misfit, Splashback
from jaxsat.model._model import Ingredients
from jaxsat.parameters import get_declarations


class Preset(NamedTuple):
    """The settings that a named analysis changes. The defaults are jaxsat's own analysis.

    Args:
        survey: Changes to the `Survey`.
        priors: Overrides of the default priors.
        ingredients: Replacements for components.
        profile: As in `jaxsat.fit`.
        method: As in `jaxsat.fit`.
    """

    survey: dict[str, float] = {}  # noqa: RUF012
    priors: dict[str, Any] = {}  # noqa: RUF012
    ingredients: Ingredients | None = None
    profile: str = "free"
    method: str = "joint"


# The parameters that BASILISK IV lacks, at the values that remove them, grouped by what they describe.
BASILISK_IV_OMISSIONS: dict[str, dict[str, float]] = {
    "CLF": {"sigma_q": 0.0, "cutoff_power": 2.0},
    "interlopers": {
        **dict.fromkeys(["infall_mass_slope", "infall_radial_slope", "infall_width_slope", "clump_fraction"], 0.0),
        "log_clump_boost": 0.0,
    },
    "selection": {"isolation": 0.0, "overlooked_boost": 1.0, "mass_tilt": 0.0, "luminosity_evolution": 0.0},
    "velocity bias": {"velocity_bias": 1.0, "velocity_bias_slope": 0.0, "velocity_bias_curvature": 0.0},
    "misfit": dict.fromkeys(get_declarations(Misfit), 0.0),
}
PRESETS = {
    "default": Preset(),
    "basilisk-iv": Preset(
        # On the SDSS main sample, these cones give the paper's numbers of primaries and secondaries.
        survey={"primary_radius": 0.68, "secondary_radius": 0.133},
        priors={name: x for group in BASILISK_IV_OMISSIONS.values() for name, x in group.items()} | {"splashback": 1.0},
        ingredients=Ingredients(splashback=Splashback(splashback_dispersion=None)),
        profile="best-fit",
        method="two-step",
    ),
}
