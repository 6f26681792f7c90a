import numpy as np
import pytest
from astropy.coordinates import SkyCoord, angular_separation
from astropy.cosmology import FlatLambdaCDM
from hypothesis import given
from hypothesis.strategies import floats
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree

from jaxsat.errors import InputError
from jaxsat.sky import Footprint
from jaxsat.survey import Survey, log_luminosity, read_catalog, select

FIDUCIAL = FlatLambdaCDM(100, 0.315)


def selected(galaxies, **settings):
    survey = Survey(preset="sdss", **settings)
    return select(read_catalog(galaxies, survey), survey)


def test_luminosity_at_the_reference_redshift():
    assert_allclose(log_luminosity(17, 0.1), (4.76 + FIDUCIAL.distmod(0.1).value - 0.1008 - 0.01 - 17) / 2.5)


def test_selection_matches_brute_force(galaxies):
    part = galaxies[(galaxies["ra"] < 6) & (np.abs(galaxies["dec"]) < 3)]
    ra, dec, z = np.radians(part["ra"].data), np.radians(part["dec"].data), part["z"].data
    log_l, scale = log_luminosity(part["mag"].data, z), FIDUCIAL.angular_diameter_distance(z).value
    size = 10 ** (0.04 + 0.48 * (log_l - 10) + 0.05 * (log_l - 10) ** 2)
    angle = angular_separation(ra[:, None], dec[:, None], ra, dec)
    r_p, velocity = angle * scale[:, None], 299_792.458 * (z - z[:, None]) / (1 + z[:, None])
    deep, fainter = np.abs(velocity) < 1000 * size[:, None], log_l < log_l[:, None]
    in_cone = deep & (r_p < 0.6 * size[:, None])
    brightest = ~(in_cone & fainter.T).any(1)
    primary = brightest & ~(in_cone & fainter)[brightest].any(0)
    primary &= (log_l > 9.504) & (log_l < 11.104) & (z > 0.034) & (z < 0.184)
    primary &= np.min([ra, np.radians(6) - ra, np.radians(3) - np.abs(dec)], 0) > 0.15 * size / scale
    pairs = deep & fainter & (r_p < 0.15 * size[:, None]) & (r_p > 0.03) & (angle > np.radians(55 / 3600))
    host, row = np.nonzero(pairs[primary])

    sample = selected(part, footprint=[(0, 6, -3, 3)])
    assert len(row) > 50
    assert_array_equal(sample.primaries.row, np.flatnonzero(primary))
    assert_array_equal([sample.secondaries.host, sample.secondaries.row], [host, row])
    assert_allclose(sample.secondaries.r_p, r_p[primary][host, row], rtol=1e-7)
    assert_allclose(sample.secondaries.velocity, velocity[primary][host, row])


def test_turning_the_sky_or_splitting_a_box_changes_nothing(galaxies, sample):
    turned = galaxies.copy()
    turned["ra"] = (turned["ra"] + 130) % 360
    whole = selected(turned, footprint=[(120, 140, -8, 8)])
    assert_allclose(whole.luminosity_function.covariance, sample.luminosity_function.covariance)
    for other in (whole, selected(galaxies, footprint=[(350, 360, -8, 8), (0, 10, -8, 8)])):
        assert_array_equal(other.primaries.row, sample.primaries.row)
        assert_array_equal(other.secondaries.row, sample.secondaries.row)


def test_a_field_on_the_pole(galaxies):
    coordinates = SkyCoord(galaxies["ra"], galaxies["dec"], unit="deg")
    centre = SkyCoord(0, 0, unit="deg")
    polar = galaxies.copy()
    polar["ra"], polar["dec"] = centre.position_angle(coordinates).deg, 90 - centre.separation(coordinates).deg
    inner = np.flatnonzero(polar["dec"] > 86)
    samples = selected(polar, footprint=[(0, 360, 83, 90)]), selected(galaxies, footprint=[(-7, 7, -7, 7)])
    on_pole, on_equator = (np.intersect1d(sample.secondaries.row, inner) for sample in samples)
    assert len(on_pole) > 100
    assert_array_equal(on_pole, on_equator)


@given(floats(-180, 180), floats(1, 300), floats(-90, 80), floats(1, 90))
def test_regions_have_the_areas_they_claim(start, width, south, height):
    sky = Footprint([(start, start + width, south, min(south + height, 90))])
    ra, dec = sky.generate_even_points(100_000)
    labels, shares = sky.assign_regions(ra, dec, 20)
    assert sky.contains(ra, dec).all()
    assert_allclose(np.bincount(labels) / len(ra), shares, rtol=0.08)


def test_a_galaxy_without_a_redshift_vetoes_but_is_not_selected(galaxies, sample, survey):
    row = sample.primaries.row[100]
    more = galaxies["ra", "dec", "z", "mag"]
    more.add_row([more["ra"][row], more["dec"][row] + 0.005, np.nan, more["mag"][row] - 0.01])
    other = select(read_catalog(more, survey), survey)
    assert not {row, len(more) - 1} & {*other.primaries.row, *other.secondaries.row}


def test_weights_make_up_for_collided_fibres(galaxies, sample, survey):
    points = SkyCoord(galaxies["ra"], galaxies["dec"], unit="deg").cartesian.xyz.value.T
    crowded = np.unique(KDTree(points).query_pairs(np.radians(55 / 3600), output_type="ndarray"))
    collided = galaxies.copy()
    collided["z"][np.random.default_rng(0).choice(crowded, len(crowded) // 2, replace=False)] = np.nan
    other = select(read_catalog(collided, survey), survey)
    assert len(crowded) > 0.08 * len(galaxies)
    assert_allclose(other.luminosity_function.density.sum(), sample.luminosity_function.density.sum(), rtol=0.015)
    _, before, after = np.intersect1d(sample.primaries.row, other.primaries.row, return_indices=True)
    whole, left = sample.multiplicity[before].sum(), other.multiplicity[after]
    assert left.sum() < 0.95 * whole
    assert abs(np.sum(left / other.primaries.completeness[after]) - whole) < (whole - left.sum()) / 3


def test_covariance_is_the_delete_one_jackknife(galaxies, sample, survey):
    measured, z = sample.luminosity_function, galaxies["z"].data[:, None]
    log_l = log_luminosity(galaxies["mag"].data[:, None], z)
    counted = (log_l >= measured.log_l_min) & (log_l < measured.log_l_max) & (z >= 0.02) & (z < measured.z_max)
    volume = (
        (FIDUCIAL.comoving_volume(measured.z_max) - FIDUCIAL.comoving_volume(0.02)).value * survey.sky.area / 4 / np.pi
    )
    labels, count = survey.sky.assign_regions(galaxies["ra"].data, galaxies["dec"].data, 100)[0], measured.regions
    estimates = np.array([counted[labels != region].sum(0) / (volume * (1 - 1 / count)) for region in range(count)])
    assert_allclose(measured.density, counted.sum(0) / volume)
    assert_allclose(measured.covariance, (count - 1) * np.cov(estimates.T, bias=True), rtol=1e-5)


def test_no_secondaries_is_an_error(galaxies):
    with pytest.raises(InputError, match="has a secondary"):
        selected(galaxies, footprint=[(-10, 10, -8, 8)], min_separation=2)
