import mpmath
import numpy as np
from numpy.testing import assert_allclose

from jaxsat.halos import compute_delta_sigma


def compute_closed_form(x):
    """ΔΣ / (ρ_s r_s) of Wright & Brainerd (2000), at a precision that its cancellations do not reach."""
    with mpmath.workdps(60):
        x = mpmath.mpf(x) + mpmath.mpf("1e-20")
        f = abs(mpmath.acos(1 / x) / mpmath.sqrt(x**2 - 1))
        return float(4 / x**2 * (mpmath.log(x / 2) + f) - 2 * (1 - f) / (x**2 - 1))


def test_delta_sigma_matches_the_closed_form():
    x, scale_radius = np.r_[1.0, np.geomspace(1e-5, 1e4, 30)], 0.25
    scale_density = 1e14 / (4 * np.pi * scale_radius**3 * (np.log(5) - 4 / 5))
    expected = 1e-12 * scale_density * scale_radius * np.array([compute_closed_form(value) for value in x])
    assert_allclose(compute_delta_sigma(x * scale_radius, 14, 1, 4), expected, rtol=1e-5)


def test_delta_sigma_matches_colossus(reference):
    table = reference("lensing")
    for case in table["nfw"]:
        values = compute_delta_sigma(table["r_p"], case["log_m"], case["r_vir"], case["concentration"])
        assert_allclose(values, case["delta_sigma"], rtol=1e-5)
