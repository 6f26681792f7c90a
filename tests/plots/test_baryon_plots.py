import numpy as np
from numpy.testing import assert_allclose
from scipy.integrate import quad

from jaxsat.constants import GRAVITATIONAL_CONSTANT
from jaxsat.halos import FreeEjection, concentration, halo_radius
from jaxsat.model import Model
from jaxsat.plots import plot_baryon_profiles, plot_baryons


def read_curve(axes, label, x):
    (line,) = (line for line in axes.lines if line.get_label() == label)
    return np.interp(x, *line.get_data())


def test_ejected_fractions_are_those_of_section_5_1_and_of_eq_16():
    models = {name: Model.of(name) for name in ("none", "eagle", "extreme")}
    models["free"] = Model.of(FreeEjection(np.array([0.5, 0.6, 0.7]), 0.4, 0.1))
    ratio, f_eject = plot_baryons(models).axes
    assert_allclose(read_curve(f_eject, "none", [12, 15]), 0)
    assert_allclose(read_curve(f_eject, "eagle", [12, 14]), [0.66, 0], atol=0.005)
    assert_allclose(read_curve(f_eject, "extreme", [12, 15]), [0.77, 0], atol=0.01)
    assert_allclose(read_curve(f_eject, "free", [12, 13, 14]), [0.6, 0.4, 0.1])
    assert_allclose(read_curve(ratio, "eagle", [11, 15]), [0.93, 0.985])


def test_profiles_match_the_jeans_integral_and_the_papers_dispersion_ratio():
    model = Model.of()
    density, mass, dispersion = plot_baryon_profiles(model, [12.0]).axes
    r_vir, c = (float(function(12.0, 0.05, model.cosmo)) for function in (halo_radius, concentration))

    def compute_mass(x):
        return 1e12 * (np.log1p(c * x) - c * x / (1 + c * x)) / (np.log1p(c) - c / (1 + c))

    def compute_number(x):
        return 1 / (x * (1 + c * x) ** 2)

    def compute_pressure(x):
        return quad(lambda s: compute_number(s) * GRAVITATIONAL_CONSTANT * compute_mass(s) / r_vir / s**2, x, np.inf)[0]

    pressure, number = (
        quad(lambda z, f=f: f(np.hypot(z, 0.2)), 0, 0.96**0.5)[0] for f in (compute_pressure, compute_number)
    )
    assert_allclose(read_curve(dispersion, "dark matter only", 0.2), np.sqrt(pressure / number), rtol=2e-3)
    assert_allclose(read_curve(mass, "dark matter only", 0.2), compute_mass(0.2), rtol=1e-3)
    expected_density = (compute_mass(0.2001) - compute_mass(0.1999)) / 0.0002 / (4 * np.pi * 0.04 * r_vir**3)
    assert_allclose(read_curve(density, "dark matter only", 0.2), expected_density, rtol=2e-3)
    # From f_eject = 0.66 the profiles give the paper's A_b1 = 0.93, independently of eq. 24. Eq. 16 gives 0.947.
    with_baryons, without = (read_curve(dispersion, label, 0.3) for label in ("with baryons", "dark matter only"))
    assert_allclose(with_baryons / without, 0.93, atol=0.008)
