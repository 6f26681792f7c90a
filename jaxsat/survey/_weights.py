"""A catalogue's own completeness weights, and the rule that each missing galaxy is allowed for exactly once."""

import re

import numpy as np

from jaxsat.errors import InputError
from jaxsat.io import NamedColumns
from jaxsat.survey._survey import PRESETS, Survey

# Exponents of the columns of DESI's clustering catalogues. Their WEIGHT is normalised to a mean of 1.
_DESI_FACTORS = {"WEIGHT_COMP": 1, "WEIGHT_SYS": 1, "WEIGHT_ZFAIL": 1, "FRAC_TLOBS_TILES": -1}
_MEAN_WEIGHT_RANGE = (0.97, 5.0)
# Smaller losses, and smaller differences between two values of the completeness, are not significant.
_TOLERANCE = 0.03
_MIN_ROW_COUNT = 1000


def get_weight_names(expression: str | None) -> dict[str, tuple[str, ...]]:
    """The column roles that `read_weights` needs for this `weight` setting."""
    names = [name for name, _ in _parse_product(expression)] if expression else ["weight", *_DESI_FACTORS]
    return {f"weight factor {name}": (name,) for name in names}


def read_weights(table: NamedColumns, expression: str | None) -> tuple[np.ndarray, list[str]]:
    """One over each row's completeness, and a note for the user. `expression` is as in "A * B / C"."""
    if expression is None:
        factors = list(_DESI_FACTORS.items()) if "weight factor WEIGHT_COMP" in table else [("weight", 1)]
        factors = [(name, exponent) for name, exponent in factors if f"weight factor {name}" in table]
    else:
        factors = _parse_product(expression)
    weight, description = np.ones(len(table)), ""
    for name, exponent in factors:
        with np.errstate(divide="ignore", invalid="ignore"):
            weight = weight * table.read_numbers(f"weight factor {name}") ** exponent
        description += f" {'*' if exponent > 0 else '/'} {table.get_column(f'weight factor {name}').name}"
    description, valid = description.removeprefix(" * "), weight[(weight > 0) & (weight < np.inf)]
    mean = valid.mean() if len(valid) else 0
    if not _MEAN_WEIGHT_RANGE[0] < mean < _MEAN_WEIGHT_RANGE[1]:
        raise InputError(
            f"{description!r} has a mean of {mean:.3g}, so it does not hold one over each galaxy's completeness: "
            'give that, or write weight = "" under [columns] to leave it out'
        )
    return weight, [f"weights from {description}"] if factors else []


def resolve_completeness(
    weight: np.ndarray, measured: np.ndarray, isolated_success: float, mask_completeness: float, survey: Survey
) -> tuple[bool, list[str]]:
    """Whether `survey.completeness` applies, and a note if it does not. Raises if that is ambiguous.

    It does not apply if the table's weights, or its rows without a redshift, already allow for the same galaxies.
    """
    setting, weight = survey.completeness, weight[measured]
    is_preset_value = setting == PRESETS.get(survey.preset or "", {}).get("completeness")
    weight_completeness, is_large = 1 / float(weight.mean()), len(measured) >= _MIN_ROW_COUNT

    def matches_setting(completeness: float) -> bool:
        return (
            setting < 1
            and completeness < 1 - _TOLERANCE
            and (is_preset_value or abs(completeness - setting) < _TOLERANCE)
        )

    if is_large and weight_completeness < 1 - _TOLERANCE and np.ptp(weight) > 0:
        for source, completeness in (("the rows without a redshift", measured.mean()), ("the mask", mask_completeness)):
            if abs(completeness - weight_completeness) < 0.2 * (1 - weight_completeness):
                raise InputError(
                    f"the weights and {source} both give a completeness of {completeness:.2f}, which would be applied "
                    'twice: write weight = "" under [columns]'
                )
    if matches_setting(mask_completeness) and setting < 1 - _TOLERANCE:
        raise InputError(
            f"completeness = {setting:g} and the mask's mean of {mask_completeness:.2f} would both be applied: "
            "set completeness = 1, or weights = false under [mask]"
        )
    for source, completeness in (("weights", weight_completeness), ("rows without a redshift", isolated_success)):
        if matches_setting(completeness):
            return False, [f"completeness = {setting:g} is not applied, because the {source} allow for those galaxies"]
    if is_large and max(setting, weight_completeness) < 1 - _TOLERANCE:
        raise InputError(
            f"completeness = {setting:g} and the weights' {weight_completeness:.2f} would both be applied: set "
            'completeness = 1 and include every loss in the weights, or write weight = "" under [columns]'
        )
    if is_large and (decile := np.quantile(weight, 0.1)) < 0.8 * setting:
        raise InputError(
            f"10% of the weights are below {decile:.2f}, so they are normalised and do not give the completeness: "
            "set completeness to its mean, or name the unnormalised weights under [columns]"
        )
    return True, []


def _parse_product(expression: str) -> list[tuple[str, int]]:
    """Column names and their exponents."""
    terms = re.findall(r"([*/])([^*/]+)", "*" + expression)
    return [(name.strip(), 1 if operator == "*" else -1) for operator, name in terms]
