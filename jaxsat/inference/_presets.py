"""BASILISK IV's alternative assumptions, as priors, and its published result."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from jaxsat.errors import InputError
from jaxsat.galaxies import CLF
from jaxsat.halos import BaryonModel, Baryons, FreeEjection
from jaxsat.inference._priors import Prior
from jaxsat.model import Model
from jaxsat.settings import validate_names

# Planck Collaboration (2020), TT,TE,EE+lowE+lensing: the mean and the error.
PLANCK = {"omega_m": (0.3153, 0.0073), "sigma_8": (0.8111, 0.0060)}
PROFILES: dict[str, dict[str, float]] = {
    "free": {},
    "best-fit": {},
    "nfw": {"gamma": 1.0, "scale_ratio": 1.0},
    "subhalo": {"gamma": 0.0, "scale_ratio": 2.4},
}
# The relations of the CLF that may be held constant, and the parameters of their trends with mass.
MASS_TRENDS = {"sigma_c": ("sigma_p", "sigma_q"), "alpha_s": ("alpha_p",), "delta_s": ("delta_p",)}

_FREE_BARYONS: dict[str, tuple[BaryonModel, dict[str, Prior]]] = {
    "marginalised": (
        Baryons(),
        {
            "baryon_low_mass": {"uniform": [0.92, 1.0]},
            "baryon_high_mass": {"uniform": [0.98, 1.0]},
            "baryon_log_m": {"uniform": [12.0, 13.7]},
            "baryon_width": {"uniform": [0.4, 0.8]},
        },
    ),
    "inferred": (
        FreeEjection(),
        {f"baryon_f_eject_{log_m}": {"uniform": [0.0, 1.0]} for log_m in (12, 13, 14)}
        | {name: {"normal": list(estimate)} for name, estimate in PLANCK.items()},
    ),
}
BARYON_NAMES = ("eagle", "none", "extreme", *_FREE_BARYONS)


def baryon_setup(baryons: str | BaryonModel) -> tuple[BaryonModel, dict[str, Prior]]:
    """The model with this name, and the priors that go with it.

    Args:
        baryons: A baryon model, or its name.
    """
    if not isinstance(baryons, str):
        return baryons, {}
    validate_names([baryons.lower()], BARYON_NAMES, "baryon model")
    return _FREE_BARYONS.get(baryons.lower()) or (Baryons.named(baryons), {})


def with_assumptions(priors: Mapping[str, Prior], profile: str, constant: Iterable[str]) -> dict[str, Prior]:
    """The priors, with the parameters that a named profile and constant CLF relations fix.

    Args:
        priors: Overrides of the default priors, by name.
        profile: "free", "best-fit", "nfw" or "subhalo".
        constant: Any of "sigma_c", "alpha_s" and "delta_s".
    """
    constant = [constant] if isinstance(constant, str) else list(constant)
    validate_names([profile], PROFILES, "profile")
    validate_names(constant, MASS_TRENDS, "CLF relation")
    fixed = PROFILES[profile] | _fix_trends(constant)
    if twice := set(fixed) & set(priors):
        raise InputError(f"{min(twice)} has a prior, and --profile or --constant fixes it too: drop one of the two")
    return {**priors, **fixed}


def _fix_trends(relations: Iterable[str]) -> dict[str, float]:
    return {name: 0.0 for relation in relations for name in MASS_TRENDS[relation]}


def study_cases(vary: str) -> dict[str, dict[str, float]]:
    """The values that each case of a study fixes. The default model comes first.

    Args:
        vary: "baryons", "profile" or "clf".
    """
    subsets = (names for size in range(4) for names in itertools.combinations(MASS_TRENDS, size))
    studies = {
        "baryons": {name: Model.of(name).baryon_parameters for name in ("eagle", "none", "extreme")},
        "profile": {name: values for name, values in PROFILES.items() if name != "best-fit"},
        "clf": {"+".join(names) or "full": _fix_trends(names) for names in subsets},
    }
    validate_names([vary], studies, "study")
    return studies[vary]


class Estimate(NamedTuple):
    """A published or fitted value, and its interval.

    Args:
        best: The best value.
        low: The lower end of the 68% interval.
        high: Its upper end.
    """

    best: float
    low: float
    high: float


_TABLE_1_OTHERS = {"omega_m": 0.324, "sigma_8": 0.775, "s_8": 0.81, "sigma_8_omega_m2": 0.91, "beta": 0.2}
_TABLE_1_INTERVALS = {
    "omega_m": (0.312, 0.336),
    "sigma_8": (0.717, 0.842),
    "s_8": (0.76, 0.86),
    "sigma_8_omega_m2": (0.86, 0.95),
    "beta": (0.12, 0.27),
    "log_m1": (10.74, 11.02),
    "log_l0": (9.56, 9.78),
    "gamma_1": (3.36, 4.81),
    "gamma_2": (0.25, 0.33),
    "sigma_13": (0.20, 0.22),
    "sigma_p": (-0.04, -0.02),
    "alpha_13": (-1.66, -1.54),
    "alpha_p": (-0.09, 0.21),
    "delta_13": (0.12, 0.18),
    "delta_p": (-0.38, -0.17),
    "b_0": (-1.74, -1.40),
    "b_1": (1.06, 1.39),
    "b_2": (-0.08, -0.05),
}
_TABLE_1_BEST: dict[str, Any] = vars(CLF()) | _TABLE_1_OTHERS
PUBLISHED = {"basilisk-iv": {name: Estimate(_TABLE_1_BEST[name], *ends) for name, ends in _TABLE_1_INTERVALS.items()}}
