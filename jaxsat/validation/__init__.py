"""Tests of the posterior's accuracy: parameter recovery on mocks, and simulation-based calibration."""

from jaxsat.validation._calibration import calibration_ranks, compute_calibration_p_values
from jaxsat.validation._recovery import pull_statistics, pulls, recover_mocks
from jaxsat.validation._truths import TRUTH_RANGES, draw_truth

__all__ = [
    "TRUTH_RANGES",
    "calibration_ranks",
    "compute_calibration_p_values",
    "draw_truth",
    "pull_statistics",
    "pulls",
    "recover_mocks",
]
