"""Coordinates in which the posterior of cluster counts is close to Gaussian."""

from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array

from jaxsat.clusters._likelihood import ClusterLikelihood, Parameters
from jaxsat.clusters._mock import MASS_GRID_SIZE, count_haloes_above
from jaxsat.constants import LN10
from jaxsat.cosmology import FITTED_RANGE, Cosmology
from jaxsat.galaxies import PIVOT_MASS
from jaxsat.inference import derived_parameters
from jaxsat.numerics import chebyshev_nodes, chebyshev_weights
from jaxsat.sampling import Parameterization

RELATION_PARAMETERS = ("amplitude", "slope")
_LN_RANGES = {"omega_m": np.log(FITTED_RANGE["omega_m"]).tolist(), "sigma_8": np.log([0.4, 1.6]).tolist()}
_OTHER_PARAMETERS = ("omega_b", "h", "n_s")
_NODE_COUNT = 7
# Where N(>λ) ∝ λ^−s, scatter is equivalent to an increase of (s − 1) σ² / 2 in ln A. For clusters s is about 2.5.
_EDDINGTON_COEFFICIENT = 0.75
_LOG_M = np.linspace(10, 16.5, MASS_GRID_SIZE)  # as in a mock, so that both share one compilation


class ClusterParameterization(Parameterization):
    """In any one cosmology the counts fix A and β tightly, so the posterior is narrow and curved.

    The coordinates of A and β are their distances in ln from the relation that abundance matching gives. That is a
    shear, whose Jacobian is 1, and it needs a prior with no bound but zero, whose coordinate is the logarithm.
    """

    def __init__(self, priors: Parameters, likelihood: ClusterLikelihood) -> None:
        super().__init__(priors)
        self._likelihood = likelihood
        self._sheared = [x for x in RELATION_PARAMETERS if x in self.free and _has_positive_support(self.free[x])]
        medians = {name: self._compute_quantiles(name)[1] for name in self.free}
        self._centre = np.array([0.0 if name in self._sheared else x for name, x in medians.items()])
        omega_m, sigma_8 = (np.exp(chebyshev_nodes(_NODE_COUNT, *span)).tolist() for span in _LN_RANGES.values())
        omega_b, h, n_s = [
            float(self.transforms[x](medians[x]) if x in medians else self.fixed[x]) for x in _OTHER_PARAMETERS
        ]
        self._matched = np.array(
            [[_match_abundance(likelihood, Cosmology(x, omega_b, h, n_s, y)) for y in sigma_8] for x in omega_m]
        ).T

    def to_parameters(self, vector: Array) -> tuple[dict[str, Any], Array]:
        parameters, _ = super().to_parameters(vector)
        omega_m_weights, sigma_8_weights = (
            chebyshev_weights(jnp.log(parameters[x]), _NODE_COUNT, *span) for x, span in _LN_RANGES.items()
        )
        matched = dict(
            zip(RELATION_PARAMETERS, jnp.asarray(self._matched) @ omega_m_weights @ sigma_8_weights, strict=True)
        )
        matched["amplitude"] -= _EDDINGTON_COEFFICIENT * parameters["scatter"] ** 2
        emulated = self._likelihood.build_relation(
            parameters | dict.fromkeys(RELATION_PARAMETERS, 1.0), self._likelihood.z_pivot
        )
        shear = [matched[x] - jnp.log(getattr(emulated, x)) if x in self._sheared else 0.0 for x in self.free]
        sheared, ln_density = super().to_parameters(vector + jnp.array(shear))
        return parameters | {name: sheared[name] for name in self._sheared}, ln_density

    def compute_derived(self, parameters: Parameters) -> dict[str, Any]:
        return {"s_8": derived_parameters(parameters)["s_8"]} if set(_LN_RANGES) & set(self.free) else {}

    def compute_prior_centre(self) -> np.ndarray:
        return self._centre


def _has_positive_support(prior: dist.Distribution) -> bool:
    """An improper prior wraps its support."""
    return getattr(prior.support, "base_constraint", prior.support) is dist.constraints.positive


def _match_abundance(likelihood: ClusterLikelihood, cosmo: Cosmology) -> tuple[float, float]:
    """ln A and ln β of a line through each richness edge and the mass above which there are as many haloes."""
    survey = likelihood.survey
    counts = np.asarray(likelihood.observed)[: np.prod(survey.shape)].reshape(survey.shape)
    cluster_counts = np.cumsum(counts[:, ::-1], 1)[:, ::-1] + 0.5
    halo_counts = count_haloes_above(_LOG_M, survey, cosmo).sum(1) + 1e-99
    log_m = np.array(
        [np.interp(-np.log(n), -np.log(row), _LOG_M) for n, row in zip(cluster_counts, halo_counts, strict=True)]
    )
    x = LN10 * log_m - np.log(PIVOT_MASS * cosmo.h)
    y = np.broadcast_to(np.log(np.asarray(survey.richness_edges)[:-1]), x.shape)
    # The slope comes from within the redshift bins, and is 1 where they do not constrain it.
    dx, dy = (v - np.average(v, 1, cluster_counts, keepdims=True) for v in (x, y))
    slope = (np.sum(cluster_counts * dx * dy) + 1) / (np.sum(cluster_counts * dx**2) + 1)
    return np.average(y - slope * x, weights=cluster_counts), np.log(slope)
