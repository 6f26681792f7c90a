"""From any log density to a posterior. This package contains no physics (docs/sampling.md)."""

from jaxsat.sampling._checkpoint import Checkpoint
from jaxsat.sampling._diagnostics import Diagnostics
from jaxsat.sampling._metadata import RunMetadata
from jaxsat.sampling._mode import Mode
from jaxsat.sampling._parameterization import Parameterization
from jaxsat.sampling._posterior import Posterior
from jaxsat.sampling._priors import LogFactor, compute_prior_quantiles, describe_distribution, factorise_prior
from jaxsat.sampling._sample import get_versions, sample_log_likelihood
from jaxsat.sampling._sampler import PosteriorSampler
from jaxsat.sampling._settings import ProgressCallback, Sampler, ignore_progress

__all__ = [
    "Checkpoint",
    "Diagnostics",
    "LogFactor",
    "Mode",
    "Parameterization",
    "Posterior",
    "PosteriorSampler",
    "ProgressCallback",
    "RunMetadata",
    "Sampler",
    "compute_prior_quantiles",
    "describe_distribution",
    "factorise_prior",
    "get_versions",
    "ignore_progress",
    "sample_log_likelihood",
]
