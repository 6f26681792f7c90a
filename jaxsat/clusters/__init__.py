"""Cluster counts in bins of richness and redshift. The commands are in `pipeline`."""

from jaxsat.clusters._data import ClusterData, read_clusters
from jaxsat.clusters._fit import CLUSTER_PRIORS, sample_clusters
from jaxsat.clusters._forecast import (
    CASES,
    MOCK_TRUTH,
    build_mock_survey,
    compute_case_weights,
    sample_case,
    simulate_mock_counts,
)
from jaxsat.clusters._likelihood import ClusterLikelihood
from jaxsat.clusters._merit import compute_figure_of_merit, compute_gain, compute_reweighted_gain
from jaxsat.clusters._mock import simulate_clusters
from jaxsat.clusters._model import expected_clusters
from jaxsat.clusters._survey import ClusterSurvey

__all__ = [
    "CASES",
    "CLUSTER_PRIORS",
    "MOCK_TRUTH",
    "ClusterData",
    "ClusterLikelihood",
    "ClusterSurvey",
    "build_mock_survey",
    "compute_case_weights",
    "compute_figure_of_merit",
    "compute_gain",
    "compute_reweighted_gain",
    "expected_clusters",
    "read_clusters",
    "sample_case",
    "sample_clusters",
    "simulate_clusters",
    "simulate_mock_counts",
]
