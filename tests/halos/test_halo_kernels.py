import numpy as np
import pytest
from hypothesis import given
from hypothesis.strategies import floats, sampled_from
from numpy.testing import assert_allclose
from scipy.integrate import quad

from jaxsat import halos
from jaxsat.cosmology import Cosmology, TabulatedPower


def iterate_cases(reference):
    table = reference("cosmology")
    for expected in table["cosmologies"]:
        yield (table["log_m"], np.c_[table["z"]], Cosmology(**expected["parameters"])), expected


@pytest.mark.parametrize(
    ("model", "mass_def", "tolerance"),
    [
        ("tinker08", "200m", 0.005),
        ("tinker08", "vir", 0.01),
        ("tinker08", "300c", 0.01),
        ("despali16", "vir", 0.01),
        ("despali16", "200c", 0.01),
    ],
)
def test_mass_function_matches_pyccl(reference, model, mass_def, tolerance):
    for arguments, expected in iterate_cases(reference):
        assert_allclose(halos.mass_function(*arguments, model, mass_def), expected[f"{model} {mass_def}"], tolerance)


@pytest.mark.parametrize("mass_def", ["vir", "200c"])
def test_bias_matches_pyccl(reference, mass_def):
    for arguments, expected in iterate_cases(reference):
        assert_allclose(halos.halo_bias(*arguments, mass_def), expected[f"bias {mass_def}"], rtol=2e-3)


@pytest.mark.parametrize("mass_def", ["200c", "vir", "200m"])
def test_concentration_matches_colossus(reference, mass_def):
    k = reference("cosmology")["colossus k"]
    for (log_m, z, cosmo), expected in iterate_cases(reference):
        tabulated = Cosmology(**expected["parameters"], spectrum=TabulatedPower(k, expected["colossus power"]))
        assert_allclose(
            halos.concentration(log_m, z, tabulated, mass_def), expected[f"concentration {mass_def}"], 0.002
        )
        # Colossus uses Eisenstein and Hu's spectrum. At Ωm h² = 0.36 that is 2% from CAMB's in σ(M), and so in c.
        if cosmo.omega_m * cosmo.h**2 < 0.3:
            assert_allclose(
                halos.concentration(log_m, z, cosmo, mass_def), expected[f"concentration {mass_def}"], 0.015
            )


# Below 3.1, the concentration for 2500c can fall under the supported 0.5.
@given(floats(8, 16), floats(3.1, 40), floats(0, 3), sampled_from(["200m", "500c", "2500c"]))
def test_a_converted_mass_lies_on_the_same_profile_and_converts_back(log_m, c, z, mass_def):
    cosmo = Cosmology()
    converted = halos.convert_mass(log_m, c, z, cosmo, "vir", mass_def)
    radius, r_vir = halos.halo_radius(converted[0], z, cosmo, mass_def), halos.halo_radius(log_m, z, cosmo)
    assert_allclose(halos.nfw_enclosed_mass(radius, log_m, r_vir, c), 10 ** converted[0], rtol=1e-9)
    assert_allclose(halos.convert_mass(*converted, z, cosmo, mass_def, "vir"), (log_m, c), rtol=1e-9)


@pytest.mark.parametrize("radius", [1e-4, 2e-3, 0.3, 2.0])
def test_nfw_density_integrates_to_the_enclosed_mass(radius):
    mass = quad(lambda r: 4 * np.pi * r**2 * halos.nfw_density(r, 13, 0.5, 8), 0, radius)[0]
    assert_allclose(halos.nfw_enclosed_mass(radius, 13, 0.5, 8), mass, rtol=1e-8)


def test_a_200c_halo_has_circular_velocity_ten_h_r():
    radius = halos.halo_radius(13, 0, Cosmology(), "200c")
    assert_allclose(halos.virial_velocity(13, radius), 10 * 100 * radius, rtol=1e-6)


@pytest.mark.parametrize("mass_def", [200, "200", "fof", "0m"])
def test_a_bare_overdensity_is_rejected(mass_def):
    with pytest.raises(ValueError, match="reference density"):
        halos.mass_function(13, 0, Cosmology(), mass_def=mass_def)


def test_baryon_correction_passes_between_its_two_limits():
    assert_allclose(halos.baryon_correction([9, 13, 16], halos.Baryons.named("eagle")), [0.93, 0.9575, 0.985])
    assert_allclose(halos.baryon_correction([9, 13, 16], halos.Baryons.named("none")), 1)
