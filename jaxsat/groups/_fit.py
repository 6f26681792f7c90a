"""The posterior of each group in a catalogue."""

import os
import warnings
import zlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from jaxsat.cosmology import Cosmology
from jaxsat.errors import InputError
from jaxsat.groups._group import Group
from jaxsat.groups._importance import BATCH_SIZE, sample_by_importance
from jaxsat.groups._likelihood import GroupLikelihood
from jaxsat.groups._posterior import GroupPosterior
from jaxsat.groups._priors import LOG_M_RANGE, PriorTransform, complete_priors
from jaxsat.groups._settings import GroupSettings
from jaxsat.halos import concentration, halo_radius
from jaxsat.inference import Prior
from jaxsat.sampling import ProgressCallback, ignore_progress

_LOG_M_GRID = np.linspace(*LOG_M_RANGE, 76)
_REPORT_COUNT = 20


def fit_groups(
    groups: Sequence[Group],
    priors: Mapping[str, Prior] | None = None,
    *,
    settings: GroupSettings | None = None,
    cosmo: Cosmology | None = None,
    report: ProgressCallback = ignore_progress,
) -> list[GroupPosterior]:
    """Sample the posterior of each group under `GroupLikelihood`, by adaptive importance sampling.

    It runs in float64 on all cores, and compiles once for any number of groups and of galaxies in them.

    Args:
        groups: From `read_groups`.
        priors: Overrides of `GROUP_PRIORS`, in the forms that `jaxsat.fit` takes. A number fixes a parameter.
        settings: The model and the sampler.
        cosmo: The cosmology, which must be the one given to `read_groups`.
        report: Called with a description and the completed fraction.

    Returns:
        A posterior for each group, in the order of `groups`. Check each one's `flags`.
    """
    settings, cosmo = settings or GroupSettings(), cosmo or Cosmology()
    all_priors = complete_priors(priors or {}, settings.anisotropy)
    if settings.mass_scatter:
        all_priors["log_m_offset"] = {"normal": [0.0, settings.mass_scatter]}
    if not len(groups):
        raise InputError("groups is empty: give at least one group")
    with jax.enable_x64(True):
        transform = PriorTransform(all_priors, settings.anisotropy)
        try:
            concentration(_LOG_M_GRID, groups[0].redshift, cosmo, settings.mass_def)
        except ValueError as error:
            raise InputError(str(error)) from None
    report("Compiling, and fitting the first group", 0.0)
    posteriors = [_fit_group(groups[0], transform, settings, cosmo)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for posterior in pool.map(lambda group: _fit_group(group, transform, settings, cosmo), groups[1:]):
            posteriors.append(posterior)
            if len(posteriors) % max(len(groups) // _REPORT_COUNT, 1) == 0:
                report(f"Fitted {len(posteriors):,} of {len(groups):,} groups", len(posteriors) / len(groups))
    if failure_count := sum("not_converged" in posterior.flags for posterior in posteriors):
        message = f"{failure_count} of {len(groups)} groups did not reach ess = {settings.ess}: raise max_draws"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return posteriors


def _fit_group(group: Group, transform: PriorTransform, settings: GroupSettings, cosmo: Cosmology) -> GroupPosterior:
    rng = np.random.default_rng([settings.seed, zlib.crc32(str(group.id).encode())])
    # The setting is local to each thread.
    with jax.enable_x64(True):
        options: dict[str, Any] = settings.model_dump(include={"mass_def", "anisotropy", "use_radial_counts"})
        likelihood = GroupLikelihood(group, cosmo, **options)
        median_concentration = np.asarray(concentration(_LOG_M_GRID, group.redshift, cosmo, settings.mass_def))

        def compute_parameters(points: np.ndarray) -> dict[str, np.ndarray]:
            """The likelihood's parameters, whose mass is that of the spherical model."""
            values = transform(points)
            values["log_m"] = values["log_m"] + values.pop("log_m_offset", 0.0)
            if "concentration_ratio" in values:
                median = np.interp(values["log_m"], _LOG_M_GRID, median_concentration)
                values["concentration"] = values.pop("concentration_ratio") * median
            return values

        def compute_ln_likelihood(points: np.ndarray) -> np.ndarray:
            return likelihood.evaluate_in_blocks(compute_parameters(points))[0]

        weighted = sample_by_importance(
            compute_ln_likelihood, len(transform.quantiles), settings.ess, settings.max_draws, rng
        )
        membership = likelihood.evaluate_in_blocks(compute_parameters(weighted.resample(BATCH_SIZE, rng)))[1].mean(1)
        points = weighted.resample(settings.ess, rng)
        parameters, log_m = compute_parameters(points), transform(points)["log_m"]
        r_vir = np.asarray(halo_radius(log_m, group.redshift, cosmo, settings.mass_def))
    draws = {"log_m": log_m, "r_vir": r_vir, "log_m_spherical": parameters.pop("log_m")} | dict(
        sorted(parameters.items())
    )
    flags = {
        "not_converged": weighted.ess < settings.ess or not np.isfinite(membership).all(),
        "mass_at_prior_limit": _is_at_prior_limit(log_m, transform.quantiles.get("log_m")),
        "wide_aperture": group.r_max > 2 * np.percentile(r_vir, 84),
    }
    flag_names = tuple(name for name, is_set in flags.items() if is_set)
    return GroupPosterior(group, draws, settings, membership, weighted.ess, len(weighted.points), flag_names)


def _is_at_prior_limit(draws: np.ndarray, prior_quantiles: np.ndarray | None) -> bool:
    """Whether over 2.5% of the draws lie in the outer twentieth of the prior's range, at either end."""
    if prior_quantiles is None:
        return False
    position = (draws - prior_quantiles[0]) / np.ptp(prior_quantiles)
    return bool(max(np.mean(position < 0.05), np.mean(position > 0.95)) > 0.025)
