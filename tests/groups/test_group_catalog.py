import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.cosmology import FlatLambdaCDM
from astropy.table import Table, vstack
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from jaxsat.constants import SPEED_OF_LIGHT
from jaxsat.cosmology import Cosmology
from jaxsat.errors import InputError
from jaxsat.groups import GroupSelection, read_groups

RADII = np.array([0, 0.05, 0.1, 0.2, 0.4, 0.6, 0.9])
VELOCITIES = np.array([0, 300, -250, 100, -500, 40, -60.0])
PROJECTED = {"radius": RADII, "velocity": VELOCITIES}


def create_sky_table(ra=150.0, dec=2.0, redshift=0.1, **columns):
    """Galaxies at RADII and VELOCITIES, with astropy's distances and geometry."""
    distance = FlatLambdaCDM(100, 0.315).angular_diameter_distance(redshift).value
    positions = SkyCoord(ra, dec, unit="deg").directional_offset_by(
        2.4 * np.arange(7) * u.rad, RADII / distance * u.rad
    )
    redshifts = redshift + (1 + redshift) * VELOCITIES / SPEED_OF_LIGHT
    table = Table({"ra": positions.ra.deg, "dec": positions.dec.deg, "z": redshifts})
    for name, values in columns.items():
        table[name] = values
    return table


@given(st.floats(0, 360), st.floats(-89.99, 89.99), st.floats(0.01, 1))
def test_projection_matches_astropy_anywhere_on_the_sky(ra, dec, redshift):
    (group,) = read_groups(create_sky_table(ra, dec, redshift, is_central=RADII == 0))
    assert_allclose(group.radius, RADII[1:], rtol=3e-4)
    assert_allclose(group.velocity, VELOCITIES[1:], atol=1e-6)
    assert SkyCoord(*group.centre, unit="deg").separation(SkyCoord(ra, dec, unit="deg")).deg < 1e-6
    assert group.row.tolist() == [1, 2, 3, 4, 5, 6]
    assert_allclose(group.r_max, 0.9 * 7 / 6, rtol=3e-4)


def test_the_centre_is_the_ranked_galaxy_or_else_in_the_densest_part():
    assert_allclose(read_groups(create_sky_table())[0].centre, (150, 2))
    table = create_sky_table(RankIterCen=[2, 3, 1, 4, 5, 6, 7])
    assert_allclose(read_groups(table)[0].centre, (table["ra"][2], table["dec"][2]))


def test_cz_and_errors_in_redshift_are_converted():
    table = create_sky_table()
    table["z_err"], table["cz"] = 50 * (1 + table["z"]) / SPEED_OF_LIGHT, SPEED_OF_LIGHT * table["z"]
    table["z_err"][1] = np.nan
    del table["z"]
    (group,) = read_groups(table, selection=GroupSelection(velocity_error=80))
    assert_allclose(group.velocity, VELOCITIES[1:], atol=1e-6)
    assert_allclose(group.velocity_error, [80, 50, 50, 50, 50, 50])


def test_radii_in_kpc_use_h_and_the_window_is_applied(tmp_path):
    rows = np.c_[1000 * RADII / 0.7, VELOCITIES, np.full(7, 50)]
    np.savetxt(tmp_path / "cluster.dat", rows, header="R(kpc)  v_z(km/s)  err_vz(km/s)\n")
    selection = GroupSelection(r_max=0.7, max_velocity=400)
    (group,) = read_groups(tmp_path / "cluster.dat", redshift=0.02, selection=selection, cosmo=Cosmology(h=0.7))
    assert_allclose(group.radius, [0.05, 0.1, 0.2, 0.6])
    assert (group.r_max, group.redshift, group.velocity_error[0]) == (0.7, 0.02, 50)


def test_ungrouped_and_unusable_rows_are_reported():
    field = Table({"ra": np.linspace(10, 50, 20), "dec": np.zeros(20), "z": np.linspace(0.02, 0.3, 20)})
    field["GroupID"] = [0] * 15 + [-1] * 5
    table = vstack(
        [create_sky_table(GroupID=12), field, create_sky_table(10, GroupID=3), create_sky_table(GroupID=5)[:3]]
    )
    table["z"][6] = -999
    with pytest.warns(RuntimeWarning) as caught:
        groups = read_groups(table)
    assert [(group.id, len(group)) for group in groups] == [(3, 6), (12, 5)]
    for warning, expected in zip(
        caught, ["dropped 1 of 37", "15 galaxies with group id 0", "skipped 1 of 3"], strict=True
    ):
        assert expected in str(warning.message)


def test_a_compact_group_may_have_the_id_0_or_a_name():
    table = vstack([create_sky_table(group="Abell 1"), create_sky_table(10, group="0")])
    assert [group.id for group in read_groups(table)] == [0, "Abell 1"]


def test_centres_select_cylinders_or_groups():
    table = vstack([create_sky_table(10, 0, 0.05), create_sky_table(10, 0, 0.2), create_sky_table(200, -40, 0.1)])
    centres = {"name": ["a", "b"], "ra": [10, 200], "dec": [0, -40], "z": [0.2, 0.1], "r_max": [0.5, 1.0]}
    expected_rows = [[8, 9, 10, 11], [15, 16, 17, 18, 19, 20]]
    assert [group.row.tolist() for group in read_groups(table, centres)] == expected_rows
    table["group"] = np.repeat(["c", "a", "b"], 7)
    assert [group.row.tolist() for group in read_groups(table, centres)] == expected_rows


@pytest.mark.parametrize(
    ("galaxies", "options", "message"),
    [
        (PROJECTED, {}, "needs the group's redshift"),
        (PROJECTED, {"redshift": -0.1}, "redshift = -0.1"),
        (PROJECTED | {"radius": 1000 * RADII}, {"redshift": 0.1}, r"R\(kpc\)"),
        (PROJECTED | {"velocity": 7000 + VELOCITIES}, {"redshift": 0.1}, "velocities are offsets"),
        (PROJECTED | {"v_err": np.full(7, 5000)}, {"redshift": 0.1}, "median velocity error"),
        (PROJECTED, {"redshift": 0.1, "cosmo": Cosmology(h=70)}, "h = 70"),
        (PROJECTED, {"centres": {"group": [1, 1], "z": [0.1, 0.2]}}, "2 rows for group 1"),
        (PROJECTED, {"centres": {"z": [0.1, np.nan]}}, "no valid redshift in row 2"),
        (PROJECTED, {"centres": {"z": [0.1, 0.2]}}, "no group column"),
        ({"ra": RADII, "dec": RADII, "z": 7000 + VELOCITIES}, {}, "is read as redshift"),
        ({"ra": RADII, "dec": RADII}, {}, "no redshift column"),
    ],
)
def test_bad_input_is_named(galaxies, options, message):
    with pytest.raises(InputError, match=message):
        read_groups(galaxies, **options)


def test_the_radial_window_must_not_be_empty():
    with pytest.raises(InputError, match=r"r_max = 0\.1 must exceed r_min = 0\.2"):
        GroupSelection(r_min=0.2, r_max=0.1)
