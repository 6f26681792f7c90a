import numpy as np
import pytest
from numpy.testing import assert_allclose

from helpers.clusters import BINS
from jaxsat.clusters import (
    read_clusters,
)
from jaxsat.errors import InputError


def test_rows_in_any_order_keep_their_covariance():
    order, variances = [2, 0, 3, 1], np.arange(1.0, 9)
    bins = {name: np.array(column)[order] for name, column in BINS.items()}
    counts, masses = bins | {"count": np.array([90.5, 9, 200, 20])[order]}, bins | {"log_m": 14 + np.array(order) / 10}
    slopes = (np.array(order), -np.array(order))
    z, richness, data = read_clusters(counts, masses, np.diag(variances.reshape(2, 4)[:, order].ravel()), slopes)
    assert (z.tolist(), richness.tolist()) == ([0.1, 0.3, 0.5], [20, 40, np.inf])
    assert data.counts.tolist() == [[90.5, 9], [200, 20]]
    assert_allclose(data.log_mass.ravel(), 14 + data.mass_slopes[0] / 10)
    assert_allclose(data.covariance, np.diag(variances))


@pytest.mark.parametrize(
    ("counts", "options", "message"),
    [
        ({"count": [9, -1, 9, 9]}, {}, "negative"),
        ({"z_min": [0.1, 0.1, 0.35, 0.35]}, {}, "grid"),
        ({}, {"covariance": np.ones((4, 4))}, "singular"),
        ({}, {"covariance": np.tril(np.ones((4, 4)))}, "symmetric"),
        ({}, {"covariance": np.eye(8)}, "need 4 × 4"),
        ({}, {"masses": BINS | {"mass": [1e14] * 4}}, "log₁₀"),
        ({}, {"masses": BINS | {"mass": [14] * 4}}, "no errors"),
        ({}, {"masses": BINS | {"log_mass [Msun]": [14] * 4}}, "is in solMass, and is read in Msun/h"),
    ],
)
def test_bad_data_name_the_cause(counts, options, message):
    with pytest.raises(InputError, match=message):
        read_clusters(BINS | {"count": [9] * 4} | counts, **options)
