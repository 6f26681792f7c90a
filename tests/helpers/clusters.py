"""The paper's mock cluster survey, and a grid of bins."""

import numpy as np

from jaxsat.clusters import (
    build_mock_survey,
    expected_clusters,
)
from jaxsat.cosmology import Cosmology
from jaxsat.galaxies import SatelliteRelation

WMAP7 = Cosmology(0.272, 0.0456, 0.704, 0.963, 0.809)

BINS = {
    "z_min": [0.1, 0.1, 0.3, 0.3],
    "z_max": [0.3, 0.3, 0.5, 0.5],
    "lambda_min": [20, 40] * 2,
    "lambda_max": [40, np.inf] * 2,
}


def predict_clusters(amplitude=72.4, slope=0.935, scatter=0.0, cosmo=WMAP7):
    return expected_clusters(build_mock_survey(), cosmo, SatelliteRelation(amplitude, slope, scatter, cosmo.h))
