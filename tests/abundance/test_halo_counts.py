import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxsat.abundance import (
    fit_abundance,
    read_counts,
)
from jaxsat.errors import InputError


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"count": [1, -2, 3]}, "row 2 the count is negative"),
        ({"count": [1, 2, 3.5]}, "row 3 the count is fractional"),
        ({"count": [np.nan, 2, 3]}, "no count in row 1"),
        ({"mass": [14.1, 14.5, 15]}, "look like logarithms"),
        ({"mass": [1e4, 2e4, 3e4]}, "1e10"),
        ({"mass": [1e14, 0, 1e15]}, "positive mass"),
        ({"Mass": [1e14, 2e14, 1e15]}, "several mass columns"),
        ({}, "a fit needs 5"),
    ],
)
def test_bad_counts_name_the_cause(change, message):
    with pytest.raises(InputError, match=message):
        fit_abundance(read_counts({"mass": [1e14, 2e14, 1e15], "count": [1, 2, 3]} | change, h=0.7))


def test_masses_in_h_units_need_h():
    assert_allclose(read_counts({"Mass Msun": [1e14], "count": [1]}, h=0.7).mass, 1e14)
    with pytest.raises(InputError, match="--h"):
        read_counts({"mass": [1e14], "count": [1]})
