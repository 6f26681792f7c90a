"""Cluster counts as one term of a joint fit."""

from pathlib import Path
from typing import Any

import equinox as eqx
import jax
from jax import Array

from jaxsat.clusters import CLUSTER_PRIORS, ClusterLikelihood, ClusterSurvey, read_clusters
from jaxsat.cosmology import EXTENSION_RANGE, sigma_r
from jaxsat.errors import InputError
from jaxsat.inference import Prior
from jaxsat.probes._probe import Parameters, Probe, build_cosmology
from jaxsat.probes._tables import read_settings, resolve_path
from jaxsat.settings import Settings

_PREFIX = "cluster_"


class ClusterCountsLikelihood(Probe):
    """A `ClusterLikelihood` that takes its cosmology from a fit's parameters.

    The richness-mass relation has the parameters `cluster_amplitude`, `cluster_slope`, `cluster_scatter` and, with
    several redshift bins, `cluster_evolution`. Their `priors` are those of `jaxsat clusters fit`.

    Args:
        likelihood: The likelihood of the counts and any mean masses, without an emulator.
    """

    kind = "clusters"

    def __init__(self, likelihood: ClusterLikelihood) -> None:
        if likelihood.emulator is not None:
            raise InputError("likelihood has an emulator, which a joint fit does not support: build it without one")
        self.likelihood = likelihood
        self._names = ["amplitude", "slope", "scatter", *(["evolution"] if likelihood.survey.shape[0] > 1 else [])]

    def compute_ln_likelihood(self, parameters: Parameters) -> Array:
        cosmo = build_cosmology(parameters)
        if not cosmo.is_lcdm:
            raise InputError(f"cluster counts assume ΛCDM: remove the priors of {', '.join(EXTENSION_RANGE)}")
        values = {name: getattr(cosmo, name) for name in ("omega_m", "omega_b", "h", "n_s")}
        values["sigma_8"] = sigma_r(8.0, 0.0, cosmo) if cosmo.sigma_8 is None else cosmo.sigma_8
        return self.likelihood(values | {name: parameters[_PREFIX + name] for name in self._names})

    @property
    def priors(self) -> dict[str, Prior]:
        return {_PREFIX + name: CLUSTER_PRIORS[name] for name in self._names}

    def list_inputs(self) -> list[Any]:
        survey, arrays = self.likelihood.survey, jax.tree.leaves(eqx.filter(self.likelihood, eqx.is_array))
        return [*arrays, survey.mass_def, survey.lensing_mass_def, survey.model, survey.log_m_min]


class _ClusterSettings(Settings):
    counts: str
    area: float | list[float]
    masses: str | None = None
    covariance: str | None = None
    mass_slopes: tuple[str, str] | None = None
    mass_def: str = "200m"
    lensing_mass_def: str | None = None
    model: str = "despali16"
    log_m_min: float = 13.0


def read_cluster_counts(path: str | Path) -> ClusterCountsLikelihood:
    """Read a cluster survey from a TOML file.

    Args:
        path: A file whose keys are options of `jaxsat clusters fit`: `counts` and `area`, and optionally `masses`,
            `covariance`, `mass_slopes`, `mass_def`, `lensing_mass_def`, `model` and `log_m_min`. Paths are relative
            to the file.

    Returns:
        The likelihood.
    """
    settings = read_settings(path, _ClusterSettings)
    counts, masses, covariance = (
        resolve_path(path, x) for x in (settings.counts, settings.masses, settings.covariance)
    )
    slopes: Any = settings.mass_slopes and tuple(resolve_path(path, x) for x in settings.mass_slopes)
    z_edges, richness_edges, data = read_clusters(counts, masses, covariance, slopes)
    options = settings.model_dump(include={"mass_def", "lensing_mass_def", "model", "log_m_min"})
    with jax.enable_x64(True):
        survey = ClusterSurvey.sky(settings.area, z_edges, richness_edges, **options)
        return ClusterCountsLikelihood(ClusterLikelihood(survey, data))
